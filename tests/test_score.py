"""The command `score`: one system's interval, pass@k, and the leaderboard."""

import math
from itertools import combinations
from statistics import mean

from agreement import score_run

from .logs import offers
from .support import Case, jsonl, scored


def rights(right, size):
    return [1] * right + [0] * (size - right)


class OneSystem(Case):
    def test_wilson(self):
        """Newcombe (1998), Two-sided confidence intervals for the single proportion, method 3."""
        for right, size, interval in (
            (81, 263, [0.2553, 0.3662]),
            (15, 148, [0.0624, 0.1605]),
            (0, 20, [0, 0.1611]),
            (1, 29, [0.0061, 0.1718]),
        ):
            found = self.result("score a", scored(rights(right, size)))
            (system,) = found["systems"]
            self.assertEqual((system["items"], system["score"], found["verdict"]), (size, right / size, None))
            self.close(system["interval"], interval, 5e-5)
            self.close(score_run(dict(enumerate(rights(right, size)))).interval, interval, 5e-5)

    def test_repeats_are_averaged_within_an_item(self):
        """Twenty means of 1, 1/2 or 0 have squares 5 / 4 + 5 / 4. The guard is 1, and t is 2.093024."""
        found = score_run([dict(enumerate(rights(right, 20))) for right in (5, 15)])
        reach = 2.093024 * math.sqrt((2.5 + 4) / (19 * 20))
        self.close([found.items, *found.interval], [20, 0.5 - reach, 0.5 + reach], 1e-6)

    def test_pass_at_k_counts_every_pick_of_k_samples(self):
        items = [[1, 0, 0, 0], [1, 1, 0, 1, 0], [0, 0, 0, 0], [1, 1, 1, 1], [0, 1, 1, 0]]
        for field, flag in ("trial", ""), ("draw", "--average-duplicates"):
            rows = [{"id": n, field: k, "correct": own} for n, item in enumerate(items) for k, own in enumerate(item)]
            (system,) = self.result(f"score a {flag}", jsonl(rows))["systems"]
            for key, passes in ("pass_at", any), ("pass_all", all):
                expected = [
                    mean(mean(float(passes(pick)) for pick in combinations(item, k)) for item in items)
                    for k in range(1, 5)
                ]
                self.assertEqual(list(system[key]), ["1", "2", "3", "4"])
                self.close(list(system[key].values()), expected)

    def test_partial_credit_has_no_pass_at_k(self):
        self.assertFalse(score_run([{1: 1, 2: 0.5}, {1: 0, 2: 1}]).pass_at)

    def test_labels_get_a_breakdown(self):
        rows = [{"id": n, "subject": "law" if n < 29 else "art", "correct": n == 0} for n in range(49)]
        art, law = self.result("score a", jsonl(rows))["systems"][0]["breakdown"]
        self.assertEqual([(own["label"], own["items"]) for own in (art, law)], [("art", 20), ("law", 29)])
        self.close([art["interval"], law["interval"]], [[0, 0.1611], [0.0061, 0.1718]], 5e-5)

    def test_bad_library_input(self):
        for scores in {}, {1: None}, [1, 0], {1: "maybe"}, None:
            self.assertRaises(ValueError, score_run, scores)


class Leaderboard(Case):
    def setUp(self):
        super().setUp()
        for name, right in ("low", 50), ("top", 62), ("mid", 56):
            self.write(name, scored(rights(right, 100)))

    def test_holm(self):
        """Each pair differs one way only, on 6, 12 and 6 items. Alone, each would be significant."""
        found = self.result("score low top mid")
        self.assertEqual([own["name"] for own in found["systems"]], ["top", "mid", "low"])
        pairs = [(own["a"], own["b"], own["differ"]) for own in found["pairs"]]
        self.assertEqual(pairs, [("top", "mid", False), ("top", "low", True), ("mid", "low", False)])
        figures = [[own[key] for key in ("difference", "p", "p_holm")] for own in found["pairs"]]
        self.close(figures, [[0.06, 1 / 32, 2 / 32], [0.12, 1 / 2048, 3 / 2048], [0.06, 1 / 32, 2 / 32]])
        self.assertIn("cannot be told from mid.", self.command("score low top mid").out)

    def test_a_pair_is_compared_as_in_repeat(self):
        self.write("part", scored(n % 7 / 6 for n in range(100)))
        for other in "mid", "part":
            (pair,), found = self.result(f"score top {other}")["pairs"], self.result(f"repeat top --vs {other}")
            self.close(*([own[key] for key in ("difference", "interval", "p")] for own in (pair, found["comparison"])))

    def test_the_order_of_the_arguments_does_not_matter(self):
        self.assertEqual(self.result("score low top mid"), self.result("score mid low top"))

    def test_lower_is_better(self):
        found = self.result("score low top mid --lower-is-better")
        self.assertEqual([own["name"] for own in found["systems"]], ["low", "mid", "top"])
        self.close(found["pairs"][0]["difference"], -0.06)

    def test_items_that_differ_by_over_two_percent(self):
        self.write("part", scored(rights(50, 98)))
        self.assertEqual(self.command("score top part").status, 0)
        self.write("part", scored(rights(50, 97)))
        systems = self.result(offers(self, "score top part")[0])["systems"]
        self.assertEqual([(own["items"], own["score"]) for own in systems], [(97, 62 / 97), (97, 50 / 97)])

    def test_usage(self):
        self.refuses("score top ./top", None, 2, "twice")
        self.refuses("score top --require above", None, 2)
