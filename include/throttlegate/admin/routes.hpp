#pragma once

#include "throttlegate/admin/gateway.hpp"
#include "throttlegate/net/small_server.hpp"

namespace throttlegate::admin {

/// The routes of the admin listener.
class Routes {
 public:
  explicit Routes(const Gateway& gateway) noexcept : gateway_(gateway) {}

  void set_ready(bool ready) noexcept { ready_ = ready; }

  net::Task<> answer(const net::SmallServer::Request& request, http::Reply& reply);

 private:
  Gateway gateway_;
  bool ready_ = false;
};

}  // namespace throttlegate::admin
