#pragma once

#include "runtime/tensor/kernels/support.hpp"

namespace opgraft::rt::kernels {

/// Adds the product of a `rows` by `depth` and a `depth` by `columns` matrix to `result`. All are row-major.
void add_product(const float* a, const float* b, float* result, int64_t rows, int64_t depth, int64_t columns);
void add_product(const double* a, const double* b, double* result, int64_t rows, int64_t depth, int64_t columns);

/// The type in which sums of products of `dtype` are added up: f32 where that is at least as precise, else f64.
inline DType accumulator_for(DType dtype) { return is_float(dtype) && dtype != DType::F64 ? DType::F32 : DType::F64; }

/// As MatMul does it, with the result in the accumulator's type.
Tensor matrix_product(const Tensor& a, const Tensor& b, const Shape& shape);
/// As Conv does it, without a bias and with the result in the accumulator's type.
Tensor convolution(const Call& call, const Tensor& x, const Tensor& weights);
/// A number for each channel, shaped to broadcast against a batch of images of that shape.
Tensor along_channels(const Tensor& vector, const Shape& image);

}  // namespace opgraft::rt::kernels
