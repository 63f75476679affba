#include "runtime/rewrite/opset.hpp"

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

void set_version(Model& model, NodeId node, int version) {
  Op op = model.op(node);
  op.version = version;
  model[node].op = model.intern(op);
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

/// Why the node cannot move, or "" once it has.
std::string respell(Session& session, Committer& committer, NodeId node) {
  Model& model = session.model;
  const int opset = model.opset("");
  const View view = own_view(session, node);
  if (!view) return "the op table does not have it";
  const std::vector<lang::OpVersion>& versions = view.family().versions;
  const auto target = std::find_if(versions.begin(), versions.end(), [&](const auto& v) { return v.covers(opset); });
  if (target == versions.end())
    return describe(session, {.reason = Refusal::Reason::NotInOpset, .family = &view.family()});
  if (&*target == view.version) {
    set_version(model, node, 0);
    return {};
  }
  const Match match{.roots = {{node}}, .mark = model.mark()};
  Site site{.graph = model[node].graph, .before = node};
  const Override at_node(session.site, &site);
  session.reset_steps();
  session.refusal = {};
  const Object result =
      at(view.version->item->name.span, [&] { return emit_op(session, call_of(session, view, *target), {}); });
  std::string reason = result.is_unknown() ? describe(session, session.refusal) : "";
  const std::span<const Object> outputs = result.is(Object::Kind::List) ? result.items() : std::span(&result, 1);
  Rewrite rewrite;
  for (size_t i = 0; i < model[node].output_count && reason.empty(); ++i) {
    const ValueId old = model.output(node, i);
    if (old && i < outputs.size() && !outputs[i].is_none()) {
      rewrite.replacements.push_back({old, outputs[i].value()});
    } else if (old && model.is_read(old)) {
      reason = fmt::format("it has no output {} in opset {}", i, opset);
    }
  }
  reason.empty() ? committer.commit(match, rewrite) : model.roll_back(match.mark);
  return reason;
}

}  // namespace

void begin_move(Session& session, int opset) {
  Model& model = session.model;
  const int old = model.opset("");
  if (old == 0) throw Error(model.path, "the model does not use the standard opset, so it cannot move to another");
  for (const NodeId node : infer_all(session)) {
    if (model.op(node).domain.empty()) set_version(model, node, old);
  }
  const auto move = [&](std::vector<Opset>& opsets) {
    for (Opset& each : opsets) each.version = each.domain.empty() ? opset : each.version;
  };
  move(model.opsets);
  for (Function& function : model.functions) move(function.opsets);
  session.forget_ops();
}

bool is_unmoved(const Model& model, NodeId node) {
  return model.op(node).version != 0 && model.op(node).domain.empty();
}

std::vector<std::pair<NodeId, std::string>> respell_nodes(Session& session) {
  const Model& model = session.model;
  Committer committer(session);
  std::vector<std::pair<NodeId, std::string>> stuck;
  for (const NodeId node : infer_all(session)) {
    if (!model[node].alive || !is_unmoved(model, node)) continue;
    // Respelling a node copies its bodies, so it waits until they have moved.
    const auto is_inside = [&](const auto& other) { return model[model[other.first].graph].owner == node; };
    if (model[node].has_bodies && std::any_of(stuck.begin(), stuck.end(), is_inside)) {
      stuck.emplace_back(node, "an op in its body cannot");
    } else if (std::string reason = respell(session, committer, node); !reason.empty()) {
      stuck.emplace_back(node, std::move(reason));
    }
  }
  std::erase_if(stuck, [&](const auto& each) { return !model[each.first].alive; });
  return stuck;
}

void finish_move(Session& session) {
  const Model& model = session.model;
  std::vector<Diagnostic> errors;
  std::set<std::string> reasons;
  for (const auto& [node, reason] : respell_nodes(session)) {
    if (!reasons.insert(model.op(node).name + reason).second) continue;
    errors.push_back(
        {.message = fmt::format("{} cannot move to opset {}: {}", model.describe(node), model.opset(""), reason),
         .file = model.path});
  }
  if (!errors.empty()) throw Error(std::move(errors));
}

}  // namespace opgraft::rt
