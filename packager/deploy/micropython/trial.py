"""Loads a model into a board's RAM alone, with the module and the native code. No file is written or needed."""

from dataclasses import dataclass

from packager.deploy.micropython.channel import BoardError
from packager.deploy.micropython.files import MODULE_PATH
from packager.deploy.micropython.native_interface import SESSION_BYTES
from packager.deploy.micropython.remote import Remote
from packager.errors import DoesNotFitError
from packager.image.reader import Image
from packager.progress import Progress


@dataclass
class RamTrial:
    remote: Remote
    image: Image
    native: bytes  # the .mpy file
    heap_bytes: int
    progress: Progress

    def load(self) -> None:
        # The names are not those of stored modules, which boot.py may have imported.
        try:
            self._import("trial_native", self.native)  # first, since for a moment it is in RAM twice
            self._import("trial_module", MODULE_PATH.read_bytes())
            self._send_image()
            self.remote.call("load_trial")
        except BoardError as error:
            if not error.reason.startswith("MemoryError"):
                raise
            raise DoesNotFitError(
                "The board's heap has no room to try this model beside what the board stores. Store it with "
                "`mcupack flash`, which can leave the weights in flash, and run this command again."
            ) from error

    def _import(self, name: str, content: bytes) -> None:
        remote = self.remote
        remote.fit_pieces_to(self.heap_bytes - 2 * len(self.native))
        remote.define("put", "import_from_ram")  # before the file, lest they lie behind it and split the heap
        remote.call("open_in_ram", len(content))
        for start in range(0, len(content), remote.piece_bytes):
            piece = content[start : start + remote.piece_bytes]
            remote.call("put", data=piece)
            self.progress("Sending the runtime", start + len(piece), len(content))
        remote.call("import_from_ram", name)

    def _send_image(self) -> None:
        remote = self.remote
        data = self.image.data
        # The arena's room is taken now, while the heap is in one piece.
        remote.call("reserve_trial", len(data), SESSION_BYTES + self.image.arena_bytes)
        remote.fit_pieces_to(remote.call("free_heap") // 2)
        for start in range(0, len(data), remote.piece_bytes):
            piece = data[start : start + remote.piece_bytes]
            remote.call("write_trial_image", start, data=piece)
            self.progress("Sending the image", start + len(piece), len(data))
