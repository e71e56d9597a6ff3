"""Post-training quantization to int8. `quantizer` lists the steps, and each has a module."""
