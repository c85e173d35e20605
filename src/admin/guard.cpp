#include "guard.hpp"

#include <openssl/crypto.h>

#include <algorithm>

#include "throttlegate/base/digest.hpp"
#include "throttlegate/base/text.hpp"

namespace throttlegate::admin {
namespace {

using http::FieldId;

/// Compares digests, so that the time taken tells neither the token's bytes nor its length.
bool bears_token(const http::Fields& fields, std::string_view token) noexcept {
  constexpr std::string_view scheme = "Bearer ";
  const std::string_view value = fields.value(FieldId::authorization);
  if (!base::istarts_with(value, scheme)) return false;
  const base::Sha256 given = base::sha256(base::trim(value.substr(scheme.size())));
  const base::Sha256 wanted = base::sha256(token);
  return CRYPTO_memcmp(given.data(), wanted.data(), wanted.size()) == 0;
}

/// A proxy on this machine speaks for peers that may be anywhere.
bool is_from_this_machine(const base::Peer& peer, const http::Fields& fields) noexcept {
  const bool is_relayed =
      fields.has(FieldId::forwarded) || fields.has(FieldId::x_forwarded_for) || fields.has(FieldId::x_real_ip);
  return (peer.is_unix || peer.address.is_loopback()) && !is_relayed;
}

/// Whoever owns a name can point it here after a browser has loaded a page from it (DNS rebinding).
bool can_be_rebound(std::string_view host) noexcept {
  const std::string_view name =
      host.starts_with('[') ? host.substr(1, host.find(']') - 1) : host.substr(0, host.find(':'));
  return !name.empty() && !base::iequals(name, "localhost") && !base::Address::parse(name);
}

/// Over plain HTTP a rebound page sends neither Origin nor Sec-Fetch-Site, but its script cannot remove
/// Accept-Language, which scrapers do not send.
bool is_from_browser(const http::Fields& fields) noexcept {
  return std::any_of(fields.begin(), fields.end(), [](const http::Field& field) {
    return field.id == FieldId::origin || base::istarts_with(field.name, "Sec-Fetch-") ||
           base::iequals(field.name, "Accept-Language") || base::iequals(field.name, "Referer") ||
           (base::iequals(field.name, "User-Agent") && field.value.starts_with("Mozilla/"));
  });
}

bool is_from_other_origin(const http::RequestHead& head) {
  const std::string own_origin = "http://" + std::string(head.host);
  return std::any_of(head.fields.begin(), head.fields.end(), [&](const http::Field& field) {
    if (field.id == FieldId::origin) return !base::iequals(field.value, own_origin);
    return base::iequals(field.name, "Sec-Fetch-Site") && field.value != "same-origin" && field.value != "none";
  });
}

}  // namespace

std::optional<Refusal> check_access(Exposure exposure, const base::Peer& peer, const http::RequestHead& head,
                                    std::string_view token) {
  if (exposure == Exposure::probe) return std::nullopt;
  if (!token.empty()) {
    if (exposure == Exposure::shell || bears_token(head.fields, token)) return std::nullopt;
    return Refusal{401, "the admin token is missing or wrong; send it as Authorization: Bearer"};
  }
  if (exposure != Exposure::metrics && !is_from_this_machine(peer, head.fields)) {
    return Refusal{403, "without admin.token this is served only to the gateway's own machine; set a token"};
  }
  // Scrapers call a gateway by its name, and clients of a Unix socket make a name up.
  const bool programs_use_names = exposure == Exposure::metrics || peer.is_unix;
  if (can_be_rebound(head.host) && (!programs_use_names || is_from_browser(head.fields))) {
    return Refusal{403, "without admin.token this is not served under a host name; use the address, or set a token"};
  }
  if (exposure != Exposure::shell && is_from_other_origin(head)) {
    return Refusal{403, "this is not served to pages of another origin"};
  }
  return std::nullopt;
}

}  // namespace throttlegate::admin
