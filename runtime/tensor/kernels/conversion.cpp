// Casts, quantisation and the ops on quantised tensors.

#include <algorithm>
#include <cmath>

#include "runtime/tensor/kernels/formula.hpp"
#include "runtime/tensor/kernels/layout.hpp"
#include "runtime/tensor/kernels/linear.hpp"
#include "runtime/tensor/storage.hpp"

namespace opgraft::rt::kernels {
namespace {

Rounding rounding_of(const Call& call) {
  const std::string mode = call.has("round_mode") ? call.text("round_mode") : "up";
  return {!call.has("saturate") || call.flag("saturate"), mode == "up"     ? Rounding::Mode::Up
                                                          : mode == "down" ? Rounding::Mode::Down
                                                                           : Rounding::Mode::Nearest};
}

Tensor converted(const Tensor& x, DType to, Rounding rounding) {
  if (!is_float(to) || info(to).bits > 8) return x.cast(to);
  const Buffer result(packed_size(to, x.count()));
  convert(x.dtype(), x.bytes().data.get(), to, result.data(), x.count(), rounding);
  return Tensor::from_bytes(to, x.shape(), result.share());
}

/// Processors differ on a float that an integer type cannot hold, and runtimes on rounding to the packed types.
void require_defined_as(DType integer_type, const Tensor& floats) {
  const auto [lowest, highest] = range_of(integer_type);
  for (const double number : floats.reals()) {
    const double whole = std::trunc(number);
    require(whole >= lowest && whole < highest + 1 && (whole == number || !is_packed(integer_type)),
            "a float is out of the integer type's range");
  }
}

Tensors cast(const Call& call) {
  const Tensor& x = call.input();
  if (x.dtype() == call.dtype()) return {x};
  require(is_real(x.dtype()) && is_real(call.dtype()), "it converts strings or complex numbers");
  if (is_float(x.dtype()) && is_integer(call.dtype())) require_defined_as(call.dtype(), x);
  return {converted(x, call.dtype(), rounding_of(call))};
}

Tensors bit_cast(const Call& call) {
  const Tensor& x = call.input();
  require(info(x.dtype()).bits == info(call.dtype()).bits && x.dtype() != DType::String, "its types differ in width");
  return {Tensor::from_bytes(call.dtype(), x.shape(), x.bytes())};
}

/// The scale or the zero point that goes with each element, be there one for the tensor, an axis or each block.
Reals for_each_element(const Call& call, size_t input) {
  const Shape& shape = call.input().shape();
  if (!call.has(input)) return Reals(call.input().count());
  const Tensor& parameter = call.input(input);
  if (parameter.count() == 1) return exact_reals(expand(parameter.reshaped({}), shape));
  const size_t axis = call.axis();
  if (!call.flag("block_size")) {
    Shape column(shape.size() - axis, 1);
    column[0] = shape[axis];
    return exact_reals(expand(reshape(parameter, column), shape));
  }
  const int64_t block = call.integer("block_size");
  Integers blocks = count_up(shape[axis]);
  for (int64_t& index : blocks) index /= block;
  return exact_reals(expand(take_along(parameter, axis, std::move(blocks)), shape));
}

double to_level(double scaled, double zero_point, std::pair<double, double> range) {
  require(!std::isnan(scaled), "it quantises NaN");
  return std::clamp(std::nearbyint(scaled) + zero_point, range.first, range.second);
}

Tensors quantize(const Call& call) {
  const DType precision =
      call.flag("precision") ? static_cast<DType>(call.integer("precision")) : call.input(1).dtype();
  const Reals scales = for_each_element(call, 1);
  const Reals zero_points = for_each_element(call, 2);
  const auto range = range_of(call.dtype());
  Reals numbers = exact_reals(call.input());
  for (size_t i = 0; i < numbers.size(); ++i) {
    const double scaled = round_to(precision == DType::F8E8M0 ? DType::F32 : precision, numbers[i] / scales[i]);
    numbers[i] = is_float(call.dtype()) ? scaled + zero_points[i] : to_level(scaled, zero_points[i], range);
  }
  require(is_real(call.dtype()), "its result holds no real numbers");
  return {converted(exact_tensor(DType::F64, call.shape(), numbers), call.dtype(), rounding_of(call))};
}

Tensors dequantize(const Call& call) {
  const Reals scales = for_each_element(call, 1);
  const Reals zero_points = for_each_element(call, 2);
  Reals numbers = exact_reals(call.input());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = (numbers[i] - zero_points[i]) * scales[i];
  return {exact_tensor(call.dtype(), call.shape(), numbers)};
}

Tensors dynamic_quantize(const Call& call) {
  Reals numbers = exact_reals(call.input());
  double lowest = 0;
  double highest = 0;
  for (const double number : numbers) {
    lowest = std::min(lowest, number);
    highest = std::max(highest, number);
  }
  const auto levels = range_of(DType::U8);
  const auto divide = [](double a, double b) { return round_to(DType::F32, a / b); };
  require(highest > lowest, "runtimes disagree on the scale of nothing but zeros");
  const double scale = divide(round_to(DType::F32, highest - lowest), levels.second);
  const double zero_point = to_level(divide(-lowest, scale), 0, levels);
  for (double& number : numbers) number = to_level(divide(number, scale), zero_point, levels);
  return {exact_tensor(DType::U8, call.input().shape(), numbers), exact_tensor(DType::F32, {}, {scale}),
          exact_tensor(DType::U8, {}, {zero_point})};
}

/// An input as doubles, which hold every sum of products of quantised numbers exactly.
Tensor wide(const Call& call, size_t input) {
  require(is_real(call.input(input).dtype()), "an input does not hold real numbers");
  return call.input(input).cast(DType::F64);
}

/// A vector of several numbers has one for each index of `axis`, counted from the end of what it broadcasts against.
Tensor parameter(const Call& call, size_t input, int64_t axis) {
  Tensor numbers = wide(call, input);
  if (numbers.count() == 1) return numbers.reshaped({});
  if (numbers.shape().size() != 1) return numbers;
  Shape shape(std::max<int64_t>(-axis, 1), 1);
  shape[0] = numbers.count();
  return numbers.reshaped(shape);
}

Tensor centred(const Call& call, size_t input, size_t zero_point, int64_t axis) {
  if (!call.has(zero_point)) return wide(call, input);
  return update(wide(call, input), Arithmetic::Subtract, parameter(call, zero_point, axis));
}

int64_t first_axis(const Call& call) { return -std::ssize(call.shape()); }

Tensors matmul_integer(const Call& call) {
  return {matrix_product(centred(call, 0, 2, -2), centred(call, 1, 3, -1), call.shape()).cast(call.dtype())};
}

Tensors conv_integer(const Call& call) {
  return {convolution(call, centred(call, 0, 2, -1), centred(call, 1, 3, first_axis(call))).cast(call.dtype())};
}

/// The end of QLinearMatMul and QLinearConv, whose two factors' scales lie along these axes of the sums.
Tensors requantized(const Call& call, const Tensor& sums, int64_t first, int64_t second) {
  require(is_integer(call.dtype()), "its result is a float");
  Tensor scaled = update(sums, Arithmetic::Multiply, parameter(call, 1, first));
  scaled = update(scaled, Arithmetic::Multiply, parameter(call, 4, second));
  Reals numbers = update(scaled, Arithmetic::Divide, parameter(call, 6, first)).reals();
  const Reals zero_points = expand(parameter(call, 7, first), sums.shape()).reals();
  const auto range = range_of(call.dtype());
  for (size_t i = 0; i < numbers.size(); ++i) numbers[i] = to_level(numbers[i], zero_points[i], range);
  return {exact_tensor(call.dtype(), sums.shape(), numbers)};
}

Tensors qlinear_matmul(const Call& call) {
  return requantized(call, matrix_product(centred(call, 0, 2, -2), centred(call, 3, 5, -1), call.shape()), -2, -1);
}

Tensors qlinear_conv(const Call& call) {
  const int64_t channels = first_axis(call) + 1;
  Tensor sums = convolution(call, centred(call, 0, 2, -1), centred(call, 3, 5, first_axis(call)));
  if (call.has(8)) sums = update(sums, Arithmetic::Add, along_channels(call.input(8), sums.shape()));
  return requantized(call, sums, channels, channels);
}

constexpr Entry kConversionKernels[] = {
    {"BitCast", bit_cast},
    {"Cast", cast},
    {"CastLike", cast},
    {"ConvInteger", conv_integer},
    {"DequantizeLinear", dequantize},
    {"DynamicQuantizeLinear", dynamic_quantize},
    {"MatMulInteger", matmul_integer},
    {"QLinearConv", qlinear_conv},
    {"QLinearMatMul", qlinear_matmul},
    {"QuantizeLinear", quantize},
};

}  // namespace

std::span<const Entry> conversion_kernels() { return kConversionKernels; }

}  // namespace opgraft::rt::kernels
