"""The public Python API: everything that the command line does. docs/python.md describes it.

It prints nothing and raises only McupackError. Only the names here are public.
"""

from packager.api.board import Board, connect
from packager.api.hardware import PortInfo, TargetInfo, emulate, ports, targets
from packager.api.models import (
    evaluate,
    heard,
    inspect,
    load,
    load_samples,
    objects,
    quantize,
    real_values,
    run,
    save_outputs,
    state_notes,
    tensor_values,
    top,
)
from packager.api.targeting import Written, check, check_boards, export, firmware, gate, pack, report
from packager.board.flashing import Flashed
from packager.board.using import InUse
from packager.device.board import BoardInfo, StoredModel
from packager.errors import DeviceError, DoesNotFitError, InputError, McupackError, MismatchError, UnsupportedError
from packager.fit.summary import Alternative, Fit, FlashUse, RamUse
from packager.fit.survey import BoardFit
from packager.gate.comparison import Comparison, Figure
from packager.measure.detections import Heard
from packager.measure.differences import Difference
from packager.measure.profile import LayerCost, Profile
from packager.measure.validator import Validation
from packager.model.description import Description, LayerInfo
from packager.model.model import Model, with_steps_of
from packager.model.options import ModelOptions
from packager.model.source import TensorInfo
from packager.quantize.findings import Evaluation, LayerLoss
from packager.reference.answers import TopClass
from packager.reference.objects import FoundObject
from packager.samples.loader import Samples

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
    "FoundObject",
    "Heard",
    "InUse",
    "InputError",
    "LayerCost",
    "LayerInfo",
    "LayerLoss",
    "McupackError",
    "MismatchError",
    "Model",
    "ModelOptions",
    "PortInfo",
    "Profile",
    "RamUse",
    "Samples",
    "StoredModel",
    "TargetInfo",
    "TensorInfo",
    "TopClass",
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
    "heard",
    "inspect",
    "load",
    "load_samples",
    "objects",
    "pack",
    "ports",
    "quantize",
    "real_values",
    "report",
    "run",
    "save_outputs",
    "state_notes",
    "targets",
    "tensor_values",
    "top",
    "with_steps_of",
]
