// The page's data comes in parts, which it unpacks when it needs them. analyzer/page/data/part.ts is the reader.
//
// A packed part is a zlib stream of columns:  name length, name, coding, count, values...
// Numbers are varints; a text is its length and its bytes.
#pragma once

#include <map>
#include <string>
#include <vector>

#include "analyzer/trace/sites.h"

namespace mprofiler::analyzer {

// All values of a column must be added by the same method.
class PartColumn {
 public:
  void add(uint64_t value);
  // For values that lie near the one before.
  void add_near(uint64_t value);
  void add_text(std::string_view text);

  void append_to(std::string& bytes) const;

 private:
  enum class Coding : uint8_t { plain = 0, differences = 1, text = 2 };

  Coding coding_ = Coding::plain;
  uint64_t count_ = 0, last_ = 0;
  std::string bytes_;
};

// The ids that a part uses, the most important first. The page does without the names of those that do not fit.
struct UsedIds {
  std::vector<SiteId> sites;
  std::vector<StackId> stacks;
  std::vector<ThreadId> threads;
};

class Part {
 public:
  PartColumn& operator[](const std::string& name) { return columns_[name]; }
  void set_json(std::string_view text) { columns_["json"].add_text(text); }
  std::string pack() const;

  UsedIds used_ids;

 private:
  std::map<std::string, PartColumn> columns_;
};

// At most `most` bytes and an ellipsis, printable.
std::string shortened_text(std::string_view text, size_t most);

}  // namespace mprofiler::analyzer
