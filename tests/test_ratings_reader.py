import gzip
import json
import random
from unittest import mock

import agreement

from . import oracles
from .support import TINY, TINY_ALPHA, Case, jsonl, long, long_rows, random_units, table, wide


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
        self.assertIn("totals-dropped", self.notes("alpha t.csv"))
        self.assertEqual(self.result("kappa t.csv", ',a,b\na,"1,200",1\nb,0,2 400\n')["units"], 3601)

    def test_impossible_tables(self):
        self.refuses("kappa t.csv", ",a,b\na,5,-1\nb,0,2\n", 1, "line 2", "not a count")
        self.refuses("kappa t.csv", ",a,b\na,5,1\nb,n/a,2\n", 1, "line 3", "not a count")
        self.refuses("kappa t.csv", ",a,b\na,5,1.5\nb,0,2\n", 1, "not a count")
        self.refuses("kappa t.csv", ",a,b,c\na,5,1,0\nb,0,2,1\n", 1, "square")
        self.refuses("kappa t.csv", ",pass,fail\npas,5,1\nfail,0,2\n", 1, "square")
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
    def test_never_guesses(self):
        five = ["1,2", "2,2", "3,4", "4,4", "1,1", "5,3"]
        totals = "".join(f"u{n},{row},{sum(map(int, row.split(',')))}\n" for n, row in enumerate(five))
        for text, flag in [
            ("unit,rater,answer,score\n1,A,x,1\n", "--value answer"),
            ("id,item,rater,label\n1,1,A,x\n", "--unit id,item"),
            ("unit,who,value\n1,A,x\n", "--rater who"),
            ("rater,item,sentiment\nA,1,x\nB,1,x\n", "--value"),
            ("rater,text,mood\nA,s1,x\nA,s2,y\nB,s1,x\nB,s2,y\n", "--unit"),
            (wide("3,0 2,1 0,3 1,2"), "--layout counts"),
            (wide("3,0,0 2,1,0 0,3,0 1,0,2 1,1,2"), "--layout counts"),
            ("a,b,c,d\n1,2,1,2\n1,2,2,2\n", "--layout raters-in-rows"),
            ("yes,no\nyes,yes\nno,no\nno,yes\n", "--no-header"),
            ("1.5,1.7\n2.5,2.1\n2.5,3.0\n", "--no-header"),
            ("clip,A,B\n17,1,1\n52,1,2\n31,2,2\n", "--unit clip"),
            ("A,B,C\n1,1,2\n2,3,1\n3,2,3\n", "--raters A,B,C"),
            ("unit,A,B,note\n1,x,x,fine\n2,x,y,hard\n3,y,y,\n", "--raters A,B"),
            ("unit,A,B,sure A,sure B\n1,x,x,hi,hi\n2,x,y,lo,hi\n3,x,x,lo,lo\n", "--raters"),
            ("unit,A,B,Gold\n1,x,x,x\n2,x,y,y\n3,y,y,y\n", "--raters A,B\n"),
            ("name,Q1,Q2,Q3\nAnn,1,2,2\nBo,1,2,3\n", "--layout raters-in-rows"),
            ("unit,A,B,Mean\n1,1,1,1\n2,1,2,1.5\n", "--raters A,B"),
            ("essay,judge,grade\n1,1,3\n1,2,3\n2,1,4\n2,2,4\n3,1,1\n3,2,1\n", "--unit COLUMN --rater COLUMN"),
            ("item,reviewer,grade\n1,1,3\n1,2,3\n2,1,4\n2,2,4\n3,1,1\n3,2,1\n", "--rater COLUMN --value COLUMN"),
            (",essay,A,B\n0,101,1,1\n1,102,2,2\n2,103,3,3\n", "--raters A,B"),
            ("id,Text,A,B,Notes\n1,s,a,a,b\n2,t,b,b,\n", "--raters A,B\n"),
            ("Ann,Bo,Cy\n1,2,2\n3,3,3\n2,2,2\n", "--raters Ann,Bo,Cy"),
            ("d1,cat,dog\nd2,dog,dog\nd3,fish,fish\n", "--no-header"),
            ("item,1,2\n1,4,4\n2,2,3\n", "--layout table"),
            ("unit,A,B,both\n" + totals, "--raters A,B"),
            ("unit,A,B,ms\n" + "".join(f"{n},{n % 2},{n % 3 % 2},{900 + n}\n" for n in range(9)), "--raters A,B"),
        ]:
            with self.subTest(text):
                self.refuses("alpha r.csv", text, 1, flag, "The columns are")

    def test_other_columns_never_pass_for_raters(self):
        pairs = [(n % 5 + 1, n % 5 + 1 if n % 4 else 3) for n in range(20)]
        for name, cell in {
            "final_label": lambda n, a, b: a,
            "ConsensusVote": lambda n, a, b: b,
            "gleich": lambda n, a, b: 1 + 3 * (a == b),
            "gap": lambda n, a, b: abs(a - b),
            "arm": lambda n, a, b: 1 + n % 2,
            "essay": lambda n, a, b: n + 1,
        }.items():
            raters = ["rater1", "rater2"] if name == "arm" else ["Ann", "Bo"]
            text = table([["id", *raters, name], *([f"u{n}", *p, cell(n, *p)] for n, p in enumerate(pairs))])
            with self.subTest(name):
                self.refuses("alpha r.csv", text, 1, f"see {name}.", f"--raters {','.join(raters)}\n")

    def test_other_shapes_never_pass_for_wide(self):
        crowd = [(task, (3 * task + n) % 12, 1 + task % 3) for task in range(20) for n in range(3)]
        units = "1,2 2,2 3,4 4,4 1,1 5,3 2,3 "
        for text, words in [
            (table([("task", "user", "grade"), *crowd]), "--unit COLUMN"),
            ("Reviewer,Alien,Brazil\nAnn,1,2\nBo,1,3\nCy,2,3\n", "raters-in-rows"),
            ("Timestamp,Alien,Brazil,Cube\n9:01,1,2,2\n9:05,1,3,2\n", "raters-in-rows"),
            ("who,Clip 1,Clip 2,Clip 3\nAnn,1,2,2\nBo,1,3,2\n", "raters-in-rows"),
            (",pred_0,pred_1\ntrue_0,1,1\ntrue_1,0,2\n", "--layout table"),
            (",B+,B-\nA+,40,5\nA-,7,48\n", "--layout table"),
            ("file,Coder 1,Coder 2\n1,1,3\n2,2,1\n", "--layout wide"),
            (",B yes,B no\nA yes,1,1\nA no,0,2\n", "--layout table"),
            (wide("1,1,1 2,2,1", ["gold", "A_final", "B_final"]), "see gold"),
            ("A,B,n\n1,1,2\n1,2,1\n2,2,2\n", "count"),
            (wide("1,1,2,2 2,2,1,2 " * 9, ["tone_A", "tone_B", "style_A", "style_B"]), "--raters style_A,style_B\n"),
            (wide(units) + "Yhteensa,18,19\nN,7,7\n", "line 9"),
            ("Known,Ann,Bo\nSample,Try 1,Try 1\n1,x,x\n2,y,y\n", "second header"),
        ]:
            with self.subTest(text):
                self.refuses("alpha r.csv", text, 1, words)

    def test_the_readings_that_are_offered_work(self):
        self.close(
            self.result("alpha r.csv --layout table", ",pred_0,pred_1\ntrue_0,1,1\ntrue_1,0,2\n")["alpha"], TINY_ALPHA
        )
        form = "Timestamp,Name,a,b,c,d\n9:01,Ann,1,1,2,2\n9:05,Bo,1,2,2,2\n"
        self.close(self.result("alpha r.csv --layout raters-in-rows", form)["alpha"], TINY_ALPHA)

    def test_honest_panels_are_never_refused(self):
        rng, grades = random.Random(8), ["senior_1", "senior_2", "junior_1", "junior_2", "guest"]
        for _ in range(150):
            units = random_units(
                rng, rng.randint(15, 40), rng.randint(2, 5), [1, 2, 3, 4, 5][: rng.randint(2, 5)], 0.05
            )
            names = rng.choice([["Ann", "Bo", "Cy", "Di", "Max"], [f"coder {n}" for n in range(1, 6)], grades])
            text = table([["essay", *names[: len(units[0])]], *([f"e{n}", *unit] for n, unit in enumerate(units))])
            self.close(self.result("alpha r.csv", text)["alpha"], oracles.alpha(units))

    def test_an_answer_key_is_a_rater_where_others_are_held_against_it(self):
        self.assertEqual(self.result("kappa r.csv", wide("x,x x,y y,y", ["gold", "model"]))["method"], "cohen")
        text = wide("x,x,x x,y,y y,y,y", ["gold", "A", "B"])
        self.assertEqual(list(self.groups("judge r.csv --judge A,B", text)), ["A", "B"])
        self.refuses("gage r.csv", None, 1, "--standard gold")

    def test_a_unit_may_be_named_total(self):
        self.close(self.result("alpha r.csv", TINY.replace("u4", "Total"))["alpha"], TINY_ALPHA)
        self.assertEqual(self.result("alpha r.csv --layout long", TINY + "A,sum,3\nB,sum,3\n")["units"], 5)

    def test_ordinary_wide_files_are_not_refused(self):
        for units in (
            "1,1,1 0,0,0 1,0,1 0,0,0 0,1,0",
            "1,1,1 2,2,2 3,3,3 4,4,4 5,5,5",
            "a,a a,b a,b a,b",
            "1,11 2,12 3,13",
            "y,y,y " * 20 + "n,n,y n,n,y y,n,n",
            "1,1 2,2 0,0 1,1 1,1 0,0 5,5 3,4",
        ):
            expected = oracles.alpha([word.split(",") for word in units.split()])
            self.close(self.result("alpha r.csv", wide(units))["alpha"], expected)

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
            TINY.replace("\n", ",\n").replace("value,", "value,text").replace("1,\n", '1,"' + "x,\n" * 10**6 + '"\n', 1)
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
            self.close(self.result("alpha r.csv --metric interval", text)["alpha"], expected)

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

    def test_chunks_and_a_second_process_change_nothing(self):
        rng = random.Random(2)
        units = random_units(rng, 6000, 4)
        rows = [(*row, 'say "a",\nthen b' if rng.random() < 0.0005 else "") for row in long_rows(units)]
        header = ("rater", "unit", "value", "note")
        shuffled = table([header, *rng.sample(rows, len(rows))])
        expected = self.result("alpha r.csv", shuffled)
        self.close(expected["alpha"], oracles.alpha(units))
        text = table([header, *rows[1:], rows[0]])
        with mock.patch.object(agreement, "_PARALLEL_BYTES", 0):
            self.assertEqual(self.result("alpha r.csv", text), expected)
            self.assertEqual(self.result("alpha r.csv", shuffled), expected)
            self.refuses("alpha r.csv", text + "r0,u1\n", 1, f"line {text.count(chr(10)) + 1}:")
            with mock.patch("os.fork", side_effect=OSError, create=True):
                self.assertEqual(self.result("alpha r.csv", text), expected)

    def test_a_second_process_keeps_the_order_that_percentile_needs(self):
        rows = sorted(long_rows(random_units(random.Random(4), 40, 2, missing=0.45)))
        expected = self.result("alpha r.csv --percentile", table([("rater", "unit", "value"), *rows]))
        with mock.patch.multiple(agreement, _PARALLEL_BYTES=0, _GROUPED=0):
            self.assertEqual(self.result("alpha r.csv --percentile"), expected)

    def test_a_large_crowd_matches_the_library(self):
        rng = random.Random(3)
        units = [
            {f"r{r}": u % 20 if rng.random() < 0.8 else rng.randrange(20) for r in rng.sample(range(300), 4)}
            for u in range(13_000)
        ]
        rows = [(rater, n, value) for n, unit in enumerate(units) for rater, value in unit.items()]
        worst = self.result("alpha r.csv", table([("rater", "unit", "value"), *rows]))["without_rater"][0]
        self.close(
            worst["alpha_without"], oracles.alpha([[v for r, v in u.items() if r != worst["rater"]] for u in units])
        )


class Labels(Case):
    def test_missing_values(self):
        text = wide("a,a,NA b,n/a,b NULL,a,a b,b,nan #N/A,b,b none,none,none -,-,")
        self.assertEqual(self.result("alpha r.csv", text)["pairable_values"], 15)
        self.assertIn("(6 missing)", self.command("alpha r.csv").out)
        self.assertEqual(self.result("alpha r.csv --missing=-,none")["pairable_values"], 15)
        self.assertEqual(self.result("alpha r.csv --missing -99,NA", wide("1,1,-99.0 2,2,-99"))["alpha"], 1)

    def test_codes_for_no_answer(self):
        self.assertIn("'.', '99'", self.notes("alpha r.csv", wide("1,1 2,99 .,3 3,2"))["missing-codes"])
        self.assertNotIn("missing-codes", self.notes("alpha r.csv --metric interval", wide("70,75 90,99 9,3")))
        for nothing in "<NA>", '"\n"':
            self.assertEqual(self.result("alpha r.csv", f"{wide('a,a b,b')}u9,a,{nothing}\n")["alpha"], 1)

    def test_merges_are_reported_and_can_be_turned_off(self):
        text = wide("Caf\u00e9,cafe\u0301 Caf\u00e9,CAF\u00c9 1,1.0 1,+1")
        self.assertEqual([c["label"] for c in self.result("alpha r.csv", text)["categories"]], ["1", "Caf\u00e9"])
        self.assertIn("'1.0' as '1'", self.notes("alpha r.csv")["merged"])
        self.assertEqual(self.result("alpha r.csv --exact --raters A,B")["observed_agreement"], 0)

    def test_codes_stay_apart_but_numbers_do_not(self):
        self.assertEqual(self.result("alpha r.csv", wide("1.1,1.10 2,2"))["observed_agreement"], 0.5)
        self.assertIn("similar-names", self.notes("alpha r.csv"))
        self.assertEqual(self.result("alpha r.csv --metric interval")["alpha"], 1)

    def test_a_rater_who_pairs_with_nobody(self):
        self.assertIn("C", self.notes("alpha r.csv", TINY + "C,U1,1\nC,U2,1\nC,u3,2\n")["unpaired-rater"])

    def test_duplicates(self):
        text = TINY + "b,u2,1\nA,u1,\n"
        self.refuses("alpha r.csv", text, 1, "line 10", "line 5", "--duplicates")
        self.close(
            [self.result(f"alpha r.csv --duplicates {keep}")["alpha"] for keep in ("first", "last")], [TINY_ALPHA, 1]
        )


class Faults(Case):
    def test_each_names_its_line_and_cause(self):
        for flags, text, *words in [
            ("", TINY + "A,u5\n", "line 10", "2 cells"),
            ("", TINY + "A,u5,1,2\n", "line 10", "4 cells"),
            ("", TINY + "A,u5\nB,u5,1,2\n", "line 10"),
            ("--layout wide", "r,u1,u2,u3\nA,;,2\n", "line 2", "2 cells"),
            ("", TINY + ",u5,1\n", "line 10", "rater is empty"),
            ("", TINY + "A, ,1\n", "line 10", "unit is empty"),
            ("", TINY + "Total,u4,13\n", "line 10", "totals"),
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
            ("", b"PK\x03\x04rest", "CSV"),
            ("", wide("1,1 2,2 1,2") + "unit,A,B\n", "line 5", "header"),
            ("--raters A,B", "A,B\nx,x\ny,y\nA,B\ny,x\n", "line 4", "header"),
            ("", "Study:,Pilot,2024\nessay,A,B\n1,x,x\n2,y,y\n3,x,x\n4,y,y\n", "line 2", "header"),
            ("", ",B yes,B no\nA yes,22,5\nA no,10,15\n", "same labels"),
            ("", "A,B,Freq\n1,1,20\n1,2,5\n2,1,10\n2,2,15\n", "Freq", "table"),
            ("", wide("1,1 2,2 1,2") + "Total,4,5\n", "line 5", "summary"),
            ("", wide("mm,mm 1,1 2,2 1,2 3,3"), "line 2", "words"),
            ("", '{"unit": 1, "rater": "A", "value": [1, 2]}\n', "line 1", "list"),
            ("--metric interval", TINY + "A,u5,1e999\n", "line 10", "infinite"),
            ("--metric interval", TINY + "A,u5,1_0\n", "line 10", "not a number"),
            ("--metric ordinal", TINY + "A,u5,high\n", "line 10", "--order"),
            ("--metric ratio", TINY + "A,u5,-1\n", "line 10", "negative"),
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
