#include "throttlegate/http/proxy_protocol.hpp"

#include <gtest/gtest.h>

#include <random>
#include <string>

namespace throttlegate::http {
namespace {

std::string proxy_v2(unsigned command, unsigned protocol, const std::string& rest) {
  std::string header("\r\n\r\n\0\r\nQUIT\n", 12);
  for (const std::size_t byte : {std::size_t{command}, std::size_t{protocol}, rest.size() >> 8, rest.size()}) {
    header += static_cast<char>(byte);
  }
  return header + rest;
}

std::vector<std::pair<std::string, std::string>> proxy_headers_and_sources() {
  const std::string ipv4 = "\xC6\x33\x64\x07" + std::string(8, '\1');
  const std::string ipv6 = "\x20\x01\x0D\xB8" + std::string(11, '\0') + "\x07" + std::string(20, '\1');
  return {{"PROXY TCP4 198.51.100.7 192.0.2.1 0 65535\r\n", "198.51.100.7"},
          {"PROXY TCP6 2001:DB8::7 ::1 50000 443\r\n", "2001:db8::7"},
          {"PROXY TCP6 ::ffff:198.51.100.7 ::1 50000 443\r\n", "198.51.100.7"},
          {"PROXY UNKNOWN\r\n", ""},
          {"PROXY UNKNOWN " + std::string(91, 'x') + "\r\n", ""},
          {proxy_v2(0x21, 0x11, ipv4), "198.51.100.7"},
          {proxy_v2(0x21, 0x11, ipv4 + std::string(max_proxy_header_bytes - 28, '\4')), "198.51.100.7"},
          {proxy_v2(0x21, 0x21, ipv6), "2001:db8::7"},
          {proxy_v2(0x21, 0x00, ""), ""},
          {proxy_v2(0x21, 0x12, ipv4), ""},
          {proxy_v2(0x21, 0x31, std::string(216, '\0')), ""},
          {proxy_v2(0x20, 0x11, ipv4), ""},
          {proxy_v2(0x20, 0x11, ""), ""}};
}

TEST(ProxyProtocol, AHeaderIsCompleteAtItsLastByteAndLeavesTheRest) {
  for (const auto& [text, source] : proxy_headers_and_sources()) {
    SCOPED_TRACE(testing::PrintToString(text.substr(0, 60)));
    for (std::size_t size = 0; size < text.size(); ++size) {
      ASSERT_EQ(parse_proxy_header(std::string_view(text).substr(0, size)).state, ProxyHeader::State::incomplete);
    }
    for (const std::string& received : {text, text + "GET / HTTP/1.1\r\n"}) {
      const ProxyHeader header = parse_proxy_header(received);
      EXPECT_EQ(header.state, ProxyHeader::State::complete);
      EXPECT_EQ(header.size, text.size());
      EXPECT_EQ(header.source ? header.source->text() : "", source);
    }
  }
}

TEST(ProxyProtocol, AnythingElseIsInvalidWithoutWaitingForMore) {
  for (const std::string& text : std::initializer_list<std::string>{
           "G",
           "PO",
           "\x16",
           "\r\nG",
           "proxy ",
           "PROXY UDP",
           "PROXY UNKNOWNS",
           "PROXY UNKNOWN\n",
           "PROXY UNKNOWN \n",
           "PROXY UNKNOWN\rx",
           "PROXY UNKNOWN " + std::string(92, 'x') + "\r\n",
           "PROXY TCP4 host",
           "PROXY TCP4 " + std::string(96, '1'),
           "PROXY TCP4 192.0.2.1\r\n",
           "PROXY TCP4 ::1 ::1 1 2\r\n",
           "PROXY TCP6 ::1 192.0.2.1 1 2\r\n",
           "PROXY TCP4 192.0.2.01 192.0.2.1 1 2\r\n",
           "PROXY TCP4  192.0.2.1 192.0.2.1 1 2\r\n",
           "PROXY TCP4 192.0.2.1 192.0.2.1 01 2\r\n",
           "PROXY TCP4 192.0.2.1 192.0.2.1 1 65536\r\n",
           "PROXY TCP4 192.0.2.1 192.0.2.1 1 2 \r\n",
           proxy_v2(0x11, 0x11, "").substr(0, 13),
           proxy_v2(0x22, 0x11, "").substr(0, 13),
           proxy_v2(0x21, 0x41, "").substr(0, 14),
           proxy_v2(0x21, 0x13, "").substr(0, 14),
           proxy_v2(0x21, 0x11, std::string(11, '\1')),
           proxy_v2(0x21, 0x21, std::string(35, '\1')),
           proxy_v2(0x20, 0x00, std::string(max_proxy_header_bytes - 15, '\0')).substr(0, 16)}) {
    EXPECT_EQ(parse_proxy_header(text).state, ProxyHeader::State::invalid) << testing::PrintToString(text);
  }
}

TEST(ProxyProtocol, DamagedHeadersAreDecidedWithinTheBound) {
  std::mt19937 random(1);
  for (const auto& sample : proxy_headers_and_sources()) {
    for (int round = 0; round < 500; ++round) {
      std::string text = sample.first;
      text[random() % std::min<std::size_t>(text.size(), 64)] = static_cast<char>(random());
      text.resize(max_proxy_header_bytes, '1');
      const ProxyHeader header = parse_proxy_header(text);
      ASSERT_NE(header.state, ProxyHeader::State::incomplete);
      ASSERT_LE(header.size, text.size());
    }
  }
}

}  // namespace
}  // namespace throttlegate::http
