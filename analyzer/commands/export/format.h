// The formats of `manalyze export`. To add one, write NAME_format.cpp and list it in export_command.cpp.
#pragma once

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

void export_csv(const Export& job);
void export_folded(const Export& job);
void export_massif(const Export& job);
void export_perfetto(const Export& job);
void export_pprof(const Export& job);
void export_prism(const Export& job);
void export_svg(const Export& job);

}  // namespace mprofiler::analyzer
