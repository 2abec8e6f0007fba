// Feeds the log reader, and through it the replay. Checksums and compression would stop nearly every mutation at the
// door, so an input is a list of plain chunks, which this frames properly:
//
//     kind: 1 byte   count: 2 bytes   size: 3 bytes   content
//
// An input that starts like a log is taken as the file itself.
#include <sys/mman.h>

#include <cstring>

#include "analyzer/analysis/leaks.h"
#include "analyzer/analysis/summary.h"
#include "logformat/log/chunk.h"

namespace mprofiler::analyzer {
namespace {

template <class Header>
void append_header(std::string& file, const Header& header) {
  file.append(reinterpret_cast<const char*>(&header), sizeof header);
}

std::string frame_chunks(std::string_view input) {
  static logformat::Compressor compressor;
  std::string file;
  append_header(file, logformat::FileHeader());
  if (input.starts_with(file.substr(0, 4))) return std::string(input);

  for (logformat::ChunkHeader header; input.size() >= 6; ++header.sequence) {
    uint32_t size = 0;
    header.kind = static_cast<uint8_t>(input[0]);
    std::memcpy(&header.count, &input[1], 2);
    std::memcpy(&size, &input[3], 3);
    const std::string raw(input.substr(6, size));
    input.remove_prefix(6 + raw.size());
    const std::string stored = compressor.compress({&raw, 1});
    header.raw_size = raw.size();
    header.stored_size = stored.size();
    header.checksum = chunk_checksum(header, stored);
    append_header(file, header);
    file += stored;
  }
  return file;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  static const Descriptor file(memfd_create("log", MFD_CLOEXEC));
  const std::string path = "/proc/self/fd/" + std::to_string(file.get());
  write_file(path, frame_chunks({data, size}));
  try {
    Analysis analysis({.folder = "/proc/self", .log_path = path});
    summarize(analysis);
    report_leaks(analysis, {.moment = usual_moment_for_leaks(analysis, std::nullopt)});
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): a refusal is a right answer
  }
  return 0;
}

}  // namespace mprofiler::analyzer
