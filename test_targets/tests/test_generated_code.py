"""Names for generated code, from perf map files. slow_runtimes.py has the real runtimes."""

import os

from harness import folded, manalyze_json, program, record

GENERATED = program("runtimes/generated")


def leaves(trace):
    return {weight: frames[-2:] for frames, weight in folded(trace, "bytes")}


def test_a_file_that_is_written_at_exit_names_the_frames(trace):
    os.remove(record(trace, GENERATED, "named").stdout.strip())
    assert leaves(trace)[1000001] == ["main", "first_generated"]
    first = manalyze_json("sites", trace)["sites"][0]
    assert (first["function"], first["file"], first["value"]) == ("second", "/srv/app.js", 2000001)


def test_without_a_file_they_stay_unknown(trace):
    record(trace, GENERATED)
    assert leaves(trace)[3000002] == ["main", "[unknown]"]
