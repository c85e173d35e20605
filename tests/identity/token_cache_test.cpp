#include "throttlegate/identity/token_cache.hpp"

#include <gtest/gtest.h>

#include "identity/signing.hpp"

namespace throttlegate::identity {
namespace {

class RememberedTokens : public ::testing::Test {
 protected:
  RememberedTokens() { use(test_secret); }

  void use(std::string_view secret) {
    cache_.use(std::make_shared<const KeySet>(*KeySet::from_secret(secret)), settings_);
  }

  bool accepts(std::string_view text, int second = 0, Carrier carrier = Carrier::bearer) {
    const base::Time now{std::chrono::seconds(second)};
    return cache_.read(text, carrier, now).is_valid_at(now);
  }

  [[nodiscard]] std::uint64_t misses() const { return cache_.misses(); }

 private:
  std::shared_ptr<const JwtSettings> settings_ = std::make_shared<const JwtSettings>();
  TokenCache cache_;
};

TEST_F(RememberedTokens, AreVerifiedOnceAndJudgedByTheClockEachTime) {
  const std::string jwt = signed_token(R"({"nbf":10,"exp":20})");
  EXPECT_FALSE(accepts(jwt, 9));
  EXPECT_TRUE(accepts(jwt, 10));
  EXPECT_FALSE(accepts(jwt, 20));
  EXPECT_TRUE(accepts(jwt, 19));
  EXPECT_EQ(misses(), 1U);
}

TEST_F(RememberedTokens, DoNotOutliveTheirKey) {
  const std::string jwt = signed_token("{}");
  EXPECT_TRUE(accepts(jwt));
  use("another secret");
  EXPECT_FALSE(accepts(jwt));
  use(test_secret);
  EXPECT_TRUE(accepts(jwt));
}

TEST_F(RememberedTokens, DoNotMakeASessionABearerToken) {
  const std::string session = R"([")" + signed_token("{}") + R"("])";
  EXPECT_TRUE(accepts(session, 0, Carrier::session));
  EXPECT_FALSE(accepts(session));
}

TEST_F(RememberedTokens, AreNotPushedOutByForgeries) {
  const std::string jwt = signed_token("{}");
  EXPECT_TRUE(accepts(jwt));
  for (std::size_t i = 0; i < 8 * TokenCache::capacity; ++i) ASSERT_FALSE(accepts("forged." + std::to_string(i)));
  const std::uint64_t before = misses();
  EXPECT_TRUE(accepts(jwt));
  EXPECT_EQ(misses(), before);
}

TEST_F(RememberedTokens, AreNoMoreThanTheCapacity) {
  constexpr std::size_t count = 2 * TokenCache::capacity;
  for (std::size_t i = 0; i < 2 * count; ++i) {
    ASSERT_TRUE(accepts(signed_token(R"({"sub":)" + std::to_string(i % count) + "}")));
  }
  EXPECT_GE(misses(), 2 * count - TokenCache::capacity);
}

}  // namespace
}  // namespace throttlegate::identity
