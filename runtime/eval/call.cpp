#include "runtime/eval/call.hpp"

#include "runtime/eval/data.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/eval/operands.hpp"

namespace opgraft::rt {
namespace {

using Kind = Object::Kind;
using Operand = KernelCall::Operand;

[[noreturn]] void decline_unknown() { throw Declined("an operand is not known before the model runs"); }

Tensor tensor_of(Session& session, const Object& object) {
  if (object.is_none()) return {};
  if (const Constant constant = constant_of(session, object)) return constant.tensor();
  std::optional<Tensor> tensor = to_tensor(session, object, natural_dtype(object));
  if (!tensor) decline_unknown();
  return std::move(*tensor);
}

Operand list_operand(Session& session, const Object& list) {
  if (!is_constant(session, list)) decline_unknown();
  const DType dtype = natural_dtype(list);
  Tensor tensor = tensor_of(session, list);
  if (dtype == DType::String) return tensor.strings();
  return tensor;
}

Operand operand_from(Session& session, const Object& object) {
  switch (object.kind()) {
    case Kind::Bool:
    case Kind::Int:
    case Kind::DType: return object.integer();
    case Kind::Float: return object.real();
    case Kind::String: return std::string(object.text());
    case Kind::List: return list_operand(session, object);
    case Kind::Value:
    case Kind::Tensor: return tensor_of(session, object);
    default: decline_unknown();
  }
}

void gather_operands(Session& session, View view, KernelCall& call) {
  const lang::OpFamily& family = view.family();
  for (uint32_t i = 0; i < family.operands.size(); ++i) {
    Object operand = written_operand(session, view, i);
    if (family.variadic && i == family.fixed()) {
      for (const Object& item : operand.items()) call.inputs.push_back(tensor_of(session, item));
      continue;
    }
    const bool is_input = operand.is(Kind::Value);
    if (operand.is_none()) operand = default_operand(session, view, i);
    // An attribute that is left at its default is an f32 all the same.
    if (operand.is(Kind::Float) && view.alias == nullptr) operand = Object::real(round_to(DType::F32, operand.real()));
    if (!operand.is_none()) call.named.emplace_back(family.operands[i].name, operand_from(session, operand));
    if (i < family.fixed()) call.inputs.push_back(is_input ? std::get<Tensor>(call.named.back().second) : Tensor());
  }
}

}  // namespace

std::optional<std::vector<int64_t>> constant_dims(const std::optional<std::vector<Dim>>& dims) {
  if (!dims) return std::nullopt;
  std::vector<int64_t> numbers;
  for (const Dim dim : *dims) {
    if (!dim.is_constant()) return std::nullopt;
    numbers.push_back(dim.constant());
  }
  return numbers;
}

BoundKernel bind_kernel(Session& session, NodeId node) {
  const Model& model = session.model;
  View view = own_view(session, node);
  if (!view) throw Declined("no op table declares it for this opset", Declined::Cause::NoKernel);
  for (const Attribute& attribute : model.attributes(node)) {
    if (is_foreign(view, attribute) && !view.family().undeclared) {
      throw Declined("its attribute `" + attribute.name + "` is unknown");
    }
  }
  if (const View alias = any_alias_view(session, node)) view = alias;
  const Inference inferred = infer_outputs(session, node);
  if (!inferred.contradiction.empty()) throw Declined(inferred.contradiction, Declined::Cause::Invalid);
  BoundKernel bound{find_kernel(view.family().name), {}};
  for (size_t i = 0; i < model[node].output_count; ++i) {
    const Type& type = model.types[i < inferred.types.size() ? inferred.types[i] : TypePool::kUnknown];
    bound.call.outputs.push_back({type.dtype, constant_dims(type.shape)});
  }
  if (bound.kernel != nullptr) gather_operands(session, view, bound.call);
  return bound;
}

}  // namespace opgraft::rt
