#include "throttlegate/http/body.hpp"

#include <gtest/gtest.h>

#include <random>

namespace throttlegate::http {
namespace {

constexpr Framing chunked{Framing::Kind::chunked};

struct Decoded {
  std::string content;
  std::size_t consumed = 0;
  bool done = false;
  bool failed = false;

  friend bool operator==(const Decoded&, const Decoded&) = default;
};

Decoded decode(Framing framing, std::string_view bytes, std::size_t step = std::string_view::npos) {
  BodyDecoder decoder(framing);
  Decoded result;
  while (result.consumed < bytes.size() && !decoder.done() && !decoder.failed()) {
    std::string_view input = bytes.substr(result.consumed, step);
    const std::size_t offered = input.size();
    result.content += decoder.next(input);
    result.consumed += offered - input.size();
  }
  EXPECT_EQ(decoder.content_bytes(), result.content.size());
  result.done = decoder.done();
  result.failed = decoder.failed();
  return result;
}

std::string repeated(std::string_view text, std::size_t times) {
  std::string out;
  while (times-- > 0) out += text;
  return out;
}

TEST(BodyDecoder, StopsAtTheEndOfTheBody) {
  EXPECT_EQ(decode({}, "GET"), (Decoded{"", 0, true}));
  EXPECT_EQ(decode({Framing::Kind::length, 2}, "okGET"), (Decoded{"ok", 2, true}));
  const std::string body = "02 ;a=b; c=\"\\\";\"\r\nok\r\nA\r\n0123456789\r\n0;z\r\nSum: 1\r\n\r\n";
  EXPECT_EQ(decode(chunked, body + "GET"), (Decoded{"ok0123456789", body.size(), true}));
}

TEST(BodyDecoder, RefusesLooseChunks) {
  for (const char* bytes : {"\r\n",
                            " 1\r\n",
                            "1 \r\n",
                            "1 1\r\n",
                            "-1\r\n",
                            "0x1\r\n",
                            ";a\r\n",
                            "1\n",
                            "1\ra",
                            "1;a\n",
                            "1;a=\"\r\n",
                            "1;\x01",
                            "1\r\nab",
                            "1\r\na\n",
                            "8000000000000000",
                            "10000000000000001",
                            "0\r\n\n",
                            "0\r\n\rG",
                            "0\r\nA\r\n",
                            "0\r\n: b\r\n",
                            "0\r\nA: b\n",
                            "0\r\nA: b\r\n c\r\n",
                            "0\r\nGET / HTTP/1.1\r\n"}) {
    EXPECT_TRUE(decode(chunked, bytes).failed) << bytes;
  }
}

TEST(BodyDecoder, BoundsAllThatIsNotContent) {
  const std::string extension = ";" + std::string(100, 'e') + "\r\n";
  EXPECT_TRUE(decode(chunked, std::string(max_chunk_line_bytes + 1, '0')).failed);
  EXPECT_TRUE(decode(chunked, "1;" + std::string(max_chunk_line_bytes, 'e')).failed);
  EXPECT_TRUE(decode(chunked, "0\r\n" + repeated("A: b\r\n", max_trailer_bytes)).failed);
  EXPECT_TRUE(decode(chunked, repeated("1" + extension + "a\r\n", 500)).failed);
  EXPECT_TRUE(decode(chunked, repeated(std::string(100, '0') + "1\r\na\r\n", 500)).failed);
  EXPECT_TRUE(decode(chunked, repeated("80" + extension + std::string(128, 'a') + "\r\n", 500) + "0\r\n\r\n").done);
  EXPECT_TRUE(decode(chunked, repeated("1\r\na\r\n", 20000) + "0\r\n\r\n").done);
}

TEST(BodyDecoder, ACloseEndsOnlyABodyThatHasNoOtherEnd) {
  for (const Framing::Kind kind : {Framing::Kind::length, Framing::Kind::chunked, Framing::Kind::until_close}) {
    BodyDecoder decoder({kind, 5});
    decoder.end_of_input();
    EXPECT_EQ(decoder.done(), kind == Framing::Kind::until_close);
    EXPECT_NE(decoder.failed(), decoder.done());
  }
}

TEST(BodyDecoder, ContentMayBypassIt) {
  BodyDecoder decoder(chunked);
  EXPECT_EQ(decoder.content_ahead(), 0U);
  std::string_view input = "5\r\nab";
  EXPECT_EQ(decoder.next(input), "ab");
  EXPECT_EQ(decoder.content_ahead(), 3U);
  decoder.skip(3);
  input = "\r\n0\r\n\r\n";
  EXPECT_EQ(decoder.next(input), "");
  EXPECT_TRUE(decoder.done());
  EXPECT_EQ(decoder.content_bytes(), 5U);
}

TEST(BodyDecoder, AnySplitGivesOneResult) {
  std::mt19937 random(1);
  for (int round = 0; round < 1000; ++round) {
    std::string content;
    std::string bytes;
    for (auto chunks = random() % 5; chunks > 0; --chunks) {
      std::string piece(random() % 20, ' ');
      for (char& c : piece) c = "\r\n0a"[random() % 4];
      append_chunk(bytes, piece);
      content += piece;
    }
    bytes += last_chunk;
    const std::size_t step = 1 + random() % 9;
    ASSERT_EQ(decode(chunked, bytes, step), (Decoded{content, bytes.size(), true}));

    const std::size_t at = random() % bytes.size();
    bytes[at] = "\r\n0;"[random() % 4];
    ASSERT_EQ(decode(chunked, bytes, step), decode(chunked, bytes));
  }
}

}  // namespace
}  // namespace throttlegate::http
