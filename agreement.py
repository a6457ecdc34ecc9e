#!/usr/bin/env python3
"""Tell whether labels and evaluation scores can be trusted.

Run ``agreement --help`` for the commands, or call the library:

>>> round(krippendorff_alpha([[1, 1], [1, 2], [2, 2], [2, 2]]).alpha, 4)
0.5333

Contents. Each section uses only those above it.

     1. Thresholds and limits       10. Reading files
     2. Errors, notes, the process  11. Reading ratings
     3. Numerics                    12. Reading runs
     4. Resampling                  13. Reading sheets
     5. Ratings and distances       14. The report model
     6. Alpha                       15. Renderers
     7. Kappa                       16. Commands
     8. Gage and judge studies      17. Parser and dispatcher
     9. Paired runs                 18. Self-test, main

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
from collections import Counter, defaultdict, deque, namedtuple
from collections.abc import Callable, Collection, Hashable, Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property, lru_cache, partial, reduce
from itertools import accumulate, chain, combinations, compress, count, islice, product, repeat, takewhile, zip_longest
from math import fsum, sqrt
from operator import add, eq, getitem, iadd, itemgetter, le, lt, mul, ne, sub, truediv
from typing import IO, TYPE_CHECKING, Any, Generic, NoReturn, TypeVar, Union

if TYPE_CHECKING:
    from typing import NamedTuple
else:

    class NamedTuple:
        """As in `typing`, which compiles every annotation and so would add a fifth to start-up."""

        def __new__(cls, name, _bases, body):
            fields = body["__annotations__"]
            made = namedtuple(name, fields, defaults=[body[f] for f in fields if f in body], module=__name__)
            for key in body.keys() - fields.keys():
                setattr(made, key, body[key])
            return made

    NamedTuple = object.__new__(NamedTuple)  # a class statement calls the type of its base


__version__ = "0.2.0"

__all__ = [
    "AgreementError",
    "AlphaResult",
    "Comparison",
    "GageLimits",
    "GageResult",
    "JudgeResult",
    "Kappa",
    "KappaResult",
    "Stability",
    "Tally",
    "agreement_summary",
    "alpha_estimate",
    "cohen_kappa",
    "compare_runs",
    "draw_sample",
    "fleiss_kappa",
    "gage_study",
    "judge_study",
    "kappa_study",
    "kappa_verdict",
    "krippendorff_alpha",
    "main",
    "mcnemar_exact",
    "percent_agreement",
    "run_stability",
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
CONSISTENT_ITEMS = 20
STABLE_DEVIATION = 0.01
MISPARSE_LIMIT = 0.10

MAX_CATEGORIES = 50  # for figures per category
MAX_PAIRED_RATERS = 20  # for figures per pair of raters
MAX_RESAMPLES = 100_000
MAX_PLAIN_DRAWS = 10**9  # units times resamples, for --percentile
MAX_COUNT = 10**10
MAX_MAGNITUDE = 1e100
MAX_TEXT = 2**26  # characters in a line, a cell or a JSON record
MAX_PIPE_BYTES, MAX_MEMBER_BYTES = 2**31, 2**29
MAX_RUNS = 200
MAX_DRAWN = 100_000  # rows in a reading sheet

# ==================================================================================================
# 2. Errors, notes, the process
# ==================================================================================================

_Key = TypeVar("_Key", bound=Hashable)
_Any = TypeVar("_Any")
_Other = TypeVar("_Other")
_Interval = tuple[float, float]


class AgreementError(ValueError):
    """Input that breaks its format, or that cannot be read without a further option."""

    status = 1


class _UsageError(AgreementError):
    """A bad option, or a file that cannot be opened or written."""

    status = 2


class _TooLittleData(_UsageError):
    """Too little data to compute anything."""


class _Note(NamedTuple):
    """A caveat on a report. Its level is `info` or `warning`."""

    code: str
    level: str
    message: str
    group: str | None = None


_WARNINGS = {
    "few-units": "Only {} can be paired, which is too few to rely on.",
    "too-little-data": "No result: {}.",
    "unpaired-rater": "Most ratings by {} pair with nobody's. Check that unit ids are spelt alike: 7 is not 007.",
    "words-among-numbers": "Counted as labels among numbers: {}. If they mean no rating, pass them to --missing.",
    "missing-codes": "Counted as ratings: {}. If they mean no rating, pass them to --missing.",
    "similar-names": "These {} look alike but were kept apart: {}.",
    "percentile-band": "The percentile interval is in the band {}; the verdict does not use it.",
    "percentile-width": "The percentile interval has no width, so it says nothing about the uncertainty.",
    "percentile-dropped": "{:,} of {:,} resamples for the percentile interval were undefined and dropped.",
    "below-minus-one": "Kappa is below -1, which can happen when most units have a single rating.",
    "unbalanced": "Parts have from {} to {} decisions; each is judged on those it has.",
    "no-standard": "No standard was found, so this shows consistency, not correctness. Name it with --standard.",
    "standard-missing": "The figures against the standard leave out {} without one.",
    "not-in-standard": "No part has the standard {}, so that decision always counts as wrong.",
    "unjudged": "{} went unjudged. If those were the hard ones, the figures flatter the judge.",
    "rows-left-out": "{}: left out {}.",
    "unmatched-items": "{} lacks {:,} of the {:,} items that {} scores; they are left out of that comparison.",
    "identical-files": "{} and {} are identical, byte for byte; one may be a copy.",
    "no-item-differs": "A and B have the same score on every item. Check that the right field was read as the score.",
    "runs-vary": "The runs of one system differ as much as A and B do. The verdict holds for these runs, not new ones.",
    "different-text": "{} and {} word the item {} differently; check that ids mean the same in both.",
    "different-scores": "The runs are scored by different names: {}.",
    "score-not-shared": "Skipped {}, which {} lacks.",
    "unparsed": "Nothing was extracted from {:,} of {:,} replies, so the score may measure the parser, not the model.",
    "no-keys": "This sheet has no keys, so deleted rows cannot be noticed.",
    "no-record": "The sheet's record (sheet.json) was not found, so the rows were checked by their keys alone.",
    "reply-changed": "The reply on line {} is not the one that was drawn. Check that its mark is for that key.",
    "nothing-extracted": "No reply has anything extracted. If the run keeps that elsewhere, pass --extracted-field.",
    "other-field": "{} also has the field {}; to use it, pass {}.",
    "unfinished": "{} has the status {}, so it may hold only part of the run.",
    "none-right": "No score reaches --threshold, so every item counts as wrong.",
    "out-of-range": "Skipped {}, since {}. To use it, pass --correct-field and --threshold.",
}
_INFORMATION = {
    "title-rows": "Skipped text above the header, on line {}.",
    "totals-dropped": "Dropped the totals.",
    "blank-counts": "Read blank counts as 0.",
    "merged": "Merged {}: read {}.",
    "duplicates": "Kept the {} of repeated ratings, and dropped {:,}.",
    "looks-ordered": "The values look ordered. If near misses should count for something, pass {}.",
    "raters-left-out": "Ordinal alpha without each rater was computed only for those most likely to lower it.",
    "pairs-left-out": "Pairs are given for the {} raters with the most ratings.",
    "not-a-score": "Skipped {}, whose values are not scores from 0 to 1.",
    "unscored-wrong": "{}: counted {} as wrong.",
    "narrowed": "Only {} replies were drawn, so the tally speaks of those alone.",
    "other-reducer": "{} reduces epochs by {}; the scores here are means, so its headline may differ.",
    "no-replies": "Passed over {}, which holds log-likelihoods and no replies.",
}


def _note(code: str, *facts: object) -> _Note:
    level, messages = ("warning", _WARNINGS) if code in _WARNINGS else ("info", _INFORMATION)
    return _Note(code, level, messages[code].format(*facts))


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


def _plural(number: int, noun: str, plural: str = "") -> str:
    return f"{number:,} {noun if number == 1 else plural or noun + 's'}"


def _choose(what: str, name: Any, choices: Mapping[Any, _Any]) -> _Any:
    if not isinstance(name, Hashable) or name not in choices:
        raise _UsageError(f"{what} must be one of {_listing(choices)}, not {_quote(name)}")
    return choices[name]


def _check_range(what: str, value: object, low: float, high: float) -> None:
    if not (isinstance(value, (int, float)) and low <= value <= high):
        raise _UsageError(f"{what} must be from {low:g} to {high:g}, not {value}")


class _Process:
    """What the command line allows that a library call does not: showing progress, and forking."""

    listener: Callable[[str], None] | None = None
    may_fork = False


def _progress(doing: str) -> None:
    if _Process.listener:
        _Process.listener(doing)


def _both(here: Callable[[], _Any], there: Callable[[], _Other], codec: str | None = "marshal") -> tuple[_Any, _Other]:
    """Do one job here, and the other in a forked process, which sends its result through `codec`.

    With no codec both are done here. So is the other job if that process fails in any way, so that
    every error is raised as usual.
    """
    threads = sys.modules["threading"].active_count() if "threading" in sys.modules else 1
    if not (codec and _Process.may_fork and hasattr(os, "fork") and (os.cpu_count() or 1) > 1 and threads == 1):
        return here(), there()
    module = __import__(codec)
    try:
        reader, writer = os.pipe()
        child = os.fork()
    except OSError:
        return here(), there()
    if not child:
        try:
            os.close(reader)
            _Process.listener, _Process.may_fork = None, False
            with open(writer, "wb") as pipe:
                data = module.dumps(there())
                pipe.writelines([len(data).to_bytes(8, "big"), data])
        finally:
            os._exit(0)
    os.close(writer)
    try:
        with open(reader, "rb") as pipe:
            first = here()
            size = int.from_bytes(pipe.read(8), "big")
            data = pipe.read(size)
        return first, module.loads(data) if 0 < size == len(data) else there()
    finally:
        with suppress(OSError):
            os.kill(child, 9)
            os.waitpid(child, 0)


# ==================================================================================================
# 3. Numerics
# ==================================================================================================
# Floats are added with fsum, and counts as integers, so no result depends on the order of the rows
# or on the version of Python.

_Z95 = 1.959963984540054  # the normal quantile at 97.5%
_ALL_BYTES = bytes(range(256))


def _exact(figure: float) -> float:
    """Drop rounding error before a comparison, so that a figure on an edge stays on it."""
    return round(figure, 12)


def _share(part: float, whole: float) -> float | None:
    return part / whole if whole else None


def _mean(figures: Collection[float]) -> float:
    return fsum(figures) / len(figures)


def _dot(left: Iterable[float], right: Iterable[float]) -> float:
    return fsum(map(mul, left, right))


def _times(counts: Sequence[int], figures: Iterable[Any]) -> Iterable[Any]:
    return figures if counts.count(1) == len(counts) else map(mul, counts, figures)


def _added(columns: Sequence[Iterable[float]]) -> Iterable[float]:
    """The columns added row by row. The order of two terms cannot matter, so those need no fsum."""
    if len(columns) > 2:
        return map(fsum, zip(*columns))
    return map(add, *columns) if len(columns) == 2 else columns[0]


def _totals(keys: Iterable[_Key], counts: Sequence[int]) -> dict[_Key, int]:
    """The sum of the counts under each key."""
    if counts.count(1) == len(counts):
        return Counter(keys)
    totals: dict[_Key, int] = defaultdict(int)
    for key, number in zip(keys, counts):
        totals[key] += number
    return totals


def _summed(tallies: Sequence[Mapping[_Key, int]]) -> Mapping[_Key, int]:
    """Several tallies as one."""
    if len(tallies) == 1:
        return tallies[0]
    return _totals(chain(*tallies), [number for tally in tallies for number in tally.values()])


def _grouped(keys: Iterable[_Key], members: Iterable[_Any]) -> dict[_Key, list[_Any]]:
    """The members under each key, in their order."""
    groups: dict[_Key, list[_Any]] = defaultdict(list)
    for key, member in zip(keys, members):
        groups[key].append(member)
    return groups


def _merged(parts: Iterable[Mapping[_Key, float]], divisors: Iterable[float]) -> dict[_Key, float]:
    """Divide each mapping by its divisor, and add them key by key."""
    scaled = [dict(zip(p, map(truediv, p.values(), repeat(d)))) for p, d in zip(parts, divisors)]
    if len(scaled) == 1:
        return scaled[0]
    groups = _grouped(chain(*scaled), chain(*(part.values() for part in scaled)))
    return dict(zip(groups, map(fsum, groups.values())))


def _numbering() -> defaultdict[Any, int]:
    """A mapping that numbers each new key, from 0."""
    return defaultdict(count().__next__)


def _pick(table: Sequence[_Any] | Mapping[Any, _Any], keys: Iterable[Any]) -> list[_Any]:
    if isinstance(keys, (list, bytes)) and len(keys) > 1:
        return list(itemgetter(*keys)(table))  # a third quicker
    return list(map(table.__getitem__, keys))


# Codes are small whole numbers. While each fits in a byte they are kept as `bytes`, which Python can
# slice, translate and (as one long integer) add without touching each in turn.


def _compact(codes: list[int]) -> bytes | list[int]:
    try:
        return bytes(codes)
    except ValueError:
        return codes


def _recoded(table: Sequence[Any], codes: Sequence[int]) -> Sequence[Any]:
    """The table's entry for each code."""
    if isinstance(codes, bytes):
        with suppress(TypeError, ValueError):  # unless an entry is no byte
            return codes.translate(bytes(table[:256]).ljust(256))
    return _pick(table, codes)


def _concatenated(parts: Sequence[Sequence[Any]]) -> Sequence[Any]:
    if len(parts) == 1:
        return parts[0]
    pieces: Any = parts
    return b"".join(pieces) if set(map(type, parts)) <= {bytes} else reduce(iadd, pieces, [])


def _interleaved(columns: Sequence[Sequence[Any]]) -> Sequence[Any]:
    """The first of every column, then the second, and so on."""
    if len(columns) == 1:
        return columns[0]
    width, are_bytes = len(columns), set(map(type, columns)) == {bytes}
    flat: Any = (bytearray(1) if are_bytes else [0]) * (width * len(columns[0]))
    for place, column in enumerate(columns):
        flat[place::width] = column
    return bytes(flat) if are_bytes else flat


def _columns(flat: Sequence[_Any], width: int) -> list[Sequence[_Any]]:
    return [flat[place::width] for place in range(width)]


def _kept(columns: Iterable[Sequence[Any]], marks: Sequence[object]) -> list[Sequence[Any]]:
    """Of each column, the entries whose mark is true."""
    if all(marks):
        return list(columns)
    return [(bytes if isinstance(column, bytes) else list)(compress(column, marks)) for column in columns]


def _deal(piles: Iterable[list[Any]], columns: Iterable[Iterable[Any]]) -> None:
    """Add each row of these columns to the end of its pile."""
    deque(map(list.extend, piles, zip(*columns)), maxlen=0)


def _paired(highs: Sequence[int], lows: Sequence[int], tops: tuple[int, int]) -> Sequence[int]:
    """One code for each two, which lie below `tops`. They are its digits: `divmod` gives them back."""
    if isinstance(highs, bytes) and isinstance(lows, bytes) and math.prod(tops) <= 256:
        return (tops[1] * int.from_bytes(highs, "big") + int.from_bytes(lows, "big")).to_bytes(len(lows), "big")
    return list(map(add, map(mul, highs, repeat(tops[1])), lows))


def _sorted_across(columns: Sequence[Sequence[int]]) -> list[bytes]:
    """Sort every row of these columns at once, by insertion. The top bit of each byte must be free.

    Set that bit in the left byte and subtract the right: the bit survives where the two must swap.
    """
    size = len(columns[0])
    lanes, tops = [int.from_bytes(column, "big") for column in columns], int.from_bytes(b"\x80" * size, "big")
    for end in range(len(lanes)):
        for place in reversed(range(end)):
            left, right = lanes[place : place + 2]
            marks = ((left | tops) - right) & tops
            swap = (left ^ right) & (marks - (marks >> 7))
            lanes[place : place + 2] = left ^ swap, right ^ swap
    return [lane.to_bytes(size, "big") for lane in lanes]


def _distinct(keys: Iterable[_Key]) -> tuple[list[_Key], list[int]]:
    """The distinct keys in first-seen order, and the index of each key among them."""
    numbering = _numbering()
    indexes = _pick(numbering, keys)
    return list(numbering), indexes


def _is_among_highest(scores: Sequence[float], most: int | None) -> Iterable[object]:
    """Marks the positive scores that are among the `most` highest, or tie with one that is."""
    floor: float = 0
    for sample in (scores[::100], scores) if most else ():  # the thin sample's floor spares most of the sort
        highest = sorted(filter(partial(lt, floor), sample))[-(most or 0) :]
        floor = highest[0] if len(highest) == most else floor
    return map(le, repeat(floor), scores) if floor > 0 else scores


def _present(values: Sequence[Any]) -> set[Any]:
    """The distinct values."""
    if not isinstance(values, bytes):
        return set(values)
    return {*values[:256], *values.translate(None, values[:256])}


def _has_more_distinct(values: Sequence[Any], limit: float) -> bool:
    return len(_present(values[:20_000])) > limit or len(_present(values)) > limit  # the first settles most early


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
    log_beta = math.lgamma(a) + math.lgamma(b) - math.lgamma(a + b)
    return math.exp(a * math.log(x) + b * math.log1p(-x) - log_beta) / (a * fraction)


def _t_cdf(t: float, freedom: int) -> float:
    tail = _beta_cdf(freedom / (freedom + t * t), freedom / 2, 0.5) / 2
    return tail if t < 0 else 1 - tail


@lru_cache(maxsize=1024)
def _t95(freedom: int) -> float:
    """Student's t quantile at 97.5%."""
    return _boundary(lambda t: _t_cdf(-t, freedom) > SIGNIFICANCE / 2, _Z95, 13)


@lru_cache(maxsize=1024)
def _exact_upper(hits: int, trials: int, tail: float) -> float:
    """The Clopper-Pearson upper bound of a share, with `tail` of the probability above it."""
    if hits == trials:
        return 1.0
    return _boundary(lambda p: _beta_cdf(p, hits + 1, trials - hits) < 1 - tail, 0, 1)


def _exact_interval(hits: int, trials: int) -> _Interval:
    tail = SIGNIFICANCE / 2
    return 1 - _exact_upper(trials - hits, trials, tail), _exact_upper(hits, trials, tail)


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


def _pseudo_units(split: float, offsets: Collection[float]) -> tuple[list[float], list[float]]:
    """The observed and expected terms of the worst pseudo-unit and of the best.

    The worst is split over the extreme values, whose expected terms are `offsets`, and is never better
    than chance. The best is unanimous on the most unusual of them: a small sample may lack such a unit.
    """
    return [split, min(_mean(offsets), split)], [0, max(offsets)]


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
    totals = [fsum(_times(terms.counts, column)) for column in terms.columns]
    step = 1e-6 * max(totals)
    nudged = [[total + step * (i == j) for j in range(-1, len(totals))] for i, total in enumerate(totals)]
    base, *moved = statistic(nudged)
    parts = [map(mul, c, repeat((m - base) / step)) for c, m in zip(terms.columns, moved)]
    return list(_added(parts))


def _pools(terms: _Terms, influences: Sequence[float], error: float) -> list[tuple[int, list[float]]]:
    """The size and summed terms of each set of units that will share one Gamma draw.

    Like units always share. When kinds are many, so do units whose influence is within an eighth of
    a standard deviation, which keeps the skew and loses under 1% of the variance.
    """
    if len(set(terms.columns[0][:1000])) <= _UNPOOLED and len(set(zip(*terms.columns))) <= _UNPOOLED:
        alike = _totals(zip(*terms.columns), terms.counts)
        return [(size, [size * term for term in unit]) for unit, size in sorted(alike.items())]
    width = error / sqrt(sum(terms.counts)) / 8 or 1.0
    keys = list(map(float.__round__, map(truediv, influences, repeat(width))))
    sizes = _totals(keys, terms.counts)
    sums = [dict.fromkeys(sizes, 0) for _ in terms.columns]
    for own, column in zip(sums, terms.columns):  # in fixed point, so that the order of the kinds cannot matter
        for key, term in zip(keys, _times(terms.counts, map(math.floor, map(mul, column, repeat(2.0**50))))):
            own[key] += term
    return [(sizes[key], [own[key] / 2**50 for own in sums]) for key in sorted(sizes)]


def _bootstrap(
    estimate: float, terms: _Terms, draws: _Draws, statistic: _Statistic = _one_minus_ratio, limit: float = 1.0
) -> _Spread:
    """A guarded 95% interval over units, within plus and minus `limit`.

    Each unit gets an exponential weight. One pseudo-unit joins them: the worst for the lower bound,
    the best for the upper. It stands for what a small sample may have missed, and fades as units grow.
    """
    influences = _influences(terms, statistic)
    error = sqrt(fsum(_times(terms.counts, map(mul, influences, influences))))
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
    units: Sequence[_Any], statistic: Callable[[Iterable[_Any]], float | None], draws: _Draws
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
    kept = sorted(figure for figure in figures if figure is not None)
    interval = (_quantile(kept, 0.025), _quantile(kept, 0.975)) if kept else None
    return interval, len(figures) - len(kept)


def _check_plain_size(units: int, draws: _Draws) -> None:
    if units * draws.resamples > MAX_PLAIN_DRAWS:
        raise _UsageError(
            f"the percentile interval is limited to {MAX_PLAIN_DRAWS:,} draws (units times "
            "resamples); at this size the default interval equals it"
        )


# ==================================================================================================
# 5. Ratings and distances
# ==================================================================================================
# A value is a number: the rating itself, its position in an order, or the code of a nominal label.
# Units that hold the same ratings are one *kind*, stored once with a count.

_Points = Sequence[float]


class _Metric(NamedTuple):
    """A distance between values, in the two forms that keep every coefficient linear in time."""

    apart: Callable[[Iterable[float], Iterable[float]], list[float]]
    """The distance within each pair (x, y)."""
    reach: Callable[[_Points, _Points], list[float]]
    """For distinct points and their weights, each point's weighted distance to all of them."""
    ordered: bool = True
    ranked: bool = False  # measured between mid-ranks
    signed: bool = True  # negative values are allowed


def _unequal(xs: Iterable[float], ys: Iterable[float]) -> list[float]:
    return list(map(ne, xs, ys))


def _unequal_reach(_points: _Points, weights: _Points) -> list[float]:
    return list(map(sub, repeat(fsum(weights)), weights))


def _absolute(xs: Iterable[float], ys: Iterable[float]) -> list[float]:
    return list(map(abs, map(sub, xs, ys)))


def _absolute_reach(points: _Points, weights: _Points) -> list[float]:
    """Walk up the points: each step moves away from the weight below and toward the rest."""
    ordered = sorted(zip(points, weights))
    previous, below, total = ordered[0][0], 0.0, fsum(weights)
    distance = fsum(weight * (point - previous) for point, weight in ordered)
    reach = {}
    for point, weight in ordered:
        distance += (point - previous) * (2 * below - total)
        reach[point], previous, below = distance, point, below + weight
    return _pick(reach, points)


def _squared(xs: Iterable[float], ys: Iterable[float]) -> list[float]:
    return [gap * gap for gap in map(sub, xs, ys)]


def _squared_reach(points: _Points, weights: _Points) -> list[float]:
    """The sum of w (x - y)^2 is W (x - mean)^2 plus the sum of squares about the mean."""
    total = fsum(weights)
    shifted = list(map(sub, points, repeat(min(points))))
    mean = _dot(shifted, weights) / total
    squares = [(gap := point - mean) * gap for point in shifted]
    spread = _dot(squares, weights)
    return [total * square + spread for square in squares]


def _ratio(xs: Iterable[float], ys: Iterable[float]) -> list[float]:
    return [((x - y) / (x + y)) ** 2 if x != y else 0.0 for x, y in zip(xs, ys)]


def _interpolation(points: _Points, degree: int = 12) -> tuple[_Points, _Columns]:
    """Chebyshev nodes across the points, and each node's Lagrange polynomial at every point."""
    low, span = min(points), max(points) - min(points)
    turns = [math.pi * (2 * k + 1) / (4 * degree) for k in range(degree)]
    nodes = sorted({low + span * math.sin(turn) ** 2 for turn in turns})
    offsets = [[(point - node) / span or 1e-100 for point in points] for node in nodes]
    products = list(map(math.prod, zip(*offsets)))
    slopes = [math.prod((a - b) / span for b in nodes if b != a) for a in nodes]
    pairs = zip(offsets, slopes)
    return nodes, [[p / (o * slope) for p, o in zip(products, column)] for column, slope in pairs]


def _ratio_reach(points: _Points, weights: _Points) -> list[float]:
    """The ratio distance has no short sum, but it is smooth within an octave.

    So a dozen nodes stand in for the values of each crowded octave, to about 1e-11. Values more than
    44 octaves apart are at distance 1, to the same precision.
    """
    octaves = _grouped([math.frexp(point)[1] if point else -9999 for point in points], count())
    parts = {}
    for octave, members in octaves.items():
        own, mass = _pick(points, members), _pick(weights, members)
        nodes, basis = _interpolation(own) if len(own) > 24 else (own, [])
        parts[octave] = nodes, [_dot(mass, column) for column in basis] or mass, fsum(mass), basis
    reach: dict[int, float] = {}
    for octave, (nodes, _, _, basis) in parts.items():
        near = [part for other, part in parts.items() if abs(other - octave) <= 44]
        others, masses = [x for part in near for x in part[0]], [mass for part in near for mass in part[1]]
        far = fsum(part[2] for other, part in parts.items() if abs(other - octave) > 44)
        known = [far + _dot(masses, _ratio(repeat(node), others)) for node in nodes]
        reach.update(zip(octaves[octave], [_dot(known, row) for row in zip(*basis)] or known))
    return _pick(reach, range(len(points)))


_NOMINAL = _Metric(_unequal, _unequal_reach, ordered=False)
_SQUARED = _Metric(_squared, _squared_reach)
_METRICS = {
    "nominal": _NOMINAL,
    "ordinal": _SQUARED._replace(ranked=True),
    "interval": _SQUARED,
    "ratio": _Metric(_ratio, _ratio_reach, signed=False),
}
_WEIGHTS = {None: _NOMINAL, "linear": _Metric(_absolute, _absolute_reach), "quadratic": _SQUARED}


def _reach(metric: _Metric, weights: Mapping[float, float]) -> dict[float, float]:
    return dict(zip(weights, metric.reach(list(weights), list(weights.values()))))


def _pair_sum(metric: _Metric, weights: Mapping[float, float]) -> float:
    """The weighted distance over all ordered pairs of values."""
    masses = list(weights.values())
    return _dot(masses, metric.reach(list(weights), masses)) if len(masses) > 1 else 0.0


def _widest(metric: _Metric, values: Collection[float]) -> float:
    return metric.apart([min(values)], [max(values)])[0]


def _extremes(metric: _Metric, values: Collection[float]) -> list[float]:
    """The values that a pseudo-unit draws on: all of them if nominal, else the two ends."""
    return [min(values), max(values)] if metric.ordered else list(values)


def _split_disagreement(metric: _Metric, values: Collection[float], size: int) -> float:
    """The distance over all ordered pairs of `size` ratings dealt evenly over the extremes."""
    hands = len(_extremes(metric, values))
    each, spare = divmod(size, hands)
    alike = spare * (each + 1) ** 2 + (hands - spare) * each**2
    return (size * size - alike) * _widest(metric, values)


def _tally_values(values: Sequence[float]) -> Mapping[float, int]:
    if len(values) > 1000 and isinstance(values, bytes) and len(present := _present(values)) < 30:
        return {value: values.count(value) for value in present}
    if len(values) > 20:
        return Counter(values)
    tally: dict[float, int] = {}
    for value in values:  # for a few values, this is quicker than setting up a Counter
        tally[value] = tally.get(value, 0) + 1
    return tally


_NARROW = 8  # up to this many ratings a unit, whole columns are compared, not the ratings of each unit in turn
_FEW_VALUES, _SMALL_PANEL = 5000, 12  # with more values or raters, units are too seldom alike to be worth merging


class _Flat(NamedTuple):
    """Ratings in flat columns, unit after unit. A column may hold codes, and `raters` may be empty."""

    sizes: Sequence[int]
    values: Sequence[Any]
    raters: Sequence[int] = b""

    @staticmethod
    def of(rows: Collection[Collection[Any]]) -> _Flat:
        return _Flat(list(map(len, rows)), reduce(iadd, rows, []))

    def width(self) -> int:
        """The size of every unit, or 0 if they differ."""
        return self.sizes[0] if self.sizes and self.sizes.count(self.sizes[0]) == len(self.sizes) else 0

    def spans(self) -> list[slice]:
        ends = list(accumulate(self.sizes))
        return list(map(slice, chain([0], ends), ends))

    def rows(self) -> Iterable[Sequence[Any]]:
        """Each unit's values, in a form that can be a key."""
        if width := self.width():
            return zip(*[iter(self.values)] * width)
        values = self.values if isinstance(self.values, bytes) else tuple(self.values)
        return map(values.__getitem__, self.spans())

    def parts(self, groups: Iterable[Sequence[int]]) -> Iterator[_Flat]:
        """For each group of indexes, those units."""
        spans = [] if self.width() == 1 else self.spans()

        def part(column: Any, indexes: Sequence[int]) -> Sequence[Any]:
            if spans:
                return _concatenated(_pick(column, _pick(spans, indexes)))
            return bytes(_pick(column, indexes)) if isinstance(column, bytes) else _pick(column, indexes)

        for indexes in groups:
            raters = self.raters and part(self.raters, indexes)
            yield _Flat(_pick(self.sizes, indexes), part(self.values, indexes), raters)

    def sums(self, numbers: Sequence[int]) -> list[int]:
        """From a number for each rating, the sum for each unit."""
        return list(map(sum, _Flat(self.sizes, numbers).rows()))

    def only(self, kept: Sequence[int]) -> _Flat:
        """The same units, with the ratings that are marked 1 and not 0."""
        return _Flat(self.sums(kept), *_kept([self.values, self.raters], kept))

    def alike(self) -> tuple[Sequence[Sequence[Any]], list[int]]:
        """The distinct rows, and the index of each unit among them. Some may differ only in their order."""
        width, values = self.width(), self.values
        if not (0 < width <= _NARROW and isinstance(values, bytes) and values.isascii()):
            return _distinct(self.rows())
        columns = _sorted_across(_columns(values, width))
        padded: Any = _interleaved(columns + [bytes(len(self.sizes))] * (8 - width))
        words, indexes = _distinct(memoryview(padded).cast("Q"))  # eight bytes make one number, the quickest key
        return [word.to_bytes(8, sys.byteorder)[:width] for word in words], indexes


def _merged_rows(rows: Iterable[Iterable[Any]], indexes: list[int]) -> tuple[list[tuple[Any, ...]], list[int]]:
    """Sort each row, merge those that are then equal, and point the indexes at the merged rows."""
    merged, moves = _distinct(map(tuple, map(sorted, rows)))
    return merged, _pick(moves, indexes) if len(merged) < len(moves) else indexes


class _Block:
    """The kinds of unit that have `size` ratings, stored flat, `width` entries to a kind.

    An entry is one rating. In a table of counts it is a value with a number of `copies`. In a judge
    study each kind also has the judge's value, among the `answers`.
    """

    def __init__(
        self,
        size: int,
        kinds: Sequence[int],
        counts: Sequence[int],
        values: Sequence[float],
        raters: Sequence[int] = (),
        copies: Sequence[int] = (),
        answers: Sequence[float] = (),
        is_merged: bool = False,
    ) -> None:
        self.size, self.kinds, self.counts, self.answers = size, kinds, counts, answers
        self.values, self.raters, self.copies = values, raters, copies
        self.width = len(values) // len(kinds)
        self.units = sum(counts)
        self._is_merged = is_merged
        self._is_narrow = 1 < self.width <= _NARROW and not copies
        self._known: dict[tuple[str, _Metric], Any] = {}

    def rows(self, entries: Iterable[_Any]) -> Iterator[tuple[_Any, ...]]:
        return zip(*[iter(entries)] * self.width)

    def each(self, per_kind: Sequence[_Any]) -> Sequence[_Any]:
        """Repeat a figure of each kind for each of its entries."""
        return _interleaved([per_kind] * self.width)

    def sums(self, entries: Iterable[float]) -> list[float]:
        """Add a figure over the ratings of each kind."""
        return list(map(fsum, self.rows(map(mul, entries, self.copies) if self.copies else entries)))

    def recounted(self, counts: Sequence[int], answers: Iterable[Any] = ()) -> _Block | None:
        """The block with other counts, less the kinds whose count is 0."""
        if not any(counts):
            return None
        values, raters, copies = _kept([self.values, self.raters, self.copies], self.each(counts))
        kinds, counts, answers = _kept([self.kinds, counts, list(answers)], counts)
        return _Block(self.size, kinds, counts, values, raters, copies, answers)

    def moved(self, places: Mapping[float, float]) -> _Block:
        """The same merged block with each value in another place."""
        values = _pick(places, self.values)
        return _Block(self.size, self.kinds, self.counts, values, copies=self.copies, is_merged=True)

    @cached_property
    def _patterns(self) -> tuple[_Block, list[int]] | None:
        """Kinds that differ only in who gave which value, merged; and the pattern of each kind."""
        if self.copies or self._is_merged or _has_more_distinct(self.values, _FEW_VALUES):
            return None
        flat = _Flat([self.width] * len(self.kinds), self.values)
        domain = [] if self._is_narrow else sorted(_present(self.values))
        is_counted = 0 < 2 * len(domain) < self.width  # many raters and few values: count each value
        if is_counted:
            own: list[Any] = _pick(self.values, flat.spans())
            rows, patterns = _distinct(zip(*(map(type(own[0]).count, own, repeat(value)) for value in domain)))
        else:
            rows, patterns = _merged_rows(*flat.alike())
        answers: Sequence[float] = ()
        if self.answers:
            pairs, patterns = _distinct(zip(patterns, self.answers))
            rows, answers = [rows[row] for row, _ in pairs], [answer for _, answer in pairs]
        counts, entries = list(_totals(patterns, self.counts).values()), list(chain.from_iterable(rows))
        values, copies = (domain * len(counts), entries) if is_counted else (entries, [])
        return _Block(self.size, range(len(counts)), counts, values, (), copies, answers, is_merged=True), patterns

    @property
    def merged(self) -> _Block:
        """The same units in fewer kinds, for figures that do not ask who the raters were."""
        return self._patterns[0] if self._patterns else self

    def by_kind(self, per_pattern: list[_Any]) -> list[_Any]:
        """From a figure for each kind of `merged` to one for each kind here."""
        return _pick(per_pattern, self._patterns[1]) if self._patterns else per_pattern

    def by_entry(self, per_entry: Sequence[_Any]) -> Sequence[_Any]:
        """From a figure for each entry of `merged` to one for each entry here."""
        if not self._patterns:
            return per_entry
        shared = map(dict[_Any, _Any]().setdefault, per_entry, per_entry)  # few objects stay in the cache
        books = list(map(dict, map(zip, self.merged.rows(self.merged.values), self.merged.rows(shared))))
        return list(map(getitem, self.each(self.by_kind(books)), self.values))

    @cached_property
    def weights(self) -> Sequence[int]:
        """How many ratings each entry stands for."""
        if self.copies:
            return list(map(mul, self.each(self.counts), self.copies))
        return [1] * len(self.values) if self.units == len(self.kinds) else self.each(self.counts)

    @cached_property
    def margins(self) -> dict[float, int]:
        return _totals(self.merged.values, self.merged.weights)

    @cached_property
    def _panel(self) -> Sequence[int]:
        """The raters, if every kind has the same ones in the same order."""
        first: Any = self.raters[: self.width]
        return first if self.raters[-self.width :] == first and self.raters == first * len(self.kinds) else ()

    def by_rater(self, *figures: Sequence[Any]) -> Iterable[tuple[int, Sequence[Sequence[Any]]]]:
        """Each rater, and their share of each figure that is given for every entry."""
        if self._panel:
            return zip(self._panel, zip(*map(_columns, figures, repeat(self.width))))
        shares: dict[int, list[Any]] = {rater: [] for rater in self.givers}
        _deal(_pick(shares, self.raters), figures)
        return ((rater, _columns(share, len(figures))) for rater, share in shares.items())

    @cached_property
    def givers(self) -> Collection[int]:
        return _present(self._panel or self.raters)

    @cached_property
    def loads(self) -> dict[int, int]:
        """How many ratings each rater has here."""
        if self._panel or not self.raters:
            return dict.fromkeys(self._panel, self.units)
        return _totals(self.raters, self.weights)

    def repeats_a_rater(self) -> bool:
        if self._panel:
            return len(set(self._panel)) < self.width
        if not self._is_narrow:
            return min(map(len, map(set, self.rows(self.raters)))) < self.width
        return any(any(map(eq, left, right)) for left, right in combinations(_columns(self.raters, self.width), 2))

    def tally(self, row: int) -> Mapping[float, int]:
        """How often each value occurs in one kind."""
        entries = slice(row * self.width, (row + 1) * self.width)
        if self.copies:
            return dict(compress(zip(self.values[entries], self.copies[entries]), self.copies[entries]))
        return _tally_values(self.values[entries])

    def _once(self, name: str, metric: _Metric, compute: Callable[[], _Any]) -> _Any:
        if (name, metric) not in self._known:
            self._known[name, metric] = compute()
        known: _Any = self._known[name, metric]
        return known

    def _distances(self, metric: _Metric) -> dict[tuple[int, int], list[float]]:
        """For each two places in a narrow unit, the distance between them in every kind."""

        def compute() -> dict[tuple[int, int], list[float]]:
            columns = _columns(self.values, self.width)
            return {(i, j): metric.apart(columns[i], columns[j]) for i, j in combinations(range(self.width), 2)}

        return self._once("pairs", metric, compute)

    def gaps(self, metric: _Metric) -> list[float]:
        """Each entry's distance to the other ratings of its unit."""

        def by_column() -> list[float]:
            gaps = [0.0] * len(self.values)
            for place in range(self.width):
                gaps[place :: self.width] = _added([d for pair, d in self._distances(metric).items() if place in pair])
            return gaps

        def by_row() -> list[float]:
            if self.copies:
                return list(chain.from_iterable(map(metric.reach, self.rows(self.values), self.rows(self.copies))))
            reaches = (_reach(metric, self.tally(row)) for row in range(len(self.kinds)))
            return list(chain.from_iterable(map(_pick, reaches, self.rows(self.values))))

        return self._once("gaps", metric, by_column if self._is_narrow else by_row)

    def totals(self, metric: _Metric) -> list[float]:
        """Each kind's distance over all ordered pairs of its ratings."""

        def compute() -> list[float]:
            if not self._is_narrow:
                return self.sums(self.gaps(metric))
            return [half + half for half in _added(list(self._distances(metric).values()))]

        return self._once("totals", metric, compute)

    def disagreement(self, metric: _Metric) -> float:
        """The distance over all ordered pairs within all its units."""
        return fsum(_times(self.merged.counts, self.merged.totals(metric)))

    def pairs(self) -> dict[tuple[float, float], int]:
        """How often each ordered pair of values occurs within a unit."""
        partners: dict[float, dict[float, int]] = defaultdict(lambda: defaultdict(int))
        for row, units in enumerate(self.merged.counts):
            tally = self.merged.tally(row).items()
            for x, xs in tally:
                own, weight = partners[x], units * xs
                own[x] -= weight
                for y, ys in tally:
                    own[y] += weight * ys
        return {(x, y): number for x, own in partners.items() for y, number in own.items()}


def _blocks(flat: _Flat, counts: Sequence[int], kinds: Sequence[int] = ()) -> list[_Block]:
    """Sort kinds of unit into blocks, by size. They are numbered from 0, unless `kinds` has their numbers."""
    kinds = kinds or range(len(counts))
    if width := flat.width():
        return [_Block(width, kinds, counts, flat.values, flat.raters)]
    groups = [rows for size, rows in sorted(_grouped(flat.sizes, count()).items()) if size]
    parts = zip(groups, flat.parts(groups))
    return [
        _Block(own.sizes[0], _pick(kinds, rows), _pick(counts, rows), own.values, own.raters) for rows, own in parts
    ]


def _pairable(blocks: Iterable[_Block]) -> list[_Block]:
    return [block for block in blocks if block.size > 1]


def _rating_count(blocks: Iterable[_Block]) -> int:
    return sum(block.size * block.units for block in blocks)


def _margins(blocks: Iterable[_Block]) -> Mapping[float, int]:
    return _summed([block.margins for block in blocks])


def _workloads(blocks: Iterable[_Block]) -> Mapping[int, int]:
    """How many ratings each rater has in these blocks."""
    return _summed([block.loads for block in blocks])


def _median_size(blocks: Sequence[_Block]) -> int:
    blocks = sorted(blocks, key=lambda block: block.size)
    running = list(accumulate(block.units for block in blocks))
    return next(b.size for b, seen in zip(blocks, running) if 2 * seen >= running[-1])


def _majority(tally: Mapping[float, int]) -> float | None:
    """The one most frequent value, or None for a tie."""
    most = max(tally.values())
    leaders = [value for value, number in tally.items() if number == most]
    return leaders[0] if len(leaders) == 1 else None


class _Ratings(NamedTuple):
    """The ratings of one group, ready for any coefficient."""

    blocks: list[_Block]
    labels: Mapping[float, Any]  # the label of each value
    raters: Sequence[Any] = ()  # by code; empty when raters have no identity
    scale: Sequence[float] = ()  # every point of a declared order
    units: Sequence[Any] = ()  # names, in first-seen order; empty for a table
    kinds: Sequence[int] = ()  # the kind of each of those units; may be empty if no result names a unit

    def unit_count(self) -> int:
        return len(self.units) or sum(block.units for block in self.blocks)

    def panel(self) -> list[int]:
        """The raters who have a pairable rating."""
        return sorted(set().union(*(block.givers for block in _pairable(self.blocks))))

    def panel_size(self) -> int:
        return len(self.panel()) or max((block.size for block in self.blocks), default=0)

    def by_rater(self, raters: Iterable[int]) -> dict[int, dict[int, float]]:
        """For each of these raters, the value they gave to each kind they rated."""
        given: dict[int, dict[int, float]] = {rater: {} for rater in raters}
        for block in self.blocks:
            for entry in compress(count(), map(given.__contains__, block.raters)):
                given[block.raters[entry]][block.kinds[entry // block.width]] = block.values[entry]
        return given

    def kind_counts(self) -> dict[int, int]:
        return dict(chain.from_iterable(zip(block.kinds, block.counts) for block in self.blocks))

    def check(self) -> None:
        """Refuse ratings from which no coefficient can be computed."""
        if self.raters and len(set().union(*(block.givers for block in self.blocks))) < 2:
            raise _TooLittleData("agreement needs ratings from at least two raters")
        if sum(block.units for block in self.blocks) < 2:
            raise _TooLittleData("agreement needs at least two rated units")
        if not _pairable(self.blocks):
            raise _TooLittleData("nothing is pairable: no unit has ratings from two raters")


class _Codebook:
    """What codes mean: for each, a value (None if it is missing) or a rater. Raters may have no identity."""

    def __init__(self, values: Sequence[Any], raters: Sequence[int]) -> None:
        self.values, self.raters = values, raters
        self._is_given = [value is not None for value in values]
        numbers = values if all(self._is_given) else [value or 0 for value in values]
        fit_a_byte = len(numbers) <= 256 and set(numbers).issubset(_ALL_BYTES)
        self._numbers = list(map(int, numbers)) if fit_a_byte else numbers  # 4.0 is 4, and as that can be a byte
        self._tops = len(raters) or 1, len(values)

    def blocks(self, coded: _Flat, counts: Sequence[int]) -> list[_Block]:
        if not all(self._is_given):
            coded = coded.only(_recoded(self._is_given, coded.values))
        raters = _recoded(self.raters, coded.raters) if self.raters else b""
        return _blocks(_Flat(coded.sizes, _recoded(self._numbers, coded.values), raters), counts)

    def assemble(self, coded: _Flat) -> tuple[list[_Block], Sequence[int]]:
        """The blocks, and the kind of each unit. Units are merged where the panel is small, so many are alike."""
        units, (panel, choices) = len(coded.sizes), self._tops
        if panel * choices > _FEW_VALUES or panel > _SMALL_PANEL or len(coded.values) > _SMALL_PANEL * units:
            return self.blocks(coded, [1] * units), range(units)
        pairs = _paired(coded.raters, coded.values, self._tops) if self.raters else coded.values
        (rows, kinds), stand_ins = _Flat(coded.sizes, pairs).alike(), self._stand_ins
        rows, kinds = _merged_rows(([stand_ins[pair] for pair in row if pair in stand_ins] for row in rows), kinds)
        sizes, pairs, _ = _Flat.of(rows)
        values, raters = [pair % choices for pair in pairs], [pair // choices for pair in pairs]
        return self.blocks(_Flat(sizes, _compact(values), _compact(raters)), list(Counter(kinds).values())), kinds

    @cached_property
    def _stand_ins(self) -> dict[int, int]:
        """For each pair of codes that gives a rating, the one pair that stands for all with its meaning."""
        meanings, firsts = enumerate(product(self.raters or [0], self.values)), dict[Any, int]()
        return {cell: firsts.setdefault(meaning, cell) for cell, meaning in meanings if meaning[1] is not None}


def _counted(rows: Sequence[Sequence[int]], counts: Sequence[int], values: Sequence[float]) -> list[_Block]:
    """The blocks, from distinct rows that count the ratings of each value, and the units that have each row."""
    shapes, blocks = [(sum(row), len(row) - row.count(0)) for row in rows], []
    for (size, _), members in sorted(_grouped(shapes, count()).items()):
        if size:
            flat = list(chain.from_iterable(_pick(rows, members)))
            used, copies = list(compress(list(values) * len(members), flat)), list(filter(None, flat))
            blocks.append(_Block(size, members, _pick(counts, members), used, (), copies))
    return blocks


def _crossed(table: Sequence[Sequence[int]], values: Sequence[float]) -> list[_Block]:
    """The block of a square table of counts for two raters."""
    cells = [(x, y, n) for x, row in zip(values, table) for y, n in zip(values, row) if n]
    rows = [(x, y) for x, y, _ in cells]
    flat, counts = list(chain(*rows)), [number for _, _, number in cells]
    return [_Block(2, range(len(rows)), counts, flat, [0, 1] * len(rows))] if rows else []


# ---- Ratings given as Python values


def _python_rows(rows: Any, what: str) -> list[Any]:
    """A list of rows, from any iterable, NumPy array or DataFrame."""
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


def _is_missing(rating: Any) -> bool:
    try:
        return rating is None or bool(rating != rating) or (isinstance(rating, str) and rating in ("", "nan"))
    except TypeError:  # pandas.NA has no truth value
        return True


def _python_number(rating: Any, metric: _Metric) -> float:
    if isinstance(rating, (str, bytes)) or not hasattr(rating, "__float__"):
        raise AgreementError(f"{_quote(rating)} is not a number; pass the labels in `order`")
    if not abs(rating) <= MAX_MAGNITUDE:
        raise AgreementError(f"{_quote(rating)} is infinite or too large")
    if rating < 0 and not metric.signed:
        raise AgreementError(f"the ratio metric refuses the negative value {rating}")
    return float(rating)


def _python_values(labels: Iterable[Any], metric: _Metric, order: Sequence[Any] | None) -> dict[Any, float]:
    """The value of each label that is not missing."""
    present = [label for label in labels if not _is_missing(label)]
    if order is not None:
        if isinstance(order, (str, set, frozenset)) or not isinstance(order, Collection):
            raise _UsageError("`order` must be a list of labels, from low to high")
        positions: dict[Any, float] = dict(zip(order, count(1)))
        if len(positions) != len(order):
            raise AgreementError("`order` repeats a label")
        strangers = [label for label in present if label not in positions]
        if strangers:
            raise AgreementError(f"{_quote(strangers[0])} is not in `order`")
        return positions
    if metric.ordered:
        return {label: _python_number(label, metric) for label in present}
    if math.inf in present or -math.inf in present:
        raise AgreementError("a rating is infinite")
    try:
        present.sort()
    except TypeError:
        present.sort(key=repr)
        numbers = {f"{label:g}" for label in present if isinstance(label, (int, float))}
        for label in (label for label in present if isinstance(label, str) and label.removesuffix(".0") in numbers):
            raise AgreementError(f"{_quote(label)} occurs as text and as a number; give it one type") from None
    return dict(zip(present, count()))


def _has_nan(ratings: Sequence[Any]) -> bool:
    try:
        return any(map(ne, ratings, ratings))
    except TypeError:  # pandas.NA, which may stand beside NaNs
        return True


def _without_nan(ratings: Sequence[Any]) -> Sequence[Any]:
    """No two NaNs are equal, so each would be a label of its own. Make them None."""
    try:
        return [rating if rating == rating else None for rating in ratings]
    except TypeError:
        return [None if _is_missing(rating) else rating for rating in ratings]


class _Rows:
    """The distinct rows of a table in first-seen order, and how often each occurs."""

    def __init__(self, table: Any, what: str, in_order: bool = False) -> None:
        """With `in_order`, `kinds` has the index of each row among the distinct ones."""
        table = table.to_numpy() if hasattr(table, "to_numpy") else table
        self._tally, self._keys = Counter[Any](), list[Any]() if in_order else None
        self.distinct: list[Any]
        if type(table).__name__ == "ndarray" and table.ndim == 2 and table.size and table.dtype.kind in "biuf":
            self._add_array(table)
        else:
            self._add_rows(_python_rows(table, what), what)
        self.counts = list(self._tally.values())
        self.kinds = _pick(dict(zip(self._tally, count())), self._keys) if self._keys else []

    def _add(self, keys: Iterable[Any]) -> None:
        if self._keys is not None:
            self._keys += (keys := list(keys))
        self._tally.update(keys)

    def _add_array(self, array: Any) -> None:
        """Compare the bytes of rows, and spare a Python object for each number."""
        from struct import iter_unpack

        self._add(map(itemgetter(0), iter_unpack(f"{array.itemsize * array.shape[1]}s", array.tobytes())))
        shape = len(self._tally), array.shape[1]
        self.distinct = type(array)(shape, array.dtype, buffer=b"".join(self._tally)).tolist()  # back to numbers

    def _add_rows(self, rows: list[Any], what: str, step: int = 1000) -> None:
        if rows and isinstance(rows[0], Mapping):
            self._add(range(len(rows)))
            self.distinct = rows
            return
        has_nan = False  # only rows that are new can hold one, so those alone are searched
        for start in range(0, len(rows), step):
            part, known = map(tuple, rows[start : start + step]), len(self._tally)
            try:
                flat = _Flat.of(list(part)) if has_nan else None
                self._add(_Flat(flat.sizes, _without_nan(flat.values)).rows() if flat else part)
            except TypeError:
                raise AgreementError(f"{what} must hold single labels or numbers, not lists") from None
            if not has_nan and start + step < len(rows):
                has_nan = _has_nan(_concatenated(list(islice(reversed(self._tally), len(self._tally) - known))))
        self.distinct = list(self._tally)


def _python_ratings(units: Any, metric: _Metric, order: Sequence[Any] | None, in_order: bool = False) -> _Ratings:
    """Each unit is a sequence with a place for each rater, or a mapping from rater to rating."""
    rows, given, raters = _Rows(units, "units", in_order), _numbering(), _numbering()
    are_named = bool(rows.distinct) and isinstance(rows.distinct[0], Mapping)
    flat = _Flat.of([row.values() for row in rows.distinct] if are_named else rows.distinct)
    if are_named or not flat.width():
        givers = _pick(raters, chain.from_iterable(rows.distinct if are_named else map(range, flat.sizes)))
    else:
        givers = _pick(raters, range(flat.width())) * len(flat.sizes)
    try:
        cleaned = _without_nan(flat.values) if _has_nan(flat.values) else flat.values
        coded = _Flat(flat.sizes, _compact(_pick(given, cleaned)), _compact(givers))
    except TypeError:
        raise AgreementError("units must hold single labels or numbers, not lists") from None
    values = _python_values(given, metric, order)
    blocks = _Codebook(list(map(values.get, given)), range(len(raters))).blocks(coded, rows.counts)
    labels = {value: label for label, value in values.items()}
    names = _pick(list(units.columns), raters) if hasattr(units, "columns") else list(raters)
    return _Ratings(blocks, labels, names, [] if order is None else list(labels), range(sum(rows.counts)), rows.kinds)


def _check_counts(numbers: Iterable[Any]) -> None:
    for number in numbers:
        is_number = hasattr(number, "__float__") and not isinstance(number, (str, bytes))
        if not (is_number and 0 <= number <= MAX_COUNT and number == int(number)):
            raise AgreementError(f"a count is a whole number from 0 to {MAX_COUNT:,}, not {number!r}")


def _python_counts(rows: Sequence[Any], what: str) -> Sequence[Sequence[int]]:
    if len(set(map(len, rows))) != 1 or not rows[0] or isinstance(rows[0], Mapping):
        raise AgreementError(f"{what} must have rows of counts, all of one length")
    _check_counts(set().union(*rows))
    if not any(map(any, rows)):
        raise AgreementError(f"{what} has a total of zero")
    return [tuple(map(int, row)) for row in rows]


def _is_total(rows: Sequence[Any]) -> bool:
    return list(map(sum, zip(*rows[:-1]))) == list(rows[-1])


def _has_margins(table: Sequence[Any]) -> bool:
    return _is_total(table) and _is_total(list(zip(*table)))


def _python_table(table: Any) -> _Ratings:
    found = _Rows(table, "the table", in_order=True)
    rows = _pick(_python_counts(found.distinct, "the table"), found.kinds)
    if len(rows) != len(rows[0]):
        raise AgreementError("the table must be square")
    down, across = (list(getattr(table, side)) if hasattr(table, "columns") else [] for side in ("index", "columns"))
    if down != across and set(down) & set(across):
        raise AgreementError("the table must have the same labels down as across, in one order; reindex it")
    if down[2:] and down[-1] in ("All", "Total") and _has_margins(rows):
        rows, down, across = [row[:-1] for row in rows[:-1]], down[:-1], across[:-1]
    are_numbers = down == across and all(isinstance(label, (int, float)) and math.isfinite(label) for label in down)
    scale = down if are_numbers and len(set(down)) == len(rows) else range(len(rows))
    return _Ratings(_crossed(rows, scale), dict(zip(scale, scale)), ["rows", "columns"], scale)


def _python_matrix(ratings_matrix: Any) -> _Ratings:
    found = _Rows(ratings_matrix, "the ratings matrix")
    rows = _python_counts(found.distinct, "the ratings matrix")
    scale = range(len(rows[0]))
    return _Ratings(_counted(rows, found.counts, scale), dict(zip(scale, scale)), (), scale, range(sum(found.counts)))


# ---- Agreement as a share, which alpha and kappa both report


class _Agreement(NamedTuple):
    """The mean distance within units, and the share of each value."""

    observed: float
    shares: Mapping[float, float]


class Matrix(NamedTuple):
    """A square table with the same labels down and across."""

    labels: list[Any]
    cells: list[list[float]]


def _matrix(cells: Mapping[tuple[float, float], float], labels: Mapping[float, Any]) -> Matrix | None:
    values = sorted(set(chain(*cells)))
    if len(values) > MAX_CATEGORIES:
        return None
    return Matrix(_pick(labels, values), [[cells.get((x, y), 0) for y in values] for x in values])


def _panel_agreement(blocks: Sequence[_Block], metric: _Metric) -> _Agreement:
    """Gwet's form: distance over units with two or more ratings, shares over all rated units."""
    paired = _pairable(blocks)
    within = fsum(block.disagreement(metric) / (block.size * (block.size - 1)) for block in paired)
    rated = sum(block.units for block in blocks)
    shares = _merged([block.margins for block in blocks], [block.size * rated for block in blocks])
    return _Agreement(within / sum(block.units for block in paired), shares)


def _as_share(distance: float, metric: _Metric, scale: Collection[float]) -> float:
    """Agreement from a mean distance: 1 at no distance, 0 at the widest on the scale."""
    return 1 - distance / (_widest(metric, scale) or 1)


def _gwet(agreement: _Agreement, metric: _Metric, scale: Collection[float]) -> float | None:
    """Gwet's AC1, or AC2 under weights."""
    size = len(scale)
    if size < 2:
        return None
    mean_distance = fsum(metric.reach(list(scale), [1] * size)) / size**2
    variety = 1 - _dot(agreement.shares.values(), agreement.shares.values())
    chance = _as_share(mean_distance, metric, scale) * size / (size - 1) * variety
    return _share(_as_share(agreement.observed, metric, scale) - chance, 1 - chance)


# ==================================================================================================
# 6. Alpha
# ==================================================================================================

_PARALLEL_ENTRIES = 50_000  # below this, a second process costs more than it saves
_RERANK_BUDGET = 1_500_000  # entries visited to recompute ordinal alpha without each rater


class Category(NamedTuple):
    """A coefficient for one label against all the others."""

    label: Any
    share: float
    agreement: float | None


class RaterEffect(NamedTuple):
    rater: Any
    ratings: int
    alpha_without: float | None


class Dispute(NamedTuple):
    """A unit, the mean distance between its ratings, and how often it got each label."""

    unit: Any
    disagreement: float
    majority: Any
    ratings: dict[Any, int]


class Diagnosis(NamedTuple):
    """Why alpha is what it is. Raters and units are listed worst first."""

    categories: list[Category]
    coincidences: Matrix | None
    most_confused: tuple[Any, Any] | None
    without_rater: list[RaterEffect]
    disputed_units: list[Dispute]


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


def _mid_ranks(margins: Mapping[float, int]) -> dict[float, float]:
    values = sorted(margins)
    counts = _pick(margins, values)
    return {v: top - n / 2 for v, n, top in zip(values, counts, accumulate(counts))}


class _AlphaFit:
    """The two sums over the coincidence matrix, taken without building it."""

    def __init__(self, blocks: Sequence[_Block], metric: _Metric) -> None:
        self.metric, self.rated = metric, _pairable(blocks)
        self.blocks = [block.merged for block in self.rated]
        self.ranks = _mid_ranks(_margins(self.blocks)) if metric.ranked else {}
        if self.ranks:
            self.blocks = [block.moved(self.ranks) for block in self.blocks]
        self.margins = _margins(self.blocks)
        self.total = _rating_count(self.blocks)
        reaches = metric.reach(list(self.margins), list(self.margins.values())) if self.margins else []
        self.reach = dict(zip(self.margins, reaches))
        self.observed = fsum(block.disagreement(metric) / (block.size - 1) for block in self.blocks)
        self.expected = _dot(self.margins.values(), reaches)
        self.alpha = _alpha_of(self.total, self.observed, self.expected)

    def terms(self) -> _Terms:
        """A rating adds to the expected sum by its distance from the centre of all ratings."""
        unit = self.expected / self.total**2  # the mean distance by chance
        slope = 2 / (self.total * unit)
        lifts = self._rank_effects() if self.metric.ranked and self.observed else {}
        counts: list[int] = []
        observed: list[float] = []
        expected: list[float] = []
        for block in self.blocks:
            counts += block.counts
            observed += map(truediv, block.totals(self.metric), repeat((block.size - 1) * unit))
            own = [slope * reach - block.size for reach in block.sums(_pick(self.reach, block.values))]
            expected += map(add, own, block.sums(_pick(lifts, block.values))) if lifts else own
        size, ends = _median_size(self.blocks), _extremes(self.metric, self.margins)
        split = _split_disagreement(self.metric, ends, size) / ((size - 1) * unit)
        guards = _pseudo_units(split, [size * (slope * self.reach[end] - 1) for end in ends])
        return _Terms(counts, [observed, expected], *guards)

    def _rank_effects(self) -> dict[float, float]:
        """One more rating of a value also lifts the ranks above it, which moves both sums."""
        pulls = []
        for block in self.blocks:
            totals = block.each(block.sums(block.values))
            leads = [int(2 * (block.size * rank - total)) for rank, total in zip(block.values, totals)]  # whole
            pulls.append(_totals(block.values, list(map(mul, leads, block.weights))))
        pull = _merged(pulls, [(block.size - 1) * self.observed for block in self.blocks])
        ranks = sorted(self.margins, reverse=True)
        spread = 2 * self.total / self.expected
        slopes = [2 * (spread * self.margins[r] * (r - self.total / 2) - pull[r]) for r in ranks]
        centre = _dot(slopes, ranks) / self.total
        lifts = zip(ranks, slopes, accumulate(slopes))
        return {rank: self.total * (above - own / 2 - centre) for rank, own, above in lifts}

    def _changes(self, block: _Block) -> Sequence[float]:
        """How the observed sum would change if each entry left its unit."""
        size, totals = block.size, block.totals(self.metric)
        if size == 2:
            return block.each([-total for total in totals])
        gaps = zip(block.each([total / (size - 1) for total in totals]), block.gaps(self.metric))
        rest = size - 2.0
        return [(before - gap - gap) / rest for before, gap in gaps]  # T / (m - 1) to (T - 2 gap) / (m - 2)

    def without_each_rater(self) -> dict[int, float | None]:
        """Alpha less each rater, from what their ratings add to each sum. Distances stay fixed."""
        removed: dict[int, list[Mapping[float, int]]] = defaultdict(list)
        changes: dict[int, list[float]] = defaultdict(list)
        for rated, block in zip(self.rated, self.blocks):
            values = _pick(self.ranks, rated.values) if self.ranks else rated.values
            leaving = [values]
            if block.size == 2:  # the unit is no longer pairable, so the other rating goes too
                leaving.append(_interleaved([values[1::2], values[::2]]))
            weights = dict(rated.by_rater(rated.weights)) if rated.units > len(rated.kinds) else {}
            for rater, (own, *gone) in rated.by_rater(rated.by_entry(self._changes(block)), *leaving):
                (times,) = weights.get(rater, [()])  # empty when each kind is one unit
                changes[rater].append(_dot(own, times) if times else fsum(own))
                removed[rater] += (_totals(given, times) if times else _tally_values(given) for given in gone)
        return {rater: self._less(_summed(removed[rater]), fsum(changes[rater])) for rater in removed}

    def _less(self, removed: Mapping[float, int], change: float) -> float | None:
        reach = _dot(removed.values(), map(self.reach.__getitem__, removed))
        expected = self.expected - 2 * reach + _pair_sum(self.metric, removed)
        if expected < 1e-6 * self.expected:  # too little is left to trust the subtraction
            expected = _pair_sum(self.metric, Counter(self.margins) - Counter(removed))
        return _alpha_of(self.total - sum(removed.values()), max(self.observed + change, 0), expected)


def _alpha_of(total: int, observed: float, expected: float) -> float | None:
    return 1 - (total - 1) * observed / expected if expected > 0 else None


def _alpha_band(lower_bound: float) -> str:
    if _exact(lower_bound) >= ALPHA_LICENSED:
        return "panel-licensed"
    return "provisional" if _exact(lower_bound) >= ALPHA_PROVISIONAL else "low-agreement"


def _alpha_target(band: str) -> float:
    """The edge of the next band up."""
    return ALPHA_PROVISIONAL if band == "low-agreement" else ALPHA_LICENSED


def _alpha_fit(ratings: _Ratings, metric: str) -> _AlphaFit:
    ratings.check()
    return _AlphaFit(ratings.blocks, _METRICS[metric])


def _alpha(ratings: _Ratings, fit: _AlphaFit, metric: str, draws: _Draws, panel_floor: int) -> AlphaResult:
    agreement = _panel_agreement(ratings.blocks, _NOMINAL)
    paired, raters = sum(block.units for block in fit.blocks), ratings.panel_size()
    interval, needed, band, verdict = None, None, "undefined", "undefined"
    if fit.alpha is not None:
        interval, error = _bootstrap(fit.alpha, fit.terms(), draws)
        band = _alpha_band(interval[0])
        verdict = band if raters >= panel_floor else "below-panel-floor"
        if band != "panel-licensed":
            room = fit.alpha - _alpha_target(band)
            needed = _size_to_settle(paired, room, fit.alpha - interval[0], error)
    return AlphaResult(
        alpha=fit.alpha,
        interval=interval,
        verdict=verdict,
        band=band,
        metric=metric,
        units=ratings.unit_count(),
        pairable_units=paired,
        raters=raters,
        pairable_values=fit.total,
        observed_agreement=1 - agreement.observed,
        ac1=_gwet(agreement, _NOMINAL, ratings.scale or agreement.shares),
        units_needed=needed,
    )


def _with_percentile(result: AlphaResult, ratings: _Ratings, draws: _Draws) -> AlphaResult:
    def alpha_of(kinds: Iterable[int]) -> float | None:
        counts = Counter(kinds)
        blocks = (block.recounted(_pick(counts, block.kinds)) for block in ratings.blocks)
        return _AlphaFit(list(filter(None, blocks)), _METRICS[result.metric]).alpha

    _check_plain_size(result.units, draws)
    kinds = ratings.kinds or list(Counter(ratings.kind_counts()).elements())
    interval, dropped = _plain_bootstrap(kinds, alpha_of, draws)
    return result._replace(percentile_interval=interval, percentile_dropped=dropped)


def _recomputed_without(fit: _AlphaFit, raters: Sequence[int], few: int | None) -> dict[int, float | None]:
    """Alpha less each of these raters, from scratch. Takes them in order while the budget lasts.

    When only a `few` will be shown, a fifth of the budget is spent, or what those few need.
    """
    rows = [row for block in fit.rated for row in zip(block.rows(block.values), block.rows(block.raters))]
    counts = _concatenated([block.counts for block in fit.rated])
    patterns = [tuple(sorted(values)) for values, _ in rows]
    whole = _totals(patterns, counts)
    affordable = max(3, _RERANK_BUDGET // sum(map(len, whole)))
    chosen = raters[: min(affordable, max(few, affordable // 5)) if few else affordable]
    rated: dict[int, list[int]] = {rater: [] for rater in chosen}
    for index, (_, givers) in enumerate(rows):
        for rater in rated.keys() & givers:
            rated[rater].append(index)
    found = {}
    for rater, indexes in rated.items():
        rest = Counter(whole)
        for index in indexes:
            (values, givers), pattern = rows[index], patterns[index]
            gone = pattern.index(values[givers.index(rater)])
            rest[pattern] -= counts[index]
            rest[pattern[:gone] + pattern[gone + 1 :]] += counts[index]
        rest = +rest
        found[rater] = _AlphaFit(_blocks(_Flat.of(rest), list(rest.values())), fit.metric).alpha
    return found


def _worst_first(ratings: _Ratings, alphas: Mapping[int, float | None]) -> list[int]:
    figures = {rater: -math.inf if alpha is None else _exact(alpha) for rater, alpha in alphas.items()}
    return sorted(figures, key=lambda rater: (-figures[rater], str(ratings.raters[rater])))


def _alphas_without(ratings: _Ratings, fit: _AlphaFit, few: int | None) -> dict[int, float | None]:
    if not ratings.raters or fit.alpha is None:
        return {}
    alphas = fit.without_each_rater()
    if fit.metric.ranked and len(alphas) > 2:  # ranks move when a rater leaves, so those only set the order
        return _recomputed_without(fit, _worst_first(ratings, alphas), few)
    return alphas if len(alphas) > 2 else {}


def _unit_rows(ratings: _Ratings, metric: _Metric, most: int | None, agreed: bool) -> list[Dispute]:
    """The `most` disputed units, worst first. With `agreed`, the units without dispute follow."""
    metric = _SQUARED if metric.ranked else metric  # scale steps are easier to read than ranks
    scores: dict[int, float] = defaultdict(float)
    for block in _pairable(ratings.blocks):
        totals, pairs = block.by_kind(block.merged.totals(metric)), block.size * (block.size - 1)
        worst = compress(zip(block.kinds, totals), _is_among_highest(totals, most))
        scores.update({kind: total / pairs for kind, total in worst})
    names, kinds = ratings.units, ratings.kinds
    if not agreed:
        names, kinds = _kept([names, kinds], list(map(scores.__contains__, kinds)))
    order = sorted(range(len(kinds)), key=names.__getitem__)
    order.sort(key=_pick(scores, kinds).__getitem__, reverse=True)
    names, kinds = _pick(names, order[:most]), _pick(kinds, order[:most])
    facts: dict[int, tuple[float, Any, dict[Any, int]]] = {kind: (0.0, None, {}) for kind in set(kinds)}
    for block in ratings.blocks:
        for row in compress(count(), map(facts.__contains__, block.kinds)):
            kind, tally = block.kinds[row], block.tally(row)
            majority = _majority(tally)
            given = {ratings.labels[value]: tally[value] for value in sorted(tally)}
            facts[kind] = scores[kind], None if majority is None else ratings.labels[majority], given
    return list(map(Dispute._make, map(add, zip(names), _pick(facts, kinds))))


def _label_detail(ratings: _Ratings, fit: _AlphaFit) -> tuple[list[Category], Matrix | None, tuple[Any, Any] | None]:
    """Alpha for each label, the coincidence matrix, and its heaviest pair off the diagonal."""
    if len(fit.margins) > MAX_CATEGORIES:
        return [], None, None
    cells = _merged([block.pairs() for block in fit.rated], [block.size - 1 for block in fit.rated])
    total, labels = fit.total, ratings.labels
    categories = [
        Category(labels[value], n / total, _alpha_of(total, n - cells[value, value], n * (total - n)))
        for value, n in sorted(_margins(fit.rated).items())
    ]
    mixed = sorted((-_exact(weight), x, y) for (x, y), weight in cells.items() if x < y)
    return categories, _matrix(cells, labels), (labels[mixed[0][1]], labels[mixed[0][2]]) if mixed else None


def _diagnose(
    ratings: _Ratings, fit: _AlphaFit, result: Callable[[], AlphaResult], most: int | None, agreed: bool = False
) -> tuple[AlphaResult, Diagnosis]:
    """The result and its diagnosis. Leaving out each rater costs as much as all the rest together."""

    def rest() -> tuple[AlphaResult, Diagnosis, Mapping[int, int]]:
        diagnosis = Diagnosis(*_label_detail(ratings, fit), [], _unit_rows(ratings, fit.metric, most, agreed))
        return result(), diagnosis, _workloads(ratings.blocks)

    without = partial(_alphas_without, ratings, fit, most)
    is_large = sum(len(block.raters) for block in fit.rated) > _PARALLEL_ENTRIES
    here, alphas = _both(rest, without, "marshal" if is_large else None)
    found, diagnosis, loads = here
    effects = [RaterEffect(ratings.raters[r], loads[r], alphas[r]) for r in _worst_first(ratings, alphas)]
    return found, diagnosis._replace(without_rater=effects)


def krippendorff_alpha(
    units: Iterable[Any],
    metric: str = "nominal",
    *,
    order: Sequence[Any] | None = None,
    resamples: int = RESAMPLES,
    seed: int = SEED,
    panel_floor: int = PANEL_FLOOR,
    percentile: bool = False,
    diagnose: bool = False,
) -> AlphaResult:
    """Krippendorff's alpha with its 95% interval and verdict.

    Each unit holds a rating per rater, as a sequence or as a mapping by name, with None or NaN for
    missing. `order` lists ordered words from low to high.

    >>> krippendorff_alpha([["a", "a", "a"], ["b", "b", None]] * 50).verdict
    'panel-licensed'
    """
    draws = _checked_draws(resamples, seed)
    _check_range("panel_floor", panel_floor, 2, math.inf)
    ratings = _python_ratings(units, _choose("metric", metric, _METRICS), order, in_order=percentile or diagnose)
    fit = _alpha_fit(ratings, metric)
    compute = partial(_alpha, ratings, fit, metric, draws, panel_floor)
    result, diagnosis = _diagnose(ratings, fit, compute, None) if diagnose else (compute(), None)
    return (_with_percentile(result, ratings, draws) if percentile else result)._replace(diagnosis=diagnosis)


def alpha_estimate(
    units: Iterable[Any], metric: str = "nominal", *, order: Sequence[Any] | None = None
) -> float | None:
    """Alpha alone, with no interval. None when every rating is the same.

    >>> alpha_estimate([["a", "b"], ["b", "a"]])
    -0.5
    """
    return _alpha_fit(_python_ratings(units, _choose("metric", metric, _METRICS), order), metric).alpha


# ==================================================================================================
# 7. Kappa
# ==================================================================================================

_CrossTab = Mapping[tuple[float, float], int]  # units, by the values that two raters gave


class Kappa(NamedTuple):
    kappa: float
    observed_agreement: float
    chance_agreement: float


class PairKappa(NamedTuple):
    """Cohen's kappa for two raters, on the units both rated."""

    a: Any
    b: Any
    units: int
    kappa: float | None


class KappaResult(NamedTuple):
    """Under weights, `ac1` is Gwet's AC2."""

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


def _kappa_of(observed: float, expected: float) -> float | None:
    return 1 - observed / expected if expected > 0 else None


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


def _cross_tab(a: Mapping[int, float], b: Mapping[int, float], counts: Mapping[int, int]) -> _CrossTab:
    """The table of two raters, from the value each gave to each kind."""
    table: Mapping[tuple[float, Any], int] = _totals(zip(a.values(), map(b.get, a)), _pick(counts, a))
    return {pair: units for pair, units in table.items() if pair[1] is not None}


def _side_totals(table: _CrossTab, side: int) -> dict[float, int]:
    return _totals(map(itemgetter(side), table), list(table.values()))


class _CohenFit:
    """Kappa for two raters. With `pooled` they share their class shares, as in Fleiss's kappa."""

    def __init__(self, table: _CrossTab, metric: _Metric = _NOMINAL, pooled: bool = False) -> None:
        self.table, self.metric = table, metric
        self.units = sum(table.values())
        self.sides = _side_totals(table, 0), _side_totals(table, 1)
        self.values = sorted({*self.sides[0], *self.sides[1]})
        first, second = ([side.get(v, 0) for v in self.values] for side in self.sides)
        both = [(a + b) / 2 for a, b in zip(first, second)]
        self.shares = {value: n / self.units for value, n in zip(self.values, both)}
        self.observed = self.expected = 0.0
        if len(self.values) > 1:
            across = [metric.reach(self.values, both if pooled else side) for side in (second, first)]
            self.reach = [dict(zip(self.values, reach)) for reach in across]
            self.observed = _dot(table.values(), metric.apart(*zip(*table))) / self.units
            self.expected = _dot(both if pooled else first, across[0]) / self.units**2
        self.kappa = _kappa_of(self.observed, self.expected)

    def rating_terms(self, xs: Sequence[float], ys: Sequence[float]) -> list[list[float]]:
        """What each pair of ratings adds to the observed sum and to the expected sum."""
        observed = map(truediv, self.metric.apart(xs, ys), repeat(self.expected))
        reaches = map(add, _pick(self.reach[0], xs), _pick(self.reach[1], ys))
        return [list(observed), [reach / (self.units * self.expected) - 1 for reach in reaches]]

    def guards(self) -> tuple[list[float], list[float]]:
        ends = _extremes(self.metric, self.values)
        return _pseudo_units(_widest(self.metric, ends) / self.expected, self.rating_terms(ends, ends)[1])

    def interval(self, draws: _Draws) -> _Interval | None:
        if self.kappa is None:
            return None
        terms = _Terms(list(self.table.values()), self.rating_terms(*zip(*self.table)), *self.guards())
        return _bootstrap(self.kappa, terms, draws).interval

    def by_category(self) -> dict[float, float | None]:
        found = {}
        for value in self.values:
            a, b = (side.get(value, 0) for side in self.sides)
            by_chance = (a * (self.units - b) + b * (self.units - a)) / self.units
            found[value] = _kappa_of(a + b - 2 * self.table.get((value, value), 0), by_chance)
        return found


class _FleissFit:
    """Kappa for a panel, in Gwet's form when units have unequal numbers of ratings."""

    def __init__(self, blocks: Sequence[_Block], metric: _Metric = _NOMINAL) -> None:
        self.blocks, self.metric = blocks, metric
        self.units = sum(block.units for block in _pairable(blocks))
        self.observed, self.shares = _panel_agreement(blocks, metric)
        self.expected = _pair_sum(metric, self.shares)
        self.kappa = _kappa_of(self.observed, self.expected)

    def interval(self, draws: _Draws) -> _Interval | None:
        if self.kappa is None:
            return None
        reach = _reach(self.metric, self.shares)
        offset = {value: 2 * distance / self.expected - 1 for value, distance in reach.items()}
        counts: list[int] = []
        columns: list[list[float]] = [[], [], [], []]
        for block in (block.merged for block in self.blocks):
            pairs = block.size * (block.size - 1) * self.expected or 1
            counts += block.counts
            columns[0] += map(truediv, block.totals(self.metric), repeat(pairs))
            columns[1] += map(truediv, block.sums(_pick(offset, block.values)), repeat(block.size))
            columns[2] += [block.size > 1] * len(block.kinds)
            columns[3] += [1] * len(block.kinds)
        size = _median_size(_pairable(self.blocks))
        split = _split_disagreement(self.metric, offset, size) / (size * (size - 1) * self.expected)
        worst, best = _pseudo_units(split, _pick(offset, _extremes(self.metric, offset)))
        terms = _Terms(counts, columns, [*worst, 1, 1], [*best, 1, 1])
        return _bootstrap(self.kappa, terms, draws, self._statistic).interval

    @staticmethod
    def _statistic(sums: _Columns) -> list[float]:
        """The observed sum is a mean over pairable units, the expected sum over all of them."""
        observed, expected, pairable, rated = sums
        return _one_minus_ratio([list(map(mul, observed, rated)), list(map(mul, expected, pairable))])

    def by_category(self) -> dict[float, float | None]:
        paired = _pairable(self.blocks)
        divisors = [block.size * (block.size - 1) * self.units for block in paired]
        cells = _merged([block.pairs() for block in paired], divisors)
        mixed = _grouped((x for x, _ in cells), (p * (x != y) for (x, y), p in cells.items()))
        shares = sorted(self.shares.items())
        return {v: _kappa_of(fsum(mixed[v]), p * (1 - p)) if v in mixed else None for v, p in shares}


def _pair_kappas(
    given: Mapping[Any, Mapping[int, float]], counts: Mapping[int, int], metric: _Metric
) -> list[PairKappa]:
    """Cohen's kappa for each pair of raters who share a unit, lowest first."""
    pairs = []
    for a, b in combinations(given, 2):
        fit = _CohenFit(_cross_tab(given[a], given[b], counts), metric)
        if fit.units:
            pairs.append(PairKappa(a, b, fit.units, fit.kappa))
    return sorted(pairs, key=lambda pair: math.inf if pair.kappa is None else _exact(pair.kappa))


def _kappa_fit(ratings: _Ratings, metric: _Metric) -> _CohenFit | _FleissFit:
    panel = ratings.panel()
    if len(panel) != 2:
        return _FleissFit(ratings.blocks, metric)
    first, second = ratings.by_rater(panel).values()
    return _CohenFit(_cross_tab(first, second, ratings.kind_counts()), metric)


def _kappa(ratings: _Ratings, weights: str | None, draws: _Draws) -> KappaResult:
    ratings.check()
    metric = _WEIGHTS[weights]
    fit = _kappa_fit(ratings, metric)
    scale = ratings.scale or fit.shares
    by_category = fit.by_category() if len(fit.shares) <= MAX_CATEGORIES else {}
    pairs = []
    if isinstance(fit, _FleissFit) and ratings.raters:
        loads = _workloads(_pairable(ratings.blocks))
        busiest = sorted(loads, key=lambda rater: (-loads[rater], rater))[:MAX_PAIRED_RATERS]
        given = {ratings.raters[r]: column for r, column in ratings.by_rater(sorted(busiest)).items()}
        pairs = _pair_kappas(given, ratings.kind_counts(), metric)
    return KappaResult(
        method="cohen" if isinstance(fit, _CohenFit) else "fleiss",
        kappa=fit.kappa,
        interval=fit.interval(draws),
        verdict=_kappa_band(fit.kappa),
        landis_koch=_landis_koch(fit.kappa),
        observed_agreement=_as_share(fit.observed, metric, scale),
        chance_agreement=_as_share(fit.expected, metric, scale),
        ac1=_gwet(_Agreement(fit.observed, fit.shares), metric, scale),
        weights=weights,
        units=ratings.unit_count(),
        pairable_units=fit.units,
        raters=ratings.panel_size(),
        categories=[Category(ratings.labels[v], fit.shares[v], k) for v, k in by_category.items()],
        table=_matrix(fit.table, ratings.labels) if isinstance(fit, _CohenFit) else None,
        pairs=pairs,
    )


def kappa_study(
    units: Iterable[Any] | None = None,
    *,
    table: Iterable[Any] | None = None,
    ratings_matrix: Iterable[Any] | None = None,
    weights: str | None = None,
    order: Sequence[Any] | None = None,
    resamples: int = RESAMPLES,
    seed: int = SEED,
) -> KappaResult:
    """Cohen's or Fleiss's kappa with its interval, verdict and details.

    Give `units` as for `krippendorff_alpha`, or counts as for `cohen_kappa` or `fleiss_kappa`.

    >>> kappa_study(table=[[24, 3], [5, 8]]).verdict
    'marginal'
    """
    metric = _choose("weights", weights, _WEIGHTS)
    if sum(given is not None for given in (units, table, ratings_matrix)) != 1:
        raise _UsageError("give one of units, table and ratings_matrix")
    if units is not None:
        ratings = _python_ratings(units, metric, order)
    elif order is not None:
        raise _UsageError("counts are ordered by position, so `order` does not apply")
    else:
        ratings = _python_matrix(ratings_matrix) if table is None else _python_table(table)
    return _kappa(ratings, weights, _checked_draws(resamples, seed))


def _bare_kappa(ratings: _Ratings, weights: str | None) -> Kappa:
    metric = _choose("weights", weights, _WEIGHTS)
    fit = _kappa_fit(ratings, metric)
    if fit.kappa is None:
        raise AgreementError("kappa is undefined: chance agreement is 1")
    return Kappa(fit.kappa, *(_as_share(d, metric, ratings.scale) for d in (fit.observed, fit.expected)))


def percent_agreement(table: Iterable[Any]) -> float:
    """The share, from 0 to 1, of a square table of counts that lies on its diagonal.

    >>> percent_agreement([[24, 3], [5, 8]])
    0.8
    """
    (block,) = _python_table(table).blocks
    return (block.units - block.disagreement(_NOMINAL) / 2) / block.units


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
    if sum(block.units for block in _pairable(ratings.blocks)) < len(ratings.units):
        raise AgreementError("every row of the ratings matrix needs at least two ratings")
    return _bare_kappa(ratings, weights)


def kappa_verdict(kappa: float) -> str:
    """`good` from 0.75, `marginal` from 0.40, else `poor`."""
    is_number = hasattr(kappa, "__float__") and not hasattr(kappa, "__len__")
    _check_range("kappa", _exact(float(kappa)) if is_number else kappa, -1, 1)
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


# ==================================================================================================
# 8. Gage and judge studies
# ==================================================================================================
# Both hold raters against a truth: the standard, or the human majority. A table has the rater's
# value first and the truth second.


class ClassRates(NamedTuple):
    label: Any
    truths: int
    precision: float | None
    recall: float | None


def _rate(table: _CrossTab, truths: Collection[float], answers: Collection[float]) -> float | None:
    """Among the decisions whose truth is in `truths`, the share that gave one of `answers`."""
    decisions = [(answer, n) for (answer, truth), n in table.items() if truth in truths]
    return _share(sum(n for answer, n in decisions if answer in answers), sum(n for _, n in decisions))


def _class_rates(fit: _CohenFit, labels: Mapping[float, Any]) -> list[ClassRates]:
    flipped = {(truth, answer): number for (answer, truth), number in fit.table.items()}
    return [
        ClassRates(labels[v], fit.sides[1].get(v, 0), _rate(flipped, [v], [v]), _rate(fit.table, [v], [v]))
        for v in (fit.values if len(fit.values) <= MAX_CATEGORIES else [])
    ]


# ---- Gage

_GRADES = ("poor", "marginal", "undefined", "good")  # worst first
_PASS_WORDS = ("pass", "passed", "accept", "accepted", "good", "ok", "go")


class GageLimits(NamedTuple):
    """The inclusive limits for `good` and for `marginal`, as shares."""

    effectiveness: tuple[float, float] = (0.90, 0.80)
    miss_rate: tuple[float, float] = (0.02, 0.05)
    false_alarm_rate: tuple[float, float] = (0.05, 0.10)


class Match(NamedTuple):
    """One table of an attribute agreement study. `interval` is that of matched / parts."""

    matched: int
    parts: int
    interval: _Interval
    kappa: float | None
    kappa_interval: _Interval | None


class Appraiser(NamedTuple):
    within: Match | None
    vs_standard: Match | None = None
    cohen_vs_standard: float | None = None
    effectiveness: float | None = None
    correct_decisions: float | None = None
    miss_rate: float | None = None
    false_alarm_rate: float | None = None
    table: Matrix | None = None


class AppraiserPair(NamedTuple):
    """An AIAG cross-tab: two appraisers, trial against trial, stacked, with Cohen's kappa."""

    a: Any
    b: Any
    decisions: int
    kappa: float | None
    table: Matrix | None


class Grade(NamedTuple):
    """One figure that bears on the verdict. `appraiser` is None for a figure of all of them."""

    grade: str
    appraiser: Any
    measure: str
    value: float | None


class Misjudged(NamedTuple):
    """Without a standard, `wrong` counts the ratings outside the part's most frequent one."""

    part: Any
    standard: Any
    wrong: int
    ratings: int


class GageResult(NamedTuple):
    """`causes` are the figures whose grade is the verdict, unless that is `good`."""

    verdict: str
    causes: list[Grade]
    grades: list[Grade]
    parts: int
    good: Any
    appraisers: dict[Any, Appraiser]
    between: Match | None
    all_vs_standard: Match | None
    pairs: list[AppraiserPair]
    misjudged: list[Misjudged]


class _Study(NamedTuple):
    """A gage study by kind of part."""

    trials: dict[Any, dict[Any, dict[int, float]]]  # by appraiser, then trial, then kind
    given: dict[int, list[float]]  # every value that each kind got
    standard: dict[int, float]
    counts: Mapping[int, int]
    labels: Mapping[float, Any]
    parts: Sequence[Any]
    kinds: Sequence[int]

    def columns(self) -> list[dict[int, float]]:
        return [column for trials in self.trials.values() for column in trials.values()]

    def decisions(self) -> int:
        return sum(map(mul, map(len, self.given.values()), _pick(self.counts, self.given)))


_Decision = tuple[Any, Any, Any, Any]  # appraiser, trial, standard, value; None where not given


def _study(
    rows: Iterable[Sequence[int]], decisions: Mapping[int, _Decision], labels: Mapping[float, Any], parts: Sequence[Any]
) -> _Study:
    """Each row indexes the decisions on one part. Trials without a name are numbered as they come."""
    (as_written, kinds), numbering, order = _distinct(rows), _numbering(), _numbering()
    appraiser_of = {code: order[appraiser] for code, (appraiser, *_) in decisions.items()}.__getitem__
    kinds = _pick([numbering[tuple(sorted(row, key=appraiser_of))] for row in as_written], kinds)
    trials: dict[Any, dict[Any, dict[int, float]]] = defaultdict(lambda: defaultdict(dict))
    given: dict[int, list[float]] = defaultdict(list)
    standard: dict[int, float] = {}
    for kind, row in enumerate(numbering):
        last, turn = order, 0
        for appraiser, trial, truth, value in map(decisions.__getitem__, row):
            last, turn = appraiser, turn + 1 if appraiser == last else 1
            if truth is not None and standard.setdefault(kind, truth) != truth:
                raise _PartError(kinds.index(kind), parts, "has more than one standard")
            if value is not None:
                column = trials[appraiser][trial or turn]
                if kind in column:
                    raise _PartError(kinds.index(kind), parts, f"is rated twice by {appraiser} in trial {trial}")
                column[kind] = value
                given[kind].append(value)
    ordered = {appraiser: dict(trials[appraiser]) for appraiser in sorted(trials, key=str)}
    return _Study(ordered, dict(given), standard, Counter(kinds), labels, parts, kinds)


class _PartError(AgreementError):
    """A fault in one part, whose lines the reader can name."""

    def __init__(self, index: int, parts: Sequence[Any], fault: str) -> None:
        super().__init__(f"part {_quote(parts[index])} {fault}")
        self.index = index


def _by_kind(columns: Collection[Mapping[int, float]]) -> dict[int, list[float]]:
    return _grouped(chain(*columns), chain(*(column.values() for column in columns)))


def _mutual_match(study: _Study, given: Mapping[int, list[float]], draws: _Draws) -> Match | None:
    """How far the values given to each kind agree with each other."""
    patterns = _totals(map(tuple, map(sorted, given.values())), _pick(study.counts, given))
    parts = sum(number for row, number in patterns.items() if len(row) > 1)
    if not parts:
        return None
    matched = sum(n for row, n in patterns.items() if len(row) > 1 and row[0] == row[-1])
    fit = _FleissFit(_blocks(_Flat.of(patterns), list(patterns.values())))
    return Match(matched, parts, _exact_interval(matched, parts), fit.kappa, fit.interval(draws))


def _standard_match(study: _Study, columns: Collection[Mapping[int, float]], draws: _Draws) -> Match | None:
    """How far these trials agree with the standard."""
    columns = [column for column in columns if not column.keys().isdisjoint(study.standard)]
    judged = set().union(*columns) & study.standard.keys()
    if not judged:
        return None
    wrong = {k for column in columns for k, v in column.items() if study.standard.get(k, v) != v}
    parts, matched = (sum(_pick(study.counts, kinds)) for kinds in (judged, judged - wrong))
    return Match(matched, parts, _exact_interval(matched, parts), *_mean_kappa(study, columns, draws))


def _mean_kappa(
    study: _Study, columns: Collection[Mapping[int, float]], draws: _Draws
) -> tuple[float | None, _Interval | None]:
    """The two-rater Fleiss kappa of each trial with the standard, averaged.

    To first order a mean of ratios is one ratio, with each denominator weighted by its own ratio.
    """
    fits = [_CohenFit(_cross_tab(c, study.standard, study.counts), pooled=True) for c in columns]
    defined = [(column, fit, fit.kappa) for column, fit in zip(columns, fits) if fit.kappa is not None]
    if not defined:
        return None, None
    kappa = _mean([own for _, _, own in defined])
    observed, expected, guards = [], [], []
    for column, fit, own in defined:
        kinds = list(column.keys() & study.standard.keys())
        top, bottom = fit.rating_terms(_pick(column, kinds), _pick(study.standard, kinds))
        weight = ((1 - own) / (1 - kappa) if kappa < 1 else 1) / fit.units
        observed.append(dict(zip(kinds, map(truediv, top, repeat(fit.units)))))
        expected.append(dict(zip(kinds, map(mul, bottom, repeat(weight)))))
        guards.append([(odds, offset * weight * fit.units) for odds, offset in fit.guards()])
    tops, bottoms = _by_kind(observed), _by_kind(expected)
    counts = _pick(study.counts, tops)
    worst, best = ([fsum(terms) / sum(counts) for terms in zip(*unit)] for unit in zip(*guards))
    sums = [list(map(fsum, side.values())) for side in (tops, bottoms)]
    return kappa, _bootstrap(kappa, _Terms(counts, sums, worst, best), draws).interval


def _appraiser(study: _Study, columns: Collection[Mapping[int, float]], good: float | None, draws: _Draws) -> Appraiser:
    within = _mutual_match(study, _by_kind(columns), draws) if len(columns) > 1 else None
    match = _standard_match(study, columns, draws) if study.standard else None
    if match is None:
        return Appraiser(within)
    fit = _CohenFit(_summed([_cross_tab(column, study.standard, study.counts) for column in columns]))
    others = set(fit.values) - {good}
    return Appraiser(
        within=within,
        vs_standard=match,
        cohen_vs_standard=fit.kappa,
        effectiveness=match.matched / match.parts,
        correct_decisions=1 - fit.observed,
        miss_rate=None if good is None else _rate(fit.table, others, [good]),
        false_alarm_rate=None if good is None else _rate(fit.table, [good], others),
        table=_matrix(fit.table, study.labels),
    )


def _appraiser_pairs(study: _Study) -> list[AppraiserPair]:
    pairs = []
    busiest = sorted(study.trials, key=lambda name: -sum(_pick(study.counts, chain(*study.trials[name].values()))))
    chosen = set(busiest[:MAX_PAIRED_RATERS])
    for (a, left), (b, right) in combinations((item for item in study.trials.items() if item[0] in chosen), 2):
        fit = _CohenFit(_summed([_cross_tab(left[t], right[t], study.counts) for t in left.keys() & right.keys()]))
        if fit.units:
            pairs.append(AppraiserPair(a, b, fit.units, fit.kappa, _matrix(fit.table, study.labels)))
    return pairs


def _misjudged(study: _Study, most: int | None) -> list[Misjudged]:
    facts = {}
    for kind, values in study.given.items():
        truth = study.standard.get(kind)
        right = max(_tally_values(values).values()) if truth is None else values.count(truth)
        if right < len(values):
            facts[kind] = None if truth is None else study.labels[truth], len(values) - right, len(values)
    worst = set(compress(facts, _is_among_highest([wrong for _, wrong, _ in facts.values()], most)))
    parts = compress(zip(study.parts, study.kinds), map(worst.__contains__, study.kinds))
    ordered = sorted(parts, key=lambda part: (-facts[part[1]][1], str(part[0]).zfill(12)))
    return [Misjudged(part, *facts[kind]) for part, kind in ordered[:most]]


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


def _passing_value(study: _Study, good: float | None) -> float | None:
    """The value that passes a part, unless the standard has more than two."""
    truths = sorted(set(study.standard.values()))
    names = _listing(_pick(study.labels, truths)) or "none"
    if good is not None:
        if not 1 <= len(truths) <= 2 or len({good, *truths}) > 2:
            raise _UsageError(f"--good must name one of the two values of a standard; it has: {names}")
        return good
    plain = [value for value in truths if str(study.labels[value]).strip().lower() in _PASS_WORDS]
    if len(truths) == 2 and len(plain) != 1:
        raise AgreementError(f"which value passes a part? Name it with --good; the standard has: {names}")
    return plain[0] if plain and len(truths) <= 2 else None


def _gage(study: _Study, good: float | None, limits: GageLimits, draws: _Draws, most_parts: int | None) -> GageResult:
    parts = sum(_pick(study.counts, study.given))
    if parts < 2:
        raise _TooLittleData("a gage study needs at least two rated parts")
    good = _passing_value(study, good)
    appraisers = {a: _appraiser(study, trials.values(), good, draws) for a, trials in study.trials.items()}
    between = _mutual_match(study, study.given, draws) if len(appraisers) > 1 else None
    overall = _standard_match(study, study.columns(), draws) if study.standard else None
    grades, tables = [], [(None, "between", between), (None, "all_vs_standard", overall)]
    for name, appraiser in appraisers.items():
        tables += [(name, "within", appraiser.within), (name, "vs_standard", appraiser.vs_standard)]
        for measure in limits._fields[: 1 if good is None else 3] if appraiser.vs_standard else ():
            rate = getattr(appraiser, measure)
            grades.append(Grade(_rate_grade(measure, rate, limits), name, measure, rate))
    grades += [Grade(_kappa_band(m.kappa), name, table, m.kappa) for name, table, m in tables if m]
    if not grades:
        raise _TooLittleData("nothing is pairable: a study needs a standard, a second trial or a second rater")
    verdict = min((grade.grade for grade in grades), key=_GRADES.index)
    return GageResult(
        verdict=verdict,
        causes=[grade for grade in grades if grade.grade == verdict != "good"],
        grades=grades,
        parts=parts,
        good=None if good is None else study.labels[good],
        appraisers=appraisers,
        between=between,
        all_vs_standard=overall,
        pairs=_appraiser_pairs(study),
        misjudged=_misjudged(study, most_parts),
    )


def gage_study(
    decisions: Iterable[Any],
    standard: Mapping[Any, Any] | None = None,
    *,
    good: Any = None,
    limits: GageLimits | None = None,
    resamples: int = RESAMPLES,
    seed: int = SEED,
) -> GageResult:
    """An attribute agreement study from (part, appraiser, value) rows; repeats are further trials.

    `standard` maps a part to its true value, and `good` is the value that passes.

    >>> rows = [(part, "A", "pass") for part in (1, 2, 3, 4)]
    >>> gage_study(rows, {1: "pass", 2: "pass", 3: "pass", 4: "fail"}).appraisers["A"].miss_rate
    1.0
    """
    limits, truths = limits or GageLimits(), {} if standard is None else standard
    _check_limits(limits)
    cells, parts = _numbering(), defaultdict(list)
    rows = _python_rows(decisions, "decisions")
    try:
        for part, appraiser, label in map(itemgetter(slice(None)), rows):
            parts[part].append(cells[appraiser, truths.get(part), label])
    except (TypeError, AttributeError, KeyError) as error:
        raise AgreementError(f"give rows of part, appraiser and label, and a mapping ({error})") from None
    values = _python_values({label for cell in cells for label in cell[1:]}, _NOMINAL, None)
    coded = {code: (name, None, values.get(truth), values.get(label)) for (name, truth, label), code in cells.items()}
    labels = {value: label for label, value in values.items()}
    study = _study(map(tuple, parts.values()), coded, labels, list(parts))
    if len(truths) and not study.standard:
        raise AgreementError("the standard gives a value for none of these parts")
    passing = None if good is None else _choose("good", good, values)
    return _gage(study, passing, limits, _checked_draws(resamples, seed), None)


# ---- Judge

_CONSTANT_BUDGET = 200_000  # entries visited in the search for the best constant answer


class HumanTest(NamedTuple):
    """The judge against one human. `advantage` is the share of units where it is level or ahead."""

    rater: Any
    units: int
    advantage: float
    p: float
    rejected: bool


class AltTest(NamedTuple):
    """The alternative annotator test. Its figures are None when no human has enough units."""

    winning_rate: float | None
    advantage_probability: float | None
    humans: list[HumanTest]
    constant: Any = None
    constant_winning_rate: float | None = None
    constant_advantage_probability: float | None = None


class JudgeResult(NamedTuple):
    """`off_scale`: most of the judge's labels are ones that no human gave, so exact matches say nothing."""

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
    off_scale: bool = False


class _JudgeRules(NamedTuple):
    metric: str
    weights: str | None
    epsilon: float
    alpha_target: float
    kappa_target: float
    draws: _Draws

    def scale(self) -> _Metric:
        """The stricter of the two metrics, which says how labels must be read."""
        metric = _choose("metric", self.metric, _METRICS)
        weights = _choose("weights", self.weights, _WEIGHTS)
        return metric if metric.ordered else weights

    def check(self) -> None:
        for name in ("epsilon", "alpha_target", "kappa_target"):
            _check_range(name, getattr(self, name), 0, 1)


def _judge_verdict(alpha: _Interval | None, kappa: _Interval | None, baseline: bool, rules: _JudgeRules) -> str:
    if alpha and _exact(alpha[1]) <= rules.alpha_target:
        return "humans-disagree"
    if kappa and _exact(kappa[1]) <= rules.kappa_target:
        return "not-valid"
    humans_agree = _exact(alpha[0]) > rules.alpha_target if alpha else not baseline
    return "valid" if humans_agree and kappa and _exact(kappa[0]) > rules.kappa_target else "cannot-tell"


def _without_raters(ratings: _Ratings, raters: Collection[int]) -> _Ratings:
    """The same kinds of unit, less these raters' ratings."""
    blocks, is_kept = ratings.blocks, [rater not in raters for rater in range(len(ratings.raters))]
    columns = zip(*(([b.size] * len(b.kinds), b.values, b.raters, b.counts, list(b.kinds)) for b in blocks))
    sizes, values, givers, counts, kinds = map(_concatenated, columns) if blocks else [b""] * 5
    return ratings._replace(blocks=_blocks(_Flat(sizes, values, givers).only(_recoded(is_kept, givers)), counts, kinds))


def _majorities(ratings: _Ratings) -> dict[int, float]:
    """The majority value of each kind that has one."""
    found: dict[int, float | None] = {}
    for block in ratings.blocks:
        tallies = map(block.merged.tally, range(len(block.merged.kinds)))
        found.update(zip(block.kinds, block.by_kind(list(map(_majority, tallies)))))
    return {kind: value for kind, value in found.items() if value is not None}


def _kappa_difference(sums: _Columns) -> list[float]:
    return list(map(sub, _one_minus_ratio(sums[:2]), _one_minus_ratio(sums[2:])))


def _gap(blocks: Sequence[_Block], metric: _Metric, draws: _Draws) -> tuple[float | None, _Interval | None]:
    """Judge-to-human kappa minus human-to-human kappa."""
    humans = _AlphaFit(blocks, metric)
    judge = _CohenFit(_summed([_totals(zip(b.each(b.answers), b.values), b.weights) for b in humans.blocks]), metric)
    among_humans = _kappa_of(humans.total * humans.observed, humans.expected)
    if judge.kappa is None or among_humans is None:
        return None, None
    columns: list[list[float]] = [[], []]
    for block in humans.blocks:
        for column, entries in zip(columns, judge.rating_terms(block.each(block.answers), block.values)):
            column += block.sums(entries)
    terms, size = humans.terms(), _median_size(blocks)
    (odds, offset), _ = judge.guards()
    minority = size - math.ceil(size / len(_extremes(metric, humans.margins)))
    opposing = [size * odds, size * offset, 0, terms.worst[1]]  # the judge against unanimous humans
    siding = [minority * odds, size * offset, *terms.worst]  # the judge with the majority of split humans
    gap = judge.kappa - among_humans
    terms = _Terms(terms.counts, [*columns, *terms.columns], opposing, siding)
    return gap, _bootstrap(gap, terms, draws, _kappa_difference, limit=2).interval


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


def _human_leads(block: _Block, answers: Sequence[float], metric: _Metric) -> list[int]:
    """For each entry: +1, 0 or -1 as that human is nearer to the other humans than the judge, or not."""
    apart = metric.apart(block.each(answers), block.values)
    totals = block.each(block.sums(apart))
    margins = zip(map(sub, map(sub, totals, apart), block.gaps(metric)), totals)
    return [(lead > 1e-10 * total) - (lead < -1e-10 * total) for lead, total in margins]


def _alt_test(humans: _Ratings, metric: _Metric, epsilon: float, constant: float | None = None) -> AltTest:
    """Calderon, Reichart and Dror (2025): is the judge as close to the other humans as each human?"""
    leads: Counter[tuple[int, int]] = Counter()
    for block in humans.blocks:
        answers = block.merged.answers if constant is None else [constant] * len(block.merged.kinds)
        leads.update(
            _totals(zip(block.raters, block.by_entry(_human_leads(block.merged, answers, metric))), block.weights)
        )
    tests = []
    for rater, name in enumerate(humans.raters):
        behind, level, ahead = (leads[rater, lead] for lead in (-1, 0, 1))
        units = behind + level + ahead
        if units >= ALT_TEST_UNITS:
            tests.append((name, units, 1 - ahead / units, _alt_p(ahead, behind, units, epsilon)))
    if not tests:
        return AltTest(None, None, [])
    cutoff = _yekutieli_cutoff([p for *_, p in tests])
    rows = [HumanTest(*test, test[-1] <= cutoff) for test in tests]
    return AltTest(_mean([row.rejected for row in rows]), _mean([row.advantage for row in rows]), rows)


def _with_constant(test: AltTest, humans: _Ratings, metric: _Metric, epsilon: float) -> AltTest:
    """Add the best constant answer. The most central values are tried, while the budget lasts."""
    reach = _reach(metric, _margins(humans.blocks))
    tries = max(1, _CONSTANT_BUDGET // sum(len(block.values) for block in humans.blocks))
    results = {
        value: _alt_test(humans, metric, epsilon, value)[:2]
        for value in sorted(reach, key=lambda value: (reach[value], value))[: min(tries, MAX_CATEGORIES)]
    }
    best = max(results, key=results.__getitem__)
    return AltTest(*test[:3], humans.labels[best], *results[best])


def _against_panel(
    humans: _Ratings, given: Mapping[int, float], rules: _JudgeRules
) -> tuple[float | None, _Interval | None, AltTest | None]:
    """The gap and the alternative annotator test, on units with the judge and two or more humans."""
    judged = (
        block.recounted(list(map(mul, block.counts, map(given.__contains__, block.kinds))), map(given.get, block.kinds))
        for block in _pairable(humans.blocks)
    )
    blocks = list(filter(None, judged))
    if not blocks:
        return None, None, None
    panel = humans._replace(blocks=blocks)
    metric = _SQUARED if _METRICS[rules.metric].ordered else _NOMINAL
    test = _alt_test(panel, metric, rules.epsilon)
    if test.humans:
        test = _with_constant(test, panel, metric, rules.epsilon)
    return *_gap(blocks, _WEIGHTS[rules.weights], rules.draws), test


def _is_off_scale(judged: Mapping[float, int], humans: _Ratings) -> bool:
    """As with True against 1, or 3.2 against 3. A few labels of its own, such as "unsure", are the judge's failing."""
    foreign = _pick(judged, judged.keys() - _margins(humans.blocks).keys())
    return len(foreign) == len(judged) > 1 or (len(foreign) > 10 and 2 * sum(foreign) > sum(judged.values()))


def _judge(ratings: _Ratings, judges: Sequence[int], rules: _JudgeRules) -> list[JudgeResult]:
    humans = _without_raters(ratings, set(judges))
    panel = _workloads(humans.blocks)
    if not panel:
        raise _TooLittleData("no human rater is left beside the judges")
    ratings.check()
    fit = _AlphaFit(humans.blocks, _METRICS[rules.metric])
    alpha_interval = None if fit.alpha is None else _bootstrap(fit.alpha, fit.terms(), rules.draws).interval
    majorities, counts = _majorities(humans), humans.kind_counts()
    results = []
    for given in ratings.by_rater(judges).values():
        judged = {kind: given[kind] for kind in given.keys() & majorities.keys()}
        versus = _CohenFit(_cross_tab(judged, majorities, counts), _WEIGHTS[rules.weights])
        interval = versus.interval(rules.draws)
        unjudged = sum(_pick(counts, counts.keys() - given.keys()))
        gap, gap_interval, alt_test = _against_panel(humans, given, rules)
        off_scale = not rules.weights and _is_off_scale(versus.sides[0], humans)
        result = JudgeResult(
            verdict=_judge_verdict(alpha_interval, None if off_scale else interval, bool(fit.blocks), rules),
            humans=len(panel),
            human_alpha=fit.alpha,
            human_alpha_interval=alpha_interval,
            kappa=versus.kappa,
            interval=interval,
            landis_koch=_landis_koch(versus.kappa),
            agreement_rate=_share(sum(n for (x, y), n in versus.table.items() if x == y), versus.units),
            compared=versus.units,
            ties=sum(counts.values()) - unjudged - versus.units,
            unjudged=unjudged,
            gap=gap,
            gap_interval=gap_interval,
            alt_test=alt_test,
            confusion=_matrix(versus.table, ratings.labels),
            classes=_class_rates(versus, ratings.labels),
            off_scale=off_scale,
        )
        results.append(result)
    if all(result.compared + result.ties < 2 for result in results):
        raise _TooLittleData("fewer than two units have both a judge's rating and a human's")
    return results


def judge_study(
    units: Iterable[Any],
    judge: Any,
    metric: str = "nominal",
    *,
    weights: str | None = None,
    order: Sequence[Any] | None = None,
    epsilon: float = ALT_TEST_EPSILON,
    alpha_target: float = ALPHA_PROVISIONAL,
    kappa_target: float = JUDGE_KAPPA,
    resamples: int = RESAMPLES,
    seed: int = SEED,
) -> JudgeResult:
    """Whether one rater, the judge, can stand in for the others.

    `units` is as for `krippendorff_alpha`. `judge` is that rater's position, key or column name.

    >>> judge_study([["a", "a", "a"], ["b", "b", "a"]] * 50, judge=2).verdict
    'not-valid'
    """
    rules = _JudgeRules(metric, weights, epsilon, alpha_target, kappa_target, _checked_draws(resamples, seed))
    rules.check()
    ratings = _python_ratings(units, rules.scale(), order)
    return _judge(ratings, [_choose("judge", judge, dict(zip(ratings.raters, count())))], rules)[0]


# ==================================================================================================
# 9. Paired runs
# ==================================================================================================
# A run is a list of scores from 0 to 1, with None where it has none. All runs of a comparison list
# the same items in the same order.

_Scores = Sequence[Any]  # `bytes` if all are 0 or 1
_ScorePairs = Mapping[tuple[Any, Any], int]  # how many items have each pair of scores
_GUARD_SQUARES = 4.0  # two pseudo-differences of +1 and two of -1, in the variance only


class Flips(NamedTuple):
    """From run `a` to run `b` of one system."""

    a: Any
    b: Any
    matched: int
    right_to_wrong: int
    wrong_to_right: int
    net: int
    share: float | None


class FlippingItem(NamedTuple):
    id: Any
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


class Comparison(NamedTuple):
    """A minus B. `a_only` and `b_only` count the items that only that side got right."""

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
    percentile_interval: _Interval | None = None


def mcnemar_exact(b: int, c: int) -> float:
    """The exact two-sided McNemar p value, from the two discordant counts.

    >>> mcnemar_exact(8, 3)
    0.2265625
    """
    _check_counts([b, c])
    fewer, total = int(min(b, c)), int(b) + int(c)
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


def _comparison_verdict(interval: _Interval, p: float, matched: int, one_sided: int, margin: float) -> tuple[str, str]:
    low, high = map(_exact, interval)
    excludes_zero, significant = low > 0 or high < 0, p < SIGNIFICANCE
    if excludes_zero and significant:
        return "ABOVE" if low > 0 else "BELOW", "the interval excludes 0 and p is below 0.05"
    if excludes_zero or significant:
        return "CANNOT_TELL", "the interval and the test disagree"
    if low < -margin or high > margin:
        return "CANNOT_TELL", "the interval holds 0 but reaches past the margin"
    if matched < CONSISTENT_ITEMS:
        return "CANNOT_TELL", f"fewer than {CONSISTENT_ITEMS} items match"
    if _exact(one_sided / (matched + one_sided)) > margin:
        return "CANNOT_TELL", "the share of items scored on one side only exceeds the margin"
    return "CONSISTENT", "the interval lies within the margin"


def _items_needed(size: int, difference: float, interval: _Interval, error: float, margin: float) -> int | None:
    """The size at which the interval would leave 0 or fit the margin, whichever comes first."""
    below, above = difference - interval[0], interval[1] - difference
    inner, outer = (below, above) if difference > 0 else (above, below)
    to_differ = _size_to_settle(size, abs(difference), inner, error)
    to_agree = _size_to_settle(size, margin - abs(difference), outer, error)
    return min(filter(None, [to_differ, to_agree]), default=None)


def _matched(cells: _ScorePairs) -> _ScorePairs:
    return {pair: number for pair, number in cells.items() if number and None not in pair}


def _differences(cells: _ScorePairs) -> dict[float, int]:
    paired = _matched(cells)
    return _totals([a - b for a, b in paired], list(paired.values()))


def _matched_scores(cells: _ScorePairs) -> list[float]:
    """The score of each side on the items that both scored."""
    paired = _matched(cells)
    return [_dot(side, paired.values()) / sum(paired.values()) for side in zip(*paired)]


def _compare(cells: _ScorePairs, single: bool, margin: float) -> Comparison | None:
    """Compare from the number of items with each pair of scores. `single`: one run on each side."""
    differences = _differences(cells)
    size = sum(differences.values())
    if not size:
        return None
    one_sided = sum(number for (a, b), number in cells.items() if (a is None) != (b is None))
    mean = _dot(differences, differences.values()) / size
    squares = _dot(differences.values(), _squared(differences, repeat(mean)))
    a_only = b_only = None
    if single and set(chain(*cells)) <= {0, 1, None}:
        method, a_only, b_only = "mcnemar", differences.get(1, 0), differences.get(-1, 0)
        p = mcnemar_exact(a_only, b_only)
        interval = -_tango_upper(b_only, a_only, size), _tango_upper(a_only, b_only, size)
    else:
        method, freedom = "paired-t", max(size - 1, 1)
        guarded = sqrt((squares + _GUARD_SQUARES) / (freedom * size))
        p = 2 * _t_cdf(-abs(mean) / guarded, freedom)
        interval = max(mean - _t95(freedom) * guarded, -1), min(mean + _t95(freedom) * guarded, 1)
    verdict, reason = _comparison_verdict(interval, p, size, one_sided, margin)
    needed = None
    if verdict == "CANNOT_TELL" and "one side" not in reason:
        needed = _items_needed(size, mean, interval, sqrt(squares) / size, margin)
        needed = needed and max(needed, CONSISTENT_ITEMS)
    return Comparison(verdict, reason, method, size, one_sided, mean, interval, p, a_only, b_only, needed)


def _with_plain_interval(comparison: Comparison, cells: _ScorePairs, draws: _Draws) -> Comparison:
    _check_plain_size(comparison.matched, draws)
    items = sorted(Counter(_differences(cells)).elements())
    interval, _ = _plain_bootstrap(items, lambda drawn: fsum(drawn) / len(items), draws)
    return comparison._replace(percentile_interval=interval)


def _scored(scores: Iterable[float | None]) -> list[float]:
    return [score for score in scores if score is not None]


def _mean_score(scores: Sequence[Any]) -> float | None:
    try:
        return _share(fsum(scores), len(scores))
    except TypeError:  # some are None
        return _mean_score(_scored(scores))


class _System:
    """The aligned runs of one system."""

    def __init__(self, runs: Sequence[_Scores]) -> None:
        self.runs = runs
        self.outcomes: list[bytes] = []  # a byte per item: 0 if unscored, 1 if wrong, 2 if right (above 0.5)
        self.is_binary = len(runs) == 1
        for run in runs:
            scores, codes = ([0, 1], run) if isinstance(run, bytes) else _distinct(run)
            outcomes = [0 if score is None else 1 + (score > 0.5) for score in scores]
            self.outcomes.append(bytes(_recoded(outcomes, codes)))
            self.is_binary &= set(scores) <= {None, 0, 1}

    @cached_property
    def scores(self) -> list[float | None]:
        return list(map(_mean_score, self.runs))

    @cached_property
    def item_means(self) -> _Scores:
        if len(self.runs) == 1:
            return self.runs[0]
        if any(0 in outcomes for outcomes in self.outcomes):
            return list(map(lru_cache(maxsize=4096)(_mean_score), zip(*self.runs)))
        return list(map(truediv, _added(self.runs), repeat(len(self.runs))))


def _outcome_cells(a: bytes, b: bytes) -> dict[tuple[Any, Any], int]:
    """The items with each pair of outcomes."""
    both, scores = _paired(a, b, (3, 3)), (None, 0, 1)
    return {(scores[code // 3], scores[code % 3]): both.count(code) for code in range(1, 9)}


def _score_pairs(a: _System, b: _System) -> _ScorePairs:
    if a.is_binary and b.is_binary:
        return _outcome_cells(a.outcomes[0], b.outcomes[0])
    return Counter(zip(a.item_means, b.item_means))


def _flips(a: Any, b: Any, cells: _ScorePairs) -> Flips:
    lost, gained = cells[1, 0], cells[0, 1]
    matched = lost + gained + cells[0, 0] + cells[1, 1]
    return Flips(a, b, matched, lost, gained, gained - lost, _share(lost + gained, matched))


def _flipping_items(ids: Sequence[Any], outcomes: Sequence[bytes], most: int | None) -> list[FlippingItem]:
    """The items that some runs got right and others wrong, the most evenly split first."""

    def times(code: int) -> bytes:  # MAX_RUNS keeps each item's total within its byte
        is_code = bytes(byte == code for byte in range(256))
        total = sum(int.from_bytes(run.translate(is_code), "big") for run in outcomes)
        return total.to_bytes(len(ids), "big")

    right, wrong = times(2), times(1)
    splits = list(map(mul, right, wrong))
    found = list(compress(count(), _is_among_highest(splits, most)))
    found.sort(key=lambda index: (-splits[index], str(ids[index])))
    return [FlippingItem(ids[index], right[index], wrong[index]) for index in found[:most]]


def _stability_verdict(deviation: float, shares: Iterable[float | None], margin: float) -> str:
    calm = all(share is not None and _exact(share) <= margin for share in shares)
    return "stable" if calm and _exact(deviation) < STABLE_DEVIATION else "unstable"


def _stability(
    names: Sequence[Any], ids: Sequence[Any], system: _System, margin: float, most_items: int | None
) -> Stability:
    scores = _scored(system.scores)
    if len(scores) < 2:
        return Stability("undefined", _mean_score(scores), _mean_score(scores), None, [], [])
    mean = _mean(scores)
    deviation = sqrt(fsum(_squared(scores, repeat(mean))) / (len(scores) - 1))
    pairs = combinations(zip(names, system.outcomes), 2)
    flips = [_flips(a, b, _outcome_cells(left, right)) for (a, left), (b, right) in pairs]
    verdict = _stability_verdict(deviation, [flip.share for flip in flips], margin)
    longest = max(len(run) - run.count(0) for run in system.outcomes)
    if verdict == "stable" and 2 * min(flip.matched for flip in flips) < longest:
        verdict = "CANNOT_TELL"  # as with two shards of one run
    items = _flipping_items(ids, system.outcomes, most_items)
    return Stability(verdict, _mean_score(system.item_means), mean, deviation, flips, items)


def _align(runs: Sequence[tuple[list[Any], _Scores]]) -> tuple[list[Any], list[_Scores]]:
    """From each run's ids and scores: every id, and each run's scores in that order."""
    ids = runs[0][0]
    if all(own == ids for own, _ in runs[1:]):
        return ids, [scores for _, scores in runs]
    ids = list(dict.fromkeys(chain.from_iterable(own for own, _ in runs)))
    return ids, [list(map(dict(zip(own, scores)).get, ids)) for own, scores in runs]


def _check_margin(margin: float) -> None:
    if not (isinstance(margin, (int, float)) and 0 < margin < 1):
        raise _UsageError(f"the margin is a share between 0 and 1 (0.02 is two points), not {margin}")


def _python_scores(given: list[Any]) -> _Scores:
    with suppress(TypeError, ValueError):  # unless they are all right or wrong
        if _present(marks := bytes(given)) <= {0, 1}:
            return marks
    try:
        distinct, codes = _distinct(given)
        if not all(_is_missing(score) or 0 <= score <= 1 for score in distinct):
            raise AgreementError("a score must lie from 0 to 1")
        return _pick([None if _is_missing(score) else float(score) for score in distinct], codes)
    except TypeError:
        raise AgreementError("a score must be a number, a boolean or None") from None


def _is_keyed_series(run: Any) -> bool:
    return type(run).__name__ == "Series" and hasattr(run, "index") and run.index.is_unique


def _python_runs(runs: Iterable[Mapping[Any, Any]]) -> list[tuple[list[Any], _Scores]]:
    listed: list[Any] = [runs] if hasattr(runs, "items") else _python_rows(runs, "runs")
    listed = [run.to_dict() if _is_keyed_series(run) else run for run in listed]
    if not 0 < len(listed) <= MAX_RUNS or not all(isinstance(run, Mapping) for run in listed):
        raise AgreementError(f"give 1 to {MAX_RUNS} runs, each a mapping or Series from distinct items to scores")
    return [(list(run), _python_scores(list(run.values()))) for run in listed]


def compare_runs(a: Iterable[Any], b: Iterable[Any], *, margin: float = MARGIN) -> Comparison:
    """Whether system A differs from B. Each is a run, or a list of runs.

    A run, which may be a pandas Series, maps each item to a score from 0 to 1, a boolean, or None.

    >>> compare_runs({i: True for i in range(30)}, {i: i >= 10 for i in range(30)}).verdict
    'ABOVE'
    """
    _check_margin(margin)
    first, second = _python_runs(a), _python_runs(b)
    _, runs = _align(first + second)
    cells = _score_pairs(_System(runs[: len(first)]), _System(runs[len(first) :]))
    comparison = _compare(cells, len(runs) == 2, margin)
    if comparison is None:
        raise AgreementError("no item is scored on both sides")
    return comparison


def run_stability(runs: Iterable[Any], *, margin: float = MARGIN) -> Stability:
    """How much two or more runs of one system flip. Runs are as for `compare_runs`.

    >>> run_stability([{"x": 1, "y": 0}, {"x": 0, "y": 1}]).verdict
    'unstable'
    """
    _check_margin(margin)
    ids, scores = _align(_python_runs(runs))
    stability = _stability(range(len(scores)), ids, _System(scores), margin, None)
    if not stability.flips or not all(flip.matched for flip in stability.flips):
        raise AgreementError("stability needs two or more runs that score the same items")
    return stability


# ==================================================================================================
# 10. Reading files
# ==================================================================================================
# Files are read in chunks of whole lines and handled a column at a time. Line numbers for faults
# found late come from reading the file again, so that the first reading need not keep them.

_CHUNK = 2**15
_SEPARATORS = "\t;,"  # in order of preference when several fit equally well
_SPACES = " \t\n\r\x0b\x0c\x1c\x1d\x1e\x1f"
_INVISIBLE = dict.fromkeys([0, 0xAD, 0x200B, 0x200E, 0x200F, 0x2060, 0xFEFF])


def _normalise(text: str) -> str:
    """Trim, and give one spelling to text that looks the same."""
    if text.isascii():
        return text.strip()
    from unicodedata import normalize

    return normalize("NFKC", text.translate(_INVISIBLE)).strip()


def _fold(text: str) -> str:
    return " ".join(_normalise(text).casefold().split())


def _id_name(key: Any) -> str:
    """A compound key as one text, for display only."""
    return " / ".join(map(str, filter(None, key))) if isinstance(key, tuple) else str(key)


def _is_tidy(text: str) -> bool:
    """Whether `_normalise` would leave every piece of this text alone."""
    return text.isascii() and not any(space in text for space in _SPACES)


class _Source:
    """An input that can be read more than once. A pipe is first copied to a temporary file."""

    def __init__(self, path: str, encoding: str = "utf-8-sig") -> None:
        self.path, self.encoding = path, encoding
        self.name = "standard input" if path == "-" else path
        self._copy: IO[bytes] | None = None
        self.heading: dict[str, Any] = {}  # what a log says of itself, beside its records
        if os.path.isdir(path):
            raise _UsageError(f"{path} is a folder; name a file in it")
        self.is_pipe = path == "-" or not os.path.isfile(path)
        if self.is_pipe:
            self._copy = self._spool()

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

    def size(self) -> int:
        with self.stored() as stream:
            return os.fstat(stream.fileno()).st_size

    def start(self) -> bytes:
        with self._unzipped() as stream:
            return bytes(stream.read(8))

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
        if self.start()[:4] in (b"PK\x03\x04", b"\xd0\xcf\x11\xe0"):
            self.fail("this is a spreadsheet workbook (such as .xlsx) or an archive; save it as CSV")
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


_PARALLEL_BYTES = 2 * 2**20  # below this, a second process costs more than it saves


def _worth_two_cores(sources: Sequence[_Source]) -> bool:
    """Pipes are never shared, since their copy has only one position."""
    return not any(source.is_pipe for source in sources) and sum(map(_Source.size, sources)) >= _PARALLEL_BYTES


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
    """Streams the records of one JSON array, or of the `samples` or `results` array of one object."""

    def __init__(self, source: _Source, stream: IO[str]) -> None:
        import json

        self.source, self.stream = source, stream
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
        has_samples, heading = False, self.source.heading
        for _ in self._members("{}"):
            key = self._value()
            self._take(":")
            if key == "samples" and self._peek() == "[":
                has_samples = True
                yield from self._array()
            elif key in ("status", "eval", "results"):
                heading[key] = self._value()
            else:
                self._value()
        if not has_samples and isinstance(results := heading.get("results"), list):
            yield _objects(self.source, [0] * len(results), results)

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


def _json_records(source: _Source, head: str) -> Iterator[_Records]:
    """The records of JSON Lines, a JSON array or an Inspect log, in batches that are never empty."""
    is_one_line = source.path.lower().endswith(".json") and "\n" not in head.strip()
    is_wrapped = is_one_line and re.search(r'"(samples|results)": ?\[\{', head)
    if is_wrapped or re.match(r'\s*(\[|\{ *\n|\{\s*"version": ?\d+,\s*"status")', head):
        with source.text() as stream:
            yield from filter(itemgetter(1), _JsonDocument(source, stream).records())
    else:
        yield from filter(itemgetter(1), _json_lines(source))


def _as_text(value: Any) -> str:
    if isinstance(value, str) or value is None:
        return value or ""
    import json

    with suppress(TypeError):
        return json.dumps(value, ensure_ascii=False, sort_keys=True)
    return "" if _is_missing(value) else str(value)  # such as NumPy's numbers, from the library


# ---- Tables


class _Batch(NamedTuple):
    """Some rows of a table, by column. `tidy` promises that no cell needs `_normalise`."""

    lines: Sequence[int]
    columns: Sequence[Sequence[str]]
    tidy: bool = False


class _Grid:
    """A table in memory: from JSON, or turned on its side, or loaded to see what it holds."""

    def __init__(self, source: _Source, header: list[str], batch: _Batch, separator: str = "") -> None:
        self.source, self.header, self.separator = source, header, separator
        self.lines, self.columns, self.tidy = batch

    def batches(self) -> Iterator[_Batch]:
        yield _Batch(self.lines, self.columns, self.tidy)

    def load(self, indexes: Iterable[int] | None = None) -> _Grid:
        return self


def _json_cell(value: Any) -> str:
    """A list or an object is marked with a NUL, so that it cannot pass for a label."""
    if isinstance(value, (list, dict)):
        return "\0" + _as_text(value)
    return _as_text(int(value) if isinstance(value, float) and value.is_integer() else value)


def _json_grid(source: _Source, head: str) -> _Grid:
    """JSON records as a table whose columns are their keys."""
    lines: list[int] = []
    columns: dict[str, list[str]] = {}
    spellings: dict[str, str] = {}
    for numbers, records in _json_records(source, head):
        for key in dict.fromkeys(chain.from_iterable(records)):
            if key not in columns:
                columns[key] = [""] * len(lines)
        if len(columns) * (len(lines) + len(numbers)) > MAX_TEXT:
            source.fail(f"the records make a table of more than {MAX_TEXT:,} cells")
        for key, column in columns.items():
            values = list(map(dict.get, records, repeat(key)))
            kinds = set(map(type, values))
            texts: list[Any] = list(map(str, values)) if kinds == {int} else values
            if kinds not in ({int}, {str}):
                texts = ["" if value is None else _json_cell(value) for value in values]
            column += map(spellings.setdefault, texts, texts)
        lines += numbers
    return _Grid(source, list(columns), _Batch(lines, list(columns.values())))


def _csv_reader(text: str, separator: str, strict: bool = True, more: Iterable[str] = ()) -> Any:
    """Parses the text, and then `more` lines."""
    import csv

    csv.field_size_limit(MAX_TEXT)
    lines, is_spaced = chain(io.StringIO(text), more), separator + ' "' in text
    return csv.reader(lines, delimiter=separator, strict=strict, skipinitialspace=is_spaced)


def _sample_rows(head: str, separator: str) -> list[tuple[int, list[str]]]:
    """The first rows that are not empty, each with the number of lines before it."""
    reader, rows, before = _csv_reader(head.replace("\0", ""), separator, strict=False), [], 0
    for row in reader:
        if any(map(str.strip, row)):
            rows.append((before, row))
            if len(rows) == 100:
                break
        before = reader.line_num
    return rows


def _is_well_quoted(head: str, separator: str, rows: int) -> bool:
    import csv

    with suppress(csv.Error):
        deque(islice(_csv_reader(head, separator), rows), maxlen=0)
        return True
    return False


def _find_separator(head: str) -> str:
    """The one that puts most lines in rows of one width. Broken quotes halve a separator's share.

    Lines are counted, not rows: under a wrong separator, each line of a quoted cell passes for a row.
    """

    def share(separator: str) -> float:
        rows = [row for _, row in _sample_rows(head, separator)]
        rows = rows[:-1] if rows[1:] and len(head) > _CHUNK else rows  # the last may be cut
        lines = _totals(map(len, rows), [1 + "".join(row).count("\n") for row in rows])
        usual = max((number / sum(lines.values()) for width, number in lines.items() if width > 1), default=0)
        return usual if not usual or _is_well_quoted(head.replace("\0", ""), separator, len(rows)) else usual / 2

    return max(_SEPARATORS, key=share)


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
        if filled[later] <= filled[index] or known(rows[later]) <= known(rows[index]):
            return False
        body = [row for row in rows[later + 1 : later + 20] if row != rows[later]]
        return bool(body) and _looks_like_names(rows[later]) and 2 * sum(map(bool, map(known, body))) < len(body)

    for index, row in enumerate(rows[:-1]):
        is_title = filled[index] < 2 <= usual or (filled[index] == 2 and _reach_of(row) < usual)
        is_title = is_title and not (_reach_of(row) == usual == 2 and known(row) and _starts_data(rows[index + 1 :]))
        if not (is_title or any(outranks(later, index) for later in range(index + 1, min(index + 6, len(rows))))):
            return index
    return len(rows) - 1 if known(rows[-1]) else 0


class _Csv:
    """A delimited file. It finds the separator and the header, and checks the width of each row."""

    def __init__(
        self, source: _Source, head: str, known: Callable[[Sequence[str]], int], has_header: bool = True
    ) -> None:
        self.source = source
        told = re.match(r'"?sep=([^\n"\w ])"?[,;\t]*\n', head, re.IGNORECASE)
        head = "\n" + head[told.end() :] if told else head
        self.separator = told[1] if told else _find_separator(head)
        sample = _sample_rows(head, self.separator)
        if not sample:
            raise _TooLittleData(f"{source.name} is empty")
        rows = [row for _, row in sample]
        first_wide = next((i for i, row in enumerate(rows) if len(row) > 1), 0)
        index = _header_index(rows, known) if has_header else first_wide
        self.titles = [before + 1 for before, _ in sample[:index]]
        self._skipped, self._has_header = sample[index][0], has_header
        first = self._rows(self._body(), self._skipped + 1)[1][0] if len(sample) == index + 1 else rows[index]
        self.header = list(map(_normalise, first)) if has_header else [str(n + 1) for n in range(len(first))]
        self._least_width = _reach_of(first) if has_header else len(first)

    def _body(self) -> Iterator[str]:
        """The text from the header on."""
        chunks, skip = self.source.chunks(), self._skipped
        for chunk in chunks:
            *skipped, rest = chunk.split("\n", skip)
            skip -= len(skipped)
            if rest:
                yield rest.replace("\0", "")

    def _rows(self, chunks: Iterator[str], first: int) -> tuple[Sequence[int], list[list[str]]]:
        """Parse the next chunk, and as many more as a quoted cell runs into.

        Gives the first line of each row and of what follows, and the rows.
        """
        import csv

        text = next(chunks)
        with suppress(csv.Error):
            rows = list(reader := _csv_reader(text, self.separator))
            if reader.line_num == len(rows):
                return range(first, first + len(rows) + 1), rows
        lines, rows, taken = [first], [], text.count("\n")

        def take(chunk: str) -> Iterable[str]:
            nonlocal taken
            taken += chunk.count("\n")
            return io.StringIO(chunk)

        reader = _csv_reader(text, self.separator, more=chain.from_iterable(map(take, chunks)))
        try:
            while reader.line_num < taken:
                rows.append(next(reader))
                lines.append(first + reader.line_num)
        except csv.Error as error:
            size = f", or the cell is past the limit of {MAX_TEXT:,} characters" if "limit" in str(error) else ""
            way = 'Close it, and write a quote inside a cell as ""'
            self.source.fail(f"a quote is not closed where its cell ends{size}. {way}", lines[-1])
        self._check_stray_quotes(lines, rows)
        return lines, rows

    def _held_cells(self, row: Sequence[str]) -> list[tuple[int, str]]:
        """If each line of a row has a whole row's width: the cells that its quoted cell would hold, by column."""
        lines, width = self.separator.join(row).split("\n"), len(row)
        if len(lines) < 2 or any(line.count(self.separator) != width - 1 for line in lines):
            return []
        column = next(index for index, cell in enumerate(row) if "\n" in cell)
        if len(lines) == 2 and self.separator != "\t" and row[column][0] != "\n":  # prose may fit by chance
            return []
        pieces = enumerate(row[column].replace("\n", self.separator).split(self.separator), column)
        return [(index % width, cell) for index, cell in pieces if index % width != column and cell]

    def _check_stray_quotes(self, lines: Sequence[int], rows: Sequence[Sequence[str]]) -> None:
        """Refuse whole rows between two stray quotes, such as ditto marks. Their cells also occur in other rows."""
        known: set[tuple[int, str]] = set()
        for row, line, end in zip(rows, lines, lines[1:]):
            if end > line + 1 and len(held := self._held_cells(row)) > 1:
                known = known or set(chain.from_iterable(map(enumerate, rows)))
                if 2 * sum(map(known.__contains__, held)) >= len(held):
                    cause = f"quotes here and on line {end - 1} make one cell of the rows between"
                    self.source.fail(f'{cause}. Remove them, or write each as "" inside a quoted cell', line)

    def _plain_rows(self, chunk: str) -> int:
        """The number of rows, if each is a whole line and quotes only ever wrap a cell that needs none; else 0.

        The skeleton is what remains without the text: the separators, line ends and quotes.
        """
        row = f"{self.separator * (len(self.header) - 1)}\n".encode()
        others = _ALL_BYTES.translate(None, f'{self.separator}\n"'.encode())
        skeleton = chunk.encode(errors="replace").translate(None, others)
        bare = skeleton.replace(b'""', b"") if '"' in chunk else skeleton
        rows, pairs = len(bare) // len(row), (len(skeleton) - len(bare)) // 2
        if pairs:  # each pair lies within one cell, and must also begin and end it
            text = "\n" + chunk.replace(self.separator, "\n")
            if not text.count('\n"') == pairs == text.count('"\n'):
                return 0
        return rows if bare == row * rows and self.separator.isascii() else 0

    def _split(self, chunk: str, first: int) -> _Batch | None:
        """The quick way, for plain rows that each start with text."""
        rows = self._plain_rows(chunk)
        if not rows:
            return None
        text = chunk[:-1].replace("\n", self.separator)
        if '"' in text:
            text = text.encode(errors="surrogatepass").translate(None, b'"').decode(errors="surrogatepass")
        columns, tidy = _columns(text.split(self.separator), len(self.header)), _is_tidy(text)
        is_filled = all(columns[0] if tidy else map(str.strip, columns[0]))
        return _Batch(range(first, first + rows), columns, tidy) if is_filled else None

    def _fitted(self, lines: Sequence[int], rows: list[list[str]]) -> _Batch:
        """Drop empty rows, and forgive empty cells beyond the named columns."""
        width = len(self.header)
        if set(map(len, rows)) == {width}:
            cells = list(chain.from_iterable(rows))
            if all(map(str.strip, cells[::width])):
                return _Batch(lines[: len(rows)], _columns(cells, width))
        filled = list(map(str.strip, map("".join, rows)))
        lines, rows = list(compress(lines, filled)), list(compress(rows, filled))
        for line, row in compress(zip(lines, rows), map(width.__ne__, map(len, rows))):
            if len(row) < self._least_width or _reach_of(row) > width:
                self.source.fail(
                    f"the row has {_plural(len(row), 'cell')} where the header has {width}. Keep a "
                    "separator for each empty cell, and put quotes around a cell that holds one",
                    line,
                )
            row[:] = (row + [""] * width)[:width]
        return _Batch(lines, list(zip(*rows)))

    def batches(self, start: float = 0, stop: float = math.inf) -> Iterator[_Batch]:
        """The rows below the header, from the chunks numbered `start` up to `stop`."""
        chunks, first, skip = self._body(), self._skipped + 1, int(self._has_header)
        for number, chunk in enumerate(chunks):
            if number >= stop:
                return
            if number < start:
                is_plain = '"' not in chunk or self._plain_rows(chunk)
                first = first + chunk.count("\n") if is_plain else self._rows(chain([chunk], chunks), first)[0][-1]
                skip = 0
                continue
            batch = self._split(chunk, first)
            if batch:
                first += len(batch.lines)
            else:
                lines, rows = self._rows(chain([chunk], chunks), first)
                batch, first = self._fitted(lines, rows), lines[-1]
            if skip:
                batch, skip = _Batch(batch.lines[1:], [c[1:] for c in batch.columns], batch.tidy), 0
            if batch.lines:
                yield batch

    def load(self, indexes: Iterable[int] | None = None) -> _Grid:
        """Read these columns, or all of them, into memory."""
        from array import array

        lines, tidy = array("q"), True
        columns: list[list[str]] = [[] for _ in self.header]
        wanted = set(range(len(columns)) if indexes is None else indexes)
        for batch in self.batches():
            lines.extend(batch.lines)
            tidy &= batch.tidy
            for index in wanted:
                cells = batch.columns[index]
                is_shared = len("".join(cells[:20])) <= 20  # Python keeps one copy of each character
                columns[index] += cells if is_shared else map(dict[str, str]().setdefault, cells, cells)
        return _Grid(self.source, self.header, _Batch(lines, columns, tidy), self.separator)


def _header_word(name: str) -> str:
    """A column name without case, punctuation, plural or a suffix such as `id`."""
    words = re.sub(r"[\W_]+", "", _fold(name))
    return re.sub(r"(?<=...)s?(ids?|names?|numbers?|no|nr)$|s$", "", words)


def _column_index(table: _Csv | _Grid, flag: str, name: str) -> int:
    """The one column with this name: as typed if there is one, else in any letter case."""
    found = [i for i, own in enumerate(table.header) if own == name]
    found = found or [i for i, own in enumerate(table.header) if _fold(own) == _fold(name)]
    if not found:
        columns = _listing(table.header, 30)
        raise _UsageError(f"{flag}: {table.source.name} has no column {_quote(name)}. Its columns are: {columns}")
    if len(found) > 1:
        table.source.fail(f"{len(found)} columns are named {_quote(name)}; rename all but one")
    return found[0]


def _split_list(text: str) -> list[str]:
    """The items of a flag's comma-separated list. An item that holds a comma goes in quotes."""
    line = text.replace("\n", " ").replace("\r", " ").replace("\0", "")
    return [item.strip() for item in next(_csv_reader(line, ",", strict=False), [])]


# ==================================================================================================
# 11. Reading ratings
# ==================================================================================================
# Three steps: find the layout and make a plan; gather each unit's cells; turn spellings into values.

_LAYOUTS = ("table", "long", "raters-in-rows", "wide", "counts")
_MISSING = "NA,N/A,#N/A,<NA>,NaN,NULL"
_ROLE_WORDS = {
    "rater": "rater coder annotator appraiser inspector operator worker observer",
    "unit": "unit item id part sample subject patient case document question",
    "value": "value label rating score result assessment answer code",
    "standard": "standard knownstandard reference ref master",
    "trial": "trial run repeat replicate",
}
_ROLES = {word: role for role, words in _ROLE_WORDS.items() for word in words.split()}
_ROW_NUMBER_WORDS = ("", "no", "nr", "index", "row", "unnamed0")
_TOTAL_WORDS = ("total", "grandtotal", "sum", "all", "gesamt", "summe", "totale", "totaal", "suma")
_SUMMARY_WORDS = "total grandtotal sum mean average avg median sd stdev majority consensus agree agreement"
_TRUTH_WORDS = "gold goldlabel goldstandard truth groundtruth truelabel standard reference expected answerkey"
_OUTCOME_WORDS = "true actual known std attribute final mode adjudicated resolved reconciled agreed match correct diff"
_COUNT_WORDS = "count freq frequency"
_ASIDE_WORDS = "note comment remark text final confidence batch date time timestamp duration year age sex condition"
_PERSON_WORDS = _ROLE_WORDS["rater"] + " judge reviewer expert grader marker assessor evaluator labeler labeller reader"
_RESPONDENT_WORDS = "name respondent participant user timestamp email emailaddress"  # of a survey's first columns
_NUMBER_MARKS = {**_INVISIBLE, **str.maketrans("\u2212\uff0d\uff0e,", "--..")}  # typeset and full-width forms
_TOTALS_ROW = "this looks like a row of totals. Remove it; or if it is none, pass --layout {}"
_FOOT_ROWS = 8  # the last rows of a sheet, where totals and means stand
_SHEET_ERRORS = ("#div/0!", "#ref!", "#value!", "#name?", "#num!", "#null!", "#spill!")


class _ReadOptions(NamedTuple):
    """How to read ratings. Fields that name columns hold a flag's text."""

    layout: str | None = None
    unit: str | None = None
    rater: str | None = None
    value: str | None = None
    raters: str | None = None
    by: str | None = None
    trial: str | None = None
    standard: str | None = None
    no_header: bool = False
    no_rater: bool = False
    missing: str = _MISSING
    exact: bool = False
    order: str | None = None
    duplicates: str | None = None
    decimal: str | None = None
    judge: str | None = None
    percentile: bool = False  # which draws units in their first-seen order
    metric: _Metric = _NOMINAL
    gage: bool = False

    def missing_words(self) -> set[str]:
        return {"", *map(_fold, _split_list(self.missing))}


class _Feed(NamedTuple):
    """A column of ratings. Each tag (rater, then trial and standard) is a column or a fixed text."""

    tags: tuple[int | str, ...]
    value: int


class _Plan(NamedTuple):
    """Where the ratings are. Each entry of `feeds` gives a result of its own."""

    table: _Csv | _Grid
    layout: str
    by: list[int]
    unit: list[int]  # empty when each row is a unit without a name
    feeds: dict[str | None, list[_Feed]]
    account: str  # the layout, in words
    anonymous: bool = False


def _is_one_of(name: str, words: str) -> bool:
    word = _header_word(name)
    return bool(word) and not {word, word + "s"}.isdisjoint(words.split())


def _name_words(name: str) -> set[str]:
    """The words of a name such as final_label or FinalLabel2, and the whole of it, with and without an s."""
    words = map(_header_word, [name, *re.findall("[A-Z]?[a-z]+|[A-Z]+(?![a-z])", name)])
    return {word + ending for word in words for ending in ("", "s")}


def _mentions(name: str, words: str) -> bool:
    return not _name_words(name).isdisjoint(words.split())


def _stem(name: str) -> str:
    return name.rstrip("0123456789")


def _bare_labels(names: Sequence[str]) -> list[str]:
    """The names without the words that all of them have: "Predicted yes" and "Predicted no" lose the first."""
    words = [re.findall(r"[^\s_()]+", name) for name in names]
    shared = set(words[0]).intersection(*words) if words else set()
    return [" ".join(word for word in own if word not in shared) for own in words]


def _plain_number(text: str) -> float | None:
    try:
        number = float(text.replace(",", ".") if text.isascii() else text.translate(_NUMBER_MARKS))
    except ValueError:
        return None
    return None if "_" in text or math.isnan(number) else number


def _is_number(text: str) -> bool:
    return _plain_number(text) is not None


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


def _label_key(text: str) -> str:
    """What two spellings of one label have in common. 1.0 is 1, but 1.10 is not 1.1."""
    key = _fold(text)
    if not key[-1:].isdigit() or key.isdigit():
        return key
    if parts := re.fullmatch(r"(?:\+|([-\u2212]))?(\d+)(?:\.0+|,00?|[.,](\d+))?", key):
        return "-" * bool(parts[1]) + parts[2] + ("." + parts[3] if parts[3] else "")
    return f"{float(key):.15g}" if re.fullmatch(r"-?\d(\.\d+)?e[-+]?\d\d?", key) else key


def _whole_count(text: str) -> int | None:
    """A count, or None. Being whole, 2,400 and 2.400 can only mean 2400; but 2.000 could be 2."""
    text = _normalise(text) or "0"
    if re.fullmatch(r"[1-9]\d{0,2}[.,]000", text):
        return None
    number = _plain_number(re.sub(r"\D", "", text) if re.fullmatch(r"[1-9]\d{0,2}([., ']\d{3})+", text) else text)
    return int(number) if number is not None and 0 <= number <= MAX_COUNT and number == int(number) else None


def _flag(name: str, columns: Iterable[str]) -> str:
    """A flag as the user would type it."""
    from shlex import quote

    names = [f'"{column}"' if "," in column else column for column in columns]
    return f"--{name} {quote(','.join(names)) if len(names) <= 60 else 'COLUMN,COLUMN,...'}"


class _Layout:
    """Finds the one reading of a table that the flags and the data allow, or lists the readings."""

    def __init__(self, table: _Csv | _Grid, options: _ReadOptions) -> None:
        self.table, self.options, self.header = table, options, table.header
        self.notes: list[_Note] = []
        flags = ("unit", "rater", "value", "raters", "by", "trial", "standard")
        self.told = {flag: self._columns(flag) for flag in flags}
        named = [index for flag in flags if flag != "by" for index in self.told[flag]]
        if len(set(named)) < len(named) or set(self.told["by"]) & {*self.told["value"], *self.told["raters"]}:
            raise _UsageError("one column is named for two roles")
        self.free = [i for i in range(len(self.header)) if i not in {*named, *self.told["by"]}]
        self.claims = _grouped((self.role(self.header[i]) for i in self.free), self.free)

    def _columns(self, flag: str) -> list[int]:
        text = getattr(self.options, flag)
        if text is None:
            return []
        names = [text] if text in self.header or flag in ("rater", "trial", "standard") else _split_list(text)
        return [_column_index(self.table, f"--{flag}", name) for name in names or [text]]

    def role(self, name: str) -> str | None:
        role = _ROLES.get(_header_word(name))
        return role if self.options.gage or role not in ("standard", "trial") else None

    def names(self, columns: Iterable[int]) -> list[str]:
        return [self.header[index] or f"column {index + 1}" for index in columns]

    def refuse(self, cause: str, readings: Mapping[str, str]) -> NoReturn:
        ways = "".join(f"\n  {reading}: {flags}" for reading, flags in readings.items())
        columns = _listing(self.names(range(len(self.header))), 30)
        self.table.source.fail(f"{cause}. The columns are: {columns}. Say how to read them:{ways}")

    def find(self, role: str) -> list[int]:
        """The columns of a role: as told, or else the one whose name claims it."""
        claims = self.claims.get(role, [])
        if not self.told[role] and len(claims) > 1:
            names = self.names(claims)
            readings = {f"if it is {_quote(name)}": _flag(role, [name]) for name in names[:8]}
            if role in ("unit", "value"):
                readings["if they go together" if role == "unit" else "for a result each"] = _flag(role, names)
            self.refuse(f"more than one column could hold the {role}", readings)
        return self.told[role] or claims

    def has(self, role: str) -> bool:
        return bool(self.told[role] or self.claims.get(role))

    def spare(self, used: Iterable[int]) -> list[int]:
        """The other columns that hold anything."""
        spare = sorted(set(self.free) - set(used))
        if any(not self.header[index] for index in spare):
            columns = self.table.load(spare).columns
            return [i for i in spare if self.header[i] or any(map(str.strip, columns[i]))]
        return spare

    def _roles(self, **found: list[int]) -> str:
        """Which column was read as what."""
        found.update(group=self.told["by"], trial=self.find("trial"), standard=self.find("standard"))
        return "; ".join(f"{role}: {_listing(self.names(own), 6)}" for role, own in found.items() if own)

    def plan(self) -> _Plan:
        layout, told = self.options.layout, self.told
        says_long = told["rater"] or told["value"] or self.options.no_rater
        if told["raters"] and (says_long or layout not in (None, "wide")):
            raise _UsageError("--raters names the columns of a wide file; it cannot go with flags for another layout")
        if not self.header:
            raise _TooLittleData(f"{self.table.source.name} is empty")
        if layout is None and not told["raters"]:
            if not (says_long or any(told.values())) and self._looks_crossed():
                layout = "table"
            elif says_long or (self.has("unit") and self.has("value")):
                layout = "long"
            elif self.has("rater") and (self.has("unit") or self.has("value") or self.claims["rater"] != self.free[:1]):
                layout = "long"  # which then names the missing column
            elif self.has("rater"):
                layout = "raters-in-rows"
        planners = {"table": self._crossed, "long": self._long, "raters-in-rows": self._turned, "counts": self._counts}
        return planners.get(layout or "", self._wide)()

    # ---- One rating a row

    def long_flags(self) -> str:
        known = {role: self.told[role] or self.claims.get(role) for role in ("unit", "rater", "value")}
        return " ".join(f"--{role} COLUMN" for role, columns in known.items() if not columns)

    def _gage_tags(self, trial: str = "") -> tuple[int | str, ...]:
        if not self.options.gage:
            return ()
        return trial or next(iter(self.find("trial")), ""), next(iter(self.find("standard")), "")

    def _long(self) -> _Plan:
        unit, values = self.find("unit"), self.find("value")
        rater = [] if self.options.no_rater else self.find("rater")
        tags = [tag for tag in self._gage_tags() if isinstance(tag, int)]
        spare = self.spare([*unit, *values, *rater, *tags])
        if not (unit and values):
            readings = {"if each row is one rating": self.long_flags()}
            if self.options.gage and unit and rater:
                readings["if each of the other columns is a trial"] = _flag("value", self.names(spare))
            readings["if each row is one unit"] = "--raters COLUMN,COLUMN,..."
            self.refuse(f"no column is known to hold the {'value' if unit else 'unit'}", readings)
        if not rater and not self.options.no_rater and spare:
            readings = {f"if {_quote(name)} is the rater": _flag("rater", [name]) for name in self.names(spare)[:8]}
            readings["if each row is another rater's"] = "--no-rater"
            raters = self.names(sorted(values + spare))
            if spare[1:] and not self.options.gage:
                readings["if each of those is a rater"] = _flag("raters", self.names(spare))
            readings["if each column is a rater"] = _flag("raters", _appraiser_trials(raters) or raters)
            self.refuse("no column is known to hold the rater", readings)
        who: int | str = rater[0] if rater else "all"
        account = self._roles(unit=unit, rater=rater, value=values, unused=spare)
        feeds: dict[str | None, list[_Feed]]
        if self.options.gage and len(values) > 1:
            feeds = {None: [_Feed((who, *self._gage_tags(str(n))), v) for n, v in enumerate(values, 1)]}
        else:
            feeds = {self.header[v] if len(values) > 1 else None: [_Feed((who, *self._gage_tags()), v)] for v in values}
        shape = "one column per trial" if self.options.gage and len(values) > 1 else "one rating a row"
        return _Plan(self.table, "long", self.told["by"], unit, feeds, f"{shape} ({account})", not rater)

    # ---- One unit a row

    def _load(self, indexes: Iterable[int] | None = None) -> _Grid:
        self.table = grid = self.table.load(indexes)
        if not grid.lines:
            raise _TooLittleData(f"{grid.source.name} has no rows below its header")
        return grid

    def labels(self, texts: Iterable[str]) -> set[str]:
        """The labels among these cells."""
        return set(map(_label_key, set(texts))) - self.options.missing_words()

    def _id_column(self, grid: _Grid, columns: Sequence[int], noun: str = "unit") -> list[int]:
        """The first of these columns, if it names the rows."""
        first, *others = columns
        cells = list(map(_normalise, grid.columns[first]))
        is_distinct = len(set(zip(cells, *_pick(grid.columns, self.told["by"])))) == len(cells)
        if not (others and is_distinct and all(cells)):
            return []
        if _header_word(self.header[first]) in _ROW_NUMBER_WORDS:
            return [first]
        own, theirs = self.labels(cells), self.labels(chain(*_pick(grid.columns, others)))
        numbers = set(map(_plain_number, own))
        is_text, is_many = None in numbers or len(own) < len(set(cells)), len(own) >= 10
        if is_text and 2 * len(own & theirs) >= len(own):
            return []
        if is_text and (is_many or not own & theirs):
            return [first]
        if self.options.layout == "counts" and _looks_like_counts(_pick(grid.columns, columns)):
            return []
        if own <= theirs and len(own) < 3:
            return []
        counts_up = numbers in (set(range(len(own))), set(range(1, len(own) + 1)))
        if counts_up and not own <= theirs and (is_many or cells == sorted(cells) or 2 * len(own & theirs) <= len(own)):
            return [first]
        (name,) = self.names([first])
        as_ratings = _flag("value" if self.options.layout == "counts" else "raters", self.names(columns))
        readings = {
            f"if it names the {noun}s": _flag(noun, [name]),
            "if it holds ratings": as_ratings if noun == "unit" else "add a first column of names",
        }
        return self.refuse(f"the first column, {_quote(name)}, could be ids or ratings", readings)

    def _is_row_index(self, grid: _Grid) -> bool:
        """Whether the first column numbers the rows, as pandas and R do."""
        cells = grid.columns[0]
        is_named_so = _header_word(self.header[0]) in _ROW_NUMBER_WORDS
        return is_named_so and len(set(cells)) == len(cells) and all(cell.strip().isdigit() for cell in cells)

    def _unit_and_rest(self, chosen: list[int]) -> tuple[_Grid, list[int], list[int]]:
        """The id column, and the columns of ratings or counts."""
        unit = self.find("unit")
        used = [*unit, *(tag for tag in self._gage_tags() if isinstance(tag, int))]
        if chosen:
            first = [i for i in self.free[:1] if i < min(chosen) and i not in used and not unit]
            grid = self._load([*used, *chosen, *first, *self.told["by"]])
            distinct = [i for i in first if len(set(filter(None, map(_normalise, grid.columns[i])))) == len(grid.lines)]
            return grid, unit or distinct, chosen
        grid = self._load()
        rest = self.spare(used)
        if not unit and rest:
            unit = self._id_column(grid, rest)
        elif rest[:1] == [0] and self._is_row_index(grid):
            rest = rest[1:]
        return grid, unit, [index for index in rest if index not in unit]

    def _wide(self) -> _Plan:
        grid, unit, columns = self._unit_and_rest(self.told["raters"])
        if not columns:
            raise _TooLittleData(f"{grid.source.name} has no column of ratings")
        _WideChecks(self, grid, unit, columns).run()
        names = self.names(columns)
        if not self.options.gage and len(set(names)) < len(names):
            grid.source.fail(f"two raters are named {_quote(Counter(names).most_common(1)[0][0])}; rename one")
        split = _appraiser_trials(names) if self.options.gage and not self.find("trial") else {}
        tags = [split[name] if len(split) == len(names) else (name, "") for name in names]
        feeds = [_Feed((who, *self._gage_tags(trial)), column) for (who, trial), column in zip(tags, columns)]
        shape = "one column per appraiser and trial" if len(split) == len(names) else "one column per rater"
        account = self._roles(raters=columns, unit=unit) + ("" if unit else "; units go by their line")
        return _Plan(grid, "wide", self.told["by"], unit, {None: feeds}, f"{shape} ({account})")

    def _turned(self) -> _Plan:
        """Turn a file with one rater a row on its side, and read it as wide."""
        if self.told["by"] or self.told["unit"] or self.told["value"]:
            raise _UsageError("--by, --unit and --value do not apply when each row is a rater")
        grid, columns = self._load(), self.spare(self.find("trial"))  # trials are numbered as their rows come
        about = list(takewhile(lambda column: _is_one_of(self.header[column], _RESPONDENT_WORDS), columns))
        who = self.find("rater") or about[-1:] or (self._id_column(grid, columns, "rater") if columns else [])
        columns = [column for column in columns if column not in who + about]
        names = list(map(_normalise, grid.columns[who[0]])) if who else [f"line {n}" for n in grid.lines]
        if "" in names:
            grid.source.fail("the rater is empty", grid.lines[names.index("")])
        if len(set(names)) < len(names) and not self.options.gage:
            self.refuse("a rater has more than one row", {"if each row is one rating": self.long_flags()})
        rows = [self.names(columns), *zip(*_pick(grid.columns, columns))]
        turned = _Grid(grid.source, ["unit", *names], _Batch([0] * len(columns), rows), grid.separator)
        layout = _Layout(turned, self.options._replace(layout="wide", rater=None, trial=None, unit="unit"))
        plan = layout._wide()
        return plan._replace(layout="raters-in-rows", account=f"one row per rater ({_listing(names, 6)})")

    # ---- Counts

    def _counts(self) -> _Plan:
        grid, unit, columns = self._unit_and_rest(self.told["value"])
        _RowChecks(self, grid, unit, columns).summary_rows()
        if columns and _header_word(self.header[columns[-1]]) in _TOTAL_WORDS:
            if not _total_column(grid, columns, least_rows=1):
                self.refuse(
                    "the last column is not the sum of the others",
                    {"to name the categories": "--value COLUMN,COLUMN,..."},
                )
            self.notes.append(_note("totals-dropped"))
            columns = columns[:-1]
        feeds = [_Feed((name,), column) for name, column in zip(self.names(columns), columns)]
        return _Plan(grid, "counts", self.told["by"], unit, {None: feeds}, "one count per category", True)

    def _looks_crossed(self) -> bool:
        """Whether the first column repeats the header, or half of it, beside cells that are mostly numbers."""

        def words(texts: Iterable[str]) -> set[str]:  # the last word only, so that "A yes" meets "B yes"
            return {_label_key(text).rpartition(" ")[2] for text in set(texts)} - {""}

        batch, across = next(self.table.batches(), None), words(self.header[1:])
        if batch is None or self.options.no_header or len(across) < 2:
            return False
        if 2 * len(words(batch.columns[0]) & across) < max(len(words(batch.columns[0])), 1):
            return False
        grid = self._load()
        down, has_role = set(map(_label_key, grid.columns[0])), self.has("unit") or self.has("rater")
        is_same, last = down - {""} == set(map(_label_key, self.header[1:])) - {""}, words(down)
        shared = {word for word in last & across if word in down or not word.isdigit()}  # not "essay 1", "coder 1"
        is_near = 2 * len(shared) >= max(len(last), len(across)) and not has_role
        cells = list(chain(*grid.columns[1:]))
        is_numeric = 2 * sum(_whole_count(cell) is None and not _is_number(cell) for cell in cells) < len(cells)
        if is_same and is_numeric and has_role and all(map(_is_number, down)):
            other = "wide" if self.has("unit") else "raters-in-rows"
            readings = {"if the cells are counts": "--layout table", "if they are ratings": f"--layout {other}"}
            self.refuse("the rows are numbered like the columns", readings)
        return is_numeric and len(grid.lines) <= len(down) + 1 and (is_same or is_near)

    def _crossed(self) -> _Plan:
        if any(self.told.values()):
            raise _UsageError("flags that name columns do not apply to a table of counts")
        grid = self._load()
        feeds = [_Feed((self.header[column],), column) for column in self.spare([0])]
        return _Plan(grid, "table", [], [0], {None: feeds}, "a table of counts for two raters")


class _WideFile:
    """A would-be wide file. Each subclass refuses one way in which it could as well be something else."""

    def __init__(self, layout: _Layout, grid: _Grid, unit: list[int], columns: list[int]) -> None:
        self.layout, self.grid, self.unit, self.columns = layout, grid, unit, columns
        self.cells, self.names = _pick(grid.columns, columns), layout.names(columns)
        self.has_header = bool(grid.separator) and not layout.options.no_header

    @cached_property
    def labels(self) -> dict[int, set[str]]:
        return dict(zip(self.columns, map(self.layout.labels, self.cells)))

    @cached_property
    def humans(self) -> dict[int, str]:
        judges = set(map(_label_key, _split_list(self.layout.options.judge or "")))
        return {column: name for column, name in zip(self.columns, self.names) if _label_key(name) not in judges}


class _ShapeChecks(_WideFile):
    """Is it another layout?"""

    def _sign_of_turning(self) -> str:
        """What suggests that each row is a rater, if anything does."""
        is_short, stems = len(self.columns) > len(self.grid.lines), set(map(_stem, self.names))
        if not self.unit:
            return "there are more columns than rows, and no id column" * is_short
        if self.layout.has("unit") or all(_mentions(stem, _PERSON_WORDS) for stem in stems):
            return ""
        (first,) = self.layout.names(self.unit)
        if _is_one_of(first, _PERSON_WORDS) or (is_short and _is_one_of(first, _RESPONDENT_WORDS)):
            return f"{_quote(first)} could name the raters"
        things = "clip essay image photo picture video text sentence stimulus task case sample"
        are_units = all(
            _is_one_of(stem, "unit item part question q") or (is_short and _mentions(stem, things)) for stem in stems
        )
        return "the columns are headed like units" * are_units

    def _is_crossed(self) -> bool:
        """A square of counts, with a heavy diagonal or with labels that differ by a word, as true_0 and pred_0 do."""
        if not self.unit or self.layout.has("unit") or not 1 < len(self.columns) == len(self.grid.lines) <= 50:
            return False
        counts: list[list[Any]] = [list(map(_whole_count, column)) for column in self.cells]
        if None in chain(*counts):
            return False
        down, across = (set(map(_fold, _bare_labels(side))) for side in (self.grid.columns[self.unit[0]], self.names))
        are_raters = max(map(len, across)) < 2 and _mentions(self.names[0], _PERSON_WORDS)  # coder 1, coder 2
        is_heavy = all(own[n] > max(own[:n] + own[n + 1 :]) for n, own in enumerate(counts))
        return (down == across and not are_raters) or (is_heavy and max(chain(*counts)) > 10)

    def shape(self) -> None:
        layout, readings = self.layout, {"if each column is a rater": "--layout wide"}
        if self.has_header and not any(map(layout.role, layout.header)):
            heads, body = layout.labels(_pick(layout.header, self.columns)), set().union(*self.labels.values())
            typed = set(map(_normalise, set(chain(*self.cells))))  # not folded: rater A is not label a
            recurring = typed.intersection(self.names)
            if 2 * len(recurring) >= len(heads) or all(map(_is_number, heads | body)):
                layout.refuse("the first row looks like ratings", {"if it is": "--no-header", **readings})
        if self._is_crossed():
            layout.refuse("this could be a table of counts", {"if the cells are counts": "--layout table", **readings})
        if sign := self._sign_of_turning():
            layout.refuse(sign, {**readings, "if each row is a rater": "--layout raters-in-rows"})
        if not layout.options.gage and _looks_like_counts(self.cells):
            readings["if each column counts a category"] = "--layout counts"
            layout.refuse("the rows look like counts, since they share a sum", readings)
        leading = _pick(self.grid.columns, [*self.unit[:1], *self.columns][:4])
        if len(leading) == 3 and not layout.options.gage and _looks_long(leading):
            readings["if each row is one rating"] = layout.long_flags()
            layout.refuse("two columns look like a unit and a rater, since each pair of them occurs once", readings)


class _ColumnChecks(_WideFile):
    """Is every column a rater?"""

    def _odd_names(self) -> list[int]:
        """The columns whose names say that they are no raters.

        Beside one other rater, or beside judges, a column such as `gold` is what they are held against.
        """
        humans = self.humans
        asides = [c for c, name in humans.items() if _is_one_of(_stem(name), f"{_SUMMARY_WORDS} {_ASIDE_WORDS}")]
        words = {column: _name_words(name) for column, name in humans.items()}
        uses = Counter(chain.from_iterable(words.values()))
        known = f"{_TRUTH_WORDS} {_SUMMARY_WORDS} {_OUTCOME_WORDS}".split()
        telling = {word for word in known if 2 * uses[word] <= len(humans)}  # not Ann_final, Bo_final
        keys = [column for column, own in words.items() if own & telling]
        has_panel = len(humans) - len(keys) >= (1 if self.layout.options.gage else 2)
        return asides * (len(asides) < len(self.columns)) + keys * has_panel  # time1 and time2 are a retest

    def _outsiders(self) -> list[int]:
        """Beside rater1, rater2 and so on, the columns that use few of the labels that they all use."""
        series = [column for column, name in self.humans.items() if _is_one_of(_stem(name), _PERSON_WORDS)]
        if len(series) < 2 or len(self.grid.lines) < 10:
            return []
        usual = set.intersection(*_pick(self.labels, series))
        return [c for c in self.humans if 2 < 2 * len(self.labels[c]) <= len(usual) <= 20]

    def _strangers(self) -> list[int]:
        humans, found = self.humans, self._odd_names() + self._outsiders()
        rest = {column: own for column, own in self.labels.items() if column not in found}
        found += _stranger_columns(rest) or _total_column(self.grid, list(rest)) or _match_column(self.grid, list(rest))
        split = _appraiser_trials(self.names) if self.layout.options.gage else {}
        found += [column for column, name in humans.items() if split and name not in split]
        return [column for column in found if column in humans]

    def raters(self) -> None:
        """Refuse text, totals or other numbers beside the raters."""
        named = dict(zip(self.columns, self.names))
        for name in (name for name in self.names if _is_one_of(name, _COUNT_WORDS) or (name == "n" and not self.unit)):
            self.grid.source.fail(f"the column {_quote(name)} seems to count each row; give a square table of counts")
        if strangers := self._strangers():
            odd = list(dict.fromkeys(_pick(named, strangers)))
            raters = [name for name in self.names if name not in odd]
            readings = {"to leave that out": _flag("raters", raters)} if len(raters) > 1 else {}
            if self.layout.options.gage and not self.layout.has("standard"):
                readings[f"if {_quote(odd[0])} is the standard"] = _flag("standard", odd[:1])
            readings["if every column is a rater"] = _flag("raters", self.names)
            readings["if each row is one rating"] = self.layout.long_flags()
            self.layout.refuse(f"not every column looks like a rater: see {_listing(odd)}", readings)

    def several_questions(self) -> None:
        """Refuse columns such as tone_Ann, tone_Bo, style_Ann and style_Bo, which one figure would pool."""
        humans = self.humans
        parts = ((re.fullmatch(r"(..+)[-_. ]([^-_. ]+)", name), column) for column, name in humans.items())
        crossed = {(part[1], part[2]): column for part, column in parts if part}
        firsts, lasts = (sorted({pair[side] for pair in crossed}) for side in (0, 1))
        if self.layout.options.gage or min(len(firsts), len(lasts)) < 2 or len(firsts) * len(lasts) > len(crossed):
            return
        a, b, c, d = (self.grid.columns[crossed[pair]][:500] for pair in product(firsts[:2], lasts[:2]))
        *within, across = (
            sum(map(ne, [*p, *q], [*r, *s])) for p, q, r, s in [(a, c, b, d), (a, b, c, d), (a, b, d, c)]
        )
        if across > 1.5 * min(within) + 2 * sqrt(across):  # else the words name kinds of rater, such as expert_1
            judges, readings = [column for column in self.columns if column not in humans], {}
            for side, word in enumerate([firsts[0], lasts[0]]):
                own = [column for pair, column in crossed.items() if pair[side] == word]
                readings[f"for {_quote(word)} alone"] = _flag("raters", self.layout.names(own + judges))
            readings["if every column is a rater"] = _flag("raters", self.names)
            self.layout.refuse("the columns seem to cross raters with questions or rounds", readings)


class _RowChecks(_WideFile):
    """Is every row a unit?"""

    def _labels_in(self, rows: slice) -> set[str]:
        return self.layout.labels(chain.from_iterable(column[rows] for column in self.cells))

    def repeated_header(self) -> None:
        """Without an id, a row that equals the header is one if its words occur nowhere else."""
        heads = [_label_key(name) for name in self.names]
        if self.has_header and not self.unit and all(map(set.__contains__, self.labels.values(), heads)):
            is_header = [list(map(_label_key, row)) == heads for row in zip(*self.cells)]
            others = self.layout.labels(chain(*(row for row, same in zip(zip(*self.cells), is_header) if not same)))
            if True in is_header and others.isdisjoint(heads):
                line = self.grid.lines[is_header.index(True)]
                self.grid.source.fail("the header is repeated here; remove this line", line)

    def summary_rows(self) -> None:
        """Refuse last rows of totals. A unit may be named `mean`, but then it has labels like any other."""
        size = len(self.grid.lines)
        words = " ".join({*_SUMMARY_WORDS.split(), *_TOTAL_WORDS} - {"all"})
        for row in range(max(size - _FOOT_ROWS, 0), size) if len(self.unit) == 1 else ():
            name, own = self.grid.columns[self.unit[0]][row], self._labels_in(slice(row, row + 1))
            if _is_one_of(name, words) and any(char.isdigit() for label in own for char in label):
                self.grid.source.fail(
                    f"{_quote(name)} looks like a summary, not a unit; remove it", self.grid.lines[row]
                )

    def sum_rows(self) -> None:
        """Refuse one of the last rows if, whatever its name, it holds the sum of each column."""
        size = len(self.grid.lines)
        for row in range(max(size - _FOOT_ROWS, 6), size):
            if all(_is_sum_above(column, row) for column in self.cells):
                self.grid.source.fail(_TOTALS_ROW.format("wide"), self.grid.lines[row])

    def _has_second_header(self) -> bool:
        """Whether the first id is a word such as Part, under no name or beside labels unlike the few that follow."""
        heads = [self.layout.header[c] for c in self.unit if self.layout.role(self.grid.columns[c][0]) == "unit"]
        if not heads or "" in heads or self.layout.told["unit"]:
            return "" in heads
        rest = self._labels_in(slice(1, 50))
        return len(rest) < min(len(self.grid.lines), 10) and rest.isdisjoint(self._labels_in(slice(1)))

    def edge_rows(self) -> None:
        """Refuse totals, a second header row, and a first or last row of words (such as mm) around numbers."""
        self.summary_rows()
        size, fail = len(self.grid.lines), self.grid.source.fail
        for row, others in ((0, slice(1, None)), (size - 1, slice(-1))) if size > 4 else ():
            own = self._labels_in(slice(row, row + 1))
            if all(map(_is_number, own)):
                continue
            rest = self._labels_in(others)
            if rest and all(map(_is_number, rest)) and not any(map(_is_number, own)):
                cause = f"this unit has words ({_listing(sorted(own))}) where all others have numbers"
                fail(f"{cause}. Remove it, or pass the words to --missing", self.grid.lines[row])
            is_novel = own.isdisjoint(rest) and len(own) == len(self.columns) > 1 and 2 * len(rest) < size
            if row == 0 and is_novel and self.has_header and not any(map(self.layout.role, self.layout.header)):
                fail(
                    "this looks like the header, or a second header row; keep one, as the first row", self.grid.lines[0]
                )
        if self.has_header and self._has_second_header():
            fail("this looks like a second header row; join the two, as in Ann-1", self.grid.lines[0])


class _WideChecks(_ShapeChecks, _ColumnChecks, _RowChecks):
    """All of them on one object, so that each column's labels are found once."""

    def run(self) -> None:
        """--layout settles the shape, and --raters the columns too."""
        self.repeated_header()
        if not self.layout.told["raters"]:
            if self.layout.options.layout is None:
                self.shape()
                self.sum_rows()
                self.several_questions()
            self.raters()
        self.edge_rows()


def _looks_long(columns: Sequence[Sequence[str]]) -> bool:
    """Whether two of three columns together name each row once.

    They must fill most of their grid; or, as when a crowd rates, stand beside a column of far fewer labels.
    """
    rows, sizes = len(columns[0]), [len(set(column)) for column in columns]
    for third in range(3):
        others = sorted({0, 1, 2} - {third})
        pair, counts = _pick(columns, others), _pick(sizes, others)
        cells = math.prod(counts)
        fits = rows >= 0.75 * cells or (rows >= 20 and 2 * sizes[third] <= max(counts))
        if fits and 6 <= rows <= cells and 2 * max(counts) <= rows + 1 and len(set(zip(*pair))) == rows:
            return True
    return False


def _appraiser_trials(names: Sequence[str]) -> dict[str, tuple[str, str]]:
    """The appraiser and trial in names such as A-1, A (2) or T1_A, if some appraiser has two trials."""
    gap, word = r"[-_. (#]*", "(?:trial|try|run|rep|repeat|round|session)"
    patterns = (
        rf"(?P<who>.*?){gap}(?:{word}{gap}|[-_. ]t)?(?P<n>\d\d?)(?:st|nd|rd|th)?(?:{gap}{word})?\)?",
        rf"(?:{word}|t){gap}(?P<n>\d\d?)[-_. ]+(?P<who>.+)",
    )
    found = {}
    for name in names:
        if f"{name}.1" in names:  # pandas numbers the repeats of a name
            found[name] = name, "0"
        elif match := re.fullmatch(patterns[1], name, re.IGNORECASE) or re.fullmatch(patterns[0], name, re.IGNORECASE):
            found[name] = match["who"] or "all", str(int(match["n"]))
    trials = _grouped((_fold(who) for who, _ in found.values()), (trial for _, trial in found.values()))
    are_several = len(trials) > 1 or ("all" in trials and not any(map(str.isdigit, found)))
    return found if are_several and len(found) > len(trials) and all("1" in own for own in trials.values()) else {}


def _looks_like_counts(columns: Sequence[Sequence[str]]) -> bool:
    """Whole numbers whose rows vary yet share a sum, or mostly hold a zero and share a sum."""
    counts: dict[str, Any] = {}
    for column in columns:
        for text in set(column):
            counts[text] = _whole_count(text)
            if counts[text] is None:
                return False
    zeros = {text for text, number in counts.items() if not number and text.strip()}
    if not zeros and len({sum(_pick(counts, row)) for row in islice(zip(*columns), 100)}) > 1:
        return False
    rows = Counter(zip(*columns))
    sums = [sum(_pick(counts, row)) for row in rows]
    if len(set(sums)) == 1 and len(rows) > 1 and sums[0] > 1:
        return True
    sparse = [total if total > 1 and not zeros.isdisjoint(row) else None for row, total in zip(rows, sums)]
    shared = _totals(sparse, list(rows.values()))
    shared.pop(None, None)
    return 5 * max(shared.values(), default=0) >= 4 * len(columns[0])


def _stranger_columns(labels: Mapping[int, set[str]]) -> list[int]:
    """The columns that do not draw on the same labels, or the same range of numbers, as the rest."""
    labels = {column: own for column, own in labels.items() if own}
    if len(labels) < 2:
        return []
    numbers = {column: _scored(map(_rough_number, own)) for column, own in labels.items()}
    if all(2 * len(numbers[column]) >= len(own) for column, own in labels.items()):
        return _off_scale_columns(numbers)
    uses, fewest = Counter(chain(*labels.values())), min(map(len, labels.values()))
    shared = {column: sum(uses[label] > 1 for label in own) for column, own in labels.items()}
    free_text = [column for column, own in labels.items() if len(own) > 2 * max(shared[column], fewest) + 1]
    family, reached = {max(sorted(uses), key=uses.__getitem__)}, set[int]()
    while joining := [column for column, own in labels.items() if column not in reached and own & family]:
        reached.update(joining)
        family = family.union(*_pick(labels, joining))
    return free_text or [column for column in labels if column not in reached]


def _off_scale_columns(numbers: Mapping[int, list[float]]) -> list[int]:
    """Columns such as a year, an id or a time, whose values lie clear of the raters' or far above their scale."""
    if len(numbers) < 3:
        return []
    low, high = (sorted(map(end, numbers.values()))[len(numbers) // 2] for end in (min, max))
    usual = sorted(map(len, numbers.values()))[(len(numbers) - 1) // 2]

    def is_off(own: list[float]) -> bool:
        is_clear = len(own) >= 10 and (min(own) > high or max(own) < low)
        is_far = usual <= 11 and _quantile(sorted(own), 0.25) > 8 * max(abs(low), abs(high), 1)
        is_finer = usual <= 11 and len(own) >= max(10, 2 * usual)
        return is_clear or is_far or (is_finer and 2 * sum(low <= number <= high for number in own) <= len(own))

    return [column for column, own in numbers.items() if is_off(own)]


def _is_sum_above(cells: Sequence[str], row: int) -> bool:
    """Whether a cell is the sum of the numbers above it, and is too large to be a rating by chance."""
    total, running, largest = _rough_number(cells[row]) or 0, 0.0, 0.0
    for number in filter(None, map(_rough_number, islice(cells, row))) if total > 0 else ():
        running, largest = running + number, max(largest, number)
        if number < 0 or running > 1.001 * total:
            return False
    return max(2 * largest, 10) < total and math.isclose(running, total, rel_tol=0.001)


def _match_column(grid: _Grid, columns: Sequence[int]) -> list[int]:
    """The last column, if it has one label just when the others agree, whatever they agree on."""
    agreed, when_agreed, when_split = list[str](), set[str](), set[str]()
    for *cells, last in islice(zip(*_pick(grid.columns, columns)), 200) if len(columns) > 2 else ():
        given = set(map(_label_key, cells))
        if "" not in given and last.strip():
            (when_agreed if len(given) == 1 else when_split).add(last)
            agreed += given if len(given) == 1 else []
        if len(when_agreed) > 1 or when_agreed & when_split:
            return []
    is_proven = when_split and len(agreed) - max(Counter(agreed).values(), default=0) >= 4
    return [columns[-1]] if is_proven else []


def _total_column(grid: _Grid, columns: Sequence[int], least_rows: int = 4) -> list[int]:
    """The last column, if it is the sum or the mean of the others in every row, and no copy of one."""
    is_sum = is_mean = len(columns) > 2 and len(grid.lines) >= least_rows
    proof = set()
    for *cells, last in zip(*_pick(grid.columns, columns)):
        parts, total = _scored(map(_rough_number, cells)), _rough_number(last)
        if total is None or not parts or not max(map(abs, parts)) < MAX_MAGNITUDE:
            return []
        is_sum &= math.isclose(fsum(parts), total)
        is_mean &= abs(_mean(parts) - total) < 0.006 * min(1, max(parts) - min(parts)) + 1e-9
        if not (is_sum or is_mean):
            return []
        if total not in parts and (is_sum or total % 1):
            proof.add((*cells, last))
    return [columns[-1]] if len(proof) > 1 or least_rows == 1 else []


# ---- Gathering


def _tag_column(batch: _Batch, tags: Sequence[int | str]) -> Iterable[Any]:
    columns = [repeat(tag) if isinstance(tag, str) else batch.columns[tag] for tag in tags]
    return zip(*columns) if len(columns) > 1 else columns[0]


def _rater_of(tag: str | tuple[str, ...]) -> str:
    return tag[0] if isinstance(tag, tuple) else tag


def _key_column(plan: _Plan, batch: _Batch) -> Sequence[Any]:
    """Each row's unit: a text, or a tuple of its groups and the parts of its key."""
    columns: list[Sequence[Any]] = _pick(batch.columns, plan.by + plan.unit)
    if not batch.tidy:
        columns = [list(map(str.strip if "".join(c).isascii() else _normalise, c)) for c in columns]
    if not plan.unit:  # the batch is then the whole table; JSON may hold several records on a line
        columns.append(batch.lines if len(set(batch.lines)) == len(batch.lines) else range(1, len(batch.lines) + 1))
    return list(zip(*columns)) if len(columns) > 1 else columns[0]


def _cell_codes(numbering: Mapping[Any, int], cells: Sequence[Any]) -> Sequence[int]:
    """Cells such as 1 to 5, or rater1 to rater9, differ only in their last character, which can stand for them."""
    stems = {cell[:-1] for cell in cells[:20]} if len(cells) > 100 and isinstance(cells[0], str) else set()
    if len(stems) == 1 and (joined := "\n".join(cells) + "\n").isascii():
        (stem,) = stems
        *others, lasts, ends = _columns(joined.encode(), len(stem) + 2)
        present = _present(lasts)
        is_regular = [*others, ends] == [mark.encode() * len(cells) for mark in stem + "\n"]
        if is_regular and len(lasts) == len(cells) == joined.count("\n"):
            return _recoded(
                [numbering[stem + chr(last)] if last in present else 0 for last in range(max(present) + 1)], lasts
            )
    return _compact(_pick(numbering, cells))


def _runs(keys: Sequence[Any]) -> tuple[list[Any], list[int]]:
    """The key and the length of each run of equal keys.

    A batch may start and end within a unit, so the second run shows the usual length. If the rest keep
    to it, as in `a bbb ccc dd`, comparing whole columns proves that. A run of twice the length then
    comes out as two, which `_joined` mends.
    """
    end, starts = len(keys), compress(count(1), map(ne, keys, islice(keys, 1, None)))
    second, third = next(starts, end), next(starts, end)
    if (size := third - second) > 1:
        heads, *others = _columns(keys[second:], size)
        if all(column == heads[: len(column)] for column in others):
            sizes = [second, *[size] * (len(heads) - 1)]
            return [keys[0], *heads], [*sizes, end - sum(sizes)]
    edges = [*sorted({0, second, third} - {end}), *starts, end]
    return _pick(keys, edges[:-1]), list(map(sub, edges[1:], edges))


_Keyed = tuple[list[Any], _Flat]  # units and their keys; codes stand for the text of each cell and for its tag


def _chained(parts: Iterable[_Keyed]) -> _Keyed:
    """One part after another. The first unit of each may go on from the last of the one before."""
    keys, sizes, texts, tags = list[Any](), list[int](), [], []
    for own, flat in parts:
        goes_on = bool(keys) and own[:1] == keys[-1:]
        if goes_on:
            sizes[-1] += flat.sizes[0]
        keys += own[1:] if goes_on else own
        sizes += flat.sizes[goes_on:]
        texts.append(flat.values)
        tags.append(flat.raters)
    return keys, _Flat(sizes, _concatenated(texts), _concatenated(tags))


def _period(keys: list[Any]) -> int:
    """The number of units, if the keys list them all again and again, as when rater follows rater; else 0."""
    with suppress(ValueError):
        size = keys.index(keys[0], 1)
        if len(keys) % size == 0 and keys[size:] == keys[:-size] and len(set(keys[:size])) == size:
            return size
    return 0


def _joined(keys: list[Any], flat: _Flat) -> _Keyed:
    """With one entry for a unit whose rows lie apart."""
    if flat.width() == 1 and (size := _period(keys)):
        rounds = [slice(start, start + size) for start in range(0, len(keys), size)]
        columns = (_interleaved([column[own] for own in rounds]) for column in (flat.values, flat.raters))
        return keys[:size], _Flat([len(rounds)] * size, *columns)
    units = _grouped(keys, count())
    order = _Flat.of(units.values())  # for each unit, where its pieces are
    (flat,) = flat.parts([order.values])
    sizes = order.sizes if flat.width() == 1 else order.sums(flat.sizes)
    return list(units), flat._replace(sizes=sizes)


_GROUPED = 0.7  # with fewer units than this to a row, a file keeps each unit's rows together
_PILE_BYTES = 2**17  # the units in this much of a file fit in the processor's cache


class _Piles:
    """A large file whose units are scattered, dealt by unit into piles, so that each pile can be read alone.

    Looking up a unit among thousands is several times quicker than among hundreds of thousands.
    """

    def __init__(self, plan: _Plan, feed: _Feed, halves: Sequence[Iterable[_Batch]]) -> None:
        self.plan, self.size = plan, min(plan.table.source.size() // _PILE_BYTES, 1000) | 1
        self.used = sorted({*plan.by, *plan.unit, feed.value, *(tag for tag in feed.tags if isinstance(tag, int))})
        first, second = _both(partial(self._dealt, halves[0]), partial(self._dealt, halves[1]))
        self.texts, self.tidy = list(map(add, first[0], second[0])), first[1] and second[1]

    def _dealt(self, batches: Iterable[_Batch]) -> tuple[list[list[str]], bool]:
        """Each pile's cells, row by row, joined by NULs (which no cell holds); and whether all are tidy."""
        size, tidy, waiting = self.size, True, 0
        piles: list[list[str]] = [[] for _ in range(size)]
        texts: list[list[str]] = [[] for _ in range(size)]

        def pack() -> None:
            for text, pile in compress(zip(texts, piles), piles):
                text.append("\0".join(pile))
                pile.clear()

        for batch in batches:
            places = [piles[hash(key) % size] for key in _key_column(self.plan, batch)]
            _deal(places, _pick(batch.columns, self.used))
            tidy, waiting = tidy and batch.tidy, waiting + len(places)
            if waiting > 20 * size:
                pack()
                waiting = 0
        pack()
        return texts, tidy

    def batches(self, half: int) -> Iterator[_Batch]:
        for texts in filter(None, self.texts[half::2]):
            cells = "\0".join(texts).split("\0")
            own = dict(zip(self.used, _columns(cells, len(self.used))))
            yield _Batch((), [own.get(index, ()) for index in range(self.used[-1] + 1)], self.tidy)


class _Cells:
    """Each unit's cells, in file order, as codes for the distinct `texts` and `tags`."""

    def __init__(self, plan: _Plan, feeds: Sequence[_Feed], options: _ReadOptions) -> None:
        self.plan, self.feeds, self.source = plan, feeds, plan.table.source
        self.texts, self.tags = _numbering(), _numbering()
        keys, flat = self._gather(in_order=options.percentile or options.gage)
        if not keys:
            raise _TooLittleData(f"{self.source.name} has no rows below its header")
        distinct = set(keys)
        self.keys, self.flat = (keys, flat) if len(distinct) == len(keys) else _joined(keys, flat)
        self._check_header()
        parts = set(chain.from_iterable(keys)) if isinstance(keys[0], tuple) else distinct
        missing = _split_list(options.missing) if plan.layout == "long" else []
        self._check_keys(distinct & {*missing, *map(str.lower, missing)} | parts & {""})
        if plan.layout == "long" and options.layout is None:
            self._check_totals(parts)

    def _gather(self, in_order: bool) -> _Keyed:
        """Two processes share a large file, by halves. Scattered units go by piles, unless they must stay in order."""
        table = self.plan.table
        if not (isinstance(table, _Csv) and _worth_two_cores([self.source])):
            return _chained(map(self._coded, table.batches()))
        share = 0.6 if self.source.head().count('"') > 100 else 0.53  # the second skips this, and has to send its own
        middle = share * self.source.size() / _CHUNK
        halves = table.batches(stop=middle), table.batches(start=middle)
        keys = next((_key_column(self.plan, batch) for batch in table.batches()), [])
        if in_order or len(self.feeds) > 1 or len(set(keys)) < _GROUPED * len(keys):
            return self._in_two(*(map(self._coded, half) for half in halves))
        piles = _Piles(self.plan, self.feeds[0], halves)
        return self._in_two(*(map(self._coded_pile, piles.batches(half)) for half in (0, 1)))

    def _coded(self, batch: _Batch, find_runs: bool = True) -> _Keyed:
        keys, width = _key_column(self.plan, batch), len(self.feeds)
        texts = [_cell_codes(self.texts, batch.columns[feed.value]) for feed in self.feeds]
        tags = self._tag_codes(batch, len(keys))
        keys, sizes = _runs(keys) if find_runs and width == 1 and keys else (list(keys), [width] * len(keys))
        return keys, _Flat(sizes, _interleaved(texts), tags)

    def _coded_pile(self, pile: _Batch) -> _Keyed:
        return _joined(*self._coded(pile, find_runs=False))

    def _tag_codes(self, batch: _Batch, rows: int) -> Sequence[int]:
        columns = [_tag_column(batch, feed.tags) for feed in self.feeds]
        if all(isinstance(tag, str) for feed in self.feeds for tag in feed.tags):  # the same in every row
            return _compact(_pick(self.tags, next(zip(*columns)))) * rows
        listed = (column if isinstance(column, list) else list(islice(column, rows)) for column in columns)
        return _interleaved([_cell_codes(self.tags, column) for column in listed])

    def _in_two(self, here: Iterable[_Keyed], there: Iterable[_Keyed]) -> _Keyed:
        """The second process makes up codes of its own, which are then turned into ours."""

        def theirs() -> tuple[Any, ...]:
            keys, flat = _chained(there)
            return keys, *flat, list(self.texts), list(self.tags)

        first, (keys, sizes, texts, tags, own_texts, own_tags) = _both(partial(_chained, here), theirs)
        columns = _recoded(_pick(self.texts, own_texts), texts), _recoded(_pick(self.tags, own_tags), tags)
        return _chained([first, (keys, _Flat(sizes, *columns))])

    def walk(self) -> Iterator[tuple[int, Any, Any, str]]:
        """Read the file again: the line, unit, tag and text of each cell."""
        for batch in self.plan.table.batches():
            keys = _key_column(self.plan, batch)
            feeds = [zip(batch.lines, keys, _tag_column(batch, f.tags), batch.columns[f.value]) for f in self.feeds]
            yield from chain.from_iterable(zip(*feeds))

    def refuse(self, texts: Iterable[str], cause: str) -> None:
        """If there are such labels, fail at the first line that holds one. A standard is the last of its tags."""
        if faulty := set(texts):
            rows = ((n, [text, tag[-1]] if isinstance(tag, tuple) else [text]) for n, _, tag, text in self.walk())
            line, text = next(((n, text) for n, own in rows for text in own if text in faulty), (None, min(faulty)))
            self.source.fail(f"{_quote(_normalise(text).lstrip(chr(0)))} {cause}", line)

    def label_uses(self) -> Counter[str]:
        return Counter(dict(zip(self.texts, _pick(Counter(self.flat.values), self.texts.values()))))

    def rater_uses(self) -> Counter[str]:
        return Counter(_totals(map(_rater_of, self.tags), _pick(Counter(self.flat.raters), self.tags.values())))

    def _check_header(self) -> None:
        """A repeated header shows as a label that is its column's name."""
        header = self.plan.table.header
        name = header[self.feeds[0].value].casefold()
        if name and self.plan.unit and name in "\n".join(self.texts).casefold():
            for batch in self.plan.table.batches():
                wanted = list(map(_fold, compress(header, batch.columns)))
                suspects = {text for text in set(batch.columns[self.feeds[0].value]) if _fold(text) == _fold(name)}
                rows = zip(batch.lines, *filter(None, batch.columns))
                for line, *row in compress(rows, map(suspects.__contains__, batch.columns[self.feeds[0].value])):
                    if list(map(_fold, row)) == wanted:
                        self.source.fail("the header is repeated here; remove this line", line)

    def _check_totals(self, parts: set[Any]) -> None:
        """Refuse rows of totals: a unit or rater that is named so, with a number above all the others."""
        words = {spell(word) for word in _TOTAL_WORDS if word != "all" for spell in (str, str.title, str.upper)}
        if words.isdisjoint(parts) and words.isdisjoint(map(str.strip, map(_rater_of, self.tags))):
            return
        totals, others = [], set()
        for line, key, tag, text in self.walk():
            unit = key[len(self.plan.by) :] if isinstance(key, tuple) else [key]
            if words.isdisjoint([*unit, _rater_of(tag).strip()]):
                others.add(text)
            elif (number := _plain_number(text)) is not None:
                totals.append((line, number))
        highest = max(_scored(map(_plain_number, others)), default=-math.inf)
        for line in (line for line, number in totals if number > highest):
            self.source.fail(_TOTALS_ROW.format("long"), line)

    def _check_keys(self, absent: Collection[str]) -> None:
        """Refuse a missing id, under which unrelated ratings would pair."""
        is_compound = isinstance(self.keys[0], tuple)
        if absent:
            line, key = next((n, key) for n, key, _, _ in self.walk() if key in absent or (is_compound and "" in key))
            if key and not is_compound:
                self.source.fail(f"the unit is {_quote(key)}, which means missing; fill it in, or set --missing", line)
            self.source.fail(
                f"the unit{' or its group' if self.plan.by else ''} is empty; fill it in on every row", line
            )


# ---- From spellings to values


class _Units(NamedTuple):
    """The units of one group."""

    keys: Sequence[Any]
    names: Sequence[Any]
    flat: _Flat


def _missing_codes(labels: Collection[str]) -> list[str]:
    """The labels that statistics packages write for no answer: a full stop, and nines far off the scale."""
    nines = [label for label in labels if re.fullmatch(r"(-9|-?99+)(\.0+)?", label)]
    top = max((abs(_plain_number(label) or 0) for label in labels if label not in nines), default=0)
    return sorted({"."}.intersection(labels).union(code for code in nines if 0 < top < min(abs(float(code)), 12)))


def _commonest(spellings: Sequence[str], uses: Mapping[str, int]) -> str:
    return min(spellings, key=lambda text: (-uses[text], text))


class _Reader:
    """Reads the ratings of one file, and keeps the notes on how it did."""

    def __init__(self, source: _Source, options: _ReadOptions) -> None:
        self.source, self.options = source, options
        self.notes: list[_Note] = []
        self.missing = 0
        head = source.head()
        table: _Csv | _Grid
        if _is_json(source, head):
            table = _json_grid(source, head)
        else:
            table = _Csv(source, head, self._known_words, not options.no_header)
            if table.titles:
                self.notes.append(_note("title-rows", _listing(table.titles)))
        layout = _Layout(table, options)
        self.plan = layout.plan()
        self.notes += layout.notes

    def _known_words(self, row: Sequence[str]) -> int:
        told = (self.options.unit, self.options.rater, self.options.value, self.options.raters)
        named = set(map(_fold, ",".join(filter(None, told)).split(","))) - {""}
        cells = [cell for cell in row[:100] if len(cell) < 100]
        return len({_ROLES.get(_header_word(cell)) for cell in cells} - {None}) + len(named & set(map(_fold, cells)))

    def _merge(self, what: str, keys: Mapping[str, _Key], count_uses: Callable[[], Counter[str]]) -> dict[_Key, str]:
        """The spelling to show for each key."""
        shown = dict(zip(keys.values(), keys))
        if len(shown) < len(keys):
            uses, merges = count_uses(), []
            for key, spellings in _grouped(keys.values(), keys).items():
                shown[key] = _commonest(spellings, uses)
                merges += [f"'{text}' as '{shown[key].strip()}'" for text in spellings if text != shown[key]]
            self.notes.append(_note("merged", what, _listing(sorted(merges), 1000)))
        is_bare = self.options.exact or _is_tidy("".join(keys))
        return shown if is_bare else dict(zip(shown, map(str.strip, shown.values())))

    def _key(self, text: str) -> str:
        return text if self.options.exact else _label_key(text)

    def _raters(self, cells: _Cells) -> tuple[list[int], list[str]]:
        """The rater of each tag, and the name of each rater."""
        names = list(map(_rater_of, cells.tags))
        keys = {name: self._key(name) for name in set(names)}
        if not all(map(_normalise, keys)):
            rows = ((line, _rater_of(tag)) for line, _, tag, _ in cells.walk())
            self.source.fail(
                "the rater is empty; fill it in on every row", next(n for n, name in rows if not _normalise(name))
            )
        shown = self._merge("raters", keys, cells.rater_uses)
        self._note_lookalikes("raters", list(shown))
        codes = dict(zip(sorted(shown), count()))
        return _pick({name: codes[key] for name, key in keys.items()}, names), _pick(shown, codes)

    def _decimal_mark(self, texts: Sequence[str], cells: _Cells) -> str:
        """A mark before three digits may be for thousands, so other numbers or --decimal must settle it."""
        if self.options.decimal:
            return "," if self.options.decimal == "comma" else "."
        digits = [text for text in texts if re.fullmatch(r"[-+\u2212\d\s.,eE']+", text)]
        unsure = sorted(text for text in digits if re.fullmatch(r"\s*[-+\u2212]?[1-9]\d{0,2}[.,]\d{3}\s*", text))
        marks = set()
        for text in set(digits) - set(unsure):
            found = re.findall("[.,]", text)
            if found:  # a mark that repeats is for thousands, so the other is the decimal one
                marks.add(found[-1] if found.count(found[-1]) == 1 else ".,"[found[-1] == "."])
        is_european = self.plan.table.separator == ";"
        if len(marks) == 1 or not unsure:
            return "," if "," in marks else "."
        doubted = [text for text in unsure if ("." in text) == is_european or len(marks) > 1]
        if doubted and not (is_european and len(unsure) == len(digits) == len(doubted)):
            cause = "could have a decimal mark or a thousands mark; pass --decimal comma or --decimal point"
            cells.refuse(doubted, cause)
        return "," if "," in unsure[0] else "."

    def _numbers(self, texts: Sequence[str], cells: _Cells) -> list[float]:
        joined = "".join(texts).lower()
        if self.plan.table.separator != ";" and self.options.decimal != "comma" and not re.search("[_n]", joined):
            with suppress(ValueError):
                return list(map(float, texts))
        numbers = list(map(_number_reader(self._decimal_mark(texts, cells)), texts))
        if words := [text for text, number in zip(texts, numbers) if number is None]:
            listed = _listing(sorted({_quote(_fold(word)) for word in words}))
            way = "Put ordered words from low to high in --order, pass them to --missing, or write plain numbers"
            cells.refuse(words, f"is not a number. {way}. The words are: {listed}")
        return _scored(numbers)

    def _numeric_values(self, texts: Sequence[str], cells: _Cells) -> dict[str, float]:
        numbers = self._numbers(texts, cells)
        huge = compress(texts, map(lt, repeat(MAX_MAGNITUDE), map(abs, numbers)))
        cells.refuse(huge, f"is infinite or beyond the limit of {MAX_MAGNITUDE:g}")
        if not self.options.metric.signed:
            negative = (text for text, number in zip(texts, numbers) if number < 0)
            cells.refuse(negative, "is negative, which the ratio metric refuses; use --metric interval")
        return dict(zip(texts, numbers))

    def _nominal_values(self, texts: Sequence[str], cells: _Cells) -> dict[str, float]:
        """Codes that put numbers first, by size, and then words."""
        keys = dict(zip(texts, map(self._key, texts)))
        numbers = {key: number for key in set(keys.values()) if (number := _plain_number(key)) is not None}
        words = sorted(set(keys.values()) - numbers.keys())
        broken = (
            text for text, key in keys.items() if key in _SHEET_ERRORS or (not words and math.isinf(numbers[key]))
        )
        cells.refuse(broken, "is infinite or a spreadsheet error; mend the cell, or pass it to --missing")
        separator = self.plan.table.separator  # which JSON lacks
        merged = (text for text in keys if separator and "\n" in text.strip() and separator in text.strip())
        cells.refuse(merged, "runs over several lines; look for a stray quote")
        nested = (text for text in keys if text[0] == "\0")
        cells.refuse(nested, "is a list or an object, not one label; give each rating a record or a key")
        if len(numbers) >= len(words) > 0:
            self.notes.append(_note("words-among-numbers", _listing(words)))
        self._note_lookalikes("labels", [*numbers, *words])
        codes = dict(zip(sorted(numbers, key=lambda key: (numbers[key], key)) + words, count()))
        return {text: codes[key] for text, key in keys.items()}

    def _note_lookalikes(self, what: str, keys: Sequence[str]) -> None:
        """Warn of names that are kept apart, though equal as numbers or but for a full stop or a space."""
        looks = [
            float(key) if re.fullmatch(r"\d*\.?\d+", key) else re.sub(r"\.$|(?<=\w)[ _](?=\w)", "", key) for key in keys
        ]
        alike = [" and ".join(map(_quote, sorted(same))) for same in _grouped(looks, keys).values() if len(same) > 1]
        if alike and not self.options.exact:
            self.notes.append(_note("similar-names", what, _listing(sorted(alike))))

    def _given_texts(self, texts: Sequence[str], order: Sequence[str]) -> list[str]:
        """The texts that do not mean missing."""
        missing = self.options.missing_words() - set(map(_fold, order))
        fold = str.casefold if _is_tidy("".join(texts)) else _fold
        given = [text for text in texts if fold(text) not in missing]
        codes = set(map(_plain_number, missing)) - {None}  # a code such as -99 is also missing as -99.0
        return [text for text in given if _plain_number(text) not in codes] if codes else given

    def _ordered_values(self, texts: Sequence[str], order: Sequence[str], cells: _Cells) -> dict[str, float]:
        positions = dict(zip(map(self._key, order), count(1)))
        if len(positions) < len(order) or not all(order):
            raise _UsageError("--order repeats a label or has an empty one")
        strangers = (text for text in texts if self._key(text) not in positions)
        cells.refuse(strangers, f"is not in --order ({_listing(order)}); add it there or to --missing")
        return {text: positions[self._key(text)] for text in texts}

    def _values(self, texts: Sequence[str], cells: _Cells) -> tuple[list[float | None], dict[float, str], list[float]]:
        """The value of each text (None if missing), the label of each value, and the declared scale."""
        order = _split_list(self.options.order or "")
        given = self._given_texts(texts, order)
        if order:
            values = self._ordered_values(given, order, cells)
        else:
            values = (self._numeric_values if self.options.metric.ordered else self._nominal_values)(given, cells)
        labels = self._merge("labels", values, cells.label_uses)
        if not order and len(labels) <= 20 and (codes := _missing_codes(labels.values())):
            self.notes.append(_note("missing-codes", _listing(map(_quote, codes))))
        for position, label in enumerate(order, 1):
            labels.setdefault(position, label)
        return list(map(values.get, texts)), labels, list(range(1, len(order) + 1))

    def _groups(self, column: str | None, keys: Sequence[Any], flat: _Flat) -> Iterator[tuple[str | None, _Units]]:
        depth = len(self.plan.by)
        if not depth:
            yield column or None, _Units(keys, list(map(" / ".join, keys)) if len(self.plan.unit) > 1 else keys, flat)
            return
        groups = dict(sorted(_grouped(map(itemgetter(slice(depth)), keys), count()).items()))
        for (group, members), part in zip(groups.items(), flat.parts(groups.values())):
            own = _pick(keys, members)
            names = [" / ".join(key[depth:]) if len(self.plan.unit) > 1 else key[-1] for key in own]
            yield _id_name((column, *group)) or None, _Units(own, names, part)

    def ratings(self) -> Iterator[tuple[str | None, _Ratings]]:
        """The ratings of each group."""
        for column, feeds in self.plan.feeds.items():
            if not feeds:
                raise _TooLittleData(f"{self.source.name} has no column of counts")
            cells = _Cells(self.plan, feeds, self.options)
            if self.plan.layout == "table":
                yield None, self._table(cells)
            else:
                yield from (self._counts if self.plan.layout == "counts" else self._labels)(column, cells)

    def _labels(self, column: str | None, cells: _Cells) -> Iterator[tuple[str | None, _Ratings]]:
        values, labels, scale = self._values(list(cells.texts), cells)
        raters, names = ([], []) if self.plan.anonymous else self._raters(cells)
        book = _Codebook(values, raters)
        for group, units in self._groups(column, cells.keys, cells.flat):
            blocks, kinds = book.assemble(units.flat)
            given = _rating_count(blocks)
            self.missing += len(units.flat.values) - given
            if raters and any(block.repeats_a_rater() for block in blocks):
                if not self.options.duplicates:
                    self._refuse_duplicate(cells, book)
                blocks, kinds = book.assemble(self._without_duplicates(units.flat, book))
                self.notes.append(_note("duplicates", self.options.duplicates, given - _rating_count(blocks)))
            yield group, _Ratings(blocks, labels, names, scale, units.names, kinds)

    def _refuse_duplicate(self, cells: _Cells, book: _Codebook) -> None:
        seen: dict[tuple[Any, int], int] = {}
        for line, key, tag, text in cells.walk():
            if book.values[cells.texts[text]] is None:
                continue
            rating = key, book.raters[cells.tags[tag]]
            if rating in seen:
                self.source.fail(
                    f"rater {_quote(tag)} already rated unit {_quote(_id_name(key))} on line {seen[rating]}. Keep "
                    "one with --duplicates first or last. If another column tells the two apart, add it to --unit "
                    "or --by",
                    line,
                )
            seen[rating] = line

    def _without_duplicates(self, coded: _Flat, book: _Codebook) -> _Flat:
        kept, step = bytearray(len(coded.values)), -1 if self.options.duplicates == "first" else 1
        raters, values = _recoded(book.raters, coded.raters), _recoded(book.values, coded.values)
        for span in coded.spans():
            entries = range(span.start, span.stop)[::step]
            for entry in {raters[entry]: entry for entry in entries if values[entry] is not None}.values():
                kept[entry] = 1
        return coded.only(bytes(kept))

    def _count_rows(self, cells: _Cells) -> list[int]:
        """The count that each cell holds."""
        if max(cells.flat.sizes) > len(cells.feeds):
            key = next(key for key, size in zip(cells.keys, cells.flat.sizes) if size > len(cells.feeds))
            line = max(line for line, own, _, _ in cells.walk() if own == key)
            self.source.fail(f"{_quote(key)} already has a row of counts", line)
        counts = list(map(_whole_count, cells.texts))
        others = (text for text, number in zip(cells.texts, counts) if number is None)
        cells.refuse(others, f"is not a count: a whole number from 0 to {MAX_COUNT:,}, in plain digits")
        if not all(map(str.strip, cells.texts)):
            self.notes.append(_note("blank-counts"))
        return [number or 0 for number in counts]

    def _categories(self, names: Sequence[str], cells: _Cells) -> tuple[list[float], dict[float, str], list[float]]:
        if len(set(map(self._key, names))) < len(names):
            self.source.fail(f"a category is named twice among: {_listing(names)}")
        values, labels, scale = self._values(names, cells)
        if None in values:
            self.source.fail(
                f"the category {_quote(names[values.index(None)])} means missing; remove it, or pass --missing ''"
            )
        if len(set(values)) < len(values):
            self.source.fail(f"two categories are the same number among: {_listing(names)}")
        return [value or 0 for value in values], labels, scale or sorted(labels)

    def _counts(self, column: str | None, cells: _Cells) -> Iterator[tuple[str | None, _Ratings]]:
        counts = _Flat(cells.flat.sizes, _recoded(self._count_rows(cells), cells.flat.values))
        values, labels, scale = self._categories([str(feed.tags[0]) for feed in cells.feeds], cells)
        for group, units in self._groups(column, cells.keys, counts):
            rows, kinds = _distinct(units.flat.rows())
            blocks = _counted(rows, list(Counter(kinds).values()), values)
            yield group, _Ratings(blocks, labels, (), scale, units.names, kinds)

    def _table(self, cells: _Cells) -> _Ratings:
        counts = self._count_rows(cells)
        down, across = cells.keys, [str(feed.tags[0]) for feed in cells.feeds]
        table = [_pick(counts, row) for row in cells.flat.rows()]
        down, table = self._without_total(down, table)
        across, turned = self._without_total(across, list(zip(*table)))
        down, across = self._same_labels(down, across)
        columns = dict(zip(map(self._key, across), turned))
        table = list(map(list, zip(*_pick(columns, map(self._key, down)))))
        if self.options.layout is None and len(table) > 2 and _has_margins(table):
            self.source.fail(
                f"{_quote(down[-1])} looks like totals. Name it Total, or keep it as a category with --layout table"
            )
        values, labels, scale = self._categories(down, cells)
        return _Ratings(_crossed(table, values), labels, ["rows", "columns"], scale)

    def _same_labels(self, down: list[str], across: list[str]) -> tuple[list[str], list[str]]:
        """The labels of a table, without the words that tell its sides apart, as in "Ann yes" and "Bo yes"."""

        def match(left: list[str], right: list[str]) -> bool:
            return sorted(map(self._key, left)) == sorted(map(self._key, right))

        if match(down, across):
            return down, across
        bare, way = (_bare_labels(down), _bare_labels(across)), "Spell them alike, with zeros for an unused one"
        if match(*bare):
            if self.options.layout:
                return bare
            way = "If the cells are counts, pass --layout table"
        return self.source.fail(
            f"a table of counts must be square, with the same labels down ({_listing(down)}) as across "
            f"({_listing(across)}). {way}; or pass --layout wide"
        )

    def _without_total(self, names: list[str], rows: list[_Any]) -> tuple[list[str], list[_Any]]:
        if (
            len(names) < 2
            or _header_word(names[-1]) not in ("", *_TOTAL_WORDS)
            or _normalise(names[-1]) in ("-", "+", "?")
        ):
            return names, rows
        if not _is_total(rows):
            if _header_word(names[-1]) in ("", "all"):
                return names, rows
            self.source.fail(f"the counts under {_quote(names[-1])} are not the sums of the others")
        self.notes.append(_note("totals-dropped"))
        return names[:-1], rows[:-1]

    def _decisions(self, cells: _Cells, pairs: Iterable[int]) -> tuple[dict[int, _Decision], dict[float, str]]:
        """What each pair of tag and text in a gage study says, and the label of each value."""
        _, trials, standards = zip(*cells.tags)
        values, labels, _ = self._values([*cells.texts, *standards], cells)
        codes, names = self._raters(cells)
        if self.plan.layout == "long" and not any(standards):
            for name in (name for name in names if _is_one_of(name, _TRUTH_WORDS)):
                self.source.fail(f"{_quote(name)} is among the appraisers; give the standard a column, or rename it")
        size = len(cells.texts)
        given, truths = values[:size], values[size:]
        tags = list(zip(_pick(names, codes), (_label_key(trial) or None for trial in trials), truths))
        decisions = {pair: (*tags[pair // size], given[pair % size]) for pair in pairs}
        if len({trial is None for _, trial, _, value in decisions.values() if value is not None}) > 1:
            lines = [n for n, _, (_, trial, _), text in cells.walk() if text.strip() and not _label_key(trial)]
            self.source.fail("the trial is empty; fill it in on every row", lines[0])
        known, used = set(truths) - {None}, set(given) - {None}
        if len(known) > 1 and len(used) > 1 and known.isdisjoint(used):
            self.source.fail(f"the standard ({_listing(sorted(set(standards)))}) and the ratings share no label")
        if not known and isinstance(cells.feeds[0].tags[-1], int):
            self.source.fail("the column of the standard is empty; fill it in, or remove it")
        return decisions, labels

    def studies(self) -> Iterator[tuple[str | None, _Study]]:
        """The gage study of each group."""
        if self.plan.layout in ("table", "counts"):
            self.source.fail("a gage study needs decisions, not counts; if these are decisions, pass --layout wide")
        cells = _Cells(self.plan, self.plan.feeds[None], self.options)
        pairs = _paired(cells.flat.raters, cells.flat.values, (len(cells.tags), len(cells.texts)))
        decisions, labels = self._decisions(cells, _present(pairs))
        for group, parts in self._groups(None, cells.keys, _Flat(cells.flat.sizes, pairs)):
            try:
                study = _study(parts.flat.rows(), decisions, labels, parts.names)
            except _PartError as error:
                lines = sorted({line for line, key, _, _ in cells.walk() if key == parts.keys[error.index]})
                self.source.fail(f"{error}; mend it on line {_listing(lines)}")
            self.missing += len(parts.flat.values) - study.decisions()
            yield group, study


# ==================================================================================================
# 12. Reading runs
# ==================================================================================================
# Every run file becomes one stream of `_Items`, which `repeat` and `sample` both read. A harness's
# log goes through an adapter listed in `_HARNESSES`.

_ABSENT: Any = object()  # a field that a record lacks, as against one that is null
_USUAL_FIELDS = {
    "id": "id task_id doc_id instance_id question_id item_id sample_id example_id problem_id qid uid idx index",
    "score": "correct is_correct passed pass resolved score acc accuracy exact_match success",
    "reply": "reply completion response output generation model_output predicted_text",
    "extracted": "extracted extracted_answer parsed parsed_answer pred prediction predicted",
    "target": "target gold expected reference ground_truth",
    "prompt": "question",
}
_FIELD_FLAGS = {
    "id": "--id-field",
    "score": "--correct-field",
    "reply": "--reply-field",
    "extracted": "--extracted-field",
    "label": "--label-field",
}
_SCORE_WORDS = {
    **dict.fromkeys(["true", "t", "yes", "y", "correct", "right", "pass", "passed"], 1.0),
    **dict.fromkeys(["false", "f", "no", "n", "incorrect", "wrong", "fail", "failed"], 0.0),
}
_INSPECT_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
_LEFT_OUT = ("id missing", "score missing", "unscored", "score not understood", "duplicate id")


class _Request(NamedTuple):
    """What a command wants from a run. `fields` has the paths that flags gave, by role."""

    fields: Mapping[str, Sequence[str]]
    where: Mapping[str, Collection[str]]
    encoding: str = "utf-8-sig"
    replies: bool = False  # wanted by `sample`
    needs_score: bool = True

    def chosen_score(self) -> str | None:
        return next(iter(self.fields.get("score", ())), None)

    def roles(self) -> dict[str, bool]:
        """The roles to read, and whether each is required."""
        if self.replies:
            return {
                "id": False,
                "reply": True,
                "extracted": True,
                "score": self.needs_score,
                "target": False,
                "label": False,
            }
        return {"id": True, "score": True, "label": False, "prompt": False}


class _Item(NamedTuple):
    """One score of one item, as an adapter finds it in a harness's record."""

    run: Any  # the epoch, trial or timestamp
    name: str  # of the score
    id: Any
    score: Any
    label: Any = None
    reply: Any = None
    extracted: Any = None
    target: Any = None
    question: Any = None  # hashes that all differ when the item is another question
    prompt: Any = None  # a hash of the text that the model saw
    parser: str = ""  # the filter or scorer that read the reply


class _Items(NamedTuple):
    """Items of one run and one score, as a column for each role."""

    source: _Source
    run: Any
    name: str | None
    lines: Sequence[int]
    columns: dict[str, Sequence[Any]]


def _dig(value: Any, path: str) -> Any:
    """Follow a dotted path. A key may itself hold dots, and a number indexes a list."""
    if isinstance(value, dict) and path in value:
        return value[path]
    if isinstance(value, list) and re.fullmatch(r"-?\d{1,9}", path):
        return value[int(path)] if -len(value) <= int(path) < len(value) else _ABSENT
    head, _, tail = path.partition(".")
    while tail and isinstance(value, (dict, list)):
        inner = value.get(head, _ABSENT) if isinstance(value, dict) else _dig(value, head.replace(".", "x"))
        if inner is not _ABSENT and (found := _dig(inner, tail)) is not _ABSENT:
            return found
        step, _, tail = tail.partition(".")
        head += "." + step
    return _ABSENT


def _given(value: Any) -> Any:
    return None if value is _ABSENT else value


def _field(records: Sequence[_Record], path: str) -> list[Any]:
    try:
        return list(map(itemgetter(path), records))
    except KeyError:
        return [_dig(record, path) for record in records]


def _field_paths(record: _Record, depth: int = 3) -> Iterator[str]:
    for key, value in record.items():
        if isinstance(value, dict) and value and depth:
            yield from (f"{key}.{path}" for path in _field_paths(value, depth - 1))
        else:
            yield key


def _id_text(value: Any) -> str | None:
    """2, 2.0, "2" and "2.0" are one id."""
    if value is _ABSENT or (isinstance(value, float) and not math.isfinite(value)):
        return None
    text = _normalise(_as_text(int(value) if isinstance(value, float) and value.is_integer() else value))
    return (text[:-2] if text.endswith(".0") and text[:-2].lstrip("-").isdigit() else text) or None


def _id_texts(values: Sequence[Any]) -> list[Any]:
    with suppress(TypeError):
        joined = ",".join(values) + ","
        if _is_tidy(joined) and ".0," not in joined and all(values):
            return list(values)
    return list(map(str if set(map(type, values)) == {int} else _id_text, values))


def _ids(columns: Sequence[Sequence[Any]]) -> list[Any]:
    """An id per record: a text, a tuple of texts, or None when any part is missing."""
    parts = list(map(_id_texts, columns))
    return parts[0] if len(parts) == 1 else [None if None in key else key for key in zip(*parts)]


def _fingerprint(*values: Any) -> tuple[int, ...]:
    """Numbers that stand for texts within this process, so that the texts need not be kept."""
    return tuple([hash(_as_text(value)) for value in values if value is not None and value is not _ABSENT])


# ---- Adapters. Each takes a file's records, and yields an item for each score of each.

_Found = Iterator[tuple[int, _Record, _Item]]
_Lines = Iterator[tuple[int, _Record]]


def _lm_eval_name(path: str) -> tuple[str, str] | None:
    """The task and the timestamp in the name of an lm-evaluation-harness file."""
    pattern = r"samples_(.+)_(\d{4}-\d\d-\d\dT\d\d[-:]\d\d[-:]\d\d(?:\.\d+)?)\.jsonl?(?:\.gz)?"
    match = re.fullmatch(pattern, os.path.basename(path))
    return (match[1], match[2]) if match else None


def _lm_eval_rounds(paths: Sequence[str]) -> dict[str, str | None]:
    """The run of each file, if the tasks were launched apart and equally often: the k-th of each is run k."""
    names = {path: _lm_eval_name(path) or ("", "") for path in paths}
    ordered = sorted(paths, key=names.__getitem__)
    tasks = list(_grouped((names[path][0] for path in ordered), ordered).values())
    shares_stamps = len({stamp for _, stamp in names.values()}) < len(names)
    if len(set(map(len, tasks))) > 1 or (shares_stamps and len(tasks) < len(names)):
        return {}
    return {path: names[run[0]][1] if len(tasks[0]) > 1 else None for run in zip(*tasks) for path in run}


def _is_lm_eval(record: _Record) -> bool:
    return "doc_id" in record and any(
        isinstance(record.get(key), list) for key in ("resps", "filtered_resps", "metrics")
    )


class _NoReplies(AgreementError):
    """A file of log-likelihoods."""


def _lm_eval_reply(source: _Source, record: _Record) -> tuple[Any, Any]:
    """A task may sample several replies to an item. Its filter then read them all, and so must a person."""
    replies, extracted = _dig(record, "resps.0"), _dig(record, "filtered_resps.0")
    replies = replies if isinstance(replies, list) and replies else [replies]
    if isinstance(replies[0], (list, float)):
        raise _NoReplies(f"{source.name} holds log-likelihoods and no reply, so there is nothing to read")
    if isinstance(extracted, list) and extracted and extracted.count(extracted[0]) == len(extracted):
        extracted = extracted[0]
    numbered = (f"[Reply {number} of {len(replies)}]\n{reply}" for number, reply in enumerate(replies, 1))
    return "\n\n".join(numbered) if len(replies) > 1 else replies[0], extracted


def _lm_eval_items(source: _Source, records: _Lines, request: _Request) -> _Found:
    task, stamp = _lm_eval_name(source.path) or ("", "")
    metric, _, wanted_filter = (request.chosen_score() or "").partition(",")
    for line, record in records:
        parser, doc_id = _as_text(record.get("filter")), _id_text(record.get("doc_id"))
        if wanted_filter and wanted_filter != parser:
            continue
        names = record.get("metrics")
        if metric or not isinstance(names, list):
            candidates = [metric] if metric else ["acc", "acc_norm", "exact_match"]
            names = [name for name in candidates if _dig(record, name) is not _ABSENT]
        reply, extracted = _lm_eval_reply(source, record) if request.replies else (None, None)
        question, prompt = _fingerprint(record.get("doc_hash")), _fingerprint(record.get("prompt_hash"))
        facts = task, reply, extracted, record.get("target"), question, prompt, parser
        for name in map(_as_text, names[:1] or [""] if request.replies else names):
            full_name = f"{name},{parser}" if parser else name
            yield line, record, _Item(stamp, full_name, doc_id and (task, doc_id), _dig(record, name), *facts)


def _is_inspect(record: _Record) -> bool:
    scores = record.get("scores")
    has_scores = isinstance(scores, dict) and all(_dig(score, "value") is not _ABSENT for score in scores.values())
    has_own_score = not record.keys().isdisjoint(_USUAL_FIELDS["score"].split())
    is_unscored = not scores and {"input", "target"} <= record.keys() and not has_own_score
    return {"id", "epoch"} <= record.keys() and (has_scores or is_unscored)


def _message_text(content: Any) -> Any:
    """The text of a message, of a list of messages, or of a list of their parts."""
    if isinstance(content, list):
        return "\n".join(filter(None, (_as_text(_message_text(part)) for part in content[:1000])))
    return _message_text(content.get("content", content.get("text"))) if isinstance(content, dict) else _given(content)


def _inspect_scores(record: _Record) -> Iterator[tuple[str, str, Any, Any]]:
    """Each score's name, scorer, value and answer. A scorer may give several, as a mapping."""
    scores = record.get("scores")
    for scorer, score in scores.items() if isinstance(scores, dict) else ():
        value = _given(_dig(score, "value"))
        parts = {f"{scorer}.{key}": v for key, v in value.items()} if isinstance(value, dict) else {scorer: value}
        for name, part in parts.items():
            grade = _INSPECT_GRADES.get(part, part) if isinstance(part, str) else part
            yield name, scorer, grade, _dig(score, "answer")


def _inspect_sample(record: _Record, with_reply: bool) -> _Item:
    """A sample before any scorer: it has no name, score or extracted answer."""
    reply = None
    if with_reply:
        reply = _given(_dig(record, "output.completion")) or _message_text(_dig(record, "output.choices.0.message"))
        if isinstance(reply, str) and reply.startswith("attachment://"):
            reply = _given(_dig(record, f"attachments.{reply.removeprefix('attachment://')}")) or reply
    asked, expected = (_as_text(_message_text(record.get(key)))[:1000] for key in ("input", "target"))
    hashes = _fingerprint(asked, expected), _fingerprint(asked)  # the wording or the target alone may differ by design
    target = record.get("target") if with_reply else None
    return _Item(record.get("epoch"), "", _id_text(record.get("id")), None, None, reply, None, target, *hashes)


def _inspect_items(source: _Source, records: _Lines, request: _Request) -> _Found:
    chosen = re.sub(r"^scores\.|\.value(?=\.|$)", "", request.chosen_score() or "")
    scorers: dict[str, str] = {}  # of each score's name
    roster = []  # a sample that failed is unscored under every scorer, and those are known only at the end
    for line, record in records:
        sample, own = _inspect_sample(record, request.replies), []
        for name, scorer, value, answer in _inspect_scores(record):
            scorers[name] = scorer
            if chosen in ("", name, scorer) and not (request.replies and scorer in own):
                own += [name, scorer]
                yield line, record, sample._replace(name=name, score=value, extracted=answer, parser=scorer)
        if request.replies and not own and "extracted" in request.fields:
            scorers[""] = ""
            yield line, record, sample
        elif not request.replies or (sample.reply and not own):
            roster.append((line, {path: _dig(record, path) for path in chain(*request.fields.values())}, sample, own))
    wanted = [name for name in scorers if chosen in ("", name) or name.startswith(chosen + ".")]
    if not scorers:
        source.fail("this Inspect log has no scores; score it with `inspect score`")
    if not wanted:
        raise _UsageError(f"--correct-field: {source.name} has no scorer {_quote(chosen)}. It has: {_listing(scorers)}")
    if request.replies:  # a reply is listed once for each scorer
        wanted = [names[0] for names in _grouped(_pick(scorers, wanted), wanted).values()]
    for line, fields, sample, own in roster:
        yield from ((line, fields, sample._replace(name=n, parser=scorers[n])) for n in wanted if n not in own)


def _is_helm(record: _Record) -> bool:
    return {"instance_id", "train_trial_index"} <= record.keys() and ("stats" in record or "predicted_text" in record)


def _helm_stats(record: _Record) -> dict[str, Any]:
    stats = record.get("stats")
    if isinstance(stats, list):
        return {_as_text(_given(_dig(stat, "name.name"))): _given(_dig(stat, "mean")) for stat in stats}
    return stats if isinstance(stats, dict) else {}


def _helm_key(record: _Record) -> tuple[Any, Any]:
    """The trial and the id of a record."""
    instance, change = _id_text(record.get("instance_id")), record.get("perturbation")
    return _id_text(record.get("train_trial_index")), instance and (instance, _as_text(change))


def _helm_method(source: _Source) -> Any:
    """Only multiple choice maps a reply to an answer; otherwise the whole reply is scored."""
    path = os.path.join(os.path.dirname(source.path), "run_spec.json")
    return _dig(_read_json(_Source(path)), "adapter_spec.method") if os.path.isfile(path) else None


def _helm_items(source: _Source, records: _Lines, request: _Request) -> _Found:
    """An instance may have a record for each family of metrics, so its score is in one of them."""
    name = request.chosen_score() or "exact_match"
    choices: dict[str, None] = {}
    lacking: dict[tuple[Any, Any], tuple[int, _Record]] = {}
    scored, is_free_text = set(), request.replies and _helm_method(source) == "generation"
    for line, record in records:
        stats, key = _helm_stats(record), _helm_key(record)
        choices.update(dict.fromkeys(stats))
        if request.replies and "predicted_text" not in record:
            source.fail("this file holds no replies; give the run's folder or its display_predictions.json")
        if name in stats or request.replies:
            scored.add(key if not request.replies else None)
            reply, split = record.get("predicted_text"), _given(_dig(record, "stats.0.name.split"))
            extracted = record.get("mapped_output", reply if is_free_text else None)
            yield line, record, _Item(key[0], name, key[1], stats.get(name), split, reply, extracted)
        else:
            lacking[key] = line, {**record, "stats": None}
    if name not in choices and request.needs_score:
        if os.path.basename(source.path).startswith("display_"):
            source.fail("HELM keeps scores in per_instance_stats.json; give the run's folder")
        raise _UsageError(
            f"{source.name} has no stat {_quote(name)}. Pick one with --correct-field: {_listing(choices, 80)}"
        )
    for key, (line, record) in lacking.items():
        if key not in scored:
            yield line, record, _Item(key[0], name, key[1], _ABSENT)


def _helm_predictions(source: _Source, records: _Lines, request: _Request) -> _Found:
    """HELM keeps replies apart from scores; join them when the scores are needed."""
    stats_path = os.path.join(os.path.dirname(source.path), "per_instance_stats.json")
    if not (request.replies and request.needs_score and os.path.isfile(stats_path)):
        yield from _helm_items(source, records, request)
        return
    stats = _Source(stats_path, request.encoding)
    found = _helm_items(stats, _each_record(_records(stats, request)), request._replace(replies=False))
    scores = {(item.run, item.id): item.score for _, _, item in found}
    for line, record, item in _helm_items(source, records, request._replace(needs_score=False)):
        yield line, record, item._replace(score=scores.get((item.run, item.id)))


class _Harness(NamedTuple):
    name: str
    fits: Callable[[_Record], bool]  # told by a file's first record
    items: Callable[[_Source, _Lines, _Request], _Found]
    run_word: str = ""  # what it calls a repeat
    first_run: str = ""


_LM_EVAL = _Harness("lm-evaluation-harness", _is_lm_eval, _lm_eval_items)
_HARNESSES = (
    _LM_EVAL,
    _Harness("Inspect", _is_inspect, _inspect_items, "epoch ", "1"),
    _Harness("HELM", _is_helm, _helm_predictions, "trial ", "0"),
)


# ---- From a path to items


def _run_files(path: str, replies: bool) -> list[str]:
    """The files that a path stands for: itself, or the logs in a harness's folder."""
    if not os.path.isdir(path):
        return [path]
    helm = "display_predictions.json" if replies else "per_instance_stats.json"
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


def _archive_records(source: _Source, summaries_suffice: bool) -> Iterator[_Records]:
    """The samples in an Inspect .eval archive."""
    import zipfile

    with source.stored() as stream:
        try:
            archive = zipfile.ZipFile(stream)
        except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError) as error:
            source.fail(f"the archive is broken or cut off ({error})")
        members = {member.filename: member for member in archive.infolist()}  # the last of a name counts
        names = [name for name in members if name.startswith("samples/") and name.endswith(".json")]
        if "summaries.json" in members and (summaries_suffice or not names):
            names = ["summaries.json"]
        if not names:
            source.fail("this archive holds no Inspect samples. If it is a workbook (.xlsx), save it as CSV")
        source.heading["status"] = "started"  # until the header, which is written last, says otherwise
        for name in ["header.json"] * ("header.json" in members) + names:
            if members[name].file_size > MAX_MEMBER_BYTES:
                source.fail(f"{name} unpacks to more than the limit of {MAX_MEMBER_BYTES:,} bytes")
            try:
                with archive.open(members[name]) as member:
                    data = member.read(members[name].file_size + 1)
            except Exception as error:  # each compression method has errors of its own
                if members[name].compress_type == 93 and isinstance(error, (NotImplementedError, RuntimeError)):
                    raise _UsageError(
                        f"{source.name} is compressed with Zstandard, which this Python cannot read. Run under "
                        "Python 3.14 or later, or convert it with `inspect log convert --to json --output-dir DIR LOG`"
                    ) from None
                source.fail(f"{name} cannot be unpacked ({error})")
            value = _parse_json(source, data, None, f"{name}: ")
            records = value if isinstance(value, list) else [value]
            if name == "header.json":
                source.heading = _objects(source, [0], [value])[1][0]
            else:
                yield _objects(source, [0] * len(records), records)


def _known_fields(request: _Request, row: Sequence[str]) -> int:
    known = {*" ".join(_USUAL_FIELDS.values()).split(), *map(_fold, chain(*request.fields.values()))}
    return len(known & {_fold(cell) for cell in row if len(cell) < 100})


def _records(source: _Source, request: _Request) -> Iterator[_Records]:
    """The records of a run file in any container, in batches that are never empty."""
    if source.start().startswith(b"PK\x03\x04"):
        plain = not (request.replies or request.where or set(request.fields) - {"score"})
        yield from filter(itemgetter(1), _archive_records(source, plain))
    elif _is_json(source, head := source.head()):
        yield from _json_records(source, head)
    else:
        table = _Csv(source, head, partial(_known_fields, request))
        for name in filter(None, table.header):
            _column_index(table, "", name)
        is_series = len(table.header) == 2 and not table.header[0]  # pandas leaves the index unnamed
        keys = ["index", table.header[1]] if is_series else table.header
        for batch in table.batches():
            yield batch.lines, list(map(dict, map(zip, repeat(keys), zip(*batch.columns))))


def _rival_field(role: str, usual: Sequence[str], records: Sequence[_Record]) -> str | None:
    """Of the fields with a usual name, one after the first that could be meant instead."""
    if role == "id":  # a row number, or a copy of the id, is no rival
        others = (name for name in usual[1:] if _fold(name).endswith("_id"))
        return next((name for name in others if _field(records, name) != _field(records, usual[0])), None)
    return usual[1] if usual[1:] and role in ("score", "extracted") else None


def _each_record(batches: Iterable[_Records]) -> _Lines:
    return chain.from_iterable(zip(*batch) for batch in batches)


class _Log:
    """One path on the command line, read as a stream of items."""

    def __init__(self, path: str, request: _Request, files: Sequence[str] = ()) -> None:
        self.path, self.request, self.notes = path, request, list[_Note]()
        self.sources = [_Source(file, request.encoding) for file in files or _run_files(path, request.replies)]
        self._rounds = _lm_eval_rounds([source.path for source in self.sources])
        self.harness: _Harness | None = None
        self.fields = dict(request.fields)
        self.passed_over = 0  # rows that --where left out
        told = (paths for role, paths in self.fields.items() if role != "score")  # an adapter looks for the score
        self._unseen = set(chain(request.where, *told))  # fields that no row has had yet
        self._first: list[_Record] = []
        self._values: dict[str, set[str]] = defaultdict(set)  # some that the fields of --where take

    def account(self) -> str:
        """How the log was read, in words."""
        if self.harness:
            return f"{self.harness.name} log"
        return ", ".join(
            f"{role} from {' + '.join(map(_quote, paths))}" for role, paths in self.fields.items() if role != "prompt"
        )

    def _file_items(self, source: _Source) -> Iterator[_Items]:
        batches = _records(source, self.request)
        first = next(batches, None)
        if first is None:
            way = "give the folder that it is in" if "results" in source.heading else "a run has a record for each item"
            raise _TooLittleData(f"{source.name} holds no rows; {way}")
        self._first = self._first or first[1][:20]
        self.harness = next((harness for harness in _HARNESSES if harness.fits(first[1][0])), None)
        yield from (self._adapted if self.harness else self._plain)(source, chain([first], batches))
        if source.heading.get("status", "success") != "success":
            self.notes.append(_note("unfinished", source.name, _quote(source.heading["status"])))
        reducers = _given(_dig(source.heading, "eval.config.epochs_reducer"))
        if reducers not in (None, [], ["mean"]):
            self.notes.append(_note("other-reducer", source.name, _clip(_as_text(reducers))))

    def items(self) -> Iterator[_Items]:
        found = False
        for source in self.sources:
            try:
                for items in self._file_items(source):
                    found = True
                    yield items
            except _NoReplies:
                if not found and source is self.sources[-1]:
                    raise
                self.notes.append(_note("no-replies", source.name))
        if self._unseen:
            self._refuse(f"no row of {self.path} has the field {_quote(min(self._unseen))}")
        if not found and self.passed_over:
            values = "; ".join(f"{path} is {_listing(sorted(own))}" for path, own in self._values.items())
            raise _UsageError(f"no row of {self.path} matches --where. Among its rows, {values}")
        if not found:
            score = self.request.chosen_score()
            self._refuse(f"no row of {self.path} has a score {_quote(score) if score else 'of a known metric'}")

    def _refuse(self, cause: str) -> NoReturn:
        fields = dict.fromkeys(chain.from_iterable(map(_field_paths, self._first)))
        raise _UsageError(f"{cause}. Its fields are: {_listing(fields, 40)}")

    def _column(self, records: Sequence[_Record], path: str) -> list[Any]:
        column = _field(records, path)
        if path in self._unseen and column.count(_ABSENT) < len(column):
            self._unseen.remove(path)
        return column

    def _kept(self, records: Sequence[_Record]) -> list[bool]:
        kept = [True] * len(records)
        for path, wanted in self.request.where.items():
            texts = _id_texts(self._column(records, path))
            if len(self._values[path]) < 20:
                self._values[path].update(filter(None, texts))
            kept = [keep and (text or "") in wanted for keep, text in zip(kept, texts)]
        self.passed_over += kept.count(False)
        return kept

    def _columns(self, records: Sequence[_Record], roles: Iterable[str]) -> dict[str, Sequence[Any]]:
        found = {role: [self._column(records, path) for path in self.fields[role]] for role in roles}
        return {role: _ids(columns) if role == "id" else columns[0] for role, columns in found.items()}

    def _find_fields(self, source: _Source, batches: Iterator[_Records]) -> Iterator[_Records]:
        """Look for usual names until every required role has a field; start again if that took long."""
        roles, taken = self.request.roles(), set(chain(*self.fields.values()))
        for index, batch in enumerate(batches):
            keys = {_fold(key): key for key in dict.fromkeys(chain.from_iterable(batch[1])) if key not in taken}
            for role in roles:
                usual = [keys[name] for name in _USUAL_FIELDS.get(role, "").split() if name in keys]
                if usual and role not in self.fields:
                    self.fields[role] = usual[:1]
                    if roles[role] and (other := _rival_field(role, usual, batch[1])):
                        self.notes.append(_note("other-field", source.name, _quote(other), _FIELD_FLAGS[role]))
            if all(role in self.fields for role in roles if roles[role]):
                return _records(source, self.request) if index else chain([batch], batches)
        role = next(role for role in roles if roles[role] and role not in self.fields)
        return self._refuse(f"{source.name} has no {role} field with a usual name; name it with {_FIELD_FLAGS[role]}")

    def _check_score_field(self, source: _Source, records: Sequence[_Record]) -> None:
        """The first rows may have failed, and so lack the field that holds the score in the rest."""
        if "score" not in self.fields or "score" in self.request.fields:
            return
        (chosen,) = self.fields["score"]
        better = set(takewhile(_fold(chosen).__ne__, _USUAL_FIELDS["score"].split())) - set(
            chain(*self.fields.values())
        )
        if better and (found := better.intersection(chain(*records[::16]))):
            source.fail(f"{_quote(chosen)} and {_quote(min(found))} could each be the score; pick with --correct-field")

    def _plain(self, source: _Source, batches: Iterator[_Records]) -> Iterator[_Items]:
        self._unseen.update(self.request.fields.get("score", ()))
        for lines, records in self._find_fields(source, batches):
            self._check_score_field(source, records)
            if self.request.where:
                for path in list(self._unseen):
                    self._column(records, path)
                kept = self._kept(records)
                lines, records = list(compress(lines, kept)), list(compress(records, kept))
            if records:
                columns = self._columns(records, self.fields)
                if "prompt" in columns:
                    columns["prompt"] = list(map(_fingerprint, columns["prompt"]))
                yield _Items(source, None, None, lines, columns)

    def _selected(self, source: _Source, batches: Iterator[_Records]) -> _Lines:
        task = (_lm_eval_name(source.path) or [None])[0]
        for lines, records in batches:
            for record in records if task else ():
                record.setdefault("task", task)
            for path in list(self._unseen):
                self._column(records, path)
            yield from compress(zip(lines, records), self._kept(records))

    def _adapted(self, source: _Source, batches: Iterator[_Records]) -> Iterator[_Items]:
        selected = self._selected(source, batches)
        first = next(selected, None)
        if first is None or self.harness is None:
            return
        found = self.harness.items(source, chain([first], selected), self.request)
        while batch := list(islice(found, 64)):
            for (run, name), rows in _grouped(((_id_text(i.run), i.name) for _, _, i in batch), batch).items():
                lines, records, items = zip(*rows)
                columns: dict[str, Sequence[Any]] = dict(zip(_Item._fields, zip(*items)))
                columns.update(self._columns(records, set(self.fields) - {"score"}))
                run = self._rounds.get(source.path, run) if self.harness == _LM_EVAL else run
                yield _Items(source, run, name, lines, columns)


# ---- From items to scored runs


class _Scoring(NamedTuple):
    threshold: float | None = None
    unscored_wrong: bool = False
    average_duplicates: bool = False


def _score(raw: Any, threshold: float | None) -> float | str:
    """A score, which may be out of range, or the reason there is none."""
    if raw is _ABSENT:
        return "score missing"
    if isinstance(raw, bool):
        return float(raw)
    if isinstance(raw, str):
        word = _fold(raw)
        if word in _SCORE_WORDS:
            return _SCORE_WORDS[word]
        raw = _plain_number(word)
        if raw is None and word not in ("", "nan", "null", "none", "na", "n/a"):
            return "score not understood"
    if raw is None or (isinstance(raw, float) and not math.isfinite(raw)):
        return "unscored"
    if not isinstance(raw, (int, float)):
        return "score not understood"
    if threshold is not None:
        return float(raw >= threshold)
    return 1.0 if 1 < raw < 1 + 1e-9 else float(max(min(raw, 1e300), -1e300))  # a sum may round to just past 1


class _Run:
    """The usable scores of one run, and an account of every other row."""

    def __init__(self, log: _Log, scoring: _Scoring) -> None:
        self.log, self.scoring, self.name = log, scoring, log.path
        self.rows = self.usable = self.counted_wrong = 0
        self.ids: list[Any] = []
        self.scores: Any = []  # a list while rows are added, then `_Scores`
        self.extras: dict[str, list[Any]] = defaultdict(list)  # labels and hashes, beside the ids
        self.left_out = dict.fromkeys(_LEFT_OUT, 0)
        self.examples: dict[str, list[str]] = {reason: [] for reason in _LEFT_OUT}
        self.out_of_range: str | None = None
        self.sources: dict[_Source, None] = {}
        self._known: dict[Any, float] = {} if scoring.threshold is not None else {0: 0, 1: 1}
        self._labels: dict[Any, Any] = {}

    def _leave_out(self, reason: str, example: str) -> None:
        self.left_out[reason] += 1
        if len(self.examples[reason]) < 5:
            self.examples[reason].append(example)

    def _row_score(self, source: _Source, line: int, key: Any, raw: Any) -> float | None:
        score = "id missing" if key is None else _score(raw, self.scoring.threshold)
        if score == "unscored" and self.scoring.unscored_wrong:
            self.counted_wrong += 1
            return 0
        if isinstance(score, str):
            place = f"line {line}" if key is None else _id_name(key)
            self._leave_out(score, f"{place}: {_clip(_as_text(raw))}" if "understood" in score else place)
            return None
        if not 0 <= score <= 1:
            place = f"line {line}" if line else f"item {_id_name(key)}"
            self.out_of_range = self.out_of_range or f"{source.name}, {place}: the score {score:g} is outside 0 to 1"
            return None
        score = int(score) if score in (0, 1) else score  # so that a run of these alone can be bytes
        if len(self._known) < 1000 and (isinstance(raw, str) or self.scoring.threshold is None or raw not in (0, 1)):
            self._known[raw] = score
        return score

    def add(self, items: _Items) -> None:
        ids, raws = items.columns["id"], items.columns["score"]
        self.sources[items.source] = None
        self.rows += len(ids)
        scores: list[Any] | None = None
        if all(ids):
            with suppress(KeyError, TypeError):
                scores = _pick(self._known, raws)
        self.scores += scores or map(self._row_score, repeat(items.source), items.lines, ids, raws)
        self.ids += ids
        for role in items.columns.keys() & {"label", "question", "prompt"}:
            column = items.columns[role]
            if role == "label":
                labels = _id_texts(column)
                column = list(map(self._labels.setdefault, labels, labels))
            self.extras[role] += column

    def pack(self, last_ids: list[list[Any]]) -> None:
        """Take less room, now that every row is in. Runs with the same ids share one list."""
        with suppress(TypeError):
            self.scores = bytes(self.scores)
        self.ids = last_ids[0] if self.ids in last_ids else self.ids
        last_ids[:] = [self.ids]

    def finish(self, checked_ids: list[list[Any]]) -> None:
        """Settle repeated and missing ids. Runs with the same ids are checked once."""
        if self.ids in checked_ids:
            self.ids = checked_ids[0]
        elif len(distinct := set(self.ids)) < len(self.ids) or None in distinct:
            rows = _grouped(self.ids, count())
            rows.pop(None, None)
            scores = [self._one_score(key, _scored(_pick(self.scores, own)), len(own)) for key, own in rows.items()]
            firsts = [own[0] for own in rows.values()]
            self.extras = {role: _pick(column, firsts) for role, column in self.extras.items()}
            self.ids, self.scores = list(rows), scores
        checked_ids[:] = [self.ids]
        self.usable = self.rows - sum(self.left_out.values())

    def _one_score(self, key: Any, scores: list[float], rows: int) -> float | None:
        if rows == 1 or self.scoring.average_duplicates:
            return _mean_score(scores)
        for _ in scores:
            self._leave_out("duplicate id", _id_name(key))
        return None


def _natural(text: Any) -> list[Any]:
    """A sort key under which 10 follows 9."""
    return [(len(part), part) if part.isdigit() else (0, part) for part in re.split(r"(\d+)", text or "")]


class _ScoredLog(NamedTuple):
    log: _Log
    runs: dict[str | None, list[_Run]]  # under the name of each score, oldest first


def _read_runs(log: _Log, name: str, scoring: _Scoring, last_ids: list[list[Any]]) -> _ScoredLog:
    runs: dict[str | None, dict[Any, _Run]] = defaultdict(dict)
    for items in log.items():
        if items.run not in runs[items.name]:
            if len(runs[items.name]) == MAX_RUNS:
                raise _UsageError(f"{log.path} holds more than the limit of {MAX_RUNS} runs")
            runs[items.name][items.run] = _Run(log, scoring)
        runs[items.name][items.run].add(items)
    has_repeats = len(set(chain(*runs.values()))) > 1
    for key, run in chain.from_iterable(own.items() for own in runs.values()):
        run.name = f"{name} ({log.harness.run_word}{key})" if log.harness and has_repeats else name
        run.pack(last_ids)
    return _ScoredLog(log, {score: _pick(own, sorted(own, key=_natural)) for score, own in runs.items()})


def _short_names(paths: Sequence[str]) -> list[str]:
    """The shortest end of each path that tells it from the others."""
    parts = [os.path.abspath(path).split(os.sep) for path in paths]
    names = []
    for own in parts:
        depth = next((d for d in range(1, len(own)) if sum(p[-d:] == own[-d:] for p in parts) == 1), 0)
        names.append(os.sep.join(own[-depth:]))
    return names


def _open_logs(paths: Sequence[str], request: _Request) -> list[_Log]:
    """A log for each path. The lm-eval files of one run, as a shell's * gives them, are one log."""
    stamps = {path: name[1] for path in paths if (name := _lm_eval_name(path))}
    for files in _grouped(map(os.path.dirname, stamps), stamps).values():
        stamps.update({path: run or "" for path, run in _lm_eval_rounds(files).items()})
    keys = [(os.path.dirname(p) or ".", stamps[p]) if p in stamps else index for index, p in enumerate(paths)]
    return [
        _Log(os.path.join(*key), request, files) if isinstance(key, tuple) and files[1:] else _Log(files[0], request)
        for key, files in _grouped(keys, paths).items()
    ]


def _check_distinct(logs: Sequence[_Log]) -> None:
    seen = set()
    for source in chain.from_iterable(log.sources for log in logs):
        status = os.stat(0 if source.path == "-" else source.path)
        identity = (status.st_dev, status.st_ino) if status.st_ino else os.path.realpath(source.path)
        if identity in seen:
            raise _UsageError(f"{source.name} is given twice; a run cannot be compared with itself")
        seen.add(identity)


def _read_logs(logs: Sequence[_Log], scoring: _Scoring) -> list[_ScoredLog]:
    """A second process may read half of them. Its ids are checked here, where they are mostly known already."""

    def read(part: slice) -> list[_ScoredLog]:
        last_ids: list[list[Any]] = []
        return [_read_runs(log, name, scoring, last_ids) for log, name in zip(logs[part], names[part])]

    def finished(part: list[_ScoredLog]) -> list[_ScoredLog]:
        for run in (run for log in part for runs in log.runs.values() for run in runs):
            run.finish(checked_ids)
        return part

    _check_range("the number of runs", len(logs), 1, MAX_RUNS)
    _check_distinct(logs)
    names, half = _short_names([log.path for log in logs]), len(logs) // 2
    checked_ids: list[list[Any]] = []
    codec = "pickle" if half and _worth_two_cores([source for log in logs for source in log.sources]) else None
    first, second = _both(lambda: finished(read(slice(half))), partial(read, slice(half, None)), codec)
    return first + finished(second)


def _outline(source: _Source) -> tuple[int, bytes]:
    """The size and the first bytes: enough to tell most files apart without a hash."""
    with source.stored() as stream:
        return source.size(), stream.read(_CHUNK)


def _identical_runs(runs: Sequence[_Run]) -> list[tuple[_Run, _Run]]:
    """The pairs of runs whose files are different files with the same bytes."""
    outline, digest = lru_cache(None)(_outline), lru_cache(None)(_Source.sha256)
    return [
        (a, b)
        for a, b in combinations(runs, 2)
        if a.sources.keys() != b.sources.keys()
        and all(list(map(fact, a.sources)) == list(map(fact, b.sources)) for fact in (outline, digest))
    ]


def _item_labels(runs: Sequence[_Run], ids: Sequence[Any]) -> Sequence[Any]:
    """The label of each id, from the first run that gives it one. Empty if no run has labels."""
    runs = [run for run in runs if any(run.extras.get("label", ()))]
    if not runs or (runs[0].ids == ids and all(runs[0].extras["label"])):
        return runs[0].extras["label"] if runs else []
    labels: dict[Any, Any] = {}
    for run in reversed(runs):
        labels.update(compress(zip(run.ids, run.extras["label"]), run.extras["label"]))
    return list(map(labels.get, ids))


def _without_unknown_tasks(runs: Sequence[_Run]) -> None:
    """A renamed lm-eval file has lost its task. If no run has two tasks, match by doc_id alone."""
    if all(run.log.harness == _LM_EVAL and "id" not in run.log.fields for run in runs):
        tasks = [set(map(itemgetter(0), run.ids)) for run in runs]
        if {""} in tasks and all(len(own) == 1 for own in tasks):
            for run in runs:
                run.ids = [("", doc_id) for _, doc_id in run.ids]


def _first_mismatch(runs: Sequence[_Run], role: str) -> tuple[str, str, str] | None:
    """An item whose hashes all differ between two runs: the names of the runs, and its id."""
    runs = [run for run in runs if any(run.extras.get(role, ()))]
    if all(run.ids == runs[0].ids and run.extras[role] == runs[0].extras[role] for run in runs):
        return None
    seen: dict[Any, tuple[Any, _Run]] = {}
    for run in runs:
        for key, marks in compress(zip(run.ids, run.extras[role]), run.extras[role]):
            earlier, other = seen.setdefault(key, (marks, run))
            if all(map(ne, marks, earlier)):
                return other.name, run.name, _quote(_id_name(key))
    return None


# ==================================================================================================
# 13. Reading sheets
# ==================================================================================================
# A sheet is a sample of replies for a person to read. Each row's key says which sheet and label it
# belongs to and how many rows there should be, so the tally can be checked from the rows alone.

SHEET_FORMAT = 1
_SHEET_COLUMNS = ("label", "id", "reply", "extracted", "target", "read", "misparsed", "notes", "key")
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
    """The replies drawn for one label. `replies` and `unparsed` count the whole run."""

    replies: int
    unparsed: int
    eligible: int
    rows: list[Reply]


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
    return values if set(map(type, values)) == {str} else [_as_text(_given(value)) for value in values]


def _is_unparsed(text: str) -> bool:
    return text.strip() in ("", "[invalid]", "[invalidanswer]", "[]", "[null]", '[""]', "NaN", "nan")


class _Sampler:
    """Keeps, for each label, the replies whose seeded hashes are lowest.

    That is a uniform draw in one pass, and it does not depend on the order of the rows. Copies of a
    row have one hash, and are drawn once: ten copies are no more evidence than one.
    """

    def __init__(self, size: int, seed: int, only: str | None = None, threshold: float | None = None) -> None:
        _check_range("the number of replies per label", size, 1, MAX_DRAWN)
        self.size, self.seed, self.only, self.threshold = size, seed, only, threshold
        self.counts: dict[str, Counter[str]] = {name: Counter() for name in ("replies", "unparsed", "eligible")}
        self.kept: dict[str, set[tuple[bytes, Reply]]] = defaultdict(set)
        self.bars: dict[str, bytes] = defaultdict(lambda: b"\xff" * 33)  # the hash to beat

    def _is_wrong(self, raw: Any) -> bool:
        score = _score(raw, self.threshold)
        if not isinstance(score, str) and not 0 <= score <= 1:
            raise AgreementError(
                f"the score {score:g} is outside 0 to 1; pass --threshold X to count it right from X up"
            )
        return not isinstance(score, str) and score <= 0.5

    def add(self, labels: Sequence[str], ids: Sequence[str], columns: Mapping[str, Sequence[Any]]) -> None:
        from hashlib import blake2s

        replies, extracted = _texts(columns["reply"]), _texts(columns["extracted"])
        failures = set(filter(_is_unparsed, set(extracted)))
        unparsed = list(map(failures.__contains__, extracted)) if failures else []
        self.counts["replies"].update(labels)
        self.counts["unparsed"].update(compress(labels, unparsed))
        if len(self.counts["replies"]) > MAX_DRAWN:
            raise _UsageError(f"there are more than {MAX_DRAWN:,} labels; pick a --label-field with fewer values")
        seed, bars = self.seed, self.bars
        rows: Iterable[tuple[int, str, str, str]] = zip(count(), labels, ids, replies)
        if self.only:
            eligible = unparsed if self.only == "unparsed" else list(map(self._is_wrong, columns["score"]))
            self.counts["eligible"].update(compress(labels, eligible))
            rows = compress(rows, eligible)
        for index, label, key, reply in rows:
            rank = blake2s(f"{seed} {key} {reply[-200:]}".encode("utf-8", "replace")).digest()
            if rank <= bars[label]:
                target = _as_text(_given(columns["target"][index])) if "target" in columns else ""
                self._keep(rank, Reply(label, key, reply, extracted[index], target))

    def _keep(self, rank: bytes, row: Reply) -> None:
        kept = self.kept[row.label]
        kept.add((rank, row))
        if len(kept) >= 2 * self.size:
            lowest = sorted(kept)[: self.size]
            self.kept[row.label], self.bars[row.label] = set(lowest), lowest[-1][0]

    def draws(self) -> dict[str, Draw]:
        found = {}
        for label in sorted(self.counts["replies"], key=_natural):
            replies, unparsed, eligible = (counter[label] for counter in self.counts.values())
            rows = [
                row._replace(extracted=row.extracted or None, target=row.target or None)
                for _, row in sorted(self.kept[label])[: self.size]
            ]
            found[label] = Draw(replies, unparsed, eligible if self.only else replies, rows)
        if sum(len(draw.rows) for draw in found.values()) > MAX_DRAWN:
            raise _UsageError(f"a sheet is limited to {MAX_DRAWN:,} rows; lower -n")
        return found


def _reply_ids(items: _Items, harness: _Harness | None) -> Sequence[str]:
    """What a sheet calls each reply: its id or else its line, and its repeat after the first."""
    ids = items.columns.get("id") or [None] * len(items.lines)
    if not harness and all(ids) and isinstance(ids[0], str):
        return ids
    suffix = f" ({harness.run_word}{items.run})" if harness and items.run not in (None, harness.first_run) else ""
    return [(_id_name(key) if key else f"line {line}") + suffix for key, line in zip(ids, items.lines)]


def _draw_from(log: _Log, sampler: _Sampler) -> dict[str, Draw]:
    for items in log.items():
        labels = _label_texts(items.columns["label"]) if "label" in log.fields else [""] * len(items.lines)
        if log.harness:
            labels = list(map(_id_name, zip(items.columns["parser"], labels)))
        named = labels if all(labels) else [label or _ONE_LABEL for label in labels]
        sampler.add(named, _reply_ids(items, log.harness), items.columns)
    return sampler.draws()


def _label_texts(values: Sequence[Any]) -> Sequence[str]:
    texts = _texts(values)
    return _pick({text: _normalise(text) or "(no label)" for text in set(texts)}, texts)


def draw_sample(replies: Iterable[Mapping[str, Any]], n: int = 10, *, seed: int = SEED) -> dict[str, Draw]:
    """Draw `n` replies per label from mappings with `id`, `reply`, `extracted` and maybe `label`.

    >>> draw_sample([{"id": i, "reply": "It is 4.", "extracted": None} for i in range(50)])["all"].unparsed
    50
    """
    if not isinstance(replies, Iterable) or not isinstance(n, int):
        raise _UsageError("give an iterable of replies, and a whole number for n")
    sampler, stream = _Sampler(n, seed), iter(replies)
    while records := list(islice(stream, 1000)):
        try:
            ids, texts, extracted = zip(*map(itemgetter("id", "reply", "extracted"), records))
            labels = _label_texts([record.get("label", _ONE_LABEL) for record in records])
            columns = {"reply": texts, "extracted": extracted, "target": [r.get("target") for r in records]}
            sampler.add(labels, list(map(str, ids)), columns)
        except (KeyError, TypeError, AttributeError) as error:
            raise AgreementError(f"each reply is a mapping with id, reply and extracted ({error})") from None
    return sampler.draws()


# ---- Writing a sheet


@lru_cache(maxsize=1)
def _typed_text() -> re.Pattern[str]:
    """Lower-case text that a spreadsheet may take for a number, a date or a truth value."""
    return re.compile(
        r"\W*\d|(jan|feb|fév|m[aä]r|a[pvb]r|ma[iy]|ju[nli]|a[ug][go]|sep|o[ck]t|nov|d[eéi][cz])\w*\W*\d"
        r"|(true|false|wahr|falsch|vrai|faux|verdadero|falso|vero|waar|onwaar)$"
    )


def _cell(text: str) -> str:
    """Text that a spreadsheet shows as it is: never run, made a number or a date, or cut at its end."""
    if len(text) < 50 and text.isascii() and text.isidentifier():  # most ids: of all below, only the last test applies
        return "'" + text if _typed_text().match(text.lower()) else text
    text = _visible(text.replace("\r\n", "\n"), keep="\n\t")
    if len(text) > _CELL_LIMIT // 2 and len(text.encode("utf-16")) > 2 * _CELL_LIMIT:
        gap = f"\n[... {len(text) - 15_000:,} characters left out; sheet.html has them ...]\n"
        text = text[:3000] + gap + text[-12_000:]
    start = _fold(text[:200])
    is_formula = start[:1] in ("=", "+", "-", "@", "'", "#") or text[:1] in ("\t", "\n")
    is_short_number = text.isascii() and text.isdigit() and len(text) <= 10 and (text == "0" or text[0] != "0")
    looks_typed = len(start) < 50 and not is_short_number and _typed_text().match(start)
    return "'" + text if is_formula or looks_typed else text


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
    rows: dict[str, Reply]
    labelled: bool
    only: str | None

    def cells(self) -> list[list[str]]:
        """The table of sheet.csv, with its header."""
        has_target = any(row.target for row in self.rows.values())
        columns = [name for name in _SHEET_COLUMNS if has_target or name != "target"]
        rows = ({**row._asdict(), "key": key} for key, row in self.rows.items())
        return [columns, *([_cell(row.get(name) or "") for name in columns] for row in rows)]

    def record(self) -> dict[str, Any]:
        rows = [{"key": key, "label": row.label, "id": row.id} for key, row in self.rows.items()]
        return {"format": SHEET_FORMAT, "sheet": self.name, "labelled": self.labelled, "only": self.only, "rows": rows}


def _sheet(draws: Mapping[str, Draw], labelled: bool, only: str | None) -> _Sheet:
    drawn = [draw.rows for draw in draws.values() if draw.rows]
    name = _digest(_as_text(drawn), 10)
    rows = {
        _RowKey(name, label, len(drawn), number, len(own), *_row_prints(*map(_cell, row[:3]))).text(): row
        for label, own in enumerate(drawn, 1)
        for number, row in enumerate(own, 1)
    }
    return _Sheet(name, rows, labelled, only)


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


class _Mark(NamedTuple):
    line: int
    label: str
    id: str
    read: str
    misparsed: str
    key: str
    prints: tuple[str, str] | None  # None if the sheet has no replies

    def fault(self) -> str | None:
        if self.read not in ("", "x"):
            return f"read is {_quote(self.read)}; use x or leave it blank"
        if self.misparsed not in _MISPARSED_MARKS + _FINE_MARKS:
            return (
                f"misparsed is {_quote(self.misparsed)}, which is unclear; use x for a misparse and ok for a good one"
            )
        return "it has a mark under misparsed but no x under read" if self.misparsed and not self.read else None


def _read_marks(source: _Source) -> tuple[list[_Mark], bool]:
    """The rows of a sheet, and whether it has keys."""
    table = _Csv(source, source.head(), lambda row: len({_fold(cell[:20]) for cell in row} & set(_SHEET_COLUMNS)))
    names = [_fold(name) for name in table.header]
    repeated = [name for name, times in Counter(names).items() if name and times > 1]
    if repeated:
        source.fail(f"the column {_quote(repeated[0])} is repeated; remove or rename the copy")
    lacking = [name for name in ("read", "misparsed") + ("label", "id") * ("key" not in names) if name not in names]
    if lacking:
        source.fail(f"a reading sheet needs the column {_listing(lacking)}. Its columns are: {_listing(table.header)}")
    marks = []
    for batch in table.batches():
        columns = dict(zip(names, batch.columns))
        cells = (columns.get(name, repeat("")) for name in ("label", "id", "reply", "read", "misparsed", "key"))
        for line, label, item, reply, read, misparsed, key in zip(batch.lines, *cells):
            prints = _row_prints(label, item, reply) if "reply" in columns else None
            read, misparsed, key = map(_label_key, (read, misparsed, key))
            marks.append(_Mark(line, _normalise(label), _normalise(item), read, misparsed, key, prints))
    if not marks:
        raise _TooLittleData(f"{source.name} has no rows below its header")
    return marks, "key" in names


class _SheetRecord(NamedTuple):
    source: _Source
    sheet: str
    labelled: bool
    only: Any
    labels: dict[_RowKey, str]
    ids: set[str]


def _read_record(path: str) -> _SheetRecord:
    source = _Source(path)
    record = _read_json(source)
    version, rows = _dig(record, "format"), _dig(record, "rows")
    if isinstance(version, int) and version > SHEET_FORMAT:
        source.fail(f"this record has format {version}, from a later release; upgrade agreement")
    rows = rows if version == SHEET_FORMAT and isinstance(rows, list) else []
    keys = [_parse_key(_as_text(_given(_dig(row, "key")))) for row in rows]
    labels = {key: _as_text(_given(_dig(row, "label"))) for key, row in zip(keys, rows) if key}
    if not labels or len(labels) < len(rows):
        source.fail("this is not the record of a reading sheet, or it is damaged; move it away to tally without it")
    ids = {_normalise(_cell(_as_text(row.get("id")))) for row in rows}
    return _SheetRecord(source, next(iter(labels)).sheet, bool(record.get("labelled")), record.get("only"), labels, ids)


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


_Tallies = list[tuple[Any, Tally]]  # by label, which is None if the run had none


def _keyless_tallies(source: _Source, marks: Sequence[_Mark]) -> _Tallies:
    _refuse_rows(source, marks, [(mark.label, mark.id) for mark in marks])
    groups = _grouped((mark.label for mark in marks), marks)
    return [(label or None, _tally_of(groups[label], len(groups[label]))) for label in sorted(groups, key=_natural)]


def _keyed_tallies(marks: Sequence[_Mark], keys: Sequence[_RowKey], record: _SheetRecord | None) -> _Tallies:
    labels, groups = keys[0].labels, _grouped((key.label for key in keys), marks)
    sizes = {key.label: key.rows for key in chain(keys, record.labels if record else ())}
    if record:
        names = {key.label: name for key, name in record.labels.items()}
    else:
        names = {n: Counter(m.label for m in own).most_common(1)[0][0].removeprefix("'") for n, own in groups.items()}
    is_labelled = record.labelled if record else labels > 1 or names[1] != _ONE_LABEL
    tallies = {n: _tally_of(groups.get(n, []), sizes.get(n, 1)) for n in range(1, labels + 1)}
    return [(names.get(n) or f"label {n} of {labels}" if is_labelled else None, own) for n, own in tallies.items()]


def _tally_sheet(source: _Source, told_record: str | None) -> tuple[_Tallies, _SheetRecord | None, list[_Note]]:
    marks, has_keys = _read_marks(source)
    if not has_keys:
        if record := _find_record(source.path, told_record, lambda record: all(m.id in record.ids for m in marks)):
            source.fail(f"the key column is gone, so the rows cannot be matched with {record.source.name}; restore it")
        return _keyless_tallies(source, marks), None, [_note("no-keys")]
    found = [_parse_key(mark.key) for mark in marks]
    usual = next((name for name, _ in Counter(key.sheet for key in found if key).most_common(1)), None)
    record = _find_record(source.path, told_record, lambda record: record.sheet == usual)
    own = [key if key and (key in record.labels if record else key.sheet == usual) else None for key in found]
    _refuse_rows(source, marks, own)
    keys = list(filter(None, own))
    notes = [_note("no-record")] if record is None else [_note("narrowed", record.only)] if record.only else []
    changed = [mark.line for mark, key in zip(marks, keys) if mark.prints and mark.prints[1] != key.reply_print]
    notes += [_note("reply-changed", _listing(changed))] if changed else []
    return _keyed_tallies(marks, keys, record), record, notes


# ==================================================================================================
# 14. The report model
# ==================================================================================================
# A command builds one `_Report` of raw values. The renderers know no command's name.

_OVERVIEW_ROWS = 20
_LISTED = 15  # units, parts or items in a page; the JSON has them all
_EDGES = (KAPPA_MARGINAL, JUDGE_KAPPA, ALPHA_PROVISIONAL, KAPPA_GOOD, ALPHA_LICENSED)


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


def _range(interval: _Interval | None, show: Callable[[float], str] = _figure) -> str:
    return "undefined" if interval is None else f"{show(interval[0])} to {show(interval[1])}"


def _signed(value: float | None) -> str:
    """A difference. A small one gets more decimals, so that it does not look like 0."""
    return "+" * (_exact(value or 0) > 0) + _number(value, 5 if value and 0 < _exact(abs(value)) < 0.001 else 3)


def _p_value(p: float) -> str:
    return "<1e-300" if p < 1e-300 else f"{p:.3g}" if f"{p:.3g}" != "0.05" else f"{p:.6g}"


def _estimate(title: str, value: float | None, interval: _Interval | None, show: Callable[[Any], str] = _figure) -> str:
    return f"{title}  {show(value)}" + (f"   95% interval {_range(interval, show)}" if interval else "")


_FORMATS: dict[str, Callable[[Any], str]] = {
    "text": lambda text: "-" if text is None else str(text),
    "count": lambda number: "-" if number is None else f"{number:,.1f}".removesuffix(".0"),
    "figure": _figure,
    "number": _number,
    "signed": _signed,
    "percent": _percent,
    "p": _p_value,
    "interval": _range,
    "differences": partial(_range, show=_signed),
    "shares": partial(_range, show=_percent),
}


class _Heading(NamedTuple):
    title: str
    kind: str  # a name in `_FORMATS`
    is_drawn: bool = False  # as a dot, with a line if the next column is its interval


def _headings(spec: str) -> list[_Heading]:
    """From text such as "Rater:text | *Kappa:figure", where a star marks the column to draw."""
    parts = (part.rpartition(":") for part in spec.split(" | "))
    return [_Heading(title.lstrip("*"), kind, title.startswith("*")) for title, _, kind in parts]


class _Table(NamedTuple):
    title: str
    headings: Sequence[_Heading]
    rows: Sequence[Sequence[Any]]
    most: int = 8  # rows shown in text
    heat: bool = False  # shade the cells by size


class _Gauge(NamedTuple):
    """Estimates with their intervals, against bands. Each band has its lower edge, name and tone."""

    title: str
    marks: Sequence[tuple[str, float | None, _Interval | None]]
    bands: Sequence[tuple[float, str, str]]
    span: _Interval = (0, 1)  # the least that the axis shows


_Detail = Union[list[str], _Table, _Gauge]  # a list is a paragraph, line by line


class _Result(NamedTuple):
    group: str | None
    verdict: str | None
    data: Mapping[str, Any]  # for the JSON
    lead: Sequence[str]  # the figure, then the verdict and what to do next
    details: Sequence[_Detail] = ()
    summary: Sequence[Any] = ()  # its row in the overview of several results, after the group and the verdict
    rank: float = 0  # the result that most needs attention has the lowest
    wording: str = ""  # of the verdict, if a reader is told it in other words
    notes: Sequence[_Note] = ()
    rows: Sequence[Any] = ()  # its part of a file that the command writes


class _Report(NamedTuple):
    title: str
    inputs: Sequence[_Source]
    read: Sequence[str]  # how the input was read
    results: Sequence[_Result]
    notes: Sequence[_Note]
    overview: str  # the headings of the group and the summary
    files: Mapping[str, str] = {}  # for --out, beside the report itself
    guarded: Collection[str] = ()  # those of them that are never overwritten


def _matrix_table(title: str, matrix: Matrix | None) -> _Table:
    labels, cells = matrix or ([], [])
    headings = [_Heading("", "text"), *(_Heading(str(label), "count") for label in labels)]
    return _Table(title, headings, [[label, *row] for label, row in zip(labels, cells)], len(labels), heat=True)


def _worst_if_many(rows: Sequence[_Any], room: int, rank: Callable[[_Any], Any]) -> Sequence[_Any]:
    """The rows in their own order if they all fit, else worst first."""
    return rows if len(rows) <= room else sorted(rows, key=rank)


def _worst_result(results: Iterable[_Result]) -> _Result:
    return min(results, key=lambda result: result.rank)


def _shown_results(report: _Report) -> Sequence[_Result]:
    return _worst_if_many(report.results, _OVERVIEW_ROWS, lambda result: result.rank)


def _overview(report: _Report) -> _Table:
    """A row for each result. If only the worst fit, the title counts the verdicts of them all."""
    title, results = report.title, _shown_results(report)
    if len(results) > _OVERVIEW_ROWS:
        verdicts = Counter(filter(None, (r.wording or r.verdict for r in results)))
        tally = ", ".join(f"{number:,} {verdict}" for verdict, number in verdicts.items())
        title += f", worst first: {tally}" if tally else ", worst first"
    group, *figures = _headings(report.overview)
    rows = [[r.group, *filter(None, [r.wording or r.verdict]), *r.summary] for r in results]
    verdict = [_Heading("Verdict", "text")] if report.results[0].verdict else []
    return _Table(title, [group, *verdict, *figures], rows, _OVERVIEW_ROWS)


def _about(groups: Iterable[str | None], message: str) -> str:
    named = _listing(filter(None, groups), 5)
    return f"{named}: {message}" if named else message


def _note_lines(report: _Report, level: str, room: int) -> list[str]:
    """Groups with the same note share a line. Each kind of note gets a line before any gets a second."""
    notes = [note for note in report.notes if note.level == level]
    shared = _grouped(((note.code, note.message) for note in notes), (note.group for note in notes))
    kinds = _grouped((code for code, _ in shared), (_about(groups, text) for (_, text), groups in shared.items()))
    lines = list(filter(None, chain(*zip_longest(*kinds.values()))))
    if len(lines) > room:
        lines[room - 1 :] = [f"{len(lines) - room + 1:,} more are in --json."]
    return [_clip(line, 500) for line in lines]


# ==================================================================================================
# 15. Renderers
# ==================================================================================================

# ---- Text

_TEXT_LEADS = 3  # results whose verdicts are spelt out
_TEXT_NOTES = 10  # of each level


def _display_width(text: str) -> int:
    if text.isascii():
        return len(text)
    from unicodedata import combining, east_asian_width

    return sum(0 if combining(c) else 1 + (east_asian_width(c) in "WF") for c in text)


def _table_cells(table: _Table, most: int) -> list[list[str]]:
    formats = [_FORMATS[heading.kind] for heading in table.headings]
    return [[show(cell) for show, cell in zip(formats, row)] for row in table.rows[:most]]


def _text_table(table: _Table) -> list[str]:
    if table.heat and len(table.rows) > 10:
        return [f"{table.title}: too wide to print; see --out or --json."]
    titles = [
        _clip(heading.title, max(10, 100 // len(table.headings)) if table.heat else 30) for heading in table.headings
    ]
    rows = [titles, *([_clip(cell, 48) for cell in row] for row in _table_cells(table, table.most))]
    columns = []
    for heading, cells in zip(table.headings, zip(*rows)):
        widths = list(map(_display_width, cells))
        pads = [" " * (max(widths) - width) for width in widths]
        columns.append(map(add, cells, pads) if heading.kind == "text" else map(add, pads, cells))
    lines = [table.title, *("  ".join(["", *row]).rstrip() for row in zip(*columns))]
    return [*lines, "  ... the rest are in --json"] if len(table.rows) > table.most else lines


def _text_details(result: _Result) -> Iterator[list[str]]:
    for detail in result.details:
        if isinstance(detail, list):
            yield detail
        elif isinstance(detail, _Table) and detail.rows:
            yield _text_table(detail)


def _render_text(report: _Report) -> str:
    results = report.results
    worst = _worst_result(results)
    if len(results) == 1:
        paragraphs = [[*([f"[{worst.group}]"] if worst.group else []), *worst.lead, *report.read]]
    else:
        paragraphs = [_text_table(_overview(report)), list(report.read)]
        others = [r for r in results if r is not worst and len(results) <= _TEXT_LEADS]
        paragraphs += ([f"[{result.group}]", *result.lead] for result in [*others, worst] if result.lead)
        if any(_text_details(worst)):
            paragraphs[-1].append("The detail below is for this result; --out and --json have the others.")
    paragraphs += _text_details(worst)
    paragraphs.append([f"Note: {line}" for line in _note_lines(report, "info", _TEXT_NOTES)])
    return "\n\n".join("\n".join(map(_visible, lines)) for lines in paragraphs if lines) + "\n"


# ---- JSON


def _plain(value: Any) -> Any:
    """Named tuples become objects."""
    if hasattr(value, "_fields"):
        value = value._asdict()
    if isinstance(value, dict):
        return {key: _plain(inner) for key, inner in value.items()}
    if not isinstance(value, list):
        return value
    if value and type(value[0]) in (Dispute, Misjudged, FlippingItem):  # long lists of flat rows
        return list(map(dict, map(zip, repeat(value[0]._fields), value)))
    return list(map(_plain, value))


class _Origin(NamedTuple):
    """What it takes to compute a report again."""

    command: str
    arguments: Sequence[str]
    settings: Mapping[str, Any]
    inputs: list[dict[str, str]]


def _render_json(report: _Report, origin: _Origin) -> str:
    import json

    document = {
        "schema": 1,
        "command": origin.command,
        "version": __version__,
        "inputs": origin.inputs,
        "outputs": [{"name": name, "sha256": _digest(text, 64)} for name, text in report.files.items()],
        "settings": origin.settings,
        "results": [{"group": r.group, "verdict": r.verdict, **_plain(dict(r.data))} for r in report.results],
        "notes": [{**note._asdict(), "message": _about([note.group], note.message)} for note in report.notes],
    }
    return json.dumps(document, allow_nan=False) + "\n"


# ---- HTML

_HTML_ROWS = 60
_STYLE = """
:root { color-scheme: light dark; --ink: #1c2430; --soft: #566173; --page: #fff; --card: #f4f6f9;
  --rule: #d5dae2; --mark: #1f5fbf; --good: #17753c; --mid: #916000; --bad: #b8322a; }
@media screen and (prefers-color-scheme: dark) { :root { --ink: #e5e9f0; --soft: #a3adbd; --page: #14181f;
  --card: #1e242e; --rule: #38414f; --mark: #79adfa; --good: #62cc88; --mid: #e8b84e; --bad: #f5887f; } }
* { box-sizing: border-box; print-color-adjust: exact; }
body { margin: 0 auto; padding: 1.5rem 1rem; max-width: 58rem; color: var(--ink); background: var(--page);
  font: 16px/1.5 system-ui, sans-serif; overflow-wrap: break-word; }
h1 { font-size: 1.45rem; line-height: 1.2; margin: 0 0 1rem; }
h2 { font-size: 1.25rem; margin: 2.5rem 0 .6rem; }
h3 { font-size: 1rem; margin: 1.8rem 0 .4rem; break-after: avoid; }
p { margin: .4rem 0; } .prose { margin-top: 1.2rem; }
.good { --tone: var(--good); } .mid { --tone: var(--mid); } .bad { --tone: var(--bad); }
.card { padding: .7rem 1rem; margin: .8rem 0; background: var(--card); border-radius: 6px;
  border-left: 5px solid var(--tone, var(--rule)); break-inside: avoid; }
.figures { display: flex; flex-wrap: wrap; gap: 0 1.5rem; font-size: 1.1rem; font-weight: 600; }
.card p { white-space: pre-wrap; } .verdict { color: var(--tone, inherit); }
.soft, footer { color: var(--soft); font-size: .875rem; }
footer { margin-top: 2.5rem; padding-top: .8rem; border-top: 1px solid var(--rule); overflow-wrap: anywhere; }
.scroll { overflow-x: auto; }
table { border-collapse: collapse; font-size: .9rem; font-variant-numeric: tabular-nums; }
th, td { padding: .25rem .6rem; text-align: right; border-bottom: 1px solid var(--rule); }
td { white-space: nowrap; } tr { break-inside: avoid; }
th { color: var(--soft); font-weight: 600; vertical-align: bottom; }
.text { text-align: left; }
td.text { white-space: normal; } td.text span { display: block; width: max-content; max-width: min(22rem, 45vw); }
.heat td:not(.text) { background: color-mix(in srgb, var(--mark) calc(var(--heat) * 55%), transparent); }
.dense { font-size: .7rem; } .dense th, .dense td { padding: .1rem .25rem; }
svg { display: block; overflow: visible; } svg text { fill: var(--soft); font-size: 12px; }
svg rect { fill: var(--tone, var(--soft)); opacity: .2; }
svg line { stroke: var(--rule); } svg .span { stroke: var(--mark); stroke-width: 4; stroke-linecap: round; }
svg circle { fill: var(--mark); stroke: var(--page); stroke-width: 1.5; } svg .name { fill: var(--ink); }
.gauge { padding: 0 1rem; break-inside: avoid; } .plot svg { width: min(10rem, 20vw); margin: 0 .3rem; }
.key { display: inline-block; margin-right: 1rem; }
.key::before { content: ""; display: inline-block; width: .8em; height: .8em; margin-right: .35em;
  background: var(--tone, var(--soft)); opacity: .45; }
@media (max-width: 36rem) { body { font-size: 15px; } h1 { font-size: 1.25rem; } .broad .plot { display: none; }
  table { font-size: .75rem; } th, td { padding: .25rem .3rem; } td { white-space: normal; }
  td.text span { max-width: 36vw; } }
@media print { body { max-width: none; font-size: 11pt; } .scroll { overflow: visible; } }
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
    marks = [mark for mark in gauge.marks if mark[1] is not None]
    if not marks:
        return ""
    ends = [*gauge.span, *chain.from_iterable(interval or () for _, _, interval in marks)]
    step = 10 ** math.floor(math.log10(max(ends) - min(ends)) - 0.3)
    span = math.floor(_exact(min(ends) / step)) * step, math.ceil(_exact(max(ends) / step)) * step
    height = 42 * len(marks) + 4
    edges = [_across(edge, span) for edge, _, _ in gauge.bands] + [100]
    parts = [
        f'<rect class="{tone}" x="{left}%" width="{right - left:.2f}%" height="{height}"/>'
        for (_, _, tone), left, right in zip(gauge.bands, edges, edges[1:])
    ]
    ticks: list[float] = []
    for tick in [edge for edge, _, _ in gauge.bands[1:]] + [*span, 0]:
        if span[0] <= tick <= span[1] and all(abs(_across(tick, span) - x) > 9 for x in ticks):
            ticks.append(_across(tick, span))
            parts.append(f'<line x1="{ticks[-1]}%" x2="{ticks[-1]}%" y2="{height + 4}"/>')
            parts.append(f'<text x="{ticks[-1]}%" y="{height + 17}" text-anchor="middle">{_exact(tick):g}</text>')
    for row, (name, value, interval) in enumerate(marks):
        parts.append(f'<text class="name" x="6" y="{42 * row + 16}">{_escape(_clip(name, 44))}</text>')
        parts.append(_svg_mark(value, interval, span, 42 * row + 30))
    keys = "".join(f'<span class="key {tone}">{_escape(name)}</span>' for _, name, tone in gauge.bands if name)
    return (
        f'<h3>{_escape(gauge.title)}</h3><div class="gauge"><svg role="img" aria-label="{_escape(gauge.title)}" '
        f'width="100%" height="{height + 22}">{"".join(parts)}</svg><p class="soft">{keys}</p></div>'
    )


def _html_plots(table: _Table, column: int, has_interval: bool) -> list[str]:
    """A cell for the header and for each row, which draw one column on a shared axis."""
    marks = [(row[column], row[column + 1] if has_interval else None) for row in table.rows[:_HTML_ROWS]]
    ends = _scored(chain.from_iterable(interval or [value] for value, interval in marks))
    if len(marks) < 2 or not ends:
        return [""] * (len(marks) + 1)
    low, high = math.floor(min(ends) * 20) / 20, math.ceil(max(ends) * 20) / 20
    span = (low, high) if low < high else (low, high + 0.05) if low <= 0 else (low - 0.05, high)
    show = "{:.0%}".format if table.headings[column].kind == "percent" else "{:g}".format
    axis = f'<text y="12">{show(span[0])}</text><text x="100%" y="12" text-anchor="end">{show(span[1])}</text>'
    drawn = ('<line x2="100%" y1="8" y2="8"/>' + _svg_mark(*mark, span, 8) for mark in marks)
    return [f'<td class="plot"><svg height="16" aria-hidden="true">{svg}</svg></td>' for svg in chain([axis], drawn)]


def _html_table(table: _Table) -> str:
    if not table.rows:
        return ""
    classes = [' class="text"' if heading.kind == "text" else "" for heading in table.headings]
    grid = [[f"<th{c}>{_escape(_clip(heading.title, 60))}</th>" for c, heading in zip(classes, table.headings)]]
    top = (max(max(row[1:]) for row in table.rows) or 1) if table.heat else 1
    for row, texts in zip(table.rows, _table_cells(table, _HTML_ROWS)):
        looks = [f' style="--heat:{sqrt(v / top):.2f}"' if table.heat and not c else c for c, v in zip(classes, row)]
        grid.append([f"<td{look}><span>{_escape(_clip(text, 200))}</span></td>" for look, text in zip(looks, texts)])
    for column in compress(count(), (heading.is_drawn for heading in table.headings)):
        has_interval = any("interval" in heading.title for heading in table.headings[column + 1 : column + 2])
        for cells, plot in zip(grid, _html_plots(table, column, has_interval)):
            cells[column + has_interval] += plot
    head, *body = (f"<tr>{''.join(cells)}</tr>\n" for cells in grid)
    kind = "heat" if table.heat else "broad" if len(table.headings) > 3 else "slim"
    more = '<p class="soft">The rest are in the JSON report.</p>' if len(table.rows) > _HTML_ROWS else ""
    return (
        f'<h3>{_escape(table.title)}</h3><div class="scroll"><table class="{kind}{" dense" * (len(grid[0]) > 14)}">'
        f"<thead>{head}</thead><tbody>{''.join(body)}</tbody></table></div>{more}"
    )


def _paragraphs(lines: Iterable[str]) -> str:
    return "".join(f"<p>{_escape(line)}</p>" for line in lines)


def _html_detail(detail: _Detail) -> str:
    if isinstance(detail, list):
        return f'<div class="prose">{_paragraphs(detail)}</div>' if detail else ""
    return _html_table(detail) if isinstance(detail, _Table) else _html_gauge(detail)


def _html_lead(result: _Result, tone: str) -> str:
    """The first line wraps only between its figures, and the verdict stands out."""
    head, *lines = result.lead
    figures = "".join(f"<span>{_escape(figure)}</span>" for figure in head.split("   "))
    rest = re.sub(r"(?<=<p>)Verdict: .*?(?=[.;] )", r'<b class="verdict">\g<0></b>', _paragraphs(lines), count=1)
    return f'<div class="card {tone}"><p class="figures">{figures}</p>{rest}</div>'


def _render_html(report: _Report, origin: _Origin, question: str, tones: Mapping[Any, str]) -> str:
    from shlex import join

    warnings, notes = (_note_lines(report, level, _HTML_ROWS) for level in ("warning", "info"))
    context = f'<div class="soft">{_paragraphs(report.read)}</div>'
    if warnings:
        context += f'<div class="card mid"><b>Warnings</b>{_paragraphs(warnings)}</div>'
    parts = [f"<h1>{_escape(question)}</h1>"]
    if len(report.results) > 1:
        parts, context = [*parts, _html_table(_overview(report)), context], ""
    for result in filter(lambda result: result.lead, _shown_results(report)[:_OVERVIEW_ROWS]):
        parts.append(f"<h2>{_escape(result.group)}</h2>" if result.group else "")
        parts += [_html_lead(result, tones.get(result.verdict, "")), context, *map(_html_detail, result.details)]
    if notes:
        parts.append(f"<h3>Notes</h3>{_paragraphs(notes)}")
    footer = [join(["agreement", *origin.arguments]), f"agreement {__version__}, seed {origin.settings['seed']}"]
    footer += [f"{source['path']}: SHA-256 {source['sha256']}" for source in origin.inputs]
    return _page(report.title, "\n".join([*filter(None, parts), f"<footer>{_paragraphs(footer)}</footer>"]))


# ---- The reading sheet as a page

_SHEET_STYLE = """
body { display: flex; flex-direction: column; height: 100dvh; padding-block: 1rem; }
header, nav { display: flex; flex-wrap: wrap; gap: .5rem; align-items: center; }
h1 { margin: 0 auto 0 0; font-size: 1.2rem; }
button, input { font: inherit; color: inherit; padding: .4rem .7rem; background: var(--card);
  border: 1px solid var(--tone, var(--rule)); border-radius: 6px; }
button { cursor: pointer; } input { flex: 1 1 9rem; min-width: 0; }
kbd { font: 600 .8rem ui-monospace, monospace; color: var(--tone, var(--soft)); }
#strip { display: flex; margin: .6rem 0; column-gap: .15%; flex: none; }
#strip span { flex: 1; height: .7rem; background: var(--tone, var(--rule)); cursor: pointer; }
#strip .here { outline: 2px solid var(--ink); z-index: 1; }
#reply { min-height: 5rem; overflow-y: auto; white-space: pre-wrap; position: relative; margin: .3rem 0; }
#reply:focus { outline: 1px solid var(--rule); } nav { margin-top: auto; }
#facts { max-height: 30vh; overflow-y: auto; flex: none; margin: .3rem 0 .6rem; }
#extracted, #target { white-space: pre-wrap; font-family: ui-monospace, monospace; }
#state { float: right; font-weight: 600; color: var(--tone, var(--soft)); }
mark { background: #ffdf6b; color: #1c2430; border-radius: 3px; }
"""
_SHEET_BODY = """<header><h1>Did the parser read this reply correctly?</h1>
<span id="progress" role="status"></span><button id="save">Save CSV <kbd>S</kbd></button></header>
<div id="strip"></div><p class="soft" id="place"></p>
<div id="reply" class="card" tabindex="0"></div>
<div id="facts"><span id="state"></span><p>Parser gave: <b id="extracted"></b></p>
<p class="soft" id="target"></p></div>
<nav><button id="fine" class="good">Parsed correctly <kbd>J</kbd></button>
<button id="wrong" class="bad">Misparsed <kbd>F</kbd></button>
<button id="back">Back <kbd>&larr;</kbd></button><button id="next">Next <kbd>&rarr;</kbd></button>
<button id="clear">Unmark <kbd>U</kbd></button><input id="note" aria-label="Note" placeholder="Note (N)"></nav>
<p class="soft" id="hint"></p><noscript>This page needs JavaScript. Mark sheet.csv instead.</noscript>
"""
_SHEET_SCRIPT = r"""
"use strict";
const $ = (id) => document.getElementById(id);
const { columns, rows } = JSON.parse($("sheet").textContent);
const cell = (row, name) => row.cells[columns.indexOf(name)];
const TONES = { ok: "good", x: "bad" };
let unsaved = false, stores = true;

// Each mark is stored under its row's key, so two tabs never overwrite each other's other rows.
function load() {
  try {
    for (const row of rows) Object.assign(row, JSON.parse(localStorage.getItem(cell(row, "key"))));
  } catch { stores = false; }
}
function change(fields) {
  const row = Object.assign(rows[at], fields);
  unsaved = true;
  try {
    localStorage.setItem(cell(row, "key"), JSON.stringify({ mark: row.mark, note: row.note }));
  } catch { stores = false; }
}
function highlighted(reply, extracted) {
  if (!extracted || extracted.length > 2000) return [reply];
  const literal = extracted.replace(/[.*+?^${}()|[\]\\]/g, "\\$&");
  const whole = reply.split(new RegExp(`(?<![\\p{L}\\p{N}])${literal}(?![\\p{L}\\p{N}])`, "u"));
  const parts = whole.length > 1 ? whole : reply.split(extracted);
  const early = parts.splice(0, Math.max(parts.length - 500, 1)).join(extracted);
  const mark = () => Object.assign(document.createElement("mark"), { textContent: extracted });
  return [early, ...parts.flatMap((part) => [mark(), part])];
}
function show() {
  const row = rows[at], done = rows.filter((other) => other.mark).length;
  $("progress").textContent = `${done} of ${rows.length} read`;
  $("place").textContent = `Reply ${at + 1} \u00b7 label ${row.label} \u00b7 id ${row.id}`;
  $("reply").replaceChildren(...highlighted(row.reply || "(empty reply)", row.extracted?.trim()));
  $("reply").className = `card ${TONES[row.mark] || ""}`;
  const last = [...$("reply").querySelectorAll("mark")].pop();
  $("reply").scrollTop = last ? last.offsetTop - $("reply").clientHeight / 2 : $("reply").scrollHeight;
  $("extracted").textContent = row.unparsed ? `nothing ${row.extracted ?? ""}` : row.extracted;
  $("target").textContent = row.target ? `Target: ${row.target}` : "";
  $("state").textContent = { ok: "Parsed correctly", x: "Misparsed" }[row.mark] || "Not read";
  $("state").className = TONES[row.mark] || "";
  $("note").value = row.note || "";
  ticks.forEach((tick, i) => { tick.className = `${TONES[rows[i].mark] || ""} ${i === at ? "here" : ""}`; });
  $("hint").textContent = !stores ? "This browser keeps no progress here: save the CSV before you leave."
    : done === rows.length ? "All read. Save the CSV, then run: agreement sample --tally sheet-marked.csv"
    : row.unparsed ? "The parser gave nothing. That is a misparse if the reply does hold an answer."
    : "Judge the parser, not the model: a wrong answer that was read correctly is fine.";
}
function go(index) { at = Math.min(Math.max(index, 0), rows.length - 1); show(); }
function mark(value) {
  change({ mark: value });
  const unread = rows.findIndex((row, i) => i > at && !row.mark);
  go(unread < 0 ? (at + 1 < rows.length ? at + 1 : firstUnread(at)) : unread);
}
function firstUnread(otherwise) {
  const index = rows.findIndex((row) => !row.mark);
  return index < 0 ? otherwise : index;
}
function save() {
  const marked = rows.map((row) => {
    const notes = (row.note || "").replace(/^(?=\s*[^\p{L}\s])/u, "'");
    const marks = { read: row.mark ? "x" : "", misparsed: row.mark || "", notes };
    return columns.map((name, i) => marks[name] ?? row.cells[i]);
  });
  const lines = [columns, ...marked].map((cells) => cells.map((c) => `"${c.replaceAll('"', '""')}"`).join(","));
  const href = URL.createObjectURL(new Blob(["\ufeff", lines.join("\r\n"), "\r\n"], { type: "text/csv" }));
  Object.assign(document.createElement("a"), { href, download: "sheet-marked.csv" }).click();
  unsaved = false;
}

const ACTIONS = {
  fine: () => mark("ok"), wrong: () => mark("x"), back: () => go(at - 1), next: () => go(at + 1),
  clear: () => { change({ mark: "" }); show(); }, save,
};
const KEYS = {
  j: ACTIONS.fine, f: ACTIONS.wrong, arrowleft: ACTIONS.back, arrowright: ACTIONS.next,
  u: ACTIONS.clear, s: save, n: () => $("note").focus(),
};
for (const [id, action] of Object.entries(ACTIONS)) $(id).onclick = action;
$("note").oninput = () => change({ note: $("note").value });
addEventListener("keydown", (event) => {
  if (event.target === $("note")) {
    if (["Enter", "Escape"].includes(event.key)) $("reply").focus();
    return;
  }
  const action = KEYS[event.key.toLowerCase()];
  const held = event.repeat && !event.key.startsWith("Arrow");  // a held key must not mark unread replies
  if (!action || held || event.ctrlKey || event.metaKey || event.altKey) return;
  event.preventDefault();
  action();
});
addEventListener("storage", () => { load(); show(); });
addEventListener("beforeunload", (event) => { if (unsaved && !stores) event.preventDefault(); });
const ticks = rows.length > 400 ? [] : rows.map((_, i) =>
  $("strip").appendChild(Object.assign(document.createElement("span"), { onclick: () => go(i) })));
load();
let at = firstUnread(0);
show();
$("reply").focus();
"""


def _sheet_files(sheet: _Sheet) -> dict[str, str]:
    import json

    columns, *cells = table = sheet.cells()
    rows = [
        {**row._asdict(), "unparsed": _is_unparsed(row.extracted or ""), "cells": own}
        for row, own in zip(sheet.rows.values(), cells)
    ]
    data = json.dumps({"columns": columns, "rows": rows}).replace("<", "\\u003c")
    body = f'{_SHEET_BODY}<script type="application/json" id="sheet">{data}</script>'
    return {
        "sheet.csv": _csv_text(table),
        "sheet.json": json.dumps(sheet.record(), indent=1) + "\n",
        "sheet.html": _page("Reading sheet", body, _SHEET_STYLE, _SHEET_SCRIPT),
    }


# ---- Files


def _refuse_overwrite(folder: str, names: Iterable[str]) -> None:
    for path in (os.path.join(folder, name) for name in names):
        if os.path.lexists(path):
            raise _UsageError(f"{path} exists and may hold someone's work; move it, or pick another --out")


def _write_files(folder: str, files: Mapping[str, str], guarded: Collection[str], inputs: Sequence[_Source]) -> None:
    """Write all files under temporary names, then rename them, so each appears whole or not at all."""
    paths = {name: os.path.join(folder, name) for name in files}
    for path in filter(os.path.exists, paths.values()):
        if any(os.path.exists(source.path) and os.path.samefile(path, source.path) for source in inputs):
            raise _UsageError(f"{path} is an input and will not be overwritten; pick another --out")
    _refuse_overwrite(folder, guarded)
    drafts = {name: os.path.join(folder, f".{name}.{os.urandom(6).hex()}.part") for name in files}
    claimed = []
    try:
        os.makedirs(folder, exist_ok=True)
        for name, text in files.items():
            with open(drafts[name], "x", encoding="utf-8", errors="backslashreplace", newline="") as file:
                file.write(text)
        for name in files:
            if name in guarded:
                open(paths[name], "x").close()  # fails if another run got here first
                claimed.append(paths[name])
            os.replace(drafts[name], paths[name])
        claimed.clear()
    except OSError as error:
        raise _UsageError(f"cannot write to {folder}: {error.strerror or error}") from None
    finally:
        for path in [*drafts.values(), *claimed]:
            with suppress(OSError):
                os.remove(path)


# ==================================================================================================
# 16. Commands
# ==================================================================================================
# Options in, one report out. Nothing here prints or writes.

_Options = argparse.Namespace


def _most(options: _Options) -> int | None:
    """How many units, parts or items to list: one more than the text shows, or all."""
    return None if options.json or options.out else 9


def _in_group(group: str | None, notes: Iterable[_Note]) -> list[_Note]:
    return [note._replace(group=group) for note in notes]


def _last_if_none(figure: float | None) -> float:
    return math.inf if figure is None else figure


class _RatingsCommand(Generic[_Any]):
    """The frame of alpha, kappa, gage and judge: read the file, then build each group's results."""

    title: str
    fields: Sequence[str]  # of a result's JSON
    overview: str  # the headings of a result's group and summary
    nouns = "unit", "rater", "rating"

    def __init__(self, options: _Options, metric: _Metric, gage: bool = False) -> None:
        if options.no_rater and options.rater:
            raise _UsageError("--no-rater cannot go with --rater")
        self.options, self.draws = options, _checked_draws(options.resamples, options.seed)
        told = {**vars(options), "metric": metric, "gage": gage}
        reading = _ReadOptions(**{name: told[name] for name in _ReadOptions._fields if name in told})
        self.reader = _Reader(_Source(options.file, options.encoding), reading)
        self.units = self.raters = self.ratings = 0

    def groups(self) -> Iterator[tuple[str | None, Any]]:
        for group, ratings in self.reader.ratings():
            self.count(ratings.unit_count(), ratings.panel_size(), _rating_count(ratings.blocks))
            self.reader.notes += _in_group(group, _pairing_notes(ratings))
            yield group, ratings

    def results(self, group: str | None, data: _Any) -> Iterator[_Result]:
        raise NotImplementedError

    def count(self, units: int, raters: int, ratings: int) -> None:
        self.units, self.raters, self.ratings = self.units + units, max(self.raters, raters), self.ratings + ratings

    def _results_of(self, groups: Sequence[tuple[str | None, _Any]], **how: bool) -> list[_Result]:
        """A group with too little data is undefined."""
        results: list[_Result] = []
        for group, data in groups:
            _progress(f"result {len(results) + 1:,}")
            try:
                results += self.results(group, data, **how)
            except _TooLittleData as error:
                nothing = {**dict.fromkeys(self.fields), "verdict": "undefined", "cause": str(error)}
                lead, summary = [f"Verdict: undefined; {error}."], [None] * (len(_headings(self.overview)) - 1)
                notes = [_note("too-little-data", error)]
                results.append(_Result(group, "undefined", nothing, lead, (), summary, math.inf, notes=notes))
        return results

    def all_results(self, groups: Sequence[tuple[str | None, _Any]], **how: bool) -> list[_Result]:
        middle = len(groups) // 2
        first, second = (partial(self._results_of, half, **how) for half in (groups[:middle], groups[middle:]))
        return list(chain(*_both(first, second, "pickle" if len(groups) > 100 else None)))

    def report(self) -> _Report:
        reader, results = self.reader, self.all_results(list(self.groups()))
        if all("cause" in result.data for result in results):
            cause = results[0].data["cause"]
            raise _TooLittleData(f"{reader.source.name}: {cause}. It was read as {reader.plan.account}")
        counts = ", ".join(map(_plural, (self.units, self.raters, self.ratings), self.nouns))
        read = f"Read {counts} ({reader.missing:,} missing), {reader.plan.account}."
        notes = chain(reader.notes, *(_in_group(result.group, result.notes) for result in results))
        return _Report(self.title, [reader.source], [read], results, list(dict.fromkeys(notes)), self.overview)


def _pairing_notes(ratings: _Ratings) -> Iterator[_Note]:
    paired = sum(block.units for block in _pairable(ratings.blocks))
    if 0 < paired < 4:
        yield _note("few-units", _plural(paired, "unit"))
    alone = _workloads(block for block in ratings.blocks if block.size == 1)
    loads = _workloads(ratings.blocks) if alone else alone
    loners = [ratings.raters[rater] for rater in sorted(alone) if 2 * alone[rater] > loads[rater]]
    if loners:
        yield _note("unpaired-rater", _listing(loners))


def _rare_class_text(name: str, figure: float | None, ac1: float | None, categories: Sequence[Category]) -> list[str]:
    """Explain a coefficient that lies far below raw agreement because one label is very common."""
    common = max(categories, key=lambda category: category.share, default=None)
    if common is None or figure is None or ac1 is None or common.share < 0.7 or ac1 - figure < 0.15:
        return []
    return [
        f"{_quote(common.label)} takes {common.share:.0%} of the ratings, so agreement by chance is high.",
        f"That is why {name} is lower: it turns on the rare labels. Add units that have them.",
    ]


def _category_table(name: str, categories: Sequence[Category]) -> _Table:
    rows = _worst_if_many(categories, 10, lambda row: _last_if_none(row.agreement)) if len(categories) > 1 else []
    return _Table("Each label against the rest", _headings(f"Label:text | Share:percent | *{name}:figure"), rows, 10)


# ---- alpha

_ALPHA_BANDS = [
    (-math.inf, "low-agreement", "bad"),
    (ALPHA_PROVISIONAL, "provisional", "mid"),
    (ALPHA_LICENSED, "panel-licensed", "good"),
]
_ALPHA_ADVICE = {
    "panel-licensed": "The lower bound clears 0.800: these labels can be relied on.",
    "provisional": "The lower bound clears 0.667 but not 0.800: draw only tentative conclusions.",
    "low-agreement": "The lower bound is under 0.667: do not rely on these labels yet.",
    "below-panel-floor": "A verdict needs {floor} raters; add raters, or lower --panel-floor.",
    "undefined": "Every pairable rating is the same, so there is no variation to agree on.",
}
_SCALE_WORDS = ({"low", "medium", "high"}, {"agree", "disagree", "strongly agree"})


def _ratings_text(ratings: Mapping[Any, int]) -> str:
    return ", ".join(f"{label} (x{times})" if times > 1 else str(label) for label, times in ratings.items())


def _units_file(rows: Sequence[tuple[str | None, Dispute]]) -> str:
    described: dict[int, tuple[str, float, str]] = {}  # like units share one tally of their ratings

    def describe(unit: Dispute) -> tuple[str, float, str]:
        if id(unit.ratings) not in described:
            figure = float(f"{unit.disagreement:.6g}")
            described[id(unit.ratings)] = _cell(unit.majority or ""), figure, _cell(_ratings_text(unit.ratings))
        return described[id(unit.ratings)]

    header, start = ("group", "unit", "majority", "disagreement", "ratings"), 0 if rows[0][0] else 1
    body = ((group and _cell(group), _cell(str(unit.unit)), *describe(unit)) for group, unit in rows)
    return _csv_text(row[start:] for row in chain([header], body))


def _is_edited(path: str, report: str) -> bool:
    """Whether a file differs from the one whose hash an earlier report recorded."""
    if not os.path.isfile(path):
        return False
    with suppress(OSError), open(report, "rb") as earlier:
        return _Source(path).sha256().encode() not in earlier.read(2**20)
    return True


class _AlphaCommand(_RatingsCommand[_Ratings]):
    fields = AlphaResult._fields[:-1] + Diagnosis._fields
    overview = "Group:text | Units:count | *Alpha:figure | 95% interval:interval"

    def __init__(self, options: _Options) -> None:
        _check_range("--panel-floor", options.panel_floor, 2, math.inf)
        super().__init__(options, _METRICS[options.metric])
        self.title = f"Krippendorff's alpha ({options.metric})"

    def all_results(self, groups: Sequence[tuple[str | None, _Ratings]], **how: bool) -> list[_Result]:
        """Text shows the diagnosis of the worst group alone, so then no other is made."""
        if len(groups) == 1 or self.options.json or self.options.out:
            return super().all_results(groups, **how)
        results = super().all_results(groups, brief=True)
        worst = results.index(_worst_result(results))
        (results[worst],) = super().all_results([groups[worst]])
        return results

    def results(self, group: str | None, ratings: _Ratings, brief: bool = False) -> Iterator[_Result]:
        options, fit = self.options, _alpha_fit(ratings, self.options.metric)
        estimate = partial(_alpha, ratings, fit, options.metric, self.draws, options.panel_floor)
        if brief:
            result, diagnosis = estimate(), Diagnosis([], None, None, [], [])
        else:
            result, diagnosis = _diagnose(ratings, fit, estimate, _most(options), agreed=bool(options.out))
        if options.percentile:
            result = _with_percentile(result, ratings, self.draws)
        rows = diagnosis.disputed_units if options.out else []
        diagnosis = diagnosis._replace(disputed_units=[unit for unit in diagnosis.disputed_units if unit.disagreement])
        notes = [*self._percentile_notes(result), *self._hints(ratings, fit, diagnosis)]
        data, summary = dict(zip(self.fields, result[:-1] + diagnosis)), (result.units, result.alpha, result.interval)
        lead, details = list(self._lead(result)), [] if brief else self._details(result, diagnosis)
        rank = _last_if_none(result.alpha)
        yield _Result(group, result.verdict, data, lead, details, summary, rank, notes=notes, rows=rows)

    def _lead(self, result: AlphaResult) -> Iterator[str]:
        yield _estimate(self.title, result.alpha, result.interval)
        yield f"Verdict: {result.verdict}. {_ALPHA_ADVICE[result.verdict].format(floor=self.options.panel_floor)}"
        if result.verdict != result.band:
            yield f"The interval alone is in the band {result.band}."
        target = _alpha_target(result.band)
        if result.units_needed:
            yield f"If alpha holds, about {result.units_needed:,} units in all would lift the bound to {target:.3f}."
        elif result.interval and result.band != "panel-licensed":
            hope = "are unlikely to" if result.interval[1] >= target else "will not"
            yield f"More units {hope} reach {target:.3f}: work on the guidelines or the raters."
        if self.options.percentile:
            yield f"Plain percentile interval, which no verdict uses: {_range(result.percentile_interval)}."

    def _percentile_notes(self, result: AlphaResult) -> Iterator[_Note]:
        plain = result.percentile_interval
        if plain and _alpha_band(plain[0]) != result.band:
            yield _note("percentile-band", _alpha_band(plain[0]))
        if plain and _exact(plain[1] - plain[0]) == 0:
            yield _note("percentile-width")
        if 10 * (result.percentile_dropped or 0) > self.draws.resamples:
            yield _note("percentile-dropped", result.percentile_dropped, self.draws.resamples)

    def _hints(self, ratings: _Ratings, fit: _AlphaFit, diagnosis: Diagnosis) -> Iterator[_Note]:
        if not fit.metric.ordered and len(fit.margins) > 2:
            labels = set(map(str.casefold, _pick(ratings.labels, fit.margins)))
            if self.options.order or all(map(_is_number, labels)):
                yield _note("looks-ordered", "--metric ordinal or --metric interval")
            elif any(words <= labels for words in _SCALE_WORDS):
                yield _note("looks-ordered", "--metric ordinal with --order")
        if 0 < len(diagnosis.without_rater) < ratings.panel_size():
            yield _note("raters-left-out")

    @staticmethod
    def _details(result: AlphaResult, diagnosis: Diagnosis) -> list[_Detail]:
        text = [f"Raw agreement {_percent(result.observed_agreement)}; Gwet's AC1 {_figure(result.ac1)}."]
        if result.metric == "nominal":
            text += _rare_class_text("alpha", result.alpha, result.ac1, diagnosis.categories)
        if diagnosis.most_confused:
            text.append("Most confused: {} and {}.".format(*map(_quote, diagnosis.most_confused)))
        marks = [("Alpha", result.alpha, result.interval)]
        if result.percentile_interval:
            marks.append(("Plain percentile interval", result.alpha, result.percentile_interval))
        raters = _headings("Rater:text | Ratings:count | *Alpha without:figure")
        units = [(d.unit, d.disagreement, _ratings_text(d.ratings)) for d in diagnosis.disputed_units[:_LISTED]]
        return [
            _Gauge("The verdict follows the interval's lower bound", marks, _ALPHA_BANDS),
            text,
            _Table("Raters, by how far alpha rises without them", raters, diagnosis.without_rater, 6),
            _category_table("Alpha", diagnosis.categories),
            _matrix_table("Coincidences (pairs of ratings within a unit)", diagnosis.coincidences),
            _Table("Most disputed units", _headings("Unit:text | Disagreement:number | Ratings:text"), units, 5),
        ]

    def report(self) -> _Report:
        report = super().report()
        rows = [(result.group, row) for result in report.results for row in result.rows]
        if not rows:
            return report
        is_edited = _is_edited(*(os.path.join(self.options.out, name) for name in ("units.csv", "alpha.json")))
        return report._replace(files={"units.csv": _units_file(rows)}, guarded=["units.csv"] * is_edited)


# ---- kappa

_KAPPA_BANDS = [(-math.inf, "poor", "bad"), (KAPPA_MARGINAL, "marginal", "mid"), (KAPPA_GOOD, "good", "good")]


class _KappaCommand(_RatingsCommand[_Ratings]):
    title, fields = "Kappa", KappaResult._fields
    overview = "Group:text | Method:text | Units:count | *Kappa:figure | 95% interval:interval"

    def __init__(self, options: _Options) -> None:
        super().__init__(options, _WEIGHTS[options.weights])

    def results(self, group: str | None, ratings: _Ratings) -> Iterator[_Result]:
        result = _kappa(ratings, self.options.weights, self.draws)
        rank = _last_if_none(result.kappa)
        notes = [_note("below-minus-one")] if _exact(rank) < -1 else []
        if result.pairs and result.raters > MAX_PAIRED_RATERS:
            notes.append(_note("pairs-left-out", MAX_PAIRED_RATERS))
        details = self._details(result, _pick(ratings.raters, ratings.panel()))
        summary = result.method, result.units, result.kappa, result.interval
        yield _Result(
            group, result.verdict, result._asdict(), list(self._lead(result)), details, summary, rank, notes=notes
        )

    @staticmethod
    def _lead(result: KappaResult) -> Iterator[str]:
        name = {"cohen": "Cohen's kappa", "fleiss": "Fleiss's kappa"}[result.method]
        yield _estimate(f"{name} ({result.weights} weights)" if result.weights else name, result.kappa, result.interval)
        if result.interval is None:
            yield "Verdict: undefined. Every rating is the same, so chance agreement is 1."
            return
        rule = {"good": "from 0.75", "marginal": "from 0.40, under 0.75", "poor": "under 0.40"}[result.verdict]
        yield f"Verdict: {result.verdict} ({rule}). Landis and Koch: {result.landis_koch}."
        reached = [band for band in map(_kappa_band, result.interval) if band != result.verdict]
        if reached:
            yield f"The interval reaches {' and '.join(reached)}, so more units could change the verdict."
        elif result.verdict != "good":
            yield "More units are unlikely to change this: clarify the labels that score lowest."

    def _details(self, result: KappaResult, raters: Sequence[str]) -> list[_Detail]:
        kind, gwet = ("Weighted", "AC2") if result.weights else ("Raw", "AC1")
        observed, chance = _percent(result.observed_agreement), _percent(result.chance_agreement)
        text = [f"{kind} agreement {observed}, against {chance} by chance; Gwet's {gwet} {_figure(result.ac1)}."]
        has_names = len(raters) == 2 and self.reader.plan.layout != "table"
        sides = "Units: {} down, {} across".format(*map(_clip, raters)) if has_names else "Units"
        pairs = _headings("Rater:text | Rater:text | Units:count | *Kappa:figure")
        return [
            _Gauge("The verdict follows the estimate", [("Kappa", result.kappa, result.interval)], _KAPPA_BANDS),
            text + _rare_class_text("kappa", result.kappa, result.ac1, result.categories),
            _matrix_table(sides, result.table),
            _category_table("Kappa", result.categories),
            _Table("Cohen's kappa for each pair, lowest first", pairs, result.pairs),
        ]


# ---- gage

_GAGE_ADVICE = {
    "good": "Every figure meets its limit for good.",
    "consistent": "The decisions are consistent; without a standard, they may still be wrong.",
    "marginal": "Usable with care; improve the figures named here.",
    "poor": "Do not rely on this inspection yet; go over the misjudged parts, retrain, and repeat.",
    "undefined": "Some figures cannot be computed; include both good and bad parts, and repeat.",
}
_MEASURES = {
    "effectiveness": "effectiveness",
    "miss_rate": "miss rate",
    "false_alarm_rate": "false alarm rate",
    "within": "kappa within appraiser",
    "vs_standard": "kappa against the standard",
    "between": "kappa between appraisers",
    "all_vs_standard": "kappa of all against the standard",
}


def _match_table(title: str, matches: Mapping[Any, Match | None]) -> _Table:
    headings = ":text | Matched:text | *Share:percent | 95% interval:shares | Kappa:figure | 95% interval:interval"
    rows = [
        (name, f"{m.matched:,} of {m.parts:,}", m.matched / m.parts, m.interval, m.kappa, m.kappa_interval)
        for name, m in matches.items()
        if m
    ]
    return _Table(title, _headings(headings), _worst_if_many(rows, 6, itemgetter(2)), 6)


def _decision_table(result: GageResult) -> _Table:
    title = "Decisions against the standard"
    headings = ":text | *Effectiveness:percent | Decisions right:percent | Cohen's kappa:figure"
    if result.good is not None:
        title += f" ({_quote(result.good)} passes)"
        headings = headings.replace("*", "") + " | *Miss rate:percent | False alarms:percent"
    rows = [
        (name, a.effectiveness, a.correct_decisions, a.cohen_vs_standard, a.miss_rate, a.false_alarm_rate)
        for name, a in result.appraisers.items()
        if a.vs_standard
    ]
    return _Table(title, _headings(headings), _worst_if_many(rows, 6, itemgetter(1)), 6)


class _GageCommand(_RatingsCommand[_Study]):
    title, fields = "Attribute agreement study", GageResult._fields
    overview = "Group:text | Parts:count | Appraisers:count | *Kappa between:figure"
    nouns = "part", "appraiser", "decision"

    def __init__(self, options: _Options) -> None:
        self.limits = GageLimits(options.effectiveness, options.miss, options.false_alarm)
        _check_limits(self.limits)
        super().__init__(options, _NOMINAL, gage=True)

    def groups(self) -> Iterator[tuple[str | None, Any]]:
        for group, study in self.reader.studies():
            self.count(len(study.parts), len(study.trials), study.decisions())
            yield group, study

    def results(self, group: str | None, study: _Study) -> Iterator[_Result]:
        told, values = self.options.good, {_label_key(label): value for value, label in study.labels.items()}
        good = None if told is None else _choose("--good", _label_key(told), values)
        result = _gage(study, good, self.limits, self.draws, _most(self.options))
        notes = list(self._notes(study))
        summary = result.parts, len(result.appraisers), result.between and result.between.kappa
        lead, rank = list(self._lead(result)), _GRADES.index(result.verdict)
        yield _Result(group, result.verdict, result._asdict(), lead, self._details(result), summary, rank, notes=notes)

    @staticmethod
    def _notes(study: _Study) -> Iterator[_Note]:
        sizes = set(map(len, study.given.values()))
        if len(sizes) > 1:
            yield _note("unbalanced", min(sizes), max(sizes))
        if len(study.trials) > MAX_PAIRED_RATERS:
            yield _note("pairs-left-out", MAX_PAIRED_RATERS)
        if not study.standard:
            yield _note("no-standard")
            return
        if unknown := sum(_pick(study.counts, study.given.keys() - study.standard.keys())):
            yield _note("standard-missing", _plural(unknown, "part"))
        if foreign := set().union(*study.given.values()) - set(study.standard.values()):
            yield _note("not-in-standard", _listing(_pick(study.labels, sorted(foreign))))

    def _lead(self, result: GageResult) -> Iterator[str]:
        yield f"{self.title}  {_plural(result.parts, 'part')}, {_plural(len(result.appraisers), 'appraiser')}"
        is_unproven = result.verdict == "good" and not result.all_vs_standard
        yield f"Verdict: {result.verdict}. {_GAGE_ADVICE['consistent' if is_unproven else result.verdict]}"
        for measure, grades in _grouped((grade.measure for grade in result.causes), result.causes).items():
            show = _percent if measure in self.limits._fields else _figure
            figures = _listing((f"{grade.appraiser or ''} {show(grade.value)}".strip() for grade in grades), 5)
            good, marginal = map(show, getattr(self.limits, measure, (KAPPA_GOOD, KAPPA_MARGINAL)))
            bound = "up to" if measure.endswith("rate") else "from"
            yield f"Cause: {_MEASURES[measure]} {figures} (good {bound} {good}, marginal {bound} {marginal})."

    @staticmethod
    def _details(result: GageResult) -> list[_Detail]:
        within = {name: appraiser.within for name, appraiser in result.appraisers.items()}
        right = {name: appraiser.vs_standard for name, appraiser in result.appraisers.items()}
        together = {"Between appraisers": result.between, "All against the standard": result.all_vs_standard}
        marks = [(name, match.kappa, match.kappa_interval) for name, match in together.items() if match]
        pairs = _headings("Appraiser:text | Appraiser:text | Decisions:count | Kappa:figure")
        wrong = "Wrong" if result.all_vs_standard else "Dissenting"
        parts = _headings(f"Part:text | Standard:text | {wrong}:count | Decisions:count")
        lowest = _worst_if_many(result.pairs, 6, lambda pair: _last_if_none(pair.kappa))
        return [
            _decision_table(result),
            _Gauge("Kappa of all appraisers together", marks, _KAPPA_BANDS),
            _match_table("Within each appraiser: all trials agree", within),
            _match_table("Each appraiser against the standard: all trials are right", right),
            _match_table("All appraisers", together),
            _Table("Cross-tabs, trial against trial", pairs, lowest, 6),
            _Table("Parts to look at again", parts, result.misjudged[:_LISTED], 5),
        ]


# ---- judge


def _judge_codes(told: str, raters: Sequence[str]) -> list[int]:
    if not raters:
        raise _UsageError("--judge needs raters with names, and this layout has none")
    codes = {**dict(zip(map(_label_key, raters), count())), **dict(zip(raters, count()))}
    names = [told] if told in codes else _split_list(told) or [told]
    for name in names:
        if name not in codes and _label_key(name) not in codes:
            raise _UsageError(f"--judge: there is no rater {_quote(name)}. The raters are: {_listing(raters, 40)}")
    return list(dict.fromkeys(codes[name if name in codes else _label_key(name)] for name in names))


def _target_gauge(title: str, mark: tuple[str, float | None, _Interval | None], target: float) -> _Gauge:
    return _Gauge(title, [mark], [(-math.inf, "short of the target", "bad"), (target, "above the target", "good")])


def _alt_test_details(test: AltTest | None, epsilon: float) -> Iterator[_Detail]:
    if test and not test.humans:
        yield [f"The alternative annotator test needs a human who shares {ALT_TEST_UNITS} units with other humans."]
    elif test:
        answers = [
            ("The judge", test.winning_rate, test.advantage_probability),
            (f"Always {_quote(test.constant)}", test.constant_winning_rate, test.constant_advantage_probability),
        ]
        rows = [(*answer, "passes" if (answer[1] or 0) >= 0.5 else "fails") for answer in answers]
        title = f"Alternative annotator test (epsilon {epsilon:g}, {_plural(len(test.humans), 'human')})"
        yield _Table(title, _headings(":text | Winning rate:percent | Advantage probability:percent | Test:text"), rows)
        if rows[1][-1] == "passes":
            yield ["A constant answer passes, so passing this test means little here."]


class _JudgeCommand(_RatingsCommand[_Ratings]):
    title, fields = "Automatic judges against human raters", JudgeResult._fields
    overview = "Judge:text | *Kappa:figure | 95% interval:interval | Gap:signed | Winning rate:percent"

    def __init__(self, options: _Options) -> None:
        draws = _checked_draws(options.resamples, options.seed)
        targets = options.alpha_target, options.kappa_target
        self.rules = _JudgeRules(options.metric, options.weights, options.epsilon, *targets, draws)
        self.rules.check()
        super().__init__(options, self.rules.scale())

    def results(self, group: str | None, ratings: _Ratings) -> Iterator[_Result]:
        judges = _judge_codes(self.options.judge, ratings.raters)
        for judge, result in zip(judges, _judge(ratings, judges, self.rules)):
            name = _id_name((group, ratings.raters[judge]))
            is_patchy = result.unjudged > 0.05 * (result.compared + result.ties + result.unjudged)
            notes = [_note("unjudged", _plural(result.unjudged, "unit"))] if is_patchy else []
            if _METRICS[self.rules.metric].ordered and not self.rules.weights:
                notes.append(_note("looks-ordered", "--weights; --metric does not apply to kappa"))
            summary = result.kappa, result.interval, result.gap, result.alt_test and result.alt_test.winning_rate
            lead, rank = list(self._lead(result)), _last_if_none(result.kappa)
            yield _Result(
                name, result.verdict, result._asdict(), lead, self._details(result), summary, rank, notes=notes
            )

    def _advice(self, result: JudgeResult) -> str:
        kappa, alpha = self.rules.kappa_target, self.rules.alpha_target
        if result.verdict == "humans-disagree":
            return f"Their alpha is at most {alpha:g}, so their majority is no yardstick. Fix the task first."
        if result.verdict == "not-valid":
            return f"Kappa is at most {kappa:g}: do not let this judge stand in for the humans."
        if result.verdict == "valid":
            humans = "" if result.human_alpha is None else f", and the humans' alpha {alpha:g}"
            return f"Kappa's lower bound clears {kappa:g}{humans}."
        if result.off_scale:
            return "Most of its labels are ones no human gave. Spell them alike; or, for scores, pass --weights."
        if result.interval is None:
            return "Kappa is undefined: the judge and the majority share no unit, or neither ever varies."
        if _exact(result.interval[0]) > kappa:
            return f"The judge clears {kappa:g}, but the humans' alpha may not clear {alpha:g}. Rate more units."
        return f"Kappa may or may not clear {kappa:g}. Rate more units."

    def _lead(self, result: JudgeResult) -> Iterator[str]:
        yield _estimate("Kappa against the human majority", result.kappa, result.interval)
        yield f"Verdict: {result.verdict}. {self._advice(result)}"
        if result.human_alpha is None:
            yield "There is no human baseline: no unit has ratings from two humans, or they never vary."
        else:
            title = f"Alpha among the humans ({self.rules.metric})"
            yield _estimate(title, result.human_alpha, result.human_alpha_interval)
        if result.gap is not None:
            yield _estimate("Gap: judge-to-human minus human-to-human kappa", result.gap, result.gap_interval, _signed)
        if result.gap_interval and result.gap_interval[1] < 0:
            yield "The judge agrees with the humans less than they agree with each other."

    def _details(self, result: JudgeResult) -> list[_Detail]:
        kappa, alpha = (result.kappa, result.interval), (result.human_alpha, result.human_alpha_interval)
        sides = [(-math.inf, "behind a human", "mid"), (0.0, "ahead of a human", "good")]
        text = [
            f"It matches the majority on {_percent(result.agreement_rate)} of {_plural(result.compared, 'unit')} "
            f"(Landis and Koch: {result.landis_koch or 'undefined'}).",
            f"Left out: {result.ties:,} where the humans tied, {result.unjudged:,} that the judge left blank.",
        ]
        classes = _headings("Label:text | Majorities:count | Precision:percent | *Recall:percent")
        return [
            _target_gauge("The judge against the human majority", ("Kappa", *kappa), self.rules.kappa_target),
            _target_gauge("The humans among themselves", ("Alpha", *alpha), self.rules.alpha_target),
            _Gauge("The gap to a human", [("Gap in kappa", result.gap, result.gap_interval)], sides, (-0.2, 0.2)),
            text,
            *_alt_test_details(result.alt_test, self.rules.epsilon),
            _matrix_table("Units: the judge down, the human majority across", result.confusion),
            _Table("Each label", classes, result.classes, 10),
        ]


# ---- repeat

_Sides = tuple[list[_Run], list[_Run]]  # the runs of system A and of system B
_UNMATCHED_LIMIT, _MISREAD_LIMIT = 0.05, 0.1  # shares of a run's rows
_VERSUS = "*A - B:signed | 95% interval:differences | p:p"
_COMPARISON_ADVICE = {
    "ABOVE": "A scores higher than B",
    "BELOW": "A scores lower than B",
    "CONSISTENT": "Any difference is at most {margin:g}",
    "CANNOT_TELL": "Neither a difference nor a match within {margin:g} is shown",
}


def _request(options: _Options, replies: bool = False) -> _Request:
    where: dict[str, set[str]] = defaultdict(set)
    for condition in options.where or ():
        path, equals, value = condition.partition("=")
        if not (path and equals):
            raise _UsageError(f"--where takes FIELD=VALUE, not {_quote(condition)}")
        where[path] |= {_id_text(value) or ""} | ({value.lower()} & {"true", "false"})
    if options.threshold is not None:
        _check_range("--threshold", options.threshold, -MAX_MAGNITUDE, MAX_MAGNITUDE)
    request = _Request({}, where, options.encoding, replies, needs_score=not replies or options.only == "wrong")
    told = {role: getattr(options, flag[2:].replace("-", "_")) for role, flag in _FIELD_FLAGS.items()}
    used = {role: paths for role, paths in told.items() if paths is not None and role in request.roles()}
    return request._replace(fields={role: paths if role == "id" else [paths] for role, paths in used.items()})


def _log_accounts(logs: Sequence[_Log], score: str | None = None) -> Iterator[str]:
    """How each log was read."""
    for account, paths in _grouped(map(_Log.account, logs), _short_names([log.path for log in logs])).items():
        yield f"Read {_listing(paths, 4)}: {account}{f', score {_quote(score)}' if score else ''}."
    if passed_over := sum(log.passed_over for log in logs):
        yield f"--where passed over {_plural(passed_over, 'row')}."


def _shared_scores(logs: Sequence[_ScoredLog], first_of_b: int, notes: list[_Note]) -> dict[str | None, _Sides]:
    """The runs under each name that is a score and that the systems share."""
    found = [log.runs for log in logs]
    names = list(dict.fromkeys(chain(*found)))
    if len(names) > 1 and all(len(scores) == 1 for scores in found):
        notes.append(_note("different-scores", _listing(filter(None, names))))
        found, names = [{None: next(iter(scores.values()))} for scores in found], [None]
    elif len(fields := {_fold(log.log.fields["score"][0]) for log in logs if not log.log.harness}) > 1:
        notes.append(_note("different-scores", _listing(sorted(fields))))
    shared = {}
    for name in names:
        a, b = ([r for own in side for r in own.get(name, ())] for side in (found[:first_of_b], found[first_of_b:]))
        stray = next((run.out_of_range for run in a + b if run.out_of_range), None)
        if len(names) == 1 and stray:
            raise AgreementError(f"{stray}. Pass --threshold X to count a score as right from X up")
        if len(names) > 1 and (stray or not any(run.usable for run in a + b)):
            is_partly_usable = stray and any(score is not None for run in a + b for score in run.scores)
            notes.append(
                _note("out-of-range", _quote(name), stray) if is_partly_usable else _note("not-a-score", _quote(name))
            )
        elif not (a and b) if first_of_b < len(logs) else len(a) < 2 <= len(logs):
            lacking = _listing(log.log.path for log in logs if name not in log.runs)
            notes.append(_note("score-not-shared", _quote(name or "the plain score"), lacking))
        else:
            shared[name] = a, b
    if not shared:
        way = "see --correct-field and --threshold"
        raise AgreementError(f"the runs share no score from 0 to 1 among {_listing(names)}; {way}")
    return shared


def _is_misread(run: _Run) -> bool:
    """Whether many rows were dropped for their form. Dropped from every run alike, they could hide any difference."""
    return run.left_out["duplicate id"] + run.left_out["score not understood"] > _MISREAD_LIMIT * run.rows


def _check_summary_rows(run: _Run) -> None:
    """Refuse one of the last rows if it is named like the mean of those above it, and is that."""
    for row in range(max(len(run.ids) - _FOOT_ROWS, 4), len(run.ids)):
        key, score = run.ids[row], run.scores[row]
        is_suspect = score and score < 1 and _is_one_of(_id_name(key), "total mean average avg overall accuracy")
        if is_suspect and abs(score - (_mean_score(run.scores[:row]) or 0)) < 0.006:
            raise AgreementError(f"{run.name}: {_quote(key)} looks like a summary, not an item; remove that row")


def _row_notes(run: _Run) -> Iterator[_Note]:
    left = "; ".join(f"{n:,} {reason} ({_listing(run.examples[reason])})" for reason, n in run.left_out.items() if n)
    way = "check --id-field and --correct-field"
    if run.left_out["duplicate id"]:
        way = "pass a fuller --id-field, --where or --average-duplicates"
    if not run.usable:
        raise AgreementError(f"{run.name} has no usable row, so no item can match: {left}. To mend it, {way}")
    if left:
        yield _note("rows-left-out", run.name, f"{left}. To mend it, {way}" if _is_misread(run) else left)
    if run.counted_wrong:
        yield _note("unscored-wrong", run.name, _plural(run.counted_wrong, "unscored item"))


def _check_questions(runs: Sequence[_Run], repeats: Sequence[Sequence[_Run]]) -> Iterator[_Note]:
    """Refuse runs of different questions, and `repeats` with different prompts."""
    if found := _first_mismatch(runs, "question"):
        cause = "{} and {} ask different questions under the id {}; compare runs of the same data set"
        raise AgreementError(cause.format(*found))
    for found in filter(None, (_first_mismatch(side, "prompt") for side in repeats)):
        cause = "{} and {} gave different prompts for {}, so they are not repeats; drop --repeats"
        raise AgreementError(cause.format(*found))
    if found := _first_mismatch([run for run in runs if run.log.harness != _LM_EVAL], "prompt"):
        yield _note("different-text", *found)


def _refuse_unmatched(a: _Run, b: _Run) -> NoReturn:
    examples = [_listing(map(_quote, map(_id_name, run.ids[:3]))) for run in (a, b)]
    raise AgreementError(
        f"no scored item matches between {a.name} (ids such as {examples[0]}) and {b.name} ({examples[1]}). "
        "They may be different tasks or splits, or spell their ids differently; see --id-field"
    )


class _Repeat:
    """The runs of one or two systems on one score, set side by side."""

    def __init__(self, a: list[_Run], b: list[_Run], options: _Options) -> None:
        self.a, self.b, self.runs, self.options = a, b, a + b, options
        _check_range("the number of runs", len(self.runs), 1, MAX_RUNS)
        self.notes = [note for run in self.runs for note in _row_notes(run)]
        for run in (run for run in self.runs if not run.log.harness):
            _check_summary_rows(run)
        _without_unknown_tasks(self.runs)
        self.notes += _check_questions(self.runs, [a, b] if options.repeats else [])
        self.ids, scores = _align([(run.ids, run.scores) for run in self.runs])
        self.sides = [_System(side) for side in (scores[: len(a)], scores[len(a) :]) if side]
        self.twins = _identical_runs(self.runs)
        self.is_misread = any(map(_is_misread, self.runs))
        self.notes += [_note("identical-files", first.name, second.name) for first, second in self.twins]

    def data(self) -> dict[str, Any]:
        first, *second = map(self._stability, (self.a, self.b), self.sides)
        if len(self.runs) < 2:
            cause = f"{self.a[0].name} is a single run, scoring {_number(first.score)}"
            raise _TooLittleData(f"{cause}. Give a second run, or another system after --vs")
        if self.options.threshold is not None and not any(chain(*(side.scores for side in self.sides))):
            self.notes.append(_note("none-right"))
        comparison = matched_scores = None
        if self.b:
            cells = _score_pairs(*self.sides)
            comparison, matched_scores = self._comparison(cells), _matched_scores(cells)
            self.notes += self._doubts(comparison, cells, [first, *second])
        return {
            **first._asdict(),
            "verdict": (comparison or first).verdict,
            "runs": list(map(self._run_row, self.runs, chain(*(side.scores for side in self.sides)))),
            "flips": [flips for system in (first, *second) for flips in system.flips],
            "vs": second[0] if second else None,
            "pairs": list(self._pairs()) if self.b else [],
            "comparison": comparison,
            "matched_scores": matched_scores,
            "breakdown": list(self._breakdown()),
        }

    def _run_row(self, run: _Run, score: float | None) -> dict[str, Any]:
        left_out = {reason: {"rows": n, "examples": run.examples[reason]} for reason, n in run.left_out.items()}
        facts = {"rows": run.rows, "usable": run.usable, "score": score, "left_out": left_out}
        return {"name": run.name, "system": "A" if run in self.a else "B", **facts}

    def _stability(self, runs: Sequence[_Run], system: _System) -> Stability:
        found = _stability([run.name for run in runs], self.ids, system, self.options.margin, _most(self.options))
        for (a, b), flips in zip(combinations(runs, 2), found.flips):
            self._note_unmatched(a, b, flips.matched or _refuse_unmatched(a, b))
        found = found._replace(verdict="CANNOT_TELL") if self.is_misread and found.verdict == "stable" else found
        return found._replace(flipping_items=[item._replace(id=_id_name(item.id)) for item in found.flipping_items])

    def _note_unmatched(self, a: _Run, b: _Run, matched: int) -> None:
        for run, other in ((a, b), (b, a)):
            scored = len(_scored(run.scores)) if matched < len(run.scores) else matched
            if scored - matched > _UNMATCHED_LIMIT * scored:
                self.notes.append(_note("unmatched-items", other.name, scored - matched, scored, run.name))

    def _compare(self, cells: _ScorePairs, single: bool, is_copy: bool) -> Comparison | None:
        found = _compare(cells, single, self.options.margin)
        if found and found.verdict == "CONSISTENT" and (is_copy or self.is_misread):
            reason = "some files are identical, so one may be a copy" if is_copy else "too many rows were left out"
            return found._replace(verdict="CANNOT_TELL", reason=reason)
        return found

    def _pairs(self) -> Iterator[dict[str, Any]]:
        """Run k of A against run k of B, as right or wrong."""
        for a, b, left, right in zip(self.a, self.b, *(side.outcomes for side in self.sides)):
            found = self._compare(_outcome_cells(left, right), True, (a, b) in self.twins)
            self._note_unmatched(a, b, found.matched if found else 0)
            if found:
                yield {"a": a.name, "b": b.name, **found._asdict()}

    def _doubts(self, found: Comparison, cells: _ScorePairs, systems: Sequence[Stability]) -> Iterator[_Note]:
        are_alike = not found.difference and set(_differences(cells)) == {0}
        if are_alike and found.matched >= CONSISTENT_ITEMS and not self.twins:
            yield _note("no-item-differs")
        variances = ((own.deviation or 0) ** 2 / len(side.runs) for own, side in zip(systems, self.sides))
        if found.verdict in ("ABOVE", "BELOW") and abs(found.difference) < _Z95 * sqrt(fsum(variances)):
            yield _note("runs-vary")

    def _comparison(self, cells: _ScorePairs) -> Comparison:
        found = self._compare(cells, len(self.runs) == 2, bool(self.twins)) or _refuse_unmatched(self.a[0], self.b[0])
        draws = _Draws(self.options.boot, self.options.seed)
        return _with_plain_interval(found, cells, draws) if self.options.percentile else found

    def _breakdown(self) -> Iterator[dict[str, Any]]:
        """Each label's score, with its comparison if there are two systems, else its flipping items."""
        labels = _item_labels(self.runs, self.ids)
        members = _grouped(labels, count()) if self.options.label_field or len(set(labels)) > 1 else {}
        for label in sorted(members, key=_natural):
            a, *b = (_pick(side.item_means, members[label]) for side in self.sides)
            row = {"label": label or "(no label)", "items": len(a), "score": _mean_score(a)}
            if not b:
                items = zip(*(_pick(outcomes, members[label]) for outcomes in self.sides[0].outcomes))
                yield {**row, "flipping": sum(1 in item and 2 in item for item in items)}
            elif found := self._compare(Counter(zip(a, *b)), len(self.runs) == 2, bool(self.twins)):
                yield {**row, "vs_score": _mean_score(*b), **found._asdict()}


def _comparison_lead(data: Mapping[str, Any], margin: float) -> Iterator[str]:
    found: Comparison = data["comparison"]
    test = "exact McNemar" if found.method == "mcnemar" else "guarded paired t"
    yield f"{_estimate('A minus B', found.difference, found.interval, _signed)}   p {_p_value(found.p)} ({test})"
    yield f"Verdict: {found.verdict}. {_COMPARISON_ADVICE[found.verdict].format(margin=margin)}: {found.reason}."
    if found.items_needed:
        yield f"If this pattern holds, about {found.items_needed:,} items in all would settle it."
    one_sided = f", and {found.one_sided:,} scored on one side only are left out" if found.one_sided else ""
    scores = "A scores {} and B {}".format(*map(_number, data["matched_scores"]))
    yield f"{scores}; {_plural(found.matched, 'item')} matched{one_sided}."
    if found.percentile_interval:
        yield f"Plain percentile interval, which no verdict uses: {_range(found.percentile_interval, _signed)}."
    if found.verdict in ("ABOVE", "BELOW"):
        yield "If a parser read the replies, check that it is not the cause: see `agreement sample`."


def _stability_lead(data: Mapping[str, Any], share: float, options: _Options) -> Iterator[str]:
    rule = f"a deviation under {STABLE_DEVIATION:g} and no flip share above {_percent(options.margin)}"
    name, most = "repeat floor" if options.repeats else "flip share", "up to " if len(data["flips"]) > 1 else ""
    yield f"Score  {_number(data['score'])}   standard deviation between runs {_number(data['deviation'])}"
    reason = "Too many rows were left out or unmatched" if data["verdict"] == "CANNOT_TELL" else f"Stable means {rule}"
    yield f"Verdict: {data['verdict']}. {reason}."
    yield f"The {name} is {most}{_percent(share)}: that many items turn right or wrong between two runs."
    if data["verdict"] == "unstable":
        yield "Do not compare systems by their scores alone; --vs allows for this noise."


def _comparison_details(data: Mapping[str, Any], margin: float) -> Iterator[_Detail]:
    found: Comparison = data["comparison"]
    bands = [(-math.inf, "B ahead", "bad"), (-margin, "within the margin", ""), (margin, "A ahead", "good")]
    marks = [("A minus B", found.difference, found.interval)]
    yield _Gauge("The difference against the margin", marks, bands, (-2 * margin, 2 * margin))
    versus = itemgetter("difference", "interval", "p", "verdict")
    pairs = [(k, pair["a_only"], pair["b_only"], *versus(pair)) for k, pair in enumerate(data["pairs"], 1)]
    headings = _headings(f"Pair:count | Only A right:count | Only B right:count | {_VERSUS} | Verdict:text")
    yield _Table("Each run of A against its run of B, as right or wrong", headings, pairs, 5)
    labels = [(row["label"], row["matched"], *versus(row)) for row in data["breakdown"]]
    headings = _headings(f"Label:text | Items:count | {_VERSUS} | Verdict:text")
    yield _Table("By label (not corrected for multiple tests)", headings, _worst_if_many(labels, 8, itemgetter(4)))


def _run_details(data: Mapping[str, Any], is_floor: bool) -> Iterator[_Detail]:
    systems = {"A": data, "B": data["vs"]._asdict()} if data["vs"] else {"": data}
    tags = {}
    for side, runs in zip(systems, _grouped(map(itemgetter("system"), data["runs"]), data["runs"]).values()):
        tags.update({run["name"]: f"{side}{number}" for number, run in enumerate(runs, 1)})
    rows = [(tags[run["name"]], run["name"], run["rows"], run["usable"], run["score"]) for run in data["runs"]]
    yield _Table("Runs", _headings(":text | Run:text | Rows:count | Usable:count | *Score:number"), rows, 10)
    yield [
        f"Runs{side and ' of ' + side}: mean {_number(own['mean'])}, standard deviation {_number(own['deviation'])}."
        for side, own in systems.items()
        if own["deviation"] is not None
    ]
    flips = [(tags[a], tags[b], *rest) for a, b, *rest in _worst_if_many(data["flips"], 6, lambda f: -f.share)]
    headings = "From:text | To:text | Matched:count | Right to wrong:count | Wrong to right:count | Net:count"
    title = "Flips between runs: the repeat floor" if is_floor else "Flips between runs"
    yield _Table(title, _headings(f"{headings} | *Share:percent"), flips, 6)
    for side, own in systems.items():
        items = _headings("Item:text | Runs right:count | Runs wrong:count")
        yield _Table(f"Items that flip most{side and ' in ' + side}", items, own["flipping_items"][:_LISTED], 4)


def _repeat_result(group: str | None, data: Mapping[str, Any], options: _Options) -> _Result:
    details, found = list(_run_details(data, options.repeats)), data["comparison"]
    if found:
        lead, more = list(_comparison_lead(data, options.margin)), _comparison_details(data, options.margin)
        summary = found.difference, found.interval, found.p
        return _Result(group, found.verdict, data, lead, [*more, *details], summary, found.difference)
    labels = _worst_if_many([tuple(row.values()) for row in data["breakdown"]], 8, lambda row: -row[3] / row[1])
    details.append(_Table("By label", _headings("Label:text | Items:count | *Score:number | Flipping:count"), labels))
    share = max(flips.share for flips in data["flips"])
    lead = list(_stability_lead(data, share, options))
    return _Result(group, data["verdict"], data, lead, details, (data["score"], data["deviation"], share), -share)


def _repeat_command(options: _Options) -> _Report:
    request = _request(options)
    _check_margin(options.margin)
    _check_range("--boot", options.boot, RESAMPLES, MAX_RESAMPLES)
    scoring = _Scoring(options.threshold, options.unscored == "wrong", options.average_duplicates)
    first, second = _open_logs(options.runs, request), _open_logs(options.vs or [], request)
    scored = _read_logs(first + second, scoring)
    logs = [own.log for own in scored]
    results, notes = [], [note for log in logs for note in log.notes]
    scores = _shared_scores(scored, len(first), notes)
    if options.threshold is not None and len({(name or "").partition(",")[0] for name in scores}) > 1:
        raise _UsageError(f"--threshold is for one score; pick it with --correct-field: {_listing(scores)}")
    for name, (a, b) in scores.items():
        group, study = name if len(scores) > 1 else None, _Repeat(a, b, options)
        results.append(_repeat_result(group, study.data(), options))
        notes += _in_group(group, dict.fromkeys(study.notes))
    title, columns = "Stability between runs", "*Score:number | Deviation:number | Flip share:percent"
    if options.vs:
        title, columns = "System A against system B", _VERSUS
    read = list(_log_accounts(logs, next(iter(scores)) if len(scores) == 1 else None))
    inputs = [source for log in logs for source in log.sources]
    return _Report(title, inputs, read, results, notes, f"Metric:text | {columns}")


# ---- sample

_SHEET_FOLDER = "agreement-sheet"
_MISPARSE_BANDS = [(-math.inf, "up to 10%", "good"), (MISPARSE_LIMIT, "over 10%", "bad")]
_TALLY_WORDS = {  # worst first
    "rows-missing": ("cannot tell (rows missing)", "Rows were deleted; restore them, or draw a new sheet."),
    "not-read": ("cannot tell (not read)", "Read the remaining rows."),
    "parser": ("cannot tell (parser)", "More than 10% were misparsed; fix the parser before trusting the score."),
    "readable": ("rate can be read", "No more than 10% of the rows were misparsed."),
}


def _draw_result(group: str | None, draw: Draw, is_alone: bool) -> _Result:
    share = draw.unparsed / draw.replies
    data = {"replies": draw.replies, "sampled": len(draw.rows), "unparsed": draw.unparsed, "eligible": draw.eligible}
    result = _Result(group, None, data, (), (), (draw.replies, len(draw.rows), draw.unparsed, share), -share)
    lead = [f"{draw.unparsed:,} of {draw.replies:,} replies ({_percent(share)}) gave the parser nothing."]
    gauge = _Gauge("Replies that gave the parser nothing", [("Share of the run", share, None)], _MISPARSE_BANDS)
    return result._replace(lead=lead, details=[gauge]) if is_alone else result


def _draw_command(options: _Options) -> _Report:
    if options.require or options.record:
        raise _UsageError("--require and --record apply to --tally, not to drawing a sheet")
    folder = options.out or _SHEET_FOLDER
    _refuse_overwrite(folder, ["sheet.csv", "sheet.json", "sheet.html"])
    log = _Log(options.run, _request(options, replies=True))
    draws = _draw_from(log, _Sampler(options.n, options.seed, options.only, options.threshold))
    is_split = log.harness == _LM_EVAL or options.label_field is not None
    sheet = _sheet(draws, is_split or len(draws) > 1, options.only)
    if not sheet.rows:
        hint = "; scores are read as in `repeat`, so check --correct-field" if options.only == "wrong" else ""
        raise _TooLittleData(f"{options.run} has no {options.only} reply, so there is nothing to draw{hint}")
    results, notes = [], [*log.notes, *([_note("narrowed", options.only)] if options.only else [])]
    for label, draw in draws.items():
        results.append(_draw_result(label if sheet.labelled else None, draw, is_alone=len(draws) == 1))
        if draw.unparsed > MISPARSE_LIMIT * draw.replies:
            some = _note("unparsed", draw.unparsed, draw.replies)
            note = some if draw.unparsed < draw.replies else _note("nothing-extracted")
            notes += _in_group(results[-1].group, [note])
    page, table = (os.path.join(folder, name) for name in ("sheet.html", "sheet.csv"))
    read = [
        f"Drew {_plural(len(sheet.rows), 'reply', 'replies')}. Mark them in {page} or in {table}.",
        "Then run `agreement sample --tally` on the marked CSV.",
        *_log_accounts([log]),
    ]
    overview = "Label:text | Replies:count | Drawn:count | Nothing extracted:count | *Share:percent"
    files = _sheet_files(sheet)
    return _Report("Reading sheet", log.sources, read, results, notes, overview, files, guarded=list(files))


def _tally_result(label: str | None, tally: Tally) -> _Result:
    wording, advice = _TALLY_WORDS[tally.verdict]
    lead = [f"Misparsed  {tally.misparsed:,} of {tally.read:,} read", f"Verdict: {wording}. {advice}"]
    if tally.read:
        lead[0] += f"   at most {_percent(tally.upper_bound)} of replies (exact, one-sided 95%)"
    if tally.rows_to_read:
        lead.append(f"{_plural(tally.rows_to_read, 'more row')} without a misparse would bound the rate under 10%.")
    marks = [("Misparsed", tally.rate, (0.0, tally.upper_bound or 0))]
    details = [_Gauge("The misparse rate and its upper bound", marks, _MISPARSE_BANDS)]
    summary = tally.rows, tally.read, tally.misparsed, tally.upper_bound, tally.rows_to_read
    rank = list(_TALLY_WORDS).index(tally.verdict)
    return _Result(label, tally.verdict, tally._asdict(), lead, details, summary, rank, wording)


def _tally_command(options: _Options) -> _Report:
    source = _Source(options.tally, options.encoding)
    tallies, record, notes = _tally_sheet(source, options.record)
    rows = _plural(sum(tally.rows for _, tally in tallies), "row")
    read = f"Read {rows}, checked against {record.source.name}." if record else f"Read {rows}."
    overview = "Label:text | Rows:count | Read:count | Misparsed:count | *At most:percent | More to read:count"
    results = [_tally_result(label, tally) for label, tally in tallies]
    return _Report("Parser check", [source, record.source] if record else [source], [read], results, notes, overview)


def _sample_command(options: _Options) -> _Report:
    if (options.run is None) == (options.tally is None):
        raise _UsageError("give a run to draw from, or --tally SHEET.csv")
    return _draw_command(options) if options.tally is None else _tally_command(options)


# ==================================================================================================
# 17. Parser and dispatcher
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


def _ratings_flags(parser: _Parser) -> None:
    add = _flag_adder(parser)
    add("FILE", "ratings as CSV or JSON Lines; - reads standard input")
    add("--resamples N", f"for the intervals, from {RESAMPLES} to {MAX_RESAMPLES}", RESAMPLES)
    add = _flag_adder(parser.add_argument_group("reading the file (usually found from the header)"))
    add(
        f"--layout {'|'.join(_LAYOUTS)}",
        "table: counts for two raters; long: a rating a row; raters-in-rows: a rater a row; "
        "wide: a unit a row; counts: a unit a row and a count per category",
    )
    add("--unit C[,C]", "the column, or columns, that identify what was rated")
    add("--rater C", "the column that names the rater")
    add("--value C[,C]", "the column of ratings; several give a result each (in gage, they are trials)")
    add("--raters C,C,...", "the raters' columns of a wide file")
    add("--by C[,C]", "give a result for each value of this column")
    add("--no-header", "the first row is data; columns are named 1, 2, ...")
    add("--no-rater", "a long file in which each row is another rater's")
    add("--missing T[,T]", "what means missing, beside a blank", _MISSING)
    add("--exact", "do not merge labels or raters that differ in case, spacing or a final .0")


def _scale_flags(parser: _Parser, metric: bool, weights: bool) -> None:
    add = _flag_adder(parser)
    if metric:
        add(f"--metric {'|'.join(_METRICS)}", "the distance between ratings", "nominal")
    if weights:
        add(f"--weights {'|'.join(filter(None, _WEIGHTS))}", "give near misses partial credit in kappa")
    add("--order LOW,...,HIGH", "the labels from low to high; distance is then by position")
    add("--decimal point|comma", "the decimal mark, for numbers such as 1,234")
    add("--duplicates first|last", "which to keep when a rater rated a unit twice")


def _alpha_flags(parser: _Parser) -> None:
    add = _flag_adder(parser)
    _scale_flags(parser, metric=True, weights=False)
    add("--panel-floor N", "raters needed for a verdict", PANEL_FLOOR)
    add("--percentile", "also give the plain bootstrap interval; no verdict uses it")
    _ratings_flags(parser)


def _kappa_flags(parser: _Parser) -> None:
    _scale_flags(parser, metric=False, weights=True)
    _ratings_flags(parser)


def _gage_flags(parser: _Parser) -> None:
    add = _flag_adder(parser)
    add("--standard C", "the column with each part's true value (found if named standard, reference or master)")
    add("--trial C", "the column with the trial; without one, repeats are numbered as they appear")
    add("--good LABEL", "the value that passes a part (found if it is pass, accept, good, OK or go)")
    for flag, limits in zip(("--effectiveness", "--miss", "--false-alarm"), GageLimits()):
        default = ",".join(f"{100 * limit:g}" for limit in limits)
        add(f"{flag} G,M", "limits in percent for good and marginal", default, type=_limit_pair)
    _ratings_flags(parser)


def _judge_flags(parser: _Parser) -> None:
    add = _flag_adder(parser)
    add("--judge NAME[,NAME]", "the raters that are automatic; the others are the humans", required=True)
    _scale_flags(parser, metric=True, weights=True)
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
    add("--where F=V", "keep only the rows in which F is V; may be repeated", action="append")
    add("--threshold X", "count a numeric score as right from X up, else as wrong", type=float)


def _repeat_flags(parser: _Parser) -> None:
    add = _flag_adder(parser)
    add("RUNS", "runs of system A: JSON Lines, JSON, CSV, or a log or folder of lm-eval, Inspect or HELM", nargs="+")
    add("--vs RUN", "runs of system B", nargs="+", action="extend")
    add("--repeats", "each system's runs share their model, settings and machine")
    add("--margin X", "the difference that does not matter, as a share", MARGIN)
    add("--unscored skip|wrong", "what to do with null scores, which are counted either way", "skip")
    add("--average-duplicates", "treat rows with one id as samples of one item")
    add("--percentile", "also give the plain bootstrap interval; no verdict uses it")
    add("--boot N", "resamples for --percentile", 2000)
    _run_flags(parser)


def _sample_flags(parser: _Parser) -> None:
    add = _flag_adder(parser)
    add("RUN", f"the run to draw a sheet from, into --out (default: {_SHEET_FOLDER})", nargs="?")
    add("-n N", "replies to draw per label", 10)
    add("--only wrong|unparsed", "draw only wrong answers, or only replies that gave the parser nothing")
    add("--tally SHEET.csv", "tally a marked sheet")
    add("--record SHEET.json", "the sheet's record, if it is not beside the sheet")
    _run_flags(parser)


class _Command(NamedTuple):
    question: str
    add_flags: Callable[[_Parser], None]
    run: Callable[[_Options], _Report]
    tones: Mapping[str, str]  # each verdict, and its colour in a page


_KAPPA_TONES = {"good": "good", "marginal": "mid", "poor": "bad", "undefined": ""}
_COMMANDS = {
    "alpha": _Command(
        "Do my raters agree well enough to trust these labels?",
        _alpha_flags,
        lambda options: _AlphaCommand(options).report(),
        {
            "panel-licensed": "good",
            "provisional": "mid",
            "low-agreement": "bad",
            "below-panel-floor": "mid",
            "undefined": "",
        },
    ),
    "kappa": _Command(
        "How far is their agreement above chance?",
        _kappa_flags,
        lambda options: _KappaCommand(options).report(),
        _KAPPA_TONES,
    ),
    "gage": _Command(
        "Do my inspectors agree with themselves, each other and the standard?",
        _gage_flags,
        lambda options: _GageCommand(options).report(),
        _KAPPA_TONES,
    ),
    "judge": _Command(
        "Can this automatic grader stand in for my human raters?",
        _judge_flags,
        lambda options: _JudgeCommand(options).report(),
        {"valid": "good", "cannot-tell": "mid", "not-valid": "bad", "humans-disagree": "bad", "undefined": ""},
    ),
    "repeat": _Command(
        "How much do evaluation runs flip, and does system A really differ from B?",
        _repeat_flags,
        _repeat_command,
        {
            "ABOVE": "good",
            "BELOW": "bad",
            "CONSISTENT": "good",
            "CANNOT_TELL": "mid",
            "stable": "good",
            "unstable": "bad",
        },
    ),
    "sample": _Command(
        "Did my answer parser read the replies correctly?",
        _sample_flags,
        _sample_command,
        {"readable": "good", "parser": "bad", "not-read": "mid", "rows-missing": "bad"},
    ),
}
_EXIT_CODES = (
    "Exit codes: 0 computed; 1 the data is broken or ambiguous; 2 bad usage or too little data;\n3 --require not met."
)


def _parser(chosen: str | None) -> _Parser:
    """The dispatcher. Once a command is chosen only that one is built, which saves start-up time."""
    parser = _Parser(prog="agreement", description=__doc__ and __doc__.splitlines()[0], epilog=_EXIT_CODES)
    parser.add_argument("--version", action="version", version=f"agreement {__version__}")
    parser.add_argument("--self-test", action="store_true", help="check every statistic against values derived by hand")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", prog="agreement")
    for name in [chosen] if chosen in _COMMANDS else _COMMANDS:
        command = _COMMANDS[name]
        own = commands.add_parser(name, help=command.question, description=command.question, epilog=_EXIT_CODES)
        command.add_flags(own)
        add = _flag_adder(own.add_argument_group("output and common options"))
        verdicts = ", ".join(command.tones)
        add("--require V[,V]", f"exit 3 unless every verdict is one of these: {verdicts}", action="append")
        add("--json", "print one JSON object in place of the text")
        add("--out DIR", f"also write {name}.html and {name}.json there")
        add("--seed N", "for every random draw", SEED)
        add("--encoding NAME", "of the input, such as cp1252 or utf-16", "utf-8-sig", type=_encoding)
    return parser


def _with_dashed_values(arguments: Sequence[str]) -> list[str]:
    """argparse takes a list such as -2,-1,0 for a flag, unless = joins it to its own."""
    joined: list[str] = []
    for word in arguments:
        if joined[-1:] in (["--order"], ["--missing"]) and re.match(r"-[\d.,]", word):
            word = f"{joined.pop()}={word}"
        joined.append(word)
    return joined


def _required_verdicts(told: Sequence[str] | None, verdicts: Iterable[str]) -> list[str]:
    known = {verdict.lower().replace("_", "-"): verdict for verdict in verdicts}
    words = [word for text in told or () for word in _split_list(text) or [text]]
    return [_choose("--require", word.lower().replace("_", "-"), known) for word in words]


def _gate(results: Sequence[_Result], required: Sequence[str]) -> tuple[int, str]:
    """The exit code and the last line for --require."""
    wanted = " or ".join(required)
    failed = [f"{r.verdict} ({r.group})" if r.group else r.verdict for r in results if r.verdict not in required]
    if failed:
        return 3, f"FAILED: required {wanted}, got {_listing(failed)}"
    return 0, f"OK: {'the' if len(results) == 1 else 'every'} verdict is {wanted}"


def _dispatch(options: _Options, arguments: Sequence[str], out: IO[str], err: IO[str]) -> int:
    command = _COMMANDS[options.command]
    required = _required_verdicts(options.require, command.tones)
    if options.out == "":
        raise _UsageError("--out needs the name of a folder")
    report = command.run(options)
    files, text = dict(report.files), ""
    if options.json or options.out:
        settings = {name: value for name, value in vars(options).items() if name not in ("command", "self_test")}
        origin = _Origin(
            options.command, arguments, settings, [{"path": s.path, "sha256": s.sha256()} for s in report.inputs]
        )
        text = _render_json(report, origin)
        if options.out:
            files[f"{options.command}.json"] = text
            files[f"{options.command}.html"] = _render_html(report, origin, command.question, command.tones)
    if files:
        _write_files(options.out or _SHEET_FOLDER, files, report.guarded, report.inputs)
    _progress("")
    err.writelines(f"WARN: {line}\n" for line in _note_lines(report, "warning", _TEXT_NOTES))
    err.flush()
    if not options.json:
        text = _render_text(report) + (
            f"\nWrote {_visible(_listing(files))} in {_visible(options.out)}.\n" if options.out else ""
        )
    status, last_line = _gate(report.results, required) if required else (0, "")
    with suppress(BrokenPipeError):  # the reader has seen enough; the exit code still counts
        out.write(text)
        if last_line:
            print(_visible(last_line), file=err if options.json else out)
        out.flush()
    return status


def _run(
    arguments: Sequence[str], out: IO[str], err: IO[str], self_test: Callable[[IO[str]], int] | None = None
) -> int:
    """Run one command line. This is the one place where an error becomes a message."""
    try:
        parser = _parser(arguments[0] if arguments else None)
        options = parser.parse_args(_with_dashed_values(arguments))
        if options.self_test and self_test:
            return self_test(out)
        if options.command is None:
            parser.print_help(err)
            parser.error("name a command")
        return _dispatch(options, arguments, out, err)
    except AgreementError as error:
        status, message = error.status, str(error)
    except KeyboardInterrupt:
        status, message = 130, "interrupted"
    except MemoryError:
        status, message = 2, "out of memory; split the input, or free some memory"
    except OSError as error:
        status, message = 2, f"cannot write the output: {error.strerror or error}"
    with suppress(OSError):
        _progress("")
        print("ERROR:", _visible(message, keep="\n"), file=err)
    return status


# ==================================================================================================
# 18. Self-test, main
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


def _numeric_checks() -> Iterator[_Check]:
    # With one degree of freedom the t distribution is 1/2 + atan(t)/pi; with two, 1/2 + t/(2 sqrt(2 + t^2)).
    yield _Check("t distribution", [_t_cdf(1, 1), _t_cdf(-1, 2)], [0.75, 0.5 - 0.5 / sqrt(3)])
    yield _Check("t quantile", _t95(2), 0.95 * sqrt(2 / (1 - 0.95**2)))
    # Ten of ten has p^10 = 0.025 at its lower end. One of two has 1 - p^2 = 0.025 at its upper end.
    exact = [_exact_interval(10, 10), _exact_interval(1, 2)]
    yield _Check("Clopper-Pearson interval", exact, [(0.025**0.1, 1.0), (1 - sqrt(0.975), sqrt(0.975))])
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
    yield _Check("ratio distance within a crowded octave", _ratio_reach(points, [1] * 40)[0], literal)
    # n = 12, six of each value, so expected is 72. Each split unit adds 4 / 2: alpha = 1 - 11 * 4 / 72.
    # Less the third rater all agree. Less another, n = 8 and alpha = 1 - 7 * 4 / 32.
    panel = krippendorff_alpha(_typed_units("111 112 222 221"), diagnose=True)
    _, _, _, raters, disputes = panel.diagnosis or Diagnosis([], None, None, [], [])
    yield _Check("alpha and raw agreement", [panel.alpha, panel.observed_agreement], [7 / 18, 2 / 3])
    yield _Check("alpha without each rater", raters, [(2, 4, 1.0), (0, 4, 1 / 8), (1, 4, 1 / 8)])
    yield _Check("disputed units", [dispute[:3] for dispute in disputes], [(1, 4 / 6, 1), (3, 4 / 6, 2)])
    # n = 8 with shares 3, 2, 3. Label 1: 1 - 7 * 1 / (3 * 5). Label 2: 1 - 7 * 2 / (2 * 6).
    # AC1: raw agreement 1/2, chance (1 - 22/64) / 2 = 21/64, so 11/43.
    three = krippendorff_alpha(_typed_units("11 12 23 33"), diagnose=True)
    categories, matrix, *_ = three.diagnosis or Diagnosis([], None, None, [], [])
    yield _Check("alpha per label", categories, [(1, 3 / 8, 8 / 15), (2, 2 / 8, -1 / 6), (3, 3 / 8, 8 / 15)])
    yield _Check("coincidence matrix", matrix, ([1, 2, 3], [[2, 1, 0], [1, 0, 1], [0, 1, 2]]))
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
    yield _Check("lock: alpha's intervals", intervals, [(0.536465, 0.872745), (0.510015, 0.929485)], 1e-6)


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
    yield _Check("Cohen's kappa per label", squared.categories[0], (0, 0.3, 6 / 11))
    # Agreement (1 + 1/3 + 1 + 1/3) / 4 against 1/2. The first two raters always agree; the third, half the time.
    yield _Check("Fleiss's kappa", fleiss_kappa([[3, 0], [2, 1], [0, 3], [1, 2]]), (1 / 3, 2 / 3, 0.5))
    pairs = kappa_study(_typed_units("111 112 222 221")).pairs
    yield _Check("kappa for each pair", pairs, [(0, 2, 4, 0.0), (1, 2, 4, 0.0), (0, 1, 4, 1.0)])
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
    tables = [match and (*match[:2], match.kappa) for match in (a.within, a.vs_standard, *study[6:8])]
    yield _Check("gage tables", tables, [(3, 4, 7 / 15), (2, 4, 7 / 30), (2, 4, 11 / 27), (2, 4, 37 / 60)])
    yield _Check("gage cross-tabs", [a.cohen_vs_standard, study.pairs[0].kappa], [1 / 4, 1 / 4])
    rates = [a.effectiveness, a.correct_decisions, a.miss_rate, a.false_alarm_rate]
    yield _Check("effectiveness, misses and false alarms", rates, [2 / 4, 5 / 8, 2 / 4, 1 / 4])
    yield _Check(
        "misjudged parts and verdict", [*study.misjudged, study.verdict], [(4, "F", 2, 4), (2, "P", 1, 4), "poor"]
    )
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
    rules, high = _JudgeRules("nominal", None, 0.1, ALPHA_PROVISIONAL, JUDGE_KAPPA, _Draws()), (0.9, 1.0)
    cases = [((0, 0.667), (0, 0.6)), ((0, 0.668), (0, 0.6)), (high, (0.6, 0.601)), ((0.667, 1), high)]
    verdicts = [_judge_verdict(*case, True, rules) for case in [*cases, ((0.668, 1), (0.601, 1))]]
    yield _Check("judge's verdicts", verdicts, ["humans-disagree", "not-valid", "cannot-tell", "cannot-tell", "valid"])
    yield _Check("lock: the gap's interval", judged.gap_interval, (-0.502406, 0.077914), 1e-6)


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
        _stability_verdict(deviation, [share], MARGIN) for deviation, share in [(0.0099, 0.02), (0.01, 0), (0, 0.021)]
    ]
    yield _Check("stability's verdicts", calm, ["stable", "unstable", "unstable"])
    edges: dict[str, list[tuple[_Interval, float, int, int]]] = {  # interval, p, items matched, items on one side
        "ABOVE": [((0.001, 0.01), 0.049, 20, 0)],
        "BELOW": [((-0.01, -0.001), 0.049, 20, 0)],
        "CONSISTENT": [((-0.02, 0.02), 1, 20, 0), ((0, 0.02), 0.05, 98, 2), ((-0.02, 0), 1, 20, 0)],
        "CANNOT_TELL": [((0.001, 0.01), 0.05, 20, 0), ((0, 0.01), 0.049, 20, 0), ((0, 0), 1, 19, 0)],
    }
    edges["CANNOT_TELL"] += [((-0.021, 0), 1, 20, 0), ((0, 0.021), 1, 20, 0), ((0, 0), 1, 97, 2)]
    for verdict, cases in edges.items():
        verdicts = [_comparison_verdict(*case, MARGIN)[0] for case in cases]
        yield _Check(f"the verdict {verdict}", verdicts, [verdict] * len(cases))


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
            "sample @a --out @sheet": "Wrote",
            "sample --tally @s --require parser": "OK:",
        }.items():
            out = io.StringIO()
            status = _run([word.replace("@", folder + os.sep) for word in line.split()], out, io.StringIO())
            found = [status, out.getvalue().strip().rpartition("\n")[2].partition(" ")[0]]
            yield _Check(f"command: {line.replace('@', '')}", found, [3 if last_line == "FAILED:" else 0, last_line])


def _self_test(out: IO[str]) -> int:
    failed = False
    families = _numeric_checks, _alpha_checks, _kappa_checks, _gage_checks, _judge_checks, _run_checks, _tally_checks
    for family in (*families, _command_checks):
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
    _Process.listener, _Process.may_fork = _terminal_progress() if err.isatty() else None, True
    was_collecting = gc.isenabled()
    gc.disable()  # the data holds no cycles, and searching it for some costs a third of the time
    try:
        yield out, err
    finally:
        _Process.listener, _Process.may_fork = None, False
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
