#include "tracer/inspect/heap_readers.h"

#include <fmt/core.h>

#include <algorithm>

#include "logformat/support/error.h"
#include "tracer/inspect/glibc/remnant_reader.h"
#include "tracer/inspect/inspectors.h"
#include "tracer/inspect/pymalloc/pymalloc_reader.h"

namespace mprofiler::tracer {

HeapReaders::HeapReaders(const InspectedProcess& process) {
  for (const auto& [name, inspector] : all_inspectors()) {
    try {
      if (auto reader = inspector->find_heap(process)) readers_.push_back(std::move(reader));
    } catch (const Error& error) {
      refusals_.emplace_back(error.what());
    }
  }
  if (reads_python_) object_reader_ = find_pymalloc(process);
}

void HeapReaders::add_remnants(const InspectedProcess& process) {
  if (std::ranges::any_of(readers_, [](const auto& reader) { return reader->identity.allocator == "glibc"; })) return;
  if (auto reader = glibc::find_remnants(process)) readers_.push_back(std::move(reader));
}

HeapReaders::Unfinished HeapReaders::read(const InspectedProcess& process, uint64_t written_bytes,
                                          bool wants_blocks_in_use) const {
  Unfinished result{.builder = ReadingBuilder(written_bytes, wants_blocks_in_use), .threads = process.threads()};
  uint64_t largest_bytes = 0;
  for (const auto& reader : readers_) {
    const uint64_t before = result.builder.region_bytes();
    try {
      reader->read(process, result.builder);
    } catch (const ReadingBuilder::Overflow&) {
      result.builder.add_problem(fmt::format(
          "The structures of {} are damaged: they describe more than fits in memory.", reader->identity.allocator));
    }
    const uint64_t bytes = result.builder.region_bytes() - before;
    std::vector<logformat::KeyValue> settings = result.builder.take_settings();
    if (result.largest == nullptr || bytes > largest_bytes) {
      result.largest = reader.get();
      result.settings = std::move(settings);
    }
    largest_bytes = std::max(largest_bytes, bytes);
  }
  if (object_reader_ == nullptr || !wants_blocks_in_use) return result;
  try {
    result.object_reader = object_reader_.get();
    object_reader_->read(process, result.objects.emplace(written_bytes, true));
  } catch (const ReadingBuilder::Overflow&) {
    result.objects.reset();
    result.builder.add_problem("The structures of pymalloc are damaged: they describe more than fits in memory.");
  }
  return result;
}

HeapReading HeapReaders::Unfinished::finish() && {
  std::shared_ptr<HeapReading> arenas;
  if (objects && objects->region_bytes() != 0) {
    arenas = std::make_shared<HeapReading>(std::move(*objects).finish({}));
    arenas->record.allocator = object_reader->identity.allocator;
    arenas->record.version = object_reader->identity.version;
    for (std::string& problem : std::exchange(arenas->record.problems, {})) builder.add_problem(std::move(problem));
  }
  HeapReading reading = std::move(builder).finish(threads);
  reading.objects = std::move(arenas);
  if (largest != nullptr) {
    reading.record.allocator = largest->identity.allocator;
    reading.record.version = largest->identity.version;
    reading.record.settings = std::move(settings);
  }
  return reading;
}

}  // namespace mprofiler::tracer
