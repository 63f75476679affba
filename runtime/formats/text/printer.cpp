// `Model` to text.
#include <fmt/core.h>

#include <algorithm>
#include <utility>

#include "lang/format.hpp"
#include "lang/quote.hpp"
#include "runtime/eval/builtins.hpp"
#include "runtime/formats/data_file.hpp"
#include "runtime/formats/text.hpp"
#include "runtime/formats/text/calls.hpp"
#include "runtime/formats/text/computed.hpp"
#include "runtime/formats/text/data.hpp"
#include "runtime/formats/text/literals.hpp"
#include "runtime/graph/names.hpp"
#include "runtime/graph/order.hpp"

namespace opgraft::rt {
namespace text {
namespace {

using lang::quote;
using lang::quote_name;

/// A larger tensor goes to the data file.
constexpr uint64_t kMaxWrittenBytes = 1024;
constexpr int64_t kMaxShownElements = 64;
constexpr int64_t kMaxBriefElements = 8;

/// The entries of one `with`.
class With {
 public:
  With& add(std::string_view key, std::string_view value) {
    text_ += fmt::format("{}{} = {}", text_.empty() ? "" : ", ", quote_name(key), value);
    return *this;
  }
  std::string text(std::string_view before = " ") const {
    return text_.empty() ? "" : fmt::format("{}with ({})", before, text_);
  }

 private:
  std::string text_;
};

/// An op's name as a call writes it, which a dot of its own would split.
std::string callee_of(const Op& op, With& with) {
  if (op.version != 0) with.add(key::kVersion, std::to_string(op.version));
  if (!op.overload.empty()) with.add(key::kOverload, quote(op.overload));
  if (op.name.find('.') == std::string::npos) return op.full_name();
  with.add(key::kDomain, quote(op.domain));
  return op.name;
}

const lang::Program& op_tables() {
  static const std::unique_ptr<const lang::Program> program = lang::compile(request_for_tables(all_builtins()));
  return *program;
}

class Printer {
 public:
  /// Without `data`, large tensors are left out.
  Printer(Model& model, ShowOptions options, DataWriter* data)
      : model_(model),
        options_(options),
        data_(data),
        sorter_(model, [this](NodeId node) { return is_delay(node); }),
        initializers_(model.graph_count()) {
    settle_names(model);
    defined_.resize(model.value_count());
    for (ValueId value{0}; value.index < model.value_count(); ++value.index) {
      if (has_own_line(model[value])) initializers_[model[value].graph.index].push_back(value);
    }
  }

  /// All that follows the heading of the main graph, which can say only then whether there is a data file.
  std::string blocks() {
    print_block(Model::kMain, "");
    for (const Function& function : model_.functions) {
      opsets_ = function.opsets;
      opsets_.insert(opsets_.end(), model_.opsets.begin(), model_.opsets.end());
      With with;
      const std::string name = quote_name(callee_of(model_[function.op], with));
      out_ += "\n\n" + heading("graph " + name, function.body, with, function.opsets, &function);
      print_block(function.body, "");
    }
    out_ += '\n';
    return std::move(out_);
  }

  std::string lines_of(std::span<const NodeId> nodes) {
    Records none;
    for (const NodeId node : nodes) {
      for (const ValueId input : model_.inputs(node)) {
        if (!input || !model_[input].stored || defined_[input.index]) continue;
        model_[input].producer ? print_node(model_[input].producer, none, "") : print_initializer(input, "");
      }
      print_node(node, none, "");
    }
    return std::move(out_);
  }

  std::string main_heading(std::string_view data_name) {
    With with;
    if (!data_name.empty()) with.add(key::kData, quote(data_name));
    add_notes(with, model_.model_notes, key::kModel);
    const std::string& name = model_[Model::kMain].name;
    return heading("graph " + (name.empty() ? "" : quote_name(name)), Model::kMain, with, model_.opsets, nullptr);
  }

 private:
  /// The records of one graph that are still to be printed. They keep their order.
  using Records = std::span<const Port>;

  static bool has_own_line(const Value& row) {
    if (row.kind == Value::Kind::Input) return row.stored || (row.pinned && row.notes);
    return row.kind == Value::Kind::Constant || row.kind == Value::Kind::Opaque;
  }

  bool is_delay(NodeId node) const {
    const Op& op = model_.op(node);
    const lang::OpVersion* version = declaration_of(program_->ops, op, opset_of(op, opsets_));
    return version != nullptr && version->family->has(lang::Trait::Delay);
  }

  With& add_notes(With& with, NotesId notes, std::string_view prefix = "") const {
    if (options_.brief) return with;
    for (const auto& [key, text] : model_[notes]) with.add(std::string(prefix) + key, quote(text));
    return with;
  }

  std::string notes_text(NotesId notes) const {
    With with;
    return add_notes(with, notes).text();
  }

  With& add_value_notes(With& with, ValueId value, std::string_view prefix) const {
    if (model_[value].pinned && !options_.brief) with.add(std::string(prefix).append(key::kPinned), "true");
    return add_notes(with, model_[value].notes, prefix);
  }

  std::string name(ValueId value) const { return quote_name(model_[value].name); }

  std::string target(ValueId value) {
    if (!value) return "_";
    defined_[value.index] = true;
    With with;
    return name(value) + add_value_notes(with, value, "").text();
  }

  std::string type(TypeId id) const { return type_text(model_.types, id); }
  std::string record_type(const Port& port) const { return type(port.type) + notes_text(port.notes); }

  /// `: type`, unless there is nothing to say.
  std::string port_type(const Port& port, With& with) const {
    const std::string text =
        type(options_.types ? model_[port.value].type : port.type) + add_notes(with, port.notes).text();
    return text == "?" ? "" : ": " + text;
  }

  std::string input(const Port& port) const {
    With with;
    const Value& row = model_[port.value];
    if (!has_own_line(row)) add_value_notes(with, port.value, key::kValue);
    std::string text = name(port.value) + port_type(port, with);
    if (!has_own_line(row)) return text;
    return text + (row.kind == Value::Kind::Input ? " = " + name(port.value) : " = fixed(" + name(port.value) + ")");
  }

  std::string heading(std::string text, GraphId graph, With& with, std::span<const Opset> opsets,
                      const Function* function) {
    text += '(';
    std::vector<std::string> inputs;
    size_t width = text.size();
    for (const Port& port : model_[graph].inputs) {
      if (model_[port.value].kind != Value::Kind::Dead) width += inputs.emplace_back(input(port)).size() + 2;
    }
    const bool is_body = static_cast<bool>(model_[graph].owner);
    const bool one_a_line = !is_body && width > lang::kFormatColumns;
    for (const std::string& each : inputs) {
      if (&each != inputs.data()) text += one_a_line ? "," : ", ";
      text += (one_a_line ? "\n    " : "") + each;
    }
    if (function != nullptr && !function->parameters.empty()) {
      text += "; ";
      append_list(text, function->parameters, [&](const Attribute& parameter) {
        const bool is_bare = !parameter.notes && std::holds_alternative<std::monostate>(parameter.data);
        return is_bare ? quote_name(parameter.name) : attribute(parameter, model_[function->op], nullptr, "");
      });
    }
    const std::string notes = add_notes(with, model_[graph].notes).text(is_body ? " " : "\n    ");
    text += ')' + notes;
    for (const Opset& opset : opsets) {
      text += fmt::format("{}opset {}{}{}", notes.empty() ? " " : "\n    ",
                          opset.domain.empty() ? "" : quote_name(opset.domain) + " ", opset.version,
                          notes_text(opset.notes));
    }
    return text;
  }

  void print_block(GraphId graph, const std::string& outer_indent) {
    const std::string indent = outer_indent + "  ";
    std::vector<Port> live = options_.types ? std::vector<Port>() : model_[graph].records;
    std::erase_if(live, [this](const Port& port) { return model_[port.value].kind == Value::Kind::Dead; });
    Records records = live;
    out_ += " {\n";
    for (const ValueId value : initializers_[graph.index]) {
      print_initializer(value, indent);
      print_records(records, graph, indent);
    }
    for (const NodeId node : sorter_.sorted_nodes(graph)) {
      print_records(records, graph, indent);
      print_node(node, records, indent);
    }
    print_records(records, graph, indent);
    for (const Port& port : model_[graph].outputs) {
      With with;
      out_ += fmt::format("{}output {}{} = {}\n", indent, quote(model_[port.value].name), port_type(port, with),
                          name(port.value));
    }
    out_ += outer_indent + "}";
  }

  /// Those that cannot stand on the line that defines their value restate it.
  void print_records(Records& records, GraphId graph, std::string_view indent) {
    for (; !records.empty(); records = records.subspan(1)) {
      const ValueId value = records[0].value;
      const Value& row = model_[value];
      if (row.graph == graph && !defined_[value.index] && (row.kind == Value::Kind::Result || has_own_line(row)))
        return;
      out_ += fmt::format("{}let {}: {} = {}\n", indent, name(value), record_type(records[0]), name(value));
    }
  }

  std::string elements(const Tensor& tensor) {
    const int64_t most = options_.complete ? INT64_MAX : options_.brief ? kMaxBriefElements : kMaxShownElements;
    if (data_ == nullptr) return tensor.count() > most ? "?" : elements_text(tensor);
    const bool is_large = tensor.dtype() != DType::String && tensor.byte_size() > kMaxWrittenBytes;
    return is_large ? fmt::format("data(\"{}\")", data_->add(tensor)) : elements_text(tensor);
  }

  void print_initializer(ValueId value, std::string_view indent) {
    const Value& row = model_[value];
    if (!row.stored) {
      out_ += fmt::format("{}let {}: {} = opaque()\n", indent, target(value), type(row.type));
      return;
    }
    const Stored& stored = model_[row.stored];
    if (row.kind == Value::Kind::Opaque && stored.tensor.dtype() != model_.type(value).dtype) {
      out_ += fmt::format("{}let {}: {} = opaque({}, {})\n", indent, target(value), type(row.type),
                          type_text(stored.tensor), elements(stored.tensor));
      return;
    }
    With with;
    if (row.kind == Value::Kind::Opaque) with.add(key::kTrainable, "true");
    out_ += fmt::format("{}let {}: {} = {}{}\n", indent, target(value), type_text(stored.tensor),
                        elements(stored.tensor), add_notes(with, stored.notes).text());
  }

  /// One for each output, or none at all.
  std::vector<std::string> output_types(std::span<const ValueId> outputs, Records& records) const {
    std::vector<std::string> types;
    Records rest = records;
    for (const ValueId value : outputs) {
      if (!value || options_.types) {
        types.push_back(value ? type(model_[value].type) : "none");
      } else if (!rest.empty() && rest[0].value == value) {
        types.push_back(record_type(rest[0]));
        rest = rest.subspan(1);
      } else {
        return {};
      }
    }
    records = rest;
    return types;
  }

  void print_outputs(std::span<const ValueId> outputs, bool as_list, Records& records) {
    const auto print = [&](const auto& items, auto text_of) {
      if (as_list) out_ += '(';
      append_list(out_, items, text_of);
      if (as_list) out_ += outputs.size() == 1 ? ",)" : ")";
    };
    print(outputs, [this](ValueId value) { return target(value); });
    if (const std::vector<std::string> types = output_types(outputs, records); !types.empty()) {
      out_ += ": ";
      print(types, [](const std::string& text) { return text; });
    }
  }

  void print_node(NodeId node, Records& records, const std::string& indent) {
    const Op& op = model_.op(node);
    const int opset = opset_of(op, opsets_);
    const lang::OpVersion* version = declaration_of(program_->ops, op, opset);
    const std::vector<ValueId> inputs = model_.inputs(node);
    const std::span<const ValueId> outputs = model_.outputs(node);
    Outline outline{op, model_.attributes(node)};
    for (const ValueId value : inputs) outline.inputs.push_back(static_cast<bool>(value));
    for (const ValueId value : outputs) outline.outputs.push_back(static_cast<bool>(value));

    out_ += indent + "let ";
    print_outputs(outputs, outputs.size() != 1 || (version != nullptr && version->variadic_outputs), records);
    const std::string_view node_name = options_.brief ? "" : model_[node].name;
    out_ += node_name.empty() ? " = " : " = named(";
    With with;
    const std::string callee = callee_of(op, with);
    const bool plain = is_plain(program_->ops, outline, opset) && quote_name(callee) == callee;
    out_ += (plain ? callee : quote(callee, '`')) + '(';
    append_list(out_, inputs, [this](ValueId value) { return value ? name(value) : "none"; });
    for (const Attribute& each : outline.attributes) {
      if (!inputs.empty() || &each != outline.attributes.data()) out_ += ", ";
      out_ += attribute(each, op, plain ? version : nullptr, indent);
    }
    out_ += node_name.empty() ? ")" : "), " + quote(node_name) + ")";
    out_ += add_notes(with, model_[node].notes).text() + '\n';
  }

  std::string attribute(const Attribute& attribute, const Op& op, const lang::OpVersion* version,
                        const std::string& indent) {
    std::string text = std::visit([&](const auto& data) { return data_text(data, {op, indent}); }, attribute.data);
    const auto* number = std::get_if<int64_t>(&attribute.data);
    if (number != nullptr && *number > 0 && *number < std::ssize(all_dtypes()) &&
        holds_dtype(version, attribute.name)) {
      text = info(static_cast<DType>(*number)).name;
    }
    return quote_name(attribute.name) + " = " + text + notes_text(attribute.notes);
  }

  struct Context {
    const Op& op;
    const std::string& indent;
  };

  static std::string data_text(std::monostate, Context) { return "opaque()"; }
  static std::string data_text(int64_t number, Context) { return std::to_string(number); }
  static std::string data_text(double number, Context context) {
    return real_text(rounded_for(context.op, number), float_type_of(context.op));
  }
  static std::string data_text(const std::string& text, Context) { return quote(text); }
  static std::string data_text(const AttributeReference& reference, Context) {
    return "attribute(" + quote(reference.name) + ")";
  }
  std::string data_text(TypeId id, Context) const { return "type(" + type(id) + ")"; }
  std::string data_text(const Tensor& tensor, Context) {
    return fmt::format("tensor({}, {})", type_text(tensor), elements(tensor));
  }

  std::string data_text(GraphId body, Context context) {
    With with;
    const std::string& name = model_[body].name;
    std::string outer =
        std::exchange(out_, heading(name.empty() ? "graph " : "graph " + quote(name) + " ", body, with, {}, nullptr));
    print_block(body, context.indent);
    return std::exchange(out_, std::move(outer));
  }

  template <typename Item>
  std::string data_text(const std::vector<Item>& items, Context context) {
    if (items.empty()) return fmt::format("{}()", name_of_empty_list(items));
    std::string text = "[";
    append_list(text, items, [&](const Item& item) { return data_text(item, context); });
    return text + ']';
  }

  Model& model_;
  ShowOptions options_;
  DataWriter* data_;
  const lang::Program* program_ = &op_tables();
  /// Those of the function being printed come first.
  std::vector<Opset> opsets_ = model_.opsets;
  Sorter sorter_;
  /// For each graph, in id order, the values that no node gives and that have a line.
  std::vector<std::vector<ValueId>> initializers_;
  std::vector<bool> defined_;
  std::string out_;
};

}  // namespace
}  // namespace text

void write_text(Model& model, const std::string& path) {
  text::DataWriter data;
  text::Printer printer(model, {}, &data);
  const std::string blocks = printer.blocks();
  const std::vector<PlacedTensor> tensors = data.finish();
  save_with_data(model, path, [&](const std::string& data_name) -> EncodedFiles {
    const auto write = [&blocks, heading = printer.main_heading(tensors.empty() ? "" : data_name)](OutputFile& file) {
      file.write_at(0, heading);
      file.write_at(heading.size(), blocks);
    };
    return {write, tensors};
  });
}

std::string show_nodes(Model& model, std::span<const NodeId> nodes, ShowOptions options) {
  return text::Printer(model, options, nullptr).lines_of(nodes);
}

std::string show_text(Model& model, ShowOptions options) {
  text::Printer printer(model, options, nullptr);
  return printer.blocks().insert(0, printer.main_heading(""));
}

}  // namespace opgraft::rt
