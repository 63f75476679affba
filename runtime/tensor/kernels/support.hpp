#pragma once

#include <span>
#include <string_view>
#include <vector>

#include "runtime/tensor/convert.hpp"
#include "runtime/tensor/kernel.hpp"

/// What the kernels share. Elements move by their width alone and arithmetic runs in a few wide types, so that
/// no kernel is compiled once for each element type.
namespace opgraft::rt::kernels {

using Call = KernelCall;
using Integers = std::vector<int64_t>;
using Reals = std::vector<double>;

struct Entry {
  std::string_view op;
  Kernel kernel;
};

std::span<const Entry> elementwise_kernels();
std::span<const Entry> conversion_kernels();
std::span<const Entry> movement_kernels();
std::span<const Entry> indexing_kernels();
std::span<const Entry> reduction_kernels();
std::span<const Entry> linear_kernels();
std::span<const Entry> spatial_kernels();
std::span<const Entry> resize_kernels();
std::span<const Entry> recurrent_kernels();

[[noreturn]] void decline(const char* reason);
inline void require(bool condition, const char* reason) {
  if (!condition) decline(reason);
}
/// Declines past `kMaxKernelWork`.
void require_affordable(double work);
/// The number of elements. Declines a shape that is invalid or past `kMaxKernelBytes`.
int64_t affordable_count(std::span<const int64_t> shape, DType dtype = DType::F64);

/// An index into `size` things, which may count from the end. Declines one that is out of range.
int64_t index_into(int64_t size, int64_t index);
size_t axis_of(const Tensor& tensor, int64_t axis);
/// The product of the dims from `first` up to `last`, or to the end.
int64_t extent(const Shape& shape, size_t first, size_t last = SIZE_MAX);
/// In elements, for row-major order.
Integers strides_of(const Shape& shape);
/// Moves to the next row-major position; false when it has wrapped round to the first.
bool advance(Integers& index, const Shape& shape);
/// 0, 1, and so on.
Integers count_up(int64_t count);

/// A shape seen from one axis.
struct Lanes {
  Lanes(const Shape& shape, size_t axis)
      : outer(extent(shape, 0, axis)), length(shape[axis]), inner(extent(shape, axis + 1)) {}

  int64_t count() const { return outer * inner; }
  /// The row-major position of element `i` of a lane.
  int64_t at(int64_t lane, int64_t i) const { return (lane / inner * length + i) * inner + lane % inner; }

  int64_t outer, length, inner;
};

/// The elements as doubles. Declines integers so large that a double would not hold any sum of them exactly.
Reals exact_reals(const Tensor& tensor);
/// The reverse, which declines integers that may have been rounded.
Tensor exact_tensor(DType dtype, const Shape& shape, const Reals& numbers);
/// Of an integer type or bool, or the infinities for a float.
std::pair<double, double> range_of(DType dtype);

/// `compute` now if the result is small, and otherwise whenever it is read. `compute` must not decline.
Tensor when_needed(DType dtype, const Shape& shape, std::span<const Tensor> sources, std::function<Tensor()> compute,
                   Tensor::Sampler sampler = nullptr);

}  // namespace opgraft::rt::kernels
