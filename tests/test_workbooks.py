"""A workbook gives what its CSV gives, and a bad one gets a clear error."""

import random
import subprocess
import sys
import unittest
from itertools import chain, repeat

from . import oracles
from .support import TINY_ALPHA, Case, needs, random_units, sheet, table
from .workbooks import FIRST_SHEET, Raw, packed, parts, workbook

TINY = sheet(["id", "coder1", "coder2"], [[1, 1], [1, 2], [2, 2], [2, 2]])


def studies():
    rng = random.Random(1)
    for values in ["a & b", "<c>", "très bien", 'say "x"'], [1, 2, 30], [0.1, 2.5, 1 / 8, 3.25]:
        yield sheet(["id", "coder1", "coder2", "coder3"], random_units(rng, 30, 3, values))


class LikeCsv(Case):
    def assert_like_csv(self, name, rows):
        self.assertEqual(self.result(f"alpha {name}"), self.result("alpha same.csv", table(rows)))

    def test_shared_and_inline_strings(self):
        for rows in studies():
            for inline in False, True:
                self.write("b.xlsx", workbook({"Data": rows}, inline=inline))
                self.assert_like_csv("b.xlsx", rows)

    def test_titles_and_empty_rows_and_columns(self):
        rows = [["Pilot study"], [], *([None, *row[:2], None, *row[2:]] for row in TINY)]
        self.write("b.xlsx", workbook({"Data": [*rows[:4], [], *rows[4:]], "Empty": []}))
        self.assert_like_csv("b.xlsx", TINY)

    def test_each_form_of_a_cell(self):
        for cell, text in [
            (Raw("><f>1+1</f><v>2</v>"), 2),
            (Raw(' t="str"><f>LOWER("X")</f><v>x</v>'), "x"),
            (Raw(' t="inlineStr"><is><r><t>o</t></r><r><rPr><b/></rPr><t>k</t></r></is>'), "ok"),
            (Raw(' t="inlineStr"><is><t>良</t><rPh sb="0" eb="1"><t>リョウ</t></rPh></is>'), "良"),
            (Raw(' t="e"><v>#N/A</v>'), None),
            (Raw(' s="3">'), None),
            (Raw(' t="str"><f>""</f><v></v>'), None),
            (Raw("><v>0.30000000000000004</v>"), 0.3),
            (Raw("><v>7.0000000000000007E-2</v>"), 0.07),
            (True, "TRUE"),
        ]:
            with self.subTest(cell):
                self.write("b.xlsx", workbook({"Data": [*TINY, ["u9", cell, text]]}))
                self.assert_like_csv("b.xlsx", [*TINY, ["u9", text, text]])

    def test_merged_cells_in_the_header_and_the_unit(self):
        header = [["id", "tone", None, "style", None], [None, "coder1", "coder2", "coder1", "coder2"]]
        book = workbook({"Data": header + [row + row[1:2] * 2 for row in TINY[1:]]}, merges=["A1:A2", "B1:C1", "D1:E1"])
        self.close(self.alphas("alpha b.xlsx", book), {"tone": TINY_ALPHA, "style": 1})
        rows = [
            [key if rater == 1 else None, f"r{rater}", row[rater - 1]] for key, *row in TINY[1:] for rater in (1, 2)
        ]
        book = workbook({"Data": [["unit", "rater", "value"], *rows]}, merges=[f"A{n}:A{n + 1}" for n in (2, 4, 6, 8)])
        self.close(self.result("alpha b.xlsx", book)["alpha"], TINY_ALPHA)

    def test_from_standard_input(self):
        self.assertIn(b"0.533", self.process("alpha -", input=workbook({"Data": TINY})).stdout)

    @needs("openpyxl")
    def test_saved_by_openpyxl(self):
        import openpyxl

        for rows in studies():
            book = openpyxl.Workbook()
            for row in rows:
                book.active.append(row)
            book.save("b.xlsx")
            self.assert_like_csv("b.xlsx", rows)

    @needs("localc")
    def test_saved_by_libreoffice(self):
        sheets = {f"s{number}": rows for number, rows in enumerate(studies())}
        for name, rows in sheets.items():
            self.write(f"{name}.csv", table(rows))
        profile = f"-env:UserInstallation={(self.folder / 'profile').as_uri()}"
        convert = ["localc", profile, "--headless", "--infilter=CSV:44,34,76", "--convert-to", "xlsx"]
        subprocess.run([*convert, *(f"{name}.csv" for name in sheets)], check=True, capture_output=True, timeout=120)
        for name, rows in sheets.items():
            self.assert_like_csv(f"{name}.xlsx", rows)


class Sheets(Case):
    def test_sheets_with_one_header_are_raters(self):
        units = random_units(random.Random(2), 30, 3, ["x", "y", "z"])
        names = ["Ann", "Bo", "Cy"]
        sheets = {name: sheet(["id", "label"], ([unit[r]] for unit in units)) for r, name in enumerate(names)}
        result = self.result("alpha b.xlsx", workbook(sheets))
        self.assertEqual(result, self.result("alpha r.csv", table(sheet(["id", *names], units))))
        self.close(self.result("alpha b.xlsx --sheet Ann,cy")["alpha"], oracles.alpha([unit[::2] for unit in units]))

    def test_different_headers_are_asked_about_unless_hidden(self):
        sheets = {"Read me": [["code", "meaning"], [1, "yes"]], "Round 1, final": TINY}
        self.close(self.answers("alpha b.xlsx", workbook(sheets))[0][0]["alpha"], TINY_ALPHA)
        self.refuses("alpha b.xlsx --sheet Other", None, 2, "--sheet")
        self.close(self.result("alpha b.xlsx", workbook(sheets, hidden=["Read me"]))["alpha"], TINY_ALPHA)


class Faults(Case):
    def test_a_bad_cell_is_named_by_sheet_and_row(self):
        for cell in Raw(' t="e"><v>#REF!</v>'), Raw("><f>1+1</f>"):
            self.refuses("alpha b.xlsx", workbook({"Data": [*TINY, [], ["u9", cell, 1]]}), 1, "'Data'", "line 7")

    def test_damage(self):
        whole = parts({"Data": TINY})
        text, strings = whole[FIRST_SHEET], "xl/sharedStrings.xml"
        damaged = {f"no {name}": {key: own for key, own in whole.items() if key != name} for name in whole}
        for name, part in {
            "cut off": text[:-40],
            "not XML": "hello",
            "a document type": '<!DOCTYPE worksheet [<!ENTITY a "b">]>' + text,
            "an absent string": text.replace('t="s"><v>3<', 't="s"><v>99<'),
            "a negative string": text.replace('t="s"><v>3<', 't="s"><v>-1<'),
            "a bad reference": text.replace('r="B2"', 'r="?"'),
            "a bad row": text.replace('<row r="2"', '<row r="two"'),
            "a bad last cell": text.replace("</row></sheetData>", '<c t="s"><v>99</v></c></row></sheetData>'),
        }.items():
            damaged[name] = {**whole, FIRST_SHEET: part}
        damaged["strings cut off"] = {**whole, strings: whole[strings][:-20]}
        for name, members in damaged.items():
            with self.subTest(name):
                self.refuses("alpha b.xlsx", packed(members), 1, "b.xlsx")

    def test_cut_and_flipped_bytes_never_change_the_figure(self):
        rng, whole = random.Random(3), workbook({"Data": TINY})
        for size in 10, len(whole) // 2, len(whole) - 5:
            self.refuses("alpha b.xlsx", whole[:size], 1, "b.xlsx")
        for place in rng.sample(range(len(whole)), 150):
            flipped = whole[:place] + bytes([whole[place] ^ 1 << rng.randrange(8)]) + whole[place + 1 :]
            with self.subTest(place=place):
                outcome = self.command("alpha b.xlsx", flipped)
                self.assertIn("ERROR: b.xlsx" if outcome.status else "0.533", outcome.err + outcome.out)

    def test_the_old_format(self):
        self.refuses("alpha b.xls", b"\xd0\xcf\x11\xe0\xa1\xb1\x1a\xe1" + bytes(600), 1, "b.xls", "CSV")


@unittest.skipUnless(sys.platform == "linux", "needs a cap on memory")
class Oversized(Case):
    def capped(self, members):
        import resource

        self.write("b.xlsx", packed(members))
        return self.process("alpha b.xlsx", preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_AS, (2**28, 2**28)))

    def test_a_part_that_unpacks_past_the_limit(self):
        for name in FIRST_SHEET, "xl/sharedStrings.xml":
            with self.subTest(name):
                done = self.capped({**parts({"Data": TINY}), name: chain(["<t>"], repeat("x" * 2**20, 257), ["</t>"])})
                self.assertEqual(done.returncode, 1, done.stderr)
                self.assertRegex(done.stderr.decode(), r"\AERROR: b.xlsx.*limit")

    def test_one_huge_cell_in_a_part_within_the_limit(self):
        start = '<worksheet><sheetData><row r="1"><c r="A1" t="inlineStr"><is><t>'
        part = chain([start], repeat("x" * 2**20, 200), ["</t></is></c></row></sheetData></worksheet>"])
        done = self.capped({**parts({"Data": TINY}), FIRST_SHEET: part})
        self.assertEqual(done.returncode, 1, done.stderr)
        self.assertRegex(done.stderr.decode(), r"\AERROR: b.xlsx.*limit")

    def test_a_cell_in_the_far_corner_costs_nothing(self):
        whole = parts({"Data": TINY})
        corner = '<row r="1048576"><c r="XFD1048576" s="1"/></row></sheetData>'
        merged = '<mergeCells><mergeCell ref="E1:XFD1048576"/></mergeCells>'
        done = self.capped({**whole, FIRST_SHEET: whole[FIRST_SHEET].replace("</sheetData>", corner + merged)})
        self.assertIn(b"0.533", done.stdout, done.stderr)
