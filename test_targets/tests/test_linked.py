"""The shim records programs that are static or have a malloc of their own, whoever starts them."""

import os
import shutil
import signal

import pytest
from attaching import Server, needs_ptrace, needs_root, serving, totals
from harness import MPROFILER, PATIENCE, folded, leaf_total, manalyze_json, program, record, run, started
from known_answers import check_counts, check_program, check_stacks, expected_status

pytestmark = needs_ptrace

STATIC = """api_aligned api_basic api_errno api_realloc die_abort exec_every_way exec_fork exec_in_place exec_spawn
    exec_vfork fork_threads map_direct proc_daemon proc_job_control proc_traces_child signal_altstack signal_ignored
    stack_deep thread_cancelled thread_churn thread_cross_free thread_realloc_race""".split()
LINK_STATIC, OWN_MALLOC = program("known_answers/link_static"), program("known_answers/link_own_malloc")
PYTHON = "/usr/bin/python3"


def check_exact(trace, *command, **options):
    result = record(trace, *command, **options)
    check_counts(trace, result.stdout)
    assert "ptrace" not in result.stderr
    summary = manalyze_json("summary", trace)
    assert (summary["complete"], summary["lost_events"], summary["unknown_releases"]) == (True, 0, 0)
    return summary


@pytest.mark.parametrize("name", ["link_static", "link_own_malloc"])
def test_known_answers_are_exact(trace, name):
    check_program(trace, name)
    assert all("main" in frames for frames, _ in folded(trace, "calls") if frames[-1].startswith("probe_"))


@pytest.mark.parametrize("name", STATIC)
def test_a_static_build_is_exact(trace, name):
    check_exact(trace, program(f"attach/static_{name}"), status=expected_status(name))
    check_stacks(trace, name)


def test_a_signal_handler_that_interrupts_a_static_malloc_is_exact(trace):
    """Its stack ends early if the signal came in a detour, which has no unwind tables."""
    check_exact(trace, program("attach/static_signal_in_hook"))


@pytest.mark.parametrize("name, allocator", [
    ("static_threads", "glibc"), ("static_pie", "glibc"), ("wraps_malloc", "other"), ("wraps_next_malloc", "other"),
    ("jemalloc_pic_api_basic", "jemalloc"), ("tcmalloc_minimal_api_basic", "tcmalloc"),
    ("static_jemalloc_api_basic", "jemalloc")])
def test_other_ways_of_linking_are_exact(trace, name, allocator):
    assert check_exact(trace, program(f"attach/{name}"))["processes"][0]["allocator"] == allocator


def test_a_static_program_needs_no_debug_information(trace, tmp_path):
    run("strip", "--strip-debug", "-o", tmp_path / "program", program("attach/static_api_realloc"))
    check_exact(trace, tmp_path / "program")


@pytest.mark.parametrize("name", ["jemalloc_pic", "tcmalloc_minimal", "static_jemalloc"])
def test_a_linked_allocators_new_counts_once_and_can_throw(trace, name):
    with serving(name=f"{name}_cxx_server", prefix=(MPROFILER, "-o", trace)) as server:
        server.ask("p")
    assert totals(trace, "probe_new") == [20, 480, 0]


@pytest.mark.parametrize("name", ["attach/jemalloc_pic_api_basic", "attach/static_jemalloc_api_basic",
                                  "attach/static_threads", "misses/news_jemalloc_pic", "misses/news_tcmalloc_minimal"])
@pytest.mark.parametrize("options", [(), ("--sample", "1M")])
def test_the_heap_and_the_stacks_are_no_mappings_of_the_programs(trace, name, options):
    record(trace, program(name), options=options)
    assert folded(trace, "bytes", "--mappings") == []


def test_a_mapping_before_the_first_allocation_is_the_programs(trace):
    check_exact(trace, program("attach/jemalloc_map_direct"))


@pytest.mark.parametrize("name", ["jemalloc_churn", "static_churn", "wrapped_churn"])
def test_a_call_has_one_chance_to_be_sampled(trace, name):
    output = record(trace, program(f"attach/{name}"), 200000, options=("--sample", "4K")).stdout
    expected = sum(int(line.split()[3]) for line in output.splitlines() if line.startswith("expect "))
    sampled = sum(weight for frames, weight in folded(trace, "bytes") if frames[-1].startswith("probe_"))
    assert sampled == pytest.approx(expected, rel=0.1)


@pytest.mark.parametrize("child", [LINK_STATIC, OWN_MALLOC], ids=["static", "own_malloc"])
@pytest.mark.parametrize("parent", [
    ("sh", "-c", '"$0"; true'), ("env", "-i"), ("sh", "-c", 'make -f /dev/null --eval "all: ; @$0"'),
    (PYTHON, "-Sc", "import os, sys; os.waitpid(os.posix_spawn(sys.argv[1], sys.argv[1:], {}), 0)"),
    (PYTHON, "-Sc", "import os, sys, threading as t; t.Thread(target=os.execv, args=(sys.argv[1], ['x'])).start()"),
    (program("attach/static_runs_program"),),
], ids=["shell", "env", "make", "spawn", "thread", "static"])
def test_a_child_is_exact(trace, parent, child):
    check_exact(trace, *parent, child)


def test_many_static_children_at_once_are_exact(trace):
    record(trace, "sh", "-c", 'for round in $(seq 40); do "$0" & done; wait', LINK_STATIC)
    assert leaf_total(folded(trace, "calls"), "probe_static") == 40 * 100


def test_a_static_interpreter_is_exact(trace, tmp_path):
    (tmp_path / "script").write_text(f"#! {LINK_STATIC} -e\n")
    (tmp_path / "script").chmod(0o755)
    check_exact(trace, "sh", "-c", "./script; true", cwd=tmp_path)


@pytest.mark.parametrize("call", ["os.execv(sys.argv[1], words)", "os.posix_spawn(sys.argv[1], words, {})"])
def test_a_thread_is_let_go_of_after_a_failed_exec(trace, call):
    script = f"""import os, sys
words = ['too long' * 100000]
for attempt in range(3):
    try: {call}
    except OSError: print(open('/proc/self/status').read())"""
    output = record(trace, PYTHON, "-Sc", script, LINK_STATIC).stdout
    assert output.count("TracerPid:\t0\n") == 3
    assert manalyze_json("summary", trace)["complete"]


@pytest.mark.parametrize("name", ["api_basic", "exec_empty_env"])
def test_an_exec_of_a_dynamic_program_is_followed(trace, name):
    check_exact(trace, program("attach/static_runs_program"), program(f"known_answers/{name}"))


def test_the_environment_of_an_exec_stays_as_it_was(trace):
    output = record(trace, program("attach/static_runs_program"), "/usr/bin/env", env={"KEPT": "yes"}).stdout
    assert "KEPT=yes" in output and "LD_PRELOAD" not in output and "MPROFILER_SESSION" not in output


def test_marks_and_the_ledger(trace):
    with serving("read", name="static_server", prefix=(MPROFILER, "-o", trace)) as server:
        server.pid = server.own_pid
        assert server.status("TracerPid") == "0"
        assert os.readlink(f"/proc/{server.pid}/exe") == os.path.realpath(program("attach/static_server"))
        server.ask("em")
    ledger = manalyze_json("snapshot", trace, "--at", "mark:asked")["ledger"]
    assert ledger["measured"]
    assert ledger["live"] == pytest.approx(500 * 4000, rel=0.02)
    assert ledger["retained"] == pytest.approx(500 * 4000, rel=0.02)


def test_a_static_program_outlives_a_killed_mprofiler(trace):
    with started(MPROFILER, "-o", trace, program("attach/static_server"), "malloc", 2, stdin=-1) as process:
        server = Server(process)
        process.kill()
        process.wait(PATIENCE)
        server.ask("pfm")


def test_a_static_child_runs_on_if_mprofiler_is_killed_at_any_ptrace_request(trace):
    alone = run(LINK_STATIC).stdout
    for request in range(1, 1000):
        mishap = {"LD_PRELOAD": program("inspected/libinspected_mishap.so"),
                  "MISHAP": f"{request} {signal.SIGKILL:d} 0"}
        result = record(trace, "sh", "-c", '"$0"; echo $?', LINK_STATIC, status=None, env=mishap)
        assert result.stdout == alone + "0\n"
        if result.returncode != -signal.SIGKILL:
            break
    assert result.returncode == 0 and request > 20


def build(folder, source, *options):
    (folder / "program.c").write_text(source)
    run("cc", "-O1", "-fno-builtin", folder / "program.c", "-o", folder / "program", *options)
    return folder / "program"


def test_a_library_that_a_static_program_loads_is_reported(trace, tmp_path):
    source = """#include <dlfcn.h>
        int main(void) { return dlopen("libmissing.so", RTLD_NOW) || !dlopen("libm.so.6", RTLD_NOW); }"""
    notices = record(trace, build(tmp_path, source, "-static")).stderr
    assert "libm.so.6 is not recorded" in notices and "libmissing" not in notices
    assert not manalyze_json("summary", trace)["complete"]


def test_a_free_that_is_too_short_to_patch_is_reported(trace, tmp_path):
    source = """static char heap[1 << 20], *next = heap;
        void free(void* block) {}
        void* malloc(unsigned long size) { return (next += size / 16 * 16 + 16) - size / 16 * 16 - 16; }
        int main(void) { free(malloc(1)); }"""
    notices = record(trace, build(tmp_path, source, "-fcf-protection=none")).stderr
    assert "the start of free could not be patched" in notices
    assert not manalyze_json("summary", trace)["complete"]


def test_a_stripped_static_program_is_refused_and_reported(trace):
    result = record(trace, program("attach/static_stripped"), status=125)
    assert "stripped" in result.stderr and result.stdout == ""
    result = record(trace, "sh", "-c", '"$0"; true', program("attach/static_stripped"))
    assert "static_stripped is not recorded" in result.stderr and "expect" in result.stdout
    assert not manalyze_json("summary", trace)["complete"]


@needs_root
def test_a_setuid_static_program_is_refused(trace, tmp_path):
    copy = shutil.copy(LINK_STATIC, tmp_path)
    os.chown(copy, 65534, 65534)
    os.chmod(copy, 0o4755)
    assert "setuid" in record(trace, copy, status=125).stderr
