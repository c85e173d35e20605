#pragma once

#include <algorithm>
#include <string_view>

#include "http/head_syntax.hpp"
#include "http/usual_head.hpp"

namespace throttlegate::http {

inline bool have_same_fields(const Fields& a, const Fields& b) {
  return std::equal(a.begin(), a.end(), b.begin(), b.end(),
                    [](const Field& x, const Field& y) { return x.name == y.name && x.value == y.value; });
}

/// Whether Beast reads `text` as the short cut does, wherever that takes it.
inline bool splitters_agree(std::string_view text) {
  if (RequestHead quick, full; split_usual_request(text, quick)) {
    return split_request(text, full) == Fault::none && full.http_1_1 && quick.method == full.method &&
           quick.target == full.target && have_same_fields(quick.fields, full.fields);
  }
  if (ResponseHead quick, full; split_usual_response(text, quick)) {
    bool http_1_1 = false;
    return split_response(text, full, http_1_1) && http_1_1 && quick.status == full.status &&
           quick.reason == full.reason && have_same_fields(quick.fields, full.fields);
  }
  return true;
}

}  // namespace throttlegate::http
