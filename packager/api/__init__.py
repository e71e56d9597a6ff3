"""The public Python API: everything that the command line does. docs/python.md describes it.

It prints nothing and raises only McupackError. Only the names here are public.
"""

from packager.api.board import Board, Flashed, connect
from packager.api.checking import Alternative, Fit, FlashUse, RamUse, check
from packager.api.hardware import PortInfo, TargetInfo, emulate, ports, targets
from packager.api.model import Model, inspect, load, tensor_values
from packager.api.packing import Written, export, firmware, pack
from packager.api.quantization import evaluate, quantize
from packager.api.regression import Comparison, Figure, gate
from packager.api.reporting import report
from packager.api.running import run
from packager.api.survey import BoardFit, check_boards
from packager.device.board import BoardInfo, StoredModel
from packager.errors import DeviceError, DoesNotFitError, InputError, McupackError, MismatchError, UnsupportedError
from packager.measure.differences import Difference
from packager.measure.profile import LayerCost, Profile
from packager.measure.validator import Validation
from packager.model.description import Description, LayerInfo
from packager.model.source import TensorInfo
from packager.quantize.findings import Evaluation, LayerLoss

__all__ = [
    "Alternative",
    "Board",
    "BoardFit",
    "BoardInfo",
    "Comparison",
    "Description",
    "DeviceError",
    "Difference",
    "DoesNotFitError",
    "Evaluation",
    "Figure",
    "Fit",
    "FlashUse",
    "Flashed",
    "InputError",
    "LayerCost",
    "LayerInfo",
    "LayerLoss",
    "McupackError",
    "MismatchError",
    "Model",
    "PortInfo",
    "Profile",
    "RamUse",
    "StoredModel",
    "TargetInfo",
    "TensorInfo",
    "UnsupportedError",
    "Validation",
    "Written",
    "check",
    "check_boards",
    "connect",
    "emulate",
    "evaluate",
    "export",
    "firmware",
    "gate",
    "inspect",
    "load",
    "pack",
    "ports",
    "quantize",
    "report",
    "run",
    "targets",
    "tensor_values",
]
