"""The serial line between the host and an emulated UART."""

from packager.device.port import DEFAULT_BAUD

BYTE_SECONDS = 10 / DEFAULT_BAUD  # with a start bit and a stop bit


class Wire:
    """While the firmware polls, bytes arrive as it asks. While it is held up, they come at the baud rate."""

    def __init__(self) -> None:
        self.incoming = bytearray()
        self.outgoing = bytearray()
        self.starved = False  # the firmware's last look found nothing
        self._held = 0  # of `incoming`, in the receiver already
        self._spare_seconds = 0.0  # of stalls, too short so far for another byte

    def poll(self) -> bool:
        """Whether a byte is there for the firmware."""
        self.starved = not self.incoming
        return not self.starved

    def take(self, count: int) -> bytes:
        taken = bytes(self.incoming[:count])
        del self.incoming[:count]
        self._held = max(0, self._held - count)
        return taken

    def stall(self, seconds: float, depth: int) -> bool:
        """Lets time pass with the firmware held up. Returns whether a receiver of `depth` bytes lost any meanwhile."""
        if not self.incoming:
            return False
        byte_times, self._spare_seconds = divmod(self._spare_seconds + seconds, BYTE_SECONDS)
        arrived = min(len(self.incoming), self._held + int(byte_times))
        self._held = min(arrived, depth)
        del self.incoming[self._held : arrived]
        return arrived > self._held
