#include "reorder_window.hpp"

namespace throttlegate::tools::replay {
namespace {

constexpr std::size_t max_held_text_bytes = std::size_t{32} << 20;
constexpr base::Duration long_ago = std::chrono::minutes(1);
constexpr std::size_t lines_that_prove_a_jump = 32;

}  // namespace

void ReorderWindow::add(const LoggedRequest& request) {
  if (request.time < clock_ - long_ago) {
    from_long_ago_.push_back(request);
    if (from_long_ago_.size() == lines_that_prove_a_jump) jump_back();
    return;
  }
  for (LoggedRequest& straggler : from_long_ago_) release_late(std::move(straggler));
  from_long_ago_.clear();
  if (request.time < clock_) {
    release_late(request);
    return;
  }
  hold(request);
  while (in_order_.size() + out_of_order_.size() > max_lines_ || text_bytes_ > max_held_text_bytes) release_earliest();
}

void ReorderWindow::finish() {
  if (!from_long_ago_.empty()) jump_back();
  release_all();
}

void ReorderWindow::hold(const LoggedRequest& request) {
  const bool is_in_order = in_order_.empty() || request.time >= in_order_.back().time();
  const PackedRequest& held = is_in_order
                                  ? in_order_.emplace_back(request)
                                  : out_of_order_.emplace_hint(out_of_order_.end(), request.time, request)->second;
  text_bytes_ += held.text_bytes();
}

/// Whatever is out of order is earlier than the last that is in order, so that one leaves last.
void ReorderWindow::release_earliest() {
  const bool is_in_order = out_of_order_.empty() || in_order_.front().time() <= out_of_order_.begin()->first;
  PackedRequest& held = is_in_order ? in_order_.front() : out_of_order_.begin()->second;
  clock_ = held.time();
  text_bytes_ -= held.text_bytes();
  sink_(std::move(held));
  if (is_in_order) {
    in_order_.pop_front();
  } else {
    out_of_order_.erase(out_of_order_.begin());
  }
}

void ReorderWindow::release_late(LoggedRequest request) {
  ++late_;
  request.time = clock_;
  sink_(PackedRequest(request));
}

void ReorderWindow::release_all() {
  while (!in_order_.empty()) release_earliest();
}

void ReorderWindow::jump_back() {
  ++jumps_back_;
  release_all();
  clock_ = {};
  for (const LoggedRequest& request : from_long_ago_) hold(request);
  from_long_ago_.clear();
}

}  // namespace throttlegate::tools::replay
