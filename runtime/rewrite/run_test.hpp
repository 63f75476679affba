#pragma once

#include <functional>
#include <vector>

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

/// Runs a `test` item. Returns why it failed, or nothing. `show` gives a model's text for those messages.
std::vector<Diagnostic> run_test(const lang::Program& program, const Natives& natives, const lang::Test& test,
                                 const std::function<std::string(Model&)>& show);

}  // namespace opgraft::rt
