"""mprofiler --references and manalyze leaks, against LeakSanitizer, a naive model, and programs with known answers."""

import random
import re

import pytest
from attaching import attached, needs_ptrace
from browser import opened_browser
from harness import (KIB, MPROFILER, PATIENCE, SOURCE, folded, manalyze, manalyze_json, program, record, run, state_of,
                     wait_until)
from inspecting import ALL_ALLOCATORS, await_line, inspect, kernel_figure, running, tell
from report_support import report_of

SERVER = program("references/leak_server")
# The bounded cache is full after the first round.
ROUNDS = [8000, 4000, 4000]
PAYLOAD = 4000
UNIT = 4 * KIB
pytestmark = needs_ptrace


def launched(trace, *command, options=(), **run_options):
    return running(MPROFILER, "--references", "-o", trace, *options, "--", *command, **run_options)


def finish(process):
    process.stdin.close()
    assert process.wait(PATIENCE) == 0


def leaks_of(trace, *options):
    return manalyze_json("leaks", trace, "--top", 0, *options)


def by_root(result):
    return {holder["root"]: holder for holder in result["holders"] + result["shared_holders"]}


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    """A folder with a launch of the server, and an inspection after each round."""
    folder = tmp_path_factory.mktemp("server")
    with launched(folder / "launch", SERVER) as process:
        for requests in ROUNDS:
            tell(process, f"{requests}\n")
        finish(process)
    with running(SERVER) as process:
        for index, requests in enumerate(ROUNDS):
            tell(process, f"{requests}\n")
            inspect(folder / f"inspection{index}", process.pid, "--references")
    return folder


@pytest.fixture(scope="module")
def sanitizer_bytes(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sanitizer")
    # Without a quarantine, the sanitizer would reuse blocks to which stale pointers lead.
    run("g++", "-fsanitize=address", "-fno-builtin", "-I", SOURCE / "preload",
        SOURCE / "test_targets/references/leak_server.cpp", "-o", folder / "server")
    (folder / "input").write_text(f"{sum(ROUNDS)}\n")
    with open(folder / "input") as requests:
        text = run(folder / "server", stdin=requests, status=23, env={"ASAN_OPTIONS": "exitcode=23"}).stderr
    return int(re.search(r"SUMMARY: \w+: (\d+) byte", text)[1])


@pytest.mark.parametrize("name", ["launch", "inspection2"])
def test_the_server_leaks_what_leak_sanitizer_finds(server, sanitizer_bytes, name):
    result = leaks_of(server / name)
    assert result["leaked_bytes"] == pytest.approx(sanitizer_bytes, rel=0.02)
    payloads, connections = result["leaks"]
    assert not payloads["cyclic"] and connections["cyclic"] and connections["type"] == "Connection (make_shared)"
    assert result["types"][0]["name"] == connections["type"] and result["types"][0]["blocks"] == sum(ROUNDS) / 10
    recent, by_id = result["holders"][:2]
    assert (recent["root"], by_id["root"]) == ("g_recent", "g_by_request_id")
    assert recent["retained_bytes"] == pytest.approx(4000 * PAYLOAD, rel=0.03)
    assert by_id["retained_bytes"] == pytest.approx(sum(ROUNDS) / 5 * PAYLOAD, rel=0.03)
    assert [step["blocks"] for step in by_id["path"]][-2] >= sum(ROUNDS) / 5 and len(by_id["path"]) <= 3


def test_only_the_unbounded_cache_grows(server):
    result = leaks_of(server / "launch")
    assert [site["function"].split("::")[-1] for site in result["leaks"]] == ["copy_payload()", "accept_one(long)"]
    for holders in (result["holders"],
                    manalyze_json("diff", server / "inspection0", server / "inspection2")["holders"],
                    manalyze_json("diff", server / "launch", "--before-at", "mark:served#1",
                                  "--after-at", "mark:served#3")["holders"]):
        assert [holder["root"] for holder in holders if holder["grows"]] == ["g_by_request_id"]
    text = " ".join(manalyze("summary", server / "launch").stdout.split())
    assert "There is a leak" in text and "grows without bound, held by g_by_request_id" in text
    assert "unfreed" not in text


def test_an_inspection_names_types_in_its_findings(server):
    findings = manalyze_json("summary", server / "inspection2")["findings"]
    assert {finding["size"] for finding in findings if finding.get("type") == "Connection (make_shared)"} == {2088}


def test_leaked_is_a_metric_and_a_budget(server, tmp_path):
    trace = server / "launch"
    payloads, connections = (site["bytes"] for site in leaks_of(trace, "--at", "exit")["leaks"])
    assert sum(weight for _, weight in folded(trace, "leaked")) == payloads + connections
    manalyze("check", trace, "--max", f"leaked={payloads + connections}")
    assert "copy_payload" in manalyze("check", trace, "--max", f"leaked={payloads + connections - 1}", status=1).stdout
    manalyze("check", trace, "--max", f"leaked={payloads}", "--at", "mark:served#1")

    (tmp_path / "known").write_text("# Ours\nleak:copy_payload\n")
    options = ["--suppressions", tmp_path / "known", "--at", "exit"]
    result = leaks_of(trace, *options)
    assert (result["leaked_bytes"], result["suppressed_bytes"]) == (connections, payloads)
    manalyze("check", trace, "--max", f"leaked={connections}", *options)


def test_the_report_has_a_tree_of_holders(server):
    with opened_browser() as browser:
        browser.open(report_of(server / "inspection2"))
        assert "There is a leak" in browser.text("#leaks")
        holder = "#leaks .holders > details:nth-of-type(2)"
        assert "g_by_request_id" in browser.text(f"{holder} > summary")
        assert not browser.script(f"return document.querySelector('{holder}').open")
        browser.click(f"{holder} > summary")
        assert "blocks of 56 B" in browser.text(f"{holder} .steps .entry")
        browser.click("#map button", "Site")
        assert "Connection (make_shared)" in browser.text("#map")


def test_without_references_it_says_how_to_record_them(trace):
    record(trace, SERVER)
    for words in (["leaks"], ["sites", "--metric", "leaked"], ["check", "--max", "leaked=0"]):
        assert "mprofiler --references" in manalyze(*words, trace, status=3).stderr


def test_a_program_that_is_killed_cannot_pass_by_an_old_mark(trace):
    with launched(trace, "sh", "-c", f"echo $$; exec {SERVER}", until=tuple("0123456789")) as process:
        pid = int(process.line)
        await_line(process, "ready")
        tell(process, "1\n")
        run("kill", "-KILL", pid)
        process.wait(PATIENCE)
    assert "no references were recorded" in manalyze("check", trace, "--max", "leaked=1G", status=3).stderr
    manalyze("check", trace, "--max", "leaked=1G", "--at", "mark:served")


def record_by(way, trace, command, allocator):
    """Gives the line that the program printed before it was ready, if any."""
    until = ("ready", *"0123456789")
    if way == "launch":
        with launched(trace, *command, allocator=allocator, until=until) as process:
            finish(process)
        return process.line
    # gcore writes out all the addresses that an arena reserves.
    with running(*command, allocator=allocator, until=until, env={"MALLOC_ARENA_MAX": 1}) as process:
        wait_until(lambda: state_of(process.pid) == "S")
        if way == "inspection":
            inspect(trace, process.pid, "--references")
        elif way == "attach":
            with attached(trace, "--references", "-p", process.pid):
                run(MPROFILER, "--mark", "steady", "-p", process.pid)
        else:
            run("gcore", "-o", trace.parent / "core", process.pid)
            run(MPROFILER, "--references", "--core", trace.parent / f"core.{process.pid}", "-o", trace)
    return process.line


def check_roots(result):
    """Each size is a size class of every allocator. glibc adds 8 bytes."""
    def units(holder):
        return holder["retained_bytes"] // UNIT
    holders = by_root(result)
    assert not result["problems"]
    assert {name: units(holders[name]) for name in ("g_plain", "g_interior", "t_cache")} == {
        "g_plain": 1, "g_interior": 2, "t_cache": 3}
    assert [units(holder) for holder in result["shared_holders"] if "g_first_sharer" in holder["roots"]] == [4]
    frames = {re.split("[ :]", holder["root"])[-1]: units(holder) for holder in result["holders"]
              if holder["kind"] == "stack"}
    assert frames["wait_with_block"] == 5 and frames["hold_in_register"] == 6
    assert units(holders["anonymous mappings"]) == 24
    assert result["leaked_blocks"] == 6 and (result["leaked_bytes"] + 8) // UNIT == 8 + 10 + 12 + 14 + 16 + 20
    assert [site["indirect_bytes"] // UNIT for site in result["leaks"] if site["indirect_bytes"]] == [20]
    assert holders["g_list"]["path"][-1]["blocks"] >= 200_000 and len(holders["g_list"]["path"]) <= 2
    # glibc makes a few blocks larger, and without stacks those are another step.
    assert 1990 <= holders["g_table"]["path"][-1]["blocks"] <= 2000 and len(holders["g_table"]["path"]) == 3
    check_types(result)


def check_types(result):
    types = {entry["name"]: entry["blocks"] for entry in result["types"]}
    assert (types["Circle"], types["Box<long>"]) == (20, 10)


@pytest.mark.parametrize("way, allocator", [
    *((way, allocator) for way in ("launch", "inspection") for allocator in ALL_ALLOCATORS),
    ("attach", "glibc"), ("attach", "tcmalloc"), ("core", "glibc"), ("core", "jemalloc")])
def test_each_root_holds_its_block_and_no_stale_pointer_does(trace, way, allocator):
    record_by(way, trace, [program("references/roots")], allocator)
    check_roots(leaks_of(trace, "--at", "mark:steady") if way in ("launch", "attach") else leaks_of(trace))


def test_a_static_program_without_type_information(trace):
    record_by("inspection", trace, [program("references/static_roots")], "glibc")
    result = leaks_of(trace)
    check_types(result)
    assert result["leaked_blocks"] == 6


def test_a_stripped_program_still_has_types(trace):
    record_by("inspection", trace, [program("references/stripped_roots")], "glibc")
    result = leaks_of(trace)
    check_types(result)
    assert result["leaked_blocks"] == 6 and result["holders"][0]["root"] == "the data of stripped_roots"


def test_the_scan_brings_in_no_page_and_copies_no_contents(trace):
    source = "import mmap, sys; m = mmap.mmap(-1, 1 << 28, mmap.MAP_PRIVATE); z = bytes(1 << 28); " \
             "s = [('s3cr' + 'et') * n for n in range(2000)]; print('ready', flush=True); sys.stdin.read()"
    with running("/usr/bin/python3", "-c", source) as process:
        wait_until(lambda: state_of(process.pid) == "S")
        before = [kernel_figure(process.pid, key) for key in ("VmRSS", "VmPTE")]
        inspect(trace, process.pid, "--references")
        assert [kernel_figure(process.pid, key) for key in ("VmRSS", "VmPTE")] == before
    assert leaks_of(trace)["reachable_bytes"] > 1 << 28
    assert "s3cret" not in run("zstd", "-dc", trace / "memory.profile").stdout


class Graph:
    """Random blocks and pointers, with the answers by their definitions."""

    def __init__(self, seed):
        draw = random.Random(seed)
        count = draw.randrange(200, 600)
        self.sizes = [8 * draw.choice([draw.randrange(4, 16), draw.randrange(4, 700), 20_000 * (index % 97 == 0) + 4])
                      for index in range(count)]
        self.freed = set(draw.sample(range(count), count // 10))
        self.words = {}
        for _ in range(int(count * draw.uniform(1.0, 1.5))):
            source = draw.randrange(count)
            target = (source + draw.choice([-3, -2, -1, 1, 1, 1, 2, 3, draw.randrange(1, count)])) % count
            self.words[source, draw.randrange(self.sizes[source] // 8)] = target
        for root in range(-5, 0):
            self.words.update({(root, word): draw.randrange(count) for word in range(draw.randrange(1, 9))})
        self.lines = [count, *self.sizes]
        self.lines += [f"{source} {word} {target} {draw.choice([0, draw.randrange(self.sizes[target] - 8)])}"
                       for (source, word), target in self.words.items() if target not in self.freed]
        self.lines += [f"{block} 0 -1 0" for block in self.freed]
        self.blocks = set(range(count)) - self.freed
        self.targets = {source: set() for source in [*range(-5, 0), *self.blocks]}
        for (source, _), target in self.words.items():
            if not {source, target} & self.freed:
                self.targets[source].add(target)

    def reached(self, sources):
        found, pending = set(), list(sources)
        while pending:
            new = self.targets[pending.pop()] - found
            found |= new
            pending += new
        return found


@pytest.mark.parametrize("seed", range(12))
def test_random_graphs_agree_with_a_naive_model(trace, tmp_path, seed):
    graph, way = Graph(seed), ["launch", "inspection", "inspection"][seed % 3]
    (tmp_path / "graph").write_text("\n".join(map(str, graph.lines)))
    line = record_by(way, trace, [program("references/given_graph"), tmp_path / "graph"], ALL_ALLOCATORS[seed % 4])
    sizes = graph.sizes if way == "launch" else [int(word) for word in line.split()]
    result = leaks_of(trace, "--at", "exit")

    def total(blocks):
        return sum(sizes[block] for block in blocks)
    roots = set(range(-5, 0))
    reachable = graph.reached(roots)
    lost = graph.blocks - reachable
    assert (result["leaked_blocks"], result["leaked_bytes"]) == (len(lost), total(lost))
    below = {block: graph.reached([block]) for block in lost}
    indirect = {block for other in lost for block in below[other] & lost if other not in below[block]}
    cyclic = {block for block in lost - indirect if block in below[block]}
    assert [sum(site[key] for site in result["leaks"]) for key in ("indirect_bytes", "cyclic_bytes")] == [
        total(indirect), total(cyclic)]
    retained = {f"g_root{-root}": total(reachable - graph.reached(roots - {root})) for root in roots}
    holders = by_root(result)
    assert {name: holders[name]["retained_bytes"] if name in holders else 0 for name in retained} == retained
    assert sum(holder["retained_bytes"] for name, holder in holders.items() if "g_root" in name) == total(reachable)
