"""Unicorn CPUs for our cores."""

import faulthandler
import sys
import threading
from dataclasses import dataclass

import unicorn
from unicorn import arm_const, riscv_const

from packager.errors import DeviceError, UnsupportedError
from packager.target.cores import Core

_NOWHERE = 0xFFFFFFFE
_IT_STATE = 0x0600FC00  # in the CPSR


@dataclass(frozen=True)
class CallRegisters:
    """Unicorn's numbers for the registers that a call uses. The result comes back in the first argument's."""

    pc: int
    sp: int
    link: int
    arguments: tuple[int, ...]
    code_bit: int  # set in every address that is jumped to


REGISTERS = {
    "arm": CallRegisters(
        pc=arm_const.UC_ARM_REG_PC,
        sp=arm_const.UC_ARM_REG_SP,
        link=arm_const.UC_ARM_REG_LR,
        arguments=tuple(getattr(arm_const, f"UC_ARM_REG_R{number}") for number in range(4)),
        code_bit=1,
    ),
    "riscv": CallRegisters(
        pc=riscv_const.UC_RISCV_REG_PC,
        sp=riscv_const.UC_RISCV_REG_SP,
        link=riscv_const.UC_RISCV_REG_RA,
        arguments=tuple(getattr(riscv_const, f"UC_RISCV_REG_A{number}") for number in range(8)),
        code_bit=0,
    ),
}


def make_cpu(core: Core) -> unicorn.Uc:
    """A CPU with no memory yet. Its FPU is on from the start, and it has no system control registers."""
    if core.unicorn_model is None:
        raise UnsupportedError(f"Unicorn cannot emulate the core {core.name}.")
    if sys.platform == "win32":
        # There Unicorn grows its buffer of translated code by catching access violations, and faulthandler, which
        # pytest turns on, would report each of them as fatal.
        faulthandler.disable()
    if core.family == "riscv":
        return unicorn.Uc(unicorn.UC_ARCH_RISCV, unicorn.UC_MODE_RISCV32)
    cpu = unicorn.Uc(unicorn.UC_ARCH_ARM, unicorn.UC_MODE_THUMB)  # UC_MODE_MCLASS would ignore the model
    cpu.ctl_set_cpu_model(getattr(arm_const, f"UC_CPU_ARM_{core.unicorn_model}"))
    return cpu


def forget_it_state(cpu: unicorn.Uc, core: Core) -> None:
    """For a callback on a load or store. Unicorn writes back the state of the IT block that the access is in, which
    translated code never clears, so that instructions after the block would become conditional too.
    """
    if core.family != "arm":
        return
    status = cpu.reg_read(arm_const.UC_ARM_REG_CPSR)
    if status & _IT_STATE:
        cpu.reg_write(arm_const.UC_ARM_REG_CPSR, status & ~_IT_STATE)


def run_cpu(cpu: unicorn.Uc, core: Core, start: int, until: int | None = None, seconds: float = 0) -> int:
    """Runs until that address, a hook's emu_stop or a time limit, and returns where it stopped."""
    registers = REGISTERS[core.family]
    if until is not None:
        cpu.ctl_flush_tb()  # code that is translated already would run past the address, and past new hooks
    alarm = threading.Timer(seconds, cpu.emu_stop)  # Unicorn's own time limit keeps a second core busy
    if seconds:
        alarm.start()
    try:
        cpu.emu_start(start | registers.code_bit, _NOWHERE if until is None else until)
    except unicorn.UcError as error:
        raise DeviceError(f"The emulated CPU faulted near {cpu.reg_read(registers.pc):#010x}: {error}.") from error
    finally:
        alarm.cancel()
    return cpu.reg_read(registers.pc)
