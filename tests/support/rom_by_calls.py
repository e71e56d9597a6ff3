"""For MicroPython: gives an emulated board the other form of `rom_ioctl`, whose partition is written by calls.

Whoever runs this sets ERASES_RANGES. Without it a call erases from the partition's start, as until 1.28.
"""

import emulated_board

ROM_ERASE = 3
ROM_WRITE = 4
ROM_ERASE_UNIT = 6
erases_ranges = globals()["ERASES_RANGES"]


class RomByCalls(emulated_board.Rom):
    def ioctl(self, request, *arguments):
        if request == emulated_board.ROM_COUNT:
            return 1
        if request == emulated_board.ROM_PARTITION and arguments[0] == 0:
            return self.view
        if request == ROM_WRITE:
            return self.write(arguments[1], arguments[2])
        if request == ROM_ERASE and len(arguments) == 2:
            return self.erase(0, arguments[1])
        if request == ROM_ERASE and erases_ranges:
            return self.erase(arguments[1], arguments[2])
        if request == ROM_ERASE_UNIT and erases_ranges:
            return emulated_board.ERASE_UNIT
        return -emulated_board.EINVAL


emulated_board.Rom = RomByCalls
