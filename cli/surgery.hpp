#pragma once

#include <string>
#include <vector>

#include "cli/command.hpp"
#include "opgraft/apply.hpp"

namespace opgraft::cli {

/// The options of `apply` that change a model's interface, as they were typed.
struct SurgeryArguments {
  std::vector<std::string> shapes;
  std::vector<std::string> dims;
  std::vector<std::string> set;
  std::vector<std::string> rename;
};

/// Throws `UsageError` for one that is malformed or given twice.
void parse_surgery(const SurgeryArguments& arguments, ApplyOptions& options);

}  // namespace opgraft::cli
