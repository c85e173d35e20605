#include "throttlegate/base/digest.hpp"

#include <endian.h>
#include <gtest/gtest.h>
#include <openssl/core_names.h>
#include <openssl/evp.h>

#include <random>

namespace throttlegate::base {
namespace {

std::uint64_t openssl_siphash_1_3(const HashKey& key, std::string_view data) {
  std::uint64_t hash = 0;
  std::size_t size = sizeof hash;
  unsigned compression_rounds = 1;
  unsigned final_rounds = 3;
  const std::array parameters{OSSL_PARAM_construct_size_t(OSSL_MAC_PARAM_SIZE, &size),
                              OSSL_PARAM_construct_uint(OSSL_MAC_PARAM_C_ROUNDS, &compression_rounds),
                              OSSL_PARAM_construct_uint(OSSL_MAC_PARAM_D_ROUNDS, &final_rounds),
                              OSSL_PARAM_construct_end()};
  const HashKey key_bytes{htole64(key[0]), htole64(key[1])};
  EXPECT_TRUE(EVP_Q_mac(nullptr, "SIPHASH", nullptr, nullptr, parameters.data(), key_bytes.data(), sizeof key_bytes,
                        reinterpret_cast<const unsigned char*>(data.data()), data.size(),
                        reinterpret_cast<unsigned char*>(&hash), sizeof hash, nullptr));
  return le64toh(hash);
}

TEST(KeyedHash, IsSipHash13AtEveryLength) {
  std::mt19937_64 random(1);
  for (std::string data; data.size() < 300; data += static_cast<char>(random())) {
    const HashKey key{random(), random()};
    ASSERT_EQ(keyed_hash(key, data), openssl_siphash_1_3(key, data)) << data.size();
  }
}

TEST(KeyedHash, KeysDiffer) { EXPECT_NE(random_hash_key(), random_hash_key()); }

TEST(Digest, IsTheStartOfSha256) {
  std::string out = "tok:";
  append_digest(out, "abc");
  EXPECT_EQ(out, "tok:sha-ba7816bf8f01cfea414140de");
  EXPECT_EQ(sha256({}).back(), 0x55);
}

TEST(Digest, IsRecognisedOnlyAsWritten) {
  EXPECT_TRUE(is_digest("sha-ba7816bf8f01cfea414140de"));
  for (const char* text : {"", "sha-", "sha-BA7816BF8F01CFEA414140DE", "sha-ba7816bf8f01cfea414140de5"}) {
    EXPECT_FALSE(is_digest(text)) << text;
  }
}

}  // namespace
}  // namespace throttlegate::base
