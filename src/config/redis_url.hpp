#pragma once

#include <string_view>

#include "throttlegate/base/result.hpp"
#include "throttlegate/config/store_settings.hpp"

namespace throttlegate::config {

/// `redis[s]://[[USER]:PASSWORD@]HOST[:PORT][/DB]`. An error never quotes the text, which may be secret.
[[nodiscard]] base::Result<Redis> parse_redis_url(std::string_view text);

}  // namespace throttlegate::config
