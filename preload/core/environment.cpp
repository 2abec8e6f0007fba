#include "preload/core/environment.h"

#include <utility>

#include "preload/core/connection.h"
#include "preload/system/strings.h"

extern "C" void* __libc_stack_end;

namespace mprofiler::preload {
namespace {

using ring::PreloadChange;

constexpr char kPreloadVariable[] = "LD_PRELOAD";
constexpr size_t kUnlimited = ~size_t{0};
constexpr size_t kAddedEntries = 4;  // three variables and the null
constexpr size_t kCallSetDigits = 2 * sizeof(ring::CallSet);

char* value_if_named(char* entry, const char* name) {
  char* rest = after_prefix(entry, name);
  return rest != nullptr && *rest == '=' ? rest + 1 : nullptr;
}

bool separates_libraries(char letter) { return letter == ':' || letter == ' '; }

// Where `path` is in a list of libraries, or null.
const char* find_library(const char* list, const char* path) {
  for (const char* item = list; item != nullptr && *item != 0; ++item) {
    if (item != list && !separates_libraries(item[-1])) continue;
    const char* rest = after_prefix(item, path);
    if (rest != nullptr && (*rest == 0 || separates_libraries(*rest))) return item;
  }
  return nullptr;
}

// `target` may be `list` itself.
char* copy_without_library(char* target, const char* list, const char* path) {
  const char* item = find_library(list, path);
  for (; item != nullptr && list != item; ++list) *target++ = *list;
  if (item != nullptr) list += length_of(path) + (item[length_of(path)] != 0 ? 1 : 0);
  return copy_text(target, kUnlimited, list);
}

size_t count_entries(char* const* environment) {
  size_t count = 0;
  while (environment != nullptr && environment[count] != nullptr) ++count;
  return count;
}

// Returns the place of the value.
char* start_entry(char* text, const char* name) {
  return copy_text(copy_text(text, kUnlimited, name), kUnlimited, "=");
}

// Returns the place behind the entry's terminator.
char* write_hidden_session(char* text) {
  text = start_entry(text, ring::kSessionVariable);
  __builtin_memcpy(text, &inherited.rendezvous, sizeof inherited.rendezvous);
  text += sizeof inherited.rendezvous;
  *text++ = ring::kHiddenSuffix;
  *text++ = 0;
  return text;
}

}  // namespace

char** initial_environment() {
  if (environ != nullptr) return environ;
  auto* stack = static_cast<char**>(__libc_stack_end);  // argc, the arguments, null, the environment
  return stack + address_of(stack[0]) + 2;
}

char* find_variable(char* const* environment, const char* name) {
  for (; environment != nullptr && *environment != nullptr; ++environment) {
    if (char* value = value_if_named(*environment, name)) return value;
  }
  return nullptr;
}

ring::CallSet inherited_forbidden_calls(char* const* environment) {
  const char* handover = find_variable(environment, ring::kHandoverVariable);
  ring::CallSet calls = 0;
  if (handover == nullptr || *handover == 0) return calls;
  while (*++handover != 0) calls = calls * 16 + hex_digit_value(*handover);
  return calls;
}

void hide_added_variables() {
  if (program.was_attached) return;
  char** const environment = initial_environment();
  const char* session = find_variable(environment, ring::kSessionVariable);
  const char* handover = find_variable(environment, ring::kHandoverVariable);
  const bool hides_session = session != nullptr && length_of(session) > sizeof(ring::Rendezvous);
  if (handover == nullptr) return;
  const PreloadChange change{*handover};

  char** kept = environment;
  for (char** entry = environment; *entry != nullptr; ++entry) {
    if (char* preload = value_if_named(*entry, kPreloadVariable); preload != nullptr && change != PreloadChange::none) {
      copy_without_library(preload, preload, LoadedModule::shim().path());
      if (*preload == 0 && change == PreloadChange::variable_added) continue;
    }
    if (hides_session && value_if_named(*entry, ring::kSessionVariable) != nullptr) continue;
    if (value_if_named(*entry, ring::kHandoverVariable) == nullptr) *kept++ = *entry;
  }
  while (*kept != nullptr) *kept++ = nullptr;
}

ChildEnvironment::ChildEnvironment(char* const* original, bool is_traced)
    : original_(original),
      is_traced_(is_traced),
      preload_(find_variable(original, kPreloadVariable)),
      session_(find_variable(original, ring::kSessionVariable)),
      shim_path_(LoadedModule::shim().path()),
      has_shim_(find_library(preload_, shim_path_) != nullptr) {}

size_t ChildEnvironment::bytes_needed() const {
  const bool knows_filters = (forbidden_calls() & ~inherited_forbidden_calls(original_)) == 0;
  if (is_traced_ ? has_shim_ && session_ != nullptr && knows_filters : !has_shim_) return 0;
  constexpr size_t kPunctuation = 16;
  return (count_entries(original_) + kAddedEntries) * sizeof(char*) + sizeof kPreloadVariable + length_of(shim_path_) +
         (preload_ != nullptr ? length_of(preload_) : 0) + sizeof ring::kSessionVariable + sizeof(ring::Rendezvous) +
         sizeof ring::kHandoverVariable + kCallSetDigits + kPunctuation;
}

// Returns the place behind the entry's terminator.
char* ChildEnvironment::write_preload(char* text) const {
  text = start_entry(text, kPreloadVariable);
  if (!is_traced_) return copy_without_library(text, preload_, shim_path_) + 1;
  if (!has_shim_) text = copy_text(text, kUnlimited, shim_path_);
  if (!has_shim_ && preload_ != nullptr) *text++ = ':';
  return copy_text(text, kUnlimited, preload_ != nullptr ? preload_ : "") + 1;
}

void ChildEnvironment::write_handover(char* text) const {
  text = start_entry(text, ring::kHandoverVariable);
  *text++ = static_cast<char>(has_shim_             ? PreloadChange::none
                              : preload_ != nullptr ? PreloadChange::shim_added
                                                    : PreloadChange::variable_added);
  const ring::CallSet calls = forbidden_calls();
  for (size_t digit = kCallSetDigits; digit-- > 0;) *text++ = "0123456789abcdef"[calls >> digit * 4 & 15];
  *text = 0;
}

char** ChildEnvironment::build(void* memory) const {
  const size_t count = count_entries(original_);
  char** entry = static_cast<char**>(memory);
  char* const preload = reinterpret_cast<char*>(entry + count + kAddedEntries);
  char* text = write_preload(preload);
  // LD_PRELOAD keeps its place, unless the shim was all that it held.
  bool lacks_preload = *value_if_named(preload, kPreloadVariable) != 0;
  for (size_t index = 0; index < count; ++index) {
    if (value_if_named(original_[index], kPreloadVariable) != nullptr) {
      if (std::exchange(lacks_preload, false)) *entry++ = preload;
    } else if (value_if_named(original_[index], ring::kHandoverVariable) == nullptr) {
      *entry++ = original_[index];
    }
  }
  if (lacks_preload) *entry++ = preload;

  if (is_traced_ && session_ == nullptr) {
    *entry++ = text;
    text = write_hidden_session(text);
  }
  if (is_traced_) write_handover(*entry++ = text);
  *entry = nullptr;
  return static_cast<char**>(memory);
}

}  // namespace mprofiler::preload
