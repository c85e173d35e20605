#pragma once

#include <string>
#include <string_view>

#include "throttlegate/base/address.hpp"
#include "throttlegate/base/result.hpp"

namespace throttlegate::base {

/// Where an HTTP request of the gateway's own goes.
struct Url {
  Endpoint endpoint;
  bool tls = false;
  std::string target = "/";  ///< Path and query.

  /// "http://host[:port][/path][?query]", the same with https, or "unix:PATH".
  [[nodiscard]] static Result<Url> parse(std::string_view text);

  /// The value of the Host field.
  [[nodiscard]] std::string authority() const;

  friend bool operator==(const Url&, const Url&) = default;
};

}  // namespace throttlegate::base
