"""Fits the prices of a core's tuned kernels and int8 pools, and prints them beside the stated ones.

It fits on some random layers, and judges both sets of prices on as many others. It changes no file.
"""

import argparse

import numpy as np

from packager.graph.model import Array
from packager.target.cores import CORES
from tools.fit_prices.fitting import fit
from tools.fit_prices.measuring import Trials, measure, prices_of


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m tools.fit_prices", description=__doc__)
    parser.add_argument("core", choices=[name for name, core in CORES.items() if core.qemu_machine and core.isa.tuned])
    parser.add_argument("--layers", type=_positive, default=400, help="how many to fit on (default: %(default)s)")
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()

    core = CORES[arguments.core]
    stated = prices_of(core.isa)
    stated_values = np.array(list(stated.values()), float)
    training = measure(core, arguments.layers, seed=2 * arguments.seed)
    fitted = fit(training)
    _print_prices(stated, fitted, training)
    print()
    unseen = measure(core, arguments.layers, seed=2 * arguments.seed + 1)
    _print_errors(unseen, stated_values, np.where(np.isnan(fitted), stated_values, fitted))


def _positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("it must be at least 1")
    return int(text)


def _print_prices(stated: dict[str, float], fitted: Array, trials: Trials) -> None:
    """A price that is only a small share of any layer's count is not pinned down, and does not need to be."""
    print(f"{'price':<22}{'stated':>9}{'fitted':>9}{'trials':>8}{'mean share':>12}")
    for (name, price), found, quantities in zip(stated.items(), fitted, trials.quantities.T, strict=True):
        paying = quantities != 0
        if not paying.any():
            print(f"{name:<22}{price:>9g}  no trial pays it")
            continue
        share = (price * quantities[paying] / trials.measured[paying]).mean()
        print(f"{name:<22}{price:>9g}{found:>9.3g}{paying.sum():>8}{share:>12.0%}")


def _print_errors(trials: Trials, stated: Array, fitted: Array) -> None:
    print("Errors of the estimates on other layers: the median, and the 90th percentile.")
    print(f"{'layout':<22}{'trials':>7}{'stated':>16}{'fitted':>16}")
    groups = {layout: trials.layouts == layout for layout in sorted(set(trials.layouts))}
    for name, chosen in (groups | {"all": np.ones(len(trials.layouts), bool)}).items():
        line = f"{name:<22}{chosen.sum():>7}"
        for prices in (stated, fitted):
            median, high = np.percentile(np.abs(trials.errors(prices)[chosen]), [50, 90])
            line += f"{median:>9.1%}{high:>7.1%}"
        print(line)


if __name__ == "__main__":
    main()
