#include "runtime/rewrite/surgery/cut.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "runtime/eval/cleanup.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/graph/order.hpp"
#include "runtime/graph/region.hpp"
#include "runtime/graph/type_edit.hpp"

namespace opgraft::rt {
namespace {

constexpr size_t kMostNamesListed = 8;

std::string quoted_names(const Model& model, std::span<const ValueId> values) {
  std::string text;
  for (const ValueId value : values.first(std::min(values.size(), kMostNamesListed))) {
    text += fmt::format("{}'{}'", text.empty() ? "" : ", ", model[value].name);
  }
  return values.size() > kMostNamesListed ? fmt::format("{} and {} more", text, values.size() - kMostNamesListed)
                                          : text;
}

/// The port that the value has among these, or a new one whose type is left to inference.
Port port_for(const std::vector<Port>& ports, ValueId value) {
  const auto found = std::find_if(ports.begin(), ports.end(), [&](const Port& port) { return port.value == value; });
  return found != ports.end() ? *found : Port{value, TypePool::kUnknown};
}

/// A new input that the readers of `value` read instead. The value's producer may be needed for its other outputs.
ValueId replace_by_input(Model& model, ValueId value) {
  if (model.type(value).kind == Type::Kind::Unknown) {
    throw Error(model.path, fmt::format("'{}' cannot be an input, since its type is not known", model[value].name),
                "declare the op that gives it, with a type rule, in a rules file");
  }
  // A caller may pass any size where there was a formula.
  const auto as_free = [&](Dim dim) {
    return dim.is_constant() || !dim.name().empty() ? dim : model.types.dims.fresh();
  };
  Type type = model.types[with_dims(model.types, model[value].type, as_free)];
  type.elements.reset();
  const ValueId input = model.add_value(Model::kMain, model[value].name);
  model[input].kind = Value::Kind::Input;
  model[input].type = model.types.intern(std::move(type));
  model[input].notes = std::exchange(model[value].notes, {});
  model[value].name_is_wish = true;
  model.replace_uses(value, input);
  return input;
}

/// By value: whether it is one of `sources` or is computed from one.
std::vector<bool> downstream_of(const Model& model, std::span<const NodeId> order, std::span<const ValueId> sources) {
  std::vector<bool> reached(model.value_count());
  for (const ValueId source : sources) reached[source.index] = true;
  for (const NodeId node : order) {
    const std::vector<ValueId> read = dependencies(model, node);
    if (std::none_of(read.begin(), read.end(), [&](ValueId value) { return reached[value.index]; })) continue;
    for (const ValueId output : model.outputs(node)) {
      if (output) reached[output.index] = true;
    }
  }
  return reached;
}

/// Names the inputs that are still needed, and the values by which they reach what is computed from the cut.
[[noreturn]] void refuse_cut(Session& session, std::span<const ValueId> given, std::span<const ValueId> missing) {
  const Model& model = session.model;
  std::vector<NodeId> nodes = session.sorted_nodes();
  std::erase_if(nodes, [&](NodeId node) { return model[node].graph != Model::kMain; });
  const std::vector<bool> after_cut = downstream_of(model, nodes, given);
  const std::vector<bool> after_missing = downstream_of(model, nodes, missing);
  std::erase_if(nodes, [&](NodeId node) {
    return std::none_of(model.outputs(node).begin(), model.outputs(node).end(),
                        [&](ValueId output) { return output && after_cut[output.index]; });
  });
  std::vector<ValueId> crossing = region_of(model, nodes).inputs;
  std::erase_if(crossing, [&](ValueId value) { return !after_missing[value.index]; });
  const bool are_inputs = std::all_of(crossing.begin(), crossing.end(),
                                      [&](ValueId value) { return model[value].kind == Value::Kind::Input; });
  throw Error(
      model.path,
      fmt::format("the cut also needs the input{} {}", missing.size() == 1 ? "" : "s", quoted_names(model, missing)),
      are_inputs ? "list every input that the outputs need"
                 : "list that as an input too, or else what crosses the cut: " + quoted_names(model, crossing));
}

}  // namespace

void cut_at_outputs(Session& session, std::span<const ValueId> outputs, std::span<const ValueId> spared) {
  Model& model = session.model;
  Graph& main = model[Model::kMain];
  std::set<ValueId> staying(spared.begin(), spared.end());
  for (const Port& input : main.inputs) {
    if (!model.is_read(input.value)) staying.insert(input.value);
  }
  const std::vector<Port> old = main.outputs;
  while (!main.outputs.empty()) model.remove_output(Model::kMain, main.outputs.size() - 1);
  for (const ValueId output : outputs) model.add_output(Model::kMain, port_for(old, output));
  for (const ValueId value : spared) model.add_output(Model::kMain, {value});
  remove_dead_code(session);
  while (main.outputs.size() > outputs.size()) model.remove_output(Model::kMain, main.outputs.size() - 1);
  std::erase_if(main.inputs, [&](const Port& input) {
    if (model.is_read(input.value) || staying.contains(input.value)) return false;
    model[input.value].kind = Value::Kind::Dead;
    return true;
  });
}

void cut_at_inputs(Session& session, std::span<const ValueId> inputs) {
  Model& model = session.model;
  const std::vector<Port> old = std::exchange(model[Model::kMain].inputs, {});
  std::vector<Port>& ports = model[Model::kMain].inputs;
  std::vector<ValueId> given;
  for (const ValueId value : inputs) {
    const bool is_input = model[value].kind == Value::Kind::Input;
    given.push_back(is_input ? value : replace_by_input(model, value));
    ports.push_back(is_input ? port_for(old, value) : Port{given.back(), model[given.back()].type});
  }
  remove_dead_code(session);

  const std::set<ValueId> listed(given.begin(), given.end());
  std::vector<ValueId> missing;
  for (const Port& port : old) {
    if (listed.contains(port.value)) continue;
    if (!model.is_read(port.value)) {
      model[port.value].kind = Value::Kind::Dead;
      continue;
    }
    ports.push_back(port);
    if (!model[port.value].stored) missing.push_back(port.value);
  }
  if (!missing.empty()) refuse_cut(session, given, missing);
  for (const ValueId value : given) {
    if (model.is_read(value)) continue;
    session.warnings.push_back({.severity = Diagnostic::Severity::Warning,
                                .message = fmt::format("no output needs the input '{}'", model[value].name),
                                .file = model.path});
  }
  // What was known of a value that is now an input, such as its elements, no longer holds after it.
  infer_afresh(session);
}

void fix_input(Model& model, ValueId input, Tensor tensor) {
  std::erase_if(model[Model::kMain].inputs, [&](const Port& port) { return port.value == input; });
  model[input].type = model.types.of(tensor);
  model[input].stored = model.store(std::move(tensor));
  model[input].kind = Value::Kind::Constant;
  touch_readers(model, input);
}

}  // namespace opgraft::rt
