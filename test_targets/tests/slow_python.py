"""Every supported CPython, and real programs. scripts/test-runtimes installs them and runs these."""

import concurrent.futures
import contextlib
import os
import re
import signal
import socket
import subprocess
import urllib.request
from pathlib import Path

import pytest
import python_checks as checks
from harness import BUILD, MIB, MPROFILER, PATIENCE, folded, manalyze_json, record, run, started, wait_until
from inspecting import kernel_figure
from probing import needs_perf
from python_checks import PROGRAMS, command, line_with, place_of

ENVIRONMENTS = Path(os.environ.get("MPROFILER_PYTHONS", BUILD / "pythons"))
VERSIONS = ["3.9", "3.10", "3.11", "3.12", "3.13", "3.14", "3.15"]
APPS = ENVIRONMENTS / "apps/bin"
# One that has CPython's own tests.
SUITE_PYTHON = os.environ.get("MPROFILER_SUITE_PYTHON", "/usr/bin/python3")


@pytest.fixture(params=VERSIONS)
def python(request):
    return ENVIRONMENTS / request.param / "bin/python3"


@pytest.mark.parametrize("check", [checks.check_frames, checks.check_recorded_arenas, checks.check_inspected_arenas,
                                   checks.check_survivors, checks.check_attach, checks.check_daemons],
                         ids=lambda check: check.__name__[6:])
def test_check(check, python, trace):
    check(python, trace)


@needs_perf
def test_cpu_samples(python, trace):
    checks.check_cpu_samples(python, trace)


@pytest.mark.parametrize("is_loaded", [False, True], ids=["linked", "loaded"])
def test_shared_library(python, is_loaded, tmp_path, monkeypatch):
    prefix = python.parents[1]
    library, launcher = prefix / f"lib/libpython{prefix.name}.so", tmp_path / "launcher"
    if not library.exists():
        pytest.skip("this package has no shared library")
    run("cc", PROGRAMS / "embedding.c", "-o", launcher, f"-Wl,-rpath,{library.parent}",
        f'-DLOADS="{library}"' if is_loaded else library)
    monkeypatch.setenv("PYTHONHOME", str(prefix))
    checks.check_recorded_arenas(launcher, tmp_path / "arenas")
    checks.check_daemons(launcher, tmp_path / "daemons")


@pytest.mark.parametrize("name, reason", [("3.8", "older than 3.9"), ("free-threaded", "a free-threaded build")])
def test_other_builds_get_native_stacks_and_a_notice(name, reason, trace):
    result = record(trace, *command(ENVIRONMENTS / name / "bin/python3", "daemons.py"))
    assert result.stdout == "done\n" and reason in result.stderr
    assert not any("churn" in frames for frames, _ in folded(trace, "calls"))


def test_greenlets(trace):
    script = ("import gevent\n"
              "def work():\n"
              "    for _ in range(100): gevent.sleep(0); bytes(9001)\n"
              "gevent.joinall([gevent.spawn(work) for _ in range(20)])")
    record(trace, APPS / "python3", "-c", script)
    sites = {place_of(site): site["value"] for site in manalyze_json("sites", trace, "--top", 0)["sites"]}
    assert sites["work", "<string>", 3] >= 2000 * 9001


def test_greenlets_with_deep_stacks(trace):
    """Each switch frees a large copy of the stack, while the interpreter's frames are out of date."""
    script = ("import greenlet, sys\n"
              "sys.setrecursionlimit(100000)\n"
              "def descend(depth, then):\n"
              "    return list(map(lambda _: descend(depth - 1, then), [0])) if depth else then()\n"
              "def serve():\n"
              "    while True: descend(5, other.parent.switch)\n"
              "other = greenlet.greenlet(serve)\n"
              "for depth in range(300, 500, 20): descend(depth, lambda: [other.switch() for _ in range(3)])\n"
              "print('done')")
    assert record(trace, APPS / "python3", "-c", script).stdout == "done\n"


def check_first_finding(findings, place, saving):
    print(f"blamed {findings[0]['bytes'] / MIB:.1f} MiB, and the fix saves {saving / MIB:.1f} MiB")
    assert (place_of(findings[0]), findings[0]["cause"], findings[0]["type"]) == (place, "pins_pages", "str")
    assert abs(findings[0]["bytes"] - saving) < 0.15 * saving


def test_pandas(trace):
    words = command(APPS / "python3", "orders.py")
    record(trace, *words)
    findings = manalyze_json("snapshot", trace, "--at", "mark:steady", "--top", 0)["findings"]
    place = ("read_orders", "orders.py", line_with("orders.py", "read_csv"))
    check_first_finding(findings, place, checks.saving_of_fix(*words))
    weights = next(finding for finding in findings if finding["function"] == "make_weights")
    assert (weights["cause"], weights["bytes"]) == ("live_data", pytest.approx(24_000_000, abs=8192))


@contextlib.contextmanager
def shop_under_load(*tracer, env=None):
    """Gives the pids of its master and of its workers, each of which has served the large request."""
    with socket.create_server(("127.0.0.1", 0)) as listener:
        words = [APPS / "gunicorn", "--preload", "--workers", 3, "--timeout", PATIENCE, "--bind",
                 f"fd://{listener.fileno()}", "shop:app"]
        with started(*tracer, *words, cwd=PROGRAMS, pass_fds=[listener.fileno()], stderr=subprocess.DEVNULL,
                     env={"PYTHONDONTWRITEBYTECODE": 1, **(env or {})}) as process:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))

            def get(path):
                with opener.open(f"http://127.0.0.1:{listener.getsockname()[1]}/{path}", timeout=PATIENCE) as answer:
                    return int(answer.read())

            workers = set()
            with concurrent.futures.ThreadPoolExecutor(3) as clients:
                wait_until(lambda: workers.update(clients.map(get, ["featured"] * 3)) or len(workers) == 3)
                list(clients.map(get, ["count"] * 300))
            master = kernel_figure(min(workers), "PPid")
            yield master, workers
            os.kill(master, signal.SIGTERM)
            assert process.wait(PATIENCE) == 0


def test_forking_web_service(trace):
    def memory(**options):
        with shop_under_load(**options) as (master, workers):
            return sum(kernel_figure(pid, "Pss_Anon", "smaps_rollup") for pid in [master, *workers])

    saving = memory() - memory(env={"FIXED": 1})
    with shop_under_load(MPROFILER, "-o", trace, "--") as (master, _):
        run(MPROFILER, "--mark", "loaded", "-p", master)
    findings = manalyze_json("snapshot", trace, "--at", "mark:loaded")["findings"]
    check_first_finding(findings, ("load_products", "shop.py", line_with("shop.py", "yield f")), saving)
    assert findings[0]["processes"] == 3


OWN_TESTS = {
    "threading": ["test.test_threading"],
    "gc": ["test.test_gc"],
    "multiprocessing": ["test.test_multiprocessing_fork",
                        *(f"-kWithProcessesTest{part}." for part in ["Process", "Queue", "Lock", "Pool"])],
    "asyncio": [f"test.test_asyncio.test_{part}"
                for part in ["tasks", "futures", "locks", "queues", "runners", "waitfor", "threads", "subprocess"]],
}


@pytest.mark.parametrize("name", OWN_TESTS)
def test_pythons_own_tests(name, trace, tmp_path):
    def outcomes(*tracer):
        with started(*tracer, SUITE_PYTHON, "-m", "unittest", "-v", *OWN_TESTS[name],
                     cwd=tmp_path, stdout=subprocess.DEVNULL) as process:
            report = process.communicate(timeout=10 * PATIENCE)[1]
        return re.search(r"^Ran (\d+) tests", report, re.M)[1], sorted(re.findall(r"^(?:FAIL|ERROR): .*", report, re.M))

    untraced = outcomes()
    print(untraced)
    assert int(untraced[0]) > 30
    assert outcomes(MPROFILER, "-o", trace, "--") == untraced
