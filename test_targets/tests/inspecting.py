"""Starts programs that are never traced, and inspects them."""

import contextlib
import dataclasses
import os
import re
from pathlib import Path

from attaching import read_line
from fragmentation import ALLOCATORS
from harness import KIB, MPROFILER, manalyze_json, run, started

ALL_ALLOCATORS = ["glibc", *ALLOCATORS]
UNITS = {"B": 1, "KiB": KIB, "MiB": KIB**2, "GiB": KIB**3}


def preloading(allocator):
    """The environment in which a program uses that allocator."""
    return {} if allocator == "glibc" else {"LD_PRELOAD": ALLOCATORS[allocator]}


def await_line(process, start):
    """The next line of its output that starts so."""
    while not (line := read_line(process.stdout)).startswith(start):
        pass
    return line


def tell(process, text, until=("ready", "steady")):
    """Writes to its input, and gives the line with which it answers."""
    os.write(process.stdin.fileno(), text.encode())
    return await_line(process, until)


@contextlib.contextmanager
def running(*command, allocator="glibc", until=("ready", "steady"), env=None, **options):
    """A process that has printed a line which starts with `until`. That is its `line`. Its input is an open pipe."""
    with started(*command, stdin=-1, env={**preloading(allocator), **(env or {})}, **options) as process:
        process.line = await_line(process, until)
        yield process


def kernel_figure(pid, key, file="status"):
    """A number of a file such as /proc/PID/status. Sizes are in bytes."""
    number, unit = re.search(rf"^{key}:\s*(\d+)( kB)?", Path(f"/proc/{pid}/{file}").read_text(), re.M).groups()
    return int(number) * (KIB if unit else 1)


@dataclasses.dataclass
class Outcome:
    """What mprofiler printed of the first process. The count of blocks is exact, and the sizes are rounded."""

    text: str
    problems: list
    allocator: str = None
    version: str = None
    blocks: int = None
    in_use: float = None
    cached: float = None


def outcome_of(text):
    problems = re.findall(r": problem: (.*)", text)
    size = r"([\d.,]+) (\w+)"
    found = re.search(rf"\): (\w+) ?(.*) has ([\d,]+) blocks? in use \({size}\) and {size} cached", text)
    if not found:
        return Outcome(text, problems)
    allocator, version, blocks, in_use, in_use_unit, cached, cached_unit = (
        group.replace(",", "") for group in found.groups())
    return Outcome(text, problems, allocator, version, int(blocks), float(in_use) * UNITS[in_use_unit],
                   float(cached) * UNITS[cached_unit])


def inspect(trace, pid, *options, tracer=(MPROFILER,), **run_options):
    return outcome_of(run(*tracer, "--inspect", "-p", pid, "-o", trace, *options, **run_options).stderr)


def inspected(trace, pid, *options, **inspect_options):
    """The snapshot of an inspection, as JSON."""
    inspect(trace, pid, *options, **inspect_options)
    return manalyze_json("snapshot", trace, "--top", 0)
