// A flame graph as one SVG file that refers to nothing else. It zooms, searches and shows details in a browser, and
// reads as a picture without scripts. Names are any bytes and stay text. No function here recurses by stack depth.
//
//   FlameGraph graph;
//   graph.add(profile, FlameFrames(analysis.stacks(), profile.metric));
//   graph.add_baseline(earlier_profile, earlier_frames);  // optional: makes it differential
//   graph.write_svg(sink, {.title = "Peak bytes", .metric = profile.metric});
#pragma once

#include "analyzer/render/flame_frames.h"
#include "analyzer/render/sink.h"

namespace mprofiler::analyzer {

class FlameGraph {
 public:
  struct Caption {
    std::string title;
    std::vector<std::string> notes;  // a line each: the command, warnings
    Metric metric = Metric::bytes;   // gives the unit of the values
  };

  // Frames are matched by function name, so the two profiles may come from different traces. With a baseline, a frame
  // is red if it grew and blue if it shrank, and each stack is as wide as the larger of its two values, so that one
  // that vanished still shows.
  void add(const Profile& profile, const FlameFrames& frames) { add_profile(profile, frames, &Node::value); }
  void add_baseline(const Profile& profile, const FlameFrames& frames);

  // The caller flushes.
  void write_svg(Sink& out, const Caption& caption) const;

 private:
  // A node's parent comes before it. The values are those of stacks that end here.
  struct Node {
    uint32_t parent = 0, name = 0;
    uint64_t value = 0, baseline = 0;
  };
  struct Box;

  void add_profile(const Profile& profile, const FlameFrames& frames, uint64_t Node::*side);
  uint32_t number_of(const std::string& name);
  uint32_t child_of(uint32_t parent, uint32_t name);
  std::vector<Box> lay_out() const;

  std::vector<Node> nodes_{Node{}};
  std::vector<std::string> names_{"all"};
  absl::flat_hash_map<std::string, uint32_t> name_numbers_;
  absl::flat_hash_map<std::pair<uint32_t, uint32_t>, uint32_t> children_;
  bool differential_ = false;
};

}  // namespace mprofiler::analyzer
