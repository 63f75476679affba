#include "runtime/eval/fold.hpp"

#include <algorithm>

namespace opgraft::rt {

std::optional<std::vector<Tensor>> compute(Session& session, NodeId node) {
  std::vector<Tensor> tensors;
  for (const ValueId output : session.model.outputs(node)) {
    const Type& type = session.model.type(output);
    if (!type.elements || !type.shape) return std::nullopt;
    Shape shape;
    std::vector<int64_t> numbers;
    for (const Dim dim : *type.shape) shape.push_back(dim.constant());
    for (const Dim element : *type.elements) {
      if (!element.is_constant()) return std::nullopt;
      numbers.push_back(element.constant());
    }
    tensors.push_back(Tensor::from_integers(type.dtype, std::move(shape), numbers));
  }
  return tensors;
}

}  // namespace opgraft::rt
