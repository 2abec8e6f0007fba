"""The ptrace back end, which records static programs that the shim does not fit into, and those attached to."""

import os
import signal
from pathlib import Path

import pytest
from attaching import ROUNDS, attached, check_round, needs_ptrace, probe_totals, serving, totals, unfit_for_shim
from harness import MPROFILER, PATIENCE, folded, manalyze_json, program, record, wait_until
from known_answers import check_counts, check_stacks, expected_status

pytestmark = needs_ptrace

STATIC = """api_aligned api_basic api_realloc die_abort exec_fork exec_in_place exec_spawn exec_vfork
    map_direct proc_daemon proc_job_control signal_altstack signal_ignored""".split()
# These take seconds each.
if "MPROFILER_ATTACH_ROUNDS" in os.environ:
    STATIC += ["api_errno", "stack_deep", "fork_threads", "thread_churn", "thread_cross_free", "thread_realloc_race"]


def check_exact(trace, *command, **options):
    result = record(trace, *command, **options)
    check_counts(trace, result.stdout)
    assert "recorded with ptrace" in result.stderr
    summary = manalyze_json("summary", trace)
    assert (summary["complete"], summary["lost_events"]) == (True, 0)


@pytest.fixture
def odd(tmp_path):
    return lambda name: unfit_for_shim(program(f"attach/{name}"), tmp_path)


@pytest.mark.parametrize("name", STATIC)
def test_a_static_build_is_exact(trace, odd, name):
    check_exact(trace, odd(f"static_{name}"), status=expected_status(name))
    check_stacks(trace, name)


def test_threads_lose_no_event(trace, odd):
    check_exact(trace, odd("static_threads"))
    assert manalyze_json("summary", trace)["unknown_releases"] == 0


@pytest.mark.parametrize("name", ["static_pie", "static_jemalloc_api_basic"])
def test_other_ways_of_linking_are_exact(trace, odd, name):
    check_exact(trace, odd(name))


def test_a_child_of_a_shell_is_exact(trace, odd):
    check_exact(trace, "sh", "-c", '"$0"; true', odd("static_pie"))
    assert all("main" in frames for frames, _ in folded(trace, "calls") if frames[-1].startswith("probe_"))


@pytest.mark.parametrize("allocator", ["jemalloc_pic", "tcmalloc_minimal"])
def test_a_linked_allocators_new_counts_once_and_can_throw(trace, allocator):
    with serving(name=f"{allocator}_cxx_server") as server, attached(trace, "-p", server.pid):
        server.ask("p")
    assert totals(trace, "probe_new") == [20, 480, 0]


@pytest.mark.parametrize("name", ["api_basic", "exec_empty_env", "link_own_malloc", "link_static"])
def test_an_exec_of_a_program_that_takes_the_shim_is_followed(trace, odd, name):
    check_exact(trace, odd("static_runs_program"), program(f"known_answers/{name}"))


def test_the_environment_of_an_exec_stays_as_it_was(trace, odd):
    output = record(trace, odd("static_runs_program"), "/usr/bin/env", env={"KEPT": "yes"}).stdout
    assert "KEPT=yes" in output and "LD_PRELOAD" not in output and "MPROFILER_SESSION" not in output


def test_a_child_can_still_be_traced_by_its_parent(trace, odd):
    assert "about to trace it" in record(trace, odd("static_proc_traces_child")).stderr


def test_marks_and_the_ledger(trace, odd):
    with serving("read", name=odd("static_server"), prefix=(MPROFILER, "-o", trace)) as server:
        server.ask("em")
    ledger = manalyze_json("snapshot", trace, "--at", "mark:asked")["ledger"]
    assert ledger["measured"]
    assert ledger["live"] == pytest.approx(500 * 4000, rel=0.02)
    assert ledger["retained"] == pytest.approx(500 * 4000, rel=0.02)


def test_sampling_estimates_the_bytes(trace, odd):
    with serving("read", name=odd("static_server"), prefix=(MPROFILER, "-o", trace, "--sample", "4K")):
        pass
    assert manalyze_json("summary", trace)["allocated_bytes"] == pytest.approx(1000 * 4000, rel=0.2)


def test_the_program_outlives_duration_and_a_killed_mprofiler(trace, odd):
    with serving("read", name=odd("static_server"), prefix=(MPROFILER, "-o", trace, "--duration", "0.2")) as server:
        server.pid = server.own_pid
        wait_until(lambda: server.status("TracerPid") == "0")
        server.ask("pfm")
    with serving("malloc", 2, name="static_server") as server:
        for _ in range(ROUNDS):
            with attached(trace, "-p", server.pid) as tracer:
                tracer.send_signal(signal.SIGKILL)
                tracer.wait(PATIENCE)
            server.ask("pfm")


def program_code(pid, name):
    """The program's code, up to the padding in its last page."""
    (span,) = [line.split()[0] for line in Path(f"/proc/{pid}/maps").read_text().splitlines()
               if " r-xp " in line and line.endswith(name)]
    start, end = (int(address, 16) for address in span.split("-"))
    with open(f"/proc/{pid}/mem", "rb") as memory:
        memory.seek(start)
        return memory.read(end - start - 4096)


@pytest.mark.parametrize("mode", ["read", "epoll_wait", "nanosleep", "float"])
def test_attaching_is_exact_and_puts_the_code_back(trace, mode):
    with serving(mode, name="static_server") as server:
        code = program_code(server.pid, "static_server")
        for _ in range(ROUNDS):
            assert check_round(trace, server) == 0
        assert program_code(server.pid, "static_server") == code


def test_attaching_again_after_mprofiler_was_killed(trace):
    with serving("read", name="static_server") as server:
        with attached(trace, "-p", server.pid) as tracer:
            tracer.kill()
            tracer.wait(PATIENCE)
        with attached(trace, "-p", server.pid):
            server.ask("pf")
    assert totals(trace, "probe_attached") == probe_totals(1)
    assert totals(trace, "probe_forked") == [10, 480, 48]
