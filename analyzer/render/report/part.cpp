#include "analyzer/render/report/part.h"

#include <zlib.h>

#include <protozero/buffer_string.hpp>
#include <protozero/varint.hpp>

#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

void append_number(std::string& bytes, uint64_t value) { protozero::add_varint_to_buffer(&bytes, value); }

void append_text(std::string& bytes, std::string_view text) {
  append_number(bytes, text.size());
  bytes += text;
}

}  // namespace

void PartColumn::add(uint64_t value) {
  append_number(bytes_, value);
  ++count_;
}

void PartColumn::add_near(uint64_t value) {
  // The page adds the differences up in doubles, which are exact only so far.
  value = std::min(value, uint64_t{1} << 52);
  coding_ = Coding::differences;
  add(protozero::encode_zigzag64(static_cast<int64_t>(value - last_)));
  last_ = value;
}

void PartColumn::add_text(std::string_view text) {
  coding_ = Coding::text;
  append_text(bytes_, text);
  ++count_;
}

void PartColumn::append_to(std::string& bytes) const {
  append_number(bytes, static_cast<uint64_t>(coding_));
  append_number(bytes, count_);
  bytes += bytes_;
}

std::string Part::pack() const {
  std::string raw;
  for (const auto& [name, column] : columns_) {
    append_text(raw, name);
    column.append_to(raw);
  }
  // Higher levels take three times as long for a few percent.
  constexpr int kLevel = 4;
  uLongf size = compressBound(raw.size());
  std::string packed(size, '\0');
  if (compress2(reinterpret_cast<Bytef*>(packed.data()), &size, reinterpret_cast<const Bytef*>(raw.data()), raw.size(),
                kLevel) != Z_OK) {
    throw std::bad_alloc();
  }
  return packed.substr(0, size);
}

std::string shortened_text(std::string_view text, size_t most) {
  if (text.size() <= most) return printable(text);
  while (most > 0 && (static_cast<uint8_t>(text[most]) & 0xc0) == 0x80) --most;
  return printable(text.substr(0, most)) + "…";
}

}  // namespace mprofiler::analyzer
