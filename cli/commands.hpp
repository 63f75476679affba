#pragma once

#include <vector>

#include "cli/command.hpp"

namespace opgraft::cli {

/// In the order in which the help lists them.
std::vector<Command> all_commands();

}  // namespace opgraft::cli
