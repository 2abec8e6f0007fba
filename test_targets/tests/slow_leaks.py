"""The leaks of real programs, against Valgrind's "definitely" and "indirectly lost". docs/leaks.md has the results."""

import re
import shutil

import pytest
from attaching import needs_ptrace
from harness import MPROFILER, PATIENCE, manalyze_json, run, started, wait_until
from inspecting import inspect

pytestmark = [needs_ptrace, pytest.mark.skipif(not shutil.which("valgrind"), reason="run scripts/test-leaks")]
# Against stale pointers: the allocators overwrite each block that they give out, and Python each object that it frees.
WIPED = {"GLIBC_TUNABLES": "glibc.malloc.perturb=165:glibc.malloc.tcache_count=0", "MALLOC_CONF": "junk:alloc",
         "PYTHONMALLOC": "pymalloc_debug"}
VALGRIND = ["valgrind", "--leak-check=full", "--run-libc-freeres=no", "--run-cxx-freeres=no"]

TABLE = "create table t(a, b); insert into t select value, hex(value) from generate_series(1, 5000); " \
        "create index i on t(b); select count(*) from t"
MODULES = "import decimal, json, ssl; json.dumps([str(number) for number in range(10000)])"
LOSE_BLOCKS = "import ctypes; take = ctypes.CDLL(None).calloc; take.restype = None; [take(1, 1000) for _ in range(100)]"
PYTHON = "/usr/bin/python3"
CASES = {
    "sqlite3": (["sqlite3", ":memory:", TABLE], {}),
    "sqlite3-error": (["sqlite3", ":memory:", "select * from missing"], {}),
    "git-log": (["git", "log", "-p", "--stat"], {}),
    "git-diff": (["git", "diff", "HEAD~2"], {}),
    "git-blame": (["git", "blame", "README.md"], {}),
    "python": ([PYTHON, "-c", MODULES], {}),
    "python-malloc": ([PYTHON, "-c", MODULES], {"PYTHONMALLOC": "malloc"}),
    "python-ctypes": ([PYTHON, "-c", LOSE_BLOCKS], {}),
    "python-ctypes-malloc": ([PYTHON, "-c", LOSE_BLOCKS], {"PYTHONMALLOC": "malloc"}),
}


@pytest.fixture(scope="module")
def repository(tmp_path_factory):
    folder = tmp_path_factory.mktemp("repository")
    run("git", "init", "-q", folder)
    for page in ("first", "second", "third"):
        with open(folder / "README.md", "a") as file:
            file.write("".join(f"line {number} of the {page} page\n" for number in range(150)))
        run("git", "add", ".", cwd=folder)
        run("git", "-c", "user.name=test", "-c", "user.email=test@localhost", "commit", "-qm", page, cwd=folder)
    return folder


def lost_by_valgrind(text):
    """Bytes and blocks."""
    assert "HEAP SUMMARY" in text
    rows = re.findall(r"(?:definitely|indirectly) lost: (\d+) bytes in (\d+) blocks", text.replace(",", ""))
    return sum(int(size) for size, _ in rows), sum(int(count) for _, count in rows)


def lost_in(trace):
    result = manalyze_json("leaks", trace, "--at", "exit")
    assert not result["problems"] and result["reachable_blocks"] > 0
    return result["leaked_bytes"], result["leaked_blocks"]


@pytest.mark.parametrize("name", CASES)
def test_commands(tmp_path, repository, name):
    command, env = CASES[name]
    expected = lost_by_valgrind(run(*VALGRIND, *command, env=env, cwd=repository, status=None).stderr)
    found = {}
    for way, more in (("usual", {}), ("wiped", WIPED)):
        run(MPROFILER, "--references", "-o", tmp_path / way, *command, env={**more, **env}, cwd=repository, status=None)
        found[way] = lost_in(tmp_path / way)
    print(f"{name}: bytes and blocks by Valgrind {expected}, by mprofiler {found}")
    if LOSE_BLOCKS in command:
        # Here the truth is known, and Valgrind's scan is conservative too.
        assert expected[1] <= 100
        expected = (100_000, 100)
    assert found["usual"][0] <= expected[0] and found["usual"][1] <= expected[1]
    assert found["wiped"] == expected


def redis_in(folder, *prefix, env=None):
    return started(*prefix, "redis-server", "--port", 0, "--unixsocket", folder / "socket", "--save", "",
                   "--dir", folder, "--enable-debug-command", "yes", "--logfile", folder / "log", env=env)


def load_command(folder, requests):
    wait_until((folder / "socket").exists)
    return "redis-benchmark", "-s", folder / "socket", "-n", requests, "-r", 5000, "-q", "-t", "set,lpush,sadd,zadd"


def serve_and_end(folder, prefix, leaks, env=None):
    with redis_in(folder, *prefix, env=env) as server:
        run(*load_command(folder, 2000))
        if leaks:
            run("redis-cli", "-s", folder / "socket", "-r", leaks, "debug", "leak", "x" * 3000)
        run("redis-cli", "-s", folder / "socket", "shutdown")
        return server.communicate(timeout=PATIENCE)[1]


@pytest.mark.parametrize("leaks", [0, 100])
def test_redis(tmp_path, leaks):
    expected = lost_by_valgrind(serve_and_end(tmp_path, VALGRIND, leaks))
    found = {}
    for way, env in (("usual", {}), ("wiped", WIPED)):
        serve_and_end(tmp_path, [MPROFILER, "--references", "-o", tmp_path / way], leaks, env)
        found[way] = lost_in(tmp_path / way)
    print(f"redis-server: bytes and blocks by Valgrind {expected}, by mprofiler {found}")
    assert found["usual"][1] <= leaks == expected[1] and found["wiped"] == expected


def test_redis_under_load_has_no_leak_at_any_moment(tmp_path):
    with redis_in(tmp_path) as server, started(*load_command(tmp_path, 10**8)) as load:
        for index in range(30):
            inspect(tmp_path / str(index), server.pid, "--references")
            assert lost_in(tmp_path / str(index)) == (0, 0)
        assert load.poll() is None
