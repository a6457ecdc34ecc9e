import random

import agreement
from agreement import cohen_kappa, fleiss_kappa, kappa_study

from . import oracles
from .support import Case, random_units, wide

WEIGHTS = (None, "linear", "quadratic")


class Estimates(Case):
    def test_cohen_uses_the_units_both_rated(self):
        rng = random.Random(1)
        for _ in range(20):
            units = random_units(rng, raters=2)
            for weights in WEIGHTS:
                result = kappa_study(units, weights=weights)
                self.assertEqual(result.method, "cohen")
                self.close(result.kappa, oracles.cohen([unit for unit in units if None not in unit], weights))
                self.assertTrue(result.interval[0] <= result.kappa <= result.interval[1])

    def test_fleiss_with_pairs_and_labels(self):
        rng = random.Random(2)
        for raters in (3, 3, 4, 5, 6, 15):
            units = random_units(rng, raters=raters)
            for weights in WEIGHTS:
                result = kappa_study(units, weights=weights)
                self.close(result.kappa, oracles.fleiss(units, weights))
                for a, b, _, kappa in result.pairs[:3]:
                    self.close(kappa, oracles.cohen([(u[a], u[b]) for u in units if None not in (u[a], u[b])], weights))
            for label, _, kappa, _ in result.categories:
                self.close(kappa, oracles.fleiss([[v == label for v in oracles.present(unit)] for unit in units]))

    def test_counts_equal_ratings(self):
        units = random_units(random.Random(3), 30, 5, [0, 1, 2], missing=0.1)
        counted = kappa_study(ratings_matrix=[[unit.count(value) for value in range(3)] for unit in units])
        self.close(counted[1:3], kappa_study(units)[1:3])

    def test_huge_counts(self):
        self.close(cohen_kappa([[7e9, 1e9], [1e9, 7e9]]).kappa, 0.75)
        self.close(fleiss_kappa([[10**9, 0], [0, 10**9], [10**9, 10**9]]).kappa, 2 / 3)

    def test_summary(self):
        summary = agreement.agreement_summary(table=[[7, 3], [3, 7]])
        self.assertEqual([summary.pop("method"), summary.pop("verdict")], ["cohen", "marginal"])
        self.close([summary[key] for key in ("kappa", "observed_agreement", "chance_agreement")], [0.4, 0.7, 0.5])
        self.assertEqual(agreement.agreement_summary(ratings_matrix=[[2, 0], [0, 2]])["method"], "fleiss")

    def test_impossible_input(self):
        tables = [[], [[]], [[1, 2]], [[1, 2], [3]], [[1, -1], [1, 1]], [[0, 0], [0, 0]], [[1.5, 1], [1, 1]], "12", 7]
        calls = [(function, table) for function in (cohen_kappa, agreement.percent_agreement) for table in tables]
        calls += [(cohen_kappa, [[5, 0], [0, 0]]), (cohen_kappa, [["1", "2"], ["3", "4"]])]
        calls += [
            (fleiss_kappa, rows) for rows in ([], [[2, 0], [1, 0]], [[2, 0], [0, 0]], [[2, 0], [3, 0]], [[2], [1, 1]])
        ]
        calls += [(agreement.kappa_verdict, kappa) for kappa in (1.01, -1.01, float("nan"), "0.5", None)]
        calls += [(agreement.agreement_summary, None), (kappa_study, None)]
        for function, given in calls:
            with self.subTest(function=function.__name__, given=given), self.assertRaises(ValueError):
                function(given)


class Command(Case):
    def test_an_unused_scale_point_keeps_its_place(self):
        expected = oracles.cohen([(1, 1), (1, 2), (2, 4), (4, 4)], "linear")
        self.close(self.result("kappa r.csv --weights linear", wide("1,1 1,2 2,4 4,4"))["kappa"], expected)
        self.close(
            self.result("kappa r.csv --weights linear --order w,x,y,z", wide("w,w w,x x,z z,z"))["kappa"], expected
        )

    def test_undefined(self):
        result = self.result("kappa r.csv", wide("a,a a,a a,a"))
        self.assertEqual(
            [result[key] for key in ("kappa", "interval", "landis_koch", "verdict")], [None] * 3 + ["undefined"]
        )

    def test_below_minus_one(self):
        ratings = wide("a,b, ,a,b " + "a,, " * 30)
        self.assertEqual(self.result("kappa r.csv", ratings)["verdict"], "poor")
        self.assertIn("below-minus-one", self.notes("kappa r.csv"))

    def test_says_when_the_interval_reaches_another_band(self):
        self.assertIn("reaches poor and good", self.command("kappa t.csv", ",a,b\na,24,3\nb,5,8\n").out)
        self.assertNotIn("reaches", self.command("kappa t.csv", ",a,b\na,2400,300\nb,500,800\n").out)

    def test_positive_and_negative_agreement(self):
        """Twice the diagonal cell over the two margins: 48 / 56 and 16 / 24."""
        categories = self.result("kappa t.csv", ",yes,no\nyes,24,3\nno,5,8\n")["categories"]
        self.close({own["label"]: own["specific_agreement"] for own in categories}, {"yes": 6 / 7, "no": 2 / 3})

    def test_pairs_need_ten_shared_units(self):
        ratings = wide("a,a, b,b, " * 5 + "a,,a b,,b " * 4 + "a,,b")
        self.assertEqual([(own["a"], own["b"]) for own in self.result("kappa r.csv", ratings)["pairs"]], [("A", "B")])
