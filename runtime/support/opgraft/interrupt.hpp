#pragma once

#include <chrono>
#include <functional>

namespace opgraft {

/// While one of these lives, whatever opgraft does on its thread calls `check` now and then. To stop the work, `check`
/// throws something other than an `Error`, which comes out of the call. Models stay valid, and no file is half written.
class Interruptible {
 public:
  static constexpr std::chrono::milliseconds kPeriod{20};

  explicit Interruptible(std::function<void()> check, std::chrono::milliseconds period = kPeriod);
  Interruptible(const Interruptible&) = delete;
  Interruptible& operator=(const Interruptible&) = delete;
  ~Interruptible();

  /// Runs this thread's `check`, if it has one and it is due. A host's long pass may call this too.
  static void poll();

 private:
  std::function<void()> check_;
  std::chrono::milliseconds period_;
  std::chrono::steady_clock::time_point due_;
  Interruptible* outer_;
};

}  // namespace opgraft
