"""Simulate studies whose truth is known, and count how often each interval or verdict misleads.

    python3 -m tests.calibration [--times N] [--seed N] [--jobs N] [FAMILY ...]

Exits 1 when a design misses its limit; the families in UNPROMISED are only reported. All data is synthetic.
"""

import argparse
import math
import random
import sys
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from itertools import product
from statistics import fmean, median
from typing import NamedTuple

from . import calibration_ratings as ratings
from . import calibration_runs as runs


class Family(NamedTuple):
    """A study gives an interval and the truth, or else whether its verdict was false."""

    study: Callable
    designs: list
    studies: int  # of each design, at first
    limits: dict  # the most that each rate may be


def grid(*choices):
    return list(product(*choices))


COVERS, FALSE = {"misses": 0.08}, {"false": 0.05}
AGREES = {**COVERS, "too high": 0.05}

NOISES = ("rater", "unit")
NOMINAL = [(shares, None) for shares in ("even", "skewed", "four")]
WEIGHTED = [*NOMINAL, ("likert", "linear"), ("likert", "quadratic")]
METRICS = [(shares, "nominal") for shares, _ in NOMINAL]
METRICS += [("likert", metric) for metric in ("ordinal", "interval", "ratio")]
SIZES, TRUTHS = (10, 20, 50, 150), (0.1, 0.4, 0.7, 0.9, 0.99)
LOYALTIES = ((0.9, 0.9), (0.9, 0.6), (0.7, 0.9))

UNITS, SHAPES, WEIGHTS = (10, 30, 100), ("normal", "skewed"), ("linear", "quadratic")
WILD, SPIKES = grid(("swap", "stray"), (0.02, 0.05)), grid(["spike"], (0.02, 0.05))
PANELS = [("exact",) * 2, ("close",) * 2, ("wild",) * 2, ("wild",) * 4, ("close", "lenient")]
JUDGES = [("close", "close"), ("close", "lenient"), ("exact", "wild"), ("wild", "exact")]
SAMPLINGS = ("random", "stratified")
RATES = [("even", "rarest"), ("skewed", "rarest"), ("four", "rarest"), ("four", "commonest")]

ITEMS, CHURNS, LEADS = (200, 300, 500, 1000), (0, 0.02, 0.1), ("fixed", "spread")
KINDS = ("binary", "continuous", "skewed")
CLUSTERS = grid((5, 12, 40), runs.SIZES, (0.5, 0.9), (0.05, 0.4))

FAMILIES = {
    "alpha": Family(ratings.alpha_interval, grid(SIZES, (2, 4), METRICS, NOISES, TRUTHS), 100, AGREES),
    "cohen": Family(ratings.kappa_interval, grid(SIZES, [2], WEIGHTED, NOISES, TRUTHS), 100, AGREES),
    "fleiss": Family(ratings.kappa_interval, grid(SIZES, (3, 6), WEIGHTED, NOISES, TRUTHS), 100, AGREES),
    "gap": Family(ratings.gap_interval, grid(SIZES, (2, 4), WEIGHTED, NOISES, LOYALTIES), 100, AGREES),
    "gage": Family(ratings.gage_interval, grid(SIZES, (1, 3), NOMINAL, NOISES, TRUTHS), 100, AGREES),
    "measured-alpha": Family(ratings.measured_alpha, grid(UNITS, (2, 4), SHAPES, TRUTHS, [None]), 100, AGREES),
    "wild-alpha": Family(
        ratings.measured_alpha, grid((*UNITS, 45, 60, 200), (2, 4), ["normal"], (0.8, 0.99), WILD), 100, COVERS
    ),
    "spiked-alpha": Family(ratings.measured_alpha, grid(UNITS, [2], ["normal"], (0.8, 0.99), SPIKES), 100, AGREES),
    "measured-kappa": Family(
        ratings.measured_kappa, grid(UNITS, (2, 3), ["normal"], (0.5, 0.99), [None, ("stray", 0.03)]), 100, COVERS
    ),
    "measured-gap": Family(ratings.measured_gap, grid(UNITS, (0.7, 0.99), [(0, 0.01), (0.5, 0.3)]), 100, AGREES),
    "graded-kappa": Family(ratings.graded_kappa, grid(UNITS, ratings.SCALES, WEIGHTS, PANELS), 100, COVERS),
    "graded-gap": Family(ratings.graded_gap, grid(UNITS, ratings.SCALES, WEIGHTS, JUDGES), 100, AGREES),
    "rate": Family(
        ratings.rate_interval,
        [(n, shares, *rest, label) for n, (shares, label), *rest in grid((30, 100), RATES, (0.6, 0.95), SAMPLINGS)],
        100,
        COVERS,
    ),
    "rate-narrower": Family(
        ratings.rate_is_no_narrower,
        grid((30, 100), ("even", "skewed", "four"), [0.9], SAMPLINGS, ["rarest"]),
        40,
        {"false": 0.5},
    ),
    "consistent-single": Family(runs.is_falsely_consistent, grid(ITEMS, [1], CHURNS, ["fixed"]), 400, {"false": 0.03}),
    "consistent-pooled": Family(runs.is_falsely_consistent, grid(ITEMS, (2, 5), CHURNS, LEADS), 200, FALSE),
    "different": Family(runs.is_falsely_different, grid((20, 100, 300), (1, 2, 5), (0.05, 0.3)), 400, FALSE),
    "gate-binary": Family(
        runs.binary_loss_passes, grid((200, 400, 1000), (1, 3), (0, 0.1), LEADS, (0, 0.8)), 200, FALSE
    ),
    "gate-continuous": Family(
        runs.continuous_loss_passes, grid((30, 100, 400), runs.LEVELS, (0.05, 0.5), (None, 0.2), (0, 0.03)), 200, FALSE
    ),
    "gate-collapse": Family(
        runs.continuous_loss_passes, grid((30, 100, 400), runs.LEVELS, [0.05], [1], (0, 0.03)), 200, FALSE
    ),
    "mixed": Family(runs.a_task_is_falsely_worse, grid([(10,), (100,), (5, 20, 120)], (1, 3), KINDS[:2]), 100, FALSE),
    "leaderboard": Family(runs.a_pair_falsely_differs, grid((30, 200), (3, 8), KINDS), 100, FALSE),
    "clustered-score": Family(runs.clustered_score, CLUSTERS, 300, COVERS),
    "clustered-difference": Family(runs.clustered_difference, CLUSTERS, 300, COVERS),
}
# A sample that happens to hold no spike, or no collapse, looks just like a clean one. No useful method covers these.
UNPROMISED = {"spiked-alpha", "gate-collapse"}
RERUNS = (4, 20)  # times the first number of studies


def simulate(name, studies, seed, design):
    """One design's rates. A study with no interval is left out."""
    rng = random.Random(f"{seed}:{name}:{studies}:{design}")
    family = FAMILIES[name]
    found = [family.study(rng, *design) for _ in range(studies)]
    if "false" in family.limits:
        return {"studies": studies, "false": fmean(found)}
    defined = [(*interval, truth) for interval, truth in found if interval]
    return {
        "studies": len(defined),
        "misses": fmean(not low <= truth <= high for low, high, truth in defined),
        "too high": fmean(low > truth for low, _, truth in defined),
        "width": median(high - low for low, high, _ in defined),
    }


def excess(rates, limits):
    """By how many standard errors a design lies past its nearest limit."""
    return max((rates[key] - most) / math.sqrt(most * (1 - most) / rates["studies"]) for key, most in limits.items())


def summary(first, last):
    """Means are of the first studies, which nothing selected. The worst is of each design's last and largest batch."""
    mean = {key: fmean(rates[key] for rates in first) for key in first[0]}
    worst = {key: max(rates[key] for rates in last) for key in last[0]}
    if "false" in mean:
        return f"false: mean {mean['false']:.1%}, worst {worst['false']:.1%}"
    return (
        f"coverage: mean {1 - mean['misses']:.1%}, worst {1 - worst['misses']:.1%}; "
        f"lower bound too high: mean {mean['too high']:.1%}, worst {worst['too high']:.1%}; "
        f"median width {median(rates['width'] for rates in first):.2f}"
    )


def check(name, times, seed, run=map):
    """Print a family's summary, and say whether every design keeps its limits.

    The worst of hundreds of designs is mostly the unluckiest. So a design that comes near a limit is
    simulated afresh with more studies, twice if need be, and fails only if it is then two errors past it.
    """
    _, designs, studies, limits = FAMILIES[name]
    studies *= times
    first = list(run(partial(simulate, name, studies, seed), designs))
    last = dict(zip(designs, first))
    for factor in RERUNS:
        near = [design for design in designs if excess(last[design], limits) > -0.5]
        last.update(zip(near, run(partial(simulate, name, factor * studies, seed), near)))
    print(f"{name}, {len(designs)} designs of {studies} studies; {summary(first, list(last.values()))}", flush=True)
    for design, rates in last.items():
        if (errors := excess(rates, limits)) > 0:
            figures = ", ".join(f"{key} {rates[key]:.1%}" for key in limits)
            print(f"  {'MISSED' if errors > 2 else 'near'} {design}: {figures} of {rates['studies']}", flush=True)
    return name in UNPROMISED or all(excess(rates, limits) <= 2 for rates in last.values())


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("families", nargs="*", default=list(FAMILIES), help=", ".join(FAMILIES))
    parser.add_argument("--times", type=int, default=1, help="multiplies the number of studies")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    options = parser.parse_args()
    if unknown := set(options.families) - set(FAMILIES):
        parser.error(f"no such family: {', '.join(sorted(unknown))}")
    with ProcessPoolExecutor(options.jobs) as pool:
        run = pool.map if options.jobs > 1 else map
        held = [check(name, options.times, options.seed, run) for name in options.families]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
