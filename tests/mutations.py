"""Break one formula, threshold or comparison at a time, and check that it is noticed.

    python3 -m tests.mutations [WORD ...]

The self-test alone must catch every broken statistic or verdict rule. What it misses is then tried
against the tests of that topic. With words, only the topics whose names hold one of them are run.
"""

import re
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from pathlib import Path

from .support import MODULE, ROOT

# Under each topic: the test files that cover it, and its changes as (old, new).
TOPICS = {
    "resampling": (
        ["alpha"],
        [
            ("_GUARD_SHAPE = 0.75", "_GUARD_SHAPE = 0.5"),
            ("_GUARD_SQUARES = 4.0", "_GUARD_SQUARES = 2.0"),
            ("return round(figure, 12)", "return figure"),
            ("[0, max(offsets.values())]", "[0, min(offsets.values())]"),
        ],
    ),
    "numeric pseudo-unit": (
        ["alpha"],
        [
            ("list(offsets), 2 * chance", "list(offsets), 3 * chance"),
            ("min(apart, distance.widest(values))", "apart"),
            ("apart = min(filter(None,", "apart = max(filter(None,"),
            ("max(1, split / 2)", "1"),
        ],
    ),
    "alpha": (
        ["alpha"],
        [
            ("1 - (total - 1) * observed", "1 - total * observed"),
            ("top - sizes[point] / 2", "top"),
            ("((x - y) / (x + y)) ** 2", "((x - y) / (x + y + 1e-3)) ** 2"),
            ("(above - own / 2 - centre)", "(above - centre)"),
            ("(lower_bound) >= ALPHA_PROVISIONAL", "(lower_bound) > ALPHA_PROVISIONAL"),
            ("likeness * size / (size - 1)", "likeness"),
        ],
    ),
    "Jaccard and MASI": (
        ["label_sets"],
        [
            ("return shared / (one + other - shared)\n", "return shared / max(one, other)\n"),
            ("(shared == other)) / 3", "0) / 3"),
            ("fsum(near) if size else weight", "fsum(near)"),
        ],
    ),
    "scorecard": (
        ["alpha"],
        [
            ("1 - mean.value / chance", "1 - mean.value"),
            ("1 - farthest / chance", "1 - farthest"),
            ("/ 2 * len(means) < SIGNIFICANCE", "/ 2 < SIGNIFICANCE"),
            ("_exact(score.interval[1]), _exact", "_exact(score.interval[0]), _exact"),
        ],
    ),
    "intraclass correlations": (
        ["alpha"],
        [
            ("(raters - residual) / n", "raters / n"),
            ("_f_quantile(0.975, n - 1, freedom)", "_f_quantile(0.975, freedom, n - 1)"),
            ("parts[0] ** 2 / (k - 1)", "parts[0] ** 2 / k"),
            ("form(within, 0, n * (k - 1))", "form(within, 0, (n - 1) * (k - 1))"),
        ],
    ),
    "kappa": (
        ["kappa"],
        [
            ("(2 * below - total)", "(below - total)"),
            ("_exact(kappa) <= top", "_exact(kappa) < top"),
            ("n / (size * rated)", "n / (size * sum(own.counts))"),
        ],
    ),
    "gage and Kendall": (
        ["gage"],
        [
            ("(first[value] + second[value]) / 2", "first[value]"),
            ("_rate_of(fit.table, bad, good)", "_rate_of(fit.table, good, bad)"),
            ("(rate - limit)) <= 0", "(rate - limit)) < 0"),
            ("[rank - middle for", "[rank for"),
            ("sqrt(untied[0] * untied[1])", "max(untied)"),
            ("(direction > 0) - (direction < 0)", "(direction > 0)"),
        ],
    ),
    "judge": (
        ["judge"],
        [
            ("judge.kappa - among_humans", "among_humans - judge.kappa"),
            ("squares / (units - 1)", "squares / units"),
            ("fsum(1 / rank for", "max(1 / rank for"),
            ("_exact(kappa[1]) <= rules", "_exact(kappa[1]) < rules"),
        ],
    ),
    "corrected rate": (
        ["judge"],
        [
            ("_dot(shares, judged.values()) / total", "_mean(shares)"),
            ("1 / (2 * max(len(values) - 1, 1))", "0.5"),
            ("self.counts[kind] / len(self.leaders[kind])", "self.counts[kind]"),
            ("else a == value", "else 0"),
        ],
    ),
    "two systems": (
        ["repeat"],
        [
            ("range(fewer + 1)", "range(fewer)"),
            ("8 * n * c * delta", "4 * n * c * delta"),
            ("excludes_zero and is_significant", "excludes_zero or is_significant"),
            ("matched < CONSISTENT_ITEMS", "matched <= CONSISTENT_ITEMS"),
        ],
    ),
    "clusters": (
        ["score_scales"],
        [
            ("/ (1 - size) for", "for"),
            ("1 / _dot(sizes, sizes) - 1", "len(sizes) - 1"),
            ("2 * sqrt(_variance(scores))", "sqrt(_variance(scores))"),
            ("span), one_item)", "span), 0)"),
        ],
    ),
    "pass@k and Holm": (
        ["score"],
        [
            ("1 - chance_of_all(k, wrong)", "chance_of_all(1, right)"),
            ("math.comb(c, k) / math.comb(n, k)", "(c / n) ** k"),
            ("(len(p_values) - done)", "len(p_values)"),
            ("max(highest, p_values[index]", "max(0, p_values[index]"),
            ("p_holm, p_holm < SIGNIFICANCE", "p_holm, test.p < SIGNIFICANCE"),
        ],
    ),
    "lost items": (
        ["gate"],
        [
            ("))) > LOST_SHARE", "))) >= LOST_SHARE"),
            ('"BELOW": [1]', '"BELOW": []'),
            ("ends()[self.rules.lower_is_better]", "ends()[0]"),
            ("self.test(at_worst) or test", "test"),
        ],
    ),
    "tally": (["sample"], [(")) > MISPARSE_LIMIT", ")) >= MISPARSE_LIMIT")]),
}


def mutated(source, old, new):
    """A space in `old` matches any white space, so that a line may be wrapped anew."""
    pattern = r"\s+".join(map(re.escape, old.split(" ")))
    changed, times = re.subn(pattern, lambda _: new, source)
    if times != 1:
        sys.exit(f"{old!r} occurs {times} times in the module")
    compile(changed, MODULE.name, "exec")  # a syntax error would pass for a catch
    return changed


def passes(folder, source, *arguments):
    Path(folder, "agreement.py").write_text(source, encoding="utf-8")
    command = [sys.executable, "-B", *arguments]
    return not subprocess.run(command, cwd=folder, capture_output=True, check=False).returncode


def catcher(folder, source, change, files):
    """What notices the change first."""
    broken = mutated(source, *change)
    if not passes(folder, broken, "-O", "agreement.py", "--self-test"):
        return "the self-test"
    tests = ["-m", "unittest", "--failfast", *(f"tests.test_{name}" for name in ["edges", *files])]
    if passes(folder, broken, *tests):
        return "nothing"
    if not passes(folder, source, *tests):
        sys.exit(f"the unchanged module fails {' '.join(tests[3:])}")
    return "the tests only"


def main(words):
    source, counts = MODULE.read_text(encoding="utf-8"), Counter()
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "tests", Path(folder, "tests"))
        if not passes(folder, source, "-O", "agreement.py", "--self-test"):
            sys.exit("the unchanged module fails its self-test")
        for topic, (files, changes) in TOPICS.items():
            if words and not any(word in topic for word in words):
                continue
            for change in changes:
                found = catcher(folder, source, change, files)
                counts[found] += 1
                if found != "the self-test":
                    print(f"{topic}: caught by {found}: {change[0]!r} -> {change[1]!r}", flush=True)
    for found, number in counts.most_common():
        print(f"{number} of {sum(counts.values())} caught by {found}")
    return int(set(counts) != {"the self-test"})


if __name__ == "__main__":
    sys.exit(main(sys.argv[1:]))
