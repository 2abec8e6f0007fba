"""The memory of all processes is the kernel's, and every output shows it."""

import csv
import gzip
import io
import json
import os
import shlex
from pathlib import Path

import pytest
from attaching import needs_ptrace, needs_root
from browser import opened_browser
from harness import KIB, MIB, MPROFILER, SOURCE, folded, leaf_total, manalyze, manalyze_json, program, record, run
from inspecting import inspect, inspected, kernel_figure, running
from service import family_of, first_cause, kernel_memory

SESSIONS = 96 * MIB


@pytest.fixture(scope="module")
def leak(tmp_path_factory):
    trace = tmp_path_factory.mktemp("leak")
    record(trace, program("service/shm_leak"))
    return trace


@pytest.fixture(scope="module")
def fixed(tmp_path_factory):
    trace = tmp_path_factory.mktemp("fixed")
    record(trace, program("service/shm_leak"), "fixed")
    return trace


@needs_ptrace
@pytest.mark.parametrize("name", ["cow_workers", "snapshot_saver", "shm_leak"])
def test_an_inspection_has_the_figures_of_the_kernel(trace, name):
    with running(program(f"service/{name}"), "wait") as process:
        memory = inspected(trace, process.pid, "--all")["memory"]
        pids = family_of(process.pid)
        truth = kernel_memory(pids)
        private = {pid: kernel_figure(pid, "Private_Dirty", "smaps_rollup") for pid in pids}
    assert memory["measured"] and memory["total"] == sum(entry["pss"] for entry in memory["processes"])
    assert {key: memory[key] for key in truth} == pytest.approx(truth, abs=512 * KIB)
    assert {entry["pid"]: entry["private"] for entry in memory["processes"]} == pytest.approx(private, abs=512 * KIB)


@needs_ptrace
def test_an_inspection_says_when_it_leaves_children_out(trace):
    with running(program("service/cow_workers"), "wait") as process:
        assert "leaves out 3 child processes; --all" in inspect(trace, process.pid).text


@pytest.mark.parametrize("options", [(), ("--sample", "512K")])
def test_a_recording_leaves_its_own_memory_out(trace, options):
    with running(MPROFILER, "-o", trace, *options, program("service/shm_leak"), "wait") as tracer:
        truth = kernel_memory(family_of(tracer.pid)[1:])
        tracer.communicate("")
    summary = manalyze_json("summary", trace)
    memory = summary["memory"]
    assert memory["shared"] == pytest.approx(SESSIONS, abs=16 * KIB)
    assert memory["total"] + memory["profiler"] == pytest.approx(truth["total"], abs=512 * KIB)
    assert first_cause(summary)["function"] == "open_session"


def test_the_summary_opens_with_the_total_where_it_was_largest(trace):
    record(trace, program("service/cow_workers"))
    summary = manalyze_json("summary", trace)
    assert summary["moment"]["name"] == "mark:steady"
    assert summary["memory"]["anon"] == pytest.approx(4 * 48 * MIB, abs=MIB)
    assert manalyze("summary", trace).stdout.startswith("4 processes hold 19")


def test_the_largest_total_may_come_after_the_largest_process(trace, tmp_path):
    record(trace, program("service/late_workers"))
    summary = manalyze_json("summary", trace)
    assert summary["memory"]["shared"] == pytest.approx(96 * MIB, abs=16 * KIB)
    assert first_cause(summary)["function"] == "map_table"
    manalyze("report", trace, "-o", tmp_path / "report.html")
    with opened_browser() as browser:
        assert "96.0 MiB shared" in browser.open(tmp_path / "report.html").texts(".headline")[0]


def test_threads_that_make_no_call_are_counted_and_are_in_the_ledger(trace):
    record(trace, program("service/deep_stacks"))
    summary = manalyze_json("summary", trace)
    assert summary["threads"] == 33
    assert summary["ledger"]["other_items"]["stacks"] == pytest.approx(64 * MIB, abs=MIB)


def test_budgets_name_the_site(leak, fixed):
    for budget in "total=50M", "shared=1M", "resident@open_session=1M":
        (finding,) = manalyze_json("check", leak, "--max", budget, status=1)["findings"]
        assert (finding["sites"][0]["function"], finding["sites"][0]["cause"]) == ("open_session", "shared_memory")
        manalyze("check", fixed, "--max", budget, "--at", "mark:steady")
    manalyze("check", leak, "--max", f"shared={SESSIONS}", "--max", "total=100M")


def test_a_baseline_catches_shared_memory_only_if_it_measured_that(leak, fixed, tmp_path):
    path = tmp_path / "baseline.json"
    manalyze("check", fixed, "--save-baseline", path)
    (finding,) = manalyze_json("check", leak, "--baseline", path, status=1)["findings"]
    assert finding["metric"] == "shared"
    baseline = json.loads(path.read_text())
    del baseline["metrics"]["shared"], baseline["metrics"]["total"]
    path.write_text(json.dumps({**baseline, "version": 1}))
    manalyze("check", leak, "--baseline", path)


def test_a_released_trace_has_findings_but_no_total():
    trace = SOURCE / "test_targets/released/v1"
    summary = manalyze_json("summary", trace)
    assert summary["memory"] is None and summary["findings"]
    assert "does not say what all processes held" in manalyze("check", trace, "--max", "total=1G", status=3).stderr


def test_diff_ranks_by_what_is_resident(leak, fixed):
    difference = manalyze_json("diff", fixed, leak)
    assert difference["memory"]["shared"]["change"] == pytest.approx(SESSIONS, abs=16 * KIB)
    first = difference["sites"][0]
    assert (difference["metric"], first["function"], first["change"]) == ("resident", "open_session", SESSIONS)


def test_exports_have_resident_bytes_and_the_total_over_time(leak, tmp_path):
    total = manalyze_json("snapshot", leak, "--at", "mark:steady")["memory"]["total"]
    stacks = folded(leak, "resident", "--at", "mark:steady")
    assert leaf_total(stacks, "open_session") == SESSIONS
    assert sum(weight for _, weight in stacks) == pytest.approx(total, abs=64 * KIB)
    assert manalyze_json("sites", leak, "-m", "resident")["sites"][0]["value"] == SESSIONS
    assert "Resident bytes" in manalyze("export", leak, "-f", "svg", "-m", "resident").stdout
    manalyze("export", leak, "-f", "pprof", "-m", "resident", "-o", tmp_path / "heap.pb.gz")
    profile = gzip.decompress((tmp_path / "heap.pb.gz").read_bytes())
    assert b"resident_space" in profile and b"open_session" in profile and b"[libc.so.6]" in profile
    rows = csv.DictReader(io.StringIO(manalyze("export", leak, "-f", "csv", "--table", "timeline").stdout))
    assert max(float(row["value"]) for row in rows if (row["source"], row["name"]) == ("service", "total")) >= total


def test_the_report_has_the_total_and_the_finding(leak, tmp_path):
    manalyze("report", leak, "-o", tmp_path / "report.html")
    with opened_browser() as browser:
        page = browser.open(tmp_path / "report.html")
        assert "96.0 MiB shared" in page.texts(".headline")[0]
        assert "open_session" in page.texts(".finding-title")[0] and "shared memory" in page.texts(".finding-title")[0]
        assert "service.total" in page.text("#timeline")


@needs_root
@pytest.mark.parametrize("others, is_shown", [(0, True), (500 * MIB, False)])
def test_the_charge_of_a_cgroup_that_the_service_fills(tmp_path, others, is_shown):
    """In a mount namespace of its own, mprofiler sees files of ours in place of those of its real group."""
    if run("unshare", "--mount", "true", status=None).returncode != 0:
        pytest.skip("no mount namespace can be made")
    groups = dict(line.split(":", 2)[1:] for line in Path("/proc/self/cgroup").read_text().splitlines())
    folder = f"/sys/fs/cgroup/memory{groups['memory']}" if "memory" in groups else f"/sys/fs/cgroup{groups.get('')}"
    if not os.path.isdir(folder):
        pytest.skip("the group's folder is not in its usual place")
    mock = tmp_path / "group"
    mock.mkdir()
    (mock / "memory.current").write_text(f"{300 * MIB + others}\n")
    (mock / "memory.max").write_text(f"{1024 * MIB}\n")
    (mock / "memory.stat").write_text(f"anon {MIB + others}\nfile {SESSIONS + 190 * MIB}\nshmem {SESSIONS + 40 * MIB}\n"
                                      f"kernel {13 * MIB}\n")
    with running(program("service/shm_leak"), "wait") as process:
        inspecting = shlex.join(map(str, [MPROFILER, "--inspect", "-p", process.pid, "-o", tmp_path / "trace"]))
        run("unshare", "--mount", "sh", "-c", f"mount --bind {mock} {shlex.quote(folder)} && {inspecting}")
    group = manalyze_json("summary", tmp_path / "trace")["memory"]["cgroup"]
    assert (group is not None) == is_shown
    if is_shown:
        expected = {"charge": 300, "limit": 1024, "page_cache": 150, "unmapped_shared": 40, "kernel": 13}
        assert {key: group[key] / MIB for key in expected} == pytest.approx(expected, abs=1)
        text = " ".join(manalyze("summary", tmp_path / "trace").stdout.split())
        assert "charged 300.0 MiB, of a limit of 1.0 GiB" in text and "40.0 MiB of tmpfs files" in text
