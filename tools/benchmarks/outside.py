"""Other projects' quantizers, to compare ours with, and their runtimes, in which the results are scored."""

import os
from pathlib import Path

import numpy as np

from packager.formats.tflite.reader import read_tflite
from packager.graph.fixed_point import dequantize, quantize
from packager.graph.model import Array

# Each is a script for `python -c`, so that its time and memory are those of a process of its own.
TENSORFLOW_CONVERTER = """
import os, sys
os.environ["TF_USE_LEGACY_KERAS"] = "1"
import numpy, tensorflow, tf_keras
model, calibration, output = sys.argv[1:]
converter = tensorflow.lite.TFLiteConverter.from_keras_model(tf_keras.models.load_model(model, compile=False))
converter.optimizations = [tensorflow.lite.Optimize.DEFAULT]
converter.representative_dataset = lambda: ([x[None].astype("float32")] for x in numpy.load(calibration)["x"])
converter.target_spec.supported_ops = [tensorflow.lite.OpsSet.TFLITE_BUILTINS_INT8]
converter.inference_input_type = converter.inference_output_type = tensorflow.int8
with open(output, "wb") as file:
    file.write(converter.convert())
"""

ONNXRUNTIME_QUANTIZER = """
import sys, numpy, onnx
from onnxruntime import quantization
model, calibration, output, scale_per, method = sys.argv[1:]
# A scale for each channel needs opset 13.
onnx.save(onnx.version_converter.convert_version(onnx.load(model), 13), output)
quantization.quant_pre_process(output, output, skip_symbolic_shape=True)
name = onnx.load(output).graph.input[0].name
feeds = ({name: x[None].astype("float32")} for x in numpy.load(calibration)["x"])
class Reader(quantization.CalibrationDataReader):
    def get_next(self):
        return next(feeds, None)
method = quantization.CalibrationMethod[method]
quantization.quantize_static(output, output, Reader(), per_channel=scale_per == "channel", calibrate_method=method)
"""


def run_in_tflite_micro(model: Path, samples: Array) -> Array:
    from tflite_micro.python.tflite_micro import runtime

    graph = read_tflite(model)
    interpreter = runtime.Interpreter.from_file(os.fspath(model), arena_size=4 << 20)
    outputs = []
    for sample in quantize(samples, graph.inputs[0]):
        interpreter.set_input(sample[None], 0)
        interpreter.invoke()
        outputs.append(interpreter.get_output(0)[0].copy())
    return dequantize(np.array(outputs), graph.outputs[0])


def run_in_onnxruntime(model: Path, samples: Array) -> Array:
    """Without the optimizations, whose fused int8 kernels cost up to 20 dB on some processors."""
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(model, options)
    return np.concatenate([session.run(None, {session.get_inputs()[0].name: x[None]})[0] for x in samples])
