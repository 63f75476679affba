#pragma once

#include <optional>
#include <span>
#include <string>

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

/// Fills the session's model, which must be empty, with `graph` after one small change for each seed: to its opset, an
/// element type, an input's shape, an attribute, a constant, the order of operands, or the readers of a value.
/// Says what the changes were; none if the op table does not allow the result.
std::optional<std::string> build_variation(Session& session, const lang::GraphItem& graph,
                                           std::span<const uint64_t> seeds);

}  // namespace opgraft::rt
