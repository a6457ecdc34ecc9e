import random
from collections import Counter
from statistics import mean, multimode

from agreement import judge_study

from . import oracles
from .support import Case, long_rows, random_units, sheet, table, wide


class Figures(Case):
    def test_each_matches_its_definition(self):
        rng = random.Random(1)
        for humans, metric, weights in [
            (2, "nominal", None),
            (3, "interval", "quadratic"),
            (4, "ordinal", "linear"),
            (12, "nominal", None),
        ]:
            units = random_units(rng, 30 if humans > 9 else 70, humans + 1, [1, 2, 4], missing=0.1)
            result = judge_study(units, humans, metric, weights=weights)
            modes = [(unit[-1], multimode(oracles.present(unit[:-1]))) for unit in units]
            pairs = [(judge, mode[0]) for judge, mode in modes if judge is not None and len(mode) == 1]
            self.close(result.human_alpha, oracles.alpha([unit[:-1] for unit in units], metric))
            self.close([result.kappa, result.gap], [oracles.cohen(pairs, weights), oracles.gap(units, weights)])
            self.assertEqual(result.ties, sum(judge is not None and len(mode) > 1 for judge, mode in modes))
            self.assertEqual(result.unjudged, sum(judge is None and bool(mode) for judge, mode in modes))
            leads = {rater: oracles.leads(units, rater, metric == "nominal") for rater in range(humans)}
            expected = [(r, len(d), mean(lead <= 0 for lead in d)) for r, d in leads.items() if len(d) >= 30]
            self.close([test[:3] for test in result.alt_test.humans], expected)

    def test_the_constant_is_scored_like_a_judge(self):
        units = random_units(random.Random(2), 80, 4, [1, 2, 1, 1, 1, 1, 1, 1], missing=0)
        test = judge_study(units, 3, epsilon=0.2).alt_test
        constant = judge_study([[*unit[:3], 1] for unit in units], 3, epsilon=0.2).alt_test
        self.assertEqual(test[3:], (Counter(u[0] for u in units).most_common(1)[0][0], *constant[:2]))
        self.assertEqual(test.constant_winning_rate, 1)


class Command(Case):
    def test_judges_come_in_the_order_given_and_are_not_humans(self):
        results = self.groups("judge r.csv --judge E,d", wide("a,a,a,a,a b,b,b,b,a " * 50))
        found = [(name, result["verdict"], result["human_alpha"]) for name, result in results.items()]
        self.assertEqual(found, [("E", "not-valid", 1), ("D", "valid", 1)])

    def test_humans_who_disagree(self):
        self.assertEqual(
            self.result("judge r.csv --judge D", wide("a,a,b,a b,b,a,b " * 50))["verdict"], "humans-disagree"
        )

    def test_targets_can_be_set(self):
        self.write("r.csv", wide("a,a,a b,b,b " * 45 + "a,a,b b,b,a " * 5))
        verdicts = [
            self.result(f"judge r.csv --judge C {flag}")["verdict"]
            for flag in ("", "--kappa-target 0.95", "--alpha-target 0.99")
        ]
        self.assertEqual(verdicts, ["valid", "not-valid", "cannot-tell"])

    def test_one_human_is_no_baseline(self):
        result = self.result("judge r.csv --judge B", wide("a,a b,b " * 30))
        self.assertEqual(
            [result[key] for key in ("verdict", "human_alpha", "gap", "alt_test")], ["valid", None, None, None]
        )
        self.assertIn("no human baseline", self.command("judge r.csv --judge B").out)

    def test_nothing_varies(self):
        result = self.result("judge r.csv --judge C", wide("a,a,a " * 40))
        self.assertEqual([result[key] for key in ("verdict", "kappa", "gap")], ["cannot-tell", None, None])

    def test_a_judge_on_another_scale_is_not_condemned(self):
        for units, flags, verdict in [
            ("1,1,True 0,0,False ", "--exact", "cannot-tell"),
            ("1,1,1.1 4,4,3.9 ", "--metric interval --weights none", "cannot-tell"),
            ("1,1,1.1 4,4,3.9 ", "--metric interval", "valid"),
            ("1,1,1.1 4,4,3.9 ", "--weights quadratic", "valid"),
            ("1,1,unsure 0,0,unsure ", "--exact", "not-valid"),
            ("1,1,unsure 0,0,refused 1,1,1 ", "", "not-valid"),
            (
                "".join(f"1,1,1.{n + 10} " for n in range(11)) + "4,4,4 " * 10,
                "--metric nominal --weights none --exact",
                "cannot-tell",
            ),
            (
                "".join(f"1,1,1.{n + 10} " for n in range(11)) + "4,4,4 " * 11,
                "--metric nominal --weights none --exact",
                "not-valid",
            ),
        ]:
            self.assertEqual(self.result(f"judge r.csv --judge C {flags}", wide(units * 50))["verdict"], verdict)

    def test_a_judge_that_shares_no_label_is_asked_about(self):
        self.refuses("judge r.csv --judge C", wide("1,1,True 0,0,False " * 50), 1, "'C' shares no label")

    def test_blanks_count_against_the_judge(self):
        self.write("r.csv", wide("pass,pass,pass fail,fail,fail fail,fail, fail,fail, " * 50))
        result = self.result("judge r.csv --judge C")
        self.assertEqual([result[key] for key in ("verdict", "kappa", "unjudged")], ["cannot-tell", 1, 100])
        self.close(result["worst_kappa"], oracles.cohen(["pp", "ff", "pf", "pf"]))
        self.assertIn("--matched-only", self.command("judge r.csv --judge C").out)
        self.assertEqual(self.result("judge r.csv --judge C --matched-only")["verdict"], "valid")

    def test_a_few_blanks_leave_a_good_judge_valid(self):
        self.assertEqual(self.result("judge r.csv --judge C", wide("a,a,a b,b,b " * 50 + "a,a,"))["verdict"], "valid")

    def test_an_ordered_metric_weights_kappa(self):
        pairs = [(n % 5 + 1, min(n % 5 + 1 + n % 2, 5)) for n in range(60)]
        self.write("r.csv", table(sheet(["id", *"ABC"], ([human, human, judge] for human, judge in pairs))))
        for flags, weights in [
            ("", None),
            ("--metric ordinal", "quadratic"),
            ("--metric ordinal --weights linear", "linear"),
            ("--metric ordinal --weights none", None),
        ]:
            self.close(self.result(f"judge r.csv --judge C {flags}")["kappa"], oracles.cohen(pairs, weights))
        self.assertIn("quadratic", self.command("judge r.csv --judge C --metric ordinal").out)

    def test_other_models_are_not_taken_for_humans(self):
        units = random_units(random.Random(3), 60, 4, ["x", "y"], missing=0)
        rows = sheet(["id", "Ann", "Bo", "gpt-4o", "claude-3"], units)
        stacked = [(name, row[0], value) for row in rows[1:] for name, value in zip(rows[0][1:], row[1:])]
        for text in table(rows), table([("rater", "unit", "value"), *stacked]):
            told = self.result("judge r.csv --judge gpt-4o --humans Ann,Bo", text)
            self.close(told["human_alpha"], oracles.alpha([unit[:2] for unit in units]))
            self.assertIn(told, self.answers("judge r.csv --judge gpt-4o")[0])
            self.assertIn("Ann, Bo", self.command("judge r.csv --judge gpt-4o --humans Ann,Bo").out.split("\n\n")[0])

    def test_lists_the_units_it_got_wrong(self):
        wrong = self.result("judge r.csv --judge C", wide("a,a,b " + "a,a,a b,b,b " * 9 + "a,b,b"))["wrong_units"]
        self.assertEqual(wrong, [{"unit": "u0", "judge": "b", "humans": "a"}])

    def test_refusals(self):
        self.refuses("judge r.csv --judge Z", wide("a,a,a b,b,b"), 2, "'Z'", "A, B, C")
        self.refuses("judge r.csv --judge A,B,C", None, 2, "no human")
        self.refuses("judge r.csv --judge A --epsilon 10", None, 2, "epsilon")
        self.refuses("judge r.csv --judge C", wide("a,a, b,b, ,,a"), 2, "fewer than two units")


class Rates(Case):
    def test_by_hand(self):
        """The judge passes 70%. The humans pass 8 in 10 of those and 1 in 10 of the rest: 0.56 + 0.03."""
        checked = "pass,pass " * 8 + "fail,pass " * 2 + "pass,fail " + "fail,fail " * 9
        report = self.report("judge r.csv --judge B", wide(checked + ",pass " * 60 + ",fail " * 20))
        rates = report["results"][0]["rates"]
        self.close(
            {k: [own["judged"], own["corrected"]] for k, own in rates.items()},
            {"pass": [0.7, 0.59], "fail": [0.3, 0.41]},
        )
        self.assertEqual([note for note in report["notes"] if note["level"] == "warning"], [])

    def test_match_their_definition_with_ties_and_unchecked_labels(self):
        rng = random.Random(4)
        for humans in 1, 2, 3, 4:
            units = random_units(rng, 50, humans + 1, ["x", "y", "z"], missing=0.1)
            units += [[None] * humans + [rng.choice("xxyzw")] for _ in range(200)]
            rates = judge_study(units, humans).rates
            expected = {label: oracles.corrected_rate(units, label) for label in "xyzw"}
            self.close({label: own.corrected for label, own in rates.items()}, expected)
            self.assertTrue(
                all(0 <= own.interval[0] <= own.corrected <= own.interval[1] <= 1 for own in rates.values())
            )

    def test_the_interval_of_one_stratum_is_jeffreys_s(self):
        """Beta(20.5, 20.5) has mean 1/2 and variance 1 / 168, and is close to normal."""
        rates = judge_study([["a", "a"], ["b", "a"]] * 20 + [[None, "a"]] * 100, 1, resamples=10_000).rates
        self.close(rates["a"].interval, [0.5 - 1.96 / 168**0.5, 0.5 + 1.96 / 168**0.5], 0.01)

    def test_none_when_the_humans_saw_every_unit(self):
        self.assertIsNone(judge_study([["a", "a"], ["b", "b"]] * 20, 1).rates)

    def test_labelling_drawn_by_the_judge_s_label_is_reweighted(self):
        """The humans saw 100 of the judge's 1,900 passes, and all of its 100 fails."""
        checked = [["pass", "pass"]] * 90 + [["fail", "pass"]] * 10 + [["pass", "fail"]] * 5 + [["fail", "fail"]] * 95
        result = judge_study(checked + [[None, "pass"]] * 1800, 1)
        whole = oracles.cohen(["pp", "fp", "pf", "ff"], sizes=[90 * 19, 10 * 19, 5, 95])
        self.close([result.kappa, result.reweighted_kappa], [0.85, whole], 1e-3)
        self.assertEqual((judge_study(checked, 1).verdict, result.verdict), ("valid", "cannot-tell"))

    def test_the_judge_s_labels_in_a_file_of_their_own(self):
        rng = random.Random(5)
        units = random_units(rng, 40, 3, ["x", "y"], missing=0) + [[None, None, rng.choice("xy")] for _ in range(100)]
        humans = [unit[:2] for unit in units[:40]]
        self.write("bot.csv", table(sheet(["unit", "label"], (unit[2:] for unit in units))))
        for text in (
            table([("rater", "unit", "value"), *long_rows(humans)]),
            table(sheet(["unit", "coder1", "coder2"], humans)),
        ):
            result = self.result("judge h.csv bot.csv --judge bot", text)
            expected = [oracles.alpha(humans), oracles.corrected_rate(units, "x")]
            self.close([result["human_alpha"], result["rates"]["x"]["corrected"]], expected)
