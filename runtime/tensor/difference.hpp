#pragma once

#include "runtime/tensor/tensor.hpp"

namespace opgraft::rt {

/// Two numbers agree when they differ by at most `relative` times the larger, plus `absolute`. Rounding errors grow
/// with the terms of a sum, so `absolute` is for a tensor of about unit size, and is scaled for a larger or a smaller
/// one.
struct Tolerance {
  double relative = 0;
  double absolute = 0;
};

/// Wide enough for sums to be reordered and for `~` in a pattern. Zero for all but floats and complex numbers.
Tolerance tolerance_for(DType dtype);

struct Difference {
  /// False when the dtypes or shapes differ, and then nothing below has a meaning.
  bool same_type = true;
  /// The largest absolute difference. Infinite where only one side is finite, or where strings differ.
  double largest = 0;
  /// How many elements are outside the tolerance, and the row-major position of the one that is furthest out.
  int64_t mismatches = 0;
  int64_t worst = 0;

  bool agrees() const { return same_type && mismatches == 0; }
};

/// NaN agrees with NaN, and 0 with -0. `allowances` is empty, or says how much further off each element may be.
Difference difference(const Tensor& expected, const Tensor& actual, Tolerance tolerance,
                      std::span<const double> allowances = {});
inline Difference difference(const Tensor& expected, const Tensor& actual) {
  return difference(expected, actual, tolerance_for(expected.dtype()));
}

/// Of tensors of one type that do not agree: "3 of 16 elements differ; at [0, 2], 0.5 against 0.6".
std::string describe(const Difference& found, const Tensor& expected, const Tensor& actual);

}  // namespace opgraft::rt
