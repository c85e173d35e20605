#pragma once

#include <map>
#include <set>
#include <string>
#include <vector>

#include "route_list.hpp"
#include "warnings.hpp"

namespace throttlegate::tools::laravel {

/// A bucket whose limit the route list does not tell.
struct Blank {
  std::string name;
  std::string origin;  ///< Where to find the limit; safe for a terminal.
};

/// Picks the throttles out of routes' middleware.
class ThrottleReader {
 public:
  ThrottleReader(const std::vector<ListedRoute>& routes, Warnings& warnings);

  /// The route's throttles as a config spells them, in order and without repeats. Warnings call the route `label`.
  [[nodiscard]] std::vector<std::string> read(const ListedRoute& route, const std::string& label);

  [[nodiscard]] const std::vector<Blank>& blanks() const noexcept { return blanks_; }

 private:
  [[nodiscard]] std::string translate(const std::string& arguments, const std::string& label);
  [[nodiscard]] std::string blank_for(const std::string& arguments, const std::string& origin);
  void warn_if_suspect(std::string_view middleware, const std::string& label);

  Warnings& warnings_;
  std::vector<Blank> blanks_;
  std::map<std::string, std::string> bucket_names_;  ///< By Laravel's arguments.
  std::set<std::string> taken_names_;
};

}  // namespace throttlegate::tools::laravel
