"""What differs between the releases of glibc. scripts/test-glibcs runs this on each of them."""

import functools
import re
import shutil

import pytest
from attaching import check_round, needs_ptrace, serving
from fragmentation import states
from glibc_release import glibc_minor, glibc_folder
from harness import BUILD, MIB, OTHER_GLIBC, manalyze, manalyze_json, program, record, run
from inspecting import inspect, inspected, running
from known_answers import check_counts
from pytest import approx

THERE = ("--glibc", OTHER_GLIBC) if OTHER_GLIBC else ()
PINNED = program("fragmentation/pinned_pages")


def real(name, *flags, env=None):
    """The program's own RSS without mprofiler, by label."""
    return {label: state["rss"] for label, state in states(run(program(name), *flags, env=env).stdout).items()}


def words_of(result):
    return " ".join(result.stdout.split())


@pytest.mark.parametrize("name", ["libmprofiler_preload.so", "mprofiler-replay"])
def test_what_runs_on_the_targets_glibc_needs_nothing_after_2_28(name):
    needed = re.findall(r"GLIBC_([\w.]+)", run("readelf", "-VW", BUILD / "lib/mprofiler" / name).stdout)
    assert needed and all(re.fullmatch(r"2\.[\d.]+", one) and int(one.split(".")[1]) <= 28 for one in needed), needed


def test_the_heap_stays_as_it_would_have_been(trace):
    command = program("behaviour/heap_addresses")
    assert record(trace, command).stdout == run(command).stdout


def test_children_of_pidfd_spawn_are_recorded(trace):
    check_counts(trace, record(trace, program("confined/spawns_by_pidfd")).stdout)


@needs_ptrace
@pytest.mark.parametrize("mode, workers", [("malloc", 2), ("epoll_wait", 0)])
def test_attaching(trace, mode, workers):
    with serving(mode, workers) as server:
        for _ in range(2):
            assert check_round(trace, server, 1 + workers) == 0


@pytest.mark.parametrize("name, tunable, culprit, since", [
    ("advice/eighth_cached", "", "add_note", 43),
    ("advice/eighth_cached", "tcache_count=16", "add_note", 28),
    ("advice/eighth_cached", "tcache_count=16:glibc.malloc.tcache_max=400", "add_note", None),
    ("glibc_releases/lazy_tcache", "", "add_small", 43)])
def test_a_blocker_is_blamed_where_its_fix_saves(trace, name, tunable, culprit, since):
    env = {"GLIBC_TUNABLES": f"glibc.malloc.{tunable}"} if tunable else {}
    truth = real(name, "trim", env=env)
    saving = truth["steady"] - real(name, "fixed", env=env)["steady"]
    assert (saving > 32 * MIB) == (since is not None and glibc_minor() >= since)
    record(trace, program(name), env=env)
    snapshot = manalyze_json("snapshot", trace, "--at", "mark:steady")
    assert snapshot["after_trim"] == approx(truth["trimmed"], abs=MIB)
    blamed = {finding["function"]: finding["bytes"] for finding in snapshot["blame"] if finding["bytes"] > MIB}
    assert blamed == ({culprit: approx(saving, rel=0.1)} if saving > MIB else {})


def test_a_trim_is_foreseen_whatever_size_hugetlb_gives_a_heap(trace):
    env = {"GLIBC_TUNABLES": "glibc.malloc.hugetlb=2"}
    record(trace, program("advice/small_heaps"), env=env)
    snapshot = manalyze_json("snapshot", trace, "--at", "mark:steady")
    assert snapshot["after_trim"] == approx(real("advice/small_heaps", "trim", env=env)["trimmed"], abs=MIB)
    assert snapshot["blame"][0]["function"] == "add_summary"


@pytest.mark.skipif(glibc_minor() < 43, reason="an older glibc allocates a thread's cache with its first block")
def test_a_late_thread_cache_is_named_with_its_remedy(tmp_path):
    record(tmp_path / "trace", program("glibc_releases/lazy_tcache"))
    with running(program("glibc_releases/lazy_tcache"), "wait") as process:
        inspect(tmp_path / "inspection", process.pid)
    for folder in "trace", "inspection":
        first = manalyze_json("summary", tmp_path / folder)["findings"][0]
        assert first["cause"] == "blocks_trim"
        assert "free(malloc(1))" in first["remedy"] and first["bytes"] == approx(64 * MIB, rel=0.05)


def test_small_blocks_are_waste_only_where_fast_bins_keep_them(trace):
    """With so long an interval, all that follows the first mark rests on the model alone."""
    truth = real("glibc_releases/small_in_thread")
    assert (truth["freed"] > 32 * MIB) == (glibc_minor() < 43)
    record(trace, program("glibc_releases/small_in_thread"), options=("--interval", "10s"))
    steady = manalyze_json("snapshot", trace, "--at", "mark:steady")
    assert steady["ledger"]["waste"] == approx(truth["steady"] - 40 * MIB, abs=MIB)
    table = manalyze_json("events", trace, "--kind", "allocate", "--from", "mark:full")["events"][0]
    assert table["size"] == 40 * MIB
    freed = manalyze_json("snapshot", trace, "--at", f"event:{table['index'] - 1}")["ledger"]
    assert (freed["rss_anon"], freed["waste"]) == approx((truth["freed"], truth["freed"]), abs=MIB)


@pytest.mark.parametrize("name", ["glibc_releases/lazy_tcache", "glibc_releases/small_in_thread",
                                  "advice/eighth_cached"])
def test_replays_on_the_recorded_glibc_match_the_program(trace, name):
    record(trace, program(name))
    result = manalyze_json("whatif", trace, "--at", "mark:steady", "-c", "glibc:tcache_count=0", *THERE)
    replayed = {candidate["name"]: candidate["rss_anon"] for candidate in result["candidates"]}
    without_cache = real(name, env={"GLIBC_TUNABLES": "glibc.malloc.tcache_count=0"})["steady"]
    assert replayed == approx({"glibc": real(name)["steady"], "glibc:tcache_count=0": without_cache}, abs=MIB)
    assert not any("recorded with glibc" in note for note in result["notes"])


@pytest.mark.skipif(glibc_minor() < 43, reason="these programs waste nothing here, or test_advise.py has them")
@pytest.mark.parametrize("name", ["glibc_releases/lazy_tcache", "advice/eighth_cached"])
def test_advice_on_the_recorded_glibc_saves_what_it_says(trace, name):
    record(trace, program(name))
    first = manalyze_json("advise", trace, *THERE)["remedies"][0]
    assert first["checked"] and first["kind"] == "setting"
    assert real(name)["steady"] - real(name, env=first["environment"])["steady"] == approx(first["saves"], rel=0.05)


@pytest.fixture(scope="module")
def renamed(tmp_path_factory):
    """Gives a folder with a copy of this glibc that claims to be another release, and the command that runs on it."""
    @functools.cache
    def get(release):
        folder = tmp_path_factory.mktemp("glibc")
        for pattern in "ld-linux-*.so.?", "libpthread.so.0", "libdl.so.2", "libm.so.6":
            shutil.copy(next(glibc_folder().glob(pattern)), folder)
        own = rb"(?<![_-])2\.%d\0" % glibc_minor()
        code = re.sub(own, release.encode() + b"\0", (glibc_folder() / "libc.so.6").read_bytes())
        (folder / "libc.so.6").write_bytes(code)
        return folder, (next(folder.glob("ld-linux*")), "--inhibit-rpath", "", "--library-path", folder)
    return get


def test_a_replay_on_another_glibc_says_so_unless_the_user_provides_it(trace, renamed):
    folder, loader = renamed("2.29")
    record(trace, *loader, PINNED)
    for command in ("whatif", trace, "-c", "glibc"), ("advise", trace), (trace,):
        assert "recorded with glibc 2.29, but replayed with 2." in words_of(manalyze(*command))
    for given in folder, folder / "libc.so.6":
        assert "recorded with glibc" not in words_of(manalyze("whatif", trace, "-c", "glibc", "--glibc", given))
    assert "recorded with glibc" not in words_of(manalyze("advise", trace, "--glibc", folder))


def test_a_folder_without_a_whole_glibc_is_refused(trace, tmp_path):
    def complaint(folder):
        return manalyze("whatif", trace, "--glibc", folder, status=2).stderr

    assert "is not a folder" in complaint(tmp_path / "missing")
    assert "no libc.so.6" in complaint(tmp_path)
    (tmp_path / "lib64").mkdir()
    (tmp_path / "lib64/libc.so.6").touch()
    assert "lacks ld-linux" in complaint(tmp_path)


def test_a_newer_glibc_gets_a_notice_and_only_checked_figures(tmp_path, renamed):
    command = *renamed("2.99")[1], program("fragmentation/top_blocker")
    record(tmp_path / "read", *command)
    record(tmp_path / "unread", *command, options=["--no-readings"])
    with running(*command, "wait") as process:
        inspection = inspected(tmp_path / "inspection", process.pid)
    read, unread = (manalyze_json("snapshot", tmp_path / name, "--at", "mark:steady") for name in ("read", "unread"))
    truth = real("fragmentation/top_blocker", "trim")
    for snapshot in read, unread, inspection:
        assert "does not know glibc 2.99" in snapshot["notes"][0]
        assert snapshot["ledger"]["rss_anon"] == approx(truth["steady"], abs=MIB)
    for snapshot in read, inspection:
        assert snapshot["blame"][0]["cause"] == "blocks_trim"
        assert snapshot["after_trim"] == approx(truth["trimmed"], abs=MIB)
    assert unread["after_trim"] is None and {finding["cause"] for finding in unread["blame"]} <= {"pins_pages"}
    assert "does not know glibc 2.99" in words_of(manalyze(tmp_path / "read"))
