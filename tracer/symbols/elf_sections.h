// The contents of an ELF file's sections, however they are compressed. libelf reads zstd only from version 0.189.
#pragma once

#include <map>

#include "tracer/os/elf_file.h"

struct Elf_Scn;

namespace mprofiler::tracer {

class ElfSections {
 public:
  // `file` must outlive it.
  explicit ElfSections(const ElfFile& file);

  // Empty if there is no such section. The bytes live as long as this object. Throws Error with the reason.
  std::string_view contents(const std::string& name);

 private:
  std::string_view read(Elf_Scn* section, const std::string& name);
  std::string_view decompress_zstd(std::string_view packed, uint64_t size, const std::string& name);

  Elf* elf_;
  std::map<std::string, Elf_Scn*> sections_;
  std::map<std::string, std::string_view> contents_;
  std::vector<std::unique_ptr<char[]>> buffers_;
};

// The file with a symbol table that Fedora and its relatives leave in a stripped file's .gnu_debugdata, if there is
// one. Throws Error with the reason.
std::optional<ElfFile> embedded_symbol_file(const ElfFile& file);

}  // namespace mprofiler::tracer
