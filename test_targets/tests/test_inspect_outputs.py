"""What manalyze makes of an inspection."""

import csv
import gzip
import io
import json

import pytest

from browser import opened_browser
from fragmentation import states, untraced
from harness import MANALYZE, MIB, folded, manalyze, manalyze_json, program, run
from inspecting import ALL_ALLOCATORS, inspect, running

RECORDS, RECORD, ROWS, ROW = 16384, 56, 8192, 1016


def inspection_of(trace, name, *flags, allocator="glibc"):
    """Also gives the program's own figures."""
    with running(program(f"fragmentation/{name}"), "wait", *flags, allocator=allocator) as process:
        inspect(trace, process.pid)
        return states(process.line)["steady"]


@pytest.fixture(scope="module")
def pinned(tmp_path_factory):
    trace = tmp_path_factory.mktemp("inspection") / "pinned"
    inspection_of(trace, "pinned_pages")
    return trace


@pytest.mark.parametrize("name, cause, size", [
    ("pinned_pages", "pins_pages", RECORD), ("top_blocker", "blocks_trim", 104), ("many_arenas", "blocks_trim", 4008),
    ("arena_tops", "raised_threshold", None), ("leak", "live_data", 1016)])
def test_the_first_finding_names_the_cause_and_the_size(tmp_path, name, cause, size):
    inspection_of(tmp_path, name)
    first = manalyze_json("summary", tmp_path)["findings"][0]
    assert (first["cause"], first.get("size")) == (cause, size)


def test_a_finding_is_what_the_fix_saves(pinned):
    saved = untraced("pinned_pages")["steady"]["rss"] - untraced("pinned_pages", "fixed")["steady"]["rss"]
    summary = manalyze_json("summary", pinned)
    assert summary["blame"][0]["bytes"] == pytest.approx(saved, abs=MIB)
    assert summary["blame"][0]["live_blocks"] == RECORDS
    assert summary["complete"] and summary["inspected"] and summary["ledger"]["measured"]
    assert summary["moment"]["name"] == "end"


def test_a_finding_names_its_arena_and_that_arenas_thread(tmp_path):
    inspection_of(tmp_path, "many_arenas")
    snapshot = manalyze_json("snapshot", tmp_path)
    finding = snapshot["blame"][0]
    threads = {thread["tid"]: thread["arena"] for thread in snapshot["reading"]["threads"]}
    assert finding["arenas"] == 8 and sorted(threads.values()) == list(range(9))
    assert [threads[tid] for tid in finding["threads"]] == [finding["arena"]]
    assert f"the thread {finding['threads'][0]}" in " ".join(manalyze("summary", tmp_path).stdout.split())


@pytest.mark.parametrize("allocator", ALL_ALLOCATORS)
def test_every_byte_of_waste_and_live_data_has_one_owner(tmp_path, allocator):
    inspection_of(tmp_path, "pinned_pages", allocator=allocator)
    snapshot = manalyze_json("snapshot", tmp_path, "--top", 0)
    ledger, findings = snapshot["ledger"], snapshot["findings"]
    assert sum(weight for _, weight in folded(tmp_path, "waste")) == pytest.approx(ledger["waste"], abs=1)
    assert sum(finding["bytes"] for finding in findings if finding["cause"] == "live_data") == ledger["live"]
    assert manalyze_json("summary", tmp_path)["worst_waste"] == ledger["waste"]


def test_diff_shows_which_size_grew(tmp_path):
    before = inspection_of(tmp_path / "before", "leak", "fixed")
    after = inspection_of(tmp_path / "after", "leak")
    difference = manalyze_json("diff", tmp_path / "before", tmp_path / "after")
    first = difference["sites"][0]
    assert first["size"] == 1016
    assert first["change"] == pytest.approx(after["rss"] - before["rss"], abs=MIB)


def test_check_holds_an_inspection_to_budgets_and_a_baseline(pinned, tmp_path):
    inspection_of(tmp_path / "fixed", "pinned_pages", "fixed")
    baseline = tmp_path / "baseline.json"
    manalyze("check", tmp_path / "fixed", "--save-baseline", baseline, "--max", "waste=1M")
    manalyze("check", tmp_path / "fixed", "--baseline", baseline)
    assert "blocks of 56 B" in manalyze("check", pinned, "--baseline", baseline, status=1).stdout
    manalyze("check", pinned, "--max", "rss_anon=60M", status=1)


def test_every_export_has_the_blocks(pinned, tmp_path):
    expected = {"blocks of 56 B": RECORDS * RECORD, "blocks of 1,016 B": ROWS * ROW}
    assert {site["function"]: site["value"] for site in manalyze_json("sites", pinned)["sites"]} == expected
    assert {frames[-1]: weight for frames, weight in folded(pinned, "live")} == expected
    rows = list(csv.DictReader(io.StringIO(manalyze("export", pinned, "-f", "csv").stdout)))
    assert (len(rows), sum(int(row["usable"]) for row in rows)) == (RECORDS + ROWS, sum(expected.values()))
    stacks = csv.DictReader(io.StringIO(manalyze("export", pinned, "-f", "csv", "--table", "stacks").stdout))
    sites = {row["stack_id"]: row["function"] for row in stacks if row["is_site"] == "true"}
    assert {sites[row["stack_id"]] for row in rows} == set(expected)
    assert ">blocks of 1,016 B<" in manalyze("export", pinned, "-f", "svg").stdout
    assert "traceEvents" in json.loads(manalyze("export", pinned, "-f", "perfetto").stdout)

    manalyze("export", pinned, "-f", "massif", "-o", tmp_path / "massif.out")
    assert f"({RECORDS * RECORD:,}B)" in run("ms_print", tmp_path / "massif.out").stdout
    manalyze("export", pinned, "-f", "pprof", "-o", tmp_path / "heap.pb.gz")
    profile = gzip.decompress((tmp_path / "heap.pb.gz").read_bytes())
    assert b"inuse_space" in profile and b"blocks of 56 B" in profile and b"alloc_space" not in profile


@pytest.mark.parametrize("words", [("sites", "-m", "calls"), ("check", "--max", "unfreed=0"), ("whatif",),
                                   ("export", "-f", "folded", "-m", "peak")])
def test_what_needs_calls_says_so(pinned, words):
    assert "an inspection holds one moment" in run(MANALYZE, words[0], pinned, *words[1:], status=3).stderr


def test_the_report_has_findings_and_a_map_but_no_timeline(pinned, tmp_path):
    manalyze("report", pinned, "-o", tmp_path / "report.html")
    with opened_browser() as browser:
        page = browser.open(tmp_path / "report.html")
        assert "blocks of 56 B" in page.texts(".finding-title")[0]
        panels = page.texts(".panel:not([hidden]) h2")
        assert "Heap map" in panels and "Timeline" not in panels
