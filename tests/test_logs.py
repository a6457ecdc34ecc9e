import json
import shutil
import zipfile
from itertools import product

from . import logs
from .logs import FIRST, SECOND, inspect_archive, inspect_json, inspect_samples, lm_eval_rows, offers
from .support import Case, jsonl


class LmEval(Case):
    def log(self, folder, rows, task="math_word", stamp=FIRST):
        self.write(f"{folder}/model/samples_{task}_{stamp}.jsonl", jsonl(rows))

    def test_filters_are_never_pooled(self):
        self.log("a", lm_eval_rows([1, 1, 1, 0]) + lm_eval_rows([0, 0, 0, 1], "loose"))
        self.log("b", lm_eval_rows([1, 0, 0, 0]) + lm_eval_rows([1, 0, 0, 1], "loose"))
        found = {name: group["comparison"]["difference"] for name, group in self.groups("repeat a --vs b").items()}
        self.assertEqual(found, {"exact_match,strict": 0.5, "exact_match,loose": -0.25})
        for flag in "--where filter=loose", "--correct-field exact_match,loose":
            self.assertEqual(self.groups(f"repeat a --vs b {flag}")[None]["comparison"]["difference"], -0.25)
        drawn = {name: group["unparsed"] for name, group in self.groups("sample a").items()}
        self.assertEqual(drawn, {"loose": 3, "strict": 1})

    def test_timestamps_are_runs_and_tasks_are_labels(self):
        for task in "one", "two_b":
            self.log("a", lm_eval_rows([1, 1]), task, SECOND)
            self.log("a", lm_eval_rows([1, 0]), task, FIRST)
        result = self.result("repeat a")
        self.assertEqual([result["flips"][0][key] for key in ("matched", "wrong_to_right")], [4, 2])
        self.assertEqual([row["label"] for row in result["breakdown"]], ["one", "two_b"])
        by_topic = self.result("repeat a --label-field doc.topic")["breakdown"]
        self.assertEqual([(row["label"], row["flipping"]) for row in by_topic], [("even", 0), ("odd", 2)])

    def test_task_files_of_one_run_belong_together(self):
        for task in "one", "two":
            self.log("a", lm_eval_rows([1, 0]), task, FIRST)
            self.log("a", lm_eval_rows([1, 1]), task, SECOND)
            self.log("b", lm_eval_rows([0, 0]), task, FIRST if task == "one" else SECOND)
        first, second = (
            " ".join(f"a/model/samples_{t}_{stamp}.jsonl" for t in ("one", "two")) for stamp in (FIRST, SECOND)
        )
        self.assertEqual(self.result(f"repeat {first} --vs {second}")["comparison"]["b_only"], 2)
        self.assertEqual(self.result(f"repeat {second} --vs b")["comparison"]["a_only"], 4)

    def test_tasks_that_were_launched_apart(self):
        paths = []
        for day, (task, scores) in enumerate([("one", [1, 0]), ("two", [1, 0]), ("one", [1, 1]), ("two", [1, 1])], 1):
            self.log("a", lm_eval_rows(scores), task, f"2027-01-0{day}T09-00-00")
            paths.append(f"a/model/samples_{task}_2027-01-0{day}T09-00-00.jsonl")
        for runs in "a", " ".join(paths):
            (flips,) = self.result(f"repeat {runs}")["flips"]
            self.assertEqual((flips["matched"], flips["wrong_to_right"]), (4, 2))
        self.assertEqual(self.result("repeat {} {} --vs {} {}".format(*paths))["comparison"]["b_only"], 2)
        for task, day in ("one", 1), ("one", 2), ("two", 2), ("two", 3):  # the second day's run had both
            self.log("b", lm_eval_rows([1, 0]), task, f"2027-01-0{day}T09-00-00")
        self.refuses("repeat b", None, 1, "no scored item matches")

    def test_a_threshold_is_for_one_metric(self):
        for folder, score in ("a", 0), ("b", 1):
            self.log(folder, lm_eval_rows([score] * 3, metrics=["exact_match", "stars"], stars=4))
        self.refuses("repeat a --vs b --threshold 3", None, 2, "--correct-field")
        self.assertIn("No score reaches", self.command("repeat a --vs b --threshold 3 --correct-field exact_match").out)

    def test_several_replies_and_a_task_without_any(self):
        self.log("a", lm_eval_rows([1], resps=[["first", "second"]], filtered_resps=[["[invalid]"] * 2]))
        self.log("a", lm_eval_rows([1], resps=[[["-1.5", "False"]]]), "choices")
        report = self.report("sample a")
        self.assertEqual((report["results"][0]["replies"], report["results"][0]["unparsed"]), (1, 1))
        self.assertIn("[Reply 2 of 2]\nsecond", (self.folder / "agreement-sheet/sheet.csv").read_text(encoding="utf-8"))

    def test_a_task_without_replies_is_not_passed_over_in_silence(self):
        self.log("a", lm_eval_rows([1]))
        self.log("a", lm_eval_rows([1], resps=[[["-1.5", "False"]]]), "choices")
        self.assertIn("log-likelihoods", "".join(self.command("sample a")[1:]))

    def test_log_likelihoods_in_every_spelling(self):
        for resps in [[[-1.5, False]]], [["-1.5", "False"]], [["(-1.5, False)"]], [["-31.41592653"]], [[-31.4]]:
            with self.subTest(resps):
                self.log("a", lm_eval_rows([1], resps=resps))
                self.refuses("sample a", None, 1, "nothing to read")
        self.log("a", lm_eval_rows([1], resps=[["-1.5"]]))
        self.assertEqual(self.result("sample a")["replies"], 1)

    def test_before_filters_were_named_they_are_still_not_samples(self):
        rows = lm_eval_rows([1, 0, 0, 0]) + lm_eval_rows([1, 1, 1, 0])
        self.log("a", [{key: row[key] for key in row if key not in ("metrics", "filter")} for row in rows])
        recorded = {"math_word": {"exact_match,strict": 0.25, "exact_match,loose": 0.75}}
        self.write(f"a/model/results_{FIRST}.json", json.dumps({"results": recorded}))
        found = {name: group["systems"][0]["score"] for name, group in self.groups("score a").items()}
        self.assertEqual(found, recorded["math_word"])

    def test_two_models_in_one_folder(self):
        for model, stamp, scores in ("weak", FIRST, [1, 0, 0, 0]), ("strong", SECOND, [1, 1, 1, 0]):
            for name, text in logs.lm_eval_files({"sums": scores}, model=model, stamp=stamp).items():
                self.write(f"a/{name}", text)
        ranked = [(own["name"], own["score"]) for own in self.result("score a")["systems"]]
        self.assertEqual(ranked, [("strong", 0.75), ("weak", 0.25)])
        self.assertEqual(self.result(offers(self, "repeat a")[-1])["flips"][0]["wrong_to_right"], 2)

    def test_other_questions_and_other_prompts(self):
        self.log("a", lm_eval_rows([1, 0]))
        self.log("b", lm_eval_rows([1, 1], doc_hash="another"))
        self.refuses("repeat a --vs b", None, 1, "different questions")
        self.log("b", lm_eval_rows([1, 1], prompt_hash="another"))
        self.assertEqual(self.notes("repeat a --vs b"), {})
        self.refuses("repeat a b --repeats", None, 1, "not repeats")

    def test_metrics_that_are_not_scores(self):
        for folder, scores in ("a", [1, 0]), ("b", [1, 1]):
            self.log(
                folder,
                lm_eval_rows(scores, metrics=["exact_match", "perplexity", "bleu"], perplexity=-7.5, bleu=["a", "b"]),
            )
        report = self.report("repeat a --vs b")
        self.assertEqual([r["group"] for r in report["results"]], ["exact_match,strict", "perplexity,strict"])
        self.assertEqual([(n["code"], "bleu" in n["message"]) for n in report["notes"]], [("not-a-score", True)])
        self.refuses("repeat a --vs b --correct-field acc", None, 2, "'acc'", "exact_match")

    def test_an_old_renamed_array(self):
        old = [{k: v for k, v in row.items() if k not in ("metrics", "filter")} for row in lm_eval_rows([1, 0, 0])]
        self.log("b", lm_eval_rows([1, 1, 1]))
        (offer,) = offers(self, "repeat old.json --vs b", json.dumps(old))
        result = self.result(offer)
        self.assertEqual([result["comparison"]["b_only"], *(run["rows"] for run in result["runs"])], [2, 3, 3])

    def test_nothing_to_read_and_unclear_folders(self):
        self.log("a", lm_eval_rows([1], resps=[[["-1.5", "False"]], [["-0.2", "True"]]]))
        self.refuses("sample a", None, 1, "nothing to read")
        self.log("b", lm_eval_rows([1]))
        self.refuses("repeat .", None, 2, "several folders")
        self.write("c/notes.txt", "")
        self.refuses("repeat c", None, 2, "--log_samples")


class Inspect(Case):
    SAMPLES = inspect_samples(["CIP", "CEN"])

    def test_the_score_averages_epochs_and_then_items(self):
        """Items score 1, 0 and 1/4. The failed sample is unscored."""
        stale = inspect_samples(["III"])
        for content in (
            inspect_json(self.SAMPLES),
            inspect_json(self.SAMPLES, None),
            inspect_archive(self.SAMPLES, stale=stale),
        ):
            result = self.result("repeat log", content)
            self.close(result["score"], 1.25 / 3)
            self.assertEqual(
                [(run["rows"], run["left_out"]["unscored"]["rows"]) for run in result["runs"]], [(3, 0), (3, 1)]
            )
        drawn = self.result("sample log")
        self.assertEqual([drawn[key] for key in ("group", "replies", "unparsed")], [None, 6, 2])

    def test_a_log_that_is_not_a_whole_run(self):
        self.write("b.json", inspect_json(inspect_samples(["I" * 30])))
        for facts, verdict, status in (
            ({}, "ABOVE", 0),
            ({"status": "cancelled"}, "CANNOT_TELL", 3),
            ({"invalidated": True}, "CANNOT_TELL", 3),
        ):
            self.write("a.json", inspect_json(inspect_samples(["C" * 30]), **facts))
            self.assertEqual(self.result("repeat a.json --vs b.json")["verdict"], verdict)
            self.assertEqual(self.command("repeat a.json --vs b.json --require not-worse").status, status)

    def test_a_word_that_inspect_does_not_know_is_zero(self):
        log = inspect_json(inspect_samples([["C", "splendid", "yes", "0.25"]]))
        self.assertEqual(self.result("score log.json", log)["systems"][0]["score"], 2.25 / 4)

    def test_deep_nesting_gives_a_result_or_an_error(self):
        sample = inspect_samples(["C"])[0]
        places = [{key: "@"} for key in ("id", "epoch", "input", "target", "metadata", "output")]
        places += [{"scores": {"match": {"value": "C", key: "@"}}} for key in ("value", "answer")]
        for place, (start, end), depth in product(places, [("[", "]"), ('{"content":', "}")], (400, 900, 5000)):
            self.write(
                "log.json", inspect_json([{**sample, **place}]).replace('"@"', start * depth + "1" + end * depth)
            )
            for line in "score log.json --cluster metadata.x", "score log.json", "sample log.json --out o":
                with self.subTest(line, place=place, start=start, depth=depth):
                    self.assertIn(self.command(line).status, (0, 1, 2))
                shutil.rmtree("o", ignore_errors=True)

    def test_a_plain_run_with_an_epoch_is_not_a_log(self):
        for name, right in ("a", 1), ("b", 0):
            self.write(
                name,
                jsonl([{"id": 0, "doc_id": 0, "epoch": 3, "correct": right, "scores": {"f1": 0.3}, "metrics": {}}]),
            )
        self.assertEqual(self.result("repeat a --vs b")["comparison"]["a_only"], 1)

    def test_epoch_ten_follows_nine(self):
        runs = self.result("repeat log.json", inspect_json(inspect_samples(["C"] * 11)))["runs"]
        self.assertEqual([run["name"] for run in runs], [f"log.json (epoch {n})" for n in range(1, 12)])

    def test_several_scorers(self):
        samples = inspect_samples(["CC", "CI"])
        for sample in samples:
            sample["scores"]["rubric"] = {"value": {"style": 0.5, "facts": "C"}}
        self.assertEqual(
            list(self.groups("repeat log.json", inspect_json(samples))), ["match", "rubric.style", "rubric.facts"]
        )
        for field in "match", "scores.match.value":
            self.assertEqual(self.result(f"repeat log.json --correct-field {field}")["score"], 0.75)
        self.refuses("repeat log.json --correct-field grade", None, 2, "match")

    def test_no_scores_and_other_questions(self):
        self.refuses("repeat log.json", inspect_json(inspect_samples(["EE", "EE"])), 1, "no scores")
        preamble = "Think it through. " * 500
        self.write("b.json", inspect_json(inspect_samples(["CI"], preamble + "Halve")))
        doubled = inspect_json(inspect_samples(["CC"], preamble + "Double"))
        self.refuses("repeat a.json --vs b.json", doubled, 1, "different questions")
        self.assertEqual(self.result(offers(self, "repeat a.json --vs b.json")[0])["comparison"]["a_only"], 1)
        self.write("b.json", inspect_json(inspect_samples(["CI"])))
        other = [{**sample, "target": "z"} for sample in inspect_samples(["CC"])]
        self.refuses("repeat a.json --vs b.json", inspect_json(other), 1, "different questions")

    def test_a_reply_that_no_scorer_read_counts_as_unparsed(self):
        samples = inspect_samples(["ECCE"])
        samples[-1]["output"] = {}  # the model never replied
        found = self.result("sample log.json", inspect_json(samples))
        self.assertEqual((found["replies"], found["sampled"], found["unparsed"]), (3, 3, 1))

    def test_replies_in_older_logs(self):
        first, second = inspect_samples(["CC"])
        first["output"] = {"choices": [{"message": {"content": [{"type": "text", "text": "in parts"}]}}]}
        second.update(output={"completion": "attachment://abc"}, attachments={"abc": "kept apart"})
        self.command("sample log.eval", inspect_archive([first, second]))
        sheet = (self.folder / "agreement-sheet/sheet.csv").read_text(encoding="utf-8")
        self.assertTrue('"in parts"' in sheet and '"kept apart"' in sheet, sheet)

    def test_zstandard(self):
        if hasattr(zipfile, "ZIP_ZSTANDARD"):
            self.close(
                self.result("repeat log.eval", inspect_archive(self.SAMPLES, zipfile.ZIP_ZSTANDARD))["score"], 1.25 / 3
            )
            return
        stored = inspect_archive(self.SAMPLES, zipfile.ZIP_STORED)
        relabelled = stored.replace(b"\x14\x00\x00\x00\x00\x00", b"\x14\x00\x00\x00\x5d\x00")
        self.refuses("repeat log.eval", relabelled, 2, "3.14", "inspect log convert")

    def test_a_cut_off_archive(self):
        self.refuses("repeat log.eval", inspect_archive(self.SAMPLES)[:-30], 1, "cut off")


class Helm(Case):
    def setUp(self):
        super().setUp()
        for folder, scores in ("a", [1, 0, 0, 0]), ("b", [1, 1, 1, 0]):
            for name, text in logs.helm_files(scores).items():
                self.write(f"{folder}/{name}", text)

    def test_scores(self):
        result = self.result("repeat a --vs b")
        self.assertEqual([result["comparison"]["b_only"], result["runs"][0]["rows"]], [2, 4])
        self.refuses("repeat a --vs b --correct-field f1", None, 2, "num_tokens", "exact_match")

    def test_a_perturbed_copy_is_not_a_further_item(self):
        rows = json.loads(logs.helm_files([1, 0])["per_instance_stats.json"])
        self.write(
            "a/per_instance_stats.json", json.dumps(rows + [{**row, "perturbation": {"name": "typos"}} for row in rows])
        )
        self.assertEqual(self.result("repeat a --vs b")["runs"][0]["usable"], 2)

    def split(self, folder, scores):
        """The first instance is in the split `valid`."""
        stats = logs.helm_files(scores)["per_instance_stats.json"]
        self.write(f"{folder}/per_instance_stats.json", stats.replace("test", "valid", 1))

    def test_each_split_is_a_result(self):
        self.split("a", [1, 0, 0])
        self.split("b", [0, 1, 0])
        found = {name: group["comparison"]["difference"] for name, group in self.groups("repeat a --vs b").items()}
        self.assertEqual(found, {"exact_match,valid": 1, "exact_match,test": -0.5})

    def test_a_split_that_only_one_run_has(self):
        self.split("a", [1, 0, 0, 0])
        self.assertEqual(self.result("repeat a --vs b")["comparison"]["b_only"], 2)

    def test_other_scenarios_ask_other_questions(self):
        for folder, subject in ("a", "law"), ("b", "anatomy"):
            self.write(f"{folder}/run_spec.json", json.dumps({"scenario_spec": {"args": {"subject": subject}}}))
        for line in "repeat a --vs b", "score a b":
            self.refuses(line, None, 1, "different questions")

    def test_free_text_needs_no_mapping(self):
        self.write("a/run_spec.json", json.dumps({"adapter_spec": {"method": "generation"}}))
        self.assertEqual(self.result("sample a")["unparsed"], 0)

    def test_replies(self):
        drawn = self.result("sample a")
        self.assertEqual([drawn["replies"], drawn["unparsed"]], [4, 3])
        self.assertEqual(self.result("sample b --only wrong --out o")["sampled"], 1)


class Promptfoo(Case):
    def test_providers_are_systems_and_an_error_is_unscored(self):
        self.write("r.json", logs.promptfoo_json({"small": ["1000"], "large": ["110E"]}))
        ranked = self.result("score r.json --unscored wrong")["systems"]
        self.assertEqual([(own["name"], own["score"]) for own in ranked], [("large", 0.5), ("small", 0.25)])
        found = self.result("repeat r.json --systems large,small")["comparison"]
        self.assertEqual([found[key] for key in ("matched", "a_only", "b_only")], [3, 1, 0])

    def test_a_test_that_comes_again_is_a_repeat(self):
        (flips,) = self.result("repeat r.json", logs.promptfoo_json({"m": ["110", "100"]}))["flips"]
        self.assertEqual([flips[key] for key in ("matched", "right_to_wrong", "wrong_to_right")], [3, 1, 0])

    def test_tests_match_by_their_content_and_not_their_place(self):
        log = json.loads(logs.promptfoo_json({"m": ["100"]}))
        self.write("a.json", json.dumps(log))
        for row in log["results"]["results"]:
            row.update(id=f"other-{row['id']}", testIdx=2 - row["testIdx"])
        self.write("b.json", json.dumps(log))
        found = self.result("repeat a.json --vs b.json")["comparison"]
        self.assertEqual([found[key] for key in ("matched", "a_only", "b_only")], [3, 0, 0])

    def test_assertions_read_the_whole_reply(self):
        drawn = self.result("sample r.json", logs.promptfoo_json({"m": ["110"]}))
        self.assertEqual((drawn["replies"], drawn["unparsed"]), (3, None))


class SweBench(Case):
    def test_empty_patches_and_errors_are_wrong(self):
        self.write("r.json", logs.swe_bench_json({"o__one": "RRUP", "o__two": "EIII"}))
        (system,) = self.result("score r.json")["systems"]
        self.assertEqual((system["items"], system["score"]), (5, 0.4))
        self.assertIn("25.0%", self.command("score r.json").out)  # 2 of 8, with those not submitted
        self.refuses("sample r.json", None, 1, "nothing to read")

    def test_the_repository_is_the_id_up_to_its_last_hyphen(self):
        repositories = {f"o__my-lib{n}": "RRRRRU" if n % 2 else "RUUUUU" for n in range(12)}
        rows = [
            {"id": f"{repo} {n}", "repo": repo, "correct": letter == "R"}
            for repo, letters in repositories.items()
            for n, letter in enumerate(letters)
        ]
        (log,) = self.result("score r.json --cluster repo", logs.swe_bench_json(repositories))["systems"]
        (plain,) = self.result("score r.jsonl --cluster repo", jsonl(rows))["systems"]
        self.close(log["interval"], plain["interval"])


class EvalPlus(Case):
    def test_plus_needs_the_base_tests_too(self):
        groups = self.groups("score r.json", logs.evalplus_json("BOPN"))
        self.assertEqual(
            {name: own["systems"][0]["score"] for name, own in groups.items()}, {"base": 0.5, "plus": 0.25}
        )

    def test_samples_give_pass_at_k(self):
        (system,) = self.result("score r.json --correct-field base", logs.evalplus_json(["BO", "BN", "NP"]))["systems"]
        self.close(
            [system["items"], system["score"], system["pass_at"]["2"], system["pass_all"]["2"]], [3, 0.5, 2 / 3, 1 / 3]
        )

    def test_a_run_of_the_base_tests_alone_has_no_plus_score(self):
        text = logs.evalplus_json("ON").replace('"plus_status": "fail"', '"plus_status": null')
        self.assertEqual(self.result("score r.json", text)["systems"][0]["score"], 0.5)
