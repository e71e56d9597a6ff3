"""Runs batches of jobs in Unicorn or in QEMU.

With `count`, a result has the instructions of its first sample. With `trimmed`, only the jobs' own kernels are built.
"""

import tempfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

import unicorn

from packager.emulator.counting import count_call
from packager.emulator.cpu import REGISTERS, make_cpu, run_cpu
from packager.errors import DeviceError
from packager.sizes import round_up
from packager.target.cores import Core
from packager.toolchain.elf import read_program
from tools.bare import xtensa
from tools.bare.jobs import BareFailure, Job, JobBatch, JobResult, header_of
from tools.bare.machines import MACHINES, MOST_SECONDS, SPINS, STACK_BYTES, build_driver, run_machine

_PAGE = 4096


def _layouts_of(jobs: Sequence[Job]) -> set[str]:
    return {name for job in jobs for name in job.image.layouts}


def _driver(jobs: Sequence[Job], core: Core, trimmed: bool) -> Path:
    return build_driver(core, _layouts_of(jobs) if trimmed else None)


def run_job_in_unicorn(job: Job, core: Core, count: bool = False, trimmed: bool = False) -> JobResult:
    machine = MACHINES[core.name]
    registers = REGISTERS[core.family]
    program = read_program(_driver([job], core, trimmed))
    batch = JobBatch([job], machine.batch, timed=False)
    symbols = program.symbols

    cpu = make_cpu(core)
    cpu.mem_map(program.start, round_up(len(program.binary), _PAGE), unicorn.UC_PROT_READ | unicorn.UC_PROT_EXEC)
    cpu.mem_write(program.start, program.binary)
    cpu.mem_map(
        machine.memory, round_up(STACK_BYTES + len(batch.memory), _PAGE), unicorn.UC_PROT_READ | unicorn.UC_PROT_WRITE
    )
    cpu.mem_write(machine.batch, bytes(batch.memory))
    cpu.reg_write(registers.sp, machine.batch)
    cpu.hook_add(unicorn.UC_HOOK_CODE, lambda *_: cpu.emu_stop(), begin=symbols["finish"], end=symbols["finish"])

    counted = None
    with suppress(DeviceError):  # the batch's check says what was going on, and where
        at = run_cpu(
            cpu, core, symbols["run_jobs"], until=symbols["mcupack_run"] if count else None, seconds=MOST_SECONDS
        )
        if at == symbols["mcupack_run"]:
            counted = count_call(cpu, core, symbols["mpk_run_layout"], machine.memory, MOST_SECONDS)
            run_cpu(cpu, core, cpu.reg_read(registers.pc), seconds=MOST_SECONDS)
    after = bytes(cpu.mem_read(machine.batch, len(batch.memory)))
    batch.check(after, program, cpu.reg_read(registers.pc))
    return batch.result(after, 0, counted)


def run_jobs_in_qemu(jobs: Sequence[Job], core: Core, count: bool = False, trimmed: bool = False) -> list[JobResult]:
    """All in one start of QEMU. Counts come from a timer that follows the instruction count; they have no cycles."""
    if core.family == "xtensa":  # which is always trimmed
        batch = JobBatch(jobs, MACHINES[core.name].batch, timed=count)
        after = xtensa.run_driver(core, _layouts_of(jobs), bytes(batch.memory))
        batch.check(after, program=None)
        return _results(batch, after, count)
    return run_driver_in_qemu(_driver(jobs, core, trimmed), jobs, core, count)


def run_driver_in_qemu(driver: Path, jobs: Sequence[Job], core: Core, count: bool) -> list[JobResult]:
    """`driver` is driver.c, linked with any build of the runtime."""
    machine = MACHINES[core.name]
    batch = JobBatch(jobs, machine.batch, timed=count)
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "batch").write_bytes(batch.memory)
        run_qemu(core, driver, Path(folder), "-device", f"loader,file=batch,addr={machine.batch},force-raw=on")
        after = Path(folder, "results").read_bytes()
    batch.check(after, read_program(driver))
    return _results(batch, after, count)


def _results(batch: JobBatch, after: bytes, count: bool) -> list[JobResult]:
    # The driver has timed a loop of known length, which shows that the timer counts instructions.
    spun = int(header_of(after)["spin_instructions"]) - int(header_of(after)["idle_instructions"])
    if count and spun != 2 * SPINS:
        raise BareFailure(f"QEMU's timer counted {spun} instructions in a loop of {2 * SPINS}")
    indices = range(len(batch.jobs))
    return [batch.result(after, index, batch.timed_count(after, index) if count else None) for index in indices]


def run_qemu(core: Core, program: Path, folder: Path, *options: str) -> None:
    """Runs a program in `folder`, until it exits by semihosting."""
    done = run_machine(core, folder, "-kernel", str(program), *options)
    if done.returncode:
        raise BareFailure(f"QEMU ended with status {done.returncode}: {done.stderr[-2000:]!r}")
