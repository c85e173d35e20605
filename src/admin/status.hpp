#pragma once

#include "history.hpp"
#include "throttlegate/admin/gateway.hpp"
#include "throttlegate/http/reply.hpp"

// What the status page shows, as JSON.
namespace throttlegate::admin {

void answer_status(const Gateway& gateway, const History& history, bool is_ready, http::Reply& reply);
void answer_route_table(const policy::Rules& rules, http::Reply& reply);

}  // namespace throttlegate::admin
