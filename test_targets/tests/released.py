"""Usage: released.py > test_targets/released/interface.json

Prints the options and JSON keys of the build in MPROFILER_BUILD. test_released.py holds later builds to them.
"""

import json
import re
import shlex
import shutil
import tempfile
from pathlib import Path
from typing import Any, Iterator

from harness import BUILD, SOURCE, manalyze, program, record, run

RELEASED = SOURCE / "test_targets/released"

# Those that --help leaves out.
UNLISTED_OPTIONS = {
    "mprofiler": [f"--no-print-{name}" for name in ("log", "stack", "save", "stat", "extra")],
    "manalyze --input TRACE": ["--skip-cpp", "--clear-cache", "--log-interval=1"],
}

# They run in a folder in which `v1` is the released trace and `faults` a new one. The keys of the kinds of
# waits that `v1` lacks are in test_waits.py.
JSON_COMMANDS = [
    "check v1 --json --baseline v1/baseline.json",
    "check v1 --json --at mark:steady --max waste=1 --max calls@add_item=1 --max cpu=1M --max faults=1",
    "check v1 --json --baseline v1/baseline.json --at peak --compare waste,live --tolerance 0",
    "diff v1 --json --before-at peak --after-at mark:steady",
    "diff v1 v1 --json --metric calls --before-to peak",
    "events v1 --json --to event:1500",
    "events v1 --json --from event:66800",
    "export v1 --format perfetto",
    "faults faults --json",
    "history v1 --json",
    "sites v1 --json",
    "sites v1 --json --metric waste --at mark:steady",
    "sites v1 --json --metric off-cpu",
    "snapshot v1 --json --at mark:steady",
    "summary v1 --json",
    "timeline v1 --json --correlate memory.resident_anon",
    "waits v1 --json",
    "waits v1 --json --split mark:steady",
    "whatif v1 --json --at mark:steady -c glibc:arena_max=1 -c /absent.so",
]


def help_of(command: str, *options: str, status: int = 0) -> str:
    name, *words = command.split()
    result = run(BUILD / "bin" / name, *words, *options, "--help", status=status)
    return result.stdout + result.stderr


def options_of(command: str) -> list[str]:
    """Each spelling of each option, with the value 1 if it takes one."""
    options = []
    for short, long, value in re.findall(r"^  (?:(-\w), )?(--[\w-]+)( [A-Z[])?", help_of(command), re.MULTILINE):
        options += [short + ("1" if value else "")] if short else []
        options += [long + ("=1" if value else "")]
    return options + UNLISTED_OPTIONS.get(command, [])


def keys_in(value: Any, path: str = "") -> Iterator[str]:
    """The path of each value, such as `.blame[].bytes`, and for booleans, numbers and strings also with the type."""
    if isinstance(value, dict):
        for key, member in value.items():
            yield f"{path}.{key}"
            yield from keys_in(member, f"{path}.{key}")
    elif isinstance(value, list):
        # Whether there is anything to note depends on the machine.
        for item in [] if path == ".notes" else value:
            yield from keys_in(item, path + "[]")
    elif value is not None:
        yield f"{path}: " + {bool: "boolean", str: "string"}.get(type(value), "number")


def keys_of(command: str, folder: Path) -> set[str]:
    """`folder` must be empty."""
    shutil.copytree(RELEASED / "v1", folder / "v1")
    if command.startswith("faults"):
        record(folder / "faults", program("probes/touch_pages"), 1000, 0, options=["--faults"])
    result = manalyze(*shlex.split(command), cwd=folder, status=None)
    assert result.stdout, result.stderr
    return {f"exit status {result.returncode}", *keys_in(json.loads(result.stdout))}


def main() -> None:
    names = re.findall(r"^  (\w+) [A-Z]+ ", help_of("manalyze").split("Commands:")[1].split("\n\n")[0], re.MULTILINE)
    commands = ["mprofiler", "manalyze --input TRACE", *(f"manalyze {name}" for name in names)]
    keys = {}
    for command in JSON_COMMANDS:
        with tempfile.TemporaryDirectory() as folder:
            found = keys_of(command, Path(folder))
        # A path with a type implies the path alone.
        keys[command] = sorted(found - {key.rpartition(": ")[0] for key in found})
    print(json.dumps({"options": {command: options_of(command) for command in commands}, "keys": keys}, indent=1))


if __name__ == "__main__":
    main()
