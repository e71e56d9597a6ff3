"""A fingerprint ignores comments and spacing, and nothing else."""

import pytest

from packager.target.cores import CORES
from packager.toolchain.build import RUNTIME_DIR, runtime_sources
from packager.toolchain.compiler import Compilation
from packager.toolchain.fingerprint import bare_code


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("int a=b+1;", "/* Why. */\nint a = b\n    + 1; // and how\n"),
        ("#define A (1<<2)\nint a;", "#  define A /* four */ \\\n    (1 << 2)\n\nint  a ;"),
        ("#define F(x,y) x+y", "#define F(x, y) x + y /* it's\n a sum */"),
        ("int a;", "// a comment that \\\n goes on\nint a;"),
    ],
)
def test_comments_and_spacing_do_not_count(first, second):
    assert bare_code(first, is_assembly=False) == bare_code(second, is_assembly=False)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        ("#define F(x) x", "#define F (x) x"),
        ("#define A 1\n+ 2", "#define A 1 + 2"),
        ("a++ + b", "a + ++b"),
        ("a - -b", "a --b"),
        ("long/**/long", "longlong"),
        ('"a b"', '"a  b"'),
        ('"/* a */"', '"/* b */"'),
        ('"\\"// a"', '"\\"// b"'),
        ("'\"' + a /* \" */", "'\"' + b /* \" */"),
        ("' '", "'\t'"),
    ],
)
def test_all_code_counts(first, second):
    assert bare_code(first, is_assembly=False) != bare_code(second, is_assembly=False)


def test_assembly_keeps_its_lines_and_the_spaces_between_arguments():
    code = bare_code("sum 1 -2\nret", is_assembly=True)
    assert bare_code("/* Why. */\n    sum   1 -2 /* how */\n\n    ret\n", is_assembly=True) == code
    assert bare_code("sum 1 -2 ret", is_assembly=True) != code
    assert bare_code("sum 1-2\nret", is_assembly=True) != code


@pytest.mark.slow
def test_the_bare_code_of_the_runtime_compiles_to_the_same_objects(tmp_path, monkeypatch):
    def compiled(runtime, source):
        monkeypatch.setenv("MCUPACK_CACHE", str(tmp_path / f"cache of {runtime.name}"))
        return Compilation(CORES["cortex-m4"], runtime / source, ("-w",), (runtime,)).build_object().read_bytes()

    bare = tmp_path / "bare"
    for path in filter(lambda path: path.is_file(), RUNTIME_DIR.rglob("*")):
        copy = bare / path.relative_to(RUNTIME_DIR)
        copy.parent.mkdir(parents=True, exist_ok=True)
        copy.write_text(bare_code(path.read_text("utf-8"), is_assembly=path.suffix in (".S", ".inc")) + "\n", "utf-8")
    for path in runtime_sources():
        if path.parent.name in ("runtime", "armv7em"):
            source = path.relative_to(RUNTIME_DIR)
            assert compiled(bare, source) == compiled(RUNTIME_DIR, source), source
