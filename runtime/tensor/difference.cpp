#include "runtime/tensor/difference.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "runtime/tensor/convert.hpp"
#include "runtime/tensor/text.hpp"

namespace opgraft::rt {
namespace {

bool is_complex(DType dtype) { return info(dtype).kind == DTypeInfo::Kind::Complex; }

/// A complex number is two.
std::vector<double> parts_of(const Tensor& tensor) {
  if (!is_complex(tensor.dtype())) return tensor.reals();
  const DType part = tensor.dtype() == DType::C64 ? DType::F32 : DType::F64;
  return Tensor::from_bytes(part, {tensor.count(), 2}, tensor.bytes()).reals();
}

/// 1 for numbers on both sides of it; else the median magnitude of large ones, or the largest of small ones.
double scale_of(std::vector<double> numbers) {
  std::erase_if(numbers, [](double number) { return !std::isfinite(number); });
  for (double& number : numbers) number = std::abs(number);
  const double largest = numbers.empty() ? 0 : *std::max_element(numbers.begin(), numbers.end());
  if (largest < 1) return largest == 0 ? 1 : largest;
  const auto middle = numbers.begin() + (std::ssize(numbers) - 1) / 2;
  std::nth_element(numbers.begin(), middle, numbers.end());
  return std::max(1.0, *middle);
}

class Tally {
 public:
  explicit Tally(std::span<const double> allowances) : allowances_(allowances) {}

  void add(int64_t position, double gap, double allowed) {
    if (!allowances_.empty()) allowed += allowances_[position];
    result_.largest = std::max(result_.largest, gap);
    if (gap <= allowed) return;
    ++result_.mismatches;
    if (gap - allowed <= excess_) return;
    excess_ = gap - allowed;
    result_.worst = position;
  }

  const Difference& result() const { return result_; }

 private:
  std::span<const double> allowances_;
  Difference result_;
  double excess_ = 0;
};

void compare_floats(const Tensor& expected, const Tensor& actual, Tolerance tolerance, Tally& tally) {
  const std::vector<double> a = parts_of(expected);
  const std::vector<double> b = parts_of(actual);
  const double slack = tolerance.absolute == 0 ? 0 : tolerance.absolute * scale_of(a);
  const int64_t parts = is_complex(expected.dtype()) ? 2 : 1;
  for (int64_t i = 0; i < std::ssize(a); ++i) {
    if (a[i] == b[i] || (std::isnan(a[i]) && std::isnan(b[i]))) continue;
    if (std::isfinite(a[i]) && std::isfinite(b[i])) {
      tally.add(i / parts, std::abs(a[i] - b[i]),
                slack + tolerance.relative * std::max(std::abs(a[i]), std::abs(b[i])));
    } else {
      tally.add(i / parts, HUGE_VAL, 0);
    }
  }
}

void compare_integers(const Tensor& expected, const Tensor& actual, Tally& tally) {
  const std::vector<int64_t> a = expected.integers();
  const std::vector<int64_t> b = actual.integers();
  for (int64_t i = 0; i < std::ssize(a); ++i) {
    const auto first = static_cast<uint64_t>(a[i]);
    const auto second = static_cast<uint64_t>(b[i]);
    const bool rises = expected.dtype() == DType::U64 ? first < second : a[i] < b[i];
    tally.add(i, static_cast<double>(rises ? second - first : first - second), 0);
  }
}

}  // namespace

Tolerance tolerance_for(DType dtype) {
  switch (dtype) {
    case DType::F64:
    case DType::C128: return {1e-9, 1e-10};
    case DType::F32:
    case DType::C64: return {2e-4, 2e-5};
    case DType::F16: return {1e-2, 5e-3};
    case DType::BF16: return {6e-2, 4e-2};
    default: return {};
  }
}

Difference difference(const Tensor& expected, const Tensor& actual, Tolerance tolerance,
                      std::span<const double> allowances) {
  if (expected.dtype() != actual.dtype() || expected.shape() != actual.shape()) return {.same_type = false};
  Tally tally(allowances);
  if (is_float(expected.dtype()) || is_complex(expected.dtype())) {
    compare_floats(expected, actual, tolerance, tally);
  } else if (is_real(expected.dtype())) {
    compare_integers(expected, actual, tally);
  } else if (expected.dtype() == DType::String) {
    for (int64_t i = 0; i < expected.count(); ++i) {
      if (expected.strings()[i] != actual.strings()[i]) tally.add(i, HUGE_VAL, 0);
    }
  } else if (expected != actual) {
    tally.add(0, HUGE_VAL, 0);
  }
  return tally.result();
}

std::string describe(const Difference& found, const Tensor& expected, const Tensor& actual) {
  return fmt::format("{} of {} elements differ; at {}, {} against {}", found.mismatches, expected.count(),
                     index_text(expected.shape(), found.worst), element_text(expected, found.worst),
                     element_text(actual, found.worst));
}

}  // namespace opgraft::rt
