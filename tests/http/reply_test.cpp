#include "throttlegate/http/reply.hpp"

#include <gtest/gtest.h>

namespace throttlegate::http {
namespace {

std::string written(const Reply& reply, bool to_head, Persistence persistence, std::int64_t unix_seconds = 0) {
  std::string out;
  append_reply(out, reply, to_head, persistence, base::Time(std::chrono::seconds(unix_seconds)));
  return out;
}

TEST(Reply, IsAWholeAnswerWithoutItsBodyForHead) {
  Reply reply{200, "Stale: 1\r\n", "stale"};
  reply.set_message(502);
  const std::string head =
      "HTTP/1.1 502 Bad Gateway\r\nDate: Sun, 06 Nov 1994 08:49:37 GMT\r\nContent-Type: application/json\r\n"
      "Cache-Control: no-cache, private\r\nContent-Length: 25\r\nConnection: close\r\n\r\n";
  EXPECT_EQ(written(reply, false, Persistence::close, 784111777), head + R"({"message":"Bad Gateway"})");
  EXPECT_EQ(written(reply, true, Persistence::close, 784111777), head);
}

TEST(Reply, SomeStatusesHaveNoBodyOrLength) {
  EXPECT_EQ(written({204, "", "ignored"}, false, Persistence::keep_alive),
            "HTTP/1.1 204 No Content\r\nDate: Thu, 01 Jan 1970 00:00:00 GMT\r\nConnection: keep-alive\r\n\r\n");
  EXPECT_EQ(written({304, "", "ignored"}, false, Persistence::implied, 1),
            "HTTP/1.1 304 Not Modified\r\nDate: Thu, 01 Jan 1970 00:00:01 GMT\r\n\r\n");
}

TEST(Reply, AMessageStaysText) {
  Reply reply;
  reply.set_message(400, "a \"b\"\n");
  EXPECT_EQ(reply.body, R"({"message":"a \"b\"\n"})");
}

}  // namespace
}  // namespace throttlegate::http
