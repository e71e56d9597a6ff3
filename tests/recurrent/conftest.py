"""Recurrent models that TensorFlow and Keras save, once for a run."""

import pytest

from tests.support.generated import generated_folder

_FRAMEWORKS = ("tensorflow", "keras", "tf_keras")


@pytest.fixture(scope="session")
def converted(tmp_path_factory):
    return generated_folder(tmp_path_factory, "tests.recurrent.converted", _FRAMEWORKS)


@pytest.fixture(scope="session")
def keras_models(tmp_path_factory):
    return generated_folder(tmp_path_factory, "tests.recurrent.keras_models", _FRAMEWORKS)
