"""--waits against programs that time their own waits. Their streams lead nowhere, so discovery finds only our own."""

import contextlib
import csv
import functools
import json
import os
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

from browser import opened_browser
from harness import (BUILD, MPROFILER, PATIENCE, folded, manalyze, manalyze_json, program, record, run, started,
                     state_of, wait_until)

TOLERANCE = {"bpf": 0.10, "proc": 0.25, "proc-only": 0.25}
NOBODY = 65534


@functools.cache
def why_no_bpf():
    """Only missing privilege, a build without BPF or a kernel without BTF excuse the BPF tests."""
    result = run(MPROFILER, "--no-save", "--no-trace", "--waits", "--waits-source", "bpf", "true", status=None)
    excused = "needs root" in result.stderr or "built without" in result.stderr
    return result.stderr if result.returncode and (excused or not Path("/sys/kernel/btf/vmlinux").exists()) else None


def usable(source):
    if source == "bpf" and why_no_bpf():
        pytest.skip(why_no_bpf())
    return source


@pytest.fixture(params=["bpf", "proc"])
def source(request):
    return usable(request.param)


def figures(text):
    return {name: int(value) for name, value in (line.split() for line in text.splitlines())}


def await_waits(trace, condition):
    """Waits until the condition holds for a trace that is being written. That has no waits at first."""
    def holds():
        result = manalyze("waits", trace, "--json", status=None)
        return result.returncode == 0 and condition(json.loads(result.stdout))
    wait_until(holds)


def recording(trace, source, *command, options=("--no-trace",), stdout=subprocess.DEVNULL):
    return started(MPROFILER, "-o", trace, "--waits", "--waits-source", source, *options, *command,
                   stdin=subprocess.PIPE, stdout=stdout, stderr=subprocess.DEVNULL,
                   env={} if source == "bpf" else {"WATCHED_THROUGH_PROC": 1})


def record_waits(trace, source, name, *words, options=("--no-trace",), until=None):
    """The program's own figures, and the waits. Its input ends once `until` holds for the waits so far."""
    log = trace.with_suffix(".out")
    with log.open("w") as out, recording(trace, source, program(f"waits/{name}"), *words, options=options,
                                         stdout=out) as tracer:
        if until:
            await_waits(trace, until)
        tracer.communicate("", timeout=PATIENCE)
    if tracer.returncode == 77:
        pytest.skip("the file system has no direct I/O")
    assert tracer.returncode == 0
    waits = manalyze_json("waits", trace)
    assert waits["exact"] == (source == "bpf") and waits["source"] == source.removesuffix("-only")
    return figures(log.read_text()), waits


@contextlib.contextmanager
def peer(folder, name, *words):
    """An unrelated process, and the first line that it prints."""
    with tempfile.NamedTemporaryFile("w+", dir=folder) as out:
        with started(program(f"waits/{name}"), *words, stdout=out, stderr=subprocess.DEVNULL) as process:
            wait_until(lambda: Path(out.name).read_text().endswith("\n"))
            yield process, Path(out.name).read_text().strip()


def waits_of(result, thread, kind):
    return [wait for wait in result["waits"] if wait["thread"].startswith(thread) and wait["kind"] == kind]


def near(expected, source):
    return pytest.approx(expected, rel=TOLERANCE[source])


def wakers(source, *names):
    return list(names) if source == "bpf" else []


def discovered(result):
    return {process["pid"] for process in result["processes"] if process["role"] == "discovered"}


@pytest.fixture(scope="module", params=["bpf", "proc", "proc-only"])
def mutex(request, tmp_path_factory):
    source, trace = usable(request.param), tmp_path_factory.mktemp("mutex") / "trace"
    return (source, trace, *record_waits(trace, source, "held_mutex", options=()))


def test_a_global_lock_is_named_by_its_symbol(mutex):
    source, trace, truth, result = mutex
    wait = waits_of(result, "waiter", "futex")[0]
    assert (wait["resource"], wait["count"], wait["woken_by"]) == ("lock", 1, wakers(source, "holder"))
    assert wait["wait_ns"] == near(truth["waiter"], source)
    [thread] = [thread for thread in result["threads"] if thread["thread"] == "waiter"]
    assert thread["sleeping_ns"] == near(truth["waiter"], source)
    assert "on `lock` (1 wait)" + (", woken by holder" if source == "bpf" else "") in manalyze("waits", trace).stdout


def test_a_lock_on_the_heap_is_named_by_its_site(mutex):
    _, _, _, result = mutex
    wait = waits_of(result, "teller", "futex")[0]
    assert (wait["allocated_by"]["function"], wait["offset"]) == ("open_account", 32)
    assert "open_account" in wait["resource"]


def test_joining_a_thread_is_not_taken_for_a_lock(mutex):
    assert waits_of(mutex[3], "held_mutex", "join")[0]["resource"] == "the end of thread holder"


def test_off_cpu_stacks(mutex):
    source, trace, truth, _ = mutex
    in_lock = sum(weight for frames, weight in folded(trace, "off-cpu") if "wait_for_lock" in frames[1:]
                  and "[cut]" not in frames)
    assert in_lock == near(truth["waiter"] + truth["teller"], source)


def lock_changes(result):
    """Without the holder's waits for mprofiler at its marks."""
    return [change for change in result["changes"] if change["kind"] == "futex" and change["thread"] != "holder"]


def test_phases_are_compared_by_rate(mutex):
    result = manalyze_json("waits", mutex[1], "--split", "mark:heap")
    locks = lock_changes(result)
    assert result["per_second"]
    assert locks[0]["thread"] == "teller" and "open_account" in locks[0]["resource"]
    # The mark can lie a moment inside the teller's first interval, which is shared out in proportion.
    assert locks[0]["before_ns"] < locks[0]["after_ns"] / 20
    assert (locks[-1]["thread"], locks[-1]["resource"]) == ("waiter", "lock")
    seconds_before = (result["before"]["to_ns"] - result["before"]["from_ns"]) / 1e9
    assert locks[-1]["change_ns"] == near(-mutex[2]["waiter"] / seconds_before, mutex[0])


def test_runs_are_compared_in_total(mutex, trace):
    source, slow, slow_truth, _ = mutex
    truth, _ = record_waits(trace, source, "held_mutex", 100)
    result = manalyze_json("waits", trace, slow)
    grown = lock_changes(result)[0]
    assert not result["per_second"] and grown["resource"] == "lock"
    assert grown["change_ns"] == near(slow_truth["waiter"] - truth["waiter"], source)
    assert "waiter on `lock`" in manalyze("waits", trace, slow).stdout.split("What shrank")[0]


def prism_rows(trace, pattern):
    manalyze("export", trace, "--format", "prism", "-o", trace / "prism")
    files = sorted((trace / "prism/system-metrics").glob(pattern))
    return [{key: float(value) for key, value in row.items()}
            for file in files for row in csv.DictReader(file.read_text().splitlines())]


def test_prism_files_are_cumulative(mutex):
    source, trace, _, result = mutex
    wait = waits_of(result, "waiter", "futex")[0]
    thread, futex = f"thread/{wait['pid']}/{wait['tid']}", f"{wait['pid']}-{wait['address']:#x}.csv"
    rows = prism_rows(trace, f"{thread}/futex/wait/*/{futex}")
    assert list(rows[0]) == ["epoch_ms", "futex_wait_ns", "futex_count"] and len(rows) > 2
    assert [row["futex_wait_ns"] for row in rows] == sorted(row["futex_wait_ns"] for row in rows)
    assert (rows[-1]["futex_wait_ns"], rows[-1]["futex_count"]) == (wait["wait_ns"], 1)
    assert rows[-1]["epoch_ms"] / 1000 == pytest.approx((trace / "memory.profile").stat().st_mtime, abs=30)

    [times] = [entry for entry in result["threads"] if entry["tid"] == wait["tid"]]
    assert prism_rows(trace, f"{thread}/sched/*.csv")[-1]["sleep_time"] == pytest.approx(times["sleeping_ns"] / 1e6)
    assert prism_rows(trace, f"{thread}/schedstat/*.csv")[-1]["runtime"] == times["running_ns"]
    assert [row["futex_count"] for row in prism_rows(trace, f"thread/*/*/futex/wake/*/{futex}")] == wakers(source, 1)


def test_pipes_and_epoll(source, trace):
    truth, result = record_waits(trace, source, "slow_pipes")
    [pipe] = waits_of(result, "reader", "pipe")
    assert pipe["resource"] == f"pipe:[{truth['plain_inode']}]" and pipe["wait_ns"] == near(truth["reader"], source)
    assert [peer["name"] for peer in pipe["peers"]] == ["producer"] and pipe["woken_by"] == wakers(source, "producer")

    [epoll] = waits_of(result, "epoller", "epoll")
    assert epoll["wait_ns"] == near(truth["slow"] + truth["fast"], source)
    assert epoll["woken_by"] == wakers(source, "producer")
    files = {file["resource"]: file for file in epoll["files"]}
    slow, fast, quiet = (files.pop(f"pipe:[{truth[name + '_inode']}]") for name in ("slow", "fast", "quiet"))
    assert not files and quiet["wait_ns"] == 0 and quiet["watched_ns"] == near(epoll["wait_ns"], "proc")
    if source == "bpf":
        assert (slow["wait_ns"], fast["wait_ns"]) == (near(truth["slow"], source), near(truth["fast"], source))
    rows = prism_rows(trace, f"global/epoll/*/streams/*/*_{truth['quiet_inode']}.csv")
    assert rows[-1]["stream_wait"] == quiet["watched_ns"]
    assert not discovered(result)


@pytest.mark.parametrize("address", ["127.0.0.1:0", "[::1]:0", "unix"])
def test_an_unrelated_server_is_the_peer(source, trace, tmp_path, address):
    if address.startswith("[") and "0" * 31 + "1" not in run("cat", "/proc/net/if_inet6", status=None).stdout:
        pytest.skip("the loopback interface has no IPv6")
    with tempfile.TemporaryDirectory() as short:
        wanted = address.replace("unix", short + "/s")
        with peer(tmp_path, "slow_server", "server", "listen", wanted) as (server, bound):
            truth, result = record_waits(trace, source, "slow_server", "client", "ask", bound, until=discovered)
    wait = waits_of(result, "client", "socket")[0]
    assert wait["remote"] == bound and wait["wait_ns"] == near(truth["client"], source)
    assert wait["protocol"] == ("unix" if address == "unix" else "tcp")
    assert address == "unix" or wait["local"].startswith(address[:-1])
    assert wait["peers"] == [{"pid": server.pid, "name": "server"}] and wait["woken_by"] == wakers(source, "server")
    assert discovered(result) == {server.pid} and result["processes"][-1]["through"]
    # Once it was known, it slept 100 ms before each of at least three answers.
    assert 0.3e9 * (1 - TOLERANCE[source]) < waits_of(result, "server", "sleep")[0]["wait_ns"] < truth["client"] * 1.25
    assert prism_rows(trace, f"thread/{wait['pid']}/*/ipc/sockets/*/*.csv")[-1]["socket_wait"] == wait["wait_ns"]


# It connects after a line of input, and reads until the other end closes.
UNIX_CLIENT = """
import os, socket, sys
print(os.getpid(), flush=True)
input()
connection = socket.socket(socket.AF_UNIX)
connection.connect(sys.argv[1].replace("@", chr(0)))
print("connected", flush=True)
while connection.recv(1):
    pass
"""


@contextlib.contextmanager
def unix_client(trace, source, address):
    """Gives mprofiler, the client's pid, and the listening socket."""
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address.replace("@", "\0"))
        listener.listen()
        with recording(trace, source, sys.executable, "-Sc", UNIX_CLIENT, address, stdout=subprocess.PIPE) as tracer:
            yield tracer, int(tracer.stdout.readline()), listener
            assert tracer.wait(PATIENCE) == 0


def connect(tracer, client):
    print(file=tracer.stdin, flush=True)
    assert tracer.stdout.readline() == "connected\n"
    wait_until(lambda: state_of(client) == "S")


def socket_waits(result):
    return waits_of(result, "python", "socket")


@pytest.mark.parametrize("prefix", ["", "@"], ids=["path", "abstract"])
def test_a_unix_socket_that_closed_before_mprofiler_looked_has_its_name(trace, tmp_path_factory, prefix):
    address = f"{prefix}{tmp_path_factory.mktemp('socket')}/s"
    with unix_client(trace, usable("bpf"), address) as (tracer, client, listener):
        tracer.send_signal(signal.SIGSTOP)
        wait_until(lambda: all(state_of(task.name) == "T" for task in Path(f"/proc/{tracer.pid}/task").iterdir()))
        connect(tracer, client)
        listener.accept()[0].close()
        wait_until(lambda: state_of(client) == "Z")
        tracer.send_signal(signal.SIGCONT)
    assert [(wait["local"], wait["remote"]) for wait in socket_waits(manalyze_json("waits", trace))] == [("", address)]


def test_a_unix_socket_that_is_accepted_late_gets_its_other_end(source, trace, tmp_path_factory):
    address = f"{tmp_path_factory.mktemp('socket')}/s"
    with unix_client(trace, source, address) as (tracer, client, listener):
        connect(tracer, client)
        await_waits(trace, socket_waits)
        with listener.accept()[0] as connection:
            inode = os.fstat(connection.fileno()).st_ino
            connection.send(b"!")
            await_waits(trace, lambda result: socket_waits(result)[0]["count"] >= 2)
    assert [wait["remote"] for wait in socket_waits(manalyze_json("waits", trace))] == [address]
    assert prism_rows(trace, f"thread/{client}/*/ipc/sockets/*/unix_*_{inode}.csv")


@pytest.mark.parametrize("source, options, count", [("bpf", [], 2), ("proc", [], 2), ("proc", ["--discover", "1"], 1),
                                                    ("bpf", ["--no-discover"], 0)])
def test_discovery_is_transitive_within_its_limit(source, trace, tmp_path, options, count):
    def has_hit_limit(result):
        return any("limit" in text for text in result["missing"])

    def is_settled(result):
        return len(discovered(result)) >= count and (count != 1 or has_hit_limit(result))

    usable(source)
    with peer(tmp_path, "slow_server", "database", "listen", "127.0.0.1:0") as (database, inner), \
            peer(tmp_path, "slow_server", "bystander", "listen", "127.0.0.1:0"), \
            peer(tmp_path, "slow_server", "proxy", "listen", "127.0.0.1:0", inner) as (proxy, outer):
        truth, result = record_waits(trace, source, "slow_server", "client", "poll", outer,
                                     options=["--no-trace", *options], until=is_settled)
    assert discovered(result) == set([proxy.pid, database.pid][:count])
    assert {thread["thread"] for thread in result["threads"]} - {"slow_server"} == \
        set(["client", "proxy", "database"][:count + 1])
    assert has_hit_limit(result) == (count == 1)
    [wait] = waits_of(result, "client", "poll")
    assert wait["wait_ns"] == near(truth["client"], source)
    assert outer in [file.get("remote") for file in wait["files"]]
    assert wait["woken_by"] == (wakers(source, "proxy") if count else [])


def test_the_report_has_lanes_and_a_graph(trace):
    record_waits(trace, "proc", "held_mutex", 300)
    manalyze("report", trace, "-o", trace / "page.html")
    with opened_browser() as browser:
        browser.open(trace / "page.html")
        assert "on `lock` (1 wait)" in browser.text("#waits table")
        assert "waiter " in browser.text(".lane .label")
        tooltips = [browser.point("#waits canvas", 0.6, y) for y in range(37, 160, 30)]
        assert any("waiter on `lock`" in tooltip for tooltip in tooltips)


def test_a_shared_futex_leads_to_its_other_user(source, trace, tmp_path):
    with peer(tmp_path, "shared_semaphore", "post", tmp_path / "memory") as (poster, _):
        truth, result = record_waits(trace, source, "shared_semaphore", "wait", tmp_path / "memory")
    [wait] = waits_of(result, "sleeper", "futex")
    assert wait["resource"] == f"a futex at +0x20 in {tmp_path}/memory"
    assert wait["wait_ns"] == near(truth["sleeper"], source) and wait["woken_by"] == wakers(source, "poster")
    assert discovered(result) == {poster.pid}


def test_inherited_streams_lead_nowhere(source, trace):
    """The first `cat` holds the other end of the target's standard input."""
    command = (MPROFILER, "-o", trace, "--no-trace", "--waits", "--waits-source", source, "cat")
    with started("sh", "-c", 'cat | "$@"', "sh", *command, stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                 stderr=subprocess.DEVNULL) as shell:
        await_waits(trace, lambda result: waits_of(result, "cat", "pipe"))
        shell.communicate("wakes the target", timeout=PATIENCE)
    result = manalyze_json("waits", trace)
    assert [process["name"] for process in result["processes"]] == ["cat"]


def test_direct_writes(source, trace):
    # The temporary folder may be in memory.
    with tempfile.TemporaryDirectory(dir=BUILD) as folder:
        device = os.stat(folder).st_dev
        if os.major(device) == 0:
            pytest.skip("the build folder is not on a plain block device")
        truth, result = record_waits(trace, source, "direct_writes", f"{folder}/data")
    number = f"{os.major(device)}:{os.minor(device)}"
    [wait] = [wait for wait in waits_of(result, "writer", "disk") if wait["device"] == number]
    assert wait["wait_ns"] == near(truth["writer"], source)
    [io] = [io for io in result["block_io"] if io["device"] == number]
    assert io["written_bytes"] == near(truth["bytes"], source)
    rows = prism_rows(trace, f"global/iowait/*/*/*/{os.major(device) << 20 | os.minor(device)}.csv")
    assert sum(row["sector_cnt"] for row in rows) * 512 == io["written_bytes"] + io["read_bytes"]


@pytest.mark.parametrize("source, arena", [("bpf", "thread"), ("proc", "main")])
def test_arena_locks_are_recognised(source, trace, arena):
    truth, result = record_waits(trace, usable(source), "shared_arena", arena)
    if truth["workers"] < 0.3e9:
        pytest.skip("the threads hardly ever met on this machine")
    locks = [wait for wait in waits_of(result, "worker-", "futex") if wait["arena_lock"]]
    assert len({wait["resource"] for wait in locks}) == 1
    assert ("main_arena" in locks[0]["resource"]) == (arena == "main")
    assert sum(wait["wait_ns"] for wait in locks) == near(truth["workers"], source)
    assert {name[:7] for wait in locks for name in wait["woken_by"]} == set(wakers(source, "worker-"))


def test_attaching_finds_a_wait_in_progress(source, trace):
    quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
    with started(program("waits/held_mutex"), 100_000, **quiet) as target:
        wait_until(lambda: "waiter\n" in [file.read_text() for file in Path(f"/proc/{target.pid}/task").glob("*/comm")])
        with started(MPROFILER, "-o", trace, "--no-trace", "--waits", "--waits-source", source, "-p", target.pid,
                     **quiet) as tracer:
            # Long enough for the time that the attach takes not to matter.
            await_waits(trace, lambda seen: any(wait["wait_ns"] > 2e9 for wait in waits_of(seen, "waiter", "futex")))
            tracer.send_signal(signal.SIGINT)
            assert tracer.wait(PATIENCE) == 0
    result = manalyze_json("waits", trace)
    [wait] = waits_of(result, "waiter", "futex")
    assert wait["resource"] == "lock" and wait["unfinished"] and wait["woken_by"] == []
    assert wait["wait_ns"] == near(result["to_ns"] - result["from_ns"], "proc")
    assert "wait_for_lock" in [frame["function"] for frame in wait["stack"]]


def test_an_ordinary_user_gets_the_fallback():
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o777)
        for file in (MPROFILER, program("waits/held_mutex")):
            shutil.copy(file, folder)
        shutil.copytree(BUILD / "lib", folder / "lib", ignore=shutil.ignore_patterns("*.a"))
        user = {"user": NOBODY, "group": NOBODY, "extra_groups": []} if os.geteuid() == 0 else {}
        command = [folder / "mprofiler", "-o", folder / "trace", "--no-trace", "--waits"]
        told = run(*command, folder / "held_mutex", 300, cwd=folder, env={"WATCHED_THROUGH_PROC": 1}, **user).stderr
        result = manalyze_json("waits", folder / "trace")
        if result["source"] == "bpf" and not user:
            pytest.skip("this user may use BPF")
        assert "sampled from /proc" in told and not result["exact"]
        assert any(text.startswith("BPF was not used") for text in result["missing"])
        assert waits_of(result, "waiter", "futex")[0]["resource"] == "lock"
        assert "--waits-source proc" in run(*command, "--waits-source", "bpf", "true", status=125, **user).stderr


def test_bad_usage(trace):
    for options, message in [(["--no-discover"], "needs --waits"), (["--waits", "--waits-source", "x"], "not a source"),
                             (["--waits", "--discover", "many"], "--discover")]:
        assert message in record(trace, "true", options=options, status=125).stderr
    record(trace, "true")
    assert "record with --waits" in manalyze("waits", trace, status=3).stderr
    assert "record with --waits" in manalyze("export", trace, "--format", "prism", status=3).stderr
    assert "both --before and --after" in manalyze("waits", trace, "--before", "..1s", status=2).stderr
