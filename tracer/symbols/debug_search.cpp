#include "tracer/symbols/debug_search.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <libelf.h>
#include <zlib.h>

#include <array>
#include <filesystem>

#include "logformat/support/error.h"

namespace mprofiler::tracer {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view kSystemRoot = "/usr/lib/debug";
constexpr const char* kFromDebuginfod = "debuginfod's file";

std::vector<std::string> roots_of(const DebugSearch& search) {
  std::vector<std::string> roots = search.folders;
  roots.emplace_back(kSystemRoot);
  return roots;
}

std::string build_id_path(const std::string& root, const std::string& build_id) {
  return root + "/.build-id/" + build_id.substr(0, 2) + '/' + build_id.substr(2) + ".debug";
}

// Files refer to their neighbours from where they really are, and those under .build-id are often links.
fs::path real_path(const std::string& path) {
  std::error_code error;
  const fs::path real = fs::canonical(path, error);
  return error ? fs::path(path) : real;
}

std::vector<std::string> without_repeats(const std::vector<std::string>& paths) {
  std::vector<std::string> unique;
  for (const std::string& path : paths) {
    if (std::find(unique.begin(), unique.end(), path) == unique.end()) unique.push_back(path);
  }
  return unique;
}

uint32_t file_checksum(const std::string& path) {
  const Descriptor file = open_for_reading(path);
  uLong checksum = 0;
  std::array<Bytef, 1 << 16> buffer;
  off_t offset = 0;
  for (ssize_t count = 0; (count = pread(file.get(), buffer.data(), buffer.size(), offset)) > 0; offset += count) {
    checksum = crc32_z(checksum, buffer.data(), count);
  }
  return checksum;
}

std::vector<std::string> candidate_paths(const logformat::Module& module, const std::string& link,
                                         const DebugSearch& search) {
  const size_t slash = module.path.rfind('/');
  const std::string folder = slash == std::string::npos ? "" : module.path.substr(0, slash);
  const std::string name = '/' + module.path.substr(slash + 1);
  const std::string debug_name = link.empty() ? name + ".debug" : '/' + link;

  std::vector<std::string> paths;
  for (const std::string& root : roots_of(search)) {
    const auto add = [&](const std::string& relative) { paths.push_back(root + relative); };
    if (module.build_id.size() > 2) paths.push_back(build_id_path(root, module.build_id));
    add(folder + debug_name);
    add(debug_name);
    add(name);
    add(module.path);
  }
  paths.push_back(folder + debug_name);
  paths.push_back(folder + "/.debug" + debug_name);
  return without_repeats(paths);
}

// `link` is absolute, as in Debian's /usr/lib/debug/.dwz/..., or relative to the file that has it, as in Fedora.
std::vector<std::string> shared_file_paths(const DwarfOrigin& origin, const fs::path& link,
                                           const std::string& build_id) {
  const fs::path folder = real_path(origin.path).parent_path();
  const size_t dwz_folder = link.native().find(".dwz/");
  std::vector<std::string> paths = {folder / link, folder / link.filename()};
  for (const std::string& root : roots_of(origin.search)) {
    if (build_id.size() > 2) paths.push_back(build_id_path(root, build_id));
    if (dwz_folder != std::string::npos) paths.push_back(root + '/' + link.native().substr(dwz_folder));
    paths.push_back(root / link.relative_path());
    paths.push_back(root / link.filename());
  }
  return without_repeats(paths);
}

// The client library is loaded only on request: it brings libcurl and a TLS stack with it.
Descriptor ask_debuginfod(const std::string& build_id) {
  static void* const library = dlopen("libdebuginfod.so.1", RTLD_NOW);
  if (library == nullptr) return {};
  const auto begin = reinterpret_cast<void* (*)()>(dlsym(library, "debuginfod_begin"));
  const auto find =
      reinterpret_cast<int (*)(void*, const char*, int, char**)>(dlsym(library, "debuginfod_find_debuginfo"));
  const auto end = reinterpret_cast<void (*)(void*)>(dlsym(library, "debuginfod_end"));
  const std::unique_ptr<void, void (*)(void*)> client(begin(), end);
  const int file = client ? find(client.get(), build_id.c_str(), 0, nullptr) : -1;
  return Descriptor(file < 0 ? -1 : file);
}

// The first of `paths` that `is_wanted` and `is_enough`, else debuginfod's, else the first that is merely wanted.
DebugSearchResult find_file(const std::vector<std::string>& paths, const std::string& build_id,
                            const DebugSearch& search, const auto& is_wanted, const auto& is_enough) {
  DebugSearchResult result;
  const auto consider = [&](std::optional<ElfFile> file, const std::string& path) {
    if (!file) return false;
    if (!is_wanted(*file, path)) {
      result.refused.push_back(path);
      return false;
    }
    const bool is_last = is_enough(*file);
    if (is_last || !result.file) {
      result.file = std::move(file);
      result.path = path;
    }
    return is_last;
  };
  for (const std::string& path : paths) {
    if (consider(open_candidate(path, result.unreadable), path)) return result;
  }
  if (search.uses_debuginfod && !build_id.empty()) consider(ElfFile::open(ask_debuginfod(build_id)), kFromDebuginfod);
  return result;
}

}  // namespace

std::optional<ElfFile> open_candidate(const std::string& path, std::vector<UnusableFile>& unusable) {
  std::error_code error;
  if (!fs::is_regular_file(path, error)) return std::nullopt;
  const Descriptor descriptor(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  if (!descriptor) {
    unusable.push_back({path, std::generic_category().message(errno)});
    return std::nullopt;
  }
  auto file = ElfFile::open(descriptor);
  // The list of sections is at the end of the file.
  if (file && elf_nextscn(file->get(), nullptr) != nullptr) return file;
  unusable.push_back({path, "it is cut short, or is not an ELF file"});
  return std::nullopt;
}

DebugSearchResult find_debug_file(const logformat::Module& module, const ElfFile* binary, const DebugSearch& search) {
  const auto link = binary != nullptr ? binary->debug_link() : std::nullopt;
  if (module.build_id.empty() && !link) return {};
  const auto is_same_build = [&](const ElfFile& file, const std::string& path) {
    return module.build_id.empty() ? file_checksum(path) == link->checksum : file.build_id() == module.build_id;
  };
  return find_file(candidate_paths(module, link ? link->name : "", search), module.build_id, search, is_same_build,
                   [](const ElfFile& file) { return file.has_debug_info(); });
}

DebugSearchResult find_shared_debug_file(const DwarfOrigin& origin, std::string_view link) {
  // A path, a zero byte, and a build id.
  const std::string name(link.substr(0, link.find('\0')));
  std::string build_id;
  for (const uint8_t byte : link.substr(std::min(name.size() + 1, link.size())))
    build_id += fmt::format("{:02x}", byte);

  const std::vector<std::string> paths = shared_file_paths(origin, name, build_id);
  DebugSearchResult result = find_file(
      paths, build_id, origin.search,
      [&](const ElfFile& file, const std::string&) { return file.build_id() == build_id; },
      [](const ElfFile&) { return true; });
  if (result.file) return result;
  if (!result.unreadable.empty()) throw Error(result.unreadable.front().text());
  if (!result.refused.empty()) throw Error(UnusableFile{result.refused.front(), "it is from another build"}.text());
  throw Error(fmt::format("cannot find the dwz file {} (build id {})", paths.front(), build_id));
}

std::vector<std::string> package_paths(const DwarfOrigin& origin) {
  std::vector<std::string> paths;
  for (const fs::path& file : {fs::path(origin.module.path), real_path(origin.module.path), fs::path(origin.path)}) {
    const fs::path package = file.native() + ".dwp";
    paths.push_back(package);
    for (const std::string& root : roots_of(origin.search)) {
      paths.push_back(root / package.relative_path());
      paths.push_back(root / package.filename());
    }
  }
  return without_repeats(paths);
}

std::vector<std::string> split_object_paths(const DwarfOrigin& origin, const std::string& build_folder,
                                            const std::string& name) {
  const fs::path object = name, folder = real_path(origin.path).parent_path();
  std::vector<std::string> paths = {folder / build_folder / object, folder / object, folder / object.filename()};
  for (const std::string& root : origin.search.folders) {
    paths.push_back(root / object.relative_path());
    paths.push_back(root / object.filename());
  }
  return without_repeats(paths);
}

}  // namespace mprofiler::tracer
