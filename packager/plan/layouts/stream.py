"""Layouts of a stream, whose schedule `push` drives."""

from packager.plan.layouts.definition import Layout, Unsigned


class SlideLayout(Layout, id=11, name="slide"):
    """Keeps a window of any type, which is its output, from one run to the next.

    The window's bytes move `shift_bytes` towards its front. The first input then replaces its back, and a second, if
    there is one, its front.
    """

    shift_bytes: Unsigned


class GateLayout(Layout, id=12, name="gate"):
    """Counts down the runs that reach it, in its output: one int32 of state. It stands alone in its loop.

    A count of 1 or less starts again at `period`, and only such a run goes on past the gate in a push.
    """

    period: Unsigned


class IntakeLayout(Layout, id=13, name="intake"):
    """The first layer of a stream: its params tell `push` how to fill the model's one input.

    Its output is four int32 of state: the values that have come since the last run; in two halves, whether any has
    since a reset, and whether there is a result; and two counts by which `push` notices values that are scaled wrongly.
    Running it notes that the input is taken.

    A run is due after every `run_values`, of which the input holds the last. After a reset the count starts at
    `head_start`, with an input of zero bytes. The other params only describe the stream.
    """

    run_values: Unsigned
    head_start: Unsigned
    step_values: Unsigned
    window_steps: Unsigned  # that the first result takes
    hop_steps: Unsigned  # that each later one takes
    is_audio: bool  # the values are 16-bit samples
