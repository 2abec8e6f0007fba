"""Each export, read back by its consumer or an independent reader, against a program with known figures."""

import csv
import gzip
import io
import json
import xml.etree.ElementTree as ElementTree
from collections import Counter

import pytest
from browser import chromium
from harness import MIB, SOURCE, folded, manalyze, program, record, run
from protobuf_reader import protobuf, varints
from selenium import webdriver
from selenium.webdriver.common.by import By
from selenium.webdriver.common.keys import Keys

HOSTILE = '=cmd|"</title><script>alert(1)</script>]]>&#,'
SVG = "{http://www.w3.org/2000/svg}"

# The child frees a block of its parent's, which must count once.
KNOWN = r"""
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>
#include "mprofiler.h"
void* keep(void) { return malloc(1000); }
void* passing(void) { return malloc(5000); }
void* renamed(void) { return malloc(7000); }
void* in_child(void) { return malloc(300); }
char* map(void) { return mmap(0, 8192, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0); }
int main(int count, char** words) {
  void *kept = 0, *blocks[20];
  for (int i = 0; i < 30; i++) kept = keep();
  mprofiler_mark("begin");
  for (int i = 0; i < 20; i++) blocks[i] = passing();
  renamed();
  mprofiler_counter(words[count - 1], 2.5);
  mprofiler_mark(words[count - 1]);
  for (int i = 0; i < 20; i++) free(blocks[i]);
  mprofiler_mark("end");
  munmap(map(), 4096);
  if (fork() == 0) { free(kept); in_child(); _exit(0); }
  wait(0);
}
"""
ALLOCATED = {"keep": 30_000, "passing": 100_000, HOSTILE: 7000, "in_child": 300}
AT_PEAK = {"keep": 30_000, "passing": 100_000, HOSTILE: 7000}
UNFREED = {"keep": 30_000, HOSTILE: 7000, "in_child": 300}


@pytest.fixture(scope="module")
def known(tmp_path_factory):
    folder = tmp_path_factory.mktemp("known")
    (folder / "known.c").write_text(KNOWN)
    run("cc", "-w", "-fno-builtin", "-I", SOURCE / "preload", "known.c", "-o", "known", cwd=folder)
    run("objcopy", "--redefine-sym", "renamed=placeholder".ljust(8 + len(HOSTILE), "_"), "known", cwd=folder)
    binary = (folder / "known").read_bytes()
    (folder / "known").write_bytes(binary.replace(b"placeholder".ljust(len(HOSTILE), b"_"), HOSTILE.encode()))
    record(folder / "trace", folder / "known", HOSTILE)
    return folder / "trace"


@pytest.fixture(scope="module")
def pinned(tmp_path_factory):
    trace = tmp_path_factory.mktemp("pinned") / "trace"
    record(trace, program("fragmentation/pinned_pages"))
    return trace


def export(trace, name, *options, **run_options):
    return manalyze("export", trace, "--format", name, *options, **run_options).stdout


def table(trace, *options):
    return list(csv.DictReader(io.StringIO(export(trace, "csv", *options)), strict=True))


def pprof(trace, *options):
    """The default sample type, and for each type the values by leaf function."""
    export(trace, "pprof", "-o", trace / "profile.pb.gz", *options)
    profile = protobuf(gzip.decompress((trace / "profile.pb.gz").read_bytes()))
    strings = [text.decode() for text in profile[6]]
    assert strings[0] == ""
    functions = {one[1][0]: strings[one[2][0]] for one in map(protobuf, profile[5])}
    leaves = {one[1][0]: functions[protobuf(one[4][0])[1][0]] for one in map(protobuf, profile[4])}
    columns = {strings[one[1][0]]: Counter() for one in map(protobuf, profile[1])}
    for sample in map(protobuf, profile[2]):
        stack = [leaves[location] for location in varints(sample[1][0])]
        for column, value in zip(columns.values(), varints(sample[2][0]), strict=True):
            column += {stack[0]: value}
    return strings[profile[14][0]], columns


def test_svg_is_xml_with_the_weights_of_the_folded_stacks(known):
    picture = ElementTree.fromstring(export(known, "svg", "--metric", "peak"))
    widths = {frame.find(SVG + "title").text.rsplit(" (", 1)[0]: int(frame.get("data-width"))
              for frame in picture.find(SVG + "g")}
    assert widths.items() >= AT_PEAK.items()
    assert widths["all"] == widths["main"] == sum(weight for _, weight in folded(known, "peak"))
    assert len(list(picture.iter(SVG + "script"))) == 1


def test_svg_zooms_searches_and_shows_details_in_a_browser(known, tmp_path):
    export(known, "svg", "-o", tmp_path / "graph.svg")
    with chromium() as browser:
        browser.get((tmp_path / "graph.svg").as_uri())

        def find(selector):
            return browser.find_element(By.CSS_SELECTOR, selector)

        root, small, other = (find(f"[data-label^='{label}'] rect") for label in ("all", "=cmd", "keep"))
        assert small.rect["width"] == pytest.approx(root.rect["width"] * 7000 / 137_300, abs=2)
        small.click()
        assert small.rect["width"] == root.rect["width"] and other.rect["width"] == 0
        webdriver.ActionChains(browser).move_to_element(small).perform()
        assert find("#details").get_property("textContent") == f"6.8 KiB, 5.10%  {HOSTILE}"
        find("#search").click()
        webdriver.ActionChains(browser).send_keys("^keep|passing").perform()
        assert find("#matched").get_property("textContent") == "Matched: 94.7%"
        webdriver.ActionChains(browser).send_keys(Keys.ESCAPE).perform()
        assert other.rect["width"] > 0 and not browser.find_elements(By.CSS_SELECTOR, ".match")
        assert browser.get_log("browser") == []


def test_pprof_has_the_usual_sample_types(known):
    default, columns = pprof(known)
    assert list(columns) == ["alloc_objects", "alloc_space", "inuse_objects", "inuse_space", "waste"]
    assert default == "inuse_space"
    assert (columns["alloc_space"], columns["inuse_space"]) == (ALLOCATED, AT_PEAK)
    assert columns["inuse_objects"] == {"keep": 30, "passing": 20, HOSTILE: 1}
    assert pprof(known, "--at", "mark:end")[1]["inuse_space"] == {"keep": 30_000, HOSTILE: 7000}
    default, columns = pprof(known, "--metric", "unfreed")
    assert columns[default] == UNFREED


def test_pprof_gives_waste_to_the_culprit(pinned):
    default, columns = pprof(pinned, "--metric", "waste", "--at", "mark:steady")
    assert default == "waste" and columns["waste"]["add_record"] > 56 * MIB
    assert columns["inuse_space"] == {"add_table_row": 8192 * 1016, "add_record": 16384 * 56}


def test_ms_print_reads_massif(known, tmp_path):
    export(known, "massif", "--time-unit", "B", "-o", tmp_path / "massif.out")
    result = run("ms_print", tmp_path / "massif.out")
    assert result.stderr == "" and "(peak)" in result.stdout
    assert "(137,000B) (heap allocation functions)" in result.stdout
    assert any("(7,000B)" in line and HOSTILE.replace("#", "＃") in line for line in result.stdout.splitlines())
    before_peak = (tmp_path / "massif.out").read_text().split("heap_tree=peak")[0].splitlines()
    # glibc's blocks are multiples of 16 with a header of 8, which all these sizes fill exactly.
    assert before_peak[-4:-1] == ["time=137000", "mem_heap_B=137000", f"mem_heap_extra_B={51 * 8}"]


def test_perfetto_has_counters_and_marks(known):
    events = json.loads(export(known, "perfetto"))["traceEvents"]
    marks = {event["name"]: event["ts"] for event in events if event["ph"] == "i"}
    assert list(marks) == ["begin", HOSTILE, "end"]
    live = [event for event in events if event["name"] == "heap live_bytes"]
    peak = max(live, key=lambda event: event["args"]["bytes"])
    assert peak["args"]["bytes"] == 137_000 and marks["begin"] <= peak["ts"] <= marks[HOSTILE]
    assert [event["args"] for event in events if event["name"] == f"program {HOSTILE}"] == [{"value": 2.5}]


def test_csv_tables_join(known, tmp_path):
    export(known, "csv", "--table", "all", "--metric", "peak", "-o", tmp_path / "tables")
    tables = {path.stem: list(csv.DictReader(path.open(), strict=True)) for path in (tmp_path / "tables").iterdir()}
    assert len({row["trace"] for rows in tables.values() for row in rows}) == 1
    assert not any(cell.startswith(("=", "+", "-", "@")) for rows in tables.values() for row in rows
                   for cell in row.values())
    sites = {row["stack_id"]: row["function"].lstrip("'") for row in tables["stacks"] if row["is_site"] == "true"}
    allocated, unfreed = Counter(), Counter()
    for row in tables["allocations"]:
        allocated[sites[row["stack_id"]]] += int(row["size"])
        unfreed += {sites[row["stack_id"]]: 0 if row["freed_ns"] else int(row["size"])}
    assert (allocated, unfreed) == (ALLOCATED, UNFREED)
    assert {sites[row["stack_id"]]: int(row["value"]) for row in tables["profile"]} == AT_PEAK
    assert {row["pid"] for row in tables["processes"]} == {row["pid"] for row in tables["allocations"]}
    assert [(row["source"], row["value"]) for row in tables["timeline"] if row["name"] == "'" + HOSTILE] == [
        ("program", "2.5"), ("mark", "1.0")]


def test_csv_keeps_to_the_scope(known):
    rows = table(known, "--from", "mark:begin", "--to", f"mark:{HOSTILE}")
    assert Counter((row["size"], row["freed_ns"]) for row in rows) == {("5000", ""): 20, ("7000", ""): 1}
    child = table(known, "--table", "processes")[1]["pid"]
    assert [row["size"] for row in table(known, "--pid", child)] == ["300"]
    assert [(row["size"], row["freed_ns"] != "") for row in table(known, "--mappings")] == [
        ("4096", True), ("4096", False)]


def test_a_sampled_trace_is_labelled_and_has_waste_only_by_readings(trace):
    record(trace, program("fragmentation/pinned_pages"), options=["--sample", "16K"])
    assert "waste" in pprof(trace, "--metric", "waste")[1]
    record(trace, program("fragmentation/pinned_pages"), options=["--sample", "16K", "--no-readings"])
    allocated = 8192 * 1016 + 16384 * (8 * 488 + 56)
    _, columns = pprof(trace, "--metric", "waste")
    assert "waste" not in columns and columns["alloc_space"].total() == pytest.approx(allocated, rel=0.15)
    assert sum(int(row["size"]) * float(row["weight"]) for row in table(trace)) == pytest.approx(allocated, rel=0.15)
    assert "ledger" not in {row["source"] for row in table(trace, "--table", "timeline")}
    assert json.loads(export(trace, "perfetto"))["otherData"]["sampled"]
    assert "sampled" in export(trace, "svg") and "sampled" in export(trace, "massif").splitlines()[0]


@pytest.mark.parametrize("words, status, message", [
    (["csv", "--table", "stack"], 2, "is not a table"),
    (["massif", "--metric", "calls"], 2, "live bytes over time only"),
    (["massif", "--time-unit", "i"], 2, "neither ms nor B"),
    (["perfetto", "--timeline-points", "0"], 2, "--timeline-points"),
    (["pprof", "--metric", "cpu"], 3, "record with --cpu"),
])
def test_a_refused_export_leaves_the_file_alone(known, tmp_path, words, status, message):
    (tmp_path / "out").write_text("earlier")
    assert message in manalyze("export", known, "-o", tmp_path / "out", "--format", *words, status=status).stderr
    assert (tmp_path / "out").read_text() == "earlier"
