"""The processor cores that mcupack plans and compiles for."""

from dataclasses import dataclass, replace

from packager.target.instruction_sets import ARMV6M, ARMV7EM, ARMV81M, RV32, X64, XTENSA, Family, InstructionSet


@dataclass(frozen=True)
class Core:
    name: str
    isa: InstructionSet
    flags: tuple[str, ...]  # for clang; empty where the bundled compiler has no back end

    @property
    def family(self) -> Family:
        return self.isa.family


def _cortex(model: str, isa: InstructionSet, *float_flags: str) -> Core:
    name = f"cortex-{model}"
    abi = "-mfloat-abi=hard" if isa.fpu else "-mfloat-abi=soft"
    return Core(name, isa, ("--target=thumb-none-eabi", f"-mcpu={name}", *float_flags, abi))


CORES: dict[str, Core] = {
    core.name: core
    for core in (
        _cortex("m0", ARMV6M),
        _cortex("m0plus", ARMV6M),
        _cortex("m3", ARMV6M),  # it has no DSP extension, so it runs the M0's kernels
        _cortex("m4", ARMV7EM, "-mfpu=fpv4-sp-d16"),
        _cortex("m7", ARMV7EM, "-mfpu=fpv5-sp-d16"),
        _cortex("m33", ARMV7EM, "-mfpu=fpv5-sp-d16"),
        _cortex("m55", ARMV81M),
        Core("rv32imc", RV32, ("--target=riscv32-none-elf", "-march=rv32imc", "-mabi=ilp32")),
        Core("x64", X64, ("--target=x86_64-none-elf", "-mno-red-zone")),
        Core("xtensa", XTENSA, ()),
    )
}

# No target file names this one. It is found by asking a MicroPython board's chip.
M4_WITHOUT_FPU = Core(
    "cortex-m4-nofp",
    replace(ARMV7EM, fpu=False),
    ("--target=thumb-none-eabi", "-mcpu=cortex-m4+nofp", "-mfloat-abi=soft"),
)
