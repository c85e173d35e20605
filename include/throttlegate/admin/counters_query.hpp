#pragma once

#include <string>
#include <string_view>

#include "throttlegate/http/urlencoded.hpp"

namespace throttlegate::admin {

/// What names one key to /v1/counters.
[[nodiscard]] inline std::string counters_query(std::string_view bucket, std::string_view key) {
  std::string query = "bucket=";
  http::append_percent_encoded(query, bucket);
  http::append_percent_encoded(query.append("&key="), key);
  return query;
}

}  // namespace throttlegate::admin
