#pragma once

#include <cstdint>

#include "runtime/tensor/dtype.hpp"

namespace opgraft::rt {

/// Cast's attributes. They concern only the 8-bit float types.
struct Rounding {
  enum class Mode : uint8_t { Up, Down, Nearest };

  /// A number out of range becomes the largest one, and not infinity or NaN.
  bool saturate = true;
  /// For f8e8m0. Every other type rounds to nearest, ties to even.
  Mode mode = Mode::Up;
};

/// How a float type spends its bits.
struct FloatFormat {
  enum class Specials : uint8_t {
    Ieee,               ///< The highest exponent is for infinities and NaNs.
    NanIsHighest,       ///< No infinity; all bits set is NaN.
    NanIsNegativeZero,  ///< No infinity.
    None,               ///< Every code is a finite number.
  };

  int exponent_bits;
  /// 0 for f8e8m0, which holds powers of two and has neither a sign nor a zero.
  int mantissa_bits;
  int bias;
  Specials specials;

  double largest() const;
  /// Whether this holds every value of `other`.
  bool includes(const FloatFormat& other) const;
  double decode(uint64_t code) const;
  uint64_t encode(double number, Rounding rounding) const;
};

/// Of a float type.
const FloatFormat& float_format(DType dtype);

}  // namespace opgraft::rt
