"""The tables of a .tflite file. A test holds them, and the options, to the bindings that are generated from the schema.

A file is one FlatBuffer whose root is a MODEL, and any other data may follow it. The model has subgraphs, of which
each has tensors and operators. An operator names its kind by an index into the model's operator codes, and its
operands by indexes into its subgraph's tensors. A constant tensor names its values by an index into the buffers.
A union takes two fields: NAME_type says which table NAME leads to.
"""

from packager.formats.tflite.fields import (
    BOOL,
    DEPRECATED,
    INT8,
    INT32,
    TABLE,
    TABLES,
    TEXT,
    UINT8,
    UINT32,
    UINT64,
    TableSchema,
    enum,
    vector,
)

VERSION = 3
BUFFER_ALIGNMENT = 16
ABSENT = -1  # in place of the index of an optional operand

# Each builtin operator's code is its position here.
_OPERATOR_NAMES = """
    ADD AVERAGE_POOL_2D CONCATENATION CONV_2D DEPTHWISE_CONV_2D DEPTH_TO_SPACE DEQUANTIZE EMBEDDING_LOOKUP FLOOR
    FULLY_CONNECTED HASHTABLE_LOOKUP L2_NORMALIZATION L2_POOL_2D LOCAL_RESPONSE_NORMALIZATION LOGISTIC LSH_PROJECTION
    LSTM MAX_POOL_2D MUL RELU RELU_N1_TO_1 RELU6 RESHAPE RESIZE_BILINEAR RNN SOFTMAX SPACE_TO_DEPTH SVDF TANH
    CONCAT_EMBEDDINGS SKIP_GRAM CALL CUSTOM EMBEDDING_LOOKUP_SPARSE PAD UNIDIRECTIONAL_SEQUENCE_RNN GATHER
    BATCH_TO_SPACE_ND SPACE_TO_BATCH_ND TRANSPOSE MEAN SUB DIV SQUEEZE UNIDIRECTIONAL_SEQUENCE_LSTM STRIDED_SLICE
    BIDIRECTIONAL_SEQUENCE_RNN EXP TOPK_V2 SPLIT LOG_SOFTMAX DELEGATE BIDIRECTIONAL_SEQUENCE_LSTM CAST PRELU MAXIMUM
    ARG_MAX MINIMUM LESS NEG PADV2 GREATER GREATER_EQUAL LESS_EQUAL SELECT SLICE SIN TRANSPOSE_CONV SPARSE_TO_DENSE TILE
    EXPAND_DIMS EQUAL NOT_EQUAL LOG SUM SQRT RSQRT SHAPE POW ARG_MIN FAKE_QUANT REDUCE_PROD REDUCE_MAX PACK LOGICAL_OR
    ONE_HOT LOGICAL_AND LOGICAL_NOT UNPACK REDUCE_MIN FLOOR_DIV REDUCE_ANY SQUARE ZEROS_LIKE FILL FLOOR_MOD RANGE
    RESIZE_NEAREST_NEIGHBOR LEAKY_RELU SQUARED_DIFFERENCE MIRROR_PAD ABS SPLIT_V UNIQUE CEIL REVERSE_V2 ADD_N GATHER_ND
    COS WHERE RANK ELU REVERSE_SEQUENCE MATRIX_DIAG QUANTIZE MATRIX_SET_DIAG ROUND HARD_SWISH IF WHILE
    NON_MAX_SUPPRESSION_V4 NON_MAX_SUPPRESSION_V5 SCATTER_ND SELECT_V2 DENSIFY SEGMENT_SUM BATCH_MATMUL
    PLACEHOLDER_FOR_GREATER_OP_CODES CUMSUM CALL_ONCE BROADCAST_TO RFFT2D CONV_3D IMAG REAL COMPLEX_ABS HASHTABLE
    HASHTABLE_FIND HASHTABLE_IMPORT HASHTABLE_SIZE REDUCE_ALL CONV_3D_TRANSPOSE VAR_HANDLE READ_VARIABLE ASSIGN_VARIABLE
    BROADCAST_ARGS RANDOM_STANDARD_NORMAL BUCKETIZE RANDOM_UNIFORM MULTINOMIAL GELU DYNAMIC_UPDATE_SLICE RELU_0_TO_1
    UNSORTED_SEGMENT_PROD UNSORTED_SEGMENT_MAX UNSORTED_SEGMENT_SUM ATAN2 UNSORTED_SEGMENT_MIN SIGN BITCAST BITWISE_XOR
    RIGHT_SHIFT STABLEHLO_LOGISTIC STABLEHLO_ADD STABLEHLO_DIVIDE STABLEHLO_MULTIPLY STABLEHLO_MAXIMUM STABLEHLO_RESHAPE
    STABLEHLO_CLAMP STABLEHLO_CONCATENATE STABLEHLO_BROADCAST_IN_DIM STABLEHLO_CONVOLUTION STABLEHLO_SLICE
    STABLEHLO_CUSTOM_CALL STABLEHLO_REDUCE STABLEHLO_ABS STABLEHLO_AND STABLEHLO_COSINE STABLEHLO_EXPONENTIAL
    STABLEHLO_FLOOR STABLEHLO_LOG STABLEHLO_MINIMUM STABLEHLO_NEGATE STABLEHLO_OR STABLEHLO_POWER STABLEHLO_REMAINDER
    STABLEHLO_RSQRT STABLEHLO_SELECT STABLEHLO_SUBTRACT STABLEHLO_TANH STABLEHLO_SCATTER STABLEHLO_COMPARE
    STABLEHLO_CONVERT STABLEHLO_DYNAMIC_SLICE STABLEHLO_DYNAMIC_UPDATE_SLICE STABLEHLO_PAD STABLEHLO_IOTA
    STABLEHLO_DOT_GENERAL STABLEHLO_REDUCE_WINDOW STABLEHLO_SORT STABLEHLO_WHILE STABLEHLO_GATHER STABLEHLO_TRANSPOSE
    DILATE STABLEHLO_RNG_BIT_GENERATOR REDUCE_WINDOW STABLEHLO_COMPOSITE STABLEHLO_SHIFT_LEFT STABLEHLO_CBRT
    STABLEHLO_CASE
"""
OPERATORS = dict(enumerate(_OPERATOR_NAMES.split()))
OPERATOR_CODES = {name: code for code, name in OPERATORS.items()}

_TYPE_NAMES = """
    FLOAT32 FLOAT16 INT32 UINT8 INT64 STRING BOOL INT16 COMPLEX64 INT8 FLOAT64 COMPLEX128 UINT64 RESOURCE VARIANT UINT32
    UINT16 INT4 BFLOAT16 INT2 UINT4 FLOAT8_E4M3FN FLOAT8_E5M2
"""
TENSOR_TYPE = enum(*_TYPE_NAMES.split())
TYPES = dict(enumerate(TENSOR_TYPE.names))
TYPE_CODES = {name.lower(): code for code, name in TYPES.items()}

MODEL = TableSchema(
    "Model",
    version=UINT32,
    operator_codes=TABLES,
    subgraphs=TABLES,
    description=TEXT,
    buffers=TABLES,
    metadata_buffer=vector("int32"),
    metadata=TABLES,
    signature_defs=TABLES,
    external_buffer_groups=TABLES,
    external_buffers=TABLES,
)
OPERATOR_CODE = TableSchema(
    "OperatorCode", deprecated_builtin_code=INT8, custom_code=TEXT, version=INT32.defaulting_to(1), builtin_code=INT32
)
SUBGRAPH = TableSchema(
    "SubGraph",
    tensors=TABLES,
    inputs=vector("int32"),
    outputs=vector("int32"),
    operators=TABLES,
    name=TEXT,
    debug_metadata_index=INT32.defaulting_to(-1),
)
BUFFER = TableSchema("Buffer", data=vector("uint8"), offset=UINT64, size=UINT64)
METADATA = TableSchema("Metadata", name=TEXT, buffer=UINT32)
SIGNATURE = TableSchema(
    "SignatureDef", inputs=TABLES, outputs=TABLES, signature_key=TEXT, deprecated_tag=DEPRECATED, subgraph_index=UINT32
)
OPERATOR = TableSchema(
    "Operator",
    opcode_index=UINT32,
    inputs=vector("int32"),
    outputs=vector("int32"),
    builtin_options_type=UINT8,
    builtin_options=TABLE,
    custom_options=vector("uint8"),
    custom_options_format=INT8,
    mutating_variable_inputs=vector("bool"),
    intermediates=vector("int32"),
    large_custom_options_offset=UINT64,
    large_custom_options_size=UINT64,
    builtin_options2_type=UINT8,
    builtin_options2=TABLE,
    debug_metadata_index=INT32.defaulting_to(-1),
)
TENSOR = TableSchema(
    "Tensor",
    shape=vector("int32"),
    type=TENSOR_TYPE,
    buffer=UINT32,
    name=TEXT,
    quantization=TABLE,
    is_variable=BOOL,
    sparsity=TABLE,
    shape_signature=vector("int32"),
    has_rank=BOOL,
    variant_tensors=TABLES,
    external_buffer=UINT32,
)
QUANTIZATION = TableSchema(
    "QuantizationParameters",
    min=vector("float32"),
    max=vector("float32"),
    scale=vector("float32"),
    zero_point=vector("int64"),
    details_type=UINT8,
    details=TABLE,
    quantized_dimension=INT32,
)
SPARSITY = TableSchema(
    "SparsityParameters", traversal_order=vector("int32"), block_map=vector("int32"), dim_metadata=TABLES
)
SPARSE_DIMENSION = TableSchema(
    "DimensionMetadata",
    format=INT8,
    dense_size=INT32,
    array_segments_type=UINT8,
    array_segments=TABLE,
    array_indices_type=UINT8,
    array_indices=TABLE,
)
# By their codes in the unions of a SPARSE_DIMENSION.
SPARSE_INDICES = {
    1: TableSchema("Int32Vector", values=vector("int32")),
    2: TableSchema("Uint16Vector", values=vector("uint16")),
    3: TableSchema("Uint8Vector", values=vector("uint8")),
}
