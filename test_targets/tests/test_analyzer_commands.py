import os
import re
import shutil

import pytest
from harness import folded, leaf_total, manalyze, manalyze_json, program, record, run
from report_support import record_source


@pytest.fixture(scope="module")
def holes(tmp_path_factory):
    path = tmp_path_factory.mktemp("above") / "holes"
    record(path, program("fragmentation/realloc_holes"))
    return path


def test_totals_and_sites_are_exact(holes):
    summary = manalyze_json("summary", holes)
    assert summary["complete"] and summary["lost_events"] == 0
    assert summary["allocations"] == 3 * 512
    assert summary["allocated_bytes"] == 512 * (56 * 1024 + 200 + 64 * 1024)
    assert summary["peak_live_bytes"] == summary["unfreed_bytes"] == 512 * (200 + 64 * 1024)
    sites = manalyze_json("sites", holes, "--metric", "unfreed")["sites"]
    assert {site["function"]: site["value"] for site in sites} == {"grow_buffer": 512 * 65536, "add_record": 512 * 200}
    assert leaf_total(folded(holes, "calls"), "open_connection") == 512
    assert folded(holes, "calls", "--from", "mark:steady") == []


def test_a_wrapper_gives_its_blocks_to_its_caller(holes):
    assert manalyze_json("sites", holes, "--alloc-fn", "grow_*")["sites"][0]["function"] == "main"


def test_events_are_filtered(holes):
    [first] = manalyze_json("events", holes, "--site", "open_connection", "--kind", "allocate", "--limit", 1)["events"]
    kinds = ["--kind", "allocate", "--kind", "release"]
    inside = manalyze_json("events", holes, "--address", hex(first["address"] + 50000), *kinds)
    assert [(event["kind"], event["call"], event["size"]) for event in inside["events"]] == [
        ("allocate", "malloc", 57344), ("release", "realloc", 57344)]
    span = manalyze_json("events", holes, "--from", "event:9", "--to", "event:12", "--thread", first["tid"])["events"]
    assert [event["index"] for event in span] == [10, 11, 12]


@pytest.mark.parametrize("site, count", [("grow_*", 512), ("realloc_holes.c", 3 * 512), ("other/realloc_holes.c", 0)])
def test_events_take_the_site_patterns_of_check(holes, site, count):
    assert len(manalyze_json("events", holes, "--site", site, "--kind", "allocate")["events"]) == count


def test_a_folder_above_traces_gives_the_newest_and_names_it(holes):
    assert str(holes) in manalyze("summary", holes.parent).stderr


@pytest.mark.parametrize("status, words, message", [
    (2, ["sumary", "{}"], "neither a command nor a trace"),
    (2, ["{}", "sites"], "the command comes first"),
    (2, ["{}", "--at", "soon"], "use sustained, peak"),
    (2, ["export", "{}", "--format", "svg", "--at", "mark:steady"], "--metric waste, live, resident or leaked"),
    (2, ["summary"], "no trace was given"),
    (2, ["summary", "{}/statinfo.txt"], "not an mprofiler trace"),
    (2, ["summary", "{}", "--verbose"], "--verbose"),
    (2, ["summary", "{}", "--pid", "1"], "no process 1"),
    (2, ["sites", "{}", "--metric", "leaks"], "unfreed"),
    (2, ["sites", "{}", "--from", "exit", "--to", "event:1"], "later than"),
    (2, ["snapshot", "{}", "--at", "later"], "mark:NAME"),
    (2, ["snapshot", "{}", "--at", "1h"], "past the end"),
    (2, ["events", "{}", "--address", "xyz"], "hexadecimal"),
    (2, ["export", "{}", "--format", "pdf"], "folded"),
    (2, ["export", "{}", "--format", "folded", "-o", "{}/missing/out"], "cannot write"),
    (3, ["snapshot", "{}", "--at", "mark:warm"], "steady"),
    (3, ["sites", "{}", "--from", "1h"], "past the end"),
    (3, ["history", "{}", "--from", "event:1000000"], "past the end"),
    (3, ["diff", "{}", "--before-to", "1h", "--after-from", "1h"], "past the end"),
    (3, ["sites", "{}", "--metric", "cpu"], "--cpu"),
])
def test_bad_input_gets_one_line(holes, status, words, message):
    result = manalyze(*(word.format(holes) for word in words), status=status)
    assert result.stdout == "" and result.stderr.count("\n") == 1 and message in result.stderr


def test_a_cut_trace_is_labelled_and_has_no_layout(holes, trace):
    shutil.copytree(holes, trace)
    log = trace / "memory.profile"
    os.truncate(log, log.stat().st_size - 5)
    summary = manalyze_json("summary", trace)
    assert not summary["complete"] and summary["ledger"] == manalyze_json("summary", holes)["ledger"]
    for words in (["summary", trace], ["diff", holes, trace]):
        result = manalyze(*words)
        assert (result.stdout.count("The trace is incomplete"), result.stderr) == (1, "")
    assert "incomplete" in manalyze("sites", trace, "--metric", "waste").stderr
    assert "cut short" in manalyze("snapshot", trace, "--at", "peak").stderr


def test_a_shortened_stack_keeps_its_site(trace, tmp_path):
    (tmp_path / "map.cpp").write_text("#include <map>\nint main() { std::map<int, int> map; map[1] = 2; }")
    run("c++", "-g", "map.cpp", "-o", "map", cwd=tmp_path)
    record(trace, tmp_path / "map")
    text = manalyze("sites", trace, "--frames", 2).stdout
    assert re.search(r"in \d+ inner frames\s+by std::map::operator\[\] .*\s+by main \(map.cpp:2\)", text)
    assert "inner" not in manalyze("sites", trace, "--frames", 0).stdout


@pytest.mark.parametrize("child_bytes, is_child", [(100_000, False), (8_000_000, True)])
def test_a_forked_child_is_the_largest_process_only_if_it_adds_much(tmp_path, child_bytes, is_child):
    trace = record_source(tmp_path, """
        #include <stdlib.h>
        #include <string.h>
        int main(int argc, char** argv) {
          for (int i = 0; i < 8000; i++) memset(malloc(1000), 1, 1000);
          if (fork() == 0) memset(malloc(atoi(argv[1])), 1, atoi(argv[1]));
          wait(0);
        }""", child_bytes)
    summary = manalyze_json("summary", trace)
    assert summary["moment"]["pid"] == summary["processes"][is_child]["pid"]


def test_an_exec_adds_no_process_or_thread(trace):
    record(trace, "env", program("fragmentation/leak"))
    text = manalyze("summary", trace).stdout
    assert "1 process, 1 thread" in text and "of leak (pid" in text
    assert manalyze_json("summary", trace)["threads"] == 1


def test_without_allocations_the_summary_says_what_there_is(trace):
    record(trace, "true", options=["--no-trace"])
    assert "manalyze timeline" in manalyze("summary", trace).stdout
    for words in (["events"], ["export", "-f", "massif"]):
        result = manalyze(*words, trace, status=3)
        assert result.stderr == "manalyze: allocations were not traced; record without --no-trace\n"


def test_checkpoints_change_no_answer(trace):
    record(trace, program("workloads/churn"), 1700000)
    cache = trace / "memory.profile.cache"
    snapshot = ["snapshot", trace, "--at", "event:3300000"]
    expected = manalyze(*snapshot, "--no-cache").stdout
    assert not cache.exists()
    assert manalyze(*snapshot).stdout == expected
    assert cache.stat().st_size > 1000
    assert manalyze(*snapshot).stdout == expected
