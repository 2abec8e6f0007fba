"""Drives a report in a headless browser. `with opened_browser() as browser: page = browser.open(path_or_url)`.

That is Chromium, or Firefox if MPROFILER_GECKODRIVER names its driver.
"""

import contextlib
import os
import shutil
from pathlib import Path

from selenium import webdriver
from selenium.webdriver.chrome.service import Service
from selenium.webdriver.common.actions.action_builder import ActionBuilder
from selenium.webdriver.common.by import By
from selenium.webdriver.firefox.service import Service as FirefoxService
from selenium.webdriver.support.select import Select

from harness import wait_until

FLAGS = ["--headless", "--disable-gpu", "--disable-quic", "--no-first-run", "--disable-background-networking",
         "--disable-component-update", "--disable-sync", "--disable-dev-shm-usage", "--no-proxy-server",
         "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1", "--window-size=1400,1000"]
GECKODRIVER = os.environ.get("MPROFILER_GECKODRIVER")


def chromium():
    """A Selenium driver, for use in a `with`."""
    options = webdriver.ChromeOptions()
    options.binary_location = shutil.which("chromium") or shutil.which("chromium-browser")
    for flag in FLAGS + (["--no-sandbox"] if os.geteuid() == 0 else []):
        options.add_argument(flag)
    options.set_capability("goog:loggingPrefs", {"browser": "ALL"})
    return webdriver.Chrome(service=Service(shutil.which("chromedriver")), options=options)


def firefox():
    options = webdriver.FirefoxOptions()
    options.binary_location = shutil.which("firefox-esr")
    for flag in ("--headless", "--width=1400", "--height=1000"):
        options.add_argument(flag)
    # It looks up no names, and so reaches nothing but the tests' own servers.
    options.set_preference("network.dns.disabled", True)
    options.set_preference("network.proxy.type", 0)
    return webdriver.Firefox(service=FirefoxService(GECKODRIVER, log_path=os.devnull), options=options)


@contextlib.contextmanager
def opened_browser():
    with (firefox if GECKODRIVER else chromium)() as driver:
        yield Browser(driver)


class Browser:
    """Each action waits until the page has settled, and fails if the page logged an error or shows a failure."""

    def __init__(self, driver):
        self.driver = driver
        self.may_fail = False

    def open(self, report, fragment=""):
        # An address that differs only in its fragment would not load the page anew.
        self.driver.get("about:blank")
        self.logged_errors()
        self.driver.get((report.resolve().as_uri() if isinstance(report, Path) else report) + fragment)
        self.settle()
        return self

    def forget_history(self):
        """A tab keeps 50 entries. Beyond that, Chromium drops those first that no real click has made."""
        old = self.driver.current_window_handle
        self.driver.switch_to.new_window("tab")
        new = self.driver.current_window_handle
        self.driver.switch_to.window(old)
        self.driver.close()
        self.driver.switch_to.window(new)

    def open_in_width(self, report, width):
        """In a frame, since no window is as narrow as a phone."""
        outer = report.with_name("frame.html")
        outer.write_text(f'<body style="margin: 0"><iframe src="{report.name}" width={width} height=800></iframe>')
        self.driver.get(outer.resolve().as_uri())
        self.driver.switch_to.frame(0)
        self.settle()
        return self

    @contextlib.contextmanager
    def failing(self):
        """For actions that the page is expected to refuse."""
        self.may_fail = True
        try:
            yield
        finally:
            self.may_fail = False
            self.logged_errors()

    def logged_errors(self):
        """Since the last call. Firefox has no log to ask for, so there the page's own errors are collected."""
        if not GECKODRIVER:
            return [entry for entry in self.driver.get_log("browser") if entry["level"] != "INFO"]
        return self.script("""if (!document.errors) {
              document.errors = [];
              for (const type of ['error', 'unhandledrejection'])
                addEventListener(type, event => document.errors.push(String(event.message ?? event.reason)));
            }
            return document.errors.splice(0)""")

    def script(self, source, *arguments):
        return self.driver.execute_script(source, *arguments)

    def settle(self):
        def settled():
            assert self.may_fail or self.logged_errors() == []
            failures, done = self.script("""return [
                [...document.querySelectorAll('.failure')].map(element => element.textContent).join(''),
                'ready' in document.body.dataset && !document.body.classList.contains('busy')]""")
            assert self.may_fail or failures == ""
            return done
        wait_until(settled)

    def texts(self, selector):
        """Of the matching elements that are displayed."""
        return self.script("""return [...document.querySelectorAll(arguments[0])]
            .filter(element => element.getClientRects().length).map(element => element.innerText)""", selector)

    def text(self, selector):
        return "\n".join(self.texts(selector))

    def find(self, selector, text=""):
        """The first match that holds `text`, scrolled into view."""
        element = self.script("""const found = [...document.querySelectorAll(arguments[0])]
            .find(element => element.textContent.includes(arguments[1]) && element.getClientRects().length);
            found?.scrollIntoView({block: 'center'});
            return found""", selector, text)
        assert element, f"no {selector} with {text!r} among {self.texts(selector)}"
        return element

    def click(self, selector, text=""):
        element = self.find(selector, text)
        # Firefox's driver cannot click a row of a table.
        (element.find_element(By.TAG_NAME, "td") if element.tag_name == "tr" else element).click()
        self.settle()

    def type(self, selector, keys):
        self.find(selector).send_keys(keys)
        self.settle()

    def choose(self, selector, text):
        """The first entry of a menu that holds `text`."""
        menu = Select(self.find(selector))
        entries = [option.get_attribute("textContent") for option in menu.options]
        matching = [index for index, entry in enumerate(entries) if text in entry]
        assert matching, f"no {text!r} among {entries}"
        menu.select_by_index(matching[0])
        self.settle()

    def chosen(self, selector):
        return Select(self.find(selector)).first_selected_option.get_attribute("textContent")

    def point(self, selector, x, y, click=False, drag_to=None):
        """Moves the pointer to a point of an element, each coordinate in pixels or, below 1, as a share of its size.
        Returns the tooltip."""
        box = self.script("""const found = [...document.querySelectorAll(arguments[0])]
            .find(element => element.getClientRects().length);
            found.scrollIntoView({block: 'center'});
            return found.getBoundingClientRect().toJSON()""", selector)
        actions = ActionBuilder(self.driver, duration=0)

        def move(x):
            actions.pointer_action.move_to_location(box["x"] + (x * box["width"] if x < 1 else x),
                                                    box["y"] + (y * box["height"] if y < 1 else y))
        # Firefox's driver sends nothing for a move to where it last put the pointer, even if the page has scrolled.
        actions.pointer_action.move_to_location(0, 0)
        move(x)
        if click or drag_to:
            actions.pointer_action.pointer_down()
            move(drag_to or x)
            actions.pointer_action.pointer_up()
        actions.perform()
        self.settle()
        return self.text(".tooltip")

    def pixels(self, selector, *colours):
        """How many pixels of a canvas have each of these colours of the theme."""
        return self.script("""const [canvas, names] = arguments;
            const copy = new OffscreenCanvas(canvas.width, canvas.height).getContext('2d');
            copy.drawImage(canvas, 0, 0);
            const {data} = copy.getImageData(0, 0, canvas.width, canvas.height);
            const pixels = new DataView(data.buffer);
            return names.map(name => {
              const colour = getComputedStyle(canvas).getPropertyValue('--' + name).trim();
              const wanted = parseInt(colour.slice(1) + 'ff', 16);
              let count = 0;
              for (let at = 0; at < data.length; at += 4) count += pixels.getUint32(at) === wanted;
              return count;
            })""", self.driver.find_element(By.CSS_SELECTOR, selector), colours)
