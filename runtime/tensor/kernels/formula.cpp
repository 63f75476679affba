#include "runtime/tensor/kernels/formula.hpp"

#include <algorithm>

#include "runtime/tensor/kernels/layout.hpp"
#include "runtime/tensor/storage.hpp"

namespace opgraft::rt::kernels {
namespace {

/// Elements at a time: few enough to stay in the nearest cache, and a multiple of 8 for the packed types.
constexpr int64_t kBlock = 1024;

/// Gives an operand's elements a block at a time, broadcast and in the carrier type.
class Reader {
 public:
  Reader(const Tensor& operand, const Shape& shape, DType carrier, int64_t first, int64_t count)
      : carrier_(carrier),
        is_whole_(operand.count() == extent(shape, 0)),
        dtype_(is_whole_ ? operand.dtype() : carrier),
        bytes_((is_whole_ ? operand.part(first, {count}) : operand.cast(carrier)).bytes()),
        view_(View::broadcasting(operand.shape(), shape).simplified()),
        index_(view_.axes.size()),
        block_(packed_size(carrier, std::min(kBlock, count))) {
    if (is_whole_ || count == 0) return;
    position_ = view_.positions({&first, 1})[0];
    for (size_t axis = index_.size(); axis-- > 0; first /= view_.axes[axis].size) {
      index_[axis] = first % view_.axes[axis].size;
    }
  }

  const void* next(int64_t count) {
    if (is_whole_) {
      const char* first = bytes_.data.get() + packed_size(dtype_, std::exchange(position_, position_ + count));
      if (dtype_ == carrier_) return first;
      convert(dtype_, first, carrier_, block_.data(), count);
    } else if (carrier_ == DType::F32) {
      repeat<float>(count);
    } else if (carrier_ == DType::F64) {
      repeat<double>(count);
    } else {
      repeat<int64_t>(count);
    }
    return block_.data();
  }

 private:
  template <typename Number>
  void repeat(int64_t count) {
    const auto* source = reinterpret_cast<const Number*>(bytes_.data.get());
    const View::Axis inner = view_.axes.back();
    for (int64_t done = 0; done < count;) {
      const int64_t run = std::min(count - done, inner.size - index_.back());
      if (inner.stride == 0) {
        std::fill_n(block_.data<Number>() + done, run, source[position_]);
      } else {
        std::copy_n(source + position_, run, block_.data<Number>() + done);
      }
      done += run;
      step(run);
    }
  }

  /// Along the innermost axis, and no further than its end.
  void step(int64_t count) {
    for (size_t axis = index_.size(); axis-- > 0; count = 1) {
      const auto [size, stride] = view_.axes[axis];
      position_ += count * stride;
      index_[axis] += count;
      if (index_[axis] < size) return;
      position_ -= size * stride;
      index_[axis] = 0;
    }
  }

  DType carrier_;
  bool is_whole_;
  DType dtype_;
  Bytes bytes_;
  View view_;
  Integers index_;
  int64_t position_ = 0;
  Buffer block_;
};

/// A run of the result's elements, as a vector.
Tensor compute(const Formula& formula, const Tensors& operands, DType dtype, const Shape& shape, int64_t first,
               int64_t count) {
  std::vector<Reader> readers;
  readers.reserve(operands.size());
  for (const Tensor& operand : operands) readers.emplace_back(operand, shape, formula.carrier, first, count);
  const Buffer result(packed_size(dtype, count));
  const Buffer block(packed_size(formula.carrier, std::min(kBlock, count)));
  for (int64_t done = 0; done < count; done += kBlock) {
    const int64_t size = std::min(kBlock, count - done);
    char* target = result.data() + packed_size(dtype, done);
    const void* a = readers[0].next(size);
    const void* b = readers.size() > 1 ? readers[1].next(size) : a;
    formula.loop(a, b, dtype == formula.carrier ? target : block.data(), size);
    if (dtype != formula.carrier) convert(formula.carrier, block.data(), dtype, target, size);
  }
  return Tensor::from_bytes(dtype, {count}, result.share());
}

template <typename Number, typename Operation>
void arithmetic_loop(const void* a, const void* b, void* results, size_t count) {
  auto* __restrict target = static_cast<Number*>(results);
  for (size_t i = 0; i < count; ++i) {
    target[i] = Operation()(static_cast<const Number*>(a)[i], static_cast<const Number*>(b)[i]);
  }
}

template <typename Number>
auto loop_for(Arithmetic operation) {
  switch (operation) {
    case Arithmetic::Add: return arithmetic_loop<Number, std::plus<>>;
    case Arithmetic::Subtract: return arithmetic_loop<Number, std::minus<>>;
    case Arithmetic::Multiply: return arithmetic_loop<Number, std::multiplies<>>;
    default: return arithmetic_loop<Number, std::divides<>>;
  }
}

}  // namespace

Tensor apply(const Formula& formula, const Tensors& operands, DType dtype, const Shape& shape) {
  std::vector<View> views;
  require(is_real(dtype), "its result holds no real numbers");
  for (const Tensor& operand : operands) {
    require(operand && is_real(operand.dtype()), "an input does not hold real numbers");
    views.push_back(View::broadcasting(operand.shape(), shape));
  }
  const int64_t total = affordable_count(shape, dtype);
  if (!is_float(formula.carrier) || !is_float(dtype) || packed_size(dtype, total) < kLargeTensorBytes) {
    return compute(formula, operands, dtype, shape, 0, total).reshaped(shape);
  }
  return Tensor::mapped(
      dtype, shape, operands,
      [=](int64_t first, int64_t count) { return compute(formula, operands, dtype, shape, first, count); },
      [=](std::span<const int64_t> steps) {
        Tensors picked;
        for (size_t i = 0; i < operands.size(); ++i) picked.push_back(operands[i].sample(views[i].positions(steps)));
        return compute(formula, picked, dtype, {std::ssize(steps)}, 0, std::ssize(steps));
      });
}

Formula float_arithmetic(Arithmetic operation, DType dtype) {
  // A float has more than twice the digits of any narrower type, so rounding twice does no harm.
  if (dtype == DType::F64) return {DType::F64, loop_for<double>(operation)};
  return {DType::F32, loop_for<float>(operation)};
}

}  // namespace opgraft::rt::kernels
