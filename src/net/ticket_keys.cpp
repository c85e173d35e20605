#include "ticket_keys.hpp"

#include <openssl/core_names.h>
#include <openssl/rand.h>

#include <algorithm>
#include <array>
#include <mutex>
#include <optional>

#include "throttlegate/net/loop.hpp"

namespace throttlegate::net {
namespace {

constexpr std::chrono::hours key_lifetime{12};
constexpr int iv_bytes = 16;

struct TicketKey {
  std::array<unsigned char, 16> name;
  std::array<unsigned char, 32> cipher_key;
  std::array<unsigned char, 32> mac_key;
};

class TicketKeys {
 public:
  /// The key of that name, or without a name the current one.
  std::optional<TicketKey> find(const unsigned char* name) {
    const std::lock_guard lock(mutex_);
    if (!current_ || now() >= replace_at_) {
      TicketKey fresh{};
      if (RAND_bytes(reinterpret_cast<unsigned char*>(&fresh), sizeof fresh) != 1) return std::nullopt;
      previous_ = std::exchange(current_, fresh);
      replace_at_ = now() + key_lifetime;
    }
    for (const auto& key : {current_, previous_}) {
      if (key && (name == nullptr || std::equal(key->name.begin(), key->name.end(), name))) return key;
    }
    return std::nullopt;
  }

 private:
  std::mutex mutex_;
  std::optional<TicketKey> current_;
  std::optional<TicketKey> previous_;
  Instant replace_at_;
};

int prepare_ticket(SSL* /*session*/, unsigned char* name, unsigned char* iv, EVP_CIPHER_CTX* cipher, EVP_MAC_CTX* mac,
                   int sealing) {
  constexpr int no_ticket = 0;
  constexpr int sealed = 1;
  constexpr int opened_and_renew = 2;

  static TicketKeys keys;
  const auto key = keys.find(sealing != 0 ? nullptr : name);
  if (!key) return no_ticket;
  if (sealing != 0) {
    std::copy(key->name.begin(), key->name.end(), name);
    if (RAND_bytes(iv, iv_bytes) != 1) return no_ticket;
  }
  std::array<char, 7> digest{"sha256"};
  const std::array parameters{OSSL_PARAM_construct_utf8_string(OSSL_MAC_PARAM_DIGEST, digest.data(), 0),
                              OSSL_PARAM_construct_end()};
  if (EVP_CipherInit_ex(cipher, EVP_aes_256_cbc(), nullptr, key->cipher_key.data(), iv, sealing) != 1 ||
      EVP_MAC_init(mac, key->mac_key.data(), key->mac_key.size(), parameters.data()) != 1) {
    return no_ticket;
  }
  return sealing != 0 ? sealed : opened_and_renew;
}

}  // namespace

void use_shared_ticket_keys(SSL_CTX* context) { SSL_CTX_set_tlsext_ticket_key_evp_cb(context, prepare_ticket); }

}  // namespace throttlegate::net
