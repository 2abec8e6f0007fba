// Damages the headers and notes of a core. An input that starts as an ELF file is laid over the start of the core
// MPROFILER_FUZZ_CORE, which is then cut to the size in e_entry, unless that is 0. Any other input, such as a
// compressed core, is the whole file. Mapped files come from the folder MPROFILER_FUZZ_SYSROOT.
#include <elf.h>
#include <sys/mman.h>

#include <cstring>

#include "logformat/support/error.h"
#include "tracer/targets/core/inspect_core.h"
#include "tracer/targets/core/reading_promises.h"

namespace mprofiler::tracer {
namespace {

std::string core_from(std::string_view input, std::string original) {
  Elf64_Ehdr header;
  if (!input.starts_with(ELFMAG) || input.size() < sizeof header) return std::string(input);
  std::memcpy(&header, input.data(), sizeof header);
  original.replace(0, input.size(), input);
  if (header.e_entry != 0) original.resize(header.e_entry % original.size());
  return original;
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const char* data, size_t size) {
  const char *core = std::getenv("MPROFILER_FUZZ_CORE"), *sysroot = std::getenv("MPROFILER_FUZZ_SYSROOT");
  expect(core != nullptr && sysroot != nullptr, "MPROFILER_FUZZ_CORE and MPROFILER_FUZZ_SYSROOT are set");
  static const std::string original = read_file(core).value();
  const Descriptor file(memfd_create("core", MFD_CLOEXEC));
  expect(write_all(file.get(), core_from({data, size}, original)), "the input is stored");
  try {
    ModuleCatalogue modules({});
    const CoreInspection inspection =
        inspect_core({.core = "/proc/self/fd/" + std::to_string(file.get()), .sysroot = sysroot}, &modules);
    expect_promises_kept(inspection.reading);
    uint64_t covered = 0, resident = 0;
    for (const logformat::Mapping& mapping : inspection.sample.mappings) {
      expect(mapping.start >= covered && mapping.start < mapping.end, "mappings ascend");
      covered = mapping.start;
      for (size_t run = 0; run < mapping.runs.size(); ++run) {
        covered += mapping.runs[run] * page_size();
        resident += run % 2 * mapping.runs[run] * page_size();
      }
      expect(covered <= mapping.end, "resident pages lie in their mapping");
      covered = mapping.end;
    }
    expect(resident == inspection.sample.rss_anon, "the resident pages add up");
  } catch (const Error& error) {
    expect(*error.what() != '\0', "a refusal says why");
  }
  return 0;
}

}  // namespace mprofiler::tracer
