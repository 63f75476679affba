#include "runtime/eval/evaluate.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <unordered_map>

#include "runtime/eval/call.hpp"
#include "runtime/eval/control.hpp"
#include "runtime/graph/constant.hpp"
#include "runtime/graph/order.hpp"

namespace opgraft::rt {
namespace {

/// Bodies, function calls and lowered ops inside each other.
constexpr int kMaxScopeDepth = 2 * kMaxBodyNesting;

/// The standard opset that ops of other domains are lowered to.
constexpr int kLoweringOpset = 23;

[[noreturn]] void decline_op(const Op& op) {
  throw Declined(op.full_name() + " has no kernel", Declined::Cause::NoKernel);
}

/// One run of one graph.
struct Scope {
  const Model& model;
  const std::vector<Opset>& opsets;
  /// Of the function call that this is in, if any.
  const Attributes* arguments = nullptr;
  const Scope* enclosing = nullptr;
  std::unordered_map<ValueId, Datum, IdHash> values = {};

  const Datum* find(ValueId value) const {
    for (const Scope* scope = this; scope != nullptr; scope = scope->enclosing) {
      if (const auto found = scope->values.find(value); found != scope->values.end()) return &found->second;
    }
    return nullptr;
  }

  Datum operator[](ValueId value) const {
    if (!value) return {};
    if (const Datum* datum = find(value)) return *datum;
    if (model[value].stored) return {model[model[value].stored].tensor};
    throw Declined(fmt::format("'{}' has no value", model[value].name));
  }

  /// With the opset that it has here.
  Op op_of(NodeId node) const {
    Op op = model.op(node);
    for (const Opset& opset : opsets) {
      if (op.version == 0 && opset.domain == op.domain) op.version = opset.version;
    }
    if (op.version == 0) op.version = model.opset(op.domain);
    return op;
  }

  /// With a function's references replaced by what its caller gave.
  Attributes attributes_of(NodeId node) const {
    Attributes attributes;
    for (const Attribute& attribute : model.attributes(node)) {
      const Attribute* source = &attribute;
      if (const auto* reference = std::get_if<AttributeReference>(&attribute.data)) {
        if (arguments == nullptr) throw Declined("an attribute depends on the function's caller");
        source = find_attribute(*arguments, reference->name);
      }
      if (source != nullptr) attributes.push_back({attribute.name, source->data, {}});
    }
    return attributes;
  }
};

/// The nodes that some values need, producers first, and how often each value that they compute is read.
struct Schedule {
  std::vector<NodeId> nodes;
  std::unordered_map<ValueId, size_t, IdHash> reads;
};

Schedule schedule_for(const Scope& scope, std::span<const ValueId> wanted) {
  enum class State : uint8_t { New, Open, Done };
  const Model& model = scope.model;
  Schedule schedule;
  std::unordered_map<NodeId, State, IdHash> states;
  std::vector<NodeId> stack;
  const auto need = [&](ValueId value) {
    if (!value || !model[value].producer || model[value].stored || scope.find(value) != nullptr) return;
    ++schedule.reads[value];
    const NodeId producer = model[value].producer;
    if (states[producer] == State::Open) throw Declined(model.describe(producer) + " lies on a cycle");
    stack.push_back(producer);
  };
  for (const ValueId value : wanted) need(value);
  while (!stack.empty()) {
    const NodeId node = stack.back();
    State& state = states[node];
    if (state == State::New) {
      state = State::Open;
      const std::vector<ValueId> inputs = dependencies(model, node);
      std::for_each(inputs.rbegin(), inputs.rend(), need);
    } else {
      if (std::exchange(state, State::Done) == State::Open) schedule.nodes.push_back(node);
      stack.pop_back();
    }
  }
  return schedule;
}

/// Adds one node to the main graph, with the outputs that `outputs` has.
NodeId add_copy(Model& model, const Op& op, std::span<const ValueId> inputs, std::span<const ValueId> outputs,
                Attributes attributes) {
  std::vector<ValueId> results;
  for (const ValueId output : outputs) results.push_back(output ? model.add_value(Model::kMain) : ValueId{});
  return model.add_node(Model::kMain, model.intern(op), inputs, results, model.intern(std::move(attributes)));
}

}  // namespace

class Evaluator::Machine {
 public:
  Machine(const Session& session, Lowering lowering)
      : session_(session.program, session.natives, scratch_), empty_(scratch_.mark()), lowering_(std::move(lowering)) {}

  Data start(Scope& scope, std::span<const ValueId> wanted, const KernelRunner& runner) {
    body_runs_ = 0;
    runner_ = runner;
    return run(scope, wanted);
  }

 private:
  Data run(Scope& scope, std::span<const ValueId> wanted) {
    const Model& model = scope.model;
    Schedule schedule = schedule_for(scope, wanted);
    for (const NodeId node : schedule.nodes) {
      Data results = run_naming_faults(scope, node);
      for (size_t i = 0; i < results.size(); ++i) {
        if (!schedule.reads.contains(model.output(node, i))) continue;
        // A deferred tensor would be computed again by each reader.
        if (results[i].held) results[i].held = computed(results[i].held);
        scope.values.emplace(model.output(node, i), std::move(results[i]));
      }
      for (const ValueId input : dependencies(model, node)) {
        const auto reads = schedule.reads.find(input);
        if (reads != schedule.reads.end() && --reads->second == 0) scope.values.erase(input);
      }
    }
    Data results;
    for (const ValueId value : wanted) results.push_back(scope[value]);
    return results;
  }

  Data run_graph(Scope scope, GraphId graph, Data arguments) {
    const Override depth(depth_, depth_ + 1);
    if (depth_ > kMaxScopeDepth) throw Declined("its functions call each other too deeply");
    if (++body_runs_ > kMaxBodyRuns) throw Declined(fmt::format("it runs bodies over {} times", kMaxBodyRuns));
    const std::vector<Port>& inputs = scope.model[graph].inputs;
    arguments.resize(inputs.size());
    for (size_t i = 0; i < inputs.size(); ++i) scope.values.emplace(inputs[i].value, std::move(arguments[i]));
    return run(scope, scope.model.inputs(scope.model[graph].sink));
  }

  Data run_naming_faults(const Scope& scope, NodeId node) {
    try {
      Data results = run_node(scope, node);
      results.resize(scope.model[node].output_count);
      return results;
    } catch (Declined& declined) {
      // Only the outermost node is sure to be one that the caller can find.
      if (depth_ == 0) declined.node = scope.model.describe(node);
      if (declined.op.empty()) declined.op = scope.model.op(node).full_name();
      throw;
    }
  }

  Data run_node(const Scope& scope, NodeId node) {
    const Model& model = scope.model;
    Attributes attributes = scope.attributes_of(node);
    Data inputs;
    for (const ValueId input : model.inputs(node)) inputs.push_back(scope[input]);
    for (const Function& function : model.functions) {
      if (function.op != model[node].op) continue;
      if (model[node].has_bodies) throw Declined("it passes a body to a function");
      for (const Attribute& parameter : function.parameters) {
        if (!std::holds_alternative<std::monostate>(parameter.data)) attributes.push_back(parameter);
      }
      return run_graph({model, function.opsets, &attributes}, function.body, std::move(inputs));
    }
    const Op op = scope.op_of(node);
    const lang::OpFamily* family = session_.info(scratch_.intern(op)).family;
    if (const ControlOp control = family != nullptr ? find_control_op(family->name) : nullptr) {
      return control({attributes, std::move(inputs), [&](GraphId body, Data arguments) {
                        return run_graph({model, scope.opsets, scope.arguments, &scope}, body, std::move(arguments));
                      }});
    }
    if (model[node].has_bodies) decline_op(op);
    if (family != nullptr && family->name == "Constant") return {{constant_given_by(attributes)}};
    BoundKernel bound = bind(op, inputs, model.outputs(node), attributes);
    if (bound.kernel == nullptr) return run_lowered(op, std::move(inputs), model.outputs(node), std::move(attributes));
    Data results;
    for (Tensor& result : runner_ ? runner_(op, bound) : bound.run()) results.push_back({std::move(result)});
    return results;
  }

  /// The op table speaks of nodes, so the op becomes one, with constants for inputs, in a model of its own.
  BoundKernel bind(const Op& op, const Data& inputs, std::span<const ValueId> outputs, const Attributes& attributes) {
    scratch_.roll_back(empty_);
    std::vector<ValueId> constants;
    for (const Datum& input : inputs) {
      constants.push_back(input ? scratch_.add_constant(Model::kMain, {}, input.tensor()) : ValueId{});
    }
    session_.reset_steps();
    return bind_kernel(session_, add_copy(scratch_, op, constants, outputs, attributes));
  }

  Data run_lowered(Op op, Data inputs, std::span<const ValueId> outputs, Attributes attributes) {
    Model model;
    model.opsets.push_back({op.domain, op.version, {}});
    if (!op.domain.empty()) model.opsets.push_back({"", kLoweringOpset, {}});
    if (!has_versioned_nodes(op.domain)) op.version = 0;
    std::vector<ValueId> parameters;
    for (const Datum& input : inputs) {
      parameters.push_back(input ? model.add_input(Model::kMain, {}, model.types.of(input.tensor())) : ValueId{});
    }
    const NodeId node = add_copy(model, op, parameters, outputs, std::move(attributes));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (outputs[i]) model.add_output(Model::kMain, {model.output(node, i), TypePool::kUnknown, {}});
    }
    lowering_(model);
    if (model[node].alive) decline_op(op);
    std::erase_if(inputs, [](const Datum& input) { return !input; });
    Data results = run_graph({model, model.opsets}, Model::kMain, std::move(inputs));
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i]) results.insert(results.begin() + static_cast<ptrdiff_t>(i), Datum{});
    }
    return results;
  }

  Model scratch_;
  Session session_;
  Model::Mark empty_;
  Lowering lowering_;
  KernelRunner runner_;
  int depth_ = 0;
  int64_t body_runs_ = 0;
};

Evaluator::Evaluator(const Session& session, Lowering lowering)
    : machine_(std::make_unique<Machine>(session, std::move(lowering))) {}

Evaluator::~Evaluator() = default;

Tensors Evaluator::evaluate(const Model& model, std::span<const ValueId> wanted, std::span<const ValueId> inputs,
                            std::span<const Tensor> given, const KernelRunner& runner) {
  const Function* function = !wanted.empty() && wanted[0] ? model.function_of(model[wanted[0]].graph) : nullptr;
  Scope scope{model, function != nullptr ? function->opsets : model.opsets};
  for (size_t i = 0; i < std::min(inputs.size(), given.size()); ++i) {
    if (given[i]) scope.values.emplace(inputs[i], Datum{given[i]});
  }
  const Data results = machine_->start(scope, wanted, runner);
  Tensors tensors(wanted.size());
  for (size_t i = 0; i < wanted.size(); ++i) {
    if (wanted[i] && !results[i].held) throw Declined(fmt::format("'{}' gets no tensor", model[wanted[i]].name));
    tensors[i] = results[i].held;
  }
  return tensors;
}

}  // namespace opgraft::rt
