#pragma once

#include <span>
#include <vector>

#include "runtime/graph/model.hpp"

namespace opgraft::rt {

/// Some nodes of one graph, seen from outside. No list holds anything twice, and each follows the order of `nodes`.
struct Region {
  std::vector<NodeId> nodes;
  /// What the nodes or their bodies read and none of them gives, constants included.
  std::vector<ValueId> inputs;
  /// What they give to another node, to a body outside them or to the graph's outputs.
  std::vector<ValueId> outputs;
  /// What they give that nothing outside reads.
  std::vector<ValueId> temporaries;
};

/// Keeps the nodes in the order given.
Region region_of(const Model& model, std::span<const NodeId> nodes);

/// Whether no path leaves the region and comes back, so that one node could stand for it without making a cycle.
bool is_convex(const Model& model, const Region& region);

/// Whether `value` is `source`, or is computed by nodes of which one reads it.
bool depends(const Model& model, ValueId value, ValueId source);

/// Indexed by input, then by output: whether the one can affect the other.
using ConnectionPattern = std::vector<std::vector<bool>>;

/// Follows values through the branches of If, round Loop and Scan and into functions; any other op connects all its
/// inputs to all its outputs. Nothing upstream of an input counts.
ConnectionPattern connection_pattern(const Model& model, std::span<const ValueId> inputs,
                                     std::span<const ValueId> outputs);
/// From a graph's inputs to its outputs.
ConnectionPattern connection_pattern(const Model& model, GraphId graph);

}  // namespace opgraft::rt
