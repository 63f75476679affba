#pragma once

#include "lang/program.hpp"
#include "opgraft/apply.hpp"

namespace opgraft {

/// Adds a warning, with the command that explains it, if rules of the user's own were meant to fire and did not.
void warn_of_idle_rules(const lang::Program& program, const std::string& model, const ApplyOptions& options,
                        Report& report);

}  // namespace opgraft
