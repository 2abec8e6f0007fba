// All that the analyzer knows of one allocator: its model, its causes of waste, and its settings. Each allocator has a
// folder beside this one, and a line in ../known_allocators.cpp. The base class stands for an unknown allocator.
#pragma once

#include <map>

#include "analyzer/allocators/interface/gap_rules.h"
#include "analyzer/allocators/interface/heap_model.h"

namespace mprofiler::analyzer {

using Environment = std::map<std::string, std::string>;

// One that may be taken from a trace. A trace is untrusted, so settings that name files are not among them.
struct Setting {
  std::string name;
  std::string variable;        // an older way to set it
  int parameter = 0;           // of mallopt; 0 if it has none
  uint64_t most = UINT64_MAX;  // the allocator silently ignores a larger value
};

inline std::string setting_or(const Environment& settings, const std::string& name, const std::string& otherwise) {
  const auto found = settings.find(name);
  return found != settings.end() ? found->second : otherwise;
}

// From names with spaces between them.
std::vector<Setting> settings_named(std::string_view names);

constexpr const char* kContention = "Threads then wait for each other more often, which a replay does not show.";

// Settings that `advise` tries. None leaves the allocator to return memory by a clock, which a replay cannot measure.
struct Trial {
  Environment settings;
  std::optional<Cause> only_for;  // a finding that must be there
  unsigned least_threads = 1;
  std::string caution;  // a cost that a replay does not show
};

struct AllocatorFacts {
  std::string name;                    // as in a trace; empty for an unknown allocator
  std::vector<std::string> libraries;  // for the loader to find, in this order
  std::string package;                 // Debian's and Ubuntu's
  bool is_in_libc = false;
  bool is_modelled = false;               // its model follows its rules, so waste is known between samples
  bool has_trim = false;                  // malloc_trim returns its free pages
  bool purges_in_part = false;            // what its purge returns depends on where the remaining blocks happen to lie
  std::string purge_setting, purge_call;  // what makes it return free pages sooner, and at once
  std::vector<Setting> settings;
  std::vector<std::string> usual_trials;  // the settings that `whatif` tries by itself, as a user would type them
  std::vector<Trial> remedial_trials;     // unless it has a trim, the first returns free pages at once
};

// What the traced process's environment set for an allocator: known settings with a plain number, or with a word from a
// fixed list.
struct RecordedSettings {
  Environment kept;
  std::vector<std::string> dropped;  // printable
};

// When free pages go back to the kernel if the program does nothing about them.
enum class Purging : uint8_t { unknown, never, with_later_calls, after_delay, at_once };

class Allocator {
 public:
  explicit Allocator(AllocatorFacts given = {}) : facts(std::move(given)) {}
  virtual ~Allocator() = default;

  bool is_known() const { return !facts.name.empty(); }

  virtual std::unique_ptr<HeapModel> new_model(const logformat::Process& /*process*/) const {
    return std::make_unique<HeapModel>();
  }

  // False if the process has a release of it that our rules were never compared with.
  virtual bool knows_release(const logformat::Process& /*process*/) const { return true; }
  // Whether its rules can be trusted at this moment: the release is known, or a reading found nothing amiss.
  bool understands(const logformat::Process& process, const HeapLayout& heap) const {
    return knows_release(process) || (heap.reading && heap.reading->record.problems.empty());
  }

  // For a layout that a reading made: adds what its settings say of the allocator's behaviour.
  virtual void complete_reading(HeapLayout& /*layout*/) const {}

  // Both arguments must outlive the result.
  virtual std::unique_ptr<GapRules> new_gap_rules(const HeapLayout& /*heap*/, Charges& charges) const {
    return std::make_unique<GapRules>(charges);
  }
  // The pages of a region that a trim would give back, whether or not they are resident.
  virtual std::vector<Range> trimmable_pages(const BlockMap& /*blocks*/, const Region& /*region*/) const { return {}; }

  RecordedSettings recorded_settings(const std::vector<logformat::KeyValue>& variables) const;
  // These two convert between settings and environment variables; later settings win. Unless they are overridden,
  // each setting has a variable of its own, NAME_SETTING.
  virtual std::vector<logformat::KeyValue> settings_in(const std::vector<logformat::KeyValue>& variables) const;
  virtual Environment variables_for(const Environment& settings) const;
  // The value to pass on for a setting that the user typed. Throws Error.
  virtual std::string checked_value(const std::string& /*setting*/, const std::string& typed) const { return typed; }
  // Whether it may release memory after a delay. `variables` are set beside the settings, and are not understood.
  virtual bool depends_on_timers(const Environment& /*settings*/, const Environment& /*variables*/) const {
    return true;
  }
  virtual Purging purging(const Environment& /*settings*/) const { return Purging::unknown; }
  // The setting, as a user would type it, by which the allocator asks for huge pages; empty if it does not.
  virtual std::string huge_page_setting(const Environment& /*settings*/) const { return ""; }
  // Those that the process started with, or that a reading found in force.
  Environment settings_of(const logformat::Process& process, const HeapLayout& heap) const;

  const AllocatorFacts facts;
};

}  // namespace mprofiler::analyzer
