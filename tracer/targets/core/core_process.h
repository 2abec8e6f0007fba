#pragma once

#include "tracer/targets/core/written_pages.h"

namespace mprofiler::tracer {

// The process that left a core file, put together from the core and from the files that it had mapped.
class CoreProcess final : public InspectedProcess {
 public:
  // Throws Error if nothing can be learnt from the core.
  explicit CoreProcess(const CorePaths& paths);
  CoreProcess(const CoreProcess&) = delete;

  const CoreFile& core() const { return core_; }
  const MappedFiles& files() const { return files_; }
  const WrittenPages& written() const { return written_; }
  // How many bytes of `span` the process could write to, but the core was not meant to hold.
  uint64_t bytes_left_out(AddressSpan span) const;

  size_t read_some(uint64_t address, void* bytes, size_t size) const override;
  const std::vector<MapsLine>& maps() const override { return maps_; }
  const MappedModules& modules() const override { return modules_; }
  const std::vector<InspectedThread>& threads() const override { return core_.notes().threads; }
  std::vector<AddressSpan> written_parts(AddressSpan span) const override;
  std::optional<ElfFile> open_file(const MappedModule& module) const override;
  std::string why_unreadable(uint64_t address) const override;

 private:
  bool was_dumped(uint64_t address) const;
  size_t read_undumped(uint64_t address, char* bytes, size_t size) const;

  CoreFile core_;
  MappedFiles files_;
  std::vector<MapsLine> maps_;
  MappedModules modules_;
  WrittenPages written_;
};

}  // namespace mprofiler::tracer
