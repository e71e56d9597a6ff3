"""Puts an image into a slot: resumes what was begun, copies what the board has, sends the rest, and commits."""

import struct
import zlib

from packager.deploy.loader.channel import Channel, Restarted
from packager.deploy.loader.delta import SUM_BYTES, Piece, plan_pieces
from packager.deploy.loader.identity import Identity, read_slots
from packager.deploy.loader.protocol import BLOCK_BYTES, Command, words
from packager.device import timing
from packager.device.board import PushRequest, PushResult, StoredModel
from packager.errors import DoesNotFitError
from packager.image.slot import NAME_BYTES, stored_name
from packager.progress import Progress

_MOST_RESTARTS = 8
_COPY_BYTES = 8192  # in one request


class Transfer:
    def __init__(self, channel: Channel, board: Identity, request: PushRequest, progress: Progress) -> None:
        self._channel, self._board, self._request, self._progress = channel, board, request, progress
        self._image = request.image
        self._name = stored_name(request.name)
        self._data = self._image.data + b"\xff" * (-len(self._image.data) % board.program_bytes)
        self._begun = self._has_no_fallback = False

    def run(self) -> PushResult:
        self._board.check(self._image, self._request.replace)
        for _ in range(_MOST_RESTARTS):
            try:
                return self._attempt()
            except Restarted:
                continue
        raise Restarted

    def _attempt(self) -> PushResult:
        models = read_slots(self._channel)
        slot, active = next(iter(models.items()), (None, None))
        if active and (active.checksum, active.image_bytes) == (self._image.checksum, len(self._image.data)):
            return self._result(active.name)
        size, rooms = len(self._image.data), self._board.slot_room
        overwrites = active is not None and (size > rooms[slot == 0] or active.image_bytes > rooms[slot == 1])
        if overwrites and not self._request.replace:
            raise DoesNotFitError(
                "The board's model takes both slots, so there is none for a safe update. With `--replace` the new model"
                " overwrites it, which leaves no model to fall back on."
            )
        self._begun = True
        self._has_no_fallback |= overwrites or size > rooms[slot == 0]
        sums = self._read_sums(active) if active and not overwrites else []
        written = self._begin()
        self._erase()
        for piece in plan_pieces(self._data, sums, self._board.program_bytes):
            self._put(piece, max(piece.start, written))
        self._commit()
        return self._result(self._name.decode())

    def _result(self, name: str) -> PushResult:
        notes = []
        if self._has_no_fallback:
            notes.append("This update used both slots, so there is no previous model to fall back on.")
        if name != self._name.decode():
            notes.append(f"The board holds this model already, and keeps its name {name!r}.")
        elif name != self._request.name:
            notes.append(f"The board keeps {NAME_BYTES} bytes of a name, so the model is {name!r}.")
        if self._request.labels:
            notes.append("The loader does not store labels.")
        return PushResult(name, unchanged=not self._begun, notes=tuple(notes))

    def _read_sums(self, active: StoredModel) -> list[tuple[int, int]]:
        sums: list[tuple[int, int]] = []
        busy = timing.scan_seconds(self._board.target, BLOCK_BYTES // 8 * SUM_BYTES)
        while len(sums) < active.image_bytes // SUM_BYTES:
            reply = self._channel.request(Command.SUMS, words(len(sums)), busy, BLOCK_BYTES)
            if not reply:
                break
            sums += struct.iter_unpack("<II", reply)
        return sums

    def _begin(self) -> int:
        """How much of the image is in place. A power cut may have torn the last block, which then has to go."""
        written = self._ask_to_keep(len(self._data))
        if written < 0:
            written = self._ask_to_keep(max(0, -written - BLOCK_BYTES))
        return self._ask_to_keep(0) if written < 0 else written

    def _ask_to_keep(self, keep: int) -> int:
        """The bytes that the board keeps of an interrupted update, negated where they are not the image's."""
        arguments = words(len(self._image.data), self._image.checksum, self._request.replace, keep)
        busy = timing.scan_seconds(self._board.target, 2 * len(self._data))
        reply = self._channel.request(Command.BEGIN, arguments + self._name.ljust(NAME_BYTES, b"\0"), busy)
        written, checksum = struct.unpack("<II", reply)
        return written if checksum == zlib.crc32(self._data[:written]) else -written

    def _erase(self) -> None:
        erased, total, busy = 0, 1, timing.erase_seconds(self._board.target)
        while erased < total:
            erased, total = struct.unpack("<II", self._channel.request(Command.ERASE, busy=busy))
            self._progress("Erasing", erased, total)

    def _put(self, piece: Piece, start: int) -> None:
        stride = BLOCK_BYTES if piece.source is None else _COPY_BYTES
        for at in range(start, piece.end, stride):
            end = min(at + stride, piece.end)
            busy = timing.program_seconds(self._board.target, end - at)
            if piece.source is None:
                self._channel.request(Command.PROGRAM, words(at) + self._data[at:end], busy)
            else:
                self._channel.request(Command.COPY, words(at, piece.source + at - piece.start, end - at), busy)
            self._progress("Writing", end, len(self._data))

    def _commit(self) -> None:
        target = self._board.target
        testing = timing.cycle_seconds(target, 2 * timing.inference_cycles(self._image))
        self._progress("Self-testing", 0, 1)
        self._channel.request(Command.COMMIT, busy=testing + timing.scan_seconds(target, 4 * len(self._data)))
        self._progress("Self-testing", 1, 1)
