"""Chooses how to find each layer's cost on a board: by counting, by timing, or by the planner's estimate."""

from contextlib import closing

from packager.board.connection import Connection, connect_to_emulator
from packager.board.flashing import flash_model, plan_flash
from packager.deploy.ways import serial_way
from packager.graph.model import Array
from packager.measure.profile import Profile, counted_profile, estimated_profile, timed_profile
from packager.measure.session import Session
from packager.measure.validator import made_up_samples
from packager.model.model import Model
from packager.model.samples import SamplesLike, inputs_for
from packager.progress import silent
from packager.reference.samples import split_samples
from packager.target.model import Target


def profile_on(connection: Connection, session: Session, model: Model, samples: SamplesLike | None) -> Profile:
    """For the first of the samples, or else for a seeded random one."""
    inputs = _first_sample(session, model, samples)
    running = connection.way.target
    session.reset()
    if connection.emulator:
        _, count = connection.emulator.measure(connection.link, [array.tobytes() for array in inputs])
        if count:
            return counted_profile(session.deployable, count, running.clock_hz)
    if connection.link.stands_in:
        return estimated_profile(session.deployable, running.clock_hz)
    return timed_profile(session, inputs)


def count_in_emulator(model: Model, target: Target) -> Profile | None:
    """One inference on a fresh emulated board. None where that would not run the target's own code."""
    if not serial_way(target).emulator_counts:
        return None
    with closing(connect_to_emulator(target)) as connection:
        session, _ = flash_model(connection, model, plan_flash(connection, model), silent)
        return profile_on(connection, session, model, None)


def _first_sample(session: Session, model: Model, samples: SamplesLike | None) -> list[Array]:
    if samples is None:
        loaded = made_up_samples(session.image.inputs)
    else:
        loaded = inputs_for(model.source, samples, model.options.image_scale)
    return split_samples(session.image.inputs, next(loaded.batches(1)).inputs)[0]
