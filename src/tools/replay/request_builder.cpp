#include "request_builder.hpp"

#include "throttlegate/base/text.hpp"
#include "throttlegate/http/head_parser.hpp"

namespace throttlegate::tools::replay {

const http::RequestHead* RequestBuilder::build(const LoggedRequest& logged) {
  text_.assign(logged.method).append(" ").append(logged.target);
  // An escaped line break must not start a field.
  if (text_.find('\n') != npos) return nullptr;
  // The first ending takes the parser's short cut; an absolute target would contradict its Host.
  text_.append(logged.target.starts_with('/') ? " HTTP/1.1\r\nHost: a\r\n\r\n" : " HTTP/1.0\r\n\r\n");
  if (http::parse_request(text_, head_) != http::Fault::none) return nullptr;

  head_.fields.clear();
  head_.host = logged.host.empty() ? default_host_ : logged.host;
  const auto add = [this](std::string_view name, std::string_view value) {
    if (!value.empty()) head_.fields.add(name, value);
  };
  add("Host", head_.host);
  add("Referer", logged.referer);
  add("User-Agent", logged.user_agent);
  add(client_ip_header_, logged.forwarded_for);

  // A log shows neither a body nor a preflight's fields, so each method is taken for what it usually is.
  if (head_.method == "POST" || head_.method == "PUT" || head_.method == "PATCH") {
    head_.body = {http::Framing::Kind::chunked};
  } else if (head_.method == "OPTIONS") {
    add("Origin", "null");
    add("Access-Control-Request-Method", "POST");
  }
  return &head_;
}

}  // namespace throttlegate::tools::replay
