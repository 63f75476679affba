#include "runtime/eval/interpreter.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/eval/build.hpp"
#include "runtime/eval/data.hpp"
#include "runtime/eval/emit.hpp"
#include "runtime/eval/operators.hpp"

namespace opgraft::rt {
namespace {

using Kind = Object::Kind;
using lang::Expr;
using lang::Meaning;
using lang::Operator;
using Syntax = Expr::Kind;

/// Binds a name, or takes a list apart.
void assign(Session& session, const Expr& target, const Object& object, Frame& frame) {
  if (target.kind == Syntax::Name) {
    frame[target.meaning.index] = object;
    return;
  }
  const Object list = sequence_of(session, object);
  const std::vector<Expr>& names = target.children;
  const bool has_rest = std::any_of(names.begin(), names.end(), [](const Expr& e) { return e.kind == Syntax::Spread; });
  const size_t fixed = names.size() - (has_rest ? 1 : 0);
  const size_t size = list.is_unknown() ? fixed : list.items().size();
  if (size < fixed || (size > fixed && !has_rest && !list.is_outputs())) {
    lang::fail(target.span, fmt::format("expected {}{} items, found {}", has_rest ? "at least " : "", fixed, size));
  }
  size_t next = 0;
  for (const Expr& name : names) {
    const bool is_rest = name.kind == Syntax::Spread;
    Object part = list;
    if (!list.is_unknown()) {
      const std::span<const Object> items = list.items().subspan(next, is_rest ? size - fixed : 1);
      part = is_rest ? Object::list({items.begin(), items.end()}) : items[0];
      next += items.size();
      session.spend(items.size());
    }
    assign(session, is_rest ? name.children[0] : name, part, frame);
  }
}

class Interpreter {
 public:
  Interpreter(Session& session, Frame& frame) : session_(session), frame_(frame) {}

  Object evaluate(const Expr& expr, size_t outputs = 0) {
    switch (expr.kind) {
      case Syntax::None: return Object::none();
      case Syntax::Unknown: return Object::unknown();
      case Syntax::Bool: return Object::boolean(expr.integer != 0);
      case Syntax::Integer: return Object::integer(expr.integer);
      case Syntax::Float: return Object::real(expr.real);
      case Syntax::String: return Object::borrowed_string(expr.text);
      case Syntax::Name: return name(expr);
      default: return at(expr.span, [&] { return compound(expr, outputs); });
    }
  }

 private:
  Object name(const Expr& expr) {
    switch (expr.meaning.kind) {
      case Meaning::Kind::Local:
        return frame_[expr.meaning.index].is(Kind::Unbound) ? Object::none() : frame_[expr.meaning.index];
      case Meaning::Kind::DType: return Object::dtype(static_cast<DType>(expr.meaning.index));
      case Meaning::Kind::Dim:
        return expr.text == "_" ? Object::unknown() : Object::dim(session_.model.types.dims.named(expr.text));
      default: return Object::borrowed_string(static_cast<const lang::OpFamily*>(expr.meaning.target)->name);
    }
  }

  // The cases stay out of line so that a level of recursion takes only the stack that its own case needs.
  Object compound(const Expr& expr, size_t outputs) {
    const Nesting nesting(session_);
    session_.spend(1);
    switch (expr.kind) {
      case Syntax::List: return list(expr.children);
      case Syntax::Call: return call(expr, outputs);
      case Syntax::Index: return subscript(expr);
      case Syntax::Slice: return cut(expr);
      case Syntax::Unary: return unary(expr);
      case Syntax::Binary: return expr.op == Operator::And || expr.op == Operator::Or ? logical(expr) : binary(expr);
      case Syntax::Comprehension: return comprehension(expr);
      case Syntax::Body: return Object::body(build_body(session_, *expr.body, frame_));
      default: {
        const std::optional<bool> condition = test(expr.children[1]);
        return condition ? evaluate(expr.children[*condition ? 0 : 2], outputs) : Object::unknown();
      }
    }
  }

  std::optional<bool> test(const Expr& expr) { return truth(session_, evaluate(expr)); }

  /// False if the item spreads a list that is not known.
  bool append(const Expr& item, std::vector<Object>& items) {
    if (item.kind != Syntax::Spread) {
      items.push_back(evaluate(item));
      return true;
    }
    const Object spread = sequence_of(session_, evaluate(item.children[0]));
    if (spread.is_unknown()) return false;
    session_.spend(spread.items().size());
    if (items.size() > kMaxListSize) throw Fault{fmt::format("a list holds more than {} items", kMaxListSize)};
    items.insert(items.end(), spread.items().begin(), spread.items().end());
    return true;
  }

  /// The items up to the first that is given by name.
  bool append_positional(std::span<const Expr> exprs, std::vector<Object>& items) {
    items.reserve(exprs.size());
    for (const Expr& each : exprs) {
      if (each.kind != Syntax::Keyword && each.kind != Syntax::SpreadNamed && !append(each, items)) return false;
    }
    return true;
  }

  [[gnu::noinline]] Object list(std::span<const Expr> exprs) {
    std::vector<Object> items;
    return append_positional(exprs, items) ? Object::list(std::move(items)) : Object::unknown();
  }

  [[gnu::noinline]] Object comprehension(const Expr& expr) {
    const Object source = sequence_of(session_, evaluate(expr.children[2]));
    if (source.is_unknown()) return Object::unknown();
    session_.spend(source.items().size());
    std::vector<Object> items;
    items.reserve(source.items().size());
    for (const Object& each : source.items()) {
      assign(session_, expr.children[1], each, frame_);
      const std::optional<bool> wanted = expr.children.size() > 3 ? test(expr.children[3]) : true;
      if (!wanted || (*wanted && !append(expr.children[0], items))) return Object::unknown();
    }
    return Object::list(std::move(items));
  }

  [[gnu::noinline]] Object subscript(const Expr& expr) {
    Object base = evaluate(expr.children[0]);
    const std::span<const Expr> indices = std::span(expr.children).subspan(1);
    if (base.is(Kind::DType) || expr.children[0].kind == Syntax::Unknown) {
      std::vector<Object> items;
      std::optional<std::vector<Dim>> shape;
      if (append_positional(indices, items)) {
        shape.emplace();
        for (const Object& item : items) shape->push_back(dim_of(session_, item));
      }
      return Object::type(session_.model.types.tensor(dtype_of(session_.model, base), std::move(shape)));
    }
    if (base.is_unknown()) return base;
    if (indices.size() != 1 || indices[0].kind == Syntax::Spread) throw Fault{"a list takes one index"};
    return index(session_, base, evaluate(indices[0]));
  }

  [[gnu::noinline]] Object cut(const Expr& expr) {
    const std::vector<Expr>& parts = expr.children;
    return slice(session_, evaluate(parts[0]), evaluate(parts[1]), evaluate(parts[2]), evaluate(parts[3]));
  }

  [[gnu::noinline]] Object unary(const Expr& expr) {
    if (expr.op == Operator::Not) {
      const std::optional<bool> operand = test(expr.children[0]);
      return operand ? Object::boolean(!*operand) : Object::unknown();
    }
    const Object operand = evaluate(expr.children[0]);
    if (operand.single().is(Kind::Value)) return positional_op("Neg", {operand}, expr);
    if (operand.is(Kind::Float)) return Object::real(-operand.real(), operand.precision());
    // The digits of the least integer are beyond the greatest.
    if (expr.children[0].kind == Syntax::Integer && operand.integer() == INT64_MIN) return Object::integer(INT64_MIN);
    return apply_operator(session_, Operator::Subtract, Object::integer(0), operand);
  }

  /// One side that settles the answer is enough, even if the other is unknown.
  [[gnu::noinline]] Object logical(const Expr& expr) {
    const bool settling = expr.op == Operator::Or;
    Object left = evaluate(expr.children[0]);
    const std::optional<bool> first = truth(session_, left);
    if (first == settling) return left;
    Object right = evaluate(expr.children[1]);
    if (first) return right;
    return truth(session_, right) == settling ? Object::boolean(settling) : Object::unknown();
  }

  [[gnu::noinline]] Object binary(const Expr& expr) {
    if (expr.integer != 0) return chain(expr);
    Object left = evaluate(expr.children[0]);
    if (expr.op == Operator::OrElse) return left.is_none() ? evaluate(expr.children[1]) : left;
    const Object right = evaluate(expr.children[1]);
    if (expr.op <= Operator::Divide && (left.single().is(Kind::Value) || right.single().is(Kind::Value))) {
      static constexpr std::string_view kOps[] = {"Add", "Sub", "Mul", "Div"};
      return positional_op(kOps[static_cast<size_t>(expr.op)], {left, right}, expr);
    }
    return apply_operator(session_, expr.op, left, right);
  }

  /// `a < b < c`.
  [[gnu::noinline]] Object chain(const Expr& expr) {
    const std::optional<bool> first = test(expr.children[0]);
    if (first == false) return Object::boolean(false);
    Object last = apply_operator(session_, expr.op, evaluate(expr.children[0].children[1]), evaluate(expr.children[1]));
    return first || truth(session_, last) == false ? last : Object::unknown();
  }

  Object positional_op(std::string_view name, std::vector<Object> inputs, const Expr& expr) {
    return emit_op(session_, OpCall(session_.family(name), std::move(inputs)), expr.span);
  }

  Object call(const Expr& expr, size_t outputs) {
    std::vector<Object> arguments;
    if (!append_positional(expr.children, arguments)) return Object::unknown();
    switch (expr.meaning.kind) {
      case Meaning::Kind::Function: return call_function(expr, arguments);
      case Meaning::Kind::Builtin: return call_builtin(expr, arguments);
      case Meaning::Kind::DType: return convert(static_cast<DType>(expr.meaning.index), arguments);
      default: return call_op(expr, arguments, outputs);
    }
  }

  static void check_count(const Expr& expr, size_t count, size_t fewest, size_t most) {
    if (count < fewest || count > most) throw Fault{fmt::format("`{}` cannot take {} arguments", expr.text, count)};
  }

  [[gnu::noinline]] Object call_builtin(const Expr& expr, const std::vector<Object>& arguments) {
    const Builtin& builtin = session_.natives.functions[expr.meaning.index];
    check_count(expr, arguments.size(), builtin.signature.fewest, builtin.signature.most);
    for (const Object& argument : arguments) {
      if (argument.is_unknown() && !builtin.sees_unknown) return argument;
      session_.spend(argument.is(Kind::List) && !builtin.sees_unknown ? argument.items().size() : 1);
    }
    Object result = builtin.call(session_, arguments);
    session_.spend(result.weight());
    return result;
  }

  [[gnu::noinline]] Object call_function(const Expr& expr, std::vector<Object>& arguments) {
    const auto& function = *static_cast<const lang::FunctionItem*>(expr.meaning.target);
    const std::vector<lang::Parameter>& parameters = function.parameters;
    if (!parameters.empty() && parameters.back().variadic) {
      const auto rest = arguments.begin() + static_cast<ptrdiff_t>(std::min(parameters.size() - 1, arguments.size()));
      Object list = Object::list({rest, arguments.end()});
      arguments.resize(parameters.size() - 1);
      arguments.push_back(std::move(list));
    }
    check_count(expr, arguments.size(), 0, parameters.size());
    Frame& frame = arguments;
    frame.resize(function.frame_size);
    for (const Expr& each : expr.children) {
      if (each.kind == Syntax::Keyword) frame[each.meaning.index] = evaluate(each.children[0]);
    }
    for (size_t i = 0; i < parameters.size(); ++i) {
      const lang::Parameter& parameter = parameters[i];
      if (!frame[i].is(Kind::Unbound) || parameter.optional) continue;
      if (!parameter.fallback) throw Fault{fmt::format("`{}` needs `{}`", expr.text, parameter.name.text)};
      frame[i] = rt::evaluate(session_, *parameter.fallback, frame);
    }
    return run_block(session_, function.statements, frame, false);
  }

  [[gnu::noinline]] Object call_op(const Expr& expr, std::vector<Object>& arguments, size_t outputs) {
    OpCall call(*static_cast<const lang::OpFamily*>(expr.meaning.target), std::move(arguments));
    call.outputs = outputs;
    for (const Expr& each : expr.children) {
      if (each.kind == Syntax::Keyword) call.operands[each.meaning.index] = evaluate(each.children[0]);
    }
    for (const Expr& each : expr.children) {
      if (each.kind == Syntax::SpreadNamed) call.add_attributes(evaluate(each.children[0]));
    }
    return emit_op(session_, std::move(call), expr.span);
  }

  /// `f32(x)`: a number as that type holds it, or a list as a tensor of that type.
  [[gnu::noinline]] Object convert(DType dtype, const std::vector<Object>& arguments) {
    if (arguments.size() != 1) throw Fault{"a dtype converts one value"};
    const Object& data = arguments[0];
    if (data.is(Kind::Value))
      throw Fault{"a dtype converts numbers and lists", "`Cast(x, to = ..)` converts a graph value"};
    if (data.is_number() && is_float(dtype)) return Object::real(round_to(dtype, data.real()), dtype);
    if (data.is(Kind::Dim)) return data;
    const std::optional<Tensor> tensor = to_tensor(session_, data, dtype);
    if (!tensor) return Object::unknown();
    return data.is(Kind::List) ? Object::tensor(*tensor) : data_of(session_, Object::tensor(*tensor));
  }

  Session& session_;
  Frame& frame_;
};

}  // namespace

void Nesting::too_deep() {
  throw Fault{fmt::format("evaluation nests more than {} deep", kMaxEvaluationDepth),
              "does a function call itself without end?"};
}

Object evaluate(Session& session, const Expr& expr, Frame& frame, size_t outputs) {
  return Interpreter(session, frame).evaluate(expr, outputs);
}

std::optional<bool> run_where(Session& session, const lang::Statement& statement, Frame& frame) {
  return at(statement.value.span, [&] { return truth(session, evaluate(session, statement.value, frame)); });
}

void run_let(Session& session, const lang::Statement& statement, Frame& frame) {
  const std::vector<Expr>& names = statement.target.children;
  const bool has_rest = std::any_of(names.begin(), names.end(), [](const Expr& e) { return e.kind == Syntax::Spread; });
  Object object = evaluate(session, statement.value, frame, has_rest ? 0 : names.size());
  at(statement.value.span, [&] {
    if (statement.type) object = with_type(session, object, evaluate(session, *statement.type, frame));
    assign(session, statement.target, object, frame);
  });
}

void run_error(Session& session, const lang::Statement& statement, Frame& frame) {
  const Object message = evaluate(session, statement.value, frame);
  throw RuleError({lang::diagnose(
      statement.span, message.is(Kind::String) ? std::string(message.text()) : to_text(session.model, message))});
}

Object run_block(Session& session, const std::vector<lang::Statement>& statements, Frame& frame, bool is_type_rule) {
  using enum lang::Statement::Kind;
  for (const lang::Statement& statement : statements) {
    if (statement.kind == Emit) return evaluate(session, statement.value, frame);
    if (statement.kind == Error) run_error(session, statement, frame);
    if (statement.kind == Let) run_let(session, statement, frame);
    if (statement.kind != Where) continue;
    const std::optional<bool> holds = run_where(session, statement, frame);
    if (is_type_rule && holds == false) throw Contradiction{fmt::format("it needs `{}`", statement.value.span.text())};
    if (!is_type_rule && holds != true) break;
  }
  return Object::unknown();
}

}  // namespace opgraft::rt
