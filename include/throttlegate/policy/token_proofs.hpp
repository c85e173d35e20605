#pragma once

#include <cstddef>
#include <cstdint>
#include <span>
#include <string_view>

#include "throttlegate/base/digest.hpp"

namespace throttlegate::policy {

/// The tokens that the app has accepted, by bucket. Of fixed size, shared by all workers without locks, and kept
/// across reloads. When it is full, tokens that were not used again since their proof go first; a token that loses
/// its proof only has to earn it again.
class TokenProofs {
 public:
  /// Twice the proofs that it should hold, since they do not spread evenly: 8 MiB, touched only as it fills.
  static constexpr std::size_t default_slots = std::size_t{1} << 20U;

  TokenProofs() : TokenProofs(default_slots) {}
  explicit TokenProofs(std::size_t slots);
  ~TokenProofs();
  TokenProofs(const TokenProofs&) = delete;
  TokenProofs& operator=(const TokenProofs&) = delete;

  [[nodiscard]] bool contains(std::string_view bucket, std::string_view token) const noexcept;
  void add(std::string_view bucket, std::string_view token) noexcept;
  void remove(std::string_view bucket, std::string_view token) noexcept;

 private:
  struct Place {
    std::span<std::uint64_t> set;
    std::uint64_t fingerprint = 0;
  };

  [[nodiscard]] Place place_of(std::string_view bucket, std::string_view token) const noexcept;

  base::HashKey hash_key_;
  std::span<std::uint64_t> slots_;
};

}  // namespace throttlegate::policy
