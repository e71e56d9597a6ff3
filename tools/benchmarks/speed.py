"""Instructions of one inference against TFLite Micro with CMSIS-NN.

Exits with 1 where a goal is missed, or a count has grown by over 2% from counts.json.
"""

import json
import statistics
from pathlib import Path

from packager.deploy.loader.way import LoaderWay
from packager.fit.verdict import Budget
from packager.graph.operators import macs
from packager.model.options import Optimize
from packager.plan.plan import Plan
from packager.simplify.optimize import optimize
from packager.target.catalog import load_target
from tools.benchmarks.common import Goals, case_graph, count, parser, peer_figures, print_head, print_row

CASES = ("kws_int8", "resnet_int8", "ad01_int8", "wakeword_int8", "micro_speech")
APART = "vww_int8"  # dropping its dead channels alone halves its work
# The geometric mean over CASES, each of them, and APART.
RATIOS = {
    "generic-m4": (1.9, 1.7, 3.0),
    "generic-m0plus": (1.9, 1.4, 2.9),
    "generic-rv32": (1.6, 1.2, 2.8),
    "generic-m55": (1.15, 1.0, 1.5),
}
COUNTS = Path(__file__).with_name("counts.json")
ALLOWED_GROWTH = 1.02


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--target", action="append", choices=RATIOS)
    options.add_argument("--save", action="store_true", help="write the counts to counts.json")
    arguments = options.parse_args()
    saved, goals = json.loads(COUNTS.read_text("utf-8")), Goals()
    for name in arguments.target or RATIOS:
        counts = _measure(arguments.shared, name, goals)
        if arguments.save:
            saved[name] = counts
            COUNTS.write_text(json.dumps(saved, indent=2) + "\n", "utf-8")
        for key, instructions in counts.items():
            goals.at_most(f"The count of {key} on {name}", instructions, saved[name][key] * ALLOWED_GROWTH)
    goals.conclude()


def _measure(shared: Path, name: str, goals: Goals) -> dict[str, int]:
    target, peers = load_target(name), peer_figures(shared)
    mean_goal, each_goal, apart_goal = RATIOS[name]
    plans: tuple[Optimize, ...] = ("speed", "ram") if name == "generic-m4" else ("speed",)
    print_head(
        f"`{name}`",
        "TFLite Micro",
        "mcupack",
        "Ratio",
        "Per MAC",
        "Cycles (estimate)",
        *["Ratio, `ram` plan"][: len(plans) - 1],
    )
    counts, ratios = {}, {}
    for case in (*CASES, APART):
        graph, peer = case_graph(shared, case), int(peers[name, case]["instructions"])
        found = []
        for goal in plans:
            plan = LoaderWay(target).assess(graph, Budget(optimize=goal)).deployable.plan
            assert plan is not None
            assert isinstance(plan, Plan)
            found.append(count(plan, target, shared / "corpus" / case / "vectors.npz"))
            counts[f"{case} {goal}"] = found[-1].instructions
        default, *others = found
        ratios[case] = peer / default.instructions
        per_mac = default.instructions / sum(map(macs, optimize(graph).operators))
        cells = (f"{ratios[case]:.2f}", f"{per_mac:.2f}", default.cycles or "")
        print_row(f"`{case}`", peer, default.instructions, *cells, *(f"{peer / it.instructions:.2f}" for it in others))
        goals.at_least(f"The ratio of {case} on {name}", ratios[case], apart_goal if case == APART else each_goal)
        for other in others:
            goals.at_least(f"The ratio of {case}'s smallest plan", peer / other.instructions, 1)
    mean = statistics.geometric_mean(ratios[case] for case in CASES)
    print_row("Mean of the first five", "", "", f"**{mean:.2f}**", *[""] * (len(plans) + 1))
    goals.at_least(f"The mean ratio on {name}", mean, mean_goal)
    return counts


if __name__ == "__main__":
    main()
