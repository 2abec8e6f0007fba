#include <fmt/core.h>

#include <filesystem>

#include "analyzer/commands/export/csv_tables.h"

namespace mprofiler::analyzer {
namespace {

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
  std::error_code error;
  std::filesystem::create_directories(*folder, error);
  if (error) throw Error(fmt::format("cannot create the folder {}: {}", *folder, error.message()));
  for (const CsvTable& table : kCsvTables) {
    if (table.write == write_allocations_table && !job.analysis.trace().quality().traces_allocations) continue;
    if (table.write == write_profile_table && !job.arguments.has("metric")) continue;
    Sink out(fmt::format("{}/{}.csv", *folder, table.name));
    table.write({job.analysis, job.arguments, job.request, out});
    out.flush();
  }
}

void write_csv(const Export& job) {
  const std::string name =
      job.arguments.text("table").value_or(job.arguments.has("metric") ? "profile" : "allocations");
  if (name == "all") return write_csv_folder(job);
  std::string names;
  for (const CsvTable& table : kCsvTables) {
    if (table.name == name) return table.write(job);
    names += fmt::format("{}, ", table.name);
  }
  throw Error(fmt::format("--table: '{}' is no table; use {}or all", name, names));
}

void add_csv_options(OptionTable& options) {
  options.value("table", "T",
                "allocations (default), stacks, profile (default with --metric), timeline, processes; or all, into the "
                "folder that -o names");
}

}  // namespace

Format csv_format() {
  return {.name = "csv",
          .summary = "tables for DuckDB, ClickHouse and Spark",
          .add_options = add_csv_options,
          .write = write_csv};
}

}  // namespace mprofiler::analyzer
