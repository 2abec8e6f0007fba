"""Inspections of gperftools' tcmalloc, against its own statistics and the program's own list of its blocks."""

import pytest

from harness import KIB, MIB
from slab_heaps import (MIXED, assert_busy_heap_is_right_or_flagged,
                        assert_damage_is_confined, assert_has_own_blocks, assert_purge_is_predicted, changed_copy,
                        heap_under, refusal_of, sound_reading)

MINIMAL = "libtcmalloc_minimal.so.4"
ALIGNED = ["1 allocate 200 10 5000 256", "0 allocate 5 10 100000 65536", "0 allocate 1 100 100 4194304"]


def statistic(heap, name):
    return heap.do(f"0 property {name}")[0]


@pytest.mark.parametrize("library, name, env", [
    (MINIMAL, "preloaded", {}),
    ("libtcmalloc.so.4", "preloaded", {}),
    ("libtcmalloc_and_profiler.so.4", "preloaded", {"TCMALLOC_SKIP_SBRK": "true"}),
    ("", "linked", {"TCMALLOC_AGGRESSIVE_DECOMMIT": "true"}),
    ("", "stripped", {}),
])
def test_blocks_and_totals_are_exact(tmp_path, library, name, env):
    with heap_under(library, tmp_path, MIXED + ALIGNED, name, env) as heap:
        reading = assert_has_own_blocks(heap)
        assert (reading["allocator"], reading["version"]) == ("tcmalloc", "2.10")
        assert reading["in_use"] == statistic(heap, "generic.current_allocated_bytes")
        in_threads = sum(thread["cached"] for thread in reading["threads"])
        assert in_threads == statistic(heap, "tcmalloc.thread_cache_free_bytes") > 0
        assert reading["cached"] - in_threads == statistic(heap, "tcmalloc.transfer_cache_free_bytes") > 0
        assert (reading["heap"], reading["free_runs"], reading["in_use"] + reading["cached"]) == heap.do("0 ranges")


def test_a_sampled_block_counts_as_the_pages_that_it_gets(tmp_path):
    env = {"TCMALLOC_SAMPLE_PARAMETER": 4 * KIB}
    with heap_under("libtcmalloc.so.4", tmp_path, ["1 allocate 3000 64 64"], env=env) as heap:
        assert sound_reading(heap)["in_use"] == statistic(heap, "generic.current_allocated_bytes")
        found = heap.found_blocks()
        assert {found[address] for address in heap.own_blocks()} == {64, 8 * KIB}


def test_a_cache_belongs_to_the_thread_that_freed(tmp_path):
    with heap_under(MINIMAL, tmp_path, ["1 allocate 5000 64 64", "2 allocate 1 8 8"]) as heap:
        before = {thread["tid"]: thread["cached"] for thread in sound_reading(heap)["threads"]}
        total = statistic(heap, "tcmalloc.thread_cache_free_bytes")
        tid, _, _ = heap.do("2 free 50 1", "2 tid")
        growth = statistic(heap, "tcmalloc.thread_cache_free_bytes") - total
        after = {thread["tid"]: thread["cached"] for thread in sound_reading(heap)["threads"]}
        assert growth > 0 and after == {**before, tid: before[tid] + growth}


@pytest.mark.parametrize("is_disabled", [0, 1])
def test_free_runs_are_what_a_purge_returns(tmp_path, is_disabled):
    env = {"TCMALLOC_RELEASE_RATE": 0, "TCMALLOC_DISABLE_MEMORY_RELEASE": is_disabled}
    with heap_under(MINIMAL, tmp_path, MIXED + ["0 free 90"], env=env) as heap:
        settings = sound_reading(heap)["settings"]
        assert (settings["release_rate"], settings["disable_memory_release"]) == ("0", str(is_disabled))
        returned = assert_purge_is_predicted(heap)
        assert returned == 0 if is_disabled else returned > 8 * MIB
        assert sound_reading(heap)["free_runs"] == 0


@pytest.mark.parametrize("damage, fault", [("wild", "not one of its blocks"), ("cycle", "twice")])
def test_a_damaged_span_is_left_out(tmp_path, damage, fault):
    # The caches are full long before the last blocks are freed, and the thread's end empties its own.
    with heap_under(MINIMAL, tmp_path, ["1 allocate 20000 64 64", "1 free 50", "1 end"]) as heap:
        assert_damage_is_confined(heap, 1000, damage, fault, 8 * KIB)


@pytest.mark.parametrize("damage, fault", [("wild", "no such block"), ("cycle", "freed twice")])
def test_a_damaged_cache_is_reported(tmp_path, damage, fault):
    with heap_under(MINIMAL, tmp_path, ["1 allocate 100 64 64", "1 free 10"]) as heap:
        tid, _, _ = heap.do(f"0 overwrite 0 {damage}", "1 tid")
        [problem] = heap.inspect()["reading"]["problems"]
        assert f"cache of thread {tid}, the list of 64-byte blocks" in problem and fault in problem


def test_the_library_may_have_been_removed(tmp_path):
    copy = changed_copy(MINIMAL, tmp_path)
    with heap_under(copy, tmp_path, ["0 allocate 1000 8 500"]) as heap:
        copy.unlink()
        assert assert_has_own_blocks(heap)["allocator"] == "tcmalloc"


@pytest.mark.parametrize("library, version, refusal", [
    (MINIMAL, b"gperftools 2.99", "tcmalloc 2.99 in"),
    (MINIMAL, b"some other 2.10", "Google's TCMalloc"),
    ("libtcmalloc_minimal_debug.so.4", b"gperftools 2.10", "debug variant"),
])
def test_others_are_refused_by_name(tmp_path, library, version, refusal):
    with heap_under(changed_copy(library, tmp_path, b"gperftools 2.10", version), tmp_path) as heap:
        assert refusal in refusal_of(heap)


def test_a_busy_heap_is_right_or_flagged(tmp_path):
    assert_busy_heap_is_right_or_flagged(MINIMAL, tmp_path)
