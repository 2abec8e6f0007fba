#include "tracer/targets/program_file.h"

#include <sys/xattr.h>
#include <unistd.h>

#include <sstream>

#include <gelf.h>
#include <cstring>
#include "logformat/support/error.h"
#include "tracer/os/elf_file.h"

namespace mprofiler::tracer {
namespace {

Elf_Scn* find_section(const ElfFile& elf, uint32_t type, GElf_Shdr& header) {
  Elf_Scn* section = nullptr;
  while ((section = elf_nextscn(elf.get(), section)) != nullptr) {
    if (gelf_getshdr(section, &header) != nullptr && header.sh_type == type) break;
  }
  return section;
}

bool defines_malloc(const ElfFile& elf) {
  GElf_Shdr header;
  Elf_Data* symbols = elf_getdata(find_section(elf, SHT_SYMTAB, header), nullptr);
  GElf_Sym symbol;
  for (int index = 1; gelf_getsym(symbols, index, &symbol) != nullptr; ++index) {
    if (symbol.st_shndx == SHN_UNDEF || GELF_ST_TYPE(symbol.st_info) != STT_FUNC) continue;
    const char* name = elf_strptr(elf.get(), header.sh_link, symbol.st_name);
    if (name != nullptr && std::strcmp(name, "malloc") == 0) return true;
  }
  return false;
}

}  // namespace

std::string loaded_file(const std::string& path) {
  std::string start(256, '\0');
  if (pread(open_for_reading(path).get(), start.data(), start.size(), 0) < 2 || !start.starts_with("#!")) return path;
  std::string interpreter;
  std::istringstream(start.c_str() + 2) >> interpreter;
  return interpreter;
}

ring::Obstacle preload_obstacle(const std::string& path) {
  const std::string program = loaded_file(path);
  struct stat status {};
  if (stat(program.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return ring::Obstacle::none;
  if (getuid() != 0 && getxattr(program.c_str(), "security.capability", nullptr, 0) > 0) {
    return ring::Obstacle::gains_privileges;
  }
  const Descriptor file = open_for_reading(program);
  return ring::find_obstacle(status, getuid(), getgid(), [&](uint64_t offset, void* bytes, size_t size) {
    return read_at(file, offset, bytes, size);
  });
}

bool needs_ptrace(const Descriptor& file, ring::Obstacle obstacle) {
  const bool is_static = obstacle == ring::Obstacle::static_program;
  if (obstacle != ring::Obstacle::none && !is_static) throw Error(std::string("it ") + ring::describe(obstacle));
  const auto elf = is_static ? ElfFile::open(file) : std::nullopt;
  if (!elf) return false;
  if (defines_malloc(*elf)) return true;
  GElf_Shdr header;
  throw Error(find_section(*elf, SHT_SYMTAB, header) == nullptr
                  ? "it is statically linked and stripped, so its malloc cannot be found; use a build with symbols, "
                    "or --no-trace"
                  : "it is statically linked and has no malloc, like most Go programs; use --no-trace");
}

}  // namespace mprofiler::tracer
