#include "runtime/rewrite/miss_log.hpp"

#include <algorithm>

#include "runtime/eval/data.hpp"

namespace opgraft::rt {
namespace {

using Reason = Miss::Reason;

MissLog::Progress progress_of(Session& session, const Match& match, const Miss& miss) {
  // These are about a node that has the right op, but is not a part yet.
  const bool is_at_op = miss.reason >= Reason::Boundary && miss.reason <= Reason::OutputRead && miss.pattern != nullptr;
  const size_t ops = match.parts.size() + (is_at_op ? 1 : 0);
  const auto bound = static_cast<size_t>(std::count_if(match.frame.begin(), match.frame.end(),
                                                       [](const Object& o) { return !o.is(Object::Kind::Unbound); }));
  if (miss.reason >= Reason::ReadOutside)
    return {ops, bound, 3, miss.reason >= Reason::GuardFalse ? miss.span.begin : 0};
  if (miss.reason != Reason::Differs) return {ops, bound, 2, 0};
  // The wrong number is nearer than no number at all, as the operands of an Add in the other order give.
  const bool wants_data =
      miss.pattern->kind != lang::Pattern::Kind::Op && miss.pattern->kind != lang::Pattern::Kind::Variable;
  return {ops, bound, wants_data == is_constant(session, miss.found) ? 1 : 0, 0};
}

}  // namespace

bool MissLog::is_in_focus(const Match& match, NodeId other) const {
  return !focus_ || other == focus_ || (current_ && current_->second == focus_) ||
         std::any_of(match.parts.begin(), match.parts.end(),
                     [&](const Match::Part& part) { return part.node == focus_; });
}

void MissLog::attempting(const lang::Rule& rule, NodeId node) {
  current_.reset();
  if (!is_wanted_(rule)) return;
  current_ = {rule.item, node};
  const auto earlier = entries_.find(*current_);
  if (earlier != entries_.end() && !earlier->second.matched) entries_.erase(earlier);
}

void MissLog::missed(Session& session, const Match& match, const Miss& miss) {
  // With no part matched, a difference is only that another alternative has another root.
  if (!current_ || (match.parts.empty() && miss.reason == Reason::Differs) || !is_in_focus(match, miss.node)) return;
  const Progress progress = progress_of(session, match, miss);
  const auto [entry, is_new] = entries_.try_emplace(*current_);
  if (!is_new && (entry->second.matched || progress <= entry->second.progress)) return;
  const bool is_distant = miss.reason == Reason::Differs && match.parts.size() == 1 &&
                          (miss.pattern->kind == lang::Pattern::Kind::Op || std::get<2>(progress) == 0);
  entry->second = {
      false,     progress, miss.reason, describe_miss(session, match, miss), label_of(session.model, current_->second),
      is_distant};
}

bool MissLog::accepts(Session& session, const Match& match, const Rewrite& /*rewrite*/) {
  if (current_ && is_in_focus(match, {}))
    entries_[*current_] = {.matched = true, .node = label_of(session.model, current_->second)};
  return !is_dry_;
}

}  // namespace opgraft::rt
