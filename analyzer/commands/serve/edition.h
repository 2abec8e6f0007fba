// A trace as it was when it was opened, and the parts of its page, which are made on request and at full detail.
// Besides those that page_data.h lists:
//   history/P/FROM/TO   between two positions
//   series/FROM/TO      between two times
//   moment/P/N/TIME     at a time after those N events and before the next
// Each carries the names that it needs.
#pragma once

#include <mutex>

#include "analyzer/render/json_writer.h"
#include "analyzer/render/report/page_data.h"

namespace mprofiler::analyzer {

// Any thread may call its const methods and those that answer requests, whose arguments are untrusted.
class Edition {
 public:
  // Replays the trace. `choose` gives the moments that the page opens with.
  Edition(std::unique_ptr<Analysis> analysis, bool opens_one_process,
          FunctionRef<std::vector<Moment>(Analysis&)> choose);

  // An edition of all that the trace's file holds now.
  std::unique_ptr<Edition> next() const;

  // Tells it from every other edition, also of other servers. The ids of sites hold only within one.
  const std::string& name() const { return name_; }
  const Trace& trace() const { return analysis_->trace(); }
  // As it was before the replay.
  RecordingState state() const { return state_; }

  // Packed; nothing if there is no such part.
  std::optional<std::string> part(const std::string& name);
  // {asked, opened} for a MOMENT of all processes or of one, or {error}.
  Json locate(const std::string& moment, std::optional<uint64_t> process);

 private:
  bool has_process(uint64_t id) const;
  std::optional<Part> make(const std::string& name);
  std::optional<Part> make_of_process(const std::string& kind, const ProcessOverview& process,
                                      const std::vector<uint64_t>& numbers);
  std::optional<Part> make_of_moment(const std::string& kind, const Moment& moment);

  std::mutex mutex_;
  std::unique_ptr<Analysis> analysis_;
  std::string name_;
  RecordingState state_;
  bool opens_one_process_;
  PageData data_;
  std::vector<Moment> chosen_;
  std::map<std::string, Part> sections_;
  // A replay yields two parts, and the page asks for one after the other.
  std::pair<std::string, Part> spare_;
};

}  // namespace mprofiler::analyzer
