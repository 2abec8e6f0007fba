#include "tracer/inspect/glibc/unclaimed_memory.h"

#include "tracer/inspect/glibc/chunk.h"

namespace mprofiler::tracer::glibc {

// A program may protect a part of a block, so permissions do not count.
UnclaimedMemory::UnclaimedMemory(const InspectedProcess& process) : process_(process) {
  for (const MapsLine& line : process.maps()) {
    const bool is_anonymous = line.name.empty() || line.name == "[heap]" || line.name.starts_with("[anon:") ||
                              line.name.starts_with("/anon_hugepage");
    if (!is_anonymous || line.is_shared) continue;
    const auto before = starts_by_end_.extract(line.start);
    starts_by_end_[line.end] = before ? before.mapped() : line.start;
  }
  for (const MappedModule& module : process.modules().all()) {
    for (const AddressSpan data : module.writable) claim(data);
  }
}

void UnclaimedMemory::claim(AddressSpan span) {
  auto piece = starts_by_end_.upper_bound(span.start);
  while (span.start < span.end && piece != starts_by_end_.end() && piece->second < span.end) {
    if (piece->second < span.start) starts_by_end_[span.start] = piece->second;
    piece->second = span.end;
    piece = piece->first <= span.end ? starts_by_end_.erase(piece) : starts_by_end_.end();
  }
}

uint64_t UnclaimedMemory::end_from(uint64_t address) const {
  const auto piece = starts_by_end_.upper_bound(address);
  return piece != starts_by_end_.end() && piece->second <= address ? piece->first : 0;
}

std::vector<AddressSpan> UnclaimedMemory::written_parts() const {
  std::vector<AddressSpan> parts;
  for (const auto& [end, start] : starts_by_end_) {
    const AddressSpan pages{page_ceil(start), page_floor(end)};
    if (pages.start >= pages.end) continue;
    for (const AddressSpan part : process_.written_parts(pages)) parts.push_back(part);
  }
  return parts;
}

}  // namespace mprofiler::tracer::glibc
