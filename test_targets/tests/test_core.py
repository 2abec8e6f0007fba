"""mprofiler --core, on the kernel's cores and gcore's, sound and damaged."""

import dataclasses
import os
import re
import resource
import runpy
import shutil
import signal
import struct
from pathlib import Path

import pytest
from attaching import needs_ptrace
from harness import KIB, MIB, MPROFILER, PATIENCE, SOURCE, manalyze, manalyze_json, program, run
from inspecting import ALL_ALLOCATORS, inspect, kernel_figure, outcome_of, running

MIXED_HEAP = program("cores/mixed_heap")
PROGRAM_HEADER = struct.Struct("<IIQQQQQQ")
FAILED = 125
# A page of a library that was written, but equals the file's again, is not seen.
SLACK = 64 * KIB
PATTERN = Path("/proc/sys/kernel/core_pattern").read_text().strip()
HARD_LIMIT = resource.getrlimit(resource.RLIMIT_CORE)[1]
KERNEL_WRITES_CORES = not PATTERN.startswith(("|", "@")) and HARD_LIMIT != 0
needs_kernel_cores = pytest.mark.skipif(not KERNEL_WRITES_CORES, reason="the kernel writes no core files here")
pytestmark = needs_ptrace


def dumping(folder, *arguments, command=MIXED_HEAP, **options):
    """A process that may leave a core in `folder`."""
    def allow_cores():
        resource.setrlimit(resource.RLIMIT_CORE, (HARD_LIMIT, HARD_LIMIT))
    # gcore writes out all the addresses that an arena reserves.
    options["env"] = {"MALLOC_ARENA_MAX": 2, **options.get("env", {})}
    return running(command, *arguments, cwd=folder, preexec_fn=allow_cores, **options)


def gcore(process, folder):
    run("gcore", "-o", folder / "gcore", process.pid)
    return folder / f"gcore.{process.pid}"


def core_left_by(process, folder):
    assert process.wait(PATIENCE) == -signal.SIGABRT
    pattern = folder / re.sub("(%.)+", "*", re.sub("%[pP]", str(process.pid), PATTERN))
    found = [*pattern.parent.glob(pattern.name), *pattern.parent.glob(f"{pattern.name}.{process.pid}")]
    return Path(shutil.move(max(found, key=os.path.getmtime), folder / "kernel"))


def kernel_core(process, folder):
    process.send_signal(signal.SIGABRT)
    return core_left_by(process, folder)


def any_core(process, folder):
    return (kernel_core if KERNEL_WRITES_CORES else gcore)(process, folder)


MAKERS = [gcore, pytest.param(kernel_core, marks=needs_kernel_cores)]


def compressed(core, folder, tool="zstd"):
    with open(folder / f"core.{tool}", "wb") as file:
        run(tool, "-1", "-c", core, stdout=file)
    return Path(file.name)


def read_core(core, trace, *options, **run_options):
    return outcome_of(run(MPROFILER, "--core", core, "-o", trace, *options, **run_options).stderr)


def refusal(core, folder, *options, prefix=(), **run_options):
    command = [*prefix, MPROFILER, "--core", core, "-o", folder / "refused", *options]
    text = run(*command, status=FAILED, **run_options).stderr
    assert not (folder / "refused").exists() and text.count("\n") == 1
    return text


def summary(trace):
    return manalyze_json("summary", trace)


def heap_of(trace):
    """All that the allocator's structures say."""
    reading = summary(trace)["reading"]
    assert reading["blocks"] > 40 and not reading["problems"]
    threads = sorted((thread["tid"], thread["arena"], thread["cached"]) for thread in reading["threads"])
    return {**reading, "source": None, "pause": None, "residency_basis": None, "threads": threads}


def rss_anon(trace):
    return summary(trace)["ledger"]["rss_anon"]


def has_exact_holes(core):
    return run("stat", "-fc%T", core).stdout.strip() in ("ext2/ext3", "tmpfs")


def resident_zeros(pid):
    """The bytes of the process's own anonymous pages that hold nothing but zeros."""
    present, of_file, exclusive = 1 << 63, 1 << 61, 1 << 56
    total = 0
    with open(f"/proc/{pid}/pagemap", "rb", 0) as pagemap, open(f"/proc/{pid}/mem", "rb", 0) as memory:
        for start, end in re.findall(r"^(\w+)000-(\w+)000 rw-p", Path(f"/proc/{pid}/maps").read_text(), re.M):
            pages = range(int(start, 16), int(end, 16))
            entries = memoryview(os.pread(pagemap.fileno(), 8 * len(pages), 8 * pages.start)).cast("Q")
            total += sum(4096 for page, entry in zip(pages, entries)
                         if entry & (present | of_file | exclusive) == present | exclusive
                         and os.pread(memory.fileno(), 4096, page * 4096) == bytes(4096))
    return total


@dataclasses.dataclass
class Sample:
    """The core of a copy of the program, and the heap that an inspection saw at the same moment."""

    core: Path
    executable: Path
    files: set
    heap: dict


@pytest.fixture(scope="module", name="sample")
def make_sample(tmp_path_factory):
    """Its executable has since been moved away."""
    folder = tmp_path_factory.mktemp("sample")
    executable = Path(shutil.copy(MIXED_HEAP, folder))
    with dumping(folder, "small", command=executable, env={"MALLOC_ARENA_MAX": 1}) as process:
        files = set(re.findall(r" (/.*)", Path(f"/proc/{process.pid}/maps").read_text()))
        inspect(folder / "live", process.pid)
        core = any_core(process, folder)
    executable.unlink()
    return Sample(core, executable, files - {str(executable)}, heap_of(folder / "live"))


@pytest.mark.parametrize("make_core", MAKERS)
@pytest.mark.parametrize("allocator", ALL_ALLOCATORS)
def test_a_core_gives_the_heap_of_the_same_moment(tmp_path, allocator, make_core):
    with dumping(tmp_path, allocator=allocator) as process:
        inspect(tmp_path / "live", process.pid)
        resident = kernel_figure(process.pid, "Anonymous", "smaps_rollup")
        zeros = resident_zeros(process.pid)
        core = make_core(process, tmp_path)
    read_core(core, tmp_path / "trace")
    assert heap_of(tmp_path / "trace") == heap_of(tmp_path / "live")
    found = summary(tmp_path / "trace")
    assert (found["reading"]["allocator"], found["reading"]["source"]) == (allocator, "core")
    assert found["complete"] and not found["ledger"]["measured"]
    unseen = 0 if make_core is kernel_core and has_exact_holes(core) else zeros
    assert found["ledger"]["rss_anon"] == pytest.approx(resident - unseen, abs=SLACK)
    core.unlink()


@needs_kernel_cores
def test_holes_tell_resident_zeros_from_absent_pages(tmp_path):
    with dumping(tmp_path, "zeros") as process:
        resident = kernel_figure(process.pid, "Anonymous", "smaps_rollup")
        core = kernel_core(process, tmp_path)
    read_core(core, tmp_path / "trace")
    is_exact = has_exact_holes(core)
    assert ("is a hole" if is_exact else "all zeros") in manalyze("summary", tmp_path / "trace").stdout
    assert rss_anon(tmp_path / "trace") == pytest.approx(resident - (0 if is_exact else 8 * MIB), abs=SLACK)

    read_core(compressed(core, tmp_path), tmp_path / "unpacked")
    assert "all zeros" in manalyze("summary", tmp_path / "unpacked").stdout
    assert rss_anon(tmp_path / "unpacked") == pytest.approx(resident - 8 * MIB, abs=SLACK)
    assert heap_of(tmp_path / "unpacked") == heap_of(tmp_path / "trace")


def test_the_advice_is_not_to_attach_to_a_dead_process(sample, trace):
    read_core(sample.core, trace)
    advice = " ".join(manalyze("summary", trace).stdout.split())
    assert "mprofiler --sample 512K COMMAND" in advice and "-p PID" not in advice


def test_a_static_program(tmp_path):
    with dumping(tmp_path, command=program("cores/static_mixed_heap")) as process:
        inspect(tmp_path / "live", process.pid)
        read_core(any_core(process, tmp_path), tmp_path / "trace")
    assert heap_of(tmp_path / "trace") == heap_of(tmp_path / "live")


def test_the_command_and_the_settings_come_from_the_stack(tmp_path):
    arguments = ["small", "", "two words", "x" * 200]
    with dumping(tmp_path, *arguments, env={"MALLOC_ARENA_MAX": 1, "PASSWORD": "not for traces"}) as process:
        read_core(any_core(process, tmp_path), tmp_path / "trace")
    assert summary(tmp_path / "trace")["command"] == [str(MIXED_HEAP), *arguments]
    unpack = runpy.run_path(SOURCE / "scripts/fuzz_seeds.py")["plain_chunks"]
    log = unpack((tmp_path / "trace/memory.profile").read_bytes())
    assert b"MALLOC_ARENA_MAX" in log and b"not for traces" not in log


def test_compressed_and_piped(sample, tmp_path):
    options = ["--executable", MIXED_HEAP]
    (tmp_path / "temporary").mkdir()
    read_core(compressed(sample.core, tmp_path), tmp_path / "zstd", *options, env={"TMPDIR": tmp_path / "temporary"})
    assert heap_of(tmp_path / "zstd") == sample.heap and not os.listdir(tmp_path / "temporary")
    for tool in "xz", "lz4":
        core = compressed(sample.core, tmp_path, tool)
        assert f"pipe `{tool} -dc` into --core /dev/stdin" in refusal(core, tmp_path)
        command = [MPROFILER, "--core", "/dev/stdin", "-o", tmp_path / tool, *options]
        run("sh", "-c", f'{tool} -dc "$0" | "$@"', core, *command)
        assert heap_of(tmp_path / tool) == sample.heap


def test_no_room_to_unpack(sample, tmp_path):
    core = compressed(sample.core, tmp_path)
    limited = ["sh", "-c", 'ulimit -f 16 && exec "$@"', "sh"]
    assert re.search("cannot unpack .* File too large; set TMPDIR", refusal(core, tmp_path, prefix=limited))
    assert "No such file or directory; set TMPDIR" in refusal(core, tmp_path, env={"TMPDIR": tmp_path / "none"})


def test_a_sysroot_keeps_its_links_inside(sample, tmp_path):
    root = tmp_path / "root"
    (root / "store").mkdir(parents=True)
    for index, path in enumerate([sample.executable, *sample.files]):
        shutil.copy(path if index else MIXED_HEAP, root / f"store/{index}")
        link = root / str(path)[1:]
        link.parent.mkdir(parents=True, exist_ok=True)
        link.symlink_to(f"/store/{index}" if index % 2 else "../" * 30 + f"store/{index}")
    read_core(sample.core, tmp_path / "trace", "--sysroot", root)
    assert heap_of(tmp_path / "trace") == sample.heap

    libc = root / next(path for path in sample.files if "libc.so" in path)[1:]
    for name, change, cause in [("loop", lambda: libc.symlink_to(libc.name), "is missing"),
                                ("pipe", lambda: os.mkfifo(libc), "is not a regular file"),
                                ("other", lambda: shutil.copy(MIXED_HEAP, libc), "is another build"),
                                ("missing", lambda: None, "is missing")]:
        libc.unlink()
        change()
        assert f"The library {libc} {cause}" in read_core(sample.core, tmp_path / name, "--sysroot", root).problems[0]
        assert not summary(tmp_path / name)["complete"]


def test_a_wrong_executable_leaves_the_heap_readable(sample, tmp_path):
    (tmp_path / "text").write_text("text")
    run("objcopy", "--only-keep-debug", MIXED_HEAP, tmp_path / "debug")
    for index, (options, cause) in enumerate([([], f"{sample.executable} is missing"),
                                              (["--executable", "/bin/sh"], "/bin/sh is another build"),
                                              (["--executable", tmp_path / "debug"], "debug has other segments"),
                                              (["--executable", tmp_path / "text"], "text is not an ELF file")]):
        outcome = read_core(sample.core, tmp_path / str(index), *options)
        assert cause in outcome.problems[0] and outcome.blocks == sample.heap["blocks"]
    run("strip", "-o", tmp_path / "stripped", MIXED_HEAP)
    assert not read_core(sample.core, tmp_path / "trace", "--executable", tmp_path / "stripped").problems
    assert "--executable: none is missing" in refusal(sample.core, tmp_path, "--executable", "none", cwd=tmp_path)
    assert "is not a folder" in refusal(sample.core, tmp_path, "--sysroot", sample.core)


def test_more_segments_than_the_header_can_count(sample, tmp_path):
    core = bytearray(sample.core.read_bytes())
    start, count = struct.unpack_from("<Q", core, 32)[0], struct.unpack_from("<H", core, 56)[0]
    unused = b"".join(PROGRAM_HEADER.pack(1, 0, 0, (1 << 40) + page * 8192, 0, 0, 4096, 4096) for page in range(66000))
    table = unused + core[start:start + count * PROGRAM_HEADER.size]
    struct.pack_into("<QQ", core, 32, len(core), len(core) + len(table))
    struct.pack_into("<HHHH", core, 56, 0xffff, 64, 1, 0)
    (tmp_path / "core").write_bytes(core + table + struct.pack("<32xQ4xI16x", 1, 66000 + count))
    read_core(tmp_path / "core", tmp_path / "trace", "--executable", MIXED_HEAP)
    assert heap_of(tmp_path / "trace") == sample.heap


@pytest.mark.parametrize("make_core", MAKERS)
def test_a_cut_core_gives_what_is_left(tmp_path, make_core):
    with dumping(tmp_path, env={"MALLOC_ARENA_MAX": 1}) as process:
        core = make_core(process, tmp_path)
    whole = read_core(core, tmp_path / "whole")
    # The first cut is in the middle of the brk heap.
    packed = compressed(core, tmp_path).read_bytes()
    for name, contents in ("plain", core.read_bytes()[:512 * KIB]), ("zstd", packed[:len(packed) // 2]):
        (tmp_path / "cut").write_bytes(contents)
        outcome = read_core(tmp_path / "cut", tmp_path / name)
        assert "cut short" in outcome.problems[0] and summary(tmp_path / name)["reading"]["blocks"] > 0
        assert not summary(tmp_path / name)["complete"]
        assert 0 < rss_anon(tmp_path / name) < rss_anon(tmp_path / "whole")
    left = summary(tmp_path / "plain")["reading"]
    assert left["in_use"] < 512 * KIB and left["blocks"] < whole.blocks and left["unread"] > 0


@pytest.mark.parametrize("make_core", MAKERS)
def test_heaps_are_found_without_the_data_of_libc(tmp_path, make_core):
    """With no caches and no fast bins, the headers alone tell which blocks are in use."""
    tunables = "glibc.malloc.tcache_count=0:glibc.malloc.mxfast=0:glibc.malloc.mmap_max=0"
    with dumping(tmp_path, env={"GLIBC_TUNABLES": tunables}) as process:
        inspect(tmp_path / "live", process.pid)
        libc = int(re.search(r"^(\w+)-.*/libc\.so", Path(f"/proc/{process.pid}/maps").read_text(), re.M)[1], 16)
        core = make_core(process, tmp_path)
    os.truncate(core, int(re.search(rf"LOAD +(\w+) 0x0*{libc:x}", run("readelf", "-lW", core).stdout)[1], 16))
    read_core(core, tmp_path / "trace")
    found, live = summary(tmp_path / "trace")["reading"], heap_of(tmp_path / "live")
    assert found["heap"] == live["heap"] and found["unread"] == 0
    # The empty cache of each thread passes for a block.
    others = [entry for entry in found["sizes"] if entry not in live["sizes"]]
    assert len(others) <= 1 and 0 <= found["blocks"] - live["blocks"] <= len(live["threads"])


@needs_kernel_cores
def test_a_core_that_lacks_only_its_stack_gives_the_whole_heap(sample, tmp_path):
    (tmp_path / "cut").write_bytes(sample.core.read_bytes()[:-64 * KIB])
    outcome = read_core(tmp_path / "cut", tmp_path / "trace", "--executable", MIXED_HEAP)
    assert "cut short" in outcome.problems[0] and outcome.blocks == sample.heap["blocks"]


def test_files_that_are_no_usable_core(sample, tmp_path):
    core = sample.core.read_bytes()
    for contents, cause in [(b"", "is empty"), (b"text", "is not a core file"),
                            (MIXED_HEAP.read_bytes(), "is a program or library"),
                            (core[:30], "within its headers"), (core[:100], "within its headers"),
                            (core[:18] + struct.pack("<H", 183) + core[20:], "another kind of CPU (64-bit ARM)"),
                            (core[:4] + b"\1" + core[5:18] + b"\3" + core[19:], "another kind of CPU (32-bit x86)"),
                            (b"\x28\xb5\x2f\xfd" + b"\xff" * 99, "cannot decompress")]:
        (tmp_path / "file").write_bytes(contents)
        assert cause in refusal(tmp_path / "file", tmp_path)
    assert "is not a core file" in refusal(compressed(__file__, tmp_path), tmp_path)
    assert "No such file" in refusal(tmp_path / "none", tmp_path)
    assert "Is a directory" in refusal(tmp_path, tmp_path)


@pytest.mark.parametrize("make_core", MAKERS)
def test_a_filter_that_leaves_out_private_memory(tmp_path, make_core):
    with dumping(tmp_path, "small") as process:
        Path(f"/proc/{process.pid}/coredump_filter").write_text("0x32")
        assert "coredump_filter" in refusal(make_core(process, tmp_path), tmp_path)


@pytest.mark.parametrize("make_core", MAKERS)
@pytest.mark.parametrize("bits, is_checked", [("0x1", False), ("0x3f", True)])
def test_other_filters_give_the_same_heap(tmp_path, make_core, bits, is_checked):
    with dumping(tmp_path, "small", env={"MALLOC_ARENA_MAX": 1}) as process:
        Path(f"/proc/{process.pid}/coredump_filter").write_text(bits)
        inspect(tmp_path / "live", process.pid)
        outcome = read_core(make_core(process, tmp_path), tmp_path / "trace")
    assert ("could not be checked" not in outcome.text) == is_checked
    assert heap_of(tmp_path / "trace") == heap_of(tmp_path / "live")
    assert rss_anon(tmp_path / "trace") == pytest.approx(rss_anon(tmp_path / "live"), abs=SLACK)


@pytest.mark.parametrize("make_core", MAKERS)
@pytest.mark.parametrize("allocator", ["glibc", "jemalloc"])
def test_a_heap_that_is_kept_out_of_the_core(tmp_path, allocator, make_core):
    with dumping(tmp_path, "small", "dontdump", allocator=allocator, env={"MALLOC_ARENA_MAX": 1}) as process:
        outcome = read_core(make_core(process, tmp_path), tmp_path / "trace")
    assert "MADV_DONTDUMP" in outcome.problems[-1] and outcome.blocks > 40
    assert not summary(tmp_path / "trace")["complete"]


@needs_kernel_cores
def test_a_crash_inside_free(tmp_path):
    with dumping(tmp_path, "overflow") as process:
        before = inspect(tmp_path / "live", process.pid)
        os.write(process.stdin.fileno(), b"x")
        outcome = read_core(core_left_by(process, tmp_path), tmp_path / "trace")
    assert f"ended by SIGABRT, in thread {process.pid}" in outcome.text
    assert outcome.problems and 0.9 * before.blocks < outcome.blocks < before.blocks
    assert not summary(tmp_path / "trace")["complete"]
