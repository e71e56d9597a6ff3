/* Frames on the serial line:

       | 0 | COBS( head | payload | CRC-32 of both ) | 0 |

   Consistent Overhead Byte Stuffing cuts the bytes into runs at their zeros. Each run is sent as a code, its length
   plus one, and then its bytes. A run stands for its bytes and a zero, unless it is the last or has the longest length.
   So no zero is left inside a frame, and after any noise the next zero restores the framing. */
#include "loader.h"

#define HEAD_BYTES sizeof(mpk_frame_head)
#define CRC_BYTES 4u
#define LONGEST_RUN 254u
/* The CRC-32 of any bytes followed by their own CRC-32. */
#define CRC_RESIDUE 0x2144DF1Cu

static void append(mpk_line *line, uint8_t byte) {
    if (line->length < sizeof line->frame) ((uint8_t *)&line->frame)[line->length] = byte;
    if (line->length <= sizeof line->frame) line->length++;
}

static void decode(mpk_line *line, uint8_t byte) {
    if (line->run_left) {
        line->run_left--;
        append(line, byte);
        return;
    }
    /* This is a code, so the run before it was not the last. */
    if (line->zero_follows) append(line, 0);
    line->run_left = (uint8_t)(byte - 1);
    line->zero_follows = line->run_left != LONGEST_RUN;
}

static bool end_frame(mpk_line *line, uint32_t *payload_bytes, uint32_t *crc) {
    uint32_t length = line->length;
    bool cut_short = line->run_left != 0;
    line->length = 0;
    line->run_left = 0;
    line->zero_follows = false;
    if (cut_short || length < HEAD_BYTES + CRC_BYTES || length > sizeof line->frame) return false;
    if (mpk_crc32(0, &line->frame, length) != CRC_RESIDUE) return false;
    *payload_bytes = length - HEAD_BYTES - CRC_BYTES;
    mpk_copy(crc, line->frame.payload.bytes + *payload_bytes, CRC_BYTES);
    return true;
}

bool mpk_receive(mpk_line *line, uint32_t *payload_bytes, uint32_t *crc) {
    /* Bounded, so that endless noise cannot keep the caller's main loop waiting. */
    for (uint32_t budget = 2 * sizeof line->frame; budget; budget--) {
        if (line->next == line->end) {
            line->next = 0;
            line->end = (uint8_t)mcupack_port_read(line->received, sizeof line->received);
            if (!line->end) return false;
        }
        uint8_t byte = line->received[line->next++];
        if (byte) decode(line, byte);
        else if (end_frame(line, payload_bytes, crc)) return true;
    }
    return false;
}

/* Gathers bytes, so that a USB driver gets whole packets. */
typedef struct {
    uint32_t count;
    uint8_t bytes[64];
} outbox;

static void flush(outbox *out) {
    mcupack_port_write(out->bytes, out->count);
    out->count = 0;
}

static void put(outbox *out, uint8_t byte) {
    if (out->count == sizeof out->bytes) flush(out);
    out->bytes[out->count++] = byte;
}

void mpk_send(mpk_frame *frame, uint32_t payload_bytes) {
    MPK_ASSERT(payload_bytes + CRC_BYTES <= sizeof frame->payload);
    uint32_t crc = mpk_crc32(0, frame, HEAD_BYTES + payload_bytes);
    mpk_copy(frame->payload.bytes + payload_bytes, &crc, CRC_BYTES);

    const uint8_t *data = (const uint8_t *)frame;
    uint32_t length = HEAD_BYTES + payload_bytes + CRC_BYTES;
    outbox out;
    out.count = 0;
    put(&out, 0);
    for (uint32_t start = 0; start <= length;) {
        uint32_t run = 0;
        while (run < LONGEST_RUN && start + run < length && data[start + run]) run++;
        put(&out, (uint8_t)(run + 1));
        for (uint32_t index = 0; index < run; index++) put(&out, data[start + index]);
        start += run;
        if (run < LONGEST_RUN) start++; /* past the zero that the run stands for, or past the end */
    }
    put(&out, 0);
    flush(&out);
}
