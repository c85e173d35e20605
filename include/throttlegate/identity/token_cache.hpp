#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "throttlegate/base/digest.hpp"
#include "throttlegate/identity/jwt.hpp"

namespace throttlegate::identity {

enum class Carrier : std::uint8_t { bearer, session };

/// One thread's memory of tokens, so that a returning one costs a digest and no allocation. It holds what a token
/// says and not whether that is valid now, so neither expiry nor a clock that steps can make it wrong.
class TokenCache {
 public:
  static constexpr std::size_t capacity = 8192;

  /// Forgets everything unless these are the same objects as last time.
  void use(const std::shared_ptr<const KeySet>& keys, const std::shared_ptr<const JwtSettings>& settings) noexcept;

  /// After use(). The result lasts until the next call; `now` only decides what is forgotten to make room.
  [[nodiscard]] const Token& read(std::string_view text, Carrier carrier, base::Time now);

  [[nodiscard]] std::uint64_t misses() const noexcept { return misses_; }

 private:
  struct Entry {
    base::Sha256 digest{};
    Carrier carrier = Carrier::bearer;
    std::uint64_t last_read = 0;
    Token token;
  };

  std::shared_ptr<const KeySet> keys_;
  std::shared_ptr<const JwtSettings> settings_;
  std::vector<Entry> entries_;  ///< Empty until the first token.
  Token not_kept_;
  std::uint64_t reads_ = 0;
  std::uint64_t void_through_ = 0;  ///< Entries that were last read no later than this are forgotten.
  std::uint64_t misses_ = 0;
};

}  // namespace throttlegate::identity
