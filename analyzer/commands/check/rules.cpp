#include "analyzer/commands/check/rules.h"

#include <absl/strings/str_split.h>
#include <fmt/core.h>

#include <charconv>

#include "analyzer/commands/parse_figure.h"
#include "analyzer/commands/text_file.h"
#include "logformat/support/text.h"

namespace mprofiler::analyzer::check {
namespace {

std::vector<std::string> setting_keys() { return {"at", "from", "to", "compare", "tolerance", "alloc-fn"}; }

std::optional<std::string> find_setting(std::string_view typed) {
  for (const std::string& key : setting_keys()) {
    if (normalized_name(key) == normalized_name(typed)) return key;
  }
  return std::nullopt;
}

double parse_percentage(std::string_view text) {
  const std::string_view digits = trim(text.substr(0, text.size() - 1));
  double percent = 0;
  const auto [end, error] = std::from_chars(digits.begin(), digits.end(), percent);
  if (error != std::errc() || end != digits.end() || !std::isfinite(percent) || percent < 0) {
    throw Error(fmt::format("'{}' is not a percentage; write one like 5% or 2.5%", text));
  }
  return percent / 100;
}

Budget parse_budget(std::string_view text, const std::vector<std::string>& other_keys) {
  // The site may be an operator=.
  const size_t equals = text.rfind('=');
  if (equals == text.npos) throw Error(fmt::format("'{}' has no '='; write METRIC=LIMIT, as in waste=8M", text));
  std::string_view name = text.substr(0, equals);
  if (name.ends_with('<')) name.remove_suffix(1);
  const size_t at = name.find('@');
  Budget budget{parse_figure(unquoted(name.substr(0, at)), other_keys)};
  if (at != text.npos) {
    budget.site = printable(unquoted(name.substr(at + 1)));
    if (budget.site.empty()) throw Error(fmt::format("'{}' names no site after its '@'", text));
    if (unit_of(budget.figure) == Unit::ratio) {
      throw Error(fmt::format("{} describes the whole heap; to limit one site, use waste", name_of(budget.figure)));
    }
  }
  budget.limit = parse_value(unit_of(budget.figure), text.substr(equals + 1));
  return budget;
}

}  // namespace

Budget Budget::parse(std::string_view text) { return parse_budget(text, {}); }

std::string Budget::name() const { return name_of(figure) + (site.empty() ? "" : '@' + site); }

void Rules::read_file(const std::string& path) {
  std::map<std::string, size_t> first_lines;
  for_each_setting_line(path, "the budget file", [&](const std::string& line, size_t number) {
    const auto once = [&](const std::string& key) {
      if (const auto [first, is_new] = first_lines.try_emplace(key, number); !is_new) {
        throw Error(fmt::format("{} is already set in line {}; keep one of them", key, first->second));
      }
    };
    const size_t equals = line.find('=');
    if (const auto pattern = leak_pattern(line)) {
      suppressions.push_back(*pattern);
    } else if (const auto key = equals == line.npos ? std::nullopt : find_setting(line.substr(0, equals))) {
      if (key == "at" || key == "from" || key == "to") once(*key);
      set(*key, unquoted(line.substr(equals + 1)));
    } else {
      const Budget budget = parse_budget(line, setting_keys());
      once(budget.name());
      add(budget);
    }
  });
}

void Rules::set(const std::string& key, const std::string& value) {
  if (value.empty()) throw Error(fmt::format("{} has no value", key));
  if (key == "at") view.at = MomentSpec::parse(value);
  if (key == "from") view.from = MomentSpec::parse(value);
  if (key == "to") view.to = MomentSpec::parse(value);
  if (key == "compare") add_compared(value);
  if (key == "tolerance") set_tolerance(value);
  if (key == "alloc-fn") wrappers.push_back(value);
}

void Rules::add(const Budget& budget) {
  std::erase_if(budgets_, [&](const Budget& earlier) { return earlier.name() == budget.name(); });
  budgets_.push_back(budget);
}

void Rules::add_compared(const std::string& list) {
  std::vector<std::string> names = absl::StrSplit(list, ',');
  if (names.back().empty()) names.pop_back();
  for (const std::string& name : names) {
    if (normalized_name(name) == "default") {
      names_default_ = true;
    } else {
      compared_.insert(parse_figure(name));
    }
  }
}

void Rules::set_tolerance(const std::string& text) {
  const size_t equals = text.find('=');
  const std::string value = unquoted(equals == text.npos ? text : text.substr(equals + 1));
  const bool is_share = value.ends_with('%');
  if (equals != text.npos) {
    const Figure figure = parse_figure(text.substr(0, equals));
    PartialTolerance& own = own_tolerances_[figure];
    (is_share ? own.share : own.amount) = is_share ? parse_percentage(value) : parse_value(unit_of(figure), value);
    if (value == "0") own.share = 0;
  } else if (is_share) {
    share_ = parse_percentage(value);
  } else if (value == "0") {
    share_ = 0;
    amounts_ = {};
  } else if (value.find_first_not_of("0123456789.,") == text.npos) {
    throw Error(fmt::format("'{}' needs a unit: write a share such as 5%, or a size such as 512K", value));
  } else {
    amounts_[static_cast<size_t>(Unit::bytes)] = parse_value(Unit::bytes, value);
  }
}

std::set<Figure> Rules::compared() const {
  std::set<Figure> figures = compared_;
  if (wants_default() && is_for_inspection) {
    figures.insert({Figure::waste, Figure::rss_anon, Figure::live});
  } else if (wants_default()) {
    // `pinned` and `retained` are left to their sum, since waste can move between them.
    figures.insert({Figure::waste, Figure::peak, Figure::unfreed});
    const bool is_sampled =
        view.at && (view.at->kind == MomentSpec::Kind::mark || view.at->kind == MomentSpec::Kind::exit);
    if (is_sampled) figures.insert({Figure::rss_anon, Figure::live});
  }
  // `total` is left out, since the share of a library's pages depends on what else runs on the machine.
  if (wants_default() && knows_leaked) figures.insert(Figure::leaked);
  if (wants_default() && knows_shared && figures.contains(Figure::rss_anon)) figures.insert(Figure::shared);
  for (const auto& entry : own_tolerances_) figures.insert(entry.first);
  return figures;
}

Tolerance Rules::tolerance_of(Figure figure) const {
  const auto found = own_tolerances_.find(figure);
  const PartialTolerance own = found == own_tolerances_.end() ? PartialTolerance() : found->second;
  return {own.share.value_or(share_), own.amount.value_or(amounts_[static_cast<size_t>(unit_of(figure))])};
}

}  // namespace mprofiler::analyzer::check
