// Lets the shim record the allocators that are linked into modules, whose calls the loader never sees. This is the
// tracer's side of logformat/ring/linked_function.h.
#pragma once

#include <deque>
#include <future>
#include <map>

#include "logformat/ring/linked_function.h"
#include "tracer/inspect/module_allocator.h"
#include "tracer/sources/process_image.h"

namespace mprofiler::tracer {

// Examines each file once, for all processes.
class AllocatorCatalogue {
 public:
  // Those that the shim needs detours for. `has_own_malloc` is for a program whose malloc is not the C library's.
  const std::vector<ModuleAllocator>& linked_into(const ModuleFile& file, bool has_own_malloc);
  // The name of an allocator that the file holds without the symbols to find it by. Empty if there is none.
  std::string_view hidden_in(const ModuleFile& file);
  // Starts the search for that answer on another thread.
  void search_for_hidden(const ModuleFile& file);

 private:
  std::map<std::pair<const ModuleFile*, bool>, std::vector<ModuleAllocator>> linked_;
  std::map<const ModuleFile*, std::shared_future<std::string_view>> hidden_;
};

// Those of one program image.
class LinkedAllocators {
 public:
  // The shim's exported hooks pass their calls on to `hooked_library`, which therefore needs no detours.
  LinkedAllocators(AllocatorCatalogue& catalogue, ProcessImage& image, bool defines_malloc, std::string hooked_library)
      : catalogue_(catalogue),
        image_(image),
        defines_malloc_(defines_malloc),
        hooked_library_(std::move(hooked_library)) {}

  // The shim has announced `module`. The first one is the program.
  void add(const AddressSpace::LoadedFile& module);
  // The thread that announces modules waits. Writes the detours that it has mapped space for, and asks for the next.
  void serve(ring::DetourRequest& request);
  // Call it from time to time, so that conclude() does not keep the user waiting.
  void prepare_conclusion();
  // The image has ended. Reports an allocator that it has used, but that could not be found.
  void conclude();

 private:
  bool has_own_malloc(const ModuleFile& file) const { return defines_malloc_ && &file == program_; }
  const std::vector<ModuleAllocator>& allocators_in(const ModuleFile& file) {
    return catalogue_.linked_into(file, has_own_malloc(file));
  }
  bool may_hide_allocator();
  void write_detours(const AddressSpace::LoadedFile& module, const ring::DetourRequest& answer);
  void report(const ModuleFile& file, const ModuleAllocator& allocator, std::string_view reason);

  AllocatorCatalogue& catalogue_;
  ProcessImage& image_;
  bool defines_malloc_;
  std::string hooked_library_;
  const ModuleFile* program_ = nullptr;
  std::deque<AddressSpace::LoadedFile> waiting_;
  bool has_served_ = false, has_asked_ = false;
};

}  // namespace mprofiler::tracer
