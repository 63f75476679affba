#include "runtime/tensor/tensor.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <mutex>

#include "opgraft/error.hpp"
#include "opgraft/interrupt.hpp"
#include "runtime/support/file.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/tensor/convert.hpp"
#include "runtime/tensor/storage.hpp"
#include "runtime/tensor/text.hpp"

namespace opgraft::rt {

struct Tensor::State {
  /// Throws unless the shape is one that a tensor can have.
  State(DType element_type, Shape dims);

  void defer(std::span<const Tensor> sources, std::function<Tensor(int64_t, int64_t)> compute, int64_t piece,
             Sampler picker);

  DType dtype;
  Shape shape;
  int64_t count;
  uint64_t byte_size;

  /// Never null; empty for strings.
  std::shared_ptr<const Storage> storage;
  uint64_t offset = 0;
  std::shared_ptr<const std::vector<std::string>> strings;
  Sampler sampler;

  mutable std::once_flag uniform_once;
  mutable std::optional<double> uniform;
  mutable std::once_flag hash_once;
  mutable uint64_t hash = 0;
};

namespace {

/// So that a size in bytes fits in 63 bits whatever the type.
constexpr int64_t kMaxElements = int64_t{1} << 58U;
/// Elements read at a time from a file. A multiple of 8, so that each piece starts on a byte.
constexpr int64_t kPieceElements = int64_t{1} << 18U;
/// Elements of a mapped tensor that are computed at a time.
constexpr int64_t kMappedElements = 16'000;
/// A tensor of more elements is judged by a sample first.
constexpr int64_t kMaxUnsampled = 1024;
constexpr size_t kSampleSize = 8;

void require_real(DType dtype) {
  if (!is_real(dtype)) throw Error(fmt::format("a tensor of type {} does not hold real numbers", info(dtype).name));
}

void require_count(DType dtype, const Shape& shape, uint64_t needed, uint64_t given, std::string_view unit) {
  if (needed == given) return;
  throw Error(fmt::format("a tensor of type {} needs {} {}, but has {}", type_text(dtype, shape), needed, unit, given));
}

Tensor converted(DType from, const void* source, size_t count, DType to, Shape shape) {
  require_real(from);
  require_real(to);
  require_count(to, shape, element_count(shape).value_or(count), count, "elements");
  const Buffer buffer(packed_size(to, count));
  convert(from, source, to, buffer.data(), count);
  return Tensor::from_bytes(to, std::move(shape), buffer.share());
}

template <typename Number>
std::vector<Number> numbers_in(const Tensor& tensor, DType as) {
  require_real(tensor.dtype());
  std::vector<Number> numbers(tensor.count());
  convert(tensor.dtype(), tensor.bytes().data.get(), as, numbers.data(), numbers.size());
  return numbers;
}

/// The whole of a small tensor, or elements scattered over a large one so that no row or column has them all.
Tensor representative(const Tensor& tensor) {
  if (tensor.count() <= kMaxUnsampled || (info(tensor.dtype()).bits == 0 && tensor.dtype() != DType::String)) {
    return tensor;
  }
  std::array<int64_t, kSampleSize> positions{};
  for (size_t i = 0; i < kSampleSize; ++i) positions[i] = static_cast<int64_t>(mix(0, i) % tensor.count());
  return tensor.sample(positions);
}

std::optional<double> scan_for_uniform(const Tensor& tensor) {
  const int64_t count = tensor.count();
  const DType dtype = tensor.dtype();
  std::optional<double> first;
  bool same = true;
  int64_t done = 0;
  std::vector<double> numbers;
  tensor.stream([&](std::string_view piece) {
    for (uint64_t at = 0; same && at < piece.size(); at += packed_size(dtype, kMaxUnsampled)) {
      numbers.resize(std::min(kMaxUnsampled, count - done));
      convert(dtype, piece.data() + at, DType::F64, numbers.data(), numbers.size());
      done += static_cast<int64_t>(numbers.size());
      if (!first) first = numbers[0];
      same = std::all_of(numbers.begin(), numbers.end(), [&](double number) { return number == *first; });
    }
  });
  // Large integers that differ can round to one double.
  if (same && first && is_integer(dtype) && std::abs(*first) >= 0x1p53) {
    const std::vector<int64_t> exact = tensor.integers();
    same = std::equal(exact.begin() + 1, exact.end(), exact.begin());
  }
  return same ? first : std::nullopt;
}

}  // namespace

std::optional<int64_t> element_count(std::span<const int64_t> shape) {
  int64_t count = 1;
  bool overflows = false;
  bool empty = false;
  for (const int64_t dim : shape) {
    if (dim < 0) return std::nullopt;
    empty = empty || dim == 0;
    overflows = __builtin_mul_overflow(count, dim, &count) || overflows;
  }
  return overflows && !empty ? std::nullopt : std::optional(count);
}

Tensor::State::State(DType element_type, Shape dims)
    : dtype(element_type),
      shape(std::move(dims)),
      count(element_count(shape).value_or(-1)),
      byte_size(packed_size(dtype, count)) {
  if (count < 0 || count > kMaxElements) {
    throw Error(fmt::format("no tensor can have the type {}: a dim is negative or too large", type_text(dtype, shape)));
  }
}

void Tensor::State::defer(std::span<const Tensor> sources, std::function<Tensor(int64_t, int64_t)> compute,
                          int64_t piece, Sampler picker) {
  int depth = 1;
  for (const Tensor& source : sources) depth = std::max(depth, source ? source.state_->storage->depth() + 1 : 0);
  const auto run = [compute = std::move(compute), piece, all = count, width = packed_size(dtype, 1)](uint64_t at,
                                                                                                     size_t size) {
    const Tensor result =
        piece == 0 ? compute(0, all) : compute(static_cast<int64_t>(at / width), static_cast<int64_t>(size / width));
    require_count(result.dtype(), result.shape(), size, result.byte_size(), "bytes");
    return result.bytes();
  };
  storage = computed_storage({run, byte_size, packed_size(dtype, piece), depth});
  if (storage->depth() > 0) sampler = std::move(picker);
}

Tensor Tensor::from_bytes(DType dtype, Shape shape, Bytes bytes) {
  auto state = std::make_shared<State>(dtype, std::move(shape));
  if (dtype == DType::String) throw Error("a tensor of strings cannot be made of raw bytes");
  // The size of an element of a type that is newer than this program is whatever the bytes say.
  if (info(dtype).bits == 0) state->byte_size = bytes.size;
  require_count(dtype, state->shape, state->byte_size, bytes.size, "bytes");
  state->storage = memory_storage(std::move(bytes));
  return Tensor(std::move(state));
}

Tensor Tensor::from_file(DType dtype, Shape shape, std::shared_ptr<const InputFile> file, uint64_t offset) {
  auto state = std::make_shared<State>(dtype, std::move(shape));
  if (info(dtype).bits == 0) {
    throw Error(file->path(), fmt::format("elements of type {} have no fixed size", static_cast<int>(dtype)));
  }
  if (offset > file->size() || state->byte_size > file->size() - offset) {
    throw Error(file->path(), fmt::format("a tensor of type {} at offset {} runs past the end of the file ({} bytes)",
                                          type_text(dtype, state->shape), offset, file->size()));
  }
  state->storage = file_storage(std::move(file), offset);
  return Tensor(std::move(state));
}

Tensor Tensor::borrowed(DType dtype, Shape shape, std::shared_ptr<const char> bytes) {
  auto state = std::make_shared<State>(dtype, std::move(shape));
  state->storage = borrowed_storage(std::move(bytes));
  return Tensor(std::move(state));
}

Tensor Tensor::from_strings(Shape shape, std::vector<std::string> strings) {
  auto state = std::make_shared<State>(DType::String, std::move(shape));
  require_count(DType::String, state->shape, state->count, strings.size(), "elements");
  state->storage = memory_storage({});
  state->strings = std::make_shared<const std::vector<std::string>>(std::move(strings));
  return Tensor(std::move(state));
}

Tensor Tensor::from_integers(DType dtype, Shape shape, std::span<const int64_t> numbers) {
  return converted(DType::I64, numbers.data(), numbers.size(), dtype, std::move(shape));
}

Tensor Tensor::from_reals(DType dtype, Shape shape, std::span<const double> numbers) {
  return converted(DType::F64, numbers.data(), numbers.size(), dtype, std::move(shape));
}

Tensor Tensor::deferred(DType dtype, Shape shape, std::span<const Tensor> sources, std::function<Tensor()> compute,
                        Sampler sampler) {
  if (info(dtype).bits == 0) return compute();
  auto state = std::make_shared<State>(dtype, std::move(shape));
  state->defer(sources, [compute = std::move(compute)](int64_t, int64_t) { return compute(); }, 0, std::move(sampler));
  return Tensor(std::move(state));
}

Tensor Tensor::mapped(DType dtype, Shape shape, std::span<const Tensor> sources,
                      std::function<Tensor(int64_t first, int64_t count)> compute, Sampler sampler) {
  auto state = std::make_shared<State>(dtype, std::move(shape));
  // A source of another size is broadcast, and is read whole for each piece.
  const auto suits = [&](const Tensor& source) {
    return source.count() == state->count ? source.has_cheap_parts() : source.count() <= kMappedElements;
  };
  const bool in_pieces = !is_packed(dtype) && std::all_of(sources.begin(), sources.end(), suits);
  state->defer(sources, std::move(compute), in_pieces ? kMappedElements : 0, std::move(sampler));
  return Tensor(std::move(state));
}

DType Tensor::dtype() const { return state_->dtype; }
const Shape& Tensor::shape() const { return state_->shape; }
int64_t Tensor::count() const { return state_->count; }
uint64_t Tensor::byte_size() const { return state_->byte_size; }
bool Tensor::is_deferred() const { return state_->storage->depth() > 0; }
bool Tensor::has_cheap_parts() const { return info(dtype()).bits >= 8 && !state_->storage->is_all_or_nothing(); }

Bytes Tensor::bytes() const { return state_->storage->read(state_->offset, byte_size()); }

void Tensor::stream(const std::function<void(std::string_view)>& sink) const {
  const uint64_t size = byte_size();
  const bool at_once = state_->storage->is_all_or_nothing() || info(dtype()).bits == 0;
  const uint64_t piece = at_once ? size : packed_size(dtype(), kPieceElements);
  for (uint64_t done = 0; done < size; done += piece) {
    Interruptible::poll();
    sink(state_->storage->read(state_->offset + done, std::min(piece, size - done)).view());
  }
}

void Tensor::write_to(OutputFile& file, uint64_t offset) const {
  if (state_->storage->copy_to(file, offset, state_->offset, byte_size())) return;
  stream([&](std::string_view piece) {
    file.write_at(offset, piece);
    offset += piece.size();
  });
}

const std::vector<std::string>& Tensor::strings() const {
  static const std::vector<std::string> kNone;
  return state_->strings ? *state_->strings : kNone;
}

std::vector<int64_t> Tensor::integers() const { return numbers_in<int64_t>(*this, DType::I64); }
std::vector<double> Tensor::reals() const { return numbers_in<double>(*this, DType::F64); }

std::optional<double> Tensor::uniform() const {
  std::call_once(state_->uniform_once, [this] {
    if (!is_real(dtype()) || (count() > kMaxUnsampled && !scan_for_uniform(representative(*this)))) return;
    state_->uniform = scan_for_uniform(*this);
  });
  return state_->uniform;
}

Tensor Tensor::kept() const {
  if (!state_ || byte_size() < kSmallestSpill || !state_->storage->takes_uncounted_memory()) return *this;
  auto state = std::make_shared<State>(dtype(), shape());
  state->byte_size = byte_size();
  state->storage = kept_storage(bytes());
  return Tensor(std::move(state));
}

Tensor Tensor::reshaped(Shape shape) const {
  if (shape == state_->shape) return *this;
  auto state = std::make_shared<State>(dtype(), std::move(shape));
  require_count(dtype(), state->shape, state->count, count(), "elements");
  state->byte_size = byte_size();
  state->storage = state_->storage;
  state->offset = state_->offset;
  state->strings = state_->strings;
  state->sampler = state_->sampler;
  return Tensor(std::move(state));
}

Tensor Tensor::part(int64_t first, Shape shape) const {
  if (first == 0 && element_count(shape) == count()) return reshaped(std::move(shape));
  auto state = std::make_shared<State>(dtype(), std::move(shape));
  if (info(dtype()).bits < 8 || first < 0 || state->count > count() - first) {
    throw Error(fmt::format("{} has no part {} at {}", type_text(dtype(), state_->shape),
                            type_text(dtype(), state->shape), first));
  }
  state->storage = state_->storage;
  state->offset = state_->offset + packed_size(dtype(), first);
  if (state_->sampler) {
    state->sampler = [whole = state_->sampler, first](std::span<const int64_t> positions) {
      std::vector<int64_t> shifted(positions.begin(), positions.end());
      for (int64_t& position : shifted) position += first;
      return whole(shifted);
    };
  }
  return Tensor(std::move(state));
}

Tensor Tensor::sample(std::span<const int64_t> positions) const {
  if (state_->sampler) return state_->sampler(positions);
  const Shape shape{static_cast<int64_t>(positions.size())};
  if (dtype() == DType::String) {
    std::vector<std::string> picked;
    for (const int64_t position : positions) picked.push_back(strings()[position]);
    return from_strings(shape, std::move(picked));
  }
  if (is_deferred()) return from_bytes(dtype(), state_->shape, bytes()).sample(positions);
  const int bits = info(dtype()).bits;
  const Buffer picked(packed_size(dtype(), positions.size()));
  for (size_t i = 0; i < positions.size(); ++i) {
    const int64_t within = is_packed(dtype()) ? positions[i] % 8 : 0;
    const Bytes run = state_->storage->read(state_->offset + packed_size(dtype(), positions[i] - within),
                                            packed_size(dtype(), within + 1));
    if (is_packed(dtype())) {
      write_code(picked.data(), i, bits, read_code(run.data.get(), within, bits));
    } else {
      run.view().copy(picked.data() + i * run.size, run.size);
    }
  }
  return from_bytes(dtype(), shape, picked.share());
}

Tensor Tensor::cast(DType to) const {
  if (to == dtype()) return *this;
  require_real(dtype());
  require_real(to);
  const auto at_once = [to](const Tensor& source) {
    return converted(source.dtype(), source.bytes().data.get(), source.count(), to, source.shape());
  };
  if (packed_size(to, count()) < kLargeTensorBytes) return at_once(*this);
  return mapped(
      to, shape(), {this, 1},
      [at_once, source = *this](int64_t first, int64_t count) { return at_once(source.part(first, {count})); },
      [at_once, source = *this](std::span<const int64_t> positions) { return at_once(source.sample(positions)); });
}

uint64_t Tensor::hash() const {
  std::call_once(state_->hash_once, [this] {
    const Tensor elements = representative(*this);
    uint64_t hash = mix(hash_bytes(elements.bytes().view()), static_cast<uint64_t>(dtype()));
    for (const int64_t dim : shape()) hash = mix(hash, static_cast<uint64_t>(dim));
    for (const std::string& text : elements.strings()) hash = mix(hash, hash_bytes(text));
    state_->hash = hash;
  });
  return state_->hash;
}

bool operator==(const Tensor& a, const Tensor& b) {
  if (a.state_ == b.state_) return true;
  if (!a || !b || a.dtype() != b.dtype() || a.shape() != b.shape() || a.byte_size() != b.byte_size()) return false;
  if (a.state_->storage == b.state_->storage && a.state_->offset == b.state_->offset) return true;
  if (a.hash() != b.hash() || a.strings() != b.strings()) return false;
  if (a.is_deferred() && b.is_deferred()) return a.bytes().view() == b.bytes().view();
  // One side sets the pace, and the other, which is at hand, is read to match.
  const Tensor::State& at_hand = *(a.is_deferred() ? b : a).state_;
  uint64_t offset = at_hand.offset;
  bool same = true;
  (a.is_deferred() ? a : b).stream([&](std::string_view piece) {
    same = same && at_hand.storage->read(offset, piece.size()).view() == piece;
    offset += piece.size();
  });
  return same;
}

}  // namespace opgraft::rt
