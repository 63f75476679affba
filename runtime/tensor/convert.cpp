#include "runtime/tensor/convert.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <cstring>
#include <type_traits>

#ifdef __x86_64__
#include <immintrin.h>
#endif

namespace opgraft::rt {
namespace {

/// Elements converted at a time. A multiple of 8, so that a block of packed elements starts on a byte.
constexpr size_t kBlock = 512;

// The four conversions that whole models of weights go through have no branches, so that they vectorise.

uint32_t choose(bool condition, uint32_t then, uint32_t otherwise) {
  const uint32_t mask = 0U - static_cast<uint32_t>(condition);
  return (then & mask) | (otherwise & ~mask);
}

constexpr uint32_t kRebias = (127U - 15U) << 23U;
constexpr uint32_t kLowestNormalHalf = kRebias + (1U << 23U);
constexpr uint32_t kFloatInfinity = 0x7F800000U;

float half_to_float(uint16_t half) {
  const uint32_t shifted = (half & 0x7FFFU) << 13U;
  const uint32_t exponent = half & 0x7C00U;
  const auto subnormal = std::bit_cast<uint32_t>(std::bit_cast<float>(shifted + kLowestNormalHalf) - 0x1p-14F);
  const uint32_t normal = shifted + kRebias + choose(exponent == 0x7C00U, kRebias, 0);
  return std::bit_cast<float>(choose(exponent == 0, subnormal, normal) | (half & 0x8000U) << 16U);
}

uint16_t float_to_half(float number) {
  const auto bits = std::bit_cast<uint32_t>(number);
  const uint32_t magnitude = bits & 0x7FFFFFFFU;
  // Next to 0.5 a float's last place is worth a subnormal half's, so the addition does the rounding.
  const uint32_t subnormal = std::bit_cast<uint32_t>(std::abs(number) + 0.5F) - std::bit_cast<uint32_t>(0.5F);
  const uint32_t normal = (magnitude - kRebias + 0xFFFU + (magnitude >> 13U & 1U)) >> 13U;
  const uint32_t finite = choose(magnitude < kLowestNormalHalf, subnormal, normal);
  const uint32_t special = choose(magnitude > kFloatInfinity, 0x7E00U | (magnitude >> 13U & 0x3FFU), 0x7C00U);
  return static_cast<uint16_t>(choose(magnitude < std::bit_cast<uint32_t>(0x1p16F), finite, special) |
                               (bits >> 16U & 0x8000U));
}

float bfloat_to_float(uint16_t bfloat) { return std::bit_cast<float>(uint32_t{bfloat} << 16U); }

uint16_t float_to_bfloat(float number) {
  const auto bits = std::bit_cast<uint32_t>(number);
  const uint32_t rounded = bits + 0x7FFFU + (bits >> 16U & 1U);
  return static_cast<uint16_t>(choose((bits & 0x7FFFFFFFU) > kFloatInfinity, bits | 0x400000U, rounded) >> 16U);
}

/// A float whose last bit records that digits were lost, so that rounding it further is like rounding `number` once.
float round_to_odd(double number) {
  const auto nearest = static_cast<float>(number);
  const auto overshoot = static_cast<uint32_t>(std::abs(nearest) > std::abs(number));
  return std::bit_cast<float>((std::bit_cast<uint32_t>(nearest) - overshoot) |
                              static_cast<uint32_t>(nearest != number));
}

template <typename From, typename To, typename Function>
void map(const void* source, void* target, size_t count, Function function) {
  const auto* __restrict from = static_cast<const From*>(source);
  auto* __restrict to = static_cast<To*>(target);
  // NOLINTNEXTLINE(bugprone-signed-char-misuse): an i8 is a number
  for (size_t i = 0; i < count; ++i) to[i] = static_cast<To>(function(from[i]));
}

template <typename From, typename To>
void map(const void* source, void* target, size_t count) {
  map<From, To>(source, target, count, [](From value) { return value; });
}

#ifdef __x86_64__
__attribute__((target("avx,f16c"))) void convert_eights(bool widen, const void* source, void* target, size_t eights) {
  for (size_t i = 0; i < eights; ++i) {
    if (widen) {
      const __m128i halves = _mm_loadu_si128(static_cast<const __m128i*>(source) + i);
      _mm256_storeu_ps(static_cast<float*>(target) + 8 * i, _mm256_cvtph_ps(halves));
    } else {
      const __m256 floats = _mm256_loadu_ps(static_cast<const float*>(source) + 8 * i);
      _mm_storeu_si128(static_cast<__m128i*>(target) + i, _mm256_cvtps_ph(floats, _MM_FROUND_TO_NEAREST_INT));
    }
  }
}
#endif

/// From f16 to f32 if `widen`, and otherwise back. The processor's own instruction is ten times as fast.
void convert_halves(bool widen, const void* source, void* target, size_t count) {
  size_t done = 0;
#ifdef __x86_64__
  if (__builtin_cpu_supports("f16c") != 0) {
    convert_eights(widen, source, target, count / 8);
    done = count - count % 8;
  }
#endif
  for (; done < count; ++done) {
    if (widen) {
      static_cast<float*>(target)[done] = half_to_float(static_cast<const uint16_t*>(source)[done]);
    } else {
      static_cast<uint16_t*>(target)[done] = float_to_half(static_cast<const float*>(source)[done]);
    }
  }
}

void load_reals(DType from, const char* source, double* target, size_t count) {
  switch (from) {
    case DType::F64: return map<double, double>(source, target, count);
    case DType::F32: return map<float, double>(source, target, count);
    case DType::F16:
    case DType::BF16: {
      std::array<float, kBlock> floats;
      convert(from, source, DType::F32, floats.data(), count);
      return map<float, double>(floats.data(), target, count);
    }
    default: break;
  }
  const FloatFormat& format = float_format(from);
  for (size_t i = 0; i < count; ++i) target[i] = format.decode(read_code(source, i, info(from).bits));
}

void load_integers(DType from, const char* source, int64_t* target, size_t count) {
  switch (from) {
    case DType::I64:
    case DType::U64: return map<int64_t, int64_t>(source, target, count);
    case DType::I32: return map<int32_t, int64_t>(source, target, count);
    case DType::U32: return map<uint32_t, int64_t>(source, target, count);
    case DType::I16: return map<int16_t, int64_t>(source, target, count);
    case DType::U16: return map<uint16_t, int64_t>(source, target, count);
    case DType::I8: return map<int8_t, int64_t>(source, target, count);
    case DType::U8: return map<uint8_t, int64_t>(source, target, count);
    case DType::Bool: return map<uint8_t, int64_t>(source, target, count, [](uint8_t byte) { return byte != 0; });
    default: break;
  }
  const DTypeInfo& type = info(from);
  const uint64_t sign = type.kind == DTypeInfo::Kind::Signed ? uint64_t{1} << static_cast<unsigned>(type.bits - 1) : 0;
  for (size_t i = 0; i < count; ++i) target[i] = static_cast<int64_t>((read_code(source, i, type.bits) ^ sign) - sign);
}

/// In two's complement.
template <typename Carrier>
uint64_t integer_part(Carrier number) {
  if constexpr (std::is_floating_point_v<Carrier>) {
    if (std::isnan(number)) return 0;
    if (number < 0) return static_cast<uint64_t>(static_cast<int64_t>(std::max(number, -0x1p63)));
    if (number >= 0x1p64) return UINT64_MAX;
  }
  return static_cast<uint64_t>(number);
}

template <typename Carrier>
void store(const Carrier* source, DType to, char* target, size_t count, Rounding rounding) {
  const int bits = info(to).bits;
  if (to == DType::F64) return map<Carrier, double>(source, target, count);
  if (to == DType::F32) return map<Carrier, float>(source, target, count);
  if (to == DType::Bool) return map<Carrier, uint8_t>(source, target, count, [](Carrier x) { return x != 0; });
  if (to == DType::F16 || to == DType::BF16) {
    std::array<float, kBlock> floats;
    map<Carrier, float>(source, floats.data(), count, [](Carrier x) { return round_to_odd(static_cast<double>(x)); });
    return convert(DType::F32, floats.data(), to, target, count);
  }
  if (is_float(to)) {
    const FloatFormat& format = float_format(to);
    for (size_t i = 0; i < count; ++i) {
      write_code(target, i, bits, static_cast<uint8_t>(format.encode(static_cast<double>(source[i]), rounding)));
    }
    return;
  }
  const auto truncate = [](Carrier x) { return integer_part(x); };
  switch (bits) {
    case 64: return map<Carrier, uint64_t>(source, target, count, truncate);
    case 32: return map<Carrier, uint32_t>(source, target, count, truncate);
    case 16: return map<Carrier, uint16_t>(source, target, count, truncate);
    case 8: return map<Carrier, uint8_t>(source, target, count, truncate);
    default: break;
  }
  for (size_t i = 0; i < count; ++i) write_code(target, i, bits, static_cast<uint8_t>(truncate(source[i])));
}

void convert_block(DType from, const char* source, DType to, char* target, size_t count, Rounding rounding) {
  if (is_float(from)) {
    std::array<double, kBlock> reals;
    load_reals(from, source, reals.data(), count);
    return store(reals.data(), to, target, count, rounding);
  }
  std::array<int64_t, kBlock> integers;
  load_integers(from, source, integers.data(), count);
  if (from == DType::U64) return store(reinterpret_cast<const uint64_t*>(integers.data()), to, target, count, rounding);
  store(integers.data(), to, target, count, rounding);
}

}  // namespace

uint8_t read_code(const char* elements, size_t index, int bits) {
  const auto width = static_cast<unsigned>(bits);
  const auto* bytes = reinterpret_cast<const uint8_t*>(elements) + index * width / 8;
  const unsigned shift = index * width % 8;
  const unsigned window = bytes[0] | (shift + width > 8 ? unsigned{bytes[1]} << 8U : 0U);
  return static_cast<uint8_t>(window >> shift & ((1U << width) - 1));
}

void write_code(char* elements, size_t index, int bits, uint8_t code) {
  const auto width = static_cast<unsigned>(bits);
  auto* bytes = reinterpret_cast<uint8_t*>(elements) + index * width / 8;
  const unsigned shift = index * width % 8;
  const unsigned window = (code & ((1U << width) - 1)) << shift;
  bytes[0] = static_cast<uint8_t>(shift == 0 ? window : bytes[0] | window);
  if (shift + width > 8) bytes[1] = static_cast<uint8_t>(window >> 8U);
}

void convert(DType from, const void* source, DType to, void* target, size_t count, Rounding rounding) {
  if (count == 0) return;
  if (from == to) {
    std::memcpy(target, source, packed_size(to, count));
  } else if ((from == DType::F16 && to == DType::F32) || (from == DType::F32 && to == DType::F16)) {
    convert_halves(to == DType::F32, source, target, count);
  } else if (from == DType::F32 && to == DType::F64) {
    map<float, double>(source, target, count);
  } else if (from == DType::F64 && to == DType::F32) {
    map<double, float>(source, target, count);
  } else if (from == DType::BF16 && to == DType::F32) {
    map<uint16_t, float>(source, target, count, [](uint16_t x) { return bfloat_to_float(x); });
  } else if (from == DType::F32 && to == DType::BF16) {
    map<float, uint16_t>(source, target, count, [](float x) { return float_to_bfloat(x); });
  } else {
    for (size_t done = 0; done < count; done += kBlock) {
      convert_block(from, static_cast<const char*>(source) + packed_size(from, done), to,
                    static_cast<char*>(target) + packed_size(to, done), std::min(kBlock, count - done), rounding);
    }
  }
}

}  // namespace opgraft::rt
