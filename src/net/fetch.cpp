#include "throttlegate/net/fetch.hpp"

#include "throttlegate/http/reply.hpp"
#include "throttlegate/net/connect.hpp"
#include "throttlegate/net/message_reader.hpp"

namespace throttlegate::net {
namespace {

constexpr std::size_t max_fetched_bytes = std::size_t{1} << 20;

void append_request(std::string& out, const FetchRequest& request) {
  out.append(request.method).append(" ").append(request.url.target).append(" HTTP/1.1\r\n");
  http::append_field(out, "Host", request.url.authority());
  if (!request.body.empty()) http::append_field(out, "Content-Length", request.body.size());
  out.append(request.fields).append("User-Agent: throttlegate\r\nConnection: close\r\n\r\n").append(request.body);
}

Task<base::Result<Fetched>> read_answer(MessageReader& reader) {
  std::string text;
  http::ResponseHead head;
  while (head.status < 200) {
    const auto fault = co_await reader.read_head(http::HeadScanner::Kind::response, text);
    if (!fault) co_return base::Error{"no answer came"};
    if (*fault != http::Fault::none || !http::parse_response(text, false, head)) {
      co_return base::Error{"the answer is not HTTP"};
    }
  }
  Fetched fetched{head.status};
  const auto size = co_await reader.read_body(head.body, max_fetched_bytes, fetched.body);
  if (!size) co_return base::Error{"the answer was cut short"};
  if (*size > max_fetched_bytes) co_return base::Error{"the answer is over 1 MiB"};
  co_return fetched;
}

Task<> fetch_into(Loop& loop, const FetchRequest& request, base::Result<Fetched>& result) {
  result = co_await fetch(loop, request);
}

}  // namespace

Task<base::Result<Fetched>> fetch(Loop& loop, const FetchRequest& request) {
  std::optional<TlsContext> tls;
  if (request.url.tls) {
    auto context = TlsContext::client(request.ca_pem);
    if (!context) co_return context.error();
    tls = *std::move(context);
  }
  Waker waker(loop);
  const Instant deadline = now() + request.timeout;
  const TlsContext* tls_or_null = tls ? &*tls : nullptr;
  const Connected connected = co_await connect_to_host(waker, request.url.endpoint, deadline, tls_or_null);
  if (!connected.stream) co_return base::Error{connected.reason};

  Outbox outbox;
  append_request(outbox.text(), request);
  const bool sent = co_await send_all(waker, *connected.stream, outbox, request.timeout);
  if (!sent) co_return base::Error{"the request could not be sent"};
  Inbox inbox;
  MessageReader reader(waker, *connected.stream, inbox, deadline);
  co_return co_await read_answer(reader);
}

base::Result<Fetched> fetch_and_wait(const FetchRequest& request) {
  base::Result<Fetched> result = base::Error{};
  Loop loop;
  loop.run_until_done(fetch_into(loop, request, result));
  return result;
}

}  // namespace throttlegate::net
