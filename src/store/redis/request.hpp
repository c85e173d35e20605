#pragma once

#include <cstdint>
#include <string>

#include "throttlegate/net/loop.hpp"
#include "throttlegate/store/store.hpp"

namespace throttlegate::store::redis {

/// A key's value as a call found it, and the time that the call went by.
struct Sighting {
  std::string value;
  base::Time now;
};

/// A call on its way to the server that holds its keys.
struct Request {
  Call* call = nullptr;
  Sighting* sighting = nullptr;  ///< Optional, and of the first step's key.
  net::Instant queued_at;
  std::uint8_t attempts = 0;  ///< It goes out again only after a server has said that it did not run.
  bool follows_ask = false;
};

}  // namespace throttlegate::store::redis
