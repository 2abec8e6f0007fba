"""MemProfiler's flags and files, against a naive model that is fed the trace's events."""

import json
import shutil

import pytest
from harness import manalyze, manalyze_json, program, record, run

# It grows, shrinks and reuses the brk heap, and has a few blocks outside it. The child goes on with that heap.
RANDOM_CALLS = r"""
#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>
static void* blocks[60];
void change(void** block) {
  size_t size = rand() % 200 == 0 ? 40 << 20 : rand() % 3 ? rand() % 300 : rand() % 60000;
  if (rand() % 5 == 0) { *block = realloc(*block, size + 1); return; }
  free(*block);
  *block = rand() % 4 ? malloc(size) : 0;
}
int main(void) {
  for (int i = 0; i < 900; i++) change(&blocks[rand() % 60]);
  if (fork() == 0) { free(malloc(24)); _exit(0); }
  wait(0);
}
"""
WINDOW = 40


def fragments_of(blocks, top):
    """(start, end, used) for the blocks below `top` and the gaps between them."""
    fragments, reached = [], 0
    for start, size in sorted(blocks.items()):
        if 0 <= start < top and size:
            fragments += [(reached, start, 0), (start, start + size, 1)]
            reached = start + size
    return [one for one in fragments + [(reached, top, 0)] if one[0] < one[1]]


def summary_of(fragments):
    gaps, blocks = ([end - start for start, end, used in fragments if used == wanted] for wanted in (0, 1))
    return {"total_memory": sum(gaps + blocks), "free_memory": sum(gaps), "used_memory": sum(blocks),
            "largest_free_fragment_size": max(gaps, default=0), "free_fragments_count": len(gaps),
            "used_fragments_count": len(blocks)}


def fragments_in(layout):
    return [(start, end, used) for segment in layout["memory_segments"] for start, (end, used) in
            zip([segment["start_addr"]] + [end for end, _ in segment["fragments"]], segment["fragments"])]


def span_of(event):
    return tuple(map(int, event["range"].split("-")))


class Recording:
    def __init__(self, trace):
        self.trace = trace
        events = manalyze_json("events", trace, "--frames", "0")["events"]
        self.pid = events[0]["pid"]
        self.child = next(event["pid"] for event in events if event["pid"] != self.pid)
        self.calls = [one for one in events if one["pid"] == self.pid and one["kind"] in ("allocate", "release", "brk")]
        self.base = next(call["old_break"] for call in self.calls if call["kind"] == "brk")
        blocks, top = {}, 0
        self.layouts = [[]]  # after each number of calls
        for call in self.calls:
            offset = call["address"] - self.base
            if call["kind"] == "brk":
                top = offset
            elif call["kind"] == "allocate":
                blocks[offset] = call["size"]
            else:
                del blocks[offset]
            self.layouts.append(fragments_of(blocks, top))
        self.events = self.files("--final-events")["final_events_with_frag"]
        self.times = [event["time"] for event in self.events]

    def files(self, *flags):
        manalyze("--input", self.trace, "--pid", self.pid, "--clear-output-dir", "--peak-detection-window", WINDOW,
                 *flags)
        return {path.stem: json.loads(path.read_text()) for path in (self.trace / "output").glob("*.json")}

    def peaks_in(self, files):
        return sorted(self.times.index(int(name.split("_")[0])) for name in files if name.endswith("_after"))


@pytest.fixture(scope="module")
def recording(tmp_path_factory):
    folder = tmp_path_factory.mktemp("random")
    (folder / "calls.c").write_text(RANDOM_CALLS)
    run("cc", "-g", "-fno-builtin", "calls.c", "-o", "calls", cwd=folder)
    record(folder / "trace", folder / "calls")
    return Recording(folder / "trace")


@pytest.fixture
def copy(recording, trace):
    return shutil.copytree(recording.trace, trace, ignore=shutil.ignore_patterns("output"))


def test_every_event_has_the_ratios_of_the_model(recording):
    files = recording.files("--fragmentation", "--brk-events", "--memory-layout")
    assert recording.times == sorted(set(recording.times))
    for call, event, sample, layout in zip(recording.calls, recording.events, files["fragmentation"],
                                           recording.layouts[1:], strict=True):
        assert event["operation"] == {"allocate": "alloc", "release": "free", "brk": "brk"}[call["kind"]]
        start = call.get("old_break", call["address"]) - recording.base
        size = call["address"] - call["old_break"] if call["kind"] == "brk" else call["size"]
        assert (span_of(event), event["size"]) == ((start, start + size), size)
        total, free, _, largest, *_ = summary_of(layout).values()
        assert event["free_ratio"] == pytest.approx(free / total, abs=0.000051)
        assert event["fragmentation_ratio"] == pytest.approx(1 - largest / free, abs=0.000051)
        assert event["impact_score"] == pytest.approx(event["fragmentation_ratio"] * (1 - event["free_ratio"]),
                                                      abs=0.000051)
        assert sample == {"timestamp": event["time"], "fragmentation_ratio": event["fragmentation_ratio"],
                          "free_ratio": event["free_ratio"]}
    assert [one["time"] for one in files["brk_events"]] == [
        one["time"] for one in recording.events if one["operation"] == "brk"]
    assert fragments_in(files["final_memory_fragments"]) == recording.layouts[-1]
    assert files["final_memory_fragments"]["summary"] == summary_of(recording.layouts[-1])


def test_allocations_and_releases_name_each_other(recording):
    live = {}
    for event in recording.events:
        if event["operation"] == "alloc":
            live[event["range"]] = event
        elif event["operation"] == "free":
            allocation = live.pop(event["range"])
            assert (event["alloc_at"], allocation["free_at"]) == (allocation["time"], event["time"])
    assert live and not any("free_at" in event for event in live.values())


def test_peaks_have_their_events_and_layouts(recording):
    window = (recording.times[-1] - recording.times[0]) // 10
    files = recording.files("--peak-window", window, "--events-after-peak", 3, "--generate-peak-before-layout")
    scores = [round(one["fragmentation_ratio"] * (1 - one["free_ratio"]), 8) for one in recording.events]
    peaks = [at for at, score in enumerate(scores) if all(score > other for other in scores[max(at - WINDOW, 0):at])
             and score == max(scores[at:at + WINDOW + 1])]
    assert recording.peaks_in(files) == peaks and len(peaks) > 3
    for at in peaks:
        time = recording.times[at]
        first = sum(other < time - window for other in recording.times)
        assert files[f"{time}_events_with_frag"] == recording.events[first:at + 4]
        assert fragments_in(files[f"{time}_memory_fragments_before"]) == recording.layouts[first]
        assert fragments_in(files[f"{time}_memory_fragments_after"]) == recording.layouts[:at + 5][-1]
    highest = [scores.index(max(scores))]
    assert recording.peaks_in(recording.files("--peak-detection-window", len(scores) // 2 + 1)) == highest
    assert recording.peaks_in(recording.files("--peak-output-limit", "1K")) == highest


def test_focus_keeps_what_lies_near_the_last_events(recording):
    files = recording.files("--enable-peak-focus", "--peak-focus-events", 4, "--peak-focus-context", 100,
                            "--peak-focus-output-events", 12, "--peak-window", 10**15, "--compact-json")
    assert b" " not in (recording.trace / f"output/{recording.times[recording.peaks_in(files)[0]]}"
                        "_events_with_frag.json").read_bytes()
    for at in recording.peaks_in(files):
        events, regions = recording.events[:at + 1], []
        for start, end in sorted((max(min(span) - 100, 0), max(span) + 100) for span in map(span_of, events[-4:])):
            if regions and start < regions[-1][1]:
                regions[-1][1] = max(regions[-1][1], end)
            else:
                regions.append([start, end])

        def overlaps(span):
            return any(max(min(span), start) < min(max(span), end) for start, end in regions)

        layout = files[f"{recording.times[at]}_memory_fragments_after"]
        assert layout["focus_regions"] == regions and layout["summary"] == summary_of(recording.layouts[at + 1])
        assert fragments_in(layout) == [one for one in recording.layouts[at + 1] if overlaps(one[:2])]
        assert files[f"{recording.times[at]}_events_with_frag"] == [
            event for event in events if overlaps(span_of(event))][-12:]


def test_snapshots_hold_what_was_known_then(recording):
    time, interval = recording.times[700], recording.times[-1] // 2
    files = recording.files("--timestamps", f"0, {time},", "--snapshot-interval", interval, "--report-for-snapshots",
                            "--memory-layout", "--skip-cpp", "--no-cache", "--clear-cache", "--log-interval", 10)
    assert files["0_events"] == [] and f"{interval}_events_with_frag" in files
    assert files[f"{time}_events"] == [
        {key: value for key, value in event.items()
         if not key.endswith(("ratio", "score")) and (key != "free_at" or value <= time)}
        for event in recording.events[:701]]
    assert fragments_in(files[f"{time}_memory_fragments"]) == recording.layouts[701]


def test_stacks_run_from_the_leaf_and_the_flame_from_the_root(recording):
    files = recording.files("--callstack-depth", 2, "--flame", "--final-events")
    for call, event in zip(recording.calls, files["final_events_with_frag"]):
        if call["kind"] == "allocate":
            frames = [files["stack_frame_map"][str(frame)] for frame in event["callstack_path"]]
            assert [(one["func"], one["line"]) for one in frames] == [
                (one["function"], one["line"]) for one in call["stack"][:2]]
    with_stack = [event["callstack_path"] for event in recording.events if event["callstack_path"]]
    reallocs = sum(files["stack_frame_map"][str(path[0])]["line"] == 8 for path in with_stack)
    [main] = files["flame"]["children"]
    assert (files["flame"]["value"], main["name"], main["value"]) == (1000, "main (calls.c:13)", 1000)
    assert {child["name"]: child["value"] for child in main["children"]}["change (calls.c:8)"] == pytest.approx(
        1000 * reallocs / len(with_stack), abs=0.01)


def test_a_forked_process_starts_with_its_parents_heap(recording):
    files = recording.files("--pid", recording.child, "--memory-layout", "--fragmentation")
    assert len(files["fragmentation"]) == 2
    assert fragments_in(files["final_memory_fragments"]) == recording.layouts[-1]


def test_clearing_spares_every_file_that_manalyze_did_not_write(copy):
    manalyze("--input", copy, "--output-dir", "mine", "--flame", "--brk-events", "--fragmentation")
    folder = copy / "mine"
    spared = [folder / name for name in ("notes.txt", "1_events.json", "flame.json", "../outside.json")]
    for path in spared:
        path.write_text("mine")
    status = spared[-1].stat()
    with (folder / ".manalyze-files").open("a") as listing:
        listing.write(f"../outside.json 4 {status.st_mtime_ns // 10**9}.{status.st_mtime_ns % 10**9:09}\n")
    manalyze("--input", copy, "--output-dir", folder, "--clear-output-dir")
    assert [path.read_text() for path in spared] == ["mine"] * 4
    assert not (folder / "brk_events.json").exists() and (folder / "stack_frame_map.json").exists()


@pytest.mark.parametrize("flags, message", [
    (["--timestamps", "1,x"], "--timestamps"),
    (["--peak-detection-window", "0"], "--peak-detection-window"),
    (["--snapshot-interval", "1", "--report-for-snapshots"], "use at least"),
    (["flame"], "is not a flag"),
])
def test_bad_flags_write_nothing(copy, flags, message):
    assert message in manalyze("--input", copy, *flags, status=2).stderr
    assert not (copy / "output").exists()


def test_a_sampled_trace_is_refused(trace):
    record(trace, program("fragmentation/pinned_pages"), options=["--sample", "64K"])
    assert "sampled" in manalyze("--input", trace, status=3).stderr


@pytest.mark.parametrize("arguments, impact", [([], 0.12), (["fixed"], 0.57)])
def test_the_fix_of_pinned_pages_raises_the_impact_score(trace, arguments, impact):
    record(trace, program("fragmentation/pinned_pages"), *arguments)
    # Its one peak's events reach to the end, and are more than the journal keeps in memory.
    manalyze("--input", trace, "--peak-detection-window", 10**6, "--peak-window", 10**15, "--events-after-peak", 10**6,
             "--callstack-depth", 0)
    [path] = (trace / "output").glob("*_events_with_frag.json")
    events = json.loads(path.read_text())
    assert round(events[-1]["impact_score"], 2) == impact
    assert {event["time"]: event["free_at"] for event in events if "free_at" in event} == {
        event["alloc_at"]: event["time"] for event in events if event["operation"] == "free"}
