#pragma once

#include <string>

#include "throttlegate/http/head.hpp"
#include "throttlegate/policy/style.hpp"

namespace throttlegate::policy {

/// Lets a page of a listed Origin read an answer of the gateway's own; nothing for any other request.
void append_cors_fields(std::string& out, const Style& style, const http::Fields& request);

}  // namespace throttlegate::policy
