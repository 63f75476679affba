#pragma once

#include <vector>

#include "lang/program.hpp"

namespace opgraft::lang {

/// Warnings about the rules of the first root that need no model: one that an earlier rule always beats, two that undo
/// each other, one without a test. The first two are reported only where they are certain.
std::vector<Diagnostic> lint(const Request& request, Program& program);

}  // namespace opgraft::lang
