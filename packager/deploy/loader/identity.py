"""What a loader says of itself and its slots, and which images it cannot take."""

import json
import struct
from dataclasses import dataclass

from packager.deploy.loader import protocol
from packager.deploy.loader.channel import Channel
from packager.deploy.loader.protocol import BLOCK_BYTES, Command, words
from packager.device.board import StoredModel
from packager.errors import DeviceError, DoesNotFitError, InputError
from packager.image import schema
from packager.image.reader import Image
from packager.image.slot import LABEL
from packager.plan.layouts import LAYOUT_IDS
from packager.target.model import Target
from packager.target.parse import parse_target

_GREETING = struct.Struct("<8I16sI")
_ANY_CORE = 0xFF
_MOST_DESCRIPTION_BYTES = 1 << 17
_UPDATE = "Install the loader from this release, which `mcupack firmware` or `mcupack export` writes."


@dataclass(frozen=True)
class Identity:
    target: Target
    image_version: int
    isa: str | None  # None for a portable build, which runs images for every core
    layouts: frozenset[str]
    arena_bytes: int
    slot_room: tuple[int, int]  # for an image, in each slot alone
    joined_room: int
    program_bytes: int
    timer_hz: int

    def check(self, image: Image, replace: bool) -> None:
        """Raises where this loader could never run the image."""
        name, size = self.target.name, len(image.data)
        if self.image_version != schema.VERSION:
            raise DeviceError(
                f"The loader reads images of version {self.image_version}, not {schema.VERSION}. {_UPDATE}"
            )
        if self.isa and image.isa not in (self.isa, "portable"):
            raise DeviceError(
                f"The image is for another core ({image.isa}) than the board's ({self.isa}). Pack the model for {name}."
            )
        if missing := sorted(image.layouts - self.layouts):
            raise DeviceError(
                f"The board's firmware has no kernel for {', '.join(missing)}. Install one that has, with"
                f" `mcupack firmware --target {name}` and no `--for`, or `--for` this model too."
            )
        if image.arena_bytes > self.arena_bytes:
            raise DoesNotFitError(
                f"The model needs an arena of {image.arena_bytes:,} bytes, and the board has {self.arena_bytes:,}."
                " Plan it for this board, or with `--optimize ram`."
            )
        room = self.joined_room if replace else min(self.slot_room)
        if size > room:
            spanning = "With `--replace` it takes both slots, which leaves no model to fall back on."
            remedy = spanning if size <= self.joined_room else "Use a smaller model or a board with more flash."
            raise DoesNotFitError(f"The image takes {size:,} bytes, and the board has room for {room:,}. {remedy}")


def identify(channel: Channel, greeting: bytes) -> Identity:
    if (version := int.from_bytes(greeting[:4], "little")) != protocol.VERSION or len(greeting) < _GREETING.size:
        remedy = "Upgrade mcupack." if version > protocol.VERSION else _UPDATE
        raise DeviceError(f"The loader speaks protocol {version}, and this mcupack {protocol.VERSION}. {remedy}")
    _, image_version, core, arena, first, second, joined, timer_hz, mask, unit = _GREETING.unpack_from(greeting)
    held = int.from_bytes(mask, "little")
    return Identity(
        target=_read_target(channel),
        image_version=image_version,
        isa=None if core == _ANY_CORE else _isa_name(core),
        layouts=frozenset(name for name, number in LAYOUT_IDS.items() if held >> number & 1),
        arena_bytes=arena,
        slot_room=(first, second),
        joined_room=joined,
        program_bytes=unit,
        timer_hz=timer_hz,
    )


def _isa_name(core: int) -> str:
    return schema.ImageCore(core).name.lower() if core < len(schema.ImageCore) else f"core {core}"


def _read_target(channel: Channel) -> Target:
    text = b""
    while len(text) < _MOST_DESCRIPTION_BYTES:
        piece = channel.request(Command.DESCRIBE, words(len(text)), reply_bytes=BLOCK_BYTES)
        text += piece
        if len(piece) < BLOCK_BYTES:
            break
    try:
        return parse_target(dict(json.loads(text)))
    except (ValueError, TypeError, InputError) as error:
        raise DeviceError(f"The loader's description of its board makes no sense ({error}). {_UPDATE}") from error


def read_slots(channel: Channel) -> dict[int, StoredModel]:
    """The committed models by slot, with the active one first."""
    reply = channel.request(Command.MODELS, reply_bytes=4 + 2 * LABEL.size)
    active = int.from_bytes(reply[:4], "little")
    models = {
        slot: StoredModel(name.rstrip(b"\0").decode(errors="replace"), checksum, size, slot == active)
        for slot, (_, _, size, checksum, name, _) in enumerate(LABEL.iter_unpack(reply[4:]))
        if size
    }
    return dict(sorted(models.items(), key=lambda item: not item[1].active))
