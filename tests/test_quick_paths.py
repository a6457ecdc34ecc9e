"""Large inputs take shortcuts. Each must give what the literal formula gives, or step aside."""

import csv
import io
import random

import agreement

from . import oracles
from .support import Case, long_rows, random_units, table

HEADER = ("rater", "unit", "value")


def quoted(rows):
    text = io.StringIO()
    csv.writer(text, quoting=csv.QUOTE_ALL, lineterminator="\n").writerows(rows)
    return text.getvalue()


class Files(Case):
    def test_any_shape_in_any_order_matches_the_formula(self):
        rng = random.Random(1)
        shapes = [(2, 3), (2, 100), (3, 100), (5, 5), (8, 16), (9, 4), (14, 2), (3, 300)]
        for (raters, values), missing in zip(shapes * 2, [0] * 8 + [0.2] * 8):
            units = random_units(rng, 150, raters, list(range(values)), missing)
            rows = long_rows(units)
            expected = self.result("alpha r.csv --metric nominal", table([HEADER, *rows]))
            self.close(expected["alpha"], oracles.alpha(units))
            shuffled = rng.sample(rows, len(rows))
            for order in sorted(rows), shuffled, sorted(shuffled, key=lambda row: row[1]):
                with self.subTest(raters=raters, values=values, missing=missing):
                    text = rng.choice([table, quoted])([HEADER, *order])
                    self.assertEqual(self.result("alpha r.csv --metric nominal", text), expected)

    def test_row_order_changes_no_command_s_result(self):
        rng = random.Random(6)
        units = random_units(rng, 60, 4, [1, 2, 3, 4], missing=0.1) + [[None, None, None, n % 4 + 1] for n in range(40)]
        rows = [(*row, 1) for row in long_rows(units)]
        lines = [
            "alpha r.csv --metric interval",
            "kappa r.csv --weights linear",
            "judge r.csv --judge r3",
            "gage r.csv",
        ]
        for line in lines:
            with self.subTest(line):
                expected = self.result(line, table([(*HEADER, "trial"), *rows]))
                text = self.command(line).out
                self.assertEqual(self.result(line, table([(*HEADER, "trial"), *rng.sample(rows, len(rows))])), expected)
                self.assertEqual(self.command(line).out, text)

    def test_duplicates_far_apart_keep_their_order(self):
        first = random_units(random.Random(2), 6000, 2, [1, 2, 3], missing=0)
        last = [[b if n % 5 else 1, b] for n, (_, b) in enumerate(first)]
        self.write("r.csv", table([HEADER, *sorted(long_rows(first)), *long_rows(unit[:1] for unit in last)]))
        self.close(self.result("alpha r.csv --duplicates first")["alpha"], oracles.alpha(first))
        self.close(self.result("alpha r.csv --duplicates last")["alpha"], oracles.alpha(last))
        self.refuses("alpha r.csv", None, 1, "line 12002", "on line 2")

    def test_the_first_of_many_bad_lines_is_named(self):
        rows = [("r0", f"u{n}", f"word{n}" if n > 50 else n) for n in range(300)]
        self.refuses("alpha r.csv --metric interval", table([HEADER, *rows]), 1, "line 53: 'word51'")

    def test_raters_who_list_the_units_in_nearly_one_order(self):
        for orders in ["abcd", "abcd", "abdc"], ["abcd", "abcd", "abc"], ["abcb", "abcb"]:
            rows = [(r, unit, (r + n * n) % 3) for r, order in enumerate(orders) for n, unit in enumerate(order)]
            units = [list({r: value for r, own, value in rows if own == unit}.values()) for unit in "abcd"]
            found = self.result("alpha r.csv --duplicates last", table([HEADER, *rows]))
            self.close(found["alpha"], oracles.alpha(units))

    def test_one_odd_unit_among_regular_ones(self):
        for place in range(4):
            units = [[n % 3, n % 3, n % 2] for n in range(4)] * 3
            units[4 * place - 1] = [0, 1, None]
            units[4 * place - 2] = [2, 2, 1, 0]
            self.close(self.result("alpha r.csv", table([HEADER, *long_rows(units)]))["alpha"], oracles.alpha(units))

    def test_labels_that_only_seem_to_differ_in_their_last_character(self):
        for odd in ("k", "kk1"), ("j1", "k1"), ("k11", "k1"), ("k\xe9", "k\xe8"), ("", "k1k1"), ("k1\nk", "1"):
            units = [[f"k{n % 3}", f"k{n % 2}"] for n in range(100)] + [list(odd), list(odd)]
            expected = oracles.alpha([[label or None for label in unit] for unit in units])
            self.close(self.result("alpha r.csv", table([HEADER, *long_rows(units)]))["alpha"], expected)

    def test_quotes_that_do_more_than_wrap_a_cell(self):
        start = quoted([HEADER, *long_rows([["a", "a"], ["b", "b"], ["a", "b"]])])
        for cell, label in [('"a,b"', "a,b"), ('"a""b"', 'a"b'), ('a"b"', 'a"b"'), ('a""', 'a""'), ('""""', '"')]:
            found = self.result("alpha r.csv --split=", f"{start}r0,u3,{cell}\nr1,u3,{cell}\n")
            self.assertEqual({category["label"] for category in found["categories"]}, {"a", "b", label})
        self.refuses("alpha r.csv", start + 'r0,u3,"a"b\n', 1, "line 8", "quote")

    def test_text_gives_the_diagnosis_of_the_worst_group(self):
        rng = random.Random(3)
        groups = {name: random_units(rng, 30, 3) for name in "abcde"}
        rows = [(*row, name) for name, units in groups.items() for row in long_rows(units)]
        worst = min(groups, key=lambda name: oracles.alpha(groups[name]))
        alone = self.command("alpha r.csv", table([HEADER, *long_rows(groups[worst])])).out
        together = self.command("alpha r.csv --by task", table([(*HEADER, "task"), *rows])).out
        self.assertIn(alone[alone.index("Raw agreement") :].partition("Note:")[0].strip(), together)


class Library(Case):
    def test_nan_that_first_appears_late(self):
        units = random_units(random.Random(4), 1500, 3, missing=0) + random_units(random.Random(5), 2000, 3)
        with_nan = [[float("nan") if value is None else value for value in unit] for unit in units]
        self.close(agreement.alpha_estimate(with_nan), oracles.alpha(units))
        found, expected = (agreement.krippendorff_alpha(own, diagnose=True) for own in (with_nan, units))
        self.assertEqual(found[:-1], expected[:-1])
        self.assertEqual(found.diagnosis.disputed_units, expected.diagnosis.disputed_units)

    def test_whole_scores_are_read_as_their_floats_are(self):
        a, b = ({n: n % step == 0 for n in range(start, 60)} for start, step in ((0, 2), (5, 3)))
        floats = ({key: float(score) for key, score in run.items()} for run in (a, b))
        self.assertEqual(agreement.compare_runs(a, b), agreement.compare_runs(*floats))
