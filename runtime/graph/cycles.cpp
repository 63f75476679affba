#include "runtime/graph/cycles.hpp"

#include <algorithm>

#include "runtime/graph/order.hpp"

namespace opgraft::rt {

// Tarjan's algorithm, with the path in a vector.
std::vector<StrongComponent> strong_components(const Model& model, GraphId graph,
                                               const std::function<bool(NodeId)>& keep) {
  struct Visit {
    NodeId node;
    std::vector<ValueId> reads;
    /// The lowest place in `open` that the node is known to reach.
    uint32_t lowest = UINT32_MAX;
  };
  constexpr uint32_t kNew = 0;
  constexpr uint32_t kClosed = UINT32_MAX;
  std::vector<StrongComponent> components;
  std::vector<Visit> path;
  std::vector<NodeId> open;
  Table<NodeId, uint32_t> places;  // In `open`, from 1.
  places.resize(model.node_count());

  const auto reach = [&](NodeId node) {
    if (!node || model[node].graph != graph || (keep && !keep(node))) return;
    if (places[node] == kNew) {
      open.push_back(node);
      places[node] = static_cast<uint32_t>(open.size());
      path.push_back({node, dependencies(model, node)});
    } else if (!path.empty()) {
      path.back().lowest = std::min(path.back().lowest, places[node]);
    }
  };
  const auto leave = [&] {
    const uint32_t place = places[path.back().node];
    const uint32_t lowest = path.back().lowest;
    path.pop_back();
    if (lowest < place) {
      path.back().lowest = std::min(path.back().lowest, lowest);
      return;
    }
    components.push_back({{open.rbegin(), open.rend() - (place - 1)}, lowest == place});
    for (const NodeId node : components.back().nodes) places[node] = kClosed;
    open.resize(place - 1);
  };

  for (NodeId start = model[graph].first; start; start = model[start].next) {
    for (reach(start); !path.empty();) {
      if (path.back().reads.empty()) {
        leave();
        continue;
      }
      const ValueId read = path.back().reads.back();
      path.back().reads.pop_back();
      reach(model[read].producer);
    }
  }
  return components;
}

}  // namespace opgraft::rt
