#pragma once

#include <cstdint>
#include <iterator>

#include "runtime/support/hash.hpp"

namespace opgraft {

/// Seeded random numbers. The standard library's distributions differ between its makers.
class Dice {
 public:
  explicit Dice(uint64_t seed) : seed_(mix(1, seed)) {}

  int64_t between(int64_t lowest, int64_t highest) {
    return lowest + static_cast<int64_t>(roll() % static_cast<uint64_t>(highest - lowest + 1));
  }
  size_t below(size_t count) { return roll() % count; }
  bool one_in(size_t count) { return below(count) == 0; }
  /// A bell between -3 and 3, with a variance of 1.
  double bell() { return (fraction() + fraction() + fraction()) * 2 - 3; }
  /// `choices` must not be empty.
  auto one_of(const auto& choices) { return choices[below(std::size(choices))]; }

 private:
  uint64_t roll() { return mix(mix(seed_, ++rolls_), seed_); }
  double fraction() { return static_cast<double>(roll() >> 11U) * 0x1p-53; }

  uint64_t seed_;
  uint64_t rolls_ = 0;
};

}  // namespace opgraft
