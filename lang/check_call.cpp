// What calls of ops and patterns of ops share: finding the op, and fitting the arguments to its operands.
#include <fmt/core.h>

#include <algorithm>

#include "lang/checker.hpp"
#include "runtime/support/suggest.hpp"

namespace opgraft::lang {
namespace {

OpFamily& add_undeclared(Program& program, Name name) {
  OpItem& item = program.implied_ops.emplace_back();
  item.name = name;
  OpFamily& family = program.ops.add(name.text);
  family.operands = {{"*inputs"}};
  family.positional = 1;
  family.variadic = family.undeclared = true;
  family.versions.push_back({.family = &family,
                             .item = &item,
                             .stored_name = split_domain(name.text).second,
                             .places = {{.kind = Place::Kind::Input}},
                             .outputs = {{}}});
  program.ops.index(family);
  return family;
}

/// Whether a name near to this op's is more likely a slip than another op of the same domain.
bool invites_slips(const Checker& checker, const OpFamily& family) {
  if (family.undeclared) return false;
  const Source* source = family.versions.front().item->name.span.source;
  return std::any_of(checker.program.modules.begin(), checker.program.modules.end(), [&](const auto& module) {
    return module->file->source.get() == source && module->library_name.empty();
  });
}

int keyword_operand(Scope& scope, OpFamily& family, const Expr& keyword) {
  if (const auto operand = family.find(keyword.text)) return static_cast<int>(*operand);
  if (family.undeclared) {
    family.operands.push_back({keyword.text, OperandKind::Other});
    family.versions[0].places.push_back(
        {.kind = Place::Kind::Attribute, .stored = OperandKind::Other, .stored_name = keyword.text});
    return static_cast<int>(family.operands.size()) - 1;
  }
  std::vector<std::string_view> names;
  names.reserve(family.operands.size());
  for (const Operand& operand : family.operands) names.push_back(operand.name);
  const std::string near = did_you_mean(keyword.text, names);
  scope.checker.report(callee_of(keyword).span, fmt::format("{} has no attribute `{}`", family.name, keyword.text),
                       near.empty() ? signature_of(family) : near);
  return -1;
}

}  // namespace

std::string signature_of(const OpFamily& family) {
  std::string text = fmt::format("it is {}(", family.name);
  const OpVersion& newest = family.newest();
  const char* separator = "";
  for (uint32_t i = 0; i < family.operands.size(); ++i) {
    if (i == family.positional) separator = "; ";
    if (newest.places[i].kind == Place::Kind::Nowhere) continue;
    const bool rest = family.variadic && i == family.fixed();
    text += fmt::format("{}{}{}{}", separator, rest ? "*" : "", family.operands[i].name,
                        rest || family.requires_operand(i) ? "" : "?");
    separator = ", ";
  }
  return text + ")";
}

OpFamily* resolve_op(Scope& scope, Name name, std::vector<std::string_view> others) {
  Checker& checker = scope.checker;
  if (scope.stamped_op != nullptr && name.text == scope.op_variable) return scope.stamped_op;
  if (OpFamily* family = checker.program.ops.find(name.text)) return family;

  // The table is complete for ONNX's own domains. Any other dotted name is an op of its domain.
  const auto [domain, bare] = split_domain(name.text);
  const bool complete = domain.empty() || domain.starts_with("ai.onnx");
  if (!domain.empty()) others.clear();
  for (const OpFamily& family : checker.program.ops.families()) {
    if (family.domain == domain && (complete || invites_slips(checker, family))) others.push_back(family.name);
  }
  if (!complete) {
    for (std::string_view& other : others) other = split_domain(other).second;
  }
  const std::string near = did_you_mean(complete ? name.text : bare, others);
  if (!complete && near.empty()) return &add_undeclared(checker.program, name);
  const bool looks_like_op = !domain.empty() || (!bare.empty() && bare[0] >= 'A' && bare[0] <= 'Z');
  checker.report(
      name.span, fmt::format("unknown {} `{}`", looks_like_op ? "op" : "function or pattern", name.text),
      near.empty() && looks_like_op ? "an op of another domain has a dotted name, such as `acme.Swish`" : near);
  return nullptr;
}

std::vector<bool> check_arguments(Scope& scope, OpFamily& family, const Expr& call, std::vector<int>& operands) {
  Checker& checker = scope.checker;
  std::vector<bool> given(family.operands.size());
  uint32_t position = 0;
  bool spreads = false;
  bool spreads_named = false;
  bool named = false;
  bool faulty = false;
  for (const Expr& argument : call.children) {
    int operand = -1;
    if (argument.kind == Expr::Kind::SpreadNamed) {
      spreads_named = named = true;
    } else if (argument.kind == Expr::Kind::Keyword) {
      named = true;
      operand = keyword_operand(scope, family, argument);
      faulty |= operand < 0;
      given.resize(family.operands.size());
      if (operand >= 0 && given[operand]) {
        checker.report(callee_of(argument).span, fmt::format("`{}` is given twice", argument.text));
      }
    } else {
      if (named) checker.report(argument.span, "inputs by position come before operands by name");
      spreads |= argument.kind == Expr::Kind::Spread;
      if (!spreads) ++position;
      const uint32_t at = spreads ? position : position - 1;
      if (at < family.positional || family.variadic) operand = static_cast<int>(std::min(at, family.positional - 1));
    }
    if (operand >= 0) given[operand] = true;
    operands.push_back(operand);
  }

  const Span name = callee_of(call).span;
  const auto report_count = [&](const char* bound, uint32_t count) {
    checker.report(
        name, fmt::format("{} takes {}{} input{}, not {}", family.name, bound, count, count == 1 ? "" : "s", position),
        signature_of(family));
  };
  uint32_t fewest = 0;
  while (fewest < family.fixed() && family.requires_operand(fewest)) ++fewest;
  const bool exact = fewest == family.positional;
  if (position > family.positional && !family.variadic) report_count(exact ? "" : "at most ", family.positional);
  for (uint32_t i = 0; i < given.size() && !faulty; ++i) {
    const bool is_data = family.operands[i].kind != OperandKind::Value;
    if (given[i] || !family.requires_operand(i) || (spreads && i < family.positional) || (spreads_named && is_data))
      continue;
    if (i < family.positional && !is_data) {
      report_count(exact ? "" : "at least ", fewest);
      break;
    }
    checker.report(name, fmt::format("{} needs `{}`", family.name, family.operands[i].name), signature_of(family));
  }
  return given;
}

}  // namespace opgraft::lang
