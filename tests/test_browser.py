"""The pages, in headless Chromium."""

import json
import os
import shutil
import time

from .support import Case, jsonl, needs, table
from .test_sample import read_sheet, replies

MARKUP = "</script></td><img src=pixel.png onerror=\"document.title='run'\"><b id=injected>&amp;"
QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking --disable-component-update"
)


@needs("selenium", "chromium", "chromedriver")
class Pages(Case):
    def setUp(self):
        from selenium import webdriver

        super().setUp()
        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in [
            *QUIET.split(),
            "--disable-sync",
            *["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0),
        ]:
            options.add_argument(flag)
        options.add_experimental_option("prefs", {"download.default_directory": str(self.folder / "saved")})
        options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
        self.browser = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
        self.addCleanup(self.browser.quit)

    def open(self, path):
        self.browser.get((self.folder / path).as_uri())

    def press(self, keys):
        from selenium.webdriver import ActionChains

        ActionChains(self.browser).send_keys(keys).perform()

    def text(self, selector):
        return self.browser.execute_script("return document.querySelector(arguments[0])?.textContent", selector)

    def test_mark_reload_save_and_tally(self):
        from selenium.webdriver import Keys

        self.command("sample run.jsonl", jsonl(replies()))
        drawn = read_sheet()
        self.open("agreement-sheet/sheet.html")
        self.press(f'fjjn=odd, "fj"{Keys.ENTER}f{Keys.LEFT}{Keys.LEFT}u')
        self.browser.refresh()
        self.assertEqual((self.text("#progress"), self.text("#reply")), ("3 of 10 read", drawn[2]["reply"]))
        self.assertEqual(self.text("mark"), drawn[2]["extracted"] or None)
        self.press("j" * 7 + "s")
        saved, deadline = self.folder / "saved/sheet-marked.csv", time.monotonic() + 30
        while not saved.exists() and time.monotonic() < deadline:
            time.sleep(0.05)
        marks = [{**row, "read": "x", "misparsed": "x" if n in (0, 3) else "ok"} for n, row in enumerate(drawn)]
        marks[3]["notes"] = '\'=odd, "fj"'
        self.assertEqual(read_sheet(saved), marks)
        result = self.result("sample --tally saved/sheet-marked.csv")
        self.assertEqual([result[key] for key in ("verdict", "read", "misparsed")], ["parser", 10, 2])

    def test_markup_stays_text_and_no_page_makes_a_request(self):
        units = [
            (MARKUP + str(n), MARKUP * (n % 2) or "ok", MARKUP * (n % 3 == 0) or "ok", "ok", MARKUP) for n in range(40)
        ]
        self.write("r.csv", table([("unit", MARKUP, "B", "C", "set"), *units]))
        for name in "ab":
            rows = [
                {"id": MARKUP + str(n), "reply": MARKUP, "pred": MARKUP, "target": MARKUP, "correct": name == "a"}
                for n in range(3)
            ]
            self.write(f"{name}.jsonl", jsonl(rows))
        for line in (
            *(f"{command} r.csv --by set" for command in ("alpha", "kappa", "gage", "judge --judge C")),
            "repeat a.jsonl b.jsonl --label-field target",
            "sample a.jsonl --label-field target",
        ):
            self.assertEqual(self.command(f"{line} --out o").status, 0)
        self.command("sample --tally o/sheet.csv --out o/tally")
        pages = sorted((self.folder / "o").rglob("*.html"))
        self.assertEqual(len(pages), 8)
        self.browser.get_log("performance")
        for page in pages:
            self.open(page)
            self.assertIn(
                "</td><img src=pixel.png", self.browser.execute_script("return document.body.innerText"), page
            )
            self.assertEqual(
                [self.text("#injected"), self.text("img"), self.browser.get_log("browser")], [None, None, []]
            )
        events = [json.loads(entry["message"])["message"] for entry in self.browser.get_log("performance")]
        urls = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
        self.assertEqual(
            {url for url in urls if not url.startswith(("data:", "chrome"))}, {page.as_uri() for page in pages}
        )
