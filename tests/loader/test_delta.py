"""Which parts of an image are copied on the board, and which are sent."""

import random

import pytest

from packager.deploy.loader.delta import fingerprint, plan_pieces
from packager.deploy.loader.protocol import SUMMED_BYTES
from tests.loader.host_board import HostBoard
from tests.loader.models import DEEP, dense
from tests.support.speed import mostly_slow

CRC32_POLYNOMIAL = 0x1DB710641


def bytes_sent_to_push(board, model):
    link = board.link()
    model.push(link)
    sent = link.bytes_sent
    model.assert_runs(link)
    return sent


def test_byte_budgets():
    board = HostBoard()
    model = dense(1, DEEP)
    size = len(model.image.data)
    assert bytes_sent_to_push(board, model) <= 1.1 * size + 1024
    assert bytes_sent_to_push(board, model) <= 512
    assert bytes_sent_to_push(board, dense(1, DEEP, last_seed=5)) <= size / 5


def test_blocks_are_found_after_they_have_moved():
    board = HostBoard()
    dense(1, DEEP).push(board.link())
    longer = dense(1, (*DEEP, 7))
    assert longer.image.head_bytes != dense(1, DEEP).image.head_bytes
    assert bytes_sent_to_push(board, longer) < len(longer.image.data) / 5


@pytest.mark.parametrize("seed", mostly_slow(range(30)))
def test_pieces_rebuild_any_edit(seed):
    rng = random.Random(seed)
    unit = rng.choice((4, 8, 64, 256))
    old = rng.randbytes(3000) + bytes(1000) + rng.randbytes(2000)
    new = old[:1024]
    for _ in range(6):
        start = 4 * rng.randrange(len(old) // 4)
        new += old[start : start + 1200] + rng.randbytes(4 * rng.randrange(20))
    new += bytes(-len(new) % unit)
    starts = range(0, len(old) - SUMMED_BYTES + 1, SUMMED_BYTES)
    pieces = plan_pieces(new, [fingerprint(old[start : start + SUMMED_BYTES]) for start in starts], unit)

    rebuilt = b""
    for piece in pieces:
        size = piece.end - piece.start
        assert size % unit == 0
        rebuilt += new[piece.start : piece.end] if piece.source is None else old[piece.source : piece.source + size]
    assert rebuilt == new
    assert pieces[0].source == 0


def test_a_block_with_only_the_same_crc_is_not_copied():
    old = random.Random(0).randbytes(SUMMED_BYTES)
    twin = (int.from_bytes(old, "little") ^ CRC32_POLYNOMIAL).to_bytes(SUMMED_BYTES, "little")
    assert fingerprint(twin).crc == fingerprint(old).crc
    assert [piece.source for piece in plan_pieces(twin, [fingerprint(old)], 4)] == [None]
