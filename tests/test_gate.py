"""What stands between a worse candidate and a merge: lost items, worse tasks, and --require not-worse."""

from agreement import compare_runs

from . import oracles
from .logs import lm_eval_files, paired
from .support import Case, jsonl, scored

VS = "repeat a --vs b"


class Gate(Case):
    def runs(self, a, b):
        self.write("a", scored(a))
        self.write("b", scored(b))

    def tasks(self, **cells):
        """Each task is given as the items that both, only A, only B and neither got right."""
        for side, name in enumerate("ab"):
            rows = (
                {"id": f"{task} {n}", "task": task, "correct": score}
                for task, own in cells.items()
                for n, score in enumerate(paired(*own)[side])
            )
            self.write(name, jsonl(rows))

    def outcome(self, flags=""):
        """The verdict, and whether the gate holds, which the exit code and the JSON must both say."""
        found, gate = self.result(f"{VS} {flags}"), self.command(f"{VS} {flags} --require not-worse")
        holds = found["comparison"]["not_worse"]
        self.assertEqual((gate.status, gate.out.splitlines()[-1].split(":")[0]), (0, "OK") if holds else (3, "FAILED"))
        return found["verdict"], holds


class NotWorse(Gate):
    def test_it_holds_when_the_score_test_rules_out_a_loss_of_the_margin(self):
        seen = set()
        for lost in range(4, 22):
            self.runs(*paired(700, 10, lost, 290 - lost))
            expected = oracles.tango_statistic(10, lost, 1000, -0.02) > 1.959964
            self.assertEqual(self.outcome()[1], expected, lost)
            seen.add(expected)
        self.assertEqual(seen, {True, False})

    def test_a_likely_gain_passes_though_it_is_neither_above_nor_consistent(self):
        self.runs(*paired(60, 7, 1, 32))  # p = 18 / 256
        self.assertEqual(self.outcome(), ("CANNOT_TELL", True))

    def test_a_sure_loss_within_the_margin_passes(self):
        self.runs(*paired(4000, 0, 20, 980))
        self.assertEqual([self.outcome(), self.outcome("--margin 0.003")], [("BELOW", True), ("BELOW", False)])

    def test_identical_files_can_meet_it(self):
        self.runs(*paired(300, 0, 0, 100))
        self.assertEqual(self.outcome(), ("CANNOT_TELL", True))

    def test_a_small_benchmark_is_told_its_least_margin(self):
        """With no flip in n items, Tango's bound is z^2 / (n + z^2): 0.0714 for 50."""
        self.runs(*paired(40, 0, 0, 10))
        self.assertRegex(self.command(f"{VS} --require not-worse").out, r"least.* 0\.07[12]")
        self.assertEqual([self.outcome(f"--margin {margin}")[1] for margin in (0.071, 0.072)], [False, True])

    def test_the_least_margin_that_it_names_is_enough(self):
        self.runs(*paired(40, 0, 0, 10))
        (line,) = (line for line in self.command(f"{VS} --require not-worse").out.splitlines() if "least" in line)
        self.assertTrue(self.outcome(f"--margin {line.split()[-1].rstrip('.')}")[1], line)

    def test_direction(self):
        self.runs(*paired(100, 40, 0, 260))
        self.assertEqual([self.outcome(), self.outcome("--lower-is-better")], [("ABOVE", True), ("BELOW", False)])
        self.close(self.result(f"{VS} --lower-is-better")["comparison"]["difference"], 0.1)

    def test_it_needs_two_systems(self):
        self.runs([1, 0], [0, 1])
        self.refuses("repeat a b --require not-worse", None, 2, "--vs")


class LostItems(Gate):
    def test_a_lead_that_rests_on_lost_items_is_withheld(self):
        """A gains 30 items, and crashed on 100 that B got right."""
        self.runs([1] * 300 + [None] * 100, [0] * 30 + [1] * 370)
        self.assertEqual([self.outcome(), self.outcome("--matched-only")], [("CANNOT_TELL", False), ("ABOVE", True)])
        self.assertIn("--matched-only", self.command(VS).out)
        self.assertEqual(self.result("repeat b --vs a")["verdict"], "CANNOT_TELL")
        self.assertEqual(self.result(f"{VS} --unscored wrong")["verdict"], "BELOW")

    def test_absent_rows_are_lost_too(self):
        self.runs([1] * 30, [0] * 15 + [1] * 385)
        self.assertEqual(self.outcome(), ("CANNOT_TELL", False))

    def test_a_lead_that_survives_the_worst_case_stands(self):
        self.runs([1] * 380 + [None] * 20, [0] * 150 + [1] * 250)
        self.assertEqual(self.outcome(), ("ABOVE", True))

    def test_the_verdict_is_checked_from_over_two_percent(self):
        for lost, verdict in (20, "ABOVE"), (21, "CANNOT_TELL"):
            self.runs([1] * (1000 - lost) + [None] * lost, [0] * 10 + [1] * 990)
            self.assertEqual(self.outcome()[0], verdict)

    def test_the_gate_counts_however_few(self):
        """No flip in 200 items gives a bound of 3.84 / 203.84, just within the margin. One loss is too many."""
        self.runs([True] * 200, [1] * 200)
        self.assertTrue(self.outcome()[1])
        self.runs([True] * 199 + [None], [1] * 200)
        self.assertFalse(self.outcome()[1])

    def test_items_that_only_the_baseline_lacks_are_left_out(self):
        self.runs([1] * 400 + [0] * 100, [1] * 400)
        self.assertTrue(self.outcome()[1])

    def test_scores_lost_in_one_run_of_several(self):
        whole, base = dict.fromkeys(range(400), 1), {n: n >= 20 for n in range(400)}
        found = compare_runs([whole, dict.fromkeys(range(200), 1)], base)
        self.assertEqual((found.verdict, found.not_worse), ("CANNOT_TELL", False))

    def test_the_worst_score_is_the_highest_when_lower_is_better(self):
        self.runs([0] * 300 + [None] * 100, [1] * 30 + [0] * 370)
        self.assertEqual(self.outcome("--lower-is-better"), ("CANNOT_TELL", False))

    def test_a_skipped_task(self):
        tasks = {"sums": [1, 0] * 1500, "proofs": [1] * 12}
        for number, metrics in enumerate([None, {"proofs": "verified"}]):
            for side, own in (f"a{number}", {"sums": tasks["sums"]}), (f"b{number}", tasks):
                for name, text in lm_eval_files(own, metrics=metrics).items():
                    self.write(f"{side}/{name}", text)
            line = f"repeat a{number} --vs b{number} --require not-worse"
            with self.subTest(metrics):
                outcome = self.command(line)
                self.assertEqual((outcome.status, "proofs" in outcome.out), (3, True))
                self.assertEqual(self.command(f"{line} --matched-only").status, 0)
                self.assertEqual(self.command(f"repeat b{number} --vs a{number} --require not-worse").status, 0)


class WorseTasks(Gate):
    def test_a_larger_task_does_not_hide_a_loss(self):
        for large in (600, 100, 0, 300), (3000, 25, 0, 975):  # overall above, and overall level
            self.tasks(large=large, small=(50, 0, 25, 25))
            self.assertEqual(self.outcome(), ("MIXED", False))
            self.assertRegex(self.command(VS).out.split("\n\n")[0], "worse.*small")

    def test_each_label_is_corrected_for_their_number(self):
        """Six losses and no gain give p = 1/32. As the least of three it is 3/32, and for seven losses 3/64."""
        for lost, expected in (6, ("CONSISTENT", True)), (7, ("MIXED", False)):
            self.tasks(one=(900, 4, 1, 95), two=(900, 4, 1, 95), small=(40, 0, lost, 10))
            self.assertEqual(self.outcome(), expected)
            (small,) = (row for row in self.result(VS)["breakdown"] if row["label"] == "small")
            self.close([small["p"], small["p_holm"]], [2 / 2**lost, 6 / 2**lost])

    def test_the_loss_must_exceed_the_margin(self):
        for lost, expected in (20, ("ABOVE", True)), (21, ("MIXED", False)):
            self.tasks(gains=(600, 100, 0, 300), loses=(900, 0, lost, 100 - lost))
            self.assertEqual(self.outcome(), expected)

    def test_direction_holds_within_a_label(self):
        self.tasks(large=(600, 0, 100, 300), small=(50, 25, 0, 25))
        self.assertEqual([self.outcome(), self.outcome("--lower-is-better")], [("BELOW", False), ("MIXED", False)])
