"""A Raspberry Pi Pico that we did not write: MicroPython and the SDK from Debian, and the emulator rp2040py."""
