#pragma once

#include <boost/json/value.hpp>
#include <optional>
#include <string>
#include <string_view>

namespace throttlegate::identity {

/// Takes either alphabet, with or without padding.
[[nodiscard]] std::optional<std::string> decode_base64(std::string_view text);

/// Null if `text` is not JSON of a sane depth.
[[nodiscard]] boost::json::value parse_json(std::string_view text);

/// Empty if the member is absent or is not a string.
[[nodiscard]] std::string_view text_member(const boost::json::object& object, std::string_view name) noexcept;

/// Whether `value` is the string `wanted`, or an array that holds it.
[[nodiscard]] bool is_or_holds(const boost::json::value& value, std::string_view wanted) noexcept;

}  // namespace throttlegate::identity
