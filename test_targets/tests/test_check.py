"""`manalyze check`: baselines, budgets, traces that cannot support a verdict, and the output formats."""

import json
import re
from xml.etree import ElementTree

import pytest
from harness import MIB, SOURCE, manalyze, manalyze_json, program, record, run

PHASES = program("heap_checks/phases")
CULPRITS = {"pinned_pages": "add_record", "top_blocker": "add_summary", "many_arenas": "add_result"}
VERSION_1 = SOURCE / "test_targets/heap_checks/pinned_pages.v1.json"


@pytest.fixture(scope="module")
def traced(tmp_path_factory):
    """Records each command once."""
    traces = {}

    def trace_of(*command, options=()):
        if (command, options) not in traces:
            traces[command, options] = tmp_path_factory.mktemp("trace")
            record(traces[command, options], *command, options=options)
        return traces[command, options]
    return trace_of


@pytest.fixture
def baseline(tmp_path):
    return tmp_path / "baseline.json"


def by_metric(entries):
    return {entry["metric"]: entry for entry in entries}


def value_of(trace, name, *options):
    return manalyze_json("check", trace, "--max", f"{name}=1G", *options)["checks"][0]["value"]


def compile_c(path, source, *flags):
    path.parent.mkdir(exist_ok=True)
    path.write_text("#include <stdlib.h>\n" + source)
    run("cc", "-g", "-O0", "-w", *flags, path, "-o", path.parent / "program")
    return path.parent / "program"


@pytest.mark.parametrize("name", CULPRITS)
def test_fixed_runs_pass_and_the_unfixed_one_fails(name, traced, trace, baseline):
    target = program(f"fragmentation/{name}")
    manalyze("check", traced(target, "fixed"), "--at", "mark:steady", "--save-baseline", baseline)
    for _ in range(2):
        record(trace, target, "fixed")
        verdict = manalyze_json("check", trace, "--baseline", baseline)
        assert (verdict["passed"], verdict["findings"], verdict["improvements"]) == (True, [], [])

    verdict = manalyze_json("check", traced(target), "--baseline", baseline, status=1)
    assert not verdict["passed"] and set(by_metric(verdict["findings"])) == {"waste", "rss_anon"}
    waste = by_metric(verdict["findings"])["waste"]
    site = waste["sites"][0]
    assert site["function"] == CULPRITS[name] and site["change"] > 55 * MIB
    assert waste["value"] - waste["baseline"] > 55 * MIB
    lines = (SOURCE / f"test_targets/fragmentation/{name}.c").read_text().splitlines()
    assert f"void {CULPRITS[name]}(" in lines[site["line"] - 1]
    text = manalyze("check", traced(target), "--baseline", baseline, status=1).stdout
    assert re.search(r"waste grew from [\d.]+ .iB to [\d.]+ MiB", text)
    assert f"{CULPRITS[name]} ({name}.c:{site['line']})" in text


@pytest.mark.parametrize("name", CULPRITS)
def test_a_fix_passes_and_reports_its_gain(name, traced, baseline):
    target = program(f"fragmentation/{name}")
    manalyze("check", traced(target), "--save-baseline", baseline)
    assert json.loads(baseline.read_text())["at"] == "mark:steady"
    verdict = manalyze_json("check", traced(target, "fixed"), "--baseline", baseline)
    gain = by_metric(verdict["improvements"])["waste"]
    assert gain["baseline"] - gain["value"] > 55 * MIB and gain["sites"][0]["function"] == CULPRITS[name]


def test_ratios_are_compared_only_on_request(traced, baseline):
    target = program("fragmentation/pinned_pages")
    manalyze("check", traced(target, "fixed"), "--save-baseline", baseline)
    words = ("check", traced(target), "--baseline", baseline)
    assert "free_ratio" not in by_metric(manalyze_json(*words, status=1)["checks"])
    (finding,) = manalyze_json(*words, "--compare", "free_ratio,live", status=1)["findings"]
    assert finding["metric"] == "free_ratio" and finding["sites"][0]["function"] == "add_record"


def test_version_1_stays_readable(traced):
    verdict = manalyze_json("check", traced(program("fragmentation/pinned_pages")), "--baseline", VERSION_1, status=1)
    waste = by_metric(verdict["findings"])["waste"]
    assert (waste["baseline"], waste["at"], waste["sites"][0]["before"]) == (139264, "mark:steady", 3432)


def test_a_baseline_holds_nothing_of_the_particular_run(traced, trace, baseline, tmp_path):
    def without_ledger(path):
        saved = json.loads(path.read_text())
        saved["metrics"] = {key: saved["metrics"][key] for key in ("live", "peak", "unfreed", "calls")}
        return saved
    record(trace, PHASES)
    manalyze("check", trace, "--save-baseline", baseline)
    manalyze("check", traced(PHASES), "--save-baseline", tmp_path / "other.json")
    assert without_ledger(baseline) == without_ledger(tmp_path / "other.json")
    assert "/" not in baseline.read_text() and len(baseline.read_text()) < 3000
    manalyze("check", trace, "--baseline", baseline, "--tolerance", "0", "--compare", "default,impact_score,calls")


@pytest.mark.parametrize("tolerances, status", [
    ((), 0), (("100K",), 1), (("100K", "17%"), 0), (("16%", "199999B"), 1), (("0%", "200000B"), 0), (("0",), 1),
    (("unfreed=0",), 1), (("calls=199", "calls=1%"), 1), (("calls=200", "calls=1%"), 0), (("10",), 2), (("x%",), 2)])
def test_growth_must_pass_both_tolerances(tolerances, status, traced, baseline):
    # unfreed goes from 1,200,000 to 1,400,000, and calls from 1,200 to 1,400.
    manalyze("check", traced(PHASES), "--save-baseline", baseline)
    manalyze("check", traced(PHASES, 200), "--baseline", baseline, "--compare", "unfreed",
             *(f"--tolerance={one}" for one in tolerances), status=status)


def test_figures_are_those_of_the_other_commands(traced):
    trace = traced(program("fragmentation/pinned_pages"))
    ledger = manalyze_json("snapshot", trace, "--at", "mark:steady")["ledger"]
    summary = manalyze_json("summary", trace)
    lines = ("rss_anon", "live", "overhead", "pinned", "retained", "other", "untouched")
    expected = {key: ledger[key] for key in lines}
    expected.update(waste=ledger["pinned"] + ledger["retained"], calls=summary["allocations"],
                    peak=summary["peak_live_bytes"], unfreed=summary["unfreed_bytes"], bytes=summary["allocated_bytes"])
    words = ("check", trace, "--at", "mark:steady")
    checks = manalyze_json(*words, *(f"--max={key}={value}" for key, value in expected.items()))["checks"]
    assert {check["metric"]: check["value"] for check in checks} == expected
    over = {key: value - 1 for key, value in expected.items() if value}
    findings = manalyze_json(*words, *(f"--max={key}={value}" for key, value in over.items()), status=1)["findings"]
    assert set(by_metric(findings)) == set(over)
    assert by_metric(findings)["live"]["message"] == "live is 9,240,576 B, over its budget of 9,240,575 B."


def test_without_a_moment_a_budget_holds_where_its_figure_is_largest(traced):
    trace = traced(program("fragmentation/top_blocker"), "fixed")
    assert value_of(trace, "rss", "--at", "mark:steady") < 8 * MIB and value_of(trace, "rss") > 60 * MIB


def test_budgets_for_a_site(traced):
    trace = traced(PHASES, 100, 4)
    for name, expected in {"calls@log_line": 100, "unfreed@handle_*": 200_000, "live@load_cache": 1_000_000,
                           "overhead@load_cache": 8_000, "bytes@phases.c": 1_210_000, "unfreed@log_line": 0,
                           "other@map_table": 4 * MIB}.items():
        assert value_of(trace, name, "--alloc-fn", "xmalloc", "--at", "mark:done") == expected, name
    assert value_of(trace, "calls", "--from", "mark:warm") == 200
    assert value_of(trace, "calls@load_cache", "--alloc-fn", "xmalloc", "--from", "mark:warm") == 0


def test_a_site_that_matches_nothing_does_not_pass(traced):
    assert "did you mean 'log_line'" in manalyze("check", traced(PHASES), "--max", "calls@log_lnie=5", status=3).stdout
    assert "is not an allocation site" in manalyze("check", traced(PHASES), "--max", "calls@main=0", status=3).stdout
    assert "No site" in manalyze("check", traced(PHASES), "--max", "calls@never_allocates=0").stdout


def test_growth_outside_the_heap_names_who_mapped_it(traced, baseline):
    manalyze("check", traced(PHASES), "--save-baseline", baseline)
    findings = manalyze_json("check", traced(PHASES, 100, 4), "--baseline", baseline, status=1)["findings"]
    site = by_metric(findings)["rss_anon"]["sites"][0]
    assert (site["function"], site["change"]) == ("map_table", 4 * MIB)


def test_sites_match_across_builds(tmp_path, trace, baseline):
    source = """void steady(void) { malloc(9000000); }
                void grower(void) { malloc(SIZE); }
                int main(void) { steady(); grower(); }"""
    record(trace, compile_c(tmp_path / "old/one.c", source, "-DSIZE=1000"))
    manalyze("check", trace, "--save-baseline", baseline)
    record(trace, compile_c(tmp_path / "new/renamed.c", "int pad(int x) { return x; }\n\n\n" + source,
                            "-DSIZE=3001000", "-no-pie"))
    (finding,) = manalyze_json("check", trace, "--baseline", baseline, "--compare", "unfreed", status=1)["findings"]
    assert [(site["function"], site["line"], site["before"], site["change"]) for site in finding["sites"]] == [
        ("grower", 6, 1000, 3_000_000)]


def test_a_baseline_lists_only_the_largest_sites(tmp_path, trace, baseline):
    functions = "".join(f"void f{n}(void) {{ malloc({n} == 1 ? SIZE : {n}000); }}\n" for n in range(1, 31))
    source = functions + "int main(void) {" + "".join(f"f{n}();" for n in range(1, 31)) + "}"
    record(trace, compile_c(tmp_path / "a/many.c", source, "-DSIZE=1"))
    manalyze("check", trace, "--save-baseline", baseline)
    unfreed = json.loads(baseline.read_text())["metrics"]["unfreed"]
    assert (len(unfreed["sites"]), unfreed["unlisted_at_most"]) == (20, 10_000)
    record(trace, compile_c(tmp_path / "b/many.c", source, "-DSIZE=90000"))
    words = ("check", trace, "--baseline", baseline, "--compare", "unfreed", "--tolerance", "0")
    (site,) = manalyze_json(*words, status=1)["findings"][0]["sites"]
    assert (site["function"], site["before"], site["before_is_upper_bound"]) == ("f1", 10_000, True)


@pytest.mark.parametrize("flaw, reason", [("--sample=4K", "sampled"), ("--no-trace", "not traced"),
                                          ("cut", "cut short"), ("mark", "no mark 'steady'")])
def test_a_trace_that_cannot_support_a_metric_never_passes(flaw, reason, traced, trace, baseline):
    moment = ("--at", "mark:steady" if flaw == "mark" else "exit")
    if flaw == "cut":
        trace.mkdir()
        (trace / "memory.profile").write_bytes((traced(PHASES) / "memory.profile").read_bytes()[:-300])
    else:
        trace = traced(PHASES, options=(flaw,) if flaw.startswith("--") else ())
    for rule in ("--max=waste=1G", "--max=calls=1G", f"--baseline={VERSION_1}", f"--save-baseline={baseline}"):
        result = manalyze("check", trace, *moment, rule, "--json", status=3)
        verdict = json.loads(result.stdout)
        assert not verdict["passed"] and reason in verdict["findings"][0]["message"] and reason in result.stderr
    assert not baseline.exists()


def test_a_metric_that_was_not_recorded_or_saved_never_passes(traced, baseline):
    assert "--cpu" in manalyze("check", traced(PHASES), "--max", "cpu=5", status=3).stderr
    baseline.write_text('{"format": "mprofiler-baseline", "version": 1, "metrics": {"peak": {"total": 1e9}}}')
    assert "baseline has no waste" in manalyze("check", traced(PHASES), "--baseline", baseline, status=3).stderr
    assert "nothing to check" in manalyze("check", traced(PHASES), status=2).stderr


def test_a_span_that_the_program_never_reached_does_not_pass(traced):
    assert "past the end" in manalyze("check", traced(PHASES), "--from", "1h", "--max", "calls=0", status=3).stderr
    assert value_of(traced(PHASES), "calls", "--to", "1h") == 1200


def test_a_failing_run_does_not_replace_its_baseline(traced, baseline):
    manalyze("check", traced(PHASES), "--save-baseline", baseline)
    saved = baseline.read_text()
    both = ("--baseline", baseline, "--save-baseline", baseline)
    manalyze("check", traced(PHASES, 5000), *both, status=1)
    assert baseline.read_text() == saved
    manalyze("check", traced(PHASES, 200), *both)
    assert json.loads(baseline.read_text())["metrics"]["unfreed"]["total"] == 1_400_000


def test_names_stay_text_in_every_format(tmp_path, trace, baseline):
    name = "<b>]]>&|`*[x](y)*\x1b[2J.c"
    record(trace, compile_c(tmp_path / "odd" / name, "void keep(void) { malloc(5000); } int main(void) { keep(); }"))
    junit, markdown = tmp_path / "junit.xml", tmp_path / "summary.md"
    text = manalyze("check", trace, "--max", "unfreed=1K", "--max", "calls=9", "--max", "cpu=1", "--junit", junit,
                    "--markdown", markdown, "--title", '"<t>', "--save-baseline", baseline, status=3).stdout
    shown = name.replace("\x1b", "\\x1b")
    assert shown in text and "\x1b" not in text

    suite = ElementTree.parse(junit).find("testsuite")
    assert [suite.get(key) for key in ("name", "tests", "failures", "errors")] == ['"<t>', "3", "1", "1"]
    assert f"keep ({shown}:2)" in suite.find("testcase/failure").text

    (row,) = [line for line in markdown.read_text().splitlines() if "keep" in line]
    assert row.count("|") == 3 and not set("<>`*[\\") & set(row)
    assert shown in re.sub(r"&#(\d+);", lambda entity: chr(int(entity[1])), row)
    manalyze("check", trace, "--baseline", baseline, "--tolerance", "0")


def test_rss_is_compared_by_default_only_where_it_repeats(traced, baseline):
    for moment, extra in (("exit", {"rss_anon", "live", "shared"}), ("peak", set()), ("worst", set())):
        manalyze("check", traced(PHASES), "--at", moment, "--save-baseline", baseline)
        verdict = manalyze_json("check", traced(PHASES), "--baseline", baseline)
        assert set(by_metric(verdict["checks"])) == {"waste", "peak", "unfreed"} | extra
        assert any("RSS is not compared" in note for note in verdict["notes"]) == (not extra)
