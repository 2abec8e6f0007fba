"""--inspect reaches awkward processes, and leaves each as it was."""

import contextlib
import ctypes
import os
import re
import shutil
import signal
import tempfile
import uuid
from pathlib import Path

import pytest
from attaching import ROUNDS, needs_ptrace, needs_root
from harness import MPROFILER, PATIENCE, manalyze_json, program, run, started, state_of, wait_until
from inspecting import ALL_ALLOCATORS, inspect, inspected, kernel_figure, outcome_of, running, tell

pytestmark = needs_ptrace
SUBJECT = program("inspected/inspected_subject")
BLOCKS, CHURNERS = 20000, 4
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


@contextlib.contextmanager
def subject(*steps, command=(SUBJECT,), **options):
    """It must answer and end well afterwards."""
    with running(*command, **options) as process:
        for step in steps:
            tell(process, step + "\n")
        yield process
        tell(process, "nothing\n")
        process.stdin.close()
        assert process.wait(PATIENCE) == 0, process.stderr.read()


def threads_of(pid):
    return sorted(int(name) for name in os.listdir(f"/proc/{pid}/task"))


def await_sleep(pid, runners=0):
    wait_until(lambda: sum(state_of(tid) == "R" for tid in threads_of(pid)) <= runners)


def children_of(pid):
    return [int(word) for path in Path(f"/proc/{pid}/task").glob("*/children") for word in path.read_text().split()]


def assert_is_free(pid):
    for tid in threads_of(pid):
        assert kernel_figure(tid, "TracerPid") == 0 and state_of(tid) not in "tT"


def assert_is_whole(outcome):
    """The C library has a few blocks of its own."""
    assert not outcome.problems and BLOCKS <= outcome.blocks < BLOCKS + 40, outcome.text


def mishap(request, number, pid=0):
    return {"LD_PRELOAD": program("inspected/libinspected_mishap.so"), "MISHAP": f"{request} {number:d} {pid}"}


def refusal(*words, tracer=(MPROFILER,), **options):
    return run(*tracer, *words, status=125, **options).stderr


def footprint(pid):
    figures = {key: kernel_figure(pid, key) for key in ("RssAnon", "RssFile", "VmPTE")}
    figures["private"] = kernel_figure(pid, "Pss_Anon", "smaps_rollup")
    figures["faults"] = Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()[7:11:2]
    # This also shows a zero page that a read has mapped.
    with open(f"/proc/{pid}/pagemap", "rb", buffering=0) as pagemap:
        for start, end in re.findall(r"^(\w+)-(\w+) r", Path(f"/proc/{pid}/maps").read_text(), re.M):
            first, last = int(start, 16) // 4096, int(end, 16) // 4096
            entries = os.pread(pagemap.fileno(), 8 * (last - first), 8 * first)
            figures[start] = sum(flags >> 7 for flags in entries[7::8])
    return figures


@pytest.mark.parametrize("allocator", ALL_ALLOCATORS)
def test_no_page_is_brought_in_or_unshared(trace, allocator):
    with subject("untouched", "fork", allocator=allocator) as process:
        for pid in process.pid, *children_of(process.pid):
            await_sleep(pid)
        before = footprint(process.pid)
        outcome = inspect(trace, process.pid)
        assert footprint(process.pid) == before
    assert outcome.allocator == allocator and outcome.blocks >= BLOCKS + 200 and not outcome.problems


def test_a_kernel_without_pagemap_scan_gives_the_same(trace):
    with subject("untouched", "fork") as process:
        await_sleep(process.pid)
        new = inspected(trace, process.pid)
        old = inspected(trace, process.pid, tracer=(program("figures/old_kernel"), "container", MPROFILER))
    assert old["reading"] == new["reading"] and old["ledger"] == new["ledger"]


def test_an_idle_process_does_not_even_wake(trace):
    def switches():
        return [kernel_figure(tid, "voluntary_ctxt_switches") for tid in threads_of(process.pid)]

    with subject("block") as process:
        await_sleep(process.pid)
        before = switches()
        outcome = inspect(trace, process.pid)
        assert switches() == before
    assert_is_whole(outcome)
    assert "not paused" in outcome.text and f"manalyze {trace}" in outcome.text


def test_a_pause_is_told_and_no_system_call_or_signal_sees_it(trace):
    with subject("block", "signals") as process:
        await_sleep(process.pid, runners=1)
        for _ in range(3 * ROUNDS):
            outcome = inspect(trace, process.pid)
            assert_is_whole(outcome)
            assert "paused for" in outcome.text
        assert_is_free(process.pid)
    reading = manalyze_json("snapshot", trace)["reading"]
    assert reading["pause"] > 0 and len(reading["threads"]) == 9


def test_killing_mprofiler_before_any_ptrace_request_leaves_the_process_running(trace):
    with subject("block", "signals") as process:
        await_sleep(process.pid, runners=1)
        for request in range(1, 1000):
            status = run(MPROFILER, "--inspect", "-p", process.pid, "--no-save", status=None,
                         env=mishap(request, signal.SIGKILL)).returncode
            assert_is_free(process.pid)
            if status != -signal.SIGKILL:
                break
        assert status == 0 and request > 8


def test_ctrl_z_does_not_prolong_the_pause(trace):
    with subject("spin") as process:
        # In a session of its own it would be orphaned, and the kernel would not stop it.
        words = [str(word) for word in (MPROFILER, "--inspect", "-p", process.pid, "-o", trace)]
        environment = {key: str(value) for key, value in mishap(3, signal.SIGTSTP).items()}
        pid = os.posix_spawn(MPROFILER, words, environment, setpgroup=0)
        _, status = os.waitpid(pid, os.WUNTRACED)
        if os.WIFSTOPPED(status):
            os.kill(pid, signal.SIGKILL)
            os.waitpid(pid, 0)
        assert status == 0


def test_ctrl_c_frees_the_process_and_leaves_the_others_alone(trace):
    with subject("spin") as first, subject() as second:
        result = run(MPROFILER, "--inspect", "-p", first.pid, "-p", second.pid, "-o", trace, status=None,
                     env=mishap(3, signal.SIGINT))
        assert_is_free(first.pid)
    assert "interrupted" in result.stderr and not re.search(rf"process {second.pid} .* in use", result.stderr)


def test_a_stopped_process_stays_stopped(trace):
    with subject("spin") as process:
        process.send_signal(signal.SIGSTOP)
        wait_until(lambda: all(state_of(tid) == "T" for tid in threads_of(process.pid)))
        assert_is_whole(inspect(trace, process.pid))
        assert [state_of(tid) for tid in threads_of(process.pid)] == ["T", "T"]
        process.send_signal(signal.SIGCONT)


@pytest.mark.parametrize("number", [signal.SIGSTOP, signal.SIGKILL, signal.SIGUSR2], ids=["stop", "kill", "exec"])
def test_a_process_may_stop_end_or_exec_at_any_point(trace, number):
    for request in range(1, 9):
        with running(SUBJECT) as process:
            tell(process, "spin\n")
            tell(process, "exec\n")
            result = run(MPROFILER, "--inspect", "-p", process.pid, "--no-save", status=None,
                         env=mishap(request, number, process.pid))
            if result.returncode == 0:
                assert_is_whole(outcome_of(result.stderr))
            else:
                assert result.returncode == 125 and number != signal.SIGSTOP, result.stderr
                assert ("it has ended" if number == signal.SIGKILL else "it called exec") in result.stderr
            if number == signal.SIGSTOP and "mishap" in result.stderr:
                wait_until(lambda: all(state_of(tid) == "T" for tid in threads_of(process.pid)))


@pytest.mark.parametrize("step", ["vfork", "behead", "relay"])
def test_threads_that_cannot_stop_have_ended_or_keep_coming(trace, step):
    with subject("spin", step) as process:
        for _ in range(ROUNDS):
            outcome = inspect(trace, process.pid)
            if step != "relay":
                assert_is_whole(outcome)
            elif not outcome.problems:
                # The stack of each thread that has ended keeps a block, for as long as the C library keeps the stack.
                assert BLOCKS - 1 <= outcome.blocks < BLOCKS + 200, outcome.text


@pytest.mark.parametrize("allocator", ALL_ALLOCATORS)
def test_a_busy_heap_gives_the_right_total_or_a_problem(trace, allocator):
    with subject("fill", allocator=allocator) as process:
        await_sleep(process.pid)
        idle = inspect(trace, process.pid)
        assert not idle.problems
        tell(process, "churn\n")
        outcomes = [inspect(trace, process.pid) for _ in range(ROUNDS)]
    sound = [outcome.blocks for outcome in outcomes if not outcome.problems]
    assert sound and all(idle.blocks - CHURNERS <= blocks <= idle.blocks for blocks in sound), (idle, outcomes)


def test_a_page_that_cannot_be_read_is_named(trace):
    with subject() as process:
        if tell(process, "guard\n") != "ready 0\n":
            pytest.skip("the kernel has no guard pages")
        snapshot = inspected(trace, process.pid)
    assert "the memory there cannot be read" in snapshot["reading"]["problems"][0] and snapshot["reading"]["unread"] > 0


def test_a_process_that_a_debugger_has_is_read_if_it_is_idle(trace):
    seize, all_children = 0x4206, 0x40000000
    with running(SUBJECT) as process:
        assert ctypes.CDLL(None).ptrace(seize, process.pid, None, None) == 0
        await_sleep(process.pid)
        assert_is_whole(inspect(trace, process.pid))
    with running(SUBJECT) as process:
        tell(process, "spin\n")
        spinner, = set(threads_of(process.pid)) - {process.pid}
        assert ctypes.CDLL(None).ptrace(seize, spinner, None, None) == 0
        text = refusal("--inspect", "-p", process.pid, "--no-save")
        process.kill()
        os.waitpid(spinner, all_children)
        assert f"already traced by process {os.getpid()}" in text


def test_a_family_is_taken_whole_by_its_name(trace, tmp_path):
    name = "s" + uuid.uuid4().hex[:12]
    with subject("fork", "fork", command=[shutil.copy(SUBJECT, tmp_path / name)]) as process:
        family = [process.pid, *children_of(process.pid)]
        text = run(MPROFILER, "--inspect", "--name", name, cwd=tmp_path).stderr
        found = [int(pid) for pid in re.findall(r"process (\d+) .* blocks in use", text)]
        assert found[0] == process.pid and sorted(found) == sorted(family)
        assert len(manalyze_json("summary", tmp_path / "tracedata" / name)["processes"]) == 3

        with running(tmp_path / name):
            assert "--all" in refusal("--inspect", "--name", name, "-o", trace)
            assert run(MPROFILER, "--inspect", "--name", name, "--all", "-o", trace).stderr.count("blocks in use") == 4


@needs_root
def test_a_process_in_other_namespaces_with_a_library_that_only_it_sees(trace, tmp_path):
    if run("unshare", "-mpf", "true", status=None).returncode != 0:
        pytest.skip("namespaces are not permitted")
    script = f'mount -t tmpfs none {tmp_path} && cp {own_libc()} {SUBJECT} {tmp_path} && exec {tmp_path / SUBJECT.name}'
    command = ["unshare", "-mpf", "--mount-proc", "sh", "-c", script]
    with subject("spin", command=command, env={"LD_LIBRARY_PATH": tmp_path}) as process:
        pid, = children_of(process.pid)
        assert f"{tmp_path}/libc.so.6" in Path(f"/proc/{pid}/maps").read_text()
        assert_is_whole(inspect(tmp_path / "outside", pid))


def own_libc():
    return re.search(r"/\S+/libc\.so\.6", Path("/proc/self/maps").read_text()).group()


@pytest.fixture
def public_folder():
    """Any user can run the copies of the programs in it, and write there."""
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o777)
        for path in MPROFILER, SUBJECT, own_libc():
            shutil.copy(path, folder)
        yield Path(folder)


@needs_root
def test_an_ordinary_user_reads_their_own_process_even_after_an_upgrade(public_folder):
    trace, tracer = public_folder / "trace", (*AS_NOBODY, public_folder / MPROFILER.name)
    command = (*AS_NOBODY, public_folder / SUBJECT.name)
    with subject(command=command, env={"LD_LIBRARY_PATH": public_folder}) as process:
        await_sleep(process.pid)
        before = footprint(process.pid)
        assert_is_whole(inspect(trace, process.pid, tracer=tracer))
        assert footprint(process.pid) == before

        for name in "libc.so.6", SUBJECT.name:
            (public_folder / name).unlink()
            shutil.copy(program("inspected/inspected_bare"), public_folder / name)
        tell(process, "spin\n")
        assert_is_whole(inspect(trace, process.pid, tracer=tracer))

        tell(process, "undumpable\n")
        assert "sudo" in refusal("--inspect", "-p", process.pid, "-o", trace, tracer=tracer)
    with subject() as process:
        assert "another user; run with sudo" in refusal("--inspect", "-p", process.pid, "-o", trace, tracer=tracer)


def test_without_a_known_allocator_the_trace_has_the_resident_pages(trace):
    with started(program("inspected/inspected_bare")) as process:
        await_sleep(process.pid)
        assert "no heap of glibc" in inspect(trace, process.pid).text
        rss_anon = kernel_figure(process.pid, "Anonymous", "smaps_rollup")
    assert manalyze_json("summary", trace)["peak_rss_anon"] == rss_anon


def test_what_has_no_heap_to_read_is_refused_and_leaves_no_trace(trace):
    with started("true") as zombie:
        wait_until(lambda: state_of(zombie.pid) == "Z")
        assert "has already ended" in refusal("--inspect", "-p", zombie.pid, "-o", trace)
    try:
        with started(program("inspected/inspected_bare_32")) as process:
            assert "32-bit" in refusal("--inspect", "-p", process.pid, "-o", trace)
    except OSError:
        pytest.skip("the kernel runs no 32-bit programs")
    assert not trace.exists()


@pytest.mark.parametrize("words, complaint", [
    ("--inspect", "needs -p PID or --name NAME"),
    ("--inspect true", "takes no command"),
    ("--inspect -p PID --duration 1s", "cannot be combined with --duration"),
    ("--inspect -p PID --cpu", "cannot be combined with --cpu"),
    ("--inspect -p PID --mark here", "cannot be combined with --mark"),
    ("--inspect --all", "--inspect needs -p PID or --name"),
    ("--inspect -p PID --sysroot /", "--sysroot needs --core"),
    ("--core core -p PID", "cannot be combined with --pid"),
])
def test_options_that_make_no_sense(tmp_path, words, complaint):
    assert complaint in refusal(*words.replace("PID", str(os.getpid())).split(), cwd=tmp_path)
    assert not list(tmp_path.iterdir())
