"""What only AArch64 shows. scripts/test-aarch64 runs this in the emulated machine, and then on the host."""

import json
import os
import platform
import re
import resource
import shutil
from pathlib import Path

import pytest
from harness import KIB, MIB, MPROFILER, manalyze, manalyze_json, program, record, run
from inspecting import inspect, running

KEPT = Path(os.environ["MPROFILER_KEPT_TRACES"])
QUESTIONS = {"launch": [("snapshot", "--at", "mark:steady"), ("sites", "--metric", "calls"), ("history",)],
             "inspection": [("snapshot",)]}
is_arm = platform.machine() == "aarch64"
on_arm = pytest.mark.skipif(not is_arm, reason="it runs in the emulated machine")
on_host = pytest.mark.skipif(is_arm, reason="it reads what the emulated machine has left")


def answers_about(trace):
    return [manalyze_json(words[0], trace, *words[1:]) for words in QUESTIONS[trace.name]]


@on_arm
def test_return_addresses_are_signed_here():
    assert " paca " in Path("/proc/cpuinfo").read_text()
    assert "paciasp" in run("objdump", "-d", program("known_answers/api_basic")).stdout


@on_arm
def test_attaching_is_refused_by_name(trace):
    with running(program("inspected/inspected_subject")) as process:
        text = run(MPROFILER, "-o", trace, "-p", process.pid, status=125).stderr
        assert "attaching has not been ported to AArch64" in text and not trace.exists()
        inspect(trace, process.pid)
    assert "-p PID" not in manalyze("summary", trace).stdout


@on_arm
def test_bpf_is_refused_by_name(trace):
    text = record(trace, "true", options=["--waits", "--waits-source", "bpf"], status=125).stderr
    assert "BPF programs have not been ported to AArch64" in text


@on_arm
def test_traces_are_left_for_the_host(tmp_path):
    output = record(tmp_path / "launch", program("fragmentation/fast_bins")).stdout
    with running(program("inspected/inspected_subject")) as process:
        inspect(tmp_path / "inspection", process.pid)
    facts = {"page_size": resource.getpagesize(), "rss_anon": int(re.search(r"rss_anon_kib=(\d+)", output)[1]) * KIB}
    for name in QUESTIONS:
        # Copied first, so that the host gets no cached results.
        shutil.copytree(tmp_path / name, KEPT / name)
        facts[name] = answers_about(tmp_path / name)
    (KEPT / "facts.json").write_text(json.dumps(facts))


@pytest.fixture
def facts():
    return json.loads((KEPT / "facts.json").read_text())


@on_host
@pytest.mark.parametrize("name", QUESTIONS)
def test_both_processors_give_the_same_answers(facts, name):
    assert answers_about(KEPT / name) == facts[name]


@on_host
def test_the_ledger_is_in_the_recorded_pages(facts):
    ledger = manalyze_json("snapshot", KEPT / "launch", "--at", "mark:steady")["ledger"]
    assert ledger["measured"] and ledger["rss_anon"] == pytest.approx(facts["rss_anon"], abs=MIB)
    assert ledger["retained"] % facts["page_size"] == 0


@on_host
def test_a_replay_with_other_pages_checks_no_saving(facts):
    advice = manalyze_json("advise", KEPT / "launch")
    is_alike = facts["page_size"] == resource.getpagesize()
    assert any(remedy["checked"] for remedy in advice["remedies"]) == is_alike
    assert is_alike or f"pages of {facts['page_size'] // KIB} KiB" in advice["why_unchecked"]
