#include "tracer/inspect/jemalloc/jemalloc_inspector.h"

#include <fmt/core.h>

#include <algorithm>

#include "logformat/support/error.h"
#include "tracer/inspect/jemalloc/extents.h"
#include "tracer/inspect/jemalloc/root_search.h"
#include "tracer/inspect/jemalloc/version.h"

namespace mprofiler::tracer {
namespace jemalloc {
namespace {

// A process can hold several copies, since a library may bring its own.
struct Copies {
  std::vector<Roots> understood;
  std::vector<std::string> refusals;
};

class Reader final : public HeapReader {
 public:
  Reader(Identity given, Copies copies) : HeapReader(std::move(given)), copies_(std::move(copies)) {}

  void read(const InspectedProcess& process, ReadingBuilder& reading) const override {
    for (const std::string& refusal : copies_.refusals) reading.add_problem(refusal);
    for (const Roots& roots : copies_.understood) {
      const Arenas arenas = read_arenas(process, roots, reading);
      read_extents(process, roots, arenas, read_thread_caches(process, roots, arenas, reading), reading);
    }
  }

 private:
  const Copies copies_;
};

// This also finds the versions that have no table of sizes in their data.
bool seems_to_hold_jemalloc(const ModuleSearch& search) {
  constexpr uint64_t kUsualRootSize = 2 << 20;  // of the extent map, since version 5.0
  const MappedModule& module = search.module();
  return (std::ranges::any_of(module.writable, [](AddressSpan data) { return data.size() >= kUsualRootSize; }) ||
          module.find_export(search.process(), "mallctl") || module.find_export(search.process(), "je_mallctl")) &&
         search.has_text(kMessageStart);
}

// Empty if there is nothing to read, because jemalloc has not started yet.
std::optional<std::string> why_not_read(const ModuleSearch& search, std::string_view version, bool has_size_table) {
  if (!may_be_understood(version)) return "only version 5.3.0 is understood";
  if (const auto why = search.why_data_is_unreadable()) return "some of its data " + *why;
  if (!has_size_table) return std::nullopt;
  return "its structures are damaged, swapped out, or not those of a release build of 5.3.0 for the pages "
         "of " MPROFILER_PROCESSOR;
}

// Where jemalloc is linked in, its code cannot be told from the rest. Its locks and counts then show a call under way.
AddressSpan code_in(const MappedModule& module) {
  const std::string& path = module.code_mapping.name;
  if (!path.substr(path.rfind('/') + 1).starts_with("libjemalloc")) return {};
  return {module.code_mapping.start, module.code_mapping.end};
}

class Inspector final : public AllocatorInspector {
 public:
  std::unique_ptr<HeapReader> find_heap(const InspectedProcess& process) const override {
    HeapReader::Identity identity;
    Copies copies;
    for (const MappedModule& module : process.modules().all()) {
      const ModuleSearch search(process, module);
      const uint64_t size_table = find_size_table(search);
      if (size_table == 0 && !seems_to_hold_jemalloc(search)) continue;
      const std::string version(find_version(search.constants()));
      std::optional<Roots> roots;
      if (size_table != 0 && may_be_understood(version)) roots = find_roots(process, module, size_table);
      if (!roots) {
        if (const auto why = why_not_read(search, version, size_table != 0)) {
          copies.refusals.push_back(fmt::format("The heap of jemalloc{}{} in {} cannot be read: {}.",
                                                version.empty() ? "" : " ", version, search.path(), *why));
        }
        continue;
      }
      if (copies.understood.empty()) {
        identity = {.allocator = "jemalloc", .version = version, .path = search.path(), .code = code_in(module)};
      }
      copies.understood.push_back(std::move(*roots));
    }
    if (!copies.understood.empty()) return std::make_unique<Reader>(std::move(identity), std::move(copies));
    if (!copies.refusals.empty()) throw Error(copies.refusals.front());
    return nullptr;
  }
};

}  // namespace
}  // namespace jemalloc

const AllocatorInspector& jemalloc_inspector() {
  static const jemalloc::Inspector inspector;
  return inspector;
}

}  // namespace mprofiler::tracer
