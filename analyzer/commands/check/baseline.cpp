#include "analyzer/commands/check/baseline.h"

#include <fmt/core.h>
#include <sys/stat.h>
#include <unistd.h>

#include "analyzer/commands/parse_figure.h"
#include "analyzer/commands/text_file.h"
#include "analyzer/render/json_writer.h"
#include "analyzer/trace/names.h"
#include "logformat/support/file.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer::check {
namespace {

constexpr const char* kBaselineFormat = "mprofiler-baseline";
// The second version adds the metrics total, shared, resident and leaked.
constexpr unsigned kBaselineVersion = 2;
constexpr size_t kSavedSites = 20;

void write_entry(JsonWriter& json, Figure figure, const Baseline::Entry& entry) {
  Json total = {{"total", unit_of(figure) == Unit::ratio ? json_number(entry.total) : Json(to_count(entry.total))}};
  if (!entry.sites) {
    json.key(name_of(figure)).add(total);
    return;
  }
  if (entry.sites->unlisted_at_most != 0) total["unlisted_at_most"] = to_count(entry.sites->unlisted_at_most);
  json.key(name_of(figure)).open(total).key("sites").open(Json::array());
  for (const auto& [name, value] : entry.sites->values) {
    json.add({{"function", name.function}, {"file", name.file}, {"value", to_count(value)}});
  }
  json.close().close();
}

// Each site gets one line, which keeps a change easy to review.
std::string baseline_text(const Baseline& baseline) {
  const auto& [view, wrappers, suppressions, allocator] = baseline.conditions;
  std::string text;
  JsonWriter json([&](std::string_view piece) { text += piece; });
  json.open({{"format", kBaselineFormat}, {"version", kBaselineVersion}, {"allocator", allocator}});
  if (view.at) json.key("at").add(view.at->text());
  if (view.from) json.key("from").add(view.from->text());
  if (view.to) json.key("to").add(view.to->text());
  if (view.source != Scope::Source::heap) json.key("blocks").add(name_of(view.source));
  if (!wrappers.empty()) json.key("alloc_fn").add(wrappers);
  if (!suppressions.empty()) json.key("suppressions").add(suppressions);
  json.key("metrics").open();
  for (const auto& [figure, entry] : baseline.figures) write_entry(json, figure, entry);
  json.close().close();
  return text;
}

class BaselineReader {
 public:
  explicit BaselineReader(const std::string& path) : path_(path), text_(read_text_file(path, "the baseline")) {}

  Baseline read() {
    const Json root = parse();
    check_version(root);
    Baseline baseline;
    Conditions& conditions = baseline.conditions;
    for_each_member(
        root, {"format", "version", "allocator", "at", "from", "to", "blocks", "alloc_fn", "suppressions", "metrics"},
        [&](const std::string& key, const Json& value) {
          if (key == "allocator") conditions.allocator = text_of(value);
          if (key == "at") conditions.view.at = MomentSpec::parse(text_of(value));
          if (key == "from") conditions.view.from = MomentSpec::parse(text_of(value));
          if (key == "to") conditions.view.to = MomentSpec::parse(text_of(value));
          if (key == "blocks") conditions.view.source = source_of(value);
          if (key == "alloc_fn") conditions.wrappers = texts_of(value);
          if (key == "suppressions") conditions.suppressions = texts_of(value);
          if (key == "metrics") read_metrics(value, baseline);
        });
    if (baseline.figures.empty()) throw Error("it has no metrics; save it again with --save-baseline");
    return baseline;
  }

  // "PATH:LINE" of the key that was read last.
  std::string place() const {
    if (cursor_ == 0) return path_;
    return fmt::format("{}:{}", path_, 1 + std::count(text_.begin(), text_.begin() + cursor_, '\n'));
  }

 private:
  Json parse() {
    constexpr int kDeepest = 8;
    std::vector<std::set<std::string>> keys(kDeepest + 2);
    const auto watch = [&](int depth, Json::parse_event_t event, const Json& value) {
      if (depth > kDeepest) throw Error("it is not a baseline: it nests too deeply");
      if (event == Json::parse_event_t::object_start) keys[depth + 1].clear();
      if (event != Json::parse_event_t::key) return true;
      const auto key = value.get<std::string>();
      move_to(key);
      if (!keys[depth].insert(key).second) throw Error(fmt::format("'{}' appears twice; keep one of them", key));
      return true;
    };
    try {
      Json root = Json::parse(text_, watch, true, true);
      cursor_ = 0;
      return root;
    } catch (const Json::exception& error) {
      const auto* syntax = dynamic_cast<const Json::parse_error*>(&error);
      if (syntax != nullptr) cursor_ = minus_or_zero(std::min(syntax->byte, text_.size()), 1);
      const bool is_conflict = text_.find("\n<<<<<<< ") != std::string::npos;
      throw Error(is_conflict ? "it holds a merge conflict; take either side, or save it again with --save-baseline"
                              : "it is not valid JSON here; fix it, or save it again with --save-baseline");
    }
  }

  static void check_version(const Json& root) {
    if (!root.is_object() || !root.contains("format") || root["format"] != kBaselineFormat) {
      throw Error("it is not a baseline; make one with `manalyze check TRACE --save-baseline FILE`");
    }
    const double version = root.contains("version") && root["version"].is_number() ? root["version"].get<double>() : 0;
    if (version > kBaselineVersion) {
      throw Error(
          fmt::format("it has version {}, but manalyze {} reads up to version {}; upgrade mprofiler, or save "
                      "the baseline again with --save-baseline",
                      root["version"].dump(), MPROFILER_VERSION, kBaselineVersion));
    }
    if (version != 1 && version != kBaselineVersion)
      throw Error("it has no valid \"version\"; save it again with --save-baseline");
  }

  // The JSON library keeps no positions, but it keeps the order, so each key is the next of its spelling.
  void move_to(const std::string& key) {
    const size_t found = text_.find('"' + key + '"', cursor_);
    if (found != std::string::npos) cursor_ = found + 1;
  }

  // Any key is allowed if `keys` is empty.
  void for_each_member(const Json& object, const std::vector<std::string>& keys,
                       FunctionRef<void(const std::string&, const Json&)> visit) {
    if (!object.is_object()) throw Error("an object in braces is expected here");
    for (const auto& member : object.items()) {
      move_to(member.key());
      if (!keys.empty() && std::ranges::count(keys, member.key()) == 0) {
        throw Error(fmt::format("'{}' is not a valid key here{}", member.key(), suggestion(member.key(), keys)));
      }
      visit(member.key(), member.value());
    }
  }

  static const Json::array_t& list_of(const Json& value) {
    if (!value.is_array()) throw Error("a list in brackets is expected here");
    return value.get_ref<const Json::array_t&>();
  }

  static std::string text_of(const Json& value) {
    if (!value.is_string()) throw Error("a text in quotes is expected here");
    return printable(value.get<std::string>());
  }

  static std::vector<std::string> texts_of(const Json& value) {
    std::vector<std::string> texts;
    for (const Json& item : list_of(value)) texts.push_back(text_of(item));
    return texts;
  }

  static double number_of(const Json& value) {
    if (!value.is_number() || value < 0 || value.get<double>() > 0x1p63) {
      throw Error("a number of at least 0 is expected here, without quotes or a unit");
    }
    return value.get<double>();
  }

  static Scope::Source source_of(const Json& value) {
    for (const auto source :
         {Scope::Source::heap, Scope::Source::mappings, Scope::Source::pools, Scope::Source::objects}) {
      if (value == name_of(source)) return source;
    }
    throw Error("heap, mappings or pools is expected here");
  }

  void read_metrics(const Json& metrics, Baseline& baseline) {
    for_each_member(metrics, {}, [&](const std::string& name, const Json& value) {
      const auto [entry, is_new] = baseline.figures.try_emplace(parse_figure(name));
      if (!is_new) throw Error(fmt::format("'{}' appears twice; keep one of them", name));
      entry->second = read_entry(value);
      if (!value.contains("total")) throw Error(fmt::format("'{}' has no total", name));
    });
  }

  Baseline::Entry read_entry(const Json& object) {
    Baseline::Entry entry;
    SiteValues sites;
    for_each_member(object, {"total", "unlisted_at_most", "sites"}, [&](const std::string& key, const Json& value) {
      if (key == "total") entry.total = number_of(value);
      if (key == "unlisted_at_most") sites.unlisted_at_most = number_of(value);
      if (key != "sites") return;
      for (const Json& site : list_of(value)) read_site(site, sites);
    });
    if (object.contains("sites")) entry.sites = std::move(sites);
    return entry;
  }

  void read_site(const Json& object, SiteValues& sites) {
    SiteName name;
    double amount = 0;
    for_each_member(object, {"function", "file", "value"}, [&](const std::string& key, const Json& value) {
      // Earlier releases shortened Rust's names less.
      if (key == "function") name.function = lasting_function_name(text_of(value));
      if (key == "file") name.file = text_of(value);
      if (key == "value") amount = number_of(value);
    });
    if (name.function.empty() || !object.contains("value")) throw Error("a site needs a function and a value");
    sites.values[name] += amount;
  }

  std::string path_, text_;
  size_t cursor_ = 0;
};

}  // namespace

const char* name_of(Scope::Source source) {
  constexpr const char* kNames[] = {"heap", "mappings", "pools", "python-objects"};
  return kNames[static_cast<size_t>(source)];
}

Baseline Baseline::of(const Measurement& measurement, Conditions conditions, const std::set<Figure>& with_sites) {
  Baseline baseline{std::move(conditions)};
  for (const auto& [figure, reading] : measurement) {
    if (!reading.value || reading.doubt != Doubt::none) continue;
    Entry& entry = baseline.figures[figure] = {*reading.value};
    // Rounding up keeps a run within its own baseline at any tolerance.
    if (unit_of(figure) == Unit::ratio) {
      entry.total = std::ceil(entry.total * 1e4) / 1e4;
    } else if (with_sites.contains(figure)) {
      entry.sites = SiteValues::of(reading.lines).largest(kSavedSites);
    }
  }
  return baseline;
}

Baseline Baseline::load(const std::string& path) {
  if (access(path.c_str(), F_OK) != 0 && errno == ENOENT) {
    throw Error(fmt::format("the baseline {} does not exist; make it with --save-baseline", path));
  }
  BaselineReader reader(path);
  try {
    return reader.read();
  } catch (const Error& error) {
    throw Error(fmt::format("{}: cannot use the baseline: {}", reader.place(), error.what()));
  }
}

void Baseline::save(const std::string& path) const {
  // A link, a pipe or /dev/stdout must stay what it is.
  struct stat status {};
  if (lstat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return write_file(path, baseline_text(*this));
  const std::string draft = fmt::format("{}.{}.tmp", path, getpid());
  try {
    write_file(draft, baseline_text(*this));
    chmod(draft.c_str(), status.st_mode & 0777);
    if (rename(draft.c_str(), path.c_str()) != 0) throw_errno("cannot replace " + path);
  } catch (const Error&) {
    unlink(draft.c_str());
    throw;
  }
}

}  // namespace mprofiler::analyzer::check
