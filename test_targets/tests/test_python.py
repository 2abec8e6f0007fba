"""Python's lines and Python's own heap, on the distribution's CPython."""

import json

import pytest
import python_checks as checks
from attaching import needs_ptrace
from harness import MIB, folded, manalyze, manalyze_json, program, record
from inspecting import inspected, running
from probing import needs_perf
from python_checks import command, line_with, place_of

PYTHON = "/usr/bin/python3"


@pytest.fixture(scope="module")
def survivors(tmp_path_factory):
    trace = tmp_path_factory.mktemp("python") / "trace"
    return trace, checks.check_survivors(PYTHON, trace)


@pytest.fixture(scope="module")
def native_survivors(tmp_path_factory):
    trace = tmp_path_factory.mktemp("native") / "trace"
    record(trace, *command(PYTHON, "survivors.py"), options=["--no-python"])
    return trace


def test_frames_agree_with_tracemalloc(trace):
    checks.check_frames(PYTHON, trace)


def test_recorded_arenas_agree_with_python(trace):
    # With this variable, the interpreter sets its table of allocators up anew.
    checks.check_recorded_arenas(PYTHON, trace, env={"PYTHONMALLOC": "pymalloc"})


@needs_ptrace
def test_inspected_arenas_agree_with_python(trace):
    checks.check_inspected_arenas(PYTHON, trace)


@needs_ptrace
def test_attach(trace):
    checks.check_attach(PYTHON, trace)


@needs_perf
def test_cpu_samples(trace):
    checks.check_cpu_samples(PYTHON, trace)


def test_daemon_threads_survive_fork_and_exit(trace):
    checks.check_daemons(PYTHON, trace)


def test_survivors_get_a_remedy_in_terms_of_python(survivors):
    _, first = survivors
    assert "str objects outlive" in first["remedy"] and "child process" in first["remedy"]


def test_sampling_finds_the_survivors(trace):
    checks.check_survivors(PYTHON, trace, ["--sample", "512K"])


@needs_ptrace
def test_an_inspection_names_the_type_of_the_survivors(trace, survivors):
    with running(*command(PYTHON, "survivors.py", "wait")) as process:
        first = inspected(trace, process.pid)["findings"][0]
        native = inspected(trace.with_name("native"), process.pid, "--no-python")
    assert (first["cause"], first["type"], first["size"]) == ("pins_pages", "str", 160)
    assert first["bytes"] == pytest.approx(survivors[1]["bytes"], rel=0.05)
    assert native["pymalloc"] is None and native["findings"][0]["runtime"] == "Python"


def test_objects_are_counted_apart(survivors, native_survivors):
    trace, _ = survivors
    ours, native = (manalyze_json("summary", one) for one in (trace, native_survivors))
    assert ours["allocations"] == pytest.approx(native["allocations"], abs=20)
    first = manalyze_json("sites", trace, "-m", "live", "--python-objects")["sites"][0]
    assert place_of(first)[0] == "make_rows" and first["value"] == pytest.approx(600_000 * 149, rel=0.001)


def test_the_ledger_has_the_arenas(survivors, native_survivors):
    ours, native = (manalyze_json("snapshot", one, "--at", "mark:steady") for one in (survivors[0], native_survivors))
    assert ours["ledger"]["rss_anon"] == pytest.approx(native["ledger"]["rss_anon"], abs=MIB)
    assert ours["ledger"]["other_items"]["mappings"] < MIB < 80 * MIB < native["ledger"]["other_items"]["mappings"]
    assert ours["after_trim"] == pytest.approx(native["after_trim"], abs=MIB)
    assert "pymalloc" in manalyze("snapshot", survivors[0], "--at", "mark:steady").stdout


def test_whatif_replays_malloc_only(survivors, native_survivors):
    ours, native = (manalyze_json("whatif", one, "-c", "glibc", "--at", "mark:steady")["candidates"][0]
                    for one in (survivors[0], native_survivors))
    assert ours["rss_anon"] == pytest.approx(native["rss_anon"], abs=MIB)


def test_no_python_records_native_code(native_survivors):
    assert not any("make_rows" in frames for frames, _ in folded(native_survivors, "bytes"))
    refusal = manalyze("sites", native_survivors, "--python-objects", status=3)
    assert "none of Python's objects" in refusal.stderr


def test_a_check_from_before_keeps_its_verdict(survivors, native_survivors, tmp_path):
    trace, baseline = survivors[0], tmp_path / "baseline.json"
    manalyze("check", native_survivors, "--save-baseline", baseline, "--at", "mark:steady")
    manalyze("check", trace, "--baseline", baseline)
    budget = ["--at", "mark:steady", "--max", "waste=20M"]
    manalyze("check", trace, *budget)
    manalyze("check", trace, *budget, "--python-objects", status=1)


def test_the_site_is_the_innermost_line_of_the_users_own(trace):
    record(trace, *command(PYTHON, "calls_c.py", program("python/libown_library.so")))
    first, second = manalyze_json("sites", trace, "-m", "unfreed")["sites"][:2]
    assert place_of(first)[:2] == ("make_table", "own_library.c")
    assert place_of(second) == ("through_libc", "calls_c.py", line_with("calls_c.py", "5_000_001"))

    # Each Python frame lies directly inside the native call that runs it.
    names = [frame["function"] for frame in first["stack"]]
    assert names.index("ffi_call") < names.index("through_own_library") == names.index("<module>") - 1
    assert names[names.index("<module>") + 1] == "_PyEval_EvalFrameDefault"

    # The native site of the second is in libffi.
    verdict = json.loads(manalyze("check", trace, "--max", "unfreed@*libffi.so*=1M", "--json", status=1).stdout)
    assert verdict["checks"][0]["value"] == 5_000_001


@pytest.mark.parametrize("words, env", [([], {"PYTHONMALLOC": "malloc"}), (["-X", "dev"], {})], ids=["malloc", "dev"])
def test_another_allocator_keeps_the_lines_and_gets_a_notice(trace, words, env):
    result = record(trace, PYTHON, *words, "-c", "def f(): return bytes(9_000_000)\nf()", env=env)
    assert "does not use plain pymalloc" in result.stderr
    assert place_of(manalyze_json("sites", trace, "-m", "peak")["sites"][0]) == ("f", "<string>", 1)
