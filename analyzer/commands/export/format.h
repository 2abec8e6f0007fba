// A format of `manalyze export`. To add one, write NAME_format.cpp and list it below; folded_format.cpp is short.
#pragma once

#include <functional>

#include "analyzer/analysis/profile.h"
#include "analyzer/render/sink.h"
#include "logformat/support/command_line.h"

namespace mprofiler::analyzer {

struct Export {
  Analysis& analysis;
  const Arguments& arguments;
  ProfileRequest request;  // from --metric, --at, --pid, --from, --to, --mappings and --pools
  // Standard output or -o. The file is created at the first write, so a format that makes a folder of -o leaves this
  // alone.
  Sink& out;
};

struct Format {
  std::string name;
  std::string summary;                            // one short line
  std::function<void(OptionTable&)> add_options;  // may be empty; names must be unique among all formats
  std::function<void(const Export&)> write;
  bool always_uses_moment = false;  // --at counts with any metric
};

Format csv_format();
Format folded_format();
Format massif_format();
Format perfetto_format();
Format pprof_format();
Format prism_format();
Format svg_format();

inline std::vector<Format> all_formats() {
  return {csv_format(),   folded_format(), massif_format(), perfetto_format(),
          pprof_format(), prism_format(),  svg_format()};
}

}  // namespace mprofiler::analyzer
