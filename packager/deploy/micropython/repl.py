"""MicroPython's raw REPL: running code on a board, with a timeout on every wait."""

import time

from packager.device.port import Port
from packager.errors import DeviceError

_INTERRUPT, _ENTER, _LEAVE, _END, _MORE = b"\x03", b"\x01", b"\x02", b"\x04", b"\x01"
_BANNER = b"raw REPL; CTRL-B to exit\r\n>"
_SIGNS_OF_A_RESTART = (b"raw REPL; CTRL-B", b"\r\n>>> ")
_ENTER_ATTEMPTS = 6
_ENTER_SECONDS = 1.0
_BOOT_SECONDS = 15.0  # boot.py may wait for a network
_REPLY_SECONDS = 10.0
# Without raw-paste nothing controls the flow, and the smallest input buffers hold about this much.
_BLIND_BYTES, _BLIND_SECONDS = 64, 0.01


class BoardError(DeviceError):
    """Code raised an exception on the board."""

    def __init__(self, traceback: str) -> None:
        self.reason = traceback.strip().splitlines()[-1]
        super().__init__(f"The board raised {self.reason}. Reset it and try again.")


class RawRepl:
    def __init__(self, port: Port) -> None:
        self.port = port
        self._pastes = True

    def enter(self) -> None:
        """Stops whatever runs. A program may catch an interrupt or two, and opening the port may reset the board."""
        heard = b""
        for _ in range(_ENTER_ATTEMPTS):
            heard += self.interrupt()
            self.port.write(b"\r" + _ENTER)
            heard += self.port.read_until(_BANNER, _ENTER_SECONDS)
            if heard.endswith(_BANNER):
                self.port.drain(0.02)  # the banners of earlier attempts
                return
        if heard:
            raise DeviceError(
                f"The board on {self.port.name} sends text but gives no MicroPython prompt. Its program may ignore "
                "Ctrl-C: start the board without main.py, or check the baud rate."
            )
        raise self._silence()

    def interrupt(self) -> bytes:
        """Also clears a half-sent command. Returns what the board said."""
        self.port.write(_INTERRUPT)
        return self.port.drain(0.02, 0.3)

    def soft_reset(self) -> None:
        """Frees the whole heap and forgets all imports. boot.py runs again, and main.py does not."""
        self.port.write(_END)
        if not self.port.read_until(b"soft reboot", _REPLY_SECONDS).endswith(b"soft reboot"):
            raise self._silence()
        if not self.port.read_until(_BANNER, _BOOT_SECONDS).endswith(_BANNER):
            self.enter()

    def run(self, code: str, seconds: float = _REPLY_SECONDS) -> str:
        """Returns what the code printed. `seconds` is how long it may stay silent."""
        if not (self._pastes and self._paste(code.encode())):
            self._type(code.encode())
        output, traceback = self._read_part(seconds), self._read_part(_REPLY_SECONDS)
        self._expect(b">")
        if traceback.strip():
            raise BoardError(traceback)
        return output

    def leave(self) -> None:
        self.port.write(_INTERRUPT + _LEAVE)

    def _paste(self, code: bytes) -> bool:
        self.port.write(b"\x05A" + _ENTER)
        reply = self._read(2)
        if reply != b"R\x01":
            if reply != b"R\x00":  # firmware from before raw-paste prints its banner again
                self.port.read_until(_BANNER[2:], _REPLY_SECONDS)
            else:
                self._expect(b">")
            self._pastes = False
            return False
        window = allowed = int.from_bytes(self._read(2), "little")
        while code:
            self.port.write(code[:allowed])
            code, allowed = code[allowed:], window
            if code and self._read(1) != _MORE:  # it has stopped reading, and will say why
                self.port.write(_END)
                return True
        self.port.write(_END)
        if not self.port.read_until(_END, _REPLY_SECONDS).endswith(_END):
            raise self._silence()
        return True

    def _type(self, code: bytes) -> None:
        for start in range(0, len(code), _BLIND_BYTES):
            self.port.write(code[start : start + _BLIND_BYTES])
            time.sleep(_BLIND_SECONDS)
        self.port.write(_END)
        self._expect(b"OK")

    def _read_part(self, seconds: float) -> str:
        part, deadline = b"", time.monotonic() + seconds
        while not part.endswith(_END):
            if piece := self.port.read_until(_END, 0.2):
                part, deadline = part + piece, time.monotonic() + seconds
                if any(sign in part[-len(piece) - 20 :] for sign in _SIGNS_OF_A_RESTART):
                    said = part.decode(errors="replace").strip().splitlines()[0]
                    raise DeviceError(f"The board restarted in the middle of a command ({said!r}). Try again.")
            elif time.monotonic() > deadline:
                raise self._silence()
        return part[:-1].decode(errors="replace")

    def _read(self, count: int) -> bytes:
        reply = self.port.read(count, _REPLY_SECONDS)
        if len(reply) < count:
            raise self._silence()
        return reply

    def _expect(self, expected: bytes) -> None:
        if (reply := self._read(len(expected))) != expected:
            raise DeviceError(
                f"The board sent {reply!r} out of turn. A timer or thread that boot.py starts may be printing; stop it."
            )

    def _silence(self) -> DeviceError:
        return DeviceError(f"The board on {self.port.name} does not answer. Check the cable, reset it and try again.")
