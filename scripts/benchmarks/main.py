"""Measures mprofiler. Run it on an otherwise idle machine."""

import argparse
import tempfile
from pathlib import Path

import advice
import inspection
import linked
import live
import python_objects
import recording
import references
import scale
import service
import shapes
from running import prepare_workloads
from turns import Timer

PARTS = ["recording", "stacks", "libraries", "cores", "linked", "sampling", "cpu", "analysis", "report", "top",
         "advice", "scale", "billion", "inspection", "references", "service", "python"]
CHEAP_MODES = {"sampling": ["--sample", "512KiB"], "cpu": ["--cpu", "--no-trace"]}


def main() -> None:
    parser = argparse.ArgumentParser(prog="scripts/benchmark", description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"any of {', '.join(PARTS)}, all (default: recording)")
    parser.add_argument("--runs", type=int, help="runs of each command (default: 5, or 15 for the cheap modes)")
    parser.add_argument("--one-by-one", action="store_true", help="do not take turns; for a machine of steady speed")
    parser.add_argument("--workload", action="append", help="only this workload; may repeat")
    arguments = parser.parse_args()
    parts = PARTS if "all" in arguments.parts else arguments.parts or ["recording"]
    if arguments.runs is not None and arguments.runs < 1:
        parser.error("--runs must be at least 1")
    timer, patient_timer = (Timer(arguments.runs or runs, not arguments.one_by_one) for runs in (5, 15))

    with tempfile.TemporaryDirectory(prefix="mprofiler-benchmark-") as folder:
        scratch = Path(folder)
        workloads = prepare_workloads(scratch)
        for name in {*parts, *(arguments.workload or [])} - {*PARTS, *workloads}:
            parser.error(f"there is no part or workload called {name}")
        chosen = {name: workloads[name] for name in arguments.workload or workloads}

        if "recording" in parts:
            recording.compare_with_heaptrack(scratch, chosen, timer)
        if "stacks" in parts:
            recording.compare_with_heaptrack(scratch, shapes.stack_workloads(scratch), timer)
        if "libraries" in parts:
            shapes.measure_libraries(scratch, timer)
        if "cores" in parts:
            shapes.measure_cores(scratch)
        if "linked" in parts:
            linked.compare_ways_of_linking(scratch, timer)
            linked.measure_real_programs(scratch, arguments.runs or 5)
        if modes := [options for part, options in CHEAP_MODES.items() if part in parts]:
            recording.measure_cheap_modes(scratch, chosen, patient_timer, modes)
        if "sampling" in parts:
            recording.measure_sampling_error(scratch, workloads["python"], CHEAP_MODES["sampling"])
        if "python" in parts:
            python_objects.compare_with_memray(scratch, timer)
        if "analysis" in parts:
            scale.compare_analysis(scratch, chosen, timer)
        if "report" in parts:
            scale.compare_report(scratch, Timer(arguments.runs or 3, not arguments.one_by_one))
        if "top" in parts:
            live.measure_top(scratch, arguments.runs or 5)
        if "advice" in parts:
            advice.measure_advice(scratch)
        if "scale" in parts:
            scale.measure_growth(scratch)
            scale.measure_block_cost(scratch)
            scale.measure_crowds(scratch)
        if "billion" in parts:
            scale.measure_billion(scratch)
        if "inspection" in parts:
            inspection.measure_inspection(scratch, arguments.runs or 5)
        if "references" in parts:
            references.measure_references(scratch, arguments.runs or 3)
        if "service" in parts:
            service.measure_sampling(scratch)


if __name__ == "__main__":
    main()
