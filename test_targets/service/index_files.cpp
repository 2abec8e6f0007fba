// Index files are mapped privately and read ahead. Culprit: Index::load.
// It makes and unlinks them in the current folder.
#include <sys/mman.h>
#include <string>

#include "../fragmentation/probe.h"

class Index {
 public:
  explicit Index(int number) : path_("index." + std::to_string(number)) {}

  [[gnu::noinline]] void load(bool reads_ahead) const {
    const std::string piece(64 * KIB, 'i');
    const int file = open(path_.c_str(), O_RDWR | O_CREAT, 0600);
    for (size_t size = 0; size < kSize; size += piece.size()) {
      if (write(file, piece.data(), piece.size()) < 0) abort();
    }
    if (mmap(nullptr, kSize, PROT_READ, MAP_PRIVATE | (reads_ahead ? MAP_POPULATE : 0), file, 0) == MAP_FAILED) abort();
    unlink(path_.c_str());
    close(file);
  }

 private:
  static constexpr size_t kSize = 8 * MIB;

  std::string path_;
};

int main(int /*argc*/, char** argv) {
  for (int number = 0; number < 5; ++number) Index(number).load(has_flag(argv, "fixed") == 0);
  report(argv, 0);
}
