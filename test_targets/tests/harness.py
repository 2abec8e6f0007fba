"""What the end-to-end tests share: the built programs, and ways to run them."""

import contextlib
import json
import os
import signal
import subprocess
import time
from pathlib import Path

SOURCE = Path(__file__).resolve().parents[2]
BUILD = Path(os.environ.get("MPROFILER_BUILD", SOURCE / "build"))
MPROFILER = BUILD / "bin/mprofiler"
MANALYZE = BUILD / "bin/manalyze"
# scripts/test-glibcs builds the test programs against another glibc, and names the root folder of that.
PROGRAMS = Path(os.environ.get("MPROFILER_PROGRAMS", BUILD))
OTHER_GLIBC = os.environ.get("MPROFILER_GLIBC")
KIB = 1024
MIB = KIB * KIB

# Only a hang takes this long.
PATIENCE = int(os.environ.get("MPROFILER_PATIENCE", "120"))


def program(path):
    """A built test program, such as "fragmentation/leak"."""
    return PROGRAMS / "tests" / path


@contextlib.contextmanager
def started(*command, env=None, **options):
    """A process in a session of its own, all of which is ended afterwards."""
    options = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE, **options}
    with subprocess.Popen([str(word) for word in command], text=True, errors="replace", start_new_session=True,
                          env={**os.environ, **{key: str(value) for key, value in (env or {}).items()}},
                          **options) as process:
        try:
            yield process
        finally:
            with contextlib.suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, signal.SIGKILL)


def run(*command, status=0, **options):
    """Runs to the end and checks the exit status, unless that is None. `env` adds to the environment."""
    with started(*command, **options) as process:
        stdout, stderr = process.communicate(timeout=PATIENCE)
    assert status is None or process.returncode == status, f"{command} gave {process.returncode}:\n{stdout}{stderr}"
    return subprocess.CompletedProcess(command, process.returncode, stdout, stderr)


def record(trace, *command, options=(), **run_options):
    return run(MPROFILER, "-o", trace, *options, "--", *command, **run_options)


def manalyze(*words, **run_options):
    return run(MANALYZE, *words, **run_options)


def manalyze_json(*words, **run_options):
    return json.loads(manalyze(*words, "--json", **run_options).stdout)


def folded(trace, metric, *options):
    """The folded export, as a list of (frames from the root, weight)."""
    lines = manalyze("export", trace, "--format", "folded", "--metric", metric, *options).stdout.splitlines()
    return [(stack.split(";"), int(weight)) for stack, weight in (line.rsplit(" ", 1) for line in lines)]


def leaf_total(stacks, function):
    return sum(weight for frames, weight in stacks if frames[-1] == function)


def wait_until(condition):
    deadline, pause = time.monotonic() + PATIENCE, 0.005
    while not (result := condition()):
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(pause)
        # Many conditions run manalyze, which would otherwise take a core from the process that is waited for.
        pause = min(1.3 * pause, 0.1)
    return result


def state_of(pid):
    """The letter of proc(5)."""
    return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1][0]
