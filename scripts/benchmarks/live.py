"""How soon `manalyze top` shows a leak, and what a refresh costs as the trace gets longer."""

import fcntl
import json
import random
import shutil
import struct
import subprocess
import time
from pathlib import Path
from statistics import median
from typing import Any, Callable

from running import BUILD, MANALYZE, MPROFILER, Command, record

FILE_HEADER, CHUNK_HEADER = 24, 40


def start_top(trace: Path) -> "subprocess.Popen[bytes]":
    return subprocess.Popen([MANALYZE, "top", trace, "--json"], stdout=subprocess.PIPE)


def await_picture(top: "subprocess.Popen[bytes]", is_wanted: Callable[[Any], bool]) -> None:
    assert top.stdout is not None
    while not is_wanted(json.loads(top.stdout.readline())):
        pass


def seconds_to_show_leak(trace: Path) -> float:
    shutil.rmtree(trace, ignore_errors=True)
    server = BUILD / "tests/references/leak_server"
    with subprocess.Popen([MPROFILER, "-o", trace, "--", server], stdin=subprocess.PIPE, stdout=subprocess.DEVNULL,
                          stderr=subprocess.DEVNULL) as recorder, start_top(trace) as top:
        assert recorder.stdin is not None and top.stdout is not None
        time.sleep(1 + random.random())
        began = time.perf_counter()
        recorder.stdin.write(b"1000\n")
        recorder.stdin.flush()
        await_picture(top, lambda picture: any("copy_payload" in site["function"] and site["growth"] > 0
                                               for site in picture["sites"]))
        seconds = time.perf_counter() - began
        recorder.stdin.close()
        top.stdout.read()
    return seconds


def event_chunk_ends(log: bytes) -> list[tuple[int, int]]:
    """The offset behind each, and the events so far."""
    ends, offset, events = [], FILE_HEADER, 0
    while offset < len(log):
        kind, count, stored_size = struct.unpack_from("<12xH2xI4xI", log, offset)
        offset += CHUNK_HEADER + stored_size
        if kind == 0:
            events += count
            ends.append((offset, events))
    return ends


def cpu_seconds(pid: int) -> float:
    """Of all its threads, past and present; this is the clock that clock_getcpuclockid gives."""
    return time.clock_gettime(~pid << 3 | 2)


def measure_refreshes(scratch: Path) -> None:
    """A recorded log is written again, a chunk at a time, so that each refresh has as many new events."""
    refreshes = 15
    record(scratch / "trace", Command([scratch / "churn", 50_000_000, 1, 50_000]))
    log = (scratch / "trace/memory.profile").read_bytes()
    ends = event_chunk_ends(log)
    with open(scratch / "growing", "wb", buffering=0) as growing:
        fcntl.flock(growing, fcntl.LOCK_EX)
        growing.write(log[:ends[0][0]])
        with start_top(scratch / "growing") as top:
            def refresh_to(chunk: int) -> float:
                before = cpu_seconds(top.pid)
                growing.write(log[growing.tell():ends[chunk][0]])
                await_picture(top, lambda picture: bool(picture["events"] == ends[chunk][1]))
                return cpu_seconds(top.pid) - before

            for first in len(ends) // 50, len(ends) // 10, len(ends) - 2 * refreshes:
                refresh_to(first)
                chunks = range(first + 1, first + 1 + refreshes)
                cost = median([refresh_to(chunk) for chunk in chunks])
                new_events = median(ends[chunk][1] - ends[chunk - 1][1] for chunk in chunks)
                print(f"  After {ends[first][1]:>11,} events: {cost * 1000:.0f} ms of CPU for {new_events:,.0f} more")
            top.terminate()


def measure_top(scratch: Path, runs: int) -> None:
    delays = [seconds_to_show_leak(scratch / "trace") for _ in range(runs)]
    print(f"manalyze top shows a new leak of leak_server after {median(delays):.2f} s; the slowest of {runs} runs "
          f"took {max(delays):.2f} s.\nA refresh of churn with 50,000 live blocks:")
    measure_refreshes(scratch)
    print()
