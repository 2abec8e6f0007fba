"""manalyze timeline, on a program that allocates 1 GiB, waits, and then writes it."""

import datetime

import pytest
from harness import MIB, manalyze, manalyze_json, record
from probing import TOUCH_PAGES, series_of, value_at, values_of

GIB = 1024 * MIB


@pytest.fixture(scope="module")
def late_write(tmp_path_factory):
    trace = tmp_path_factory.mktemp("timeline") / "trace"
    record(trace, TOUCH_PAGES, GIB // 4096, 400, options=["--interval", "20ms"])
    return trace


def marks_of(trace):
    return {mark["name"]: mark["time"] for mark in manalyze_json("timeline", trace)["marks"]}


def test_the_virtual_size_jumps_before_the_resident_size(late_write):
    series, marks = series_of(late_write), marks_of(late_write)
    sizes = [[round(value_at(series[label], marks[mark]) / GIB, 1) for mark in ["started", "allocated", "written"]]
             for label in ["heap.live", "memory.virtual_size", "memory.resident_size"]]
    assert sizes == [[0, 1, 1], [0, 1, 1], [0, 0, 1]]

    lines = manalyze("timeline", late_write).stdout.splitlines()
    virtual, resident = (lines[[line.startswith(label) for line in lines].index(True) + 1]
                         for label in ["memory.virtual_size", "memory.resident_size"])
    assert "1.0 GiB" in virtual and "1.0 GiB" in resident
    assert virtual.index("╭") + 2 < resident.index("╭")


def test_the_programs_counter_is_a_series(late_write):
    (filled,) = series_of(late_write, "--series", "filled").values()
    assert (filled["source"], values_of(filled)) == ("program", [0, 1, 2])


def test_a_span_and_a_layout_can_be_chosen(late_write):
    text = manalyze("timeline", late_write, "--series", "virtual_size", "--from", "mark:allocated", "--to",
                    "mark:written", "--ascii", "--width", 60, "--height", 3).stdout
    plot = text.splitlines()[1:6]
    assert all(line.isascii() and len(line) <= 60 for line in plot)
    assert plot[0] == "      1.0 GiB +" + "-" * 45
    assert "started" not in text and "resident" not in text
    assert "memory.threads" in manalyze("timeline", late_write, "--list").stdout
    assert "no series matches 'nope'" in manalyze("timeline", late_write, "-s", "nope", status=2).stderr


def test_the_list_ends_with_the_same_ranking_as_the_plots(late_write):
    plots, listed = (manalyze("timeline", late_write, "--correlate", "memory.resident_size", *options).stdout
                     for options in ([], ["--list"]))
    ranking = plots.split("\n\n")[-1]
    assert "memory.resident_anon" in ranking and listed.endswith(ranking)


def test_an_overlay_in_local_time_ranks_what_moves_with_it(late_write, tmp_path):
    info = dict(line.split(" : ", 1) for line in (late_write / "statinfo.txt").read_text().splitlines())
    start = datetime.datetime.fromisoformat(info["start"][:-1]) + datetime.timedelta(hours=2)
    resident, end = series_of(late_write)["memory.resident_size"], marks_of(late_write)["written"]
    rows = ["Zeit;Latenz"]
    for time in range(end // 8, end + 300_000_000, end // 50):
        clock = start + datetime.timedelta(microseconds=time // 1000)
        rows.append(f"{clock:%d.%m.%Y %H:%M:%S,%f};" + f"{2 + value_at(resident, time) / GIB:.2f}".replace(".", ","))
    path = tmp_path / "latency.csv"
    path.write_text("\r\n".join(rows))

    result = manalyze("timeline", late_write, "--overlay", path, env={"TZ": "EET-2"})
    assert "dates in local time" in result.stderr and "correlate with Latenz" in result.stdout
    ranked = manalyze_json("timeline", late_write, "--overlay", path, env={"TZ": "EET-2"})["correlations"]
    assert ranked[0]["series"].startswith("memory.resident") and ranked[0]["r"] > 0.95
    error = manalyze("timeline", late_write, "--overlay", path, env={"TZ": "UTC"}, status=2).stderr
    assert "after the recording" in error and "--overlay-shift" in error
    manalyze("timeline", late_write, "--overlay", path, "--overlay-shift=-2h", env={"TZ": "UTC"})


def test_a_trace_without_series_says_so(trace):
    record(trace, "true", options=["--no-trace", "--no-probes", "--no-counters"])
    assert "no counters" in manalyze("timeline", trace, status=3).stderr
