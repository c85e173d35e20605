#pragma once

#include <memory>

#include "throttlegate/admin/gateway.hpp"
#include "throttlegate/net/small_server.hpp"

namespace throttlegate::admin {

class History;

/// The routes of the admin listener.
class Routes {
 public:
  explicit Routes(const Gateway& gateway);
  Routes(const Routes&) = delete;
  Routes& operator=(const Routes&) = delete;
  ~Routes();

  /// Opens a way to the store and starts recording for the charts. It comes before the first answer().
  void start(net::Loop& control);

  void set_ready(bool ready) noexcept { ready_ = ready; }

  net::Task<> answer(const net::SmallServer::Request& request, http::Reply& reply);

 private:
  net::Task<> keep_records(net::Loop& control);

  Gateway gateway_;
  store::Access counts_;
  std::unique_ptr<History> history_;
  bool ready_ = false;
};

}  // namespace throttlegate::admin
