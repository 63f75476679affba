// Resolves the names in expressions and statements.
#include <fmt/core.h>

#include <algorithm>

#include "lang/checker.hpp"
#include "runtime/support/suggest.hpp"

namespace opgraft::lang {
namespace {

using Kind = Expr::Kind;
constexpr auto kCallable = Checker::Symbol::Space::Callable;

void check_name(Scope& scope, Expr& name, bool is_dim) {
  if (const Scope::Variable* variable = name.text == "_" ? nullptr : scope.use(name.text)) {
    name.meaning = {Meaning::Kind::Local, variable->slot};
  } else if (const auto dtype = dtype_named(name.text)) {
    name.meaning = {Meaning::Kind::DType, static_cast<uint32_t>(*dtype)};
  } else if (is_dim) {
    name.meaning.kind = Meaning::Kind::Dim;
  } else if (name.text == scope.op_variable || scope.checker.program.ops.find(name.text) != nullptr) {
    name.meaning = {Meaning::Kind::Op, 0, resolve_op(scope, {name.text, name.span})};
  } else {
    std::vector<std::string_view> names = {"none", "true", "false"};
    for (const Scope::Variable& each : scope.variables()) names.push_back(each.name.text);
    for (const DTypeInfo& each : all_dtypes()) names.push_back(each.name);
    std::string hint = did_you_mean(name.text, names);
    if (scope.checker.find(*scope.module, kCallable, {name.text, name.span}) != nullptr) {
      hint = fmt::format("call it: `{}(..)`", name.text);
    }
    if (hint.empty() && !scope.in_graph) hint = "no `match`, `let` or parameter above binds it";
    scope.checker.report(name.span, fmt::format("unbound variable `{}`", name.text), std::move(hint));
  }
}

/// An item of a list, or a positional argument.
void check_item(Scope& scope, Expr& item) {
  check_expression(scope, item.kind == Kind::Spread ? item.children[0] : item);
}

/// In a graph, a name between a type's brackets is a symbolic dim even if a value has that name too.
void check_dim(Scope& scope, Expr& dim) {
  if (dim.kind == Kind::Name) {
    dim.meaning.kind = Meaning::Kind::Dim;
  } else if (dim.kind == Kind::Binary) {
    for (Expr& child : dim.children) check_dim(scope, child);
  } else {
    check_item(scope, dim);
  }
}

void check_index(Scope& scope, Expr& expr) {
  Expr& base = expr.children[0];
  check_expression(scope, base);
  const bool is_type =
      base.kind == Kind::Unknown || (base.kind == Kind::Name && base.meaning.kind == Meaning::Kind::DType);
  for (Expr& index : std::span(expr.children).subspan(1)) {
    if (is_type && scope.in_graph) {
      check_dim(scope, index);
    } else if (index.kind == Kind::Name) {
      check_name(scope, index, is_type && index.text == "_");
    } else {
      check_item(scope, index);
    }
  }
}

void check_count(Scope& scope, const Expr& call, int fewest, int most) {
  const auto is_spread = [](const Expr& argument) { return argument.kind == Kind::Spread; };
  const auto spreads = std::count_if(call.children.begin(), call.children.end(), is_spread);
  const auto count = static_cast<int>(std::ssize(call.children) - spreads);
  if (count <= most && (count >= fewest || spreads > 0)) return;
  const int wanted = count > most ? most : fewest;
  const char* bound = fewest == most ? "" : count > most ? "at most " : "at least ";
  scope.checker.report(callee_of(call).span, fmt::format("`{}` takes {}{} argument{}, not {}", call.text, bound, wanted,
                                                         wanted == 1 ? "" : "s", count));
}

/// Keywords are allowed only for these `parameters`.
void check_keywords(Scope& scope, Expr& call, std::span<const Parameter> parameters) {
  std::vector<std::string_view> names;
  for (const Parameter& parameter : parameters) names.push_back(parameter.name.text);
  for (Expr& argument : call.children) {
    if (argument.kind == Kind::SpreadNamed) scope.checker.report(argument.span, "`**` gives attributes to an op");
    if (argument.kind != Kind::Keyword) continue;
    argument.meaning.index =
        static_cast<uint32_t>(std::find(names.begin(), names.end(), argument.text) - names.begin());
    if (argument.meaning.index < names.size()) continue;
    scope.checker.report(callee_of(argument).span, fmt::format("`{}` has no parameter `{}`", call.text, argument.text),
                         did_you_mean(argument.text, names));
  }
}

void check_function_call(Scope& scope, Expr& call, const FunctionItem& function) {
  call.meaning = {Meaning::Kind::Function, 0, &function};
  const std::vector<Parameter>& all = function.parameters;
  const auto fewest = std::count_if(all.begin(), all.end(),
                                    [](const Parameter& p) { return !p.optional && !p.variadic && !p.fallback; });
  const bool variadic = !all.empty() && all.back().variadic;
  check_count(scope, call, static_cast<int>(fewest), variadic ? NativeSignature::kAny : static_cast<int>(all.size()));
  check_keywords(scope, call, all);
}

void check_op_call(Scope& scope, Expr& call) {
  Checker& checker = scope.checker;
  std::vector<std::string_view> others;
  if (checker.program.ops.find(call.text) == nullptr && call.text != scope.op_variable) {
    others = checker.visible_names(*scope.module, kCallable);
    for (const NativeSignature& native : checker.request.functions) others.emplace_back(native.name);
  }
  OpFamily* family = resolve_op(scope, callee_of(call), std::move(others));
  if (family == nullptr) return;
  call.meaning = {Meaning::Kind::Op, 0, family};
  std::vector<int> operands;
  check_arguments(scope, *family, call, operands);
  for (size_t i = 0; i < operands.size(); ++i) {
    if (call.children[i].kind == Kind::Keyword) call.children[i].meaning.index = static_cast<uint32_t>(operands[i]);
  }
}

void check_call(Scope& scope, Expr& call) {
  for (Expr& argument : call.children) {
    const bool is_named = argument.kind == Kind::Keyword || argument.kind == Kind::SpreadNamed;
    is_named ? check_expression(scope, argument.children[0]) : check_item(scope, argument);
  }
  Checker& checker = scope.checker;
  if (const Checker::Symbol* symbol = checker.find(*scope.module, kCallable, callee_of(call))) {
    if (symbol->function != nullptr) return check_function_call(scope, call, *symbol->function);
    return checker.report(callee_of(call).span, fmt::format("`{}` is a pattern, so it can only be matched", call.text),
                          "a `fn` builds values");
  }
  if (const auto native = checker.find_native(call.text)) {
    call.meaning = {Meaning::Kind::Builtin, *native};
    check_count(scope, call, checker.request.functions[*native].fewest, checker.request.functions[*native].most);
  } else if (const auto dtype = dtype_named(call.text)) {
    call.meaning = {Meaning::Kind::DType, static_cast<uint32_t>(*dtype)};
    check_count(scope, call, 1, 1);
  } else {
    return check_op_call(scope, call);
  }
  check_keywords(scope, call, {});
}

void check_comprehension(Scope& scope, Expr& expr) {
  check_expression(scope, expr.children[2]);
  const size_t outer = scope.variables().size();
  check_target(scope, expr.children[1], false);
  check_item(scope, expr.children[0]);
  if (expr.children.size() > 3) check_expression(scope, expr.children[3]);
  scope.close(outer);
}

}  // namespace

void check_expression(Scope& scope, Expr& expr) {
  switch (expr.kind) {
    case Kind::Name: return check_name(scope, expr, false);
    case Kind::Call: return check_call(scope, expr);
    case Kind::Index: return check_index(scope, expr);
    case Kind::Comprehension: return check_comprehension(scope, expr);
    case Kind::List:
      for (Expr& item : expr.children) check_item(scope, item);
      return;
    case Kind::Body:
      // Each copy of a stamped rule resolves its own.
      if (scope.stamped_op != nullptr) expr.body = std::make_shared<GraphItem>(*expr.body);
      return check_graph(scope, *expr.body);
    case Kind::Noted: return report_notes(scope.checker, expr.span);
    case Kind::Keyword:
    case Kind::Spread:
    case Kind::SpreadNamed: return scope.checker.report(expr.span, "this belongs among the arguments of a call");
    default:
      if (expr.kind >= Kind::Either) return scope.checker.report(expr.span, "a pattern belongs after `match`");
      for (Expr& child : expr.children) check_expression(scope, child);
  }
}

void check_target(Scope& scope, Expr& target, bool must_be_used) {
  if (target.kind == Kind::Name) {
    target.meaning = {Meaning::Kind::Local, scope.bind({target.text, target.span}, must_be_used)};
  } else if (target.kind == Kind::List) {
    int spreads = 0;
    for (Expr& item : target.children) {
      if (item.kind == Kind::Spread && ++spreads > 1)
        scope.checker.report(item.span, "only one name can take the rest");
      check_target(scope, item.kind == Kind::Spread ? item.children[0] : item, false);
    }
  } else {
    scope.checker.report(target.span, "expected a name, or names in parentheses");
  }
}

void check_statement(Scope& scope, Statement& statement) {
  if (statement.kind == Statement::Kind::Match)
    return scope.checker.report(statement.span, "`match` belongs in a rule");
  if (statement.type) check_expression(scope, *statement.type);
  check_expression(scope, statement.value);
  if (statement.kind == Statement::Kind::Let) check_target(scope, statement.target, !scope.in_graph);
  if (statement.kind == Statement::Kind::Output) check_expression(scope, statement.target);
}

void check_block(Scope& scope, std::vector<Statement>& statements, const Item& owner) {
  const auto ends = [](const Statement& s) {
    return s.kind == Statement::Kind::Emit || s.kind == Statement::Kind::Error;
  };
  for (Statement& statement : statements) {
    if (statement.kind == Statement::Kind::Output)
      scope.checker.report(statement.span, "`output` belongs in a rule or a graph");
    if (ends(statement) && &statement != &statements.back())
      scope.checker.report(statement.span, "nothing may follow this");
    check_statement(scope, statement);
  }
  if (std::none_of(statements.begin(), statements.end(), ends)) {
    scope.checker.report(owner.name.span, fmt::format("`{}` gives no result", owner.name.text), "end it with `emit`");
  }
}

}  // namespace opgraft::lang
