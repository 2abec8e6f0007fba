"""Inspections of mimalloc, against its own visitor and the program's own list of its blocks."""

import bisect

import pytest

from harness import KIB, MIB
from slab_heaps import (MIXED, MOST_FOREIGN_BLOCKS, assert_busy_heap_is_right_or_flagged,
                        assert_damage_is_confined, assert_has_own_blocks, assert_purge_is_predicted, changed_copy,
                        heap_under, refusal_of, sound_reading)

LIBRARY = "libmimalloc.so.2"
RESERVED = {"MIMALLOC_RESERVE_OS_MEMORY": "512MiB"}
# The free slices would otherwise be returned while the heap is shaped, sooner or later.
PATIENT = {"MIMALLOC_DECOMMIT_DELAY": 10**6, "MIMALLOC_SEGMENT_DECOMMIT_DELAY": 10**6}


@pytest.mark.parametrize("env", [{}, RESERVED])
def test_blocks_and_totals_are_exact(tmp_path, env):
    huge = ["1 allocate 1 40000000 40000000", "0 allocate 1 100 100 67108864"]
    with heap_under(LIBRARY, tmp_path, MIXED + huge, env=env) as heap:
        reading = assert_has_own_blocks(heap)
        assert (reading["allocator"], reading["version"]) == ("mimalloc", "2.0.9")


def test_totals_are_those_of_its_own_visitor(tmp_path):
    with heap_under(LIBRARY, tmp_path, MIXED) as heap:
        reading = sound_reading(heap)
        counts = [heap.do(f"{thread} count") for thread in (0, 1, 2)]
        assert (reading["blocks"], reading["in_use"], 0) == tuple(map(sum, zip(*counts)))


def test_an_aligned_block_counts_as_its_whole_slot(tmp_path):
    shape = ["0 allocate 300 10 5000 256", "1 allocate 9 10 99999 65536", "0 free 30"]
    with heap_under(LIBRARY, tmp_path, shape) as heap:
        sound_reading(heap)
        own, found = heap.own_blocks(), heap.found_blocks()
        starts = sorted(found)
        for address, usable in own.items():
            slot = starts[bisect.bisect(starts, address) - 1]
            assert slot + found[slot] == address + usable
        assert len(found) <= len(own) + MOST_FOREIGN_BLOCKS


def test_blocks_that_others_freed_wait_for_their_thread(tmp_path):
    shape = ["1 allocate 5000 64 64", "2 allocate 3000 128 128", "2 end", "0 free 50 1", "0 free 10 2"]
    with heap_under(LIBRARY, tmp_path, shape) as heap:
        tid, _, _ = heap.do("1 tid")
        reading = sound_reading(heap)
        assert {thread["tid"]: (thread["arena"], thread["cached"]) for thread in reading["threads"]} == {
            heap.process.pid: (0, 0), tid: (1, 2500 * 64)}
        assert (reading["cached"], reading["deferred"]) == (2500 * 64, 300 * 128)


@pytest.mark.parametrize("shape, env, least, most", [
    # Segments that are wholly free: in the cache, and of an ended thread.
    (["0 allocate 70 1000000 1000000", "1 allocate 100 100000 100000", "1 end", "0 free 100"], PATIENT, 40, 80),
    # It does not look at another living thread's segments.
    (["1 allocate 200 100000 100000", "0 free 100"], PATIENT, 0, 0),
    # Nor does it return free slices among the blocks of its own thread.
    (["0 allocate 100 200000 200000", "0 free 50"], PATIENT, 0, 0),
    # It cannot return memory that was reserved at the start.
    (["0 allocate 70 1000000 1000000", "0 free 100"], {**PATIENT, **RESERVED}, 0, 0),
    # Those of an ended thread go once they are due; how many are left by then depends on timing.
    (["1 allocate 100 200000 200000", "1 free 50", "1 end"], {}, 0, 11),
])
def test_free_runs_are_what_a_purge_returns(tmp_path, shape, env, least, most):
    with heap_under(LIBRARY, tmp_path, shape, env=env) as heap:
        assert least * MIB <= assert_purge_is_predicted(heap) <= most * MIB + 256 * KIB


def test_settings_are_those_in_force(tmp_path):
    with heap_under(LIBRARY, tmp_path, ["0 allocate 1 8 8"], env={"MIMALLOC_RESET_DELAY": 77}) as heap:
        assert sound_reading(heap)["settings"] == {
            "abandoned_page_decommit": "0", "allow_decommit": "1", "decommit_delay": "77", "decommit_extend_delay": "1",
            "eager_commit": "1", "eager_commit_delay": "1", "max_segment_reclaim": "8", "page_reset": "0",
            "segment_decommit_delay": "500"}


@pytest.mark.parametrize("thread", [0, 1])
@pytest.mark.parametrize("damage, fault", [("wild", "not one of its blocks"), ("cycle", "twice")])
def test_a_damaged_page_is_left_out(tmp_path, thread, damage, fault):
    with heap_under(LIBRARY, tmp_path, ["1 allocate 5000 64 64", f"{thread} free 50"]) as heap:
        assert_damage_is_confined(heap, 0, damage, fault, 64 * KIB)


@pytest.mark.parametrize("damage, fault", [("wild", "not a block"), ("cycle", "twice")])
def test_a_damaged_list_of_a_heap_is_reported(tmp_path, damage, fault):
    # The first block that another thread frees in a page goes to the page's heap.
    with heap_under(LIBRARY, tmp_path, ["1 allocate 100 64 64", "0 free 1", f"0 overwrite 0 {damage}"]) as heap:
        [problem] = heap.inspect()["reading"]["problems"]
        assert "blocks that other threads freed" in problem and fault in problem


def returning(number):
    """The code of mi_version."""
    return b"\xb8" + number.to_bytes(4, "little") + b"\xc3"


@pytest.mark.parametrize("old, new, refusal", [
    (returning(209), returning(212), "mimalloc 2.1.2 in"),
    (returning(209), returning(30401), "mimalloc 3.4.1 in"),
    (b"unable to allocate thread", b"corrupted free list entry", "secure or debug build"),
])
def test_others_are_refused_by_name(tmp_path, old, new, refusal):
    with heap_under(changed_copy(LIBRARY, tmp_path, old, new), tmp_path, ["0 allocate 100 8 100"]) as heap:
        assert refusal in refusal_of(heap)


def test_a_busy_heap_is_right_or_flagged(tmp_path):
    assert_busy_heap_is_right_or_flagged(LIBRARY, tmp_path)
