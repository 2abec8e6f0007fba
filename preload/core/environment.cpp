#include "preload/core/environment.h"

#include "preload/core/connection.h"
#include "preload/system/strings.h"

extern "C" void* __libc_stack_end;

namespace mprofiler::preload {
namespace {

constexpr char kPreloadVariable[] = "LD_PRELOAD";
constexpr size_t kUnlimited = ~size_t{0};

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

void hide_added_variables() {
  const char* session = find_variable(environ, ring::kSessionVariable);
  if (program.was_attached || session == nullptr || length_of(session) <= sizeof(ring::Rendezvous)) return;
  char** kept = environ;
  for (char** entry = environ; *entry != nullptr; ++entry) {
    char* preload = value_if_named(*entry, kPreloadVariable);
    if (preload != nullptr && copy_without_library(preload, preload, LoadedModule::shim().path()) == preload) continue;
    if (value_if_named(*entry, ring::kSessionVariable) == nullptr) *kept++ = *entry;
  }
  while (*kept != nullptr) *kept++ = nullptr;
}

ChildEnvironment::ChildEnvironment(char* const* original, bool is_traced)
    : original_(original),
      is_traced_(is_traced),
      preload_(find_variable(original, kPreloadVariable)),
      session_(find_variable(original, ring::kSessionVariable)),
      shim_path_(LoadedModule::shim().path()) {}

size_t ChildEnvironment::bytes_needed() const {
  const bool has_shim = find_library(preload_, shim_path_) != nullptr;
  if (is_traced_ ? has_shim && session_ != nullptr : !has_shim) return 0;
  return (count_entries(original_) + 3) * sizeof(char*) + sizeof kPreloadVariable + length_of(shim_path_) +
         (preload_ != nullptr ? length_of(preload_) : 0) + sizeof ring::kSessionVariable + sizeof(ring::Rendezvous) + 8;
}

char** ChildEnvironment::build(void* memory) const {
  const size_t count = count_entries(original_);
  char** entry = static_cast<char**>(memory);
  char* text = reinterpret_cast<char*>(entry + count + 3);
  const auto append = [&text](const char* part) { text = copy_text(text, kUnlimited, part); };
  for (size_t index = 0; index < count; ++index) {
    if (value_if_named(original_[index], kPreloadVariable) == nullptr) *entry++ = original_[index];
  }

  *entry = text;
  append("LD_PRELOAD=");
  const char* const libraries = text;
  if (is_traced_) append(shim_path_);
  if (is_traced_ && preload_ != nullptr) append(":");
  if (preload_ != nullptr) text = copy_without_library(text, preload_, shim_path_);
  if (text != libraries) ++entry;

  if (is_traced_ && session_ == nullptr) {
    *entry++ = ++text;
    append(ring::kSessionVariable);
    append("=");
    __builtin_memcpy(text, &inherited.rendezvous, sizeof inherited.rendezvous);
    text += sizeof inherited.rendezvous;
    *text++ = ring::kHiddenSuffix;
    *text = 0;
  }
  *entry = nullptr;
  return static_cast<char**>(memory);
}

}  // namespace mprofiler::preload
