#include "tracer/sources/heap/store_reading.h"

#include "logformat/log/runtime_records.h"

namespace mprofiler::tracer {
namespace {

using logformat::ReadingPart;

// Cuts a reading's lists into parts.
class PartWriter {
 public:
  PartWriter(logformat::LogWriter& log, logformat::Reading& reading) : log_(log), reading_(reading) {}

  void add(ReadingPart::List list, AddressSpan span, uint64_t second, uint64_t third) {
    if (list != part_.list || part_.numbers.size() == 3 * ReadingPart::kMostEntries) flush();
    part_.list = list;
    part_.numbers.insert(part_.numbers.end(), {span.start - end_, second, third});
    end_ = span.end;
  }

  void add_all(ReadingPart::List list, const std::vector<AddressSpan>& spans) {
    for (const AddressSpan span : spans) add(list, span, span.size(), 0);
  }

  void flush() {
    if (part_.numbers.empty()) return;
    const uint32_t index = log_.add(part_);
    if (reading_.part_count++ == 0) reading_.first_part = index;
    part_.numbers.clear();
    end_ = 0;
  }

 private:
  logformat::LogWriter& log_;
  logformat::Reading& reading_;
  ReadingPart part_;
  uint64_t end_ = 0;
};

void store_lists(logformat::LogWriter& log, HeapReading& reading) {
  using List = ReadingPart::List;
  logformat::Reading& record = reading.record;
  PartWriter parts(log, record);
  for (const auto& [span, traits] : reading.regions) parts.add(List::regions, span, span.size(), traits.packed());
  parts.add_all(List::slabs, reading.slabs);
  parts.add_all(List::free_runs, reading.free_runs);
  parts.add_all(List::metadata, reading.metadata);
  parts.add_all(List::unread, reading.unread);
  for (const HeapReading::Run& run : reading.runs) {
    const logformat::BlockKind& kind = record.kinds[run.kind];
    const uint64_t end = run.address + (run.count - 1) * kind.stride + kind.usable;
    parts.add(List::blocks, {run.address, end}, run.count, run.kind);
  }
  parts.flush();
}

void store_objects(Recording& recording, HeapReading& objects, uint32_t sample) {
  StackInterner& stacks = recording.stacks();
  for (logformat::BlockKind& kind : objects.record.kinds) {
    const logformat::Frame frame{.type = logformat::Frame::Type::object_class, .address = kind.usable};
    const std::string& type = objects.object_types[kind.object_type];
    kind.stack = stacks.push(logformat::StackId::none, stacks.named_frame(frame, {.function = type}));
  }
  objects.record.sample = sample;
  store_lists(recording.log(), objects);
  recording.log().add(logformat::ObjectReading{objects.record});
}

}  // namespace

void store_reading(Recording& recording, HeapReading reading, std::optional<HeapReferences> references) {
  using FrameType = logformat::Frame::Type;
  logformat::Reading& record = reading.record;
  StackInterner& stacks = recording.stacks();
  std::vector<std::string> classes(record.kinds.size());
  if (references) {
    classes = references->split_kinds_by_class(reading);
    std::move(*references).write(recording.log(), record.sample, record.problems);
  }
  for (size_t index = 0; index < record.kinds.size(); ++index) {
    logformat::BlockKind& kind = record.kinds[index];
    if (kind.blocks == 0) continue;
    const uint64_t size = logformat::size_class_of(kind.usable);
    const logformat::FrameId arena = stacks.other_frame(FrameType::arena, kind.arena);
    const logformat::FrameId size_class =
        classes[index].empty()
            ? stacks.other_frame(FrameType::size_class, size)
            : stacks.named_frame({.type = FrameType::size_class, .address = size}, {.function = classes[index]});
    kind.stack = stacks.push(stacks.push(logformat::StackId::none, arena), size_class);
  }

  if (reading.objects) store_objects(recording, *reading.objects, record.sample);
  store_lists(recording.log(), reading);
  recording.log().add(record);
}

}  // namespace mprofiler::tracer
