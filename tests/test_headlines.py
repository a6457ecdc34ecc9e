"""The score is the harness's own: its weights, reducers and direction, checked against what it recorded."""

import json
import math

from . import logs
from .logs import inspect_grouped, inspect_json, inspect_results, inspect_samples, lm_eval_files
from .support import Case

VS = "repeat a --vs b"


def rights(right, size):
    return [1] * right + [0] * (size - right)


class Headlines(Case):
    def save(self, folder, files):
        for name, text in files.items():
            self.write(f"{folder}/{name}", text)

    def score(self, line, content=None):
        found = self.result(f"score {line}", content)
        self.assertEqual(found["headline_mismatches"], [])
        return found["systems"][0]["score"]


class LmEval(Headlines):
    def group(self, a_figure, b_figure):
        """A scores 0.8 on 400 items and 0.2 on 40. B scores 0.7 and 0.9."""
        for folder, big, small, figure in ("a", 320, 8, a_figure), ("b", 280, 36, b_figure):
            tasks = {"big": rights(big, 400), "small": rights(small, 40)}
            self.save(folder, lm_eval_files(tasks, {"both": figure}, {"both": ["big", "small"]}))

    def test_tasks_weighted_by_size(self):
        self.group(328 / 440, 316 / 440)
        self.close([self.score("a"), self.result(VS)["comparison"]["difference"]], [328 / 440, 12 / 440])

    def test_tasks_weighted_alike(self):
        """The differences are 1 on 40 of 400 items, and -1 on 28 of 40. The heaviest item weighs 1/80."""
        self.group(0.5, 0.8)
        found = self.result(VS)["comparison"]
        self.close([self.score("a"), self.score("b"), found["difference"]], [0.5, 0.8, -0.3])
        self.assertEqual(found["verdict"], "BELOW")
        error = math.sqrt(0.1 * 0.9 / 399 / 4 + 0.7 * 0.3 / 39 / 4 + 4 / 80**2)
        self.assertTrue(1.96 < (found["interval"][1] + 0.3) / error < 2.023, found)  # t is 2.023 on 39 degrees

    def test_a_nested_group_averages_its_leaves(self):
        tasks = {"x": rights(4, 4), "y": rights(4, 8), "z": rights(0, 20)}
        self.save(
            "a", lm_eval_files(tasks, {"inner": 0.75, "outer": 0.5}, {"inner": ["x", "y"], "outer": ["inner", "z"]})
        )
        self.close(self.score("a"), 0.5)

    def test_a_headline_that_the_items_do_not_give(self):
        self.save("a", lm_eval_files({"sums": rights(90, 100)}, {"sums": 0.123}))
        self.save("b", lm_eval_files({"sums": rights(50, 100)}))
        self.assertEqual(self.result(VS)["verdict"], "CANNOT_TELL")
        self.assertEqual(self.command(f"{VS} --require not-worse").status, 3)
        for line in VS, "score a":
            self.assertRegex(self.command(line).out, r"0\.900.*0\.123")
        for flag in "--where doc.topic=odd", "--threshold 1":
            self.assertEqual(self.result(f"{VS} {flag}")["verdict"], "ABOVE")

    def test_the_gate_does_not_blame_the_size_for_a_headline(self):
        self.save("a", lm_eval_files({"sums": rights(90, 100)}, {"sums": 0.123}))
        self.save("b", lm_eval_files({"sums": rights(50, 100)}))
        self.assertNotIn("too few", self.command(f"{VS} --require not-worse").out)

    def test_the_log_says_that_lower_is_better(self):
        for folder, errors in ("a", 60), ("b", 20):
            self.save(folder, lm_eval_files({"bias": rights(errors, 100)}, higher=False))
        found = self.result(VS)["comparison"]
        self.assertEqual([found[key] for key in ("verdict", "difference", "not_worse")], ["BELOW", 0.4, False])
        self.assertEqual([own["name"] for own in self.result("score a b")["systems"]], ["b", "a"])

    def test_a_task_with_a_metric_of_its_own_is_named(self):
        for folder, right in ("a", 2), ("b", 3):
            tasks = {"sums": rights(right, 4), "proofs": rights(right, 5)}
            self.save(folder, lm_eval_files(tasks, metrics={"proofs": "verified"}))
        for line in VS, "score a b":
            self.assertRegex(self.command(line).out, r"verified,strict.*proofs")


class Inspect(Headlines):
    def test_a_reducer_can_reverse_the_winner(self):
        """A is right on 18 of 30 items in every epoch. B is right on each item in one epoch of three."""
        steady = "C" * 18 + "I" * 12
        a, b = inspect_samples([steady] * 3), inspect_samples(["C" * 30, "I" * 30, "I" * 30])
        self.write("a", inspect_json(a, **inspect_results(max=steady)))
        self.write("b", inspect_json(b, **inspect_results(max="C" * 30)))
        found = self.result(VS)["comparison"]
        self.assertEqual([self.score("a"), self.score("b"), found["verdict"], found["b_only"]], [0.6, 1, "BELOW", 12])
        self.assertEqual(len(self.result("repeat b")["runs"]), 3)

    def test_each_reducer_is_a_result(self):
        """One right sample in three passes at 2 in 1 - C(2, 2) / C(3, 2) of the picks."""
        recorded = inspect_results(mean=[1 / 3, 1], pass_at_2=[2 / 3, 1])
        groups = self.groups("score a", inspect_json(inspect_samples(["CC", "IC", "IC"]), **recorded))
        self.close([own["systems"][0]["score"] for own in groups.values()], [2 / 3, 5 / 6])

    def test_a_mean_of_groups(self):
        self.close(self.score("a", inspect_grouped("CCIII", "xyyyy", 0.625)), (1 + 1 / 4) / 2)
        self.close(self.score("a", inspect_grouped("CCIII", "xyyyy", 0.4, "samples")), 2 / 5)


class OtherHarnesses(Headlines):
    def test_a_recorded_figure_is_checked(self):
        self.save("b", logs.helm_files(rights(10, 40)))
        self.write("b.json", logs.evalplus_json("B" * 10 + "N" * 30))
        for figure, verdict in (0.75, "ABOVE"), (0.7, "CANNOT_TELL"):
            stats = json.dumps([{"name": {"name": "exact_match", "split": "test"}, "mean": figure}])
            self.save("a", {**logs.helm_files(rights(30, 40)), "stats.json": stats})
            self.write("a.json", logs.evalplus_json("B" * 30 + "N" * 10, pass_at_k={"base": {"pass@1": figure}}))
            for line in VS, "repeat a.json --vs b.json --correct-field base":
                self.assertEqual(self.result(line)["verdict"], verdict)
