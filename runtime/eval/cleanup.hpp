#pragma once

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

/// The `dce` pass: removes the nodes, constants and functions that no output needs, cycles included. Inputs,
/// `stateful` ops and ops without outputs stay. Returns how many it removed.
size_t remove_dead_code(Session& session);

/// The `cse` pass: within each graph, merges equal constants, nodes that do the same to the same inputs, and small
/// integer tensors whose symbolic elements agree. The first in the graph's order stays, and outputs keep their
/// names. Returns how many values it merged.
size_t merge_duplicates(Session& session);

}  // namespace opgraft::rt
