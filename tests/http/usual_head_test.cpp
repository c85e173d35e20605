#include <gtest/gtest.h>

#include <string>

#include "http/splitters.hpp"
#include "throttlegate/base/text.hpp"

namespace throttlegate::http {
namespace {

constexpr std::string_view usual_request =
    "POST /a/long/path?b=c HTTP/1.1\r\nHost: app.test\r\nConnection: close\r\nContent-Length: 12\r\nA: b c\r\n\r\n";
constexpr std::string_view usual_response =
    "HTTP/1.1 404 Not Found\r\nConnection: keep-alive\r\nTransfer-Encoding: chunked\r\nUpgrade: x\r\n\r\n";

TEST(UsualHead, TakesOrdinaryHeads) {
  RequestHead request;
  ResponseHead response;
  EXPECT_TRUE(split_usual_request(usual_request, request));
  EXPECT_TRUE(split_usual_response(usual_response, response));
}

TEST(UsualHead, AgreesWithBeastWhateverByteIsChangedOrAdded) {
  for (const std::string_view head : {usual_request, usual_response}) {
    for (std::size_t place = 0; place < head.size(); ++place) {
      for (int byte = 0; byte < 256; ++byte) {
        for (const std::size_t replaced : {0, 1}) {
          const std::string text = std::string(head).replace(place, replaced, 1, static_cast<char>(byte));
          ASSERT_TRUE(splitters_agree(text)) << base::printable(text);
        }
      }
    }
  }
}

}  // namespace
}  // namespace throttlegate::http
