#include "runtime/rewrite/respell.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "runtime/eval/emit.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/eval/operands.hpp"
#include "runtime/eval/operators.hpp"
#include "runtime/rewrite/commit.hpp"

namespace opgraft::rt {
namespace {

/// Gives nodes one version, interning each op only once.
class Pinner {
 public:
  Pinner(Model& model, int version) : model_(model), version_(version) {}

  void pin(NodeId node) {
    pinned_.resize(model_.op_count());
    OpId& pinned = pinned_[model_[node].op];
    if (!pinned) {
      Op op = model_.op(node);
      op.version = version_;
      pinned = model_.intern(op);
    }
    model_[node].op = pinned;
  }

 private:
  Model& model_;
  int version_;
  Table<OpId, OpId> pinned_;
};

bool is_standard(const Model& model, NodeId node) {
  return model[node].alive && model[node].op != Model::kSink && model.op(node).domain.empty();
}

/// The node's operands, with those written out whose default is another in `target`.
OpCall call_of(Session& session, View view, const lang::OpVersion& target) {
  OpCall call(view.family(), {});
  call.outputs = session.model[view.node].output_count;
  for (uint32_t i = 0; i < call.operands.size(); ++i) {
    call.operands[i] = written_operand(session, view, i);
    const lang::Formula* after = target.places[i].fallback;
    if (!call.operands[i].is_none() || view.version->places[i].fallback == after) continue;
    Object before = default_operand(session, view, i);
    if (after == nullptr || equal(session, before, evaluate(session, *after, view)) != true)
      call.operands[i] = std::move(before);
  }
  for (const Attribute& attribute : session.model.attributes(view.node)) {
    if (is_foreign(view, attribute)) call.extra.emplace_back(attribute.name, Object::opaque(attribute));
  }
  return call;
}

bool allows(const lang::OpVersion& version, size_t output, const Type& type) {
  const lang::TypeSet set = version.outputs[std::min(output, version.outputs.size() - 1)].bound.set;
  return type.kind != Type::Kind::Tensor || type.dtype == DType::Unknown || set.contains(type.dtype);
}

/// Older opsets have fewer forms of Constant, and fewer types for it.
bool can_hold_constant(const Model& model, NodeId node, const lang::OpVersion& target) {
  const std::optional<uint32_t> form = target.family->find(model.attributes(node).front().name);
  return form && target.places[*form].kind == lang::Place::Kind::Attribute &&
         allows(target, 0, model.type(model.output(node)));
}

/// The node's outputs as `target` spells them, or unknown.
Object rebuilt(Session& session, View view, const lang::OpVersion& target) {
  Model& model = session.model;
  if (const ValueId first = model.output(view.node); first && model.constant(first) != nullptr)
    return Object::value(model.add_constant(model[view.node].graph, {}, *model.constant(first)));
  Site site{.graph = model[view.node].graph, .before = view.node};
  const Override at_node(session.site, &site);
  session.reset_steps();
  session.refusal = {};
  return at(view.version->item->name.span, [&] { return emit_op(session, call_of(session, view, target), {}); });
}

/// Replaces the node by its spelling in `target`. Returns why it cannot, or "".
std::string rebuild(Session& session, Committer& committer, View view, const lang::OpVersion& target) {
  Model& model = session.model;
  const Match match{.roots = {{view.node}}, .mark = model.mark()};
  const Object result = rebuilt(session, view, target);
  std::string reason = result.is_unknown() ? describe(session, session.refusal) : "";
  const std::span<const Object> outputs = result.is(Object::Kind::List) ? result.items() : std::span(&result, 1);
  Rewrite rewrite;
  for (size_t i = 0; i < model[view.node].output_count && reason.empty(); ++i) {
    const ValueId old = model.output(view.node, i);
    if (!old) continue;
    const ValueId fresh = i < outputs.size() && !outputs[i].is_none() ? outputs[i].value() : ValueId{};
    if (fresh && (model[fresh].stored || allows(target, i, model.type(old)))) {
      rewrite.replacements.push_back({old, fresh});
    } else if (model.is_read(old) || i == 0) {
      reason = fresh ? fmt::format("its output {} cannot be {} in opset {}", i, info(model.type(old).dtype).name,
                                   model.opset(""))
                     : fmt::format("it has no output {} in opset {}", i, model.opset(""));
    }
  }
  reason.empty() ? committer.commit(match, rewrite) : model.roll_back(match.mark);
  return reason;
}

/// Why the node cannot move, or "" once it has.
std::string respell_node(Session& session, Committer& committer, Pinner& unpinner, NodeId node) {
  const Model& model = session.model;
  const View view = own_view(session, node);
  if (!view) return fmt::format("opset {} does not define it", model.op(node).version);
  const std::vector<lang::OpVersion>& versions = view.family().versions;
  const int opset = model.opset("");
  const auto target = std::find_if(versions.begin(), versions.end(), [&](const auto& v) { return v.covers(opset); });
  if (target == versions.end())
    return describe(session, {.reason = Refusal::Reason::NotInOpset, .family = &view.family()});
  const bool is_constant = model.output(node) && model.constant(model.output(node)) != nullptr;
  if (&*target != view.version && !(is_constant && can_hold_constant(model, node, *target)))
    return rebuild(session, committer, view, *target);
  unpinner.pin(node);
  return {};
}

}  // namespace

Move::Move(Session& session, int opset) : session_(session), from_(session.model.opset("")) {
  Model& model = session.model;
  Pinner pinner(model, from_);
  for (NodeId node{0}; node.index < model.node_count(); ++node.index) {
    if (is_standard(model, node) && model.op(node).version == 0) pinner.pin(node);
  }
  const auto import = [&](std::vector<Opset>& opsets) {
    for (Opset& each : opsets) each.version = each.domain.empty() ? opset : each.version;
  };
  import(model.opsets);
  for (Function& function : model.functions) import(function.opsets);
  session.forget_ops();
}

bool Move::is_waiting(NodeId node) const {
  return is_standard(session_.model, node) && session_.model.op(node).version == from_ && !refused_.contains(node);
}

bool Move::respell() {
  const Model& model = session_.model;
  Committer committer(session_);
  Pinner unpinner(session_.model, 0);
  unspelled_.clear();
  // Rebuilding a node copies its bodies, so it waits until all in them has moved. They come first in this order.
  std::set<NodeId> held_back;
  for (const auto& each : refused_) held_back.insert(model[model[each.first].graph].owner);
  for (const NodeId node : infer_all(session_)) {
    if (!is_waiting(node)) continue;
    if (!held_back.contains(node)) {
      std::string reason = respell_node(session_, committer, unpinner, node);
      if (reason.empty()) continue;
      unspelled_[node] = std::move(reason);
    }
    held_back.insert(model[model[node].graph].owner);
  }
  std::erase_if(unspelled_, [&](const auto& each) { return !model[each.first].alive; });
  return unspelled_.empty();
}

std::map<NodeId, std::string> Move::left_behind() const {
  std::map<NodeId, std::string> all = refused_;
  all.insert(unspelled_.begin(), unspelled_.end());
  std::erase_if(all, [&](const auto& each) { return !session_.model[each.first].alive; });
  return all;
}

void unpin_ops(Session& session) {
  Model& model = session.model;
  Pinner unpinner(model, 0);
  for (NodeId node{0}; node.index < model.node_count(); ++node.index) {
    if (is_standard(model, node)) unpinner.pin(node);
  }
  session.forget_ops();
}

}  // namespace opgraft::rt
