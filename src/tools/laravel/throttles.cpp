#include "throttles.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <optional>

#include "throttlegate/base/text.hpp"
#include "throttlegate/policy/bucket.hpp"

namespace throttlegate::tools::laravel {
namespace {

constexpr std::size_t max_bucket_name = 100;

constexpr auto throttle_names =
    std::to_array<std::string_view>({"throttle", R"(Illuminate\Routing\Middleware\ThrottleRequests)",
                                     R"(Illuminate\Routing\Middleware\ThrottleRequestsWithRedis)"});

/// The framework's own short names, which hide no throttle.
constexpr auto harmless_aliases = std::to_array<std::string_view>(
    {"Closure", "auth", "auth.basic", "auth.session", "bindings", "cache.headers", "can", "guest", "password.confirm",
     "precognitive", "signed", "subscribed", "verified"});

/// Nothing if the middleware is not Laravel's throttle. `::with()` and `::using()` are listed in this form too.
std::optional<std::string> throttle_arguments(std::string_view middleware) {
  if (middleware.starts_with('\\')) middleware.remove_prefix(1);
  const std::string_view name = base::take_until(middleware, ':');
  if (std::find(throttle_names.begin(), throttle_names.end(), name) == throttle_names.end()) return std::nullopt;
  return std::string(base::trim(middleware));
}

bool is_name_character(char c) {
  return base::is_digit(c) || (base::to_lower(c) >= 'a' && base::to_lower(c) <= 'z') || c == '-' || c == '_' ||
         c == '.';
}

bool is_bucket_name(std::string_view text) {
  return std::all_of(text.begin(), text.end(), is_name_character) && text.size() <= max_bucket_name &&
         text != policy::inline_bucket_name;
}

/// The config would take these for a list that lacks its quotes, or cannot hold them.
bool has_awkward_prefix(const std::string& arguments) {
  return arguments.find("throttle:") != npos || arguments.find("public.share-headers") != npos ||
         base::printable(arguments) != arguments;
}

}  // namespace

ThrottleReader::ThrottleReader(const std::vector<ListedRoute>& routes, Warnings& warnings) : warnings_(warnings) {
  for (const ListedRoute& route : routes) {
    for (const std::string& middleware : route.middleware) {
      if (auto arguments = throttle_arguments(middleware)) taken_names_.insert(*std::move(arguments));
    }
  }
}

std::vector<std::string> ThrottleReader::read(const ListedRoute& route, const std::string& label) {
  std::vector<std::string> throttles;
  for (const std::string& middleware : route.middleware) {
    const auto arguments = throttle_arguments(middleware);
    if (!arguments) {
      warn_if_suspect(middleware, label);
      continue;
    }
    std::string throttle = arguments->empty() ? "throttle" : "throttle:" + translate(*arguments, label);
    if (std::find(throttles.begin(), throttles.end(), throttle) == throttles.end())
      throttles.push_back(std::move(throttle));
  }
  return throttles;
}

std::string ThrottleReader::translate(const std::string& arguments, const std::string& label) {
  const auto parsed = policy::parse_inline_throttle(arguments);
  if (parsed && !has_awkward_prefix(arguments)) {
    if (std::all_of(arguments.begin(), arguments.end(), base::is_digit)) {
      warnings_.add(fmt::format("throttle:{0} is taken for {0} a minute; if the app has RateLimiter::for('{0}'), add a "
                                "bucket named \"{0}\", which then wins",
                                arguments),
                    label);
    }
    return arguments;
  }
  // Laravel looks for a limiter only if there is one argument.
  if (arguments.find_first_of(",|") == npos)
    return blank_for(arguments, fmt::format("RateLimiter::for('{}')", arguments));

  std::string_view cause = "its third argument cannot be written in a config";
  if (!parsed) {
    const std::string_view limits = std::string_view(arguments).substr(0, arguments.find(','));
    const std::string_view message = parsed.error().message;
    cause = limits.find_first_not_of("0123456789|-. ") != npos
                ? "Laravel reads this limit from an attribute of the user"
                : message.substr(0, message.rfind("; "));
  }
  return blank_for(arguments, fmt::format("throttle:{}: {}", arguments, cause));
}

std::string ThrottleReader::blank_for(const std::string& arguments, const std::string& origin) {
  if (const auto known = bucket_names_.find(arguments); known != bucket_names_.end()) return known->second;
  std::string name = arguments;
  if (!is_bucket_name(name)) {
    std::string stem = "laravel-" + arguments.substr(0, max_bucket_name / 2);
    std::replace_if(
        stem.begin(), stem.end(), [](char c) { return !is_name_character(c); }, '-');
    name = stem;
    for (unsigned n = 2; !taken_names_.insert(name).second; ++n) name = fmt::format("{}-{}", stem, n);
  }
  bucket_names_.emplace(arguments, name);
  blanks_.push_back({name, base::printable(origin)});
  return name;
}

void ThrottleReader::warn_if_suspect(std::string_view middleware, const std::string& label) {
  const std::string_view name = middleware.substr(0, middleware.find(':'));
  const std::string lower = base::lowered(name);
  if (lower.find("throttle") != npos || lower.find("ratelimit") != npos) {
    warnings_.add(fmt::format("{} is not Laravel's own throttle, and is left out; keep it in the app, or write its "
                              "limit here",
                              middleware),
                  label);
  } else if (name == middleware && name.find('\\') == npos &&
             std::find(harmless_aliases.begin(), harmless_aliases.end(), name) == harmless_aliases.end()) {
    warnings_.add(fmt::format("\"{}\" may be a middleware group, whose throttles the list does not show; list the "
                              "routes with -vv, or add them here",
                              name),
                  label);
  }
}

}  // namespace throttlegate::tools::laravel
