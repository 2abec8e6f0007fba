// All that `top` shows of one moment, as a plain value that needs no trace.
#pragma once

#include "analyzer/layout/ledger.h"
#include "analyzer/trace/trace.h"

namespace mprofiler::analyzer::top {

struct SiteRow {
  Location site;
  std::string name;
  std::string stack;  // whole lines, of the stack that has grown most or else holds most
  int64_t live = 0, growth = 0, since_mark = 0, waste = 0;
};

struct ProcessRow {
  uint32_t pid = 0;
  std::string command;
  uint64_t rss_anon = 0, live = 0;
  int64_t growth = 0;
  bool has_ended = false;
};

// By which figure the sites are sorted.
using Order = int64_t SiteRow::*;

// The largest first.
inline void sort_sites(std::vector<SiteRow>& sites, Order order) {
  std::ranges::stable_sort(sites, std::greater(),
                           [order](const SiteRow& row) { return std::pair(row.*order, row.live); });
}

struct Picture {
  std::string command;
  RecordingState state = RecordingState::under_way;
  std::optional<int> exit_status;
  uint64_t time = 0, events = 0;
  uint64_t delay = 0;              // behind the recording, while that is under way
  std::vector<std::string> notes;  // on what the figures lack
  std::string mark;                // that since_mark counts from, or empty

  std::string memory_text;             // whole lines; empty before the first sample
  std::vector<uint64_t> total_memory;  // at the end of each of the last seconds
  std::vector<ProcessRow> processes;   // largest first

  // The rest is of one process.
  std::optional<ProcessRow> process;
  std::optional<Ledger> ledger;
  std::string ledger_text;     // whole lines; without a ledger, why there is none
  std::vector<SiteRow> sites;  // the first hundred in each order
};

}  // namespace mprofiler::analyzer::top
