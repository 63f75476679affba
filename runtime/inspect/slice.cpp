#include "runtime/inspect/slice.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "runtime/graph/order.hpp"
#include "runtime/inspect/call.hpp"
#include "runtime/inspect/excerpt.hpp"

namespace opgraft::inspect {
namespace {

using rt::NodeId;
using rt::ValueId;

/// A longer computation on constants is left outside, as a variable.
constexpr int kMostConstantSteps = 3;

/// As `Sqrt(Cast(64))` is.
bool is_computed_from_literals(rt::Session& session, ValueId value, int steps) {
  if (literal_of(session, rt::Object::value(value))) return true;
  const NodeId node = session.model[value].producer;
  if (!node || steps == 0 || gives_constant(session, node)) return false;
  const std::vector<ValueId> inputs = rt::dependencies(session.model, node);
  return std::all_of(inputs.begin(), inputs.end(),
                     [&](ValueId input) { return is_computed_from_literals(session, input, steps - 1); });
}

/// Indexed by node.
std::vector<bool> downstream_of(const rt::Model& model, std::span<const NodeId> order,
                                const std::set<ValueId>& inputs) {
  std::vector<bool> is_downstream(model.node_count());
  for (const NodeId node : order) {
    for (const ValueId value : rt::dependencies(model, node)) {
      const NodeId producer = model[value].producer;
      if (inputs.contains(value) || (producer && is_downstream[producer.index])) is_downstream[node.index] = true;
    }
  }
  return is_downstream;
}

}  // namespace

Slice slice_between(rt::Session& session, std::vector<ValueId> inputs, std::span<const ValueId> outputs) {
  const rt::Model& model = session.model;
  const auto refuse = [&](ValueId value, std::string_view why, std::string hint = {}) {
    throw Error(model.path, fmt::format("'{}' {}", model[value].name, why), std::move(hint));
  };
  const rt::GraphId graph = model[outputs[0]].graph;
  const std::vector<NodeId> order = session.sorted_nodes();
  const std::set<ValueId> boundary(inputs.begin(), inputs.end());
  const std::vector<bool> is_downstream =
      inputs.empty() ? std::vector<bool>(model.node_count(), true) : downstream_of(model, order, boundary);

  std::set<NodeId> roots;
  for (const ValueId output : outputs) {
    const NodeId node = model[output].producer;
    if (boundary.contains(output)) refuse(output, "is both an input and an output");
    if (!node || gives_constant(session, node)) refuse(output, "is an input or a constant, so no node leads to it");
    if (!is_downstream[node.index])
      refuse(output, "is not computed from the inputs", "are the two the wrong way round?");
    if (model[node].graph != graph) refuse(output, "is in another graph than the first output");
    roots.insert(node);
  }
  std::set<NodeId> members = roots;
  std::set<ValueId> reached;
  for (std::vector<NodeId> open(roots.begin(), roots.end()); !open.empty();) {
    const std::vector<ValueId> values = rt::dependencies(model, open.back());
    open.pop_back();
    for (const ValueId value : values) {
      reached.insert(value);
      const NodeId node = model[value].producer;
      if (boundary.contains(value) || !node || model[node].graph != graph || gives_constant(session, node)) continue;
      const bool belongs = is_downstream[node.index] || is_computed_from_literals(session, value, kMostConstantSteps);
      if (belongs && members.insert(node).second) open.push_back(node);
    }
  }
  for (const ValueId input : inputs) {
    if (!reached.contains(input)) refuse(input, "does not lead to the outputs, or does only through another input");
    if (members.contains(model[input].producer)) refuse(input, "comes from a node that lies between the others");
  }
  if (members.size() > kMaxSliceNodes) {
    throw Error(
        model.path,
        fmt::format("{} nodes lie between these values, and a draft takes at most {}", members.size(), kMaxSliceNodes),
        "name inputs that are nearer to the outputs");
  }
  Slice slice{.inputs = std::move(inputs)};
  for (const NodeId node : order) {
    if (members.contains(node)) slice.nodes.push_back(node);
    if (roots.contains(node)) slice.roots.push_back(node);
  }
  return slice;
}

}  // namespace opgraft::inspect
