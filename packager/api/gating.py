"""The regression gate."""

import os
from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from packager.arguments import PathLike, as_path, check_number
from packager.deploy.ways import TargetLike, as_target
from packager.errors import MismatchError
from packager.files import refuse_to_overwrite, write_whole
from packager.gate import comparison
from packager.gate.comparison import Comparison
from packager.model.model import ModelLike, as_model
from packager.model.options import Options


def gate(
    model: ModelLike,
    baseline: PathLike,
    targets: Sequence[TargetLike] | TargetLike = (),
    *,
    margin: float = 2.0,
    update: bool = False,
    markdown: PathLike | None = None,
    check: bool = True,
    **options: Unpack[Options],
) -> Comparison:
    """Compares with `baseline`, or with `update` saves it. Raises MismatchError past `margin` percent, if `check`."""
    model = as_model(model, options)
    check_number(margin, "--margin")
    several = targets if isinstance(targets, Sequence) and not isinstance(targets, str | os.PathLike) else [targets]
    baseline = as_path(baseline, "the baseline")
    summary = None if markdown is None else as_path(markdown, "the output")
    if summary:
        target_files = [Path(each) for each in (*several, model.target) if isinstance(each, str | os.PathLike)]
        refuse_to_overwrite(summary, [baseline, *model.files, *filter(os.path.isfile, target_files)])
    job = comparison.update if update else comparison.compare
    result = job(model, baseline, [as_target(target) for target in several], margin)
    if summary:
        write_whole(summary, result.markdown().encode())
    if result.failure and check:
        __tracebackhide__ = True  # so that pytest's report of a failed gate ends at the user's own line
        raise MismatchError(result.failure)
    return result
