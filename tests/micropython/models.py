"""The models that several test files push."""

from tests.support.micropython import dense_model

OLD = dense_model(1)
NEW = dense_model(2, (12, 300, 4))
LARGE = [dense_model(seed, (12, 180, 120, 4)) for seed in (3, 4)]
