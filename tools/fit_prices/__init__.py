"""Fits the prices of a core's int8 kernels to instruction counts from QEMU: `python -m tools.fit_prices CORE`."""
