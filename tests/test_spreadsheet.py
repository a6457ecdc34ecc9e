"""A reading sheet through LibreOffice and back."""

import subprocess

from .support import Case, jsonl, needs, table
from .test_sample import SHEET, read_sheet

TEXTS = [
    "007",
    "1e5",
    "1/2",
    "-5",
    "1.50",
    "1,5",
    "50%",
    "$5",
    "10:30",
    "3-4",
    "Mar 3",
    "2027-01-02",
    "true",
    "wahr",
    "(5)",
]
TEXTS += [
    "12345678901234567890",
    "1234567890" * 6 + "12345",
    "Monday, March 5, 2020",
    "Wednesday, September 30, 2020 10:30:15.123456 AM",
    "Montag, 5. M\u00e4rz 2020",
    "=1+1",
    "+A1",
    "@SUM(1)",
    '=HYPERLINK("x";"y")',
    ".5",
    "a;b",
    "17",
    "B",
    'caf\u00e9\n"two"',
]
AMERICAN, GERMAN = 1033, 1031


@needs("soffice")
class RoundTrip(Case):
    def convert(self, path, language, form):
        """Open with number detection and formulas on, and save in another form."""
        command = ["soffice", f"-env:UserInstallation={(self.folder / 'profile').as_uri()}", "--headless"]
        command += [f"--infilter=CSV:44,34,76,1,,{language},false,true,false,false,false,0,true", "--convert-to", form]
        subprocess.run([*command, "--outdir", "calc", path], check=True, capture_output=True, timeout=300)

    def through_calc(self, path, language, separator):
        """The cells as they are shown."""
        form = f"csv:Text - txt - csv (StarCalc):{ord(separator)},34,76,1,,{language},false,true,true"
        self.convert(path, language, form)
        return read_sheet("calc/sheet.csv", separator)

    def test_the_reader_sees_what_the_parser_gave_and_the_tally_holds(self):
        rows = [{"id": text, "kind": "1.0", "reply": text, "pred": text} for text in TEXTS]
        rows.append({"id": "long", "kind": "1.0", "reply": "word " * 20_000 + "the end", "pred": "end"})
        self.command("sample run.jsonl -n 99 --label-field kind", jsonl(rows))
        marked = [{**row, "read": "x", "misparsed": "1" if n < 3 else "false"} for n, row in enumerate(read_sheet())]
        self.write(SHEET, table([list(marked[0]), *(row.values() for row in marked)]))
        expected = self.result(f"sample --tally {SHEET}")
        for language, separator in (AMERICAN, ","), (GERMAN, ";"):
            shown = self.through_calc(SHEET, language, separator)
            for column in "id", "reply", "extracted", "label", "key":
                self.assertEqual([row[column] for row in shown], [row[column] for row in marked])
            self.assertEqual({row["extracted"].removeprefix("'") for row in shown}, {*TEXTS, "end"})
            self.assertEqual(sum(row["reply"].endswith("the end") for row in shown), 1)
            self.assertEqual(self.result("sample --tally calc/sheet.csv"), expected)

    def test_a_sheet_saved_as_a_workbook(self):
        self.command("sample run.jsonl", jsonl({"id": text, "reply": text, "pred": "4"} for text in TEXTS))
        marked = [{**row, "read": "x", "misparsed": "1" if n < 2 else "false"} for n, row in enumerate(read_sheet())]
        self.write(SHEET, table([list(marked[0]), *(row.values() for row in marked)]))
        self.convert(SHEET, AMERICAN, "xlsx")
        found = self.result("sample --tally calc/sheet.xlsx --record agreement-sheet/sheet.json")
        self.assertEqual([found[key] for key in ("verdict", "read", "misparsed")], ["readable", len(TEXTS), 2])

    def test_unguarded_cells_would_be_rewritten(self):
        self.write("raw/sheet.csv", "a,b,c\n007,=1+1,1/2\n")
        (row,) = self.through_calc("raw/sheet.csv", AMERICAN, ",")
        self.assertEqual((row["a"], row["b"], row["c"] == "1/2"), ("7", "2", False))
