#pragma once

#include <functional>

#include "runtime/tensor/kernels/support.hpp"

namespace opgraft::rt::kernels {

/// A function of one or two numbers, as a loop over a block of them.
struct Formula {
  /// The type of the operands and the results in the loop: f32, f64, i64 or u64.
  DType carrier;
  /// A formula of one operand gets it twice.
  std::function<void(const void* a, const void* b, void* results, size_t count)> loop;
};

/// Applies a formula to operands that broadcast to `shape`. On floats it must not decline, as it may run late.
Tensor apply(const Formula& formula, const Tensors& operands, DType dtype, const Shape& shape);

/// The four operations on floats, which run at the speed of memory and round as the operands' own type would.
enum class Arithmetic : uint8_t { Add, Subtract, Multiply, Divide };
Formula float_arithmetic(Arithmetic operation, DType dtype);

/// On floats, with a result of `a`'s type and shape.
inline Tensor update(const Tensor& a, Arithmetic operation, const Tensor& b) {
  return apply(float_arithmetic(operation, a.dtype()), {a, b}, a.dtype(), a.shape());
}

using Activation = double (*)(double x, double alpha, double beta);
/// The function that an elementwise op of one float computes, by the op's name; null if there is none.
Activation find_activation(std::string_view op);

}  // namespace opgraft::rt::kernels
