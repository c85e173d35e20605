#include "head_syntax.hpp"

#include <array>
#include <boost/beast/http/basic_parser.hpp>
#include <boost/beast/http/error.hpp>
#include <boost/version.hpp>
#include <limits>

#include "throttlegate/http/grammar.hpp"

namespace throttlegate::http {
namespace {

namespace beast = boost::beast;
using beast::error_code;

std::string_view view(beast::string_view text) noexcept { return {text.data(), text.size()}; }

struct StartLine {
  std::string_view method;
  std::string_view target;
  std::string_view reason;
  unsigned status = 0;
  bool http_1_1 = true;
};

template <bool IsRequest>
class Splitter final : public beast::http::basic_parser<IsRequest> {
 public:
  Splitter(std::string_view text, Fields& fields) : text_(text), fields_(fields) {
    // HeadScanner has bounded the head, and BodyDecoder reads the body.
    this->header_limit(std::numeric_limits<std::uint32_t>::max());
    this->skip(true);
  }

  /// Whether `piece` was taken whole and ended the head.
  bool feed(std::string_view piece) {
    error_code error;
    const std::size_t taken = this->put(boost::asio::const_buffer(piece.data(), piece.size()), error);
    return !error && taken == piece.size() && this->is_header_done();
  }

  [[nodiscard]] const StartLine& start_line() const noexcept { return start_; }
  [[nodiscard]] bool too_many_fields() const noexcept { return IsRequest && field_count_ > max_request_fields; }

 private:
  void on_request_impl(beast::http::verb, beast::string_view method, beast::string_view target, int version,
                       error_code&) override {
    start_ = {.method = view(method), .target = view(target), .http_1_1 = version == 11};
  }

  void on_response_impl(int status, beast::string_view reason, int version, error_code&) override {
    start_ = {.reason = view(reason), .status = static_cast<unsigned>(status), .http_1_1 = version == 11};
  }

  void on_field_impl(beast::http::field, beast::string_view name, beast::string_view value,
                     error_code& error) override {
    ++field_count_;
    if (too_many_fields() || is_folded(view(name))) {
      error = beast::http::error::bad_field;
      return;
    }
    Field field{view(name), view(value), field_id(view(name))};
    if (field.id == FieldId::content_length) {
      // Beast has checked that repeats agree, but the next recipient might not read them so (RFC 9110, 8.6).
      if (fields_.has(FieldId::content_length)) return;
      field.value = base::trim(field.value.substr(0, field.value.find(',')));
    }
    fields_.add(field);
  }

  // Beast joins a folded value in a temporary and does not say so. It has seen the next line's first byte.
  [[nodiscard]] bool is_folded(std::string_view name) const noexcept {
    const auto name_end = static_cast<std::size_t>(name.data() - text_.data()) + name.size();
    return is_blank(text_[text_.find('\n', name_end) + 1]);
  }

  void on_header_impl(error_code&) override {}
  void on_body_init_impl(const boost::optional<std::uint64_t>&, error_code&) override {}
  std::size_t on_body_impl(beast::string_view, error_code&) override { return 0; }
  void on_chunk_header_impl(std::uint64_t, beast::string_view, error_code&) override {}
  std::size_t on_chunk_body_impl(std::uint64_t, beast::string_view, error_code&) override { return 0; }
  void on_finish_impl(error_code&) override {}
#if BOOST_VERSION >= 109000
  void on_trailer_field_impl(beast::http::field, beast::string_view, beast::string_view, error_code&) override {}
#endif

  std::string_view text_;
  Fields& fields_;
  StartLine start_;
  std::size_t field_count_ = 0;
};

}  // namespace

Fault split_request(std::string_view text, RequestHead& head) {
  Splitter<true> splitter(text, head.fields);
  const bool whole = splitter.feed(text);
  head.method = splitter.start_line().method;
  head.target = splitter.start_line().target;
  head.http_1_1 = splitter.start_line().http_1_1;
  if (whole) return Fault::none;
  return splitter.too_many_fields() ? Fault::head_too_large : Fault::malformed;
}

bool split_response(std::string_view text, ResponseHead& head, bool& http_1_1) {
  Splitter<false> splitter(text, head.fields);

  // Some servers leave out the space with the reason phrase. Beast insists on it, so it gets a mended copy of the line.
  constexpr std::size_t status_end = std::string_view("HTTP/1.1 200").size();
  const bool bare_status = text.size() > status_end && text.substr(status_end).starts_with("\r\n");
  if (bare_status) {
    std::array<char, status_end + 3> line{};
    text.copy(line.data(), status_end);
    std::string_view(" \r\n").copy(&line[status_end], 3);
    splitter.feed({line.data(), line.size()});
    if (splitter.start_line().status == 0) return false;
    text.remove_prefix(status_end + 2);
  }

  const bool whole = splitter.feed(text);
  head.status = splitter.start_line().status;
  if (!bare_status) head.reason = splitter.start_line().reason;
  http_1_1 = splitter.start_line().http_1_1;
  return whole;
}

}  // namespace throttlegate::http
