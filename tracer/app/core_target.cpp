#include "tracer/app/core_target.h"

#include <sys/resource.h>

#include <csignal>

#include "tracer/sources/process_image.h"
#include "tracer/targets/core/inspect_core.h"

namespace mprofiler::tracer {
namespace {

class CoreTarget final : public InspectionTarget {
 public:
  explicit CoreTarget(const CorePaths& paths) : found_(inspect_core(paths)) {}

  std::string name() const override { return found_.name.empty() ? "core" : found_.name; }
  std::vector<std::string> command() const override { return found_.process.command; }

  void inspect(InspectionLog& log) override {
    for (const std::string& text : found_.notices) log.recording().add_notice({.text = text});
    found_.process.allocator_settings = allocator_settings_in(found_.environment);
    log.add(found_.readers, found_.process, std::move(found_.sample), std::move(found_.reading));
  }

 private:
  CoreInspection found_;
};

}  // namespace

std::unique_ptr<InspectionTarget> make_core_target(const CorePaths& paths) {
  // Unpacking beyond `ulimit -f` then fails with an error.
  std::signal(SIGXFSZ, SIG_IGN);
  // Each module takes a descriptor.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  return std::make_unique<CoreTarget>(paths);
}

}  // namespace mprofiler::tracer
