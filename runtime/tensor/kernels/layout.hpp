#pragma once

#include "runtime/tensor/kernels/support.hpp"

/// The few ways in which elements move. Each serves every element type and checks its own bounds, so the kernels
/// built on them cannot read outside a tensor.
namespace opgraft::rt::kernels {

/// A walk over a tensor's row-major elements: along each axis, `size` steps of `stride`.
struct View {
  struct Axis {
    int64_t size;
    int64_t stride;
  };

  std::vector<Axis> axes;
  int64_t offset = 0;

  static View of(const Shape& shape);
  /// Declines unless `from` broadcasts to `to`.
  static View broadcasting(const Shape& from, const Shape& to);
  Shape shape() const;
  /// The same walk with as few axes as possible, and at least one.
  View simplified() const;
  /// Where the walk is at each of these steps.
  Integers positions(std::span<const int64_t> steps) const;
};

Tensor viewed(const Tensor& source, const View& view);
Tensor reshape(const Tensor& source, const Shape& shape);
Tensor expand(const Tensor& source, const Shape& shape);
Tensor transpose(const Tensor& source, const Integers& permutation);
Tensor slice(const Tensor& source, size_t axis, int64_t first, int64_t count);
Tensor concat(const Tensors& parts, size_t axis);
/// The slices at `indices` along an axis.
Tensor take_along(const Tensor& source, size_t axis, Integers indices);
/// The elements at these row-major positions.
Tensor take(const Tensor& source, Integers positions, const Shape& shape);
/// The same, where the positions go on from the end of `first` into `second`.
Tensor take_from_either(const Tensor& first, const Tensor& second, Integers positions, const Shape& shape);
/// `chosen` where `mask` is true and `otherwise` elsewhere, each broadcast to `shape`.
Tensor select(const Tensor& mask, const Tensor& chosen, const Tensor& otherwise, const Shape& shape);
/// A scalar whose bits are all clear, or the empty string.
Tensor zero(DType dtype);

}  // namespace opgraft::rt::kernels
