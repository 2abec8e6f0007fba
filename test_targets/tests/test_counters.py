"""perf counters, against the kernel's other accounts."""

import resource
import shutil

import pytest
from harness import MPROFILER, manalyze_json, record, run
from probing import SEES_KERNEL, SPLIT_TIME, TOUCH_PAGES, is_within, needs_perf, series_of, spent, value_at


def counters_of(trace):
    return manalyze_json("summary", trace)["counters"]


@needs_perf
def test_page_faults_match_the_kernels_count(trace):
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    run(TOUCH_PAGES, 20000, 0)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    record(trace, TOUCH_PAGES, 20000, 0)
    assert counters_of(trace)["page-faults"] == pytest.approx(after.ru_minflt - before.ru_minflt, rel=0.02)

    timeline = manalyze_json("timeline", trace, "--series", "page-faults")
    marks = {mark["name"]: mark["time"] for mark in timeline["marks"]}
    assert value_at(timeline["series"][0], marks["allocated"]) < 1000


@needs_perf
@pytest.mark.skipif(not shutil.which("perf"), reason="perf is not installed")
def test_page_faults_match_perf_stat(trace):
    result = run("perf", "stat", "-x", ",", "-e", "page-faults", TOUCH_PAGES, 20000, 0, status=None)
    if result.returncode != 0:
        pytest.skip("perf does not run on this kernel")
    record(trace, TOUCH_PAGES, 20000, 0)
    assert counters_of(trace)["page-faults"] == pytest.approx(int(result.stderr.split(",")[0]), rel=0.05)


@needs_perf
def test_children_that_have_ended_count(trace):
    script = f"'{SPLIT_TIME}' phases 200; '{SPLIT_TIME}' phases 200; true"
    output = record(trace, "sh", "-c", script, options=["--no-trace"]).stdout
    assert is_within(counters_of(trace)["task-clock"], spent(output), 0.25)


def test_a_counter_is_real_or_unavailable_but_never_a_false_zero(trace):
    options = ["--counter", "no_such_unit/event=1/,minor-faults", "--system-counter", "cpu-clock"]
    said = record(trace, "sleep", "0.01", options=options).stderr
    assert "counter no_such_unit/event=1/ is unavailable: this machine has no performance monitoring unit" in said
    counters, series = counters_of(trace), series_of(trace)
    assert set(counters) == {"task-clock", "page-faults", "context-switches", "cycles", "instructions", "cache-misses",
                             "dTLB-load-misses", "no_such_unit/event=1/", "minor-faults", "system:cpu-clock"}
    for name, value in counters.items():
        assert (value is None) == bool(series[name]["unavailable"]), name
    assert all(counters[name] != 0 for name in ["context-switches", "cycles", "minor-faults", "system:cpu-clock"])
    assert (counters["context-switches"] is not None) == SEES_KERNEL
    if counters["page-faults"] is not None:
        assert series["page-faults"]["note"] == (None if SEES_KERNEL else "user mode only")


def test_counters_can_be_left_out_and_a_misspelt_one_is_refused(trace):
    assert "'cycels'" in run(MPROFILER, "-o", trace, "--counter", "cycels", "true", status=125).stderr
    assert not trace.exists()
    record(trace, "true", options=["--no-counters"])
    assert counters_of(trace) == {}
