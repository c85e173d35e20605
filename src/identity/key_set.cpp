#include "throttlegate/identity/key_set.hpp"

#include <openssl/decoder.h>
#include <openssl/err.h>
#include <openssl/pem.h>
#include <openssl/x509.h>

#include "key.hpp"
#include "throttlegate/base/text.hpp"

namespace throttlegate::identity {
namespace {

/// A forged token that names no key must not cost a signature check for each key of a large set.
constexpr unsigned max_keys_tried = 8;

/// OpenSSL would read the first and say nothing of the rest, whose users would then be anonymous.
bool holds_several_keys(std::string_view pem) noexcept {
  constexpr std::string_view mark = "PUBLIC KEY-----";
  unsigned marks = 0;
  for (std::size_t at = pem.find(mark); at != npos; at = pem.find(mark, at + 1)) ++marks;
  return marks > 2;  // A key has one in its BEGIN line and one in its END line.
}

PublicKey decode_public_key(std::string_view pem) {
  EVP_PKEY* key = nullptr;
  const Owned<OSSL_DECODER_CTX, OSSL_DECODER_CTX_free> decoder(
      OSSL_DECODER_CTX_new_for_pkey(&key, "PEM", nullptr, nullptr, EVP_PKEY_PUBLIC_KEY, nullptr, nullptr));
  const unsigned char* data = bytes_of(pem);
  std::size_t size = pem.size();
  if (decoder) OSSL_DECODER_from_data(decoder.get(), &data, &size);
  return PublicKey(key);
}

PublicKey decode_certificate_key(std::string_view pem) {
  const Owned<BIO, BIO_free> input(BIO_new_mem_buf(pem.data(), static_cast<int>(pem.size())));
  const auto no_password = [](char*, int, int, void*) { return -1; };
  const Owned<X509, X509_free> certificate(input ? PEM_read_bio_X509(input.get(), nullptr, no_password, nullptr)
                                                 : nullptr);
  return PublicKey(certificate ? X509_get_pubkey(certificate.get()) : nullptr);
}

}  // namespace

KeySet::KeySet(Keys keys) : keys_(std::make_shared<const Keys>(std::move(keys))) {}

std::size_t KeySet::size() const noexcept { return keys_->list.size(); }

base::Result<KeySet> KeySet::from_secret(std::string_view secret) {
  if (secret.empty()) return base::Error{"the secret is empty, so anyone could sign a token; give the app's secret"};
  if (secret.find("-----BEGIN ") != npos) {
    return base::Error{"the secret is a PEM key, with which anyone could sign a token; write public_key_file instead"};
  }
  Keys keys;
  keys.list.emplace_back().secret = secret;
  return KeySet(std::move(keys));
}

base::Result<KeySet> KeySet::from_pem(std::string_view pem) {
  if (pem.find("PRIVATE KEY-----") != npos) {
    return base::Error{"this is a private key; give its public half, from: openssl pkey -in FILE -pubout"};
  }
  if (holds_several_keys(pem)) return base::Error{"this is several keys; give one, or publish them all at a jwks_url"};
  const bool is_certificate = pem.find("-----BEGIN CERTIFICATE-----") != npos;
  PublicKey public_key = is_certificate ? decode_certificate_key(pem) : decode_public_key(pem);
  ERR_clear_error();
  if (!public_key) return base::Error{"this is not a public key; give a PEM public key or certificate"};
  auto key = Key::from(std::move(public_key));
  if (!key) return key.error();
  Keys keys;
  keys.list.push_back(*std::move(key));
  return KeySet(std::move(keys));
}

Verdict KeySet::check(std::string_view algorithm, std::string_view key_id, std::string_view message,
                      std::string_view signature) const {
  const Algorithm* scheme = Algorithm::named(algorithm);
  if (scheme == nullptr) return Verdict::rejected;
  bool is_listed = false;
  unsigned tried = 0;
  for (const Key& key : keys_->list) {
    if (!key_id.empty() && !key.id.empty()) {
      if (key.id != key_id) continue;
      is_listed = true;
    }
    if (!key.suits(*scheme)) continue;
    if (++tried > max_keys_tried) break;
    if (key.has_signed(*scheme, message, signature)) return Verdict::verified;
  }
  return keys_->rotates && !is_listed && scheme->family != Family::hmac ? Verdict::unknown_key : Verdict::rejected;
}

}  // namespace throttlegate::identity
