#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "opgraft/error.hpp"
#include "opgraft/natives.hpp"

namespace opgraft {

struct TestResult {
  std::string name;
  int line = 0;
  /// Empty if it passed.
  std::vector<Diagnostic> failures;
  /// Why the graphs before and after were not both run, or "".
  std::string not_compared;
  /// In how many variations of the graph a rule fired and was checked.
  size_t mutants = 0;
  /// A variation on which they fail, as a `test` item, or "".
  std::string counterexample;
};

struct TestOptions {
  /// For made-up inputs and for variations.
  uint64_t seed = 0;
  /// How many variations of each test's graph to try the rules on.
  size_t mutants = 0;
  /// What the file calls on.
  Natives natives;
};

/// Runs the `test` items of a `.rules` file or of `std/NAME`. Throws `Error` if the file has mistakes.
std::vector<TestResult> run_tests(const std::string& file, const TestOptions& options = {});

}  // namespace opgraft
