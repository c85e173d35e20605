#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "throttlegate/base/result.hpp"
#include "throttlegate/http/path_readings.hpp"

namespace throttlegate::policy {

/// The most parameters in one path.
inline constexpr std::size_t max_path_parameters = 32;

/// Symfony's: a parameter stops at the one that follows it, and an optional one takes along the one before it.
[[nodiscard]] constexpr bool is_separator(char c) noexcept {
  return std::string_view("/,;.:-_~+*=@|").find(c) != std::string_view::npos;
}

/// How well a text fits a pattern, worst first.
enum class Fit : std::uint8_t {
  none,
  loose,  ///< Only if a parameter may hold the separator after it, as "a.b" in `{name}.json`: Laravel needs a `where`.
  exact,
};

/// What lies between two slashes: literal text with parameters in it.
struct SegmentPattern {
  /// Decoded: the text before the first parameter, then the text after each one.
  std::vector<std::string> literals{std::string()};

  [[nodiscard]] std::size_t parameter_count() const noexcept { return literals.size() - 1; }
  [[nodiscard]] bool is_literal() const noexcept { return literals.size() == 1; }
  [[nodiscard]] bool is_bare_parameter() const noexcept {
    return literals.size() == 2 && literals[0].empty() && literals[1].empty();
  }

  /// Splits as Symfony's route compiler does, in time linear in `segment`. `values` has room for each parameter.
  [[nodiscard]] Fit match(std::string_view segment, std::span<std::string_view> values) const noexcept;

  bool operator==(const SegmentPattern&) const = default;
};

/// A route's path: "/posts/{id}.json", "/posts/{page?}", "/files/{rest...}".
class PathPattern {
 public:
  using Form = std::vector<SegmentPattern>;

  /// A leading slash may be left out, and trailing ones mean nothing.
  [[nodiscard]] static base::Result<PathPattern> parse(std::string_view text);

  /// With one leading slash and no trailing one.
  [[nodiscard]] const std::string& text() const noexcept { return text_; }
  [[nodiscard]] std::span<const std::string> parameter_names() const noexcept { return parameter_names_; }

  /// The segments with all optional parameters, then with one fewer each time; never with the `{name...}`.
  [[nodiscard]] std::span<const Form> forms() const noexcept { return forms_; }

  /// Whether it ends in `{name...}`.
  [[nodiscard]] bool takes_rest() const noexcept { return takes_rest_; }

  /// Fills `values`, one for each parameter name, if the path fits or, for a prefix, begins with what fits.
  [[nodiscard]] bool bind(const http::PathReading& path, bool is_prefix,
                          std::span<std::string_view> values) const noexcept;

 private:
  std::string text_ = "/";
  std::vector<std::string> parameter_names_;
  std::vector<Form> forms_{Form()};
  bool takes_rest_ = false;
};

}  // namespace throttlegate::policy
