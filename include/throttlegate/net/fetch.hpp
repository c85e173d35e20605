#pragma once

#include <chrono>
#include <string>

#include "throttlegate/base/result.hpp"
#include "throttlegate/base/url.hpp"
#include "throttlegate/net/loop.hpp"

namespace throttlegate::net {

struct FetchRequest {
  base::Url url;
  std::string method = "GET";
  std::string fields;  ///< Whole lines, besides Host, Content-Length and Connection.
  std::string body;
  std::string ca_pem;  ///< Empty for the system's authorities.
  std::chrono::milliseconds timeout = std::chrono::seconds(5);
};

struct Fetched {
  unsigned status = 0;
  std::string body;
};

/// One request on a connection of its own. It follows no redirect, and takes a body of at most 1 MiB.
Task<base::Result<Fetched>> fetch(Loop& loop, const FetchRequest& request);

/// The same for a command that has no loop.
[[nodiscard]] base::Result<Fetched> fetch_and_wait(const FetchRequest& request);

}  // namespace throttlegate::net
