"""Models that the real Keras saves, once for a run."""

import pytest

from tests.support.generated import generated_folder


@pytest.fixture(scope="session")
def saved_models(tmp_path_factory):
    """The folder that tests.keras.models fills."""
    return generated_folder(tmp_path_factory, "tests.keras.models", needs=("tensorflow", "keras", "tf_keras"))
