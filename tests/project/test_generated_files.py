"""The generated text files are up to date. tests/micropython/test_prebuilt.py watches the compiled ones."""

import pytest

from tests.support.outside import require_program
from tools import generate_format, generate_layouts, generate_protocol, onnx_table, operator_table

GENERATORS = [generate_format, generate_layouts, generate_protocol, onnx_table, operator_table]


@pytest.mark.parametrize("generator", GENERATORS, ids=lambda generator: generator.__name__)
def test_generated_files_are_up_to_date(generator):
    if generator is generate_format:
        require_program("flatc")
    for path, text in generator.generated_files().items():
        assert path.read_text("utf-8") == text, f"run `python -m {generator.__name__}`"
