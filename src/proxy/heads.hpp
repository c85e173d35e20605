#pragma once

#include <string>

#include "throttlegate/config/config.hpp"
#include "throttlegate/http/head.hpp"
#include "throttlegate/policy/client.hpp"

namespace throttlegate::proxy {

/// The whole head that the app gets.
void append_request_head(std::string& out, const http::RequestHead& request, const policy::Rules& rules,
                         const policy::Client& client, const config::Upstream& upstream, bool over_tls);

void append_status_line(std::string& out, const http::ResponseHead& answer);

/// The whole head of a 1xx answer that is passed on.
void append_interim_head(std::string& out, const http::ResponseHead& answer);

/// The Content-Length of an answer whose body is passed on as it is, or left out as for HEAD.
void append_content_length(std::string& out, const http::ResponseHead& answer);

inline constexpr std::string_view continue_head = "HTTP/1.1 100 Continue\r\n\r\n";
inline constexpr std::string_view chunked_field = "Transfer-Encoding: chunked\r\n";
inline constexpr std::string_view websocket_fields = "Connection: Upgrade\r\nUpgrade: websocket\r\n";

}  // namespace throttlegate::proxy
