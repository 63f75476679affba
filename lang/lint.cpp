#include "lang/lint.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>
#include <set>

#include "lang/checker.hpp"

namespace opgraft::lang {
namespace {

/// Decides whether whatever matches one pattern, the narrow one, matches another. It errs towards no.
class Cover {
 public:
  bool covers(const Pattern& wide, const Pattern& narrow, bool is_shared = false) {
    constexpr size_t kMostSteps = 100'000;
    if (++steps_ > kMostSteps || (narrow.sees_absence && !wide.sees_absence)) return false;
    const auto each = [&](const Pattern& part) { return covers(part, narrow, is_shared); };
    if (narrow.kind == Pattern::Kind::Either && wide.kind != Pattern::Kind::Variable) {
      return std::all_of(narrow.children.begin(), narrow.children.end(),
                         [&](const Pattern& p) { return attempt([&] { return covers(wide, p, is_shared); }, false); });
    }
    switch (wide.kind) {
      case Pattern::Kind::Any: return true;
      case Pattern::Kind::Variable: return bind(wide.slot, narrow);
      case Pattern::Kind::All: return std::all_of(wide.children.begin(), wide.children.end(), each);
      case Pattern::Kind::Either:
        return std::any_of(wide.children.begin(), wide.children.end(),
                           [&](const Pattern& p) { return attempt([&] { return each(p); }); });
      case Pattern::Kind::Shared: return covers(wide.children[0], narrow, true);
      case Pattern::Kind::Optional:
        return covers(wide.children[0], narrow.kind == Pattern::Kind::Optional ? narrow.children[0] : narrow,
                      is_shared);
      default: break;
    }
    if (narrow.kind == Pattern::Kind::Shared) return is_shared && covers(wide, narrow.children[0], true);
    if (narrow.kind == Pattern::Kind::All) {
      return std::any_of(narrow.children.begin(), narrow.children.end(),
                         [&](const Pattern& p) { return attempt([&] { return covers(wide, p, is_shared); }); });
    }
    return covers_form(wide, narrow, is_shared);
  }

  /// Whether the wide pattern's variable stands for the narrow one's.
  bool is_same_variable(uint32_t wide, uint32_t narrow) const {
    const auto bound = bindings_.find(wide);
    return bound != bindings_.end() && variable_of(*bound->second) == narrow;
  }

 private:
  static std::optional<uint32_t> variable_of(const Pattern& pattern) {
    if (pattern.kind == Pattern::Kind::Variable) return pattern.slot;
    if (pattern.kind != Pattern::Kind::All && pattern.kind != Pattern::Kind::AsNumber) return std::nullopt;
    for (auto child = pattern.children.rbegin(); child != pattern.children.rend(); ++child) {
      if (const auto slot = variable_of(*child)) return slot;
    }
    return std::nullopt;
  }

  template <typename Action>
  bool attempt(const Action& action, bool keeps = true) {
    auto saved = bindings_;
    const bool succeeds = action();
    // Each alternative of the narrow pattern binds afresh. The last one's bindings stay for the guards.
    if (!succeeds || !keeps) std::swap(saved, bindings_);
    if (succeeds && !keeps) {
      for (const auto& [slot, pattern] : saved) {
        if (pattern->kind == Pattern::Kind::Variable) bindings_.try_emplace(slot, pattern);
      }
    }
    return succeeds;
  }

  bool bind(uint32_t slot, const Pattern& narrow) {
    const auto [entry, is_new] = bindings_.try_emplace(slot, &narrow);
    return is_new || entry->second == &narrow ||
           (variable_of(narrow) && variable_of(narrow) == variable_of(*entry->second));
  }

  bool covers_children(const Pattern& wide, const Pattern& narrow) {
    return std::equal(wide.children.begin(), wide.children.end(), narrow.children.begin(), narrow.children.end(),
                      [&](const Pattern& a, const Pattern& b) { return covers(a, b); });
  }

  bool covers_form(const Pattern& wide, const Pattern& narrow, bool is_shared) {
    const bool is_literal = narrow.kind == Pattern::Kind::Number || narrow.kind == Pattern::Kind::AsNumber;
    switch (wide.kind) {
      case Pattern::Kind::Constant:
        return is_literal || narrow.kind == Pattern::Kind::Constant || narrow.kind == Pattern::Kind::List;
      case Pattern::Kind::AsNumber: return is_literal && covers(wide.children[0], narrow);
      case Pattern::Kind::Number:
        return narrow.kind == Pattern::Kind::Number && wide.real == narrow.real && wide.integer == narrow.integer &&
               (wide.near || !narrow.near);
      case Pattern::Kind::Op: return narrow.kind == Pattern::Kind::Op && covers_op(wide, narrow, is_shared);
      case Pattern::Kind::Type:
        return narrow.kind == Pattern::Kind::Type && (narrow.types.bits & ~wide.types.bits) == 0 &&
               covers_children(wide, narrow);
      case Pattern::Kind::Each: return false;
      default: return wide.kind == narrow.kind && wide.text == narrow.text && covers_children(wide, narrow);
    }
  }

  bool covers_op(const Pattern& wide, const Pattern& narrow, bool is_shared) {
    if (wide.family != narrow.family || wide.positional != narrow.positional || wide.has_rest != narrow.has_rest)
      return false;
    if ((wide.attributes.empty() && !narrow.attributes.empty()) || wide.outputs.size() < narrow.outputs.size())
      return false;
    if (!narrow.outputs.empty() && !covers(wide.outputs[0], narrow.outputs[0])) return false;
    const auto named = [](const Pattern& op, int operand) {
      const auto found =
          std::find_if(op.children.begin(), op.children.end(), [&](const Pattern& p) { return p.operand == operand; });
      return found == op.children.end() ? nullptr : &*found;
    };
    for (const Pattern& child : narrow.children) {
      const bool is_bagged = std::find(wide.bagged.begin(), wide.bagged.end(), child.operand) != wide.bagged.end();
      if (child.operand >= 0 && !is_bagged && named(wide, child.operand) == nullptr) return false;
    }
    const auto in_order = [&](size_t swap) {
      for (size_t i = 0; i < wide.children.size(); ++i) {
        const Pattern& child = wide.children[i];
        const Pattern* other = child.operand < 0 ? &narrow.children[i ^ swap] : named(narrow, child.operand);
        if (other == nullptr || !covers(child, *other, is_shared)) return false;
      }
      return true;
    };
    const bool commutes = wide.family->has(Trait::Commutative) && wide.positional == 2 && !wide.has_rest;
    return attempt([&] { return in_order(0); }) || (commutes && attempt([&] { return in_order(1); }));
  }

  std::map<uint32_t, const Pattern*> bindings_;
  size_t steps_ = 0;
};

bool is_same_expression(const Cover& cover, const Expr& wide, const Expr& narrow) {
  if (wide.kind == Expr::Kind::Name && wide.meaning.kind == Meaning::Kind::Local) {
    return narrow.meaning.kind == Meaning::Kind::Local &&
           cover.is_same_variable(wide.meaning.index, narrow.meaning.index);
  }
  return wide.kind == narrow.kind && wide.op == narrow.op && wide.text == narrow.text &&
         wide.integer == narrow.integer && wide.real == narrow.real && wide.meaning.target == narrow.meaning.target &&
         std::equal(wide.children.begin(), wide.children.end(), narrow.children.begin(), narrow.children.end(),
                    [&](const Expr& a, const Expr& b) { return is_same_expression(cover, a, b); });
}

std::vector<const Expr*> guards_of(const Rule& rule) {
  std::vector<const Expr*> guards;
  for (const Statement& statement : rule.statements) {
    if (statement.kind == Statement::Kind::Where) guards.push_back(&statement.value);
  }
  return guards;
}

/// One `match`, any guards, and an `emit`.
bool is_plain(const Rule& rule) {
  return rule.statements.size() == guards_of(rule).size() + 2 && rule.statements.back().kind == Statement::Kind::Emit;
}

/// The first opset in which the expression can be built; none if it may be refused for other reasons than that.
std::optional<int> first_opset(const Expr& expr) {
  int first = 0;
  if (expr.kind == Expr::Kind::Conditional || (expr.kind == Expr::Kind::Call && expr.meaning.kind != Meaning::Kind::Op))
    return std::nullopt;
  if (expr.kind == Expr::Kind::Call) {
    const auto& family = *static_cast<const OpFamily*>(expr.meaning.target);
    if (family.domain.empty()) first = family.versions.front().item->opsets.first;
  }
  for (const Expr& child : expr.children) {
    const std::optional<int> inner = first_opset(child);
    if (!inner) return std::nullopt;
    first = std::max(first, *inner);
  }
  return first;
}

bool share_an_opset(const OpFamily& a, const OpFamily& b) {
  const auto starts_in_time = [](const OpFamily& one, const OpFamily& other) {
    return one.versions.front().item->opsets.first <= other.newest().item->opsets.last;
  };
  return a.domain != b.domain || a.versions.empty() || b.versions.empty() ||
         (starts_in_time(a, b) && starts_in_time(b, a));
}

bool always_beats(const Rule& earlier, const Rule& later) {
  Cover cover;
  if (!is_plain(earlier) || !cover.covers(earlier.clauses[0].pattern, later.clauses[0].pattern)) return false;
  // A later rule is a fallback if it can fire in an opset that lacks what the earlier one emits.
  const std::optional<int> needs = first_opset(earlier.statements.back().value);
  if (!needs || *needs > std::max(kOldestOpsetInUse, first_opset(later.statements.back().value).value_or(0)))
    return false;
  const std::vector<const Expr*> mine = guards_of(earlier);
  const std::vector<const Expr*> theirs = guards_of(later);
  return std::all_of(mine.begin(), mine.end(), [&](const Expr* guard) {
    return std::any_of(theirs.begin(), theirs.end(),
                       [&](const Expr* other) { return is_same_expression(cover, *guard, *other); });
  });
}

class Linter {
 public:
  Linter(const Request& request, Program& program) : checker_(request, program), module_(*program.roots[0]) {
    for (const auto& module : program.modules) checker_.declare_items(*module);
  }

  std::vector<Diagnostic> run() {
    check_step(module_.main, false);
    for (const PipelineItem& item : module_.file->pipelines)
      check_step(check_steps(checker_, module_, item.steps), false);
    std::set<const RuleItem*> tested;
    for (const Test& test : module_.tests) collect(test.steps, tested);
    for (const RuleItem& item : module_.file->rules) {
      if (!tested.contains(&item))
        warn(item, fmt::format("rule `{}` has no test", item.name.text),
             fmt::format("add `test \"..\" {{ given .. apply {} expect .. }}`", item.name.text));
    }
    std::stable_sort(warnings_.begin(), warnings_.end(),
                     [](const Diagnostic& a, const Diagnostic& b) { return a.line < b.line; });
    return std::move(warnings_);
  }

 private:
  static void collect(const Step& step, std::set<const RuleItem*>& rules) {
    for (const Rule* rule : step.rules) rules.insert(rule->item);
    for (const Step& inner : step.steps) collect(inner, rules);
  }

  static std::string place_of(const Rule& rule) {
    return fmt::format("{}:{}", rule.module->path(), diagnose(rule.item->name.span, "").line);
  }

  void warn(const RuleItem& item, std::string message, std::string hint) {
    if (!said_.insert(message).second) return;
    warnings_.push_back(diagnose(item.name.span, std::move(message), std::move(hint), Diagnostic::Severity::Warning));
  }

  /// What a plain rule emits, read as a pattern, if it can be.
  const std::optional<Pattern>& emitted(const Rule& rule) {
    const auto [entry, is_new] = emitted_.try_emplace(&rule);
    if (!is_new || !is_plain(rule)) return entry->second;
    Scope scope(checker_, *rule.module);
    if (rule.item->variable) {
      scope.op_variable = rule.item->variable->text;
      scope.stamped_op = rule.stamped_op;
    }
    checker_.diagnostics.clear();
    Pattern pattern = check_pattern(scope, rule.statements.back().value);
    if (checker_.diagnostics.empty() && pattern.kind == Pattern::Kind::Op) entry->second = std::move(pattern);
    return entry->second;
  }

  bool matches_result(const Rule& rule, const Rule& of) {
    const std::optional<Pattern>& result = emitted(of);
    return result && is_plain(rule) && Cover().covers(rule.clauses[0].pattern, *result);
  }

  /// A guard on one of them held once, so it holds again when the graph is back as it was.
  bool undo_each_other(const Rule& a, const Rule& b) {
    const std::vector<const Expr*> first = guards_of(a);
    const std::vector<const Expr*> second = guards_of(b);
    const auto same_text = [](const Expr* x, const Expr* y) { return x->span.text() == y->span.text(); };
    const bool guards_allow = &a == &b
                                  ? first.empty()
                                  : first.empty() || second.empty() ||
                                        std::equal(first.begin(), first.end(), second.begin(), second.end(), same_text);
    return guards_allow && matches_result(a, b) && matches_result(b, a) &&
           share_an_opset(*emitted(a)->family, *emitted(b)->family);
  }

  void check_step(const Step& step, bool repeats) {
    std::vector<const Rule*> earlier;
    for (const Rule* rule : step.rules) {
      earlier.push_back(rule);
      for (const Rule* other : earlier) check_pair(*other, *rule, repeats);
    }
    for (const Step& inner : step.steps) check_step(inner, step.kind == Step::Kind::Repeat);
  }

  void check_pair(const Rule& earlier, const Rule& later, bool repeats) {
    if (earlier.module != &module_ && later.module != &module_) return;
    const Rule& own = later.module == &module_ ? later : earlier;
    const Rule& other = &own == &later ? earlier : later;
    if (&own == &later && earlier.item != later.item && !later.item->variable && always_beats(earlier, later)) {
      warn(*later.item,
           fmt::format("rule `{}` can never fire: `{}` comes first and matches all that it does", later.name(),
                       earlier.name()),
           fmt::format("`{}` is at {}; put the narrower rule first", earlier.name(), place_of(earlier)));
    }
    if (!repeats || !undo_each_other(earlier, later)) return;
    if (&earlier == &later)
      return warn(*own.item, fmt::format("rule `{}` matches what it emits, so it never settles", own.name()),
                  "add a `where`, or run it outside `repeat`");
    warn(*own.item,
         fmt::format("rules `{}` and `{}` undo each other, so they never settle", earlier.name(), later.name()),
         fmt::format("`{}` is at {}; run them in separate steps of a pipeline", other.name(), place_of(other)));
  }

  Checker checker_;
  const Module& module_;
  std::map<const Rule*, std::optional<Pattern>> emitted_;
  std::set<std::string> said_;
  std::vector<Diagnostic> warnings_;
};

}  // namespace

std::vector<Diagnostic> lint(const Request& request, Program& program) { return Linter(request, program).run(); }

}  // namespace opgraft::lang
