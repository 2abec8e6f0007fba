#pragma once

#include <filesystem>

#include "logformat/support/file.h"
#include "tracer/recording/settings.h"

namespace mprofiler::tracer {

// The trace folder, with a new log in it. An earlier recording there is kept as .old, and no other file is lost.
class OutputFolder {
 public:
  // Does nothing with --no-save. Throws Error.
  OutputFolder(const Settings& settings, const std::string& program);
  OutputFolder(const OutputFolder&) = delete;
  // Without keep(), the recording never started, and everything is put back as it was.
  ~OutputFolder() { undo(); }

  // Empty with --no-save.
  const std::string& path() const { return path_; }
  // It is locked for as long as it is open.
  Descriptor take_log() { return std::move(log_); }
  void keep();

 private:
  struct EarlierFile {
    std::filesystem::path original, aside;
    std::filesystem::path old;  // may still hold the recording before that one
  };

  void make_folder(const Settings& settings, const std::string& program);
  bool make_missing_folders(const std::filesystem::path& folder);
  void set_aside(const std::filesystem::path& path, std::string_view signature);
  void undo();

  std::string path_;
  Descriptor log_;
  std::vector<std::filesystem::path> created_;  // outermost first
  std::vector<EarlierFile> earlier_files_;
};

// Takes the lock that a recording holds on its log. Throws Error if one is under way.
void lock_log(const Descriptor& log, const std::string& path);

}  // namespace mprofiler::tracer
