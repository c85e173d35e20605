// From a route's text to its pattern.
#include "throttlegate/policy/path_pattern.hpp"

#include <algorithm>
#include <optional>

#include "throttlegate/base/text.hpp"
#include "throttlegate/http/urlencoded.hpp"

namespace throttlegate::policy {
namespace {

struct Parameter {
  enum class Kind : std::uint8_t { required, optional, rest };

  std::string name;
  Kind kind = Kind::required;

  [[nodiscard]] std::string text() const {
    if (kind == Kind::rest) return "{" + name + "...}";
    return "{" + name + (kind == Kind::optional ? "?}" : "}");
  }
};

/// A pattern before it is cut at its slashes.
struct Pieces {
  std::vector<std::string> literals;  ///< Decoded; before the first parameter, then after each one.
  std::vector<Parameter> parameters;
  std::string text;
};

bool is_name(std::string_view text) noexcept {
  const auto is_word = [](char c) {
    return c == '_' || base::is_digit(c) || (base::to_lower(c) >= 'a' && base::to_lower(c) <= 'z');
  };
  return !text.empty() && !base::is_digit(text.front()) && std::all_of(text.begin(), text.end(), is_word);
}

base::Result<Parameter> parse_parameter(std::string_view inside) {
  Parameter parameter;
  std::string_view name = inside;
  if (name.ends_with("...")) {
    parameter.kind = Parameter::Kind::rest;
    name.remove_suffix(3);
  } else if (name.ends_with('?')) {
    parameter.kind = Parameter::Kind::optional;
    name.remove_suffix(1);
  }
  // In Laravel's {post:slug} the second word names a column, which does not change what matches.
  if (const std::size_t colon = name.find(':'); colon != std::string_view::npos && is_name(name.substr(colon + 1))) {
    name = name.substr(0, colon);
  }
  if (!is_name(name)) {
    return base::Error{"{" + base::printable(inside) +
                       "} is not a parameter; write {name}, {name?} or {name...}, where the name has letters, digits "
                       "and _, and no digit first"};
  }
  parameter.name = name;
  return parameter;
}

base::Result<std::string> parse_literal(std::string_view text) {
  for (const char c : text) {
    if (c == '}') return base::Error{"a } in the path closes nothing; write a parameter as {name}"};
    if (c == '?') return base::Error{"a route cannot match on a query; write the path without ? and what follows"};
    if (c == '#') return base::Error{"a path has no fragment; write it without # and what follows, or write %23"};
    if (c == ' ') return base::Error{"the path has a space in it; remove it, or write %20"};
  }
  std::string decoded;
  http::append_percent_decoded(decoded, text, false);
  if (std::any_of(decoded.begin(), decoded.end(), [](unsigned char c) { return c < 0x20 || c == 0x7F; })) {
    return base::Error{"the path has a control character in it; remove it"};
  }
  return decoded;
}

/// With one leading slash, no doubled one and no trailing one: a prefix and a path may be joined carelessly.
std::string with_tidy_slashes(std::string_view text) {
  std::string tidy;
  while (!text.empty()) {
    const std::string_view segment = base::take_until(text, '/');
    if (!segment.empty()) tidy.append("/").append(segment);
  }
  return tidy.empty() ? "/" : tidy;
}

base::Result<Pieces> cut_at_parameters(std::string_view rest) {
  Pieces pieces;
  while (true) {
    const std::size_t open = rest.find('{');
    base::Result<std::string> literal = parse_literal(rest.substr(0, open));
    if (!literal) return literal.error();
    pieces.literals.push_back(std::move(*literal));
    pieces.text.append(rest.substr(0, open));
    if (open == std::string_view::npos) return pieces;

    const std::size_t close = rest.find_first_of("{}/", open + 1);
    if (close == std::string_view::npos || rest[close] != '}') {
      return base::Error{"a { in the path is not closed; write a parameter as {name}"};
    }
    base::Result<Parameter> parameter = parse_parameter(rest.substr(open + 1, close - open - 1));
    if (!parameter) return parameter.error();
    pieces.text.append(parameter->text());
    pieces.parameters.push_back(std::move(*parameter));
    rest.remove_prefix(close + 1);
  }
}

std::optional<base::Error> check_parameter(const Pieces& pieces, std::size_t index) {
  const Parameter& parameter = pieces.parameters[index];
  for (std::size_t earlier = 0; earlier < index; ++earlier) {
    if (pieces.parameters[earlier].name == parameter.name) {
      return base::Error{"{" + parameter.name + "} occurs twice in the path; give each parameter its own name"};
    }
  }
  const std::string& after = pieces.literals[index + 1];
  const bool is_last = index + 1 == pieces.parameters.size();
  if (parameter.kind == Parameter::Kind::rest && !(is_last && after.empty() && pieces.literals[index].ends_with('/'))) {
    return base::Error{parameter.text() + " is not the whole last segment; end the path with /" + parameter.text() +
                       ", or write {" + parameter.name + "}"};
  }
  if (parameter.kind != Parameter::Kind::optional) return std::nullopt;
  const bool only_optionals_follow = is_last ? after.empty()
                                             : pieces.parameters[index + 1].kind == Parameter::Kind::optional &&
                                                   (after.empty() || (after.size() == 1 && is_separator(after[0])));
  if (only_optionals_follow) return std::nullopt;
  return base::Error{parameter.text() + " is optional but not last; write {" + parameter.name +
                     "}, and a second route without it"};
}

PathPattern::Form cut_at_slashes(std::span<const std::string> literals) {
  PathPattern::Form form;
  for (const std::string& literal : literals) {
    if (!form.empty()) form.back().literals.emplace_back();
    for (const char c : literal) {
      if (c == '/') {
        form.emplace_back();
      } else {
        form.back().literals.back().push_back(c);
      }
    }
  }
  while (!form.empty() && form.back() == SegmentPattern()) form.pop_back();
  return form;
}

std::vector<PathPattern::Form> make_forms(Pieces pieces) {
  const auto ends_with = [&pieces](Parameter::Kind kind) {
    return !pieces.parameters.empty() && pieces.parameters.back().kind == kind;
  };
  const auto drop_last_parameter = [&pieces] {
    pieces.parameters.pop_back();
    pieces.literals.pop_back();
    std::string& before = pieces.literals.back();
    if (!before.empty() && is_separator(before.back())) before.pop_back();
  };
  if (ends_with(Parameter::Kind::rest)) drop_last_parameter();
  std::vector<PathPattern::Form> forms{cut_at_slashes(pieces.literals)};
  while (ends_with(Parameter::Kind::optional)) {
    drop_last_parameter();
    forms.push_back(cut_at_slashes(pieces.literals));
  }
  return forms;
}

}  // namespace

base::Result<PathPattern> PathPattern::parse(std::string_view text) {
  if (text.find('*') != std::string_view::npos) {
    return base::Error{
        "a * in a path is not a wildcard; write {name...} for the rest of the path, or {name} for one segment"};
  }
  if (text.find("://") != std::string_view::npos) {
    return base::Error{"a route has a path, not a URL; write the path alone, and the host under `hosts`"};
  }
  base::Result<Pieces> pieces = cut_at_parameters(with_tidy_slashes(text));
  if (!pieces) return pieces.error();
  if (pieces->parameters.size() > max_path_parameters) {
    return base::Error{"the path has more than " + std::to_string(max_path_parameters) +
                       " parameters; write {name...} for the last ones"};
  }

  PathPattern pattern;
  for (std::size_t i = 0; i < pieces->parameters.size(); ++i) {
    if (std::optional<base::Error> error = check_parameter(*pieces, i)) return std::move(*error);
    pattern.parameter_names_.push_back(pieces->parameters[i].name);
    pattern.takes_rest_ = pieces->parameters[i].kind == Parameter::Kind::rest;
  }
  pattern.text_ = pieces->text;
  pattern.forms_ = make_forms(std::move(*pieces));
  for (const SegmentPattern& segment : pattern.forms_.front()) {
    if (segment.is_literal() && (segment.literals.front() == "." || segment.literals.front() == "..")) {
      return base::Error{"the path has a . or .. segment; write the path that it leads to"};
    }
  }
  return pattern;
}

}  // namespace throttlegate::policy
