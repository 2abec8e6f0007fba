"""Readings of jemalloc's heap agree with its own statistics, and with a program's list of its blocks."""

import collections
import contextlib
import csv
import json
import re
import struct
from pathlib import Path

import pytest
from harness import KIB, MIB, manalyze, manalyze_json, program, started, state_of, wait_until
from inspecting import inspect, inspected, kernel_figure

PAGE = 4 * KIB
# Free pages stay until they are purged, and each thread has its own arena.
STEADY = "dirty_decay_ms:-1,narenas:4"


class KnownHeap:
    """A run of known_heap.c. `said` is its last answer."""

    def __init__(self, process, folder):
        self.process, self.pid, self.folder, self.count = process, process.pid, folder, 0
        self.obey(".")

    def obey(self, command):
        self.process.stdin.write(command)
        self.process.stdin.flush()
        self.said = json.loads(self.process.stdout.readline())
        wait_until(lambda: state_of(self.pid) == "S")
        return self

    def new_trace(self):
        self.count += 1
        return self.folder / f"trace{self.count}"

    def read(self):
        snapshot = inspected(self.new_trace(), self.pid)
        assert snapshot["reading"]["problems"] == [] and snapshot["reading"]["unread"] == 0
        return snapshot["reading"]

    def addresses_and_sizes(self):
        trace = self.new_trace()
        inspect(trace, self.pid)
        rows = csv.DictReader(manalyze("export", trace, "--format", "csv").stdout.splitlines())
        return {(int(row["address"], 0), int(row["size"])) for row in rows}

    def read_flagged(self, problem):
        trace = self.new_trace()
        inspect(trace, self.pid, status=None)
        summary = manalyze_json(trace, status=None)
        assert not summary["complete"]
        assert re.search(problem, "\n".join(summary["reading"]["problems"]))
        return summary["reading"]


@contextlib.contextmanager
def known_heap(folder, linking="shared", settings=STEADY, **env):
    with started(program(f"inspected_jemalloc/{linking}"), stdin=-1, env={"MALLOC_CONF": settings, **env}) as process:
        yield KnownHeap(process, folder)


def blocks_by_size(reading):
    return collections.Counter({entry["size"]: entry["blocks"] for entry in reading["sizes"]})


def fill_and_compare(heap):
    """Checks that just the program's new blocks appear, and gives the reading that has them."""
    before = heap.read()
    after = heap.obey("f").read()
    listed = collections.Counter(size for worker in heap.said["workers"] for _, size in worker["blocks"])
    assert len(listed) > 40
    assert blocks_by_size(after) == blocks_by_size(before) + listed
    assert (after["allocator"], after["version"]) == ("jemalloc", "5.3.0")
    threads = {thread["tid"]: thread for thread in after["threads"]}
    for worker in heap.said["workers"]:
        thread = threads[worker["tid"]]
        assert (thread["arena"], thread["cached"]) == (worker["arena"], worker["cached"])
    return after


@pytest.mark.parametrize("linking, settings", [
    ("shared", STEADY),
    ("linked_in", STEADY),
    ("static", STEADY),
    ("shared", STEADY + ",tcache:false"),
    ("shared", STEADY + ",tcache_max:65536,retain:false"),
    ("shared", STEADY + ",bin_shards:1-160:4,slab_sizes:1024-4096:17,san_guard_small:3,san_guard_large:3"),
    ("shared", STEADY + ",dss:primary"),
    ("shared", STEADY + ",narenas:1"),
])
def test_a_reading_agrees_with_the_program_and_the_statistics(tmp_path, linking, settings):
    with known_heap(tmp_path, linking, settings) as heap:
        reading, said = fill_and_compare(heap), heap.said
    # The statistics count cached blocks as allocated, and also the caches themselves.
    assert reading["cached"] == said["cached"]
    assert reading["in_use"] == said["allocated"] - said["cached"] - said["internal"]
    assert reading["free_runs"] == said["free_pages"] * PAGE > 0
    # Each thread's cache is a large block with a page of padding. Huge pages can make retained extents resident.
    caches = said["internal"] and said["internal"] + len(reading["threads"]) * PAGE
    assert reading["heap"] >= said["active"] - caches + reading["free_runs"]
    if "tcache:false" in settings:
        small = {size: count for size, count in blocks_by_size(reading).items() if size < 16 * KIB}
        assert small == {size: count for size, count in said["slots"] if count > 0}


def test_jemalloc_is_read_beside_glibc(tmp_path):
    with known_heap(tmp_path, "prefixed") as heap:
        fill_and_compare(heap)


def test_each_block_is_at_its_address(tmp_path):
    with known_heap(tmp_path) as heap:
        before, after = heap.addresses_and_sizes(), heap.obey("f").addresses_and_sizes()
    assert after == before | {tuple(block) for worker in heap.said["workers"] for block in worker["blocks"]}


def test_a_cache_that_the_program_made_holds_free_blocks(tmp_path):
    with known_heap(tmp_path) as heap:
        before, after = heap.read(), heap.obey("e").read()
    assert after["cached"] == before["cached"] + 5 * 48 == heap.said["cached"]
    assert after["sizes"] == before["sizes"]


def test_a_purge_returns_the_free_runs(tmp_path):
    with known_heap(tmp_path) as heap:
        before, resident = heap.obey("f").read(), kernel_figure(heap.pid, "Anonymous", "smaps_rollup")
        after = heap.obey("p").read()
        returned = resident - kernel_figure(heap.pid, "Anonymous", "smaps_rollup")
    assert (after["free_runs"], after["sizes"]) == (0, before["sizes"])
    assert before["heap"] - after["heap"] == before["free_runs"] > 10 * MIB
    # The page that pads a large block may never have been written.
    assert 0.9 * before["free_runs"] < returned <= before["free_runs"]


def test_muzzy_pages_are_free_runs(tmp_path):
    with known_heap(tmp_path, settings=STEADY + ",muzzy_decay_ms:-1") as heap:
        reading = heap.obey("f").obey("m").read()
    assert reading["free_runs"] == heap.said["muzzy_pages"] * PAGE > 10 * MIB


def test_settings_are_those_in_force(tmp_path):
    with known_heap(tmp_path, settings="dirty_decay_ms:1234,muzzy_decay_ms:-1,background_thread:true") as heap:
        wait_until(lambda: any(name.read_text() == "jemalloc_bg_thd\n"
                               for name in Path(f"/proc/{heap.pid}/task").glob("*/comm")))
        settings = heap.read()["settings"]
    assert settings == {"dirty_decay_ms": "1234", "muzzy_decay_ms": "-1", "background_thread": "true"}


@pytest.mark.parametrize("command, problem", [
    ("l", "held one of its locks"),
    ("t", "has no size class"),
    ("d", "overlaps another"),
])
def test_a_call_under_way_or_a_double_free_is_flagged(tmp_path, command, problem):
    with known_heap(tmp_path) as heap:
        heap.obey(command).read_flagged(problem)


def places_of(pid, matches):
    """The addresses of the words that match, in the process's large anonymous mappings."""
    with open(f"/proc/{pid}/mem", "rb", buffering=0) as memory:
        for start, end in re.findall(r"^(\w+)-(\w+) rw-p 0+ 00:00 0 *$", Path(f"/proc/{pid}/maps").read_text(), re.M):
            for page in range(int(start, 16), int(end, 16), PAGE):
                memory.seek(page)
                if (data := memory.read(PAGE)) != bytes(PAGE):
                    yield from (page + 8 * i for i, word in enumerate(struct.unpack("512Q", data)) if matches(word))


def overwrite(pid, address, word):
    with open(f"/proc/{pid}/mem", "r+b", buffering=0) as memory:
        memory.seek(address)
        memory.write(struct.pack("Q", word))


@pytest.mark.parametrize("offset, word, problem", [
    (0, 2**64 - 1, "says neither used nor free"),
    (8, 0x1000, "names other pages"),
    (16, 2**62, "names other pages"),
    (64, 0, "has a count that its bitmap denies"),
    (None, 0, "counts other blocks than were found"),
])
def test_a_damaged_slab_is_left_out_and_the_rest_is_read(tmp_path, offset, word, problem):
    with known_heap(tmp_path) as heap:
        sound = blocks_by_size(heap.read())
        # The slab's extent has the address in its second word, and the map of pages points to the extent.
        [extent] = [place - 8 for place in places_of(heap.pid, lambda word: word == heap.said["lone_slab"])
                    if place % 128 == 8 and list(places_of(heap.pid, lambda word: word % 2**48 == place - 7))]
        entries = list(places_of(heap.pid, lambda word: word >> 48 != 0 and word % 2**48 // 128 == extent // 128))
        for place in entries if offset is None else [extent + offset]:
            overwrite(heap.pid, place, word)
        assert blocks_by_size(heap.read_flagged(problem)) + collections.Counter({14336: 1}) == sound


def test_an_unknown_version_is_refused_by_name(tmp_path):
    with known_heap(tmp_path) as heap:
        library = Path(re.search(r"/\S*libjemalloc\S*", Path(f"/proc/{heap.pid}/maps").read_text())[0])
    (tmp_path / "libjemalloc.so.2").write_bytes(library.read_bytes().replace(b"5.3.0-0-g", b"6.1.2-0-g"))
    with known_heap(tmp_path, LD_LIBRARY_PATH=tmp_path) as heap:
        outcome = inspect(heap.new_trace(), heap.pid, status=None)
    assert "jemalloc 6.1.2" in outcome.text and "only version 5.3.0 is understood" in outcome.text
    assert outcome.allocator != "jemalloc"
