"""Headless Chromium, through Selenium."""

import contextlib
import json
import shutil

from selenium import webdriver
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.by import By

FLAGS = [
    "--headless",
    "--no-sandbox",  # it does not start as root, or in most containers, with one
    "--hide-scrollbars",
    "--disable-gpu",
    "--disable-dev-shm-usage",
    "--disable-component-update",
    "--host-resolver-rules=MAP * ~NOTFOUND",
]


def find(*names):
    """Not Ubuntu's snap, which cannot see the tests' files."""
    found = map(shutil.which, names)
    return next((path for path in found if path and not path.startswith("/snap/")), None)


def has_chromium():
    return bool(find("chromium", "google-chrome") and find("chromedriver"))


@contextlib.contextmanager
def chromium():
    options = webdriver.ChromeOptions()
    options.binary_location = find("chromium", "google-chrome")
    options.set_capability("goog:loggingPrefs", {"browser": "ALL", "performance": "ALL"})
    for flag in FLAGS:
        options.add_argument(flag)
    # Given no driver, Selenium would download one.
    with webdriver.Chrome(options, webdriver.ChromeService(find("chromedriver"))) as driver:
        yield Tab(driver)


class Tab:
    def __init__(self, driver):
        self.driver = driver

    def open(self, path, width=1200, height=900, scheme="light"):
        size = {"width": width, "height": height, "deviceScaleFactor": 1, "mobile": False}
        features = [{"name": "prefers-color-scheme", "value": scheme}]
        self.driver.execute_cdp_cmd("Emulation.setDeviceMetricsOverride", size)
        self.driver.execute_cdp_cmd("Emulation.setEmulatedMedia", {"features": features})
        self.driver.get("about:blank")
        self.errors()
        self.requests()
        self.driver.get(path.as_uri())
        return self

    def errors(self):
        """Whatever the browser has logged since `open`, or since the last call."""
        return self.driver.get_log("browser")

    def requests(self):
        """The same for the URLs that it has asked for."""
        log = [
            json.loads(line["message"])["message"] for line in self.driver.get_log("performance")
        ]
        sent = [event for event in log if event["method"] == "Network.requestWillBeSent"]
        return [event["params"]["request"]["url"] for event in sent]

    def evaluate(self, expression):
        return self.driver.execute_script(f"return {expression}")

    def each(self, selector, expression):
        """The expression's value for every element `e` that matches and is shown."""
        matches = f"[...document.querySelectorAll({json.dumps(selector)})]"
        return self.evaluate(f"{matches}.filter(e => e.checkVisibility()).map(e => {expression})")

    def texts(self, selector):
        return self.each(selector, "e.textContent")

    def text(self, selector):
        return " ".join(self.texts(selector))

    def box(self, selector):
        return self.each(selector, "e.getBoundingClientRect().toJSON()")[0]

    @contextlib.contextmanager
    def mouse_at(self, x, y):
        actions = ActionBuilder(self.driver, duration=0)
        yield actions.pointer_action.move_to_location(x, y)
        actions.perform()

    def click(self, selector):
        self.driver.find_element(By.CSS_SELECTOR, selector).click()

    def double_click_at(self, x, y):
        with self.mouse_at(x, y) as mouse:
            mouse.double_click()

    def drag(self, start, end, y):
        with self.mouse_at(start, y) as mouse:
            mouse.pointer_down().move_to_location(end, y).pointer_up()

    def press(self, *keys):
        webdriver.ActionChains(self.driver).send_keys(*keys).perform()
