#include "throttlegate/tools/route_table.hpp"

#include <algorithm>
#include <functional>
#include <string_view>
#include <vector>

#include "throttlegate/base/text.hpp"
#include "throttlegate/config/units.hpp"

namespace throttlegate::tools {
namespace {

using Row = std::vector<std::string>;

template <class Items, class Describe = std::identity>
std::string joined(const Items& items, std::string_view separator, std::string_view if_empty, Describe describe = {}) {
  std::string text;
  for (const auto& item : items) {
    if (!text.empty()) text += separator;
    text += std::invoke(describe, item);
  }
  return text.empty() ? std::string(if_empty) : text;
}

std::size_t count_characters(std::string_view utf8) {
  return static_cast<std::size_t>(std::count_if(utf8.begin(), utf8.end(), [](char c) { return (c & 0xC0) != 0x80; }));
}

std::string aligned(std::vector<Row> rows) {
  // One very long cell must not push every other row off the screen.
  constexpr std::size_t widest_column = 72;
  std::vector<std::size_t> widths(rows.front().size());
  for (Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) {
      row[i] = base::printable(row[i]);
      if (const auto width = count_characters(row[i]); width <= widest_column) widths[i] = std::max(widths[i], width);
    }
  }
  std::string table;
  for (const Row& row : rows) {
    for (std::size_t i = 0; i + 1 < row.size(); ++i) {
      table += row[i];
      table.append(2 + widths[i] - std::min(widths[i], count_characters(row[i])), ' ');
    }
    table += row.back();
    table += '\n';
  }
  return table;
}

std::string describe_chain(const policy::Chain& chain) {
  std::vector<std::string_view> entries;
  if (chain.share_headers) entries.emplace_back("public.share-headers");
  for (const policy::Throttle& throttle : chain.throttles) entries.emplace_back(throttle.text);
  return joined(entries, " > ", "none");
}

std::string describe_path(const policy::Route& route) {
  const std::string& path = route.path.text();
  if (!route.is_prefix) return path;
  return path + (path == "/" ? "..." : "[/...]");
}

}  // namespace

std::string describe_routes(const config::Config& config) {
  const policy::Rules& rules = config.rules;
  std::vector<Row> routes{{"GROUP", "METHODS", "HOSTS", "PATH", "MIDDLEWARE"}};
  for (const policy::Route& route : rules.router.routes()) {
    routes.push_back({route.group->name, joined(route.methods, "|", "any"), joined(route.group->hosts, ",", "any"),
                      describe_path(route), describe_chain(route.chain)});
  }
  routes.push_back({"-", "any", "any", "(no match)", describe_chain(rules.unmatched)});
  if (rules.buckets.empty()) return aligned(std::move(routes));

  std::vector<Row> buckets{{"BUCKET", "LIMIT", "KEY"}};
  for (const auto& bucket : rules.buckets) {
    buckets.push_back({bucket->rule.bucket, joined(bucket->rule.rates, ", ", "unlimited", config::describe_rate),
                       joined(bucket->keys, ", else ", "{ip}", &policy::KeyTemplate::text)});
  }
  return aligned(std::move(routes)) + "\n" + aligned(std::move(buckets));
}

}  // namespace throttlegate::tools
