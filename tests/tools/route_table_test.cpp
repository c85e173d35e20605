#include "throttlegate/tools/route_table.hpp"

#include <gtest/gtest.h>

namespace throttlegate::tools {
namespace {

TEST(RouteTable, AlignsRoutesAndBuckets) {
  const auto bucket = std::make_shared<const policy::Bucket>(policy::Bucket{
      .rule = {.bucket = "login", .rates = {{5, 60}, {50, 3600}}}, .keys = {*policy::KeyTemplate::parse("{ip}")}});
  const auto group = std::make_shared<const policy::Group>(policy::Group{"płyty", {"a.test"}});
  const policy::Chain chain{.throttles = {{"throttle:login", bucket}}, .share_headers = true};
  config::Config config;
  config.rules.buckets = {bucket};
  config.rules.router = policy::Router(
      {{.group = group, .methods = {"PUT", "POST"}, .path = *policy::PathPattern::parse("/login"), .chain = chain},
       {.group = group, .path = *policy::PathPattern::parse("/api"), .is_prefix = true}},
      true);
  EXPECT_EQ(describe_routes(config),
            "GROUP  METHODS   HOSTS   PATH        MIDDLEWARE\n"
            "płyty  PUT|POST  a.test  /login      public.share-headers > throttle:login\n"
            "płyty  any       a.test  /api[/...]  none\n"
            "-      any       any     (no match)  none\n"
            "\n"
            "BUCKET  LIMIT           KEY\n"
            "login   5/min, 50/hour  {ip}\n");
}

}  // namespace
}  // namespace throttlegate::tools
