#pragma once

#include "throttlegate/net/small_server.hpp"

namespace throttlegate::admin {

/// The routes of the admin listener.
class Routes {
 public:
  void set_ready(bool ready) noexcept { ready_ = ready; }

  net::Task<> answer(const net::SmallServer::Request& request, http::Reply& reply);

 private:
  bool ready_ = false;
};

}  // namespace throttlegate::admin
