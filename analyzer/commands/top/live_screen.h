#pragma once

#include "analyzer/commands/top/picture_feed.h"
#include "analyzer/commands/top/terminal.h"

namespace mprofiler::analyzer::top {

// Shows the feed's pictures and answers keys, until the user quits.
void run_live_screen(Terminal& terminal, PictureFeed& feed, Order order);

}  // namespace mprofiler::analyzer::top
