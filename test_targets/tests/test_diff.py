"""`manalyze diff` of two traces, and of two phases of one."""

from xml.etree import ElementTree

import pytest
from harness import MIB, manalyze, manalyze_json, program, record, run
from probing import needs_perf

PHASES = program("heap_checks/phases")
WRAPPER = ("--alloc-fn", "xmalloc")


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("runs")
    record(folder / "fixed", program("fragmentation/pinned_pages"), "fixed")
    record(folder / "unfixed", program("fragmentation/pinned_pages"))
    record(folder / "none", PHASES, 0)
    record(folder / "few", PHASES, 100)
    record(folder / "many", PHASES, 300, 2)
    return folder


def changes(difference):
    return {site["function"]: site["change"] for site in difference["sites"] if site["change"]}


def test_the_ledgers_are_those_of_the_shared_mark(runs):
    difference = manalyze_json("diff", runs / "fixed", runs / "unfixed")
    for side, name in (("before", "fixed"), ("after", "unfixed")):
        ledger = manalyze_json("snapshot", runs / name, "--at", "mark:steady")["ledger"]
        assert difference[side]["at"] == "mark:steady"
        for line in ("rss_anon", "live", "overhead", "pinned", "retained", "other", "untouched"):
            assert difference["ledger"][line][side] == ledger[line]
        in_heap = sum(site[side] for site in difference["sites"])
        assert in_heap == pytest.approx(ledger["rss_anon"] - ledger["other"], abs=8192)
    top = difference["sites"][0]
    assert (top["function"], top["cause"]) == ("add_record", "pins_pages") and top["change"] > 60 * MIB
    assert "add_record (pinned_pages.c:" in manalyze("diff", runs / "fixed", runs / "unfixed").stdout


@pytest.mark.parametrize("options, expected", [
    (("--metric", "calls"), {"handle_request": 200, "log_line": 200}),
    (("--metric", "unfreed"), {"handle_request": 400_000}),
    (("--metric", "live"), {"handle_request": 400_000}),
    (("--metric", "live", "--at", "mark:warm"), {}),
    (("--from", "mark:warm"), {"handle_request": 400_000, "log_line": 20_000}),
    (("--to", "mark:warm"), {}),
    (("--mappings",), {"map_table": 2 * MIB})])
def test_known_changes(runs, options, expected):
    assert changes(manalyze_json("diff", runs / "few", runs / "many", *WRAPPER, *options)) == expected
    backwards = changes(manalyze_json("diff", runs / "many", runs / "few", *WRAPPER, *options))
    assert backwards == {site: -change for site, change in expected.items()}


def test_two_phases_of_one_trace(runs):
    moments = manalyze_json("diff", runs / "few", *WRAPPER, "--before-at", "mark:warm", "--after-at", "mark:done")
    assert moments["ledger"]["live"]["change"] == 200_000 and moments["sites"][0]["function"] == "handle_request"
    spans = manalyze_json("diff", runs / "few", *WRAPPER, "--metric", "calls", "--before-to", "mark:warm",
                          "--after-from", "mark:warm")
    assert changes(spans) == {"load_cache": -1000, "handle_request": 100, "log_line": 100}
    assert all(site["line"] > 0 for site in spans["sites"])
    assert spans["totals"]["calls"] == {"before": 1000, "after": 200, "change": -800}


def test_the_flame_graph_shows_stacks_that_came_and_went(runs, tmp_path):
    for pair in (("none", "many"), ("many", "none")):
        manalyze("diff", *(runs / name for name in pair), "--metric", "bytes", "--svg", tmp_path / "change.svg")
        texts = " ".join(ElementTree.parse(tmp_path / "change.svg").getroot().itertext())
        assert "handle_request" in texts and "load_cache" in texts and "Change in bytes" in texts
    ElementTree.fromstring(manalyze("diff", runs / "fixed", runs / "unfixed", "--svg", "-").stdout)


@needs_perf
def test_cpu(tmp_path):
    for name, milliseconds in (("short", 20), ("long", 200)):
        record(tmp_path / name, PHASES, 0, 0, milliseconds, options=("--cpu", "--frequency", 499))
    top = manalyze_json("diff", tmp_path / "short", tmp_path / "long", "--metric", "cpu")["sites"][0]
    assert top["function"] == "spin" and top["after"] > 3 * top["before"]


def test_a_sampled_trace_is_labelled_and_has_a_ledger_only_by_readings(runs, trace):
    record(trace, PHASES, 3000, options=("--sample", "16K"))
    assert manalyze_json("diff", runs / "few", trace)["ledger"]["pinned"]["after"] is not None
    record(trace, PHASES, 3000, options=("--sample", "16K", "--no-readings"))
    difference = manalyze_json("diff", runs / "few", trace, *WRAPPER)
    assert difference["after"]["sampled"] and difference["ledger"]["pinned"]["after"] is None
    assert difference["totals"]["temporary"]["after"] is None
    assert changes(difference)["handle_request"] == pytest.approx(5_800_000, rel=0.4)
    assert "No ledger" in manalyze("diff", runs / "few", trace).stdout
    assert "sampled" in manalyze("diff", runs / "few", trace, "--metric", "waste", status=3).stderr


def test_what_cannot_be_compared(runs):
    assert "no mark 'steady'" in manalyze("diff", runs / "fixed", runs / "few", "--at", "mark:steady", status=3).stderr
    assert "--cpu" in manalyze("diff", runs / "few", runs / "many", "--metric", "cpu", status=3).stderr
    assert "two traces" in manalyze("diff", runs / "few", status=2).stderr


def test_code_without_symbols_matches_by_address_within_one_build(tmp_path):
    run("strip", PHASES, "-o", tmp_path / "stripped")
    for replies in (1, 51):
        record(tmp_path / str(replies), tmp_path / "stripped", replies)
    difference = manalyze_json("diff", tmp_path / "1", tmp_path / "51", "--metric", "bytes")
    assert sorted(changes(difference).values()) == [5_000, 100_000]
    assert "stripped+0x" in manalyze("diff", tmp_path / "1", tmp_path / "51", "--svg", "-").stdout

    run("strip", PHASES, "--remove-section", ".note.gnu.build-id", "-o", tmp_path / "stripped")
    record(tmp_path / "rebuilt", tmp_path / "stripped", 1)
    picture = manalyze("diff", tmp_path / "1", tmp_path / "rebuilt", "--svg", "-").stdout
    assert "[stripped]" in picture and "stripped+0x" not in picture
