"""Real services are accounted for, whether recorded or inspected. scripts/test-inspection runs this file.

Each service is a generator that is given the words to start it with, and yields the pid of its first process once it
has done some work. It goes on working meanwhile where it can.
"""

import contextlib
import glob
import os
import signal
import socket
import tempfile
import time
from pathlib import Path

import pytest
from harness import MIB, MPROFILER, PATIENCE, manalyze_json, run, started, wait_until
from inspecting import running
from service import family_of, kernel_memory, share_unexplained

NOBODY = {"user": 65534, "group": 65534, "extra_groups": []} if os.geteuid() == 0 else {}
WAIT = "console.log('ready'); process.stdin.on('end', () => process.exit(0)).resume()"


def postgres(folder, tracer):
    programs = Path(max(glob.glob("/usr/lib/postgresql/*/bin")))
    client = ["-h", folder, "-U", "owner", "postgres"]
    run(programs / "initdb", "-D", folder / "data", "-U", "owner", "--no-sync", cwd=folder, **NOBODY)
    dropping = ["setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"] if NOBODY else []
    with started(*tracer, *dropping, programs / "postgres", "-D", folder / "data", "-k", folder, "-c",
                 "listen_addresses=", "-c", "fsync=off", "-c", "autovacuum=off", cwd=folder) as server:
        wait_until(lambda: run(programs / "pg_isready", *client[:4], status=None).returncode == 0)
        run(programs / "pgbench", "-i", "-s", 4, *client)
        with started(programs / "pgbench", "-c", 8, "-b", "select-only@19", "-b", "tpcb-like@1", "-T", 600, *client):
            # The total grows until the clients have touched every page of the tables.
            count = "select sum(xact_commit) from pg_stat_database"
            wait_until(lambda: int(run(programs / "psql", "-Atc", count, *client).stdout) > 80_000)
            # The postmaster, four helpers and the clients' backends, without that of the last query.
            wait_until(lambda: len(family_of(server.pid)) == 13 + bool(tracer))
            # The postmaster's children each have a session of their own, and end when it does.
            yield server


def nginx(folder, tracer):
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    (folder / "index.html").write_text("text " * 20_000)
    (folder / "nginx.conf").write_text(f"""
        daemon off; worker_processes 4; pid {folder}/pid; error_log {folder}/log;
        events {{ worker_connections 4096; }}
        http {{
            access_log off; gzip on; limit_req_zone $request_uri zone=requests:16m rate=100000r/s;
            {"".join(f"{kind}_temp_path {folder};" for kind in ("client_body", "proxy", "fastcgi", "uwsgi", "scgi"))}
            server {{ listen 127.0.0.1:{port} reuseport; root {folder}; limit_req zone=requests burst=1000 nodelay; }}
        }}""")
    with started(*tracer, "/usr/sbin/nginx", "-c", folder / "nginx.conf", "-e", folder / "log") as server:
        wait_until(lambda: (folder / "pid").exists())
        for number in range(5000):
            with socket.create_connection(("127.0.0.1", port)) as connection:
                connection.sendall(f"GET /?{number} HTTP/1.0\r\n\r\n".encode())
                assert connection.makefile("rb").read().startswith(b"HTTP/1.1 200")
        yield server


def redis(folder, tracer):
    address = folder / "socket"
    with started(*tracer, "redis-server", "--port", 0, "--unixsocket", address, "--save", "", cwd=folder) as server:
        wait_until(address.exists)
        run("redis-benchmark", "-s", address, "-q", "-n", 200_000, "-P", 16, "-r", 10**6, "-d", 200,
            "-t", "set,lpush,sadd")
        yield server


def rocksdb(folder, tracer):
    with running(*tracer, "stdbuf", "-oL", "db_bench", f"--db={folder}/db", "--num=400000", "--reads=100000",
                 "--benchmarks=fillrandom,readrandom,readrandom", "--duration=4", "--cache_size=67108864",
                 "--write_buffer_size=16777216", "--compression_type=none", until="readrandom", stderr=-3) as process:
        yield process


def node(folder, tracer):
    script = "const kept = Array.from({length: 1e6}, (_, id) => ({id, name: 'user ' + id})); globalThis.kept = kept;"
    with running(*tracer, "node", "-e", script + WAIT) as process:
        yield process


def is_idle(pid):
    def ticks():
        return Path(f"/proc/{pid}/stat").read_text().rsplit(") ", 1)[1].split()[11:13]
    before = ticks()
    time.sleep(0.5)
    return ticks() == before


def java(folder, tracer):
    (folder / "Cache.java").write_text("""
        public class Cache {
            static final java.util.Map<Integer, String> kept = new java.util.HashMap<>();
            public static void main(String[] words) throws Exception {
                for (int id = 0; id < 1_000_000; id++) kept.put(id, "user " + id);
                System.out.println("ready");
                System.in.read();
            }
        }""")
    with running(*tracer, "java", "-Xmx512m", folder / "Cache.java") as process:
        # Its compilers go on for a while, and take and return megabytes.
        wait_until(lambda: is_idle(family_of(process.pid)[-1]))
        yield process


def ruby(folder, tracer):
    script = "kept = Array.new(2_000_000) { Object.new }; puts 'ready'; STDOUT.flush; gets"
    with running(*tracer, "ruby", "-e", script) as process:
        yield process


def go(folder, tracer):
    (folder / "cache.go").write_text("""
        package main
        import ("fmt"; "os")
        var kept = map[int]string{}
        func main() {
            for id := 0; id < 1000000; id++ { kept[id] = fmt.Sprint("user ", id) }
            fmt.Println("ready")
            os.Stdin.Read(make([]byte, 1))
        }""")
    run("go", "build", "-o", "cache", "cache.go", cwd=folder, env={"GOCACHE": folder / "built", "GOTOOLCHAIN": "local"})
    with running(*tracer, folder / "cache") as process:
        yield process


@pytest.fixture
def folder():
    """One that a server can use after it has given up being root."""
    with tempfile.TemporaryDirectory() as name:
        os.chmod(name, 0o777)
        yield Path(name)


def by_inspection(service, folder):
    with contextlib.contextmanager(service)(folder, []) as process:
        trace = folder / "trace"
        run(MPROFILER, "--inspect", "-p", process.pid, "--all", "-o", trace)
        truth = kernel_memory(family_of(process.pid))
    return manalyze_json("summary", trace), truth["total"]


def by_recording(service, folder):
    with contextlib.contextmanager(service)(folder, [MPROFILER, "-o", folder / "trace"]) as tracer:
        pids = family_of(tracer.pid)[1:]
        run(MPROFILER, "--mark", "steady", "-p", pids[0])
        truth = kernel_memory(pids)
        os.kill(pids[0], signal.SIGINT)
        tracer.wait(PATIENCE)
    snapshot = manalyze_json("snapshot", folder / "trace", "--at", "mark:steady", "--top", 0)
    return snapshot, truth["total"] - snapshot["memory"]["profiler"]


SERVICES = [(postgres, 0.05, None), (nginx, 0.05, None), (redis, 0.05, None), (rocksdb, 0.05, None), (node, 0.1, "V8"),
            (java, 0.1, "JVM"), (ruby, 0.1, "Ruby")]


# A Go program has no malloc, so it cannot be recorded.
@pytest.mark.parametrize("method, service, most_unexplained, runtime", [
    *((method, *service) for service in SERVICES for method in (by_inspection, by_recording)),
    (by_inspection, go, 0.1, "Go")])
def test_the_total_is_the_kernels_and_is_explained(folder, method, service, most_unexplained, runtime):
    result, truth = method(service, folder)
    total, first = result["memory"]["total"], result["findings"][0]
    print(f"{service.__name__} {method.__name__}: {len(result['memory']['processes'])} processes, "
          f"{total / MIB:.1f} MiB, {total / truth - 1:+.1%} off the kernel's, {share_unexplained(result):.1%} "
          f"unexplained; first {first['cause']} {first['function']} {first['bytes'] / MIB:.1f} MiB")
    at = ["--at", "mark:steady"] if method is by_recording else []
    counted = manalyze_json("sites", folder / "trace", "--metric", "resident", *at)["total"]
    assert counted == pytest.approx(total, rel=0.02), "some pages count twice"
    assert total == pytest.approx(truth, rel=0.02)
    assert share_unexplained(result) <= most_unexplained
    assert first.get("runtime") == runtime
