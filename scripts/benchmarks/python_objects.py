"""What recording Python's lines and objects costs, beside memray."""

import os
from pathlib import Path
from statistics import median

from running import BUILD, SOURCE, Command, log_size, require_no_loss, run
from turns import Timer


def compare_with_memray(scratch: Path, timer: Timer) -> None:
    environments = Path(os.environ.get("MPROFILER_PYTHONS", BUILD / "pythons"))
    run(SOURCE / "scripts/install-pythons", environments, "apps")
    python = environments / "apps/bin/python3"
    plain, trace, capture = Command([python, "objects.py"]), scratch / "trace", scratch / "memray.bin"

    def under_memray(name: str, *options: str) -> Command:
        return Command([python, "-m", "memray", "run", "--quiet", "--force", "-o", capture.with_stem(name),
                        "--trace-python-allocators", *options, "objects.py"])

    contestants = {"mprofiler --no-python": plain.under_mprofiler(scratch / "native", ["--no-python"]),
                   "mprofiler --sample 512K": plain.under_mprofiler(scratch / "sampled", ["--sample", "512K"]),
                   "mprofiler": plain.under_mprofiler(trace),
                   "memray --trace-python-allocators": under_memray("objects"),
                   "the same with --native": under_memray("frames", "--native")}
    untraced, *others = zip(*timer.rounds([plain, *contestants.values()]))
    require_no_loss(trace)
    added = {name: [seconds - base for seconds, base in zip(times, untraced)]
             for name, times in zip(contestants, others)}

    print(f"objects.py with pymalloc takes {median(untraced):.2f} s untraced. {timer}.")
    print(f"{'':34}{'added':>8}{'mprofiler adds':>17}")
    for name, seconds in added.items():
        share = median(ours / theirs for ours, theirs in zip(added["mprofiler"], seconds))
        print(f"{name:34}{median(seconds):7.2f}s" + ("" if name.startswith("mprofiler") else f"{share:11.3f} of it"))
    print(f"The trace has {log_size(trace) / 2**20:.1f} MiB, and memray's with --native "
          f"{capture.with_stem('frames').stat().st_size / 2**20:.1f} MiB.\n")
