import gc
import hashlib
import json
import os
import signal
import subprocess
import sys
import unittest
from unittest import mock

import agreement

from .support import EXAMPLES, MODULE, TINY, TINY_ALPHA, Case, call, long, scored, table, wide

POSIX = unittest.skipUnless(os.name == "posix", "needs POSIX")
LINES = [
    f"alpha {EXAMPLES}/tickets.csv --percentile",
    f"kappa {EXAMPLES}/essays.csv",
    f"gage {EXAMPLES}/inspection.csv",
    f"judge {EXAMPLES}/grades.csv --judge model",
    f"repeat {EXAMPLES}/baseline.jsonl --vs {EXAMPLES}/candidate.jsonl",
    f"score {EXAMPLES}/baseline.jsonl {EXAMPLES}/candidate.jsonl",
    f"sample {EXAMPLES}/baseline.jsonl",
]


class Contract(Case):
    def test_the_json_envelope(self):
        report = self.report("alpha r.csv --seed 7", TINY)
        self.assertEqual((report["schema"], report["command"], report["version"]), (1, "alpha", agreement.__version__))
        self.assertEqual(report["inputs"], [{"path": "r.csv", "sha256": hashlib.sha256(TINY.encode()).hexdigest()}])
        self.assertEqual((report["settings"]["seed"], report["results"][0]["group"], report["notes"]), (7, None, []))

    def test_every_command_writes_its_report(self):
        for line in LINES:
            name = line.split()[0]
            printed = self.report(f"{line} --out {name}")
            self.assertEqual(json.loads((self.folder / name / f"{name}.json").read_text()), printed)
            page = (self.folder / name / f"{name}.html").read_text(encoding="utf-8")
            for fact in "<svg", printed["inputs"][0]["sha256"], "seed 20260709", f"agreement {name} ":
                self.assertIn(fact, page)

    def test_markup_is_escaped(self):
        self.command("alpha r.csv --out o", wide("<i>,<i> <i>,& &,&"))
        page = (self.folder / "o/alpha.html").read_text(encoding="utf-8")
        self.assertEqual(("<i" in page, "&lt;i&gt;" in page, ">&amp;<" in page), (False, True, True))

    def test_nothing_is_written_unasked(self):
        for line in LINES[:-1]:
            self.assertEqual(self.command(line).status, 0)
        self.assertEqual(os.listdir(), [])

    def test_require(self):
        self.write("r.csv", wide("a,a,a b,b,b " * 50))
        for verdicts, status, start in ("provisional,PANEL-LICENSED", 0, "OK: "), ("provisional", 3, "FAILED: "):
            text, data = (self.command(f"alpha r.csv --require {verdicts} {flag}") for flag in ("", "--json"))
            self.assertEqual((text.status, data.status, json.loads(data.out)["schema"]), (status, status, 1))
            self.assertTrue(text.out.splitlines()[-1].startswith(start) and data.err.startswith(start))
        self.refuses("alpha r.csv --require good", None, 2, "panel-licensed")
        self.refuses("alpha r.csv --require ''", None, 2, "panel-licensed")

    def test_usage(self):
        for line in (
            "",
            "beta",
            "alpha",
            "alpha r.csv --metrc ordinal",
            "alpha r.csv --encoding hex",
            "repeat a --margin nan",
        ):
            self.refuses(line, None, 2)
        for line in "--help", "--version", *(f"{line.split()[0]} --help" for line in LINES):
            outcome = self.command(line)
            self.assertEqual((outcome.status, "agreement" in outcome.out), (0, True))

    def test_text_stays_short(self):
        rows = [(f"r{(u + r) % 300}", u, u % 40 if r else 0, u % 100) for u in range(3000) for r in range(3)]
        self.write("r.csv", table([("rater", "unit", "value", "set"), *rows]))
        for line in (
            "alpha r.csv",
            "alpha r.csv --by set",
            "kappa r.csv",
            "gage r.csv",
            "judge r.csv --judge r1,r2,r3,r4",
        ):
            outcome = self.command(line)
            self.assertTrue(5 < len(outcome.out.splitlines()) < 80 and len(outcome.err.splitlines()) <= 10, outcome)

    def test_groups_share_a_note_and_the_worst_is_shown(self):
        units = {f"same{n:02}": [(1, 1), (1, 1)] for n in range(24)} | {"split": [(1, 2), (2, 1)]}
        rows = [(g, u, r, v) for g, own in units.items() for u, unit in enumerate(own) for r, v in zip("AB", unit)]
        outcome = self.command("alpha r.csv --by set", table([("set", "unit", "rater", "value"), *rows]))
        self.assertRegex(outcome.out, r"split +low-agreement, but below-panel-floor")
        (warning,) = outcome.err.splitlines()
        self.assertIn("same00, same01, same02, same03, same04 and 20 more: Only 2 units", warning)
        notes = self.report("alpha r.csv --by set")["notes"]
        self.assertEqual([note["group"] for note in notes], list(units))
        self.assertTrue(notes[-1]["message"].startswith("split: Only 2 units"))

    def test_one_kind_of_warning_never_crowds_out_another(self):
        for n in range(12):
            self.write(f"r{n}.jsonl", scored([1, 0, 1] + [None] * (n + 1)))
        self.write("copy.jsonl", scored([1, 0, 1, None]))
        warnings = self.command(f"repeat {' '.join(sorted(os.listdir()))}").err.splitlines()
        self.assertEqual((len(warnings), warnings[-1]), (10, "WARN: 5 more are in --json."))  # 13 runs and a copy
        self.assertIn("identical", "".join(warnings))

    def test_control_characters_never_reach_the_terminal(self):
        nasty = "\x1b[2J\x07\u202e\x9b"
        self.write(
            "r.csv",
            table([("unit", f"A{nasty}", "B", "C"), (nasty, f"x{nasty}", "y", "y"), (2, "y", "y", f"x{nasty}")]),
        )
        for line in (
            "alpha r.csv",
            "alpha r.csv --metric interval",
            "gage r.csv",
            "judge r.csv --judge Z",
            "alpha r.csv --json",
        ):
            printed = "".join(self.command(line)[1:])
            self.assertTrue(printed.replace("\n", "").isprintable() and "1b[2J" in printed, printed)

    def test_the_self_test(self):
        done = subprocess.run(
            [sys.executable, "-O", MODULE, "--self-test"], capture_output=True, text=True, check=False
        )
        self.assertEqual((done.returncode, done.stdout.splitlines()[-1]), (0, "Self-test: PASS"))
        for broken in {"return_value": 0.5}, {"side_effect": ZeroDivisionError}:
            with mock.patch.object(agreement, "mcnemar_exact", **broken):
                outcome = call(["--self-test"])
            self.assertEqual((outcome.status, outcome.out.splitlines()[-1]), (1, "Self-test: FAIL"))


class Surroundings(Case):
    def test_standard_input(self):
        self.close(
            json.loads(self.process("alpha - --json", input=TINY.encode()).stdout)["results"][0]["alpha"], TINY_ALPHA
        )
        self.assertIn(b"standard input, line 10", self.process("alpha -", input=(TINY + "A,u1,2\n").encode()).stderr)
        self.write("b.jsonl", scored([1, 0]))
        self.assertIn(b"2 items matched", self.process("repeat - --vs b.jsonl", input=scored([1, 1]).encode()).stdout)

    def test_a_console_that_cannot_show_a_character(self):
        self.write("r.csv", wide("\u732b,\u732b \u72ac,\u732b \u72ac,\u72ac"))
        done = self.process("alpha r.csv", env={**os.environ, "PYTHONIOENCODING": "ascii"})
        self.assertEqual((done.returncode, b"\\u732b" in done.stdout), (0, True))

    def test_the_same_output_under_any_hash_seed(self):
        for line in LINES[:-1]:
            first, second = (
                self.process(f"{line} --json", env={**os.environ, "PYTHONHASHSEED": seed}).stdout for seed in "12"
            )
            self.assertEqual(first, second)

    @POSIX
    def test_a_closed_pipe_keeps_the_exit_code(self):
        self.write("r.csv", TINY)
        reader, writer = os.pipe()
        os.close(reader)
        done = self.process("alpha r.csv --require provisional", stdout=writer)
        os.close(writer)
        self.assertEqual((done.returncode, done.stderr), (3, b""))

    @POSIX
    def test_a_full_disk_leaves_the_earlier_report(self):
        import resource

        def limit_file_size():
            signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
            resource.setrlimit(resource.RLIMIT_FSIZE, (3000, 3000))

        self.command("alpha r.csv --out o", TINY)
        before = {path.name: path.read_bytes() for path in (self.folder / "o").iterdir()}
        done = self.process("alpha r.csv --metric ordinal --out o", preexec_fn=limit_file_size)
        self.assertEqual((done.returncode, done.stderr[:19]), (2, b"ERROR: cannot write"))
        self.assertEqual({path.name: path.read_bytes() for path in (self.folder / "o").iterdir()}, before)

    def test_an_interrupt_during_a_write_leaves_no_sheet(self):
        def replace_and_interrupt(*paths):
            replace(*paths)
            signal.raise_signal(signal.SIGINT)

        replace = os.replace
        self.addCleanup(signal.signal, signal.SIGINT, signal.signal(signal.SIGINT, signal.default_int_handler))
        for survived in range(3):
            steps = iter([replace] * survived + [replace_and_interrupt])
            with mock.patch("os.replace", lambda *paths, steps=steps: next(steps)(*paths)):
                self.refuses(LINES[-1], None, 130, "interrupted")
            self.assertEqual(os.listdir("agreement-sheet"), [])

    def test_an_interrupt_after_the_work(self):
        self.addCleanup(gc.enable)
        with mock.patch("gc.enable", side_effect=KeyboardInterrupt):
            self.assertEqual(self.command("alpha r.csv", TINY)[::2], (130, ""))

    def test_folders_that_cannot_be_written(self):
        self.refuses("alpha r.csv --out r.csv/o", TINY, 2, "cannot write")
        self.refuses(
            "alpha o/alpha.json --out o", json.dumps([{"A": 1, "B": 1}, {"A": 1, "B": 2}] * 2), 2, "is an input"
        )

    def test_limits(self):
        with mock.patch.object(agreement, "MAX_TEXT", 100_000):
            self.refuses("alpha r.csv", TINY + "A,u5," + "x" * 200_000, 1, "limit")
            self.refuses("alpha r.csv", TINY + 'A,u5,"' + "x\n" * 200_000, 1, "line 10", "quote")
            self.refuses("repeat r.json", '[{"id": "' + "x" * 2_000_000, 1, "longer than")
        self.refuses("alpha r.csv --resamples 100001", long([[1, 1], [1, 2]]), 2, "100000")
        self.refuses("alpha t.csv --percentile", ",a,b\na,9000000,1\nb,1,9\n", 2, "limited")
