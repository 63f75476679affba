#include "runtime/formats/weights.hpp"

#include <algorithm>
#include <condition_variable>
#include <filesystem>
#include <mutex>
#include <thread>

namespace opgraft::rt {
namespace {

/// Less than this is not worth starting a thread for.
constexpr uint64_t kBytesPerThread = 4U << 20U;
/// Each thread's allocator holds on to the memory of a tensor or two.
constexpr unsigned kMaxThreads = 4;
/// Tensors are worked on together only while their sizes add up to no more than this.
constexpr uint64_t kBytesInFlight = 64U << 20U;

using WriteTensor = std::function<void(const PlacedTensor&)>;

class TensorQueue {
 public:
  TensorQueue(const WriteTensor& write, std::span<const PlacedTensor> tensors) : write_(write), waiting_(tensors) {}

  void work() {
    std::unique_lock lock(mutex_);
    while (true) {
      changed_.wait(lock, [&] { return waiting_.empty() || has_room_for(waiting_.front().tensor); });
      if (waiting_.empty()) return;
      const PlacedTensor& placed = waiting_.front();
      waiting_ = waiting_.subspan(1);
      in_flight_ += placed.tensor.byte_size();
      lock.unlock();
      const std::exception_ptr failure = write(placed);
      lock.lock();
      in_flight_ -= placed.tensor.byte_size();
      if (failure) {
        failure_ = failure;
        waiting_ = {};
      }
      changed_.notify_all();
    }
  }

  void rethrow() const {
    if (failure_) std::rethrow_exception(failure_);
  }

 private:
  bool has_room_for(const Tensor& tensor) const {
    return in_flight_ == 0 || in_flight_ + tensor.byte_size() <= kBytesInFlight;
  }

  std::exception_ptr write(const PlacedTensor& placed) const {
    try {
      write_(placed);
    } catch (...) {
      return std::current_exception();
    }
    return nullptr;
  }

  const WriteTensor& write_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::span<const PlacedTensor> waiting_;
  uint64_t in_flight_ = 0;
  std::exception_ptr failure_;
};

void write_each(std::span<const PlacedTensor> tensors, const WriteTensor& write) {
  uint64_t total = 0;
  for (const PlacedTensor& placed : tensors) total += placed.tensor.byte_size();
  TensorQueue queue(write, tensors);
  {
    std::vector<std::jthread> others;
    while (others.size() + 1 < std::min<uint64_t>(total / kBytesPerThread, kMaxThreads) &&
           others.size() + 1 < std::thread::hardware_concurrency()) {
      others.emplace_back([&] { queue.work(); });
    }
    queue.work();
  }
  queue.rethrow();
}

}  // namespace

void write_tensors(OutputFile& file, std::span<const PlacedTensor> tensors) {
  write_each(tensors, [&](const PlacedTensor& placed) { placed.tensor.write_to(file, placed.offset); });
}

void write_tensors(const OutputMemory& memory, std::span<const PlacedTensor> tensors) {
  write_each(tensors, [&](const PlacedTensor& placed) {
    uint64_t offset = placed.offset;
    placed.tensor.stream([&](std::string_view piece) {
      memory.write_at(offset, piece);
      offset += piece.size();
    });
  });
}

void check_inputs_unchanged(const Model& model) {
  for (const auto& file : model.files) file->check_unchanged();
}

bool is_input_file(const Model& model, const std::string& path) {
  return std::any_of(model.files.begin(), model.files.end(), [&](const auto& file) {
    std::error_code missing;
    return std::filesystem::equivalent(file->path(), path, missing);
  });
}

}  // namespace opgraft::rt
