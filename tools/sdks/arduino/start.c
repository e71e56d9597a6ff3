/* Starts main, and leaves what the sketch printed in the file `results`. */
#include "board.h"

int main(void);
void serial_write(char character);

static char printed[4096];
static uint32_t count;

void serial_write(char character) {
    if (count < sizeof printed) printed[count++] = character;
}

void finish(uint32_t fault_address) {
    write_file_and_exit(printed, fault_address ? 0 : count);
}

void start(void) {
    finish((uint32_t)main());
}
