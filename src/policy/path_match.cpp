// Fitting a path to a pattern.
#include <algorithm>
#include <array>
#include <optional>

#include "throttlegate/policy/path_pattern.hpp"

namespace throttlegate::policy {
namespace {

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
