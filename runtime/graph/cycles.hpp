#pragma once

#include <functional>
#include <vector>

#include "runtime/graph/model.hpp"

namespace opgraft::rt {

/// Nodes that all reach each other, or one node that is on no cycle.
struct StrongComponent {
  std::vector<NodeId> nodes;
  bool is_cycle = false;
};

/// The strongly connected components of a graph, producers first. With `keep`, of only the nodes that it accepts.
std::vector<StrongComponent> strong_components(const Model& model, GraphId graph,
                                               const std::function<bool(NodeId)>& keep = nullptr);

}  // namespace opgraft::rt
