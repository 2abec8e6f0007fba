#include "analyzer/render/python_output.h"

#include <absl/strings/str_join.h>
#include <fmt/core.h>

#include "analyzer/render/remedies.h"
#include "analyzer/render/table.h"
#include "logformat/support/units.h"

namespace mprofiler::analyzer {
namespace {

std::string objects_of(const Finding& finding) {
  const bool has_type = finding.types.size() == 1 && finding.types[0] != kBufferType;
  return has_type ? finding.types[0] + " objects" : "objects";
}

std::string remedy_for_pinned_arenas(const Finding& finding, const Location& site) {
  const bool has_other_neighbour =
      !finding.survivors && finding.neighbour && finding.neighbour->site != finding.site && site.size_class == 0;
  const std::string situation =
      site.size_class != 0 ? fmt::format("These {} are scattered over arenas that are mostly free", objects_of(finding))
      : has_other_neighbour ? fmt::format("These {} outlive those of {}, among which they were made",
                                          objects_of(finding), describe(finding.neighbour->location))
                            : fmt::format("A few of this line's {} outlive the rest", objects_of(finding));
  return fmt::format(
      "{}, and Python returns an arena only when all of its objects are gone; neither gc.collect() nor malloc_trim "
      "helps. Make the objects that stay before the others, use a generator or smaller batches so that fewer are alive "
      "at once, or do this step in a child process, to save up to {}.",
      situation, format_size(finding.bytes));
}

std::string remedy_for_live_objects(const Finding& finding) {
  std::string text = fmt::format("These {} are in use, so only dropping the references to them returns this memory.",
                                 objects_of(finding));
  if (finding.growth && has_grown(finding)) {
    return fmt::format("{} They grew by {} since {}; if that goes on, look for a list, dict or cache without a limit.",
                       text, format_size(finding.growth->bytes), format_duration(finding.growth->since));
  }
  return text + " Classes with __slots__, tuples in place of dicts, or arrays hold the same data in less.";
}

std::string remedy_for_objects(const Finding& finding, const Location& site) {
  switch (finding.cause) {
    case Cause::pins_pages:
      return remedy_for_pinned_arenas(finding, site);
    case Cause::live_data:
      return remedy_for_live_objects(finding);
    case Cause::not_purged:
      return "Python keeps one empty arena for its next objects.";
    default:
      return "Python rounds each object up to a multiple of 16 bytes. Only fewer objects would save any of it.";
  }
}

// For malloc's blocks that a line of Python asked for: large objects, and the buffers of extensions.
std::string remedy_for_python_line(const Finding& finding) {
  constexpr const char* kTrim = "ctypes.CDLL(None).malloc_trim(0)";
  const std::string bytes = format_size(finding.bytes);
  switch (finding.cause) {
    case Cause::pins_pages:
      return fmt::format(
          "What this line keeps is scattered over pages that are otherwise free. Make it before the data that is freed "
          "again, or work in smaller batches, to save up to {}.",
          bytes);
    case Cause::blocks_trim:
      return fmt::format(
          "A block from this line lies above free pages of malloc's heap, so that cannot shrink. Call {} after freeing "
          "much data to return up to {}.",
          kTrim, bytes);
    case Cause::raised_threshold:
      return fmt::format(
          "Freeing a large block from this line made glibc keep later ones in its heap. Start Python with "
          "MALLOC_MMAP_THRESHOLD_=131072 in its environment to save up to {}.",
          bytes);
    case Cause::left_holes:
      return fmt::format(
          "This line's blocks were freed, and later ones did not fit the holes. Call {} after freeing much data to "
          "return up to {}.",
          kTrim, bytes);
    default:
      return "";
  }
}

}  // namespace

std::string python_remedy(const Finding& finding, const Location& site) {
  if (finding.cause == Cause::copied_pages && (site.is_python || !site.python_type.empty())) {
    return fmt::format(
        "These objects were shared after a fork, but Python writes to an object whenever it uses it or looks for "
        "garbage, which gave {} a copy. Call gc.freeze() before forking, and keep large data in bytes, arrays or "
        "numpy, "
        "whose items have no reference counts, to save up to {}.",
        counted(finding.processes, "process"), format_size(finding.bytes));
  }
  if (finding.is_of_objects) return remedy_for_objects(finding, site);
  return site.is_python && finding.variety == Variety::plain ? remedy_for_python_line(finding) : "";
}

std::string types_text(const Finding& finding, const Location& site) {
  if (finding.types.empty() || !site.python_type.empty()) return "";
  return ", type " + absl::StrJoin(finding.types, " and ");
}

std::string pymalloc_text(const Snapshot& snapshot) {
  const ObjectUsage& usage = snapshot.usage.objects;
  if (usage.arenas == 0) return "";
  return fmt::format("Python's own heap has {} resident in {}: {} in {}, and {} free.", format_size(usage.resident),
                     counted(usage.arenas, "arena"), format_size(usage.used), counted(usage.objects, "object"),
                     format_size(usage.waste));
}

Json pymalloc_json(const Snapshot& snapshot) {
  const ObjectUsage& usage = snapshot.usage.objects;
  if (usage.arenas == 0) return {};
  return {{"arenas", usage.arenas},     {"arena_bytes", usage.arena_bytes},
          {"resident", usage.resident}, {"objects", usage.objects},
          {"used", usage.used},         {"waste", usage.waste}};
}

}  // namespace mprofiler::analyzer
