"""Ratings that are sets of labels."""

import json
import random

from agreement import alpha_estimate

from . import oracles
from .support import Case, jsonl, long, long_rows, random_sets, table, wide

SETS = random_sets(random.Random(1), 40, 3)
MASI = oracles.alpha(SETS, "masi")


def spelled(spell):
    """The sets as cells, each with its members in any order."""
    rng = random.Random(2)
    return [[spell(rng.sample(sorted(own), len(own))) for own in unit] for unit in SETS]


class Distances(Case):
    def test_by_hand(self):
        """{a} to {a,b} is d, and {c} is 1 from both. Do = 2d / 4 and De = (2d + 8) / 12."""
        for metric, d in ("jaccard", 1 / 2), ("masi", 2 / 3):
            self.close(alpha_estimate([[{"a"}, {"a", "b"}], [{"c"}, {"c"}]], metric), 1 - 3 * d / (d + 4))

    def test_match_the_literal_formula_with_gaps_and_empty_sets(self):
        rng = random.Random(3)
        for _ in range(10):
            units = [[rng.choice([own] * 6 + [None, frozenset()]) for own in unit] for unit in random_sets(rng, 25, 3)]
            for metric in "jaccard", "masi":
                self.close(alpha_estimate(units, metric), oracles.alpha(units, metric))

    def test_each_label_gets_an_alpha(self):
        found = self.result("alpha r.csv", long(spelled(json.dumps)))["categories"]
        labels = frozenset().union(*(own for unit in SETS for own in unit))
        expected = {label: oracles.alpha([[label in own for own in unit] for unit in SETS]) for label in labels}
        self.close({own["label"]: own["agreement"] for own in found}, expected)


class Reading(Case):
    def test_every_form_gives_one_result(self):
        records = [dict(zip(("rater", "unit", "value"), row)) for row in long_rows(spelled(list))]
        rows = [(rater, unit, label) for rater, unit, own in long_rows(spelled(list)) for label in own]
        expected = self.result("alpha r.jsonl", jsonl(records))
        self.close(expected["alpha"], MASI)
        self.close(self.result("alpha r.jsonl --metric jaccard")["alpha"], oracles.alpha(SETS, "jaccard"))
        for flags, text in [
            ("", long(spelled(json.dumps))),
            ("", long(spelled(lambda own: json.dumps({"choices": own})))),
            ("--split ';'", long(spelled("; ".join))),
            ("--duplicates set", table([("rater", "unit", "value"), *rows])),
        ]:
            with self.subTest(text[:60]):
                self.assertEqual(self.result(f"alpha r.csv {flags}", text), expected)

    def test_joined_cells_are_asked_about(self):
        for mark in ";", ", ", "|", "#":
            with self.subTest(mark):
                self.close(self.answers("alpha r.csv", long(spelled(mark.join)))[0][0]["alpha"], MASI)

    def test_a_mark_whose_parts_never_occur_alone_is_part_of_the_label(self):
        self.assertEqual(
            self.result("alpha r.csv", wide("up;down,up;down left,left left,up;down"))["metric"], "nominal"
        )

    def test_other_marks_and_numbered_codes_ask_when_the_parts_come_in_two_orders(self):
        codes = dict(zip(["joy", "fear", "anger", "pride"], "1234"))
        pairs = [[own for own in unit if len(own) < 3] for unit in SETS]
        rng = random.Random(3)
        for mark, name in ("/", str), (" + ", str), (" & ", str), (",", codes.get):
            with self.subTest(mark):
                units = [[mark.join(map(name, rng.sample(sorted(own), len(own)))) for own in unit] for unit in pairs]
                self.close(self.answers("alpha r.csv", long(units))[0][0]["alpha"], oracles.alpha(pairs, "masi"))

    def test_joined_text_beside_lists_asks(self):
        units = [[json.dumps(sorted(first)), *(";".join(sorted(own)) for own in rest)] for first, *rest in SETS]
        self.close(self.answers("alpha r.csv", long(units))[0][0]["alpha"], MASI)
