"""Boots a .bin file in rp2040py, and serves its USB serial port on a pty.

    python -m tools.pico.emulator FIRMWARE.bin

It prints the pty's name once the firmware is on the bus. Each line on its standard input cycles the power, which keeps
the flash, and it prints the name again. It ends with its input.
"""

import asyncio
import os
import pty
import sys
import tty
from contextlib import suppress
from pathlib import Path

from rp2040py.boards import BoardSpec
from rp2040py.device.base_device import BaseDevice, ResetCause

_BOOT_SECONDS = 120
_CONTROL_ENDPOINT = 0


class UsbSerialLine:
    """The computer's end of the USB serial port.

    rp2040py's own answers each idle read with an empty packet, whose interrupts take most of the chip's time. As a real
    computer does, this leaves a read waiting until there is something to send.
    """

    def __init__(self, pico: BaseDevice) -> None:
        self._ours, theirs = pty.openpty()
        tty.setraw(theirs)
        os.set_blocking(self._ours, False)
        self.name = os.ttyname(theirs)
        self._usb = pico.mcu.usb_ctrl
        self._unsent = bytearray()
        self._waiting_reads: dict[int, int] = {}  # their sizes, by endpoint
        self._on_control_read = self._usb.on_endpoint_read
        self._usb.on_endpoint_read = self._on_read
        pico.cdc.on_serial_data = self._on_written
        asyncio.get_running_loop().add_reader(self._ours, self._on_typed)

    def unplug(self) -> None:
        self._unsent.clear()
        self._waiting_reads.clear()

    def _on_written(self, data: bytes | bytearray) -> None:
        with suppress(BlockingIOError):  # nobody is reading
            os.write(self._ours, data)

    def _on_typed(self) -> None:
        self._unsent += os.read(self._ours, 4096)
        self._send()

    def _on_read(self, endpoint: int, size: int) -> None:
        if endpoint == _CONTROL_ENDPOINT:
            self._on_control_read(endpoint, size)
        else:
            self._waiting_reads[endpoint] = size
            self._send()

    def _send(self) -> None:
        if self._unsent and self._waiting_reads:
            endpoint, size = self._waiting_reads.popitem()
            self._usb.endpoint_read_done(endpoint, self._unsent[:size])
            del self._unsent[:size]


async def serve(firmware: bytes) -> None:
    pico = BaseDevice(board=BoardSpec(image=os.devnull))  # it would read a .uf2 file, which takes picotool to make
    pico.mcu.flash[: len(firmware)] = firmware
    line = UsbSerialLine(pico)
    await pico.astart(_BOOT_SECONDS)
    print(line.name, flush=True)
    while await asyncio.to_thread(sys.stdin.readline):
        line.unplug()
        await pico.ahard_reset(_BOOT_SECONDS, cause=ResetCause.POWER_ON)
        print(line.name, flush=True)
    pico.stop()


if __name__ == "__main__":
    os.environ.setdefault("RP2040PY_CLOCK_TICK_BATCH", "64")  # instructions between two looks at its timers
    asyncio.run(serve(Path(sys.argv[1]).read_bytes()))
