#include "opgraft/graph.hpp"

#include <algorithm>

#include "runtime/api/handles.hpp"
#include "runtime/eval/data.hpp"
#include "runtime/graph/cycles.hpp"
#include "runtime/graph/region.hpp"

namespace opgraft {
namespace {

template <typename Part>
const rt::Model& model_of(Part part) {
  if (!part) throw UsageError("this value, node or graph is absent");
  return *part.internal();
}

template <typename Part>
void require_in(const rt::Model& model, Part part) {
  if (&model_of(part) != &model) throw UsageError("this value, node or graph belongs to another model");
}

template <typename Part>
auto ids_in(const rt::Model& model, const std::vector<Part>& parts) {
  std::vector<decltype(id_in(model, Part()))> ids;
  ids.reserve(parts.size());
  for (const Part part : parts) ids.push_back(id_in(model, part));
  return ids;
}

std::vector<Value> values_at(const rt::Model& model, const std::vector<rt::Port>& ports) {
  std::vector<Value> values;
  for (const rt::Port& port : ports) {
    if (model[port.value].kind != rt::Value::Kind::Dead) values.push_back(handle(model, port.value));
  }
  return values;
}

}  // namespace

rt::ValueId id_in(const rt::Model& model, Value value) {
  require_in(model, value);
  const rt::ValueId id{value.id()};
  if (id.index >= model.value_count() || model[id].kind == rt::Value::Kind::Dead)
    throw UsageError("this value has been removed");
  return id;
}

rt::NodeId id_in(const rt::Model& model, Node node) {
  require_in(model, node);
  const rt::NodeId id{node.id()};
  if (id.index >= model.node_count() || !model[id].alive) throw UsageError("this node has been removed");
  return id;
}

rt::GraphId id_in(const rt::Model& model, Graph graph) {
  require_in(model, graph);
  const rt::GraphId id{graph.id()};
  if (id.index >= model.graph_count() || !model[id].alive) throw UsageError("this graph has been removed");
  return id;
}

namespace {

/// A live part with its model.
template <typename Part>
auto open(Part part) {
  const rt::Model& model = model_of(part);
  return std::pair<const rt::Model&, decltype(id_in(model, part))>(model, id_in(model, part));
}

}  // namespace

std::string_view Value::name() const {
  const auto [model, value] = open(*this);
  return model[value].name;
}

Type Value::type() const {
  const auto [model, value] = open(*this);
  return public_type(model.type(value));
}

std::optional<Tensor> Value::constant() const {
  const auto [model, value] = open(*this);
  const rt::Tensor* tensor = model.constant(value);
  return tensor != nullptr ? std::optional(Tensor(*tensor)) : std::nullopt;
}

Node Value::producer() const {
  const auto [model, value] = open(*this);
  return handle(model, model[value].producer);
}

std::vector<Use> Value::uses() const {
  const auto [model, value] = open(*this);
  std::vector<Use> uses;
  for (rt::UseId use = model[value].first_use; use; use = model[use].next) {
    const rt::NodeId node = model[use].user;
    if (model[node].op != rt::Model::kSink) uses.push_back({handle(model, node), use.index - model[node].first_input});
  }
  std::reverse(uses.begin(), uses.end());
  return uses;
}

bool Value::is_output() const {
  const auto [model, value] = open(*this);
  return model.is_output(value);
}

std::string Node::op() const {
  const auto [model, node] = open(*this);
  return model.op(node).full_name();
}

std::string_view Node::name() const {
  const auto [model, node] = open(*this);
  return model[node].name;
}

std::vector<Value> Node::inputs() const {
  const auto [model, node] = open(*this);
  return handles(model, model.inputs(node));
}

std::vector<Value> Node::outputs() const {
  const auto [model, node] = open(*this);
  return handles(model, model.outputs(node));
}

Value Node::input(size_t index) const {
  const auto [model, node] = open(*this);
  return handle(model, model.input(node, index));
}

Value Node::output(size_t index) const {
  const auto [model, node] = open(*this);
  return handle(model, model.output(node, index));
}

Attributes Node::attributes() const {
  const auto [model, node] = open(*this);
  Attributes all;
  for (const rt::Attribute& each : model.attributes(node)) all.emplace(each.name, to_data(model, from_attribute(each)));
  return all;
}

Data Node::attribute(std::string_view name) const {
  const auto [model, node] = open(*this);
  const rt::Attribute* found = find_attribute(model.attributes(node), name);
  return found != nullptr ? to_data(model, from_attribute(*found)) : Data();
}

std::vector<Value> Graph::inputs() const {
  const auto [model, graph] = open(*this);
  return values_at(model, model[graph].inputs);
}

std::vector<Value> Graph::outputs() const {
  const auto [model, graph] = open(*this);
  return values_at(model, model[graph].outputs);
}

std::vector<Node> Graph::nodes() const {
  const auto [model, graph] = open(*this);
  std::vector<Node> nodes;
  for (const rt::StrongComponent& component : strong_components(model, graph)) {
    for (const rt::NodeId node : component.nodes) nodes.push_back(handle(model, node));
  }
  return nodes;
}

Value Graph::value(std::string_view name) const {
  const auto [model, graph] = open(*this);
  for (rt::ValueId value{0}; value.index < model.value_count(); ++value.index) {
    const rt::Value& row = model[value];
    if (row.graph == graph && row.kind != rt::Value::Kind::Dead && row.name == name) return handle(model, value);
  }
  return {};
}

Node Graph::node(std::string_view name) const {
  const auto [model, graph] = open(*this);
  rt::NodeId node = model[graph].first;
  while (node && model[node].name != name) node = model[node].next;
  return handle(model, node);
}

Region region_of(const std::vector<Node>& nodes) {
  if (nodes.empty()) return {};
  const rt::Model& model = model_of(nodes[0]);
  const std::vector<rt::NodeId> ids = ids_in(model, nodes);
  if (std::any_of(ids.begin(), ids.end(), [&](rt::NodeId node) { return model[node].graph != model[ids[0]].graph; }))
    throw UsageError("the nodes of a region must be in one graph");
  const rt::Region region = rt::region_of(model, ids);
  return {handles(model, region.nodes), handles(model, region.inputs), handles(model, region.outputs),
          handles(model, region.temporaries)};
}

bool is_convex(const Region& region) {
  if (region.nodes.empty()) return true;
  const rt::Model& model = model_of(region.nodes[0]);
  return rt::is_convex(model, rt::region_of(model, ids_in(model, region.nodes)));
}

bool depends(Value value, Value source) {
  const auto [model, id] = open(value);
  return rt::depends(model, id, id_in(model, source));
}

std::vector<std::vector<bool>> connections(const std::vector<Value>& inputs, const std::vector<Value>& outputs) {
  if (inputs.empty()) return {};
  const rt::Model& model = model_of(inputs[0]);
  return rt::connection_pattern(model, ids_in(model, inputs), ids_in(model, outputs));
}

}  // namespace opgraft
