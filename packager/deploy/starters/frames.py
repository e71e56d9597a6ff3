"""The starter programs for a camera model, and for any input that is fed by rows. Each shows one result."""

from packager.deploy.fed_steps import fed_rows
from packager.deploy.starters.results import result_in_c, result_in_micropython
from packager.deploy.starters.starter import Starter, indented
from packager.image.reader import Image

# A camera has its own buffer. These stand in for it, and are small so that they fit beside any model.
_WIDTH = 16
_HEIGHT = 12
_FORMATS = 'or "gray", "rgb565-be", "rgb888", "yuv422"'
_C_FORMATS = "or MCUPACK_GRAY, MCUPACK_RGB565_BE, MCUPACK_RGB888, MCUPACK_YUV422"
_SIZE_IN_MICROPYTHON = f"width, height = {_WIDTH}, {_HEIGHT}  # your camera's; any size will do"
_SIZE_IN_C = f"enum {{ WIDTH = {_WIDTH}, HEIGHT = {_HEIGHT} }}; /* your camera's; any size will do */"


def _frame_in_micropython(image: Image) -> list[str]:
    return [
        _SIZE_IN_MICROPYTHON,
        "frame = bytearray(2 * width * height)  # your camera's frame",
        f'model.predict_frame(frame, width, height, "rgb565")  # {_FORMATS}',
        *result_in_micropython(image),
    ]


def _frame_in_c(image: Image) -> list[str]:
    return [
        _SIZE_IN_C,
        "static uint8_t frame[2 * WIDTH * HEIGHT]; /* your camera's frame */",
        f"/* MCUPACK_RGB565, {_C_FORMATS} */",
        "if (mcupack_predict_frame(model, frame, sizeof frame, WIDTH, HEIGHT, MCUPACK_RGB565)) return 1;",
        *result_in_c(image),
    ]


def _camera_rows_in_micropython(image: Image) -> list[str]:
    return [
        _SIZE_IN_MICROPYTHON,
        "row = bytearray(2 * width)",
        f'model.begin_frame(width, height, "rgb565")  # {_FORMATS}',
        *_feeding_in_micropython(image, "height"),
    ]


def _camera_rows_in_c(image: Image) -> list[str]:
    return [
        _SIZE_IN_C,
        "static uint8_t row[2 * WIDTH];",
        f"if (mcupack_begin_frame(model, WIDTH, HEIGHT, MCUPACK_RGB565)) return 1; /* {_C_FORMATS} */",
        *_feeding_in_c(image, "HEIGHT"),
    ]


def _stored_rows_in_micropython(image: Image) -> list[str]:
    (tensor,) = image.inputs
    row_bytes = tensor.nbytes // fed_rows(image)
    return [
        "from array import array",
        f"row = array(model.inputs[0].typecode, bytes({row_bytes}))  # of {tensor.dtype}",
        "model.begin_input()",
        *_feeding_in_micropython(image, str(fed_rows(image))),
    ]


def _stored_rows_in_c(image: Image) -> list[str]:
    (tensor,) = image.inputs
    return [
        f"static uint8_t row[{tensor.nbytes // fed_rows(image)}]; /* of {tensor.dtype} */",
        "if (mcupack_begin_input(model)) return 1;",
        *_feeding_in_c(image, str(fed_rows(image))),
    ]


def _feeding_in_micropython(image: Image, rows: str) -> list[str]:
    loop = ["model.feed_rows(row)  # your next row, or several"]
    return [f"for _ in range({rows}):", *indented(loop), *result_in_micropython(image)]


def _feeding_in_c(image: Image, rows: str) -> list[str]:
    loop = ["if (mcupack_feed_rows(model, row, sizeof row) < 0) return 1; /* your next row, or several */"]
    return [f"for (int y = 0; y < {rows}; y++)", *indented(loop), *result_in_c(image)]


CAMERA_ROWS = Starter(
    suits=lambda image: image.meaning.feeds_rows and image.takes_frames,
    micropython=_camera_rows_in_micropython,
    c=_camera_rows_in_c,
)
STORED_ROWS = Starter(
    suits=lambda image: image.meaning.feeds_rows, micropython=_stored_rows_in_micropython, c=_stored_rows_in_c
)
FRAMES = Starter(
    suits=lambda image: image.takes_frames and len(image.inputs) == 1,
    micropython=_frame_in_micropython,
    c=_frame_in_c,
)
