#include "runtime/rewrite/verify/verifier.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <deque>

#include "runtime/eval/emit.hpp"
#include "runtime/rewrite/verify/shrink.hpp"
#include "runtime/support/hash.hpp"

namespace opgraft::rt {
namespace {

/// Below the first, one trial holds too few numbers to meet every case. Above the second, trials are dear.
constexpr double kFewElements = 64;
constexpr double kCostlyElements = 0x1p17;
constexpr size_t kDearTrials = 3;

Verdict unchecked(std::string why) { return {Verdict::Kind::Unchecked, std::move(why)}; }

double largest_constant(const Model& model, const Excerpt& excerpt) {
  int64_t largest = 0;
  for (const ValueId constant : excerpt.constants) largest = std::max(largest, model.constant(constant)->count());
  return static_cast<double>(largest);
}

/// As committing would. Until opset 14, a BatchNormalization that has its further outputs is one that trains.
void trim_new_nodes(Session& session, const Match& match, const Rewrite& rewrite) {
  Model& model = session.model;
  std::deque<Override<bool>> needed;
  for (const Rewrite::Replacement& each : rewrite.replacements) needed.emplace_back(model[each.fresh].pinned, true);
  for (const Rewrite::Output& each : rewrite.outputs) {
    if (each.value) needed.emplace_back(model[each.value].pinned, true);
  }
  for (NodeId node{match.mark.nodes}; node.index < model.node_count(); ++node.index) trim_outputs(session, node);
  // Two replacements may be one value, which must get back what it had first.
  while (!needed.empty()) needed.pop_back();
}

}  // namespace

bool Verifier::accepts(Session& session, const Match& match, const Rewrite& rewrite) {
  const Verdict verdict = verdict_on(session, match, rewrite);
  const std::string rule(match.rule->name());
  if (verdict.kind == Verdict::Kind::Different) {
    const std::string node = session.model.describe(match.roots[0].node);
    throw Mismatch(
        {lang::diagnose(match.rule->item->name.span, fmt::format("rule `{}` changes the result of {}", rule, node)),
         {.severity = Diagnostic::Severity::Note,
          .message = "with the same inputs for what it matches and what it emits:\n" + verdict.text,
          .file = session.model.path}});
  }
  ++(verdict.kind == Verdict::Kind::Same ? counts_.checked : counts_.unchecked[{rule, verdict.text}]);
  counts_.slack = std::max(counts_.slack, match.slack);
  return true;
}

Verdict Verifier::verdict_on(Session& session, const Match& match, const Rewrite& rewrite) {
  const bool changes_interface = !rewrite.new_inputs.empty() || !rewrite.outputs.empty();
  counts_.changes_results |= changes_interface || match.rule->item->changes_results;
  if (match.rule->item->changes_results) return unchecked("a rule is marked `changes_results`");
  trim_new_nodes(session, match, rewrite);
  const Excerpt excerpt = excerpt_of(session, match, rewrite);
  if (excerpt.reads_new_input || (changes_interface && excerpt.before.empty())) {
    counts_.changes_results = true;
    return unchecked(kChangesInterface);
  }
  const auto [known, is_new] = verdicts_.try_emplace(fingerprint(session.model, excerpt));
  const bool has_other_weights = cases_.insert(mix(known->first, excerpt.weights)).second;
  if (!is_new && (!has_other_weights || known->second.kind != Verdict::Kind::Same)) return known->second;
  known->second = run(session, excerpt, match.slack, !is_new);
  counts_.distinct += known->second.kind == Verdict::Kind::Same ? 1 : 0;
  return known->second;
}

/// A familiar excerpt has passed with other weights, and one trial shows whether the rule suits these.
Verdict Verifier::run(Session& session, const Excerpt& excerpt, double slack, bool is_familiar) {
  const Model& model = session.model;
  const auto with = [&](Resizing resized) {
    const double values = largest_value(model, excerpt, resized);
    const double elements = std::max(values, largest_constant(model, excerpt));
    if (elements > kMaxVerifiedElements) return unchecked("it is too large to run, and its sizes matter");
    const size_t count = is_familiar                  ? 1
                         : elements > kCostlyElements ? kDearTrials
                                                      : kKindsOfTrial * (values < kFewElements ? options_.rounds : 1);
    return check_equivalence(
        evaluator_, {model, excerpt.inputs, excerpt.before}, {model, excerpt.inputs, excerpt.after},
        {options_.seed, count, options_.with_empty, slack, landmarks_of(session, excerpt.nodes), std::move(resized)});
  };
  const Resizing resized = shrunk_sizes(session, excerpt);
  Verdict shrunk = with(resized);
  if (resized.empty() || shrunk.kind == Verdict::Kind::Same) return shrunk;
  // The model's own sizes have the last word, where they can be run.
  const Verdict whole = with({});
  return whole.kind == Verdict::Kind::Unchecked && shrunk.kind == Verdict::Kind::Different ? shrunk : whole;
}

}  // namespace opgraft::rt
