#include "runtime/tensor/float_format.hpp"

#include <algorithm>
#include <cmath>
#include <limits>

namespace opgraft::rt {
namespace {

using Specials = FloatFormat::Specials;

constexpr double kInfinity = std::numeric_limits<double>::infinity();
constexpr double kNan = std::numeric_limits<double>::quiet_NaN();

uint64_t bit(int position) { return uint64_t{1} << static_cast<unsigned>(position); }
uint64_t sign_bit(const FloatFormat& format) { return bit(format.exponent_bits + format.mantissa_bits); }

uint64_t largest_code(const FloatFormat& format) {
  const uint64_t all_set = sign_bit(format) - 1;
  if (format.specials == Specials::Ieee) return all_set - bit(format.mantissa_bits);
  return format.specials == Specials::NanIsHighest ? all_set - 1 : all_set;
}

uint64_t nan_code(const FloatFormat& format) {
  if (format.specials == Specials::Ieee) return largest_code(format) + 1 + bit(format.mantissa_bits - 1);
  return largest_code(format) + 1;
}

uint64_t encode_power_of_two(const FloatFormat& format, double magnitude, Rounding rounding) {
  int exponent = 0;
  const double fraction = std::frexp(magnitude, &exponent);
  const bool up = rounding.mode == Rounding::Mode::Up ? fraction > 0.5
                                                      : rounding.mode == Rounding::Mode::Nearest && fraction >= 0.75;
  const int code = exponent - 1 + static_cast<int>(up) + format.bias;
  if (magnitude == 0 || code < 0) return rounding.saturate ? 0 : nan_code(format);
  if (std::isinf(magnitude) || static_cast<uint64_t>(code) > largest_code(format)) {
    return rounding.saturate ? largest_code(format) : nan_code(format);
  }
  return static_cast<uint64_t>(code);
}

/// The code of a magnitude, were the exponent unbounded. A mantissa that rounds up carries into the exponent.
uint64_t unbounded_code(const FloatFormat& format, double magnitude) {
  if (std::isinf(magnitude)) return UINT64_MAX;
  const int lowest = 1 - format.bias;
  const int exponent = magnitude == 0 ? lowest : std::max(std::ilogb(magnitude), lowest);
  const auto steps = static_cast<uint64_t>(std::nearbyint(std::ldexp(magnitude, format.mantissa_bits - exponent)));
  return static_cast<uint64_t>(exponent - lowest) * bit(format.mantissa_bits) + steps;
}

}  // namespace

double FloatFormat::largest() const { return decode(largest_code(*this)); }

bool FloatFormat::includes(const FloatFormat& other) const {
  const auto smallest = [](const FloatFormat& format) { return format.decode(format.mantissa_bits == 0 ? 0 : 1); };
  const bool has_specials = specials == Specials::Ieee || specials == other.specials ||
                            (other.specials == Specials::None && specials != Specials::NanIsNegativeZero);
  return has_specials && mantissa_bits >= other.mantissa_bits && largest() >= other.largest() &&
         smallest(*this) <= smallest(other);
}

double FloatFormat::decode(uint64_t code) const {
  if (mantissa_bits == 0) return code == nan_code(*this) ? kNan : std::ldexp(1.0, static_cast<int>(code) - bias);
  if (specials == Specials::NanIsNegativeZero && code == sign_bit(*this)) return kNan;
  const double sign = (code & sign_bit(*this)) != 0 ? -1 : 1;
  const uint64_t magnitude = code & (sign_bit(*this) - 1);
  if (magnitude > largest_code(*this)) {
    const bool infinite = specials == Specials::Ieee && magnitude == largest_code(*this) + 1;
    return std::copysign(infinite ? kInfinity : kNan, sign);
  }
  const auto exponent = static_cast<int>(magnitude / bit(mantissa_bits));
  const uint64_t steps = magnitude % bit(mantissa_bits) + (exponent == 0 ? 0 : bit(mantissa_bits));
  return sign * std::ldexp(static_cast<double>(steps), std::max(exponent, 1) - bias - mantissa_bits);
}

uint64_t FloatFormat::encode(double number, Rounding rounding) const {
  const uint64_t sign = std::signbit(number) && mantissa_bits != 0 ? sign_bit(*this) : 0;
  if (std::isnan(number)) return sign | nan_code(*this);
  if (mantissa_bits == 0) return encode_power_of_two(*this, std::abs(number), rounding);
  const uint64_t code = unbounded_code(*this, std::abs(number));
  if (code == 0 && specials == Specials::NanIsNegativeZero) return 0;
  if (code <= largest_code(*this)) return sign | code;
  const bool saturates = specials == Specials::None || (rounding.saturate && exponent_bits + mantissa_bits < 8);
  // The code after the largest is infinity where there is one, and otherwise NaN.
  return sign | (largest_code(*this) + (saturates ? 0 : 1));
}

const FloatFormat& float_format(DType dtype) {
  static constexpr struct {
    DType dtype;
    FloatFormat format;
  } kFormats[] = {
      {DType::F64, {11, 52, 1023, Specials::Ieee}},
      {DType::F32, {8, 23, 127, Specials::Ieee}},
      {DType::F16, {5, 10, 15, Specials::Ieee}},
      {DType::BF16, {8, 7, 127, Specials::Ieee}},
      {DType::F8E5M2, {5, 2, 15, Specials::Ieee}},
      {DType::F8E4M3FN, {4, 3, 7, Specials::NanIsHighest}},
      {DType::F8E8M0, {8, 0, 127, Specials::NanIsHighest}},
      {DType::F8E4M3FNUZ, {4, 3, 8, Specials::NanIsNegativeZero}},
      {DType::F8E5M2FNUZ, {5, 2, 16, Specials::NanIsNegativeZero}},
      {DType::F6E2M3, {2, 3, 1, Specials::None}},
      {DType::F6E3M2, {3, 2, 3, Specials::None}},
      {DType::F4E2M1, {2, 1, 1, Specials::None}},
  };
  for (const auto& row : kFormats) {
    if (row.dtype == dtype) return row.format;
  }
  return kFormats[0].format;
}

}  // namespace opgraft::rt
