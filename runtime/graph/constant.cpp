#include "runtime/graph/constant.hpp"

namespace opgraft::rt {

Tensor constant_given_by(const Attributes& attributes) {
  if (attributes.size() != 1) return {};
  const auto& [name, data, notes] = attributes.front();
  const auto length = [](const auto* list) { return Shape{static_cast<int64_t>(list->size())}; };
  if (const auto* tensor = std::get_if<Tensor>(&data); tensor != nullptr && name == "value") return *tensor;
  if (const auto* one = std::get_if<double>(&data); one != nullptr && name == "value_float") {
    return Tensor::from_reals(DType::F32, {}, {one, 1});
  }
  if (const auto* one = std::get_if<int64_t>(&data); one != nullptr && name == "value_int") {
    return Tensor::from_integers(DType::I64, {}, {one, 1});
  }
  if (const auto* one = std::get_if<std::string>(&data); one != nullptr && name == "value_string") {
    return Tensor::from_strings({}, {*one});
  }
  if (const auto* list = std::get_if<std::vector<double>>(&data); list != nullptr && name == "value_floats") {
    return Tensor::from_reals(DType::F32, length(list), *list);
  }
  if (const auto* list = std::get_if<std::vector<int64_t>>(&data); list != nullptr && name == "value_ints") {
    return Tensor::from_integers(DType::I64, length(list), *list);
  }
  if (const auto* list = std::get_if<std::vector<std::string>>(&data); list != nullptr && name == "value_strings") {
    return Tensor::from_strings(length(list), *list);
  }
  return {};
}

}  // namespace opgraft::rt
