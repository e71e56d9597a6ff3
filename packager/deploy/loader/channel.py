"""One request and its reply at a time, repeated until the reply comes. The loader carries out no repeat twice."""

import time
from collections.abc import Iterator

from packager.deploy.loader import protocol
from packager.deploy.loader.protocol import Command, Frame, Status
from packager.device.port import Port
from packager.errors import DeviceError

_LATENCY_SECONDS = 0.2  # of USB bridges and the operating system
_ATTEMPTS = 12
_LONGEST_WAIT_SECONDS = 2.0
_FRAMING_BYTES = 14

_CORRUPT = "The image arrived damaged, or the board's flash does not keep it. Try again."
_MEANINGS: dict[int, str] = {
    Status.NOT_AN_IMAGE: _CORRUPT,
    Status.BAD_CHECKSUM: _CORRUPT,
    Status.MISSING_FEATURE: "The image needs a feature that the loader lacks. Install a current `mcupack firmware`.",
    Status.MALFORMED: "The loader found the image malformed, at layer {detail}. Pack the model again.",
    Status.MISALIGNED: "The loader's slots or its arena are not aligned to 8 bytes. Correct the firmware.",
    Status.SELF_TEST_FAILED: (
        "The model failed its self-test: the board computes other results than the reference, so it was not made"
        " active. Install a current `mcupack firmware`; in firmware of your own, check the compiler's flags."
    ),
    Status.NO_MODEL: "The board holds no model. Put one there with `mcupack flash`.",
    Status.FLASH_FAILED: "The board's flash did not take what was written. It may be protected or worn out.",
}


class Refusal(DeviceError):
    """The loader answered with a status other than OK."""

    def __init__(self, command: Command, reply: Frame) -> None:
        names = {int(status): status.name.lower().replace("_", " ") for status in Status}
        cause = names.get(reply.status, f"status {reply.status}")
        unexpected = f"The loader refused {command.name}: {cause}. Reset the board and try again."
        detail = int.from_bytes(reply.payload[:4], "little")
        self.status = reply.status
        super().__init__(_MEANINGS.get(reply.status, unexpected).format(detail=detail))


class Restarted(DeviceError):
    """The loader has forgotten the conversation."""

    def __init__(self) -> None:
        super().__init__(
            "The board restarted, or its own program took the model back, so the model's state is lost."
            " Check its power supply and try again."
        )


class Channel:
    def __init__(self, port: Port) -> None:
        self.port = port
        self._sequence = 0
        self._partial = b""

    def greet(self, attempts: int = _ATTEMPTS) -> bytes | None:
        """What the loader says of itself, or None where no loader answers."""
        reply = self._exchange(protocol.HELLO, 0, attempts, 64)
        return reply.payload if reply else None

    def request(
        self, command: Command, payload: bytes = b"", busy: float = 0, reply_bytes: int = 8, attempts: int = _ATTEMPTS
    ) -> bytes:
        """`busy` is the most seconds that the board may work on it."""
        self._sequence = (self._sequence + 1) % 0x10000
        reply = self._exchange(Frame(command, 0, self._sequence, payload), busy, attempts, reply_bytes)
        if reply is None:
            raise DeviceError(
                f"The loader on {self.port.name} stopped answering (at {command.name}). Check the cable and the power,"
                " and try again; an interrupted push goes on where it stopped."
            )
        if reply.status == Status.NOT_GREETED:
            self.greet()
            raise Restarted
        if reply.status != Status.OK:
            raise Refusal(command, reply)
        return reply.payload

    def _exchange(self, request: Frame, busy: float, attempts: int, reply_bytes: int) -> Frame | None:
        encoded = request.encode()
        round_trip = _LATENCY_SECONDS + self.port.seconds_for(len(encoded) + reply_bytes + _FRAMING_BYTES)
        for extra in _patience(busy, attempts):
            self.port.write(encoded)
            if reply := self._await(request, round_trip + extra):
                return reply
        return None

    def _await(self, request: Frame, seconds: float) -> Frame | None:
        """Skips chatter, damaged frames and late replies to earlier requests."""
        deadline = time.monotonic() + seconds
        while (left := deadline - time.monotonic()) > -_LATENCY_SECONDS:
            self._partial += self.port.read_until(b"\0", left)
            if not self._partial.endswith(b"\0"):
                break
            frame, self._partial = protocol.decode(self._partial[:-1]), b""
            if frame and frame.answers(request):
                return frame
        return None


def _patience(busy: float, attempts: int) -> Iterator[float]:
    """The time to allow each attempt beyond the round trip. A lost request is noticed long before `busy` is over."""
    wait = _LATENCY_SECONDS
    while busy > 0:
        yield min(wait, busy)
        busy, wait = busy - wait, min(2 * wait, _LONGEST_WAIT_SECONDS)
    yield from [0.0] * attempts
