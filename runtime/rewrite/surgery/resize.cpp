#include "runtime/rewrite/surgery/resize.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "runtime/eval/declared.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/graph/type_edit.hpp"
#include "runtime/rewrite/surgery/carry.hpp"

namespace opgraft::rt {
namespace {

void set_sizes(Model& model, std::span<const NewSize> sizes) {
  for (const auto& [input, axis, size] : sizes) {
    Type type = model.type(input);
    if (type.shape) (*type.shape)[axis] = size;
    model[input].type = model.types.intern(std::move(type));
  }
}

Dim present_size(const Model& model, const NewSize& size) {
  return model.type(size.input).shape.value_or(std::vector<Dim>()).at(size.axis);
}

void check_sizes(const Model& model, std::span<const NewSize> sizes) {
  std::map<std::pair<ValueId, size_t>, Dim> given;
  for (const auto& [input, axis, size] : sizes) {
    const std::string place = fmt::format("axis {} of '{}'", axis, model[input].name);
    if (const Dim first = given.emplace(std::pair(input, axis), size).first->second; first != size) {
      throw Error(model.path, fmt::format("{} cannot be both {} and {}", place, first.text(), size.text()));
    }
    if (!model[input].stored || !size.is_constant()) continue;
    const Shape& shape = model[model[input].stored].tensor.shape();
    if (axis >= shape.size() || shape[axis] != size.constant()) {
      throw Error(model.path, fmt::format("{} cannot be {}, since its default has another shape", place, size.text()));
    }
  }
}

/// Puts the new sizes in the place of the open ones in every type, those that only the file knows included.
void substitute(Model& model, std::span<const NewSize> sizes) {
  std::map<const Polynomial*, Dim> replacements;
  for (const NewSize& each : sizes) {
    const auto [entry, is_new] = replacements.emplace(present_size(model, each).terms(), each.size);
    if (!is_new && entry->second != each.size) entry->second = model.types.dims.fresh();
  }
  std::map<TypeId, TypeId> done;
  const auto update = [&](TypeId& type) {
    if (!type) return;
    const auto [entry, is_new] = done.try_emplace(type);
    if (is_new) {
      entry->second = with_dims(model.types, type, [&](Dim dim) {
        const auto found = replacements.find(dim.terms());
        return found != replacements.end() ? model.types.dims.add(found->second, dim.constant()) : dim;
      });
    }
    type = entry->second;
  };
  for (ValueId value{0}; value.index < model.value_count(); ++value.index) update(model[value].type);
  for (GraphId id{0}; id.index < model.graph_count(); ++id.index) {
    for (std::vector<Port>* ports : {&model[id].inputs, &model[id].outputs, &model[id].records}) {
      for (Port& port : *ports) update(port.type);
    }
  }
  set_sizes(model, sizes);
}

/// Infers every type again after `sizes` have taken the place of fixed ones, or of each other.
void change_sizes(Session& session, std::span<const NewSize> sizes, bool repairs) {
  Model& model = session.model;
  SizeCarrier carrier(session, std::all_of(sizes.begin(), sizes.end(), [](const auto& s) { return s.axis == 0; }));
  set_sizes(model, sizes);
  forget_inferred_types(session);
  const Override records(session.types_are_records, true);
  infer_in_order(session, session.sorted_nodes(), [&](NodeId node) {
    if (repairs) carrier.carry_through(node);
    carrier.check(node);
  });
}

/// Whether an open size can differ from the one that it had is undecided for a symbol, so this tries twice the old one.
void try_other_sizes(Session& session, std::span<const NewSize> doubled) {
  try {
    change_sizes(session, doubled, false);
  } catch (const Error& error) {
    const Diagnostic& cause = error.diagnostics().front();
    const NewSize& first = doubled.front();
    throw Error(cause.file,
                fmt::format("axis {} of '{}' cannot be left open: at size {}, {}", first.axis,
                            session.model[first.input].name, first.size.text(), cause.message),
                cause.hint);
  }
}

}  // namespace

void resize_inputs(Session& session, std::span<const NewSize> sizes) {
  Model& model = session.model;
  check_sizes(model, sizes);
  std::vector<NewSize> were_open;
  std::vector<NewSize> were_fixed;
  std::vector<NewSize> doubled;
  for (const NewSize& each : sizes) {
    const Dim old = present_size(model, each);
    if (old == each.size && old.is_constant()) continue;
    (old.is_constant() ? were_fixed : were_open).push_back(each);
    if (old.is_constant() && !each.size.is_constant()) {
      doubled.push_back({each.input, each.axis, model.types.dims.multiply(old, 2)});
    }
  }
  if (!were_open.empty()) {
    substitute(model, were_open);
    infer_afresh(session);
  }
  if (!were_fixed.empty()) change_sizes(session, were_fixed, true);
  if (!doubled.empty()) {
    try_other_sizes(session, doubled);
    change_sizes(session, were_fixed, false);
  }
  for (Port& port : model[Model::kMain].inputs) {
    if (model[port.value].kind == Value::Kind::Input) port.type = model[port.value].type;
  }
  declare_inferred_types(model);
  session.recorded_types.resize(0);
}

}  // namespace opgraft::rt
