#include "runtime/rewrite/spellings.hpp"

#include <algorithm>

#include "runtime/eval/build.hpp"
#include "runtime/eval/emit.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/eval/operands.hpp"
#include "runtime/rewrite/commit.hpp"

namespace opgraft::rt {
namespace {

/// ONNX wants most indices and sizes as i64, where other formats take any integer.
Object as_accepted(Session& session, Object operand, const lang::Place& place) {
  if (!operand.is(Object::Kind::Value)) return operand;
  const DType dtype = session.model.type(operand.value()).dtype;
  if (!is_integer(dtype) || place.bound.set.contains(dtype) || !place.bound.set.contains(DType::I64)) return operand;
  OpCall cast(session.cast_family(), {std::move(operand)});
  cast.operands[session.cast_family().find("to").value_or(0)] = Object::dtype(DType::I64);
  return emit_op(session, std::move(cast), {});
}

Object emit_target(Session& session, View view) {
  OpCall call(view.family(), {});
  call.outputs = session.model[view.node].output_count;
  for (uint32_t i = 0; i < call.operands.size(); ++i) {
    if (written_operand(session, view, i).is_none()) continue;
    call.operands[i] = as_accepted(session, operand_of(session, view, i), view.family().newest().places[i]);
  }
  return emit_op(session, std::move(call), {});
}

bool respell(Session& session, Committer& committer, NodeId node) {
  Model& model = session.model;
  const View view = any_alias_view(session, node);
  const auto is_unknown = [&](const Attribute& attribute) { return is_foreign(view, attribute); };
  if (!view || !view.family().domain.empty() || std::ranges::any_of(model.attributes(node), is_unknown)) return false;

  const Match match{.roots = {{node}}, .mark = model.mark()};
  Site site{.graph = model[node].graph, .before = node};
  const Override at_node(session.site, &site);
  session.reset_steps();
  const Object result = at(view.version->item->name.span, [&] { return emit_target(session, view); });
  const std::span<const Object> outputs = result.is(Object::Kind::List) ? result.items() : std::span(&result, 1);
  Rewrite rewrite;
  for (size_t i = 0; i < model[node].output_count; ++i) {
    const ValueId old = model.output(node, i);
    if (!old || !model.is_read(old)) continue;
    // Where the opset lacks the op, what has been built is only a spelling again.
    if (i >= outputs.size() || !outputs[i].is(Object::Kind::Value) ||
        !model.op(model[outputs[i].value()].producer).domain.empty()) {
      model.roll_back(match.mark);
      return false;
    }
    rewrite.replacements.push_back({old, outputs[i].value()});
  }
  committer.commit(match, rewrite);
  return true;
}

}  // namespace

size_t respell_as_onnx(Session& session) {
  Model& model = session.model;
  const std::vector<NodeId> nodes = infer_all(session);
  if (model.opset("") == 0) {
    model.opsets.push_back({"", kDefaultOpset});
    session.forget_ops();
  }
  Committer committer(session);
  return std::ranges::count_if(nodes,
                               [&](NodeId node) { return model[node].alive && respell(session, committer, node); });
}

}  // namespace opgraft::rt
