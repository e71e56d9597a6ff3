""".wav files as people save them."""

import struct

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packager.errors import InputError
from packager.samples.wav import open_wav
from tests.support.outside import require_module
from tests.support.sounds import speech_like, write_wav

SOUND = speech_like(1001)


def read(path, sample_rate=16000):
    file = open_wav(path, sample_rate)
    samples = np.concatenate(list(file.chunks(300)))
    assert (samples.dtype, len(samples)) == (np.int16, file.length)
    return samples


def chunk(tag, content, size=None):
    return tag + struct.pack("<I", len(content) if size is None else size) + content + bytes(len(content) % 2)


def wav_of(tmp_path, *chunks):
    path = tmp_path / "clip.wav"
    path.write_bytes(chunk(b"RIFF", b"WAVE" + b"".join(chunks)))
    return path


FORMAT = chunk(b"fmt ", struct.pack("<HHIIHH", 1, 1, 16000, 32000, 2, 16))
DATA = chunk(b"data", SOUND.tobytes())


@pytest.mark.parametrize("container", ["WAV", "WAVEX", "RF64"])
@pytest.mark.parametrize("encoding", ["PCM_U8", "PCM_16", "PCM_24", "PCM_32", "FLOAT", "DOUBLE"])
@pytest.mark.parametrize("channels", [1, 2, 3])
def test_what_libsndfile_writes(tmp_path, container, encoding, channels):
    soundfile = require_module("soundfile")
    offsets = np.array([[0], [-512, 512], [-256, 0, 256]][channels - 1])
    path = tmp_path / "clip.wav"
    soundfile.write(path, (SOUND[:, None] + offsets) / 32768, 16000, encoding, format=container)
    np.testing.assert_allclose(read(path), SOUND, atol=256 if encoding == "PCM_U8" else 0)


def test_rf64_with_a_chunk_after_its_samples(tmp_path):
    sizes = chunk(b"ds64", struct.pack("<QQQI", 0, SOUND.nbytes, len(SOUND), 0))
    path = wav_of(tmp_path, sizes, FORMAT, chunk(b"data", SOUND.tobytes(), 0xFFFFFFFF), chunk(b"LIST", b"loud"))
    np.testing.assert_array_equal(read(path), SOUND)


@pytest.mark.parametrize(
    "chunks",
    [
        (chunk(b"JUNK", bytes(27)), FORMAT, chunk(b"LIST", b"odd"), DATA, chunk(b"id3 ", b"data fmt ")),
        (DATA, FORMAT),
        (FORMAT, chunk(b"data", SOUND.tobytes(), 0)),
        (FORMAT, chunk(b"data", SOUND.tobytes(), 0xFFFFFFFF)),
        (FORMAT, chunk(b"data", SOUND.tobytes(), 0x7FFFF000)),
    ],
    ids=["other chunks", "samples first", "size left at 0", "piped by ffmpeg", "piped by sox"],
)
def test_chunks_in_any_order_and_sizes_that_a_recorder_left_open(tmp_path, chunks):
    np.testing.assert_array_equal(read(wav_of(tmp_path, *chunks)), SOUND)


def float_chunks(values):
    header = chunk(b"fmt ", struct.pack("<HHIIHH", 3, 1, 16000, 64000, 4, 32))
    return header, chunk(b"data", np.float32(values).tobytes())


def test_floats_a_little_past_full_scale_saturate(tmp_path):
    assert read(wav_of(tmp_path, *float_chunks([1, -1.5, 0.5]))).tolist() == [32767, -32768, 16384]


@pytest.mark.parametrize(
    ("chunks", "words"),
    [
        ((FORMAT,), "lacks its format or its samples"),
        ((FORMAT, chunk(b"data", b"")), "holds no samples"),
        ((FORMAT, chunk(b"data", b""), chunk(b"LIST", b"INFO")), "holds no samples"),
        ((FORMAT, DATA[:-100]), "cut off"),
        ((chunk(b"fmt ", struct.pack("<HHIIHH", 7, 1, 16000, 16000, 1, 8)), DATA), "mu-law.*sox"),
        ((chunk(b"fmt ", struct.pack("<HHIIHH", 1, 0, 16000, 0, 2, 16)), DATA), "damaged"),
        (float_chunks(SOUND), "far outside -1 to 1"),
        (float_chunks([np.nan]), "not numbers"),
    ],
)
def test_a_refusal_names_the_cause(tmp_path, chunks, words):
    with pytest.raises(InputError, match=words):
        read(wav_of(tmp_path, *chunks))


def test_another_sample_rate_is_refused_with_the_remedy(tmp_path):
    with pytest.raises(InputError, match=r"44,100 samples a second, and the model takes 16,000\. .*sox .* -r 16000"):
        read(write_wav(tmp_path / "clip.wav", SOUND, 44100))


@pytest.mark.slow
@settings(max_examples=200, derandomize=True, deadline=None)
@given(st.dictionaries(st.integers(0, 47), st.integers(0, 255), max_size=4), st.integers(0, 90))
def test_a_damaged_file_is_read_or_refused(tmp_path_factory, changes, length):
    path = wav_of(tmp_path_factory.getbasetemp(), FORMAT, chunk(b"data", bytes(range(24))))
    content = bytearray(path.read_bytes())
    for place, value in changes.items():
        content[place] = value
    path.write_bytes(content[:length])
    try:
        assert 0 < len(read(path, sample_rate=None)) <= 24
    except InputError as error:
        assert str(path) in str(error)
