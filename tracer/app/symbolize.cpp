#include "tracer/app/symbolize.h"

#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>

#include <algorithm>

#include "logformat/log/log_reader.h"
#include "logformat/log/log_writer.h"
#include "logformat/log/trace_folder.h"
#include "logformat/support/units.h"
#include "tracer/app/output_folder.h"
#include "tracer/os/console.h"
#include "tracer/symbols/module_symbols.h"

namespace mprofiler::tracer {
namespace {

// How much is known of a frame. A frame that has its line can still gain inlined calls, from a .dwp or dwz file.
struct Detail {
  bool has_line = false;
  size_t functions = 0;

  auto operator<=>(const Detail&) const = default;
};

Detail detail_of(const std::vector<logformat::SourceLocation>& locations) {
  return {.has_line = !locations.empty() && locations.front().line != 0, .functions = locations.size()};
}

struct KnownFrame {
  logformat::FrameId id;
  uint64_t address;
  Detail detail;
};

std::vector<std::vector<KnownFrame>> frames_by_module(const logformat::LogReader& log) {
  const auto frames = log.load<logformat::Frame>();
  std::vector<Detail> details(frames.size());
  log.for_each<logformat::Symbol>([&](const logformat::Symbol& symbol) {
    if (index_of(symbol.frame) < details.size()) details[index_of(symbol.frame)] = detail_of(symbol.locations);
  });
  std::vector<std::vector<KnownFrame>> by_module(log.count(logformat::Module::kKind));
  for (uint32_t index = 0; index < frames.size(); ++index) {
    const logformat::Frame& frame = frames[index];
    if (frame.type != logformat::Frame::Type::code || index_of(frame.module) >= by_module.size()) continue;
    by_module[index_of(frame.module)].push_back(
        {static_cast<logformat::FrameId>(index), frame.address, details[index]});
  }
  return by_module;
}

// The module's own file, if it is still the one that was recorded. The path comes from the trace.
std::optional<ElfFile> open_recorded_binary(const logformat::Module& module, std::vector<std::string>& refused) {
  struct stat status {};
  if (stat(module.path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return std::nullopt;
  auto binary = ElfFile::open(open_for_reading(module.path));
  if (!binary || binary->build_id() == module.build_id) return binary;
  refused.push_back(module.path);
  return std::nullopt;
}

}  // namespace

void symbolize_trace(const std::string& path, const DebugSearch& search) {
  for (const std::string& folder : search.folders) {
    if (access(folder.c_str(), X_OK) != 0) throw_errno("--debug-dir: cannot search " + folder);
  }
  const logformat::TraceLocation trace = logformat::locate_trace(path);
  const logformat::LogReader log(trace.log_path);
  Descriptor file(open(trace.log_path.c_str(), O_WRONLY | O_CLOEXEC));
  if (!file) throw_errno("cannot write " + trace.log_path);
  lock_log(file, trace.log_path);
  if (log.damage() || lseek(file.get(), 0, SEEK_END) != static_cast<off_t>(log.intact_bytes())) {
    throw Error(fmt::format("nothing can be added to {}: {}", trace.log_path,
                            log.damage().value_or("it is still being written")));
  }

  const auto modules = log.load<logformat::Module>();
  const auto frames = frames_by_module(log);
  logformat::LogWriter writer(std::move(file), log.chunk_count());
  uint64_t added = 0;
  bool has_refused = false;
  for (size_t index = 0; index < modules.size(); ++index) {
    const logformat::Module& module = modules[index];
    if (frames[index].empty()) continue;
    const size_t with_lines =
        std::ranges::count_if(frames[index], [](const KnownFrame& frame) { return frame.detail.has_line; });
    if (module.build_id.empty()) {
      if (with_lines < frames[index].size()) say(module.path + " has no build id, so no file can be matched to it");
      continue;
    }
    std::vector<std::string> refused;
    ModuleSymbols symbols(module, open_recorded_binary(module, refused), search);
    refused.insert(refused.end(), symbols.refused_files().begin(), symbols.refused_files().end());
    const uint64_t added_before = added;
    for (const KnownFrame& frame : frames[index]) {
      const logformat::Symbol symbol{frame.id, symbols.locate(frame.address)};
      if (detail_of(symbol.locations) <= frame.detail) continue;
      writer.add(symbol);
      ++added;
    }
    const std::vector<std::string> problems = symbols.take_problems();
    for (const std::string& problem : problems) say(problem);
    // Debug information never covers everything: `_start` has no line.
    if (added != added_before || with_lines > 0) continue;
    for (const std::string& other : refused)
      say(fmt::format("refused {}: its build id is not {}", other, module.build_id));
    if (refused.empty() && problems.empty()) {
      say(fmt::format("no debug file for {} (build id {})", module.path, module.build_id));
    }
    has_refused |= !refused.empty();
  }
  writer.close();
  if (const auto failure = writer.failure()) throw Error(fmt::format("cannot write {}: {}", trace.log_path, *failure));
  if (added == 0 && has_refused) throw Error("no symbols were added: the files found are from another build");
  say(fmt::format("added symbols for {} frames to {}", format_count(added), trace.folder));
}

}  // namespace mprofiler::tracer
