#include "throttlegate/base/text.hpp"

#include <gtest/gtest.h>

namespace throttlegate::base {
namespace {

std::string json(std::string_view text) {
  std::string out;
  append_json_string(out, text);
  return out;
}

TEST(Text, JsonEscapesQuotesAndControls) {
  EXPECT_EQ(json(""), R"("")");
  EXPECT_EQ(json("a\"b\\c\r\n\t\x1b\x7f\xc2\x9b."), R"("a\"b\\c\r\n\t\u001b\u007f\u009b.")");
  EXPECT_EQ(json(std::string(1, '\0')), R"("\u0000")");
  EXPECT_EQ(json("żółw € 🐢"), "\"żółw € 🐢\"");
}

TEST(Text, JsonReplacesEachByteThatIsNotUtf8) {
  // Stray, overlong, surrogate, past U+10FFFF, cut short.
  for (const std::string_view bytes :
       {"\x80", "\xff", "\xc0\xaf", "\xe0\x80\xaf", "\xed\xa0\x80", "\xf4\x90\x80\x80", "\xe2\x82"}) {
    std::string replaced;
    for (std::size_t i = 0; i < bytes.size(); ++i) replaced += "\ufffd";
    EXPECT_EQ(json(bytes), '"' + replaced + '"');
  }
  EXPECT_EQ(json("\xc3\""), "\"\ufffd\\\"\"");
}

TEST(Text, PrintableLeavesATerminalNothingToObey) {
  EXPECT_EQ(printable("żółw\x1b[2J\n\xc2\x9b\xff"), R"(żółw\x1b[2J\x0a\xc2\x9b\xff)");
}

TEST(Text, CaseFoldsOnlyAscii) {
  EXPECT_EQ(lowered("AZ@[Ż"), "az@[Ż");
  EXPECT_TRUE(iequals("Host", "hOST"));
  EXPECT_FALSE(iequals("[", "{"));
}

TEST(Text, NumbersAreDigitsWithinRange) {
  EXPECT_EQ(parse_number<std::uint16_t>("65535"), 65535);
  for (const char* text : {"", "65536", "+1", "-1", " 1", "1 ", "0x1"}) {
    EXPECT_FALSE(parse_number<std::uint16_t>(text)) << text;
  }
}

}  // namespace
}  // namespace throttlegate::base
