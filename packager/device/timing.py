"""The longest that a board may need for its work, from data-sheet worst cases and generous cycle counts."""

from packager.image import schema
from packager.image.reader import Image
from packager.target.model import Target

_SLOWEST_CLOCK_HZ = 8_000_000  # where the target states none
_CLOCK_MARGIN = 4  # a user's firmware may run the chip slower than the target says
_ERASE_SECONDS = 0.4  # a serial NOR chip's, for one sector
_ERASE_SECONDS_PER_BYTE = 4 / (128 << 10)  # an STM32F4's, at its lowest voltage
_PROGRAM_SECONDS_PER_BYTE = 30e-6
_ERASE_STRIDE = 4096  # what one request erases, unless a sector is larger
_CHECKSUM_CYCLES_PER_BYTE = 40
_CYCLES_PER_OPERATION = {"int": 16, "float": 256}  # the second allows for a core without an FPU


def cycle_seconds(target: Target, cycles: int) -> float:
    return cycles * _CLOCK_MARGIN / (target.clock_hz or _SLOWEST_CLOCK_HZ)


def scan_seconds(target: Target, count: int) -> float:
    """To read and checksum this many bytes."""
    return cycle_seconds(target, count * _CHECKSUM_CYCLES_PER_BYTE)


def erase_seconds(target: Target) -> float:
    """For one request, which may also erase the previous model's label."""
    sizes = [run.size for run in target.memory.flash.sector_runs]
    sectors, count = 2 + _ERASE_STRIDE // min(sizes), 2 * max(sizes) + _ERASE_STRIDE
    return sectors * _ERASE_SECONDS + count * _ERASE_SECONDS_PER_BYTE + scan_seconds(target, count)


def program_seconds(target: Target, count: int) -> float:
    return count * _PROGRAM_SECONDS_PER_BYTE + scan_seconds(target, count)


def inference_cycles(image: Image) -> int:
    """Supposes that each of a layer's pixels meets all of its constants, or else all of its window and channels."""
    operands, cycles = image.records["operands"], 0
    for layer in image.records["layers"]:
        own = operands[layer["first_operand"] :][: int(layer["output_count"]) + int(layer["input_count"])]
        pixels, channels = own["height"].astype(int) * own["width"], own["channels"].astype(int)
        taps = int(layer["window"]["height"]) * int(layer["window"]["width"])
        constants = int(layer["block_bytes"]) * int(layer["block_count"])
        per_pixel = constants + int(channels[0]) * (taps if constants else max(taps, int(channels.max())))
        operations = int(pixels[0] if taps > 1 else pixels.max()) * per_pixel + 16 * int(pixels @ channels)
        is_float = schema.ImageType.FLOAT32 in own["type"]
        cycles += operations * _CYCLES_PER_OPERATION["float" if is_float else "int"]
    return cycles
