#pragma once

#include <map>
#include <string>

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

/// A model on its way from one standard opset to another. The op of each node that waits names the opset that it came
/// from, so that patterns see the old opset while `emit` builds the new.
class Move {
 public:
  /// Makes the model import `opset`. A node that names some third opset already is left alone.
  Move(Session& session, int opset);

  bool is_waiting(NodeId node) const;
  /// Makes the node stay behind.
  void refuse(NodeId node, std::string reason) { refused_[node] = std::move(reason); }
  /// Moves each waiting node that the new opset can spell: an attribute may become an input, or a default explicit.
  /// Returns whether none is left waiting.
  bool respell();
  /// The nodes that stay behind, each with the reason.
  std::map<NodeId, std::string> left_behind() const;

 private:
  Session& session_;
  int from_;
  std::map<NodeId, std::string> refused_;
  std::map<NodeId, std::string> unspelled_;
};

/// Ends a move: every standard op is again that of the opset that the model imports.
void unpin_ops(Session& session);

}  // namespace opgraft::rt
