"""The report shows the moment and the process that were chosen, keeps them in its address, and follows a recording."""

import contextlib
import re
import socket
import subprocess

import pytest
from selenium.webdriver.common.keys import Keys

from browser import opened_browser
from harness import MIB, MPROFILER, PATIENCE, manalyze, manalyze_json, program, record, started, wait_until
from report_support import (CURRENT_EVENT, LEDGER_LANE, OVERVIEW, assert_shows_snapshot, go_to, open_event,
                            record_source, report_of, serving, shown_size)

RULER = "#timeline .lane:has(.swatch.line) + .lane canvas"
HEADERS = "".join(f"#include <{name}.h>\n" for name in ("stdlib", "string", "time", "unistd", "sys/wait", "mprofiler"))

# Each round has a sharp peak of small blocks, and then a plateau: one mapped block that is held without a call.
SHAPES = HEADERS + """
void* small[30000];
void spike(int count) {
  for (int i = 0; i < count; i++) small[i] = memset(malloc(500), 1, 500);
  while (count--) free(small[count]);
}
void load(int size) {
  void* block = memset(malloc(size), 1, size);
  usleep(200000);
  free(block);
}
int main(void) {
  for (int round = 0; round < 3; round++) {
    spike(17000 + 5300 * round);
    load((round == 1 ? 48 : 36 + round) << 20);
    usleep(100000);
    mprofiler_mark("round");
  }
}"""

# The first child is larger than its parent and ends long before it. The second allocates nothing.
FAMILY = HEADERS + """
void* in_parent(void) { return memset(malloc(4 << 20), 1, 4 << 20); }
void* in_child(void) { return memset(malloc(12 << 20), 1, 12 << 20); }
#define SPIN(name) void name(void) { \\
  for (clock_t end = clock() + CLOCKS_PER_SEC / 10; clock() < end;) for (volatile int i = 0; i < 99999; i++); }
SPIN(parent_spins)
SPIN(child_spins)
int main(void) {
  if (fork() == 0) return in_child(), mprofiler_counter("of_child", 7), child_spins(), usleep(100000);
  wait(NULL);
  if (fork() == 0) return 0;
  wait(NULL);
  for (int i = 0; i < 5; i++) free(malloc(100));
  in_parent(), mprofiler_counter("of_parent", 9), parent_spins(), usleep(200000);
}"""


@pytest.fixture(scope="module")
def browser():
    with opened_browser() as opened:
        yield opened


class Recorded:
    def __init__(self, trace, stack):
        self.trace = trace
        self.duration = manalyze_json("summary", trace)["duration"]
        self.reports = {"file": report_of(trace), "served": stack.enter_context(serving(trace))}

    def events(self, *options):
        return manalyze_json("events", self.trace, *options)["events"]


@pytest.fixture(scope="module")
def shapes(tmp_path_factory):
    with contextlib.ExitStack() as stack:
        yield Recorded(record_source(tmp_path_factory.mktemp("shapes"), SHAPES), stack)


@pytest.fixture(scope="module")
def family(tmp_path_factory):
    options = ["--per-process", "--interval", "20ms"]
    with contextlib.ExitStack() as stack:
        recorded = Recorded(record_source(tmp_path_factory.mktemp("family"), FAMILY, options=options), stack)
        recorded.parent, recorded.child, recorded.idle = dict.fromkeys(event["pid"] for event in recorded.events())
        yield recorded


both = pytest.mark.parametrize("way", ["file", "served"])


def cell(page, site, column):
    """Of the table of sites; None if the site has no row."""
    index = page.texts("#sites th").index(column)
    rows = [row.split("\t") for row in page.texts("#sites tbody tr")]
    return next((row[index] for row in rows if row[0].startswith(site + " ")), None)


def lane(*words):
    return "#timeline .lane:has(" + "".join(f'[title*="{word}"]' for word in words) + ") canvas"


def has_focus(page, selector):
    return page.script("return document.activeElement.matches(arguments[0])", selector)


@both
def test_a_click_on_a_plateau_opens_it(browser, shapes, way):
    page = browser.open(shapes.reports[way])
    calls = shapes.events("--site", "load")
    for made, freed in zip(calls[::2], calls[1::2]):
        for share in (0.5, 0.9):
            x = ((1 - share) * made["time"] + share * freed["time"]) / shapes.duration
            page.point(LEDGER_LANE, x, 0.5, click=True)
            assert cell(page, "load", "Live") == shown_size(made["size"])
        after = (freed["time"] + 30e6) / shapes.duration
        assert re.search(r"live\s+0 B", page.point(LEDGER_LANE, after, 0.5))
        page.point(LEDGER_LANE, after, 0.5, click=True)
        assert page.text(".key-live b") == "0 B"


def test_a_file_holds_the_local_peaks_and_says_when_it_opens_another_moment(browser, shapes):
    page = browser.open(shapes.reports["file"])
    page.click("#timeline button", "Events")
    count = manalyze_json("summary", shapes.trace)["events"]
    for blocks, load in zip((17000, 22300, 27600), shapes.events("--site", "load")[::2]):
        page.point(LEDGER_LANE, (load["index"] - blocks) / count, 0.5, click=True)
        assert float(cell(page, "spike", "Live").removesuffix(" MiB")) == pytest.approx(blocks * 500 / MIB, abs=0.2)

    # A flag is near, and is not what was chosen.
    page.point(LEDGER_LANE, 3, 0.5, click=True)
    chosen = int(re.search(r"at=event:(\d+)", page.driver.current_url)[1])
    said = f"You chose event {chosen:,}, but this is event {open_event(page):,}"
    assert (said in page.text("#timeline header")) == (chosen != open_event(page))


@both
def test_the_box_takes_the_moments_of_the_command_line(browser, shapes, way):
    page = browser.open(shapes.reports[way])
    near = f"event:{shapes.events('--site', 'load')[2]['index'] - 30}"
    for moment in ("peak", near, "mark:round#1", "mark:round", "worst", "end", "sustained", "0.3s", "450 ms", "0.6"):
        go_to(page, moment)
        if way == "file" and "You chose" in page.text("#timeline header"):
            assert moment == near or moment[0].isdigit()
            moment = f"event:{open_event(page)}"
        assert_shows_snapshot(page, shapes.trace, moment)
    if way == "served":
        assert open_event(page) + 1 == manalyze_json("snapshot", shapes.trace, "--at", "0.6")["moment"]["position"]


@both
def test_the_box_refuses_the_rest(browser, shapes, way):
    page = browser.open(shapes.reports[way])
    before = (open_event(page), page.driver.current_url)
    for text, reason in {"1e6": "past the end", "2,5s": "not a moment", "-1": "not a moment", "Peak": "not a moment",
                         "event:1e3": "not a", "event:99999999": "there is no event", "mark:rou": "no mark"}.items():
        assert reason in manalyze("snapshot", shapes.trace, "--at=" + text, status=None).stderr
        with page.failing():
            go_to(page, text)
        assert reason in page.text(".failure")
        assert (open_event(page), page.driver.current_url) == before


def test_a_mapped_block_leaves_the_map_when_it_is_freed_and_comes_back(browser, shapes):
    freed = shapes.events("--site", "load")[1]["index"]
    page = browser.open(report_of(shapes.trace, "--at", f"event:{freed - 1}"))
    held, = page.pixels(OVERVIEW, "live")
    page.click("#replay button", "▶")
    assert page.texts(CURRENT_EVENT)[2] == "− free"
    assert held > 50_000 and sum(page.pixels(OVERVIEW, "live", "overhead")) < held / 100

    page = browser.open(report_of(shapes.trace, "--at", f"event:{freed}"))
    assert page.pixels(OVERVIEW, "live")[0] < held / 100
    page.click("#replay button", "◀")
    assert page.pixels(OVERVIEW, "live")[0] > held / 2
    report_of(shapes.trace)


def test_a_free_says_that_its_stack_is_that_of_the_allocation(browser, shapes):
    page = browser.open(shapes.reports["served"])
    page.click(".flags button", "most live")
    page.click("#replay tbody tr", "free")
    assert re.search(r"− free.*Allocated by\s+(spike|load)", page.text(".event-detail"), re.DOTALL)


@both
def test_the_address_holds_the_view(browser, family, way):
    def view():
        return [page.chosen("#process"), open_event(page), page.text(".selected-site"), page.text(".flame-status"),
                page.point(LEDGER_LANE, 0.5, 0.5), page.point(RULER, 0.5, 0.5)]

    browser.forget_history()
    page = browser.open(family.reports[way])
    views = [view()]
    for step in (lambda: page.choose("#process", f"pid {family.parent}"), lambda: page.choose("#moment", "most live"),
                 lambda: page.click("#sites tr", "in_parent"), lambda: page.point(LEDGER_LANE, 0.7, 0.5, drag_to=0.9)):
        step()
        views.append(view())
        assert views[-1] != views[-2]
    page.click("nav *", "Sites")
    link = page.driver.current_url
    page.driver.refresh()
    page.settle()
    assert view() == views.pop()
    while views:
        later = page.driver.current_url
        page.driver.back()
        wait_until(lambda: page.driver.current_url != later)
        page.settle()
        assert view() == views.pop()

    other = family.reports["file" if way == "served" else "served"]
    page = browser.open(other, link[link.index("#"):])
    assert "in_parent" in page.text(".selected-site") and f"pid {family.parent}" in page.chosen("#process")


@both
def test_a_view_looks_the_same_however_it_was_reached(browser, shapes, way):
    def timeline():
        return page.script("return arguments[0].toDataURL()", page.find(LEDGER_LANE))

    page = browser.open(shapes.reports[way], "#axis=events&at=peak")
    before = hash(timeline())
    # Each moment and each zoom loads points that the whole run's timeline lacks.
    for share in (0.05, 0.2, 0.4, 0.6, 0.8):
        page.point(LEDGER_LANE, share, 0.5, click=True)
    page.point(LEDGER_LANE, 0.3, 0.5, drag_to=0.5)
    page.click("#timeline button", "Zoom out")
    go_to(page, "peak")
    assert hash(timeline()) == before


def test_an_address_that_does_not_fit_opens_the_default_view_and_says_why(browser, family):
    with browser.failing():
        page = browser.open(family.reports["file"], "#process=1&at=peak")
    assert "no process 1" in page.text(".failure")
    assert_shows_snapshot(page, family.trace, "sustained")


@pytest.fixture
def port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def test_a_moment_that_failed_to_open_is_not_shown_as_chosen(browser, family, port):
    with serving(family.trace, "--port", port) as address:
        page = browser.open(address)
    before = (page.chosen("#process"), page.chosen("#moment"), page.driver.current_url)
    with page.failing():
        page.choose("#moment", "most live")
        page.choose("#process", f"pid {family.idle}")
    assert "does not answer" in page.text(".failure")
    assert (page.chosen("#process"), page.chosen("#moment"), page.driver.current_url) == before

    with serving(family.trace, "--port", port), page.failing():
        page.choose("#moment", "most live")
        assert page.text(".failure") == ""
        assert_shows_snapshot(page, family.trace, "peak")


def test_a_tab_says_that_its_server_has_another_trace_now(browser, shapes, family, port):
    with serving(family.trace, "--port", port) as address:
        page = browser.open(address)
    with serving(shapes.trace, "--port", port), page.failing():
        page.choose("#process", f"pid {family.parent}")
        assert "another recording" in page.text(".failure")
        assert cell(page, "spike", "Calls") is None
        page.find(".failure button").click()
        wait_until(lambda: "spike" in page.text("#sites"))


@both
def test_every_view_follows_the_scope(browser, family, way):
    page = browser.open(family.reports[way])
    page.choose("#process", f"pid {family.child}")
    assert page.texts("#sites td:first-child code")[0] == "in_child" and cell(page, "in_parent", "Calls") is None
    assert "\n1 allocation," in page.point("#histograms canvas", 0.02, 0.5)
    assert all(f"pid {family.child}" in page.text(place) for place in ("#sites header", "#histograms header", "#flame"))
    labels = page.texts("#timeline .label")
    assert f"of_child\npid {family.child}" in labels and f"memory.resident_size\npid {family.child}" in labels
    assert "service.total\nnot only this process" in labels and f"pid {family.parent}" not in "".join(labels)
    findings = manalyze_json("snapshot", family.trace, "--pid", family.child, "--at", "sustained")["findings"]
    assert page.texts(".finding .amount")[0] == shown_size(findings[0]["bytes"])

    page.choose("#process", "All processes")
    assert (cell(page, "in_parent", "Calls"), cell(page, "in_child", "Calls")) == ("1", "1")
    assert f"are of program (pid {family.child}), and the other columns of all processes" in page.text("#sites .note")


@both
def test_without_a_scope_a_moment_means_the_process_that_it_does_on_the_command_line(browser, family, way):
    page = browser.open(family.reports[way])
    page.point(LEDGER_LANE, 0.9, 0.5, click=True)
    assert assert_shows_snapshot(page, family.trace, f"event:{open_event(page)}")["moment"]["pid"] == family.parent
    assert page.text(".key-live b") == "4.0 MiB"
    go_to(page, "peak")
    assert assert_shows_snapshot(page, family.trace, "peak")["moment"]["pid"] == family.child


def test_the_scope_without_a_trace_of_allocations(browser, family, trace):
    options = ["--no-trace", "--per-process", "--cpu", "--interval", "20ms"]
    record(trace, family.trace.parent / "program", options=options)
    page = browser.open(report_of(trace))
    spinners = []
    for entry in page.find("#process").text.split("\n")[1:]:
        page.choose("#process", entry)
        spinners += [name for name in page.texts("#sites td:first-child code") if name.endswith("_spins")]
        assert set(re.findall(r"pid \d+", page.text("#timeline"))) <= {entry}
    assert sorted(spinners) == ["child_spins", "parent_spins"]


def test_a_process_without_allocations_or_left_out_has_a_way_back(browser, family):
    page = browser.open(family.reports["file"])
    page.choose("#process", f"pid {family.idle}")
    assert "It made no allocation." in page.text("#histograms") and cell(page, "in_child", "Calls") is None
    page.choose("#process", "All processes")
    assert cell(page, "in_child", "Calls") == "1"

    # As --max-size leaves parts out.
    small = family.trace / "small.html"
    small.write_text(re.sub(r'id="part/(usage/\d+|process/2)"', "", family.reports["file"].read_text()))
    page = browser.open(small)
    assert f"pid {family.idle}" in next(line for line in page.find("#process").text.split("\n") if "not in" in line)
    page.choose("#process", f"pid {family.parent}")
    assert "not in this file" in page.text("#sites") and "not in this file" in page.text("#histograms")
    page.choose("#process", "All processes")
    assert cell(page, "in_child", "Calls") == "1"


def test_the_lane_of_a_process_ends_with_it_and_names_its_pid(browser, family):
    page = browser.open(family.reports["file"])
    page.click(".toggles button", "memory")
    of_child = lane("memory.resident_anon", family.child)
    assert "has ended" in page.point(of_child, 0.95, 0.5)
    drawn_to = page.script("""const canvas = arguments[0], {width, height} = canvas;
        const {data} = canvas.getContext('2d').getImageData(0, height / 2, width, 1);
        return data.findLastIndex(byte => byte) / data.length""", page.find(of_child))
    ended = family.events("--pid", family.child)[-1]["time"]
    assert drawn_to == pytest.approx(ended / family.duration, abs=0.1)


def test_the_labels_of_lanes_are_not_cut(browser, family):
    page = browser.open(family.reports["file"])
    page.click(".toggles button", "memory")
    assert not page.script("""return [...document.querySelectorAll('.lane .label')].some(label =>
        label.textContent.includes(arguments[0]) && label.scrollWidth > label.clientWidth)""", family.child)
    assert str(family.child) in page.text(".lane .label")


@pytest.fixture(scope="module")
def compared(family):
    long = "glibc:arena_max=1,top_pad=131072,trim_threshold=131072,tcache_count=0,mmap_threshold=131072"
    candidates = [long, *(f"glibc:top_pad={size}M" for size in range(1, 9))]
    manalyze("whatif", family.trace, *(word for name in candidates for word in ("-c", name)))
    manalyze("report", family.trace, "-o", family.trace / "compared.html")
    return family.trace / "compared.html"


def test_a_setting_to_use_is_not_cut(browser, compared):
    page = browser.open_in_width(compared, 1280)
    assert "mmap_threshold=131072" in page.text("#whatif td:last-child")
    assert page.script("return arguments[0].scrollWidth - arguments[0].clientWidth", page.find(".candidates")) == 0


def test_no_two_curves_have_one_colour(browser, compared):
    page = browser.open(compared)
    for size in range(1, 9):
        page.click("#whatif tbody td", f"top_pad={size}M")
    page.click("#whatif tbody td", "tcache_count")
    colours = page.script("return [...document.querySelectorAll('#whatif td i')].map(i => i.style.background)")
    shown = [colour for colour in colours if colour != "transparent"]
    assert len(shown) == len(set(shown)) > 5


def test_the_keyboard_keeps_its_place(browser, family):
    page = browser.open(family.reports["file"])
    for selector, text in ((".finding", ""), ("#sites tbody tr", "in_parent"), ("#sites th", "Calls"),
                           ("#flame .choice button", "Calls"), (".flags button", "most live")):
        page.find(selector, text).send_keys(Keys.ENTER)
        page.settle()
        assert has_focus(page, selector) and text in page.script("return document.activeElement.textContent"), selector
    page.type("#moment", Keys.ARROW_DOWN)
    assert has_focus(page, "#moment")


def test_sites_are_filtered_by_their_module(browser, tmp_path):
    source = '#include <stdlib.h>\n#line 1 "source.c"\nint main(void) { return !malloc(1280); }'
    page = browser.open(report_of(record_source(tmp_path, source)))
    page.type("#sites input", "program")
    assert page.texts("#sites td:first-child code") == ["main"]


def test_figures_are_rounded_as_on_the_command_line(browser, tmp_path):
    trace = record_source(tmp_path, "void* malloc(); int main(void) { return !malloc(1280); }")
    page = browser.open(report_of(trace))
    text = manalyze("summary", trace).stdout
    assert cell(page, "main", "Allocated") == "1.2 KiB" and "1.2 KiB" in text
    assert page.text(".totals").split(" · ")[0] in text


def test_a_finding_without_a_live_block_says_so(browser, trace):
    record(trace, program("fragmentation/mmap_threshold"))
    page = browser.open(report_of(trace))
    page.click(".finding", "raised the mmap threshold")
    assert "It has no live block" in page.text(".finding.selected") and "so none is lit" in page.text("#map .note")


def test_nothing_spills_off_a_phone(browser, compared):
    page = browser.open_in_width(compared, 390)
    assert page.script("return document.documentElement.scrollWidth - document.documentElement.clientWidth") == 0


def test_the_first_screen_has_the_summarys_answer(browser, trace):
    record(trace, program("fragmentation/top_blocker"))
    answer = " ".join(manalyze("summary", trace).stdout.split("\n\n")[0].split())
    page = browser.open_in_width(report_of(trace), 1280)
    step = page.text("#advice .step")
    assert answer == f"{page.text('.answer')[:-1]}; first {step[0].lower()}{step[1:]}"
    assert page.script("""return ['.answer', '.share-bar', '.finding', '#advice .step']
        .every(selector => document.querySelector(selector).getBoundingClientRect().bottom < 500)""")


@contextlib.contextmanager
def followed_server(trace):
    """Gives the tracer of leak_server, the address of its report, and a function that makes it serve requests."""
    with started(MPROFILER, "-o", trace, program("references/leak_server"), stdin=subprocess.PIPE) as tracer:
        def serve(requests):
            print(requests, file=tracer.stdin, flush=True)
            assert tracer.stdout.readline() == "ready\n"
        assert tracer.stdout.readline() == "ready\n"
        serve(1000)
        wait_until(lambda: manalyze("snapshot", trace, "--at", "mark:served", status=None).returncode == 0)
        with serving(trace) as address:
            yield tracer, address, serve


def test_the_page_follows_a_recording_and_keeps_the_selection(browser, trace):
    def selection():
        return page.driver.current_url, open_event(page), page.text(".selected-site"), page.text("#map .caption")

    with followed_server(trace) as (tracer, address, serve):
        page = browser.open(address)
        assert page.text(".state") == "● Recording" and "cut short" not in page.text(".banner")
        serve(2000)
        wait_until(lambda: page.find("#moment").get_attribute("textContent").count("served") >= 2)
        assert_shows_snapshot(page, trace, "mark:served#2")

        go_to(page, "mark:served#1")
        site = page.texts("#sites td:first-child code")[0]
        # By its place, since newer data may replace the row at any time.
        page.point("#sites tbody tr", 0.1, 0.5, click=True)
        page.click("#map button", "+")
        page.type("#sites input", site)
        before = selection()
        calls = page.text(".totals").split(" · ")[1]
        serve(3000)
        wait_until(lambda: calls not in page.text(".totals"))
        tracer.communicate("", timeout=PATIENCE)
        wait_until(lambda: page.text(".state") == "The recording has ended")
        page.settle()
        assert selection() == before
        assert site in page.text("#sites tr.selected") and has_focus(page, "#sites input")
        assert f"{manalyze_json('summary', trace)['allocations']:,} allocations" in page.text(".totals")
        assert_shows_snapshot(page, trace, "mark:served#1")


def test_the_page_says_when_the_recorder_has_died(browser, trace):
    with followed_server(trace) as (tracer, address, _):
        page = browser.open(address)
        tracer.kill()
        wait_until(lambda: page.text(".state") == "The recorder has died")
        assert "cut short" in page.text(".banner")
