#include "tracer/targets/core/inspect_core.h"

#include <fmt/core.h>

#include <algorithm>
#include <csignal>
#include <cstring>

#include "logformat/log/limits.h"
#include "logformat/support/units.h"
#include "tracer/sources/residency/residency_sampler.h"
#include "tracer/targets/core/core_process.h"
#include "tracer/targets/core/start_strings.h"

namespace mprofiler::tracer {
namespace {

logformat::Residency judge_residency(const CoreProcess& process) {
  std::vector<uint64_t> stack_addresses;
  for (const InspectedThread& thread : process.threads()) stack_addresses.push_back(thread.stack_pointer);
  std::ranges::sort(stack_addresses);
  logformat::Residency sample{.rss_shared = process.written().shared_bytes};
  const MapsLine* previous = nullptr;
  for (const MapsLine& line : process.maps()) {
    const MapsLine* below = std::exchange(previous, &line);
    std::vector<PageRange> pages;
    for (const AddressSpan part : process.written_parts({line.start, line.end})) {
      pages.push_back({.start = part.start, .end = part.end});
      sample.rss_anon += part.size();
    }
    if (line.name.starts_with("[v") || (line.inode != 0 && pages.empty())) continue;
    sample.mappings.push_back({.start = line.start,
                               .end = line.end,
                               .type = classify_mapping(line, below, {.stack_addresses = stack_addresses}),
                               .name = line.name,
                               .runs = to_runs(line.start, pages)});
  }
  return sample;
}

std::string describe_residency_basis(const CoreProcess& process) {
  std::string basis =
      process.written().is_by_holes
          ? "A page counts as resident unless it is a hole in the core file, so swapped pages count too."
          : "A page counts as resident unless it is all zeros, so swapped pages count too, and resident pages of "
            "zeros do not.";
  uint64_t left_out = 0;
  for (const MapsLine& line : process.maps()) {
    if (process.modules().at(line.start) == nullptr) left_out += process.bytes_left_out({line.start, line.end});
  }
  if (left_out == 0) return basis;
  return fmt::format("{} Mappings of {} that were never written, or were marked with MADV_DONTDUMP, count as absent.",
                     basis, format_size(left_out));
}

// Causes come before their effects on the heap's structures.
void explain_problems(const CoreProcess& process, HeapReading& reading) {
  std::vector<std::string> problems = process.core().problems();
  const auto add_all = [&](const std::vector<std::string>& more) {
    problems.insert(problems.end(), more.begin(), more.end());
  };
  add_all(process.files().problems());
  // An allocator that keeps its structures apart from its blocks can be read without them.
  uint64_t left_out = 0;
  for (const HeapReading::Region& region : reading.regions) left_out += process.bytes_left_out(region.span);
  if (left_out != 0) {
    problems.push_back(fmt::format(
        "{} of the heap is kept out of the core by MADV_DONTDUMP, or was never written. It counts as not resident.",
        format_size(left_out)));
  }
  const bool has_known_cause = !problems.empty();
  add_all(reading.record.problems);
  if (!has_known_cause && !problems.empty() && process.core().notes().is_from_gdb) {
    problems.emplace_back("One possible cause is memory that is marked with MADV_DONTDUMP, which gcore does not list.");
  }
  reading.record.problems = std::move(problems);
}

logformat::Process describe_core_process(const CoreProcess& process, std::vector<std::string> command) {
  logformat::Process record{.pid = static_cast<uint32_t>(process.core().notes().pid),
                            .executable = process.files().program_path(),
                            .command = std::move(command)};
  for (const MapsLine& line : process.maps()) {
    if (line.name != "[heap]") continue;
    if (record.heap_start == 0) record.heap_start = line.start;
    record.initial_break = std::min(line.end, logformat::limits::kAddressEnd - 1);
  }
  return record;
}

}  // namespace

CoreInspection inspect_core(const CorePaths& paths, ModuleCatalogue* modules) {
  const CoreProcess process(paths);
  StartStrings strings = read_start_strings(process.core());
  const CoreNotes& notes = process.core().notes();
  CoreInspection result{.name = notes.name,
                        .process = describe_core_process(process, std::move(strings.command)),
                        .environment = std::move(strings.environment),
                        .notices = process.files().notices(),
                        .sample = judge_residency(process),
                        .readers = HeapReaders(process)};
  if (process.core().is_cut()) result.readers.add_remnants(process);
  result.reading = result.readers.read(process, result.sample.rss_anon, true).finish();
  result.reading.record.source = logformat::Reading::Source::core;
  result.reading.record.residency_basis = describe_residency_basis(process);
  explain_problems(process, result.reading);
  if (modules != nullptr) {
    result.references.emplace(process, result.reading,
                              scan_pointers(process, result.reading, result.readers.own_variables()), *modules);
  }
  if (const char* signal = sigabbrev_np(notes.signal); signal != nullptr && !notes.is_from_gdb) {
    result.notices.push_back(fmt::format("the process was ended by SIG{}, in thread {}", signal, notes.signalled_tid));
  }
  return result;
}

}  // namespace mprofiler::tracer
