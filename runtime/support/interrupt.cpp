#include "opgraft/interrupt.hpp"

#include <utility>

namespace opgraft {
namespace {

using Clock = std::chrono::steady_clock;

thread_local Interruptible* innermost = nullptr;

}  // namespace

Interruptible::Interruptible(std::function<void()> check, std::chrono::milliseconds period)
    : check_(std::move(check)), period_(period), due_(Clock::now() + period), outer_(std::exchange(innermost, this)) {}

Interruptible::~Interruptible() { innermost = outer_; }

void Interruptible::poll() {
  Interruptible* const self = innermost;
  if (self == nullptr || Clock::now() < self->due_) return;
  self->check_();
  self->due_ = Clock::now() + self->period_;
}

}  // namespace opgraft
