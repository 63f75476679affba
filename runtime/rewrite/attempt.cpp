#include "runtime/rewrite/attempt.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/eval/data.hpp"
#include "runtime/eval/emit.hpp"
#include "runtime/graph/order.hpp"
#include "runtime/rewrite/commit.hpp"

namespace opgraft::rt {
namespace {

using Kind = Object::Kind;
using lang::Clause;
using lang::Statement;
using Reason = Miss::Reason;

/// A list of numbers is one constant; a list with graph values or `none` in it is several outputs.
bool is_several(const Object& object) {
  return object.is(Kind::List) && std::any_of(object.items().begin(), object.items().end(), [](const Object& item) {
           return item.is(Kind::Value) || item.is_none() || is_several(item);
         });
}

/// What `emit` gives for each of `count` outputs.
std::vector<Object> spread_over_outputs(const Object& emitted, size_t count) {
  if (count == 1 && !is_several(emitted)) return {emitted};
  if (!emitted.is(Kind::List)) return {emitted};
  std::vector<Object> flat;
  for (const Object& item : emitted.items()) {
    const bool is_spread = is_several(item) && !(item.is_outputs() && emitted.items().size() == count);
    is_spread ? void(flat.insert(flat.end(), item.items().begin(), item.items().end())) : flat.push_back(item.single());
  }
  return flat;
}

}  // namespace

Attempt::Attempt(Session& session, Positions& positions, Observer* observer)
    : session_(session),
      model_(session.model),
      positions_(positions),
      observer_(observer),
      matcher_(session, match_, observer != nullptr && observer->wants_misses() ? observer : nullptr) {}

bool Attempt::run(const lang::Rule& rule, NodeId node) {
  matcher_.reset(&rule, rule.frame_size, model_[node].graph);
  rewrite_.replacements.clear();
  rewrite_.outputs.clear();
  rewrite_.new_inputs.clear();
  missing_op_ = nullptr;
  site_ = {model_[node].graph, node, true, &rewrite_.new_inputs, match_.mark.nodes, match_.mark.values};
  const Override site(session_.site, &site_);
  session_.reset_steps();
  if (observer_ != nullptr && observer_->wants_misses()) observer_->attempting(rule, node);
  try {
    if (!at(rule.clauses[0].pattern.span, [&] { return run_clause(0); })) return false;
    if (observer_ == nullptr || observer_->accepts(session_, match_, rewrite_)) return true;
  } catch (...) {
    model_.roll_back(match_.mark);
    throw;
  }
  model_.roll_back(match_.mark);
  return false;
}

bool Attempt::run_clause(size_t index) {
  if (index == match_.rule->clauses.size()) return is_acceptable();
  const Nesting nesting(session_);
  const Clause& clause = match_.rule->clauses[index];
  const auto next = [&] { return (!clause.completes_match || is_closed()) && run_clause(index + 1); };
  switch (clause.kind) {
    case Clause::Kind::FirstRoot: return matcher_.match_root(clause.pattern, site_.before, next);
    case Clause::Kind::FurtherRoot: return run_further_root(clause, next);
    case Clause::Kind::Inside:
      return matcher_.match_value(clause.pattern, Object(match_.frame[clause.anchors[0].slot].single()), false, next);
    default: break;
  }
  const Model::Mark mark = model_.mark();
  const size_t replacements = rewrite_.replacements.size();
  const size_t outputs = rewrite_.outputs.size();
  const size_t inputs = rewrite_.new_inputs.size();
  if (index > 0 && match_.rule->clauses[index - 1].kind != Clause::Kind::Statement)
    session_.refusal.reason = Refusal::Reason::None;
  if (at(clause.statement->value.span, [&] { return run_statement(*clause.statement); }) && next()) return true;
  rewrite_.replacements.resize(replacements);
  rewrite_.outputs.resize(outputs);
  rewrite_.new_inputs.resize(inputs);
  model_.roll_back(mark);
  return false;
}

bool Attempt::run_further_root(const Clause& clause, Matcher::Next next) {
  // A constant may have any number of readers, in any graph, so it joins nothing.
  const auto anchor = std::find_if(clause.anchors.begin(), clause.anchors.end(), [&](const Clause::Anchor& a) {
    return match_.frame[a.slot].is(Kind::Value) && !constant_of(session_, match_.frame[a.slot]);
  });
  if (anchor != clause.anchors.end()) {
    const NodeId from = match_.roots[std::max(clause.twin, 0)].node;
    for (const NodeId node :
         positions_.candidates(clause, match_.frame[anchor->slot].value(), anchor->depth, from, clause.twin >= 0)) {
      const bool is_taken =
          std::any_of(match_.roots.begin(), match_.roots.end(), [&](const Match::Root& r) { return r.node == node; });
      if (!is_taken && matcher_.match_root(clause.pattern, node, next)) return true;
    }
  }
  return matcher_.miss(Reason::NoRoot, clause.pattern.span, {}, {}, &clause.pattern);
}

bool Attempt::run_statement(const Statement& statement) {
  switch (statement.kind) {
    case Statement::Kind::Let: run_let(session_, statement, match_.frame); return true;
    case Statement::Kind::Emit: return run_emit(statement);
    case Statement::Kind::Output: return run_output(statement);
    case Statement::Kind::Error: run_error(session_, statement, match_.frame);
    default: {
      const std::optional<bool> holds = run_where(session_, statement, match_.frame);
      return holds == true || matcher_.miss(holds ? Reason::GuardFalse : Reason::GuardUnknown, statement.value.span);
    }
  }
}

/// Whether nothing outside the match reads an inner value.
bool Attempt::is_closed() {
  if (match_.parts.size() == match_.roots.size()) return true;
  members_.clear();
  for (const Match::Part& part : match_.parts) members_.push_back(part.node);
  std::sort(members_.begin(), members_.end());
  for (const Match::Part& part : match_.parts) {
    const auto is_this = [&](const Match::Root& root) { return root.node == part.node; };
    if (part.shared || part.node.index >= match_.mark.nodes ||
        std::any_of(match_.roots.begin(), match_.roots.end(), is_this))
      continue;
    for (const ValueId value : model_.outputs(part.node)) {
      if (!value) continue;
      UseId use = model_[value].first_use;
      while (use && (model_[use].user.index >= match_.mark.nodes ||
                     std::binary_search(members_.begin(), members_.end(), model_[use].user))) {
        use = model_[use].next;
      }
      if (!use && !model_[value].pinned) continue;
      const auto shares_it = [&](const Match::Part& other) { return other.shared && other.node == part.node; };
      if (constant_of(session_, value) || std::any_of(match_.parts.begin(), match_.parts.end(), shares_it)) continue;
      return matcher_.miss(Reason::ReadOutside, part.pattern->span, use ? model_[use].user : NodeId{},
                           Object::value(value), part.pattern);
    }
  }
  return true;
}

bool Attempt::refuse(lang::Span span) {
  const Refusal& refusal = session_.refusal;
  if (refusal.reason == Refusal::Reason::NotInOpset && missing_op_ == nullptr) {
    missing_op_ = refusal.family;
    blocked_parts_ = match_.parts;
  }
  return matcher_.miss(Reason::Refused, refusal.reason == Refusal::Reason::None ? span : refusal.span);
}

bool Attempt::run_emit(const Statement& statement) {
  size_t count = 0;
  for (const Match::Root& root : match_.roots) count += root.outputs;
  const Object emitted = evaluate(session_, statement.value, match_.frame, count > 1 ? count : 0);
  if (emitted.is_unknown()) return refuse(statement.value.span);
  if (count == 1 && emitted.is(Kind::Value))
    return add_replacement(statement, site_.before, model_.output(site_.before), emitted);

  const std::vector<Object> values = spread_over_outputs(emitted, count);
  // A node may leave out its op's last outputs, and then needs nothing for them.
  const OpInfo& only = session_.info(match_.roots[0].node);
  const size_t most = match_.roots.size() == 1 ? std::max(count, only.family->newest().outputs.size()) : count;
  if ((values.size() < count && match_.roots.size() > 1) || (values.size() > most && !emitted.is_outputs())) {
    throw Fault{fmt::format("this gives {} value{} for {} output{}", values.size(), values.size() == 1 ? "" : "s",
                            count, count == 1 ? "" : "s")};
  }
  size_t next = 0;
  for (const Match::Root& root : match_.roots) {
    for (uint32_t i = 0; i < root.outputs; ++i, ++next) {
      if (!add_replacement(statement, root.node, model_.output(root.node, i),
                           next < values.size() ? values[next] : Object::none()))
        return false;
    }
  }
  return true;
}

bool Attempt::add_replacement(const Statement& statement, NodeId root, ValueId old, const Object& emitted) {
  const lang::Span span = statement.value.span;
  if (!old) return true;
  if (emitted.is_none() || emitted.is_unknown()) {
    if (!model_.is_read(old)) return true;
    return emitted.is_none() ? matcher_.miss(Reason::OutputRead, span, root, Object::value(old)) : refuse(span);
  }
  const ValueId fresh = materialise(session_, emitted, model_.type(old).dtype);
  if (!fresh) return refuse(span);
  if (model_[old].type != model_[fresh].type && !model_.types.merge(model_[old].type, model_[fresh].type)) {
    return matcher_.miss(Reason::TypeDiffers, span, root, Object::list({Object::value(old), Object::value(fresh)}));
  }
  rewrite_.replacements.push_back({old, fresh});
  return true;
}

bool Attempt::run_output(const Statement& statement) {
  const Object name = evaluate(session_, statement.target, match_.frame);
  const Object given = evaluate(session_, statement.value, match_.frame);
  if (name.is_unknown() || given.is_unknown()) return refuse(statement.value.span);
  if (!name.is(Kind::String) || name.text().empty())
    lang::fail(statement.target.span, "an output's name is a string that is not empty");
  if (site_.graph != Model::kMain) return matcher_.miss(Reason::Boundary, statement.span, site_.before);
  const ValueId value = given.is_none() ? ValueId{} : materialise(session_, given, natural_dtype(given));
  if (!value && !given.is_none()) return refuse(statement.value.span);
  rewrite_.outputs.push_back({std::string(name.text()), value});
  return true;
}

bool Attempt::is_acceptable() {
  if (match_.rule->is_query) return true;
  const lang::Span span = match_.rule->clauses.back().statement->value.span;
  if (!changes_anything(session_, match_, rewrite_)) return matcher_.miss(Reason::NoChange, span);
  return !makes_cycle() || matcher_.miss(Reason::Cycle, span);
}

/// Walks back from the replacements through the graph as it would be.
bool Attempt::makes_cycle() const {
  const std::vector<Rewrite::Replacement>& all = rewrite_.replacements;
  // New readers are at the head of a value's list.
  const auto is_reused = [&](const Rewrite::Replacement& r) {
    const UseId use = model_[r.old].first_use;
    return (use && model_[use].user.index >= match_.mark.nodes) || model_[r.fresh].producer == site_.before;
  };
  if (match_.roots.size() == 1 && std::none_of(all.begin(), all.end(), is_reused)) return false;

  uint32_t earliest = UINT32_MAX;
  for (const Match::Root& root : match_.roots) earliest = std::min(earliest, positions_[root.node].first);
  const auto sources = [&](ValueId value) -> std::vector<ValueId> {
    for (const Rewrite::Replacement& r : all) {
      if (r.old == value && r.fresh != value) return {r.fresh};
    }
    const NodeId node = model_[value].producer;
    const bool is_upstream =
        node.index < match_.mark.nodes && (match_.roots.size() == 1 || positions_[node].first < earliest);
    return !node || is_upstream ? std::vector<ValueId>() : dependencies(model_, node);
  };
  std::map<ValueId, bool> is_open;
  std::vector<std::pair<ValueId, std::vector<ValueId>>> path(1);
  for (const Rewrite::Replacement& r : all) path[0].second.push_back(r.old);
  while (!path.empty()) {
    if (path.back().second.empty()) {
      is_open[path.back().first] = false;
      path.pop_back();
      continue;
    }
    const ValueId value = path.back().second.back();
    path.back().second.pop_back();
    const auto [state, is_new] = is_open.try_emplace(value, true);
    if (!is_new && state->second) return true;
    if (is_new) path.emplace_back(value, sources(value));
  }
  return false;
}

}  // namespace opgraft::rt
