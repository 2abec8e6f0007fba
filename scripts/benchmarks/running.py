"""The workloads, and how one run of a command is measured."""

import os
import shutil
import subprocess
import sys
import tempfile
import time
from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NoReturn, Sequence, Union

SOURCE = Path(__file__).resolve().parents[2]
WORKLOADS = SOURCE / "test_targets/workloads"
BUILD = Path(os.environ.get("MPROFILER_BUILD", SOURCE / "build"))
MPROFILER = BUILD / "bin/mprofiler"
MANALYZE = BUILD / "bin/manalyze"

Word = Union[str, Path, int]


@dataclass
class Command:
    words: Sequence[Word]
    environment: dict[str, str] = field(default_factory=dict)
    folder: Path = WORKLOADS

    def under_mprofiler(self, trace: Path, options: Sequence[Word] = ()) -> "Command":
        return Command([MPROFILER, "-o", trace, *options, "--", *self.words], self.environment, self.folder)

    def under_heaptrack(self, stem: Path, options: Sequence[Word] = ()) -> "Command":
        return Command(["heaptrack", *options, "-o", stem, *self.words], self.environment, self.folder)


@dataclass
class Run:
    seconds: float
    peak_bytes: int  # of the largest process
    output: str


def start(command: Command, output: int, errors: IO[str], own_group: bool = False) -> "subprocess.Popen[str]":
    return subprocess.Popen([str(word) for word in command.words], cwd=command.folder,
                            env={**os.environ, **command.environment}, stdin=subprocess.DEVNULL, stdout=output,
                            stderr=errors, text=True, errors="replace", start_new_session=own_group)


def exit_with_failure(command: Command, status: int, errors: IO[str]) -> NoReturn:
    errors.seek(0)
    sys.exit(f"{' '.join(map(str, command.words))} failed with status {status}:\n{errors.read()}")


def measure(command: Command) -> Run:
    """Wall time from start to exit."""
    with tempfile.TemporaryFile("w+", errors="replace") as errors:
        began = time.perf_counter()
        with start(command, subprocess.PIPE, errors) as process:
            assert process.stdout is not None
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            process.returncode = os.waitstatus_to_exitcode(status)
        seconds = time.perf_counter() - began
        if process.returncode != 0:
            exit_with_failure(command, process.returncode, errors)
    return Run(seconds, usage.ru_maxrss * 1024, output)


def run(*words: Word) -> Run:
    return measure(Command(words))


def record(trace: Path, command: Command, options: Sequence[Word] = ()) -> Run:
    shutil.rmtree(trace, ignore_errors=True)
    result = measure(command.under_mprofiler(trace, options))
    require_no_loss(trace)
    return result


def statistic(trace: Path, key: str) -> int:
    lines = (trace / "statinfo.txt").read_text().splitlines()
    return int(dict(line.split(" : ", 1) for line in lines)[key])


def require_no_loss(trace: Path) -> None:
    if statistic(trace, "lost_events") != 0:
        sys.exit(f"events were lost in {trace}")


def log_size(trace: Path) -> int:
    return (trace / "memory.profile").stat().st_size


def heaptrack_file(stem: Path) -> Path:
    """Its suffix depends on the compressor that heaptrack finds."""
    return next(stem.parent.glob(stem.name + ".*"))


def build_program(scratch: Path, source: Path) -> Path:
    program = scratch / source.stem
    compiler = ["c++", "-std=c++20"] if source.suffix == ".cpp" else ["cc"]
    run(*compiler, "-O2", "-g", "-pthread", source, "-o", program)
    return program


def prepare_workloads(scratch: Path) -> dict[str, Command]:
    churn = build_program(scratch, WORKLOADS / "churn.c")
    run("g++", "-E", "headers.cpp", "-o", scratch / "headers.ii")
    compiler = run("g++", "-print-prog-name=cc1plus").output.strip()
    return {
        "churn": Command([churn, 3000000]),
        "churn2": Command([churn, 3000000, 2]),
        "python": Command(["/usr/bin/python3", "objects.py"], {"PYTHONMALLOC": "malloc"}),
        "sqlite": Command(["sqlite3", ":memory:", ".read table.sql"]),
        "compiler": Command([compiler, "-quiet", "-O1", "-fpreprocessed", scratch / "headers.ii", "-o", "/dev/null"]),
    }
