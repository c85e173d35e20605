#pragma once

#include <cstdint>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "throttlegate/base/result.hpp"

namespace throttlegate::policy {

/// A bucket's key before it is filled in: "pubtok:{param.token}".
class KeyTemplate {
 public:
  enum class Source : std::uint8_t { text, ip, user, tenant, token, param, header, query, cookie };

  struct Part {
    Source source = Source::text;
    std::string name;  ///< The X of {param.X}, or the text itself.
  };

  [[nodiscard]] static base::Result<KeyTemplate> parse(std::string_view text);

  [[nodiscard]] const std::string& text() const noexcept { return text_; }
  [[nodiscard]] std::span<const Part> parts() const noexcept { return parts_; }
  [[nodiscard]] bool uses(Source source) const noexcept;

 private:
  std::string text_;
  std::vector<Part> parts_;
};

}  // namespace throttlegate::policy
