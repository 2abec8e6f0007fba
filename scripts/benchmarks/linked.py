"""What recording costs when the allocator is linked into the program."""

import shutil
import sys
from pathlib import Path
from statistics import median

from running import WORKLOADS, Command, build_program, measure, record, require_no_loss, run, statistic
from turns import Timer

ALLOCATIONS = 3000000
RUST_PROGRAM = """use std::collections::HashMap;
fn main() {
    let mut counts = HashMap::new();
    for word in std::env::args() { *counts.entry(word).or_insert(0) += 1; }
    println!("{:?}", counts);
}
"""
PAGE = "<body><script>for (let row = 0; row < 1000; row++) document.body.append('row ' + row)</script>"


def build_churn(scratch: Path, name: str, *libraries: str) -> Path:
    run("cc", "-O2", "-g", "-pthread", WORKLOADS / "churn.c", "-o", scratch / name, *libraries)
    return scratch / name


def compare_ways_of_linking(scratch: Path, timer: Timer) -> None:
    pairs = {"jemalloc": (build_churn(scratch, "shared", "-ljemalloc"),
                          build_churn(scratch, "linked", "-l:libjemalloc_pic.a", "-lm")),
             "glibc": (build_program(scratch, WORKLOADS / "churn.c"), build_churn(scratch, "static", "-static"))}
    print(f"Time added to an allocation and its release, in churn. {timer}.")
    print(f"{'':9}{'shared':>10}{'linked in':>11}{'ratio':>7}")
    for name, programs in pairs.items():
        plain = [Command([program, ALLOCATIONS]) for program in programs]
        traces = [scratch / "shared-trace", scratch / "linked-trace"]
        rounds = timer.rounds(plain + [command.under_mprofiler(trace) for command, trace in zip(plain, traces)])
        for trace in traces:
            require_no_loss(trace)
            if statistic(trace, "allocations") < ALLOCATIONS:
                sys.exit(f"calls are missing from {trace}")
        shared, linked = (median(times[2 + way] - times[way] for times in rounds) / ALLOCATIONS for way in (0, 1))
        print(f"{name:9}{shared * 1e9:7.0f} ns{linked * 1e9:8.0f} ns{linked / shared:7.2f}", flush=True)
    print()


def real_programs(scratch: Path) -> dict[str, Command]:
    """Those that are installed. The rustc that rustup installs has jemalloc linked in."""
    programs = {}
    if shutil.which("rustc"):
        (scratch / "words.rs").write_text(RUST_PROGRAM)
        programs["rustc"] = Command(["rustc", scratch / "words.rs", "-o", scratch / "words"])
    if shutil.which("chromium"):
        (scratch / "page.html").write_text(PAGE)
        # In its sandbox, a renderer has a network namespace of its own and cannot be recorded.
        programs["chromium"] = Command(
            ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--no-first-run", "--disable-sync",
             "--disable-background-networking", "--disable-component-update", "--host-resolver-rules=MAP * ~NOTFOUND",
             f"--user-data-dir={scratch / 'profile'}", "--dump-dom", (scratch / "page.html").as_uri()],
            {"HOME": str(scratch)})
    return programs


def measure_real_programs(scratch: Path, runs: int) -> None:
    print(f"Programs with an allocator linked in. Medians of {runs} runs, one by one.")
    print(f"{'':9}{'untraced':>9}{'recorded':>10}{'ratio':>7}{'allocations':>13}")
    trace = scratch / "trace"
    for name, command in real_programs(scratch).items():
        measure(command)  # fills the page cache
        times = [(measure(command).seconds, record(trace, command).seconds) for _ in range(runs)]
        plain, recorded = (median(pair[way] for pair in times) for way in (0, 1))
        print(f"{name:9}{plain:8.2f}s{recorded:9.2f}s{recorded / plain:7.2f}{statistic(trace, 'allocations'):13}",
              flush=True)
    print()
