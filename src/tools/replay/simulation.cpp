#include "simulation.hpp"

#include <fmt/core.h>

namespace throttlegate::tools::replay {
namespace {

/// nginx logs 499 for a client that hung up, and the gateway no status.
constexpr bool means_client_left(unsigned status) noexcept { return status == 499 || status == 0; }

/// The buckets share the room for keys.
std::vector<BucketRecord> make_records(const policy::Rules& rules) {
  const std::size_t count = rules.buckets.size() + 1;
  std::vector<BucketRecord> records(count, BucketRecord(std::clamp<std::size_t>(1'000'000 / count, 10'000, 100'000)));
  for (std::size_t i = 0; i < rules.buckets.size(); ++i) records[i].add_definition(*rules.buckets[i]);
  return records;
}

bool names_hosts(const policy::Router& router) {
  const auto routes = router.routes();
  return std::any_of(routes.begin(), routes.end(), [](const auto& route) { return !route.group->hosts.empty(); });
}

}  // namespace

Simulation::Simulation(const config::Config& config, const Options& options)
    : config_(config),
      options_(options),
      builder_(config.rules.client.header, options.host),
      counts_(std::in_place, config.store.max_keys),
      records_(make_records(config.rules)) {}

void Simulation::play(const LoggedRequest& logged) {
  set_clock(logged.time);
  if (logged.from_gateway) contents_.has_queries = false;
  if (!logged.user_agent.empty()) contents_.has_browser_fields = true;

  const http::RequestHead* head = builder_.build(logged);
  if (head == nullptr) ++malformed_;
  const bool denied = head != nullptr && charge(logged, *head);
  ++totals_.requests;
  if (denied) ++totals_.denied;
  timeline_.add(base::unix_seconds(now_), denied);
}

void Simulation::set_clock(base::Time now) {
  if (now < now_) {
    totals_.evictions += counts_->evictions();
    counts_.emplace(config_.store.max_keys);
  }
  now_ = now;
  totals_.first = totals_.requests == 0 ? now : std::min(totals_.first, now);
  totals_.last = std::max(totals_.last, now);
}

bool Simulation::charge(const LoggedRequest& logged, const http::RequestHead& head) {
  plan_.route(config_.rules, head, logged.peer);
  if (plan_.client().ignored_header && untrusted_headers_++ == 0) first_untrusted_peer_ = logged.peer;
  if (head.host.empty() && head.authority.empty()) ++without_host_;
  if (policy::is_preflight(head)) ++preflights_;

  plan_.make_steps(proofs_, callers_, std::nullopt, now_,
                   logged.from_gateway ? policy::PathForm::redacted : policy::PathForm::as_sent);
  if (plan_.too_ambiguous()) ++malformed_;
  if (plan_.steps().empty()) return false;

  const bool client_left = means_client_left(logged.status);
  const auto demand = counts_->demand.charge(plan_, client_left ? std::nullopt : std::optional(logged.status), now_);
  for (std::size_t i = 0; i < demand.size(); ++i) record_of(plan_.bucket_of(i)).add_demand(demand[i]);

  // The question is what enforcing would do.
  for (limit::Step& step : plan_.steps()) step.shadow = false;
  counts_->table.run(store::Action::charge, plan_.steps(), now_);
  for (const policy::Decision& decision : plan_.decide(true)) record_of(*decision.bucket).add_decision(decision);
  if (plan_.refused()) return true;

  const auto unearned = plan_.settle({.status = logged.status}, proofs_, client_left);
  if (!unearned.empty()) counts_->table.run(store::Action::give_back, unearned, now_);
  return false;
}

BucketRecord& Simulation::record_of(const policy::Bucket& bucket) {
  if (bucket.index) return records_[*bucket.index];
  records_.back().add_definition(bucket);
  return records_.back();
}

Report Simulation::report() {
  Report report = totals_;
  report.evictions += counts_->evictions();
  for (BucketRecord& record : records_) {
    if (!record.definitions().empty()) report.buckets.push_back(record.report(options_.top_keys));
  }
  report.period_s = timeline_.period_s();
  report.timeline = timeline_.periods();
  report.notes = notes();
  if (report.evictions != 0) {
    report.notes.push_back(
        fmt::format("Counters dropped for want of room: {}. Refusals and smallest limits may be too low; raise "
                    "store.max_keys, which is {}.",
                    report.evictions, config_.store.max_keys));
  }
  return report;
}

std::vector<std::string> Simulation::notes() const {
  std::vector<std::string> notes;
  for (const BucketRecord& record : records_) {
    if (!record.was_used()) continue;
    for (const policy::Bucket* bucket : record.definitions()) {
      for (std::string& note : describe_missing_keys(*bucket, config_.rules.identity, contents_)) {
        if (std::find(notes.begin(), notes.end(), note) == notes.end()) notes.push_back(std::move(note));
      }
    }
  }
  if (untrusted_headers_ != 0) {
    notes.push_back(
        fmt::format("Requests whose {} was ignored, as their peer is not in http.trusted_proxies: {}, the first from "
                    "{}. If that is your proxy, list it there, or all its clients share one budget.",
                    config_.rules.client.header, untrusted_headers_,
                    first_untrusted_peer_.is_unix ? "unix" : first_untrusted_peer_.address.text()));
  }
  if (without_host_ != 0 && names_hosts(config_.rules.router)) {
    notes.push_back(
        fmt::format("Requests that name no host, and so match no group with hosts: {}. Give --host.", without_host_));
  }
  if (preflights_ != 0) {
    notes.push_back(fmt::format("OPTIONS requests, all taken for CORS preflights: {}.", preflights_));
  }
  if (malformed_ != 0) {
    notes.push_back(fmt::format("Malformed requests, which the gateway turns away uncharged: {}.", malformed_));
  }
  if (config_.store.type == config::Store::Type::none) {
    notes.emplace_back("store.type is none, so the gateway refuses nobody; this is what it would do with a store.");
  }
  return notes;
}

}  // namespace throttlegate::tools::replay
