#pragma once

#include "opgraft/apply.hpp"
#include "runtime/rewrite/match.hpp"

namespace opgraft {

/// Tells `ApplyOptions::progress`, if it is set, how far a run is.
inline void tell_progress(const ApplyOptions& options, const Progress& progress) {
  if (options.progress) options.progress(progress);
}

/// Passes on the progress of sweeps. It also speaks at each rewrite, since one that computes weights can take long.
class ProgressObserver : public rt::Observer {
 public:
  explicit ProgressObserver(const ApplyOptions& options) : options_(options) {}

  bool accepts(rt::Session& /*session*/, const rt::Match& /*match*/, const rt::Rewrite& /*rewrite*/) override {
    tell_progress(options_, state_);
    ++state_.rewrites;
    return true;
  }

  void progress(size_t done, size_t total) override {
    state_.done = done;
    state_.total = total;
    tell_progress(options_, state_);
  }

 private:
  const ApplyOptions& options_;
  Progress state_{.stage = Progress::Stage::Rewriting};
};

}  // namespace opgraft
