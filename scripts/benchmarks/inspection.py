"""What it costs to inspect a large heap: time, memory, and the pause of the process."""

import json
import os
import re
import shutil
import subprocess
import sys
from dataclasses import dataclass
from pathlib import Path
from statistics import median
from typing import Sequence

from running import MPROFILER, WORKLOADS, Run, Word, build_program, run
from scale import MIB, summarize

BLOCKS = 5_000_000
# With its header, its share of the freed blocks, and what the inspection needs for it.
MOST_BYTES_PER_BLOCK = 300
LIBRARIES = {"glibc": "", "jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4",
             "mimalloc": "libmimalloc.so.2"}


@dataclass
class Inspection:
    tracer: Run
    analyzer: Run
    stall: float  # the longest that the process itself noticed, in seconds

    @property
    def seconds(self) -> float:
        return self.tracer.seconds + self.analyzer.seconds


def longest_stall(process: "subprocess.Popen[str]") -> float:
    assert process.stdin is not None and process.stdout is not None
    print(file=process.stdin, flush=True)
    return int(process.stdout.readline()) / 1e9


def inspect_once(trace: Path, process: "subprocess.Popen[str]") -> Inspection:
    shutil.rmtree(trace, ignore_errors=True)
    longest_stall(process)
    tracer = run(MPROFILER, "--inspect", "-p", process.pid, "-o", trace)
    stall = longest_stall(process)
    return Inspection(tracer, summarize(trace), stall)


def measure_heap(scratch: Path, label: str, allocator: str, arguments: Sequence[Word], runs: int) -> float:
    """Prints a row for the run with the median time, and returns that time."""
    with subprocess.Popen([scratch / "large_heap", *map(str, arguments)], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True, env={**os.environ, "LD_PRELOAD": LIBRARIES[allocator]}) as process:
        assert process.stdout is not None
        if process.stdout.readline() != "ready\n":
            sys.exit(f"large_heap failed under {allocator}")
        inspections = [inspect_once(scratch / "trace", process) for _ in range(runs)]
    for inspection in inspections:
        summary = json.loads(inspection.analyzer.output)
        if not summary["complete"] or summary["reading"]["allocator"] != allocator:
            sys.exit(f"the inspection under {allocator} is incomplete, or found another allocator")
    middle = sorted(inspections, key=lambda inspection: inspection.seconds)[runs // 2]
    summary = json.loads(middle.analyzer.output)
    costs = "".join(f"{part.seconds:7.2f} s{part.peak_bytes / MIB:6.0f} MiB"
                    for part in (middle.tracer, middle.analyzer))
    print(f"  {label:18}{summary['reading']['blocks']:11,}{summary['ledger']['rss_anon'] / MIB:7.0f} MiB{costs}"
          f"{summary['reading']['pause'] / 1e9:7.2f} s{middle.stall:7.2f} s", flush=True)
    return median(inspection.seconds for inspection in inspections)


def available_bytes() -> int:
    return int(re.findall(r"MemAvailable: *(\d+)", Path("/proc/meminfo").read_text())[0]) * 1024


def measure_inspection(scratch: Path, runs: int) -> None:
    build_program(scratch, WORKLOADS / "large_heap.c")
    print(f"Inspecting a process that wakes every millisecond; the median of {runs} runs. It measures its own stall.")
    print(f"  {'':18}{'blocks':>11}{'RSS':>11}{'mprofiler':>19}{'manalyze summary':>19}{'pause':>9}{'stall':>9}")
    seconds = {allocator: measure_heap(scratch, allocator, allocator, [BLOCKS], runs) for allocator in LIBRARIES}
    measure_heap(scratch, "glibc, fast bins", "glibc", [BLOCKS, "small"], runs)
    needed = 10 * BLOCKS * MOST_BYTES_PER_BLOCK
    if available_bytes() < needed:
        print(f"  Ten times the heap was not measured: that needs {needed / MIB:,.0f} MiB of free memory.\n")
        return
    large = measure_heap(scratch, "glibc, ten times", "glibc", [10 * BLOCKS], runs)
    print(f"  Ten times the heap takes {large / seconds['glibc']:.1f} times as long.\n")
