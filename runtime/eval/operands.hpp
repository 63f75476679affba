#pragma once

#include <functional>

#include "runtime/eval/session.hpp"

/// A node's operands by their place in its op's family, whichever opset or spelling the node has.
namespace opgraft::rt {

/// A node seen as one op: its own, or one that it spells. False if it is not that op.
struct View {
  NodeId node;
  const lang::OpVersion* version = nullptr;
  const lang::Alias* alias = nullptr;

  explicit operator bool() const { return version != nullptr; }
  const lang::OpFamily& family() const { return alias != nullptr ? *alias->target : *version->family; }
  View own() const { return {node, version}; }
};

inline View own_view(Session& session, NodeId node) { return {node, session.info(node).version}; }

/// An empty list of axes means all in one format and none in another, so no alias holds for it.
inline bool is_ambiguous_when_empty(const lang::Operand& operand) {
  return operand.kind == lang::OperandKind::Axes ||
         (operand.kind == lang::OperandKind::Ints && operand.fallback != nullptr);
}

/// Through an alias only. It applies if the inputs have its types and what it withholds is at its default.
View alias_view(Session& session, NodeId node, const lang::OpFamily& family);
/// The first alias that applies, whatever its target.
View any_alias_view(Session& session, NodeId node);

/// As the op that it spells, or else as its own.
inline View plainest_view(Session& session, NodeId node) {
  const View alias = any_alias_view(session, node);
  return alias ? alias : own_view(session, node);
}

inline View view_as(Session& session, NodeId node, const lang::OpFamily& family) {
  const OpInfo& info = session.info(node);
  if (info.family == &family) return {node, info.version};
  return info.aliases.empty() ? View{} : alias_view(session, node, family);
}

/// As the node has it: a graph value, an attribute's data, a list for the variadic operand, or none.
Object written_operand(Session& session, View view, uint32_t operand);
/// None if it has no default.
Object default_operand(Session& session, View view, uint32_t operand);
/// As rules see it: the default if it is absent, and data if it is of a data kind and constant.
Object operand_of(Session& session, View view, uint32_t operand);
/// None also if the op has no such operand.
Object operand_named(Session& session, View view, std::string_view name);
/// Gives a written operand or a default the form that its kind calls for.
Object as_kind(Session& session, View view, uint32_t operand, Object written);

bool is_at_default(Session& session, View view, uint32_t operand);
/// Whether `attribute` is one that the node's version does not declare.
bool is_foreign(View view, const Attribute& attribute);

/// Evaluates a default or a type rule, given the operands of its family.
using OperandSource = std::function<Object(uint32_t operand)>;
Object evaluate(Session& session, const lang::Formula& formula, const lang::OpFamily& family,
                const OperandSource& operands);
/// The same, for a node.
Object evaluate(Session& session, const lang::Formula& formula, View view);

}  // namespace opgraft::rt
