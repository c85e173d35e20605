#pragma once

#include <string>
#include <vector>

#include "layout.hpp"

namespace throttlegate::tools::laravel {

[[nodiscard]] std::string write_config(const std::vector<Group>& groups, const std::vector<Blank>& blanks,
                                       const std::vector<std::string>& warnings);

}  // namespace throttlegate::tools::laravel
