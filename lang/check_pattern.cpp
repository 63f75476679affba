// Turns the syntax of a pattern into a `Pattern`.
#include <fmt/core.h>

#include <algorithm>
#include <cmath>

#include "lang/checker.hpp"
#include "lang/parser.hpp"
#include "runtime/support/suggest.hpp"

namespace opgraft::lang {
namespace {

using Syntax = Expr::Kind;

Pattern make(Pattern::Kind kind, Span span, std::vector<Pattern> children = {}) {
  Pattern pattern{.kind = kind, .span = span, .children = std::move(children)};
  pattern.sees_absence = kind == Pattern::Kind::Absent || kind == Pattern::Kind::Optional;
  if (kind == Pattern::Kind::Either || kind == Pattern::Kind::All) {
    for (const Pattern& child : pattern.children) pattern.sees_absence |= child.sees_absence;
  }
  return pattern;
}

template <typename... Parts>
std::vector<Pattern> parts(Parts... each) {
  std::vector<Pattern> all;
  all.reserve(sizeof...(each));
  (all.push_back(std::move(each)), ...);
  return all;
}

Pattern whole_number(int64_t integer, Span span) {
  return {.kind = Pattern::Kind::Number,
          .whole = true,
          .real = static_cast<double>(integer),
          .integer = integer,
          .span = span};
}

Pattern variable(uint32_t slot, Span span) { return {.kind = Pattern::Kind::Variable, .slot = slot, .span = span}; }

/// Arithmetic on two literals.
Pattern calculate(Operator op, const Pattern& a, const Pattern& b, Span span) {
  const auto apply = [op](auto x, auto y) {
    return op == Operator::Add ? x + y : op == Operator::Subtract ? x - y : x * y;
  };
  const double real = op == Operator::Divide ? a.real / b.real : apply(a.real, b.real);
  Pattern result{.kind = Pattern::Kind::Number, .real = real, .span = span};
  if (a.whole && b.whole && op != Operator::Divide && std::abs(real) <= 0x1p63) {
    result = whole_number(
        static_cast<int64_t>(apply(static_cast<uint64_t>(a.integer), static_cast<uint64_t>(b.integer))), span);
  }
  result.near = a.near || b.near;
  return result;
}

size_t size_of(const Pattern& pattern) {
  size_t size = 1;
  for (const Pattern& child : pattern.children) size += size_of(child);
  return size;
}

/// Whether two matches of it could be of different things.
bool is_open(const Pattern& pattern) {
  if (pattern.kind == Pattern::Kind::Variable || pattern.kind == Pattern::Kind::Number ||
      pattern.kind == Pattern::Kind::String)
    return false;
  if (pattern.kind == Pattern::Kind::Optional || pattern.kind == Pattern::Kind::AsNumber)
    return is_open(pattern.children[0]);
  return pattern.kind != Pattern::Kind::All || std::all_of(pattern.children.begin(), pattern.children.end(), is_open);
}

/// The most times that one match of the pattern `expr` meets the name.
size_t most_uses(const Expr& expr, std::string_view name) {
  size_t uses = expr.kind == Syntax::Name && expr.text == name ? 1 : 0;
  for (const Expr& child : expr.children) {
    uses = expr.kind == Syntax::Either ? std::max(uses, most_uses(child, name)) : uses + most_uses(child, name);
  }
  return expr.kind == Syntax::Comprehension ? 2 * uses : uses;
}

class PatternChecker {
 public:
  explicit PatternChecker(Scope& scope) : scope_(scope), checker_(scope.checker), module_(scope.module) {}

  Pattern check(const Expr& expr) {
    if (!afford(1, expr.span)) return {};
    if (depth_ > kMaxSyntaxDepth) return wrong(expr, fmt::format("patterns nest more than {} deep", kMaxSyntaxDepth));
    ++depth_;
    Pattern pattern = check_form(expr);
    --depth_;
    return pattern;
  }

 private:
  /// The names inside a named pattern that is being written out.
  struct Expansion {
    const PatternItem* item;
    std::vector<std::pair<std::string_view, Pattern>> names;
  };

  Pattern wrong(const Expr& expr, std::string message, std::string hint = {}) {
    checker_.report(expr.span, std::move(message), std::move(hint));
    return {.span = expr.span};
  }

  /// The names in a part that could not be checked still count as bound and used.
  Pattern skip(const Expr& expr) {
    const bool was_lenient = std::exchange(lenient_, true);
    for (const Expr& child : expr.children) {
      const bool wraps = child.kind >= Syntax::Keyword && child.kind <= Syntax::SpreadNamed;
      wraps ? skip(child) : check(child);
    }
    lenient_ = was_lenient;
    return {.span = expr.span};
  }

  bool afford(size_t count, Span span) {
    const bool could = scope_.pattern_parts <= kMaxPatternParts;
    scope_.pattern_parts += count;
    if (scope_.pattern_parts <= kMaxPatternParts) return true;
    if (could) checker_.report(span, fmt::format("written out, this pattern has more than {} parts", kMaxPatternParts));
    return false;
  }

  Pattern copy(const Pattern& pattern) { return afford(size_of(pattern), pattern.span) ? pattern : Pattern{}; }

  Pattern check_form(const Expr& expr) {
    switch (expr.kind) {
      case Syntax::None: return make(Pattern::Kind::Absent, expr.span);
      case Syntax::Unknown: return make(Pattern::Kind::Any, expr.span);
      case Syntax::Bool:
      case Syntax::Integer: return whole_number(expr.integer, expr.span);
      case Syntax::Float: return {.kind = Pattern::Kind::Number, .real = expr.real, .span = expr.span};
      case Syntax::String: return {.kind = Pattern::Kind::String, .text = expr.text, .span = expr.span};
      case Syntax::Name: return check_name(expr);
      case Syntax::List: return check_list(expr.children, expr.span);
      case Syntax::Call: return check_call(expr);
      case Syntax::Unary:
      case Syntax::Binary: return check_arithmetic(expr);
      case Syntax::Either: return make(Pattern::Kind::Either, expr.span, check_all(expr.children));
      case Syntax::Shared: return make(Pattern::Kind::Shared, expr.span, check_all(expr.children));
      case Syntax::Optional: return make(Pattern::Kind::Optional, expr.span, check_all(expr.children));
      case Syntax::Bind: return check_bind(expr);
      case Syntax::Near: return check_near(expr);
      case Syntax::Typed: return check_typed(expr);
      case Syntax::Index: return check_type(expr);
      default: skip(expr); return wrong(expr, "this is not a pattern", "bind a name, and test it in a `where` line");
    }
  }

  std::vector<Pattern> check_all(const std::vector<Expr>& exprs) {
    std::vector<Pattern> patterns;
    patterns.reserve(exprs.size());
    for (const Expr& expr : exprs) patterns.push_back(check(expr));
    return patterns;
  }

  /// A slot that the rule has no name for. Inside an `Each` it is unbound for every item.
  uint32_t hidden_slot() {
    hidden_.push_back(scope_.frame_size);
    return scope_.frame_size++;
  }

  Pattern check_name(const Expr& expr) {
    if (expr.text == "_") return make(Pattern::Kind::Any, expr.span);
    if (!expansions_.empty()) {
      const auto& names = expansions_.back().names;
      for (auto each = names.rbegin(); each != names.rend(); ++each) {
        if (each->first == expr.text) return copy(each->second);
      }
    } else if (const Scope::Variable* known = scope_.use(expr.text)) {
      return variable(known->slot, expr.span);
    }
    if (const auto dtype = dtype_named(expr.text)) return whole_number(static_cast<int64_t>(*dtype), expr.span);
    return variable(introduce(expr, !lenient_), expr.span);
  }

  uint32_t introduce(const Expr& name, bool must_be_used) {
    if (expansions_.empty()) return scope_.bind({name.text, name.span}, must_be_used);
    const uint32_t slot = hidden_slot();
    expansions_.back().names.emplace_back(name.text, variable(slot, name.span));
    return slot;
  }

  Pattern check_list(std::span<const Expr> items, Span span) {
    Pattern list = make(Pattern::Kind::List, span);
    for (const Expr& item : items) {
      const bool is_rest = item.kind == Syntax::Spread;
      if (is_rest && std::exchange(list.has_rest, true)) wrong(item, "only one part of a list can take the rest");
      list.children.push_back(is_rest ? check_rest(item) : check(item));
    }
    return list;
  }

  Pattern check_rest(const Expr& spread) {
    const Expr& inner = spread.children[0];
    if (inner.kind != Syntax::Comprehension) return make(Pattern::Kind::Rest, spread.span, parts(check(inner)));
    if (inner.children.size() > 3) wrong(inner.children[3], "a pattern takes every item, so it has no `if`");
    Pattern each = make(Pattern::Kind::Each, spread.span);
    const Expr& target = inner.children[1];
    const size_t first_hidden = hidden_.size();
    const size_t first = expansions_.empty() ? scope_.variables().size() : expansions_.back().names.size();
    each.whole = target.kind != Syntax::List;
    for (const Expr& name : each.whole ? std::span(&target, 1) : std::span(target.children)) {
      if (name.kind != Syntax::Name) wrong(name, "expected a name");
      each.targets.push_back(introduce(name, name.kind == Syntax::Name));
    }
    each.children.push_back(check(inner.children[0]));
    each.locals.assign(hidden_.begin() + static_cast<ptrdiff_t>(first_hidden), hidden_.end());
    if (expansions_.empty()) scope_.hide(first, first + each.targets.size());
    for (size_t i = 0; i < each.targets.size() && !expansions_.empty(); ++i)
      expansions_.back().names[first + i].first = {};
    each.children.push_back(check(inner.children[2]));
    return each;
  }

  Pattern check_bind(const Expr& expr) {
    const Expr& names = expr.children[0];
    if (names.kind != Syntax::List) return make(Pattern::Kind::All, expr.span, check_all(expr.children));
    const bool was_lenient = std::exchange(lenient_, true);
    const Pattern outputs = check(names);
    lenient_ = was_lenient;
    Pattern pattern = check(expr.children[1]);
    const bool is_op = for_each_head(pattern, [&](const Pattern& op) {
      const OpFamily& family = *op.family;
      const auto fits = [&](const OpVersion& version) {
        return version.variadic_outputs ||
               version.outputs.size() + (outputs.has_rest ? 1 : 0) >= outputs.children.size();
      };
      if (!family.undeclared && std::none_of(family.versions.begin(), family.versions.end(), fits)) {
        wrong(names,
              fmt::format("{} has no more than {} of these outputs", family.name, family.newest().outputs.size()));
      }
      const_cast<Pattern&>(op).outputs = {outputs};
    });
    if (!is_op && pattern.kind != Pattern::Kind::Any) wrong(expr.children[1], "only an op has outputs to name");
    return pattern;
  }

  Pattern check_near(const Expr& expr) {
    Pattern pattern = check(expr.children[0]);
    for (Pattern& number : pattern.kind == Pattern::Kind::List ? std::span(pattern.children) : std::span(&pattern, 1)) {
      if (number.kind != Pattern::Kind::Number && number.kind != Pattern::Kind::Variable)
        wrong(expr, "`~` goes before a number");
      number.near = true;
    }
    pattern.span = expr.span;
    return pattern;
  }

  Pattern check_typed(const Expr& expr) {
    const bool optional = expr.children[0].kind == Syntax::Optional;
    Pattern name = check(optional ? expr.children[0].children[0] : expr.children[0]);
    const Expr& type = expr.children[1];
    Pattern typed;
    if (type.kind == Syntax::Name && type.text == "number") {
      typed = make(Pattern::Kind::AsNumber, type.span, parts(std::move(name)));
    } else {
      const bool is_const = type.kind == Syntax::Name && type.text == "const";
      typed = make(Pattern::Kind::All, expr.span,
                   parts(is_const ? make(Pattern::Kind::Constant, type.span) : check_type(type), std::move(name)));
    }
    return optional ? make(Pattern::Kind::Optional, expr.span, parts(std::move(typed))) : typed;
  }

  Pattern check_type(const Expr& expr) {
    if (expr.kind == Syntax::Either) {
      Pattern either = make(Pattern::Kind::Either, expr.span);
      for (const Expr& child : expr.children) either.children.push_back(check_type(child));
      return either;
    }
    const bool has_dims = expr.kind == Syntax::Index;
    const Expr& element = has_dims ? expr.children[0] : expr;
    const auto set = element.kind == Syntax::Name ? TypeSet::named(element.text) : std::nullopt;
    if (!set && !has_dims) {
      std::vector<std::string_view> names = {"const", "number", "float", "signed", "unsigned"};
      for (const DTypeInfo& each : all_dtypes()) names.push_back(each.name);
      return wrong(expr, fmt::format("unknown type `{}`", expr.span.text()), did_you_mean(expr.span.text(), names));
    }
    Pattern type = make(Pattern::Kind::Type, expr.span, parts(set ? Pattern{} : check(element)));
    type.types = set.value_or(TypeSet{});
    if (!has_dims) return type;
    const bool was_lenient = std::exchange(lenient_, true);
    type.children.push_back(check_list(std::span(expr.children).subspan(1), expr.span));
    lenient_ = was_lenient;
    for (const Pattern& dim : type.children[1].children) {
      if (dim.kind == Pattern::Kind::Op)
        checker_.report(dim.span, "a dim in a pattern is a name or a number", "test it in a `where` line");
    }
    return type;
  }

  Pattern check_arithmetic(const Expr& expr) {
    static constexpr std::string_view kOps[] = {"Add", "Sub", "Mul", "Div"};
    const bool negates = expr.op == Operator::Negate;
    if (!negates && expr.op > Operator::Divide) {
      skip(expr);
      return wrong(expr, "this operator is not a pattern", "bind a name, and test it in a `where` line");
    }
    std::vector<Pattern> operands = check_all(expr.children);
    if (std::all_of(operands.begin(), operands.end(),
                    [](const Pattern& p) { return p.kind == Pattern::Kind::Number; })) {
      return negates ? calculate(Operator::Multiply, whole_number(-1, expr.span), operands[0], expr.span)
                     : calculate(expr.op, operands[0], operands[1], expr.span);
    }
    return positional_op(negates ? "Neg" : kOps[static_cast<size_t>(expr.op)], expr.span, std::move(operands));
  }

  Pattern positional_op(std::string_view name, Span span, std::vector<Pattern> operands) {
    Pattern op = make(Pattern::Kind::Op, span, std::move(operands));
    op.family = checker_.program.ops.find(name);
    op.positional = static_cast<uint32_t>(op.children.size());
    for (uint32_t i = op.positional; i < op.family->operands.size(); ++i) op.unmentioned.push_back(i);
    return op;
  }

  Pattern check_call(const Expr& call) {
    constexpr auto kCallable = Checker::Symbol::Space::Callable;
    const Checker::Symbol* symbol = checker_.find(*module_, kCallable, callee_of(call));
    if (symbol != nullptr && symbol->pattern != nullptr) return expand(call, *symbol);
    if (symbol != nullptr || checker_.find_native(call.text)) {
      skip(call);
      return wrong(call, fmt::format("`{}` is a function, not a pattern", call.text),
                   "bind a name, and test it in a `where` line");
    }
    if (call.text == "product") return check_product(call);
    std::vector<std::string_view> others = {"product"};
    if (checker_.program.ops.find(call.text) == nullptr && call.text != scope_.op_variable) {
      for (const std::string_view name : checker_.visible_names(*module_, kCallable)) others.push_back(name);
    }
    OpFamily* family = resolve_op(scope_, callee_of(call), std::move(others));
    return family != nullptr ? check_op(call, *family) : skip(call);
  }

  Pattern check_op(const Expr& call, OpFamily& family) {
    std::vector<int> operands;
    std::vector<bool> given = check_arguments(scope_, family, call, operands);
    Pattern op = make(Pattern::Kind::Op, call.span);
    op.family = &family;
    for (size_t i = 0; i < call.children.size(); ++i) {
      const Expr& argument = call.children[i];
      if (argument.kind == Syntax::SpreadNamed) {
        if (!op.attributes.empty()) wrong(argument, "only one `**` can take the remaining attributes");
        op.attributes = check_all(argument.children);
      } else if (argument.kind == Syntax::Keyword) {
        op.children.push_back(check(argument.children[0]));
        op.children.back().operand = operands[i];
      } else if (op.has_rest) {
        wrong(argument, "the `*` that takes the remaining inputs comes last");
      } else {
        op.has_rest = argument.kind == Syntax::Spread;
        op.children.push_back(op.has_rest ? check_rest(argument) : check(argument));
        op.positional += op.has_rest ? 0 : 1;
      }
    }
    for (uint32_t i = 0; i < given.size(); ++i) {
      if (given[i] || (op.has_rest && i < family.positional) || (family.variadic && i == family.fixed())) continue;
      const bool is_bagged = !op.attributes.empty() && family.operands[i].kind != OperandKind::Value;
      (is_bagged ? op.bagged : op.unmentioned).push_back(i);
    }
    return op;
  }

  /// Every tree of Muls over these leaves. Mul commutes, so the first leaf can stay on the left.
  Pattern trees(const std::vector<const Pattern*>& leaves, Span span) {
    if (leaves.size() == 1) return copy(*leaves[0]);
    Pattern either = make(Pattern::Kind::Either, span);
    for (uint32_t right = 1; right < 1U << (leaves.size() - 1); ++right) {
      std::vector<const Pattern*> sides[2];
      for (size_t i = 0; i < leaves.size(); ++i) sides[((right << 1U) >> i) & 1U].push_back(leaves[i]);
      either.children.push_back(positional_op("Mul", span, parts(trees(sides[0], span), trees(sides[1], span))));
    }
    return either;
  }

  Pattern check_product(const Expr& call) {
    const std::vector<Pattern> leaves = check_all(call.children);
    if (leaves.size() < 2 || leaves.size() > kMaxProductLeaves) {
      return wrong(call, fmt::format("`product` takes 2 to {} factors", kMaxProductLeaves));
    }
    std::vector<const Pattern*> pointers;
    pointers.reserve(leaves.size());
    for (const Pattern& leaf : leaves) pointers.push_back(&leaf);
    return trees(pointers, call.span);
  }

  Pattern expand(const Expr& call, const Checker::Symbol& symbol) {
    const PatternItem& item = *symbol.pattern;
    const size_t count = item.parameters.size();
    if (call.children.size() != count) {
      skip(call);
      return wrong(call, fmt::format("`{}` takes {} argument{}, not {}", call.text, count, count == 1 ? "" : "s",
                                     call.children.size()));
    }
    if (std::any_of(expansions_.begin(), expansions_.end(), [&](const Expansion& e) { return e.item == &item; })) {
      return wrong(call, fmt::format("the pattern `{}` contains itself", call.text));
    }
    Expansion expansion{&item};
    for (size_t i = 0; i < count; ++i) {
      const Expr& given = call.children[i];
      const bool is_named = given.kind == Syntax::Keyword && given.text == item.parameters[i].name.text;
      Pattern argument = check(is_named ? given.children[0] : given);
      // A parameter that is used twice is one value.
      if (is_open(argument) && !argument.sees_absence && most_uses(item.body, item.parameters[i].name.text) > 1) {
        argument =
            make(Pattern::Kind::All, given.span, parts(variable(hidden_slot(), given.span), std::move(argument)));
      }
      expansion.names.emplace_back(item.parameters[i].name.text, std::move(argument));
    }
    expansions_.push_back(std::move(expansion));
    const Module* caller = std::exchange(module_, symbol.module);
    Pattern pattern = check(item.body);
    module_ = caller;
    expansions_.pop_back();
    return pattern;
  }

  Scope& scope_;
  Checker& checker_;
  const Module* module_;
  std::vector<Expansion> expansions_;
  std::vector<uint32_t> hidden_;
  /// Names bound here say something even if nothing uses them: an op's outputs, a type's dims.
  bool lenient_ = false;
  int depth_ = 0;
};

}  // namespace

Pattern check_pattern(Scope& scope, const Expr& expr) { return PatternChecker(scope).check(expr); }

void check_pattern_item(Checker& checker, const Module& module, const PatternItem& item) {
  Scope scope(checker, module);
  for (const Parameter& parameter : item.parameters) {
    if (parameter.type || parameter.fallback || parameter.optional || parameter.variadic) {
      checker.report(parameter.name.span, "a pattern's parameters are plain names", "say the rest where it is used");
    }
    scope.bind(parameter.name, true);
  }
  check_pattern(scope, item.body);
  scope.close();
}

}  // namespace opgraft::lang
