#pragma once

#include <functional>
#include <vector>

#include "runtime/graph/model.hpp"

namespace opgraft::rt {

/// The values of enclosing graphs that a node's bodies read, at any depth, each once.
std::vector<ValueId> captures(const Model& model, NodeId node);

/// A node's present inputs, then its captures.
std::vector<ValueId> dependencies(const Model& model, NodeId node);

/// Sorts the graphs of one model, producers first, moving as little as it can: a list that is in order stays as it is.
class Sorter {
 public:
  /// Whether a node may come before its inputs' producers, which is what makes a cycle legal.
  using IsDelay = std::function<bool(NodeId)>;

  explicit Sorter(const Model& model, IsDelay is_delay = nullptr) : model_(model), is_delay_(std::move(is_delay)) {}

  /// The nodes of `graph` alone. Throws `Error`, naming the nodes, on a cycle that has no delay.
  std::vector<NodeId> sorted_nodes(GraphId graph);

  /// Every node of the model: the functions' first, and a body's just before its owner.
  std::vector<NodeId> all_sorted_nodes();

 private:
  enum class State : uint8_t { New, Open, Done };

  void append(GraphId graph, bool with_bodies, std::vector<NodeId>& order);
  bool is_ready(NodeId node) const;
  void append_with_producers(NodeId start, bool with_bodies, std::vector<NodeId>& order);
  void finish(NodeId node, bool with_bodies, std::vector<NodeId>& order);

  const Model& model_;
  IsDelay is_delay_;
  Table<NodeId, State> states_;
};

}  // namespace opgraft::rt
