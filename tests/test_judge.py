import random
from collections import Counter
from statistics import mean, multimode

from agreement import judge_study

from . import oracles
from .support import Case, random_units, wide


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
            ("1,1,True 0,0,False ", "", "cannot-tell"),
            ("1,1,1.1 4,4,3.9 ", "--metric interval", "cannot-tell"),
            ("1,1,1.1 4,4,3.9 ", "--weights quadratic", "valid"),
            ("1,1,unsure 0,0,unsure ", "", "not-valid"),
            ("1,1,unsure 0,0,refused 1,1,1 ", "", "not-valid"),
            ("".join(f"1,1,1.{n + 10} " for n in range(11)) + "4,4,4 " * 10, "", "cannot-tell"),
            ("".join(f"1,1,1.{n + 10} " for n in range(11)) + "4,4,4 " * 11, "", "not-valid"),
        ]:
            self.assertEqual(self.result(f"judge r.csv --judge C {flags}", wide(units * 50))["verdict"], verdict)

    def test_blank_judgements_are_reported(self):
        self.assertIn("unjudged", self.notes("judge r.csv --judge C", wide("a,a,a b,b,b a,b, " * 9)))

    def test_refusals(self):
        self.refuses("judge r.csv --judge Z", wide("a,a,a b,b,b"), 2, "'Z'", "A, B, C")
        self.refuses("judge r.csv --judge A,B,C", None, 2, "no human")
        self.refuses("judge r.csv --judge A --epsilon 10", None, 2, "epsilon")
        self.refuses("judge r.csv --judge C", wide("a,a, b,b, ,,a"), 2, "fewer than two units")
