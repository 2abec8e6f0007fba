"""The report in a browser. Its figures are held against those of the other commands and of the programs' sources."""

import re
import shutil
import subprocess

import pytest

from browser import opened_browser
from harness import KIB, MPROFILER, PATIENCE, manalyze, manalyze_json, program, record, started, wait_until
from report_support import (CURRENT_EVENT, LEDGER_LANE, OVERVIEW, assert_shows_snapshot, go_to, open_event,
                            record_source, report_of, serving, shown_size)

CLOSE_UP = "#map canvas:nth-of-type(2)"

# Each record pins a page of scratch space, and the table is innocent. The child has a heap of its own.
PINNING = """
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>
#include <mprofiler.h>
void* written(void* block, size_t size) { return memset(block, 1, size); }
void* add_table(void) { return written(malloc(100000), 100000); }
void* add_record(void) { return written(malloc(200), 200); }
void* add_scratch(void) { return written(malloc(1900), 1900); }
void* in_child(void) { return written(malloc(77777), 77777); }
void* scratch[2000];
int main(int argc, char** argv) {
  if (argc > 1 && fork() == 0) return !in_child();
  wait(NULL);
  for (int i = 0; i < 10; i++) add_table();
  for (int i = 0; i < 2000; i++) {
    scratch[i] = add_scratch();
    if (i % 2) add_record();
  }
  mprofiler_mark("full");
  for (int i = 0; i < 2000; i++) free(scratch[i]);
  mprofiler_counter("queue", 42);
  mprofiler_mark("steady");
}
"""


@pytest.fixture(scope="module")
def browser():
    with opened_browser() as opened:
        yield opened


@pytest.fixture(scope="module")
def pinning(tmp_path_factory):
    trace = record_source(tmp_path_factory.mktemp("pinning"), PINNING)
    manalyze(trace)
    return trace


@pytest.fixture
def page(browser, pinning):
    return browser.open(pinning / "output/report.html")


def click_flag(page, label):
    # On the axis of time, a busy machine can put one flag on top of another.
    page.click("#timeline button", "Events")
    page.click(".flags button", label)


def test_it_opens_with_the_ledger_and_blame_of_the_worst_moment(page, pinning):
    culprit = assert_shows_snapshot(page, pinning, "worst")["blame"][0]
    assert page.texts(".finding .site")[0] == "add_record program.c:9"
    assert page.texts(".finding p")[0] == culprit["remedy"]
    assert page.text(".banner") == ""
    assert page.script("return performance.getEntriesByType('resource').length") == 0
    pinned, live = page.pixels(OVERVIEW, "pinned", "live")
    assert 2 * live < pinned < 4 * live


def test_clicking_a_peak_opens_the_heap_there(page, pinning):
    worst = open_event(page)
    click_flag(page, "most live")
    assert_shows_snapshot(page, pinning, "peak")
    pinned, live = page.pixels(OVERVIEW, "pinned", "live")
    assert pinned < live / 50

    click_flag(page, "impact peak")
    assert open_event(page) != worst
    assert_shows_snapshot(page, pinning, f"event:{open_event(page)}")


def test_dragging_zooms_and_clicking_anywhere_selects(page, pinning):
    events = manalyze_json("summary", pinning)["events"]
    page.click("#timeline button", "Events")
    page.point(LEDGER_LANE, 0.2, 0.5, drag_to=0.4)
    page.point(LEDGER_LANE, 0.5, 0.5, click=True)
    assert open_event(page) == pytest.approx(0.3 * events, abs=events / 16)
    assert_shows_snapshot(page, pinning, f"event:{open_event(page)}")

    page.click("#timeline button", "Zoom out")
    page.point(LEDGER_LANE, 0.8, 0.5, click=True)
    assert open_event(page) == pytest.approx(0.8 * events, abs=events / 16)


def test_stepping_through_events_moves_the_blocks(page, pinning):
    click_flag(page, "most live")
    peak = open_event(page)
    assert page.texts(CURRENT_EVENT)[2:4] == ["+ malloc", "200 B"]
    assert "add_record" in page.text(".event-detail .own") and "main" in page.text(".event-detail")

    page.click("#replay button", "◀")
    listed = manalyze_json("events", pinning)["events"]
    assert int(page.texts(CURRENT_EVENT)[0].replace(",", "")) == peak - 1

    # A residency sample can fall anywhere among the releases.
    release = next(index for index in range(peak + 30, len(listed)) if listed[index].get("call") == "free")
    go_to(page, f"event:{release}")
    assert page.texts(CURRENT_EVENT)[2:5] == ["− free", "1.9 KiB", hex(listed[release]["address"])]
    before, = page.pixels(OVERVIEW, "pinned")
    go_to(page, f"event:{peak + 150}")
    after, = page.pixels(OVERVIEW, "pinned")
    assert after > 3 * before > 0

    page.click("#replay button", "Play")
    wait_until(lambda: int(page.texts(CURRENT_EVENT)[0].replace(",", "")) > peak + 151)


def test_hovering_a_block_tells_its_size_age_thread_and_stack(page):
    page.point(OVERVIEW, 0.5, 4, click=True)
    tooltip = page.point(CLOSE_UP, 0.5, 0.5)
    assert "97.7 KiB block (100,000 B)" in tooltip
    assert re.search(r"Age [< \d.]+ .?s · thread program \(\d+\)", tooltip)
    assert re.search(r"add_table program.c:8\s+main program.c:16", tooltip)

    page.click("#map button", "+")
    assert "Zoomed" in page.text("#map .caption")


def test_choosing_a_site_lights_it_up_in_every_view(page):
    canvases = (OVERVIEW, CLOSE_UP, "#flame canvas", "#histograms canvas")
    assert [page.pixels(canvas, "lit") for canvas in canvases] == [[0]] * 4
    page.click(".finding", "add_record")
    assert all(page.pixels(canvas, "lit")[0] > 100 for canvas in canvases)
    assert "add_record" in page.text("#sites tr.selected")


def test_the_map_is_coloured_by_site_and_age_in_both_themes(page):
    page.click("#map button", "Site")
    assert page.texts(".map-legend .swatch")[:2] == ["add_table:8", "add_record:9"]
    assert min(page.pixels(OVERVIEW, "series-0", "series-1", "free")) > 1000
    light = page.script("return getComputedStyle(document.body).backgroundColor")
    page.click(".title button")
    assert page.script("return getComputedStyle(document.body).backgroundColor") != light
    assert min(page.pixels(OVERVIEW, "series-0", "series-1", "free")) > 1000
    page.click("#map button", "Age")
    assert sum(page.pixels(OVERVIEW, *(f"age-{rank}" for rank in range(6)))) > 10000


def test_a_flame_graph_is_searched_inverted_and_zoomed(page):
    page.click("#flame button", "Calls")
    page.type("#flame input", "SCRATCH")
    assert page.text(".flame-status b") == "Matches: 2,000 (66%)"
    page.click("#flame button", "Invert")
    assert re.match(r"add_record.*1,000 \(33%\)", page.point("#flame canvas", 0.8, 27), re.DOTALL)
    page.point("#flame canvas", 0.8, 27, click=True)
    assert "Zoomed to add_record" in page.text(".flame-status")
    assert "add_record" in page.text(".selected-site")


def test_sites_histograms_and_counters(page):
    page.click("#sites th", "Calls")
    assert page.texts("#sites td:first-child code") == ["add_scratch", "add_record", "add_table"]
    page.click("#sites th", "Unfreed")
    assert page.texts("#sites td:nth-child(5)") == [shown_size(1000000), shown_size(200000), "·"]
    assert "Over 128 B, up to 256 B\n1,000 allocations" in page.point("#histograms canvas", 0.02, 0.5)
    assert "Never freed\n1,010 allocations" in page.point(".histograms div:last-child canvas", 0.99, 0.5)
    assert "queue" in page.text("#timeline .label")


def test_the_timeline_is_level_while_the_program_pauses(browser, trace):
    # Without periodic samples, the marks are the only points: allocated, written and, a pause later, the releases.
    record(trace, program("probes/touch_pages"), 16384, 300, options=["--interval", "1h"])
    summary = manalyze_json("summary", trace)
    allocated, written = (mark["time"] / summary["duration"] for mark in summary["marks"][1:])
    page = browser.open(report_of(trace))
    assert re.search(r"anonymous RSS\s+[\d.]+ KiB", page.point(LEDGER_LANE, 0.2 * allocated + 0.8 * written, 0.5))
    page.point(LEDGER_LANE, 0.6 * allocated + 0.4 * written, 0.5, drag_to=0.2 * allocated + 0.8 * written)
    assert page.pixels(LEDGER_LANE, "live") == [0]
    # A page of waste is not what to open with.
    assert page.text(".flame-status").startswith("Live bytes")


def test_sizes_just_under_a_unit_are_rounded_up_to_it(browser, tmp_path):
    trace = record_source(tmp_path, "void* malloc(); int main(void) { return !malloc(1048575); }")
    assert "1.0 MiB live at most" in browser.open(report_of(trace)).text(".totals")


def test_the_process_chooser(browser, tmp_path):
    page = browser.open(report_of(record_source(tmp_path, PINNING, "fork")))
    assert len(page.texts("#sites tbody tr")) == 4
    child = manalyze_json("events", tmp_path / "trace", "--site", "in_child")["events"][0]["pid"]
    page.choose("#process", f"pid {child}")
    assert page.text(".key-live b") == shown_size(77777)
    assert page.texts("#sites td:first-child code") == ["in_child"]


def test_a_freed_block_that_blocks_trimming_is_on_the_map(browser, trace):
    record(trace, program("fragmentation/cached_blocker"))
    page = browser.open(report_of(trace))
    assert f"around a block of {page.texts('.finding code')[0]}" in page.text("#map .caption")
    assert "freed, but cached" in page.text("#map .caption")


def test_names_from_the_program_stay_text(browser, tmp_path):
    markup = "</script><img src=x onerror=alert(1)><!--"
    source = r"""
        #include <stdlib.h>
        #include <sys/prctl.h>
        #include <mprofiler.h>
        #line 1 "<b id=injected>.c"
        void* allocate(void) __asm__("\"<img src=x>\"");
        void* allocate(void) { return calloc(1, 5000); }
        int main(int argc, char** argv) {
          prctl(PR_SET_NAME, "</script><img>");
          allocate();
          mprofiler_counter(argv[1], 1);
          mprofiler_mark(argv[1]);
        }"""
    page = browser.open(report_of(record_source(tmp_path, source, markup, options=["--extra", f"key={markup}"])))
    click_flag(page, "most live")
    for place in ("h1", "#about", "#timeline .label", "#moment"):
        assert markup in page.find(place, markup).get_attribute("textContent")
    assert "<b id=injected>.c:2" in page.text("#sites")
    assert "</script><img>" in page.text(".event-detail")
    assert page.script("return document.querySelectorAll('img, #injected').length") == 0


def test_partial_traces_say_what_they_lack(browser, pinning, tmp_path):
    executable = pinning.parent / "program"
    record(tmp_path / "sampled", executable, options=["--sample", "4096", "--no-readings"])
    page = browser.open(report_of(tmp_path / "sampled"))
    assert "sampled" in page.text(".banner").lower()
    assert "No ledger, blame or heap map" in page.text("#findings") and page.texts("#map") == []
    assert "estimated from samples" in page.text(".flame-status")

    # It must last until the probes have been read.
    with started(MPROFILER, "-o", tmp_path / "untraced", "--no-trace", "cat", stdin=subprocess.PIPE) as tracer:
        wait_until(lambda: "memory.resident_anon:" in manalyze(
            "timeline", tmp_path / "untraced", "--series", "resident_anon", status=None).stdout)
        tracer.communicate("", timeout=PATIENCE)
    page = browser.open(report_of(tmp_path / "untraced"))
    assert page.text(".banner") == "Allocations were not traced (--no-trace)."
    assert page.texts("#map, #replay, #histograms") == [] and "memory.resident_anon" in page.text("#timeline")

    page = browser.open(report_of(record_source(tmp_path, "int main(void) {}")))
    assert page.text(".banner") == "No allocation was recorded."

    shutil.copytree(pinning, tmp_path / "cut")
    log = tmp_path / "cut/memory.profile"
    log.write_bytes(log.read_bytes()[:-10])
    assert "cut short" in browser.open(report_of(tmp_path / "cut")).text(".banner")


def test_a_file_that_is_too_small_for_all_blocks_says_so_and_the_server_has_them(browser, tmp_path):
    source = """
        #include <stdlib.h>
        #include <string.h>
        int main(void) { for (int i = 0; i < 150000; i++) memset(malloc(8 + rand() % 200), 1, 8); }"""
    trace = record_source(tmp_path, source)
    report = report_of(trace, "--max-size", "400KiB")
    assert report.stat().st_size <= 400 * KIB
    page = browser.open(report)
    assert re.search(r"Reduced detail: this file has [\d,]+ of 150,000 blocks", page.text("#map .note"))
    assert page.pixels(OVERVIEW, "live")[0] > 50000
    stored = [0, *sorted(map(int, re.findall(r'id="part/moment/0/(\d+)"', report.read_text())))]
    absent = sum(max(zip(stored, stored[1:]), key=lambda pair: pair[1] - pair[0])) // 2
    go_to(page, f"event:{absent}")
    assert f"You chose event {absent:,}, but this is event {open_event(page):,}" in page.text("#timeline header")

    with serving(trace) as address:
        page = browser.open(address)
        assert page.text("#map .note") == ""
        go_to(page, "event:54321")
        assert open_event(page) == 54321
        assert_shows_snapshot(page, trace, "event:54321")
        assert " block at 0x" in page.point(OVERVIEW, 0.5, 0.3)
        page.click("#timeline button", "Events")
        page.point(LEDGER_LANE, 0.4, 0.5, drag_to=0.41)
        # The first timeline has a point for every 190 events, so only a finer one can tell these apart.
        assert len({page.point(LEDGER_LANE, x, 0.5) for x in (0.5, 0.51, 0.52)}) == 3
