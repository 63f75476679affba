// `Model` to IR.
#include <fmt/core.h>
#include <tsl/robin_map.h>

#include <algorithm>
#include <unordered_map>
#include <unordered_set>

#include "opgraft/error.hpp"
#include "runtime/formats/data_file.hpp"
#include "runtime/formats/foreign_ops.hpp"
#include "runtime/formats/openvino.hpp"
#include "runtime/formats/openvino/spelling.hpp"
#include "runtime/graph/names.hpp"
#include "runtime/graph/notes.hpp"
#include "runtime/graph/order.hpp"

namespace opgraft::rt {
namespace openvino {
namespace {

using pugi::xml_node;

/// IR needs no layer for these: one names a tensor again, and the other's result is a constant.
bool is_transparent(const Op& op) { return op.domain.empty() && (op.name == "Identity" || op.name == "Constant"); }

/// Among OpenVINO's layers, an op of a user's domain is an extension's.
bool can_hold(const Model& model, const Op& op) {
  if (op.domain.empty()) return is_transparent(op);
  return op.domain == kDomain || (model.opset(kDomain) != 0 && !is_format_domain(op.domain) &&
                                  op.domain != "com.microsoft" && !op.domain.starts_with("ai.onnx"));
}

void set(xml_node element, const char* name, std::string_view text) {
  element.append_attribute(name).set_value(text.data(), text.size());
}

struct OutputPort {
  size_t layer = 0;
  size_t port = 0;
  xml_node element;
};

/// One graph as it is being written. Its Parameters and Results take the first ids, which is what wiring refers to.
struct WrittenNet {
  GraphId graph;
  xml_node layers;
  xml_node edges;
  size_t next_id = 0;
  tsl::robin_map<ValueId, OutputPort, IdHash> ports;
  /// With the last suffix that each has been given.
  std::unordered_map<std::string, int> layer_names;
};

class Writer {
 public:
  explicit Writer(Model& model) : model_(model), sorter_(model) {
    for (ValueId value{0}; value.index < model.value_count(); ++value.index) {
      const std::string* aliases = find_note(model[model[value].notes], note::kAliases);
      if (aliases == nullptr || model[value].kind == Value::Kind::Dead) continue;
      for (std::string& alias : split_names(*aliases)) aliases_.insert(std::move(alias));
    }
  }

  void write_model(xml_node document) {
    const xml_node net = document.append_child("net");
    const std::string* version = find_note(model_[model_.model_notes], note::kVersion);
    set(net, "name", model_[Model::kMain].name);
    set(net, "version", version != nullptr ? *version : "11");
    write_graph(net, Model::kMain);
  }

  const std::vector<PlacedTensor>& weights() const { return weights_; }

 private:
  const Notes& notes_of(ValueId value) const { return model_[model_[value].notes]; }

  void write_graph(xml_node element, GraphId id) {
    const Graph& graph = model_[id];
    WrittenNet net{id, element.append_child("layers"), element.append_child("edges"),
                   graph.inputs.size() + graph.outputs.size()};
    for (size_t i = 0; i < graph.inputs.size(); ++i) {
      // An input that has been given a value is a constant.
      if (model_[graph.inputs[i].value].kind == Value::Kind::Input) write_parameter(net, i, graph.inputs[i]);
    }
    for (const NodeId node : sorter_.sorted_nodes(id)) write_node(net, node);
    for (size_t i = 0; i < graph.outputs.size(); ++i) write_result(net, graph.inputs.size() + i, graph.outputs[i]);
    write_extras(model_[graph.notes], note::kOwn, element);
  }

  static xml_node add_layer(WrittenNet& net, size_t id, std::string_view wish, std::string_view type,
                            std::string_view version = "opset1") {
    std::string name(wish);
    while (!net.layer_names.emplace(name, 0).second)
      name = fmt::format("{}_{}", wish, ++net.layer_names[std::string(wish)]);
    xml_node layer = net.layers.append_child("layer");
    layer.append_attribute("id") = id;
    set(layer, "name", name);
    set(layer, "type", type);
    set(layer, "version", version);
    return layer;
  }

  std::string element_type(ValueId value) const {
    const Type& type = model_.type(value);
    const std::string* noted = find_note(notes_of(value), note::kElementType);
    if (noted != nullptr && type.dtype == DType::Unknown) return *noted;
    const std::string_view name = element_type_name(type.dtype);
    if (name.empty() || type.kind > Type::Kind::Tensor) {
      throw Error(model_.path, fmt::format("'{}' has the type {}, which OpenVINO IR lacks", model_[value].name,
                                           model_.types.text(model_[value].type)));
    }
    return std::string(name);
  }

  xml_node add_port(xml_node side, size_t id, ValueId value) const {
    xml_node port = side.append_child("port");
    port.append_attribute("id") = id;
    set(port, "precision", precision_name(element_type(value)));
    if (const auto& shape = model_.type(value).shape) {
      for (const Dim dim : *shape) port.append_child("dim").text() = dim.is_constant() ? dim.constant() : -1;
    }
    return port;
  }

  static void add_names(xml_node port, const std::vector<std::string>& more) {
    std::vector<std::string> names = split_names(port.attribute("names").value());
    const std::unordered_set<std::string> present(names.begin(), names.end());
    std::copy_if(more.begin(), more.end(), std::back_inserter(names),
                 [&](const std::string& name) { return !present.contains(name); });
    if (names.empty()) return;
    port.remove_attribute("names");
    set(port, "names", join_names(names));
  }

  std::vector<std::string> with_aliases(ValueId value, const Notes& notes, std::string_view key) const {
    const std::string* aliases = find_note(notes, key);
    std::vector<std::string> names = aliases != nullptr ? split_names(*aliases) : std::vector<std::string>();
    names.emplace(names.begin(), model_[value].name);
    return names;
  }

  /// A name that is some value's alias already was made up by a rule, or is written as that alias.
  void name_port(xml_node port, ValueId value) const {
    std::vector<std::string> names = with_aliases(value, notes_of(value), note::kAliases);
    if (!has_tensor_name(model_, value) || aliases_.contains(names[0])) names.erase(names.begin());
    add_names(port, names);
  }

  /// Whether an input or an output needs its value's name as a tensor name.
  bool is_named(const WrittenNet& net, const Port& port) const {
    const std::string* nameless = find_note(model_[port.notes], note::kNameless);
    return net.graph == Model::kMain && (nameless == nullptr || *nameless != model_[port.value].name);
  }

  OutputPort add_output_port(WrittenNet& net, xml_node side, size_t layer, size_t id, ValueId value) const {
    const xml_node port = add_port(side, id, value);
    name_port(port, value);
    write_extras(notes_of(value), note::kOwn, port);
    return net.ports[value] = {layer, id, port};
  }

  std::string_view layer_name(ValueId value) const {
    const std::string* noted = find_note(notes_of(value), note::kLayer);
    return noted != nullptr ? *noted : model_[value].name;
  }

  /// A dim that is still open keeps its bounds.
  std::string parameter_shape(const Port& port) const {
    const auto& shape = model_.type(port.value).shape;
    if (!shape) return "...";
    const std::string* noted = find_note(model_[port.notes], note::kShape);
    const std::vector<std::string_view> bounds = split_list(noted != nullptr ? std::string_view(*noted) : "");
    std::string text;
    for (size_t i = 0; i < shape->size(); ++i) {
      const bool is_bounded = bounds.size() == shape->size() && bounds[i].find("..") != std::string_view::npos;
      if (i > 0) text += ',';
      text += (*shape)[i].is_constant() ? std::to_string((*shape)[i].constant())
              : is_bounded              ? bounds[i]
                                        : std::string_view("?");
    }
    return text;
  }

  void write_parameter(WrittenNet& net, size_t id, const Port& port) {
    xml_node layer = add_layer(net, id, layer_name(port.value), "Parameter");
    const xml_node data = layer.append_child("data");
    set(data, "shape", parameter_shape(port));
    set(data, "element_type", element_type(port.value));
    write_extras(notes_of(port.value), note::kOfLayer, layer);
    const OutputPort output = add_output_port(net, layer.append_child("output"), id, 0, port.value);
    if (is_named(net, port)) add_names(output.element, {std::string(model_[port.value].name)});
  }

  /// Equal constants share their bytes, but none is computed just to find that out.
  uint64_t place(const Tensor& tensor) {
    const Tensor flat = tensor.reshaped({tensor.count()});
    const uint64_t hash = tensor.is_deferred() ? 0 : flat.hash();
    const auto known = places_.find(hash);
    if (hash != 0 && known != places_.end() && weights_[known->second].tensor == flat)
      return weights_[known->second].offset;
    const uint64_t alignment = std::max(1, info(tensor.dtype()).bits / 8);
    const uint64_t end = weights_.empty() ? 0 : weights_.back().offset + weights_.back().tensor.byte_size();
    places_[hash] = weights_.size();
    return weights_
        .emplace_back(PlacedTensor{flat.byte_size() == 0 ? end : (end + alignment - 1) / alignment * alignment, flat})
        .offset;
  }

  OutputPort write_constant(WrittenNet& net, ValueId value) {
    const Tensor& tensor = model_[model_[value].stored].tensor;
    if (tensor.dtype() == DType::String)
      throw Error(model_.path, fmt::format("cannot write the new strings '{}' to OpenVINO IR", model_[value].name));
    const size_t id = net.next_id++;
    xml_node layer = add_layer(net, id, layer_name(value), "Const");
    xml_node data = layer.append_child("data");
    const std::string* opaque_shape = find_note(notes_of(value), note::kShape);
    set(data, "element_type", element_type(value));
    set(data, "shape",
        opaque_shape != nullptr ? *opaque_shape : spell_attribute(model_, {.data = tensor.shape()}).value_or(""));
    data.append_attribute("offset") = place(tensor);
    data.append_attribute("size") = tensor.byte_size();
    write_extras(notes_of(value), note::kOfLayer, layer);
    return add_output_port(net, layer.append_child("output"), id, 0, value);
  }

  /// A constant is written, into whichever graph reads it, just before its first reader there.
  OutputPort port_of(WrittenNet& net, ValueId value, NodeId reader) {
    if (const auto known = net.ports.find(value); known != net.ports.end()) return known->second;
    if (value && model_[value].stored) return write_constant(net, value);
    throw Error(model_.path, fmt::format("{} {}, which OpenVINO IR cannot express", model_.describe(reader),
                                         value ? fmt::format("reads '{}' from outside its graph", model_[value].name)
                                               : "leaves out an input"));
  }

  void add_input_port(WrittenNet& net, xml_node side, size_t layer, size_t index, ValueId value,
                      const Notes& notes) const {
    write_extras(notes, note::of_input(index), add_port(side, index, value));
    const OutputPort& source = net.ports.at(value);
    xml_node edge = net.edges.append_child("edge");
    edge.append_attribute("from-layer") = source.layer;
    edge.append_attribute("from-port") = source.port;
    edge.append_attribute("to-layer") = layer;
    edge.append_attribute("to-port") = index;
  }

  void write_node(WrittenNet& net, NodeId node) {
    const Op& op = model_.op(node);
    const std::vector<ValueId> inputs = model_.inputs(node);
    if (is_transparent(op)) {
      if (op.name != "Identity") return;
      const OutputPort source = port_of(net, model_.input(node, 0), node);
      name_port(source.element, model_.output(node));
      net.ports[model_.output(node)] = source;
      return;
    }
    for (const ValueId value : inputs) port_of(net, value, node);

    const size_t id = net.next_id++;
    const std::string_view name =
        model_[node].name.empty() && model_.output(node) ? model_[model_.output(node)].name : model_[node].name;
    const int opset = op.version != 0 ? op.version : model_.opset(kDomain);
    xml_node layer = add_layer(net, id, name.empty() ? op.name : name, op.name,
                               op.domain == kDomain ? fmt::format("opset{}", opset) : op.domain);
    const Notes& notes = model_[model_[node].notes];
    write_data(layer, node);
    write_extras(notes, note::kOwn, layer);
    const xml_node input_side = inputs.empty() ? xml_node() : layer.append_child("input");
    for (size_t i = 0; i < inputs.size(); ++i) add_input_port(net, input_side, id, i, inputs[i], notes);
    const std::span<const ValueId> outputs = model_.outputs(node);
    xml_node output_side = outputs.empty() ? xml_node() : layer.append_child("output");
    for (size_t i = 0; i < outputs.size(); ++i) {
      // A port is known by its position, so one that nothing reads is still there.
      if (outputs[i]) {
        add_output_port(net, output_side, id, inputs.size() + i, outputs[i]);
      } else {
        xml_node port = output_side.append_child("port");
        port.append_attribute("id") = inputs.size() + i;
        set(port, "precision", precision_name(element_type_name(DType::Unknown)));
      }
    }
    for (const Attribute& attribute : model_.attributes(node)) {
      if (const auto* body = std::get_if<GraphId>(&attribute.data))
        write_graph(layer.append_child(attribute.name.c_str()), *body);
    }
  }

  void write_data(xml_node layer, NodeId node) const {
    xml_node data;
    for (const Attribute& attribute : model_.attributes(node)) {
      if (std::holds_alternative<GraphId>(attribute.data)) continue;
      const std::optional<std::string> text = spell_attribute(model_, attribute);
      if (!text) {
        throw Error(model_.path, fmt::format("attribute '{}' of {} has no form in OpenVINO IR", attribute.name,
                                             model_.describe(node)));
      }
      if (is_wiring(attribute.name)) {
        append_xml(layer, *text);
        continue;
      }
      if (!data) data = layer.prepend_child("data");
      set(data, attribute.name.c_str(), *text);
    }
  }

  void write_result(WrittenNet& net, size_t id, const Port& port) {
    const Value& value = model_[port.value];
    const Notes& notes = model_[port.notes];
    const OutputPort source = port_of(net, port.value, model_[net.graph].sink);
    const std::string* name = find_note(notes, note::kLayer);
    xml_node layer = add_layer(net, id, name != nullptr ? *name : fmt::format("{}/sink_port_0", value.name), "Result");
    const bool shares_port = value.producer && model_.op(value.producer).domain.empty();
    const std::vector<std::string> names = with_aliases(port.value, notes, note::kOutputAliases);
    // OpenVINO would give an input the names of a Result that reads it, in place of its own.
    if (shares_port && is_named(net, port) && source.layer < model_[net.graph].inputs.size()) {
      add_names(source.element, names);
    } else if (find_note(notes, note::kOutputAliases) != nullptr || (shares_port && is_named(net, port))) {
      set(layer, "output_names", join_names(names));
    }
    if (is_named(net, port)) add_names(source.element, {std::string(value.name)});
    write_extras(notes, note::kOfLayer, layer);
    add_input_port(net, layer.append_child("input"), id, 0, port.value, notes);
  }

  Model& model_;
  Sorter sorter_;
  std::unordered_set<std::string> aliases_;
  std::vector<PlacedTensor> weights_;
  /// An index into `weights_` for the hash of a tensor.
  tsl::robin_map<uint64_t, size_t> places_;
};

void write_xml(OutputFile& file, const pugi::xml_document& document) {
  struct Sink final : pugi::xml_writer {
    OutputFile* file = nullptr;
    uint64_t offset = 0;
    void write(const void* data, size_t size) override {
      file->write_at(offset, {static_cast<const char*>(data), size});
      offset += size;
    }
  } sink;
  sink.file = &file;
  document.save(sink);
}

/// What a rule made on the way gets no tensor name, which OpenVINO would hand to an input when it drops the layer.
void mark_nameless(Model& model) {
  for (ValueId value{0}; value.index < model.value_count(); ++value.index) {
    Value& row = model[value];
    if (row.kind != Value::Kind::Result || !(row.name_is_wish || row.name.empty()) || model.is_output(value)) continue;
    row.notes = model.intern(overlaid(model[row.notes], {{std::string(note::kNameless), ""}}));
  }
}

}  // namespace
}  // namespace openvino

void write_openvino(Model& model, const std::string& path) {
  refuse_foreign_ops(model, "OpenVINO IR", [&](const Op& op) { return !openvino::can_hold(model, op); });
  openvino::mark_nameless(model);
  settle_names(model);
  pugi::xml_document document;
  openvino::Writer writer(model);
  writer.write_model(document);
  save_with_fixed_data(model, path, openvino::weights_path(path),
                       {[&](OutputFile& file) { openvino::write_xml(file, document); }, writer.weights()});
}

}  // namespace opgraft::rt
