"""Builds an exported folder as its users' SDKs do, with gcc, for tests and benchmarks."""
