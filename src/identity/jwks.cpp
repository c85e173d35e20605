#include <openssl/core_names.h>
#include <openssl/err.h>
#include <openssl/param_build.h>

#include "key.hpp"
#include "throttlegate/identity/encoding.hpp"

namespace throttlegate::identity {
namespace {

using Jwk = boost::json::object;
using Parameters = Owned<OSSL_PARAM_BLD, OSSL_PARAM_BLD_free>;

std::string binary_member(const Jwk& jwk, std::string_view name) {
  return decode_base64(text_member(jwk, name)).value_or("");
}

PublicKey key_from_parameters(const char* type, const Parameters& parameters) {
  const Owned<OSSL_PARAM, OSSL_PARAM_free> list(OSSL_PARAM_BLD_to_param(parameters.get()));
  const Owned<EVP_PKEY_CTX, EVP_PKEY_CTX_free> context(EVP_PKEY_CTX_new_from_name(nullptr, type, nullptr));
  EVP_PKEY* key = nullptr;
  if (list && context && EVP_PKEY_fromdata_init(context.get()) == 1) {
    EVP_PKEY_fromdata(context.get(), &key, EVP_PKEY_PUBLIC_KEY, list.get());
  }
  return PublicKey(key);
}

PublicKey rsa_key(const Jwk& jwk) {
  const Owned<BIGNUM, BN_free> modulus(new_number(binary_member(jwk, "n")));
  const Owned<BIGNUM, BN_free> exponent(new_number(binary_member(jwk, "e")));
  const Parameters parameters(OSSL_PARAM_BLD_new());
  // With an exponent of 1, every message is its own signature.
  const bool is_built = parameters && modulus && exponent && BN_is_odd(exponent.get()) == 1 &&
                        BN_is_one(exponent.get()) == 0 &&
                        OSSL_PARAM_BLD_push_BN(parameters.get(), OSSL_PKEY_PARAM_RSA_N, modulus.get()) == 1 &&
                        OSSL_PARAM_BLD_push_BN(parameters.get(), OSSL_PKEY_PARAM_RSA_E, exponent.get()) == 1;
  return is_built ? key_from_parameters("RSA", parameters) : nullptr;
}

PublicKey curve_key(const Jwk& jwk) {
  const std::string curve(text_member(jwk, "crv"));
  if (curve != "P-256" && curve != "P-384") return nullptr;
  const std::size_t size = curve == "P-256" ? 32 : 48;
  std::string point = "\x04";
  for (const std::string_view name : {"x", "y"}) {
    const std::string coordinate = binary_member(jwk, name);
    if (coordinate.size() > size) return nullptr;
    // Some libraries drop leading zeros.
    point.append(size - coordinate.size(), '\0').append(coordinate);
  }
  const Parameters parameters(OSSL_PARAM_BLD_new());
  const bool is_built =
      parameters &&
      OSSL_PARAM_BLD_push_utf8_string(parameters.get(), OSSL_PKEY_PARAM_GROUP_NAME, curve.c_str(), 0) == 1 &&
      OSSL_PARAM_BLD_push_octet_string(parameters.get(), OSSL_PKEY_PARAM_PUB_KEY, point.data(), point.size()) == 1;
  return is_built ? key_from_parameters("EC", parameters) : nullptr;
}

PublicKey edwards_key(const Jwk& jwk) {
  const std::string_view curve = text_member(jwk, "crv");
  if (curve != "Ed25519" && curve != "Ed448") return nullptr;
  const std::string point = binary_member(jwk, "x");
  const int type = curve == "Ed25519" ? EVP_PKEY_ED25519 : EVP_PKEY_ED448;
  return PublicKey(EVP_PKEY_new_raw_public_key(type, nullptr, bytes_of(point), point.size()));
}

/// Never `oct`: a secret that is published is no secret.
PublicKey public_key_of(const Jwk& jwk) {
  const std::string_view type = text_member(jwk, "kty");
  if (type == "RSA") return rsa_key(jwk);
  if (type == "EC") return curve_key(jwk);
  return type == "OKP" ? edwards_key(jwk) : nullptr;
}

std::optional<Key> read_jwk(const Jwk& jwk) {
  if (const std::string_view use = text_member(jwk, "use"); !use.empty() && use != "sig") return std::nullopt;
  const boost::json::value* operations = jwk.if_contains("key_ops");
  if (operations != nullptr && operations->is_array() && !operations->get_array().empty() &&
      !is_or_holds(*operations, "verify")) {
    return std::nullopt;
  }
  PublicKey public_key = public_key_of(jwk);
  ERR_clear_error();
  if (!public_key) return std::nullopt;
  auto key = Key::from(std::move(public_key));
  if (!key) return std::nullopt;
  key->id = text_member(jwk, "kid");
  if (const std::string_view algorithm = text_member(jwk, "alg"); !algorithm.empty()) {
    key->pinned = Algorithm::named(algorithm);
    if (key->pinned == nullptr || key->pinned->family != key->family) return std::nullopt;
  }
  return *std::move(key);
}

}  // namespace

base::Result<KeySet> KeySet::from_jwks(std::string_view json) {
  const boost::json::value document = parse_json(json);
  const boost::json::value* listed = document.is_object() ? document.get_object().if_contains("keys") : nullptr;
  if (listed == nullptr || !listed->is_array()) return base::Error{"not a JWKS: it is not JSON with a list of keys"};
  Keys keys;
  keys.rotates = true;
  for (const boost::json::value& item : listed->get_array()) {
    auto key = item.is_object() ? read_jwk(item.get_object()) : std::nullopt;
    if (key) keys.list.push_back(*std::move(key));
    if (keys.list.size() == max_keys) break;
  }
  if (keys.list.empty()) {
    return base::Error{"the JWKS has no signature key of RSA (2048 bits or more), P-256, P-384, Ed25519 or Ed448"};
  }
  return KeySet(std::move(keys));
}

}  // namespace throttlegate::identity
