#include "throttlegate/http/path_readings.hpp"

#include <gtest/gtest.h>

#include <string>
#include <vector>

#include "throttlegate/http/urlencoded.hpp"

namespace throttlegate::http {
namespace {

using Texts = std::vector<std::string>;

/// Each reading as its segments in brackets.
Texts readings_of(std::string_view path) {
  PathReader reader;
  Texts texts;
  for (const PathReading& reading : reader.read(path)) {
    std::string& text = texts.emplace_back();
    for (std::size_t offset = 0; offset < reading.text.size(); offset += reading.segment_at(offset).size() + 1) {
      text.append("[").append(reading.segment_at(offset)).append("]");
    }
  }
  return texts;
}

TEST(PathReadings, APlainPathIsReadOnceWithoutACopy) {
  PathReader reader;
  const std::string_view path = "/.well-known/a..b/...//";
  const auto readings = reader.read(path);
  ASSERT_EQ(readings.size(), 1U);
  EXPECT_EQ(readings[0].text, "/.well-known/a..b/...");
  EXPECT_EQ(readings[0].text.data(), path.data());
  EXPECT_EQ(readings_of("/"), Texts{""});
}

TEST(PathReadings, EscapesAreDecodedOnce) {
  EXPECT_EQ(readings_of("/%61+b/%2561/%zz%4"), Texts{"[a+b][%61][%zz%4]"});
  EXPECT_EQ(readings_of("/a%2fb/c"), (Texts{"[a][b][c]", "[a/b][c]"}));
}

TEST(PathReadings, LaravelDropsItsFrontController) {
  for (const char* path : {"/index.php/a", "/index.phpa", "/%69ndex%2Ephp/a/", "/index.php%2Fa"}) {
    EXPECT_EQ(readings_of(path).front(), "[a]") << path;
  }
  EXPECT_EQ(readings_of("/index.php"), (Texts{"", "[index.php]"}));
  EXPECT_EQ(readings_of("/b/../index.php/a"), (Texts{"[b][..][index.php][a]", "[a]", "[index.php][a]"}));
}

TEST(PathReadings, AWebServerMayMergeAndResolveInEitherOrder) {
  EXPECT_EQ(readings_of("/a//../b"), (Texts{"[a][][..][b]", "[b]", "[a][b]", "[a][..][b]"}));
  EXPECT_EQ(readings_of("/../../a"), (Texts{"[..][..][a]", "[a]"}));
  EXPECT_EQ(readings_of("/a%2Fb/%2e%2E/c"), (Texts{"[a][b][..][c]", "[a/b][..][c]", "[c]", "[a][c]"}));
}

TEST(Urlencoded, NamesFoldAsInPhp) {
  for (const char* name :
       {"_method", ".method", "%5Fmethod", "++_method", "_method%00x", "_method[]", "_method%5Ba%5D"}) {
    EXPECT_TRUE(php_reads_name_as(name, "_method")) << name;
  }
  for (const char* name : {"", "+method", "[method", "_METHOD", "_method+", "_method[", "%255Fmethod"}) {
    EXPECT_FALSE(php_reads_name_as(name, "_method")) << name;
  }
  EXPECT_TRUE(php_reads_name_as("a[b+c", "a_b_c"));
  EXPECT_TRUE(php_reads_name_as("a_b", "a.b"));
}

TEST(Urlencoded, OnlyASoleScalarHasAValue) {
  std::string out = ">";
  for (const char* query : {"", "x=1", "a_b", "a_b=", "a_b[]=1", "a_b=1&a.b=1", "a_b=1&a_b", "a_b=1&a_b[x]=2"}) {
    EXPECT_FALSE(append_query_value(out, query, "a_b")) << query;
  }
  EXPECT_TRUE(append_query_value(out, "x=1&&a.b=c+d%2B=%", "a_b"));
  EXPECT_EQ(out, ">c d+=%");
}

}  // namespace
}  // namespace throttlegate::http
