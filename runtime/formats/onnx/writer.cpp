// `Model` to ModelProto. Fields go in the order of their numbers, as protobuf writes them, so that most untouched
// models come back byte for byte.
#include "runtime/formats/onnx/writer.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <bit>
#include <charconv>
#include <cstring>
#include <set>

#include "opgraft/error.hpp"
#include "runtime/formats/foreign_ops.hpp"
#include "runtime/formats/onnx/parts.hpp"
#include "runtime/graph/order.hpp"

namespace opgraft::rt::onnx {
namespace {

using attribute_proto::Kind;
using attribute_proto::kKinds;

/// Runtimes map external tensors, which they can do only from the start of a page.
constexpr uint64_t kPageBytes = 4096;
constexpr uint64_t kSmallAlignment = 16;

/// The kind of each alternative of `Attribute::Data`.
constexpr std::array<Kind, std::variant_size_v<Attribute::Data>> kDataKinds{
    Kind::Undefined, Kind::Int,    Kind::Float,   Kind::String,  Kind::Tensor, Kind::Graph,    Kind::Type,
    Kind::Ints,      Kind::Floats, Kind::Strings, Kind::Tensors, Kind::Graphs, Kind::Undefined};

/// One number, string, tensor or graph, or a list of them, as a list.
template <typename Item>
std::span<const Item> items_of(const Attribute::Data& data) {
  if (const auto* one = std::get_if<Item>(&data)) return {one, 1};
  if (const auto* many = std::get_if<std::vector<Item>>(&data)) return *many;
  return {};
}

void write_varint_elements(Encoder& out, const Tensor& tensor) {
  const Bytes bytes = tensor.bytes();
  const unsigned bits = tensor_proto::varint_bits(tensor.dtype());
  const uint64_t count = bits == 8 ? bytes.size : tensor.count();
  const DTypeInfo& dtype = info(tensor.dtype());
  const bool is_signed = dtype.kind == DTypeInfo::Kind::Signed && dtype.bits >= 8;
  for (uint64_t bit = 0; bit < count * bits; bit += bits) {
    uint64_t word = 0;
    std::memcpy(&word, bytes.data.get() + (bit / 8), std::min<uint64_t>(sizeof word, bytes.size - (bit / 8)));
    const uint64_t top = (word >> (bit % 8)) << (64 - bits);
    out.add_varint(is_signed ? static_cast<uint64_t>(static_cast<int64_t>(top) >> (64 - bits)) : top >> (64 - bits));
  }
}

class Writer {
 public:
  Writer(Model& model, External external, std::string_view data_name, Encoded& encoded)
      : model_(model),
        notes_(model[model.model_notes]),
        external_(external),
        data_name_(data_name),
        out_(encoded.model),
        data_(encoded.data),
        sorter_(model),
        initializers_(model.graph_count()) {
    for (ValueId value{0}; value.index < model.value_count(); ++value.index) {
      const Value& row = model[value];
      if (row.kind != Value::Kind::Result && row.kind != Value::Kind::Dead)
        initializers_[row.graph.index].push_back(value);
    }
  }

  void write_model() {
    using namespace model_proto;
    refuse_foreign_ops(model_, "ONNX", [&](const Op& op) { return is_foreign(op.domain); });
    if (!has_note(notes_, note::kAbsent, "ir_version")) {
      ir_version_ = noted_number(notes_, note::kIrVersion).value_or(implied_ir_version(model_));
      out_.add_number(kIrVersion, ir_version_);
    }
    write_optional_text(out_, kProducerName, "", notes_, note::kProducerName);
    write_optional_text(out_, kProducerVersion, "", notes_, note::kProducerVersion);
    write_optional_text(out_, kDomain, "", notes_, note::kDomain);
    if (const auto version = noted_number(notes_, note::kModelVersion)) out_.add_number(kModelVersion, *version);
    write_doc(out_, kDescribed, notes_);
    write_graph(kGraph, Model::kMain);
    for (const Opset& opset : model_.opsets) write_opset(kOpset, opset);
    write_metadata(out_, kDescribed, notes_);
    for (const Function& function : model_.functions) out_.add_message(kFunction, [&] { write_function(function); });
    write_unknown_fields(out_, notes_);
  }

 private:
  std::optional<int64_t> noted_number(const Notes& notes, std::string_view key) const {
    const std::string* text = find_note(notes, key);
    if (text == nullptr) return std::nullopt;
    int64_t number = 0;
    const char* end = text->data() + text->size();
    if (const auto read = std::from_chars(text->data(), end, number); read.ec != std::errc() || read.ptr != end) {
      throw Error(model_.path, fmt::format("the note {} must be an integer, not '{}'", key, *text));
    }
    return number;
  }

  bool is_foreign(std::string_view domain) const {
    return is_format_domain(domain) &&
           std::none_of(model_.opsets.begin(), model_.opsets.end(),
                        [&](const Opset& opset) { return has_note(model_[opset.notes], note::kDomain, domain); });
  }

  void write_opset(Key key, const Opset& opset) {
    if (is_foreign(opset.domain)) return;
    const Notes& notes = model_[opset.notes];
    out_.add_message(key, [&] {
      const std::string* spelled = opset.domain.empty() ? find_note(notes, note::kDomain) : nullptr;
      if (!has_note(notes, note::kAbsent, "domain"))
        out_.add_text(opset_proto::kDomain, spelled != nullptr ? *spelled : opset.domain);
      if (opset.version != 0 || !has_note(notes, note::kAbsent, "version"))
        out_.add_number(opset_proto::kVersion, opset.version);
      write_unknown_fields(out_, notes);
    });
  }

  void write_function(const Function& function) {
    using namespace function_proto;
    const Op& op = model_[function.op];
    const Graph& body = model_[function.body];
    const Notes& notes = model_[body.notes];
    const auto has_default = [](const Attribute& parameter) {
      return parameter.notes || !std::holds_alternative<std::monostate>(parameter.data);
    };
    function_ = &function;
    domains_.clear();
    out_.add_text(kName, op.name);
    for (const Port& port : body.inputs) out_.add_text(kInput, model_[port.value].name);
    for (const Port& port : body.outputs) out_.add_text(kOutput, model_[port.value].name);
    for (const Attribute& parameter : function.parameters) {
      if (!has_default(parameter)) out_.add_text(kParameter, parameter.name);
    }
    for (const ValueId value : initializers_[function.body.index]) {
      if (model_.constant(value) != nullptr) write_constant_node(kNode, value);
    }
    for (const NodeId node : sorter_.sorted_nodes(function.body)) write_node(kNode, node);
    write_doc(out_, kDescribed, notes);
    for (const Opset& opset : function.opsets) {
      write_opset(kOpset, opset);
      domains_.erase(opset.domain);
    }
    for (const std::string_view domain : domains_) {
      if (model_.opset(domain) > 0) write_opset(kOpset, {std::string(domain), model_.opset(domain)});
    }
    write_optional_text(out_, kDomain, op.domain, notes, note::kDomain);
    for (const Attribute& parameter : function.parameters) {
      if (has_default(parameter)) write_attribute(kDefault, parameter);
    }
    for (const Port& port : body.records) write_port(kRecord, port);
    write_optional_text(out_, kOverload, op.overload, notes, note::kOverload);
    write_metadata(out_, kDescribed, notes);
    write_unknown_fields(out_, notes);
  }

  /// The constants that an old IR version would want listed as inputs, and that are not.
  std::vector<ValueId> unlisted_constants(GraphId graph) const {
    if (ir_version_ >= kIrFreeInitializers) return {};
    std::set<ValueId> listed;
    for (const Port& port : model_[graph].inputs) listed.insert(port.value);
    std::vector<ValueId> values = initializers_[graph.index];
    std::erase_if(values, [&](ValueId value) {
      return model_.constant(value) == nullptr || listed.contains(value) ||
             has_note(model_[model_[model_[value].stored].notes], note::kAbsent, "input");
    });
    return values;
  }

  void write_graph(Key key, GraphId id) {
    using namespace graph_proto;
    const Graph& graph = model_[id];
    const Notes& notes = model_[graph.notes];
    const bool is_main = id == Model::kMain;
    // A body's inputs are fixed by its node, so there the unlisted constants become nodes.
    const std::vector<ValueId> unlisted = unlisted_constants(id);
    const auto is_node = [&](ValueId value) {
      return !is_main && std::binary_search(unlisted.begin(), unlisted.end(), value);
    };
    out_.add_message(key, [&] {
      for (const ValueId value : unlisted) {
        if (is_node(value)) write_constant_node(kNode, value);
      }
      for (const NodeId node : sorter_.sorted_nodes(id)) write_node(kNode, node);
      if (!graph.name.empty() || find_note(notes, note::kName) != nullptr) {
        out_.add_text(kName, graph.name);
      } else if (!has_note(notes, note::kAbsent, "name")) {
        out_.add_text(kName, is_main ? "main" : "body");
      }
      for (const ValueId value : initializers_[id.index]) {
        if (!is_node(value)) write_initializer(value);
      }
      write_doc(out_, kDescribed, notes);
      for (const Port& port : graph.inputs) write_port(kInput, is_main ? completed(port) : port);
      for (const ValueId value : unlisted) {
        if (!is_node(value)) write_port(kInput, {value, model_.types.of(*model_.constant(value))});
      }
      for (const Port& port : graph.outputs) write_port(kOutput, is_main ? completed(port) : port);
      for (const Port& port : graph.records) write_port(kRecord, port);
      write_metadata(out_, kDescribed, notes);
      write_unknown_fields(out_, notes);
    });
  }

  /// Fills in what a rule or a text left out of an input's or an output's type, which ONNX requires.
  Port completed(Port port) {
    const Notes& notes = model_[port.notes];
    if (!port.type) port.type = TypePool::kUnknown;
    if (is_complete(model_.types[port.type]) || find_note(notes, note::kType) != nullptr ||
        has_note(notes, note::kAbsent, "type")) {
      return port;
    }
    port.type = model_.types.merge(port.type, model_[port.value].type).value_or(port.type);
    return port;
  }

  void write_port(Key key, const Port& port) {
    if (model_[port.value].kind == Value::Kind::Dead) return;
    const Notes& notes = model_[port.notes];
    const std::string type = spell_type(model_.types, port.type ? port.type : TypePool::kUnknown, notes);
    out_.add_message(key, [&] {
      out_.add_text(port_proto::kName, model_[port.value].name);
      if (!type.empty() || has_note(notes, note::kType, "")) out_.add_text(port_proto::kType, type);
      write_doc(out_, port_proto::kDescribed, notes);
      write_metadata(out_, port_proto::kDescribed, notes);
      write_unknown_fields(out_, notes);
    });
  }

  void write_initializer(ValueId value) {
    const Value& row = model_[value];
    if (row.stored) {
      const Stored& stored = model_[row.stored];
      write_tensor(graph_proto::kInitializer, stored.tensor, row.name, model_[stored.notes], true);
    } else if (const std::string* dense = find_note(model_[row.notes], note::kInitializer)) {
      out_.add_text(graph_proto::kInitializer, *dense);
    } else if (const std::string* sparse = find_note(model_[row.notes], note::kSparse)) {
      out_.add_text(graph_proto::kSparse, *sparse);
    }
  }

  void write_constant_node(Key key, ValueId value) {
    const Stored& stored = model_[model_[value].stored];
    domains_.insert("");
    out_.add_message(key, [&] {
      out_.add_text(node_proto::kOutput, model_[value].name);
      out_.add_text(node_proto::kOp, "Constant");
      out_.add_message(node_proto::kAttribute, [&] {
        out_.add_text(attribute_proto::kName, "value");
        write_tensor(key_of(Kind::Tensor), stored.tensor, "", model_[stored.notes], false);
        out_.add_number(attribute_proto::kKind, static_cast<uint64_t>(Kind::Tensor));
      });
    });
  }

  void write_node(Key key, NodeId node) {
    using namespace node_proto;
    const Node& row = model_[node];
    const Op& op = model_[row.op];
    const Notes& notes = model_[row.notes];
    const auto name_of = [&](ValueId value) { return value ? model_[value].name : std::string_view(); };
    if (op.domain.empty() && op.version != 0)
      throw Error(model_.path, fmt::format("{} was left behind in opset {}", model_.describe(node), op.version));
    if (function_ != nullptr) domains_.insert(op.domain);
    out_.add_message(key, [&] {
      for (size_t i = 0; i < row.input_count; ++i) out_.add_text(kInput, name_of(model_.input(node, i)));
      for (const ValueId value : model_.outputs(node)) out_.add_text(kOutput, name_of(value));
      write_optional_text(out_, kName, row.name, notes, note::kName);
      out_.add_text(kOp, op.name);
      for (const Attribute& attribute : model_[row.attributes]) {
        if (std::holds_alternative<std::monostate>(attribute.data) &&
            find_note(model_[attribute.notes], note::kFields) == nullptr) {
          throw Error(model_.path,
                      fmt::format("attribute '{}' of {} has no form in ONNX", attribute.name, model_.describe(node)));
        }
        write_attribute(kAttribute, attribute);
      }
      write_doc(out_, kDescribed, notes);
      write_optional_text(out_, kDomain, op.domain, notes, note::kDomain);
      write_optional_text(out_, kOverload, op.overload, notes, note::kOverload);
      write_metadata(out_, kDescribed, notes);
      write_unknown_fields(out_, notes);
    });
  }

  void write_attribute(Key key, const Attribute& attribute) {
    const Notes& notes = model_[attribute.notes];
    const auto* reference = std::get_if<AttributeReference>(&attribute.data);
    out_.add_message(key, [&] {
      out_.add_text(attribute_proto::kName, attribute.name);
      write_attribute_data(attribute.data, notes);
      write_doc(out_, attribute_proto::kDescribed, notes);
      if (!std::holds_alternative<std::monostate>(attribute.data) && !has_note(notes, note::kAbsent, "type")) {
        const Kind kind =
            reference != nullptr ? referenced_kind(*reference, notes) : kDataKinds[attribute.data.index()];
        out_.add_number(attribute_proto::kKind, static_cast<uint64_t>(kind));
      }
      if (reference != nullptr) out_.add_text(attribute_proto::kReference, reference->name);
      write_unknown_fields(out_, notes);
    });
  }

  void write_attribute_data(const Attribute::Data& data, const Notes& notes) {
    if (has_note(notes, note::kAbsent, "value") &&
        (same_data(data, int64_t{0}) || same_data(data, 0.0) || same_data(data, std::string()))) {
      return;
    }
    const Key key = key_of(kDataKinds[data.index()]);
    for (const int64_t number : items_of<int64_t>(data)) out_.add_number(key, number);
    for (const double number : items_of<double>(data)) {
      const auto bytes = std::bit_cast<std::array<char, sizeof(float)>>(narrow(number));
      out_.add_varint(key);
      out_.add_raw({bytes.data(), bytes.size()});
    }
    for (const std::string& text : items_of<std::string>(data)) out_.add_text(key, text);
    for (const GraphId body : items_of<GraphId>(data)) write_graph(key, body);
    if (const auto* type = std::get_if<TypeId>(&data)) out_.add_text(key, spell_type(model_.types, *type, notes));
    if (const std::span<const Tensor> tensors = items_of<Tensor>(data); !tensors.empty()) {
      const std::vector<Notes> each = tensor_notes(notes, tensors.size());
      for (size_t i = 0; i < tensors.size(); ++i) write_tensor(key, tensors[i], "", each[i], false);
    }
  }

  /// A reference that was not read from ONNX has the kind of the function's default, or of what a caller passes.
  Kind referenced_kind(const AttributeReference& reference, const Notes& notes) const {
    for (size_t number = 0; number < kKinds.size(); ++number) {
      if (has_note(notes, note::kKind, kKinds[number].name)) return static_cast<Kind>(number);
    }
    if (function_ == nullptr) return Kind::Undefined;
    const auto kind_in = [&](const Attributes& attributes) {
      const Attribute* found = find_attribute(attributes, reference.name);
      return found == nullptr ? Kind::Undefined : kDataKinds[found->data.index()];
    };
    Kind kind = kind_in(function_->parameters);
    for (NodeId node{0}; kind == Kind::Undefined && node.index < model_.node_count(); ++node.index) {
      if (model_[node].op == function_->op) kind = kind_in(model_.attributes(node));
    }
    return kind;
  }

  bool is_external(const Tensor& tensor, const Notes& notes, bool is_initializer) const {
    if (external_ == External::None || tensor.dtype() == DType::String) return false;
    const bool is_large = tensor.byte_size() >= kLargeTensorBytes;
    if (external_ == External::AllLarge && is_large) return true;
    if (const std::string* place = find_note(notes, note::kData)) return *place == note::kExternal;
    return is_large && is_initializer && has_note(notes_, note::kData, note::kExternal);
  }

  void write_tensor(Key key, const Tensor& tensor, std::string_view name, const Notes& notes, bool is_initializer) {
    using namespace tensor_proto;
    const bool external = is_external(tensor, notes, is_initializer);
    const bool typed = !external && (tensor.dtype() == DType::String || has_note(notes, note::kData, note::kTyped));
    out_.add_message(key, [&] {
      // First, so that an `external_data` entry which the file did not use cannot override ours.
      write_unknown_fields(out_, notes);
      for (const int64_t dim : tensor.shape()) out_.add_number(kDim, dim);
      out_.add_number(kDType, static_cast<int64_t>(tensor.dtype()));
      if (typed) write_typed_elements(tensor);
      write_optional_text(out_, kName, name, notes, note::kName);
      if (!typed && !external) out_.add_tensor_bytes(kRaw, tensor);
      write_doc(out_, kDescribed, notes);
      if (external) {
        write_external_entries(tensor, notes);
      } else if (const auto location = noted_number(notes, note::kLocation)) {
        out_.add_number(kLocation, *location);
      }
      write_metadata(out_, kDescribed, notes);
    });
  }

  void write_typed_elements(const Tensor& tensor) {
    if (tensor.count() == 0) return;
    const Key key = tensor_proto::typed_key(tensor.dtype());
    if (tensor.dtype() == DType::String) {
      for (const std::string& text : tensor.strings()) out_.add_text(key, text);
    } else if (wire_of(key) == Wire::varint) {
      out_.add_message(packed(key), [&] { write_varint_elements(out_, tensor); });
    } else {
      out_.add_tensor_bytes(packed(key), tensor);
    }
  }

  void write_external_entries(const Tensor& tensor, const Notes& notes) {
    using namespace tensor_proto;
    const uint64_t size = tensor.byte_size();
    uint64_t offset = data_.empty() ? 0 : data_.back().offset + data_.back().tensor.byte_size();
    const uint64_t alignment = size >= kPageBytes ? kPageBytes : kSmallAlignment;
    if (size > 0) offset = (offset + alignment - 1) / alignment * alignment;
    data_.push_back({offset, tensor});
    write_entry(out_, kExternal, "location", data_name_);
    write_entry(out_, kExternal, "offset", std::to_string(offset));
    write_entry(out_, kExternal, "length", std::to_string(size));
    for (const auto& [key, text] : notes) {
      if (key.starts_with(note::kExternalKey))
        write_entry(out_, kExternal, key.substr(note::kExternalKey.size()), text);
    }
    out_.add_number(kLocation, kLocationExternal);
  }

  Model& model_;
  const Notes& notes_;
  External external_;
  std::string_view data_name_;
  Encoder& out_;
  std::vector<PlacedTensor>& data_;
  Sorter sorter_;
  /// For each graph, in id order, the values that may have an initializer.
  std::vector<std::vector<ValueId>> initializers_;
  int64_t ir_version_ = 0;
  /// The function being written, and the domains of its nodes so far.
  const Function* function_ = nullptr;
  std::set<std::string_view> domains_;
};

}  // namespace

Encoded encode(Model& model, External external, std::string_view data_name) {
  Encoded encoded;
  Writer(model, external, data_name, encoded).write_model();
  return encoded;
}

}  // namespace opgraft::rt::onnx
