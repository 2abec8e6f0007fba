"""Figures that are easy to get wrong are right, or are said to be unknown."""

import os
import re
import signal
import subprocess

import pytest
from browser import opened_browser
from harness import (KIB, MIB, MPROFILER, folded, leaf_total, manalyze, manalyze_json, program, record, run, started,
                     wait_until)
from pytest import approx
from report_support import record_source, report_of

# No periodic sample sees the buffer.
ONLY_AT_MARKS = ["--interval", "1h"]


def record_brief_buffer(trace, written, ending):
    record(trace, program("figures/brief_buffer"), written, ending, options=ONLY_AT_MARKS,
           status=128 + signal.SIGKILL if ending == "kill" else 0)


def every_rss_of(trace):
    summary = manalyze_json("summary", trace)
    figures = [summary["peak_rss_anon"], summary["ledger"]["rss_anon"]]
    figures += [point["rss_anon"] for point in manalyze_json("history", trace)["points"]]
    return figures + [manalyze_json("snapshot", trace, "--at", at)["ledger"]["rss_anon"] for at in ("peak", "exit")]


@pytest.mark.parametrize("ending", ["free", "kill", "child"])
def test_a_barely_used_buffer_is_not_resident(trace, ending):
    record_brief_buffer(trace, 0, ending)
    assert max(every_rss_of(trace)) == approx(20 * MIB, abs=MIB)
    for moment in ([], ["--at", "peak"]):
        manalyze("check", trace, *moment, "--max", "rss=21M")


def test_rss_is_not_blamed_on_a_buffer_that_was_never_written(trace):
    record_brief_buffer(trace, 0, "kill")
    assert not any("growth" in sentence for sentence in manalyze_json("summary", trace)["diagnosis"])


@pytest.mark.parametrize("ending", ["free", "kill"])
def test_the_high_water_mark_shows_how_much_of_a_buffer_was_written(trace, ending):
    record_brief_buffer(trace, 200, ending)
    assert max(every_rss_of(trace)) == approx(220 * MIB, abs=2 * MIB)
    manalyze("check", trace, "--max", "rss=222M")
    manalyze("check", trace, "--max", "rss=218M", status=1)


def test_whatif_does_not_fill_a_barely_used_buffer(trace):
    record_brief_buffer(trace, 0, "free")
    (replayed,) = manalyze_json("whatif", trace, "-c", "glibc", "--at", "mark:after")["candidates"]
    assert replayed["peak_rss_anon"] == approx(20 * MIB, abs=MIB)


def test_an_earlier_peak_lets_no_guess_fail_a_check(tmp_path):
    trace = record_source(tmp_path, """#include <mprofiler.h>
        #include <stdlib.h>
        #include <string.h>
        int main(void) {
          free(memset(malloc(100 << 20), 1, 100 << 20));
          mprofiler_mark("small");
          free(malloc(1 << 30));
        }""", options=ONLY_AT_MARKS)
    manalyze("check", trace, "--at", "peak", "--max", "rss=2M")


@pytest.mark.parametrize("written", [48, 100])
@pytest.mark.parametrize("where", [None, "host", "container"])
def test_read_pages_do_not_count_and_shared_ones_do(trace, where, written):
    prefix = [program("figures/old_kernel"), where] if where else []
    own = run(*prefix, MPROFILER, "-o", trace, program("figures/zero_and_fork"), written).stdout
    ledger = manalyze_json("snapshot", trace, "--at", "mark:steady")["ledger"]
    assert ledger["measured"]
    assert ledger["rss_anon"] == approx(int(own) * KIB, abs=64 * KIB)
    assert ledger["live"] == approx(written * MIB, abs=64 * KIB)
    assert ledger["untouched"] == approx(64 * MIB, abs=64 * KIB)


@pytest.fixture(scope="module")
def idler(tmp_path_factory):
    """Holds 30 MiB, sets a mark, and waits for the end of its input."""
    folder = tmp_path_factory.mktemp("idler")
    record_source(folder, """#include <mprofiler.h>
        #include <stdlib.h>
        #include <string.h>
        #include <unistd.h>
        int main(void) {
          char* held = memset(malloc(30 << 20), 1, 30 << 20);
          mprofiler_mark("full");
          write(1, "ready\\n", 6);
          read(0, held, 1);
          free(held);
        }""")
    return folder / "program"


def test_a_killed_recorder_leaves_the_ledger_the_marks_and_the_length(trace, idler):
    with started(MPROFILER, "-o", trace, "--no-counters", idler, stdin=subprocess.PIPE) as tracer:
        assert tracer.stdout.readline() == "ready\n"
        wait_until(lambda: '"full"' in manalyze("summary", trace, "--json", status=None).stdout)
        (mark,) = manalyze_json("summary", trace)["marks"]
        # The program makes no further call.
        wait_until(lambda: manalyze_json("summary", trace)["duration"] > mark["time"] + 1e9)
        os.kill(tracer.pid, signal.SIGKILL)
        tracer.wait()
    snapshot = manalyze_json("snapshot", trace, "--at", "mark:full")
    assert snapshot["cut_short"] and snapshot["ended_early"] and not snapshot["complete"]
    assert snapshot["ledger"]["measured"] and snapshot["ledger"]["live"] == approx(30 * MIB, abs=64 * KIB)
    assert manalyze_json("summary", trace)["duration"] > mark["time"] + 1e9


def test_a_trace_cut_anywhere_keeps_what_came_before(trace, tmp_path):
    record(trace, program("fragmentation/pinned_pages"))
    whole = manalyze_json("snapshot", trace, "--at", "mark:steady")["ledger"]
    log = (trace / "memory.profile").read_bytes()
    kept = []
    for size in [*range(1000, len(log), len(log) // 12), len(log) - 1]:
        (trace / "memory.profile").write_bytes(log[:size])
        kept.append(manalyze("snapshot", trace, "--at", "mark:steady", status=None).returncode == 0)
        if kept[-1]:
            assert manalyze_json("snapshot", trace, "--at", "mark:steady")["ledger"] == whole
    assert kept == sorted(kept) and kept[-1]


@pytest.fixture(scope="module", params=["duration", "detach"])
def ended_early(request, tmp_path_factory, idler):
    trace = tmp_path_factory.mktemp("early") / "trace"
    if request.param == "duration":
        with started(MPROFILER, "-o", trace, "--duration", "3", idler, stdin=subprocess.PIPE) as tracer:
            wait_until(lambda: "runs on" in tracer.stderr.readline())
        return trace
    with started(idler, stdin=subprocess.PIPE) as target:
        target.stdout.readline()
        run(MPROFILER, "-o", trace, "-p", target.pid, "--duration", "50ms")
    return trace


def test_every_output_says_that_the_recording_ended_early(ended_early):
    for words in (["summary"], ["sites"], ["events"], ["timeline"], ["export", "--format", "svg"]):
        result = manalyze(words[0], ended_early, *words[1:])
        assert "ended before the program did" in " ".join((result.stdout + result.stderr).split()), words
        assert not re.search(r"\bexit\b|process_end|never freed|a leak", result.stdout), words
    assert manalyze_json("summary", ended_early)["ended_early"]
    assert manalyze_json("events", ended_early)["events"][-1]["kind"] == "recording_end"


def test_the_last_moment_of_such_a_recording_is_its_end(ended_early, browser):
    summary = manalyze_json("summary", ended_early)
    if not summary["attached_late"]:
        assert manalyze_json("snapshot", ended_early, "--at", "exit")["moment"]["name"] == "end"
    shown = browser.open(report_of(ended_early, "--at", "end")).text("body")
    assert "ended before the program did" in shown and not re.search(r"\bexit\b|process end|Never freed", shown)


@pytest.fixture(scope="module")
def browser():
    with opened_browser() as opened:
        yield opened


def test_a_sampled_trace_has_no_temporary_allocations(trace):
    record(trace, program("fragmentation/pinned_pages"), options=["--sample", "16K"])
    assert manalyze_json("summary", trace)["temporary_allocations"] is None
    sites = manalyze_json("sites", trace, "--metric", "temporary")
    assert (sites["total"], sites["sites"]) == (None, [])
    exported = manalyze("export", trace, "--format", "folded", "--metric", "temporary")
    assert exported.stdout == "" and "temporary is left out" in exported.stderr


ALLOCATING = "void* malloc(); static void* xmalloc(void) { return malloc(%d); } int %s(void) { return !xmalloc(); }"


@pytest.mark.parametrize("flags", [[], ["-g"]])
def test_functions_of_one_name_in_two_programs_stay_apart(trace, tmp_path, flags):
    for name, size in (("make", 111_111), ("cc1", 222_222)):
        (tmp_path / "tool.c").write_text(ALLOCATING % (size, "main"))
        run("cc", "-w", "-fno-builtin", *flags, "tool.c", "-o", name, cwd=tmp_path)
    record(trace, "sh", "-c", "./make; ./cc1", cwd=tmp_path)
    sites = [site for site in manalyze_json("sites", trace, "--metric", "bytes")["sites"]
             if site["function"] == "xmalloc"]
    assert [(os.path.basename(site["module"]), site["value"]) for site in sites] == [("cc1", 222_222),
                                                                                     ("make", 111_111)]
    stacks = folded(trace, "bytes")
    assert (leaf_total(stacks, "xmalloc (make)"), leaf_total(stacks, "xmalloc (cc1)")) == (111_111, 222_222)


def test_functions_of_one_name_in_two_files_stay_apart(trace, tmp_path):
    (tmp_path / "a.c").write_text(ALLOCATING % (1111, "a"))
    (tmp_path / "b.c").write_text(ALLOCATING % (2222, "b"))
    (tmp_path / "main.c").write_text("int main(void) { return a() + b(); }")
    run("cc", "-w", "-fno-builtin", "-g", "a.c", "b.c", "main.c", "-o", "both", cwd=tmp_path)
    record(trace, tmp_path / "both")
    stacks = folded(trace, "bytes")
    assert (leaf_total(stacks, "xmalloc (a.c)"), leaf_total(stacks, "xmalloc (b.c)")) == (1111, 2222)


def test_cpu_samples_before_an_exec_are_not_the_new_programs(tmp_path, browser):
    trace = record_source(tmp_path, """#include <stdlib.h>
        #include <string.h>
        #include <time.h>
        #include <unistd.h>
        #define SPIN(name) void name(void) { \\
          for (clock_t end = clock() + CLOCKS_PER_SEC / 5; clock() < end;) for (volatile int i = 0; i < 99999; i++); }
        SPIN(before_exec)
        SPIN(after_exec)
        int main(int argc, char** argv) {
          if (argc == 1) before_exec(), execl(argv[0], argv[0], "again", NULL);
          memset(malloc(10 << 20), 1, 10 << 20);
          after_exec();
        }""", options=["--cpu"])
    page = browser.open(report_of(trace))
    page.choose("#process", "pid")
    page.click("#flame button", "CPU")
    found = {}
    for name in ("before_exec", "after_exec"):
        page.find("#flame input").clear()
        page.type("#flame input", name)
        found[name] = int(re.search(r"Matches: (\d+)", page.text(".flame-status b"))[1])
    assert found["before_exec"] == 0 and found["after_exec"] > 0
