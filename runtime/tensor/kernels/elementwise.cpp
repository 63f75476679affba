// Ops that work on each element alone.

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/tensor/kernels/formula.hpp"
#include "runtime/tensor/kernels/layout.hpp"

namespace opgraft::rt::kernels {
namespace {

struct RealFunction {
  std::string_view op;
  Activation function;
  /// The operands that it takes as `alpha` and `beta`.
  std::string_view first = {};
  std::string_view second = {};
};

constexpr RealFunction kRealFunctions[] = {
    {"Acos", [](double x, double, double) { return std::acos(x); }},
    {"Acosh", [](double x, double, double) { return std::acosh(x); }},
    {"Asin", [](double x, double, double) { return std::asin(x); }},
    {"Asinh", [](double x, double, double) { return std::asinh(x); }},
    {"Atan", [](double x, double, double) { return std::atan(x); }},
    {"Atanh", [](double x, double, double) { return std::atanh(x); }},
    {"Ceil", [](double x, double, double) { return std::ceil(x); }},
    {"Celu", [](double x, double alpha, double) { return x > 0 ? x : alpha * std::expm1(x / alpha); }, "alpha"},
    {"Cos", [](double x, double, double) { return std::cos(x); }},
    {"Cosh", [](double x, double, double) { return std::cosh(x); }},
    {"Elu", [](double x, double alpha, double) { return x < 0 ? alpha * std::expm1(x) : x; }, "alpha"},
    {"Erf", [](double x, double, double) { return std::erf(x); }},
    {"Exp", [](double x, double, double) { return std::exp(x); }},
    {"Expm1", [](double x, double, double) { return std::expm1(x); }},
    {"Floor", [](double x, double, double) { return std::floor(x); }},
    {"HardSigmoid", [](double x, double alpha, double beta) { return std::clamp(alpha * x + beta, 0.0, 1.0); }, "alpha",
     "beta"},
    {"IsInf", [](double x, double low, double high) { return std::isinf(x) ? x < 0 ? low : high : 0; },
     "detect_negative", "detect_positive"},
    {"IsNaN", [](double x, double, double) { return std::isnan(x) ? 1.0 : 0.0; }},
    {"LeakyRelu", [](double x, double alpha, double) { return x < 0 ? alpha * x : x; }, "alpha"},
    {"Log", [](double x, double, double) { return std::log(x); }},
    {"Log1p", [](double x, double, double) { return std::log1p(x); }},
    {"Reciprocal", [](double x, double, double) { return 1 / x; }},
    {"Round", [](double x, double, double) { return std::nearbyint(x); }},
    {"Selu", [](double x, double alpha, double gamma) { return gamma * (x > 0 ? x : alpha * std::expm1(x)); }, "alpha",
     "gamma"},
    {"Shrink",
     [](double x, double bias, double limit) { return std::abs(x) > limit ? x - std::copysign(1, x) * bias : 0; },
     "bias", "lambd"},
    {"Sigmoid", [](double x, double, double) { return 1 / (1 + std::exp(-x)); }},
    {"Sin", [](double x, double, double) { return std::sin(x); }},
    {"Sinh", [](double x, double, double) { return std::sinh(x); }},
    {"Softplus", [](double x, double, double) { return std::max(x, 0.0) + std::log1p(std::exp(-std::abs(x))); }},
    {"Softsign", [](double x, double, double) { return x / (1 + std::abs(x)); }},
    {"Sqrt", [](double x, double, double) { return std::sqrt(x); }},
    {"Tan", [](double x, double, double) { return std::tan(x); }},
    {"Tanh", [](double x, double, double) { return std::tanh(x); }},
    {"ThresholdedRelu", [](double x, double alpha, double) { return x > alpha ? x : 0; }, "alpha"},
};

Tensors apply_real(const RealFunction& row, const Call& call) {
  const double alpha = row.first.empty() ? 0 : call.real(row.first);
  const double beta = row.second.empty() ? 0 : call.real(row.second);
  const auto loop = [function = row.function, alpha, beta](const void* a, const void*, void* results, size_t count) {
    for (size_t i = 0; i < count; ++i) {
      static_cast<double*>(results)[i] = function(static_cast<const double*>(a)[i], alpha, beta);
    }
  };
  return {apply({DType::F64, loop}, {call.input()}, call.dtype(), call.shape())};
}

/// One function, compiled for each carrier in which it has a meaning.
struct NumberFunction {
  double (*on_reals)(double, double);
  int64_t (*on_signed)(int64_t, int64_t);
  uint64_t (*on_unsigned)(uint64_t, uint64_t);
};

template <typename Generic>
constexpr NumberFunction on_numbers(Generic function) {
  return {function, function, function};
}

/// For a function that wraps round or works on bits, where the sign makes no difference.
constexpr NumberFunction on_bits(uint64_t (*function)(uint64_t, uint64_t)) { return {nullptr, nullptr, function}; }

template <typename Number>
Formula formula_of(DType carrier, Number (*function)(Number, Number)) {
  require(function != nullptr, "it has no meaning for this element type");
  return {carrier, [function](const void* a, const void* b, void* results, size_t count) {
            for (size_t i = 0; i < count; ++i) {
              static_cast<Number*>(results)[i] =
                  function(static_cast<const Number*>(a)[i], static_cast<const Number*>(b)[i]);
            }
          }};
}

Formula formula_of(const NumberFunction& function, DType dtype) {
  if (is_float(dtype)) return formula_of(DType::F64, function.on_reals);
  if (info(dtype).kind == DTypeInfo::Kind::Signed && function.on_signed != nullptr) {
    return formula_of(DType::I64, function.on_signed);
  }
  return formula_of(DType::U64, function.on_unsigned);
}

/// Over all the inputs, from the left.
Tensor combine(const Call& call, const Formula& formula) {
  Tensor result = call.input();
  for (size_t i = 1; i < call.inputs.size(); ++i) {
    result = apply(formula, {result, call.input(i)}, call.dtype(), call.shape());
  }
  return result;
}

template <const NumberFunction& function>
Tensors binary(const Call& call) {
  return {combine(call, formula_of(function, call.input().dtype()))};
}

template <const NumberFunction& function>
Tensors unary(const Call& call) {
  return {apply(formula_of(function, call.dtype()), {call.input()}, call.dtype(), call.shape())};
}

template <Arithmetic operation, const NumberFunction& on_integers>
Tensors arithmetic(const Call& call) {
  if (!is_float(call.dtype())) return binary<on_integers>(call);
  return {combine(call, float_arithmetic(operation, call.dtype()))};
}

int64_t wrapping_negation(int64_t x) { return static_cast<int64_t>(0 - static_cast<uint64_t>(x)); }
int64_t wrapping_product(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

template <typename Integer>
Integer divisor(Integer b) {
  require(b != 0, "it divides an integer by zero");
  return b;
}

int64_t truncated_remainder(int64_t a, int64_t b) { return b == -1 ? 0 : a % divisor(b); }

template <typename Number>
Number floored(Number remainder, Number b) {
  return remainder != 0 && (remainder < 0) != (b < 0) ? remainder + b : remainder;
}

uint64_t unsigned_remainder(uint64_t a, uint64_t b) { return a % divisor(b); }

uint64_t wrapping_power(uint64_t base, uint64_t exponent) {
  require(static_cast<int64_t>(exponent) >= 0, "it raises an integer to a negative power");
  uint64_t result = 1;
  for (; exponent != 0; exponent /= 2, base *= base) result *= exponent % 2 == 1 ? base : 1;
  return result;
}

constexpr auto kAdd = on_bits([](uint64_t a, uint64_t b) { return a + b; });
constexpr auto kSubtract = on_bits([](uint64_t a, uint64_t b) { return a - b; });
constexpr auto kMultiply = on_bits([](uint64_t a, uint64_t b) { return a * b; });
constexpr NumberFunction kDivide{nullptr, [](int64_t a, int64_t b) { return a / divisor(b); },
                                 [](uint64_t a, uint64_t b) { return a / divisor(b); }};
constexpr NumberFunction kTruncatedMod{[](double a, double b) { return std::fmod(a, b); }, truncated_remainder,
                                       unsigned_remainder};
constexpr NumberFunction kFlooredMod{[](double a, double b) { return std::copysign(floored(std::fmod(a, b), b), b); },
                                     [](int64_t a, int64_t b) { return floored(truncated_remainder(a, b), b); },
                                     unsigned_remainder};
constexpr NumberFunction kPower{[](double a, double b) { return std::pow(a, b); }, nullptr, wrapping_power};
constexpr auto kAnd = on_bits([](uint64_t a, uint64_t b) { return a & b; });
constexpr auto kOr = on_bits([](uint64_t a, uint64_t b) { return a | b; });
constexpr auto kXor = on_bits([](uint64_t a, uint64_t b) { return a ^ b; });
constexpr auto kNot = on_bits([](uint64_t a, uint64_t) { return a ^ 1U; });
constexpr auto kComplement = on_bits([](uint64_t a, uint64_t) { return ~a; });
constexpr auto kShiftLeft = on_bits([](uint64_t a, uint64_t b) { return b < 64 ? a << b : 0; });
constexpr NumberFunction kShiftRight{nullptr, [](int64_t a, int64_t b) { return a >> (b < 0 || b > 63 ? 63 : b); },
                                     [](uint64_t a, uint64_t b) { return b < 64 ? a >> b : 0; }};
constexpr auto kEqual = on_numbers([](auto a, auto b) -> decltype(a) { return a == b; });
constexpr auto kLess = on_numbers([](auto a, auto b) -> decltype(a) { return a < b; });
constexpr auto kLessOrEqual = on_numbers([](auto a, auto b) -> decltype(a) { return a <= b; });
constexpr auto kGreater = on_numbers([](auto a, auto b) -> decltype(a) { return a > b; });
constexpr auto kGreaterOrEqual = on_numbers([](auto a, auto b) -> decltype(a) { return a >= b; });
constexpr auto kMax = on_numbers([](auto a, auto b) { return a < b || std::isnan(b) ? b : a; });
constexpr auto kMin = on_numbers([](auto a, auto b) { return a > b || std::isnan(b) ? b : a; });
constexpr auto kRelu = on_numbers([](auto a, auto) { return std::max(a, decltype(a){0}); });
constexpr auto kSign = on_numbers([](auto a, auto) -> decltype(a) {
  return a > 0 ? 1 : std::less<>()(a, decltype(a){0}) ? -1 : a;
});
constexpr NumberFunction kNegate{[](double a, double) { return -a; },
                                 [](int64_t a, int64_t) { return wrapping_negation(a); }, nullptr};
constexpr NumberFunction kAbs{[](double a, double) { return std::abs(a); },
                              [](int64_t a, int64_t) { return a < 0 ? wrapping_negation(a) : a; },
                              [](uint64_t a, uint64_t) { return a; }};
constexpr NumberFunction kPRelu{[](double a, double slope) { return a < 0 ? a * slope : a; },
                                [](int64_t a, int64_t slope) { return a < 0 ? wrapping_product(a, slope) : a; },
                                [](uint64_t a, uint64_t) { return a; }};

Tensors divide(const Call& call) {
  if (info(call.dtype()).kind == DTypeInfo::Kind::Signed) {
    const Integers dividends = expand(call.input(0), call.shape()).integers();
    const Integers divisors = expand(call.input(1), call.shape()).integers();
    const auto lowest = static_cast<int64_t>(range_of(call.dtype()).first);
    for (size_t i = 0; i < divisors.size(); ++i) require(dividends[i] != lowest || divisors[i] != -1, "it overflows");
  }
  return arithmetic<Arithmetic::Divide, kDivide>(call);
}

Tensors power(const Call& call) {
  const bool is_whole = !is_float(call.dtype()) && !is_float(call.input(1).dtype());
  return {combine(call, formula_of(kPower, is_whole ? DType::U64 : DType::F64))};
}

Tensors mean_of_inputs(const Call& call) {
  const Tensor count = exact_tensor(DType::F32, {}, {static_cast<double>(call.inputs.size())});
  return {update(combine(call, float_arithmetic(Arithmetic::Add, call.dtype())), Arithmetic::Divide, count)};
}

Tensors equal(const Call& call) {
  if (call.input(0).dtype() != DType::String || call.input(1).dtype() != DType::String) return binary<kEqual>(call);
  const Tensor a = expand(call.input(0), call.shape());
  const Tensor b = expand(call.input(1), call.shape());
  Integers same(a.count());
  for (size_t i = 0; i < same.size(); ++i) same[i] = static_cast<int64_t>(a.strings()[i] == b.strings()[i]);
  return {Tensor::from_integers(DType::Bool, call.shape(), same)};
}

Tensors clip(const Call& call) {
  Tensor result = call.input();
  for (const auto& [bound, function] : {std::pair("min", kMax), std::pair("max", kMin)}) {
    if (!call.has(bound)) continue;
    const Formula formula = formula_of(function, call.dtype());
    result = apply(formula, {result, reshape(call.tensor(bound), {})}, call.dtype(), call.shape());
  }
  return {result};
}

Tensors modulo(const Call& call) { return call.flag("fmod") ? binary<kTruncatedMod>(call) : binary<kFlooredMod>(call); }

Tensors bit_shift(const Call& call) {
  return call.text("direction") == "LEFT" ? binary<kShiftLeft>(call) : binary<kShiftRight>(call);
}

template <size_t... Row>
constexpr auto with_real_functions(std::index_sequence<Row...> /*rows*/) {
  return std::to_array<Entry>({
      {kRealFunctions[Row].op, [](const Call& call) { return apply_real(kRealFunctions[Row], call); }}...,
      {"Abs", unary<kAbs>},
      {"Add", arithmetic<Arithmetic::Add, kAdd>},
      {"And", binary<kAnd>},
      {"BitShift", bit_shift},
      {"BitwiseAnd", binary<kAnd>},
      {"BitwiseNot", unary<kComplement>},
      {"BitwiseOr", binary<kOr>},
      {"BitwiseXor", binary<kXor>},
      {"Clip", clip},
      {"Div", divide},
      {"Equal", equal},
      {"Greater", binary<kGreater>},
      {"GreaterOrEqual", binary<kGreaterOrEqual>},
      {"Less", binary<kLess>},
      {"LessOrEqual", binary<kLessOrEqual>},
      {"Max", binary<kMax>},
      {"Mean", mean_of_inputs},
      {"Min", binary<kMin>},
      {"Mod", modulo},
      {"Mul", arithmetic<Arithmetic::Multiply, kMultiply>},
      {"Neg", unary<kNegate>},
      {"Not", unary<kNot>},
      {"Or", binary<kOr>},
      {"Pow", power},
      {"PRelu", binary<kPRelu>},
      {"Relu", unary<kRelu>},
      {"Sign", unary<kSign>},
      {"Sub", arithmetic<Arithmetic::Subtract, kSubtract>},
      {"Sum", arithmetic<Arithmetic::Add, kAdd>},
      {"Xor", binary<kXor>},
  });
}

constexpr auto kElementwiseKernels = with_real_functions(std::make_index_sequence<std::size(kRealFunctions)>());

}  // namespace

Activation find_activation(std::string_view op) {
  if (op == "Relu") return [](double x, double, double) { return kRelu.on_reals(x, x); };
  for (const RealFunction& row : kRealFunctions) {
    if (row.op == op) return row.function;
  }
  return nullptr;
}

std::span<const Entry> elementwise_kernels() { return kElementwiseKernels; }

}  // namespace opgraft::rt::kernels
