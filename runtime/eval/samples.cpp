#include "runtime/eval/samples.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "runtime/support/dice.hpp"
#include "runtime/support/one_of.hpp"
#include "runtime/tensor/kernels/support.hpp"

namespace opgraft::rt {
namespace {

using Spread = Sampling::Spread;

/// How many readers are looked at to learn what an integer input is for.
constexpr size_t kMaxReadersSearched = 256;

/// The integers that a value's readers accept.
struct Domain {
  /// Of the smallest axis that it indexes or that it gives lengths along.
  std::optional<int64_t> size;
  bool is_length = false;
  bool is_divisor = false;
};

class Sampler {
 public:
  Sampler(const Model& model, const Sampling& sampling) : model_(model), sampling_(sampling), sizes_(sampling.fixed) {}

  void learn_sizes(ValueId value, const Tensor& tensor) {
    const auto& dims = model_.type(value).shape;
    if (!dims || dims->size() != tensor.shape().size()) return;
    for (size_t axis = 0; axis < dims->size(); ++axis) sizes_.emplace_back((*dims)[axis], tensor.shape()[axis]);
  }

  Tensor sample(ValueId value, uint64_t serial) {
    const Type& type = model_.type(value);
    const DType dtype = type.dtype == DType::Unknown ? DType::F32 : type.dtype;
    if (type.kind > Type::Kind::Tensor || !is_real(dtype)) refuse(value, "is not a tensor of real numbers");
    const Shape shape =
        type.shape ? sizes_of(*type.shape) : Shape{sampling_.size, sampling_.size + sampling_.size_step};
    const int64_t count = element_count(shape).value_or(-1);
    if (count < 0 || count > kMaxSampleElements) refuse(value, "has a negative dim or too many elements");
    if (type.elements) return Tensor::from_integers(type.dtype, shape, numbers_of(*type.elements));
    Dice dice(mix(mix(sampling_.seed, serial + 1), static_cast<uint64_t>(sampling_.spread)));
    const Domain domain = is_integer(dtype) ? domain_of(value) : Domain{};
    std::vector<double> numbers(count);
    const std::vector<double> landmarks = domain.size ? std::vector<double>() : landmarks_for(dtype);
    for (double& number : numbers) {
      number = !landmarks.empty() && dice.one_in(3) ? dice.one_of(landmarks)
               : is_float(dtype)                    ? real(dice, dtype)
                                                    : integer(dice, dtype, domain);
    }
    return Tensor::from_reals(dtype, shape, numbers);
  }

 private:
  [[noreturn]] void refuse(ValueId value, std::string_view why) const {
    throw Declined(fmt::format("cannot make up a value for '{}': its type {} {}", model_[value].name,
                               model_.types.text(model_[value].type), why));
  }

  int64_t number_of(Dim dim) {
    const auto size_of = [this](Dim symbol) -> std::optional<int64_t> {
      for (const auto& [known, size] : sizes_) {
        if (known == symbol) return size;
      }
      return sizes_.emplace_back(symbol, sampling_.size + sampling_.size_step * (symbols_++ % 4)).second;
    };
    return dim.evaluate(size_of).value_or(-1);
  }

  std::vector<int64_t> numbers_of(const std::vector<Dim>& dims) {
    std::vector<int64_t> numbers;
    numbers.reserve(dims.size());
    for (const Dim dim : dims) numbers.push_back(number_of(dim));
    return numbers;
  }

  Shape sizes_of(const std::vector<Dim>& dims) {
    Shape shape = numbers_of(dims);
    for (size_t axis = 0; axis < dims.size(); ++axis) {
      const auto resized = sampling_.resized.find(shape[axis]);
      if (dims[axis].is_constant() && resized != sampling_.resized.end()) shape[axis] = resized->second;
    }
    return shape;
  }

  std::vector<double> landmarks_for(DType dtype) const {
    if (sampling_.spread != Spread::Boundary || dtype == DType::Bool) return {};
    const std::pair<double, double> range = kernels::range_of(dtype);
    std::vector<double> held = sampling_.landmarks;
    std::erase_if(held, [&](double number) {
      return is_float(dtype) ? std::abs(number) > float_format(dtype).largest()
                             : number < range.first || number > range.second || std::abs(number) < 1;
    });
    return held;
  }

  bool is_calm() const { return sampling_.spread != Spread::Wide && sampling_.spread != Spread::Boundary; }

  double real(Dice& dice, DType dtype) const {
    static constexpr std::array kScales{0.01, 0.1, 1.0, 1.0, 3.0, 5.0};
    static constexpr std::array kEdges{0.0, 0.0,  -0.0, 0.5, -0.5, 1.0, -1.0, 1.5,
                                       2.0, -2.0, 2.5,  3.0, -3.0, 6.0, -6.0, 7.0};
    // The square of a smaller number underflows in a narrow type.
    constexpr double kSmallNarrow = 0.05;
    const bool is_narrow = info(dtype).bits <= 16;
    const double number = dice.bell();
    switch (sampling_.spread) {
      case Spread::Positive: return std::abs(number);
      case Spread::Small: return number * (is_narrow ? kSmallNarrow : 1e-3);
      case Spread::Tiny: return number * (is_narrow ? kSmallNarrow : 1e-7);
      case Spread::Wide: return number * dice.one_of(kScales);
      case Spread::Boundary: return dice.one_of(kEdges);
      default: return number;
    }
  }

  double index(Dice& dice, int64_t size, bool is_length) const {
    const int64_t lowest = is_length ? 1 : is_calm() ? 0 : -size;
    const int64_t highest = std::max(lowest, is_length ? size : size - 1);
    if (sampling_.spread != Spread::Boundary) return static_cast<double>(dice.between(lowest, highest));
    return static_cast<double>(
        std::clamp(std::array<int64_t, 4>{lowest, -1, 0, highest}[dice.between(0, 3)], lowest, highest));
  }

  double integer(Dice& dice, DType dtype, const Domain& domain) const {
    if (dtype == DType::Bool) return static_cast<double>(dice.between(0, 1));
    auto [lowest, highest] = kernels::range_of(dtype);
    if (domain.size) return std::clamp(index(dice, *domain.size, domain.is_length), lowest, highest);
    // Arithmetic on wider types is not expected to overflow.
    lowest = std::max(lowest, -256.0);
    highest = std::min(highest, 256.0);
    const double number = is_calm() ? dice.one_of(std::array{0.0, 1.0, 1.0, 1.0})
                          : sampling_.spread == Spread::Wide
                              ? static_cast<double>(dice.between(lowest < 0 ? -9 : 0, 9))
                              : dice.one_of(std::array{lowest, -2.0, -1.0, 0.0, 1.0, 2.0, highest});
    const double held = std::clamp(number, lowest, highest);
    return domain.is_divisor && held == 0 ? 1 : held;
  }

  int64_t attribute(NodeId node, std::string_view name) const {
    const Attribute* found = find_attribute(model_.attributes(node), name);
    const auto* number = found != nullptr ? std::get_if<int64_t>(&found->data) : nullptr;
    return number != nullptr ? *number : 0;
  }

  /// Narrows the domain to the size of one axis of the node's first input, or of every axis.
  void limit(Domain& domain, NodeId node, std::optional<int64_t> axis) {
    if (!model_.input(node, 0)) return;
    const Shape dims = sizes_of(model_.type(model_.input(node, 0)).shape.value_or(std::vector<Dim>{}));
    for (int64_t i = 0; i < std::ssize(dims); ++i) {
      if (axis && *axis != i && *axis != i - std::ssize(dims)) continue;
      domain.size = std::min(domain.size.value_or(INT64_MAX), std::clamp<int64_t>(dims[i], 1, INT32_MAX));
    }
  }

  Domain domain_of(ValueId input) {
    Domain domain;
    std::vector<ValueId> copies{input};
    size_t searched = 0;
    for (size_t next = 0; next < copies.size(); ++next) {
      for (UseId use = model_[copies[next]].first_use; use && ++searched < kMaxReadersSearched;
           use = model_[use].next) {
        const NodeId node = model_[use].user;
        const std::string& op = model_.op(node).name;
        const uint32_t position = use.index - model_[node].first_input;
        if (position == 0 && model_.output(node) &&
            is_one_of(op, {"Cast", "Identity", "Reshape", "Flatten", "Squeeze", "Unsqueeze", "Transpose", "Expand",
                           "Slice", "Gather"})) {
          copies.push_back(model_.output(node));
        } else if (position == 1 && is_one_of(op, {"Gather", "GatherElements", "Scatter", "ScatterElements"})) {
          limit(domain, node, attribute(node, "axis"));
        } else if (position == 1 && is_one_of(op, {"GatherND", "ScatterND"})) {
          limit(domain, node, std::nullopt);
        } else if (position == 4 && is_one_of(op, {"LSTM", "GRU", "RNN"})) {
          limit(domain, node, attribute(node, "layout"));
          domain.is_length = true;
        } else if (position == 1 && is_one_of(op, {"Div", "Mod"})) {
          domain.is_divisor = true;
        }
      }
    }
    return domain;
  }

  const Model& model_;
  const Sampling& sampling_;
  std::vector<std::pair<Dim, int64_t>> sizes_;
  int64_t symbols_ = 0;
};

}  // namespace

std::vector<Tensor> sample_values(const Model& model, std::span<const ValueId> values, const Sampling& sampling,
                                  std::span<const Tensor> given) {
  Sampler sampler(model, sampling);
  std::vector<Tensor> tensors(given.begin(), given.end());
  tensors.resize(values.size());
  for (size_t i = 0; i < values.size(); ++i) {
    if (tensors[i]) sampler.learn_sizes(values[i], tensors[i]);
  }
  for (size_t i = 0; i < values.size(); ++i) {
    if (!tensors[i]) tensors[i] = sampler.sample(values[i], i);
  }
  return tensors;
}

}  // namespace opgraft::rt
