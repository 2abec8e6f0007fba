"""Blame from the stacks that --sample or a late attach did see, joined with a reading of the heap."""

import functools
import os
import subprocess

import pytest
from attaching import attached, needs_ptrace, read_line
from fragmentation import ALLOCATORS, states
from harness import MIB, MPROFILER, manalyze, manalyze_json, program, record, run, started
from pytest import approx

SAMPLE = ("--sample", "512K")
PINNED_PAGES = ("fragmentation/pinned_pages",)
SLAB_SURVIVORS = ("sampled/slab_survivors",)
SURVIVORS = ("sampled/survivors",)


def snapshot_of(trace, mark="steady"):
    return manalyze_json("snapshot", trace, "--at", f"mark:{mark}", "--top", 0)


def blame_of(trace, command, options=SAMPLE, env=None):
    record(trace, program(command[0]), *command[1:], options=options, env=env)
    return snapshot_of(trace)["blame"]


def blamed_on(blame, function):
    return sum(finding["bytes"] for finding in blame if function in finding["function"])


@functools.cache
def saving(command):
    """What the fix really saves under glibc, with a trim."""
    before, after = (states(run(program(command[0]), *command[1:], *fix, "trim").stdout)["trimmed"]["rss"]
                     for fix in ([], ["fixed"]))
    return before - after


@pytest.mark.parametrize("command, culprit, neighbour", [
    (PINNED_PAGES, "add_record", "add_scratch"),
    (SLAB_SURVIVORS, "add_session", "add_scratch"),
    ((*SURVIVORS, "one_site"), "add_session", "add_session"),
    ((*SURVIVORS, "table"), "add_session", "add_scratch"),
    (("sampled/cxx_survivors",), "index_word", "read_line"),
])
def test_the_culprit_is_first_with_what_its_fix_saves(trace, command, culprit, neighbour):
    first = blame_of(trace, command)[0]
    assert culprit in first["function"] and first["cause"] == "pins_pages" and first["line"] > 0
    assert first["bytes"] == approx(saving(command), rel=0.15)
    assert neighbour in first["neighbour"]["function"] and first["survivors"] == (culprit == neighbour)


@pytest.mark.parametrize("allocator", ["glibc", *ALLOCATORS])
@pytest.mark.parametrize("command, culprit", [(PINNED_PAGES, "add_record"), ((*SLAB_SURVIVORS, "wide"), "add_session")])
def test_it_agrees_with_a_full_trace(tmp_path, command, culprit, allocator):
    env = {"LD_PRELOAD": ALLOCATORS.get(allocator, "")}
    sampled, full = (blame_of(tmp_path / name, command, options, env) for name, options in (("a", SAMPLE), ("b", ())))
    assert blamed_on(sampled, culprit) == approx(blamed_on(full, culprit), rel=0.1, abs=MIB)
    assert full[0]["bytes"] < MIB or sampled[0]["function"] == full[0]["function"] == culprit


def test_young_bystanders_are_not_blamed_for_pages_that_old_blocks_hold(trace):
    command = (*SURVIVORS, "bystanders")
    # Requests are three of four blocks. That share is estimated, and with 512K it can be a third off.
    blame = blame_of(trace, command, ("--sample", "8K"))
    assert blame[0]["function"] == "add_session" and blame[0]["bytes"] > 0.6 * saving(command)


def test_a_forked_child_names_its_own_blocks_and_not_those_that_it_inherits(trace):
    record(trace, program(SURVIVORS[0]), "table", "fork", options=("--sample", "8K"))
    blame = snapshot_of(trace)["blame"]
    assert blame[0]["function"] == "add_session" and blame[0]["bytes"] > 0.6 * saving(SURVIVORS)
    assert blame[0]["live_blocks"] < 1.4 * 8192


def test_the_estimate_is_labelled_and_repeatable(trace):
    record(trace, program(PINNED_PAGES[0]), options=SAMPLE)
    summary = manalyze("summary", trace).stdout
    assert "add_record" in summary and "estimate" in summary
    assert snapshot_of(trace) == snapshot_of(trace)


def test_extra_samples_are_listed_but_count_in_no_total(trace):
    record(trace, program(PINNED_PAGES[0]), options=("--sample", "1024G"))
    events = manalyze_json("events", trace, "--site", "add_scratch")["events"]
    taken, freed = ([(event["address"], event["size"]) for event in events if event["kind"] == kind]
                    for kind in ("extra_allocate", "extra_release"))
    assert taken == freed and 500 < len(taken) < 2000
    samples = manalyze_json("events", trace, "--kind", "allocate")["events"]
    assert bool(manalyze_json("summary", trace)["allocations"]) == bool(samples)


def attach_after(trace, steps, options, *flags):
    """The blame at the end of a run whose first steps came before the attach."""
    with started(program(SURVIVORS[0]), "wait", *flags, stdin=subprocess.PIPE) as process:
        def advance(count):
            for _ in range(count):
                os.write(process.stdin.fileno(), b".")
                assert read_line(process.stdout) == "waiting\n"

        assert read_line(process.stdout) == "waiting\n"
        advance(steps)
        with attached(trace, "-p", process.pid, *options):
            run(MPROFILER, "--mark", "first", "-p", process.pid)
            advance(2 - steps)
            run(MPROFILER, "--mark", "last", "-p", process.pid)
    return snapshot_of(trace, "last")["blame"]


@needs_ptrace
@pytest.mark.parametrize("options", [(), SAMPLE])
def test_a_culprit_that_starts_after_an_attach_is_named(trace, options):
    first = attach_after(trace, 0, options, "table")[0]
    assert first["function"] == "add_session" and first["bytes"] > 0.6 * saving(SURVIVORS)


@needs_ptrace
@pytest.mark.parametrize("options", [(), SAMPLE])
def test_blocks_from_before_an_attach_are_not_credited_to_later_sites(trace, options):
    blame = attach_after(trace, 1, options, "bystanders")
    assert "add_" not in blame[0]["function"] and blame[0]["bytes"] > 0.6 * saving(SURVIVORS)
