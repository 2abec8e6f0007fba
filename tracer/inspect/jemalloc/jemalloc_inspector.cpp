#include "tracer/inspect/jemalloc/jemalloc_inspector.h"

#include <fmt/core.h>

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

std::string refusal(const MappedModule& module, const std::string& version) {
  const std::string name = version.empty() ? "jemalloc" : "jemalloc " + version;
  return fmt::format("The heap of {} in {} cannot be read: {}.", name, module.code_mapping.name,
                     may_be_understood(version)
                         ? "its structures are damaged, swapped out, or not those of a release build of 5.3.0 for "
                           "pages of 4 KiB"
                         : "only version 5.3.0 is understood");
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
      const uint64_t size_table = find_size_table(process, module);
      if (size_table == 0 && !module.find_export(process, "mallctl")) continue;
      const std::string version = find_version(process, module);
      // Without the table, it has not started yet, or is another allocator that imitates its functions.
      if (size_table == 0 && may_be_understood(version)) continue;

      std::optional<Roots> roots = may_be_understood(version) ? find_roots(process, module, size_table) : std::nullopt;
      if (!roots) {
        copies.refusals.push_back(refusal(module, version));
        continue;
      }
      if (copies.understood.empty()) {
        identity = {
            .allocator = "jemalloc", .version = version, .path = module.code_mapping.name, .code = code_in(module)};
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
