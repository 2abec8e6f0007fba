"""A traced program behaves as it does alone."""

import os
import pty
import select
import shutil
import signal
import socket
import subprocess
import time

import pytest
from harness import (MPROFILER, PATIENCE, SOURCE, folded, leaf_total, manalyze_json, program, record, run, started,
                     wait_until)

PYTHON = "/usr/bin/python3"


def assert_whole(trace, least_processes):
    summary = manalyze_json("summary", trace)
    assert (summary["complete"], summary["lost_events"]) == (True, 0)
    pids = dict(line.split(" : ", 1) for line in (trace / "statinfo.txt").read_text().splitlines())["pids"]
    assert len(pids.split()) >= least_processes


def test_blocks_get_the_same_addresses(trace):
    command = program("behaviour/heap_addresses")
    assert record(trace, command).stdout == run(command).stdout


def test_sqlite_count_agrees_with_heaptrack(trace, tmp_path):
    script = (SOURCE / "test_targets/workloads/table.sql").read_text().replace("400000", "20000")
    command = ["sqlite3", ":memory:", script[script.index("\n"):]]
    record(trace, *command)
    report = run("heaptrack", "-o", tmp_path / "heaptrack", *command)
    theirs = int((report.stdout + report.stderr).split("allocations:")[1].split()[0])
    assert manalyze_json("summary", trace)["allocations"] == pytest.approx(theirs, rel=0.001)


def test_parallel_make(trace, tmp_path):
    for index in range(4):
        (tmp_path / f"part{index}.c").write_text(f"int part{index}(void) {{ return {index}; }}\n")
    (tmp_path / "main.c").write_text("int part3(void);\nint main(void) { return part3(); }\n")
    (tmp_path / "Makefile").write_text("app: main.o part0.o part1.o part2.o part3.o\n\t$(CC) $^ -o $@\n")
    run("make", "-j4", cwd=tmp_path)
    alone = (tmp_path / "app").read_bytes()
    record(trace, "make", "-B", "-j4", cwd=tmp_path)
    assert (tmp_path / "app").read_bytes() == alone
    assert_whole(trace, 15)


@pytest.mark.parametrize("command, processes", [
    (["bash", "-c", "seq 50000 | sort -r | grep 7 | head -n 3; echo ${PIPESTATUS[3]}; yes | head -n 1; env -i env"], 7),
    (["sh", "-c", "rm -rf r && git init -q r && cd r && seq 999 >f && git add f && "
      "git -c user.name=a -c user.email=a@example.org commit -qm m && git gc -q && git ls-tree HEAD"], 7),
    ([PYTHON, "-c", "import multiprocessing as m\nfor way in 'fork', 'spawn':\n"
      " with m.get_context(way).Pool(2) as pool: print(pool.map(abs, range(-5, 0)))"], 5),
], ids=["pipeline", "git", "multiprocessing"])
def test_process_trees(trace, tmp_path, command, processes):
    assert record(trace, *command, cwd=tmp_path).stdout == run(*command, cwd=tmp_path).stdout
    assert_whole(trace, processes)


def test_nginx_with_workers(trace, tmp_path):
    address = str(tmp_path / "socket")
    folders = "".join(f"{name}_temp_path {name};" for name in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))
    (tmp_path / "nginx.conf").write_text(
        f"daemon off; worker_processes 2; pid pid; error_log stderr; events {{}} http {{ access_log off; {folders}"
        f"server {{ listen unix:{address}; location / {{ return 200 $uri; }} }} }}")

    def get(path):
        with socket.socket(socket.AF_UNIX) as connection:
            connection.settimeout(PATIENCE)
            if connection.connect_ex(address) != 0:
                return None
            connection.sendall(f"GET {path} HTTP/1.0\r\n\r\n".encode())
            return connection.makefile().read().split("\n\n")[1]

    nginx = shutil.which("nginx") or "/usr/sbin/nginx"
    with started(MPROFILER, "-o", trace, nginx, "-p", tmp_path, "-c", "nginx.conf") as server:
        wait_until(lambda: get("/"))
        assert [get(f"/{index}") for index in range(100)] == [f"/{index}" for index in range(100)]
        server.send_signal(signal.SIGQUIT)
        assert server.wait(PATIENCE) == 0
    assert_whole(trace, 3)


def test_a_program_with_address_sanitizer_runs(trace, tmp_path):
    (tmp_path / "a.c").write_text("#include <stdlib.h>\nint main(void) { free(malloc(77)); return 5; }\n")
    # With much address randomisation, the kernel sometimes loads a PIE where older runtimes keep their heap.
    run("cc", "-g", "-no-pie", "-fsanitize=address", "-fno-builtin", "a.c", "-o", "a", cwd=tmp_path)
    record(trace, "./a", cwd=tmp_path, status=5)
    assert_whole(trace, 1)
    assert [leaf_total(folded(trace, metric), "main") for metric in ("calls", "bytes", "unfreed")] == [1, 77, 0]


@pytest.mark.parametrize("number", [signal.SIGTERM, signal.SIGINT, signal.SIGUSR1])
def test_a_signal_to_mprofiler_reaches_the_target(trace, number):
    with started(MPROFILER, "-o", trace, "sh", "-c", "echo ready; exec sleep 600") as process:
        process.stdout.readline()
        process.send_signal(number)
        assert process.wait(PATIENCE) == 128 + number
    assert manalyze_json("summary", trace)["complete"]


def test_ignored_signals_and_limits_are_inherited(trace):
    prelude = ["sh", "-c", 'trap "" HUP; ulimit -Sn 100; exec "$@"', "sh"]
    report = ["grep", "-hE", "^Sig(Ign|Blk)|open files", "/proc/self/status", "/proc/self/limits"]
    assert run(*prelude, MPROFILER, "-o", trace, *report).stdout == run(*prelude, *report).stdout


def test_it_says_that_it_waits_for_a_daemon_and_can_be_interrupted(trace):
    with started(MPROFILER, "-o", trace, "sh", "-c", "sleep 600 & exit 4") as process:
        assert "waiting for the processes" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert process.wait(PATIENCE) == 4


@pytest.mark.parametrize("command", ["true", program("known_answers/link_static")], ids=["preloaded", "static"])
def test_a_process_substitution_is_not_waited_for(trace, command):
    """The shell makes `cat` a child of mprofiler, and it ends only after mprofiler has."""
    result = run("bash", "-c", '"$@" 2> >(cat >&2); exit $?', "bash", MPROFILER, "-o", trace, command)
    assert "saved" in result.stderr and "waiting" not in result.stderr


def test_a_pipe_that_the_target_closes_is_closed(trace):
    reading, writing = os.pipe()
    with started(MPROFILER, "-o", trace, "bash", "-c", f"exec >&- {writing}>&-; read line", stdin=subprocess.PIPE,
                 pass_fds=[writing]) as process, open(reading) as extra:
        os.close(writing)
        for pipe in process.stdout, extra:
            assert select.select([pipe], [], [], PATIENCE)[0] and pipe.read() == ""
        assert process.poll() is None


class Terminal:
    """An interactive shell on a pseudo-terminal."""

    def __init__(self, master):
        self.master = master
        self.seen = ""

    def type(self, text):
        os.write(self.master, text.encode())

    def expect(self, text):
        deadline = time.monotonic() + PATIENCE
        while text not in self.seen:
            assert select.select([self.master], [], [], max(0, deadline - time.monotonic()))[0], self.seen
            self.seen += os.read(self.master, 4096).decode(errors="replace")
        self.seen = self.seen.split(text, 1)[1]


@pytest.fixture
def terminal():
    master, slave = pty.openpty()
    with subprocess.Popen(["setsid", "--ctty", "bash", "--norc", "-i"], stdin=slave, stdout=slave, stderr=slave,
                          env={**os.environ, "TERM": "xterm", "HISTFILE": "/dev/null"}) as shell:
        os.close(slave)
        yield Terminal(master)
        os.close(master)
        shell.kill()


def test_job_control_and_the_status_line(trace, terminal):
    terminal.type(f"{MPROFILER} -o {trace} tr a-z A-Z; echo status=$?\n")
    terminal.expect(" events, live ~")
    terminal.type("\x1a")
    terminal.expect("status=148")
    terminal.type("fg; echo status=$?\n")
    terminal.expect(" events, live ~")
    terminal.type("again\n")
    terminal.expect("AGAIN")
    terminal.type("\x03")
    terminal.expect("status=130")
    assert manalyze_json("summary", trace)["complete"]


def test_a_program_that_suspends_itself_gives_the_terminal_back(trace, terminal):
    terminal.type(f"{MPROFILER} -o {trace} sh -c 'kill -TSTP $$; exit 7'; echo status=$?\n")
    terminal.expect("status=148")
    terminal.type("fg; echo status=$?\n")
    terminal.expect("status=7")
