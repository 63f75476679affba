#include "runtime/eval/declared.hpp"

#include <fmt/core.h>
#include <tsl/robin_set.h>

#include <algorithm>

#include "runtime/eval/infer.hpp"
#include "runtime/eval/recorded.hpp"
#include "runtime/graph/type_edit.hpp"

namespace opgraft::rt {
namespace {

/// One stale shape makes many, and the first few say it all.
constexpr size_t kMostWarnings = 10;

bool is_fixed(const Type& type) {
  return type.shape && std::all_of(type.shape->begin(), type.shape->end(), [](Dim dim) { return dim.is_constant(); });
}

bool contradicts(Model& model, const Port& port) {
  return port.type && port.type != model[port.value].type && !model.types.merge(port.type, model[port.value].type);
}

/// Whether it contradicts what is inferred, or gives a number for a size that follows from the inputs' open ones.
bool is_stale(Model& model, const Port& port) {
  if (!port.type || port.type == model[port.value].type) return false;
  if (contradicts(model, port)) return true;
  const auto& declared = model.types[port.type].shape;
  const auto& inferred = model.type(port.value).shape;
  const auto may_be = [](Dim said, Dim found) { return !said.is_constant() || found.name().empty(); };
  return declared && inferred && !std::equal(declared->begin(), declared->end(), inferred->begin(), may_be);
}

/// Calls `visit` with each record and output that describes a node's result in the node's own graph.
template <typename Visit>
void for_each_declaration(Model& model, Visit visit) {
  for (GraphId graph{0}; graph.index < model.graph_count(); ++graph.index) {
    if (!model[graph].alive) continue;
    for (std::vector<Port>* ports : {&model[graph].records, &model[graph].outputs}) {
      for (Port& port : *ports) {
        const Value& value = model[port.value];
        if (value.kind == Value::Kind::Result && value.producer && value.graph == graph) visit(port);
      }
    }
  }
}

class FirstInference {
 public:
  FirstInference(Session& session, const std::vector<NodeId>& order)
      : session_(session), model_(session.model), order_(order) {
    for (const Port& input : model_[Model::kMain].inputs) {
      for (const Dim dim : model_.type(input.value).shape.value_or(std::vector<Dim>())) {
        if (dim.youngest() == 0) input_sizes_.insert(dim.terms());
      }
    }
  }

  void run() {
    set_declarations_aside();
    try {
      infer_in_order(session_, order_);
      if (!believed_.empty() && is_file_stale()) infer_again();
    } catch (const Error&) {
      if (believed_.empty()) throw;
      infer_again();
    }
    warn_of_contradictions();
  }

 private:
  void set_declarations_aside() {
    for (const NodeId node : order_) {
      // A graph that was built from text has typed nodes, but its bodies know only what they declare.
      // And these rules may declare an op that the last ones did not.
      const ValueId first = model_.output(node);
      const bool is_known = !first || model_[first].type != TypePool::kUnknown;
      if (model_[node].typed && !model_[node].has_bodies && is_known) continue;
      model_[node].typed = false;
      // OpenVINO infers every shape again before it writes one.
      if (is_layer(model_, node)) continue;
      for (const ValueId output : model_.outputs(node)) {
        if (output && !model_[output].stored && model_[output].type != TypePool::kUnknown) set_aside(node, output);
      }
    }
  }

  void set_aside(NodeId node, ValueId output) {
    TypeId& type = model_[output].type;
    if (has_type_rule(session_, node)) {
      type = outline(model_.types, type);
      return;
    }
    believed_.push_back(output);
    // The inputs' names for sizes are the model's. Any other may be used again for a size that differs.
    type = with_dims(model_.types, type, [&](Dim dim) {
      return dim.is_constant() || input_sizes_.contains(dim.terms()) ? dim : model_.types.dims.fresh();
    });
  }

  bool is_file_stale() {
    bool found = false;
    for_each_declaration(model_, [&](const Port& port) { found = found || is_stale(model_, port); });
    const auto is_open = [&](ValueId input) {
      return input && model_.type(input).shape && !is_fixed(model_.type(input));
    };
    const auto looks_traced = [&](ValueId output) {
      const std::vector<ValueId> inputs = model_.inputs(model_[output].producer);
      return is_fixed(model_.type(output)) && std::any_of(inputs.begin(), inputs.end(), is_open);
    };
    return found || std::any_of(believed_.begin(), believed_.end(), looks_traced);
  }

  /// Believing only the dtypes and the ranks.
  void infer_again() {
    forget_inferred_types(session_);
    for (const ValueId output : std::exchange(believed_, {})) {
      model_[output].type = opened(model_.types, model_[output].type);
    }
    infer_in_order(session_, order_);
  }

  void warn_of_contradictions() {
    tsl::robin_set<ValueId, IdHash> reported;
    for_each_declaration(model_, [&](const Port& port) {
      const Value& value = model_[port.value];
      if (reported.size() == kMostWarnings || !contradicts(model_, port) || !reported.insert(port.value).second) return;
      session_.warnings.push_back(
          {.severity = Diagnostic::Severity::Warning,
           .message = fmt::format("{} gives '{}' the type {}, but the file records {}", model_.describe(value.producer),
                                  value.name, model_.types.text(value.type), model_.types.text(port.type)),
           .file = model_.path});
    });
  }

  Session& session_;
  Model& model_;
  const std::vector<NodeId>& order_;
  tsl::robin_set<const Polynomial*> input_sizes_;
  /// The values whose shapes come from the file.
  std::vector<ValueId> believed_;
};

/// The inferred type in the terms of a file. A dim that is open keeps the name that it was declared with.
TypeId declarable(TypePool& types, TypeId declared, TypeId inferred) {
  const Type& old = types[declared];
  Type now = types[inferred];
  if (now.kind == Type::Kind::Unknown || (old.shape && !now.shape)) return opened(types, declared);
  now.elements.reset();
  if (now.dtype == DType::Unknown) now.dtype = old.dtype;
  if (now.item) now.item = declarable(types, old.item ? old.item : TypePool::kUnknown, now.item);
  if (now.shape) {
    for (size_t i = 0; i < now.shape->size(); ++i) {
      Dim& dim = (*now.shape)[i];
      if (dim.is_constant()) continue;
      const bool has_name = old.shape && old.shape->size() == now.shape->size() && !(*old.shape)[i].name().empty();
      dim = has_name ? (*old.shape)[i] : dim.name().empty() ? types.dims.fresh() : dim;
    }
  }
  return types.intern(std::move(now));
}

}  // namespace

void infer_from_declarations(Session& session, const std::vector<NodeId>& order) {
  const Override records(session.types_are_records, true);
  FirstInference(session, order).run();
}

void drop_stale_records(Model& model) {
  for (GraphId graph{0}; graph.index < model.graph_count(); ++graph.index) {
    std::erase_if(model[graph].records, [&](const Port& record) {
      const Value::Kind kind = model[record.value].kind;
      return (kind == Value::Kind::Result || kind == Value::Kind::Constant) && is_stale(model, record);
    });
  }
}

void declare_inferred_types(Model& model) {
  for (GraphId id{0}; id.index < model.graph_count(); ++id.index) {
    Graph& graph = model[id];
    for (std::vector<Port>* ports : {&graph.inputs, &graph.outputs, &graph.records}) {
      for (Port& port : *ports) {
        const TypeId declared = port.type ? port.type : TypePool::kUnknown;
        if (declared == TypePool::kUnknown && id != Model::kMain) continue;
        if (model[port.value].kind == Value::Kind::Dead || model[port.value].kind == Value::Kind::Opaque) continue;
        port.type = declarable(model.types, declared, model[port.value].type);
      }
    }
  }
}

}  // namespace opgraft::rt
