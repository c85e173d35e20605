#pragma once

#include <cstdint>
#include <string>
#include <string_view>

#include "throttlegate/http/head.hpp"

namespace throttlegate::policy {

/// Copies fields to an outgoing head. Lines that follow each other in the parsed text go in one piece.
class FieldCopier {
 public:
  explicit FieldCopier(std::string& out) noexcept : out_(out) {}

  void copy(const http::Field& field) {
    if (!is_joined(run_, "\r\n", field.name)) flush();
    if (is_joined(field.name, ": ", field.value)) {
      const char* begin = run_.empty() ? field.name.data() : run_.data();
      run_ = {begin, field.value.data() + field.value.size()};
    } else {
      flush();
      out_.append(field.name).append(": ").append(field.value).append("\r\n");
    }
  }

  /// Call it before anything else is appended to the head.
  void flush() {
    if (run_.empty()) return;
    out_.append(run_).append("\r\n");
    run_ = {};
  }

 private:
  /// Whether just these two bytes lie between `left` and `right`.
  static bool is_joined(std::string_view left, std::string_view gap, std::string_view right) noexcept {
    if (left.empty() || right.empty()) return false;
    const char* end = left.data() + left.size();
    return reinterpret_cast<std::uintptr_t>(end) + 2 == reinterpret_cast<std::uintptr_t>(right.data()) &&
           end[0] == gap[0] && end[1] == gap[1];
  }

  std::string& out_;
  std::string_view run_;  ///< Lines not yet written, without the last line end.
};

}  // namespace throttlegate::policy
