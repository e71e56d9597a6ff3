"""What holds for every test."""

import pytest

from packager.formats.keras import hdf5

_REMEMBERED_FILES = 32


@pytest.fixture(scope="session", autouse=True)
def read_each_keras_file_once():
    """The HDF5 reader starts a Python for each file, and hundreds of tests load the same few models."""
    run_child = hdf5._run_child
    outputs = {}  # by the content alone, since tests copy a model into folders of their own

    def remembering(content, path):
        if content not in outputs:
            if len(outputs) == _REMEMBERED_FILES:
                outputs.clear()
            outputs[content] = run_child(content, path)
        return outputs[content]

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(hdf5, "_run_child", remembering)
        yield
