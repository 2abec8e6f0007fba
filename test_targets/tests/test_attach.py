import os
import random
import shutil
import signal
import socket
import subprocess
import time
import uuid
from pathlib import Path

import pytest
from attaching import (PTRACE_SCOPE, ROUNDS, Server, attached, check_round, needs_ptrace, needs_root, probe_totals,
                       serving, totals)
from harness import BUILD, MIB, MPROFILER, PATIENCE, manalyze, manalyze_json, program, run, started, wait_until

pytestmark = needs_ptrace

MODES = [("malloc", 2), ("malloc", 0), ("read", 0), ("epoll_wait", 0), ("nanosleep", 0), ("float", 0), ("memset", 0),
         ("lasting_handler", 0)]
AS_NOBODY = ("setpriv", "--reuid=65534", "--regid=65534", "--clear-groups")


def refusal(trace, *options):
    """The complaint. A refusal leaves no trace, and an earlier one in its place."""
    before = trace.exists() and {path: path.read_bytes() for path in trace.iterdir()}
    complaint = run(MPROFILER, "-o", trace, *options, status=125).stderr
    assert (trace.exists() and {path: path.read_bytes() for path in trace.iterdir()}) == before
    return complaint


@pytest.mark.parametrize("mode, workers", MODES)
def test_counts_are_exact_and_the_target_notices_nothing(trace, mode, workers):
    for _ in range(0, ROUNDS, 20):
        # Only a first attach loads the shim, so a long run takes new processes too.
        with serving(mode, workers) as server:
            for _ in range(min(ROUNDS, 20)):
                assert check_round(trace, server, 1 + workers) == 0
            assert server.status("TracerPid") == "0"


def is_traced(server):
    return server.status("TracerPid") != "0"


@pytest.mark.parametrize("mode, workers", [("malloc", 2), ("epoll_wait", 0), ("nanosleep", 0), ("float", 0)])
def test_killing_mprofiler_during_the_attach_does_no_harm(trace, mode, workers):
    delays = random.Random(1)
    for _ in range(ROUNDS):
        with serving(mode, workers) as server:
            with started(MPROFILER, "-o", trace, "-p", server.pid) as tracer:
                while not is_traced(server) and "mprofiler_preload" not in Path(f"/proc/{server.pid}/maps").read_text():
                    assert tracer.poll() is None
                time.sleep(delays.uniform(0, 0.07) ** 2)
                tracer.kill()
            assert server.ask("p") <= 1
            assert check_round(trace, server, 1 + workers) <= 1
            assert not [name for name in server.descriptors() if "memfd" in name or "socket" in name]


def test_ptrace_and_descriptors_are_let_go_of_while_recording(trace):
    with serving("read") as server:
        before = server.descriptors(), server.status("SigBlk"), server.status("Threads")
        with attached(trace, "-p", server.pid):
            # Once it answers, the thread that loaded the shim is back in its own code.
            server.ask("p")
            assert not is_traced(server)
            assert (server.descriptors(), server.status("SigBlk"), server.status("Threads")) == before


def test_later_libraries_forks_and_marks_are_recorded(trace):
    with serving("read") as server:
        with attached(trace, "-p", server.pid):
            server.ask("llfxm")
            run(MPROFILER, "--mark", "outside", "-p", server.pid)
        server.ask("lfxm")
    assert totals(trace, "probe_plugin") == [40, 3000, 0]
    assert totals(trace, "probe_forked") == [10, 480, 48]
    for mark in ("asked", "outside"):
        assert f'"{mark}"' in manalyze("events", trace, "--json").stdout


def test_earlier_blocks_are_not_called_waste(trace):
    with serving("read") as server, attached(trace, "-p", server.pid):
        server.ask("pem")
    assert manalyze_json("summary", trace)["unfreed_bytes"] < MIB
    assert "attach" in manalyze("summary", trace).stdout
    assert "attach" in manalyze("check", trace, "--max", "waste=1", status=3).stderr


@pytest.mark.parametrize("allocator", ["", "libjemalloc.so.2", "libtcmalloc_minimal.so.4"])
def test_operator_new_counts_once_and_can_throw(trace, allocator):
    with serving(name="attach_cxx_server", env={"LD_PRELOAD": allocator}) as server:
        with attached(trace, "-p", server.pid):
            server.ask("p")
        server.ask("p")
    assert totals(trace, "probe_new") == [20, 480, 0]


def test_duration_detaches_and_the_end_of_the_target_ends_the_recording(trace):
    with serving("read") as server:
        run(MPROFILER, "-o", trace, "-p", server.pid, "--duration", "50ms")
        with attached(trace, "-p", server.pid) as tracer:
            server.ask("p")
            server.process.stdin.close()
            assert tracer.wait(PATIENCE) == 0
    assert totals(trace, "probe_attached") == probe_totals(1)


def test_a_process_that_an_earlier_mprofiler_launched(trace, tmp_path):
    with serving("read", prefix=(MPROFILER, "-o", tmp_path / "first", "--max-size", "1G")) as server:
        assert "another mprofiler is recording it" in refusal(trace, "-p", server.own_pid)
    with serving("read", prefix=(MPROFILER, "-o", tmp_path / "second", "--duration", "0.2")) as server:
        wait_until(lambda: "\nend : " in (tmp_path / "second/statinfo.txt").read_text())
        server.pid = server.own_pid
        check_round(trace, server)


@pytest.mark.parametrize("name", ["attach_server", "static_server"])
def test_an_exec_ends_the_recording_and_is_reported(trace, name):
    with serving("read", name=name) as server:
        with attached(trace, "-p", server.pid) as tracer:
            server.ask("pr")
            assert tracer.wait(PATIENCE) == 0
            assert "attach again" in tracer.stderr.read()
        assert totals(trace, "probe_attached") == probe_totals(1)
        check_round(trace, Server(server.process))


@pytest.mark.parametrize("name", ["attach_server", "static_server"])
def test_a_process_whose_first_thread_has_ended(trace, name):
    with serving("no_first_thread", name=name, prefix=(MPROFILER, "-o", trace)) as server:
        wait_until(lambda: "\nState:\tZ" in Path(f"/proc/{server.own_pid}/status").read_text())
        server.ask("m")
    ledger = manalyze_json("snapshot", trace, "--at", "mark:asked")["ledger"]
    assert ledger["measured"] and ledger["live"] == pytest.approx(1000 * 4000, rel=0.02)

    with serving("no_first_thread", name=name) as server:
        wait_until(lambda: server.status("State").startswith("Z"))
        assert check_round(trace, server) == 0
    assert "no_first_thread" in (trace / "statinfo.txt").read_text()
    assert manalyze_json("summary", trace)["ledger"]["live"] == pytest.approx(1000 * 4000, rel=0.02)


def test_no_trace_loads_nothing(trace):
    with serving("read") as server, attached(trace, "--no-trace", "-p", server.pid):
        assert "mprofiler" not in Path(f"/proc/{server.pid}/maps").read_text().replace(str(BUILD), "")


def test_no_trace_takes_a_server_with_its_workers_by_name(trace, tmp_path):
    name = f"server-{uuid.uuid4().hex}"
    # The worker starts no command, as that would bear the same name between its fork and its exec.
    script = "exec 3<&0; (echo ready; read line <&3) & wait"
    with started(shutil.copy("/bin/sh", tmp_path / name), "-c", script, stdin=subprocess.PIPE) as server:
        server.stdout.readline()
        assert "2 processes" in refusal(trace, "--name", name)
        with attached(trace, "--no-trace", "--name", name):
            pass
    assert f"pids : {server.pid}\n" in (trace / "statinfo.txt").read_text()


def test_workers_that_are_left_out_are_named(trace):
    with started("sh", "-c", "sleep 600 & echo $!; wait") as server:
        worker = server.stdout.readline().strip()
        options = (MPROFILER, "-o", trace, "--duration", "1ms", "-p", server.pid)
        assert f"its existing children ({worker})" in run(*options).stderr
        assert "existing children" not in run(*options, "--no-trace").stderr


def test_the_duration_counts_from_the_end_of_the_attach(trace):
    with serving("handler") as server:
        options = ("--duration", "0.3", "--attach-timeout", PATIENCE, "-p", server.pid)
        with started(MPROFILER, "-o", trace, *options) as tracer:
            wait_until(lambda: manalyze("summary", trace, status=None).returncode == 0)
            time.sleep(0.4)
            server.ask("p")
            assert tracer.wait(PATIENCE) == 0
    assert manalyze_json("summary", trace)["duration"] > 0.65e9


def test_the_folder_is_not_named_after_a_title(tmp_path):
    with serving("read", prefix=("bash", "-c", 'exec -a "server on /run/socket" "$@"', "bash")) as server:
        run(MPROFILER, "-p", server.pid, "--duration", "1ms", "--category", "/name", cwd=tmp_path)
    assert (tmp_path / "tracedata/attach_server/memory.profile").exists()


def test_names(trace, tmp_path):
    name = f"server-{uuid.uuid4().hex}"
    assert f"no process is named '{name}'" in refusal(trace, "--name", name)
    copy = shutil.copy(program("attach/attach_server"), tmp_path / name)
    with serving("read", name=copy) as first:
        with attached(trace, "--name", name):
            first.ask("p")
        assert totals(trace, "probe_attached") == probe_totals(1)
        with serving("read", name=copy) as second:
            complaint = refusal(trace, "--name", name)
            assert all(word in complaint for word in (str(first.pid), str(second.pid), "--all"))
            for options in (("--name", name, "--all"), ("-p", first.pid, "-p", second.pid)):
                with attached(trace, *options):
                    first.ask("p")
                    second.ask("p")
                assert totals(trace, "probe_attached") == probe_totals(2)


@pytest.mark.parametrize("has_proc", [True, False])
def test_a_container_that_cannot_see_the_shim(trace, has_proc):
    unshare = ("unshare", "--map-root-user", "--mount", "--pid", "--net", "--fork", "--mount-proc")
    if run(*unshare, "true", status=None).returncode != 0:
        pytest.skip("namespaces are not permitted")
    hidden = [BUILD / "lib"] + ([] if has_proc else ["/proc"])
    script = "".join(f"mount -t tmpfs none '{folder}' && " for folder in hidden) + 'exec "$@"'
    with serving("epoll_wait", 1, prefix=(*unshare, "sh", "-c", script, "sh")) as server:
        assert server.own_pid == "1"
        server.pid = int(Path(f"/proc/{server.pid}/task/{server.pid}/children").read_text())
        for _ in range(2):
            assert check_round(trace, server, 2) == 0
        with attached(trace, "-p", server.pid):
            server.ask("f")
        assert totals(trace, "probe_forked") == [10, 480, 48]


@pytest.mark.skipif(PTRACE_SCOPE > 0 and os.geteuid() != 0, reason="Yama forbids attaching to Redis")
def test_redis_under_load_fails_no_request(trace, tmp_path_factory):
    address = tmp_path_factory.mktemp("redis") / "socket"

    def count(name):
        with socket.socket(socket.AF_UNIX) as client:
            if client.connect_ex(str(address)) != 0:
                return None
            client.sendall(b"INFO stats\r\nQUIT\r\n")
            return int(client.makefile().read().split(f"\n{name}:")[1].split()[0])

    def serve_requests():
        goal = count("total_commands_processed") + 5000
        wait_until(lambda: count("total_commands_processed") > goal)

    with started("redis-server", "--port", 0, "--unixsocket", address, "--save", "", cwd=address.parent) as redis:
        wait_until(lambda: count("total_error_replies") == 0)
        with started("redis-benchmark", "-s", address, "-l", "-q", "-c", 4, "-r", 1000, "-t", "set,get,lpush,lpop",
                     stdout=-3) as load:
            for _ in range(ROUNDS):
                serve_requests()
                with attached(trace, "-p", redis.pid):
                    serve_requests()
            assert load.poll() is None
            load.kill()
            assert "rror" not in load.stderr.read()
        assert count("total_error_replies") == 0
    assert manalyze_json("summary", trace)["allocations"] > 0


def test_no_such_process(trace):
    with started("true") as ended:
        ended.wait()
    assert f"there is no process {ended.pid}" in refusal(trace, "-p", ended.pid)
    assert "use --name" in refusal(trace, "-p", "redis")
    assert "not both" in refusal(trace, "-p", ended.pid, "true")


@pytest.mark.parametrize("mode", ["handler", "handler_in_stdio"])
def test_no_safe_point_leaves_the_target_as_it_was(trace, mode):
    with serving(mode) as server:
        wait_until(lambda: server.status("State").startswith("S"))
        maps = Path(f"/proc/{server.pid}/maps").read_text()
        complaint = refusal(trace, "-p", server.pid, "--attach-timeout", "200ms")
        assert "safe point" in complaint and "signal handler" in complaint
        assert Path(f"/proc/{server.pid}/maps").read_text() == maps
        assert server.ask("p") == 0


def test_a_stopped_process_stays_stopped(trace):
    with serving("read") as server:
        server.process.send_signal(signal.SIGSTOP)
        wait_until(lambda: server.status("State").startswith("T"))
        assert "kill -CONT" in refusal(trace, "-p", server.pid)
        assert server.status("State").startswith("T")
        server.process.send_signal(signal.SIGCONT)


def test_a_traced_process_is_refused(trace, tmp_path):
    with serving("read", name="static_server") as server, attached(tmp_path / "first", "-p", server.pid) as first:
        assert f"already traced by process {first.pid}" in refusal(trace, "-p", server.pid)


def test_a_deadly_seccomp_filter_is_refused(trace):
    with serving("read") as server:
        server.ask("s")
        assert "seccomp filter" in refusal(trace, "-p", server.pid)
        assert server.ask("p") == 0


@needs_root
def test_another_users_process(trace):
    with serving("read") as server, open(MPROFILER) as file:
        result = run(*AS_NOBODY, f"/proc/self/fd/{file.fileno()}", "--no-save", "-p", server.pid, status=125,
                     pass_fds=[file.fileno()])
        assert "not permitted" in result.stderr and "CAP_SYS_PTRACE" in result.stderr
    with open(program("attach/attach_server")) as file, serving(
            "read", name=f"/proc/self/fd/{file.fileno()}", prefix=AS_NOBODY, pass_fds=[file.fileno()]) as server:
        check_round(trace, server)
