#pragma once

#include "tracer/os/elf_file.h"
#include "tracer/os/mapped_modules.h"

namespace mprofiler::tracer {

struct InspectedThread {
  pid_t tid = 0;
  std::string name;
  uint64_t thread_pointer = 0;  // its descriptor, as pthread_self gives it; 0 if unknown
  uint64_t stack_pointer = 0;   // 0 if unknown
  // By their DWARF numbers; empty if unknown. Of a thread that was not stopped, most are 0.
  std::vector<uint64_t> registers;
  bool has_all_registers = false;
  bool is_in_system_call = false;
};

// A process whose heap is read: a running one, or a core file. Anything in it may be damaged.
//
// Reading never brings a page of a running process in. Pages that were never written read as zeros. A read ends at a
// page that is unmapped, swapped out, or missing from the core. One read costs microseconds; see MemoryCache.
class InspectedProcess : public Memory {
 public:
  virtual ~InspectedProcess() = default;

  virtual const std::vector<MapsLine>& maps() const = 0;
  virtual const MappedModules& modules() const = 0;
  virtual const std::vector<InspectedThread>& threads() const = 0;
  // The parts of `span` that hold anonymous pages which can be read, ascending.
  virtual std::vector<AddressSpan> written_parts(AddressSpan span) const = 0;
  // The very file that the module was loaded from. Empty if it is gone, or has been replaced.
  virtual std::optional<ElfFile> open_file(const MappedModule& module) const = 0;
  // Why a read ends at this address, to follow "the memory there": "is swapped out", "is not mapped" and the like.
  virtual std::string why_unreadable(uint64_t address) const = 0;
};

}  // namespace mprofiler::tracer
