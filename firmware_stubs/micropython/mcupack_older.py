"""Imports native code on MicroPython 1.19 to 1.22. Only a .zip brings this file, and only a refused import reads it.

A native .mpy file names a sub-version, which must be the firmware's own. Ours calls nothing in the firmware, so it is
right for each. This shows the file to `import` with the firmware's sub-version in its header, and writes nothing.
"""

import io
import os
import sys

_MOUNT_POINT = "/mcupack_older"
_FEATURES_AT = 2  # the header's byte with the architecture and the sub-version
_SUB_VERSION_BITS = 3
_STREAM_CLOSE = 4


class _RelabelledFile(io.IOBase):
    def __init__(self, path):
        self._file = open(path, "rb")  # noqa: SIM115

    def readinto(self, buffer):
        at = _FEATURES_AT - self._file.tell()
        count = self._file.readinto(buffer)
        if 0 <= at < count:
            sub_version = sys.implementation._mpy >> 8 & _SUB_VERSION_BITS
            buffer[at] = buffer[at] & ~_SUB_VERSION_BITS | sub_version
        return count

    def ioctl(self, request, argument):
        if request == _STREAM_CLOSE:
            self._file.close()
        return 0


class _OneFileSystem:
    def __init__(self, path):
        self._path = path

    def mount(self, *flags):
        pass

    def umount(self):
        pass

    def stat(self, path):
        if not self._path.endswith(path):  # what the native module imports is looked for here too
            raise OSError
        return os.stat(self._path)

    def open(self, path, mode):
        return _RelabelledFile(self._path)


def import_native(folder, name):
    sys.modules.pop(name, None)  # some releases keep the empty module of an import that failed
    os.mount(_OneFileSystem(folder + name + ".mpy"), _MOUNT_POINT)
    sys.path.insert(0, _MOUNT_POINT)
    try:
        return __import__(name)
    except ValueError:
        sys.modules.pop(name, None)
        raise ValueError("the model was packed for another kind of board; pack it with this one's --target")  # noqa: B904
    finally:
        sys.path.pop(0)
        os.umount(_MOUNT_POINT)
        sys.modules.pop(__name__, None)
