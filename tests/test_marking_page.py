"""The reading sheet's page in headless Chromium, under the slips that a reader makes."""

import os

from .browser import PHONE, BrowserCase
from .logs import helm_files
from .support import jsonl
from .test_sample import read_sheet, replies

ENTER, LEFT, RIGHT, PAGE_DOWN, PAGE_UP = "\ue007", "\ue012", "\ue014", "\ue00f", "\ue00e"  # as WebDriver names them
LINES = "".join(f"Step {n} of the working.\n" for n in range(200))

# The left edge of the first place where an element holds some text.
LEFT_EDGE = """
const [element, text] = arguments, range = new Range();
const nodes = document.createTreeWalker(element, NodeFilter.SHOW_TEXT);
while (!nodes.nextNode().data.includes(text));
range.setStart(nodes.currentNode, nodes.currentNode.data.indexOf(text));
range.setEnd(nodes.currentNode, range.startOffset + text.length);
return range.getBoundingClientRect().left;
"""
# Whether the middle of an element can be seen without scrolling.
IN_VIEW = """
const box = arguments[0].getClientRects()[0];
return arguments[0].contains(document.elementFromPoint(box.left + box.width / 2, box.top + box.height / 2));
"""


class MarkingPage(BrowserCase):
    def setUp(self):
        super().setUp()
        self.devtools("Browser.setDownloadBehavior", behavior="allow", downloadPath=str(self.folder / "saved"))
        self.addCleanup(
            self.script, "if (location.protocol === 'file:') { localStorage.clear(); sessionStorage.clear() }"
        )

    def draw(self, rows=None, flags="-n 5", run="run.jsonl", out="sheet"):
        """Draw a sheet, open its page, and return its rows."""
        outcome = self.command(f"sample {run} {flags} --out '{out}'", None if rows == [] else jsonl(rows or replies()))
        self.assertEqual(outcome.status, 0, outcome.err)
        self.open(f"{out}/sheet.html")
        return read_sheet(f"{out}/sheet.csv")

    def draw_like(self, reply, extracted, out="sheet"):
        self.draw([{"id": n, "reply": f"{n}. {reply}", "pred": extracted} for n in range(3)], out=out)

    def actions(self):
        from selenium.webdriver import ActionChains

        return ActionChains(self.browser, duration=0)

    def press(self, keys):
        self.actions().send_keys(keys).perform()

    def key(self, key, code, repeats=0, **more):
        """Press the key at a place on the keyboard, and hold it while it repeats."""
        for n in range(1 + repeats):
            self.devtools("Input.dispatchKeyEvent", type="keyDown", key=key, code=code, autoRepeat=n > 0, **more)
        self.devtools("Input.dispatchKeyEvent", type="keyUp", key=key, code=code)

    def save(self):
        before = set(self.folder.glob("saved/*.csv"))
        self.find("#save").click()
        (path,) = self.wait_for(lambda: set(self.folder.glob("saved/*.csv")) - before)
        return path

    def saved(self, column="misparsed"):
        return [row[column] for row in read_sheet(self.save())]

    def adopt(self):
        self.find("#adopt").click()

    def progress(self):
        return self.text("#progress").split(",")[0]

    def scrolled(self, selector):
        return self.find(selector).get_property("scrollTop")

    def is_in_view(self, selector):
        return self.script(IN_VIEW, self.find(selector))


class Marking(MarkingPage):
    def test_mark_reload_save_and_tally(self):
        drawn = self.draw(flags="-n 10")
        self.press(f'fjjn=odd, "fj"{ENTER}f{LEFT}{LEFT}u')
        self.browser.refresh()
        self.assertEqual((self.progress(), self.text("#reply")), ("3 of 10 read", f"so {drawn[2]['id']}"))
        self.assertEqual(self.text("mark"), drawn[2]["extracted"] or None)
        self.press("j" + RIGHT * 2 + "j" * 6 + "s")
        (saved,) = self.wait_for(lambda: list(self.folder.glob("saved/*.csv")))
        marks = [{**row, "read": "x", "misparsed": "x" if n in (0, 3) else "ok"} for n, row in enumerate(drawn)]
        marks[3]["notes"] = '\'=odd, "fj"'
        self.assertEqual(read_sheet(saved), marks)
        result = self.result(f"sample --tally saved/{saved.name}")
        self.assertEqual([result[key] for key in ("verdict", "read", "misparsed")], ["parser", 10, 2])

    def test_a_double_click_marks_one_reply(self):
        self.draw()
        self.actions().double_click(self.find("#fine")).perform()
        self.assertEqual(self.saved(), ["ok", "", "", "", ""])

    def test_space_and_enter_after_a_click_mark_nothing(self):
        self.draw()
        self.find("#fine").click()
        self.press("  ")
        self.key("Enter", "Enter", 3, text="\r", windowsVirtualKeyCode=13)
        self.assertEqual(self.progress(), "1 of 5 read")

    def test_a_held_key_marks_one_reply(self):
        self.draw()
        self.key("j", "KeyJ", 3)
        self.assertEqual(self.progress(), "1 of 5 read")

    def test_enter_held_on_a_button_marks_one_reply(self):
        self.draw()
        self.script("arguments[0].focus()", self.find("#wrong"))
        self.key("Enter", "Enter", 3, text="\r", windowsVirtualKeyCode=13)
        self.assertEqual(self.progress(), "1 of 5 read")

    def test_a_note_follows_a_changed_mark(self):
        self.draw()
        self.press(f"jjj{LEFT}{LEFT}fnjust unsure{ENTER}")
        rows = read_sheet(self.save())
        self.assertEqual([row["misparsed"] for row in rows], ["ok", "x", "ok", "", ""])
        self.assertEqual([row["notes"] for row in rows], ["", "just unsure", "", "", ""])

    def test_keys_after_the_last_reply_change_nothing(self):
        self.draw()
        self.press("jjjjj" + "fu")
        self.assertEqual(self.saved(), ["ok"] * 5)

    def test_keys_go_by_their_place_on_a_russian_layout(self):
        self.draw()
        for key, code in ("\u043e", "KeyJ"), ("\u0430", "KeyF"), ("\u0442", "KeyN"):
            self.key(key, code, text=key)
        self.key("\u0430", "KeyF", text="\u0430")
        rows = read_sheet(self.save())
        self.assertEqual(
            [(row["misparsed"], row["notes"]) for row in rows[:3]], [("ok", ""), ("x", ""), ("", "\u0430")]
        )

    def test_keys_go_by_their_letter_on_a_dvorak_layout(self):
        self.draw()
        self.key("j", "KeyC")
        self.key("h", "KeyJ")
        self.assertEqual(self.saved(), ["ok", "", "", "", ""])

    def test_the_strip_tells_marks_without_colour(self):
        self.draw()
        self.press("jf")
        self.assertEqual(len(set(self.texts("#strip span")[:3])), 3)

    def test_it_shows_unsaved_marks_and_the_finish(self):
        self.draw()
        self.assertEqual(self.text("#progress"), "0 of 5 read")
        self.press("j")
        self.assertIn('"mark":"ok"', self.script("return Object.values(localStorage).join()"))
        self.browser.refresh()
        self.assertEqual(self.text("#progress"), "1 of 5 read, not saved")
        self.press(RIGHT * 4)
        self.assertIn("4 are still unread", self.text("#reply"))
        self.press(LEFT + "jjjj")
        self.assertIn("Finished", self.text("#reply"))
        self.save()
        self.assertEqual(self.text("#progress"), "5 of 5 read, saved")
        self.press(LEFT + "f")
        self.assertEqual(self.text("#progress"), "5 of 5 read, not saved")


class Reading(MarkingPage):
    def test_arabic_reads_from_the_right(self):
        arabic = "إذن الإجابة هي (B) وليست (A)."
        for out, reply in ("alone", arabic), ("mixed", f"Let me think.\n{arabic}"):
            with self.subTest(out):
                self.draw_like(reply, "B", out)
                edges = [self.script(LEFT_EDGE, self.find("#reply"), word) for word in ("إذن", "B", "وليست", "A")]
                self.assertEqual(edges, sorted(edges, reverse=True))

    def test_page_keys_scroll_the_reply_after_a_click(self):
        self.draw_like(f"Answer: yes\n{LINES}", "yes")
        self.find("#fine").click()
        self.press(PAGE_DOWN)
        self.wait_for(lambda: self.scrolled("#reply") > 100)

    def test_a_long_extracted_text_starts_at_its_top_under_its_label(self):
        self.draw_like(LINES, LINES)
        self.script("arguments[0].scrollTop = 500", self.find("#extracted"))
        self.assertEqual(self.scrolled("#extracted"), 500)
        self.assertTrue(self.is_in_view("#gave"))
        self.press("j")
        self.assertEqual(self.scrolled("#extracted"), 0)

    def test_a_long_extracted_text_is_highlighted(self):
        self.draw_like(f"Here it is:\n{LINES}Done.", LINES)
        self.assertEqual(self.texts("mark"), [LINES.strip()])

    def test_it_says_when_the_extracted_text_is_not_in_the_reply(self):
        self.draw_like("It is one half.", "0.5")
        self.assertEqual(self.texts("mark"), [])
        self.assertIn("not found", self.text("#gave"))

    def test_matches_can_be_stepped_through(self):
        self.draw_like(f"B at first.\n{LINES}But B again.\n{LINES}So B.", "B")
        for number in 3, 1, 2, 3:
            self.assertIn(f"match {number} of 3", self.text("#gave"))
            self.assertTrue(self.is_in_view("mark.here"))
            self.press("m")

    def test_no_answer_differs_from_answers_that_look_like_none(self):
        shown = []
        for n, extracted in enumerate([None, [], "nothing", "no answer"]):
            self.draw_like("Some reply.", extracted, f"sheet{n}")
            shown.append((self.text("#extracted"), self.find("#extracted").value_of_css_property("font-style")))
        self.assertEqual(shown[0], ("no answer", "italic"))
        self.assertEqual(shown[1:], [("[]", "normal"), ("nothing", "normal"), ("no answer", "normal")])

    def test_a_helm_row_explains_its_option(self):
        for name, content in helm_files([1, 1, 1]).items():
            self.write(f"helm/{name}", content)
        self.draw([], run="helm")
        self.assertEqual((self.text("#reply"), self.text("#extracted")), ("A", "yes"))
        self.assertRegex(self.text("#hint"), "HELM.*option")

    def test_a_phone_shows_the_answer_and_the_buttons_without_scrolling(self):
        self.emulate(PHONE)
        self.draw_like(f"{LINES}{'x' * 300} so B", "B")
        for selector in "#save", "mark", "#extracted", "#fine", "#wrong", "#note":
            self.assertTrue(self.is_in_view(selector), selector)


class SeveralSheets(MarkingPage):
    def test_titles_files_and_tallies_name_their_run(self):
        names = set()
        for out, (run, size) in enumerate([("llama", 5), ("mistral", 5), ("mistral", 6)]):
            self.draw(flags=f"-n {size}", run=f"{run}.jsonl", out=f"sheet{out}")
            saved = self.save()
            for text in self.browser.title, saved.name, self.command(f"sample --tally saved/{saved.name}").out:
                self.assertIn(run, text)
            names |= {self.browser.title, saved.name}
        self.assertEqual(len(names), 6)

    def test_the_printed_command_runs_where_the_file_was_saved(self):
        self.draw(out="my données #1")
        self.press("jjjjj")
        self.save()
        os.chdir("saved")
        report = self.report(self.text("#reply").splitlines()[-1].removeprefix("agreement "))
        self.assertEqual((report["results"][0]["verdict"], len(report["inputs"]), report["notes"]), ("readable", 2, []))

    def test_a_copy_in_another_folder_has_its_own_marks(self):
        self.draw(out="first")
        self.press("jj")
        self.draw(out="second")
        self.assertEqual(self.progress(), "0 of 5 read")
        self.press("fff")
        self.open("first/sheet.html")
        self.assertEqual(self.saved(), ["ok", "ok", "", "", ""])

    def test_starting_afresh_asks_first(self):
        self.draw()
        self.press(f"nodd{ENTER}jf")
        self.find("#reset").click()
        self.browser.switch_to.alert.dismiss()
        self.assertEqual(self.progress(), "2 of 5 read")
        self.find("#reset").click()
        self.browser.switch_to.alert.accept()
        self.browser.refresh()
        self.assertEqual({row["read"] + row["misparsed"] + row["notes"] for row in read_sheet(self.save())}, {""})

    def test_a_larger_draw_can_adopt_the_rows_already_read(self):
        self.draw(out="small")
        self.press(f"jfnodd{ENTER}jjf")
        marks = {row["id"]: (row["misparsed"], row["notes"]) for row in read_sheet(self.save())}
        self.draw(flags="-n 12", out="large")
        self.adopt()
        rows = read_sheet(self.save())
        self.assertEqual({row["id"]: (row["misparsed"], row["notes"]) for row in rows if row["read"]}, marks)

    def test_a_note_added_after_its_mark_is_adopted_and_a_withdrawn_mark_is_not(self):
        self.draw(out="first")
        self.press(f"jj{LEFT}u{LEFT}nodd{ENTER}")
        self.draw(out="second")
        self.adopt()
        rows = read_sheet(self.save())
        self.assertEqual([(row["misparsed"], row["notes"]) for row in rows[:2]], [("ok", "odd"), ("", "")])
