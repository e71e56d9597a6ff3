"""A board that runs the loader."""

import struct
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

from packager.deploy.loader import protocol
from packager.deploy.loader.channel import Channel, Refusal, Restarted
from packager.deploy.loader.identity import identify, read_slots
from packager.deploy.loader.protocol import BLOCK_BYTES, Command, Status, words
from packager.deploy.loader.transfer import Transfer
from packager.device import timing
from packager.device.board import BoardInfo, PushRequest, PushResult, StoredModel, WrongResults
from packager.device.port import Port
from packager.errors import DeviceError, InputError
from packager.image.reader import Image
from packager.image.slot import stored_name
from packager.progress import Progress, silent
from packager.target.model import Region, Target
from packager.toolchain.firmware import arena_capacity


class LoaderLink:
    """Implements packager.device.board.Link. `greeting` is the loader's answer, where the caller has one already."""

    def __init__(self, port: Port, greeting: bytes | None = None) -> None:
        self._channel = Channel(port)
        greeting = greeting or self._channel.greet()
        if greeting is None:
            raise DeviceError(f"No loader answers on {port.name}. Check the baud rate, or install `mcupack firmware`.")
        self._board = identify(self._channel, greeting)
        self._image: Image | None = None
        self._inference_seconds = 0.0

    @property
    def bytes_sent(self) -> int:
        return self._channel.port.bytes_sent

    def info(self) -> BoardInfo:
        board = self._board
        details: dict[str, str | int | bool] = {
            "core": board.target.core.name,
            "protocol_version": protocol.VERSION,
            "image_version": board.image_version,
            "arena_bytes": board.arena_bytes,
            "slot_bytes": min(board.slot_room),
            "both_slots_bytes": board.joined_room,
            "program_unit": board.program_bytes,
            "kernels": len(board.layouts),
        }
        firmware = f"mcupack loader, protocol {protocol.VERSION}"
        return BoardInfo(firmware, board.target.name, tuple(self._slots().values()), details)

    def target(self, stated: Target | None) -> Target:
        """Its RAM is cut to what the loader really offers, which is less inside a user's own firmware."""
        own = self._board.target
        target = stated or own
        if target.bare_metal is None or target.core.isa.name != own.core.isa.name:
            kind = f"has a {target.core.name}" if target.bare_metal else "runs MicroPython"
            raise DeviceError(
                f"The target {target.name} {kind}, but the board is a {own.name} with the loader on a {own.core.name}."
                " Leave out `--target`, or use another port."
            )
        lacking, ram = arena_capacity(target) - self._board.arena_bytes, target.memory.ram
        if lacking <= 0:
            return target
        return replace(target, bare_metal=replace(target.memory, ram=Region(ram.start, ram.size - lacking)))

    def push(self, request: PushRequest, progress: Progress = silent) -> PushResult:
        self._image = None  # after a failure, the board may hold either model
        try:
            result = Transfer(self._channel, self._board, request, progress).run()
        except Refusal as refusal:
            if refusal.status != Status.SELF_TEST_FAILED:
                raise
            busy = timing.scan_seconds(self._board.target, len(request.image.data))
            try:
                self._channel.request(Command.EXAMINE, words(request.image.checksum), busy)
            except Refusal:
                raise refusal from None
            self._select(request.image)
            raise WrongResults(str(refusal)) from None
        self._select(request.image)
        return result

    def _select(self, image: Image) -> None:
        self._image = image
        self._inference_seconds = timing.cycle_seconds(self._board.target, timing.inference_cycles(image))

    def reset_state(self) -> None:
        self._channel.request(Command.RESET, busy=timing.scan_seconds(self._board.target, self._board.arena_bytes))

    def infer(self, inputs: Sequence[bytes]) -> list[bytes]:
        self.write_inputs(inputs)
        self.run()
        return self.read_outputs()

    def run(self) -> float:
        """One inference on the inputs in the arena. Returns seconds by the board's own timer."""
        return self._timed(Command.RUN, b"")

    def run_steps(self, inputs: Sequence[bytes] | None, steps: int) -> float:
        if inputs is not None:
            self.write_inputs(inputs)
        return self._timed(Command.STEP, words(min(steps, 0xFFFFFFFF), inputs is not None))

    def write_inputs(self, inputs: Sequence[bytes]) -> None:
        ports = self.image.records["inputs"]
        given, wanted = [len(data) for data in inputs], ports["bytes"].tolist()
        if given != wanted:
            raise InputError(f"The model takes inputs of {wanted} bytes, not {given}.")
        for data, offset in zip(inputs, ports["offset"].tolist(), strict=True):
            for at in range(0, len(data), BLOCK_BYTES):
                self._channel.request(Command.WRITE, words(offset + at) + data[at : at + BLOCK_BYTES])

    def read_outputs(self) -> list[bytes]:
        return [self.read_arena(int(port["offset"]), int(port["bytes"])) for port in self.image.records["outputs"]]

    def read_arena(self, offset: int, count: int) -> bytes:
        if not 0 <= offset <= offset + count <= self.image.arena_bytes:
            raise InputError(f"{count} bytes from {offset} are not inside the arena of {self.image.arena_bytes}.")
        sizes = {at: min(BLOCK_BYTES, offset + count - at) for at in range(offset, offset + count, BLOCK_BYTES)}
        return b"".join(self._channel.request(Command.READ, words(at, size), 0, size) for at, size in sizes.items())

    @property
    def image(self) -> Image:
        """The one that the last push selected."""
        if self._image is None:
            raise DeviceError("No model is selected on this connection. Flash one first; an unchanged one is not sent.")
        return self._image

    def rollback(self) -> None:
        """Erases the active model, so the previous one takes over."""
        slots = list(self._slots())
        if len(slots) < 2:
            raise DeviceError("The board holds no previous model to go back to. Flash the model that you want.")
        self._discard(slots[0])

    def remove(self, name: str | None) -> None:
        """Without a name, both models go."""
        models = self._slots()
        slots = [slot for slot, model in models.items() if name is None or model.name == stored_name(name).decode()]
        if name is not None and not slots:
            held = " and ".join(repr(model.name) for model in models.values()) or "none"
            raise DeviceError(f"The board holds no model named {name!r}. It has {held}.")
        for slot in reversed(slots):  # the active one last, so that a power cut cannot make the other active
            self._discard(slot)

    def close(self) -> None:
        if self._image:
            with suppress(DeviceError):  # the board takes its model back by itself after a while
                self._channel.request(Command.RELEASE, attempts=1)
        self._image = None
        self._channel.port.close()

    def _timed(self, command: Command, payload: bytes) -> float:
        ticks, _ = struct.unpack("<II", self._channel.request(command, payload, self._inference_seconds))
        return ticks / self._board.timer_hz

    def _slots(self) -> dict[int, StoredModel]:
        try:
            return read_slots(self._channel)
        except Restarted:
            return read_slots(self._channel)

    def _discard(self, slot: int) -> None:
        self._image = None
        try:
            self._channel.request(Command.DISCARD, words(slot), timing.erase_seconds(self._board.target))
        except Restarted:
            if slot in self._slots():
                raise
