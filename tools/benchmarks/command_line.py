"""The arguments that the benchmarks share."""

import argparse
from collections.abc import Iterable
from pathlib import Path

from tools.benchmarks.cases import GeneratedCases, TrainedCases


def corpus_in(folder: str) -> Path:
    corpus = Path(folder, "corpus")
    if not corpus.is_dir():
        raise argparse.ArgumentTypeError(f"{folder} holds no folder corpus/")
    return corpus


def benchmark_parser(description: str | None) -> argparse.ArgumentParser:
    """Its result's `cases` are the models to measure."""
    parser = argparse.ArgumentParser(description=description)
    parser.add_argument(
        "cases",
        nargs="?",
        type=lambda folder: TrainedCases(corpus_in(folder)),
        default=GeneratedCases(),
        metavar="FOLDER",
        help="measure the trained models in FOLDER/corpus, instead of generated ones",
    )
    return parser


def add_row_filter(parser: argparse.ArgumentParser, flag: str, choices: Iterable[str] | None = None) -> None:
    """Its value is a list, or None where every row is wanted."""
    parser.add_argument(flag, action="append", choices=choices, help="only these rows; may be repeated")


def add_goals_flag(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--goals", action="store_true", help="only the rows that have a goal")
