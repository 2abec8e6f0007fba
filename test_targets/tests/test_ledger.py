import pytest
from fragmentation import ALL, ALLOCATORS, steady, untraced
from harness import KIB, MIB, MPROFILER, manalyze, manalyze_json, program, run
from pytest import approx

LINES = ["live", "overhead", "pinned", "retained", "other"]


@pytest.fixture(params=[(), (program("figures/old_kernel"), "host")], ids=["as_is", "without_pagemap_scan"])
def prefix(request):
    return request.param


@pytest.mark.parametrize("name", ALL)
def test_matches_the_kernel_and_mallinfo2(trace, name, prefix):
    snapshot, own = steady(trace, name, prefix=prefix)
    ledger, layout, truth = snapshot["ledger"], snapshot["layout"], untraced(name)
    assert ledger["measured"]
    assert sum(ledger[line] for line in LINES) == ledger["rss_anon"]
    assert sum(ledger["other_items"].values()) == ledger["other"]
    assert ledger["rss_anon"] == approx(truth["steady"]["rss"], abs=MIB)
    assert ledger["rss_anon"] - ledger["other"] == approx(truth["steady"]["rss"], abs=2 * MIB)
    assert snapshot["after_trim"] == approx(truth["trimmed"]["rss"], abs=MIB)
    assert ledger["live"] + ledger["untouched"] == layout["live_bytes"]

    # glibc counts its own state and its thread caches as in use: a few KiB for each arena.
    assert layout["used"] == approx(own["uordblks"] + own["hblkhd"], abs=32 * KIB)
    # The end of a thread's heap is known to the page only where it is resident.
    assert layout["free"] == approx(own["fordblks"], abs=32 * KIB if layout["region_count"] == 1 else 512 * KIB)


@pytest.mark.parametrize("name", ["leak", "untouched"])
def test_live_data_is_no_waste(trace, name, prefix):
    snapshot, own = steady(trace, name, prefix=prefix)
    assert snapshot["ledger"]["waste"] < MIB
    assert snapshot["layout"]["live_bytes"] == own["live"]
    summary = " ".join(manalyze("summary", trace).stdout.split())
    assert ("growth of live data" in summary) == (name == "leak")
    assert ("never written" in summary) == (name == "untouched")


@pytest.mark.parametrize("allocator", ALLOCATORS)
def test_other_allocators_have_a_ledger_but_no_glibc_causes(trace, allocator, prefix):
    snapshot, own = steady(trace, "pinned_pages", env={"LD_PRELOAD": ALLOCATORS[allocator]}, prefix=prefix)
    ledger = snapshot["ledger"]
    assert snapshot["allocator"] == allocator
    assert ledger["rss_anon"] == approx(own["rss"], abs=MIB)
    assert ledger["live"] == approx(own["live"], abs=128 * KIB)
    # tcmalloc writes a 2 MiB table for each 2 GiB of addresses, and one heap in twenty straddles two.
    tables = {region[edge] >> 31 for region in snapshot["layout"]["regions"] for edge in ("start", "end")}
    assert ledger["other"] < 6 * MIB + (2 * MIB * (len(tables) - 1) if allocator == "tcmalloc" else 0)
    assert snapshot["after_trim"] is None
    assert {finding["cause"] for finding in snapshot["blame"]} <= {"pins_pages"}
    assert "model of glibc" in snapshot["notes"][0]


def test_huge_pages_make_unwritten_blocks_resident(trace, prefix):
    snapshot, own = steady(trace, "untouched", env={"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"}, prefix=prefix)
    if own["huge_kib"] == 0:
        pytest.skip("the kernel gave no huge pages")
    assert snapshot["ledger"]["live"] == approx(own["rss"], abs=2 * MIB)
    assert any("huge pages" in note for note in snapshot["notes"])


def test_the_worst_moment_is_found_between_samples(trace, prefix):
    run(*prefix, MPROFILER, "-o", trace, program("fragmentation/passing_waste"))
    summary = manalyze_json("summary", trace, "--at", "worst")
    assert summary["ledger"]["waste"] == approx(4 * MIB, abs=256 * KIB)
    assert summary["blame"][0]["function"] == "add_summary"
    assert manalyze_json("snapshot", trace, "--at", "exit")["ledger"]["waste"] < 256 * KIB


@pytest.mark.parametrize("name, flags", [("top_blocker", ["trim"]), ("many_arenas", ["trim"]), ("arena_tops", []),
                                         ("arena_tops", ["fixed"]), ("long_arena", ["fixed"]), ("untouched", [])])
def test_an_estimate_foresees_the_next_sample(trace, name, flags, prefix):
    run(*prefix, MPROFILER, "-o", trace, "--interval", "1h", program(f"fragmentation/{name}"), *flags)
    samples = manalyze_json("events", trace, "--kind", "residency")["events"]
    for sample in samples[-2:]:
        estimate = manalyze_json("snapshot", trace, "--at", f"event:{sample['index'] - 1}")["ledger"]
        assert estimate["rss_anon"] == approx(sample["rss_anon"], abs=MIB)
