"""Feed every reader damaged files. The only allowed outcomes are a result or a clear error.

python3 -m tests.fuzz [--seconds N] [--seed N] [READER ...]
"""

import argparse
import gzip
import json
import os
import random
import shutil
import sys
import tempfile
import time
from pathlib import Path

from . import logs
from .support import ROOT, TINY, call, jsonl, scored, wide

PIECES = [
    *'",;\t\n\r \0{}[]:\\-.=',
    *[
        "",
        "NA",
        "nan",
        "inf",
        "1e999",
        "1e-320",
        "1e99",
        "-1",
        "0",
        "1",
        "2",
        "0.5",
        "1,5",
        "9" * 400,
        "null",
        "true",
        "Total",
    ],
    *[
        "rater",
        "unit",
        "value",
        "standard",
        "trial",
        "id",
        "sep=",
        "\ufeff",
        "\u00b2",
        "\u0663",
        "\x1b",
        "\\ud800",
        "[[]]",
        "{}",
    ],
]
VALUES = [
    None,
    True,
    -1,
    0,
    0.5,
    7,
    10**400,
    float("nan"),
    "",
    " ",
    "C",
    "\ud800",
    "\u00b2",
    [],
    [[]],
    [1],
    {},
    {"value": {"a": []}},
]
RATING_FLAGS = [
    *[
        "",
        "",
        "",
        "--no-header",
        "--exact",
        "--no-rater",
        "--by unit",
        "--raters A,B",
        "--unit unit",
        "--value value",
        "--missing 1",
    ],
    *(f"--layout {layout}" for layout in ("table", "long", "raters-in-rows", "wide", "counts")),
]
RATING_COMMANDS = [
    *(f"alpha @ --metric {metric}" for metric in ("nominal", "nominal", "ordinal", "interval", "ratio")),
    *[
        "alpha @ --order 1,2,3",
        "alpha @ --duplicates last",
        "kappa @",
        "kappa @ --weights linear",
        "gage @",
        "gage @ --good 1",
    ],
    *["judge @ --judge B", "judge @ --judge A --metric interval --weights quadratic"],
]
RUN_COMMANDS = [
    *["repeat @", "repeat @ --vs original", "repeat original @ --repeats", "repeat @ --vs original --threshold 0.5"],
    *["repeat @ original --average-duplicates --unscored wrong", "repeat @ --vs original --label-field target"],
    *["sample @", "sample @ --only wrong", "sample @ --label-field target --where id=1"],
]
RUN = [{"id": n, "reply": "It is 4", "pred": "4", "target": n % 2, "correct": n % 3 == 0} for n in range(6)]
SHEET = ROOT / "tests/fixtures/sheet-format-1"
READERS = {
    "ratings": (
        [f"{command} {flags}" for command in RATING_COMMANDS for flags in RATING_FLAGS],
        [
            TINY,
            TINY.replace(",", ";"),
            wide("1,1,2 2,2,2 3,3, 1,2,1 3,3,3"),
            wide("3,0 2,1 0,3"),
            ",1,2,Total\n1,5,1,6\n2,2,4,6\nTotal,7,5,12\n",
            "rater,u1,u2,u3\nA,1,2,2\nB,1,2,1\n",
            "unit,A-1,A-2,B-1,B-2,standard\n1,1,1,1,0,1\n2,0,0,1,0,0\n3,1,1,1,1,1\n",
            "unit,rater,trial,value,standard\n1,A,1,1,1\n1,A,2,0,1\n2,A,1,0,0\n2,B,1,0,0\n",
            jsonl({"unit": n, "A": n % 2, "B": 1} for n in range(4)),
        ],
    ),
    "runs": (
        RUN_COMMANDS,
        [
            jsonl(RUN),
            json.dumps(RUN, indent=1),
            scored([1, 0.5, None]),
            'id,reply,pred,score\n1,"a, b",4,yes\n2,c,,0\n',
        ],
    ),
    "logs": (
        RUN_COMMANDS,
        [
            jsonl(logs.lm_eval_rows([1, 0]) + logs.lm_eval_rows([0, 0], "loose")),
            logs.inspect_json(logs.inspect_samples(["CI", "PE"])),
            logs.inspect_archive(logs.inspect_samples(["CI", "PE"])),
            *logs.helm_files([1, 0]).values(),
        ],
    ),
    "sheets": (
        [
            "sample --tally @",
            f"sample --tally @ --record {SHEET}/sheet.json",
            f"sample --tally {SHEET}/sheet.csv --record @",
        ],
        [
            (SHEET / "sheet.csv").read_bytes(),
            (SHEET / "sheet.json").read_bytes(),
            "label,id,read,misparsed\na,1,x,ok\nb,2,x,bad\n",
        ],
    ),
}


def swap_value(rng, value):
    """The JSON value with one of its parts removed, or replaced by one of another type."""
    if not (isinstance(value, (dict, list)) and value) or rng.random() < 0.08:
        return rng.choice(VALUES)
    key, copy = rng.choice(list(value) if isinstance(value, dict) else range(len(value))), value.copy()
    copy[key] = swap_value(rng, value[key])
    if rng.random() < 0.1:
        del copy[key]
    return copy


def damage(rng, data):
    lines, kind = data.split(b"\n"), rng.randrange(8)
    line, at, piece = rng.randrange(len(lines)), rng.randrange(len(data) + 1), rng.choice(PIECES).encode()
    if kind == 0:
        return data[:at] + piece + data[at + rng.randrange(4) :]
    if kind == 1:
        return data[:at] + bytes([rng.randrange(256)]) + data[at + 1 :] if rng.random() < 0.7 else data[:at]
    if kind == 2:
        lines[line : line + 1] = rng.choice([[], [lines[line]] * 2, [rng.choice(lines)]])
        return b"\n".join(lines)
    try:
        return json.dumps(swap_value(rng, json.loads(data)), indent=1).encode()
    except (ValueError, RecursionError):
        pass
    try:
        lines[line] = json.dumps(swap_value(rng, json.loads(lines[line]))).encode()
    except (ValueError, RecursionError):
        cells = lines[line].split(b",")
        cells[rng.randrange(len(cells))] = piece
        lines[line] = b",".join(cells)
    return b"\n".join(lines)


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


def trial(reader, seed):
    """Run one damaged file in the current folder, and give the exit code. Raises on any other outcome."""
    rng, (commands, samples) = random.Random(f"{reader}:{seed}"), READERS[reader]
    data = rng.choice(samples)
    data = data if isinstance(data, bytes) else data.encode()
    Path("original").write_bytes(data)
    name = "damaged.gz" if rng.random() < 0.03 else "damaged"
    data = gzip.compress(data, mtime=0) if name.endswith(".gz") else data
    for _ in range(rng.randint(1, 3)):
        data = damage(rng, data)
    Path(name).write_bytes(data)
    words = [name if word == "@" else word for word in rng.choice(commands).split()]
    words += rng.choice([[], ["--json"], ["--out", "out"]])
    try:
        status, out, err = call(words)
        assert status in (0, 1, 2) and ("ERROR: " in err) == bool(status) != bool(out), (status, err)
        assert not any(control in out + err for control in "\0\x1b\r"), "a control character was printed"
        if "--json" in words and not status:
            json.loads(out, parse_constant=refuse_constant)
    except Exception as error:
        raise AssertionError(f"{reader} {seed}: {' '.join(words)} on {data[:600]!r}") from error
    finally:
        for folder in "out", "agreement-sheet":
            shutil.rmtree(folder, ignore_errors=True)
    return status


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", default=list(READERS))
    parser.add_argument("--seconds", type=float, default=180, help="for each reader")
    parser.add_argument("--seed", type=int, default=0, help="of the first file")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for reader in options.readers:
            end, statuses = time.monotonic() + options.seconds, []
            while time.monotonic() < end:
                statuses.append(trial(reader, options.seed + len(statuses)))
            print(
                f"{reader}: {len(statuses):,} files, {statuses.count(0):,} results, the rest clear errors", flush=True
            )
        os.chdir(ROOT)


if __name__ == "__main__":
    sys.exit(main())
