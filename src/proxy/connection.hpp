#pragma once

#include <memory>
#include <optional>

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

  /// `entrance` is the index of the listener that accepted it.
  net::Task<> serve(std::size_t entrance);

  /// Has it look at Context::draining again.
  void nudge() { waker_.wake_soon(); }

 private:
  [[nodiscard]] const config::Config& config() const noexcept { return context_.generation->config(); }
  [[nodiscard]] net::Instant idle_deadline() const noexcept;
  [[nodiscard]] net::Io read_more();

  net::Task<bool> await_first_byte(net::Instant deadline);
  net::Task<bool> learn_real_peer(net::Instant deadline);
  net::Task<> turn_away(std::string_view setting, std::optional<net::TlsContext> tls);
  net::Task<> serve_requests();
  net::Task<Ending> serve_request();
  net::Task<> linger(base::Duration longest);

  Context& context_;
  net::Waker waker_;
  net::Stream stream_;
  Downstream client_;
  Census::Seat seat_;
  std::unique_ptr<Workspace> workspace_;  ///< Null while idle.
  net::Instant idle_since_;
  unsigned requests_ = 0;
  bool from_trusted_proxy_;
  bool skipped_blank_line_ = false;
};

}  // namespace throttlegate::proxy
