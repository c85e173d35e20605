#include "json_field.hpp"

#include <boost/json/basic_parser_impl.hpp>
#include <cstddef>
#include <cstdint>

#include "throttlegate/base/text.hpp"

namespace throttlegate::http {
namespace {

/// Go matches a key to a field under Unicode case folding, where two letters beyond ASCII fold to `k` and `s`.
bool go_reads_key_as(std::string_view key, std::string_view name) noexcept {
  constexpr std::string_view kelvin_sign = "\xE2\x84\xAA";
  constexpr std::string_view long_s = "\xC5\xBF";
  for (const char c : name) {
    const char letter = base::to_lower(c);
    if (letter == 'k' && key.starts_with(kelvin_sign)) {
      key.remove_prefix(kelvin_sign.size());
    } else if (letter == 's' && key.starts_with(long_s)) {
      key.remove_prefix(long_s.size());
    } else if (!key.empty() && base::to_lower(key.front()) == letter) {
      key.remove_prefix(1);
    } else {
      return false;
    }
  }
  return key.empty();
}

/// Boost.JSON's handler: copies one top-level value and builds no document.
class JsonFieldFinder {
 public:
  using Text = boost::json::string_view;
  using Error = boost::system::error_code;
  static constexpr std::size_t max_object_size = SIZE_MAX;
  static constexpr std::size_t max_array_size = SIZE_MAX;
  static constexpr std::size_t max_key_size = SIZE_MAX;
  static constexpr std::size_t max_string_size = SIZE_MAX;

  JsonFieldFinder(std::string& out, std::string_view name, std::string& key) : out_(out), name_(name), key_(key) {
    key_.clear();
  }

  [[nodiscard]] bool found_once() const noexcept { return found_ && spellings_ == 1; }

  bool on_key_part(Text part, std::size_t, Error&) {
    if (depth_ == 1) key_.append(part.data(), part.size());
    return true;
  }
  bool on_key(Text rest, std::size_t, Error&) {
    if (depth_ != 1) return true;
    key_.append(rest.data(), rest.size());
    if (go_reads_key_as(key_, name_)) ++spellings_;
    wanted_ = key_ == name_;
    key_.clear();
    return true;
  }

  bool on_object_begin(Error&) { return descend(); }
  bool on_array_begin(Error&) { return descend(); }
  bool on_object_end(std::size_t, Error&) { return ascend(); }
  bool on_array_end(std::size_t, Error&) { return ascend(); }

  bool on_string_part(Text part, std::size_t, Error&) { return take(part); }
  bool on_string(Text rest, std::size_t, Error&) { return take(rest); }
  bool on_number_part(Text part, Error&) { return take(part); }
  bool on_int64(std::int64_t, Text rest, Error&) { return take(rest); }
  bool on_uint64(std::uint64_t, Text rest, Error&) { return take(rest); }
  bool on_double(double, Text rest, Error&) { return take(rest); }

  static bool on_document_begin(Error&) { return true; }
  static bool on_document_end(Error&) { return true; }
  static bool on_bool(bool, Error&) { return true; }
  static bool on_null(Error&) { return true; }
  static bool on_comment_part(Text, Error&) { return true; }
  static bool on_comment(Text, Error&) { return true; }

 private:
  bool descend() noexcept {
    ++depth_;
    wanted_ = false;
    return true;
  }
  bool ascend() noexcept {
    --depth_;
    return true;
  }
  bool take(Text text) {
    if (wanted_) out_.append(text.data(), text.size());
    found_ = found_ || wanted_;
    return true;
  }

  std::string& out_;
  std::string_view name_;
  std::string& key_;
  std::size_t depth_ = 0;
  std::size_t spellings_ = 0;
  bool wanted_ = false;
  bool found_ = false;
};

}  // namespace

bool append_json_field(std::string& out, std::string_view json, std::string_view name, std::string& scratch) {
  boost::json::parse_options options;
  options.max_depth = 512;  // As deep as PHP goes.
  boost::json::basic_parser<JsonFieldFinder> parser(options, out, name, scratch);
  boost::system::error_code error;
  const std::size_t used = parser.write_some(false, json.data(), json.size(), error);
  return !error && used == json.size() && parser.handler().found_once();
}

}  // namespace throttlegate::http
