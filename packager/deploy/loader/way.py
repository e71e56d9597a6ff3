"""Deploying to a board that runs the loader: the model goes into one of two flash slots."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

from packager.deploy.bare_metal import BareMetalWay
from packager.deploy.loader.remedies import how_to_add_kernels
from packager.deploy.starters import loader_program
from packager.deploy.way import PackedFile, Resources, SerialWay
from packager.device.board import StoredModel
from packager.errors import InputError
from packager.fit.assessment import fitted
from packager.fit.verdict import Budget, Limit, OtherWay, Verdict, flag_limits
from packager.graph.model import Graph
from packager.image.containers import FLASH_SUFFIXES, SUFFIXES, image_file
from packager.image.deployable import Deployable
from packager.image.reader import Image
from packager.image.slot import slot_capacity, stored_name
from packager.model.model import Model
from packager.plan.layouts.packed import PACKED_LAYOUTS
from packager.target.loader_ram import arena_capacity
from packager.target.model import Region
from packager.toolchain.compiler import compiler_for
from packager.toolchain.footprint import runtime_bytes, stack_bytes
from packager.toolchain.loader_kernels import FIRST_LAYOUTS, all_layouts_but, kernels_left_out

if TYPE_CHECKING:
    from packager.deploy.emulation import Emulator


class LoaderWay(BareMetalWay, SerialWay):
    emulator_counts = True

    def assess(self, subject: Graph | Image, budget: Budget) -> Verdict:
        """Where no board has said what it holds, the plan is one that the target's usual loader runs, if it has one."""
        verdict = super().assess(subject, budget)
        if self.layouts is not None or not self.target.memory.chip or not verdict.fits:
            return verdict
        newer = verdict.deployable.layouts - FIRST_LAYOUTS
        if not newer:  # which spares most models a build of the loader
            return verdict
        left_out = kernels_left_out(self.target)
        lacking = [group.purpose for group in left_out if group.layouts & newer]
        if not lacking:
            return verdict
        lack = f"The usual loader for {self.target.name} has no room for the kernels for {', '.join(lacking)}"
        command = f"`mcupack firmware --target {self.target.name} --for MODEL`"
        usual_layouts = all_layouts_but(left_out)
        if isinstance(subject, Graph):
            within = self.assess_graph(subject, replace(budget, layouts=usual_layouts))
            if within.fits and within.deployable.layouts <= usual_layouts:
                note = f"{lack}, so this plan does without them. On a loader from {command}, `flash` uses them."
                return replace(within, notes=(*within.notes, note))
        note = (
            f"{lack}, which this plan uses. {command} builds one that has them. Where the model takes options, give its"
            " recipe or its packed image as MODEL."
        )
        return replace(verdict, notes=(*verdict.notes, note))

    def assess_graph(self, graph: Graph, budget: Budget) -> Verdict:
        """The plan of `check` where the board can run it, and else the best with the kernels that it has."""
        verdict = super().assess_graph(graph, budget)
        if self.layouts is None or verdict.deployable.layouts <= self.layouts:
            return verdict
        within = super().assess_graph(graph, replace(budget, layouts=self.layouts))
        if not within.deployable.layouts <= self.layouts:
            return within
        if verdict.fits and not within.fits and verdict.deployable.layouts & PACKED_LAYOUTS:
            return self._needing_a_decoder(within)
        note = (
            "The board's loader lacks some kernels, so the model is planned with others, which may be slower. "
            f"{how_to_add_kernels(self.target)}"
        )
        return replace(within, notes=(*within.notes, note))

    def _needing_a_decoder(self, verdict: Verdict) -> Verdict:
        remedy = (
            "It fits with its weights packed, but the board's loader lacks the kernels that unpack them. "
            f"{how_to_add_kernels(self.target)}"
        )
        limits = [replace(limit, remedy=f"{remedy} {limit.remedy}".strip()) for limit in verdict.limits]
        return replace(verdict, limits=tuple(limits))

    def ram_limits(self, model: Deployable, budget: Budget) -> list[Limit]:
        total = model.arena_bytes + stack_bytes(self.target.core, model.layouts, model.calls)
        # The loader's own stack has room for any kernel, so the board limits only the arena.
        board = Limit("the RAM that the loader leaves", "ram", model.arena_bytes, arena_capacity(self.target))
        return [*flag_limits(budget, "ram", total), board]

    def assess_image(self, image: Deployable, budget: Budget) -> Verdict:
        image_bytes = image.size.total
        code_bytes = runtime_bytes(self.target.core, image.layouts, image.calls)
        ram_limits = self.ram_limits(image, budget)
        flash_limits = [*flag_limits(budget, "flash", image_bytes + code_bytes), self._slot_limit(image_bytes, budget)]
        fits_ram = all(limit.margin >= 0 for limit in ram_limits)
        needs_replace = fits_ram and self._needs_both_slots(image_bytes) and not budget.replace
        return Verdict(
            deployable=image,
            weights="in-place",
            compiler=compiler_for(self.target.core),
            stack_bytes=stack_bytes(self.target.core, image.layouts, image.calls),
            runtime_bytes=code_bytes,
            limits=(*ram_limits, *flash_limits),
            remarks=("fits with --replace",) if needs_replace else (),
        )

    def caveats(self) -> list[str]:
        target = self.target
        if target.memory.chip or target.name == target.core.isa.generic_target:
            return []
        return [
            f"There is no ready-made loader for {target.name}, so these budgets are for --port emu and for an export "
            "--with-loader. For a plain export, which has more room, check with --via export."
        ]

    def other_ways(self) -> list[OtherWay]:
        from packager.deploy.export.way import ExportWay

        sentence = "It fits in firmware of your own, without the loader: see `mcupack check --via export`."
        return [OtherWay(ExportWay(self.target), "fits with export", sentence)]

    def _slot_limit(self, image_bytes: int, budget: Budget) -> Limit:
        # The runtime is part of the loader, so a slot holds only the image.
        capacity = slot_capacity(self.target, budget.replace)
        if budget.replace:
            return Limit("both flash slots", "flash", image_bytes, capacity)
        remedy = ""
        if self._needs_both_slots(image_bytes):
            remedy = "With --replace it takes both slots, and the board then has no earlier model to fall back on."
        return Limit("a flash slot", "flash", image_bytes, capacity, remedy)

    def _needs_both_slots(self, image_bytes: int) -> bool:
        return slot_capacity(self.target, replace=False) < image_bytes <= slot_capacity(self.target, replace=True)

    def assess_trial(self, subject: Graph | Image, budget: Budget) -> Verdict:
        """Which room is free is the link's to find out, so only a model that no slots could hold is refused here."""
        as_flashed = self.assess(subject, budget)
        return as_flashed if as_flashed.fits else self.assess(subject, replace(budget, replace=True))

    def replaced_model(self, stored: Sequence[StoredModel], name: str) -> StoredModel | None:
        return next((model for model in stored if model.active), None)

    def stored_name(self, name: str) -> str:
        return stored_name(name)

    def starter_program(self, image: Image, name: str) -> str:
        return loader_program(image)

    def resources(self) -> Resources:
        memory = self.target.memory
        return Resources("loader" if memory.chip else "export", ram=memory.ram.size, flash=memory.flash.size)

    def flash_regions(self) -> list[tuple[str, Region]]:
        memory = self.target.memory
        regions = [
            ("Loader or your firmware", memory.loader),
            ("First slot", memory.slots[0]),
            ("Second slot", memory.slots[1]),
        ]
        regions += [(f"Reserved: {region.name}", region) for region in memory.flash.reserved]
        return sorted(regions, key=lambda named: named[1].start)

    def packed_file(self, model: Model, suffix: str) -> PackedFile:
        if suffix not in SUFFIXES:
            raise InputError(
                f"A {suffix} file is for MicroPython, and {self.target.name} runs the loader. "
                f"End the name in one of {', '.join(SUFFIXES)}."
            )
        image = fitted(model, self).deployable.image
        address = self.target.memory.slots[0].start if suffix in FLASH_SUFFIXES else None
        return PackedFile(image_file(image, self.target, suffix, model.name), address)

    def start_emulator(self, ram: int | None, romfs: bool) -> "Emulator":
        """The board has its target's memory, so `ram` is only a budget for the model."""
        from packager.emulator.board.bare_metal import LoaderEmulator

        self.refuse_romfs(romfs)
        return LoaderEmulator(self.target)
