#include "runtime/tensor/text.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/tensor/convert.hpp"

namespace opgraft::rt {
namespace {

constexpr int64_t kPreviewElements = 8;

std::string shape_text(const Shape& shape) {
  std::string dims;
  for (const int64_t dim : shape) dims += fmt::format("{}{}", dims.empty() ? "" : ", ", dim);
  return "[" + dims + "]";
}

}  // namespace

std::string type_text(DType dtype, const Shape& shape) { return std::string(info(dtype).name) + shape_text(shape); }

std::string element_text(const Tensor& tensor, int64_t position) {
  const DType dtype = tensor.dtype();
  if (!is_real(dtype) && dtype != DType::String) return "?";
  const Tensor element = tensor.sample({&position, 1});
  if (dtype == DType::String) return fmt::format("\"{}\"", element.strings()[0]);
  if (dtype == DType::Bool) return element.integers()[0] != 0 ? "true" : "false";
  if (dtype == DType::U64) return fmt::format("{}", static_cast<uint64_t>(element.integers()[0]));
  if (is_integer(dtype)) return fmt::format("{}", element.integers()[0]);
  const double number = element.reals()[0];
  return dtype == DType::F64 ? fmt::format("{}", number) : fmt::format("{}", static_cast<float>(number));
}

std::string index_text(const Shape& shape, int64_t position) {
  Shape index(shape.size());
  for (size_t axis = shape.size(); axis-- > 0; position /= shape[axis]) index[axis] = position % shape[axis];
  return shape_text(index);
}

std::string preview(const Tensor& tensor) {
  std::string elements;
  for (int64_t i = 0; i < std::min(tensor.count(), kPreviewElements); ++i) {
    elements += (i == 0 ? "" : ", ") + element_text(tensor, i);
  }
  return fmt::format("{} [{}{}]", type_text(tensor.dtype(), tensor.shape()), elements,
                     tensor.count() > kPreviewElements ? ", ..." : "");
}

}  // namespace opgraft::rt
