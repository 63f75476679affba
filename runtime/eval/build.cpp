#include "runtime/eval/build.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <random>

#include "runtime/eval/data.hpp"
#include "runtime/eval/emit.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/tensor/kernels/layout.hpp"

namespace opgraft::rt {
namespace {

using Kind = Object::Kind;
using lang::Statement;

/// Floats are in [-1, 1), and integers in 0..7. The engine's raw output is the same on every platform.
Tensor random_tensor(DType dtype, Shape shape, size_t count, int64_t seed) {
  std::mt19937_64 engine(seed);
  std::vector<double> numbers(count);
  for (double& number : numbers) {
    const uint64_t bits = engine();
    number = is_float(dtype) ? static_cast<double>(bits >> 11U) * 0x1p-52 - 1
                             : static_cast<double>(bits % (dtype == DType::Bool ? 2 : 8));
  }
  return Tensor::from_reals(dtype, std::move(shape), numbers);
}

class GraphBuilder {
 public:
  GraphBuilder(Session& session, GraphId graph, Frame& frame)
      : session_(session),
        model_(session.model),
        frame_(frame),
        site_(session.site != nullptr ? *session.site : Site{}),
        in_rule_(site_.computes) {
    site_.graph = graph;
    site_.before = {};
  }

  /// False if something in a rule's body is not known.
  bool build(const lang::GraphItem& graph) {
    const Override site(session_.site, &site_);
    for (size_t i = 0; i < graph.inputs.size(); ++i) add_input(graph.inputs[i], graph.first_input_slot + i);
    return std::all_of(graph.statements.begin(), graph.statements.end(), [&](const Statement& statement) {
      if (!in_rule_) session_.reset_steps();
      return at(statement.value.span, [&] { return run(statement); });
    });
  }

  bool run(const Statement& statement) {
    if (statement.kind == Statement::Kind::Let) {
      run_let(session_, statement, frame_);
      return name_targets(statement.target);
    }
    Object result = evaluate(session_, statement.value, frame_);
    if (statement.kind == Statement::Kind::Emit) {
      const bool is_several = result.is(Kind::List) && !result.is_outputs() && !result.items().empty() &&
                              result.items()[0].single().is(Kind::Value);
      const std::span<const Object> outputs = is_several ? result.items() : std::span<const Object>(&result, 1);
      return std::all_of(outputs.begin(), outputs.end(), [&](const Object& each) { return add_output(each, {}); });
    }
    const Object name = evaluate(session_, statement.target, frame_);
    if (!name.is(Kind::String)) expected("an output's name", name);
    if (statement.type) result = with_type(session_, result, evaluate(session_, *statement.type, frame_));
    return add_output(result, name.text());
  }

 private:
  void add_input(const lang::Parameter& input, size_t slot) {
    const Object type = input.type ? evaluate(session_, *input.type, frame_) : Object::unknown();
    const ValueId value = model_.add_input(site_.graph, input.name.text, type_of(model_, type));
    model_[value].name_is_wish = site_.graph != Model::kMain;
    frame_[slot] = Object::value(value);
    if (!input.fallback) return;
    const std::optional<Tensor> tensor = at(input.fallback->span, [&] {
      return typed_tensor(session_, evaluate(session_, *input.fallback, frame_), model_.type(value));
    });
    if (!tensor) lang::fail(input.fallback->span, "this default does not fit the input's type");
    model_[value].stored = model_.store(*tensor);
  }

  bool is_known(const Object& object) const {
    if (object.is_unknown() && !in_rule_) throw Fault{describe(session_, session_.refusal)};
    return !object.is_unknown();
  }

  bool name_targets(const lang::Expr& target) {
    if (target.kind != lang::Expr::Kind::Name) {
      return std::all_of(target.children.begin(), target.children.end(),
                         [&](const lang::Expr& e) { return name_targets(e); });
    }
    const Object& object = frame_[target.meaning.index].single();
    if (object.is(Kind::Value) && object.value().index >= site_.first_new_value &&
        model_[object.value()].name.empty() && target.text != "_") {
      model_[object.value()].name = model_.keep(target.text);
      model_[object.value()].name_is_wish = true;
    }
    return in_rule_ || is_known(object);
  }

  /// With no name given, an output keeps its value's, or else is called `y`.
  bool add_output(const Object& object, std::string_view name) {
    if (!is_known(object)) return false;
    ValueId value = materialise(session_, object, natural_dtype(object));
    if (!value) expected("a graph value", object);
    const Value row = model_[value];
    const bool is_free = row.kind != Value::Kind::Input && row.graph == site_.graph && !model_.is_output(value);
    const bool is_itself = row.kind == Value::Kind::Input && site_.graph == Model::kMain && row.name == name;
    if (!is_free && !is_itself) {
      const ValueId copy = model_.add_value(site_.graph);
      model_[copy].type = row.type;
      model_.add_node(site_.graph, model_.intern(Op{.name = "Identity"}), {&value, 1}, {&copy, 1});
      value = copy;
    }
    if (!name.empty() || model_[value].name.empty()) {
      model_[value].name = model_.keep(name.empty() ? "y" : name);
      model_[value].name_is_wish = name.empty() || site_.graph != Model::kMain;
    }
    model_.add_output(site_.graph, {value, model_[value].type});
    return true;
  }

  Session& session_;
  Model& model_;
  Frame& frame_;
  Site site_;
  bool in_rule_;
};

}  // namespace

std::optional<Tensor> typed_tensor(Session& session, const Object& data, const Type& type) {
  if (!type.shape) return to_tensor(session, data, type.dtype);
  Shape shape;
  for (const Dim dim : *type.shape) {
    if (!dim.is_constant()) return std::nullopt;
    shape.push_back(dim.constant());
  }
  const std::optional<int64_t> count = element_count(shape);
  const bool is_listed = data.is(Kind::List) || data.is(Kind::Tensor);
  if (!count || (!is_listed && static_cast<uint64_t>(*count) >= kMaxListSize))
    throw Fault{"this constant is too large"};
  // A line of text can ask for megabytes, so these two are made only when they are needed.
  if (data.is(Kind::Random)) {
    if (!is_real(type.dtype)) throw Fault{"only numbers can be random"};
    return kernels::when_needed(type.dtype, shape, {},
                                [dtype = type.dtype, shape, count = *count, seed = data.integer()] {
                                  return random_tensor(dtype, shape, count, seed);
                                });
  }
  const std::optional<Tensor> tensor = to_tensor(session, is_listed ? data : Object::list({data}), type.dtype);
  if (!tensor) return std::nullopt;
  if (!is_listed) return kernels::expand(tensor->reshaped({}), shape);
  if (tensor->count() != *count || (tensor->shape().size() > 1 && tensor->shape() != shape)) {
    throw Fault{fmt::format(
        "this has the shape {}",
        to_text(session.model, Object::dims(std::vector<Dim>(tensor->shape().begin(), tensor->shape().end()))))};
  }
  return tensor->reshaped(std::move(shape));
}

TypeId declared_type(Model& model, const Object& type) {
  if (!type.is(Kind::Type) && !type.is(Kind::DType) && !type.is_unknown()) expected("a type", type);
  return type_of(model, type);
}

void build_statement(Session& session, const Statement& statement, Frame& frame) {
  GraphBuilder(session, site_of(session).graph, frame).run(statement);
}

Object with_type(Session& session, const Object& object, const Object& type) {
  Model& model = session.model;
  const TypeId declared = declared_type(model, type);
  if (object.is_unknown()) return object;
  if (const Object& single = object.single(); single.is(Kind::Value)) {
    const std::optional<TypeId> merged = model.types.merge(model[single.value()].type, declared);
    if (!merged)
      throw Fault{
          fmt::format("this is {}, not {}", model.types.text(model[single.value()].type), model.types.text(declared))};
    // A rule has no side effects, so it can say more only of a value that it has just built.
    if (single.value().index >= site_of(session).first_new_value) model[single.value()].type = *merged;
    return single;
  }
  const std::optional<Tensor> tensor = typed_tensor(session, object, model.types[declared]);
  if (!tensor && !site_of(session).computes)
    throw Fault{fmt::format("this does not fit {}", model.types.text(declared))};
  return tensor ? Object::value(materialise(session, Object::tensor(*tensor), DType::Unknown)) : Object::unknown();
}

GraphId build_body(Session& session, const lang::GraphItem& graph, Frame& frame) {
  site_of(session);
  const GraphId body = session.model.add_graph("body");
  return GraphBuilder(session, body, frame).build(graph) ? body : GraphId{};
}

void build_model(Session& session, const lang::GraphItem& graph) {
  Model& model = session.model;
  model[Model::kMain].name = graph.name.text.empty() ? "main" : graph.name.text;
  for (const lang::OpsetImport& opset : graph.opsets)
    model.opsets.push_back({std::string(opset.domain.text), opset.version});
  if (model.opsets.empty()) model.opsets.push_back({"", kDefaultOpset});
  session.forget_ops();
  Frame frame(graph.frame_size);
  GraphBuilder(session, Model::kMain, frame).build(graph);
  for (const NodeId node : session.sorted_nodes()) {
    trim_outputs(session, node);
    import_domain(session, node);
  }
}

}  // namespace opgraft::rt
