// The parts of a page, made when they are asked for, at full detail. Besides those that page_data.h lists:
//   history/P/FROM/TO   between two positions
//   series/FROM/TO      between two times
// Each carries the names that it needs.
#pragma once

#include <mutex>

#include "analyzer/render/report/page_data.h"

namespace mprofiler::analyzer {

// For PageData.
constexpr size_t kStacksServed = 200'000;

class ServedParts {
 public:
  ServedParts(const PageData& data, std::vector<Moment> chosen);

  // Packed; nothing if there is no such part. `name` is untrusted. Any thread may call it.
  std::optional<std::string> get(const std::string& name);

 private:
  std::optional<Part> make(const std::string& name);
  std::optional<Part> make_of_process(const std::string& kind, const ProcessOverview& process,
                                      const std::vector<uint64_t>& numbers);

  std::mutex mutex_;
  const PageData* data_;
  std::vector<Moment> chosen_;
  std::map<std::string, Part> sections_;
  // A replay yields two parts, and the page asks for one after the other.
  std::pair<std::string, Part> spare_;
};

}  // namespace mprofiler::analyzer
