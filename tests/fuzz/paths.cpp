// The input is a request line without its version: "GET /a/b?c".

#include <algorithm>

#include "request.hpp"
#include "scratch_file.hpp"
#include "targets.hpp"
#include "throttlegate/base/text.hpp"
#include "throttlegate/config/load.hpp"
#include "throttlegate/policy/logged_path.hpp"

namespace throttlegate::fuzz {
namespace {

const policy::Router& sample_router() {
  static const config::Loaded loaded = config::load(write_scratch_file(R"(
listen: 127.0.0.1:8080
upstream: http://127.0.0.1:8000
buckets: {share: {limit: 1/s, key: "{param.token}"}}
groups:
  - {prefix: "/s/{token}", middleware: "throttle:share"}
  - {hosts: "*.example.com", routes: [/a]}
  - routes: [POST /login, "DELETE /p/{id}", "GET /p/{id}.json", "GET /@{user}/{page?}", "/f/{rest...}", GET /]
)"));
  require(loaded.config != nullptr, "the sample config loads");
  return loaded.config->rules.router;
}

void check_readings(std::span<const http::PathReading> readings) {
  require(!readings.empty() && readings.size() <= http::max_path_readings, "readings are bounded");
  for (const http::PathReading& reading : readings) {
    require(reading.text.size() == reading.outline.size(), "an outline is as long as its text");
    require(reading.text.empty() || reading.outline.front() == '/', "a reading begins with a segment");
    for (std::size_t i = 0; i < reading.text.size(); ++i) {
      require(reading.outline[i] != '/' || reading.text[i] == '/', "a segment begins with a slash");
    }
  }
}

/// Tries each route in turn, where the router walks a trie.
void check_first_fit_is_paid(const http::RequestHead& request, const http::PathReading& reading,
                             const policy::Matches& matches) {
  for (const policy::Route& route : sample_router().routes()) {
    if (!route.group->hosts.empty() || !route.accepts(request.method)) continue;
    std::vector<std::string_view> values(route.path.parameter_names().size());
    if (!route.path.bind(reading, route.is_prefix, values)) continue;
    const auto is_it = [&](const policy::Match& match) {
      return match.route == &route && std::equal(values.begin(), values.end(), match.parameters.begin());
    };
    return require(std::any_of(matches.all().begin(), matches.all().end(), is_it),
                   "each reading pays the first route that fits it");
  }
}

void check_redaction(std::string_view path, const policy::Matches& matches) {
  constexpr std::string_view secret = "SECRET";
  static policy::PathRedactor redactor(sample_router());
  const std::string_view logged = redactor.redact(path, matches.all().empty() ? nullptr : matches.all()[0].route);
  require(logged == path || is_safe_for_terminal(logged), "redaction decodes no control character");

  // Any other mention of the secret, even one in escapes, is not the parameter.
  http::PathReader reader;
  const std::string_view decoded = reader.read(path).front().text;
  if (decoded.find(secret) != decoded.rfind(secret)) return;
  for (const policy::Match& match : matches.all()) {
    require(match.parameter("token") != secret || logged.find(secret) == npos, "a key's parameter is never logged");
  }
}

}  // namespace

void check_paths(std::string_view input) {
  const std::string text = std::string(input) + " HTTP/1.0\r\n\r\n";
  std::string_view rest = text;
  const auto request = take_request(rest);
  if (!request) return;

  // Kept between inputs, as a connection keeps them between requests.
  static http::PathReader reader;
  static policy::Matches matches;
  const std::span<const http::PathReading> readings = reader.read(request->path);
  check_readings(readings);
  sample_router().match(*request, matches, true);
  for (const http::PathReading& reading : readings) check_first_fit_is_paid(*request, reading, matches);
  check_redaction(request->path, matches);
}

}  // namespace throttlegate::fuzz
