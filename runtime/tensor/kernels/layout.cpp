#include "runtime/tensor/kernels/layout.hpp"

#include <algorithm>
#include <array>
#include <cstdlib>
#include <cstring>

#include "runtime/tensor/storage.hpp"

namespace opgraft::rt::kernels {
namespace {

// Elements move as cells of a whole number of bytes: a packed element gets a byte, and a string is its address.

size_t cell_width(DType dtype) { return dtype == DType::String ? sizeof(std::string*) : packed_size(dtype, 1); }

/// Valid while `tensor` lives.
Bytes cells_of(const Tensor& tensor) {
  const DType dtype = tensor.dtype();
  if (dtype != DType::String && !is_packed(dtype)) return tensor.bytes();
  const Buffer cells(tensor.count() * cell_width(dtype));
  const Bytes packed = tensor.bytes();
  for (int64_t i = 0; i < tensor.count(); ++i) {
    if (dtype == DType::String) {
      cells.data<const std::string*>()[i] = &tensor.strings()[i];
    } else {
      cells.data<uint8_t>()[i] = read_code(packed.data.get(), i, info(dtype).bits);
    }
  }
  return cells.share();
}

Buffer cells_for(DType dtype, const Shape& shape) { return Buffer(extent(shape, 0) * cell_width(dtype)); }

Tensor from_cells(DType dtype, const Shape& shape, const Buffer& cells) {
  const size_t count = cells.size() / cell_width(dtype);
  if (dtype == DType::String) {
    std::vector<std::string> strings(count);
    for (size_t i = 0; i < count; ++i) strings[i] = *cells.data<const std::string*>()[i];
    return Tensor::from_strings(shape, std::move(strings));
  }
  if (!is_packed(dtype)) return Tensor::from_bytes(dtype, shape, cells.share());
  const Buffer packed(packed_size(dtype, count));
  for (size_t i = 0; i < count; ++i) write_code(packed.data(), i, info(dtype).bits, cells.data<uint8_t>()[i]);
  return Tensor::from_bytes(dtype, shape, packed.share());
}

/// Two axes of a view. The target's columns are adjacent, and its rows `target_stride` apart.
struct Plane {
  View::Axis rows;
  View::Axis columns;
  int64_t target_stride;
};

/// Goes through a small tile, so that both the reads and the writes run along cache lines.
template <typename Cell>
void copy_transposed(const Cell* source, Cell* target, const Plane& plane) {
  constexpr int64_t kTile = 64;
  const auto [rows, columns, target_stride] = plane;
  std::array<std::array<Cell, kTile>, kTile> tile;
  for (int64_t top = 0; top < rows.size; top += kTile) {
    const int64_t height = std::min(kTile, rows.size - top);
    for (int64_t left = 0; left < columns.size; left += kTile) {
      const int64_t width = std::min(kTile, columns.size - left);
      for (int64_t j = 0; j < width; ++j) {
        std::copy_n(source + top + (left + j) * columns.stride, height, tile[j].data());
      }
      for (int64_t i = 0; i < height; ++i) {
        Cell* row = target + (top + i) * target_stride + left;
        for (int64_t j = 0; j < width; ++j) row[j] = tile[j][i];
      }
    }
  }
}

template <typename Cell>
void copy_plane(const char* source_bytes, char* target_bytes, const Plane& plane) {
  const auto* source = reinterpret_cast<const Cell*>(source_bytes);
  auto* target = reinterpret_cast<Cell*>(target_bytes);
  const auto [rows, columns, target_stride] = plane;
  if (rows.stride == 1 && std::abs(columns.stride) > 1) return copy_transposed(source, target, plane);
  for (int64_t i = 0; i < rows.size; ++i) {
    const Cell* from = source + i * rows.stride;
    Cell* to = target + i * target_stride;
    if (columns.stride == 1) {
      std::copy_n(from, columns.size, to);
    } else if (columns.stride == 0) {
      std::fill_n(to, columns.size, *from);
    } else {
      for (int64_t j = 0; j < columns.size; ++j) to[j] = from[j * columns.stride];
    }
  }
}

auto plane_copier(size_t width) {
  switch (width) {
    case 1: return copy_plane<uint8_t>;
    case 2: return copy_plane<uint16_t>;
    case 4: return copy_plane<uint32_t>;
    case 8: return copy_plane<uint64_t>;
    default: return copy_plane<std::array<uint64_t, 2>>;
  }
}

/// `view` is simplified and not empty.
Tensor copy_viewed(const Tensor& source, View view, const Shape& shape) {
  const auto width = static_cast<int64_t>(cell_width(source.dtype()));
  const Bytes cells = cells_of(source);
  const Buffer result = cells_for(source.dtype(), shape);
  if (view.axes.size() == 1) view.axes.insert(view.axes.begin(), {1, 0});
  const Integers target_strides = strides_of(view.shape());
  size_t rows = view.axes.size() - 2;
  for (size_t axis = 0; axis + 1 < view.axes.size(); ++axis) {
    if (view.axes[axis].stride == 1) rows = axis;
  }
  const Plane plane{view.axes[rows], view.axes.back(), target_strides[rows]};
  Shape planes = view.shape();
  planes[rows] = planes.back() = 1;
  const auto copy = plane_copier(width);
  Integers index(planes.size());
  do {
    int64_t from = view.offset;
    int64_t to = 0;
    for (size_t axis = 0; axis < index.size(); ++axis) {
      from += index[axis] * view.axes[axis].stride;
      to += index[axis] * target_strides[axis];
    }
    copy(cells.data.get() + from * width, result.data() + to * width, plane);
  } while (advance(index, planes));
  return from_cells(source.dtype(), shape, result);
}

/// The lowest and the highest position of a walk that is not empty. Declines one that leaves the tensor.
std::pair<int64_t, int64_t> bounds_within(const View& view, int64_t count) {
  int64_t lowest = view.offset;
  int64_t highest = view.offset;
  require(view.offset >= 0 && view.offset < count, "an index is out of range");
  for (const auto [size, stride] : view.axes) {
    int64_t reach = 0;
    require(!__builtin_mul_overflow(size - 1, stride, &reach) && reach >= -lowest && reach < count - highest,
            "an index is out of range");
    (reach < 0 ? lowest : highest) += reach;
  }
  return {lowest, highest};
}

Tensor copy_concatenated(const Tensors& parts, size_t axis, const Shape& shape) {
  const DType dtype = parts[0].dtype();
  const Buffer result = cells_for(dtype, shape);
  const size_t row = extent(shape, axis) * cell_width(dtype);
  size_t start = 0;
  for (const Tensor& part : parts) {
    const Bytes cells = cells_of(part);
    const size_t run = extent(part.shape(), axis) * cell_width(dtype);
    for (size_t from = 0, to = start; from < cells.size; from += run, to += row) {
      std::memcpy(result.data() + to, cells.data.get() + from, run);
    }
    start += run;
  }
  return from_cells(dtype, shape, result);
}

Tensor sample_concatenated(const Tensors& parts, size_t axis, int64_t row, std::span<const int64_t> positions) {
  Tensors picked;
  for (const int64_t position : positions) {
    int64_t within = position % row;
    const Tensor* part = parts.data();
    for (; within >= extent(part->shape(), axis); ++part) within -= extent(part->shape(), axis);
    const int64_t at = position / row * extent(part->shape(), axis) + within;
    picked.push_back(part->sample({&at, 1}));
  }
  return copy_concatenated(picked, 0, {std::ssize(picked)});
}

Tensor copy_taken(const Tensor& source, const Lanes& lanes, const Integers& indices, const Shape& shape) {
  const Buffer result = cells_for(source.dtype(), shape);
  const size_t run = lanes.inner * cell_width(source.dtype());
  // A few rows of an embedding table are read on their own.
  const bool by_parts = source.has_cheap_parts() && result.size() * kLargeTensorBytes < source.byte_size() * run;
  const Bytes cells = by_parts ? Bytes{} : cells_of(source);
  char* target = result.data();
  for (int64_t outer = 0; outer < lanes.outer && result.size() > 0; ++outer) {
    for (const int64_t index : indices) {
      const int64_t row = outer * lanes.length + index;
      if (by_parts) {
        source.part(row * lanes.inner, {lanes.inner}).bytes().view().copy(target, run);
      } else {
        std::memcpy(target, cells.data.get() + row * run, run);
      }
      target += run;
    }
  }
  return from_cells(source.dtype(), shape, result);
}

}  // namespace

View View::of(const Shape& shape) { return broadcasting(shape, shape); }

View View::broadcasting(const Shape& from, const Shape& to) {
  require(from.size() <= to.size(), "its operands do not broadcast");
  const Integers strides = strides_of(from);
  const size_t added = to.size() - from.size();
  View view;
  for (size_t axis = 0; axis < to.size(); ++axis) {
    const bool walks = axis >= added && from[axis - added] == to[axis];
    require(walks || axis < added || from[axis - added] == 1, "its operands do not broadcast");
    view.axes.push_back({to[axis], walks ? strides[axis - added] : 0});
  }
  return view;
}

Shape View::shape() const {
  Shape sizes;
  for (const Axis& axis : axes) sizes.push_back(axis.size);
  return sizes;
}

View View::simplified() const {
  View view{{}, offset};
  for (const Axis& axis : axes) {
    if (axis.size == 1) continue;
    if (!view.axes.empty() && view.axes.back().stride == axis.size * axis.stride) {
      view.axes.back() = {view.axes.back().size * axis.size, axis.stride};
    } else {
      view.axes.push_back(axis);
    }
  }
  if (view.axes.empty()) view.axes.push_back({1, 1});
  return view;
}

Integers View::positions(std::span<const int64_t> steps) const {
  Integers result;
  result.reserve(steps.size());
  for (int64_t step : steps) {
    int64_t position = offset;
    for (size_t axis = axes.size(); axis-- > 0; step /= axes[axis].size) {
      position += step % axes[axis].size * axes[axis].stride;
    }
    result.push_back(position);
  }
  return result;
}

Tensor viewed(const Tensor& source, const View& view) {
  const Shape shape = view.shape();
  const int64_t count = affordable_count(shape, source.dtype());
  if (count == 0) return from_cells(source.dtype(), shape, Buffer(0));
  const auto [lowest, highest] = bounds_within(view, source.count());
  View walk = view.simplified();
  Tensor read = source;
  if (source.has_cheap_parts() && highest - lowest + 1 < source.count()) {
    read = source.part(lowest, {highest - lowest + 1});
    walk.offset -= lowest;
  }
  if (walk.axes.size() == 1 && walk.axes[0].stride == 1 && count == read.count()) return read.reshaped(shape);
  return when_needed(
      read.dtype(), shape, {&read, 1}, [=] { return copy_viewed(read, walk, shape); },
      [=](std::span<const int64_t> steps) { return read.sample(walk.positions(steps)); });
}

Tensor reshape(const Tensor& source, const Shape& shape) {
  require(element_count(shape) == source.count(), "its operands do not fit its result");
  return source.reshaped(shape);
}

Tensor expand(const Tensor& source, const Shape& shape) {
  return viewed(source, View::broadcasting(source.shape(), shape));
}

Tensor transpose(const Tensor& source, const Integers& permutation) {
  const View whole = View::of(source.shape());
  View view;
  for (const int64_t axis : permutation) view.axes.push_back(whole.axes[axis_of(source, axis)]);
  return viewed(source, view);
}

Tensor slice(const Tensor& source, size_t axis, int64_t first, int64_t count) {
  require(axis < source.shape().size() && first >= 0 && count <= source.shape()[axis] - first,
          "an index is out of range");
  View view = View::of(source.shape());
  view.offset = first * view.axes[axis].stride;
  view.axes[axis].size = count;
  return viewed(source, view);
}

Tensor concat(const Tensors& parts, size_t axis) {
  require(!parts.empty() && parts[0] && axis < parts[0].shape().size(), "an input is missing");
  Shape shape = parts[0].shape();
  int64_t total = 0;
  for (const Tensor& part : parts) {
    require(part && part.dtype() == parts[0].dtype() && part.shape().size() == shape.size(), "its inputs differ");
    shape[axis] = part.shape()[axis];
    require(part.shape() == shape && !__builtin_add_overflow(total, shape[axis], &total), "its inputs differ");
  }
  shape[axis] = total;
  return when_needed(
      parts[0].dtype(), shape, parts, [=] { return copy_concatenated(parts, axis, shape); },
      [=](std::span<const int64_t> at) { return sample_concatenated(parts, axis, extent(shape, axis), at); });
}

Tensor take_along(const Tensor& source, size_t axis, Integers indices) {
  require(axis < source.shape().size(), "an index is out of range");
  const Lanes lanes(source.shape(), axis);
  for (int64_t& index : indices) index = index_into(lanes.length, index);
  Shape shape = source.shape();
  shape[axis] = std::ssize(indices);
  // Indices that are about as large as the result would save no memory by waiting.
  affordable_count(shape, source.dtype());
  if (lanes.count() <= 2) return copy_taken(source, lanes, indices, shape);
  return when_needed(
      source.dtype(), shape, {&source, 1}, [=] { return copy_taken(source, lanes, indices, shape); },
      [=](std::span<const int64_t> steps) {
        Integers positions;
        for (const int64_t step : steps) {
          const int64_t row = step / lanes.inner;
          const int64_t lane = row / shape[axis] * lanes.inner + step % lanes.inner;
          positions.push_back(lanes.at(lane, indices[row % shape[axis]]));
        }
        return source.sample(positions);
      });
}

Tensor take(const Tensor& source, Integers positions, const Shape& shape) {
  return reshape(take_along(source.reshaped({source.count()}), 0, std::move(positions)), shape);
}

Tensor take_from_either(const Tensor& first, const Tensor& second, Integers positions, const Shape& shape) {
  const Tensor both = concat({first.reshaped({first.count()}), second.reshaped({second.count()})}, 0);
  return take(both, std::move(positions), shape);
}

Tensor select(const Tensor& mask, const Tensor& chosen, const Tensor& otherwise, const Shape& shape) {
  require(mask.dtype() == DType::Bool && chosen.dtype() == otherwise.dtype(), "its operands have the wrong types");
  const Tensor sides[] = {expand(otherwise, shape), expand(chosen, shape)};
  const Bytes flags = expand(mask, shape).bytes();
  const size_t width = cell_width(chosen.dtype());
  const Buffer result = cells_for(chosen.dtype(), shape);
  // One side is in memory at a time.
  cells_of(sides[0]).view().copy(result.data(), result.size());
  const Bytes cells = cells_of(sides[1]);
  for (size_t i = 0; i < flags.size; ++i) {
    if (flags.view()[i] != 0) std::memcpy(result.data() + i * width, cells.data.get() + i * width, width);
  }
  return from_cells(chosen.dtype(), shape, result);
}

Tensor zero(DType dtype) {
  if (dtype == DType::String) return Tensor::from_strings({}, {""});
  return Tensor::from_bytes(dtype, {}, Bytes::copy_of(std::string(cell_width(dtype), '\0')));
}

}  // namespace opgraft::rt::kernels
