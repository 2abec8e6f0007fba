#include <gmock/gmock.h>

#include "logformat/support/command_line.h"
#include "logformat/support/text.h"
#include "logformat/support/units.h"

namespace mprofiler {
namespace {

using testing::ElementsAre;

TEST(Units, ReadsSizesAsPeopleWriteThem) {
  for (const char* text : {"8M", "8 MiB", "8mb", " 8388608 ", "8192k", "0.0078125G"})
    EXPECT_EQ(parse_size(text), 8U << 20);
  for (const char* text : {"", "M", "-1", "8 MiBs", "1,5M", "nan", "inf", "1e30"})
    EXPECT_THROW(parse_size(text), Error);
}

TEST(Units, ReadsTimes) {
  for (const char* text : {"1.5", "1.5s", "1500 ms", "0.025min"}) EXPECT_EQ(parse_duration(text), 1'500'000'000U);
  for (const char* text : {"", "s", "5 parsecs", "-2s"}) EXPECT_THROW(parse_duration(text), Error);
}

TEST(Units, RoundsUpIntoTheNextUnit) {
  EXPECT_EQ(format_size(1023), "1023 B");
  EXPECT_EQ(format_size((1 << 20) - 1), "1.0 MiB");
  EXPECT_EQ(format_size(UINT64_MAX), "16.0 EiB");
  EXPECT_EQ(format_duration(999'999'999), "1.00 s");
  EXPECT_EQ(format_count(1'234'567), "1,234,567");
}

TEST(Text, LeavesNothingThatATerminalActsOn) {
  EXPECT_EQ(printable("naïve 名前"), "naïve 名前");
  EXPECT_EQ(printable("a\x1b[2J\n\xc2\x9b"), R"(a\x1b[2J\x0a\xc2\x9b)");
  EXPECT_EQ(printable("\xff\xe2\x82"), R"(\xff\xe2\x82)");
  EXPECT_EQ(printable("\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80"), R"(\xc0\xaf\xed\xa0\x80\xf4\x90\x80\x80)");
  EXPECT_EQ(quote_command({"sh", "-c", "it's", ""}), R"(sh -c 'it'\''s' '')");
}

TEST(Text, ConvertsOnlyWhatIsValidInItsEncoding) {
  EXPECT_EQ(to_utf8("\xff\xfe\xac\x20", "UTF-16"), "€");
  EXPECT_EQ(to_utf8("\x80", "WINDOWS-1252"), "€");
  EXPECT_EQ(to_utf8("\x80", "UTF-8"), std::nullopt);
}

OptionTable sample_options() {
  OptionTable options;
  options.value("output,o", "DIR", "help").flag("stat", "help").flag("no-stat", "");
  return options;
}

TEST(CommandLine, OptionsCanEndAtTheFirstOperand) {
  const auto parse = [](const std::vector<std::string>& words) {
    return sample_options().parse(words, OptionTable::Operands::end_the_options);
  };
  EXPECT_THAT(parse({"-o", "ls", "ls", "-o", "x"}).operands(), ElementsAre("ls", "-o", "x"));
  EXPECT_THAT(parse({"-o", "x", "ls"}).operands(), ElementsAre("ls"));
  EXPECT_THAT(parse({"ls"}).operands(), ElementsAre("ls"));
  EXPECT_THAT(parse({"--", "-ls", "--"}).operands(), ElementsAre("-ls", "--"));
  EXPECT_EQ(parse({"--output=a", "-ob", "ls", "-oc"}).text("output"), "b");
}

TEST(CommandLine, TheLastOfAPairWins) {
  EXPECT_FALSE(sample_options().parse({"--stat", "x", "--no-stat"}).enabled("stat", true));
  EXPECT_TRUE(sample_options().parse({"--no-stat", "--stat"}).enabled("stat", false));
}

TEST(CommandLine, RefusesAbbreviationsAndNamesTheOptionOfABadValue) {
  EXPECT_THROW(sample_options().parse({"--out", "x"}), Error);
  EXPECT_THAT(
      [] {
        sample_options().parse({"-o", "big"}).size("output");
      },
      testing::ThrowsMessage<Error>(testing::StartsWith("--output: 'big'")));
}

}  // namespace
}  // namespace mprofiler
