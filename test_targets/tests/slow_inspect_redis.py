"""Inspecting Redis does not disturb it, and agrees with its own figures. scripts/test-inspection runs this file."""

import contextlib
import shutil
import statistics

import pytest
from harness import MIB, manalyze_json, run, started, wait_until
from inspecting import inspect, inspected

INSPECTIONS = 200


class Redis:
    def __init__(self, pid, address):
        self.pid, self.address = pid, address

    def ask(self, *words):
        return run("redis-cli", "-s", self.address, *words, status=None).stdout.strip()

    def figure(self, name):
        return int(self.ask("INFO").split(f"\n{name}:")[1].split()[0])


@pytest.fixture
def redis(tmp_path_factory):
    address = tmp_path_factory.mktemp("redis") / "socket"
    with started("redis-server", "--port", 0, "--unixsocket", address, "--save", "", "--enable-debug-command", "yes",
                 cwd=address.parent) as process:
        server = Redis(process.pid, address)
        wait_until(lambda: server.ask("PING") == "PONG")
        assert server.ask("DEBUG", "POPULATE", 500_000, "stored", 100) == "OK"
        yield server


@contextlib.contextmanager
def under_load(redis):
    # The benchmark ends at the first error that it gets.
    with started("redis-benchmark", "-s", redis.address, "-l", "-q", "-c", 8, "-r", 100_000, "-d", 200, "-t",
                 "set,get,lpush,lpop,sadd,spop", stdout=-3) as load:
        yield
        assert load.poll() is None
        load.kill()
        assert "rror" not in load.stderr.read()
    wait_until(lambda: redis.figure("connected_clients") == 1)
    assert redis.figure("total_error_replies") == redis.figure("rejected_connections") == 0


def check_idle(redis, trace):
    reading = inspected(trace, redis.pid)["reading"]
    used, allocated = redis.figure("used_memory"), redis.figure("allocator_allocated")
    print(f"in use: {reading['in_use']}, cached: {reading['cached']}; "
          f"used_memory: {used}, allocator_allocated: {allocated}")
    assert reading["problems"] == []
    assert reading["in_use"] == pytest.approx(used, rel=0.03)
    assert reading["in_use"] + reading["cached"] == pytest.approx(allocated, rel=0.03)


def test_inspections_under_load_fail_no_request(redis, trace):
    pauses, complete = [], 0
    stored = redis.figure("used_memory")
    with under_load(redis):
        for _ in range(INSPECTIONS):
            served = redis.figure("total_commands_processed")
            wait_until(lambda: redis.figure("total_commands_processed") > served + 100)
            inspect(trace, redis.pid, status=None)
            summary = manalyze_json(trace, status=None)
            reading = summary["reading"]
            assert summary["complete"] == (reading["problems"] == [])
            if summary["complete"]:
                assert stored - MIB < reading["in_use"] < redis.figure("used_memory_peak") + 4 * MIB
            complete += summary["complete"]
            pauses.append(reading["pause"] / 1e6)
            shutil.rmtree(trace)
    print(f"{complete} of {INSPECTIONS} complete; pause: median {statistics.median(pauses):.1f} ms, "
          f"longest {max(pauses):.1f} ms")
    assert complete > INSPECTIONS / 2
    check_idle(redis, trace)


def test_an_idle_server_agrees_after_most_keys_were_deleted(redis, trace):
    redis.ask("EVAL", "for i = 0, 499999 do if i % 5 > 0 then redis.call('DEL', 'stored:' .. i) end end", 0)
    assert redis.ask("DBSIZE") == "100000"
    # Redis refreshes the allocator's figures from time to time.
    wait_until(lambda: redis.figure("allocator_allocated") < redis.figure("used_memory_peak") / 2)
    check_idle(redis, trace)
