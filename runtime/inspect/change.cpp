#include "runtime/inspect/change.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <array>
#include <set>

#include "lang/format.hpp"
#include "runtime/graph/order.hpp"
#include "runtime/inspect/excerpt.hpp"
#include "runtime/inspect/svg.hpp"

namespace opgraft::inspect {
namespace {

using rt::NodeId;
using rt::ValueId;
using BoxKind = Diagram::Box::Kind;

/// Half the width of a page.
constexpr int kSourceColumns = 76;
constexpr size_t kMostListedOps = 10;
/// On each side of a picture. An unrolled loop may have thousands.
constexpr size_t kMostDrawnNodes = 60;

/// In the order in which they were made, which mostly has producers first.
std::vector<NodeId> old_nodes(const rt::Match& match) {
  std::set<NodeId> nodes;
  for (const rt::Match::Part& part : match.parts) nodes.insert(part.node);
  for (const rt::Match::Root& root : match.roots) nodes.insert(root.node);
  return {nodes.begin(), nodes.end()};
}

std::vector<ValueId> results_of(const rt::Rewrite& rewrite) {
  std::vector<ValueId> values;
  values.reserve(rewrite.replacements.size());
  for (const rt::Rewrite::Replacement& each : rewrite.replacements) values.push_back(each.fresh);
  for (const rt::Rewrite::Output& each : rewrite.outputs) {
    if (each.value) values.push_back(each.value);
  }
  return values;
}

/// Without those that the rule built and then did not use.
std::vector<NodeId> new_nodes(const rt::Model& model, const rt::Match& match, const rt::Rewrite& rewrite) {
  std::set<NodeId> nodes;
  for (std::vector<ValueId> wanted = results_of(rewrite); !wanted.empty();) {
    const NodeId node = model[wanted.back()].producer;
    wanted.pop_back();
    if (!node || node.index < match.mark.nodes || !nodes.insert(node).second) continue;
    const std::vector<ValueId> inputs = rt::dependencies(model, node);
    wanted.insert(wanted.end(), inputs.begin(), inputs.end());
  }
  return {nodes.begin(), nodes.end()};
}

std::string ops_of(const rt::Model& model, std::span<const NodeId> nodes) {
  std::string text;
  for (const NodeId node : nodes.first(std::min(nodes.size(), kMostListedOps)))
    text.append(text.empty() ? "" : ", ").append(model.op(node).full_name());
  return nodes.size() > kMostListedOps ? fmt::format("{} and {} more", text, nodes.size() - kMostListedOps) : text;
}

/// The rule's own names for values, so that the picture reads like its source.
std::map<ValueId, std::string> labels_of(const rt::Match& match) {
  std::map<ValueId, std::string> labels;
  for (const auto& [name, slot] : match.rule->variables) {
    if (match.frame[slot].is(rt::Object::Kind::Value)) labels.try_emplace(match.frame[slot].value(), name);
  }
  return labels;
}

Diagram side(rt::Session& session, Excerpt excerpt, std::span<const NodeId> nodes, BoxKind kind, std::string caption) {
  if (nodes.size() > kMostDrawnNodes) caption += fmt::format(": the last {} of {}", kMostDrawnNodes, nodes.size());
  for (const NodeId node : nodes.last(std::min(nodes.size(), kMostDrawnNodes))) excerpt.nodes.emplace_back(node, kind);
  excerpt.exits.resize(std::min(excerpt.exits.size(), kMostDrawnNodes));
  Diagram diagram = diagram_of(session, excerpt);
  diagram.caption = std::move(caption);
  return diagram;
}

const lang::PatternItem* pattern_called(const lang::Module& module, std::string_view name) {
  std::vector<const lang::Module*> visible = {&module};
  visible.insert(visible.end(), module.imports.begin(), module.imports.end());
  for (const lang::Module* each : visible) {
    for (const lang::PatternItem& pattern : each->file->patterns) {
      if (pattern.name.text == name) return &pattern;
    }
  }
  return nullptr;
}

/// Each after those that it uses.
void collect_patterns(const lang::Module& module, const lang::Expr& expr, std::vector<const lang::PatternItem*>& used) {
  for (const lang::Expr& child : expr.children) collect_patterns(module, child, used);
  const lang::PatternItem* pattern = expr.kind == lang::Expr::Kind::Call ? pattern_called(module, expr.text) : nullptr;
  if (pattern == nullptr || std::find(used.begin(), used.end(), pattern) != used.end()) return;
  const auto place = std::ssize(used);
  used.push_back(pattern);
  collect_patterns(module, pattern->body, used);
  std::rotate(used.begin() + place, used.begin() + place + 1, used.end());
}

}  // namespace

std::string source_of(const lang::Rule& rule) {
  std::vector<const lang::PatternItem*> used;
  for (const lang::Statement& statement : rule.item->statements) collect_patterns(*rule.module, statement.value, used);
  std::string text;
  for (const lang::PatternItem* pattern : used) text.append(pattern->span.text()).append("\n");
  return lang::format_source({rule.module->path(), text.append(rule.item->span.text())}, kSourceColumns);
}

std::string_view place_of(const rt::Model& model, const rt::Match& match) {
  const NodeId root = match.roots[0].node;
  std::string_view name = model[root].name;
  for (const ValueId output : model.outputs(root)) {
    if (name.empty() && output) name = model[output].name;
  }
  return name;
}

std::string summarise(rt::Session& session, const rt::Match& match, const rt::Rewrite& rewrite) {
  const rt::Model& model = session.model;
  std::string after = ops_of(model, new_nodes(model, match, rewrite));
  if (const std::vector<ValueId> results = results_of(rewrite); after.empty()) {
    const bool is_old = !results.empty() && !model[results[0]].name.empty();
    after = results.empty() ? "nothing" : is_old ? fmt::format("'{}'", model[results[0]].name) : "a constant";
  }
  return ops_of(model, old_nodes(match)) + " -> " + after;
}

std::string illustrate(rt::Session& session, const rt::Match& match, const rt::Rewrite& rewrite) {
  Excerpt before{.labels = labels_of(match)};
  Excerpt after = before;
  for (const auto& [old, fresh] : rewrite.replacements) {
    before.exits.push_back({old, old});
    after.exits.push_back({fresh, old});
  }
  for (const auto& [name, value] : rewrite.outputs) {
    if (!value) continue;
    after.exits.push_back({value, value});
    after.labels[value] = name;
  }
  return draw(std::array{side(session, before, old_nodes(match), BoxKind::Removed, "BEFORE"),
                         side(session, after, new_nodes(session.model, match, rewrite), BoxKind::Added, "AFTER")});
}

}  // namespace opgraft::inspect
