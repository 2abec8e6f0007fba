#include "tracer/inspect/tcmalloc/tcmalloc_inspector.h"

#include <fmt/core.h>

#include <algorithm>

#include "logformat/support/error.h"
#include "tracer/inspect/tcmalloc/tcmalloc_reader.h"

namespace mprofiler::tracer {
namespace {

const gperftools::Layout& layout_of_gperftools(std::string_view version) {
  // A third number stands for fixes.
  const std::string_view release = version.substr(0, version.find('.', version.find('.') + 1));
  if (release == "2.9" || release == "2.10") return gperftools::kOlderLayout;
  if (release == "2.16" || release == "2.17" || release == "2.18") return gperftools::kNewerLayout;
  throw Error("only versions 2.9, 2.10 and 2.16 to 2.18 are understood");
}

// As tc_version gives it. Empty if there is none.
std::string gperftools_version(const ModuleSearch& search) {
  constexpr std::string_view kName = "gperftools ";
  constexpr size_t kLongest = 16;
  for (std::string_view rest = search.constants(); rest.find(kName) != std::string_view::npos;) {
    rest.remove_prefix(rest.find(kName) + kName.size());
    const std::string_view start = rest.substr(0, kLongest);
    const size_t length = start.find_first_not_of("0123456789.");
    if (length != 0 && length != std::string_view::npos && start[length] == '\0') {
      return std::string(start.substr(0, length));
    }
  }
  return "";
}

bool links_tcmalloc_in(const ModuleSearch& program) {
  // Its page map needs more data than this, so most programs are ruled out without opening their files.
  constexpr uint64_t kLeastData = 128 << 10;
  const auto is_large = [](AddressSpan data) { return data.size() >= kLeastData; };
  if (std::ranges::none_of(program.module().writable, is_large)) return false;
  return program.has_section("google_malloc") ||
         (program.has_text("TCMALLOC_SKIP_SBRK") && !gperftools_version(program).empty());
}

bool is_tcmalloc_function(std::string_view name) { return name.starts_with("tc_") || name.starts_with("_ZN8tcmalloc"); }

std::unique_ptr<HeapReader> make_tcmalloc_reader(const ModuleSearch& search) {
  const std::string version = gperftools_version(search);
  if (search.constants().empty()) {
    throw Error(fmt::format("The tcmalloc in {} cannot be read without that file.", search.path()));
  }
  if (version.empty()) {
    throw Error(
        fmt::format("The tcmalloc in {} cannot be read: it is Google's TCMalloc, or names no version of "
                    "gperftools.",
                    search.path()));
  }
  try {
    const gperftools::Layout& layout = layout_of_gperftools(version);
    if (search.has_text("TCMALLOC_PAGE_FENCE"))
      throw Error("it is the debug variant, which wraps and holds back blocks");
    const std::optional<gperftools::Variables> variables = gperftools::find_variables(search, layout);
    if (!variables) return nullptr;
    return std::make_unique<gperftools::Reader>(HeapReader::Identity{.allocator = "tcmalloc",
                                                                     .version = version,
                                                                     .path = search.path(),
                                                                     .code = search.code(is_tcmalloc_function)},
                                                *variables);
  } catch (const Error& error) {
    throw Error(fmt::format("tcmalloc {} in {} cannot be read: {}.", version, search.path(), error.what()));
  }
}

class TcmallocInspector final : public AllocatorInspector {
 public:
  std::unique_ptr<HeapReader> find_heap(const InspectedProcess& process) const override {
    const MappedModules& modules = process.modules();
    if (const MappedModule* library = ModuleSearch::find_library(process, "tc_malloc", "libtcmalloc")) {
      return make_tcmalloc_reader({process, *library});
    }
    if (modules.program() == nullptr) return nullptr;
    const ModuleSearch program(process, *modules.program());
    return links_tcmalloc_in(program) ? make_tcmalloc_reader(program) : nullptr;
  }
};

}  // namespace

const AllocatorInspector& tcmalloc_inspector() {
  static const TcmallocInspector inspector;
  return inspector;
}

}  // namespace mprofiler::tracer
