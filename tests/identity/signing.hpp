#pragma once

#include <openssl/evp.h>
#include <openssl/hmac.h>

#include <algorithm>
#include <array>
#include <string>
#include <string_view>

namespace throttlegate::identity {

inline constexpr std::string_view test_secret = "a secret of more than thirty-two bytes";

inline std::string base64url(std::string_view bytes) {
  std::string text(bytes.size() * 4 / 3 + 4, '\0');
  const int size =
      EVP_EncodeBlock(reinterpret_cast<unsigned char*>(text.data()),
                      reinterpret_cast<const unsigned char*>(bytes.data()), static_cast<int>(bytes.size()));
  text.resize(static_cast<std::size_t>(size));
  std::erase(text, '=');
  std::replace(text.begin(), text.end(), '+', '-');
  std::replace(text.begin(), text.end(), '/', '_');
  return text;
}

/// Signs with HS256 whatever the header says, and takes texts that no JWT library would write.
inline std::string signed_token(std::string_view claims, std::string_view header = R"({"alg":"HS256"})") {
  const std::string message = base64url(header) + '.' + base64url(claims);
  std::array<unsigned char, 32> mac{};
  HMAC(EVP_sha256(), test_secret.data(), static_cast<int>(test_secret.size()),
       reinterpret_cast<const unsigned char*>(message.data()), message.size(), mac.data(), nullptr);
  return message + '.' + base64url({reinterpret_cast<const char*>(mac.data()), mac.size()});
}

}  // namespace throttlegate::identity
