/* As much of Arduino's API as the example sketches use. */
#ifndef ARDUINO_H
#define ARDUINO_H

#include <stdint.h>

void setup();
void loop();
void delay(unsigned long milliseconds);

struct SerialPort {
    void begin(unsigned long baud);
    void print(char character);
    void print(const char *text);
    void print(int number);
    void print(unsigned number);
    void print(double number, int decimals);
};

extern SerialPort Serial;

#endif
