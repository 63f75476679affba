#include "runtime/tensor/tensor.hpp"

#include <cmath>
#include <limits>

#include "runtime/tensor/difference.hpp"
#include "runtime/tensor/kernel.hpp"
#include "runtime/tensor/kernels/layout.hpp"
#include "runtime/tensor/storage.hpp"
#include "runtime/tensor/text.hpp"
#include "tests/unit/catch.hpp"

using namespace opgraft;
using namespace opgraft::rt;
using kernels::count_up;
using kernels::Integers;
using kernels::Reals;

namespace {

constexpr int64_t kLarge = kLargeTensorBytes;

Tensor integers(const Integers& numbers, DType dtype = DType::I64) {
  return Tensor::from_integers(dtype, {std::ssize(numbers)}, numbers);
}

Tensor reals(const Reals& numbers, DType dtype = DType::F32) {
  return Tensor::from_reals(dtype, {std::ssize(numbers)}, numbers);
}

Tensor ramp(const Shape& shape, DType dtype = DType::F32) {
  Integers numbers = count_up(element_count(shape).value_or(0));
  for (int64_t& number : numbers) number %= 1021;
  return Tensor::from_integers(dtype, shape, numbers);
}

Tensor run(std::string_view op, const KernelCall& call) { return run_kernel(find_kernel(op), call)[0]; }

/// A deferred copy of `source` that counts how often it is computed.
Tensor counted(const Tensor& source, int& computations) {
  return Tensor::deferred(source.dtype(), source.shape(), {&source, 1}, [source, &computations] {
    ++computations;
    return computed(source);
  });
}

}  // namespace

TEST_CASE("every code of a narrow float survives a round trip through f32") {
  for (size_t number = 0; number < all_dtypes().size(); ++number) {
    const auto dtype = static_cast<DType>(number);
    if (!is_float(dtype) || info(dtype).bits > 16) continue;
    const FloatFormat& format = float_format(dtype);
    Reals values;
    size_t wrong = 0;
    for (uint64_t code = 0; code >> static_cast<unsigned>(info(dtype).bits) == 0; ++code) {
      if (!std::isfinite(format.decode(code))) continue;
      values.push_back(format.decode(code));
      wrong += static_cast<size_t>(format.encode(values.back(), {}) != code);
    }
    INFO(info(dtype).name);
    CHECK(wrong == 0);
    CHECK(reals(values).cast(dtype).cast(DType::F32).reals() == values);
  }
}

TEST_CASE("a number is rounded once, to nearest with ties to even") {
  const double inf = std::numeric_limits<double>::infinity();
  const Reals numbers{2049, 2051, 2049 + 1e-9, 65519, 65520, 0x1p-25, 0x1.8p-24, -1e300};
  const Reals halves{2048, 2052, 2050, 65504, inf, 0, 0x1p-23, -inf};
  CHECK(reals(numbers, DType::F16).reals() == halves);
  for (size_t i = 0; i < numbers.size(); ++i) CHECK(round_to(DType::F16, numbers[i]) == halves[i]);
  CHECK(round_to(DType::F8E4M3FN, 1e6) == 448);
  CHECK(round_to(DType::F6E2M3, -100) == -7.5);
}

TEST_CASE("packed integers fill bytes from the lowest bit") {
  CHECK(integers({1, -2, 7}, DType::I4).bytes().view() == "\xE1\x07");
  CHECK(integers({1, 2, 3, 0, 1}, DType::U2).bytes().view() == "\x39\x01");
  CHECK(integers({1, -2, 7}, DType::I4).integers() == Integers{1, -2, 7});
}

TEST_CASE("a type widens to those that hold all its values") {
  CHECK(widens(DType::F16, DType::F32));
  CHECK(widens(DType::U8, DType::I16));
  CHECK(widens(DType::I8, DType::F16));
  CHECK(widens(DType::F8E4M3FN, DType::BF16));
  CHECK_FALSE(widens(DType::F16, DType::BF16));
  CHECK_FALSE(widens(DType::I32, DType::F32));
  CHECK_FALSE(widens(DType::I8, DType::U64));
  CHECK_FALSE(widens(DType::U8, DType::I8));
}

TEST_CASE("data must fit the shape") {
  CHECK_THROWS_AS(Tensor::from_bytes(DType::F32, {2}, Bytes::copy_of("1234")), Error);
  CHECK_THROWS_AS(Tensor::from_bytes(DType::F32, {int64_t{1} << 62U}, {}), Error);
  CHECK_THROWS_AS(Tensor::from_strings({-1}, {}), Error);
  CHECK_THROWS_AS(ramp({6}).reshaped({4}), Error);
}

TEST_CASE("uniform and == look past the sample") {
  Reals numbers(kLarge, 3);
  const Tensor threes = reals(numbers);
  numbers[kLarge - 2] = 4;
  CHECK(threes.uniform() == 3);
  CHECK_FALSE(reals(numbers).uniform());
  CHECK(reals(numbers) != threes);
  CHECK(reals(numbers).cast(DType::F64) == reals(numbers, DType::F64));
  CHECK_FALSE(integers({INT64_MAX, INT64_MAX - 1}).uniform());
}

TEST_CASE("no chain or diamond multiplies the work of deferred tensors") {
  int computations = 0;
  Tensor tensor = counted(ramp({kLarge}), computations);
  SECTION("a chain is cut") {
    for (int i = 1; i < kMaxDeferredDepth; ++i) tensor = counted(tensor, computations);
    CHECK(computations == 0);
    tensor = counted(tensor, computations);
    CHECK_FALSE(tensor.is_deferred());
    CHECK(tensor == ramp({kLarge}));
    CHECK(computations == kMaxDeferredDepth + 1);
  }
  SECTION("a tensor with many readers is kept") {
    for (int i = 0; i < 6; ++i) tensor = run("Max", {{tensor, tensor}, {}, {{DType::F32, Shape{kLarge}}}});
    CHECK(tensor == ramp({kLarge}));
    CHECK(computations == kMaxComputations);
  }
}

TEST_CASE("a deferred result hashes as its elements do") {
  const Tensor x = ramp({70, 3, 130}, DType::F32);
  const Tensors results{kernels::transpose(x, {2, 0, 1}), kernels::concat({x, ramp({70, 1, 130})}, 1),
                        kernels::take_along(x, 1, {2, 0, 0}), x.cast(DType::F64),
                        run("Mul", {{x, ramp({3, 1})}, {}, {{DType::F32, x.shape()}}})};
  for (const Tensor& result : results) {
    CHECK(result.is_deferred());
    CHECK(result.hash() == computed(result).hash());
  }
}

TEST_CASE("arithmetic in pieces broadcasts as it does at once") {
  const Tensor x = ramp({37, 41, 53});
  const Tensor scales = ramp({37, 1, 53});
  const Tensor product = run("Mul", {{x, scales}, {}, {{DType::F32, x.shape()}}}).cast(DType::F64);
  Reals expected = x.reals();
  const Reals factors = kernels::expand(scales, x.shape()).reals();
  for (size_t i = 0; i < expected.size(); ++i) expected[i] *= factors[i];
  CHECK(product.has_cheap_parts());
  CHECK(product.reals() == expected);
}

TEST_CASE("a tiled transpose puts every element where the definition does") {
  for (const DType dtype : {DType::U4, DType::U8, DType::F16, DType::F32, DType::I64}) {
    const Tensor x = ramp({67, 2, 131}, dtype);
    const kernels::View reversed{{{131, 1}, {2, 131}, {67, 262}}};
    CHECK(kernels::transpose(x, {2, 1, 0}) == x.sample(reversed.positions(count_up(x.count()))).reshaped({131, 2, 67}));
  }
}

TEST_CASE("integer division truncates, and declines where it is undefined") {
  const auto divide = [](int64_t a, int64_t b) {
    return run("Div", {{integers({a}, DType::I32), integers({b}, DType::I32)}, {}, {{DType::I32, Shape{1}}}});
  };
  CHECK(divide(-7, 2).integers() == Integers{-3});
  CHECK_THROWS_AS(divide(1, 0), Declined);
  CHECK_THROWS_AS(divide(INT32_MIN, -1), Declined);
}

TEST_CASE("kernels decline what would read out of bounds or be inexact") {
  const std::pair<std::string, KernelCall::Operand> axis{"axis", int64_t{0}};
  CHECK_THROWS_AS(run("Gather", {{ramp({3}), integers({3})}, {axis}, {{DType::F32, Shape{1}}}}), Declined);
  CHECK_THROWS_AS(run("Slice", {{ramp({3})}, {{"starts", Integers{1}}}, {{DType::F32, Shape{3}}}}), Declined);
  CHECK_THROWS_AS(run("Add", {{ramp({3}), ramp({2})}, {}, {{DType::F32, Shape{3}}}}), Declined);
  CHECK_THROWS_AS(run("Cast", {{reals({3e9})}, {}, {{DType::I32, Shape{1}}}}), Declined);
  CHECK_THROWS_AS(run("ReduceSum", {{integers({INT64_MAX - 1, 1})}, {}, {{DType::I64, Shape{}}}}), Declined);
}

TEST_CASE("kernels decline a result or a job past their limits") {
  CHECK_THROWS_AS(run("Expand", {{ramp({1})}, {}, {{DType::F32, Shape{static_cast<int64_t>(kMaxKernelBytes)}}}}),
                  Declined);
  const Shape square{8192, 8192};
  const Tensor matrix = kernels::expand(ramp({1}), square);
  CHECK_THROWS_AS(run("MatMul", {{matrix, matrix}, {}, {{DType::F32, square}}}), Declined);
}

TEST_CASE("tensors agree within their type's tolerance") {
  const double nan = std::numeric_limits<double>::quiet_NaN();
  CHECK(difference(reals({1, nan, 0}), reals({1.0001, nan, -0.0})).agrees());
  CHECK(difference(reals({1}, DType::F16), reals({1.005}, DType::F16)).agrees());
  CHECK_FALSE(difference(reals({1}), reals({nan})).agrees());
  CHECK_FALSE(difference(reals({1}), reals({1}, DType::F64)).agrees());
  CHECK_FALSE(difference(integers({INT64_MAX}), integers({INT64_MAX - 1})).agrees());
  const Difference found = difference(reals({-3e38, 1, 2}), reals({-3e38, 1.25, 2.5}));
  CHECK(found.mismatches == 2);
  CHECK(found.worst == 2);
  CHECK(found.largest == 0.5);
}

TEST_CASE("a tensor's preview is short") {
  CHECK(preview(ramp({2, 5})) == "f32[2, 5] [0, 1, 2, 3, 4, 5, 6, 7, ...]");
  CHECK(index_text({2, 5}, 7) == "[1, 2]");
}
