#pragma once

#include <cstdint>
#include <functional>
#include <memory>
#include <span>

#include "runtime/tensor/tensor.hpp"

namespace opgraft::rt {

/// A result of this many bytes is computed only when it is needed, where its kernel can do that.
constexpr uint64_t kLargeTensorBytes = uint64_t{64} << 10U;
/// The most bytes of kept results that one process holds in memory, not counting those below `kSmallestSpill`.
constexpr uint64_t kMaxKeptBytes = uint64_t{32} << 20U;
constexpr uint64_t kSmallestSpill = 1024;
/// The longest chain of deferred tensors. The one that would make it longer is computed at once.
constexpr int kMaxDeferredDepth = 8;
/// A deferred tensor that is asked for this often is kept, so no arrangement of readers multiplies the work.
constexpr int kMaxComputations = 3;

/// Bytes that are being filled in, and are then shared as `Bytes`. They start out undefined.
class Buffer {
 public:
  explicit Buffer(size_t size);

  template <typename Element = char>
  Element* data() const {
    return reinterpret_cast<Element*>(data_.get());
  }
  size_t size() const { return size_; }
  Bytes share() const { return {data_, size_}; }

 private:
  std::shared_ptr<char[]> data_;
  size_t size_;
};

/// Where a tensor's bytes come from. Safe to read from any thread.
class Storage {
 public:
  Storage() = default;
  Storage(const Storage&) = delete;
  Storage& operator=(const Storage&) = delete;
  virtual ~Storage() = default;

  virtual Bytes read(uint64_t offset, size_t size) const = 0;
  /// How many computations stand behind each other to give the bytes; 0 when they are at hand.
  virtual int depth() const { return 0; }
  /// Whether any read costs as much as reading everything.
  virtual bool is_all_or_nothing() const { return false; }
  virtual bool takes_uncounted_memory() const { return false; }
  /// False if there is no quicker way than to read the bytes and write them.
  virtual bool copy_to(OutputFile& /*file*/, uint64_t /*to*/, uint64_t /*offset*/, uint64_t /*size*/) const {
    return false;
  }
};

std::shared_ptr<const Storage> memory_storage(Bytes bytes);
/// In memory within `kMaxKeptBytes`, and in a temporary file beyond.
std::shared_ptr<const Storage> kept_storage(const Bytes& bytes);
std::shared_ptr<const Storage> file_storage(std::shared_ptr<const InputFile> file, uint64_t offset);
/// Someone else's bytes, which need not be aligned, so each read copies.
std::shared_ptr<const Storage> borrowed_storage(std::shared_ptr<const char> bytes);

/// How to compute `size` bytes.
struct Computation {
  std::function<Bytes(uint64_t offset, size_t size)> run;
  size_t size = 0;
  /// The most bytes to ask for at a time; 0 if they come only all together.
  size_t piece = 0;
  int depth = 1;
};

/// Computes for each read, within the limits above.
std::shared_ptr<const Storage> computed_storage(Computation computation);

}  // namespace opgraft::rt
