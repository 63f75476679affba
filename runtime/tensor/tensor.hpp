#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/tensor/dtype.hpp"

namespace opgraft {
class InputFile;
class OutputFile;
}  // namespace opgraft

namespace opgraft::rt {

using Shape = std::vector<int64_t>;

/// The product of the dims; none if one is negative or the product overflows.
std::optional<int64_t> element_count(std::span<const int64_t> shape);

/// Immutable bytes in memory, aligned for any element type.
struct Bytes {
  std::shared_ptr<const char[]> data;
  size_t size = 0;

  static Bytes copy_of(std::string_view bytes);
  std::string_view view() const { return {data.get(), size}; }
};

/// An immutable array, cheap to copy and safe to read from any thread. Its elements are row-major and packed as in
/// ONNX's `raw_data`. They are in memory, in a range of a file, or computed each time that they are asked for.
/// The factories throw `Error` when the data does not fit the shape.
class Tensor {
 public:
  /// Gives the elements at some row-major positions, as a vector.
  using Sampler = std::function<Tensor(std::span<const int64_t> positions)>;

  /// No tensor; false.
  Tensor() = default;
  static Tensor from_bytes(DType dtype, Shape shape, Bytes bytes);
  static Tensor from_file(DType dtype, Shape shape, std::shared_ptr<const InputFile> file, uint64_t offset);
  /// There must be bytes enough for the shape. They need not be aligned.
  static Tensor borrowed(DType dtype, Shape shape, std::shared_ptr<const char> bytes);
  static Tensor from_strings(Shape shape, std::vector<std::string> strings);
  /// These two convert as Cast does.
  static Tensor from_integers(DType dtype, Shape shape, std::span<const int64_t> numbers);
  static Tensor from_reals(DType dtype, Shape shape, std::span<const double> numbers);
  /// The result of `compute`, which reads only `sources` and gives this dtype and shape. Nothing keeps the result,
  /// so a model's folded weights are never all in memory at once. With a `sampler`, `hash` and `uniform` do not
  /// have to compute it.
  static Tensor deferred(DType dtype, Shape shape, std::span<const Tensor> sources, std::function<Tensor()> compute,
                         Sampler sampler = nullptr);
  /// The same, for elements that each depend on the ones at their position in `sources`. `compute` gives a run of
  /// them, so a chain of such tensors streams through the cache with no large buffer.
  static Tensor mapped(DType dtype, Shape shape, std::span<const Tensor> sources,
                       std::function<Tensor(int64_t first, int64_t count)> compute, Sampler sampler);

  explicit operator bool() const { return state_ != nullptr; }
  DType dtype() const;
  const Shape& shape() const;
  int64_t count() const;
  uint64_t byte_size() const;
  bool is_deferred() const;
  /// Whether `part` applies, and reaches some elements without the cost of the rest.
  bool has_cheap_parts() const;

  Bytes bytes() const;
  /// Gives the bytes to `sink` in order, in pieces of bounded size where they can be had in pieces.
  void stream(const std::function<void(std::string_view)>& sink) const;
  void write_to(OutputFile& file, uint64_t offset) const;
  const std::vector<std::string>& strings() const;
  std::vector<int64_t> integers() const;
  std::vector<double> reals() const;
  /// The number that every element equals, if there are elements and they are real. Cached, and decided from a
  /// sample where that is enough.
  std::optional<double> uniform() const;

  /// The same elements, for a result that is to live long. They move to a temporary file if memory holds enough such.
  Tensor kept() const;
  /// The same elements, shared.
  Tensor reshaped(Shape shape) const;
  /// A run of the elements from row-major position `first`, shared. Of strings and packed types, only the whole.
  Tensor part(int64_t first, Shape shape) const;
  /// The elements at these row-major positions, as a vector. For a few: each may be a read from a file.
  Tensor sample(std::span<const int64_t> positions) const;
  /// The same elements converted as Cast does; deferred when large.
  Tensor cast(DType to) const;

  /// Of the dtype, the shape and the elements: all of a small tensor's, and a sample of a large one's.
  uint64_t hash() const;
  /// The same dtype, shape and bits.
  friend bool operator==(const Tensor& a, const Tensor& b);

 private:
  struct State;
  explicit Tensor(std::shared_ptr<const State> state) : state_(std::move(state)) {}

  std::shared_ptr<const State> state_;
};

}  // namespace opgraft::rt
