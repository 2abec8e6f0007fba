// JSON values as text. Bytes that are not UTF-8 are replaced.
#pragma once

#include <functional>
#include <nlohmann/json.hpp>

#include "analyzer/render/sink.h"

namespace mprofiler::analyzer {

using Json = nlohmann::ordered_json;

// Indented, with a final line break.
inline std::string json_text(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace) + '\n';
}
// Without blanks or line breaks.
inline std::string json_line(const Json& json) { return json.dump(-1, ' ', false, Json::error_handler_t::replace); }

inline Json text_or_null(const std::string& text) { return text.empty() ? Json() : Json(text); }

// An integer if the value is whole.
inline Json json_number(double value) {
  return std::abs(value) < 0x1p63 && value == std::floor(value) ? Json(static_cast<int64_t>(value)) : Json(value);
}

// Writes a document piece by piece, so that it need not fit into memory. Each added value gets one line.
//
//   json.open({{"pid", 7}}).key("events").open(Json::array());
//   for (const Event& event : events) json.add(json_of(event));
//   json.close().close();
class JsonWriter {
 public:
  // With `is_compact` the whole document is one line.
  explicit JsonWriter(std::function<void(std::string_view)> write, bool is_compact = false)
      : write_(std::move(write)), is_compact_(is_compact) {}
  explicit JsonWriter(Sink& out, bool is_compact = false)
      : JsonWriter([&out](std::string_view text) { out.write(text); }, is_compact) {}

  // Starts an object with these members, or an empty array.
  JsonWriter& open(const Json& start = Json::object());
  JsonWriter& close();
  // Names the next value of an object.
  JsonWriter& key(const std::string& name);
  JsonWriter& add(const Json& value) { return add_encoded(json_line(value)); }
  JsonWriter& add_encoded(std::string_view value);

 private:
  void start_value();
  void start_line();

  std::function<void(std::string_view)> write_;
  bool is_compact_;
  std::string closers_;  // of the open objects and arrays, the innermost last
  bool needs_comma_ = false, has_key_ = false;
};

}  // namespace mprofiler::analyzer
