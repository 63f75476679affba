#include "runtime/graph/region.hpp"

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "runtime/graph/order.hpp"

namespace opgraft::rt {
namespace {

using NodeSet = std::unordered_set<NodeId, IdHash>;
using ValueSet = std::unordered_set<ValueId, IdHash>;

/// The node of `graph` that is `node` or holds it in a body; none if there is none.
NodeId enclosing(const Model& model, NodeId node, GraphId graph) {
  while (node && model[node].graph != graph) node = model[model[node].graph].owner;
  return node;
}

bool is_read_outside(const Model& model, ValueId value, const NodeSet& inside) {
  for (UseId use = model[value].first_use; use; use = model[use].next) {
    if (!inside.contains(enclosing(model, model[use].user, model[value].graph))) return true;
  }
  return model[value].pinned;
}

/// A search over values that goes one value at a time.
class Search {
 public:
  explicit Search(std::span<const ValueId> starts) {
    for (const ValueId value : starts) reach(value);
  }

  bool is_over() const { return open_.empty(); }
  bool has_reached(ValueId value) const { return seen_.contains(value); }

  ValueId next() {
    const ValueId value = open_.back();
    open_.pop_back();
    return value;
  }

  void reach(ValueId value) {
    if (value && seen_.insert(value).second) open_.push_back(value);
  }

 private:
  ValueSet seen_;
  std::vector<ValueId> open_;
};

/// Searches from both ends by turns and stops when either runs out, so the smaller side sets the cost.
bool has_path(const Model& model, std::span<const ValueId> sources, std::span<const ValueId> targets) {
  Search forward(sources);
  Search backward(targets);
  while (!forward.is_over() && !backward.is_over()) {
    const ValueId early = forward.next();
    const ValueId late = backward.next();
    if (backward.has_reached(early) || forward.has_reached(late)) return true;
    for (UseId use = model[early].first_use; use; use = model[use].next) {
      // What a body reads, the nodes that hold the body read too.
      for (NodeId user = model[use].user; user; user = model[model[user].graph].owner) {
        for (const ValueId output : model.outputs(user)) forward.reach(output);
        if (model[user].graph == model[early].graph) break;
      }
    }
    if (const NodeId producer = model[late].producer) {
      for (const ValueId input : dependencies(model, producer)) backward.reach(input);
    }
  }
  return false;
}

std::vector<ValueId> values_of(const std::vector<Port>& ports) {
  std::vector<ValueId> values;
  values.reserve(ports.size());
  for (const Port& port : ports) values.push_back(port.value);
  return values;
}

class Connections {
 public:
  explicit Connections(const Model& model) : model_(model) {
    for (const Function& function : model.functions) bodies_.emplace(function.op, function.body);
  }

  ConnectionPattern between(std::span<const ValueId> inputs, std::span<const ValueId> outputs) {
    // One search for each input or for each output, whichever are fewer.
    const bool forward = inputs.size() < outputs.size();
    const Edges edges = edges_between(inputs, outputs, forward);
    const std::span<const ValueId> starts = forward ? inputs : outputs;
    const std::span<const ValueId> ends = forward ? outputs : inputs;
    ConnectionPattern pattern(inputs.size(), std::vector<bool>(outputs.size()));
    for (size_t start = 0; start < starts.size(); ++start) {
      Search search(starts.subspan(start, 1));
      while (!search.is_over()) {
        for (auto [edge, last] = edges.equal_range(search.next()); edge != last; ++edge) search.reach(edge->second);
      }
      for (size_t end = 0; end < ends.size(); ++end) {
        (forward ? pattern[start][end] : pattern[end][start]) = search.has_reached(ends[end]);
      }
    }
    return pattern;
  }

  ConnectionPattern of(GraphId graph) {
    return between(values_of(model_[graph].inputs), model_.inputs(model_[graph].sink));
  }

 private:
  using Edges = std::unordered_multimap<ValueId, ValueId, IdHash>;

  Edges edges_between(std::span<const ValueId> inputs, std::span<const ValueId> outputs, bool forward) {
    const ValueSet boundary(inputs.begin(), inputs.end());
    Edges edges;
    for (Search search(outputs); !search.is_over();) {
      const ValueId value = search.next();
      if (boundary.contains(value)) continue;
      for (const ValueId source : sources_of(value)) {
        if (source) edges.emplace(forward ? source : value, forward ? value : source);
        search.reach(source);
      }
    }
    return edges;
  }

  bool is(NodeId node, std::string_view name) const {
    return model_[node].has_bodies && model_.op(node).domain.empty() && model_.op(node).name == name;
  }

  ValueId result_of(GraphId body, size_t index) const { return model_.input(model_[body].sink, index); }

  size_t state_count(NodeId scan) const {
    const Attribute* attribute = find_attribute(model_.attributes(scan), "num_scan_inputs");
    const auto* scanned = attribute != nullptr ? std::get_if<int64_t>(&attribute->data) : nullptr;
    const int64_t count = model_[scan].input_count;
    return scanned != nullptr ? count - std::clamp<int64_t>(*scanned, 0, count) : 0;
  }

  /// What can affect a value directly. Some may be none.
  std::vector<ValueId> sources_of(ValueId value) {
    const Value& row = model_[value];
    if (row.producer) {
      const std::span<const ValueId> outputs = model_.outputs(row.producer);
      return sources_of_output(row.producer, std::find(outputs.begin(), outputs.end(), value) - outputs.begin());
    }
    const NodeId owner = model_[row.graph].owner;
    if (row.kind != Value::Kind::Input || !owner) return {};
    const std::vector<ValueId> inputs = values_of(model_[row.graph].inputs);
    const size_t index = std::find(inputs.begin(), inputs.end(), value) - inputs.begin();
    if (is(owner, "Loop")) {
      if (index == 0) return {};
      return {model_.input(owner, index), result_of(row.graph, index - 1)};
    }
    if (!is(owner, "Scan")) return model_.inputs(owner);
    return {model_.input(owner, index), index < state_count(owner) ? result_of(row.graph, index) : ValueId{}};
  }

  std::vector<ValueId> sources_of_output(NodeId node, size_t index) {
    const std::vector<GraphId> bodies = bodies_in(model_.attributes(node));
    std::vector<ValueId> sources = model_.inputs(node);
    if (is(node, "If")) {
      for (const GraphId branch : bodies) sources.push_back(result_of(branch, index));
    } else if (is(node, "Loop")) {
      sources = {model_.input(node, 0), model_.input(node, 1), model_.input(node, index + 2), result_of(bodies[0], 0),
                 result_of(bodies[0], index + 1)};
    } else if (is(node, "Scan")) {
      for (size_t state = 0; state < state_count(node); ++state) {
        if (state != index) sources[state] = {};
      }
      sources.push_back(result_of(bodies[0], index));
    } else if (const ConnectionPattern* pattern = pattern_of_function(model_[node].op)) {
      for (size_t i = 0; i < std::min(sources.size(), pattern->size()); ++i) {
        if (index < (*pattern)[i].size() && !(*pattern)[i][index]) sources[i] = {};
      }
    } else {
      return dependencies(model_, node);
    }
    return sources;
  }

  /// Empty, which connects everything, for a function that calls itself or lies too deep.
  const ConnectionPattern* pattern_of_function(OpId op) {
    const auto body = bodies_.find(op);
    if (body == bodies_.end()) return nullptr;
    const auto [entry, is_new] = patterns_.try_emplace(op);
    ConnectionPattern& pattern = entry->second;
    if (is_new && depth_ < kMaxBodyNesting) {
      ++depth_;
      pattern = of(body->second);
      --depth_;
    }
    return &pattern;
  }

  const Model& model_;
  std::unordered_map<OpId, GraphId, IdHash> bodies_;
  std::unordered_map<OpId, ConnectionPattern, IdHash> patterns_;
  int depth_ = 0;
};

}  // namespace

Region region_of(const Model& model, std::span<const NodeId> nodes) {
  Region region;
  NodeSet inside;
  for (const NodeId node : nodes) {
    if (inside.insert(node).second) region.nodes.push_back(node);
  }
  ValueSet listed;
  for (const NodeId node : region.nodes) {
    for (const ValueId input : dependencies(model, node)) {
      if (!inside.contains(model[input].producer) && listed.insert(input).second) region.inputs.push_back(input);
    }
    for (const ValueId output : model.outputs(node)) {
      if (output) (is_read_outside(model, output, inside) ? region.outputs : region.temporaries).push_back(output);
    }
  }
  return region;
}

bool is_convex(const Model& model, const Region& region) { return !has_path(model, region.outputs, region.inputs); }

bool depends(const Model& model, ValueId value, ValueId source) { return has_path(model, {&source, 1}, {&value, 1}); }

ConnectionPattern connection_pattern(const Model& model, std::span<const ValueId> inputs,
                                     std::span<const ValueId> outputs) {
  return Connections(model).between(inputs, outputs);
}

ConnectionPattern connection_pattern(const Model& model, GraphId graph) { return Connections(model).of(graph); }

}  // namespace opgraft::rt
