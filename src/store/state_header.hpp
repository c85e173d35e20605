#pragma once

#include <array>
#include <cstddef>
#include <cstdint>
#include <string_view>
#include <type_traits>

#include "counter_set.hpp"
#include "throttlegate/base/digest.hpp"

namespace throttlegate::store {

/// The start of a state file, which docs/stores.md describes. It is written once and never changed.
///
/// A change to it, to CounterSet, to what a Counter's fields mean or to how an id is made needs a new version.
struct StateHeader {
  static constexpr std::array<char, 16> our_magic = std::to_array("throttlegate\x1a\r\n");
  static constexpr std::uint64_t our_version = 1;
  static constexpr std::uint64_t last_version = 255;  ///< A higher number is damage, not a later release's file.
  static constexpr std::size_t sets_offset = 4096;

  std::array<char, 16> magic;
  std::uint64_t version;
  std::uint64_t set_count;
  base::HashKey hash_key;
  std::uint64_t checksum;

  [[nodiscard]] static StateHeader make(std::uint64_t set_count, const base::HashKey& hash_key) noexcept {
    StateHeader header{our_magic, our_version, set_count, hash_key, 0};
    header.checksum = header.expected_checksum();
    return header;
  }

  [[nodiscard]] bool is_newer() const noexcept {
    return magic == our_magic && version > our_version && version <= last_version;
  }

  [[nodiscard]] std::size_t file_size() const noexcept { return sets_offset + set_count * sizeof(CounterSet); }

  /// What is wrong with a file of `size` bytes that begins so; empty if nothing is.
  [[nodiscard]] std::string_view damage(std::size_t size) const noexcept {
    if (size == 0) return "it is empty";
    if (magic != our_magic) return "it is not a state file";
    if (checksum != expected_checksum() || version != our_version || set_count == 0 || set_count > max_sets) {
      return "its header is damaged";
    }
    if (size != file_size()) return size < file_size() ? "it is truncated" : "it is longer than its header says";
    return {};
  }

  [[nodiscard]] std::uint64_t expected_checksum() const noexcept {
    return base::keyed_hash({}, {reinterpret_cast<const char*>(this), offsetof(StateHeader, checksum)});
  }
};

static_assert(sizeof(StateHeader) == 56 && std::has_unique_object_representations_v<StateHeader>);

}  // namespace throttlegate::store
