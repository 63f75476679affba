#include "runtime/rewrite/verify/rounding.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/support/dice.hpp"
#include "runtime/support/one_of.hpp"
#include "runtime/tensor/convert.hpp"

namespace opgraft::rt {
namespace {

using Reals = std::vector<double>;

/// The most disturbed runs of each side, for a result of few elements and for one of many.
constexpr int kRunsOfFew = 24;
constexpr int kRunsOfMany = 8;
constexpr size_t kManyElements = 4096;
/// How many times the largest effect of those runs a difference may be.
constexpr double kMargin = 4;

/// The distance from 1 to the next number of a float type.
double epsilon_of(DType dtype) { return std::ldexp(1, -float_format(dtype).mantissa_bits); }

/// The relative difference that needs no explaining. Kernels add up f16 in f32, so its sums do not depend on order.
double closeness_for(DType dtype) {
  if (!is_float(dtype) || info(dtype).bits < 16) return 0;
  return epsilon_of(dtype) * (dtype == DType::F64 ? 4096 : dtype == DType::F32 ? 32 : 2);
}

/// The lower quartile of the magnitudes that are neither zero nor infinite, so that a mask's huge numbers do not count.
double modest_magnitude(Reals numbers) {
  std::erase_if(numbers, [](double number) { return number == 0 || !std::isfinite(number); });
  if (numbers.empty()) return 0;
  for (double& number : numbers) number = std::abs(number);
  const auto quartile = numbers.begin() + std::ssize(numbers) / 4;
  std::nth_element(numbers.begin(), quartile, numbers.end());
  return *quartile;
}

bool has_floats(const Tensor& tensor) { return tensor && is_float(tensor.dtype()) && info(tensor.dtype()).bits >= 16; }

/// Numbers such as 0.5 and 6 were not rounded. Moving them would break ties, and so excuse `>` for `>=`.
bool is_inexact(const Tensor& tensor) {
  if (!has_floats(tensor)) return false;
  const int bits = float_format(tensor.dtype()).mantissa_bits / 2 + 1;
  const Reals numbers = tensor.reals();
  return std::any_of(numbers.begin(), numbers.end(), [&](double number) {
    int exponent = 0;
    const double digits = std::ldexp(std::frexp(number, &exponent), bits);
    return std::isfinite(number) && digits != std::trunc(digits);
  });
}

Tensor disturbed(const Tensor& tensor, Leeway leeway, Dice& dice) {
  const double step = epsilon_of(tensor.dtype()) * leeway.growth + (tensor.count() == 1 ? leeway.slack : 0);
  const double largest = float_format(tensor.dtype()).largest();
  Reals numbers = tensor.reals();
  for (double& number : numbers) {
    if (std::isfinite(number)) number = std::clamp(number * (dice.one_in(2) ? 1 + step : 1 - step), -largest, largest);
  }
  return Tensor::from_reals(tensor.dtype(), tensor.shape(), numbers);
}

Tensors run_disturbed(const Op& op, BoundKernel& bound, double slack, Dice& dice) {
  // The rounding of a Cast is its meaning, and a rule may not drop it.
  if (op.name.starts_with("Cast") || op.name == "Convert") return bound.run();
  bool has_rounded = false;
  for (Tensor& input : bound.call.inputs) {
    if (!is_inexact(input)) continue;
    input = disturbed(input, {slack, error_growth(op, bound.call)}, dice);
    has_rounded = true;
  }
  Tensors results = bound.run();
  // Exp(1e-9) looks exact to whatever reads it.
  for (Tensor& result : results) {
    if (has_rounded && has_floats(result) && !is_inexact(result)) result = disturbed(result, {}, dice);
  }
  return results;
}

/// Raises each element's `noise` to what one disturbed run moves it by.
void add_noise(const Outcome& outcome, double slack, Dice& dice, Reals& noise) {
  Reals moved;
  try {
    moved =
        outcome.rerun([&](const Op& op, BoundKernel& bound) { return run_disturbed(op, bound, slack, dice); }).reals();
  } catch (const Declined&) {
    return;
  }
  const Reals plain = outcome.tensor.reals();
  for (size_t i = 0; i < plain.size() && moved.size() == plain.size(); ++i) {
    if (moved[i] == plain[i] || (std::isnan(moved[i]) && std::isnan(plain[i]))) continue;
    noise[i] = std::isnan(moved[i] - plain[i]) ? HUGE_VAL : std::max(noise[i], std::abs(moved[i] - plain[i]));
  }
}

/// Moves may cancel by chance at one element, so what they do to most elements counts for all.
Reals widened(Reals allowances, const Reals& noise) {
  Reals sorted = noise;
  const auto middle = sorted.begin() + (std::ssize(sorted) - 1) / 2;
  std::nth_element(sorted.begin(), middle, sorted.end());
  for (size_t i = 0; i < noise.size(); ++i) allowances[i] += kMargin * std::max(noise[i], *middle);
  return allowances;
}

bool has_infinity(const Tensor& tensor) {
  if (!has_floats(tensor)) return false;
  const Reals numbers = tensor.reals();
  return std::any_of(numbers.begin(), numbers.end(), [](double number) { return std::isinf(number); });
}

/// Whether a kernel gives an infinity.
bool overflows(const Outcome& outcome) {
  bool found = false;
  outcome.rerun([&](const Op&, BoundKernel& bound) {
    Tensors results = bound.run();
    found = found || std::any_of(results.begin(), results.end(), has_infinity);
    return results;
  });
  return found;
}

}  // namespace

double error_growth(const Op& op, const KernelCall& call) {
  const bool is_product = is_one_of(op.name, {"MatMul", "Gemm", "Einsum"}) || op.name.find("Conv") != std::string::npos;
  if (!is_product || !call.has(0) || !call.has(1) || info(call.dtype()).bits < 32 || !call.outputs[0].shape) return 1;
  // Of two matrices this is the inner dim. Errors add up as a random walk does.
  const auto results = static_cast<double>(std::max<int64_t>(1, element_count(call.shape()).value_or(1)));
  const double terms =
      std::sqrt(static_cast<double>(call.input(0).count()) * static_cast<double>(call.input(1).count()) / results);
  return std::max(1.0, std::sqrt(terms) / 4);
}

Difference beyond_rounding(const Outcome& before, const Outcome& after, Leeway leeway) {
  const DType dtype = before.tensor.dtype();
  if (before.tensor == after.tensor) return {};
  if (!is_real(dtype)) return difference(before.tensor, after.tensor);
  const Reals expected = before.tensor.reals();
  const Tolerance tolerance{.relative = closeness_for(dtype) * leeway.growth + kMargin * leeway.slack};
  Reals allowances(expected.size(), is_float(dtype) ? tolerance.relative * modest_magnitude(expected) : 0);
  Difference found = difference(before.tensor, after.tensor, tolerance, allowances);
  if (found.agrees() || !found.same_type) return found;

  // A replacement may do better where the original has run out of range, but not where that has no meaning.
  if (is_float(dtype) && overflows(before)) {
    for (size_t i = 0; i < expected.size(); ++i) allowances[i] += std::isnormal(expected[i]) ? 0 : HUGE_VAL;
  }
  // Kernels have no wider type for f64, so what cancels within one leaves the rounding of the larger terms.
  if (dtype == DType::F64) {
    double largest = 0;
    for (const double number : expected) largest = std::max(largest, std::isfinite(number) ? std::abs(number) : 0);
    for (double& allowance : allowances) allowance += kMargin * epsilon_of(dtype) * largest;
  }
  Dice dice(0);
  Reals noise(expected.size());
  for (int run = 0; run < (expected.size() < kManyElements ? kRunsOfFew : kRunsOfMany) && !found.agrees(); ++run) {
    add_noise(before, leeway.slack, dice, noise);
    add_noise(after, 0, dice, noise);
    found = difference(before.tensor, after.tensor, tolerance, widened(allowances, noise));
  }
  return found;
}

}  // namespace opgraft::rt
