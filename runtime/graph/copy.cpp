#include "runtime/graph/copy.hpp"

#include <tsl/robin_map.h>

namespace opgraft::rt {
namespace {

class Copier {
 public:
  explicit Copier(Model& model) : model_(model) {}

  GraphId copy_body(GraphId body) {
    const GraphId copy = model_.add_graph(model_[body].name);
    model_[copy].notes = model_[body].notes;
    graphs_[body] = copy;
    for (Port port : std::vector(model_[body].inputs)) {
      port.value = value_for(port.value);
      model_[copy].inputs.push_back(port);
    }
    copy_nodes(body, copy, {});
    for (Port port : std::vector(model_[body].outputs)) {
      port.value = value_for(port.value);
      model_.add_output(copy, port);
    }
    return copy;
  }

  std::vector<ValueId> inline_body(GraphId body, std::span<const ValueId> arguments, GraphId graph, NodeId before) {
    graphs_[body] = graph;
    for (size_t i = 0; i < arguments.size(); ++i) values_[model_[body].inputs[i].value] = arguments[i];
    copy_nodes(body, graph, before);
    return values_for(model_.inputs(model_[body].sink));
  }

 private:
  /// A value of a graph being copied gets its copy when it is first met, so the nodes may be in any order.
  ValueId value_for(ValueId value) {
    if (!value) return value;
    if (const auto known = values_.find(value); known != values_.end()) return known->second;
    Value row = model_[value];
    const auto graph = graphs_.find(row.graph);
    if (graph == graphs_.end()) return value;
    const ValueId copy = model_.add_value(graph->second);
    if (row.stored) row.stored = model_.store(model_[row.stored].tensor, model_[row.stored].notes);
    model_[copy] = {.name = row.name,
                    .graph = graph->second,
                    .type = row.type,
                    .stored = row.stored,
                    .notes = row.notes,
                    .kind = row.kind,
                    .name_is_wish = true};
    return values_[value] = copy;
  }

  std::vector<ValueId> values_for(std::vector<ValueId> values) {
    for (ValueId& value : values) value = value_for(value);
    return values;
  }

  AttributesId attributes_for(NodeId node) {
    if (!model_[node].has_bodies) return model_[node].attributes;
    Attributes attributes = model_.attributes(node);
    for (Attribute& attribute : attributes) {
      if (auto* one = std::get_if<GraphId>(&attribute.data)) *one = copy_body(*one);
      if (auto* many = std::get_if<std::vector<GraphId>>(&attribute.data)) {
        for (GraphId& each : *many) each = copy_body(each);
      }
    }
    return model_.intern(std::move(attributes));
  }

  void copy_nodes(GraphId from, GraphId to, NodeId before) {
    std::vector<NodeId> nodes;
    for (NodeId node = model_[from].first; node; node = model_[node].next) nodes.push_back(node);
    for (const NodeId node : nodes) {
      const std::vector<ValueId> inputs = values_for(model_.inputs(node));
      const std::vector<ValueId> outputs = values_for({model_.outputs(node).begin(), model_.outputs(node).end()});
      const NodeId copy = model_.add_node(to, model_[node].op, inputs, outputs, attributes_for(node), before);
      model_[copy].name = model_[node].name;
      model_[copy].notes = model_[node].notes;
      model_[copy].name_is_wish = !model_[node].name.empty();
    }
  }

  Model& model_;
  tsl::robin_map<GraphId, GraphId, IdHash> graphs_;
  tsl::robin_map<ValueId, ValueId, IdHash> values_;
};

}  // namespace

GraphId copy_body(Model& model, GraphId body) { return Copier(model).copy_body(body); }

std::vector<ValueId> inline_body(Model& model, GraphId body, std::span<const ValueId> arguments, GraphId graph,
                                 NodeId before) {
  return Copier(model).inline_body(body, arguments, graph, before);
}

}  // namespace opgraft::rt
