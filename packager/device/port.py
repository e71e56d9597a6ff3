"""A serial line on which no wait is endless and every failure is a DeviceError."""

import errno
import math
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Protocol, Self

import serial
from serial.tools.list_ports_common import ListPortInfo

from packager.errors import DeviceError, InputError

Trace = Callable[[str], None]

DEFAULT_BAUD = 115200
# The line's own read timeout. It never changes, since pyserial reconfigures the driver when it does.
READ_SLICE_SECONDS = 0.02
# A J-Link can damage longer USB packets than this, while its USB drive is enabled.
SAFE_PACKET_BYTES = 64
BURST_BYTES = SAFE_PACKET_BYTES // 2  # safe even where the operating system joins two
J_LINK_ADVICE = "If the board has a J-Link, switch its USB drive off with `MSDDisable` in J-Link Commander."
_WRITE_TIMEOUT_SECONDS = 10
_BOOTLOADER_BAUD = 1200
_CP210X_VENDOR = 0x10C4
_BITS_PER_BYTE = 10  # with its start and stop bits
_TRACED_BYTES_PER_ROW = 24


class Line(Protocol):
    """What a Port needs of a pyserial object, or of a stand-in for one in this process."""

    @property
    def in_waiting(self) -> int: ...

    def read(self, size: int, /) -> bytes:
        """Gives up after READ_SLICE_SECONDS. A stand-in that knows nothing will come may give up at once."""

    def write(self, data: bytes, /) -> object: ...

    def close(self) -> None: ...


class Port:
    """A read that times out returns less than was asked for."""

    def __init__(self, line: Line, name: str, baud: int = DEFAULT_BAUD, trace: Trace | None = None) -> None:
        self.name = name
        self.baud = baud
        self.bytes_sent = 0
        self._line = line
        self._trace = trace
        self._received = bytearray()

    def seconds_for(self, count: int) -> float:
        """The time that `count` bytes take on the wire."""
        return _BITS_PER_BYTE * count / self.baud

    def write(self, data: bytes) -> None:
        self._show(">", data)
        with self._failures():
            self._line.write(data)
        self.bytes_sent += len(data)

    def write_in_bursts(self, data: bytes, pause_seconds: float) -> None:
        """For a line that damages long packets, or a board with a small input buffer."""
        for start in range(0, len(data), BURST_BYTES):
            self.write(data[start : start + BURST_BYTES])
            time.sleep(pause_seconds)

    def read(self, count: int, timeout: float) -> bytes:
        self._wait(lambda: len(self._received) >= count, timeout)
        return self._take(count)

    def read_some(self, timeout: float) -> bytes:
        """All that has arrived, waiting only for the first byte."""
        self._wait(lambda: bool(self._received), timeout)
        return self._take(len(self._received))

    def read_until(self, ending: bytes, timeout: float) -> bytes:
        """Up to and including `ending`, or all that arrived where it did not come."""
        self._wait(lambda: ending in self._received, timeout)
        at = self._received.find(ending)
        return self._take(at + len(ending) if at >= 0 else len(self._received))

    def drain(self, quiet: float = 0.05, timeout: float = 1.0) -> bytes:
        """Reads until the line has been silent for `quiet` seconds, and at most for `timeout`."""
        deadline = time.monotonic() + timeout
        drained = b""
        while time.monotonic() < deadline:
            arrived = self.read_some(quiet)
            if not arrived:
                break
            drained += arrived
        return drained

    def close(self) -> None:
        with suppress(OSError):  # an unplugged board needs no closing
            if sys.platform == "win32" and isinstance(self._line, serial.Serial):
                # Windows drops DTR first, and RTS alone resets an ESP32.
                self._line.rts = False
                self._line.dtr = False
        with suppress(OSError):
            self._line.close()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def _wait(self, satisfied: Callable[[], bool], timeout: float) -> None:
        # Silent slices count as time too, so that an idle emulated board times out at once.
        silent_slices_left = max(1, math.ceil(timeout / READ_SLICE_SECONDS))
        deadline = time.monotonic() + timeout
        while silent_slices_left and not satisfied():
            arrived = self._read_slice()
            self._received += arrived
            if not arrived:
                silent_slices_left -= 1
            elif time.monotonic() > deadline:
                return

    def _read_slice(self) -> bytes:
        """Waits one slice for a first byte, and then takes all that has come with it."""
        with self._failures():
            first = self._line.read(1)
            waiting = self._line.in_waiting if first else 0
            return first + self._line.read(waiting) if waiting else first

    def _take(self, count: int) -> bytes:
        taken = bytes(self._received[:count])
        del self._received[:count]
        self._show("<", taken)
        return taken

    def _show(self, direction: str, data: bytes) -> None:
        """Traces the bytes as a hex dump."""
        if self._trace is None:
            return
        for start in range(0, len(data), _TRACED_BYTES_PER_ROW):
            row = data[start : start + _TRACED_BYTES_PER_ROW]
            digits = row.hex(" ").ljust(3 * _TRACED_BYTES_PER_ROW - 1)
            text = "".join(chr(byte) if ord(" ") <= byte <= ord("~") else "." for byte in row)
            self._trace(f"{direction} {digits}  {text}")

    @contextmanager
    def _failures(self) -> Iterator[None]:
        try:
            yield
        except serial.SerialTimeoutException as error:
            raise DeviceError(f"{self.name} takes no more data. Reset the board and try again.") from error
        except OSError as error:
            raise DeviceError(
                f"Lost the connection to {self.name} ({error}). Check the cable, close any other program that uses "
                "the port, such as Thonny or a serial monitor, and try again."
            ) from error


def open_port(
    url: str, baud: int = DEFAULT_BAUD, dtr: bool | None = None, rts: bool | None = None, trace: Trace | None = None
) -> Port:
    """Opens a device name or a pyserial URL. DTR and RTS are on unless overridden, which resets no known board."""
    remedy = f"Use the board's own rate, usually {DEFAULT_BAUD}."
    if baud <= 0:
        raise InputError(f"{baud} baud is not a speed. {remedy}")
    if baud == _BOOTLOADER_BAUD:
        raise InputError(f"{baud} baud starts the bootloader of many boards. {remedy}")
    try:
        line = serial.serial_for_url(
            url,
            baudrate=baud,
            timeout=READ_SLICE_SECONDS,
            write_timeout=None if url.startswith("rfc2217:") else _WRITE_TIMEOUT_SECONDS,  # which refuses one
            exclusive=True,
            do_not_open=True,
        )
        _open(line, url, dtr=dtr is not False, rts=rts is not False)
    except (ValueError, OverflowError) as error:
        raise InputError(f"Cannot open {url}: {error}.") from error
    except OSError as error:
        raise DeviceError(_diagnose(url, error)) from error
    return Port(line, url, baud, trace)


def _open(line: serial.SerialBase, url: str, dtr: bool, rts: bool) -> None:
    """Never passes through RTS on with DTR off, which holds an ESP32 in reset, unless that is what was asked."""
    if sys.platform == "win32":
        # A CP210x raises preset signals one after the other, so there they stay off until the port is open.
        may_preset = not _is_cp210x(url)
        line.dtr = dtr and may_preset
        line.rts = rts and may_preset
    line.open()
    # Other systems have raised both signals by now, whatever was preset. DTR goes on first and off last.
    wanted = {"dtr": dtr, "rts": rts} if dtr else {"rts": rts, "dtr": dtr}
    for signal, state in wanted.items():
        try:
            if getattr(line, signal) != state:
                setattr(line, signal, state)
        except OSError as error:
            if error.errno not in (errno.ENOTTY, errno.EINVAL):  # a pseudo-terminal has no such signals
                line.close()
                raise


def listed_ports() -> list[ListPortInfo]:
    from serial.tools import list_ports  # it loads system libraries that Wine lacks, and most commands do without

    return list(list_ports.comports())


def _is_cp210x(url: str) -> bool:
    if "://" in url:
        return False
    return any(found.device.lower() == url.lower() and found.vid == _CP210X_VENDOR for found in listed_ports())


def _diagnose(url: str, error: OSError) -> str:
    # On Windows pyserial keeps only the text of the cause, and a port in use is "denied".
    if error.errno in (errno.EBUSY, errno.EAGAIN) or "PermissionError(" in str(error):
        return f"{url} is in use by another program. Close Thonny, or the serial monitor or mpremote that holds it."
    if error.errno in (errno.ENOENT, errno.ENODEV, errno.ENXIO) or "FileNotFoundError(" in str(error):
        return f"There is no serial port {url}. Plug the board in; `mcupack ports` lists what is attached."
    if error.errno in (errno.EACCES, errno.EPERM):
        return f"No permission to open {url}. Join the group that owns it (often dialout or uucp) and log in again."
    return f"Cannot open {url} as a serial port ({error}). `mcupack ports` lists what is attached."
