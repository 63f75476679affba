#pragma once

#include <map>
#include <span>
#include <vector>

#include "runtime/rewrite/match.hpp"

namespace opgraft::rt {

/// What a staged rewrite replaces, and what it puts there.
struct Excerpt {
  /// Of both sides.
  std::vector<NodeId> nodes;
  /// What they read from the rest of the model.
  std::vector<ValueId> inputs;
  std::vector<ValueId> constants;
  /// The old values, and what each becomes.
  std::vector<ValueId> before;
  std::vector<ValueId> after;
  /// Equal for excerpts that read the same weights.
  uint64_t weights = 0;
  /// Whether the new side reads an input of the model that the old one does not, which only `input(..)` can give it.
  bool reads_new_input = false;
};

Excerpt excerpt_of(Session& session, const Match& match, const Rewrite& rewrite);

/// Equal for excerpts that have the same ops, wiring, attributes, types and constants, weights apart.
uint64_t fingerprint(const Model& model, const Excerpt& excerpt);

/// The numbers at which these nodes change their behaviour, and some beyond: what they compare with, and the limits of
/// types if all they do is cast.
std::vector<double> landmarks_of(Session& session, std::span<const NodeId> nodes);

}  // namespace opgraft::rt
