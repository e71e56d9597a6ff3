"""RV32IMC. The diagrams, and the orders of the bits of immediates, are those of the RISC-V manual."""

from packager.toolchain.bits import bit_field, match_bits, signed
from packager.toolchain.decode.effect import Effect, Flow, halfword

_ZERO = 0
_RA = 1
_SP = 2

_JALR = "iiiiiiiiiiii sssss ... ddddd 1100111"


def is_wide(first: int) -> bool:
    return bit_field(first, 1, 0) == 0b11


def decode(code: bytes, at: int) -> Effect:
    first = halfword(code, at)
    if not is_wide(first):
        return _compressed(first)
    bits = int.from_bytes(code[at : at + 4], "little")
    if auipc := match_bits("iiiiiiiiiiiiiiiiiiii ddddd 0010111", bits):
        jalr = match_bits(_JALR, int.from_bytes(code[at + 4 : at + 8], "little"))
        if jalr and jalr.s == auipc.d:  # together they make a far call or jump
            offset = (signed(auipc.i, 20) << 12) + signed(jalr.i, 12)
            return Effect(8, Flow.JUMP if jalr.d == _ZERO else Flow.CALL, offset)
    if jal := match_bits("iiiiiiiiiiiiiiiiiiii ddddd 1101111", bits):
        return Effect(4, Flow.JUMP if jal.d == _ZERO else Flow.CALL, _immediate(jal.i, "20|10:1|11|19:12"))
    if jalr := match_bits(_JALR, bits):
        returns = jalr.d == _ZERO and jalr.s == _RA
        return Effect(4, Flow.END if returns else Flow.INDIRECT)
    if branch := match_bits("iiiiiii ..... ..... ... iiiii 1100011", bits):
        return Effect(4, Flow.BRANCH, _immediate(branch.i, "12|10:5|4:1|11"))
    if addi := match_bits("iiiiiiiiiiii 00010 000 00010 0010011", bits):  # addi sp, sp, i
        return Effect(4, grows=-signed(addi.i, 12))
    is_store = match_bits("....... ..... ..... ... ..... 0100011", bits)  # all else names its destination in one place
    if not is_store and bit_field(bits, 11, 7) == _SP:
        return Effect(4, Flow.UNKNOWN_FRAME)
    return Effect(4)


def _compressed(bits: int) -> Effect:
    if bits == 0:  # the trap
        return Effect(2, Flow.END)
    if jump := match_bits("j01 iiiiiiiiiii 01", bits):  # c.jal, c.j
        return Effect(2, Flow.JUMP if jump.j else Flow.CALL, _immediate(jump.i, "11|4|9:8|10|6|7|3:1|5"))
    if branch := match_bits("11. iii ... iiiii 01", bits):  # c.beqz, c.bnez
        return Effect(2, Flow.BRANCH, _immediate(branch.i, "8|4:3|7:6|2:1|5"))
    jr = match_bits("100 l sssss 00000 10", bits)  # c.jr, and with a link, c.jalr
    if jr and jr.s != _ZERO:
        returns = jr.s == _RA and not jr.l
        return Effect(2, Flow.END if returns else Flow.INDIRECT)
    if addi := match_bits("000 i 00010 iiiii 01", bits):  # c.addi sp, i
        return Effect(2, grows=-signed(addi.i, 6))
    if addi16sp := match_bits("011 i 00010 iiiii 01", bits):
        return Effect(2, grows=-_immediate(addi16sp.i, "9|4|6|8:7|5"))
    writes_sp = (
        match_bits("010 . 00010 ..... 01", bits)  # c.li
        or match_bits("0.0 . 00010 ..... 10", bits)  # c.slli, c.lwsp
        or match_bits("100 . 00010 ..... 10", bits)  # c.mv, c.add
    )
    return Effect(2, Flow.UNKNOWN_FRAME if writes_sp else Flow.NEXT)


def _immediate(field: int, order: str) -> int:
    """Unscrambles a signed immediate. `order` says which of its bits the field holds, from the sign on down."""
    places: list[int] = []
    for run in order.split("|"):
        high, _, low = run.partition(":")
        places += range(int(high), int(low or high) - 1, -1)
    value = sum(bit_field(field, index, index) << place for index, place in enumerate(reversed(places)))
    return signed(value, places[0] + 1)
