#include "analyzer/analysis/measurement/measurement.h"

#include <gtest/gtest.h>

#include "analyzer/testing/trace_builder.h"

namespace mprofiler::analyzer {
namespace {

// What keeps a verdict on `figure` from a trace of one allocation.
Doubt doubt_in(TraceBuilder& trace, Figure figure, logformat::RecordingEnd::Reason ending = {}) {
  trace.allocate(TraceBuilder::kHeap + 16, 100, trace.stack({"keep"}));
  trace.service_sample({ProcessId{0}});
  trace.log().flush();
  trace.log().add(logformat::RecordingEnd{.reason = ending, .events = trace.log().event_count()});
  Analysis analysis(trace.cut_short());
  return measure(analysis, {}, {figure}).at(figure).doubt;
}

TEST(Measurement, EveryGapInATraceRaisesDoubt) {
  using Reason = logformat::RecordingEnd::Reason;
  logformat::Process attached = TraceBuilder::usual_process();
  attached.origin = logformat::Process::Origin::attach;
  for (const Figure figure : all_figures()) {
    if (is_of_samples(figure)) continue;
    SCOPED_TRACE(name_of(figure));
    TraceBuilder whole, lossy, partial, limited, interrupted, timed, late(TraceBuilder::usual_start(), attached);
    lossy.log().add(logformat::Notice{.lost_events = 3});
    partial.log().add(logformat::Notice{.incomplete = true});
    // None of these traces has references.
    EXPECT_EQ(doubt_in(whole, figure), figure == Figure::leaked ? Doubt::refused : Doubt::none);
    if (figure == Figure::leaked) continue;
    EXPECT_EQ(doubt_in(lossy, figure), needs_layout(figure) ? Doubt::refused : Doubt::lost_events);
    EXPECT_EQ(doubt_in(partial, figure), Doubt::incomplete);
    const bool is_from_kernel = figure == Figure::total || figure == Figure::shared;
    EXPECT_EQ(doubt_in(late, figure), needs_layout(figure) ? Doubt::refused
                                      : is_from_kernel     ? Doubt::none
                                                           : Doubt::attached_late);
    EXPECT_EQ(doubt_in(limited, figure, Reason::size_limit), Doubt::size_limit);
    EXPECT_EQ(doubt_in(interrupted, figure, Reason::interrupted), Doubt::interrupted);
    EXPECT_EQ(doubt_in(timed, figure, Reason::duration),
              figure == Figure::unfreed ? Doubt::ended_before_exit : Doubt::none);
  }
}

TEST(SiteName, LeavesOutWhatARebuildChanges) {
  const auto name = [](const char* function, const char* file, const char* module, bool has_symbol = true) {
    const SiteName site =
        SiteName::of({.function = function, .file = file, .module = module, .has_symbol = has_symbol});
    return site.function + '|' + site.file;
  };
  EXPECT_EQ(name("void db::Table<int>::grow(unsigned long) [clone .cold]", "/ci/41/t.cpp", "/a"),
            "db::Table::grow|t.cpp");
  EXPECT_EQ(name("parse.constprop.0.isra.0", "", "/bin/server-v2"), "parse|");
  EXPECT_EQ(name("app::load::h0123456789abcdef", "src/main.rs", "/a"), "app::load|main.rs");
  EXPECT_EQ(name("libz.so.1.2.13+0x1a2b", "", "/lib/libz.so.1.2.13", false), "[no symbol]|libz.so");
}

TEST(SiteChange, AnAmbiguousRenameIsNotGuessed) {
  const auto line = [](const char* file, double value) {
    return LineValue{{.function = "init", .file = file, .has_symbol = true}, value};
  };
  const SiteValues before = SiteValues::of({line("a.c", 10), line("b.c", 20)});
  EXPECT_EQ(compare_sites(before, {line("c.c", 30)}).size(), 3);
  const std::vector<SiteChange> renamed = compare_sites(before, {line("a.c", 10), line("c.c", 25)});
  ASSERT_EQ(renamed.size(), 2);
  EXPECT_EQ(renamed[0].growth(), 5);
}

}  // namespace
}  // namespace mprofiler::analyzer
