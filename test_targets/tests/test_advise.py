"""What `manalyze advise` promises is what the program saves when it is really changed."""

import json
import os
import shutil

import pytest
from advising import allowed_error, checked, describe
from fragmentation import ALLOCATORS, states
from harness import MIB, MPROFILER, manalyze, manalyze_json, program, record, run
from inspecting import running

JEMALLOC = {"LD_PRELOAD": ALLOCATORS["jemalloc"]}
NO_DECAY = {**JEMALLOC, "MALLOC_CONF": "dirty_decay_ms:0,muzzy_decay_ms:0"}
MIMALLOC = {"LD_PRELOAD": ALLOCATORS["mimalloc"]}
TCMALLOC = {"LD_PRELOAD": ALLOCATORS["tcmalloc"]}

# The program with its flags, its environment, and the flag with which it moves the blocks of certain sites.
CASES = [
    ("fragmentation/pinned_pages", {}, {"add_record": "fixed"}),
    ("fragmentation/top_blocker", {}, {"add_summary": "fixed"}),
    ("fragmentation/cached_blocker", {}, {"add_note": "fixed"}),
    ("fragmentation/many_arenas", {}, {"add_result": "result_first"}),
    ("fragmentation/arena_tops", {}, {"load_config": "fixed"}),
    ("fragmentation/mmap_threshold", {}, {"load_config": "fixed", "add_header": "headers_first"}),
    ("fragmentation/realloc_holes", {}, {"grow_buffer": "fixed", "add_record": "records_first"}),
    ("advice/tidy_exit", {}, {"add_record": "fixed"}),
    ("advice/request_server", {}, {"Server::record_audit": "fixed"}),
    ("advice/two_pinners", {}, {"add_key add_value": "fixed"}),
    ("advice/eighth_cached", {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=16"}, {"add_note": "fixed"}),
    ("advice/small_heaps", {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=2"}, {"add_summary": "fixed"}),
    ("sampled/slab_survivors wide", NO_DECAY, {"add_session": "fixed"}),
    ("sampled/slab_survivors wide", MIMALLOC, {"add_session": "fixed"}),
    ("service/shrunk_reads", {}, {"read_message": "fixed"}),
    ("service/size_class", JEMALLOC, {"cache_block": "fixed"}),
    ("service/aligned_frames", {}, {"new_frame": "fixed"}),
    ("fragmentation/top_blocker", JEMALLOC, {}),
    ("fragmentation/top_blocker", TCMALLOC, {}),
]


def command_of(words):
    name, *flags = words.split()
    return [program(name), *flags]


def real_rss(words, env, *flags):
    """After the trim, if there is one. Only tidy_exit knows "brief"."""
    return list(states(run(*command_of(words), *flags, "brief", env=env).stdout).values())[-1]["rss"]


def functions_of(remedy):
    names = (site["function"].replace("(anonymous namespace)::", "").split("(")[0] for site in remedy["sites"])
    return " ".join(sorted(names))


@pytest.fixture(scope="module")
def advised(tmp_path_factory):
    """The trace of a program and the advice on it, made once."""
    known = {}

    def get(words, env=None):
        key = words, json.dumps(env or {})
        if key not in known:
            trace = tmp_path_factory.mktemp("advised") / "trace"
            record(trace, *command_of(words), env=env)
            known[key] = trace, manalyze_json("advise", trace)
        return known[key]
    return get


def saved_by(remedy, words, env, fixes):
    flags = [fixes[functions_of(remedy)]] if remedy["kind"] == "code" else []
    flags += ["trim", "purge"] * (remedy["kind"] == "call" or remedy["with_trim"])
    return real_rss(words, env) - real_rss(words, {**env, **remedy["environment"]}, *flags)


@pytest.mark.parametrize("words, env, fixes", CASES, ids=lambda value: value if isinstance(value, str) else "")
def test_remedies_save_what_they_say(advised, words, env, fixes):
    remedies = checked(advised(words, env)[1])
    assert remedies
    for remedy in remedies:
        saved = saved_by(remedy, words, env, fixes)
        print(words, describe(remedy, saved))
        assert saved >= remedy["saves"] / 2
        if remedy is remedies[0]:
            assert saved == pytest.approx(remedy["saves"], rel=allowed_error(remedy))


def test_changes_that_only_work_together_are_one_remedy(advised):
    first = advised("advice/request_server")[1]["remedies"][0]
    assert first["with_trim"] and "record_audit" in first["function"] and first["line"] > 0
    assert saved_by(first, "advice/request_server", {}, {"Server::record_audit": "fixed"}) >= 80 * MIB
    pools = [remedy for remedy in advised("advice/two_pinners")[1]["remedies"] if remedy["kind"] == "code"]
    assert [functions_of(remedy) for remedy in pools] == ["add_key add_value"]


def test_a_setting_comes_before_a_change_of_code_that_saves_as_much(advised):
    remedies = advised("fragmentation/cached_blocker")[1]["remedies"]
    assert remedies[0]["environment"] == {"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"}
    assert [remedy["kind"] for remedy in remedies] == ["setting", "setting", "call", "code"]
    assert all(remedy["cost"]["text"] for remedy in remedies)


@pytest.mark.parametrize("env, useless", [(NO_DECAY, "decay_ms"), (NO_DECAY, "mallctl"), (MIMALLOC, "mi_collect"),
                                          (MIMALLOC, "malloc_trim(0)")])
def test_nothing_is_advised_that_is_in_force_or_saves_nothing(advised, env, useless):
    trace, advice = advised("sampled/slab_survivors wide", env)
    assert [remedy["kind"] for remedy in advice["remedies"]] == ["code"]
    for command in ("advise", "summary", "snapshot"):
        text = manalyze(command, trace, *["--full"] * (command == "summary")).stdout
        assert "add_session" in text and useless not in text


@pytest.mark.parametrize("name", ["leak", "untouched"])
def test_it_says_so_if_nothing_helps(advised, name):
    trace, advice = advised(f"fragmentation/{name}")
    assert advice["remedies"] == []
    assert "Nothing helps" in manalyze("advise", trace).stdout


def test_memory_outside_the_heap_gets_an_unchecked_remedy(advised):
    (remedy,) = advised("service/unjoined_threads")[1]["remedies"]
    assert (remedy["kind"], remedy["checked"], remedy["function"]) == ("code", False, "play_tone")


def test_what_no_pool_can_reach_is_advised_unchecked(advised):
    trace, advice = advised("advice/own_survivors idle")
    (remedy,) = advice["remedies"]
    assert (remedy["checked"], remedy["function"]) == (False, "add_row") and advice["replays"] > 1
    text = " ".join(manalyze(trace).stdout.split())
    assert "first reallocate the few blocks" in text and "no setting, other allocator, trim or pool helps" in text


def sampled(trace):
    record(trace, program("fragmentation/top_blocker"), options=["--sample", "64K"])


def inspected(trace):
    with running(program("fragmentation/top_blocker"), "wait", until="steady") as process:
        run(MPROFILER, "--inspect", "-p", process.pid, "-o", trace)


def cut(trace):
    record(trace, program("fragmentation/top_blocker"))
    log = trace / "memory.profile"
    os.truncate(log, log.stat().st_size - 20)


@pytest.mark.parametrize("make", [sampled, inspected, cut])
def test_a_trace_that_cannot_be_replayed_gives_unchecked_remedies(tmp_path, make):
    make(tmp_path / "trace")
    advice = manalyze_json("advise", tmp_path / "trace")
    assert advice["remedies"] and not checked(advice) and advice["replays"] == 0
    assert advice["remedies"][0]["kind"] == "call"
    assert advice["remedies"][0]["saves"] == pytest.approx(64 * MIB, rel=0.05)
    text = " ".join(manalyze("advise", tmp_path / "trace").stdout.split())
    assert "Saves up to" in text and "not checked" in text and "For checked figures, start the program" in text


def test_the_summary_opens_with_the_answer_and_checks_it_by_itself(advised, tmp_path):
    trace = shutil.copytree(advised("advice/tidy_exit")[0], tmp_path / "trace", ignore=shutil.ignore_patterns("output"))
    unchecked = manalyze("summary", trace).stdout
    opening = " ".join(unchecked.split("\n\n")[0].split())
    assert opening.startswith("tidy_exit holds 65.") and "because of add_record" in opening and "up to 62" in opening
    assert "manalyze advise" in unchecked and "log_goodbye" not in unchecked
    text = manalyze(trace).stdout
    assert "which saves" in " ".join(text.split("\n\n")[0].split()) and "checked by replay" in text
    assert max(len(text.splitlines()), len(unchecked.splitlines())) <= 30
    assert checked(json.loads((trace / "output/advice.json").read_text()))
