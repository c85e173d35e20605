#include "throttlegate/http/cookies.hpp"

#include <gtest/gtest.h>

#include <initializer_list>

namespace throttlegate::http {
namespace {

std::string cookie(std::initializer_list<std::string_view> lines, std::string_view name = "s_id") {
  Fields fields;
  for (const std::string_view line : lines) fields.add("Cookie", line);
  std::string value;
  return append_cookie_value(value, fields, name) ? value : "none" + value;
}

TEST(Cookies, OneValueHoweverItIsSpelled) {
  for (const auto* line : {"s_id=a+b=", "x=1;s_id=a%2Bb=; y", "s_id=\"a+b=\"", " s.id=a+b= ;", "s[id=%61+b="}) {
    EXPECT_EQ(cookie({line}), "a+b=") << line;
  }
  EXPECT_EQ(cookie({"x=1", "s_id=2"}), "2");
}

TEST(Cookies, NamesAreCaseSensitiveAndNotDecoded) { EXPECT_EQ(cookie({"S_ID=1; %73_id=2; s_idx=3"}), "none"); }

TEST(Cookies, ARepeatOrAnArrayHasNoValue) {
  for (const auto* line : {"s_id=1; s_id=1", "s_id=1; s.id=2", "s_id; s id=2", "s_id[]=1", "s_id=1; s_id[a]=2"}) {
    EXPECT_EQ(cookie({line}), "none") << line;
  }
  EXPECT_EQ(cookie({"s_id=1", "s_id=2"}), "none");
}

}  // namespace
}  // namespace throttlegate::http
