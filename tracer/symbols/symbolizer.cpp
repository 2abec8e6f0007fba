#include "tracer/symbols/symbolizer.h"

#include "logformat/support/background.h"

namespace mprofiler::tracer {

Symbolizer::Symbolizer(logformat::LogWriter& log, DebugSearch search, bool is_enabled, ReportProblem report)
    : log_(log),
      search_(std::move(search)),
      is_enabled_(is_enabled),
      report_(std::move(report)),
      thread_(std::bind_front(&Symbolizer::serve_requests, this)) {}

void Symbolizer::request(logformat::FrameId frame, const ModuleFile* module, uint64_t address) {
  if (!is_enabled_) return;
  const std::lock_guard lock(queue_mutex_);
  queue_.push_back({frame, module, address});
  if (queue_.size() == 1) queue_changed_.notify_one();
}

std::vector<logformat::SourceLocation> Symbolizer::resolve(const ModuleFile& module, uint64_t address) {
  const std::lock_guard lock(modules_mutex_);
  auto symbols = modules_.find(module.id);
  if (symbols == modules_.end()) {
    std::optional<ElfFile> binary = ElfFile::open(module.file);
    if (binary && binary->build_id() != module.record.build_id) binary.reset();  // rewritten in place
    symbols = modules_.try_emplace(module.id, module.record, std::move(binary), search_).first;
    for (const std::string& path : symbols->second.refused_files()) {
      report_(UnusableFile{path, "it is from another build than " + module.record.path}.text());
    }
  }
  std::vector<logformat::SourceLocation> locations = symbols->second.locate(address);
  for (const std::string& problem : symbols->second.take_problems()) report_(problem);
  return locations;
}

std::vector<logformat::SourceLocation> Symbolizer::resolve_in_kernel(uint64_t address) {
  if (!kernel_) kernel_.emplace(read_file("/proc/kallsyms").value_or(""));
  const std::string function(kernel_->function_at(address));
  if (function.empty()) return {};
  return {{function, "[kernel]"}};
}

void Symbolizer::serve_requests(const std::stop_token& stop) {
  run_in_background();
  for (;;) {
    std::unique_lock lock(queue_mutex_);
    queue_changed_.wait(lock, stop, [this] { return !queue_.empty(); });
    if (queue_.empty()) return;
    const std::vector<Request> requests = std::exchange(queue_, {});
    lock.unlock();
    for (const Request& request : requests) {
      const logformat::Symbol symbol{request.frame, request.module != nullptr
                                                        ? resolve(*request.module, request.address)
                                                        : resolve_in_kernel(request.address)};
      if (!symbol.locations.empty()) log_.add(symbol);
    }
  }
}

}  // namespace mprofiler::tracer
