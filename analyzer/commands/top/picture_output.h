// A picture as text and as JSON. The text comes in whole lines.
#pragma once

#include "analyzer/commands/top/picture.h"
#include "analyzer/render/json_writer.h"

namespace mprofiler::analyzer::top {

// The recording, its memory and the trend of that.
std::string heading_text(const Picture& picture);
// One line of at most `width` characters, or none.
std::string trend_chart(const Picture& picture, size_t width, bool in_unicode);
// The site that grows fastest, whichever order is chosen: one line, or none.
std::string fastest_growth_text(const Picture& picture);
// These have a line of headings, and then one for each row. The sites must be sorted by `order`, and a
// narrow table has only that figure.
std::string site_table(const Picture& picture, Order order, size_t most, bool is_narrow = false);
std::string process_table(const Picture& picture);

Json picture_json(const Picture& picture, size_t most_sites);

}  // namespace mprofiler::analyzer::top
