#include "runtime/rewrite/positions.hpp"

#include <algorithm>

#include "runtime/eval/operands.hpp"
#include "runtime/graph/order.hpp"

namespace opgraft::rt {

void Positions::reset(std::span<const NodeId> order) {
  readers_.clear();
  positions_.resize(0);
  positions_.resize(order.empty() ? 0 : model_.node_count());
  for (uint32_t i = 0; i < order.size(); ++i) positions_[order[i]] = i;
}

void Positions::add(uint32_t first, NodeId root, std::span<const Rewrite::Replacement> replaced) {
  if (!is_kept()) return;
  positions_.resize(model_.node_count());
  for (NodeId node{first}; node.index < model_.node_count(); ++node.index) {
    if (!model_[node].alive) continue;
    positions_[node] = positions_[root];
    for (const ValueId value : dependencies(model_, node)) {
      if (model_[value].producer) positions_[node] = std::max(positions_[node], positions_[model_[value].producer]);
    }
  }
  for (const auto& [old, value] : replaced) {
    if (model_[value].producer && positions_[model_[value].producer] > positions_[root]) push_readers(value);
  }
}

void Positions::push_readers(ValueId value) {
  const uint32_t position = positions_[model_[value].producer];
  std::vector<ValueId> pending = {value};
  while (!pending.empty()) {
    const ValueId read = pending.back();
    pending.pop_back();
    for (UseId use = model_[read].first_use; use; use = model_[use].next) {
      for (NodeId node = model_[use].user; node && positions_[node] < position;
           node = model_[model_[node].graph].owner) {
        positions_[node] = position;
        for (const ValueId output : model_.outputs(node)) {
          if (output) pending.push_back(output);
        }
      }
    }
  }
}

std::vector<NodeId> Positions::candidates(const lang::Clause& clause, ValueId anchor, uint32_t depth, NodeId from,
                                          bool only_after) {
  const auto [entry, is_new] = readers_.try_emplace({&clause, anchor, model_[from].graph});
  std::set<Key>& readers = entry->second;
  size_t walked = 0;
  std::set<ValueId> level = {anchor};
  for (uint32_t hop = 0; hop < depth && is_new; ++hop) {
    std::set<ValueId> above;
    for (const ValueId value : level) {
      for (UseId use = value ? model_[value].first_use : UseId{}; use; use = model_[use].next, ++walked) {
        const NodeId node = model_[use].user;
        if (node.index >= positions_.size() || model_[node].graph != model_[from].graph) continue;
        if (hop + 1 < depth) above.insert(model_.outputs(node).begin(), model_.outputs(node).end());
        lang::for_each_head(clause.pattern, [&](const lang::Pattern& op) {
          if (view_as(session_, node, *op.family)) readers.insert((*this)[node]);
        });
      }
    }
    level = std::move(above);
  }

  std::vector<NodeId> found;
  const auto is_usable = [&](NodeId node) { return model_[node].alive; };
  auto middle = readers.upper_bound((*this)[from]);
  for (auto at = middle; !only_after && at != readers.begin() && found.size() < kMaxRootCandidates / 2;) {
    --at;
    is_usable(at->second) ? found.push_back(at->second) : void(at = readers.erase(at));
  }
  std::reverse(found.begin(), found.end());
  while (middle != readers.end() && found.size() < kMaxRootCandidates) {
    is_usable(middle->second) ? found.push_back((middle++)->second) : void(middle = readers.erase(middle));
  }
  // What is kept does not see the nodes that this sweep adds; the next sweep does.
  if (is_new && walked <= kMaxRootCandidates) readers_.erase(entry);
  return found;
}

}  // namespace opgraft::rt
