import csv
import json
import random
import shutil
from collections import Counter

from agreement import draw_sample, tally_marks

from .logs import workbook
from .support import ROOT, Case, jsonl, table

SHEET = "agreement-sheet/sheet.csv"
TALLY = f"sample --tally {SHEET}"


def replies(size=60):
    return [
        {
            "id": n,
            "kind": "xy"[n % 2],
            "reply": f"so {n}",
            "pred": None if n % 6 == 0 else str(n),
            "correct": n % 3 == 1,
        }
        for n in range(size)
    ]


def read_sheet(path=SHEET, separator=","):
    with open(path, encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file, delimiter=separator))


class Drawing(Case):
    def test_counts_cover_the_whole_run(self):
        groups = self.groups("sample run.jsonl --label-field kind -n 7", jsonl(replies()))
        found = {name: (group["replies"], group["sampled"], group["unparsed"]) for name, group in groups.items()}
        self.assertEqual(found, {"x": (30, 7, 10), "y": (30, 7, 0)})
        self.assertTrue((self.folder / SHEET).read_bytes().startswith(b"\xef\xbb\xbf"))

    def test_every_kind_of_failed_extraction(self):
        rows = [
            {"id": n, "reply": "r", "pred": pred}
            for n, pred in enumerate([None, "", " ", "[invalid]", "None", "null", 0, False, [], "none"])
        ]
        self.assertEqual(self.result("sample run.jsonl", jsonl([*rows, {"id": 9, "reply": "r"}]))["unparsed"], 7)

    def test_the_default_is_ten_a_label_or_enough_for_fifty(self):
        for sizes, expected in (
            ([200], [50]),
            ([30], [30]),
            ([90] * 3, [17] * 3),
            ([4, 90], [4, 46]),
            ([20] * 7, [10] * 7),
        ):
            rows = [
                {"id": n, "label": f"l{label}", "reply": "r", "extracted": "x"}
                for label, size in enumerate(sizes)
                for n in range(size)
            ]
            self.assertEqual([len(draw.rows) for draw in draw_sample(rows).values()], expected)

    def test_a_log_that_holds_no_parse(self):
        rows = [{"id": n, "reply": f"It is {n}.", "pred": f"It is {n}."} for n in range(5)]
        self.assertIsNone(self.result("sample run.jsonl --out a", jsonl(rows))["unparsed"])
        text = self.command("sample run.jsonl --out b").out
        self.assertEqual(("no parse" in text, "0.0%" in text), (True, False))
        rows[-1]["pred"] = "4"
        self.assertEqual(self.result("sample run.jsonl --out c", jsonl(rows))["unparsed"], 0)

    def test_suspects_were_scored_wrong_and_end_with_the_target(self):
        cases = {
            "ends": ("Add them.\nSo it is 42.", "42", 0),
            "boxed": ("We get $\\boxed{42}$\n\n", "42", 0),
            "worked": ("It is 42", "6 * 7 = 42\n#### 42", 0),
            "right": ("It is 42.", "42", 1),
            "early": ("Try 42.\n" + "No.\n" * 20 + "It is 7.", "42", 0),
            "part": ("It is 142, 420, 4.42, 42.5 or -42", "42", 0),
        }
        rows = [
            {"id": key, "reply": reply, "pred": "?", "target": target, "correct": score}
            for key, (reply, target, score) in cases.items()
        ]
        self.assertEqual(self.result("sample run.jsonl --only suspect", jsonl(rows))["suspect"], 3)
        found = {row["id"]: row["target"] for row in read_sheet()}
        self.assertEqual((set(found), found["ends"]), ({"ends", "boxed", "worked"}, "42"))

    def test_without_targets_there_are_no_suspects(self):
        self.assertIsNone(self.result("sample run.jsonl --out o", jsonl(replies()))["suspect"])
        self.refuses("sample run.jsonl --only suspect", None, 2, "suspect")

    def test_copies_of_a_reply_are_drawn_once(self):
        drawn = draw_sample([{"id": n % 50, "reply": "r", "extracted": "r"} for n in range(500)], 30)["all"]
        self.assertEqual((drawn.replies, len({row.id for row in drawn.rows})), (500, 30))

    def test_any_sheet_that_is_drawn_can_be_tallied(self):
        rng = random.Random(6)
        pieces = ["a", "b", "1", ",", ",", ";", ";", "\t", "\n", "\n", "\n", '"', " ", "\r\n"]
        for turn in range(60):
            line = "".join(rng.choices(pieces, k=rng.randint(1, 6)))
            texts = (
                rng.choice([line * rng.choice([5, 40, 4000]), "".join(rng.choices(pieces, k=60))]) for _ in "12345"
            )
            rows = [{"id": n, "reply": text, "pred": line} for n, text in enumerate(texts)]
            self.command(f"sample run.jsonl --out {turn}", jsonl(rows))
            self.assertEqual(self.result(f"sample --tally {turn}/sheet.csv")["rows"], 5)

    def test_only(self):
        self.write("run.jsonl", jsonl(replies()))
        for only, expected in ("wrong", {n for n in range(60) if n % 3 != 1}), ("unparsed", set(range(0, 60, 6))):
            self.command(f"sample run.jsonl -n 99 --only {only} --out {only}")
            self.assertEqual({int(row["id"]) for row in read_sheet(f"{only}/sheet.csv")}, expected)

    def test_the_seed_decides_and_row_order_does_not(self):
        rows = replies(500)
        for name, flags, order in (
            ("a", "", rows),
            ("b", "", random.Random(1).sample(rows, 500)),
            ("c", "--seed 2", rows),
        ):
            self.command(f"sample run.jsonl --out {name} {flags}", jsonl(order))
        a, b, c = (read_sheet(f"{name}/sheet.csv") for name in "abc")
        self.assertEqual(a, b)
        self.assertNotEqual(a, c)

    def test_each_reply_is_equally_likely(self):
        """Each of 50 is expected 80 times in 400 draws of ten, with a standard deviation of 8."""
        rows = [{"id": n, "reply": "r", "extracted": "x"} for n in range(50)]
        times = Counter(row.id for seed in range(400) for row in draw_sample(rows, 10, seed=seed)["all"].rows)
        self.assertTrue(len(times) == 50 and min(times.values()) > 50 and max(times.values()) < 110, times)

    def test_cells_are_safe_and_a_long_reply_keeps_its_end(self):
        texts = ["=1+1", " @x", "-5", "+1", "\t=1", "007", "1/2", "1e5", "Mar 3", "TRUE", "\uff1d1"]
        rows = [{"id": text + str(n), "reply": text, "pred": text} for n, text in enumerate(texts)]
        rows += [{"id": "plain", "reply": "\U0001f600" * 30_000 + "the end\x1b\ud800", "pred": "17"}]
        self.command("sample run.jsonl -n 99", jsonl(rows))
        sheet = {row["extracted"]: row["reply"] for row in read_sheet()}
        long_reply = sheet.pop("17")
        self.assertEqual(sheet, {"'" + text: "'" + text for text in texts})
        self.assertTrue(long_reply.endswith("the end\\x1b\\ud800") and len(long_reply.encode("utf-16")) < 2 * 32_767)

    def test_a_sheet_is_never_overwritten(self):
        self.write("run.jsonl", jsonl(replies()))
        for name in "sheet.csv", "sheet.json", "sheet.html":
            self.write(f"in-{name}/{name}", "work")
            self.refuses(f"sample run.jsonl --out in-{name}", None, 2, name)
            self.assertEqual([path.read_text() for path in (self.folder / f"in-{name}").iterdir()], ["work"])

    def test_refusals(self):
        self.refuses("sample run.jsonl", jsonl([{"id": 1, "reply": "r"}]), 2, "--extracted-field")
        self.refuses("sample run.jsonl -n 0", jsonl(replies()), 2)
        self.refuses("sample", None, 2, "--tally")
        self.assertRaises(ValueError, draw_sample, [{"id": 1}])
        self.assertRaises(ValueError, tally_marks, 5, 6, 0)


class Tallying(Case):
    def setUp(self):
        """Label x has two misparses in ten, and y none."""
        super().setUp()
        self.command("sample run.jsonl --label-field kind -n 10", jsonl(replies()))
        self.rows = [{**row, "read": "x", "misparsed": "x" if n < 2 else ""} for n, row in enumerate(read_sheet())]

    def save(self, rows, path=SHEET, separator=","):
        self.write(path, table([list(rows[0]), *(row.values() for row in rows)], separator))

    def verdicts(self, rows, path=SHEET):
        self.save(rows, path)
        return {name: group["verdict"] for name, group in self.groups(f"sample --tally {path}").items()}

    def test_sorting_new_columns_and_rewrites_change_nothing(self):
        self.save(self.rows)
        expected = self.groups(TALLY)
        self.assertEqual(
            [(g["verdict"], g["rows"], g["misparsed"]) for g in expected.values()],
            [("parser", 10, 2), ("readable", 10, 0)],
        )
        rows = [
            {"who": "me", **row, "label": "1", "id": "7", "read": "X ", "key": row["key"].upper()}
            for row in reversed(self.rows)
        ]
        self.save(rows, separator=";")
        self.assertEqual(self.groups(TALLY), expected)

    def test_a_workbook_tallies_and_names_the_run(self):
        rows = [{**row, "id": int(row["id"]), "misparsed": 1 if row["misparsed"] else False} for row in self.rows]
        self.write("agreement-sheet/sheet.xlsx", workbook({"sheet": [list(rows[0]), *(row.values() for row in rows)]}))
        report = self.report("sample --tally agreement-sheet/sheet.xlsx")
        found = [(own["group"], own["verdict"], own["read"], own["misparsed"]) for own in report["results"]]
        self.assertEqual((found, report["notes"]), ([("x", "parser", 10, 2), ("y", "readable", 10, 0)], []))
        self.assertIn("run.jsonl", self.command("sample --tally agreement-sheet/sheet.xlsx").out)

    def test_deleted_rows_are_noticed_without_the_record(self):
        for path in SHEET, "elsewhere/renamed.csv":
            self.assertEqual(self.verdicts(self.rows[2:], path), {"x": "rows-missing", "y": "readable"})
            self.assertEqual(list(self.verdicts(self.rows[10:], path).values()), ["rows-missing", "readable"])
        self.assertIn("no-record", self.notes("sample --tally elsewhere/renamed.csv"))
        self.assertEqual(self.notes("sample --tally elsewhere/renamed.csv --record agreement-sheet/sheet.json"), {})

    def test_copied_foreign_and_edited_rows(self):
        self.command("sample run.jsonl --label-field kind -n 10 --seed 5 --out other")
        foreign = {**read_sheet("other/sheet.csv")[0], "read": "x"}
        edited = {**self.rows[0], "key": self.rows[0]["key"].replace("1of10", "1of9")}
        for path in SHEET, "elsewhere/renamed.csv":
            for row, cause in (
                (self.rows[5], "copy"),
                (foreign, "not from"),
                (edited, "not from"),
                ({**foreign, "key": ""}, "not from"),
            ):
                self.save([row, *self.rows[1:]], path)
                self.refuses(f"sample --tally {path}", None, 1, cause)

    def test_a_label_cannot_be_escaped(self):
        self.assertEqual(self.verdicts([{**row, "label": "y"} for row in self.rows])["x"], "parser")
        for path in SHEET, "agreement-sheet/renamed.csv":
            self.save([{name: cell for name, cell in row.items() if name != "key"} for row in self.rows[2:]], path)
            self.refuses(f"sample --tally {path}", None, 1, "key column")

    def test_text_that_moved_without_its_key(self):
        pasted = [{**self.rows[5], "key": self.rows[0]["key"]}, *self.rows[1:]]
        half_sorted = [{**row, "key": other["key"]} for row, other in zip(reversed(self.rows), self.rows)]
        for rows in pasted, half_sorted:
            self.save(rows, "elsewhere/renamed.csv")
            self.refuses("sample --tally elsewhere/renamed.csv", None, 1, "line 2", "another row's text")
        self.save([{**self.rows[0], "reply": "from another sheet"}, *self.rows[1:]])
        self.assertIn("line 2", self.notes(TALLY)["reply-changed"])

    def test_the_tally_remembers_a_narrowed_draw(self):
        self.command("sample run.jsonl --only wrong --out wrong")
        shutil.copy("wrong/sheet.csv", "wrong/sample.csv")
        self.assertIn("Only wrong replies", self.command("sample --tally wrong/sample.csv").out)

    def test_all_bad_marks_are_reported_at_once(self):
        for row, change in zip(self.rows, [{"misparsed": "yes"}, {"read": ""}, {"read": "done"}, {"misparsed": "Y"}]):
            row.update(change)
        self.save(self.rows)
        self.refuses(TALLY, None, 1, "4 rows", "line 2", "line 3", "line 4", "line 5")

    def test_every_spelling_of_a_mark(self):
        marks = ["x", "BAD", "1", "wrong", "Misparsed", "", "ok", "fine", "0", "no", "n", "FALSE"]
        self.write(
            "s.csv",
            table([("label", "id", "read", "misparsed"), *(("m", n, "x", mark) for n, mark in enumerate(marks))]),
        )
        self.assertEqual(self.result("sample --tally s.csv")["misparsed"], 5)
        self.assertIn("no-keys", self.notes("sample --tally s.csv"))
        self.assertIn("cannot tell (parser)", self.command("sample --tally s.csv").out)

    def test_a_repeated_column(self):
        self.save([{**row, "Misparsed": ""} for row in self.rows])
        self.refuses(TALLY, None, 1, "repeated")


class StoredFormat(Case):
    """The fixture was written by the first release. It must open in every later one."""

    def setUp(self):
        super().setUp()
        shutil.copytree(ROOT / "tests/fixtures/sheet-format-1", "kept")

    def test_format_1(self):
        for _ in ("with its record", "without"):
            groups = self.groups("sample --tally kept/sheet.csv")
            found = {
                name: (group["verdict"], group["rows"], group["read"], group["misparsed"])
                for name, group in groups.items()
            }
            self.assertEqual(found, {"007": ("parser", 3, 3, 1), "words": ("not-read", 3, 2, 0)})
            (self.folder / "kept/sheet.json").unlink(missing_ok=True)

    def test_a_later_format_or_a_damaged_record(self):
        record = json.loads((self.folder / "kept/sheet.json").read_text())
        for change, cause in ({"format": 2}, "upgrade"), ({"rows": [1]}, "damaged"):
            self.write("kept/sheet.json", json.dumps({**record, **change}))
            self.refuses("sample --tally kept/sheet.csv", None, 1, cause)
