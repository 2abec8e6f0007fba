"""The first setting that `manalyze advise` gives for a real service saves what it says. scripts/test-inspection runs
this file, which prints the table of docs/advice.md.

Each service is a function that is given the words to start it with. It lets the service work, and returns its RssAnon
in the pause that follows. No service sets a mark.
"""

import os
import signal
import statistics
import time

import pytest
from advising import allowed_error, checked
from harness import MIB, MPROFILER, PATIENCE, manalyze_json, run, started, wait_until
from inspecting import running
from service import family_of

# A pool of threads that are handed requests in turn. Left to Ruby's timer, RSS differs by a tenth from run to run.
THREADED_RUBY = """
    done = Queue.new
    inboxes = Array.new(8) { Queue.new }
    inboxes.each_with_index do |inbox, seed|
      Thread.new do
        random, kept = Random.new(seed), []
        while inbox.pop
          rows = Array.new(6000) { 'r' * (700 + random.rand(4000)) }
          kept << rows.last.dup.concat('!')
          rows.clear
          done << true
        end
      end
    end
    80.times { |request| inboxes[request % 8] << true; done.pop }
    puts 'ready'
    STDOUT.flush
    gets"""


def held_by(process):
    """Then it ends the service, so that a recording of it is whole."""
    pid = family_of(process.pid)[-1]
    time.sleep(1)
    with open(f"/proc/{pid}/status") as status:
        rss_anon = next(int(line.split()[1]) * 1024 for line in status if line.startswith("RssAnon"))
    os.kill(pid, signal.SIGTERM)
    process.wait(PATIENCE)
    return rss_anon


def rocksdb(folder, starter):
    """A new thread refills the block cache in another arena. On more than one CPU, a race decides which arena."""
    with running(*starter, "taskset", "-c", min(os.sched_getaffinity(0)), "stdbuf", "-oL", "db_bench",
                 f"--db={folder}/db", "--num=30000", "--value_size=4000", "--reads=40000", "--cache_size=67108864",
                 "--write_buffer_size=8388608", "--compression_type=none", "--disable_auto_compactions", "--seed=1",
                 "--benchmarks=fillseq,flush,readrandom,readrandom,readrandom,waitforcompaction",
                 until="waitforcompaction", stderr=-3) as process:
        return held_by(process)


def redis(folder, starter):
    address = folder / "socket"
    with started(*starter, "redis-server", "--port", 0, "--unixsocket", address, "--save", "", cwd=folder) as server:
        wait_until(address.exists)
        for step in ("for i=1,300000 do redis.call('set','key:'..i,string.rep('x',300)) end",
                     "for i=1,240000 do redis.call('del','key:'..i) end"):
            run("redis-cli", "-s", address, "eval", step, 0)
        return held_by(server)


def ruby(_folder, starter):
    with running(*starter, "ruby", "-e", THREADED_RUBY) as process:
        return held_by(process)


@pytest.mark.parametrize("service", [rocksdb, redis, ruby])
def test_the_first_setting_saves_what_it_says(tmp_path, service):
    service(tmp_path, [MPROFILER, "-o", tmp_path / "trace"])
    advice = manalyze_json("advise", tmp_path / "trace")
    remedy = next(remedy for remedy in checked(advice) if remedy["kind"] == "setting" and not remedy["with_trim"])
    setting = [f"{name}={value}" for name, value in remedy["environment"].items()]
    before, after = (statistics.median(service(tmp_path, starter) for _ in range(3))
                     for starter in ([], ["env", *setting]))
    print(f"| {service.__name__} | {before / MIB:.1f} | `{' '.join(setting)}` | {remedy['saves'] / MIB:.1f} | "
          f"{(before - after) / MIB:.1f} |")
    assert before - after == pytest.approx(remedy["saves"], rel=allowed_error(remedy))
