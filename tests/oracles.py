"""Each statistic in its slow, literal form. Nothing here uses the product."""

import math
import random
from collections import Counter
from itertools import combinations, permutations, product
from statistics import mean, multimode


def present(unit):
    return [value for value in unit if value is not None]


def jaccard(a, b):
    return 1 - len(a & b) / len(a | b) if a != b else 0


def masi(a, b):
    return 1 - (1 - jaccard(a, b)) * (1 if a == b else 2 / 3 if a < b or b < a else 1 / 3)


def distance(metric, counts):
    def ordinal(a, b):
        between = sum(n for value, n in counts.items() if min(a, b) <= value <= max(a, b))
        return (between - (counts[a] + counts[b]) / 2) ** 2

    return {
        None: lambda a, b: a != b,
        "nominal": lambda a, b: a != b,
        "ordinal": ordinal,
        "jaccard": jaccard,
        "masi": masi,
        "linear": lambda a, b: abs(a - b),
        "interval": lambda a, b: (a - b) ** 2,
        "quadratic": lambda a, b: (a - b) ** 2,
        "ratio": lambda a, b: ((a - b) / (a + b)) ** 2 if a + b else 0,
    }[metric]


def alpha(units, metric="nominal"):
    units = [unit for unit in map(present, units) if len(unit) > 1]
    counts = Counter(value for unit in units for value in unit)
    apart, total = distance(metric, counts), sum(counts.values())
    observed = math.fsum(apart(a, b) / (len(unit) - 1) for unit in units for a, b in permutations(unit, 2))
    expected = math.fsum(counts[a] * counts[b] * apart(a, b) for a, b in product(counts, repeat=2))
    return 1 - (total - 1) * observed / expected if expected else None


def scorecard(units, metric="nominal"):
    """Each rater's pairable ratings, and 1 minus their mean distance from the other ratings over alpha's De."""
    units = [unit for unit in units if len(present(unit)) > 1]
    counts = Counter(value for unit in units for value in present(unit))
    apart, total = distance(metric, counts), sum(counts.values())
    chance = sum(counts[a] * counts[b] * apart(a, b) for a, b in product(counts, repeat=2)) / (total * (total - 1))
    gaps = {}
    for unit in units:
        for rater, value in enumerate(unit):
            if value is not None:
                others = present(unit[:rater] + unit[rater + 1 :])
                gaps.setdefault(rater, []).append(mean(apart(value, other) for other in others))
    return {rater: (len(own), 1 - mean(own) / chance) for rater, own in gaps.items()}


def kendall_w(columns):
    """The coefficient of concordance, corrected for ties (Siegel and Castellan's form)."""
    m, n = len(columns), len(columns[0])
    ranks = [[sum(other < v for other in own) + (own.count(v) + 1) / 2 for v in own] for own in columns]
    ties = sum(t**3 - t for own in columns for t in Counter(own).values())
    return 12 * sum((sum(row) - m * (n + 1) / 2) ** 2 for row in zip(*ranks)) / (m * m * (n**3 - n) - m * ties)


def tau_b(xs, ys):
    signs = [((a > c) - (a < c), (b > d) - (b < d)) for (a, b), (c, d) in combinations(zip(xs, ys), 2)]
    return sum(x * y for x, y in signs) / math.sqrt(sum(x * x for x, _ in signs) * sum(y * y for _, y in signs))


def corrected_rate(units, label):
    """The humans' share of a label within each label of the judge, who is last, weighted by the judge's use of it."""
    judged, rate = [unit for unit in units if unit[-1] is not None], 0
    for answer, times in Counter(unit[-1] for unit in judged).items():
        leaders = [multimode(present(unit[:-1])) for unit in judged if unit[-1] == answer and present(unit[:-1])]
        share = mean((label in own) / len(own) for own in leaders) if leaders else answer == label
        rate += share * times / len(judged)
    return rate


def cohen(pairs, weights=None, sizes=None):
    apart, sizes = distance(weights, None), sizes or [1] * len(pairs)
    cells = list(zip(pairs, sizes))
    observed = sum(size * apart(a, b) for (a, b), size in cells) / sum(sizes)
    expected = sum(m * n * apart(a, b) for ((a, _), m), ((_, b), n) in product(cells, repeat=2)) / sum(sizes) ** 2
    return 1 - observed / expected if expected else None


def fleiss(units, weights=None):
    apart, units = distance(weights, None), list(filter(None, map(present, units)))
    observed = mean(mean(apart(a, b) for a, b in permutations(unit, 2)) for unit in units if len(unit) > 1)
    shares = {v: mean(unit.count(v) / len(unit) for unit in units) for v in set().union(*units)}
    expected = sum(shares[a] * shares[b] * apart(a, b) for a, b in product(shares, repeat=2))
    return 1 - observed / expected if expected else None


def judged_panels(units):
    """The humans and the judge, who is last, where the judge and two humans have rated."""
    return [(unit[:-1], unit[-1]) for unit in units if unit[-1] is not None and len(present(unit[:-1])) > 1]


def gap(units, weights=None):
    panels = [(present(humans), judge) for humans, judge in judged_panels(units)]
    among = [(pair, 1 / (len(humans) - 1)) for humans, _ in panels for pair in permutations(humans, 2)]
    with_judge = cohen([(judge, human) for humans, judge in panels for human in humans], weights)
    return with_judge - cohen([pair for pair, _ in among], weights, [size for _, size in among])


def leads(units, rater, nominal):
    """+1, 0 or -1 for each of this human's units, as they are ahead of the judge, level or behind."""

    def score(value, others):
        return mean(value == o for o in others) if nominal else -math.sqrt(mean((value - o) ** 2 for o in others))

    found = []
    for humans, judge in judged_panels(units):
        if humans[rater] is not None:
            others = present(humans[:rater] + humans[rater + 1 :])
            lead = score(humans[rater], others) - score(judge, others)
            found.append((lead > 1e-12) - (lead < -1e-12))
    return found


def percentile(units, statistic, seed, resamples=1000):
    rng = random.Random(seed)
    figures = [statistic([units[rng.randrange(len(units))] for _ in units]) for _ in range(resamples)]
    figures = sorted(figure for figure in figures if figure is not None)
    places = [share * (len(figures) - 1) for share in (0.025, 0.975)]
    return [figures[int(p)] + (p % 1) * (figures[math.ceil(p)] - figures[int(p)]) for p in places]


def mcnemar(b, c):
    return min(1, 2 * sum(math.comb(b + c, k) for k in range(min(b, c) + 1)) / 2 ** (b + c))


def tango_statistic(b, c, n, delta):
    """The score statistic, with the restricted likelihood maximised by search and not by formula."""

    def likelihood(q):
        return b * math.log(q + delta) + c * math.log(q) + (n - b - c) * math.log(1 - 2 * q - delta)

    low, high = max(0, -delta) + 1e-12, (1 - delta) / 2 - 1e-12
    for _ in range(200):
        left, right = low + (high - low) / 3, high - (high - low) / 3
        low, high = (left, high) if likelihood(left) < likelihood(right) else (low, right)
    return (b - c - n * delta) / math.sqrt(n * (2 * low + delta * (1 - delta)))
