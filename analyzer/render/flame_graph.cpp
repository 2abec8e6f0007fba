#include "analyzer/render/flame_graph.h"

#include <fmt/core.h>

#include <numeric>

#include "analyzer/render/text.h"
#include "analyzer/render/xml.h"
#include "analyzer/trace/names.h"
#include "logformat/support/text.h"

// flame_graph.js; see analyzer/CMakeLists.txt.
extern "C" const char mprofiler_flame_graph_script[];

namespace mprofiler::analyzer {

// A frame with its callees summed in.
struct FlameGraph::Box {
  uint32_t name = 0, depth = 0;
  uint64_t left = 0, width = 0;
  uint64_t value = 0, baseline = 0;
};

namespace {

// In pixels. The script takes the window's width instead of kPictureWidth.
constexpr double kPictureWidth = 1200, kLetterWidth = 7.3, kLabelPadding = 6, kNarrowestShown = 0.5;
constexpr uint64_t kRowHeight = 17, kNoteHeight = 16, kBarHeight = 54;
// Browsers slow down beyond this.
constexpr size_t kMostBoxes = 30'000;

constexpr std::string_view kFlameStyle =
    "svg{background:#fff}text{font:12px monospace;fill:#111;white-space:pre}#title{font:bold 15px sans-serif}"
    ".note,#details{fill:#444}#frames g,#reset{cursor:pointer}#frames rect{stroke:#fff;stroke-width:.5}"
    "#frames g:hover rect{stroke:#000}#frames text{pointer-events:none}#frames .match rect{fill:#e879f9}"
    ".caller{opacity:.5}.hidden{display:none}#reset{fill:#0645ad}input{width:200px;font:12px monospace}";

// A function has the same colour in every graph.
std::string colour_by_name(std::string_view name, Metric metric) {
  uint32_t hash = 2166136261;
  for (const char letter : name) hash = (hash ^ static_cast<uint8_t>(letter)) * 16777619;
  const uint32_t first = (hash >> 8) % 64, second = (hash >> 20) % 64;
  if (metric == Metric::off_cpu) return fmt::format("rgb({},{},245)", 110 + first, 165 + second);
  if (metric == Metric::cpu) return fmt::format("rgb(250,{},{})", 110 + 2 * first, 50 + second);
  return fmt::format("rgb({},{},{})", 90 + first, 185 + first / 2 + second / 2, 110 + second);
}

std::string colour_by_change(uint64_t value, uint64_t baseline) {
  if (value == baseline) return "rgb(228,228,228)";
  const auto [less, more] = std::minmax(value, baseline);
  const uint64_t pale = 100 + to_count(125.0 * static_cast<double>(less) / static_cast<double>(more));
  return value > baseline ? fmt::format("rgb(255,{0},{0})", pale) : fmt::format("rgb({},{},255)", pale, pale + 20);
}

double percent_of(uint64_t part, uint64_t whole) {
  return whole == 0 ? 0 : 100.0 * static_cast<double>(part) / static_cast<double>(whole);
}

std::string amount_text(Metric metric, uint64_t weight) {
  const std::string_view unit = unit_of(metric);
  const std::string number = format_weight(metric, weight);
  return unit == "bytes" || unit == "ns" ? number : fmt::format("{} {}", number, unit);
}

std::string change_text(Metric metric, uint64_t value, uint64_t baseline) {
  const auto [less, more] = std::minmax(value, baseline);
  return fmt::format("{}, was {}, {}{}", amount_text(metric, value), amount_text(metric, baseline),
                     value < baseline ? '-' : '+', amount_text(metric, more - less));
}

// `label` is valid UTF-8, and is cut between characters.
std::string fit_label(const std::string& label, double pixels) {
  const uint64_t room = to_count(std::floor((pixels - kLabelPadding) / kLetterWidth));
  if (label.size() <= room) return label;
  if (room < 3) return "";
  size_t length = room - 1;
  while (length > 0 && (static_cast<uint8_t>(label[length]) & 0xc0) == 0x80) --length;
  return label.substr(0, length) + "…";
}

void write_bar(Sink& out, const std::string& title, const std::vector<std::string>& notes, uint64_t height) {
  out.write(fmt::format(R"(<g id="bar"><rect width="100%" height="{}" fill="#f6f6f6"/>)"
                        R"(<text id="title" x="8" y="22">{}</text>)",
                        height, xml_text(title)));
  uint64_t y = 24;
  for (const std::string& note : notes) {
    out.write(fmt::format(R"(<text class="note" x="8" y="{}">{}</text>)", y += kNoteHeight, xml_text(note)));
  }
  out.write(
      fmt::format(R"(<text id="details" x="8" y="{}"/><svg id="tools" class="hidden" x="100%" overflow="visible">)"
                  R"(<text id="reset" class="hidden" x="-500" y="21">Reset zoom</text>)"
                  R"(<text id="matched" x="-228" y="21" text-anchor="end"/>)"
                  R"(<foreignObject x="-220" y="5" width="216" height="26">)"
                  R"(<input xmlns="http://www.w3.org/1999/xhtml" id="search" type="text" placeholder="Search"/>)"
                  "</foreignObject></svg></g>\n",
                  height - 9));
}

}  // namespace

uint32_t FlameGraph::number_of(const std::string& name) {
  const auto [entry, added] = name_numbers_.try_emplace(name, names_.size());
  if (added) names_.push_back(printable(name));
  return entry->second;
}

uint32_t FlameGraph::child_of(uint32_t parent, uint32_t name) {
  const auto [entry, added] = children_.try_emplace({parent, name}, nodes_.size());
  if (added) nodes_.push_back({parent, name});
  return entry->second;
}

void FlameGraph::add_baseline(const Profile& profile, const FlameFrames& frames) {
  differential_ = true;
  add_profile(profile, frames, &Node::baseline);
}

void FlameGraph::add_profile(const Profile& profile, const FlameFrames& frames, uint64_t Node::*side) {
  std::vector<uint32_t> numbers(frames.names().size());
  for (const StackWeight& entry : profile.stacks) {
    uint32_t node = 0;
    for (const uint32_t name : frames.path_of(entry.stack)) {
      if (numbers[name] == 0) numbers[name] = number_of(frames.names()[name]);
      node = child_of(node, numbers[name]);
    }
    nodes_[node].*side += entry.weight;
  }
}

// One box for each node, in their order. Siblings stand in the order of their names.
std::vector<FlameGraph::Box> FlameGraph::lay_out() const {
  std::vector<Box> boxes;
  boxes.reserve(nodes_.size());
  for (const Node& node : nodes_) {
    const uint32_t depth = boxes.empty() ? 0 : boxes[node.parent].depth + 1;
    boxes.push_back({node.name, depth, 0, std::max(node.value, node.baseline), node.value, node.baseline});
  }
  for (size_t index = boxes.size() - 1; index > 0; --index) {
    Box& parent = boxes[nodes_[index].parent];
    parent.width += boxes[index].width;
    parent.value += boxes[index].value;
    parent.baseline += boxes[index].baseline;
  }

  std::vector<uint32_t> order(nodes_.size() - 1);
  std::iota(order.begin(), order.end(), 1);
  std::ranges::sort(order, {},
                    [&](uint32_t index) { return std::tie(nodes_[index].parent, names_[nodes_[index].name]); });
  uint32_t parent = 0;
  uint64_t left = 0;
  for (const uint32_t index : order) {
    if (nodes_[index].parent != parent) left = boxes[parent = nodes_[index].parent].left;
    boxes[index].left = left;
    left += boxes[index].width;
  }
  return boxes;
}

void FlameGraph::write_svg(Sink& out, const Caption& caption) const {
  std::vector<Box> boxes = lay_out();
  const uint64_t total = boxes[0].width;
  std::vector<std::string> notes = caption.notes;
  if (differential_) notes.emplace_back("Red grew, blue shrank. A stack is as wide as the larger of its two values.");
  if (total == 0) notes.emplace_back("No stack has a value for this metric.");
  std::erase_if(boxes, [](const Box& box) { return box.width == 0; });
  if (boxes.size() > kMostBoxes) {
    // A caller is at least as wide as its callees and comes before them, so none is left without its caller.
    std::ranges::stable_sort(boxes, std::greater(), &Box::width);
    notes.push_back(fmt::format("{} frames of at most {} each are not drawn; they are included in their callers.",
                                boxes.size() - kMostBoxes, amount_text(caption.metric, boxes[kMostBoxes].width)));
    boxes.resize(kMostBoxes);
  }
  std::ranges::sort(boxes, {}, [](const Box& box) { return std::pair(box.left, box.depth); });

  // Narrower frames, and the rows that only they need, appear on zooming in.
  const auto shown = [&](const Box& box) {
    return percent_of(box.width, total) * kPictureWidth / 100 >= kNarrowestShown;
  };
  uint64_t rows = 0;
  for (const Box& box : boxes) {
    if (shown(box)) rows = std::max<uint64_t>(rows, box.depth + 1);
  }
  const uint64_t bar_height = kBarHeight + kNoteHeight * notes.size();
  const uint64_t height = bar_height + (rows + 1) * kRowHeight;
  out.write(
      fmt::format("<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
                  R"(<svg xmlns="http://www.w3.org/2000/svg" width="{}" height="{}"><style>{}</style>)"
                  "\n<g id=\"frames\" transform=\"translate(0 {})\">\n",
                  to_count(kPictureWidth), height, kFlameStyle, height));
  for (const Box& box : boxes) {
    const std::string& name = names_[box.name];
    std::string label = short_function_name(name);
    if (label.empty()) label = name;
    const double left = percent_of(box.left, total), width = percent_of(box.width, total);
    const int64_t y = -static_cast<int64_t>((box.depth + 1) * kRowHeight + 6);
    const std::string amount = differential_
                                   ? change_text(caption.metric, box.value, box.baseline)
                                   : fmt::format("{}, {:.2f}%", amount_text(caption.metric, box.value), width);
    out.write(
        fmt::format(R"(<g{} data-depth="{}" data-left="{}" data-width="{}" data-label="{}"><title>{} ({})</title>)",
                    shown(box) ? "" : R"( class="hidden")", box.depth, box.left, box.width, xml_text(label),
                    xml_text(name), amount));
    out.write(
        fmt::format(R"(<rect x="{0:.4f}%" y="{1}" width="{2:.4f}%" height="{3}" fill="{4}"/>)"
                    R"(<text x="{0:.4f}%" dx="3" y="{5}">{6}</text></g>)"
                    "\n",
                    left, y, width, kRowHeight,
                    differential_ ? colour_by_change(box.value, box.baseline) : colour_by_name(name, caption.metric),
                    y + 13, xml_text(fit_label(label, width * kPictureWidth / 100))));
  }
  out.write("</g>\n");
  write_bar(out, caption.title, notes, bar_height);
  out.write(fmt::format("<script><![CDATA[\n{}]]></script>\n</svg>\n", mprofiler_flame_graph_script));
}

}  // namespace mprofiler::analyzer
