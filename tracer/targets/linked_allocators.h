// Lets the shim record the allocators that are linked into modules, whose calls the loader never sees. This is the
// tracer's side of logformat/ring/linked_function.h.
#pragma once

#include <deque>
#include <map>

#include "logformat/ring/linked_function.h"
#include "tracer/inspect/module_allocator.h"
#include "tracer/sources/process_image.h"

namespace mprofiler::tracer {

// Examines each file once, for all processes.
class AllocatorCatalogue {
 public:
  // Those that the shim needs detours for, unless the module is the one that provides malloc.
  const std::vector<ModuleAllocator>& linked_into(const ModuleFile& file);
  // The name of an allocator that the file holds without the symbols to find it by. Empty if there is none.
  std::string_view hidden_in(const ModuleFile& file);

 private:
  std::map<const ModuleFile*, std::vector<ModuleAllocator>> linked_;
  std::map<const ModuleFile*, std::string_view> hidden_;
};

// Those of one program image.
class LinkedAllocators {
 public:
  LinkedAllocators(AllocatorCatalogue& catalogue, ProcessImage& image, bool defines_malloc)
      : catalogue_(catalogue), image_(image), defines_malloc_(defines_malloc) {}

  // The shim has announced `module`. The first one is the program.
  void add(const AddressSpace::LoadedFile& module);
  // The thread that announces modules waits. Writes the detours that it has mapped space for, and asks for the next.
  void serve(ring::DetourRequest& request);
  // The image has ended. Reports an allocator that it has used, but that could not be found.
  void conclude();

 private:
  void write_detours(const AddressSpace::LoadedFile& module, uint64_t space, uint64_t shim_entry);
  void report(const ModuleFile& file, const ModuleAllocator& allocator, std::string_view reason);

  AllocatorCatalogue& catalogue_;
  ProcessImage& image_;
  bool defines_malloc_;
  const ModuleFile* program_ = nullptr;
  std::deque<AddressSpace::LoadedFile> waiting_;
  bool has_served_ = false, has_asked_ = false;
};

}  // namespace mprofiler::tracer
