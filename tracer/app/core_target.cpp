#include "tracer/app/core_target.h"

#include <sys/resource.h>

#include <csignal>

#include "tracer/sources/heap/store_reading.h"
#include "tracer/sources/process_image.h"
#include "tracer/targets/core/inspect_core.h"

namespace mprofiler::tracer {
namespace {

class CoreTarget final : public InspectionTarget {
 public:
  CoreTarget(const CorePaths& paths, ModuleCatalogue* modules) : found_(inspect_core(paths, modules)) {}

  std::string name() const override { return found_.name.empty() ? "core" : found_.name; }
  std::vector<std::string> command() const override { return found_.process.command; }

  void inspect(InspectionLog& log) override {
    for (const std::string& text : found_.notices) log.recording().add_notice({.text = text});
    found_.process.allocator_settings = allocator_settings_in(found_.environment);
    log.add(found_.readers, found_.process, std::move(found_.sample), std::move(found_.reading),
            std::move(found_.references));
  }

 private:
  CoreInspection found_;
};

}  // namespace

std::unique_ptr<InspectionTarget> make_core_target(const CorePaths& paths, const Settings& settings) {
  // Unpacking beyond `ulimit -f` then fails with an error.
  std::signal(SIGXFSZ, SIG_IGN);
  // Each module takes a descriptor.
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
  ModuleCatalogue modules = module_catalogue_for(settings);
  return std::make_unique<CoreTarget>(paths, settings.records_references ? &modules : nullptr);
}

}  // namespace mprofiler::tracer
