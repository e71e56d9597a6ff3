"""Chooses how to find each layer's cost on a board: by counting, by timing, or by the planner's estimate."""

from collections.abc import Iterator
from contextlib import closing
from functools import partial
from itertools import islice, takewhile
from typing import TYPE_CHECKING

from packager.board.connection import Connection, connect_to_emulator
from packager.board.flashing import flash_model, plan_flash
from packager.deploy.emulation import Emulator
from packager.deploy.ways import serial_way
from packager.measure.made_up import made_up_samples
from packager.measure.profile import Profile, counted_profile, estimated_profile, timed_profile
from packager.measure.running import Sample, each_sample
from packager.measure.session import Session
from packager.model.model import Model
from packager.model.samples import SamplesLike, inputs_for
from packager.progress import silent
from packager.target.model import Target

if TYPE_CHECKING:
    from packager.emulator.counting import Count

_MOST_RESULTS_COUNTED = 64  # counting is slow, and one result costs nearly what another does


def profile_on(connection: Connection, session: Session, model: Model, samples: SamplesLike | None) -> Profile:
    """For the first of the samples, or else for a seeded random one. For a stream, see `_count_stream`."""
    source = model.source
    loaded = made_up_samples(source) if samples is None else inputs_for(source, samples, model.options.image_scale)
    remaining = each_sample(source, loaded, model.options.keep_state)
    first = next(remaining)
    is_stream = session.image.meaning.stream is not None
    way = connection.ask_way()
    session.reset()
    if connection.emulator and (way.emulator_counts or connection.is_core_alone):
        if is_stream:
            count = _count_stream(connection.emulator, session, first, remaining)
        else:
            _, count = connection.emulator.measure(connection.link, [array.tobytes() for array in first.inputs])
        if count:
            return counted_profile(session.deployable, count, way.target)
    if connection.link.stands_in:
        return estimated_profile(session.deployable, way.target, session.weights)
    if not is_stream:
        return timed_profile(session, first.inputs)
    session.infer(first.inputs)  # fills the windows with real values
    return timed_profile(session, [first.inputs[0].ravel()[-session.image.inputs[0].size :]])


def _count_stream(emulator: Emulator, session: Session, first: Sample, later: Iterator[Sample]) -> "Count | None":
    """The mean of all that `push` takes for one result after the first, or for the only one, of the first recording."""
    following = list(islice(takewhile(lambda sample: not sample.starts_afresh, later), _MOST_RESULTS_COUNTED))
    if following:
        session.push(first.inputs[0])
    counted = following or [first]
    total = None
    for sample in counted:  # one by one, so that each starts with an empty flash cache
        count = emulator.count(partial(session.push, sample.inputs[0]))
        total = count.plus(total) if count else total
    return total.mean_of(len(counted)) if total else None


def count_in_emulator(model: Model, target: Target) -> Profile | None:
    """One inference on a fresh emulated board. None where that would not run the target's own code."""
    if not serial_way(target).emulator_counts:
        return None
    with closing(connect_to_emulator(target)) as connection:
        way = connection.ask_way()
        verdict = plan_flash(connection.link, way, model)
        session, _ = flash_model(connection.link, way, model, verdict, silent)
        return profile_on(connection, session, model, None)
