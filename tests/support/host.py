"""The runtime compiled for this machine under ASan and UBSan. Its portable kernels run images for every core."""

import functools
import hashlib
import os
import subprocess
import tempfile
from pathlib import Path

import numpy as np
from filelock import FileLock

from packager.files import FIRMWARE_DIR
from packager.reference.samples import split_samples, stack_samples
from packager.samples.frames import as_fed
from tests.support.outside import require_program

RUNTIME = FIRMWARE_DIR / "runtime"
FLAGS = [
    *("-std=c99", "-O1", "-g1", "-Wall", "-Wextra", "-Werror", "-ffp-contract=off", f"-I{RUNTIME}"),
    *("-fsanitize=address,undefined,float-cast-overflow", "-fno-sanitize-recover=all", "-DMPK_ASSERTIONS"),
]
INEXACT_HINT = "The outputs are close to those expected. Does a Layer that rounds floats lack exact=False?"


def _digest(paths):
    return hashlib.sha256(repr(FLAGS).encode() + b"".join(path.read_bytes() for path in paths)).hexdigest()[:24]


def _build(output, arguments):
    with FileLock(f"{output}.lock"):
        if not output.exists():
            partial = output.with_suffix(".part")
            done = subprocess.run([require_program("gcc"), *FLAGS, *arguments, "-o", partial], capture_output=True)
            assert done.returncode == 0, done.stderr.decode()
            partial.rename(output)
    return output


def _build_folder():
    folder = Path(tempfile.gettempdir()) / "mcupack-host-tests"
    folder.mkdir(exist_ok=True)
    return folder


@functools.cache
def shared_library():
    """For ctypes, and so without the sanitizers, which must be loaded before Python is."""
    sources = sorted(RUNTIME.rglob("*.c"))
    name = _digest(sorted(path for path in RUNTIME.rglob("*") if path.is_file()))
    return _build(_build_folder() / f"{name}.so", ["-fno-sanitize=all", "-O0", "-shared", "-fPIC", *sources])


@functools.cache
def driver_objects():
    """The driver's own, and then the runtime's."""
    folder = _build_folder()
    headers = sorted(RUNTIME.rglob("*.h"))
    sources = [Path(__file__).with_name("host_driver.c"), *sorted(RUNTIME.rglob("*.c"))]
    return [_build(folder / f"{_digest([source, *headers])}.o", ["-c", source]) for source in sources]


@functools.cache
def driver():
    objects = driver_objects()
    return _build(_build_folder() / _digest(objects), objects)


class HostFailure(AssertionError):
    pass


def _call(command, data, first, second, stdin=b""):
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "image.mpk"
        path.write_bytes(data)
        arguments = [driver(), command, path, str(first), str(second)]
        environment = os.environ | {"ASAN_OPTIONS": "detect_leaks=0"}
        return subprocess.run(arguments, input=stdin, capture_output=True, timeout=300, env=environment)


def run_on_host(image, inputs, keep_state=False, page_bytes=0, expected=None):
    """Outputs for arrays of samples, from an arena of noise. The self-test must pass too.

    Give `expected` to have a difference in the outputs reported before the self-test's failure.
    """
    samples = split_samples(image.inputs, inputs)
    if image.meaning.feeds_rows:
        samples = [[as_fed(values, image.inputs[0])] for (values,) in samples]
    stdin = b"".join(array.tobytes() for sample in samples for array in sample)
    done = _call("run", image.data, int(keep_state), page_bytes, stdin)
    if done.returncode and not (expected and b"self-test" in done.stderr):
        raise HostFailure(done.stderr.decode()[:3000])
    record = np.dtype([(str(index), output.dtype, output.shape) for index, output in enumerate(image.outputs)])
    results = np.frombuffer(done.stdout, record, len(samples))
    outputs = stack_samples([[np.asarray(result[name]) for name in record.names] for result in results])
    if done.returncode:
        for actual, wanted in zip(outputs, expected, strict=True):
            np.testing.assert_allclose(actual, wanted, rtol=1e-4, atol=1e-4)
        raise HostFailure(f"{done.stderr.decode().strip()}. {INEXACT_HINT}")
    return outputs


def push_on_host(image, pieces):
    """For each piece, what the push returned and the outputs after it. The self-test must pass too.

    A piece is an array of float32 or of int16, or None for a reset, which returns 0.
    """
    names = [str(index) for index in range(len(image.outputs))]
    return [(int(answer["count"]), [np.asarray(answer[name]) for name in names]) for answer in _pushed(image, pieces)]


def top_statuses_on_host(image, pieces):
    """What mcupack_top returns after each piece."""
    return _pushed(image, pieces)["top_status"].tolist()


def _pushed(image, pieces):
    stdin = bytearray()
    for piece in pieces:
        values = np.zeros(0, np.int8) if piece is None else piece
        stdin += np.array([values.itemsize, values.size], "<u4").tobytes() + values.tobytes()
    done = _call("push", image.data, 0, 0, bytes(stdin))
    if done.returncode:
        raise HostFailure(done.stderr.decode()[:3000])
    outputs = [(str(index), output.dtype, output.shape) for index, output in enumerate(image.outputs)]
    return np.frombuffer(done.stdout, [("count", "<i4"), ("top_status", "<i4"), *outputs], len(pieces))


def fuzz_on_host(image, seed, count):
    """Validates `count` damaged copies and runs those that pass. Returns how many ran."""
    done = _call("fuzz", image.data, seed, count)
    if done.returncode:
        raise HostFailure(done.stderr.decode()[:3000])
    return int(done.stdout)
