"""The ready-made mcupack_port_ functions of an export with the loader.

To add some for an SDK, write them in firmware_stubs/export/, and list in `_CHOICES` a function that gives their
`ReadyDrivers` for the targets that they serve.
"""

from collections.abc import Callable

from packager.deploy.export.contents import ReadyDrivers
from packager.target.model import Target
from packager.toolchain.firmware import unmet_need


def _chips_own(target: Target) -> ReadyDrivers | None:
    chip = target.memory.chip
    if chip is None or not chip.in_firmware or unmet_need(target, chip):
        return None
    return ReadyDrivers(
        sources=("chips/in_firmware.c", f"chips/{chip.name}/drivers.c"),
        note=f"The five mcupack_port_ functions are ready-made. {chip.in_firmware}",
    )


_CHOICES: tuple[Callable[[Target], ReadyDrivers | None], ...] = (_chips_own,)  # the first that serves is taken


def drivers_for(target: Target) -> ReadyDrivers | None:
    return next(filter(None, (choice(target) for choice in _CHOICES)), None)
