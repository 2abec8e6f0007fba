#include "analyzer/commands/export/csv_tables.h"

#include <absl/strings/str_replace.h>
#include <fmt/core.h>

#include "analyzer/commands/command.h"
#include "analyzer/commands/export/tracks.h"
#include "analyzer/replay/service_memory.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

// By stack: how to expand it, if any event or sample has it. The others are only callers.
std::vector<std::optional<Stacks::Leaf>> used_stacks(const Trace& trace) {
  std::vector<std::optional<Stacks::Leaf>> leaves(trace.stacks().count());
  const auto use = [&](StackId stack, Stacks::Leaf leaf) {
    if (!trace.stacks().contains(stack)) throw logformat::FormatError("a record names an unknown stack");
    leaves[index_of(stack)] = leaf;
  };
  trace.log().for_each<logformat::StackSample>(
      [&](const logformat::StackSample& sample) { use(sample.stack, Stacks::Leaf::as_recorded); });
  trace.log().for_each<logformat::Reading>([&](const logformat::Reading& reading) {
    for (const logformat::BlockKind& kind : reading.kinds) use(kind.stack, Stacks::Leaf::caller_of_allocator);
  });
  // The profile of `resident` names these.
  for (uint32_t id = index_of(trace.stacks().stand_in(StandIn::stacks));
       has_service_samples(trace) && id < leaves.size(); ++id) {
    use(StackId{id}, Stacks::Leaf::caller_of_allocator);
  }
  EventStream stream(trace.log());
  for (auto events = stream.next(); !events.empty(); events = stream.next()) {
    for (const Event& event : events) use(event.stack, Stacks::Leaf::caller_of_allocator);
  }
  return leaves;
}

// The index of a stack's site among its locations. A sample's is its leaf.
size_t site_depth(const Sites& sites, StackId stack, Stacks::Leaf leaf, const std::vector<LocationId>& locations) {
  if (leaf == Stacks::Leaf::as_recorded) return 0;
  const auto site = std::ranges::find(locations, sites.of(stack), [&](LocationId id) { return sites.at(id); });
  return site == locations.end() ? 0 : site - locations.begin();
}

std::string location_cells(const Location& location) {
  return fmt::format("{},{},{},{}", csv_text(location.function), csv_text(location.file), location.line,
                     csv_text(location.module));
}

void write_stacks_table(const Export& job) {
  const Trace& trace = job.analysis.trace();
  const auto leaves = used_stacks(trace);
  std::vector<std::string> cells(trace.stacks().location_count());
  job.out.write("trace,stack_id,depth,is_site,function,file,line,module\n");
  for (uint32_t stack = 0; stack < leaves.size(); ++stack) {
    const std::optional<Stacks::Leaf> leaf = leaves[stack];
    if (!leaf) continue;
    const std::vector<LocationId> locations = trace.stacks().expand(StackId{stack}, *leaf);
    const size_t site = site_depth(job.analysis.sites(), StackId{stack}, *leaf, locations);
    for (size_t depth = 0; depth < locations.size(); ++depth) {
      std::string& text = cells[index_of(locations[depth])];
      if (text.empty()) text = location_cells(trace.stacks().location(locations[depth]));
      job.out.write(fmt::format("{},{},{},{},{}\n", csv_trace_id(trace), stack, depth, depth == site, text));
    }
  }
}

void write_profile_table(const Export& job) {
  const Trace& trace = job.analysis.trace();
  const Profile profile = build_profile_or_warn(job.analysis, job.request);
  job.out.write("trace,stack_id,metric,value,function,file,line,module\n");
  for (const auto& [stack, weight] : profile.stacks) {
    const std::vector<LocationId> locations = trace.stacks().expand(stack, profile.leaf());
    const LocationId site = locations[site_depth(job.analysis.sites(), stack, profile.leaf(), locations)];
    job.out.write(fmt::format("{},{},{},{},{}\n", csv_trace_id(trace), index_of(stack), name_of(profile.metric), weight,
                              location_cells(trace.stacks().location(site))));
  }
}

void write_timeline_table(const Export& job) {
  const Trace& trace = job.analysis.trace();
  job.out.write("trace,time_ns,pid,source,name,unit,cumulative,value\n");
  const auto write_row = [&](const TrackPoint& point) {
    // Always with a point or an exponent, since loaders guess a column's type from its first rows.
    std::string value = number_text(point.value);
    if (value.find_first_of(".e") == std::string::npos) value += ".0";
    job.out.write(fmt::format("{},{},{},{},{},{},{},{}\n", csv_trace_id(trace), point.time, point.pid,
                              csv_text(point.source), csv_text(point.name), csv_text(point.unit), point.cumulative,
                              value));
  };
  for_each_track_point(job, write_row);
  for (const logformat::Mark& mark : marks_of(job)) {
    write_row({trace.process(mark.process).pid, "mark", mark.name, "", false, mark.time, 1});
  }
}

void write_processes_table(const Export& job) {
  const Trace& trace = job.analysis.trace();
  const Quality& quality = trace.quality();
  std::string extras;
  for (const auto& [key, value] : trace.start().extras)
    extras += fmt::format("{}{}={}", extras.empty() ? "" : " ", key, value);
  job.out.write("trace,pid,start_ns,command,allocator,complete,sampled,attached_late,extras\n");
  // Without allocation events a trace lists no processes, and one row with pid 0 stands for all.
  const std::vector<logformat::Process> whole{{.command = trace.start().command}};
  for (const logformat::Process& process : trace.processes().empty() ? whole : trace.processes()) {
    if (job.request.scope.pid && process.pid != 0 && process.pid != *job.request.scope.pid) continue;
    job.out.write(fmt::format("{},{},{},{},{},{},{},{},{}\n", csv_trace_id(trace), process.pid, process.start_time,
                              csv_text(quote_command(process.command)), csv_text(process.allocator), quality.complete,
                              quality.sampled, quality.attached_late, csv_text(extras)));
  }
}

struct CsvTable {
  std::string_view name;
  void (*write)(const Export&);
};

constexpr CsvTable kCsvTables[] = {{"allocations", write_allocations_table},
                                   {"stacks", write_stacks_table},
                                   {"profile", write_profile_table},
                                   {"timeline", write_timeline_table},
                                   {"processes", write_processes_table}};

void write_csv_folder(const Export& job) {
  const auto folder = job.arguments.text("output");
  if (!folder || folder == "-") throw Error("--table all writes several files; name their folder with -o");
  make_folder(*folder);
  for (const CsvTable& table : kCsvTables) {
    if (table.write == write_allocations_table && !job.analysis.trace().has_blocks()) continue;
    if (table.write == write_profile_table && !job.arguments.has("metric")) continue;
    Sink out(fmt::format("{}/{}.csv", *folder, table.name));
    table.write({job.analysis, job.arguments, job.request, out});
    out.flush();
  }
}

}  // namespace

std::string csv_text(std::string_view text) {
  const std::string line = printable(text);
  const size_t first = line.find_first_not_of(' ');
  const std::string cell = first != std::string::npos && first == line.find_first_of("=+-@") ? "\"'" : "\"";
  return cell + absl::StrReplaceAll(line, {{"\"", "\"\""}}) + '"';
}

void export_csv(const Export& job) {
  const std::string name =
      job.arguments.text("table").value_or(job.arguments.has("metric") ? "profile" : "allocations");
  if (name == "all") return write_csv_folder(job);
  std::string names;
  for (const CsvTable& table : kCsvTables) {
    if (table.name == name) return table.write(job);
    names += fmt::format("{}, ", table.name);
  }
  throw Error(fmt::format("--table: '{}' is not a table; use {}or all", name, names));
}

}  // namespace mprofiler::analyzer
