#include "runtime/rewrite/describe_miss.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/eval/data.hpp"
#include "runtime/eval/emit.hpp"
#include "runtime/eval/operands.hpp"
#include "runtime/eval/operators.hpp"
#include "runtime/support/number.hpp"

namespace opgraft::rt {
namespace {

using Kind = Object::Kind;
using lang::Expr;
using lang::Pattern;
using Reason = Miss::Reason;

constexpr int64_t kMostElementsShown = 8;
constexpr size_t kMostCharactersShown = 60;

std::string shortened(std::string text) {
  std::replace(text.begin(), text.end(), '\n', ' ');
  if (text.size() <= kMostCharactersShown) return text;
  return text.substr(0, std::min(text.rfind(' ', kMostCharactersShown), text.size())) + " ..";
}

std::string describe_wanted(Session& session, const Match& match, const Pattern& pattern) {
  switch (pattern.kind) {
    case Pattern::Kind::Op: return std::string(pattern.family->name);
    case Pattern::Kind::Constant: return "a constant";
    case Pattern::Kind::AsNumber: return "a constant whose elements are all one number";
    case Pattern::Kind::Absent: return "nothing";
    case Pattern::Kind::Any: return "a value";
    case Pattern::Kind::Variable:
      if (match.frame[pattern.slot].is(Kind::Unbound)) return "a value";
      return describe_found(session, match.frame[pattern.slot]) + " again";
    default: return shortened(std::string(pattern.span.text()));
  }
}

MissReport describe_difference(Session& session, const Match& match, const Miss& miss) {
  const Pattern& pattern = *miss.pattern;
  const Model& model = session.model;
  const bool wants_type = pattern.kind == Pattern::Kind::Type && miss.found.is(Kind::Value);
  std::string found =
      wants_type ? model.types.text(model[miss.found.value()].type) : describe_found(session, miss.found);
  // Beside a 2 in the rule, a 3.0 would suggest that the type is what differs.
  if (pattern.kind == Pattern::Kind::Number && pattern.whole && parse_number<double>(found) && found.ends_with(".0"))
    found.resize(found.size() - 2);
  MissReport report{miss.span, fmt::format("expected {}, found {}", describe_wanted(session, match, pattern), found)};
  if (pattern.kind == Pattern::Kind::Number && !pattern.near) {
    const Object number = miss.found.is_number() ? miss.found : uniform_number(constant_of(session, miss.found));
    if (number.is(Kind::Float) && std::abs(number.real() - pattern.real) <= lang::kNearness * std::abs(pattern.real)) {
      report.advice = "a `~` before the number allows for rounding";
    }
  }
  if (miss.found.is_none() && pattern.kind <= Pattern::Kind::Variable)
    report.advice = "a `?` after the name allows it to be absent";
  if (miss.found.is(Kind::Value) && model[miss.found.value()].producer) {
    const std::vector<ValueId> inputs = model.inputs(model[miss.found.value()].producer);
    if (!inputs.empty() &&
        std::all_of(inputs.begin(), inputs.end(), [&](ValueId v) { return !v || constant_of(session, v); })) {
      report.advice = "that op reads only constants: run the pass `fold` first";
    }
  }
  return report;
}

bool mentions_variables(const Expr& expr) {
  return (expr.kind == Expr::Kind::Name && expr.meaning.kind == lang::Meaning::Kind::Local) ||
         std::any_of(expr.children.begin(), expr.children.end(), mentions_variables);
}

/// Evaluates the parts of a guard again, to show which does not hold and the values in it.
class GuardReader {
 public:
  GuardReader(Session& session, const Match& match) : session_(session), frame_(match.frame) {}

  MissReport describe(const Expr& guard, bool is_false) {
    const Expr* culprit = &guard;
    while (culprit->kind == Expr::Kind::Binary && culprit->op == lang::Operator::And) {
      const std::optional<bool> first = truth(session_, value_of(culprit->children[0]).value_or(Object::unknown()));
      culprit = &culprit->children[first == false || (!first && !is_false) ? 0 : 1];
    }
    for (const Expr& child : culprit->children) add(child, true);
    if (culprit->children.empty()) add(*culprit, true);
    return {culprit->span, fmt::format("this is {}{}", is_false ? "false" : "undecided", values_),
            is_false ? "" : "it depends on a size, a type or a value that is not known before the model runs"};
  }

 private:
  /// None for a part that the guard did not reach, and could not have.
  std::optional<Object> value_of(const Expr& expr) {
    try {
      return evaluate(session_, expr, frame_);
    } catch (const Error&) {
      return std::nullopt;
    }
  }

  /// The operands of the test are shown, and below them the variables that hold data.
  void add(const Expr& expr, bool is_operand) {
    if (!mentions_variables(expr)) return;
    const bool is_logic = (expr.kind == Expr::Kind::Binary || expr.kind == Expr::Kind::Unary) &&
                          expr.op >= lang::Operator::Equal && expr.op <= lang::Operator::Not;
    const bool wraps = is_logic || (expr.kind >= Expr::Kind::Keyword && expr.kind <= Expr::Kind::SpreadNamed);
    const std::optional<Object> value =
        !wraps && (is_operand || expr.kind == Expr::Kind::Name) ? value_of(expr) : std::nullopt;
    const std::string_view text = expr.span.text();
    if (value && (is_operand || !value->is(Kind::Value)) &&
        std::find(shown_.begin(), shown_.end(), text) == shown_.end()) {
      const Model& model = session_.model;
      const bool is_typed = value->is(Kind::Value) && !constant_of(session_, *value);
      values_ +=
          fmt::format("{} `{}` is {}", shown_.empty() ? ":" : ",", shortened(std::string(text)),
                      is_typed ? model.types.text(model[value->value()].type) : describe_found(session_, *value));
      shown_.push_back(text);
    }
    if (expr.kind == Expr::Kind::Comprehension) return add(expr.children[2], true);
    for (const Expr& child : expr.children) add(child, is_operand && wraps);
  }

  Session& session_;
  Frame frame_;
  std::string values_;
  std::vector<std::string_view> shown_;
};

MissReport describe_guard(Session& session, const Match& match, const Miss& miss) {
  for (const lang::Statement& statement : match.rule->statements) {
    if (statement.value.span.begin == miss.span.begin)
      return GuardReader(session, match).describe(statement.value, miss.reason == Reason::GuardFalse);
  }
  return {miss.span, "this does not hold"};
}

MissReport describe_unmentioned(Session& session, const Miss& miss) {
  const std::string_view name = miss.found.text();
  const View view = view_as(session, miss.node, *miss.pattern->family);
  const Attribute* attribute = find_attribute(session.model.attributes(miss.node), name);
  const Object value = attribute != nullptr ? from_attribute(*attribute) : operand_named(session, view, name);
  const bool is_input = attribute == nullptr && value.is(Kind::Value);
  return {miss.span,
          fmt::format("this {} has `{}` = {}, which the pattern does not mention", view.family().name, name,
                      describe_found(session, value)),
          is_input ? fmt::format("add `{0} = {0}?` to the pattern", name)
                   : fmt::format("add `{} = ..` to the pattern, or `**attrs` to take all its attributes", name)};
}

MissReport describe_reader(Session& session, const Miss& miss) {
  const Model& model = session.model;
  const bool is_output = !miss.node || model[miss.node].op == Model::kSink;
  return {miss.span,
          fmt::format("its result '{}' is also {}", model[miss.found.value()].name,
                      is_output ? "an output" : "read by " + model.describe(miss.node)),
          "`shared` before it allows that, and keeps the node for its other readers"};
}

}  // namespace

std::string label_of(const Model& model, NodeId node) {
  const ValueId result = model.output(node);
  return std::string(model[node].name.empty() && result ? model[result].name : model[node].name);
}

std::string describe_found(Session& session, const Object& object) {
  const Model& model = session.model;
  if (object.is_none()) return "none";
  if (const Constant constant = constant_of(session, object)) {
    const std::string type = model.types.text(type_of(session.model, object));
    const bool is_small = constant.stored->count() <= kMostElementsShown;
    return is_small ? to_text(model, data_of(session, object)) : "a constant " + type;
  }
  if (object.is(Kind::Opaque)) return "an attribute that is not known before the model runs";
  if (!object.is(Kind::Value)) return shortened(to_text(model, object));
  const Value& value = model[object.value()];
  if (!value.producer)
    return fmt::format("the input '{}'{}", value.name, value.stored ? ", whose default can be overridden" : "");
  const lang::OpFamily* family = session.info(value.producer).family;
  const std::span<const ValueId> outputs = model.outputs(value.producer);
  const auto index = std::find(outputs.begin(), outputs.end(), object.value()) - outputs.begin();
  return fmt::format("{}{} ('{}')", index == 0 ? "" : fmt::format("output {} of ", index),
                     family != nullptr ? std::string(family->name) : model.op(value.producer).full_name(), value.name);
}

MissReport describe_miss(Session& session, const Match& match, const Miss& miss) {
  Model& model = session.model;
  switch (miss.reason) {
    case Reason::Differs: return describe_difference(session, match, miss);
    case Reason::Unmentioned: return describe_unmentioned(session, miss);
    case Reason::ReadOutside: return describe_reader(session, miss);
    case Reason::GuardFalse:
    case Reason::GuardUnknown: return describe_guard(session, match, miss);
    case Reason::Enlarges:
      return {miss.span,
              fmt::format("the constant is {}, so it could change the result's shape, as a number cannot",
                          model.types.text(type_of(model, miss.found))),
              "`c: const` matches a constant of any shape"};
    case Reason::Boundary:
      return {miss.span, fmt::format("{} is on the other side of a body's boundary", model.describe(miss.node))};
    case Reason::InputCount:
      return {miss.span,
              fmt::format("this {} has {} inputs", model.op(miss.node).full_name(), model[miss.node].input_count),
              "`*rest` takes the remaining inputs"};
    case Reason::OutputRead:
      return {miss.span,
              fmt::format("{} is read, and the rule gives nothing for it", describe_found(session, miss.found)),
              "name the outputs, as in `(y, h) @ LSTM(..)`, and emit one value for each"};
    case Reason::NoRoot: return {miss.span, "no other node matches this root"};
    case Reason::Refused: return {miss.span, describe(session, session.refusal)};
    case Reason::TypeDiffers:
      return {miss.span, fmt::format("this is {}, but it would replace {}",
                                     model.types.text(type_of(model, miss.found.items()[1])),
                                     model.types.text(type_of(model, miss.found.items()[0])))};
    case Reason::Cycle: return {miss.span, "this would make a cycle: it depends on a value that it replaces"};
    default: return {miss.span, "this would leave the graph as it is"};
  }
}

}  // namespace opgraft::rt
