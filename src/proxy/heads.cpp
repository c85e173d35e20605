#include "heads.hpp"

#include "throttlegate/http/reply.hpp"

namespace throttlegate::proxy {

using http::FieldId;
using Kind = http::Framing::Kind;

void append_request_head(std::string& out, const http::RequestHead& request, const policy::Rules& rules,
                         const policy::Client& client, const config::Upstream& upstream, bool over_tls) {
  out.append(request.method).append(" ").append(request.target).append(" HTTP/1.1\r\n");
  if (!request.fields.has(FieldId::host)) {
    const base::Endpoint& server = upstream.servers.front().address;
    const std::string fallback = server.is_unix() ? "localhost" : server.text();
    http::append_field(out, "Host", request.authority.empty() ? fallback : request.authority);
  }
  policy::append_forwarded_fields(out, rules, client, request, over_tls);

  if (request.body.kind == Kind::chunked) {
    out.append(chunked_field);
  } else if (request.fields.has(FieldId::content_length)) {
    http::append_field(out, "Content-Length", request.body.length);
  }
  if (request.wants_websocket) out.append(websocket_fields);
  out.append("\r\n");
}

void append_status_line(std::string& out, const http::ResponseHead& answer) {
  out.append("HTTP/1.1 ");
  base::append_number(out, answer.status);
  out.append(" ").append(answer.reason).append("\r\n");
}

void append_interim_head(std::string& out, const http::ResponseHead& answer) {
  append_status_line(out, answer);
  for (const http::Field& field : answer.fields) {
    if (!field.hop_by_hop && field.id != FieldId::content_length) http::append_field(out, field.name, field.value);
  }
  out.append("\r\n");
}

void append_content_length(std::string& out, const http::ResponseHead& answer) {
  if (answer.body.kind == Kind::length) {
    http::append_field(out, "Content-Length", answer.body.length);
  } else if (answer.fields.has(FieldId::content_length) && answer.status != 204) {
    std::string_view equal_lengths = answer.fields.value(FieldId::content_length);
    http::append_field(out, "Content-Length", base::trim(base::take_until(equal_lengths, ',')));
  }
}

}  // namespace throttlegate::proxy
