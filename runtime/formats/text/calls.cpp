#include "runtime/formats/text/calls.hpp"

#include <algorithm>
#include <array>
#include <cmath>

namespace opgraft::rt::text {
namespace {

using lang::OperandKind;
using lang::Place;

template <typename... Alternatives>
bool holds_any(const Attribute::Data& data) {
  return (std::holds_alternative<Alternatives>(data) || ...);
}

bool can_hold(OperandKind kind, const Attribute::Data& data) {
  if (holds_any<std::monostate, AttributeReference>(data)) return true;
  switch (kind) {
    case OperandKind::Int:
    case OperandKind::Axis:
    case OperandKind::Bool: return holds_any<int64_t>(data);
    case OperandKind::DType: return holds_any<int64_t, std::string>(data);
    case OperandKind::Float: return holds_any<double>(data);
    case OperandKind::String: return holds_any<std::string>(data);
    case OperandKind::Tensor: return holds_any<Tensor>(data);
    case OperandKind::Graph: return holds_any<GraphId>(data);
    case OperandKind::Type: return holds_any<TypeId>(data);
    case OperandKind::Ints:
    case OperandKind::Axes: return holds_any<std::vector<int64_t>>(data);
    case OperandKind::Floats: return holds_any<std::vector<double>>(data);
    case OperandKind::Strings: return holds_any<std::vector<std::string>>(data);
    case OperandKind::Tensors: return holds_any<std::vector<Tensor>>(data);
    case OperandKind::Graphs: return holds_any<std::vector<GraphId>>(data);
    case OperandKind::Value:
    case OperandKind::Other: break;
  }
  return true;
}

std::array<std::pair<std::string_view, Attribute::Data>, 5> empty_lists() {
  return {{{"ints", std::vector<int64_t>()},
           {"floats", std::vector<double>()},
           {"strings", std::vector<std::string>()},
           {"tensors", std::vector<Tensor>()},
           {"graphs", std::vector<GraphId>()}}};
}

bool is_present(const std::vector<bool>& list, size_t index) { return index < list.size() && list[index]; }

bool operands_fit(const lang::OpVersion& version, const Outline& node) {
  std::vector<bool> given(version.places.size());
  for (const Attribute& attribute : node.attributes) {
    const auto operand = version.find_attribute(attribute.name);
    if (!operand || given[*operand]) return false;
    const Place& place = version.places[*operand];
    if (!can_hold(place.stored, attribute.data)) return false;
    given[*operand] = true;
  }
  for (size_t i = 0; i < given.size(); ++i) {
    const Place& place = version.places[i];
    if (place.required && !(place.kind == Place::Kind::Input ? is_present(node.inputs, place.input) : given[i]))
      return false;
  }
  const std::vector<lang::Parameter>& inputs = version.item->inputs;
  return node.inputs.size() <= inputs.size() || (!inputs.empty() && inputs.back().variadic);
}

bool outputs_fit(const lang::OpVersion& version, const Outline& node) {
  if (version.variadic_outputs) return true;
  for (size_t i = 0; i < version.outputs.size(); ++i) {
    if (!version.outputs[i].optional && !is_present(node.outputs, i)) return false;
  }
  return node.outputs.size() <= version.outputs.size();
}

}  // namespace

int opset_of(const Op& op, std::span<const Opset> opsets) {
  if (op.version != 0) return op.version;
  const auto import =
      std::find_if(opsets.begin(), opsets.end(), [&](const Opset& each) { return each.domain == op.domain; });
  return import == opsets.end() ? 0 : import->version;
}

const lang::OpVersion* declaration_of(const lang::OpTable& table, const Op& op, int opset) {
  const std::vector<const lang::OpVersion*> versions = table.versions_of(op.domain, op.name, opset);
  return versions.empty() || versions.front()->family->undeclared ? nullptr : versions.front();
}

bool is_plain(const lang::OpTable& table, const Outline& node, int opset) {
  if (opset == 0) return false;
  const lang::OpVersion* version = declaration_of(table, node.op, opset);
  if (version != nullptr) return operands_fit(*version, node) && outputs_fit(*version, node);
  const lang::OpFamily* family = table.find(node.op.full_name());
  return !node.op.domain.empty() && (family == nullptr || family->undeclared);
}

bool holds_dtype(const lang::OpVersion* version, std::string_view attribute) {
  const auto operand = version == nullptr ? std::nullopt : version->family->find(attribute);
  return operand && version->family->operands[*operand].kind == OperandKind::DType &&
         version->places[*operand].stored == OperandKind::Int;
}

DType float_type_of(const Op& op) {
  return op.domain == "ov" || op.domain == "kaldi" || op.domain == "mx" ? DType::F64 : DType::F32;
}

double rounded_for(const Op& op, double number) {
  return std::isnan(number) ? number : round_to(float_type_of(op), number);
}

std::string_view name_of_empty_list(const Attribute::Data& list) {
  for (const auto& [name, empty] : empty_lists()) {
    if (empty.index() == list.index()) return name;
  }
  return {};
}

std::optional<Attribute::Data> empty_list_named(std::string_view name) {
  for (const auto& [its_name, empty] : empty_lists()) {
    if (its_name == name) return empty;
  }
  return std::nullopt;
}

}  // namespace opgraft::rt::text
