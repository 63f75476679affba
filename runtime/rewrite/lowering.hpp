#pragma once

#include "runtime/graph/model.hpp"

namespace opgraft::rt {

/// The evaluator's `Lowering`: applies `std/lower/compound`, or `std/ov/lower` to OpenVINO IR. Each is compiled when
/// it is first needed.
void lower_compound_ops(Model& model);

}  // namespace opgraft::rt
