// ModelProto to `Model`.
#include <fmt/core.h>
#include <tsl/robin_map.h>

#include <algorithm>

#include "opgraft/error.hpp"
#include "runtime/formats/foreign_ops.hpp"
#include "runtime/formats/onnx.hpp"
#include "runtime/formats/onnx/attribute_reader.hpp"
#include "runtime/formats/onnx/scopes.hpp"
#include "runtime/formats/ports.hpp"

namespace opgraft::rt {
namespace onnx {
namespace {

using Holder = TensorReader::Holder;

/// The fields of a graph or a function. They may come in any order, and are read in the order of their dependence.
struct Contents {
  std::vector<Field> initializers, inputs, nodes, outputs, records;
  /// The values that annotations name.
  std::vector<std::string_view> pinned;
  /// A function's inputs and outputs are bare names.
  bool is_function = false;
};

/// An input that names a value which was not defined yet.
struct ForwardRead {
  NodeId node;
  size_t index;
  std::string_view name;
  uint64_t offset;
};

struct Declaration {
  std::string_view name;
  TypeId type = TypePool::kUnknown;
  NotesId notes;
};

class Reader {
 public:
  Reader(Source& source, Model& model) : source_(source), model_(model), tensors_(source, model), scopes_(model) {}

  void read_model() {
    using namespace model_proto;
    Remainder remainder(source_, kDescribed);
    Field version;
    std::vector<Field> graphs;
    std::vector<Field> functions;
    for (Fields field(source_, source_.whole()); field.next();) {
      switch (field->key) {
        case kIrVersion: version = *field; break;
        case kProducerName: remainder.add_note(note::kProducerName, field.text()); break;
        case kProducerVersion: remainder.add_note(note::kProducerVersion, field.text()); break;
        case kDomain: remainder.add_note(note::kDomain, field.text()); break;
        case kModelVersion:
          remainder.add_note(note::kModelVersion, std::to_string(static_cast<int64_t>(field->number)));
          break;
        case kGraph: graphs.push_back(*field); break;
        case kOpset: model_.opsets.push_back(read_opset(*field)); break;
        case kFunction: functions.push_back(*field); break;
        case kTraining: read_training(*field, remainder); break;
        default: remainder.add(*field);
      }
    }
    ir_version_ = static_cast<int64_t>(version.number);
    constexpr int64_t kIrOpsets = 3;
    if (graphs.empty()) source_.fail_malformed(source_.whole().number, "it ends without a graph");
    if (model_.opsets.empty() && ir_version_ >= kIrOpsets)
      source_.fail_malformed(source_.whole().number, "it ends without an opset");

    read_graph(source_.merged(graphs), Model::kMain);
    for (const Field& function : functions) read_function(function);

    if (!version) {
      remainder.add_note(note::kAbsent, "ir_version");
    } else if (ir_version_ != implied_ir_version(model_)) {
      remainder.add_note(note::kIrVersion, std::to_string(ir_version_));
    }
    if (tensors_.found_external_data()) {
      remainder.add_note(note::kData, note::kExternal);
      make_external_the_default();
    }
    model_.model_notes = model_.intern(remainder.take());
  }

 private:
  Opset read_opset(const Field& message) {
    Remainder remainder(source_, {});
    Field domain;
    Field version;
    for (Fields field(source_, message); field.next();) {
      switch (field->key) {
        case opset_proto::kDomain: domain = *field; break;
        case opset_proto::kVersion: version = *field; break;
        default: remainder.add(*field);
      }
    }
    if (version.number > INT32_MAX) source_.fail(version.offset, "an opset's version is out of range");
    if (!domain) remainder.add_note(note::kAbsent, "domain");
    if (!version) remainder.add_note(note::kAbsent, "version");
    const std::string_view name = domain.number == 0 ? "" : remainder.domain(domain);
    // This tells the writer that the domain is the file's own, and not another format's.
    if (is_format_domain(name)) remainder.add_note(note::kDomain, name);
    return {std::string(name), static_cast<int>(version.number), model_.intern(remainder.take())};
  }

  void read_training(const Field& message, Remainder& remainder) {
    const std::string bytes = tensors_.self_contained(message, Holder::Training, &read_in_training_);
    remainder.add({.key = message.key, .number = bytes.size(), .data = bytes.data()});
    for (Fields field(source_, message); field.next();) {
      if (field->key != training_proto::kInitialBinding && field->key != training_proto::kUpdateBinding) continue;
      trainable_.push_back(text_in(source_, *field, entry_proto::kKey));
      read_in_training_.push_back(trainable_.back());
      read_in_training_.push_back(text_in(source_, *field, entry_proto::kValue));
    }
  }

  /// Lets the weights that rules compute go to the data file too, by noting only where the large ones do not.
  void make_external_the_default() {
    for (ValueId value{0}; value.index < model_.value_count(); ++value.index) {
      if (!model_[value].stored || model_[value].producer) continue;
      const Stored stored = model_[model_[value].stored];
      if (stored.tensor.dtype() == DType::String || stored.tensor.byte_size() < kLargeTensorBytes) continue;
      Notes notes = model_[stored.notes];
      if (find_note(notes, note::kData) == nullptr) notes.emplace_back(note::kData, note::kRaw);
      std::erase(notes, Notes::value_type(note::kData, note::kExternal));
      model_[value].stored = model_.store(stored.tensor, model_.intern(std::move(notes)));
    }
  }

  void read_function(const Field& message) {
    using namespace function_proto;
    Remainder remainder(source_, kDescribed);
    Function function{.body = model_.add_graph()};
    Contents contents{.is_function = true};
    Field name;
    Field domain;
    Field overload;
    for (Fields field(source_, message); field.next();) {
      switch (field->key) {
        case kName: name = *field; break;
        case kDomain: domain = *field; break;
        case kOverload: overload = *field; break;
        case kInput: contents.inputs.push_back(*field); break;
        case kOutput: contents.outputs.push_back(*field); break;
        case kNode: contents.nodes.push_back(*field); break;
        case kRecord: contents.records.push_back(*field); break;
        case kOpset: function.opsets.push_back(read_opset(*field)); break;
        case kParameter: function.parameters.push_back({.name = std::string(field.text())}); break;
        case kDefault: function.parameters.push_back(read_attribute(source_, *field, model_, tensors_, nullptr)); break;
        default: remainder.add(*field);
      }
    }
    function.op = read_op(name, domain, overload, remainder);
    model_[function.body].notes = model_.intern(remainder.take());
    read_contents(contents, function.body);
    model_.functions.push_back(std::move(function));
  }

  void read_graph(const Field& message, GraphId graph) {
    using namespace graph_proto;
    if (scopes_.depth() > kMaxBodyNesting)
      source_.fail(message.offset, fmt::format("graphs nest more than {} deep", kMaxBodyNesting));
    Remainder remainder(source_, kDescribed);
    Contents contents;
    Field name;
    for (Fields field(source_, message); field.next();) {
      switch (field->key) {
        case kName: name = *field; break;
        case kNode: contents.nodes.push_back(*field); break;
        case kInitializer:
        case kSparse: contents.initializers.push_back(*field); break;
        case kInput: contents.inputs.push_back(*field); break;
        case kOutput: contents.outputs.push_back(*field); break;
        case kRecord: contents.records.push_back(*field); break;
        case kQuantization: add_quantized_names(*field, contents.pinned); [[fallthrough]];
        default: remainder.add(*field);
      }
    }
    if (!name) remainder.add_note(note::kAbsent, "name");
    model_[graph].name = remainder.optional_text(name, note::kName);
    model_[graph].notes = model_.intern(remainder.take());
    if (graph == Model::kMain) {
      // Room for what rules add, since growing a table would hold it twice.
      const size_t rows = (contents.nodes.size() + contents.initializers.size()) * 3 / 2;
      model_.reserve(rows, rows, 2 * rows);
      contents.pinned.insert(contents.pinned.end(), read_in_training_.begin(), read_in_training_.end());
    }
    read_contents(contents, graph);
  }

  void add_quantized_names(const Field& annotation, std::vector<std::string_view>& names) {
    for (Fields field(source_, annotation); field.next();) {
      if (field->key == quantization_proto::kTensorName) names.push_back(field.text());
      if (field->key == quantization_proto::kParameter) names.push_back(text_in(source_, *field, entry_proto::kValue));
    }
  }

  void add_sharded_names(const Field& devices, std::vector<std::string_view>& names) {
    for (Fields field(source_, devices); field.next();) {
      if (field->key == devices_proto::kSharding)
        names.push_back(text_in(source_, *field, devices_proto::kShardedName));
    }
  }

  void read_contents(Contents& contents, GraphId graph) {
    scopes_.enter(contents.initializers.size() + contents.inputs.size() + contents.nodes.size());
    const size_t first_forward = forward_reads_.size();
    const ValueId first_value{model_.value_count()};
    for (const Field& field : contents.initializers) read_initializer(field, graph);
    for (const Field& field : contents.inputs) read_input(field, graph, contents.is_function);
    if (ir_version_ < kIrFreeInitializers) note_unlisted_constants(graph, first_value);
    if (graph == Model::kMain) hide_trainable_constants();
    for (const Field& field : contents.nodes) read_node(field, graph, contents.pinned);
    for (const Field& field : contents.outputs) read_output(field, graph, contents.is_function);
    resolve_forward_reads(first_forward);
    for (const Field& field : contents.records) read_record(field, graph);
    for (const std::string_view name : contents.pinned) {
      if (const ValueId value = scopes_.find(name)) model_[value].pinned = true;
    }
    scopes_.leave();
  }

  void define(ValueId value, const Field& where) {
    const std::string_view name = model_[value].name;
    if (name.empty()) source_.fail(where.offset, "an input or an initializer has no name");
    if (!scopes_.define(value)) source_.fail(where.offset, fmt::format("the value '{}' is defined twice", name));
  }

  ValueId add_opaque(GraphId graph, std::string_view name) {
    const ValueId value = model_.add_value(graph, name);
    model_[value].kind = Value::Kind::Opaque;
    return value;
  }

  void read_initializer(const Field& message, GraphId graph) {
    const bool is_sparse = message.key == graph_proto::kSparse;
    TensorMessage read = is_sparse ? read_sparse_header(message) : tensors_.read(message);
    const std::string_view name = source_.text(read.name);
    if (read.tensor) {
      define(model_.add_constant(graph, name, std::move(read.tensor), model_.intern(std::move(read.notes))), message);
      return;
    }
    const ValueId value = add_opaque(graph, name);
    model_[value].type = model_.types.tensor(read.dtype, std::vector<Dim>(read.shape.begin(), read.shape.end()));
    model_[value].notes =
        model_.intern(Notes{{std::string(is_sparse ? note::kSparse : note::kInitializer),
                             tensors_.self_contained(message, is_sparse ? Holder::Sparse : Holder::Tensor)}});
    model_[value].pinned = true;
    define(value, message);
  }

  TensorMessage read_sparse_header(const Field& message) {
    std::vector<Field> values;
    Shape shape;
    for (Fields field(source_, message); field.next();) {
      if (field->key == sparse_proto::kValues) values.push_back(*field);
      if (field->key == sparse_proto::kDim || field->key == packed(sparse_proto::kDim))
        source_.append_varints(*field, shape);
    }
    if (!element_count(shape)) source_.fail(message.offset, "a sparse tensor has a negative dim or too many elements");
    const TensorMessage read = tensors_.read(source_.merged(values));
    return {.name = read.name, .dtype = read.dtype, .shape = std::move(shape)};
  }

  /// Old IR versions want every initializer listed as an input, and the writer lists those that lack this note.
  void note_unlisted_constants(GraphId graph, ValueId first) {
    std::vector<bool> listed(model_.value_count() - first.index);
    for (const Port& port : model_[graph].inputs) listed[port.value.index - first.index] = true;
    for (ValueId value = first; value.index < model_.value_count(); ++value.index) {
      if (listed[value.index - first.index] || !model_[value].stored) continue;
      const Stored stored = model_[model_[value].stored];
      Notes notes = model_[stored.notes];
      notes.emplace_back(note::kAbsent, "input");
      model_[value].stored = model_.store(stored.tensor, model_.intern(std::move(notes)));
    }
  }

  void hide_trainable_constants() {
    for (const std::string_view name : trainable_) {
      const ValueId value = scopes_.find(name);
      if (!value || model_[value].kind != Value::Kind::Constant) continue;
      model_[value].kind = Value::Kind::Opaque;
      forget_elements(value);
    }
  }

  void forget_elements(ValueId value) {
    const Type& type = model_.type(value);
    model_[value].type = model_.types.tensor(type.dtype, type.shape);
  }

  Declaration read_declaration(const Field& message, bool is_interface) {
    Remainder remainder(source_, port_proto::kDescribed);
    Declaration declared;
    std::vector<Field> types;
    for (Fields field(source_, message); field.next();) {
      switch (field->key) {
        case port_proto::kName: declared.name = field.text(); break;
        case port_proto::kType: types.push_back(*field); break;
        default: remainder.add(*field);
      }
    }
    if (const Field type = source_.merged(types)) {
      const std::string_view bytes = source_.text(type);
      declared.type = read_type(source_, type, model_.types);
      if (bytes.empty() || bytes != encode_type(model_.types, declared.type) ||
          (is_interface && !is_complete(model_.types[declared.type]))) {
        remainder.add_note(note::kType, bytes);
      }
    } else if (is_interface) {
      remainder.add_note(note::kAbsent, "type");
    }
    declared.notes = model_.intern(remainder.take());
    return declared;
  }

  Declaration read_port(const Field& field, GraphId graph, bool is_bare) {
    return is_bare ? Declaration{source_.text(field)} : read_declaration(field, graph == Model::kMain);
  }

  void read_input(const Field& field, GraphId graph, bool is_bare) {
    const Declaration declared = read_port(field, graph, is_bare);
    const ValueId value = scopes_.find_innermost(declared.name);
    if (!value || model_[value].kind == Value::Kind::Input) {
      define(model_.add_input(graph, declared.name, declared.type), field);
      model_[graph].inputs.back().notes = declared.notes;
      return;
    }
    model_[graph].inputs.push_back({value, declared.type, declared.notes});
    if (ir_version_ < kIrFreeInitializers) return;
    model_[value].kind = Value::Kind::Input;
    model_[value].type = declared.type;
  }

  void read_output(const Field& field, GraphId graph, bool is_bare) {
    const Declaration declared = read_port(field, graph, is_bare);
    const Port port{scopes_.find(declared.name), declared.type, declared.notes};
    if (port.value) {
      learn_type(model_, port, graph);
    } else {
      forward_reads_.push_back({model_[graph].sink, model_[graph].outputs.size(), declared.name, field.offset});
    }
    model_.add_output(graph, port);
  }

  void read_record(const Field& field, GraphId graph) {
    const Declaration declared = read_declaration(field, false);
    Port port{scopes_.find(declared.name), declared.type, declared.notes};
    // Tools leave records of values that they removed. No new value may take such a name, and with it that type.
    if (!port.value) {
      port.value = add_opaque(graph, declared.name);
      scopes_.define(port.value);
    }
    learn_type(model_, port, graph);
    model_[graph].records.push_back(port);
  }

  OpId read_op(const Field& name, const Field& domain, const Field& overload, Remainder& remainder) {
    const std::string_view text = source_.text(name);
    const std::string_view domain_text = remainder.domain(domain);
    const std::string_view overload_text = remainder.optional_text(overload, note::kOverload);
    OpId& last = ops_by_name_[text];
    if (!last || model_[last].domain != domain_text || model_[last].overload != overload_text) {
      last = model_.intern(Op{std::string(domain_text), std::string(text), std::string(overload_text)});
    }
    return last;
  }

  void read_node(const Field& message, GraphId graph, std::vector<std::string_view>& pinned) {
    using namespace node_proto;
    Remainder remainder(source_, kDescribed);
    Field name;
    Field op;
    Field domain;
    Field overload;
    Attributes attributes;
    // The nodes of this one's bodies stack their operands on top of these.
    const size_t first_operand = operands_.size();
    for (Fields field(source_, message); field.next();) {
      switch (field->key) {
        case kInput:
        case kOutput: operands_.push_back(*field); break;
        case kName: name = *field; break;
        case kOp: op = *field; break;
        case kDomain: domain = *field; break;
        case kOverload: overload = *field; break;
        case kAttribute: attributes.push_back(read_attribute(source_, *field, model_, tensors_, read_body_)); break;
        case kDevices: add_sharded_names(*field, pinned); [[fallthrough]];
        default: remainder.add(*field);
      }
    }
    if (op.number == 0) source_.fail(message.offset, "a node has no op type");
    const OpId op_id = read_op(op, domain, overload, remainder);
    const NodeId node =
        add_node(graph, op_id, std::span(operands_).subspan(first_operand), model_.intern(std::move(attributes)));
    operands_.resize(first_operand);
    model_[node].name = model_.keep(remainder.optional_text(name, note::kName));
    model_[node].notes = model_.intern(remainder.take());
    store_if_constant(model_, node);
  }

  NodeId add_node(GraphId graph, OpId op, std::span<const Field> operands, AttributesId attributes) {
    const NodeId node{model_.node_count()};
    inputs_.clear();
    outputs_.clear();
    for (const Field& field : operands) {
      if (field.key != node_proto::kInput) continue;
      const std::string_view name = source_.text(field);
      const ValueId value = name.empty() ? ValueId{} : scopes_.find(name);
      if (!value && !name.empty()) forward_reads_.push_back({node, inputs_.size(), name, field.offset});
      inputs_.push_back(value);
    }
    for (const Field& field : operands) {
      if (field.key != node_proto::kOutput) continue;
      outputs_.push_back(field.number == 0 ? ValueId{} : model_.add_value(graph, source_.text(field)));
      if (outputs_.back()) define(outputs_.back(), field);
    }
    return model_.add_node(graph, op, inputs_, outputs_, attributes);
  }

  /// Nodes should come after their inputs' producers, but files that were edited by hand often break that rule.
  void resolve_forward_reads(size_t first) {
    const auto resolve = [&](const ForwardRead& read) {
      const ValueId value = scopes_.find_innermost(read.name);
      if (value) model_.set_input(read.node, read.index, value);
      return static_cast<bool>(value);
    };
    forward_reads_.erase(
        std::remove_if(forward_reads_.begin() + static_cast<ptrdiff_t>(first), forward_reads_.end(), resolve),
        forward_reads_.end());
    if (scopes_.depth() > 1 || forward_reads_.empty()) return;
    const ForwardRead& read = forward_reads_.front();
    const std::string reader =
        model_[read.node].op == Model::kSink ? "a graph's output is" : model_.describe(read.node) + " reads";
    source_.fail(read.offset, fmt::format("{} '{}', which nothing defines", reader, read.name));
  }

  Source& source_;
  Model& model_;
  TensorReader tensors_;
  Scopes scopes_;
  int64_t ir_version_ = 0;
  std::vector<std::string_view> read_in_training_;
  std::vector<std::string_view> trainable_;
  std::vector<ForwardRead> forward_reads_;
  tsl::robin_map<std::string_view, OpId> ops_by_name_;
  const ReadBody read_body_ = [this](const Field& message) {
    const GraphId body = model_.add_graph();
    read_graph(message, body);
    return body;
  };
  // Kept between nodes to save allocations.
  std::vector<Field> operands_;
  std::vector<ValueId> inputs_;
  std::vector<ValueId> outputs_;
};

std::unique_ptr<Model> read_model(Source source) {
  auto model = std::make_unique<Model>();
  model->path = source.name();
  if (source.file()) model->files.push_back(source.file());
  Reader(source, *model).read_model();
  if (source.file()) source.file()->check_unchanged();
  return model;
}

}  // namespace
}  // namespace onnx

std::unique_ptr<Model> read_onnx(const std::string& path) {
  return onnx::read_model(onnx::Source(InputFile::open(path)));
}

std::unique_ptr<Model> parse_onnx(std::string_view bytes, const std::string& name, std::shared_ptr<const void> owner) {
  return onnx::read_model(onnx::Source(bytes, name, std::move(owner)));
}

}  // namespace opgraft::rt
