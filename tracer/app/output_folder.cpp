#include "tracer/app/output_folder.h"

#include <fcntl.h>
#include <fmt/chrono.h>
#include <sys/file.h>

#include "logformat/log/chunk.h"
#include "logformat/log/trace_folder.h"
#include "logformat/support/error.h"

namespace mprofiler::tracer {
namespace {

namespace fs = std::filesystem;

// Empty unless the category is a preset with the time in it.
std::string timed_folder(const std::string& category, const std::string& name) {
  const std::string time = fmt::format("{:%Y-%m-%d_%H-%M-%S}", fmt::localtime(std::time(nullptr)));
  if (category == "/name/time") return name + '/' + time;
  if (category == "/name-time") return name + '-' + time;
  return category == "/time-name" || category == "time-name" ? time + '-' + name : "";
}

bool is_taken(const fs::path& path) {
  std::error_code error;
  return fs::exists(fs::symlink_status(path, error));
}

bool starts_with(const fs::path& path, std::string_view signature) {
  std::string start(signature.size(), '\0');
  std::error_code error;
  return fs::is_regular_file(fs::symlink_status(path, error)) &&
         read_at(open_for_reading(path), 0, start.data(), start.size()) && start == signature;
}

// The first of NAME.old, NAME.2.old and so on that `will_do`.
template <class Test>
fs::path old_name(const fs::path& path, const Test& will_do) {
  fs::path old = path.string() + ".old";
  for (int attempt = 2; !will_do(old); ++attempt) old = fmt::format("{}.{}.old", path.string(), attempt);
  return old;
}

}  // namespace

void lock_log(const Descriptor& log, const std::string& path) {
  if (log && flock(log.get(), LOCK_EX | LOCK_NB) != 0 && errno == EWOULDBLOCK) {
    throw Error(fmt::format("another mprofiler is writing {}", path));
  }
}

OutputFolder::OutputFolder(const Settings& settings, const std::string& program) {
  if (!settings.saves) return;
  try {
    make_folder(settings, program);
    const fs::path log_path = fs::path(path_) / logformat::kLogFileName;
    lock_log(Descriptor(open(log_path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK)), log_path);
    const logformat::FileHeader header;
    set_aside(log_path, {reinterpret_cast<const char*>(&header), offsetof(logformat::FileHeader, version)});
    set_aside(fs::path(path_) / logformat::kStatFileName, "mprofiler_version : ");

    log_ = Descriptor(open(log_path.c_str(), O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666));
    if (!log_) throw_errno(fmt::format("cannot create {}", log_path.string()));
    created_.push_back(log_path);
    lock_log(log_, log_path);
  } catch (const Error&) {
    undo();
    throw;
  }
}

// False if `folder` was there already.
bool OutputFolder::make_missing_folders(const fs::path& folder) {
  fs::path part;
  bool is_new = false;
  for (const fs::path& name : folder) {
    std::error_code error;
    is_new = fs::create_directory(part /= name, error);
    if (is_new) created_.push_back(part);
    if (!error) continue;
    throw Error(fmt::format("cannot create the trace folder {}: {}; choose another with -o", folder.string(),
                            error == std::errc::file_exists ? part.string() + " is not a folder" : error.message()));
  }
  return is_new;
}

void OutputFolder::make_folder(const Settings& settings, const std::string& program) {
  std::string name = fs::path(program).filename();
  if (name.empty() || name == "." || name == "..") name = "program";
  const std::string timed = settings.folder ? "" : timed_folder(settings.category, name);
  const fs::path relative = !timed.empty() ? timed : settings.category == "/name" ? name : settings.category;
  const std::string wanted = settings.folder.value_or(settings.save_dir / relative.relative_path());
  path_ = wanted;
  // Two recordings can start within a second.
  for (int attempt = 2; !make_missing_folders(path_) && !timed.empty(); ++attempt) {
    path_ = wanted + '-' + std::to_string(attempt);
  }
}

void OutputFolder::set_aside(const fs::path& path, std::string_view signature) {
  if (!is_taken(path)) return;
  // A file that is in the way goes only if it starts with `signature`, as ours do, and only in keep().
  const EarlierFile file{
      .original = path,
      .aside = old_name(path, [](const fs::path& old) { return !is_taken(old); }),
      .old = old_name(path, [&](const fs::path& old) { return !is_taken(old) || starts_with(old, signature); })};
  std::error_code error;
  fs::rename(path, file.aside, error);
  if (error) throw Error(fmt::format("cannot keep {} as {}: {}", path.string(), file.old.string(), error.message()));
  earlier_files_.push_back(file);
}

void OutputFolder::keep() {
  std::error_code ignored;
  for (const EarlierFile& file : earlier_files_) fs::rename(file.aside, file.old, ignored);
  earlier_files_.clear();
  created_.clear();
}

void OutputFolder::undo() {
  std::error_code ignored;
  // A folder goes only if it is empty.
  for (; !created_.empty(); created_.pop_back()) fs::remove(created_.back(), ignored);
  for (const EarlierFile& file : earlier_files_) fs::rename(file.aside, file.original, ignored);
}

}  // namespace mprofiler::tracer
