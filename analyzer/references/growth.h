// Which holders grow, and which have levelled off.
#pragma once

#include <map>

#include "analyzer/references/holders.h"
#include "analyzer/references/scans.h"

namespace mprofiler::analyzer {

// The holders of one scan, by names that hold in another scan or another run.
class HolderSizes {
 public:
  struct Size {
    uint64_t bytes = 0, blocks = 0;
  };

  explicit HolderSizes(const std::vector<Holder>& holders);

  static std::string key_of(const Holder& holder);
  // That of the holder with the same name; 0 if there is none.
  Size size_of(const Holder& holder) const;
  // By how much it is larger here. Blocks that only changed hands do not count: from one frame to another, or between a
  // variable and those that it shares blocks with.
  int64_t growth_since(const HolderSizes& earlier, const Holder& holder) const;

 private:
  std::map<std::string, Size> sizes_;
  std::map<std::string, uint64_t> reach_;  // of each root, with what it shares; all of the threads are one
};

// Whether `growth` is more than a holder that now has `bytes` may go up and down by.
bool is_notable_growth(int64_t growth, uint64_t bytes);

// The scans that `scan` is compared with: the one nearest to halfway, and then perhaps one nearer to it.
std::vector<Scan> scans_for_growth(const std::vector<Scan>& scans, const Scan& scan, uint64_t start_time);
// `earlier` are of those scans.
void add_growth(std::vector<Holder>& holders, const std::vector<HolderSizes>& earlier);

}  // namespace mprofiler::analyzer
