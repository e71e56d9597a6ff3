"""Compares a model on a board with the reference, and measures what it costs there."""
