"""Simulate studies whose truth is known, and count how often each interval or verdict misleads.

    python3 -m tests.calibration [--sets N] [--seed N] [FAMILY ...]

Exits 1 when a design misses its limit. All data is synthetic.
"""

import argparse
import math
import random
import sys
from concurrent.futures import ProcessPoolExecutor
from itertools import product

import agreement

SHARES = {"even": (1, 1), "skewed": (9, 1), "four": (4, 3, 2, 1), "likert": (1, 2, 4, 2, 1)}
NOISES = ("rater", "unit")


def panel(rng, units, loyalties, shares, noise):
    """Ratings in which raters i and j have a true kappa of loyalties[i] * loyalties[j].

    A rating is the unit's class or else a fresh draw from the class shares. Under "rater" noise
    each rating falls on its own. Under "unit" noise a hard unit first defeats every rater at once.
    """
    classes = range(1, len(SHARES[shares]) + 1)
    top = max(loyalties) if noise == "unit" else 1
    rows = []
    for truth in rng.choices(classes, SHARES[shares], k=units):
        easy = rng.random() < top**2
        guesses = rng.choices(classes, SHARES[shares], k=len(loyalties))
        kept = [easy and rng.random() * top < loyalty for loyalty in loyalties]
        rows.append([truth if keep else guess for keep, guess in zip(kept, guesses)])
    return rows


def alpha_interval(rng, units, raters, scale, noise, truth):
    shares, metric = scale
    if shares == "normal":
        centres = [rng.gauss(0, truth**0.5) for _ in range(units)]
        rows = [[rng.gauss(c, (1 - truth) ** 0.5) for _ in range(raters)] for c in centres]
    else:
        rows = panel(rng, units, [truth**0.5] * raters, shares, noise)
    return agreement.krippendorff_alpha(rows, metric).interval, truth


def kappa_interval(rng, units, raters, scale, noise, truth):
    rows = panel(rng, units, [truth**0.5] * raters, scale[0], noise)
    return agreement.kappa_study(rows, weights=scale[1]).interval, truth


def gap_interval(rng, units, humans, scale, noise, loyalty):
    human, judge = loyalty
    rows = panel(rng, units, [human] * humans + [judge], scale[0], noise)
    found = agreement.judge_study(rows, humans, weights=scale[1])
    return found.gap_interval, human * judge - human**2


def gage_interval(rng, units, trials, scale, noise, truth):
    """The standard is the class itself, so a hard part defeats only the appraiser."""
    classes, shares = range(len(SHARES[scale[0]])), SHARES[scale[0]]
    standard = dict(enumerate(rng.choices(classes, shares, k=units)))
    rows = []
    for part, value in standard.items():
        easy = rng.random() < truth
        for guess in rng.choices(classes, shares, k=trials):
            right = easy if noise == "unit" else rng.random() < truth
            rows.append((part, "A", value if right else guess))
    good = min(standard.values()) if len(set(standard.values())) == 2 else None
    return agreement.gage_study(rows, standard, good=good).all_vs_standard.kappa_interval, truth


NOMINAL = [(shares, None) for shares in ("even", "skewed", "four")]
WEIGHTED = [*NOMINAL, ("likert", "linear"), ("likert", "quadratic")]
METRICS = [(shares, "nominal") for shares, _ in NOMINAL]
METRICS += [("likert", metric) for metric in ("ordinal", "interval", "ratio")]
SIZES, TRUTHS = (10, 20, 50, 150), (0.1, 0.4, 0.7, 0.9)
LOYALTIES = ((0.9, 0.9), (0.9, 0.6), (0.7, 0.9))
INTERVALS = {
    "alpha": (
        alpha_interval,
        [
            *product(SIZES, (2, 4), METRICS, NOISES, TRUTHS),
            *product(SIZES, (2, 4), [("normal", "interval")], ["rater"], TRUTHS),
        ],
    ),
    "cohen": (kappa_interval, list(product(SIZES, [2], WEIGHTED, NOISES, TRUTHS))),
    "fleiss": (kappa_interval, list(product(SIZES, (3, 6), WEIGHTED, NOISES, TRUTHS))),
    "gap": (gap_interval, list(product(SIZES, (2, 4), WEIGHTED, NOISES, LOYALTIES))),
    "gage": (gage_interval, list(product(SIZES, (1, 3), NOMINAL, NOISES, TRUTHS))),
}


def misses(job):
    """The share of defined intervals that miss the truth, and the share that lie above it."""
    family, design, sets, seed = job
    rng = random.Random(f"{seed}:{family}:{design}")
    found = [INTERVALS[family][0](rng, *design) for _ in range(sets)]
    defined = [(interval, truth) for interval, truth in found if interval]
    missed = sum(not low <= truth <= high for (low, high), truth in defined)
    return missed / len(defined), sum(low > truth for (low, _), truth in defined) / len(defined)


def systems(rng, items, runs, gap, churn, shape):
    """Runs of two systems, with A truly ahead by `gap`.

    On a share `churn` of the items each run is a coin toss. A "fixed" lead lies in items that A
    always gets right and B never; a "spread" one in items that A gets right half the time.
    """
    lead = 1 if shape == "fixed" else 0.5
    chances = []
    for _ in range(items):
        draw = rng.random()
        chances.append((lead, 0) if draw < gap / lead else (0.5, 0.5) if draw > 1 - churn else (1, 1))
    return [[{i: rng.random() < pair[side] for i, pair in enumerate(chances)} for _ in range(runs)] for side in (0, 1)]


def verdict_rate(job):
    """How often a lead just past the margin is CONSISTENT, or no lead at all is a difference."""
    _, design, sets, seed = job
    rng = random.Random(f"{seed}:{design}")
    wrong = ("CONSISTENT",) if design[2] else ("ABOVE", "BELOW")
    verdicts = (agreement.compare_runs(*systems(rng, *design)).verdict for _ in range(sets))
    return (sum(verdict in wrong for verdict in verdicts) / sets,)


PAST, ITEMS, LEADS = agreement.MARGIN + 0.0001, (200, 300, 500, 1000), ("fixed", "spread")
VERDICTS = {
    "consistent-single": (0.03, list(product(ITEMS, [1], [PAST], (0, 0.02, 0.1), ["fixed"]))),
    "consistent-pooled": (0.05, list(product(ITEMS, (2, 5), [PAST], (0, 0.02, 0.1), LEADS))),
    "different": (0.05, list(product((20, 100, 300), (1, 2, 5), [0], (0.05, 0.3), ["fixed"]))),
}


def check(family, sets, seed, run=map):
    """Print a family's summary, and say whether every design keeps its limits.

    The worst of hundreds of designs is mostly the unluckiest. So each design that comes near a limit
    is simulated again, with ten times the sets, and fails only if it is then two errors past it.
    """
    simulate, limits = (misses, (0.08, 0.05)) if family in INTERVALS else (verdict_rate, VERDICTS[family][:1])
    designs = {**INTERVALS, **VERDICTS}[family][1]
    rates = dict(zip(designs, run(simulate, [(family, design, sets, seed) for design in designs])))
    means = [sum(column) / len(designs) for column in zip(*rates.values())]
    near = [d for d in designs if any(rate > 0.85 * limit for rate, limit in zip(rates[d], limits))]
    rates.update(zip(near, run(simulate, [(family, design, 10 * sets, -seed) for design in near])))
    worst = [max(column) for column in zip(*rates.values())]
    names = ("interval misses", "lower bound too high") if family in INTERVALS else ("false verdicts",)
    summary = "; ".join(f"{name}: mean {a:.1%}, worst {b:.1%}" for name, a, b in zip(names, means, worst))
    print(f"{family}, {len(designs)} designs. {summary}", flush=True)
    for design in near:
        print(f"  {design}:", *(f"{rate:.1%}" for rate in rates[design]), flush=True)
    return all(rate <= limit + 2 * math.sqrt(limit * (1 - limit) / (10 * sets)) for rate, limit in zip(worst, limits))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("families", nargs="*", default=[*INTERVALS, *VERDICTS])
    parser.add_argument("--sets", type=int, default=400)
    parser.add_argument("--seed", type=int, default=1)
    options = parser.parse_args()
    with ProcessPoolExecutor() as pool:
        held = [check(name, options.sets, options.seed, pool.map) for name in options.families]
    return 0 if all(held) else 1


if __name__ == "__main__":
    sys.exit(main())
