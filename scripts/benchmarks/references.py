"""What it costs to find the leaks and holders of a large heap, from the inspection to the answer."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

from inspection import available_bytes
from running import MANALYZE, MPROFILER, WORKLOADS, Run, build_program, run
from scale import MIB

BLOCKS = 5_000_000
# In the process and in manalyze together.
MOST_BYTES_PER_BLOCK = 200


def find_leaks(trace: Path, pid: int) -> tuple[Run, Run]:
    shutil.rmtree(trace, ignore_errors=True)
    return run(MPROFILER, "--inspect", "--references", "-p", pid, "-o", trace), run(MANALYZE, "leaks", "--json", trace)


def measure_shape(scratch: Path, shape: str, blocks: int, runs: int) -> tuple[float, int]:
    """Prints a row for the run with the median time, and returns its time and its largest memory."""
    trace = scratch / "trace"
    with subprocess.Popen([scratch / "linked_heap", str(blocks), shape], stdin=subprocess.PIPE, stdout=subprocess.PIPE,
                          text=True) as process:
        assert process.stdout is not None
        if process.stdout.readline() != "ready\n":
            sys.exit("linked_heap failed")
        results = [find_leaks(trace, process.pid) for _ in range(runs)]
    tracer, analyzer = sorted(results, key=lambda pair: pair[0].seconds + pair[1].seconds)[runs // 2]
    answer = json.loads(analyzer.output)
    if (answer["leaked_blocks"], answer["holders"][0]["retained_blocks"]) != (blocks // 100, blocks - blocks // 100):
        sys.exit(f"the answer for the {shape} of {blocks:,} blocks is wrong")
    pause = json.loads(run(MANALYZE, "snapshot", "--json", trace).output)["reading"]["pause"] / 1e9
    costs = "".join(f"{part.seconds:7.2f} s{part.peak_bytes / MIB:6.0f} MiB" for part in (tracer, analyzer))
    seconds = tracer.seconds + analyzer.seconds
    print(f"  {shape:8}{blocks:11,}{costs}{seconds:7.2f} s{pause:7.2f} s", flush=True)
    return seconds, max(tracer.peak_bytes, analyzer.peak_bytes)


def measure_references(scratch: Path, runs: int) -> None:
    build_program(scratch, WORKLOADS / "linked_heap.c")
    print(f"Leaks and holders of a heap with two references in each block; the median of {runs} runs.")
    print(f"  {'':8}{'blocks':>11}{'mprofiler':>19}{'manalyze leaks':>19}{'in all':>9}{'pause':>9}")
    needed = 10 * BLOCKS * MOST_BYTES_PER_BLOCK
    for shape in ("list", "random"):
        seconds, memory = measure_shape(scratch, shape, BLOCKS, runs)
        if available_bytes() < needed:
            print(f"  Ten times the heap was not measured: that needs {needed / MIB:,.0f} MiB of free memory.")
            continue
        more_seconds, more_memory = measure_shape(scratch, shape, 10 * BLOCKS, 1)
        print(f"  Ten times the heap, in one run, takes {more_seconds / seconds:.1f} times as long and "
              f"{more_memory / memory:.1f} times the memory.")
    print()
