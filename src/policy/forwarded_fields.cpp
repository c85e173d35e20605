#include <cstdint>
#include <string_view>

#include "field_copier.hpp"
#include "throttlegate/base/text.hpp"
#include "throttlegate/http/reply.hpp"
#include "throttlegate/policy/client.hpp"

namespace throttlegate::policy {
namespace {

using http::FieldId;

/// Who may send a field on to the app.
enum class Sender : std::uint8_t { anybody, trusted_proxy, nobody };

bool reads_as(std::string_view name, std::string_view wanted) noexcept {
  return name.size() == wanted.size() && http::same_name_to_php(name, wanted);
}

Sender sender_of_other(std::string_view name) noexcept {
  constexpr std::string_view forwarded_prefix = "X-Forwarded-";
  if (base::istarts_with(name, "x") && reads_as(name.substr(0, forwarded_prefix.size()), forwarded_prefix)) {
    return name.find_first_of("_.") == std::string_view::npos ? Sender::trusted_proxy : Sender::nobody;
  }
  // CGI turns Proxy into HTTP_PROXY, which HTTP clients take for their proxy setting (httpoxy).
  const bool is_reserved = reads_as(name, "X-Real-IP") || reads_as(name, "Content-Length") ||
                           reads_as(name, "Transfer-Encoding") || base::iequals(name, "Proxy");
  return is_reserved ? Sender::nobody : Sender::anybody;
}

Sender sender_of(const http::Field& field, std::string_view client_ip_header) noexcept {
  switch (field.id) {
    case FieldId::content_length:
    case FieldId::transfer_encoding:
    case FieldId::expect:
    case FieldId::x_forwarded_for:
    case FieldId::x_real_ip: return Sender::nobody;
    case FieldId::forwarded:
    case FieldId::x_forwarded_host:
    case FieldId::x_forwarded_proto: return Sender::trusted_proxy;
    case FieldId::other: break;
    default: return Sender::anybody;
  }
  if (reads_as(field.name, client_ip_header)) {
    return base::iequals(field.name, client_ip_header) ? Sender::trusted_proxy : Sender::nobody;
  }
  return sender_of_other(field.name);
}

/// Whether `name` is, to the app, an identity header.
bool tells_identity(std::string_view name, const IdentityHeaders& headers) noexcept {
  return reads_as(name, headers.user) || reads_as(name, headers.tenant);
}

/// Only in its own spelling: a proxy that replaces X-User-Id passes a client's X_User_Id on.
bool may_tell_identity(std::string_view name, const IdentityHeaders& headers, const base::Peer& peer) noexcept {
  return (base::iequals(name, headers.user) || base::iequals(name, headers.tenant)) && headers.believes(peer);
}

void append_addresses(std::string& out, const Client& client, const http::Fields& fields) {
  out.append("X-Forwarded-For: ");
  if (client.peer_is_trusted && fields.has(FieldId::x_forwarded_for)) {
    for (const http::Field& field : fields) {
      if (field.id == FieldId::x_forwarded_for && !field.value.empty()) out.append(field.value).append(", ");
    }
  }
  const std::size_t peer_begin = out.size();
  client.peer.address.append_to(out);
  const std::size_t peer_size = out.size() - peer_begin;

  out.append("\r\nX-Real-IP: ");
  if (client.address == client.peer.address) {
    out.append(out, peer_begin, peer_size);
  } else {
    client.address.append_to(out);
  }
  out.append("\r\n");
}

}  // namespace

void append_forwarded_fields(std::string& out, const Rules& rules, const Client& client,
                             const http::RequestHead& request, bool over_tls) {
  FieldCopier copier(out);
  for (const http::Field& field : request.fields) {
    if (tells_identity(field.name, rules.identity.headers)) {
      if (may_tell_identity(field.name, rules.identity.headers, client.peer)) copier.copy(field);
      continue;
    }
    const Sender sender = sender_of(field, rules.client.header);
    // A proxy's word stays even if Connection names it: that Connection may be the client's, passed on.
    if (sender == Sender::anybody ? !field.hop_by_hop : sender == Sender::trusted_proxy && client.peer_is_trusted) {
      copier.copy(field);
    }
  }
  copier.flush();

  append_addresses(out, client, request.fields);
  const auto proxy_sent = [&](FieldId id) { return client.peer_is_trusted && request.fields.has(id); };
  if (!proxy_sent(FieldId::x_forwarded_proto)) {
    out.append(over_tls ? "X-Forwarded-Proto: https\r\n" : "X-Forwarded-Proto: http\r\n");
  }
  const std::string_view host = request.host.empty() ? request.authority : request.host;
  if (!proxy_sent(FieldId::x_forwarded_host) && !host.empty()) http::append_field(out, "X-Forwarded-Host", host);
}

}  // namespace throttlegate::policy
