#include "throttlegate/admin/routes.hpp"

#include <array>

#include "counters.hpp"
#include "exposition.hpp"
#include "guard.hpp"
#include "history.hpp"
#include "page.hpp"
#include "status.hpp"
#include "throttlegate/net/watch.hpp"

namespace throttlegate::admin {
namespace {

enum class Resource : std::uint8_t { health, readiness, metrics, counters, status, route_table, page };

struct Path {
  std::string_view text;
  Resource resource;
  Exposure exposure;
};

constexpr auto paths = std::to_array<Path>({{"/healthz", Resource::health, Exposure::probe},
                                            {"/readyz", Resource::readiness, Exposure::probe},
                                            {"/metrics", Resource::metrics, Exposure::metrics},
                                            {"/v1/counters", Resource::counters, Exposure::data},
                                            {"/v1/status", Resource::status, Exposure::data},
                                            {"/v1/routes", Resource::route_table, Exposure::data}});

constexpr Path page_path{{}, Resource::page, Exposure::shell};

/// Nothing is cached, framed, sniffed or embedded by another origin, and the page loads only its own files.
constexpr std::string_view browser_fields =
    "Cache-Control: no-store\r\n"
    "X-Content-Type-Options: nosniff\r\n"
    "Referrer-Policy: no-referrer\r\n"
    "Cross-Origin-Resource-Policy: same-origin\r\n"
    "Content-Security-Policy: default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; base-uri 'none'; form-action 'none'; frame-ancestors 'none'; "
    "require-trusted-types-for 'script'\r\n";

constexpr std::chrono::minutes half_life_of_refusals{5};

const Path* find_path(std::string_view text) noexcept {
  for (const Path& path : paths) {
    if (path.text == text) return &path;
  }
  return find_page_file(text) != nullptr ? &page_path : nullptr;
}

void answer_page_file(const PageFile& file, http::Reply& reply) {
  http::append_field(reply.fields, "Content-Type", file.type);
  reply.body = file.text;
}

/// The path that the request may have; otherwise null, and `reply` says why not.
const Path* admit(const net::SmallServer::Request& request, std::string_view token, http::Reply& reply) {
  const http::RequestHead& head = request.head;
  const Path* path = find_path(head.path);
  if (path == nullptr) {
    reply.set_message(404);
    return nullptr;
  }
  if (const auto refusal = check_access(path->exposure, request.peer, head, token)) {
    reply.set_message(refusal->status, refusal->message);
    if (refusal->status == 401) http::append_field(reply.fields, "WWW-Authenticate", "Bearer");
    return nullptr;
  }
  const bool can_delete = path->resource == Resource::counters;
  if (head.method == "GET" || head.method == "HEAD" || (can_delete && head.method == "DELETE")) return path;
  reply.set_message(405);
  http::append_field(reply.fields, "Allow", can_delete ? "GET, HEAD, DELETE" : "GET, HEAD");
  return nullptr;
}

}  // namespace

Routes::Routes(const Gateway& gateway) : gateway_(gateway), history_(std::make_unique<History>()) {}

Routes::~Routes() = default;

void Routes::start(net::Loop& control) {
  counts_ = gateway_.stores.open(control);
  control.spawn(keep_records(control));
}

net::Task<> Routes::keep_records(net::Loop& control) {
  for (std::int64_t tick = 1;; ++tick) {
    co_await net::sleep_for(control, History::step);
    history_->record(gateway_.metrics.totals());
    if (tick % (half_life_of_refusals / History::step) == 0) gateway_.metrics.fade_refusals();
  }
}

net::Task<> Routes::answer(const net::SmallServer::Request& request, http::Reply& reply) {
  const Path* path = admit(request, gateway_.config->admin.token, reply);
  if (path != nullptr && path->resource == Resource::counters) {
    co_await answer_counters(gateway_, counts_, request.head, reply);
  } else if (path != nullptr) {
    switch (path->resource) {
      case Resource::health: reply.set_message(200); break;
      case Resource::readiness: reply.set_message(ready_ ? 200 : 503, ready_ ? "" : "Shutting down"); break;
      case Resource::metrics:
        http::append_field(reply.fields, "Content-Type", "text/plain; version=0.0.4; charset=utf-8");
        append_metrics(reply.body, gateway_);
        break;
      case Resource::status: answer_status(gateway_, *history_, ready_, reply); break;
      case Resource::route_table: answer_route_table(gateway_.config->rules, reply); break;
      case Resource::page: answer_page_file(*find_page_file(request.head.path), reply); break;
      case Resource::counters: break;
    }
  }
  reply.fields.append(browser_fields);
}

}  // namespace throttlegate::admin
