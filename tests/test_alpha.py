import math
import random
from functools import partial

from agreement import alpha_estimate, icc, kappa_study, krippendorff_alpha

from . import oracles
from .support import TINY, TINY_ALPHA, Case, long, random_units, sheet, table, wide

METRICS = ("nominal", "ordinal", "interval", "ratio")


def panels(seed):
    """Small, wide and continuous panels."""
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
            ([[[1, 2], [2]], [[1], [1]]], {"metric": "interval"}),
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
    def test_alpha_per_label(self):
        for units in panels(10):
            for label, _, found, _ in krippendorff_alpha(units, diagnose=True).diagnosis.categories:
                self.close(found, oracles.alpha([[v == label for v in oracles.present(unit)] for unit in units]))

    def test_no_figures_per_label_above_fifty(self):
        for size, expected in (50, 50), (51, 0):
            result = self.result("alpha r.csv --metric interval", long([[n, n] for n in range(size)]))
            self.assertEqual(len(result["categories"]), expected)

    def test_explains_the_rare_class_effect(self):
        rare, even = wide("no,no " * 45 + "no,yes " * 4 + "yes,yes"), wide("no,no yes,yes no,yes " * 5)
        self.assertIn("rare labels", self.command("alpha r.csv", rare).out)
        self.assertNotIn("rare labels", self.command("alpha r.csv", even).out)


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

    def test_a_bound_just_short_of_an_edge_is_not_rounded_onto_it(self):
        self.assertIn("0.7499", self.command("kappa t.csv", ",a,b\na,17499,2501\nb,2501,17499\n").out)

    def test_the_text_lists_the_same_worst_units_as_the_json(self):
        rng = random.Random(11)
        for values in [1, 2], range(500):
            self.write("r.csv", long([rng.choices(values, k=3) for _ in range(3000)]))
            worst = [unit["unit"] for unit in self.result("alpha r.csv --metric interval")["disputed_units"][:5]]
            listed = self.command("alpha r.csv --metric interval").out.split("Most disputed units")[1]
            self.assertEqual([line.split()[0] for line in listed.splitlines()[2:7]], worst)


def measurements(seed, size=40, raters=3, digits=2):
    rng = random.Random(seed)
    truths = [rng.gauss(100, 15) for _ in range(size)]
    return [[round(rng.gauss(truth, 2), digits) for _ in range(raters)] for truth in truths]


class Metric(Case):
    def lead(self, line):
        return self.command(line).out.split("\n\n")[0]

    def test_measurements_get_interval(self):
        units = measurements(1)
        result = self.result("alpha r.csv", long(units))
        self.assertEqual((result["metric"], result["verdict"]), ("interval", "panel-licensed"))
        self.close(result["alpha"], oracles.alpha(units, "interval"))
        self.assertNotIn("Raw agreement", self.command("alpha r.csv").out)

    def test_whole_measurements_give_the_nominal_figure_too(self):
        units = measurements(2, digits=None)
        self.assertEqual(self.result("alpha r.csv", long(units))["metric"], "interval")
        for words in "--metric nominal", f"{oracles.alpha(units):.3f}":
            self.assertIn(words, self.lead("alpha r.csv"))

    def test_a_short_scale_is_nominal_and_gives_the_ordinal_figure_too(self):
        units = random_units(random.Random(3), 40, 3, [1, 2, 3, 4])
        self.assertEqual(self.result("alpha r.csv", long(units))["metric"], "nominal")
        for words in "--metric ordinal", f"{oracles.alpha(units, 'ordinal'):.3f}":
            self.assertIn(words, self.lead("alpha r.csv"))

    def test_many_numeric_codes_stay_nominal(self):
        units = random_units(random.Random(4), 300, 3, list(range(1, 21)))
        self.assertEqual(self.result("alpha r.csv", long(units))["metric"], "nominal")

    def test_twelve_values_are_a_scale_and_thirteen_are_measurements(self):
        for size, metric in (12, "nominal"), (13, "interval"):
            self.assertEqual(self.result("alpha r.csv", long([[n, n + 1] for n in range(size - 1)]))["metric"], metric)

    def test_one_for_each_question(self):
        tone, age = random_units(random.Random(5), 40, 2, [1, 2, 3, 4]), measurements(5, raters=2)
        self.write("r.csv", table(sheet(["id", "tone_1", "tone_2", "age_1", "age_2"], map(list.__add__, tone, age))))
        for flag, metrics in ("", ("nominal", "interval")), ("--metric tone=ordinal,age=ratio", ("ordinal", "ratio")):
            expected = {"tone": oracles.alpha(tone, metrics[0]), "age": oracles.alpha(age, metrics[1])}
            self.close(self.alphas(f"alpha r.csv {flag}"), expected)
        self.refuses("alpha r.csv --metric mood=ordinal", None, 2, "mood")

    def test_kappa_and_judge_ask_about_measurements(self):
        units = measurements(6, raters=2)
        for line in "kappa r.csv", "judge r.csv --judge r1":
            kappas = [round(own["kappa"], 9) for (own,) in self.answers(line, long(units)) if "kappa" in own]
            self.assertEqual(kappas[0], round(oracles.cohen(units, "quadratic"), 9))


class Intraclass(Case):
    # Shrout and Fleiss (1979), tables 2 and 4.
    TARGETS = ((9, 2, 5, 8), (6, 1, 3, 2), (8, 4, 6, 8), (7, 1, 2, 6), (10, 5, 6, 9), (6, 2, 4, 7))
    FORMS = (("ICC1", 0.17), ("ICC2", 0.29), ("ICC3", 0.71), ("ICC1k", 0.44), ("ICC2k", 0.62), ("ICC3k", 0.91))

    def test_the_published_example(self):
        self.close({form: own.icc for form, own in icc(self.TARGETS).items()}, dict(self.FORMS), 0.005)

    def test_the_command_uses_the_units_that_everyone_rated(self):
        found = self.result("alpha r.csv --metric interval", long([*self.TARGETS, (1, 9, None, 3)]))["icc"]
        self.close({form: own["icc"] for form, own in found.items()}, dict(self.FORMS), 0.005)
        self.assertIsNone(self.result("alpha r.csv --metric ordinal")["icc"])

    def test_a_steady_bias_spoils_agreement_but_not_consistency(self):
        """Mean squares: 8 for units, 3/2 for raters and no error, so ICC2 = 8 / (8 + 2 * 1.5 / 3)."""
        found = icc([[1, 2], [3, 4], [5, 6]])
        self.close([found["ICC2"].icc, found["ICC3"].icc], [8 / 9, 1])

    def test_nothing_varies(self):
        self.assertEqual({own.icc for own in icc([[2, 2]] * 5).values()}, {None})


class Scorecard(Case):
    def test_matches_the_literal_formula(self):
        for units in panels(9):
            for metric in METRICS:
                scores = krippendorff_alpha(units, metric, diagnose=True).diagnosis.rater_scores
                self.close({own.rater: own[1:3] for own in scores}, oracles.scorecard(units, metric))
                bounds = [round(own.interval[1], 9) for own in scores]
                self.assertEqual(bounds, sorted(bounds))

    def test_alpha_and_kappa_share_it_and_ac1(self):
        for units in panels(12):
            alpha, kappa = krippendorff_alpha(units, diagnose=True), kappa_study(units)
            self.assertEqual(kappa.rater_scores, alpha.diagnosis.rater_scores)
            self.close(kappa.ac1, alpha.ac1)

    def test_a_random_clicker_comes_before_the_busy_and_the_unlucky(self):
        rng = random.Random(13)
        units = [[n % 4 if rng.random() < 0.93 else rng.randrange(4) for _ in range(3)] for n in range(300)]
        for n, unit in enumerate(units):
            unit += [rng.randrange(4) if n < 60 else None, (n + 1) % 4 if n in (70, 71) else None]
        result = self.result("alpha r.csv", long(units))
        self.assertEqual([own["rater"] for own in result["rater_scores"] if own["is_below_rest"]], ["r3"])
        self.assertEqual(result["rater_scores"][0]["rater"], "r3")
        without = oracles.alpha([unit[:3] + unit[4:] for unit in units])
        self.assertRegex(self.command("alpha r.csv").out.split("\n\n")[0], f"r3.*{without:.3f}")

    def test_nobody_is_named_among_equals(self):
        result = self.result("alpha r.csv", wide("a,a,a b,b,b a,a,b a,b,a b,a,a " * 20))
        self.assertFalse(any(own["is_below_rest"] for own in result["rater_scores"]))


class Paper(Case):
    def test_units_come_worst_first_with_who_said_what(self):
        self.command("alpha r.csv --out o", wide("a,a,a a,b,b =1,b,c a,, ,,"))
        rows = [list(row.values()) for row in self.written("o/units.csv")]
        self.assertEqual(list(self.written("o/units.csv")[0]), ["unit", "majority", "disagreement", *"ABC"])
        self.assertEqual([row[:2] + row[3:] for row in rows[:2]], [["u2", "", "'=1", "b", "c"], ["u1", "b", *"abb"]])
        self.close([float(row[2]) for row in rows[:3]], [1, 2 / 3, 0], 1e-6)
        self.assertEqual([row[:2] for row in rows[2:]], [["u0", "a"], ["u3", "a"], ["u4", ""]])

    def test_units_join_back_to_the_input(self):
        ids = ["007", "1e5", "3f2a9c1e-0000-4000-8000-12345678e012", "1/2", "2020-03-05", "-4", 'a, "b"', "1" * 30, "é"]
        labels = ["-1", "+", "1-2", "très bien"]
        rows = [(key, f"text of {n}", labels[n % 4], labels[n % 4 if n else 1]) for n, key in enumerate(ids)]
        self.command("alpha r.csv --out o", table([("id", "text", "coder1", "coder2"), *rows]))
        found = [(row["id"], row["text"], row["coder1"], row["coder2"]) for row in self.written("o/units.csv")]
        self.assertEqual(sorted(found), sorted(rows))

    def test_files_that_are_not_its_own_are_kept(self):
        self.command("alpha r.csv --out o", TINY)
        self.assertEqual(self.command("alpha r.csv --out o", TINY + "A,u5,1\n").status, 0)
        for name in "o/units.csv", "p/alpha.html", "q/alpha.json":
            self.write(name, "unit,decision\nu2,1\n")
            self.refuses(f"alpha r.csv --out {name[0]}", None, 2, name[2:])
            self.assertEqual((self.folder / name).read_text(), "unit,decision\nu2,1\n")

    def test_several_questions_get_a_summary(self):
        units = random_units(random.Random(14), 30, 4, ["x", "y"])
        self.command("alpha r.csv --out o", table(sheet(["id", "tone_1", "tone_2", "mood_1", "mood_2"], units)))
        expected = {"tone": oracles.alpha([u[:2] for u in units]), "mood": oracles.alpha([u[2:] for u in units])}
        self.close({row["group"]: float(row["alpha"]) for row in self.written("o/summary.csv")}, expected, 1e-5)
