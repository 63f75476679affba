#include "runtime/tensor/kernels/support.hpp"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/tensor/storage.hpp"

namespace opgraft::rt::kernels {
namespace {

/// Doubles hold every integer below this.
constexpr double kExactLimit = 0x1p53;

}  // namespace

void decline(const char* reason) { throw Declined(reason); }

void require_affordable(double work) { require(work <= kMaxKernelWork, "it would take too long"); }

int64_t affordable_count(std::span<const int64_t> shape, DType dtype) {
  const int64_t count = element_count(shape).value_or(-1);
  const int bits = dtype == DType::String ? 8 * sizeof(std::string) : std::max(info(dtype).bits, 8);
  require(count >= 0 && static_cast<double>(count) * bits / 8 <= kMaxKernelBytes, "its result would be too large");
  return count;
}

int64_t index_into(int64_t size, int64_t index) {
  if (index < -size || index >= size) throw Declined("an index is out of range", Declined::Cause::Invalid);
  return index < 0 ? index + size : index;
}

size_t axis_of(const Tensor& tensor, int64_t axis) { return index_into(std::ssize(tensor.shape()), axis); }

int64_t extent(const Shape& shape, size_t first, size_t last) {
  last = std::min(last, shape.size());
  first = std::min(first, last);
  const int64_t count = element_count(std::span(shape).subspan(first, last - first)).value_or(-1);
  require(count >= 0, "a dim is too large");
  return count;
}

Integers strides_of(const Shape& shape) {
  Integers strides(shape.size());
  for (size_t axis = 0; axis < shape.size(); ++axis) strides[axis] = extent(shape, axis + 1);
  return strides;
}

bool advance(Integers& index, const Shape& shape) {
  for (size_t axis = index.size(); axis-- > 0;) {
    if (++index[axis] < shape[axis]) return true;
    index[axis] = 0;
  }
  return false;
}

Integers count_up(int64_t count) {
  Integers numbers(affordable_count({&count, 1}));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

Reals exact_reals(const Tensor& tensor) {
  require(is_real(tensor.dtype()), "an input does not hold real numbers");
  Reals numbers = tensor.reals();
  if (is_integer(tensor.dtype())) {
    double total = 0;
    for (const double number : numbers) total += std::abs(number);
    require(total < kExactLimit, "its integers are too large");
  }
  return numbers;
}

Tensor exact_tensor(DType dtype, const Shape& shape, const Reals& numbers) {
  require(is_real(dtype) && element_count(shape) == std::ssize(numbers), "its operands do not fit its result");
  if (is_integer(dtype)) {
    for (const double number : numbers) require(std::abs(number) < kExactLimit, "its result is no exact integer");
  }
  return Tensor::from_reals(dtype, shape, numbers);
}

std::pair<double, double> range_of(DType dtype) {
  const int bits = info(dtype).bits;
  switch (info(dtype).kind) {
    case DTypeInfo::Kind::Bool: return {0, 1};
    case DTypeInfo::Kind::Unsigned: return {0, std::ldexp(1, bits) - 1};
    case DTypeInfo::Kind::Signed: return {-std::ldexp(1, bits - 1), std::ldexp(1, bits - 1) - 1};
    default: return {-HUGE_VAL, HUGE_VAL};
  }
}

Tensor when_needed(DType dtype, const Shape& shape, std::span<const Tensor> sources, std::function<Tensor()> compute,
                   Tensor::Sampler sampler) {
  if (packed_size(dtype, affordable_count(shape, dtype)) < kLargeTensorBytes) return compute();
  return Tensor::deferred(dtype, shape, sources, std::move(compute), std::move(sampler));
}

}  // namespace opgraft::rt::kernels
