#pragma once

#include <cstddef>
#include <map>
#include <string>
#include <vector>

namespace throttlegate::tools::laravel {

/// What the route list leaves open. Each is said once, however many routes it is true of.
class Warnings {
 public:
  /// `route` is empty for a warning about the whole list.
  void add(const std::string& message, const std::string& route = {});

  /// Safe for a terminal, and so for a comment.
  [[nodiscard]] std::vector<std::string> lines() const;

 private:
  struct Entry {
    std::string message;
    std::string first_route;
    std::size_t routes = 0;
  };

  std::vector<Entry> entries_;
  std::map<std::string, std::size_t> places_;
};

}  // namespace throttlegate::tools::laravel
