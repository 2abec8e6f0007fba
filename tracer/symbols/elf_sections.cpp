#include "tracer/symbols/elf_sections.h"

#include <fmt/core.h>
#include <gelf.h>
#include <lzma.h>
#include <sys/mman.h>
#include <zstd.h>

#include <array>

#include "logformat/support/error.h"

namespace mprofiler::tracer {
namespace {

// ELFCOMPRESS_ZSTD, which glibc 2.36 does not define.
constexpr uint32_t kZstdCompression = 2;

// Real sections shrink to a tenth at best. The limit keeps a small damaged file from taking all memory.
uint64_t largest_plausible_size(std::string_view packed) { return (1 << 20) + 1000 * packed.size(); }

std::string_view bytes_of(const Elf_Data* data, const std::string& name) {
  if (data == nullptr) throw Error(fmt::format("its section {} is damaged: {}", name, elf_errmsg(-1)));
  return {static_cast<const char*>(data->d_buf), data->d_size};
}

void decompress_xz(std::string_view packed, const Descriptor& into) {
  // The largest dictionary of xz's presets has 64 MiB.
  constexpr uint64_t kDecoderMemory = 128 << 20;
  lzma_stream stream = LZMA_STREAM_INIT;
  const std::unique_ptr<lzma_stream, void (*)(lzma_stream*)> owner(&stream, lzma_end);
  lzma_ret status = lzma_stream_decoder(&stream, kDecoderMemory, 0);
  stream.next_in = reinterpret_cast<const uint8_t*>(packed.data());
  stream.avail_in = packed.size();
  std::array<char, 1 << 16> buffer;
  while (status == LZMA_OK && stream.total_out <= largest_plausible_size(packed)) {
    stream.next_out = reinterpret_cast<uint8_t*>(buffer.data());
    stream.avail_out = buffer.size();
    status = lzma_code(&stream, LZMA_FINISH);
    if (!write_all(into.get(), {buffer.data(), buffer.size() - stream.avail_out})) {
      throw_errno("its section .gnu_debugdata cannot be unpacked");
    }
  }
  if (status != LZMA_STREAM_END) throw Error("its section .gnu_debugdata is damaged, or not compressed with xz");
}

}  // namespace

ElfSections::ElfSections(const ElfFile& file) : elf_(file.get()) {
  size_t names = 0;
  if (elf_getshdrstrndx(elf_, &names) != 0) return;
  for (Elf_Scn* section = nullptr; (section = elf_nextscn(elf_, section)) != nullptr;) {
    GElf_Shdr header;
    if (gelf_getshdr(section, &header) == nullptr || header.sh_type == SHT_NOBITS) continue;
    // A .dwo file can have a .debug_info.dwo for each type. The one for its code is the last.
    if (const char* name = elf_strptr(elf_, names, header.sh_name)) sections_[name] = section;
  }
}

std::string_view ElfSections::contents(const std::string& name) {
  if (const auto known = contents_.find(name); known != contents_.end()) return known->second;
  auto section = sections_.find(name);
  // Older tools rename a section that they compress.
  if (section == sections_.end()) section = sections_.find(".z" + name.substr(1));
  if (section == sections_.end()) return {};
  return contents_[name] = read(section->second, section->first);
}

std::string_view ElfSections::read(Elf_Scn* section, const std::string& name) {
  GElf_Chdr compression;
  int status = 0;
  if (name.starts_with(".z")) {
    status = elf_compress_gnu(section, 0, 0);
  } else if (gelf_getchdr(section, &compression) == nullptr) {
    GElf_Shdr header;
    status = gelf_getshdr(section, &header) != nullptr && (header.sh_flags & SHF_COMPRESSED) == 0 ? 0 : -1;
  } else if (compression.ch_type == kZstdCompression) {
    const std::string_view packed = bytes_of(elf_getdata(section, nullptr), name);
    return decompress_zstd(packed.substr(gelf_fsize(elf_, ELF_T_CHDR, 1, EV_CURRENT)), compression.ch_size, name);
  } else {
    status = elf_compress(section, 0, 0);
  }
  if (status < 0) throw Error(fmt::format("its section {} cannot be decompressed: {}", name, elf_errmsg(-1)));
  return bytes_of(elf_getdata(section, nullptr), name);
}

std::string_view ElfSections::decompress_zstd(std::string_view packed, uint64_t size, const std::string& name) {
  const auto failure = [&](const char* reason) {
    return Error(fmt::format("its section {} cannot be decompressed: {}", name, reason));
  };
  if (size > largest_plausible_size(packed)) throw failure("its stated size is implausible");
  std::unique_ptr<char[]> buffer(new (std::nothrow) char[size]);
  if (!buffer) throw failure("out of memory");
  const size_t result = ZSTD_decompress(buffer.get(), size, packed.data(), packed.size());
  if (result != size) throw failure(ZSTD_isError(result) != 0 ? ZSTD_getErrorName(result) : "it ends early");
  return {buffers_.emplace_back(std::move(buffer)).get(), size};
}

std::optional<ElfFile> embedded_symbol_file(const ElfFile& file) {
  ElfSections sections(file);
  const std::string_view packed = sections.contents(".gnu_debugdata");
  if (packed.empty()) return std::nullopt;
  const Descriptor unpacked(memfd_create("symbols", MFD_CLOEXEC));
  if (!unpacked) throw_errno("its section .gnu_debugdata cannot be unpacked");
  decompress_xz(packed, unpacked);
  auto embedded = ElfFile::open(unpacked);
  if (!embedded) throw Error("its section .gnu_debugdata does not contain an ELF file");
  return embedded;
}

}  // namespace mprofiler::tracer
