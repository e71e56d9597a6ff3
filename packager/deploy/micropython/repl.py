"""MicroPython's raw REPL: getting code to a board and text back, with a timeout on every wait.

    Host sends             Board sends
    Ctrl-C, Ctrl-A         the banner, and ">"
    Ctrl-D                 "soft reboot", what boot.py prints, the banner, and ">"
    code, Ctrl-D           "OK", the output, Ctrl-D, any traceback, Ctrl-D, and ">"

Raw-paste adds flow control. The host asks for it with Ctrl-E "A" Ctrl-A, and the board agrees with "R" 1 and the size
of a window in 16 bits. The host may send one window, and another for each Ctrl-A that comes back.

Nothing here is checked: any byte may arrive as another, or not at all. channel.py builds on it a line that is.
"""

import time

from packager.device.port import Port
from packager.errors import DeviceError

_INTERRUPT = b"\x03"
_ENTER = b"\x01"
_LEAVE = b"\x02"
_END = b"\x04"
_ASK_TO_PASTE = b"\x05A\x01"
_WILL_PASTE = b"R\x01"
_NEXT_WINDOW = b"\x01"
_BANNER = b"raw REPL; CTRL-B to exit\r\n>"
_END_OF_RESULT = b"\x04>"
_REBOOTING = b"soft reboot"

_PROMPT_SECONDS = 8.0  # opening the port may reset the board, and an STM32 is deaf while it erases
_ANSWER_SECONDS = 0.5  # for what the board answers at once
_LONGEST_PAUSE_SECONDS = 5.0
_QUIET_SECONDS = 0.02
_BOOT_SECONDS = 15.0  # boot.py may wait for a network
_RESET_ATTEMPTS = 8
_PASTE_ATTEMPTS = 3
_BURST_SECONDS = 0.005  # this suits the smallest input buffers, where nothing controls the flow


class RawRepl:
    def __init__(self, port: Port) -> None:
        self.port = port
        self.in_bursts = False  # whether to pause between small writes, even with flow control
        self._has_pasted = False
        self._refusals_to_paste = 0

    def reach_prompt(self, busy_seconds: float = 0) -> bytes:
        """Stops whatever runs and drops half-sent code, from any state. Returns all that the board said meanwhile.

        Code that has switched Ctrl-C off runs to its end first, for which it has `busy_seconds`.
        """
        deadline = time.monotonic() + max(busy_seconds, _PROMPT_SECONDS)
        pause = _ANSWER_SECONDS
        heard = b""
        while time.monotonic() < deadline:
            self.port.write(_INTERRUPT)
            heard += self._drain()  # an interrupt may empty the board's input buffer, so Ctrl-A waits
            self.port.write(_ENTER)
            heard += self.port.read_until(_BANNER, pause)
            if heard.endswith(_BANNER):
                return heard + self._drain()  # the banners of earlier attempts
            pause = min(1.5 * pause, _LONGEST_PAUSE_SECONDS)  # lest our attempts fill a busy board's input buffer
        if heard.strip(_END + _NEXT_WINDOW):
            raise DeviceError(
                f"The board on {self.port.name} sends text but gives no MicroPython prompt. Its program may ignore "
                "Ctrl-C: start the board without main.py, or check the baud rate."
            )
        raise DeviceError(f"The board on {self.port.name} does not answer. Check the cable, reset it and try again.")

    def soft_reset(self) -> None:
        """Frees the whole heap and forgets all imports. boot.py runs again, and main.py does not."""
        for attempt in range(1, _RESET_ATTEMPTS + 1):
            self.port.write(_END)
            if self._hears(_REBOOTING, attempt * 2 * _ANSWER_SECONDS):
                self._await_boot()
                return
            self.reach_prompt()
        raise DeviceError(f"The board on {self.port.name} does not take a soft reset. Reset it and try again.")

    def send(self, code: bytes) -> bool:
        """Has the board run the code. False where it was clearly lost on the way, so that nothing runs."""
        if self._has_pasted or self._refusals_to_paste < _PASTE_ATTEMPTS:
            if not self._paste(code):
                return False
        else:
            self._write_in_bursts(code)
        self.port.write(_END)
        return True

    def receive(self, seconds: float) -> bytes:
        """All that the board says until it is back at its prompt, or until the time is up."""
        return self.port.read_until(_END_OF_RESULT, seconds)

    def leave(self) -> None:
        self.port.write(_INTERRUPT + _LEAVE)

    def _await_boot(self) -> None:
        """Ctrl-A makes up for a damaged banner, without interrupting boot.py."""
        deadline = time.monotonic() + _BOOT_SECONDS
        while time.monotonic() < deadline:
            if self._hears(_BANNER, 2 * _ANSWER_SECONDS):
                return
            self.port.write(_ENTER)
        self.reach_prompt()

    def _paste(self, code: bytes) -> bool:
        self.port.write(_ASK_TO_PASTE)
        if not self._hears(_WILL_PASTE, _ANSWER_SECONDS):
            self._refusals_to_paste += 1
            return False
        self._has_pasted = True
        window = int.from_bytes(self.port.read(2, _ANSWER_SECONDS), "little")
        if not window:
            return False
        write = self._write_in_bursts if self.in_bursts else self.port.write
        for start in range(0, len(code), window):
            if start and self.port.read(1, _ANSWER_SECONDS + self.port.seconds_for(window)) != _NEXT_WINDOW:
                return False
            write(code[start : start + window])
        return True

    def _write_in_bursts(self, data: bytes) -> None:
        self.port.write_in_bursts(data, _BURST_SECONDS)

    def _hears(self, expected: bytes, seconds: float) -> bool:
        return self.port.read_until(expected, seconds).endswith(expected)

    def _drain(self) -> bytes:
        return self.port.drain(_QUIET_SECONDS, _ANSWER_SECONDS)
