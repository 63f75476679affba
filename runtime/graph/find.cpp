#include "runtime/graph/find.hpp"

#include <fmt/core.h>

#include "opgraft/error.hpp"
#include "runtime/support/suggest.hpp"

namespace opgraft::rt {
namespace {

NodeId node_called(const Model& model, std::string_view name) {
  for (NodeId node{0}; node.index < model.node_count(); ++node.index) {
    if (model[node].alive && (model[node].name == name || model[node].name == without_backticks(name)) && !name.empty())
      return node;
  }
  return {};
}

/// The main graph's, if a body or a function has one of the same name.
ValueId value_called(const Model& model, std::string_view name) {
  ValueId found;
  for (ValueId value{0}; value.index < model.value_count(); ++value.index) {
    if (model[value].kind == Value::Kind::Dead ||
        (model[value].name != name && model[value].name != without_backticks(name)))
      continue;
    if (model[value].graph == Model::kMain) return value;
    if (!found) found = value;
  }
  return found;
}

[[noreturn]] void fail_to_find(const Model& model, std::string_view name) {
  std::vector<std::string_view> names;
  for (NodeId node{0}; node.index < model.node_count(); ++node.index) {
    if (model[node].alive) names.push_back(model[node].name);
  }
  for (ValueId value{0}; value.index < model.value_count(); ++value.index) {
    if (model[value].kind != Value::Kind::Dead) names.push_back(model[value].name);
  }
  std::erase(names, "");
  throw Error(model.path, fmt::format("no node or value is called '{}'", name), did_you_mean(name, names));
}

}  // namespace

std::string_view without_backticks(std::string_view name) {
  return name.size() > 2 && name.front() == '`' && name.back() == '`' ? name.substr(1, name.size() - 2) : name;
}

NodeId find_node(const Model& model, std::string_view name) {
  if (const NodeId node = node_called(model, name)) return node;
  const ValueId value = value_called(model, name);
  if (!value) fail_to_find(model, name);
  if (model[value].producer) return model[value].producer;
  NodeId first;
  for (UseId use = model[value].first_use; use; use = model[use].next) {
    const NodeId reader = model[use].user;
    if (model[reader].op != Model::kSink && (!first || reader.index < first.index)) first = reader;
  }
  if (!first) throw Error(model.path, fmt::format("no node gives or reads '{}'", name));
  return first;
}

ValueId find_value(const Model& model, std::string_view name) {
  if (const ValueId value = value_called(model, name)) return value;
  if (const NodeId node = node_called(model, name)) {
    for (const ValueId output : model.outputs(node)) {
      if (output) return output;
    }
  }
  fail_to_find(model, name);
}

}  // namespace opgraft::rt
