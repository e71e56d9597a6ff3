"""One request and its reply at a time, repeated until the reply comes (stop-and-wait ARQ).

The loader remembers its last reply, so it carries out no repeat twice.

Some serial adapters damage long packets: a J-Link can above 64 bytes, while its USB drive is enabled. So a long request
that stays unanswered is repeated in short bursts, and once that is the rule, all requests are kept short.
"""

import time
from collections.abc import Callable, Iterator
from typing import TypeVar

from packager.deploy.loader import frames
from packager.deploy.loader.frames import SerialFrame
from packager.deploy.loader.protocol import BLOCK_BYTES, RESULT_BYTES, Command, FailureReply, RuntimeStatus, Status
from packager.device.port import BURST_BYTES, J_LINK_ADVICE, SAFE_PACKET_BYTES, Port
from packager.errors import DeviceError

_LATENCY_SECONDS = 0.2  # of USB bridges and the operating system
_ATTEMPTS = 12
_MOST_RESTARTS = 8
_LONGEST_WAIT_SECONDS = 2.0
_GREETING_BYTES = 128  # more than any loader sends

_SHORT_BLOCK_BYTES = 48  # with its offset and framing, still a safe packet
_BURST_GAP_SECONDS = 0.002  # two USB frames
_WHOLE_ATTEMPTS = 2  # most losses are chance, so the first repeat goes out whole too
_LOSSES_THAT_PROVE_A_LIMIT = 8  # in a row; one bad byte in 2,000 does that to one request in 100,000

_CORRUPT = "The image arrived damaged, or the board's flash does not keep it. Try again."
_EXPLANATIONS: dict[int, str] = {
    RuntimeStatus.NOT_AN_IMAGE: _CORRUPT,
    RuntimeStatus.BAD_CHECKSUM: _CORRUPT,
    RuntimeStatus.MISSING_FEATURE: (
        "The image needs a feature that the loader lacks. Install a current `mcupack firmware`."
    ),
    RuntimeStatus.MALFORMED: "The loader found the image malformed, at layer {detail}. Pack the model again.",
    RuntimeStatus.MISALIGNED: "The loader's slots or its arena are not aligned to 8 bytes. Correct the firmware.",
    RuntimeStatus.SELF_TEST_FAILED: (
        "The model failed its self-test: the board computes other results than the reference, so it was not made"
        " active. Install a current `mcupack firmware`; in firmware of your own, check the compiler's flags."
    ),
    RuntimeStatus.NO_NEW_INPUT: "The last run consumed the model's input. Write a new one before the next run.",
    Status.NO_MODEL: "The board holds no model. Put one there with `mcupack flash`.",
    Status.FLASH_FAILED: "The board's flash did not take what was written. It may be protected or worn out.",
}


_Result = TypeVar("_Result")


class LoaderRefusal(DeviceError):
    """The loader answered with a status other than OK."""

    def __init__(self, command: Command, status: int, detail: int = 0) -> None:
        self.status = status
        self.detail = detail
        if status in _EXPLANATIONS:
            super().__init__(_EXPLANATIONS[status].format(detail=detail))
            return
        meanings = {int(known): known.meaning for known in Status}
        cause = meanings.get(status, f"The runtime's status is {status}")
        super().__init__(f"The loader refused {command.name}. {cause}. Reset the board and try again.")


class Restarted(DeviceError):
    """The loader has forgotten the conversation."""

    def __init__(self) -> None:
        super().__init__(
            "The board restarted, or its own program took the model back, so the model's state is lost."
            " Check its power supply and try again."
        )


def despite_restarts(attempt: Callable[[], _Result]) -> _Result:
    """Starts `attempt` again each time that the board restarts under it."""
    for _ in range(_MOST_RESTARTS - 1):
        try:
            return attempt()
        except Restarted:
            continue
    return attempt()


class LoaderChannel:
    def __init__(self, port: Port) -> None:
        self.port = port
        self._sequence = 0
        self._unfinished_frame = b""
        self._long_packets_lost = 0  # in a row

    @property
    def block_bytes(self) -> int:
        """How much data the next request should carry or ask for."""
        return _SHORT_BLOCK_BYTES if self._damages_long_packets else BLOCK_BYTES

    @property
    def notes(self) -> list[str]:
        """What the user should hear about the line."""
        if not self._damages_long_packets:
            return []
        return [f"{self.port.name} damages long packets, so short ones were sent, which is slower. {J_LINK_ADVICE}"]

    def greet(self, attempts: int = _ATTEMPTS) -> bytes | None:
        """What the loader says of itself, or None where no loader answers."""
        reply = self._exchange(frames.HELLO, _patience(0, attempts), _GREETING_BYTES)
        return reply.payload if reply else None

    def request(
        self,
        command: Command,
        payload: bytes = b"",
        *,
        busy: float = 0,
        reply_bytes: int = RESULT_BYTES,
        attempts: int = _ATTEMPTS,
    ) -> bytes:
        """Returns the reply's payload. `busy` is the most seconds that the board may work on the request."""
        self._sequence = (self._sequence + 1) % 0x10000
        request = SerialFrame(command, sequence=self._sequence, payload=payload)
        reply = self._exchange(request, _patience(busy, attempts), reply_bytes)
        if reply is None:
            raise DeviceError(
                f"The loader on {self.port.name} stopped answering (at {command.name}). Check the cable and the power,"
                f" and try again; an interrupted push goes on where it stopped. {J_LINK_ADVICE}"
            )
        if reply.status == Status.NOT_GREETED:
            self.greet()
            raise Restarted
        if reply.status != RuntimeStatus.OK:
            raise LoaderRefusal(command, reply.status, FailureReply.parse(reply.payload).detail)
        return reply.payload

    @property
    def _damages_long_packets(self) -> bool:
        return self._long_packets_lost >= _LOSSES_THAT_PROVE_A_LIMIT

    def _exchange(self, request: SerialFrame, patience: Iterator[float], reply_bytes: int) -> SerialFrame | None:
        encoded = request.encode()
        is_long = len(encoded) > SAFE_PACKET_BYTES
        round_trip = _LATENCY_SECONDS + self.port.seconds_for(len(encoded) + reply_bytes + frames.OVERHEAD_BYTES)
        for attempt, extra_seconds in enumerate(patience):
            in_bursts = is_long and (attempt >= _WHOLE_ATTEMPTS or self._damages_long_packets)
            if in_bursts:  # each has left the adapter before the next is written
                self.port.write_in_bursts(encoded, self.port.seconds_for(BURST_BYTES) + _BURST_GAP_SECONDS)
            else:
                self.port.write(encoded)
            reply = self._await_reply(request, round_trip + extra_seconds)
            if is_long and not in_bursts:
                self._long_packets_lost = 0 if reply else self._long_packets_lost + 1
            if reply:
                return reply
        return None

    def _await_reply(self, request: SerialFrame, seconds: float) -> SerialFrame | None:
        """Skips chatter, damaged frames and late replies to earlier requests."""
        deadline = time.monotonic() + seconds
        # What has arrived is read even a little past the deadline, in case this computer was the slow one.
        while time.monotonic() < deadline + _LATENCY_SECONDS:
            self._unfinished_frame += self.port.read_until(frames.DELIMITER, deadline - time.monotonic())
            if not self._unfinished_frame.endswith(frames.DELIMITER):
                return None
            frame = frames.decode(self._unfinished_frame)
            self._unfinished_frame = b""
            if frame and frame.answers(request):
                return frame
        return None


def _patience(busy: float, attempts: int) -> Iterator[float]:
    """The time to allow each attempt beyond the round trip.

    It doubles until `busy` is used up, so a lost request is noticed long before the slowest board would have finished.
    """
    wait = _LATENCY_SECONDS
    while busy > 0:
        yield min(wait, busy)
        busy -= wait
        wait = min(2 * wait, _LONGEST_WAIT_SECONDS)
    for _ in range(attempts):
        yield 0.0
