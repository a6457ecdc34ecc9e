"""The reports in headless Chromium, as read by someone who has neither the terminal nor the JSON."""

import random
import re
import shlex
import shutil

from .browser import PAPER, PHONE, BrowserCase
from .support import EXAMPLES, jsonl, scored, table
from .test_sample import read_sheet, replies

MARKUP = "</script></td><img src=pixel.png onerror=\"document.title='run'\"><b id=injected>&amp;"
LABELS = [
    "Billing and payment disputes",
    "Account_access_and_authentication",
    "Shipping delays (international)",
    "Produktsicherheitsbeanstandung",
    "Feature request or suggestion",
    "Data protection and privacy",
    "Cancellation of subscription",
    "Miscellaneous correspondence",
]
GROUPS = [f"Questionnaire item {n}" for n in range(1, 31)]
SYSTEMS = [f"Meta-Llama-3.1-{size}B-Instruct-Turbo-2024-07-23" for size in (1, 3, 8, 13, 70, 405)]

# Every cell that is hidden, off the page or spilling out, and every number that is broken across lines.
BROKEN_CELLS = r"""
document.querySelectorAll("details").forEach((fold) => (fold.open = true));
const faults = [], page = document.documentElement, range = document.createRange();
const isInside = (box, left, right) => box.left >= left - 1 && box.right <= right + 1;
if (page.scrollWidth > page.clientWidth) faults.push(`the page is ${page.scrollWidth} px wide`);
for (const cell of document.querySelectorAll("td:not(.plot), th, svg text")) {
  const box = cell.getBoundingClientRect(), text = cell.textContent;
  if (!text) continue;
  if (!box.width) {
    if (cell.tagName === "TD") faults.push(`hidden: ${text}`);
    continue;
  }
  if (!isInside(box, 0, page.clientWidth)) faults.push(`off the page: ${text}`);
  if (cell.tagName === "text") continue;
  range.selectNodeContents(cell);
  if (!isInside(range.getBoundingClientRect(), box.left, box.right)) faults.push(`spills: ${text}`);
  const nodes = document.createTreeWalker(cell, NodeFilter.SHOW_TEXT);
  for (let node; (node = nodes.nextNode()); )
    for (const number of node.data.matchAll(/(?<![^\s(])[-+<]?\d[\d,.]*(e[-+]\d+)?%?(?![^\s),])/g)) {
      range.setStart(node, number.index);
      range.setEnd(node, number.index + number[0].length);
      if (new Set([...range.getClientRects()].map((line) => line.top)).size > 1) faults.push(`broken: ${number[0]}`);
    }
}
return faults;
"""
# Each table's title, with the first cells of its rows, folded ones too.
LISTS = """
const lists = [];
for (const part of document.querySelectorAll("h3, table:not(.heat) tbody tr"))
  if (part.tagName === "H3") lists.push([part.textContent, []]);
  else lists.at(-1)[1].push(part.cells[0].textContent);
return lists;
"""


def unit_id(number):
    return f"corpus/2024/batch_07/conversation_9f86d081884c7d659a2feaa0c55ad015a3bf4f1b_turn{number:04}"


def panel(size, labels, raters=3, seed=1):
    """Rows of raters who each give the truth three times in four."""
    rng = random.Random(seed)
    truths = [labels[n % len(labels)] for n in range(size)]
    return [[truth if rng.random() < 0.75 else rng.choice(labels) for _ in range(raters)] for truth in truths]


class Reports(BrowserCase):
    def show(self, line):
        """Run a command, which may name the examples, and open its report."""
        words = line.split()
        for name in {path.name for path in EXAMPLES.iterdir()} & set(words):
            shutil.copy(EXAMPLES / name, name)
        shutil.rmtree("report", ignore_errors=True)
        outcome = self.command(f"{line} --out report")
        self.assertEqual(outcome.status, 0, outcome.err)
        self.open(f"report/{words[0]}.html")

    def write_tickets(self, size=160):
        rows = ([unit_id(n), *row] for n, row in enumerate(panel(size, LABELS)))
        self.write("topics.csv", table([["unit", "Maximiliane Oberhausen", "annotator_0042@example.org", "C"], *rows]))

    def write_groups(self, groups=GROUPS):
        rows = [
            [f"u{seed}-{n}", group, *row]
            for seed, group in enumerate(groups)
            for n, row in enumerate(panel(12, ["pass", "fail"], seed=seed))
        ]
        self.write("survey.csv", table([["unit", "set", "A", "B", "C"], *rows]))

    def write_systems(self):
        rng = random.Random(2)
        for rank, name in enumerate(SYSTEMS):
            rows = (
                {"id": unit_id(n), "topic": LABELS[n % 4], "correct": rng.random() < 0.3 + rank / 10}
                for n in range(200)
            )
            self.write(f"{name}.jsonl", jsonl(rows))
        return [f"{name}.jsonl" for name in SYSTEMS]

    def write_marked_sheet(self):
        self.write("run.jsonl", jsonl({**row, "kind": LABELS[row["id"] % 4]} for row in replies()))
        self.command("sample run.jsonl --label-field kind")
        rows = [{**row, "read": "x", "misparsed": "x" * (n % 19 == 0)} for n, row in enumerate(read_sheet())]
        self.write("marked.csv", table([rows[0], *(row.values() for row in rows)]))


class WholeCells(Reports):
    def check(self, line, *cells):
        """On a phone and on paper, every cell of the report is whole, and these are among them."""
        self.show(line)
        self.assertFalse(set(cells) - set(self.texts("td")), line)
        for width, media in (PHONE, "screen"), (PAPER, "print"):
            with self.subTest(line=line, media=media):
                self.emulate(width, media)
                faults = self.script(BROKEN_CELLS)
                self.assertFalse(faults[:6], f"{len(faults)} in all")

    def test_the_check_sees_each_fault(self):
        self.write(
            "bad.html",
            '<!doctype html><table style="table-layout: fixed; width: 60px"><tr><td style="overflow: hidden">0.94712'
            '<td style="overflow-wrap: anywhere">2.4e-09<td hidden>1</table><table style="margin-left: 100vw"><td>2',
        )
        self.open("bad.html")
        _, *faults = self.script(BROKEN_CELLS)
        self.assertEqual(faults, ["spills: 0.94712", "broken: 2.4e-09", "hidden: 1", "off the page: 2"])

    def test_the_examples(self):
        for line in (
            "alpha tickets.csv",
            "kappa essays.csv --order weak,fair,good,strong --weights quadratic",
            "kappa tickets.csv",
            "gage inspection.csv",
            "judge grades.csv --judge model",
            "repeat baseline.jsonl --vs candidate.jsonl",
            "repeat baseline.jsonl candidate.jsonl",
            "score baseline.jsonl",
        ):
            self.check(line)

    def test_long_labels_raters_and_unit_ids(self):
        self.write_tickets()
        for command in "alpha", "kappa", "gage", "judge --judge C":
            self.check(f"{command} topics.csv")

    def test_a_tiny_p(self):
        """The exact test of 51 items against 7 gives 2.4e-09, which Holm's correction doubles for two labels."""
        for name, scores in ("a", [1] * 51 + [0] * 7), ("b", [0] * 51 + [1] * 7):
            rows = ({"id": f"{k}{n}", "topic": k, "correct": s} for k in LABELS[:2] for n, s in enumerate(scores))
            self.write(f"{name}.jsonl", scored(scores))
            self.write(f"{name}-topics.jsonl", jsonl(rows))
        self.check("repeat a.jsonl --vs b.jsonl", "2.4e-09")
        self.check("score a.jsonl b.jsonl", "2.4e-09")
        self.check("repeat a-topics.jsonl --vs b-topics.jsonl --label-field topic", "4.8e-09")

    def test_names_of_middling_length_in_capitals(self):
        """They are wide, yet look too short to need breaking."""
        rows = ([f"WORKORDER{n:07}", *row] for n, row in enumerate(panel(60, ["RECOMMENDATION", "ACKNOWLEDGEMENT"])))
        self.write("r.csv", table([["unit", "MOHAMMED_RAHMAN", "WANDA_MCDONOUGH", "C"], *rows]))
        for command in "alpha", "kappa", "gage", "judge --judge C":
            self.check(f"{command} r.csv")

    def test_measurements(self):
        rng = random.Random(3)
        for scale in 1e-7, 1e4:
            rows = ([f"u{n}", *(f"{scale * rng.gauss(20 + n, 2):.9f}" for _ in "ABC")] for n in range(30))
            self.write("r.csv", table([["unit", "A", "B", "C"], *rows]))
            self.check("alpha r.csv --metric interval")

    def test_thirty_groups(self):
        self.write_groups()
        for command in "alpha", "kappa", "gage":
            self.check(f"{command} survey.csv --by set", *GROUPS)
        self.check("judge survey.csv --by set --judge C", *(f"{group} / C" for group in GROUPS))

    def test_a_leaderboard_and_long_names_of_runs(self):
        runs = self.write_systems()
        self.check(f"score {' '.join(runs)}")
        self.check(f"score {' '.join(runs)} --label-field topic")
        self.check(f"repeat {' '.join(runs[:3])} --label-field topic")
        self.check(f"repeat {' '.join(runs[:3])} --vs {' '.join(runs[3:])} --label-field topic")

    def test_a_draw_and_its_tally(self):
        self.write_marked_sheet()
        self.check("sample run.jsonl --label-field kind", *LABELS[:4])
        self.check("sample --tally marked.csv", *LABELS[:4])


class NothingDropped(Reports):
    def listed(self, names):
        """The title and rows of the first list whose rows are all among these."""
        return next((title, rows) for title, rows in self.script(LISTS) if rows and set(rows) <= set(names))

    def test_the_overview_links_to_each_group(self):
        for size in 30, 70:
            groups = [f"Questionnaire item {n}" for n in range(size)]
            self.write_groups(groups)
            self.show("kappa survey.csv --by set")
            links = self.script(
                """return [...document.querySelectorAll("td a")].map((link) => [link.textContent,
                    document.querySelector(link.hash).closest("details").firstChild.firstChild.textContent.trim()])"""
            )
            self.assertCountEqual(links, [[group, group] for group in groups])

    def test_a_link_unfolds_its_group(self):
        self.write_groups()
        self.show("alpha survey.csv --by set")
        self.assertEqual(self.texts("details[open]"), [])
        self.browser.find_element("link text", GROUPS[-1]).click()
        self.assertIn(GROUPS[-1], self.wait_for(lambda: self.text("details[open] > summary")))
        self.assertTrue(self.find(":target .card").is_displayed())

    def test_disputed_units_are_all_listed_or_counted(self):
        for size in 160, 2400:
            self.write_tickets(size)
            disputed = [unit_id(n) for n, row in enumerate(panel(size, LABELS)) if len(set(row)) > 1]
            self.show("alpha topics.csv")
            title, rows = self.listed(disputed)
            if size == 160 or len(rows) == len(disputed):
                self.assertCountEqual(rows, disputed)
            else:
                self.assertIn(f"{len(rows):,} of {len(disputed):,}", title)

    def test_every_rater_and_category_is_listed(self):
        raters, labels = [f"coder {n}" for n in range(24)], [f"code {n}" for n in range(22)]
        self.write("r.csv", table([["unit", *raters], *([f"u{n}", *r] for n, r in enumerate(panel(66, labels, 24)))]))
        for command in "alpha", "kappa":
            self.show(f"{command} r.csv")
            self.assertFalse({*raters, *labels} - {*self.texts("td")}, command)

    def test_gage_says_when_it_leaves_out_pairs_of_appraisers(self):
        appraisers = [f"coder {n}" for n in range(24)]
        rows = ([f"u{n}", *row] for n, row in enumerate(panel(30, ["pass", "fail"], 24)))
        self.write("r.csv", table([["part", *appraisers], *rows]))
        self.show("gage r.csv")
        title, pairs = next((title, rows) for title, rows in self.script(LISTS) if title.startswith("Cross-tabs"))
        with self.subTest("kappas"):
            self.assertTrue(len(pairs) == 24 * 23 // 2 or re.search(r"\d", title), title)
        with self.subTest("counts"):
            shown = len(self.texts(".heat"))
            self.assertTrue(shown == len(pairs) or f"{shown} of {len(pairs)}" in self.text("body"), shown)

    def test_a_matrix_keeps_every_column(self):
        pairs = panel(160, LABELS, 2)
        self.write("r.csv", table([["unit", "A", "B"], *([f"u{n}", *pair] for n, pair in enumerate(pairs))]))
        self.show("kappa r.csv")
        counts = [int(text) for text in self.texts(".heat td + td")]
        self.assertCountEqual(counts, [pairs.count([a, b]) for a in LABELS for b in LABELS])

    def test_a_matrix_of_four_short_labels_is_in_one_piece(self):
        self.show("alpha tickets.csv")
        self.assertEqual(len(self.texts(".heat")), 1)

    def test_a_leaderboard_has_every_system_and_pair(self):
        self.show(f"score {' '.join(self.write_systems())}")
        self.assertLessEqual({6, 15}, {len(rows) for _, rows in self.script(LISTS)})


class Wording(Reports):
    def test_titles_name_the_data_and_no_page_shows_backticks(self):
        self.write_marked_sheet()
        for line, names in {
            "alpha tickets.csv": ["tickets"],
            "kappa tickets.csv": ["tickets"],
            "gage inspection.csv": ["inspection"],
            "judge grades.csv --judge model": ["grades"],
            "repeat baseline.jsonl --vs candidate.jsonl": ["baseline", "candidate"],
            "score baseline.jsonl candidate.jsonl": ["baseline", "candidate"],
            "sample run.jsonl": ["run"],
            "sample --tally marked.csv": ["run"],
        }.items():
            with self.subTest(line):
                self.show(line)
                self.assertEqual(self.browser.title, self.text("h1"))
                self.assertLessEqual(set(names), set(re.findall(r"\w+", self.browser.title)))
                self.assertNotIn("`", self.text("body"))

    def test_a_stability_page_does_not_ask_about_two_systems(self):
        self.show("repeat baseline.jsonl candidate.jsonl")
        self.assertNotRegex(self.text("h1") + self.text("h1 + p"), r"\bB\b")

    def test_markup_stays_text_and_no_page_makes_a_request(self):
        units = [
            (MARKUP + str(n), MARKUP * (n % 2) or "ok", MARKUP * (n % 3 == 0) or "ok", "ok", MARKUP) for n in range(40)
        ]
        self.write("r.csv", table([("unit", MARKUP, "B", "C", "set"), *units]))
        raters = "--raters " + shlex.quote(table([[MARKUP, "B", "C"]]).strip())
        for name in "ab":
            rows = [
                {"id": MARKUP + str(n), "reply": MARKUP, "pred": MARKUP, "target": MARKUP, "correct": name == "a"}
                for n in range(3)
            ]
            self.write(f"{name}.jsonl", jsonl(rows))
        for line in (
            *(f"{command} r.csv --by set {raters}" for command in ("alpha", "kappa", "gage", "judge --judge C")),
            "repeat a.jsonl b.jsonl --label-field target",
            "score a.jsonl b.jsonl --label-field target",
            "sample a.jsonl --label-field target",
        ):
            outcome = self.command(f"{line} --out o/{line.split()[0]}")
            self.assertEqual(outcome.status, 0, outcome.err)
        self.command("sample --tally o/sample/sheet.csv --out o/tally")
        pages = sorted((self.folder / "o").rglob("*.html"))
        self.assertEqual(len(pages), 9)
        self.requests()
        for page in pages:
            self.open(page)
            self.assertIn("</td><img src=pixel.png", self.script("return document.body.innerText"), page)
            self.assertEqual(
                [self.text("#injected"), self.text("img"), self.browser.get_log("browser")], [None, None, []]
            )
        self.assertEqual(self.requests(), {page.as_uri() for page in pages})
