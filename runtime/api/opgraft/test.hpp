#pragma once

#include <string>
#include <vector>

#include "opgraft/error.hpp"

namespace opgraft {

struct TestResult {
  std::string name;
  int line = 0;
  /// Empty if it passed.
  std::vector<Diagnostic> failures;
};

/// Runs the `test` items of a `.rules` file or of `std/NAME`. Throws `Error` if the file has mistakes.
std::vector<TestResult> run_tests(const std::string& file);

}  // namespace opgraft
