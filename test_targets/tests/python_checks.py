"""Checks that hold for every supported CPython. test_python.py makes them on Debian's, and slow_python.py on all."""

import json
import re

from attaching import attached
from harness import KIB, MIB, SOURCE, folded, manalyze, manalyze_json, record, run
from inspecting import inspected, running, tell

PROGRAMS = SOURCE / "test_targets/python"


def command(python, name, *words):
    return [python, "-B", PROGRAMS / name, *words]


def line_with(name, text):
    lines = (PROGRAMS / name).read_text().splitlines()
    [number] = [index + 1 for index, line in enumerate(lines) if text in line]
    return number


def place_of(site):
    return site["function"], site["file"].rsplit("/", 1)[-1], site["line"]


def rss_of(output):
    return int(re.search(r"rss_anon_kib=(\d+)", output)[1]) * KIB


def python_frames_at(trace, pid, addresses):
    """For each address, the Python frames of the last block or object that was placed there, innermost first."""
    lines = manalyze("events", trace, "--json", "--frames", 0, "--pid", pid, "--to", "mark:steady", "--site", "keep",
                     "--kind", "allocate", "--kind", "object_allocate").stdout.splitlines()
    last = {int(found[1]): line for line in lines if (found := re.search(r'"address":(\d+)', line))}
    return {address: [frame for frame in json.loads(last[address].rstrip(","))["stack"]
                      if frame["file"].endswith((".py", ">"))] for address in addresses}


def check_frames(python, trace):
    output = record(trace, *command(python, "varied.py")).stdout
    reports = [json.loads(line) for line in output.splitlines()]
    assert len(reports) == 2
    for report in reports:
        assert len(report["stacks"]) > 300
        frames = python_frames_at(trace, report["pid"], [stack["address"] for stack in report["stacks"]])
        for stack in report["stacks"]:
            found = frames[stack["address"]]
            assert [[frame["file"], frame["line"]] for frame in found] == stack["lines"]
            assert [frame["function"] for frame in found] == stack["functions"]


def own_figures(text):
    """From sys._debugmallocstats()."""
    def figure(name):
        return int(re.search(rf"^# {name} += +([\d,]+)", text, re.M)[1].replace(",", ""))
    classes = re.findall(r"^ +\d+ +\d+ +\d+ +(\d+) +\d+$", text, re.M)
    return {"arenas": figure("arenas allocated current"), "used": figure("bytes in allocated blocks"),
            "objects": sum(map(int, classes)),
            "arena_bytes": int(re.search(r"bytes/arena += +([\d,]+)", text)[1].replace(",", ""))}


def check_figures(found, truth):
    # The call that sets the mark holds a few objects of its own.
    assert (found["arenas"], found["arena_bytes"]) == (truth["arenas"], truth["arena_bytes"])
    assert abs(found["objects"] - truth["objects"]) <= 4 and abs(found["used"] - truth["used"]) <= KIB


def check_recorded_arenas(python, trace, **options):
    truth = own_figures(record(trace, *command(python, "arenas.py"), **options).stderr)
    snapshot = manalyze_json("snapshot", trace, "--at", "mark:steady", "--top", 0)
    check_figures(snapshot["pymalloc"], truth)
    points = next(finding for finding in snapshot["findings"]
                  if finding["function"] == "make_points" and finding["cause"] == "live_data")
    assert "Point" in points["types"]


def check_inspected_arenas(python, trace):
    with running(*command(python, "arenas.py", "wait")) as process:
        snapshot = inspected(trace, process.pid)
        _, errors = process.communicate("\n")
    assert snapshot["complete"]
    check_figures(snapshot["pymalloc"], own_figures(errors))
    live = [finding for finding in snapshot["findings"] if finding["cause"] == "live_data"]
    assert sum(finding["live_blocks"] for finding in live if finding.get("type") == "Point") == 30_000


def saving_of_fix(*words, **options):
    return rss_of(run(*words, **options).stdout) - rss_of(run(*words, "fixed", **options).stdout)


def check_survivors(python, trace, options=()):
    saving = saving_of_fix(*command(python, "survivors.py"))
    assert saving > 70 * MIB
    record(trace, *command(python, "survivors.py"), options=options)
    first = manalyze_json("snapshot", trace, "--at", "mark:steady")["findings"][0]
    assert place_of(first) == ("make_rows", "survivors.py", line_with("survivors.py", "%0100d"))
    assert (first["cause"], first["type"]) == ("pins_pages", "str")
    assert abs(first["bytes"] - saving) < 0.15 * saving
    return first


def check_attach(python, trace):
    with running(*command(python, "worker.py")) as process:
        with attached(trace, "-p", process.pid):
            tell(process, "\n")
        tell(process, "\n")
        process.communicate("")
        assert process.returncode == 0
    for source, text, size in ([], "3000", 100 * 3033), (["--python-objects"], "300 ", 1000 * 333):
        listed = manalyze_json("sites", trace, "-m", "unfreed", *source)["sites"]
        sites = {place_of(site): site["value"] for site in listed}
        assert sites["handle", "worker.py", line_with("worker.py", f"({text}")] >= size
    first = manalyze_json("snapshot", trace, "--at", "exit")["findings"][0]
    assert (first["cause"], first["type"]) == ("live_data", "str") and first["live_blocks"] >= 50_000


def check_daemons(python, trace):
    assert record(trace, *command(python, "daemons.py")).stdout == "done\n"
    sites = [place_of(site) for site in manalyze_json("sites", trace, "-m", "calls", "--top", 0)["sites"]]
    assert ("churn", "daemons.py", line_with("daemons.py", "libc.malloc(1000)")) in sites


def check_cpu_samples(python, trace):
    """A busy machine leaves samples without Python's frames, but must not give them wrong ones."""
    result = record(trace, *command(python, "busy.py"), options=["--cpu", "--no-trace", "--frequency", 997])
    spent = json.loads(result.stdout)
    # A name that several files have is followed by its file.
    stacks = [({frame.split(" (")[0] for frame in frames}, weight) for frames, weight in folded(trace, "cpu")]

    def weight_with(*functions):
        return sum(weight for frames, weight in stacks if set(functions) <= frames)

    heavy, light = weight_with("<module>", "heavy", "count"), weight_with("<module>", "light", "count")
    print(f"{weight_with('<module>')} of {weight_with()} samples have Python's frames")
    assert heavy + light > 100
    assert abs(heavy / (heavy + light) - spent["heavy"] / (spent["heavy"] + spent["light"])) < 0.1
    assert weight_with("deflate", "squeeze") > 10 and weight_with("deflate", "count") == 0
