// The methods of `Model` that change links.
#include <algorithm>

#include "runtime/graph/model.hpp"

namespace opgraft::rt {

void Model::link(UseId use, ValueId value) {
  Use& row = uses_[use];
  row.value = value;
  row.previous = row.next = {};
  if (!value) return;
  row.next = std::exchange(values_[value].first_use, use);
  if (row.next) uses_[row.next].previous = use;
}

void Model::unlink(UseId use) {
  Use& row = uses_[use];
  if (!row.value) return;
  (row.previous ? uses_[row.previous].next : values_[row.value].first_use) = row.next;
  if (row.next) uses_[row.next].previous = row.previous;
  row.value = {};
}

void Model::attach_inputs(NodeId node, std::span<const ValueId> inputs) {
  nodes_[node].first_input = uses_.size();
  nodes_[node].input_count = static_cast<uint32_t>(inputs.size());
  for (const ValueId value : inputs) link(uses_.add({.user = node}), value);
}

void Model::detach(NodeId node) {
  Node& row = nodes_[node];
  for (uint32_t i = 0; i < row.input_count; ++i) unlink(UseId{row.first_input + i});
  row.alive = false;
  if (row.op == kSink) return;
  Graph& graph = graphs_[row.graph];
  (row.previous ? nodes_[row.previous].next : graph.first) = row.next;
  (row.next ? nodes_[row.next].previous : graph.last) = row.previous;
}

GraphId Model::add_graph(std::string name) {
  const GraphId graph = graphs_.add({.name = std::move(name)});
  graphs_[graph].sink = nodes_.add({.op = kSink, .graph = graph, .attributes = kNoAttributes});
  return graph;
}

ValueId Model::add_value(GraphId graph, std::string_view name) {
  return values_.add({.name = keep(name), .graph = graph});
}

ValueId Model::add_input(GraphId graph, std::string_view name, TypeId type) {
  const ValueId value = values_.add({.name = keep(name), .graph = graph, .type = type, .kind = Value::Kind::Input});
  graphs_[graph].inputs.push_back({value, type});
  return value;
}

ValueId Model::add_constant(GraphId graph, std::string_view name, Tensor tensor, NotesId notes) {
  const TypeId type = types.of(tensor);
  return values_.add({.name = keep(name),
                      .graph = graph,
                      .type = type,
                      .stored = store(std::move(tensor), notes),
                      .kind = Value::Kind::Constant});
}

NodeId Model::add_node(GraphId graph, OpId op, std::span<const ValueId> inputs, std::span<const ValueId> outputs,
                       AttributesId attributes, NodeId before) {
  const NodeId previous = before ? nodes_[before].previous : graphs_[graph].last;
  const NodeId node =
      nodes_.add({.op = op, .graph = graph, .attributes = attributes, .previous = previous, .next = before});
  (previous ? nodes_[previous].next : graphs_[graph].first) = node;
  (before ? nodes_[before].previous : graphs_[graph].last) = node;
  attach_inputs(node, inputs);
  set_outputs(node, outputs);
  if (attributes != kNoAttributes) {
    for (const GraphId body : bodies_in((*this)[attributes])) {
      graphs_[body].owner = node;
      nodes_[node].has_bodies = true;
    }
  }
  return node;
}

void Model::add_output(GraphId graph, Port port) {
  const NodeId sink = graphs_[graph].sink;
  const Node& row = nodes_[sink];
  // A node's uses are adjacent, so the sink's move to the end of the table unless they are there already.
  if (row.first_input + row.input_count != uses_.size()) {
    const std::vector<ValueId> values = inputs(sink);
    for (uint32_t i = 0; i < row.input_count; ++i) unlink(UseId{row.first_input + i});
    attach_inputs(sink, values);
  }
  link(uses_.add({.user = sink}), port.value);
  ++nodes_[sink].input_count;
  graphs_[graph].outputs.push_back(port);
}

void Model::remove_output(GraphId graph, size_t index) {
  const NodeId sink = graphs_[graph].sink;
  std::vector<Port>& ports = graphs_[graph].outputs;
  ports.erase(ports.begin() + static_cast<ptrdiff_t>(index));
  for (size_t i = index; i < ports.size(); ++i) set_input(sink, i, ports[i].value);
  unlink(UseId{nodes_[sink].first_input + --nodes_[sink].input_count});
}

void Model::set_input(NodeId node, size_t index, ValueId value) {
  Node& row = nodes_[node];
  const UseId use{row.first_input + static_cast<uint32_t>(index)};
  const ValueId old = uses_[use].value;
  if (!old || !value || values_[old].type != values_[value].type || values_[value].stored) row.typed = false;
  unlink(use);
  link(use, value);
  if (row.op == kSink) graphs_[row.graph].outputs[index].value = value;
}

void Model::set_outputs(NodeId node, std::span<const ValueId> outputs) {
  Node& row = nodes_[node];
  if (outputs.size() > row.output_count) {
    row.first_output = static_cast<uint32_t>(results_.size());
    results_.resize(results_.size() + outputs.size());
  }
  row.output_count = static_cast<uint32_t>(outputs.size());
  std::copy(outputs.begin(), outputs.end(), results_.begin() + row.first_output);
  for (const ValueId value : outputs) {
    if (value) values_[value].producer = node;
  }
}

void Model::replace_uses(ValueId from, ValueId to) {
  while (const UseId use = from == to ? UseId{} : values_[from].first_use) {
    const NodeId user = uses_[use].user;
    set_input(user, use.index - nodes_[user].first_input, to);
  }
}

void Model::clear_output(ValueId value, ValueId replacement) {
  const NodeId producer = values_[value].producer;
  if (!producer) return;
  const auto first = results_.begin() + nodes_[producer].first_output;
  *std::find(first, first + nodes_[producer].output_count, value) = replacement;
}

void Model::redefine(ValueId value, ValueId source) {
  clear_output(value, {});
  clear_output(source, value);
  Value& row = values_[value];
  Value& from = values_[source];
  row.producer = std::exchange(from.producer, {});
  row.stored = std::exchange(from.stored, {});
  row.kind = std::exchange(from.kind, Value::Kind::Dead);
  replace_uses(source, value);
}

void Model::remove_node(NodeId node, std::vector<ValueId>& released) {
  if (nodes_[node].has_bodies) {
    for (const GraphId body : bodies_in(attributes(node))) {
      remove_node(graphs_[body].sink, released);
      while (const NodeId last = graphs_[body].last) remove_node(last, released);
      graphs_[body].alive = false;
    }
  }
  for (uint32_t i = 0; i < nodes_[node].input_count; ++i) {
    if (const ValueId value = input(node, i)) released.push_back(value);
  }
  for (const ValueId value : outputs(node)) {
    if (value) values_[value].kind = Value::Kind::Dead;
  }
  detach(node);
}

size_t Model::remove_unread(std::vector<ValueId>& values) {
  size_t removed = 0;
  while (!values.empty()) {
    const ValueId value = values.back();
    values.pop_back();
    if (is_read(value)) continue;
    Value& row = values_[value];
    if (row.kind == Value::Kind::Constant) {
      row.kind = Value::Kind::Dead;
      stored_[std::exchange(row.stored, {})].tensor = {};
    } else if (row.kind == Value::Kind::Result && row.producer) {
      const std::span<const ValueId> siblings = outputs(row.producer);
      if (std::any_of(siblings.begin(), siblings.end(), [&](ValueId v) { return v && is_read(v); })) continue;
      remove_node(row.producer, values);
      ++removed;
    }
  }
  return removed;
}

Model::Mark Model::mark() const {
  return {nodes_.size(),  values_.size(), uses_.size(), static_cast<uint32_t>(results_.size()),
          graphs_.size(), stored_.size()};
}

void Model::roll_back(const Mark& mark) {
  if (mark.nodes == nodes_.size() && mark.values == values_.size()) return;
  for (uint32_t index = nodes_.size(); index-- > mark.nodes;) {
    if (nodes_[NodeId{index}].alive) detach(NodeId{index});
  }
  nodes_.resize(mark.nodes);
  values_.resize(mark.values);
  uses_.resize(mark.uses);
  results_.resize(mark.results);
  graphs_.resize(mark.graphs);
  stored_.resize(mark.stored);
}

}  // namespace opgraft::rt
