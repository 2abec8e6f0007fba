"""What was released keeps working: traces, baselines, options and JSON keys."""

import json
import re
import shutil

import pytest
from harness import KIB, MIB, folded, leaf_total, manalyze, manalyze_json
from known_answers import check_counts
from probing import needs_perf
from released import RELEASED, help_of, keys_of

INTERFACE = json.loads((RELEASED / "interface.json").read_text())


@pytest.fixture(params=sorted(RELEASED.glob("v*")), ids=lambda folder: folder.name)
def released(request, trace):
    return shutil.copytree(request.param, trace)


def test_counts_are_what_the_programs_said(released):
    assert manalyze_json("summary", released)["complete"]
    check_counts(released, (released / "output.txt").read_text())
    assert leaf_total(folded(released, "unfreed", "--pools"), "take_from_slab") == 10 * 48


def test_the_ledger_is_what_the_kernel_said(released):
    rss = int(re.search(r"rss_anon_kib=(\d+)", (released / "output.txt").read_text())[1]) * KIB
    snapshot = manalyze_json("snapshot", released, "--at", "mark:steady")
    assert snapshot["ledger"]["measured"] and snapshot["ledger"]["rss_anon"] == pytest.approx(rss, abs=MIB)
    assert snapshot["blame"][0]["function"] == "add_summary"


def test_counters_and_waits_are_read(released):
    assert manalyze_json("summary", released)["counters"]["page-faults"] > 16384
    assert "requests" in manalyze("timeline", released, "--json").stdout
    assert manalyze_json("waits", released)["waits"]


def test_the_baseline_still_describes_its_trace(released):
    """It was saved from this trace, so each figure in it must be read, and be measured as it was then."""
    path = released / "baseline.json"
    saved = json.loads(path.read_text())
    totals = {metric: entry["total"] for metric, entry in saved["metrics"].items()}
    words = ("check", released, "--baseline", path, "--compare", ",".join(totals), "--tolerance", "0")
    checks = manalyze_json(*words)["checks"]
    assert {check["metric"]: check["baseline"] for check in checks} == totals
    assert {check["metric"]: check["value"] for check in checks} == pytest.approx(totals, abs=0.0001)

    saved["metrics"]["waste"]["total"] -= MIB
    saved["metrics"]["waste"]["sites"][0]["value"] -= MIB
    path.write_text(json.dumps(saved))
    [finding] = manalyze_json(*words, status=1)["findings"]
    assert [(site["function"], site["change"]) for site in finding["sites"]] == [("add_summary", MIB)]


@pytest.mark.parametrize("command", INTERFACE["options"])
def test_options_are_accepted(command):
    """--help comes after the options have been told apart, and before their values are looked at."""
    assert help_of(command, *INTERFACE["options"][command]).startswith("Usage:")
    assert "--never-released" in help_of(command, "--never-released", status=125 if command == "mprofiler" else 2)


@pytest.mark.parametrize("command", [pytest.param(command, marks=[needs_perf] if command.startswith("faults") else [])
                                     for command in INTERFACE["keys"]])
def test_json_keys_are_there_with_their_types(command, tmp_path):
    assert set(INTERFACE["keys"][command]) - keys_of(command, tmp_path) == set()
