#pragma once

#include "runtime/eval/session.hpp"

/// Moving a model to another standard opset. In between, each old node's op names the opset that it came from, so
/// that patterns see the old opset while `emit` builds the new.
namespace opgraft::rt {

/// Pins the nodes to their opset, and makes the model import `opset`.
void begin_move(Session& session, int opset);

/// Whether the node is still in the old opset.
bool is_unmoved(const Model& model, NodeId node);

/// Respells each old node that the new opset can spell: an attribute may become an input, or a default explicit.
/// Returns the others, each with the reason.
std::vector<std::pair<NodeId, std::string>> respell_nodes(Session& session);

/// Respells what is left. Throws `Error`, naming them, if some ops cannot move.
void finish_move(Session& session);

}  // namespace opgraft::rt
