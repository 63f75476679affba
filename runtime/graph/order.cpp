#include "runtime/graph/order.hpp"

#include <algorithm>

#include "opgraft/error.hpp"

namespace opgraft::rt {
namespace {

void collect_reads(const Model& model, NodeId owner, std::vector<GraphId>& inside, std::vector<ValueId>& reads) {
  for (const GraphId body : bodies_in(model.attributes(owner))) {
    inside.push_back(body);
    const auto visit = [&](NodeId node) {
      for (size_t i = 0; i < model[node].input_count; ++i) {
        const ValueId value = model.input(node, i);
        if (value && std::find(inside.begin(), inside.end(), model[value].graph) == inside.end())
          reads.push_back(value);
      }
      if (model[node].has_bodies) collect_reads(model, node, inside, reads);
    };
    for (NodeId node = model[body].first; node; node = model[node].next) visit(node);
    visit(model[body].sink);
    inside.pop_back();
  }
}

}  // namespace

std::vector<ValueId> captures(const Model& model, NodeId node) {
  std::vector<ValueId> reads;
  if (!model[node].has_bodies) return reads;
  std::vector<GraphId> inside;
  collect_reads(model, node, inside, reads);
  std::sort(reads.begin(), reads.end());
  reads.erase(std::unique(reads.begin(), reads.end()), reads.end());
  return reads;
}

std::vector<ValueId> dependencies(const Model& model, NodeId node) {
  std::vector<ValueId> values = model.inputs(node);
  std::erase(values, ValueId{});
  for (const ValueId value : captures(model, node)) values.push_back(value);
  return values;
}

std::vector<NodeId> Sorter::sorted_nodes(GraphId graph) {
  std::vector<NodeId> order;
  states_.resize(model_.node_count());
  append(graph, false, order);
  for (const NodeId node : order) states_[node] = State::New;
  return order;
}

std::vector<NodeId> Sorter::all_sorted_nodes() {
  std::vector<NodeId> order;
  order.reserve(model_.node_count());
  states_.resize(model_.node_count());
  for (const Function& function : model_.functions) append(function.body, true, order);
  append(Model::kMain, true, order);
  states_.resize(0);
  return order;
}

void Sorter::append(GraphId graph, bool with_bodies, std::vector<NodeId>& order) {
  for (NodeId node = model_[graph].first; node; node = model_[node].next) {
    if (states_[node] == State::Done) continue;
    if (is_ready(node)) {
      finish(node, with_bodies, order);
    } else {
      append_with_producers(node, with_bodies, order);
    }
  }
}

bool Sorter::is_ready(NodeId node) const {
  const Node& row = model_[node];
  for (size_t i = 0; i < row.input_count; ++i) {
    const ValueId value = model_.input(node, i);
    if (!value) continue;
    const Value& read = model_[value];
    if (read.producer && read.graph == row.graph && states_[read.producer] != State::Done) return false;
  }
  return !row.has_bodies;
}

void Sorter::finish(NodeId node, bool with_bodies, std::vector<NodeId>& order) {
  states_[node] = State::Done;
  if (with_bodies && model_[node].has_bodies) {
    for (const GraphId body : bodies_in(model_.attributes(node))) append(body, true, order);
  }
  order.push_back(node);
}

void Sorter::append_with_producers(NodeId start, bool with_bodies, std::vector<NodeId>& order) {
  struct Visit {
    NodeId node;
    std::vector<ValueId> reads;
    size_t next = 0;
  };
  std::vector<Visit> path;
  const auto open = [&](NodeId node) {
    states_[node] = State::Open;
    path.push_back({node, dependencies(model_, node)});
  };
  open(start);
  while (!path.empty()) {
    Visit& visit = path.back();
    if (visit.next == visit.reads.size()) {
      finish(visit.node, with_bodies, order);
      path.pop_back();
      continue;
    }
    const Value& read = model_[visit.reads[visit.next++]];
    if (!read.producer || read.graph != model_[start].graph || states_[read.producer] == State::Done) continue;
    if (states_[read.producer] == State::New) {
      open(read.producer);
      continue;
    }
    // A cycle. Its last delay stops waiting, and the nodes that the delay opened are found again later.
    const auto first = std::find_if(path.begin(), path.end(), [&](const Visit& v) { return v.node == read.producer; });
    auto end = path.end();
    while (end != first && !(is_delay_ && is_delay_((end - 1)->node))) --end;
    if (end == first) {
      constexpr ptrdiff_t kMostNamed = 8;
      std::string names = model_.describe(first->node);
      for (auto each = first + 1; each != path.end() && each - first < kMostNamed; ++each) {
        names += ", " + model_.describe(each->node);
      }
      throw Error(model_.path, "the graph has a cycle through " + names);
    }
    for (auto each = end; each != path.end(); ++each) states_[each->node] = State::New;
    path.erase(end, path.end());
    path.back().next = path.back().reads.size();
  }
}

}  // namespace opgraft::rt
