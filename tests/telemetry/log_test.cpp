#include "throttlegate/telemetry/log.hpp"

#include <fcntl.h>
#include <gtest/gtest.h>
#include <poll.h>
#include <unistd.h>

#include <array>
#include <cmath>
#include <optional>
#include <thread>
#include <vector>

#include "telemetry/line.hpp"

namespace throttlegate::telemetry {
namespace {

using base::LogFormat;

std::string line_of(LogFormat format, std::initializer_list<Attribute> attributes) {
  std::string line;
  append_line(line, format, {base::Time(base::Duration(1'900'000'000'007)), Level::warn, "test", attributes});
  return line;
}

TEST(LogLine, JsonKeepsTypesAndTextStaysText) {
  EXPECT_EQ(line_of(LogFormat::json, {{"s", "a\"b"}, {"n", -3}, {"d", 1.5}, {"nan", std::nan("")}, {"b", true}}),
            R"({"time":"2030-03-17T17:46:40.007Z","level":"warn","event":"test",)"
            R"("s":"a\"b","n":-3,"d":1.5,"nan":null,"b":true})");
  EXPECT_EQ(line_of(LogFormat::json, {{"s", "a\nb\xff"}}).find_first_of("\n\xff"), std::string::npos);
}

TEST(LogLine, TextQuotesAndEscapes) {
  EXPECT_EQ(line_of(LogFormat::text, {{"ip", "::1"}, {"route", "GET /\"x"}, {"none", ""}, {"raw", "\x01\x19"}}),
            R"(2030-03-17T17:46:40.007Z warn  test ip=::1 route="GET /\"x" none="" raw="\x01\x19")");
}

TEST(LogLine, ALongValueIsCutBetweenCharacters) {
  const std::string kept(2047, 'a');
  EXPECT_TRUE(line_of(LogFormat::json, {{"s", kept + "\xc3\xa9"}}).ends_with('"' + kept + "...\"}"));
  EXPECT_TRUE(line_of(LogFormat::text, {{"s", kept + "aa"}}).ends_with('=' + kept + "a..."));
}

class LogToPipe : public testing::Test {
 protected:
  void SetUp() override {
    ASSERT_EQ(::pipe2(ends.data(), O_CLOEXEC), 0);
    log.emplace(ends[1], Level::info, LogFormat::automatic);
  }
  void TearDown() override {
    log.reset();
    for (const int end : ends) ::close(end);
  }

  /// Empty if none comes.
  std::string next_line() {
    while (unread.find('\n') == std::string::npos) {
      pollfd input{.fd = ends[0], .events = POLLIN, .revents = 0};
      std::array<char, 4096> bytes{};
      const ssize_t size = ::poll(&input, 1, 20'000) == 1 ? ::read(ends[0], bytes.data(), bytes.size()) : 0;
      if (size <= 0) return {};
      unread.append(bytes.data(), static_cast<std::size_t>(size));
    }
    std::string line = unread.substr(0, unread.find('\n'));
    unread.erase(0, line.size() + 1);
    return line;
  }

  void write_lines(int count, std::size_t padding) {
    const std::string text(padding, 'x');
    for (int i = 0; i < count; ++i) log->write(Level::warn, "flood", {{"text", text}});
  }

  std::array<int, 2> ends{};
  std::optional<Log> log;
  std::string unread;
};

TEST_F(LogToPipe, LevelAndFormatApplyAndCanChange) {
  log->write(Level::debug, "hidden");
  log->write(Level::info, "shown");
  EXPECT_TRUE(next_line().ends_with(R"("level":"info","event":"shown"})"));
  log->configure(Level::debug, LogFormat::text);
  log->write(Level::debug, "detail");
  EXPECT_TRUE(next_line().ends_with("Z debug detail"));
  log->configure(Level::off, LogFormat::text);
  EXPECT_FALSE(log->enabled(Level::error));
}

TEST_F(LogToPipe, WhatIsQueuedIsWrittenAtTheEnd) {
  write_lines(100, 1);
  log.reset();
  for (int i = 0; i < 100; ++i) ASSERT_TRUE(next_line().ends_with(R"("text":"x"})"));
}

TEST_F(LogToPipe, ABurstFitsAndAStalledOutputDoesNotHoldUpTheEnd) {
  write_lines(8192, 400);
  EXPECT_EQ(log->dropped_lines(), 0U);
  log.reset();
}

TEST_F(LogToPipe, EveryLineIsWrittenOrCounted) {
  {
    std::array<std::jthread, 4> threads;
    for (std::jthread& thread : threads) thread = std::jthread([this] { write_lines(1500, 2000); });
  }
  std::uint64_t written = 0;
  std::uint64_t counted = 0;
  while (written + counted < 6000) {
    const std::string line = next_line();
    ASSERT_TRUE(line.starts_with("{\"time\"") && line.ends_with('}')) << line;
    if (line.find(R"("event":"log.dropped","count":)") == std::string::npos) {
      ++written;
    } else {
      counted += std::stoull(line.substr(line.rfind(':') + 1));
    }
  }
  EXPECT_EQ(written + counted, 6000U);
  EXPECT_GT(counted, 0U);
  EXPECT_EQ(counted, log->dropped_lines());
}

TEST_F(LogToPipe, AClosedOutputOnlyLosesLines) {
  ::close(ends[0]);
  ends[0] = -1;
  Log without_descriptor(-1, Level::info, LogFormat::json);
  for (Log* closed : {&*log, &without_descriptor}) {
    closed->write(Level::info, "first");
    closed->write(Level::info, "second");
    while (closed->dropped_lines() < 2) std::this_thread::yield();
    EXPECT_EQ(closed->dropped_lines(), 2U);
  }
}

}  // namespace
}  // namespace throttlegate::telemetry
