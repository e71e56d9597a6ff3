"""Boards, as their target files describe them, with their chips, cores and instruction sets."""
