// Ops that move or make elements whatever the elements' values are.

#include <algorithm>
#include <cmath>

#include "runtime/tensor/kernels/layout.hpp"
#include "runtime/tensor/storage.hpp"

namespace opgraft::rt::kernels {
namespace {

Tensors same_elements(const Call& call) { return {reshape(call.input(), call.shape())}; }

Tensors dropout(const Call& call) {
  require(!call.flag("training_mode") || call.real("ratio") == 0, "it is random in training mode");
  if (call.outputs.size() == 1) return {call.input()};
  return {call.input(), expand(exact_tensor(call.dtype(1), {}, {1}), call.input().shape())};
}

/// A position between 0 and `size`, as Python reads the bounds of a slice.
int64_t clamped_bound(int64_t bound, int64_t size) {
  return std::clamp(bound < 0 ? bound + size : bound, int64_t{0}, size);
}

Tensors shape_of(const Call& call) {
  const Shape& dims = call.input().shape();
  const int64_t start = clamped_bound(call.integer("start"), std::ssize(dims));
  return {slice(Tensor::from_integers(DType::I64, {std::ssize(dims)}, dims), 0, start, extent(call.shape(), 0))};
}

Tensors size_of(const Call& call) { return {Tensor::from_integers(DType::I64, {}, Integers{call.input().count()})}; }

Tensors constant_of_shape(const Call& call) {
  return {expand(call.has("value") ? reshape(call.tensor("value"), {}) : zero(call.dtype()), call.shape())};
}

Tensors range(const Call& call) {
  const int64_t count = affordable_count(call.shape());
  if (is_integer(call.dtype())) {
    const auto delta = static_cast<uint64_t>(call.integer("delta"));
    Integers numbers(count, call.integer("start"));
    for (int64_t i = 1; i < count; ++i) numbers[i] = static_cast<int64_t>(numbers[i - 1] + delta);
    return {Tensor::from_integers(call.dtype(), call.shape(), numbers)};
  }
  const double delta = call.real("delta");
  Reals numbers(count, call.real("start"));
  for (int64_t i = 1; i < count; ++i) numbers[i] += static_cast<double>(i) * delta;
  return {exact_tensor(call.dtype(), call.shape(), numbers)};
}

/// A mask for a stack of matrices, true where `holds` accepts an element's distance to the right of the main diagonal.
template <typename Test>
Tensor diagonal_mask(const Shape& shape, Test holds) {
  require(shape.size() >= 2, "its input is no matrix");
  const Shape matrix(shape.end() - 2, shape.end());
  const Buffer mask(affordable_count(matrix, DType::Bool));
  for (int64_t at = 0; at < static_cast<int64_t>(mask.size()); ++at)
    mask.data<bool>()[at] = holds(at % matrix[1] - at / matrix[1]);
  return Tensor::from_bytes(DType::Bool, matrix, mask.share());
}

Tensors eye_like(const Call& call) {
  const Tensor mask = diagonal_mask(call.shape(), [k = call.integer("k")](int64_t diagonal) { return diagonal == k; });
  return {select(mask, exact_tensor(call.dtype(), {}, {1}), exact_tensor(call.dtype(), {}, {0}), call.shape())};
}

Tensors trilu(const Call& call) {
  const Tensor& x = call.input();
  const int64_t k = call.has("k") ? call.integer("k") : 0;
  const bool upper = call.flag("upper");
  const Tensor mask = diagonal_mask(x.shape(), [&](int64_t diagonal) { return upper ? diagonal >= k : diagonal <= k; });
  return {select(mask, x, zero(x.dtype()), x.shape())};
}

/// The axes that the operand `axes` names, or else the first `count`.
Integers listed_axes(const Call& call, size_t count) {
  Integers axes = call.has("axes") ? call.integers("axes") : count_up(static_cast<int64_t>(count));
  require(axes.size() == count, "its lists differ in length");
  for (int64_t& axis : axes) axis = static_cast<int64_t>(axis_of(call.input(), axis));
  return axes;
}

Tensors strided_slice(const Call& call) {
  const Tensor& x = call.input();
  const Integers starts = call.integers("starts");
  const Integers axes = listed_axes(call, starts.size());
  const Integers steps = call.has("steps") ? call.integers("steps") : Integers(starts.size(), 1);
  require(steps.size() == starts.size() && call.shape().size() == x.shape().size(), "its lists differ in length");
  View view = View::of(x.shape());
  for (size_t i = 0; i < axes.size(); ++i) {
    View::Axis& axis = view.axes[axes[i]];
    const int64_t size = x.shape()[axes[i]];
    view.offset += std::min(clamped_bound(starts[i], size), size - 1) * axis.stride;
    axis = {call.shape()[axes[i]], axis.stride * std::clamp(steps[i], -size, size)};
  }
  return {viewed(x, view)};
}

Tensors split(const Call& call) {
  const size_t axis = call.axis();
  Tensors parts;
  int64_t first = 0;
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    const int64_t count = extent(call.shape(i), axis, axis + 1);
    parts.push_back(slice(call.input(), axis, first, count));
    first += count;
  }
  return parts;
}

Tensors tile(const Call& call) {
  const Integers repeats = call.integers("repeats");
  const View whole = View::of(call.input().shape());
  require(repeats.size() == whole.axes.size(), "its lists differ in length");
  View view;
  for (size_t axis = 0; axis < repeats.size(); ++axis) {
    view.axes.insert(view.axes.end(), {{repeats[axis], 0}, whole.axes[axis]});
  }
  return {reshape(viewed(call.input(), view), call.shape())};
}

bool is_channel_major(const Call& call) { return call.has("mode") && call.text("mode") == "CRD"; }

Tensors depth_to_space(const Call& call) {
  const Shape& in = call.input().shape();
  require(in.size() == 4 && call.shape().size() == 4, "its input is no image");
  const int64_t block = call.integer("blocksize");
  const int64_t depth = call.shape()[1];
  const Tensor moved =
      is_channel_major(call)
          ? transpose(reshape(call.input(), {in[0], depth, block, block, in[2], in[3]}), {0, 1, 4, 2, 5, 3})
          : transpose(reshape(call.input(), {in[0], block, block, depth, in[2], in[3]}), {0, 3, 4, 1, 5, 2});
  return {reshape(moved, call.shape())};
}

Tensors space_to_depth(const Call& call) {
  const Shape& out = call.shape();
  require(out.size() == 4 && call.input().shape().size() == 4, "its input is no image");
  const int64_t block = call.integer("blocksize");
  const Tensor blocks = reshape(call.input(), {out[0], call.input().shape()[1], out[2], block, out[3], block});
  const Integers order = is_channel_major(call) ? Integers{0, 1, 3, 5, 2, 4} : Integers{0, 3, 5, 1, 2, 4};
  return {reshape(transpose(blocks, order), out)};
}

/// The element of `size` that padding repeats at `index`.
int64_t padded_index(std::string_view mode, int64_t index, int64_t size) {
  const auto wrapped = [index](int64_t period) { return (index % period + period) % period; };
  require(size > 0, "there is nothing to pad with");
  if (mode == "edge" || size == 1) return std::clamp(index, int64_t{0}, size - 1);
  if (mode == "wrap") return wrapped(size);
  require(mode == "reflect", "its mode is unknown");
  const int64_t phase = wrapped(2 * size - 2);
  return phase < size ? phase : 2 * size - 2 - phase;
}

/// `before` and `after` are not negative.
Tensor pad_axis(const Tensor& x, size_t axis, int64_t before, int64_t after, std::string_view mode,
                const Tensor& fill) {
  const auto margin = [&](int64_t first, int64_t count) {
    Shape shape = x.shape();
    shape[axis] = count;
    if (mode == "constant") return expand(fill, shape);
    Integers indices = count_up(count);
    for (int64_t& index : indices) index = padded_index(mode, first + index, x.shape()[axis]);
    return take_along(x, axis, std::move(indices));
  };
  if (before == 0 && after == 0) return x;
  return concat({margin(-before, before), x, margin(x.shape()[axis], after)}, axis);
}

/// `pads` holds the amounts before each of `axes`, then those after. A negative amount crops.
Tensor padded(Tensor x, const Integers& axes, const Integers& pads, std::string_view mode, const Tensor& fill) {
  for (size_t i = 0; i < axes.size(); ++i) {
    const int64_t size = x.shape()[axes[i]];
    const int64_t before = std::min(pads[i], int64_t{0});
    const int64_t after = std::min(pads[i + axes.size()], int64_t{0});
    require(before >= -size && after >= -size - before, "it crops more than there is");
    x = slice(x, axes[i], -before, size + before + after);
  }
  for (size_t i = 0; i < axes.size(); ++i) {
    x = pad_axis(x, axes[i], std::max(pads[i], int64_t{0}), std::max(pads[i + axes.size()], int64_t{0}), mode, fill);
  }
  return x;
}

Tensors pad(const Call& call) {
  const Integers pads = call.integers("pads");
  Tensor fill = zero(call.dtype());
  if (call.has("constant_value")) {
    const Tensor given = reshape(call.tensor("constant_value"), {});
    if (is_real(given.dtype()) == is_real(call.dtype())) fill = given.cast(call.dtype());
  }
  return {padded(call.input(), listed_axes(call, pads.size() / 2), pads, call.text("mode"), fill)};
}

Tensors center_crop_pad(const Call& call) {
  const Shape& in = call.input().shape();
  require(call.shape().size() == in.size(), "its operands do not fit its result");
  Integers pads(2 * in.size());
  for (size_t axis = 0; axis < in.size(); ++axis) {
    const int64_t growth = call.shape()[axis] - in[axis];
    pads[axis] = growth / 2;
    pads[axis + in.size()] = growth - growth / 2;
  }
  return {padded(call.input(), count_up(std::ssize(in)), pads, "constant", zero(call.dtype()))};
}

constexpr Entry kMovementKernels[] = {
    {"CenterCropPad", center_crop_pad},
    {"Concat", [](const Call& call) { return Tensors{concat(call.inputs, call.axis())}; }},
    {"ConstantOfShape", constant_of_shape},
    {"DepthToSpace", depth_to_space},
    {"Dropout", dropout},
    {"Expand", [](const Call& call) { return Tensors{expand(call.input(), call.shape())}; }},
    {"EyeLike", eye_like},
    {"Flatten", same_elements},
    {"Identity", same_elements},
    {"Pad", pad},
    {"Range", range},
    {"Reshape", same_elements},
    {"Shape", shape_of},
    {"Size", size_of},
    {"Slice", strided_slice},
    {"SpaceToDepth", space_to_depth},
    {"Split", split},
    {"Squeeze", same_elements},
    {"Tile", tile},
    {"Transpose", [](const Call& call) { return Tensors{transpose(call.input(), call.integers("perm"))}; }},
    {"Trilu", trilu},
    {"Unsqueeze", same_elements},
};

}  // namespace

std::span<const Entry> movement_kernels() { return kMovementKernels; }

}  // namespace opgraft::rt::kernels
