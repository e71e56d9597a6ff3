"""Counting in whole units, such as words, blocks and sectors."""


def divide_up(value: int, unit: int) -> int:
    """How many units it takes to hold the value."""
    return (value + unit - 1) // unit


def round_up(value: int, unit: int) -> int:
    return divide_up(value, unit) * unit


def pad_bytes(data: bytes, unit: int, filling: bytes = b"\0") -> bytes:
    """Filled up to whole units."""
    return data.ljust(round_up(len(data), unit), filling)
