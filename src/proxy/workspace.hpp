#pragma once

#include <memory>
#include <string>
#include <vector>

#include "throttlegate/http/head.hpp"
#include "throttlegate/http/reply.hpp"
#include "throttlegate/net/buffer.hpp"
#include "throttlegate/policy/plan.hpp"

namespace throttlegate::proxy {

/// All the memory that a request needs. A connection borrows one while it has a request, so an idle connection holds
/// no buffer and a busy worker allocates nothing.
struct Workspace {
  net::Inbox from_client;
  net::Outbox to_app;
  net::Inbox from_app;
  net::Outbox to_client;

  std::string request_text;  ///< A copy, so that the head's views survive reading the body.
  http::RequestHead request;
  http::ResponseHead answer;
  policy::Plan plan;
  http::Reply reply;
  std::string key_body;  ///< Only on routes whose key reads the body.
  std::string scratch;
};

class WorkspaceShelf {
 public:
  [[nodiscard]] std::unique_ptr<Workspace> take() {
    if (spare_.empty()) return std::make_unique<Workspace>();
    auto workspace = std::move(spare_.back());
    spare_.pop_back();
    return workspace;
  }

  void put_back(std::unique_ptr<Workspace> workspace) {
    if (!workspace || spare_.size() == max_spare || workspace->from_client.is_oversized()) return;
    workspace->from_client.clear();
    spare_.push_back(std::move(workspace));
  }

 private:
  static constexpr std::size_t max_spare = 256;

  std::vector<std::unique_ptr<Workspace>> spare_;
};

}  // namespace throttlegate::proxy
