#include "cli/progress_bar.hpp"

#include <fmt/core.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <cstdio>
#include <memory>
#include <mutex>
#include <thread>

namespace opgraft::cli {
namespace {

using Clock = std::chrono::steady_clock;

constexpr std::chrono::milliseconds kDelay{1000}, kFrame{100};
constexpr size_t kCells = 24, kRunnerCells = 5;

struct State {
  std::string label;
  size_t done = 0;
  size_t total = 0;
};

std::string cells_of(const State& state, size_t frame) {
  if (state.total > 0) return std::string(kCells * state.done / state.total, '=');
  constexpr size_t kTrack = kCells - kRunnerCells;
  const size_t step = frame % (2 * kTrack);
  return std::string(std::min(step, 2 * kTrack - step), ' ') + std::string(kRunnerCells, '=');
}

/// A line that wrapped could not be written over.
size_t usable_columns() {
  winsize size{};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 0 ? size.ws_col - 1 : 79;
}

/// A thread draws, so that the bar moves during work that has nothing to report, such as reading a file.
class Bar {
 public:
  explicit Bar(std::string label)
      : state_{std::move(label)}, painter_([this](const std::stop_token& stop) { paint(stop); }) {}

  void set(State state) {
    const std::scoped_lock lock(mutex_);
    state_ = std::move(state);
  }

 private:
  void paint(const std::stop_token& stop) {
    const Clock::time_point start = Clock::now();
    std::condition_variable_any stopped;
    std::unique_lock lock(mutex_);
    size_t width = 0;
    for (size_t frame = 0;
         !stopped.wait_for(lock, stop, frame == 0 ? kDelay : kFrame, [&] { return stop.stop_requested(); }); ++frame) {
      const std::chrono::duration<double> elapsed = Clock::now() - start;
      std::string line =
          fmt::format("[{:<{}}] {:.1f} s  {}", cells_of(state_, frame), kCells, elapsed.count(), state_.label);
      width = std::min(std::max(width, line.size()), usable_columns());
      line.resize(width, ' ');
      std::fputs(("\r" + line).c_str(), stderr);
    }
    if (width > 0) std::fputs(("\r" + std::string(width, ' ') + "\r").c_str(), stderr);
  }

  std::mutex mutex_;
  State state_;
  std::jthread painter_;
};

std::unique_ptr<Bar>& the_bar() {
  static std::unique_ptr<Bar> bar;
  return bar;
}

}  // namespace

void start_progress(std::string label) {
  if (isatty(STDERR_FILENO) != 0) the_bar() = std::make_unique<Bar>(std::move(label));
}

void show_progress(std::string label, size_t done, size_t total) {
  if (the_bar()) the_bar()->set({std::move(label), done, total});
}

void end_progress() { the_bar().reset(); }

bool is_showing_progress() { return the_bar() != nullptr; }

}  // namespace opgraft::cli
