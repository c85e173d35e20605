#include "route_text.hpp"

#include <algorithm>
#include <array>

#include "reader/wording.hpp"

namespace throttlegate::config {
namespace {

constexpr std::size_t max_methods = 32;

// Other methods are accepted unless they are a letter or two from one of these.
constexpr auto known_methods = std::to_array<std::string_view>(
    {"GET",    "POST",   "PUT",    "PATCH",  "DELETE",   "HEAD",      "OPTIONS", "TRACE", "CONNECT", "QUERY",
     "PURGE",  "BAN",    "LINK",   "UNLINK", "PROPFIND", "PROPPATCH", "MKCOL",   "COPY",  "MOVE",    "LOCK",
     "UNLOCK", "REPORT", "SEARCH", "MERGE",  "BIND",     "UNBIND",    "REBIND",  "ACL",   "LIST"});

template <class Words>
bool contains(const Words& words, std::string_view word) {
  return std::find(words.begin(), words.end(), word) != words.end();
}

std::string uppered(std::string_view text) {
  std::string upper(text);
  for (char& c : upper) c = c >= 'a' && c <= 'z' ? static_cast<char>(c - 32) : c;
  return upper;
}

bool takes(const Methods& methods, std::string_view method) {
  return contains(methods, method) || (method == "HEAD" && contains(methods, "GET"));
}

/// Where the methods end: at the first space that is not beside a separator.
std::size_t find_end_of_methods(std::string_view text) {
  for (std::size_t gap = text.find_first_of(" \t"); gap != npos;) {
    const std::size_t next = text.find_first_not_of(" \t", gap);
    if (next == npos || (text[gap - 1] != '|' && text[gap - 1] != ',' && text[next] != '|')) return gap;
    gap = text.find_first_of(" \t", next);
  }
  return npos;
}

}  // namespace

base::Result<Methods> parse_methods(std::string_view text) {
  std::string words = uppered(text);
  std::replace(words.begin(), words.end(), ',', '|');
  Methods methods;
  std::string_view rest = words;
  do {
    const std::string_view word = base::trim(base::take_until(rest, '|'));
    if (word == "ANY" || word == "ALL" || word == "*") return Methods{};
    if (!is_word(word, "-_")) return base::Error{concat(quote(word), " is not a method; write GET or GET|POST")};
    if (const auto meant = closest(word, known_methods); meant && *meant != word) {
      return base::Error{concat("unknown method ", quote(word), "; did you mean ", *meant, "?")};
    }
    if (!contains(methods, word)) methods.emplace_back(word);
    if (methods.size() > max_methods) return base::Error{concat("this has over ", max_methods, " methods; write ANY")};
  } while (!rest.empty());
  return methods;
}

base::Result<RouteText> parse_route_text(std::string_view text) {
  text = base::trim(text);
  const base::Error malformed{
      concat(quote(text), " is not a route; write [METHOD[|METHOD]] PATH, such as POST /login")};
  const std::size_t end = text.starts_with('/') ? npos : find_end_of_methods(text);
  if (end == npos) {
    // "POST", "POST/login" and "/login POST" would be paths that nothing ever asks for.
    const std::size_t last_gap = text.rfind(' ');
    const bool has_stray_method = contains(known_methods, text.substr(0, text.find_first_of("/|:"))) ||
                                  (last_gap != npos && contains(known_methods, uppered(text.substr(last_gap + 1))));
    if (text.empty() || has_stray_method) return malformed;
    return RouteText{{}, std::string(text)};
  }
  const std::string_view path = base::trim(text.substr(end));
  if (!path.starts_with('/') && path.find_first_of(" \t") != npos) return malformed;
  auto methods = parse_methods(text.substr(0, end));
  if (!methods) return methods.error();
  return RouteText{*std::move(methods), std::string(path)};
}

std::optional<Methods> intersect(const Methods& route, const Methods& group) {
  if (route.empty()) return group;
  if (group.empty()) return route;
  Methods both;
  for (const std::string& method : route) {
    if (takes(group, method)) both.push_back(method);
  }
  if (takes(route, "HEAD") && takes(group, "HEAD") && !takes(both, "HEAD")) both.emplace_back("HEAD");
  if (both.empty()) return std::nullopt;
  return both;
}

}  // namespace throttlegate::config
