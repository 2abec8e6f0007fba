#include "logformat/support/command_line.h"

#include <fmt/core.h>

#include <boost/program_options/options_description.hpp>
#include <boost/program_options/parsers.hpp>
#include <sstream>

#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler {
namespace {

namespace po = boost::program_options;

// Takes the first word that is no option, and all after it, as operands.
std::vector<po::option> take_rest_as_operands(std::vector<std::string>& words) {
  std::vector<po::option> operands;
  if (words.empty() || (words[0].size() > 1 && words[0][0] == '-')) return operands;
  for (const std::string& word : words) {
    po::option& operand = operands.emplace_back();
    operand.value = operand.original_tokens = {word};
    operand.position_key = INT_MAX;
  }
  words.clear();
  return operands;
}

std::string wrap_help(const std::string& lead, const std::string& help) {
  constexpr size_t kIndent = 28;
  constexpr size_t kWidth = 100;
  std::string text;
  std::string line = lead;
  std::istringstream words(help);
  for (std::string word; words >> word;) {
    if ((line == lead && line.size() + 1 > kIndent) || line.size() + 1 + word.size() > kWidth) {
      text += line + '\n';
      line.clear();
    }
    line.resize(std::max(line.size(), kIndent), ' ');
    line += ' ' + word;
  }
  return text + line + '\n';
}

}  // namespace

std::optional<std::string> Arguments::text(const std::string& name) const {
  const std::vector<std::string> values = all(name);
  return values.empty() ? std::nullopt : std::optional(values.back());
}

std::vector<std::string> Arguments::all(const std::string& name) const {
  const auto found = values_.find(name);
  return found == values_.end() ? std::vector<std::string>() : found->second;
}

std::optional<uint64_t> Arguments::size(const std::string& name) const { return parsed(name, parse_size); }

std::optional<uint64_t> Arguments::duration(const std::string& name) const { return parsed(name, parse_duration); }

std::optional<int64_t> Arguments::integer(const std::string& name, int64_t least, int64_t most) const {
  return parsed(name, [&](const std::string& value) { return parse_integer(value, least, most); });
}

bool Arguments::enabled(const std::string& name, bool otherwise) const {
  for (const std::string& given : order_) {
    if (given == name || given == "no-" + name) otherwise = given == name;
  }
  return otherwise;
}

OptionTable& OptionTable::section(std::string title) {
  section_ = std::move(title);
  return *this;
}

OptionTable& OptionTable::flag(std::string name, std::string help) {
  return value(std::move(name), "", std::move(help));
}

OptionTable& OptionTable::value(std::string name, std::string placeholder, std::string help) {
  options_.push_back({std::move(name), std::move(placeholder), std::move(help), section_});
  return *this;
}

Arguments OptionTable::parse(const std::vector<std::string>& words, Operands operands) const {
  po::options_description description;
  for (const Option& option : options_) {
    description.add_options()(option.name.c_str(), new po::untyped_value(option.placeholder.empty()));
  }
  po::command_line_parser parser(words);
  // An abbreviation that works today would become ambiguous with the next new option.
  parser.options(description).style(po::command_line_style::unix_style & ~po::command_line_style::allow_guessing);
  // Boost also runs this parser on an option's value alone, to see whether that is an option. It must not match then.
  if (operands == Operands::end_the_options) {
    parser.extra_style_parser([&words](std::vector<std::string>& rest) {
      const bool is_tail = rest.size() > 1 || (rest.size() == 1 && words.size() == 1);
      return is_tail ? take_rest_as_operands(rest) : std::vector<po::option>();
    });
  }

  Arguments arguments;
  try {
    for (const po::option& option : parser.run().options) {
      auto& values = option.string_key.empty() ? arguments.operands_ : arguments.values_[option.string_key];
      values.insert(values.end(), option.value.begin(), option.value.end());
      arguments.order_.push_back(option.string_key);
    }
  } catch (const po::error& error) {
    throw Error(printable(error.what()) + "; see --help");
  }
  return arguments;
}

std::string OptionTable::help() const {
  std::string text;
  std::string section;
  for (const Option& option : options_) {
    if (option.help.empty()) continue;
    if (option.section != section) text += '\n' + (section = option.section) + ":\n";
    const size_t comma = option.name.find(',');
    const std::string letter = comma == std::string::npos ? "" : '-' + option.name.substr(comma + 1) + ", ";
    const std::string value = option.placeholder.empty() ? "" : ' ' + option.placeholder;
    text += wrap_help(fmt::format("  {}--{}{}", letter, option.name.substr(0, comma), value), option.help);
  }
  return text;
}

}  // namespace mprofiler
