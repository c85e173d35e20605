#pragma once

#include <algorithm>
#include <array>
#include <string_view>

#include "throttlegate/base/text.hpp"

namespace throttlegate::http {

/// ASCII letters, digits and some punctuation, as a table.
class CharacterClass {
 public:
  explicit constexpr CharacterClass(std::string_view punctuation) noexcept {
    for (char c = '0'; c <= '9'; ++c) add(c);
    for (char c = 'a'; c <= 'z'; ++c) add(c);
    for (char c = 'A'; c <= 'Z'; ++c) add(c);
    for (const char c : punctuation) add(c);
  }

  constexpr bool operator()(char c) const noexcept { return members_[static_cast<unsigned char>(c)]; }

 private:
  constexpr void add(char c) noexcept { members_[static_cast<unsigned char>(c)] = true; }

  std::array<bool, 256> members_{};
};

inline constexpr CharacterClass is_token_char{"!#$%&'*+-.^_`|~"};

/// Whether it can be a method, or the name of a field or a cookie.
[[nodiscard]] inline bool is_token(std::string_view text) noexcept {
  return !text.empty() && std::all_of(text.begin(), text.end(), is_token_char);
}

[[nodiscard]] constexpr bool is_blank(char c) noexcept { return c == ' ' || c == '\t'; }

/// What a field's value may hold: anything but control characters, tab aside.
[[nodiscard]] constexpr bool is_value_char(char c) noexcept {
  return c == '\t' || (static_cast<unsigned char>(c) >= 0x20 && c != 0x7f);
}

/// Calls `visit` with each item of a comma-separated list that is not empty.
constexpr void for_each_item(std::string_view list, auto&& visit) {
  while (!list.empty()) {
    const std::string_view item = base::trim(base::take_until(list, ','));
    if (!item.empty()) visit(item);
  }
}

}  // namespace throttlegate::http
