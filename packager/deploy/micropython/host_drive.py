"""Notices that this computer has mounted a board's FAT as a USB drive, as it does a pyboard's.

The computer then keeps a copy of the file table, and writes that back over whatever the board has stored since.
"""

import re
import shutil
import string
import sys
from contextlib import suppress
from pathlib import Path

from packager.deploy.micropython.storage import FilesystemSpace
from packager.errors import DeviceError

_LINUX_MOUNTS = Path("/proc/mounts")


def refuse_if_mounted(space: FilesystemSpace) -> None:
    """A drive is known by its size, to the cluster: a board cannot read its own label or serial number."""
    for folder in _possible_drives():
        with suppress(OSError):
            if abs(shutil.disk_usage(folder).total - space.total_bytes) <= space.block_bytes:
                raise DeviceError(
                    f"This computer has the board's filesystem mounted at {folder}, and could overwrite what mcupack "
                    "stores there. Eject that drive, and try again. On a pyboard, pyb.usb_mode('VCP') in boot.py "
                    "keeps the drive away for good."
                )


def _possible_drives() -> list[str]:
    if sys.platform == "win32":
        return [f"{letter}:\\" for letter in string.ascii_uppercase[3:]]
    if sys.platform == "darwin":
        return [str(folder) for folder in Path("/Volumes").iterdir()]
    folders = []
    for line in _LINUX_MOUNTS.read_text(errors="replace").splitlines() if _LINUX_MOUNTS.exists() else ():
        _, folder, kind, options = line.split()[:4]
        if kind in ("vfat", "msdos") and "rw" in options.split(","):
            folders.append(re.sub(r"\\(\d{3})", lambda octal: chr(int(octal[1], 8)), folder))  # a space is \040
    return folders
