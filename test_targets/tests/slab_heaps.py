"""Drives slab_heaps/commands.cpp, and holds the checks that the tests of tcmalloc and mimalloc share."""

import contextlib
import csv
import io
import os
from pathlib import Path

from harness import MIB, manalyze, program, run
from inspecting import inspect, inspected, running

# Several threads with blocks of all kinds. Some are freed by their own thread and some by another, and one thread ends.
MIXED = [
    "0 allocate 3000 1 300", "1 allocate 6000 8 2000", "2 allocate 4000 40 40", "3 allocate 3000 100 200",
    "0 allocate 60 4000 200000", "1 allocate 6 300000 3000000", "2 allocate 1 20000000 20000000",
    "1 free 30 1", "3 end", "0 free 25", "2 free 10", "2 allocate 500 8 100",
]
# What the C and C++ libraries allocate for themselves: a buffer for exceptions, and a table for each thread.
MOST_FOREIGN_BLOCKS = 12


class Heap:
    def __init__(self, process, folder):
        self.process, self.folder, self.inspections = process, folder, 0

    def ask(self, command):
        """The numbers on each line of its answer."""
        os.write(self.process.stdin.fileno(), f"{command}\n".encode())
        lines = []
        while not lines or not lines[-1].startswith("ready"):
            lines.append(self.process.stdout.readline())
            assert lines[-1], f"the program ended at '{command}'"
        return [tuple(map(int, line.split()[1:])) for line in lines]

    def do(self, *commands):
        """The numbers that answer the last."""
        return [self.ask(command) for command in commands][-1][-1]

    def own_blocks(self):
        """The usable size of each block, by its address."""
        return {address: usable for address, usable, _ in self.ask("0 list")[:-1]}

    def next_trace(self):
        self.inspections += 1
        self.trace = self.folder / f"trace{self.inspections}"
        return self.trace

    def inspect(self):
        return inspected(self.next_trace(), self.process.pid)

    def found_blocks(self):
        """The same as `own_blocks`, from the last inspection."""
        rows = csv.DictReader(io.StringIO(manalyze("export", self.trace, "--format", "csv").stdout))
        return {int(row["address"], 0): int(row["usable"]) for row in rows}


@contextlib.contextmanager
def heap_under(library, folder, commands=(), name="preloaded", env=None):
    with running(program(f"slab_heaps/{name}"), env={"LD_PRELOAD": library, **(env or {})}) as process:
        heap = Heap(process, folder)
        for command in commands:
            heap.ask(command)
        yield heap


def sound_reading(heap):
    reading = heap.inspect()["reading"]
    assert (reading["problems"], reading["unread"]) == ([], 0)
    return reading


def assert_has_own_blocks(heap):
    """Every block of the program is found with its exact size, and none of those that it has freed."""
    own = heap.own_blocks()
    reading = sound_reading(heap)
    found = heap.found_blocks()
    assert own.items() <= found.items()
    assert len(found) == reading["blocks"] <= len(own) + MOST_FOREIGN_BLOCKS
    return reading


def assert_purge_is_predicted(heap):
    """Gives what the purge returned."""
    snapshot = heap.inspect()
    assert snapshot["reading"]["problems"] == []
    returned, _, _ = heap.do("0 purge")
    assert abs(snapshot["ledger"]["rss_anon"] - snapshot["after_purge"] - returned) <= MIB // 4
    return returned


def assert_busy_heap_is_right_or_flagged(library, folder):
    """Two threads replace blocks without a break, so their number stays the same but for one each."""
    with heap_under(library, folder, ["0 allocate 40000 48 48", "1 tid", "2 tid"]) as heap:
        blocks = sound_reading(heap)["blocks"]
        heap.do("1 churn", "2 churn")
        for _ in range(4):
            outcome = inspect(heap.next_trace(), heap.process.pid)
            assert outcome.problems or blocks - 2 <= outcome.blocks <= blocks


def assert_damage_is_confined(heap, index, damage, fault, most_unread):
    """Spoils the link in a freed block. Only the slab with that block may be lost, and the reading must say so."""
    before, blocks = sound_reading(heap), heap.found_blocks()
    address, _, _ = heap.do(f"0 overwrite {index} {damage}")
    after = heap.inspect()["reading"]
    [problem] = after["problems"]
    assert fault in problem and "41414141" not in problem
    assert 0 < after["unread"] <= most_unread and after["heap"] + after["unread"] == before["heap"]
    found = heap.found_blocks()
    assert found.items() <= blocks.items()
    assert all(abs(lost - address) < most_unread for lost in blocks.keys() - found.keys())


def refusal_of(heap):
    outcome = inspect(heap.next_trace(), heap.process.pid)
    assert "cannot be read" in outcome.text and outcome.allocator is None
    return outcome.text


def changed_copy(library, folder, old=b"", new=b""):
    """A copy of a library in which some bytes are replaced, so that it passes for another version or build."""
    contents = Path(run("cc", f"-print-file-name={library}").stdout.strip()).read_bytes()
    assert old in contents and len(old) == len(new)
    copy = folder / library
    copy.write_bytes(contents.replace(old, new))
    return copy
