"""When things go wrong, the target runs on and the trace says what it lacks."""

import json
import os
import random
import re
import signal
import socket
import struct
import subprocess
from pathlib import Path

import pytest
from attaching import read_line
from harness import MPROFILER, PATIENCE, manalyze, manalyze_json, program, record, run, started, state_of, wait_until

ENDLESS = program("behaviour/endless")


def rounds(process):
    process.stdin.write("\n")
    process.stdin.flush()
    return int(process.stdout.readline())


def assert_runs_on(process):
    """For far more calls than its rings hold."""
    before = rounds(process)
    wait_until(lambda: rounds(process) > before + 2000)
    process.stdin.close()
    assert process.stdout.readline() == "done\n"


def log_size(trace):
    log = trace / "memory.profile"
    return log.stat().st_size if log.exists() else 0


def assert_opens_as_incomplete(trace):
    result = manalyze("summary", trace, "--json")
    summary = json.loads(result.stdout)
    assert not summary["complete"] and summary["allocations"] > 0 and result.stderr != ""


def test_the_target_survives_a_killed_tracer(trace):
    shared_before = set(os.listdir("/dev/shm"))
    with started(MPROFILER, "-o", trace, ENDLESS, stdin=subprocess.PIPE) as process:
        wait_until(lambda: log_size(trace) > 2_000_000)
        # Stopped first, so that the target is waiting on full rings when the tracer dies.
        process.send_signal(signal.SIGSTOP)
        target = Path(f"/proc/{process.pid}/task/{process.pid}/children").read_text().strip()
        wait_until(lambda: all(state_of(task.name) == "S" for task in Path(f"/proc/{target}/task").iterdir()))
        process.kill()
        assert_runs_on(process)
    assert_opens_as_incomplete(trace)
    assert not [name for name in set(os.listdir("/dev/shm")) - shared_before if "mprofiler" in name]
    assert f"mprofiler-marks-{process.pid}\n" not in Path("/proc/net/unix").read_text()


def test_the_target_survives_a_log_that_cannot_grow(trace):
    with started("prlimit", "--fsize=14000000", MPROFILER, "-o", trace, ENDLESS, stdin=subprocess.PIPE) as process:
        assert "the trace ends early" in process.stderr.readline()
        assert_runs_on(process)
        assert process.wait(PATIENCE) == 3
    assert_opens_as_incomplete(trace)


def test_the_target_survives_a_full_disk(trace, tmp_path):
    private = ["unshare", "--map-root-user", "--mount"]
    if run(*private, "true", status=None).returncode != 0:
        pytest.skip("no mount namespace can be made here")
    (tmp_path / "small").mkdir()
    script = 'mount -t tmpfs -o size=3m none small && "$@"; status=$?; cp -r small trace; exit $status'
    result = run(*private, "sh", "-c", script, "sh", MPROFILER, "-o", "small", program("workloads/churn"), 1500000,
                 cwd=tmp_path, status=125)
    assert "No space left" in result.stderr and "expect probe_leaf 1500000" in result.stdout
    assert_opens_as_incomplete(trace)


def test_the_target_survives_a_tracer_that_is_out_of_descriptors(trace):
    script = "exec 3<&0; for i in $(seq 60); do cat <&3 & done; echo started; wait; echo done"
    with started("prlimit", "--nofile=128", MPROFILER, "-o", trace, "sh", "-c", script,
                 stdin=subprocess.PIPE) as tracer:
        assert tracer.stdout.readline() == "started\n"
        assert "short of file descriptors" in read_line(tracer.stderr)
        assert tracer.communicate("", timeout=PATIENCE)[0] == "done\n" and tracer.returncode == 0
    assert_opens_as_incomplete(trace)


@pytest.mark.parametrize("limit", [4, 5])
def test_a_child_that_is_out_of_descriptors_is_reported(trace, limit):
    result = record(trace, "sh", "-c", f"ulimit -n {limit}; /bin/echo done; true")
    assert result.stdout == "done\n" and "is not recorded: it is short of file descriptors" in result.stderr
    assert_opens_as_incomplete(trace)


@pytest.mark.parametrize("limit", [*(f"--nofile={count}" for count in range(8, 44, 3)), "--fsize=50000"])
def test_limits_that_leave_no_room_are_a_failure(trace, limit):
    run("prlimit", limit, MPROFILER, "-o", trace, "sh", "-c", "true", status=125)


def test_a_limit_on_address_space_leaves_room_for_the_tracer(trace):
    run("prlimit", f"--as={300 << 20}", MPROFILER, "-o", trace, program("known_answers/api_basic"))
    assert manalyze_json("summary", trace)["complete"]


@pytest.mark.parametrize("limits, message", [
    # Its libraries fit, but its buffers do not.
    ([f"--as={50 << 20}"], "out of memory"),
    # A thread's stack is as large as the limit on stacks.
    ([f"--as={300 << 20}", f"--stack={400 << 20}"], "cannot start a thread; raise `ulimit -u` or `ulimit -v`"),
], ids=["buffers", "threads"])
def test_too_little_address_space_is_named(trace, limits, message):
    assert message in run("prlimit", *limits, MPROFILER, "-o", trace, "true", status=125).stderr


@pytest.mark.parametrize("options", [["--duration", "1"], ["--max-size", "2M"]])
def test_a_limit_ends_the_recording_and_not_the_target(trace, options):
    with started(MPROFILER, "-o", trace, *options, ENDLESS, stdin=subprocess.PIPE) as process:
        wait_until(lambda: "runs on" in process.stderr.readline())
        summary = manalyze_json("summary", trace)
        assert summary["allocations"] > 0 and summary["lost_events"] == 0
        assert_runs_on(process)
        assert process.wait(PATIENCE) == 3
    assert options[0] != "--max-size" or 1 << 20 < log_size(trace) <= 2 << 20


def test_a_trace_can_be_read_while_it_is_written(trace):
    with started(MPROFILER, "-o", trace, "sh", "-c", "echo ready; read line", stdin=subprocess.PIPE) as process:
        process.stdout.readline()
        wait_until(lambda: manalyze_json("summary", trace)["allocations"] > 0)
        assert_opens_as_incomplete(trace)


@pytest.fixture(scope="module")
def whole(tmp_path_factory):
    trace = tmp_path_factory.mktemp("whole")
    record(trace, program("workloads/churn"), 300000, 1, 100)
    return (trace / "memory.profile").read_bytes()


def chunks_of(log):
    """The kind, count and end of each chunk, read as docs/format.md says."""
    end = 24
    while end < len(log):
        kind, count, stored_size = struct.unpack_from("<12xH2xI4xI", log, end)
        end += 40 + stored_size
        yield kind, count, end


@pytest.mark.parametrize("seed", range(24))
def test_a_damaged_log_gives_what_is_intact_or_a_refusal(trace, whole, seed):
    data = bytearray(whole)
    generator = random.Random(seed)
    place = generator.choice([generator.randrange(600), generator.randrange(len(data)), len(data) - 1 - seed])
    if seed % 3 == 0:
        del data[place:]
    elif seed % 3 == 1:
        data[place] ^= 1 << generator.randrange(8)
    else:
        del data[place:place + generator.randrange(1, 3000)]
    trace.mkdir()
    (trace / "memory.profile").write_bytes(data)

    # The first chunk says what was recorded, and nothing can be read without it.
    intact = [(kind, count) for kind, count, end in chunks_of(whole) if data[:end] == whole[:end]]
    result = manalyze("summary", trace, "--json", status=0 if intact else 2)
    assert result.stderr != ""
    if intact:
        summary = json.loads(result.stdout)
        assert (summary["complete"], summary["events"]) == (False, sum(count for kind, count in intact if kind == 0))


def test_a_newer_format_is_refused_by_name(trace, whole):
    trace.mkdir()
    (trace / "memory.profile").write_bytes(whole[:20] + struct.pack("<I", 99) + whole[24:])
    assert "format version 99" in manalyze("summary", trace, status=2).stderr


def test_a_greeting_without_the_secret_gets_nothing(trace):
    script = 'echo "$MPROFILER_SESSION"; read line'
    with started(MPROFILER, "-o", trace, "sh", "-c", script, stdin=subprocess.PIPE) as process:
        name = process.stdout.readline()[:16]
        with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as silent:
            silent.connect("\0" + name)
            with socket.socket(socket.AF_UNIX, socket.SOCK_SEQPACKET) as stranger:
                stranger.connect("\0" + name)
                stranger.send(b"0" * 32 + struct.pack("<I", 1) + bytes(600))
                assert socket.recv_fds(stranger, 100, 2)[:2] == (b"", [])
            process.communicate("\n", timeout=PATIENCE)
    assert re.search(r"^pids : \d+$", (trace / "statinfo.txt").read_text(), re.MULTILINE)
    assert name not in Path("/proc/net/unix").read_text()


def test_a_target_that_overwrites_its_ring_runs_on(trace):
    script = """
import ctypes, select
rings = [line.split()[0] for line in open("/proc/self/maps") if "mprofiler-rings" in line]
start = max(([int(part, 16) for part in ring.split("-")] for ring in rings), key=lambda ends: ends[1] - ends[0])[0]
has_input = False
while not has_input:
    for _ in range(2):
        ctypes.c_uint32.from_address(start + 4096 + 3 * 1024).value ^= 1 << 30
        has_input = select.select([0], [], [], 0.02)[0]
print(len([bytes(1000) for _ in range(300000)]))
"""
    # The event of an object would repair the head of the ring before the tracer has seen it.
    command = "--no-python", "/usr/bin/python3", "-c", script
    with started(MPROFILER, "-o", trace, *command, stdin=subprocess.PIPE) as tracer:
        assert "overwritten" in read_line(tracer.stderr)
        assert tracer.communicate("", timeout=PATIENCE)[0] == "300000\n" and tracer.returncode == 0
    assert not manalyze_json("summary", trace)["complete"]
