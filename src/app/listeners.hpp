#pragma once

#include <optional>
#include <vector>

#include "throttlegate/config/config.hpp"
#include "throttlegate/net/listener.hpp"

namespace throttlegate::app {

struct Listeners {
  std::vector<net::Listening> gateway;  ///< One for each of the config's listeners.
  std::optional<net::Listening> admin;
  std::vector<base::Endpoint> unused;  ///< Inherited sockets that match no address, and were closed.
};

/// Takes an inherited socket for each address that has one, and opens the rest. Throws if one cannot be opened.
[[nodiscard]] Listeners open_listeners(const config::Config& config, unsigned workers,
                                       std::vector<net::Descriptor> inherited);

}  // namespace throttlegate::app
