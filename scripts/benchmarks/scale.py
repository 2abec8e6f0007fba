"""How analysis compares with heaptrack's, and how both tools grow with the events, blocks, threads and processes."""

import json
import shutil
from pathlib import Path
from statistics import median
from typing import Optional

from running import (MANALYZE, SOURCE, Command, Run, build_program, heaptrack_file, log_size, measure, record,
                     run, statistic)
from shapes import build_shapes
from turns import Timer

MIB = 1 << 20


def summary_of(trace: Path) -> Command:
    return Command([MANALYZE, "summary", trace, "--no-cache", "--json"])


def summarize(trace: Path) -> Run:
    return measure(summary_of(trace))


def churn(scratch: Path, allocations: int, live_blocks: int = 50000) -> Command:
    return Command([scratch / "churn", allocations, 1, live_blocks])


def interpret_with_heaptrack(stem: Path, workload: Command) -> Optional[Path]:
    """The file that heaptrack_print needs, unless heaptrack fails to make it."""
    # On some programs, the interpreter of heaptrack 1.4 would take all memory. When it fails, heaptrack may still
    # succeed, or the program may die of SIGPIPE, which is status 141.
    script = 'ulimit -v 3000000; "$@" 2>&1 || { [ $? = 141 ] && echo "its pipe broke"; }'
    limited = Command(["sh", "-c", script, "sh", *workload.under_heaptrack(stem).words], workload.environment)
    output = measure(limited).output
    return None if "std::bad_alloc" in output or "its pipe broke" in output else heaptrack_file(stem)


def compare_analysis(scratch: Path, workloads: dict[str, Command], timer: Timer) -> None:
    trace = scratch / "trace"
    print(f"Analysis without a cache. {timer}:\n  {'':10}{'events':>12}{'summary':>10}{'heaptrack_print':>17}  ratio")
    for name, workload in workloads.items():
        record(trace, workload, ["--no-python"])
        file = interpret_with_heaptrack(scratch / f"interpreted-{name}", workload)
        rounds = timer.rounds([summary_of(trace), *([Command(["heaptrack_print", file])] if file else [])])
        ours, *theirs = (median(times) for times in zip(*rounds))
        comparison = (f"{theirs[0]:15.2f} s  {median(own / peer for own, peer in rounds):.2f}" if theirs else
                      "  none: heaptrack needs over 3 GB to make its file")
        print(f"  {name:10}{statistic(trace, 'events'):12,}{ours:8.2f} s{comparison}", flush=True)
    print()


def compare_report(scratch: Path, timer: Timer) -> None:
    trace, shapes = scratch / "trace", build_shapes(scratch, "shapes")
    print(f"The report against the summary, without a cache. {timer}:")
    for words in ["fork", "100", "1000000"], ["blocks", "20000000", "32"]:
        record(trace, Command([shapes, *words]))
        rounds = timer.rounds([summary_of(trace),
                               Command([MANALYZE, "report", trace, "--no-cache", "-o", scratch / "report.html"]),
                               Command([MANALYZE, trace, "--no-cache"])])
        summary, report, both = (median(times) for times in zip(*rounds))
        print(f"  shapes {' '.join(words):20} summary {summary:.2f} s, twice that plus 2 s {2 * summary + 2:.2f} s, "
              f"report {report:.2f} s, both with advice {both:.2f} s", flush=True)
    print()


def measure_growth(scratch: Path) -> None:
    trace = scratch / "trace"
    results = []
    for allocations in 5_000_000, 50_000_000:
        results.append((record(trace, churn(scratch, allocations)), summarize(trace)))
    print("From 10 to 100 million events, with the same live set:")
    for name, small, large in zip(("mprofiler", "manalyze"), *results):
        print(f"  {name:10}{small.seconds:6.2f} s to {large.seconds:6.2f} s ({large.seconds / small.seconds:4.1f}x), "
              f"{small.peak_bytes / MIB:4.0f} MiB to {large.peak_bytes / MIB:4.0f} MiB "
              f"({large.peak_bytes / small.peak_bytes:.2f}x)")

    run(MANALYZE, "summary", trace)
    moments = ["peak", "worst", "exit", *(f"event:{event}" for event in range(3_333_333, 100_000_000, 12_345_678))]
    slowest = max(run(MANALYZE, "snapshot", trace, "--at", moment).seconds for moment in moments)
    print(f"  The slowest of {len(moments)} snapshots after the first analysis: {slowest:.2f} s\n", flush=True)


def measure_block_cost(scratch: Path) -> None:
    trace = scratch / "trace"
    blocks, memory = [], []
    for slots in 500_000, 3_000_000:
        # Four allocations a slot leave all but e^-4 of the slots filled.
        record(trace, churn(scratch, 4 * slots, slots))
        blocks.append(slots * 0.9817)
        memory.append(summarize(trace).peak_bytes)
    print(f"A live block costs the analyzer {(memory[1] - memory[0]) / (blocks[1] - blocks[0]):.0f} bytes.\n")


def measure_crowds(scratch: Path) -> None:
    trace = scratch / "trace"
    for name, what in ("thread_crowd", "1,000 live threads"), ("proc_crowd", "1,000 short processes"):
        command = Command([build_program(scratch, SOURCE / f"test_targets/known_answers/{name}.c")])
        plain, traced = measure(command), record(trace, command)
        print(f"{what}: {traced.seconds:.2f} s, {plain.seconds:.2f} s untraced; largest RSS, shared memory included, "
              f"{traced.peak_bytes / MIB:.0f} MiB")
    seconds = median(record(trace, Command(["true"])).seconds for _ in range(21))
    print(f"Tracing `true`: {seconds * 1000:.0f} ms\n")


def measure_billion(scratch: Path) -> None:
    trace = scratch / "trace"
    recording = record(trace, churn(scratch, 500_000_000))
    analysis = summarize(trace)
    summary = json.loads(analysis.output)
    assert summary["complete"] and summary["allocations"] == statistic(trace, "allocations")
    print(f"{summary['events']:,} events in {log_size(trace) / MIB:,.0f} MiB: "
          f"recorded in {recording.seconds:.0f} s and {recording.peak_bytes / MIB:.0f} MiB, "
          f"analysed in {analysis.seconds:.0f} s and {analysis.peak_bytes / MIB:.0f} MiB\n")
    shutil.rmtree(trace)
