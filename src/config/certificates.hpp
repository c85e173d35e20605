#pragma once

#include <optional>
#include <string>

#include "reader/value.hpp"
#include "throttlegate/config/config.hpp"

namespace throttlegate::config {

/// `{cert: FILE, key: FILE}`, where the key must be the first certificate's.
[[nodiscard]] std::optional<Certificate> read_certificate(const Value& value);

/// The content of a `ca_file`; empty if there is none.
[[nodiscard]] std::string read_authorities(const Value& value);

}  // namespace throttlegate::config
