"""What the verdicts for the loader and for an export share: the same runtime reads the image where it lies in flash."""

from abc import abstractmethod

from packager.deploy.way import Way
from packager.fit.verdict import Budget, Limit, Verdict, flag_limits
from packager.graph.model import Graph
from packager.image.calls import calls_for
from packager.image.deployable import Deployable, PlannedModel
from packager.plan.plan import Plan
from packager.plan.planner import planner_for
from packager.toolchain.compiler import compiler_name
from packager.toolchain.footprint import runtime_bytes, stack_bytes


class BareMetalWay(Way):
    @abstractmethod
    def ram_limit(self, arena_bytes: int, stack_bytes: int) -> Limit:
        """What the board itself allows."""

    @abstractmethod
    def flash_limit(self, image_bytes: int, runtime_bytes: int, budget: Budget) -> Limit:
        """What the board itself allows."""

    def remarks(self, image_bytes: int, budget: Budget) -> tuple[str, ...]:
        """For the table of boards, where the model fits in RAM."""
        return ()

    def assess_graph(self, graph: Graph, budget: Budget) -> Verdict:
        planner = planner_for(graph, self.target.core.isa, budget.request())
        calls = calls_for(graph)

        def stack(plan: Plan) -> int:
            return stack_bytes(self.target.core, plan.layouts, calls)

        def ram_bytes(plan: Plan) -> int:
            return plan.arena_bytes + stack(plan)

        def fits_ram(plan: Plan) -> bool:
            return all(limit.margin >= 0 for limit in self._ram_limits(plan.arena_bytes, stack(plan), budget))

        def verdict(plan: Plan) -> Verdict:
            return self.assess_image(PlannedModel(plan, self.target.alignment), budget)

        def fits_both(plan: Plan) -> bool:
            return fits_ram(plan) and verdict(plan).fits

        by_ram = verdict(planner.choose(budget.optimize, ram_bytes, fits_ram))
        if by_ram.fits or by_ram.binding("ram").margin < 0:
            return by_ram
        # Plans differ a little in flash too, through their kernels. Finding out takes builds, so it is a last resort.
        by_both = verdict(planner.choose(budget.optimize, ram_bytes, fits_both))
        return by_both if by_both.fits else by_ram

    def assess_image(self, image: Deployable, budget: Budget) -> Verdict:
        image_bytes = image.size.total
        code_bytes = runtime_bytes(self.target.core, image.layouts, image.calls)
        stack = stack_bytes(self.target.core, image.layouts, image.calls)
        ram_limits = self._ram_limits(image.arena_bytes, stack, budget)
        flash_limits = flag_limits(budget, "flash", image_bytes + code_bytes)
        flash_limits.append(self.flash_limit(image_bytes, code_bytes, budget))
        fits_ram = all(limit.margin >= 0 for limit in ram_limits)
        return Verdict(
            deployable=image,
            weights="in-place",
            compiler=compiler_name(),
            stack_bytes=stack,
            runtime_bytes=code_bytes,
            limits=(*ram_limits, *flash_limits),
            remarks=self.remarks(image_bytes, budget) if fits_ram else (),
        )

    def _ram_limits(self, arena_bytes: int, stack: int, budget: Budget) -> list[Limit]:
        return [*flag_limits(budget, "ram", arena_bytes + stack), self.ram_limit(arena_bytes, stack)]
