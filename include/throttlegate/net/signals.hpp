#pragma once

#include <functional>
#include <initializer_list>
#include <memory>

#include "throttlegate/net/loop.hpp"

namespace throttlegate::net {

/// Calls `on_signal` from the loop for each of the signals that the process gets.
class Signals {
 public:
  Signals(Loop& loop, std::initializer_list<int> numbers, std::function<void(int)> on_signal);
  Signals(const Signals&) = delete;
  Signals& operator=(const Signals&) = delete;
  ~Signals();

 private:
  struct Impl;
  std::unique_ptr<Impl> impl_;
};

}  // namespace throttlegate::net
