#pragma once

#include <string>

#include "throttlegate/http/head.hpp"
#include "throttlegate/tools/explain.hpp"

namespace throttlegate::tools {

[[nodiscard]] base::Result<base::Peer> peer_of(const Question& question);

/// Writes the head that a client would send into `text`, and reads it as the gateway does. The result views `text`.
[[nodiscard]] base::Result<http::RequestHead> request_of(const Question& question, const config::Http& limits,
                                                         std::string& text);

}  // namespace throttlegate::tools
