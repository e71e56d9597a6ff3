"""Thumb, from Armv6-M to Armv8.1-M. Capstone knows neither Helium nor its loop instructions.

The diagrams are the encodings of Arm's architecture manual. A branch counts from 4 bytes past its own address.
"""

from packager.toolchain.bits import bit_field, match_bits, signed
from packager.toolchain.decode.effect import Effect, Flow, halfword

SP = 13
LR = 14
PC = 15
_PC_AHEAD = 4

_LOAD_LITERAL = "0100 1ttt iiii iiii"  # ldr rT, [pc, #4 * i]
_POP = "1011 110p rrrr rrrr"
_ADD_TO_SP = "1011 0000 0iii iiii"
_ADD, _COMPARE, _MOVE = range(3)


def is_wide(first: int) -> bool:
    return first >= 0xE800


def decode(code: bytes, at: int) -> Effect:
    """`code` starts on a word boundary."""
    first = halfword(code, at)
    if match_bits("0100 01.. .... ....", first):
        return _high_registers(code, at)
    if not is_wide(first):
        return _narrow(first)
    bits = first << 16 | halfword(code, at + 2)
    if match_bits("1111 0... .... ....  1... .... .... ....", bits):
        return _wide_control(bits)
    if match_bits("1111 0... .... ....  0... 1101 .... ....", bits):  # arithmetic with a constant, into sp
        return _wide_stack_adjustment(bits)
    if match_bits("1110 101. .... ....  .... 1101 .... ....", bits):  # arithmetic on registers, into sp
        return Effect(4, Flow.UNKNOWN_FRAME)
    return _wide_memory(bits)


def calls_register(code: bytes, at: int) -> bool:
    return match_bits("0100 0111 1... .000", halfword(code, at)) is not None  # blx


def formed_addresses(code: bytes, start: int, end: int) -> set[int]:
    """At least all offsets that this code can form by `ldr rN, =distance` and `add rN, pc`."""
    distances = []
    origins = []
    for at in range(start, end, 2):
        if load := match_bits(_LOAD_LITERAL, halfword(code, at)):
            distances.append(_literal(code, at, load.i))
        elif match_bits("0100 0100 .111 1...", halfword(code, at)):
            origins.append(at + _PC_AHEAD)
    return {origin + distance for origin in origins for distance in distances}


def _literal(code: bytes, at: int, words_ahead: int) -> int:
    """What the load at this offset reads."""
    place = (at + _PC_AHEAD) // 4 * 4 + 4 * words_ahead
    return int.from_bytes(code[place : place + 4], "little", signed=True)


def _narrow(bits: int) -> Effect:
    if push := match_bits("1011 010r rrrr rrrr", bits):
        return Effect(2, grows=4 * push.r.bit_count())
    if pop := match_bits(_POP, bits):
        return Effect(2, Flow.END if pop.p else Flow.NEXT, grows=-4 * (pop.r.bit_count() + pop.p))
    if add := match_bits(_ADD_TO_SP, bits):
        return Effect(2, grows=-4 * add.i)
    if subtract := match_bits("1011 0000 1iii iiii", bits):
        return Effect(2, grows=4 * subtract.i)
    if cbz := match_bits("1011 .0i1 iiii i...", bits):
        return Effect(2, Flow.BRANCH, _PC_AHEAD + 2 * cbz.i)
    if it := match_bits("1011 1111 .... mmmm", bits):
        # The mask's last one marks how long the block is. With none, this is a hint such as nop.
        return Effect(2, guards=len(f"{it.m:04b}".rstrip("0")))
    if match_bits("1101 1110 .... ....", bits):  # udf
        return Effect(2, Flow.END)
    if match_bits("1101 1111 .... ....", bits):  # svc
        return Effect(2)
    if branch := match_bits("1101 .... iiii iiii", bits):
        return Effect(2, Flow.BRANCH, _PC_AHEAD + 2 * signed(branch.i, 8))
    if jump := match_bits("1110 0iii iiii iiii", bits):
        return Effect(2, Flow.JUMP, _PC_AHEAD + 2 * signed(jump.i, 11))
    return Effect(2)


def _high_registers(code: bytes, at: int) -> Effect:
    """The narrow instructions that can name sp and pc."""
    bits = halfword(code, at)
    if bx := match_bits("0100 0111 lmmm m...", bits):
        returns = not bx.l and _holds_return_address(code, at, bx.m)
        return Effect(2, Flow.END if returns else Flow.INDIRECT)
    fields = match_bits("0100 01oo dmmm mddd", bits)
    assert fields
    if fields.o == _COMPARE or fields.d not in (SP, PC):
        return Effect(2)
    if fields.d == PC:
        returns = fields.o == _MOVE and fields.m == LR
        return Effect(2, Flow.END if returns else Flow.INDIRECT)
    load = match_bits(_LOAD_LITERAL, halfword(code, at - 2))
    if fields.o == _ADD and load and load.t == fields.m:  # Armv6-M loads a large frame's size, and adds that to sp
        return Effect(2, grows=-_literal(code, at - 2, load.i))
    return Effect(2, Flow.UNKNOWN_FRAME)


def _holds_return_address(code: bytes, at: int, register: int) -> bool:
    """Armv6-M cannot pop into lr, so with spilled arguments it returns by `pop {rN}; add sp, #n; bx rN`."""
    if register == LR:
        return True
    pop = match_bits(_POP, halfword(code, at - 4))
    pops_it_alone = pop is not None and not pop.p and pop.r == 1 << register
    return pops_it_alone and match_bits(_ADD_TO_SP, halfword(code, at - 2)) is not None


def _wide_control(bits: int) -> Effect:
    if far := match_bits("1111 0sii iiii iiii  1lj1 kiii iiii iiii", bits):  # b.w, and with a link, bl
        # The two bits below the sign are stored as whether they equal it.
        top = far.s << 2 | int(far.j == far.s) << 1 | int(far.k == far.s)
        return Effect(4, Flow.CALL if far.l else Flow.JUMP, _PC_AHEAD + 2 * signed(top << 21 | far.i, 24))
    if loop := match_bits("1111 0000 0... nnnn  1100 lhhh hhhh hhh.", bits):
        distance = 4 * loop.h + 2 * loop.l
        is_loop_end = loop.n == PC  # le goes back to the loop's start, and wls forward past its end
        return Effect(4, Flow.BRANCH, _PC_AHEAD + (-distance if is_loop_end else distance))
    if match_bits("1111 0011 100. ....  10.0 .... 0000 100.", bits):  # msr to a stack pointer
        return Effect(4, Flow.UNKNOWN_FRAME)
    if match_bits("1111 0111 1111 ....  10.0 .... .... ....", bits):  # udf.w
        return Effect(4, Flow.END)
    if match_bits("1111 0.11 1... ....  10.0 .... .... ....", bits):  # hints, barriers and special registers
        return Effect(4)
    if branch := match_bits("1111 0s.. ..ii iiii  10j0 kiii iiii iiii", bits):  # on a condition
        top = branch.s << 2 | branch.k << 1 | branch.j
        return Effect(4, Flow.BRANCH, _PC_AHEAD + 2 * signed(top << 17 | branch.i, 20))
    return Effect(4)


def _wide_stack_adjustment(bits: int) -> Effect:
    if addw := match_bits("1111 0i10 000. 1101  0iii 1101 iiii iiii", bits):
        return Effect(4, grows=-addw.i)
    if subw := match_bits("1111 0i10 101. 1101  0iii 1101 iiii iiii", bits):
        return Effect(4, grows=subw.i)
    add = match_bits("1111 0i01 000. 1101  0iii 1101 iiii iiii", bits)
    subtract = match_bits("1111 0i01 101. 1101  0iii 1101 iiii iiii", bits)
    fields = add or subtract
    amount = _modified_immediate(fields.i) if fields else None
    if amount is None:
        return Effect(4, Flow.UNKNOWN_FRAME)
    return Effect(4, grows=amount if subtract else -amount)


def _modified_immediate(field: int) -> int | None:
    """A plain byte, or a rotated one. None for the forms that repeat a byte, since no frame has such a size."""
    if field <= 0xFF:
        return field
    rotation = bit_field(field, 11, 7)
    if rotation < 8:
        return None
    return (0x80 + bit_field(field, 6, 0)) << (32 - rotation)


def _wide_memory(bits: int) -> Effect:
    """Loads and stores matter where they write their address back to sp, or load sp or pc."""
    if match_bits("1110 1000 1101 ....  1111 0000 000. ....", bits):  # tbb, tbh
        return Effect(4, Flow.INDIRECT)
    if match_bits("1111 100. ...1 ....  1101 .... .... ....", bits):  # a load of sp
        return Effect(4, Flow.UNKNOWN_FRAME)
    grows = _written_back_growth(bits)
    loads_pc = (
        match_bits("1110 100. .0.1 ....  1... .... .... ....", bits)  # ldm
        or match_bits("1111 100. .101 ....  1111 .... .... ....", bits)  # ldr
    )
    if not loads_pc:
        return Effect(4, grows=grows)
    return Effect(4, Flow.END if grows else Flow.INDIRECT, grows=grows)  # only a pop into pc is a return


def _written_back_growth(bits: int) -> int:
    """The bytes that an access through sp takes from the stack. In each diagram, u says that the address goes up."""
    if access := match_bits("1110 100. u01. 1101  rrrr rrrr rrrr rrrr", bits):  # ldm, stm
        moved = 4 * access.r.bit_count()
    elif access := (
        match_bits("1110 100. u11. 1101  .... .... iiii iiii", bits)  # ldrd, strd
        or match_bits("1110 110. u.1. 1101  .... 101. iiii iiii", bits)  # vldm, vstm
    ):
        moved = 4 * access.i
    elif access := match_bits("1111 100. 0... 1101  .... 1.u1 iiii iiii", bits):  # ldr, str
        moved = access.i
    else:
        return 0
    return -moved if access.u else moved
