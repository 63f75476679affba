#include "runtime/rewrite/keeper.hpp"

#include <fmt/core.h>
#include <fnmatch.h>

#include <algorithm>

#include "runtime/support/suggest.hpp"

namespace opgraft::rt {
namespace {

std::vector<std::string_view> names_of(Session& session, NodeId node) {
  const Model& model = session.model;
  std::vector<std::string_view> names{model.op(node).name, model[node].name};
  const OpInfo& info = session.info(node);
  if (info.family != nullptr) names.emplace_back(info.family->name);
  for (const lang::Alias* alias : info.aliases) names.emplace_back(alias->target->name);
  for (const ValueId output : model.outputs(node)) {
    if (output) names.push_back(model[output].name);
  }
  return names;
}

bool fits_any(const std::string& pattern, std::span<const std::string_view> names) {
  const bool has_stars = pattern.find('*') != std::string::npos;
  return std::any_of(names.begin(), names.end(), [&](std::string_view name) {
    return name == pattern || (has_stars && fnmatch(pattern.c_str(), std::string(name).c_str(), FNM_NOESCAPE) == 0);
  });
}

}  // namespace

Keeper::Keeper(Session& session, std::vector<std::string> names) : names_(std::move(names)) {
  if (names_.empty()) return;
  std::vector<std::string_view> present;
  for (const NodeId node : session.sorted_nodes()) {
    for (const std::string_view name : names_of(session, node)) {
      if (!name.empty()) present.push_back(name);
    }
  }
  for (const std::string& name : names_) {
    if (session.program.ops.find(name) != nullptr || fits_any(name, present)) continue;
    throw Error(session.model.path, fmt::format("no op or node is called '{}'", name), did_you_mean(name, present));
  }
}

bool Keeper::accepts(Session& session, const Match& match, const Rewrite& /*rewrite*/) {
  return std::none_of(match.parts.begin(), match.parts.end(), [&](const Match::Part& part) {
    const std::vector<std::string_view> own = names_of(session, part.node);
    return std::any_of(names_.begin(), names_.end(), [&](const std::string& name) { return fits_any(name, own); });
  });
}

}  // namespace opgraft::rt
