#include "redis_url.hpp"

#include "throttlegate/base/text.hpp"
#include "throttlegate/base/url.hpp"
#include "throttlegate/http/urlencoded.hpp"

namespace throttlegate::config {

base::Result<Redis> parse_redis_url(std::string_view text) {
  Redis redis{.tls = base::istarts_with(text, "rediss://")};
  if (!redis.tls && !base::istarts_with(text, "redis://")) {
    return base::Error{"this is not a Redis URL; write redis://HOST:PORT, or rediss://USER:PASSWORD@HOST:PORT for TLS"};
  }
  text.remove_prefix(text.find("//") + 2);

  // The last @ ends the password, so that one with a raw @ or / in it still works.
  if (const std::size_t at = text.rfind('@'); at != npos) {
    std::string_view credentials = text.substr(0, at);
    // As for redis-cli, a single word is the password.
    if (credentials.find(':') != npos) {
      http::append_percent_decoded(redis.user, base::take_until(credentials, ':'), false);
    }
    http::append_percent_decoded(redis.password, credentials, false);
    text.remove_prefix(at + 1);
  }
  if (text.find_first_of("?#") != npos) return base::Error{"a Redis URL takes no options; remove them from its end"};

  const std::string_view host = base::take_until(text, '/');
  const bool has_port = host.find(':') != npos && !host.ends_with(']');
  const auto server = base::Url::parse("http://" + std::string(host) + (has_port ? "" : ":6379"));
  if (!server) return base::Error{"the URL's host or port is not valid; write one such as redis://127.0.0.1:6379"};
  redis.address = server->endpoint;

  const auto database = text.empty() ? std::optional(0U) : base::parse_number<unsigned>(text);
  if (!database) return base::Error{"what follows the URL's host is no database number; write one such as /0"};
  redis.database = *database;
  return redis;
}

}  // namespace throttlegate::config
