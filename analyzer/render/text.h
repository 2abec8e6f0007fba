// The result types as text for a terminal. Every function returns whole lines.
#pragma once

#include "analyzer/analysis/history.h"
#include "analyzer/analysis/summary.h"

namespace mprofiler::analyzer {

// `most` frames, one a line: from the leaf or, in a longer heap stack, from the call that its site made.
std::string stack_text(StackId stack, const Analysis& analysis, size_t indent, size_t most,
                       Stacks::Leaf leaf = Stacks::Leaf::caller_of_allocator);
// The ledger under a heading that names the moment; `role` is, say, "its sustained size", or empty.
std::string ledger_text(const Snapshot& snapshot, const Trace& trace, const std::string& role);
std::string snapshot_text(const Snapshot& snapshot, const Explanation& explanation, const HeapLayout& heap,
                          const Analysis& analysis, size_t top, size_t frames);
struct SummaryParts {
  bool is_full = false;     // otherwise it keeps to one screen
  bool is_checked = false;  // a replay has tried what it can for the heap
  // From that: the clause for the opening sentence, and whole lines in place of the first cause's remedy.
  std::string first_step, advice;
};
std::string summary_text(const Summary& summary, const Analysis& analysis, const SummaryParts& parts = {});
std::string sites_text(const Profile& profile, const Analysis& analysis, size_t top, size_t frames);
std::string history_text(const History& history, const Analysis& analysis);

// These are parts of lines: "87%", "12 ms", "+1.5 MiB" and "sort (pid 41)".
std::string format_share(uint64_t part, uint64_t whole);
std::string format_weight(Metric metric, uint64_t weight);
std::string format_size_change(int64_t bytes);
std::string describe(const logformat::Process& process);

}  // namespace mprofiler::analyzer
