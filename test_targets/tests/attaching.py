"""Starts the programs of attach/, talks to them, and attaches to them."""

import contextlib
import os
import select
import signal
from pathlib import Path

import pytest
from harness import MPROFILER, PATIENCE, folded, leaf_total, program, run, started

# Raise it for a stress test.
ROUNDS = int(os.environ.get("MPROFILER_ATTACH_ROUNDS", "3"))

YAMA = Path("/proc/sys/kernel/yama/ptrace_scope")
PTRACE_SCOPE = int(YAMA.read_text()) if YAMA.exists() else 0
needs_ptrace = pytest.mark.skipif(PTRACE_SCOPE > (2 if os.geteuid() == 0 else 1), reason="Yama forbids ptrace")
needs_root = pytest.mark.skipif(os.geteuid() != 0, reason="needs root")


def unfit_for_shim(static_program, folder):
    """A copy that does not seem to start as glibc's programs do, so that it is recorded with ptrace."""
    copy = folder / static_program.name
    run("objcopy", "--redefine-sym", "__libc_init_first=other_start", static_program, copy)
    return copy


def read_line(stream):
    """Unbuffered, so that a hang fails the test."""
    line = b""
    while not line.endswith(b"\n"):
        assert select.select([stream], [], [], PATIENCE)[0], f"no more output after {line}"
        byte = os.read(stream.fileno(), 1)
        assert byte, f"the output ended after {line}"
        line += byte
    return line.decode()


class Server:
    def __init__(self, process):
        self.process = process
        self.pid = process.pid
        word, self.own_pid = read_line(process.stdout).split()
        assert word == "ready"

    def ask(self, commands):
        """Gives how many system calls have failed with EINTR so far."""
        for command in commands:
            os.write(self.process.stdin.fileno(), command.encode())
            line = read_line(self.process.stdout)
            assert line.startswith("done ")
        return int(line.split()[1])

    def status(self, key):
        lines = Path(f"/proc/{self.pid}/status").read_text().splitlines()
        return dict(line.split(":\t") for line in lines)[key]

    def descriptors(self):
        return sorted(os.readlink(path) for path in Path(f"/proc/{self.pid}/fd").iterdir())


@contextlib.contextmanager
def serving(*words, name="attach_server", prefix=(), **options):
    """The server must end well afterwards."""
    with started(*prefix, program("attach") / name, *words, stdin=-1, **options) as process:
        yield Server(process)
        process.stdin.close()
        assert process.wait(PATIENCE) == 0


@contextlib.contextmanager
def attached(trace, *options, tracer=(MPROFILER,)):
    with started(*tracer, "-o", trace, *options) as process:
        while not (line := read_line(process.stderr)).startswith("mprofiler: recording"):
            assert "cannot" not in line, line
        yield process
        if process.poll() is None:
            process.send_signal(signal.SIGINT)
            assert process.wait(PATIENCE) == 0, process.stderr.read()


def totals(trace, function):
    return [leaf_total(folded(trace, metric), function) for metric in ("calls", "bytes", "unfreed")]


def probe_totals(threads):
    """What the command "p" allocates."""
    return [100 * threads, 2400 * threads, 72 * threads]


def check_round(trace, server, threads=1, options=(), **attach_options):
    """One attach and detach, with calls before, during and after it."""
    with attached(trace, "-p", server.pid, *options, **attach_options):
        server.ask("p")
    interruptions = server.ask("p")
    assert totals(trace, "probe_attached") == probe_totals(threads)
    return interruptions
