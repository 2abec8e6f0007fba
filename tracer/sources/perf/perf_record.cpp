#include "tracer/sources/perf/perf_record.h"

#include <algorithm>

namespace mprofiler::tracer {
namespace {

// What lies past the end reads as empty.
class FieldReader {
 public:
  explicit FieldReader(std::string_view bytes) : rest_(bytes) {}

  std::string_view bytes(uint64_t count) {
    const std::string_view taken = rest_.substr(0, count);
    rest_.remove_prefix(taken.size());
    return taken;
  }
  template <class T>
  T take() {
    T value{};
    const std::string_view taken = bytes(sizeof value);
    std::ranges::copy(taken, reinterpret_cast<char*>(&value));
    return value;
  }
  std::span<const uint64_t> words(uint64_t count) {
    const std::string_view taken = bytes(count * sizeof(uint64_t));
    return {reinterpret_cast<const uint64_t*>(taken.data()), taken.size() / sizeof(uint64_t)};
  }
  std::string_view text() { return bytes(rest_.find('\0')); }

 private:
  std::string_view rest_;
};

void read_identity(FieldReader& fields, PerfRecord& record) {
  record.pid = fields.take<pid_t>();
  record.tid = fields.take<pid_t>();
}

void read_sample(FieldReader& fields, PerfRecord& record) {
  read_identity(fields, record);
  record.time = fields.take<uint64_t>();
  record.address = fields.take<uint64_t>();
  record.kernel_stack = fields.words(fields.take<uint64_t>());
  const auto abi = fields.take<uint64_t>();
  const auto registers = fields.words(abi == PERF_SAMPLE_REGS_ABI_NONE ? 0 : kSampledRegisterCount);
  if (abi == PERF_SAMPLE_REGS_ABI_64 && registers.size() == kSampledRegisterCount) {
    record.user_registers = to_dwarf_order(registers);
  }
  const std::string_view reserved = fields.bytes(fields.take<uint64_t>());
  record.user_stack = reserved.substr(0, fields.take<uint64_t>());
}

}  // namespace

PerfRecord decode_perf_record(std::string_view bytes) {
  FieldReader fields(bytes);
  const auto header = fields.take<perf_event_header>();
  PerfRecord record{.type = header.type, .misc = header.misc};
  if (header.type == PERF_RECORD_SAMPLE) {
    read_sample(fields, record);
    return record;
  }

  constexpr size_t kTrailerBytes = 16;
  FieldReader trailer(bytes.substr(bytes.size() - std::min(bytes.size(), kTrailerBytes)));
  read_identity(trailer, record);
  record.time = trailer.take<uint64_t>();
  switch (header.type) {
    case PERF_RECORD_MMAP:
      read_identity(fields, record);
      record.address = fields.take<uint64_t>();
      record.length = fields.take<uint64_t>();
      record.offset = fields.take<uint64_t>();
      record.name = fields.text();
      break;
    case PERF_RECORD_COMM:
      read_identity(fields, record);
      record.name = fields.text();
      break;
    case PERF_RECORD_FORK:
    case PERF_RECORD_EXIT:
      record.pid = fields.take<pid_t>();
      record.parent = fields.take<pid_t>();
      record.tid = fields.take<pid_t>();
      break;
    case PERF_RECORD_LOST:
      fields.take<uint64_t>();
      record.lost = fields.take<uint64_t>();
      break;
    default:
      break;
  }
  return record;
}

}  // namespace mprofiler::tracer
