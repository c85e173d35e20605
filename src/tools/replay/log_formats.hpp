#pragma once

#include <string_view>

#include "throttlegate/tools/log_line.hpp"

namespace throttlegate::tools::replay {

/// `[HOST] ADDRESS IDENT USER [TIME] "REQUEST" STATUS SIZE ["REFERER" "USER-AGENT"] ["X-FORWARDED-FOR"]`
[[nodiscard]] LineKind parse_web_server_line(std::string_view line, LoggedRequest& request);

/// One of the gateway's events, as a JSON object.
[[nodiscard]] LineKind parse_gateway_line(std::string_view line, LoggedRequest& request);

}  // namespace throttlegate::tools::replay
