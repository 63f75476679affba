#pragma once

#include <span>
#include <vector>

#include "runtime/graph/model.hpp"

namespace opgraft::rt {

/// A copy of a body, without an owner, that captures what the original does.
GraphId copy_body(Model& model, GraphId body);

/// Copies a body's nodes and constants into `graph`, before `before`, reading `arguments` for its inputs.
/// Returns what stands for its outputs. The copies' names are wishes.
std::vector<ValueId> inline_body(Model& model, GraphId body, std::span<const ValueId> arguments, GraphId graph,
                                 NodeId before);

}  // namespace opgraft::rt
