#include "runtime/tensor/storage.hpp"

#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <cerrno>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <mutex>
#include <system_error>
#include <utility>

#include "opgraft/error.hpp"
#include "runtime/support/file.hpp"
#include "runtime/support/huge_pages.hpp"

namespace opgraft::rt {
namespace {

class MemoryStorage : public Storage {
 public:
  explicit MemoryStorage(Bytes bytes) : bytes_(std::move(bytes)) {}

  Bytes read(uint64_t offset, size_t size) const override { return {{bytes_.data, bytes_.data.get() + offset}, size}; }

  bool takes_uncounted_memory() const override { return true; }

 private:
  Bytes bytes_;
};

class CountedStorage final : public MemoryStorage {
 public:
  static bool has_room_for(size_t size) { return total() + size <= kMaxKeptBytes; }

  explicit CountedStorage(const Bytes& bytes) : MemoryStorage(bytes), size_(bytes.size) { total() += size_; }
  CountedStorage(const CountedStorage&) = delete;
  CountedStorage& operator=(const CountedStorage&) = delete;
  ~CountedStorage() override { total() -= size_; }

  bool takes_uncounted_memory() const override { return false; }

 private:
  static std::atomic<uint64_t>& total() {
    static std::atomic<uint64_t> bytes;
    return bytes;
  }

  size_t size_;
};

class BorrowedStorage final : public Storage {
 public:
  explicit BorrowedStorage(std::shared_ptr<const char> bytes) : bytes_(std::move(bytes)) {}

  Bytes read(uint64_t offset, size_t size) const override { return Bytes::copy_of({bytes_.get() + offset, size}); }

 private:
  std::shared_ptr<const char> bytes_;
};

class FileStorage final : public Storage {
 public:
  FileStorage(std::shared_ptr<const InputFile> file, uint64_t offset) : file_(std::move(file)), offset_(offset) {}

  Bytes read(uint64_t offset, size_t size) const override {
    const Buffer buffer(size);
    file_->read(offset_ + offset, {buffer.data(), size});
    return buffer.share();
  }

  bool copy_to(OutputFile& file, uint64_t to, uint64_t offset, uint64_t size) const override {
    return file.copy_at(to, *file_, offset_ + offset, size);
  }

 private:
  std::shared_ptr<const InputFile> file_;
  uint64_t offset_;
};

/// One nameless temporary file, open while any tensor lies in it. A range that is given back serves the next tensor
/// of that size, so a long chain of results takes the room of two.
class SpillFile {
 public:
  static std::shared_ptr<SpillFile> shared() {
    static std::mutex mutex;
    static std::weak_ptr<SpillFile> current;
    const std::scoped_lock lock(mutex);
    std::shared_ptr<SpillFile> file = current.lock();
    if (!file) current = file = std::make_shared<SpillFile>();
    return file;
  }

  SpillFile() {
    std::error_code error;
    path_ = std::filesystem::temp_directory_path(error) / "opgraft-XXXXXX";
    if (error) fail(error.value());
    descriptor_ = mkstemp(path_.data());
    if (descriptor_ < 0) fail(errno);
    unlink(path_.c_str());
  }
  SpillFile(const SpillFile&) = delete;
  SpillFile& operator=(const SpillFile&) = delete;
  ~SpillFile() { close(descriptor_); }

  uint64_t add(const Bytes& bytes) {
    const uint64_t offset = reserve(bytes.size);
    transfer(pwrite, bytes.data.get(), bytes.size, offset);
    return offset;
  }

  void read(uint64_t offset, const Buffer& into) const { transfer(pread, into.data(), into.size(), offset); }

  void release(uint64_t offset, size_t size) {
    const std::scoped_lock lock(mutex_);
    unused_.emplace(size, offset);
  }

 private:
  uint64_t reserve(size_t size) {
    const std::scoped_lock lock(mutex_);
    if (auto range = unused_.extract(size)) return range.mapped();
    return std::exchange(end_, end_ + size);
  }

  template <typename Call, typename Byte>
  void transfer(Call call, Byte* bytes, size_t size, uint64_t offset) const {
    for (size_t done = 0; done < size;) {
      const ssize_t moved = call(descriptor_, bytes + done, size - done, static_cast<off_t>(offset + done));
      if (moved < 0 && errno == EINTR) continue;
      if (moved <= 0) fail(moved < 0 ? errno : EIO);
      done += static_cast<size_t>(moved);
    }
  }

  [[noreturn]] void fail(int code) const {
    throw Error(path_, "cannot keep computed weights in a temporary file: " + std::generic_category().message(code),
                "set TMPDIR to a folder with room for them");
  }

  std::string path_;
  int descriptor_ = -1;
  std::mutex mutex_;
  uint64_t end_ = 0;
  std::multimap<size_t, uint64_t> unused_;
};

class SpilledStorage final : public Storage {
 public:
  explicit SpilledStorage(const Bytes& bytes)
      : file_(SpillFile::shared()), offset_(file_->add(bytes)), size_(bytes.size) {}
  SpilledStorage(const SpilledStorage&) = delete;
  SpilledStorage& operator=(const SpilledStorage&) = delete;
  ~SpilledStorage() override { file_->release(offset_, size_); }

  Bytes read(uint64_t offset, size_t size) const override {
    const Buffer buffer(size);
    file_->read(offset_ + offset, buffer);
    return buffer.share();
  }

 private:
  std::shared_ptr<SpillFile> file_;
  uint64_t offset_;
  size_t size_;
};

Bytes compute(const Computation& computation, uint64_t offset, size_t size) {
  if (computation.piece == 0 || size <= computation.piece) return computation.run(offset, size);
  const Buffer buffer(size);
  for (size_t done = 0; done < size; done += computation.piece) {
    const size_t piece = std::min(computation.piece, size - done);
    computation.run(offset + done, piece).view().copy(buffer.data() + done, piece);
  }
  return buffer.share();
}

class ComputedStorage final : public Storage {
 public:
  explicit ComputedStorage(Computation computation) : computation_(std::move(computation)) {}

  Bytes read(uint64_t offset, size_t size) const override {
    // Computing locks only older storages, so there is no deadlock.
    const std::scoped_lock lock(mutex_);
    if (kept_) return kept_->read(offset, size);
    const bool is_last = work_ >= (kMaxComputations - 1) * computation_.size;
    const bool wants_all = is_last || is_all_or_nothing();
    Bytes bytes = wants_all ? compute(computation_, 0, computation_.size) : compute(computation_, offset, size);
    work_ += bytes.size;
    if (is_last) kept_ = kept_storage(bytes);
    if (size == bytes.size) return bytes;
    // A part is copied, or it would hold the whole in memory.
    return Bytes::copy_of(bytes.view().substr(offset, size));
  }

  int depth() const override { return computation_.depth; }
  bool is_all_or_nothing() const override { return computation_.piece == 0; }

 private:
  Computation computation_;
  mutable std::mutex mutex_;
  mutable uint64_t work_ = 0;
  mutable std::shared_ptr<const Storage> kept_;
};

}  // namespace

Buffer::Buffer(size_t size) : data_(new char[size]), size_(size) { prefer_huge_pages(data_.get(), size); }

Bytes Bytes::copy_of(std::string_view bytes) {
  const Buffer buffer(bytes.size());
  bytes.copy(buffer.data(), bytes.size());
  return buffer.share();
}

std::shared_ptr<const Storage> memory_storage(Bytes bytes) { return std::make_shared<MemoryStorage>(std::move(bytes)); }

std::shared_ptr<const Storage> kept_storage(const Bytes& bytes) {
  if (bytes.size < kSmallestSpill || CountedStorage::has_room_for(bytes.size))
    return std::make_shared<CountedStorage>(bytes);
  return std::make_shared<SpilledStorage>(bytes);
}

std::shared_ptr<const Storage> file_storage(std::shared_ptr<const InputFile> file, uint64_t offset) {
  return std::make_shared<FileStorage>(std::move(file), offset);
}

std::shared_ptr<const Storage> borrowed_storage(std::shared_ptr<const char> bytes) {
  return std::make_shared<BorrowedStorage>(std::move(bytes));
}

std::shared_ptr<const Storage> computed_storage(Computation computation) {
  if (computation.depth > kMaxDeferredDepth) return kept_storage(compute(computation, 0, computation.size));
  return std::make_shared<ComputedStorage>(std::move(computation));
}

}  // namespace opgraft::rt
