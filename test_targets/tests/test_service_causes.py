"""Each cause outside one heap is found at its site, and is as large as what the program's own fix saves."""

import dataclasses
import subprocess
from pathlib import Path

import pytest
from attaching import attached, needs_ptrace, needs_root
from harness import MIB, manalyze_json, program, record
from inspecting import inspected, preloading, running, tell
from service import family_of, first_cause, kernel_memory, share_unexplained

HUGE_PAGE_MODE = Path("/sys/kernel/mm/transparent_hugepage/enabled")
needs_huge_pages = pytest.mark.skipif(not HUGE_PAGE_MODE.exists() or "[never]" in HUGE_PAGE_MODE.read_text(),
                                      reason="the kernel gives no huge pages")
AT_ONCE = {"MALLOC_CONF": "dirty_decay_ms:0", "MIMALLOC_DECOMMIT_DELAY": "0"}


@dataclasses.dataclass
class Case:
    command: str
    cause: str
    site: str
    allocator: str = "glibc"
    env: dict = dataclasses.field(default_factory=dict)
    details: dict = dataclasses.field(default_factory=dict)

    def words(self):
        name, *flags = self.command.split()
        return [program(name if "/" in name else f"service/{name}"), *flags]

    def environment(self):
        return {**preloading(self.allocator), **self.env}

    def memory(self, folder, *flags):
        with running(*self.words(), *flags, "wait", env=self.environment(), cwd=folder) as process:
            memory = kernel_memory(family_of(process.pid))
        # The share of the libraries depends on what else runs.
        return memory["total"] if self.cause == "file_pages" else memory["anon"] + memory["shared"]

    def saving(self, folder):
        return self.memory(folder) - self.memory(folder, "fixed")


def case(*arguments, marks=(), **options):
    made = Case(*arguments, **options)
    return pytest.param(made, id="-".join([*made.command.split(), made.allocator]), marks=marks)


CASES = [
    case("shm_leak", "shared_memory", "open_session", details={"path": "/memfd:session (deleted)"}),
    case("segments", "shared_memory", "attach_buffer", "jemalloc"),
    case("segments posix", "shared_memory", "attach_buffer", "mimalloc"),
    case("file_pages", "file_pages", "open_table", details={"dirty": 0}),
    case("index_files", "file_pages", "Index::load", "tcmalloc"),
    case("unjoined_threads", "thread_stacks", "play_tone", details={"unjoined": 4000}),
    case("forgotten_tasks", "thread_stacks", "run_task", "tcmalloc", details={"unjoined": 1500}),
    case("deep_stacks", "thread_stacks", "start_worker", details={"thread_count": 32, "unjoined": 0}),
    case("recursive_pool", "thread_stacks", "grow_pool", "mimalloc", details={"thread_count": 12, "unjoined": 0}),
    case("static_stacks", "thread_stacks", "start_worker", marks=needs_ptrace),
    case("huge_sparse", "huge_pages", "new_table", details={"asked_by": "program"}, marks=needs_huge_pages),
    case("huge_sparse plain", "huge_pages", "new_table", env={"GLIBC_TUNABLES": "glibc.malloc.hugetlb=1"},
         marks=needs_huge_pages),
    case("sparse_counters", "huge_pages", "reserve_counters", "jemalloc", marks=needs_huge_pages),
    case("cow_workers", "copied_pages", "load_sample", details={"processes": 3}),
    case("snapshot_saver", "copied_pages", "add_account", "jemalloc", details={"processes": 2}),
    case("shrunk_reads", "rounding", "read_message"),
    case("shrunk_rows", "rounding", "Row::read"),
    case("size_class", "rounding", "cache_block", "jemalloc"),
    case("packets", "rounding", "queue_packet", "tcmalloc"),
    case("packets", "rounding", "queue_packet", "mimalloc"),
    case("aligned_frames", "alignment", "new_frame"),
    case("aligned_slots", "alignment", "new_slot"),
    case("aligned_slots", "alignment", "new_slot", "jemalloc"),
    case("aligned_slots", "alignment", "new_slot", "tcmalloc"),
    case("aligned_slots", "alignment", "new_slot", "mimalloc"),
    case("sampled/slab_survivors wide", "pins_pages", "add_session", "jemalloc", env=AT_ONCE),
    case("sampled/cxx_survivors", "pins_pages", "index_word"),
    case("sampled/slab_survivors", "pins_pages", "add_session", "mimalloc", env=AT_ONCE),
]


@pytest.fixture
def folder(tmp_path):
    """A file there is a file, and not shared memory."""
    if subprocess.check_output(["stat", "-f", "-c", "%T", tmp_path], text=True).strip() == "tmpfs":
        pytest.skip("the folder for temporary files is in memory")
    return tmp_path


@pytest.mark.parametrize("case", CASES)
def test_the_first_cause_is_what_the_fix_saves(folder, case):
    record(folder / "trace", *case.words(), env=case.environment(), cwd=folder)
    # A static program cannot set a mark.
    at = ["--at", "exit" if "static" in case.command else "mark:steady"]
    snapshot = manalyze_json("snapshot", folder / "trace", *at)
    finding = first_cause(snapshot)
    assert snapshot["complete"]
    assert (finding["cause"], finding["function"].split("(")[0]) == (case.cause, case.site)
    assert finding["bytes"] == pytest.approx(case.saving(folder), rel=0.1)
    assert {key: finding[key] for key in case.details} == case.details
    assert share_unexplained(snapshot) < 0.02
    counted = manalyze_json("sites", folder / "trace", "--metric", "resident", *at)["total"]
    assert counted == pytest.approx(snapshot["memory"]["total"], rel=0.02), "some pages count twice"


@needs_ptrace
@pytest.mark.parametrize("case", [
    case("shm_leak", "shared_memory", "[memfd:session]"),
    case("file_pages", "file_pages", "[table.db]"),
    case("unjoined_threads", "thread_stacks", "[stacks]", details={"unjoined": 4000}),
    case("deep_stacks", "thread_stacks", "[stacks]", details={"thread_count": 33}),
    case("huge_sparse", "huge_pages", "blocks of 131,072 to 147,456 KiB", marks=needs_huge_pages),
    case("cow_workers", "copied_pages", "blocks of 248 B")])
def test_an_inspection_finds_the_cause_without_a_stack(folder, case):
    with running(*case.words(), "wait", cwd=folder) as process:
        snapshot = inspected(folder / "trace", process.pid, "--all")
    finding = first_cause(snapshot)
    assert (finding["cause"], finding["function"]) == (case.cause, case.site)
    assert finding["bytes"] == pytest.approx(case.saving(folder), rel=0.1)
    assert {key: finding[key] for key in case.details} == case.details


@needs_ptrace
def test_a_mapping_behind_a_file_is_not_its_variables(trace):
    with running(program("service/behind_data"), "wait") as process:
        findings = inspected(trace, process.pid)["findings"]
    assert [(finding["function"], round(finding["bytes"] / MIB)) for finding in findings[:2]] == [
        ("[anonymous mappings]", 32), ("[behind_data]", 8)]


@pytest.mark.parametrize("name, cause, site, size", [
    ("cow_workers", "copied_pages", "load_sample", 144), ("deep_stacks", "thread_stacks", "start_worker", 64)])
def test_sampling_finds_the_cause_too(trace, name, cause, site, size):
    record(trace, program(f"service/{name}"), options=["--sample", "512K"])
    finding = first_cause(manalyze_json("summary", trace))
    assert (finding["cause"], finding["function"]) == (cause, site)
    assert finding["bytes"] == pytest.approx(size * MIB, rel=0.1)


@pytest.mark.parametrize("command, cause, site, size, details", [
    ("odd_stacks supplied", "mapping", "map_pool", 31, {}),
    ("odd_stacks unguarded", "thread_stacks", "start_threads", None, {"thread_count": 100, "unjoined": 100}),
    ("odd_stacks forked", "thread_stacks", "start_threads", None, {"thread_count": 100, "unjoined": 0}),
    ("odd_forks released", "live_data", "load_table", 16, {}),
    ("odd_forks variables", "copied_pages", "[odd_forks]", 48, {"processes": 3})])
def test_what_is_easily_mistaken(trace, command, cause, site, size, details):
    name, flag = command.split()
    record(trace, program(f"service/{name}"), flag)
    finding = manalyze_json("snapshot", trace, "--at", "mark:steady")["findings"][0]
    assert (finding["cause"], finding["function"]) == (cause, site)
    assert size is None or finding["bytes"] == pytest.approx(size * MIB, rel=0.01)
    assert {key: finding[key] for key in details} == details


def test_a_thread_may_unmap_its_own_id_at_once(trace):
    record(trace, program("service/own_jobs"))
    assert manalyze_json("summary", trace)["exit_status"] == 0


def test_a_filter_may_forbid_copying_that_id(trace):
    record(trace, program("service/confined_starter"))
    assert manalyze_json("summary", trace)["complete"]


@needs_root
def test_an_attach_minds_such_a_filter_too(trace):
    with running(program("service/confined_starter")) as process, attached(trace, "-p", process.pid):
        tell(process, "t")
    assert manalyze_json("summary", trace)["allocations"] > 0


def test_workers_that_only_read_copy_nothing_and_the_heap_counts_once(trace):
    record(trace, program("service/cow_workers"), "fixed")
    findings = manalyze_json("snapshot", trace, "--at", "mark:steady")["findings"]
    assert (findings[0]["cause"], findings[0]["bytes"]) == ("live_data", pytest.approx(196608 * 248, rel=0.01))
    assert sum(finding["bytes"] for finding in findings if finding["cause"] == "copied_pages") < MIB


def test_one_worker_has_its_own_copy(trace):
    record(trace, program("service/cow_workers"))
    worker = manalyze_json("summary", trace)["processes"][2]["pid"]
    finding = first_cause(manalyze_json("snapshot", trace, "--at", "mark:steady", "--pid", worker))
    assert (finding["cause"], finding["bytes"]) == ("copied_pages", pytest.approx(48 * MIB, rel=0.01))


@pytest.mark.parametrize("allocator, env, returned", [
    ("jemalloc", {"MALLOC_CONF": "dirty_decay_ms:-1"}, "never"),
    ("jemalloc", {"MALLOC_CONF": "dirty_decay_ms:600000"}, "with_later_calls"),
    ("jemalloc", {"MALLOC_CONF": "dirty_decay_ms:600000,background_thread:true"}, "after_delay"),
    ("tcmalloc", {"TCMALLOC_RELEASE_RATE": 0}, "never")])
def test_free_pages_say_whether_they_will_go(trace, allocator, env, returned):
    record(trace, program("sampled/slab_survivors"), "fixed", env={**preloading(allocator), **env})
    finding = first_cause(manalyze_json("snapshot", trace, "--at", "mark:steady"))
    assert (finding["cause"], finding["function"], finding["returned"]) == ("not_purged", "add_scratch", returned)
    assert finding["bytes"] == pytest.approx(16384 * 63 * 64, rel=0.1)


def test_live_data_says_whether_it_grows(trace):
    record(trace, program("service/size_class"))
    finding = manalyze_json("summary", trace)["findings"][0]
    assert (finding["cause"], finding["growth"]) == ("live_data", pytest.approx(finding["live_bytes"] / 2, rel=0.01))
