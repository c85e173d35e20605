#include "reorder_window.hpp"

namespace throttlegate::tools::replay {
namespace {

constexpr std::size_t max_held_text_bytes = std::size_t{32} << 20;
constexpr base::Duration long_ago = std::chrono::minutes(1);
constexpr std::size_t lines_that_prove_a_jump = 32;

std::size_t text_bytes_of(const LoggedRequest& request) noexcept {
  return request.method.size() + request.target.size() + request.host.size() + request.referer.size() +
         request.user_agent.size() + request.forwarded_for.size();
}

}  // namespace

void ReorderWindow::add(LoggedRequest&& request) {
  if (request.time < clock_ - long_ago) {
    from_long_ago_.push_back(std::move(request));
    if (from_long_ago_.size() == lines_that_prove_a_jump) jump_back();
    return;
  }
  for (LoggedRequest& straggler : from_long_ago_) release_late(straggler);
  from_long_ago_.clear();
  if (request.time < clock_) {
    release_late(request);
    return;
  }
  hold(std::move(request));
  while (in_order_.size() + out_of_order_.size() > max_lines_ || text_bytes_ > max_held_text_bytes) release_earliest();
}

void ReorderWindow::finish() {
  if (!from_long_ago_.empty()) jump_back();
  release_all();
}

void ReorderWindow::hold(LoggedRequest&& request) {
  text_bytes_ += text_bytes_of(request);
  const base::Time time = request.time;
  if (in_order_.empty() || time >= in_order_.back().time) {
    in_order_.push_back(std::move(request));
  } else {
    out_of_order_.emplace(time, std::move(request));
  }
}

/// Whatever is out of order is earlier than the last that is in order, so that one leaves last.
void ReorderWindow::release_earliest() {
  const bool is_in_order = out_of_order_.empty() || in_order_.front().time <= out_of_order_.begin()->first;
  const LoggedRequest& request = is_in_order ? in_order_.front() : out_of_order_.begin()->second;
  clock_ = request.time;
  text_bytes_ -= text_bytes_of(request);
  sink_(request);
  if (is_in_order) {
    in_order_.pop_front();
  } else {
    out_of_order_.erase(out_of_order_.begin());
  }
}

void ReorderWindow::release_late(LoggedRequest& request) {
  ++late_;
  request.time = clock_;
  sink_(request);
}

void ReorderWindow::release_all() {
  while (!in_order_.empty()) release_earliest();
}

void ReorderWindow::jump_back() {
  ++jumps_back_;
  release_all();
  clock_ = {};
  for (LoggedRequest& request : from_long_ago_) hold(std::move(request));
  from_long_ago_.clear();
}

}  // namespace throttlegate::tools::replay
