#include "throttlegate/upstream/pool.hpp"

#include <algorithm>

namespace throttlegate::upstream {
namespace {

using namespace std::chrono_literals;
using Fault = net::Connected::Fault;

constexpr std::size_t max_idle_per_target = 256;
constexpr auto max_idle_time = 30s;
constexpr int max_connect_timeouts = 3;

/// An idle connection has nothing to say, so anything readable is its end. A quiet one is left watched.
bool is_quiet(net::Stream& stream) {
  if (!stream.poll_readable()) return true;
  if (stream.peek() != net::Io::blocked) return false;
  stream.watch().note_blocked(net::Direction::read);
  return true;
}

}  // namespace

Pool::Pool(net::Loop& loop, std::shared_ptr<Backend> backend)
    : backend_(std::move(backend)), waker_(loop), reaper_(discard_dead_connections()) {
  reaper_.start();
}

void Pool::follow_backend() {
  if (version_ == backend_->version()) return;
  version_ = backend_->version();
  std::vector<Lane> lanes;
  for (auto& target : backend_->targets()) {
    const auto old =
        std::find_if(lanes_.begin(), lanes_.end(), [&](const Lane& lane) { return lane.target == target; });
    lanes.push_back(old != lanes_.end() ? std::move(*old) : Lane{std::move(target)});
  }
  lanes_ = std::move(lanes);
}

Pool::Lane* Pool::choose(const Targets& failed) {
  Lane* last_resort = nullptr;
  for (std::size_t i = 0; i < lanes_.size(); ++i) {
    if (++next_lane_ >= lanes_.size()) next_lane_ = 0;
    Lane& lane = lanes_[next_lane_];
    if (std::find(failed.begin(), failed.end(), lane.target) != failed.end()) continue;
    if (lane.target->is_up() || lane.target->claim_probe(net::now())) return &lane;
    if (last_resort == nullptr) last_resort = &lane;
  }
  return last_resort;
}

std::unique_ptr<net::Stream> Pool::take_idle(Lane& lane, Reuse reuse) {
  while (reuse != Reuse::none && lane.target->is_up() && !lane.idle.empty()) {
    auto stream = std::move(lane.idle.back().stream);
    lane.idle.pop_back();
    if (reuse == Reuse::any || stream->peek() == net::Io::blocked) return stream;
  }
  return nullptr;
}

net::Task<Link> Pool::acquire(net::Waker& waker, Reuse reuse, base::Duration connect_timeout) {
  follow_backend();
  if (lanes_.empty()) {
    const net::Instant deadline = net::now() + connect_timeout;
    while (!backend_->is_settled() && net::now() < deadline) co_await waker.wait_until(net::now());
    follow_backend();
  }

  Targets failed;
  Fault fault = Fault::refused;
  for (int timeouts = 0; timeouts < max_connect_timeouts;) {
    Lane* lane = choose(failed);
    if (lane == nullptr) break;
    if (auto stream = take_idle(*lane, reuse)) {
      stream->watch().notify(waker);
      co_return Link{.stream = std::move(stream), .target = lane->target.get(), .version = version_, .reused = true};
    }

    std::shared_ptr<Target> target = lane->target;
    const std::uint64_t version = version_;
    net::Connected connected = co_await net::connect(waker, target->address(), net::now() + connect_timeout,
                                                     backend_->tls_session_for(*target));
    if (connected.stream) {
      backend_->note_success(*target);
      co_return Link{.stream = std::move(connected.stream), .target = target.get(), .version = version};
    }
    fault = connected.fault;
    if (fault == Fault::out_of_resources) break;
    timeouts += fault == Fault::timed_out ? 1 : 0;
    backend_->note_failure(*target, fault == Fault::timed_out, connected.reason);
    failed.push_back(std::move(target));
  }
  co_return Link{.fault = fault};
}

void Pool::release(Link link) {
  if (link.version != version_) return;
  for (Lane& lane : lanes_) {
    if (lane.target.get() != link.target || lane.idle.size() == max_idle_per_target) continue;
    link.stream->watch().notify(waker_);
    if (is_quiet(*link.stream)) lane.idle.push_back({std::move(link.stream), net::now()});
    return;
  }
}

net::Task<> Pool::discard_dead_connections() {
  for (;;) {
    co_await waker_.wait_until(net::now() + 1s);
    const net::Instant oldest = net::now() - max_idle_time;
    for (Lane& lane : lanes_) {
      std::erase_if(lane.idle, [&](const Idle& idle) { return idle.since < oldest || !is_quiet(*idle.stream); });
    }
  }
}

}  // namespace throttlegate::upstream
