#include "analyzer/commands/export/pprof_writer.h"

#include <unistd.h>
#include <zlib.h>

#include <protozero/pbf_writer.hpp>

#include "analyzer/render/flame_frames.h"
#include "analyzer/trace/rust_names.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer {
namespace {

using protozero::pbf_writer;

// The fields of the message Profile.
enum PprofField : uint32_t {
  kSampleType = 1,
  kSample = 2,
  kMapping = 3,
  kLocation = 4,
  kFunction = 5,
  kStringTable = 6,
  kTimeNanos = 9,
  kDurationNanos = 10,
  kPeriodType = 11,
  kPeriod = 12,
  kComment = 13,
  kDefaultSampleType = 14,
};

// A message of numbers, each after its field number.
std::string message_of(std::initializer_list<std::pair<uint32_t, uint64_t>> fields) {
  std::string bytes;
  pbf_writer message(bytes);
  for (const auto& [field, value] : fields) {
    if (value != 0) message.add_uint64(field, value);
  }
  return bytes;
}

// Fields may come in any order, so each entry of a table goes out when it is first needed.
class PprofStream {
 public:
  PprofStream(const Stacks& stacks, const std::string& path)
      : stacks_(&stacks),
        names_(distinct_function_names(stacks)),
        path_(path),
        file_(path == "-" ? gzdopen(dup(STDOUT_FILENO), "wb") : gzopen(path.c_str(), "wbe"), gzclose),
        module_written_(stacks.modules().size()) {
    require(file_ != nullptr);
    string_id("");
  }

  void add(PprofField field, const std::string& bytes) {
    std::string encoded;
    pbf_writer(encoded).add_bytes(field, bytes);
    write(encoded);
  }
  void add(PprofField field, uint64_t number) { write(message_of({{field, number}})); }
  void add_value_type(PprofField field, const std::string& type, const std::string& unit) {
    add(field, message_of({{1, string_id(type)}, {2, string_id(unit)}}));
  }
  void finish() { require(gzclose(file_.release()) == Z_OK); }

  uint64_t string_id(const std::string& text) {
    const auto [entry, added] = strings_.try_emplace(text, strings_.size());
    if (added) add(kStringTable, text);
    return entry->second;
  }

  // Addresses are those of the file, so each mapping starts at 0. Fields 7 to 10 say that it has all its symbols.
  uint64_t mapping_id(uint32_t index) {
    const logformat::Module& module = stacks_->modules()[index];
    if (!module_written_[index]) {
      add(kMapping, message_of({{1, index + 1},
                                {3, uint64_t{1} << 47},
                                {5, string_id(module.path)},
                                {6, string_id(module.build_id)},
                                {7, 1},
                                {8, 1},
                                {9, 1},
                                {10, 1}}));
    }
    module_written_[index] = true;
    return index + 1;
  }

  void add_sample(StackId stack, Stacks::Leaf leaf, const std::vector<uint64_t>& values) {
    std::vector<uint64_t> ids;
    for (; stack != StackId::none; stack = stacks_->caller_of(stack)) {
      const FrameId frame = stacks_->frame_of(stack);
      auto lines = stacks_->locations_of(frame);
      while (leaf == Stacks::Leaf::caller_of_allocator && ids.empty() && !lines.empty() &&
             stacks_->location(lines.front()).in_allocator) {
        lines = lines.subspan(1);
      }
      if (!lines.empty()) ids.push_back(location_id(&stacks_->frames()[index_of(frame)], lines));
    }
    const LocationId unknown = LocationId::unknown;
    if (ids.empty()) ids.push_back(location_id(nullptr, {&unknown, 1}));

    std::string sample;
    pbf_writer(sample).add_packed_uint64(1, ids.begin(), ids.end());
    pbf_writer(sample).add_packed_uint64(2, values.begin(), values.end());
    add(kSample, sample);
  }

 private:
  void require(bool is_written) const {
    if (!is_written) throw_errno("cannot write " + (path_ == "-" ? "to standard output" : path_));
  }
  void write(const std::string& bytes) {
    require(gzfwrite(bytes.data(), 1, bytes.size(), file_.get()) == bytes.size());
  }

  uint64_t function_id(LocationId id) {
    const Location& location = stacks_->location(id);
    const uint64_t name = string_id(names_[index_of(id)]), file = string_id(location.file);
    const auto [entry, added] = functions_.try_emplace({name, file}, functions_.size() + 1);
    // pprof shortens a name that equals the system name by C++'s rules, which leave "::fill" of "<shop::Cart>::fill".
    const uint64_t system_name = has_rust_brackets(location.function) ? 0 : string_id(location.function);
    if (added) add(kFunction, message_of({{1, entry->second}, {2, name}, {3, system_name}, {4, file}}));
    return entry->second;
  }

  uint64_t location_id(const logformat::Frame* frame, std::span<const LocationId> lines) {
    const auto [entry, added] = locations_.try_emplace({frame, lines.size()}, locations_.size() + 1);
    if (!added) return entry->second;
    const bool in_module = frame != nullptr && frame->type == logformat::Frame::Type::code;
    std::string message = message_of({{1, entry->second},
                                      {2, in_module ? mapping_id(index_of(frame->module)) : 0},
                                      {3, in_module ? frame->address : 0}});
    for (const LocationId id : lines) {
      pbf_writer(message).add_message(4, message_of({{1, function_id(id)}, {2, stacks_->location(id).line}}));
    }
    add(kLocation, message);
    return entry->second;
  }

  const Stacks* stacks_;
  std::vector<std::string> names_;  // by location
  std::string path_;
  std::unique_ptr<gzFile_s, int (*)(gzFile)> file_;
  std::vector<bool> module_written_;
  absl::flat_hash_map<std::string, uint64_t> strings_;
  absl::flat_hash_map<std::pair<uint64_t, uint64_t>, uint64_t> functions_;
  absl::flat_hash_map<std::pair<const logformat::Frame*, size_t>, uint64_t> locations_;
};

}  // namespace

void write_pprof(const PprofProfile& profile, const Trace& trace, const std::string& path) {
  PprofStream stream(trace.stacks(), path);
  // pprof names a profile after its first mapping.
  const auto& modules = trace.stacks().modules();
  if (!trace.processes().empty()) {
    const auto program = std::ranges::find(modules, trace.processes()[0].executable, &logformat::Module::path);
    if (program != modules.end()) stream.mapping_id(program - modules.begin());
  }

  std::map<StackId, std::vector<uint64_t>> rows;
  for (size_t index = 0; index < profile.columns.size(); ++index) {
    const PprofProfile::Column& column = profile.columns[index];
    stream.add_value_type(kSampleType, column.type, column.unit);
    for (const auto& [stack, weight] : column.weights) {
      rows.try_emplace(stack, profile.columns.size()).first->second[index] = std::min<uint64_t>(weight, INT64_MAX);
    }
  }
  for (const auto& [stack, values] : rows) stream.add_sample(stack, profile.leaf, values);

  stream.add(kTimeNanos, trace.start().unix_time + profile.start);
  stream.add(kDurationNanos, profile.duration);
  stream.add_value_type(kPeriodType, profile.period_type, profile.period_unit);
  stream.add(kPeriod, profile.period);
  for (const std::string& comment : profile.comments) stream.add(kComment, stream.string_id(printable(comment)));
  stream.add(kDefaultSampleType, stream.string_id(profile.default_type));
  stream.finish();
}

}  // namespace mprofiler::analyzer
