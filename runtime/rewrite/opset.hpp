#pragma once

#include "runtime/rewrite/driver.hpp"

/// Moving a model to another standard opset.
namespace opgraft::rt {

/// Older opsets broadcast by other rules.
constexpr int kOldestOpset = 7;

/// The last that the op table has.
int newest_opset(const Session& session);

/// Takes the nodes that are still in the opset `from` to the one that the model imports, an opset at a time, by the
/// rules of `std/opset`. Returns how often each fired. Throws `Error`, naming them, if some ops cannot move.
RuleCounts finish_move(Session& session, int from, RunOptions options);

}  // namespace opgraft::rt
