"""Synthetic evaluation runs whose truth is known. Each study takes a generator and a design."""

import json
import math
import tempfile
from pathlib import Path

import agreement

from .support import call, table

PAST = 1.005 * agreement.MARGIN


# ---- Right or wrong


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


def is_falsely_consistent(rng, items, runs, churn, shape):
    return agreement.compare_runs(*systems(rng, items, runs, PAST, churn, shape)).verdict == "CONSISTENT"


def is_falsely_different(rng, items, runs, churn):
    return agreement.compare_runs(*systems(rng, items, runs, 0, churn, "fixed")).verdict in ("ABOVE", "BELOW")


def binary_loss_passes(rng, items, runs, churn, shape, lost):
    """The candidate leaves unreported a share `lost` of the items that it never gets right."""
    baseline, candidate = systems(rng, items, runs, PAST, churn, shape)
    hidden = {i for i in range(items) if not any(run[i] for run in candidate) and rng.random() < lost}
    reported = [{i: score for i, score in run.items() if i not in hidden} for run in candidate]
    return agreement.compare_runs(reported, baseline).not_worse


# ---- Continuous scores

LEVELS = {  # how an item's level is drawn, the mean level, and the top of the scale
    "share": (lambda rng: rng.betavariate(2, 2), 0.5, 1),
    "points": (lambda rng: 100 * rng.betavariate(5, 2), 500 / 7, 100),
    "narrow": (lambda rng: rng.betavariate(40, 10), 0.8, 1),
}


def continuous_loss_passes(rng, items, scale, noise, loss, lost):
    """The candidate keeps a part of each score it loses on: `loss` is the part that goes, on as few items as will do.

    A `loss` of None is spread over all items. The candidate leaves its lowest scores, a share `lost`, unreported.
    """
    draw, mean, top = LEVELS[scale]
    overall = PAST * top / mean
    part, baseline, candidate = loss or overall, {}, {}
    for item in range(items):
        level = draw(rng)
        reach = noise * min(level, top - level)
        baseline[item], score = (level + rng.uniform(-reach, reach) for _ in range(2))
        candidate[item] = score * (1 - part) if rng.random() < overall / part else score
    for item in sorted(candidate, key=candidate.get)[: round(lost * items)]:
        del candidate[item]
    return agreement.compare_runs(candidate, baseline, margin=agreement.MARGIN * top).not_worse


# ---- Many comparisons at once


def equal_runs(rng, items, runs, kind):
    """Runs of systems that are all alike, on items of differing ease."""
    eases = [rng.random() for _ in range(items)]
    score = {
        "binary": lambda ease: int(rng.random() < ease),
        "continuous": lambda ease: (ease + rng.random()) / 2,
        "skewed": lambda ease: 10 * ease * rng.expovariate(1),
    }[kind]
    return [dict(enumerate(map(score, eases))) for _ in range(runs)]


def a_task_is_falsely_worse(rng, sizes, runs, kind):
    """Among 57 tasks. No verdict is MIXED without such a task, and one is enough to fail the gate."""
    labels = [task for task in range(57) for _ in range(sizes[task % len(sizes)])]
    both = equal_runs(rng, len(labels), 2 * runs, kind)
    found = agreement.compare_runs(both[:runs], both[runs:], labels=dict(enumerate(labels)))
    return found.verdict == "MIXED" or bool(found.worse_labels)


def a_pair_falsely_differs(rng, items, entrants, kind):
    """Anywhere in the leaderboard of `agreement score`."""
    runs = equal_runs(rng, items, entrants, kind)
    rows = [(f"s{number}", item, score) for number, run in enumerate(runs) for item, score in run.items()]
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, "board.csv")
        path.write_text(table([("model", "id", "score"), *rows]), encoding="utf-8")
        outcome = call(["score", str(path), "--missing", "NA", "--json"])
    pairs = json.loads(outcome.out)["results"][0]["pairs"]
    assert len(pairs) == math.comb(entrants, 2)
    return any(pair["differ"] for pair in pairs)


# ---- Clusters

SIZES = {
    "zipf": lambda rng, rank: math.ceil(100 / (rank + 1)),
    "giant": lambda rng, rank: 5 if rank else 150,
    "lognormal": lambda rng, rank: math.ceil(rng.lognormvariate(1.5, 1.2)),
}


def clustered_run(rng, clusters, mean, correlation):
    """Right-or-wrong scores, with this correlation within a cluster."""
    weight = 1 / correlation - 1
    chances = {name: rng.betavariate(mean * weight, (1 - mean) * weight) for name in dict.fromkeys(clusters.values())}
    return {item: rng.random() < chances[name] for item, name in clusters.items()}


def unequal_clusters(rng, number, sizes):
    return dict(enumerate(rank for rank in range(number) for _ in range(SIZES[sizes](rng, rank))))


def clustered_score(rng, number, sizes, mean, correlation):
    clusters = unequal_clusters(rng, number, sizes)
    return agreement.score_run(clustered_run(rng, clusters, mean, correlation), clusters).interval, mean


def clustered_difference(rng, number, sizes, mean, correlation):
    clusters = unequal_clusters(rng, number, sizes)
    a, b = (clustered_run(rng, clusters, own, correlation) for own in (mean, mean - 0.1))
    return agreement.compare_runs(a, b, clusters).interval, 0.1
