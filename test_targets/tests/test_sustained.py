"""The moment and the sites that a summary chooses without being told."""

import signal
import time

import pytest
from harness import MIB, MPROFILER, PATIENCE, manalyze, manalyze_json, program, record
from inspecting import running


@pytest.mark.parametrize("phases, held", [
    (["100:200", "30:1500"], 30),
    (["5:300", "100:200", "30:1500"], 100),
    (["20:300", "100:400", "20:200", "200:400", "20:200", "140:400", "20:300"], 200),
    (["60:1000", "120:400"], 120)], ids=["start-up spike", "load after start-up", "three peaks", "late peak"])
def test_it_is_the_most_memory_held_at_work(tmp_path, phases, held):
    record(tmp_path, program("advice/phases"), *phases)
    summary = manalyze_json("summary", tmp_path)
    assert summary["ledger"]["live"] == pytest.approx(held * MIB, abs=MIB)
    assert manalyze_json("snapshot", tmp_path, "--at", "sustained")["moment"] == summary["moment"]


@pytest.mark.parametrize("options", [[], ["--sample", "32K", "--read-interval", "100ms"]], ids=["full", "sampled"])
def test_it_is_never_the_teardown(tmp_path, options):
    record(tmp_path, program("advice/tidy_exit"), "long", options=options)
    summary = manalyze_json("summary", tmp_path)
    assert summary["findings"][0]["function"] == "add_record" and summary["ledger"]["measured"]
    assert summary["ledger"]["live"] == pytest.approx(16384 * 200, rel=0.01)
    assert manalyze_json("summary", tmp_path, "--at", "exit")["ledger"]["live"] < MIB


def test_waiting_for_the_recorder_is_no_pause(trace):
    with running(MPROFILER, "-o", trace, program("advice/long_teardown")) as tracer:
        tracer.send_signal(signal.SIGSTOP)
        tracer.stdin.close()
        time.sleep(0.8)
        tracer.send_signal(signal.SIGCONT)
        assert tracer.wait(PATIENCE) == 0
    assert manalyze_json("summary", trace)["ledger"]["live"] == pytest.approx(600000 * 40, rel=0.05)


@pytest.mark.parametrize("ending", ["idle", "drain"])
def test_a_late_decline_that_is_no_teardown_counts(tmp_path, ending):
    record(tmp_path, program("advice/own_survivors"), ending)
    assert manalyze_json("summary", tmp_path)["ledger"]["waste"] > 24 * MIB


def test_a_mark_that_is_nearly_as_large_is_preferred(tmp_path):
    record(tmp_path, program("fragmentation/pinned_pages"))
    assert manalyze_json("summary", tmp_path)["moment"]["name"] == "mark:steady"


@pytest.fixture(scope="module")
def wrapped(tmp_path_factory):
    trace = tmp_path_factory.mktemp("wrapped")
    record(trace, program("advice/wrapped"))
    return trace


def calls_by_site(trace, *options):
    sites = manalyze_json("sites", trace, "--metric", "calls", "--top", 0, *options)["sites"]
    return {site["function"].split("::")[-1].split("(")[0]: site["value"] for site in sites if site["value"] >= 100}


def test_wrappers_are_known_by_their_behaviour(wrapped):
    assert calls_by_site(wrapped) == {
        **dict.fromkeys(["by_two_layers", "by_two_layers_again", "by_copy", "by_copy_again", "by_allocator",
                         "by_resource"], 100),
        **dict.fromkeys(["own_size", "own_varied_size", "own_container"], 200)}


def test_the_user_overrides_what_is_a_wrapper(wrapped):
    assert calls_by_site(wrapped, "--site-fn", "*checked*")["checked"] == 400
    assert "own_varied_size" not in calls_by_site(wrapped, "--alloc-fn", "*own_varied_size*")


def test_budgets_and_baselines_that_name_a_wrapper_still_match(wrapped, tmp_path):
    manalyze("check", wrapped, "--max", "calls@*innermost*=400")
    manalyze("check", wrapped, "--max", "calls@*innermost*=399", status=1)
    assert manalyze("check", wrapped, "--max", "calls@*by_two_layers*=0", status=None).returncode != 1
    manalyze("check", wrapped, "--save-baseline", tmp_path / "baseline.json")
    assert "innermost" in (tmp_path / "baseline.json").read_text()
    assert "innermost" in manalyze("events", wrapped, "--site", "*innermost*", "--json").stdout
