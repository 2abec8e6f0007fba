"""The results of `manalyze whatif` and `manalyze advise` in the report."""

from browser import opened_browser
from harness import manalyze, program, record


def test_report_shows_the_last_result_of_this_recording(trace):
    report = trace / "output/report.html"
    record(trace, program("fragmentation/many_arenas"))
    manalyze("whatif", trace, "--at", "mark:steady", "-c", "glibc:arena_max=1", "-c", "/absent/<b>.so")
    manalyze(trace)
    with opened_browser() as browser:
        page = browser.open(report)
        first = page.texts("#advice li")[0]
        assert "Saves 8" in first and "checked by replay" in first and "arena_max=1" in first
        best, baseline = page.texts("#whatif tbody tr")
        assert "GLIBC_TUNABLES=glibc.malloc.arena_max=1" in best and "baseline" in baseline
        assert "/absent/<b>.so cannot be loaded" in page.text("#whatif .note")
        assert "recorded" in page.point("#whatif canvas", 0.5, 0.5)
        assert min(page.pixels("#whatif canvas", "series-0", "other")) > 100
        page.click("#whatif tbody tr", "arena_max")
        assert page.pixels("#whatif canvas", "series-0") == [0]

        saved = (trace / "output/whatif.json").read_text()
        record(trace, program("fragmentation/untouched"))
        (trace / "output").mkdir(exist_ok=True)
        (trace / "output/whatif.json").write_text(saved)
        manalyze(trace)
        assert browser.open(report).texts("#whatif") == []
