#include "warnings.hpp"

#include <fmt/core.h>

#include "throttlegate/base/text.hpp"

namespace throttlegate::tools::laravel {

void Warnings::add(const std::string& message, const std::string& route) {
  const auto [place, is_new] = places_.try_emplace(message, entries_.size());
  if (is_new) entries_.push_back({message, route});
  ++entries_[place->second].routes;
}

std::vector<std::string> Warnings::lines() const {
  std::vector<std::string> lines;
  for (const Entry& entry : entries_) {
    std::string where = entry.first_route;
    if (entry.routes > 1) where += fmt::format(" and {} more", entry.routes - 1);
    lines.push_back(base::printable(entry.first_route.empty() ? entry.message : where + ": " + entry.message));
  }
  return lines;
}

}  // namespace throttlegate::tools::laravel
