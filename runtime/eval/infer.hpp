#pragma once

#include <span>
#include <string>
#include <vector>

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

struct Inference {
  /// One for each output that something is known of, from the first. Valid until the next inference.
  std::span<const TypeId> types;
  /// Why the node's inputs cannot be right, or "".
  std::string contradiction;
};

/// What the op table says of a node's outputs, given its inputs' present types. Changes nothing.
/// A node that is being emitted may have no outputs yet.
Inference infer_outputs(Session& session, NodeId node);

/// Brings the types of a node's outputs up to date, if they are not. Throws `Error` on a contradiction.
void infer(Session& session, NodeId node);

/// Sorts the model's nodes, brings every type up to date, and returns the order.
std::vector<NodeId> infer_all(Session& session);

/// Gives a value another type, so that its readers need inferring again.
void retype(Model& model, ValueId value, TypeId type);
/// Marks the readers of a value as needing inference.
void touch_readers(Model& model, ValueId value);

}  // namespace opgraft::rt
