#pragma once

#include <cstdint>
#include <deque>
#include <string>
#include <vector>

#include "report.hpp"

namespace throttlegate::config {

struct Node {
  enum class Kind : std::uint8_t { empty, scalar, list, mapping };

  struct Entry {
    const Node* key = nullptr;  ///< A scalar.
    const Node* value = nullptr;
  };

  Kind kind = Kind::empty;
  Position position;
  bool is_plain = false;  ///< A scalar without quotes.
  bool is_flow = false;   ///< A list in [] or a mapping in {}.
  std::string text;
  std::vector<const Node*> items;
  std::vector<Entry> entries;  ///< With `<<` merged in, and no key twice.
};

/// One YAML document, of bounded depth and size with its aliases expanded.
class Tree {
 public:
  Tree(const TextFile& file, Report& report);
  Tree(const Tree&) = delete;
  Tree& operator=(const Tree&) = delete;

  /// Null if the text is not YAML, which has been reported.
  [[nodiscard]] const Node* root() const noexcept { return root_; }

 private:
  std::deque<Node> nodes_;
  const Node* root_ = nullptr;
};

}  // namespace throttlegate::config
