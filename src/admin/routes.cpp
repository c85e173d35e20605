#include "throttlegate/admin/routes.hpp"

#include "exposition.hpp"

namespace throttlegate::admin {

net::Task<> Routes::answer(const net::SmallServer::Request& request, http::Reply& reply) {
  const http::RequestHead& head = request.head;
  if (head.path != "/healthz" && head.path != "/readyz" && head.path != "/metrics") {
    reply.set_message(404);
  } else if (head.method != "GET" && head.method != "HEAD") {
    reply.set_message(405);
    http::append_field(reply.fields, "Allow", "GET, HEAD");
  } else if (head.path == "/metrics") {
    http::append_field(reply.fields, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
    append_metrics(reply.body, gateway_);
  } else if (head.path == "/readyz" && !ready_) {
    reply.set_message(503, "Shutting down");
  } else {
    reply.set_message(200);
  }
  co_return;
}

}  // namespace throttlegate::admin
