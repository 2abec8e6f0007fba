#include "logformat/log/record_codec.h"

#include <algorithm>
#include <protozero/pbf_reader.hpp>
#include <protozero/pbf_writer.hpp>

namespace mprofiler::logformat {

void put_number_field(std::string& out, uint32_t field, uint64_t value) {
  if (value != 0) protozero::pbf_writer(out).add_uint64(field, value);
}

void put_bytes_field(std::string& out, uint32_t field, std::string_view bytes) {
  protozero::pbf_writer(out).add_bytes(field, bytes.data(), bytes.size());
}

void put_numbers_field(std::string& out, uint32_t field, const std::vector<uint64_t>& values) {
  protozero::pbf_writer(out).add_packed_uint64(field, values.begin(), values.end());
}

WireField take_field(std::string_view& message) try {
  protozero::pbf_reader reader(message.data(), message.size());
  reader.next();
  WireField field{.number = reader.tag()};
  if (reader.wire_type() == protozero::pbf_wire_type::varint) {
    field.value = reader.get_uint64();
  } else if (reader.wire_type() == protozero::pbf_wire_type::length_delimited) {
    const protozero::data_view view = reader.get_view();
    field.bytes = {view.data(), view.size()};
  } else {
    reader.skip();
  }
  message.remove_prefix(message.size() - reader.length());
  return field;
} catch (const protozero::exception&) {
  throw FormatError("a record is malformed");
}

void unpack_numbers(std::string_view bytes, std::vector<uint64_t>& values) try {
  const char* const end = bytes.data() + bytes.size();
  // Each number ends with the only one of its bytes that has the high bit clear.
  values.resize(std::ranges::count_if(bytes, [](char byte) { return (byte & 0x80) == 0; }));
  const char* next = bytes.data();
  for (uint64_t& value : values) value = protozero::decode_varint(&next, end);
  if (next != end) throw FormatError("a list of numbers is malformed");
} catch (const protozero::exception&) {
  throw FormatError("a list of numbers is malformed");
}

}  // namespace mprofiler::logformat
