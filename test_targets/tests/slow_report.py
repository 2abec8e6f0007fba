"""Clicks random points of the timelines of real programs. scripts/test-browsers runs this in Chromium and Firefox."""

import random
import re
import shutil
from urllib.parse import parse_qs, urlsplit

import pytest

from browser import opened_browser
from harness import SOURCE, manalyze_json, program, record
from report_support import LEDGER_LANE, assert_shows_snapshot, open_event, report_of, serving

CLICKS = 8
WORKLOADS = SOURCE / "test_targets/workloads"
PYTHON = """import json, time
for size in (60000, 20000, 90000):
    rows = json.loads(json.dumps([{"id": n, "text": "x" * (n % 900)} for n in range(size)]))
    time.sleep(0.3)
    del rows
    time.sleep(0.1)"""
PROGRAMS = {
    "sqlite": ["sqlite3", ":memory:", f".read {WORKLOADS}/table.sql"],
    "python": ["/usr/bin/python3", "-c", PYTHON],
    "compiler": ["c++", "-std=c++20", "-c", "-o", "/dev/null", SOURCE / "test_targets/fragmentation/worker_maps.cpp"],
    "held_peak": [program("figures/held_peak")],
}


@pytest.fixture(scope="module")
def browser():
    with opened_browser() as opened:
        yield opened


@pytest.fixture(scope="module")
def recorded(tmp_path_factory):
    """Gives a program's trace by its name."""
    folder = tmp_path_factory.mktemp("programs")

    def trace_of(name):
        if not (folder / name).exists():
            record(folder / name, *PROGRAMS[name])
        return folder / name
    yield trace_of
    shutil.rmtree(folder)


def click_at_random(page, trace, seed):
    """Gives the time of each click, as the address has it, once that is known to be the time under the pointer."""
    duration = manalyze_json("summary", trace)["duration"] / 1e9
    pixel = duration / page.find(LEDGER_LANE).rect["width"]
    numbers = random.Random(seed)
    for _ in range(CLICKS):
        share = numbers.uniform(0.02, 0.98)
        page.point(LEDGER_LANE, share, 0.5, click=True)
        time, = parse_qs(urlsplit(page.driver.current_url).fragment)["at"]
        assert float(time.removesuffix("s")) == pytest.approx(share * duration, abs=2 * pixel)
        yield time


def assert_shows_or_names_the_moment(page, trace, time):
    if "You chose" not in page.text("#timeline header"):
        assert_shows_snapshot(page, trace, time)
        return True
    pid = re.findall(r"pid (\d+)", page.text(".ledger-sentence"))
    assert_shows_snapshot(page, trace, f"event:{open_event(page)}", *(["--pid", *pid] if pid else []))
    return False


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_click_on_the_served_page_opens_the_snapshot_of_that_time(browser, recorded, name):
    trace = recorded(name)
    with serving(trace) as address:
        page = browser.open(address)
        for time in click_at_random(page, trace, name):
            if not assert_shows_or_names_the_moment(page, trace, time):
                assert "was not running then" in page.text("#timeline header")


@pytest.mark.parametrize("name", PROGRAMS)
def test_a_click_in_the_file_opens_it_too_or_names_the_moment_in_its_place(browser, recorded, name):
    trace = recorded(name)
    page = browser.open(report_of(trace))
    for time in click_at_random(page, trace, name + " in the file"):
        assert_shows_or_names_the_moment(page, trace, time)


def test_the_broad_peak_of_sqlite_is_in_the_file(browser, recorded):
    trace = recorded("sqlite")
    top = max(manalyze_json("history", trace)["points"], key=lambda point: point["live_bytes"])
    duration = manalyze_json("summary", trace)["duration"]
    page = browser.open(report_of(trace))
    page.point(LEDGER_LANE, top["time"] / duration, 0.5, click=True)
    opened = manalyze_json("snapshot", trace, "--at", f"event:{open_event(page)}")
    assert opened["ledger"]["live"] == pytest.approx(top["ledger"]["live"], rel=0.03)
