"""Runs the programs of fragmentation/ and reads what they say of themselves."""

import functools

from harness import KIB, MPROFILER, manalyze_json, program, run

# Name, culprit and cause of the programs that waste memory.
WASTEFUL = [
    ("pinned_pages", "add_record", "pins_pages"),
    ("top_blocker", "add_summary", "blocks_trim"),
    ("cached_blocker", "add_note", "blocks_trim"),
    ("many_arenas", "add_result", "blocks_trim"),
    ("arena_tops", "load_config", "raised_threshold"),
    ("mmap_threshold", "load_config", "raised_threshold"),
    ("realloc_holes", "grow_buffer", "left_holes"),
    ("size_ladder", "decode_preview", "left_holes"),
    ("long_arena", "add_result", "blocks_trim"),
    ("fast_bins", "add_node", "blocks_trim"),
    ("worker_maps", "keep_session", "pins_pages"),
]
ALL = [name for name, _, _ in WASTEFUL] + ["leak", "untouched"]
ALLOCATORS = {"jemalloc": "libjemalloc.so.2", "tcmalloc": "libtcmalloc_minimal.so.4", "mimalloc": "libmimalloc.so.2"}


def states(output):
    """The program's own figures by label, with `rss` in bytes."""
    found = {}
    for label, *fields in map(str.split, output.splitlines()):
        found[label] = {key: int(value) for key, value in (field.split("=") for field in fields)}
        found[label]["rss"] = found[label]["rss_anon_kib"] * KIB
    return found


@functools.cache
def untraced(name, *flags):
    return states(run(program(f"fragmentation/{name}"), *flags, "trim").stdout)


def steady(trace, name, *flags, env=None, prefix=()):
    """The snapshot at the mark, and the traced program's own figures there."""
    output = run(*prefix, MPROFILER, "-o", trace, program(f"fragmentation/{name}"), *flags, env=env).stdout
    return manalyze_json("snapshot", trace, "--at", "mark:steady", "--top", 0), states(output)["steady"]
