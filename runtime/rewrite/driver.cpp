#include "runtime/rewrite/driver.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/eval/infer.hpp"
#include "runtime/rewrite/opset.hpp"
#include "runtime/rewrite/respell.hpp"

namespace opgraft::rt {
namespace {

using lang::Step;

constexpr size_t kRecentRewrites = 256;
/// Further readers of a replaced value wait for the next sweep, so that a rewrite's cost does not follow their number.
constexpr size_t kMostQueuedReaders = 16;
/// So does a reader with more inputs than this, which would else be matched again for each of them.
constexpr size_t kMostQueuedInputs = 16;
constexpr size_t kNodesBetweenReports = 4096;

bool has_further_roots(const lang::Rule* rule) {
  return std::any_of(rule->clauses.begin(), rule->clauses.end(),
                     [](const lang::Clause& c) { return c.kind == lang::Clause::Kind::FurtherRoot; });
}

}  // namespace

Driver::Driver(Session& session, RunOptions options)
    : session_(session),
      model_(session.model),
      options_(std::move(options)),
      positions_(session),
      attempt_(session, positions_, options_.observer),
      committer_(session),
      budget_(kRewriteAllowance + kRewritesPerNode * session.model.node_count()),
      recent_(kRecentRewrites),
      pass_changes_(session.natives.passes.size()) {}

size_t Driver::run(const Step& step, bool repeats) {
  switch (step.kind) {
    case Step::Kind::Sweep: return run_rules(step, repeats);
    case Step::Kind::Pass: return run_pass(step.number);
    case Step::Kind::Repeat: return repeat(step);
    case Step::Kind::Opset:
      if (options_.move != nullptr) lang::fail(step.span, "an `opset` step cannot run inside another");
      return move_to_opset(step.number, step);
    default: {
      size_t changes = 0;
      for (const Step& each : step.steps) changes += run(each, false);
      return changes;
    }
  }
}

size_t Driver::move_to_opset(int opset, const Step& own) {
  const int from = model_.opset("");
  const int newest = newest_opset(session_);
  if (from == 0) throw Error(model_.path, "the model does not use the standard opset, so it cannot move to another");
  if (opset < kOldestOpset || opset > newest || from > newest) {
    throw Error(model_.path, fmt::format("cannot move from opset {} to {}: models move between opsets {} and {}", from,
                                         opset, kOldestOpset, newest));
  }
  infer_all(session_);
  Move move(session_, opset);
  const Override moving(options_.move, &move);
  const size_t changes = repeat(own) + (from == opset ? 0 : 1);
  for (const auto& [rule, count] : finish_move(session_, from, options_)) fired_[rule] += count;
  return changes;
}

/// Goes round the steps until each has seen the graph as it ends up.
size_t Driver::repeat(const Step& step) {
  size_t total = 0;
  for (size_t turn = 0, settled = 0; settled < step.steps.size(); ++turn) {
    if (turn > kMaxRounds * step.steps.size()) fail_to_settle();
    const Step& each = step.steps[turn % step.steps.size()];
    const size_t changes = run(each, true);
    total += changes;
    // A set of rules stops only when it has settled. A pass may find more to do in what it left.
    settled = changes == 0 ? settled + 1 : each.kind == Step::Kind::Pass ? 0 : 1;
  }
  return total;
}

size_t Driver::run_pass(size_t index) {
  const Pass& pass = session_.natives.passes[index];
  if (options_.skipped.contains(pass.name)) return 0;
  const size_t changes = pass.run(session_);
  pass_changes_[index] += changes;
  if (options_.observer != nullptr) options_.observer->passed(pass, changes);
  return changes;
}

size_t Driver::run_rules(const Step& step, bool repeats) {
  std::vector<const lang::Rule*> rules = step.rules;
  std::erase_if(rules, [&](const lang::Rule* rule) { return options_.skipped.contains(rule->name()); });
  if (rules.empty()) return 0;
  const bool needs_positions = std::any_of(rules.begin(), rules.end(), has_further_roots);
  RuleIndex index(session_, std::move(rules), options_.observer != nullptr && options_.observer->wants_misses());
  size_t total = 0;
  for (size_t round = 0;; ++round) {
    if (round > kMaxRounds) fail_to_settle();
    const size_t changes = sweep(index, needs_positions, repeats);
    total += changes;
    if (changes == 0 || !repeats) return total;
  }
}

/// Visits consumers before producers, so that the larger pattern wins.
size_t Driver::sweep(RuleIndex& index, bool needs_positions, bool repeats) {
  const std::vector<NodeId> order = infer_all(session_);
  positions_.reset(needs_positions ? std::span(order) : std::span<const NodeId>());
  const size_t before = rewrites_;
  for (size_t done = 0; done < order.size(); ++done) {
    if (options_.observer != nullptr && done % kNodesBetweenReports == 0)
      options_.observer->progress(done, order.size());
    if (!visit(index, order[order.size() - 1 - done]) || !repeats) continue;
    queue_affected();
    while (!queue_.empty()) {
      const NodeId node = queue_.back();
      queue_.pop_back();
      if (visit(index, node)) queue_affected();
    }
  }
  return rewrites_ - before;
}

bool Driver::visit(RuleIndex& index, NodeId node) {
  if (!model_[node].alive || (options_.move != nullptr && !options_.move->is_waiting(node))) return false;
  for (const lang::Rule* rule : index.rules_at(node)) {
    if (!model_[node].typed) infer(session_, node);
    const bool fires = try_rule(*rule, node);
    check_effort(*rule);
    if (!fires) continue;
    const Match& match = attempt_.match();
    const auto earliest = std::min_element(match.roots.begin(), match.roots.end(), [&](const auto& a, const auto& b) {
      return positions_[a.node] < positions_[b.node];
    });
    committer_.commit(match, attempt_.rewrite());
    positions_.add(match.mark.nodes, earliest->node, attempt_.rewrite().replacements);
    ++fired_[rule];
    recent_[rewrites_ % recent_.size()] = rule;
    if (++rewrites_ > budget_) fail_to_settle();
    return true;
  }
  return false;
}

bool Driver::try_rule(const lang::Rule& rule, NodeId node) {
  try {
    if (attempt_.run(rule, node)) return true;
    if (attempt_.missing_op() != nullptr) note_blocked(rule, node);
  } catch (const RuleError& error) {
    if (options_.move == nullptr || rule.module->library_name.empty()) throw;
    options_.move->refuse(node, error.diagnostics().front().message);
  } catch (const Error& error) {
    std::vector<Diagnostic> diagnostics = error.diagnostics();
    if (diagnostics.front().line == 0) throw;
    const std::string context = fmt::format("rule `{}` at {}", rule.name(), model_.describe(node));
    if (options_.is_strict || rule.module->library_name.empty()) {
      diagnostics.push_back({.severity = Diagnostic::Severity::Note, .message = "in " + context, .file = model_.path});
      throw Error(std::move(diagnostics));
    }
    diagnostics.front().severity = Diagnostic::Severity::Warning;
    diagnostics.front().hint = "skipped " + context;
    if (faulty_.insert(rule.item).second) session_.warnings.push_back(diagnostics.front());
  }
  return false;
}

/// A match does not count if it lies within another that its opset would allow, since only the larger would fire.
void Driver::note_blocked(const lang::Rule& rule, NodeId node) {
  const lang::OpFamily* op = attempt_.missing_op();
  const int opset = op->versions.front().item->opsets.first;
  const auto outer = within_blocked_.lower_bound({node, 0});
  if (outer != within_blocked_.end() && outer->first == node && outer->second <= opset) return;
  blocked_[{&rule, op}].insert(node);
  for (const Match::Part& part : attempt_.blocked_parts()) within_blocked_.emplace(part.node, opset);
}

/// Queues the new nodes, and above them their readers, which are so visited first.
void Driver::queue_affected() {
  for (NodeId node{attempt_.match().mark.nodes}; node.index < model_.node_count(); ++node.index) {
    if (model_[node].alive && model_[node].op != Model::kSink) queue_.push_back(node);
  }
  for (const Rewrite::Replacement& each : attempt_.rewrite().replacements) {
    if (model_[each.fresh].stored) continue;
    size_t count = 0;
    for (UseId use = model_[each.fresh].first_use; use && count < kMostQueuedReaders; use = model_[use].next, ++count) {
      const Node& reader = model_[model_[use].user];
      if (reader.op != Model::kSink && reader.input_count <= kMostQueuedInputs) queue_.push_back(model_[use].user);
    }
  }
}

void Driver::check_effort(const lang::Rule& rule) const {
  if (session_.steps() > step_budget_)
    lang::fail(rule.item->name.span, fmt::format("at this rule, the run has taken more than {} steps", step_budget_));
  if (model_.node_count() > node_budget_)
    lang::fail(rule.item->name.span, fmt::format("with this rule, the run has made more than {} nodes", node_budget_));
}

void Driver::fail_to_settle() const {
  std::vector<const lang::RuleItem*> rules;
  for (const lang::Rule* rule : recent_) {
    if (rule != nullptr && std::find(rules.begin(), rules.end(), rule->item) == rules.end())
      rules.push_back(rule->item);
  }
  if (rules.empty())
    throw Error(model_.path,
                fmt::format("the passes of a `repeat` still change the model after {} rounds", kMaxRounds));
  std::sort(rules.begin(), rules.end(), [](const auto* a, const auto* b) { return a->name.text < b->name.text; });
  const bool is_all_library = std::ranges::none_of(
      recent_, [](const lang::Rule* rule) { return rule != nullptr && rule->module->library_name.empty(); });
  std::string names;
  for (const lang::RuleItem* rule : rules) names += fmt::format("{}`{}`", names.empty() ? "" : ", ", rule->name.text);
  lang::fail(
      rules[0]->name.span,
      fmt::format("the rules do not settle: after {} rewrites, {} still fire{}", rewrites_, names,
                  rules.size() == 1 ? "s" : ""),
      is_all_library
          ? fmt::format("these rules of the library do not go together here; try `--skip {}`", rules[0]->name.text)
          : "a rule matches what it emits, or rules undo each other; add a `where`, or run it outside `repeat`");
}

}  // namespace opgraft::rt
