"""How MicroPython calls our native code. tools/build_board_module.py writes these numbers into the C and the module.

A board keeps native code from earlier pushes, so they belong to the stored format: add to them, and change none.
"""

from enum import IntEnum

SESSION_BYTES = 160  # what the native code keeps for a model; the arena follows


class NativeOperation(IntEnum):
    """Each takes one integer and returns one. Those that run layers return how many bytes of the image the page must
    hold before they can go on, 0 when they are done, or a NativeFailure."""

    OPEN = 0  # takes the arena's size, and returns an mcupack_status
    FIELD = 1  # takes a field of the image's root table, and returns where it starts
    RESET = 2
    START = 3  # runs an inference
    CONTINUE = 4  # goes on, once the page has been read
    START_SELF_TEST = 5
    END_SELF_TEST = 6  # returns an mcupack_status
    CHECK_PAGE = 7  # takes the bytes in the page, and returns 0 once all the constants have passed through intact
    PAGE_OFFSET = 8  # returns where in the image the wanted page starts
    REWIND = 9  # readies an inference for STEP
    STEP = 10  # runs one step, for the host to time or compare
    # These take a tensor's number, in which the outputs follow the inputs, and a sequence.
    SET_REAL = 11  # returns an mcupack_status
    GET_REAL = 12


class NativeFailure(IntEnum):
    CANNOT_RUN = -1
    NO_NEW_INPUT = -2
    NOT_READINGS = -4  # what was pushed
    NOT_AUDIO = -5
    OUT_OF_RANGE = -6
    NO_BUFFER = -7  # what was given as a frame or as rows
    NOT_STORED_VALUES = -8
    MORE_ROWS = -9  # no failure: the frame is not yet complete
    # These are values of mcupack_status, negated.
    NEEDS_IMAGE_SCALE = -17
    WRONG_SIZE = -20
    NO_FRAME = -21
    TOO_MANY_ROWS = -22
    MID_FRAME = -23


class PushPhase(IntEnum):
    """The argument of the call `push`. But for the last, each returns as an operation that runs layers does."""

    PUSH_VALUES = 0
    PUSH_BYTES = 1  # the sequence is bytes or a bytearray, which only audio may be
    PUSH_ON = 2  # once the page has been read
    PUSH_RESULTS = 3  # returns how many the push gave


class FramePhase(IntEnum):
    """The argument of the calls `frame` and `feed`."""

    SET_FRAME = 0  # writes the input
    FRAME_SELF_TEST = 1  # returns 0 where it passes
    # These return how many bytes the page must hold while the rows come.
    BEGIN_FRAME = 2
    BEGIN_WHOLE_FRAME = 3
    BEGIN_INPUT = 4
    # After the last row these return as an operation that runs layers does, and MORE_ROWS before.
    FEED_ROWS = 5
    FEED_BYTES = 6  # stored values from the host, in pieces that may end anywhere
