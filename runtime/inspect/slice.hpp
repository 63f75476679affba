#pragma once

#include <span>
#include <vector>

#include "runtime/eval/session.hpp"

namespace opgraft::inspect {

/// The most nodes in a slice. A pattern of more is no longer one that a person would keep.
constexpr size_t kMaxSliceNodes = 300;

/// The nodes between some values and others.
struct Slice {
  /// Producers first.
  std::vector<rt::NodeId> nodes;
  /// The nodes that give the outputs, in the same order.
  std::vector<rt::NodeId> roots;
  std::vector<rt::ValueId> inputs;
};

/// The nodes that lead from `inputs`, or if there are none from the graph's inputs, to `outputs`; and the few that
/// compute a small constant for them. Throws `Error` if a value has no part in that, or the slice is too large.
Slice slice_between(rt::Session& session, std::vector<rt::ValueId> inputs, std::span<const rt::ValueId> outputs);

}  // namespace opgraft::inspect
