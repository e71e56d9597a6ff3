"""What an update and a trial share: erasing the place that the loader chose, and filling it with the image."""

from collections.abc import Sequence
from ctypes import sizeof

from packager.deploy.loader.channel import LoaderChannel
from packager.deploy.loader.delta import Fingerprint, ImagePiece, plan_pieces
from packager.deploy.loader.identity import LoaderIdentity
from packager.deploy.loader.protocol import (
    BLOCK_BYTES,
    ERASE_STRIDE_BYTES,
    SUMMED_BYTES,
    AtOffset,
    BlockSums,
    Command,
    CopyRequest,
    EraseReply,
    SumsRequest,
)
from packager.device import timing
from packager.device.board import StoredModel
from packager.image.reader import Image
from packager.progress import Progress
from packager.sizes import pad_bytes

_COPY_BYTES = 8192  # in one request


class Upload:
    def __init__(self, channel: LoaderChannel, board: LoaderIdentity, image: Image, progress: Progress) -> None:
        self._channel = channel
        self._board = board
        self._image = image
        self._progress = progress
        self.data = pad_bytes(image.data, board.program_bytes, b"\xff")

    def read_fingerprints(self, active: StoredModel) -> list[Fingerprint]:
        """Of each block of the active image."""
        record_bytes = sizeof(BlockSums)
        busy = timing.scan_seconds(self._board.target, BLOCK_BYTES // record_bytes * SUMMED_BYTES)
        found: list[Fingerprint] = []
        while len(found) < active.image_bytes // SUMMED_BYTES:
            request = bytes(SumsRequest(first_block=len(found)))
            reply = self._channel.request(Command.SUMS, request, busy=busy, reply_bytes=BLOCK_BYTES)
            if not reply:
                break
            for offset in range(0, len(reply), record_bytes):
                sums = BlockSums.parse(reply[offset:])
                found.append(Fingerprint(sums.crc, sums.hash))
        return found

    def erase(self, enough_bytes: int | None = None) -> None:
        """Erases all that the image needs, or only until `enough_bytes` are erased."""
        busy = timing.erase_seconds(self._board.target, ERASE_STRIDE_BYTES)
        while True:
            reply = EraseReply.parse(self._channel.request(Command.ERASE, busy=busy))
            self._progress("Erasing", reply.erased_bytes, reply.total_bytes)
            if reply.erased_bytes >= min(reply.total_bytes, enough_bytes or reply.total_bytes):
                return

    def write(self, held: Sequence[Fingerprint], kept_bytes: int = 0) -> None:
        """Has the board copy the blocks that it holds, and sends the rest. The first `kept_bytes` are in place."""
        offset = kept_bytes
        for piece in plan_pieces(self.data, held, self._board.program_bytes):
            while offset < piece.end:
                offset += self._send(piece, offset) if piece.source is None else self._copy(piece, offset)
                self._progress("Writing", offset, len(self.data))

    def self_test(self, command: Command) -> None:
        """Sends COMMIT or TEST, each of which validates the image and runs it once."""
        target = self._board.target
        running = timing.cycle_seconds(target, 2 * timing.inference_cycles(self._image))
        checking = timing.scan_seconds(target, 4 * len(self.data))
        self._progress("Self-testing", 0, 1)
        self._channel.request(command, busy=running + checking)
        self._progress("Self-testing", 1, 1)

    def _send(self, piece: ImagePiece, offset: int) -> int:
        """Sends the piece's next bytes, and returns their number."""
        unit = self._board.program_bytes
        whole_units = max(unit, self._channel.block_bytes // unit * unit)
        count = min(whole_units, piece.end - offset)
        request = bytes(AtOffset(offset)) + self.data[offset : offset + count]
        self._channel.request(Command.PROGRAM, request, busy=timing.program_seconds(self._board.target, count))
        return count

    def _copy(self, piece: ImagePiece, offset: int) -> int:
        """Has the piece's next bytes copied, and returns their number."""
        assert piece.source is not None
        count = min(_COPY_BYTES, piece.end - offset)
        request = CopyRequest(offset=offset, source_offset=piece.source + offset - piece.start, bytes=count)
        self._channel.request(Command.COPY, bytes(request), busy=timing.program_seconds(self._board.target, count))
        return count
