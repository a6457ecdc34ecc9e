"""Feed every reader damaged files. The only allowed outcomes are a result or a clear error.

python3 -m tests.fuzz [--seconds N] [--seed N] [--keep-going] [READER ...]
"""

import argparse
import csv
import gzip
import io
import json
import os
import random
import re
import shutil
import sys
import tempfile
import time
import traceback
import zipfile
from pathlib import Path

from . import logs
from .support import ROOT, TINY, call, jsonl, scored, table, wide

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
    1e-160,
    -1e100,
    ["a", None, "a"],
    json.loads("[" * 300 + "]" * 300),
]
XML_PIECES = [
    *[
        "",
        "0",
        "-1",
        "1e999",
        "nan",
        "9" * 30,
        "\u00b2",
        "A0",
        "A",
        "XFE1",
        "ZZZZZZZZZ1",
        "A1048576",
        "_xD800_",
        "&#0;",
    ],
    *["s", "b", "e", "d", "str", "inlineStr", "hidden", "rId9", "../x", "/xl/workbook.xml", "#N/A", "&x;", "<t/>"],
]
XML_TAGS = ["", "<v/>", "<c/>", "<row/>", "<si/>", "<f>1/0</f>", "<is><t>x</t></is>", '<mergeCell ref="B1:A"/>']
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
    *["--exclude C", "--count unit", "--per-question 2", "--columns {question}_{rater}", "--columns {rater}-{trial}"],
    *["--where unit!=1", "--question unit", "--split ;", "--duplicates set", "--decimal comma", "--no-quotes"],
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
    *["alpha @ --metric masi", "alpha @ --percentile", "gage @ --weights linear --title T"],
    *["judge @ --judge B --humans A --matched-only"],
    *["judge @ --judge B", "judge @ --judge A --metric interval --weights quadratic"],
]
RUN_COMMANDS = [
    *["repeat @", "repeat @ --vs original", "repeat original @ --repeats", "repeat @ --vs original --threshold 0.5"],
    *["repeat @ original --average-duplicates --unscored wrong", "repeat @ --vs original --label-field target"],
    *["sample @", "sample @ --only wrong", "sample @ --label-field target --where id=1"],
]
RUN_COMMANDS += [
    *["score @", "score @", "score @ original", "score @ original --matched-only --lower-is-better"],
    *["score @ --average-duplicates --unscored wrong", "sample @ --only suspect", "sample @ --only unparsed -n 1"],
    *["repeat @ --vs original --one-system", "repeat original --vs @ --one-system --require not-worse --margin 0.5"],
    *["repeat @ --vs original --matched-only --lower-is-better --percentile --boot 1000", "score @ --missing 0"],
    *["repeat @ --systems x,y", "repeat @ --vs original --cluster target", "score @ --cluster id"],
]
RUN = [{"id": n, "reply": "It is 4", "pred": "4", "target": n % 2, "correct": n % 3 == 0} for n in range(6)]
TRIALS = [
    {"id": n, "model": model, "trial": trial, "task": "ab"[n % 2], "target": n // 2, "score": (n + trial) % 4 * 2.5}
    for model in "xy"
    for trial in (1, 2)
    for n in range(4)
]
PANEL = ["112", "222", "333", "121", "333", "111"]
LONG = [{"unit": n, "rater": rater, "value": v} for n, unit in enumerate(PANEL) for rater, v in zip("ABC", unit)]
WIDE = [("unit", "A", "B", "C"), *((f"u{n}", *map(int, unit)) for n, unit in enumerate(PANEL))]
SETS = [[["a", "b"], ["b", "a"]], [["a"], ["a"]], [["c"], ["c", "b"]], [[], []], [["b"], ["b"]]]
SHEET = ROOT / "tests/fixtures/sheet-format-1"
ANY_RATINGS = ["alpha @", "alpha @", "kappa @", "gage @", "judge @ --judge B", "alpha @ --metric ordinal"]


def studio_task(n, unit):
    results = ([{"from_name": "tone", "value": {"choices": [value]}}] for value in unit)
    notes = [{"completed_by": rater, "was_cancelled": False, "result": own} for rater, own in zip("ABC", results)]
    return {"id": n, "annotations": notes}


def argilla_record(n, unit):
    about = {"tone.responses.users": [*"ABC"], "tone.responses.status": ["submitted"] * 3}
    return {"id": n, "tone.responses": [*unit], **about}


def rater_table(rater):
    return [("id", "text", "value"), *((n, f"Text {n}", unit[rater]) for n, unit in enumerate(PANEL))]


def records(rows):
    return [list(rows[0]), *(list(row.values()) for row in rows)]


# For each reader, its commands and its samples. A sample is a file, or a folder given as a dictionary.
# In a command, @ is the damaged copy, and @* is each of its files.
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
            jsonl(TRIALS),
            table(records(TRIALS)),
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
            logs.inspect_json(logs.inspect_samples(["CI", "II"]), **logs.inspect_results(mean=[0.5, 0], max="CI")),
            logs.inspect_grouped("CCI", "xyy", 0.75),
            logs.promptfoo_json({"x": ["10", "11"], "y": ["0E", "01"]}),
            logs.swe_bench_json({"o__one": "RUP", "o__two": "REI"}),
            logs.evalplus_json(["BO", "PN"], pass_at_k={"base": {"pass@1": 0.5}}),
        ],
    ),
    "folders": (
        RUN_COMMANDS,
        [
            logs.lm_eval_files({"x": [1, 0], "y": [1, 1, 1]}, {"g": 0.75}, {"g": ["x", "y"]}),
            logs.lm_eval_files({"x": [1, 0], "y": [3, 4]}, metrics={"y": "error"}, higher=False),
            logs.lm_eval_files({"t": [1, 0]}, model="x")
            | logs.lm_eval_files({"t": [1, 1]}, model="y", stamp=logs.SECOND),
            {
                **logs.helm_files([1, 0]),
                "stats.json": json.dumps([{"name": {"name": "exact_match", "split": "test"}, "mean": 0.5}]),
                "run_spec.json": json.dumps({"scenario_spec": {"args": {}}, "adapter_spec": {"model": "m"}}),
            },
        ],
    ),
    "workbooks": (
        [*ANY_RATINGS, "alpha @ --sheet A", "kappa @ --sheet A,B", "score @", "sample @", "sample --tally @"],
        [
            logs.workbook({"A": WIDE}),
            logs.workbook({"A": records(LONG), "Notes": [["Read me"]]}),
            logs.workbook({name: rater_table(n) for n, name in enumerate("ABC")}),
            logs.workbook({"A": records(RUN)}),
            logs.workbook({"A": list(csv.reader(io.StringIO((SHEET / "sheet.csv").read_text("utf-8-sig"))))}),
        ],
    ),
    "tables": (
        [f"{command.replace('@', '@*')} {flags}" for command in ANY_RATINGS for flags in RATING_FLAGS[:12]],
        [
            {f"{name}.csv": table(rater_table(n)) for n, name in enumerate("ABC")},
            {f"{name}.csv": table(row[2:] for row in rater_table(n)) for n, name in enumerate("AB")},
            {"1.csv": table(records(LONG[:9])), "2.jsonl": jsonl(LONG[9:])},
            {"humans.csv": table((*row[:2], row[3]) for row in WIDE), "B.csv": table(row[:3:2] for row in WIDE)},
        ],
    ),
    "exports": (
        [*ANY_RATINGS, "alpha @ --unit id --rater annotations.*.completed_by --value annotations.*.result.0.value"],
        [
            json.dumps(LONG, indent=1),
            json.dumps([studio_task(*pair) for pair in enumerate(PANEL)]),
            jsonl(argilla_record(*pair) for pair in enumerate(PANEL)),
            jsonl(
                {"_input_hash": r["unit"], "_annotator_id": r["rater"], "accept": [r["value"]], "answer": "accept"}
                for r in LONG
            ),
            table(
                [("HITId", "WorkerId", "Answer.tone", "AssignmentStatus"), *((*r.values(), "Approved") for r in LONG)]
            ),
        ],
    ),
    "sets": (
        [
            f"{command} {flags}"
            for command in [*ANY_RATINGS, "alpha @ --metric jaccard"]
            for flags in ("", "--split ;", "--duplicates set")
        ],
        [
            jsonl({"unit": n, "A": a, "B": b} for n, (a, b) in enumerate(SETS)),
            table([("unit", "A", "B"), *((n, *map(json.dumps, unit)) for n, unit in enumerate(SETS))]),
            table([("unit", "A", "B"), *((n, *map(";".join, unit)) for n, unit in enumerate(SETS))]),
            table(records(LONG + LONG[:4])),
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


def damage_xml(rng, data):
    """Replace an attribute's value, an element's text or a whole element, so that it often stays well formed."""
    pattern, pieces = rng.choice(
        [
            (rb'(?<==")[^"]*', XML_PIECES),
            (rb"(?<=>)[^<]+", XML_PIECES + PIECES),
            (rb"<(c|v|row|si) ?.*?</\1>", XML_TAGS),
        ]
    )
    places = [match.span() for match in re.finditer(pattern, data)]
    if not places or rng.random() < 0.1:
        return damage(rng, data)
    start, end = rng.choice(places)
    return data[:start] + rng.choice(pieces).encode() + data[end:]


def damage_members(rng, members):
    """The files of a folder or an archive, with one of them damaged or gone."""
    name, members = rng.choice(sorted(members)), dict(members)
    members[name] = (damage_xml if name.startswith("xl/") else damage)(rng, members[name])
    if len(members) > 1 and rng.random() < 0.05:
        del members[name]
    return members


def damaged(rng, sample):
    """An archive is mostly damaged inside, where its checksums do not catch it."""
    if isinstance(sample, bytes) and sample.startswith(b"PK") and rng.random() < 0.75:
        with zipfile.ZipFile(io.BytesIO(sample)) as archive:
            return logs.archive_of(damaged(rng, {name: archive.read(name) for name in archive.namelist()}))
    for _ in range(rng.randint(1, 3)):
        sample = (damage_members if isinstance(sample, dict) else damage)(rng, sample)
    return sample


def encoded(sample):
    if isinstance(sample, dict):
        return {name: encoded(content) for name, content in sample.items()}
    return sample if isinstance(sample, bytes) else sample.encode()


def save(path, sample):
    if isinstance(sample, dict):
        path.mkdir()
        for name, content in sample.items():
            save(path / name, content)
    else:
        path.write_bytes(sample)


def refuse_constant(name):
    raise AssertionError(f"{name} is not JSON")


def check(words):
    status, out, err = call(words)
    is_error = status in (1, 2)
    assert is_error or status in (0, 3 * ("--require" in words)), (status, err)
    assert ("ERROR: " in err) == is_error != bool(out), (status, err)
    assert not any(control in out + err for control in "\0\x1b\r"), "a control character was printed"
    if "--json" in words and not is_error:
        json.loads(out, parse_constant=refuse_constant)
    return status


def trial(reader, seed):
    """Run one damaged sample in the current folder, and give the exit code. Raises on any other outcome."""
    rng, (commands, samples) = random.Random(f"{reader}:{seed}"), READERS[reader]
    original = encoded(rng.choice(samples))
    name = "damaged.gz" if isinstance(original, bytes) and rng.random() < 0.03 else "damaged"
    data = damaged(rng, gzip.compress(original, mtime=0) if name.endswith(".gz") else original)
    paths = {"@": [name], "@*": [f"{name}/{file}" for file in data] if isinstance(data, dict) else [name]}
    words = [path for word in rng.choice(commands).split() for path in paths.get(word, [word])]
    words += rng.choice([[], ["--json"], ["--markdown"], ["--out", "out"]])
    try:
        save(Path("original"), original)
        save(Path(name), data)
        return check(words)
    except Exception as error:
        raise AssertionError(f"{reader} {seed}: {' '.join(words)} on {repr(data)[:900]}") from error
    finally:
        for path in filter(os.path.exists, ["original", name, "out", "agreement-sheet"]):
            (shutil.rmtree if os.path.isdir(path) else os.remove)(path)


def survey(reader, options, faults):
    """The exit codes of one reader's trials. `faults` gets the first case of each exception at each place."""
    end, statuses = time.monotonic() + options.seconds, []
    while time.monotonic() < end:
        try:
            statuses.append(trial(reader, options.seed + len(statuses)))
        except AssertionError as case:
            if not options.keep_going:
                raise
            place = traceback.extract_tb(case.__cause__.__traceback__)[-1]
            faults.setdefault(f"{type(case.__cause__).__name__} in {place.name}, line {place.lineno}", case)
            statuses.append(None)
    return statuses


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("readers", nargs="*", default=list(READERS))
    parser.add_argument("--seconds", type=float, default=180, help="for each reader")
    parser.add_argument("--seed", type=int, default=0, help="of the first file")
    parser.add_argument("--keep-going", action="store_true", help="list distinct faults, and do not stop at the first")
    options, faults = parser.parse_args(), {}
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        for reader in options.readers:
            statuses = survey(reader, options, faults)
            results, failed = statuses.count(0) + statuses.count(3), statuses.count(None)
            counts = f"{len(statuses):,} files, {results:,} results, {failed:,} faults"
            print(f"{reader}: {counts}, the rest clear errors", flush=True)
        os.chdir(ROOT)
    for place, case in faults.items():
        print(f"\n{place}: {case.__cause__}\n{case}")
    return bool(faults)


if __name__ == "__main__":
    sys.exit(main())
