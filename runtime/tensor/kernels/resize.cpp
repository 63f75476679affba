// Resize, one axis at a time.

#include <algorithm>
#include <cmath>

#include "runtime/tensor/kernels/layout.hpp"

namespace opgraft::rt::kernels {
namespace {

struct Stretch {
  int64_t from = 0;
  int64_t to = 0;
  double scale = 1;
  /// The part of the input that is kept, as fractions of it.
  double start = 0;
  double end = 1;
};

/// With a policy on the aspect ratio, the sizes that were asked for give all their axes one scale.
double common_scale(const Call& call, const Integers& axes, const Integers& sizes, bool not_larger) {
  Reals ratios;
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = call.input().shape()[axis_of(call.input(), axes[i])];
    ratios.push_back(static_cast<double>(sizes[i]) / static_cast<double>(size));
  }
  return *(not_larger ? std::min_element(ratios.begin(), ratios.end())
                      : std::max_element(ratios.begin(), ratios.end()));
}

std::string setting(const Call& call, std::string_view name, std::string_view otherwise) {
  return std::string(call.has(name) ? call.text(name) : otherwise);
}

std::vector<Stretch> stretches(const Call& call) {
  const Shape& in = call.input().shape();
  const Integers axes = call.has("axes") ? call.integers("axes") : count_up(std::ssize(in));
  const Reals scales = call.reals("scales");
  const Integers sizes = call.integers("sizes");
  const Reals region = call.reals("roi");
  require(call.shape().size() == in.size() && (sizes.empty() ? scales.size() : sizes.size()) == axes.size(),
          "its lists differ in length");
  const std::string policy = setting(call, "keep_aspect_ratio_policy", "stretch");
  std::vector<Stretch> result;
  result.reserve(in.size());
  for (size_t axis = 0; axis < in.size(); ++axis) result.push_back({in[axis], call.shape()[axis]});
  for (size_t i = 0; i < axes.size(); ++i) {
    Stretch& stretch = result[axis_of(call.input(), axes[i])];
    stretch.scale = sizes.empty()         ? scales[i]
                    : policy == "stretch" ? static_cast<double>(stretch.to) / static_cast<double>(stretch.from)
                                          : common_scale(call, axes, sizes, policy == "not_larger");
    require(stretch.from > 0 && stretch.scale > 0, "a scale is out of range");
    if (region.size() == 2 * axes.size()) {
      stretch.start = region[i];
      stretch.end = region[i + axes.size()];
    }
  }
  return result;
}

/// Where in the input the output's element `index` lies.
double source_of(std::string_view mode, const Stretch& stretch, int64_t index) {
  const auto x = static_cast<double>(index);
  const auto from = static_cast<double>(stretch.from);
  const auto to = static_cast<double>(stretch.to);
  const double centred = (x + 0.5) / stretch.scale - 0.5;
  if (mode == "half_pixel") return centred;
  if (mode == "pytorch_half_pixel") return stretch.to == 1 ? 0 : centred;
  if (mode == "half_pixel_symmetric") return centred + (from - to / stretch.scale) / 2;
  if (mode == "tf_half_pixel_for_nn") return centred + 0.5;
  if (mode == "asymmetric") return x / stretch.scale;
  if (mode == "align_corners") return stretch.to == 1 ? 0 : x * (from - 1) / (to - 1);
  require(mode == "tf_crop_and_resize", "its coordinate mode is unknown");
  const double span = (stretch.end - stretch.start) * (from - 1);
  return stretch.start * (from - 1) + (stretch.to == 1 ? span / 2 : x * span / (to - 1));
}

double nearest(std::string_view mode, double x) {
  if (mode == "floor") return std::floor(x);
  if (mode == "ceil") return std::ceil(x);
  return mode == "round_prefer_ceil" ? std::floor(x + 0.5) : std::ceil(x - 0.5);
}

double cubic_weight(double distance, double a) {
  if (distance <= 1) return ((a + 2) * distance - (a + 3)) * distance * distance + 1;
  return distance < 2 ? ((distance - 5) * distance + 8) * distance * a - 4 * a : 0;
}

int64_t clamped(double index, const Stretch& stretch) {
  return static_cast<int64_t>(std::clamp(index, 0.0, static_cast<double>(stretch.from - 1)));
}

/// The input's elements that make up the output's element at `x`, with weights that add up to 1.
std::vector<std::pair<int64_t, double>> blend_at(const Call& call, const Stretch& stretch, double x) {
  const bool cubic = call.text("mode") == "cubic";
  const double squeeze = call.flag("antialias") ? std::min(stretch.scale, 1.0) : 1;
  const double radius = (cubic ? 2 : 1) / squeeze;
  require(radius <= 4 * static_cast<double>(stretch.from), "a scale is out of range");
  std::vector<std::pair<int64_t, double>> blend;
  double total = 0;
  for (int64_t step = 0; static_cast<double>(step) <= 2 * radius; ++step) {
    const double index = std::ceil(x - radius) + static_cast<double>(step);
    const double distance = std::abs(index - x) * squeeze;
    const double weight = cubic ? cubic_weight(distance, call.real("cubic_coeff_a")) : std::max(1 - distance, 0.0);
    const bool outside = index < 0 || index >= static_cast<double>(stretch.from);
    if (weight == 0 || (outside && call.flag("exclude_outside"))) continue;
    blend.emplace_back(clamped(index, stretch), weight);
    total += weight;
  }
  for (auto& [index, weight] : blend) weight /= total;
  return blend;
}

Tensor interpolated(const Call& call, const Tensor& x, size_t axis, const Stretch& stretch, const Reals& sources) {
  Shape shape = x.shape();
  shape[axis] = stretch.to;
  const Lanes from(x.shape(), axis);
  const Lanes to(shape, axis);
  const Reals numbers = exact_reals(x);
  Reals results(affordable_count(shape));
  for (int64_t i = 0; i < stretch.to; ++i) {
    for (const auto& [index, weight] : blend_at(call, stretch, sources[i])) {
      for (int64_t lane = 0; lane < to.count(); ++lane)
        results[to.at(lane, i)] += weight * numbers[from.at(lane, index)];
    }
  }
  return exact_tensor(DType::F64, shape, results);
}

Tensor picked(const Call& call, const Tensor& x, size_t axis, const Stretch& stretch, const Reals& sources) {
  // Before there was a choice, the element further from the input's start won when shrinking.
  const std::string mode = setting(call, "nearest_mode", stretch.scale < 1 ? "ceil" : "floor");
  Integers indices;
  for (const double source : sources) indices.push_back(clamped(nearest(mode, source), stretch));
  return take_along(x, axis, std::move(indices));
}

/// With the slices whose source lies outside the input replaced.
Tensor extrapolated(const Call& call, const Tensor& x, size_t axis, const Stretch& stretch, const Reals& sources) {
  Shape shape = x.shape();
  shape[axis] = 1;
  const Tensor fill = expand(exact_tensor(x.dtype(), {}, {call.real("extrapolation_value")}), shape);
  Integers indices = count_up(stretch.to);
  for (int64_t& index : indices) {
    if (sources[index] < 0 || sources[index] > static_cast<double>(stretch.from - 1)) index = stretch.to;
  }
  return take_along(concat({x, fill}, axis), axis, std::move(indices));
}

Tensors resize(const Call& call) {
  const std::string coordinates = setting(call, "coordinate_transformation_mode", "asymmetric");
  const bool crops = coordinates == "tf_crop_and_resize";
  const bool blends = call.text("mode") != "nearest";
  require(!blends || is_float(call.dtype()), "runtimes disagree on how to round blended integers");
  const std::vector<Stretch> axes = stretches(call);
  Tensor x = call.input();
  for (size_t axis = 0; axis < axes.size(); ++axis) {
    const Stretch& stretch = axes[axis];
    if (stretch.from == stretch.to && stretch.scale == 1 && !crops) continue;
    Reals sources;
    for (const int64_t index : count_up(stretch.to)) {
      sources.push_back(source_of(coordinates, stretch, index));
      require(std::isfinite(sources.back()), "a scale is out of range");
    }
    x = (blends ? interpolated : picked)(call, x, axis, stretch, sources);
    if (crops) x = extrapolated(call, x, axis, stretch, sources);
  }
  return {x.cast(call.dtype())};
}

constexpr Entry kResizeKernels[] = {{"Resize", resize}, {"ResizeAsymmetric", resize}, {"Upsample", resize}};

}  // namespace

std::span<const Entry> resize_kernels() { return kResizeKernels; }

}  // namespace opgraft::rt::kernels
