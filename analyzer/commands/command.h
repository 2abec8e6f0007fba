// A command of manalyze. To add one, give it a folder in commands/ and list it in app/dispatch.cpp.
// sites/sites_command.cpp is a short example.
//
// A command that returns gives exit status 0. To give another it throws: CheckFailed 1, Error 2, Unsupported 3.
#pragma once

#include <functional>

#include "analyzer/analysis/profile.h"
#include "analyzer/render/sink.h"
#include "logformat/support/command_line.h"

namespace mprofiler::analyzer {

// The command has printed its verdict; nothing more is printed.
class CheckFailed : public std::exception {};

struct Command {
  std::string name;
  std::string operands = "TRACE";  // as shown in the usage line
  std::string summary;             // one short line
  std::string description;         // for its --help; may be empty
  std::vector<std::string> examples;
  std::function<void(OptionTable&)> add_options;  // --help is added for it
  std::function<void(const Arguments&)> run;
};

// Options that several commands share. Each add_ function has the functions that read its options below it.

// --alloc-fn, --alloc-fn-file, --site-fn, --suppressions and --no-cache.
void add_trace_options(OptionTable& options);
struct OpenOptions {
  std::vector<std::string> more_wrappers, more_suppressions, more_kept_sites;  // besides those of the options
  bool prints_labels = false;                                                  // the command's own text has them
  bool leaves_out_objects = false;                                             // as for Trace
};
// Opens the trace and, on standard error, names it if it was searched for and gives its labels and notices.
std::unique_ptr<Analysis> open_trace(const std::string& path, const Arguments& arguments,
                                     const OpenOptions& opening = {});
// The same for the command's only operand.
std::unique_ptr<Analysis> open_trace(const Arguments& arguments, const OpenOptions& opening = {});

// --json. Read it with arguments.has("json").
void add_json_option(OptionTable& options);

void add_pid_option(OptionTable& options);
std::optional<uint32_t> pid_of(const Arguments& arguments);

// --at. `otherwise` is shown as its default.
void add_moment_option(OptionTable& options, const std::string& otherwise = "worst");
MomentSpec moment_of(const Arguments& arguments, const std::string& otherwise = "worst");

// --pid, --from and --to.
void add_span_options(OptionTable& options);
// Those, --mappings, --pools and --python-objects.
void add_scope_options(OptionTable& options);
std::optional<Scope::Source> source_of(const Arguments& arguments);
Scope scope_of(const Arguments& arguments, Analysis& analysis);

// --metric, --at and the scope options.
void add_profile_options(OptionTable& options, Metric otherwise = Metric::bytes);
ProfileRequest profile_request_of(const Arguments& arguments, Analysis& analysis, Metric otherwise = Metric::bytes);

// Throws Error if --at is given with a metric that it would not change.
void refuse_unused_moment(const Arguments& arguments, Metric metric);

// build_profile for `sites` and `export`, which label a partial trace and still succeed: where waste is asked of an
// unknown layout, this warns and gives an empty profile that says why.
Profile build_profile_or_warn(Analysis& analysis, const ProfileRequest& request);

// The options of `report` and `serve`.
void add_page_options(OptionTable& options);
// What their --at and --pid name. It costs a pass over the trace, unless one was made.
std::vector<Moment> chosen_moments(const Arguments& arguments, Analysis& analysis);

// The value of an option such as --top, for which 0 means no limit.
size_t limit_of(const Arguments& arguments, const std::string& name, size_t otherwise);

}  // namespace mprofiler::analyzer
