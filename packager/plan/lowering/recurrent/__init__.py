"""Layers with a memory, and loops: the layouts in kernels/recurrent."""
