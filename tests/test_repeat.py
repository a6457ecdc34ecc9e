import json
import math
import random

import agreement
from agreement import compare_runs, mcnemar_exact, run_stability

from . import oracles
from .logs import offers, paired, workbook
from .support import Case, jsonl, scored, table

VS = "repeat a.jsonl --vs b.jsonl"


def compared(*cells, **settings):
    return compare_runs(*(dict(enumerate(run)) for run in paired(*cells)), **settings)


class Statistics(Case):
    def test_mcnemar_matches_the_binomial_sum(self):
        rng = random.Random(1)
        for b, c in [(0, 0), (0, 1), (0, 900), *((rng.randrange(300), rng.randrange(300)) for _ in range(60))]:
            self.close(mcnemar_exact(b, c) / oracles.mcnemar(b, c), 1, 1e-10)

    def test_tango_bounds_are_where_the_score_test_rejects(self):
        for cells in (59, 6, 16, 80), (5, 0, 3, 4), (300, 8, 3, 80), (1, 9, 0, 1):
            statistics = [
                oracles.tango_statistic(*cells[1:3], sum(cells), bound) for bound in compared(*cells).interval
            ]
            self.close(statistics, [1.959964, -1.959964], 1e-4)

    def test_every_item_one_way(self):
        self.close(compared(0, 30, 0, 0).interval[1], 1)
        self.close(compared(0, 0, 30, 0).interval[0], -1)

    def test_repeats_are_not_extra_items(self):
        a, b = (dict(enumerate(run)) for run in paired(20, 4, 1, 15))
        many = compare_runs([a] * 10, [b] * 10)
        self.assertEqual((many.matched, many.verdict, many.method), (40, "CANNOT_TELL", "paired-t"))

    def test_swapping_and_reordering(self):
        rng = random.Random(2)
        a, b = ([{item: rng.choice([0, 0.3, 1, None]) for item in range(50)} for _ in range(3)] for _ in "ab")
        found, mirrored = compare_runs(a, b), compare_runs(b, a)
        self.close(
            [-mirrored.difference, -mirrored.interval[1], mirrored.p], [found.difference, found.interval[0], found.p]
        )
        self.assertEqual(compare_runs([dict(reversed(run.items())) for run in reversed(a)], b), found)

    def test_items_needed_is_about_right(self):
        for cells in (70, 0, 0, 30), (60, 9, 5, 26):
            times = compared(*cells).items_needed / 100
            self.assertNotEqual(compared(*(round(1.25 * times * n) for n in cells)).verdict, "CANNOT_TELL")
            self.assertEqual(compared(*(round(0.75 * times * n) for n in cells)).verdict, "CANNOT_TELL")

    def test_items_that_flip_most(self):
        runs = [dict(zip("xyz", scores)) for scores in [(1, 1, 1), (1, 1, 0), (1, 1, 0), (1, 0, 1)]]
        self.assertEqual(run_stability(runs).flipping_items, [("z", 2, 2), ("y", 3, 1)])

    def test_bad_library_input(self):
        for call in (
            lambda: mcnemar_exact(-1, 2),
            lambda: mcnemar_exact(1.5, 2),
            lambda: compare_runs({1: 1}, {2: 1}),
            lambda: compare_runs({1: 1, 2: 0}, {1: 1, 2: 1}, clusters={1: "x"}),
            lambda: compare_runs({1: "maybe"}, {1: 1}),
            lambda: compare_runs([1, 0], [1, 1]),
            lambda: compare_runs({1: 1}, {1: 1}, margin=2),
            lambda: run_stability([{1: 1}]),
            lambda: run_stability([{1: 5}, {1: 1}]),
        ):
            self.assertRaises(ValueError, call)


class Accounting(Case):
    ROWS = (
        {"correct": True},
        {"id": "", "correct": None},
        {"id": 1},
        {"id": 2, "correct": None},
        {"id": 3, "correct": math.nan},
        {"id": 4, "correct": "C"},
        {"id": 5, "correct": [1]},
        {"id": 6, "correct": 1},
        {"id": "6", "correct": 0},
        {"id": 7.0, "correct": "Pass"},
        {"id": " 8 ", "correct": "0.25"},
    )

    def run_row(self, flags=""):
        self.write("b.jsonl", scored([1] * 9))
        return self.result(f"{VS} {flags}", jsonl(self.ROWS))["runs"][0]

    def test_every_row_is_counted_once(self):
        run = self.run_row()
        self.assertEqual([reason["rows"] for reason in run["left_out"].values()], [2, 1, 2, 2, 2])
        self.assertEqual((run["rows"], run["usable"], run["score"]), (11, 2, 0.625))
        self.assertEqual(run["left_out"]["id missing"]["examples"], ["line 1", "line 2"])
        self.assertIn("a.jsonl lacks 7 of the 9", self.notes(VS)["unmatched-items"])

    def test_options_bring_rows_back(self):
        """Two unscored rows and two that were not understood join as 0; or the repeated id joins as 1/2."""
        self.close(
            [self.run_row(flag)["score"] for flag in ("--unscored wrong", "--average-duplicates")], [1.25 / 6, 1.75 / 3]
        )

    def test_the_warning_starts_above_five_percent(self):
        self.write("b.jsonl", scored([1] * 100))
        found = ["unmatched-items" in self.notes(VS, scored([True] * size)) for size in (95, 94)]
        self.assertEqual(found, [False, True])

    def test_threshold(self):
        self.write("b.jsonl", scored([True, 1, 5, 2.9]))
        self.refuses("repeat a.jsonl b.jsonl", scored([1, 3, 0, 0]), 1, "--threshold")
        self.assertEqual([run["score"] for run in self.result(f"{VS} --threshold 3")["runs"]], [0.25, 0.5])


class Fields(Case):
    def test_paths_compound_ids_where_and_labels(self):
        def rows(right):
            keys = [("a/b", "c"), ("a", "b/c"), ("x", "y")]
            return [
                {"k": {"p.q": key[0]}, "n": key[1], "out": [{"ok": right}], "split": s} for key in keys for s in (1, 2)
            ]

        self.write("b.jsonl", json.dumps(rows(False), indent=2))
        flags = "--id-field k.p.q n --correct-field out.0.ok"
        self.refuses(f"{VS} {flags}", jsonl(rows(True)), 1, "--average-duplicates")
        result = self.result(f"{VS} {flags} --where split=2 --label-field n")
        self.assertEqual(
            (result["comparison"]["a_only"], [row["label"] for row in result["breakdown"]]), (3, ["b/c", "c", "y"])
        )
        self.refuses(f"{VS} {flags} --where split=3", None, 2, "--where")
        self.refuses(f"{VS} {flags} --label-field kind", None, 2, "'kind'", "k.p.q")
        self.refuses(f"{VS} --correct-field out.0.ok", None, 2, "--id-field", "k.p.q")
        self.refuses(f"{VS} --id-field n", None, 2, "--correct-field")

    def test_csv_runs(self):
        self.write("b.jsonl", jsonl({"id": n, "passed": n != 1} for n in range(4)))
        result = self.result("repeat a.csv --vs b.jsonl", "Results\nTask_ID;Passed\n0.0;TRUE\n1;0,75\n2;\n3;n\n")
        self.close([result["comparison"][key] for key in ("matched", "difference")], [3, (0 + 0.75 - 1) / 3])
        self.assertIn("score from 'Passed'", self.command("repeat a.csv --vs b.jsonl").out)

    def test_a_workbook(self):
        self.write("b.jsonl", scored([1, 0, 1]))
        content = workbook({"Run": [("id", "correct"), (0, True), (1, 1), (2, "fail")]})
        found = self.result("repeat a.xlsx --vs b.jsonl", content)["comparison"]
        self.assertEqual([found[key] for key in ("matched", "a_only", "b_only")], [3, 1, 1])

    def test_runs_that_would_be_scored_by_different_fields(self):
        self.write("b.jsonl", scored([1, 1]))
        (offer,) = offers(self, VS, jsonl({"id": n, "reward": n} for n in range(2)))
        self.assertEqual(self.result(offer)["comparison"]["b_only"], 1)

    def test_two_usual_score_fields(self):
        rows = [{"id": n, "passed": n < 3, "score": n / 10} for n in range(4)]
        found = [self.result(offer)["systems"][0]["score"] for offer in offers(self, "score a.jsonl", jsonl(rows))]
        self.close(found, [0.75, 0.15])
        settled = self.result("score a.jsonl", jsonl({**row, "correct": row["id"] < 1} for row in rows))
        self.assertEqual(settled["systems"][0]["score"], 0.25)

    def test_files_as_scripts_save_them(self):
        self.write("b.jsonl", scored([1, 1, 1, 1]))
        rows = [{"id": n, "correct": word} for n, word in enumerate(["passed", "wrong", "Failed", "right"])]
        code = "f() {\n" + "\tg();\n" * 40 + "}"
        for name, text in [
            ("a.csv", ",correct\n0,True\n1,False\n2,False\n3,True\n"),
            ("a.csv", table([("id", "correct", "reply"), *((*row.values(), code) for row in rows)])),
            ("a.json", json.dumps({"model": "m", "results": rows})),
            ("a.json", json.dumps({"results": [{"id": 0, "correct": 0.5}], "samples": rows})),
            ("a.csv", "Run 1\n" + table([("id", "correct", "reply"), *((*row.values(), code) for row in rows)])),
            ("a.jsonl", jsonl({"id": n, "epoch": 1, "input": "", "target": "", "correct": n < 2} for n in range(4))),
        ]:
            with self.subTest(text):
                self.assertEqual(self.result(f"repeat {name} --vs b.jsonl", text)["comparison"]["b_only"], 2)

    def test_fields_that_could_be_meant_instead(self):
        self.write("b.jsonl", scored([1] * 9))
        self.refuses(VS, jsonl({"id": n, "task_id": n // 3, "correct": 0} for n in range(9)), 1, "'id' and 'task_id'")
        self.assertEqual(self.notes(VS, jsonl({"id": n, "task_id": n, "correct": 0} for n in range(9))), {})
        rows = [{"id": n, "success": n >= 5000, **({"passed": 0} if n >= 5000 else {})} for n in range(6000)]
        self.refuses(VS, jsonl(rows), 1, "'success'", "'passed'")
        self.refuses("repeat a.csv --vs b.jsonl", "id,correct\n0,1\n1,0\n2,1\n3,0\nAverage,0.5\n", 1, "summary")
        named = self.result("repeat a.csv --vs b.jsonl", "id,correct\n0,1\n1,1\n2,1\n3,1\nmean,0\n")
        self.assertEqual(named["runs"][0]["usable"], 5)
        self.refuses("repeat a.csv --vs b.jsonl", ",name,correct\n0,fig,1\n1,pear,0\n", 2, "--id-field")

    def test_a_field_that_first_appears_late(self):
        self.write("b.jsonl", scored([1] * 9000))
        rows = [{"id": n, "error": "timeout"} for n in range(8000)] + [{"id": 8000, "correct": 0}]
        self.assertEqual(self.result(VS, jsonl(rows))["runs"][0]["left_out"]["score missing"]["rows"], 8000)


class Parsing(Case):
    def test_no_shortcut_accepts_a_broken_line(self):
        self.write("b.jsonl", scored([1, 0]))
        for pad in ("", "x" * 400):
            good = json.dumps({"id": 0, "correct": 1, "reply": pad}) + "\n"
            for broken in (
                '{"id": 1, "correct": 1',
                '{"id": 1, "correct": 1},\n',
                '{"id": 1, "correct": 1}, {"id": 2, "correct": 1}\n',
                '{"id": 1,\n"correct": 1}\n',
                '{"id": 1, "x": [{}\n{}]}\n{"id": 2}, 7, {"id": 3}\n',
                '{"id": 1, "x": "a\nb"}\n',
                '{"id": 1, "x": "\\q"}\n',
                '{"id": 1}]\n',
                "7\n",
                '{"id": 1, "x": ' + "[" * 100_000 + "]" * 100_000 + "\n",
            ):
                with self.subTest(broken[:60]):
                    self.refuses(VS, good + broken, 1, "a.jsonl, line 2:")

    def test_line_numbers_hold_across_chunks(self):
        self.write("b.jsonl", scored([1]))
        self.refuses(VS, scored([1] * 6000) + "\n \n" + scored([0] * 6000) + "{", 1, "line 12003:")

    def test_only_a_line_feed_ends_a_line(self):
        self.write("b.jsonl", scored([1]))
        self.assertEqual(self.result(VS, '{"id": 0, "correct": 1, "reply": "a\u2028b\x85c"}\r\n')["runs"][0]["rows"], 1)

    def test_an_array_is_streamed_whole(self):
        rows = [{"id": n, "correct": n % 2, "reply": "x" * (n % 999)} for n in range(3000)]
        self.write("b.jsonl", jsonl(rows))
        text = json.dumps(rows, indent=1)
        self.assertEqual(self.result(VS, text)["comparison"]["matched"], 3000)
        for broken in text[:-1], text + "]", text[:-2] + ",]", text[: len(text) // 2]:
            self.refuses(VS, broken, 1, "a.jsonl, line")


class Comparisons(Case):
    def runs(self, *cells):
        for name, scores in zip("ab", paired(*cells)):
            self.write(f"{name}.jsonl", scored(scores))

    def test_copies(self):
        self.runs(4000, 0, 0, 1000)
        report = self.report(VS)
        self.assertEqual(
            [report["results"][0]["verdict"], report["notes"][0]["code"]], ["CANNOT_TELL", "identical-files"]
        )
        self.assertEqual(self.result(VS, scored([True] * 4000 + [False] * 1000))["verdict"], "CONSISTENT")
        self.refuses("repeat a.jsonl --vs ./a.jsonl", None, 2, "twice")

    def test_rows_dropped_from_every_run_prevent_a_match(self):
        for dropped, verdicts in (100, ["CONSISTENT", "stable"]), (101, ["CANNOT_TELL"] * 2):
            for name, word in ("a", "good"), ("b", "bad"):
                self.write(f"{name}.jsonl", scored([1] * (1000 - dropped) + [word] * dropped))
            self.assertEqual([self.result(line)["verdict"] for line in (VS, "repeat a.jsonl b.jsonl")], verdicts)
        self.assertEqual(self.command(f"{VS} --require not-worse").status, 3)

    def test_shards_are_not_stable(self):
        shards = [[dict.fromkeys(range(start, start + 100), 1) for start in (0, shift)] for shift in (2, 3)]
        self.assertEqual([agreement.run_stability(runs).verdict for runs in shards], ["stable", "CANNOT_TELL"])

    def test_the_headline_scores_are_those_of_the_matched_items(self):
        self.write("b.jsonl", scored([1, 1, 1, 1, 0, 0, 0, 0]))
        self.assertRegex(self.command(VS, scored([1, 1, 1, 0])).out, r"A is a.jsonl.* 0\.750.* B is b.jsonl.* 1\.000")

    def test_the_score_of_a_side_with_one_run(self):
        self.runs(6, 2, 1, 1)
        result = self.result(VS)
        self.close([result["score"], result["vs"]["score"]], [0.8, 0.7])

    def test_runs_that_differ_as_much_as_the_systems(self):
        for rights, warns in ([900, 500, 600, 602], True), ([701, 699, 600, 602], False):
            for name, right in zip("abcd", rights):
                self.write(name, scored([1] * right + [0] * (1000 - right)))
            self.assertEqual("not for new seeds" in self.command("repeat a b --vs c d").out, warns)

    def test_no_match_and_one_run(self):
        self.runs(5, 1, 1, 1)
        self.refuses("repeat a.jsonl", None, 2, "0.750", "second run", "agreement score")
        self.refuses(VS, jsonl([{"id": "q1", "correct": 1}]), 1, "'q1'", "'0'")
        self.refuses("repeat a.jsonl b.jsonl", None, 1, "'q1'")

    def test_the_repeat_floor_needs_its_flag(self):
        self.runs(30, 2, 1, 7)
        found = ["repeat floor" in self.command(f"repeat a.jsonl b.jsonl {flag}").out for flag in ("", "--repeats")]
        self.assertEqual(found, [False, True])

    def test_shortest_names(self):
        for path in "x/1/r.jsonl", "y/1/r.jsonl", "y/2/r.jsonl":
            self.write(path, jsonl([{"id": 1, "correct": 1, "from": path}]))
        names = [run["name"] for run in self.result("repeat x/1/r.jsonl y/1/r.jsonl y/2/r.jsonl")["runs"]]
        self.assertEqual(names, ["x/1/r.jsonl", "y/1/r.jsonl", "2/r.jsonl"])

    def test_a_tiny_p_and_the_plain_interval(self):
        self.runs(0, 1500, 0, 10)
        self.assertIn("p <1e-300", self.command(VS).out)
        self.runs(300, 40, 20, 140)
        found = self.result(f"{VS} --percentile")["comparison"]
        self.close(found["percentile_interval"], found["interval"], 0.005)


class WithinOneFile(Case):
    def rows(self, **runs):
        """Each keyword is a model, with a text of scores for each trial."""
        return jsonl(
            {"id": item, "model": model, "trial": trial, "correct": int(score)}
            for model, trials in runs.items()
            for trial, scores in enumerate(trials, 9)
            for item, score in enumerate(scores)
        )

    def test_trials_are_runs_in_the_order_of_their_numbers(self):
        result = self.result("repeat r.jsonl", self.rows(m=["1100", "1110"]))
        self.assertEqual([run["score"] for run in result["runs"]], [0.5, 0.75])
        self.assertEqual([result["flips"][0][key] for key in ("matched", "wrong_to_right")], [4, 1])

    def test_systems_are_never_pooled_unasked(self):
        self.write("r.jsonl", self.rows(old=["1000", "1100"], new=["1111", "1110"]))
        (as_one,) = offers(self, "repeat r.jsonl")
        self.assertEqual(len(self.result(as_one)["runs"]), 4)
        self.assertEqual(self.result("repeat r.jsonl --systems new,old")["comparison"]["difference"], 7 / 8 - 3 / 8)
        ranked = [(own["name"], own["items"], own["score"]) for own in self.result("score r.jsonl")["systems"]]
        self.assertEqual(ranked, [("new", 4, 7 / 8), ("old", 4, 3 / 8)])
        self.refuses("repeat r.jsonl --systems new,newer", None, 2, "old")

    def test_a_system_is_not_compared_with_itself(self):
        self.refuses("repeat r.jsonl --systems old,old", self.rows(old=["10" * 200], new=["11" * 200]), 2)

    def test_a_model_field_counts_only_when_ids_repeat(self):
        rows = [{"id": n, "model": "xy"[n % 2], "correct": n < 3} for n in range(4)]
        self.assertEqual([own["score"] for own in self.result("score r.jsonl", jsonl(rows))["systems"]], [0.75])

    def test_fields_with_other_names(self):
        self.write("r.jsonl", self.rows(x=["10", "11"], y=["00", "01"]).replace("model", "arm").replace("trial", "go"))
        ranked = self.result("score r.jsonl --system-field arm --trial-field go")["systems"]
        self.assertEqual([(own["name"], own["score"]) for own in ranked], [("x", 0.75), ("y", 0.25)])
        self.refuses("score r.jsonl --system-field branch", None, 2, "'branch'", "arm")
