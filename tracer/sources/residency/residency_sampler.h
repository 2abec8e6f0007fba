#pragma once

#include <optional>
#include <span>

#include "logformat/log/records.h"
#include "tracer/os/proc_files.h"
#include "tracer/os/resident_pages.h"

namespace mprofiler::tracer {

// Asks the kernel about one program image's memory. Its files are opened once, so it keeps working after the process
// drops its privileges, and stops at an exec.
class ResidencySampler {
 public:
  // `totals` leaves out the mappings, and so walks no page table.
  enum class Method { best, pagemap_entries, totals };

  // What tells mappings apart that /proc/PID/maps does not name.
  struct Landmarks {
    std::span<const uint64_t> stack_addresses;  // ascending
    uint64_t shim_start = 0, shim_end = 0;
  };

  explicit ResidencySampler(pid_t pid, Method method = Method::best);

  bool is_permitted() const { return maps_ && pagemap_; }
  // Cheap, unlike a sample.
  std::optional<uint64_t> rss_anon() const;

  // Fills in the sizes and mappings; `is_thorough` adds huge and lazily freed pages. Empty once the image is gone.
  std::optional<logformat::Residency> sample(const Landmarks& landmarks, bool is_thorough);

 private:
  std::vector<PageRange> resident_pages(const MapsLine& line);
  void open_files(pid_t id);

  pid_t pid_, opened_through_ = 0;
  Method method_;
  Descriptor maps_;
  Descriptor pagemap_;
};

// `previous` is null for the lowest mapping.
logformat::Mapping::Type classify_mapping(const MapsLine& line, const MapsLine* previous,
                                          const ResidencySampler::Landmarks& landmarks);
// As logformat::Mapping has them.
std::vector<uint64_t> to_runs(uint64_t start, const std::vector<PageRange>& ranges);

}  // namespace mprofiler::tracer
