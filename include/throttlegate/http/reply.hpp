#pragma once

#include <concepts>
#include <string>
#include <string_view>

#include "throttlegate/base/text.hpp"
#include "throttlegate/base/time.hpp"

namespace throttlegate::http {

inline void append_field(std::string& out, std::string_view name, std::string_view value) {
  out.append(name).append(": ").append(value).append("\r\n");
}

inline void append_field(std::string& out, std::string_view name, std::integral auto value) {
  out.append(name).append(": ");
  base::append_number(out, value);
  out.append("\r\n");
}

/// The whole Date line. It is good until this thread's next call.
[[nodiscard]] std::string_view date_field(base::Time now);

/// What the Connection field of an answer says.
enum class Persistence : std::uint8_t { implied, keep_alive, close };

void append_connection_field(std::string& out, Persistence persistence);

/// A whole answer that the gateway makes itself. Reusing one allocates nothing.
struct Reply {
  unsigned status = 200;
  std::string fields;  ///< Whole lines; Content-Length, Date and Connection are added when it is written.
  std::string body;

  void reset(unsigned new_status) noexcept {
    status = new_status;
    fields.clear();
    body.clear();
  }

  /// Makes this the JSON answer {"message": ...}; by default the message is the status's reason phrase.
  void set_message(unsigned new_status, std::string_view message = {});
};

void append_reply(std::string& out, const Reply& reply, bool answers_head_request, Persistence persistence,
                  base::Time now);

[[nodiscard]] std::string_view reason_phrase(unsigned status) noexcept;

}  // namespace throttlegate::http
