// Command lines, parsed by Boost.Program_options. This wrapper keeps its headers out of every file with an option.
#pragma once

#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "logformat/support/error.h"

namespace mprofiler {

// What the user typed. Options are looked up by their long name; a bad value throws an Error that names the option.
class Arguments {
 public:
  bool has(const std::string& name) const { return values_.contains(name); }
  // Of an option that was given more than once, the last value counts.
  std::optional<std::string> text(const std::string& name) const;
  std::vector<std::string> all(const std::string& name) const;
  std::optional<uint64_t> size(const std::string& name) const;
  std::optional<uint64_t> duration(const std::string& name) const;
  std::optional<int64_t> integer(const std::string& name, int64_t least = 0, int64_t most = INT64_MAX) const;
  // For a pair --NAME and --no-NAME: which came last, or `otherwise`.
  bool enabled(const std::string& name, bool otherwise) const;
  // Of the options that were given, in their order.
  const std::vector<std::string>& names() const { return order_; }
  const std::vector<std::string>& operands() const { return operands_; }

  template <class Parse>
  auto parsed(const std::string& name, Parse parse) const -> std::optional<decltype(parse(name))> {
    const auto value = text(name);
    if (!value) return std::nullopt;
    try {
      return parse(*value);
    } catch (const Error& error) {
      throw Error("--" + name + ": " + error.what());
    }
  }

 private:
  friend class OptionTable;
  std::map<std::string, std::vector<std::string>> values_;
  std::vector<std::string> order_;
  std::vector<std::string> operands_;
};

// The options that a program or command accepts. A name is "long" or "long,s".
class OptionTable {
 public:
  enum class Operands { anywhere, end_the_options };

  // Later options are listed under this heading.
  OptionTable& section(std::string title);
  // An option without `help` is accepted but not listed.
  OptionTable& flag(std::string name, std::string help);
  OptionTable& value(std::string name, std::string placeholder, std::string help);

  Arguments parse(const std::vector<std::string>& words, Operands operands = Operands::anywhere) const;
  std::string help() const;

 private:
  struct Option {
    std::string name, placeholder, help, section;
  };
  std::vector<Option> options_;
  std::string section_ = "Options";
};

}  // namespace mprofiler
