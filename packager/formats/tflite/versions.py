"""The version that an operator must declare, so that an interpreter too old for it says so."""

from packager.graph.model import Operator

# The versions that brought int8 and int16 activations. Float operators are version 1.
_INT8_AND_INT16 = {
    **dict.fromkeys(["AVERAGE_POOL_2D", "MAX_POOL_2D", "CONCATENATION", "SOFTMAX", "MEAN", "PAD", "PADV2"], (2, 3)),
    **dict.fromkeys(["LOGISTIC", "TANH", "RELU", "RELU6", "REDUCE_MAX", "REDUCE_MIN", "DEQUANTIZE"], (2, 3)),
    **dict.fromkeys(["ADD", "RSQRT", "TRANSPOSE_CONV", "BATCH_MATMUL", "ABS", "SPLIT_V", "MIRROR_PAD"], (2, 3)),
    **dict.fromkeys(["MUL", "MAXIMUM", "MINIMUM", "PACK", "UNPACK", "SPLIT", "GATHER", "SLICE"], (2, 4)),
    **dict.fromkeys(["RESIZE_BILINEAR", "RESIZE_NEAREST_NEIGHBOR", "SPACE_TO_BATCH_ND", "BATCH_TO_SPACE_ND"], (2, 4)),
    **dict.fromkeys(["SUM", "EXP", "LOG", "SQRT", "LOG_SOFTMAX", "L2_NORMALIZATION", "SQUARED_DIFFERENCE"], (2, 2)),
    **dict.fromkeys(["ARG_MAX", "ARG_MIN", "SPACE_TO_DEPTH", "DEPTH_TO_SPACE", "STRIDED_SLICE", "DIV"], (2, 2)),
    **dict.fromkeys(["SUB", "TRANSPOSE"], (2, 5)),
    "CONV_2D": (3, 4),
    "DEPTHWISE_CONV_2D": (3, 5),
    "FULLY_CONNECTED": (4, 7),
    "LEAKY_RELU": (1, 2),
    "QUANTIZE": (1, 2),
    "SVDF": (3, 3),
    "TILE": (3, 3),
    "UNIDIRECTIONAL_SEQUENCE_LSTM": (1, 5),
}
# The versions that brought five dimensions, and the option quantized_bias_type.
_RANK_5 = {"PAD": 4, "PADV2": 4, "TRANSPOSE": 4, "STRIDED_SLICE": 4, "SLICE": 5, "SUB": 3, "MAXIMUM": 3, "MINIMUM": 3}
_BIAS_TYPE = {"CONV_2D": 8, "FULLY_CONNECTED": 11, "TRANSPOSE_CONV": 5}


def operator_version(op: Operator) -> int:
    data = op.optional_input(0)
    if data is None:
        return 1
    needed = [_version_of_features(op)]
    for_int8, for_int16 = _INT8_AND_INT16.get(op.kind, (1, 1))
    if data.dtype == "int8":
        needed.append(for_int8)
    if data.dtype == "int16":
        needed.append(for_int16)
    if len(data.shape) > 4:
        needed.append(_RANK_5.get(op.kind, 1))
    if op.options.get("quantized_bias_type", "FLOAT32") != "FLOAT32":
        needed.append(_BIAS_TYPE.get(op.kind, 1))
    return max(needed)


def _version_of_features(op: Operator) -> int:
    option = op.options.get
    match op.kind:
        case "CONV_2D" if op.input(0).shape[-1:] != op.input(1).shape[-1:]:
            return 6
        case "DEPTHWISE_CONV_2D" if (option("dilation_w_factor", 1), option("dilation_h_factor", 1)) != (1, 1):
            return 2
        case "FULLY_CONNECTED" if len(op.inputs) == 2:
            return 6
        case "FULLY_CONNECTED" if option("keep_num_dims"):
            return 5
        case "TRANSPOSE_CONV" if option("fused_activation_function", "NONE") != "NONE":
            return 4
        case "TRANSPOSE_CONV" if op.optional_input(2):
            return 3
        case "RESIZE_BILINEAR" if option("half_pixel_centers"):
            return 3
        case "RESIZE_NEAREST_NEIGHBOR" if option("half_pixel_centers") or option("align_corners"):
            return 3
        case "STRIDED_SLICE" if option("ellipsis_mask") or option("new_axis_mask"):
            return 6
        case "BROADCAST_TO":
            return 2 if op.input(0).quantization is None else 3
        case "GATHER" if option("batch_dims"):
            return 5
        case "DEQUANTIZE" if op.input(0).dtype == "float16":
            return 3
    return 1
