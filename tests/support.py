"""What the tests share: a scratch folder, a way to run commands, and small input builders."""

import contextlib
import csv
import importlib.util
import io
import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import NamedTuple

import agreement

ROOT = Path(__file__).resolve().parent.parent
EXAMPLES = ROOT / "tests" / "examples"
MODULE = Path(agreement.__file__).resolve()

# Four units, two raters, one disagreement: alpha = 1 - 7 * 2 / 30.
TINY = "rater,unit,value\nA,u1,1\nB,u1,1\nA,u2,1\nB,u2,2\nA,u3,2\nB,u3,2\nA,u4,2\nB,u4,2\n"
TINY_ALPHA = 8 / 15


class Outcome(NamedTuple):
    status: int
    out: str
    err: str


def needs(*names):
    """Skip unless these modules or programs exist. With AGREEMENT_NO_SKIPS set, let the test fail."""
    absent = [name for name in names if not (importlib.util.find_spec(name) or shutil.which(name))]
    return unittest.skipIf(absent and not os.environ.get("AGREEMENT_NO_SKIPS"), f"needs {', '.join(absent)}")


def call(arguments):
    out, err = io.StringIO(), io.StringIO()
    with contextlib.redirect_stdout(out), contextlib.redirect_stderr(err):
        status = agreement.main(arguments)
    return Outcome(status, out.getvalue(), err.getvalue())


def table(rows, separator=","):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, lineterminator="\n").writerows(rows)
    return text.getvalue()


def wide(units, names="ABCDEFGH"):
    """A wide file from text such as "1,1 1,2 2,", with a word for each unit."""
    rows = [word.split(",") for word in units.split()]
    return table([["unit", *names[: len(rows[0])]], *([f"u{n}", *row] for n, row in enumerate(rows))])


def long_rows(units):
    return [
        (f"r{r}", f"u{u}", value) for u, row in enumerate(units) for r, value in enumerate(row) if value is not None
    ]


def long(units):
    return table([("rater", "unit", "value"), *long_rows(units)])


def sheet(header, units):
    """The rows of a wide table: the header, then each unit's ratings after an id."""
    return [list(header), *([f"u{n}", *unit] for n, unit in enumerate(units))]


def offers(outcome):
    """The commands that a question offers, in order, each as the arguments that a shell would pass."""
    lines = map(str.strip, outcome.err.splitlines())
    return [shlex.split(line)[1:] for line in lines if line.startswith("agreement ")]


def jsonl(rows):
    return "".join(json.dumps(row) + "\n" for row in rows)


def scored(scores):
    return jsonl({"id": item, "correct": score} for item, score in enumerate(scores))


def random_units(rng, units=None, raters=None, values=None, missing=0.2):
    """A noisy panel with gaps. The first two units are complete and varied, so coefficients exist."""
    raters, values = raters or rng.randint(2, 6), values or rng.sample(range(12), rng.randint(2, 6))
    rows = [[values[0]] * raters, [values[1], *rng.choices(values, k=raters - 1)]]
    for truth in rng.choices(values, k=(units or rng.randint(4, 40)) - 2):
        given = [truth if rng.random() < 0.7 else rng.choice(values) for _ in range(raters)]
        rows.append([None if rng.random() < missing else value for value in given])
    return rows


def random_sets(rng, units, raters):
    """A noisy panel whose ratings are sets of one to three labels."""

    def draw():
        return frozenset(rng.sample(["joy", "fear", "anger", "pride"], rng.randint(1, 3)))

    return [
        [truth if rng.random() < 0.7 else draw() for _ in range(raters)] for truth in [draw() for _ in range(units)]
    ]


class Case(unittest.TestCase):
    """Runs each test in a folder of its own."""

    def setUp(self):
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.addCleanup(os.chdir, os.getcwd())
        self.folder = Path(scratch.name).resolve()
        os.chdir(self.folder)

    def write(self, name, content):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())

    def command(self, line, content=None):
        """Run a command line. `content` is first written to the file that is its second word."""
        words = shlex.split(line)
        if content is not None:
            self.write(words[1], content)
        return call(words)

    def process(self, line, **settings):
        settings = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **settings}
        return subprocess.run([sys.executable, str(MODULE), *shlex.split(line)], timeout=120, check=False, **settings)

    def report(self, line, content=None):
        outcome = self.command(f"{line} --json", content)
        self.assertEqual(outcome.status, 0, outcome.err)
        return json.loads(outcome.out)

    def result(self, line, content=None):
        (only,) = self.report(line, content)["results"]
        return only

    def groups(self, line, content=None):
        return {result["group"]: result for result in self.report(line, content)["results"]}

    def notes(self, line, content=None):
        return {note["code"]: note["message"] for note in self.report(line, content)["notes"]}

    def refuses(self, line, content, status, *words):
        outcome = self.command(line, content)
        self.assertEqual((outcome.status, outcome.out), (status, ""), outcome.err)
        for word in ("ERROR: ", *words):
            self.assertIn(word, outcome.err)

    def answers(self, line, content=None):
        """The results of each command that is offered, likeliest first. The line must ask, and every offer must run."""
        outcome = self.command(f"{line} --json", content)
        self.assertEqual((outcome.status, outcome.out[:300]), (1, ""), outcome.err)
        self.assertTrue(offers(outcome), outcome.err)
        return [self.report(shlex.join(words))["results"] for words in offers(outcome)]

    def alphas(self, line, content=None):
        return {group: result["alpha"] for group, result in self.groups(line, content).items()}

    def written(self, name):
        with open(self.folder / name, encoding="utf-8-sig", newline="") as file:
            return list(csv.DictReader(file))

    def close(self, found, expected, tolerance=1e-9):
        if isinstance(expected, (list, tuple)):
            self.assertEqual(len(found), len(expected))
            for pair in zip(found, expected):
                self.close(*pair, tolerance)
        elif isinstance(expected, dict):
            self.assertEqual(set(found), set(expected))
            self.close([found[key] for key in expected], list(expected.values()), tolerance)
        elif expected is None or found is None:
            self.assertEqual(found, expected)
        else:
            self.assertAlmostEqual(found, expected, delta=tolerance)
