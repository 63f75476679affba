#include "runtime/eval/operands.hpp"

#include <algorithm>

#include "runtime/eval/data.hpp"
#include "runtime/eval/interpreter.hpp"
#include "runtime/eval/operators.hpp"

namespace opgraft::rt {
namespace {

using Kind = Object::Kind;
using lang::OperandKind;
using lang::Place;

bool is_variadic(const lang::OpFamily& family, uint32_t operand) {
  return family.variadic && operand == family.fixed();
}

/// Whether a spelling's input can be that operand of `target`. Rules count on an attribute being data.
bool can_stand_for(Session& session, ValueId input, const lang::OpFamily& target, uint32_t operand) {
  if (is_ambiguous_when_empty(target.operands[operand]) && session.model.type(input).shape == std::vector<Dim>{0})
    return false;
  if (target.newest().places[operand].kind != Place::Kind::Attribute) return true;
  const Constant constant = constant_of(session, input);
  return constant && (lang::is_list(target.operands[operand].kind) || constant.stored->count() == 1);
}

bool applies(Session& session, NodeId node, const lang::Alias& alias) {
  const View own{node, alias.version};
  for (const Place& place : alias.version->places) {
    if (place.kind != Place::Kind::Input || place.bound.set.bits == lang::TypeSet::kEverything) continue;
    const ValueId input = session.model.input(node, place.input);
    if (input && !place.bound.set.contains(session.model.type(input).dtype)) return false;
  }
  for (uint32_t i = 0; i < alias.sources.size(); ++i) {
    if (alias.sources[i].operands.empty()) continue;
    const Object given = written_operand(session, own, alias.sources[i].operands[0]);
    if (given.is(Kind::Value) && !can_stand_for(session, given.value(), *alias.target, i)) return false;
  }
  return std::all_of(alias.withheld.begin(), alias.withheld.end(),
                     [&](uint32_t i) { return is_at_default(session, own, i); });
}

View first_alias(Session& session, NodeId node, const lang::OpFamily* family) {
  for (const lang::Alias* alias : session.info(node).aliases) {
    if ((family == nullptr || alias->target == family) && applies(session, node, *alias))
      return {node, alias->version, alias};
  }
  return {};
}

Object joined_operands(Session& session, View view, std::span<const uint32_t> operands) {
  std::vector<Object> items;
  for (const uint32_t operand : operands) {
    const Object list = operand_of(session, view, operand);
    if (!list.is(Kind::List)) return Object::unknown();
    items.insert(items.end(), list.items().begin(), list.items().end());
  }
  return Object::list(std::move(items));
}

Object aliased_operand(Session& session, View view, uint32_t operand) {
  const lang::Alias::Source& source = view.alias->sources[operand];
  if (source.fixed != nullptr) return evaluate(session, *source.fixed, view.own());
  if (source.operands.size() == 2 && !is_variadic(view.family(), operand))
    return joined_operands(session, view.own(), source.operands);
  std::vector<Object> items;
  for (const uint32_t own : source.operands) {
    Object item = written_operand(session, view.own(), own);
    if (item.is_none()) item = default_operand(session, view.own(), own);
    if (!is_variadic(view.family(), operand) || is_variadic(*view.version->family, own)) return item;
    items.push_back(std::move(item));
  }
  return is_variadic(view.family(), operand) ? Object::list(std::move(items)) : Object::none();
}

/// The positional operands from `first` on, with the variadic one spread.
std::vector<Object> positional_from(const lang::OpFamily& family, const OperandSource& operands, uint32_t first) {
  std::vector<Object> items;
  for (uint32_t i = first; i < family.fixed(); ++i) items.push_back(operands(i));
  if (!family.variadic) return items;
  const Object rest = operands(family.fixed());
  for (size_t i = std::max(first, family.fixed()) - family.fixed(); i < rest.items().size(); ++i)
    items.push_back(rest.items()[i]);
  return items;
}

}  // namespace

View alias_view(Session& session, NodeId node, const lang::OpFamily& family) {
  return first_alias(session, node, &family);
}

View any_alias_view(Session& session, NodeId node) { return first_alias(session, node, nullptr); }

Object written_operand(Session& session, View view, uint32_t operand) {
  if (view.alias != nullptr) return aliased_operand(session, view, operand);
  const Model& model = session.model;
  const Place& place = view.version->places[operand];
  const lang::OpFamily& family = *view.version->family;
  if (place.kind == Place::Kind::Attribute) {
    const Attribute* attribute = find_attribute(model.attributes(view.node), place.stored_name);
    Object written = attribute != nullptr ? from_attribute(*attribute) : Object::none();
    // ONNX's number for "no element type" leaves the choice to the default.
    const bool names_no_type =
        family.operands[operand].kind == OperandKind::DType && written.is(Kind::Int) && written.integer() == 0;
    return names_no_type ? Object::none() : std::move(written);
  }
  if (place.kind == Place::Kind::Nowhere) return Object::none();
  if (!is_variadic(family, operand)) return Object::value(model.input(view.node, place.input));
  std::vector<Object> values;
  for (uint32_t i = place.input; i < model[view.node].input_count; ++i)
    values.push_back(Object::value(model.input(view.node, i)));
  return Object::list(std::move(values));
}

Object default_operand(Session& session, View view, uint32_t operand) {
  const lang::Formula* formula =
      view.alias != nullptr ? view.family().operands[operand].fallback : view.version->places[operand].fallback;
  Object fallback = formula != nullptr ? evaluate(session, *formula, view) : Object::none();
  // Written out, a float attribute would have 32 bits, and leaving it out means the same.
  const bool is_attribute = view.alias == nullptr && view.version->places[operand].kind == Place::Kind::Attribute;
  if (!is_attribute || !fallback.is(Kind::Float)) return fallback;
  return Object::real(round_to(DType::F32, fallback.real()), DType::F32);
}

Object as_kind(Session& session, View view, uint32_t operand, Object written) {
  const OperandKind kind = view.family().operands[operand].kind;
  const bool is_list = lang::is_list(kind);
  const bool is_plain = kind != OperandKind::Value && kind != OperandKind::Tensor && kind != OperandKind::Other;
  if (is_plain && written.is(Kind::Value)) {
    const Constant constant = constant_of(session, written.value());
    if (!constant || (!is_list && constant.stored->count() != 1)) return written;
    const Object flat = values_of(session, written);
    if (flat.is_unknown()) return written;
    written = is_list ? flat : flat.items()[0];
  }
  if (is_list && written.is_number()) written = Object::list({written});
  if (kind == OperandKind::DType && written.is(Kind::Int)) {
    return written.integer() == 0 ? written : Object::dtype(static_cast<DType>(written.integer()));
  }
  if (kind == OperandKind::Bool && written.is(Kind::Int)) return Object::boolean(written.integer() != 0);
  if (kind == OperandKind::Float && written.is_whole()) return Object::real(written.real());
  if (kind != OperandKind::Axis && kind != OperandKind::Axes) return written;

  const ValueId first = session.model.input(view.node, 0);
  if (!first || !session.model.type(first).shape) return written;
  const size_t rank = session.model.type(first).shape->size();
  const auto as_axis = [&](const Object& item) {
    return item.is(Kind::Int) ? Object::axis(item.integer(), rank) : item;
  };
  if (!written.is(Kind::List)) return as_axis(written);
  std::vector<Object> axes(written.items().size());
  std::transform(written.items().begin(), written.items().end(), axes.begin(), as_axis);
  return Object::list(std::move(axes));
}

Object operand_of(Session& session, View view, uint32_t operand) {
  Object written = written_operand(session, view, operand);
  return as_kind(session, view, operand,
                 written.is_none() ? default_operand(session, view, operand) : std::move(written));
}

Object operand_named(Session& session, View view, std::string_view name) {
  const std::optional<uint32_t> operand = view.family().find(name);
  return operand ? operand_of(session, view, *operand) : Object::none();
}

bool is_at_default(Session& session, View view, uint32_t operand) {
  Object written = written_operand(session, view, operand);
  if (is_variadic(view.family(), operand)) return written.items().empty();
  if (!written.is_none()) {
    const Object fallback = default_operand(session, view, operand);
    return !fallback.is_none() && equal(session, as_kind(session, view, operand, std::move(written)), fallback) == true;
  }
  // A version that lacks the operand may imply another value than the default of those that have it.
  const lang::Formula* usual = view.family().operands[operand].fallback;
  if (view.alias != nullptr || usual == nullptr) return true;
  const Place& place = view.version->places[operand];
  return place.kind != Place::Kind::Nowhere || place.fallback == usual ||
         equal(session, default_operand(session, view, operand), evaluate(session, *usual, view)) == true;
}

bool is_foreign(View view, const Attribute& attribute) { return !view.version->find_attribute(attribute.name); }

Object evaluate(Session& session, const lang::Formula& formula, const lang::OpFamily& family,
                const OperandSource& operands) {
  using From = lang::Formula::Read::From;
  const Nesting nesting(session);
  Frame frame(formula.frame_size);
  for (const lang::Formula::Read& read : formula.reads) {
    if (read.from == From::Operand) {
      frame[read.slot] = operands(read.index);
    } else if (std::vector<Object> rest = positional_from(family, operands, read.index); read.from == From::Rest) {
      frame[read.slot] = Object::list(std::move(rest));
    } else if (!rest.empty()) {
      frame[read.slot] = rest[0];
    }
  }
  const Override no_site(session.site, nullptr);
  return formula.value != nullptr ? evaluate(session, *formula.value, frame)
                                  : run_block(session, *formula.statements, frame, true);
}

Object evaluate(Session& session, const lang::Formula& formula, View view) {
  const Override subject(session.subject, view.node);
  return evaluate(session, formula, view.family(),
                  [&](uint32_t operand) { return operand_of(session, view, operand); });
}

}  // namespace opgraft::rt
