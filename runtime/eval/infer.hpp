#pragma once

#include <functional>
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
/// For a pass that calls `infer` as it goes: gives that order, having set aside what the file wrongly records.
std::vector<NodeId> start_inference(Session& session);

/// Whether a node's types follow from a rule, its bodies or the function that it calls, and not from its file.
bool has_type_rule(Session& session, NodeId node);

/// Drops the shapes that rules gave, so that they can be inferred from other sizes of the inputs.
void forget_inferred_types(Session& session);

/// Called for a node when its inputs have their types and its outputs are about to get theirs.
using InferenceHook = std::function<void(NodeId)>;

/// Types every node of a sorted model from the outside in, so that no body is typed before its inputs are.
void infer_in_order(Session& session, const std::vector<NodeId>& order, const InferenceHook& hook = nullptr);

/// Infers every type again, after a change to the inputs that leaves fixed sizes as they are. Where a layer of
/// OpenVINO IR had a size that its rule does not give, it keeps it.
void infer_afresh(Session& session);

/// Whether the node is inside an If whose condition is known, where one branch is often meant for other shapes.
bool is_behind_known_condition(const Model& model, NodeId node);

/// "'a' is f32[2], 'b' is f32[n]".
std::string describe_inputs(const Model& model, NodeId node);

/// Gives a value another type, so that its readers need inferring again.
void retype(Model& model, ValueId value, TypeId type);
/// Marks the readers of a value as needing inference.
void touch_readers(Model& model, ValueId value);

}  // namespace opgraft::rt
