import csv
import math
import random
from functools import partial

from agreement import alpha_estimate, krippendorff_alpha

from . import oracles
from .support import TINY, TINY_ALPHA, Case, long, random_units, wide

METRICS = ("nominal", "ordinal", "interval", "ratio")


def panels(seed):
    """Small, wide (which is stored another way) and continuous panels."""
    rng = random.Random(seed)
    yield from (random_units(rng) for _ in range(25))
    yield from (random_units(rng, 8, raters, missing=0.05) for raters in (9, 14, 30))
    yield random_units(rng, 6, 12, [rng.uniform(0, 9) for _ in range(30)])


class Estimate(Case):
    def test_matches_the_literal_formula(self):
        for units in panels(1):
            for metric in METRICS:
                self.close(alpha_estimate(units, metric), oracles.alpha(units, metric))

    def test_continuous_scores_at_any_location_and_scale(self):
        rng = random.Random(2)
        shapes = [lambda: rng.gauss(50, 10), lambda: 1e6 + rng.random(), lambda: 1e-9 * rng.lognormvariate(0, 2)]
        for draw in [*shapes, lambda: 10 ** rng.uniform(-40, 40)]:
            units = [[truth, (truth + draw()) / 2] for truth in (draw() for _ in range(120))]
            for metric in ("interval", "ratio"):
                self.close(alpha_estimate(units, metric), oracles.alpha(units, metric))

    def test_many_distinct_values(self):
        """Unit i holds i and i + 1/2, so each sum has a closed form."""
        size = 4000
        result = krippendorff_alpha([[i, i + 0.5] for i in range(size)], "interval")
        self.close(result.alpha, 1 - 0.25 / (2 * (2 * size) * (2 * size + 1) / 48), 1e-12)

    def test_order_and_names_change_nothing(self):
        rng = random.Random(3)
        for units in panels(3):
            shuffled = [rng.sample(unit, len(unit)) for unit in rng.sample(units, len(units))]
            for metric in METRICS:
                self.assertEqual(krippendorff_alpha(shuffled, metric)[:2], krippendorff_alpha(units, metric)[:2])
            renamed = [[None if value is None else f"label {-value}" for value in unit] for unit in units]
            self.close(alpha_estimate(renamed), alpha_estimate(units))

    def test_missing_values_and_named_raters(self):
        units = [[1, 1, math.nan], [1, None, 2], (2, 2, ""), iter([2, float("nan"), 2]), []]
        self.close(alpha_estimate(units), TINY_ALPHA)
        named = [{"a": 1, "b": 1}, {"a": 1, "c": 2}, {"b": 2, "c": 2}, {"a": 2, "b": 2, "c": math.nan}]
        self.assertEqual(krippendorff_alpha(named).raters, 3)
        self.close(alpha_estimate(named), TINY_ALPHA)

    def test_ordered_words(self):
        words, numbers = [["lo", "lo"], ["lo", "mid"], ["hi", "mid"], ["hi", "hi"]], [[1, 1], [1, 2], [4, 2], [4, 4]]
        found = alpha_estimate(words, "interval", order=["lo", "mid", "unused", "hi"])
        self.close(found, oracles.alpha(numbers, "interval"))

    def test_bad_input(self):
        good = [[1, 2], [2, 2]]
        for units, settings in [
            ([], {}),
            ([[1, 2]], {}),
            ([[1], [2]], {}),
            (["ab", "ab"], {}),
            ([1, 2, 3], {}),
            (None, {}),
            ([[[1], [2]], [[1], [1]]], {}),
            ([[1, math.inf], [1, 1]], {}),
            ([[1, math.inf], [1, 1]], {"metric": "interval"}),
            ([["a", "b"], ["a", "a"]], {"metric": "ordinal"}),
            ([[1, -1], [1, 1]], {"metric": "ratio"}),
            (good, {"metric": "cardinal"}),
            (good, {"order": [1]}),
            (good, {"order": [1, 2, 1]}),
            (good, {"resamples": 999}),
            (good, {"resamples": 10**9}),
        ]:
            with self.subTest(units=units, **settings), self.assertRaises(ValueError):
                krippendorff_alpha(units, **settings)


class Interval(Case):
    def test_holds_the_estimate_and_has_width(self):
        for units in [*panels(4), [[1, 1], [2, 2]], [[1, 2], [2, 1]], [[1, 2], [3]]]:
            for metric in METRICS:
                result = krippendorff_alpha(units, metric)
                low, high = result.interval
                self.assertTrue(low <= result.alpha <= high <= 1 and low < high, result)

    def test_approaches_the_plain_interval(self):
        units = random_units(random.Random(5), 1500, 3, [1, 2, 3, 5, 8], missing=0.1)
        for metric in ("nominal", "ordinal"):
            result = krippendorff_alpha(units, metric, percentile=True)
            self.close(result.interval, result.percentile_interval, 0.006)

    def test_pooling_keeps_the_width(self):
        """For two raters with normal scores the standard error is (1 - alpha^2) / sqrt(n)."""
        rng, size = random.Random(6), 6000
        units = [[rng.gauss(truth, 1), rng.gauss(truth, 1)] for truth in (rng.gauss(0, 1) for _ in range(size))]
        result = krippendorff_alpha(units, "interval")
        self.close(result.interval[1] - result.interval[0], 2 * 1.96 * (1 - result.alpha**2) / math.sqrt(size), 0.005)

    def test_percentile_is_the_pinned_procedure(self):
        units = [*random_units(random.Random(7), 9, 3), [None, None, None], [1, None, None]]
        for metric in ("nominal", "ordinal"):
            found = krippendorff_alpha(units, metric, seed=11, percentile=True).percentile_interval
            self.close(found, oracles.percentile(units, partial(oracles.alpha, metric=metric), 11))

    def test_seed_and_resamples_are_used(self):
        units = random_units(random.Random(8), 30, 3)
        intervals = [krippendorff_alpha(units, **more).interval for more in ({}, {"seed": -1}, {"resamples": 2500})]
        self.assertEqual(len(set(intervals)), 3)
        self.close(intervals[1], intervals[2], 0.04)

    def test_units_needed_is_about_right(self):
        block = [[1, 1, 1]] * 9 + [[2, 2, 2]] * 9 + [[1, 1, 2], [2, 2, 1]]
        needed = krippendorff_alpha(block * 4).units_needed
        self.assertEqual(krippendorff_alpha(block * math.ceil(1.2 * needed / 20)).verdict, "panel-licensed")
        self.assertEqual(krippendorff_alpha(block * int(0.7 * needed / 20)).verdict, "provisional")


class Diagnosis(Case):
    def test_alpha_without_each_rater(self):
        for units in panels(9):
            for metric in METRICS:
                effects = krippendorff_alpha(units, metric, diagnose=True).diagnosis.without_rater
                self.assertEqual(len(effects), len(units[0]) if len(units[0]) > 2 else 0)
                for rater, ratings, found in effects[:3]:
                    self.close(found, oracles.alpha([unit[:rater] + unit[rater + 1 :] for unit in units], metric))
                    self.assertEqual(ratings, sum(unit[rater] is not None for unit in units))

    def test_without_the_only_rater_who_varies(self):
        effects = krippendorff_alpha([[0.1, 0.1, 7.3], [0.1, 0.1, 0.2]], "interval", diagnose=True).diagnosis[3]
        self.assertEqual(effects[-1], (2, 2, None))

    def test_alpha_per_label(self):
        for units in panels(10):
            for label, _, found in krippendorff_alpha(units, diagnose=True).diagnosis.categories:
                self.close(found, oracles.alpha([[v == label for v in oracles.present(unit)] for unit in units]))

    def test_no_figures_per_label_above_fifty(self):
        for size, expected in (50, 50), (51, 0):
            result = self.result("alpha r.csv --metric interval", long([[n, n] for n in range(size)]))
            self.assertEqual(len(result["categories"]), expected)

    def test_explains_the_rare_class_effect(self):
        rare, even = wide("no,no " * 45 + "no,yes " * 4 + "yes,yes"), wide("no,no yes,yes no,yes " * 5)
        self.assertIn("rare labels", self.command("alpha r.csv", rare).out)
        self.assertNotIn("rare labels", self.command("alpha r.csv", even).out)

    def test_units_file(self):
        self.command("alpha r.csv --out o", wide("a,a,a a,b,b =1,b,c a,, ,,"))
        with open("o/units.csv", encoding="utf-8-sig", newline="") as file:
            header, *rows = csv.reader(file)
        self.assertEqual(header, ["unit", "majority", "disagreement", "ratings"])
        self.assertEqual(rows[:2], [["u2", "", "1.0", "'=1, b, c"], ["u1", "b", "0.666667", "a, b (x2)"]])
        self.assertEqual([row[:2] for row in rows[2:]], [["u0", "a"], ["u3", "a"], ["u4", ""]])

    def test_an_edited_units_file_is_kept(self):
        self.command("alpha r.csv --out o", TINY)
        self.assertEqual(self.command("alpha r.csv --out o", TINY + "A,u5,1\n").status, 0)
        self.write("o/units.csv", "unit,decision\nu2,1\n")
        self.refuses("alpha r.csv --out o", None, 2, "units.csv")
        self.assertEqual((self.folder / "o/units.csv").read_text(), "unit,decision\nu2,1\n")


class Verdict(Case):
    def test_the_panel_floor_counts_raters_who_pair(self):
        result = self.result("alpha r.csv", wide("a,a, b,b, " * 50 + ",,a"))
        self.assertEqual(
            [result[key] for key in ("verdict", "band", "raters")], ["below-panel-floor", "panel-licensed", 2]
        )
        self.assertEqual(self.result("alpha r.csv --panel-floor 2")["verdict"], "panel-licensed")

    def test_one_class_is_undefined(self):
        result = self.result("alpha r.csv", wide("x,x,x x,x,x x,x,x y,,"))
        found = [result[key] for key in ("alpha", "interval", "verdict", "observed_agreement")]
        self.assertEqual(found, [None, None, "undefined", 1])

    def test_warnings(self):
        self.assertIn("few-units", self.notes("alpha r.csv", wide("a,a b,b a,b")))
        self.assertNotIn("few-units", self.notes("alpha r.csv", TINY))
        notes = self.notes("alpha r.csv --percentile", wide("a,a,a " * 9 + "b,b,b"))
        self.assertEqual(set(notes), {"percentile-band", "percentile-width", "percentile-dropped"})
        self.assertIn("looks-ordered", self.notes("alpha r.csv", wide("1,1 2,3 3,3 2,2")))

    def test_a_bound_just_short_of_an_edge_is_not_rounded_onto_it(self):
        self.assertIn("0.7499", self.command("kappa t.csv", ",a,b\na,17499,2501\nb,2501,17499\n").out)

    def test_the_text_lists_the_same_worst_units_as_the_json(self):
        rng = random.Random(11)
        for values in [1, 2], range(500):
            self.write("r.csv", long([rng.choices(values, k=3) for _ in range(3000)]))
            worst = [unit["unit"] for unit in self.result("alpha r.csv --metric interval")["disputed_units"][:5]]
            table = self.command("alpha r.csv --metric interval").out.split("Most disputed units\n")[1]
            self.assertEqual([line.split()[0] for line in table.splitlines()[1:6]], worst)
