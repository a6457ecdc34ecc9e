"""Break one formula, threshold or comparison at a time, and check that it is noticed.

    python3 -m tests.mutations

The self-test alone must catch every broken statistic or verdict rule. The other tests
must catch every broken rule of reading or accounting.
"""

import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from .support import MODULE, ROOT

STATISTICS = [
    ("= 0.800, 0.667", "= 0.790, 0.667"),
    ("= 0.75, 0.40", "= 0.75, 0.41"),
    ("JUDGE_KAPPA = 0.6", "JUDGE_KAPPA = 0.61"),
    ("PANEL_FLOOR = 3", "PANEL_FLOOR = 2"),
    ("_GUARD_SHAPE = 0.75", "_GUARD_SHAPE = 0.5"),
    ("_GUARD_SQUARES = 4.0", "_GUARD_SQUARES = 2.0"),
    ("return round(figure, 12)", "return figure"),
    ("[0, max(offsets)]", "[0, min(offsets)]"),
    ("min(_mean(offsets), split)", "_mean(offsets)"),
    ("1 - (total - 1) * observed", "1 - total * observed"),
    ("top - n / 2", "top"),
    ("((x - y) / (x + y)) ** 2", "((x - y) / (x + y + 1e-3)) ** 2"),
    ("degree: int = 12", "degree: int = 4"),
    ("(2 * below - total)", "(below - total)"),
    ("(above - own / 2 - centre)", "(above - centre)"),
    ("before - gap - gap", "before - gap"),
    ("size / (size - 1) * variety", "variety"),
    ("_exact(lower_bound) >= ALPHA_PROVISIONAL", "_exact(lower_bound) > ALPHA_PROVISIONAL"),
    ("_exact(kappa) <= top", "_exact(kappa) < top"),
    ("block.size * rated for", "block.size * paired[0].units for"),
    ("pooled=True", "pooled=False"),
    ("_rate(fit.table, others, [good])", "_rate(fit.table, [good], others)"),
    ("(rate - limit)) <= 0", "(rate - limit)) < 0"),
    ("verdict = min((grade.grade", "verdict = max((grade.grade"),
    ("leaders[0] if len(leaders) == 1 else None", "leaders[0]"),
    ("gap = judge.kappa - among_humans", "gap = among_humans - judge.kappa"),
    ("units >= ALT_TEST_UNITS", "units > ALT_TEST_UNITS"),
    ("squares / (units - 1)", "squares / units"),
    ("fsum(1 / rank for", "max(1 / rank for"),
    ("_exact(kappa[1]) <= rules", "_exact(kappa[1]) < rules"),
    ("range(fewer + 1)", "range(fewer)"),
    ("total - fewer, fewer + 1)", "total - fewer + 1, fewer + 1)"),
    ("8 * n * c * delta", "4 * n * c * delta"),
    ("if excludes_zero and significant", "if excludes_zero or significant"),
    ("matched < CONSISTENT_ITEMS", "matched <= CONSISTENT_ITEMS"),
    ("(score > 0.5)", "(score >= 0.5)"),
    ("/ (len(scores) - 1))", "/ len(scores))"),
    (")) > MISPARSE_LIMIT", ")) >= MISPARSE_LIMIT"),
    ("hits + 1, trials - hits) < 1 - tail", "hits + 1, trials - hits + 1) < 1 - tail"),
]
RULES = [
    ("> _UNMATCHED_LIMIT * scored", ">= _UNMATCHED_LIMIT * scored"),
    ("> _MISREAD_LIMIT * run.rows", ">= _MISREAD_LIMIT * run.rows"),
    ("for flip in flips) < longest", "for flip in flips) <= longest"),
    ("2 * sum(foreign) > sum", "2 * sum(foreign) >= sum"),
    ("== len(judged) > 1", "== len(judged) > 0"),
    ("""1 + "".join(row).count("\\n") for""", "1 for"),
    ("raw >= threshold", "raw > threshold"),
    ('"P": 0.5', '"P": 1.0'),
    ("values[1::2].count(marker) == lines", "True"),
    ('if end != chunk.find("\\n", start):', "if False:"),
    ("if bare == row * rows and", "if"),
    ("""text.count('\\n"') == pairs ==""", "pairs =="),
    ("""== pairs == text.count('"\\n')""", "== pairs"),
    ("if is_regular and len(lasts)", "if len(lasts)"),
    ("all(column == heads[: len(column)] for column in others)", "True"),
    ("math.prod(tops) <= 256", "math.prod(tops) <= 512"),
    (" and values.isascii()):", "):"),
    (" and keys[size:] == keys[:-size]", ""),
    (" and len(set(keys[:size])) == size", ""),
    ("map(add, first[0], second[0])", "map(add, second[0], first[0])"),
    ('duplicates == "first"', 'duplicates == "last"'),
    (">= 4 * len(columns[0])", "> 4 * len(columns[0])"),
    ("key.text() == text and", ""),
    ("expected - len(marks))", "0)"),
    ("if rank <= bars[label]", "if bars[label] > b'\\xff' * 32"),
    ('.replace("<", "&lt;")', ""),
]


def passes(change, command):
    source, (old, new) = MODULE.read_text(encoding="utf-8"), change
    if old and source.count(old) != 1:
        sys.exit(f"{old!r} occurs {source.count(old)} times in the module")
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "tests", Path(folder, "tests"))
        Path(folder, "agreement.py").write_text(source.replace(old, new), encoding="utf-8")
        return not subprocess.run([sys.executable, *command], cwd=folder, capture_output=True, check=False).returncode


def main():
    names = ["quick_paths", "ratings_reader", "judge", "repeat", "logs", "sample", "command_line"]
    tests = ["-m", "unittest", "--failfast", *(f"tests.test_{name}" for name in names)]
    survivors = 0
    for changes, command in (STATISTICS, ["-O", "agreement.py", "--self-test"]), (RULES, tests):
        with ThreadPoolExecutor(2) as pool:
            unchanged, *survived = pool.map(passes, [("", ""), *changes], [command] * (len(changes) + 1))
        if not unchanged:
            sys.exit("the unchanged module fails")
        for (old, new), is_alive in zip(changes, survived):
            if is_alive:
                print(f"not caught: {old} -> {new}")
        print(f"{len(changes) - sum(survived)} of {len(changes)} caught by {' '.join(command[:3])}", flush=True)
        survivors += sum(survived)
    return int(survivors > 0)


if __name__ == "__main__":
    sys.exit(main())
