#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>

#include "throttlegate/tools/log_line.hpp"

namespace throttlegate::tools::replay {

/// A request that has long to wait, with its texts in one block: fewer cache lines to fetch again, and to free.
class PackedRequest {
 public:
  explicit PackedRequest(const LoggedRequest& request);

  /// Overwrites all of `request`, and uses the room that its texts already have.
  void unpack(LoggedRequest& request) const;

  [[nodiscard]] base::Time time() const noexcept { return time_; }
  [[nodiscard]] std::size_t text_bytes() const noexcept { return text_.size(); }

 private:
  static constexpr std::array texts{&LoggedRequest::method,  &LoggedRequest::target,     &LoggedRequest::host,
                                    &LoggedRequest::referer, &LoggedRequest::user_agent, &LoggedRequest::forwarded_for};

  base::Time time_;
  std::string text_;
  std::array<std::uint32_t, texts.size()> sizes_{};
  unsigned status_;
  base::Peer peer_;
  bool from_gateway_;
};

}  // namespace throttlegate::tools::replay
