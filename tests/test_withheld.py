"""Data that is lacking, and could overturn a verdict, withholds it or brings a second figure."""

import random

from agreement import compare_runs, gage_study, judge_study, krippendorff_alpha

from .support import Case, jsonl, table


def scores(values, key=lambda n: n):
    return jsonl({"id": key(n), "score": value} for n, value in enumerate(values))


class Ratings(Case):
    def test_an_empty_list_is_an_answer(self):
        """Two units of {a} and {a}, one of {} and {}, one of {a} and {}: 1 - 7 * 2 / (2 * 5 * 3)."""
        units = [[{"a"}, {"a"}], [{"a"}, {"a"}], [set(), set()], [{"a"}, set()]]
        self.close(krippendorff_alpha(units, "masi").alpha, 8 / 15)

    def test_an_appraiser_who_skipped_bad_parts_is_not_good(self):
        standard = {part: "pass" if part < 25 else "fail" for part in range(50)}
        for parts, verdict in (range(50), "good"), (range(1, 50), "good"), (range(49), "undefined"):
            rows = [(part, "A", truth) for part, truth in standard.items()]
            rows += [(part, "B", standard[part]) for part in parts]
            self.assertEqual(gage_study(rows, standard).verdict, verdict)

    def test_a_passing_word_inside_the_order_is_asked_about(self):
        grades = ["poor", "fair", "good", "excellent"] * 3
        text = table([("part", "A", "B", "standard"), *((n, *[grade] * 3) for n, grade in enumerate(grades))])
        self.refuses("gage g.csv --order poor,fair,good,excellent", text, 1, "--good good,excellent")

    def test_a_judge_s_label_that_no_human_checked(self):
        checked = [[label] * 3 for label in "ab" * 50]
        for rest, verdict in ("ab" * 400, "valid"), ("c" * 800, "cannot-tell"):
            self.assertEqual(judge_study(checked + [[None, None, label] for label in rest], 2).verdict, verdict)

    def test_measurements_have_no_majority(self):
        rng = random.Random(1)
        units = [[truth + rng.gauss(0, 1) for _ in range(3)] for truth in range(0, 400, 10)] + [[5, 5, 9], [7, 7, 3]]
        result = judge_study(units, 2, "interval")
        self.assertEqual((result.verdict, result.doubt, result.ties), ("cannot-tell", "ties", 40))

    def test_a_judge_gets_the_second_reading_of_n_a(self):
        rows = [(n, *[label] * 3) for n, label in enumerate("ab" * 50)]
        rows += [(n, "N/A", "N/A", "ab"[n % 2]) for n in range(100, 300)]
        outcome = self.command("judge r.csv --judge gpt", table([("id", "human_1", "human_2", "gpt"), *rows]))
        self.assertRegex(outcome.out, r"Verdict: valid.*\nIf 'N/A' is a label .*: not-valid")


class Runs(Case):
    def test_most_rows_dropped_for_their_ids(self):
        for name, first in ("a", 1), ("b", 0):
            self.write(name, scores([first] * 100 + [1 - first] * 900, lambda n: min(n, 100)))
        self.assertEqual(self.result("repeat a --vs b")["verdict"], "CANNOT_TELL")
        self.refuses("score a b", None, 1, "900 of 1,000", "--average-duplicates")

    def test_rows_without_a_score_bring_a_second_figure(self):
        self.write("a", scores([1] * 50 + ["timeout"] * 50))
        self.assertIn("about 0.500", self.command("score a").out)

    def test_a_lost_score_may_have_been_0(self):
        baseline = {n: 80 + n % 3 for n in range(400)}
        candidate = {n: score for n, score in baseline.items() if n >= 12}
        self.assertEqual([compare_runs(a, baseline, margin=2).not_worse for a in (baseline, candidate)], [True, False])

    def test_a_task_that_is_one_cluster_can_fail_the_gate(self):
        clusters = {n: n // 20 for n in range(2000)}
        tasks = {n: "small" if n < 20 else "large" for n in clusters}
        found = compare_runs({n: n >= 20 for n in clusters}, dict.fromkeys(clusters, 1), clusters, labels=tasks)
        self.assertEqual(found.worse_labels, ["small"])

    def test_a_score_beyond_the_limit(self):
        self.refuses("score a", scores([1e160, 2e160]), 1, "line 1", "1e+100")
