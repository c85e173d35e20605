#pragma once

#include <string>
#include <string_view>

#include "throttlegate/http/head.hpp"
#include "throttlegate/tools/log_line.hpp"

namespace throttlegate::tools::replay {

/// Makes the head that the gateway would have read, as far as a log tells it.
class RequestBuilder {
 public:
  /// The views must outlive the builder.
  RequestBuilder(std::string_view client_ip_header, std::string_view default_host) noexcept
      : client_ip_header_(client_ip_header), default_host_(default_host) {}

  /// Null if the gateway would have turned it away as malformed. Good until the next call, and while `logged` lives.
  [[nodiscard]] const http::RequestHead* build(const LoggedRequest& logged);

 private:
  std::string_view client_ip_header_;
  std::string_view default_host_;
  std::string text_;
  http::RequestHead head_;
};

}  // namespace throttlegate::tools::replay
