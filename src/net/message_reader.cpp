#include "throttlegate/net/message_reader.hpp"

#include "throttlegate/http/body.hpp"

namespace throttlegate::net {

Task<std::optional<http::Fault>> MessageReader::read_head(http::HeadScanner::Kind kind, std::string& text) {
  constexpr std::size_t max_head_bytes = std::size_t{64} << 10;
  http::HeadScanner scanner(kind, max_head_bytes);
  for (;;) {
    const auto progress = scanner.scan(inbox_.data());
    if (progress.fault != http::Fault::none) co_return progress.fault;
    if (progress.end != 0) {
      text = inbox_.data().substr(progress.begin, progress.end - progress.begin);
      inbox_.consume(progress.end);
      co_return http::Fault::none;
    }
    const Io received = co_await receive(waker_, stream_, inbox_, deadline_);
    if (received != Io::moved) co_return std::nullopt;
  }
}

Task<std::optional<std::uint64_t>> MessageReader::read_body(http::Framing framing, std::size_t keep,
                                                            std::string& content) {
  content.clear();
  http::BodyDecoder decoder(framing);
  while (!decoder.done()) {
    if (decoder.failed()) co_return std::nullopt;
    if (inbox_.empty()) {
      co_await waker_.yield();
      const Io received = co_await receive(waker_, stream_, inbox_, deadline_);
      if (received == Io::blocked || received == Io::failed) co_return std::nullopt;
      if (received == Io::closed) decoder.end_of_input();
      continue;
    }
    std::string_view input = inbox_.data();
    content.append(decoder.next(input).substr(0, keep - content.size()));
    inbox_.consume(inbox_.data().size() - input.size());
  }
  co_return decoder.content_bytes();
}

}  // namespace throttlegate::net
