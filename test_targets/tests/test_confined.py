"""A program that restricts itself runs as it does untraced. Its trace is exact, or says what is missing and why."""

import errno
import os
import re
import subprocess
from pathlib import Path

import pytest
from attaching import unfit_for_shim
from harness import MIB, MPROFILER, PATIENCE, manalyze, manalyze_json, program, record, run, started, wait_until
from known_answers import check_counts, folded_lines

SANDBOX = program("confined/sandbox")
THREADED = (SANDBOX, "prctl", "kill", "ptrace", "new_threads")
PYTHON = "/usr/bin/python3"
FUTEX_WAIT_PRIVATE = 128
# scripts/test-confined raises this.
RUNS = int(os.environ.get("MPROFILER_CONFINED_RUNS", "1"))

# What the program itself needs to allocate and to end, and to start threads.
BASIC = "write,brk,mmap,munmap,mprotect,futex,exit_group"
WITHOUT_FUTEX = "write,brk,exit_group"
THREADS = BASIC + ",clone,clone3,rseq,set_robust_list,rt_sigaction,rt_sigprocmask,madvise,exit,openat,read,close," \
    "sched_getaffinity"


def record_as_alone(trace, *command, before=()):
    """`before` is a wrapper that goes in front of mprofiler."""
    alone = run(*before, *command)
    for _ in range(RUNS):
        traced = run(*before, MPROFILER, "-o", trace, "--", *command)
        assert traced.stdout == alone.stdout
        assert [line for line in traced.stderr.splitlines() if "ld.so" in line] == []
        yield traced


def assert_exact(trace, *command, **options):
    for traced in record_as_alone(trace, *command, **options):
        summary = manalyze_json("summary", trace)
        assert (summary["complete"], summary["lost_events"]) == (True, 0), traced.stderr
    check_counts(trace, traced.stdout)
    return traced


def assert_says_what_is_missing(trace, notice, *command, **options):
    for traced in record_as_alone(trace, *command, **options):
        assert re.search(notice, traced.stderr), traced.stderr
        summary = manalyze_json("summary", trace)
        assert not summary["complete"] and re.search(notice, "\n".join(summary["warnings"]))
    manalyze("check", trace, "--max", "peak=1G", status=3)


@pytest.mark.parametrize("arguments", [
    *(f"{way} allow {BASIC} deep_stack" for way in ("prctl", "syscall", "libseccomp", "lookup")),
    f"prctl allow {WITHOUT_FUTEX} flood",
    f"prctl allow {THREADS},mremap new_threads",
    f"syscall allow {BASIC} old_thread",
    f"libseccomp allow {BASIC} old_thread",
    "syscall kill tgkill,prctl,gettid,getpid busy_threads",
    "libseccomp trap tgkill,prctl,gettid,getpid busy_threads",
    "prctl kill socket confined_worker",
    "prctl kill socket fork_before",
    "prctl kill socket refused_filters",
    "syscall kill socket refused_filters",
    "prctl kill ptrace fork_after",
    "prctl kill socket/1 fork_after",
    "prctl kill ptrace six_arguments",
    *(f"prctl kill tgkill,prctl,gettid,getresuid,getresgid,faccessat,fgetxattr,clock_gettime {scene}"
      for scene in ("spawn", "shell", "raw_exec")),
])
def test_sandbox_that_leaves_enough_is_recorded_exactly(trace, arguments):
    assert_exact(trace, SANDBOX, *arguments.split())


@pytest.mark.parametrize("arguments", [f"prctl allow {BASIC}", f"prctl allow {WITHOUT_FUTEX}", "strict allow write"])
def test_sandbox_keeps_whole_stacks(trace, arguments):
    assert_exact(trace, SANDBOX, *arguments.split(), "deep_stack")
    stacks = [line.split(";") for line in folded_lines(trace, "calls") if ";probe_confined " in line]
    assert sorted(frames.count("descend") for frames in stacks if "main" in frames) == list(range(1, 101))


@pytest.mark.parametrize("arguments, notice", [
    *((f"{way} kill socket fork_after", "1 child.*seccomp filter forbids socket")
      for way in ("prctl", "syscall", "libseccomp", "lookup")),
    *((f"prctl kill {call} fork_after", f"1 child.*seccomp filter forbids {call}")
      for call in ("connect", "sendto", "recvmsg", "close", "getpid", "mremap")),
    ("prctl kill mremap/0 new_threads", "the rest of process .*seccomp filter forbids mremap"),
    ("prctl trap socket fork_after", "seccomp filter forbids socket"),
    *((f"prctl kill socket {scene}", "seccomp filter forbids socket") for scene in ("spawn", "shell", "raw_exec")),
    ("prctl kill mremap spawn", "sandbox is not recorded: .*seccomp filter forbids mremap"),
    (f"prctl allow {THREADS} new_threads", "the rest of process .*seccomp filter forbids mremap"),
    (f"syscall allow {BASIC} idle_thread", "the rest of process .*seccomp filter forbids mremap"),
    ("syscall kill futex old_thread", "stacks of process .* are cut short.*futex"),
])
def test_sandbox_that_forbids_a_needed_call_is_reported(trace, arguments, notice):
    assert_says_what_is_missing(trace, notice, SANDBOX, *arguments.split())


NOT_IN_A_CONTAINER = pytest.mark.skipif("Seccomp:\t0" not in Path("/proc/self/status").read_text(),
                                        reason="a filter that the shim has not seen shows only if it is the first")


@NOT_IN_A_CONTAINER
@pytest.mark.parametrize("calls, scene", [("socket", "fork_after"), ("socket", "spawn"), ("tgkill", "new_threads")])
def test_sandbox_that_passes_no_hook_is_reported(trace, calls, scene):
    assert_says_what_is_missing(trace, "filter that mprofiler could not read", SANDBOX, "instruction", "kill", calls,
                                scene)


@NOT_IN_A_CONTAINER
def test_sandbox_from_an_unrecorded_launcher(trace, tmp_path):
    run("strip", "-o", tmp_path / "launcher", program("confined/sandbox_static"))
    assert_says_what_is_missing(trace, "statically linked", "env", tmp_path / "launcher", "prctl", "kill", "socket",
                                "run", SANDBOX, "worker")


def test_sandbox_in_a_static_program(trace):
    static = program("confined/sandbox_static")
    for way in "prctl", "syscall":
        assert_exact(trace, static, way, "allow", BASIC, "deep_stack")
    for scene in ["fork_after"], ["run", SANDBOX, "worker"]:
        assert_says_what_is_missing(trace, "seccomp filter forbids socket", static, "prctl", "kill", "socket", *scene)


def test_sandbox_around_a_static_program(trace):
    static = program("known_answers/link_static")
    if os.geteuid() == 0:
        assert_exact(trace, SANDBOX, "prctl", "kill", "tgkill", "run", static)
    assert_says_what_is_missing(trace, "seccomp filter might kill it", SANDBOX, "prctl", "kill", "munmap", "run",
                                static)


def test_sandbox_under_ptrace(trace, tmp_path):
    static = unfit_for_shim(program("confined/sandbox_static"), tmp_path)
    assert_exact(trace, static, "prctl", "kill", "socket", "fork_after")
    for way in "prctl", "syscall":
        assert_says_what_is_missing(trace, "seccomp filter forbids getpid", static, way, "allow", BASIC, "deep_stack")
    assert_says_what_is_missing(trace, "seccomp filter forbids socket", static, "prctl", "kill", "socket", "run",
                                SANDBOX, "worker")


def test_sandbox_that_a_static_program_hands_on(trace, tmp_path):
    for static in program("confined/sandbox_static"), unfit_for_shim(program("confined/sandbox_static"), tmp_path):
        assert_exact(trace, static, "prctl", "kill", "tgkill,gettid", "run", *THREADED)


def test_a_filter_is_respected_after_the_recording_has_ended(trace):
    with started(MPROFILER, "-o", trace, "--duration", "1", "sh", "-c", 'read line; exec "$@"', "sh", SANDBOX, "prctl",
                 "kill", "socket,gettid", "shell", stdin=subprocess.PIPE) as process:
        wait_until(lambda: "runs on" in process.stderr.readline())
        assert "FAIL" not in process.communicate("\n", timeout=PATIENCE)[0] and process.returncode == 0


def system_without(calls, policy):
    """A wrapper under which mprofiler and its program lack these calls."""
    return SANDBOX, "syscall", policy, calls, "run"


@pytest.mark.parametrize("policy", [errno.ENOSYS, "kill"])
def test_a_system_without_optional_calls_is_recorded_exactly(trace, policy):
    assert_exact(trace, *THREADED, before=system_without("tgkill,getresuid,fgetxattr,mlock2", policy))


@pytest.mark.parametrize("call, policy, feature, status", [
    *((call, policy, call, 125) for call in ("connect", "recvmsg") for policy in (errno.ENOSYS, "kill")),
    ("mremap", errno.ENOSYS, "mremap", 125),
    ("pidfd_open", errno.ENOSYS, "pidfd_open", 125),
    ("set_robust_list", errno.ENOSYS, "set_robust_list", 125),
    # These look like an emulator's answers, which only the shim finds out about.
    ("madvise", errno.EINVAL, "MADV_WIPEONFORK", 125),
    ("madvise", 0, "MADV_WIPEONFORK", 125),
    (f"futex/{FUTEX_WAIT_PRIVATE}", errno.EAGAIN, "futex", 125),
    ("mremap/0", errno.EINVAL, "mremap", 0),
])
def test_a_system_without_a_needed_call_is_named(trace, call, policy, feature, status):
    """125 says that no process was recorded at all."""
    script = "(/bin/echo done); true"
    result = run(*system_without(call, policy), MPROFILER, "-o", trace, "sh", "-c", script, status=status)
    assert result.stdout == "done\n" and re.search(f"not recorded: .*{feature}", result.stderr), result.stderr
    assert not manalyze_json("summary", trace)["complete"]


@pytest.mark.parametrize("wish", ["blank", "unset", "own", "only", "early"])
def test_reexec_ends(trace, wish):
    assert_exact(trace, program("confined/reexec"), wish)


@pytest.mark.parametrize("variables", [[], ["LD_PRELOAD="], ["A=1", "LD_PRELOAD=libm.so.6 libdl.so.2:", "B=2"]])
def test_a_new_program_gets_the_environment_that_was_meant(trace, variables):
    assert record(trace, "env", "-i", *variables, "env").stdout.splitlines() == variables
    assert manalyze_json("summary", trace)["complete"]


# Without this capability, root has an ordinary user's limit.
ORDINARY_LIMIT = ("prlimit", f"--memlock={8 * MIB}",
                  *(("setpriv", "--bounding-set=-ipc_lock") if os.geteuid() == 0 else ()))
ALL_LOCKED = "error 0, locked: code 1, stack 1, before 1, after 1"


@pytest.mark.parametrize("scene, outcome", [
    *((scene, ALL_LOCKED) for scene in ("both", "on_fault", "syscall", "threads", "child")),
    ("current", "error 0, locked: code 1, stack 1, before 1, after 0"),
    ("future", "error 0, locked: code 0, stack 0, before 0, after 1"),
    ("too_large", "error 12, locked: code 0, stack 0, before 0, after 0"),
])
def test_lock_all_within_an_ordinary_limit(trace, scene, outcome):
    assert outcome in assert_exact(trace, program("confined/lock_all"), scene, before=ORDINARY_LIMIT).stdout


@pytest.mark.parametrize("text", ["", "2", "9", "AB", "AAAAAAA"],
                         ids=["no size", "mapped", "misaligned", "large", "huge"])
def test_an_overrun_into_a_header_is_recorded_and_named(trace, text):
    traced = assert_exact(trace, program("confined/overflow"), "cached", text)
    assert "overwritten the header of 1 heap block" in traced.stderr and "not recorded" not in traced.stderr
    assert "overlap" not in manalyze("summary", trace).stderr


@pytest.mark.parametrize("text", ["", "AAAAAAA"], ids=["no size", "huge"])
def test_an_overrun_in_a_static_program_is_recorded(trace, tmp_path, text):
    for static in program("confined/overflow_static"), unfit_for_shim(program("confined/overflow_static"), tmp_path):
        assert_exact(trace, static, "cached", text)


def test_an_overrun_of_a_mapped_block_leaves_the_recording_whole(trace):
    assert "overrun\n" in assert_exact(trace, program("confined/overflow"), "mapped").stderr


def test_children_of_pidfd_spawn_are_recorded(trace):
    assert_exact(trace, program("confined/spawns_by_pidfd"))


def test_pidfd_spawn_exists_only_where_it_does_untraced(trace):
    command = PYTHON, "-c", "import ctypes; print(hasattr(ctypes.CDLL(None), 'pidfd_spawnp'))"
    assert record(trace, *command).stdout == run(*command).stdout
