"""Files of one rater each: which rows meet, and which column holds the ratings."""

import random

from .support import Case, table

_RNG, LABELS = random.Random(1), ["praise", "query", "complaint"]
GOLD = _RNG.choices(LABELS, k=60)
ANN, BO, CY = ([label if _RNG.random() < 0.8 else _RNG.choice(LABELS) for label in GOLD] for _ in range(3))
IDS = [f"T{n:03}" for n in range(60)]


class Joins(Case):
    def put(self, name, skip=None, **columns):
        rows = [row for number, row in enumerate(zip(*columns.values())) if number != skip]
        self.write(f"{name}.csv", table([list(columns), *rows]))

    def test_a_judge_s_file_that_also_holds_the_gold_label_asks(self):
        for humans in {"human_1": ANN, "human_2": BO}, {"label": ANN}:
            line = "judge humans.csv gpt.csv --judge gpt"
            self.put("humans", id=IDS, **humans)
            self.put("gpt", id=IDS, label=CY)
            expected = self.result(line)["kappa"]
            self.put("gpt", id=IDS, label=GOLD, prediction=CY)
            self.close(self.answers(line)[0][0]["kappa"], expected)

    def test_judges_are_found_by_their_columns(self):
        self.put("humans", id=IDS, human_1=ANN, human_2=BO)
        self.put("out", id=IDS, label=GOLD, gpt=CY, claude=BO)
        self.assertEqual(set(self.groups("judge humans.csv out.csv --judge gpt,claude")), {"gpt", "claude"})

    def test_humans_under_free_names_or_in_a_file_each(self):
        self.put("all", id=IDS, Ann=ANN, Bo=BO, gpt=CY)
        self.put("panel", id=IDS, Ann=ANN, Bo=BO)
        self.put("ann", id=IDS, label=ANN)
        self.put("bo", id=IDS, label=BO)
        self.put("out", id=IDS, label=GOLD, gpt=CY)
        expected = self.result("judge all.csv --judge gpt")
        for files in "panel.csv out.csv", "ann.csv bo.csv out.csv":
            result = self.result(f"judge {files} --judge gpt")
            self.close([result["kappa"], result["human_alpha"]], [expected["kappa"], expected["human_alpha"]])

    def test_an_unknown_judge_is_bad_usage(self):
        self.put("all", id=IDS, human_1=ANN, human_2=BO, gpt=CY)
        self.refuses("judge all.csv --judge claude", None, 2, "'claude'", "gpt")

    def test_a_rater_who_rated_nothing_is_named(self):
        for name, labels in ("ann", ANN), ("bo", BO), ("cy", [""] * 60):
            self.put(name, id=IDS, theme=labels)
        self.assertIn("less cy.csv", self.command("alpha ann.csv bo.csv cy.csv").out)

    def test_a_free_answer_that_mostly_matches_is_not_the_key(self):
        answers = [f"answer {n}" for n in range(60)]
        self.put("ann", id=IDS, answer=answers, label=ANN)
        self.put("bo", id=IDS, answer=["one", "two", "three", *answers[3:]], label=BO)
        self.assertEqual(self.result("alpha ann.csv bo.csv --value label")["pairable_units"], 60)

    def test_headers_that_pandas_numbered_are_offered_as_questions(self):
        self.put("r", **{"id": IDS, "tone": ANN, "tone.1": BO, "topic": CY, "topic.1": GOLD})
        self.assertEqual([result["group"] for result in self.answers("alpha r.csv")[0]], ["tone", "topic"])

    def test_a_label_that_was_filled_in_beforehand_is_not_the_rating(self):
        self.put("both", id=IDS, Ann=ANN, Bo=BO)
        self.put("a", id=IDS, label=GOLD, Ann=ANN)
        self.put("b", id=IDS, label=GOLD, Bo=BO)
        self.close(self.answers("alpha a.csv b.csv")[0][0]["alpha"], self.result("alpha both.csv")["alpha"])

    def test_a_rater_with_another_header_is_not_dropped(self):
        self.put("ann", id=IDS, theme=ANN)
        self.put("bo", id=IDS, theme=BO)
        self.put("cy", id=IDS, topic=CY)
        for flags in "", "--value theme":
            self.assertEqual(self.result(f"alpha ann.csv bo.csv cy.csv {flags}")["raters"], 3)

    def test_a_question_with_another_header_is_not_dropped(self):
        tone = [len(label) for label in ANN]
        self.put("both", id=IDS, theme_coder1=ANN, theme_coder2=BO, tone_coder1=tone, tone_coder2=tone)
        self.put("ann", id=IDS, theme=ANN, tone=tone)
        self.put("cy", id=IDS, themes=CY, tone=[len(label) for label in CY])
        for other in "ann", "both":
            self.refuses(f"alpha cy.csv {other}.csv", None, 1, "'themes'", "head each question alike")

    def skipping(self, ann, bo):
        """Two files of one length, each without a different row. Gives alpha as it should be."""
        self.put("ann", 5, id=IDS, theme=ANN)
        self.put("bo", 25, id=IDS, theme=BO)
        expected = self.result("alpha ann.csv bo.csv")["alpha"]
        self.put("ann", 5, **ann, theme=ANN)
        self.put("bo", 25, **bo, theme=BO)
        return expected

    def test_rows_that_slipped_are_not_joined_by_position(self):
        key = {"interview": [f"i{n // 10}" for n in range(60)], "turn": [n % 10 for n in range(60)]}
        expected = self.skipping(key, key)
        self.close(self.answers("alpha ann.csv bo.csv")[0][0]["alpha"], expected)
        texts = {"text": [f"Sentence {min(n, 58)}" for n in range(60)]}
        self.skipping(texts, texts)
        self.refuses("alpha ann.csv bo.csv", None, 1, "do not line up")

    def test_ids_under_different_headers_join(self):
        expected = self.skipping({"id": IDS}, {"item_id": IDS})
        self.close(self.result("alpha ann.csv bo.csv")["alpha"], expected)

    def test_ids_that_lost_their_zeros_or_their_case_ask(self):
        for ann, bo in ([f"{n:03}" for n in range(80, 140)], range(80, 140)), (IDS, map(str.lower, IDS)):
            self.skipping({"id": ann}, {"id": bo})
            self.refuses("alpha ann.csv bo.csv", None, 1, "spell their ids alike")

    def test_a_judge_s_ids_must_agree_with_the_text(self):
        texts, line = [f"Sentence {n}" for n in range(60)], "judge humans.csv gpt.csv --judge gpt"
        self.put("humans", id=range(60), text=texts, human_1=ANN, human_2=BO)
        self.put("gpt", id=range(60), text=texts, label=CY)
        expected = self.result(line)["kappa"]
        self.put("gpt", id=range(1, 61), text=texts, label=CY)
        self.close(self.answers(line)[0][0]["kappa"], expected)
