"""Reads ONNX files. `convert` walks the nodes, and `operators` says what each one becomes."""
