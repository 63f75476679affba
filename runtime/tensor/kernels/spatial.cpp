// Ops that slide a window over an image of any rank.

#include <algorithm>
#include <cmath>

#include "runtime/tensor/kernels/formula.hpp"
#include "runtime/tensor/kernels/layout.hpp"
#include "runtime/tensor/kernels/linear.hpp"
#include "runtime/tensor/storage.hpp"

namespace opgraft::rt::kernels {
namespace {

/// So that no arithmetic on a window's geometry overflows.
constexpr int64_t kMaxWindowNumber = int64_t{1} << 30U;

Shape spatial_dims(const Shape& shape) {
  require(shape.size() >= 3, "its input is no image");
  return {shape.begin() + 2, shape.end()};
}

/// A window that stops at each place of a grid laid over an image. A convolution reads the image and writes the
/// grid, and a transposed one does the reverse.
class Window {
 public:
  /// What a tap meets instead of a pixel.
  static constexpr int64_t kPadding = -1;
  static constexpr int64_t kBeyondPadding = -2;

  Window(const Call& call, Shape image, Shape grid, Shape kernel)
      : image_(std::move(image)), grid_(std::move(grid)), kernel_(std::move(kernel)) {
    const size_t rank = image_.size();
    strides_ = listed(call, "strides", rank, 1);
    dilations_ = listed(call, "dilations", rank, 1);
    pads_ = listed(call, "pads", 2 * rank, 0);
    require(grid_.size() == rank && kernel_.size() == rank, "its lists differ in length");
    for (const Shape* sizes : {&image_, &grid_, &kernel_}) require_modest(*sizes);
    require(pixels() > 0 && places() > 0 && taps() > 0, "its input is empty");
    const std::string mode = call.has("auto_pad") ? call.text("auto_pad") : "NOTSET";
    if (mode == "VALID") std::fill(pads_.begin(), pads_.end(), 0);
    if (mode.starts_with("SAME") || !call.integers("output_shape").empty()) {
      balance_pads(listed(call, "output_padding", rank, 0), mode == "SAME_UPPER");
    }
  }

  int64_t pixels() const { return affordable_count(image_); }
  int64_t places() const { return affordable_count(grid_); }
  int64_t taps() const { return affordable_count(kernel_); }

  /// The row-major pixel that one tap of the window meets at each place.
  Integers pixels_under(int64_t tap) const {
    Integers pixels{0};
    for (size_t axis = 0; axis < image_.size(); ++axis) {
      const int64_t first = tap / extent(kernel_, axis + 1) % kernel_[axis] * dilations_[axis] - pads_[axis];
      const int64_t size = image_[axis];
      Integers finer;
      finer.reserve(pixels.size() * grid_[axis]);
      for (const int64_t outer : pixels) {
        for (int64_t place = 0; place < grid_[axis]; ++place) {
          const int64_t at = first + place * strides_[axis];
          const int64_t met = at >= size + pads_[axis + image_.size()] ? kBeyondPadding
                              : at < 0 || at >= size                   ? kPadding
                                                                       : at;
          finer.push_back(outer < 0 || met < 0 ? std::min(outer, met) : outer * size + met);
        }
      }
      pixels = std::move(finer);
    }
    return pixels;
  }

 private:
  static void require_modest(const Integers& numbers) {
    for (const int64_t number : numbers) require(number >= 0 && number < kMaxWindowNumber, "a size is out of range");
  }

  static Integers listed(const Call& call, std::string_view name, size_t count, int64_t otherwise) {
    Integers numbers = call.integers(name);
    if (numbers.empty()) numbers.assign(count, otherwise);
    require(numbers.size() == count, "its lists differ in length");
    require_modest(numbers);
    return numbers;
  }

  /// Shares out the padding that makes the grid fit the image.
  void balance_pads(const Integers& extra, bool more_after) {
    for (size_t axis = 0; axis < image_.size(); ++axis) {
      const int64_t reach = (grid_[axis] - 1) * strides_[axis] + (kernel_[axis] - 1) * dilations_[axis] + 1;
      const int64_t total = std::max<int64_t>(0, reach + extra[axis] - image_[axis]);
      pads_[axis] = more_after ? total / 2 : total - total / 2;
      pads_[axis + image_.size()] = total - pads_[axis];
    }
  }

  Shape image_, grid_, kernel_;
  Integers strides_, dilations_, pads_;
};

/// The sizes of a grouped convolution, which is one product of matrices for each tap, image and group.
struct Filter {
  int64_t images, groups, inputs, outputs;
};

/// `weights` is laid out as [taps, groups, outputs, inputs].
template <typename Number>
Tensor convolved(const Tensor& x, const Tensor& weights, const Window& window, const Filter& filter, const Shape& shape,
                 bool transposed) {
  const auto [images, groups, inputs, outputs] = filter;
  const int64_t places = window.places();
  const int64_t pixels = window.pixels();
  const Bytes x_bytes = x.bytes();
  const Bytes weight_bytes = weights.bytes();
  const Buffer result(affordable_count(shape) * sizeof(Number));
  std::fill_n(result.data(), result.size(), 0);
  std::vector<Number> rows(affordable_count(Shape{transposed ? outputs : inputs, places}));
  for (int64_t tap = 0; tap < window.taps(); ++tap) {
    const Integers met = window.pixels_under(tap);
    for (int64_t slab = 0; slab < images * groups; ++slab) {
      const auto* matrix =
          reinterpret_cast<const Number*>(weight_bytes.data.get()) + (tap * groups + slab % groups) * outputs * inputs;
      const auto* source =
          reinterpret_cast<const Number*>(x_bytes.data.get()) + slab * inputs * (transposed ? places : pixels);
      Number* target = result.data<Number>() + slab * outputs * (transposed ? pixels : places);
      Number* cell = rows.data();
      if (transposed) {
        std::fill(rows.begin(), rows.end(), 0);
        add_product(matrix, source, rows.data(), outputs, inputs, places);
        for (int64_t channel = 0; channel < outputs; ++channel) {
          for (const int64_t pixel : met) {
            if (pixel >= 0) target[channel * pixels + pixel] += *cell;
            ++cell;
          }
        }
      } else {
        for (int64_t channel = 0; channel < inputs; ++channel) {
          for (const int64_t pixel : met) *cell++ = pixel < 0 ? 0 : source[channel * pixels + pixel];
        }
        add_product(matrix, rows.data(), target, outputs, inputs, places);
      }
    }
  }
  return Tensor::from_bytes(x.dtype(), shape, result.share());
}

Tensor convolve(const Call& call, const Tensor& x, const Tensor& weights, bool transposed) {
  const Shape& in = x.shape();
  const Shape& out = call.shape();
  const Window window(call, spatial_dims(transposed ? out : in), spatial_dims(transposed ? in : out),
                      spatial_dims(weights.shape()));
  const int64_t groups = call.integer("group");
  require(groups > 0 && in[0] == out[0] && in[1] % groups == 0 && out[1] % groups == 0, "its groups do not fit");
  require(is_real(x.dtype()) && is_real(weights.dtype()), "an input does not hold real numbers");
  require_affordable(static_cast<double>(weights.count()) * static_cast<double>(window.places() * in[0]));
  const Filter filter{in[0], groups, in[1] / groups, out[1] / groups};
  const Tensor by_tap =
      transposed ? transpose(reshape(weights, {groups, filter.inputs, filter.outputs, window.taps()}), {3, 0, 2, 1})
                 : transpose(reshape(weights, {groups, filter.outputs, filter.inputs, window.taps()}), {3, 0, 1, 2});
  const DType dtype = accumulator_for(x.dtype());
  const auto run = dtype == DType::F32 ? convolved<float> : convolved<double>;
  return run(x.cast(dtype), by_tap.cast(dtype), window, filter, out, transposed);
}

template <bool transposed>
Tensors conv(const Call& call) {
  const Tensor sums = convolve(call, call.input(0), call.input(1), transposed);
  return {(call.has(2) ? update(sums, Arithmetic::Add, along_channels(call.input(2), sums.shape())) : sums)
              .cast(call.dtype())};
}

/// Calls `visit(place, pixel)` for every tap at every place of every channel. Both count over the whole tensor.
/// Returns how many taps of a channel met a pixel, or padding if that counts, at each place.
template <typename Visit>
Reals slide(const Call& call, bool count_padding, Visit visit) {
  const Shape& in = call.input().shape();
  const Window window(call, spatial_dims(in), spatial_dims(call.shape()), call.integers("kernel_shape"));
  const int64_t channels = extent(in, 0, 2);
  const int64_t places = window.places();
  const int64_t pixels = window.pixels();
  require(channels == extent(call.shape(), 0, 2), "its operands do not fit its result");
  require_affordable(static_cast<double>(channels * places) * static_cast<double>(window.taps()));
  Reals counts(places);
  for (int64_t tap = 0; tap < window.taps(); ++tap) {
    const Integers met = window.pixels_under(tap);
    for (int64_t place = 0; place < places; ++place)
      counts[place] += met[place] >= (count_padding ? Window::kPadding : 0);
    for (int64_t channel = 0; channel < channels; ++channel) {
      for (int64_t place = 0; place < places; ++place) {
        if (met[place] >= 0) visit(channel * places + place, channel * pixels + met[place]);
      }
    }
  }
  return counts;
}

Tensors average_pool(const Call& call) {
  const Reals x = exact_reals(call.input());
  Reals sums(affordable_count(call.shape()));
  const Reals counts =
      slide(call, call.flag("count_include_pad"), [&](int64_t place, int64_t pixel) { sums[place] += x[pixel]; });
  if (call.flag("count_include_pad") && extent(call.integers("dilations"), 0) > 1) {
    // ONNX's reference divides by the whole window there, and ONNX Runtime by the part of it that does not overhang.
    const auto taps = static_cast<double>(extent(call.integers("kernel_shape"), 0));
    require(std::count(counts.begin(), counts.end(), taps) == std::ssize(counts),
            "runtimes disagree about a dilated window that overhangs");
  }
  for (size_t i = 0; i < sums.size(); ++i) sums[i] /= counts[i % counts.size()];
  return {exact_tensor(call.dtype(), call.shape(), sums)};
}

Tensors lp_pool(const Call& call) {
  const double p = call.real("p");
  Reals x = exact_reals(call.input());
  for (double& number : x) number = std::pow(std::abs(number), p);
  Reals sums(affordable_count(call.shape()));
  slide(call, false, [&](int64_t place, int64_t pixel) { sums[place] += x[pixel]; });
  for (double& total : sums) total = std::pow(total, 1 / p);
  return {exact_tensor(call.dtype(), call.shape(), sums)};
}

/// The same positions, counted with the spatial axes in reverse order.
Integers in_column_major(const Integers& positions, const Shape& shape) {
  View view = View::of(shape);
  for (size_t axis = 2; axis < shape.size(); ++axis) view.axes[axis].stride = extent(shape, 2, axis);
  return view.positions(positions);
}

Tensors max_pool(const Call& call) {
  const Reals x = exact_reals(call.input());
  Integers best(affordable_count(call.shape()), -1);
  slide(call, false, [&](int64_t place, int64_t pixel) {
    if (best[place] < 0 || x[pixel] > x[best[place]] || std::isnan(x[pixel])) best[place] = pixel;
  });
  require(std::find(best.begin(), best.end(), -1) == best.end(), "a window holds nothing but padding");
  const Integers indices = call.flag("storage_order") ? in_column_major(best, call.input().shape()) : best;
  return {take(call.input(), best, call.shape()), Tensor::from_integers(DType::I64, call.shape(), indices)};
}

constexpr Entry kSpatialKernels[] = {
    {"AveragePool", average_pool}, {"Conv", conv<false>}, {"ConvTranspose", conv<true>},
    {"LpPool", lp_pool},           {"MaxPool", max_pool},
};

}  // namespace

Tensor along_channels(const Tensor& vector, const Shape& image) {
  Shape shape(std::max<size_t>(image.size(), 2) - 1, 1);
  shape[0] = vector.count();
  return vector.reshaped(shape);
}

Tensor convolution(const Call& call, const Tensor& x, const Tensor& weights) {
  return convolve(call, x, weights, false);
}

std::span<const Entry> spatial_kernels() { return kSpatialKernels; }

}  // namespace opgraft::rt::kernels
