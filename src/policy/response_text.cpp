#include "response_text.hpp"

#include <algorithm>
#include <array>
#include <charconv>
#include <compare>
#include <cstdint>
#include <utility>

#include "throttlegate/base/text.hpp"

namespace throttlegate::policy {
namespace {

/// How much a client wants a media type.
struct Preference {
  enum class Range : std::uint8_t { none, any, subtypes, exact };

  double quality = 0;
  Range range = Range::none;

  auto operator<=>(const Preference&) const = default;
};

Preference::Range range_fit(std::string_view range, std::string_view type) noexcept {
  using Range = Preference::Range;
  if (base::iequals(range, type)) return Range::exact;
  if (range == "*/*") return Range::any;
  const bool fits = range.ends_with("/*") && base::istarts_with(type, range.substr(0, range.size() - 1));
  return fits ? Range::subtypes : Range::none;
}

/// The `q` among a media range's parameters; 0 if it is no number from 0 to 1.
double quality_in(std::string_view parameters) noexcept {
  while (!parameters.empty()) {
    const std::string_view parameter = base::trim(base::take_until(parameters, ';'));
    if (!base::istarts_with(parameter, "q=")) continue;
    double quality = 0;
    std::from_chars(parameter.data() + 2, parameter.data() + parameter.size(), quality);
    return quality >= 0 && quality <= 1 ? quality : 0;
  }
  return 1;
}

/// The most specific range that fits decides.
Preference preference_for(std::string_view type, const http::Fields& request) noexcept {
  Preference preference;
  for (const http::Field& field : request) {
    if (field.id != http::FieldId::accept) continue;
    for (std::string_view rest = field.value; !rest.empty();) {
      std::string_view item = base::take_until(rest, ',');
      const Preference::Range range = range_fit(base::trim(base::take_until(item, ';')), type);
      if (range > preference.range) preference = {quality_in(item), range};
    }
  }
  return preference;
}

}  // namespace

void append_filled_in(std::string& out, std::string_view text, const Denial& denial) {
  const std::array<std::pair<std::string_view, std::int64_t>, 4> numbers{{{"{retry_after}", denial.retry_after_s},
                                                                          {"{limit}", denial.limit},
                                                                          {"{reset}", denial.reset_s},
                                                                          {"{window}", denial.window_s}}};
  for (std::size_t brace = text.find('{'); brace != npos; brace = text.find('{')) {
    out.append(text.substr(0, brace));
    text.remove_prefix(brace);
    const auto* number =
        std::find_if(numbers.begin(), numbers.end(), [&](const auto& each) { return text.starts_with(each.first); });
    if (number == numbers.end()) {
      out += '{';
      text.remove_prefix(1);
    } else {
      base::append_number(out, number->second);
      text.remove_prefix(number->first.size());
    }
  }
  out.append(text);
}

bool prefers_html(const http::Fields& request, std::string_view content_type) noexcept {
  const Preference html = preference_for("text/html", request);
  return html.quality > 0 && html > preference_for(base::trim(base::take_until(content_type, ';')), request);
}

}  // namespace throttlegate::policy
