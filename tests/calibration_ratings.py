"""Synthetic rating studies whose truth is known. Each takes a generator and a design, and runs one study."""

from functools import cache
from itertools import count, product

import agreement

SHARES = {"even": (1, 1), "skewed": (9, 1), "four": (4, 3, 2, 1), "likert": (1, 2, 4, 2, 1)}


# ---- Labels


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


# ---- Measurements

SHAPES = {  # each has mean 0 and variance 1
    "normal": lambda rng: rng.gauss(0, 1),
    "skewed": lambda rng: rng.expovariate(1) - 1,
}


def readings(rng, units, raters, shape, reliability, wild):
    """Measurements, and their true alpha, which is also their true quadratic kappa.

    A share of the readings may be wild: a "swap" is of another unit, a "stray" falls anywhere within three
    standard deviations of the mean, and a "spike" is off by five.
    """
    kind, share = wild or (None, 0)

    def centre():
        return SHAPES[shape](rng) * reliability**0.5

    def reading(own):
        fault = kind if rng.random() < share else None
        if fault == "stray":
            return rng.uniform(-3, 3)
        value = rng.gauss(centre() if fault == "swap" else own, (1 - reliability) ** 0.5)
        return value + rng.choice((-5, 5)) if fault == "spike" else value

    rows = [[reading(own) for _ in range(raters)] for own in [centre() for _ in range(units)]]
    kept = 1 if kind == "spike" else (1 - share) ** 2
    variance = 1 + share * {"stray": 2, "spike": 25}.get(kind, 0)
    return rows, reliability * kept / variance


def measured_alpha(rng, *design):
    rows, truth = readings(rng, *design)
    return agreement.krippendorff_alpha(rows, "interval").interval, truth


def measured_kappa(rng, *design):
    rows, truth = readings(rng, *design)
    return agreement.kappa_study(rows, weights="quadratic").interval, truth


def measured_gap(rng, units, reliability, judge):
    """Two humans, and a judge with a bias and a variance of its own."""
    (bias, variance), rows = judge, []
    for _ in range(units):
        centre = rng.gauss(0, reliability**0.5)
        humans = [rng.gauss(centre, (1 - reliability) ** 0.5) for _ in range(2)]
        rows.append([*humans, rng.gauss(centre + bias, variance**0.5)])
    truth = 2 * reliability / (1 + reliability + variance + bias**2) - reliability
    return agreement.judge_study(rows, 2, "interval").gap_interval, truth


# ---- Numeric scales

SCALES = {"1-5": (1, 2, 4, 2, 1), "top-heavy": (1, 1, 2, 6, 10), "0-10": (1, 2, 3, 4, 5, 6, 5, 4, 3, 2, 1)}
GRADERS = {  # the chances of a point too few, of a point too many, and of any point at all
    "exact": (0.01, 0.01, 0),
    "close": (0.15, 0.15, 0),
    "wild": (0.05, 0.05, 0.04),
    "lenient": (0, 0.5, 0.02),
}


@cache
def grade_chances(scale, grader):
    """For each true point of the scale, the chance of each grade."""
    (down, up, wild), points = GRADERS[grader], len(SCALES[scale])
    chances = [[wild / points] * points for _ in range(points)]
    for point, (step, chance) in product(range(points), [(-1, down), (0, 1 - down - up - wild), (1, up)]):
        chances[point][min(max(point + step, 0), points - 1)] += chance
    return chances


@cache
def true_kappa(scale, weights, first, second):
    power, points = {"linear": 1, "quadratic": 2}[weights], range(len(SCALES[scale]))
    shares = [share / sum(SCALES[scale]) for share in SCALES[scale]]
    a, b = grade_chances(scale, first), grade_chances(scale, second)

    def apart(i, j):
        return sum(a[i][x] * b[j][y] * abs(x - y) ** power for x, y in product(points, points))

    observed = sum(shares[i] * apart(i, i) for i in points)
    return 1 - observed / sum(shares[i] * shares[j] * apart(i, j) for i, j in product(points, points))


def grades(rng, units, scale, graders):
    points = range(len(SCALES[scale]))
    truths = rng.choices(points, SCALES[scale], k=units)
    return [[rng.choices(points, grade_chances(scale, grader)[truth])[0] for grader in graders] for truth in truths]


def graded_kappa(rng, units, scale, weights, graders):
    found = agreement.kappa_study(grades(rng, units, scale, graders), weights=weights)
    return found.interval, true_kappa(scale, weights, *graders[:2])


def graded_gap(rng, units, scale, weights, graders):
    human, judge = graders
    found = agreement.judge_study(grades(rng, units, scale, [human, human, judge]), 2, "interval", weights=weights)
    return found.gap_interval, true_kappa(scale, weights, human, judge) - true_kappa(scale, weights, human, human)


# ---- A judge's corrected rate

JUDGED = 600


def rate_interval(rng, labelled, shares, loyalty, sampling, label):
    """The truth is the share of all judged units that the human would give the commonest or the rarest label.

    "stratified" labelling takes equally many of each of the judge's labels, as far as it gave them.
    """
    rows = panel(rng, JUDGED, [1, loyalty], shares, "rater")
    label = 1 if label == "commonest" else len(SHARES[shares])
    truth = sum(human == label for human, _ in rows) / JUDGED
    if sampling == "stratified":
        turns = {value: count() for value in range(1, len(SHARES[shares]) + 1)}
        rows.sort(key=lambda row: next(turns[row[1]]))
    rows[labelled:] = [[None, judge] for _, judge in rows[labelled:]]
    return agreement.judge_study(rows, 1).rates[label].interval, truth


def rate_is_no_narrower(rng, labelled, *design):
    """Than Wilson's interval on as many human labels, drawn at random."""
    (low, high), truth = rate_interval(rng, labelled, *design)
    alone = agreement.score_run({unit: rng.random() < truth for unit in range(labelled)}).interval
    return high - low >= alone[1] - alone[0]
