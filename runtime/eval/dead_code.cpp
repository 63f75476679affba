#include <algorithm>
#include <unordered_map>

#include "runtime/eval/cleanup.hpp"

namespace opgraft::rt {
namespace {

class Liveness {
 public:
  explicit Liveness(Session& session) : session_(session), model_(session.model), needed_(model_.node_count()) {
    for (const Function& function : model_.functions) uncalled_.emplace(function.op, function.body);
    need(model_[Model::kMain].sink);
    for (NodeId node{0}; node.index < model_.node_count(); ++node.index) {
      if (model_[node].alive && model_[node].op != Model::kSink && has_effects(node)) need(node);
    }
    while (!open_.empty()) {
      const NodeId node = open_.back();
      open_.pop_back();
      need_what_it_reads(node);
    }
  }

  bool is_needed(NodeId node) const { return needed_[node.index]; }

 private:
  bool has_effects(NodeId node) const {
    const std::span<const ValueId> outputs = model_.outputs(node);
    return outputs.empty() || session_.has(node, lang::Trait::Stateful) ||
           std::any_of(outputs.begin(), outputs.end(), [&](ValueId value) { return value && model_[value].pinned; });
  }

  void need(NodeId node) {
    if (!node || needed_[node.index]) return;
    needed_[node.index] = true;
    open_.push_back(node);
  }

  void need_what_it_reads(NodeId node) {
    const Node& row = model_[node];
    for (size_t i = 0; i < row.input_count; ++i) {
      if (const ValueId input = model_.input(node, i)) need(model_[input].producer);
    }
    need(model_[row.graph].owner);
    need(model_[row.graph].sink);
    if (row.has_bodies) {
      for (const GraphId body : bodies_in(model_.attributes(node))) need(model_[body].sink);
    }
    if (uncalled_.empty()) return;
    if (const auto callee = uncalled_.extract(row.op)) need(model_[callee.mapped()].sink);
  }

  Session& session_;
  const Model& model_;
  std::vector<bool> needed_;
  std::vector<NodeId> open_;
  std::unordered_map<OpId, GraphId, IdHash> uncalled_;
};

}  // namespace

size_t remove_dead_code(Session& session) {
  Model& model = session.model;
  const Liveness liveness(session);
  std::vector<ValueId> released;
  size_t removed = std::erase_if(model.functions, [&](const Function& function) {
    if (liveness.is_needed(model[function.body].sink)) return false;
    model.remove_node(model[function.body].sink, released);
    model[function.body].alive = false;
    return true;
  });
  for (NodeId node{0}; node.index < model.node_count(); ++node.index) {
    if (!model[node].alive || model[node].op == Model::kSink || liveness.is_needed(node)) continue;
    model.remove_node(node, released);
    ++removed;
  }
  std::vector<ValueId> unread;
  for (ValueId value{0}; value.index < model.value_count(); ++value.index) {
    if (model[value].kind == Value::Kind::Constant && !model.is_read(value)) unread.push_back(value);
  }
  removed += unread.size();
  model.remove_unread(unread);
  return removed;
}

}  // namespace opgraft::rt
