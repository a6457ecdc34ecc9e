"""Several files, headers of two parts, and the flags that choose columns, raters and rows."""

import random
from collections import Counter

from . import oracles
from .support import TINY, Case, jsonl, long, long_rows, random_units, sheet, table, wide

NAMES = ("ann", "bo", "cy")
TONE = random_units(random.Random(1), 40, 3, ["warm", "cold", "flat"], missing=0.05)
STYLE = random_units(random.Random(2), 40, 3, [1, 2, 3], missing=0.05)
BOTH = [tone + style for tone, style in zip(TONE, STYLE)]
ALPHAS = {"tone": oracles.alpha(TONE), "style": oracles.alpha(STYLE)}
FIRST_TWO = oracles.alpha([unit[:2] for unit in TONE])
FILES = "ann.csv bo.csv cy.csv"


class SeveralFiles(Case):
    def write_each(self, header, row, shuffle=False):
        """A file per rater. `row` makes a row from the numbers of a unit and a rater."""
        rng = random.Random(3)
        for rater, name in enumerate(NAMES):
            rows = [row(unit, rater) for unit in range(40)]
            self.write(f"{name}.csv", table([header, *(rng.sample(rows, 40) if shuffle else rows)]))

    def test_a_file_per_rater_joins_on_its_key(self):
        self.write_each(
            ["ref", "source", "tone", "style"], lambda u, r: [f"k{u}", "ab"[u % 2], TONE[u][r], STYLE[u][r]], True
        )
        self.close(self.alphas(f"alpha {FILES}"), ALPHAS)
        lead = self.command(f"alpha {FILES}").out
        for words in "ann, bo, cy", "source":
            self.assertIn(words, lead)

    def test_the_order_of_the_files_changes_nothing(self):
        self.write_each(["id", "label"], lambda u, r: [u, TONE[u][r]], True)
        self.assertEqual(self.result("alpha cy.csv ann.csv bo.csv"), self.result(f"alpha {FILES}"))

    def test_without_a_key_they_join_by_row(self):
        self.write_each(["tone", "style"], lambda u, r: [TONE[u][r] or "NA", STYLE[u][r]])
        self.close(self.alphas(f"alpha {FILES}"), ALPHAS)

    def test_a_row_number_yields_to_the_text(self):
        rng = random.Random(4)
        for rater, name in enumerate(NAMES):
            rows = [
                (n, f"Sentence {u} is here", "ab"[u % 2], TONE[u][rater])
                for n, u in enumerate(rng.sample(range(40), 40))
            ]
            self.write(f"{name}.csv", table([("", "text", "source", "label"), *rows]))
        self.close(self.result(f"alpha {FILES}")["alpha"], ALPHAS["tone"])

    def test_unequal_files_without_a_key_are_not_joined(self):
        self.write("bo.csv", "label\n" + "x\ny\n" * 9)
        self.refuses("alpha ann.csv bo.csv", "label\n" + "x\ny\n" * 10, 1, "--unit")

    def test_files_that_overlap_in_part_and_differ_in_format(self):
        self.write("ann.csv", table(sheet(["id", "label"], (unit[:1] for unit in TONE[:35])), ";"))
        self.write("bo.jsonl", jsonl({"id": f"u{n}", "label": unit[1]} for n, unit in enumerate(TONE) if n >= 5))
        self.close(self.result("alpha ann.csv bo.jsonl")["alpha"], oracles.alpha([unit[:2] for unit in TONE[5:35]]))

    def test_one_name_in_several_folders(self):
        for rater, name in enumerate(NAMES):
            self.write(f"{name}/labels.csv", table(sheet(["id", "label"], ([unit[rater]] for unit in TONE))))
        self.close(self.result("alpha ann/labels.csv bo/labels.csv cy/labels.csv")["alpha"], ALPHAS["tone"])

    def test_a_rater_that_every_file_names_is_no_name(self):
        self.write_each(["id", "annotator", "label"], lambda u, r: [u, "admin", TONE[u][r]])
        self.close(self.result(f"alpha {FILES}")["alpha"], ALPHAS["tone"])

    def test_tables_that_name_their_raters_are_pooled(self):
        rows, batches = long_rows(TONE), sheet(["id", "coder1", "coder2", "coder3"], TONE)
        for header, body in (("rater", "unit", "value"), rows), (batches[0], batches[1:]):
            self.write("b.csv", table([header, *body[25:]]))
            self.close(self.result("alpha a.csv b.csv", table([header, *body[:25]]))["alpha"], ALPHAS["tone"])

    def test_the_same_file_twice_is_refused(self):
        self.refuses("alpha a.csv ./a.csv", table(sheet(["id", "label"], (unit[:1] for unit in TONE))), 2, "a.csv")

    def test_a_fault_names_its_own_file(self):
        self.write_each(["id", "label"], lambda u, r: [u, "#REF!" if (u, r) == (7, 1) else TONE[u][r]])
        self.refuses(f"alpha {FILES}", None, 1, "bo.csv, line 9")

    def test_raters_and_exclude_name_files(self):
        self.write_each(["id", "label"], lambda u, r: [u, TONE[u][r]])
        for flag in "--raters ann,bo", "--exclude cy":
            self.close(self.result(f"alpha {FILES} {flag}")["alpha"], FIRST_TWO)


def grid(style, raters=(1, 2, 3)):
    return table(sheet(["id", *(style.format(q=question, r=rater) for question in ALPHAS for rater in raters)], BOTH))


class Headers(Case):
    def test_two_parts_give_a_result_per_question(self):
        styles = ["{q}_coder{r}", "coder{r}_{q}", "{q}{r}", "{q} (Rater {r})", "R{r}.{q}"]
        for text in [*map(grid, styles), grid("{q}_{r}", "ABC"), grid("{q}_coder_{r}", NAMES)]:
            with self.subTest(text.split("\n")[0]):
                self.close(self.alphas("alpha r.csv", text), ALPHAS)

    def test_two_rows_are_joined(self):
        by_rater = [[value for pair in zip(tone, style) for value in pair] for tone, style in zip(TONE, STYLE)]
        for upper, lower, units in [
            (",tone,,,style,,", ["Coder 1", "Coder 2", "Coder 3"] * 2, BOTH),
            (",Coder 1,,Coder 2,,Coder 3,", ["tone", "style"] * 3, by_rater),
        ]:
            self.close(self.alphas("alpha r.csv", f"{upper}\n" + table(sheet(["id", *lower], units))), ALPHAS)

    def test_when_neither_part_tells_it_asks(self):
        offered = self.answers("alpha r.csv", grid("{r}_{q}", NAMES))
        self.assertIn(self.report("alpha r.csv --columns {rater}_{question}")["results"], offered)
        self.close(self.alphas("alpha r.csv --columns {rater}_{question}"), ALPHAS)
        for pattern in "{question}", "{rater}+{question}":
            self.refuses(f"alpha r.csv --columns {pattern}", None, 2, "--columns")

    def test_adjacent_columns(self):
        text = table([[{"warm": 1, "cold": 2, "flat": 3}.get(value, value) for value in row] for row in BOTH])
        expected = {"1": ALPHAS["tone"], "2": ALPHAS["style"]}
        self.close(self.alphas("alpha r.csv --no-header --per-question 3", text), expected)
        self.refuses("alpha r.csv --no-header", None, 1, "--per-question 3")
        self.refuses("alpha r.csv --no-header --per-question 4", None, 1, "6 columns")


class Flags(Case):
    def test_raters_and_exclude_in_any_layout(self):
        rows = sheet(["unit", "r0", "r1", "r2"], TONE)
        for text in long(TONE), table(rows), table([["rater", *(row[0] for row in rows[1:])], *list(zip(*rows))[1:]]):
            for flag in "--raters r0,r1", "--exclude r2", "--exclude R2", "--raters r* --exclude *2":
                with self.subTest(header=text[:20], flag=flag):
                    self.close(self.result(f"alpha r.csv {flag}", text)["alpha"], FIRST_TWO)
            for flag in "--raters r0,r9", "--exclude r9":
                self.refuses(f"alpha r.csv {flag}", None, 2, "r9")

    def test_raters_and_exclude_in_a_grid(self):
        expected = {"tone": FIRST_TWO, "style": oracles.alpha([unit[:2] for unit in STYLE])}
        for flag in "--raters coder1,coder2", "--exclude coder3":
            self.close(self.alphas(f"alpha r.csv {flag}", grid("{q}_coder{r}")), expected)

    def test_patterns(self):
        self.close(self.result("alpha r.csv --raters tone_*", grid("{q}_coder{r}"))["alpha"], ALPHAS["tone"])
        rows = [(rater, unit, TONE[unit][rater], STYLE[unit][rater]) for unit in range(40) for rater in range(3)]
        self.write("r.csv", table([("rater", "unit", "q[tone]", "q[style]"), *rows]))
        self.close(list(self.alphas("alpha r.csv --value q[*").values()), list(ALPHAS.values()))
        self.refuses("alpha r.csv --value z*", None, 2, "z*")

    def test_where(self):
        rows = [(*row, "pilot" if int(row[1][1:]) >= 30 else "main") for row in long_rows(TONE)]
        self.write("r.csv", table([("rater", "unit", "value", "phase"), *rows]))
        for flags, units in [
            ("--where phase=main", TONE[:30]),
            ("--where phase!=main", TONE[30:]),
            ("--where phase=main --where rater!=r2", [unit[:2] for unit in TONE[:30]]),
        ]:
            self.close(self.result(f"alpha r.csv {flags}")["alpha"], oracles.alpha(units))
        for condition, word in ("stage=main", "stage"), ("phase=last", "pilot"), ("phase", "--where"):
            self.refuses(f"alpha r.csv --where {condition}", None, 2, word)

    def test_a_count_stands_for_that_many_units(self):
        counted = [[*unit, times] for unit, times in Counter(map(tuple, TONE)).items()]
        self.write("n.csv", table([[*"ABC", "n"], *counted, ["warm", "cold", "flat", 0]]))
        self.write("r.csv", table(sheet(["id", *"ABC"], TONE)))
        for command, key in ("alpha", "alpha"), ("kappa", "kappa"), ("judge --judge C", "kappa"):
            found, expected = self.result(f"{command} n.csv --count n"), self.result(f"{command} r.csv")
            self.close([found[key], found["interval"]], [expected[key], expected["interval"]])
        for count in "-1", "1.5", "many":
            self.refuses("alpha n.csv --count n", f"A,B,n\nx,x,3\ny,y,{count}\n", 1, "line 3")

    def test_one_question_has_no_group(self):
        for text in TINY, wide("a,a b,b a,b"):
            self.assertEqual(list(self.groups("alpha r.csv", text)), [None])
