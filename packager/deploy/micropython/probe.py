"""Asks a board what it is, and describes it as a target."""

from dataclasses import dataclass, replace

from packager.deploy.micropython.remote import Remote
from packager.errors import DeviceError, InputError, UnsupportedError
from packager.target.catalog import builtin_names, load_target
from packager.target.cores import CORES, M4_WITHOUT_FPU, Core
from packager.target.model import MPY_ARCHES, MicroPython, Target
from packager.toolchain.mpy.file import VERSION

_ARCH_NAMES = {number: name for name, number in MPY_ARCHES.items()}
_OTHER_CORES = {"x64": "x64", "xtensawin": "xtensa", "rv32imc": "rv32imc"}
_DSP_PARTS = {0xC24: "cortex-m4", 0xC27: "cortex-m7"}  # by CPUID; the later ones all run what a Cortex-M33 does
_GENERIC_TARGETS = {
    "armv6m": "generic-m0plus",
    "armv7em": "generic-m4",
    "armv81m": "generic-m55",
    "rv32": "generic-rv32",
}
# Firmware that does its floats in software may have left the FPU off.
_OLDEST = (1, 19)
_LOADER_ADVICE = "Put the bare-metal loader on the board in its place: `mcupack firmware --target T` builds it."


@dataclass(frozen=True)
class Firmware:
    version: tuple[int, ...]
    machine: str
    mpy: int  # sys.implementation._mpy, or 0
    missing_modules: tuple[str, ...]
    heap_bytes: int  # the largest free block
    emulated_target: str | None

    @property
    def arch(self) -> str | None:
        return _ARCH_NAMES.get(self.mpy >> 10 & 15)

    @property
    def sub_version(self) -> int:
        return self.mpy >> 8 & 3

    def __str__(self) -> str:
        return f"MicroPython {'.'.join(map(str, self.version))} on {self.machine}"

    def refusal(self) -> str | None:
        """Why this firmware can run no model."""
        if self.version < _OLDEST:
            return f"{self} is too old to load our code. Install 1.19 or later. Where there is none: {_LOADER_ADVICE}"
        if not self.mpy >> 10 & 15:
            return f"{self} was built without native code. {_LOADER_ADVICE}"
        if self.mpy & 255 != VERSION or self.arch is None:
            return (
                f"{self} loads .mpy files of version {self.mpy & 255} for architecture {self.mpy >> 10 & 15}, which "
                f"this mcupack cannot write. Upgrade mcupack. Failing that: {_LOADER_ADVICE}"
            )
        if needed := sorted(set(self.missing_modules) - {"deflate"}):
            return f"{self} was built without {' and '.join(needed)}. Install a standard build of MicroPython."
        return None

    def require_usable(self) -> str:
        """Returns the architecture."""
        if refusal := self.refusal():
            raise UnsupportedError(refusal)
        assert self.arch
        return self.arch


def identify(remote: Remote) -> Firmware:
    """Expects a board that was just reset."""
    version, mpy, machine, missing = remote.call("identify")
    firmware = Firmware(version, machine, mpy, tuple(missing), 0, None)
    if firmware.refusal():
        return firmware
    name, heap = remote.call("emulated") or (None, remote.call("largest_block"))
    return replace(firmware, heap_bytes=heap, emulated_target=name)


def find_core(remote: Remote, arch: str) -> Core:
    """An Arm architecture's number proves neither DSP nor Helium, so the chip is asked."""
    if arch in _OTHER_CORES:
        return CORES[_OTHER_CORES[arch]]
    part, dsp, helium = remote.call("arm_core")
    if not dsp:
        return CORES["cortex-m0plus" if arch == "armv6m" else "cortex-m3"]
    if arch not in ("armv7emsp", "armv7emdp"):
        return M4_WITHOUT_FPU
    return CORES["cortex-m55" if helium and arch == "armv7emdp" else _DSP_PARTS.get(part, "cortex-m33")]


def base_target(firmware: Firmware, core: Core, stated: Target | None) -> Target:
    """The stated or emulated target, or else one that knows only the core. Its facts are still to be measured."""
    if stated is None and firmware.emulated_target in builtin_names():
        return load_target(str(firmware.emulated_target))
    if stated is None:
        facts = MicroPython(firmware.arch, 0, False, 0, 0, None, _GENERIC_TARGETS.get(core.isa.name))
        return Target(firmware.emulated_target or "this board", str(firmware), core, micropython=facts)
    if stated.micropython is None:
        raise InputError(
            f"The board runs {firmware}, but {stated.name} is a bare-metal target. Leave --target out, or put the "
            f"loader on the board: `mcupack firmware --target {stated.name}` builds it."
        )
    if firmware.emulated_target is None and stated.core.isa.name != core.isa.name:
        raise DeviceError(
            f"The board ({firmware}) has a {core.name}, but {stated.name} has a {stated.core.name}. "
            "Check the port, or leave --target out."
        )
    return stated
