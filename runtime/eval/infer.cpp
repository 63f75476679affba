#include "runtime/eval/infer.hpp"

#include <fmt/core.h>
#include <tsl/robin_map.h>

#include <algorithm>

#include "runtime/eval/data.hpp"
#include "runtime/eval/interpreter.hpp"
#include "runtime/eval/operands.hpp"
#include "runtime/support/hash.hpp"

namespace opgraft::rt {

/// Remembers output types by op, attributes and input types.
struct TypeMemo {
  struct Entry {
    std::vector<uint32_t> key;
    std::vector<TypeId> types;
  };

  tsl::robin_map<uint64_t, Entry> entries;
  std::vector<uint32_t> key;
  /// The last result that could not be remembered.
  std::vector<TypeId> last;
};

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

/// The dtype that the signature alone gives an output.
DType declared_dtype(const Model& model, View view, size_t output) {
  const std::vector<lang::OpOutput>& outputs = view.version->outputs;
  if (outputs.empty() || (output >= outputs.size() && !view.version->variadic_outputs)) return DType::Unknown;
  const lang::TypeBound bound = outputs[std::min(output, outputs.size() - 1)].bound;
  for (const lang::Place& place : view.version->places) {
    if (place.kind != lang::Place::Kind::Input || bound.variable < 0 || place.bound.variable != bound.variable)
      continue;
    const ValueId input = model.input(view.node, place.input);
    if (input && model.type(input).kind == Type::Kind::Tensor && model.type(input).dtype != DType::Unknown)
      return model.type(input).dtype;
  }
  return bound.set.only();
}

std::vector<TypeId> run_type_rule(Session& session, View view) {
  const lang::Formula* rule = view.version->type_rule;
  // A spelling without a rule of its own has that of the op that it spells.
  if (const View alias = rule == nullptr ? any_alias_view(session, view.node) : View{}) {
    view = alias;
    rule = alias.family().newest().type_rule;
  }
  if (rule == nullptr) return {};
  const Object result = evaluate(session, *rule, view);
  if (result.is_unknown()) return {};
  std::vector<TypeId> types;
  for (const Object& each : result.is(Kind::List) ? result.items() : std::span(&result, 1))
    types.push_back(type_of(session.model, each));
  return types;
}

std::vector<TypeId> derive(Session& session, View view) {
  Model& model = session.model;
  std::vector<TypeId> types = run_type_rule(session, view);
  const size_t count = view.version->variadic_outputs ? model[view.node].output_count : view.version->outputs.size();
  types.resize(std::max(types.size(), count), TypePool::kUnknown);
  for (size_t i = 0; i < types.size(); ++i) {
    const Type& type = model.types[types[i]];
    if (type.dtype != DType::Unknown || type.kind > Type::Kind::Tensor) continue;
    if (const DType dtype = declared_dtype(model, view, i); dtype != DType::Unknown)
      types[i] = model.types.tensor(dtype, type.shape);
  }
  return types;
}

}  // namespace

Inference infer_outputs(Session& session, NodeId node) {
  Model& model = session.model;
  const View view = own_view(session, node);
  if (!view) return {};
  if (!session.type_memo) session.type_memo = std::make_shared<TypeMemo>();
  TypeMemo& memo = *session.type_memo;
  const uint64_t hash = make_key(model, node, memo.key);
  if (const auto known = memo.entries.find(hash); known != memo.entries.end() && known->second.key == memo.key) {
    return {known->second.types};
  }
  const uint32_t symbols = model.types.dims.fresh_count();
  const Override reads(session.read_elements, false);
  try {
    memo.last = derive(session, view);
  } catch (Contradiction& contradiction) {
    return {.contradiction = std::move(contradiction.message)};
  } catch (const Error& error) {
    return {.contradiction = error.diagnostics().front().message};
  } catch (Fault& fault) {
    return {.contradiction = std::move(fault.message)};
  }
  // Fresh dims are this node's alone.
  if (!session.read_elements && !model[node].has_bodies && symbols == model.types.dims.fresh_count()) {
    memo.entries[hash] = {memo.key, memo.last};
  }
  return {memo.last};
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
  if (std::exchange(model[node].typed, true)) return;
  if (const ValueId first = model.output(node); first && model[first].stored) {
    return retype(model, first, model.types.of(model[model[first].stored].tensor));
  }
  session.reset_steps();
  const Inference inferred = infer_outputs(session, node);
  if (!inferred.contradiction.empty() && model[node].graph == Model::kMain) {
    throw Error(model.path, fmt::format("{} cannot take its inputs: {}", model.describe(node), inferred.contradiction));
  }
  for (size_t i = 0; i < inferred.types.size(); ++i) {
    const ValueId output = model.output(node, i);
    if (!output || model[output].type == inferred.types[i]) continue;
    const TypeId old = model[output].type;
    retype(model, output,
           old == TypePool::kUnknown ? inferred.types[i]
                                     : model.types.merge(old, inferred.types[i]).value_or(inferred.types[i]));
  }
}

std::vector<NodeId> infer_all(Session& session) {
  std::vector<NodeId> order = session.sorted_nodes();
  for (const NodeId node : order) infer(session, node);
  return order;
}

}  // namespace opgraft::rt
