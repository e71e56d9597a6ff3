"""Deploying as sources: the verdict for models that are linked into the user's own firmware."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from packager.deploy.bare_metal import BareMetalWay
from packager.deploy.export.drivers import drivers_for
from packager.errors import InputError
from packager.fit.verdict import Budget, Limit, Verdict, flag_limits
from packager.graph.model import Graph
from packager.image.calls import CALLS, Call
from packager.image.deployable import Deployable
from packager.image.reader import Image
from packager.image.slot import slot_capacity
from packager.plan.layouts import layouts_in
from packager.target.chips import chip_or_stand_in
from packager.target.model import Target
from packager.toolchain.compiler import compiler_for
from packager.toolchain.firmware import loader_code_bytes
from packager.toolchain.footprint import runtime_bytes, stack_bytes

_KEPT_REQUEST_BYTES = 560  # the variables of ready-made drivers, as in chips/in_firmware.c
_LEAST_FIRMWARE_BYTES = 16 << 10  # what kernels that no exported model needs leave for the user's own code
_NO_TOTALS = Budget()


class ExportWay(BareMetalWay):
    """What the rest of the firmware takes is unknown here. --ram and --flash say how much it leaves.

    `companions` are the other models of the export, which count as other bytes. `totals` limits all of them together.
    """

    def __init__(self, target: Target, companions: Sequence[Deployable] = (), totals: Budget = _NO_TOTALS) -> None:
        super().__init__(target)
        self._companions = tuple(companions)
        self._totals = totals

    def obstacle(self, subject: Graph | Image) -> str | None:
        if self.target.micropython:
            return "it runs MicroPython"
        if isinstance(subject, Image) and subject.page_bytes:
            return "the image is planned for paging"
        return super().obstacle(subject)

    def assess(self, subject: Graph | Image, budget: Budget) -> Verdict:
        self.target.memory  # noqa: B018  (refuses a MicroPython target, and names the bare-metal one)
        if isinstance(subject, Image) and subject.page_bytes:
            raise InputError("This image was planned for MicroPython's paging. Export the original model instead.")
        return super().assess(subject, budget)

    def ram_limits(self, model: Deployable, budget: Budget) -> list[Limit]:
        stack = self._stack_bytes(model)
        total = model.arena_bytes + stack + self._other_ram_bytes(model)
        own = model.arena_bytes + stack if self._companions else total
        return [
            *flag_limits(budget, "ram", own),
            *flag_limits(self._totals, "ram", total),
            Limit("the RAM for static data", "ram", total, self.target.memory.ram.size),
        ]

    def assess_image(self, image: Deployable, budget: Budget) -> Verdict:
        code_bytes = runtime_bytes(self.target.core, self._layouts(image), self._calls(image))
        other_bytes = sum(model.size.total for model in self._companions)
        flash = self.target.memory.flash
        available = flash.size - sum(region.size for region in flash.reserved)
        limit = Limit("the chip's flash", "flash", image.size.total + other_bytes + code_bytes, available)
        return self._verdict(image, budget, code_bytes=code_bytes, other_bytes=other_bytes, chip_limits=[limit])

    def _verdict(
        self, model: Deployable, budget: Budget, *, code_bytes: int, other_bytes: int, chip_limits: list[Limit]
    ) -> Verdict:
        own_bytes = model.size.total + code_bytes
        flags = [*flag_limits(budget, "flash", own_bytes), *flag_limits(self._totals, "flash", own_bytes + other_bytes)]
        return Verdict(
            deployable=model,
            companions=self._companions,
            weights="in-place",
            compiler=compiler_for(self.target.core),
            stack_bytes=self._stack_bytes(model),
            runtime_bytes=code_bytes,
            other_ram_bytes=self._other_ram_bytes(model),
            other_flash_bytes=other_bytes,
            limits=(*self.ram_limits(model, budget), *flags, *chip_limits),
        )

    def _layouts(self, model: Deployable) -> frozenset[str]:
        return model.layouts.union(*(other.layouts for other in self._companions))

    def _calls(self, model: Deployable) -> list[Call]:
        return [call for call in CALLS if any(call in each.calls for each in (model, *self._companions))]

    def _stack_bytes(self, model: Deployable) -> int:
        return stack_bytes(self.target.core, self._layouts(model), self._calls(model))

    def _other_ram_bytes(self, model: Deployable) -> int:
        """A model with state needs an arena of its own. The rest take turns in one."""
        if not self._companions:
            return 0
        models = (model, *self._companions)
        apart = sum(each.arena_bytes for each in models if each.has_state)
        shared = max((each.arena_bytes for each in models if not each.has_state), default=0)
        return apart + shared - model.arena_bytes


@dataclass(frozen=True, kw_only=True)
class TrimmedVerdict(Verdict):
    """For an export whose loader has no room for all kernels."""

    held_layouts: frozenset[str]


class LoaderExportWay(ExportWay):
    """With the loader, the firmware lies before the slots. They hold one model at a time, companions too."""

    def assess_image(self, image: Deployable, budget: Budget) -> Verdict:
        layouts = self._held_layouts(image, budget)
        verdict = self._with_code(image, budget, self._code_bytes(image, layouts))
        if layouts is None or not verdict.fits:
            return verdict
        held = "the exported models' kernels"
        if layouts != self._layouts(image):
            held += ", and those of int8 convolutional networks"
        note = f"Not all kernels would leave room for your firmware, so the loader has only {held}."
        return TrimmedVerdict(**vars(replace(verdict, notes=(*verdict.notes, note))), held_layouts=layouts)

    def _held_layouts(self, model: Deployable, budget: Budget) -> frozenset[str] | None:
        """The next model may need other kernels, so the loader gets the most that there is room for. None is all."""
        own = self._layouts(model)
        tuned = self.target.core.isa.tuned
        common = layouts_in("int8") | (layouts_in(tuned.folder) if tuned else frozenset())
        for layouts in (None, own | common):
            code_bytes = self._code_bytes(model, layouts)
            leaves_room = code_bytes + _LEAST_FIRMWARE_BYTES <= self.target.memory.loader.size
            if leaves_room and not self._with_code(model, budget, code_bytes).shortfall("flash"):
                return layouts
        return own

    def _with_code(self, model: Deployable, budget: Budget, code_bytes: int) -> Verdict:
        remedy = "Move the slots up in a target file."
        limits = [
            Limit("both flash slots", "flash", model.size.total, slot_capacity(self.target, replace=True)),
            Limit("the flash before the slots", "flash", code_bytes, self.target.memory.loader.size, remedy),
        ]
        verdict = self._verdict(model, budget, code_bytes=code_bytes, other_bytes=0, chip_limits=limits)
        if not verdict.fits or model.size.total <= slot_capacity(self.target):
            return verdict
        note = "The model takes both slots, so `flash` needs --replace, and leaves no earlier model to fall back on."
        return replace(verdict, notes=(note,), remarks=("updates need --replace",))

    def _code_bytes(self, model: Deployable, layouts: frozenset[str] | None) -> int:
        """The loader's, and that of the calls which only the program makes."""
        core = self.target.core
        own = self._layouts(model)
        calls = runtime_bytes(core, own, self._calls(model)) - runtime_bytes(core, own)
        return loader_code_bytes(self.target, layouts) + calls

    def _stack_bytes(self, model: Deployable) -> int:
        return max(chip_or_stand_in(self.target).stack_bytes, super()._stack_bytes(model))

    def _other_ram_bytes(self, model: Deployable) -> int:
        largest_arena = max(each.arena_bytes for each in (model, *self._companions))
        drivers_bytes = _KEPT_REQUEST_BYTES if drivers_for(self.target) else 0
        return largest_arena - model.arena_bytes + chip_or_stand_in(self.target).variables_bytes + drivers_bytes
