#include "throttlegate/tools/log_line.hpp"

#include <gtest/gtest.h>

#include <random>

namespace throttlegate::tools::replay {
namespace {

constexpr std::int64_t nine_utc_ms = 1798189200'000;  // 2026-12-25T09:00:00Z
const std::string logged_time = "[25/Dec/2026:10:00:00 +0100]";
const std::string common_line = "203.0.113.7 - - " + logged_time + R"( "GET /a?b=c HTTP/1.1" 404 17)";
const std::string gateway_line =
    R"({"time":"2026-12-25T09:00:02.250Z","level":"info","event":"access","client_ip":"2001:db8::1",)"
    R"("method":"PUT","host":"a.test","path":"/\u00e9\"","status":401,"duration_ms":2000.4})";

LoggedRequest request_in(const std::string& line) {
  const LogLine parsed = parse_log_line(line);
  EXPECT_EQ(parsed.kind, LineKind::request) << line;
  return parsed.request;
}

LogLine line_at(const std::string& time) { return parse_log_line("::1 - - [" + time + R"(] "GET / HTTP/2.0" 200 -)"); }

TEST(LogLine, ReadsTheCommonFormatHoweverItWasSaved) {
  for (const std::string& line : {common_line, "\xef\xbb\xbf" + common_line, common_line + "\r", " " + common_line}) {
    const LoggedRequest request = request_in(line);
    EXPECT_EQ(request.time.time_since_epoch().count(), nine_utc_ms);
    EXPECT_EQ(request.peer.address.text(), "203.0.113.7");
    EXPECT_EQ(request.method + " " + request.target, "GET /a?b=c");
    EXPECT_EQ(request.status, 404U);
    EXPECT_EQ(request.host + request.forwarded_for, "");
  }
  EXPECT_EQ(parse_log_line(" \t\r").kind, LineKind::blank);
}

TEST(LogLine, EveryZoneGivesTheSameMoment) {
  for (const char* time : {"25/Dec/2026:09:00:00 +0000", "25/Dec/2026:14:45:00 +0545", "24/Dec/2026:23:30:00 -0930",
                           "2026-12-25T10:00:00+01:00", "2026-12-25T09:00:00.000000999Z", "25/Dec/2026:09:00:00"}) {
    EXPECT_EQ(line_at(time).request.time.time_since_epoch().count(), nine_utc_ms) << time;
  }
  for (const char* time : {"30/Feb/2026:09:00:00 +0000", "25/Dez/2026:09:00:00 +0000", "25/Dec/2026:24:00:00 +0000",
                           "25/Dec/2026:09:00:00 CET", "31/Dec/1969:09:00:00 +0000", "25/", ""}) {
    EXPECT_EQ(line_at(time).kind, LineKind::unreadable) << time;
  }
}

TEST(LogLine, TellsAVirtualHostFromTheClient) {
  for (const std::string host : {"a.test", "a.test:443", "10.0.0.1"}) {
    const LoggedRequest request = request_in(host + " " + common_line);
    EXPECT_EQ(request.host, host);
    EXPECT_EQ(request.peer.address.text(), "203.0.113.7");
  }
  const LoggedRequest behind_proxy = request_in("a.test 192.0.2.1, 192.0.2.2, " + common_line);
  EXPECT_EQ(behind_proxy.forwarded_for, "192.0.2.1, 192.0.2.2");
  EXPECT_EQ(behind_proxy.peer.address.text(), "203.0.113.7");
  EXPECT_TRUE(request_in("unix: - - " + logged_time + R"( "GET /" 200 0)").peer.is_unix);
}

TEST(LogLine, FindsATrailingForwardedFor) {
  for (const char* tail : {R"( "-" "curl" "192.0.2.1, ::2")", R"( "-" "curl" 192.0.2.1, ::2)", R"( "192.0.2.1, ::2")",
                           R"( "-" "a \" \\" "192.0.2.1, ::2" "10.0.0.1" rt=0.1)"}) {
    EXPECT_EQ(request_in(common_line + tail).forwarded_for, "192.0.2.1, ::2") << tail;
  }
  for (const char* tail : {R"( "-" "curl" "-" "10.0.0.1")", R"( "-" "192.0.2.1")", R"( "-" "a\" \"192.0.2.1")",
                           R"( "-" "curl" "192.0.2.1)", R"( "192.0.2.1" "cu)", R"( "-" "curl" 0.013)"}) {
    EXPECT_EQ(request_in(common_line + tail).forwarded_for, "") << tail;
  }
}

TEST(LogLine, UndoesBothServersEscapes) {
  for (const std::string target : {R"(/\x22\x5C\xC3\xA9\x09)", R"(/\"\\\xc3\xa9\ta)"}) {
    const std::string line = "::1 - - " + logged_time + " \"GET " + target + " HTTP/1.1\" 200 0";
    EXPECT_TRUE(request_in(line).target.starts_with("/\"\\\xc3\xa9")) << target;
  }
}

TEST(LogLine, AUserNameCannotPassForOtherFields) {
  const LoggedRequest request = request_in(R"(::1 - 192.0.2.9 [01/Jan/2020:00:00:00 +0000] \"GET /x\" 200 [ )" +
                                           logged_time + R"( "GET /a HTTP/1.1" 401 0)");
  EXPECT_EQ(request.peer.address.text() + request.target, "::1/a");
  EXPECT_EQ(request.time.time_since_epoch().count(), nine_utc_ms);
}

TEST(LogLine, WhatIsNoRequestIsUnreadable) {
  for (const char* rest : {R"( "-" 408 0)", R"( "" 400 0)", R"( "\x16\x03 \x01" 400 0)", R"( "GET / HTTP/1.1" 20)",
                           R"( "GET / HTTP/1.1")", R"( "GET / HT)"}) {
    EXPECT_EQ(parse_log_line("::1 - - " + logged_time + rest).kind, LineKind::unreadable) << rest;
  }
}

TEST(LogLine, ReadsTheGatewaysEvents) {
  for (const std::string prefix : {"", "Dec 25 09:00:02 web throttlegate[7]: ", "gateway-1  | "}) {
    const LoggedRequest request = request_in(prefix + gateway_line);
    EXPECT_EQ(request.time.time_since_epoch().count(), nine_utc_ms + 250);
    EXPECT_EQ(request.peer.address.text() + request.method + request.host + request.target,
              "2001:db8::1PUTa.test/\xc3\xa9\"");
    EXPECT_EQ(request.status, 401U);
    EXPECT_TRUE(request.from_gateway);
  }
  EXPECT_EQ(parse_log_line(R"({"event":"listening"})").kind, LineKind::other_event);
  for (const char* line : {R"({"event":"access"})", R"({"a":1})", R"({"event":"acc)"}) {
    EXPECT_EQ(parse_log_line(line).kind, LineKind::unreadable) << line;
  }
}

TEST(LogLine, DamagedLinesGiveAWholeRequestOrNone) {
  const std::string noise = "\"\\[], x-:{0\xff";
  std::mt19937 random(1);
  for (int round = 0; round < 20000; ++round) {
    std::string line = round % 4 == 0 ? gateway_line : "h 192.0.2.1, " + common_line + R"( "-" "a\x22" "::2")";
    for (int i = 0; i < 3; ++i) line[random() % line.size()] = noise[random() % noise.size()];
    if (round % 3 == 0) line.resize(random() % line.size());
    const LogLine parsed = parse_log_line(line);
    if (parsed.kind != LineKind::request) continue;
    ASSERT_FALSE(parsed.request.method.empty() || parsed.request.target.empty()) << line;
    ASSERT_GE(parsed.request.time, base::Time{}) << line;
  }
}

}  // namespace
}  // namespace throttlegate::tools::replay
