"""Stacks in Node, the JVM and Go. scripts/test-runtimes runs these."""

import re
import shutil
from pathlib import Path

import pytest
from harness import SOURCE, folded, manalyze_json, record, run

NODE_SCRIPT = """
function keepBuffers() { return Array.from({length: 50}, function makeOne() { return Buffer.alloc(1000001); }); }
const kept = keepBuffers();
console.log(process.pid);
"""
JAVA_SOURCE = """
public class Spin {
    static long spin(long rounds) { long sum = 0; for (long i = 0; i < rounds; i++) sum += i * i % 7; return sum; }
    public static void main(String[] words) {
        long sum = 0, end = System.nanoTime() + 2_000_000_000L;
        while (System.nanoTime() < end) sum += spin(100_000);
        System.out.println(ProcessHandle.current().pid() + " " + sum);
    }
}
"""


def record_as_advised(folder, runtime, *words, options=()):
    """Records once, and then again with the flags that the notice names."""
    notice = record(folder / "plain", runtime, *words, options=options, cwd=folder).stderr
    flags = re.search(r"has no names; start it with (.*)", notice)[1].split()
    result = record(folder / "named", runtime, *flags, *words, options=options, cwd=folder)
    Path(f"/tmp/perf-{result.stdout.split()[0]}.map").unlink()
    assert "has no names" not in result.stderr
    return folder / "named"


def test_node(tmp_path):
    (tmp_path / "app.js").write_text(NODE_SCRIPT)
    stacks = folded(record_as_advised(tmp_path, "node", "app.js"), "bytes")
    assert sum(weight for frames, weight in stacks if {"keepBuffers", "makeOne"} <= set(frames)) >= 49 * 1000001


def test_java(tmp_path):
    (tmp_path / "Spin.java").write_text(JAVA_SOURCE)
    run("javac", "Spin.java", cwd=tmp_path)
    stacks = folded(record_as_advised(tmp_path, "java", "Spin", options=["--cpu", "--no-trace"]), "cpu")
    in_spin = sum(weight for frames, weight in stacks if any("Spin." in frame for frame in frames))
    assert in_spin > 0.5 * sum(weight for _, weight in stacks)


@pytest.mark.parametrize("flags", [[], ["-buildmode=pie"]], ids=["plain", "pie"])
def test_cgo(tmp_path, tmp_path_factory, trace, flags):
    shutil.copy(SOURCE / "test_targets/runtimes/cgo_leak.go", tmp_path)
    run("go", "build", *flags, "cgo_leak.go", cwd=tmp_path,
        env={"GOCACHE": tmp_path_factory.getbasetemp() / "go", "GOTOOLCHAIN": "local"})
    assert record(trace, tmp_path / "cgo_leak").stdout == "ok\n"
    first, second = manalyze_json("sites", trace, "-m", "calls")["sites"][:2]
    assert (first["function"], first["line"], first["value"]) == ("main.leakNames", 14, 4000)
    # Go 1.19 gives this call a wrong line in its debug information.
    assert (second["function"], second["value"]) == ("main.leakBuffers", 1000)
    assert [frame["function"] for frame in second["stack"][-3:-1]] == ["main.main", "runtime.main"]
