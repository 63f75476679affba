#include "opgraft/builder.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/api/handles.hpp"
#include "runtime/eval/build.hpp"
#include "runtime/graph/constant.hpp"

namespace opgraft {
namespace {

static_assert(kDefaultOpset == rt::kDefaultOpset);

/// A body that no node owns yet may come to stand anywhere.
bool sees(const rt::Model& model, rt::GraphId graph, rt::GraphId other) {
  while (graph != other && model[graph].owner) graph = model.parent(graph);
  return graph == other || (graph != rt::Model::kMain && model.function_of(graph) == nullptr);
}

/// None for an absent value.
rt::ValueId visible(const rt::Model& model, rt::GraphId graph, Value value) {
  if (!value) return {};
  const rt::ValueId id = id_in(model, value);
  if (!sees(model, graph, model[id].graph))
    throw UsageError(fmt::format("the value '{}' is of a graph that this one cannot see into", model[id].name));
  return id;
}

rt::ValueId present(const rt::Model& model, rt::GraphId graph, Value value) {
  return value ? visible(model, graph, value) : id_in(model, value);
}

void require_free(const rt::Model& model, rt::GraphId graph, std::string_view name, rt::ValueId holder = {}) {
  const auto has_name = [&](const rt::Port& port) { return model[port.value].name == name; };
  const auto is_other = [&](const rt::Port& port) { return has_name(port) && port.value != holder; };
  if (name.empty()) throw UsageError("an input or output needs a name");
  if (std::ranges::any_of(model[graph].inputs, is_other) || std::ranges::any_of(model[graph].outputs, has_name))
    throw UsageError(fmt::format("the graph already has an input or output called '{}'", name));
}

void set_name(rt::Model& model, rt::ValueId value, std::string_view name, bool is_wish) {
  model[value].name = model.keep(name);
  model[value].name_is_wish = is_wish;
}

void import_if_new(rt::Model& model, std::string_view domain) {
  if (model.opset(domain) == 0) model.opsets.push_back({std::string(domain), domain.empty() ? kDefaultOpset : 1});
}

/// The value itself if it is free to become an output of `graph` under a new name, and else an Identity of it.
rt::ValueId renamable(rt::Model& model, rt::GraphId graph, rt::ValueId value) {
  const rt::Value row = model[value];
  if (row.kind == rt::Value::Kind::Result && row.graph == graph && !row.pinned && !model.is_output(value)) return value;
  const rt::ValueId copy = model.add_value(graph);
  model[copy].type = row.type;
  import_if_new(model, "");
  model.add_node(graph, model.intern(rt::Op{.name = "Identity"}), {&value, 1}, {&copy, 1});
  return copy;
}

/// Stores a list as its widest item needs, and floats as 32 bits, as the formats do.
class AttributeMaker {
 public:
  AttributeMaker(rt::Model& model, const Data& data)
      : model_(model),
        is_list_(data.is<Data::List>()),
        items_(is_list_ ? data.as<Data::List>() : Data::List(1, data)) {}

  rt::Attribute::Data make() const {
    if (has<double>()) return each([](const Data& item) { return round_to(DType::F32, item.as<double>()); });
    if (has<std::string>()) return each([](const Data& item) { return item.as<std::string>(); });
    if (has<Tensor>()) return each([](const Data& item) { return item.as<Tensor>().internal(); });
    if (has<Graph>()) return each([&](const Data& item) { return free_body(item.as<Graph>()); });
    if (has<Type>() && !is_list_) return intern(model_, items_[0].as<Type>());
    if (has<DType>()) return each([](const Data& item) { return static_cast<int64_t>(item.as<DType>()); });
    return each([](const Data& item) { return item.as<int64_t>(); });
  }

 private:
  template <typename Item>
  bool has() const {
    return std::ranges::any_of(items_, &Data::is<Item>);
  }

  template <typename Convert>
  rt::Attribute::Data each(Convert convert) const {
    if (!is_list_) return convert(items_[0]);
    std::vector<decltype(convert(items_[0]))> converted;
    converted.reserve(items_.size());
    for (const Data& item : items_) converted.push_back(convert(item));
    return converted;
  }

  rt::GraphId free_body(Graph body) const {
    const rt::GraphId id = id_in(model_, body);
    if (id == rt::Model::kMain || model_[id].owner) throw Error("a body belongs to one node; use `new_body`");
    return id;
  }

  rt::Model& model_;
  bool is_list_;
  Data::List items_;
};

rt::Attributes stored_attributes(rt::Model& model, std::string_view op, const Attributes& attributes) {
  rt::Attributes stored;
  for (const auto& [name, data] : attributes) {
    try {
      if (!data.is<Data::None>()) stored.push_back({name, AttributeMaker(model, data).make()});
    } catch (const Error& error) {
      throw UsageError(fmt::format("`{}` of {}: {}", name, op, error.diagnostics().front().message));
    }
  }
  return stored;
}

}  // namespace

Builder::Builder(Model& model) : Builder(model.internal(), model.graph()) {}

Builder Builder::new_body() { return {*model_, handle(*model_, model_->add_graph("body"))}; }

Builder Builder::inside(Graph body) { return {*model_, handle(*model_, id_in(*model_, body))}; }

void Builder::import(std::string_view domain, int version) {
  const int imported = model_->opset(domain);
  if (version < 1) throw UsageError(fmt::format("{} is not the version of an opset", version));
  if (imported == 0) return model_->opsets.push_back({std::string(domain), version});
  if (imported != version)
    throw UsageError(fmt::format("the model already imports version {} of the domain '{}'", imported, domain));
}

Value Builder::input(std::string_view name, const Type& type) {
  const rt::GraphId graph = id_in(*model_, graph_);
  require_free(*model_, graph, name);
  const rt::ValueId value = model_->add_input(graph, name, intern(*model_, type));
  (*model_)[value].name_is_wish = graph != rt::Model::kMain;
  return handle(*model_, value);
}

Value Builder::constant(const Tensor& tensor, std::string_view name) {
  const rt::ValueId value = model_->add_constant(id_in(*model_, graph_), name, tensor.internal());
  (*model_)[value].name_is_wish = true;
  return handle(*model_, value);
}

Value Builder::add(std::string_view op, const std::vector<Value>& inputs, const Attributes& attributes) {
  return add_node(op, inputs, attributes, {Type()}).output();
}

Node Builder::add_node(std::string_view op, const std::vector<Value>& inputs, const Attributes& attributes,
                       const std::vector<Type>& types, std::string_view name) {
  rt::Model& model = *model_;
  const rt::GraphId graph = id_in(model, graph_);
  const auto [domain, bare] = lang::split_domain(op);
  if (bare.empty()) throw UsageError(fmt::format("'{}' is not the name of an op", op));
  std::vector<rt::ValueId> reads(inputs.size());
  std::ranges::transform(inputs, reads.begin(), [&](Value value) { return visible(model, graph, value); });
  std::vector<rt::TypeId> declared(types.size());
  std::ranges::transform(types, declared.begin(), [&](const Type& type) { return intern(model, type); });
  rt::Attributes stored = stored_attributes(model, op, attributes);

  std::vector<rt::ValueId> results;
  for (const rt::TypeId type : declared) {
    model[results.emplace_back(model.add_value(graph))].type = type;
    if (type != rt::TypePool::kUnknown) model[graph].records.push_back({results.back(), type});
  }
  if (domain.empty() && bare == "Constant" && results.size() == 1) {
    if (rt::Tensor tensor = constant_given_by(stored)) model[results[0]].stored = model.store(std::move(tensor));
  }
  import_if_new(model, domain);
  const rt::NodeId node = model.add_node(graph, model.intern(rt::Op{std::string(domain), std::string(bare)}), reads,
                                         results, model.intern(std::move(stored)));
  model[node].name = model.keep(name);
  model[node].name_is_wish = !name.empty();
  return handle(model, node);
}

void Builder::output(std::string_view name, Value value) {
  rt::Model& model = *model_;
  const rt::GraphId graph = id_in(model, graph_);
  rt::ValueId id = present(model, graph, value);
  require_free(model, graph, name, id);
  if (model[id].kind != rt::Value::Kind::Input || model[id].name != name || graph != rt::Model::kMain)
    id = renamable(model, graph, id);
  set_name(model, id, name, graph != rt::Model::kMain);
  model.add_output(graph, {id, model[id].type});
}

void Builder::set_input(Node node, size_t index, Value value) {
  rt::Model& model = *model_;
  const rt::NodeId id = id_in(model, node);
  if (index >= model[id].input_count) throw UsageError(fmt::format("{} has no input {}", model.describe(id), index));
  model.set_input(id, index, visible(model, model[id].graph, value));
}

void Builder::replace(Value old, Value fresh, const std::vector<Node>& except) {
  rt::Model& model = *model_;
  const rt::ValueId from = id_in(model, old);
  const rt::GraphId graph = model[from].graph;
  const rt::ValueId to = present(model, graph, fresh);
  if (from == to) return;
  for (const Use& use : old.uses()) {
    if (std::ranges::find(except, use.node) == except.end()) model.set_input(rt::NodeId{use.node.id()}, use.input, to);
  }
  // An input that is an output too has one name for both.
  if (!model.is_output(from) || (model[from].kind == rt::Value::Kind::Input && graph == rt::Model::kMain)) return;
  const rt::ValueId heir = renamable(model, graph, to);
  set_name(model, heir, model[from].name, model[from].name_is_wish);
  model[from].name_is_wish = true;
  for (size_t i = 0; i < model[graph].outputs.size(); ++i) {
    if (model[graph].outputs[i].value == from) model.set_input(model[graph].sink, i, heir);
  }
}

void Builder::remove(Node node) {
  rt::Model& model = *model_;
  const rt::NodeId id = id_in(model, node);
  if (std::ranges::any_of(model.outputs(id), [&](rt::ValueId value) { return value && model.is_read(value); }))
    throw UsageError(model.describe(id) + " cannot be removed while its outputs are read");
  std::vector<rt::ValueId> released;
  model.remove_node(id, released);
}

}  // namespace opgraft
