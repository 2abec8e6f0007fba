"""Built-in probes, commands and plugins."""

import os
import signal
import sys

import pytest
from harness import MIB, MPROFILER, manalyze_json, program, record, run, state_of, wait_until
from probing import TOUCH_PAGES, points_so_far, record_until, series_of, value_at, values_of, values_so_far
from report_support import record_source

FAST = ["--no-trace", "--interval", "10ms"]
TROUBLE = program("probes/trouble_plugin.so")
HOLDS_PAGES = (TOUCH_PAGES, 4000, -1)


def until_exists(path):
    """A target that ends when a probe has made this file."""
    return ["sh", "-c", f"until [ -e '{path}' ]; do sleep 0.01; done"]


def has_ended(pid):
    try:
        return state_of(pid) == "Z"
    except (FileNotFoundError, ProcessLookupError):
        return True


def test_every_listed_probe_gives_values_or_a_reason(trace):
    listing = run(MPROFILER, "--list-probes").stdout.split("\n\n")[0].splitlines()[1:]
    is_offered = {line[4:].split()[0]: "unavailable" not in line for line in listing}
    assert set(is_offered) == {"memory", "cpu", "io", "smaps", "meminfo", "vmstat", "disk", "pressure", "cgroup"}
    record_until(trace, lambda _: max(values_so_far(trace, "smaps.anonymous"), default=0) >= 4000 * 4096,
                 "--probe", "all", "--interval", "10ms", command=HOLDS_PAGES)
    series = series_of(trace)
    for probe, offered in is_offered.items():
        own = [one for one in series.values() if one["source"] == probe]
        assert own and all(bool(one["points"]) == offered != bool(one["unavailable"]) for one in own), probe
    assert max(values_of(series["smaps.anonymous"])) == pytest.approx(4000 * 4096, rel=0.05)
    assert values_of(series["meminfo.total"])[0] == os.sysconf("SC_PHYS_PAGES") * 4096
    assert 0 < values_of(series["meminfo.used"])[0] < values_of(series["meminfo.total"])[0]


def test_totals_count_each_child_once(trace):
    copy = "dd if=/dev/zero of=/dev/null bs=1M count=50 status=none"
    record(trace, "sh", "-c", f"{copy}; ({copy}; sleep 0.05; {copy}; true); exec true", options=["--interval", "5ms"])
    assert values_of(series_of(trace)["io.written_bytes"])[-1] == pytest.approx(150 * MIB, rel=0.001)


def test_probes_are_chosen_and_kept_per_process(trace):
    record(trace, TOUCH_PAGES, 4, 0, options=["--no-probes", "--no-counters", "--probe", "memory", "--per-process"])
    series = series_of(trace).values()
    assert {one["source"] for one in series} == {"heap", "memory", "program", "service"}
    whole, own = sorted((one for one in series if one["name"] == "virtual_size"), key=lambda one: one["pid"] or 0)
    assert whole["pid"] is None and own["pid"] and values_of(own) == values_of(whole)
    assert "no probe 'memroy'" in run(MPROFILER, "--probe", "memroy", "--no-save", "true", status=125).stderr


def test_an_idle_target_adds_no_points(trace):
    record(trace, "sleep", "0.5", options=["--interval", "2ms"])
    assert all(len(series["points"]) < 25 for series in series_of(trace).values())


def test_a_command_is_run_at_each_tick_with_clean_signals(trace, tmp_path):
    command = (f"app=cd '{tmp_path}'; echo >>runs; echo runs $(wc -l <runs); echo pid=$MPROFILER_PID; "
               "echo blocked $((0x$(sed -n 's/SigBlk:.//p' /proc/self/status))); "
               "[ $(wc -l <runs) -lt 5 ] || touch done")
    record(trace, *until_exists(tmp_path / "done"), options=[*FAST, "--probe-command", command])
    series = series_of(trace)
    assert values_of(series["app.runs"])[:4] == [1, 2, 3, 4]
    assert set(values_of(series["app.blocked"])) == {0}
    assert f"pids : {values_of(series['app.pid'])[0]}\n" in (trace / "statinfo.txt").read_text()


def test_marks_take_a_sample(trace):
    """The target runs on and no tick comes, so only a mark can have asked for these."""
    def has_seen_pages(_):
        return all(max(values_so_far(trace, label), default=0) > 4000 * 4096
                   for label in ("memory.resident_anon", "own.RssAnon"))

    record_until(trace, has_seen_pages, "--interval", "1h", "--probe-command",
                 "own=grep -E 'Rss(Anon|File)' /proc/$MPROFILER_PID/status", command=HOLDS_PAGES)


def test_every_mark_has_a_reading_of_its_own(tmp_path):
    """The ticks come so fast, and take so long with this many processes, that many marks fall into one."""
    trace = record_source(tmp_path, """
        #include <mprofiler.h>
        #include <sys/mman.h>
        #include <unistd.h>
        int main(void) {
          int lifeline[2];
          pipe(lifeline);
          for (int child = 0; child < 20; child++) {
            if (fork() == 0) close(lifeline[1]), _exit(read(lifeline[0], lifeline, 1));
          }
          for (int step = 0; step < 150; step++) {
            mmap(0, 1L << 30, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
            mprofiler_mark("step");
          }
        }""", options=["--interval", "1ms"])
    timeline = manalyze_json("timeline", trace, "--series", "virtual_size")
    assert [value_at(timeline["series"][0], mark["time"]) >> 30 for mark in timeline["marks"]] == list(range(1, 151))


@pytest.mark.parametrize("command, reason", [
    ("echo no route >&2; exit 3", "it exited with status 3: no route"),
    ("echo words", "it printed no number"),
    ("yes", "more than 1 MiB"),
])
def test_a_failing_command_is_reported_once(trace, command, reason):
    said = record_until(trace, lambda said: "failed" in said, *FAST, "--probe-command", command,
                        command=("sh", "-c", "cat; sleep 0.1"))
    assert said.count("probe command failed") == 1 and reason in said
    assert reason in series_of(trace)["command"]["unavailable"]


def test_stalled_probes_hold_up_nothing_and_leave_nothing_behind(trace, tmp_path):
    stall = f"stall=sleep 600 & echo $! >'{tmp_path}/sleeper'; wait"
    daemon = f"daemon=cd '{tmp_path}'; [ -e daemon ] || {{ setsid sleep 600 & echo $! >daemon; }}; date +%s%N"
    options = [*FAST, "--probe-command", stall, "--probe-command", daemon, "--probe-plugin", f"{TROUBLE}=hang"]

    def has_named_both(said):
        return "probe stall has not answered" in said and "probe trouble_plugin has not answered" in said

    def has_late_tick():
        return any(time > 1e9 for time, _ in points_so_far(trace, "daemon"))

    try:
        record_until(trace, lambda said: has_named_both(said) and has_late_tick(), *options,
                     command=("sh", "-c", "cat; exit 7"), status=7)
    finally:
        os.kill(int((tmp_path / "daemon").read_text()), signal.SIGKILL)
    wait_until(lambda: has_ended(int((tmp_path / "sleeper").read_text())))
    series = series_of(trace)
    assert series["stall"]["unavailable"] and values_of(series["trouble_plugin.ticks"]) == [1]
    assert has_late_tick()
    assert manalyze_json("summary", trace)["complete"]


def test_the_example_plugin_counts_descriptors(trace):
    script = "import os, socket; kept = [socket.socket(socket.AF_UNIX) for _ in range(5)]; os.read(0, 1)"
    record_until(trace, lambda _: 5 in values_so_far(trace, "open_files.sockets"), *FAST,
                 "--probe-plugin", program("probes/open_files.so"), command=(sys.executable, "-Sc", script))
    series = series_of(trace)
    assert max(values_of(series["open_files.sockets"])) == 5
    assert 3 in values_of(series["open_files.others"])


def test_a_plugin_gets_its_argument_and_cleans_up(trace, tmp_path):
    record_until(trace, lambda _: len(values_so_far(trace, "trouble_plugin.sent bytes")) >= 2, *FAST,
                 "--probe-plugin", f"{TROUBLE}={tmp_path}/cleaned")
    assert (tmp_path / "cleaned").exists()
    sent = series_of(trace)["trouble_plugin.sent bytes"]
    assert (sent["unit"], sent["cumulative"], values_of(sent)[:2]) == ("bytes", True, [0, 100])


@pytest.mark.parametrize("plugin, reason, ticks", [
    (f"{TROUBLE}=refuse", "no such device", None),
    (f"{TROUBLE}=crash", "it crashed (Aborted)", [1]),
    (f"{TROUBLE}=fail", "the device was busy", [1, 3]),
    (__file__, "invalid ELF header", None),
])
def test_a_plugin_that_fails_is_reported(trace, plugin, reason, ticks):
    def has_failed(said):
        return "failed" in said and len(values_so_far(trace, "trouble_plugin.ticks")) >= len(ticks or [])

    assert reason in record_until(trace, has_failed, *FAST, "--probe-plugin", plugin)
    series = series_of(trace).get("trouble_plugin.ticks")
    assert (series and values_of(series)[:2]) == ticks
