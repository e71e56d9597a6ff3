/* Sends a sketch's printf and puts to Serial. On most boards the C library's go nowhere, and print no floats.
   Include it after all other headers. It knows %d, %i, %u, %c, %s, %f and %g, and ignores widths. */
#ifndef MCUPACK_SERIAL_H
#define MCUPACK_SERIAL_H

#include <Arduino.h>
#include <stdarg.h>
#include <string.h>

#ifdef USE_TINYUSB
#include <Adafruit_TinyUSB.h> /* such a core's Serial is in this library */
#endif

static inline void mcupack_serial_printf(const char *format, ...) {
    va_list values;
    va_start(values, format);
    for (; *format; format++) {
        if (*format != '%') {
            Serial.print(*format);
            continue;
        }
        format += 1 + strspn(format + 1, "+- #0123456789");
        int decimals = 6;
        if (*format == '.')
            for (decimals = 0; format++, *format >= '0' && *format <= '9';) decimals = 10 * decimals + *format - '0';
        if (*format == 'l') format++; /* on these boards a long is as wide as an int */
        if (!*format) break;

        if (*format == 'd' || *format == 'i') Serial.print(va_arg(values, int));
        else if (*format == 'u') Serial.print(va_arg(values, unsigned));
        else if (*format == 'c') Serial.print((char)va_arg(values, int));
        else if (*format == 's') Serial.print(va_arg(values, const char *));
        else if (*format == 'f' || *format == 'g') Serial.print(va_arg(values, double), decimals);
        else Serial.print(*format);
    }
    va_end(values);
}

#undef printf
#undef puts
#define printf mcupack_serial_printf
#define puts(text) mcupack_serial_printf("%s\n", text)

#endif
