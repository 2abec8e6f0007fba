"""Inspects heaps of glibc's whose blocks are known: unusual ones, and damaged ones."""

import collections
import resource

import pytest
from glibc_release import glibc_minor
from harness import KIB, MIB, program
from inspecting import inspect, inspected, running
from pytest import approx

# What a static program's C library allocates before main: the loader's lists and paths.
MOST_STATIC_START_BLOCKS = 8
HAS_FAST_BINS = glibc_minor() < 43
needs_fast_bins = pytest.mark.skipif(not HAS_FAST_BINS, reason="this glibc has no fast bins")


def inspect_steps(trace, *steps, linking="pie", tunables=""):
    """The snapshot, and the program's own count of blocks for each usable size."""
    env = {"GLIBC_TUNABLES": ":".join(f"glibc.malloc.{tunable}" for tunable in tunables.split())}
    with running(program(f"inspected_glibc/known_heap_{linking}"), *steps, env=env) as process:
        _, pid, *sizes = process.line.split()
        held = collections.Counter()
        for size, count in (map(int, word.split(":")) for word in sizes):
            held[size] += count
        return inspected(trace, pid), held


def sizes_of(reading):
    return collections.Counter({entry["size"]: entry["blocks"] for entry in reading["sizes"]})


def assert_exact(snapshot, held, other_blocks=None):
    """Besides the program's blocks there is only one for each further thread: its table of thread-local storage."""
    reading = snapshot["reading"]
    assert (reading["allocator"], reading["problems"], reading["unread"]) == ("glibc", [], 0)
    assert held - sizes_of(reading) == {}
    assert (sizes_of(reading) - held).total() == (len(reading["threads"]) - 1 if other_blocks is None else other_blocks)


@pytest.mark.parametrize("steps", ["mixed mixed_in_threads", "several_heaps", "foreign_break", "blocked_break mixed",
                                   "foreign_break blocked_break mapped", "mapped", "lookalikes"])
def test_finds_each_block(trace, steps):
    assert_exact(*inspect_steps(trace, *steps.split()))


@pytest.mark.parametrize("tunables", ["tcache_count=0", "tcache_count=500 tcache_max=200", "arena_max=2 mxfast=160",
                                      "mmap_threshold=0 top_pad=0", "mmap_max=0", "perturb=90", "hugetlb=2"])
def test_finds_each_block_under_other_settings(trace, tunables):
    snapshot, held = inspect_steps(trace, "mixed", "caches", "mapped", tunables=tunables)
    assert_exact(snapshot, held)
    settings = snapshot["reading"]["settings"]
    assert settings.pop("mxfast", None) == (None if HAS_FAST_BINS else "0")
    assert settings.keys() == {"arena_max", "mmap_threshold", "tcache_count", "top_pad", "trim_threshold"}
    for name, value in (tunable.split("=") for tunable in tunables.split()):
        assert name not in settings or int(settings[name]) == int(value)


def test_an_unused_malloc_is_no_heap_and_no_refusal(trace):
    with running(program("inspected_glibc/known_heap_pie")) as process:
        outcome = inspect(trace, process.pid, status=None)
    assert "no heap of" in outcome.text and "not understood" not in outcome.text


def cached_by_name(reading):
    return {thread["name"]: (thread["arena"], thread["cached"]) for thread in reading["threads"]
            if thread["name"].startswith("cache")}


@pytest.mark.parametrize("linking", ["pie", "static", "static-pie"])
def test_names_the_arena_and_cache_of_each_thread(trace, linking):
    snapshot, held = inspect_steps(trace, "mixed", "mapped", "caches", linking=linking)
    others = (sizes_of(snapshot["reading"]) - held).total()
    assert 3 <= others <= 3 + (0 if linking == "pie" else MOST_STATIC_START_BLOCKS)
    assert_exact(snapshot, held, others)
    assert cached_by_name(snapshot["reading"]) == {f"cache{n}": (n, n * 208) for n in (1, 2, 3)}


def test_caches_outlive_their_threads_in_a_fork(trace):
    snapshot, held = inspect_steps(trace, "caches", "forked")
    assert_exact(snapshot, held, other_blocks=3)
    assert (len(snapshot["reading"]["threads"]), snapshot["reading"]["cached"]) == (1, 6 * 208)


def test_long_fast_bins_are_free(trace):
    snapshot, held = inspect_steps(trace, "fast_bins", tunables="tcache_count=0")
    assert_exact(snapshot, held)
    assert snapshot["reading"]["deferred"] == (99000 * 48 + 100000 * 112 if HAS_FAST_BINS else 0)


def test_what_the_program_takes_from_the_break_is_no_heap(trace):
    snapshot, _ = inspect_steps(trace, "foreign_break")
    assert snapshot["layout"]["region_count"] == 4
    assert snapshot["ledger"]["other"] > 3 * MIB - 32 * KIB


@pytest.mark.parametrize("step, cause", [("overrun", "past the end"), ("overrun_by_one", "past the end"),
                                         ("overrun_into_top", "past the end"), ("unmapped_page", "is not mapped")])
def test_damage_costs_only_the_blocks_up_to_the_next_free_one(trace, step, cause):
    snapshot, held = inspect_steps(trace, step)
    reading = snapshot["reading"]
    assert len(reading["problems"]) == 1 and cause in reading["problems"][0]
    assert sizes_of(reading).keys() == held.keys() == {2008}
    # What is unread is rounded to whole pages at both ends.
    rounding = 2 * resource.getpagesize()
    assert 0 < reading["unread"] < 55 * 2016 + rounding
    assert (held[2008] - reading["blocks"]) * 2016 == approx(reading["unread"], abs=rounding)


@pytest.mark.parametrize("step, cause, lost", [
    ("write_after_free", "lists of free blocks", 0), ("double_free_in_cache", "cache of thread", 0),
    pytest.param("loop_in_fast_bin", "fast bin for blocks of 40 bytes", 0, marks=needs_fast_bins),
    ("held_lock", "lock of arena 1", 0),
    ("underrun_of_mapped", "counts 3 mapped blocks", 1), ("vast_mapped", "counts 3 mapped blocks", 1)])
def test_names_other_damage_and_keeps_the_blocks(trace, step, cause, lost):
    snapshot, held = inspect_steps(trace, step)
    reading = snapshot["reading"]
    assert len(reading["problems"]) == 1 and cause in reading["problems"][0]
    assert (held - sizes_of(reading)).total() == lost
