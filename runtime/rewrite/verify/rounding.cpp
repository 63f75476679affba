#include "runtime/rewrite/verify/rounding.hpp"

#include <algorithm>
#include <cmath>

#include "runtime/support/dice.hpp"
#include "runtime/tensor/convert.hpp"

namespace opgraft::rt {
namespace {

using Reals = std::vector<double>;

/// The disturbed runs of each side, and how many times their largest effect a difference may be.
constexpr uint64_t kDisturbedRuns = 4;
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

Tensor disturbed(const Tensor& tensor, double slack, Dice& dice) {
  const double step = epsilon_of(tensor.dtype()) + (tensor.count() == 1 ? slack : 0);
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
    input = disturbed(input, slack, dice);
    has_rounded = true;
  }
  Tensors results = bound.run();
  // Exp(1e-9) looks exact to whatever reads it.
  for (Tensor& result : results) {
    if (has_rounded && has_floats(result) && !is_inexact(result)) result = disturbed(result, 0, dice);
  }
  return results;
}

/// For each element, the most that a disturbed run moves it.
Reals noise_of(const Outcome& outcome, double slack) {
  const Reals plain = outcome.tensor.reals();
  Reals noise(plain.size());
  for (uint64_t run = 0; run < kDisturbedRuns; ++run) {
    Dice dice(run);
    try {
      const Reals moved =
          outcome.rerun([&](const Op& op, BoundKernel& bound) { return run_disturbed(op, bound, slack, dice); })
              .reals();
      if (moved.size() != plain.size()) continue;
      for (size_t i = 0; i < plain.size(); ++i) {
        if (moved[i] == plain[i] || (std::isnan(moved[i]) && std::isnan(plain[i]))) continue;
        noise[i] = std::isnan(moved[i] - plain[i]) ? HUGE_VAL : std::max(noise[i], std::abs(moved[i] - plain[i]));
      }
    } catch (const Declined&) {
      continue;
    }
  }
  return noise;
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

Difference beyond_rounding(const Outcome& before, const Outcome& after, double slack) {
  const DType dtype = before.tensor.dtype();
  if (before.tensor == after.tensor) return {};
  if (!is_real(dtype)) return difference(before.tensor, after.tensor);
  const Reals expected = before.tensor.reals();
  const Tolerance tolerance{.relative = closeness_for(dtype) + kMargin * slack};
  Reals allowances(expected.size(), is_float(dtype) ? tolerance.relative * modest_magnitude(expected) : 0);
  const Difference plain = difference(before.tensor, after.tensor, tolerance, allowances);
  if (plain.agrees() || !plain.same_type) return plain;

  Reals noise = noise_of(before, slack);
  const Reals added = noise_of(after, 0);
  std::transform(noise.begin(), noise.end(), added.begin(), noise.begin(), std::plus());
  // A few runs may by chance leave an element alone. What they do to most elements stands in for that.
  Reals sorted = noise;
  std::sort(sorted.begin(), sorted.end());
  const double usual = sorted[(sorted.size() - 1) / 2];
  // A replacement may have a number where the original has run out of range, but not where it has no meaning.
  const bool has_overflowed = overflows(before);
  for (size_t i = 0; i < expected.size(); ++i) {
    allowances[i] += has_overflowed && !std::isfinite(expected[i]) ? HUGE_VAL : kMargin * std::max(noise[i], usual);
  }
  return difference(before.tensor, after.tensor, tolerance, allowances);
}

}  // namespace opgraft::rt
