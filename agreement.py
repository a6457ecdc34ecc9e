#!/usr/bin/env python3
"""Tell whether labels and evaluation scores can be trusted.

Run ``agreement --help`` for the commands, or call the library:

>>> round(krippendorff_alpha([[1, 1], [1, 2], [2, 2], [2, 2]]).alpha, 4)
0.5333

Data goes one way. Each arrow is a function, and each thing is finished when it is made:

    Source -> Table -> Plan -> Ratings -> Fit -> Result -> Report -> text, Markdown, JSON, HTML
    Source -> adapter -> Launch -> System -> Comparison ---^

Contents. Each section uses only those above it. Sections 3 to 10 never see a file or a flag, and
they alone decide verdicts.

     1. Thresholds and limits     9. Judges             17. Reading sheets
     2. Errors and notes         10. Scores             18. The library
     3. Numerics                 11. Values             19. The report model
     4. Resampling               12. Files              20. Renderers
     5. Ratings and distances    13. Tables             21. Commands on ratings
     6. Alpha                    14. Plans              22. Commands on runs
     7. Kappa                    15. Gathering          23. Parser and dispatcher
     8. Gage studies             16. Reading runs       24. Self-test, main

A module that only some commands need is imported where it is used: on a small file, start-up is
most of the running time.
"""

from __future__ import annotations

import argparse
import gc
import io
import math
import os
import re
import sys
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache, cached_property, lru_cache, partial
from itertools import accumulate, chain, combinations, compress, count, islice, permutations, repeat, zip_longest
from math import fsum, sqrt
from operator import add, itemgetter, mul, sub, truediv
from typing import IO, Any, NamedTuple, NoReturn, Optional, TypeVar, Union

__version__ = "0.3.0"

__all__ = [
    "AgreementError",
    "AlphaResult",
    "Comparison",
    "GageLimits",
    "GageResult",
    "Intraclass",
    "JudgeResult",
    "Kappa",
    "KappaResult",
    "Score",
    "Stability",
    "Tally",
    "agreement_summary",
    "alpha_estimate",
    "cohen_kappa",
    "compare_runs",
    "draw_sample",
    "fleiss_kappa",
    "gage_study",
    "icc",
    "judge_study",
    "kappa_study",
    "kappa_verdict",
    "krippendorff_alpha",
    "main",
    "mcnemar_exact",
    "percent_agreement",
    "run_stability",
    "score_run",
    "tally_marks",
]

# ==================================================================================================
# 1. Thresholds and limits
# ==================================================================================================

SEED = 20260709
RESAMPLES = 1000
PANEL_FLOOR = 3
ALPHA_LICENSED, ALPHA_PROVISIONAL = 0.800, 0.667
KAPPA_GOOD, KAPPA_MARGINAL = 0.75, 0.40
JUDGE_KAPPA = 0.6
ALT_TEST_UNITS, ALT_TEST_EPSILON = 30, 0.1
SIGNIFICANCE = 0.05
MARGIN = 0.02
LOST_SHARE = 0.02  # of a system's scores, beyond which a verdict in its favour is checked
CONSISTENT_ITEMS = 20
STABLE_DEVIATION = 0.01
MISPARSE_LIMIT = 0.10
AT_CHANCE = 0.05  # a kappa up to this suggests that a file was misread
SCALE_POINTS = 12  # numbers with more distinct values may be measurements

MAX_CATEGORIES = 50  # for figures per category
MAX_SETS = 10_000  # distinct label sets in one question
MAX_RESAMPLES = 100_000
MAX_PLAIN_DRAWS = 10**9  # units times resamples, for --percentile
MAX_COUNT = 10**10
MAX_MAGNITUDE = 1e100
MAX_TEXT = 2**26  # characters in a line, a cell or a JSON record
MAX_CELLS = 2**25  # in a table made from JSON or from a sheet
MAX_NESTING = 100  # levels of a JSON value that are looked into
MAX_PIPE_BYTES, MAX_MEMBER_BYTES, MAX_SHEET_BYTES = 2**31, 2**29, 2**28
MAX_RUNS, MAX_SYSTEMS = 200, 200
MAX_SAMPLES = 1000  # of one item, in `score`
MAX_DRAWN = 100_000  # rows in a reading sheet

# ==================================================================================================
# 2. Errors and notes
# ==================================================================================================

_Key = TypeVar("_Key", bound=Hashable)
_Thing = TypeVar("_Thing")
_Interval = tuple[float, float]
_Name = Hashable  # of a label, rater, unit or item: text from a file, or the caller's own object


class AgreementError(ValueError):
    """Input that breaks its format, or that cannot be read without a further option."""

    status = 1


class _UsageError(AgreementError):
    """A bad option, or a file that cannot be opened or written."""

    status = 2


class _TooLittleData(_UsageError):
    """Too little data to compute anything."""


_LIKELIEST, _BY_AGREEMENT, _AS_READ, _LAST_RESORT = range(4)  # the order in which readings are offered


class _Reading(NamedTuple):
    """One way to read the input, in plain words and as the flags that say so."""

    words: str
    flags: Sequence[str]
    rank: int = _BY_AGREEMENT
    command: str = ""  # if it takes another command


class _Doubt(AgreementError):
    """Input that can be read in several ways. The dispatcher tries the readings, and offers those that work."""

    def __init__(self, cause: str, readings: Iterable[_Reading], otherwise: str = "") -> None:
        super().__init__(cause)
        self.readings = list(readings)
        self.otherwise = otherwise  # what to say if none of them works


class _Note(NamedTuple):
    """A remark on a report. Its level is `info` or `warning`."""

    code: str
    level: str
    message: str
    group: str | None = None


def _info(code: str, message: str) -> _Note:
    return _Note(code, "info", message)


def _warning(code: str, message: str) -> _Note:
    return _Note(code, "warning", message)


def _visible(text: str, keep: str = "") -> str:
    """Spell out control characters, which a terminal or a spreadsheet would act on."""
    if text.isprintable():
        return text
    controls = "[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff\ufffe\uffff]"
    return re.sub(controls, lambda found: found[0] if found[0] in keep else ascii(found[0])[1:-1], text)


def _clip(text: str, length: int = 40) -> str:
    """One short line. It is cut in the middle, since ids and paths tend to differ at the end."""
    half = (length - 3) // 2
    return _visible(text if len(text) <= length else f"{text[: length - 3 - half]}...{text[-half:]}")


def _quote(text: object) -> str:
    return f"'{_clip(str(text), 60)}'"


def _listing(names: Iterable[object], most: int = 12) -> str:
    texts = [_clip(str(name), 60) for name in names]
    more = f" and {len(texts) - most:,} more" if len(texts) > most else ""
    return ", ".join(texts[:most]) + more


def _typed(words: Sequence[str]) -> str:
    from shlex import join

    return join(words)


def _plural(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _choose(what: str, name: _Name, choices: Mapping[_Key, _Thing]) -> _Thing:
    for key, choice in choices.items():
        if key == name:
            return choice
    raise _UsageError(f"{what} must be one of {_listing(choices, 40)}, not {_quote(name)}")


def _is_number(value: object) -> bool:
    """Of Python or of NumPy."""
    return hasattr(value, "__float__") and not hasattr(value, "__len__")


def _check_range(what: str, value: Any, low: float, high: float) -> None:
    if not (_is_number(value) and low <= value <= high):
        raise _UsageError(f"{what} must be from {low:g} to {high:g}, not {value}")


_PROGRESS: ContextVar[Callable[[str], None]] = ContextVar("progress", default=lambda _doing: None)


def _progress(doing: str) -> None:
    _PROGRESS.get()(doing)


# ==================================================================================================
# 3. Numerics
# ==================================================================================================
# Floats are added with fsum, and counts as integers, so no result depends on the order of the rows
# or on the version of Python.

_Z95 = 1.959963984540054  # the normal quantile at 97.5%
_GUARD_SQUARES = 4.0  # two pseudo-differences up and two down, in the variance only


class _Sample(NamedTuple):
    """Some numbers, and how often each occurs."""

    numbers: Collection[float]
    counts: Collection[int]


def _exact(figure: float) -> float:
    """Drop rounding error before a comparison, so that a figure on an edge stays on it."""
    return round(figure, 12)


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _mean(figures: Collection[float]) -> float:
    return fsum(figures) / len(figures)


def _dot(left: Iterable[float], right: Iterable[float]) -> float:
    return fsum(map(mul, left, right))


def _variance(figures: Collection[float]) -> float:
    mean = _mean(figures)
    return fsum([(figure - mean) ** 2 for figure in figures]) / max(len(figures) - 1, 1)


def _pick(table: Sequence[_Thing] | Mapping[Any, _Thing], keys: Iterable[Any]) -> list[_Thing]:
    return list(map(table.__getitem__, keys))


def _known(things: Iterable[_Thing | None]) -> list[_Thing]:
    return [thing for thing in things if thing is not None]


def _totals(keys: Iterable[_Key], counts: Iterable[int]) -> dict[_Key, int]:
    """The sum of the counts under each key."""
    totals: dict[_Key, int] = defaultdict(int)
    for key, number in zip(keys, counts):
        totals[key] += number
    return totals


def _summed(tallies: Iterable[Mapping[_Key, int]]) -> Counter[_Key]:
    total: Counter[_Key] = Counter()
    for tally in tallies:
        total.update(tally)
    return total


def _grouped(keys: Iterable[_Key], members: Iterable[_Thing]) -> dict[_Key, list[_Thing]]:
    """The members under each key, in their order."""
    groups: dict[_Key, list[_Thing]] = defaultdict(list)
    for key, member in zip(keys, members):
        groups[key].append(member)
    return groups


def _numbering() -> defaultdict[Any, int]:
    """A mapping that numbers each new key, from 0."""
    return defaultdict(count().__next__)


def _distinct(keys: Iterable[_Key]) -> tuple[list[_Key], list[int]]:
    """The distinct keys in first-seen order, and the index of each key among them."""
    numbering = _numbering()
    indexes = _pick(numbering, keys)
    return list(numbering), indexes


def _regrouped(flat: Iterable[_Thing], sizes: Sequence[int]) -> Iterator[tuple[_Thing, ...]]:
    """Consecutive pieces of these sizes."""
    rest = iter(flat)
    if sizes and sizes[0] and sizes.count(sizes[0]) == len(sizes):
        return zip(*[rest] * sizes[0])
    return map(tuple, map(islice, repeat(rest), sizes))


def _turns(keys: Iterable[Hashable]) -> list[int]:
    """For each key, which of its occurrences this is, from 1."""
    seen: dict[Hashable, int] = {}
    turns = []
    for key in keys:
        seen[key] = turn = seen.get(key, 0) + 1
        turns.append(turn)
    return turns


def _connected(things: Sequence[_Key], links: Iterable[tuple[_Key, _Key]]) -> list[list[_Key]]:
    """The sets of things that the links join, largest first."""
    family = {thing: [thing] for thing in things}
    for one, other in links:
        if family[one] is not family[other]:
            smaller, larger = sorted((family[one], family[other]), key=len)
            larger += smaller
            family.update(dict.fromkeys(smaller, larger))
    return sorted(_grouped((id(family[thing]) for thing in things), things).values(), key=len, reverse=True)


def _quantile(ordered: Sequence[float], share: float) -> float:
    """Linear interpolation between order statistics."""
    below, part = divmod(share * (len(ordered) - 1), 1)
    low, high = ordered[int(below)], ordered[min(int(below) + 1, len(ordered) - 1)]
    return low + (high - low) * part


def _boundary(is_below: Callable[[float], bool], low: float, high: float) -> float:
    """Bisect for the point at which `is_below` turns false."""
    for _ in range(60):
        middle = (low + high) / 2
        low, high = (middle, high) if is_below(middle) else (low, middle)
    return (low + high) / 2


def _log_beta(a: float, b: float) -> float:
    return math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)


def _beta_cdf(x: float, a: float, b: float) -> float:
    """The regularised incomplete beta function, by its continued fraction (DLMF 8.17.22)."""
    if not 0 < x < 1:
        return float(x >= 1)
    if x > (a + 1) / (a + b + 2):
        return 1 - _beta_cdf(1 - x, b, a)
    fraction, upper, lower = 1.0, 1.0, 0.0
    for step in count(1):
        m, odd = divmod(step, 2)
        top = -(a + m) * (a + b + m) if odd else m * (b - m)
        term = top * x / ((a + step - 1) * (a + step))
        upper = (1 + term / upper) or 1e-300
        lower = 1 / ((1 + term * lower) or 1e-300)
        fraction *= upper * lower
        if odd and abs(upper * lower - 1) < 1e-15:
            break
    return math.exp(a * math.log(x) + b * math.log1p(-x) - _log_beta(a, b)) / (a * fraction)


@lru_cache(maxsize=4096)
def _beta_quantile(share: float, a: float, b: float) -> float:
    """By Newton's method. A step that leaves the bracket is replaced by a bisection."""
    low, x, high = 0.0, a / (a + b), 1.0
    for _ in range(200):
        excess = _beta_cdf(x, a, b) - share
        low, high = (x, high) if excess < 0 else (low, x)
        density = math.exp((a - 1) * math.log(x) + (b - 1) * math.log1p(-x) - _log_beta(a, b))
        step = excess / density if density else math.inf
        if abs(step) < 1e-10 * min(x, 1 - x):
            return x - step
        x = x - step if low < x - step < high else (low + high) / 2
        if not low < x < high:
            break
    return x


def _t_cdf(t: float, freedom: float) -> float:
    tail = _beta_cdf(freedom / (freedom + t * t), freedom / 2, 0.5) / 2
    return tail if t < 0 else 1 - tail


def _f_quantile(share: float, above: float, below: float) -> float:
    """Of the F distribution, with these degrees of freedom above and below the line."""
    rest = _beta_quantile(1 - share, below / 2, above / 2)
    return (1 - rest) * below / (max(rest, 1e-100) * above)


def _t95(freedom: float) -> float:
    """Student's t quantile at 97.5%."""
    return sqrt(_f_quantile(1 - SIGNIFICANCE, 1, freedom)) if freedom < 1e7 else _Z95


def _exact_upper(hits: int, trials: int, tail: float) -> float:
    """The Clopper-Pearson upper bound of a share, with `tail` of the probability above it."""
    return 1.0 if hits == trials else _beta_quantile(1 - tail, hits + 1, trials - hits)


def _exact_interval(hits: int, trials: int) -> _Interval:
    """One-sided when none or all are hits, as in Minitab."""
    tail = SIGNIFICANCE / 2 if 0 < hits < trials else SIGNIFICANCE
    return 1 - _exact_upper(trials - hits, trials, tail), _exact_upper(hits, trials, tail)


def _holm(p_values: Sequence[float]) -> list[float]:
    """Each p value, corrected for the number of tests by Holm's method."""
    corrected, highest = list(p_values), 0.0
    for done, index in enumerate(sorted(range(len(p_values)), key=p_values.__getitem__)):
        highest = max(highest, p_values[index] * (len(p_values) - done))
        corrected[index] = min(highest, 1.0)
    return corrected


class _Mean(NamedTuple):
    """A mean, with the standard error and degrees of freedom of its t test."""

    value: float
    error: float
    freedom: float
    plain_error: float  # without the guard

    def interval(self) -> _Interval:
        reach = _t95(self.freedom) * self.error
        return self.value - reach, self.value + reach

    def p(self) -> float:
        return 2 * _t_cdf(-abs(self.value) / self.error, self.freedom)


def _moments(sample: _Sample, unit: float = 1.0) -> tuple[int, float, float]:
    """The size, the mean, and the sum of squares about it. That is measured in `unit`, so that it cannot underflow."""
    size = sum(sample.counts)
    mean = _dot(*sample) / size
    return size, mean, _dot([(gap := (number - mean) / unit) * gap for number in sample.numbers], sample.counts)


def _guarded_mean(sample: _Sample, guard: float) -> _Mean:
    """Pseudo-differences of size `guard` join the variance, so that a quiet sample never gives a false certainty."""
    size, mean, squares = _moments(sample, guard)
    freedom = max(size - 1, 1)
    error = guard * sqrt((squares + _GUARD_SQUARES) / (freedom * size))
    return _Mean(mean, error, freedom, guard * sqrt(squares) / size)


def _size_to_settle(size: int, room: float, reach: float, error: float) -> int | None:
    """About how many units bring a bound, now `reach` from its estimate, to within `room` of it.

    The part of the reach that the standard error explains shrinks with the root of the size. The
    rest is the small-sample guard, which shrinks with the size itself.
    """
    if _exact(room) <= 0:
        return None
    noise = min(_Z95 * error, reach)
    growth = ((noise + sqrt(noise**2 + 4 * room * (reach - noise))) / (2 * room)) ** 2
    needed = max(math.ceil(size * growth), size + 1)
    step = int(10 ** max(len(str(needed)) - 2, 0))
    return -(-needed // step) * step


# ==================================================================================================
# 4. Resampling
# ==================================================================================================
# Every coefficient is 1 - observed / expected disagreement. Each unit adds a term to the observed
# sum, and (to first order) a term to the expected sum, so a resample is a few weighted sums whatever
# the number of categories. `_bootstrap` takes those terms and serves every coefficient.

_Columns = Sequence[Sequence[float]]
_Statistic = Callable[[_Columns], list[float]]

_GUARD_SHAPE = 0.75  # the pseudo-unit's weight is drawn from a Gamma of this shape
_BATCH = 1000  # resamples that are drawn and summed together
_UNPOOLED = 64  # this many kinds of unit each keep a weight of their own
_WEIGHT_STEPS, _TERM_STEPS = 2**20, 2**29  # fixed point: any weighted sum is exact as a float


class _Draws(NamedTuple):
    resamples: int = RESAMPLES
    seed: int = SEED


class _Terms(NamedTuple):
    """What each kind of unit adds to each sum, and what the two pseudo-units add."""

    counts: Sequence[int]
    columns: _Columns
    worst: Sequence[float]
    best: Sequence[float]


class _Spread(NamedTuple):
    interval: _Interval
    error: float  # the large-sample standard error


def _checked_draws(resamples: int, seed: int) -> _Draws:
    if not (hasattr(resamples, "__index__") and hasattr(seed, "__index__")):
        raise _UsageError("resamples and seed must be whole numbers")
    _check_range("resamples", int(resamples), RESAMPLES, MAX_RESAMPLES)
    return _Draws(int(resamples), int(seed))


def _one_minus_ratio(sums: _Columns) -> list[float]:
    return [1.0 - top / bottom if bottom > 0 else -1e9 for top, bottom in zip(*sums)]


@lru_cache(maxsize=1)
def _normal_quantiles() -> list[float]:
    """The middles of `_BATCH` equally likely slices of the normal, by Newton's method."""
    upper, z = [], 0.0
    for index in range(_BATCH // 2):
        for _ in range(2 if z < 1.5 else 5):
            excess = math.erf(z / sqrt(2)) / 2 - (index + 0.5) / _BATCH
            z -= excess * sqrt(math.tau) * math.exp(z * z / 2)
        upper.append(z)
    return [-z for z in reversed(upper)] + upper


@lru_cache(maxsize=256)
def _gamma_quantiles(shape: float) -> list[int]:
    """The same slices of Gamma(shape) / shape (Wilson and Hilferty, 1931), in fixed point."""
    centre, width = 1 - 1 / (9 * shape), 1 / sqrt(9 * shape)
    steps, floor = float(_WEIGHT_STEPS), math.floor
    return [floor(r * r * r * steps) if (r := centre + width * z) > 0.0 else 0 for z in _normal_quantiles()]


@lru_cache(maxsize=256)
def _shuffler(seed: int, batch: int, slot: int) -> Callable[[list[int]], Sequence[int]]:
    from random import Random

    draw = Random(((seed << 16) + batch << 24) + slot).random
    order, floor = list(range(_BATCH)), math.floor
    for last in range(1, _BATCH):  # Fisher and Yates; Random.shuffle may change between versions of Python
        other = floor(draw() * (last + 1.0))
        order[last], order[other] = order[other], last
    return itemgetter(*order)


def _packed(lanes: Iterable[int]) -> int:
    """One long integer with a 64-bit lane per resample: Python then sums all lanes at once."""
    from array import array

    return int.from_bytes(array("Q", lanes).tobytes(), sys.byteorder)


_SIGN_BITS = int.from_bytes((b"\x80" + bytes(7)) * _BATCH, "big")


def _unpacked(packed: int) -> list[int]:
    lanes = ((packed + _SIGN_BITS) ^ _SIGN_BITS).to_bytes(8 * _BATCH, sys.byteorder)
    return memoryview(lanes).cast("q").tolist()


@lru_cache(maxsize=1024)
def _weights(seed: int, batch: int, slot: int, shape: float) -> int:
    """A batch of weights for `shape` like units: every quantile once, in the slot's own order."""
    return _packed(_shuffler(seed, batch, slot)(_gamma_quantiles(shape)))


def _influences(terms: _Terms, statistic: _Statistic) -> list[float]:
    """How far one more unit of each kind would move the statistic."""
    totals = [_dot(terms.counts, column) for column in terms.columns]
    step = 1e-6 * max(totals)
    nudged = [[total + step * (i == j) for j in range(-1, len(totals))] for i, total in enumerate(totals)]
    base, *moved = statistic(nudged)
    influences = [0.0] * len(terms.counts)
    for column, figure in zip(terms.columns, moved):
        slope = (figure - base) / step
        influences = [influence + slope * term for influence, term in zip(influences, column)]
    return influences


def _pools(terms: _Terms, influences: Sequence[float], error: float) -> list[tuple[int, list[float]]]:
    """The size and summed terms of each set of units that will share one Gamma draw.

    Like units always share. When kinds are many, so do units whose influence is within an eighth of
    a standard deviation, which keeps the skew and loses under 1% of the variance.
    """
    if len(set(terms.columns[0][:1000])) <= _UNPOOLED and len(set(zip(*terms.columns))) <= _UNPOOLED:
        alike = _totals(zip(*terms.columns), terms.counts)
        return [(size, [size * term for term in unit]) for unit, size in sorted(alike.items())]
    width = error / sqrt(sum(terms.counts)) / 8 or 1.0
    members = _grouped([round(influence / width) for influence in influences], count())
    pools = []
    for _, kinds in sorted(members.items()):
        counts = _pick(terms.counts, kinds)
        pools.append((sum(counts), [_dot(counts, _pick(column, kinds)) for column in terms.columns]))
    return pools


def _bootstrap(
    estimate: float, terms: _Terms, draws: _Draws, statistic: _Statistic = _one_minus_ratio, limit: float = 1.0
) -> _Spread:
    """A guarded 95% interval over units, within plus and minus `limit`.

    Each unit gets an exponential weight. One pseudo-unit joins them: the worst for the lower bound,
    the best for the upper. It stands for what a small sample may have missed, and fades as units grow.
    """
    influences = _influences(terms, statistic)
    error = sqrt(_dot(terms.counts, map(mul, influences, influences)))
    pools = _pools(terms, influences, error)
    guards = [[_GUARD_SHAPE * term for term in unit] for unit in (terms.worst, terms.best)]
    by_sum = list(zip(*(sums for _, sums in pools)))
    scale = _TERM_STEPS / max(fsum(map(abs, chain(*parts))) for parts in zip(by_sum, zip(*guards)))
    found: list[list[float]] = [[], []]
    for batch in range(math.ceil(draws.resamples / _BATCH)):
        weights = [_weights(draws.seed, batch, slot, n) for slot, (n, _) in enumerate(pools, 1)]
        sums = [sum(w * round(term * scale) for w, term in zip(weights, c)) for c in by_sum]
        extra = _weights(draws.seed, batch, 0, _GUARD_SHAPE)
        for figures, guard in zip(found, guards):
            guarded = [total + extra * round(term * scale) for total, term in zip(sums, guard)]
            figures += statistic(list(map(_unpacked, guarded)))
    low = _quantile(sorted(found[0][: draws.resamples]), SIGNIFICANCE / 2)
    high = _quantile(sorted(found[1][: draws.resamples]), 1 - SIGNIFICANCE / 2)
    return _Spread((min(max(low, -limit), estimate), max(min(high, limit), estimate)), error)


def _plain_bootstrap(
    units: Sequence[_Thing], statistic: Callable[[Iterable[_Thing]], float | None], draws: _Draws
) -> tuple[_Interval | None, int]:
    """The percentile interval, and how many resamples were undefined and dropped.

    The draws are those of `Random(seed).randrange(len(units))`, made without a call for each.
    """
    from random import Random

    size = len(units)
    bits = map(Random(draws.seed).getrandbits, repeat(size.bit_length()))
    stream = map(units.__getitem__, filter(size.__gt__, bits))
    figures = []
    for done in range(draws.resamples):
        _progress(f"resample {done:,} of {draws.resamples:,}")
        figures.append(statistic(islice(stream, size)))
    kept = sorted(_known(figures))
    interval = (_quantile(kept, 0.025), _quantile(kept, 0.975)) if kept else None
    return interval, len(figures) - len(kept)


def _check_plain_size(units: int, draws: _Draws) -> None:
    if units * draws.resamples > MAX_PLAIN_DRAWS:
        raise _UsageError(
            f"the percentile interval is limited to {MAX_PLAIN_DRAWS:,} draws (units times "
            "resamples); at this size the default interval equals it"
        )


def _gamma_draw(shape: float, uniform: Callable[[], float]) -> float:
    """By the method of Marsaglia and Tsang (2000). `Random.gammavariate` may change between versions of Python."""
    if shape < 1:
        return _gamma_draw(shape + 1, uniform) * math.pow(1 - uniform(), 1 / shape)
    centre = shape - 1 / 3
    while True:
        z = sqrt(-2 * math.log(1 - uniform())) * math.cos(math.tau * uniform())
        cube = (1 + z / sqrt(9 * centre)) ** 3
        if cube > 0 and math.log(1 - uniform()) < z * z / 2 + centre * (1 - cube + math.log(cube)):
            return centre * cube


@lru_cache(maxsize=512)
def _beta_draws(a: float, b: float, stream: int, draws: _Draws) -> list[float]:
    """A draw for each resample. Different streams are independent."""
    from random import Random

    uniform = Random((draws.seed << 16) + stream).random
    gammas = ((_gamma_draw(a, uniform), _gamma_draw(b, uniform)) for _ in range(draws.resamples))
    return [hit / (hit + miss) for hit, miss in gammas]


# ==================================================================================================
# 5. Ratings and distances
# ==================================================================================================
# A *value* is the number of a label on its question's scale. A *cell* is one rater's value. Units with
# the same cells are one *kind*, stored once with a count. A *tally* lists a unit's values without their
# raters, which is all that most coefficients need.

_Tally = dict[int, int]


class _Scale(NamedTuple):
    """What each value of one question stands for."""

    labels: Sequence[_Name]
    points: Sequence[float] = ()  # each label's number or position, ascending; empty for unordered words
    sets: Sequence[frozenset[str]] = ()  # each label's members, if some label has several
    is_declared: bool = False  # whether a label that nobody used still counts as a category


class _Tallies:
    """Distinct tallies, and the number of units that have each.

    A tally has *entries*: its values in ascending order, each with a number of copies. That number is 1
    unless the input was counts. Figures of all the entries are kept in one flat list.
    """

    def __init__(self, values: Sequence[Sequence[int]], copies: Sequence[Sequence[int]], counts: Sequence[int]) -> None:
        self.values, self.copies, self.counts = values, copies, counts
        self.sizes = list(map(sum, copies))  # the ratings in each tally
        self._flat, self._widths = list(chain.from_iterable(values)), list(map(len, values))

    def __iter__(self) -> Iterator[tuple[_Tally, int, int]]:
        return zip(self.rows, self.sizes, self.counts)

    @cached_property
    def rows(self) -> list[_Tally]:
        """Each tally as a mapping from a value to its ratings."""
        return list(map(self.row, range(len(self.counts))))

    def row(self, index: int) -> _Tally:
        tally: _Tally = {}
        for value, copies in zip(self.values[index], self.copies[index]):
            tally[value] = tally[value] + copies if value in tally else copies
        return tally

    def entries(self, figures: Mapping[int, float] | Sequence[float]) -> list[float]:
        """From a figure of each value to one of each entry."""
        return _pick(figures, self._flat)

    def each(self, figures: Iterable[_Thing]) -> Iterator[_Thing]:
        """From a figure of each tally to one of each entry."""
        return chain.from_iterable(map(repeat, figures, self._widths))

    def split(self, entries: Iterable[_Thing]) -> Iterator[tuple[_Thing, ...]]:
        """The figures of the entries, tally by tally."""
        return _regrouped(entries, self._widths)

    def sums(self, entries: Iterable[float]) -> list[float]:
        """For each tally, the sum of a figure over its ratings."""
        if self.sizes != self._widths:
            entries = map(mul, entries, chain.from_iterable(self.copies))
        return list(map(fsum, self.split(entries)))

    @cached_property
    def margins(self) -> dict[int, int]:
        """How many ratings have each value."""
        margins = Counter(self._flat)  # which is right for a tally of one unit and single copies; mend it for the rest
        for values, copies, size, units in zip(self.values, self.copies, self.sizes, self.counts):
            for value, number in zip(values, copies) if units * size != len(values) else ():
                margins[value] += units * number - 1
        return {value: margins[value] for value in sorted(margins)}

    def part(self, indexes: Collection[int], counts: Iterable[int] | None = None) -> _Tallies:
        units = _pick(self.counts, indexes) if counts is None else list(counts)
        return _Tallies(_pick(self.values, indexes), _pick(self.copies, indexes), units)

    def with_at_least(self, least: int) -> _Tallies:
        if min(self.sizes, default=least) >= least:
            return self
        return self.part([index for index, size in enumerate(self.sizes) if size >= least])

    @cached_property
    def pairable(self) -> _Tallies:
        return self.with_at_least(2)

    @cached_property
    def by_size(self) -> dict[int, _Tallies]:
        """Split by size, so that whole numbers can be added first and divided last."""
        if len(set(self.sizes)) == 1:
            return {self.sizes[0]: self}
        return {size: self.part(own) for size, own in _grouped(self.sizes, count()).items() if size}

    def median_size(self) -> int:
        units = {size: sum(own.counts) for size, own in self.by_size.items()}
        sizes, half = sorted(units), sum(units.values()) / 2
        return next(size for size, seen in zip(sizes, accumulate(_pick(units, sizes))) if seen >= half)

    def pair_weights(self, divisor: Callable[[int], float]) -> dict[tuple[int, int], float]:
        """How often each ordered pair of values occurs within a unit. A unit's pairs are divided by `divisor(size)`."""
        parts = defaultdict(list)
        for size, own in self.pairable.by_size.items():
            partners: dict[int, dict[int, int]] = defaultdict(lambda: defaultdict(int))
            for tally, _, units in own:
                for x, copies in tally.items():
                    row, weight = partners[x], units * copies
                    row[x] -= weight
                    for y in tally:
                        row[y] += weight * tally[y]
            for x, row in partners.items():
                for y, number in row.items():
                    parts[x, y].append(number / divisor(size))
        return {pair: fsum(own) for pair, own in parts.items()}

    @cached_property
    def coincidences(self) -> dict[tuple[int, int], float]:
        """Krippendorff's matrix; nothing, if the values are too many."""
        return self.pair_weights(lambda size: size - 1) if len(self.pairable.margins) <= MAX_CATEGORIES else {}


def _tallies(values: Sequence[Sequence[int]], counts: Sequence[int]) -> _Tallies:
    """From each unit's values, in ascending order."""
    sizes = list(map(len, values))
    return _Tallies(values, _pick({size: (1,) * size for size in set(sizes)}, sizes), counts)


class _Ratings(NamedTuple):
    """The ratings of one question. A cell is `value * len(raters) + rater`."""

    scale: _Scale
    raters: Sequence[_Name]  # empty when raters have no identity
    kinds: Sequence[tuple[int, ...]]  # the cells of each kind, in order
    counts: Sequence[int]  # the units of each kind
    tallies: _Tallies
    tally_of: Sequence[int]  # for each kind, the index of its tally
    units: Sequence[_Name]  # in first-seen order; a row of counts stands for several
    kind_of: Sequence[int]  # for each of those units, its kind

    def cells(self, kind: int) -> list[tuple[int, int]]:
        """The value and the rater of each rating."""
        return [divmod(cell, len(self.raters)) for cell in self.kinds[kind]] if self.raters else []

    def repeats_a_rater(self) -> bool:
        width = len(self.raters)
        latest: list[object] = [None] * width  # the last kind that each rater was seen in
        for kind in self.kinds if width else ():
            for cell in kind:
                rater = cell % width
                if latest[rater] is kind:
                    return True
                latest[rater] = kind
        return False

    def by_rater(self) -> dict[int, dict[int, int]]:
        """For each rater, the value that they gave to each kind they rated."""
        given: dict[int, dict[int, int]] = defaultdict(dict)
        width = len(self.raters)
        for kind, cells in enumerate(self.kinds if width else ()):
            for cell in cells:
                given[cell % width][kind] = cell // width
        return dict(sorted(given.items()))

    def panel(self) -> list[int]:
        """The raters who have a pairable rating."""
        width, raters = len(self.raters), set[int]()
        for kind in self.kinds if width else ():
            raters.update([cell % width for cell in kind] if len(kind) > 1 else ())
            if len(raters) == width:
                break
        return sorted(raters)

    def panel_size(self) -> int:
        return len(self.panel()) or max(self.tallies.sizes, default=0)

    def without(self, raters: Collection[int]) -> _Ratings:
        """The same kinds, less these raters' ratings."""
        width = len(self.raters)
        kinds = [tuple([cell for cell in kind if cell % width not in raters]) for kind in self.kinds]
        tallies, tally_of = _tally_kinds(kinds, self.counts, width)
        return self._replace(kinds=kinds, tallies=tallies, tally_of=tally_of)

    def part(self, members: Sequence[int], counts: Iterable[int]) -> _Ratings:
        """Some of the units, by index, and how many each stands for."""
        kinds, kind_of = _distinct(_pick(self.kind_of, members))
        sizes = list(_totals(kind_of, counts).values())
        rows, tally_of = _distinct(_pick(self.tally_of, kinds))
        tallies, names = self.tallies.part(rows, _totals(tally_of, sizes).values()), _pick(self.units, members)
        return _Ratings(self.scale, self.raters, _pick(self.kinds, kinds), sizes, tallies, tally_of, names, kind_of)

    def check(self) -> None:
        """Refuse ratings from which no coefficient can be computed."""
        if len(self.raters) == 1:
            raise _TooLittleData("agreement needs ratings from at least two raters")
        if sum(compress(self.tallies.counts, self.tallies.sizes)) < 2:
            raise _TooLittleData("agreement needs at least two rated units")
        if max(self.tallies.sizes) < 2:
            raise _TooLittleData("nothing is pairable: no unit has ratings from two raters")


def _tally_kinds(kinds: Sequence[Sequence[int]], counts: Sequence[int], width: int) -> tuple[_Tallies, list[int]]:
    """Forget who gave which value. Gives the tallies, and the index of each kind's."""
    values = [cell // width for cell in chain.from_iterable(kinds)]
    rows, tally_of = _distinct(_regrouped(values, list(map(len, kinds))))
    units = counts if len(rows) == len(counts) else list(_totals(tally_of, counts).values())
    return _tallies(rows, units), tally_of


def _merge_units(
    cells: Sequence[list[int]], counts: Sequence[int], units: Sequence[_Name], scale: _Scale, raters: Sequence[_Name]
) -> _Ratings:
    """From each unit's cells, which it sorts. With no `counts`, each stands for one unit."""
    for own in cells:
        own.sort()
    kinds, kind_of = _distinct(map(tuple, cells))
    sizes = list((_totals(kind_of, counts) if counts else Counter(kind_of)).values())
    tallies, tally_of = _tally_kinds(kinds, sizes, len(raters) or 1)
    return _Ratings(scale, raters, kinds, sizes, tallies, tally_of, units, kind_of)


def _merge_counts(
    rows: Iterable[tuple[int, ...]], counts: Sequence[int], units: Sequence[_Name], scale: _Scale
) -> _Ratings:
    """From each unit's number of ratings of each value. Nobody knows who gave them, so there are no cells."""
    kinds, kind_of = _distinct(rows)
    sizes = list((_totals(kind_of, counts) if counts else Counter(kind_of)).values())
    values = [tuple(compress(count(), row)) for row in kinds]
    tallies = _Tallies(values, [tuple(filter(None, row)) for row in kinds], sizes)
    return _Ratings(scale, (), [()] * len(kinds), sizes, tallies, range(len(kinds)), units, kind_of)


def _majority(tally: _Tally) -> list[int]:
    """The most frequent values: one, unless there is a tie."""
    most = max(tally.values(), default=0)
    return [value for value, number in tally.items() if number == most]


# ---- Distances


class _Distance:
    """How far apart two values are. Weights, like tallies, list their values in ascending order."""

    is_ordered = False

    def __init__(self, scale: _Scale) -> None:
        self.points = scale.points

    def apart(self, x: int, y: int) -> float:
        raise NotImplementedError

    def reach(self, weights: Mapping[int, float]) -> dict[int, float]:
        """Each value's weighted distance to all of them. Doing this in linear time keeps every coefficient linear."""
        raise NotImplementedError

    def gaps(self, tallies: _Tallies) -> list[float]:
        """Each entry's distance to the other ratings of its unit."""
        reaches = map(self.reach, tallies.rows)
        return [reach[value] for reach, values in zip(reaches, tallies.values) for value in values]

    def pair_sum(self, weights: Mapping[int, float]) -> float:
        """The weighted distance over all ordered pairs."""
        return fsum(map(mul, weights.values(), self.reach(weights).values())) if len(weights) > 1 else 0.0

    def widest(self, values: Collection[int]) -> float:
        return self.apart(min(values), max(values)) if self.is_ordered else 1.0


class _Nominal(_Distance):
    def apart(self, x: int, y: int) -> float:
        return x != y

    def reach(self, weights: Mapping[int, float]) -> dict[int, float]:
        total = fsum(weights.values())
        return {value: total - weight for value, weight in weights.items()}


class _Linear(_Distance):
    """The gap between two points. They are measured in a power of two near their range, so no square can underflow."""

    is_ordered = True

    def __init__(self, scale: _Scale) -> None:
        low = scale.points[0] if scale.points else 0
        self.exponent = math.frexp(scale.points[-1] - low)[1] if scale.points else 0
        self.points = [math.ldexp(point - low, -self.exponent) for point in scale.points]

    def apart(self, x: int, y: int) -> float:
        return abs(self.points[x] - self.points[y])

    def reach(self, weights: Mapping[int, float]) -> dict[int, float]:
        """Walk up the points: each step moves away from the weight below and toward the rest."""
        last, below, total, reach = min(weights, default=0), 0.0, fsum(weights.values()), {}
        distance = fsum([weight * self.apart(last, value) for value, weight in weights.items()])
        for value, weight in weights.items():
            distance += self.apart(last, value) * (2 * below - total)
            reach[value], last, below = distance, value, below + weight
        return reach


class _Squared(_Linear):
    def apart(self, x: int, y: int) -> float:
        return (self.points[x] - self.points[y]) ** 2

    def reach(self, weights: Mapping[int, float]) -> dict[int, float]:
        """The sum of w (x - y)^2 is W (x - mean)^2 plus the sum of squares about the mean.

        Points are taken from the lowest, so that equal ones give exactly 0.
        """
        points, total = _pick(self.points, list(weights)), fsum(weights.values())
        points = [point - points[0] for point in points]
        mean = _dot(points, weights.values()) / (total or 1)
        squares = [(gap := point - mean) * gap for point in points]
        spread = _dot(squares, weights.values())
        return {value: total * square + spread for value, square in zip(weights, squares)}

    def gaps(self, tallies: _Tallies) -> list[float]:
        """The same for all tallies at once, which halves the time on measurements."""
        lowest = [self.points[values[0]] if values else 0.0 for values in tallies.values]
        points = list(map(sub, tallies.entries(self.points), tallies.each(lowest)))
        means = [total / (size or 1) for total, size in zip(tallies.sums(points), tallies.sizes)]
        squares = [gap * gap for gap in map(sub, points, tallies.each(means))]
        return list(map(add, map(mul, squares, tallies.each(tallies.sizes)), tallies.each(tallies.sums(squares))))


def _ratio(x: float, y: float) -> float:
    return ((x - y) / (x + y)) ** 2 if x != y else 0.0


def _interpolation(points: Sequence[float], degree: int = 12) -> tuple[Sequence[float], _Columns]:
    """Chebyshev nodes across the points, and each node's Lagrange polynomial at every point."""
    low, span = min(points), max(points) - min(points)
    turns = [math.pi * (2 * k + 1) / (4 * degree) for k in range(degree)]
    nodes = sorted({low + span * math.sin(turn) ** 2 for turn in turns})
    offsets = [[(point - node) / span or 1e-100 for point in points] for node in nodes]
    products = list(map(math.prod, zip(*offsets)))
    slopes = [math.prod((a - b) / span for b in nodes if b != a) for a in nodes]
    pairs = zip(offsets, slopes)
    return nodes, [[p / (o * slope) for p, o in zip(products, column)] for column, slope in pairs]


class _Ratio(_Distance):
    is_ordered = True

    def apart(self, x: int, y: int) -> float:
        return _ratio(self.points[x], self.points[y])

    def reach(self, weights: Mapping[int, float]) -> dict[int, float]:
        """The ratio distance has no short sum, but it is smooth within an octave.

        So a dozen nodes stand in for the values of each crowded octave, to about 1e-11. Values more than
        44 octaves apart are at distance 1, to the same precision.
        """
        if len(weights) <= 24:
            return {x: fsum([weight * self.apart(x, y) for y, weight in weights.items()]) for x in weights}
        octaves = _grouped([math.frexp(p)[1] if p else -9999 for p in _pick(self.points, weights)], weights)
        stand_ins, bases = {}, {}
        for octave, values in octaves.items():
            points, masses = _pick(self.points, values), _pick(weights, values)
            nodes, bases[octave] = _interpolation(points) if len(set(points)) > 24 else (points, [])
            stand_ins[octave] = list(zip(nodes, [_dot(masses, column) for column in bases[octave]] or masses))
        reach = dict.fromkeys(weights, 0.0)
        for octave, values in octaves.items():
            near = [pair for other in stand_ins if abs(other - octave) <= 44 for pair in stand_ins[other]]
            far = fsum(mass for other in stand_ins if abs(other - octave) > 44 for _, mass in stand_ins[other])
            known = [far + fsum([mass * _ratio(node, y) for y, mass in near]) for node, _ in stand_ins[octave]]
            reach.update(zip(values, [_dot(known, row) for row in zip(*bases[octave])] or known))
        return reach


class _Jaccard(_Distance):
    """One minus the share of two sets' members that both have. A single label is a set of one."""

    def __init__(self, scale: _Scale) -> None:
        self.sets: Sequence[frozenset[_Name]] = scale.sets or [frozenset([label]) for label in scale.labels]

    def likeness(self, shared: int, one: int, other: int) -> float:
        return shared / (one + other - shared)

    def apart(self, x: int, y: int) -> float:
        one, other = self.sets[x], self.sets[y]
        return 0.0 if x == y else 1 - self.likeness(len(one & other), len(one), len(other))

    def reach(self, weights: Mapping[int, float]) -> dict[int, float]:
        """Only sets that overlap are nearer than 1."""
        holders = defaultdict(list)
        for value in weights:
            for member in self.sets[value]:
                holders[member].append(value)
        total, reach = fsum(weights.values()), {}
        for x, weight in weights.items():
            shared, size = Counter(chain(*_pick(holders, self.sets[x]))), len(self.sets[x])
            near = [weights[y] * self.likeness(number, size, len(self.sets[y])) for y, number in shared.items()]
            reach[x] = total - (fsum(near) if size else weight)
        return reach


class _Masi(_Jaccard):
    """Passonneau (2006): Jaccard's index, times 2/3 if one set holds the other, and 1/3 if they only overlap."""

    def likeness(self, shared: int, one: int, other: int) -> float:
        return shared / (one + other - shared) * (1 + (shared == one) + (shared == other)) / 3


_METRICS: dict[str, type[_Distance]] = {
    "nominal": _Nominal,
    "ordinal": _Squared,  # alpha takes it between mid-ranks: see _Ranked
    "interval": _Squared,
    "ratio": _Ratio,
    "jaccard": _Jaccard,
    "masi": _Masi,
}
_WEIGHTS: dict[str | None, type[_Distance]] = {None: _Nominal, "linear": _Linear, "quadratic": _Squared}
_NOMINAL = _Nominal(_Scale(()))


def _pseudo_units(
    distance: _Distance, offsets: Mapping[int, float], chance: float, size: int, estimate: float
) -> tuple[list[float], list[float]]:
    """What the worst and the best unit of `size` ratings add to the observed and expected sums, in chance distances.

    `offsets` has what a rating of each value adds to the expected sum. The best unit is unanimous on
    the most unusual value, which a small sample may lack. The worst is split: evenly over all labels,
    or under a numeric distance into two camps, twice the chance distance apart.

    Measurements have no ends, so their best unit is at least 4 standard deviations out. And a sample that
    looks nearly perfect may only have missed the stray readings: as the `estimate` goes from 0.9 to 1, and
    the units from 30 to 60, the camps move one more chance distance apart. Simulations need both.
    """
    camps = 2 if distance.is_ordered else len(offsets)
    each, spare = divmod(size, camps)
    unequal = (size * size - spare * (each + 1) ** 2 - (camps - spare) * each**2) / (size * (size - 1))
    best = [0, max(offsets.values())]
    if not distance.is_ordered:
        return [unequal / chance, min(_mean(offsets.values()), unequal / chance)], best
    values, apart = list(offsets), 2 * chance
    if isinstance(distance, _Squared) and len(values) > SCALE_POINTS:
        best[1] = max(best[1], 4**2)
        many, clean = min(max(len(values) / size / 30 - 1, 0), 1), max(10 * estimate - 9, 0)
        apart += many * clean * chance
    if not any(0 < step <= apart for step in map(distance.apart, values, values[1:])):
        apart = min(filter(None, map(distance.apart, values, values[1:])))
    split = unequal * min(apart, distance.widest(values)) / chance
    return [split, max(1, split / 2)], best


# ---- What alpha and kappa both report


class Matrix(NamedTuple):
    """A square table with the same labels down and across."""

    labels: list[_Name]
    cells: list[list[float]]


class Category(NamedTuple):
    """A coefficient for one label against all the others.

    `specific_agreement` is the chance that a second rating of a unit has this label, if the first does.
    """

    label: _Name
    share: float
    agreement: float | None
    specific_agreement: float | None


class RaterScore(NamedTuple):
    """One minus a rater's mean distance from the other ratings of their units, over the chance distance."""

    rater: _Name
    ratings: int
    agreement: float
    interval: _Interval
    is_below_rest: bool


def _matrix(cells: Mapping[tuple[int, int], float], scale: _Scale) -> Matrix | None:
    values = sorted(set(chain(*cells)))
    if len(values) > MAX_CATEGORIES:
        return None
    return Matrix(_pick(scale.labels, values), [[cells.get((x, y), 0) for y in values] for x in values])


def _mean_disagreement(tallies: _Tallies, distance: _Distance) -> float:
    """The mean, over units with two or more ratings, of the mean distance between those."""
    sums = []
    for size, own in tallies.pairable.by_size.items():
        if isinstance(distance, _Nominal) and len(own.margins) > MAX_CATEGORIES:
            # Most units then hold no two ratings alike, and each of those adds just 1.
            rest = own.part([index for index, kinds in enumerate(map(len, map(set, own.values))) if kinds < size])
            sums.append(float(sum(own.counts) - sum(rest.counts)))
            own = rest
        sums.append(_dot(own.counts, own.sums(distance.gaps(own))) / (size * (size - 1)))
    return fsum(sums) / sum(tallies.pairable.counts)


def _shares(tallies: _Tallies) -> dict[int, float]:
    """Each value's share of a unit's ratings, averaged over all rated units."""
    rated = sum(compress(tallies.counts, tallies.sizes))
    parts = [{value: n / (size * rated) for value, n in own.margins.items()} for size, own in tallies.by_size.items()]
    if len(parts) == 1:
        return parts[0]
    shares = _grouped(chain(*parts), chain(*map(dict.values, parts)))
    return {value: fsum(shares[value]) for value in sorted(shares)}


class _Agreement(NamedTuple):
    observed: float
    ac1: float | None


def _gwet(ratings: _Ratings, distance: _Distance) -> _Agreement:
    """Agreement as a share, from 1 at no distance to 0 at the widest; and Gwet's AC1, or AC2 under weights."""
    shares = _shares(ratings.tallies)
    values = range(len(ratings.scale.labels)) if ratings.scale.is_declared else shares
    size, widest = len(values), distance.widest(values) or 1
    observed = 1 - _mean_disagreement(ratings.tallies, distance) / widest
    if size < 2:
        return _Agreement(observed, None)
    likeness = 1 - distance.pair_sum(dict.fromkeys(values, 1)) / size**2 / widest
    chance = likeness * size / (size - 1) * (1 - _dot(shares.values(), shares.values()))
    return _Agreement(observed, _share(observed - chance, 1 - chance))


_CLEARLY_BELOW = 0.05  # the least by which a rater must trail the rest to be named


def _rater_samples(ratings: _Ratings, gaps: Iterable[float]) -> dict[int, _Sample]:
    """For each rater, their mean distance from the other ratings of each unit. `gaps` is of the pairable tallies."""
    paired, width = ratings.tallies.pairable, len(ratings.raters)
    rest = paired.split(map(truediv, gaps, paired.each([size - 1 for size in paired.sizes])))
    by_tally = [next(rest) if size > 1 else () for size in ratings.tallies.sizes]
    samples: list[dict[float, int]] = [{} for _ in range(width)]
    for kind, units, distances in zip(ratings.kinds, ratings.counts, _pick(by_tally, ratings.tally_of)):
        for cell, distance in zip(kind, distances):
            sample = samples[cell % width]
            sample[distance] = sample.get(distance, 0) + units
    return {rater: _Sample(sample, sample.values()) for rater, sample in enumerate(samples) if sample}


def _rater_scores(ratings: _Ratings, gaps: Iterable[float], chance: float) -> list[RaterScore]:
    """The scorecard, by upper bound.

    A rater is below the rest if a one-sided test says so after Bonferroni's correction for the number of raters.
    """
    samples = _rater_samples(ratings, gaps) if ratings.raters and chance else {}
    means = {rater: _guarded_mean(sample, chance) for rater, sample in samples.items()}
    loads = {rater: sum(sample.counts) for rater, sample in samples.items()}
    total, distance = sum(loads.values()), _dot(loads.values(), [mean.value for mean in means.values()])
    scores = []
    for rater, mean in means.items():
        excess = mean.value - (distance - loads[rater] * mean.value) / (total - loads[rater] or 1)
        is_behind = len(means) > 2 and excess > max(_CLEARLY_BELOW * chance, 2 * mean.error)
        is_below = is_behind and mean._replace(value=excess).p() / 2 * len(means) < SIGNIFICANCE
        nearest, farthest = mean.interval()
        interval = 1 - farthest / chance, min(1 - nearest / chance, 1.0)
        scores.append(RaterScore(ratings.raters[rater], loads[rater], 1 - mean.value / chance, interval, is_below))
    return sorted(scores, key=lambda score: (_exact(score.interval[1]), _exact(score.agreement)))


def _without_outliers(ratings: _Ratings, scores: Iterable[RaterScore]) -> _Ratings | None:
    """The ratings less those of the raters who are below the rest, if there are any."""
    names = {score.rater for score in scores if score.is_below_rest}
    return ratings.without({rater for rater, name in enumerate(ratings.raters) if name in names}) if names else None


# ==================================================================================================
# 6. Alpha
# ==================================================================================================


class Dispute(NamedTuple):
    """A unit, the mean distance between its ratings, and how often it got each label."""

    unit: _Name
    disagreement: float
    majority: _Name
    ratings: dict[_Name, int]


class Intraclass(NamedTuple):
    icc: float | None
    interval: _Interval | None


class Diagnosis(NamedTuple):
    """Why alpha is what it is. Raters and units are listed worst first.

    `alpha_without` leaves out the raters who are below the rest. `icc` is for the interval metric.
    """

    categories: list[Category]
    coincidences: Matrix | None
    most_confused: tuple[_Name, _Name] | None
    rater_scores: list[RaterScore]
    alpha_without: float | None
    disputed_units: list[Dispute]
    icc: dict[str, Intraclass] | None
    icc_units: int


class AlphaResult(NamedTuple):
    """`band` is the verdict that the interval alone would give, whatever the panel's size."""

    alpha: float | None
    interval: _Interval | None
    verdict: str
    band: str
    metric: str
    units: int
    pairable_units: int
    raters: int
    pairable_values: int
    observed_agreement: float
    ac1: float | None
    units_needed: int | None
    percentile_interval: _Interval | None = None
    percentile_dropped: int | None = None
    diagnosis: Diagnosis | None = None


def _alpha_of(total: int, observed: float, expected: float) -> float | None:
    return 1 - (total - 1) * observed / expected if expected > 0 else None


def _mid_ranks(points: Sequence[float], margins: Mapping[int, int]) -> dict[int, float]:
    """For each value, the ratings below it plus half of its own."""
    sizes = _totals(_pick(points, margins), margins.values())
    ordered = sorted(sizes)
    ranks = {point: top - sizes[point] / 2 for point, top in zip(ordered, accumulate(_pick(sizes, ordered)))}
    return {value: ranks[points[value]] for value in margins}


class _Ranked(_Squared):
    """Krippendorff's ordinal distance: the squared gap between mid-ranks."""

    def __init__(self, scale: _Scale, margins: Mapping[int, int]) -> None:
        self.points = _mid_ranks(scale.points, margins)  # type: ignore[assignment]


def _alpha_distance(metric: str, scale: _Scale, margins: Mapping[int, int]) -> _Distance:
    return _Ranked(scale, margins) if metric == "ordinal" else _METRICS[metric](scale)


class _AlphaFit:
    """Alpha is 1 - Do / De. Both are sums over the coincidence matrix, taken here without building it."""

    def __init__(self, tallies: _Tallies, distance: _Distance, metric: str = "") -> None:
        self.tallies, self.distance, self.metric = tallies.pairable, distance, metric
        self.margins = self.tallies.margins
        self.total = sum(self.margins.values())
        self.gaps = self.distance.gaps(self.tallies)
        totals = zip(self.tallies.sums(self.gaps), self.tallies.sizes)
        self.within = [total / (size - 1) for total, size in totals]  # what each unit adds to the observed sum
        self.reach = self.distance.reach(self.margins)
        self.observed = _dot(self.tallies.counts, self.within)
        self.expected = _dot(self.margins.values(), self.reach.values())
        self.alpha = _alpha_of(self.total, self.observed, self.expected)

    def rater_scores(self, ratings: _Ratings) -> list[RaterScore]:
        return _rater_scores(ratings, self.gaps, self.expected / (self.total * (self.total - 1)))

    def terms(self) -> _Terms:
        """What each unit adds to the two sums, measured in the distance between two ratings drawn by chance.

        The expected sum is over all pairs, divided by the total. One more rating adds its `reach` to those
        pairs twice, which is the `slope`, and 1 to the total, which takes one chance distance away.
        """
        chance, tallies = self.expected / self.total**2, self.tallies
        slope = 2 / (self.total * chance)
        observed = [within / chance for within in self.within]
        expected = [slope * reach - size for reach, size in zip(self._sums(self.reach), tallies.sizes)]
        if isinstance(self.distance, _Ranked) and self.observed:
            expected = list(map(add, expected, self._sums(self._rank_effects())))
        size, offsets = tallies.median_size(), {value: slope * reach - 1 for value, reach in self.reach.items()}
        guards = _pseudo_units(self.distance, offsets, chance, size, self.alpha or 0)
        worst, best = ([size * term for term in unit] for unit in guards)
        return _Terms(tallies.counts, [observed, expected], worst, best)

    def _sums(self, figures: Mapping[int, float] | Sequence[float]) -> list[float]:
        return self.tallies.sums(self.tallies.entries(figures))

    def _rank_effects(self) -> dict[int, float]:
        """One more rating of a value also lifts the ranks above it, which moves both sums."""
        ranks, pulls = self.distance.points, defaultdict(list)
        for (tally, size, units), total in zip(self.tallies, self._sums(ranks)):
            for value, copies in tally.items():
                pulls[value].append(2 * (size * ranks[value] - total) * copies * units / (size - 1))
        values, spread = sorted(self.margins, reverse=True), 2 * self.total / self.expected
        slopes = [
            2 * (spread * self.margins[value] * (ranks[value] - self.total / 2) - fsum(pulls[value]) / self.observed)
            for value in values
        ]
        centre = _dot(slopes, _pick(ranks, values)) / self.total
        lifts = zip(values, slopes, accumulate(slopes))
        return {value: self.total * (above - own / 2 - centre) for value, own, above in lifts}

    def spread(self, draws: _Draws) -> _Spread | None:
        return None if self.alpha is None else _bootstrap(self.alpha, self.terms(), draws)


def _alpha_fit(ratings: _Ratings, metric: str) -> _AlphaFit:
    distance = _alpha_distance(metric, ratings.scale, ratings.tallies.pairable.margins)
    return _AlphaFit(ratings.tallies, distance, metric)


def _side_alpha(ratings: _Ratings, metric: str) -> float | None:
    """Alpha alone, for a second opinion. The coincidence matrix, where there is one, serves every metric."""
    paired = ratings.tallies.pairable
    if not paired.coincidences:
        return _alpha_fit(ratings, metric).alpha
    distance = _alpha_distance(metric, ratings.scale, paired.margins)
    observed = fsum([weight * distance.apart(*pair) for pair, weight in paired.coincidences.items()])
    return _alpha_of(sum(paired.margins.values()), observed, distance.pair_sum(paired.margins))


def _are_measurements(ratings: _Ratings) -> bool:
    """Many distinct numbers, most of which are rare, or whose near misses show that they are no mere codes."""
    if ratings.scale.is_declared or len(ratings.scale.points) <= SCALE_POINTS:
        return False
    margins = ratings.tallies.margins
    if 2 * sum(number < 3 for number in margins.values()) > len(margins):
        return True
    interval, nominal = (_side_alpha(ratings, metric) or 0 for metric in ("interval", "nominal"))
    return interval > nominal + 0.3


def _fitting_metric(ratings: _Ratings) -> str:
    if ratings.scale.sets:
        return "masi"
    return "interval" if _are_measurements(ratings) else "nominal"


def _alpha_band(lower_bound: float) -> str:
    if _exact(lower_bound) >= ALPHA_LICENSED:
        return "panel-licensed"
    return "provisional" if _exact(lower_bound) >= ALPHA_PROVISIONAL else "low-agreement"


def _alpha_target(band: str) -> float:
    """The edge of the next band up."""
    return ALPHA_PROVISIONAL if band == "low-agreement" else ALPHA_LICENSED


def _alpha(ratings: _Ratings, fit: _AlphaFit, draws: _Draws, panel_floor: int) -> AlphaResult:
    agreement, spread = _gwet(ratings, _NOMINAL), fit.spread(draws)
    paired, raters = sum(fit.tallies.counts), ratings.panel_size()
    band, needed = _alpha_band(spread.interval[0]) if spread else "undefined", None
    if spread and fit.alpha is not None and band != "panel-licensed":
        needed = _size_to_settle(paired, fit.alpha - _alpha_target(band), fit.alpha - spread.interval[0], spread.error)
    return AlphaResult(
        alpha=fit.alpha,
        interval=spread.interval if spread else None,
        verdict="below-panel-floor" if spread and raters < panel_floor else band,
        band=band,
        metric=fit.metric,
        units=sum(ratings.counts),
        pairable_units=paired,
        raters=raters,
        pairable_values=fit.total,
        observed_agreement=agreement.observed,
        ac1=agreement.ac1,
        units_needed=needed,
    )


def _with_percentile(result: AlphaResult, ratings: _Ratings, fit: _AlphaFit, draws: _Draws) -> AlphaResult:
    def alpha_of(drawn: Iterable[int]) -> float | None:
        counts = Counter(drawn)
        tallies = ratings.tallies.part(counts, counts.values()).pairable
        distance = _Ranked(ratings.scale, tallies.margins) if fit.metric == "ordinal" else fit.distance
        return _AlphaFit(tallies, distance).alpha

    _check_plain_size(result.units, draws)
    are_listed = len(ratings.kind_of) == result.units
    kinds = ratings.kind_of if are_listed else Counter(dict(enumerate(ratings.counts))).elements()
    interval, dropped = _plain_bootstrap(_pick(ratings.tally_of, kinds), alpha_of, draws)
    return result._replace(percentile_interval=interval, percentile_dropped=dropped)


# ---- Why it is low


def _natural(name: _Name) -> list[tuple[int, str]]:
    """A sort key under which 10 follows 9."""
    return [(len(part), part) if part.isdigit() else (0, part) for part in re.split(r"(\d+)", str(name))]


def _worst_units(ratings: _Ratings, badness: Sequence[float], most: int | None) -> list[int]:
    """The indexes of the `most` worst units, given each kind's badness. Ties go by name, and 0 is not bad."""
    floor = max(sorted(badness)[-most:][0] if most else 0, sys.float_info.min)
    is_bad = [own >= floor for own in badness]
    worst = list(compress(count(), map(is_bad.__getitem__, ratings.kind_of)))
    worst.sort(key=lambda unit: (-badness[ratings.kind_of[unit]], str(ratings.units[unit]).rjust(12)))
    return worst[:most]


def _disagreements(ratings: _Ratings, fit: _AlphaFit) -> list[float]:
    """The mean distance within each kind. On a scale it is the squared gap, which is easier to read than ranks."""
    fit = _alpha_fit(ratings, "interval") if fit.metric == "ordinal" else fit
    unit = 4.0**fit.distance.exponent if isinstance(fit.distance, _Squared) else 1.0
    paired = iter(fit.within)
    return _pick([unit * next(paired) / size if size > 1 else 0.0 for size in ratings.tallies.sizes], ratings.tally_of)


def _disputes(ratings: _Ratings, fit: _AlphaFit, most: int | None) -> list[Dispute]:
    labels, disagreements = ratings.scale.labels, _disagreements(ratings, fit)

    @cache
    def describe(row: int) -> tuple[_Name, dict[_Name, int]]:
        tally = ratings.tallies.row(row)
        leader, *tied = _majority(tally)
        return None if tied else labels[leader], {labels[value]: copies for value, copies in tally.items()}

    units = _worst_units(ratings, disagreements, most)
    return [
        Dispute(ratings.units[unit], disagreements[kind], *describe(ratings.tally_of[kind]))
        for unit, kind in zip(units, _pick(ratings.kind_of, units))
    ]


def _alpha_per_member(fit: _AlphaFit, scale: _Scale) -> list[Category]:
    """For label sets: alpha for whether a set has each label."""
    members, categories = sorted(set().union(*_pick(scale.sets, fit.margins))), []
    for member in members if len(members) <= MAX_CATEGORIES else ():
        held = [sum(n for value, n in tally.items() if member in scale.sets[value]) for tally in fit.tallies.rows]
        number = sum(map(mul, held, fit.tallies.counts))
        mixed = _dot(fit.tallies.counts, [n * (size - n) / (size - 1) for n, size in zip(held, fit.tallies.sizes)])
        alpha = _alpha_of(fit.total, mixed, number * (fit.total - number))
        categories.append(Category(member, number / fit.total, alpha, 1 - mixed / number))
    return categories


def _diagnose(ratings: _Ratings, fit: _AlphaFit, most_units: int | None) -> Diagnosis:
    scale, total, categories = ratings.scale, fit.total, []
    cells = fit.tallies.coincidences
    for value, number in sorted(fit.margins.items()) if cells else ():
        alike = cells[value, value]
        alpha = _alpha_of(total, number - alike, number * (total - number))
        categories.append(Category(scale.labels[value], number / total, alpha, alike / number))
    mixed = min(((-_exact(weight), x, y) for (x, y), weight in cells.items() if x < y), default=None)
    scores = fit.rater_scores(ratings)
    rest = _without_outliers(ratings, scores)
    complete = _complete_rows(ratings, fit.distance.points) if fit.metric == "interval" else None
    return Diagnosis(
        categories=_alpha_per_member(fit, scale) if scale.sets else categories,
        coincidences=_matrix(cells, scale) if cells else None,
        most_confused=(scale.labels[mixed[1]], scale.labels[mixed[2]]) if mixed else None,
        rater_scores=scores,
        alpha_without=_alpha_fit(rest, fit.metric).alpha if rest else None,
        disputed_units=_disputes(ratings, fit, most_units),
        icc=_intraclass(*complete) if complete else None,
        icc_units=sum(complete[1]) if complete else 0,
    )


# ---- Intraclass correlations


def _complete_rows(ratings: _Ratings, points: Sequence[float]) -> tuple[_Columns, list[int]] | None:
    """A column of points for each rater, over the kinds that all of them rated; and the counts of those kinds."""
    width, size = len(ratings.raters), len(ratings.panel())
    is_complete = [len(kind) == size for kind in ratings.kinds]
    counts = list(compress(ratings.counts, is_complete))
    if size < 2 or sum(counts) < 2:
        return None
    columns = defaultdict(list)
    for cell in chain.from_iterable(compress(ratings.kinds, is_complete)):
        columns[cell % width].append(points[cell // width])
    return ([columns[rater] for rater in sorted(columns)], counts) if len(columns) == size else None


def _mean_squares(columns: _Columns, counts: Sequence[int]) -> tuple[float, float, float]:
    """Of a two-way analysis of variance: between units, between raters, and the residual."""
    n, k = sum(counts), len(columns)
    unit_means = [total / k for total in map(fsum, zip(*columns))]
    _, _, between = _moments(_Sample(unit_means, counts))
    moments = [_moments(_Sample(list(map(sub, column, unit_means)), counts)) for column in columns]
    raters, residual = fsum(lean * lean for _, lean, _ in moments), fsum(squares for _, _, squares in moments)
    return k * between / (n - 1), n * raters / (k - 1), residual / ((n - 1) * (k - 1))


def _intraclass(columns: _Columns, counts: Sequence[int]) -> dict[str, Intraclass]:
    """The six forms of Shrout and Fleiss (1979).

    Each is (B - E) / (B + rest), where B is the mean square between units. Dividing and multiplying B
    by F quantiles gives the bounds.
    """
    n, k = sum(counts), len(columns)
    between, raters, residual = _mean_squares(columns, counts)
    within, lean = (raters + (n - 1) * residual) / n, (raters - residual) / n

    def form(error: float, rest: float, freedom: float) -> Intraclass:
        factors = 1, 1 / _f_quantile(0.975, n - 1, freedom), _f_quantile(0.975, freedom, n - 1)
        value, low, high = (_share(f * between - error, max(f * between + rest, 0)) for f in factors)
        return Intraclass(value, None if value is None or low is None or high is None else (low, high))

    absolute = _share(between - residual, between + (k - 1) * residual + k * lean) or 0
    parts = k * absolute * raters, (n * (1 + (k - 1) * absolute) - k * absolute) * residual
    spread = parts[0] ** 2 / (k - 1) + parts[1] ** 2 / ((n - 1) * (k - 1))
    mixed = max(_share((parts[0] + parts[1]) ** 2, spread) or 1, 0.01)  # Satterthwaite's degrees of freedom
    return {
        "ICC1": form(within, (k - 1) * within, n * (k - 1)),
        "ICC2": form(residual, (k - 1) * residual + k * lean, mixed),
        "ICC3": form(residual, (k - 1) * residual, (n - 1) * (k - 1)),
        "ICC1k": form(within, 0, n * (k - 1)),
        "ICC2k": form(residual, lean, mixed),
        "ICC3k": form(residual, 0, (n - 1) * (k - 1)),
    }


# ==================================================================================================
# 7. Kappa
# ==================================================================================================

_CrossTab = Mapping[tuple[int, int], int]  # units, by the values that two raters gave
_Given = Mapping[int, int]  # the value that one rater gave to each kind
_PAIR_UNITS = 10  # that two raters must share to get a kappa of their own
_PAIR_BUDGET = 1_000_000  # ratings compared for the kappas of pairs; at least 20 raters are always paired


class Kappa(NamedTuple):
    kappa: float
    observed_agreement: float
    chance_agreement: float


class PairKappa(NamedTuple):
    """Cohen's kappa for two raters, on the units both rated."""

    a: _Name
    b: _Name
    units: int
    kappa: float | None


class KappaResult(NamedTuple):
    """Under weights, `ac1` is Gwet's AC2. `pairs` are among the `paired_raters` who have the most ratings."""

    method: str
    kappa: float | None
    interval: _Interval | None
    verdict: str
    landis_koch: str | None
    observed_agreement: float
    chance_agreement: float
    ac1: float | None
    weights: str | None
    units: int
    pairable_units: int
    raters: int
    categories: list[Category]
    table: Matrix | None
    pairs: list[PairKappa]
    paired_raters: int
    rater_scores: list[RaterScore]
    kappa_without: float | None


def _kappa_of(observed: float, expected: float) -> float | None:
    return 1 - observed / expected if expected > 0 else None


def _kappa_weights(weights: str | None, metric: str = "nominal") -> str | None:
    """Weights follow an ordered metric, unless they are given."""
    if weights is None and _choose("metric", metric, _METRICS).is_ordered:
        return "quadratic"
    return _choose("weights", weights, {name: name for name in _WEIGHTS} | {"none": None})


def _kappa_band(kappa: float | None) -> str:
    if kappa is None:
        return "undefined"
    if _exact(kappa) >= KAPPA_GOOD:
        return "good"
    return "marginal" if _exact(kappa) >= KAPPA_MARGINAL else "poor"


def _landis_koch(kappa: float | None) -> str | None:
    if kappa is None:
        return None
    if _exact(kappa) < 0:
        return "poor"
    words = {0.2: "slight", 0.4: "fair", 0.6: "moderate", 0.8: "substantial"}
    return next((word for top, word in words.items() if _exact(kappa) <= top), "almost perfect")


def _cross_tab(a: _Given, b: _Given, counts: Sequence[int]) -> _CrossTab:
    shared = a.keys() & b.keys()
    return _totals(zip(_pick(a, shared), _pick(b, shared)), _pick(counts, shared))


class _CohenFit:
    """Kappa for two raters. With `pooled` they share their class shares, as in Fleiss's kappa."""

    def __init__(self, table: _CrossTab, distance: _Distance = _NOMINAL, pooled: bool = False) -> None:
        self.table, self.distance = table, distance
        self.units = sum(table.values())
        self.sides = [_totals(map(itemgetter(side), table), table.values()) for side in (0, 1)]
        self.values = sorted({*self.sides[0], *self.sides[1]})
        first, second = ({value: side.get(value, 0.0) for value in self.values} for side in self.sides)
        if pooled:
            first = second = {value: (first[value] + second[value]) / 2 for value in self.values}
        self.reach = distance.reach(second), distance.reach(first)  # of a value on each side, to the other side
        self.observed = fsum([units * distance.apart(*pair) for pair, units in table.items()]) / (self.units or 1)
        self.expected = _dot(first.values(), self.reach[0].values()) / (self.units or 1) ** 2
        self.kappa = _kappa_of(self.observed, self.expected)

    def terms(self, x: int, y: int) -> tuple[float, float]:
        """What a pair of ratings adds to the observed sum and to the expected sum."""
        reach = self.reach[0][x] + self.reach[1][y]
        return self.distance.apart(x, y) / self.expected, reach / (self.units * self.expected) - 1

    def guards(self) -> tuple[list[float], list[float]]:
        offsets = {value: self.terms(value, value)[1] for value in self.values}
        return _pseudo_units(self.distance, offsets, self.expected, 2, self.kappa or 0)

    def interval(self, draws: _Draws) -> _Interval | None:
        if self.kappa is None:
            return None
        columns = list(zip(*(self.terms(*pair) for pair in self.table)))
        return _bootstrap(self.kappa, _Terms(list(self.table.values()), columns, *self.guards()), draws).interval

    def categories(self, scale: _Scale) -> list[Category]:
        found = []
        for value in self.values if len(self.values) <= MAX_CATEGORIES else ():
            a, b = (side.get(value, 0) for side in self.sides)
            both, by_chance = self.table.get((value, value), 0), a + b - 2 * a * b / self.units
            kappa = _kappa_of(a + b - 2 * both, by_chance)
            found.append(Category(scale.labels[value], (a + b) / (2 * self.units), kappa, 2 * both / (a + b)))
        return found


class _FleissFit:
    """Kappa for a panel, in Gwet's form when units have unequal numbers of ratings."""

    def __init__(self, tallies: _Tallies, distance: _Distance = _NOMINAL) -> None:
        self.tallies, self.distance = tallies.with_at_least(1), distance
        self.units = sum(tallies.pairable.counts)
        self.shares = _shares(tallies)
        self.values = list(self.shares)
        self.observed = _mean_disagreement(tallies, distance) if self.units else 0.0
        self.expected = distance.pair_sum(self.shares) if self.units else 0.0
        self.kappa = _kappa_of(self.observed, self.expected)

    def interval(self, draws: _Draws) -> _Interval | None:
        if self.kappa is None:
            return None
        tallies, sizes = self.tallies, self.tallies.sizes
        offsets = {value: 2 * reach / self.expected - 1 for value, reach in self.distance.reach(self.shares).items()}
        totals = zip(tallies.sums(self.distance.gaps(tallies)), sizes)
        observed = [total / (size * (size - 1) * self.expected or 1) for total, size in totals]
        expected = list(map(truediv, tallies.sums(tallies.entries(offsets)), sizes))
        worst, best = _pseudo_units(self.distance, offsets, self.expected, tallies.pairable.median_size(), self.kappa)
        columns = [observed, expected, [float(size > 1) for size in sizes], [1.0] * len(sizes)]
        terms = _Terms(tallies.counts, columns, [*worst, 1, 1], [*best, 1, 1])
        return _bootstrap(self.kappa, terms, draws, self._statistic).interval

    @staticmethod
    def _statistic(sums: _Columns) -> list[float]:
        """The observed sum is a mean over pairable units, the expected sum over all of them."""
        observed, expected, pairable, rated = sums
        return _one_minus_ratio([list(map(mul, observed, rated)), list(map(mul, expected, pairable))])

    def categories(self, scale: _Scale) -> list[Category]:
        if len(self.values) > MAX_CATEGORIES:
            return []
        cells, found = self.tallies.pair_weights(lambda size: size * (size - 1) * self.units), []
        for value, share in self.shares.items():
            alike = cells.get((value, value), 0)
            mixed = fsum(cells.get((value, other), 0) for other in self.values if other != value)
            kappa = _kappa_of(mixed, share * (1 - share)) if alike + mixed else None
            found.append(Category(scale.labels[value], share, kappa, _share(alike, alike + mixed)))
        return found


def _pair_kappas(ratings: _Ratings, distance: _Distance) -> tuple[list[PairKappa], int]:
    """Cohen's kappa for each pair of the busiest raters, lowest first; and how many raters those are."""
    given = ratings.by_rater()
    loads = {rater: sum(_pick(ratings.counts, own)) for rater, own in given.items()}
    most = max(20, math.isqrt(2 * _PAIR_BUDGET // max(map(len, given.values()), default=1)))
    busiest, pairs = sorted(sorted(loads, key=lambda rater: -loads[rater])[:most]), []
    for a, b in combinations([rater for rater in busiest if loads[rater] >= _PAIR_UNITS], 2):
        if sum(_pick(ratings.counts, given[a].keys() & given[b].keys())) >= _PAIR_UNITS:
            fit = _CohenFit(_cross_tab(given[a], given[b], ratings.counts), distance)
            pairs.append(PairKappa(ratings.raters[a], ratings.raters[b], fit.units, fit.kappa))
    return sorted(pairs, key=lambda pair: math.inf if pair.kappa is None else _exact(pair.kappa)), len(busiest)


def _kappa_fit(ratings: _Ratings, distance: _Distance) -> _CohenFit | _FleissFit:
    panel = ratings.panel()
    if len(panel) != 2:
        return _FleissFit(ratings.tallies, distance)
    first, second = _pick(ratings.by_rater(), panel)
    return _CohenFit(_cross_tab(first, second, ratings.counts), distance)


def _kappa(ratings: _Ratings, weights: str | None, draws: _Draws) -> KappaResult:
    scale, distance = ratings.scale, _WEIGHTS[weights](ratings.scale)
    fit = _kappa_fit(ratings, distance)
    widest = distance.widest(range(len(scale.labels)) if scale.is_declared else fit.values) or 1
    pairs, paired_raters = _pair_kappas(ratings, distance) if isinstance(fit, _FleissFit) else ([], 2)
    scores = _AlphaFit(ratings.tallies, distance).rater_scores(ratings)
    rest = _without_outliers(ratings, scores)
    return KappaResult(
        method="cohen" if isinstance(fit, _CohenFit) else "fleiss",
        kappa=fit.kappa,
        interval=fit.interval(draws),
        verdict=_kappa_band(fit.kappa),
        landis_koch=_landis_koch(fit.kappa),
        observed_agreement=1 - fit.observed / widest,
        chance_agreement=1 - fit.expected / widest,
        ac1=_gwet(ratings, distance).ac1,
        weights=weights,
        units=sum(ratings.counts),
        pairable_units=fit.units,
        raters=ratings.panel_size(),
        categories=fit.categories(scale),
        table=_matrix(fit.table, scale) if isinstance(fit, _CohenFit) else None,
        pairs=pairs,
        paired_raters=paired_raters,
        rater_scores=scores,
        kappa_without=_kappa_fit(rest, distance).kappa if rest else None,
    )


# ==================================================================================================
# 8. Gage studies
# ==================================================================================================
# Each trial of each appraiser is a rater, named by a `_Slot`, and so is the standard. A cross-tab has
# the appraiser's value first and the standard second.

_GRADES = ("poor", "marginal", "undefined", "good")  # worst first
_PASS_WORDS = ("pass", "passed", "accept", "accepted", "good", "ok", "go")
_CROSSED_APPRAISERS = 20  # those with the most decisions get cross-tabs with each other


class _Slot(NamedTuple):
    appraiser: _Name
    trial: str


_STANDARD = _Slot("", "")


class GageLimits(NamedTuple):
    """The inclusive limits for `good` and for `marginal`, as shares."""

    effectiveness: tuple[float, float] = (0.90, 0.80)
    miss_rate: tuple[float, float] = (0.02, 0.05)
    false_alarm_rate: tuple[float, float] = (0.05, 0.10)


class Match(NamedTuple):
    """One table of an attribute agreement study. `interval` is that of matched / parts.

    For ordered grades, `kendall` is W among trials, or the mean tau-b of trials against the standard.
    """

    matched: int
    parts: int
    interval: _Interval
    kappa: float | None
    kappa_interval: _Interval | None
    kendall: float | None


class Appraiser(NamedTuple):
    """`misses` and `false_alarms` are the counts behind their rates: so many, of so many decisions."""

    within: Match | None
    vs_standard: Match | None = None
    cohen_vs_standard: float | None = None
    effectiveness: float | None = None
    correct_decisions: float | None = None
    miss_rate: float | None = None
    false_alarm_rate: float | None = None
    table: Matrix | None = None
    misses: tuple[int, int] | None = None
    false_alarms: tuple[int, int] | None = None
    categories: Sequence[Category] = ()


class AppraiserPair(NamedTuple):
    """An AIAG cross-tab: two appraisers, trial against trial, stacked, with Cohen's kappa."""

    a: _Name
    b: _Name
    decisions: int
    kappa: float | None
    table: Matrix | None


class Grade(NamedTuple):
    """One figure that bears on the verdict. `appraiser` is None for a figure of all of them."""

    grade: str
    appraiser: _Name
    measure: str
    value: float | None


class Misjudged(NamedTuple):
    """Without a standard, `wrong` counts the decisions outside the part's most frequent one."""

    part: _Name
    standard: _Name
    wrong: int
    ratings: int
    misses: int
    by: dict[_Name, list[_Name]]  # each appraiser's wrong decisions


class GageResult(NamedTuple):
    """`causes` are the figures whose grade is the verdict, unless that is `good`.

    For ordered grades without weights, `weighted_verdict` is what quadratic weights would give.
    """

    verdict: str
    causes: list[Grade]
    grades: list[Grade]
    parts: int
    good: list[_Name]
    appraisers: dict[_Name, Appraiser]
    between: Match | None
    all_vs_standard: Match | None
    pairs: list[AppraiserPair]
    misjudged: list[Misjudged]
    categories: list[Category]
    weights: str | None
    weighted_verdict: str | None = None
    parts_without_standard: int = 0


class _GageRules(NamedTuple):
    good: Collection[int]  # the values that pass a part
    limits: GageLimits
    weights: str | None
    draws: _Draws


def _kendall_w(trials: Sequence[_Given], counts: Sequence[int], points: Sequence[float]) -> float | None:
    """Kendall's concordance over the parts in every trial. Dividing by the ranks' own variance corrects for ties."""
    kinds = list(set(trials[0]).intersection(*trials))
    sizes = _pick(counts, kinds)
    middle, columns = sum(sizes) / 2, []
    for trial in trials:
        values = _pick(trial, kinds)
        columns.append([rank - middle for rank in _pick(_mid_ranks(points, _totals(values, sizes)), values)])
    together = _dot(sizes, [total**2 for total in map(fsum, zip(*columns))])
    return _share(together, len(trials) * fsum(_dot(sizes, map(mul, column, column)) for column in columns))


def _kendall_tau(fit: _CohenFit) -> float | None:
    """Kendall's tau-b of a cross-tab."""
    balance = 0
    for ((a, b), m), ((c, d), n) in combinations(fit.table.items(), 2):
        direction = (a - c) * (b - d)
        balance += m * n * ((direction > 0) - (direction < 0))
    untied = [(fit.units**2 - sum(number**2 for number in side.values())) / 2 for side in fit.sides]
    return _share(balance, sqrt(untied[0] * untied[1]))


def _rate_of(table: _CrossTab, truths: Collection[int], answers: Collection[int]) -> tuple[int, int]:
    """Of the decisions whose truth is in `truths`: how many gave one of `answers`, and how many there are."""
    decisions = [(answer, number) for (answer, truth), number in table.items() if truth in truths]
    return sum(number for answer, number in decisions if answer in answers), sum(number for _, number in decisions)


class _Gage:
    """The tables of one study."""

    def __init__(self, ratings: _Ratings, rules: _GageRules) -> None:
        self.ratings, self.rules, self.counts, self.scale = ratings, rules, ratings.counts, ratings.scale
        self.distance = _WEIGHTS[rules.weights](ratings.scale)
        self.is_ordered = 3 <= len(ratings.scale.points) <= MAX_CATEGORIES
        self.standard: _Given = {}
        self.trials: dict[_Name, dict[str, _Given]] = defaultdict(dict)  # by appraiser
        for rater, given in ratings.by_rater().items():
            slot = ratings.raters[rater]
            if slot == _STANDARD:
                self.standard = given
            elif isinstance(slot, _Slot):
                self.trials[slot.appraiser][slot.trial] = given
        self.all_trials = [trial for own in self.trials.values() for trial in own.values()]

    def _decisions(self, trials: Iterable[_Given]) -> _Tallies:
        decisions = defaultdict(list)
        for trial in trials:
            for kind, value in trial.items():
                decisions[kind].append(value)
        rows = _totals(map(tuple, map(sorted, decisions.values())), _pick(self.counts, decisions))
        return _tallies(list(rows), list(rows.values()))

    def mutual(self, trials: Sequence[_Given]) -> Match | None:
        """How far these trials agree with each other."""
        fit = _FleissFit(self._decisions(trials), self.distance)
        if not fit.units:
            return None
        matched = sum(units for tally, _, units in fit.tallies.pairable if len(tally) == 1)
        kendall = _kendall_w(trials, self.counts, self.scale.points) if self.is_ordered else None
        interval = _exact_interval(matched, fit.units)
        return Match(matched, fit.units, interval, fit.kappa, fit.interval(self.rules.draws), kendall)

    def against_standard(self, trials: Sequence[_Given]) -> Match | None:
        judged = set().union(*trials) & self.standard.keys()
        if not judged:
            return None
        wrong = {kind for trial in trials for kind, value in trial.items() if self.standard.get(kind, value) != value}
        parts, matched = (sum(_pick(self.counts, kinds)) for kinds in (judged, judged - wrong))
        fits = [_CohenFit(_cross_tab(trial, self.standard, self.counts), self.distance, True) for trial in trials]
        taus = _known(map(_kendall_tau, fits)) if self.is_ordered else []
        kappa, interval = self._mean_kappa(trials, fits)
        return Match(matched, parts, _exact_interval(matched, parts), kappa, interval, _share(fsum(taus), len(taus)))

    def _mean_kappa(self, trials: Sequence[_Given], fits: Sequence[_CohenFit]) -> tuple[float | None, _Interval | None]:
        """The two-rater Fleiss kappa of each trial with the standard, averaged.

        To first order a mean of ratios is one ratio, with each denominator weighted by its own ratio.
        """
        defined = [(trial, fit, fit.kappa) for trial, fit in zip(trials, fits) if fit.kappa is not None]
        if not defined:
            return None, None
        kappa = _mean([own for _, _, own in defined])
        terms, guards = defaultdict(list), []
        for trial, fit, own in defined:
            weight = (1 - own) / (1 - kappa) if kappa < 1 else 1
            by_pair = {}
            for pair in fit.table:
                observed, expected = fit.terms(*pair)
                by_pair[pair] = observed / fit.units, expected * (weight / fit.units)
            for kind in trial.keys() & self.standard.keys():
                terms[kind].append(by_pair[trial[kind], self.standard[kind]])
            guards.append([(observed, expected * weight) for observed, expected in fit.guards()])
        counts = _pick(self.counts, terms)
        worst, best = ([fsum(side) / sum(counts) for side in zip(*unit)] for unit in zip(*guards))
        columns = [[fsum(map(itemgetter(side), own)) for own in terms.values()] for side in (0, 1)]
        return kappa, _bootstrap(kappa, _Terms(counts, columns, worst, best), self.rules.draws).interval

    def appraiser(self, name: _Name) -> Appraiser:
        trials = list(self.trials[name].values())
        within, match = self.mutual(trials), self.against_standard(trials)
        if match is None:
            return Appraiser(within)
        fit = _CohenFit(_summed(_cross_tab(trial, self.standard, self.counts) for trial in trials), self.distance)
        good, bad = self.rules.good, set(fit.values).difference(self.rules.good)
        misses, alarms = (_rate_of(fit.table, bad, good), _rate_of(fit.table, good, bad)) if good else (None, None)
        return Appraiser(
            within=within,
            vs_standard=match,
            cohen_vs_standard=fit.kappa,
            effectiveness=match.matched / match.parts,
            correct_decisions=sum(fit.table.get((value, value), 0) for value in fit.values) / fit.units,
            miss_rate=_share(*misses) if misses else None,
            false_alarm_rate=_share(*alarms) if alarms else None,
            table=_matrix(fit.table, self.scale),
            misses=misses,
            false_alarms=alarms,
            categories=fit.categories(self.scale),
        )

    def pairs(self) -> Iterator[AppraiserPair]:
        busiest = sorted(self.trials, key=lambda name: -sum(_pick(self.counts, chain(*self.trials[name].values()))))
        chosen = set(busiest[:_CROSSED_APPRAISERS])
        for a, b in combinations(filter(chosen.__contains__, self.trials), 2):
            left, right = self.trials[a], self.trials[b]
            tables = (_cross_tab(left[trial], right[trial], self.counts) for trial in left.keys() & right.keys())
            fit = _CohenFit(_summed(tables), self.distance)
            if fit.units:
                yield AppraiserPair(a, b, fit.units, fit.kappa, _matrix(fit.table, self.scale))

    def _misjudgment(self, kind: int) -> Misjudged:
        slots = ((self.ratings.raters[rater], value) for value, rater in self.ratings.cells(kind))
        decisions = [(slot.appraiser, value) for slot, value in slots if isinstance(slot, _Slot) and slot != _STANDARD]
        truth, labels = self.standard.get(kind), self.scale.labels
        right = min(_majority(Counter(value for _, value in decisions)), default=None) if truth is None else truth
        wrong = [(name, value) for name, value in decisions if value != right]
        is_bad = truth is not None and truth not in self.rules.good
        misses = sum(is_bad and value in self.rules.good for _, value in wrong)
        by = _grouped([name for name, _ in wrong], [labels[value] for _, value in wrong])
        return Misjudged(None, None if truth is None else labels[truth], len(wrong), len(decisions), misses, dict(by))

    def misjudged(self, most: int | None) -> list[Misjudged]:
        """Parts that were missed come first."""
        kinds = list(map(self._misjudgment, range(len(self.counts))))
        badness = [kind.misses * len(self.ratings.raters) + kind.wrong for kind in kinds]
        worst = _worst_units(self.ratings, badness, most)
        return [kinds[self.ratings.kind_of[part]]._replace(part=self.ratings.units[part]) for part in worst]

    def _skipping(self, name: _Name, match: Match, graded: Collection[int]) -> Iterator[Grade]:
        """An appraiser is not shown to be good if the parts that they skipped could make them worse."""
        skipped, parts = set(graded).difference(*self.trials[name].values()), sum(_pick(self.counts, graded))
        hides_misses = self.rules.good and any(self.standard[kind] not in self.rules.good for kind in skipped)
        hides_errors = _rate_grade("effectiveness", match.matched / parts, self.rules.limits) != "good"
        if skipped and (hides_misses or hides_errors):
            yield Grade("undefined", name, "judged", match.parts / parts)

    def result(self, most_parts: int | None) -> GageResult:
        rated = set().union(*self.all_trials)
        parts = sum(_pick(self.counts, rated))
        if parts < 2:
            raise _TooLittleData("a gage study needs at least two rated parts")
        appraisers = {name: self.appraiser(name) for name in self.trials}
        between = self.mutual(self.all_trials) if len(appraisers) > 1 else None
        overall = self.against_standard(self.all_trials)
        grades = _gage_grades(appraisers, between, overall, self.rules)
        ungraded = sum(_pick(self.counts, rated - self.standard.keys())) if self.standard else 0
        if ungraded:  # they could hide any number of misses
            grades.append(Grade("undefined", None, "standard", None))
        for name, own in appraisers.items():
            grades += self._skipping(name, own.vs_standard, rated & self.standard.keys()) if own.vs_standard else ()
        verdict = min((grade.grade for grade in grades), key=_GRADES.index)
        decisions = _FleissFit(self._decisions(self.all_trials))
        return GageResult(
            verdict=verdict,
            causes=[grade for grade in grades if grade.grade == verdict != "good"],
            grades=grades,
            parts=parts,
            good=_pick(self.scale.labels, sorted(self.rules.good)),
            appraisers=appraisers,
            between=between,
            all_vs_standard=overall,
            pairs=list(self.pairs()),
            misjudged=self.misjudged(most_parts),
            categories=decisions.categories(self.scale) if decisions.units else [],
            weights=self.rules.weights,
            parts_without_standard=ungraded,
        )


def _rate_grade(measure: str, rate: float | None, limits: GageLimits) -> str:
    if rate is None:
        return "undefined"
    sign = -1 if measure == "effectiveness" else 1
    good, marginal = (_exact(sign * (rate - limit)) <= 0 for limit in getattr(limits, measure))
    return "good" if good else "marginal" if marginal else "poor"


def _check_limits(limits: GageLimits) -> None:
    if not (isinstance(limits, GageLimits) and all(isinstance(pair, (tuple, list)) for pair in limits)):
        raise _UsageError("limits must be a GageLimits, with a pair of shares for each figure")
    for measure, (good, marginal) in zip(limits._fields, limits):
        _check_range(f"a limit of {measure}", good, 0, 1)
        _check_range(f"a limit of {measure}", marginal, 0, 1)
        if _rate_grade(measure, marginal, limits) == "good" and good != marginal:
            raise _UsageError(f"the limit of {measure} for good must be stricter than for marginal")


def _gage_grades(
    appraisers: Mapping[_Name, Appraiser], between: Match | None, overall: Match | None, rules: _GageRules
) -> list[Grade]:
    measures = ["effectiveness"] * (rules.weights is None) + ["miss_rate", "false_alarm_rate"] * bool(rules.good)
    grades = []
    tables: list[tuple[_Name, str, Match | None]] = [(None, "between", between), (None, "all_vs_standard", overall)]
    for name, appraiser in appraisers.items():
        tables += [(name, "within", appraiser.within), (name, "vs_standard", appraiser.vs_standard)]
        for measure in measures if appraiser.vs_standard else ():
            rate = getattr(appraiser, measure)
            grades.append(Grade(_rate_grade(measure, rate, rules.limits), name, measure, rate))
    grades += [Grade(_kappa_band(match.kappa), name, table, match.kappa) for name, table, match in tables if match]
    if not grades:
        raise _TooLittleData("nothing is pairable: a study needs a standard, a second trial or a second rater")
    return grades


def _gage(ratings: _Ratings, rules: _GageRules, most_parts: int | None) -> GageResult:
    study = _Gage(ratings, rules)
    result = study.result(most_parts)
    if rules.weights or not study.is_ordered:
        return result
    return result._replace(weighted_verdict=_Gage(ratings, rules._replace(weights="quadratic")).result(1).verdict)


# ==================================================================================================
# 9. Judges
# ==================================================================================================
# A cross-tab has the judge's value first and the humans' second.

_CONSTANT_BUDGET = 200_000  # ratings visited in the search for the best constant answer


class ClassRates(NamedTuple):
    label: _Name
    truths: int
    precision: float | None
    recall: float | None


class HumanTest(NamedTuple):
    """The judge against one human. `advantage` is the share of units where it is level or ahead."""

    rater: _Name
    units: int
    advantage: float
    p: float
    rejected: bool


class AltTest(NamedTuple):
    """The alternative annotator test. Its figures are None when no human has enough units."""

    winning_rate: float | None
    advantage_probability: float | None
    humans: list[HumanTest]
    constant: _Name = None
    constant_winning_rate: float | None = None
    constant_advantage_probability: float | None = None


class Rate(NamedTuple):
    """A label's share of all judged units: as the judge has it, and as the humans would.

    `checked` counts the units with this label from the judge that a human rated too.
    """

    judged: float
    corrected: float
    interval: _Interval
    checked: int


class WrongUnit(NamedTuple):
    unit: _Name
    judge: _Name
    humans: _Name


class JudgeResult(NamedTuple):
    """`doubt` says what kept the verdict at `cannot-tell`: `undefined`, `off-scale`, `kappa`, `humans`,
    `reweighted`, `unjudged` or `ties`.

    `reweighted_kappa` is given when the humans' units were not drawn evenly over the judge's labels.
    `worst_kappa` counts every unjudged unit against the judge.
    """

    verdict: str
    humans: int
    human_alpha: float | None
    human_alpha_interval: _Interval | None
    kappa: float | None
    interval: _Interval | None
    landis_koch: str | None
    agreement_rate: float | None
    compared: int
    ties: int
    unjudged: int
    gap: float | None
    gap_interval: _Interval | None
    alt_test: AltTest | None
    confusion: Matrix | None
    classes: list[ClassRates]
    doubt: str | None
    weights: str | None
    rates: dict[_Name, Rate] | None
    reweighted_kappa: float | None
    reweighted_interval: _Interval | None
    worst_kappa: float | None
    worst_interval: _Interval | None
    wrong_units: list[WrongUnit]


class _JudgeRules(NamedTuple):
    metric: str = "nominal"
    weights: str | None = None
    epsilon: float = ALT_TEST_EPSILON
    alpha_target: float = ALPHA_PROVISIONAL
    kappa_target: float = JUDGE_KAPPA
    draws: _Draws = _Draws()
    matched_only: bool = False

    def check(self) -> None:
        for name in ("epsilon", "alpha_target", "kappa_target"):
            _check_range(name, getattr(self, name), 0, 1)


def _judge_verdict(
    alpha: _Interval | None, kappas: Mapping[str, _Interval | None], has_baseline: bool, rules: _JudgeRules
) -> tuple[str, str | None]:
    """The verdict, and any doubt. `kappas` has the interval of `kappa` itself, and of each check that it must pass."""
    kappa = kappas["kappa"]
    if alpha and _exact(alpha[1]) <= rules.alpha_target:
        return "humans-disagree", None
    if kappa is None:
        return "cannot-tell", "undefined"
    if _exact(kappa[1]) <= rules.kappa_target:
        return "not-valid", None
    for doubt, interval in kappas.items():
        if not (interval and _exact(interval[0]) > rules.kappa_target):
            return "cannot-tell", doubt
    humans_agree = _exact(alpha[0]) > rules.alpha_target if alpha else not has_baseline
    return ("valid", None) if humans_agree else ("cannot-tell", "humans")


def _kappa_difference(sums: _Columns) -> list[float]:
    return list(map(sub, _one_minus_ratio(sums[:2]), _one_minus_ratio(sums[2:])))


def _gap(
    cases: Mapping[tuple[int, int], int], humans: _Ratings, distance: _Distance, draws: _Draws
) -> tuple[float | None, _Interval | None]:
    """Judge-to-human kappa minus human-to-human kappa. `cases` counts units by the judge's value and the tally."""
    answers, rows = zip(*cases)
    tallies = humans.tallies.part(rows, cases.values())
    table: dict[tuple[int, int], int] = defaultdict(int)
    for answer, tally, units in zip(answers, tallies.rows, tallies.counts):
        for value, copies in tally.items():
            table[answer, value] += units * copies
    judge, panel = _CohenFit(table, distance), _AlphaFit(tallies, distance)
    among_humans = _kappa_of(panel.total * panel.observed, panel.expected)
    if judge.kappa is None or among_humans is None:
        return None, None
    pair_terms = {pair: judge.terms(*pair) for pair in table}
    columns: list[list[float]] = [[], []]
    for answer, tally in zip(answers, tallies.rows):
        for side, column in enumerate(columns):
            column.append(fsum([copies * pair_terms[answer, value][side] for value, copies in tally.items()]))
    terms, size = panel.terms(), tallies.median_size()
    (odds, offset), _ = judge.guards()
    minority = size - math.ceil(size / (2 if distance.is_ordered else len(panel.margins)))
    opposing = [size * odds, size * offset, 0, terms.worst[1]]  # the judge against unanimous humans
    siding = [minority * odds, size * offset, *terms.worst]  # the judge with the majority of split humans
    gap = judge.kappa - among_humans
    terms = _Terms(terms.counts, [*columns, *terms.columns], opposing, siding)
    return gap, _bootstrap(gap, terms, draws, _kappa_difference, limit=2).interval


# ---- The alternative annotator test


@lru_cache(maxsize=4096)
def _alt_p(ahead: int, behind: int, units: int, epsilon: float) -> float:
    """The one-sided t-test that the human's mean lead is below epsilon."""
    mean = (ahead - behind) / units
    squares = (ahead + behind) * units - (ahead - behind) ** 2
    if not squares:
        return float(mean >= epsilon)
    return _t_cdf((mean - epsilon) * units / sqrt(squares / (units - 1)), units - 1)


def _yekutieli_cutoff(p_values: Collection[float]) -> float:
    """The largest p that the Benjamini-Yekutieli procedure rejects, or -1."""
    step = SIGNIFICANCE / (len(p_values) * fsum(1 / rank for rank in range(1, len(p_values) + 1)))
    return max((p for rank, p in enumerate(sorted(p_values), 1) if p <= rank * step), default=-1)


def _alt_test(humans: _Ratings, answers: _Given, distance: _Distance, epsilon: float) -> AltTest:
    """Calderon, Reichart and Dror (2025): is the judge as close to the other humans as each human?"""

    @cache
    def leads(answer: int, row: int) -> dict[int, int]:
        """For each value of a tally: +1, 0 or -1 as a human who gave it is ahead of the judge, level or behind."""
        tally = humans.tallies.rows[row]
        gaps, total = distance.reach(tally), fsum([n * distance.apart(answer, value) for value, n in tally.items()])
        margins = {value: total - distance.apart(answer, value) - gaps[value] for value in tally}
        return {value: (lead > 1e-10 * total) - (lead < -1e-10 * total) for value, lead in margins.items()}

    width = len(humans.raters)
    outcomes: dict[int, list[int]] = defaultdict(lambda: [0, 0, 0])
    for kind, answer in answers.items():
        lead, units = leads(answer, humans.tally_of[kind]), humans.counts[kind]
        for cell in humans.kinds[kind]:
            outcomes[cell % width][lead[cell // width]] += units
    tests = []
    for rater, (level, ahead, behind) in sorted(outcomes.items()):
        units = behind + level + ahead
        if units >= ALT_TEST_UNITS:
            tests.append((humans.raters[rater], units, 1 - ahead / units, _alt_p(ahead, behind, units, epsilon)))
    if not tests:
        return AltTest(None, None, [])
    cutoff = _yekutieli_cutoff([p for *_, p in tests])
    rows = [HumanTest(*test, test[-1] <= cutoff) for test in tests]
    return AltTest(_mean([row.rejected for row in rows]), _mean([row.advantage for row in rows]), rows)


def _with_constant(
    test: AltTest, humans: _Ratings, kinds: Collection[int], distance: _Distance, epsilon: float
) -> AltTest:
    """Add the best constant answer. The most central values are tried, while the budget lasts."""
    reach = distance.reach(humans.tallies.pairable.margins)
    tries = max(1, _CONSTANT_BUDGET // sum(len(humans.kinds[kind]) for kind in kinds))
    results = {
        value: _alt_test(humans, dict.fromkeys(kinds, value), distance, epsilon)[:2]
        for value in sorted(reach, key=lambda value: (reach[value], value))[: min(tries, MAX_CATEGORIES)]
    }
    best = max(results, key=results.__getitem__)
    winning_rate, advantage = results[best]
    return test._replace(
        constant=humans.scale.labels[best], constant_winning_rate=winning_rate, constant_advantage_probability=advantage
    )


# ---- The rates that the humans would have found


def _corrected_rates(
    judged: Mapping[int, int], checks: Mapping[int, Mapping[int, float]], draws: _Draws
) -> dict[int, Rate]:
    """`judged` counts the units with each of the judge's labels, and `checks` the humans' labels within each.

    The humans' shares within each of the judge's labels are weighted by how often the judge gave it.
    """
    values, total, rates = sorted(set(judged).union(*checks.values())), sum(judged.values()), {}
    rare = 1 / (2 * max(len(values) - 1, 1))
    checked = {answer: fsum(checks[answer].values()) if answer in checks else 0.0 for answer in judged}

    def bound(value: int, prior_elsewhere: float, share: float) -> float:
        sums = [0.0] * draws.resamples
        for answer in sorted(judged):
            hits, prior = checks.get(answer, {}).get(value, 0), 0.5 if answer == value else prior_elsewhere
            shares = _beta_draws(hits + prior, checked[answer] - hits + 1 - prior, answer, draws)
            weight = judged[answer] / total
            sums = [so_far + weight * own for so_far, own in zip(sums, shares)]
        return _quantile(sorted(sums), share)

    for value in values:
        shares = [checks[a].get(value, 0) / checked[a] if checked[a] else a == value for a in judged]
        corrected = _dot(shares, judged.values()) / total
        low, high = bound(value, rare, SIGNIFICANCE / 2), bound(value, 0.5, 1 - SIGNIFICANCE / 2)
        interval = min(low, corrected), max(high, corrected)
        rates[value] = Rate(judged.get(value, 0) / total, corrected, interval, round(checked.get(value, 0)))
    return rates


def _is_uneven(judged: Mapping[int, int], checked: Mapping[int, int]) -> bool:
    """Pearson's test that the humans checked some of the judge's labels more often than others."""
    share = sum(checked.values()) / sum(judged.values())
    if len(judged) < 2 or not 0 < share < 1:
        return False
    squares = fsum((checked.get(value, 0) - share * n) ** 2 / (share * (1 - share) * n) for value, n in judged.items())
    return squares / (len(judged) - 1) > _f_quantile(1 - SIGNIFICANCE, len(judged) - 1, 10_000)


def _reweighted(fit: _CohenFit, judged: Mapping[int, int], draws: _Draws) -> tuple[float | None, _Interval | None]:
    """Kappa as if the humans' units had the judge's labels in the shares that all judged units do."""
    factors = {answer: round(1000 * judged[answer] / units) for answer, units in fit.sides[0].items()}
    whole = _CohenFit({pair: units * factors[pair[0]] for pair, units in fit.table.items()}, fit.distance)
    unchecked = sum(units for answer, units in judged.items() if answer not in factors)
    if whole.kappa is None or unchecked > LOST_SHARE * sum(judged.values()):
        return None, None
    columns = list(zip(*([factors[x] * term for term in whole.terms(x, y)] for x, y in fit.table)))
    worst, best = ([max(factors.values()) * term for term in unit] for unit in whole.guards())
    return whole.kappa, _bootstrap(whole.kappa, _Terms(list(fit.table.values()), columns, worst, best), draws).interval


# ---- The whole study


class _JudgeStudy:
    """The humans' side of a study, which all its judges share."""

    def __init__(self, ratings: _Ratings, judges: Collection[int], rules: _JudgeRules) -> None:
        self.rules, self.counts, self.scale = rules, ratings.counts, ratings.scale
        self.humans = humans = ratings.without(judges)
        self.given = ratings.by_rater()
        self.names = [ratings.raters[rater] for rater in self.given if rater not in judges]
        if not self.names:
            raise _TooLittleData("no human rater is left beside the judges")
        self.distance = _WEIGHTS[rules.weights](ratings.scale)
        self.fit = _alpha_fit(humans, rules.metric)
        spread = self.fit.spread(rules.draws)
        self.alpha_interval = spread.interval if spread else None
        self.leaders = _pick(list(map(_majority, humans.tallies.rows)), humans.tally_of)  # of each kind
        self.majorities = {kind: own[0] for kind, own in enumerate(self.leaders) if len(own) == 1}

    def _against_panel(self, given: _Given) -> tuple[float | None, _Interval | None, AltTest | None]:
        """The gap and the alternative annotator test, on units with the judge and two or more humans."""
        humans, rules = self.humans, self.rules
        answers = {kind: answer for kind, answer in given.items() if len(humans.kinds[kind]) > 1}
        if not answers:
            return None, None, None
        distance = _Squared(self.scale) if self.fit.distance.is_ordered else _NOMINAL
        test = _alt_test(humans, answers, distance, rules.epsilon)
        if test.humans:
            test = _with_constant(test, humans, answers, distance, rules.epsilon)
        cases = _totals(zip(answers.values(), _pick(humans.tally_of, answers)), _pick(self.counts, answers))
        return *_gap(cases, humans, self.distance, rules.draws), test

    def _checks(self, given: _Given) -> dict[int, dict[int, float]]:
        """Within each of the judge's labels, the units with each majority. A tie is split equally."""
        parts: dict[int, dict[int, list[float]]] = defaultdict(lambda: defaultdict(list))
        for kind, answer in given.items():
            for value in self.leaders[kind]:
                parts[answer][value].append(self.counts[kind] / len(self.leaders[kind]))
        return {answer: {value: fsum(units) for value, units in own.items()} for answer, own in parts.items()}

    def _at_worst(self, given: _Given, fit: _CohenFit) -> _CohenFit:
        """As if the judge had answered each unit that it skipped with the farthest label, or the commonest other."""
        margins = self.humans.tallies.margins
        commonest = sorted(margins, key=lambda value: (-margins[value], value))[:2]
        rivals = [min(margins), max(margins)] if self.distance.is_ordered else commonest
        table = Counter(fit.table)
        for kind in self.majorities.keys() - given.keys():
            truth = self.majorities[kind]
            table[max(rivals, key=partial(self.distance.apart, truth)), truth] += self.counts[kind]
        return _CohenFit(table, self.distance)

    def _flaw(self, fit: _CohenFit, ties: int, gap: _Interval | None) -> str | None:
        """Why kappa against the majority says little, if it does. `gap` is given only if the judge would pass.

        Measurements seldom have a majority, and the units that do are the easy ones. Without weights, 3.2 is as
        wrong as 5 against 3; but a few labels of the judge's own, such as "unsure", are its failing.
        """
        if self.rules.weights:
            is_biased = len(self.scale.points) > SCALE_POINTS or (gap and gap[1] < 0)
            return "ties" if ties > fit.units and is_biased else None
        judged = fit.sides[0]
        foreign = _pick(judged, judged.keys() - self.humans.tallies.margins.keys())
        is_off_scale = len(foreign) == len(judged) > 1 or (len(foreign) > 10 and 2 * sum(foreign) > fit.units)
        return "off-scale" if is_off_scale else None

    def _wrong_units(self, given: _Given, most: int | None) -> list[WrongUnit]:
        humans, labels = self.humans, self.scale.labels
        badness = [0.0] * len(self.counts)
        for kind in given.keys() & self.majorities.keys():
            badness[kind] = self.distance.apart(given[kind], self.majorities[kind])
        units = _worst_units(humans, badness, most)
        return [
            WrongUnit(humans.units[unit], labels[given[kind]], labels[self.majorities[kind]])
            for unit, kind in zip(units, _pick(humans.kind_of, units))
        ]

    def _classes(self, fit: _CohenFit) -> list[ClassRates]:
        found = []
        for value in fit.values if len(fit.values) <= MAX_CATEGORIES else ():
            both, answers, truths = fit.table.get((value, value), 0), *(side.get(value, 0) for side in fit.sides)
            found.append(ClassRates(self.scale.labels[value], truths, _share(both, answers), _share(both, truths)))
        return found

    def result(self, judge: int, most_units: int | None) -> JudgeResult:
        rules, given = self.rules, self.given.get(judge, {})
        fit = _CohenFit(_cross_tab(given, self.majorities, self.counts), self.distance)
        judged, checks = _totals(given.values(), _pick(self.counts, given)), self._checks(given)
        checked = {answer: round(fsum(own.values())) for answer, own in checks.items()}
        unjudged = sum(compress(self.counts, self.leaders)) - sum(checked.values())
        intervals, reweighted, worst, rates = {"kappa": fit.interval(rules.draws)}, None, None, None
        if checked and checked != judged and len(self.scale.labels) <= MAX_CATEGORIES:
            rates = {self.scale.labels[v]: rate for v, rate in _corrected_rates(judged, checks, rules.draws).items()}
            if fit.units and _is_uneven(judged, checked):
                reweighted, intervals["reweighted"] = _reweighted(fit, judged, rules.draws)
        if unjudged and not rules.matched_only:
            at_worst = self._at_worst(given, fit)
            worst, intervals["unjudged"] = at_worst.kappa, at_worst.interval(rules.draws)
        (gap, gap_interval, alt_test), ties = self._against_panel(given), sum(checked.values()) - fit.units
        verdict, doubt = _judge_verdict(self.alpha_interval, intervals, self.fit.total > 0, rules)
        if verdict != "humans-disagree" and (
            flaw := self._flaw(fit, ties, gap_interval if verdict == "valid" else None)
        ):
            verdict, doubt = "cannot-tell", flaw
        return JudgeResult(
            verdict=verdict,
            humans=len(self.names),
            human_alpha=self.fit.alpha,
            human_alpha_interval=self.alpha_interval,
            kappa=fit.kappa,
            interval=intervals["kappa"],
            landis_koch=_landis_koch(fit.kappa),
            agreement_rate=_share(sum(fit.table.get((value, value), 0) for value in fit.values), fit.units),
            compared=fit.units,
            ties=ties,
            unjudged=unjudged,
            gap=gap,
            gap_interval=gap_interval,
            alt_test=alt_test,
            confusion=_matrix(fit.table, self.scale),
            classes=self._classes(fit),
            doubt=doubt,
            weights=rules.weights,
            rates=rates,
            reweighted_kappa=reweighted,
            reweighted_interval=intervals.get("reweighted"),
            worst_kappa=worst,
            worst_interval=intervals.get("unjudged"),
            wrong_units=self._wrong_units(given, most_units),
        )

    def results(self, judges: Iterable[int], most_units: int | None) -> list[JudgeResult]:
        results = [self.result(judge, most_units) for judge in judges]
        if all(result.compared + result.ties < 2 for result in results):
            raise _TooLittleData("fewer than two units have both a judge's rating and a human's")
        return results


# ==================================================================================================
# 10. Scores
# ==================================================================================================
# A *run* is a list of scores, with None where it has none. A *system* is one or more runs. All runs
# that are set side by side list the same items in the same order.

_Run = Sequence[Optional[float]]
_REASONS = {
    "differs": "the interval excludes 0 and p is below 0.05",
    "within-margin": "the interval lies within the margin",
    "borderline": "the interval and the test disagree",
    "too-wide": "the interval holds 0 but reaches past the margin",
    "few-items": f"fewer than {CONSISTENT_ITEMS} items match",
    "one-sided": "the share of items scored on one side only exceeds the margin",
    "lost-items": "the verdict would not stand if the lost scores were the worst",
    "label-worse": "A is worse on some labels, by more than the margin",
    "copy": "some files are identical, so one may be a copy",
    "misread": "too many rows were left out",
    "headline": "a score differs from the one that its harness recorded",
    "unfinished": "a log is not a whole run",
    "unmatched": "one run lacks enough of another's items to hide flips; if that was meant, pass --matched-only",
    "not-run": "A has no such score",
}
_OVERRIDING = ("headline", "unfinished", "misread")  # faults of the input that withhold every verdict, not only a match


class Flips(NamedTuple):
    """From run `a` to run `b` of one system."""

    a: _Name
    b: _Name
    matched: int
    right_to_wrong: int
    wrong_to_right: int
    net: int
    share: float | None


class FlippingItem(NamedTuple):
    id: _Name
    right: int
    wrong: int


class Stability(NamedTuple):
    """`score` averages each item over the runs and then the items; `mean` averages the runs."""

    verdict: str
    score: float | None
    mean: float | None
    deviation: float | None
    flips: list[Flips]
    flipping_items: list[FlippingItem]
    cause: str | None = None  # why the verdict is withheld


class LabelComparison(NamedTuple):
    """A minus B within one label. `p_holm` is corrected for the number of labels."""

    label: _Name
    matched: int
    score: float
    vs_score: float
    difference: float
    interval: _Interval
    p: float
    p_holm: float
    verdict: str


class Comparison(NamedTuple):
    """A minus B. `a_only` and `b_only` count the items that only that side got right.

    `cause` is the code of the `reason`. `lost` counts the scores that A and B lack, per item and run.
    `not_worse` is the gate, which is None on a scale beyond 0 to 1 unless a margin was given. It counts
    A's lost scores as the worst: `gate_interval` is then the interval, and `worse_labels` fail it.
    `least_margin` is the smallest that this many items could support.
    """

    verdict: str
    reason: str
    method: str
    matched: int
    one_sided: int
    difference: float
    interval: _Interval
    p: float
    a_only: int | None
    b_only: int | None
    items_needed: int | None
    cause: str
    scores: tuple[float, float]
    margin: float
    lower_is_better: bool
    lost: tuple[int, int]
    not_worse: bool | None
    gate_interval: _Interval
    worse_labels: list[_Name]
    least_margin: float
    breakdown: list[LabelComparison]
    percentile_interval: _Interval | None = None


class Score(NamedTuple):
    """One system's score. `pass_at[k]` is the chance that any of k samples is right, and `pass_all[k]` that all are."""

    score: float
    interval: _Interval
    items: int
    method: str
    pass_at: dict[int, float]
    pass_all: dict[int, float]


class SystemPair(NamedTuple):
    a: _Name
    b: _Name
    difference: float
    interval: _Interval
    p: float
    p_holm: float
    differ: bool


class _Items(NamedTuple):
    """What is known of each item, by column. Like items are one row, with a count. Unknown columns are empty."""

    systems: Sequence[Sequence[_Run]]
    labels: Sequence[_Name] = ()
    strata: Sequence[_Name] = ()  # the tasks, where a harness does not weigh all items alike
    clusters: Sequence[_Name] = ()
    counts: Sequence[int] = ()

    def _columns(self) -> list[Sequence[Any]]:
        return [*chain(*self.systems), self.labels, self.strata, self.clusters]

    def _with(self, columns: Iterable[Sequence[Any]], counts: Sequence[int]) -> _Items:
        rest = iter(columns)
        systems = [list(islice(rest, len(runs))) for runs in self.systems]
        return _Items(systems, next(rest), next(rest), next(rest), counts)

    def merged(self) -> _Items:
        rows = Counter(zip(*filter(None, self._columns())))
        distinct = zip(*rows)
        return self._with([next(distinct) if column else () for column in self._columns()], list(rows.values()))

    def part(self, rows: Sequence[int]) -> _Items:
        return self._with([column and _pick(column, rows) for column in self._columns()], _pick(self.counts, rows))

    def by_label(self) -> dict[_Name, _Items]:
        rows, plain = _grouped(self.labels, count()), self._replace(labels=(), strata=())
        parts = {label: plain.part(rows[label]) for label in sorted(rows, key=_natural)}
        # A label that is all one cluster is judged on its items.
        return {label: own if len(set(own.clusters)) > 1 else own._replace(clusters=()) for label, own in parts.items()}


class _Yardstick(NamedTuple):
    """The scale of some scores, and the size of a pseudo-difference on it."""

    low: float
    high: float
    guard: float
    is_binary: bool

    def is_share(self) -> bool:
        return self.low >= 0 and self.high <= 1

    def ends(self) -> _Interval:
        """What a missing score could have been. Scores that are all positive may have hidden a 0."""
        return (0, 1) if self.is_share() else (min(self.low, 0), self.high)


def _yardstick(items: _Items) -> _Yardstick:
    """Twice the standard deviation of all raw scores, but no less than their smallest gap nor more than their range."""
    sample: dict[Any, int] = _totals(chain(*chain(*items.systems)), chain.from_iterable(repeat(items.counts)))
    sample.pop(None, None)
    scores = sorted(sample) or [0]
    low, high, is_binary = scores[0], scores[-1], set(scores) <= {0, 1}
    if is_binary or low == high:
        return _Yardstick(low, high, 1.0, is_binary)
    size, _, squares = _moments(_Sample(sample, sample.values()), high - low)
    spread = 2 * sqrt(squares / (size - 1)) * (high - low)
    return _Yardstick(low, high, min(max(spread, min(map(sub, scores[1:], scores))), high - low), False)


class _ScoreRules(NamedTuple):
    margin: float | None = None
    lower_is_better: bool = False
    matched_only: bool = False
    weights: Mapping[_Name, float] = {}  # of each stratum
    faults: Collection[str] = ()  # of the input, as codes in `_REASONS`


def _mean_score(scores: Iterable[float | None]) -> float | None:
    known = _known(scores)
    return _share(fsum(known), len(known))


def _item_means(runs: Sequence[_Run]) -> _Run:
    return runs[0] if len(runs) == 1 else list(map(_mean_score, zip(*runs)))


def _samples(keys: Iterable[_Key], figures: _Run, counts: Sequence[int]) -> dict[_Key, _Sample]:
    """The known figures under each key."""
    columns: dict[_Key, tuple[list[float], list[int]]] = defaultdict(lambda: ([], []))
    for key, figure, number in zip(keys, figures, counts):
        if figure is not None:
            numbers, sizes = columns[key]
            numbers.append(figure)
            sizes.append(number)
    return {key: _Sample(*own) for key, own in columns.items()}


def _in_order(figures: _Run, counts: Sequence[int]) -> list[float]:
    """The known figures, each as often as it counts."""
    return sorted(_known(chain.from_iterable(map(repeat, figures, counts))))


def _strata_shares(strata: Collection[_Name], weights: Mapping[_Name, float]) -> dict[_Name, float]:
    total = fsum(weights.get(stratum, 1) for stratum in strata)
    return {stratum: weights.get(stratum, 1) / total for stratum in strata}


def _weighted_mean(figures: _Run, items: _Items, weights: Mapping[_Name, float]) -> float | None:
    """The mean as the harness takes it."""
    samples = _samples(items.strata or repeat(None), figures, items.counts or [1] * len(figures))
    means = [_dot(*sample) / sum(sample.counts) for sample in samples.values()]
    return _dot(_strata_shares(samples, weights).values(), means) if means else None


def _stratified_mean(samples: Mapping[_Name, _Sample], weights: Mapping[_Name, float], guard: float) -> _Mean:
    """The pseudo-differences carry the heaviest item's weight. The degrees of freedom are Satterthwaite's."""
    shares = _strata_shares(samples, weights).values()
    moments = [_moments(sample, guard) for sample in samples.values()]
    parts = [
        (share**2 * squares / (n * max(n - 1, 1)), max(n - 1, 1)) for share, (n, _, squares) in zip(shares, moments)
    ]
    plain = fsum(variance for variance, _ in parts)
    heaviest, size = max((share / n, n) for share, (n, _, _) in zip(shares, moments))
    parts.append((_GUARD_SQUARES * heaviest**2, max(size - 1, 1)))
    total = fsum(variance for variance, _ in parts)
    freedom = total**2 / fsum(variance**2 / own for variance, own in parts)
    return _Mean(_dot(shares, [mean for _, mean, _ in moments]), guard * sqrt(total), freedom, guard * sqrt(plain))


def _clustered_mean(figures: _Run, items: _Items, weights: Mapping[_Name, float], yardstick: _Yardstick) -> _Mean:
    """Clusters are the units, and a pseudo-difference is one. Each residual is enlarged by its cluster's share."""
    strata = items.strata or [None] * len(figures)
    moments = {name: _moments(sample) for name, sample in _samples(strata, figures, items.counts).items()}
    shares = _strata_shares(moments, weights)
    masses, residuals = defaultdict(list), defaultdict(list)
    for figure, number, stratum, cluster in zip(figures, items.counts, strata, items.clusters):
        if figure is not None:
            size, mean, _ = moments[stratum]
            masses[cluster].append(number * shares[stratum] / size)
            residuals[cluster].append(masses[cluster][-1] * (figure - mean) / yardstick.guard)
    value = _dot(shares.values(), [mean for _, mean, _ in moments.values()])
    if len(masses) < 2:
        return _Mean(value, 1e100, 1, 1e100)
    sizes = list(map(fsum, masses.values()))
    plain = fsum(fsum(own) ** 2 / (1 - size) for own, size in zip(residuals.values(), sizes))
    samples = (_samples(items.clusters, _item_means(runs), items.counts) for runs in items.systems)
    scores = [_moments(sample)[1] / yardstick.guard for system in samples for sample in system.values()]
    span = (yardstick.high - yardstick.low) / yardstick.guard or 1
    one_item = len(sizes) / sum(size for size, _, _ in moments.values())
    guard = max(min(2 * sqrt(_variance(scores)), span), one_item) / len(sizes)
    error = yardstick.guard * sqrt(plain + _GUARD_SQUARES * guard**2)
    return _Mean(value, error, max(1 / _dot(sizes, sizes) - 1, 1), yardstick.guard * sqrt(plain))


def _mean_over_items(figures: _Run, items: _Items, weights: Mapping[_Name, float], yardstick: _Yardstick) -> _Mean:
    """The guarded t, for a score or a difference."""
    if items.clusters:
        return _clustered_mean(figures, items, weights, yardstick)
    samples = _samples(items.strata or repeat(None), figures, items.counts)
    if len(samples) > 1:
        return _stratified_mean(samples, weights, yardstick.guard)
    return _guarded_mean(samples.popitem()[1], yardstick.guard)


def _is_one_toss(items: _Items, yardstick: _Yardstick) -> bool:
    """Whether each system has one right-or-wrong score an item, and all items count alike and alone."""
    return yardstick.is_binary and not items.strata and not items.clusters and max(map(len, items.systems)) == 1


# ---- Two systems


def _mcnemar(b: int, c: int) -> float:
    fewer, total = min(b, c), b + c
    if total - 2 * fewer <= 1:
        return 1.0
    if total > 100:
        return 2 * _beta_cdf(0.5, total - fewer, fewer + 1)
    return sum(math.comb(total, k) for k in range(fewer + 1)) / (1 << total - 1)


def _tango_upper(b: float, c: float, n: float) -> float:
    """The upper end of Tango's (1998) score interval for (b - c) / n."""

    def is_plausible(delta: float) -> bool:
        linear = (2 * n - b + c) * delta - b - c
        share_c = (sqrt(max(linear**2 + 8 * n * c * delta * (1 - delta), 0)) - linear) / (4 * n)
        return n * delta - (b - c) < _Z95 * sqrt(max(n * (2 * share_c + delta * (1 - delta)), 0))

    return _boundary(is_plausible, (b - c) / n, 1)


class _Test(NamedTuple):
    """A minus B, over the items that both scored."""

    method: str
    matched: int
    one_sided: int
    difference: float
    interval: _Interval
    p: float
    plain_error: float
    a_only: int | None = None
    b_only: int | None = None


def _differences(items: _Items) -> _Run:
    first, second = map(_item_means, items.systems)
    return [None if a is None or b is None else a - b for a, b in zip(first, second)]


def _paired_test(items: _Items, weights: Mapping[_Name, float], yardstick: _Yardstick) -> _Test | None:
    """The one comparison behind `repeat`, its labels and `score`. None if no item has both scores."""
    differences = _differences(items)
    sample = _totals(differences, items.counts)
    unmatched = sample.pop(None, 0)
    matched, one_sided = sum(sample.values()), 0
    if not matched:
        return None
    if unmatched:
        pairs = zip(*map(_item_means, items.systems), items.counts)
        one_sided = sum(number for a, b, number in pairs if (a is None) != (b is None))
    if _is_one_toss(items, yardstick):
        b, c = sample.get(1, 0), sample.get(-1, 0)
        interval = -_tango_upper(c, b, matched), _tango_upper(b, c, matched)
        error = sqrt(b + c - (b - c) ** 2 / matched) / matched
        return _Test("mcnemar", matched, one_sided, (b - c) / matched, interval, _mcnemar(b, c), error, b, c)
    mean = _mean_over_items(differences, items, weights, yardstick)
    (low, high), limit = mean.interval(), 1 if yardstick.is_share() else math.inf
    interval = max(low, -limit), min(high, limit)
    return _Test("paired-t", matched, one_sided, mean.value, interval, mean.p(), mean.plain_error)


def _matched_scores(items: _Items, weights: Mapping[_Name, float]) -> tuple[float, float]:
    matched = items.part([row for row, gap in enumerate(_differences(items)) if gap is not None])
    a, b = (_weighted_mean(_item_means(runs), matched, weights) or 0.0 for runs in matched.systems)
    return a, b


def _default_margin(items: _Items, yardstick: _Yardstick) -> float:
    """On a scale beyond 0 to 1 it is a share of B's interquartile range."""
    if yardstick.is_share():
        return MARGIN
    scores = _in_order(_item_means(items.systems[1]), items.counts)
    spread = _quantile(scores, 0.75) - _quantile(scores, 0.25) if scores else 0.0
    return MARGIN * (spread or yardstick.guard)  # the quartiles are equal when most scores are


class _Comparer:
    """The verdicts on system A against system B."""

    def __init__(self, items: _Items, rules: _ScoreRules, yardstick: _Yardstick) -> None:
        self.items, self.rules, self.yardstick = items, rules, yardstick
        self.margin = _default_margin(items, self.yardstick) if rules.margin is None else rules.margin
        if self.yardstick.is_share() and self.margin >= 1:
            raise _UsageError(f"the margin is a share between 0 and 1 (0.02 is two points), not {self.margin:g}")

    def test(self, items: _Items) -> _Test | None:
        return _paired_test(items, self.rules.weights, self.yardstick)

    def gains(self, test: _Test) -> _Interval:
        """The interval of A's gain, in pseudo-differences: higher is better, and rounding error is dropped."""
        low, high = (_exact(end / self.yardstick.guard) for end in test.interval)
        return (-high, -low) if self.rules.lower_is_better else (low, high)

    def verdict(self, test: _Test) -> tuple[str, str]:
        """From the test alone, with its cause."""
        (low, high), margin = self.gains(test), _exact(self.margin / self.yardstick.guard)
        excludes_zero, is_significant = low > 0 or high < 0, test.p < SIGNIFICANCE
        one_sided = 0 if self.rules.matched_only else _exact(test.one_sided / (test.matched + test.one_sided))
        if excludes_zero and is_significant:
            return "ABOVE" if low > 0 else "BELOW", "differs"
        if excludes_zero or is_significant:
            return "CANNOT_TELL", "borderline"
        if low < -margin or high > margin:
            return "CANNOT_TELL", "too-wide"
        if test.matched < CONSISTENT_ITEMS:
            return "CANNOT_TELL", "few-items"
        if one_sided > (self.margin if self.yardstick.is_share() else MARGIN):
            return "CANNOT_TELL", "one-sided"
        return "CONSISTENT", "within-margin"

    def at_worst(self, side: int) -> tuple[_Items, int]:
        """The items with each score that this side lacks, and the other has, made the worst; and how many those are."""
        items, worst = self.items, self.yardstick.ends()[self.rules.lower_is_better]
        if not any(None in run for run in items.systems[side]):
            return items, 0
        others, systems = _item_means(items.systems[1 - side]), list(items.systems)
        systems[side] = [
            [worst if score is None and other is not None else score for score, other in zip(run, others)]
            for run in items.systems[side]
        ]
        pairs = zip(chain(*items.systems[side]), chain(*systems[side]), chain.from_iterable(repeat(items.counts)))
        return items._replace(systems=systems), sum(number for was, now, number in pairs if was is not now)

    def breakdown(self, items: _Items) -> list[LabelComparison]:
        parts = items.by_label()
        tests = {label: test for label, part in parts.items() if (test := self.test(part))}
        rows = []
        for (label, test), p_holm in zip(tests.items(), _holm([test.p for test in tests.values()])):
            verdict, _ = self.verdict(test._replace(p=p_holm))
            a, b = _matched_scores(parts[label], {})
            rows.append(
                LabelComparison(label, test.matched, a, b, test.difference, test.interval, test.p, p_holm, verdict)
            )
        return rows

    def worse_labels(self, breakdown: Iterable[LabelComparison]) -> list[_Name]:
        sign = 1 if self.rules.lower_is_better else -1
        losses = ((row, (sign * row.difference - self.margin) / self.yardstick.guard) for row in breakdown)
        return [row.label for row, excess in losses if row.p_holm < SIGNIFICANCE and _exact(excess) > 0]

    def _survives_losses(self, verdict: str, test: _Test) -> bool:
        """Whether a verdict that favours a side would stand if that side's lost scores were the worst."""
        for side in {"ABOVE": [0], "BELOW": [1], "CONSISTENT": [0, 1]}.get(verdict, []):
            items, lost = self.at_worst(side)
            if _exact(lost / (len(items.systems[side]) * (test.matched + test.one_sided))) > LOST_SHARE:
                worst = self.test(items)
                if worst and self.verdict(worst)[0] != verdict:
                    return False
        return True

    def _final_verdict(self, test: _Test, breakdown: Sequence[LabelComparison]) -> tuple[str, str]:
        verdict, cause = self.verdict(test)
        for fault in self.rules.faults:
            if fault in _OVERRIDING or verdict == "CONSISTENT":
                return "CANNOT_TELL", fault
        if not (self.rules.matched_only or self._survives_losses(verdict, test)):
            return "CANNOT_TELL", "lost-items"
        if verdict in ("ABOVE", "CONSISTENT") and self.worse_labels(breakdown):
            return "MIXED", "label-worse"
        return verdict, cause

    def _items_needed(self, test: _Test) -> int | None:
        """The size at which the interval would leave 0 or fit the margin, whichever comes first."""
        low, mean, high, margin, error = (
            figure / self.yardstick.guard
            for figure in (test.interval[0], test.difference, test.interval[1], self.margin, test.plain_error)
        )
        inner, outer = (mean - low, high - mean) if mean > 0 else (high - mean, mean - low)
        to_differ = _size_to_settle(test.matched, abs(mean), inner, error)
        to_agree = _size_to_settle(test.matched, margin - abs(mean), outer, error)
        sizes = _known([to_differ, to_agree])
        return max(min(sizes), CONSISTENT_ITEMS) if sizes else None

    def comparison(self) -> Comparison | None:
        rules, test = self.rules, self.test(self.items)
        if test is None:
            return None
        breakdown = self.breakdown(self.items)
        verdict, cause = self._final_verdict(test, breakdown)
        at_worst, lost = self.at_worst(0)
        gate, worse = test, self.worse_labels(breakdown)
        if lost and not rules.matched_only:
            gate, worse = self.test(at_worst) or test, self.worse_labels(self.breakdown(at_worst))
        is_near = self.gains(gate)[0] >= -_exact(self.margin / self.yardstick.guard)
        is_sound = set(rules.faults) <= {"copy"}
        return Comparison(
            verdict=verdict,
            reason=_REASONS[cause],
            method=test.method,
            matched=test.matched,
            one_sided=test.one_sided,
            difference=test.difference,
            interval=test.interval,
            p=test.p,
            a_only=test.a_only,
            b_only=test.b_only,
            items_needed=self._items_needed(test) if cause in ("borderline", "too-wide", "few-items") else None,
            cause=cause,
            scores=_matched_scores(self.items, rules.weights),
            margin=self.margin,
            lower_is_better=rules.lower_is_better,
            lost=(lost, self.at_worst(1)[1]),
            not_worse=is_near and is_sound and not worse if rules.margin or self.yardstick.is_share() else None,
            gate_interval=gate.interval,
            worse_labels=worse,
            least_margin=abs(test.interval[rules.lower_is_better] - test.difference),
            breakdown=breakdown,
        )


def _plain_interval(items: _Items, draws: _Draws) -> _Interval | None:
    differences = _in_order(_differences(items), items.counts)
    _check_plain_size(len(differences), draws)
    return _plain_bootstrap(differences, lambda drawn: fsum(drawn) / len(differences), draws)[0]


def _check_margin(margin: float | None) -> None:
    if margin is not None and not (_is_number(margin) and 0 < margin <= MAX_MAGNITUDE):
        raise _UsageError(f"the margin is a positive number in the scores' units (0.02 is two points), not {margin}")


# ---- One system, and several


def _wilson(hits: float, trials: float) -> _Interval:
    centre, spread = hits + _Z95**2 / 2, _Z95 * sqrt(max(hits * (trials - hits), 0) / trials + _Z95**2 / 4)
    return max((centre - spread) / (trials + _Z95**2), 0), min((centre + spread) / (trials + _Z95**2), 1)


def _pass_rates(items: _Items, weights: Mapping[_Name, float]) -> tuple[dict[int, float], dict[int, float]]:
    """The unbiased pass@k and pass^k: of all ways to pick k of an item's samples, those with any or all right."""

    def chance_of_all(k: int, hits: Sequence[tuple[int, int]]) -> float:
        """That k samples are all hits, given how many of how many are in each item."""
        chances = {(c, n): math.comb(c, k) / math.comb(n, k) if n else None for c, n in set(hits)}
        return _weighted_mean(_pick(chances, hits), items, weights) or 0.0

    right = [(round(sum(known)), len(known)) for known in map(_known, zip(*items.systems[0]))]
    wrong = [(n - c, n) for c, n in right]
    sizes = range(1, min(n for _, n in right if n) + 1)
    return {k: 1 - chance_of_all(k, wrong) for k in sizes}, {k: chance_of_all(k, right) for k in sizes}


def _score(items: _Items, weights: Mapping[_Name, float], yardstick: _Yardstick) -> Score | None:
    """Of the one system in `items`. None if it has no score."""
    (runs,) = items.systems
    means = _item_means(runs)
    size = sum(number for mean, number in zip(means, items.counts) if mean is not None)
    if not size:
        return None
    if _is_one_toss(items, yardstick):
        hits = sum(compress(items.counts, means))
        return Score(hits / size, _wilson(hits, size), size, "wilson", {}, {})
    mean = _mean_over_items(means, items, weights, yardstick)
    low, high = mean.interval()
    if items.clusters and yardstick.is_share():  # near 0 or 1 the error is lopsided (Korn and Graubard, 1998)
        worth = mean.value * (1 - mean.value) * (_Z95 / (high - mean.value)) ** 2  # in independent items
        worth = max(worth, mean.freedom + 1)
        low, high = _wilson(mean.value * worth, worth)
    interval = (max(low, 0), min(high, 1)) if yardstick.is_share() else (low, high)
    passes = _pass_rates(items, weights) if yardstick.is_binary and len(runs) > 1 else ({}, {})
    return Score(mean.value, interval, size, "guarded-t", *passes)


def _system_pairs(names: Sequence[_Name], items: _Items, weights: Mapping[_Name, float]) -> list[SystemPair]:
    """Every pair of systems, corrected by Holm's method. Here `items` are not yet merged."""
    tests = {}
    for (a, first), (b, second) in combinations(zip(names, items.systems), 2):
        pair = items._replace(systems=[first, second], labels=()).merged()
        if test := _paired_test(pair, weights, _yardstick(pair)):
            tests[a, b] = test
    corrected = _holm([test.p for test in tests.values()])
    return [
        SystemPair(a, b, test.difference, test.interval, test.p, p_holm, p_holm < SIGNIFICANCE)
        for ((a, b), test), p_holm in zip(tests.items(), corrected)
    ]


# ---- Repeats of one system


def _outcomes(run: _Run) -> tuple[bytes, bytes]:
    """A flag for each item that is right, and one for each that is wrong. Partial credit is right above 0.5."""
    codes = bytes(_pick({score: 2 if score is None else score > 0.5 for score in set(run)}, run))
    return codes.replace(b"\2", b"\0"), codes.translate(bytes.maketrans(b"\0\1\2", b"\1\0\0"))


def _flips(names: Sequence[_Name], outcomes: Sequence[tuple[bytes, bytes]]) -> Iterator[Flips]:
    digits = bytes.maketrans(b"\0\1", b"01")
    masks = [[int(flags.translate(digits), 2) for flags in run] for run in outcomes]  # a bit for each item
    for (a, (a_right, a_wrong)), (b, (b_right, b_wrong)) in combinations(zip(names, masks), 2):
        both = (a_right | a_wrong) & (b_right | b_wrong)
        lost, gained, matched = (bin(bits).count("1") for bits in (a_right & b_wrong, a_wrong & b_right, both))
        yield Flips(a, b, matched, lost, gained, gained - lost, _share(lost + gained, matched))


def _flipping_items(ids: Sequence[_Name], outcomes: Sequence[tuple[bytes, bytes]]) -> list[FlippingItem]:
    """The items that some runs got right and others wrong, the most evenly split first."""
    right, wrong = (list(map(sum, zip(*side))) for side in zip(*outcomes))
    items = [FlippingItem(ids[row], right[row], wrong[row]) for row in compress(count(), map(mul, right, wrong))]
    return sorted(items, key=lambda item: (-item.right * item.wrong, str(item.id)))


def _stability(names: Sequence[_Name], ids: Sequence[_Name], items: _Items, rules: _ScoreRules) -> Stability:
    """Of the one system in `items`, which are not yet merged."""
    (runs,) = items.systems
    merged = items.merged()
    scores = _known(_weighted_mean(run, merged, rules.weights) for run in merged.systems[0])
    score = _weighted_mean(_item_means(merged.systems[0]), merged, rules.weights)
    if len(scores) < 2:
        return Stability("undefined", score, score, None, [], [])
    outcomes = list(map(_outcomes, runs))
    flips, deviation = list(_flips(names, outcomes)), sqrt(_variance(scores))
    is_calm = all(flip.share is not None and _exact(flip.share) <= (rules.margin or MARGIN) for flip in flips)
    verdict = "stable" if is_calm and _exact(deviation) < STABLE_DEVIATION else "unstable"
    most = max(len(run) - run.count(None) for run in runs)
    lacking = _exact(1 - min(flip.matched for flip in flips) / most)
    are_shards = lacking > (0.5 if rules.matched_only else rules.margin or MARGIN)
    faults = [*rules.faults, "unmatched"] if are_shards else rules.faults
    faults = [fault for fault in faults if fault in _OVERRIDING or verdict == "stable"]
    verdict, cause = ("CANNOT_TELL", faults[0]) if faults else (verdict, None)
    return Stability(verdict, score, _mean(scores), deviation, flips, _flipping_items(ids, outcomes), cause)


class _LabelFlips(NamedTuple):
    label: _Name
    items: int
    score: float | None
    flipping: int


def _label_flips(items: _Items) -> Iterator[_LabelFlips]:
    for label, part in items.by_label().items():
        right, wrong = (map(any, zip(*side)) for side in zip(*map(_outcomes, part.systems[0])))
        flipping = sum(compress(part.counts, map(mul, right, wrong)))
        yield _LabelFlips(label, sum(part.counts), _weighted_mean(_item_means(part.systems[0]), part, {}), flipping)


def _align(runs: Sequence[tuple[Sequence[_Name], _Run]]) -> tuple[Sequence[_Name], list[_Run]]:
    """From each run's ids and scores: every id, and each run's scores in that order."""
    ids = runs[0][0]
    if all(own == ids for own, _ in runs[1:]):
        return ids, [scores for _, scores in runs]
    ids = list(dict.fromkeys(chain.from_iterable(own for own, _ in runs)))
    return ids, [list(map(dict(zip(own, scores)).get, ids)) for own, scores in runs]


# ==================================================================================================
# 11. Values
# ==================================================================================================
# Text becomes labels and numbers here, for ratings, runs and the library alike. Each distinct text is
# read once. A fault names the text, and the caller, who knows the file, adds the line.

_ABSENT: Any = object()  # a field that a record lacks, as against one that is null
_MISSING = ("NA", "N/A", "#N/A", "<NA>", "NaN", "NULL")
_PLACEHOLDERS = ("?", "??", "???", ".", "\\n", "n.a.", "-", "--", "\u2013", "\u2014")
_JOINING_MARKS = ";,|#/+&"
_NO_VALUE = "#UNCALCULATED!"  # a formula that was saved without its value
_SHEET_ERRORS = ("#div/0!", "#ref!", "#value!", "#name?", "#num!", "#null!", "#spill!", _NO_VALUE.lower())
_INVISIBLE = dict.fromkeys([0xAD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF])
_NUMBER_MARKS = {**_INVISIBLE, **str.maketrans("\u2212\uff0d\uff0e,", "--..")}  # typeset and full-width forms
_SUMMARY_WORDS = frozenset(["total", "totals", "sum", "mean", "average", "avg", "median", "sd", "stdev", "overall"])


class _BadText(_Doubt):
    """A fault in the cells that hold any of these texts. The cause goes on from the text: "is not a number"."""

    def __init__(
        self,
        texts: Collection[str],
        cause: str,
        readings: Iterable[_Reading] = (),
        may_be_missing: bool = False,
        place: str = "",
    ) -> None:
        super().__init__(f"{place or _quote(min(texts))} {cause}", readings)
        self.texts, self.cause, self.may_be_missing = set(texts), cause, may_be_missing

    def at(self, place: str, text: str) -> _BadText:
        return _BadText(self.texts, self.cause, self.readings, self.may_be_missing, f"{place}: {_quote(text)}")


def _refuse(texts: Iterable[str], cause: str, readings: Iterable[_Reading] = ()) -> None:
    if faulty := set(texts):
        raise _BadText(faulty, cause, readings)


def _normalise(text: str) -> str:
    """Trim, and give one spelling to text that looks the same."""
    if text.isascii():
        return text.strip()
    from unicodedata import normalize

    return normalize("NFKC", text.translate(_INVISIBLE)).strip()


def _fold(text: str) -> str:
    return " ".join(_normalise(text).casefold().split())


def _id_name(key: _Name) -> str:
    """A compound key as one text, for display only."""
    return " / ".join(map(str, filter(None, key))) if isinstance(key, tuple) else str(key)


def _as_text(value: object) -> str:
    """Any value from JSON or Python as a cell would hold it."""
    if isinstance(value, str) or value is None:
        return value or ""
    if isinstance(value, float):
        return str(int(value)) if value.is_integer() and abs(value) < 1e15 else repr(float(value))
    import json

    try:
        return json.dumps(value, ensure_ascii=False, sort_keys=True)
    except (TypeError, ValueError):
        return str(value)
    except RecursionError:
        raise AgreementError("a value is nested too deeply") from None


def _is_tidy(joined: str) -> bool:
    """Whether `_normalise` would surely leave alone each of the texts that were joined."""
    return joined.isascii() and not any(space in joined for space in " \t\n\r\v\f\x1c\x1d\x1e\x1f")


def _are_plain_ids(joined: str) -> bool:
    return _is_tidy(joined) and ".0" not in joined


def _id_texts(values: Sequence[Any]) -> Sequence[str]:
    """2, 2.0, "2" and "2.0" are one id. A missing one is empty."""
    with suppress(TypeError):  # unless all are text
        if _are_plain_ids("".join(values)):
            return values
    if set(map(type, values)) == {int}:
        return list(map(str, values))
    texts = ("" if value is _ABSENT or value != value else _normalise(_as_text(value)) for value in values)
    return [text[:-2] if text.endswith(".0") and text[:-2].lstrip("-").isdigit() else text for text in texts]


def _split_list(text: str) -> list[str]:
    """The items of a flag's comma-separated list. An item that holds a comma goes in quotes."""
    if not text:
        return []
    import csv

    line = text.replace("\n", " ").replace("\r", " ").replace("\0", "")
    return [item.strip() for item in next(csv.reader([line], skipinitialspace=True), [])]


def _join_list(items: Iterable[object]) -> str:
    texts = map(str, items)
    return ",".join('"{}"'.format(text.replace('"', '""')) if "," in text or '"' in text else text for text in texts)


def _word_set(text: str) -> frozenset[str]:
    return frozenset(text.split())


def _words(name: str) -> list[str]:
    """The words and numbers of a name such as final_label, FinalLabel2 or HITId, in lower case."""
    return [word.casefold() for word in _word_pattern().findall(name)]


@lru_cache(maxsize=1)
def _word_pattern() -> re.Pattern[str]:
    return re.compile(r"\d+|IDs?|[A-Z]+(?![^\W\dA-Z_])|[A-Z]?[^\W\dA-Z_]+")


def _summary_names(names: Sequence[str], joined: str = "") -> list[str]:
    """The one check for a row of totals: a short name whose last word says so."""
    letters = (joined or "".join(names)).encode(errors="ignore").translate(None, b"0123456789").lower()
    if not any(word.encode() in letters for word in _SUMMARY_WORDS):
        return []
    named = ((name, _words(name)) for name in names if len(name) < 25)
    return [name for name, words in named if 0 < len(words) <= 2 and words[-1] in _SUMMARY_WORDS]


def _label_key(text: str) -> str:
    """What two spellings of one label have in common. 1.0 is 1, but 1.10 is not 1.1."""
    key = _fold(text)
    if key.isalnum():
        return key
    key = key[:-1] if key[-1:] == "." and key[-2:-1].isalnum() else key
    if parts := re.fullmatch(r"(?:\+|([-\u2212]))?(\d+)(?:\.0+|,00?|[.,](\d+))?", key):
        return "-" * bool(parts[1]) + parts[2] + ("." + parts[3] if parts[3] else "")
    if re.fullmatch(r"-?\d(\.\d+)?e[-+]?\d{1,3}", key):
        return f"{float(key):.15g}"
    return re.sub(r"(?<=[^\W_])[-_](?=[^\W_])", " ", key)


# ---- Numbers


def _plain_number(text: str) -> float | None:
    try:
        number = float(text.replace(",", ".") if text.isascii() else text.translate(_NUMBER_MARKS))
    except ValueError:
        return None
    return None if "_" in text or math.isnan(number) else number


@lru_cache(maxsize=2)
def _number_reader(mark: str) -> Callable[[str], float | None]:
    """Reads numbers with this decimal mark, whose thousands may be set apart."""
    group = f"[{'.,'[mark == '.']} '\xa0\u202f]"
    is_grouped = re.compile(rf"[-+\u2212]?[1-9]\d{{0,2}}({group}\d{{3}})+([{mark}]\d+)?").fullmatch

    def read(text: str) -> float | None:
        plain = re.sub(group, "", text) if is_grouped(text.strip()) else text
        return _plain_number(plain) if mark == "," or "," not in plain else None

    return read


def _rough_number(text: str) -> float | None:
    """A number under either decimal mark, for finding the layout before that mark is known."""
    number = _plain_number(text)
    if number is None and text[-1:].isdigit():
        return _number_reader(".")(text) or _number_reader(",")(text)
    return number


def _whole_count(text: str) -> int | None:
    """A count, or None. Being whole, 2,400 and 2.400 can only mean 2400; but 2.000 could be 2."""
    text = _normalise(text) or "0"
    if re.fullmatch(r"[1-9]\d{0,2}[.,]000", text):
        return None
    number = _plain_number(re.sub(r"\D", "", text) if re.fullmatch(r"[1-9]\d{0,2}([., ']\d{3})+", text) else text)
    return int(number) if number is not None and 0 <= number <= MAX_COUNT and number == int(number) else None


def _decimal_mark(texts: Iterable[str], separator: str) -> str:
    """A mark before three digits may be for thousands, so other numbers or the file's separator must settle it."""
    digits = {text for text in texts if re.fullmatch(r"[-+\u2212\d\s.,eE']+", text)}
    unsure = sorted(text for text in digits if re.fullmatch(r"\s*[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}\s*", text))
    marks = set()
    for text in digits.difference(unsure):
        if found := re.findall("[.,]", text):  # a mark that repeats is for thousands, so the other is the decimal one
            marks.add(found[-1] if found.count(found[-1]) == 1 else ".,"[found[-1] == "."])
    if len(marks) == 1 or not unsure:
        return "," if "," in marks else "."
    is_european = separator == ";"
    doubted = [text for text in unsure if ("." in text) == is_european or len(marks) > 1]
    if not (is_european and len(unsure) == len(digits) == len(doubted)):
        readings = [
            _Reading("If the decimal mark is a point, as in 1,234.5", ["--decimal", "point"], _LIKELIEST),
            _Reading("If the decimal mark is a comma, as in 1.234,5", ["--decimal", "comma"], _LIKELIEST),
        ]
        cause = "could have a decimal mark or a thousands mark; say which with --decimal"
        _refuse(doubted, cause, readings[::-1] if is_european else readings)
    return "," if "," in unsure[0] else "."


def _set_apart(numbers: Collection[float]) -> list[float]:
    """Those distinct numbers that look like codes for no answer: 99 among 1 to 5, or -1 on a scale without 0."""
    scale = sorted(numbers)
    for size in reversed(range(1, min(4, len(scale) - 1))):
        for below in range(size + 1):  # the codes are the `below` lowest, and the rest of them the highest
            rest = scale[below : len(scale) - (size - below)]
            codes, room = scale[:below] + scale[below + len(rest) :], 4 * (rest[-1] - rest[0])
            if len(rest) > size and all(max(code - rest[-1], rest[0] - code) > room for code in codes):
                return codes
    return scale[:1] if len(scale) > 2 and scale[0] < 0 < scale[1] and scale[0] == int(scale[0]) else []


class _Spelling(NamedTuple):
    """How a study writes its values. `missing` is None unless the user said what means missing."""

    missing: Sequence[str] | None = None
    exact: bool = False
    order: Sequence[str] = ()
    decimal: str | None = None
    split: str | None = None
    separator: str = ""  # of the file's columns
    set_aside: Sequence[str] = ()  # taken as missing for now, to find all that must be asked about at once

    def key(self, text: str) -> str:
        return text if self.exact else _label_key(text)

    def given(self, texts: Collection[str]) -> list[str]:
        """The texts that do not mean missing. A code such as -99 is also missing as -99.0."""
        missing = [*_MISSING, *self.set_aside] if self.missing is None else self.missing
        words = {"", *map(_fold, missing)} - set(map(_fold, self.order))
        codes = set(_known(map(_plain_number, words)))
        given = [text for text in texts if _fold(text) not in words]
        return [text for text in given if _plain_number(text) not in codes] if codes else given

    def numbers(self, texts: Sequence[str]) -> list[float | None]:
        """The number in each text, if it holds one."""
        joined = "".join(texts).lower()
        if self.separator != ";" and self.decimal != "comma" and "_" not in joined and "n" not in joined:
            with suppress(ValueError):
                return list(map(float, texts))
        mark = {"point": ".", "comma": ","}.get(self.decimal or "") or _decimal_mark(texts, self.separator)
        return list(map(_number_reader(mark), texts))

    def missing_among(self, texts: Collection[str]) -> list[str]:
        given = self.given(texts)
        return sorted(set(texts).difference(given, [""])) if len(given) < len(texts) else []

    def ask_if_missing(self, odd: Collection[str], cause: str) -> None:
        """Ask about some texts, unless the user has said what means missing."""
        if odd and self.missing is None:
            raise _BadText(odd, f"{cause}, and may mean missing; say so with --missing", may_be_missing=True)


def _with_missing_settled(read: Callable[[_Spelling], _Thing], spelling: _Spelling, usual: Sequence[str]) -> _Thing:
    """--missing ends every such doubt, in every question. So find them all, and ask once.

    `usual` has the usual words for missing that occur, which an offer keeps.
    """
    faults: list[_BadText] = []
    odd: set[str] = set()
    while len(faults) < 50:
        try:
            found = read(spelling._replace(set_aside=sorted(odd)))
            if not faults:
                return found
            break
        except AgreementError as fault:
            if isinstance(fault, _BadText) and fault.may_be_missing and not fault.texts <= odd:
                faults.append(fault)
                odd |= fault.texts
            elif faults:
                break
            else:
                raise
    named = _listing(map(_quote, sorted(odd)), 8)
    readings = [
        _Reading(f"If {named} means missing", ["--missing", _join_list([*usual, *sorted(odd)])], _LIKELIEST),
        _Reading("If that is a value like any other", ["--missing", _join_list(usual)], _AS_READ),
    ]
    raise _Doubt(str(faults[0]), readings)


# ---- Labels


class _Values(NamedTuple):
    """The value of each text that is not missing, and what the values stand for."""

    of_text: Mapping[str, int]
    scale: _Scale
    merges: Sequence[str]


def _merged_spellings(
    keys: Mapping[str, _Key], uses: Callable[[], Mapping[str, int]]
) -> tuple[dict[_Key, str], list[str]]:
    """For each key, its commonest spelling; and each merge, in words."""
    shown, merges = dict(zip(keys.values(), keys)), []
    if len(shown) < len(keys):
        times = uses()
        for key, spellings in _grouped(keys.values(), keys).items():
            shown[key] = min(spellings, key=lambda text: (-times.get(text, 0), text))
            merges += [f"{_quote(text)} as {_quote(shown[key])}" for text in spellings if text != shown[key]]
    return shown, sorted(merges)


def _listed_members(text: str) -> list[str] | None:
    """The members of a list as JSON or Python writes one, or of an object that holds only a list."""
    if not (text[:1] + text[-1:] in ("[]", "{}") and re.match(r"""[\[{]\s*(["'\[{\]\d-]|true|false)""", text)):
        return None
    import ast
    import json

    for parse in json.loads, lambda text: ast.literal_eval(re.sub(r"(?<=['\"\d])\s+(?=['\"])", ",", text)):
        with suppress(ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            value = parse(text[:100_000])
            members = next(iter(value.values())) if isinstance(value, dict) and len(value) == 1 else value
            if isinstance(members, (list, set)) and not any(isinstance(member, dict) for member in members):
                return [" > ".join(map(_as_text, m)) if isinstance(m, list) else _as_text(m).strip() for m in members]
            raise _BadText([text], "is an object, not a label; name a field within it by a path, as in --value a.*.b")
    return None


def _ask_if_joined(texts: Collection[str], spelling: _Spelling, members: Iterable[str] = ()) -> None:
    """Ask about cells such as `a;b`, if a part also occurs alone or the parts occur in another order.

    Some marks are common within a label (`and/or`) or a number (`1,5`), so they need the other order.
    `members` are those of cells that are lists.
    """
    keys = set(map(_label_key, [*texts, *members]))
    for mark in _JOINING_MARKS:
        parts = {text: tuple(filter(None, map(_label_key, text.split(mark)))) for text in texts if mark in text}
        orders = Counter(map(frozenset, set(parts.values())))
        are_codes = mark == "," and not spelling.decimal and all(map(keys.issuperset, parts.values()))
        odd = []
        for text, own in parts.items():
            is_turned, is_number = orders[frozenset(own)] > 1, _rough_number(text) is not None
            if is_number or mark in "/+&":
                is_odd = is_turned and (are_codes if is_number else keys.issuperset(own))
            else:
                is_odd = is_turned or not keys.isdisjoint(own)
            odd += [text] if is_odd and len(own) > 1 else []
        readings = [
            _Reading(f"If a cell may hold several labels, parted by {_quote(mark)}", ["--split", mark], _LIKELIEST),
            _Reading("If each cell is one label", ["--split", ""], _AS_READ),
        ]
        _refuse(odd if spelling.split is None else (), "could be a set of labels; say so with --split", readings)


def _label_sets(texts: Sequence[str], spelling: _Spelling) -> dict[str, list[str]]:
    """The members of each text, if any text is a list; else nothing."""
    joined = "".join(texts)
    if not (spelling.split or "[" in joined or "{" in joined):
        return {}
    lists, members = {text: _listed_members(text) for text in texts}, {}
    for text, own in lists.items():
        parts = own if own is not None else text.split(spelling.split) if spelling.split else [text]
        members[text] = spelling.given([part.strip() for part in parts])
    return members if spelling.split or any(own is not None for own in lists.values()) else {}


def _set_values(members: Mapping[str, Sequence[str]], spelling: _Spelling) -> _Values:
    uses = Counter(chain(*members.values()))
    keys = {member: spelling.key(member) for member in uses}
    shown, merges = _merged_spellings(keys, lambda: uses)
    rows = {text: tuple(sorted({shown[keys[member]] for member in own})) for text, own in members.items()}
    values = dict(zip(sorted(set(rows.values())), count()))
    if len(values) > MAX_SETS:
        raise AgreementError(f"a question is limited to {MAX_SETS:,} distinct label sets")
    scale = _Scale([" + ".join(row) or "(none)" for row in values], (), list(map(frozenset, values)))
    return _Values({text: values[row] for text, row in rows.items()}, scale, merges)


def _ordered_values(texts: Sequence[str], spelling: _Spelling, uses: Callable[[], Mapping[str, int]]) -> _Values:
    order = spelling.order
    positions = dict(zip(map(spelling.key, order), count()))
    if len(positions) < len(order) or not all(order):
        raise _UsageError("--order repeats a label or has an empty one")
    strangers = (text for text in texts if spelling.key(text) not in positions)
    _refuse(strangers, f"is not in --order ({_listing(order)}); add it there or to --missing")
    values = {text: positions[spelling.key(text)] for text in texts}
    shown, merges = _merged_spellings(values, uses)
    labels = [shown.get(value, label) for value, label in enumerate(order)]
    return _Values(values, _Scale(labels, range(1, len(order) + 1), (), True), merges)


def _numeric_values(texts: Sequence[str], spelling: _Spelling, uses: Callable[[], Mapping[str, int]]) -> _Values:
    numbers = spelling.numbers(texts)
    if None in numbers:
        words = [text for text, number in zip(texts, numbers) if number is None]
        way = "Put ordered words from low to high in --order, pass them to --missing, or write plain numbers"
        cause = f"is not a number. {way}. The words are: {_listing(sorted(set(map(_fold, words))))}"
        raise _BadText(words, cause, may_be_missing=2 * len(words) < len(texts) and spelling.missing is None)
    known = _known(numbers)
    if known and max(-min(known), max(known)) > MAX_MAGNITUDE:
        huge = [text for text, number in zip(texts, known) if abs(number) > MAX_MAGNITUDE]
        raise _BadText(huge, f"is infinite or beyond the limit of {MAX_MAGNITUDE:g}")
    order = sorted(range(len(known)), key=known.__getitem__)
    points, values = _distinct(_pick(known, order))
    of_text = dict(zip(_pick(texts, order), values))
    shown, merges = _merged_spellings(of_text, uses)
    return _Values(of_text, _Scale(list(shown.values()), points), merges)


def _nominal_values(texts: Sequence[str], spelling: _Spelling, uses: Callable[[], Mapping[str, int]]) -> _Values:
    """Numbers come first, by size, and then words. If all are numbers, the scale has points too."""
    keys = dict(zip(texts, map(spelling.key, texts)))
    shown, merges = _merged_spellings(keys, uses)
    spellings = list(shown.values())
    some = spellings[:1000]
    is_many = len(some) > SCALE_POINTS and 2 * len(_known(map(_rough_number, some))) > len(some)
    found = zip(shown, spelling.numbers(spellings) if is_many else map(_plain_number, shown))
    numbers = {key: number for key, number in found if number is not None}
    words = sorted(shown.keys() - numbers.keys())
    errors = [text for text, key in keys.items() if key in _SHEET_ERRORS]
    spelling.ask_if_missing([text for text in errors if text != _NO_VALUE], "is a spreadsheet error")
    broken = errors + [text for text, key in keys.items() if abs(numbers.get(key, 0)) == math.inf]
    cause = "is infinite, a spreadsheet error or a formula with no value"
    _refuse(broken, f"{cause}; mend the cell, or pass it to --missing")
    if is_many and len(numbers) > max(SCALE_POINTS, 4 * len(words)):
        spelling.ask_if_missing([text for text in texts if keys[text] not in numbers], "is a word among many numbers")
    ordered = sorted(sorted(numbers), key=numbers.__getitem__)
    values = dict(zip(ordered + words, count()))
    is_scale = not words and max(map(abs, numbers.values()), default=0) <= MAX_MAGNITUDE
    scale = _Scale(_pick(shown, values), _pick(numbers, ordered) if is_scale else ())
    return _Values(dict(zip(texts, _pick(values, keys.values()))), scale, merges)


def _read_values(
    texts: Collection[str], spelling: _Spelling, is_numeric: bool, uses: Callable[[], Mapping[str, int]]
) -> _Values:
    """`uses` counts the cells with each text; it is called only when that is needed."""
    given = spelling.given(texts)
    known = {"-"} if "+" in texts else set()
    short = (text for text in given if len(text) <= 4 and text not in known and text not in spelling.order)
    spelling.ask_if_missing([text for text in short if text.lower() in _PLACEHOLDERS], "is a placeholder")
    members = _label_sets(given, spelling)
    if members and spelling.split is None and not (is_numeric or spelling.order):  # text beside lists
        _ask_if_joined([text for text, own in members.items() if own == [text]], spelling, chain(*members.values()))
    has_none = not (is_numeric or spelling.order or all(members.values()))  # an empty list says "none of these"
    if has_none or any(len(own) > 1 for own in members.values()):
        if is_numeric or spelling.order:
            _refuse([text for text, own in members.items() if len(own) > 1], "is a set, which has no place on a scale")
        return _set_values(members, spelling)
    if members:  # a list of one label is that label
        single = {text: own[0] for text, own in members.items() if own}
        times = _totals(single.values(), _pick(uses(), single))
        inner = _read_values(times, spelling._replace(split=""), is_numeric, lambda: times)
        return inner._replace(
            of_text={text: inner.of_text[own] for text, own in single.items() if own in inner.of_text}
        )
    if spelling.order:
        return _ordered_values(given, spelling, uses)
    if is_numeric:
        return _numeric_values(given, spelling, uses)
    if not set(_JOINING_MARKS).isdisjoint("".join(given)):
        _ask_if_joined(given, spelling)
    return _nominal_values(given, spelling, uses)


# ==================================================================================================
# 12. Files
# ==================================================================================================
# A source gives text, JSON records, or a *grid*: a header and batches of rows.

_CHUNK = 2**15
_SEPARATORS = "\t;,"  # in order of preference when several fit equally well
_LACKING = "\0"  # stands for a cell that a short row lacks; no real cell holds it


class _Source:
    """An input that can be read more than once. A pipe is first copied to a temporary file."""

    def __init__(self, path: str, encoding: str = "utf-8-sig") -> None:
        self.path, self.encoding = path, encoding
        self.name = "standard input" if path == "-" else path
        if os.path.isdir(path):
            raise _UsageError(f"{path} is a folder; name a file in it")
        self._copy = self._spool() if path == "-" or not os.path.isfile(path) else None

    def _spool(self) -> IO[bytes]:
        from tempfile import TemporaryFile
        from weakref import finalize

        with self._faults(), open(0 if self.path == "-" else self.path, "rb", closefd=self.path != "-") as pipe:
            copy = TemporaryFile()  # noqa: SIM115 (closed with the source)
            finalize(self, copy.close)
            while data := pipe.read(2**20):
                if copy.write(data) and copy.tell() > MAX_PIPE_BYTES:
                    self.fail(f"a pipe is limited to {MAX_PIPE_BYTES:,} bytes; give a file instead")
            copy.flush()
        return copy

    @contextmanager
    def _faults(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise _UsageError(f"cannot read {self.name}: {error.strerror or error}") from None

    def fail(self, cause: str, line: int | None = None) -> NoReturn:
        raise AgreementError(f"{self.name}{f', line {line}' if line else ''}: {cause}") from None

    @contextmanager
    def stored(self) -> Iterator[IO[bytes]]:
        """The bytes as they are stored."""
        target = self._copy.fileno() if self._copy else self.path
        if self._copy:
            os.lseek(self._copy.fileno(), 0, os.SEEK_SET)
        with self._faults(), open(target, "rb", closefd=not self._copy) as stream:
            yield stream

    @contextmanager
    def _unzipped(self) -> Iterator[Any]:
        with self.stored() as stream:
            if not self.path.lower().endswith(".gz"):
                yield stream
                return
            import gzip
            import zlib

            try:
                yield gzip.GzipFile(fileobj=stream)
            except (gzip.BadGzipFile, EOFError, zlib.error) as error:
                self.fail(f"the gzip data is broken or cut off ({error})")

    def identity(self) -> object:
        """What is equal for two names of one file."""
        status = os.stat(0 if self.path == "-" else self.path)
        return (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(self.path)

    def start(self) -> bytes:
        with self._unzipped() as stream:
            return bytes(stream.read(_CHUNK))

    def is_archive(self) -> bool:
        return self.start().startswith(b"PK\x03\x04")

    def sha256(self) -> str:
        from hashlib import sha256

        digest = sha256()
        with self.stored() as stream:
            while data := stream.read(2**20):
                digest.update(data)
        return digest.hexdigest()

    @contextmanager
    def text(self) -> Iterator[IO[str]]:
        """The text, with every kind of line end read as a line feed."""
        try:
            with self._unzipped() as stream:
                yield io.TextIOWrapper(stream, self.encoding)
        except UnicodeError:
            self.fail(
                f"the text is not valid {self.encoding}. Save it as UTF-8, or name its encoding, as "
                "in --encoding cp1252 or --encoding utf-16",
                self._first_undecodable_line(),
            )

    def _first_undecodable_line(self) -> int | None:
        with self._unzipped() as stream, suppress(UnicodeError):
            text, line = io.TextIOWrapper(stream, self.encoding, "replace"), 1
            while chunk := text.read(_CHUNK):
                before, fault, _ = chunk.partition("\ufffd")
                line += before.count("\n")
                if fault:
                    return line
        return None

    def head(self) -> str:
        """The first lines; the last of them may be cut."""
        if self.start().startswith(b"\xd0\xcf\x11\xe0"):
            self.fail("this is an .xls or a locked workbook; save it as .xlsx without a password, or as CSV")
        with self.text() as stream:
            head = stream.read(2 * _CHUNK).lstrip("\ufeff")
        if "\0" in head[:2]:
            self.fail("the text holds zero bytes; if it is UTF-16, pass --encoding utf-16-le", 1)
        return head

    def chunks(self, size: int = _CHUNK) -> Iterator[str]:
        """The text in pieces that each end with a line feed."""
        with self.text() as stream:
            chunk, done = stream.read(size).lstrip("\ufeff"), 0
            while chunk:
                rest = stream.readline(MAX_TEXT)
                if len(rest) == MAX_TEXT:
                    self.fail(f"a line is longer than the limit of {MAX_TEXT:,} characters")
                chunk += rest
                yield chunk if chunk[-1] == "\n" else chunk + "\n"
                done += len(chunk)
                _progress(f"reading {self.name}: {done >> 20} MB")
                chunk = stream.read(size)


@lru_cache(maxsize=1000)
def _source(path: str, encoding: str) -> _Source:
    """One source for each path of a command line, so that a pipe can serve every reading that is tried."""
    return _Source(path, encoding)


def _check_distinct(sources: Iterable[_Source]) -> None:
    seen = set()
    for source in sources:
        if source.identity() in seen:
            raise _UsageError(f"{source.name} is given twice; a file cannot be compared with itself")
        seen.add(source.identity())


def _short_names(paths: Sequence[str]) -> list[str]:
    """The shortest end of each path that tells it from the others."""
    parts = [os.path.abspath(path).split(os.sep) for path in paths]
    ends, names = Counter(tuple(own[start:]) for own in parts for start in range(len(own))), []
    for own in parts:
        depth = next((depth for depth in range(1, len(own)) if ends[tuple(own[-depth:])] == 1), 0)
        names.append(os.sep.join(own[-depth:]))
    return names


class _Archive:
    """A zip file: a workbook, or an Inspect log. When a name occurs twice, the last counts."""

    def __init__(self, source: _Source, stream: IO[bytes]) -> None:
        import zipfile

        self.source = source
        try:
            self._zip = zipfile.ZipFile(stream)
        except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError) as error:
            source.fail(f"the workbook or archive is broken or cut off ({error})")
        self.members = {member.filename: member for member in self._zip.infolist()}

    def pieces(self, name: str, limit: int) -> Iterator[bytes]:
        if name not in self.members:
            self.source.fail(f"the workbook or archive is damaged: it lacks {_clip(name)}")
        if self.members[name].file_size > limit:
            self.source.fail(f"{_clip(name)} unpacks to more than the limit of {limit:,} bytes")
        try:
            with self._zip.open(self.members[name]) as member:
                while data := member.read(2**18):
                    yield data
        except Exception as error:  # each compression method has errors of its own
            if self.members[name].compress_type == 93 and isinstance(error, (NotImplementedError, RuntimeError)):
                raise _UsageError(
                    f"{self.source.name} is compressed with Zstandard, which this Python cannot read. Run under "
                    "Python 3.14 or later, or convert it with `inspect log convert --to json --output-dir DIR LOG`"
                ) from None
            self.source.fail(f"{_clip(name)} cannot be unpacked ({error})")


# ---- JSON

_Record = dict[str, Any]
_Records = tuple[Sequence[int], list[_Record]]  # their line numbers, and the objects


def _parse_json(source: _Source, text: str | bytes, line: int | None, member: str = "") -> Any:
    import json

    try:
        return json.loads(text)
    except RecursionError:
        source.fail(f"{member}the JSON is nested too deeply", line)
    except ValueError as error:
        where = f" at column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
        cause = getattr(error, "msg", str(error))
        source.fail(f"{member}broken or cut-off JSON ({cause}{where}). Mend or remove that record", line)


def _read_json(source: _Source) -> Any:
    """A small JSON file, whole."""
    with source.text() as stream:
        return _parse_json(source, stream.read(MAX_TEXT), None)


def _objects(source: _Source, lines: Sequence[int], values: list[Any]) -> _Records:
    if set(map(type, values)) - {dict}:
        line = next(line for line, value in zip(lines, values) if not isinstance(value, dict))
        source.fail('each record must be a JSON object, such as {"id": 1}', line)
    return lines, values


def _short_lines(chunk: str) -> list[Any] | None:
    """Parse all lines in one call, as an array with a marker between them.

    The marker is random, so no line can hold it. If each one comes back at the top level and in its
    place, then each line was exactly one value.
    """
    import json

    marker = int.from_bytes(os.urandom(7), "big")
    joint = f"\n,{marker},"
    joined = chunk.replace("\n", joint)
    lines = (len(joined) - len(chunk)) // (len(joint) - 1)
    with suppress(ValueError, RecursionError):
        values: list[Any] = json.loads(f"[{joined[:-1]}]")
        if len(values) == 2 * lines and values[1::2].count(marker) == lines:
            return values[::2]
    return None


def _long_lines(chunk: str) -> list[Any] | None:
    """Parse each line where it lies, without a copy. Each value must end where its line does."""
    import json

    decode, values, start = json.JSONDecoder().raw_decode, [], 0
    with suppress(ValueError, RecursionError):
        while start < len(chunk):
            value, end = decode(chunk, start)
            if end != chunk.find("\n", start):
                return None
            values.append(value)
            start = end + 1
        return values
    return None


def _json_lines(source: _Source) -> Iterator[_Records]:
    first = 1
    for chunk in source.chunks(3 * _CHUNK):
        values = (_short_lines if chunk.find("\n") < 300 else _long_lines)(chunk)
        if values is not None:
            yield _objects(source, range(first, first + len(values)), values)
            first += len(values)
            continue
        lines = chunk.split("\n")[:-1]
        filled = {number: text for number, text in enumerate(lines, first) if text.strip()}
        yield _objects(source, list(filled), [_parse_json(source, text, n) for n, text in filled.items()])
        first += len(lines)


class _JsonDocument:
    """Streams the records of one JSON array, or of an object's `samples`, `results` or only list of objects.

    The object's other members, which say what a log knows of itself, are kept in `heading`.
    """

    def __init__(self, source: _Source, stream: IO[str]) -> None:
        import json

        self.source, self.stream = source, stream
        self.heading: _Record = {}
        self.decode = json.JSONDecoder().raw_decode
        self.skip_space = re.compile(r"[^ \t\n]|\Z").search
        self.text, self.at, self.line = stream.read(_CHUNK).lstrip("\ufeff"), 0, 1

    def _move(self, to: int) -> None:
        self.line += self.text.count("\n", self.at, to)
        self.at = to

    def _refill(self) -> bool:
        if len(self.text) - self.at > MAX_TEXT:
            self.source.fail(f"a JSON record is broken or longer than {MAX_TEXT:,} characters", self.line)
        more = self.stream.read(max(16 * _CHUNK, len(self.text) - self.at))
        self.text, self.at = self.text[self.at :] + more, 0
        return bool(more)

    def _peek(self) -> str:
        while True:
            found = self.skip_space(self.text, self.at)
            self._move(found.start() if found else len(self.text))
            if self.at < len(self.text) or not self._refill():
                return self.text[self.at : self.at + 1]

    def _take(self, expected: str) -> str:
        mark = self._peek()
        if not mark or mark not in expected:
            wanted = " or ".join(map(_quote, expected))
            self.source.fail(f"broken or cut-off JSON (expecting {wanted})", self.line)
        self.at += 1
        return mark

    def _value(self) -> Any:
        self._peek()
        while True:
            try:
                value, end = self.decode(self.text, self.at)
            except (ValueError, RecursionError) as error:
                if not self._refill():
                    line = self.line + self.text.count("\n", 0, getattr(error, "pos", 0))
                    self.source.fail(f"broken or cut-off JSON ({getattr(error, 'msg', error)})", line)
                continue
            length = end - self.at
            if end + 2 < len(self.text) or not self._refill():  # a number may go on in the next chunk
                self._move(self.at + length)
                return value

    def _members(self, brackets: str) -> Iterator[None]:
        """Stop at each member of an array or object, for the caller to read it."""
        self._take(brackets[0])
        if self._peek() != brackets[1]:
            yield
            while self._take("," + brackets[1]) == ",":
                yield
        else:
            self.at += 1

    def _array(self) -> Iterator[_Records]:
        lines, values, text = [], [], self.text
        for _ in self._members("[]"):
            self._peek()
            lines.append(self.line)
            values.append(self._value())
            if self.text is not text:
                yield _objects(self.source, lines, values)
                lines, values, text = [], [], self.text
        yield _objects(self.source, lines, values)

    def _object(self) -> Iterator[_Records]:
        """Beside `samples`, `results` is a summary; alone, it holds the records."""
        for _ in self._members("{}"):
            key = self._value()
            self._take(":")
            if key == "samples" and self._peek() == "[":
                self.heading[key] = None
                yield from self._array()
            else:
                self.heading[_as_text(key)] = self._value()
        lists = {
            key: own for key, own in self.heading.items() if isinstance(own, list) and own and isinstance(own[0], dict)
        }
        if self.heading.keys().isdisjoint(["samples", "eval"]) and (len(lists) == 1 or "results" in lists):
            records = lists.get("results") or lists.popitem()[1]
            yield _objects(self.source, [0] * len(records), records)

    def records(self) -> Iterator[_Records]:
        if self._peek() == "[":
            yield from self._array()
        else:
            yield from self._object()
        if self._peek():
            self.source.fail("text follows the JSON value. JSON Lines has one whole object on each line", self.line)


def _is_json(source: _Source, head: str) -> bool:
    named = re.search(r"\.(jsonl?|ndjson)(\.gz)?$", source.path.lower())
    return bool(named or re.match(r'\s*(\{\s*["}]|\[\s*[{\]])', head))


def _is_document(source: _Source, head: str) -> bool:
    """Whether the JSON is one value, as against one on each line."""
    is_one_line = "\n" not in head.strip() and not re.search(r"\.(jsonl|ndjson)(\.gz)?$", source.path.lower())
    is_wrapped = is_one_line and re.search(r'"eval": ?\{|"results": ?\{|": ?\[\{|"resolved_ids"', head)
    return bool(is_wrapped or re.match(r"\s*(\[|\{ *\n)", head))


def _json_records(source: _Source, heading: _Record | None = None) -> Iterator[_Records]:
    """The records, in batches that are never empty. Once they are read, `heading` has the rest of a document."""
    if not _is_document(source, source.head()):
        yield from filter(itemgetter(1), _json_lines(source))
        return
    with source.text() as stream:
        document = _JsonDocument(source, stream)
        yield from filter(itemgetter(1), document.records())
    if heading is not None:
        heading.update(document.heading)


class _Each(list[Any]):
    """What a `*` in a path found: a value for each element of a list."""


def _dig(value: object, path: str, default: object = None) -> Any:
    """Follow a dotted path. A key may itself hold dots, a number indexes a list, and `*` takes every element.

    Of the paths `a|b`, the first that gives a value counts.
    """
    if isinstance(value, dict) and path in value:
        return value[path]
    if "|" in path:
        return _first_found([_dig(value, own, default) for own in path.split("|")], default)
    head, dot, tail = path.partition(".")
    if isinstance(value, list):
        if head == "*":
            return _Each(_dig(inner, tail, default) for inner in value) if dot else _Each(value)
        if re.fullmatch(r"-?\d{1,9}", head) and -len(value) <= int(head) < len(value):
            return _dig(value[int(head)], tail, default) if dot else value[int(head)]
    while dot and isinstance(value, dict):
        if head in value and (found := _dig(value[head], tail, _ABSENT)) is not _ABSENT:
            return found if default is _ABSENT else _without_absent(found, default)
        step, dot, tail = tail.partition(".")
        head += "." + step
    return default


def _without_absent(value: object, default: object) -> object:
    if isinstance(value, _Each):
        return _Each(_without_absent(inner, default) for inner in value)
    return default if value is _ABSENT else value


def _first_found(values: Sequence[object], default: object) -> object:
    """The first value that is given; element by element, if they are lists of elements."""
    if lists := [value for value in values if isinstance(value, _Each)]:
        return _Each(_first_found(own, default) for own in zip_longest(*lists))
    return next((value for value in values if value is not default and value is not None), default)


def _flattened(record: _Record, depth: int = 4) -> _Record:
    """With a dotted path for each value within an object."""
    if dict not in map(type, record.values()) or not depth:
        return record
    flat = {}
    for key, value in record.items():
        inner = _flattened(value, depth - 1) if isinstance(value, dict) else {}
        flat.update({f"{key}.{path}": own for path, own in inner.items()} or {key: value})
    return flat


# ---- Headers

_Row = Sequence[str]
_Known = Callable[[_Row], int]  # counts the header words in a row


class _Batch(NamedTuple):
    """Some rows, by column."""

    lines: Sequence[int]
    columns: Sequence[Sequence[str]]


class _Grid(NamedTuple):
    source: _Source
    sheet: str  # empty, unless the source is a workbook
    header: list[str]
    batches: Iterable[_Batch]
    separator: str = ""
    titles: Sequence[int] = ()  # the lines above the header that were passed over


def _reach_of(row: Sequence[str]) -> int:
    return max((index for index, cell in enumerate(row, 1) if cell.strip()), default=0)


def _looks_like_names(row: Sequence[str]) -> bool:
    cells = list(filter(None, map(str.strip, row)))
    return len(set(cells)) == len(cells) and not any(re.fullmatch(r"[\d\s.,+-]+", cell) for cell in cells)


def _starts_data(rows: Sequence[Sequence[str]]) -> bool:
    """Whether the first row is no header. Then a row such as `,correct` above it is one, with an unnamed index."""
    return not _looks_like_names(rows[0]) or any(row[-1] == rows[0][-1] for row in rows[1:])


def _header_index(rows: Sequence[Sequence[str]], known: Callable[[Sequence[str]], int]) -> int:
    """Pass over titles and export details. `known` counts the header words in a row."""
    usual = sorted(map(_reach_of, rows))[len(rows) // 2]
    filled = [sum(map(bool, map(str.strip, row))) for row in rows]

    def outranks(later: int, index: int) -> bool:
        """A fuller row with more header words is the header, unless such words are labels here."""
        is_fuller = filled[later] >= filled[index] + _looks_like_names(rows[index])
        if not is_fuller or known(rows[later]) <= known(rows[index]):
            return False
        body = [row for row in rows[later + 1 : later + 20] if row != rows[later]]
        return bool(body) and _looks_like_names(rows[later]) and 2 * sum(map(bool, map(known, body))) < len(body)

    for index, row in enumerate(rows[:-1]):
        is_title = filled[index] < 2 <= usual or (filled[index] == 2 and _reach_of(row) < usual)
        is_title = is_title and not (_reach_of(row) == usual == 2 and known(row) and _starts_data(rows[index + 1 :]))
        if not (is_title or any(outranks(later, index) for later in range(index + 1, min(index + 6, len(rows))))):
            return index
    return len(rows) - 1 if known(rows[-1]) else 0


def _two_row_header(rows: Sequence[_Row]) -> list[str] | None:
    """The first two rows joined, if the upper has names that each span several columns of the lower."""
    (upper, lower), body = [[_normalise(cell) for cell in row] for row in rows[:2]], rows[2:30]
    pairs = list(zip_longest(upper, lower, fillvalue=""))
    spans: list[list[int]] = []
    for index, (top, bottom) in enumerate(pairs):
        last = pairs[spans[-1][0]] if spans else ("", "")
        if bottom and all(last) and top in ("", last[0]):
            spans[-1].append(index)
        else:
            spans.append([index])
    groups = [[pairs[index][1] for index in span] for span in spans if len(span) > 1]
    if len(groups) < 2 or any(len(set(group)) < len(group) for group in groups):
        return None
    below = {(index, cell.strip()) for row in body for index, cell in enumerate(row)}
    is_new = all((index, pairs[index][1]) not in below for span in spans if len(span) > 1 for index in span)
    others = [pairs[span[0]] for span in spans if len(span) == 1]
    is_apart = all(top == bottom or not (top and bottom) for top, bottom in others)
    is_pattern = max(Counter(map(tuple, groups)).values()) > 1
    if not (is_new and all(map(_looks_like_names, groups))) and not (is_pattern and is_apart and (others or is_new)):
        return None
    parts = ((pairs[span[0]][0], pairs[index][1]) for span in spans for index in span)
    return [" ".join(dict.fromkeys(filter(None, own))) for own in parts]


def _find_header(rows: Sequence[_Row], known: _Known | None) -> tuple[int, int, list[str]]:
    """Where the header starts, where the data does, and the names. With nothing `known`, there is no header."""
    if known is None:
        first = next((index for index, row in enumerate(rows) if len(row) > 1), 0)
        return first, first, [str(number) for number in range(1, len(rows[first]) + 1)]
    index = _header_index(rows, known)
    for start in range(max(index - 1, 0), min(index + 1, len(rows) - 2)):
        if joined := _two_row_header(rows[start:]):
            return start, start + 2, joined
    return index, index + 1, [" ".join(_normalise(cell).split()) for cell in rows[index]]


# ---- CSV


class _Dialect(NamedTuple):
    separator: str
    has_quotes: bool = True

    def reader(self, lines: Iterable[str], strict: bool = True) -> Any:
        import csv

        csv.field_size_limit(MAX_TEXT)
        quote = '"' if self.has_quotes else None
        return csv.reader(lines, delimiter=self.separator, quotechar=quote, strict=strict, skipinitialspace=True)

    def first_rows(self, head: str) -> list[tuple[int, int, list[str]]]:
        """The first rows that are not empty, each with its first and last line."""
        reader, rows, before = self.reader(io.StringIO(head), strict=False), [], 0
        for row in reader:
            if any(map(str.strip, row)):
                rows.append((before + 1, reader.line_num, row))
                if len(rows) == 100:
                    break
            before = reader.line_num
        return rows

    def fit(self, head: str) -> float:
        """The share of lines that lie in rows of one width, halved if quotes are broken.

        Lines are counted, not rows: under a wrong separator, each line of a quoted cell passes for a row.
        """
        import csv

        rows = self.first_rows(head) if self.separator in head else []
        rows = rows[:-1] if rows[1:] and len(head) > _CHUNK else rows  # the last may be cut
        lines = _totals([len(row) for _, _, row in rows], [last - first + 1 for first, last, _ in rows])
        share = max((number / sum(lines.values()) for width, number in lines.items() if width > 1), default=0)
        try:
            list(islice(self.reader(io.StringIO(head)), len(rows)))
        except csv.Error:
            return share / 2
        return share


class _CsvRows:
    """The rows of a delimited file below its header, read a chunk at a time."""

    def __init__(self, source: _Source, dialect: _Dialect, width: int, skipped: int) -> None:
        self.source, self.dialect, self.width, self.skipped = source, dialect, width, skipped
        self._text_bytes = bytes(range(256)).translate(None, f"{dialect.separator}\n".encode(errors="replace"))

    def _chunks(self) -> Iterator[str]:
        skip = self.skipped
        for chunk in self.source.chunks():
            *skipped, rest = chunk.split("\n", skip)
            skip -= len(skipped)
            if rest:
                yield rest.replace("\0", "")

    def _split(self, chunk: str, first: int) -> _Batch | None:
        """The quick way, for a chunk with no quotes whose every line is a whole row that starts with text."""
        separator, rows = self.dialect.separator, chunk.count("\n")
        if '"' in chunk or chunk[0] == " " or (" " in chunk and "\n " in chunk) or not separator.isascii():
            return None
        frame = chunk.encode(errors="replace").translate(None, self._text_bytes)
        if frame != f"{separator * (self.width - 1)}\n".encode() * rows:
            return None
        cells = chunk[:-1].replace("\n", separator).split(separator)
        columns = [cells[place :: self.width] for place in range(self.width)]
        return _Batch(range(first, first + rows), columns) if all(columns[0]) else None

    def _fail_on_quote(self, cause: str, line: int) -> NoReturn:
        readings = [_Reading("If quotes are plain text in this file", ["--no-quotes"], _LIKELIEST)]
        raise _Doubt(f"{self.source.name}, line {line}: {cause}", readings if self.dialect.separator == "\t" else [])

    def _parse(self, chunk: str, more: Iterator[str], first: int) -> tuple[list[int], list[list[str]]]:
        """Parse a chunk, and any that a quoted cell runs into. Gives each row's line and the next, and the rows."""
        import csv

        lines, rows, taken = [first], [], 0

        def take(text: str) -> Iterable[str]:
            nonlocal taken
            taken += text.count("\n")
            return io.StringIO(text)

        reader = self.dialect.reader(chain(take(chunk), chain.from_iterable(map(take, more))))
        try:
            while reader.line_num < taken:
                rows.append(next(reader))
                lines.append(first + reader.line_num)
        except csv.Error as error:
            size = f", or the cell is past the limit of {MAX_TEXT:,} characters" if "limit" in str(error) else ""
            way = 'Close it, and write a quote inside a cell as ""'
            self._fail_on_quote(f"a quote is not closed where its cell ends{size}. {way}", lines[-1])
        if taken > len(rows):
            self._check_stray_quotes(lines, rows)
        return lines, rows

    def _held_cells(self, row: _Row) -> list[tuple[int, str]]:
        """If each line of a row has a whole row's width: the cells that its quoted cell would hold, by column."""
        separator = self.dialect.separator
        lines, width = separator.join(row).split("\n"), len(row)
        if len(lines) < 2 or any(line.count(separator) != width - 1 for line in lines):
            return []
        column = next(index for index, cell in enumerate(row) if "\n" in cell)
        pieces = enumerate(row[column].replace("\n", separator).split(separator), column)
        return [(index % width, cell) for index, cell in pieces if index % width != column and cell]

    def _check_stray_quotes(self, lines: Sequence[int], rows: Sequence[_Row]) -> None:
        """Refuse whole rows between two stray quotes, such as ditto marks. Their cells also occur in other rows."""
        known: set[tuple[int, str]] = set()
        for row, line, end in zip(rows, lines, lines[1:]):
            if end > line + 1 and len(held := self._held_cells(row)) > 1:
                known = known or set(chain.from_iterable(map(enumerate, rows)))
                if 2 * sum(map(known.__contains__, held)) >= len(held):
                    cause = f"quotes here and on line {end - 1} make one cell of the rows between"
                    self._fail_on_quote(f'{cause}. Remove them, or write each as "" inside a quoted cell', line)

    def _fitted(self, lines: Sequence[int], rows: list[list[str]]) -> _Batch:
        """Drop empty rows, forgive empty cells beyond the header, and mark the cells that a row lacks."""
        filled = list(map(str.strip, map("".join, rows)))
        lines, rows = list(compress(lines, filled)), list(compress(rows, filled))
        for line, row in zip(lines, rows):
            if len(row) != self.width:
                if _reach_of(row) > self.width:
                    cause = f"the row has {len(row):,} cells where the header has {self.width}"
                    self.source.fail(f"{cause}. Put quotes around a cell that holds a separator", line)
                row[:] = (row + [_LACKING] * self.width)[: self.width]
        return _Batch(lines, list(zip(*rows)))

    def __iter__(self) -> Iterator[_Batch]:
        chunks, first = self._chunks(), self.skipped + 1
        for chunk in chunks:
            if batch := self._split(chunk, first):
                first += len(batch.lines)
            else:
                lines, rows = self._parse(chunk, chunks, first)
                batch, first = self._fitted(lines, rows), lines[-1]
            if batch.lines:
                yield batch


def _csv_grid(source: _Source, known: _Known | None, has_quotes: bool) -> _Grid:
    head = source.head()
    if len(head) > _CHUNK and head.count("\n") < 3:  # the header may be longer than the head
        head = "".join(islice(source.chunks(), 3))
    told = re.match(r'"?sep=([^\n"\w ])"?[,;\t]*\n', head, re.IGNORECASE)
    head = ("\n" + head[told.end() :] if told else head).replace("\0", "")
    dialects = [_Dialect(separator, has_quotes) for separator in (told[1] if told else _SEPARATORS)]
    dialect = max(dialects, key=lambda own: own.fit(head))
    sample = dialect.first_rows(head)
    if not sample:
        raise _TooLittleData(f"{source.name} is empty")
    start, end, header = _find_header([row for _, _, row in sample], known)
    rows = _CsvRows(source, dialect, len(header), sample[end - 1][1] if end > start else sample[start][0] - 1)
    return _Grid(source, "", header, rows, dialect.separator, [first for first, _, _ in sample[:start]])


# ---- Workbooks (ECMA-376)

_Attributes = dict[str, str]


class _XmlPart:
    """One part of a workbook, streamed. `start` is called for each element, and `finish` after the last."""

    def __init__(self, archive: _Archive, name: str) -> None:
        from xml.parsers import expat

        def refuse_entities(*_declaration: object) -> None:
            raise ValueError("it has a document type")

        self.source, self.parser = archive.source, expat.ParserCreate()
        self.parser.buffer_text, self.parser.StartElementHandler = True, self.start
        self.parser.StartDoctypeDeclHandler = refuse_entities
        try:
            for data in archive.pieces(name, MAX_SHEET_BYTES):
                self.parser.Parse(data)
                self.check_size()
                _progress(f"reading {self.source.name}: {self.parser.CurrentByteIndex >> 20} MB")
            self.parser.Parse(b"", True)
            self.finish()
        except AgreementError:
            raise
        except (expat.ExpatError, ValueError, LookupError) as error:
            self.source.fail(f"the workbook is damaged: {_clip(name)} cannot be read ({_clip(str(error), 80)})")

    def start(self, tag: str, attributes: _Attributes) -> None:
        raise NotImplementedError

    def check_size(self) -> None:
        """Called after each piece of the text."""

    def finish(self) -> None:
        """Called once the text has ended."""


class _Elements(_XmlPart):
    """The attributes of each element of a small part, by tag. Prefixes are dropped."""

    def __init__(self, archive: _Archive, name: str) -> None:
        self.found: dict[str, list[_Attributes]] = defaultdict(list)
        super().__init__(archive, name)

    def start(self, tag: str, attributes: _Attributes) -> None:
        own = self.found[tag.rpartition(":")[2]]
        if len(own) < 10_000 and len(self.found) < 1000:
            own.append({key.rpartition(":")[2]: value for key, value in attributes.items()})


class _Cells(_XmlPart):
    """The cells of a sheet by row and column. The shared strings have the same form, with one in each row."""

    def __init__(self, archive: _Archive, name: str, strings: Sequence[str] = ()) -> None:
        self.strings, self.rows, self.merges = strings, dict[int, dict[int, str]](), list[str]()
        self.line, self.column, self.kind, self.size = 0, -1, "", 0
        self.pieces: list[str] = []  # of the text of the cell that is open
        self.is_phonetic = False
        super().__init__(archive, name)

    def check_size(self) -> None:
        if self.size > MAX_CELLS or len(self.rows) > 2**21:
            self.source.fail(f"a sheet is limited to {2**21:,} rows and {MAX_CELLS // 2:,} cells; save it as CSV")
        if sum(map(len, self.pieces)) > MAX_TEXT:
            self.source.fail(f"a cell is longer than the limit of {MAX_TEXT:,} characters")

    def finish(self) -> None:
        """Store the cell that is open."""
        text, kind = "".join(self.pieces), self.kind
        self.pieces.clear()
        if kind == "s" and text.strip():
            text = self.strings[int(text)]
        elif kind == "b":
            text = {"0": "FALSE", "1": "TRUE"}.get(text.strip(), text)
        elif kind == "n" and len(text) > 15 and "." in text:
            text = f"{float(text):.15g}"
        elif "_x" in text:
            text = re.sub("_x([0-9A-Fa-f]{4})_", lambda found: chr(int(found[1], 16) or 32), text)
        if text or kind == "formula":
            self.rows[self.line][self.column] = text or _NO_VALUE
        self.kind, self.is_phonetic = "", False

    def start(self, tag: str, attributes: _Attributes) -> None:
        tag = tag.rpartition(":")[2] if ":" in tag else tag
        self.size += 1
        if tag in ("v", "t") and not self.is_phonetic:
            self.parser.CharacterDataHandler = self.pieces.append
            return
        self.parser.CharacterDataHandler = None
        if tag == "c":
            self.finish()
            letters = attributes.get("r", "").rstrip("0123456789")
            self.column, self.kind = _column_number(letters) if letters else self.column + 1, attributes.get("t", "n")
        elif tag in ("row", "si"):
            self.finish()
            self.line, self.column = int(attributes.get("r", self.line + 1)), -1
            if not 0 < self.line < 2**31:
                raise ValueError(f"there is no row {self.line}")
            self.rows.setdefault(self.line, {})
        elif tag == "f" and self.kind == "n":
            self.kind = "formula"
        elif tag == "rPh":
            self.is_phonetic = True
        elif tag == "mergeCell":
            self.merges.append(attributes["ref"])


@lru_cache(maxsize=2**14)
def _column_number(letters: str) -> int:
    if not re.fullmatch("[A-Z]{1,3}", letters):
        raise ValueError(f"{letters} is no column")
    return sum((ord(letter) - 64) * 26**place for place, letter in enumerate(reversed(letters))) - 1


def _sheet_grid(cells: _Cells, name: str, known: _Known | None) -> _Grid | None:
    """A merged cell fills the rows below it; across, it stays blank, as it does in a CSV file."""
    filled = {line: row for line, row in sorted(cells.rows.items()) if any(map(str.strip, row.values()))}
    used, lines = sorted(set().union(*filled.values())), list(filled)
    if len(used) * len(lines) > MAX_CELLS:
        cells.source.fail(f"the sheet {_quote(name)} spans more than the limit of {MAX_CELLS:,} cells")
    if not filled:
        return None
    from bisect import bisect

    spans = filter(None, (re.fullmatch(r"([A-Z]{1,3})(\d{1,7}):[A-Z]+(\d{1,7})", span) for span in cells.merges))
    below = ((s, line) for s in spans for line in lines[bisect(lines, int(s[2])) : bisect(lines, int(s[3]))])
    for span, line in islice(below, len(used) * len(lines)):
        column = _column_number(span[1])
        filled[line].setdefault(column, filled.get(int(span[2]), {}).get(column, ""))
    rows = [[row.get(column, "") for column in used] for row in filled.values()]
    start, end, header = _find_header(rows[:100], known)
    batches = [_Batch(lines[end:], list(zip(*rows[end:])))] if rows[end:] else []
    return _Grid(cells.source, name, header, batches, "", lines[:start])


def _workbook_grids(archive: _Archive, known: _Known | None, wanted: Sequence[str]) -> list[_Grid]:
    """The sheets that are named, or else all that are visible and not empty."""
    import posixpath

    links = _Elements(archive, "xl/_rels/workbook.xml.rels").found["Relationship"]
    paths = {link.get("Id"): posixpath.join("/xl", link.get("Target", ""))[1:] for link in links}
    shared = [paths[link.get("Id")] for link in links if link.get("Type", "").endswith("/sharedStrings")]
    strings = [row.get(-1, "") for row in _Cells(archive, shared[0]).rows.values()] if shared else []
    sheets = {sheet.get("name", ""): sheet for sheet in _Elements(archive, "xl/workbook.xml").found["sheet"]}
    names = {_fold(name): name for name in sheets}
    chosen = [_choose("--sheet", names.get(_fold(name), name), dict(zip(sheets, sheets))) for name in wanted]
    chosen = chosen or [name for name, sheet in sheets.items() if sheet.get("state", "visible") == "visible"]
    parts = [paths.get(sheets[name].get("id"), name) for name in chosen]
    if sum(archive.members[part].file_size for part in parts if part in archive.members) > MAX_SHEET_BYTES:
        archive.source.fail(f"the sheets unpack to more than the limit of {MAX_SHEET_BYTES:,} bytes; save them as CSV")
    return _known(_sheet_grid(_Cells(archive, part, strings), name, known) for name, part in zip(chosen, parts))


class _Opening(NamedTuple):
    """The flags that say how to open a table."""

    sheet: str | None = None
    no_header: bool = False
    no_quotes: bool = False


def _grids(source: _Source, known: _Known, opening: _Opening) -> list[_Grid]:
    """The table of a CSV file, or the sheets of a workbook. Sheets with different headers need --sheet."""
    header_words = None if opening.no_header else known
    if not source.is_archive():
        return [_csv_grid(source, header_words, not opening.no_quotes)]
    with source.stored() as stream:
        archive = _Archive(source, stream)
        if "xl/workbook.xml" not in archive.members:
            source.fail("this archive is no .xlsx workbook; save it as one, or as CSV")
        grids = _workbook_grids(archive, header_words, _split_list(opening.sheet or ""))
    if not grids:
        raise _TooLittleData(f"{source.name} is empty")
    alike = list(_grouped((frozenset(map(_fold, grid.header)) for grid in grids), grids).values())
    if len(alike) > 1 and not opening.sheet:
        alike.sort(key=lambda own: -sum(len(batch.lines) for grid in own for batch in grid.batches))
        choices = [*alike[:6], grids, *([grid] for grid in grids[:6])]
        lists = dict.fromkeys(_join_list(grid.sheet for grid in own) for own in choices)
        readings = [_Reading(f"To read {_clip(names, 80)}", ["--sheet", names], _LIKELIEST) for names in lists]
        names = _listing(grid.sheet for grid in grids)
        raise _Doubt(f"{source.name}: its sheets have different headers ({names}); choose with --sheet", readings)
    return grids


# ==================================================================================================
# 13. Tables
# ==================================================================================================
# Every source of ratings becomes a table of text columns, held in memory.

_LINE, _RECORD = "line", "record number"  # the columns that say where a row stands, in CSV and in JSON


class _Column:
    """A column's distinct texts, trimmed, and for each row the index of its text. They may come as a numbering."""

    def __init__(self, name: str, texts: Iterable[str], codes: Sequence[int]) -> None:
        self.name, self.codes = name, codes
        self.texts: Sequence[str] = list(texts)
        if isinstance(texts, dict):
            self.code_of = texts

    @cached_property
    def code_of(self) -> Mapping[str, int]:
        return dict(zip(self.texts, count()))

    def cells(self) -> list[str]:
        return _pick(self.texts, self.codes)

    def only(self, kept: Iterable[object]) -> _Column:
        used, codes = _distinct(compress(self.codes, kept))
        return _Column(self.name, _pick(self.texts, used), codes)

    def first_row(self, texts: Iterable[str]) -> int | None:
        codes = set(_known(map(self.code_of.get, texts)))
        return next(compress(count(), map(codes.__contains__, self.codes))) if codes else None

    def repeats(self) -> bool:
        return len(self.texts) < len(self.codes)

    @cached_property
    def uses(self) -> dict[str, int]:
        return dict(zip(self.texts, _pick(Counter(self.codes), range(len(self.texts)))))

    @cached_property
    def joined(self) -> str:
        """All the texts as one, which is far quicker to search than many ids."""
        return "".join(self.texts)

    @cached_property
    def keys(self) -> Sequence[str]:
        """Each text as an id."""
        return self.texts if _are_plain_ids(self.joined) else _id_texts(self.texts)


class _Lines(_Column):
    """A text for each row that names its line. Few files need it, so the texts are made late."""

    def __init__(self, lines: Sequence[int]) -> None:
        self.name, self.codes, self._lines = _LINE, range(len(lines)), lines

    @cached_property
    def texts(self) -> Sequence[str]:  # type: ignore[override]
        return [f"line {line}" for line in self._lines]


def _trimmed_column(name: str, texts: Collection[str], codes: list[int]) -> _Column:
    column = _Column(name, texts, codes)
    if _is_tidy(column.joined):
        return column
    texts, moves = _distinct(map(str.strip, texts))
    return _Column(name, texts, _pick(moves, codes))


def _column_of(name: str, cells: Iterable[str]) -> _Column:
    return _trimmed_column(name, *_distinct(cells))


def _combinations(*columns: _Column) -> int:
    """How many distinct rows these columns make."""
    return len(set(zip(*(column.codes for column in columns))))


def _matching(names: Sequence[str], wanted: str) -> list[int]:
    """The indexes of a name as typed; else in any spelling; else of all that fit it as a pattern with `*`."""
    found = [index for index, name in enumerate(names) if name == wanted]
    found = found or [index for index, name in enumerate(names) if _label_key(name) == _label_key(wanted)]
    if found or "*" not in wanted:
        return found
    from fnmatch import fnmatchcase

    pattern = _fold(wanted).replace("[", "[[]").replace("?", "[?]")
    return [index for index, name in enumerate(names) if fnmatchcase(_fold(name), pattern)]


class _Table:
    """`name` is what a rater would be called after, and `title` what a message calls the table."""

    def __init__(
        self, name: str, title: str, columns: list[_Column], lines: Sequence[int], separator: str = ""
    ) -> None:
        self.name, self.title, self.columns, self.lines, self.separator = name, title, columns, lines, separator

    def place(self, row: int | None) -> str:
        return self.title if row is None or not self.lines[row] else f"{self.title}, line {self.lines[row]}"

    def fail(self, cause: str, row: int | None = None) -> NoReturn:
        raise AgreementError(f"{self.place(row)}: {cause}")

    def only(self, kept: Sequence[object]) -> _Table:
        if all(kept):
            return self
        columns = [column.only(kept) for column in self.columns]
        return _Table(self.name, self.title, columns, list(compress(self.lines, kept)), self.separator)

    def constant(self, text: str) -> _Column:
        return _Column("", [text], bytes(len(self.lines)))

    @cached_property
    def positions(self) -> _Column:
        """The column that --unit calls `line`. A table from JSON has its own, which numbers the records."""
        own = [column for column in self.columns if column.name == _RECORD]
        return own[0] if own else _Lines(self.lines)

    @cached_property
    def handles(self) -> dict[_Column, str]:
        """What a flag calls each column: its name, or its number if the name is blank or shared."""
        times = Counter(_label_key(column.name) for column in self.columns)
        return {
            column: column.name if column.name and times[_label_key(column.name)] == 1 else f"column {number}"
            for number, column in enumerate(self.columns, 1)
        } | {self.positions: _LINE}

    def flag(self, name: str, columns: Iterable[_Column]) -> list[str]:
        return [name, _join_list(_pick(self.handles, columns))]

    def listing(self, columns: Iterable[_Column], most: int = 8) -> str:
        return _listing((self.handles.get(column, column.name) for column in columns), most)

    def find(self, text: str) -> list[_Column]:
        """The columns that a flag's list names; none, unless every item names one."""
        names, found = [column.name for column in self.columns], []
        by_handle = {handle: column for column, handle in self.handles.items()} if text else {}
        for wanted in [text] if text and text in names else _split_list(text):
            own = [by_handle[wanted]] if wanted in by_handle else _pick(self.columns, _matching(names, wanted))
            if not own:
                return []
            found += own
        return list(dict.fromkeys(found))


def _grid_table(grid: _Grid, name: str) -> _Table:
    spans, numberings, codes = [], [_numbering() for _ in grid.header], [list[int]() for _ in grid.header]
    for batch in grid.batches:
        spans.append(batch.lines)
        for numbering, own, cells in zip(numberings, codes, batch.columns):
            own += _pick(numbering, cells)
    names = ["" if re.fullmatch(r"Unnamed: \d+", name) else name for name in grid.header]
    columns = list(map(_trimmed_column, names, numberings, codes))
    title = f"{grid.source.name}, sheet {_quote(grid.sheet)}" if grid.sheet else grid.source.name
    filled = [column for column in columns if column.name or set(column.texts[:3]) - {"", _LACKING}]
    lines: Sequence[int] = range(spans[0][0], spans[-1][-1] + 1) if spans else ()
    if len(lines) != sum(map(len, spans)):  # some lines are empty, or rows take several
        lines = list(chain(*spans))
    table = _Table(name, title, filled, lines, grid.separator)
    _check_repeated_header(table)
    return table


def _check_repeated_header(table: _Table) -> None:
    """Names of one letter or a number may be labels; then they occur in other rows too."""
    named = sorted((column for column in table.columns if column.name), key=lambda column: len(column.texts))
    rows: Sequence[int] = range(len(table.lines) if named[1:] else 0)
    for column in named:
        name = column.name.casefold()
        codes = {code for code, text in enumerate(column.texts) if text.lstrip("\ufeff").casefold() == name}
        rows = [row for row in rows if column.codes[row] in codes] if codes else []
        if not rows:
            return
    names = {column.name for column in named}
    are_short = all(len(name) == 1 or name.isdigit() for name in names)
    are_labels = are_short and sum(own.uses.get(name, 0) for own in named for name in names) != len(rows) * len(named)
    is_data = len(rows) > 3 and not any(map(_role, names))  # the first row then is no header, and the planner asks
    if not (are_labels or is_data or all(map(str.isdigit, names))):
        table.fail("the header is repeated here; remove this line, or pass --no-header if there is none", rows[0])


# ---- JSON


def _spread(values: Sequence[object]) -> Iterator[Sequence[object]]:
    """A row for each element of the lists that a `*` found. Parallel lists are zipped."""
    sizes = {len(value) for value in values if isinstance(value, _Each)}
    if len(sizes) > 1:
        raise ValueError("lists that the paths take side by side differ in length")
    if not sizes:
        yield values
    for index in range(max(sizes, default=0)):
        yield from _spread([value[index] if isinstance(value, _Each) else value for value in values])


def _json_rows(source: _Source, paths: Sequence[str]) -> Iterator[_Records]:
    """Flat records, numbered. Each path that leads anywhere is a key too."""
    numbers, usual = count(1), None
    for lines, records in _json_records(source):
        rows = list(map(_flattened, records))
        if paths:
            lines, rows = _spread_records(source, zip(lines, records, rows, numbers), paths)
        else:
            for row, number in zip(rows, numbers):
                row[_RECORD] = number
        if usual is None:
            times = Counter(chain.from_iterable(rows))
            is_sparse = len(times) > 100 and 4 * sum(times.values()) < len(times) * len(rows)
            usual = {key for key, number in times.items() if 2 * number > len(rows)} if is_sparse else set()
        yield _melted(lines, rows, usual) if usual else (lines, rows)


def _spread_records(
    source: _Source, records: Iterable[tuple[int, _Record, _Record, int]], paths: Sequence[str]
) -> tuple[list[int], list[_Record]]:
    lines, rows = [], []
    for line, record, flat, number in records:
        base = {key: value for key, value in flat.items() if not isinstance(value, list)} | {_RECORD: number}
        try:
            for values in _spread([_dig(record, path) for path in paths]):
                lines.append(line)
                rows.append(base | {path: value for path, value in zip(paths, values) if value is not None})
        except ValueError as error:
            source.fail(str(error), line)
    return lines, rows


def _melted(lines: Sequence[int], rows: Sequence[_Record], usual: Collection[str]) -> _Records:
    """Records with a key for each of a crowd's raters would make a huge, empty table; so make each rating a row."""
    numbers, ratings = [], []
    for line, row in zip(lines, rows):
        shared = {name: row.get(name) for name in sorted(usual)} | {"unit": row[_RECORD]}
        for key in (key for key in row if key not in usual):
            numbers.append(line)
            ratings.append(shared | {"rater": key, "value": row[key]})
    return numbers, ratings


def _json_table(source: _Source, name: str, paths: Sequence[str]) -> _Table:
    lines: list[int] = []
    columns: dict[str, tuple[dict[str, int], list[int]]] = {}
    for numbers, rows in _json_rows(source, paths):
        for key in dict.fromkeys(chain.from_iterable(rows)):
            if key not in columns:
                numbering = _numbering()
                columns[key] = numbering, _pick(numbering, [""] * len(lines))
        lines += numbers
        if len(columns) * len(lines) > MAX_CELLS:
            source.fail(f"the records make a table of more than {MAX_CELLS:,} cells")
        for key, (known, codes) in columns.items():
            values = list(map(dict.get, rows, repeat(key)))
            kinds = set(map(type, values))
            codes += _pick(known, values if kinds == {str} else map(str if kinds == {int} else _as_text, values))
    found = [_trimmed_column(key, known, codes) for key, (known, codes) in columns.items()]
    return _Table(name, source.name, found, lines)


def _leaf_paths(value: object, depth: int = 6) -> Iterator[str]:
    """Every path into a record, with `*` for the elements of a list."""
    inner = (
        value.items() if isinstance(value, dict) else zip(repeat("*"), value[:20]) if isinstance(value, list) else ()
    )
    for key, own in inner if depth else ():
        yield key
        yield from (f"{key}.{path}" for path in _leaf_paths(own, depth - 1))


@lru_cache(maxsize=1000)
def _tables(source: _Source, name: str, opening: _Opening, named: tuple[str, ...]) -> tuple[list[_Table], list[_Note]]:
    """The tables of a source. `named` has the names that flags use, which in JSON may be paths."""
    if not source.is_archive() and _is_json(source, source.head()):
        paths = [path for path in named if re.search(r"\||\.(\*|-?\d+)(\.|$)", path)]
        return [_json_table(source, name, paths)], []
    grids = _grids(source, partial(_header_words, set(map(_fold, named))), opening)
    tables = [_grid_table(grid, grid.sheet if len(grids) > 1 else name) for grid in grids]
    titles = ((table.title, _listing(grid.titles)) for table, grid in zip(tables, grids) if grid.titles)
    return tables, [
        _info("title-rows", "{}: skipped text above the header, on line {}.".format(*own)) for own in titles
    ]


# ---- What a header says

_PERSON_WORDS = _word_set(
    "rater coder annotator appraiser inspector operator worker observer judge reviewer expert grader marker "
    "assessor evaluator labeler labeller reader human"
)
_KEY_WORDS = _word_set("id unit item part sample subject patient case")  # which must not repeat in a wide file
_UNIT_WORDS = _KEY_WORDS.union(
    _word_set("document doc question task sentence text essay image photo clip video tweet post stimulus utterance")
)
_VALUE_WORDS = _word_set("value label rating score result assessment answer code annotation grade decision judgment")
_STANDARD_WORDS = _word_set("standard reference ref master truth attribute gold known")
_TRIAL_WORDS = _word_set("trial try run repeat replicate rep round")
_ANSWER_KEY_WORDS = _STANDARD_WORDS.union(
    _SUMMARY_WORDS, _word_set("true final majority consensus adjudicated resolved reconciled agreed agreement")
)
_MODEL_WORDS = _word_set(
    "gpt chatgpt claude gemini gemma llama mistral mixtral qwen deepseek grok llm model bot ai auto"
)
_QUESTION_WORDS = _word_set("question dimension criterion aspect metric variable skill")
_ROLES = {
    "rater": _PERSON_WORDS,
    "unit": _UNIT_WORDS,
    "value": _VALUE_WORDS,
    "standard": _STANDARD_WORDS,
    "trial": _TRIAL_WORDS,
}


def _singular(word: str) -> str:
    return word[:-1] if len(word) > 2 and word[-1] == "s" else word


def _last_word(name: str) -> str:
    """Of a header. `id`, `name` and `number` yield to the word before them, if that names a role."""
    before, last = ["", "", *map(_singular, _words(name))][-2:]
    if last.endswith("id") and last[:-2] in _PERSON_WORDS | _UNIT_WORDS:  # workerid
        before, last = last[:-2], "id"
    if last in ("id", "name", "number", "no", "nr") and before in _PERSON_WORDS | _TRIAL_WORDS | _UNIT_WORDS:
        return "id" if last == "id" and before in _UNIT_WORDS else before
    return last


def _role(name: str) -> str | None:
    word = _last_word(name)
    return next((role for role, words in _ROLES.items() if word in words), None)


def _header_words(named: Collection[str], row: _Row) -> int:
    cells = [cell for cell in row[:100] if len(cell) < 40 and len(cell.split()) < 4]
    return len(set(_known(map(_role, cells)))) + len(set(map(_fold, cells)).intersection(named))


# ==================================================================================================
# 14. Plans
# ==================================================================================================
# A rating is a unit, a rater, a question and a value. A *plan* says where each comes from, as a list of
# *feeds*. Flags decide first. Without them, five rules accept a plan on evidence: a table of counts, a
# long file, a series of headers, free names, and (in the next section) a backstop. When a file
# defeats them, ask; do not add a sixth.

_LAYOUTS = ("table", "long", "raters-in-rows", "wide", "counts")


class _Flags(NamedTuple):
    """How to read ratings: the text of each flag, and what the command needs."""

    layout: str | None = None
    unit: str | None = None
    rater: str | None = None
    value: str | None = None
    question: str | None = None
    by: str | None = None
    trial: str | None = None
    standard: str | None = None
    count: str | None = None  # type: ignore[assignment]
    raters: str | None = None
    exclude: str | None = None
    judge: str | None = None
    humans: str | None = None
    columns: str | None = None
    per_question: int | None = None
    where: Sequence[str] = ()
    no_rater: bool = False
    own_labels: bool = False
    duplicates: str | None = None
    metric: str | None = None
    weights: str | None = None
    good: str | None = None
    opening: _Opening = _Opening()
    spelling: _Spelling = _Spelling()
    is_gage: bool = False
    export: str = ""  # the tool whose export set these flags

    def column_flags(self) -> dict[str, str]:
        roles = "unit", "rater", "value", "question", "by", "trial", "standard", "count"
        return {role: getattr(self, role) for role in roles if getattr(self, role) is not None}

    def names_ratings(self) -> bool:
        return bool(self.value or self.raters or self.humans or self.columns or self.per_question) and not self.export


class _Feed(NamedTuple):
    """A column of values, with the columns that say whose rating of which unit each is."""

    table: _Table
    value: _Column
    unit: Sequence[_Column]
    rater: _Column | None  # None if raters have no identity
    question: str = ""
    by: Sequence[_Column] = ()
    trial: _Column | None = None
    units: _Column | None = None  # how many like units each row stands for
    copies: _Column | None = None  # in a table of counts by category: how many raters gave the value
    is_standard: bool = False

    def used(self) -> list[_Column]:
        return _known([self.value, *self.unit, self.rater, *self.by, self.trial, self.units, self.copies])

    def only(self, kept: Sequence[object]) -> _Feed:
        if all(kept):
            return self
        table = self.table.only(kept)
        moved: dict[Any, Any] = dict(zip(self.table.columns, table.columns))
        moved |= {column: column.only(kept) for column in self.used() if column not in moved}
        single: dict[str, Any] = {
            role: moved.get(getattr(self, role)) for role in ("value", "rater", "trial", "units", "copies")
        }
        return self._replace(table=table, unit=_pick(moved, self.unit), by=_pick(moved, self.by), **single)


class _Plan(NamedTuple):
    layout: str
    feeds: Sequence[_Feed]
    account: str  # in words
    as_read: Sequence[str] = ()  # the flags that confirm it; none if flags made it
    unused: Sequence[_Column] = ()
    describing: Sequence[_Column] = ()
    are_names_free: bool = False  # whether nothing but the data showed who the raters are
    others: Callable[[], Iterable[_Reading]] = tuple  # other ways to read the table


def _conditions(where: Iterable[str]) -> dict[tuple[str, bool], set[str]]:
    """From --where: the values of each field that a row must have one of, or must not have."""
    conditions: dict[tuple[str, bool], set[str]] = defaultdict(set)
    for condition in where:
        if not (parts := re.fullmatch(r"(.+?)(!?=)(.*)", condition, re.DOTALL)):
            raise _UsageError(f"--where takes NAME=VALUE or NAME!=VALUE, not {_quote(condition)}")
        conditions[parts[1].strip(), parts[2] == "="].add(_label_key(parts[3]))
    return conditions


def _account(shape: str, table: _Table, **roles: Sequence[_Column]) -> str:
    named = "; ".join(f"{role}: {table.listing(columns)}" for role, columns in roles.items() if columns)
    return f"{shape} ({named})" if named else shape


# ---- Evidence in the cells


class _Evidence:
    """What the cells of one table show about its columns."""

    def __init__(self, table: _Table, spelling: _Spelling) -> None:
        self.table, self.spelling = table, spelling
        self.labels = cache(self._labels)
        self.numbers = cache(self._numbers)

    def _labels(self, column: _Column) -> Mapping[str, int]:
        """How often each label occurs. A thousand texts stand for the rest, and a set counts as its members."""
        texts = self.spelling.given(sorted(column.texts, key=column.uses.__getitem__, reverse=True)[:1000])
        labels, sets = defaultdict[str, int](int), {}
        with suppress(_BadText):
            sets = _label_sets(texts, self.spelling)
        for text in texts:
            if text != _LACKING and text.lower() not in _PLACEHOLDERS:
                for label in sets.get(text) or [text]:
                    labels[_label_key(label[:200])] += column.uses[text]
        return labels

    def _numbers(self, column: _Column) -> list[float]:
        """The distinct numbers in order, if nearly every cell holds one."""
        labels = self.labels(column)
        numbers = {label: number for label in labels if (number := _rough_number(label)) is not None}
        return sorted(numbers.values()) if sum(_pick(labels, numbers)) > 0.8 * sum(labels.values()) else []

    def is_whole(self, column: _Column) -> bool:
        return all(_whole_count(text) is not None for text in column.texts[:1000])

    def is_nearly_distinct(self, column: _Column) -> bool:
        labels = self.labels(column)
        return len(labels) >= 0.9 * sum(labels.values())

    def is_row_number(self, column: _Column) -> bool:
        texts = column.keys
        return not column.repeats() and any(
            all(text == str(number) for number, text in enumerate(texts, start)) for start in (0, 1)
        )

    def share(self, column: _Column, known: Collection[str]) -> float:
        """Of a column's ratings, the share whose label is known."""
        labels = self.labels(column)
        return sum(number for label, number in labels.items() if label in known) / (sum(labels.values()) or 1)

    def is_text(self, column: _Column, shared: Collection[str] = ()) -> bool:
        """Free text, as against labels. `shared` has the labels that several columns use."""
        labels = self.labels(column)
        if self.numbers(column) or not labels:
            return False
        if len(labels) > SCALE_POINTS and (self.is_nearly_distinct(column) or _mean([*map(len, labels)]) > 50):
            return True
        return self.is_nearly_distinct(column) and self.share(column, shared) < 0.5

    def shared_labels(self, columns: Iterable[_Column]) -> set[str]:
        return {label for label, times in Counter(chain(*map(self.labels, columns))).items() if times > 1}

    def holds_labels(self, column: _Column) -> bool:
        """Whether its values repeat, as labels do."""
        labels = self.labels(column)
        return 0 < len(labels) <= 0.6 * sum(labels.values()) and not self.is_text(column)

    def draws_on(self, column: _Column, others: Sequence[_Column]) -> bool:
        """Whether a column mostly uses the others' labels; or, for many-valued numbers, their range."""
        numbers, theirs = self.numbers(column), sorted(chain(*map(self.numbers, others[:20])))
        if numbers and theirs and (len(set(theirs)) > SCALE_POINTS or len(self.table.lines) < SCALE_POINTS):
            reach = (theirs[-1] - theirs[0]) / 10
            return theirs[0] - reach <= numbers[len(numbers) // 2] <= theirs[-1] + reach
        return self.share(column, set().union(*map(self.labels, others))) >= 0.5

    def families(self, columns: Sequence[_Column]) -> list[list[_Column]]:
        """The sets of columns that share their labels, largest first."""
        hubs = sorted(columns, key=lambda column: -sum(self.labels(column).values()))[:12]
        links = ((one, hub) for one in columns for hub in hubs if one is not hub and self._are_akin(one, hub))
        return _connected(columns, links)

    def _are_akin(self, one: _Column, other: _Column) -> bool:
        """One may use few of the other's labels, but not few of very many."""
        fewer, more = sorted((one, other), key=lambda column: len(self.labels(column)))
        is_near = len(self.labels(more)) <= max(6, 2 * len(self.labels(fewer))) or sum(self.labels(fewer).values()) < 20
        return self.draws_on(fewer, [more]) and (is_near or self.draws_on(more, [fewer]))


def _part_alike(columns: Sequence[_Column]) -> bool:
    """Whether the columns part the rows in one way."""
    return len(columns) < 2 or {len(column.texts) for column in columns} == {_combinations(*columns)}


def _varies_within(column: _Column, key: Sequence[_Column]) -> bool:
    return _combinations(column, *key) > _combinations(*key)


# ---- Evidence in the headers


class _Split(NamedTuple):
    """A header in two parts, and the --columns pattern that would part it so."""

    question: str
    rater: str
    pattern: str


def _split_header(name: str, start: int, end: int) -> _Split:
    """With the rater from `start` to `end`."""
    before, after = name[:start].rstrip(" _-.:/([#"), name[end:].lstrip(" _-.:/)]")
    head, tail = name[len(before) : start], name[end : len(name) - len(after)]
    pattern = "{question}" + head + "{rater}" + name[end:] if before else head + "{rater}" + tail + "{question}"
    return _Split(f"{before} {after}".strip(), name[start:end], pattern)


def _rater_spans(words: Sequence[str]) -> Iterator[tuple[str, int, int]]:
    """Each way in which some words of a header could name a rater, with the first and last of those words."""
    last, numbers = len(words) - 1, [index for index, word in enumerate(words) if word.isdigit()]
    for index in (index for index, word in enumerate(words) if word in _PERSON_WORDS):
        following = words[index + 1] if index < last else ""
        if following.isdigit() or len(following) == 1:
            yield "person", index, index + 1
        elif following not in ("", "id", "name"):
            yield from [("name after", index, index + 1), ("names after", index, last)]
        elif index and not following:
            yield "name before", 0, index
    for way, index in zip(("first number", "last number"), numbers[:1] + numbers[-1:]):
        stem = words[index - 1] if index else ""
        is_prefixed = len(stem) == 1 and last > 1  # as in "A1 tone"
        yield "unit" if _singular(stem) in _UNIT_WORDS or stem in ("q", "u") else way, index - is_prefixed, index
    for way, index in (("first", 0), ("last", last)) if words else ():
        yield f"{way} {'letter' if len(words[index]) == 1 and words[index].isalpha() else 'word'}", index, index


def _header_splits(name: str) -> dict[str, _Split]:
    tokens = list(_word_pattern().finditer(name))
    spans = _rater_spans([token[0].casefold() for token in tokens])
    return {way: _split_header(name, tokens[first].start(), tokens[last].end()) for way, first, last in spans}


_Series = dict[_Column, _Split]  # columns whose headers differ only in the rater: one question, or a grid of them


def _find_series(columns: Iterable[_Column]) -> dict[str, list[_Series]]:
    """For each way of naming a rater: one grid if it is nearly full, or else each question's series."""
    by_question: dict[str, dict[str, _Series]] = defaultdict(lambda: defaultdict(dict))
    for column in columns:
        for way, split in _header_splits(column.name).items():
            if split.question or not way.endswith("word"):
                by_question[way][_label_key(split.question)][column] = split
    found = {}
    for way, questions in by_question.items():
        raters = {question: {_label_key(split.rater) for split in own.values()} for question, own in questions.items()}
        letters = [ord(rater[0]) for rater in raters.get("", ())] if way.endswith("letter") else []
        if letters and max(letters) - min(letters) >= len(letters):
            del raters[""]  # bare letters are a series only if they follow each other
        series = [questions[question] for question, own in raters.items() if len(own) > 1]
        grid = {column: split for own in series for column, split in own.items()}
        is_full = len(grid) >= 0.75 * len(series) * len({_label_key(split.rater) for split in grid.values()})
        if series and not (way.endswith("word") and (len(series) < 2 or not is_full)):
            found[way] = [grid] if is_full else series
    return found


def _trial_slot(name: str) -> tuple[str, str] | None:
    """The appraiser and trial in a header such as A-1, R1 Ann or Op 2 Trial 1. No trial follows a person word."""
    tokens = list(_word_pattern().finditer(name))
    words, people = ["", *(token[0].casefold() for token in tokens)], _PERSON_WORDS | {"op"}
    places = [index for index in range(len(tokens)) if words[index + 1].isdigit() and words[index] not in people]
    if not places and len(tokens) > 2 and words[-3] in people and words[-2].isdigit() and len(words[-1]) == 1:  # Op1a
        return name[: tokens[-1].start()].strip(" _-."), str(ord(words[-1]) - ord("a") + 1)
    if not places:
        return None
    place = next((index for index in places if words[index] in _TRIAL_WORDS), places[-1])
    dropped = {index for index, word in enumerate(words[1:]) if word in _TRIAL_WORDS | _VALUE_WORDS} | {place}
    dropped |= {place - 1} if words[place] in ("r", "t") and len(tokens) > 2 else set()
    dropped |= {place + 1} if words[place + 2 : place + 3] in (["st"], ["nd"], ["rd"], ["th"]) else set()
    for index in sorted(dropped, reverse=True):
        name = name[: tokens[index].start()] + " " + name[tokens[index].end() :]
    return " ".join(name.strip(" _-.:#()[]").split()) or "all", words[place + 1].lstrip("0") or "0"


def _trial_slots(columns: Iterable[_Column]) -> dict[_Column, tuple[str, str]]:
    """The columns that are trials: every appraiser has a first one, and some appraiser a second."""
    columns, slots = list(columns), {}
    for column in columns:
        is_repeated = any(other.name == f"{column.name}.1" for other in columns)  # as pandas numbers one name's columns
        if slot := (column.name, "0") if is_repeated else _trial_slot(column.name):
            slots[column] = slot
    trials = _grouped([_label_key(name) for name, _ in slots.values()], [trial for _, trial in slots.values()])
    slots = {column: slot for column, slot in slots.items() if "1" in trials[_label_key(slot[0])]}
    return slots if any("1" in own and len(set(own)) > 1 for own in trials.values()) else {}


def _pattern_splits(columns: Iterable[_Column], pattern: str) -> dict[_Column, dict[str, str]]:
    """The parts of each header that fits --columns."""
    pieces = {"{question}": "(?P<question>.+)", "{rater}": "(?P<rater>.+?)", "{trial}": "(?P<trial>.+?)", "*": ".*?"}
    parts = re.split(r"(\{question\}|\{rater\}|\{trial\}|\*)", pattern)
    if parts.count("{rater}") != 1 or max(parts.count("{question}"), parts.count("{trial}"), parts.count("*")) > 1:
        raise _UsageError("--columns takes {rater} once, and {question}, {trial} and * at most once")
    fits = re.compile("".join(pieces.get(part) or re.escape(part) for part in parts), re.IGNORECASE).fullmatch
    return {column: match.groupdict() for column in columns if (match := fits(column.name[:200]))}


def _bare_labels(names: Sequence[str]) -> list[str]:
    """The names without the words that all of them have: "Predicted yes" and "Predicted no" lose the first."""
    words = [re.findall(r"[^\s_()]+", name) for name in names]
    shared = set(max(words, default=[])).intersection(*filter(None, words))
    return [" ".join(word for word in own if word not in shared) for own in words]


def _is_model_name(name: str) -> bool:
    return not _MODEL_WORDS.isdisjoint(_words(name))


def _is_answer_key(name: str) -> bool:
    return not _ANSWER_KEY_WORDS.isdisjoint(_words(name))


# ---- One table


def _told_columns(table: _Table, flags: _Flags) -> dict[str, list[_Column]]:
    """The columns that flags give each role."""
    told = defaultdict(list, {role: table.find(text) for role, text in flags.column_flags().items()})
    single = "rater", "trial", "standard", "count"
    for role in (role for role in single if len(told[role]) > 1):
        raise _UsageError(f"--{role} takes one column, but names {table.listing(told[role])}")
    keys = [column for role in ("unit", *single) for column in told[role]]
    if "*" in (flags.value or ""):  # a pattern passes over the columns that have a role
        told["value"] = [column for column in told["value"] if column not in keys]
    if len({*keys, *told["value"]}) < len(keys) + len(told["value"]):
        raise _UsageError("one column is named for two roles")
    return told


class _Roles(_Evidence):
    """The columns of one table as the flags and the headers sort them. `free` are those that no flag names."""

    def __init__(self, table: _Table, flags: _Flags) -> None:
        super().__init__(table, flags.spelling)
        self.flags, self.told = flags, _told_columns(table, flags)
        people = self.told["rater"] or [column for column in table.columns if _role(column.name) == "rater"]

        def are_in_cells(text: str | None) -> bool:
            return any(_matching(column.texts, name) for column in people for name in _split_list(text or ""))

        wanted = flags.raters or flags.humans
        self.judges = self._each(flags.judge)
        self.raters = [] if self.told["rater"] or are_in_cells(wanted) else self._each(wanted)
        self.excluded = (
            [] if "*" in (flags.exclude or "") and are_in_cells(flags.exclude) else self._each(flags.exclude)
        )
        taken = {*chain(*self.told.values()), *self.judges, *self.raters, *self.excluded, table.positions}
        self.free = []
        for column in (column for column in table.columns if column not in taken):
            if self.spelling.given([text for text in column.texts[:20] if text != _LACKING]):
                self.free.append(column)
            elif flags.is_gage and _role(column.name) == "standard":
                table.fail(f"the column of the standard, {_quote(column.name)}, is empty; fill it in, or remove it")

    def _each(self, text: str | None) -> list[_Column]:
        """The columns among the raters that a flag names."""
        whole = self.table.find(text) if text else []
        return whole or [column for name in _split_list(text or "") for column in self.table.find(_join_list([name]))]

    def claims(self, role: str) -> list[_Column]:
        """The columns that were told a role, or else whose header names it."""
        if self.told[role] or (role in ("standard", "trial") and not self.flags.is_gage):
            return self.told[role]
        return [column for column in self.free if _role(column.name) == role]

    def doubt(self, cause: str, readings: Iterable[_Reading]) -> _Doubt:
        flags = "--unit, --rater and --value for a rating a row, --raters for a column per rater, or --layout"
        columns = self.table.listing([column for column in self.table.columns if column.name != _RECORD], 30)
        return _Doubt(f"{self.table.title}: {cause}", readings, f"The columns are: {columns}. Name them with {flags}")

    def one(self, role: str) -> _Column | None:
        """The column of a role. Several that part the rows alike are as good as one."""
        claims = self.claims(role)
        if not _part_alike(claims):
            handles = _pick(self.table.handles, claims)
            readings = [_Reading(f"If {_quote(handle)} is the {role}", [f"--{role}", handle]) for handle in handles[:8]]
            raise self.doubt(f"more than one column could hold the {role}", readings)
        return claims[0] if claims else None

    def describing(self, columns: Sequence[_Column]) -> list[_Column]:
        """Those that describe the unit: named as one, free text, a row number, or distinct numbers at the front."""
        shared = self.shared_labels(column for column in columns if len(column.texts) <= 1000)

        def is_id(column: _Column) -> bool:
            if not (self.is_whole(column) and self.is_nearly_distinct(column)):
                return False
            ways = {} if self.flags.opening.no_header else _find_series(columns)
            if any(column in series for way in ways if not way.endswith("word") for series in ways[way]):
                return False
            is_foreign = self.share(column, shared) < 1 or len(column.codes) > SCALE_POINTS or not column.name
            others = [own for own in columns[:20] if own is not column and _role(own.name) != "unit"]
            is_beside_labels = column is self.table.columns[0] and any(map(self.holds_labels, others))
            return (is_foreign and self.is_row_number(column)) or (
                is_beside_labels and self.share(column, shared) < 0.5
            )

        def is_named_so(column: _Column) -> bool:  # `post` may name the unit, or the readings after `pre`
            if _role(column.name) != "unit" or _last_word(column.name) in _KEY_WORDS:
                return _role(column.name) == "unit"
            others = [own for own in columns if _role(own.name) != "unit"]
            return not (others and self.numbers(column) and not self.is_whole(column) and self.draws_on(column, others))

        return [own for own in columns if is_named_so(own) or self.is_text(own, shared) or is_id(own)]

    def row_key(self, describing: Sequence[_Column]) -> list[_Column]:
        """What names the unit of each row of a wide file."""
        if self.told["unit"]:
            return self.told["unit"]
        keys = [column for column in describing if _last_word(column.name) in _KEY_WORDS]
        for column in [*keys, *([] if keys else describing)]:
            if "" not in column.texts and _combinations(column, *self.told["by"]) == len(column.codes):
                return [column]
        return keys[:1] or [self.table.positions]

    def feed(self, value: _Column, unit: Sequence[_Column], rater: _Column | str | None, question: str = "") -> _Feed:
        who = self.table.constant(rater) if isinstance(rater, str) else rater
        count_column = next(iter(self.told["count"]), None)
        return _Feed(self.table, value, unit, who, question, self.told["by"], self.one("trial"), count_column)

    def with_standard(self, feeds: Sequence[_Feed]) -> list[_Feed]:
        standard = self.one("standard")
        return [*feeds, *([feeds[0]._replace(value=standard, question="", is_standard=True)] if standard else [])]

    def spare(self, feeds: Iterable[_Feed]) -> list[_Column]:
        used = set(chain(*(feed.used() for feed in feeds)))
        return [column for column in self.free if column not in used]

    def candidates(self) -> list[_Column]:
        """The free columns that could hold ratings."""
        describing = self.describing([*self.free, *self.told["standard"], *self.judges])
        taken = {*describing, *self.claims("standard"), *self.claims("trial")}
        return [column for column in self.free if column not in taken]


def _unit_keys(roles: _Roles, rater: _Column | None) -> list[list[_Column]]:
    """Columns, or else pairs of them, that no rater repeats. Without a rater, those that a few rows each share."""
    if roles.told["unit"]:
        return [roles.told["unit"]]
    rows, taken = len(roles.table.lines), [rater, *roles.told["value"]]
    usable = [own for own in roles.free if own not in taken and 1 < len(own.texts) < rows and "" not in own.texts][:20]
    columns = sorted(usable, key=lambda column: (_role(column.name) != "unit", -len(column.texts)))
    if rater is None:
        return [[own] for own in columns if rows <= 10 * len(own.texts) <= 6 * rows and len(own.texts) > 5][:2]
    likeliest = dict.fromkeys([*usable[:3], *columns[:7]])  # keys tend to stand first
    for keys in [[own] for own in columns], list(map(list, combinations(likeliest, 2))):
        fitting = [key for key in keys if _combinations(rater, *key, *roles.told["by"]) >= 0.9 * rows]
        if shared := [key for key in fitting if 1.2 * _combinations(*key) <= rows]:
            return shared[:3]
    return [[own] for own in columns[:2] if _role(own.name) == "unit"]


def _value_choices(roles: _Roles, key: Sequence[_Column], rater: _Column | None) -> list[list[_Column]]:
    """Sets of columns that vary within both the unit and the rater, likeliest first.

    A column of labels that stands between two of those is a question too, on which all the raters agree.
    """
    others = [column for column in roles.free if column.name and column is not rater and column not in key][:100]
    varying = [own for own in others if _varies_within(own, key) and (not rater or _varies_within(own, [rater]))]
    labelled = [column for column in others if roles.holds_labels(column) and _role(column.name) != "unit"]
    places = [place for place, column in enumerate(labelled) if column in varying]
    span = labelled[places[0] : places[-1] + 1] if places else []
    labelled = [column for column in span if column in varying or not _varies_within(column, key)]
    named = [column for column in varying if _role(column.name) == "value" and not roles.is_text(column)]
    choices = [labelled, named] if len(named) == 1 and labelled[1:] else [named, labelled]
    return choices + [[own] for own in varying if roles.numbers(own) and not labelled][:4]


def _long_readings(roles: _Roles, rater: _Column | None) -> Iterator[_Reading]:
    """As unit a column that no rater repeats, and as values those that vary within both."""
    table = roles.table
    who = table.flag("--rater", [rater]) if rater else ["--no-rater"]
    whose = f"the rater is {table.listing([rater])}" if rater else "each row is another rater's"
    for key in _unit_keys(roles, rater):
        for values in filter(None, [roles.told["value"]] if roles.told["value"] else _value_choices(roles, key, rater)):
            words = f"If the unit is {table.listing(key)}, {whose}, and the ratings are {table.listing(values)}"
            yield _Reading(words, [*table.flag("--unit", key), *who, *table.flag("--value", values)])


def _list_readings(roles: _Roles) -> Iterator[_Reading]:
    """For a JSON field that holds a list of ratings."""
    if roles.table.positions.name != _RECORD:
        return
    for column in (column for column in roles.free if column.texts[0].startswith("[")):
        name, each = _quote(column.name), f"{column.name}.*"
        fields = list(dict.fromkeys(re.findall(r'"([^"\\]+)": ', column.texts[0])))[:5]
        if not fields:
            yield _Reading(f"If {name} lists each rater's label", ["--unit", _LINE, "--no-rater", "--value", each])
        for rater, value in permutations(fields, 2):
            flags = ["--unit", _LINE, "--rater", f"{each}.{rater}", "--value", f"{each}.{value}"]
            yield _Reading(f"If {name} lists each {rater}'s {value}", flags)


def _count_reading(table: _Table, column: _Column, rank: int) -> _Reading:
    words = f"If {table.listing([column])} counts the units like its row"
    return _Reading(words, table.flag("--count", [column]), rank)


def _raters_reading(table: _Table, columns: Iterable[_Column]) -> _Reading:
    return _Reading(f"If the raters are {table.listing(columns)}", table.flag("--raters", columns))


def _count_readings(roles: _Roles, columns: Sequence[_Column]) -> Iterator[_Reading]:
    table, whole = roles.table, [column for column in columns if roles.is_whole(column)]
    if len(whole) > 1 and len(whole) >= len(columns) - 1:
        yield _Reading("If the cells count two raters' labels against each other", ["--layout", "table"])
        if all(min(roles.numbers(column), default=0) < 100 for column in whole):
            flags = ["--layout", "counts", *table.flag("--value", whole)]
            yield _Reading("If each column counts the raters who chose a category", flags)
    for column in roles.free if len(roles.free) <= 10 else ():
        rest = [own for own in roles.free if own is not column]
        if roles.is_whole(column) and _role(column.name) is None and len(rest) > 1 and len(roles.families(rest)) == 1:
            is_frequency = len(table.lines) == _combinations(*rest) and all(own.repeats() for own in rest)
            if is_frequency:
                yield _count_reading(table, column, _BY_AGREEMENT)


def _stem_series(columns: Sequence[_Column]) -> list[list[_Column]]:
    """Those of the usual size whose first header is their bare stem: tone, tone2 and tone3; or tone and tone.1."""
    names = {_label_key(column.name) for column in columns}
    stems = (_label_key(re.sub(r"[\W_]*\d+$", "", column.name)) for column in columns)
    series = [own for stem, own in _grouped(stems, columns).items() if stem and stem in names and own[1:]]
    return max(_grouped(map(len, series), series).values(), key=len, default=[])


def _stem_readings(roles: _Roles, columns: Sequence[_Column]) -> Iterator[_Reading]:
    if series := _stem_series(columns):
        flags = roles.table.flag("--raters", chain(*series))
        words = f"If the raters are {roles.table.listing(series[0])}"
        if series[1:]:
            flags += ["--per-question", str(len(series[0]))]
            words += f", and the like for {_plural(len(series) - 1, 'more question')}"
        yield _Reading(words, flags, _LIKELIEST)


def _wide_readings(roles: _Roles, columns: Sequence[_Column]) -> Iterator[_Reading]:
    table, families = roles.table, roles.families(columns)
    members = columns if all(map(roles.numbers, columns)) else families[0]
    yield from _stem_readings(roles, columns)
    if len(members) > 2 and len(table.lines) <= 10 * len(members):
        picked = table.flag("--value", members) if members != columns else []
        yield _Reading("If each row is a rater, and each column a unit", ["--layout", "raters-in-rows", *picked])
    ways = {} if roles.flags.opening.no_header else _find_series(columns)
    for size in (2, 3) if ways.keys().isdisjoint(["person", "last number"]) else ():
        sets = [columns[start : start + size] for start in range(0, len(columns), size)]
        if len(columns) % size == 0 and sets[1:] and all(len(roles.families(own)) == 1 for own in sets):
            yield _Reading(f"If each question has {size} adjacent columns", ["--per-question", str(size)])
    series = (list(own) for own in chain(*ways.values()) if len({split.question for split in own.values()}) == 1)
    for group in islice((own for own in chain(series, families) if 1 < len(own) < len(columns)), 6):
        yield _raters_reading(table, group)


def _other_readings(roles: _Roles) -> Iterator[_Reading]:
    """Every other reading that the cells fit. The dispatcher drops those that fail, or that agree only by chance."""

    def could_name_raters(column: _Column) -> bool:
        repeats = 1 < len(column.texts) <= len(roles.table.lines) / 2
        return repeats and "" not in column.texts and not roles.is_text(column) and _role(column.name) != "value"

    columns = roles.candidates()
    if not roles.claims("rater"):
        yield from _count_readings(roles, columns)
    yield from _wide_readings(roles, columns)
    people = list(filter(could_name_raters, roles.free)) if len(roles.free) <= 12 else []
    people.sort(key=lambda column: (_PERSON_WORDS.isdisjoint(_words(column.name)), _last_word(column.name) != "id"))
    raters: Sequence[_Column | None] = roles.claims("rater") or [*people[:5], None]
    for rater in raters:
        yield from _long_readings(roles, rater)
    yield from _list_readings(roles)


def _margin_names(names: Sequence[str]) -> list[str]:
    """Among the labels of counts, those of totals. pandas calls them All."""
    return _summary_names(names) + ["All"] * ("All" in names)


def _crossed_labels(table: _Table) -> tuple[list[str], list[str]]:
    """The labels down and across a table of counts, with "" for its totals."""
    first, *others = table.columns
    sides = first.cells(), [column.name for column in others]
    totals = _margin_names([*sides[0], *sides[1]])
    down, across = (["" if label in totals else label for label in side] for side in sides)
    return down, across


def _have_same_labels(down: Iterable[str], across: Iterable[str]) -> bool:
    return sorted(map(_label_key, filter(None, down))) == sorted(map(_label_key, filter(None, across)))


def _is_crossed(table: _Table) -> bool:
    """Rule 1: the row labels equal the column labels, a row and column of totals aside."""
    return 2 < len(table.columns) <= len(table.lines) + 2 < 1000 and _have_same_labels(*_crossed_labels(table))


def _counts_in(table: _Table, column: _Column) -> list[int]:
    counts = list(map(_whole_count, column.texts))
    if None in counts:
        text = column.texts[counts.index(None)]
        cause = f"is not a count: a whole number from 0 to {MAX_COUNT:,}, in plain digits"
        table.fail("the row lacks a count" if text == _LACKING else f"{_quote(text)} {cause}", column.first_row([text]))
    return _pick(_known(counts), column.codes)


def _check_margins(table: _Table, down: Sequence[str], across: Sequence[str], counts: Sequence[Sequence[int]]) -> None:
    for labels, lines in (across, list(zip(*counts))), (down, counts):
        if "" in labels and any(2 * line[labels.index("")] != sum(line) for line in lines):
            table.fail("the totals are not the sums of the other counts")


def _plan_crossed(roles: _Roles) -> _Plan:
    """Each cell becomes a row that stands for so many units."""
    table = roles.table
    down, across = _crossed_labels(table)
    if not _have_same_labels(down, across):
        down, across = _bare_labels(down), _bare_labels(across)  # as in "Ann yes" against "Bo yes"
    if roles.flags.layout and len(down) == len(across) and set(down).isdisjoint(across):
        across = down  # as in A+ and A- against B+ and B-, which go by position
    labels = list(filter(None, down))
    if not _have_same_labels(down, across) or len(set(map(_label_key, labels))) < len(labels):
        sides = f"down ({_listing(labels)}) as across ({_listing(filter(None, across))})"
        table.fail(f"a table of counts must be square, with the same labels {sides}; give an unused one zeros")
    counts = [_counts_in(table, column) for column in table.columns[1:]]
    _check_margins(table, down, across, counts)
    has_sums = len(down) > 2 and all(2 * line[-1] == sum(line) for line in [*counts, *zip(*counts)])
    if has_sums and down[-1] and not roles.flags.layout:
        reading = _Reading("If it is a category", ["--layout", "table"], _AS_READ)
        raise roles.doubt(f"{_quote(down[-1])} looks like totals; if so, name it Total", [reading])
    cells = [(x, y, str(number)) for y, own in zip(across, counts) for x, number in zip(down, own) if x and y]
    columns = [_column_of("", map(itemgetter(part), cells)) for part in range(3)]
    melted = _Table(table.name, table.title, columns, [0] * len(cells), table.separator)
    unit = _column_of("", (f"{x} / {y}" for x, y, _ in cells))
    feeds = [
        _Feed(melted, value, [unit], melted.constant(rater), units=columns[2])
        for value, rater in zip(columns, ("down", "sideways"))
    ]
    return _Plan("table", feeds, "a table of counts for two raters")


def _plan_counts(roles: _Roles) -> _Plan:
    table, describing = roles.table, roles.describing(roles.free)
    taken = {*describing, *roles.excluded, *chain(*roles.told.values()), table.positions}
    columns = roles.told["value"] or [column for column in table.columns if column not in taken]
    if totals := _margin_names([column.name for column in columns[-1:]]):
        if any(2 * row[-1] != sum(row) for row in zip(*(_counts_in(table, column) for column in columns))):
            table.fail(f"{_quote(totals[0])} is not the sum of the other columns; name the categories with --value")
        columns = columns[:-1]
    if not columns or len({_label_key(column.name) for column in columns} - {""}) < len(columns):
        table.fail("each column of counts needs the name of its own category")
    unit = roles.row_key(describing)
    feeds = [roles.feed(table.constant(column.name), unit, None)._replace(copies=column) for column in columns]
    return _Plan("counts", feeds, _account("one count per category", table, unit=unit, categories=columns))


def _plan_turned(roles: _Roles) -> _Plan:
    """A rater a row: each column is one unit."""
    table, describing = roles.table, [own for own in roles.describing(roles.free[:200]) if own in roles.free[:3]]
    describing = [column for column in describing if _role(column.name) != "unit" or roles.is_nearly_distinct(column)]
    rater = roles.one("rater") or next((own for own in reversed(describing) if not own.repeats()), table.positions)
    taken = {rater, *describing, *roles.claims("trial")}
    columns = roles.told["value"] or [column for column in roles.free if column not in taken]
    feeds = [roles.feed(column, [table.constant(table.handles[column])], rater) for column in columns]
    account = _account("one row per rater", table, rater=[rater], units=columns, unused=roles.spare(feeds))
    as_read = [] if roles.flags.layout else ["--layout", "raters-in-rows"]
    return _Plan("raters-in-rows", feeds, account, as_read, (), (), True, partial(_other_readings, roles))


def _long_unit(roles: _Roles) -> list[_Column]:
    """Of the columns that claim to be the unit, one that never repeats yields to one that does."""
    claims, table = roles.claims("unit"), roles.table
    if roles.told["unit"]:
        return claims
    claims = [column for column in claims if column.repeats() and len(column.texts) > 1] or claims[:1]
    if not _part_alike(claims):
        finest = max(claims, key=lambda column: len(column.texts))
        key = [finest] if _combinations(*claims) == len(finest.texts) else claims
        readings = [_Reading(f"If the unit is {table.listing(key)}", table.flag("--unit", key), _LIKELIEST)]
        readings += [_Reading(f"If it is {table.listing([own])}", table.flag("--unit", [own])) for own in claims[:6]]
        raise roles.doubt("more than one column could hold the unit", readings)
    return sorted(claims, key=lambda column: _last_word(column.name) not in _KEY_WORDS)[:1]


def _long_values(roles: _Roles, unit: Sequence[_Column], rater: _Column | None) -> list[_Column]:
    """The columns of values, or none if they are in doubt. Of an export's answers, free text is left out."""
    if told := roles.told["value"]:
        return [own for own in told if not roles.flags.export or roles.holds_labels(own) or roles.numbers(own)]
    if roles.flags.is_gage and len(trials := _trial_slots(roles.free)) > 1:
        return list(trials)
    claims = roles.claims("value")
    if len(claims) != 1:
        return []
    others = [own for own in roles.spare([roles.feed(claims[0], unit, rater)]) if roles.holds_labels(own)]
    if rater and unit and others and not _varies_within(claims[0], unit):  # it may be an answer key
        return [] if any(_varies_within(own, unit) and _varies_within(own, [rater]) for own in others) else claims
    return claims


def _ask_about_long(roles: _Roles, lacking: str, rater: _Column | None) -> _Doubt:
    table, claims = roles.table, roles.claims("value")
    readings = list(_other_readings(roles) if rater is None else _long_readings(roles, rater))
    if rater is not None and (lacking == "value" or len(_unit_keys(roles, rater)) == 1 or roles.claims("unit")):
        readings[:1] = [reading._replace(rank=_LIKELIEST) for reading in readings[:1]]
    if lacking == "value":
        readings += [
            _Reading(f"If the value is {table.listing([own])}", table.flag("--value", [own]), _AS_READ)
            for own in claims[:6]
        ]
    if lacking == "rater":
        people = (
            own for own in roles.free if "id" in _words(own.name) and _PERSON_WORDS.intersection(_words(own.name))
        )
        readings += [
            _Reading(f"If the rater is {own.name}", table.flag("--rater", [own]), _LIKELIEST) for own in people
        ]
        readings.append(_Reading("If each row is another rater's", ["--no-rater"], _AS_READ))
    if rater is not None:
        readings += _other_readings(roles)
    return roles.doubt(f"it is not clear which column holds the {lacking}; say so with --{lacking}", readings)


def _plan_long(roles: _Roles) -> _Plan:
    """Rule 2: headers name the roles by their last word."""
    table, flags = roles.table, roles.flags
    rater = None if flags.no_rater else roles.one("rater")
    others = {*roles.free} - {*roles.claims("unit")[:1], *chain(*map(roles.claims, ("value", "trial", "standard")))}
    if rater is None and others and not flags.no_rater:
        raise _ask_about_long(roles, "rater", None)
    unit = _long_unit(roles)
    is_row_id = unit and not roles.told["unit"] and not unit[0].repeats()
    if not unit or (is_row_id and rater and any(_long_readings(roles, rater))):
        raise _ask_about_long(roles, "unit", rater)
    values = _long_values(roles, unit, rater)
    if not values and not (flags.export and roles.told["value"]):
        raise _ask_about_long(roles, "value", rater)
    feeds = [roles.feed(column, unit, rater or ("all" if flags.is_gage else None), column.name) for column in values]
    if flags.is_gage and len(values) > 1:
        feeds = [feed._replace(question="", trial=table.constant(str(n))) for n, feed in enumerate(feeds, 1)]
    feeds = roles.with_standard(feeds) if feeds else []
    spare = roles.spare(feeds)
    describing = [column for column in spare if not _varies_within(column, unit)]
    unused = [column for column in spare if column not in describing]
    as_read = table.flag("--value", values)
    _ask_about_standard(roles, [column for column in describing if roles.draws_on(column, values)], as_read)
    if flags.export:
        account = f"an export of {flags.export}" + (", less its skipped or rejected work" if flags.where else "")
        return _Plan("long", feeds, account, (), (), describing)
    named = {role: roles.claims(role) for role in ("by", "trial", "standard")}
    account = _account("one rating a row", table, unit=unit, rater=_known([rater]), value=values, **named, unused=spare)
    fuller = [
        _Reading(f"If {table.listing([own])} is part of the unit", table.flag("--unit", [*unit, own]))
        for own in unused[:6]
    ]
    return _Plan("long", feeds, account, as_read, unused, describing, others=lambda: [*fuller, *_other_readings(roles)])


def _ask_about_standard(roles: _Roles, columns: Sequence[_Column], as_read: Sequence[str]) -> None:
    """In a gage study without a standard, these columns could be it."""
    if roles.flags.is_gage and columns and not roles.claims("standard") and not roles.flags.names_ratings():
        table = roles.table
        readings = [
            _Reading(f"If {table.listing([own])} is the standard", table.flag("--standard", [own]), _LIKELIEST)
            for own in columns[:6]
        ]
        readings.append(_Reading("If there is none", as_read, _AS_READ))
        raise roles.doubt(f"{table.listing(columns)} could be the standard", readings)


def _plan_wide(roles: _Roles, parts: Mapping[_Column, Mapping[str, str]], are_names_free: bool = False) -> _Plan:
    """From each column of ratings, with its `rater` and any `question` or `trial`. A judge's column is a rater too."""
    table = roles.table
    parts = {**{column: {"rater": column.name} for column in roles.judges}, **parts}
    columns = [column for column in table.columns if column in parts]
    describing = roles.describing([column for column in roles.free if column not in parts] + columns)
    unit, feeds = roles.row_key([column for column in describing if column not in parts]), []
    for column in columns:
        own = parts[column]
        feed = roles.feed(column, unit, own["rater"].strip() or table.handles[column], own.get("question", "").strip())
        feeds.append(feed._replace(trial=table.constant(own["trial"])) if "trial" in own else feed)
    feeds = roles.with_standard(feeds) if feeds else []
    spare, is_grid = roles.spare(feeds), len({feed.question for feed in feeds}) > 1
    named = {role: roles.claims(role) for role in ("by", "trial", "standard", "count")}
    each = "trial" if roles.flags.is_gage and any("trial" in own for own in parts.values()) else "rater"
    account = _account(
        f"one column per {'question and rater' if is_grid else each}", table, unit=unit, **named, unused=spare
    )
    as_read = ["--layout", "wide"] if is_grid else table.flag("--raters", columns)
    unused = [column for column in spare if column not in describing]
    others = partial(_other_readings, roles)
    return _Plan(
        "wide", feeds, account, as_read, unused, [own for own in spare if own in describing], are_names_free, others
    )


def _as_raters(roles: _Roles, columns: Sequence[_Column]) -> dict[_Column, dict[str, str]]:
    """Each column is a rater; or in a gage study, if the headers say so, a trial."""
    slots = _trial_slots(columns) if roles.flags.is_gage and not roles.claims("trial") else {}
    if len(slots) == len(columns):
        return {column: {"rater": name, "trial": trial} for column, (name, trial) in slots.items()}
    return {column: {"rater": column.name} for column in columns}


def _plan_told_wide(roles: _Roles) -> _Plan:
    flags = roles.flags
    if flags.columns:
        shared = roles.shared_labels(roles.free)
        columns = [own for own in roles.free if _last_word(own.name) != "id" and not roles.is_text(own, shared)]
        parts = _pattern_splits([own for own in columns if own not in roles.claims("standard")], flags.columns)
        sizes = Counter(_label_key(own.get("question", "")) for own in parts.values())
        parts = {column: own for column, own in parts.items() if sizes[_label_key(own.get("question", ""))] > 1}
        if not parts:
            raise _UsageError(
                f"--columns fits no two columns of {roles.table.title}: {roles.table.listing(roles.free, 30)}"
            )
        return _plan_wide(roles, parts)
    if not flags.per_question:
        return _plan_wide(roles, _as_raters(roles, roles.raters))
    columns, size = roles.raters or roles.candidates(), flags.per_question
    if len(columns) % size:
        roles.table.fail(f"{len(columns)} columns cannot be parted into sets of {size}; name them with --raters")
    sets = [columns[start : start + size] for start in range(0, len(columns), size)]
    names = [
        " ".join(word for word in _words(own[0].name) if all(word in _words(column.name) for column in own))
        for own in sets
    ]
    if flags.opening.no_header or not all(names) or len(set(names)) < len(names):
        names = [str(number) for number in range(1, len(sets) + 1)]
    parts = {}
    for name, own in zip(names, sets):
        parts |= {column: {"question": name, "rater": f"rater {number}"} for number, column in enumerate(own, 1)}
    return _plan_wide(roles, parts)


def _series_reading(roles: _Roles, series: _Series) -> _Reading:
    questions = list(dict.fromkeys(split.question or "rating" for split in series.values()))
    if len(questions) == 1:
        return _raters_reading(roles.table, series)
    raters = _listing(dict.fromkeys(split.rater for split in series.values()), 4)
    pattern = next(split.pattern for split in series.values() if split.question)
    return _Reading(f"If the questions are {_listing(questions, 4)} and the raters {raters}", ["--columns", pattern])


def _the_series(roles: _Roles, columns: Sequence[_Column]) -> _Series | None:
    """Rule 3: the one series or grid whose headers tell who the raters are."""

    def questions_of(series: _Series) -> frozenset[frozenset[_Column]]:
        return frozenset(map(frozenset, _grouped([split.question for split in series.values()], series).values()))

    def ask(cause: str, series: Iterable[_Series] = ()) -> NoReturn:
        as_read = _Reading("If every column is a rater", roles.table.flag("--raters", columns), _AS_READ)
        raise roles.doubt(cause, [*(_series_reading(roles, own) for own in series), *_other_readings(roles), as_read])

    found = _find_series(columns)
    ways = ["person"] if "person" in found else [way for way in found if way != "unit" and not way.endswith("word")]
    rivals = list({questions_of(series): series for way in ways for series in found[way]}.values())
    if len(rivals) == 1:
        return rivals[0]
    if rivals:
        ask("more than one series of headers could be the raters", rivals[:8])
    if "unit" in found and roles.flags.layout is None:
        ask(f"the columns ({roles.table.listing(found['unit'][0], 3)}) are headed like units, not raters")
    grids = [own for way in ("first word", "last word") for own in found.get(way, ())]
    if grids or _stem_series(columns)[1:]:
        ask("the headers have two parts, and neither tells which is the rater", grids)
    return None


def _ask_about_strangers(
    roles: _Roles, raters: Sequence[_Column], odd: Sequence[_Column], cause: str, first: Iterable[_Reading] = ()
) -> None:
    """Ask whether the `odd` columns are raters too. The likeliest reading leaves out only them."""
    if not odd:
        return
    table = roles.table
    everyone = [column for column in table.columns if column in raters or column in odd]
    _ask_about_standard(roles, [own for own in odd if roles.draws_on(own, raters)], table.flag("--raters", everyone))
    names, claim = table.listing(odd), "are raters" if odd[1:] else "is a rater"
    without = _Reading(f"To leave out {names}", table.flag("--exclude", [*roles.excluded, *odd]), _LIKELIEST)
    as_read = _Reading(f"If {names} {claim} too", table.flag("--raters", everyone), _AS_READ)
    raise roles.doubt(f"{names} {cause}", [*first, without, *_other_readings(roles), as_read])


def _series_parts(series: _Series) -> dict[_Column, dict[str, str]]:
    if len({_label_key(split.question) for split in series.values()}) == 1:
        return {column: {"rater": column.name} for column in series}
    return {column: {"question": split.question or "rating", "rater": split.rater} for column, split in series.items()}


def _plan_series(roles: _Roles, parts: Mapping[_Column, Mapping[str, str]]) -> _Plan:
    """Ask if another column draws on the raters' labels. One headed by the bare stem is likely a member."""
    raters = list(parts)
    questions = _grouped([own.get("question") for own in parts.values()], raters).values()
    others = [column for column in roles.candidates() if column not in parts and len(roles.labels(column)) > 1]
    odd = [column for column in others if any(roles.draws_on(column, own) for own in questions)]
    first = _stem_readings(roles, [column for column in roles.table.columns if column in parts or column in odd])
    _ask_about_strangers(roles, raters, odd, "may be a rater, or an answer key: it draws on the raters' labels", first)
    return _plan_wide(roles, parts)


def _plan_free_names(roles: _Roles, columns: Sequence[_Column]) -> _Plan:
    """Rule 4: the columns that do not describe the unit must share their labels, and none may be named as a key."""
    if len(columns) + len(roles.judges) < 2 and not roles.flags.is_gage and (readings := list(_other_readings(roles))):
        raise roles.doubt("no two columns look like raters", readings)
    keys = [column for column in columns if _is_answer_key(column.name)]
    rest = [column for column in columns if column not in keys]
    if len(rest) > (not roles.flags.is_gage):  # beside one rater, a key is what that rater is held against
        _ask_about_strangers(roles, rest, keys, "is named like an answer key or a summary")
    family, *others = roles.families(columns) or [[]]
    _ask_about_strangers(
        roles, family, list(chain(*others)), f"does not share the labels of {roles.table.listing(family, 3)}"
    )
    plan = _plan_wide(roles, _as_raters(roles, columns), are_names_free=True)
    if roles.flags.is_gage and plan.feeds and plan.feeds[0].unit[0].repeats():
        _ask_about_standard(
            roles, [own for own in columns if not _varies_within(own, plan.feeds[0].unit)], plan.as_read
        )
    return plan


def _check_header_is_one(roles: _Roles, columns: Sequence[_Column]) -> None:
    if roles.flags.opening.no_header or roles.flags.layout or any(_role(own.name) for own in roles.table.columns):
        return
    typed, names = set(chain(*(column.texts for column in columns))), [column.name for column in columns]
    are_numbers = all(_rough_number(name) is not None for name in names) and all(map(roles.numbers, columns))
    if names and (are_numbers or 2 * len(typed.intersection(names)) >= len(set(names))):
        readings = [
            _Reading("If the file has no header", ["--no-header"], _LIKELIEST),
            _Reading("If it names the raters", ["--layout", "wide"], _AS_READ),
        ]
        raise roles.doubt("the first row looks like ratings, not a header", readings)


def _is_long(roles: _Roles) -> bool:
    """Whether a column names the rater. One headed `grader` beside rater1 and rater2 may instead be a rater itself."""
    people = roles.claims("rater")
    if not people or any(column.repeats() for column in roles.claims("unit")):
        return bool(people)
    others = [
        own for own in roles.candidates() if own is not people[0] and not _PERSON_WORDS.isdisjoint(_words(own.name))
    ]
    return not (others + roles.judges and roles.draws_on(people[0], others + roles.judges))


def _has_rater_a_row(roles: _Roles) -> bool:
    """Whether the first column names each rater once, beside columns with no role that share their labels."""
    first = roles.table.columns[0]
    if roles.claims("rater") != [first] or roles.claims("value") or any(map(_Column.repeats, roles.claims("unit")[:1])):
        return False
    if _combinations(first, *roles.claims("trial")) < len(first.codes):
        return False
    return len(roles.families([column for column in roles.candidates() if column is not first])) == 1


def _plan_by_evidence(roles: _Roles) -> _Plan:
    flags = roles.flags
    if flags.layout is None:
        if not flags.column_flags() and not flags.opening.no_header and _is_crossed(roles.table):
            return _plan_crossed(roles)
        if _is_long(roles):
            return _plan_turned(roles) if _has_rater_a_row(roles) else _plan_long(roles)
    columns = roles.candidates()
    _check_header_is_one(roles, columns)
    if flags.is_gage and not roles.claims("trial") and (slots := _trial_slots(columns)):
        return _plan_series(roles, _as_raters(roles, list(slots)))
    if not flags.opening.no_header and (series := _the_series(roles, columns)):
        return _plan_series(roles, _series_parts(series))
    if flags.layout is None and roles.claims("value") and any(column.repeats() for column in roles.claims("unit")):
        return _plan_long(roles)
    return _plan_free_names(roles, columns)


def _plan_table(roles: _Roles) -> _Plan:
    flags = roles.flags
    told = {"table": _plan_crossed, "counts": _plan_counts, "raters-in-rows": _plan_turned, "long": _plan_long}
    if flags.layout in told:
        return told[flags.layout](roles)
    if roles.raters or flags.columns or flags.per_question:
        return _plan_told_wide(roles)
    if roles.told["rater"] or flags.no_rater or (roles.told["value"] and flags.layout is None):
        return _plan_long(roles)
    return _plan_by_evidence(roles)


# ---- Several tables


_BATCHES = _Reading("If each table is a batch, with a column per rater", ["--layout", "wide"])


def _sole_rater(roles: _Roles) -> str | None:
    """The one rater that a table names, or "" if it names none. None if it names several."""
    flags = roles.flags
    if flags.layout or flags.columns or flags.per_question or flags.no_rater or len(roles.raters) > 1:
        return None
    if rater := roles.one("rater") if roles.told["rater"] or _is_long(roles) else None:
        names = set(filter(None, rater.texts))
        return None if len(names) > 1 else min(names, default="")
    ways = _find_series(roles.candidates())
    return None if ways.keys() & {"person", "name after", "names after", "name before"} else ""


def _by_header(roles: _Roles) -> dict[str, _Column]:
    """A table's columns by a name that other raters' tables would share: less the table's own name or rater."""
    own, columns = set(_words(roles.table.name)), {}
    for column in [*roles.free, *roles.told["value"], *roles.judges, *roles.raters]:
        is_nested = "." in column.name and roles.table.positions.name == _RECORD and "*" not in column.name
        split = _header_splits(column.name).get("person")
        words = _words(column.name.split(".")[-1] if is_nested else column.name)
        bare = _words(split.question) if split else [word for word in words if word not in own or _role(word)]
        columns[" ".join(bare) if " ".join(bare) not in columns and (bare or split) else column.name] = column
    return columns


def _keyed_cells(columns: Sequence[_Column], keys: Sequence[Sequence[_Name]]) -> Iterator[tuple[_Name, _Name]]:
    """Of a column in each table: the key of each row, with its cell."""
    return chain.from_iterable(zip(own, _row_keys([column])) for column, own in zip(columns, keys))


def _equal_cells(columns: Sequence[_Column], keys: Sequence[Sequence[_Name]]) -> tuple[int, int]:
    """Of the cells whose row has the key of an earlier one: how many equal that row's, and how many there are."""
    seen: dict[_Name, _Name] = {}
    equal = sum([seen.setdefault(key, text) == text for key, text in _keyed_cells(columns, keys)])
    return equal - len(seen), sum(map(len, keys)) - len(seen)


def _likeness(columns: Sequence[_Column], keys: Sequence[Sequence[_Name]]) -> float:
    return _share(*_equal_cells(columns, keys)) or 0.0


def _row_keys(key: Sequence[_Column]) -> Sequence[_Name]:
    columns = [_pick(column.keys, column.codes) for column in key]
    return columns[0] if len(columns) == 1 else list(zip(*columns))


def _row_numbers(table: _Table) -> _Column:
    return _Column("row", [f"row {number}" for number in range(1, len(table.lines) + 1)], range(len(table.lines)))


def _shared_keys(columns: Iterable[_Column]) -> set[str]:
    """The keys that more than one of the columns holds."""
    seen, shared = set[str](), set[str]()
    for column in columns:
        shared |= seen.intersection(column.keys)
        seen.update(column.keys)
    return shared


def _shared_share(columns: Sequence[_Column]) -> float:
    """How far the tables' columns hold the same keys: the best share of one's that another has, if each has some."""
    shared = _shared_keys(columns)
    shares = [len(shared.intersection(column.keys)) / len(column.keys) for column in columns]
    return max(shares) if min(shares) else 0


def _joins(tables: Sequence[_Roles], common: Iterable[Sequence[_Column]]) -> Iterator[list[list[_Column]]]:
    """Each key that could join the tables: a column that is distinct in each and mostly shared, or else the row."""
    is_by_row = False  # whether some key already pairs the rows in their order
    for columns in common:
        if not any(column.repeats() or "" in column.code_of for column in columns):
            is_aligned = all(column.keys == columns[0].keys for column in columns[1:])
            is_by_row = is_by_row or is_aligned
            if is_aligned or _shared_share(columns) > 0.5:
                yield [[column] for column in columns]
    if len({len(roles.table.lines) for roles in tables}) == 1 and not is_by_row:
        yield [[_row_numbers(roles.table)] for roles in tables]


def _common_columns(headers: Sequence[Mapping[str, _Column]]) -> dict[str, list[_Column]]:
    return {name: [own[name] for own in headers] for name in headers[0] if all(name in own for own in headers)}


def _are_displaced(columns: Sequence[_Column], keys: Sequence[Sequence[_Name]]) -> bool:
    """Whether a join pairs the rows of different units, as these columns name them. A mistyped name is no other's."""
    shared = _shared_keys(columns) - {""}
    seen: dict[_Name, _Name] = {}
    return any(text in shared and seen.setdefault(key, text) != text for key, text in _keyed_cells(columns, keys))


def _paired_names(tables: Sequence[_Roles], common: Iterable[Sequence[_Column]]) -> dict[str, list[_Column]]:
    """Pairs of leading columns that name the units together, as an interview and a turn do; by their --unit."""
    leading = [own for own in islice(common, 4) if all(map(_Column.repeats, own)) and _role(own[0].name) != "value"]
    found = {}
    for one, other in combinations(leading, 2):
        if all(_combinations(*pair) == len(pair[0].codes) for pair in zip(one, other)):
            joined = [_column_of("", map(_id_name, _row_keys(pair))) for pair in zip(one, other)]
            if len(joined[0].texts) > SCALE_POINTS and _shared_share(joined) > 0.8:
                found[tables[0].table.flag("--unit", [one[0], other[0]])[1]] = joined
    return found


def _ask_about_spelled_ids(roles: _Roles, columns: Sequence[_Column]) -> None:
    """About ids that the tables write in two ways, as when a spreadsheet turned 007 into 7. They would not meet."""
    spellings, shared = [set(column.keys) for column in columns], _shared_keys(columns)
    lone = [own - shared for own in spellings]
    if roles.spelling.exact or not any(lone):
        return
    loose = [{key.casefold().lstrip("0"): key for key in sorted(own)} for own in spellings]
    for own, keys in zip(spellings, lone):
        pairs = ((key, other.get(key.casefold().lstrip("0"))) for key in sorted(keys) for other in loose)
        for key, twin in pairs:
            if twin and twin not in own:
                cause = f"the tables spell an id as both {_quote(key)} and {_quote(twin)}; spell their ids alike"
                raise roles.doubt(cause, [_Reading("To take the ids as they are", ["--exact"], _AS_READ)])


def _best_join(tables: Sequence[_Roles], common: Mapping[str, Sequence[_Column]]) -> list[list[_Column]]:
    """Of the joins that fit, the one under which most cells are equal. A number is the last choice.

    A number does not fit if it parts the rows of a column that names units: one with many keys that the tables share.
    """
    if all(roles.told["unit"] and not roles.flags.export for roles in tables):
        return [[_row_numbers(r.table)] if r.told["unit"] == [r.table.positions] else r.told["unit"] for r in tables]
    first, table = tables[0], tables[0].table
    joins, pairs = list(_joins(tables, common.values())), _paired_names(tables, common.values())
    leads = {join[0][0] for join in joins}
    names = [own for own in common.values() if _role(own[0].name) == "unit" or first.is_text(own[0])]
    names = [own for own in names if len(own[0].texts) > SCALE_POINTS and (own[0] in leads or _shared_share(own) > 0.5)]

    def merit(join: list[list[_Column]]) -> tuple[bool, int, bool]:
        keys = list(map(_row_keys, join))
        is_number = join[0][0] not in table.columns or first.is_row_number(join[0][0])
        rivals = [own for own in names if is_number or (first.is_whole(join[0][0]) and not first.is_whole(own[0]))]
        fits = all(own[0] is join[0][0] or _likeness(own, keys) >= 0.5 for own in rivals)
        fits = fits and not any(_are_displaced(own, keys) for own in [*rivals, *(pairs.values() if is_number else ())])
        equal = sum(_equal_cells(own, keys)[0] for own in common.values()) if fits and joins[1:] else 0
        return fits, equal, not is_number

    merits = [(merit(join), join) for join in joins]
    (does_fit, *_), best = max(merits, key=itemgetter(0), default=((False,), None))
    if best and does_fit:
        return best
    if first.flags.is_gage and all(roles.claims("unit") for roles in tables):
        return [roles.claims("unit")[:1] for roles in tables]
    keys = sorted((own[0] for own in names or common.values()), key=lambda column: -len(column.texts))[:3]
    unfit = [join[0][0] for _, join in merits]
    readings = [_Reading(f"If {pair} name the unit", ["--unit", pair], _LIKELIEST) for pair in pairs]
    readings += [
        _Reading(
            f"If {table.listing([own])} names the unit",
            table.flag("--unit", [own]),
            _AS_READ if own in unfit else _LIKELIEST,
        )
        for own in keys
        if names or _role(own.name) == "unit" or not first.holds_labels(own)
    ]
    readings += [_Reading("If the rows are in one order", ["--unit", _LINE], _AS_READ)] if best else []
    cause = "the tables' rows do not line up, and no column is a distinct key that they share; name one with --unit"
    raise first.doubt(cause, [*readings, _BATCHES])


def _value_readings(columns: Iterable[_Column]) -> list[_Reading]:
    """The last column first, since ratings are added to a table; not by agreement, which an answer key would win."""
    names = sorted(dict.fromkeys(column.name for column in reversed(list(columns))), key=_is_answer_key)
    return [_Reading(f"If {name} holds the ratings", ["--value", _join_list([name])], _LIKELIEST) for name in names[:6]]


def _ask_about_strays(strays: Mapping[_Column, _Roles], matched: Iterable[_Column]) -> None:
    """About columns of a rater's table that draw on the others' labels, under a header that no other table has."""
    if not strays:
        return
    first, roles = next(iter(strays.items()))
    names, kept = (list(dict.fromkeys(column.name for column in own)) for own in (strays, matched))
    readings = [_Reading(f"If {name} holds the ratings", ["--value", _join_list([name])]) for name in names[:6]]
    beside = [column for column in roles.free if column.name in kept]
    without = roles.table.flag("--exclude", [*roles.excluded, *beside])
    readings += [_Reading(f"If the ratings are {_listing(names)}", without)] if beside else []
    readings += [_Reading(f"To leave out {_listing(names)}", ["--value", _join_list(kept)], _AS_READ)] if kept else []
    cause = f"{_quote(first.name)} draws on the other raters' labels, but they have no such column"
    raise roles.doubt(f"{cause}; head each question alike in every table, or name the ratings with --value", readings)


def _own_questions(
    tables: Sequence[_Roles], headers: Sequence[Mapping[str, _Column]], equal: Collection[str]
) -> list[dict[str, _Column]]:
    """For each rater's table, its questions: the columns that repeat their labels and are not equal in every table."""
    told, found = [column for roles in tables for column in roles.told["value"]], []
    for roles, own in zip(tables, headers):
        candidates = {*roles.candidates(), *roles.judges, *roles.raters}
        if _is_long(roles):
            candidates.discard(roles.claims("rater")[0])
        if len(roles.judges) == 1 and not told:
            candidates = set(roles.judges)
        elif told:
            candidates = set(roles.told["value"]) or {column for column in candidates if roles.draws_on(column, told)}
        elif not roles.flags.is_gage:
            candidates -= {column for name, column in own.items() if name in equal and _role(column.name) != "value"}
        found.append({name: column for name, column in own.items() if column in candidates})
    times = Counter(chain(*found))

    def is_akin(roles: _Roles, column: _Column) -> bool:
        others = [c for other, own in zip(tables, found) if other is not roles for c in own.values()]
        return len(roles.labels(column)) > 1 and roles.draws_on(column, others)

    lone = {c: roles for roles, own in zip(tables, found) for name, c in own.items() if times[name] == 1}
    strays = {column: roles for column, roles in lone.items() if is_akin(roles, column)}
    if lone and all(len(own) == 1 for own in found) and (len(lone) == len(tables) or strays == lone):
        return [{"": column} for own in found for column in own.values()]
    if told:
        return [{name: column for name, column in own.items() if column in told} for own in found]
    matched = [{name: column for name, column in own.items() if times[name] > 1} for own in found]
    if any(matched):
        _ask_about_strays(strays, chain(*(own.values() for own in matched)))
    return matched


def _plan_table_each(tables: Sequence[_Roles], names: Sequence[str]) -> _Plan:
    """A table for each rater."""
    headers = [_by_header(roles) | {column.name: column for column in roles.told["unit"]} for roles in tables]
    common = _common_columns(headers)
    ids = [column for roles in tables for column in roles.claims("unit")[:1]]
    if len(ids) == len(tables):  # they may be headed `id` in one table and `item_id` in another
        _ask_about_spelled_ids(tables[0], ids)
        if ids not in common.values():
            common[f"{ids[0].name}, as the unit"] = ids
    keys = _best_join(tables, common)
    headers = [{name: c for name, c in own.items() if c not in key} for own, key in zip(headers, keys)]
    rows = list(map(_row_keys, keys))
    equal = {name for name, own in common.items() if own[0] not in keys[0] and _likeness(own, rows) == 1}
    questions, feeds, titles = _own_questions(tables, headers, equal), [], dict[str, str]()
    for roles, name, key, own in zip(tables, names, keys, questions):
        found = [
            roles.feed(column, key, name, titles.setdefault(header, column.name)) for header, column in own.items()
        ]
        feeds += roles.with_standard(found) if found else []
    first, table = tables[0], tables[0].table
    if not feeds:
        readings = [
            _Reading(f"If {table.listing([own])} holds the ratings", table.flag("--value", [own]))
            for own in first.candidates()[:6]
        ]
        raise first.doubt(
            "the tables share no column of labels on which they differ; name it with --value", [*readings, _BATCHES]
        )
    describing = [column for name, column in headers[0].items() if name in equal and name not in questions[0]]
    unused = [column for column in first.spare(feeds) if column not in describing]
    shape = f"a table per rater, joined on {table.listing(keys[0])}"
    if blank := [roles.table.title for roles, own in zip(tables, questions) if not own]:
        shape += f", less {_listing(blank, 4)}, where no ratings were found"
    account = _account(shape, table, describing=describing, unused=unused)
    as_read = ["--value", _join_list(dict.fromkeys(feed.value.name for feed in feeds if not feed.is_standard))]

    def others() -> Iterator[_Reading]:
        for key, *_ in _joins(tables, common.values()):
            if key[0] in table.handles:
                yield _Reading(f"If {table.listing(key)} names the unit", table.flag("--unit", key))
        yield _BATCHES

    return _Plan("tables", feeds, account, as_read, unused, describing, True, others)


def _check_beside_key(roles: _Roles, unit: Sequence[_Column], model: _Feed) -> None:
    """The ids must be spelled alike; and unless --unit named them, a text that both tables have must bear them out."""
    for pair in zip(model.unit, unit):
        _ask_about_spelled_ids(roles, pair)
    for own in () if roles.told["unit"] else filter(roles.is_text, roles.free):
        for theirs in model.table.find(_join_list([own.name]))[:1]:
            if _shared_share([theirs, own]) > 0.5 and _are_displaced(
                [theirs, own], [*map(_row_keys, (model.unit, unit))]
            ):
                name = roles.table.listing([own])
                readings = [
                    _Reading(f"If {name} names the unit", roles.table.flag("--unit", [own]), _LIKELIEST),
                    _Reading("If the tables are joined rightly", roles.table.flag("--unit", unit), _AS_READ),
                ]
                cause = f"under one {roles.table.listing(unit)}, its {name} differs from that in {model.table.title}"
                raise roles.doubt(cause, readings)


def _feeds_beside(roles: _Roles, name: str, pooled: _Plan) -> list[_Feed]:
    """One rater's table, such as a judge's, beside tables that name their raters. It takes their unit and questions."""
    model, table = pooled.feeds[0], roles.table
    unit = roles.told["unit"] or table.find(model.table.flag("", model.unit)[1]) or roles.claims("unit")[:1]
    if not unit or (unit == [table.positions] and list(table.lines) != list(model.table.lines)):
        raise roles.doubt(
            f"no column is known to hold the unit, as {model.table.listing(model.unit)} does in {model.table.title}", []
        )
    _check_beside_key(roles, unit, model)
    columns = roles.told["value"] or [column for column in [*roles.candidates(), *roles.judges] if column not in unit]
    questions = {_label_key(feed.question): feed.question for feed in pooled.feeds}
    if len(questions) > 1:
        matched = {own: questions[_label_key(own.name)] for own in columns if _label_key(own.name) in questions}
        lacking = [feed.value for feed in pooled.feeds if feed.question not in matched.values()]
        strays = [own for own in columns if own not in matched and roles.draws_on(own, lacking)]
        _ask_about_strays(dict.fromkeys(strays, roles), matched)
        return [roles.feed(own, unit, name, question) for own, question in matched.items()]
    if roles.judges and not roles.told["value"]:
        return [roles.feed(own, unit, own.name, model.question) for own in roles.judges]
    drawing = [column for column in columns if roles.draws_on(column, [feed.value for feed in pooled.feeds])]
    values = drawing or [column for column in columns if _role(column.name) == "value"] or columns
    if len(values) != 1:
        raise roles.doubt("it is not clear which column holds the value; say so with --value", _value_readings(values))
    return [roles.feed(values[0], unit, name, model.question)]


def _pooled(plans: Sequence[_Plan]) -> _Plan:
    """Tables that name their raters. If each has one question, it is the same; a unit known by its line is its own."""
    is_single = all(len({feed.question for feed in plan.feeds}) == 1 for plan in plans)
    feeds = []
    for feed in chain(*(plan.feeds for plan in plans)):
        is_by_line = len(plans) > 1 and feed.unit[0].name in (_LINE, _RECORD)
        unit = [feed.table.constant(feed.table.name), *feed.unit] if is_by_line else feed.unit
        feeds.append(feed._replace(unit=unit, question=plans[0].feeds[0].question if is_single else feed.question))
    return plans[0]._replace(feeds=feeds)


def _is_panel(roles: _Roles, tables: Sequence[_Roles]) -> bool:
    """Whether, beside a judge's table, this one has a column per human: they share their labels, but no header."""
    judges = _split_list(roles.flags.judge or "")
    if not judges or roles.judges or any(_matching([roles.table.name], name) for name in judges):
        return False
    columns = roles.candidates()
    if len(columns) < 2 or len(roles.families(columns)) > 1:
        return False
    theirs = {name for other in tables if other is not roles for name in _by_header(other)}
    return all(name not in theirs for name, column in _by_header(roles).items() if column in columns)


def _plan_tables(tables: Sequence[_Roles]) -> _Plan:
    """Tables that name their raters are pooled. One that names none, or only the one that all name, is a rater."""
    if len(tables) == 1:
        return _plan_table(tables[0])
    names = [None if _is_panel(roles, tables) else _sole_rater(roles) for roles in tables]
    singles = {}
    for roles, name in zip(tables, names):
        if name is not None:
            own = roles.judges[0].name if len(roles.judges) == 1 else roles.table.name
            singles[roles] = name if name and len(set(names)) > 1 else own
    if len(singles) == len(tables):
        return _plan_table_each(tables, list(singles.values()))
    pooled = _pooled([_plan_table(roles) for roles, name in zip(tables, names) if name != ""])
    alone = [roles for roles, name in zip(tables, names) if name == "" and pooled.feeds]
    beside = [feed for roles in alone for feed in _feeds_beside(roles, singles[roles], pooled)]
    added = _listing((roles.table.title for roles in alone), 4)
    account = f"{pooled.account}, joined with {added}" if added else pooled.account
    return pooled._replace(feeds=[*pooled.feeds, *beside], account=account)


# ---- Exports

_STUDIO, _ANSWER = "annotations.*.", "annotations.*.result.*."
_PRODIGY = _Flags(unit="_input_hash", rater="_annotator_id|_session_id", export="Prodigy")
_EXPORTS = [  # the paths that tell an export, and the flags that read it; {q} stands for each question
    (
        ["HITId", "WorkerId", "AssignmentStatus"],
        _Flags(unit="HITId", rater="WorkerId", value="Answer*", where=["AssignmentStatus!=Rejected"], export="MTurk"),
    ),
    (
        [_ANSWER + "from_name"],
        _Flags(
            unit="id",
            rater="|".join(_STUDIO + path for path in ("completed_by.email", "completed_by.id", "completed_by")),
            question=_ANSWER + "from_name",
            value="|".join(f"{_ANSWER}value.{kind}" for kind in ("choices", "rating", "number", "taxonomy")),
            where=[_STUDIO + "was_cancelled!=true"],
            export="Label Studio",
        ),
    ),
    (["_input_hash", "answer", "accept"], _PRODIGY._replace(value="accept|options.accept", where=["answer=accept"])),
    (["_input_hash", "answer", "label"], _PRODIGY._replace(value="answer", question="label", where=["answer!=ignore"])),
    (["_input_hash", "answer"], _PRODIGY._replace(value="answer", where=["answer!=ignore"])),
    (
        ["{q}.responses.users.*"],
        _Flags(
            unit="id",
            rater="{q}.responses.users.*",
            value="{q}.responses.*",
            where=["{q}.responses.status.*=submitted"],
            export="Argilla",
        ),
    ),
    (
        ["responses.{q}.*.user_id"],
        _Flags(
            unit="id",
            rater="responses.{q}.*.user_id",
            value="responses.{q}.*.value",
            where=["responses.{q}.*.user_id!="],
            export="Argilla, with any drafts",
        ),
    ),
]


def _export_flags(paths: Collection[str], told: _Flags) -> dict[str, _Flags]:
    """For each question of an export, the flags that read it, under those that the user gave."""
    for signature, usual in _EXPORTS:
        before, has_question, after = signature[0].partition("{q}")
        fitting = (path for path in paths if path.startswith(before) and path.endswith(after))
        questions = [path[len(before) : -len(after)] for path in fitting] if has_question else [""]
        if questions and (has_question or all(path in paths for path in signature)) and not (told.rater and told.value):
            found = {}
            for question in questions:
                own: dict[str, Any] = {
                    role: text.replace("{q}", question) for role, text in usual.column_flags().items()
                }
                own |= told.column_flags()
                where = [*(condition.replace("{q}", question) for condition in usual.where), *told.where]
                found[question] = told._replace(**own, where=where, export=usual.export)
            return found
    return {"": told}


def _kept_rows(table: _Table, flags: _Flags) -> _Table:
    for (name, is_wanted), values in _conditions(flags.where).items():
        columns = table.find(name)
        if not columns and not flags.export:
            raise _UsageError(
                f"--where: {table.title} has no column {_quote(name)}: {table.listing(table.columns, 30)}"
            )
        for column in columns[:1]:
            kept = [(_label_key(text) in values) == is_wanted for text in column.texts]
            if not any(kept) and not flags.export:
                raise _UsageError(
                    f"no row of {table.title} matches --where; {name} is {_listing(sorted(column.texts))}"
                )
            table = table.only(_pick(kept, column.codes))
    return table


def _named_paths(flags: _Flags) -> tuple[str, ...]:
    texts = [*flags.column_flags().values(), flags.raters or ""]
    return (*chain(*map(_split_list, texts)), *(name for name, _ in _conditions(flags.where)))


def _first_paths(source: _Source, name: str, flags: _Flags) -> Collection[str]:
    """The headers of a table, or the paths into the first records of JSON."""
    if not source.is_archive() and _is_json(source, source.head()):
        records = chain.from_iterable(records for _, records in _json_records(source))
        return dict.fromkeys(chain(*map(_leaf_paths, islice(records, 200))))
    tables, _ = _tables(source, name, flags.opening, _named_paths(flags))
    return [column.name for column in tables[0].columns if column.name != "_input_hash"]


def _question_tables(sources: Sequence[_Source], flags: _Flags) -> tuple[dict[str, list[_Roles]], list[_Note]]:
    """Every table, with its flags. Where an export or --question parts the rows by question, a table for each."""
    stems = [re.sub(r"(\.\w+)?(\.gz)?$", "", source.name, count=1) for source in sources]
    names = _short_names(stems if len(set(stems)) == len(stems) else [source.name for source in sources])
    found, notes = defaultdict(list), []
    for source, name in zip(sources, names):
        for question, own in _export_flags(_first_paths(source, name, flags), flags).items():
            tables, remarks = _tables(source, name, own.opening, _named_paths(flags if own.export == "MTurk" else own))
            notes += remarks
            for table in tables:
                if not table.lines:
                    raise _TooLittleData(f"{table.title} has no rows below its header")
                for part, rows in _parted_by_question(_kept_rows(table, own), own).items():
                    found[question or part].append(_Roles(rows, own))
    return found, notes


def _parted_by_question(table: _Table, flags: _Flags) -> dict[str, _Table]:
    column = next(iter(table.find(flags.question or "")), None)
    if column is None:
        return {"": table} if table.lines else {}
    _check_range("the number of questions", len(column.texts), 0, 1000)
    keys = list(map(_label_key, column.texts))
    shown, _ = _merged_spellings(dict(zip(column.texts, keys)), lambda: column.uses)
    return {text: table.only(_pick([own == key for own in keys], column.codes)) for key, text in shown.items()}


def _check_judges(tables: Sequence[_Roles]) -> None:
    """Refuse a judge whose name occurs nowhere, before any doubt about a column that may be the one meant."""
    columns = [column for roles in tables for column in roles.table.columns]
    texts = [*(roles.table.name for roles in tables), *(own.name + own.joined for own in columns)]
    for name in _split_list(tables[0].flags.judge or ""):
        if not any(all(word in text.casefold() for word in _words(name)) for text in texts):
            names = tables[0].table.listing(tables[0].free, 30)
            raise _UsageError(f"--judge: no file, column or rater is named {_quote(name)}. The columns are: {names}")


def _plan(questions: Mapping[str, Sequence[_Roles]], name: str) -> _Plan:
    if judged := [roles for tables in questions.values() for roles in tables if roles.flags.judge]:
        _check_judges(judged)
    plans = {}
    for question, tables in sorted(questions.items(), key=lambda pair: _natural(pair[0])):
        for role, text in tables[0].flags.column_flags().items():
            lacking = [roles for roles in tables if not roles.told[role]]
            if lacking and (len(lacking) == len(tables) or role in ("by", "count")):
                table = lacking[0].table
                names = table.listing(table.columns, 30)
                raise _UsageError(f"--{role}: {table.title} has no column {_quote(text)}. Its columns are: {names}")
        plans[question] = _plan_tables(tables)
    feeds = []
    for question, plan in plans.items():
        is_single = len({feed.question for feed in plan.feeds}) == 1
        feeds += [
            feed._replace(question=_id_name((question, "" if question and is_single else feed.question)))
            for feed in plan.feeds
        ]
    if not feeds:
        raise _TooLittleData(f"{name}: no column holds ratings; name one with --value or --raters")
    return next(iter(plans.values()))._replace(feeds=feeds)


# ==================================================================================================
# 15. Gathering
# ==================================================================================================
# Every plan goes through one gatherer, a question at a time.


class _Second(NamedTuple):
    """A second honest reading of the values."""

    words: str
    flags: Sequence[str]
    ratings: _Ratings


class _Group(NamedTuple):
    """The input of one result. `metric` is the one that was asked for, or else the one that fits."""

    name: str | None
    question: str
    by: tuple[str, ...]
    metric: str
    ratings: _Ratings
    seconds: Sequence[_Second] = ()


class _Study(NamedTuple):
    """Everything that was read."""

    plan: _Plan
    groups: Sequence[_Group]
    raters: Sequence[_Name]
    units: int
    paired_units: int
    missing: int
    notes: Sequence[_Note]

    def kappas(self) -> list[float]:
        """Fleiss's kappa for each group, under the distance in use."""
        distances = (_METRICS[group.metric](group.ratings.scale) for group in self.groups)
        return _known(_FleissFit(group.ratings.tallies, own).kappa for group, own in zip(self.groups, distances))


def _asked_metrics(text: str | None) -> dict[str, str]:
    """From --metric: the metric of each question that it names, and under "" that of the rest."""
    pairs = (item.rpartition("=") for item in _split_list(text or ""))
    return {_label_key(name): _choose("--metric", metric, dict(zip(_METRICS, _METRICS))) for name, _, metric in pairs}


def _named_raters(flag: str, text: str | None, names: Sequence[str], columns: Collection[str] = ()) -> list[str]:
    """The raters that a flag lists. An item may instead name one of the `columns`, which the plan has dealt with."""
    found = []
    for wanted in [text] if text and text in names else _split_list(text or ""):
        own = _pick(names, _matching(names, wanted))
        if not own and not _matching(list(columns), wanted):
            raise _UsageError(f"{flag}: there is no rater {_quote(wanted)}. The raters are: {_listing(names, 40)}")
        found += own
    return list(dict.fromkeys(found))


def _exclusion(flags: _Flags, names: Sequence[str]) -> _Reading:
    excluded = _join_list([*_split_list(flags.exclude or ""), *names])
    return _Reading(f"To leave out {_listing(names)}", ["--exclude", excluded], _LIKELIEST)


def _ask_about_keys(plan: _Plan, flags: _Flags, humans: Sequence[str]) -> None:
    """About a rater, in cells or in the name of a table, who is named like an answer key."""
    keys = list(filter(_is_answer_key, humans))
    if keys and len(humans) - len(keys) > (0 if flags.is_gage else 1):
        places = ((feed.table, feed.rater.first_row(keys)) for feed in plan.feeds if feed.rater)
        table, row = next(place for place in places if place[1] is not None)
        cause = f"the rater {_listing(map(_quote, keys))} is named like an answer key or a summary"
        if flags.is_gage:
            cause += ", but is among the appraisers; give a standard a column of its own"
        as_read = _Reading("If that is a rater like the others", ["--raters", "*"], _AS_READ)
        raise _Doubt(f"{table.place(row)}: {cause}", [_exclusion(flags, keys), as_read])


def _chosen_feeds(plan: _Plan, flags: _Flags) -> list[_Feed]:
    """The feeds with only the raters who count."""
    names = sorted({name for feed in plan.feeds if feed.rater and not feed.is_standard for name in feed.rater.texts})
    handles = [pair for table in {feed.table for feed in plan.feeds} for pair in table.handles.items()]
    columns = {name for column, handle in handles for name in (column.name, handle)}
    told, judges = flags.raters or flags.humans, _named_raters("--judge", flags.judge, names)
    kept = set(_named_raters("--raters", told, names, columns) or names)
    if plan.layout == "wide" and told and all(feed.table.find(told) for feed in plan.feeds):
        kept = set(names)  # the plan took just those columns
    kept = kept.union(judges).difference(_named_raters("--exclude", flags.exclude, names, columns))
    if plan.layout != "wide" and not told and len(kept) < 1000:
        _ask_about_keys(plan, flags, sorted(kept.difference(judges)))
    if len(kept) == len(names):
        return list(plan.feeds)
    wanted, feeds = set(map(_label_key, kept)), []
    for feed in plan.feeds:
        if feed.rater and not feed.is_standard:
            feed = feed.only(_pick([_label_key(name) in wanted for name in feed.rater.texts], feed.rater.codes))
        feeds.append(feed)
    return [feed for feed in feeds if feed.table.lines]


def _check_rows(feeds: Sequence[_Feed], plan: _Plan, flags: _Flags) -> None:
    """Refuse a row that lacks a used cell, has no unit or rater, or is named as a total or a header."""
    are_named = flags.names_ratings() and (flags.unit or flags.raters)
    for table, own in _grouped([feed.table for feed in feeds], feeds).items():
        for column in dict.fromkeys(chain(*(feed.used() for feed in own))):
            if _LACKING in column.code_of:
                cause = f"the row ends before the column {table.listing([column])}"
                table.fail(f"{cause}. Keep a separator for each empty cell", column.first_row([_LACKING]))
        first = own[0]
        keys = {"unit": first.unit, "rater": _known([first.rater]), "group": first.by, "trial": _known([first.trial])}
        for role, columns in keys.items():
            for column in filter(table.columns.__contains__, columns):
                if role in ("unit", "rater") and not are_named:
                    _ask_about_odd_rows(column, own, plan)
                _ask_about_blanks(table, column, role, plan, flags.spelling)


def _ask_about_blanks(table: _Table, column: _Column, role: str, plan: _Plan, spelling: _Spelling) -> None:
    """Under a missing id, unrelated ratings would pair. If many are missing, the column is likely no key."""
    words = _MISSING if plan.layout == "long" and role == "unit" and spelling.missing is None else ()
    row = column.first_row({"", *words})
    if row is None:
        return
    text, readings = column.texts[column.codes[row]], []
    if 5 * column.uses[text] <= max(len(column.codes), 5):
        readings.append(_Reading("To leave out such rows", ["--where", f"{table.handles[column]}!={text}"], _LIKELIEST))
    elif plan.layout == "long":
        readings += plan.others()
    if plan.layout == "wide" and role == "unit":
        readings.append(_Reading("If each row is a unit of its own", ["--unit", _LINE], _AS_READ))
    cause = f"the {role} is empty or missing, under {table.listing([column])}; fill it in on every row"
    raise _Doubt(f"{table.place(row)}: {cause}", readings)


def _ask_about_odd_rows(column: _Column, feeds: Sequence[_Feed], plan: _Plan) -> None:
    """A row of totals holds numbers, and a second header cells that no other row has.

    So a word that is rated, and happens to be `mean` or `sample`, raises no doubt.
    """
    table, values = feeds[0].table, [feed.copies or feed.value for feed in feeds]
    headings = [name for name in column.texts[:2] if _role(name) == "unit" and len(_words(name)) <= 2]
    for name in _summary_names(column.texts, column.joined) + headings:
        row = column.first_row([name]) or 0
        cells = Counter(own.texts[own.codes[row]] for own in values)
        if name in headings:
            is_new = all(sum(own.uses.get(cell, 0) for own in values) == times for cell, times in cells.items())
            is_odd, kind = is_new and _looks_like_names(list(cells)), "a second header"
        else:
            is_odd, kind = any(map(str.isdigit, "".join(cells))), "a row of totals or a summary"
        if is_odd:
            unit = [own for own in feeds[0].unit if own in table.handles]  # none, if the headers name the units
            told = [*(table.flag("--unit", unit) if unit else []), *(plan.as_read or table.flag("--value", values))]
            readings = [
                _Reading("To leave that row out", ["--where", f"{table.handles[column]}!={name}"], _LIKELIEST),
                _Reading("If it is a row like the others", told, _AS_READ),
            ]
            raise _Doubt(f"{table.place(row)}: {_quote(name)} looks like {kind}", readings)


def _as_label_sets(feeds: Sequence[_Feed]) -> list[_Feed]:
    """For --duplicates set: each rater's several rows on a unit become one, which lists their labels."""
    gathered = []
    for feed in feeds:
        keys = _row_keys(_known([*feed.by, *feed.unit, feed.rater]))
        members, kept = _grouped(keys, feed.value.cells()), [turn == 1 for turn in _turns(keys)]
        gathered.append(feed.only(kept)._replace(value=_column_of(feed.value.name, map(_as_text, members.values()))))
    return gathered


def _number_units(feeds: Sequence[_Feed]) -> tuple[Sequence[Any], list[Sequence[int]]]:
    """The key of each unit, in first-seen order; and for each feed, the unit of each row. A group leads its key."""
    keys = list(dict.fromkeys((*feed.by, *feed.unit) for feed in feeds))
    if len(set(map(len, keys))) > 1:
        cause = "the tables name their units, or groups, by different numbers of columns"
        feeds[0].table.fail(f"{cause}; give each column a name of its own, and name the key with --unit")
    if len(keys) == len(keys[0]) == 1 and keys[0][0].keys is keys[0][0].texts:  # the column has numbered them already
        return keys[0][0].texts, [keys[0][0].codes] * len(feeds)
    numbering = _numbering()
    codes = {key: _pick(numbering, _row_keys(key)) for key in keys}
    return list(numbering), [codes[(*feed.by, *feed.unit)] for feed in feeds]


def _fuller_key(feeds: Sequence[_Feed], layout: str) -> list[_Column]:
    """Up to three further columns for the key. Each is the one under which most ratings stand alone and pair."""
    firsts = list({feed.table: feed for feed in feeds if feed.rater and not feed.is_standard}.values())
    values = set() if layout == "tables" else {feed.value for feed in feeds}  # a table's may include a key
    taken = {*values, *firsts[0].by, *firsts[0].unit, firsts[0].rater, firsts[0].trial}
    spare = [own for own in firsts[0].table.columns if own not in taken and 1 < len(own.texts) < len(own.codes)]
    names = [own.name for own in spare if own.name and all(len(feed.table.find(own.name)) == 1 for feed in firsts)][:40]

    def paired(more: Sequence[str]) -> int:
        ratings: set[tuple[_Name, _Name]] = set()
        for feed in firsts:
            units = _row_keys([*feed.by, *feed.unit, *chain(*map(feed.table.find, more))])
            ratings.update(zip(units, _row_keys(_known([feed.rater, feed.trial]))))
        sizes = Counter(unit for unit, _ in ratings).values()
        return len(ratings) if layout == "wide" else sum(size for size in sizes if size > 1)

    key: list[str] = []
    for _ in range(3 if names else 0):
        best = max(names, key=lambda name: paired([*key, name]))
        key += [best] if paired([*key, best]) > paired(key) else []
    return [firsts[0].table.find(name)[0] for name in key]


def _duplicate_readings(feeds: Sequence[_Feed], layout: str, flags: _Flags) -> Iterator[_Reading]:
    """First the further key column that would mend it."""
    feed, table = feeds[0], feeds[0].table
    if more := _fuller_key(feeds, layout):
        name, unit = table.listing(more), [column for column in feed.unit if column in table.handles]
        readings = [
            _Reading(f"If {name} is part of the unit", table.flag("--unit", [*unit, *more]), _LIKELIEST),
            _Reading(f"For a result for each {name}", table.flag("--by", [*feed.by, *more]), _LIKELIEST),
        ]
        yield from readings[::-1] if _last_word(more[0].name) in _QUESTION_WORDS else readings
    if layout == "wide":
        yield _Reading("If each row is a unit of its own", ["--unit", _LINE], _LIKELIEST)
        if len({own.rater.texts[0] for own in feeds if own.rater}) < len(feeds):
            yield _Reading("If each question has 2 adjacent columns", ["--per-question", "2"])
    key = _known([*feed.by, *feed.unit, feed.rater])
    if not flags.is_gage:
        if _combinations(feed.value, *key) > 1.1 * _combinations(*key):  # a slip is rarer than that
            yield _Reading("If a rater's rows make a set of labels", ["--duplicates", "set"], _LAST_RESORT)
        for which in ("first", "last"):
            yield _Reading(f"To keep the {which} rating", ["--duplicates", which], _LAST_RESORT)


_Coded = tuple[Sequence[int], Sequence[int]]  # the rater that each code stands for, and the code in each row


class _Gatherer:
    """The feeds of one question, with their units and raters numbered."""

    def __init__(self, feeds: Sequence[_Feed], flags: _Flags, layout: str = "wide") -> None:
        self.feeds, self.flags, self.layout = feeds, flags, layout
        self.keys, self.units = _number_units(feeds)
        people = [feed.rater for feed in feeds if feed.rater and not feed.is_standard]
        keys = {name: flags.spelling.key(name) for column in people for name in column.texts}
        shown, self.rater_merges = _merged_spellings(keys, lambda: _summed(column.uses for column in people))
        codes = dict(zip(sorted(shown), count()))
        self.names = _pick(shown, codes)
        self._rater_of = {name: codes[key] for name, key in keys.items()}
        self.raters: Sequence[_Name] = self.names
        self._givers = list(map(self._people, feeds))
        if flags.is_gage:
            self.raters, self._givers = self._number_slots()

    def _people(self, feed: _Feed) -> _Coded:
        if feed.rater is None or feed.is_standard:
            return [0], bytes(len(feed.value.codes))
        return _pick(self._rater_of, feed.rater.texts), feed.rater.codes

    def _number_slots(self) -> tuple[list[_Slot], list[_Coded]]:
        """In a gage study each trial is a rater. Without a column of trials, repeats are numbered as they appear."""
        rows = [list(zip(units, _pick(*givers))) for units, givers in zip(self.units, self._givers)]
        unnumbered = (own for own, feed in zip(rows, self.feeds) if not (feed.trial or feed.is_standard))
        turns = map(str, _turns(chain(*unnumbered)))
        numbering, codes = _numbering(), []
        for feed, own in zip(self.feeds, rows):
            trials = _pick([_label_key(text) for text in feed.trial.texts], feed.trial.codes) if feed.trial else turns
            slots = [(-1, "")] * len(own) if feed.is_standard else zip(map(itemgetter(1), own), trials)
            codes.append(_pick(numbering, slots))
        ordered = sorted(numbering, key=lambda slot: (slot[0], _natural(slot[1])))
        moves = _pick(dict(zip(ordered, count())), numbering)
        names = [_Slot(self.names[who], trial) if who >= 0 else _STANDARD for who, trial in ordered]
        return names, [(moves, own) for own in codes]

    def _rows(self) -> Iterator[tuple[_Feed, Sequence[int], Iterable[tuple[int, int, int]]]]:
        """Each feed; the rater behind each code; and in each row the unit, the rater's code and the text's."""
        for feed, units, (raters, codes) in zip(self.feeds, self.units, self._givers):
            yield feed, raters, zip(units, codes, feed.value.codes)

    def uses(self) -> Mapping[str, int]:
        return _summed(feed.value.uses for feed in self.feeds)

    def located(self, fault: _BadText) -> _Doubt:
        """The fault, at the first row that has it."""
        found = ((feed, row) for feed in self.feeds if (row := feed.value.first_row(fault.texts)) is not None)
        feed, row = min(found, key=lambda pair: pair[1], default=(self.feeds[0], None))
        text = min(fault.texts) if row is None else feed.value.texts[feed.value.codes[row]]
        return fault.at(feed.table.place(row), text)

    def values(self, spelling: _Spelling, is_numeric: bool) -> _Values:
        first, *others = (feed.value.texts for feed in self.feeds)
        texts = list(dict.fromkeys(chain(first, *others))) if others else first
        values = _read_values(texts, spelling._replace(separator=self.feeds[0].table.separator), is_numeric, self.uses)
        if self.layout in ("table", "counts"):
            return values._replace(scale=values.scale._replace(is_declared=True))
        return values

    def sizes(self) -> list[int]:
        """How many units each key stands for; nothing if each is one."""
        sizes: dict[int, int] = {}
        for feed, units in zip(self.feeds, self.units):
            sizes.update(zip(units, _counts_in(feed.table, feed.units)) if feed.units else ())
        return [sizes.get(unit, 1) for unit in range(len(self.keys))] if sizes else []

    def _cells(self, values: _Values, sizes: Sequence[int]) -> list[list[int]]:
        """Each unit's cells, in the order of the rows. This one loop serves every layout and order."""
        width = len(self.raters) or 1
        cells: list[list[int]] = [[] for _ in self.keys]
        for feed, raters, rows in self._rows():
            starts = [None if value is None else value * width for value in map(values.of_text.get, feed.value.texts)]
            for unit, giver, text in dict.fromkeys(rows) if feed.is_standard else rows:
                if (start := starts[text]) is not None:
                    cells[unit].append(start + raters[giver])
        return [own if size else [] for own, size in zip(cells, sizes)] if 0 in sizes else cells

    def _counted(self, values: _Values) -> _Ratings:
        rows = [[0] * len(values.scale.labels) for _ in self.keys]
        for feed, units in zip(self.feeds, self.units):
            if len(set(units)) < len(units):
                feed.table.fail("this unit already has a row of counts", _turns(units).index(2))
            if (value := values.of_text.get(feed.value.texts[0])) is not None:
                for unit, copies in zip(units, _counts_in(feed.table, feed.copies or feed.value)):
                    rows[unit][value] += copies
        return _merge_counts(map(tuple, rows), self.sizes(), self.keys, values.scale)

    def ratings(self, values: _Values) -> _Ratings:
        if self.layout == "counts":
            return self._counted(values)
        sizes, width = self.sizes(), len(self.raters)
        ratings = _merge_units(self._cells(values, sizes), sizes, self.keys, values.scale, self.raters)
        if not ratings.repeats_a_rater():
            return ratings
        if self.flags.duplicates not in ("first", "last"):
            raise self._ask_about_duplicate(values)
        step = -1 if self.flags.duplicates == "first" else 1
        kept = [list({cell % width: cell for cell in own[::step]}.values()) for own in self._cells(values, sizes)]
        return _merge_units(kept, sizes, self.keys, values.scale, self.raters)

    def _ask_about_duplicate(self, values: _Values) -> AgreementError:
        seen: dict[tuple[int, int], tuple[_Feed, int, int]] = {}
        for feed, raters, rows in self._rows():
            for row, (unit, giver, text) in enumerate(rows):
                value, rater = values.of_text.get(feed.value.texts[text]), raters[giver]
                if value is None:
                    continue
                earlier, first, was = seen.setdefault((unit, rater), (feed, row, value))
                if (earlier, first) == (feed, row) or (feed.is_standard and was == value):
                    continue
                here, name = feed.table.place(row), _quote(_id_name(self.keys[unit]))
                before = (
                    f"line {feed.table.lines[first]}" if earlier.table is feed.table else earlier.table.place(first)
                )
                if feed.is_standard:
                    return AgreementError(f"{here}: part {name} has more than one standard; see {before}")
                cause = f"{_quote(_id_name(self.raters[rater]))} rated {name} twice: here and on {before}"
                return _Doubt(f"{here}: {cause}", _duplicate_readings(self.feeds, self.layout, self.flags))
        return AgreementError("a rater rated a unit twice")


def _ask_about_codes(gatherer: _Gatherer, values: _Values, metric: str) -> None:
    """Under a numeric distance, ask about a value that is set apart from the scale."""
    points = values.scale.points
    if apart := set() if values.scale.is_declared else set(_set_apart(points)):
        odd = [text for text, value in values.of_text.items() if points[value] in apart]
        gatherer.flags.spelling.ask_if_missing(odd, "lies apart from the rest of the scale")
    if metric == "ratio" and points and points[0] < 0:
        negative = (text for text, value in values.of_text.items() if points[value] < 0)
        _refuse(negative, "is negative, which the ratio metric refuses; use --metric interval")


def _lonely_rater(ratings: _Ratings) -> int | None:
    """One who has ten or more ratings, and shares no label with any other."""
    width, tallies = len(ratings.raters), ratings.tallies
    shared = {value for value, other in tallies.coincidences if value == other and tallies.coincidences[value, value]}
    if sum(number for value, number in tallies.margins.items() if value not in shared) < 10:
        return None
    cells = [divmod(cell, width) for cell in set().union(*ratings.kinds)]
    users = Counter(value for value, _ in cells)
    sharing = {rater for value, rater in cells if users[value] > 1}
    loads = (
        (rater, sum(_pick(ratings.counts, own))) for rater, own in ratings.by_rater().items() if rater not in sharing
    )
    return next((rater for rater, load in loads if load >= 10), None) if len(sharing) < width else None


def _ask_about_lonely_rater(gatherer: _Gatherer, ratings: _Ratings) -> None:
    """As when one rater wrote TRUE where the others wrote 1."""
    flags = gatherer.flags
    is_settled = flags.own_labels or flags.spelling.exact or ratings.scale.is_declared or flags.is_gage
    if len(ratings.raters) > 1 and not is_settled and (rater := _lonely_rater(ratings)) is not None:
        name, values = str(ratings.raters[rater]), sorted(set(ratings.by_rater()[rater].values()))
        labels = _listing(_pick(ratings.scale.labels, values), 5)
        cause = f"{_quote(name)} shares no label ({labels}) with any other rater; spell them alike"
        readings = [_exclusion(flags, [name]), _Reading("If the labels really differ", ["--own-labels"], _AS_READ)]
        raise _Doubt(f"{gatherer.feeds[0].table.title}: {cause}", readings)


def _ask_about_slips(gatherer: _Gatherer, values: _Values) -> None:
    """In a gage study, a standard that is never a decision, or a decision that is never a standard."""

    def used(is_standard: bool) -> set[int]:
        feeds = (feed for feed in gatherer.feeds if feed.is_standard == is_standard)
        return set(_known(values.of_text.get(text) for feed in feeds for text in feed.value.texts))

    flags, table, truths, decisions = gatherer.flags, gatherer.feeds[0].table, used(True), used(False)
    if any(feed.is_standard for feed in gatherer.feeds) and not truths:
        table.fail("the column of the standard is empty; fill it in, or remove it")
    if len(truths) > 1 and len(decisions) > 1 and truths.isdisjoint(decisions):
        table.fail("the standard and the decisions share no label; spell them alike")
    if not truths or truths == decisions or flags.good or flags.spelling.order:
        return
    uses, labels = gatherer.uses(), values.scale.labels
    _, odd = min((uses[text], text) for text, value in values.of_text.items() if value in truths ^ decisions)
    passing = [label for label in labels if _fold(str(label)) in _PASS_WORDS]
    readings = [
        _Reading(f"If it is no slip, and {own} passes", ["--good", _join_list([own])], _AS_READ) for own in passing
    ]
    if not passing and values.scale.points:
        readings.append(_Reading("If it is no slip", ["--order", _join_list(labels)], _AS_READ))
    kinds = ("standard", "decision") if values.of_text[odd] in truths else ("decision", "standard")
    way = "Mend it; or if it is no slip, name the passing values with --good"
    raise _BadText([odd], "is a {} but never a {}. ".format(*kinds) + way, readings)


def _ask_about_passing(labels: Sequence[str], choices: Iterable[Sequence[str]]) -> _Doubt:
    readings = [_Reading(f"To pass {_listing(own)}", ["--good", _join_list(own)], _LIKELIEST) for own in choices]
    return _Doubt(f"which value passes a part? Name it with --good; the standard has: {_listing(labels)}", readings)


def _passing_values(ratings: _Ratings, good: Sequence[str] | None) -> list[int]:
    """The values that pass a part: those that are named, or else the plain word among the standard's."""
    labels = [str(label) for label in ratings.scale.labels]
    standard = ratings.by_rater().get(ratings.raters.index(_STANDARD), {}) if _STANDARD in ratings.raters else {}
    if good is not None:
        values = {_label_key(label): value for value, label in enumerate(labels)}
        return [_choose("the passing value, --good,", _label_key(label), values) for label in good]
    truths = sorted(set(standard.values()))
    plain = [value for value, label in enumerate(labels) if _label_key(label) in _PASS_WORDS and truths]
    if plain and ratings.scale.is_declared and 0 < plain[0] <= plain[-1] < len(labels) - 1:  # `excellent` may pass too
        raise _ask_about_passing(labels, [labels[plain[0] :], labels[: plain[-1] + 1], _pick(labels, plain)])
    if len(truths) == 2 and len(set(plain).intersection(truths)) != 1:
        raise _ask_about_passing(_pick(labels, truths), ([labels[value]] for value in reversed(truths)))
    return plain


def _second_readings(
    gatherer: _Gatherer, spelling: _Spelling, values: _Values, usual: Sequence[str]
) -> Iterator[_Second]:
    """Under the nominal distance: N/A may be a real code, and 99 among 1 to 5 may be none.

    NA is what R writes, so it looks typed only beside blanks. `usual` has the study's words for missing.
    """
    texts = set(chain(*(feed.value.texts for feed in gatherer.feeds)))
    typed = sorted(text for text in texts if text.upper() == "N/A" or (text.upper() == "NA" and "" in texts))
    apart = set(_set_apart(values.scale.points))
    codes = [text for text, value in values.of_text.items() if values.scale.points[value] in apart] if apart else []
    readings = (
        (typed, [text for text in usual if text not in typed], "is a label"),
        (codes, [*usual, *codes], "means missing"),
    )
    for odd, missing, meaning in readings:
        if odd and spelling.missing is None and not spelling.order:
            with suppress(_Doubt):
                ratings = gatherer.ratings(gatherer.values(spelling._replace(missing=missing), False))
                yield _Second(f"If {_listing(map(_quote, odd))} {meaning}", ["--missing", _join_list(missing)], ratings)


def _split_groups(gatherer: _Gatherer, whole: _Group) -> Iterator[_Group]:
    """A group for each value of the --by columns."""
    depth, sizes = len(gatherer.feeds[0].by), gatherer.sizes() or [1] * len(gatherer.keys)
    if not depth:
        yield whole
        return
    names = [key[depth:] if len(key) > depth + 1 else key[depth] for key in gatherer.keys]
    members = _grouped([key[:depth] for key in gatherer.keys], count())
    for by in sorted(members, key=_natural):
        first, *others = (
            ratings._replace(units=names).part(members[by], _pick(sizes, members[by]))
            for ratings in (whole.ratings, *(second.ratings for second in whole.seconds))
        )
        seconds = [second._replace(ratings=ratings) for second, ratings in zip(whole.seconds, others)]
        yield _Group(_id_name((whole.name, *by)), whole.question, by, whole.metric, first, seconds)


def _read_question(
    gatherer: _Gatherer, name: str | None, asked: str | None, usual: Sequence[str]
) -> tuple[_Group, list[_Note]]:
    flags, spelling = gatherer.flags, gatherer.flags.spelling
    is_weighted = flags.weights in _WEIGHTS and flags.weights is not None
    if name is not None and spelling.order:  # among several questions, an order is for those that use its labels
        used = {spelling.key(text) for feed in gatherer.feeds for text in feed.value.texts}
        spelling = spelling._replace(order=()) if used.isdisjoint(map(spelling.key, spelling.order)) else spelling
    try:
        values = gatherer.values(spelling, is_weighted or (asked is not None and _METRICS[asked].is_ordered))
        ratings = gatherer.ratings(values)
        metric = asked or ("interval" if is_weighted else _fitting_metric(ratings))
        if flags.is_gage:
            _ask_about_slips(gatherer, values)
        if is_weighted or _METRICS[metric].is_ordered:
            _ask_about_codes(gatherer, values, metric)
        elif metric == "nominal":
            _ask_about_lonely_rater(gatherer, ratings)
    except _BadText as fault:
        raise gatherer.located(fault) from None
    is_nominal = metric == "nominal" and not is_weighted
    seconds = list(_second_readings(gatherer, spelling, values, usual)) if is_nominal else []
    merges = {"raters": gatherer.rater_merges, "labels": values.merges}
    notes = [_info("merged", f"Merged {what}: read {', '.join(own[:50])}.") for what, own in merges.items() if own]
    return _Group(name, gatherer.feeds[0].question, (), metric, ratings, seconds), notes


def _rater_blocks(group: _Group) -> list[list[int]]:
    """Join the sets of raters that agree best, until the mean kappa across is under a quarter of the best pair's."""
    ratings, distance = group.ratings, _METRICS[group.metric](group.ratings.scale)
    given, kappas = ratings.by_rater(), {}
    for a, b in combinations(given, 2):
        fit = _CohenFit(_cross_tab(given[a], given[b], ratings.counts), distance)
        kappas[a, b] = kappas[b, a] = fit.kappa if fit.units >= _PAIR_UNITS else None

    def across(pair: tuple[list[int], list[int]]) -> float:
        known = _known(kappas[a, b] for a in pair[0] for b in pair[1])
        return _mean(known) if known else floor  # raters who never meet show nothing

    floor, blocks = max([0, *_known(kappas.values())]) / 4, [[rater] for rater in given]
    while len(blocks) > 1 and (across(best := max(combinations(blocks, 2), key=across)) >= floor or not floor):
        blocks = [sorted(best[0] + best[1]), *(block for block in blocks if block not in best)]
    return blocks


def _misread(plan: _Plan, cause: str, readings: Iterable[_Reading] = ()) -> _Doubt:
    as_read = _Reading("If the file is as read", plan.as_read, _AS_READ)
    cause = f"{plan.feeds[0].table.title} was read as {plan.account}, but {cause}"
    return _Doubt(cause, [*readings, *plan.others(), as_read])


def _ask_about_blocks(plan: _Plan, group: _Group, flags: _Flags) -> None:
    names = [str(name) for name in group.ratings.raters]
    judges = _named_raters("--judge", flags.judge, names)
    humans = ([name for name in _pick(names, block) if name not in judges] for block in _rater_blocks(group))
    if len(blocks := list(filter(None, humans))) > 1:
        panels = [block for block in blocks if block[1:]]
        rank = _LIKELIEST if len(panels) == 1 and len(blocks) == 2 else _BY_AGREEMENT
        readings = [
            _Reading(f"If the raters are {_listing(own)}", ["--raters", _join_list(own)], rank) for own in panels
        ]
        listed = "; ".join(_listing(block, 5) for block in blocks[:5])
        raise _misread(plan, f"the columns fall into blocks that hardly agree: {listed}", readings)


def _ask_about_frequencies(plan: _Plan, flags: _Flags) -> None:
    table = plan.feeds[0].table
    evidence, spare = _Evidence(table, flags.spelling), [*plan.unused, *plan.describing, *plan.feeds[0].unit]
    whole = [own for own in spare if _role(own.name) != "unit" and own in table.columns and evidence.is_whole(own)]
    if counts := [column for column in whole if not evidence.is_row_number(column)]:
        readings = [_count_reading(table, column, _LIKELIEST) for column in counts[:3]]
        raise _misread(plan, "no two rows are alike, as in a table of frequencies", readings)


def _backstop(study: _Study, flags: _Flags) -> None:
    """Rule 5: a misread usually gives agreement at chance, or raters in blocks, or rows that are all unlike."""
    plan, rows, first = study.plan, len(study.plan.feeds[0].table.lines), study.groups[0]
    is_suspect = plan.are_names_free or plan.unused or (plan.layout == "wide" and len(study.raters) >= rows)
    if is_suspect and not (flags.layout or flags.duplicates) and max(study.kappas(), default=1) <= AT_CHANCE:
        raise _misread(plan, "then the raters agree no more than by chance, which usually means a misread")
    if plan.layout != "wide" or len(study.groups) > 1:
        return
    if plan.are_names_free and study.units >= 20 and 2 < len(first.ratings.raters) <= 30 and not flags.is_gage:
        _ask_about_blocks(plan, first, flags)
    if first.metric == "nominal" and len(first.ratings.kinds) == rows and not flags.count:
        _ask_about_frequencies(plan, flags)


def _unit_counts(wholes: Sequence[_Ratings], depth: int) -> tuple[int, int]:
    """The distinct units, and those that could be paired. The first `depth` parts of a key name its group."""
    if not depth and all(ratings.units is wholes[0].units for ratings in wholes):
        return sum(wholes[0].counts), sum(wholes[0].tallies.pairable.counts)
    sizes: dict[_Name, int] = {}
    for ratings in wholes:
        keys = (key[depth:] if isinstance(key, tuple) else key for key in ratings.units)
        for key, size in zip(keys, _pick(_pick(ratings.tallies.sizes, ratings.tally_of), ratings.kind_of)):
            sizes[key] = max(size, sizes.get(key, 0))
    return len(sizes), sum(size > 1 for size in sizes.values())


def _missing_count(feeds: Iterable[_Feed], spelling: _Spelling) -> int:
    missing = 0
    for column in (feed.value for feed in feeds if not (feed.is_standard or feed.units or feed.copies)):
        if len(given := spelling.given(column.texts)) < len(column.texts):
            missing += len(column.codes) - sum(_pick(column.uses, given))
    return missing


def _gather_questions(plan: _Plan, flags: _Flags, usual: Sequence[str], spelling: _Spelling) -> _Study:
    flags, feeds = flags._replace(spelling=spelling), plan.feeds
    questions = _grouped(["" if flags.is_gage else _label_key(feed.question) for feed in feeds], feeds)
    metrics = _asked_metrics(flags.metric)
    for unknown in metrics.keys() - questions.keys() - {""}:
        raise _UsageError(f"--metric: there is no question {_quote(unknown)} among {_listing(questions)}")
    groups, wholes, notes, raters = list[_Group](), [], list[_Note](), dict[_Name, None]()
    for key, own in questions.items():
        gatherer, name = _Gatherer(own, flags, plan.layout), own[0].question if len(questions) > 1 else None
        whole, remarks = _read_question(gatherer, name, metrics.get(key) or metrics.get(""), usual)
        groups += _split_groups(gatherer, whole)
        wholes.append(whole.ratings)
        notes += [note._replace(group=name) for note in remarks]
        raters |= dict.fromkeys(gatherer.names)
    units, paired = _unit_counts(wholes, len(feeds[0].by))
    return _Study(plan, groups, list(raters), units, paired, _missing_count(feeds, spelling), notes)


def _gather(plan: _Plan, flags: _Flags) -> _Study:
    if flags.is_gage and any(feed.rater is None or plan.layout == "table" for feed in plan.feeds):
        reading = _Reading("If these are decisions", ["--layout", "wide"], _AS_READ)
        raise _Doubt(f"{plan.feeds[0].table.title}: a gage study needs decisions, not counts", [reading])
    feeds = _chosen_feeds(plan, flags)
    if not feeds:
        raise _TooLittleData(f"{plan.feeds[0].table.title}: no rater is left; see --raters and --exclude")
    _check_rows(feeds, plan, flags)
    plan = plan._replace(feeds=_as_label_sets(feeds) if flags.duplicates == "set" else feeds)
    usual = flags.spelling.missing_among([text for feed in feeds for text in feed.value.texts])
    study = _with_missing_settled(partial(_gather_questions, plan, flags, usual), flags.spelling, usual)
    if plan.as_read and not flags.names_ratings():
        _backstop(study, flags)
    return study


def _read_study(sources: Sequence[_Source], flags: _Flags) -> _Study:
    _check_distinct(sources)
    questions, notes = _question_tables(sources, flags)
    study = _gather(_plan(questions, sources[0].name), flags)
    return study._replace(notes=[*notes, *study.notes])


# ==================================================================================================
# 16. Reading runs
# ==================================================================================================
# A path is a *log*. An adapter, listed in `_HARNESSES`, turns it into finished *launches*, or into a
# stream of replies. No other code knows a harness's name.

_USUAL_FIELDS = {
    "id": "id task_id doc_id instance_id question_id item_id sample_id example_id problem_id qid uid idx index",
    "score": "correct is_correct passed pass resolved score reward acc accuracy exact_match success",
    "reply": "reply completion response output generation model_output predicted_text",
    "extracted": "extracted extracted_answer parsed parsed_answer pred prediction predicted",
    "target": "target gold expected reference ground_truth",
    "label": "task subject category",
    "trial": "trial epoch",
    "system": "model system",
    "wording": "question",
}
_FIELD_FLAGS = {
    "id": "--id-field",
    "score": "--correct-field",
    "reply": "--reply-field",
    "extracted": "--extracted-field",
    "label": "--label-field",
    "trial": "--trial-field",
    "system": "--system-field",
    "cluster": "--cluster",
}
_SCORE_WORDS = {
    **dict.fromkeys(["true", "t", "yes", "y", "correct", "right", "pass", "passed"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "incorrect", "wrong", "fail", "failed"], 0.0),
}
_LEFT_OUT = ("id missing", "score missing", "unscored", "score not understood", "duplicate id")

# The rows of one run: a column for each of `line`, `id` and `score`, and any of `label`, `stratum`, `cluster`,
# and the fingerprints `question` (which must be equal under one id), `wording` (should be) and `prompt`.
_Rows = dict[str, list[Any]]


class _Request(NamedTuple):
    """What the flags say about reading runs. `fields` has the paths that they gave, by role."""

    fields: Mapping[str, Sequence[str]]
    where: Sequence[str] = ()
    encoding: str = "utf-8-sig"
    opening: _Opening = _Opening()
    reduces: bool = True  # whether a harness's reducer makes one run of its epochs

    def wants(self, *names: str) -> bool:
        """Whether a score that goes by any of these names was chosen, or none was."""
        return "score" not in self.fields or not set(self.fields["score"][0].split("|")).isdisjoint(names)


class _Launch(NamedTuple):
    """One system's runs on one score, and what its log knows of them."""

    log: _Log
    score: str
    runs: Mapping[str, _Rows]  # by the name of the repeat, oldest first
    account: str  # how it was read
    system: str = ""
    sources: Sequence[_Source] = ()  # if not all of the log's
    lower_is_better: bool = False
    weights: Mapping[_Name, float] = {}  # of each stratum; none if all items weigh alike
    headline: float | None = None  # the score that the harness recorded
    is_whole: bool = True
    remark: str = ""
    names_score: bool = False  # whether the account does


class _Said(NamedTuple):
    """Some replies, by column. A column that the log lacks is empty."""

    labels: Sequence[object]
    ids: Sequence[str]
    replies: Sequence[object]
    extracted: Sequence[object]
    targets: Sequence[object] = ()
    scores: Sequence[object] = ()


def _field(records: Sequence[_Record], path: str) -> list[Any]:
    try:
        return list(map(itemgetter(path), records))
    except KeyError:
        return [_dig(record, path, _ABSENT) for record in records]


def _ids(columns: Sequence[list[Any]]) -> list[Any]:
    """An id per record: a text, or a tuple of texts. It is empty when any part is missing."""
    parts = list(map(_id_texts, columns))
    return list(parts[0]) if len(parts) == 1 else [key if all(key) else "" for key in zip(*parts)]


def _fingerprint(value: object) -> int | None:
    """A number that stands for a text within this process, so that the text need not be kept."""
    return None if value is None or value is _ABSENT else hash(_as_text(value))


def _as_mapping(value: object) -> _Record:
    return value if isinstance(value, dict) else {}


def _as_list(value: object) -> list[Any]:
    return value if isinstance(value, list) else []


def _as_figure(value: object) -> float | None:
    return float(value) if isinstance(value, (int, float)) and abs(value) <= MAX_MAGNITUDE else None


def _json_beside(source: _Source, name: str) -> Any:
    path = os.path.join(os.path.dirname(source.path), name)
    return _read_json(_Source(path)) if os.path.isfile(path) else None


def _grid_records(source: _Source, request: _Request) -> Iterator[_Records]:
    known = {*" ".join(_USUAL_FIELDS.values()).split(), *map(_fold, chain(*request.fields.values()))}
    for grid in _grids(source, lambda row: len(known.intersection(_fold(cell[:50]) for cell in row)), request.opening):
        for name in (name for name, times in Counter(map(_fold, grid.header)).items() if name in known and times > 1):
            source.fail(f"several columns are named {_quote(name)}; rename all but one")
        is_series = len(grid.header) == 2 and not grid.header[0]  # pandas leaves the index unnamed
        keys = ["index", grid.header[1]] if is_series else grid.header
        for batch in grid.batches:
            for name, cells in zip(keys, batch.columns):
                if _LACKING in cells and _fold(name) in known:
                    source.fail(f"the row ends before the column {_quote(name)}", batch.lines[cells.index(_LACKING)])
            yield batch.lines, [dict(zip(keys, row)) for row in zip(*batch.columns)]


def _is_inspect_archive(source: _Source) -> bool:
    if not source.is_archive():
        return False
    with source.stored() as stream:
        return "xl/workbook.xml" not in _Archive(source, stream).members


class _Log:
    """One path on the command line. It gives the records that --where keeps, and notices a field that none has."""

    def __init__(self, path: str, name: str, files: Sequence[str], request: _Request) -> None:
        self.path, self.name, self.request = path, name, request
        self.sources = [_source(file, request.encoding) for file in files]
        self.passed_over: set[str] = set()  # the tasks that held no replies
        self._conditions = _conditions(request.where)
        told = (paths for role, paths in request.fields.items() if role != "score")  # an adapter looks for the score
        self._unseen = set(chain((path for path, _ in self._conditions), *told))
        self._paths: dict[str, None] = {}  # of the first records
        self._values: dict[str, set[str]] = defaultdict(set)  # some that the fields of --where take

    def raw(self, source: _Source, heading: _Record | None = None) -> Iterator[_Records]:
        if not source.is_archive() and _is_json(source, source.head()):
            return _json_records(source, heading)
        return _grid_records(source, self.request)

    def kept(self, batches: Iterable[_Records]) -> Iterator[_Records]:
        for lines, records in batches:
            self._paths = self._paths or dict.fromkeys(chain(*map(_flattened, records[:20])))
            self._unseen -= {path for path in self._unseen if _field(records, path).count(_ABSENT) < len(records)}
            for (path, is_wanted), values in self._conditions.items():
                texts = _id_texts(_field(records, path))
                self._values[path].update(texts[: 20 - len(self._values[path])])
                is_kept = _pick({text: (_label_key(text) in values) == is_wanted for text in set(texts)}, texts)
                lines, records = list(compress(lines, is_kept)), list(compress(records, is_kept))
            if records:
                yield lines, records

    def each(self, batches: Iterable[_Records]) -> Iterator[tuple[int, _Record]]:
        return chain.from_iterable(zip(*batch) for batch in self.kept(batches))

    def told(self, record: _Record, role: str, usual: object = None) -> Any:
        """A harness's record under a flag's field, if one was given."""
        paths = self.request.fields.get(role)
        if paths and role == "id":
            return _ids([[_dig(record, path)] for path in paths])[0]
        return _dig(record, paths[0]) if paths else usual

    def add(self, rows: _Rows, line: int, record: _Record, **found: object) -> None:
        """Append one item of a harness's log."""
        for role in self.request.fields.keys() & {"id", "label", "cluster"}:
            found[role] = self.told(record, role)
        for role, value in {"line": line, **found}.items():
            rows.setdefault(role, []).append(value)

    def refuse(self, cause: str) -> NoReturn:
        raise _UsageError(f"{cause}. Its fields are: {_listing(self._paths, 40)}")

    def check(self, found_any: bool) -> None:
        if self._unseen and self._paths:
            self.refuse(f"no row of {self.path} has the field {_quote(min(self._unseen))}")
        if not found_any and self._values:
            values = "; ".join(f"{path} is {_listing(sorted(own))}" for path, own in self._values.items())
            raise _UsageError(f"no row of {self.path} matches --where. Among its rows, {values}")
        if not self._paths:
            raise _TooLittleData(
                f"{self.path} holds no rows. Give a file with a record for each item, or a harness's folder"
            )
        if not found_any:
            score = self.request.fields.get("score")
            self.refuse(f"no row of {self.path} has a score {_quote(score[0]) if score else 'of a known metric'}")


class _Heard(NamedTuple):
    """One reply in a harness's log."""

    record: _Record
    id: _Name
    reply: object
    extracted: object = None
    parser: str = ""  # the filter or scorer that read it
    repeat: str = ""
    target: object = None
    score: object = None


def _said(log: _Log, found: Iterable[_Heard]) -> Iterator[_Said]:
    """The replies in batches, under any fields that flags named."""
    rows = (
        (
            _id_name((heard.parser, _as_text(log.told(heard.record, "label")))),
            _id_name(log.told(heard.record, "id", heard.id)) + heard.repeat,
            log.told(heard.record, "reply", heard.reply),
            log.told(heard.record, "extracted", heard.extracted),
            heard.target,
            heard.score,
        )
        for heard in found
    )
    while batch := list(islice(rows, 64)):
        yield _Said(*zip(*batch))


# ---- A file of the user's own


def _usual_fields(log: _Log, keys: Iterable[str], roles: Iterable[str]) -> dict[str, list[str]]:
    """For each role, the fields that a flag named, or else all that have a usual name, likeliest first."""
    told = log.request.fields
    present = {_fold(key): key for key in sorted(keys, reverse=True) if key not in chain(*told.values())}
    return {
        role: list(told.get(role) or [present[name] for name in _USUAL_FIELDS.get(role, "").split() if name in present])
        for role in roles
    }


def _own_columns(log: _Log, roles: Sequence[str]) -> tuple[list[int], dict[str, list[Any]]]:
    """The line of each row, and every field that could have one of these roles, wherever it first appears."""
    lines: list[int] = []
    columns: dict[str, list[Any]] = {}
    keys: set[str] = set()
    for numbers, records in log.kept(log.raw(log.sources[0])):
        if not keys.issuperset(own := set().union(*records)):
            keys |= own
            for path in chain(*_usual_fields(log, keys, roles).values()):
                columns.setdefault(path, [_ABSENT] * len(lines))
        for path, column in columns.items():
            is_wording = path == "question" and "id" not in log.request.fields
            column += map(_fingerprint, _field(records, path)) if is_wording else _field(records, path)
        lines += numbers
    return lines, columns


def _choose_score_field(log: _Log, paths: Sequence[str], columns: Mapping[str, list[Any]]) -> str:
    if not paths or columns[paths[0]].count(_ABSENT) == len(columns[paths[0]]):
        name = _quote(paths[0]) if paths else "with a usual name"
        log.refuse(f"{log.path} has no score field {name}; name it with --correct-field")
    if _fold(paths[0]) != "correct" and any(columns[path] != columns[paths[0]] for path in paths[1:]):
        readings = [
            _Reading(f"If the score is {_quote(path)}", ["--correct-field", path], _LIKELIEST) for path in paths
        ]
        raise _Doubt(f"{log.path}: {' and '.join(map(_quote, paths))} differ, and could each be the score", readings)
    return paths[0]


def _choose_id_fields(
    log: _Log, paths: Sequence[str], columns: Mapping[str, list[Any]]
) -> tuple[Sequence[str], str | None]:
    """The fields of the id; and another usual one, which must name the same items."""
    if not paths:
        log.refuse(f"{log.path} has no id field with a usual name; name it with --id-field")
    rival = next((path for path in paths[1:] if _fold(path).endswith("_id")), None)
    if "id" in log.request.fields or rival is None:
        return paths if "id" in log.request.fields else paths[:1], None
    first, second = _ids([columns[paths[0]]]), _ids([columns[rival]])
    if not len(set(first)) == len(set(second)) == len(set(zip(first, second))):
        readings = [
            _Reading(f"If {_quote(paths[0])} names the item", ["--id-field", paths[0]], _LIKELIEST),
            _Reading(
                f"If {_quote(rival)} does, and its rows are samples",
                ["--id-field", rival, "--average-duplicates"],
                _LIKELIEST,
            ),
        ]
        raise _Doubt(f"{log.path}: {_quote(paths[0])} and {_quote(rival)} could each name the item", readings)
    return paths[:1], rival


def _own_launches(log: _Log) -> Iterator[_Launch]:
    """A file may hold several systems and trials. Their usual fields count only if they tell repeated ids apart."""
    roles = "id", "score", "label", "cluster", "trial", "system", "wording"
    lines, columns = _own_columns(log, roles)
    log.check(bool(lines))
    fields = _usual_fields(log, columns, roles)
    score = _choose_score_field(log, fields["score"], columns)
    ids, rival = _choose_id_fields(log, fields["id"], columns)
    rows: _Rows = {"line": lines, "id": _ids(_pick(columns, ids)), "score": columns[score]}
    rows |= {role: columns[fields[role][0]] for role in ("label", "cluster") if fields[role]}
    if rival or fields["wording"]:
        rows["wording"] = list(_id_texts(columns[rival])) if rival else columns[fields["wording"][0]]
    parts: dict[str, Sequence[str]] = {}
    for role in (role for role in ("system", "trial") if fields[role]):
        own, before = _id_texts(columns[fields[role][0]]), len(set(zip(rows["id"], *parts.values())))
        if role in log.request.fields or (
            before < len(lines) and before < len(set(zip(rows["id"], own, *parts.values())))
        ):
            parts[role] = own
    named = {"id": ids, "score": [score], **{role: fields[role][:1] for role in ("label", "cluster", *parts)}}
    account = ", ".join(f"{role} from {' + '.join(map(_quote, paths))}" for role, paths in named.items() if paths)
    if not parts:
        yield _Launch(log, score, {"": rows}, account, names_score=True)
        return
    members = _grouped(zip(*(parts.get(role) or repeat("") for role in ("system", "trial"))), count())
    for system, keys in _grouped(map(itemgetter(0), members), members).items():
        runs = {
            key[1] and f"trial {key[1]}": {role: _pick(own, members[key]) for role, own in rows.items()}
            for key in sorted(keys, key=_natural)
        }
        yield _Launch(log, score, runs, account, system, names_score=True)


def _own_replies(log: _Log) -> Iterator[_Said]:
    """In one pass, unless the fields of the reply and the answer first appear late."""
    roles, keys, fields = ("id", "reply", "extracted", "target", "score", "label"), set[str](), dict[str, list[str]]()
    batches = log.kept(log.raw(log.sources[0]))
    for index, batch in enumerate(batches):
        fields = _usual_fields(log, keys := keys.union(*batch[1]), roles)
        if fields["reply"] and fields["extracted"]:
            batches = log.kept(log.raw(log.sources[0])) if index else chain([batch], batches)
            break
    for role in (role for role in ("reply", "extracted") if fields and not fields[role]):
        log.refuse(f"{log.path} has no {role} field with a usual name; name it with {_FIELD_FLAGS[role]}")
    for lines, records in batches:
        paths = log.request.fields.get("id") or fields["id"][:1]
        ids = _ids([_field(records, path) for path in paths]) if paths else [""] * len(lines)
        if not (all(ids) and isinstance(ids[0], str)):
            ids = [_id_name(key) or f"line {line}" for key, line in zip(ids, lines)]
        labels, *rest = (
            _field(records, fields[role][0]) if fields[role] else ()
            for role in ("label", "reply", "extracted", "target", "score")
        )
        yield _Said(labels, ids, *rest)


# ---- lm-evaluation-harness


def _lm_eval_name(path: str) -> tuple[str, str] | None:
    """The task and the timestamp in the name of an lm-evaluation-harness file."""
    pattern = r"samples_(.+)_(\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d(?:\.\d+)?)\.jsonl?(?:\.gz)?"
    match = re.fullmatch(pattern, os.path.basename(path))
    return (match[1], match[2]) if match else None


def _lm_eval_rounds(paths: Sequence[str]) -> dict[str, list[str]]:
    """The files of each run. If tasks were launched apart and equally often, the k-th of each is run k."""
    names = {path: _lm_eval_name(path) or ("", "") for path in paths}
    ordered = sorted(paths, key=names.__getitem__)
    tasks = list(_grouped((names[path][0] for path in ordered), ordered).values())
    stamps = _grouped((names[path][1] for path in ordered), ordered)
    if len(set(map(len, tasks))) > 1 or (len(stamps) < len(names) and len(tasks) < len(names)):
        return dict(sorted(stamps.items()))
    return {names[run[0]][1]: list(run) for run in zip(*tasks)}


def _is_lm_eval(record: _Record, _heading: _Record) -> bool:
    return "doc_id" in record and any(
        isinstance(record.get(key), list) for key in ("resps", "filtered_resps", "metrics")
    )


def _lm_eval_results(source: _Source) -> _Record:
    """What the harness wrote beside the samples: results_TIME.json, or NAME_TIME.json."""
    _, stamp = _lm_eval_name(source.path) or ("", "")
    names = sorted(os.listdir(os.path.dirname(source.path) or ".")) if stamp else []
    name = next((name for name in names if name.endswith(f"_{stamp}.json") and not _lm_eval_name(name)), None)
    return _as_mapping(_json_beside(source, name)) if name else {}


def _lm_eval_records(log: _Log, source: _Source, results: _Record) -> Iterator[tuple[int, _Record]]:
    """Each record with its `task` and `filter`. Older logs name no filter, and repeat each id once for each."""
    task, _ = _lm_eval_name(source.path) or ("", "")
    recorded = _as_mapping(_as_mapping(results.get("results")).get(task))
    filters, turns = list(dict.fromkeys(key.partition(",")[2] for key in recorded if "," in key)), Counter[str]()

    def completed(record: _Record) -> _Record:
        record.setdefault("task", task)
        if "filter" not in record:
            key = _as_text(record.get("doc_id"))
            turns[key] += 1
            unnamed = f"filter {turns[key]}" if turns[key] > 1 else ""
            record["filter"] = filters[turns[key] - 1] if turns[key] <= len(filters) else unnamed
        return record

    return log.each((lines, list(map(completed, records))) for lines, records in log.raw(source))


def _lm_eval_scores(record: _Record, request: _Request) -> Iterator[tuple[str, object]]:
    """Each chosen score of a record, named as the harness does: `exact_match,strict-match`."""
    told = list(dict.fromkeys(name.partition(",")[0] for name in request.fields.get("score", [""])[0].split("|")))
    usual = _as_list(record.get("metrics")) or [name for name in ("acc", "acc_norm", "exact_match") if name in record]
    for metric in map(_as_text, told if told[0] else usual):
        name, value = ",".join(filter(None, [metric, _as_text(record["filter"])])), _dig(record, metric, _ABSENT)
        if request.wants(metric, name) and not (told[0] and value is _ABSENT):
            yield name, value


def _lm_eval_headline(
    score: str, sizes: Mapping[str, int], results: Mapping[str, _Record]
) -> tuple[float | None, dict[_Name, float]]:
    """The recorded score over these tasks, and their weights. Only a group's figure shows if its tasks weigh alike."""

    def figure(name: str, own: _Record) -> float | None:
        return _as_figure(_as_mapping(_as_mapping(own.get("results")).get(name)).get(score))

    def leaves(name: str, own: _Record, depth: int = 10) -> set[str]:
        children = _as_list(_as_mapping(own.get("group_subtasks")).get(name)) if depth else []
        return set().union(*(leaves(_as_text(child), own, depth - 1) for child in children)) or {name}

    figures = {task: own for task in sizes if (own := figure(task, results[task])) is not None}
    if len(figures) < len(sizes):
        return None, {}
    weights: dict[_Name, float] = dict(sizes.items())
    groups = {name: own for own in results.values() for name in _as_mapping(own.get("group_subtasks"))}
    members = {
        name: {task for task in leaves(name, own) if figure(task, own) is not None} for name, own in groups.items()
    }
    ungrouped = set(sizes)
    for name in sorted(groups, key=lambda name: -len(members[name])):
        tasks, whole = members[name], figure(name, groups[name])
        if whole is not None and tasks and tasks <= ungrouped:
            ungrouped -= tasks
            size = sum(_pick(sizes, tasks))
            by_size, alike = _dot(_pick(sizes, tasks), _pick(figures, tasks)) / size, _mean(_pick(figures, tasks))
            if abs(whole - alike) < 1e-9 < abs(whole - by_size):
                weights |= dict.fromkeys(tasks, size / len(tasks))
            figures |= dict.fromkeys(tasks, whole)
    return _dot(_pick(weights, figures), figures.values()) / sum(sizes.values()), {} if weights == sizes else weights


def _lm_eval_launch(log: _Log, score: str, runs: Mapping[str, _Rows], results: Mapping[str, _Record]) -> _Launch:
    """Of one run. `results` has what the harness recorded beside each task."""
    (rows,) = runs.values()
    sizes, metric = Counter(rows["stratum"]), score.partition(",")[0]
    headline, weights = _lm_eval_headline(score, sizes, results)
    directions = (_as_mapping(_as_mapping(results[task].get("higher_is_better")).get(task)) for task in sizes)
    is_lower, *others = {direction.get(metric) is False for direction in directions}
    if others:
        cause = f"{_quote(score)} is better high in some tasks and low in others"
        raise AgreementError(f"{log.path}: {cause}; pick tasks with --where task=NAME")
    account = "lm-evaluation-harness log"
    return _Launch(log, score, runs, account, lower_is_better=is_lower, weights=weights, headline=headline)


def _lm_eval_round(log: _Log, files: Mapping[_Source, _Record], name: str) -> Iterator[_Launch]:
    """A launch for each score in the files of one run."""
    scores, of_task = defaultdict[str, _Rows](dict), {}
    for source, results in files.items():
        for line, record in _lm_eval_records(log, source, results):
            task, (doc,) = _as_text(record["task"]), _id_texts([record.get("doc_id")])
            question, prompt = _fingerprint(record.get("doc_hash")), _fingerprint(record.get("prompt_hash"))
            facts = {"id": doc and (task, doc), "label": task, "stratum": task, "question": question, "prompt": prompt}
            of_task[task] = results
            for score, value in _lm_eval_scores(record, log.request):
                log.add(scores[score], line, record, score=value, **facts)
    return (_lm_eval_launch(log, score, {name: rows}, of_task) for score, rows in scores.items())


def _lm_eval_launches(log: _Log) -> Iterator[_Launch]:
    sources = {source.path: source for source in log.sources}
    results = {path: _lm_eval_results(source) for path, source in sources.items()}
    for model, paths in _grouped((_as_text(own.get("model_name")) for own in results.values()), sources).items():
        rounds = _lm_eval_rounds(paths)
        for stamp, own in rounds.items():
            files = {sources[path]: results[path] for path in own}
            for launch in _lm_eval_round(log, files, stamp if len(rounds) > 1 else ""):
                yield launch._replace(system=model, sources=list(files))


def _is_likelihood(replies: Sequence[object]) -> bool:
    """A log-likelihood and whether the choice was greedy, as numbers or as text."""
    pair = r"\W{0,3}-?[\d.]+(e-?\d+)?\W+(True|False)\W{0,3}|-\d+\.\d{6,}(e-?\d+)?"
    return isinstance(replies[0], (list, float)) or bool(
        re.fullmatch(pair, ", ".join(map(_as_text, replies[:2]))[:100])
    )


def _lm_eval_reply(record: _Record) -> _Heard | None:
    """None for log-likelihoods. A filter may have read several replies, and so must a person."""
    replies, extracted = _dig(record, "resps.0"), _dig(record, "filtered_resps.0")
    replies = _as_list(replies) or [replies]
    if _is_likelihood(replies):
        return None
    if isinstance(extracted, list) and extracted and extracted.count(extracted[0]) == len(extracted):
        extracted = extracted[0]
    numbered = (f"[Reply {number} of {len(replies)}]\n{_as_text(reply)}" for number, reply in enumerate(replies, 1))
    key = _as_text(record["task"]), _as_text(record.get("doc_id"))
    reply = "\n\n".join(numbered) if replies[1:] else replies[0]
    return _Heard(record, key, reply, extracted, _as_text(record["filter"]), target=record.get("target"))


def _lm_eval_replies(log: _Log) -> Iterator[_Said]:
    """Each filter is a label, and so is each of several models. Tasks that hold log-likelihoods are passed over."""
    results = {source: _lm_eval_results(source) for source in log.sources}
    models = {source: _as_text(own.get("model_name")) for source, own in results.items()}

    def found() -> Iterator[_Heard]:
        has_replies = False
        for source in log.sources:
            model = models[source] if len(set(models.values())) > 1 else ""
            for _, record in _lm_eval_records(log, source, results[source]):
                heard, scores = _lm_eval_reply(record), [value for _, value in _lm_eval_scores(record, log.request)]
                if heard is None:
                    log.passed_over.add(_as_text(record["task"]))
                    continue
                has_replies = True
                if scores or "score" not in log.request.fields:
                    yield heard._replace(score=next(iter(scores), None), parser=_id_name((model, heard.parser)))
        if log.passed_over and not has_replies:
            raise AgreementError(f"{log.path} holds log-likelihoods and no reply, so there is nothing to read")

    return _said(log, found())


# ---- Inspect

_INSPECT_GRADES = {"c": 1.0, "p": 0.5, "yes": 1.0, "true": 1.0}


def _is_inspect(record: _Record, _heading: _Record) -> bool:
    scores = record.get("scores")
    has_scores = isinstance(scores, dict) and all("value" in _as_mapping(score) for score in scores.values())
    has_own_score = not record.keys().isdisjoint(_USUAL_FIELDS["score"].split())
    is_unscored = not scores and {"input", "target"} <= record.keys() and not has_own_score
    return {"id", "epoch"} <= record.keys() and (has_scores or is_unscored)


def _inspect_archive(source: _Source, heading: _Record, needs_samples: bool) -> Iterator[_Records]:
    with source.stored() as stream:
        archive = _Archive(source, stream)

        def parsed(name: str) -> Any:
            return _parse_json(source, b"".join(archive.pieces(name, MAX_MEMBER_BYTES)), None, f"{name}: ")

        names = [name for name in archive.members if name.startswith("samples/") and name.endswith(".json")]
        if "summaries.json" in archive.members and not (needs_samples and names):
            names = ["summaries.json"]
        if not names:
            source.fail("this archive is neither an Inspect log with samples nor an .xlsx workbook")
        heading.update(
            _as_mapping(parsed("header.json")) if "header.json" in archive.members else {"status": "started"}
        )
        heading.update({"reductions": parsed("reductions.json")} if "reductions.json" in archive.members else {})
        for value in map(parsed, names):
            records = value if isinstance(value, list) else [value]
            yield _objects(source, [0] * len(records), records)


def _inspect_samples(log: _Log, heading: _Record, needs_samples: bool) -> Iterator[tuple[int, _Record]]:
    source = log.sources[0]
    is_whole = needs_samples or bool(log.request.where or log.request.fields.keys() - {"score"})
    return log.each(_inspect_archive(source, heading, is_whole) if source.is_archive() else log.raw(source, heading))


def _message_text(content: object, depth: int = MAX_NESTING) -> str:
    """The text of a message, of a list of messages, or of a list of their parts."""
    if isinstance(content, list) and depth:
        return "\n".join(filter(None, (_message_text(part, depth - 1) for part in content)))
    if isinstance(content, dict) and depth:
        return _message_text(content.get("content", content.get("text")), depth - 1)
    return _as_text(content) if depth else ""


def _inspect_values(scorer: str, value: object, request: _Request) -> dict[str, object]:
    """The chosen scores in a scorer's value, which may be a mapping. Inspect counts an unknown word as 0."""
    found = {}
    for key, part in value.items() if isinstance(value, dict) else [("", value)]:
        name = f"{scorer}.{key}" if key else scorer
        if request.wants(name, scorer, f"scores.{scorer}.value", f"scores.{scorer}.value.{key}"):
            found[name] = (
                _INSPECT_GRADES.get(part.lower(), _plain_number(part) or 0.0) if isinstance(part, str) else part
            )
    return found


def _inspect_reduced(heading: _Record, name: str, reducer: str, rows: Iterable[_Rows], request: _Request) -> _Rows:
    """One run of the values that a reducer made of each item's epochs."""
    values: dict[str, object] = {}
    for entry in map(_as_mapping, _as_list(heading.get("reductions"))):
        for sample in map(_as_mapping, _as_list(entry.get("samples"))) if entry.get("reducer") == reducer else ():
            scores = _inspect_values(_as_text(entry.get("scorer")), sample.get("value"), request)
            values |= {_id_texts([sample.get("sample_id")])[0]: scores[name]} if name in scores else {}
    items = {row["sample"]: row for own in rows for row in (dict(zip(own, cells)) for cells in zip(*own.values()))}
    return {
        role: [values.get(key) if role == "score" else row[role] for key, row in items.items()]
        for role in next(iter(items.values()))
    }


def _inspect_launch(log: _Log, heading: _Record, name: str, runs: dict[str, _Rows], recorded: _Record) -> _Launch:
    """`recorded` is the log's own entry for this score and one reducer."""
    metrics, reducer = _as_mapping(recorded.get("metrics")), _as_text(recorded.get("reducer"))
    headline = next((_as_mapping(metrics[key]) for key in ("accuracy", "mean", "all") if key in metrics), {})
    if reducer not in ("", "mean") and log.request.reduces:
        runs = {"": _inspect_reduced(heading, name, reducer, runs.values(), log.request)}
    elif reducer not in ("", "mean"):
        headline = {}
    weights: dict[_Name, float] = {}
    if key := _as_text(_dig(headline, "params.group_key")):
        groups = {
            epoch: [_as_text(_dig(metadata, key)) for metadata in rows["metadata"]] for epoch, rows in runs.items()
        }
        runs = {epoch: {"label": groups[epoch], **rows, "stratum": groups[epoch]} for epoch, rows in runs.items()}
        weights = dict.fromkeys(chain(*groups.values()), 1) if _dig(headline, "params.all") == "groups" else {}
    is_whole = heading.get("status", "success") == "success" and not heading.get("invalidated")
    account = "Inspect log" + (f", epochs reduced by {reducer}" if "" in runs and reducer else "")
    model, figure = _as_text(_dig(heading, "eval.model")), _as_figure(headline.get("value"))
    return _Launch(log, name, runs, account, model, weights=weights, headline=figure, is_whole=is_whole)


def _inspect_launches(log: _Log) -> Iterator[_Launch]:
    """A sample that failed is unscored under every scorer, and those are known only at the end."""
    heading: _Record = {}
    epochs: dict[str, _Rows] = defaultdict(dict)
    scorers: dict[str, None] = {}
    for line, record in _inspect_samples(log, heading, needs_samples=False):
        scores: dict[str, object] = {}
        for scorer, score in _as_mapping(record.get("scores")).items():
            scores |= _inspect_values(scorer, _as_mapping(score).get("value"), log.request)
            scorers[scorer] = None
        key, epoch = _id_texts([record.get("id"), record.get("epoch")])
        prompt, target = (_fingerprint(_message_text(record.get(part))) for part in ("input", "target"))
        facts = {"sample": key, "wording": (prompt, target), "prompt": prompt, "metadata": record.get("metadata")}
        log.add(epochs[epoch], line, record, id=key, score=scores, **facts)
    names = dict.fromkeys(name for rows in epochs.values() for scores in rows["score"] for name in scores)
    if epochs and not names:
        way = f"no such scorer; it has: {_listing(scorers)}" if scorers else "no scores; score it with `inspect score`"
        raise (_UsageError if scorers else AgreementError)(f"{log.path}: this Inspect log has {way}")
    entries = list(map(_as_mapping, _as_list(_dig(heading, "results.scores"))))
    for name in names:
        runs = {
            f"epoch {epoch}": epochs[epoch] | {"score": [own.get(name) for own in epochs[epoch]["score"]]}
            for epoch in sorted(epochs, key=_natural)
        }
        own = [entry for entry in entries if name in (entry.get("name"), f"{entry.get('scorer')}.{entry.get('name')}")]
        reducers = {_as_text(entry.get("reducer")): entry for entry in reversed(own)} or {"": {}}
        for reducer in list(reversed(reducers))[: None if log.request.reduces else 1]:
            launch = _inspect_launch(log, heading, name, runs, reducers[reducer])
            is_reduced = reducer not in ("", "mean") and log.request.reduces
            yield launch._replace(score=f"{name},{reducer}") if is_reduced else launch


def _inspect_replies(log: _Log) -> Iterator[_Said]:
    """A reply is listed once for each scorer. One that no scorer read gave each of them nothing."""

    def found() -> Iterator[_Heard]:
        scorers: dict[str, None] = {}
        unread = []
        for _, record in _inspect_samples(log, {}, needs_samples=True):
            reply = _message_text(_dig(record, "output.completion") or _dig(record, "output.choices.0.message"))
            if reply.startswith("attachment://"):
                reply = _as_text(_dig(record, f"attachments.{reply.removeprefix('attachment://')}", reply))
            key, epoch = _id_texts([record.get("id"), record.get("epoch")])
            heard = _Heard(record, key, reply, repeat=f" (epoch {epoch})" * (epoch != "1"), target=record.get("target"))
            for name, score in _as_mapping(record.get("scores")).items():
                for value in islice(_inspect_values(name, _dig(score, "value"), log.request).values(), 1):
                    scorers[name] = None
                    yield heard._replace(parser=name, extracted=_dig(score, "answer"), score=value)
            if reply and not record.get("scores"):
                unread.append(heard)
        if unread and not scorers and "extracted" not in log.request.fields:
            raise AgreementError(f"{log.path}: this Inspect log has no scores; score it with `inspect score`")
        yield from (heard._replace(parser=name) for heard in unread for name in scorers or [""])

    return _said(log, found())


# ---- HELM

_HELM_STATS, _HELM_REPLIES = "per_instance_stats.json", "display_predictions.json"


def _is_helm(record: _Record, _heading: _Record) -> bool:
    return {"instance_id", "train_trial_index"} <= record.keys() and ("stats" in record or "predicted_text" in record)


def _helm_stats(stats: object) -> Iterator[tuple[str, str, object]]:
    """The name, split and mean of each statistic that is not of perturbed copies."""
    for stat in map(_as_mapping, _as_list(stats)):
        about = _as_mapping(stat.get("name"))
        if not about.get("perturbation") and not about.get("sub_split"):
            yield _as_text(about.get("name")), _as_text(about.get("split")), stat.get("mean")


def _helm_launches(log: _Log) -> Iterator[_Launch]:
    """Each split is a result. All scenarios number their instances alike, so the scenario is the question."""
    source, choices = log.sources[0], dict[str, None]()
    spec = _json_beside(source, "run_spec.json")
    splits: dict[tuple[str, str], dict[str, _Rows]] = defaultdict(lambda: defaultdict(dict))
    scenario = _fingerprint(_dig(spec, "scenario_spec"))
    for line, record in log.each(log.raw(source)):
        key, trial = _id_texts([record.get("instance_id"), record.get("train_trial_index")])
        for name, split, mean in _helm_stats(None if record.get("perturbation") else record.get("stats")):
            choices[name] = None
            if log.request.wants(name) if "score" in log.request.fields else name == "exact_match":
                log.add(splits[name, split][f"trial {trial}"], line, record, id=key, score=mean, question=scenario)
    if choices and not splits:
        raise _UsageError(f"{source.name} lacks that statistic. Pick one with --correct-field: {_listing(choices, 80)}")
    if os.path.basename(source.path) == _HELM_REPLIES:
        source.fail(f"HELM keeps scores in {_HELM_STATS}; give the run's folder")
    recorded = {(name, split): mean for name, split, mean in _helm_stats(_json_beside(source, "stats.json"))}
    for (name, split), runs in splits.items():
        score, model = ",".join(filter(None, [name, split])), _as_text(_dig(spec, "adapter_spec.model"))
        yield _Launch(log, score, dict(runs), "HELM run", model, headline=_as_figure(recorded.get((name, split))))


def _helm_scores(log: _Log) -> dict[tuple[str, ...], object]:
    """By instance and trial, from the file beside the replies."""
    path, scores = os.path.join(os.path.dirname(log.sources[0].path), _HELM_STATS), dict[tuple[str, ...], object]()
    wanted = log.request.fields.get("score", ["exact_match"])[0]
    for _, records in _json_records(_Source(path)) if os.path.isfile(path) else ():
        for record in (record for record in records if not record.get("perturbation")):
            key = tuple(_id_texts([record.get("instance_id"), record.get("train_trial_index")]))
            scores.update((key, mean) for name, _, mean in _helm_stats(record.get("stats")) if name == wanted)
    return scores


def _helm_replies(log: _Log) -> Iterator[_Said]:
    """Only multiple choice maps a reply to an answer; otherwise the whole reply is scored."""
    source, scores = log.sources[0], _helm_scores(log)
    is_free_text = _dig(_json_beside(source, "run_spec.json"), "adapter_spec.method") == "generation"

    def found() -> Iterator[_Heard]:
        for _, record in log.each(log.raw(source)):
            if "predicted_text" not in record:
                source.fail(f"this file holds no replies; give the run's folder or its {_HELM_REPLIES}")
            name, trial = _id_texts([record.get("instance_id"), record.get("train_trial_index")])
            reply, change = record["predicted_text"], _as_text(record.get("perturbation"))
            extracted = record.get("mapped_output", reply if is_free_text else None)
            suffix, score = "" if trial == "0" else f" (trial {trial})", None if change else scores.get((name, trial))
            yield _Heard(record, (name, change), reply, extracted, repeat=suffix, score=score)

    return _said(log, found())


# ---- promptfoo, SWE-bench and EvalPlus: each is one JSON object


def _document(log: _Log) -> _Record:
    heading: _Record = {}
    list(log.raw(log.sources[0], heading))
    return heading


def _listed(log: _Log, records: list[Any]) -> Iterator[_Record]:
    return (record for _, record in log.each([_objects(log.sources[0], [0] * len(records), records)]))


def _promptfoo_tests(log: _Log) -> Iterator[tuple[str, str, int, _Record]]:
    """Each row's system, test and repeat. A test is known by its variables and assertions."""
    results, turns = _as_mapping(_document(log).get("results")), Counter[tuple[str, str]]()
    records = sorted(
        _listed(log, _as_list(results.get("results"))), key=lambda record: _as_figure(record.get("testIdx")) or 0
    )
    providers = {
        _as_text(own.get("promptIdx")): _as_text(_dig(own, "provider.label") or _dig(own, "provider.id"))
        for own in records
    }
    for record in records:
        index, facts = _as_text(record.get("promptIdx")), _as_mapping(record.get("testCase"))
        system = providers[index] + (f", prompt {index}" if [*providers.values()].count(providers[index]) > 1 else "")
        test = " ".join(
            _as_text(part) for part in (record.get("vars") or facts.get("description"), facts.get("assert")) if part
        )
        turns[system, test] += 1
        yield system, test, turns[system, test], record


def _promptfoo_launches(log: _Log) -> Iterator[_Launch]:
    systems: dict[str, dict[str, _Rows]] = defaultdict(lambda: defaultdict(dict))
    path = log.request.fields.get("score", ["success"])[0]
    for system, test, turn, record in _promptfoo_tests(log):
        score = None if record.get("failureReason") == 2 else _dig(record, path, _ABSENT)  # 2 is an error
        log.add(systems[system][f"repeat {turn}"], 0, record, id=test, score=score)
    return (_Launch(log, path, dict(runs), "promptfoo results", system) for system, runs in systems.items())


def _promptfoo_replies(log: _Log) -> Iterator[_Said]:
    """Assertions read the whole reply, so there is no parse."""

    def found() -> Iterator[_Heard]:
        for system, test, turn, record in _promptfoo_tests(log):
            reply = _dig(record, "response.output")
            yield _Heard(
                record, test, reply, reply, system, f" (repeat {turn})" * (turn > 1), None, record.get("success")
            )

    return _said(log, found())


def _swe_bench_launches(log: _Log) -> Iterator[_Launch]:
    """Empty patches and errors are wrong. A submitted prediction that lies outside the data set was never run."""
    report, rows = _document(log), dict[str, list[Any]]()
    lists = {key: list(map(_as_text, _as_list(value))) for key, value in report.items() if key.endswith("_ids")}
    outcomes = [lists.get(f"{kind}_ids") for kind in ("resolved", "unresolved", "empty_patch", "error")]
    ran, resolved = set(chain(*_known(outcomes))), set(lists["resolved_ids"])
    keys = [key for key in lists["submitted_ids"] if key in ran or None in outcomes]
    records = [{"id": key, "repo": key.rpartition("-")[0], "resolved": key in resolved} for key in keys]
    for record in _listed(log, records):
        log.add(rows, 0, record, id=record["id"], score=record["resolved"])
    remark = ""
    if absent := len(lists.get("incomplete_ids", ())):
        share = len(resolved) / (absent + len(keys))
        remark = f"Counting the {absent:,} instances that were not submitted, {share:.1%} are resolved."
    if rows:
        yield _Launch(log, "resolved", {"": rows}, "SWE-bench report", remark=remark)


def _evalplus_launches(log: _Log) -> Iterator[_Launch]:
    """A sample passes `plus` only if it passes `base` too. Under --base-only it has no `plus_status`."""
    document = _document(log)
    samples = [
        {**_as_mapping(own), "task_id": task} for task, listed in document["eval"].items() for own in _as_list(listed)
    ]
    scores: dict[str, dict[str, _Rows]] = defaultdict(lambda: defaultdict(dict))
    turns: Counter[str] = Counter()
    for record in _listed(log, samples):
        turns[record["task_id"]] += 1
        statuses = [record.get("base_status"), record.get("plus_status")]
        for name, needed in ("base", statuses[:1]), ("plus", statuses):
            if None not in needed and log.request.wants(name):
                rows = scores[name][f"sample {turns[record['task_id']]}"]
                log.add(rows, 0, record, id=record["task_id"], score=needed.count("pass") == len(needed))
    for name, runs in scores.items():
        yield _Launch(
            log, name, dict(runs), "EvalPlus results", headline=_as_figure(_dig(document, f"pass_at_k.{name}.pass@1"))
        )


def _no_replies(log: _Log) -> Iterator[_Said]:
    raise AgreementError(f"{log.path} holds the outcomes of tests and no parsed replies, so there is nothing to read")


# ---- From a path to launches


class _Harness(NamedTuple):
    fits: Callable[[_Record, _Record], bool]  # told by the first record, or by the rest of a document that has none
    launches: Callable[[_Log], Iterable[_Launch]]
    replies: Callable[[_Log], Iterable[_Said]]
    remark: str = ""  # for the reader of a sheet
    labels_parsers: bool = False  # whether even a single parser names its label


_INSPECT = _Harness(_is_inspect, _inspect_launches, _inspect_replies)
_HARNESSES = (
    _Harness(_is_lm_eval, _lm_eval_launches, _lm_eval_replies, labels_parsers=True),
    _INSPECT,
    _Harness(
        _is_helm,
        _helm_launches,
        _helm_replies,
        "HELM turns the letter in a reply into the text of that option, so a letter beside an option's text is usual.",
    ),
    _Harness(
        lambda _, rest: "promptIdx" in _as_mapping(_dig(rest, "results.results.0")),
        _promptfoo_launches,
        _promptfoo_replies,
    ),
    _Harness(lambda _, rest: {"resolved_ids", "submitted_ids"} <= rest.keys(), _swe_bench_launches, _no_replies),
    _Harness(lambda _, rest: "hash" in rest and isinstance(rest.get("eval"), dict), _evalplus_launches, _no_replies),
    _Harness(lambda _record, _rest: True, _own_launches, _own_replies),
)


def _harness_of(log: _Log) -> _Harness:
    if _is_inspect_archive(log.sources[0]):
        return _INSPECT
    heading: _Record = {}
    _, records = next(log.raw(log.sources[0], heading), (0, [{}]))
    return next(harness for harness in _HARNESSES if harness.fits(records[0], heading))


def _run_files(path: str, replies: bool) -> list[str]:
    """The files that a path stands for: itself, or the logs in a harness's folder."""
    if not os.path.isdir(path):
        return [path]
    helm = _HELM_REPLIES if replies else _HELM_STATS
    folders = {}
    for folder, inner, names in os.walk(path):
        logs = [os.path.join(folder, n) for n in sorted(names) if n == helm or _lm_eval_name(n)]
        if logs:
            folders[folder], inner[:] = logs, []
    if len(folders) > 1:
        raise _UsageError(f"{path} holds logs in several folders; name each: {_listing(sorted(folders))}")
    if not folders:
        raise _UsageError(
            f"{path} holds neither lm-evaluation-harness files (samples_TASK_TIME.jsonl, written "
            f"under --log_samples) nor HELM's {helm}. Name other run files one by one"
        )
    return folders.popitem()[1]


def _open_logs(sides: Sequence[Sequence[str]], request: _Request, joins_files: bool = True) -> list[list[_Log]]:
    """For each side, a log for each path. The lm-eval files of one folder, as a shell's * gives them, are one log."""
    groups = []
    for side, paths in enumerate(sides):
        keys = [
            os.path.dirname(path) if joins_files and _lm_eval_name(path) else index for index, path in enumerate(paths)
        ]
        for key, own in _grouped(keys, paths).items():
            groups.append((side, str(key) or "." if own[1:] else own[0], own if own[1:] else _run_files(own[0], False)))
    _check_range("the number of runs", len(groups), 1, MAX_RUNS)
    names = _short_names([path for _, path, _ in groups])
    logs = [_Log(path, name, files, request) for (_, path, files), name in zip(groups, names)]
    _check_distinct(source for log in logs for source in log.sources)
    return [[log for log, group in zip(logs, groups) if group[0] == side] for side in range(len(sides))]


def _launches(log: _Log) -> list[_Launch]:
    launches = list(_harness_of(log).launches(log))
    log.check(bool(launches))
    return launches


# ---- From raw scores to runs


class _Scoring(NamedTuple):
    spelling: _Spelling = _Spelling()
    threshold: float | None = None
    unscored_wrong: bool = False
    average_duplicates: bool = False
    lower_is_better: bool = False


class _ScoredRun(NamedTuple):
    """The score of each distinct id, and an account of every row."""

    name: str
    launch: _Launch
    ids: Sequence[_Name]
    scores: _Run
    extras: Mapping[str, Sequence[Any]]  # labels and fingerprints, beside the ids
    rows: int
    left_out: Mapping[str, list[str]]  # under each reason, the rows


def _hashable(raws: Sequence[Any], scoring: _Scoring) -> Sequence[Any]:
    """Python takes True for 1, but a threshold must not."""
    if set(map(type, raws)).isdisjoint([list, dict, *[bool] * (scoring.threshold is not None)]):
        return raws
    return [_as_text(raw) if isinstance(raw, (list, dict, bool)) else raw for raw in raws]


def _score_table(raws: Collection[Any], scoring: _Scoring) -> dict[Any, float | str]:
    """For each distinct raw value, its score or the reason that there is none."""
    spelling = scoring.spelling
    table: dict[Any, float | str] = dict.fromkeys(raws, "unscored")
    given = spelling.given([raw for raw in raws if isinstance(raw, str)])
    words = {text: _SCORE_WORDS[_fold(text)] for text in given if text[-1] > "9" and _fold(text) in _SCORE_WORDS}
    texts = [text for text in given if text not in words and text.lower() != "none"]
    codes = set(_known(map(_plain_number, spelling.missing or spelling.set_aside)))
    found = {raw: raw for raw in raws if isinstance(raw, (int, float))} | dict(zip(texts, spelling.numbers(texts)))
    finite = {raw: n for raw, n in found.items() if n is not None and abs(n) < math.inf and n not in codes}
    huge = (_as_text(raw) for raw, number in finite.items() if abs(number) > MAX_MAGNITUDE)
    _refuse(huge, f"is beyond the limit of {MAX_MAGNITUDE:g}")
    numbers = {raw: float(number) for raw, number in finite.items()}
    table.update({raw: "score not understood" for raw, number in found.items() if number is None})
    table.update({_ABSENT: "score missing"} if _ABSENT in table else {})
    if not all(0 <= number <= 1 for number in numbers.values()):
        apart = set(_set_apart(set(numbers.values())))
        spelling.ask_if_missing(
            [_as_text(raw) for raw in numbers if numbers[raw] in apart], "lies apart from the other scores"
        )
    if scoring.threshold is not None:
        numbers = {raw: float(number >= scoring.threshold) for raw, number in numbers.items()}
    table |= {raw: 1.0 if 1 < number < 1 + 1e-9 else number for raw, number in numbers.items()}  # a sum may round up
    table.update(words)
    scores = [score for score in table.values() if not isinstance(score, str)]
    if scoring.unscored_wrong and scores:
        worst = _Yardstick(min(scores), max(scores), 1, False).ends()[scoring.lower_is_better]
        table.update({raw: worst for raw, score in table.items() if score in ("unscored", "score not understood")})
    return table


def _scored_run(
    name: str, launch: _Launch, rows: _Rows, table: Mapping[Any, float | str], scoring: _Scoring
) -> _ScoredRun:
    ids, raws = rows["id"], _hashable(rows["score"], scoring)
    scores: list[Any] = _pick(table, raws)
    extras: _Rows = {
        role: rows[role] for role in ("label", "stratum", "cluster", "question", "wording", "prompt") if role in rows
    }
    left_out: dict[str, list[str]] = {reason: [] for reason in _LEFT_OUT}
    distinct = set(ids)
    for row, score in enumerate(scores) if "" in distinct or str in map(type, table.values()) else ():
        if not ids[row] or isinstance(score, str):
            place = _id_name(ids[row]) or f"line {rows['line'][row]}"
            reason = score if ids[row] else "id missing"
            left_out[reason].append(
                f"{place}: {_clip(_as_text(raws[row]))}" if reason == "score not understood" else place
            )
            scores[row] = None
    if len(distinct) < len(ids) or "" in distinct:
        members = {key: own for key, own in _grouped(ids, count()).items() if key}
        for key, own in members.items() if not scoring.average_duplicates else ():
            left_out["duplicate id"] += [_id_name(key)] * len(_known(_pick(scores, own))) if own[1:] else []
        scores = [
            None if own[1:] and not scoring.average_duplicates else _mean_score(_pick(scores, own))
            for own in members.values()
        ]
        extras = {role: [column[own[0]] for own in members.values()] for role, column in extras.items()}
        ids = list(members)
    return _ScoredRun(name, launch, ids, scores, extras, len(rows["id"]), left_out)


def _scored_runs(launches: Sequence[_Launch], scoring: _Scoring) -> list[list[_ScoredRun]]:
    """The runs of each launch. All are read together, so that a number means the same in each."""
    columns = [
        (launch, rows, _hashable(rows["score"], scoring)) for launch in launches for rows in launch.runs.values()
    ]
    distinct = set().union(*(raws for _, _, raws in columns))

    def read(spelling: _Spelling) -> dict[Any, float | str]:
        try:
            return _score_table(distinct, scoring._replace(spelling=spelling))
        except _BadText as fault:
            places = (
                (launch, *place) for launch, rows, raws in columns for place in zip(rows["line"], map(_as_text, raws))
            )
            launch, line, text = next(place for place in places if place[2] in fault.texts)
            raise fault.at(launch.log.path + f", line {line}" * bool(line), text) from None

    usual = scoring.spelling.missing_among([raw for raw in distinct if isinstance(raw, str)])
    table = _with_missing_settled(read, scoring.spelling, usual)
    scored = []
    for launch in launches:
        runs = []
        for name, rows in launch.runs.items():
            if "id" not in launch.log.request.fields and (key := next(_summary_rows(rows, table, scoring), None)):
                reading = _Reading("If it is an item", ["--id-field", "id|task_id|index"], _AS_READ)
                cause = f"{_quote(key)} looks like a row of totals or a summary; remove it"
                raise _Doubt(f"{launch.log.path}: {cause}", [reading])
            runs.append(_scored_run(_run_name(launch, name, launches), launch, rows, table, scoring))
        scored.append(runs)
    return scored


def _summary_rows(rows: _Rows, table: Mapping[Any, float | str], scoring: _Scoring) -> Iterator[str]:
    """Ids that name a summary. A function called `sum` may be an item, but then it is right or wrong like the rest."""
    if all(score in (0, 1) for score in table.values()):
        return
    for key in _summary_names([key for key in rows["id"] if isinstance(key, str)]):
        (raw,) = _hashable([rows["score"][rows["id"].index(key)]], scoring)
        if isinstance(table[raw], float) and table[raw] not in (0, 1):
            yield key


def _run_name(launch: _Launch, repeat_name: str, launches: Sequence[_Launch]) -> str:
    """The shortest name that tells a run from the others in its log."""
    own = [other for other in launches if other.log is launch.log]
    system = launch.system if len({other.system for other in own}) > 1 else ""
    detail = ", ".join(filter(None, [system, repeat_name if len(launch.runs) > 1 or len(own) > 1 else ""]))
    return f"{launch.log.name} ({detail})" if detail else launch.log.name


def _without_unknown_tasks(runs: Sequence[_ScoredRun]) -> Sequence[_ScoredRun]:
    """A renamed lm-eval file has lost its task. If no run has two tasks, match by the rest of the id."""
    if not all(run.ids and isinstance(run.ids[0], tuple) and "id" not in run.launch.log.request.fields for run in runs):
        return runs
    keys: list[Sequence[Any]] = [run.ids for run in runs]
    tasks = [set(map(itemgetter(0), own)) for own in keys]
    if {""} not in tasks or max(map(len, tasks)) > 1:
        return runs
    return [run._replace(ids=[key[1] for key in own]) for run, own in zip(runs, keys)]


def _item_column(runs: Sequence[_ScoredRun], ids: Sequence[_Name], role: str) -> Sequence[str]:
    """A text for each id, from the first run that gives it one. Empty if no run has any."""
    columns = [(run.ids, _id_texts(list(run.extras[role]))) for run in runs if role in run.extras]
    if columns and columns[0][0] == ids and all(columns[0][1]):
        return columns[0][1]
    texts: dict[_Name, str] = {}
    for keys, own in reversed(columns):
        texts.update(compress(zip(keys, own), own))
    return [texts.get(key, "") for key in ids] if texts else ()


def _first_mismatch(runs: Sequence[_ScoredRun], role: str) -> tuple[str, str, str] | None:
    """An item whose fingerprint differs between two runs: the names of the runs, and its id."""
    runs = [run for run in runs if any(run.extras.get(role, ()))]
    if all(run.ids == runs[0].ids and run.extras[role] == runs[0].extras[role] for run in runs):
        return None
    seen: dict[_Name, tuple[object, str]] = {}
    for run in runs:
        for key, mark in compress(zip(run.ids, run.extras[role]), run.extras[role]):
            earlier, other = seen.setdefault(key, (mark, run.name))
            if mark != earlier and type(mark) is type(earlier):
                return other, run.name, _quote(_id_name(key))
    return None


def _check_questions(runs: Sequence[_ScoredRun]) -> None:
    cause = "{} and {} ask different questions under the id {}; compare runs of the same data set"
    if found := _first_mismatch(runs, "question"):
        raise AgreementError(cause.format(*found))
    if "id" not in runs[0].launch.log.request.fields and (found := _first_mismatch(runs, "wording")):
        ids = _USUAL_FIELDS["id"].split()
        readings = [
            _Reading(f"If {_quote(name)} names the same item in both", ["--id-field", name], _AS_READ)
            for name in ids[:6]
        ]
        raise _Doubt(cause.format(*found), readings)


def _identical_runs(runs: Sequence[_ScoredRun]) -> list[tuple[_ScoredRun, _ScoredRun]]:
    """The pairs of runs whose files are different files with the same bytes."""
    start, digest = cache(_Source.start), cache(_Source.sha256)
    files = [list(run.launch.sources or run.launch.log.sources) for run in runs]
    return [
        (a, b)
        for (a, left), (b, right) in combinations(zip(runs, files), 2)
        if left != right
        and a.scores == b.scores
        and all(list(map(fact, left)) == list(map(fact, right)) for fact in (start, digest))
    ]


# ==================================================================================================
# 17. Reading sheets
# ==================================================================================================
# A sheet is a sample of replies for a person to read. Each row's key says which sheet and label it
# belongs to and how many rows there should be, so the tally can be checked from the rows alone.

SHEET_FORMAT = 1
_SHEET_COLUMNS = ("label", "id", "reply", "extracted", "target", "read", "misparsed", "notes", "run", "key")
_LEAST_PER_LABEL, _LEAST_IN_ALL = 10, 50  # ten replies pass a parser that is 20% wrong in 38% of draws, and fifty in 5%
_NOTHING = ("", "[invalid]", "[invalidanswer]", "[null]", '[""]', "NaN", "nan", "None", "null")
_ONE_LABEL = "all"
_CELL_LIMIT = 32_000  # UTF-16 units; spreadsheets cut a cell at 32,767
_MISPARSED_MARKS = ("x", "bad", "1", "wrong", "misparsed")
_FINE_MARKS = ("", "ok", "fine", "0", "no", "n", "false")


class Reply(NamedTuple):
    """A reply and what the parser took from it. `extracted` is None when it took nothing."""

    label: str
    id: str
    reply: str
    extracted: str | None
    target: str | None = None


class Draw(NamedTuple):
    """The replies drawn for one label. The counts are of the whole run.

    `unparsed` is None if the log holds no parse. `suspect` counts the replies scored wrong whose last
    lines hold the target, and is None without targets or scores.
    """

    replies: int
    unparsed: int | None
    eligible: int
    rows: list[Reply]
    suspect: int | None = None


class Tally(NamedTuple):
    """`upper_bound` is the exact one-sided 95% bound on the misparse rate."""

    verdict: str
    rows: int
    read: int
    misparsed: int
    missing: int
    rate: float | None
    upper_bound: float | None
    rows_to_read: int | None


def _texts(values: Sequence[Any]) -> Sequence[str]:
    return values if set(map(type, values)) == {str} else [_as_text(None if v is _ABSENT else v) for v in values]


def _holds_target(reply: str, target: str) -> bool:
    """Whether a reply's last lines hold the target, whole. A worked solution's target is what ends it."""
    ending = re.search(r"####(.*)$|\\boxed\{((?:[^{}]|\{[^{}]*\})*)\}(?!.*\\boxed)", target[-500:], re.DOTALL)
    answer = (ending[ending.lastindex or 0] if ending else target).strip()
    tail = "\n".join(list(filter(str.strip, reply[-1000:].split("\n")))[-3:])
    start = tail.find(answer) if answer else -1
    while start >= 0:
        before, after = tail[max(start - 2, 0) : start], tail[start + len(answer) :][:2]
        if not re.search(r"(\w|\d[.,/]|(?<!\w)-)$", before) and not re.match(r"\w|[.,/]\d", after):
            return True
        start = tail.find(answer, start + 1)
    return False


class _Sampler:
    """Keeps, for each label, the replies whose seeded hashes are lowest.

    That is a uniform draw in one pass, and it does not depend on the order of the rows. Copies of a
    row have one hash, and are drawn once: ten copies are no more evidence than one.
    """

    def __init__(self, size: int | None, seed: int, only: str | None = None, scoring: _Scoring | None = None) -> None:
        _check_range("the number of replies per label", 1 if size is None else size, 1, MAX_DRAWN)
        self.size, self.seed, self.only, self.scoring = size, seed, only, scoring or _Scoring()
        self.counts: dict[str, Counter[str]] = defaultdict(Counter)  # by what is counted, then by label
        self.has_parse = self.has_targets = False
        self.kept: dict[str, set[tuple[bytes, Reply]]] = defaultdict(set)
        self.bars: dict[str, bytes] = defaultdict(lambda: b"\xff" * 33)  # the hash to beat

    def _are_wrong(self, raws: Sequence[object]) -> list[bool]:
        raws = _hashable(raws, self.scoring)
        table = _score_table(set(raws), self.scoring._replace(spelling=_Spelling(_MISSING, decimal="point")))
        scores = {raw: score for raw, score in table.items() if not isinstance(score, str)}
        if self.only in ("wrong", "suspect") and not all(0 <= score <= 1 for score in scores.values()):
            raise AgreementError("a score is outside 0 to 1; pass --threshold X to count it right from X up")
        return [0 <= scores.get(raw, 1) <= 0.5 for raw in raws]

    def _kinds(self, said: _Said, replies: Sequence[str], extracted: Sequence[str]) -> dict[str, Sequence[bool]]:
        """Which of these replies are unparsed, wrong and suspect."""
        failures = {text for text in set(extracted) if text.strip() in _NOTHING}
        kinds: dict[str, Sequence[bool]] = {"unparsed": [text in failures for text in extracted] if failures else []}
        targets = _texts(said.targets)
        if said.scores and (self.only == "wrong" or any(targets)):
            kinds["wrong"] = self._are_wrong(said.scores)
            kinds["suspect"] = [
                is_wrong and _holds_target(*pair) for is_wrong, *pair in zip(kinds["wrong"], replies, targets)
            ]
            self.has_targets |= any(targets) and any(score is not None for score in said.scores)
        return kinds

    def add(self, said: _Said) -> None:
        from hashlib import blake2s

        replies, extracted, labels = map(_texts, (said.replies, said.extracted, said.labels or [""] * len(said.ids)))
        labels = _pick({text: _normalise(text) or _ONE_LABEL for text in set(labels)}, labels)
        self.has_parse = self.has_parse or list(map(str.strip, replies)) != list(map(str.strip, extracted))
        kinds = self._kinds(said, replies, extracted)
        self.counts["replies"].update(labels)
        for kind, marks in kinds.items():
            self.counts[kind].update(compress(labels, marks))
        if len(self.counts["replies"]) > MAX_DRAWN:
            raise _UsageError(f"there are more than {MAX_DRAWN:,} labels; pick a --label-field with fewer values")
        seed, bars, rows = self.seed, self.bars, zip(count(), labels, said.ids, replies)
        for index, label, key, reply in compress(rows, kinds.get(self.only, ())) if self.only else rows:
            rank = blake2s(f"{seed} {key} {reply[-200:]}".encode("utf-8", "replace")).digest()
            if rank <= bars[label]:
                target = "".join(_texts(said.targets[index : index + 1]))
                self._keep(rank, Reply(label, key, reply, extracted[index], target))

    def _keep(self, rank: bytes, row: Reply) -> None:
        kept, size = self.kept[row.label], self.size or _LEAST_IN_ALL
        kept.add((rank, row))
        if len(kept) >= 2 * size:
            lowest = sorted(kept)[:size]
            self.kept[row.label], self.bars[row.label] = set(lowest), lowest[-1][0]

    def draws(self) -> dict[str, Draw]:
        sizes = range(_LEAST_PER_LABEL, _LEAST_IN_ALL)
        enough = (size for size in sizes if sum(min(len(own), size) for own in self.kept.values()) >= _LEAST_IN_ALL)
        size, found = self.size or next(enough, _LEAST_IN_ALL), {}
        for label in sorted(self.counts["replies"], key=_natural):
            rows = [
                row._replace(extracted=row.extracted or None, target=row.target or None)
                for _, row in sorted(self.kept[label])[:size]
            ]
            replies, unparsed, eligible, suspect = (
                self.counts[kind][label] for kind in ("replies", "unparsed", self.only or "replies", "suspect")
            )
            found[label] = Draw(
                replies, unparsed if self.has_parse else None, eligible, rows, suspect if self.has_targets else None
            )
        if sum(len(draw.rows) for draw in found.values()) > MAX_DRAWN:
            raise _UsageError(f"a sheet is limited to {MAX_DRAWN:,} rows; lower -n")
        return found


# ---- Writing a sheet


@lru_cache(maxsize=1)
def _typed_text() -> re.Pattern[str]:
    """Lower-case text that a spreadsheet may take for a number, a date or a truth value. A weekday may lead a date."""
    month = r"(jan|feb|fév|m[aä]r|a[pvb]r|ma[iy]|ju[nli]|a[ug][go]|sep|o[ck]t|nov|d[eéi][cz])\w*"
    weekday = r"(mo|tu|we|th|fr|sa|su|di|mi|do|so|lu|ma|me|je|ju|v[ei])\w*[.,\s]+"
    return re.compile(
        rf"({weekday})?(\W*\d|{month}\W*\d)|(true|false|wahr|falsch|vrai|faux|verdadero|falso|vero|waar|onwaar)$"
    )


def _is_formula(text: str) -> bool:
    return text[:1] in ("\t", "\n", "\r") or _normalise(text[:200])[:1] in ("=", "+", "-", "@")


def _cell(text: str) -> str:
    """Text that a spreadsheet shows as it is: never run, made a number or a date, or cut at its end."""
    text = _visible(text.replace("\r\n", "\n"), keep="\n\t")
    if len(text) > _CELL_LIMIT // 2 and len(text.encode("utf-16")) > 2 * _CELL_LIMIT:
        gap = f"\n[... {len(text) - 15_000:,} characters left out; sheet.html has them ...]\n"
        text = text[:3000] + gap + text[-12_000:]
    start = _fold(text[:200])
    is_short_number = text.isascii() and text.isdigit() and len(text) <= 10 and (text == "0" or text[0] != "0")
    is_wordy = len(start) >= 50 and re.search(r"[^\W\de]", start)
    looks_typed = not is_wordy and not is_short_number and _typed_text().match(start)
    return "'" + text if _is_formula(text) or start[:1] in ("'", "#") or looks_typed else text


def _csv_text(rows: Iterable[Sequence[object]]) -> str:
    """CSV that a spreadsheet opens as UTF-8."""
    import csv

    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_NONNUMERIC).writerows(rows)
    return "\ufeff" + text.getvalue()


def _digest(text: str, length: int) -> str:
    from hashlib import sha256

    return sha256(text.encode("utf-8", "backslashreplace")).hexdigest()[:length]


def _row_prints(label: str, item: str, reply: str) -> tuple[str, str]:
    """Short hashes of a row's cells, and of its reply alone. Spacing and apostrophes do not count."""
    label, item, reply = ("".join(_normalise(cell).replace("'", "").split()) for cell in (label, item, reply))
    return _digest(f"{label} {item} {reply}", 10), _digest(reply, 4)


class _RowKey(NamedTuple):
    """Row `row` of `rows`, under label `label` of `labels`, in one sheet; with the row's prints."""

    sheet: str
    label: int
    labels: int
    row: int
    rows: int
    row_print: str
    reply_print: str

    def text(self) -> str:
        body = "k{}-{}-{}of{}-{}of{}-{}-{}".format(SHEET_FORMAT, *self)
        return f"{body}-{_digest(body, 6)}z"  # a last digit would count up when the cell is dragged


def _parse_key(text: str) -> _RowKey | None:
    match = re.fullmatch(r"k\d+-(\w+)-(\d{1,6})of(\d{1,6})-(\d{1,6})of(\d{1,6})-(\w+)-(\w+)-\w+", text)
    key = match and _RowKey._make([match[1], *map(int, match.groups()[1:5]), match[6], match[7]])
    return key if key and key.text() == text and key.label <= key.labels and key.row <= key.rows else None


class _Sheet(NamedTuple):
    """The drawn rows by key. `labelled` is false when the run was not split by any label."""

    name: str
    run: str
    rows: dict[str, Reply]
    labelled: bool
    only: str | None
    remark: str

    def cells(self) -> list[list[str]]:
        """The table of sheet.csv, with its header."""
        has_target = any(row.target for row in self.rows.values())
        columns = [name for name in _SHEET_COLUMNS if has_target or name != "target"]
        rows = ({**row._asdict(), "run": self.run, "key": key} for key, row in self.rows.items())
        return [columns, *([_cell(row.get(name) or "") for name in columns] for row in rows)]

    def record(self) -> dict[str, Any]:
        rows = [{"key": key, "label": row.label, "id": row.id} for key, row in self.rows.items()]
        facts = {"sheet": self.name, "run": self.run, "labelled": self.labelled, "only": self.only}
        return {"format": SHEET_FORMAT, **facts, "rows": rows}


def _sheet(draws: Mapping[str, Draw], run: str, labelled: bool, only: str | None, remark: str) -> _Sheet:
    drawn = [draw.rows for draw in draws.values() if draw.rows]
    name = _digest(_as_text(drawn), 10)
    rows = {
        _RowKey(name, label, len(drawn), number, len(own), *_row_prints(*map(_cell, row[:3]))).text(): row
        for label, own in enumerate(drawn, 1)
        for number, row in enumerate(own, 1)
    }
    return _Sheet(name, run, rows, labelled, only, remark)


# ---- The tally


def _rows_to_bound(read: int, misparsed: int) -> int:
    """How many more rows, none of them misparsed, would put the exact upper bound under the limit."""

    def is_short(rows: float) -> bool:
        return _beta_cdf(MISPARSE_LIMIT, misparsed + 1, rows - misparsed) <= 1 - SIGNIFICANCE

    return max(math.ceil(_boundary(is_short, misparsed + 1, 50 * (misparsed + 1))) - read, 0)


def _tally(rows: int, read: int, misparsed: int, missing: int) -> Tally:
    too_many = _exact(misparsed / (read or 1)) > MISPARSE_LIMIT
    verdict = "rows-missing" if missing else "not-read" if read < rows else "parser" if too_many else "readable"
    bound = _exact_upper(misparsed, read, SIGNIFICANCE) if read else None
    to_read = None if too_many else _rows_to_bound(read, misparsed)
    return Tally(verdict, rows, read, misparsed, missing, _share(misparsed, read), bound, to_read)


class _Mark(NamedTuple):
    line: int
    label: str
    id: str
    read: str
    misparsed: str
    key: str
    prints: tuple[str, str] | None  # None if the sheet has no replies
    run: str

    def fault(self) -> str | None:
        if self.read not in ("", "x"):
            return f"read is {_quote(self.read)}; use x or leave it blank"
        if self.misparsed not in _MISPARSED_MARKS + _FINE_MARKS:
            return (
                f"misparsed is {_quote(self.misparsed)}, which is unclear; use x for a misparse and ok for a good one"
            )
        return "it has a mark under misparsed but no x under read" if self.misparsed and not self.read else None


def _read_marks(source: _Source, opening: _Opening) -> tuple[list[_Mark], bool]:
    """The rows of a sheet, and whether it has keys."""
    grids = _grids(source, lambda row: len({_fold(cell[:20]) for cell in row} & set(_SHEET_COLUMNS)), opening)
    names = [_fold(name) for name in grids[0].header]
    repeated = [name for name, times in Counter(names).items() if name and times > 1]
    if repeated:
        source.fail(f"the column {_quote(repeated[0])} is repeated; remove or rename the copy")
    lacking = [name for name in ("read", "misparsed") + ("label", "id") * ("key" not in names) if name not in names]
    if lacking:
        source.fail(f"a reading sheet needs the column {_listing(lacking)}. Its columns are: {_listing(names)}")
    marks = []
    for header, batch in ((grid.header, batch) for grid in grids for batch in grid.batches):
        columns = dict(zip(map(_fold, header), batch.columns))
        cells = (columns.get(name, repeat("")) for name in ("label", "id", "reply", "read", "misparsed", "key", "run"))
        for line, label, item, reply, read, misparsed, key, run in zip(batch.lines, *cells):
            if _LACKING in (read, misparsed, key):
                source.fail("the row ends early. Keep a separator for each empty cell", line)
            prints = _row_prints(label, item, reply) if "reply" in columns else None
            marked = _label_key(read), _label_key(misparsed), _fold(key)
            marks.append(_Mark(line, _normalise(label), _normalise(item), *marked, prints, run.strip("'\0 ")))
    if not marks:
        raise _TooLittleData(f"{source.name} has no rows below its header")
    return marks, "key" in names


class _SheetRecord(NamedTuple):
    source: _Source
    sheet: str
    labelled: bool
    only: str
    labels: dict[_RowKey, str]
    ids: set[str]


def _read_record(path: str) -> _SheetRecord:
    source = _Source(path)
    record = _read_json(source)
    version, rows = _dig(record, "format"), _dig(record, "rows")
    if isinstance(version, int) and version > SHEET_FORMAT:
        source.fail(f"this record has format {version}, from a later release; upgrade agreement")
    rows = rows if version == SHEET_FORMAT and isinstance(rows, list) else []
    keys = [_parse_key(_as_text(_dig(row, "key"))) for row in rows]
    labels = {key: _as_text(_dig(row, "label")) for key, row in zip(keys, rows) if key}
    if not labels or len(labels) < len(rows):
        source.fail("this is not the record of a reading sheet, or it is damaged; move it away to tally without it")
    ids = {_normalise(_cell(_as_text(row.get("id")))) for row in rows}
    is_labelled, only = bool(record.get("labelled")), _as_text(record.get("only"))
    return _SheetRecord(source, next(iter(labels)).sheet, is_labelled, only, labels, ids)


def _find_record(sheet: str, told: str | None, fits: Callable[[_SheetRecord], bool]) -> _SheetRecord | None:
    """The record that was named, or that shares the sheet's file name, or a sheet.json that fits."""
    beside = re.sub(r"(\.\w+)?(\.gz)?$", ".json", sheet, count=1)
    is_record = beside != sheet and os.path.basename(beside) != "sample.json"  # which is this command's report
    if told or (is_record and os.path.isfile(beside)):
        return _read_record(told or beside)
    with suppress(AgreementError):
        usual = os.path.join(os.path.dirname(sheet), "sheet.json")
        if os.path.isfile(usual) and fits(record := _read_record(usual)):
            return record
    return None


def _refuse_rows(source: _Source, marks: Sequence[_Mark], identities: Sequence[Any]) -> None:
    """Report every bad row at once. A row's identity is None when it is not of this sheet."""
    faults, seen = [], dict[Any, int]()
    prints = {key.row_print for key in identities if isinstance(key, _RowKey)}
    for mark, identity in zip(marks, identities):
        if identity is None:
            fault: str | None = "its key is not from this sheet; remove the row, or restore its key"
        elif seen.setdefault(identity, mark.line) != mark.line:
            fault = f"it is a copy of line {seen[identity]}; restore the row that it replaced"
        elif mark.prints and mark.prints[0] in prints and mark.prints[0] != identity.row_print:
            fault = "it is another row's text beside this key; undo the paste, or a sort that left the keys behind"
        else:
            fault = mark.fault()
        if fault:
            faults.append(f"\n  line {mark.line} (id {_quote(mark.id)}): {fault}")
    if faults:
        source.fail(f"{_plural(len(faults), 'row')} cannot be tallied:{''.join(faults)}")


def _tally_of(marks: Sequence[_Mark], expected: int) -> Tally:
    misparsed = sum(mark.misparsed in _MISPARSED_MARKS for mark in marks)
    return _tally(len(marks), sum(bool(mark.read) for mark in marks), misparsed, expected - len(marks))


_TalliesByLabel = list[tuple[Optional[str], Tally]]  # the label is None if the run had none


def _keyless_tallies(source: _Source, marks: Sequence[_Mark]) -> _TalliesByLabel:
    _refuse_rows(source, marks, [(mark.label, mark.id) for mark in marks])
    groups = _grouped((mark.label for mark in marks), marks)
    return [(label or None, _tally_of(groups[label], len(groups[label]))) for label in sorted(groups, key=_natural)]


def _keyed_tallies(marks: Sequence[_Mark], keys: Sequence[_RowKey], record: _SheetRecord | None) -> _TalliesByLabel:
    labels, groups = keys[0].labels, _grouped((key.label for key in keys), marks)
    sizes = {key.label: key.rows for key in chain(keys, record.labels if record else ())}
    if record:
        names = {key.label: name for key, name in record.labels.items()}
    else:
        names = {n: Counter(m.label for m in own).most_common(1)[0][0].removeprefix("'") for n, own in groups.items()}
    is_labelled = record.labelled if record else labels > 1 or names[1] != _ONE_LABEL
    tallies = {n: _tally_of(groups.get(n, []), sizes.get(n, 1)) for n in range(1, labels + 1)}
    return [(names.get(n) or f"label {n} of {labels}" if is_labelled else None, own) for n, own in tallies.items()]


def _tally_sheet(
    source: _Source, marks: Sequence[_Mark], has_keys: bool, told_record: str | None
) -> tuple[_TalliesByLabel, _SheetRecord | None, list[_Note]]:
    if not has_keys:
        if record := _find_record(source.path, told_record, lambda record: all(m.id in record.ids for m in marks)):
            source.fail(f"the key column is gone, so the rows cannot be matched with {record.source.name}; restore it")
        warning = _warning("no-keys", "This sheet has no keys, so deleted rows cannot be noticed.")
        return _keyless_tallies(source, marks), None, [warning]
    found = [_parse_key(mark.key) for mark in marks]
    usual = next((name for name, _ in Counter(key.sheet for key in found if key).most_common(1)), None)
    record = _find_record(source.path, told_record, lambda record: record.sheet == usual)
    own = [key if key and (key in record.labels if record else key.sheet == usual) else None for key in found]
    _refuse_rows(source, marks, own)
    keys, notes = list(filter(None, own)), []
    if record is None:
        notes.append(_info("no-record", "The rows were checked by their keys, without the sheet's record."))
    if changed := [mark.line for mark, key in zip(marks, keys) if mark.prints and mark.prints[1] != key.reply_print]:
        message = f"The reply on line {_listing(changed)} was edited. Its mark counts for the reply that was drawn."
        notes.append(_warning("reply-changed", message))
    return _keyed_tallies(marks, keys, record), record, notes


# ==================================================================================================
# 18. The library
# ==================================================================================================
# Python values become the same texts, labels and stores as a file's cells. Lists and arrays are taken
# as told. A DataFrame has headers, so it is planned like a file.


def _python_text(value: Any) -> str:
    """A Python or NumPy value as a cell would hold it. True is 1, and a float32 keeps the digits it was given."""
    if isinstance(value, str):
        return value.strip()
    if isinstance(value, (list, tuple, set, frozenset)) or getattr(value, "shape", None):
        return _as_text(sorted(map(_python_text, value)))
    with suppress(TypeError):  # pandas.NA has no truth value
        if value is not None and value == value:
            if isinstance(value, int) or type(value).__name__ in ("bool", "bool_"):
                return str(int(value))
            return _as_text(value) if isinstance(value, (float, dict)) else str(value)
    return ""


def _python_texts(values: Iterable[Any], dtype: Any = None) -> tuple[list[str], list[int], dict[str, _Name]]:
    """The distinct texts, the index of each value's, and the first value that had each text."""
    values = list(values)
    try:
        distinct, codes = _distinct(values)
    except TypeError:  # some are sets or lists
        distinct, codes = _distinct(map(_python_text, values))
    is_short = str(dtype).lower() in ("float32", "float16")
    texts = [_python_text(dtype.type(value) if is_short and isinstance(value, float) else value) for value in distinct]
    originals = dict(zip(reversed(texts), reversed(distinct)))
    if len(originals) < len(texts):
        texts, moves = _distinct(texts)
        codes = _pick(moves, codes)
    return texts, codes, originals


def _python_rows(rows: Any, what: str) -> list[Any]:
    """A list of rows, from any iterable or NumPy array."""
    if hasattr(rows, "to_numpy"):
        rows = rows.to_numpy()
    if isinstance(rows, (str, bytes, Mapping)) or not isinstance(rows, Iterable):
        raise AgreementError(f"{what} must be a sequence of rows")
    listed = list(rows.tolist() if hasattr(rows, "tolist") else rows)
    kinds = set(map(type, listed))
    for kind in kinds:
        if issubclass(kind, (str, bytes)) or not issubclass(kind, Iterable):
            raise AgreementError(f"each row of {what} must be a sequence, not {kind.__name__}")
    if len({issubclass(kind, Mapping) for kind in kinds}) > 1:
        raise AgreementError(f"the rows of {what} must be all sequences or all mappings")
    return listed


def _distinct_array_rows(array: Any) -> tuple[list[tuple[Any, ...]], list[int]]:
    """Of a NumPy array of numbers. Comparing the bytes of rows spares a Python object for each number."""
    from struct import iter_unpack

    width = array.shape[1]
    keys, indexes = _distinct(map(itemgetter(0), iter_unpack(f"{array.itemsize * width}s", array.tobytes())))
    distinct = type(array)((len(keys), width), array.dtype, b"".join(keys))
    return list(map(tuple, distinct.tolist())), indexes


def _distinct_rows(table: Any, what: str) -> tuple[list[tuple[Any, ...]], list[int], bool]:
    """The distinct rows; the index of each row among them; and whether they are the pairs of mappings."""
    if type(table).__name__ == "ndarray" and table.ndim == 2 and table.size and table.dtype.kind in "biuf":
        return *_distinct_array_rows(table), False
    listed = _python_rows(table, what)
    are_named = bool(listed) and isinstance(listed[0], Mapping)
    rows = [tuple(row.items()) for row in listed] if are_named else list(map(tuple, listed))
    try:
        return *_distinct(rows), are_named
    except TypeError:  # some ratings are sets or lists
        return rows, list(range(len(rows))), are_named


def _python_spelling(order: Any, missing: Any) -> _Spelling:
    for name, given in ("order", order), ("missing", missing):
        if given is not None and (isinstance(given, (str, set, frozenset)) or not isinstance(given, Collection)):
            raise _UsageError(f"`{name}` must be a list of labels")
    words = None if missing is None else list(map(_python_text, missing))
    return _Spelling(words, order=[] if order is None else list(map(_python_text, order)), decimal="point")


@contextmanager
def _in_python_terms(is_frame: bool) -> Iterator[None]:
    """Where the command would ask, a call raises. Its way out is an argument, not a flag."""
    try:
        yield
    except _Doubt as doubt:
        cause = re.sub(r"--(missing|order)\b", r"`\1`", str(doubt))
        if is_frame and not isinstance(doubt, _BadText) and cause == str(doubt):
            cause += ". To read every column as a rater, pass the raters' columns as `frame.values`"
        raise AgreementError(cause) from None


def _with_originals(ratings: _Ratings, originals: Mapping[str, _Name]) -> _Ratings:
    """With the caller's own objects for labels."""
    labels = [originals.get(str(label), label) for label in ratings.scale.labels]
    return ratings if ratings.scale.sets else ratings._replace(scale=ratings.scale._replace(labels=labels))


def _listed_ratings(units: Any, spelling: _Spelling, metric: str) -> _Ratings:
    """Each unit is a sequence with a place for each rater, or a mapping from rater to rating."""
    rows, row_of, are_named = _distinct_rows(units, "units")
    flat = list(chain.from_iterable(rows))
    names = map(itemgetter(0), flat) if are_named else chain.from_iterable(map(range, map(len, rows)))
    raters, givers = _distinct(names)
    texts, codes, originals = _python_texts(
        map(itemgetter(1), flat) if are_named else flat, getattr(units, "dtype", None)
    )
    values = _read_values(
        texts, spelling._replace(split=""), _METRICS[metric].is_ordered, lambda: Counter(_pick(texts, codes))
    )
    if metric == "ratio" and values.scale.points and values.scale.points[0] < 0:
        raise AgreementError(f"the ratio metric refuses the negative value {values.scale.points[0]:g}")
    starts = [None if value is None else value * len(raters) for value in map(values.of_text.get, texts)]
    ratings = zip(_pick(starts, codes), givers)
    cells = [[start + rater for start, rater in islice(ratings, len(row)) if start is not None] for row in rows]
    merged = _merge_units(cells, list(Counter(row_of).values()), (), values.scale, raters)
    return _with_originals(merged._replace(units=range(len(row_of)), kind_of=_pick(merged.kind_of, row_of)), originals)


def _is_frame(table: object) -> bool:
    return hasattr(table, "columns") and hasattr(table, "iloc")


def _frame_table(frame: Any, index_name: str | None) -> tuple[_Table, dict[str, _Name]]:
    """A DataFrame as a table, led by its index if that is given a name; and the value behind each text."""
    series = [(" ".join(map(str, name)) if isinstance(name, tuple) else str(name), own) for name, own in frame.items()]
    columns, originals = [], dict[str, _Name]()
    for name, own in [(index_name, frame.index)] * (index_name is not None) + series:
        texts, codes, found = _python_texts(own.tolist(), own.dtype)
        columns.append(_Column(name or "", texts, codes))
        originals |= found
    if not len(frame):
        raise _TooLittleData("the DataFrame has no rows")
    return _Table("", "the DataFrame", columns, range(1, len(frame) + 1)), originals


def _without_margins(frame: Any) -> Any:
    """Less the last row and column, if they are named as totals. pandas calls them All."""
    rows, columns = (
        len(side) - (len(side) > 2 and bool(_margin_names([str(side[-1])]))) for side in (frame.index, frame.columns)
    )
    return frame.iloc[:rows, :columns]


def _frame_ratings(frame: Any, flags: _Flags) -> _Ratings:
    has_index = type(frame.index).__name__ != "RangeIndex" and frame.index.is_unique and frame.index.nlevels == 1
    table, originals = _frame_table(frame, "" if has_index else None)
    has_header = all(isinstance(name, (str, tuple)) for name in frame.columns)
    flags = flags._replace(opening=_Opening(no_header=not has_header))
    if has_index and _is_crossed(table):
        flags = flags._replace(layout="table")
    elif has_index:
        table, originals = _frame_table(_without_margins(frame), None)
    groups = _gather(_plan_table(_Roles(table, flags)), flags).groups
    if len(groups) > 1:
        raise AgreementError(
            f"the DataFrame holds several questions ({_listing(g.name for g in groups)}); pass one at a time"
        )
    names = {str(name): name for name in frame.columns}
    ratings = groups[0].ratings._replace(raters=[names.get(str(name), name) for name in groups[0].ratings.raters])
    return _with_originals(ratings, originals)


def _python_ratings(units: Any, metric: str, order: Any, missing: Any, judge: _Name = None) -> _Ratings:
    _choose("metric", metric, _METRICS)
    spelling = _python_spelling(order, missing)
    with _in_python_terms(_is_frame(units)):
        if _is_frame(units):
            judges = None if judge is None else _join_list([judge])
            ratings = _frame_ratings(units, _Flags(metric=metric, spelling=spelling, judge=judges))
        else:
            ratings = _listed_ratings(units, spelling, metric)
    ratings.check()
    return ratings


def _check_counts(numbers: Iterable[Any]) -> None:
    for number in numbers:
        if not (_is_number(number) and 0 <= number <= MAX_COUNT and number == int(number)):
            raise AgreementError(f"a count is a whole number from 0 to {MAX_COUNT:,}, not {number!r}")


def _count_rows(table: Any, what: str) -> tuple[list[tuple[int, ...]], list[int]]:
    rows, row_of, are_named = _distinct_rows(table, what)
    if len(set(map(len, rows))) != 1 or not rows[0] or are_named:
        raise AgreementError(f"{what} must have rows of counts, all of one length")
    try:
        _check_counts(set().union(*rows))
    except TypeError:
        raise AgreementError(f"{what} must hold counts, not lists") from None
    if not any(map(any, rows)):
        raise AgreementError(f"{what} has a total of zero")
    return [tuple(map(int, row)) for row in rows], row_of


def _count_scale(labels: Sequence[Any]) -> tuple[_Scale, list[int]]:
    """Weights go by position, or by the labels if they are numbers. Gives the scale, and the positions in its order."""
    numbers = _known(_as_figure(_plain_number(_python_text(label))) for label in labels)
    points = numbers if len(set(numbers)) == len(labels) else range(len(labels))
    order = sorted(range(len(labels)), key=points.__getitem__)
    return _Scale(_pick(labels, order), _pick(points, order), (), True), order


def _frame_counts(frame: Any) -> Any:
    """A DataFrame of counts, without its margins. A first column that describes the rows becomes its index."""
    table, _ = _frame_table(frame, None)
    roles = _Roles(table, _Flags(layout="counts"))
    describing = roles.describing(roles.free)
    labelled = frame.set_index(frame.columns[table.columns.index(describing[0])]) if describing else frame
    return _without_margins(labelled.drop(columns=[frame.columns[table.columns.index(own)] for own in describing[1:]]))


def _python_table(table: Any) -> _Ratings:
    labels: Sequence[Any] = ()
    if _is_frame(table):
        table = _frame_counts(table)
        down, across = ([_label_key(_python_text(label)) for label in side] for side in (table.index, table.columns))
        if set(down) & set(across) and type(table.index).__name__ != "RangeIndex":
            if sorted(down) != sorted(across):
                raise AgreementError("the table must have the same labels down as across; reindex it")
            table, labels = table.iloc[:, [across.index(label) for label in down]], list(table.index)
    distinct, row_of = _count_rows(table, "the table")
    rows = _pick(distinct, row_of)
    if len(rows) != len(rows[0]):
        raise AgreementError("the table must be square")
    scale, order = _count_scale(labels or range(len(rows)))
    cells = {
        (x, y): rows[down][across]
        for x, down in enumerate(order)
        for y, across in enumerate(order)
        if rows[down][across]
    }
    return _merge_units(
        [[2 * x, 2 * y + 1] for x, y in cells], list(cells.values()), list(cells), scale, ["rows", "columns"]
    )


def _python_matrix(ratings_matrix: Any) -> _Ratings:
    frame = _frame_counts(ratings_matrix) if _is_frame(ratings_matrix) else None
    rows, row_of = _count_rows(ratings_matrix if frame is None else frame, "the ratings matrix")
    scale, order = _count_scale(range(len(rows[0])) if frame is None else list(frame.columns))
    ordered = rows if order == sorted(order) else [tuple(_pick(row, order)) for row in rows]
    return _merge_counts(ordered, list(Counter(row_of).values()), range(len(rows)), scale)


# ---- Ratings


def krippendorff_alpha(
    units: Iterable[Any],
    metric: str = "nominal",
    *,
    order: Sequence[Any] | None = None,
    missing: Sequence[Any] | None = None,
    resamples: int = RESAMPLES,
    seed: int = SEED,
    panel_floor: int = PANEL_FLOOR,
    percentile: bool = False,
    diagnose: bool = False,
) -> AlphaResult:
    """Krippendorff's alpha with its 95% interval and verdict.

    Each unit holds a rating per rater, as a sequence or as a mapping by name, with None or NaN for
    missing. A rating may be a set, for the metrics `jaccard` and `masi`. A DataFrame is read like a
    file. `order` lists ordered words from low to high, and `missing` replaces the words for missing.

    >>> krippendorff_alpha([["a", "a", "a"], ["b", "b", None]] * 50).verdict
    'panel-licensed'
    """
    draws = _checked_draws(resamples, seed)
    _check_range("panel_floor", panel_floor, 2, math.inf)
    ratings = _python_ratings(units, metric, order, missing)
    fit = _alpha_fit(ratings, metric)
    result = _alpha(ratings, fit, draws, panel_floor)._replace(
        diagnosis=_diagnose(ratings, fit, None) if diagnose else None
    )
    return _with_percentile(result, ratings, fit, draws) if percentile else result


def alpha_estimate(
    units: Iterable[Any],
    metric: str = "nominal",
    *,
    order: Sequence[Any] | None = None,
    missing: Sequence[Any] | None = None,
) -> float | None:
    """Alpha alone, with no interval. None when every rating is the same.

    >>> alpha_estimate([["a", "b"], ["b", "a"]])
    -0.5
    """
    return _alpha_fit(_python_ratings(units, metric, order, missing), metric).alpha


def icc(units: Iterable[Any], *, missing: Sequence[Any] | None = None) -> dict[str, Intraclass]:
    """The six intraclass correlations, `ICC1` to `ICC3k`, over the units that every rater rated.

    >>> round(icc([[1, 2], [3, 4], [5, 6]])["ICC2"].icc, 3)
    0.889
    """
    ratings = _python_ratings(units, "interval", None, missing)
    complete = _complete_rows(ratings, _Squared(ratings.scale).points)
    if complete is None:
        raise _TooLittleData("an intraclass correlation needs two units that every rater rated")
    return _intraclass(*complete)


def kappa_study(
    units: Iterable[Any] | None = None,
    *,
    table: Iterable[Any] | None = None,
    ratings_matrix: Iterable[Any] | None = None,
    weights: str | None = None,
    order: Sequence[Any] | None = None,
    missing: Sequence[Any] | None = None,
    resamples: int = RESAMPLES,
    seed: int = SEED,
) -> KappaResult:
    """Cohen's or Fleiss's kappa with its interval, verdict and details.

    Give `units` as for `krippendorff_alpha`, or counts as for `cohen_kappa` or `fleiss_kappa`.

    >>> kappa_study(table=[[24, 3], [5, 8]]).verdict
    'marginal'
    """
    chosen = _kappa_weights(weights)
    if sum(given is not None for given in (units, table, ratings_matrix)) != 1:
        raise _UsageError("give one of units, table and ratings_matrix")
    if units is not None:
        ratings = _python_ratings(units, "interval" if chosen else "nominal", order, missing)
        if weights is None and _is_frame(units) and _are_measurements(ratings):
            raise AgreementError('the values look like measurements; pass weights="quadratic", or "none" for codes')
    elif order is not None:
        raise _UsageError("counts are ordered by position, so `order` does not apply")
    else:
        ratings = _python_matrix(ratings_matrix) if table is None else _python_table(table)
        ratings.check()
    return _kappa(ratings, chosen, _checked_draws(resamples, seed))


def _bare_kappa(ratings: _Ratings, weights: str | None) -> Kappa:
    distance = _choose("weights", weights, _WEIGHTS)(ratings.scale)
    fit, widest = _kappa_fit(ratings, distance), distance.widest(range(len(ratings.scale.labels)))
    if fit.kappa is None:
        raise AgreementError("kappa is undefined: chance agreement is 1")
    return Kappa(fit.kappa, 1 - fit.observed / widest, 1 - fit.expected / widest)


def percent_agreement(table: Iterable[Any]) -> float:
    """The share, from 0 to 1, of a square table of counts that lies on its diagonal.

    >>> percent_agreement([[24, 3], [5, 8]])
    0.8
    """
    tallies = _python_table(table).tallies
    return sum(units for tally, _, units in tallies if len(tally) == 1) / sum(tallies.counts)


def cohen_kappa(table: Iterable[Any], weights: str | None = None) -> Kappa:
    """Cohen's kappa from a square table of counts: one rater down, the other across.

    Weights go by position, or by the labels of a DataFrame if they are numbers. Its margins are dropped.

    >>> cohen_kappa([[7, 1], [1, 7]])
    Kappa(kappa=0.75, observed_agreement=0.875, chance_agreement=0.5)
    """
    return _bare_kappa(_python_table(table), weights)


def fleiss_kappa(ratings_matrix: Iterable[Any], weights: str | None = None) -> Kappa:
    """Fleiss's kappa from a row per unit that counts its ratings in each category.

    >>> fleiss_kappa([[2, 0], [1, 1], [1, 1], [0, 2]]).kappa
    0.0
    """
    ratings = _python_matrix(ratings_matrix)
    if min(ratings.tallies.sizes) < 2:
        raise AgreementError("every row of the ratings matrix needs at least two ratings")
    return _bare_kappa(ratings, weights)


def kappa_verdict(kappa: float) -> str:
    """`good` from 0.75, `marginal` from 0.40, else `poor`."""
    _check_range("kappa", _exact(float(kappa)) if _is_number(kappa) else kappa, -1, 1)
    return _kappa_band(float(kappa))


def agreement_summary(
    table: Iterable[Any] | None = None, ratings_matrix: Iterable[Any] | None = None
) -> dict[str, Any]:
    """Kappa, observed and chance agreement, the method and the verdict, from either form of counts."""
    if table is not None and ratings_matrix is None:
        method, found = "cohen", cohen_kappa(table)
    elif ratings_matrix is not None and table is None:
        method, found = "fleiss", fleiss_kappa(ratings_matrix)
    else:
        raise _UsageError("give one of table and ratings_matrix")
    return {**found._asdict(), "method": method, "verdict": _kappa_band(found.kappa)}


def _gage_ratings(
    decisions: Any, standard: Mapping[Any, Any], spelling: _Spelling, is_numeric: bool
) -> tuple[_Ratings, dict[str, _Name]]:
    """The ratings, and the caller's own object for each label."""
    rows = _python_rows(decisions, "decisions")
    if set(map(len, rows)) != {3} or isinstance(rows[0], Mapping) or not hasattr(standard, "get"):
        raise AgreementError("give rows of part, appraiser and label, and a mapping from part to label")
    cells = [*zip(*rows), [standard.get(row[0]) for row in rows]]
    texts, codes, (parts, people, labels, truths) = zip(*map(_python_texts, cells))
    part, who, value, truth = columns = list(map(_Column, repeat(""), texts, codes))
    table = _Table("", "the decisions", columns, [0] * len(rows))
    feeds = [_Feed(table, value, [part], who)]
    if any(truth.texts):
        feeds.append(_Feed(table, truth, [part], who, is_standard=True))
    elif len(standard):
        raise AgreementError("the standard gives a value for none of these parts")
    gatherer = _Gatherer(feeds, _Flags(is_gage=True, spelling=spelling))
    ratings = gatherer.ratings(gatherer.values(spelling, is_numeric))
    slots = [
        _Slot(people[slot.appraiser], slot.trial) if isinstance(slot, _Slot) and slot != _STANDARD else slot
        for slot in ratings.raters
    ]
    return ratings._replace(raters=slots, units=[parts.get(key, key) for key in ratings.units]), truths | labels


def gage_study(
    decisions: Iterable[Any],
    standard: Mapping[Any, Any] | None = None,
    *,
    good: Any = None,
    limits: GageLimits | None = None,
    weights: str | None = None,
    order: Sequence[Any] | None = None,
    resamples: int = RESAMPLES,
    seed: int = SEED,
) -> GageResult:
    """An attribute agreement study from (part, appraiser, value) rows; repeats are further trials.

    `standard` maps a part to its true value, and `good` is the value that passes, or a list of those.

    >>> rows = [(part, "A", "pass") for part in (1, 2, 3, 4)]
    >>> gage_study(rows, {1: "pass", 2: "pass", 3: "pass", 4: "fail"}).appraisers["A"].miss_rate
    1.0
    """
    limits, spelling = limits or GageLimits(), _python_spelling(order, None)._replace(split="")
    _check_limits(limits)
    weights, listed = _kappa_weights(weights), good if isinstance(good, (list, tuple, set)) else [good]
    passing = None if good is None else list(map(_python_text, listed))
    try:
        ratings, originals = _gage_ratings(decisions, {} if standard is None else standard, spelling, bool(weights))
    except TypeError as error:
        raise AgreementError(f"give rows of part, appraiser and label ({error})") from None
    rules = _GageRules(_passing_values(ratings, passing), limits, weights, _checked_draws(resamples, seed))
    return _gage(_with_originals(ratings, originals), rules, None)


def judge_study(
    units: Iterable[Any],
    judge: Any,
    metric: str = "nominal",
    *,
    weights: str | None = None,
    order: Sequence[Any] | None = None,
    missing: Sequence[Any] | None = None,
    matched_only: bool = False,
    epsilon: float = ALT_TEST_EPSILON,
    alpha_target: float = ALPHA_PROVISIONAL,
    kappa_target: float = JUDGE_KAPPA,
    resamples: int = RESAMPLES,
    seed: int = SEED,
) -> JudgeResult:
    """Whether one rater, the judge, can stand in for the others.

    `units` is as for `krippendorff_alpha`. `judge` is that rater's position, key or column name.
    Under an ordered metric the weights are quadratic, unless `weights` is "none".

    >>> judge_study([["a", "a", "a"], ["b", "b", "a"]] * 50, judge=2).verdict
    'not-valid'
    """
    draws = _checked_draws(resamples, seed)
    weights = _kappa_weights(weights, metric)
    rules = _JudgeRules(metric, weights, epsilon, alpha_target, kappa_target, draws, matched_only)
    rules.check()
    ratings = _python_ratings(units, "interval" if weights and metric == "nominal" else metric, order, missing, judge)
    rater = _choose("judge", judge, dict(zip(ratings.raters, count())))
    models = [name for name in ratings.raters if name != judge and _is_model_name(str(name))]
    if models and _is_frame(units):
        raise AgreementError(f"{_listing(models)} would count as human, but named like a model; drop or rename that")
    return _JudgeStudy(ratings, [rater], rules).results([rater], None)[0]


# ---- Runs


def mcnemar_exact(b: int, c: int) -> float:
    """The exact two-sided McNemar p value, from the two discordant counts.

    >>> mcnemar_exact(8, 3)
    0.2265625
    """
    _check_counts([b, c])
    return _mcnemar(int(b), int(c))


def _python_scores(given: list[Any]) -> _Run:
    if not set(map(type, given)) <= {bool, int, float, type(None)}:
        texts, codes, _ = _python_texts(given)
        given = _pick(texts, codes)
    table = _score_table(set(given), _Scoring(_Spelling(_MISSING, decimal="point")))
    for raw in (raw for raw, score in table.items() if score == "score not understood"):
        raise AgreementError(f"a score must be a number, a boolean or None, not {_quote(raw)}")
    return _pick({raw: None if isinstance(score, str) else score for raw, score in table.items()}, given)


def _as_dict(run: Any) -> Any:
    return run.to_dict() if type(run).__name__ == "Series" and run.index.is_unique else run


def _python_items(systems: Sequence[Any], **columns: Any) -> tuple[Sequence[_Name], _Items]:
    """Each system is a run or a list of runs. `columns` are mappings by item."""
    sides = [list(map(_as_dict, [runs] if hasattr(runs, "items") else _python_rows(runs, "runs"))) for runs in systems]
    if not all(0 < len(side) <= MAX_RUNS and all(isinstance(run, Mapping) for run in side) for side in sides):
        raise AgreementError(f"give 1 to {MAX_RUNS} runs, each a mapping or Series from distinct items to scores")
    ids, runs = _align([(list(run), _python_scores(list(run.values()))) for run in chain(*sides)])
    known = {}
    for role, mapping in ((role, _as_dict(mapping)) for role, mapping in columns.items() if mapping is not None):
        if not isinstance(mapping, Mapping) or not all(key in mapping for key in ids):
            raise AgreementError(f"`{role}` must be a mapping that has every item")
        texts, codes, _ = _python_texts(_pick(mapping, ids))
        known[role] = _pick(texts, codes)
    if not ids or len(set(known.get("clusters", "ab"))) < 2:
        raise _TooLittleData("there are no items, or all are in one cluster")
    rest = iter(runs)
    return ids, _Items(
        [list(islice(rest, len(side))) for side in sides], known.get("labels", ()), (), known.get("clusters", ())
    )


def compare_runs(
    a: Iterable[Any],
    b: Iterable[Any],
    clusters: Mapping[Any, Any] | None = None,
    *,
    labels: Mapping[Any, Any] | None = None,
    margin: float | None = None,
    lower_is_better: bool = False,
    matched_only: bool = False,
) -> Comparison:
    """Whether system A differs from B. Each is a run, or a list of runs.

    A run, which may be a pandas Series, maps each item to a number, a boolean, or None. `clusters` maps
    each item to what it shares with others, and `labels` to its task.

    >>> compare_runs({i: True for i in range(30)}, {i: i >= 10 for i in range(30)}).verdict
    'ABOVE'
    """
    _check_margin(margin)
    items = _python_items([a, b], clusters=clusters, labels=labels)[1].merged()
    rules = _ScoreRules(None if margin is None else float(margin), lower_is_better, matched_only)
    comparison = _Comparer(items, rules, _yardstick(items)).comparison()
    if comparison is None:
        raise AgreementError("no item is scored on both sides")
    return comparison


def score_run(scores: Iterable[Any], clusters: Mapping[Any, Any] | None = None) -> Score:
    """One system's score with its 95% interval. `scores` is a run or a list of runs, as for `compare_runs`.

    >>> score_run({item: item < 30 for item in range(40)}).score
    0.75
    """
    items = _python_items([scores], clusters=clusters)[1].merged()
    score = _score(items, {}, _yardstick(items))
    if score is None:
        raise _TooLittleData("no item has a score")
    return score


def run_stability(runs: Iterable[Any], *, margin: float = MARGIN) -> Stability:
    """How much two or more runs of one system flip. Runs are as for `compare_runs`.

    >>> run_stability([{"x": 1, "y": 0}, {"x": 0, "y": 1}]).verdict
    'unstable'
    """
    _check_margin(margin)
    ids, items = _python_items([runs])
    if not _yardstick(items.merged()).is_share():
        raise AgreementError("flips need scores from 0 to 1")
    stability = _stability(range(len(items.systems[0])), ids, items, _ScoreRules(margin))
    if not stability.flips or not all(flip.matched for flip in stability.flips):
        raise AgreementError("stability needs two or more runs that score the same items")
    return stability


# ---- Sheets


def draw_sample(replies: Iterable[Mapping[str, Any]], n: int | None = None, *, seed: int = SEED) -> dict[str, Draw]:
    """Draw `n` replies per label: by default 10, or enough for 50 in all.

    Each is a mapping with `id`, `reply` and `extracted`, and maybe `label`, `target` and `correct`.

    >>> draw_sample([{"id": i, "reply": "It is 4.", "extracted": None} for i in range(50)])["all"].unparsed
    50
    """
    if not isinstance(replies, Iterable) or not isinstance(n, (int, type(None))):
        raise _UsageError("give an iterable of replies, and a whole number for n")
    sampler, stream = _Sampler(n, seed), iter(replies)
    while records := list(islice(stream, 1000)):
        try:
            ids, texts, extracted = zip(*map(itemgetter("id", "reply", "extracted"), records))
            labels, targets, scores = (
                [record.get(key) for record in records] for key in ("label", "target", "correct")
            )
        except (KeyError, TypeError, AttributeError) as error:
            raise AgreementError(f"each reply is a mapping with id, reply and extracted ({error})") from None
        answers = [value if isinstance(value, (str, bool, list)) else _python_text(value) for value in extracted]
        sampler.add(_Said(labels, list(map(str, ids)), texts, answers, targets, scores))
    return sampler.draws()


def tally_marks(rows: int, read: int, misparsed: int, *, missing: int = 0) -> Tally:
    """The verdict for one label, from its rows, how many were read, and how many misparsed.

    `rows_to_read` more, all parsed correctly, would bound the misparse rate under 10%.

    >>> tally_marks(10, 10, 1).verdict, tally_marks(9, 9, 1).verdict
    ('readable', 'parser')
    """
    _check_counts([rows, read, misparsed, missing])
    if not (misparsed <= read <= rows and rows + missing):
        raise AgreementError("a tally needs rows, no more of them read, and no more of those misparsed")
    return _tally(int(rows), int(read), int(misparsed), int(missing))


# ==================================================================================================
# 19. The report model
# ==================================================================================================
# A command builds one `_Report` of raw values, each with the function that shows it.

_EDGES = (KAPPA_MARGINAL, JUDGE_KAPPA, ALPHA_PROVISIONAL, KAPPA_GOOD, ALPHA_LICENSED)
_TONES = {
    **dict.fromkeys(["panel-licensed", "good", "valid", "ABOVE", "CONSISTENT", "stable", "readable", "passes"], "good"),
    **dict.fromkeys(["provisional", "marginal", "cannot-tell", "CANNOT_TELL", "not-read"], "mid"),
    **dict.fromkeys(["low-agreement", "poor", "not-valid", "humans-disagree", "BELOW", "MIXED", "unstable"], "bad"),
    **dict.fromkeys(["parser", "rows-missing", "fails"], "bad"),
}
_Show = Callable[[Any], str]


class _Verdict(NamedTuple):
    """A verdict, or a graded figure, as a reader is told it. Its tone is `good`, `mid`, `bad` or empty."""

    words: str
    tone: str


def _verdict(name: str, words: str = "") -> _Verdict:
    return _Verdict(words or name, _TONES.get(name, ""))


def _text(value: object) -> str:
    return "-" if value is None else value.words if isinstance(value, _Verdict) else _id_name(value)


def _count(number: float | None) -> str:
    return "-" if number is None else f"{number:,.1f}".removesuffix(".0")


def _number(value: float | None, places: int = 3) -> str:
    if value is None:
        return "undefined"
    rounded = round(_exact(value), places) + 0.0  # which clears a -0
    return f"{rounded:.{places}f}" if abs(value) < 1e6 else f"{value:.3g}"


def _figure(value: float | None) -> str:
    """A coefficient. It gets more decimals when three would round it up onto a verdict's edge."""
    places = 3
    while value is not None and round(value, places) in _EDGES and _exact(value) < round(value, places):
        places += 1
    return _number(value, places)


def _percent(share: float | None) -> str:
    return "undefined" if share is None else f"{share:.1%}"


def _signed(value: float | None) -> str:
    """A difference. A small one gets more decimals, so that it does not look like 0."""
    return "+" * (_exact(value or 0) > 0) + _number(value, 5 if value and 0 < _exact(abs(value)) < 0.001 else 3)


def _p_value(p: float | None) -> str:
    if p is None:
        return "undefined"
    return "<1e-300" if p < 1e-300 else f"{p:.3g}" if f"{p:.3g}" != "0.05" else f"{p:.6g}"


def _range(interval: _Interval | None, show: _Show = _figure) -> str:
    return "undefined" if interval is None else f"{show(interval[0])} to {show(interval[1])}"


class _Figure(NamedTuple):
    title: str
    value: float | None
    interval: _Interval | None = None
    show: _Show = _figure
    remark: str = ""

    def parts(self) -> list[str]:
        interval = f"95% interval {_range(self.interval, self.show)}" if self.interval else ""
        return list(filter(None, [f"{self.title}  {self.show(self.value)}", interval, self.remark]))


class _Lead(NamedTuple):
    """The answer: the figure, the verdict with what to do next, and then what else bears on it."""

    figure: _Figure | None
    verdict: _Verdict | None = None
    advice: str = ""
    lines: Sequence[str | _Figure] = ()


class _Heading(NamedTuple):
    """Of a column. With `is_interval`, each cell is a pair of the figures that `show` shows."""

    title: str
    show: _Show = _text
    is_interval: bool = False

    def text(self, cell: Any) -> str:
        return _range(cell, self.show) if self.is_interval else self.show(cell)


def _headings(*titles: str, show: _Show = _text) -> list[_Heading]:
    return [_Heading(title, show) for title in titles]


def _estimate(title: str, show: _Show = _figure) -> list[_Heading]:
    return [_Heading(title, show), _Heading("95% interval", show, True)]


class _Exhibit(NamedTuple):
    """A table in a report. Its rows start with what decided the verdict."""

    title: str
    headings: Sequence[_Heading]
    rows: Sequence[Sequence[Any]]
    most: int = 8  # rows shown in text; with none, it is only on the page
    total: int = 0  # of rows, if not all are here
    drawn: int | None = None  # the column to plot, with the next if that is its interval
    mark: float | None = None  # a line on that plot
    is_matrix: bool = False

    def cut(self, most: int) -> str:
        """The title, which says so if rows are left out."""
        total = max(self.total, len(self.rows))
        return (
            f"{self.title} ({min(most, len(self.rows)):,} of {total:,})"
            if total > min(most, len(self.rows))
            else self.title
        )

    def cells(self, most: int) -> list[list[str]]:
        return [[heading.text(cell) for heading, cell in zip(self.headings, row)] for row in self.rows[:most]]


class _Gauge(NamedTuple):
    """Figures with their intervals, against bands. Each band has its lower edge, and a name with a tone."""

    title: str
    marks: Sequence[_Figure]
    bands: Sequence[tuple[float, _Verdict]]
    span: _Interval = (0, 1)  # the least that the axis shows


class _Prose(NamedTuple):
    lines: Sequence[str]
    is_for_page: bool = False


def _explained(*sentences: str) -> _Prose:
    """For someone who has a page, but neither the terminal nor the manual."""
    return _Prose([" ".join(sentences)], is_for_page=True)


_Detail = Union[_Prose, _Exhibit, _Gauge]


class _Result(NamedTuple):
    group: str | None
    verdict: str | None
    data: Mapping[str, object]  # for the JSON
    lead: _Lead
    details: Sequence[_Detail] = ()
    summary: Sequence[object] = ()  # its row in the overview, after the group and the verdict
    rank: float = 0  # the result that most needs attention has the lowest
    notes: Sequence[_Note] = ()
    meets: Collection[str] = ()  # what --require may name, beside the verdict


class _Report(NamedTuple):
    title: str
    question: str
    inputs: Sequence[_Source]
    read: Sequence[str]  # how the input was read
    results: Sequence[_Result]
    notes: Sequence[_Note]
    overview: _Exhibit  # with no rows: the headings of the group and the summary
    methods: str = ""
    key: str = ""  # how to read the overview, for the page
    files: Mapping[str, str] = {}  # for --out, beside the report itself
    kept: Collection[str] = ()  # those of them that are never replaced
    kappas: Callable[[], Sequence[float]] = tuple  # by which readings of the input are ranked
    is_ranked: bool = False  # whether the overview puts the best first
    is_signed: bool = False  # whether the page has lines for a date and a signature

    def all_notes(self) -> list[_Note]:
        own = (note._replace(group=result.group) for result in self.results for note in result.notes)
        return list(dict.fromkeys(chain(self.notes, own)))


def _matrix_exhibit(title: str, matrix: Matrix | None, most: int = 10) -> _Exhibit:
    labels, cells = matrix or ([], [])
    headings = [_Heading(""), *(_Heading(str(label), _count) for label in labels)]
    rows = [[label, *row] for label, row in zip(labels, cells)]
    return _Exhibit(title, headings, rows, len(rows) if len(rows) <= most else 0, is_matrix=True)


def _worst_if_many(rows: Sequence[_Thing], room: int, rank: Callable[[_Thing], Any]) -> Sequence[_Thing]:
    """The rows in their own order if they all fit, else worst first."""
    return rows if len(rows) <= room else sorted(rows, key=rank)


def _last_if_none(figure: float | None) -> float:
    return math.inf if figure is None else figure


_OVERVIEW_ROWS = 30


def _shown_results(report: _Report) -> Sequence[_Result]:
    if report.is_ranked and len(report.results) <= _OVERVIEW_ROWS:
        return sorted(report.results, key=lambda result: (result.rank == math.inf, -result.rank))
    return _worst_if_many(report.results, _OVERVIEW_ROWS, lambda result: result.rank)


def _overview(report: _Report, results: Sequence[_Result]) -> _Exhibit:
    """A row for each result. If they are many, the title counts their verdicts."""
    title, (group, *figures), has_verdicts = report.title, report.overview.headings, bool(results[0].lead.verdict)
    if len(results) > _OVERVIEW_ROWS:
        verdicts = Counter(result.lead.verdict.words for result in results if result.lead.verdict)
        title = ", ".join([f"{title}, worst first", *(f"{number:,} {words}" for words, number in verdicts.items())])
    rows = [[result.group, *[result.lead.verdict] * has_verdicts, *result.summary] for result in results]
    drawn = None if report.overview.drawn is None else report.overview.drawn + has_verdicts
    headings = [group, *[_Heading("Verdict")] * has_verdicts, *figures]
    return report.overview._replace(title=title, headings=headings, rows=rows, most=_OVERVIEW_ROWS, drawn=drawn)


def _about(groups: Iterable[str | None], message: str) -> str:
    named = _listing(filter(None, groups), 5)
    return f"{named}: {message}" if named else message


def _note_lines(report: _Report, level: str, room: int) -> list[str]:
    """Groups with the same note share a line. Each kind of note gets a line before any gets a second."""
    notes = [note for note in report.all_notes() if note.level == level]
    shared = _grouped(((note.code, note.message) for note in notes), (note.group for note in notes))
    kinds = _grouped((code for code, _ in shared), (_about(groups, text) for (_, text), groups in shared.items()))
    lines = list(filter(None, chain(*zip_longest(*kinds.values()))))
    if len(lines) > room:
        lines[room - 1 :] = [f"{len(lines) - room + 1:,} more are in --json."]
    return [_clip(line, 500) for line in lines]


# ==================================================================================================
# 20. Renderers
# ==================================================================================================
# They know no command's name, and read no sentence.

_LEADS = 3  # with up to this many results, each has its lead in text and lies open on a page
_TEXT_NOTES = 10  # of each level


def _outline(report: _Report) -> Iterator[tuple[str | None, _Lead] | _Prose | _Exhibit]:
    """What text and Markdown show, in order. Of several results, only the worst has its detail."""
    results = report.results
    worst = min(results, key=lambda result: result.rank)
    if len(results) == 1:
        yield worst.group, worst.lead._replace(lines=[*worst.lead.lines, *report.read])
    else:
        yield _overview(report, _shown_results(report))
        yield _Prose(report.read)
        shown = [*(result for result in results if result is not worst and len(results) <= _LEADS), worst]
        yield from ((result.group, result.lead) for result in shown if result.lead.verdict or result.details)
    details = [
        own
        for own in worst.details
        if (isinstance(own, _Exhibit) and own.rows and own.most) or (isinstance(own, _Prose) and not own.is_for_page)
    ]
    if details and len(results) > 1:
        yield _Prose([f"The detail below is for {worst.group}; --out and --json have the others."])
    yield from details
    yield _Prose([f"Note: {line}" for line in _note_lines(report, "info", _TEXT_NOTES)])


# ---- Text


def _display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(c) else 1 + (east_asian_width(c) in "WF") for c in text)


def _text_table(table: _Exhibit) -> list[str]:
    room = max(10, 100 // len(table.headings)) if table.is_matrix else 30
    rows = [
        [_clip(own.title, room) for own in table.headings],
        *([_clip(c, 48) for c in row] for row in table.cells(table.most)),
    ]
    columns = []
    for heading, cells in zip(table.headings, zip(*rows)):
        widths = list(map(_display_width, cells))
        pads = [" " * (max(widths) - width) for width in widths]
        columns.append(map(add, cells, pads) if heading.show is _text else map(add, pads, cells))
    return [table.cut(table.most), *("  ".join(["", *row]).rstrip() for row in zip(*columns))]


def _text_lead(group: str | None, lead: _Lead) -> list[str]:
    verdict = f"Verdict: {lead.verdict.words}. {lead.advice}" if lead.verdict else lead.advice
    lines = [f"[{group}]" if group else "", lead.figure, verdict, *lead.lines]
    return ["   ".join(line.parts()) if isinstance(line, _Figure) else line for line in lines if line]


def _render_text(report: _Report) -> str:
    paragraphs: list[Sequence[str]] = []
    for part in _outline(report):
        if isinstance(part, _Exhibit):
            paragraphs.append(_text_table(part))
        else:
            paragraphs.append(part.lines if isinstance(part, _Prose) else _text_lead(*part))
    return "\n\n".join("\n".join(map(_visible, lines)) for lines in paragraphs if lines) + "\n"


# ---- Markdown


def _literal(text: str) -> str:
    """Text that GitHub shows as it is: no markup, link, mention or reference."""
    escaped = re.sub(r"[\\`*\[\]|~$]|(?<![^\W_])_|_(?![^\W_])|^[-+#=]", r"\\\g<0>", _visible(text))
    escaped = escaped.replace("&", "&amp;").replace("<", "&lt;").replace(">", "&gt;")
    return re.sub(r"@(?=\w)|#(?=\d)|:(?=//)|www(?=\.)", r"\g<0>&#8288;", escaped)


def _markdown_table(table: _Exhibit) -> list[str]:
    most = max(table.most, 20) if len(table.rows) >= table.total else table.most
    rules = ["---" if heading.show is _text else "--:" for heading in table.headings]
    titles, *rows = (
        [_literal(_clip(cell, 200)) for cell in row]
        for row in [[own.title for own in table.headings], *table.cells(most)]
    )
    return [f"**{_literal(table.cut(most))}**", "", *(f"| {' | '.join(row)} |" for row in [titles, rules, *rows])]


def _markdown_lead(group: str | None, lead: _Lead) -> list[str]:
    lines = [f"#### {_literal(group)}", ""] if group else []
    lines += [f"**{_literal(', '.join(lead.figure.parts()))}**", ""] if lead.figure else []
    verdict = f"**Verdict: {_literal(lead.verdict.words)}.** " if lead.verdict else ""
    others = (", ".join(line.parts()) if isinstance(line, _Figure) else line for line in lead.lines)
    return [*lines, verdict + _literal(lead.advice), "", *(f"- {_literal(line)}" for line in others if line)]


def _render_markdown(report: _Report) -> str:
    blocks = [[f"### {_literal(report.title)}"]]
    warnings = _Prose([f"Warning: {line}" for line in _note_lines(report, "warning", _TEXT_NOTES)])
    for part in [*_outline(report), warnings, _Prose([f"Methods: {report.methods}"] if report.methods else [])]:
        if isinstance(part, _Prose):
            blocks += ([_literal(line)] for line in part.lines)
        else:
            blocks.append(_markdown_table(part) if isinstance(part, _Exhibit) else _markdown_lead(*part))
    return "\n\n".join("\n".join(lines).strip() for lines in blocks) + "\n"


# ---- JSON and CSV

_SEAL = ', "seal": "'  # the last member of a report: the hash of what precedes it, which shows that it is unedited


def _plain(value: object) -> object:
    """Named tuples become objects, and a compound name one text."""
    if isinstance(value, tuple) and hasattr(value, "_fields"):
        value = dict(zip(value._fields, value))
    if isinstance(value, dict):
        return {
            key: _id_name(inner) if key in ("unit", "part", "id") and isinstance(inner, tuple) else _plain(inner)
            for key, inner in value.items()
        }
    return list(map(_plain, value)) if isinstance(value, list) else value


class _Origin(NamedTuple):
    """What it takes to compute a report again."""

    command: str
    arguments: Sequence[str]
    settings: Mapping[str, object]
    inputs: list[dict[str, str]]


def _render_json(report: _Report, origin: _Origin, outputs: Mapping[str, str]) -> str:
    import json

    document = {
        "schema": 1,
        "command": origin.command,
        "version": __version__,
        "inputs": origin.inputs,
        "outputs": [{"name": name, "sha256": _digest(text, 64)} for name, text in outputs.items()],
        "settings": origin.settings,
        "results": [_plain({"group": r.group, "verdict": r.verdict, **r.data}) for r in report.results],
        "notes": [{**note._asdict(), "message": _about([note.group], note.message)} for note in report.all_notes()],
    }
    body = json.dumps(document, allow_nan=False)[:-1]
    return f'{body}{_SEAL}{_digest(body, 64)}"}}\n'


def _guarded(cell: object) -> object:
    """A cell that joins back to the input unchanged, unless it would run as a formula."""
    if not isinstance(cell, str):
        return "" if cell is None else cell
    return "'" + cell if _is_formula(cell) and not re.fullmatch(r"[-+]?[\d.,]*([eE][-+]?\d+)?", cell) else cell


def _render_summary(report: _Report) -> str:
    table, header, rows = _overview(report, report.results), [], []
    for heading in table.headings:
        header += ["low", "high"] if heading.is_interval else [heading.title.lower()]
    for row in table.rows:
        cells = (
            (cell or ("", "")) if heading.is_interval else [_text(cell) if heading.show is _text else cell]
            for heading, cell in zip(table.headings, row)
        )
        rows.append(list(map(_guarded, chain(*cells))))
    return _csv_text([header, *rows])


# ---- HTML

_OPEN_ROWS, _PAGE_ROWS = 15, 5000  # of a table: before the rest fold away, and in all
_STYLE = """
:root { color-scheme: light dark; --ink: #1c2430; --soft: #566173; --page: #fff; --card: #f4f6f9;
  --rule: #d5dae2; --mark: #1f5fbf; --good: #17753c; --mid: #916000; --bad: #b8322a; }
@media screen and (prefers-color-scheme: dark) { :root { --ink: #e5e9f0; --soft: #a3adbd; --page: #14181f;
  --card: #1e242e; --rule: #38414f; --mark: #79adfa; --good: #62cc88; --mid: #e8b84e; --bad: #f5887f; } }
* { box-sizing: border-box; print-color-adjust: exact; }
body { margin: 0 auto; padding: 1.5rem 1rem; max-width: 58rem; color: var(--ink); background: var(--page);
  font: 16px/1.5 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { font-size: 1.45rem; line-height: 1.2; margin: 0 0 1rem; }
h2 { font-size: 1.25rem; margin: 2rem 0 .6rem; break-after: avoid; }
h3 { font-size: 1rem; margin: 1.8rem 0 .4rem; break-after: avoid; }
p { margin: .4rem 0; } .prose { margin-top: 1.2rem; }
.good { --tone: var(--good); } .mid { --tone: var(--mid); } .bad { --tone: var(--bad); }
.card { padding: .7rem 1rem; margin: .8rem 0; background: var(--card); border-radius: 6px;
  border-left: 5px solid var(--tone, var(--rule)); break-inside: avoid; }
.figures { display: flex; flex-wrap: wrap; gap: 0 1.5rem; font-size: 1.1rem; font-weight: 600; }
.card p { white-space: pre-wrap; } .verdict { color: var(--tone, inherit); }
.soft, footer { color: var(--soft); font-size: .875rem; } a { color: var(--mark); }
footer { margin-top: 2.5rem; padding-top: .8rem; border-top: 1px solid var(--rule); overflow-wrap: anywhere; }
h1, h2, h3, p, summary { overflow-wrap: anywhere; } .figure { font-weight: 600; }
summary { cursor: pointer; margin: .5rem 0; } details.result > summary { font-weight: 600; }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; margin-bottom: .6rem; }
th, td { padding: .25rem .5rem; text-align: right; border-bottom: 1px solid var(--rule); color: var(--tone, inherit); }
th { color: var(--soft); font-weight: 600; vertical-align: bottom; } tr { break-inside: avoid; }
td.good, td.mid, td.bad { font-weight: 600; }
.text { text-align: left; } .long { overflow-wrap: anywhere; min-width: 6em; }
.heat { break-inside: avoid; }
.heat td[style] { background: color-mix(in srgb, var(--mark) calc(var(--heat) * 55%), transparent); }
svg { display: block; overflow: visible; } svg text { fill: var(--soft); font-size: 12px; }
svg rect { fill: var(--tone, var(--soft)); opacity: .2; }
svg line { stroke: var(--rule); } svg .span { stroke: var(--mark); stroke-width: 4; stroke-linecap: round; }
svg circle { fill: var(--mark); stroke: var(--page); stroke-width: 1.5; } svg .name { fill: var(--ink); }
svg .mark { stroke: var(--soft); stroke-dasharray: 3 2; }
.gauge { padding: 0 1rem; break-inside: avoid; } .plot svg { width: 8rem; margin: 0 .4rem; }
.key { display: inline-block; margin-right: 1rem; }
.key::before { content: ""; display: inline-block; width: .8em; height: .8em; margin-right: .35em;
  background: var(--tone, var(--soft)); opacity: .45; }
.sign { display: flex; gap: 2rem; margin-top: 3.5rem; } .sign span { flex: 1; border-top: 1px solid var(--ink); }
@media screen and (max-width: 50rem) { .plot { display: none; } table { font-size: .8rem; }
  th, td { padding: .25rem .3rem; } }
@media screen and (max-width: 40rem) { body { font-size: 15px; } h1 { font-size: 1.25rem; }
  .broad, .broad tbody { display: block; } .broad thead { display: none; }
  .broad tr { display: grid; grid-template-columns: repeat(3, 1fr); row-gap: .2rem; padding: .4rem 0;
    border-bottom: 1px solid var(--rule); }
  .broad td { border: 0; padding: 0 .3rem; text-align: left; min-width: 0; overflow-wrap: anywhere; }
  .broad td:first-child, .broad .long:not(.good, .mid, .bad) { grid-column: 1 / -1; }
  .broad td:first-child { font-weight: 600; }
  .broad td::before { content: attr(data-title) " "; color: var(--soft); font-weight: 400; }
  .broad td + td::before { display: block; font-size: .7rem; line-height: 1.2; } }
@media print { details.result:not([open]) { display: none; } details:not(.result) > summary { display: none; }
  details:not(.result)::details-content { content-visibility: visible; }
  body { max-width: none; font-size: 11pt; } table { font-size: 8.5pt; }
  .broad .plot, .broad + .plot { display: none; }
  th, td { padding: .15rem .3rem; } }
"""


def _escape(text: object) -> str:
    safe = _visible(str(text), keep="\n\t").replace("&", "&amp;").replace("<", "&lt;")
    return safe.replace(">", "&gt;").replace('"', "&quot;")


def _page(title: str, body: str, style: str = "", script: str = "") -> str:
    """A page whose policy lets it load nothing, and run only its own script."""
    from base64 import b64encode
    from hashlib import sha256

    policy = "default-src 'none'; style-src 'unsafe-inline'"
    if script:
        policy += f"; script-src 'sha256-{b64encode(sha256(script.encode()).digest()).decode()}'"
        body += f"<script>{script}</script>"
    return (
        '<!doctype html>\n<html lang="en"><head><meta charset="utf-8">\n'
        f'<meta http-equiv="Content-Security-Policy" content="{policy}">\n'
        '<meta name="viewport" content="width=device-width, initial-scale=1">\n'
        f"<title>{_escape(title)}</title>\n"
        f"<style>{_STYLE}{style}</style></head>\n<body>\n{body}\n</body></html>\n"
    )


def _across(value: float, span: _Interval) -> float:
    """Where a value lies along an axis, in percent, so that pictures stretch and their text does not."""
    return round(100 * min(max((value - span[0]) / (span[1] - span[0] or 1), 0), 1), 2)


def _svg_mark(value: float | None, interval: _Interval | None, span: _Interval, y: int) -> str:
    ends = [_across(end, span) for end in interval or ()]
    line = f'<line class="span" x1="{ends[0]}%" x2="{ends[1]}%" y1="{y}" y2="{y}"/>' if ends else ""
    return line + ("" if value is None else f'<circle cx="{_across(value, span)}%" cy="{y}" r="6"/>')


def _html_gauge(gauge: _Gauge) -> str:
    marks = [mark for mark in gauge.marks if mark.value is not None][:MAX_SYSTEMS]
    ends = [*gauge.span, *chain.from_iterable(mark.interval or [mark.value or 0] for mark in marks)]
    if not marks or max(ends) - min(ends) < 1e-100:
        return ""
    step = 10 ** math.floor(math.log10(max(ends) - min(ends)) - 0.3)
    span = math.floor(_exact(min(ends) / step)) * step, math.ceil(_exact(max(ends) / step)) * step
    height = 42 * len(marks) + 4
    edges = [_across(edge, span) for edge, _ in gauge.bands] + [100]
    parts = [
        f'<rect class="{band.tone}" x="{left}%" width="{right - left:.2f}%" height="{height}"/>'
        for (_, band), left, right in zip(gauge.bands, edges, edges[1:])
    ]
    ticks: list[float] = []
    for tick in [*([0] if span[0] < 0 else []), *(edge for edge, _ in gauge.bands[1:]), *span]:
        if span[0] <= tick <= span[1] and all(abs(_across(tick, span) - x) > 11 for x in ticks):
            ticks.append(_across(tick, span))
            label = f"{100 * tick:.3g}%" if marks[0].show is _percent else f"{tick:.3g}"
            parts.append(f'<line class="mark" x1="{ticks[-1]}%" x2="{ticks[-1]}%" y2="{height + 4}"/>')
            parts.append(f'<text x="{ticks[-1]}%" y="{height + 17}" text-anchor="middle">{label}</text>')
    for row, mark in enumerate(marks):
        name = f"{_clip(mark.title, 36)}: {mark.show(mark.value)}"
        parts.append(f'<text class="name" x="6" y="{42 * row + 16}">{_escape(name)}</text>')
        parts.append(f'<line x2="100%" y1="{42 * row + 30}" y2="{42 * row + 30}"/>')
        parts.append(_svg_mark(mark.value, mark.interval, span, 42 * row + 30))
    keys = "".join(f'<span class="key {band.tone}">{_escape(band.words)}</span>' for _, band in gauge.bands)
    return (
        f'<h3>{_escape(gauge.title)}</h3><div class="gauge"><svg role="img" aria-label="{_escape(gauge.title)}" '
        f'width="100%" height="{height + 22}">{"".join(parts)}</svg><p class="soft">{keys}</p></div>'
    )


def _html_plots(table: _Exhibit, rows: Sequence[Sequence[Any]]) -> list[str]:
    """A cell for the header and for each row, which draw one column on a shared axis."""
    column = table.drawn or 0
    has_interval = any(heading.is_interval for heading in table.headings[column + 1 : column + 2])
    marks = [(row[column], row[column + 1] if has_interval else None) for row in rows] if table.drawn else []
    ends = _known([table.mark, *chain.from_iterable(interval or [value] for value, interval in marks)])
    if len(marks) < 2 or len(set(ends)) < 2:
        return [""] * (len(rows) + 1)
    span = math.floor(min(ends) * 20) / 20, math.ceil(max(ends) * 20) / 20
    show = "{:.0%}".format if table.headings[column].show is _percent else "{:.3g}".format
    axis = f'<text y="16">{show(span[0])}</text><text x="100%" y="16" text-anchor="end">{show(span[1])}</text>'
    axis += f'<text x="50%" y="3" text-anchor="middle">{_escape(table.headings[column].title)}</text>'
    rule = '<line x2="100%" y1="8" y2="8"/>'
    if table.mark is not None:
        rule += '<line class="mark" x1="{0}%" x2="{0}%" y1="-6" y2="22"/>'.format(_across(table.mark, span))
    drawn = (rule + _svg_mark(*mark, span, 8) for mark in marks)
    return [f'<td class="plot"><svg height="16" aria-hidden="true">{svg}</svg></td>' for svg in chain([axis], drawn)]


def _html_cell(heading: _Heading, cell: object, link: str = "") -> str:
    text, looks = _clip(heading.text(cell), 500), []
    if heading.show is _text:
        looks.append("text long" if any(len(word) > 10 for word in text.split()) else "text")
    if isinstance(cell, _Verdict):
        looks.append(cell.tone)
    content = f'<a href="#{link}">{_escape(text)}</a>' if link else _escape(text)
    return f'<td class="{" ".join(looks)}" data-title="{_escape(heading.title)}">{content}</td>'


def _table_element(look: str, head: str, rows: Iterable[str]) -> str:
    return f'<table class="{look}"><thead><tr>{head}</tr></thead><tbody>{"".join(rows)}</tbody></table>'


def _folded(summary: str, html: str) -> str:
    return f"<details><summary>{summary}</summary>{html}</details>"


def _html_table(table: _Exhibit, is_linked: bool = False) -> str:
    """On a phone, each row of a broad table becomes a card. Rows past the first few fold away."""
    rows = table.rows if is_linked else table.rows[:_PAGE_ROWS]
    axis, *plots = _html_plots(table, rows)
    titles = "".join(f'<th class="{"text" * (own.show is _text)}">{_escape(own.title)}</th>' for own in table.headings)
    body = []
    for number, (row, plot) in enumerate(zip(rows, plots)):
        links = chain([f"result-{number}" if is_linked else ""], repeat(""))
        body.append(f"<tr>{''.join(map(_html_cell, table.headings, row, links))}{plot}</tr>\n")
    look, shown = "broad" if len(table.headings) > 4 else "", _OVERVIEW_ROWS if is_linked else _OPEN_ROWS
    html = f"<h3>{_escape(table.cut(len(rows)))}</h3>{_table_element(look, titles + axis, body[:shown])}"
    if body[shown:]:
        html += _folded(f"The other {len(body) - shown:,}", _table_element(look, titles + axis, body[shown:]))
    if axis and table.mark:
        html += f'<p class="soft plot">The dashed line is at {table.headings[table.drawn or 0].show(table.mark)}.</p>'
    return html


def _html_matrix(table: _Exhibit) -> str:
    """A heat map. Long labels are numbered, and the columns come in sets that fit a phone."""
    texts, labels = table.cells(len(table.rows)), [heading.title for heading in table.headings[1:]]
    longest, room = max(map(len, labels)), 36  # characters
    are_numbered = longest > 3 and (longest + 2) * (len(labels) + 1) > room
    titles = [str(number) for number in range(1, len(labels) + 1)] if are_numbered else labels
    widest = max(len(text) for text in chain(titles, *(row[1:] for row in texts)))
    size, top, parts = max(room // (widest + 2), 1), max(max(row[1:]) for row in table.rows) or 1, []
    for start in range(0, len(labels), size):
        head = "".join(f"<th>{_escape(title)}</th>" for title in ["", *titles[start : start + size]])
        body = []
        for title, row, (name, *cells) in zip(titles, table.rows, texts):
            shaded = (f'<td style="--heat:{sqrt(n / top):.2f}">{text}</td>' for n, text in zip(row[1:], cells))
            look, label = ("text long", f"{title}. {name}") if are_numbered else ("text", name)
            first = f'<td class="{look}">{_escape(_clip(label, 200))}</td>'
            body.append(f"<tr>{first}{''.join(islice(shaded, start, start + size))}</tr>\n")
        parts.append(_table_element("heat", head, body))
    rest = _folded("The other columns", "".join(parts[3:])) if parts[3:] else ""
    return f"<h3>{_escape(table.title)}</h3>{''.join(parts[:3])}{rest}"


def _paragraphs(lines: Iterable[str]) -> str:
    return "".join(f"<p>{_escape(line)}</p>" for line in lines if line)


def _html_detail(detail: _Detail) -> str:
    if isinstance(detail, _Prose):
        return f'<div class="{"soft" if detail.is_for_page else "prose"}">{_paragraphs(detail.lines)}</div>'
    if isinstance(detail, _Gauge):
        return _html_gauge(detail)
    return (_html_matrix if detail.is_matrix else _html_table)(detail) if detail.rows else ""


def _html_lead(lead: _Lead) -> str:
    """The first line wraps only between its figures, and the verdict stands out."""
    figures = "".join(f"<span>{_escape(part)}</span>" for part in lead.figure.parts()) if lead.figure else ""
    verdict = f'<b class="verdict">Verdict: {_escape(lead.verdict.words)}.</b> ' if lead.verdict else ""
    lines = _paragraphs("   ".join(line.parts()) if isinstance(line, _Figure) else line for line in lead.lines)
    tone = lead.verdict.tone if lead.verdict else ""
    return (
        f'<div class="card {tone}"><p class="figures">{figures}</p><p>{verdict}{_escape(lead.advice)}</p>{lines}</div>'
    )


def _html_result(number: int, result: _Result, context: str, is_folded: bool) -> str:
    body = "".join([_html_lead(result.lead), context, *map(_html_detail, result.details)])
    if not is_folded:
        return (f'<h2 id="result-{number}">{_escape(result.group)}</h2>' if result.group else "") + body
    verdict = result.lead.verdict or _Verdict("", "")
    summary = f'{_escape(result.group)} <span class="verdict {verdict.tone}">{_escape(verdict.words)}</span>'
    return f'<details class="result"><summary>{summary}</summary><div id="result-{number}">{body}</div></details>'


def _html_overview(report: _Report, results: Sequence[_Result]) -> str:
    """With how many results have each verdict, since their own leads may be folded away."""
    verdicts = Counter(result.lead.verdict for result in results if result.lead.verdict)
    counts = (f'<span class="verdict {own.tone}">{n:,} {_escape(own.words)}</span>' for own, n in verdicts.items())
    card = f'<div class="card"><p class="figures">{"".join(counts)}</p>{_paragraphs([report.key])}</div>'
    order = "Best first" if report.is_ranked else "Overview"
    table = _overview(report, results)._replace(title=order if len(results) <= _OVERVIEW_ROWS else "Worst first")
    return (card if verdicts else "") + _html_table(table, is_linked=True)


def _render_html(report: _Report, origin: _Origin) -> str:
    results, names = _shown_results(report), _short_names([source.name for source in report.inputs])
    title = f"{report.title}: {_listing(map(_clip, names), 3 if len(names) <= 3 else 1)}"
    warnings, notes = (_note_lines(report, level, _PAGE_ROWS) for level in ("warning", "info"))
    context = f'<div class="soft">{_paragraphs(report.read)}</div>'
    if warnings:
        context += f'<div class="card mid"><b>Warnings</b>{_paragraphs(warnings)}</div>'
    parts = [f'<h1>{_escape(title)}</h1><p class="soft">{_escape(report.question)}</p>']
    if len(results) > 1:
        parts, context = [*parts, _html_overview(report, results), context], ""
    parts += (_html_result(number, result, context, len(results) > _LEADS) for number, result in enumerate(results))
    if notes:
        parts.append(f"<h3>Notes</h3>{_paragraphs(notes)}")
    if report.methods:
        parts.append(f"<h3>Methods</h3>{_paragraphs([report.methods])}")
    if report.is_signed:
        parts.append('<p class="sign soft"><span>Date</span><span>Name and signature</span></p>')
    footer = [_typed(["agreement", *origin.arguments]), f"agreement {__version__}, seed {origin.settings['seed']}"]
    footer += [f"{source['path']}: SHA-256 {source['sha256']}" for source in origin.inputs]
    return _page(title, "\n".join([*parts, f"<footer>{_paragraphs(footer)}</footer>"]))


# ---- The reading sheet as a page

_SHEET_STYLE = """
body { display: flex; flex-direction: column; height: 100dvh; padding-block: 1rem; }
header, nav { display: flex; flex-wrap: wrap; gap: .5rem; align-items: center; }
h1 { margin: 0 auto 0 0; font-size: 1.2rem; }
button, input { font: inherit; color: inherit; padding: .4rem .7rem; background: var(--card);
  border: 1px solid var(--tone, var(--rule)); border-radius: 6px; }
button { cursor: pointer; } input { flex: 1 1 9rem; min-width: 0; }
kbd { font: 600 .8rem ui-monospace, monospace; color: var(--tone, var(--soft)); }
#strip { display: flex; flex-wrap: wrap; gap: 2px; margin: .6rem 0; flex: none; max-height: 4.2rem; overflow-y: auto; }
#strip span { width: 1.1rem; font: 700 .75rem/1.1rem system-ui; height: 1.1rem; text-align: center; cursor: pointer;
  color: var(--page); background: var(--tone, var(--rule)); }
#strip .here { outline: 2px solid var(--ink); outline-offset: -2px; }
#reply { min-height: 5rem; overflow-y: auto; position: relative; margin: .3rem 0; }
#reply, #extracted, #target { white-space: pre-wrap; overflow-wrap: anywhere; unicode-bidi: plaintext; }
#reply:focus { outline: 1px solid var(--rule); } nav { margin-top: auto; padding-top: .5rem; }
#extracted, #target { max-height: 15vh; overflow-y: auto; flex: none; font-family: ui-monospace, monospace; }
#extracted.nothing { font: italic 1rem system-ui; color: var(--soft); }
#state { float: right; font-weight: 600; color: var(--tone, var(--soft)); } [hidden] { display: none; }
button:disabled, input:disabled { opacity: .4; cursor: default; } #hint { white-space: pre-wrap; }
mark { background: #ffeeb0; color: #1c2430; border-radius: 3px; } mark.here { background: #ffd23f; }
"""
_SHEET_BODY = """<header><h1>Did the parser read this reply correctly?</h1>
<span id="progress" role="status"></span><button id="save">Save CSV <kbd>S</kbd></button>
<button id="adopt"></button><button id="reset">Start afresh</button></header>
<div id="strip"></div><p class="soft"><span id="state"></span><span id="place"></span></p>
<div id="reply" class="card" dir="auto" tabindex="0"></div>
<p class="soft" id="gave"></p><div id="extracted" dir="auto"></div><p class="soft" id="target" dir="auto"></p>
<nav><button id="fine" class="good">Parsed correctly <kbd>J</kbd></button>
<button id="wrong" class="bad">Misparsed <kbd>F</kbd></button>
<button id="back">Back <kbd>&larr;</kbd></button><button id="next">Next <kbd>&rarr;</kbd></button>
<button id="clear">Unmark <kbd>U</kbd></button><button id="match">Next match <kbd>M</kbd></button>
<input id="note" aria-label="Note" dir="auto"></nav>
<p class="soft" id="hint"></p><noscript>This page needs JavaScript. Mark sheet.csv instead.</noscript>
"""
_SHEET_SCRIPT = r"""
"use strict";
const $ = (id) => document.getElementById(id);
const element = (tag, fields) => Object.assign(document.createElement(tag), fields);
const { run, file, remark, columns, rows } = JSON.parse($("sheet").textContent);
const TONES = { ok: "good", x: "bad" }, SIGNS = { ok: "\u2713", x: "\u2717" };
let stores = true, match = 0;

// Marks belong to this copy of the page. They are also kept by reply, for another sheet to adopt if asked.
const own = (row) => `${location.pathname} ${row.cells.at(-1)}`, anywhere = (row) => `reply ${row.print}`;
// Chromium now and then gives a local file an empty, throwaway localStorage; so the tab keeps a copy too.
function stored(key, value) {
  try {
    if (!value) return JSON.parse(sessionStorage.getItem(key) ?? localStorage.getItem(key));
    for (const store of [localStorage, sessionStorage]) store.setItem(key, JSON.stringify(value));
  } catch { stores = false; }
}
const load = () => rows.forEach((row) => Object.assign(row, stored(own(row))));
const earlier = (row) => stored(anywhere(row)) ?? stored(row.cells.at(-1));
const adoptable = () => rows.filter((row) => row.mark === undefined && earlier(row)?.mark);
function change(row, fields) {
  const { mark, note, unsaved } = Object.assign(row, { unsaved: true }, fields);
  stored(own(row), { mark, note, unsaved });
  if (mark || mark === "") stored(anywhere(row), { mark, note });
}

// The reply with each match of the extracted text marked. Whole words count first.
function highlighted(reply, extracted) {
  const starts = [], size = extracted.length, isWord = (text) => /[\p{L}\p{N}]/u.test(text ?? "");
  for (let i = extracted ? reply.indexOf(extracted) : -1; i >= 0; i = reply.indexOf(extracted, i + size)) {
    starts.push(i);
  }
  const whole = starts.filter((i) => !isWord(reply[i - 1]) && !isWord(reply[i + size]));
  let end = 0;
  const parts = (whole.length ? whole : starts).slice(-500).flatMap((start) =>
    [reply.slice(end, (end = start + size) - size), element("mark", { textContent: extracted })]);
  return [...parts, reply.slice(end)];
}
function showMatch(step) {
  const marks = [...$("reply").querySelectorAll("mark")], row = rows[at];
  match = (match + step + marks.length) % (marks.length || 1);
  marks.forEach((mark, i) => mark.classList.toggle("here", i === match));
  $("reply").scrollTop = marks.length ? marks[match].offsetTop - $("reply").clientHeight / 2 : $("reply").scrollHeight;
  const where = ["(not found in the reply as written)", ""][marks.length] ?? `(match ${match + 1} of ${marks.length})`;
  $("gave").textContent = row ? `${`The parser gave ${row.unparsed ? "" : where}`.trim()}:` : "";
  $("match").hidden = marks.length < 2;
}
function showProgress() {
  const row = rows[at], done = rows.filter((other) => other.mark).length, others = adoptable().length;
  const saving = rows.some((other) => other.unsaved) ? ", not saved" : done ? ", saved" : "";
  $("progress").textContent = `${done} of ${rows.length} read${saving}`;
  $("state").textContent = row ? { ok: "Parsed correctly", x: "Misparsed" }[row.mark] || "Not read" : "";
  $("state").className = TONES[row?.mark] || "";
  $("reply").className = `card ${$("state").className}`;
  Object.assign($("adopt"), { hidden: !others, textContent: `Adopt ${others} marks from an earlier sheet` });
  ticks.forEach((tick, i) => Object.assign(tick, {
    className: `${TONES[rows[i].mark] || ""} ${i === at ? "here" : ""}`, textContent: SIGNS[rows[i].mark] || "" }));
}
// Past the last reply is the finish, where no key changes a mark.
function go(index) {
  const row = rows[(at = Math.min(Math.max(index, 0), rows.length))], left = rows.filter((other) => !other.mark).length;
  const finish = left ? `That was the last reply; ${left} are still unread.` : "Finished: every reply is read.";
  const record = decodeURIComponent(location.pathname).replace(/[^/]*$/, "sheet.json").replace(/^\/(?=\w:)/, "");
  $("place").textContent = row ? `${run} \u00b7 reply ${at + 1} \u00b7 label ${row.label} \u00b7 id ${row.id}` : run;
  const sought = !row || row.unparsed ? "" : row.extracted.trim();
  $("reply").replaceChildren(...(row ? highlighted(row.reply || "(empty reply)", sought)
    : [`${finish}\nSave the CSV, then run:\n\nagreement sample --tally ${file} --record "${record}"`]));
  const nothing = row?.extracted?.trim() ? `no answer (it wrote ${row.extracted})` : "no answer";
  Object.assign($("extracted"), { textContent: row?.unparsed ? nothing : row?.extracted ?? "", scrollTop: 0,
    className: row?.unparsed ? "nothing" : "" });
  Object.assign($("target"), { textContent: row?.target ? `Target: ${row.target}` : "", scrollTop: 0 });
  Object.assign($("note"), { value: row?.note || "", placeholder: row ? `Note on reply ${at + 1} (N)` : "" });
  for (const id of ["fine", "wrong", "clear", "note"]) $(id).disabled = !row;
  $("hint").textContent = !stores ? "This browser keeps no progress here: save the CSV before you leave."
    : row?.unparsed ? "The parser gave nothing. That is a misparse if the reply does hold an answer."
    : `Judge the parser, not the model: a wrong answer that was read correctly is fine. ${remark}`;
  match = 0;
  showMatch(-1);
  showProgress();
}
// A first mark moves on to the next unread reply. A changed mark stays, so that a note can follow it.
function mark(value) {
  if (!rows[at]) return;
  const isFirst = value && !rows[at].mark && rows[at].mark !== "";
  change(rows[at], { mark: value });
  if (isFirst) go(nextUnread(at)); else showProgress();
}
const nextUnread = (start) =>
  [...rows.keys()].map((i) => (start + i) % rows.length).find((i) => !rows[i].mark) ?? rows.length;
function save() {
  const marked = rows.map((row) => {
    const notes = (row.note || "").replace(/^(?=\s*[^\p{L}\s])/u, "'");
    const marks = { read: row.mark ? "x" : "", misparsed: row.mark || "", notes };
    return columns.map((name, i) => marks[name] ?? row.cells[i]);
  });
  const lines = [columns, ...marked].map((cells) => cells.map((c) => `"${c.replaceAll('"', '""')}"`).join(","));
  const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" }));
  element("a", { href, download: file }).click();
  rows.filter((row) => row.unsaved).forEach((row) => change(row, { unsaved: false }));
  showProgress();
}

const ACTIONS = {
  fine: () => mark("ok"), wrong: () => mark("x"), clear: () => mark(""), back: () => go(at - 1), next: () => go(at + 1),
  match: () => showMatch(1), save,
  adopt() { adoptable().forEach((row) => change(row, earlier(row))); go(nextUnread(0)); },
  reset() {
    if (!confirm("Remove every mark and note from this page?")) return;
    rows.forEach((row) => change(row, { mark: null, note: "", unsaved: false }));
    go(0);
  },
};
const KEYS = { j: "fine", f: "wrong", u: "clear", arrowleft: "back", arrowright: "next", m: "match", s: "save" };
// The second click of a double click is dropped, and focus leaves the button, so that no reply is marked unseen.
for (const [id, action] of Object.entries(ACTIONS)) $(id).onclick = (event) => {
  if (event.detail < 2 || ["back", "next", "match"].includes(id)) action();
  $("reply").focus();
};
$("note").oninput = () => { change(rows[at], { note: $("note").value }); showProgress(); };
addEventListener("keydown", (event) => {
  if (event.target === $("note")) return ["Enter", "Escape"].includes(event.key) && $("reply").focus();
  // On a layout without Latin letters, a key goes by its place.
  const key = (/^[ -~]+$/.test(event.key) ? event.key : event.code.replace("Key", "")).toLowerCase();
  const action = key === "n" ? () => $("note").focus() : ACTIONS[KEYS[key]];
  if (!action || (event.repeat && !key.startsWith("arrow")) || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
addEventListener("storage", (event) => { sessionStorage.removeItem(event.key); load(); showProgress(); });
addEventListener("beforeunload", (event) => !stores && rows.some((row) => row.unsaved) && event.preventDefault());
const ticks = rows.slice(0, 2000).map((_, i) =>
  $("strip").appendChild(element("span", { onclick: () => go(i) })));
load();
let at = 0;
go(nextUnread(0));
$("reply").focus();
"""


def _sheet_files(sheet: _Sheet) -> dict[str, str]:
    import json

    columns, *cells = table = sheet.cells()
    rows = [
        {
            **row._asdict(),
            "unparsed": (row.extracted or "").strip() in _NOTHING,
            "print": _digest(_as_text(row[:4]), 16),
            "cells": own,
        }
        for row, own in zip(sheet.rows.values(), cells)
    ]
    file = f"{re.sub(r'[^A-Za-z0-9]+', '-', sheet.run).strip('-')[-60:]}-{sheet.name[:6]}-marked.csv".lstrip("-")
    data = json.dumps({"run": sheet.run, "file": file, "remark": sheet.remark, "columns": columns, "rows": rows})
    body = _SHEET_BODY + '<script type="application/json" id="sheet">' + data.replace("<", "\\u003c") + "</script>"
    return {
        "sheet.csv": _csv_text(table),
        "sheet.json": json.dumps(sheet.record(), indent=1) + "\n",
        "sheet.html": _page(f"Reading sheet {sheet.name[:6]}: {sheet.run}", body, _SHEET_STYLE, _SHEET_SCRIPT),
    }


# ---- Files


def _vouched_files(path: str) -> dict[str, str]:
    """The hash of each file that a report lists as its output, and of itself; nothing, unless its seal holds."""
    with open(path, encoding="ascii", newline="") as file:
        start = file.read(11)
        text = start + file.read() if start == '{"schema": ' else ""
    body, _, seal = text.rpartition(_SEAL)
    if seal != _digest(body, 64) + '"}\n':
        return {}
    outputs = re.findall(r'\{"name": "([\w.]+)", "sha256": "(\w+)"\}', body.partition('"settings"')[0])
    return {**dict(outputs), os.path.basename(path): _digest(text, 64)}


def _own_files(folder: str) -> dict[str, str]:
    """The files in a folder that this tool wrote and nobody has edited, each with the report that vouches for it."""
    own = {}
    for report in os.listdir(folder) if os.path.isdir(folder) else ():
        if re.fullmatch(r"[a-z]{4,6}\.json", report) and os.path.isfile(os.path.join(folder, report)):
            with suppress(OSError, UnicodeError, AgreementError):
                for name, digest in _vouched_files(os.path.join(folder, report)).items():
                    path = os.path.join(folder, name)
                    if os.path.isfile(path) and _Source(path).sha256() == digest:
                        own[name] = report
    return own


def _refuse_overwrite(folder: str, names: Iterable[str]) -> None:
    for path in (os.path.join(folder, name) for name in names):
        if os.path.lexists(path):
            raise _UsageError(f"{path} exists and may hold someone's work; move it, or pick another --out")


def _write_files(folder: str, files: Mapping[str, str], kept: Collection[str], inputs: Sequence[_Source]) -> None:
    """Write all files under temporary names, then rename them, so each appears whole or not at all."""
    paths = {name: os.path.join(folder, name) for name in files}
    for path in filter(os.path.exists, paths.values()):
        if any(os.path.exists(source.path) and os.path.samefile(path, source.path) for source in inputs):
            raise _UsageError(f"{path} is an input and will not be overwritten; pick another --out")
    own = _own_files(folder)
    _refuse_overwrite(folder, [name for name in files if name in kept or name not in own])
    drafts = {name: os.path.join(folder, f".{name}.{os.urandom(6).hex()}.part") for name in files}
    claimed = []
    try:
        os.makedirs(folder, exist_ok=True)
        for name, text in files.items():
            with open(drafts[name], "x", encoding="utf-8", errors="backslashreplace", newline="") as file:
                file.write(text)
            if name in own:
                os.chmod(drafts[name], os.stat(paths[name]).st_mode & 0o7777)
        for name in files:
            if name not in own:
                open(paths[name], "x").close()  # fails if another run got here first
                claimed.append(paths[name])
            os.replace(drafts[name], paths[name])
        claimed.clear()
        if own.get("summary.csv") in files and "summary.csv" not in files:  # it sums up the report that was replaced
            os.remove(os.path.join(folder, "summary.csv"))
    except OSError as error:
        raise _UsageError(f"cannot write to {folder}: {error.strerror or error}") from None
    finally:
        for path in [*drafts.values(), *claimed]:
            with suppress(OSError):
                os.remove(path)


# ==================================================================================================
# 21. Commands on ratings
# ==================================================================================================
# Options in, one report out. Nothing here prints, writes or decides a verdict.

_Options = argparse.Namespace
_INTERVAL_METHOD = "95% intervals are from a guarded Bayesian bootstrap over units"


def _most(options: _Options) -> int | None:
    """How many units or parts to list: as many as the text shows, or all."""
    return None if options.json or options.out else 8


def _opening(options: _Options) -> _Opening:
    return _Opening(options.sheet, getattr(options, "no_header", False), options.no_quotes)


def _spelling(options: _Options) -> _Spelling:
    missing = None if options.missing is None else _split_list(options.missing)
    order, split = _split_list(getattr(options, "order", None) or ""), getattr(options, "split", None)
    return _Spelling(missing, getattr(options, "exact", False), order, options.decimal, split)


def _study_of(options: _Options, weights: str | None = None) -> _Study:
    if options.no_rater and options.rater:
        raise _UsageError("--no-rater cannot go with --rater")
    if options.per_question is not None:
        _check_range("--per-question", options.per_question, 2, MAX_COUNT)
    told = {name: value for name, value in vars(options).items() if name in _Flags._fields and value is not None}
    told |= {
        "weights": weights,
        "opening": _opening(options),
        "spelling": _spelling(options),
        "is_gage": options.command == "gage",
    }
    return _read_study([_source(path, options.encoding) for path in options.files], _Flags(**told))


def _read_line(study: _Study, unit: str = "unit", rater: str = "rater") -> list[str]:
    """What was compared, by name, and the counts that a paper would state."""
    raters = len(study.raters) or max(group.ratings.panel_size() for group in study.groups)
    names = f" ({_listing(study.raters, 8)})" if study.raters and study.plan.layout != "table" else ""
    paired = f" ({study.paired_units:,} could be paired)" if study.paired_units < study.units else ""
    missing = f", {study.missing:,} ratings missing" if study.missing else ""
    questions = list(dict.fromkeys(group.question for group in study.groups))
    asked = f" on {_plural(len(questions), 'question')}" if len(questions) > 1 else ""
    counts = f"{_plural(study.units, unit)}{paired} and {_plural(raters, rater)}{names}{asked}{missing}"
    return [f"Read {counts}.", f"Layout: {study.plan.account}."]


def _group_results(
    study: _Study, fields: Iterable[str], width: int, results_of: Callable[[_Group], Iterable[_Result]]
) -> list[_Result]:
    """A group with too little data is undefined, unless all are. `width` is that of a summary."""
    results, faults = list[_Result](), []
    for group in study.groups:
        _progress(f"result {len(results) + 1:,}")
        try:
            results += results_of(group)
        except _TooLittleData as error:
            faults.append(error)
            data = {**dict.fromkeys(fields), "verdict": "undefined", "cause": str(error)}
            lead = _Lead(None, _verdict("undefined"), f"No result: {error}.")
            results.append(_Result(group.name, "undefined", data, lead, (), [None] * width, math.inf))
    if len(faults) == len(study.groups):
        raise _TooLittleData(f"{study.plan.feeds[0].table.title}: {faults[0]}. It was read as {study.plan.account}")
    return results


def _ratings_report(
    options: _Options, study: _Study, results: Sequence[_Result], overview: _Exhibit, methods: str
) -> _Report:
    draws = f"{options.resamples:,} resamples, seed {options.seed}; agreement {__version__}"
    return _Report(
        title=overview.title,
        question=options.question_asked,
        inputs=[_source(path, options.encoding) for path in options.files],
        read=_read_line(study),
        results=results,
        notes=study.notes,
        overview=overview,
        methods=f"{methods}; {_INTERVAL_METHOD} ({draws}).",
        kappas=study.kappas,
    )


def _pairing_notes(ratings: _Ratings) -> Iterator[_Note]:
    paired = sum(ratings.tallies.pairable.counts)
    if paired < 4:
        yield _warning("few-units", f"Only {_plural(paired, 'unit')} can be paired, which is too few to rely on.")


def _unpaired_lines(ratings: _Ratings) -> Iterator[str]:
    """Name the raters whose ratings mostly pair with nobody's, as when their ids are spelt another way."""
    if 1 not in ratings.tallies.sizes or not ratings.raters:
        return
    sole_raters = [kind[0] % len(ratings.raters) if len(kind) == 1 else -1 for kind in ratings.kinds]
    alone = _totals(sole_raters, ratings.counts)
    loners = [rater for rater, own in ratings.by_rater().items() if 2 * alone[rater] > sum(_pick(ratings.counts, own))]
    if names := _listing(_pick(ratings.raters, loners), 5):
        yield f"Most ratings by {names} pair with nobody's, and do not count. Are their unit ids spelt alike?"


def _second_lines(group: _Group, band: str, estimate: Callable[[_Ratings], tuple[float | None, str]]) -> Iterator[str]:
    """The figure under each second reading that would change the band."""
    for second in group.seconds:
        with suppress(AgreementError):
            second.ratings.check()
            figure, other = estimate(second.ratings)
            if other != band:
                outcome = "the verdict is" if figure is None else f"the figure is {_figure(figure)}:"
                yield f"{second.words} ({_typed(second.flags)}), {outcome} {other}."


def _outlier_lines(scores: Sequence[RaterScore], name: str, without: float | None) -> Iterator[str]:
    if names := [score.rater for score in scores if score.is_below_rest]:
        verb = "agree" if names[1:] else "agrees"
        yield f"{_listing(names, 5)} {verb} clearly less than the rest. Without them, {name} is {_figure(without)}."


def _scorecard(scores: Sequence[RaterScore], figure: float | None) -> Iterator[_Detail]:
    """With two raters each has the same score, so there is nothing to show."""
    if len(scores) > 2:
        headings = [_Heading("Rater"), _Heading("Ratings", _count), *_estimate("Agreement")]
        rows = [score[:4] for score in scores]
        yield _Exhibit("Raters, lowest upper bound first", headings, rows, 6, drawn=2, mark=figure)
        yield _explained("A rater's agreement with the other ratings of their units is 1 if perfect and 0 at chance.")


def _rare_class_text(name: str, figure: float | None, ac1: float | None, categories: Sequence[Category]) -> list[str]:
    """Explain a coefficient that lies far below raw agreement because one label is very common."""
    common = max(categories, key=lambda category: category.share, default=None)
    if common is None or figure is None or ac1 is None or common.share < 0.7 or ac1 - figure < 0.15:
        return []
    return [
        f"{_quote(common.label)} takes {common.share:.0%} of the ratings, so agreement by chance is high.",
        f"That is why {name} is lower: it turns on the rare labels. Add units that have them.",
    ]


def _category_details(name: str, categories: Sequence[Category], figure: float | None) -> Iterator[_Detail]:
    if len(categories) < 2:
        return
    headings = [
        _Heading("Label"),
        _Heading("Share", _percent),
        _Heading(name, _figure),
        _Heading("Specific agreement", _percent),
    ]
    rows = _worst_if_many(categories, 10, lambda row: _last_if_none(row.agreement))
    yield _Exhibit("Each label against the rest", headings, rows, 10, drawn=2, mark=figure)
    yield _explained(
        "Specific agreement is the chance that a second rating has the label when the first does.",
        "For two labels, it is positive and negative agreement.",
    )


def _raw_share(share: float | None) -> str:
    return "-" if share is None else _percent(share)


def _coefficient_overview(title: str, how: str, name: str, mark: float) -> _Exhibit:
    counts = [*_headings("Units", "Raters", show=_count), _Heading("Raw agreement", _raw_share)]
    return _Exhibit(title, [*_headings("Group", how), *counts, *_estimate(name)], [], drawn=5, mark=mark)


_AC1 = _explained("Gwet's AC1 corrects raw agreement for chance in a way that a very common label does not depress.")


# ---- alpha

_ALPHA_FIELDS = [field for field in AlphaResult._fields + Diagnosis._fields if field != "diagnosis"]
_ALPHA_BANDS = [
    (-math.inf, _verdict("low-agreement")),
    (ALPHA_PROVISIONAL, _verdict("provisional")),
    (ALPHA_LICENSED, _verdict("panel-licensed")),
]
_ALPHA_ADVICE = {
    "panel-licensed": "The lower bound clears 0.800: these labels can be relied on.",
    "provisional": "The lower bound clears 0.667 but not 0.800: draw only tentative conclusions.",
    "low-agreement": "The lower bound is under 0.667: do not rely on these labels yet.",
    "undefined": "Every pairable rating is the same, so there is no variation to agree on.",
}
_ALPHA_KEY = (
    "Alpha is 1 when the raters always agree, and 0 when they agree no more than by chance. The verdict follows "
    "the interval's lower bound: from 0.800 the labels can be relied on (panel-licensed), and from 0.667 they "
    "allow tentative conclusions (provisional)."
)
_ICC_FORMS = {
    "ICC1": "one rating; raters differ by unit",
    "ICC2": "one rating; absolute agreement",
    "ICC3": "one rating; consistency",
    "ICC1k": "the mean rating; raters differ by unit",
    "ICC2k": "the mean rating; absolute agreement",
    "ICC3k": "the mean rating; consistency",
}


def _ratings_text(ratings: Mapping[Any, int]) -> str:
    return ", ".join(f"{label} (x{times})" if times > 1 else str(label) for label, times in ratings.items())


def _other_metric(group: _Group, asked: Collection[str]) -> str | None:
    """When no flag chose the metric, numbers have a second honest reading."""
    points = group.ratings.scale.points
    if "" in asked or _label_key(group.question) in asked or len(points) < 3:
        return None
    if group.metric == "nominal":
        return "ordinal"
    return "nominal" if all(point == int(point) for point in points) else None


def _other_metric_line(group: _Group, metric: str, alpha: float | None, is_one_of_several: bool) -> str:
    value = _typed([_join_list([f"{group.question}={metric}"])]) if is_one_of_several else metric
    reading = "If the values are ordered" if metric == "ordinal" else "Read as measurements. If they are codes"
    return f"{reading} (--metric {value}), alpha is {_figure(alpha)}."


def _alpha_outlook(result: AlphaResult, other: float | None) -> Iterator[str]:
    """Whether the raters disagree or the units are too few; unless the `other` metric's alpha may be the right one."""
    target = _alpha_target(result.band)
    if result.units_needed:
        needed = f"about {result.units_needed:,} in all would lift the bound to {target:.3f}"
        yield f"The units are too few to tell: if alpha holds, {needed}."
    elif result.interval and result.band != "panel-licensed" and (other or 0) < target:
        if result.interval[1] < target:
            yield f"The raters disagree: more units will not reach {target:.3f}. Work on the guidelines or the raters."
        else:
            yield f"The units are too few to be sure, but alpha itself is under {target:.3f}: work on the guidelines."


def _alpha_lead(result: AlphaResult, floor: int, more: Iterable[str]) -> _Lead:
    lines, words = list(more), result.band
    if result.verdict != result.band:
        words = f"{result.band}, but {result.verdict}"
        way = f"for a study of {result.raters}, pass --panel-floor {result.raters}"
        lines.insert(0, f"A full verdict needs {floor} raters; {way}.")
    if result.percentile_dropped is not None:
        lines.append(f"Plain percentile interval, which no verdict uses: {_range(result.percentile_interval)}.")
    figure = _Figure(f"Krippendorff's alpha ({result.metric})", result.alpha, result.interval)
    return _Lead(figure, _verdict(result.band, words), _ALPHA_ADVICE[result.band], lines)


def _percentile_notes(result: AlphaResult, resamples: int) -> Iterator[_Note]:
    plain, dropped, name = result.percentile_interval, result.percentile_dropped or 0, "percentile interval"
    if plain and (band := _alpha_band(plain[0])) != result.band:
        yield _warning("percentile-band", f"The {name} is in the band {band}; the verdict does not use it.")
    if plain and _exact(plain[1] - plain[0]) == 0:
        yield _warning("percentile-width", f"The {name} has no width, so it says nothing about the uncertainty.")
    if 10 * dropped > resamples:
        share = f"{dropped:,} of {resamples:,} resamples"
        yield _warning("percentile-dropped", f"{share} for the {name} were undefined and dropped.")


def _label_lines(result: AlphaResult, diagnosis: Diagnosis) -> Iterator[str]:
    yield f"Raw agreement {_percent(result.observed_agreement)}; Gwet's AC1 {_figure(result.ac1)}."
    if result.metric == "nominal":
        yield from _rare_class_text("alpha", result.alpha, result.ac1, diagnosis.categories)
    if diagnosis.most_confused:
        yield "Most confused: {} and {}.".format(*map(_quote, diagnosis.most_confused))


def _alpha_details(result: AlphaResult, diagnosis: Diagnosis, disputed: int, has_labels: bool) -> Iterator[_Detail]:
    marks = [_Figure("Alpha", result.alpha, result.interval)]
    if result.percentile_interval:
        marks.append(_Figure("Plain percentile interval", result.alpha, result.percentile_interval))
    yield _Gauge("Alpha and its 95% interval", marks, _ALPHA_BANDS)
    yield _explained(_ALPHA_KEY)
    if has_labels:
        yield from [_Prose(list(_label_lines(result, diagnosis))), _AC1]
    if diagnosis.icc:
        rows = [(form, _ICC_FORMS[form], *own) for form, own in diagnosis.icc.items()]
        title = f"Intraclass correlations, on the {diagnosis.icc_units:,} units that every rater rated"
        yield _Exhibit(title, [*_headings("Form", "Reliability of"), *_estimate("ICC")], rows, drawn=2)
    yield from _scorecard(diagnosis.rater_scores, result.alpha)
    if has_labels and diagnosis.categories[1:]:
        yield from _category_details("Alpha", diagnosis.categories, result.alpha)
        yield _matrix_exhibit("Coincidences (pairs of ratings within a unit)", diagnosis.coincidences, 8)
    units = [(own.unit, own.disagreement, _ratings_text(own.ratings)) for own in diagnosis.disputed_units[:_PAGE_ROWS]]
    headings = [_Heading("Unit"), _Heading("Disagreement", _number), _Heading("Ratings")]
    yield _Exhibit("Most disputed units", headings, units, 5, disputed)


def _alpha_results(options: _Options, draws: _Draws, has_questions: bool, group: _Group) -> Iterator[_Result]:
    def estimate(other: _Ratings) -> tuple[float | None, str]:
        second = _alpha(other, _alpha_fit(other, group.metric), draws, 2)
        return second.alpha, second.band

    ratings = group.ratings
    ratings.check()
    fit = _alpha_fit(ratings, group.metric)
    result, diagnosis = _alpha(ratings, fit, draws, options.panel_floor), _diagnose(ratings, fit, _most(options))
    if options.percentile:
        result = _with_percentile(result, ratings, fit, draws)
    metric = _other_metric(group, _asked_metrics(options.metric))
    other = _side_alpha(ratings, metric) if metric else None
    more = chain(
        _alpha_outlook(result, other),
        [_other_metric_line(group, metric, other, has_questions)] if metric else [],
        _second_lines(group, result.band, estimate),
        _outlier_lines(diagnosis.rater_scores, "alpha", diagnosis.alpha_without),
        _unpaired_lines(ratings),
    )
    has_labels = not fit.distance.is_ordered or len(fit.margins) <= SCALE_POINTS
    raw, figures = result.observed_agreement if has_labels else None, result._asdict() | diagnosis._asdict()
    disputed = sum(compress(fit.tallies.counts, fit.within)) if len(ratings.units) == result.units else 0
    yield _Result(
        group=group.name,
        verdict=result.verdict,
        data={field: figures[field] for field in _ALPHA_FIELDS},
        lead=_alpha_lead(result, options.panel_floor, more),
        details=list(_alpha_details(result, diagnosis, disputed, has_labels)),
        summary=(result.metric, result.units, result.raters, raw, result.alpha, result.interval),
        rank=_last_if_none(result.alpha),
        notes=[*_pairing_notes(ratings), *_percentile_notes(result, draws.resamples)],
    )


def _unit_facts(study: _Study) -> tuple[list[str], dict[_Name, list[str]]]:
    """The headers of the key and the describing columns; and for each unit, those cells as the input has them."""
    first, facts = study.plan.feeds[0], dict[_Name, list[str]]()
    header = [column.name or "unit" for column in [*first.unit, *study.plan.describing]]
    for feed in {(feed.table, *feed.unit): feed for feed in reversed(study.plan.feeds)}.values():
        named = {column.name: column for column in feed.table.columns}
        columns = [*feed.unit, *(named.get(column.name, feed.table.constant("")) for column in study.plan.describing)]
        facts |= zip(_row_keys([*feed.by, *feed.unit]), map(list, zip(*(column.cells() for column in columns))))
    return header, facts


def _adjudication_cells(ratings: _Ratings, kind: int, disagreement: float, people: Sequence[str]) -> list[object]:
    """For a kind of unit: its majority label, its disagreement, and each person's label or else all in one cell."""
    labels, tally = ratings.scale.labels, ratings.tallies.rows[ratings.tally_of[kind]]
    said = {ratings.raters[rater]: labels[value] for value, rater in ratings.cells(kind)}
    leaders = _majority(tally)
    cells: list[object] = [labels[leaders[0]] if len(leaders) == 1 else "", float(f"{disagreement:.6g}")]
    if people:
        cells += map(said.get, people)
    elif said:
        cells.append("; ".join(f"{who}: {label}" for who, label in said.items()))
    else:
        cells.append(_ratings_text({labels[value]: times for value, times in tally.items()}))
    return list(map(_guarded, cells))


def _units_file(study: _Study) -> str:
    """For adjudication: every unit, worst first, with its majority label and who said what."""
    (header, facts), has_groups = _unit_facts(study), study.groups[0].name is not None
    people = list(map(str, study.raters)) if len(study.raters) <= 30 else []
    titles = ["group"] * has_groups + header + ["majority", "disagreement", *(people or ["ratings"])]
    rows = [list(map(_guarded, titles))]
    for group in study.groups:
        ratings = group.ratings
        disagreements = _disagreements(ratings, _alpha_fit(ratings, group.metric))
        described = [_adjudication_cells(ratings, *pair, people) for pair in enumerate(disagreements)]
        for unit in _worst_units(ratings, [1 + disagreement for disagreement in disagreements], None):
            name = ratings.units[unit]
            key = (*group.by, *(name if isinstance(name, tuple) else [name])) if group.by else name
            rows.append([*map(_guarded, [*[group.name] * has_groups, *facts[key]]), *described[ratings.kind_of[unit]]])
    return _csv_text(rows).replace("\0", "")


def _alpha_command(options: _Options) -> _Report:
    _check_range("--panel-floor", options.panel_floor, 2, math.inf)
    draws, study = _checked_draws(options.resamples, options.seed), _study_of(options)
    has_questions = len({group.question for group in study.groups}) > 1
    results = _group_results(study, _ALPHA_FIELDS, 6, partial(_alpha_results, options, draws, has_questions))
    metrics = " or ".join(dict.fromkeys(group.metric for group in study.groups))
    units = _plural(study.paired_units, "unit")
    methods = f"Agreement on {units} was measured by Krippendorff's alpha with the {metrics} distance"
    overview = _coefficient_overview("Krippendorff's alpha", "Metric", "Alpha", ALPHA_LICENSED)
    files = {"units.csv": _units_file(study)} if options.out and study.plan.layout != "table" else {}
    return _ratings_report(options, study, results, overview, methods)._replace(files=files, key=_ALPHA_KEY)


# ---- kappa

_KAPPA_BANDS = [(-math.inf, _verdict("poor")), (KAPPA_MARGINAL, _verdict("marginal")), (KAPPA_GOOD, _verdict("good"))]
_KAPPA_NAMES = {"cohen": "Cohen's kappa", "fleiss": "Fleiss's kappa"}
_KAPPA_RULES = {"good": "is at least 0.75", "marginal": "lies between 0.40 and 0.75", "poor": "is under 0.40"}
_KAPPA_KEY = (
    "Kappa is 1 when the raters always agree, and 0 when they agree no more than by chance. "
    "The verdict follows the estimate: good from 0.75, and marginal from 0.40."
)


def _weighted(name: str, weights: str | None) -> str:
    return f"{name} ({weights} weights)" if weights else name


def _ask_about_measurements(options: _Options, study: _Study, first: _Reading) -> None:
    """Unweighted kappa counts exact matches, which measurements seldom are."""
    measured = [group.name for group in study.groups if group.metric == "interval"]
    if measured and options.weights is None and not getattr(options, "metric", None):
        readings = [
            first,
            _Reading("For kappa with near misses weighted", ["--weights", "quadratic"], _LIKELIEST),
            _Reading("If the numbers are codes", ["--weights", "none"], _AS_READ),
        ]
        cause = "the values look like measurements, which seldom match exactly; kappa needs --weights for those"
        raise _Doubt(f"{_about(measured, study.plan.feeds[0].table.title)}: {cause}", readings)


def _kappa_lead(result: KappaResult, weighted: float | None, more: Iterable[str]) -> _Lead:
    """`weighted` is the figure under quadratic weights, if those are a second honest reading."""
    figure = _Figure(_weighted(_KAPPA_NAMES[result.method], result.weights), result.kappa, result.interval)
    if result.interval is None:
        return _Lead(figure, _verdict("undefined"), "Every rating is the same, so chance agreement is 1.")
    lines, reached = [], [band for band in map(_kappa_band, result.interval) if band != result.verdict]
    if reached:
        lines.append(f"The interval reaches {' and '.join(reached)}, so more units could change the verdict.")
    elif result.verdict != "good" and (weighted is None or _kappa_band(weighted) == result.verdict):
        lines.append("More units are unlikely to change this: clarify the labels that score lowest.")
    if weighted is not None:
        lines.append(f"If the values are ordered (--weights quadratic), kappa is {_figure(weighted)}.")
    advice = f"Kappa {_KAPPA_RULES[result.verdict]}. On Landis and Koch's scale it is {result.landis_koch}."
    return _Lead(figure, _verdict(result.verdict), advice, [*lines, *more])


def _kappa_details(result: KappaResult, raters: Sequence[_Name]) -> Iterator[_Detail]:
    kind, gwet = ("Weighted", "AC2") if result.weights else ("Raw", "AC1")
    observed, chance = _percent(result.observed_agreement), _percent(result.chance_agreement)
    text = [f"{kind} agreement {observed}, against {chance} by chance; Gwet's {gwet} {_figure(result.ac1)}."]
    yield _Gauge("Kappa and its 95% interval", [_Figure("Kappa", result.kappa, result.interval)], _KAPPA_BANDS)
    yield _explained(_KAPPA_KEY)
    yield from [_Prose(text + _rare_class_text("kappa", result.kappa, result.ac1, result.categories)), _AC1]
    yield _matrix_exhibit("Units: {} down, {} across".format(*raters) if len(raters) == 2 else "Units", result.table)
    yield from _category_details("Kappa", result.categories, result.kappa)
    yield from _scorecard(result.rater_scores, result.kappa)
    among = f", among the {result.paired_raters} busiest raters" if result.paired_raters < result.raters else ""
    title = f"Cohen's kappa for pairs that share ten units{among}, lowest first"
    headings = [*_headings("Rater", "Rater"), _Heading("Units", _count), _Heading("Kappa", _figure)]
    yield _Exhibit(title, headings, result.pairs, 6, drawn=3, mark=result.kappa)


def _kappa_results(weights: str | None, draws: _Draws, group: _Group) -> Iterator[_Result]:
    def estimate(other: _Ratings) -> tuple[float | None, str]:
        kappa = _kappa_fit(other, _NOMINAL).kappa
        return kappa, _kappa_band(kappa)

    ratings = group.ratings
    ratings.check()
    result, notes = _kappa(ratings, weights, draws), list(_pairing_notes(ratings))
    may_be_ordered = not weights and len(ratings.scale.points) > 2
    weighted = _kappa_fit(ratings, _Squared(ratings.scale)).kappa if may_be_ordered else None
    more = [
        *_second_lines(group, result.verdict, estimate),
        *_outlier_lines(result.rater_scores, "kappa", result.kappa_without),
        *_unpaired_lines(ratings),
    ]
    if ratings.scale.sets:
        masi = _figure(_alpha_fit(ratings, "masi").alpha)
        more.append(f"Kappa counts only equal sets. With credit for overlap, alpha (MASI) is {masi}.")
    if _exact(result.kappa or 0) < -1:
        message = "Kappa is below -1, which can happen when most units have a single rating."
        notes.append(_warning("below-minus-one", message))
    yield _Result(
        group=group.name,
        verdict=result.verdict,
        data=result._asdict(),
        lead=_kappa_lead(result, weighted, more),
        details=list(_kappa_details(result, _pick(ratings.raters, ratings.panel()))),
        summary=(result.method, result.units, result.raters, result.observed_agreement, result.kappa, result.interval),
        rank=_last_if_none(result.kappa),
        notes=notes,
    )


def _kappa_command(options: _Options) -> _Report:
    weights = _kappa_weights(options.weights)
    draws, study = _checked_draws(options.resamples, options.seed), _study_of(options, weights)
    as_alpha = _Reading("For alpha and the intraclass correlations", [], _LIKELIEST, "alpha")
    _ask_about_measurements(options, study, as_alpha)
    results = _group_results(study, KappaResult._fields, 6, partial(_kappa_results, weights, draws))
    used = {result.data["method"] for result in results}
    names = " or ".join(name for method, name in _KAPPA_NAMES.items() if method in used)
    methods = f"Agreement on {_plural(study.paired_units, 'unit')} was measured by {_weighted(names, weights)}"
    overview = _coefficient_overview(_weighted("Kappa", weights), "Method", "Kappa", KAPPA_GOOD)
    return _ratings_report(options, study, results, overview, methods)._replace(key=_KAPPA_KEY)


# ---- gage

_GAGE_ADVICE = {
    "good": "Every figure meets its limit for good.",
    "consistent": "The decisions are consistent; without a standard, they may still be wrong.",
    "marginal": "Usable with care; improve the figures named here.",
    "poor": "Do not rely on this inspection yet; go over the misjudged parts, retrain, and repeat.",
    "undefined": "Some figures cannot be computed; include good and bad parts, each with a standard, and repeat.",
}
_MEASURES = {
    "effectiveness": "effectiveness",
    "miss_rate": "miss rate",
    "false_alarm_rate": "false alarm rate",
    "within": "kappa within appraiser",
    "vs_standard": "kappa against the standard",
    "between": "kappa between appraisers",
    "all_vs_standard": "kappa of all against the standard",
    "standard": "parts without a standard",
}
_SHOWN_TABLES = 15  # of the cross-tabs between appraisers


def _measure_show(measure: str) -> _Show:
    return _percent if measure in GageLimits._fields else _figure


def _limit_text(measure: str, limits: GageLimits) -> str:
    bound = "up to" if measure in ("miss_rate", "false_alarm_rate") else "from"
    good, marginal = map(_measure_show(measure), getattr(limits, measure, (KAPPA_GOOD, KAPPA_MARGINAL)))
    return f"good {bound} {good}, marginal {bound} {marginal}"


def _gage_lines(result: GageResult, limits: GageLimits) -> Iterator[str]:
    for measure, grades in _grouped((grade.measure for grade in result.causes), result.causes).items():
        if measure == "standard":
            yield f"Cause: {_MEASURES[measure]} ({result.parts_without_standard:,})."
            continue
        if measure == "judged":
            shares = _listing((f"{own.appraiser} judged {_percent(own.value)}" for own in grades), 5)
            yield f"Cause: skipped parts could hide misses ({shares})."
            continue
        show = _measure_show(measure)
        figures = (show(own.value) + (f" for {own.appraiser}" if own.appraiser else "") for own in grades)
        yield f"Cause: {_MEASURES[measure]} {_listing(figures, 5)} ({_limit_text(measure, limits)})."
    if result.weighted_verdict:
        yield f"If near misses count for something (--weights quadratic), the verdict is {result.weighted_verdict}."
    if not result.all_vs_standard:
        yield "There is no standard, so this shows consistency, not correctness. Name one with --standard."


def _gage_lead(result: GageResult, limits: GageLimits, more: Iterable[str]) -> _Lead:
    title, appraisers = _weighted("Attribute agreement study", result.weights), len(result.appraisers)
    figure = _Figure(title, result.parts, None, lambda n: f"{_plural(n, 'part')}, {_plural(appraisers, 'appraiser')}")
    is_unproven = result.verdict == "good" and not result.all_vs_standard
    advice = _GAGE_ADVICE["consistent" if is_unproven else result.verdict]
    return _Lead(figure, _verdict(result.verdict), advice, [*_gage_lines(result, limits), *more])


def _deciding_gauge(result: GageResult, limits: GageLimits) -> _Gauge:
    """Of the measure that decided the verdict; for a good study, of the miss rate if there is one."""
    ranked = [*result.causes, *sorted(result.grades, key=lambda own: own.measure != "miss_rate")]
    measure = next(
        (grade.measure for grade in ranked if grade.value is not None and grade.grade != "undefined"), "between"
    )
    title, show = _MEASURES[measure].capitalize(), _measure_show(measure)
    marks = [
        _Figure(str(own.appraiser or "All"), own.value, None, show) for own in result.grades if own.measure == measure
    ]
    if measure not in limits._fields:
        return _Gauge(title, marks, _KAPPA_BANDS)
    low, high = sorted(getattr(limits, measure))
    edges, verdicts = (-math.inf, low, high), [verdict for _, verdict in _KAPPA_BANDS]
    if measure == "effectiveness":
        return _Gauge(title, marks, list(zip(edges, verdicts)), (0.7, 1))
    return _Gauge(title, marks, list(zip(edges, reversed(verdicts))), (0, 2 * high))


def _graded(text: str, grade: str | None) -> _Verdict:
    return _verdict(grade, f"{text} {grade}") if grade and grade != text else _Verdict(text, "")


def _decision_exhibit(result: GageResult) -> _Exhibit:
    grades, rows = {(own.appraiser, own.measure): own.grade for own in result.grades}, []
    for name, own in result.appraisers.items():
        if own.vs_standard:
            counts = zip(GageLimits._fields, (own.vs_standard[:2], own.misses, own.false_alarms))
            rates = [
                _graded(f"{_percent(getattr(own, measure))} ({pair[0]:,}/{pair[1]:,})", grades.get((name, measure)))
                for measure, pair in counts
                if pair
            ]
            rows.append([name, *rates, own.correct_decisions, own.cohen_vs_standard])
    titles = ["Appraiser", "Effectiveness", *(["Miss rate", "False alarms"] if result.good else [])]
    headings = [*_headings(*titles), _Heading("Decisions right", _percent), _Heading("Cohen's kappa", _figure)]
    passing = f" ({_listing(map(_quote, result.good))} passes)" if result.good else ""
    worst = {own.appraiser for own in result.causes}
    shown = _worst_if_many(rows, 6, lambda row: row[0] not in worst)
    return _Exhibit(f"Decisions against the standard{passing}", headings, shown, 6)


def _match_exhibit(title: str, matches: Mapping[_Name, Match | None], kendall: str) -> _Exhibit:
    known, rows = [(name, own) for name, own in matches.items() if own], []
    for name, own in _worst_if_many(known, 6, lambda pair: _last_if_none(pair[1].kappa)):
        share = f"{own.matched:,} of {own.parts:,}", own.matched / own.parts, own.interval
        kappa = _graded(_figure(own.kappa), _kappa_band(own.kappa)), own.kappa_interval
        rows.append((name, *share, *kappa, own.kendall))
    headings = [*_headings("", "Matched"), *_estimate("Share", _percent)]
    headings += [_Heading("Fleiss's kappa"), _Heading("95% interval", _figure, True)]
    if any(own.kendall is not None for _, own in known):
        headings.append(_Heading(kendall, _figure))
    return _Exhibit(title, headings, rows, 6)


def _misjudged_exhibit(result: GageResult) -> _Exhibit:
    rows = []
    for own in result.misjudged[:_PAGE_ROWS]:
        by = "; ".join(f"{who}: {_ratings_text(Counter(said))}" for who, said in own.by.items())
        rows.append((own.part, own.standard, own.misses, own.wrong, by))
    counts = _headings("Misses", "Wrong" if result.all_vs_standard else "Dissenting", show=_count)
    headings, whole = (
        [*_headings("Part", "Standard"), *counts, _Heading("By")],
        result.all_vs_standard or result.between,
    )
    total = whole.parts - whole.matched if whole else 0
    return _Exhibit("Parts to look at again, misses first", headings, rows, 5, total)


def _cross_tab_details(result: GageResult) -> Iterator[_Detail]:
    appraisers, title = result.appraisers.items(), "Cross-tabs, trial against trial"
    if len(appraisers) > _CROSSED_APPRAISERS:
        title += f", among the {_CROSSED_APPRAISERS} busiest appraisers"
    headings = [*_headings("Appraiser", "Appraiser"), _Heading("Decisions", _count), _Heading("Cohen's kappa", _figure)]
    yield _Exhibit(title, headings, _worst_if_many(result.pairs, 3, lambda pair: _last_if_none(pair.kappa)), 3)
    if result.pairs[_SHOWN_TABLES:]:
        yield _explained(f"The counts of {_SHOWN_TABLES} of {len(result.pairs):,} pairs follow; the JSON has them all.")
    for pair in result.pairs[:_SHOWN_TABLES]:
        yield _matrix_exhibit(f"Decisions: {pair.a} down, {pair.b} across", pair.table, 0)
    for name, appraiser in appraisers:
        yield _matrix_exhibit(f"Decisions: {name} down, the standard across", appraiser.table, 0)
    grades = [(name, own.label, own.agreement) for name, appraiser in appraisers for own in appraiser.categories]
    grades += [("Between appraisers", own.label, own.agreement) for own in result.categories]
    title = "Kappa for each grade: against the standard, and between appraisers"
    headings = [*_headings("Appraiser", "Grade"), _Heading("Kappa", _figure)]
    yield _Exhibit(title, headings, grades, 0, drawn=2, mark=KAPPA_GOOD)


def _gage_details(result: GageResult, limits: GageLimits) -> Iterator[_Detail]:
    yield _deciding_gauge(result, limits)
    yield _decision_exhibit(result)
    measures = [own for own in limits._fields if any(grade.measure == own for grade in result.grades)]
    texts = (f"{_MEASURES.get(measure, measure)} {_limit_text(measure, limits)}" for measure in [*measures, "kappa"])
    yield _Prose([f"Limits: {'; '.join(texts)}."])
    if result.all_vs_standard:
        yield _explained(
            "Effectiveness is the share of parts judged right on every trial.",
            "A miss passes a bad part, and a false alarm rejects a good one.",
        )
    yield _explained("Kappa is 1 for perfect agreement and 0 at chance.")
    within = {name: own.within for name, own in result.appraisers.items()}
    right = {name: own.vs_standard for name, own in result.appraisers.items()}
    together: dict[_Name, Match | None] = {
        "Between appraisers": result.between,
        "All against the standard": result.all_vs_standard,
    }
    yield _match_exhibit("Within each appraiser: all trials agree", within, "Kendall's W")
    yield _match_exhibit("Each appraiser against the standard: all trials are right", right, "Kendall's tau")
    yield _match_exhibit("All appraisers", together, "Kendall's W or tau")
    yield _misjudged_exhibit(result)
    yield from _cross_tab_details(result)


def _gage_results(options: _Options, rules: _GageRules, group: _Group) -> Iterator[_Result]:
    def result_of(ratings: _Ratings) -> GageResult:
        good = _passing_values(ratings, None if options.good is None else _split_list(options.good))
        return _gage(ratings, rules._replace(good=good), _most(options))

    result, notes = result_of(group.ratings), []
    seconds = _second_lines(group, result.verdict, lambda other: (None, result_of(other).verdict))
    if len({len(kind) for kind in group.ratings.kinds if kind}) > 1:
        notes.append(_info("unbalanced", "Parts have unequal numbers of decisions; each is judged on those it has."))
    yield _Result(
        group=group.name,
        verdict=result.verdict,
        data={**result._asdict(), "limits": rules.limits},
        lead=_gage_lead(result, rules.limits, seconds),
        details=list(_gage_details(result, rules.limits)),
        summary=(result.parts, len(result.appraisers), result.between.kappa if result.between else None),
        rank=_GRADES.index(result.verdict),
        notes=notes,
    )


def _gage_command(options: _Options) -> _Report:
    limits = GageLimits(options.effectiveness, options.miss, options.false_alarm)
    _check_limits(limits)
    weights = _kappa_weights(options.weights)
    rules = _GageRules((), limits, weights, _checked_draws(options.resamples, options.seed))
    study = _study_of(options, weights)
    results = _group_results(study, GageResult._fields, 3, partial(_gage_results, options, rules))
    headings = [_Heading("Group"), *_headings("Parts", "Appraisers", show=_count), _Heading("Kappa between", _figure)]
    overview = _Exhibit(options.title or "Attribute agreement study", headings, [], drawn=3, mark=KAPPA_GOOD)
    methods = (
        "An attribute agreement study as in the AIAG manual: shares have Clopper-Pearson intervals, "
        "and each table Fleiss's kappa"
    )
    return _ratings_report(options, study, results, overview, methods)._replace(
        read=_read_line(study._replace(paired_units=study.units), "part", "appraiser"),
        key="The verdict is the worst grade among the rates and the kappas.",
        is_signed=True,
    )


# ---- judge

_JUDGE_ADVICE = {  # by the doubt, or else the verdict
    "humans-disagree": "Their alpha is at most {alpha:g}, so their majority is no yardstick. Fix the task first.",
    "not-valid": "Kappa is at most {kappa:g}: do not let this judge stand in for the humans.",
    "valid": "Kappa's lower bound clears {kappa:g}{humans}.",
    "off-scale": "Most of its labels are ones no human gave. Spell them alike; or, for scores, pass --weights.",
    "undefined": "Kappa is undefined: the judge and the majority share no unit, or neither ever varies.",
    "ties": "On most units the humans have no majority, so kappa rests on the easy ones. See the gap, or use alpha.",
    "kappa": "Kappa may or may not clear {kappa:g}. Rate more units.",
    "humans": "The judge clears {kappa:g}, but the humans' alpha may not clear {alpha:g}. Rate more units.",
    "reweighted": "Reweighted to all judged units, kappa may not clear {kappa:g}. Rate more of each of its labels.",
    "unjudged": "It would not pass if the units it left blank were wrong. Judge those; or, if that was meant, "
    "pass --matched-only.",
}
_JUDGE_KEY = (
    "Kappa is 1 if the judge always gives the label that most humans gave, and 0 at chance. A judge is valid if the "
    "lower bounds of its kappa and of the humans' own alpha both clear their targets. The gap is below 0 if the "
    "judge agrees with a human less than the humans do with each other."
)


def _rate_lines(rates: Mapping[_Name, Rate]) -> Iterator[str | _Figure]:
    for label, rate in sorted(rates.items(), key=lambda pair: -pair[1].judged)[:3]:
        remark = f"(the judge says {_percent(rate.judged)})"
        yield _Figure(f"Corrected rate of {_quote(label)}", rate.corrected, rate.interval, _percent, remark)
    yield "These hold if the humans' units were drawn at random, overall or within each of the judge's labels."
    if unchecked := [label for label, rate in rates.items() if rate.judged and not rate.checked]:
        yield f"No human checked the judge's {_listing(map(_quote, unchecked), 5)}, which counts at face value."


def _judge_lines(result: JudgeResult, metric: str, humans: str) -> Iterator[str | _Figure]:
    if result.reweighted_interval:
        yield _Figure("Kappa reweighted to all judged units", result.reweighted_kappa, result.reweighted_interval)
    if result.doubt == "unjudged":
        title = f"Kappa with its {result.unjudged:,} blanks counted wrong"
        yield _Figure(title, result.worst_kappa, result.worst_interval)
    if 4 * result.ties > result.compared:
        yield f"Kappa rests on {_plural(result.compared, 'unit')}; on {result.ties:,} more, the humans tied."
    if result.rates:
        yield from _rate_lines(result.rates)
    if result.human_alpha is None:
        yield f"There is no human baseline: no unit has ratings from two humans ({humans}), or they never vary."
    else:
        title = f"Alpha ({metric}) among the humans"
        yield _Figure(title, result.human_alpha, result.human_alpha_interval, remark=f"({humans})")
    if result.gap is not None:
        yield _Figure("Gap: judge-to-human minus human-to-human kappa", result.gap, result.gap_interval, _signed)
    if result.verdict == "valid" and result.alt_test and _last_if_none(result.alt_test.winning_rate) < 0.5:
        yield "It is not shown to be as good as one of the humans: it fails the alternative annotator test."
    missed = [own for own in result.classes if own.recall is not None and own.recall < 1]
    if missed and result.doubt != "ties":
        worst = min(missed, key=lambda own: own.recall or 0)
        found = f"{_percent(worst.recall)} of the {_plural(worst.truths, 'unit')} that the humans label so"
        yield f"It misses {_quote(worst.label)} most: it finds {found}."


def _judge_lead(result: JudgeResult, rules: _JudgeRules, humans: Sequence[_Name], first: Iterable[str]) -> _Lead:
    figure = _Figure(f"{_weighted('Kappa', result.weights)} against the human majority", result.kappa, result.interval)
    baseline = "" if result.human_alpha is None else f", and that of the humans' alpha clears {rules.alpha_target:g}"
    advice = _JUDGE_ADVICE[result.doubt or result.verdict].format(
        kappa=rules.kappa_target, alpha=rules.alpha_target, humans=baseline
    )
    lines = [*first, *_judge_lines(result, rules.metric, _listing(humans, 6))]
    return _Lead(figure, _verdict(result.verdict), advice, lines)


def _judge_gauges(result: JudgeResult, rules: _JudgeRules) -> list[_Gauge]:
    """The one that decided the verdict comes first."""

    def bands(target: float) -> list[tuple[float, _Verdict]]:
        return [(-math.inf, _Verdict("short of the target", "bad")), (target, _Verdict("above the target", "good"))]

    kappas = [
        _Figure(_weighted("Kappa", result.weights), result.kappa, result.interval),
        _Figure("Reweighted", result.reweighted_kappa, result.reweighted_interval),
    ]
    if result.doubt == "unjudged":
        kappas.append(_Figure("With blanks counted wrong", result.worst_kappa, result.worst_interval))
    alpha = _Figure("Alpha", result.human_alpha, result.human_alpha_interval)
    judge = _Gauge("The judge against the human majority", kappas, bands(rules.kappa_target))
    humans = _Gauge("The humans among themselves", [alpha], bands(rules.alpha_target))
    return [humans, judge] if result.verdict == "humans-disagree" or result.doubt == "humans" else [judge, humans]


def _alt_test_details(test: AltTest, epsilon: float) -> Iterator[_Detail]:
    if not test.humans:
        need = f"a human who shares {ALT_TEST_UNITS} units with other humans"
        yield _Prose([f"The alternative annotator test needs {need}."])
        return
    answers = [
        ("The judge", test.winning_rate, test.advantage_probability),
        (f"Always {_quote(test.constant)}", test.constant_winning_rate, test.constant_advantage_probability),
    ]
    passes = [(winning_rate or 0) >= 0.5 for _, winning_rate, _ in answers]
    rows = [(*answer, _verdict("passes" if does else "fails")) for answer, does in zip(answers, passes)]
    title = f"Alternative annotator test (epsilon {epsilon:g}, {_plural(len(test.humans), 'human')})"
    shares = _headings("Winning rate", "Advantage probability", show=_percent)
    yield _Exhibit(title, [_Heading(""), *shares, _Heading("Test")], rows)
    if passes[1]:
        yield _Prose(["A constant answer passes, so passing this test means little here."])
    yield _explained(
        "The winning rate is the share of humans who are surely no more than epsilon ahead of the judge,",
        "and the advantage probability the share of units on which it is level or ahead.",
        "A constant answer is shown for comparison. This test does not decide the verdict.",
    )


def _judge_details(result: JudgeResult, rules: _JudgeRules) -> Iterator[_Detail]:
    yield from _judge_gauges(result, rules)
    yield _explained(_JUDGE_KEY)
    matches = f"It matches the majority on {_percent(result.agreement_rate)} of {_plural(result.compared, 'unit')}."
    word = f"On Landis and Koch's scale, kappa is {result.landis_koch or 'undefined'}."
    left_out = f"Left out: {result.ties:,} where the humans tied, {result.unjudged:,} that the judge left blank."
    yield _Prose([f"{matches} {word}", left_out])
    if result.rates:
        rates = [(label, own.checked, own.judged, own.corrected, own.interval) for label, own in result.rates.items()]
        headings = [_Heading("Label"), _Heading("Checked", _count), _Heading("Judged", _percent)]
        headings += _estimate("Corrected", _percent)
        yield _Exhibit("Each label's share of all judged units", headings, rates, 8 if rates[3:] else 0, drawn=3)
    if result.alt_test:
        yield from _alt_test_details(result.alt_test, rules.epsilon)
    yield _matrix_exhibit("Units: the judge down, the human majority across", result.confusion)
    headings = [_Heading("Label"), _Heading("Units", _count), *_headings("Precision", "Recall", show=_percent)]
    classes = _worst_if_many(result.classes, 8, lambda own: _last_if_none(own.recall))
    yield _Exhibit("Each label of the human majority", headings, classes, drawn=3, mark=result.agreement_rate)
    yield _explained(
        "Precision is how often the humans agree when the judge gives a label,",
        "and recall how often the judge agrees when the humans do.",
    )
    wrong = round(result.compared * (1 - (result.agreement_rate or 0)))
    yield _Exhibit("Units that it got wrong", _headings("Unit", "Judge", "Humans"), result.wrong_units, 5, wrong)


def _judge_results(options: _Options, rules: _JudgeRules, names: Sequence[str], group: _Group) -> Iterator[_Result]:
    ratings = group.ratings
    ratings.check()
    places = {_label_key(str(name)): rater for rater, name in enumerate(ratings.raters)}
    judges = [places[key] for key in map(_label_key, names) if key in places]
    rules = rules._replace(metric=options.metric or ("masi" if ratings.scale.sets else "nominal"))
    study = _JudgeStudy(ratings, set(judges), rules)

    def estimate(judge: int, other: _Ratings) -> tuple[float | None, str]:
        second = _JudgeStudy(other, set(judges), rules).result(judge, 1)
        return second.kappa, second.verdict

    for judge, result in zip(judges, study.results(judges, _most(options))):
        winning_rate = result.alt_test.winning_rate if result.alt_test else None
        yield _Result(
            group=_id_name((group.name, ratings.raters[judge])),
            verdict=result.verdict,
            data=result._asdict(),
            lead=_judge_lead(
                result, rules, study.names, _second_lines(group, result.verdict, partial(estimate, judge))
            ),
            details=list(_judge_details(result, rules)),
            summary=(result.kappa, result.interval, result.gap, winning_rate),
            rank=_last_if_none(result.kappa),
            notes=list(_pairing_notes(ratings)),
        )


def _judges_and_humans(options: _Options, study: _Study) -> tuple[list[str], list[str]]:
    """Ask about a human who is named like a model."""
    if not study.raters or study.plan.layout == "table":
        raise _UsageError("--judge needs raters with names, and this layout has none")
    everyone = sorted({name for feed in study.plan.feeds if feed.rater for name in feed.rater.texts})
    judges = _named_raters("--judge", options.judge, everyone)
    keys = set(map(_label_key, judges))
    humans = [name for name in map(str, study.raters) if _label_key(name) not in keys]
    models = list(filter(_is_model_name, humans))
    if models and not (options.humans or options.raters):
        readings = [
            _Reading("If those are judges too", ["--judge", _join_list(judges + models)], _LIKELIEST),
            _Reading("If they are to count as humans", ["--humans", _join_list(humans)], _AS_READ),
        ]
        raise _Doubt(f"{options.files[0]}: {_listing(models)} would count as human, but named like a model", readings)
    return judges, humans


def _judge_command(options: _Options) -> _Report:
    weights = _kappa_weights(options.weights, options.metric or "nominal")
    draws, targets = _checked_draws(options.resamples, options.seed), (options.alpha_target, options.kappa_target)
    rules = _JudgeRules("nominal", weights, options.epsilon, *targets, draws, options.matched_only)
    rules.check()
    study = _study_of(options, weights)
    judges, humans = _judges_and_humans(options, study)
    as_interval = _Reading("To read them as measurements", ["--metric", "interval"], _LIKELIEST)
    _ask_about_measurements(options, study, as_interval)
    results = _group_results(study, JudgeResult._fields, 4, partial(_judge_results, options, rules, judges))
    headings = [_Heading("Judge"), *_estimate("Kappa"), _Heading("Gap", _signed), _Heading("Winning rate", _raw_share)]
    overview = _Exhibit("Automatic judges against human raters", headings, [], drawn=1, mark=rules.kappa_target)
    kappa = _weighted(_KAPPA_NAMES["cohen"], weights)
    methods = f"Each judge was held against the majority of {_plural(len(humans), 'human')} by {kappa}"
    return _ratings_report(options, study, results, overview, methods)._replace(key=_JUDGE_KEY, is_ranked=True)


# ==================================================================================================
# 22. Commands on runs
# ==================================================================================================
# Options in, one report out, as above.

_UNMATCHED_LIMIT, _MISREAD_LIMIT = 0.05, 0.1  # shares of a run's rows
_DUPLICATES_WAY = "To mend it, pass a fuller --id-field, --where or --average-duplicates"


def _request(options: _Options, reduces: bool = True) -> _Request:
    told = {role: getattr(options, flag[2:].replace("-", "_"), None) for role, flag in _FIELD_FLAGS.items()}
    fields = {role: paths if role == "id" else [paths] for role, paths in told.items() if paths is not None}
    if options.command != "sample":
        fields = {role: paths for role, paths in fields.items() if role not in ("reply", "extracted")}
    return _Request(fields, options.where or (), options.encoding, _opening(options), reduces)


def _scoring(options: _Options, launches: Iterable[_Launch] = ()) -> _Scoring:
    if options.threshold is not None:
        _check_range("--threshold", options.threshold, -MAX_MAGNITUDE, MAX_MAGNITUDE)
    if options.command == "sample":
        return _Scoring(threshold=options.threshold)
    return _Scoring(
        spelling=_spelling(options),
        threshold=options.threshold,
        unscored_wrong=options.unscored == "wrong",
        average_duplicates=options.average_duplicates,
        lower_is_better=options.lower_is_better or any(launch.lower_is_better for launch in launches),
    )


def _by_score(systems: Sequence[Sequence[_Launch]], options: _Options) -> dict[str, list[list[_Launch]]]:
    """Under the name of each score, each system's launches. Ask if every log has one score, but not the same."""
    logs = _grouped((launch.log for launch in chain(*systems)), (launch.score for launch in chain(*systems)))
    names = list(dict.fromkeys(chain(*logs.values())))
    if len(names) > 1 and all(len(set(own)) == 1 for own in logs.values()):
        if options.correct_field is None and len(set(map(_fold, names))) > 1:
            reading = _Reading("If these are the same score", ["--correct-field", "|".join(names)], _AS_READ)
            raise _Doubt(f"the runs would be scored by different fields: {_listing(names)}", [reading])
        return {names[0]: [list(own) for own in systems]}
    if options.threshold is not None and len({name.partition(",")[0] for name in names}) > 1:
        raise _UsageError(f"--threshold is for one score; pick it with --correct-field: {_listing(names)}")
    return {name: [[launch for launch in own if launch.score == name] for own in systems] for name in names}


def _has_scores(launches: Iterable[_Launch]) -> bool:
    """A harness's metric may instead be a pair, a list or a text."""
    raws = chain.from_iterable(rows["score"] for launch in launches for rows in launch.runs.values())
    return any(isinstance(raw, (int, float)) or (isinstance(raw, str) and _fold(raw) in _SCORE_WORDS) for raw in raws)


def _score_groups(
    systems: Sequence[Sequence[_Launch]], options: _Options
) -> tuple[dict[str | None, list[list[_Launch]]], list[_Note]]:
    """As `_by_score`, less what is not a score. A single score has no name."""
    groups = _by_score(systems, options)
    skipped = [name for name, own in groups.items() if len(groups) > 1 and not _has_scores(chain(*own))]
    notes = [_info("not-a-score", f"Skipped {_quote(name)}, whose values are not scores.") for name in skipped]
    kept = {name: own for name, own in groups.items() if name not in skipped}
    if not kept:
        raise AgreementError(f"the runs hold no score among {_listing(groups)}; see --correct-field")
    return {name if len(kept) > 1 else None: own for name, own in kept.items()}, notes


def _is_misread(run: _ScoredRun) -> bool:
    """Whether many rows were dropped for their form. Dropped from every run alike, they could hide any difference."""
    return len(run.left_out["duplicate id"]) + len(run.left_out["score not understood"]) > _MISREAD_LIMIT * run.rows


def _usable(run: _ScoredRun) -> int:
    return run.rows - sum(map(len, run.left_out.values()))


def _duplicate_id_readings(run: _ScoredRun) -> Iterator[_Reading]:
    yield _Reading("If rows with one id are samples of one item", ["--average-duplicates"], _LAST_RESORT)
    for label in _USUAL_FIELDS["label"].split() if "label" in run.extras else ():
        for key in _USUAL_FIELDS["id"].split()[:4]:
            yield _Reading(f"If ids restart in each {label}", ["--id-field", key, label], _LIKELIEST)


def _row_notes(run: _ScoredRun) -> Iterator[_Note]:
    left = "; ".join(f"{len(rows):,} {reason} ({_listing(rows[:5])})" for reason, rows in run.left_out.items() if rows)
    way, readings = "To mend it, check --id-field and --correct-field", []
    if run.left_out["duplicate id"]:
        way, readings = _DUPLICATES_WAY, list(_duplicate_id_readings(run))
    if not _usable(run):
        raise _Doubt(f"{run.name} has no usable row, so no item can match: {left}. {way}", readings)
    if left:
        yield _warning("rows-left-out", f"{run.name}: left out {left}." + (f" {way}." if _is_misread(run) else ""))


class _Digits(NamedTuple):
    """How scores, and their differences, are shown. Very small ones keep three significant digits."""

    plain: _Show = _number
    signed: _Show = _signed

    def versus(self) -> list[_Heading]:
        return [*_estimate("A - B", self.signed), _Heading("p", _p_value)]


_SMALL_DIGITS = _Digits(
    lambda value: "undefined" if value is None else f"{value:.3g}",
    lambda value: "undefined" if value is None else f"{value:+.3g}",
)


class _Bench:
    """The runs of some systems on one score, set side by side."""

    most_runs = MAX_RUNS

    def __init__(self, systems: Sequence[Sequence[_Launch]], options: _Options) -> None:
        self.options, self.launches = options, list(chain(*systems))
        sizes = [sum(len(launch.runs) for launch in own) for own in systems]
        _check_range("the number of runs of a system", max(sizes), 1, self.most_runs)
        self.scoring = _scoring(options, self.launches)
        self.runs = _without_unknown_tasks(list(chain(*_scored_runs(self.launches, self.scoring))))
        self.notes = [note for run in self.runs for note in _row_notes(run)]
        _check_questions(self.runs)
        self.ids, scores = _align([(run.ids, run.scores) for run in self.runs])
        spans = list(map(slice, accumulate([0, *sizes]), accumulate(sizes)))
        self.systems = [self.runs[span] for span in spans]
        self.weights = {stratum: weight for launch in self.launches for stratum, weight in launch.weights.items()}
        labels, strata, clusters = (_item_column(self.runs, self.ids, role) for role in ("label", "stratum", "cluster"))
        if options.cluster and (not all(clusters) or len(set(clusters)) < 2):
            field = _quote(options.cluster)
            raise AgreementError(f"--cluster needs every item to have a {field}, and at least two different ones")
        self.labels = sorted(set(labels) - {""}, key=_natural)
        labels = [label or "(no label)" for label in labels] if self.labels[1:] or options.label_field else ()
        self.items = _Items([scores[span] for span in spans], labels, strata if self.weights else (), clusters)
        self.merged = self.items.merged()
        self.yardstick = _yardstick(self.merged)
        self.digits = _SMALL_DIGITS if 0 < max(-self.yardstick.low, self.yardstick.high) < 0.05 else _Digits()
        self.mismatches = list(self._headline_mismatches())

    def _headline_mismatches(self) -> Iterator[str]:
        """Hold each launch's score against its harness's own, unless a flag changed the items or their scores."""
        options, rest = self.options, iter(chain(*self.merged.systems))
        is_rescored = options.unscored == "wrong" or options.missing is not None or options.threshold is not None
        if is_rescored or options.where or options.id_field:
            return
        for launch in self.launches:
            runs = list(islice(rest, len(launch.runs)))
            if launch.headline is not None:
                items = self.merged if launch.weights else self.merged._replace(strata=())
                score = _weighted_mean(_item_means(runs), items, launch.weights)
                if score is None or not math.isclose(score, launch.headline, rel_tol=1e-6, abs_tol=1e-9):
                    found, recorded = _number(score, 4), _number(launch.headline, 4)
                    yield f"{launch.log.name}: its items give {found}, but its harness recorded {recorded}."

    def faults(self) -> list[str]:
        is_unfinished = not all(launch.is_whole for launch in self.launches) and not self.options.matched_only
        found = {"headline": self.mismatches, "unfinished": is_unfinished, "misread": any(map(_is_misread, self.runs))}
        return [fault for fault, is_there in found.items() if is_there]

    def lines(self) -> Iterator[str]:
        """What every lead on these runs says."""
        yield from self.mismatches[:3]
        if unfinished := [launch.log.name for launch in self.launches if not launch.is_whole]:
            yield f"{_listing(unfinished, 3)} did not finish, or was invalidated, so it is not a whole run."
        if self.labels:
            weighing = ", weighted alike as the harness does" if self.weights else ""
            yield f"{'Labels' if self.options.label_field else 'Tasks'}: {_listing(self.labels, 8)}{weighing}."
        if self.scoring.lower_is_better:
            yield "Lower is better."
        if self.options.threshold is not None and not self.yardstick.high:
            yield "No score reaches --threshold, so every item counts as wrong."


def _runs_report(
    options: _Options,
    launches: Sequence[_Launch],
    results: Sequence[_Result],
    notes: Sequence[_Note],
    overview: _Exhibit,
    methods: str,
) -> _Report:
    logs = {launch.log: launch for launch in launches}
    accounts = _grouped((launch.account for launch in logs.values()), (log.name for log in logs))
    is_unsaid = len(results) == 1 and not launches[0].names_score
    score = f", score {_quote(launches[0].score)}" if is_unsaid else ""
    return _Report(
        title=overview.title,
        question=options.question_asked,
        inputs=[source for log in logs for source in log.sources],
        read=[f"Read {_listing(names, 4)}: {account}{score}." for account, names in accounts.items()],
        results=results,
        notes=notes,
        overview=overview,
        methods=f"{methods} (agreement {__version__}).",
    )


# ---- repeat

_COMPARISON_ADVICE = {
    "ABOVE": "A is better than B",
    "BELOW": "A is worse than B",
    "MIXED": "A holds up overall, but not everywhere",
    "CONSISTENT": "Any difference is at most {margin:.3g}",
    "CANNOT_TELL": "Neither a difference nor a match within {margin:.3g} is shown",
}
_COMPARISON_KEY = (
    "A really differs from B if the interval of their difference excludes 0. They are consistent if it lies within "
    "the margin, a difference too small to matter. p is the chance of so large a difference between equal systems."
)
_PAIR_FIELDS = Comparison._fields[: Comparison._fields.index("cause")]
_NOT_COMPARED: Mapping[str, object] = {"pairs": [], "comparison": None, "matched_scores": None, "vs": None}


def _ask_about_systems(path: str, names: Sequence[str], is_versus: bool) -> _Doubt:
    readings = [_Reading(f"For {_quote(name)}", ["--systems", _join_list([name])], _LIKELIEST) for name in names[:5]]
    as_one = _Reading("If they are runs of one system", ["--one-system"], _AS_READ)
    cause = f"{path} holds several systems: {_listing(names)}"
    if is_versus:
        return _Doubt(cause, [*readings, as_one])
    pair = _typed(["--systems", _join_list(names[:2])])
    return _Doubt(f"{cause}. To rank them, use the command `score`; to compare two, add {pair}", [as_one])


def _two_sides(sides: Sequence[Sequence[_Log]], options: _Options) -> list[list[_Launch]]:
    """The launches of A, and of any B. A log that holds several systems needs --systems or --one-system."""
    found = [[_launches(log) for log in side] for side in sides]
    wanted = _split_list(options.systems or "")
    if not found[1] and len(wanted) == 2:
        found[1] = found[0]
    chosen: list[list[_Launch]] = [[], []]
    for side, launches in ((side, own) for side, logs in enumerate(found) for own in logs):
        systems = _grouped((launch.system for launch in launches), launches)
        if len(systems) > 1 and wanted:
            launches = _choose("--systems", wanted[min(side, len(wanted) - 1)], systems)
        elif len(systems) > 1 and not options.one_system:
            raise _ask_about_systems(launches[0].log.path, list(systems), bool(options.vs))
        chosen[side] += launches
    if any(a is b for a in chosen[0] for b in chosen[1]):
        raise _UsageError("--systems gives one system twice; a system cannot be compared with itself")
    return [side for side in chosen if side]


def _refuse_unmatched(a: _ScoredRun, b: _ScoredRun) -> NoReturn:
    examples = [_listing(map(_quote, map(_id_name, run.ids[:3]))) for run in (a, b)]
    raise AgreementError(
        f"no scored item matches between {a.name} (ids such as {examples[0]}) and {b.name} ({examples[1]}). "
        "They may be different tasks or splits, or spell their ids differently; see --id-field"
    )


class _Repeat(_Bench):
    """The runs of one system or two, with what can be said of each system alone."""

    def __init__(self, systems: Sequence[Sequence[_Launch]], options: _Options) -> None:
        super().__init__(systems, options)
        for found in filter(None, (_first_mismatch(runs, "prompt") for runs in self.systems if options.repeats)):
            cause = "{} and {} gave different prompts for {}".format(*found)
            raise AgreementError(f"{cause}, so they are not repeats; drop --repeats")
        twins = _identical_runs(self.runs)
        for a, b in twins:
            message = f"{a.name} and {b.name} are identical, byte for byte; one may be a copy."
            self.notes.append(_warning("identical-files", message))
        faults = self.faults() + (["copy"] if twins else [])
        is_lower = self.scoring.lower_is_better
        self.rules = _ScoreRules(options.margin, is_lower, options.matched_only, self.weights, faults)

    def note_unmatched(self, a: _ScoredRun, b: _ScoredRun, matched: int) -> None:
        for run, other in ((a, b), (b, a)):
            scored = len(run.scores) - run.scores.count(None)
            if scored - matched > _UNMATCHED_LIMIT * scored:
                message = f"{other.name} lacks {scored - matched:,} of the {scored:,} items that {run.name} scores."
                self.notes.append(_warning("unmatched-items", message))

    def stability(self, side: int) -> Stability:
        """Flips are for right-or-wrong scores; beside others they would contradict a comparison."""
        runs = self.systems[side]
        if len(runs) == 1:
            score = _weighted_mean(self.merged.systems[side][0], self.merged, self.weights)
            return Stability("undefined", score, score, None, [], [])
        items = self.items._replace(systems=[self.items.systems[side]], labels=(), clusters=())
        found = _stability([run.name for run in runs], self.ids, items, self.rules)
        for (a, b), flips in zip(combinations(runs, 2), found.flips):
            self.note_unmatched(a, b, flips.matched or _refuse_unmatched(a, b))
        if self.systems[1:] and not self.yardstick.is_binary:
            return found._replace(flips=[], flipping_items=[])
        return found

    def run_rows(self) -> Iterator[dict[str, object]]:
        for side, runs, columns in zip("AB", self.systems, self.merged.systems):
            for run, scores in zip(runs, columns):
                yield {
                    "name": run.name,
                    "system": side,
                    "rows": run.rows,
                    "usable": _usable(run),
                    "score": _weighted_mean(scores, self.merged, self.weights),
                    "left_out": {why: {"rows": len(rows), "examples": rows[:5]} for why, rows in run.left_out.items()},
                }

    def run_details(self, rows: Sequence[Mapping[str, Any]], systems: Sequence[Stability]) -> Iterator[_Detail]:
        sides, show, tags = "AB" if systems[1:] else [""], self.digits.plain, dict[_Name, str]()
        for side, runs in zip(sides, self.systems):
            tags |= {run.name: f"{side}{number}" for number, run in enumerate(runs, 1)}
        headings = [*_headings("", "Run"), *_headings("Rows", "Usable", show=_count), _Heading("Score", show)]
        cells = [(tags[row["name"]], *_pick(row, ["name", "rows", "usable", "score"])) for row in rows]
        yield _Exhibit("Runs", headings, cells, 10, drawn=4)
        for side, own in zip(sides, systems):
            if side and own.deviation is not None:
                yield _Prose([f"Runs of {side}: mean {show(own.mean)}, standard deviation {show(own.deviation)}."])
        flips = _worst_if_many([own for system in systems for own in system.flips], 6, lambda own: -(own.share or 0))
        counts = _headings("Matched", "Right to wrong", "Wrong to right", "Net", show=_count)
        headings = [*_headings("From", "To"), *counts, _Heading("Share", _percent)]
        title = "Flips between runs" + (": the repeat floor" if self.options.repeats else "")
        yield _Exhibit(title, headings, [(tags[a], tags[b], *rest) for a, b, *rest in flips], 6)
        headings = [_Heading("Item"), *_headings("Runs right", "Runs wrong", show=_count)]
        for side, own in zip(sides, systems):
            yield _Exhibit(f"Items that flip most{side and ' in ' + side}", headings, own.flipping_items, 4)


def _stability_lead(bench: _Repeat, found: Stability, share: float, margin: float) -> _Lead:
    name = "repeat floor" if bench.options.repeats else "flip share"
    size = f"up to {_percent(share)}" if found.flips[1:] else _percent(share)
    lines = [f"The {name} is {size}: that many items turn right or wrong between two runs.", *bench.lines()]
    if found.verdict == "unstable":
        lines.append(
            "Do not compare systems by their scores alone; comparing them item by item (--vs) allows for this noise."
        )
    advice = f"Stable means a deviation under {STABLE_DEVIATION:g} and no flip share above {_percent(margin)}."
    if found.cause:
        advice = f"It is withheld: {_REASONS[found.cause]}."
    show = bench.digits.plain
    figure = _Figure("Score", found.score, None, show, f"standard deviation between runs {show(found.deviation)}")
    return _Lead(figure, _verdict(found.verdict), advice, lines)


def _stability_result(group: str | None, bench: _Repeat) -> _Result:
    found = bench.stability(0)
    if len(bench.runs) < 2:
        cause = f"{bench.runs[0].name} is a single run, scoring {bench.digits.plain(found.score)}"
        way = "For its interval, run `agreement score`; or give a second run, or another system after --vs"
        raise _TooLittleData(f"{cause}. {way}")
    if not bench.yardstick.is_share():
        way = "pass --threshold X to count a score as right from X up"
        raise AgreementError(f"flips need right and wrong, and these scores lie beyond 0 to 1; {way}")
    share, margin = max(own.share or 0 for own in found.flips), bench.options.margin or MARGIN
    rows, labels = list(bench.run_rows()), list(_label_flips(bench.merged))
    bands = [(-math.inf, _verdict("stable")), (margin, _verdict("unstable"))]
    marks = [_Figure("Largest flip share", share, None, _percent)]
    headings = [_Heading("Label"), _Heading("Items", _count), _Heading("Score", _number), _Heading("Flipping", _count)]
    by_label = _worst_if_many(labels, 8, lambda row: -row.flipping / row.items)
    details = [
        _Gauge("Items that flip between two runs", marks, bands, (0, 2 * margin)),
        *bench.run_details(rows, [found]),
        _Exhibit("By label", headings, by_label, drawn=2, mark=found.score),
    ]
    return _Result(
        group=group,
        verdict=found.verdict,
        data={**found._asdict(), "runs": rows, **_NOT_COMPARED, "breakdown": labels},
        lead=_stability_lead(bench, found, share, margin),
        details=details,
        summary=(found.score, found.deviation, share),
        rank=-share,
        notes=bench.notes,
    )


def _run_pairs(bench: _Repeat) -> Iterator[dict[str, object]]:
    """Run k of A against run k of B, where McNemar's test applies."""
    for a, b, left, right in zip(*bench.systems, *bench.merged.systems):
        items = bench.merged._replace(systems=[[left], [right]], labels=())
        found = _Comparer(items, bench.rules, bench.yardstick).comparison()
        bench.note_unmatched(a, b, found.matched if found else 0)
        if found and _is_one_toss(items, bench.yardstick):
            yield {"a": a.name, "b": b.name, **{field: getattr(found, field) for field in _PAIR_FIELDS}}


def _side_name(launch: _Launch) -> str:
    is_named = not launch.system or launch.system in launch.log.name
    return launch.log.name if is_named else f"{launch.log.name} ({launch.system})"


def _gate_lines(found: Comparison, faults: Iterable[str], show: _Show) -> Iterator[str]:
    lost = f", with A's {found.lost[0]:,} lost scores as the worst," if found.gate_interval != found.interval else ""
    reason = f"the interval{lost} is {_range(found.gate_interval, show)}, against a margin of {found.margin:.3g}"
    causes = [fault for fault in faults if fault != "copy"] + (["label-worse"] if found.worse_labels else [])
    yield f"The gate {'holds' if found.not_worse else 'fails'}: {_REASONS[causes[0]] if causes else reason}."
    if not (found.not_worse or causes or found.verdict == "BELOW") and found.least_margin > found.margin:
        step = 10 ** (math.floor(math.log10(found.least_margin)) - 1)
        least = math.ceil(found.least_margin / step) * step
        yield f"These items are too few for that margin; the least that they can support is {least:.2g}."


def _comparison_lines(bench: _Repeat, found: Comparison, systems: Sequence[Stability]) -> Iterator[str]:
    plain, signed = bench.digits
    a, b = (
        f"{_listing(dict.fromkeys(_side_name(run.launch) for run in runs), 3)}, scoring {plain(score)}"
        for runs, score in zip(bench.systems, found.scores)
    )
    one_sided = f", and {found.one_sided:,} scored on one side only are left out" if found.one_sided else ""
    yield f"A is {a}. B is {b}. {_plural(found.matched, 'item')} matched{one_sided}."
    if found.cause == "lost-items":
        yield "A lacks {:,} scores and B {:,}. If that subset was meant, pass --matched-only.".format(*found.lost)
    if found.worse_labels:
        subject = "A" if found.gate_interval == found.interval else "With its lost scores as the worst, A"
        yield f"{subject} is worse beyond the margin on: {_listing(found.worse_labels, 8)}."
    if found.items_needed:
        yield f"If this pattern holds, about {found.items_needed:,} items in all would settle it."
    if "not-worse" in bench.options.required:
        yield from _gate_lines(found, bench.rules.faults, signed)
    if found.percentile_interval:
        yield f"Plain percentile interval, which no verdict uses: {_range(found.percentile_interval, signed)}."
    noise = sqrt(fsum((own.deviation or 0) ** 2 / len(runs) for own, runs in zip(systems, bench.systems)))
    if found.verdict in ("ABOVE", "BELOW") and abs(found.difference) < _Z95 * noise:
        scope = "the verdict holds for these runs, not for new seeds"
        yield f"Between runs the difference varies by {plain(noise)}, so {scope}."
    yield from bench.lines()


def _comparison_lead(bench: _Repeat, found: Comparison, systems: Sequence[Stability]) -> _Lead:
    t_test = "guarded t over clusters" if bench.options.cluster else "guarded paired t"
    test = f"p {_p_value(found.p)} ({'exact McNemar' if found.method == 'mcnemar' else t_test})"
    figure = _Figure("A minus B", found.difference, found.interval, bench.digits.signed, test)
    advice = f"{_COMPARISON_ADVICE[found.verdict].format(margin=found.margin)}: {found.reason}."
    return _Lead(figure, _verdict(found.verdict), advice, list(_comparison_lines(bench, found, systems)))


def _comparison_details(found: Comparison, pairs: Sequence[Mapping[str, Any]], digits: _Digits) -> Iterator[_Detail]:
    sides = [_Verdict("B is better", "bad"), _Verdict("within the margin", ""), _Verdict("A is better", "good")]
    bands = list(zip((-math.inf, -found.margin, found.margin), sides[::-1] if found.lower_is_better else sides))
    worse = [row for row in found.breakdown if row.label in found.worse_labels]
    marks = [_Figure("A minus B", found.difference, found.interval, digits.signed)]
    marks += [_Figure(str(row.label), row.difference, row.interval, digits.signed) for row in worse[:8]]
    yield _Gauge("The difference against 0 and the margin", marks, bands, (-2 * found.margin, 2 * found.margin))
    yield _explained(_COMPARISON_KEY)
    order = _worst_if_many(found.breakdown, 8, lambda row: (row not in worse, row.p))
    labels = [(r.label, _verdict(r.verdict), r.matched, r.difference, r.interval, r.p_holm) for r in order]
    headings = [*_headings("Label", "Verdict"), _Heading("Items", _count), *digits.versus()]
    yield _Exhibit("By label, with p corrected for their number", headings, labels, drawn=3, mark=0)
    keys = ["a_only", "b_only", "difference", "interval", "p"]
    rows = [(number, *_pick(pair, keys)) for number, pair in enumerate(pairs, 1)]
    headings = [*_headings("Pair", "Only A right", "Only B right", show=_count), *digits.versus()]
    yield _Exhibit("Each run of A against its run of B", headings, rows, 5, drawn=3, mark=0)


def _comparison_result(group: str | None, bench: _Repeat) -> _Result:
    options, (a, b) = bench.options, map(bench.stability, range(2))
    found = _Comparer(bench.merged, bench.rules, bench.yardstick).comparison()
    if found is None:
        _refuse_unmatched(bench.systems[0][0], bench.systems[1][0])
    if found.not_worse is None and "not-worse" in options.required:
        way = "not-worse needs --margin in their units; or pick a score with --correct-field"
        raise _UsageError(_about([group], f"the scores lie beyond 0 to 1, so {way}"))
    if options.percentile:
        found = found._replace(percentile_interval=_plain_interval(bench.merged, _Draws(options.boot, options.seed)))
    pairs, rows = list(_run_pairs(bench)), list(bench.run_rows())
    data = a._asdict() | {
        "verdict": found.verdict,
        "runs": rows,
        "flips": a.flips + b.flips,
        "vs": b,
        "pairs": pairs,
        "comparison": found,
        "matched_scores": found.scores,
        "breakdown": found.breakdown,
    }
    gain = found.difference / bench.yardstick.guard * (-1 if found.lower_is_better else 1)
    return _Result(
        group=group,
        verdict=found.verdict,
        data=data,
        lead=_comparison_lead(bench, found, [a, b]),
        details=[*_comparison_details(found, pairs, bench.digits), *bench.run_details(rows, [a, b])],
        summary=(_listing(bench.labels, 3), found.difference, found.interval, found.p),
        rank=gain - (1000 if found.not_worse is False else 0),  # one that fails the gate comes first
        notes=bench.notes,
        meets=["not-worse"] if found.not_worse else [],
    )


def _not_run_result(group: str | None, launches: Sequence[_Launch]) -> _Result:
    """B has this score and A does not, as when A skipped a task with a metric of its own."""
    labels = chain.from_iterable(rows.get("label", ()) for launch in launches for rows in launch.runs.values())
    tasks = _listing(dict.fromkeys(map(_as_text, labels)), 8)
    advice = f"{_REASONS['not-run']}{f' (tasks: {tasks})' if tasks else ''}. If that was meant, pass --matched-only."
    lead = _Lead(None, _verdict("CANNOT_TELL"), advice)
    data = {"runs": [], "flips": [], **_NOT_COMPARED, "breakdown": [], "cause": "not-run"}
    return _Result(group, "CANNOT_TELL", data, lead, (), (tasks, None, None, None), -math.inf)


def _unshared_note(group: str | None) -> _Note:
    return _info("score-not-shared", f"Skipped {_quote(group)}, which not every run has.")


def _stability_report(options: _Options, launches: Sequence[_Launch]) -> _Report:
    groups, notes = _score_groups([launches], options)
    repeated = [group for group, (own,) in groups.items() if sum(len(launch.runs) for launch in own) > 1] or list(
        groups
    )
    results = [_stability_result(group, _Repeat(groups[group], options)) for group in repeated]
    notes += [_unshared_note(group) for group in groups if group not in repeated]
    headings = [_Heading("Metric"), *_headings("Score", "Deviation", show=_number), _Heading("Flip share", _percent)]
    overview = _Exhibit("Stability between runs", headings, [], drawn=3, mark=options.margin or MARGIN)
    methods = "Items were paired by id between each two runs; one flips if it is right in only one of them"
    report = _runs_report(options, launches, results, notes, overview, methods)
    return report._replace(question="How much do the runs of this system flip?")


def _comparison_report(options: _Options, sides: Sequence[Sequence[_Launch]]) -> _Report:
    (groups, notes), results = _score_groups(sides, options), []
    if not any(all(systems) for systems in groups.values()):
        raise AgreementError(f"the runs share no score among {_listing(groups)}; see --correct-field")
    for group, (a, b) in groups.items():
        if a and b:
            results.append(_comparison_result(group, _Repeat([a, b], options)))
        elif b and not options.matched_only:
            results.append(_not_run_result(group, b))
        else:
            notes.append(_unshared_note(group))
    headings = [*_headings("Metric", "Tasks"), *_Digits().versus()]
    overview = _Exhibit("System A against system B", headings, [], drawn=2, mark=0)
    methods = (
        "Items were paired by id: by the exact McNemar test and Tango's interval for one right-or-wrong score "
        "a side, or else by a t test on each item's mean, guarded so that few differences never look certain"
    )
    report = _runs_report(options, list(chain(*sides)), results, notes, overview, methods)
    return report._replace(question="Does system A really differ from system B?", key=_COMPARISON_KEY)


def _repeat_command(options: _Options) -> _Report:
    _check_margin(options.margin)
    _check_range("--boot", options.boot, RESAMPLES, MAX_RESAMPLES)
    is_versus = bool(options.vs) or len(_split_list(options.systems or "")) == 2
    if "not-worse" in options.required and not is_versus:
        raise _UsageError("--require not-worse needs a second system, after --vs")
    sides = _two_sides(_open_logs([options.runs, options.vs or []], _request(options, is_versus)), options)
    return _comparison_report(options, sides) if is_versus else _stability_report(options, sides[0])


# ---- score


def _samples_as_runs(launch: _Launch) -> _Launch:
    """The k-th row with each id makes run k, so that pass@k can count them."""
    runs = {}
    for name, rows in launch.runs.items():
        for turn, members in _grouped(_turns(rows["id"]), count()).items():
            runs[f"{name} sample {turn}".strip()] = {role: _pick(column, members) for role, column in rows.items()}
    return launch._replace(runs=runs)


class _Standing(NamedTuple):
    """One system on a leaderboard. `place` is where it stood on the command line."""

    name: str
    place: int
    score: Score
    labels: Mapping[_Name, Score]

    def data(self) -> dict[str, object]:
        breakdown = [{"label": label, **own._asdict()} for label, own in self.labels.items()]
        return {"name": self.name, **self.score._asdict(), "breakdown": breakdown}


class _Board(_Bench):
    """Each system's score, and which of them really differ."""

    most_runs = MAX_SAMPLES

    def __init__(self, systems: Mapping[str, Sequence[_Launch]], options: _Options) -> None:
        super().__init__(list(systems.values()), options)
        self.names = list(systems)
        for run in self.runs:
            if (repeated := len(run.left_out["duplicate id"])) > _MISREAD_LIMIT * run.rows:
                cause = f"{run.name}: {repeated:,} of {run.rows:,} rows share their id with another"
                raise _Doubt(f"{cause}. {_DUPLICATES_WAY}", _duplicate_id_readings(run))
        is_scored = [[mean is not None for mean in _item_means(runs)] for runs in self.items.systems]
        is_shared = list(map(all, zip(*is_scored)))
        shared, known = sum(is_shared), sum(map(any, zip(*is_scored)))
        if not shared:
            _refuse_unmatched(self.systems[0][0], self.systems[-1][0])
        if options.matched_only:
            self.items = self.items._replace(counts=[1] * len(self.ids)).part(list(compress(count(), is_shared)))
        elif _exact(1 - shared / known) > LOST_SHARE:
            readings = [
                _Reading(f"To rank on the {shared:,} that all share", ["--matched-only"], _LIKELIEST),
                _Reading("To count unscored items as the worst", ["--unscored", "wrong"], _LIKELIEST),
            ]
            cause = f"the systems' items differ: only {shared:,} of {known:,} are scored by all"
            raise _Doubt(f"{cause}, so their scores cannot be set side by side", readings)

    def _standing(self, place: int) -> _Standing:
        items = self.items._replace(systems=[self.items.systems[place]]).merged()
        yardstick = _yardstick(items)
        labels = {label: score for label, part in items.by_label().items() if (score := _score(part, {}, yardstick))}
        whole = _score(items, self.weights, yardstick) or _refuse_unmatched(self.runs[0], self.runs[0])
        return _Standing(self.names[place], place, whole, labels)

    def _lines(self, best: _Standing, pairs: Sequence[SystemPair]) -> Iterator[str]:
        score, runs, show = best.score, self.systems[best.place], self.digits.plain
        if rivals := [pair.b for pair in pairs if pair.a == best.name and not pair.differ]:
            yield f"It cannot be told from {_listing(rivals, 8)}."
        elif self.names[1:]:
            yield "It really differs from every other system."
        if score.pass_at:
            k = max(score.pass_at)
            some, every = _number(score.pass_at[k]), _number(score.pass_all[k])
            yield f"pass@{k} is {some} (any sample right), and pass^{k} is {every} (all right)."
        reasons = "score missing", "unscored", "score not understood"
        if unscored := sum(len(run.left_out[reason]) for run in runs for reason in reasons):
            share = unscored / (unscored + sum(map(_usable, runs)))
            worst = self.yardstick.ends()[self.scoring.lower_is_better]
            effect = f"they make it about {show(score.score + share * (worst - score.score))}"
            yield f"{unscored:,} rows have no score. Counted as the worst (see --unscored wrong), {effect}."
        yield from filter(None, dict.fromkeys(run.launch.remark for run in runs))
        yield from self.lines()

    def result(self, group: str | None) -> _Result:
        is_lower = self.scoring.lower_is_better
        standings = list(map(self._standing, range(len(self.names))))
        standings.sort(key=lambda own: (own.score.score if is_lower else -own.score.score, own.name))
        items = self.items._replace(systems=[self.items.systems[own.place] for own in standings])
        pairs, best = _system_pairs([own.name for own in standings], items, self.weights), standings[0]
        title, score = f"Best: {best.name}" if standings[1:] else f"Score of {best.name}", best.score
        figure = _Figure(title, score.score, score.interval, self.digits.plain, f"({_plural(score.items, 'item')})")
        data = {
            "systems": [own.data() for own in standings],
            "pairs": pairs,
            "lower_is_better": is_lower,
            "headline_mismatches": self.mismatches,
        }
        return _Result(
            group=group,
            verdict=None,
            data=data,
            lead=_Lead(figure, lines=list(self._lines(best, pairs))),
            details=list(_board_details(standings, pairs, self.digits)),
            summary=(_listing(self.labels, 3), best.name, score.score, score.interval),
            notes=self.notes,
        )


def _ranking_details(standings: Sequence[_Standing], pairs: Sequence[SystemPair], digits: _Digits) -> Iterator[_Detail]:
    ranks: dict[_Name, int] = {own.name: rank for rank, own in enumerate(standings, 1)}
    close = [pair for pair in pairs if not pair.differ]
    near = _grouped((pair.a for pair in close), (f"#{ranks[pair.b]}" for pair in close))
    rows = [
        (f"#{ranks[name]}", name, score.items, score.score, score.interval, _listing(near[name], 20) or "-")
        for name, _, score, _ in standings
    ]
    headings = [*_headings("Rank", "System"), _Heading("Items", _count), *_estimate("Score", digits.plain)]
    yield _Exhibit("Leaderboard", [*headings, _Heading("Not surely above")], rows, 20)
    yield _explained("Intervals that overlap can still differ, since systems are compared item by item.")
    versus = [
        (pair.a, pair.b, "differ" if pair.differ else "cannot tell", pair.difference, pair.interval, pair.p_holm)
        for pair in pairs
    ]
    headings = [*_headings("A", "B", "Verdict"), *digits.versus()]
    title = "Each pair; p, but not the interval, is corrected for their number"
    yield _Exhibit(title, headings, versus, 3 if len(pairs) <= 3 else 0, drawn=3, mark=0)


def _board_details(standings: Sequence[_Standing], pairs: Sequence[SystemPair], digits: _Digits) -> Iterator[_Detail]:
    marks = [
        _Figure(f"#{rank} {name}" if pairs else name, score.score, score.interval, digits.plain)
        for rank, (name, _, score, _) in enumerate(standings, 1)
    ]
    yield _Gauge("Scores with their 95% intervals", marks, [], standings[0].score.interval)
    if pairs:
        yield from _ranking_details(standings, pairs, digits)
    passes = [(name, k, score.pass_at[k], score.pass_all[k]) for name, _, score, _ in standings for k in score.pass_at]
    headings = [_Heading("System"), _Heading("k", _count), *_headings("pass@k", "pass^k", show=_number)]
    yield _Exhibit("With k samples an item", headings, passes)
    tasks = [
        (label, name, own.items, own.score, own.interval)
        for name, _, _, labels in standings
        for label, own in labels.items()
    ]
    headings = [*_headings("Label", "System"), _Heading("Items", _count), *_estimate("Score", digits.plain)]
    yield _Exhibit("By label", headings, sorted(tasks, key=lambda row: _natural(row[0])), 12, drawn=3)


def _named_systems(logs: Sequence[_Log], options: _Options) -> dict[str, list[_Launch]]:
    """Each log is a system, unless it holds several."""
    systems = {}
    for log in logs:
        launches = [_samples_as_runs(launch) if options.average_duplicates else launch for launch in _launches(log)]
        parts, prefix = _grouped((launch.system for launch in launches), launches), f"{log.name}: " if logs[1:] else ""
        for name, own in parts.items():
            systems[prefix + (name or "(no name)") if len(parts) > 1 else log.name] = own
    _check_range("the number of systems", len(systems), 1, MAX_SYSTEMS)
    return systems


def _score_command(options: _Options) -> _Report:
    (logs,) = _open_logs([options.runs], _request(options))
    systems = _named_systems(logs, options)
    groups, notes = _score_groups(list(systems.values()), options)
    results = [
        _Board({name: own for name, own in zip(systems, found) if own}, options).result(group)
        for group, found in groups.items()
    ]
    overview = _Exhibit("Scores", [*_headings("Metric", "Tasks", "Best"), *_estimate("Score", _number)], [], drawn=3)
    methods = (
        "Scores have Wilson's interval for one right-or-wrong score an item, or else a guarded t interval; "
        "pairs were tested item by item, with Holm's correction"
    )
    return _runs_report(options, list(chain(*systems.values())), results, notes, overview, methods)


# ---- sample

_SHEET_FOLDER = "agreement-sheet"
_MISPARSE_BANDS = [(-math.inf, _Verdict("up to 10%", "good")), (MISPARSE_LIMIT, _Verdict("over 10%", "bad"))]
_TALLY_WORDS = {  # worst first
    "rows-missing": ("cannot tell (rows missing)", "Rows were deleted; restore them, or draw a new sheet."),
    "not-read": ("cannot tell (not read)", "Read the remaining rows."),
    "parser": ("cannot tell (parser)", "More than 10% were misparsed; fix the parser before trusting the score."),
    "readable": ("rate can be read", "No more than 10% of the rows were misparsed."),
}
_TALLY_KEY = (
    "A run's pass rate can be read if at most 10% of the replies that a person read were misparsed. Over the whole "
    "run the share is at most the bound given; more rows without a misparse would bring that under 10%."
)


def _draw_lines(draw: Draw, worst: float) -> Iterator[str]:
    if draw.unparsed is None:
        yield "The log holds no parse: the extracted text is always the whole reply, so the scorer read it unseen."
    if worst > MISPARSE_LIMIT:
        yield "That is over 10%, so the score may measure the parser, not the model."
    if draw.suspect:
        yield "To read those that look right, pass --only suspect."
    if draw.unparsed == draw.replies:
        yield "If the run keeps the answers in another field, pass --extracted-field."


def _draw_result(group: str | None, draw: Draw) -> _Result:
    signs = {"Replies that gave the parser nothing": draw.unparsed, "Scored wrong, but end in the target": draw.suspect}
    figures = [
        _Figure(title, number / draw.replies, None, _percent, f"({number:,} of {draw.replies:,})")
        for title, number in signs.items()
        if number is not None
    ]
    worst = max((figure.value or 0 for figure in figures), default=0)
    counts = {"replies": draw.replies, "sampled": len(draw.rows), "unparsed": draw.unparsed, "suspect": draw.suspect}
    return _Result(
        group=group,
        verdict=None,
        data={**counts, "eligible": draw.eligible},
        lead=_Lead(next(iter(figures), None), lines=[*figures[1:], *_draw_lines(draw, worst)]),
        details=[_Gauge("Signs of a broken parser", figures, _MISPARSE_BANDS, (0, 0.2))],
        summary=list(counts.values()),
        rank=-worst,
    )


def _drawing_lines(sheet: _Sheet, log: _Log, folder: str, only: str | None) -> Iterator[str]:
    drawn = f"{_plural(len(sheet.rows), 'reply', 'replies')} from {log.name}{f', only {only} ones' if only else ''}"
    page, table = (os.path.join(folder, name) for name in ("sheet.html", "sheet.csv"))
    if log.passed_over:
        yield f"Passed over {_listing(sorted(log.passed_over), 5)}: log-likelihoods hold no reply to read."
    yield f"Drew {drawn}. Mark them in {page} or in {table}."
    yield "Then give the marked CSV to agreement sample --tally."


def _draw_command(options: _Options) -> _Report:
    if options.require or options.record:
        raise _UsageError("--require and --record apply to --tally, not to drawing a sheet")
    folder = options.out or _SHEET_FOLDER
    _refuse_overwrite(folder, ["sheet.csv", "sheet.json", "sheet.html"])
    (name,) = _short_names([options.run])
    log = _Log(options.run, name, _run_files(options.run, True), _request(options))
    harness, sampler = _harness_of(log), _Sampler(options.n, options.seed, options.only, _scoring(options))
    for said in harness.replies(log):
        sampler.add(said)
    draws = sampler.draws()
    log.check(bool(draws))
    has_labels = len(draws) > 1 or harness.labels_parsers or options.label_field is not None
    is_labelled = has_labels and list(draws) != [_ONE_LABEL]
    sheet = _sheet(draws, name, is_labelled, options.only, harness.remark)
    if not sheet.rows:
        hint = "; scores are read as in `repeat`, so check --correct-field" if options.only != "unparsed" else ""
        raise _TooLittleData(f"{options.run} has no {options.only} reply, so there is nothing to draw{hint}")
    files, counts = _sheet_files(sheet), _headings("Replies", "Drawn", "Nothing extracted", "Suspect", show=_count)
    return _Report(
        title="Reading sheet",
        question=options.question_asked,
        inputs=log.sources,
        read=list(_drawing_lines(sheet, log, folder, options.only)),
        results=[_draw_result(label if is_labelled else None, draw) for label, draw in draws.items()],
        notes=[],
        overview=_Exhibit("", [_Heading("Label"), *counts], []),
        files=files,
        kept=list(files),
    )


def _tally_result(label: str | None, tally: Tally) -> _Result:
    (wording, advice), lines = _TALLY_WORDS[tally.verdict], []
    bound = f"at most {_percent(tally.upper_bound)} of replies (exact, one-sided 95%)" if tally.read else ""
    figure = _Figure("Misparsed", tally.misparsed, None, lambda number: f"{number:,} of {tally.read:,} read", bound)
    if tally.rows_to_read:
        lines.append(f"{_plural(tally.rows_to_read, 'more row')} without a misparse would bound the rate under 10%.")
    marks = [_Figure("Misparsed", tally.rate, (0.0, tally.upper_bound or 0), _percent)]
    return _Result(
        group=label,
        verdict=tally.verdict,
        data=tally._asdict(),
        lead=_Lead(figure, _verdict(tally.verdict, wording), advice, lines),
        details=[_Gauge("The misparse rate and its upper bound", marks, _MISPARSE_BANDS, (0, 0.2))],
        summary=(tally.rows, tally.read, tally.misparsed, tally.rate, tally.upper_bound, tally.rows_to_read),
        rank=list(_TALLY_WORDS).index(tally.verdict),
    )


def _tally_command(options: _Options) -> _Report:
    source = _source(options.tally, options.encoding)
    marks, has_keys = _read_marks(source, _opening(options))
    tallies, record, notes = _tally_sheet(source, marks, has_keys, options.record)
    runs = _listing(dict.fromkeys(mark.run for mark in marks if mark.run), 3)
    checked = f", checked against {record.source.name}" if record else ""
    read = [f"Read {_plural(len(marks), 'row')}{f' from {runs}' if runs else ''}{checked}."]
    if record and record.only:
        read.append(f"Only {record.only} replies were drawn, so the tally speaks of those alone.")
    headings = [_Heading("Label"), *_headings("Rows", "Read", "Misparsed", show=_count)]
    headings += [*_headings("Share", "At most", show=_raw_share), _Heading("More to read", _count)]
    return _Report(
        title=f"Parser check of {runs}" if runs else "Parser check",
        question=options.question_asked,
        inputs=[source, record.source] if record else [source],
        read=read,
        results=[_tally_result(label, tally) for label, tally in tallies],
        notes=notes,
        overview=_Exhibit("", headings, [], drawn=4, mark=MISPARSE_LIMIT),
        key=_TALLY_KEY,
    )


def _sample_command(options: _Options) -> _Report:
    if (options.run is None) == (options.tally is None):
        raise _UsageError("give a run to draw from, or --tally SHEET.csv")
    return _draw_command(options) if options.tally is None else _tally_command(options)


# ==================================================================================================
# 23. Parser and dispatcher
# ==================================================================================================


class _Parser(argparse.ArgumentParser):
    def __init__(self, **settings: Any) -> None:
        formatter = partial(argparse.RawDescriptionHelpFormatter, width=100, max_help_position=30)
        super().__init__(allow_abbrev=False, formatter_class=formatter, **settings)

    def error(self, message: str) -> NoReturn:
        raise _UsageError(f"{message}. See `{self.prog} --help`")


def _encoding(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except (LookupError, ValueError):
        raise argparse.ArgumentTypeError(f"{_quote(name)} is not a text encoding") from None
    return name


def _limit_pair(text: str) -> tuple[float, float]:
    try:
        good, marginal = (float(part.rstrip("% ")) for part in re.split("[,/]", text))
    except ValueError:
        raise argparse.ArgumentTypeError("give two percentages, for good and for marginal, such as 2,5") from None
    if 0 < max(good, marginal) < 1 and "%" not in text:
        raise argparse.ArgumentTypeError(
            f"limits are percentages: write {100 * good:g},{100 * marginal:g} or {good:g}%,{marginal:g}%"
        )
    return good / 100, marginal / 100


def _flag_adder(group: Any) -> Callable[..., None]:
    def add(form: str, purpose: str, default: object = None, **more: Any) -> None:
        """The form is `--switch`, `--flag VALUE`, `--flag this|that` or `POSITIONAL`. A default gives the type."""
        name, _, value = form.partition(" ")
        if not name.startswith("-"):
            name, value = name.lower(), name.removesuffix("S")
        if "|" in value:
            more.update(choices=value.split("|"))
        else:
            more.update({"metavar": value} if value else {"action": "store_true"})
        if default is not None:
            more = {"default": default, "type": type(default), **more}
            purpose += " (default: %(default)s)"
        group.add_argument(name, help=purpose, **more)

    return add


def _file_flags(add: Callable[..., None]) -> None:
    add("--sheet S[,S]", "the sheets of a workbook to read")
    add("--no-quotes", "quotes in a CSV or TSV file are plain text")
    add("--where C=V", "keep the rows in which C is V, or with C!=V is not; may be repeated", action="append")
    add("--missing T[,T]", f"what means missing, beside a blank (default: {','.join(_MISSING)})")
    add("--decimal point|comma", "the decimal mark, for numbers such as 1,234")


def _ratings_flags(parser: _Parser) -> None:
    add = _flag_adder(parser)
    add("FILES", "ratings as CSV, TSV, .xlsx, JSON or JSON Lines; - reads standard input", nargs="+")
    add("--order LOW,...,HIGH", "the labels from low to high; distance is then by position")
    add("--resamples N", f"for the intervals, from {RESAMPLES} to {MAX_RESAMPLES}", RESAMPLES)
    about = (
        'A column C is a header, a pattern with *, or "column 3". In JSON it is a dotted path, in which * takes\n'
        "each element of a list."
    )
    add = _flag_adder(parser.add_argument_group("reading the files (usually found from the headers)", about))
    add(
        f"--layout {'|'.join(_LAYOUTS)}",
        "table: counts for two raters; long: a rating a row; raters-in-rows: a rater a row; "
        "wide: a unit a row; counts: a unit a row and a count per category",
    )
    add("--unit C[,C]", "the column, or columns, that identify what was rated; `line` makes each row a unit")
    add("--rater C", "the column that names the rater")
    add("--value C[,C]", "the column of ratings; several give a result each (in gage, they are trials)")
    add("--question C", "the column that names the question; each has its own labels and result")
    add("--raters A,B", "the raters who count: columns, files or names")
    add("--exclude A,B", "the raters, or columns, that do not")
    add("--columns PATTERN", "how headers are built, such as '{question}_{rater}'; in gage, {trial} too")
    add("--per-question N", "each question has N adjacent columns", type=int)
    add("--count C", "each row stands for that many units")
    add("--by C[,C]", "give a result for each value of this column")
    add("--no-header", "the first row is data; columns are named 1, 2, ...")
    add("--no-rater", "a long file in which each row is another rater's")
    add("--split MARK", "cells hold sets of labels, parted by this mark")
    add("--duplicates first|last|set", "when a rater rated a unit twice: which to keep, or to gather them as a set")
    add("--own-labels", "a rater may really share no label with the others")
    add("--exact", "do not merge labels or raters that differ in case, spacing, punctuation or a final .0")
    _file_flags(add)


def _weights_flag(parser: _Parser) -> None:
    _flag_adder(parser)("--weights linear|quadratic|none", "give near misses partial credit in kappa")


def _alpha_flags(parser: _Parser) -> None:
    add = _flag_adder(parser)
    add(
        "--metric M",
        f"{', '.join(_METRICS)}; or one per question, as in tone=ordinal,age=interval (default: by the data)",
    )
    add("--panel-floor N", "raters needed for a verdict", PANEL_FLOOR)
    add("--percentile", "also give the plain bootstrap interval; no verdict uses it")
    _ratings_flags(parser)


def _kappa_flags(parser: _Parser) -> None:
    _weights_flag(parser)
    _ratings_flags(parser)


def _gage_flags(parser: _Parser) -> None:
    add = _flag_adder(parser)
    add("--standard C", "the column with each part's true value (found if named standard, reference or truth)")
    add("--trial C", "the column with the trial; without one, repeats are numbered as they appear")
    add("--good L[,L]", "the values that pass a part (found if pass, accept, good, OK or go)")
    add("--title TEXT", "the study's name, for the report")
    for flag, limits in zip(("--effectiveness", "--miss", "--false-alarm"), GageLimits()):
        default = ",".join(f"{100 * limit:g}" for limit in limits)
        add(f"{flag} G,M", "limits in percent for good and marginal", default, type=_limit_pair)
    _weights_flag(parser)
    _ratings_flags(parser)


def _judge_flags(parser: _Parser) -> None:
    add = _flag_adder(parser)
    add("--judge NAME[,NAME]", "the raters that are automatic; the others are the humans", required=True)
    add("--humans NAME[,NAME]", "the humans, if not all the others")
    add(
        "--metric nominal|ordinal|interval|ratio", "the distance in the humans' alpha; an ordered one weights kappa too"
    )
    _weights_flag(parser)
    add("--matched-only", "the units that a judge left blank were meant, and do not count against it")
    add("--epsilon X", "the lead allowed to a human in the alternative annotator test", ALT_TEST_EPSILON)
    add("--kappa-target X", "what the judge's kappa must exceed", JUDGE_KAPPA)
    add("--alpha-target X", "what the humans' alpha must exceed", ALPHA_PROVISIONAL)
    _ratings_flags(parser)


def _run_flags(parser: _Parser) -> None:
    title = "reading runs (fields are dotted paths, such as scores.0.value; logs need none)"
    add = _flag_adder(parser.add_argument_group(title))
    add("--id-field F", "the field, or fields, that identify an item", nargs="+")
    add("--correct-field F", "the score; in a harness's log, the metric or scorer")
    add("--reply-field F", "the model's reply (for sample)")
    add("--extracted-field F", "what the parser took from the reply (for sample)")
    add("--label-field F", "the field to split the items by")
    add("--threshold X", "count a numeric score as right from X up, else as wrong", type=float)
    _file_flags(add)


def _scoring_flags(parser: _Parser) -> None:
    add = _flag_adder(parser)
    add("--lower-is-better", "as for an error rate; a harness's log may say so itself")
    add("--cluster F", "the field that groups of items share, such as a passage; those are then the units")
    add("--trial-field F", "the field that tells repeats apart within one file")
    add("--system-field F", "the field that tells systems apart within one file")
    add("--matched-only", "the items that a system lacks were meant to be left out")
    add("--unscored skip|wrong", "leave out the rows with no usable score, or count them as the worst", "skip")
    add("--average-duplicates", "treat rows with one id as samples of one item")
    _run_flags(parser)


_RUN_FORMS = "JSON Lines, JSON, CSV, .xlsx, or a log of lm-eval, Inspect, HELM, promptfoo, SWE-bench or EvalPlus"


def _repeat_flags(parser: _Parser) -> None:
    add = _flag_adder(parser)
    add("RUNS", f"runs of system A: {_RUN_FORMS}", nargs="+")
    add("--vs RUN", "runs of system B", nargs="+", action="extend")
    add("--repeats", "each system's runs share their model, settings and machine")
    add("--systems A[,B]", "which systems to take from a log that holds several")
    add("--one-system", "take all the systems in a log as runs of one")
    add(
        "--margin X",
        "the difference that does not matter, in the scores' units (default: 0.02 for scores within 0 to 1)",
        type=float,
    )
    add("--percentile", "also give the plain bootstrap interval; no verdict uses it")
    add("--boot N", "resamples for --percentile", 2000)
    _scoring_flags(parser)


def _score_flags(parser: _Parser) -> None:
    _flag_adder(parser)("RUNS", f"a system each: {_RUN_FORMS}", nargs="+")
    _scoring_flags(parser)


def _sample_flags(parser: _Parser) -> None:
    add = _flag_adder(parser)
    add("RUN", f"the run to draw a sheet from, into --out (default: {_SHEET_FOLDER})", nargs="?")
    add("-n N", "replies to draw per label (default: 10, or enough for 50 in all)", type=int)
    add(
        "--only wrong|unparsed|suspect",
        "draw only wrong answers, replies that gave the parser nothing, or wrong ones that hold the target",
    )
    add("--tally SHEET.csv", "tally a marked sheet")
    add("--record SHEET.json", "the sheet's record, if it is not beside the sheet")
    _run_flags(parser)


class _Command(NamedTuple):
    question: str
    add_flags: Callable[[_Parser], None]
    run: Callable[[_Options], _Report]
    verdicts: Sequence[str] = ()  # that --require may name


_COMMANDS = {
    "alpha": _Command(
        "Do my raters agree well enough to trust these labels?",
        _alpha_flags,
        _alpha_command,
        ("panel-licensed", "provisional", "low-agreement", "below-panel-floor", "undefined"),
    ),
    "kappa": _Command("How far is the raters' agreement above chance?", _kappa_flags, _kappa_command, _GRADES),
    "gage": _Command(
        "Do my inspectors agree with themselves, each other and the standard?", _gage_flags, _gage_command, _GRADES
    ),
    "judge": _Command(
        "Can this automatic grader stand in for my human raters?",
        _judge_flags,
        _judge_command,
        ("valid", "cannot-tell", "not-valid", "humans-disagree", "undefined"),
    ),
    "repeat": _Command(
        "How much do evaluation runs flip, and does system A really differ from B?",
        _repeat_flags,
        _repeat_command,
        ("not-worse", *_COMPARISON_ADVICE, "stable", "unstable"),
    ),
    "score": _Command("What does each system score, and which of them really differ?", _score_flags, _score_command),
    "sample": _Command(
        "Did my answer parser read the replies correctly?", _sample_flags, _sample_command, tuple(_TALLY_WORDS)
    ),
}
_EXIT_CODES = (
    "Exit codes: 0 computed; 1 the data is broken or ambiguous; 2 bad usage or too little data;\n3 --require not met."
)


def _parser(chosen: str | None) -> _Parser:
    """The dispatcher. Once a command is chosen only that one is built, which saves start-up time."""
    about = __doc__ and __doc__.splitlines()[0]
    parser = _Parser(prog="agreement", description=about, epilog=_EXIT_CODES, add_help=chosen not in _COMMANDS)
    parser.add_argument("--version", action="version", version=f"agreement {__version__}")
    parser.add_argument("--self-test", action="store_true", help="check every statistic against values derived by hand")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", prog="agreement")
    for name in [chosen] if chosen in _COMMANDS else _COMMANDS:
        command = _COMMANDS[name]
        own = commands.add_parser(name, help=command.question, description=command.question, epilog=_EXIT_CODES)
        command.add_flags(own)
        add = _flag_adder(own.add_argument_group("output and common options"))
        if command.verdicts:
            add(
                "--require V[,V]",
                f"exit 3 unless every result is one of these: {', '.join(command.verdicts)}",
                action="append",
            )
        add("--json", "print one JSON object in place of the text")
        add("--markdown", "print the report as GitHub Markdown")
        add("--out DIR", f"also write {name}.html and {name}.json there")
        add("--seed N", "for every random draw", SEED)
        add("--encoding NAME", "of the input, such as cp1252 or utf-16", "utf-8-sig", type=_encoding)
    return parser


def _with_dashed_values(arguments: Sequence[str]) -> list[str]:
    """argparse takes a list such as -2,-1,0 for a flag, unless = joins it to its own."""
    joined: list[str] = []
    for word in arguments:
        if joined[-1:] in (["--order"], ["--missing"], ["--good"]) and re.match(r"-[\d.,]", word):
            word = f"{joined.pop()}={word}"
        joined.append(word)
    return joined


def _parse(arguments: Sequence[str]) -> _Options:
    """The options; with the command's `question_asked`, and what is `required` of each result."""
    parser = _parser(arguments[0] if arguments else None)
    options = parser.parse_args(_with_dashed_values(arguments))
    if options.command is None:
        return options if options.self_test else parser.error(f"name a command: {', '.join(_COMMANDS)}")
    if options.out == "" or (options.json and options.markdown):
        raise _UsageError(
            "--out needs the name of a folder" if options.out == "" else "--json cannot go with --markdown"
        )
    command = _COMMANDS[options.command]
    known = {verdict.lower().replace("_", "-"): verdict for verdict in command.verdicts}
    words = [word for text in getattr(options, "require", None) or () for word in _split_list(text) or [text]]
    required = [_choose("--require", word.lower().replace("_", "-"), known) for word in words]
    return _Options(**vars(options), question_asked=command.question, required=required)


# ---- Asking

_TRIES, _OFFERS = 100, 5  # readings that are tried for one question, and that are offered
_FOLLOWED = {  # after a reading of each rank, the answers to a further doubt. A second guess makes none likelier.
    _LIKELIEST: (_LIKELIEST, _BY_AGREEMENT, _AS_READ, _LAST_RESORT),
    _BY_AGREEMENT: (_LIKELIEST,),
    _AS_READ: (_LIKELIEST, _BY_AGREEMENT, _AS_READ, _LAST_RESORT),
    _LAST_RESORT: (_LIKELIEST, _AS_READ),
}


class _Offer(NamedTuple):
    """A reading that has been run to its end, with the kappa that it gives each result."""

    words: str
    arguments: Sequence[str]
    rank: int
    kappas: tuple[float, ...]

    def agreement(self) -> float:
        """Among many questions, the best would pass chance by luck; so this is their mean."""
        return _mean(self.kappas) if self.kappas else 0.0

    def holds(self, part: _Offer) -> bool:
        """Whether this gives the other's results, and more that lie above chance."""
        more = set(self.kappas).difference(part.kappas)
        return set(part.kappas) < set(self.kappas) and _mean(list(more)) > AT_CHANCE


def _amended(arguments: Sequence[str], reading: _Reading) -> list[str]:
    """The command line with a reading's flags, in place of any earlier values of them."""
    valued = {flag for flag, value in zip(reading.flags, reading.flags[1:]) if flag[:2] == "--" != value[:2]}
    words, replaced = [reading.command or arguments[0]], valued - {"--where", "--id-field"}
    rest = iter(arguments[1:])
    for word in rest:
        if word in replaced:
            next(rest, None)
        elif word.partition("=")[0] not in replaced:
            words.append(word)
    for word in reading.flags:
        needs_joining = word[:1] in ("", "-", "@") and not re.fullmatch("--[a-z][a-z-]+", word)
        words.append(f"{words.pop()}={word}" if needs_joining else word)
    return words


def _tried(arguments: Sequence[str], reading: _Reading, tries: Iterator[int], depth: int) -> _Offer | None:
    """Run a reading just as it would be pasted. If it raises a further doubt, follow the first answer to that."""
    words = _amended(arguments, reading)
    if next(tries, None) is None or words == arguments or not all(map(str.isprintable, words)):
        return None
    try:
        options = _parse(words)
        report = _COMMANDS[options.command].run(options)
        return _Offer(reading.words, words, reading.rank, tuple(report.kappas()))
    except _Doubt as doubt:
        further = [own for own in doubt.readings if depth and own.rank in _FOLLOWED[reading.rank]]
    except AgreementError:
        return None
    for offer in _offers(words, further, tries, 0 if reading.rank == _BY_AGREEMENT else depth - 1)[:1]:
        rank = _LAST_RESORT if offer.rank == _LAST_RESORT else reading.rank
        if "--exclude" in reading.flags and {"--unit", "--layout"} & (set(offer.arguments) - set(words)):
            rank = max(rank, _BY_AGREEMENT)  # to leave out what raised the doubt was not enough
        return offer._replace(words=f"{reading.words}; and {offer.words[0].lower()}{offer.words[1:]}", rank=rank)
    return None


def _best_first(guesses: Sequence[_Offer]) -> list[_Offer]:
    """By agreement; but one that reads several questions goes before one that reads only the best of them."""

    def merit(guess: _Offer) -> tuple[float, int]:
        return max(part.agreement() for part in guesses if part is guess or guess.holds(part)), len(guess.kappas)

    return sorted(guesses, key=merit, reverse=True)


def _offers(
    arguments: Sequence[str], readings: Sequence[_Reading], tries: Iterator[int], depth: int = 3
) -> list[_Offer]:
    """The readings that work, likeliest first. None is at chance, unless it is the file as read, or all are."""
    distinct: dict[tuple[str, ...], _Reading] = {}
    for reading in sorted(readings, key=lambda own: own.rank == _BY_AGREEMENT):  # guesses get the tries that are left
        distinct.setdefault((reading.command, *reading.flags), reading)
    offers = _known(_tried(arguments, reading, tries, depth) for reading in distinct.values())
    agreeing = [offer for offer in offers if offer.rank < _AS_READ and offer.agreement() > AT_CHANCE]
    kept = [offer for offer in agreeing or offers if offer.rank == _LIKELIEST]
    kept += [offer for offer in offers if offer.rank >= _AS_READ]
    for guess in _best_first([offer for offer in agreeing if offer.rank == _BY_AGREEMENT]):
        is_new = all(guess.kappas != own.kappas for own in kept if own.rank < _AS_READ)  # not one in other flags
        if is_new and len(kept) < _OFFERS:
            kept.append(guess)
    return sorted(kept, key=lambda offer: offer.rank)


def _question(arguments: Sequence[str], doubt: _Doubt) -> str:
    ways: dict[str, str] = {}
    for offer in _offers(arguments, doubt.readings, iter(range(_TRIES))):
        ways.setdefault(_typed(["agreement", *offer.arguments]), _visible(offer.words))
    if not ways:
        return ". ".join(filter(None, [_visible(str(doubt)), doubt.otherwise]))
    return f"{_visible(str(doubt))}." + "".join(f"\n{words}:\n  {line}" for line, words in ways.items())


# ---- Dispatching


def _gate(results: Sequence[_Result], required: Sequence[str]) -> tuple[int, str]:
    """The exit code and the last line for --require."""
    wanted = " or ".join(required)
    failed = [result for result in results if {result.verdict, *result.meets}.isdisjoint(required)]
    if failed:
        found = _listing(f"{own.verdict} ({own.group})" if own.group else own.verdict for own in failed)
        return 3, f"FAILED: required {wanted}, got {found}"
    return 0, f"OK: {'the' if len(results) == 1 else 'every'} result is {wanted}"


def _outputs(options: _Options, arguments: Sequence[str], report: _Report) -> tuple[str, dict[str, str]]:
    """What to print, and the files to write."""
    files, text = dict(report.files), ""
    if options.json or options.out:
        derived = "command", "self_test", "question_asked", "required"
        settings = {name: value for name, value in vars(options).items() if name not in derived}
        inputs = [{"path": source.path, "sha256": source.sha256()} for source in report.inputs]
        origin = _Origin(options.command, arguments, settings, inputs)
        if options.out:
            files |= {"summary.csv": _render_summary(report)} if len(report.results) > 1 else {}
            files[f"{options.command}.html"] = _render_html(report, origin)
        text = _render_json(report, origin, files)
        files |= {f"{options.command}.json": text} if options.out else {}
    if options.markdown:
        return _render_markdown(report), files
    wrote = f"\nWrote {_visible(_listing(files))} in {_visible(options.out)}.\n" if options.out else ""
    return text if options.json else _render_text(report) + wrote, files


def _keep_until_collected(report: _Report) -> None:
    """Freeing a large study takes about 6% of its time. In a cycle, it is left to the collector or the system."""
    cycle: list[object] = [report]
    cycle.append(cycle)


def _dispatch(options: _Options, arguments: Sequence[str], out: IO[str], err: IO[str]) -> int:
    try:
        report = _COMMANDS[options.command].run(options)
    except _Doubt as doubt:
        raise AgreementError(_question(arguments, doubt)) from None
    text, files = _outputs(options, arguments, report)
    _keep_until_collected(report)
    if files:
        _write_files(options.out or _SHEET_FOLDER, files, report.kept, report.inputs)
    _progress("")
    err.writelines(f"WARN: {line}\n" for line in _note_lines(report, "warning", _TEXT_NOTES))
    err.flush()
    status, last_line = _gate(report.results, options.required) if options.required else (0, "")
    with suppress(BrokenPipeError):  # the reader has seen enough; the exit code still counts
        out.write(text)
        if last_line:
            print(
                "\n" + _literal(last_line) if options.markdown else _visible(last_line),
                file=err if options.json else out,
            )
        out.flush()
    return status


def _run(
    arguments: Sequence[str], out: IO[str], err: IO[str], self_test: Callable[[IO[str]], int] | None = None
) -> int:
    """Run one command line. This is the one place where an error becomes a message."""
    try:
        options = _parse(arguments)
        return self_test(out) if options.self_test and self_test else _dispatch(options, arguments, out, err)
    except AgreementError as error:
        status, message = error.status, str(error)
    except KeyboardInterrupt:
        status, message = 130, "interrupted"
    except MemoryError:
        status, message = 2, "out of memory; split the input, or free some memory"
    except OSError as error:
        status, message = 2, f"cannot write the output: {error.strerror or error}"
    finally:
        _source.cache_clear()
        _tables.cache_clear()
    with suppress(OSError):
        _progress("")
        print("ERROR:", _visible(message, keep="\n"), file=err)
    return status


# ==================================================================================================
# 24. Self-test, main
# ==================================================================================================
# Each expected value is derived beside it, or published. Only the locks are this program's own
# output: they pin the seeded intervals, so that a change to them cannot pass unseen.


class _Check(NamedTuple):
    name: str
    found: Any
    expected: Any
    tolerance: float = 1e-9

    def holds(self) -> bool:
        if isinstance(self.expected, (list, tuple)):
            parts = (_Check("", *pair, self.tolerance) for pair in zip(self.found, self.expected))
            return len(self.found) == len(self.expected) and all(map(_Check.holds, parts))
        if isinstance(self.expected, float):
            return self.found is not None and bool(abs(self.found - self.expected) <= self.tolerance)
        return bool(self.found == self.expected)


def _typed_units(text: str) -> list[list[int | None]]:
    """A word for each unit, a digit for each rating, and a dash for a missing one."""
    return [[None if mark == "-" else int(mark) for mark in word] for word in text.split()]


def _diagnosis_of(units: Iterable[Any], metric: str = "nominal") -> Diagnosis:
    ratings = _python_ratings(units, metric, None, None)
    return _diagnose(ratings, _alpha_fit(ratings, metric), None)


def _numeric_checks() -> Iterator[_Check]:
    # With one degree of freedom the t distribution is 1/2 + atan(t)/pi; with two, 1/2 + t/(2 sqrt(2 + t^2)).
    yield _Check("t distribution", [_t_cdf(1, 1), _t_cdf(-1, 2)], [0.75, 0.5 - 0.5 / sqrt(3)])
    yield _Check("t quantile", _t95(2), 0.95 * sqrt(2 / (1 - 0.95**2)))
    # On 2 and 2 degrees of freedom the F distribution is f / (1 + f).
    yield _Check("F quantile", _f_quantile(0.975, 2, 2), 39.0)
    # Ten of ten has p^10 = 0.05 at its lower end, one-sided. One of two has 1 - p^2 = 0.025 at its upper end.
    exact = [_exact_interval(10, 10), _exact_interval(1, 2)]
    yield _Check("Clopper-Pearson interval", exact, [(0.05**0.1, 1.0), (1 - sqrt(0.975), sqrt(0.975))])
    # In order, 0.01 * 3, then 0.03 * 2, and 0.04 * 1 is raised to that.
    yield _Check("Holm's correction", _holm([0.04, 0.01, 0.03]), [0.06, 0.03, 0.06])
    yield _Check("quantile", _quantile([0, 10, 30], 0.75), 20.0)  # half way from 10 to 30
    # Halving pure noise takes 4 * 33 = 132 units, shown as 140. A pure guard of 0.2 is 0.15 at 34 * 4/3.
    sizes = [_size_to_settle(33, 0.1, 0.2, 0.2 / _Z95), _size_to_settle(34, 0.15, 0.2, 0), _size_to_settle(9, 0, 1, 0)]
    yield _Check("units needed", sizes, [140, 46, None])


def _alpha_checks() -> Iterator[_Check]:
    # Krippendorff (2011), "Computing Krippendorff's Alpha-Reliability": four observers, twelve units.
    published = _typed_units("11-1 2232 3333 3333 2222 1234 4444 1121 2222 -555 --11 --3-")
    alphas = [alpha_estimate(published, metric) for metric in ("nominal", "ordinal", "interval", "ratio")]
    yield _Check("alpha in four metrics, as published", alphas, [0.743, 0.815, 0.849, 0.797], 5e-4)
    # n = 8 with 3, 2 and 3 of 0, 1 and 2. Observed 2 (1/9 + 1); expected 2 (6 + 9 + 6/9).
    yield _Check("ratio alpha with zeros", alpha_estimate(_typed_units("00 12 22 01"), "ratio"), 71 / 141)
    points = [1 + step / 40 for step in range(40)]
    literal = fsum(((1 - point) / (1 + point)) ** 2 for point in points)
    yield _Check(
        "ratio distance within a crowded octave",
        _Ratio(_Scale((), points)).reach(dict.fromkeys(range(40), 1))[0],
        literal,
    )
    # Of a, ab, ab, ab, c, c, ab, bc: a to ab is 2/3 apart in MASI, ab to bc 8/9, and c to bc 2/3; all else 1.
    # Observed 2 (2/3 + 8/9); expected 2 (8/3 + 2 + 1 + 8 + 32/9 + 4/3). In Jaccard's distance: 1/2, 2/3 and 1/2.
    sets = [[set(labels) for labels in unit.split()] for unit in ("a ab", "ab ab", "c c", "ab bc")]
    yield _Check(
        "MASI and Jaccard", [alpha_estimate(sets, "masi"), alpha_estimate(sets, "jaccard")], [69 / 167, 51 / 100]
    )
    # Five of the eight sets have a, and only the last unit is split on it.
    members = _diagnosis_of(sets, "masi").categories
    yield _Check("alpha per member of a set", members[0][:3], ("a", 5 / 8, 1 - 7 * 1 / (5 * 3)))
    # n = 12, six of each value, so expected is 72. Each split unit adds 4 / 2: alpha = 1 - 11 * 4 / 72.
    # The chance distance is 72 / 132. The third rater's mean distance is 1/2, and the others' 1/4.
    panel, diagnosis = (
        krippendorff_alpha(_typed_units("111 112 222 221")),
        _diagnosis_of(_typed_units("111 112 222 221")),
    )
    yield _Check("alpha and raw agreement", [panel.alpha, panel.observed_agreement], [7 / 18, 2 / 3])
    scores = sorted(score[:3] for score in diagnosis.rater_scores)
    yield _Check("the scorecard", scores, [(0, 4, 13 / 24), (1, 4, 13 / 24), (2, 4, 1 / 12)])
    yield _Check(
        "disputed units", [dispute[:3] for dispute in diagnosis.disputed_units], [(1, 4 / 6, 1), (3, 4 / 6, 2)]
    )
    # Less the third rater, who is at chance, all agree.
    yield _Check("a rater below the rest", _diagnosis_of(_typed_units("111 112 222 221") * 30).alpha_without, 1.0)
    # n = 8 with shares 3, 2, 3. Label 1: 1 - 7 * 1 / (3 * 5). Label 2: 1 - 7 * 2 / (2 * 6).
    # AC1: raw agreement 1/2, chance (1 - 22/64) / 2 = 21/64, so 11/43.
    three, diagnosis = krippendorff_alpha(_typed_units("11 12 23 33")), _diagnosis_of(_typed_units("11 12 23 33"))
    labels = [(1, 3 / 8, 8 / 15, 2 / 3), (2, 2 / 8, -1 / 6, 0.0), (3, 3 / 8, 8 / 15, 2 / 3)]
    yield _Check("alpha per label", diagnosis.categories, labels)
    yield _Check("coincidence matrix", diagnosis.coincidences, ([1, 2, 3], [[2, 1, 0], [1, 0, 1], [0, 1, 2]]))
    # Shrout and Fleiss (1979), "Intraclass correlations: uses in assessing rater reliability", tables 2 and 4.
    forms = icc([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    yield _Check(
        "six intraclass correlations, as published",
        [own.icc for own in forms.values()],
        [0.17, 0.29, 0.71, 0.44, 0.62, 0.91],
        5e-3,
    )
    # The mean squares between units and of the residual are 8 and 2/3, on 2 and 2 degrees of freedom; F is 39.
    consistency = icc([[1, 1], [2, 4], [5, 5]])["ICC3"]
    yield _Check(
        "an intraclass interval",
        consistency,
        ((12 - 1) / (12 + 1), ((12 / 39 - 1) / (12 / 39 + 1), (12 * 39 - 1) / (12 * 39 + 1))),
    )
    yield _Check("Gwet's AC1", three.ac1, 11 / 43)
    bands = list(map(_alpha_band, [0.8, 0.7999, 0.667, 0.6669]))
    yield _Check("alpha's bands", bands, ["panel-licensed", "provisional", "provisional", "low-agreement"])
    studies = ["111 222 " * 50, "111 222 " * 5, "11 22 " * 50, "111 111"]
    verdicts = [krippendorff_alpha(_typed_units(study)).verdict for study in studies]
    yield _Check("alpha's verdicts", verdicts, ["panel-licensed", "low-agreement", "below-panel-floor", "undefined"])
    fifteen = _typed_units("-1- --- -22 -11 -33 334 444 13- 2-2 1-1 1-1 3-3 3-3 --- 3-4")
    plain = krippendorff_alpha(fifteen, percentile=True).percentile_interval
    rare = krippendorff_alpha(_typed_units("111 " * 20 + "222 221 112")).interval
    yield _Check("lock: alpha's interval with a rare label", rare, (0.151958, 0.961159), 1e-6)
    yield _Check("lock: percentile interval", plain, (0.2945, 1.0), 5e-5)
    intervals = [krippendorff_alpha(published * 3, metric).interval for metric in ("nominal", "ordinal")]
    yield _Check("lock: alpha's intervals", intervals, [(0.536465, 0.872745), (0.577132, 0.929485)], 1e-6)


def _kappa_checks() -> Iterator[_Check]:
    # Observed 32/40. Chance (27 * 29 + 13 * 11) / 1600 = 926/1600. Kappa (1280 - 926) / (1600 - 926).
    yield _Check("Cohen's kappa", cohen_kappa([[24, 3], [5, 8]]), (177 / 337, 0.8, 926 / 1600))
    yield _Check("percent agreement", percent_agreement([[24, 3], [5, 8]]), 0.8)
    # Margins 2, 2, 1 and 1, 2, 2. The mean distance is 10/25; by chance 22/25, or 32/25 if squared.
    # AC2: agreement 1 - (2/5) / 4 = 0.9, chance 6 / (3 * 2) * 0.66. The first label: 1 - 1 / (11/5).
    steps = [[1, 1, 0], [0, 1, 1], [0, 0, 1]]
    squared = kappa_study(table=steps, weights="quadratic")
    yield _Check("weighted kappas", [cohen_kappa(steps, "linear").kappa, squared.kappa], [6 / 11, 11 / 16])
    yield _Check("Gwet's AC2", squared.ac1, 12 / 17)
    yield _Check("Cohen's kappa and specific agreement per label", squared.categories[0], (0, 0.3, 6 / 11, 2 / 3))
    # Agreement (1 + 1/3 + 1 + 1/3) / 4 against 1/2. The first two raters always agree; the third, half the time.
    yield _Check("Fleiss's kappa", fleiss_kappa([[3, 0], [2, 1], [0, 3], [1, 2]]), (1 / 3, 2 / 3, 0.5))
    pairs = kappa_study(_typed_units("111 112 222 221") * 3).pairs
    yield _Check("kappa for each pair", pairs, [(0, 2, 12, 0.0), (1, 2, 12, 0.0), (0, 1, 12, 1.0)])
    # Disagreement 1/3 over three units. Shares 5/8 and 3/8 over four, so 15/32 by chance.
    uneven = kappa_study(ratings_matrix=[[2, 0], [1, 1], [0, 3], [1, 0]])
    yield _Check("Gwet's form", [uneven.kappa, uneven.categories[0].agreement], [13 / 45, 13 / 45])
    # The standard error is sqrt(0.8 * 0.2 / 10000) / 0.5 = 0.008.
    large = kappa_study(table=[[4000, 1000], [1000, 4000]]).interval
    yield _Check("a large sample's interval", large, (0.6 - 1.96 * 0.008, 0.6 + 1.96 * 0.008), 1.5e-3)
    bands = list(map(kappa_verdict, [0.75, 0.7499, 0.7 - 0.3, 0.3999]))  # as a float, 0.7 - 0.3 is just under 0.4
    yield _Check("kappa's verdicts", bands, ["good", "marginal", "marginal", "poor"])
    words = ["slight", "fair", "moderate", "substantial", "almost perfect"]
    edges = [_landis_koch(edge + nudge) for edge in (0.2, 0.4, 0.6, 0.8) for nudge in (0, 1e-4)]
    yield _Check("Landis and Koch", edges, list(chain(*zip(words, words[1:]))))
    yield _Check("Landis and Koch at 0", [_landis_koch(-1e-4), _landis_koch(0)], ["poor", "slight"])
    counts = [[3, 0], [2, 1], [0, 3], [1, 0]] * 9
    intervals = [kappa_study(table=[[24, 3], [5, 8]]).interval, kappa_study(ratings_matrix=counts).interval]
    yield _Check("lock: kappa's intervals", intervals, [(0.190154, 0.790932), (0.150008, 0.765146)], 1e-6)


def _gage_checks() -> Iterator[_Check]:
    # Parts 1 and 2 pass, 3 and 4 fail. B is always right. A says PP, PF, FF, PP.
    # Within A: disagreement 1/4 against 2 * 5/8 * 3/8, so 7/15. A's trials against the standard: 7/15 and 0.
    # Between: disagreement (6/12 + 8/12) / 4 against 2 * 9/16 * 7/16, so 11/27. Stacked: 3/8 against 1/2.
    said = {"A": "PPPFFFPP", "B": "PPPPFFFF"}
    rows = [(1 + index // 2, name, call) for name, calls in said.items() for index, call in enumerate(calls)]
    study = gage_study(rows, dict(enumerate("PPFF", 1)), good="P")
    a = study.appraisers["A"]
    matches = a.within, a.vs_standard, study.between, study.all_vs_standard
    tables = [match and (match.matched, match.parts, match.kappa) for match in matches]
    yield _Check("gage tables", tables, [(3, 4, 7 / 15), (2, 4, 7 / 30), (2, 4, 11 / 27), (2, 4, 37 / 60)])
    yield _Check("gage cross-tabs", [a.cohen_vs_standard, study.pairs[0].kappa], [1 / 4, 1 / 4])
    rates = [a.effectiveness, a.correct_decisions, a.miss_rate, a.false_alarm_rate]
    yield _Check("effectiveness, misses and false alarms", rates, [2 / 4, 5 / 8, 2 / 4, 1 / 4])
    misjudged = [part[:5] for part in study.misjudged]
    yield _Check(
        "misjudged parts and verdict", [*misjudged, study.verdict], [(4, "F", 2, 4, 2), (2, "P", 1, 4, 0), "poor"]
    )
    # Grades 1, 2, 3 and then 1, 2, 2. About their middle the ranks are -1, 0, 1 and -1, 1/2, 1/2: W = 6.5 / (2 * 3.5).
    # Against a standard of 1, 2, 3, tau-b is 1 and 2 / sqrt(3 * 2). Weighted, the second trial is 1 - (1/3) / (17/18).
    calls = [(part, "A", grade) for part, grade in zip("xyzxyz", "123122")]
    graded = gage_study(calls, dict(zip("xyz", "123")), weights="quadratic").appraisers["A"]
    found = [
        graded.within and graded.within.kendall,
        *([graded.vs_standard.kendall, graded.vs_standard.kappa] if graded.vs_standard else []),
    ]
    yield _Check("Kendall's W and tau, and weighted kappa", found, [13 / 14, (1 + 2 / sqrt(6)) / 2, (1 + 11 / 17) / 2])
    edges = [(0.9, 0.8999, 0.8, 0.7999), (0.02, 0.0201, 0.05, 0.0501), (0.05, 0.0501, 0.1, 0.1001)]
    for measure, shares in zip(GageLimits._fields, edges):
        grades = [_rate_grade(measure, share, GageLimits()) for share in shares]
        yield _Check(f"limits of {_MEASURES[measure]}", grades, ["good", "marginal", "marginal", "poor"])
    yield _Check(
        "lock: interval against the standard",
        a.vs_standard and a.vs_standard.kappa_interval,
        (-0.690333, 0.917789),
        1e-6,
    )


def _judge_checks() -> Iterator[_Check]:
    # The third rater is the judge. In ten units two are ties; on the rest it is right 6/8 against 1/2.
    # It differs from a human in 6 of 20 ratings and they from each other in 2 of 10 units, both against 1/2.
    # Each human is ahead of it on 2 units in ten, and of a constant on 4. Only the second is also behind on 2.
    judged = judge_study(_typed_units("111 111 111 111 222 222 221 221 121 121") * 4, 2, epsilon=0.3)
    yield _Check("judge against the majority", [judged.kappa, judged.agreement_rate, judged.ties], [0.5, 0.75, 8])
    yield _Check("precision and recall", judged.classes, [(1, 16, 2 / 3, 1.0), (2, 16, 1.0, 0.5)])
    yield _Check("gap to a human", [judged.gap, judged.human_alpha], [0.4 - 0.6, 1 - 79 * 16 / 3200])
    test = judged.alt_test or AltTest(None, None, [])
    yield _Check("alternative annotator test", [*test[:2], test.constant_advantage_probability], [0.5, 0.8, 0.6])
    # Against the mean of the other two, a judge at 6 is nearer than 1, farther than 2 and level with 6.
    scaled = [judge_study(_typed_units("1266") * size, 3, "interval").alt_test for size in (30, 29)]
    yield _Check("its scores on a scale, from 30 units", [t and t.advantage_probability for t in scaled], [2 / 3, None])
    # Leads of 1 and 0 give t = 1 on one degree of freedom. Equal leads give 0 or 1.
    yield _Check("its t-test", [_alt_p(1, 0, 2, 0), _alt_p(0, 0, 30, 0.1), _alt_p(0, 0, 30, 0)], [0.75, 0.0, 1.0])
    # With three tests the steps are 0.05 / (3 * 11/6) = 0.00909.
    cutoffs = [_yekutieli_cutoff([0.0095, 0.018, 0.04]), _yekutieli_cutoff([0.01, 0.02, 0.03])]
    yield _Check("Benjamini-Yekutieli", cutoffs, [0.018, -1])
    # The judge gives 1 to 60 units and 2 to 40. The humans find 9 of its 10 ones, and 3 of its 30 twos, to be ones.
    # Reweighted, the table is 54, 6, 4, 36: disagreement 0.1 against 0.6 * 0.42 + 0.4 * 0.58.
    corrected = judge_study(_typed_units("11 " * 9 + "21 " + "12 " * 3 + "22 " * 27 + "-1 " * 50 + "-2 " * 10), 1)
    ones = (corrected.rates or {})[1]
    yield _Check(
        "corrected rate, reweighted kappa", [*ones[:2], corrected.reweighted_kappa], [0.6, 0.58, 1 - 0.1 / 0.484], 1e-4
    )
    # 100 are right and 100 blank. Counted wrong, those make agreement 1/2, which is chance.
    blank = judge_study(_typed_units("11 22 1- 2- " * 50), 1)
    yield _Check(
        "blanks count against a judge", [blank.kappa, blank.worst_kappa, blank.verdict], [1.0, 0.0, "cannot-tell"]
    )
    high = 0.9, 1.0
    cases = [((0, 0.667), (0, 0.6)), ((0, 0.668), (0, 0.6)), (high, (0.6, 0.601)), ((0.667, 1), high)]
    verdicts = [
        _judge_verdict(alpha, {"kappa": kappa}, True, _JudgeRules())[0]
        for alpha, kappa in [*cases, ((0.668, 1), (0.601, 1))]
    ]
    yield _Check("judge's verdicts", verdicts, ["humans-disagree", "not-valid", "cannot-tell", "cannot-tell", "valid"])
    yield _Check("lock: the gap's interval", judged.gap_interval, (-0.502406, 0.077914), 1e-6)
    yield _Check("lock: the corrected rate's interval", ones.interval, (0.396508, 0.657375), 1e-6)


def _run_checks() -> Iterator[_Check]:
    # 2 (1 + 11 + 55 + 165) / 2^11. All 101 one way: 2 / 2^101.
    p_values = [mcnemar_exact(8, 3), mcnemar_exact(101, 0) * 2**100, mcnemar_exact(5, 5)]
    yield _Check("exact McNemar", p_values, [232 / 1024, 1.0, 1.0])
    # With no flips the bound solves n d = z sqrt(n d (1 - d)). It is 0 when c - b = z sqrt(b + c).
    # When every item flips, half each way, it solves n d = z sqrt(n (1 - d^2)).
    bounds = [_tango_upper(0, 0, 100), _tango_upper(50 - 5 * _Z95, 50 + 5 * _Z95, 300), _tango_upper(50, 50, 100)]
    yield _Check("Tango's interval", bounds, [_Z95**2 / (100 + _Z95**2), 0.0, _Z95 / sqrt(100 + _Z95**2)])
    # Differences 1/2, 1/2, 0. With the guard the error is sqrt((1/6 + 4) / 6) = 5/6, so t = 0.4.
    pooled = compare_runs([{1: 1, 2: 1, 3: 0}, {1: 0, 2: 0, 3: 0}], {1: 0, 2: 0, 3: 0})
    yield _Check("paired t over items", [pooled.difference, pooled.p], [1 / 3, 1 - 0.4 / sqrt(2.16)])
    # No differences in 100 items: t tables give 1.9842 on 99 degrees of freedom, and the error is 2 / sqrt(9900).
    halves, reach = dict.fromkeys(range(100), 0.5), 1.9842 * 2 / sqrt(9900)
    yield _Check("its guarded interval", compare_runs(halves, halves).interval, (-reach, reach), 1e-5)
    # A score of 0.5 is wrong and 0.75 right. The runs score 0.625 and 0.4375.
    runs = run_stability([dict(enumerate([1, 1, 0.5, 0])), dict(enumerate([0, 0.5, 0.75, 0.5]))])
    yield _Check("flips and deviation", [*runs.flips, runs.deviation], [(0, 1, 4, 2, 1, -1, 0.75), 0.1875 / sqrt(2)])
    calm = [
        run_stability([dict.fromkeys(range(100), 1), {i: i >= lost for i in range(100)}], margin=0.01).verdict
        for lost in (1, 2)
    ]
    calm.append(run_stability([{1: 0.6, 2: 0.6}, {1: 0.615, 2: 0.615}]).verdict)  # a deviation of 0.015 / sqrt(2)
    yield _Check("stability's verdicts", calm, ["stable", "unstable", "unstable"])
    edges: dict[str, list[tuple[_Interval, float, int, int]]] = {  # interval, p, items matched, items on one side
        "ABOVE": [((0.001, 0.01), 0.049, 20, 0)],
        "BELOW": [((-0.01, -0.001), 0.049, 20, 0)],
        "CONSISTENT": [((-0.02, 0.02), 1, 20, 0), ((0, 0.02), 0.05, 98, 2), ((-0.02, 0), 1, 20, 0)],
        "CANNOT_TELL": [((0.001, 0.01), 0.05, 20, 0), ((0, 0.01), 0.049, 20, 0), ((0, 0), 1, 19, 0)],
    }
    edges["CANNOT_TELL"] += [((-0.021, 0), 1, 20, 0), ((0, 0.021), 1, 20, 0), ((0, 0), 1, 97, 2)]
    comparer = _Comparer(_Items([[[0]], [[1]]], counts=[1]), _ScoreRules(), _Yardstick(0, 1, 1, True))
    for verdict, cases in edges.items():
        verdicts = [
            comparer.verdict(_Test("", matched, one_sided, 0, interval, p, 0))[0]
            for interval, p, matched, one_sided in cases
        ]
        yield _Check(f"the verdict {verdict}", verdicts, [verdict] * len(cases))


def _gate_checks() -> Iterator[_Check]:
    ones, tasks = dict.fromkeys(range(1000), 1), {item: item < 20 for item in range(1000)}
    # A gains 100 items overall, and loses 6 or 5 of a task's 20. That task's p is then 2 / 2^6 or 2 / 2^5.
    base = {item: item < 900 for item in ones}
    dips = [compare_runs({item: item >= lost for item in ones}, base, labels=tasks) for lost in (6, 5)]
    yield _Check(
        "a task that collapses", [(own.verdict, own.not_worse) for own in dips], [("MIXED", False), ("ABOVE", True)]
    )
    # With no flips the bound is z^2 / (n + z^2), which is within 0.02 from n = 189.
    gates = [compare_runs(*[dict.fromkeys(range(size), 1)] * 2).not_worse for size in (188, 189)]
    yield _Check("the gate at its margin", gates, [False, True])
    # A gains 10 items and lacks 21 or 20 of B's 1,000. Counted as the worst, those outweigh its gain.
    base = {item: item >= 10 for item in ones}
    lost = [compare_runs(dict.fromkeys(range(size), 1), base) for size in (979, 980)]
    yield _Check(
        "lost items", [(own.verdict, own.not_worse) for own in lost], [("CANNOT_TELL", False), ("ABOVE", False)]
    )
    yield _Check("lower is better", compare_runs(ones, base, lower_is_better=True).verdict, "BELOW")
    # Scores of 2, 4, 6, 8 have a standard deviation of sqrt(20/3); twice that is within their gap and range.
    yardsticks = [
        _yardstick(_Items([[scores]], counts=[1] * 4)).guard for scores in ([2, 4, 6, 8], [5, 5, 5, 7], [0, 0, 9, 9])
    ]
    yield _Check("the guard on other scales", yardsticks, [2 * sqrt(20 / 3), 2.0, 9.0])
    # Tasks of 0, 1 and of 1, 1, 1, 1 weigh alike: the mean is 3/4, and the variance 0.5 / (4 * 2) + 4 / 4^2.
    mean = _stratified_mean({"a": _Sample([0, 1], [1, 1]), "b": _Sample([1], [4])}, {}, 1)
    yield _Check("tasks weighted alike", [mean.value, mean.error**2], [0.75, 5 / 16])
    # Clusters of 1 and 3 with means 0 and 1: residuals of 3/16, over 3/4 and 1/4; the guard is 4 (1/2)^2.
    items = _Items([[[0, 1]]], clusters=["a", "b"], counts=[1, 3])
    mean = _clustered_mean([0, 1], items, {}, _yardstick(items))
    yield _Check("clusters", [mean.value, mean.error**2, mean.freedom], [0.75, (3 / 16) ** 2 * (4 / 3 + 4) + 1, 1.0])
    # Wilson's upper bound for none of n solves n p^2 = z^2 p (1 - p). Half of n is symmetric about 1/2.
    reach = _Z95 / (2 * sqrt(10 + _Z95**2))
    yield _Check(
        "Wilson's interval",
        [_wilson(0, 10), _wilson(5, 10)],
        [(0.0, _Z95**2 / (10 + _Z95**2)), (0.5 - reach, 0.5 + reach)],
    )
    # Two of four samples are right. Of the six pairs, five hold a right one, and one holds two.
    score = score_run([{"x": right} for right in (1, 1, 0, 0)])
    yield _Check("pass@k and pass^k", [score.pass_at[2], score.pass_all[2]], [5 / 6, 1 / 6])


def _edge_checks() -> Iterator[_Check]:
    # The steps are 1/16 and 1/4, and the ends 9/16 apart. The camps lie at twice chance, at the ends, and at one step.
    distance, offsets = _Squared(_Scale((), [0, 0.25, 0.75])), dict.fromkeys(range(3), 1)
    worst = [_pseudo_units(distance, offsets, chance, 2, 0)[0] for chance in (1 / 8, 1 / 2, 1 / 128)]
    yield _Check("the pseudo-unit on a scale", worst, [(2.0, 1.0), (9 / 8, 1.0), (8.0, 4.0)])
    # Three ratings of each of two sets that share nothing: 1 - 5 * 2 / 18.
    yield _Check("empty sets", alpha_estimate([[(), ()], [(1, 2), (1, 2)], [(), (1, 2)]], "masi"), 4 / 9)
    # The third rater's distances are 0, 1, 0, 1, and chance is 6/11. Tables give t = 3.182446 on 3 degrees of freedom.
    third = max(_diagnosis_of(_typed_units("111 112 222 221")).rater_scores)
    low = 1 - (0.5 + 3.182446 * sqrt((1 + 4 * (6 / 11) ** 2) / 12)) * 11 / 6
    yield _Check("a rater's interval", third.interval, (low, 1.0), 1e-6)
    unlucky = _diagnosis_of(_typed_units("111- 112- 222- 221- " * 30 + "11-2"))
    yield _Check("one unlucky rating is not first", unlucky.rater_scores[0].rater, 2)
    # The third rater trails by t = 2.22 in 24 units and 2.43 in 28. A one-sided 5% / 3 takes about 2.26.
    without = [_diagnosis_of(_typed_units("111 112 222 221") * times).alpha_without for times in (6, 7)]
    yield _Check("naming a rater, at its edge", without, [None, 1.0])
    # Shrout and Fleiss (1979), table 2; the bounds are from their formulas, with SciPy's F quantiles.
    forms = icc([[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]])
    lows = [own.interval and own.interval[0] for own in forms.values()]
    yield _Check("intraclass lower bounds", lows, [-0.13293, 0.01879, 0.34246, -0.88444, 0.07114, 0.67567], 1e-5)
    # Of three pairs, two are in order and one is swapped.
    yield _Check("Kendall's tau with a swap", _kendall_tau(_CohenFit({(0, 0): 1, (1, 2): 1, (2, 1): 1})), 1 / 3)
    # With three labels the prior is Beta(1/4, 3/4). Three quarters of one unit make that uniform.
    rates = _corrected_rates({0: 9}, {0: {1: 0.75, 2: 0.25}}, _Draws())
    yield _Check("the corrected rate's prior", rates[1].interval[0], 0.025, 0.015)
    yield _Check("an unchecked label", _corrected_rates({0: 5, 1: 5}, {0: {0: 2}}, _Draws())[1].corrected, 0.5)
    # Shares of 1/4, 1/4 and 1/2 give 8/3 - 1 degrees of freedom. Equal means leave the guard: one item in eight.
    items = _Items([[[0, 1] * 3]], clusters=list("aabbcc"), counts=[1, 1, 1, 1, 2, 2])
    mean = _clustered_mean([0, 1] * 3, items, {}, _yardstick(items))
    yield _Check("unequal clusters with equal means", [mean.error, mean.freedom], [2 / 8, 5 / 3])
    # Six flips one way have p = 2 / 64, and there are three pairs.
    pair = _system_pairs("abc", _Items([[[1] * 6], [[0] * 6], [[0] * 6]]), {})[0]
    yield _Check("pairs of systems", [pair.p, pair.p_holm, pair.differ], [2 / 64, 6 / 64, False])
    # Lower is better. B gains 10 items and lacks 21 or 20 of A's 1,000. Counted as the worst, those outweigh its gain.
    whole = {item: item < 10 for item in range(1000)}
    lost = [compare_runs(whole, dict.fromkeys(range(size), 0), lower_is_better=True).verdict for size in (979, 980)]
    yield _Check("items that B lost", lost, ["CANNOT_TELL", "BELOW"])


def _tally_checks() -> Iterator[_Check]:
    cases = [(10, 10, 1, 0), (9, 9, 1, 0), (30, 30, 3, 0), (10, 9, 5, 0), (9, 8, 5, 1)]
    verdicts = [tally_marks(rows, read, bad, missing=gone).verdict for rows, read, bad, gone in cases]
    yield _Check("tally's verdicts", verdicts, ["readable", "parser", "readable", "not-read", "rows-missing"])
    # None of ten: (1 - p)^10 = 0.05. And 0.9^n falls under 0.05 at n = 29.
    clean = tally_marks(10, 10, 0)
    yield _Check("misparse bound, rows to read", [clean.upper_bound, clean.rows_to_read], [1 - 0.05**0.1, 19])


def _command_checks() -> Iterator[_Check]:
    from tempfile import TemporaryDirectory

    ratings = "part,A,B,C\n" + "".join(f"{n},{n % 2},{n % 2},{n % 2}\n" for n in range(100))
    files = {"r": ratings, "g": ratings.replace(",C", ",standard"), "s": "label,id,read,misparsed\nall,1,x,x\n"}
    for name, right in ("a", "true"), ("b", "false"):
        files[name] = "".join(f'{{"id": {n}, "correct": {right}, "reply": "4", "pred": ""}}\n' for n in range(30))
    with TemporaryDirectory() as folder:
        _write_files(folder, files, (), ())
        for line, last_line in {
            "alpha @r --require panel-licensed": "OK:",
            "kappa @r --require poor": "FAILED:",
            "gage @g --good 1 --require good": "OK:",
            "judge @r --judge C --require valid": "OK:",
            "repeat @a --vs @b --require above": "OK:",
            "score @a @b --out @scores": "Wrote",
            "sample @a --out @sheet": "Wrote",
            "sample --tally @s --require parser": "OK:",
        }.items():
            out = io.StringIO()
            status = _run([word.replace("@", folder + os.sep) for word in line.split()], out, io.StringIO())
            found = [status, out.getvalue().strip().rpartition("\n")[2].partition(" ")[0]]
            yield _Check(f"command: {line.replace('@', '')}", found, [3 if last_line == "FAILED:" else 0, last_line])


def _self_test(out: IO[str]) -> int:
    failed = False
    families = _numeric_checks, _alpha_checks, _kappa_checks, _gage_checks, _judge_checks, _run_checks, _gate_checks
    for family in (*families, _edge_checks, _tally_checks, _command_checks):
        try:
            for check in family():
                holds, detail = check.holds(), f": found {check.found}, expected {check.expected}"
                print(f"ok    {check.name}" if holds else f"FAIL  {check.name}{detail}", file=out)
                failed |= not holds
        except Exception as error:  # a broken formula may raise anything
            print(f"FAIL  {family.__name__.strip('_').replace('_', ' ')}: {error!r}", file=out)
            failed = True
    print(f"Self-test: {'FAIL' if failed else 'PASS'}", file=out)
    return int(failed)


def _terminal_progress() -> Callable[[str], None]:
    """A listener that keeps one line up to date, once the work has taken a second."""
    from time import monotonic

    due, shown = monotonic() + 1, 0

    def show(doing: str) -> None:
        nonlocal due, shown
        if monotonic() >= due if doing else shown:
            line = _clip(_visible(doing), 70)
            print(f"\r{line:{shown}}\r", end="", file=sys.stderr, flush=True)
            due, shown = monotonic() + 0.2, len(line)

    return show


@contextmanager
def _command_streams(is_last: bool) -> Iterator[tuple[IO[str], IO[str]]]:
    """Set the process up for a command, and put it back after. With `is_last`, the process then ends."""
    out, err = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()
    if isinstance(out, io.TextIOWrapper):
        out.reconfigure(errors="backslashreplace")
    listener = _PROGRESS.set(_terminal_progress() if err.isatty() else _PROGRESS.get())
    was_collecting = gc.isenabled()
    gc.disable()  # the data holds no cycles, and searching it for some costs a third of the time
    try:
        yield out, err
    finally:
        _PROGRESS.reset(listener)
        if is_last:
            gc.freeze()  # which spares it a last search
        if was_collecting:
            gc.enable()
        try:
            out.flush()
        except OSError:  # or Python would report the same closed pipe again as it exits
            os.dup2(os.open(os.devnull, os.O_WRONLY), out.fileno())


def main(argv: Sequence[str] | None = None) -> int:
    """Run the command line, and return its exit code."""
    try:
        with _command_streams(is_last=argv is None) as streams:
            return _run(sys.argv[1:] if argv is None else list(argv), *streams, _self_test)
    except SystemExit as stop:  # --help and --version
        return int(stop.code or 0)
    except KeyboardInterrupt:  # after the work, while its memory is freed
        return 130


if __name__ == "__main__":
    sys.exit(main())
