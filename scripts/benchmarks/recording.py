"""What recording costs: beside heaptrack, and in the cheap modes."""

import json
from pathlib import Path
from statistics import geometric_mean, median

from running import MANALYZE, Command, heaptrack_file, log_size, record, require_no_loss, run, statistic
from turns import Timer

# As heaptrack sees a Python program. It changes nothing for the others.
NATIVE_ONLY = ["--no-python"]


def compare_with_heaptrack(scratch: Path, workloads: dict[str, Command], timer: Timer) -> None:
    print(f"Full stacks, beside heaptrack --raw. {timer}.")
    print(f"{'':9}{'untraced':>9}{'mprofiler':>11}{'heaptrack':>11}{'added time':>12}{'(range)':>14}"
          f"{'B/allocation':>14}{'heaptrack':>11}{'trace size':>12}")
    trace, stem = scratch / "trace", scratch / "raw"
    time_ratios, size_ratios = [], []
    for name, workload in workloads.items():
        rounds = timer.rounds([workload, workload.under_mprofiler(trace, NATIVE_ONLY),
                               workload.under_heaptrack(stem, ["--raw"])])
        require_no_loss(trace)
        added = [(ours - plain) / (theirs - plain) for plain, ours, theirs in rounds]
        our_size, their_size = log_size(trace), heaptrack_file(stem).stat().st_size
        allocations = statistic(trace, "allocations")
        time_ratios.append(median(added))
        size_ratios.append(our_size / their_size)
        print(f"{name:9}{median(plain for plain, _, _ in rounds):8.2f}s"
              f"{median(ours / plain for plain, ours, _ in rounds):10.2f}x"
              f"{median(theirs / plain for plain, _, theirs in rounds):10.2f}x"
              f"{time_ratios[-1]:12.3f}{min(added):6.2f} to {max(added):4.2f}"
              f"{our_size / allocations:14.2f}{their_size / allocations:11.2f}{size_ratios[-1]:12.3f}", flush=True)
    # Noise can make an added time negative, and a tiny one would flatter the mean.
    mean_time = geometric_mean(max(ratio, 0.05) for ratio in time_ratios)
    print(f"{'geometric mean':40}{mean_time:12.3f}{geometric_mean(size_ratios):51.3f}\n")


def measure_cheap_modes(scratch: Path, workloads: dict[str, Command], timer: Timer, modes: list[list[str]]) -> None:
    print(f"Added wall time. {timer}; the control is untraced against itself.")
    print(f"{'':9}{'untraced':>9}" + "".join(f"{' '.join(options):>19}" for options in [["control"], *modes]))
    for name, workload in workloads.items():
        traced = [workload.under_mprofiler(scratch / f"mode{index}", [*NATIVE_ONLY, *options])
                  for index, options in enumerate(modes)]
        plain, *others = zip(*timer.rounds([workload, workload, *traced]))
        added = [median(seconds / base - 1 for seconds, base in zip(times, plain)) for times in others]
        print(f"{name:9}{median(plain):8.2f}s" + "".join(f"{share:19.1%}" for share in added), flush=True)
    print()


def measure_sampling_error(scratch: Path, workload: Command, options: list[str]) -> None:
    trace = scratch / "trace"
    record(trace, workload)
    exact = statistic(trace, "allocated_bytes")
    record(trace, workload, options)
    estimate = json.loads(run(MANALYZE, "summary", trace, "--json").output)["allocated_bytes"]
    print(f"Bytes allocated by python, as estimated with {' '.join(options)}: {estimate / exact - 1:+.1%}\n")
