#include "runtime/tensor/kernel.hpp"

#include <algorithm>
#include <unordered_map>

#include "runtime/tensor/kernels/support.hpp"

namespace opgraft::rt {
namespace {

using kernels::require;

const KernelCall::Operand* find(const KernelCall& call, std::string_view name) {
  for (const auto& [key, operand] : call.named) {
    if (key == name) return &operand;
  }
  return nullptr;
}

[[noreturn]] void decline_operand(std::string_view name) {
  throw Declined("its operand `" + std::string(name) + "` is missing or of the wrong kind");
}

template <typename Number>
std::vector<Number> numbers(const KernelCall& call, std::string_view name,
                            std::vector<Number> (Tensor::*elements)() const) {
  const KernelCall::Operand* operand = find(call, name);
  if (operand == nullptr) return {};
  if (const auto* list = std::get_if<std::vector<Number>>(operand)) return *list;
  if (const auto* number = std::get_if<Number>(operand)) return {*number};
  const Tensor tensor = call.tensor(name);
  if (!is_real(tensor.dtype())) decline_operand(name);
  return (tensor.*elements)();
}

template <typename Number>
Number only(const std::vector<Number>& list, std::string_view name) {
  if (list.size() != 1) decline_operand(name);
  return list[0];
}

bool is_empty(const KernelCall::Output& output) { return output.shape && element_count(*output.shape) == 0; }

Tensor empty_tensor(const KernelCall::Output& output) {
  const Shape shape = output.shape.value_or(Shape{0});
  return output.dtype == DType::String ? Tensor::from_strings(shape, {}) : Tensor::from_bytes(output.dtype, shape, {});
}

}  // namespace

const Tensor& KernelCall::input(size_t position) const {
  require(has(position), "an input is missing");
  return inputs[position];
}

bool KernelCall::has(std::string_view name) const { return find(*this, name) != nullptr; }

Tensor KernelCall::tensor(std::string_view name) const {
  const Operand* operand = find(*this, name);
  if (const auto* tensor = std::get_if<Tensor>(operand)) return *tensor;
  if (const auto* number = std::get_if<int64_t>(operand)) return Tensor::from_integers(DType::I64, {}, {number, 1});
  if (const auto* number = std::get_if<double>(operand)) return Tensor::from_reals(DType::F64, {}, {number, 1});
  if (const auto* list = std::get_if<std::vector<int64_t>>(operand)) {
    return Tensor::from_integers(DType::I64, {std::ssize(*list)}, *list);
  }
  if (const auto* list = std::get_if<std::vector<double>>(operand)) {
    return Tensor::from_reals(DType::F64, {std::ssize(*list)}, *list);
  }
  decline_operand(name);
}

std::vector<int64_t> KernelCall::integers(std::string_view name) const {
  return numbers(*this, name, &Tensor::integers);
}
std::vector<double> KernelCall::reals(std::string_view name) const { return numbers(*this, name, &Tensor::reals); }
int64_t KernelCall::integer(std::string_view name) const { return only(integers(name), name); }
double KernelCall::real(std::string_view name) const { return only(reals(name), name); }

const std::string& KernelCall::text(std::string_view name) const {
  const auto* text = std::get_if<std::string>(find(*this, name));
  if (text == nullptr) decline_operand(name);
  return *text;
}

std::vector<std::string> KernelCall::texts(std::string_view name) const {
  const auto* list = std::get_if<std::vector<std::string>>(find(*this, name));
  return list != nullptr ? *list : std::vector<std::string>{};
}

size_t KernelCall::axis(std::string_view name) const { return kernels::axis_of(input(), integer(name)); }

DType KernelCall::dtype(size_t output) const {
  require(output < outputs.size() && outputs[output].dtype != DType::Unknown, "the type of its result is unknown");
  return outputs[output].dtype;
}

const Shape& KernelCall::shape(size_t output) const {
  if (output < outputs.size()) {
    if (const auto& known = outputs[output].shape) return *known;
  }
  throw Declined("the shape of its result is unknown");
}

Kernel find_kernel(std::string_view op) {
  static const auto kByName = [] {
    std::unordered_map<std::string_view, Kernel> by_name;
    for (const auto table : {kernels::elementwise_kernels, kernels::movement_kernels, kernels::indexing_kernels,
                             kernels::reduction_kernels, kernels::linear_kernels, kernels::spatial_kernels,
                             kernels::resize_kernels, kernels::recurrent_kernels, kernels::conversion_kernels}) {
      for (const kernels::Entry& entry : table()) by_name.emplace(entry.op, entry.kernel);
    }
    return by_name;
  }();
  const auto found = kByName.find(op);
  return found == kByName.end() ? nullptr : found->second;
}

Tensors run_kernel(Kernel kernel, const KernelCall& call) {
  for (const Tensor& input : call.inputs) {
    require(!input || info(input.dtype()).kind != DTypeInfo::Kind::Other, "an input has an unknown element type");
  }
  for (size_t i = 0; i < call.outputs.size(); ++i) {
    require(info(call.dtype(i)).kind != DTypeInfo::Kind::Other, "its result has an unknown element type");
    if (const auto& shape = call.outputs[i].shape) kernels::affordable_count(*shape, call.dtype(i));
  }
  Tensors results;
  // The other dims of an empty tensor may be any size at all, so no kernel is left to loop over them.
  if (std::all_of(call.outputs.begin(), call.outputs.end(), is_empty)) {
    for (const KernelCall::Output& output : call.outputs) results.push_back(empty_tensor(output));
    return results;
  }
  results = kernel(call);
  results.resize(call.outputs.size());
  for (size_t i = 0; i < results.size(); ++i) {
    const KernelCall::Output& expected = call.outputs[i];
    if (!results[i]) continue;
    require(results[i].dtype() == expected.dtype && (!expected.shape || results[i].shape() == *expected.shape),
            "its operands do not fit the type of its result");
  }
  return results;
}

}  // namespace opgraft::rt
