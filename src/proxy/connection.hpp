#pragma once

#include <memory>

#include "context.hpp"
#include "exchange.hpp"

namespace throttlegate::proxy {

/// One client's connection: its requests one after another, the waits between them, and its close.
class Connection : public net::ListHook {
 public:
  Connection(Context& context, net::Descriptor socket, const base::Peer& peer);
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;
  ~Connection();

  net::Task<> serve();

  /// Has it look at Context::draining again.
  void nudge() { waker_.wake_soon(); }

 private:
  [[nodiscard]] const config::Config& config() const noexcept { return context_.generation->config(); }
  [[nodiscard]] net::Instant idle_deadline() const noexcept;
  [[nodiscard]] net::Io read_more();

  net::Task<Ending> serve_request();
  net::Task<> linger();

  Context& context_;
  net::Waker waker_;
  net::Stream stream_;
  Downstream client_;
  std::unique_ptr<Workspace> workspace_;  ///< Null while idle.
  net::Instant idle_since_;
  unsigned requests_ = 0;
  bool skipped_blank_line_ = false;
};

}  // namespace throttlegate::proxy
