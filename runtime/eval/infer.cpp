#include "runtime/eval/infer.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/eval/data.hpp"
#include "runtime/eval/declared.hpp"
#include "runtime/eval/infer_bodies.hpp"
#include "runtime/eval/interpreter.hpp"
#include "runtime/eval/operands.hpp"
#include "runtime/eval/recorded.hpp"
#include "runtime/graph/type_edit.hpp"
#include "runtime/support/hash.hpp"

namespace opgraft::rt {
namespace {

using Kind = Object::Kind;

uint64_t make_key(const Model& model, NodeId node, std::vector<uint32_t>& key) {
  const Node& row = model[node];
  key.resize(3 + row.input_count);
  key[0] = row.op.index;
  key[1] = row.attributes.index;
  key[2] = row.output_count;
  for (uint32_t i = 0; i < row.input_count; ++i) {
    const ValueId input = model.input(node, i);
    key[3 + i] = input ? model[input].type.index * 2 + (model[input].stored ? 1 : 0) : UINT32_MAX;
  }
  uint64_t hash = 0;
  for (const uint32_t word : key) hash = mix(hash, word);
  return hash;
}

/// The dtype that the inputs give each of the op's type variables.
std::vector<DType> bind_variables(const Model& model, View view) {
  std::vector<DType> variables(view.version->item->type_variables.size());
  const lang::OpFamily& family = view.family();
  for (uint32_t operand = 0; operand < view.version->places.size(); ++operand) {
    const lang::Place& place = view.version->places[operand];
    if (place.kind != lang::Place::Kind::Input || place.bound.variable < 0) continue;
    const bool takes_rest = family.variadic && operand == family.fixed();
    for (uint32_t i = place.input; i < (takes_rest ? model[view.node].input_count : place.input + 1); ++i) {
      const ValueId input = model.input(view.node, i);
      if (!input || model.type(input).kind != Type::Kind::Tensor || model.type(input).dtype == DType::Unknown) continue;
      const DType earlier = std::exchange(variables[place.bound.variable], model.type(input).dtype);
      if (earlier != DType::Unknown && earlier != model.type(input).dtype) {
        throw Contradiction{"their element types differ"};
      }
    }
  }
  return variables;
}

/// Adds the dtypes that the signature alone gives.
void add_declared_dtypes(Model& model, View view, std::span<const DType> variables, std::vector<TypeId>& types) {
  const std::vector<lang::OpOutput>& outputs = view.version->outputs;
  const size_t count = view.version->variadic_outputs ? model[view.node].output_count : outputs.size();
  types.resize(std::max(types.size(), count), TypePool::kUnknown);
  for (size_t i = 0; i < count; ++i) {
    const Type& type = model.types[types[i]];
    if (type.dtype != DType::Unknown || type.kind > Type::Kind::Tensor) continue;
    const lang::TypeBound bound = outputs[std::min(i, outputs.size() - 1)].bound;
    const DType dtype = bound.variable >= 0 && variables[bound.variable] != DType::Unknown ? variables[bound.variable]
                                                                                           : bound.set.only();
    if (dtype != DType::Unknown) types[i] = model.types.tensor(dtype, type.shape);
  }
}

/// The node's op as one that has a type rule: its own, or else one that it spells. False if there is none.
View ruled_view(Session& session, NodeId node) {
  const View own = own_view(session, node);
  if (!own || own.version->type_rule != nullptr) return own;
  const View alias = any_alias_view(session, node);
  return alias && alias.family().newest().type_rule != nullptr ? alias : View{};
}

std::vector<TypeId> run_type_rule(Session& session, View view) {
  Model& model = session.model;
  const lang::OpVersion& version = view.alias != nullptr ? view.family().newest() : *view.version;
  const Object result = evaluate(session, *version.type_rule, view);
  if (result.is_unknown()) return {};
  std::vector<TypeId> types;
  for (const Object& each : result.is(Kind::List) ? result.items() : std::span(&result, 1)) {
    const auto& shape = model.types[types.emplace_back(type_of(model, each))].shape;
    if (shape && std::any_of(shape->begin(), shape->end(), [](Dim d) { return d.is_constant() && d.constant() < 0; })) {
      throw Contradiction{"the result would be " + model.types.text(types.back())};
    }
  }
  return types;
}

std::vector<TypeId> derive(Session& session, NodeId node) {
  const View own = own_view(session, node);
  const std::vector<DType> variables = own ? bind_variables(session.model, own) : std::vector<DType>();
  const View ruled = ruled_view(session, node);
  std::vector<TypeId> types = ruled ? run_type_rule(session, ruled) : infer_through_bodies(session, node);
  if (own) add_declared_dtypes(session.model, own, variables, types);
  return types;
}

/// The likeliest reason for a type rule to fail.
std::optional<std::string> missing_operand(Session& session, NodeId node) {
  const View view = own_view(session, node);
  for (uint32_t i = 0; view && i < view.version->places.size(); ++i) {
    if (view.version->places[i].required && written_operand(session, view, i).is_none())
      return fmt::format("it lacks `{}`", view.family().operands[i].name);
  }
  return std::nullopt;
}

/// A body may be one that never runs on such inputs, so there it is only a warning, and only the first time.
void report_contradiction(Session& session, NodeId node, const std::string& reason) {
  Diagnostic diagnostic{.message = fmt::format("{} cannot take its inputs: {}", session.model.describe(node), reason),
                        .hint = describe_inputs(session.model, node),
                        .file = session.model.path};
  if (session.model[node].graph == Model::kMain) throw Error({std::move(diagnostic)});
  if (!session.types_are_records || is_behind_known_condition(session.model, node)) return;
  if (std::exchange(memo_of(session).has_warned, true)) return;
  diagnostic.severity = Diagnostic::Severity::Warning;
  session.warnings.push_back(std::move(diagnostic));
}

void infer_graph(Session& session, GraphId graph) {
  for (const NodeId node : memo_of(session).sorter.sorted_nodes(graph)) infer(session, node);
}

}  // namespace

Inference infer_outputs(Session& session, NodeId node) {
  Model& model = session.model;
  TypeMemo& memo = memo_of(session);
  const uint64_t hash = make_key(model, node, memo.key);
  if (const auto known = memo.entries.find(hash); known != memo.entries.end() && known->second.key == memo.key) {
    return {known->second.types};
  }
  std::vector<uint32_t> key = memo.key;
  const uint32_t since = model.types.dims.fresh_count();
  const Override reads(session.read_elements, false);
  try {
    memo.last = derive(session, node);
  } catch (Contradiction& contradiction) {
    return {.contradiction = std::move(contradiction.message)};
  } catch (const Error& error) {
    return {.contradiction = missing_operand(session, node).value_or(error.diagnostics().front().message)};
  } catch (Fault& fault) {
    return {.contradiction = std::move(fault.message)};
  }
  // A fresh dim is this node's alone, and a body also reads values that are not in the key.
  const auto is_own = [&](TypeId type) { return youngest(model.types, type) > since; };
  if (!session.read_elements && !model[node].has_bodies && std::none_of(memo.last.begin(), memo.last.end(), is_own)) {
    memo.entries[hash] = {std::move(key), memo.last};
  }
  return {memo.last};
}

std::string describe_inputs(const Model& model, NodeId node) {
  std::string text;
  for (const ValueId input : model.inputs(node)) {
    if (!input) continue;
    const std::string name = model[input].name.empty() ? "" : fmt::format("'{}' is ", model[input].name);
    text += fmt::format("{}{}{}", text.empty() ? "" : ", ", name, model.types.text(model[input].type));
  }
  return text;
}

void touch_readers(Model& model, ValueId value) {
  for (UseId use = model[value].first_use; use; use = model[use].next) {
    Node& reader = model[model[use].user];
    reader.typed = false;
    if (reader.op == Model::kSink && model[reader.graph].owner) model[model[reader.graph].owner].typed = false;
  }
}

void retype(Model& model, ValueId value, TypeId type) {
  if (std::exchange(model[value].type, type) != type) touch_readers(model, value);
}

void infer(Session& session, NodeId node) {
  Model& model = session.model;
  if (model[node].typed) return;
  if (model[node].has_bodies) {
    type_body_inputs(session, node);
    for (const GraphId body : bodies_in(model.attributes(node))) infer_graph(session, body);
  }
  if (const ValueId first = model.output(node); first && model[first].stored) {
    model[node].typed = true;
    return retype(model, first, model.types.of(model[model[first].stored].tensor));
  }
  if (const InferenceHook* hook = memo_of(session).hook) (*hook)(node);
  model[node].typed = true;
  session.reset_steps();
  if (is_layer(model, node) && !ruled_view(session, node)) keep_recorded_types(session, node);
  const uint32_t since = model.types.dims.fresh_count();
  const Inference inferred = infer_outputs(session, node);
  if (!inferred.contradiction.empty()) report_contradiction(session, node, inferred.contradiction);
  for (size_t i = 0; i < model[node].output_count; ++i) {
    const ValueId output = model.output(node, i);
    const TypeId type = i < inferred.types.size() ? inferred.types[i] : TypePool::kUnknown;
    if (!output || model[output].type == type) continue;
    const bool is_record = is_layer(model, node) && session.types_are_records && ruled_view(session, node);
    const TypeId old = model[output].type;
    retype(model, output,
           (is_record ? fill_gaps(model.types, type, old, since) : model.types.merge(old, type)).value_or(type));
  }
}

bool has_type_rule(Session& session, NodeId node) {
  return ruled_view(session, node) || is_typed_through_bodies(session, node);
}

void forget_inferred_types(Session& session) {
  Model& model = session.model;
  const auto forget = [&](ValueId value) {
    if (value && !model[value].stored) model[value].type = outline(model.types, model[value].type);
  };
  for (NodeId node{0}; node.index < model.node_count(); ++node.index) {
    if (!model[node].alive || model[node].op == Model::kSink) continue;
    model[node].typed = false;
    if (has_type_rule(session, node)) std::for_each(model.outputs(node).begin(), model.outputs(node).end(), forget);
  }
}

void infer_in_order(Session& session, const std::vector<NodeId>& order, const InferenceHook& hook) {
  TypeMemo& memo = memo_of(session);
  const Override hooked(memo.hook, hook ? &hook : nullptr);
  memo.renew_budget(session.model);
  for (const NodeId node : order) {
    if (session.model[node].graph == Model::kMain) infer(session, node);
  }
  type_functions(session, [&](GraphId body) { infer_graph(session, body); });
}

void infer_afresh(Session& session) {
  Model& model = session.model;
  std::vector<TypeId> old_types;
  for (ValueId value{0}; value.index < model.value_count(); ++value.index) old_types.push_back(model[value].type);
  forget_inferred_types(session);
  const Override records(session.types_are_records, true);
  infer_in_order(session, session.sorted_nodes(), [&](NodeId node) {
    if (!is_layer(model, node)) return;
    for (const ValueId output : model.outputs(node)) {
      if (output) model[output].type = old_types[output.index];
    }
  });
}

std::vector<NodeId> start_inference(Session& session) {
  std::vector<NodeId> order = session.sorted_nodes();
  memo_of(session).renew_budget(session.model);
  if (!std::exchange(session.has_inferred, true)) infer_from_declarations(session, order);
  return order;
}

std::vector<NodeId> infer_all(Session& session) {
  std::vector<NodeId> order = start_inference(session);
  for (const NodeId node : order) infer(session, node);
  return order;
}

}  // namespace opgraft::rt
