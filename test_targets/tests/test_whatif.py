"""`manalyze whatif`: candidates, faithfulness to the program's threads and settings, limits and refusals."""

import re

import pytest
from harness import KIB, MANALYZE, MIB, SOURCE, manalyze, manalyze_json, program, record, run, started, wait_until

PROLOGUE = f"""
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include "{SOURCE}/test_targets/fragmentation/probe.h"

__attribute__((unused)) static struct block* batch(int count, size_t size) {{
  struct block* list = NULL;
  while (count-- > 0) push_new(&list, size);
  return list;
}}
"""
# Forwards to glibc, after BEFORE.
ALLOCATOR = "void* __libc_malloc(size_t); void* malloc(size_t size) { BEFORE; return __libc_malloc(size); }"


def build(path, source, *flags):
    path.with_suffix(".c").write_text(PROLOGUE + source)
    run("cc", "-g", "-fno-builtin", "-fPIC", "-pthread", *(flags or ["-pie"]), path.with_suffix(".c"), "-o", path)
    return path


def allocator(path, before):
    return build(path, ALLOCATOR.replace("BEFORE", before), "-shared")


def whatif(trace, *options, at="mark:steady"):
    result = manalyze_json("whatif", trace, "--at", at, *options)
    return {**result, "by_name": {candidate["name"]: candidate for candidate in result["candidates"]}}


def about(size):
    return pytest.approx(size, abs=1.5 * MIB)


def printed_rss(result):
    return int(re.search(r"rss_anon_kib=(\d+)", result.stdout)[1]) * KIB


@pytest.fixture(scope="module")
def arenas(tmp_path_factory):
    trace = tmp_path_factory.mktemp("arenas") / "trace"
    record(trace, program("fragmentation/many_arenas"))
    return trace


@pytest.fixture(scope="module")
def small(tmp_path_factory):
    trace = tmp_path_factory.mktemp("small") / "trace"
    record(trace, program("fragmentation/untouched"))
    return trace


def test_usual_candidates_come_best_first_with_their_settings(arenas):
    result = whatif(arenas)
    names = result["by_name"]
    assert {"glibc", "jemalloc", "mimalloc", "tcmalloc", "glibc:trim_threshold=131072"} <= set(names)
    sizes = [candidate["rss_anon"] for candidate in result["candidates"]]
    assert all(size < later + 64 * KIB for size, later in zip(sizes, sizes[1:]))
    assert names["glibc:pool=add_result"]["rss_anon"] < 4 * MIB
    assert names["glibc:pool=add_result"]["peak_rss_anon"] == about(13 * MIB)
    assert names["glibc:arena_max=1"]["setting"] == "GLIBC_TUNABLES=glibc.malloc.arena_max=1"
    assert [name for name in names if names[name]["baseline"]] == ["glibc"]
    assert {name for name in names if names[name]["depends_on_timers"]} == {"jemalloc", "mimalloc"}
    assert result["error"]["at_moment"] == names["glibc"]["rss_anon"] - result["recorded"]["rss_anon"] == about(0)
    assert all(len(one["curve"]) == len(result["curve_times"]) and one["allocator_ns"] > 0 for one in names.values())


def test_the_lowest_peak_is_named_if_the_best_candidate_does_not_have_it(arenas):
    """Without the periodic trim, whose peak depends on how fast the program ran."""
    late_trim, one_arena = ("-c", "glibc:malloc_trim=once"), ("-c", "glibc:arena_max=1")
    verdict = whatif(arenas, *late_trim, *one_arena)["verdict"]
    assert verdict.startswith("Best: glibc:malloc_trim=once ") and "Lowest peak: glibc:arena_max=1, with 12." in verdict
    assert "Lowest peak" not in whatif(arenas, *one_arena)["verdict"]


def test_text_names_the_best_candidate_and_the_error(arenas):
    text = manalyze("whatif", arenas, "--at", "mark:steady", "-c", "glibc:MALLOC_ARENA_MAX=1").stdout
    assert re.search(r"Best: glibc:MALLOC_ARENA_MAX=1 saves 8\d\.\d MiB", text)
    assert "Error of the replay: glibc gives 96." in text


@pytest.mark.parametrize("flags, env", [(["fixed"], {}), ([], {"MALLOC_ARENA_MAX": 1}),
                                        ([], {"GLIBC_TUNABLES": "glibc.malloc.arena_max=1"})])
def test_baseline_has_the_programs_own_settings(trace, flags, env):
    truth = printed_rss(record(trace, program("fragmentation/many_arenas"), *flags, env=env))
    result = whatif(trace, "-c", "glibc:arena_max=2")
    assert result["by_name"]["glibc"]["rss_anon"] == about(truth)
    # mallopt wins over the environment, as it would in a real run.
    assert result["by_name"]["glibc:arena_max=2"]["rss_anon"] == about(truth if flags else 24 * MIB)
    assert any("mallopt" in note for note in result["notes"]) == bool(flags)


def test_programs_own_trim_is_replayed(trace):
    record(trace, program("fragmentation/top_blocker"), "trim")
    baseline = whatif(trace, "-c", "glibc", at="exit")["by_name"]["glibc"]
    assert (baseline["rss_anon"], baseline["peak_rss_anon"]) == (about(0), about(64 * MIB))


SCENARIOS = {
    "a thread that ends leaves its arena to the next": """
        static void* work(void* unused) {
          struct block* list = batch(4096, 2040);
          batch(1, 4000);
          free_all(&list);
          strerror(12345); /* glibc frees its text after the thread's destructors */
          return unused;
        }
        int main(int argc, char** argv) {
          for (int i = 0; i < 20; i++) {
            pthread_t thread;
            pthread_create(&thread, NULL, work, NULL);
            pthread_join(thread, NULL);
          }
          report(argv, 0);
        }""",
    "a child inherits the heap as it was at the fork": """
        int main(int argc, char** argv) {
          struct block *kept = batch(4096, 2040), *dropped = batch(4096, 2040);
          if (fork() != 0) return batch(16384, 2040), wait(NULL) < 0;
          free_all(&dropped);
          batch(2048, 2040);
          report(argv, kept != NULL);
        }""",
    "memory outside the heap is added": """
        static char table[6 * MIB];
        int main(int argc, char** argv) {
          memset(table, 1, sizeof table);
          memset(mmap(NULL, 64 * MIB, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0), 1, 8 * MIB);
          batch(2048, 2040);
          report(argv, 0);
        }""",
    "large blocks are written as far as the program wrote them": """
        int main(int argc, char** argv) {
          char *zeroed = calloc(64, MIB), *aligned = aligned_alloc(MIB, 32 * MIB);
          memset(zeroed, 1, 4 * MIB);
          if (mprofiler_mark) mprofiler_mark("early");
          memset(aligned + 8 * MIB, 1, 4 * MIB);
          memset((char*)realloc(zeroed, 128 * MIB) + 100 * MIB, 1, 4 * MIB);
          report(argv, 0);
        }""",
}


@pytest.mark.parametrize("scenario", SCENARIOS)
def test_replay_follows_the_program(trace, tmp_path, scenario):
    target = build(tmp_path / "target", SCENARIOS[scenario])
    record(trace, target)
    for candidate in whatif(trace, "-c", "glibc:arena_max=1")["candidates"]:
        assert candidate["rss_anon"] == about(printed_rss(run(target, env=candidate["environment"])))


def test_timers_and_periodic_trims_follow_the_recorded_clock(trace, tmp_path):
    target = build(tmp_path / "target", """
        int main(int argc, char** argv) {
          struct block* list = batch(8192, 2040);
          batch(1, 100);
          free_all(&list);
          for (int i = 0; i < 5000; i++) {
            free(malloc(40000));
            if (i % 100 == 0) usleep(10000);
          }
          report(argv, 0);
        }""")
    record(trace, target)
    decay = "jemalloc:dirty_decay_ms=150"
    paced = whatif(trace, "-c", decay, "--pace", "recorded", "--jobs", 2)
    assert paced["pace"] == "recorded"
    assert paced["by_name"][decay]["rss_anon"] < 4 * MIB < 16 * MIB < paced["by_name"][decay]["peak_rss_anon"]
    fast = whatif(trace, "-c", "glibc:malloc_trim=100ms", "-c", "glibc:malloc_trim=1h")["by_name"]
    assert (fast["glibc:malloc_trim=100ms"]["rss_anon"], fast["glibc:malloc_trim=1h"]["rss_anon"]) == (
        about(0), about(16 * MIB))


def test_a_stalled_replay_keeps_the_pauses_that_follow(trace, tmp_path):
    record(trace, build(tmp_path / "target", """
        int main(int argc, char** argv) {
          batch(1, 11111);
          for (int i = 0; i < 30; i++) usleep(10000), batch(1, 100);
          batch(1, 22222);
          report(argv, 0);
        }"""))
    library = allocator(tmp_path / "stalls.so", """
        static struct timespec then, now;
        if (size == 11111) sleep(1), clock_gettime(CLOCK_MONOTONIC, &then);
        if (size == 22222) clock_gettime(CLOCK_MONOTONIC, &now);
        if (size == 22222 && (now.tv_sec - then.tv_sec) * 1e9 + now.tv_nsec - then.tv_nsec < 250e6) abort()""")
    assert whatif(trace, "-c", library, "--pace", "recorded")["by_name"][str(library)]["status"] == "ok"


def test_failing_candidates_are_reported_and_the_others_go_on(small, tmp_path):
    expected = {
        str(allocator(tmp_path / "crashes.so", "raise(SIGSEGV)")): "crashed",
        str(allocator(tmp_path / "exits.so", "_exit(0)")): "crashed",
        str(allocator(tmp_path / "refuses.so", "return NULL")): "failed",
        str(allocator(tmp_path / "greedy.so", "memset(__libc_malloc(32 * MIB), 1, 32 * MIB); pause()")): "memory_limit",
        str(allocator(tmp_path / "picky.so", 'if (!getenv("Needed")) abort()')) + ":Needed=1": "ok",
        str(build(tmp_path / "no_malloc.so", "", "-shared")): "not_installed",
        str(tmp_path / "absent.so"): "not_installed",
        "glibc": "ok",
    }
    result = whatif(small, "--memory-limit", "16M", *(word for name in expected for word in ("-c", name)))
    assert {name: one["status"] for name, one in result["by_name"].items()} == expected
    assert [one["rss_anon"] is not None for one in result["candidates"]] == [True] * 2 + [False] * 6


def test_missing_allocator_is_listed_with_its_package(small, tmp_path):
    build(tmp_path / "libjemalloc.so.2", "", "-shared")
    result = manalyze_json("whatif", small, "-c", "jemalloc", env={"LD_LIBRARY_PATH": tmp_path})
    missing = result["candidates"][-1]
    assert (missing["name"], missing["status"], missing["rss_anon"]) == ("jemalloc", "not_installed", None)
    assert "libjemalloc2" in missing["problem"]


def test_candidate_that_hangs_is_stopped(small, tmp_path):
    library = allocator(tmp_path / "hangs.so", "pause()")
    text = manalyze("whatif", small, "-c", library, "--time-limit", "200ms").stdout
    assert re.search(r"hangs.so\s+takes\s+over\s+200", text)


def test_worker_dies_with_manalyze(small, tmp_path):
    note = tmp_path / "pid"
    library = allocator(tmp_path / "hangs.so",
                        f'if (size > MIB) dprintf(creat("{note}", 0600), "%d", getpid()), pause()')
    with started(MANALYZE, "whatif", small, "-c", library) as process:
        pid = wait_until(lambda: note.exists() and note.read_text())
        process.kill()
        wait_until(lambda: run("cat", f"/proc/{pid}/cmdline", status=None).stdout == "")


def test_nothing_that_the_trace_names_is_loaded_or_written(trace, tmp_path):
    witness = tmp_path / "witness"
    library = allocator(tmp_path / "own.so", f'close(creat("{witness}", 0600))')
    record(trace, "env", f"LD_PRELOAD={library}", program("fragmentation/untouched"),
           env={"MALLOC_CONF": f"narenas:1,prof_prefix:{witness},prof:true", "TCMALLOC_MEMFS_MALLOC_PATH": witness})
    witness.unlink()
    result = whatif(trace)
    assert not witness.exists()
    assert result["error"] is None and any("--baseline" in note for note in result["notes"])
    assert result["by_name"]["jemalloc"]["setting"] == "LD_PRELOAD=libjemalloc.so.2 MALLOC_CONF=narenas:1"
    assert list(result["by_name"]["tcmalloc"]["environment"]) == ["LD_PRELOAD"]
    assert whatif(trace, "--baseline", library, "-c", "glibc")["error"]["at_moment"] == about(0)
    assert witness.exists()


@pytest.mark.parametrize("options, reason", [(["--sample", "64K"], "sampled"), (["--no-trace"], "not traced"),
                                             ([], "cut short")])
def test_partial_traces_are_refused(trace, options, reason):
    record(trace, program("fragmentation/untouched"), options=options)
    if not options:
        log = trace / "memory.profile"
        log.write_bytes(log.read_bytes()[:-10])
    result = manalyze("whatif", trace, "--at", "exit", status=3)
    assert reason in result.stderr and result.stdout == ""


@pytest.mark.parametrize("options, message", [(["-c", "hoard"], "path of a library"),
                                              (["-c", "glibc:arenas=1"], "arena_max"),
                                              (["--pool", "no_such_function"], "manalyze sites"),
                                              (["--pace", "slow"], "--pace")])
def test_bad_usage_says_what_to_do(small, options, message):
    assert message in manalyze("whatif", small, *options, status=2).stderr


def test_result_is_saved_without_following_a_link(small, tmp_path):
    saved, bystander = small / "output/whatif.json", tmp_path / "bystander"
    bystander.write_text("kept")
    saved.parent.mkdir(exist_ok=True)
    saved.unlink(missing_ok=True)
    saved.symlink_to(bystander)
    assert manalyze("whatif", small, "-c", "glibc", "--json").stdout == saved.read_text()
    assert bystander.read_text() == "kept"
