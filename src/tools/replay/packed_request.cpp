#include "packed_request.hpp"

namespace throttlegate::tools::replay {

PackedRequest::PackedRequest(const LoggedRequest& request)
    : time_(request.time), status_(request.status), peer_(request.peer), from_gateway_(request.from_gateway) {
  std::size_t total = 0;
  for (std::size_t i = 0; i < texts.size(); ++i) {
    sizes_[i] = static_cast<std::uint32_t>((request.*texts[i]).size());
    total += sizes_[i];
  }
  text_.reserve(total);
  for (const auto text : texts) text_ += request.*text;
}

void PackedRequest::unpack(LoggedRequest& request) const {
  request.time = time_;
  request.peer = peer_;
  request.status = status_;
  request.from_gateway = from_gateway_;
  const char* next = text_.data();
  for (std::size_t i = 0; i < texts.size(); ++i) {
    std::string& text = request.*texts[i];
    text.clear();
    if (sizes_[i] != 0) text.append(next, sizes_[i]);
    next += sizes_[i];
  }
}

}  // namespace throttlegate::tools::replay
