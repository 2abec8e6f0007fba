"""What recording costs as one dimension of a program grows: its stacks, its libraries, or its threads."""

import shutil
from pathlib import Path
from statistics import median

from running import BUILD, SOURCE, WORKLOADS, Command, build_program, record, require_no_loss, run, statistic
from turns import Timer


def build_shapes(scratch: Path, name: str) -> Path:
    """At -O2 the compiler would turn the calls that make the stacks distinct into jumps."""
    program = scratch / f"{name}-O1"
    run("cc", "-O1", "-g", "-pthread", "-I", SOURCE / "preload", WORKLOADS / f"{name}.c", "-o", program)
    return program


def stack_workloads(scratch: Path) -> dict[str, Command]:
    return {"in turn": Command([build_shapes(scratch, "many_stacks"), 1000000]),
            "all new": Command([build_shapes(scratch, "shapes"), "stacks", 1000000])}


def measure_libraries(scratch: Path, timer: Timer) -> None:
    counts = 100, 1000
    source, folder = scratch / "library.c", scratch / "mods"
    source.write_text("#include <stdlib.h>\nvoid *f(void) { return malloc(100); }\n")
    folder.mkdir()
    run("cc", "-O0", "-g", "-shared", "-fPIC", source, "-o", folder / "m0.so")
    for index in range(1, max(counts)):
        shutil.copy(folder / "m0.so", folder / f"m{index}.so")
    shapes, trace = build_shapes(scratch, "shapes"), scratch / "trace"
    print(f"Opening libraries. {timer}.")
    totals, added = [], []
    for count in counts:
        workload = Command([shapes, "modules", count], folder=scratch)
        rounds = timer.rounds([workload, workload.under_mprofiler(trace)])
        require_no_loss(trace)
        totals.append(median(ours for _, ours in rounds))
        added.append(median(ours - plain for plain, ours in rounds))
        print(f"{count:6} libraries: {totals[-1]:.3f} s, of which mprofiler adds {added[-1]:.3f} s", flush=True)
    print(f"Ten times as many take {totals[1] / totals[0]:.1f} times as long, "
          f"and add {added[1] / added[0]:.1f} times as much\n")


def measure_cores(scratch: Path) -> None:
    churn, trace = build_program(scratch, WORKLOADS / "churn.c"), scratch / "trace"
    print("Writes to a cache line that all threads share, for each million events of churn")
    for threads in 1, 2, 64:
        record(trace, Command([churn, 6400000, threads, 5000]))
        print(f"{threads:6} threads: {1e6 * statistic(trace, 'shared_writes') / statistic(trace, 'events'):.1f}")
    print(run(BUILD / "tests/ring_benchmark").output)
