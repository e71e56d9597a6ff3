"""The loader's commands, statuses and records: the one place where they are written down.

`python -m tools.generate_protocol` makes firmware_stubs/loader/loader_protocol.h and the tables of docs/protocol.md
from this file. Boards keep their loader for years, so nothing here ever changes its number or its meaning. A new
command comes with an `Ability` that announces it, and the greeting grows only at its end.
"""

from ctypes import LittleEndianStructure, c_char, c_uint8, c_uint16, c_uint32, sizeof
from enum import IntEnum, IntFlag
from typing import Self

from packager.image.slot import NAME_BYTES, SlotLabel

VERSION = 1
BLOCK_BYTES = 512  # the most data in one frame
ERASE_STRIDE_BYTES = 4096  # one ERASE stops after about this much, to keep the poll short
SUMMED_BYTES = 256  # what one BlockSums covers
SUM_MULTIPLIER = 0x9E3779B1  # 2^32 over the golden ratio, as in Fibonacci hashing
REPLY = 0x80  # added to the command in a reply
NO_SLOT = 2
ANY_CORE = 0xFF  # a portable build, which runs images for every core
LAYOUT_MASK_BYTES = 16


class WireRecord(LittleEndianStructure):
    """Fields at their natural alignment, as in C."""

    @classmethod
    def parse(cls, data: bytes) -> Self:
        """Fields that an older loader does not send are 0, and those that a newer one adds are left out."""
        return cls.from_buffer_copy(data.ljust(sizeof(cls), b"\0"))


def _words(*names: str) -> list[tuple[str, type[c_uint32]]]:
    return [(name, c_uint32) for name in names]


class FrameHead(WireRecord):
    """A reply repeats its request's sequence. A request's status is 0."""

    _fields_ = (("command", c_uint8), ("status", c_uint8), ("sequence", c_uint16))


class Greeting(WireRecord):
    """A room is the largest image that fits. Layouts and features have one bit each, by their number in the image."""

    _fields_ = (
        *_words("protocol_version", "image_version", "core", "arena_bytes"),
        *_words("first_slot_room", "second_slot_room", "both_slots_room", "timer_hz"),
        ("layouts", c_uint8 * LAYOUT_MASK_BYTES),
        *_words("program_bytes"),
        # The greeting of the first loaders ends here.
        *_words("abilities", "features"),
        ("more_layouts", c_uint8 * LAYOUT_MASK_BYTES),
    )


class SlotList(WireRecord):
    """A slot with no model that this firmware can run has a label of zeros."""

    _fields_ = (*_words("active_slot"), ("labels", SlotLabel * 2))


class BlockSums(WireRecord):
    """Two unrelated sums: the host tries them at so many offsets that one alone would match by chance."""

    _fields_ = _words("crc", "hash")


class AtOffset(WireRecord):
    """Any data follows it."""

    _fields_ = _words("offset")


class SumsRequest(WireRecord):
    _fields_ = _words("first_block")


class ReadRequest(WireRecord):
    _fields_ = _words("offset", "bytes")


class ExcerptRequest(WireRecord):
    _fields_ = _words("slot", "offset")


class StepRequest(WireRecord):
    _fields_ = _words("steps", "from_start")


class ReadingsRequest(WireRecord):
    """The readings follow it: int16 where `are_int16` is not 0, and else float32."""

    _fields_ = _words("are_int16")


class FeedRequest(WireRecord):
    """Stored values follow it. Where `begins` is not 0, they are an input's first."""

    _fields_ = _words("begins")


class BorrowRequest(WireRecord):
    _fields_ = _words("image_checksum")


class BeginRequest(WireRecord):
    _fields_ = (
        *_words("image_bytes", "image_checksum", "may_take_both_slots", "most_kept_bytes"),
        ("name", c_char * NAME_BYTES),
    )


class CopyRequest(WireRecord):
    _fields_ = _words("offset", "source_offset", "bytes")


class DiscardRequest(WireRecord):
    _fields_ = _words("slot")


class TryRequest(WireRecord):
    _fields_ = _words("image_bytes", "image_checksum", "arena_bytes")


class RunReply(WireRecord):
    _fields_ = _words("ticks", "steps")


class ReadingsReply(WireRecord):
    _fields_ = _words("ticks", "results")


class BeginReply(WireRecord):
    _fields_ = _words("kept_bytes", "kept_crc")


class EraseReply(WireRecord):
    _fields_ = _words("erased_bytes", "total_bytes")


class TryReply(WireRecord):
    _fields_ = _words("in_ram")


class FailureReply(WireRecord):
    """What comes with a status other than OK."""

    _fields_ = _words("detail")


class Command(IntEnum):
    """A number, the record that starts the request, the record of the reply, and what the command does."""

    request: type[WireRecord] | None
    reply: type[WireRecord] | None
    meaning: str

    def __new__(
        cls, number: int, request: type[WireRecord] | None, reply: type[WireRecord] | None, meaning: str
    ) -> Self:
        command = int.__new__(cls, number)
        command._value_ = number
        command.request = request
        command.reply = reply
        command.meaning = meaning
        return command

    HELLO = ord("m"), None, Greeting, "Starts a conversation, and ends what an earlier one borrowed or tried"
    DESCRIBE = 1, AtOffset, None, "Replies with up to 512 bytes of the target's file, as JSON"
    MODELS = 2, None, SlotList, "Lists the stored models. Slot 2 is active where there is none"
    SUMS = 3, SumsRequest, BlockSums, "Replies once for each of up to 64 blocks of 256 bytes of the active image"
    READ = 4, ReadRequest, None, "Replies with up to 512 bytes of the arena"
    EXCERPT = (
        5,
        ExcerptRequest,
        None,
        "Replies with up to 512 bytes of a stored image's head or texts, and never its weights."
        " Needs the ability EXCERPTS",
    )

    WRITE = 16, AtOffset, None, "Puts the bytes that follow into the arena"
    RESET = 17, None, None, "Gives the model fresh state"
    RUN = (
        18,
        None,
        RunReply,
        "Runs one inference, unless the last one consumed an input that has not been written since",
    )
    STEP = 19, StepRequest, RunReply, "Runs the next steps of an inference"
    RELEASE = 20, None, None, "Gives the active model back to the board's own program"
    BORROW = 21, BorrowRequest, None, "Opens the image of either slot, sealed or not, as a guest"
    PUSH = 22, ReadingsRequest, ReadingsReply, "Pushes up to 512 bytes of readings to a stream. Needs the ability PUSH"
    FEED = 23, FeedRequest, ReadingsReply, "Feeds up to 512 bytes of an input's rows. Needs the feature Rows"

    BEGIN = 32, BeginRequest, BeginReply, "Starts an update, or resumes an interrupted one"
    ERASE = 33, None, EraseReply, "Erases part of what the image needs. The host repeats it until all is erased"
    PROGRAM = 34, AtOffset, None, "Adds the bytes that follow, up to 512, to the image"
    COPY = 35, CopyRequest, None, "Adds bytes of the active image to the new one"
    COMMIT = 36, None, None, "Validates and self-tests the update, and makes it the active model"
    DISCARD = 37, DiscardRequest, None, "Erases a slot's label"
    TRY = 38, TryRequest, TryReply, "Starts a trial in spare RAM or free flash. Needs the ability TRIALS"
    TEST = 39, None, None, "Validates the trial, opens it as a guest, and self-tests it. Needs the ability TRIALS"


# These only look. Every other command changes something, so a repeat of it gets the remembered reply.
QUERIES = (Command.HELLO, Command.DESCRIBE, Command.MODELS, Command.SUMS, Command.READ, Command.EXCERPT)
RESULT_BYTES = 8  # of the reply to a command that changes something, padded with zeros


class Ability(IntFlag):
    """What a loader can do beyond the first loaders."""

    TRIALS = 1
    PUSH = 2
    EXCERPTS = 4


class Status(IntEnum):
    """The loader's own. The numbers below 32 are the runtime's `mcupack_status`."""

    meaning: str

    def __new__(cls, number: int, meaning: str) -> Self:
        status = int.__new__(cls, number)
        status._value_ = number
        status.meaning = meaning
        return status

    BAD_REQUEST = 32, "The request is unknown, cut short, out of range or out of order"
    NOT_GREETED = 33, "The loader has restarted, or its program took the model back"
    NO_MODEL = 34, "There is no such model"
    NO_ROOM = 35, "The image is too large. For a trial, the detail is the largest that would fit"
    NO_FALLBACK = 36, "The update would overwrite the active model, or take both slots, and may not"
    FLASH_FAILED = 37, "The flash did not read back as written"


class RuntimeStatus(IntEnum):
    """The values of `mcupack_status` that the host explains. The generated header checks them against mcupack.h."""

    OK = 0
    NOT_AN_IMAGE = 1
    BAD_CHECKSUM = 3
    MISSING_FEATURE = 5
    MALFORMED = 7
    MISALIGNED = 8
    SELF_TEST_FAILED = 10
    NO_NEW_INPUT = 11
