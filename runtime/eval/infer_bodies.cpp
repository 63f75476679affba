#include "runtime/eval/infer_bodies.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/eval/infer.hpp"
#include "runtime/eval/interpreter.hpp"
#include "runtime/eval/operands.hpp"
#include "runtime/graph/type_edit.hpp"

namespace opgraft::rt {
namespace {

using Types = std::vector<TypeId>;
constexpr TypeId kUnknown = TypePool::kUnknown;

/// Past these limits less is inferred; nothing is refused.
constexpr size_t kTrialNodes = 200'000;
constexpr size_t kTrialNodesForEachNode = 16;
constexpr int kMaxOpenTrials = kMaxBodyNesting;
/// A loop's body is tried until its carried types settle, so loops in loops multiply the trials.
constexpr int kMaxOpenLoops = 3;
constexpr int kMaxLoopRounds = 8;

/// Changes to a model that last until the end of the scope.
class Trial {
 public:
  explicit Trial(Model& model) : model_(model) {}
  Trial(const Trial&) = delete;
  Trial& operator=(const Trial&) = delete;
  ~Trial() {
    for (auto each = types_.rbegin(); each != types_.rend(); ++each) model_[each->first].type = each->second;
    for (const auto& [node, attributes] : attributes_) model_[node].attributes = attributes;
  }

  void set_type(ValueId value, TypeId type) { types_.emplace_back(value, std::exchange(model_[value].type, type)); }

  /// Puts the call's attributes, or else the function's defaults, in the place of the references in its body.
  void bind_references(GraphId graph, const Attributes& given, const Attributes& defaults) {
    for (NodeId node = model_[graph].first; node; node = model_[node].next) {
      for (const GraphId body : bodies_in(model_.attributes(node))) bind_references(body, given, defaults);
      const auto is_reference = [](const Attribute& a) { return std::holds_alternative<AttributeReference>(a.data); };
      if (std::none_of(model_.attributes(node).begin(), model_.attributes(node).end(), is_reference)) continue;
      Attributes bound;
      for (const Attribute& attribute : model_.attributes(node)) {
        const Attribute* source = &attribute;
        if (const auto* reference = std::get_if<AttributeReference>(&attribute.data)) {
          source = find_attribute(given, reference->name);
          if (source == nullptr) source = find_attribute(defaults, reference->name);
          if (source == nullptr || std::holds_alternative<std::monostate>(source->data)) continue;
          // A body belongs to the caller's scope.
          if (std::holds_alternative<GraphId>(source->data)) source = &attribute;
        }
        bound.push_back({attribute.name, source->data});
      }
      attributes_.emplace_back(node, std::exchange(model_[node].attributes, model_.intern(std::move(bound))));
    }
  }

 private:
  Model& model_;
  std::vector<std::pair<ValueId, TypeId>> types_;
  std::vector<std::pair<NodeId, AttributesId>> attributes_;
};

Types input_types(const Model& model, NodeId node) {
  Types types;
  for (const ValueId input : model.inputs(node)) types.push_back(input ? model[input].type : kUnknown);
  return types;
}

/// The types of a graph's outputs when its inputs have these. One that `surely_runs` passes a contradiction on.
Types try_graph(Session& session, GraphId graph, const Types& inputs, bool surely_runs = false) {
  Model& model = session.model;
  TypeMemo& memo = memo_of(session);
  const size_t count = model[graph].outputs.size();
  if (!memo.allows_trial()) return Types(count, kUnknown);
  const Override open(memo.open_trials, memo.open_trials + 1);
  const std::vector<NodeId> order = memo.sorter.sorted_nodes(graph);
  memo.trial_budget -= std::min(memo.trial_budget, order.size() + 1);

  Trial trial(model);
  for (size_t i = 0; i < model[graph].inputs.size(); ++i) {
    const ValueId input = model[graph].inputs[i].value;
    const TypeId given = i < inputs.size() ? inputs[i] : kUnknown;
    trial.set_type(input, model.types.merge(outline(model.types, model[input].type), given).value_or(given));
  }
  for (const NodeId node : order) {
    const uint32_t since = model.types.dims.fresh_count();
    const Inference inferred = infer_outputs(session, node);
    if (surely_runs && !inferred.contradiction.empty()) {
      throw Contradiction{fmt::format("inside it, at {}, {}", model.describe(node), inferred.contradiction)};
    }
    for (size_t i = 0; i < model[node].output_count; ++i) {
      const ValueId output = model.output(node, i);
      if (!output || model[output].stored) continue;
      const TypeId type = i < inferred.types.size() ? inferred.types[i] : kUnknown;
      trial.set_type(output, fill_gaps(model.types, type, model[output].type, since).value_or(type));
    }
  }
  return input_types(model, model[graph].sink);
}

GraphId body_named(Session& session, NodeId node, std::string_view name) {
  const Object operand = operand_named(session, own_view(session, node), name);
  return operand.is(Object::Kind::Body) ? operand.body() : GraphId{};
}

/// What one run of a node shows: the types that its body's inputs always have, and those of its own outputs.
struct Run {
  Types body_inputs;
  Types outputs;
};

/// The type rules of the ops that have bodies, for one node.
class BodyRules {
 public:
  BodyRules(Session& session, NodeId node)
      : session_(session),
        model_(session.model),
        types_(session.model.types),
        view_(own_view(session, node)),
        body_(body_named(session, node, "body")),
        inputs_(input_types(model_, node)),
        since_(types_.dims.fresh_count()) {}

  using Rule = Run (BodyRules::*)();

  /// Null if the node's op has none.
  static Rule rule_for(Session& session, NodeId node) {
    static constexpr std::pair<std::string_view, Rule> kRules[] = {{"If", &BodyRules::branch},
                                                                   {"Loop", &BodyRules::loop},
                                                                   {"Scan", &BodyRules::scan},
                                                                   {"BatchScan", &BodyRules::batch_scan},
                                                                   {"SequenceMap", &BodyRules::map}};
    const lang::OpFamily* family = session.model[node].has_bodies ? session.info(node).family : nullptr;
    for (const auto& [name, rule] : kRules) {
      if (family != nullptr && family->name == name) return rule;
    }
    return nullptr;
  }

 private:
  std::optional<Dim> only_element(TypeId type) const {
    const auto& elements = types_[type].elements;
    return elements && elements->size() == 1 ? std::optional(elements->front()) : std::nullopt;
  }

  /// Like `TypePool::either`, for two values that must have one kind and dtype, so that one's tells the other's.
  TypeId alternative(TypeId a, TypeId b) {
    return a == kUnknown ? outline(types_, b) : b == kUnknown ? outline(types_, a) : types_.either(a, b);
  }

  Run branch() {
    const GraphId yes = body_named(session_, view_.node, "then_branch");
    const GraphId no = body_named(session_, view_.node, "else_branch");
    if (!yes || !no || inputs_.empty()) return {};
    if (const auto condition = only_element(inputs_[0]); condition && condition->is_constant()) {
      return {.outputs = try_graph(session_, *condition != 0 ? yes : no, {}, true)};
    }
    Types outputs = try_graph(session_, yes, {});
    const Types others = try_graph(session_, no, {});
    if (outputs.size() != others.size()) throw Contradiction{"its branches give different numbers of outputs"};
    for (size_t i = 0; i < outputs.size(); ++i) outputs[i] = alternative(outputs[i], others[i]);
    return {.outputs = std::move(outputs)};
  }

  /// Widens `count` of the body's inputs from `first` on until they also cover the outputs that are fed back to them,
  /// which are its first. Returns the body's outputs.
  Types settle(Types& inputs, size_t first, size_t count) {
    if (!body_ || inputs.size() != model_[body_].inputs.size() || count > model_[body_].outputs.size()) {
      throw Contradiction{"its body has the wrong number of inputs or outputs"};
    }
    // A dim that has been widened is a symbol of its own, so which symbol it is does not matter.
    const auto form = [&](TypeId type) {
      return with_dims(types_, type, [&](Dim dim) { return dim.youngest() > since_ ? Dim(-1) : dim; });
    };
    TypeMemo& memo = memo_of(session_);
    const Override open(memo.open_loops, memo.open_loops + 1);
    for (int round = 0; round < kMaxLoopRounds && memo.open_loops <= kMaxOpenLoops; ++round) {
      Types outputs = try_graph(session_, body_, inputs);
      bool has_settled = true;
      for (size_t i = 0; i < count; ++i) {
        const TypeId wider = alternative(inputs[first + i], outputs[i]);
        if (form(wider) == form(inputs[first + i])) continue;
        inputs[first + i] = wider;
        has_settled = false;
      }
      if (has_settled) return outputs;
    }
    for (size_t i = 0; i < count; ++i) inputs[first + i] = outline(types_, inputs[first + i]);
    return try_graph(session_, body_, inputs);
  }

  /// The type of a value of the body as seen from outside, where what was learnt in one iteration does not hold.
  TypeId outside(TypeId type) { return refreshed(types_, type, since_); }

  /// The type with an axis put in, or taken out. A negative axis counts in the type that has it.
  TypeId stacked(TypeId type, int64_t axis, Dim length) {
    std::optional<std::vector<Dim>> shape = types_[type].shape;
    if (shape) shape->insert(shape->begin() + position(axis, std::ssize(*shape) + 1), length);
    return types_.tensor(types_[type].dtype, std::move(shape));
  }

  TypeId unstacked(TypeId type, int64_t axis, std::optional<Dim>& length) {
    std::optional<std::vector<Dim>> shape = types_[type].shape;
    if (shape) {
      const auto at = shape->begin() + position(axis, std::ssize(*shape));
      if (!length || at->is_constant()) length = *at;
      shape->erase(at);
    }
    return types_.tensor(types_[type].dtype, std::move(shape));
  }

  static ptrdiff_t position(int64_t axis, int64_t rank) {
    if (axis < -rank || axis >= rank) throw Contradiction{"an axis is out of range"};
    return axis < 0 ? axis + rank : axis;
  }

  /// Runtimes pass the count and the condition as scalars, or as vectors of one to a body that asks for that.
  TypeId control_input(size_t index, DType dtype, std::optional<std::vector<Dim>> elements) {
    const bool exists = body_ && index < model_[body_].inputs.size();
    const Type& declared = exists ? types_[model_[body_].inputs[index].type] : types_[kUnknown];
    const bool is_vector = declared.shape && declared.shape->size() == 1;
    return types_.intern({Type::Kind::Tensor, dtype, std::vector<Dim>(is_vector ? 1 : 0, 1), std::move(elements)});
  }

  Run loop() {
    inputs_.resize(std::max<size_t>(inputs_.size(), 2), kUnknown);
    const size_t carried = inputs_.size() - 2;
    Run run{inputs_};
    run.body_inputs[0] = control_input(0, DType::I64, std::nullopt);
    run.body_inputs[1] = control_input(1, DType::Bool, std::vector<Dim>{1});
    Types first_inputs = run.body_inputs;
    first_inputs[0] = control_input(0, DType::I64, std::vector<Dim>{0});
    Types results = settle(run.body_inputs, 1, carried + 1);
    // What is stacked has the same shape in every iteration, and most is known about the first.
    if (results.size() > carried + 1 && memo_of(session_).open_loops < kMaxOpenLoops) {
      const Override open(memo_of(session_).open_loops, memo_of(session_).open_loops + 1);
      const Types firsts = try_graph(session_, body_, first_inputs);
      for (size_t i = carried + 1; i < results.size(); ++i) {
        results[i] = types_.merge(results[i], firsts[i]).value_or(results[i]);
      }
    }

    const bool starts = !model_.input(view_.node, 1) || only_element(inputs_[1]) == Dim(1);
    const std::optional<Dim> most = only_element(inputs_[0]);
    const bool runs_out = most && starts && only_element(results[0]) == Dim(1);
    for (size_t i = 0; i < carried; ++i) run.outputs.push_back(outside(run.body_inputs[2 + i]));
    for (size_t i = carried + 1; i < results.size(); ++i) {
      const Dim trips = runs_out ? types_.dims.max(*most, 0) : types_.dims.fresh();
      run.outputs.push_back(stacked(outside(results[i]), 0, trips));
    }
    return run;
  }

  int64_t scan_axis(std::string_view operand, size_t index) {
    const Object axes = operand_named(session_, view_, operand);
    if (axes.is_none()) return 0;
    if (!axes.is(Object::Kind::List) || index >= axes.items().size()) throw Contradiction{"it lists too few axes"};
    return axes.items()[index].integer();
  }

  Run scan() {
    const Object scanned = operand_named(session_, view_, "num_scan_inputs");
    if (!scanned.is_whole() || scanned.integer() < 1 || scanned.integer() > std::ssize(inputs_)) {
      throw Contradiction{"`num_scan_inputs` is out of range"};
    }
    const size_t carried = inputs_.size() - scanned.integer();
    Run run{inputs_};
    std::optional<Dim> length;
    for (size_t i = carried; i < inputs_.size(); ++i) {
      run.body_inputs[i] = unstacked(inputs_[i], scan_axis("scan_input_axes", i - carried), length);
    }
    const Types results = settle(run.body_inputs, 0, carried);
    for (size_t i = 0; i < results.size(); ++i) {
      run.outputs.push_back(i < carried ? outside(run.body_inputs[i])
                                        : stacked(outside(results[i]), scan_axis("scan_output_axes", i - carried),
                                                  length ? *length : types_.dims.fresh()));
    }
    return run;
  }

  /// A Scan of each entry of a batch, after an input of lengths.
  Run batch_scan() {
    if (!inputs_.empty()) inputs_.erase(inputs_.begin());
    std::optional<Dim> batch;
    for (TypeId& input : inputs_) input = unstacked(input, 0, batch);
    Run run = scan();
    for (TypeId& output : run.outputs) output = stacked(output, 0, batch ? *batch : types_.dims.fresh());
    return run;
  }

  Run map() {
    Run run{inputs_};
    for (TypeId& input : run.body_inputs) {
      const Type& whole = types_[input];
      if (whole.kind == Type::Kind::Sequence) input = whole.item ? refreshed(types_, whole.item) : kUnknown;
    }
    for (const TypeId result : settle(run.body_inputs, 0, 0)) {
      Type item = types_[outside(result)];
      item.elements.reset();
      run.outputs.push_back(types_.intern({.kind = Type::Kind::Sequence, .item = types_.intern(std::move(item))}));
    }
    return run;
  }

  Session& session_;
  Model& model_;
  TypePool& types_;
  View view_;
  GraphId body_;
  Types inputs_;
  /// Fresh symbols after this one were made for this node.
  uint32_t since_;
};

/// The calls of local functions in a graph and its bodies, with the index of the function that each calls.
void collect_calls(Session& session, GraphId graph, std::vector<std::pair<NodeId, size_t>>& calls) {
  const Model& model = session.model;
  const auto& functions = memo_of(session).functions;
  for (NodeId node = model[graph].first; node; node = model[node].next) {
    if (const auto callee = functions.find(model[node].op); callee != functions.end()) {
      calls.emplace_back(node, callee->second);
    }
    for (const GraphId body : bodies_in(model.attributes(node))) collect_calls(session, body, calls);
  }
}

/// Adds to what is known of an input. Exporters declare the shapes of the call that they traced, so those give way.
void learn(Session& session, ValueId input, TypeId type) {
  Model& model = session.model;
  const TypeId known = session.types_are_records ? outline(model.types, model[input].type) : model[input].type;
  retype(model, input, model.types.merge(known, type).value_or(type));
}

}  // namespace

TypeMemo::TypeMemo(Session& session)
    : sorter(session.model, [&session](NodeId node) { return session.has(node, lang::Trait::Delay); }) {
  for (size_t i = 0; i < session.model.functions.size(); ++i) functions.emplace(session.model.functions[i].op, i);
  renew_budget(session.model);
}

void TypeMemo::renew_budget(const Model& model) {
  trial_budget = kTrialNodes + kTrialNodesForEachNode * model.node_count();
}

bool TypeMemo::allows_trial() const { return open_trials < kMaxOpenTrials && trial_budget > 0; }

TypeMemo& memo_of(Session& session) {
  if (!session.type_memo) session.type_memo = std::make_shared<TypeMemo>(session);
  return *session.type_memo;
}

bool is_typed_through_bodies(Session& session, NodeId node) {
  return BodyRules::rule_for(session, node) != nullptr || memo_of(session).functions.contains(session.model[node].op);
}

Types infer_through_bodies(Session& session, NodeId node) {
  if (const auto rule = BodyRules::rule_for(session, node)) return (BodyRules(session, node).*rule)().outputs;
  Model& model = session.model;
  const TypeMemo& memo = memo_of(session);
  const auto callee = memo.functions.find(model[node].op);
  if (callee == memo.functions.end() || !memo.allows_trial()) return {};
  const Function& function = model.functions[callee->second];
  Trial trial(model);
  trial.bind_references(function.body, model.attributes(node), function.parameters);
  return try_graph(session, function.body, input_types(model, node), true);
}

bool is_behind_known_condition(const Model& model, NodeId node) {
  for (NodeId owner = model[model[node].graph].owner; owner; owner = model[model[owner].graph].owner) {
    const ValueId condition = model.input(owner, 0);
    if (model.op(owner).name == "If" && condition && model.type(condition).elements) return true;
  }
  return false;
}

void type_body_inputs(Session& session, NodeId node) {
  Model& model = session.model;
  const auto rule = BodyRules::rule_for(session, node);
  const GraphId body = rule != nullptr ? body_named(session, node, "body") : GraphId{};
  if (!body) return;
  Types types;
  try {
    types = (BodyRules(session, node).*rule)().body_inputs;
  } catch (const Contradiction&) {
    // Inferring the node's outputs reports it.
    return;
  }
  for (size_t i = 0; i < types.size(); ++i) learn(session, model[body].inputs[i].value, types[i]);
}

void type_functions(Session& session, const std::function<void(GraphId)>& visit) {
  Model& model = session.model;
  const size_t count = model.functions.size();
  if (count == 0) return;
  std::vector<std::vector<std::pair<NodeId, size_t>>> calls_in(count + 1);
  std::vector<size_t> untyped_calls(count);
  for (size_t i = 0; i <= count; ++i) {
    collect_calls(session, i < count ? model.functions[i].body : Model::kMain, calls_in[i]);
    for (const auto& [call, callee] : calls_in[i]) ++untyped_calls[callee];
  }
  std::vector<size_t> ready;
  for (size_t i = 0; i < count; ++i) {
    if (untyped_calls[i] == 0) ready.push_back(i);
  }
  ready.push_back(count);

  // For each input of each function, what its calls so far have in common; no id before the first.
  std::vector<Types> common(count);
  const auto note_call = [&](NodeId call, Types& all) {
    all.resize(std::max<size_t>(all.size(), model[call].input_count));
    for (size_t i = 0; i < model[call].input_count; ++i) {
      const ValueId input = model.input(call, i);
      if (input) all[i] = all[i] ? model.types.either(all[i], model[input].type) : model[input].type;
    }
  };
  while (!ready.empty()) {
    const size_t index = ready.back();
    ready.pop_back();
    if (index < count) {
      const std::vector<Port> inputs = model[model.functions[index].body].inputs;
      for (size_t i = 0; i < std::min(inputs.size(), common[index].size()); ++i) {
        if (!common[index][i]) continue;
        learn(session, inputs[i].value, opened(model.types, common[index][i]));
      }
      visit(model.functions[index].body);
    }
    for (const auto& [call, callee] : calls_in[index]) {
      note_call(call, common[callee]);
      if (--untyped_calls[callee] == 0) ready.push_back(callee);
    }
  }
  // What is left calls itself, which no runtime allows.
  for (size_t i = 0; i < count; ++i) {
    if (untyped_calls[i] != 0) visit(model.functions[i].body);
  }
}

}  // namespace opgraft::rt
