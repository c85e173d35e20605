#pragma once

#include <string>
#include <vector>

#include "throttlegate/base/result.hpp"
#include "throttlegate/base/time.hpp"
#include "throttlegate/config/config.hpp"

namespace throttlegate::tools {

/// A request as a person types it.
struct Question {
  std::string method;
  std::string target;              ///< A path or a URL.
  std::string peer = "127.0.0.1";  ///< Or "unix".
  std::vector<std::string> headers = {};
  std::string body = {};
};

/// Both are safe for a terminal.
struct Explanation {
  std::string text;
  std::string json;
};

/// What the request would pay on a gateway that has just started. Fails for one that the gateway would not route.
[[nodiscard]] base::Result<Explanation> explain(const config::Config& config, const Question& question, base::Time now);

}  // namespace throttlegate::tools
