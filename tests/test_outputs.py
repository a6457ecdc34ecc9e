"""What --markdown prints, and what --out writes and leaves alone."""

import csv
import html
import os
import re
import shutil
import unittest
from pathlib import Path

from .support import EXAMPLES, TINY, Case, jsonl, table
from .test_command_line import LINES

MARKUP = ["a|b", "*bold*", "_it_", "`code`", "<img src=x>", "[link](x)", "~~old~~", "&amp;", "back\\|slash", "$x$"]
PINGS = ["@someone", "#12", "https://example.invalid", "www.example.invalid"]


def grouped(*names):
    """Each group holds the ratings of TINY."""
    header, *rows = csv.reader(TINY.splitlines())
    return table([["set", *header], *([name, *row] for name in names for row in rows)])


def contents(folder):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir()}


class Markdown(Case):
    def by_task(self, tasks):
        rows = ({"id": n, "task": task, "correct": n % 2} for n, task in enumerate(tasks))
        return self.command("score r.jsonl --markdown", jsonl(rows)).out

    def test_every_command_has_a_title_and_even_tables(self):
        for line in LINES:
            outcome = self.command(f"{line} --markdown")
            self.assertEqual((outcome.status, outcome.out[:1]), (0, "#"))
            for block in (block for block in outcome.out.split("\n\n") if block.startswith("|")):
                self.assertEqual(len({len(re.findall(r"(?<!\\)\|", row)) for row in block.splitlines()}), 1, block)

    def test_no_markup_is_left_active(self):
        """In CommonMark a backslash before punctuation, or an entity, stands for that character."""
        cells = [row.split(" | ")[0][2:] for row in self.by_task(MARKUP).splitlines() if "| r.jsonl |" in row]
        shown = [html.unescape(re.sub(r"\\([!-/:-@\[-`{-~])", r"\1", cell)) for cell in cells]
        self.assertEqual(sorted(shown), sorted(MARKUP))
        self.assertNotRegex(re.sub(r"\\.|&\w+;", "", " ".join(cells)), r"[|*_`<\[~$&]")

    def test_nobody_is_mentioned_and_nothing_linked(self):
        text = self.by_task(PINGS)
        for word in PINGS:
            self.assertNotIn(word, text)
            self.assertIn(word, html.unescape(text).replace("\u2060", ""))

    def test_a_line_break_stays_in_its_cell(self):
        self.assertNotRegex(self.by_task(["one\n# two", "three\r\n| four"]), r"(?m)^(# two|\| four)")

    def test_the_gate_is_the_last_line(self):
        outcome = self.command("alpha r.csv --markdown --require provisional", TINY)
        self.assertEqual((outcome.status, outcome.out.splitlines()[-1][:8]), (3, "FAILED: "))
        self.refuses("alpha r.csv --markdown --json", None, 2)


class Summary(Case):
    def test_a_row_for_each_result(self):
        self.command("alpha r.csv --by set --out o", grouped("=1+1", "caf\u00e9", "x,y"))
        with open("o/summary.csv", encoding="utf-8-sig", newline="") as file:
            rows = list(csv.DictReader(file))
        self.assertEqual({row["group"] for row in rows}, {"'=1+1", "caf\u00e9", "x,y"})
        self.close([[float(row["alpha"]), float(row["units"])] for row in rows], [[8 / 15, 4]] * 3)

    def test_one_result_has_none_and_leaves_no_stale_one(self):
        self.command("kappa r.csv --by set --out o", grouped("x", "y"))
        self.assertEqual(set(os.listdir("o")), {"kappa.html", "kappa.json", "summary.csv"})
        self.command("kappa r.csv --out o", TINY)
        self.assertEqual(set(os.listdir("o")), {"kappa.html", "kappa.json"})

    def test_an_edited_one_is_never_removed(self):
        self.command("kappa r.csv --by set --out o", grouped("x", "y"))
        self.write("o/summary.csv", "my notes")
        self.command("kappa r.csv --out o", TINY)
        self.assertEqual(contents("o")["summary.csv"], b"my notes")


class Replacing(Case):
    LINE, NAMES = "alpha r.csv --by set --out o", ("alpha.html", "alpha.json", "summary.csv", "units.csv")

    def setUp(self):
        super().setUp()
        self.write("r.csv", grouped("x", "y"))

    def test_its_own_files_are_replaced(self):
        self.command(self.LINE)
        before = contents("o")
        self.assertEqual(self.command(self.LINE, grouped("x", "z")).status, 0)
        self.assertEqual({name for name, data in contents("o").items() if data != before[name]}, set(self.NAMES))

    def test_a_file_of_someone_else_is_kept(self):
        for name in self.NAMES:
            self.write(f"o/{name}", "work")
            self.refuses(self.LINE, None, 2, name)
            self.assertEqual(contents("o"), {name: b"work"})
            shutil.rmtree("o")

    def test_an_edited_file_is_kept(self):
        for name in self.NAMES:
            self.command(self.LINE)
            self.write(f"o/{name}", contents("o")[name].replace(b"x", b"X", 1))
            before = contents("o")
            self.refuses(self.LINE, None, 2)
            self.assertEqual(contents("o"), before)
            shutil.rmtree("o")

    def test_commands_share_a_folder(self):
        for line in [self.LINE, "kappa r.csv --by set --out o", f"score {EXAMPLES}/baseline.jsonl --out o"] * 2:
            self.assertEqual(self.command(line).status, 0, line)

    @unittest.skipUnless(os.name == "posix", "needs POSIX")
    def test_permissions(self):
        self.addCleanup(os.umask, os.umask(0o027))
        self.command(self.LINE)
        os.chmod("o/alpha.html", 0o600)
        os.chmod("o/units.csv", 0o664)
        self.assertEqual(self.command(f"{self.LINE} --seed 2").status, 0)
        self.assertEqual([os.stat(f"o/{name}").st_mode & 0o777 for name in self.NAMES], [0o600, 0o640, 0o640, 0o664])
