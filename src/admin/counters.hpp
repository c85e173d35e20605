#pragma once

#include "throttlegate/admin/gateway.hpp"
#include "throttlegate/http/head.hpp"
#include "throttlegate/http/reply.hpp"
#include "throttlegate/net/task.hpp"

namespace throttlegate::admin {

/// `/v1/counters?bucket=B&key=K`: DELETE resets the key, and any other method reads it.
net::Task<> answer_counters(const Gateway& gateway, store::Access& counts, const http::RequestHead& head,
                            http::Reply& reply);

}  // namespace throttlegate::admin
