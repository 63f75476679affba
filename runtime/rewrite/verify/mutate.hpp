#pragma once

#include <functional>
#include <string>
#include <vector>

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

/// What came of trying a test's rules on variations of its graph.
struct Hunt {
  /// The variations in which a rewrite was checked.
  size_t checked = 0;
  /// Why the rules fail on one, and that one as a `test` item; or both empty.
  std::vector<Diagnostic> failures;
  std::string counterexample;
};

/// Stops at the first of `count` variations on which a rule changes results or faults. `show` gives a model's text as
/// a `graph` item.
Hunt hunt_counterexample(const lang::Program& program, const Natives& natives, const lang::Test& test, uint64_t seed,
                         size_t count, const std::function<std::string(Model&)>& show);

}  // namespace opgraft::rt
