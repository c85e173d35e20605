#pragma once

#include <optional>
#include <string>
#include <string_view>

namespace throttlegate::config {

/// The error for a setting that is planned but not built, or nothing for any other.
/// `setting` is a key's path ("buckets.*.lockout"), or a path and a form of its value ("store.type: redis").
[[nodiscard]] std::optional<std::string> find_unbuilt(std::string_view setting);

}  // namespace throttlegate::config
