"""QEMU's mps3-an547. Its DDR stands in for both flash and RAM."""

from packager.emulator.board.qemu import QemuMachine
from packager.target.model import Region

MODEL = QemuMachine(
    program="qemu-system-arm",
    name="mps3-an547",
    flash=Region(0x60000000, 512 << 20),
    ram=Region(0x80000000, 512 << 20),
    counter_address=0x58100008,
)
