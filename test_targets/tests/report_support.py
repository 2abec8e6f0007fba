"""What the tests of the report share."""

import contextlib
import re

from selenium.webdriver.common.keys import Keys

from harness import MANALYZE, SOURCE, manalyze, manalyze_json, record, run, started

OVERVIEW = "#map canvas:nth-of-type(1)"
LEDGER_LANE = "#timeline .lane:has(.swatch.line) canvas"
CURRENT_EVENT = "#replay tr.current td"


def report_of(trace, *options):
    manalyze("report", trace, "-o", trace / "report.html", *options)
    return trace / "report.html"


def record_source(folder, source, *arguments, options=()):
    """Compiles a C program and gives its trace."""
    (folder / "program.c").write_text(source)
    run("cc", "-g", "-w", "-fno-builtin", "-I", SOURCE / "preload", "program.c", "-o", "program", cwd=folder)
    record(folder / "trace", folder / "program", *arguments, options=options)
    return folder / "trace"


@contextlib.contextmanager
def serving(trace, *options):
    """Gives the server's address."""
    with started(MANALYZE, "serve", trace, *options) as server:
        address = server.stdout.readline().strip()
        assert address, server.stderr.read()
        yield address


def shown_size(size):
    """As the command line writes it."""
    for unit, scale in (("GiB", 1 << 30), ("MiB", 1 << 20), ("KiB", 1 << 10)):
        if size >= scale or size * 1024 / scale >= 1023.95:
            return f"{size / scale:.1f} {unit}"
    return f"{size} B"


def go_to(page, moment):
    page.find(".jump").clear()
    page.type(".jump", moment + Keys.ENTER)


def open_event(page):
    return int(re.search(r"event ([\d,]+)", page.text("#findings header"))[1].replace(",", ""))


def assert_shows_snapshot(page, trace, moment, *options):
    snapshot = manalyze_json("snapshot", trace, "--at", moment, *options)
    for line in ("live", "overhead", "pinned", "retained", "other"):
        assert page.text(f".key-{line} b") == shown_size(snapshot["ledger"][line]), (moment, line)
    return snapshot
