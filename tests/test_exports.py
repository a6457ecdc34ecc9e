"""Paths into JSON, and synthetic exports of annotation tools."""

import json
import random

from . import oracles
from .support import Case, jsonl, random_sets, random_units, table

TONE = random_units(random.Random(1), 30, 3, ["warm", "cold", "flat"], missing=0.1)
STARS = random_units(random.Random(2), 30, 3, [1, 2, 3], missing=0)
ALPHA = oracles.alpha(TONE)


def given(unit):
    return [(rater, value) for rater, value in enumerate(unit) if value is not None]


class Paths(Case):
    def test_nested_keys(self):
        rows = [
            {"doc": {"key": n}, "by": {"name": r}, "out": {"tags": [v]}}
            for n, u in enumerate(TONE)
            for r, v in given(u)
        ]
        for text in jsonl(rows), json.dumps(rows):
            for value in "out.tags", "out.tags.0":
                self.close(
                    self.result(f"alpha r.json --unit doc.key --rater by.name --value {value}", text)["alpha"], ALPHA
                )

    def test_a_star_makes_a_row_for_each_element(self):
        rows = [{"id": n, "votes": [{"who": f"w{r}", "tag": v} for r, v in given(u)]} for n, u in enumerate(TONE)]
        self.close(
            self.result("alpha r.jsonl --unit id --rater votes.*.who --value votes.*.tag", jsonl(rows))["alpha"], ALPHA
        )
        self.close(self.answers("alpha r.jsonl")[0][0]["alpha"], ALPHA)
        self.refuses("alpha r.jsonl --unit id --rater votes.*.who --value votes.*.label", None, 2, "votes.*.label")

    def test_parallel_lists_are_zipped(self):
        rows = [{"id": n, "who": [r for r, _ in given(u)], "tags": oracles.present(u)} for n, u in enumerate(TONE)]
        line = "alpha r.jsonl --unit id --rater who.* --value tags.*"
        self.close(self.result(line, jsonl(rows))["alpha"], ALPHA)
        self.close(self.result("alpha r.jsonl --unit id --no-rater --value tags.*")["alpha"], ALPHA)
        self.refuses(line, jsonl([*rows, {"id": 99, "who": [0, 1], "tags": ["warm"]}]), 1, "line 31", "length")


class Exports(Case):
    def test_mturk(self):
        header = [
            "HITId",
            "AssignmentId",
            "WorkerId",
            "AssignmentStatus",
            "Input.text",
            "Answer.tone",
            "Answer.comment",
        ]
        rows = [
            (f"H{n}", f"A{n}-{r}", f"W{r}", ["Approved", "Submitted"][n % 2], f"Text {n}", v, f"Thought {n} of {r}")
            for n, unit in enumerate(TONE)
            for r, v in given(unit)
        ]
        rows += [(f"H{n}", f"A{n}", "W9", "Rejected", f"Text {n}", "warm", "") for n in range(30)]
        result = self.result("alpha batch.csv", table([[*header, "Approve", "Reject"], *rows]))
        self.close([result["alpha"], result["raters"]], [ALPHA, 3])

    def test_label_studio(self):
        def annotation(who, tone, stars, cancelled=False):
            result = [{"from_name": "stars", "to_name": "text", "type": "rating", "value": {"rating": stars}}]
            result += [{"from_name": "tone", "type": "choices", "value": {"choices": [tone]}}] if tone else []
            result += [{"from_name": "why", "type": "textarea", "value": {"text": ["because"]}}]
            return {"completed_by": who, "was_cancelled": cancelled, "result": result}

        for person in int, lambda number: {"id": number, "email": f"p{number}@example.org"}:
            tasks = [{"id": n, "data": {"text": f"Text {n}"}, "annotations": []} for n in range(31)]
            for task, tone, stars in zip(tasks, TONE, STARS):
                task["annotations"] += [annotation(person(r), tone[r], stars[r]) for r in range(3)]
                task["annotations"].append(annotation(person(9), "warm", 1, cancelled=True))
            found = self.alphas("alpha export.json", json.dumps(tasks, indent=1))
            self.close(found, {"tone": ALPHA, "stars": oracles.alpha(STARS)})

    def prodigy(self, units, fields):
        return [
            {"text": f"Text {n}", "_input_hash": -1000 - n, "_task_hash": n, "_annotator_id": f"set-{r}", **fields(v)}
            for n, unit in enumerate(units)
            for r, v in enumerate(unit)
        ]

    def test_prodigy_choices(self):
        rows = self.prodigy(TONE, lambda v: {"accept": [v or "warm"], "answer": "accept" if v else "ignore"})
        self.close(self.result("alpha r.jsonl", jsonl(rows))["alpha"], ALPHA)
        sets = random_sets(random.Random(3), 30, 3)
        rows = self.prodigy(sets, lambda v: {"accept": sorted(v), "answer": "accept"})
        self.close(self.result("alpha r.jsonl", jsonl(rows))["alpha"], oracles.alpha(sets, "masi"))

    def test_prodigy_answers_for_each_label(self):
        units = {label: random_units(random.Random(label), 30, 3, ["accept", "reject"]) for label in ("SPAM", "RUDE")}
        rows = [
            {**row, "label": label}
            for label, own in units.items()
            for row in self.prodigy(own, lambda v: {"answer": v or "ignore"})
        ]
        self.close(
            self.alphas("alpha r.jsonl", jsonl(rows)), {label: oracles.alpha(own) for label, own in units.items()}
        )

    def test_argilla(self):
        def responses(question, unit):
            return {
                f"{question}.responses": [1 if value is None else value for value in unit],
                f"{question}.responses.users": ["user-a", "user-b", "user-c"],
                f"{question}.responses.status": ["draft" if value is None else "submitted" for value in unit],
            }

        records = [{"id": f"r{n}", **responses("tone", TONE[n]), **responses("stars", STARS[n])} for n in range(30)]
        records.append({**dict.fromkeys(records[0]), "id": "unanswered"})
        self.close(self.alphas("alpha r.jsonl", jsonl(records)), {"tone": ALPHA, "stars": oracles.alpha(STARS)})


class SpelledQuestions(Case):
    def test_a_question_in_two_spellings_loses_no_rating(self):
        def annotation(number, rater, value):
            result = {"from_name": "tone" if number or rater else "Tone", "value": {"choices": [value]}}
            return {"completed_by": rater, "result": [result]}

        tasks = [{"id": n, "annotations": [annotation(n, *own) for own in given(u)]} for n, u in enumerate(TONE)]
        self.close(self.result("alpha r.json", json.dumps(tasks))["alpha"], ALPHA)
