// What a summary and a report open with: how much memory, what it mostly is, and what to do first.
#pragma once

#include "analyzer/render/text.h"

namespace mprofiler::analyzer {

// Findings of one kind, as a reader would think of them.
struct FindingKind {
  const Finding* largest = nullptr;
  uint64_t bytes = 0;

  std::string_view name() const;
};

// The parts of "SUBJECT TOTAL, WHAT; first STEP."
struct Opening {
  std::string subject;
  uint64_t total = 0;
  std::string what;
  std::string step;                // empty if nothing stands out to fix
  std::vector<FindingKind> kinds;  // the largest first; they point into the explanation
};

// Without a first step among the parts, the findings give one. Nothing if the trace does not explain the memory.
// `snapshot` and `leaks` may be null.
std::optional<Opening> opening_of(const Explanation& explanation, const Snapshot* snapshot, const LeakReport* leaks,
                                  const Analysis& analysis, const SummaryParts& parts);

// The same as one sentence, or empty.
std::string opening_sentence(const Summary& summary, const Analysis& analysis, const SummaryParts& parts);

}  // namespace mprofiler::analyzer
