#include "runtime/eval/recorded.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/eval/infer.hpp"

namespace opgraft::rt {
namespace {

TypeId recorded_type(Session& session, ValueId value) {
  const Model& model = session.model;
  Table<ValueId, TypeId>& types = session.recorded_types;
  if (types.size() == 0) {
    types.resize(model.value_count());
    for (GraphId graph{0}; graph.index < model.graph_count(); ++graph.index) {
      for (const Port& record : model[graph].records) types[record.value] = record.type;
    }
  }
  return value && value.index < types.size() ? types[value] : TypeId{};
}

/// A size that was open may since have been fixed: what held for every size holds for that one.
bool is_instance(const Type& now, const Type& recorded) {
  if (!recorded.shape) return true;
  return now.shape && std::equal(now.shape->begin(), now.shape->end(), recorded.shape->begin(), recorded.shape->end(),
                                 [](Dim dim, Dim was) { return !was.is_constant() || dim == was; });
}

}  // namespace

void keep_recorded_types(Session& session, NodeId node) {
  Model& model = session.model;
  for (const ValueId input : model.inputs(node)) {
    const TypeId recorded = recorded_type(session, input);
    if (!recorded || is_instance(model.type(input), model.types[recorded])) continue;
    throw Error(
        model.path,
        fmt::format("{} has no type rule, and its input '{}' is now {} where the file records {}", model.describe(node),
                    model[input].name, model.types.text(model[input].type), model.types.text(recorded)),
        fmt::format("give it one in a rules file: `op {}(x) -> y {{ emit dtype(x)[..] }}`",
                    model.op(node).full_name()));
  }
  for (const ValueId output : model.outputs(node)) {
    const TypeId recorded = recorded_type(session, output);
    if (recorded) retype(model, output, model.types.merge(recorded, model[output].type).value_or(recorded));
  }
}

}  // namespace opgraft::rt
