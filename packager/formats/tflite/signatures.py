"""Chooses among a model's entry points. Each *signature* is a name for one subgraph."""

from packager.errors import InputError
from packager.formats.tflite.flatbuffer import FlatTable
from packager.formats.tflite.schema import SIGNATURE

DEFAULT_SIGNATURE = "serving_default"  # TensorFlow's name for the one that makes predictions


def signatures_of(model: FlatTable) -> dict[str, int]:
    """The index of each one's subgraph, by its name."""
    tables = model.tables("signature_defs", SIGNATURE)
    return {table.text("signature_key"): table.scalar("subgraph_index") for table in tables}


def chosen_subgraph(model: FlatTable, wanted: str | None) -> int:
    signatures = signatures_of(model)
    names = ", ".join(signatures)
    if wanted is None:
        if len(signatures) <= 1:
            return next(iter(signatures.values()), 0)
        if DEFAULT_SIGNATURE not in signatures:
            raise InputError(f"The model has several signatures. Choose one with --signature: {names}.")
        return signatures[DEFAULT_SIGNATURE]
    if not signatures:
        raise InputError("The model has no signatures. Leave --signature out.")
    if wanted not in signatures:
        raise InputError(f"The model has no signature {wanted!r}. Choose one of: {names}.")
    return signatures[wanted]
