#pragma once

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

/// Whether the node is a layer of OpenVINO IR, be it a standard one or an extension's.
inline bool is_layer(const Model& model, NodeId node) {
  return !model.op(node).domain.empty() && model.opset("ov") != 0;
}

/// For a layer of OpenVINO IR that has no type rule: gives its outputs the types that the file records, which hold as
/// long as its inputs keep the sizes that the file records. Throws `Error`, naming the layer, if one does not.
/// The records are those of `Graph::records`, so an edit that changes shapes must infer before it drops them.
void keep_recorded_types(Session& session, NodeId node);

}  // namespace opgraft::rt
