"""What a board's ROMFS partition holds, judged by its flash and not by what is mounted."""

from dataclasses import dataclass

from packager.deploy.micropython.files import FOLDER
from packager.deploy.micropython.storage import ROMFS_RESERVE
from packager.image import romfs

AREA_NAME = "mcupack.area"
AREA_PATH = f"/rom/{AREA_NAME}"


@dataclass(frozen=True)
class RomContents:
    area: range  # where images go: the data of our file, or where that would lie
    has_area: bool = False
    payload: range | None = None  # of the ROMFS, if there is one
    names: frozenset[str] = frozenset()  # at its top
    has_loose_data: bool = False  # bytes outside any ROMFS that are not blank
    is_mounted_elsewhere: bool = False  # or not at all: /rom does not show it

    @property
    def has_files_to_keep(self) -> bool:
        return bool(self.names - {AREA_NAME})

    def obstacle(self, allowed: bool) -> str | None:
        """Why no image may go there. `allowed` is --romfs."""
        if not self.area:
            return "The board's ROMFS is missing or full."
        if self.has_loose_data and self.payload is None:
            return (
                "The board's ROMFS partition holds data that is no ROMFS, so mcupack leaves it alone. To give it up, "
                "deploy an empty folder with `mpremote romfs deploy`, and flash with --romfs."
            )
        if self.is_mounted_elsewhere:
            return "The board's ROMFS is not mounted at /rom, where a model's weights are looked for."
        if allowed or self.has_area:
            return None
        if self.names - {FOLDER}:
            return "The board's ROMFS holds your own files. With --romfs, weights go there too and need no heap."
        if self.has_loose_data:
            return "There is data behind the board's ROMFS. With --romfs, weights overwrite it and need no heap."
        return None

    def stated_size(self, allowed: bool) -> int:
        """The size of an empty partition that has as much room for images. 0 where we may not write."""
        return 0 if self.obstacle(allowed) else len(self.area) + ROMFS_RESERVE


def survey(read: romfs.Reader, size: int, unit: int) -> RomContents:
    """For a partition of `size` bytes that is erased in units of `unit`. It looks at the ROMFS's records alone."""
    payload = romfs.find_payload(read)
    if payload is None:
        return RomContents(range(unit, size))
    entries = romfs.list_entries(read, payload)
    if area := entries.get(AREA_NAME):
        return RomContents(area, has_area=True, payload=payload, names=frozenset(entries))
    # The owner's records would move by one alignment, and our file's record would follow them.
    start = romfs.first_data_position(AREA_NAME, payload.stop + romfs.ALIGNMENT, unit)
    return RomContents(range(start, size), payload=payload, names=frozenset(entries))
