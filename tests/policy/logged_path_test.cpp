#include "throttlegate/policy/logged_path.hpp"

#include <gtest/gtest.h>

#include "throttlegate/base/digest.hpp"

namespace throttlegate::policy {
namespace {

Route keyed_route(std::string_view path, std::string_view key) {
  const auto bucket = std::make_shared<Bucket>(Bucket{{"share", {{1, 60}}}, {*KeyTemplate::parse(key)}});
  return {std::make_shared<Group>(), {"GET"}, *PathPattern::parse(path), false, {{{"share", bucket}}}};
}

std::string digest_of(std::string_view secret) {
  std::string digest;
  base::append_digest(digest, secret);
  return digest;
}

class LoggedPaths : public testing::Test {
 protected:
  Router router{{keyed_route("/public/about", "{ip}"), keyed_route("/public/{token}/tracks/{id}", "{param.token}"),
                 keyed_route("/feeds/{token}.xml", "{param.token}")},
                true};
  PathRedactor redactor{router};
};

TEST_F(LoggedPaths, OnlyTheParameterOfAKeyIsReplaced) {
  EXPECT_EQ(redactor.redact("/public/s3/tracks/7", nullptr), "/public/" + digest_of("s3") + "/tracks/7");
  EXPECT_EQ(redactor.redact("/feeds/s3.xml", nullptr), "/feeds/" + digest_of("s3") + ".xml");
  EXPECT_EQ(redactor.redact("/other/%73", nullptr), "/other/%73");
}

TEST_F(LoggedPaths, ASecretIsHiddenEvenIfTheRestMatchesNoRoute) {
  EXPECT_EQ(redactor.redact("/public/s3/a%20b", nullptr), "/public/" + digest_of("s3") + "/a%20b");
}

TEST_F(LoggedPaths, NoSpellingShowsASecret) {
  for (const char* path : {"/index.php/public/SECRET", "//public//SECRET/", "/public/x/../SECRET", "/public/a%2FSECRET",
                           "/x/../public/SECRET", "/%70ublic/SECRET", "/public%2FSECRET"}) {
    EXPECT_EQ(redactor.redact(path, nullptr).find("SECRET"), std::string_view::npos) << path;
  }
}

TEST_F(LoggedPaths, TheTextOfALiteralRouteStays) {
  EXPECT_EQ(redactor.redact("/public/about", router.routes().data()), "/public/about");
}

}  // namespace
}  // namespace throttlegate::policy
