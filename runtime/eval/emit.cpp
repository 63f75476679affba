#include "runtime/eval/emit.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/eval/data.hpp"
#include "runtime/eval/fold.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/eval/operands.hpp"
#include "runtime/eval/operators.hpp"

namespace opgraft::rt {
namespace {

using Kind = Object::Kind;
using lang::OperandKind;
using lang::OpFamily;
using lang::OpVersion;
using lang::Place;
using lang::Trait;
using Reason = Refusal::Reason;

std::span<const Object> items_of(const OpCall& call, uint32_t operand) {
  const Object& object = call.operands[operand];
  return call.family->variadic && operand == call.family->fixed() ? object.items() : std::span(&object, 1);
}

/// What an operand is if it is left out.
Object default_of(Session& session, const OpCall& call, const lang::Formula* formula) {
  if (formula == nullptr) return Object::none();
  const Override subject(session.subject, NodeId{});
  return evaluate(session, *formula, *call.family, [&](uint32_t operand) {
    const Object& given = call.operands[operand];
    return given.is_none() ? default_of(session, call, call.family->operands[operand].fallback) : given;
  });
}

/// Builds one node as one version of its op.
class NodeBuilder {
 public:
  NodeBuilder(Session& session, const OpCall& call, const OpVersion& version)
      : session_(session),
        model_(session.model),
        call_(call),
        version_(version),
        variables_(version.item->type_variables.size()) {}

  /// None after setting the session's refusal. `opset` is 0 for the model's own.
  NodeId build(int opset, bool is_computed) {
    is_computed_ = is_computed;
    const auto count = static_cast<uint32_t>(call_.operands.size());
    for (uint32_t i = 0; i < count; ++i) {
      if (!check_types(i)) return {};
    }
    for (uint32_t i = 0; i < count; ++i) {
      if (!place(i)) return {};
    }
    while (!inputs_.empty() && !inputs_.back()) inputs_.pop_back();
    for (const auto& [name, given] : call_.extra) {
      if (!add_attribute(name, given, OperandKind::Other, 0)) return {};
    }
    const Site& site = *session_.site;
    const OpId op = model_.intern(
        Op{.domain = std::string(call_.family->domain), .name = std::string(version_.stored_name), .version = opset});
    const NodeId node =
        model_.add_node(site.graph, op, inputs_, {}, model_.intern(std::move(attributes_)), site.before);
    return add_outputs(node) ? node : NodeId{};
  }

 private:
  bool refuse(Reason reason, uint32_t operand = 0, DType dtype = DType::Unknown) {
    session_.refusal = {.reason = reason, .family = call_.family, .operand = operand, .dtype = dtype};
    return false;
  }

  /// The inputs that have types must have ones that the op takes, and settle its type variables.
  bool check_types(uint32_t operand) {
    const Place& place = version_.places[operand];
    if (place.kind != Place::Kind::Input) return true;
    for (const Object& item : items_of(call_, operand)) {
      if (!item.is(Kind::Value) && !item.is(Kind::Tensor)) continue;
      const DType dtype = dtype_of(model_, item);
      const Type::Kind kind = item.is(Kind::Value) ? model_.type(item.value()).kind : Type::Kind::Tensor;
      if (!has_typed_input_) first_dtype_ = dtype;
      has_typed_input_ = true;
      if (kind > Type::Kind::Tensor && !place.bound.set.contains(DType::Unknown))
        return refuse(Reason::WrongType, operand);
      if (kind != Type::Kind::Tensor) continue;
      if (dtype != DType::Unknown && !place.bound.set.contains(dtype)) return refuse(Reason::WrongType, operand, dtype);
      if (place.bound.variable < 0 || dtype == DType::Unknown) continue;
      DType& variable = variables_[place.bound.variable];
      if (variable != DType::Unknown && variable != dtype) return refuse(Reason::WrongType, operand, dtype);
      variable = dtype;
    }
    return true;
  }

  /// The type that bare data takes in this place; unknown if it depends on an input whose type is.
  DType dtype_for(const Place& place, const Object& data) {
    const lang::TypeSet set = place.bound.set;
    const int variable = place.bound.variable;
    if (variable >= 0 && variables_[variable] != DType::Unknown) return variables_[variable];
    if (set.only() != DType::Unknown) return set.only();
    DType natural = natural_dtype(data);
    for (uint32_t i = 0; i < call_.operands.size() && variable >= 0; ++i) {
      if (version_.places[i].kind != Place::Kind::Input || version_.places[i].bound.variable != variable) continue;
      for (const Object& item : items_of(call_, i)) {
        if (item.is(Kind::Value)) return DType::Unknown;
        if (natural_dtype(item) == DType::F32) natural = DType::F32;
      }
    }
    // Pow's exponent follows its base. An op that is declared without types wants them all alike.
    const bool follows = is_float(first_dtype_) && set.contains(first_dtype_) &&
                         (natural == DType::F32 || call_.family->has(Trait::Elementwise));
    if (follows || (has_typed_input_ && set.bits == lang::TypeSet::kEverything)) return first_dtype_;
    if (natural == DType::F32 && is_computed_ && call_.family == &session_.cast_family()) natural = DType::F64;
    for (const DType choice : {natural, DType::I64, DType::I32, DType::F32, DType::F64}) {
      if (!set.contains(choice) || (natural == DType::F32 && is_integer(choice))) continue;
      if (variable >= 0) variables_[variable] = choice;
      return choice;
    }
    return DType::Unknown;
  }

  bool place_input(uint32_t operand, size_t index, const Object& item) {
    const Place& place = version_.places[operand];
    inputs_.resize(std::max(inputs_.size(), index + 1));
    if (item.is_none()) return true;
    if (!item.is(Kind::Value) && !is_constant(session_, item)) return refuse(Reason::NotKnown, operand);
    const bool is_bare = !item.is(Kind::Value) && !item.is(Kind::Tensor);
    const DType dtype = is_bare ? dtype_for(place, item) : DType::Unknown;
    const bool wraps = item.is_number() && lang::is_list(call_.family->operands[operand].kind);
    inputs_[index] = materialise(session_, wraps ? Object::list({item}) : item, dtype);
    return inputs_[index] || refuse(Reason::DoesNotFit, operand, dtype);
  }

  bool add_attribute(std::string_view name, const Object& given, OperandKind kind, uint32_t operand) {
    std::optional<Attribute::Data> data = to_attribute(session_, given, kind);
    if (!data) return refuse(Reason::NotKnown, operand);
    attributes_.push_back(
        {std::string(name), std::move(*data), given.is(Kind::Opaque) ? given.attribute().notes : NotesId{}});
    return true;
  }

  bool place(uint32_t operand) {
    const Place& place = version_.places[operand];
    Object given = call_.operands[operand];
    if (given.is_none() && place.required)
      given = default_of(session_, call_, call_.family->operands[operand].fallback);
    if (given.is_none() && place.kind == Place::Kind::Attribute && has_versioned_nodes(call_.family->domain)) {
      given = default_of(session_, call_, place.fallback);
    }
    if (given.is_none()) return !place.required || refuse(Reason::OperandMissing, operand);
    if (place.kind == Place::Kind::Nowhere) {
      return equal(session_, given, default_of(session_, call_, place.fallback)) == true ||
             refuse(Reason::OperandNotInOpset, operand);
    }
    const std::string_view name = call_.family->operands[operand].name;
    try {
      if (place.kind == Place::Kind::Attribute) return add_attribute(place.stored_name, given, place.stored, operand);
      if (!call_.family->variadic || operand != call_.family->fixed()) return place_input(operand, place.input, given);
      for (size_t i = 0; i < given.items().size(); ++i) {
        if (!place_input(operand, place.input + i, given.items()[i])) return false;
      }
      return true;
    } catch (Fault& fault) {
      throw Fault{fmt::format("`{}` of {}: {}", name, call_.family->name, fault.message), std::move(fault.hint)};
    }
  }

  bool add_outputs(NodeId node) {
    const bool is_open = version_.variadic_outputs || call_.family->undeclared;
    std::vector<ValueId> outputs;
    const auto make_outputs = [&](size_t count) {
      while (outputs.size() < count) outputs.push_back(model_.add_value(model_[node].graph));
      model_.set_outputs(node, outputs);
    };
    if (is_open) make_outputs(call_.outputs);
    const Inference inferred = infer_outputs(session_, node);
    if (!inferred.contradiction.empty()) {
      refuse(Reason::Contradiction);
      session_.refusal.detail = inferred.contradiction;
      return false;
    }
    if (!is_open || call_.family->undeclared) make_outputs(version_.outputs.size());
    if (outputs.empty()) make_outputs(inferred.types.size());
    if (outputs.empty() && is_open) {
      throw Fault{fmt::format("cannot tell how many outputs this {} has", call_.family->name),
                  "name them: `let (a, b) = ..`"};
    }
    for (size_t i = 0; i < std::min(outputs.size(), inferred.types.size()); ++i)
      model_[outputs[i]].type = inferred.types[i];
    model_[node].typed = true;
    return true;
  }

  Session& session_;
  Model& model_;
  const OpCall& call_;
  const OpVersion& version_;
  bool is_computed_ = false;
  bool has_typed_input_ = false;
  DType first_dtype_ = DType::Unknown;
  std::vector<DType> variables_;
  std::vector<ValueId> inputs_;
  Attributes attributes_;
};

/// The same call in the words of a spelling, if that can say it.
std::optional<OpCall> respell(Session& session, const OpCall& call, const lang::Alias& alias) {
  const OpFamily& family = *alias.version->family;
  OpCall spelled(family, {});
  spelled.outputs = call.outputs;
  for (uint32_t i = 0; i < call.operands.size(); ++i) {
    const lang::Alias::Source& source = alias.sources[i];
    const lang::Formula* fallback = call.family->operands[i].fallback;
    const Object given = call.operands[i].is_none() ? default_of(session, call, fallback) : call.operands[i];
    if (source.operands.empty()) {
      const bool is_left_out = source.fixed == nullptr && call.operands[i].is_none();
      const Object implied =
          is_left_out ? given : default_of(session, call, source.fixed != nullptr ? source.fixed : fallback);
      const Object stored =
          implied.is(Kind::Float) ? Object::real(round_to(DType::F32, implied.real()), DType::F32) : implied;
      if (!is_left_out && equal(session, given, stored) != true) return std::nullopt;
    } else if (call.family->variadic && i == call.family->fixed() &&
               !(family.variadic && source.operands[0] == family.fixed())) {
      if (given.items().size() != source.operands.size()) return std::nullopt;
      for (size_t k = 0; k < source.operands.size(); ++k) spelled.operands[source.operands[k]] = given.items()[k];
    } else if (source.operands.size() == 2) {
      if (!given.is(Kind::List)) return std::nullopt;
      const auto middle = given.items().begin() + std::ssize(given.items()) / 2;
      spelled.operands[source.operands[0]] = Object::list({given.items().begin(), middle});
      spelled.operands[source.operands[1]] = Object::list({middle, given.items().end()});
    } else {
      if (given.is(Kind::List) && given.items().empty() && is_ambiguous_when_empty(call.family->operands[i]))
        return std::nullopt;
      spelled.operands[source.operands[0]] = given;
    }
  }
  return spelled;
}

/// Tries each version and spelling that the model's opsets allow.
NodeId build_node(Session& session, const OpCall& call) {
  Model& model = session.model;
  const Function* function = model.function_of(session.site->graph);
  const auto attempt = [&](const OpCall& spelled, const OpVersion& version) {
    const Model::Mark mark = model.mark();
    const int pinned = has_versioned_nodes(version.family->domain) ? version.item->opsets.first : 0;
    const NodeId node = NodeBuilder(session, spelled, version).build(pinned, false);
    if (!node) model.roll_back(mark);
    return node;
  };
  const auto is_imported = [&](const OpVersion& version) {
    const std::string_view domain = version.family->domain;
    return version.covers(session.opset(domain)) &&
           (function == nullptr || std::all_of(function->opsets.begin(), function->opsets.end(), [&](const Opset& own) {
              return own.domain != domain || version.covers(own.version);
            }));
  };
  const OpFamily& family = *call.family;
  session.refusal = {.reason = Reason::NotInOpset, .family = &family};
  if (!family.domain.empty() && session.opset(family.domain) == 0) return attempt(call, family.newest());
  for (const OpVersion& version : family.versions) {
    if (const NodeId node = is_imported(version) ? attempt(call, version) : NodeId{}) return node;
  }
  for (const lang::Alias* alias : family.aliases) {
    const std::optional<OpCall> spelled = is_imported(*alias->version) ? respell(session, call, *alias) : std::nullopt;
    if (const NodeId node = spelled ? attempt(*spelled, *alias->version) : NodeId{}) return node;
  }
  return {};
}

/// Computing needs no place in the model, so it goes by the op's newest version whatever the opset is.
std::optional<std::vector<ValueId>> compute_call(Session& session, const OpCall& call) {
  const OpFamily& family = *call.family;
  if (family.has(Trait::Random) || family.has(Trait::Stateful) || family.has(Trait::Keep) || family.undeclared)
    return std::nullopt;
  for (uint32_t i = 0; i < call.operands.size(); ++i) {
    for (const Object& item : items_of(call, i)) {
      if (item.is(Kind::Body) || (!item.is_none() && !is_constant(session, item))) return std::nullopt;
    }
  }
  Model& model = session.model;
  const Model::Mark mark = model.mark();
  const NodeId node = NodeBuilder(session, call, family.newest()).build(family.newest().item->opsets.first, true);
  std::optional<std::vector<Tensor>> tensors = node ? compute(session, node) : std::nullopt;
  model.roll_back(mark);
  if (!tensors) return std::nullopt;
  std::vector<ValueId> values;
  for (Tensor& tensor : *tensors)
    values.push_back(tensor ? model.add_constant(session.site->graph, {}, std::move(tensor)) : ValueId{});
  return values;
}

Object result_of(const OpFamily& family, std::span<const ValueId> values) {
  const OpVersion& newest = family.newest();
  if (!newest.variadic_outputs && newest.outputs.size() <= 1 && values.size() == 1) return Object::value(values[0]);
  std::vector<Object> items;
  for (const ValueId value : values) items.push_back(Object::value(value));
  if (!newest.variadic_outputs) items.resize(std::max(items.size(), newest.outputs.size()), Object::none());
  const bool needs_only_first = values.size() == 1 || (newest.outputs.size() > 1 && newest.outputs[1].optional);
  return needs_only_first ? Object::outputs(std::move(items)) : Object::list(std::move(items));
}

int nesting_within(const Model& model, NodeId node) {
  int deepest = 0;
  if (!model[node].has_bodies) return deepest;
  for (const GraphId body : bodies_in(model.attributes(node))) {
    deepest = std::max(deepest, 1);
    for (NodeId inner = model[body].first; inner; inner = model[inner].next)
      deepest = std::max(deepest, 1 + nesting_within(model, inner));
  }
  return deepest;
}

}  // namespace

OpCall::OpCall(const OpFamily& family, std::vector<Object> inputs) : family(&family), operands(std::move(inputs)) {
  for (Object& input : operands) input = Object(input.single());
  if (family.variadic) {
    const auto first = operands.begin() + static_cast<ptrdiff_t>(std::min<size_t>(family.fixed(), operands.size()));
    Object rest = Object::list({first, operands.end()});
    operands.resize(family.fixed());
    operands.push_back(std::move(rest));
  }
  while (operands.size() > family.positional && operands.back().is_none()) operands.pop_back();
  if (operands.size() > family.positional) {
    throw Fault{fmt::format("{} takes at most {} inputs, not {}", family.name, family.positional, operands.size())};
  }
  operands.resize(family.operands.size());
}

void OpCall::add_attributes(const Object& bag) {
  if (bag.is_none()) return;
  if (!bag.is(Kind::Bag)) expected("the attributes that `**` bound", bag);
  for (size_t i = 0; i < bag.items().size(); i += 2) {
    const std::string_view name = bag.items()[i].text();
    const Object& given = bag.items()[i + 1];
    if (const std::optional<uint32_t> operand = family->find(name); operand && !family->undeclared) {
      if (operands[*operand].is(Kind::Unbound)) operands[*operand] = given;
    } else if (!given.is(Kind::Opaque) && !family->undeclared) {
      throw Fault{fmt::format("{} has no attribute `{}`", family->name, name)};
    } else if (!operand || operands[*operand].is(Kind::Unbound)) {
      extra.emplace_back(name, given);
    }
  }
}

Site& site_of(Session& session) {
  if (session.site == nullptr) throw Fault{"a type rule or a default cannot build nodes"};
  return *session.site;
}

ValueId materialise(Session& session, const Object& object, DType dtype) {
  if (object.single().is(Kind::Value)) return object.single().value();
  std::optional<Tensor> tensor = object.is(Kind::Tensor) ? object.tensor() : to_tensor(session, object, dtype);
  return tensor ? session.model.add_constant(site_of(session).graph, {}, std::move(*tensor)) : ValueId{};
}

void check_nesting(const Model& model, NodeId node) {
  if (!model[node].has_bodies) return;
  int depth = nesting_within(model, node);
  for (NodeId outer = model[model[node].graph].owner; outer; outer = model[model[outer].graph].owner) ++depth;
  if (depth > kMaxBodyNesting) throw Fault{fmt::format("graphs nest more than {} deep", kMaxBodyNesting)};
}

Object emit_op(Session& session, OpCall call, lang::Span span) {
  const Site& site = site_of(session);
  for (uint32_t i = 0; i < call.operands.size(); ++i) {
    if (call.operands[i].is_outputs()) call.operands[i] = Object(call.operands[i].single());
    const std::span<const Object> items = items_of(call, i);
    if (std::none_of(items.begin(), items.end(), [](const Object& item) { return item.is_unknown(); })) continue;
    if (session.refusal.reason == Reason::None) session.refusal = {Reason::NotKnown, span, call.family, i};
    return Object::unknown();
  }
  session.spend(kStepsForNode);
  Refusal earlier = std::move(session.refusal);
  std::optional<std::vector<ValueId>> values = site.computes ? compute_call(session, call) : std::nullopt;
  const NodeId node = values ? NodeId{} : build_node(session, call);
  session.refusal.span = span;
  if (!values && !node) return Object::unknown();
  if (node) check_nesting(session.model, node);
  session.refusal = std::move(earlier);
  return result_of(*call.family, values ? *values : session.model.outputs(node));
}

std::string describe(const Session& session, const Refusal& refusal) {
  if (refusal.reason == Reason::None) return "a value that it needs is not known before the model runs";
  const OpFamily& family = *refusal.family;
  const std::string_view operand = family.operands.empty() ? "" : family.operands[refusal.operand].name;
  const int version = session.opset(family.domain);
  const std::string opset = version == 0 ? "this model's opsets" : fmt::format("opset {}", version);
  const std::string_view dtype = refusal.dtype == DType::Unknown ? "this type" : info(refusal.dtype).name;
  switch (refusal.reason) {
    case Reason::NotInOpset: return fmt::format("{} is not in {}", family.name, opset);
    case Reason::OperandMissing: return fmt::format("{} needs `{}` in {}", family.name, operand, opset);
    case Reason::OperandNotInOpset: return fmt::format("{} has no `{}` in {}", family.name, operand, opset);
    case Reason::NotKnown: return fmt::format("`{}` of {} is not known before the model runs", operand, family.name);
    case Reason::WrongType:
      return fmt::format("`{}` of {} cannot be {} here, in {}", operand, family.name, dtype, opset);
    case Reason::DoesNotFit:
      if (refusal.dtype == DType::Unknown)
        return fmt::format("the type for `{}` of {} is not known", operand, family.name);
      return fmt::format("`{}` of {} does not fit {}", operand, family.name, dtype);
    default: return fmt::format("{} cannot take these inputs: {}", family.name, refusal.detail);
  }
}

void trim_outputs(Session& session, NodeId node) {
  Model& model = session.model;
  if (model[node].output_count < 2) return;
  const OpVersion* version = session.info(node).version;
  if (version == nullptr || version->variadic_outputs) return;
  std::vector<ValueId> outputs(model.outputs(node).begin(), model.outputs(node).end());
  for (size_t i = 0; i < std::min(outputs.size(), version->outputs.size()); ++i) {
    if (!outputs[i] || !version->outputs[i].optional || model.is_read(outputs[i])) continue;
    model[std::exchange(outputs[i], {})].kind = Value::Kind::Dead;
  }
  while (outputs.size() > 1 && !outputs.back()) outputs.pop_back();
  model.set_outputs(node, outputs);
}

void import_domain(Session& session, NodeId node) {
  Model& model = session.model;
  const std::string& domain = model.op(node).domain;
  if (domain.empty() || model.opset(domain) != 0) return;
  const OpVersion* version = session.info(node).version;
  const int in_function = session.opset(domain);
  model.opsets.push_back({domain, in_function != 0     ? in_function
                                  : version != nullptr ? version->item->opsets.first
                                                       : 1});
  session.forget_ops();
}

}  // namespace opgraft::rt
