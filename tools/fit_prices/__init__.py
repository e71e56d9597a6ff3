"""Fits the prices of a core's tuned kernels to instruction counts from QEMU: `python -m tools.fit_prices CORE`."""
