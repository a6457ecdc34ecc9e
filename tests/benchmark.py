"""Time every command and library call beside its peer, on synthetic inputs, and print Markdown tables.

    python3 -m tests.benchmark [--scale X] [--seed N] [--no-peers] [WORD ...]

Needs the `peers` dependency group and a POSIX system. Each time is the best of three. A command is
timed as a whole process, from its start, and its memory is that process's peak. Words choose rows.
"""

import argparse
import csv
import json
import os
import py_compile
import random
import subprocess
import sys
import tempfile
import time
from itertools import chain, starmap
from pathlib import Path

import agreement

from . import logs, workbooks
from .support import MODULE, ROOT

TWENTY = [f"run{n}.jsonl" for n in range(20)]
FIFTY = [f"system{n}.jsonl" for n in range(50)]
CODERS = [f"coder{n}.csv" for n in range(5)]
COMMANDS = [  # what the row shows, the arguments, and the peer's job
    ("100 units", "alpha small.csv", "alpha_with_interval"),
    ("5,000 units", "alpha medium.csv", "alpha_with_interval"),
    ("a million ratings", "alpha large.csv", "alpha"),
    ("the same, wide", "alpha wide.csv", "alpha"),
    ("the same, sorted by rater", "alpha by_rater.csv", "alpha"),
    ("the same, shuffled", "alpha shuffled.csv", "alpha"),
    ("the same, with `--json`", "alpha large.csv --json", None),
    ("the same, with `--out`", "alpha large.csv --out report", None),
    ("10,000 units of 100 raters", "alpha deep.csv", "alpha"),
    ("100,000 units, 1,000 categories", "alpha labels.csv", None),
    ("100,000 units in 1,000 groups", "alpha groups.csv --by group", "alpha_by_group"),
    *((f"150,000 scores, {m}", f"alpha scores.csv --metric {m}", None) for m in ("interval", "ordinal", "ratio")),
    ("a million ratings, a file per rater", " ".join(["alpha", *CODERS]), None),
    ("a workbook of 100,000 ratings", "alpha book.xlsx", None),
    ("a Label Studio export of 20,000 tasks", "alpha export.json", None),
    ("200 questions on 500 units", "alpha codebook.csv", None),
    ("30,000 label sets", "alpha sets.csv --split ;", None),
    ("100 units", "kappa small.csv", "fleiss"),
    ("250,000 units, two raters", "kappa pair.csv", "cohen"),
    ("a million ratings", "kappa large.csv", "fleiss"),
    ("100 units", "gage small.csv", None),
    ("a million decisions", "gage gage.csv", None),
    ("100 units", "judge small.csv --judge r0", None),
    ("a million ratings", "judge large.csv --judge r0", None),
    ("100,000 units, 5,000 crowd workers, 10 groups", "judge crowd.csv --judge model --by group", None),
    ("1,000 items", "repeat few0.jsonl --vs few1.jsonl", "mcnemar"),
    ("500,000 items", "repeat many0.jsonl --vs many1.jsonl", "mcnemar"),
    ("20 runs of 25,000 items", " ".join(["repeat", *TWENTY[:10], "--vs", *TWENTY[10:]]), "mcnemar"),
    ("lm-eval, 20,000 items", "repeat lm0.jsonl --vs lm1.jsonl", "mcnemar"),
    ("Inspect, 20,000 items", "repeat inspect0.json --vs inspect1.json", "mcnemar"),
    ("500,000 items in 5,000 clusters", "repeat grouped0.jsonl --vs grouped1.jsonl --cluster passage", None),
    ("500,000 items", "score many0.jsonl", None),
    ("50 systems of 2,000 items", " ".join(["score", *FIFTY]), None),
    ("1,000 replies", "sample few0.jsonl --label-field kind", "sample"),
    ("500,000 replies", "sample many0.jsonl --label-field kind", "sample"),
]


def panel(rng, units, raters, values):
    truths = (rng.randrange(values) for _ in range(units))
    return [[truth if rng.random() < 0.8 else rng.randrange(values) for _ in range(raters)] for truth in truths]


def outcomes(rng, items):
    return [(item % 10 < 7) != (rng.random() < 0.04) for item in range(items)]


def rating_rows(stem, rng, scale):
    shapes = {"small": (100, 3, 4), "medium": (5000, 5, 5), "deep": (10_000, 100, 5), "pair": (250_000, 2, 5)}
    shapes.update(labels=(100_000, 3, 1000), groups=(100_000, 3, 4), scores=(50_000, 3, 100), gage=(111_000, 9, 2))
    size, raters, values = shapes.get(stem, (200_000, 5, 5))
    units = list(enumerate(panel(rng, int(size * scale), raters, values)))
    if stem == "wide":
        return [("unit", *"ABCDE"), *((f"u{u}", *unit) for u, unit in units)]
    if stem == "gage":
        words = ("pass", "fail")
        rows = ((u, "ABC"[r // 3], words[v], words[unit[0]]) for u, unit in units for r, v in enumerate(unit))
        return [("part", "appraiser", "result", "standard"), *rows]
    rows = [
        (f"r{r}", f"u{u}", round(v + rng.random(), 3) if stem == "scores" else v)
        for u, unit in units
        for r, v in enumerate(unit)
    ]
    if stem == "groups":
        return [("rater", "unit", "value", "group"), *((*row, int(row[1][1:]) % 1000) for row in rows)]
    if stem == "shuffled":
        rng.shuffle(rows)
    return [("rater", "unit", "value"), *(sorted(rows, key=lambda row: row[0]) if stem == "by_rater" else rows)]


def coder_rows(rng, scale):
    values = (unit % 5 if rng.random() < 0.8 else rng.randrange(5) for unit in range(int(200_000 * scale)))
    return [("unit", "value"), *((f"u{unit}", value) for unit, value in enumerate(values))]


def codebook_rows(rng, scale):
    rows = ((f"u{unit}", *chain(*panel(rng, 200, 3, 4))) for unit in range(int(500 * scale)))
    return [("unit", *(f"topic{question}_coder{coder}" for question in range(200) for coder in (1, 2, 3))), *rows]


def set_rows(rng, scale):
    units = (zip(*panel(rng, rng.randint(1, 3), 3, 20)) for _ in range(int(10_000 * scale)))
    rows = ((f"u{u}", *(";".join(f"tag{tag}" for tag in tags) for tags in unit)) for u, unit in enumerate(units))
    return [("unit", *"ABC"), *rows]


def crowd_rows(rng, scale):
    rows = [("unit", "rater", "value", "group")]
    for u, unit in enumerate(panel(rng, int(100_000 * scale), 4, 4)):
        raters = ["model", *(f"w{worker}" for worker in rng.sample(range(5000), 3))]
        rows += [(f"u{u}", rater, value, u % 10) for rater, value in zip(raters, unit)]
    return rows


def export_tasks(rng, scale):
    def annotation(rater, value):
        result = {"from_name": "topic", "type": "choices", "value": {"choices": ["ABCD"[value]]}}
        return {"completed_by": rater, "result": [result], "was_cancelled": False}

    return [
        {"id": task, "data": {"text": "A review."}, "annotations": list(starmap(annotation, enumerate(unit, 1)))}
        for task, unit in enumerate(panel(rng, int(20_000 * scale), 3, 4))
    ]


SHAPES = {"coder": coder_rows, "codebook": codebook_rows, "sets": set_rows, "crowd": crowd_rows}
ITEMS = {"few": 1000, "many": 500_000, "grouped": 500_000, "run": 25_000, "system": 2000}


def write_input(path, seed, scale):
    rng, kind = random.Random(f"{seed}:{path.stem}"), path.stem.rstrip("0123456789")
    if kind == "book":
        path.write_bytes(workbooks.workbook({"Ratings": rating_rows("wide", rng, scale / 10)}))
        return
    with path.open("w", newline="") as file:
        if path.suffix == ".csv":
            csv.writer(file).writerows(SHAPES[kind](rng, scale) if kind in SHAPES else rating_rows(kind, rng, scale))
            return
        if kind == "export":
            json.dump(export_tasks(rng, scale), file)
            return
        scores = outcomes(rng, int(ITEMS.get(kind, 20_000) * scale))
        if kind == "inspect":
            file.write(logs.inspect_json(logs.inspect_samples([["IC"[score] for score in scores]])))
            return
        rows = (
            {"id": f"q{n}", "kind": f"k{n % 9}", "reply": "So it is B.", "pred": "B", "correct": s}
            for n, s in enumerate(scores)
        )
        rows = ({**row, "passage": n // 100} for n, row in enumerate(rows)) if kind == "grouped" else rows
        rows = logs.lm_eval_rows(scores, arguments=["A worked example. " * 60]) if kind == "lm" else rows
        file.writelines(json.dumps(row) + "\n" for row in rows)


LAUNCHER = """
import os, sys, time
start = time.perf_counter()
quiet = [(os.POSIX_SPAWN_OPEN, stream, os.devnull, os.O_WRONLY, 0) for stream in (1, 2)]
_, status, usage = os.wait4(os.posix_spawn(sys.argv[1], sys.argv[1:], os.environ, file_actions=quiet), 0)
print(status, time.perf_counter() - start, usage.ru_maxrss / 1024)
"""


def measure(arguments):
    """Seconds and megabytes. A child's peak starts at its parent's size, so a bare Python starts it."""
    environment = {name: value for name, value in os.environ.items() if not name.startswith("OPENBLAS")}
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-S", "-c", LAUNCHER, sys.executable, *arguments]
        printed = subprocess.check_output(command, cwd=folder, env={**environment, "PYTHONPATH": str(ROOT)})
    status, *figures = map(float, printed.split())
    if status:
        sys.exit(f"failed: {arguments}")
    return figures


def time_commands(options, folder):
    py_compile.compile(str(MODULE))
    print("| Command | Input | Seconds | MB | Peer's seconds | Peer's MB |\n|---|---|--:|--:|--:|--:|")
    for shown, line, job in COMMANDS:
        if not all(word in line for word in options.words):
            continue
        words = [str(folder / word) if "." in word else word for word in line.split()]
        files = [word for word in words if word.startswith(str(folder))]
        for file in files:
            if not os.path.exists(file):
                write_input(Path(file), options.seed, options.scale)
        runs = [["-c", "import agreement, sys; sys.exit(agreement.main())", *words]]
        runs += [["-m", "tests.peers", job, *files]] if job and options.peers else []
        turns = [[measure(run) for run in runs] for _ in range(options.turns)]
        cells = [f"{seconds:.2f} | {memory:.0f}" for seconds, memory in map(min, zip(*turns))]
        print(f"| `{words[0]}` | {shown} | {' | '.join([*cells, '|'][:2])} |", flush=True)


def library_calls(rng, size):
    """Each call, and the peer's figure from the same data: an array for alpha, a DataFrame for its ICC, else lists."""
    import krippendorff
    import numpy
    import pandas
    import pingouin
    from scipy.stats import binomtest
    from sklearn.metrics import cohen_kappa_score
    from statsmodels.stats import contingency_tables, inter_rater

    units, pair = panel(rng, size, 5, 5), panel(rng, size, 2, 5)
    counts = [[unit.count(value) for value in range(5)] for unit in units]
    a, b = (dict(enumerate(outcomes(rng, size))) for _ in "ab")
    decisions = [(part, rater, value) for part, unit in enumerate(units) for rater, value in enumerate(unit)]
    replies = [{"id": item, "reply": "So it is B.", "extracted": "B"} for item in a]

    array, table = numpy.array(units, dtype=float), pandas.crosstab(*map(list, zip(*pair))).values.tolist()
    frame = pandas.DataFrame(decisions, columns=["unit", "rater", "value"])

    def peer_alpha():
        return krippendorff.alpha(array.T, level_of_measurement="nominal")

    return {
        "alpha_estimate": (lambda: agreement.alpha_estimate(array), peer_alpha),
        "krippendorff_alpha": (lambda: agreement.krippendorff_alpha(array), peer_alpha),
        "kappa_study": (lambda: agreement.kappa_study(pair), lambda: cohen_kappa_score(*zip(*pair))),
        "cohen_kappa": (lambda: agreement.cohen_kappa(table), lambda: inter_rater.cohens_kappa(table)),
        "icc": (lambda: agreement.icc(array), lambda: pingouin.intraclass_corr(frame, "unit", "rater", "value")),
        "fleiss_kappa": (lambda: agreement.fleiss_kappa(counts), lambda: inter_rater.fleiss_kappa(counts)),
        "compare_runs": (
            lambda: agreement.compare_runs(a, b),
            lambda: contingency_tables.mcnemar(pandas.crosstab(pandas.Series(a), pandas.Series(b))),
        ),
        "score_run": (
            lambda: agreement.score_run(a),
            lambda: binomtest(sum(a.values()), len(a)).proportion_ci(method="wilson"),
        ),
        "gage_study": (lambda: agreement.gage_study(decisions), None),
        "judge_study": (lambda: agreement.judge_study(units, 0), None),
        "draw_sample": (lambda: agreement.draw_sample(replies), None),
    }


def milliseconds(call):
    def once():
        start = time.perf_counter()
        call()
        return 1000 * (time.perf_counter() - start)

    return f"{min(once() for _ in range(3)):.2f}" if call else ""


def time_library(options):
    sizes = [100, int(200_000 * options.scale)]
    calls = [library_calls(random.Random(options.seed), size) for size in sizes]
    print(f"\n| Call | ms, {sizes[0]} units | Peer's | ms, {sizes[1]:,} units | Peer's |\n|---|--:|--:|--:|--:|")
    for name in calls[0]:
        print(f"| `{name}` | {' | '.join(milliseconds(call) for own in calls for call in own[name])} |", flush=True)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("words", nargs="*", help="only the commands that hold them all; or 'library'")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--turns", type=int, default=3, help="runs of each command")
    parser.add_argument("--no-peers", dest="peers", action="store_false", help="time the commands alone")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        time_commands(options, Path(folder))
    if options.peers and options.words in ([], ["library"]):
        time_library(options)


if __name__ == "__main__":
    main()
