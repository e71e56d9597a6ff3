"""Gathers what the report shows, a section at a time."""

from contextlib import suppress
from dataclasses import replace

from packager.board.profiling import count_in_emulator
from packager.deploy.ways import serial_way
from packager.errors import DeviceError
from packager.fit.assessment import assess
from packager.fit.duration import estimated_duration
from packager.fit.summary import Fit, summarise
from packager.fit.survey import BoardFit, survey
from packager.fit.verdict import Budget
from packager.image.deployable import Deployable, PlannedModel
from packager.measure.profile import Profile, estimated_profile
from packager.model.model import Model
from packager.model.samples import SamplesLike
from packager.plan.plan import Plan
from packager.plan.planner import planner_for
from packager.progress import Progress
from packager.report.accuracy import confusion_section, quantization_section
from packager.report.fitting import boards_section, verdict_section
from packager.report.flash import flash_section
from packager.report.markup import Markup, page
from packager.report.ram import ram_section
from packager.report.sample_results import SampleResults
from packager.report.shrinking import shrinking_section
from packager.report.speed import PricedPlan, time_section, trade_section
from packager.target.catalog import builtin_targets
from packager.target.model import Target


def report_page(
    model: Model, target: Target, results: SampleResults, test: SamplesLike | None, progress: Progress
) -> bytes:
    way = serial_way(target)
    fit = summarise(model, way)
    deployable = assess(model, way).deployable
    plan = deployable.plan  # a packed image holds no names and no other plans to show
    profile = _profile(model, target, deployable, fit)

    sections = [
        verdict_section(fit, list(dict.fromkeys([*model.notes, *fit.notes, *results.notes]))),
        ram_section(plan, fit),
        flash_section(fit.flash, deployable.layers, way.flash_regions()),
    ]
    if profile and profile.layers:
        sections.append(time_section(profile, fit.milliseconds, is_stream=deployable.meaning.stream is not None))
    if plan and plan.layers:
        sections.append(_trade_off(model, plan, target, fit))
    if model.shrunk:
        sections.append(shrinking_section(model, way, test, progress))
    if results.evaluation:
        sections.append(quantization_section(results.evaluation, results.sample_noun))
    if results.confusion:
        sections.append(confusion_section(results.confusion, results.sample_noun))
    sections.append(boards_section(_boards(model, progress)))
    return page(f"{model.name} {'fits' if fit.fits else 'does not fit'} {target.name}", *sections)


def _profile(model: Model, target: Target, deployable: Deployable, fit: Fit) -> Profile | None:
    """Counted where an emulator can run this target's code, and otherwise estimated. The page says which."""
    if fit.fits:
        with suppress(DeviceError):
            if counted := count_in_emulator(model, target):
                return counted
    return None if deployable.cost is None else estimated_profile(deployable, target, fit.weights)


def _trade_off(model: Model, chosen: Plan, target: Target, fit: Fit) -> Markup:
    def priced(plan: Plan) -> PricedPlan:
        duration = estimated_duration(PlannedModel(plan, target.alignment), target, fit.weights)
        assert duration is not None, "it has a plan"
        time = 1000 * duration.cycles / target.clock_hz if target.clock_hz else plan.cost
        return PricedPlan(plan.arena_bytes, time)

    plans = planner_for(model.source.graph, chosen.isa, chosen.request).trade_off()
    return trade_section(
        [priced(plan) for plan in plans],
        priced(chosen),
        has_clock=bool(target.clock_hz),
        total_saving=fit.ram.total - fit.plans["ram"].ram_total,
    )


def _boards(model: Model, progress: Progress) -> list[BoardFit]:
    """--ram and --flash describe the user's own board, so the others are judged without them."""
    budget = replace(Budget.of(model.options), ram=None, flash=None, romfs=False)
    return survey(model.subject, [serial_way(it) for it in builtin_targets()], budget, progress)
