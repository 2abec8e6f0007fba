"""The files that people type: budgets, suppressions, wrappers, and baselines that were edited."""

import pytest
from harness import MIB, folded, manalyze, manalyze_json, program, record

BUDGETS = "# limits\n\nat = mark:done\nalloc-fn = xmalloc\nleak:load_cache\nunfreed = 200000\ncalls@log_line = 100"
ENCODINGS = {
    "plain": lambda text: (text + "\n").encode(),
    "no final newline": str.encode,
    "CRLF and BOM": lambda text: (text + "\n").replace("\n", "\r\n").encode("utf-8-sig"),
    "CR": lambda text: text.replace("\n", "\r").encode(),
    "UTF-16": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "blanks and comments": lambda text: "".join(f"\t {line}  # why\n \n" for line in text.split("\n")).encode(),
    "no-break spaces": lambda text: text.replace(" ", "\u00a0").encode(),
}


@pytest.fixture(scope="module")
def phases(tmp_path_factory):
    folder = tmp_path_factory.mktemp("phases")
    record(folder, program("heap_checks/phases"))
    return folder


@pytest.fixture
def typed(tmp_path):
    def write(content, name="typed"):
        (tmp_path / name).write_bytes(content if isinstance(content, bytes) else content.encode())
        return tmp_path / name
    return write


@pytest.mark.parametrize("form", ENCODINGS)
def test_every_editor_gives_the_same_result(form, phases, typed):
    encode = ENCODINGS[form]
    checks = manalyze_json("check", phases, "--budgets", typed(encode(BUDGETS)))["checks"]
    assert [(check["value"], check["limit"]) for check in checks] == [(200_000, 200_000), (100, 100)]
    sites = manalyze_json("sites", phases, "--metric", "unfreed", "--suppressions", typed(encode("leak:load_cache$")),
                          "--alloc-fn-file", typed(encode("xmalloc\nother*"), "wrappers"))["sites"]
    assert [(site["function"], site["value"]) for site in sites] == [("handle_request", 200_000)]


@pytest.mark.parametrize("line, limit", [
    *((f"waste = {size}", 8 * MIB) for size in ("8M", "8 MiB", "8mb", "8192k", "8388608", "8,388,608", '"8M"')),
    ("RSS<=1.5G", 1536 * MIB), ("Peak Live = 2M", 2 * MIB), ("calls = 10k", 10_000), ("calls = 1,500", 1500),
    ("calls = 1_000_000", 10**6), ("free-ratio = 99%", 0.99), ("calls@A::operator= = 0", 0)])
def test_limits(line, limit, phases, typed):
    assert manalyze_json("check", phases, "--budgets", typed(line))["checks"][0]["limit"] == limit


@pytest.mark.parametrize("line, message", [
    ("wsate = 8M", "did you mean 'waste'"), ("tolerence = 5%", "did you mean 'tolerance'"), ("zzz = 1", "use one of"),
    ("waste 8M", "has no '='"), ("waste =", "not a size"), ("waste = 8 MBytes", "not a size"),
    ("waste = -1", "not a size"), ("waste = 1,500 MiB", "not a size"), ("calls = 1.000", "decimal point"),
    ("impact_score = 30", "not a ratio"), ("impact_score@f = 0.1", "whole heap"), ("waste@ = 1", "no site"),
    ("allocations = 5", "already set in line 2"), ("at = steady", "steady"), ("compare = waste, pined", "'pinned'"),
    ("tolerance = 5", "needs a unit"), ("leak:", "no pattern"), ("[limits]", "has no '='")])
def test_a_wrong_budget_line_is_an_error_with_its_number(line, message, phases, typed):
    path = typed(f"# limits\r\ncalls = 1M\r\n\r\n{line}\r\n")
    error = manalyze("check", phases, "--budgets", path, status=2).stderr
    assert f"{path}:4: " in error and message in error


def test_the_command_line_overrides_a_file(phases, typed):
    manalyze("check", phases, "--budgets", typed("calls = 5"), status=1)
    manalyze("check", phases, "--budgets", typed("calls = 5"), "--max", "calls=1200")


@pytest.mark.parametrize("option, line", [("--suppressions", "laek:f"), ("--suppressions", "load_cache"),
                                          ("--alloc-fn-file", "--alloc-fn f"), ("--alloc-fn-file", "leak:f")])
def test_a_wrong_pattern_line_is_an_error_with_its_number(option, line, phases, typed):
    path = typed(f"\n{line}\n")
    assert f"{path}:2: " in manalyze("summary", phases, option, path, status=2).stderr


def test_a_file_that_is_missing_or_no_text(phases):
    assert "No such file" in manalyze("summary", phases, "--suppressions", phases / "none", status=2).stderr
    assert "not text" in manalyze("check", phases, "--budgets", phases / "memory.profile", status=2).stderr


@pytest.mark.parametrize("pattern, left", [
    ("load_cache", 200_000), ("d_cac", 200_000), ("^load*che$", 200_000), ("^oad_cache", 1_200_000),
    ("load_cach$", 1_200_000), ("cache*load", 1_200_000), ("^main$", 0), ("heap_checks/phases.c", 0), ("/phases$", 0)])
def test_a_suppression_matches_any_frames_function_file_or_module(pattern, left, phases, typed):
    summary = manalyze_json("summary", phases, "--suppressions", typed(f"leak:{pattern}"))
    assert (summary["unfreed_bytes"], summary["suppressed_bytes"]) == (left, 1_200_000 - left)
    assert summary["peak_live_bytes"] == 1_200_100


def test_suppressions_reach_the_exports_but_are_not_inherited_from_a_baseline(phases, typed, tmp_path):
    option = ("--suppressions", typed("leak:main"))
    assert folded(phases, "unfreed", *option) == [] and folded(phases, "unfreed") != []
    manalyze("check", phases, *option, "--save-baseline", tmp_path / "baseline")
    manalyze("check", phases, *option, "--baseline", tmp_path / "baseline")
    assert "other suppressions" in manalyze("check", phases, "--baseline", tmp_path / "baseline", status=1).stdout


@pytest.mark.parametrize("old, new, message", [
    ('"version": 2', '"version": 3, "novel": 0', "has version 3"),
    ('"mprofiler-baseline"', '"other"', "not a baseline"),
    ('"unfreed"', '"unfeed"', "{line}: cannot use the baseline: 'unfeed' is not a metric; did you mean 'unfreed'"),
    ('"bytes": {"total"', '"bytes": {"totl"', "{line}: cannot use the baseline: 'totl' is not a valid key"),
    ('"bytes": {"total":1210000', '"bytes": {"total":"8M"', "{line}: cannot use the baseline: a number"),
    ('"bytes"', '"peak"', "{line}: cannot use the baseline: 'peak' appears twice"),
    ('"bytes":', '"bytes"', "{line}: cannot use the baseline: it is not valid JSON"),
    ('    "bytes"', '<<<<<<< HEAD\n"bytes"', "merge conflict"), ("1210000", "[" * 100_000, "nests too deeply")],
    ids=lambda text: text[:20])
def test_a_wrong_baseline_is_refused(old, new, message, phases, tmp_path):
    path = tmp_path / "baseline"
    manalyze("check", phases, "--save-baseline", path)
    text = path.read_text()
    path.write_bytes(ENCODINGS["CRLF and BOM"](text))
    manalyze("check", phases, "--baseline", path)
    path.write_text(text.replace(old, new))
    line = text[:text.index(old)].count("\n") + 1
    assert message.format(line=f"{path}:{line}") in manalyze("check", phases, "--baseline", path, status=2).stderr
