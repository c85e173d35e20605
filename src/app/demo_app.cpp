#include "demo_app.hpp"

namespace throttlegate::app {

net::Task<> echo(const net::SmallServer::Request& request, http::Reply& reply) {
  http::append_field(reply.fields, "Content-Type", "application/json");
  http::append_field(reply.fields, "X-Content-Type-Options", "nosniff");
  std::string& out = reply.body;
  base::append_json_string(out += R"({"app":"throttlegate demo","method":)", request.head.method);
  base::append_json_string(out += R"(,"target":)", request.head.target);
  out += R"(,"headers":[)";
  for (const http::Field& field : request.head.fields) {
    if (out.back() != '[') out += ',';
    base::append_json_string(out, std::string(field.name).append(": ").append(field.value));
  }
  base::append_number(out += R"(],"body_bytes":)", request.body_bytes);
  base::append_json_string(out += R"(,"body":)", request.body);
  out += "}\n";
  co_return;
}

}  // namespace throttlegate::app
