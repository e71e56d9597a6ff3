"""The table `cache` of a target file."""

import json
import re

import pytest

from packager.errors import InputError
from packager.target.cache import FlashCache
from packager.target.catalog import builtin_targets
from packager.target.describe import describe_target
from packager.target.parse import parse_target
from tests.target.files import extend


def test_a_cache_is_inherited_key_by_key_or_dropped(tmp_path):
    slower = FlashCache(size=16384, ways=2, line_bytes=8, miss_cycles=84, holds_code=True)
    assert extend(tmp_path, "cache.miss_cycles = 84", "pico2").cache == slower
    assert extend(tmp_path, 'cache = "None"', "pico2").cache is None


def test_wait_states_alone_are_a_cache_of_one_line(tmp_path):
    cache = extend(tmp_path, "cache = { line = 16, miss_cycles = 3 }", "generic-m4").cache
    assert cache == FlashCache(size=16, ways=1, line_bytes=16, miss_cycles=3, holds_code=False)


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("cache.size = 4", "`cache.size` must be a power of two from 8"),
        ('cache.size = "12K"', "`cache.size` must be a power of two"),
        ("cache.size = 8", "`cache.ways` must be a power of two from 1 to 1, not 2"),
        ("cache.miss_cycles = 0", "leave the table out"),
        ("cache.way = 4", "Did you mean ways?"),
        ('cache = "16K"', "`cache` cannot be '16k'"),
    ],
)
def test_a_cache_that_cannot_be_is_refused_by_its_key(tmp_path, text, message):
    with pytest.raises(InputError, match=re.escape(message)):
        extend(tmp_path, text, "pico")


def test_a_loader_tells_the_host_its_cache():
    for target in builtin_targets():
        if target.bare_metal:
            assert parse_target(json.loads(describe_target(target))).cache == target.cache


def test_only_boards_whose_flash_keeps_up_lack_a_cache():
    lacking = {target.name for target in builtin_targets() if target.cache is None and target.clock_hz}
    assert lacking == {"microbit-v1", "microbit-v1-micropython"}
