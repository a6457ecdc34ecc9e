"""What the tests of pages share: one headless Chromium for each class."""

import json
import os
import shutil
import time

from .support import Case, needs

QUIET = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-sync "
    "--disable-background-networking --disable-component-update --disable-smooth-scrolling"
)
WIDE, PHONE = 1100, 390
PAPER = 680  # A4, less margins of 15 mm


@needs("selenium", "chromium", "chromedriver")
class BrowserCase(Case):
    @classmethod
    def setUpClass(cls):
        from selenium import webdriver

        options = webdriver.ChromeOptions()
        options.binary_location = shutil.which("chromium")
        for flag in QUIET.split() + ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0):
            options.add_argument(flag)
        options.set_capability("goog:loggingPrefs", {"performance": "ALL", "browser": "ALL"})
        cls.browser = webdriver.Chrome(options, webdriver.ChromeService(shutil.which("chromedriver")))
        cls.addClassCleanup(cls.browser.quit)

    def setUp(self):
        super().setUp()
        self.emulate(WIDE)

    def devtools(self, method, **parameters):
        return self.browser.execute_cdp_cmd(method, parameters)

    def emulate(self, width, media="screen", scheme="light"):
        self.devtools("Emulation.setDeviceMetricsOverride", width=width, height=800, deviceScaleFactor=1, mobile=False)
        self.devtools("Emulation.setScrollbarsHidden", hidden=True)
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.devtools("Emulation.setEmulatedMedia", media=media, features=features)

    def open(self, path):
        self.browser.get((self.folder / path).as_uri())

    def script(self, source, *arguments):
        return self.browser.execute_script(source, *arguments)

    def find(self, selector):
        return self.browser.find_element("css selector", selector)

    def texts(self, selector):
        return self.script("return [...document.querySelectorAll(arguments[0])].map((e) => e.textContent)", selector)

    def text(self, selector):
        return next(iter(self.texts(selector)), None)

    def requests(self):
        """The addresses asked for since the last call."""
        events = [json.loads(entry["message"])["message"] for entry in self.browser.get_log("performance")]
        urls = {event["params"]["request"]["url"] for event in events if event["method"] == "Network.requestWillBeSent"}
        return {url for url in urls if not url.startswith(("data:", "chrome"))}

    def wait_for(self, condition):
        deadline = time.monotonic() + 30
        while not (found := condition()):
            self.assertLess(time.monotonic(), deadline, "the page never got there")
            time.sleep(0.02)
        return found
