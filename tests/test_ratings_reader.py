import gzip
import json
import random
from collections import Counter
from itertools import combinations

from . import oracles
from .support import TINY, TINY_ALPHA, Case, jsonl, long, long_rows, random_units, sheet, table, wide


class Layouts(Case):
    def test_every_layout_and_row_order_gives_one_result(self):
        rng = random.Random(1)
        for _ in range(8):
            units = [unit for unit in random_units(rng, 25, 4, ["x", "y", "z"]) if any(unit)]
            rows, raters = long_rows(units), [f"r{n}" for n in range(4)]
            by_unit = [["unit", *raters], *([f"u{n}", *unit] for n, unit in enumerate(units))]
            expected = self.result("alpha r.csv", long(units))
            self.close(expected["alpha"], oracles.alpha(units))
            for text in (
                table([("rater", "unit", "value"), *rng.sample(rows, len(rows))]),
                table(by_unit),
                table([["rater", *(row[0] for row in by_unit[1:])], *list(zip(*by_unit))[1:]]),
                jsonl(dict(zip(("Coder", "item_id", "Labels"), row)) for row in rows),
                json.dumps([{k: v for k, v in zip(by_unit[0], row) if v} for row in by_unit[1:]], indent=1),
            ):
                self.assertEqual(self.result("alpha r.csv", text), expected)
            counts = table([["id", "x", "y", "z"], *([n, *map(unit.count, "xyz")] for n, unit in enumerate(units))])
            for line, text in ("--layout counts", counts), ("", table([("unit", "value"), *(row[1:] for row in rows)])):
                found = self.result(f"alpha r.csv {line}", text)
                self.close([found["alpha"], found["interval"]], [expected["alpha"], expected["interval"]])

    def test_tables(self):
        for text in (
            ",a,b\na,1,1\nb,0,2\n",
            "first \\ second,B,A\na,1,1\nb,2,\n",
            ",a,b,Total\na,1,1,2\nb,0,2,2\nTotal,1,3,4\n",
            ",a,b,All\na,1,1,2\nb,0,2,2\n",
        ):
            self.close(self.result("alpha t.csv", text)["alpha"], TINY_ALPHA)
        self.assertEqual(self.result("kappa t.csv", ',a,b\na,"1,200",1\nb,0,2 400\n')["units"], 3601)

    def test_impossible_tables(self):
        self.refuses("kappa t.csv", ",a,b\na,5,-1\nb,0,2\n", 1, "line 2", "not a count")
        self.refuses("kappa t.csv", ",a,b\na,5,1\nb,n/a,2\n", 1, "line 3", "not a count")
        self.refuses("kappa t.csv", ",a,b\na,5,1.5\nb,0,2\n", 1, "not a count")
        self.refuses("kappa t.csv", ",a,b,c\na,5,1,0\nb,0,2,1\n", 1)
        self.refuses("kappa t.csv --layout table", None, 1, "square")
        self.refuses("kappa t.csv", ",pass,fail\npas,50,11\nfail,7,20\n", 1)
        self.refuses("kappa t.csv --layout table", None, 1, "square")
        self.refuses("kappa t.csv", ",a,b,Total\na,1,1,2\nb,0,2,3\n", 1, "not the sums")
        self.refuses("kappa t.csv", ",a,b,yht\na,1,1,2\nb,0,2,2\nyht,1,3,4\n", 1, "totals")
        self.refuses("kappa t.csv", ",a,b\na,0,0\nb,0,0\n", 2)

    def test_id_columns(self):
        body = ["1,1", "1,2", "2,2", "2,2"]
        for name, ids in ("", "0123"), ("clip", "1234"), ("clip", "3142"), ("file", "wxyz"), ("Part No.", "7935"):
            text = f"{name},A,B\n" + "".join(f"{key},{row}\n" for key, row in zip(ids, body))
            self.close(self.result("alpha r.csv", text)["alpha"], TINY_ALPHA)
        indexed = ",id,A,B\n" + "".join(f"{n},u{n},{row}\n" for n, row in enumerate(body))
        self.close(self.result("alpha r.csv", indexed)["alpha"], TINY_ALPHA)
        self.close(self.result("alpha r.csv", "\n".join(["A,B", *body]))["alpha"], TINY_ALPHA)
        self.close(self.result("alpha r.csv --no-header", "\n".join(body))["alpha"], TINY_ALPHA)

    def test_compound_units_groups_and_several_values(self):
        rows = [
            (*row, kind, 1 + (row[2] == "1") * (kind == "x"))
            for row in (r.split(",") for r in TINY.split()[1:])
            for kind in "xy"
        ]
        self.write("r.csv", table([("rater", "unit", "value", "kind", "other"), *rows]))
        self.refuses("alpha r.csv", None, 1, "line 3", "--by")
        self.assertEqual(self.result("alpha r.csv --unit unit,kind")["units"], 8)
        groups = self.groups("alpha r.csv --by kind --value value,other")
        self.assertEqual(list(groups), ["value / x", "value / y", "other / x", "other / y"])
        self.close([group["alpha"] for group in groups.values()], [TINY_ALPHA] * 3 + [None])

    def test_compound_keys_are_not_joined(self):
        text = "a,b,rater,value\nx / y,z,A,1\nx,y / z,A,2\nx / y,z,B,1\nx,y / z,B,2\n"
        self.assertEqual(self.result("alpha r.csv --unit a,b", text)["alpha"], 1)

    def test_a_group_with_too_little_data_is_undefined(self):
        text = TINY.replace("\n", ",g\n").replace("value,g", "value,set") + "A,u9,1,h\n"
        self.assertEqual(
            [g["verdict"] for g in self.groups("alpha r.csv --by set", text).values()],
            ["below-panel-floor", "undefined"],
        )
        self.assertEqual(self.command("alpha r.csv --by set --require below-panel-floor --out o").status, 3)


class Ambiguity(Case):
    def test_the_first_offer_reads_each_doubtful_file(self):
        units = random_units(random.Random(5), 40, 3, ["x", "y", "z"], missing=0)
        rows, pairs = long_rows(units), [unit[:2] for unit in units]
        counts = [[unit.count(label) for label in "xyz"] for unit in units]
        cells = sorted(Counter(map(tuple, pairs)).items())
        for name, lines, expected in [
            ("no value word", [("rater", "item", "mood"), *rows], units),
            ("no unit word", [("rater", "thing", "label"), *rows], units),
            ("no rater word", [("who", "item", "label"), *rows], units),
            ("counts", sheet(["id", "cat", "dog", "fish"], counts), units),
            ("no header", units, units),
            ("items across", [["name", *(f"Q{n}" for n in range(40))], *zip(["Ann", "Bo", "Cy"], *units)], units),
            ("a frequency table", [["Ann", "Bo", "n"], *([*pair, n] for pair, n in cells)], pairs),
            ("a bare stem", sheet(["id", "label", "label2", "label3"], units), units),
            ("a stranger beside a series", sheet(["id", "rater1", "rater2", "decision"], units), pairs),
            ("a key beside free names", sheet(["id", "Ann", "Bo", "Gold"], units), pairs),
            (
                "a key among long raters",
                [("rater", "unit", "value"), *((r.replace("r2", "gold"), u, v) for r, u, v in rows)],
                pairs,
            ),
            (
                "a unit in two columns",
                [("rater", "unit", "value", "page"), *((r, int(u[1:]) % 8, v, int(u[1:]) // 8) for r, u, v in rows)],
                units,
            ),
        ]:
            with self.subTest(name):
                self.close(self.answers("alpha r.csv", table(lines))[0][0]["alpha"], oracles.alpha(expected))

    def test_small_doubtful_files_are_never_guessed_at(self):
        for text, flag in [
            ("a,b,c,d\n1,2,1,2\n1,2,2,2\n", "--layout raters-in-rows"),
            ("1.5,1.7\n2.5,2.1\n2.5,3.0\n", "--no-header"),
            ("d1,cat,dog\nd2,dog,dog\nd3,fish,fish\n", "--no-header"),
            ("name,Q1,Q2,Q3\nAnn,1,2,2\nBo,1,2,3\n", "--layout raters-in-rows"),
            ("unit,A,B,Mean\n1,1,1,1\n2,1,2,1.5\n", "--exclude Mean"),
            ("A,B,Freq\n1,1,20\n1,2,5\n2,1,10\n2,2,15\n", "--count Freq"),
        ]:
            with self.subTest(text):
                self.refuses("alpha r.csv", text, 1, flag)

    def test_columns_beside_a_series_are_unused_and_listed(self):
        units = random_units(random.Random(6), 30, 2, ["x", "y"])
        rows = [[*unit, 900 + n % 7, ["fine", "hard"][n % 2]] for n, unit in enumerate(units)]
        for names in ["A", "B"], ["C1", "C2"], ["coder_ann", "coder_bo"], ["Rater 1", "Rater 2"]:
            self.close(
                self.result("alpha r.csv", table(sheet(["id", *names, "ms", "note"], rows)))["alpha"],
                oracles.alpha(units),
            )
            self.assertIn("unused: ms, note", self.command("alpha r.csv").out)

    def test_roles_are_named_by_the_last_word(self):
        for header in "essay_grader,essay,final grade", "WorkerId,sentence,annotation", "annotator_id,task_id,Label":
            self.close(self.result("alpha r.csv", TINY.replace("rater,unit,value", header))["alpha"], TINY_ALPHA)
        numbered = "".join(f"{n or 'id'},{row}\n" for n, row in enumerate(TINY.split()))
        self.close(self.result("alpha r.csv", numbered)["alpha"], TINY_ALPHA)

    def test_other_columns_never_pass_for_raters(self):
        pairs = [(n % 5 + 1, n % 5 + 1 if n % 4 else 3) for n in range(20)]
        for name, cell in {
            "final_label": lambda n, a, b: a,
            "ConsensusVote": lambda n, a, b: b,
            "gleich": lambda n, a, b: 1 + 3 * (a == b),
            "gap": lambda n, a, b: abs(a - b),
            "arm": lambda n, a, b: 1 + n % 2,
        }.items():
            raters = ["rater1", "rater2"] if name == "arm" else ["Ann", "Bo"]
            text = table([["id", *raters, name], *([f"u{n}", *p, cell(n, *p)] for n, p in enumerate(pairs))])
            with self.subTest(name):
                self.close(self.answers("alpha r.csv", text)[0][0]["alpha"], oracles.alpha(pairs))

    def test_other_shapes_never_pass_for_wide(self):
        crowd = [
            (task, (3 * task + n) % 12, 1 + task % 3 if n or task % 4 else 2) for task in range(20) for n in range(3)
        ]
        for text, words in [
            (table([("task", "user", "grade"), *crowd]), "--rater user"),
            ("Reviewer,Alien,Brazil\nAnn,1,2\nBo,1,3\nCy,2,3\n", "raters-in-rows"),
            ("Timestamp,Alien,Brazil,Cube\n9:01,1,2,2\n9:05,1,3,2\n", "raters-in-rows"),
            ("who,Clip 1,Clip 2,Clip 3\nAnn,1,2,2\nBo,1,3,2\n", "raters-in-rows"),
            (",pred_0,pred_1\ntrue_0,40,5\ntrue_1,7,48\n", "--layout table"),
            (",B+,B-\nA+,40,5\nA-,7,48\n", "--layout table"),
            (",B yes,B no\nA yes,40,5\nA no,7,48\n", "--layout table"),
        ]:
            with self.subTest(text):
                self.refuses("alpha r.csv", text, 1, words)

    def test_a_second_header_row_is_never_a_unit(self):
        for header in "Known,Ann,Bo\nSample,Try 1,Try 1", "Study:,Pilot,2024\nessay,A,B":
            with self.subTest(header):
                outcome = self.command("alpha r.csv --json", f"{header}\n1,x,x\n2,y,y\n3,x,x\n4,y,y\n")
                if outcome.status != 1:
                    self.assertEqual(json.loads(outcome.out)["results"][0]["units"], 4)

    def test_the_readings_that_are_offered_work(self):
        self.close(
            self.result("alpha r.csv --layout table", ",pred_0,pred_1\ntrue_0,1,1\ntrue_1,0,2\n")["alpha"], TINY_ALPHA
        )
        form = "Timestamp,Name,a,b,c,d\n9:01,Ann,1,1,2,2\n9:05,Bo,1,2,2,2\n"
        self.close(self.result("alpha r.csv --layout raters-in-rows", form)["alpha"], TINY_ALPHA)

    def test_honest_panels_are_never_refused(self):
        rng = random.Random(8)
        for _ in range(80):
            units = random_units(
                rng, rng.randint(15, 40), rng.randint(2, 5), [1, 2, 3, 4, 5][: rng.randint(2, 5)], 0.05
            )
            pairs = ([unit for unit in zip(a, b) if None not in unit] for a, b in combinations(zip(*units), 2))
            all_agree = min(oracles.cohen(own) or 0 for own in pairs) > 0.3  # or else free names are rightly doubted
            names = ["Ann", "Bo", "Cy", "Di", "Max"] if all_agree else [f"coder {n}" for n in range(1, 6)]
            text = table([["essay", *names[: len(units[0])]], *([f"e{n}", *unit] for n, unit in enumerate(units))])
            self.close(self.result("alpha r.csv", text)["alpha"], oracles.alpha(units))

    def test_an_answer_key_is_a_rater_where_others_are_held_against_it(self):
        self.assertEqual(self.result("kappa r.csv", wide("x,x x,y y,y", ["gold", "model"]))["method"], "cohen")
        text = wide("x,x,x x,y,y y,y,y", ["gold", "A", "B"])
        self.assertEqual(list(self.groups("judge r.csv --judge A,B", text)), ["A", "B"])
        self.assertEqual(list(self.result("gage r.csv --good x")["appraisers"]), ["A", "B"])

    def test_a_row_of_totals_is_asked_about_wherever_it_stands(self):
        header, *rows = wide("1,1 1,2 2,2 2,2").splitlines()
        for place in 0, 2, 4:
            text = "\n".join([header, *rows[:place], "Total,6,7", *rows[place:]])
            self.refuses("alpha r.csv", text, 1, f"line {place + 2}")
            self.close(self.answers("alpha r.csv")[0][0]["alpha"], TINY_ALPHA)

    def test_flags_that_name_the_columns_let_a_unit_be_named_total(self):
        self.close(
            self.result("alpha r.csv --unit unit --value value", TINY.replace("u4", "Total"))["alpha"], TINY_ALPHA
        )

    def test_ordinary_wide_files_are_not_refused(self):
        for units in (
            "1,1,1 0,0,0 1,0,1 0,0,0 0,1,0",
            "1,1,1 2,2,2 3,3,3 4,4,4 5,5,5",
            "a,a a,b a,b a,b",
            "y,y,y " * 20 + "n,n,y n,n,y y,n,n",
            "1,1 2,2 0,0 1,1 1,1 0,0 5,5 3,4",
        ):
            expected = oracles.alpha([word.split(",") for word in units.split()])
            self.close(self.result("alpha r.csv", wide(units))["alpha"], expected)

    def test_a_member_of_a_series_is_never_a_row_number(self):
        for units in [[1, 11], [2, 12], [3, 13]], [[n, n + n % 2, n + 2] for n in range(1, 21)]:
            text = table(sheet(["unit", "rater1", "rater2", "rater3"][: len(units[0]) + 1], units))
            with self.subTest(text):
                self.close(
                    self.result("alpha r.csv --metric interval", text)["alpha"], oracles.alpha(units, "interval")
                )

    def test_ids_that_look_like_something_else(self):
        for text in (
            "word,A,B\ncat,n,n\nrun,v,n\nmean,v,v\n",
            "word,A,B\ncase,1.5,1.6\ndog,3.1,3.2\ncat,2.1,2.2\n",
            ",Ratings\nAnn,Bo\nx,x\ny,y\nx,y\n",
            ",coder 1,coder 2\nessay 1,4,4\nessay 2,2,3\nessay 3,2,2\n",
        ):
            self.assertEqual(self.result("alpha r.csv", text)["units"], 3)

    def test_labels_that_are_header_words(self):
        text = "A,B,C\nquestion,answer,code\nquestion,question,question\nanswer,answer,answer\ncode,code,code\n"
        self.assertEqual(self.result("alpha r.csv", text)["units"], 4)


class Forms(Case):
    def test_files_as_people_save_them(self):
        expected = self.result("alpha r.csv", TINY)
        for name, text in {
            "byte order mark and CRLF": "\ufeff" + TINY.replace("\n", "\r\n"),
            "CR": TINY.replace("\n", "\r"),
            "no last line end": TINY.strip(),
            "tabs": TINY.replace(",", "\t"),
            "sep line": "sep=|\n" + TINY.replace(",", "|"),
            "spaces": TINY.replace(",", " , "),
            "quotes after spaces": "".join('"' + row.replace(",", '", "') + '"\n' for row in TINY.split()),
            "title": "Study, round 2\n\n" + TINY.replace(",", ";"),
            "a title as wide as the header": "Study:,Pilot,2024\n" + TINY,
            "export details": "Operator:,QA,\nExported,2026,\n,,\n" + TINY,
            "two header rows": "Who,,What\n" + TINY,
            "empty rows": TINY.replace("A,u3", ",,\n  \n\nA,u3") + ",,\n",
            "empty columns": "".join(f",{row},,\n" for row in TINY.split()),
            "trailing separators below the header": TINY.replace("1\n", "1,\n"),
            "a spare column": TINY.replace("\n", ',"a, ""b""\nc"\n'),
            "cells that end in a semicolon": TINY.replace("\n", ',"a, b;"\n'),
            "header spellings": TINY.replace("rater,unit,value", "Annotator ID,ITEMS,Rating "),
            "decimal commas": TINY.replace(",", ";").replace("B;u1;1", "B;u1;1,0"),
            "exponents": TINY.replace("B,u1,1", "B,u1,1.00E+00"),
            "look-alike spaces and digits": TINY.replace("B,u1,1", "b,u1\u00a0,\uff11"),
        }.items():
            with self.subTest(name):
                self.assertEqual(self.result("alpha r.csv", text), expected)
        self.assertEqual(self.result("alpha r.csv.gz", gzip.compress(TINY.encode())), expected)
        self.assertEqual(self.result("alpha r.csv --encoding utf-16", TINY.encode("utf-16")), expected)

    def test_a_cell_of_several_megabytes(self):
        text = (
            TINY.replace("\n", ",\n").replace("value,", "value,note").replace("1,\n", '1,"' + "x,\n" * 10**6 + '"\n', 1)
        )
        self.close(self.result("alpha r.csv", text)["alpha"], TINY_ALPHA)
        self.refuses("alpha r.csv", text + "A,u1,2,\n", 1, "line 1000010")

    def test_numbers(self):
        expected = oracles.alpha([[1234.5, 1200], [0.25, -3], [900, 800.5]], "interval")
        for separator, rows in [
            (";", [["1.234,5", "1.200"], ["0,25", "\u22123"], ["900", "800,5"]]),
            (",", [["1,234.5", "1,200"], [".25", "-3"], ["9e2", "800.5"]]),
            ("\t", [["1 234,5", "1200"], ["0,25", "-3,0"], ["+900", "800,50"]]),
            (",", [["1234\uff0e5", "\uff11200"], ["\u200e0.25", "\uff0d3"], ["900", "800.5"]]),
        ]:
            text = table([["id", "A", "B"], *([n, *row] for n, row in enumerate(rows))], separator)
            self.close(self.result("alpha r.csv --metric interval --missing NA", text)["alpha"], expected)

    def test_raters_whose_every_number_has_a_thousands_mark(self):
        units = [[1000.5 + 97 * unit + 7 * rater for rater in range(3)] for unit in range(12)]
        rows = [["id", *"ABC"], *([n, *(f"{x:,}" for x in unit)] for n, unit in enumerate(units))]
        for text in table(rows, "\t"), table(rows, ";").translate(str.maketrans(",.", ".,")):
            self.close(self.result("alpha r.csv --metric interval", text)["alpha"], oracles.alpha(units, "interval"))

    def test_a_json_label_may_hold_a_line_break(self):
        units = [["a\nb", "a\nb"], ["a\nb", "c"], ["c", "c"], ["c", "c"]]
        self.close(self.result("alpha r.jsonl", jsonl(dict(zip("AB", unit)) for unit in units))["alpha"], TINY_ALPHA)

    def test_a_mark_that_could_be_for_thousands(self):
        for text, flag in ('id,A,B\n1,"1,200",900\n2,5,7\n', "point"), ("id;A;B\n1;1.200;900\n2;5;7\n", "comma"):
            self.refuses("alpha r.csv --metric interval", text, 1, "line 2", "--decimal")
            found = self.result(f"alpha r.csv --metric interval --decimal {flag}")["alpha"]
            self.close(found, oracles.alpha([[1200, 900], [5, 7]], "interval"))

    def test_rare_quoted_cells_in_a_long_file(self):
        rng = random.Random(2)
        units = random_units(rng, 6000, 4)
        rows = [(*row, 'say "a",\nthen b' if rng.random() < 0.0005 else "") for row in long_rows(units)]
        text = table([("rater", "unit", "value", "note"), *rng.sample(rows, len(rows))])
        self.close(self.result("alpha r.csv", text)["alpha"], oracles.alpha(units))
        self.refuses("alpha r.csv", text + "r0,u1\n", 1, f"line {text.count(chr(10)) + 1}:")

    def test_a_row_may_lack_cells_that_are_not_used(self):
        self.close(
            self.result("alpha r.csv", TINY.replace("value", "value,note").replace("1\n", "1,ok\n", 1))["alpha"],
            TINY_ALPHA,
        )

    def test_percentile_takes_the_units_as_first_seen(self):
        units = random_units(random.Random(4), 15, 2, missing=0.3)
        rows = sorted(long_rows(units))
        seen = [units[int(unit[1:])] for unit in dict.fromkeys(unit for _, unit, _ in rows)]
        found = self.result("alpha r.csv --percentile --seed 3", table([("rater", "unit", "value"), *rows]))
        self.close(found["percentile_interval"], oracles.percentile(seen, oracles.alpha, 3))

    def test_a_large_crowd_matches_the_formula(self):
        rng = random.Random(3)
        units = [
            {f"r{r}": u % 20 if rng.random() < 0.8 else rng.randrange(20) for r in rng.sample(range(300), 4)}
            for u in range(3000)
        ]
        rows = [(rater, n, value) for n, unit in enumerate(units) for rater, value in unit.items()]
        expected = oracles.alpha([list(unit.values()) for unit in units])
        for text in table([("rater", "unit", "value"), *rows]), jsonl(units):
            self.close(self.result("alpha r.csv", text)["alpha"], expected)


class Labels(Case):
    def test_missing_values(self):
        text = wide("a,a,NA b,n/a,b NULL,a,a b,b,nan #N/A,b,b none,none,none a,<NA>,a")
        self.assertEqual(self.result("alpha r.csv", text)["pairable_values"], 15)
        self.assertIn("6 ratings missing", self.command("alpha r.csv").out)
        self.assertEqual(self.result("alpha r.csv --missing none")["pairable_values"], 18)
        self.assertEqual(self.result("alpha r.csv --missing -99,NA", wide("1,1,-99.0 2,2,-99"))["alpha"], 1)
        self.assertEqual(self.result("alpha r.csv", wide("a,a b,b") + 'u9,a,"\n"\n')["alpha"], 1)

    def test_placeholders_are_asked_about_and_offers_keep_the_usual_words(self):
        for mark in "?", ".", "\\N", "n.a.", "-":
            with self.subTest(mark):
                self.refuses("alpha r.csv", wide(f"a,a b,b a,{mark} NA,b a,a b,b"), 1, "line 4")
                self.assertEqual([own["pairable_values"] for (own,) in self.answers("alpha r.csv")], [8, 10])
        self.assertEqual(self.result("alpha r.csv", wide("+,+ -,- +,- -,-"))["pairable_values"], 8)

    def test_a_number_apart_from_the_scale_is_asked_about(self):
        scale = "1,1 2,2 3,4 5,5 4,4 "
        for line in "alpha r.csv --metric interval", "kappa r.csv --weights quadratic":
            for code in "99", "-1", "999":
                with self.subTest(line=line, code=code):
                    self.refuses(line, wide(f"{scale}{code},{code}"), 1, "line 7", "--missing")
                    self.assertEqual([own["pairable_units"] for (own,) in self.answers(line)], [5, 6])
            for rest in "21,21", "0,-1", "-1,-2":
                self.assertEqual(self.result(line, wide(scale + rest))["pairable_units"], 6)

    def test_the_lead_gives_both_figures_when_not_applicable_could_be_a_code(self):
        units = "a,a,a b,b,b a,N/A,a N/A,b,b " * 25
        as_code = oracles.alpha([word.split(",") for word in units.split()])
        lead = self.command("alpha r.csv", wide(units)).out.split("\n\n")[0]
        for words in "1.000", f"{as_code:.3f}", "--missing":
            self.assertIn(words, lead)

    def test_stops_and_hyphens_make_no_difference(self):
        text = wide("good,Good. off-topic,off_topic good,good off-topic,off-topic").replace("off_topic", "Off topic")
        self.assertEqual(self.result("alpha r.csv", text)["alpha"], 1)
        self.assertIn("'Good.'", self.notes("alpha r.csv")["merged"])

    def test_a_rater_who_shares_no_label_is_asked_about(self):
        self.refuses(
            "alpha r.csv",
            table([("rater", "unit", "value"), *long_rows([[1, 1, "TRUE"], [0, 0, "FALSE"]] * 5)]),
            1,
            "r2",
        )

    def test_merges_are_reported_and_can_be_turned_off(self):
        text = wide("Caf\u00e9,cafe\u0301 Caf\u00e9,CAF\u00c9 1,1.0 1,+1")
        self.assertEqual([c["label"] for c in self.result("alpha r.csv", text)["categories"]], ["1", "Caf\u00e9"])
        self.assertIn("'1.0' as '1'", self.notes("alpha r.csv")["merged"])
        self.assertEqual(self.result("alpha r.csv --exact --raters A,B")["observed_agreement"], 0)

    def test_codes_stay_apart_but_numbers_do_not(self):
        self.assertEqual(self.result("alpha r.csv", wide("1.1,1.10 2,2"))["observed_agreement"], 0.5)
        self.assertEqual(self.result("alpha r.csv --metric interval")["alpha"], 1)

    def test_the_counts_are_those_a_paper_would_state(self):
        result = self.result("alpha r.csv", TINY + "C,v1,1\nC,v2,1\nC,u3,2\n")
        self.assertEqual([result[key] for key in ("units", "pairable_units", "raters")], [6, 4, 3])

    def test_duplicates(self):
        text = TINY + "b,u2,1\nA,u1,\n"
        self.refuses("alpha r.csv", text, 1, "line 10", "line 5", "--duplicates")
        self.close(
            [self.result(f"alpha r.csv --duplicates {keep}")["alpha"] for keep in ("first", "last")], [TINY_ALPHA, 1]
        )


class Faults(Case):
    def test_each_names_its_line_and_cause(self):
        for flags, text, *words in [
            ("", TINY + "A,u5\n", "line 10", "ends before"),
            ("", TINY + "A,u5,1,2\n", "line 10", "4 cells"),
            ("", TINY + "A,u5\nB,u5,1,2\n", "line 11", "4 cells"),
            ("--layout wide", "r,u1,u2,u3\nA,;,2\n", "line 2", "2 cells"),
            ("", TINY + ",u5,1\n", "line 10", "rater is empty"),
            ("", TINY + "A, ,1\n", "line 10", "unit is empty"),
            ("", TINY + "Total,u4,13\n", "line 10", "summary"),
            ("", TINY + "A,Total,6\nB,Total,7\n", "line 10", "totals"),
            ("--by g", "g,unit,rater,value\nx,1,A,no\nx,1,B,no\nx,Sum,A,1\n", "line 4", "totals"),
            ("--order 1,2", TINY + "A,u5,z\n" + "".join(f"A,v{n},b\n" for n in range(200)), "line 10", "'z'"),
            ("--no-rater", TINY + ",TOTAL,13\n", "line 10", "totals"),
            ("", TINY + "A,NA,1\n", "line 10", "missing"),
            ("", TINY + "\ufeffRater,Unit,Value\n", "line 10", "header"),
            ("", TINY + 'A,u5,"1\nB,u5,1\n', "line 10", "quote"),
            ("", TINY + 'A,u5,"1\nB,u5,1"\n', "line 10", "quote"),
            ("", 'id,coder,label,c\n1,A,x,\n1,B,x,"\n2,A,x,\n2,B,y,"\n3,A,y,\n3,B,y,\n', "line 3", "line 5", "quotes"),
            ("--raters A,B", 'text\tA\tB\n"Oh\t1\t2\n15"\t1\t1\nc\t2\t2\n', "line 2", "quotes"),
            ("", TINY + "A,u5,inf\n", "line 10", "infinite"),
            ("", TINY + "A,u5,#REF!\n", "line 10", "spreadsheet error"),
            ("", (TINY + "A,u5,\xe9\n").encode("latin-1"), "line 10", "--encoding"),
            ("", TINY.encode("utf-16"), "--encoding"),
            ("", TINY.encode("utf-16-le"), "--encoding"),
            ("", b"PK\x03\x04rest", "workbook"),
            ("", wide("1,1 2,2 1,2") + "unit,A,B\n", "line 5", "header"),
            ("--raters A,B", "A,B\nx,x\ny,y\nA,B\ny,x\n", "line 4", "header"),
            ("", wide("1,1 2,2 1,2") + "Total,4,5\n", "line 5", "summary"),
            ("--metric interval", TINY + "A,u5,1e999\n", "line 10", "infinite"),
            ("--metric interval", TINY + "A,u5,1_0\n", "line 10", "not a number"),
            ("--metric ordinal", TINY + "A,u5,high\n", "line 10", "--order"),
            ("--metric ratio --missing NA", TINY + "A,u5,-1\n", "line 10", "negative"),
            ("--order 1,2", TINY + "A,u5,3\n", "line 10", "--order"),
        ]:
            with self.subTest(text=text, flags=flags):
                self.refuses(f"alpha r.csv {flags}", text, 1, "r.csv", *words)
        self.refuses("alpha r.csv.gz", gzip.compress(TINY.encode())[:-9], 1, "gzip")

    def test_too_little_data_and_bad_flags(self):
        for text in ("", "rater,unit,value\n", wide("1 2"), wide("1,1"), wide("1, ,2 1,")):
            self.refuses("alpha r.csv", text, 2, "r.csv")
        self.refuses("alpha r.csv --rater coder", TINY, 2, "coder", "rater, unit, value")
        self.refuses("alpha r.csv --rater unit --unit unit", None, 2, "two roles")
        self.refuses("alpha r.csv --order 1,2,1.0", None, 2, "--order")
        self.refuses("alpha absent.csv", None, 2, "absent.csv")
        self.refuses("alpha .", None, 2, "folder")


class OddRowAmongRaters(Case):
    def test_it_asks_where_the_headers_name_the_units(self):
        line = "alpha r.csv --layout raters-in-rows"
        rows = "rater,u1,u2,u3,u4\nAnn,1,2,3,4\nBo,1,2,3,3\nCy,1,2,4,4\n"
        expected = self.result(line, rows)["alpha"]
        self.close(self.answers(line, rows.replace("Ann", "item,a,b,c,d\nAnn"))[0][0]["alpha"], expected)
