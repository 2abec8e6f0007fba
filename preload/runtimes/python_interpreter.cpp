#include "preload/runtimes/python_interpreter.h"

#include "preload/elf/libc_features.h"
#include "preload/runtimes/python_stack.h"

namespace mprofiler::preload {

constinit PythonInterpreter interpreter;

namespace {

// Code objects whose addresses share a counter are merely sent to the tracer once more than needed.
std::atomic<uint16_t>& deaths_at(std::atomic<uint16_t>* counters, uintptr_t code) {
  return counters[(code >> 4 ^ code >> 20) % kCodeDeathCounters];
}

void count_and_free_code(void* code) {
  if (std::atomic<uint16_t>* counters = process.code_deaths) {
    // A counter that starts over would give a new object the identity of an old one.
    if (++deaths_at(counters, address_of(code)) == 0) {
      ++process.module_generation;
      if (ring::ProcessHeader* header = process.header) ++header->epoch;
    }
  }
  interpreter.free_code(code);
}

void learn_interpreter(LoadedModule module) {
  const auto find = [&](const char* name) { return module.find_address(name); };
  interpreter.module = module;
  interpreter.extent = module.extent();
  interpreter.release = python::identify_release(find, [](uintptr_t address) { return at_address<uint64_t>(address); });
  const Elf64_Sym* eval_loop = module.find_symbol("_PyEval_EvalFrameDefault");
  if (eval_loop != nullptr) interpreter.eval_loop = {module.bias() + eval_loop->st_value, eval_loop->st_size};
  // A program that embeds Python can hold a copy of the variable, which is then the one in use.
  const uintptr_t copied_type = LoadedModule::first().find_address("PyCode_Type");
  interpreter.code_type = copied_type != 0 ? copied_type : find("PyCode_Type");
  interpreter.thread_state = reinterpret_cast<void* (*)()>(find("PyGILState_GetThisThreadState"));
  const uintptr_t is_finalizing = find("Py_IsFinalizing");
  interpreter.is_finalizing =
      reinterpret_cast<int (*)()>(is_finalizing != 0 ? is_finalizing : find("_Py_IsFinalizing"));
  interpreter.free_code = nullptr;
  interpreter.are_objects_settled = false;
  const bool is_whole =
      interpreter.code_type != 0 && interpreter.thread_state != nullptr && interpreter.is_finalizing != nullptr;
  if (interpreter.release.layout != nullptr && !is_whole) interpreter.release = {.obstacle = python::Obstacle::too_new};
}

}  // namespace

void look_for_python(LoadedModule module, Thread& thread) {
  if (thread.header->records_python == 0) return;
  if (!interpreter.module && module.find_symbol(python::kMarker) != nullptr) learn_interpreter(module);
  if (interpreter.module != module) return;
  if (interpreter.release.layout == nullptr) return report_python_obstacle(thread, interpreter.release.obstacle);
  if (process.code_deaths == nullptr) {
    process.code_deaths = static_cast<std::atomic<uint16_t>*>(map_memory(kCodeDeathCounters * sizeof(uint16_t)));
  }
  if (process.code_deaths != nullptr) process.complete_stack = add_python_frames;
}

void forget_unloaded_python() {
  if (!interpreter.module) return;
  for (LoadedModule module = LoadedModule::first(); module; module = module.next()) {
    if (module == interpreter.module) return;
  }
  interpreter.extent = {};
  interpreter.module = {};
  interpreter.release = {};
}

uint64_t identity_of_code(uintptr_t code) {
  static_assert(kUserSpaceEnd <= uint64_t{1} << 48);
  return uint64_t{deaths_at(process.code_deaths, code).load(std::memory_order_relaxed)} << 48 | code;
}

void watch_code_objects() {
  auto& slot = at_address<std::atomic<void (*)(void*)>>(interpreter.code_type + python::kTypeDeallocator);
  const auto current = slot.load(std::memory_order_relaxed);
  // Whoever has replaced it since then passes the calls on to the shim.
  if (current == count_and_free_code || interpreter.free_code != nullptr) return;
  interpreter.free_code = current;
  slot.store(count_and_free_code);
}

void report_python_obstacle(Thread& thread, python::Obstacle obstacle) {
  thread.ring.write(ring::Type::python_obstacle, {static_cast<uint64_t>(obstacle)});
}

void wait_for_python_readers() {
  // A reader takes microseconds, unless it waits for the tracer, or is the thread that a signal handler has
  // interrupted.
  constexpr unsigned kMostMilliseconds = 2000;
  if (process.complete_stack == nullptr || is_single_threaded() || interpreter.is_finalizing() == 0) return;
  std::atomic_thread_fence(std::memory_order_seq_cst);
  unsigned waited = 0;
  for (uint32_t slot = 0; const Thread* thread = thread_in_slot(slot); ++slot) {
    while (thread->mixed.is_reading != 0 && waited++ < kMostMilliseconds) futex_wait(thread->mixed.is_reading, 1, 1);
  }
}

}  // namespace mprofiler::preload
