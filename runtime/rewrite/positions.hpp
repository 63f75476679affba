#pragma once

#include <map>
#include <set>
#include <vector>

#include "runtime/rewrite/match.hpp"

namespace opgraft::rt {

/// The most nodes that are tried as one further root: those nearest to the first root in the graph's order.
constexpr size_t kMaxRootCandidates = 64;

/// The graph's order during one sweep, for rules with several roots. No node is before one that it reads.
class Positions {
 public:
  using Key = std::pair<uint32_t, NodeId>;

  explicit Positions(Session& session) : session_(session), model_(session.model) {}

  void reset(std::span<const NodeId> order);
  bool is_kept() const { return positions_.size() != 0; }
  Key operator[](NodeId node) const { return {node.index < positions_.size() ? positions_[node] : 0, node}; }
  /// Gives the nodes from id `first` on positions near that of `root`, and moves later what must now follow them.
  void add(uint32_t first, NodeId root, std::span<const Rewrite::Replacement> replaced);

  /// The nodes that could be `clause`'s root, in order: those near `from`, or only after it, that have its op and read
  /// `anchor` through at most `depth` ops.
  std::vector<NodeId> candidates(const lang::Clause& clause, ValueId anchor, uint32_t depth, NodeId from,
                                 bool only_after);

 private:
  void push_readers(ValueId value);

  Session& session_;
  Model& model_;
  Table<NodeId, uint32_t> positions_;
  /// Kept for a value with many readers, so that it is not walked for each of them.
  std::map<std::tuple<const lang::Clause*, ValueId, GraphId>, std::set<Key>> readers_;
};

}  // namespace opgraft::rt
