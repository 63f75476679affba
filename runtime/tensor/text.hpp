#pragma once

#include <string>

#include "runtime/tensor/tensor.hpp"

/// Tensors in messages.
namespace opgraft::rt {

/// `f32[2, 8]`.
std::string type_text(DType dtype, const Shape& shape);
/// The element at a row-major position.
std::string element_text(const Tensor& tensor, int64_t position);
/// The row-major position as an index: `[0, 2]`.
std::string index_text(const Shape& shape, int64_t position);
/// The type and the first few elements: `f32[2, 8] [0.5, -3, 1, ...]`.
std::string preview(const Tensor& tensor);

}  // namespace opgraft::rt
