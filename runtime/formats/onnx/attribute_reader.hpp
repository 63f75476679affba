#pragma once

#include <functional>

#include "runtime/formats/onnx/tensor_reader.hpp"

namespace opgraft::rt::onnx {

using ReadBody = std::function<GraphId(const Field& graph)>;

/// Without `read_body`, graphs are kept as bytes, like sparse tensors and lists of types.
Attribute read_attribute(Source& source, const Field& message, Model& model, TensorReader& tensors,
                         const ReadBody& read_body);

}  // namespace opgraft::rt::onnx
