"""The verdict for all the models of one export."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from packager.deploy.export.way import ExportWay, LoaderExportWay
from packager.fit.assessment import assess
from packager.fit.verdict import Budget, OtherWay, Verdict
from packager.graph.model import Graph
from packager.image.deployable import Deployable
from packager.image.reader import Image
from packager.model.model import Model
from packager.target.model import Target


@dataclass(frozen=True)
class ExportJudge:
    """Judges a model beside the `others` of its export, each of which is also held to its own options."""

    target: Target
    others: Sequence[Model]
    with_loader: bool
    totals: Budget  # what all may take together

    def obstacle(self, subject: Graph | Image) -> str | None:
        subjects = [subject, *(model.subject for model in self.others)]
        return next(filter(None, map(self.way().obstacle, subjects)), None)

    def assess(self, subject: Graph | Image, budget: Budget) -> Verdict:
        """Greedy: all start with their smallest plans, and then each takes the best that fits beside the rest.

        No step breaks a fit, so the models fit wherever their smallest plans do.
        """
        if not self.others:
            return self.way().assess(subject, budget)
        jobs = [(subject, budget), *((model.subject, Budget.of(model.options)) for model in self.others)]
        smallest = [self.way().assess(each, replace(own, optimize="ram")) for each, own in jobs]
        chosen = [verdict.deployable for verdict in smallest]
        verdicts = []
        for index in reversed(range(len(jobs))):
            verdicts.append(self.way(chosen[:index] + chosen[index + 1 :]).assess(*jobs[index]))
            chosen[index] = verdicts[-1].deployable
        if verdicts[-1].fits:  # all together do, but another may still break a limit of its own
            return next((verdict for verdict in verdicts if not verdict.fits), verdicts[-1])
        return verdicts[-1]

    def other_ways(self) -> list[OtherWay]:
        if not self.with_loader:
            return []
        return [OtherWay(replace(self, with_loader=False), "fits without the loader", "It fits without --with-loader.")]

    def way(self, companions: Sequence[Deployable] = ()) -> ExportWay:
        return (LoaderExportWay if self.with_loader else ExportWay)(self.target, companions, self.totals)


def judged(models: Sequence[Model], target: Target, with_loader: bool, totals: Budget) -> tuple[Model, ExportJudge]:
    """The model that the verdict speaks of: one that does not fit even alone or, failing that, the first."""
    alone = ExportJudge(target, (), with_loader, totals)
    if len(models) > 1:
        for model in models:
            if not assess(model, alone).fits:
                return model, alone
    return models[0], replace(alone, others=models[1:])
