#pragma once

#include <elf.h>

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "logformat/support/file.h"

struct Elf;
struct Elf_Scn;

namespace mprofiler::tracer {

// An ELF file that is read, never mapped: someone who truncates it cannot crash the tracer.
class ElfFile {
 public:
  struct Segment {
    uint64_t address = 0, size = 0, offset = 0;
    bool is_code = false;
  };
  struct Symbol {
    uint64_t address = 0, size = 0;
    const char* name = nullptr;  // lives as long as the file
    int rank = 0;                // among aliases, the highest is the name that people know

    static constexpr int kExportedRank = 4;
    bool is_exported() const { return rank >= kExportedRank; }
  };
  struct Section {
    uint64_t address = 0;
    std::string_view bytes;  // they live as long as the file
  };
  struct DebugLink {
    std::string name;
    uint32_t checksum = 0;
  };

  // Empty unless `file` is an ELF file. It makes its own descriptor.
  static std::optional<ElfFile> open(const Descriptor& file);
  static std::optional<ElfFile> from_bytes(std::vector<char> bytes);

  Elf* get() const { return elf_.get(); }
  std::string build_id() const;  // hex; empty if it has none
  std::vector<Elf64_Phdr> program_headers() const;
  std::vector<Segment> load_segments() const;
  // Those that are defined here and have a size.
  std::vector<Symbol> functions() const;
  std::vector<Symbol> variables() const;
  std::vector<Symbol> thread_variables() const;  // their addresses are offsets in the module's thread-local storage
  bool has_section(std::string_view wanted) const { return find_section(wanted) != nullptr; }
  Section section(std::string_view wanted) const;  // empty if there is none
  bool has_debug_info() const { return has_section(".debug_info") || has_section(".zdebug_info"); }
  std::optional<DebugLink> debug_link() const;

 private:
  ElfFile();

  Elf_Scn* find_section(std::string_view wanted) const;
  std::vector<Symbol> symbols(bool (*is_wanted_type)(int)) const;

  Descriptor file_;
  std::vector<char> bytes_;
  std::unique_ptr<Elf, int (*)(Elf*)> elf_;
};

}  // namespace mprofiler::tracer
