"""Runs the models that `mcupack flash` stored on this board.

docs/micropython.md describes the API, and docs/micropython-files.md the files.

Boards get this as bytecode, since compiling it would take several times its heap: run tools/build_board_module.py
after a change. That bytecode must run on MicroPython 1.19, which mishandles what a newer compiler makes of leaving a
`with` or a `try` with `finally` early. So no `return`, `break` or `continue` stands in one.

The host serves boards that hold this module from any release. It relies on `Model(folder, manifest)`, and on a model's
`_call`, `_run`, `_read_page` and `_held`. The files of calls/ stay on a board with their models, so what they use of a
model must stay too.
"""

import gc
import os
import struct
import sys
from array import array

import uctypes

# No such module exists: the build puts a `const` in place of each name, from the host's own definitions.
from build_constants import (
    _CANNOT_RUN,
    _CHECK_PAGE,
    _CONTINUE,
    _FIELD,
    _FIELD_HEADER,
    _FIELD_INPUTS,
    _FIELD_OUTPUTS,
    _FIELD_PARAMS,
    _GET_REAL,
    _INTERFACE_TENSOR_BYTES,
    _NO_NEW_INPUT,
    _OPEN,
    _PAGE_OFFSET,
    _RESET,
    _SESSION_BYTES,
    _SET_REAL,
    _START,
    _TYPE_BOOL,
    _TYPE_FLOAT32,
    _TYPE_INT8,
    _TYPE_UINT8,
)

_SEQUENCES = (list, tuple, bytes, bytearray, array, memoryview)
# For sequence.c, which knows objects by their types. A float of 4 bytes cannot hold the last of 16,777,217's digits.
_TYPES = _SEQUENCES + (float, 8 if float(16777217) % 2 else 4)  # noqa: RUF005  (MicroPython has no * in a tuple)


def _manifests():
    # ROMFS comes last, so that a pushed model hides a packed one of the same name.
    for in_rom in (False, True):
        for entry in sys.path:
            folder = entry + "/mcupack/" if entry else "mcupack/"
            if entry.startswith("/rom") == in_rom:
                try:
                    files = os.listdir(folder[:-1])
                except OSError:
                    continue
                for file in files:
                    if file.endswith(".model"):
                        yield folder, file[:-6]


def models():
    """The names that load() takes."""
    return sorted({name for _, name in _manifests()})


def load(name):
    """Checks a stored model and readies it to run, with fresh state."""
    for folder, found in _manifests():
        if found == name:
            try:
                is_empty = os.stat(folder + name + ".model")[6] == 0  # power failed while a push was copying it
                return Model(folder, name + (".next" if is_empty else ".model"))
            except (OSError, ImportError):
                _damaged()
    raise ValueError(f"no model named {name!r}; the board has {models()}")


def _import_native(folder, name):
    """The module stays imported: an ESP32 frees native code only at a reset, so loading it again would leak."""
    sys.path.insert(0, folder[:-1])
    # New objects go behind uncollected garbage, where they would split the heap. Frequent collections keep them low.
    threshold = getattr(gc, "threshold", lambda *amount: None)  # the SAMD port has none
    before = threshold()
    threshold(gc.mem_free() // 64)
    try:
        module = __import__(name)
    except ValueError:  # it was written for other firmware
        module = __import__("mcupack_older").import_native(folder, name)
    finally:
        threshold(before)
        sys.path.pop(0)
    return module


def _damaged():
    raise ValueError("the stored model is damaged; flash it again")


def _holds_signed_bytes(first):
    """Takes a slice with a buffer's first element. Only writing to it tells: a memoryview does not show its type."""
    value = first[0]
    try:
        first[0] = -1
    except Exception:  # it is read-only, or takes no negative value
        return False
    is_signed = first[0] < 0
    first[0] = value
    return is_signed


class Tensor:
    """An input or an output, where it lies in the arena."""

    def __init__(self, model, number, record, params):
        image, memory = model._held
        self._model = model
        self._number = number
        # The record is an InterfaceTensor of image.fbs, and the tables below are in the order of its Type.
        start, size, self.scale, self.zero_point, shape, kind, rank = struct.unpack_from("<IIfiIBB", image, record)
        start += _SESSION_BYTES
        self.raw = memoryview(memory)[start : start + size]
        self.shape = struct.unpack_from(f"<{rank}i", image, params + 4 * shape)
        self.typecode = "bBBhifq"[kind]
        width = struct.calcsize(self.typecode)
        self._kind = kind
        self._count = size // width
        levels = 2 if kind == _TYPE_BOOL else 256**width
        self._low = 0 if self.typecode == "B" else -levels // 2
        self._high = self._low + levels - 1
        element = getattr(uctypes, ("INT8", "UINT8", "UINT8", "INT16", "INT32", "FLOAT32", "INT64")[kind])
        descriptor = {"raw": (uctypes.ARRAY, element | self._count)}
        self._values = uctypes.struct(uctypes.addressof(self.raw), descriptor).raw

    def __len__(self):
        return self._count

    def __getitem__(self, index):
        return self._values[self._position(index)]

    def __setitem__(self, index, value):
        self._check_value(value)
        self._values[self._position(index)] = value

    def _position(self, index):
        if not -self._count <= index < self._count:
            raise IndexError(index)
        return index % self._count

    def _check_value(self, value):
        if self._kind != _TYPE_FLOAT32:
            if isinstance(value, float):
                raise TypeError("expected integers; for real values use set_real or predict_real")
            if not self._low <= value <= self._high:
                raise ValueError(f"{value} is outside {self._low}..{self._high}")

    def _check_length(self, data, length, unit):
        if not isinstance(data, _SEQUENCES):
            raise TypeError("expected bytes, an array or a list")
        if len(data) != length:
            raise ValueError(f"expected {length} {unit} in a flat sequence, got {len(data)}")

    def set(self, data):
        """Takes an array or list of stored values or, for any type but int8, the tensor's bytes."""
        width = len(bytes(data[:1])) if isinstance(data, (bytes, bytearray, memoryview, array)) else 0
        # Bytes are copied as they are, where they can mean only one thing.
        if width == 1:
            is_signed = _holds_signed_bytes(data[:1])
            is_own_type = self._kind == (_TYPE_INT8 if is_signed else _TYPE_UINT8)
            # Fewer values than bytes cannot be taken for each other.
            is_raw = self._count < len(self.raw) and not is_signed and not isinstance(data, array)
            if is_own_type or is_raw:
                self._check_length(data, len(self.raw), "bytes")
                self.raw[:] = data
                return
        self._check_length(data, self._count, "values")
        if width == 1 and self._kind == _TYPE_INT8:
            raise TypeError(
                "unsigned bytes for an int8 input; give predict_real values scaled as in training, "
                "or int8 values in an array('b'), or write them to inputs[0].raw and call run()"
            )
        # So is an array whose items are stored as the tensor's are. Anything else goes value by value.
        if width * self._count == len(self.raw) and isinstance(data[0], float) == (self._kind == _TYPE_FLOAT32):
            self._check_value(min(data))
            self._check_value(max(data))
            self.raw[:] = uctypes.bytearray_at(uctypes.addressof(data), len(self.raw))
            return
        for index in range(self._count):
            self._check_value(data[index])
            self._values[index] = data[index]

    def get(self):
        """A copy of the stored values."""
        return array(self.typecode, uctypes.bytearray_at(uctypes.addressof(self.raw), len(self.raw)))

    def _natively(self, operation, values):
        """Gives _CANNOT_RUN for unusual values, and from the first release's native code. Python then does the work."""
        return self._model._call(operation, self._number, values) if self._model._held else _CANNOT_RUN

    def set_real(self, values):
        """Quantizes real values, rounding halves away from zero. A few may saturate, but not most."""
        self._check_length(values, self._count, "values")
        scale = self.scale
        failed = self._natively(_SET_REAL, values) if scale or self._kind == _TYPE_FLOAT32 else _CANNOT_RUN
        low = self._low - self.zero_point
        high = self._high - self.zero_point
        if failed == _CANNOT_RUN:
            outside = 0
            for index in range(self._count):
                steps = values[index]
                if scale:
                    steps /= scale
                    outside += not low - 1.5 < steps < high + 1.5  # a range of -1..1 ends one step short of 1
                    steps = int(min(max(steps, low), high) + (0.5 if steps > 0 else -0.5)) + self.zero_point
                self[index] = steps
            failed = 2 * outside > self._count
        if failed:
            raise ValueError(
                f"most values are outside {low * scale}..{high * scale}, or NaN; scale them as in training"
            )

    def get_real(self):
        """The real values that the stored ones stand for."""
        values = array("f", range(self._count))
        if self._natively(_GET_REAL, values):
            for index in range(self._count):
                values[index] = (self._values[index] - self.zero_point) * (self.scale or 1)
        return values


class Model:
    """Made by load()."""

    _manifest = None

    def __init__(self, folder, manifest):
        gc.collect()  # so that the small things fill the holes, and the large ones find one block
        # mcupack 1 WEIGHTS NATIVE_MODULE FILE OFFSET IMAGE_BYTES HEAD_BYTES ARENA_BYTES PAGE HEAD_CHECKSUM
        with open(folder + manifest) as file:
            fields = file.readline().split()
            if file.read(1):  # the first release kept labels there, one a line
                self._manifest = folder + manifest
        if fields[:2] != ["mcupack", "1"]:
            raise ValueError("the model is stored in a format that this module does not know; flash it again")
        self.weights, native, path = fields[2:5]
        offset, size, head, arena, page, checksum = map(int, fields[5:])
        native = _import_native(folder, native)
        gc.collect()
        self._file = open(path if path[0] == "/" else folder + path, "rb")  # noqa: SIM115
        gc.collect()
        image = self._take_weights(offset, size, head)
        self._open(native, image, bytearray(_SESSION_BYTES + arena), bytearray(page))
        if page and size > head and not self._pages_are_intact():
            _damaged()
        if struct.unpack_from("<I", image, self._call(_FIELD, _FIELD_HEADER))[0] != checksum:  # ROMFS was written anew
            _damaged()

    def _open(self, native, image, memory, page):
        """All that needs no file. `memory` is for native.h's session, and the arena after it."""
        self._native = native.call
        self._page = page
        self._held = image, memory  # the native code keeps their addresses
        # The session's first four fields.
        struct.pack_into("PPII", memory, 0, uctypes.addressof(image), uctypes.addressof(page), len(image), len(page))
        # An address may not fit a small int, and any other would be allocated at each call.
        self._upper = uctypes.addressof(memory) >> 16
        self._lower = uctypes.addressof(memory) & 0xFFFF
        if self._call(_OPEN, len(memory) - _SESSION_BYTES):
            _damaged()
        self.inputs = self._tensors(_FIELD_INPUTS, 0)
        self.outputs = self._tensors(_FIELD_OUTPUTS, len(self.inputs))
        if hasattr(native, "attach"):  # what only some models need comes with their native code; see calls/
            native.attach(self)

    def _take_weights(self, offset, size, head):
        if self.weights == "in-place":
            image = memoryview(self._file)[offset : offset + size]
        else:
            image = bytearray(head if self.weights == "paged" else size)
            self._file.readinto(image)
        if self.weights != "paged":
            self._file.close()
        return image

    def _pages_are_intact(self):
        # After each page, the native code says whether the checksum so far differs from that of all the constants.
        unfinished = True
        while True:
            count = self._file.readinto(self._page)
            if not count:
                return not unfinished
            unfinished = self._call(_CHECK_PAGE, count)

    def _tensors(self, field, first):
        start = self._call(_FIELD, field)
        params = self._call(_FIELD, _FIELD_PARAMS)
        count = struct.unpack_from("<I", self._held[0], start - 4)[0]  # a vector's length stands before it
        return tuple(Tensor(self, first + at, start + _INTERFACE_TENSOR_BYTES * at, params) for at in range(count))

    def _call(self, operation, argument=0, first=None, second=None):
        if not self._held:
            raise ValueError("the model is closed")
        return self._native(self._upper, self._lower, operation, argument, first, second, _TYPES)

    def _read_page(self, count):
        self._file.seek(self._call(_PAGE_OFFSET))
        if count < 0 or self._file.readinto(self._page, count) != count:
            _damaged()

    def _run(self, start):
        # The native code returns the bytes of the page that it needs next, or 0 when it is done.
        count = self._call(start)
        if count == _NO_NEW_INPUT:
            raise ValueError("the last run used up the input; write all of it again, or flash with --keep-input")
        while count:
            self._read_page(count)
            count = self._call(_CONTINUE)

    def _predict(self, inputs, write, read):
        if len(inputs) != len(self.inputs):
            raise TypeError(f"the model takes {len(self.inputs)} inputs, got {len(inputs)}")
        for index in range(len(inputs)):
            write(self.inputs[index], inputs[index])
        self.run()
        return read(self.outputs[0]) if len(self.outputs) == 1 else tuple(map(read, self.outputs))

    def run(self):
        """One inference. It may use up the inputs, and writing the next inputs may overwrite the outputs."""
        self._run(_START)

    def predict(self, *inputs):
        return self._predict(inputs, Tensor.set, Tensor.get)

    def predict_real(self, *inputs):
        return self._predict(inputs, Tensor.set_real, Tensor.get_real)

    def predict_frame(self, *frame):
        """The native module of a model that takes frames replaces this, and that of a stream replaces `push`."""
        raise ValueError("frames need --image-scale and a picture; push needs --hop")

    push = predict_frame  # a function of its own would take heap from every model

    def reset(self):
        """Returns a recurrent or streaming model to its fresh state."""
        self._call(_RESET)

    # The native module of a model with labels in its image, or with other outputs than one row, replaces these two.

    def _name(self, index):
        """A class's label or, where it has none, its index."""
        line = ""
        if self._manifest and index >= 0:
            with open(self._manifest) as file:
                for _ in range(index + 2):
                    line = file.readline()
        return line[:-1] if line else index

    def _best(self):
        scores = self.outputs[0]
        if len(self.outputs) == 1 and len(scores) > 1 and len(scores) in scores.shape:
            best = 0
            for index in range(len(scores)):
                if scores[index] > scores[best]:
                    best = index
            return self._name(best), (scores[best] - scores.zero_point) * (scores.scale or 1.0)
        return None

    def label(self, index):
        name = self._name(index)
        if name == index:
            raise IndexError(f"no label {index}; flash with --labels")
        return name

    def top(self):
        """The best class of the last result, as its label or index, and its score."""
        best = self._best()
        if not best:
            raise ValueError("no class; flash with --labels or --score-kind")
        return best

    def close(self):
        """Gives back the weights and the arena, once the program holds none of the model's tensors."""
        self._file.close()
        self._held = self._page = self._native = None
        self.inputs = self.outputs = ()
