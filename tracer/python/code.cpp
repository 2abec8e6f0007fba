#include "tracer/python/code.h"

#include <algorithm>
#include <boost/nowide/utf/utf.hpp>
#include <cstring>

namespace mprofiler::tracer {

std::string utf8_of_python_text(std::string_view characters, uint32_t width) {
  // Python keeps the bytes of a file name that is not UTF-8 as these lone surrogates.
  constexpr uint32_t kFirstEscape = 0xdc80, kLastEscape = 0xdcff;
  std::string text;
  for (size_t at = 0; width != 0 && width <= sizeof(uint32_t) && at + width <= characters.size(); at += width) {
    uint32_t point = 0;
    std::memcpy(&point, characters.data() + at, width);
    if (point >= kFirstEscape && point <= kLastEscape) {
      text += static_cast<char>(point);
    } else {
      boost::nowide::utf::utf_traits<char>::encode(point, std::back_inserter(text));
    }
  }
  return text;
}

LineTable::LineTable(const CodeCopy& code) : first_line_(code.first_line) {
  if (code.minor == 9) {
    read_increments(code.line_table);
  } else if (code.minor == 10) {
    read_ranges(code.line_table);
  } else {
    read_locations(code.line_table);
  }
}

// 3.9: pairs of a step in the bytecode, and the step in lines that takes effect there.
void LineTable::read_increments(std::string_view table) {
  Stretch stretch{.line = first_line_};
  for (size_t at = 0; at + 1 < table.size(); at += 2) {
    stretch.end += static_cast<uint8_t>(table[at]);
    stretches_.push_back(stretch);
    stretch.line += static_cast<int8_t>(table[at + 1]);
  }
  stretches_.push_back({.end = ring::kUnknownInstruction - 1, .line = stretch.line});
}

// 3.10: pairs of the length of a stretch, and the step to its line.
void LineTable::read_ranges(std::string_view table) {
  constexpr int8_t kNoLine = -128;
  uint64_t end = 0;
  int64_t line = first_line_;
  for (size_t at = 0; at + 1 < table.size(); at += 2) {
    const auto step = static_cast<int8_t>(table[at + 1]);
    end += static_cast<uint8_t>(table[at]);
    line += step != kNoLine ? step : 0;
    stretches_.push_back({.end = end, .line = step != kNoLine ? line : 0});
  }
}

// From 3.11, an entry starts with the byte 1FFFFLLL: its form, and its count of instructions less one. The bytes that
// follow, which are mostly columns, never have the top bit.
void LineTable::read_locations(std::string_view table) {
  constexpr unsigned kSameLine = 10, kFirstWithStep = 13, kNoLocation = 15;
  const auto signed_number_at = [&](size_t at) {
    uint64_t number = 0;
    for (unsigned shift = 0; at < table.size() && shift < 36; shift += 6) {
      number |= uint64_t{table[at] & 0x3fU} << shift;
      if ((table[at++] & 0x40) == 0) break;
    }
    return static_cast<int64_t>(number >> 1) * ((number & 1) != 0 ? -1 : 1);
  };
  uint64_t end = 0;
  int64_t line = first_line_;
  for (size_t at = 0; at < table.size(); ++at) {
    const auto first = static_cast<uint8_t>(table[at]);
    if ((first & 0x80) == 0) continue;
    const unsigned form = first >> 3 & 15;
    if (form >= kSameLine && form != kNoLocation) {
      line += form >= kFirstWithStep ? signed_number_at(at + 1) : form - kSameLine;
    }
    end += uint64_t{2} * ((first & 7) + 1);
    stretches_.push_back({.end = end, .line = form != kNoLocation ? line : 0});
  }
}

uint32_t LineTable::line_of(uint32_t instruction) const {
  if (instruction == 0) return first_line_;
  const auto found = std::ranges::upper_bound(stretches_, uint64_t{instruction} - 1, {}, &Stretch::end);
  return found != stretches_.end() && found->line > 0 && found->line <= INT32_MAX ? found->line : 0;
}

PythonCodes::Code& PythonCodes::add(const CodeCopy& copy) {
  const std::lock_guard lock(mutex_);
  if (const auto found = codes_.find(copy); found != codes_.end()) return *found;
  return *codes_.emplace(copy, Known{.lines = LineTable(copy)}).first;
}

logformat::FrameId PythonCodes::frame_at(Code& code, uint32_t instruction) {
  const std::lock_guard lock(mutex_);
  auto& [copy, known] = code;
  const auto [entry, is_new] = known.frames.try_emplace(instruction);
  if (is_new) {
    entry->second =
        stacks_.named_frame({.type = logformat::Frame::Type::python},
                            {.function = copy.name, .file = copy.file, .line = known.lines.line_of(instruction)});
  }
  return entry->second;
}

}  // namespace mprofiler::tracer
