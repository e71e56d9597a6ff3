"""Serial lines with faults, to an emulated board."""

import random

import serial

from packager.device.port import READ_SLICE_SECONDS, Port


class Fault:
    """None. A subclass changes the bytes on their way."""

    def to_board(self, data):
        return data

    def to_host(self, data):
        return data


class Noise(Fault):
    """In both directions, one byte in `period` has a bit flipped, is replaced, is lost or comes twice."""

    def __init__(self, seed, period=2000):
        self._random = random.Random(seed)
        self._period = period
        self.bad_bytes = 0

    def to_board(self, data):
        return b"".join(self._pass_on(byte) for byte in data)

    to_host = to_board

    def _pass_on(self, byte):
        if self._random.randrange(self._period):
            return bytes([byte])
        self.bad_bytes += 1
        flipped = byte ^ (1 << self._random.randrange(8))
        control = self._random.randrange(1, 6)  # these are the REPL's commands, and so the worst that can come
        return bytes(self._random.choice([[flipped], [control], [], [byte, byte]]))


class Cut(Fault):
    """After `count` bytes, the user interrupts or the cable is pulled."""

    def __init__(self, count, failure):
        self._left = count
        self._failure = failure

    def to_board(self, data):
        self._left -= len(data)
        if self._left < 0:
            if self._failure is KeyboardInterrupt:  # the line itself goes on working
                self._left = float("inf")
            raise self._failure("cut")
        return data


class _FaultyLine:
    """The host counts silent reads as time. None is silent while the board works, however slow this computer is."""

    def __init__(self, board, fault):
        self._board = board
        self._line = serial.Serial(board.port_name, timeout=READ_SLICE_SECONDS)
        self._fault = fault
        self.close = self._line.close

    @property
    def in_waiting(self):
        return self._line.in_waiting

    def read(self, size):
        data = self._line.read(size)
        while not data and (self._board.is_at_work() or self.in_waiting):
            data = self._line.read(size)
        return self._fault.to_host(data)

    def write(self, data):
        self._line.write(self._fault.to_board(data))


def port_to(board, fault):
    return Port(_FaultyLine(board, fault), board.port_name)
