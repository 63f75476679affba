#pragma once

#include "runtime/rewrite/matcher.hpp"
#include "runtime/rewrite/positions.hpp"

namespace opgraft::rt {

/// Tries one rule at one node: matches it, builds what it emits and checks that.
class Attempt {
 public:
  Attempt(Session& session, Positions& positions, Observer* observer);

  /// If true, `match()` and `rewrite()` are ready for `commit`. If false, or if it throws, the model is unchanged.
  bool run(const lang::Rule& rule, NodeId node);

  const Match& match() const { return match_; }
  Rewrite& rewrite() { return rewrite_; }
  /// After a run that failed: an op that it would have emitted if the opset had it, or null.
  const lang::OpFamily* missing_op() const { return missing_op_; }
  /// What it had matched then.
  const std::vector<Match::Part>& blocked_parts() const { return blocked_parts_; }

 private:
  bool run_clause(size_t index);
  bool run_further_root(const lang::Clause& clause, Matcher::Next next);
  bool run_statement(const lang::Statement& statement);
  bool is_closed();
  bool run_emit(const lang::Statement& statement);
  bool add_replacement(const lang::Statement& statement, NodeId root, ValueId old, const Object& emitted);
  bool run_output(const lang::Statement& statement);
  bool refuse(lang::Span span);
  bool is_acceptable();
  bool makes_cycle() const;

  Session& session_;
  Model& model_;
  Positions& positions_;
  Observer* observer_;
  Match match_;
  Matcher matcher_;
  Rewrite rewrite_;
  Site site_;
  const lang::OpFamily* missing_op_ = nullptr;
  std::vector<Match::Part> blocked_parts_;
  std::vector<NodeId> members_;
};

}  // namespace opgraft::rt
