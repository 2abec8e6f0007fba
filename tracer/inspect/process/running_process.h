#pragma once

#include <absl/container/flat_hash_map.h>

#include <functional>

#include "tracer/inspect/interface/inspected_process.h"
#include "tracer/inspect/process/mapped_file_opener.h"
#include "tracer/os/resident_pages.h"

namespace mprofiler::tracer {

// One program image of a running process. It asks pagemap about each page before it reads it.
class RunningProcess final : public InspectedProcess {
 public:
  // Throws Error, which completes "cannot inspect PROCESS: ".
  explicit RunningProcess(pid_t pid);

  // Forgets what it knew of mappings and pages, which holds only while the process stands still.
  void refresh();
  void find_modules();
  void set_threads(std::vector<InspectedThread> threads) { threads_ = std::move(threads); }
  // `check` is called before each read, and may throw to end a reading early.
  void set_check(std::function<void()> check) { check_ = std::move(check); }
  // Throws Error if the process has ended or called exec.
  void require_image() const;
  // Its anonymous memory, resident or swapped.
  uint64_t written_bytes() const;
  // A word of anonymous memory, which needs no refresh(). Empty unless it is resident.
  std::optional<uint64_t> current_word(uint64_t address) const;
  void close_files() { files_.close_all(); }

  size_t read_some(uint64_t address, void* bytes, size_t size) const override;
  const std::vector<MapsLine>& maps() const override { return maps_; }
  const MappedModules& modules() const override { return modules_; }
  const std::vector<InspectedThread>& threads() const override { return threads_; }
  std::vector<AddressSpan> written_parts(AddressSpan span) const override;
  std::optional<ElfFile> open_file(const MappedModule& module) const override;
  std::string why_unreadable(uint64_t address) const override;

 private:
  // As many as one page table holds.
  static constexpr size_t kPagesAtOnce = 512;

  PageState state_at(uint64_t address) const;
  size_t read_alike(const MapsLine& line, PageState state, uint64_t address, char* bytes, size_t size) const;
  size_t read_absent(const MapsLine& line, uint64_t address, char* bytes, size_t size) const;

  pid_t pid_, living_id_;
  ProcessMemory memory_;
  Descriptor pagemap_;
  std::vector<MapsLine> maps_;
  bool has_swapped_pages_ = true;
  MappedModules modules_;
  std::vector<InspectedThread> threads_;
  std::function<void()> check_;
  mutable MappedFileOpener files_;
  mutable absl::flat_hash_map<uint64_t, std::vector<PageState>> states_;  // by page number / kPagesAtOnce
};

}  // namespace mprofiler::tracer
