#include <boost/asio/ip/tcp.hpp>
#include <cstring>

#include "loop_impl.hpp"
#include "throttlegate/net/connect.hpp"

namespace throttlegate::net {
namespace {

using Resolver = asio::ip::basic_resolver<asio::ip::tcp, Executor>;

struct Lookup {
  Waker& waker;
  bool finished = false;
  boost::system::error_code error;
  Resolver::results_type entries;
};

/// The look-up cannot be interrupted, so its handler may run after the task has given up.
void start_lookup(Resolver& resolver, const base::Endpoint& endpoint, const std::weak_ptr<Lookup>& lookup) {
  resolver.async_resolve(endpoint.host, std::to_string(endpoint.port), Resolver::numeric_service,
                         [lookup](boost::system::error_code error, Resolver::results_type entries) {
                           const auto waiting = lookup.lock();
                           if (!waiting) return;
                           waiting->finished = true;
                           waiting->error = error;
                           waiting->entries = std::move(entries);
                           waiting->waker.wake_soon();
                         });
}

}  // namespace

Task<base::Result<std::vector<SocketAddress>>> resolve(Waker& waker, const base::Endpoint& endpoint, Instant deadline) {
  std::vector<SocketAddress> addresses;
  if (const auto literal = SocketAddress::from(endpoint)) {
    addresses.push_back(*literal);
    co_return addresses;
  }
  if (endpoint.is_unix()) co_return base::Error{"the path is too long for a Unix socket"};

  Resolver resolver(waker.loop().impl().context);
  const auto lookup = std::make_shared<Lookup>(Lookup{waker});
  start_lookup(resolver, endpoint, lookup);
  while (!lookup->finished) {
    if (now() >= deadline) co_return base::Error{"the name server did not answer in time"};
    co_await waker.wait_until(deadline);
  }
  if (lookup->error) co_return base::Error{lookup->error.message()};

  for (const auto& entry : lookup->entries) {
    const asio::ip::tcp::endpoint found = entry.endpoint();
    SocketAddress& address = addresses.emplace_back();
    address.size = static_cast<socklen_t>(found.size());
    std::memcpy(&address.storage, found.data(), found.size());
  }
  co_return addresses;
}

}  // namespace throttlegate::net
