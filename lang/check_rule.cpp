// Turns a `rule` item into clauses, and works out how its further roots are found.
#include <fmt/core.h>

#include <algorithm>

#include "lang/checker.hpp"
#include "runtime/support/suggest.hpp"

namespace opgraft::lang {
namespace {

/// The variables below slot `bound` that `pattern` reads, each with the most ops above it.
void find_anchors(const Pattern& pattern, uint32_t bound, uint32_t depth, std::vector<Clause::Anchor>& anchors) {
  if (pattern.kind == Pattern::Kind::Variable && pattern.slot < bound && depth > 0) {
    const auto known =
        std::find_if(anchors.begin(), anchors.end(), [&](const auto& a) { return a.slot == pattern.slot; });
    known == anchors.end() ? anchors.push_back({pattern.slot, depth})
                           : void(known->depth = std::max(known->depth, depth));
  }
  if (pattern.kind == Pattern::Kind::Type || pattern.kind == Pattern::Kind::AsNumber ||
      pattern.kind == Pattern::Kind::List)
    return;
  for (const Pattern& child : pattern.children) {
    const bool is_data =
        pattern.kind == Pattern::Kind::Op && child.operand >= static_cast<int>(pattern.family->positional);
    if (!is_data) find_anchors(child, bound, depth + (pattern.kind == Pattern::Kind::Op ? 1 : 0), anchors);
  }
}

/// Whether every way of matching `pattern` reads that variable.
bool always_reads(const Pattern& pattern, uint32_t slot) {
  if (pattern.kind == Pattern::Kind::Variable) return pattern.slot == slot;
  const auto reads = [&](const Pattern& child) { return always_reads(child, slot); };
  return pattern.kind == Pattern::Kind::Either ? std::all_of(pattern.children.begin(), pattern.children.end(), reads)
                                               : std::any_of(pattern.children.begin(), pattern.children.end(), reads);
}

/// Without the `name @` that it may start with.
const Pattern& unnamed(const Pattern& pattern) {
  return pattern.kind == Pattern::Kind::All && pattern.children[0].kind == Pattern::Kind::Variable ? pattern.children[1]
                                                                                                   : pattern;
}

bool same_but_for_names(const Pattern& a, const Pattern& b) {
  return a.kind == b.kind && a.family == b.family && a.operand == b.operand && a.real == b.real && a.text == b.text &&
         std::equal(a.children.begin(), a.children.end(), b.children.begin(), b.children.end(), same_but_for_names);
}

/// The variable that `match v @ P` or `match (u, v) @ P` looks inside, if it is bound.
std::optional<uint32_t> inspected(const Scope& scope, const Expr& pattern) {
  if (pattern.kind != Expr::Kind::Bind) return std::nullopt;
  const Expr& names = pattern.children[0];
  for (const Expr& name : names.kind == Expr::Kind::List ? std::span(names.children) : std::span(&names, 1)) {
    const Scope::Variable* variable =
        name.kind == Expr::Kind::Name && name.text != "_" ? scope.peek(name.text) : nullptr;
    if (variable != nullptr) return variable->slot;
  }
  return std::nullopt;
}

void join_root(Scope& scope, const Rule& rule, Clause& clause, uint32_t bound) {
  find_anchors(clause.pattern, bound, 0, clause.anchors);
  std::erase_if(clause.anchors, [&](const Clause::Anchor& a) { return !always_reads(clause.pattern, a.slot); });
  std::stable_sort(clause.anchors.begin(), clause.anchors.end(), [](auto a, auto b) { return a.depth < b.depth; });
  if (clause.anchors.empty()) {
    scope.checker.report(clause.statement->value.span, "this root shares no value with the `match` lines above it",
                         "roots are joined through the names of the values that they read");
  }
  int root = 0;
  for (const Clause& earlier : rule.clauses) {
    if (earlier.kind != Clause::Kind::FirstRoot && earlier.kind != Clause::Kind::FurtherRoot) continue;
    if (same_but_for_names(unnamed(earlier.pattern), unnamed(clause.pattern))) clause.twin = root;
    ++root;
  }
}

Clause check_match(Scope& scope, const Rule& rule, const Statement& statement) {
  const uint32_t bound = scope.frame_size;
  const size_t mistakes = scope.checker.diagnostics.size();
  const std::optional<uint32_t> inside = inspected(scope, statement.value);
  Clause clause{.statement = &statement, .pattern = check_pattern(scope, statement.value)};
  if (inside) {
    clause.kind = Clause::Kind::Inside;
    clause.anchors = {{*inside, 0}};
    return clause;
  }
  clause.kind = rule.clauses.empty() ? Clause::Kind::FirstRoot : Clause::Kind::FurtherRoot;
  if (scope.checker.diagnostics.size() > mistakes) return clause;
  if (!for_each_head(clause.pattern, [](const Pattern&) {})) {
    scope.checker.report(statement.value.span, "a root must be an op, in each of its alternatives",
                         "an op has brackets: `Softmax(*_, **_)` is any Softmax");
  } else if (clause.kind == Clause::Kind::FurtherRoot) {
    join_root(scope, rule, clause, bound);
  }
  return clause;
}

/// A rule is its tests (`match`, `where`, `let`), the first of them a `match`, and then its actions.
void check_layout(Checker& checker, const RuleItem& item, bool is_query) {
  using enum Statement::Kind;
  if (item.statements.empty() || item.statements[0].kind != Match) {
    return checker.report(item.name.span, fmt::format("rule `{}` must start with `match`", item.name.text));
  }
  bool acts = false;
  bool emits = false;
  for (const Statement& statement : item.statements) {
    if (acts && (statement.kind == Match || statement.kind == Where)) {
      checker.report(statement.span, "`match` and `where` come before `emit`, `output` and `error`");
    }
    if (statement.kind == Emit && std::exchange(emits, true)) {
      checker.report(statement.span, "a rule has one `emit`", "give the outputs of several roots as `emit (a, b)`");
    }
    acts |= statement.kind == Emit || statement.kind == Output || statement.kind == Error;
  }
  if (!acts && !is_query)
    checker.report(item.name.span, fmt::format("rule `{}` does nothing", item.name.text), "end it with `emit`");
}

void stamp(Checker& checker, Module& module, const RuleItem& item, OpFamily* op) {
  Rule& rule = module.rules.emplace_back(
      Rule{.item = &item, .module = &module, .stamped_op = op, .statements = item.statements});
  Scope scope(checker, module);
  scope.op_variable = item.variable ? item.variable->text : "";
  scope.stamped_op = op;
  size_t last_match = 0;
  for (Statement& statement : rule.statements) {
    if (statement.kind == Statement::Kind::Match) {
      last_match = rule.clauses.size();
      rule.clauses.push_back(check_match(scope, rule, statement));
    } else {
      check_statement(scope, statement);
      rule.clauses.push_back({.statement = &statement});
    }
  }
  if (!rule.clauses.empty()) rule.clauses[last_match].completes_match = true;
  for (const Scope::Variable& variable : scope.variables())
    rule.variables.emplace_back(variable.name.text, variable.slot);
  rule.is_query = checker.is_query(module);
  if (!rule.is_query) scope.close();
  rule.frame_size = scope.frame_size;
}

/// An op with the trait that the rule does not fit, say for its number of inputs, is left out.
void stamp_for_trait(Checker& checker, Module& module, const RuleItem& item) {
  const auto names = trait_names();
  const auto trait = std::find(names.begin(), names.end(), item.ops.text);
  if (trait == names.end()) {
    return checker.report(item.ops.span, "expected a trait, or ops in brackets", did_you_mean(item.ops.text, names));
  }
  std::vector<std::string_view> ops;
  for (const OpFamily& family : checker.program.ops.families()) {
    if (family.has(static_cast<Trait>(trait - names.begin()))) ops.push_back(family.name);
  }
  const size_t rules = module.rules.size();
  const size_t mistakes = checker.diagnostics.size();
  for (const std::string_view op : ops) {
    stamp(checker, module, item, checker.program.ops.find(op));
    if (checker.diagnostics.size() == mistakes) continue;
    module.rules.pop_back();
    checker.diagnostics.resize(mistakes);
  }
  if (module.rules.size() == rules && !ops.empty()) stamp(checker, module, item, checker.program.ops.find(ops[0]));
}

}  // namespace

void check_rule(Checker& checker, Module& module, const RuleItem& item) {
  check_layout(checker, item, checker.is_query(module));
  if (!item.variable) return stamp(checker, module, item, nullptr);
  if (item.ops.kind != Expr::Kind::List) return stamp_for_trait(checker, module, item);
  for (const Expr& name : item.ops.children) {
    Scope scope(checker, module);
    if (name.kind != Expr::Kind::Name) {
      checker.report(name.span, "expected the name of an op");
    } else if (OpFamily* op = resolve_op(scope, {name.text, name.span})) {
      stamp(checker, module, item, op);
    }
  }
}

}  // namespace opgraft::lang
