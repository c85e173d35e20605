#pragma once

#include <string_view>

#include "throttlegate/http/head.hpp"

// A short cut past head_syntax.hpp for the heads that nearly all clients and apps send: HTTP/1.1, with no tab, fold or
// empty value, and the simplest framing. It judges nothing: on false, `head` is spoilt and Beast must decide.
// Unit and fuzz tests check that the two agree.
namespace throttlegate::http {

[[nodiscard]] bool split_usual_request(std::string_view text, RequestHead& head);
[[nodiscard]] bool split_usual_response(std::string_view text, ResponseHead& head);

}  // namespace throttlegate::http
