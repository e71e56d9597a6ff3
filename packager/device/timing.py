"""The longest that a board may need for its work, from data-sheet worst cases and generous cycle counts.

These set timeouts, so too long only delays an error, and too short makes one. They are no estimates of speed.
"""

import numpy as np

from packager.graph.model import Array
from packager.image.reader import Image
from packager.image.schema import ImageType
from packager.target.model import Target

_SLOWEST_CLOCK_HZ = 8_000_000  # where the target states none
_CLOCK_MARGIN = 4  # a user's firmware may run the chip slower than the target says
_ERASE_SECONDS = 0.4  # a serial NOR chip's, for one sector
_ERASE_SECONDS_PER_BYTE = 4 / (128 * 1024)  # an STM32F4's, at its lowest voltage
_PROGRAM_SECONDS_PER_BYTE = 30e-6
_CHECKSUM_CYCLES_PER_BYTE = 40
_CYCLES_PER_INTEGER_OPERATION = 16
_CYCLES_PER_FLOAT_OPERATION = 256  # on a core without an FPU
_OPERATIONS_PER_ELEMENT = 16  # to load, rescale or store it


def cycle_seconds(target: Target, cycles: int) -> float:
    return cycles * _CLOCK_MARGIN / (target.clock_hz or _SLOWEST_CLOCK_HZ)


def scan_seconds(target: Target, count: int) -> float:
    """To read and checksum this many bytes."""
    return cycle_seconds(target, count * _CHECKSUM_CYCLES_PER_BYTE)


def erase_seconds(target: Target, count: int) -> float:
    """To erase this many bytes and two more sectors: the one that they end in, and the previous model's label."""
    sizes = [run.size for run in target.memory.flash.sector_runs]
    most_sectors = count // min(sizes) + 2
    most_bytes = count + 2 * max(sizes)
    return most_sectors * _ERASE_SECONDS + most_bytes * _ERASE_SECONDS_PER_BYTE + scan_seconds(target, most_bytes)


def program_seconds(target: Target, count: int) -> float:
    return count * _PROGRAM_SECONDS_PER_BYTE + scan_seconds(target, count)


def inference_cycles(image: Image) -> int:
    cycles = 0
    for layer in image.records["layers"]:
        operand_count = int(layer["output_count"]) + int(layer["input_count"])
        operands = image.records["operands"][layer["first_operand"] :][:operand_count]
        is_float = ImageType.FLOAT32 in operands["type"]
        price = _CYCLES_PER_FLOAT_OPERATION if is_float else _CYCLES_PER_INTEGER_OPERATION
        cycles += _most_operations(layer, operands) * price
    return cycles


def _most_operations(layer: np.void, operands: Array) -> int:
    """A bound that knows no layout. The first operand is the output.

    Each pixel may meet every byte of the layer's constants, and each of its channels every tap of the window. Without
    constants, as in a product of two tensors, each channel may meet all the channels of another operand.
    """
    pixels = operands["height"].astype(int) * operands["width"]
    channels = operands["channels"].astype(int)
    taps = int(layer["window"]["height"]) * int(layer["window"]["width"])
    constant_bytes = int(layer["block_bytes"]) * int(layer["block_count"])

    per_channel = taps if constant_bytes else max(taps, int(channels.max()))
    per_pixel = constant_bytes + int(channels[0]) * per_channel
    # A window runs once for each output pixel. Other layers, such as recurrent ones, may run once for each input's.
    pixel_count = int(pixels[0] if taps > 1 else pixels.max())
    elements = int(pixels @ channels)
    return pixel_count * per_pixel + _OPERATIONS_PER_ELEMENT * elements
