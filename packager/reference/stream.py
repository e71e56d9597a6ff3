"""The operators of a stream. Each changes its state in place, and has no result."""

from packager.graph.model import Array, Operator


def intake(op: Operator, progress: Array) -> list[Array]:
    """The input is taken, so the next reading starts a new one."""
    progress[:2] = (0, 1)
    return []


def slide(op: Operator, window: Array, newest: Array, oldest: Array | None = None) -> list[Array]:
    values = window.reshape(-1)
    shift = op.options["shift"]
    values[:-shift] = values[shift:]
    values[-newest.size :] = newest.ravel()
    if oldest is not None:
        values[: oldest.size] = oldest.ravel()
    return []


def gate(op: Operator, countdown: Array) -> list[Array]:
    countdown[...] = op.options["period"] if is_open(countdown) else countdown - 1
    return []


def is_open(countdown: Array) -> bool:
    """Whether the next run that reaches this gate goes on."""
    return bool(countdown.item() <= 1)


KERNELS = {"INTAKE": intake, "SLIDE": slide, "GATE": gate}
