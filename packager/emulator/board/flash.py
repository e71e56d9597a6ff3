"""Flash that is stricter than any chip's: what a chip might forgive is an error here."""

from packager.target.model import BareMetal, Region

ERASED = b"\xff"

# What each byte of flash has been through since its last erase. Programming it to all ones counts too.
_FRESH = b"\0"
_PROGRAMMED = b"\1"
_STATE_BY_VALUE = _PROGRAMMED * 255 + _FRESH  # for contents that a debugger installs, where all ones means a gap


class Misuse(Exception):
    """The firmware did something to a device that the chip forbids. The message continues "The firmware ..."."""


class StrictFlash:
    def __init__(self, memory: BareMetal, contents: memoryview) -> None:
        """`contents` is the whole flash, and is erased here."""
        self._flash = memory.flash
        self._slots = memory.both_slots
        self._contents = contents
        self._contents[:] = ERASED * len(contents)
        self._states = bytearray(_FRESH * len(contents))

    def read(self, region: Region) -> bytes:
        return bytes(self._contents[self._flash.slice_of(region)])

    def erase(self, address: int) -> None:
        self._check_within_slots("erased", Region(address, 1))
        sector = self._flash.sector_at(address)
        if sector.start != address:
            raise Misuse(f"erased at {address:#010x}, where no sector starts")
        self._put(sector.start, ERASED * sector.size)

    def program(self, address: int, data: bytes) -> None:
        region = Region(address, len(data))
        self._check_within_slots("programmed", region)
        unit = self._flash.program_unit
        if address % unit or len(data) % unit:
            raise Misuse(f"programmed {region}, which is not whole units of {unit} bytes")
        span = self._flash.slice_of(region)
        if _PROGRAMMED in self._states[span]:
            raise Misuse(f"programmed {region} again without erasing it")
        self._contents[span] = data
        self._states[span] = _PROGRAMMED * len(data)

    def install(self, address: int, data: bytes) -> None:
        """As a debugger does: anywhere, after erasing every sector that the data touches."""
        for sector in self._flash.sectors_in(Region(address, len(data))):
            self._put(sector.start, ERASED * sector.size)
        self._put(address, data)

    def _put(self, address: int, data: bytes) -> None:
        span = self._flash.slice_of(Region(address, len(data)))
        self._contents[span] = data
        self._states[span] = data.translate(_STATE_BY_VALUE)

    def _check_within_slots(self, verb: str, region: Region) -> None:
        if not self._slots.contains(region):
            raise Misuse(f"{verb} flash at {region.start:#010x}, outside the slots")
