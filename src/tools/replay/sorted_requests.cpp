#include "sorted_requests.hpp"

#include <utility>

namespace throttlegate::tools::replay {

SortedRequests::SortedRequests(const Options& options)
    : options_(options), logs_(options.logs), window_([this](PackedRequest&& request) {
        batch_text_bytes_ += request.text_bytes();
        batch_.push_back(std::move(request));
      }) {}

void SortedRequests::read(Batch& batch) {
  // A batch goes beyond these by at most what the window holds.
  constexpr std::size_t batch_requests = 8192;
  constexpr std::size_t max_batch_text_bytes = std::size_t{4} << 20;
  constexpr std::uint64_t requests_between_progress = 100'000;

  batch_ = std::move(batch);
  batch_.clear();
  batch_text_bytes_ = 0;
  while (batch_.size() < batch_requests && batch_text_bytes_ < max_batch_text_bytes) {
    const auto request = logs_.next();
    if (!request) {
      window_.finish();
      break;
    }
    window_.add(*request);
    if (++requests_ % requests_between_progress == 0 && options_.on_progress) {
      options_.on_progress({requests_, logs_.bytes_read(), logs_.total_bytes()});
    }
  }
  batch = std::move(batch_);
}

}  // namespace throttlegate::tools::replay
