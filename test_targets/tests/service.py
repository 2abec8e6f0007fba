"""What the kernel says of a whole tree of processes, and what the findings make of it."""

from pathlib import Path

from inspecting import kernel_figure

FIGURES = {"total": "Pss", "anon": "Pss_Anon", "shared": "Pss_Shmem", "file": "Pss_File"}


def family_of(pid):
    try:
        children = [int(child) for task in Path(f"/proc/{pid}/task").iterdir()
                    for child in (task / "children").read_text().split()]
    except (FileNotFoundError, ProcessLookupError):
        # It, or one of its threads, has ended meanwhile.
        return family_of(pid) if Path(f"/proc/{pid}").exists() else []
    return [pid, *(descendant for child in children for descendant in family_of(child))]


def kernel_memory(pids):
    return {name: sum(kernel_figure(pid, key, "smaps_rollup") for pid in pids) for name, key in FIGURES.items()}


def first_cause(result):
    """The largest finding that is not plain live data."""
    return next(finding for finding in result["findings"] if finding["cause"] != "live_data")


def share_unexplained(result):
    """Anonymous memory of which only its kind is known counts as unexplained here, unless it is a runtime's heap."""
    unowned = sum(finding["bytes"] for finding in result["findings"]
                  if finding["function"] in ("[anonymous mappings]", "[unknown]") and finding["cause"] == "mapping"
                  and not finding["runtime"])
    return (result["unexplained"] + unowned) / result["memory"]["total"]
