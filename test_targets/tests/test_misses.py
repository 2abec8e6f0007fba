"""Calls that bypass the dynamic loader's malloc are recorded, or else the trace says that they are not."""

import os
import re

import pytest
from attaching import attached, needs_ptrace, read_line, unfit_for_shim
from harness import MPROFILER, PATIENCE, folded, leaf_total, manalyze, manalyze_json, program, record, run, started
from known_answers import check_counts

ALLOCATORS = ["libjemalloc.so.2", "libtcmalloc_minimal.so.4", "libmimalloc.so.2"]
UNEXPLAINED = program("misses/unexplained")
GENEROUS_BUDGET = ("--max", "allocations=1000000000")


def check_complete(trace):
    summary = manalyze_json("summary", trace)
    assert (summary["complete"], summary["lost_events"]) == (True, 0), summary["warnings"]
    return summary


def check_exact(trace, *command, **options):
    check_counts(trace, record(trace, *command, **options).stdout)
    return check_complete(trace)


def check_incomplete(trace, notice):
    """Gives the match of `notice`."""
    summary = manalyze_json("summary", trace)
    assert not summary["complete"]
    (match,) = filter(None, (re.search(notice, warning) for warning in summary["warnings"]))
    assert match.group() in manalyze("sites", trace).stderr
    assert manalyze("check", trace, *GENEROUS_BUDGET, status=None).returncode == 3
    return match


def totals_of_blocks_of(trace, size):
    """For a stripped program: the calls, bytes and unfreed bytes of the stacks that only allocate `size` bytes."""
    calls, allocated, unfreed = ({tuple(frames): weight for frames, weight in folded(trace, metric)}
                                 for metric in ("calls", "bytes", "unfreed"))
    stacks = [stack for stack in calls if allocated.get(stack) == size * calls[stack]]
    return [sum(weights.get(stack, 0) for stack in stacks) for weights in (calls, allocated, unfreed)]


def let_go_on(process):
    os.write(process.stdin.fileno(), b"x")


def output_until_waiting(process):
    return "".join(iter(lambda: read_line(process.stdout), "waiting\n"))


@needs_ptrace
@pytest.mark.parametrize("allocator", ["jemalloc_pic", "tcmalloc_minimal"])
def test_the_operators_of_a_stripped_allocator_count_once(trace, allocator):
    record(trace, program(f"misses/news_{allocator}"))
    assert totals_of_blocks_of(trace, 1000) == [20_000, 20_000_000, 10_000_000]
    check_complete(trace)


@pytest.mark.parametrize("name", ["prefixed", "prefixed_oddly", "news_prefixed"])
def test_a_prefixed_allocator_is_exact(trace, name):
    summary = check_exact(trace, program(f"misses/{name}"))
    assert {process["allocator"] for process in summary["processes"]} == {"jemalloc"}


def test_a_prefixed_allocator_is_exact_in_a_child(trace):
    check_exact(trace, "sh", "-c", '"$0" && true', program("misses/prefixed"))


def test_a_prefixed_allocator_is_exact_in_a_library_that_is_loaded_late(trace):
    # jemalloc's thread-local data does not fit into the room that the loader usually keeps.
    check_exact(trace, program("misses/runs_library"), program("misses/libprefixed_library.so"),
                env={"GLIBC_TUNABLES": "glibc.rtld.optional_static_tls=16384"})


@needs_ptrace
def test_a_prefixed_allocator_is_exact_in_a_static_program(trace, tmp_path):
    check_exact(trace, program("misses/prefixed_static"))
    check_exact(trace, unfit_for_shim(program("misses/prefixed_static"), tmp_path))


@needs_ptrace
def test_a_prefixed_allocator_is_exact_after_an_attach(trace):
    with started(program("misses/prefixed"), "waits", stdin=-1) as process:
        output_until_waiting(process)
        with attached(trace, "-p", process.pid):
            let_go_on(process)
            output = output_until_waiting(process)
        let_go_on(process)
        assert process.wait(PATIENCE) == 0
    check_counts(trace, output)


def test_a_prefixed_allocator_is_sampled_once(trace):
    record(trace, program("misses/prefixed"), options=("--sample", "16K"))
    # About 4,300 samples, so the estimate's deviation is 1.4%.
    assert leaf_total(folded(trace, "bytes"), "probe_load_module") == pytest.approx(80_000_000, rel=0.1)


def test_a_prefixed_allocator_outlives_a_killed_mprofiler(trace):
    with started(MPROFILER, "-o", trace, program("misses/prefixed"), "waits", stdin=-1) as process:
        output_until_waiting(process)
        process.kill()
        let_go_on(process)
        assert "FAIL" not in output_until_waiting(process)


def test_a_stripped_prefixed_allocator_is_reported(trace):
    record(trace, program("misses/prefixed_stripped"))
    check_incomplete(trace, "calls of the jemalloc in .*prefixed_stripped are not recorded: the file is stripped")


@pytest.mark.parametrize("name", ["own_new", "own_new_over_malloc"])
def test_a_programs_own_operators_count_once(trace, name):
    check_exact(trace, program(f"misses/{name}"))
    assert manalyze_json("summary", trace)["unknown_releases"] == 0


def test_a_stripped_programs_own_operators_count_once(trace):
    record(trace, program("misses/own_new_stripped"))
    assert totals_of_blocks_of(trace, 40) == [20_000, 800_000, 400_000]
    check_complete(trace)


def test_inlined_operators_are_reported(trace):
    record(trace, program("misses/own_new_inlined"))
    check_incomplete(trace, "calls of the operator new in .* the compiler has inlined")


@needs_ptrace
def test_own_operators_count_once_in_a_static_program(trace):
    check_exact(trace, program("misses/own_new_static"))


@needs_ptrace
def test_own_operators_under_ptrace_are_reported(trace, tmp_path):
    record(trace, unfit_for_shim(program("misses/own_new_static"), tmp_path))
    check_incomplete(trace, "calls of the operator new in .*own_new_static are not recorded")


@pytest.mark.parametrize("name, allocator", [("mimalloc_calls", "mimalloc"), ("mimalloc_beside_glibc", "glibc")])
def test_mimallocs_entry_points_are_exact(trace, name, allocator):
    summary = check_exact(trace, program(f"misses/{name}"))
    assert summary["processes"][0]["allocator"] == allocator


def test_every_entry_point_of_mimalloc_is_known():
    """Against the exports of the installed library."""
    (library,) = re.findall(r"libmimalloc\S* => (\S+)", run("ldd", program("misses/mimalloc_calls")).stdout)
    exports = set(re.findall(r" (mi_\w+)", run("nm", "-D", "--defined-only", library).stdout))
    wanted = {name for name in exports if re.search("alloc|free|dup|expand|realpath|destroy|^mi_new", name)}
    allocate_nothing = {"mi_malloc_size", "mi_malloc_good_size", "mi_malloc_usable_size", "mi_register_deferred_free",
                        "mi_wdupenv_s", "mi_subproc_destroy"}
    (shim,) = program("..").resolve().glob("lib*/**/libmprofiler_preload.so")
    known = set(re.findall(r"mi_\w+", shim.read_bytes().decode("latin-1")))
    assert len(wanted) > 80 and wanted - allocate_nothing - known == set()


@pytest.mark.parametrize("ways", ["unknown", "unknown_for_a_while", "unknown_break", "churn unknown",
                                  "retained unknown", "stacks unknown", "unknown forks", "forks unknown"])
def test_unexplained_memory_is_reported(trace, ways):
    record(trace, UNEXPLAINED, *ways.split())
    match = check_incomplete(trace, r"at least ([\d.]+) MiB of anonymous memory that no recorded call")
    # The 2 MiB at either end may be shared with a recorded block or a stack.
    assert 60 <= float(match[1]) <= 65


@pytest.mark.parametrize("allocator", ["", *ALLOCATORS])
@pytest.mark.parametrize("ways", ["retained", "large_block forks", "mapping", "data", "huge_pages", "stacks"])
def test_ordinary_memory_is_not_reported(trace, ways, allocator):
    record(trace, UNEXPLAINED, *ways.split(), env={"LD_PRELOAD": allocator}, options=("--interval", "5ms"))
    check_complete(trace)
    manalyze("check", trace, *GENEROUS_BUDGET)


@pytest.mark.parametrize("options", [("--sample", "1G"), ("--no-trace",)])
def test_memory_that_was_not_to_be_recorded_is_not_reported(trace, options):
    record(trace, UNEXPLAINED, "retained", "mapping", options=options)
    check_complete(trace)


@needs_ptrace
@pytest.mark.parametrize("later, is_complete", [("retained", True), ("unknown", False)])
def test_after_an_attach_only_new_memory_counts(trace, later, is_complete):
    with started(UNEXPLAINED, "large_block", "waits", "marks", later, "marks", "waits", stdin=-1) as process:
        output_until_waiting(process)
        with attached(trace, "-p", process.pid):
            let_go_on(process)
            output_until_waiting(process)
    assert manalyze_json("summary", trace)["complete"] == is_complete
