#pragma once

#include "runtime/graph/model.hpp"

namespace opgraft::rt {

/// The evaluator's `Lowering`: applies `std/lower/compound`, which is compiled on the first call.
void lower_compound_ops(Model& model);

}  // namespace opgraft::rt
