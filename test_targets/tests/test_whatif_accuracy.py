"""`manalyze whatif` against the truth: the same program, really run under each allocator and setting."""

import re

import pytest
from fragmentation import ALLOCATORS
from harness import KIB, MIB, manalyze_json, program, record, run

PROGRAMS = ["pinned_pages", "top_blocker", "cached_blocker", "many_arenas", "arena_tops", "mmap_threshold", "leak",
            "untouched", "realloc_holes"]


def jemalloc(delay):
    return f"jemalloc:dirty_decay_ms={delay},muzzy_decay_ms=0", {
        "LD_PRELOAD": ALLOCATORS["jemalloc"], "MALLOC_CONF": f"dirty_decay_ms:{delay},muzzy_decay_ms:0"}


def mimalloc(delay):
    return f"mimalloc:decommit_delay={delay},segment_decommit_delay={delay}", {
        "LD_PRELOAD": ALLOCATORS["mimalloc"], "MIMALLOC_DECOMMIT_DELAY": delay,
        "MIMALLOC_SEGMENT_DECOMMIT_DELAY": delay}


# These two release memory after a delay, so RSS depends on how fast a run is. With no delay, or one that never expires,
# it does not. jemalloc's default of 10 s is far longer than any of the programs runs.
NEVER = 36_000_000
ENVIRONMENTS = dict([
    ("glibc", {}),
    ("glibc:arena_max=1", {"GLIBC_TUNABLES": "glibc.malloc.arena_max=1"}),
    ("glibc:mmap_threshold=131072", {"GLIBC_TUNABLES": "glibc.malloc.mmap_threshold=131072"}),
    ("glibc:tcache_count=0", {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}),
    ("jemalloc", {"LD_PRELOAD": ALLOCATORS["jemalloc"]}),
    jemalloc(NEVER),
    jemalloc(0),
    mimalloc(NEVER),
    ("tcmalloc", {"LD_PRELOAD": ALLOCATORS["tcmalloc"]}),
])


def real_rss(name, *flags, env=None, state="steady"):
    result = run(program(f"fragmentation/{name}"), *flags, env=env)
    assert result.stderr == ""
    return int(re.search(rf"^{state} .*rss_anon_kib=(\d+)", result.stdout, re.M)[1]) * KIB


def predicted(trace, *candidates):
    options = [word for name in candidates for word in ("-c", name)]
    result = manalyze_json("whatif", trace, "--at", "mark:steady", *options)
    return {candidate["name"]: candidate["rss_anon"] for candidate in result["candidates"]}


def close_to(truth):
    return pytest.approx(truth, rel=0.1, abs=4 * MIB)


@pytest.mark.parametrize("name", PROGRAMS)
def test_prediction_matches_a_real_run(trace, name):
    record(trace, program(f"fragmentation/{name}"))
    predictions = predicted(trace, *ENVIRONMENTS, "mimalloc")
    truths = {candidate: real_rss(name, env=env) for candidate, env in ENVIRONMENTS.items()}
    for candidate, truth in truths.items():
        print(f"{name} {candidate}: predicted {predictions[candidate] / MIB:.2f}, real {truth / MIB:.2f} MiB")
        assert predictions[candidate] == close_to(truth), candidate

    # mimalloc's default delay is 25 ms. Any run with it ends between the two extremes, depending on its speed.
    least, most = real_rss(name, env=mimalloc(0)[1]), truths[mimalloc(NEVER)[0]]
    assert least - 4 * MIB <= predictions["mimalloc"] <= most + 4 * MIB


def test_pool_predicts_the_fixed_program(trace):
    record(trace, program("fragmentation/pinned_pages"))
    predictions = predicted(trace, "glibc:pool=add_record", "glibc:pool=add_table_row")
    assert predictions["glibc:pool=add_record"] == close_to(real_rss("pinned_pages", "fixed"))
    # The largest holder of live bytes is innocent.
    assert predictions["glibc:pool=add_table_row"] == close_to(real_rss("pinned_pages"))


@pytest.mark.parametrize("name", ["realloc_holes", "arena_tops", "top_blocker"])
def test_trim_predicts_a_real_trim(trace, name):
    record(trace, program(f"fragmentation/{name}"))
    truth = real_rss(name, "trim", state="trimmed")
    assert predicted(trace, "glibc:malloc_trim=once")["glibc:malloc_trim=once"] == close_to(truth)


@pytest.mark.parametrize("name, allocator", [("mmap_threshold", "jemalloc"), ("many_arenas", "tcmalloc")])
def test_recording_under_another_allocator_predicts_glibc(trace, name, allocator):
    record(trace, "env", f"LD_PRELOAD={ALLOCATORS[allocator]}", program(f"fragmentation/{name}"))
    predictions = predicted(trace, "glibc")
    assert set(predictions) == {"glibc", allocator}
    # Closer than the allocator's own static data, which must not be carried over.
    assert predictions["glibc"] == pytest.approx(real_rss(name), abs=1.5 * MIB)
