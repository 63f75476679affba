#pragma once

#include <cstddef>
#include <cstdint>

#include "runtime/tensor/dtype.hpp"
#include "runtime/tensor/float_format.hpp"

namespace opgraft::rt {

/// Floats, integers and bool: the types that convert to each other.
inline bool is_real(DType dtype) { return is_float(dtype) || is_integer(dtype) || dtype == DType::Bool; }

/// Whether several elements share a byte. They fill it from its lowest bit up.
inline bool is_packed(DType dtype) { return info(dtype).bits % 8 != 0; }

/// The bytes that `count` elements take. Exact while that is below 2^64.
inline uint64_t packed_size(DType dtype, uint64_t count) {
  const auto bits = static_cast<uint64_t>(info(dtype).bits);
  return count / 8 * bits + (count % 8 * bits + 7) / 8;
}

/// The bits of one element of at most 8 bits.
uint8_t read_code(const char* elements, size_t index, int bits);
/// Elements must be written in order: this clears the rest of the last byte that it touches.
void write_code(char* elements, size_t index, int bits, uint8_t code);

/// Converts `count` elements between real types, as Cast does. A float loses its fraction on the way to an integer,
/// and an integer wraps. Where ONNX is silent, NaN becomes 0 and a float beyond 64 bits the nearest that fits.
void convert(DType from, const void* source, DType to, void* target, size_t count, Rounding rounding = {});

}  // namespace opgraft::rt
