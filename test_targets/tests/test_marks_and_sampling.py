import subprocess

import pytest
from harness import (MIB, MPROFILER, folded, leaf_total, manalyze, manalyze_json, program, record, run, started)

HEADER_USER = program("behaviour/uses_header")


def test_the_header_does_nothing_untraced():
    assert run(HEADER_USER).stdout == ""


def test_a_mark_of_the_header_is_measured(trace):
    record(trace, HEADER_USER)
    ledger = manalyze_json("snapshot", trace, "--at", r"mark:loaded \x1b[31m</script>")["ledger"]
    assert ledger["measured"] and ledger["live"] == 8 * MIB


def test_pool_blocks_of_the_header_are_counted_apart(trace):
    record(trace, HEADER_USER)
    assert leaf_total(folded(trace, "unfreed", "--pools"), "take_from_slab") == 10 * 48
    assert manalyze_json("summary", trace)["allocations"] == 1


def test_a_mark_from_outside(trace):
    script = "import os, sys; data = b'x' * 30_000_000; print(os.getpid(), flush=True); sys.stdin.read()"
    with started(MPROFILER, "-o", trace, "/usr/bin/python3", "-c", script, stdin=subprocess.PIPE) as process:
        run(MPROFILER, "--mark", "by-target", "-p", process.stdout.readline().strip())
        run(MPROFILER, "--mark", "by-tracer", "-p", process.pid)
        process.communicate("")
    for name in "by-target", "by-tracer":
        ledger = manalyze_json("snapshot", trace, "--at", f"mark:{name}")["ledger"]
        assert ledger["measured"] and 30_000_000 < ledger["live"] < 34_000_000


def test_a_mark_for_mprofiler_goes_to_the_daemon_that_its_command_left(trace):
    script = "exec 3<&0; (echo ready; read line <&3) &"
    with started(MPROFILER, "-o", trace, "sh", "-c", script, stdin=subprocess.PIPE) as process:
        assert process.stdout.readline() == "ready\n" and "has ended" in process.stderr.readline()
        run(MPROFILER, "--mark", "later", "-p", process.pid)
        process.communicate("")
    assert manalyze_json("snapshot", trace, "--at", "mark:later")["ledger"]["measured"]


def test_a_mark_for_a_process_that_is_not_recorded():
    with started("sleep", "600") as process:
        assert "not being recorded" in run(MPROFILER, "--mark", "x", "-p", process.pid, status=125).stderr


def test_sampling_estimates_without_bias(trace):
    output = record(trace, program("workloads/churn"), 1000000, 2, options=["--sample", "4K"]).stdout
    calls, size = (int(number) for number in output.split()[2:4])
    # About 30,000 samples: 5% is over five standard deviations for both.
    assert leaf_total(folded(trace, "bytes"), "probe_leaf") == pytest.approx(size, rel=0.05)
    assert leaf_total(folded(trace, "calls"), "probe_leaf") == pytest.approx(calls, rel=0.05)
    assert leaf_total(folded(trace, "unfreed"), "probe_leaf") == 0
    assert "estimate" in manalyze("summary", trace).stdout
    assert manalyze_json("snapshot", trace, "--at", "exit")["ledger"]["measured"]


@pytest.mark.parametrize("name, function, unfreed", [
    ("api_realloc", "probe_realloc_failing", 70),
    ("thread_realloc_race", "probe_leaked", 22_000_000),
    ("thread_realloc_race", "probe_moved", 0),
    ("dl_reload", "probe_library_b", 7000),
])
def test_sampling_every_byte_misses_nothing(trace, name, function, unfreed):
    record(trace, program(f"known_answers/{name}"), options=["--sample", "1"])
    assert leaf_total(folded(trace, "unfreed"), function) == unfreed
