#include "throttlegate/policy/path_pattern.hpp"

#include <algorithm>
#include <array>
#include <optional>

#include "throttlegate/base/text.hpp"
#include "throttlegate/http/urlencoded.hpp"

namespace throttlegate::policy {
namespace {

/// Symfony's: a parameter stops at the one that follows it, and an optional one takes along the one before it.
constexpr bool is_separator(char c) noexcept {
  return std::string_view("/,;.:-_~+*=@|").find(c) != std::string_view::npos;
}

/// Finds the split that a greedy regular expression would, but tries each end of each parameter only once.
class SegmentSplitter {
 public:
  SegmentSplitter(const SegmentPattern& pattern, std::string_view segment, std::span<std::string_view> values) noexcept
      : literals_(pattern.literals), segment_(segment), values_(values) {}

  bool split(Fit fit) noexcept {
    fit_ = fit;
    std::fill_n(last_untried_end_.begin(), literals_.size() - 1, segment_.size());
    return split_from(0, literals_.front().size());
  }

 private:
  /// Calls for one parameter come with ever smaller `begin`, so what failed for the last call fails for this one.
  bool split_from(std::size_t parameter, std::size_t begin) noexcept {
    if (parameter + 1 == literals_.size()) return begin == segment_.size();
    std::size_t end = last_untried_end_[parameter];
    if (begin >= end) return false;
    last_untried_end_[parameter] = begin;
    if (const std::optional<char> stop = separator_after(parameter)) {
      end = std::min(end, segment_.substr(0, end).find(*stop, begin));
    }
    const std::string& after = literals_[parameter + 1];
    for (; end > begin; --end) {
      if (!segment_.substr(end).starts_with(after) || splits_a_character(end)) continue;
      if (split_from(parameter + 1, end + after.size())) {
        values_[parameter] = segment_.substr(begin, end - begin);
        return true;
      }
    }
    return false;
  }

  [[nodiscard]] std::optional<char> separator_after(std::size_t parameter) const noexcept {
    if (fit_ != Fit::exact) return std::nullopt;
    for (const std::string& literal : literals_.subspan(parameter + 1)) {
      if (!literal.empty()) return is_separator(literal.front()) ? std::optional(literal.front()) : std::nullopt;
    }
    return std::nullopt;
  }

  [[nodiscard]] bool splits_a_character(std::size_t end) const noexcept {
    return fit_ == Fit::exact && end < segment_.size() && (static_cast<unsigned char>(segment_[end]) & 0xC0U) == 0x80U;
  }

  std::span<const std::string> literals_;
  std::string_view segment_;
  std::span<std::string_view> values_;
  std::array<std::size_t, max_path_parameters> last_untried_end_{};
  Fit fit_ = Fit::exact;
};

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

/// How much of `path` the form takes, if it fits.
std::optional<std::size_t> bind_form(const PathPattern::Form& form, const http::PathReading& path,
                                     std::span<std::string_view> values) noexcept {
  std::size_t offset = 0;
  for (const SegmentPattern& pattern : form) {
    if (offset == path.text.size()) return std::nullopt;
    const std::string_view segment = path.segment_at(offset);
    if (pattern.match(segment, values) == Fit::none) return std::nullopt;
    values = values.subspan(pattern.parameter_count());
    offset += segment.size() + 1;
  }
  std::fill(values.begin(), values.end(), std::string_view());
  return offset;
}

/// Go hands its handler `a/` for both `a/` and `a%2F`. No reading keeps the first slash, so none may keep the second,
/// or one value would have several counters.
std::string_view rest_value(std::string_view rest) noexcept { return rest.substr(0, rest.find_last_not_of('/') + 1); }

}  // namespace

Fit SegmentPattern::match(std::string_view segment, std::span<std::string_view> values) const noexcept {
  if (is_literal()) return segment == literals.front() ? Fit::exact : Fit::none;
  if (is_bare_parameter()) {
    values.front() = segment;
    return segment.empty() ? Fit::none : Fit::exact;
  }
  if (!segment.starts_with(literals.front()) || !segment.ends_with(literals.back())) return Fit::none;
  SegmentSplitter splitter(*this, segment, values);
  if (splitter.split(Fit::exact)) return Fit::exact;
  return splitter.split(Fit::loose) ? Fit::loose : Fit::none;
}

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

bool PathPattern::bind(const http::PathReading& path, bool is_prefix,
                       std::span<std::string_view> values) const noexcept {
  for (const Form& form : forms_) {
    const std::optional<std::size_t> taken = bind_form(form, path, values);
    if (!taken) continue;
    if (takes_rest_ && *taken < path.text.size()) values.back() = rest_value(path.text.substr(*taken + 1));
    if (takes_rest_ || is_prefix || *taken == path.text.size()) return true;
  }
  return false;
}

}  // namespace throttlegate::policy
