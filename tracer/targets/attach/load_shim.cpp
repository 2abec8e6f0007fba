#include "tracer/targets/attach/load_shim.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <linux/openat2.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>

#include "logformat/ring/attach_entry.h"
#include "logformat/support/error.h"
#include "tracer/targets/shim_listener.h"

namespace mprofiler::tracer {
namespace {

class ShimLoader {
 public:
  ShimLoader(BorrowedThread& thread, pid_t tid, const ProcessMemory& memory, const MappedModule& libc)
      : thread_(thread), tid_(tid), memory_(memory), libc_(libc) {}

  uint64_t load() {
    // This waits for the loader, in case a thread that a killed tracer left behind is still loading the shim.
    call_dlopen("", RTLD_LAZY);
    if (const uint64_t entry = find_entry()) return entry;

    const auto bytes = read_file(path_);
    if (!bytes) throw_errno("the installation is incomplete: cannot read " + path_);
    if (!open_installed() && !open_from_memory(*bytes) && !open_copy(*bytes, "/tmp") && !open_copy(*bytes, "/")) {
      throw Error("it cannot load mprofiler's recording library: " + complaint_);
    }
    return find_entry();
  }

 private:
  uint64_t call(const char* function, const BorrowedThread::Arguments& arguments = {}) {
    return thread_.call(libc_.find_export(memory_, function).start, arguments);
  }

  // Before glibc 2.34, dlopen and dlerror are in libdl, which the program may not have loaded.
  bool has_dlopen() const { return static_cast<bool>(libc_.find_export(memory_, "dlopen")); }

  bool call_dlopen(const std::string& path, uint64_t mode) {
    return call(has_dlopen() ? "dlopen" : "__libc_dlopen_mode", {thread_.place(path), mode}) != 0;
  }

  uint64_t find_entry() const {
    const MappedModules modules(tid_, memory_);
    const MappedModule* shim = modules.exporting(memory_, ring::kAttachFunction);
    return shim != nullptr ? shim->find_export(memory_, ring::kAttachFunction).start : 0;
  }

  bool open_library(const std::string& path) {
    if (call_dlopen(path, RTLD_NOW | RTLD_LOCAL)) return true;
    if (!complaint_.empty()) complaint_ += "; ";
    if (has_dlopen()) {
      complaint_ += memory_.read_text(call("dlerror"), 512);
      call("dlerror");  // frees the text
    } else {
      complaint_ += "its loader refused " + path;
    }
    return false;
  }

  // The best way, since debuggers then find the file too.
  bool open_installed() {
    struct stat ours {};
    struct stat theirs {};
    return stat(path_.c_str(), &ours) == 0 && stat((proc_path(tid_, "root") + path_).c_str(), &theirs) == 0 &&
           ours.st_dev == theirs.st_dev && ours.st_ino == theirs.st_ino && open_library(path_);
  }

  bool open_from_memory(std::string_view bytes) {
    const long theirs = thread_.open_descriptor(SYS_memfd_create, {thread_.place(ring::kShimFileName), MFD_CLOEXEC});
    if (theirs < 0) return false;
    {
      const Descriptor ours(open(proc_path(tid_, fmt::format("fd/{}", theirs)).c_str(), O_WRONLY | O_CLOEXEC));
      if (!ours || !write_all(ours.get(), bytes)) return false;
    }
    // The loader knows a library by its name for good, so the name must be one that the program would never use.
    return open_library(fmt::format("/proc/thread-self/fd/./{}", theirs));
  }

  // For a process that has no /proc.
  bool open_copy(std::string_view bytes, const std::string& folder_name) {
    const Descriptor root(open(proc_path(tid_, "root").c_str(), O_PATH | O_CLOEXEC));
    const open_how how{.flags = O_PATH | O_DIRECTORY | O_CLOEXEC, .resolve = RESOLVE_IN_ROOT};
    const Descriptor folder(static_cast<int>(syscall(SYS_openat2, root.get(), folder_name.c_str(), &how, sizeof how)));
    const std::string name = fmt::format(".{}.{}", ring::kShimFileName, getpid());
    Descriptor copy(openat(folder.get(), name.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0400));
    if (!copy) return false;
    const auto remove = [&](const std::string* file) { unlinkat(folder.get(), file->c_str(), 0); };
    const std::unique_ptr<const std::string, decltype(remove)> removal(&name, remove);
    return write_all(copy.get(), bytes) && fchmod(copy.get(), 0444) == 0 && open_library(folder_name + '/' + name);
  }

  BorrowedThread& thread_;
  pid_t tid_;
  const ProcessMemory& memory_;
  const MappedModule& libc_;
  std::string path_ = installed_file(ring::kShimFileName);
  std::string complaint_;
};

}  // namespace

uint64_t load_shim(BorrowedThread& thread, pid_t tid, const ProcessMemory& memory, const MappedModule& libc) {
  return ShimLoader(thread, tid, memory, libc).load();
}

}  // namespace mprofiler::tracer
