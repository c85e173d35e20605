#pragma once

#include <string_view>

#include "throttlegate/http/head_parser.hpp"

// Splits a head into its start line and fields, and checks their spelling. What they mean is head_parser.cpp's job.
// Content-Length comes out as one field with one value, however often the sender repeated it.
namespace throttlegate::http {

/// Sets the method, target, version and fields.
[[nodiscard]] Fault split_request(std::string_view text, RequestHead& head);

/// Sets the status, reason and fields.
[[nodiscard]] bool split_response(std::string_view text, ResponseHead& head, bool& http_1_1);

}  // namespace throttlegate::http
