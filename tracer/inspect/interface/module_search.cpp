#include "tracer/inspect/interface/module_search.h"

#include <gelf.h>

#include <algorithm>
#include <array>

#include "logformat/support/page_size.h"

namespace mprofiler::tracer {
namespace {

// An allocator's own library has far less.
constexpr uint64_t kMostConstantsFromMemory = 1 << 20;
// The data that is searched, in one segment. It bounds the time that a program with huge arrays costs.
constexpr uint64_t kMostSearchedData = 1 << 30;

Elf_Scn* section_named(const ElfFile* file, std::string_view wanted) {
  size_t names = 0;
  if (file == nullptr || elf_getshdrstrndx(file->get(), &names) != 0) return nullptr;
  GElf_Shdr header;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(file->get(), section)) != nullptr;) {
    if (gelf_getshdr(section, &header) == nullptr) continue;
    const char* name = elf_strptr(file->get(), names, header.sh_name);
    if (name != nullptr && name == wanted) return section;
  }
  return nullptr;
}

}  // namespace

const MappedModule* ModuleSearch::find_library(const InspectedProcess& process, std::string_view marker,
                                               std::string_view file_name) {
  if (const MappedModule* exporter = process.modules().exporting(process, marker)) return exporter;
  for (const MappedModule& module : process.modules().all()) {
    const std::string_view path = module.code_mapping.name;
    if (path.substr(path.rfind('/') + 1).starts_with(file_name) && !process.open_file(module)) return &module;
  }
  return nullptr;
}

const ElfFile* ModuleSearch::file() const {
  if (!std::exchange(has_tried_file_, true)) file_ = process_->open_file(*module_);
  return file_ ? &*file_ : nullptr;
}

uint64_t ModuleSearch::symbol(std::string_view name) const {
  if (const AddressSpan exported = module_->find_export(*process_, name)) return exported.start;
  if (file() == nullptr) return 0;
  for (const auto list : {&ElfFile::variables, &ElfFile::functions}) {
    for (const ElfFile::Symbol& symbol : (file()->*list)()) {
      if (symbol.name == name) return module_->bias + symbol.address;
    }
  }
  return 0;
}

AddressSpan ModuleSearch::code(bool (*is_wanted)(std::string_view)) const {
  AddressSpan found{UINT64_MAX, 0};
  if (module_->is_program && has_section(".symtab")) {
    for (const ElfFile::Symbol& function : file()->functions()) {
      // The compiler puts the cold parts of all functions together, far from the rest.
      const std::string_view name = function.name;
      if (!is_wanted(name) || name.ends_with(".cold")) continue;
      found.start = std::min(found.start, module_->bias + function.address);
      found.end = std::max(found.end, module_->bias + function.address + function.size);
    }
  }
  return found.end != 0 ? found : AddressSpan{module_->code_mapping.start, module_->code_end};
}

bool ModuleSearch::has_section(std::string_view name) const { return section_named(file(), name) != nullptr; }

std::string_view ModuleSearch::constants() const {
  if (constants_) return *constants_;
  // The file is better, since reading it does not add to the process's resident pages.
  const Elf_Data* data = elf_rawdata(section_named(file(), ".rodata"), nullptr);
  if (data != nullptr && data->d_buf != nullptr) {
    return constants_.emplace(static_cast<const char*>(data->d_buf), data->d_size);
  }
  const AddressSpan segment = module_->unwind_segment;
  if (segment.size() <= kMostConstantsFromMemory) {
    constants_from_memory_ = process_->read_bytes(segment.start, segment.size());
  }
  return constants_.emplace(constants_from_memory_);
}

uint64_t ModuleSearch::find_word(Part part, const std::function<bool(uint64_t, uint64_t)>& matches) const {
  std::array<uint64_t, kSmallestPage / 8> words{};
  for (const MapsLine& line : process_->maps()) {
    if (!line.is_writable || (part == Part::initialised && line.inode == 0)) continue;
    for (const AddressSpan segment : module_->writable) {
      const uint64_t start = std::max(line.start, segment.start / kSmallestPage * kSmallestPage);
      const uint64_t end = std::min({line.end, segment.end, start + kMostSearchedData});
      if (start >= end) continue;
      for (const AddressSpan written :
           process_->written_parts({start, (end + kSmallestPage - 1) / kSmallestPage * kSmallestPage})) {
        for (uint64_t page = written.start; page < written.end; page += kSmallestPage) {
          if (!process_->read(page, words.data(), kSmallestPage)) continue;
          for (size_t index = 0; index < words.size(); ++index) {
            if (words[index] != 0 && matches(page + 8 * index, words[index])) return page + 8 * index;
          }
        }
      }
    }
  }
  return 0;
}

std::optional<std::string> ModuleSearch::why_data_is_unreadable() const {
  for (const AddressSpan segment : module_->writable) {
    const uint64_t size = std::min(segment.size(), kMostSearchedData);
    for (uint64_t at = segment.start; at - segment.start < size; at = (at / kSmallestPage + 1) * kSmallestPage) {
      if (!process_->read<char>(at)) return process_->why_unreadable(at);
    }
  }
  return std::nullopt;
}

}  // namespace mprofiler::tracer
