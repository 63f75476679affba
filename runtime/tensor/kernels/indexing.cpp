// Ops whose data says which elements move.

#include <algorithm>
#include <cmath>
#include <map>

#include "runtime/tensor/kernels/layout.hpp"

namespace opgraft::rt::kernels {
namespace {

Integers indices_in(const Tensor& tensor) {
  require(is_real(tensor.dtype()), "its indices are no numbers");
  return tensor.integers();
}

Tensor vector_of(const Integers& numbers) { return Tensor::from_integers(DType::I64, {std::ssize(numbers)}, numbers); }

Tensors gather(const Call& call) {
  return {reshape(take_along(call.input(0), call.axis(), indices_in(call.input(1))), call.shape())};
}

/// The position in the data that each index of GatherElements or ScatterElements stands for.
Integers element_positions(const Call& call) {
  const Shape& data = call.input(0).shape();
  const Shape& shape = call.input(1).shape();
  const size_t axis = call.axis();
  require(shape.size() == data.size(), "its indices have the wrong rank");
  const Integers strides = strides_of(data);
  Integers positions = indices_in(call.input(1));
  Integers at(shape.size());
  for (int64_t& position : positions) {
    const int64_t index = std::exchange(position, 0);
    for (size_t i = 0; i < at.size(); ++i) position += index_into(data[i], i == axis ? index : at[i]) * strides[i];
    advance(at, shape);
  }
  return positions;
}

/// The positions in the data of the slices that the index tuples of GatherND or ScatterND stand for.
Integers slice_positions(const Call& call, int64_t batch_dims) {
  const Shape& data = call.input(0).shape();
  const Shape& shape = call.input(1).shape();
  require(batch_dims >= 0 && batch_dims < std::ssize(shape) && shape.back() <= std::ssize(data) - batch_dims,
          "its indices have the wrong shape");
  const Integers indices = indices_in(call.input(1));
  const int64_t depth = shape.back();
  const int64_t run = extent(data, batch_dims + depth);
  const int64_t tuples = extent(shape, 0, shape.size() - 1);
  const int64_t tuples_in_batch = extent(shape, batch_dims, shape.size() - 1);
  Integers positions;
  positions.reserve(affordable_count(Shape{tuples, run}));
  for (int64_t tuple = 0; tuple < tuples; ++tuple) {
    int64_t row = index_into(extent(data, 0, batch_dims), tuple / tuples_in_batch);
    for (int64_t i = 0; i < depth; ++i) {
      row = row * data[batch_dims + i] + index_into(data[batch_dims + i], indices[tuple * depth + i]);
    }
    for (int64_t i = 0; i < run; ++i) positions.push_back(row * run + i);
  }
  return positions;
}

Tensors gather_elements(const Call& call) { return {take(call.input(), element_positions(call), call.shape())}; }

Tensors gather_nd(const Call& call) {
  return {take(call.input(), slice_positions(call, call.integer("batch_dims")), call.shape())};
}

Tensor overwritten(const Tensor& data, const Integers& positions, const Tensor& updates) {
  require(std::ssize(positions) == updates.count(), "its updates do not fit its indices");
  Integers sources = count_up(data.count());
  for (int64_t i = 0; i < updates.count(); ++i) sources[index_into(data.count(), positions[i])] = data.count() + i;
  return take_from_either(data, updates, std::move(sources), data.shape());
}

using Reduction = double (*)(double, double);

Reduction reduction_named(std::string_view name) {
  if (name == "add") return [](double a, double b) { return a + b; };
  if (name == "mul") return [](double a, double b) { return a * b; };
  if (name == "max") return [](double a, double b) { return std::isnan(b) ? b : std::max(a, b); };
  require(name == "min", "its reduction is unknown");
  return [](double a, double b) { return std::isnan(b) ? b : std::min(a, b); };
}

Tensors scatter(const Call& call, const Integers& positions) {
  const Tensor& data = call.input(0);
  if (!call.has("reduction") || call.text("reduction") == "none") return {overwritten(data, positions, call.input(2))};
  const Reduction reduce = reduction_named(call.text("reduction"));
  const Reals updates = exact_reals(call.input(2));
  require(positions.size() == updates.size(), "its updates do not fit its indices");
  Reals numbers = exact_reals(data);
  for (size_t i = 0; i < updates.size(); ++i) numbers[positions[i]] = reduce(numbers[positions[i]], updates[i]);
  return {exact_tensor(data.dtype(), data.shape(), numbers)};
}

Tensors scatter_elements(const Call& call) { return scatter(call, element_positions(call)); }

Tensors tensor_scatter(const Call& call) {
  const size_t axis = call.axis();
  const Shape& cache = call.input(0).shape();
  const Integers starts = call.has(2) ? indices_in(call.input(2)) : Integers(cache[0]);
  require(axis > 0 && call.input(1).shape().size() == cache.size() && std::ssize(starts) == cache[0] && cache[axis] > 0,
          "its operands do not fit each other");
  const Lanes to(cache, axis);
  const Lanes from(call.input(1).shape(), axis);
  require(from.count() == to.count(), "its operands do not fit each other");
  const bool circular = call.text("mode") == "circular";
  Integers positions(call.input(1).count());
  for (int64_t lane = 0; lane < from.count(); ++lane) {
    const int64_t start = starts[lane / (from.count() / cache[0])];
    require(start >= 0 && (circular || start <= to.length - from.length), "an index is out of range");
    for (int64_t i = 0; i < from.length; ++i) {
      positions[from.at(lane, i)] = to.at(lane, (start % to.length + i) % to.length);
    }
  }
  return {overwritten(call.input(0), positions, call.input(1))};
}

Tensors where(const Call& call) { return {select(call.input(0), call.input(1), call.input(2), call.shape())}; }

Tensors one_hot(const Call& call) {
  const Integers indices = indices_in(call.input(0));
  const Lanes lanes(call.shape(), index_into(std::ssize(call.shape()), call.integer("axis")));
  require(lanes.count() == std::ssize(indices), "its operands do not fit its result");
  Integers hot(affordable_count(call.shape()));
  for (int64_t lane = 0; lane < lanes.count(); ++lane) {
    const int64_t index = indices[lane];
    if (index >= -lanes.length && index < lanes.length) hot[lanes.at(lane, index_into(lanes.length, index))] = 1;
  }
  return {take(call.input(2), std::move(hot), call.shape())};
}

Tensors reverse_sequence(const Call& call) {
  const Tensor& x = call.input();
  const size_t time = call.axis("time_axis");
  const size_t batch = call.axis("batch_axis");
  const Integers lengths = indices_in(call.input(1));
  require(std::ssize(lengths) == x.shape()[batch], "its lengths do not fit its input");
  const int64_t stride = extent(x.shape(), time + 1);
  Integers positions = count_up(x.count());
  Integers at(x.shape().size());
  for (int64_t& position : positions) {
    const int64_t length = lengths[at[batch]];
    require(length >= 0 && length <= x.shape()[time], "a length is out of range");
    if (at[time] < length) position += (length - 1 - 2 * at[time]) * stride;
    advance(at, x.shape());
  }
  return {take(x, std::move(positions), x.shape())};
}

Integers positions_of_non_zeros(const Tensor& tensor) {
  require(is_real(tensor.dtype()), "its input holds no numbers");
  const Integers flags = tensor.cast(DType::Bool).integers();
  Integers positions;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (flags[i] != 0) positions.push_back(i);
  }
  return positions;
}

Tensors non_zero(const Call& call) {
  const Shape& shape = call.input().shape();
  require(!shape.empty(), "runtimes disagree about a scalar");
  const Integers positions = positions_of_non_zeros(call.input());
  Integers coordinates;
  for (size_t axis = 0; axis < shape.size(); ++axis) {
    const int64_t stride = extent(shape, axis + 1);
    for (const int64_t position : positions) coordinates.push_back(position / stride % shape[axis]);
  }
  return {vector_of(coordinates).reshaped({std::ssize(shape), std::ssize(positions)})};
}

/// The input and the axis of an op that, without an axis, flattens its input.
std::pair<Tensor, size_t> along_axis_or_flat(const Call& call) {
  if (call.has("axis")) return {call.input(), call.axis()};
  return {call.input().reshaped({call.input().count()}), 0};
}

Tensors compress(const Call& call) {
  const auto [x, axis] = along_axis_or_flat(call);
  return {take_along(x, axis, positions_of_non_zeros(call.input(1)))};
}

Reals ordered_numbers(const Tensor& tensor) {
  Reals numbers = exact_reals(tensor);
  for (const double number : numbers) require(!std::isnan(number), "NaN has no place in an order");
  return numbers;
}

Tensors unique(const Call& call) {
  const auto [x, axis] = along_axis_or_flat(call);
  const Reals numbers = ordered_numbers(x);
  const Lanes lanes(x.shape(), axis);
  std::map<Reals, int64_t> first_seen;
  Integers inverse = count_up(lanes.length);
  for (int64_t& index : inverse) {
    Reals key(lanes.count());
    for (int64_t lane = 0; lane < lanes.count(); ++lane) key[lane] = numbers[lanes.at(lane, index)];
    index = first_seen.emplace(std::move(key), index).first->second;
  }
  Integers firsts;
  for (const auto& [key, first] : first_seen) firsts.push_back(first);
  if (!call.flag("sorted")) std::sort(firsts.begin(), firsts.end());
  Integers ranks(lanes.length);
  for (int64_t rank = 0; rank < std::ssize(firsts); ++rank) ranks[firsts[rank]] = rank;
  Integers counts(firsts.size());
  for (int64_t& index : inverse) ++counts[index = ranks[index]];
  return {take_along(x, axis, firsts), vector_of(firsts), vector_of(inverse), vector_of(counts)};
}

Tensors top_k(const Call& call) {
  const Reals numbers = ordered_numbers(call.input());
  const size_t axis = call.axis();
  require(call.shape().size() == call.input().shape().size(), "its operands do not fit its result");
  const Lanes from(call.input().shape(), axis);
  const Lanes to(call.shape(), axis);
  require(to.count() == from.count() && to.length <= from.length, "it asks for more elements than there are");
  const double sign = call.flag("largest") ? -1 : 1;
  Integers indices(to.count() * to.length);
  Integers positions(indices.size());
  std::vector<std::pair<double, int64_t>> order(from.length);
  for (int64_t lane = 0; lane < from.count(); ++lane) {
    for (int64_t i = 0; i < from.length; ++i) order[i] = {sign * numbers[from.at(lane, i)], i};
    std::partial_sort(order.begin(), order.begin() + to.length, order.end());
    for (int64_t i = 0; i < to.length; ++i) {
      indices[to.at(lane, i)] = order[i].second;
      positions[to.at(lane, i)] = from.at(lane, order[i].second);
    }
  }
  return {take(call.input(), std::move(positions), call.shape()), vector_of(indices).reshaped(call.shape())};
}

constexpr Entry kIndexingKernels[] = {
    {"Compress", compress},
    {"Gather", gather},
    {"GatherElements", gather_elements},
    {"GatherND", gather_nd},
    {"NonZero", non_zero},
    {"OneHot", one_hot},
    {"ReverseSequence", reverse_sequence},
    {"Scatter", scatter_elements},
    {"ScatterElements", scatter_elements},
    {"ScatterND", [](const Call& call) { return scatter(call, slice_positions(call, 0)); }},
    {"TensorScatter", tensor_scatter},
    {"TopK", top_k},
    {"Unique", unique},
    {"Where", where},
};

}  // namespace

std::span<const Entry> indexing_kernels() { return kIndexingKernels; }

}  // namespace opgraft::rt::kernels
