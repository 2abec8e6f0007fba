// The kernel starts a program with this at the top of its stack, in ascending order:
//
//     argc, argv..., 0, envp..., 0, the auxiliary vector, AT_RANDOM's bytes, AT_PLATFORM's text, zeros,
//     the arguments, the environment, AT_EXECFN's text
#include "tracer/targets/core/start_strings.h"

#include <elf.h>

#include <algorithm>

namespace mprofiler::tracer {
namespace {

// The kernel's limit for the strings and their pointers together.
constexpr uint64_t kMostStartBytes = 6 << 20;

std::optional<uint64_t> find_argument_count(const CoreFile& core) {
  const CoreNotes& notes = core.notes();
  const uint64_t random = notes.auxiliary_value(AT_RANDOM);
  const CoreFile::Segment* stack = core.segment_at(random);
  if (random == 0 || stack == nullptr) return std::nullopt;
  std::vector<uint64_t> words(std::min(random - stack->span.start, kMostStartBytes) / 8);
  if (!core.read(random / 8 * 8 - words.size() * 8, words.data(), words.size() * 8)) return std::nullopt;

  const uint64_t entry[] = {AT_RANDOM, random};
  const auto found = std::find_end(words.begin(), words.end(), std::begin(entry), std::end(entry));
  const size_t words_before = notes.auxiliary_position(AT_RANDOM) / 8;
  if (found == words.end() || static_cast<size_t>(found - words.begin()) < words_before) return std::nullopt;
  // The count is the first word below the vector that is neither a pointer nor null.
  const auto count = std::find_if(std::reverse_iterator(found - words_before), words.rend(),
                                  [](uint64_t word) { return word != 0 && word < kMostStartBytes / 8; });
  return count != words.rend() ? std::optional(*count) : std::nullopt;
}

}  // namespace

StartStrings read_start_strings(const CoreFile& core) {
  const CoreNotes& notes = core.notes();
  const uint64_t platform = notes.auxiliary_value(AT_PLATFORM), end = notes.auxiliary_value(AT_EXECFN);
  const auto count = find_argument_count(core);
  const std::string bytes = count && end - platform <= kMostStartBytes ? core.read_bytes(platform, end - platform) : "";

  StartStrings strings;
  size_t index = 0;
  for (size_t at = bytes.find_first_not_of('\0', bytes.find('\0')); at < bytes.size(); ++index) {
    const std::string_view text = bytes.c_str() + at;
    if (index < *count || !text.empty()) (index < *count ? strings.command : strings.environment).emplace_back(text);
    at += text.size() + 1;
  }
  // A program that sets its title fills the rest of its arguments with zeros.
  while (!strings.command.empty() && strings.command.back().empty()) strings.command.pop_back();
  if (strings.command.empty() && !notes.arguments.empty()) strings.command = {notes.arguments};
  return strings;
}

}  // namespace mprofiler::tracer
