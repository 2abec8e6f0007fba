"""mprofiler's options, folders, messages and exit statuses."""

import re
import shutil
import subprocess

import pytest
from attaching import needs_root
from harness import MPROFILER, folded, manalyze, manalyze_json, program, record, run, started, wait_until

BASIC = program("known_answers/api_basic")


def statinfo(trace):
    return dict(line.split(" : ", 1) for line in (trace / "statinfo.txt").read_text().splitlines())


@pytest.mark.parametrize("words, status, message", [
    (["--frobnicate", "true"], 125, "frobnicate"),
    ([], 125, "no command"),
    (["--stack", "many", "true"], 125, "--stack"),
    (["--duration", "soon", "true"], 125, "--duration"),
    (["--sample", "0", "true"], 125, "--sample"),
    (["--sample", "1K", "--no-trace", "true"], 125, "--no-trace"),
    (["--extra", "novalue", "true"], 125, "KEY=VALUE"),
    (["--mark", "x"], 125, "-p PID"),
    (["--mark", "x", "-p", "redis"], 125, "-p: 'redis'"),
    (["--mark", "", "-p", "1"], 125, "empty"),
    (["-o"], 125, "output"),
    (["-o", "/proc/none/trace", "true"], 125, "/proc/none/trace"),
    (["--symbolize", "nowhere"], 125, "nowhere"),
    (["no-such-command-anywhere"], 127, "no-such-command-anywhere"),
    (["./missing"], 127, "./missing"),
    (["/etc/passwd"], 126, "Permission denied"),
    (["/etc"], 126, "directory"),
])
def test_bad_input_gets_one_line_and_leaves_nothing(tmp_path, words, status, message):
    result = run(MPROFILER, *words, status=status, cwd=tmp_path)
    assert message in result.stderr and result.stderr.count("\n") == 1 and result.stdout == ""
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("words, printed", [
    (["echo", "-o", "--help"], "-o --help"),
    (["--stack", "-1", "echo", "--stack"], "--stack"),
    (["--stack=3", "echo"], ""),
    (["--extra", "a=echo", "--", "echo", "--", "x"], "-- x"),
    (["--no-stack", "echo", "-p"], "-p"),
])
def test_options_end_at_the_command(tmp_path, words, printed):
    assert run(MPROFILER, *words, cwd=tmp_path).stdout == printed + "\n"


@pytest.mark.parametrize("options, pattern", [
    ([], r"tracedata/true/TIME"),
    (["--category", "/name-time"], r"tracedata/true-TIME"),
    (["--category", "/time-name"], r"tracedata/TIME-true"),
    (["--category", "time-name"], r"tracedata/TIME-true"),
    (["--category", "/name", "--save-dir", "runs"], r"runs/true"),
    (["--category", "nightly"], r"tracedata/nightly"),
])
def test_folder_follows_the_category(tmp_path, options, pattern):
    run(MPROFILER, *options, "true", cwd=tmp_path)
    (log,) = tmp_path.rglob("memory.profile")
    assert re.fullmatch(pattern.replace("TIME", r"[\d_-]{19}"), str(log.parent.relative_to(tmp_path)))


def test_quick_runs_get_folders_of_their_own_and_the_newest_is_named(tmp_path):
    for word in "one", "two", "three":
        run(MPROFILER, "echo", word, cwd=tmp_path)
    assert len(list(tmp_path.rglob("memory.profile"))) == 3
    assert "echo three" in manalyze("summary", tmp_path / "tracedata").stdout


def test_the_previous_recording_and_other_files_are_kept(trace):
    record(trace, "echo", "first")
    first = (trace / "memory.profile").read_bytes()
    (trace / "statinfo.txt.old").write_text("someone's notes")
    record(trace, "echo", "second")
    assert (trace / "memory.profile.old").read_bytes() == first
    assert (trace / "statinfo.txt.old").read_text() == "someone's notes"
    assert statinfo(trace)["command"] == "echo second"


def test_a_run_that_cannot_start_leaves_the_folder_as_it_was(trace, tmp_path):
    script = tmp_path / "script"
    script.write_text("#!/no/such/shell\n")
    script.chmod(0o755)
    assert "/no/such/shell" in record(trace / "below", script, status=127).stderr
    assert not trace.exists()
    for word in "first", "second":
        record(trace, "echo", word)
    before = {path.name: path.read_bytes() for path in trace.iterdir()}
    record(trace, script, status=127)
    assert {path.name: path.read_bytes() for path in trace.iterdir()} == before
    record(trace, "echo", "third")
    assert {path.name for path in trace.iterdir()} == set(before)
    assert (trace / "memory.profile.old").read_bytes() == before["memory.profile"]


def test_a_recording_under_way_is_not_replaced(trace):
    with started(MPROFILER, "-o", trace, "cat", stdin=subprocess.PIPE):
        wait_until((trace / "statinfo.txt").exists)
        assert "another mprofiler" in record(trace, "true", status=125).stderr


def test_statinfo_holds_counts_and_extras(trace):
    result = record(trace, BASIC, options=["--extra", "branch=main", "--extra", "note=a=b\nc"])
    found = statinfo(trace)
    assert (found["num_of_malloc"], found["num_of_calloc"], found["exit_status"]) == ("107", "10", "0")
    assert (found["branch"], found["note"]) == ("main", r"a=b\x0ac")
    assert found["start"] <= found["end"] and "branch : main" in result.stderr


def test_the_log_is_a_zstd_file(trace):
    record(trace, BASIC)
    run("zstd", "--test", trace / "memory.profile")


def test_no_save_prints_totals_and_writes_nothing(tmp_path):
    assert "num_of_calloc : 10" in run(MPROFILER, "--no-save", BASIC, cwd=tmp_path).stderr
    assert "nothing was kept" in run(MPROFILER, "--no-save", "--no-trace", BASIC, cwd=tmp_path).stderr
    assert not list(tmp_path.iterdir())


def test_print_switches(trace):
    assert record(trace, BASIC, options=["--no-print-stat"]).stderr == ""
    assert record(trace, BASIC, options=["--print-log"]).stderr.count("calloc 210 bytes") == 10
    assert record(trace, BASIC, options=["--print-stack"]).stderr.count("probe_calloc at") == 10


def test_a_cut_stack_is_marked(trace):
    record(trace, program("known_answers/stack_deep"), options=["--stack", "3"])
    (frames,) = [frames for frames, _ in folded(trace, "calls") if frames[-1] == "probe_deepest"]
    assert frames[1:] == ["descend", "descend", "probe_deepest"] and "cut" in frames[0]


@pytest.mark.parametrize("options", [["--no-stack"], ["--stack", "-1"]])
def test_counts_hold_without_stacks(trace, options):
    record(trace, BASIC, options=options)
    assert manalyze_json("summary", trace)["allocations"] == 117
    assert len(folded(trace, "calls")) == 1


def test_no_trace_loads_nothing(trace):
    assert "mprofiler" not in record(trace, "cat", "/proc/self/maps", options=["--no-trace"]).stdout
    assert manalyze_json("summary", trace)["complete"]


def test_closed_standard_streams_stay_closed_and_out_of_the_log(trace):
    run("sh", "-c", 'exec "$@" <&- 2>&-', "sh", MPROFILER, "-o", trace, "test", "!", "-e", "/proc/self/fd/2")
    assert manalyze_json("summary", trace)["complete"]


@pytest.fixture
def program_of_32_bits(tmp_path):
    (tmp_path / "exit.s").write_text(".globl _start\n_start: mov $1, %eax\nxor %ebx, %ebx\nint $0x80\n")
    run("sh", "-c", "as --32 exit.s -o exit.o && ld -m elf_i386 exit.o -o exit32", cwd=tmp_path)
    return tmp_path / "exit32"


def test_a_32_bit_program_is_refused(trace, program_of_32_bits):
    assert "32-bit" in record(trace, program_of_32_bits, status=125).stderr


def test_a_setuid_program_is_refused(trace, tmp_path):
    copy = tmp_path / "setuid"
    shutil.copy("/bin/true", copy)
    try:
        shutil.chown(copy, "nobody")
        copy.chmod(0o4755)
    except PermissionError:
        copy = shutil.which("su")
    assert "setuid" in record(trace, copy, "--version", status=125).stderr


def test_a_script_whose_interpreter_is_out_of_reach_is_reported(trace, tmp_path):
    shutil.copy(program("attach/static_stripped"), tmp_path / "shell")
    (tmp_path / "script").write_text("#! ./shell -e\n")
    (tmp_path / "script").chmod(0o755)
    assert "/shell is not recorded" in record(trace, "sh", "-c", "./script; true", cwd=tmp_path).stderr
    assert not manalyze_json("summary", trace)["complete"]


@needs_root
def test_a_child_with_another_effective_group_is_reported(trace):
    """The loader ignores LD_PRELOAD there, and says nothing."""
    script = "import os; os.setegid(65534); os.execv('/bin/true', ['true'])"
    assert "/bin/true is not recorded" in record(trace, "/usr/bin/python3", "-c", script).stderr
    assert not manalyze_json("summary", trace)["complete"]


def test_a_child_that_cannot_reach_the_tracer_is_reported(trace):
    isolated = ["unshare", "--map-root-user", "--net", "true"]
    if run(*isolated, status=None).returncode != 0:
        pytest.skip("no network namespace can be made here")
    assert "could not connect to mprofiler" in record(trace, *isolated).stderr
    assert not manalyze_json("summary", trace)["complete"]
