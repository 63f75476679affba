#pragma once

#include <map>
#include <set>
#include <string>
#include <unordered_map>
#include <vector>

#include "runtime/rewrite/attempt.hpp"
#include "runtime/rewrite/commit.hpp"
#include "runtime/rewrite/rule_index.hpp"

namespace opgraft::rt {

/// A run that makes more rewrites than this, plus so many for each node that it began with, does not settle.
constexpr size_t kRewriteAllowance = 100'000;
constexpr size_t kRewritesPerNode = 10;
/// The same for the steps that a whole run takes, and for the nodes that it makes.
constexpr size_t kStepAllowance = 10 * kMaxSteps;
constexpr size_t kStepsPerNode = 1'000'000;
constexpr size_t kNodeAllowance = 1'000'000;
constexpr size_t kNodesPerNode = 100;
/// The most rounds of a `repeat` with several steps, and the most sweeps of one set of rules.
constexpr size_t kMaxRounds = 1000;

class Move;
using RuleCounts = std::unordered_map<const lang::Rule*, size_t>;

struct RunOptions {
  /// The names of rules and passes to leave out.
  std::set<std::string, std::less<>> skipped;
  Observer* observer = nullptr;
  /// If false, a library rule that fails as it runs is skipped at that node, with a warning.
  bool is_strict = false;
  /// While the model moves to another opset, only the nodes that wait are roots.
  Move* move = nullptr;
};

/// Runs pipelines on the session's model, and keeps count.
class Driver {
 public:
  Driver(Session& session, RunOptions options);

  /// Returns how many changes it made.
  size_t run(const lang::Step& step) { return run(step, false); }
  /// Moves the model to `opset`: by the steps in `own` as far as they go, and then by the library's rules.
  size_t move_to_opset(int opset, const lang::Step& own = {});

  const RuleCounts& fired() const { return fired_; }
  /// By the pass's index.
  const std::vector<size_t>& pass_changes() const { return pass_changes_; }
  /// For a rule and an op that the opset lacks, the nodes at which only that stopped it. Some may have died since.
  const std::map<std::pair<const lang::Rule*, const lang::OpFamily*>, std::set<NodeId>>& blocked() const {
    return blocked_;
  }

 private:
  size_t run(const lang::Step& step, bool repeats);
  size_t repeat(const lang::Step& step);
  size_t run_pass(size_t index);
  size_t run_rules(const lang::Step& step, bool repeats);
  size_t sweep(RuleIndex& index, bool needs_positions, bool repeats);
  bool visit(RuleIndex& index, NodeId node);
  bool try_rule(const lang::Rule& rule, NodeId node);
  void note_blocked(const lang::Rule& rule, NodeId node);
  void queue_affected();
  void check_effort(const lang::Rule& rule) const;
  [[noreturn]] void fail_to_settle() const;

  Session& session_;
  Model& model_;
  RunOptions options_;
  Positions positions_;
  Attempt attempt_;
  Committer committer_;
  std::vector<NodeId> queue_;

  size_t budget_;
  size_t rewrites_ = 0;
  size_t step_budget_ = session_.steps() + kStepAllowance + kStepsPerNode * model_.node_count();
  size_t node_budget_ = kNodeAllowance + kNodesPerNode * model_.node_count();
  /// The latest rewrites, as a ring.
  std::vector<const lang::Rule*> recent_;
  RuleCounts fired_;
  std::vector<size_t> pass_changes_;
  std::map<std::pair<const lang::Rule*, const lang::OpFamily*>, std::set<NodeId>> blocked_;
  /// The nodes of those matches, each with the opset that the match needs.
  std::set<std::pair<NodeId, int>> within_blocked_;
  std::set<const lang::RuleItem*> faulty_;
};

}  // namespace opgraft::rt
