"""Inspects each program of fragmentation/ under each allocator, and compares that with three other accounts."""

import pytest
from fragmentation import states, steady
from glibc_release import glibc_minor
from harness import MIB, program
from inspecting import ALL_ALLOCATORS, inspected, kernel_figure, preloading, running, tell
from pytest import approx

PROGRAMS = ["arena_tops", "cached_blocker", "leak", "many_arenas", "mmap_threshold", "pinned_pages", "realloc_holes",
            "top_blocker", "untouched"]
# glibc's statistics count these as in use: a thread's cache, and the headers of an arena and of its heap.
CACHE_BYTES = 656 if glibc_minor() < 42 else 768
ARENA_BYTES = 2240 if glibc_minor() < 35 else 2256 if glibc_minor() < 43 else 2160


def own_bytes_in_use(own, reading):
    """The allocator's own figure, without what it counts besides the program's blocks."""
    if reading["allocator"] == "glibc":
        arenas = {thread["arena"] for thread in reading["threads"]} - {0}
        caches, tails = len(reading["threads"]), 0
        if glibc_minor() >= 43:
            # A thread has no cache until it frees a small block, and a mapping ends with a word that is not usable.
            caches = sum(thread["cached"] > 0 for thread in reading["threads"])
            tails = 8 * sum(entry["blocks"] for entry in reading["sizes"] if own["hblkhd"] and entry["size"] > MIB)
        structures = caches * CACHE_BYTES + len(arenas) * ARENA_BYTES + tails
        return own["uordblks"] + own["hblkhd"] - reading["headers"] - reading["cached"] - structures
    if reading["allocator"] == "jemalloc":
        return own["allocated"] - own["internal"] - reading["cached"]
    return own["allocated"]


@pytest.mark.parametrize("allocator", ALL_ALLOCATORS)
@pytest.mark.parametrize("name", PROGRAMS)
def test_agrees_with_the_kernel_the_allocator_and_a_trace(tmp_path, name, allocator):
    flags = ["trim"] if allocator == "glibc" else []
    with running(program(f"fragmentation/{name}"), "wait", *flags, allocator=allocator) as process:
        snapshot = inspected(tmp_path / "inspection", process.pid)
        # The counter in `status` can lag by 64 pages.
        anonymous = kernel_figure(process.pid, "Anonymous", "smaps_rollup")
        assert snapshot["ledger"]["rss_anon"] == approx(anonymous, abs=MIB)
        if flags:
            assert snapshot["after_trim"] == approx(states(tell(process, "\n", "trimmed"))["trimmed"]["rss"], abs=MIB)
    reading = snapshot["reading"]
    assert (reading["allocator"], reading["problems"]) == (allocator, [])
    assert snapshot["complete"]
    assert reading["in_use"] == own_bytes_in_use(states(process.line)["steady"], reading)

    traced, _ = steady(tmp_path / "trace", name, env=preloading(allocator))
    # A trace's figure takes in the headers. Under tcmalloc it is 1,032 bytes short: it has only the requested sizes of
    # the blocks that are allocated before tcmalloc can be asked, and lacks one of tcmalloc's own.
    assert reading["in_use"] + reading["headers"] == approx(traced["layout"]["used"], rel=0.02)
