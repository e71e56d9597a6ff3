"""The emulator's model of a flash cache, and the cycles that its misses add."""

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packager.emulator.cache import CacheSimulation
from packager.emulator.counting import CachedFlash, count_call
from packager.target.cache import FlashCache
from packager.target.model import Region
from tests.support.programs import RAM, LoadedProgram, assembly, build

DATA = 0x8000  # in the flash of a LoadedProgram, behind its code


def naive_misses(cache, reads):
    """Byte by byte, with the time at which each line that is held was last used."""
    last_used = {}
    misses = 0
    addresses = [address for start, size in reads for address in range(start, start + size)]
    for time, address in enumerate(addresses):
        line = address - address % cache.line_bytes
        if line not in last_used:
            misses += 1
            rivals = [other for other in last_used if (other - line) % (cache.size // cache.ways) == 0]
            if len(rivals) == cache.ways:
                del last_used[min(rivals, key=last_used.get)]
        last_used[line] = time
    return misses


@st.composite
def caches(draw):
    line_bytes = draw(st.sampled_from([4, 8, 32]))
    ways = draw(st.sampled_from([1, 2, 4, 8]))
    sets = draw(st.sampled_from([1, 2, 8, 512]))
    return FlashCache(size=line_bytes * ways * sets, ways=ways, line_bytes=line_bytes, miss_cycles=1, holds_code=True)


@pytest.mark.slow
@settings(max_examples=300, derandomize=True, deadline=None)
@given(caches(), st.data())
def test_the_simulation_agrees_with_a_naive_one_however_the_trace_is_cut(cache, data):
    # Few places, a way apart, so that reads both meet and compete.
    places = st.builds(lambda way, offset: way * cache.way_bytes + offset, st.integers(0, 10), st.integers(0, 40))
    batches = data.draw(st.lists(st.lists(st.tuples(places, st.integers(1, 40)), max_size=30), max_size=4))
    simulation = CacheSimulation(cache)
    misses = sum(simulation.misses(*np.array(batch, np.int64).reshape(-1, 2).T) for batch in batches)
    assert misses == naive_misses(cache, [read for batch in batches for read in batch])


def counted(folder, core, code, arguments, holds_code=False):
    cache = FlashCache(size=1024, ways=2, line_bytes=8, miss_cycles=56, holds_code=holds_code)
    machine = LoadedProgram(core, build(folder, core, assembly(code)))
    machine.call(*arguments)  # so that the emulator has met these pages without the hook
    machine.enter(*arguments)
    plain = count_call(machine.cpu, machine.core, 0, RAM)
    machine.enter(*arguments)
    cached = count_call(machine.cpu, machine.core, 0, RAM, flash=CachedFlash(cache, [Region(0, 0x10000)]))
    assert cached.instructions == plain.instructions
    assert cached.cycles == plain.cycles + 56 * cached.flash_misses
    return cached


# Each reads the bytes at its first argument, as many as its second says, as often as its third says.
SWEEPS = {
    "cortex-m0plus": "1: movs r3, r1; 2: subs r3, #4; push {r4}; ldr r4, [r0, r3]; pop {r4}; bne 2b; subs r2, #1; "
    "bne 1b; bx lr",
    "cortex-m33": "1: movs r3, r1; 2: subs r3, #16; add ip, r0, r3; vldm ip, {s0-s3}; bne 2b; subs r2, #1; bne 1b; "
    "bx lr",
    "rv32imc": "1: mv a3, a1; 2: addi a3, a3, -4; add a4, a0, a3; lw a4, 0(a4); bnez a3, 2b; addi a2, a2, -1; "
    "bnez a2, 1b; ret",
}


@pytest.mark.parametrize("core", SWEEPS)
@pytest.mark.parametrize(("start", "size", "misses"), [(DATA, 1024, 128), (DATA, 2048, 100 * 256), (RAM, 2048, 0)])
def test_what_fits_the_cache_is_read_once(tmp_path, core, start, size, misses):
    assert counted(tmp_path, core, SWEEPS[core], (start, size, 100)).flash_misses == misses


def test_code_misses_only_where_the_cache_holds_it(tmp_path):
    code = ".balign 8; 1: .rept 29; nop; .endr; subs r0, #1; bne 1b; bx lr"
    assert counted(tmp_path, "cortex-m0plus", code, [50]).flash_misses == 0
    assert counted(tmp_path, "cortex-m0plus", code, [50], holds_code=True).flash_misses == 64 // 8


def test_a_conditional_read_of_flash_leaves_later_instructions_alone(tmp_path):
    code = "1: cmp r1, r1; ite eq; ldreq r2, [r0]; movne r2, #0; b 2f; 2: subs r1, #1; bne 1b; bx lr"
    assert counted(tmp_path, "cortex-m4", code, (DATA, 100)).flash_misses == 1


def test_risc_v_waits_for_loads_branches_and_divisions(tmp_path):
    code = "lw a1, 0(a0); addi a2, a1, 1; lw a1, 0(a0); addi a2, a2, 1; divu a2, a2, a2; ret"
    assert counted(tmp_path, "rv32imc", code, [RAM]).cycles == 6 + 1 + 17 + 1
