#pragma once

#include <functional>
#include <vector>

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

struct TestOutcome {
  /// Empty if it passed.
  std::vector<Diagnostic> failures;
  /// Why the graphs before and after were not both run, or "".
  std::string not_compared;
};

/// Runs a `test` item: checks each rewrite, compares the results of the whole graph before and after, and looks for
/// what the test expects. `show` gives a model's text for the messages.
TestOutcome run_test(const lang::Program& program, const Natives& natives, const lang::Test& test, uint64_t seed,
                     const std::function<std::string(Model&)>& show);

}  // namespace opgraft::rt
