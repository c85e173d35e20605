#pragma once

#include <optional>
#include <string_view>
#include <vector>

#include "throttlegate/base/address.hpp"

namespace throttlegate::base {

/// A range of addresses, both ends included.
struct Cidr {
  Address first;
  Address last;

  /// "10.0.0.0/8", "2001:db8::/32" or one address. Host bits are ignored.
  [[nodiscard]] static std::optional<Cidr> parse(std::string_view text) noexcept;
};

/// Ranges, merged and sorted so that a look-up is a binary search.
class CidrSet {
 public:
  CidrSet() = default;
  explicit CidrSet(std::vector<Cidr> ranges);

  [[nodiscard]] bool contains(const Address& address) const noexcept;
  [[nodiscard]] bool empty() const noexcept { return ranges_.empty(); }

 private:
  std::vector<Cidr> ranges_;
};

}  // namespace throttlegate::base
