#include "runtime/rewrite/opset.hpp"

#include <fmt/core.h>

#include <set>

#include "runtime/graph/notes.hpp"
#include "runtime/rewrite/natives.hpp"
#include "runtime/rewrite/respell.hpp"

namespace opgraft::rt {
namespace {

/// The first root has an `opset` step for each opset that means something else than the one before it on the way.
/// The steps of any other root are for the nodes that an opset cannot spell.
const lang::Program& rules_for(bool is_upwards) {
  if (is_upwards) {
    static const auto up = compile_library({.roots = {{"std/opset/up"}}});
    return *up;
  }
  static const auto down = compile_library({.roots = {{"std/opset/down"}, {"std/opset/missing"}}});
  return *down;
}

/// Moves the model to a neighbouring opset. Returns the nodes that stay behind.
std::map<NodeId, std::string> step_to(Session& session, int opset, RunOptions options, RuleCounts& fired) {
  Move move(session, opset);
  options.move = &move;
  Driver driver(session, std::move(options));
  const std::span roots = session.program.roots;
  for (const lang::Step& change : roots.front()->main.steps) {
    if (change.number == opset) driver.run({.kind = lang::Step::Kind::Repeat, .steps = change.steps});
  }
  bool is_done = move.respell();
  for (const lang::Module* root : roots.subspan(1)) {
    for (const lang::Step& remedy : root->main.steps) is_done = is_done || (driver.run(remedy) > 0 && move.respell());
  }
  for (const auto& [rule, count] : driver.fired()) fired[rule] += count;
  return move.left_behind();
}

/// Leaves the IR version to the writer, which takes the oldest that has the opset.
void forget_ir_version(Model& model) {
  Notes notes = model[model.model_notes];
  std::erase_if(notes, [](const auto& note) { return note.first == kIrVersionNote; });
  model.model_notes = model.intern(std::move(notes));
  // IR 3 lists every constant as an input, which in a later version would make it a mere default.
  for (GraphId graph{0}; graph.index < model.graph_count(); ++graph.index) {
    std::erase_if(model[graph].inputs, [&](const Port& port) { return model[port.value].kind != Value::Kind::Input; });
  }
}

}  // namespace

int newest_opset(const Session& session) { return session.family("Identity").newest().item->opsets.last; }

RuleCounts finish_move(Session& session, int from, RunOptions options) {
  Model& model = session.model;
  const int target = model.opset("");
  // Going back pins what has arrived already, which the steps then leave alone.
  const Move back(session, from);
  RuleCounts fired;
  if (from != target) {
    Session library(rules_for(from < target), standard_natives(), model);
    library.has_inferred = true;
    options.skipped.clear();
    std::vector<Diagnostic> errors;
    std::set<std::string> named;
    for (int opset = from; opset != target;) {
      opset += from < target ? 1 : -1;
      for (const auto& [node, reason] : step_to(library, opset, options, fired)) {
        if (!named.insert(model.op(node).name + reason).second) continue;
        errors.push_back(
            {.message = fmt::format("{} cannot move to opset {}: {}", model.describe(node), target, reason),
             .file = model.path});
      }
    }
    if (!errors.empty()) throw Error(std::move(errors));
    session.warnings.insert(session.warnings.end(), library.warnings.begin(), library.warnings.end());
    forget_ir_version(model);
    // The library does not know the types of other domains' ops.
    for (NodeId node{0}; node.index < model.node_count(); ++node.index)
      model[node].typed &= model.op(node).domain.empty();
  }
  unpin_ops(session);
  return fired;
}

}  // namespace opgraft::rt
