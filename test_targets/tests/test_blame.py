import resource

import pytest
from fragmentation import WASTEFUL, steady, untraced
from glibc_release import glibc_minor
from harness import KIB, MIB, folded, leaf_total, manalyze, manalyze_json
from pytest import approx

# A hole of realloc_holes that is smaller than a page is pinned by the records beside it, and their fix comes first.
HOLES_ARE_PINNED = resource.getpagesize() > 56 * KIB


def saving(name):
    # Without a trim, worker_maps keeps its freed nodes in fast bins, fixed or not.
    state = "trimmed" if name == "worker_maps" else "steady"
    # many_arenas has two fixes, and this is the one at the blamed site.
    fix = "result_first" if name == "many_arenas" else "fixed"
    fix = "records_first" if name == "realloc_holes" and HOLES_ARE_PINNED else fix
    # From glibc 2.43 on, the thread's cache would land on top of what the fix frees.
    also = ["early_cache"] * (glibc_minor() >= 43)
    return untraced(name)[state]["rss"] - untraced(name, fix, *also)[state]["rss"]


@pytest.mark.parametrize("name, culprit, cause", WASTEFUL)
def test_the_culprit_is_first_with_what_its_fix_saves(trace, name, culprit, cause):
    if name == "realloc_holes" and HOLES_ARE_PINNED:
        culprit, cause = "add_record", "pins_pages"
    snapshot, _ = steady(trace, name)
    first = snapshot["blame"][0]
    assert culprit in first["function"] and first["cause"] == cause
    assert name in first["file"] and first["line"] > 0
    assert first["bytes"] == approx(saving(name), rel=0.1)
    waste = manalyze_json("sites", trace, "--metric", "waste", "--at", "mark:steady")
    assert waste["total"] == snapshot["ledger"]["waste"]
    assert culprit in manalyze_json("summary", trace)["blame"][0]["function"]


def test_a_finding_names_its_neighbours_and_its_remedy(trace):
    snapshot, _ = steady(trace, "pinned_pages")
    finding = snapshot["blame"][0]
    assert finding["neighbour"]["function"] == "add_scratch"
    assert finding["live_blocks"] == 16384 and not finding["survivors"]
    assert "add_scratch" in finding["remedy"] and "62.0 MiB" in finding["remedy"]
    assert [frame["function"] for frame in finding["stack"][:2]] == ["add_record", "main"]
    assert leaf_total(folded(trace, "waste"), "add_record") == approx(finding["bytes"], abs=1)

    summary = manalyze("summary", trace).stdout
    assert "mark:steady" in summary and "malloc_trim(0) would not help" in " ".join(summary.split())
    assert len(summary.splitlines()) <= 40


def test_overlapping_causes_are_both_listed(trace):
    snapshot, _ = steady(trace, "mmap_threshold")
    raised, blocked = snapshot["blame"][:2]
    assert (blocked["function"], blocked["cause"]) == ("add_header", "blocks_trim")
    assert raised["overlaps"] == ["blocks_trim"] and blocked["overlaps"] == ["raised_threshold"]
    assert "load_config" in [frame["function"] for frame in raised["release_stack"]]


def test_a_threshold_set_by_hand_is_never_raised(trace):
    snapshot, _ = steady(trace, "mmap_threshold", env={"GLIBC_TUNABLES": "glibc.malloc.mmap_threshold=4194304"})
    assert [finding["cause"] for finding in snapshot["blame"] if finding["bytes"] > MIB] == ["blocks_trim"]


@pytest.mark.parametrize("name, site, grows, stays", [("leak", "handle_request", "live_growth", "waste_growth"),
                                                      ("pinned_pages", "add_record", "waste_growth", "live_growth")])
def test_growth_tells_a_leak_from_fragmentation(trace, name, site, grows, stays):
    snapshot, _ = steady(trace, name)
    [row] = [row for row in snapshot["growth"] if row["function"] == site]
    assert row[grows] > 25 * MIB and abs(row[stays]) < MIB


def test_history_names_the_request_that_grew_the_heap(trace):
    steady(trace, "realloc_holes")
    history = manalyze_json("history", trace)
    growth = history["growth_despite_free_space"][0]
    assert (growth["function"], growth["largest_request"]) == ("grow_buffer", 64 * 1024)
    assert growth["bytes"] == approx(32 * MIB, rel=0.05)
    assert history["points"][history["peaks"][-1]]["ratios"]["impact_score"] > 0.5
