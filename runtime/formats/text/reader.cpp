// Text to `Model`. A line that is literal, as all that the printer writes are, becomes exactly what it shows.
#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "lang/parser.hpp"
#include "runtime/eval/build.hpp"
#include "runtime/formats/ports.hpp"
#include "runtime/formats/text.hpp"
#include "runtime/formats/text/attributes.hpp"
#include "runtime/formats/text/calls.hpp"
#include "runtime/formats/text/computed.hpp"
#include "runtime/formats/text/literals.hpp"
#include "runtime/graph/names.hpp"

namespace opgraft::rt {
namespace text {
namespace {

using lang::Expr;
using lang::Statement;
using Kind = Expr::Kind;

Expr& without_notes(Expr& expr) { return expr.kind == Kind::Noted ? expr.children[0] : expr; }

bool is_name(const Expr& expr, std::string_view name) { return expr.kind == Kind::Name && expr.text == name; }

/// The items of a list, or else the expression alone.
std::span<Expr> each_of(Expr& expr) { return expr.kind == Kind::List ? std::span(expr.children) : std::span(&expr, 1); }

Op op_called(std::string_view callee, Entries& entries) {
  const auto domain = entries.take_string(key::kDomain);
  const auto [prefix, name] = domain ? std::pair(*domain, callee) : lang::split_domain(callee);
  return {std::string(prefix), std::string(name), std::string(entries.take_string(key::kOverload).value_or("")),
          entries.take_number(key::kVersion)};
}

class Reader final : public lang::GraphSink {
 public:
  Reader(Model& model, std::vector<Diagnostic>& diagnostics)
      : model_(model), diagnostics_(diagnostics), names_(model), literals_(model), computer_(model, names_) {}

  void open(lang::GraphItem& graph) override {
    names_.unwind(0);
    awaited_defaults_.clear();
    try {
      std::exchange(has_main_, true) ? open_function(graph) : open_main(graph);
    } catch (const Error& error) {
      // What follows a broken heading would only repeat its mistake.
      report(error);
      throw Error(std::move(diagnostics_));
    }
  }

  void add(Statement& statement) override {
    try {
      read_statement(statement);
    } catch (const Error& error) {
      report(error);
      names_.unwind(1);
      if (statement.kind == Statement::Kind::Let) stand_in_for(statement.target);
    }
  }

  void close() override { leave_graph(); }

  void finish(const lang::File& file) {
    const auto refuse = [this](const auto& items) {
      if (items.empty()) return;
      diagnostics_.push_back(lang::diagnose(items[0].name.span, "a .graph file holds only `graph` items",
                                            "this belongs in a .rules file"));
    };
    [&](const auto&... lists) { (refuse(lists), ...); }(file.imports, file.rules, file.patterns, file.functions,
                                                        file.ops, file.pipelines, file.tests);
    std::stable_sort(diagnostics_.begin(), diagnostics_.end(),
                     [](const Diagnostic& a, const Diagnostic& b) { return a.line < b.line; });
    if (!diagnostics_.empty()) throw Error(std::move(diagnostics_));
    if (!has_main_)
      throw Error(model_.path, "this file holds no graph", "write `graph name(x: f32[2]) opset 21 { emit Relu(x) }`");
    computer_.finish();
    settle_names(model_);
  }

 private:
  /// An input whose default is the constant of its name, further down.
  struct AwaitedDefault {
    size_t port = 0;
    bool is_fixed = false;
    lang::Span span;
  };

  void report(const Error& error) {
    diagnostics_.insert(diagnostics_.end(), error.diagnostics().begin(), error.diagnostics().end());
    if (diagnostics_.size() >= lang::kMaxDiagnostics) throw Error(std::move(diagnostics_));
  }

  /// So that one mistake is not reported again by each reader of its line.
  void stand_in_for(Expr& target) {
    for (Expr& each : each_of(target)) {
      const Expr& name = without_notes(each);
      names_.bind(name.text, Object::value(model_.add_value(names_.graph())));
      awaited_defaults_.erase({names_.graph(), name.text});
    }
  }

  NotesId notes_in(Entries& entries) { return model_.intern(entries.take_notes()); }

  std::vector<Opset> read_opsets(const lang::GraphItem& graph) {
    std::vector<Opset> opsets;
    opsets.reserve(graph.opsets.size());
    for (const lang::OpsetImport& opset : graph.opsets) {
      opsets.push_back(
          {std::string(opset.domain.text), opset.version, model_.intern(Entries(opset.notes).take_notes())});
    }
    return opsets;
  }

  void open_main(lang::GraphItem& graph) {
    Entries entries(graph.notes);
    if (const auto location = entries.take_string(key::kData)) literals_.open_data(*location, graph.notes[0].span);
    model_.model_notes = model_.intern(entries.take_notes(key::kModel));
    model_[Model::kMain].name = graph.name.text;
    model_.opsets = read_opsets(graph);
    computer_.forget_ops();
    enter_graph(Model::kMain, graph, entries);
  }

  void open_function(lang::GraphItem& graph) {
    if (graph.name.text.empty())
      lang::fail(graph.name.span, "each graph after the first is a function, and needs a name");
    Entries entries(graph.notes);
    const Op op = op_called(graph.name.text, entries);
    Function function{model_.intern(op), model_.add_graph(), read_opsets(graph)};
    for (lang::Parameter& parameter : std::exchange(graph.attributes, {})) {
      std::optional<Attribute> attribute = Attribute{std::string(parameter.name.text)};
      if (parameter.fallback) attribute = literals_.attribute(parameter.name.text, *parameter.fallback, op, nullptr);
      if (!attribute || parameter.type || !bodies_in({*attribute}).empty()) {
        lang::fail(parameter.name.span, "a function's parameter is a name, with or without a literal default");
      }
      function.parameters.push_back(std::move(*attribute));
    }
    function_opsets_ = function.opsets;
    model_.functions.push_back(std::move(function));
    computer_.forget_ops();
    enter_graph(model_.functions.back().body, graph, entries);
  }

  void enter_graph(GraphId id, lang::GraphItem& graph, Entries& entries) {
    if (!graph.attributes.empty()) lang::fail(graph.attributes[0].name.span, "only a function has parameters");
    model_[id].notes = notes_in(entries);
    names_.enter(id);
    for (lang::Parameter& input : graph.inputs) read_input(input);
  }

  void leave_graph() {
    const auto first = awaited_defaults_.lower_bound({names_.graph(), ""});
    if (first != awaited_defaults_.end() && first->first.first == names_.graph()) {
      diagnostics_.push_back(lang::diagnose(first->second.span, "no constant below has this input's name"));
    }
    names_.leave(diagnostics_);
  }

  GraphId read_body(const Expr& expr) {
    lang::GraphItem& graph = *expr.body;
    if (names_.depth() > kMaxBodyNesting)
      lang::fail(expr.span, fmt::format("graphs nest more than {} deep", kMaxBodyNesting));
    if (!graph.opsets.empty()) lang::fail(graph.opsets[0].domain.span, "a body has the opsets of the graph around it");
    const GraphId body = model_.add_graph(std::string(graph.name.text));
    Entries entries(graph.notes);
    enter_graph(body, graph, entries);
    for (Statement& statement : graph.statements) read_statement(statement);
    leave_graph();
    return body;
  }

  TypeId type_of(Expr& expr) {
    const std::optional<TypeId> type = read_type(expr, model_.types);
    return type ? *type : computer_.type(expr);
  }

  Port port_of(ValueId value, Expr* type) {
    if (type == nullptr) return {value, TypePool::kUnknown};
    Noted noted(*type);
    return {value, type_of(noted.expr), notes_in(noted.entries)};
  }

  void read_value_notes(ValueId value, Entries& entries, std::string_view prefix) {
    model_[value].pinned = entries.take_flag(std::string(prefix).append(key::kPinned));
    model_[value].notes = model_.intern(entries.take_notes(prefix));
  }

  void read_input(lang::Parameter& input) {
    const std::string_view name = input.name.text;
    if (input.optional || input.variadic) lang::fail(input.name.span, "a graph's input is one name with its type");
    Expr unknown{.kind = Kind::Unknown};
    Noted type(input.type ? *input.type : unknown);
    const GraphId graph = names_.graph();
    const ValueId value = model_.add_input(graph, name, type_of(type.expr));
    read_value_notes(value, type.entries, key::kValue);
    model_[graph].inputs.back().notes = notes_in(type.entries);
    if (!names_.bind(name, Object::value(value)))
      lang::fail(input.name.span, fmt::format("two inputs are called `{}`", name));
    if (!input.fallback) return;

    const Expr* fixed = argument_of(*input.fallback, "fixed");
    if (is_name(fixed != nullptr ? *fixed : *input.fallback, name)) {
      awaited_defaults_[{graph, name}] = {model_[graph].inputs.size() - 1, fixed != nullptr, input.fallback->span};
      return;
    }
    std::optional<Tensor> tensor = literals_.tensor(model_[value].type, *input.fallback);
    if (!tensor) tensor = computer_.tensor(model_[value].type, *input.fallback);
    if (!tensor) lang::fail(input.fallback->span, "this default does not fit the input's type");
    model_[value].stored = model_.store(std::move(*tensor));
  }

  void read_statement(Statement& statement) {
    if (statement.kind == Statement::Kind::Output && read_output(statement)) return;
    if (statement.kind == Statement::Kind::Let &&
        (read_record(statement) || read_initializer(statement) || read_node(statement)))
      return;
    import_default_opset();
    if (statement.value.kind != Kind::Noted) return computer_.run(statement);

    Expr whole = std::exchange(statement.value, {});
    Noted noted(whole);
    statement.value = std::move(noted.expr);
    const NodeId first{model_.node_count()};
    computer_.run(statement);
    const NodeId last = model_[names_.graph()].last;
    if (!last || last.index < first.index) lang::fail(whole.span, "this makes no node that could have these notes");
    Op op = model_.op(last);
    if (const int version = noted.entries.take_number(key::kVersion)) op.version = version;
    model_[last].op = model_.intern(op);
    model_[last].notes = notes_in(noted.entries);
  }

  /// The value that an expression names, if it has that name in the model too.
  ValueId value_named(const Expr& expr, std::string_view name) {
    if (!is_name(expr, name) || names_.find(name) == nullptr) return {};
    const ValueId value = names_.value(name, expr.span);
    return value && model_[value].name == name && !model_[value].name_is_wish ? value : ValueId{};
  }

  /// `output "y": type = y`.
  bool read_output(Statement& statement) {
    const ValueId value =
        statement.target.kind == Kind::String ? value_named(statement.value, statement.target.text) : ValueId{};
    if (!value) return false;
    const Port port = port_of(value, statement.type ? &*statement.type : nullptr);
    learn_type(model_, port, names_.graph());
    model_.add_output(names_.graph(), port);
    return true;
  }

  void add_record(ValueId value, Expr& type) {
    const Port port = port_of(value, &type);
    learn_type(model_, port, names_.graph());
    model_[names_.graph()].records.push_back(port);
  }

  /// `let y: type = y`.
  bool read_record(Statement& statement) {
    if (!statement.type || statement.target.kind != Kind::Name) return false;
    const ValueId value = value_named(statement.value, statement.target.text);
    if (value) add_record(value, *statement.type);
    return static_cast<bool>(value);
  }

  /// `let w: type = elements`, or `= opaque()`, or `= opaque(type, elements)` for one that is packed into other
  /// elements.
  bool read_initializer(Statement& statement) {
    const Expr& name = without_notes(statement.target);
    const Expr& elements = without_notes(statement.value);
    const bool is_call = elements.kind == Kind::Call && elements.text != "data" && elements.text != "bits";
    const bool is_packed = is_call && elements.text == "opaque" && elements.children.size() == 2;
    const bool is_opaque = is_packed || (is_call && elements.span.text() == "opaque()");
    if (!statement.type || name.kind != Kind::Name || (is_call && !is_opaque)) return false;
    const std::optional<TypeId> type = read_type(*statement.type, model_.types);
    const std::optional<TypeId> held = is_packed   ? read_type(elements.children[0], model_.types)
                                       : is_opaque ? std::nullopt
                                                   : type;
    std::optional<Tensor> tensor =
        held ? literals_.tensor(*held, is_packed ? elements.children[1] : elements) : std::nullopt;
    if (!type || (!tensor && (is_packed || !is_opaque))) return false;

    Entries entries = Noted(statement.value).entries;
    const bool is_trainable = entries.take_flag(key::kTrainable);
    const GraphId graph = names_.graph();
    const ValueId value = tensor ? model_.add_constant(graph, name.text, std::move(*tensor), notes_in(entries))
                                 : model_.add_value(graph, name.text);
    if (is_opaque || is_trainable) {
      model_[value].kind = Value::Kind::Opaque;
      model_[value].type = *type;
    }
    const bool is_default = become_default(value, name.text);
    define(statement.target, value, Object::value(value));
    if (is_default) model_[value].name_is_wish = false;
    return true;
  }

  /// The constant takes the input's place, since the order of initializers is that of their ids.
  bool become_default(ValueId value, std::string_view name) {
    const auto awaited = awaited_defaults_.extract({names_.graph(), name});
    if (!awaited) return false;
    Port& port = model_[names_.graph()].inputs[awaited.mapped().port];
    model_.replace_uses(port.value, value);
    model_[std::exchange(port.value, value)].kind = Value::Kind::Dead;
    if (!awaited.mapped().is_fixed) {
      model_[value].kind = Value::Kind::Input;
      model_[value].type = port.type;
    }
    return true;
  }

  void define(Expr& target, ValueId value, Object object) {
    Noted name(target);
    read_value_notes(value, name.entries, "");
    model_[value].name_is_wish = !names_.bind(name.expr.text, std::move(object));
  }

  void import_opset(std::string_view domain, int version) {
    model_.opsets.push_back({std::string(domain), version});
    computer_.forget_ops();
  }

  /// Not until an op needs it, since the oldest models import nothing.
  void import_default_opset() {
    if (model_.opsets.empty()) import_opset("", kDefaultOpset);
  }

  int opset_for(const Op& op) {
    import_default_opset();
    const int in_function = opset_of(op, function_opsets_);
    if (const int opset = in_function != 0 ? in_function : opset_of(op, model_.opsets)) return opset;
    if (op.domain.empty() || computer_.ops().find(op.full_name()) != nullptr) return 0;
    import_opset(op.domain, 1);
    return 1;
  }

  /// Fills in the outline and the attributes. Gives the argument that is not literal, if there is one.
  const Expr* outline_arguments(Expr& call, const lang::OpVersion* version, Outline& outline, Attributes& attributes) {
    for (Expr& argument : call.children) {
      if (argument.kind == Kind::Keyword) {
        auto attribute = literals_.attribute(argument.text, argument.children[0], outline.op, version);
        if (!attribute) return &argument;
        attributes.push_back(std::move(*attribute));
        continue;
      }
      const Object* named = argument.kind == Kind::Name ? names_.find(argument.text) : nullptr;
      const bool is_value =
          argument.kind == Kind::Name && (named == nullptr || named->single().is(Object::Kind::Value));
      if (!attributes.empty() || (!is_value && argument.kind != Kind::None)) return &argument;
      outline.inputs.push_back(is_value);
    }
    return nullptr;
  }

  /// `let (outputs): (types) = named(Op(inputs, attributes), "name") with (..)`.
  bool read_node(Statement& statement) {
    Noted value(statement.value);
    std::vector<Expr>& arguments = value.expr.children;
    const bool is_named = value.expr.kind == Kind::Call && value.expr.span.text().starts_with("named") &&
                          value.expr.text == "named" && arguments.size() == 2 && arguments[1].kind == Kind::String;
    Expr& call = is_named ? arguments[0] : value.expr;
    if (call.kind != Kind::Call) return false;
    const bool is_verbatim = call.span.text()[0] == '`';
    const Op op = op_called(call.text, value.entries);
    const int opset = is_verbatim ? 0 : opset_for(op);
    const lang::OpVersion* version = is_verbatim ? nullptr : declaration_of(computer_.ops(), op, opset);

    Attributes attributes;
    Outline outline{op, attributes};
    const Expr* obstacle = outline_arguments(call, version, outline, attributes);
    const std::span<Expr> targets = each_of(statement.target);
    for (Expr& target : targets) {
      if (without_notes(target).kind != Kind::Name) obstacle = &target;
      outline.outputs.push_back(target.span.text() != "_");
    }
    if (statement.type && each_of(*statement.type).size() != targets.size()) obstacle = &*statement.type;
    if (is_verbatim && obstacle != nullptr) {
      lang::fail(obstacle->span,
                 "an op in backticks takes names and literals, and has a name and a type for each output");
    }
    const bool is_list = statement.target.kind == Kind::List;
    if (!is_verbatim && (obstacle != nullptr || !is_plain(computer_.ops(), outline, opset) ||
                         (version != nullptr && version->variadic_outputs && !is_list))) {
      return false;
    }

    const NodeId node = add_node(call, model_.intern(op), std::move(attributes), targets);
    if (is_named) model_[node].name = model_.keep(arguments[1].text);
    model_[node].notes = notes_in(value.entries);
    define_outputs(node, statement, !is_list && version != nullptr && version->outputs.size() > 1);
    return true;
  }

  NodeId add_node(Expr& call, OpId op, Attributes attributes, std::span<Expr> targets) {
    std::vector<ValueId> inputs, outputs;
    auto attribute = attributes.begin();
    for (Expr& argument : call.children) {
      if (argument.kind != Kind::Keyword) {
        inputs.push_back(argument.kind == Kind::None ? ValueId{} : names_.value(argument.text, argument.span));
        continue;
      }
      const Expr& value = without_notes(argument.children[0]);
      Attribute::Data& data = attribute++->data;
      if (std::holds_alternative<GraphId>(data)) data = read_body(value);
      if (auto* bodies = std::get_if<std::vector<GraphId>>(&data)) {
        std::transform(value.children.begin(), value.children.end(), bodies->begin(),
                       [this](const Expr& body) { return read_body(body); });
      }
    }
    for (Expr& target : targets) {
      outputs.push_back(target.span.text() == "_" ? ValueId{}
                                                  : model_.add_value(names_.graph(), without_notes(target).text));
    }
    const NodeId node =
        model_.add_node(names_.graph(), op, inputs, outputs,
                        attributes.empty() ? Model::kNoAttributes : model_.intern(std::move(attributes)));
    store_if_constant(model_, node);
    return node;
  }

  /// With `is_first`, one name stands for the list of an op's outputs, as in a rule.
  void define_outputs(NodeId node, Statement& statement, bool is_first) {
    const std::span<Expr> targets = each_of(statement.target);
    for (size_t i = 0; i < targets.size(); ++i) {
      const ValueId value = model_.output(node, i);
      if (!value) continue;
      define(targets[i], value, is_first ? Object::outputs({Object::value(value)}) : Object::value(value));
      if (statement.type) add_record(value, each_of(*statement.type)[i]);
    }
  }

  Model& model_;
  std::vector<Diagnostic>& diagnostics_;
  Names names_;
  LiteralReader literals_;
  Computer computer_;
  bool has_main_ = false;
  std::vector<Opset> function_opsets_;
  std::map<std::pair<GraphId, std::string_view>, AwaitedDefault> awaited_defaults_;
};

}  // namespace
}  // namespace text

std::unique_ptr<Model> parse_text(std::string text, const std::string& path) {
  auto model = std::make_unique<Model>();
  model->path = path;
  std::vector<Diagnostic> diagnostics;
  text::Reader reader(*model, diagnostics);
  reader.finish(*lang::parse({path, std::move(text)}, diagnostics, &reader));
  return model;
}

std::unique_ptr<Model> read_text(const std::string& path) { return parse_text(read_file(path), path); }

}  // namespace opgraft::rt
