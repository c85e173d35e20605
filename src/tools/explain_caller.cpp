#include <fmt/core.h>

#include "explain_text.hpp"
#include "throttlegate/policy/credentials.hpp"

namespace throttlegate::tools {
namespace {

std::string_view judge_hop(policy::Hop::Kind kind) {
  switch (kind) {
    case policy::Hop::Kind::trusted: return "is a trusted proxy, so the hop to its left is read";
    case policy::Hop::Kind::no_address: return "is not an address, so the peer is the client";
    case policy::Hop::Kind::client: break;
  }
  return "is the first hop that is not trusted, so it is the client; anything to its left may be forged";
}

}  // namespace

Lines explain_client(const policy::ClientRules& rules, const policy::Plan& plan) {
  std::vector<policy::Hop> hops;
  const policy::Client client = policy::find_client(rules, plan.client().peer, plan.request()->fields, &hops);
  const std::string peer = client.peer.is_unix ? "on a Unix socket" : client.peer.address.text();
  Lines lines{client.address.text()};
  if (client.peer_is_trusted) {
    lines.push_back(
        fmt::format("  the peer {} is in trusted_proxies, so {} is read from the right", peer, rules.header));
    for (const policy::Hop& hop : hops) lines.push_back(fmt::format("  {} {}", hop.text, judge_hop(hop.kind)));
    if (hops.empty() || hops.back().kind == policy::Hop::Kind::trusted) {
      lines.push_back(fmt::format("  there is no {}hop, so the peer is the client", hops.empty() ? "" : "other "));
    }
  } else {
    lines.push_back(fmt::format("  the peer {} is not in trusted_proxies, so it is the client", peer));
    if (client.ignored_header) {
      lines.push_back(
          fmt::format("  its {} is ignored; if it is your proxy, add it to http.trusted_proxies", rules.header));
    }
  }
  if (const base::Address network = client.address.with_ipv6_prefix(rules.ipv6_prefix); network != client.address) {
    lines.push_back(fmt::format("  keys use its network, {}/{}", network.text(), rules.ipv6_prefix));
  }
  return lines;
}

Lines explain_caller(const policy::Rules& rules, const policy::Plan& plan, const policy::Caller& caller) {
  const policy::IdentityRules& sources = rules.identity;
  const http::Fields& fields = plan.request()->fields;
  const bool has_token = !policy::read_token(rules.token, fields).empty();
  Lines lines{caller.user.empty() ? "anonymous" : fmt::format("user {}", caller.user)};
  if (!caller.tenant.empty()) lines.front() += fmt::format(", tenant {}", caller.tenant);
  if (!caller.profile.empty()) lines.front() += fmt::format(", profile {}", caller.profile);
  if (!caller.user.empty()) return lines;

  if (!sources.has_user_source()) lines.emplace_back("  neither identity.jwt nor identity.headers says who a user is");
  if (sources.jwks) {
    lines.emplace_back("  the keys of jwks_url are not at hand; a running gateway may know the user");
  } else if (sources.jwt) {
    lines.emplace_back(has_token ? "  the token is not a JWT that verifies, is valid at this time and names a user"
                                 : "  the request has no valid JWT");
  }
  if (!sources.headers.user.empty()) {
    lines.push_back(
        sources.headers.believes(plan.client().peer)
            ? fmt::format("  the request has no single {}", sources.headers.user)
            : fmt::format("  the peer is not in identity.headers.from, so {} is not read", sources.headers.user));
  }
  if (has_token) lines.push_back(fmt::format("  {} has a value for {{token}}", rules.token.header));
  return lines;
}

}  // namespace throttlegate::tools
