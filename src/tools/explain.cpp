#include "throttlegate/tools/explain.hpp"

#include <fmt/format.h>

#include "explain_request.hpp"
#include "explain_text.hpp"
#include "throttlegate/base/text.hpp"

namespace throttlegate::tools {
namespace {

std::string as_json_string(std::string_view text) {
  std::string json;
  base::append_json_string(json, text);
  return json;
}

std::string plan_as_json(const policy::Plan& plan) {
  std::vector<std::string> limits;
  for (std::size_t i = 0; i < plan.steps().size(); ++i) {
    if (plan.is_hold(i)) continue;
    const limit::Step& step = plan.steps()[i];
    for (const limit::Rate& rate : step.rule->rates) {
      limits.push_back(fmt::format(R"({{"bucket":{},"key":{},"limit":{},"window_s":{}}})",
                                   as_json_string(step.rule->bucket), as_json_string(step.key.text), rate.limit,
                                   rate.window_s));
    }
  }
  const policy::Route* route = plan.first_route();
  return fmt::format(R"({{"group":{},"route":{},"client_ip":"{}","limits":[{}]}})"
                     "\n",
                     route != nullptr ? as_json_string(route->group->name) : "null",
                     route != nullptr ? as_json_string(route->path.text()) : "null", plan.client().address.text(),
                     fmt::join(limits, ","));
}

std::string titled(std::string_view title, const Lines& lines) {
  std::string text;
  for (const std::string& line : lines)
    text += fmt::format("{:<10}{}\n", std::exchange(title, ""), base::printable(line));
  return text;
}

}  // namespace

base::Result<Explanation> explain(const config::Config& config, const Question& question, base::Time now) {
  const auto peer = peer_of(question);
  if (!peer) return peer.error();
  std::string head;
  const auto request = request_of(question, config.http, head);
  if (!request) return request.error();

  const policy::Rules& rules = config.rules;
  const policy::TokenProofs proofs;
  policy::CallerFinder callers;
  policy::Plan plan;
  plan.route(rules, *request, *peer);
  std::optional<std::string_view> body;
  if (plan.needs_body() && question.body.size() <= policy::max_key_body_bytes) body = question.body;
  plan.make_steps(proofs, callers, body, now);
  if (plan.too_ambiguous()) {
    return base::Error{"the gateway answers this request with 400: its readings reach more throttles than it charges"};
  }

  Lines limits = explain_limits(rules, plan);
  if (config.store.type == config::Store::Type::none) limits.emplace_back("the store is `none`, so nothing is counted");
  const std::vector<std::string> sections{
      titled("Request", {fmt::format("{} {}, host {}", request->method, request->target, request->host)}),
      titled("Route", explain_routes(rules, plan)), titled("Client", explain_client(rules.client, plan)),
      titled("Identity", explain_caller(rules, plan, callers.find(rules, *request, *peer, now))),
      titled("Limits", limits)};
  return Explanation{fmt::to_string(fmt::join(sections, "\n")), plan_as_json(plan)};
}

}  // namespace throttlegate::tools
