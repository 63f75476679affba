#pragma once

#include <optional>
#include <vector>

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

/// The outputs of a typed node whose inputs are all constant (see `constant_of`), with no tensor for an absent one.
/// None if the op cannot be computed, or if the result would not fit the growth budget.
std::optional<std::vector<Tensor>> compute(Session& session, NodeId node);

}  // namespace opgraft::rt
