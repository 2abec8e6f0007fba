"""A recording reads the heap too. That gives a sampled or attached process a ledger, and corrects a full trace."""

import json
import os

import pytest
from attaching import attached, needs_ptrace, needs_root
from fragmentation import ALLOCATORS, states
from harness import KIB, MIB, MPROFILER, PATIENCE, manalyze, manalyze_json, program, record, run, wait_until
from inspecting import kernel_figure, running, tell
from pytest import approx

SERVICE = program("readings/busy_service")
MISLEADING = program("readings/misleading_calls")
SAMPLED = ("--sample", "512K")
HELD = 2000 * 10008  # by the service, and again after each "grow"


def snapshot(trace, moment, *options):
    return manalyze_json("snapshot", trace, "--at", moment, "--top", 0, *options)


def readings(trace):
    """The bytes in use at each reading. Any moment of a sampled trace leads to a reading nearby."""
    found = {}
    for sample in manalyze_json("events", trace, "--kind", "residency", "--limit", 0)["events"]:
        result = manalyze("snapshot", trace, "--at", f"event:{sample['index']}", "--json", status=None)
        if result.returncode == 0:
            answer = json.loads(result.stdout)
            found[answer["moment"]["position"]] = answer["reading"]["in_use"]
    return list(found.values())


def trace_size(trace):
    return sum(path.stat().st_size for path in trace.rglob("*") if path.is_file() and path.suffix != ".cache")


def assert_holds(result, size):
    assert result["reading"]["problems"] == [] and result["ledger"]["measured"]
    assert result["reading"]["in_use"] == approx(size, abs=128 * KIB)


@pytest.mark.parametrize("name", ["pinned_pages", "many_arenas"])
def test_a_sampled_mark_has_the_ledger_of_the_kernel_and_mallinfo2(trace, name):
    own = states(record(trace, program(f"fragmentation/{name}"), options=SAMPLED).stdout)["steady"]
    result = snapshot(trace, "mark:steady")
    assert result["ledger"]["rss_anon"] == approx(own["rss"], abs=MIB)
    assert result["layout"]["free"] == approx(own["fordblks"], abs=64 * KIB)
    assert manalyze_json("summary", trace)["complete"]


def test_a_process_that_waits_for_the_tracer_needs_no_ptrace(trace):
    without_ptrace = program("confined/sandbox"), "syscall", "kill", "ptrace", "run"
    run(*without_ptrace, MPROFILER, "-o", trace, *SAMPLED, SERVICE, "mark", "grow")
    assert_holds(snapshot(trace, "mark:steady"), HELD)
    assert_holds(snapshot(trace, "exit"), 2 * HELD)
    result = run(*without_ptrace, MPROFILER, "-o", trace, *SAMPLED, SERVICE, "busy", "mark")
    assert "forbids mprofiler to call ptrace" in result.stderr


@needs_ptrace
def test_a_busy_process_is_paused(trace):
    record(trace, SERVICE, "busy", "mark", options=SAMPLED)
    result = snapshot(trace, "mark:steady")
    assert_holds(result, HELD)
    assert result["reading"]["pause"] > 0


@needs_ptrace
def test_pauses_do_not_starve_a_timer(trace):
    record(trace, SERVICE, "busy", "timer", options=[*SAMPLED, "--read-interval", "10ms"])


@needs_ptrace
@pytest.mark.parametrize("options", [(), SAMPLED], ids=["all_calls", "sampled"])
@pytest.mark.parametrize("name", ["busy_service", "static_busy_service"])
def test_an_attach_reads_at_once_at_marks_and_at_the_end(trace, name, options):
    with running(program(f"readings/{name}"), "wait", "grow", "wait", "grow", "wait") as process:
        with attached(trace, "-p", process.pid, "--interval", "1h", *options):
            wait_until(lambda: readings(trace))
            tell(process, "x")
            run(MPROFILER, "--mark", "grown", "-p", process.pid)
            rss_anon = kernel_figure(process.pid, "RssAnon")
            tell(process, "x")
    assert readings(trace) == approx([HELD, 2 * HELD, 3 * HELD], abs=256 * KIB)
    assert snapshot(trace, "mark:grown")["ledger"]["rss_anon"] == approx(rss_anon, abs=MIB)


def test_periodic_readings_follow_changes_and_skip_the_rest(trace):
    def has_read(size):
        return [found for found in readings(trace) if found == approx(size, abs=128 * KIB)]

    options = *SAMPLED, "--interval", "1h", "--read-interval", "20ms"
    with running(MPROFILER, "-o", trace, *options, SERVICE, "wait", "grow", "wait") as process:
        wait_until(lambda: has_read(HELD))
        tell(process, "x")
        wait_until(lambda: has_read(2 * HELD))
        process.stdin.close()
        assert process.wait(PATIENCE) == 0
    # Each wait for the trace to be saved has lasted many intervals. The last reading is that of the exit.
    assert len(has_read(HELD)) <= 2 and len(has_read(2 * HELD)) <= 3


def test_only_some_of_many_marks_are_read(trace):
    record(trace, SERVICE, "marks", options=SAMPLED)
    assert_holds(snapshot(trace, "mark:again#4"), HELD)
    assert_holds(snapshot(trace, "exit"), HELD)
    assert trace_size(trace) < 200 * KIB


def test_a_large_child_is_read_at_its_exit(trace):
    record(trace, "sh", "-c", f"{SERVICE} grow; true", options=SAMPLED)
    assert_holds(snapshot(trace, "exit"), 2 * HELD)


@pytest.mark.parametrize("words, reason", [
    ("seccomp busy mark", "its seccomp filter"),
    ("child busy mark", "its parent may want to trace it"),
    ("traced busy mark", "its parent may want to trace it"),
])
def test_a_process_that_a_pause_could_harm_gets_a_notice(trace, words, reason):
    assert reason in record(trace, SERVICE, *words.split(), options=SAMPLED).stderr
    assert manalyze_json("summary", trace)["complete"]
    manalyze("snapshot", trace, "--at", "mark:steady", status=3)


@pytest.mark.parametrize("word", ["seccomp", "traced", pytest.param("nobody", marks=needs_root)])
def test_such_a_process_is_read_while_it_waits(trace, word):
    record(trace, SERVICE, word, "mark", options=SAMPLED)
    assert_holds(snapshot(trace, "mark:steady"), HELD)


@pytest.mark.parametrize("options", [(), SAMPLED], ids=["all_calls", "sampled"])
def test_a_process_that_may_not_be_read_is_still_recorded(trace, options):
    ordinary = ("setpriv", "--bounding-set=-sys_ptrace") if os.geteuid() == 0 else ()
    result = run(*ordinary, MPROFILER, "-o", trace, *options, SERVICE, "undumpable", "mark")
    assert ("could not be read" in result.stderr) == bool(options)
    assert manalyze_json("summary", trace)["complete"]


def test_no_readings(trace):
    record(trace, SERVICE, "mark", options=[*SAMPLED, "--no-readings"])
    assert "sampled" in manalyze("snapshot", trace, "--at", "mark:steady", status=3).stderr


def test_a_reading_does_not_break_the_size_limit(trace):
    result = record(trace, program("fragmentation/pinned_pages"), options=["--sample", "64M", "--max-size", "64K"])
    assert "would not fit --max-size" in result.stderr and trace_size(trace) <= 64 * KIB


def culprits(result):
    return [(finding["function"], finding["cause"]) for finding in result["blame"] if finding["bytes"] > MIB]


def caching(depth):
    return {"GLIBC_TUNABLES": f"glibc.malloc.tcache_count={depth}"}


@pytest.mark.parametrize("scene, depth", [("eighth", 16), ("refill", 7)])
def test_a_reading_finds_the_cached_block_that_keeps_the_heap(trace, scene, depth):
    own = states(record(trace, MISLEADING, scene, env=caching(depth)).stdout)["steady"]
    assert own["rss"] > 20 * MIB and own["keepcost"] < MIB
    assert culprits(snapshot(trace, "mark:steady")) == [("add_note", "blocks_trim")]


def test_the_calls_alone_do_not_show_a_refilled_cache(trace):
    record(trace, MISLEADING, "refill", options=["--no-readings"], env=caching(7))
    assert ("add_note", "blocks_trim") not in culprits(snapshot(trace, "mark:steady"))


@pytest.mark.parametrize("tunables", ["", "glibc.malloc.hugetlb=2"])
def test_a_reading_gives_the_heaps_of_threads(trace, tunables):
    own = states(record(trace, MISLEADING, "threads", "trim", env={"GLIBC_TUNABLES": tunables}).stdout)
    result = snapshot(trace, "mark:steady")
    assert result["after_trim"] == approx(own["trimmed"]["rss"], abs=MIB)
    assert result["layout"]["free"] == approx(own["steady"]["fordblks"], abs=32 * KIB)
    assert len({region["arena"] for region in result["layout"]["regions"] if region["kind"] == "thread_heap"}) == 3


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_a_full_and_a_sampled_trace_agree_on_the_heap_of_another_allocator(tmp_path, allocator):
    results = []
    for name, options in ("full", ()), ("sampled", SAMPLED):
        record(tmp_path / name, program("fragmentation/pinned_pages"), options=options,
               env={"LD_PRELOAD": ALLOCATORS[allocator], "MALLOC_CONF": "dirty_decay_ms:-1"})
        results.append(snapshot(tmp_path / name, "mark:steady"))
    full, sampled = results
    assert sampled["reading"]["allocator"] == allocator
    # The calls alone do not show free space on which no block has lain.
    assert full["layout"]["free"] == approx(sampled["layout"]["free"], abs=256 * KIB)
    assert full["ledger"]["waste"] == approx(sampled["ledger"]["waste"], abs=MIB)


def test_a_busy_full_recording_stays_complete_and_silent(trace):
    result = record(trace, SERVICE, "busy", "mark")
    assert "could not" not in result.stderr and manalyze_json("summary", trace)["complete"]
    assert snapshot(trace, "mark:steady")["ledger"]["live"] == approx(HELD, abs=128 * KIB)
