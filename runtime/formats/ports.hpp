// What the readers of formats with ONNX's graphs learn of values as they go.
#pragma once

#include "runtime/graph/constant.hpp"
#include "runtime/graph/model.hpp"

namespace opgraft::rt {

/// Gives a value the type that `graph` declares for it. What a body says of an outer value may hold only when that
/// body runs, and is ignored.
inline void learn_type(Model& model, const Port& port, GraphId graph) {
  Value& value = model[port.value];
  if (value.graph != graph || value.stored) return;
  if (value.type == TypePool::kUnknown) {
    value.type = port.type;
  } else if (value.kind != Value::Kind::Input) {
    value.type = model.types.merge(port.type, value.type).value_or(value.type);
  }
}

/// Gives the result of a Constant node its tensor, unless that is sparse or depends on a caller.
inline void store_if_constant(Model& model, NodeId node) {
  if (model.op(node).name != "Constant" || !model.op(node).domain.empty()) return;
  const ValueId value = model.output(node);
  Tensor tensor = constant_given_by(model.attributes(node));
  if (!value || !tensor) return;
  model[value].type = model.types.of(tensor);
  model[value].stored = model.store(std::move(tensor));
}

}  // namespace opgraft::rt
