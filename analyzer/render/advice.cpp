#include "analyzer/render/advice.h"

#include <fmt/core.h>

#include "analyzer/render/leaks_output.h"
#include "analyzer/render/python_output.h"
#include "analyzer/render/reading_output.h"
#include "analyzer/render/text.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

using Sentences = std::vector<std::string>;

std::string unknown_release_sentence(const Snapshot& snapshot) {
  return fmt::format(
      "This mprofiler does not know {} {}. {}", snapshot.allocator->facts.name, snapshot.unknown_release,
      snapshot.after_trim
          ? "Its heap was read at this moment and passed every check, but other moments are less certain."
          : "No reading of its heap passed the checks at this moment, so the causes blocks_trim, "
            "raised_threshold and left_holes, and the prediction for malloc_trim, are left out.");
}

void note_allocator(const Snapshot& snapshot, Sentences& notes) {
  const AllocatorFacts& facts = snapshot.allocator->facts;
  if (facts.is_modelled) return;
  if (!snapshot.is_read) {
    notes.push_back(
        fmt::format("The allocator is {}. The causes blocks_trim, raised_threshold and left_holes, and the prediction "
                    "for malloc_trim, are left out, because they need a model of glibc.",
                    snapshot.allocator->is_known() ? facts.name : "not glibc's"));
  }
  const Ledger& ledger = snapshot.usage.ledger;
  const uint64_t returnable = snapshot.after_purge ? ledger.rss_anon - *snapshot.after_purge
                                                   : ledger.retained - snapshot.usage.objects.retained;
  if (!snapshot.allocator->is_known() || returnable < kMiB) return;
  notes.push_back(fmt::format(
      "To have {} return retained pages sooner, {}call {}.", facts.name,
      facts.purge_setting.empty() || snapshot.purging == Purging::at_once ? "" : "set " + facts.purge_setting + ", or ",
      facts.purge_call));
}

void diagnose_ledger(const Summary& summary, const Snapshot& snapshot, bool is_inspected, Sentences& says) {
  const Ledger& ledger = snapshot.usage.ledger;
  if (ledger.waste() >= kNotable) {
    says.push_back(fmt::format("{} ({} of RSS) is waste: memory that is free but still resident.{}",
                               format_size(ledger.waste()), format_share(ledger.waste(), ledger.rss_anon),
                               trim_sentence(snapshot)));
  } else if (is_inspected || summary.worst_waste >= kNotable) {
    says.push_back(fmt::format("Only {} is waste.", format_size(ledger.waste())));
  } else {
    const std::string waste = format_size(std::max(summary.worst_waste, ledger.waste()));
    says.push_back(snapshot.is_read ? fmt::format("At most {} is waste whenever the heap was read.", waste)
                                    : fmt::format("Waste never exceeds {}.", waste));
  }
  if (ledger.overhead >= kNotable && ledger.overhead >= ledger.rss_anon / 5) {
    const uint64_t blocks = snapshot.live_blocks + snapshot.usage.objects.objects;
    says.push_back(fmt::format("Headers and rounding take {}: the {} live blocks average only {}.",
                               format_size(ledger.overhead), format_count(blocks),
                               format_size((ledger.live + ledger.untouched) / std::max<uint64_t>(blocks, 1))));
  }
  if (ledger.untouched >= kNotable && ledger.untouched >= ledger.live) {
    says.push_back(fmt::format("{} of live blocks were never written, and cost no memory until they are.",
                               format_size(ledger.untouched)));
  }
  if (ledger.other >= 4 * kNotable && ledger.other >= ledger.rss_anon / 2) {
    says.emplace_back("Most of its anonymous RSS is outside the heap.");
  }
}

std::string growth_sentence(const Summary& summary, const Analysis& analysis) {
  const bool program_ended = !analysis.trace().quality().ended_early;
  const SiteWeight& top = summary.by_unfreed.front();
  return fmt::format(
      "{} a growth of live data: {} is unfreed at the end{}, {} of it from {}.{}",
      summary.snapshot ? "RSS comes from" : "The heap shows", format_size(summary.totals.unfreed_bytes),
      program_ended ? "" : " of the recording", format_share(top.weight, summary.totals.unfreed_bytes),
      analysis.sites().describe(top.site),
      program_ended ? " Unless the program means to keep that memory, it is a leak; `mprofiler --references` tells."
                    : "");
}

}  // namespace

std::string trim_sentence(const Snapshot& snapshot) {
  const std::optional<uint64_t> after = snapshot.after_trim ? snapshot.after_trim : snapshot.after_purge;
  if (!after) return "";
  const char* action = snapshot.after_trim ? "malloc_trim(0)" : "A purge";
  const Ledger& ledger = snapshot.usage.ledger;
  const uint64_t returned = ledger.rss_anon - *after;
  if (returned <= ledger.waste() / 50) return fmt::format(" {} would not help.", action);
  return fmt::format(" {} would return up to {} and leave {}.", action, format_size(returned), format_size(*after));
}

Sentences notes_on(const Snapshot& snapshot) {
  Sentences notes;
  note_allocator(snapshot, notes);
  std::ranges::copy(doubts_about(snapshot), std::back_inserter(notes));
  return notes;
}

Sentences doubts_about(const Snapshot& snapshot) {
  Sentences notes;
  if (!snapshot.unknown_release.empty()) notes.push_back(unknown_release_sentence(snapshot));
  if (snapshot.usage.objects.arenas != 0) notes.push_back(pymalloc_text(snapshot));
  if (snapshot.is_read) std::ranges::copy(notes_on_reading(snapshot), std::back_inserter(notes));
  if (snapshot.displaced_blocks != 0) {
    notes.push_back(
        fmt::format("{} blocks were overlapped by later allocations, so they are assumed to have been freed by a "
                    "call that was not recorded.",
                    format_count(snapshot.displaced_blocks)));
  }
  if (!snapshot.sample) {
    notes.emplace_back(
        "Residency was never sampled: every block is assumed to be resident, and other memory is unknown.");
  }
  if (!snapshot.sample || !snapshot.at_sample) return notes;
  if (!snapshot.usage.ledger.measured && !snapshot.is_read) {
    notes.emplace_back(
        "The program's memory changed while its pages were read, so the split is an estimate. For an exact one, set a "
        "mark while its threads are idle.");
  }
  const auto note_bytes = [&](uint64_t bytes, const char* predicate) {
    if (bytes != 0) notes.push_back(format_size(bytes) + predicate);
  };
  note_bytes(snapshot.sample->huge, " are in huge pages, where one written byte makes 2 MiB resident.");
  note_bytes(snapshot.sample->lazily_freed,
             " were freed with MADV_FREE, and count as resident until the kernel needs them.");
  note_bytes(snapshot.sample->swapped, " are swapped out, and count as not resident.");
  return notes;
}

Sentences diagnosis_of(const Summary& summary, const Analysis& analysis) {
  Sentences says;
  if (summary.leaks) says.push_back(verdict_of(*summary.leaks, analysis) + " See `manalyze leaks`.");
  if (summary.snapshot) diagnose_ledger(summary, *summary.snapshot, analysis.trace().quality().inspected, says);
  if (const auto& worse = summary.far_worse) {
    says.push_back(fmt::format("Waste is far larger at {0}, with {1}; `--at {0}` explains that moment.", worse->name,
                               format_size(worse->waste)));
  }
  if (const auto& larger = summary.far_larger) {
    says.push_back(fmt::format(
        "Memory was largest at {}, with {}; `manalyze sites -m resident --at event:{}` shows who held it.",
        format_duration(larger->sample.time), format_size(larger->total()), minus_or_zero(larger->sample.position, 1)));
  }
  if (summary.live_data_grew) says.push_back(growth_sentence(summary, analysis));
  return says;
}

}  // namespace mprofiler::analyzer
