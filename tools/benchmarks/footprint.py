"""RAM and flash on generic-m4 against their limits, and what streaming costs. Exits with 1 where one is missed."""

from packager.deploy.loader.way import LoaderWay
from packager.fit.verdict import Budget
from packager.plan.planner import Planner
from packager.target.catalog import load_target
from tools.benchmarks.common import Goals, case_graph, count, parser, peer_figures, print_head, print_row

# The default arena, the smallest arena and the image.
LIMITS = {
    "kws_int8": (10_000, 6_000, 29_500),
    "vww_int8": (40_000, 30_000, 56_000),
    "resnet_int8": (37_000, 20_000, 83_000),
    "wakeword_int8": (5_500, 4_000, 56_000),
    "ad01_int8": (2_200, 1_200, 273_000),
}
RUNTIME_LIMIT = 14_000
STREAMED_IMAGE_GROWTH = 1024
STREAMING_COST = 1.25


def main() -> None:
    shared = parser(__doc__).parse_args().shared
    target, peers, goals = load_target("generic-m4"), peer_figures(shared), Goals()
    print_head(
        *("Case", "TFLite Micro's arena", "Arena, default", "Arena, `--optimize ram`", "`.tflite`", "Image"),
        *("TFLite Micro's code", "Runtime", "Instructions of the `ram` plan over the fastest"),
    )
    for case, (default_limit, smallest_limit, image_limit) in LIMITS.items():
        graph, peer, vectors = (
            case_graph(shared, case),
            peers[target.name, case],
            shared / "corpus" / case / "vectors.npz",
        )
        default, smallest = (LoaderWay(target).assess(graph, Budget(optimize=goal)) for goal in ("speed", "ram"))
        plan = smallest.deployable.plan
        assert plan is not None
        fastest = Planner(graph, target.core.isa).fastest()
        slowdown = count(plan, target, vectors).instructions / count(fastest, target, vectors).instructions
        runtime = max(default.runtime_bytes, smallest.runtime_bytes)
        print_row(
            *(f"`{case}`", int(peer["arena_bytes"]), default.deployable.arena_bytes, smallest.deployable.arena_bytes),
            *(int(peer["model_bytes"]), default.image_bytes, int(peer["code_bytes"]), runtime, f"{slowdown - 1:+.1%}"),
        )
        goals.at_most(f"{case}'s default arena", default.deployable.arena_bytes, default_limit)
        goals.at_most(f"{case}'s smallest arena", smallest.deployable.arena_bytes, smallest_limit)
        goals.at_most(f"{case}'s image", default.image_bytes, image_limit)
        goals.at_most(f"{case}'s streamed image", smallest.image_bytes, default.image_bytes + STREAMED_IMAGE_GROWTH)
        goals.at_most(f"{case}'s runtime", runtime, RUNTIME_LIMIT)
        if smallest.deployable.streamed:
            goals.at_most(f"{case}'s cost of streaming", slowdown, STREAMING_COST)
    goals.conclude()


if __name__ == "__main__":
    main()
