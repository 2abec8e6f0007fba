"""What it costs to sample a service with many processes or many mappings."""

import os
import subprocess
import time
from pathlib import Path

from running import SOURCE, Command, Word, build_program

SECONDS = 20


def cpu_seconds(pid: int) -> float:
    fields = Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def share_of_core(trace: Path, command: Command, options: list[Word]) -> float:
    """Of mprofiler itself, once the program has started."""
    words = [str(word) for word in command.under_mprofiler(trace, options).words]
    with subprocess.Popen(words, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as tracer:
        assert tracer.stdout is not None
        tracer.stdout.readline()
        time.sleep(1)
        before = cpu_seconds(tracer.pid)
        time.sleep(SECONDS)
        return (cpu_seconds(tracer.pid) - before) / SECONDS


def measure_sampling(scratch: Path) -> None:
    crowd = build_program(scratch, SOURCE / "test_targets/service/crowd.c")
    print(f"mprofiler's share of one core over {SECONDS} s:")
    without_probes: list[Word] = ["--no-probes", "--no-counters"]
    without_samples: list[Word] = [*without_probes, "--interval", "3600s"]
    for name, processes, mappings in ("100 processes", 100, 10), ("10,000 mappings", 1, 10_000):
        command = Command([crowd, processes, mappings])
        usual, bare, idle = (share_of_core(scratch / "trace", command, options)
                             for options in (list[Word](), without_probes, without_samples))
        print(f"  {name}: {usual:.1%} in all; sampling takes {bare - idle:.1%}, and probes {usual - bare:.1%}")
    print()
