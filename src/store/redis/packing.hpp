#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>

/// Unsigned little-endian numbers, as the script's struct.pack and struct.unpack have them.
namespace throttlegate::store::redis {

template <std::size_t Size>
void pack(std::string& out, std::uint64_t number) {
  std::array<char, Size> bytes{};
  for (std::size_t i = 0; i < Size; ++i) bytes[i] = static_cast<char>(number >> (8 * i));
  out.append(bytes.data(), Size);
}

/// Takes a number off the front of `in`, which must be long enough.
template <std::size_t Size, class Number = std::uint32_t>
[[nodiscard]] Number unpack(std::string_view& in) noexcept {
  std::uint64_t number = 0;
  for (std::size_t i = 0; i < Size; ++i) number |= std::uint64_t{static_cast<unsigned char>(in[i])} << (8 * i);
  in.remove_prefix(Size);
  return static_cast<Number>(number);
}

}  // namespace throttlegate::store::redis
