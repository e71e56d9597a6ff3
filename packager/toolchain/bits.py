"""Fields of machine words, numbered as data sheets and architecture manuals number them."""


def bit_field(word: int, high: int, low: int) -> int:
    """Bits `high` down to `low`, both included."""
    return (word >> low) % (1 << (high - low + 1))


def has_bit(word: int, number: int) -> bool:
    return bit_field(word, number, number) == 1


def signed(value: int, bits: int) -> int:
    """Reads a field of this many bits as two's complement."""
    return value - (1 << bits) if has_bit(value, bits - 1) else value
