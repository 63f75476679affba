#pragma once

#include <optional>
#include <vector>

#include "runtime/eval/evaluate.hpp"
#include "runtime/eval/session.hpp"

namespace opgraft::rt {

/// The growth budget: how many more bytes than its inputs the results of one folded op may take.
constexpr uint64_t kMaxFoldGrowth = 1'000'000;
/// A Cast that widens more weights than this to a float type is compression, and `fold` leaves it.
constexpr int64_t kMaxWidenedElements = 16'384;

/// The outputs of a typed node whose inputs are all constant (see `constant_of`), with no tensor for an absent one.
/// None if the op cannot be computed, or if the result would not fit the growth budget.
std::optional<std::vector<Tensor>> compute(Session& session, NodeId node);

/// The `fold` pass: one forward sweep that infers types and turns every value that it can into a constant. It leaves
/// `random`, `stateful` and `keep` ops. Returns the number of values folded.
size_t fold_constants(Session& session, const Lowering& lowering);

}  // namespace opgraft::rt
