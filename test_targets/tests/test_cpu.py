"""--cpu and --faults, on programs without frame pointers."""

import signal
import subprocess
import xml.dom.minidom

import pytest
from harness import MPROFILER, PATIENCE, folded, manalyze, manalyze_json, record, run, started, wait_until
from probing import SEES_KERNEL, SPLIT_TIME, TOUCH_PAGES, is_within, needs_perf, spent

pytestmark = needs_perf
# The buffer for samples holds 200 ms of them. No program here works longer, so none is lost if mprofiler is held up.
CPU = ["--cpu", "--frequency", "499"]
PERIOD = 1e9 / 499


def weight_under(stacks, *functions):
    """Of the stacks that hold these functions in this order."""
    def holds(frames):
        rest = iter(frames)
        return all(function in rest for function in functions)
    return sum(weight for frames, weight in stacks if holds(frames))


def wait_for_start(trace, tracer):
    wait_until(lambda: (trace / "statinfo.txt").exists() or tracer.poll() is not None)
    assert tracer.poll() is None, tracer.stderr.read()


def test_time_is_split_three_to_one_and_marks_divide_it(trace):
    output = record(trace, SPLIT_TIME, "phases", 200, options=CPU).stdout
    stacks = folded(trace, "cpu")
    assert is_within(weight_under(stacks) * PERIOD, spent(output), 0.25)
    total = weight_under(stacks, "spin")
    for caller, other in ("heavy_caller", "light_caller"), ("light_caller", "heavy_caller"):
        (least, most), (others_least, others_most) = spent(output, caller), spent(output, other)
        share = weight_under(stacks, "_start", "main", caller, "spin") / total
        assert least / (least + others_most) - 0.05 <= share <= most / (most + others_least) + 0.05

    before, after = folded(trace, "cpu", "--to", "mark:between"), folded(trace, "cpu", "--from", "mark:between")
    assert weight_under(before, "heavy_caller") == weight_under(stacks, "heavy_caller")
    assert weight_under(after, "light_caller") == weight_under(stacks, "light_caller")
    assert weight_under(before, "light_caller") == weight_under(after, "heavy_caller") == 0
    svg = manalyze("export", trace, "--format", "svg", "--metric", "cpu").stdout
    assert "heavy_caller" in xml.dom.minidom.parseString(svg).toxml()


def test_a_child_that_execs_is_unwound_through_its_signal_handler(trace):
    record(trace, "sh", "-c", f"'{SPLIT_TIME}' signal 150; true", options=[*CPU, "--no-trace"])
    stacks = folded(trace, "cpu")
    assert weight_under(stacks, "main", "on_signal", "heavy_caller") == weight_under(stacks, "heavy_caller") > 20


def test_a_stack_deeper_than_the_copy_is_marked_as_cut(trace):
    record(trace, SPLIT_TIME, "deep", 100, options=[*CPU, "--no-trace"])
    stacks = folded(trace, "cpu")
    assert weight_under(stacks, "[cut]", "descend", "heavy_caller") == weight_under(stacks, "heavy_caller") > 10


def test_attaching_covers_existing_threads_and_children(trace):
    with started(SPLIT_TIME, "serve", 200, stdin=subprocess.PIPE) as server:
        assert server.stdout.readline() == "ready\n"
        with started(MPROFILER, "-o", trace, "--no-trace", *CPU, "-p", server.pid) as tracer:
            wait_for_start(trace, tracer)
            output = server.communicate("ab", timeout=PATIENCE)[0]
            assert tracer.wait(PATIENCE) == 0
    stacks = folded(trace, "cpu")
    for root, caller in ("waiting_thread", "heavy_caller"), ("main", "light_caller"):
        assert is_within(weight_under(stacks, root, caller) * PERIOD, spent(output, caller), 0.25)
    assert is_within(manalyze_json("summary", trace)["counters"]["task-clock"], spent(output), 0.25)


def test_kernel_frames_are_there_or_said_to_be_missing(trace):
    said = record(trace, TOUCH_PAGES, 40000, 0, options=["--cpu", "--frequency", "999", "--no-trace"]).stderr
    assert ("leave out what happens in the kernel" in said) != SEES_KERNEL
    if SEES_KERNEL:
        assert any("fill" in frames[:-1] for frames, _ in folded(trace, "cpu"))


def test_faults_go_to_the_faulting_stack_and_to_the_allocating_site(trace):
    record(trace, TOUCH_PAGES, 20000, 0, options=["--faults", "--fault-period", "41", "--stack-bytes", "1K"])
    assert weight_under(folded(trace, "faults"), "main", "fill") == pytest.approx(20000, rel=0.05)
    table, index = manalyze_json("faults", trace)["sites"][:2]
    for site, function, pages in [(table, "make_table", 15000), (index, "make_index", 5000)]:
        assert (site["allocated_at"]["function"], site["touched_at"][0]["function"]) == (function, "fill")
        assert site["faults"] == pytest.approx(pages, rel=0.05)
    assert "make_table (touch_pages.c" in manalyze("faults", trace).stdout


def test_faults_inside_the_allocator_go_to_the_block_being_made(trace):
    record(trace, TOUCH_PAGES, 4000, 0, "small", options=["--faults", "--fault-period", "7", "--stack-bytes", "1K"])
    sites = {(site["allocated_at"] or {}).get("function"): site["faults"]
             for site in manalyze_json("faults", trace)["sites"]}
    assert sites["make_small_blocks"] == pytest.approx(4000, rel=0.05)
    assert sites["churn_mapped_blocks"] == pytest.approx(4000, rel=0.05)


def test_lost_samples_are_counted(trace):
    command = f"read go; '{TOUCH_PAGES}' 20000 0; echo done; read end; '{TOUCH_PAGES}' 400 0"
    options = ["--no-trace", "--faults", "--fault-period", "1"]
    with started(MPROFILER, "-o", trace, *options, "sh", "-c", command, stdin=subprocess.PIPE) as tracer:
        wait_for_start(trace, tracer)
        tracer.send_signal(signal.SIGSTOP)
        print(file=tracer.stdin, flush=True)
        assert tracer.stdout.readline() == "done\n"
        tracer.send_signal(signal.SIGCONT)
        said = tracer.communicate("\n", timeout=PATIENCE)[1]
    assert "--faults lost" in said
    stacks = folded(trace, "faults")
    assert weight_under(stacks, "[lost samples]") > 10000
    assert weight_under(stacks) == pytest.approx(manalyze_json("summary", trace)["counters"]["page-faults"], rel=0.05)


@pytest.mark.parametrize("options", [["--frequency", "9"], ["--cpu", "--frequency", "0"], ["--stack-bytes", "1M"]])
def test_bad_options_are_refused_before_anything_runs(trace, options):
    assert options[-2] in run(MPROFILER, "-o", trace, *options, "true", status=125).stderr
    assert not trace.exists()
