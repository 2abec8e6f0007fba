"""`manalyze top`, on a pseudo-terminal and as plain output."""

import contextlib
import fcntl
import json
import os
import pty
import random
import re
import select
import signal
import struct
import termios

import pyte
import pytest

from harness import (MANALYZE, MPROFILER, PATIENCE, folded, manalyze, manalyze_json, program, record, started,
                     wait_until)
from inspecting import await_line, running

SERVER = program("references/leak_server")
PAYLOAD = 4000
DOWN, ENTER, ESCAPE = "\x1b[B", "\r", "\x1b"


class Terminal:
    """What a user would see."""

    def __init__(self, ours, theirs):
        self.ours, self.theirs, self.process = ours, theirs, None
        self.screen = pyte.Screen(100, 30)
        self.stream = pyte.ByteStream(self.screen)
        self.resize(100, 30)

    def resize(self, columns, rows):
        self.screen.resize(rows, columns)
        fcntl.ioctl(self.ours, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))

    def type(self, keys):
        os.write(self.ours, keys.encode())

    def text(self):
        while select.select([self.ours], [], [], 0)[0]:
            self.stream.feed(os.read(self.ours, 65536))
        return "\n".join(line.rstrip() for line in self.screen.display)

    def shows(self, pattern):
        try:
            return wait_until(lambda: re.search(pattern, self.text(), re.M))
        except AssertionError:
            pytest.fail(f"{pattern} is not in:\n{self.text()}")


@contextlib.contextmanager
def top_on_terminal(trace, *options):
    ours, theirs = pty.openpty()
    terminal = Terminal(ours, theirs)
    terminal.modes = termios.tcgetattr(theirs)
    # pyte emulates the Linux console.
    with started(MANALYZE, "top", trace, *options, stdin=theirs, stdout=theirs,
                 env={"TERM": "linux", "LC_ALL": "C.UTF-8"},
                 preexec_fn=lambda: fcntl.ioctl(0, termios.TIOCSCTTY, 0)) as terminal.process:
        yield terminal
    os.close(ours)
    os.close(theirs)


def recorded_server(trace, *options):
    return running(MPROFILER, "-o", trace, *options, "--", SERVER)


def serve(server, requests):
    print(requests, file=server.stdin, flush=True)
    await_line(server, "ready")


def assert_restored(terminal):
    assert terminal.process.wait(PATIENCE) == 0
    terminal.text()
    assert termios.tcgetattr(terminal.theirs) == terminal.modes and not terminal.screen.cursor.hidden


def test_a_leak_appears_and_the_keys_work(trace):
    with recorded_server(trace) as server, top_on_terminal(trace) as terminal:
        terminal.shows(r"Recording for .*leak_server")
        terminal.shows(r"^Memory: .* anonymous")
        serve(server, 1000)
        terminal.shows(r"^Growing fastest: \+3\.8 MiB .* by copy_payload \(leak_server\.cpp:\d+\)")
        terminal.shows(r"^  live +4\.\d MiB")
        terminal.shows(r"\[live\].*\n +3\.8 MiB .* copy_payload")
        terminal.type("g")
        terminal.shows(r"\[last 10 s\]")
        terminal.type("l" + DOWN + ENTER)
        terminal.shows(r"^Stack of accept_one(.*\n)+  by main")
        terminal.type(ESCAPE)

        terminal.shows(r"\[live\]")
        terminal.type("m")
        terminal.shows(r"since top-1")
        terminal.type(" ")
        terminal.shows(r"^Paused")
        serve(server, 500)
        wait_until(lambda: manalyze_json("top", trace, "--once")["sites"][0]["since_mark"] == 500 * PAYLOAD)
        assert re.search(r" 3\.8 MiB .* copy_payload", terminal.text()) and "5.7 MiB" not in terminal.text()
        terminal.type(" ")
        terminal.shows(r"^ +5\.7 MiB .* \+1\.9 MiB .* copy_payload")

        server.stdin.close()
        terminal.shows(r"^The recording ended after .*, with exit status 0")
        terminal.type("m")
        terminal.shows(r"^A mark needs a process")
        terminal.type("q")
        assert_restored(terminal)
    assert manalyze_json("sites", trace, "--metric", "live", "--at", "mark:top-1")["total"] > 1000 * PAYLOAD


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGTERM])
def test_it_survives_any_size_and_restores_the_terminal_at_a_signal(trace, ending):
    record(trace, SERVER)
    with top_on_terminal(trace) as terminal:
        terminal.shows(r"^  retained")
        for columns, rows, last_line in (1, 1, "T"), (10, 8, "Sort: l g"), (200, 60, "Sort: .* q quit"):
            terminal.resize(columns, rows)
            terminal.shows(rf"\A(.*\n){{{rows - 1}}}{last_line}\Z")
        terminal.shows(r"^  retained")
        terminal.process.send_signal(ending)
        assert_restored(terminal)


def test_a_process_can_be_chosen(trace):
    # The shell waits for the server, and so stays.
    with running(MPROFILER, "-o", trace, "--", "sh", "-c", '"$0"; true', SERVER) as server, \
            top_on_terminal(trace) as terminal:
        serve(server, 1000)
        terminal.shows(r"^Anonymous RSS of leak_server.*(\n.*)+copy_payload")
        terminal.type("p")
        shell = terminal.shows(r"command\n +\d+ .*leak_server\n +(\d+) .* sh -c")[1]
        terminal.type(DOWN + ENTER)
        terminal.shows(rf"^Anonymous RSS of \w*sh \(pid {shell}\)")
        terminal.type("a")
        terminal.shows(r"^Anonymous RSS of leak_server")


def test_plain_text_goes_on_until_the_recording_ends(trace):
    with recorded_server(trace) as server, started(MANALYZE, "top", trace, "--sort", "growth") as top:
        assert top.stdout.readline().startswith("Recording for")
        serve(server, 1000)
        server.stdin.close()
        output, errors = top.communicate(timeout=PATIENCE)
    assert top.returncode == 0 and errors == "" and "\x1b" not in output
    assert re.search(r"^The recording ended(.*\n)+.*\[last 10 s\].*\n.* copy_payload", output, re.M)


def test_it_says_when_the_recorder_has_died(trace):
    with recorded_server(trace) as server, started(MANALYZE, "top", trace) as top:
        assert top.stdout.readline().startswith("Recording for")
        server.kill()
        assert "The recording broke off" in top.communicate(timeout=PATIENCE)[0]


def test_a_sampled_recording_has_estimates(trace):
    with recorded_server(trace, "--sample", "8K") as server:
        serve(server, 4000)
        picture = wait_until(lambda: (found := manalyze_json("top", trace, "--once"))["ledger"] and
                             found["ledger"]["live"] > 4000 * PAYLOAD and found)
    assert any("sampled" in warning for warning in picture["warnings"])
    assert picture["sites"][0]["live"] == pytest.approx(4000 * PAYLOAD, rel=0.15)


def test_a_log_that_comes_in_any_pieces_gives_what_the_whole_gives(trace, tmp_path):
    record(trace, program("fragmentation/pinned_pages"))
    log = (trace / "memory.profile").read_bytes()
    first_chunk_end = 24 + 40 + struct.unpack_from("I", log, 24 + 24)[0]
    cuts = [first_chunk_end, *sorted(random.Random(1).sample(range(first_chunk_end, len(log)), 12)), len(log)]
    with open(tmp_path / "growing", "wb", buffering=0) as growing:
        fcntl.flock(growing, fcntl.LOCK_EX)
        growing.write(log[:cuts[0]])
        with started(MANALYZE, "top", growing.name, "--json", "--top", 100) as top:
            for start, end in zip(cuts, cuts[1:]):
                # A piece that completes no chunk brings no picture.
                if select.select([top.stdout], [], [], 0.15)[0]:
                    os.read(top.stdout.fileno(), 1 << 20)
                growing.write(log[start:end])
            last = json.loads(top.communicate(timeout=PATIENCE)[0].splitlines()[-1])
    assert last["state"] == "ended"
    assert last["ledger"] == manalyze_json("snapshot", trace, "--at", "exit")["ledger"]
    for metric in "live", "waste":
        assert sum(site[metric] for site in last["sites"]) == sum(
            weight for _, weight in folded(trace, metric, "--at", "exit"))


def test_bad_arguments_are_refused(trace):
    record(trace, SERVER)
    assert "use live, growth or waste" in manalyze("top", trace, "--sort", "size", status=2).stderr
    assert "has no process 1" in manalyze("top", trace, "--pid", 1, status=2).stderr
    assert "cannot read" in manalyze("top", trace / "missing", status=2).stderr
