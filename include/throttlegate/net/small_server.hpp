#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <string>

#include "throttlegate/http/head.hpp"
#include "throttlegate/http/reply.hpp"
#include "throttlegate/net/acceptor.hpp"
#include "throttlegate/net/buffer.hpp"

namespace throttlegate::net {

/// An HTTP server for answers that are made whole in memory: the admin routes and the demo app.
/// It must outlive its loop's run().
class SmallServer {
 public:
  struct Request {
    base::Peer peer;
    http::RequestHead head;
    std::string body;  ///< The first 64 KiB.
    std::uint64_t body_bytes = 0;
  };

  using Handler = std::function<Task<>(const Request&, http::Reply&)>;

  SmallServer(Loop& loop, Descriptor socket, std::size_t max_connections, Handler handler);

 private:
  Task<> serve(Descriptor socket, base::Peer peer);

  Loop& loop_;
  std::size_t max_connections_;
  std::size_t connections_ = 0;
  Handler handler_;
  Acceptor acceptor_;
};

}  // namespace throttlegate::net
