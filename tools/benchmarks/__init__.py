"""The benchmarks of docs/performance.md. Each runs as `python -m tools.benchmarks.NAME`."""
