#include "tracer/targets/core/core_bytes.h"

#include <elf.h>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>
#include <zstd.h>

#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <memory>

#include "logformat/support/error.h"
#include "logformat/support/page_size.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler::tracer {
namespace {

constexpr size_t kCopiedAtOnce = 256 * kSmallestPage;

// Shorter than kCopiedAtOnce only at the end.
std::string read_next(const Descriptor& file, const std::string& name) {
  std::string bytes(kCopiedAtOnce, '\0');
  size_t filled = 0;
  while (filled < bytes.size()) {
    const ssize_t count = read(file.get(), &bytes[filled], bytes.size() - filled);
    if (count == 0) break;
    if (count < 0 && errno != EINTR) throw_errno("cannot read " + name);
    filled += std::max<ssize_t>(count, 0);
  }
  bytes.resize(filled);
  return bytes;
}

void expect_elf(std::string_view start, const std::string& name) {
  constexpr std::pair<std::string_view, const char*> kOtherCompressors[] = {
      {"\xfd\x37\x7a\x58\x5a", "xz"}, {"\x04\x22\x4d\x18", "lz4"}, {"\x1f\x8b", "gzip"}, {"BZh", "bzip2"}};
  for (const auto& [magic, program] : kOtherCompressors) {
    if (!start.starts_with(magic)) continue;
    throw Error(fmt::format("{0} is compressed with {1}, and only zstd is read; pipe `{1} -dc` into --core /dev/stdin",
                            name, program));
  }
  if (start.empty()) throw Error(name + " is empty; `ulimit -c` or a full disk can cause that");
  if (!start.starts_with(ELFMAG)) throw Error(name + " is not a core file");
}

// Most of a core is often zeros, which take no space here.
class SparseCopy {
 public:
  explicit SparseCopy(std::string name) : name_(std::move(name)) {
    // /tmp is often held in memory.
    const char* given = std::getenv("TMPDIR");
    folder_ = given != nullptr && *given != '\0' ? given : access("/var/tmp", W_OK) == 0 ? "/var/tmp" : "/tmp";
    copy_.file = Descriptor(open(folder_.c_str(), O_RDWR | O_TMPFILE | O_CLOEXEC, 0600));
    if (!copy_.file && errno == EOPNOTSUPP) {
      std::string path = folder_ + "/mprofiler-core-XXXXXX";
      copy_.file = Descriptor(mkostemp(path.data(), O_CLOEXEC));
      if (copy_.file) unlink(path.c_str());
    }
    if (!copy_.file) fail();
  }

  // Every call but the last gives whole pages.
  void append(std::string_view bytes) {
    if (copy_.size == 0) expect_elf(bytes, name_);
    const auto is_hole = [&](size_t at) { return is_all_zero(bytes.substr(at, kSmallestPage)); };
    for (size_t start = 0, end = 0; start < bytes.size(); start = end + kSmallestPage) {
      for (end = start; end < bytes.size() && !is_hole(end);) end += kSmallestPage;
      if (end == start) continue;
      const int file = copy_.file.get();
      if (lseek(file, copy_.size + start, SEEK_SET) < 0 || !write_all(file, bytes.substr(start, end - start))) fail();
    }
    copy_.size += bytes.size();
  }

  bool is_empty() const { return copy_.size == 0; }

  CoreBytes finish(std::string damage) && {
    if (ftruncate(copy_.file.get(), copy_.size) != 0) fail();
    copy_.damage = std::move(damage);
    return std::move(copy_);
  }

 private:
  [[noreturn]] void fail() const {
    const std::string reason = std::generic_category().message(errno);
    throw Error(fmt::format("cannot unpack {} into {}{}: {}; set TMPDIR to a folder with room for it", name_,
                            printable(folder_), is_empty() ? "" : " beyond " + format_size(copy_.size), reason));
  }

  std::string name_, folder_;
  CoreBytes copy_{.is_copy = true};
};

CoreBytes decompress(const Descriptor& file, std::string compressed, const std::string& name) {
  const std::unique_ptr<ZSTD_DCtx, size_t (*)(ZSTD_DCtx*)> context(ZSTD_createDCtx(), ZSTD_freeDCtx);
  if (context == nullptr) throw std::bad_alloc();
  SparseCopy copy(name);
  std::string plain(kCopiedAtOnce, '\0');
  ZSTD_inBuffer input{.src = compressed.data(), .size = compressed.size()};
  ZSTD_outBuffer output{.dst = plain.data(), .size = plain.size()};
  std::string failure;
  for (bool is_between_frames = false;;) {
    if (input.pos == input.size) {
      compressed = read_next(file, name);
      input = {.src = compressed.data(), .size = compressed.size()};
      if (compressed.empty() && is_between_frames) break;
    }
    const size_t before = output.pos;
    const size_t result = ZSTD_decompressStream(context.get(), &output, &input);
    is_between_frames = result == 0;
    if (ZSTD_isError(result) != 0) failure = ZSTD_getErrorName(result);
    if (compressed.empty() && output.pos == before && !is_between_frames) failure = "it is cut short";
    if (!failure.empty()) break;
    if (output.pos == output.size) copy.append({plain.data(), std::exchange(output.pos, 0)});
  }
  if (!failure.empty() && copy.is_empty() && output.pos == 0) {
    throw Error(fmt::format("cannot decompress {}: {}", name, failure));
  }
  copy.append({plain.data(), output.pos});
  return std::move(copy).finish(failure.empty() ? "" : fmt::format("The compressed core is damaged: {}.", failure));
}

}  // namespace

bool is_all_zero(std::string_view bytes) {
  return bytes.empty() || (bytes[0] == '\0' && std::memcmp(bytes.data(), bytes.data() + 1, bytes.size() - 1) == 0);
}

CoreBytes open_core_bytes(const std::string& path) {
  const std::string name = printable(path);
  Descriptor file = open_for_reading(path);
  struct stat status {};
  if (!file || fstat(file.get(), &status) != 0) throw_errno("cannot open " + name);
  std::string bytes = read_next(file, name);
  if (bytes.starts_with("\x28\xb5\x2f\xfd")) return decompress(file, std::move(bytes), name);
  expect_elf(bytes, name);
  if (S_ISREG(status.st_mode)) return {.file = std::move(file), .size = static_cast<uint64_t>(status.st_size)};

  SparseCopy copy(name);
  for (; !bytes.empty(); bytes = read_next(file, name)) copy.append(bytes);
  return std::move(copy).finish("");
}

}  // namespace mprofiler::tracer
