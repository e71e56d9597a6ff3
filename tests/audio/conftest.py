"""What the real audio libraries compute, once for a run."""

import pytest

from tests.support.generated import generated_folder


@pytest.fixture(scope="session")
def results_of(tmp_path_factory):
    """Gives the folder that tests.audio.cases fills for a library."""
    return lambda library: generated_folder(tmp_path_factory, "tests.audio.cases", needs=[library], arguments=[library])
