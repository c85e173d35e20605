#pragma once

#include <concepts>
#include <cstddef>
#include <string>
#include <string_view>

#include "throttlegate/base/text.hpp"
#include "throttlegate/http/reply.hpp"

namespace throttlegate::admin {

/// Writes the JSON body of a reply, and sets the commas.
class JsonWriter {
 public:
  explicit JsonWriter(http::Reply& reply) : out_(reply.body) {
    http::append_field(reply.fields, "Content-Type", "application/json");
  }

  /// `bracket` is `{` or `[`.
  JsonWriter& open(char bracket) {
    separate() += bracket;
    closers_ += bracket == '{' ? '}' : ']';
    return *this;
  }

  JsonWriter& close() {
    out_ += closers_.back();
    closers_.pop_back();
    return *this;
  }

  JsonWriter& name(std::string_view text) {
    value(text);
    out_ += ':';
    return *this;
  }

  void value(std::string_view text) { base::append_json_string(separate(), text); }
  void null() { separate() += "null"; }

  template <std::integral Number>
  void value(Number number) {
    if constexpr (std::same_as<Number, bool>) {
      separate() += number ? "true" : "false";
    } else {
      base::append_number(separate(), number);
    }
  }

  JsonWriter& member(std::string_view key, const auto& content) {
    name(key).value(content);
    return *this;
  }

 private:
  std::string& separate() {
    if (!out_.empty() && out_.back() != '{' && out_.back() != '[' && out_.back() != ':') out_ += ',';
    return out_;
  }

  std::string& out_;
  std::string closers_;
};

}  // namespace throttlegate::admin
