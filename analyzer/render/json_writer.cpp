#include "analyzer/render/json_writer.h"

namespace mprofiler::analyzer {

// The indentation is limited, since a flame graph nests thousands of levels deep.
void JsonWriter::start_line() {
  if (!is_compact_) write_(std::string_view("\n        ").substr(0, 1 + 2 * closers_.size()));
}

void JsonWriter::start_value() {
  if (std::exchange(has_key_, false) || closers_.empty()) return;
  if (std::exchange(needs_comma_, true)) write_(",");
  start_line();
}

JsonWriter& JsonWriter::open(const Json& start) {
  start_value();
  write_(start.is_array() ? "[" : "{");
  closers_ += start.is_array() ? ']' : '}';
  needs_comma_ = false;
  for (const auto& member : start.items()) key(member.key()).add(member.value());
  return *this;
}

JsonWriter& JsonWriter::close() {
  const char closer = closers_.back();
  closers_.pop_back();
  if (std::exchange(needs_comma_, true)) start_line();
  write_({&closer, 1});
  if (closers_.empty()) write_("\n");
  return *this;
}

JsonWriter& JsonWriter::key(const std::string& name) {
  add(name).write_(is_compact_ ? ":" : ": ");
  has_key_ = true;
  return *this;
}

JsonWriter& JsonWriter::add_encoded(std::string_view value) {
  start_value();
  write_(value);
  return *this;
}

}  // namespace mprofiler::analyzer
