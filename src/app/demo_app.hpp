#pragma once

#include "throttlegate/net/small_server.hpp"

namespace throttlegate::app {

/// The app behind `--demo`: it answers every request with a JSON account of what reached it.
net::Task<> echo(const net::SmallServer::Request& request, http::Reply& reply);

}  // namespace throttlegate::app
