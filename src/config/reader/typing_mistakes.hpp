#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "report.hpp"

namespace throttlegate::config {

struct Mistake {
  Position position;
  std::string message;
};

/// Names a character in a scalar that cannot be what its writer meant: a curly quote, a space that only looks like
/// one, or a byte that is not UTF-8.
[[nodiscard]] std::optional<std::string> find_wrong_character(std::string_view scalar, bool is_plain);

/// The likely causes of what the parser `noticed`, often lines later and in its own terms; else that itself.
[[nodiscard]] std::vector<Mistake> explain_syntax_error(std::string_view text, Mistake noticed);

struct BracketLimits {
  std::size_t depth;
  std::size_t values;
};

struct BracketExcess {
  Position position;
  bool is_depth;  ///< Otherwise there are too many values.
};

/// Where brackets are sure to pass a limit. It looks no further than the first thing that may be a mistake.
[[nodiscard]] std::optional<BracketExcess> find_bracket_excess(const TextFile& file, BracketLimits limits);

/// The message for "key:value", which shows only the key, since the value may be a secret.
[[nodiscard]] std::optional<std::string> find_missing_space(std::string_view text);

}  // namespace throttlegate::config
