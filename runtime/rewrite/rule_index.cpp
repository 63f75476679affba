#include "runtime/rewrite/rule_index.hpp"

#include <algorithm>
#include <array>
#include <bit>

#include "runtime/eval/data.hpp"
#include "runtime/rewrite/matcher.hpp"
#include "runtime/support/hash.hpp"

namespace opgraft::rt {
namespace {

using lang::Pattern;
using Form = Pattern::Kind;

/// The tree sees this many inputs of each node, to this depth.
constexpr uint32_t kWidth = 2;
constexpr int kDepth = 5;

const Tensor* single_element(const Model& model, ValueId value) {
  const Tensor* constant = model.constant(value);
  return constant != nullptr && constant->count() == 1 && constant->uniform() ? constant : nullptr;
}

}  // namespace

RuleIndex::RuleIndex(Session& session, std::vector<const lang::Rule*> rules, bool shallow)
    : session_(session), model_(session.model), rules_(std::move(rules)), shallow_(shallow) {}

/// All that `could_match` may ask of a value, apart from its producer's inputs.
uint64_t RuleIndex::token(ValueId value) {
  if (!value) return 0;
  const Value& row = model_[value];
  const uint64_t op = row.producer ? model_[row.producer].op.index : UINT32_MAX;
  if (model_.constant(value) == nullptr) return mix(1, op);
  if (row.stored.index >= constant_tokens_.size()) constant_tokens_.resize(row.stored.index + 1);
  uint64_t& known = constant_tokens_[row.stored];
  if (known == 0) {
    const Tensor* single = single_element(model_, value);
    known = single == nullptr ? 2
                              : mix(mix(3, static_cast<uint64_t>(single->dtype())),
                                    std::bit_cast<uint64_t>(single->uniform().value_or(0)));
  }
  return mix(mix(2, known), op);
}

/// The later `match v @ P` that says more of this variable, if no statement comes before it.
const lang::Clause* RuleIndex::look_inside(const Pattern& pattern) const {
  if (pattern.kind != Form::Variable) return nullptr;
  for (const lang::Clause& clause : later_clauses_) {
    if (clause.kind != lang::Clause::Kind::Inside) break;
    if (clause.anchors[0].slot == pattern.slot) return &clause;
  }
  return nullptr;
}

std::span<const lang::Rule* const> RuleIndex::rules_at(NodeId node) {
  const OpId op = model_[node].op;
  if (op.index >= by_op_.size()) by_op_.resize(model_.op_count());
  if (by_op_[op] == nullptr) by_op_[op] = narrow(rules_, node, 0);
  const Branch* branch = by_op_[op];
  if (!branch->looks_deeper) return branch->rules;

  std::array<NodeId, size_t{1} << kDepth> levels[2];
  levels[0][0] = node;
  size_t count = 1;
  uint64_t path = mix(4, op.index);
  for (int depth = 1; branch->looks_deeper; ++depth) {
    const auto& level = levels[(depth + 1) % 2];
    auto& below = levels[depth % 2];
    const size_t nodes = std::exchange(count, 0);
    for (size_t i = 0; i < nodes; ++i) {
      path = mix(path, model_[level[i]].input_count);
      for (uint32_t k = 0; k < kWidth; ++k) {
        const ValueId input = model_.input(level[i], k);
        path = mix(path, token(input));
        if (input && model_[input].producer) below[count++] = model_[input].producer;
      }
    }
    path = mix(path, depth);
    const auto known = by_path_.find(path);
    branch = known != by_path_.end() ? known->second : by_path_[path] = narrow(branch->rules, node, depth);
  }
  return branch->rules;
}

const RuleIndex::Branch* RuleIndex::narrow(std::span<const lang::Rule* const> rules, NodeId node, int depth) {
  Branch& branch = branches_.emplace_back();
  size_t undecided = 0;
  for (const lang::Rule* rule : rules) {
    bool is_possible = false;
    bool is_cut = false;
    later_clauses_ = std::span(rule->clauses).subspan(1);
    lang::for_each_head(rule->clauses[0].pattern,
                        [&](const Pattern& op) { is_possible |= could_match_node(op, node, depth, is_cut); });
    if (is_possible) branch.rules.push_back(rule);
    undecided += is_possible && is_cut ? 1 : 0;
  }
  // Each level is twice the work of the one above, so it has to be able to save more.
  branch.looks_deeper = !shallow_ && depth < kDepth && undecided > static_cast<size_t>(depth);
  return &branch;
}

/// `is_cut` is set if the answer is yes only because the tree sees no deeper.
bool RuleIndex::could_match(const Pattern& pattern, ValueId value, int depth, bool& is_cut) {
  const auto could = [&](const Pattern& child) { return could_match(child, value, depth, is_cut); };
  if (!value) return true;
  const NodeId producer = model_[value].producer;
  switch (pattern.kind) {
    case Form::Op: return producer && could_match_node(pattern, producer, depth, is_cut);
    case Form::Variable: {
      const lang::Clause* inside = look_inside(pattern);
      // A constant may stand for an equal one that the name was bound to first.
      if (inside == nullptr || model_.constant(value) != nullptr) return true;
      const Override later(later_clauses_, {inside + 1, later_clauses_.data() + later_clauses_.size()});
      return could(inside->pattern);
    }
    case Form::Either: return std::any_of(pattern.children.begin(), pattern.children.end(), could);
    case Form::All:
    case Form::Shared:
    case Form::Optional: return std::all_of(pattern.children.begin(), pattern.children.end(), could);
    case Form::Number:
      if (const Tensor* single = single_element(model_, value); single != nullptr && is_float(single->dtype())) {
        return is_number(session_, pattern, uniform_number({single, single->dtype()}));
      }
      [[fallthrough]];
    case Form::Constant:
    case Form::AsNumber:
    case Form::List: {
      if (model_.constant(value) != nullptr || !producer) return model_.constant(value) != nullptr;
      const OpInfo& info = session_.info(producer);
      return info.family == &session_.cast_family() || !info.aliases.empty();
    }
    default: return true;
  }
}

bool RuleIndex::could_match_node(const Pattern& op, NodeId node, int depth, bool& is_cut) {
  const OpInfo& info = session_.info(node);
  if (info.family != op.family) {
    return std::any_of(info.aliases.begin(), info.aliases.end(),
                       [&](const lang::Alias* a) { return a->target == op.family; });
  }
  const lang::OpVersion& version = *info.version;
  const auto is_telling = [&](uint32_t i) {
    const lang::Place& place = version.places[std::min(i, op.family->fixed())];
    const Form form = op.children[i].kind;
    return place.kind == lang::Place::Kind::Input && place.input == std::min(i, op.family->fixed()) &&
           (form != Form::Variable || look_inside(op.children[i]) != nullptr) && form != Form::Any;
  };
  const auto in_order = [&](uint32_t swap) {
    for (uint32_t i = 0; i < std::min(op.positional, kWidth); ++i) {
      if (!is_telling(i)) continue;
      is_cut |= depth == 0;
      if (depth > 0 && !could_match(op.children[i], model_.input(node, i ^ swap), depth - 1, is_cut)) return false;
    }
    return true;
  };
  if (!op.family->has(lang::Trait::Commutative) || depth == 0) return in_order(0);
  return model_[node].input_count != kWidth || in_order(0) || in_order(1);
}

}  // namespace opgraft::rt
