#include "overlap.hpp"

#include <algorithm>
#include <array>

namespace throttlegate::tools::laravel {
namespace {

using policy::SegmentPattern;
using Form = policy::PathPattern::Form;

bool host_covers(std::string_view wide, std::string_view narrow) {
  return wide.empty() || wide == narrow || (wide.starts_with('*') && narrow.ends_with(wide.substr(1)));
}

bool segment_covers(const SegmentPattern& wide, const SegmentPattern& narrow) {
  if (wide.is_literal() || !narrow.is_literal()) return wide.is_bare_parameter() || wide == narrow;
  std::array<std::string_view, policy::max_path_parameters> values;
  return wide.match(narrow.literals.front(), values) != policy::Fit::none;
}

bool segments_meet(const SegmentPattern& a, const SegmentPattern& b) {
  if (b.is_literal()) return segment_covers(a, b);
  return !a.is_literal() || segment_covers(b, a);
}

bool forms_meet(const Form& a, bool a_takes_rest, const Form& b, bool b_takes_rest) {
  if (a.size() != b.size() && !(a.size() < b.size() ? a_takes_rest : b_takes_rest)) return false;
  const auto [in_a, in_b] = std::mismatch(a.begin(), a.end(), b.begin(), b.end(), segments_meet);
  return in_a == a.end() || in_b == b.end();
}

bool path_covers(const policy::PathPattern& wide, const Form& narrow) {
  return std::any_of(wide.forms().begin(), wide.forms().end(), [&](const Form& form) {
    const bool fits_length = wide.takes_rest() ? form.size() <= narrow.size() : form.size() == narrow.size();
    return fits_length && std::equal(form.begin(), form.end(), narrow.begin(), segment_covers);
  });
}

}  // namespace

bool takes_method(const Route& route, std::string_view method) {
  return route.methods.empty() ||
         std::any_of(route.methods.begin(), route.methods.end(),
                     [method](std::string_view own) { return own == method || (own == "GET" && method == "HEAD"); });
}

bool share_a_url(const Route& a, const Route& b) {
  if (!host_covers(a.host, b.host) && !host_covers(b.host, a.host)) return false;
  for (const Form& in_a : a.path.forms()) {
    for (const Form& in_b : b.path.forms()) {
      if (forms_meet(in_a, a.path.takes_rest(), in_b, b.path.takes_rest())) return true;
    }
  }
  return false;
}

bool share_a_request(const Route& a, const Route& b) {
  const auto takes_one_of = [](const Route& route, const Route& other) {
    return route.methods.empty() ||
           std::any_of(other.methods.begin(), other.methods.end(),
                       [&route](std::string_view method) { return takes_method(route, method); });
  };
  return share_a_url(a, b) && (takes_one_of(a, b) || takes_one_of(b, a));
}

bool covers(const Route& wide, const Route& narrow) {
  if (!host_covers(wide.host, narrow.host) || (narrow.path.takes_rest() && !wide.path.takes_rest())) return false;
  if (narrow.methods.empty() && !wide.methods.empty()) return false;
  const auto forms = narrow.path.forms();
  return std::all_of(forms.begin(), forms.end(), [&wide](const Form& form) { return path_covers(wide.path, form); }) &&
         std::all_of(narrow.methods.begin(), narrow.methods.end(),
                     [&wide](std::string_view method) { return takes_method(wide, method); });
}

}  // namespace throttlegate::tools::laravel
