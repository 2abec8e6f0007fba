#include "tracer/targets/ptrace/shim_environment.h"

#include <fmt/core.h>

#include <vector>

#include "logformat/ring/shared_memory.h"
#include "tracer/os/process_memory.h"
#include "tracer/targets/inherited_filters.h"

namespace mprofiler::tracer {

// The stack holds argc, the arguments and a null, the environment and a null, and then pairs that end with a null one.
// A longer copy of all that goes below it.
bool add_shim_to_environment(Tracee tracee, const std::string& shim_path, const std::string& rendezvous,
                             ring::CallSet forbidden) {
  constexpr size_t kLongestVariable = 128 << 10;
  constexpr std::string_view kPreload = "LD_PRELOAD=";
  const std::string session_prefix = std::string(ring::kSessionVariable).append("=");
  const ProcessMemory memory(tracee.tid());
  auto registers = tracee.registers();
  if (!registers) return false;
  uint64_t next = registers->stack_pointer();
  const auto take_word = [&] { return memory.read<uint64_t>((next += 8) - 8).value_or(0); };

  std::vector<uint64_t> words{take_word()};
  for (uint64_t index = 0; index <= words.front(); ++index) words.push_back(take_word());
  std::string preloaded;
  auto change = ring::PreloadChange::variable_added;
  while (const uint64_t variable = take_word()) {
    const std::string start = memory.read_text(variable, sizeof ring::kHandoverVariable);
    if (start.starts_with(kPreload)) {
      preloaded = memory.read_text(variable + kPreload.size(), kLongestVariable);
      change = ring::PreloadChange::shim_added;
    } else if (!start.starts_with(session_prefix) && !start.starts_with(ring::kHandoverVariable)) {
      words.push_back(variable);
    }
  }
  if (!preloaded.starts_with(shim_path)) preloaded = shim_path + (preloaded.empty() ? "" : ":") + preloaded;
  const std::string preload = fmt::format("{}{}{}", kPreload, preloaded, '\0');
  const std::string session = fmt::format("{}{}{}{}", session_prefix, rendezvous, ring::kHiddenSuffix, '\0');
  const std::string text = preload + session + handover_variable(change, forbidden) + '\0';
  const uint64_t text_address = registers->stack_pointer() - text.size();
  words.insert(words.end(),
               {text_address, text_address + preload.size(), text_address + preload.size() + session.size(), 0});
  for (uint64_t type = 1; type != 0;) {
    words.push_back(type = take_word());
    words.push_back(take_word());
  }

  const std::string_view vectors(reinterpret_cast<const char*>(words.data()), words.size() * sizeof words[0]);
  registers->set_stack_pointer((text_address - vectors.size()) / 16 * 16);
  return memory.write(text_address, text) && memory.write(registers->stack_pointer(), vectors) &&
         tracee.set_registers(*registers);
}

}  // namespace mprofiler::tracer
