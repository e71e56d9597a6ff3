"""Models in C source. The last tests hold the scanner to a real compiler."""

import subprocess
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from packager import api
from packager.errors import InputError
from packager.formats.c_array.file import MAX_SOURCE_BYTES
from packager.formats.c_array.reader import MAX_MODELS, model_in_source
from tests.support import corpus
from tests.support.command import MODEL, mcupack
from tests.support.outside import require_program

HEAD = b"\x1c\0\0\0TFL3"
FIRST = HEAD + bytes(range(256))
SECOND = HEAD + bytes(range(100, 180))


def hexadecimal(content):
    return ", ".join(f"0x{byte:02x}" for byte in content)


def array(name, content):
    return f"const unsigned char {name}[] = {{\n  {hexadecimal(content)}\n}};\n"


def found_in(source, name=None):
    return model_in_source(source.encode(), Path("model.h"), name)


DECLARATIONS = [
    "unsigned char g_model[] = {\n NUMBERS\n};\nunsigned int g_model_len = 264;\n",
    "alignas(16) const unsigned char g_model[264] = {NUMBERS,};",
    'static const uint8_t g_model[LENGTH] __attribute__((aligned(4), section(".a[0]"))) PROGMEM = {NUMBERS};',
    "#define ALIGN __attribute__((aligned(4)))\nconst unsigned char g_model[] DATA_ALIGN_ATTRIBUTE = {NUMBERS};",
    'extern "C" {\nnamespace net {\nstatic [[gnu::aligned(16)]] const byte g_model[] {NUMBERS};\n}}',
    "constexpr std::array<uint8_t, 264> g_model = {{NUMBERS}};",
    "std::vector<uint8_t> g_model{NUMBERS};",
    "#define g_model { \\\n NUMBERS \\\n}\n",
    "#ifdef AVR\nconst char g_model[] PROGMEM = {\n#else\nconst char g_model[] = {\n#endif\nNUMBERS};",
    "\ufeff// Modèle\r\n#pragma once\r\nconst Byte g_model[] = {\r\nNUMBERS\r\n};\r\n",
    'const char *page = R"html(<a href="//x"> /* it\'s { )html";\nconst char g_model[] = {NUMBERS};',
    "/*" + " A long licence." * 2000 + "*/\nconst char g_model[] = {NUMBERS};",
]


@pytest.mark.parametrize("declaration", DECLARATIONS, ids=range(len(DECLARATIONS)))
def test_any_declaration_is_recognised_and_named(tmp_path, declaration):
    source = declaration.replace("NUMBERS", hexadecimal(MODEL.read_bytes()))
    (tmp_path / "model").write_bytes(source.encode())
    description = api.inspect(tmp_path / "model", array="g_model")
    assert (description.format, description.layers) == ("c-array", api.inspect(MODEL).layers)


@pytest.mark.parametrize("from_stdin", [False, True])
def test_what_xxd_writes_packs_as_the_model_does(tmp_path, from_stdin):
    command = [require_program("xxd"), "-i", *([] if from_stdin else [MODEL])]
    source = subprocess.run(command, input=MODEL.read_bytes(), capture_output=True, check=True).stdout
    (tmp_path / "shapes.tflite.h").write_bytes(source)
    assert api.load(tmp_path / "shapes.tflite.h").name == "shapes"
    for output in (tmp_path / "image.mpk", tmp_path / "planned.tflite"):
        api.pack(MODEL, "generic-m4", output)
        expected = output.read_bytes()
        api.pack(tmp_path / "shapes.tflite.h", "generic-m4", output)
        assert output.read_bytes() == expected


def test_the_case_beside_the_corpus_matches_its_vectors():
    folder = corpus.shared_folder("imports") / "c_array"
    inputs, expected = corpus.vectors("../imports/c_array")
    np.testing.assert_array_equal(api.run(folder / "model_data.cc", inputs), expected)
    with api.connect("emu", "generic-m4") as board:
        board.flash(folder / "model_data.cc")
        np.testing.assert_array_equal(board.run(inputs), expected)


@pytest.mark.parametrize("dtype", ["<u2", "<i4", "<u4", "<u8"])
def test_elements_may_be_wider_than_a_byte(dtype):
    words = ", ".join(map(hex, np.frombuffer(FIRST, dtype).tolist()))
    assert found_in(f"const word_t model[] = {{{words}}};") == FIRST


def test_other_arrays_and_models_that_are_not_compiled_are_passed_over():
    old = array("model", SECOND)
    source = f"""
        const char *labels[] = {{"cat {{", "dog // }}"}};
        const float mean[] = {{{"0.5f, " * 40}}};
        {array("picture", bytes(range(99)))}
        /* {old} */
        // {old.replace(chr(10), " ")}
        #if 0
        #ifdef ANY
        {old}
        #endif
        #elif 1
        {array("model", FIRST)}
        #else
        {old}
        #endif
    """
    assert found_in(source) == FIRST


def test_several_models_are_listed_and_each_can_be_chosen(tmp_path):
    path = tmp_path / "models.cc"
    path.write_text(array("broken", FIRST) + array("shapes", MODEL.read_bytes()))
    assert "--array: broken, shapes" in mcupack("inspect", path, status=2).err
    assert "one of: broken, shapes" in mcupack("inspect", path, "--array", "shape", status=2).err
    assert "damaged" in mcupack("inspect", path, "--array", "broken", status=2).err
    assert mcupack("check", path, "--array", "shapes", "--target", "generic-m4", "--json").json["fits"]
    assert api.load(path, array="shapes").name == "models_shapes"
    assert "Leave it out" in mcupack("inspect", MODEL, "--array", "shapes", status=2).err


def test_models_of_one_name_are_told_apart_by_their_lines():
    source = f"#ifdef QUANTIZED\n{array('model', FIRST)}#else\n{array('model', SECOND)}#endif\n"
    with pytest.raises(InputError, match="--array: model:2, model:6"):
        found_in(source)
    assert [found_in(source, name) for name in ("model:2", "model:6")] == [FIRST, SECOND]


@pytest.mark.parametrize(
    ("tail", "cause"),
    [
        ("0x100};", "has '0x100' where one number of 8 bits"),
        ("-129};", "has '-129'"),
        ("1 2};", "has '1 2'"),
        ("08};", "has '08'"),
        ("1 + 1};", r"has '1 \+ 1'"),
        ("(bool)2};", r"has '\(bool\)2'"),
        ("SIZE};", "has 'SIZE'"),
        ("...};", r"has '\.\.\.'"),
        ("[300] = 1};", r"has '\[300\] = 1'"),
        ("1,, 2};", "has ''"),
        ("#ifdef MORE\n1,\n#endif\n};", "has a directive"),
        ("#include <more.inc>\n};", "has a directive"),
        ('#include "more.inc"\n};', "has a directive"),
        ("1, 2", "ends without a }"),
    ],
)
def test_what_is_not_certain_is_refused_with_its_line(tail, cause):
    with pytest.raises(InputError, match=f"model.h, line 4: the array model {cause}"):
        found_in(f"/* one\n two */ char model[] = {{\n{hexadecimal(FIRST)},\n{tail}")


@pytest.mark.parametrize(
    ("tail", "cause"), [('"\\x1ab";', "an escape that is not one byte"), ('#if MORE\n"a"\n#endif\n;', "a directive")]
)
def test_a_string_that_is_not_certain_is_refused_with_its_line(tail, cause):
    escapes = "".join(f"\\x{byte:02x}" for byte in FIRST)
    with pytest.raises(InputError, match=f"line 2: the string model has {cause}"):
        found_in(f'const char *model = "{escapes}"\n{tail}')


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("#pragma once\nextern const unsigned char g_model[];\n", "only declares an array"),
        ('#include "incbin.h"\nINCBIN(learn_5, "tflite-model/learn_5.tflite");\n', "Give the .tflite file"),
        ("#include <stdio.h>\nenum used_operators_e { OP_CONV_2D, OP_LAST };\n", "EON Compiler"),
        (array("picture", bytes(99)), "none of its arrays is a .tflite model"),
        ("<html><pre>" + array("model", FIRST), "web page"),
    ],
)
def test_source_without_a_model_is_named_for_what_it_is(tmp_path, source, cause):
    (tmp_path / "model.h").write_text(source)
    assert cause in mcupack("inspect", tmp_path / "model.h", status=2).err


def test_our_own_c_file_is_named_for_what_it_is(tmp_path):
    api.pack(MODEL, "generic-m4", tmp_path / "image.c")
    assert "mcupack has packed" in mcupack("inspect", tmp_path / "image.c", status=2).err


def test_limits(tmp_path):
    with pytest.raises(InputError, match="which is the limit"):
        found_in(array("model", FIRST) * (MAX_MODELS + 1))
    with (tmp_path / "large.h").open("w") as file:
        file.write(array("model", FIRST) * 20)
        file.truncate(MAX_SOURCE_BYTES + 1)
    with pytest.raises(InputError, match="bytes of C source; the limit is"):
        api.inspect(tmp_path / "large.h")


def spellings(byte):
    ways = [f"{byte}", f"0x{byte:x}", f"0X{byte:02X}u", f"0{byte:o}", f"0b{byte >> 4:b}'{byte & 15:04b}", f"+{byte}UL"]
    ways += [f"(unsigned char) {byte}", f"static_cast<char>(0x{byte:x})", f"(({byte}))", f"char({byte})"]
    ways += [f"'\\x{byte:x}'", f"'\\{byte:o}'"]
    if byte >= 128:
        ways.append(f"- {256 - byte}")
    if chr(byte) in ',;{}"/*#TFL3':
        ways.append(f"'{chr(byte)}'")
    return st.sampled_from(ways)


def string_spellings(byte):
    ways = [f"\\{byte:03o}", f'\\x{byte:x}""', f"\\{byte:03o}\\\n", f'\\{byte:o}" /* " */\n"']
    if 32 <= byte < 127:
        ways.append("\\" + chr(byte) if chr(byte) in '"\\?' else chr(byte))
    return st.sampled_from(ways)


GAPS = ["", " ", "\n", "\r\n\t", " \\\n", "/* 1, '} */", '// 2, "{ \\\n 3,\n', "\n#if 0\n4, }\n#endif\n", "/*/ 5, /*/"]
CONTENTS = st.binary(min_size=32, max_size=48).map(lambda tail: HEAD + tail)


@st.composite
def sources(draw):
    """A model's bytes, and a definition of `model` that spells them."""
    content = draw(CONTENTS)
    if draw(st.booleans()):
        text = "".join(draw(string_spellings(byte)) for byte in content)
        return content, f'const unsigned char model[] = "{text}";\n'
    gaps = st.sampled_from(GAPS)
    elements = [draw(gaps) + draw(spellings(byte)) + draw(gaps) for byte in content]
    return content, f"const unsigned char model[] = {{{','.join(elements)}}};\n"


@settings(max_examples=40, derandomize=True, deadline=None, database=None)
@given(sources())
def test_any_spelling_gives_the_same_bytes(example):
    content, source = example
    assert found_in(source) == content


FRAGMENTS = [*"{}[]();,\"'\\\n\0é=-", "/*", "*/", "//", 'R"(', "\n#if 0\n", "\n#else\n", "\n#endif\n", "\\x", "0x", "9"]
EDITS = st.tuples(st.floats(0, 1), st.integers(0, 20), st.sampled_from(FRAGMENTS))


@pytest.mark.slow
@settings(max_examples=60, derandomize=True, deadline=None, database=None)
@given(sources(), st.lists(st.lists(EDITS, min_size=1, max_size=4), min_size=5, max_size=5))
def test_any_edit_gives_a_model_or_a_refusal(example, trials):
    for edits in trials:
        source = example[1]
        for place, removed, inserted in edits:
            position = int(place * len(source))
            source = source[:position] + inserted + source[position + removed :]
        try:
            assert found_in(source)[4:8] == b"TFL3"
        except InputError as error:
            assert "model.h" in str(error)


def test_a_compiler_reads_the_same_bytes(tmp_path):
    examples = []

    @settings(max_examples=20, derandomize=True, deadline=None, database=None)
    @given(sources())
    def collect(example):
        examples.append(example)

    collect()
    definitions = [f"namespace n{index} {{\n{source}}}\n" for index, (_, source) in enumerate(examples)]
    writes = [f"fwrite(n{index}::model, 1, {len(content)}, stdout);" for index, (content, _) in enumerate(examples)]
    program = f"#include <stdio.h>\n{''.join(definitions)}int main() {{ {''.join(writes)} }}\n"
    (tmp_path / "models.cc").write_bytes(program.encode())
    compiler = [require_program("g++"), "-w", "-Wno-narrowing"]
    subprocess.run([*compiler, tmp_path / "models.cc", "-o", tmp_path / "models"], check=True)
    compiled = subprocess.run([tmp_path / "models"], capture_output=True, check=True).stdout
    assert compiled == b"".join(found_in(source) for _, source in examples)
