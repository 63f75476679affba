#pragma once

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

/// The built-in functions and passes.
const Natives& standard_natives();

/// Tells the checker of these natives.
void declare_natives(const Natives& natives, lang::Request& request);

/// Compiles files of the standard library, with the built-in natives declared.
std::unique_ptr<const lang::Program> compile_library(lang::Request request);

}  // namespace opgraft::rt
