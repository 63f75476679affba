#include "runtime/inspect/call.hpp"

#include <cmath>

#include "lang/quote.hpp"
#include "runtime/eval/data.hpp"
#include "runtime/eval/operands.hpp"
#include "runtime/formats/text/literals.hpp"

namespace opgraft::inspect {
namespace {

using rt::Object;
using Kind = Object::Kind;

/// 0.16666667 is written as `1 / 6`.
constexpr double kMostDivisor = 1000;

Call undeclared_call(const rt::Model& model, rt::NodeId node) {
  Call call{model.op(node).full_name()};
  for (const rt::ValueId input : model.inputs(node)) call.arguments.push_back({"", Object::value(input), true});
  for (const rt::Attribute& attribute : model.attributes(node))
    call.arguments.push_back({attribute.name, rt::from_attribute(attribute)});
  return call;
}

std::string real_literal(const Object& number) {
  const DType precision = number.precision() == DType::Unknown ? DType::F64 : number.precision();
  const std::string text = rt::text::real_text(number.real(), precision);
  constexpr size_t kShortText = 8;
  const double divisor = std::round(1 / number.real());
  if (text.size() > kShortText && divisor > 1 && divisor < kMostDivisor &&
      round_to(precision, 1 / divisor) == number.real())
    return "1 / " + std::to_string(std::lround(divisor));
  return text.ends_with(".0") && text != "-0.0" ? text.substr(0, text.size() - 2) : text;
}

}  // namespace

Call call_of(rt::Session& session, rt::NodeId node) {
  rt::View view = rt::any_alias_view(session, node);
  if (!view) view = rt::own_view(session, node);
  if (!view || view.family().undeclared) return undeclared_call(session.model, node);
  const lang::OpFamily& family = view.family();
  Call call{std::string(family.name), view.alias != nullptr ? &family.newest() : view.version};
  for (uint32_t i = 0; i < family.operands.size(); ++i) {
    if (rt::is_at_default(session, view, i) && !family.requires_operand(i)) continue;
    const lang::Operand& operand = family.operands[i];
    const Object object = rt::operand_of(session, view, i);
    if (family.variadic && i == family.fixed()) {
      for (const Object& item : object.items()) call.arguments.push_back({operand.name, item, true});
    } else if (!object.is_none()) {
      const bool needs_name = lang::is_list(operand.kind) && !call.version->places[i].required;
      const bool follows = call.arguments.size() == i && (i == 0 || call.arguments.back().is_positional);
      call.arguments.push_back({operand.name, object, i < family.positional && follows && !needs_name});
    }
  }
  return call;
}

std::optional<std::string> literal_of(rt::Session& session, const Object& object) {
  if (const rt::Constant constant = rt::constant_of(session, object)) {
    if (constant.stored->shape().size() > 1 || constant.stored->count() > kMostWrittenElements) return std::nullopt;
    const Object data = rt::data_of(session, object);
    return data.is(Kind::Value) || data.is(Kind::Tensor) ? std::nullopt : literal_of(session, data);
  }
  switch (object.kind()) {
    case Kind::None: return "none";
    case Kind::Bool:
    case Kind::Int:
    case Kind::DType: return rt::to_text(session.model, object);
    case Kind::Float: return std::isnan(object.real()) ? std::nullopt : std::optional(real_literal(object));
    case Kind::String: return lang::quote(object.text());
    case Kind::List: break;
    default: return std::nullopt;
  }
  std::string text;
  for (const Object& item : object.items()) {
    const std::optional<std::string> literal = literal_of(session, item);
    if (!literal) return std::nullopt;
    text.append(text.empty() ? "" : ", ").append(*literal);
  }
  return "[" + text + "]";
}

}  // namespace opgraft::inspect
