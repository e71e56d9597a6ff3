"""The operators that make a graph a stream. No model file holds them: `packager.stream` adds them."""

from packager.graph.model import Operator, Shape
from packager.graph.operators.rule import Rule, constraint
from packager.graph.operators.trait_types import not_quantized

INTAKE_WORDS = 4  # of state, as the intake's layout describes them


def _no_results(op: Operator) -> list[Shape]:
    return []


@constraint("Its first operand must be a variable tensor.")
def _changes_state(op: Operator) -> bool:
    return op.input(0).is_state and not op.input(0).is_constant


@constraint("The new values must fit in the window, and the newest must cover all that the shift leaves open.")
def _fills_the_window(op: Operator) -> bool:
    window, newest, *oldest = op.operands
    new_values = newest.size + sum(tensor.size for tensor in oldest)
    return 0 < op.options["shift"] <= newest.size and new_values <= window.size


_ADDED_LATER = not_quantized("it is added after quantizing")

RULES = (
    # Stands first, and holds what `push` needs to know. Its options are the fields of `packager.graph.stream.Stream`.
    Rule(
        "INTAKE",
        operands="progress",
        outputs=0,
        types=("int32 ->",),
        shapes=_no_results,
        constraints=(_changes_state,),
        int8=_ADDED_LATER,
    ),
    # Moves the window's values `shift` places forward. Then `newest` replaces its back, and `oldest` its front.
    Rule(
        "SLIDE",
        operands="window newest oldest?",
        outputs=0,
        types=("T ->",),
        shapes=_no_results,
        constraints=(_changes_state, _fills_the_window),
        int8=_ADDED_LATER,
    ),
    # Counts down the runs that reach it. A push ends a run here unless the count was 1, which then starts at `period`.
    Rule(
        "GATE",
        operands="countdown",
        outputs=0,
        types=("int32 ->",),
        shapes=_no_results,
        constraints=(_changes_state,),
        int8=_ADDED_LATER,
    ),
)
