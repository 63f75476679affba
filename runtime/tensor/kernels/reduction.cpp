// Ops that work along axes: reductions, running totals and normalisations.

#include <algorithm>
#include <cmath>
#include <numeric>

#include "runtime/tensor/kernels/layout.hpp"

namespace opgraft::rt::kernels {
namespace {

using Lane = std::span<double>;

double sum(Lane lane) { return std::accumulate(lane.begin(), lane.end(), 0.0); }
double product(Lane lane) { return std::accumulate(lane.begin(), lane.end(), 1.0, std::multiplies<>()); }
double mean(Lane lane) { return sum(lane) / static_cast<double>(lane.size()); }
double sum_of_squares(Lane lane) { return std::inner_product(lane.begin(), lane.end(), lane.begin(), 0.0); }
double l2_norm(Lane lane) { return std::sqrt(sum_of_squares(lane)); }
double log_sum(Lane lane) { return std::log(sum(lane)); }

double l1_norm(Lane lane) {
  return std::accumulate(lane.begin(), lane.end(), 0.0, [](double total, double x) { return total + std::abs(x); });
}

double maximum(Lane lane) {
  return std::accumulate(lane.begin(), lane.end(), -HUGE_VAL,
                         [](double best, double x) { return x > best || std::isnan(x) ? x : best; });
}

double minimum(Lane lane) {
  return std::accumulate(lane.begin(), lane.end(), HUGE_VAL,
                         [](double best, double x) { return x < best || std::isnan(x) ? x : best; });
}

double log_sum_exp(Lane lane) {
  const double top = maximum(lane);
  if (!std::isfinite(top)) return top;
  double total = 0;
  for (const double x : lane) total += std::exp(x - top);
  return top + std::log(total);
}

/// A tensor's elements, with the chosen axes moved to the end so that each lane along them is one row.
class Rows {
 public:
  Rows(const Tensor& tensor, const Integers& axes) : order_(count_up(std::ssize(tensor.shape()))) {
    std::vector<bool> chosen(order_.size());
    for (const int64_t axis : axes) chosen[axis_of(tensor, axis)] = true;
    const auto kept = std::stable_partition(order_.begin(), order_.end(), [&](int64_t axis) { return !chosen[axis]; });
    const Tensor moved = transpose(tensor, order_);
    shape_ = moved.shape();
    count_ = extent(shape_, 0, kept - order_.begin());
    length_ = extent(shape_, kept - order_.begin());
    numbers_ = exact_reals(moved);
  }

  int64_t count() const { return count_; }
  Lane operator[](int64_t row) { return Lane(numbers_).subspan(row * length_, length_); }

  Reals reduced(const std::function<double(Lane)>& reduce) {
    Reals results(affordable_count({&count_, 1}));
    for (int64_t row = 0; row < count_; ++row) results[row] = reduce((*this)[row]);
    return results;
  }

  /// The elements as they are now, back in their places.
  Tensor tensor(DType dtype) const {
    Integers back(order_.size());
    for (int64_t i = 0; i < std::ssize(order_); ++i) back[order_[i]] = i;
    return transpose(exact_tensor(dtype, shape_, numbers_), back);
  }

 private:
  Integers order_;
  Shape shape_;
  int64_t count_ = 0;
  int64_t length_ = 0;
  Reals numbers_;
};

Integers axes_from(const Call& call, int64_t first) {
  Integers axes = count_up(std::ssize(call.input().shape()));
  std::erase_if(axes, [first](int64_t axis) { return axis < first; });
  return axes;
}

Tensors reduced(const Call& call, const Integers& axes, const std::function<double(Lane)>& reduce) {
  Reals results = Rows(call.input(), axes).reduced(reduce);
  if (call.input().count() > 0) return {exact_tensor(call.dtype(), call.shape(), results)};
  // The extreme of no integers is the type's limit.
  require(is_real(call.dtype()) && element_count(call.shape()) == std::ssize(results), "its axes do not fit");
  const auto [lowest, highest] = range_of(call.dtype());
  require(is_float(call.dtype()) || results[0] < 0x1p53 || highest < 0x1p53, "its integers are too large");
  for (double& result : results) result = std::clamp(result, lowest, highest);
  return {Tensor::from_reals(call.dtype(), call.shape(), results)};
}

template <double (*reduce)(Lane)>
Tensors reduction(const Call& call) {
  const Integers axes = call.integers("axes");
  return reduced(call, axes.empty() && !call.flag("noop_with_empty_axes") ? axes_from(call, 0) : axes, reduce);
}

template <double (*reduce)(Lane)>
Tensors global_pool(const Call& call) {
  return reduced(call, axes_from(call, 2), reduce);
}

Tensors global_lp_pool(const Call& call) {
  return reduced(call, axes_from(call, 2), [p = call.real("p")](Lane lane) {
    for (double& x : lane) x = std::pow(std::abs(x), p);
    return std::pow(sum(lane), 1 / p);
  });
}

int64_t position_of(Lane lane, double extreme, bool last) {
  require(!lane.empty() && !std::isnan(extreme), "NaN has no place in an order");
  if (last) return lane.rend() - std::find(lane.rbegin(), lane.rend(), extreme) - 1;
  return std::find(lane.begin(), lane.end(), extreme) - lane.begin();
}

template <double (*extreme)(Lane)>
Tensors arg_extreme(const Call& call) {
  return reduced(call, {call.integer("axis")}, [last = call.flag("select_last_index")](Lane lane) {
    return static_cast<double>(position_of(lane, extreme(lane), last));
  });
}

Tensors transformed(const Call& call, const Integers& axes, const std::function<void(Lane)>& transform) {
  Rows rows(call.input(), axes);
  for (int64_t row = 0; row < rows.count(); ++row) transform(rows[row]);
  return {rows.tensor(call.dtype())};
}

template <void (*transform)(Lane)>
Tensors along_axis(const Call& call) {
  return transformed(call, {call.integer("axis")}, transform);
}

/// Up to opset 12, all the axes from `axis` on count as one.
template <void (*transform)(Lane)>
Tensors from_axis(const Call& call) {
  return transformed(call, axes_from(call, static_cast<int64_t>(call.axis())), transform);
}

void softmax(Lane lane) {
  const double top = maximum(lane);
  for (double& x : lane) x = std::exp(x - top);
  const double total = sum(lane);
  for (double& x : lane) x /= total;
}

void log_softmax(Lane lane) {
  const double top = maximum(lane);
  // The largest term of the sum is 1, and would swallow the others where it is nearly all.
  double others = -1 + static_cast<double>(std::count(lane.begin(), lane.end(), top));
  for (double& x : lane) {
    x -= top;
    others += x == 0 ? 0 : std::exp(x);
  }
  const double total = std::log1p(others);
  for (double& x : lane) x -= total;
}

void hardmax(Lane lane) {
  const int64_t best = position_of(lane, maximum(lane), false);
  std::fill(lane.begin(), lane.end(), 0);
  lane[best] = 1;
}

void running_log_sum_exp(Lane lane) {
  for (size_t i = 1; i < lane.size(); ++i) lane[i] = log_sum_exp(lane.subspan(i - 1, 2));
}

template <double (*reduce)(Lane)>
Tensors running(const Call& call) {
  const bool reverse = call.flag("reverse");
  const bool exclusive = call.flag("exclusive");
  return transformed(call, {call.integer("axis")}, [=](Lane lane) {
    double total = reduce({});
    for (size_t i = 0; i < lane.size(); ++i) {
      double& x = lane[reverse ? lane.size() - 1 - i : i];
      double pair[] = {total, x};
      total = reduce(Lane(pair));
      x = exclusive ? pair[0] : total;
    }
  });
}

Tensors lp_normalization(const Call& call) {
  const auto norm_of = call.integer("p") == 1 ? l1_norm : l2_norm;
  return transformed(call, {call.integer("axis")}, [norm_of](Lane lane) {
    const double norm = norm_of(lane);
    for (double& x : lane) x = norm == 0 ? 0 : x / norm;
  });
}

double variance(Lane lane) {
  const double centre = mean(lane);
  double total = 0;
  for (const double x : lane) total += (x - centre) * (x - centre);
  return total / static_cast<double>(lane.size());
}

Reals per_channel(const Call& call, size_t input) {
  const Shape& shape = call.input().shape();
  require(call.input(input).count() == extent(shape, 1, 2), "an input does not have one number a channel");
  return exact_reals(call.input(input));
}

/// Row `i` is normalised by the `i`th mean and variance, then scaled and shifted by its channel's inputs 1 and 2.
Tensor normalised(const Call& call, Rows& rows, const Reals& means, const Reals& variances) {
  const Reals scales = per_channel(call, 1);
  const Reals biases = per_channel(call, 2);
  const double epsilon = call.real("epsilon");
  for (int64_t row = 0; row < rows.count(); ++row) {
    const size_t channel = row % scales.size();
    const double centre = means[row % means.size()];
    const double factor = scales[channel] / std::sqrt(variances[row % means.size()] + epsilon);
    for (double& x : rows[row]) x = (x - centre) * factor + biases[channel];
  }
  return rows.tensor(call.dtype());
}

Tensors instance_normalization(const Call& call) {
  Rows rows(call.input(), axes_from(call, 2));
  return {normalised(call, rows, rows.reduced(mean), rows.reduced(variance))};
}

Tensors batch_normalization(const Call& call) {
  require(call.input().count() > 0, "its input is empty");
  Reals means = per_channel(call, 3);
  Reals variances = per_channel(call, 4);
  Rows rows(call.input(), axes_from(call, 2));
  if (!call.flag("training_mode")) return {normalised(call, rows, means, variances)};
  Integers others = axes_from(call, 2);
  others.push_back(0);
  Rows channels(call.input(), others);
  const Reals batch_means = channels.reduced(mean);
  const Reals batch_variances = channels.reduced(variance);
  const double momentum = call.real("momentum");
  for (size_t i = 0; i < means.size(); ++i) {
    means[i] = std::lerp(batch_means[i], means[i], momentum);
    variances[i] = std::lerp(batch_variances[i], variances[i], momentum);
  }
  return {normalised(call, rows, batch_means, batch_variances),
          exact_tensor(call.input(3).dtype(), call.input(3).shape(), means),
          exact_tensor(call.input(4).dtype(), call.input(4).shape(), variances)};
}

Tensors local_response_normalization(const Call& call) {
  const int64_t size = call.integer("size");
  require(size > 0, "its size is not positive");
  const double alpha = call.real("alpha") / static_cast<double>(size);
  const double beta = call.real("beta");
  const double bias = call.real("bias");
  return transformed(call, {1}, [=](Lane lane) {
    Reals before(lane.begin(), lane.end());
    for (int64_t i = 0; i < std::ssize(lane); ++i) {
      const int64_t first = std::max<int64_t>(0, i - (size - 1) / 2);
      const int64_t end = std::min<int64_t>(std::ssize(lane), i + size / 2 + 1);
      lane[i] /= std::pow(bias + alpha * sum_of_squares(Lane(before).subspan(first, end - first)), beta);
    }
  });
}

constexpr Entry kReductionKernels[] = {
    {"ArgMax", arg_extreme<maximum>},
    {"ArgMin", arg_extreme<minimum>},
    {"BatchNormalization", batch_normalization},
    {"CumProd", running<product>},
    {"CumSum", running<sum>},
    {"GlobalAveragePool", global_pool<mean>},
    {"GlobalLpPool", global_lp_pool},
    {"GlobalMaxPool", global_pool<maximum>},
    {"Hardmax", along_axis<hardmax>},
    {"Hardmax2D", from_axis<hardmax>},
    {"InstanceNormalization", instance_normalization},
    {"LogCumSumExp", along_axis<running_log_sum_exp>},
    {"LogSoftmax", along_axis<log_softmax>},
    {"LogSoftmax2D", from_axis<log_softmax>},
    {"LpNormalization", lp_normalization},
    {"LRN", local_response_normalization},
    {"ReduceL1", reduction<l1_norm>},
    {"ReduceL2", reduction<l2_norm>},
    {"ReduceLogSum", reduction<log_sum>},
    {"ReduceLogSumExp", reduction<log_sum_exp>},
    {"ReduceMax", reduction<maximum>},
    {"ReduceMean", reduction<mean>},
    {"ReduceMin", reduction<minimum>},
    {"ReduceProd", reduction<product>},
    {"ReduceSum", reduction<sum>},
    {"ReduceSumSquare", reduction<sum_of_squares>},
    {"Softmax", along_axis<softmax>},
    {"Softmax2D", from_axis<softmax>},
};

}  // namespace

std::span<const Entry> reduction_kernels() { return kReductionKernels; }

}  // namespace opgraft::rt::kernels
