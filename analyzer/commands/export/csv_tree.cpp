#include "analyzer/commands/export/csv_tree.h"

#include <fcntl.h>

#include "analyzer/render/sink.h"
#include "logformat/support/error.h"

namespace mprofiler::analyzer {

void CsvTree::add_row(const std::string& path, std::string_view heading, std::string_view row) {
  constexpr size_t kMostUnwritten = 32 << 20;
  const auto [entry, is_new] = files_.try_emplace(path);
  if (is_new) entry->second.unwritten.append(heading).push_back('\n');
  entry->second.unwritten.append(row).push_back('\n');
  unwritten_bytes_ += row.size();
  if (unwritten_bytes_ > kMostUnwritten) flush();
}

void CsvTree::flush() {
  for (auto& [name, file] : files_) {
    if (file.unwritten.empty()) continue;
    const std::string path = root_ + '/' + name;
    if (!file.exists) make_folder(path.substr(0, path.rfind('/')));
    const Descriptor out(open(path.c_str(), O_WRONLY | O_CREAT | O_CLOEXEC | (file.exists ? O_APPEND : O_TRUNC), 0666));
    if (!out || !write_all(out.get(), std::exchange(file.unwritten, {}))) throw_errno("cannot write " + path);
    file.exists = true;
  }
  unwritten_bytes_ = 0;
}

}  // namespace mprofiler::analyzer
