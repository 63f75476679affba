#pragma once

#include <tsl/robin_map.h>

#include <deque>
#include <span>
#include <vector>

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

/// Narrows a set of rules to those that could match at a node, so that rules that never fire cost next to nothing.
/// It is a decision tree over the ops and numbers around the node, one level of operands at a time, and grows only
/// the branches that the model takes.
class RuleIndex {
 public:
  /// If `shallow`, only the node's own op counts.
  RuleIndex(Session& session, std::vector<const lang::Rule*> rules, bool shallow);

  /// In written order.
  std::span<const lang::Rule* const> rules_at(NodeId node);

 private:
  struct Branch {
    std::vector<const lang::Rule*> rules;
    /// Whether looking one level deeper could rule any out.
    bool looks_deeper = false;
  };

  const Branch* narrow(std::span<const lang::Rule* const> rules, NodeId node, int depth);
  bool could_match(const lang::Pattern& pattern, ValueId value, int depth, bool& is_cut);
  bool could_match_node(const lang::Pattern& op, NodeId node, int depth, bool& is_cut);
  const lang::Clause* look_inside(const lang::Pattern& pattern) const;
  uint64_t token(ValueId value);

  Session& session_;
  const Model& model_;
  std::vector<const lang::Rule*> rules_;
  bool shallow_;
  /// Of the rule that is being judged, those after the one whose pattern is.
  std::span<const lang::Clause> later_clauses_;
  Table<StoredId, uint64_t> constant_tokens_;
  std::deque<Branch> branches_;
  Table<OpId, const Branch*> by_op_;
  tsl::robin_map<uint64_t, const Branch*> by_path_;
};

}  // namespace opgraft::rt
