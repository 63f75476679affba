// IR to `Model`.
#include <fmt/core.h>
#include <tsl/robin_map.h>
#include <tsl/robin_set.h>

#include <algorithm>
#include <array>
#include <unordered_map>

#include "opgraft/error.hpp"
#include "runtime/formats/data_file.hpp"
#include "runtime/formats/openvino.hpp"
#include "runtime/formats/openvino/spelling.hpp"
#include "runtime/graph/names.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/number.hpp"

namespace opgraft::rt {
namespace openvino {
namespace {

using pugi::xml_node;

/// Rules may emit layers up to this opset, which is OpenVINO 2022.1's, or up to the newest that the file has.
constexpr int kLeastOpset = 8;

/// Each level is indented when it is written, so the output would grow with the square of this.
constexpr int kMaxElementNesting = 4 * kMaxBodyNesting;

xml_node find_too_deep(xml_node element, int depth) {
  if (depth > kMaxElementNesting) return element;
  for (const xml_node child : element.children()) {
    if (const xml_node found = find_too_deep(child, depth + 1)) return found;
  }
  return {};
}

/// A port of one graph: its layer's id and its own.
using PortKey = uint64_t;

struct PortHash {
  size_t operator()(PortKey key) const { return mix(key >> 32U, mix(0, key)); }
};

/// OpenVINO takes either spelling of these, and writes the second.
constexpr std::array<std::pair<std::string_view, std::string_view>, 4> kSpellings{
    {{"Constant", "Const"}, {"Relu", "ReLU"}, {"PRelu", "PReLU"}, {"Softmax", "SoftMax"}}};

std::string_view type_of(xml_node layer) {
  const std::string_view type = layer.attribute("type").value();
  const auto* other = std::find_if(kSpellings.begin(), kSpellings.end(), [&](auto each) { return each.first == type; });
  return other != kSpellings.end() ? other->second : type;
}

/// The place of each of a body's Parameters among its inputs, and of each Result after them, by layer id.
using Places = std::unordered_map<uint32_t, size_t>;

/// What the layers of one graph need to know of each other.
struct Net {
  GraphId graph;
  int depth = 0;
  tsl::robin_map<PortKey, PortKey, PortHash> sources;
  tsl::robin_map<PortKey, ValueId, PortHash> values;
  /// The name by which a Result knows the port that it reads.
  std::unordered_map<PortKey, std::string> output_names;
  tsl::robin_set<std::string_view> tensor_names;
};

class Reader {
 public:
  Reader(const InputFile& file, Model& model) : model_(model), text_(file.size(), '\0') { file.read(0, text_); }

  void read_model() {
    if (const pugi::xml_parse_result result = document_.load_buffer(text_.data(), text_.size()); !result) {
      fail(result.offset, fmt::format("not well-formed XML: {}", result.description()));
    }
    const xml_node net = document_.child("net");
    if (!net.child("layers")) fail(0, "not an OpenVINO model: it has no <net> with <layers>");
    if (const xml_node deep = find_too_deep(net, 1))
      fail(deep, fmt::format("elements nest more than {} deep", kMaxElementNesting));
    const std::string_view version = net.attribute("version").value();
    if (version != "10" && version != "11")
      fail(net, fmt::format("IR version '{}' is not supported; 10 and 11 are", version));
    if (const xml_node mean = net.child("pre-process").child("channel").child("mean"); mean.attribute("offset")) {
      fail(mean, "mean images are not supported");
    }
    if (version == "10") model_.model_notes = model_.intern(Notes{{std::string(note::kVersion), "10"}});
    model_[Model::kMain].name = net.attribute("name").value();
    read_graph(net, Model::kMain, 0);
    model_.opsets.insert(model_.opsets.begin(), {std::string(kDomain), newest_opset_});
    settle_names(model_);
    note_renamed_layers();
    note_nameless_interface();
  }

 private:
  [[noreturn]] void fail(ptrdiff_t offset, std::string message) const {
    const auto end = text_.begin() + std::clamp<ptrdiff_t>(offset, 0, std::ssize(text_));
    const auto line = static_cast<int>(std::count(text_.begin(), end, '\n')) + 1;
    throw Error(model_.path, fmt::format("{} (at line {})", std::move(message), line));
  }

  [[noreturn]] void fail(xml_node where, const std::string& message) const {
    xml_node layer = where;
    while (layer && std::string_view(layer.name()) != "layer") layer = layer.parent();
    fail(where.offset_debug(),
         layer ? fmt::format("layer '{}': {}", layer.attribute("name").value(), message) : message);
  }

  template <typename Number = uint32_t>
  Number number(xml_node element, const char* name) const {
    const char* text = element.attribute(name).value();
    const std::optional<Number> found = parse_number<Number>(text);
    if (!found)
      fail(element,
           fmt::format("`{}` of <{}> is '{}', which is not a whole number in range", name, element.name(), text));
    return *found;
  }

  static PortKey key_of(uint32_t layer, uint32_t port) { return (PortKey{layer} << 32U) | port; }
  PortKey key_of(xml_node port) const { return key_of(number(port.parent().parent(), "id"), number(port, "id")); }

  xml_node only_port(xml_node layer, const char* side) const {
    const xml_node port = layer.child(side).child("port");
    if (!port || port.next_sibling("port"))
      fail(layer, fmt::format("a {} must have one {} port", type_of(layer), side));
    return port;
  }

  Places read_graph(xml_node element, GraphId graph, int depth) {
    if (depth > kMaxBodyNesting) fail(element, fmt::format("bodies nest more than {} deep", kMaxBodyNesting));
    Net net{graph, depth};
    Notes notes;
    note_extras(notes, note::kOwn, element, {"name", "version", "layers", "edges"});
    model_[graph].notes = model_.intern(std::move(notes));
    for (const xml_node edge : element.child("edges").children("edge")) {
      const PortKey from = key_of(number(edge, "from-layer"), number(edge, "from-port"));
      if (!net.sources.emplace(key_of(number(edge, "to-layer"), number(edge, "to-port")), from).second) {
        fail(edge, "two edges lead to one port");
      }
    }
    const auto layers = element.child("layers").children("layer");
    for (const xml_node layer : layers) {
      std::vector<std::string> names = split_names(layer.attribute("output_names").value());
      if (type_of(layer) == "Result" && !names.empty())
        net.output_names.emplace(source_of(net, only_port(layer, "input")), std::move(names[0]));
    }
    // Layers need not be in order, so every value exists before any is read.
    Places places;
    for (const xml_node layer : layers) {
      if (type_of(layer) == "Parameter") places.emplace(number(layer, "id"), places.size());
      add_values(net, layer);
    }
    for (const xml_node layer : layers) {
      const std::string_view type = type_of(layer);
      if (type == "Result") {
        places.emplace(number(layer, "id"), places.size());
        add_output(net, layer);
      } else if (type != "Parameter" && type != "Const") {
        add_node(net, layer);
      }
    }
    return places;
  }

  PortKey source_of(const Net& net, xml_node port) const {
    const auto source = net.sources.find(key_of(port));
    if (source == net.sources.end()) fail(port, "no edge leads to this input port");
    return source->second;
  }

  ValueId value_at(const Net& net, xml_node port) const {
    const auto value = net.values.find(source_of(net, port));
    if (value == net.values.end()) fail(port, "the edge to this input port starts at no output port");
    return value->second;
  }

  /// Any dim but a number is a fresh symbol: `?`, `-1`, `1..8`.
  Dim read_dim(std::string_view text) {
    const std::optional<int64_t> size = parse_number<int64_t>(text);
    return size && *size >= 0 ? Dim(*size) : model_.types.dims.fresh();
  }

  /// A port without dims may be a scalar or of unknown rank, which is left to the type rules.
  std::optional<std::vector<Dim>> port_shape(xml_node port) {
    std::vector<Dim> dims;
    for (const xml_node dim : port.children("dim")) dims.push_back(read_dim(dim.child_value()));
    return dims.empty() ? std::nullopt : std::optional(std::move(dims));
  }

  void add_values(Net& net, xml_node layer) {
    const std::string_view type = type_of(layer);
    if (type == "Parameter" || type == "Const") {
      const xml_node port = only_port(layer, "output");
      Notes notes;
      note_extras(notes, note::kOfLayer, layer, {"id", "name", "type", "version", "data", "output"});
      const xml_node data = layer.child("data");
      const ValueId value = type == "Const" ? add_constant(net, data, notes) : add_input(net, data);
      describe(net, value, port, data.attribute("element_type").value(), std::move(notes));
    } else if (type != "Result") {
      for (const xml_node port : layer.child("output").children("port")) {
        const ValueId value = model_.add_value(net.graph);
        const char* precision = port.attribute("precision").value();
        model_[value].type = model_.types.tensor(dtype_of(precision), port_shape(port));
        model_[net.graph].records.push_back({value, model_[value].type});
        describe(net, value, port, precision, {});
      }
    }
  }

  ValueId add_input(const Net& net, xml_node data) {
    const std::string_view text = data.attribute("shape").value();
    std::optional<std::vector<Dim>> shape;
    if (text != "...") {
      shape.emplace();
      for (const std::string_view dim : split_list(text)) shape->push_back(read_dim(dim));
    }
    const ValueId value =
        model_.add_input(net.graph, {}, model_.types.tensor(dtype_of(data.attribute("element_type").value()), shape));
    model_[net.graph].records.push_back({value, model_[value].type});
    if (shape && text.find("..") != std::string_view::npos) {
      model_[net.graph].inputs.back().notes = model_.intern(Notes{{std::string(note::kShape), std::string(text)}});
    }
    return value;
  }

  ValueId add_constant(const Net& net, xml_node data, Notes& notes) {
    Shape shape;
    for (const std::string_view dim : split_list(data.attribute("shape").value()))
      shape.push_back(parse_number<int64_t>(dim).value_or(-1));
    const std::optional<int64_t> count = element_count(shape);
    if (!count) fail(data, "its shape is not a list of sizes, or has too many elements");
    const auto offset = number<uint64_t>(data, "offset");
    const auto size = number<uint64_t>(data, "size");
    const std::shared_ptr<const InputFile>& file = weights(data);
    if (offset > file->size() || size > file->size() - offset) {
      fail(data, fmt::format("it needs {} bytes from byte {} of '{}', which has only {}", size, offset, file->path(),
                             file->size()));
    }
    const DType dtype = dtype_of(data.attribute("element_type").value());
    if (const int bits = info(dtype).bits; bits > 0) {
      if (static_cast<uint64_t>(*count) > size * 8 / bits)
        fail(data, fmt::format("{} bytes are too few for its type and shape", size));
      return model_.add_constant(net.graph, {}, Tensor::from_file(dtype, std::move(shape), file, offset));
    }
    // Strings and packed types of OpenVINO's own are only copied.
    const ValueId value =
        model_.add_constant(net.graph, {}, Tensor::from_file(DType::U8, {static_cast<int64_t>(size)}, file, offset));
    model_[value].kind = Value::Kind::Opaque;
    model_[value].type = model_.types.tensor(dtype, std::vector<Dim>(shape.begin(), shape.end()));
    notes.emplace_back(note::kShape, data.attribute("shape").value());
    return value;
  }

  const std::shared_ptr<const InputFile>& weights(xml_node needed_by) {
    if (weights_) return weights_;
    const std::string path = weights_path(model_.path);
    const std::string name = path.substr(path.rfind('/') + 1);
    weights_ = open_data_file(model_.path, name, [&](std::string_view why) {
      fail(needed_by, fmt::format("its data is in '{}', {}", name, why));
    });
    return model_.files.emplace_back(weights_);
  }

  /// Names a value after the first of its tensor names, or else after its layer, and notes the rest of its port.
  void describe(Net& net, ValueId value, xml_node port, std::string_view element_type, Notes notes) {
    if (!net.values.emplace(key_of(port), value).second) fail(port, "another port has the same layer id and port id");
    Value& row = model_[value];
    std::vector<std::string> names = split_names(port.attribute("names").value());
    if (const auto wanted = net.output_names.find(key_of(port));
        wanted != net.output_names.end() && row.kind != Value::Kind::Input) {
      std::stable_partition(names.begin(), names.end(),
                            [&](const std::string& name) { return name == wanted->second; });
    }
    const std::string_view layer = port.parent().parent().attribute("name").value();
    row.name = model_.keep(names.empty() ? layer : names[0]);
    row.name_is_wish = names.empty() || !net.tensor_names.insert(row.name).second;
    if (row.stored ? !names.empty() : row.kind == Value::Kind::Input && layer != row.name) {
      notes.emplace_back(note::kLayer, layer);
    } else if (row.kind != Value::Kind::Result) {
      named_as_layers_.emplace_back(value, row.name);
    }
    if (names.empty() && !row.stored) notes.emplace_back(note::kNameless, "");
    if (names.size() > 1) notes.emplace_back(note::kAliases, join_names(std::span(names).subspan(1)));
    if (dtype_of(element_type) == DType::Unknown && !element_type.empty())
      notes.emplace_back(note::kElementType, element_type_name(element_type));
    note_extras(notes, note::kOwn, port, {"id", "precision", "names", "dim"});
    row.notes = model_.intern(std::move(notes));
  }

  void add_output(Net& net, xml_node layer) {
    const xml_node input = only_port(layer, "input");
    ValueId value = value_at(net, input);
    Notes notes;
    const std::vector<std::string> names = split_names(layer.attribute("output_names").value());
    if (!names.empty()) {
      notes.emplace_back(note::kOutputAliases, join_names(std::span(names).subspan(1)));
      if (names[0] != model_[value].name) value = add_second_name(net, value, names[0]);
    }
    if (const std::string_view name = layer.attribute("name").value();
        name != fmt::format("{}/sink_port_0", model_[value].name)) {
      notes.emplace_back(note::kLayer, name);
    }
    note_extras(notes, note::kOfLayer, layer, {"id", "name", "type", "version", "output_names", "input"});
    note_extras(notes, note::of_input(0), input, {"id", "precision", "dim"});
    model_.add_output(net.graph, {value, model_[value].type, model_.intern(std::move(notes))});
  }

  /// A value has one name, so an output that is known by another reads it through an Identity.
  ValueId add_second_name(Net& net, ValueId value, std::string_view name) {
    const ValueId copy = model_.add_value(net.graph, name);
    model_[copy].type = model_[value].type;
    model_[copy].name_is_wish = !net.tensor_names.insert(model_[copy].name).second;
    model_[copy].notes = model_.intern(Notes{{std::string(note::kNameless), ""}});
    model_.add_node(net.graph, model_.intern(Op{.name = "Identity"}), {&value, 1}, {&copy, 1});
    return copy;
  }

  /// An extension's layer has the name of its own set of ops for a version, which serves as its domain.
  OpId read_op(xml_node layer) {
    Op op{std::string(kDomain), std::string(type_of(layer))};
    const std::string_view version = layer.attribute("version").value();
    if (op.name.empty() || version.empty()) fail(layer, "it has no type or no version");
    constexpr std::string_view kOpset = "opset";
    op.version = version.starts_with(kOpset) ? parse_number<uint8_t>(version.substr(kOpset.size())).value_or(0) : 0;
    if (op.version == 0) {
      op.domain = version;
      if (model_.opset(op.domain) == 0) model_.opsets.push_back({op.domain, 1});
    }
    newest_opset_ = std::max(newest_opset_, op.version);
    return model_.intern(op);
  }

  void add_node(Net& net, xml_node layer) {
    Notes notes;
    note_extras(notes, note::kOwn, layer, {"id", "name", "type", "version", "data", "input", "output"});
    std::vector<ValueId> inputs;
    for (const xml_node port : layer.child("input").children("port")) {
      note_extras(notes, note::of_input(inputs.size()), port, {"id", "precision", "dim"});
      inputs.push_back(value_at(net, port));
    }
    std::vector<ValueId> outputs;
    for (const xml_node port : layer.child("output").children("port")) outputs.push_back(net.values.at(key_of(port)));

    // These two are joined by a variable's name and by no edge, so neither may go for being unread.
    if (const std::string_view type = type_of(layer); type == "Assign" || type == "ReadValue") {
      if (outputs.empty()) outputs.push_back(model_.add_value(net.graph));
      model_[outputs[0]].pinned = true;
    }
    const AttributesId attributes = model_.intern(read_attributes(layer, net.depth));
    const NodeId node = model_.add_node(net.graph, read_op(layer), inputs, outputs, attributes);
    model_[node].name = model_.keep(layer.attribute("name").value());
    model_[node].notes = model_.intern(std::move(notes));
  }

  Attributes read_attributes(xml_node layer, int depth) {
    Attributes attributes;
    for (const pugi::xml_attribute each : layer.child("data").attributes())
      attributes.push_back(read_attribute(model_, each.name(), each.value()));
    // The op table tells the two kinds of division apart by this attribute, which old files leave out.
    if (type_of(layer) == "Divide" && find_attribute(attributes, "m_pythondiv") == nullptr) {
      attributes.push_back(read_attribute(model_, "m_pythondiv", "true"));
    }
    for (const xml_node child : layer.children()) {
      if (!child.child("layers")) continue;
      const std::string name = child.name();
      const GraphId body = model_.add_graph();
      const Places places = read_graph(child, body, depth + 1);
      // `then_body` goes with `then_port_map`.
      const std::string branch = name.substr(0, name.rfind('_') + 1);
      for (const char* kind : {"port_map", "back_edges"}) {
        if (const xml_node wiring = layer.child((branch + kind).c_str()))
          attributes.push_back({wiring.name(), rewired(wiring, places)});
      }
      attributes.push_back({name, body});
    }
    return attributes;
  }

  /// With places for layer ids, which is how the writer numbers a body's Parameters and Results.
  std::string rewired(xml_node wiring, const Places& places) const {
    for (const xml_node entry : wiring.children()) {
      for (const char* name : {"internal_layer_id", "from-layer", "to-layer"}) {
        if (!entry.attribute(name)) continue;
        const auto place = places.find(number(entry, name));
        if (place == places.end()) fail(entry, fmt::format("`{}` names no Parameter or Result of the body", name));
        entry.attribute(name) = place->second;
      }
    }
    return to_xml(wiring);
  }

  /// A layer's name need only be unique among the layers of its own graph, so its value may have got another.
  void note_renamed_layers() {
    for (const auto& [value, layer] : named_as_layers_) {
      if (model_[value].name == layer) continue;
      Notes notes = model_[model_[value].notes];
      notes.emplace_back(note::kLayer, layer);
      if (model_[value].stored) notes.emplace_back(note::kNameless, "");
      model_[value].notes = model_.intern(std::move(notes));
    }
  }

  /// The writer gives every other input and output a tensor name, since that is how its users find it.
  void note_nameless_interface() {
    Graph& main = model_[Model::kMain];
    for (std::vector<Port>* ports : {&main.inputs, &main.outputs}) {
      for (Port& port : *ports) {
        if (has_tensor_name(model_, port.value)) continue;
        Notes notes = model_[port.notes];
        notes.emplace_back(note::kNameless, model_[port.value].name);
        port.notes = model_.intern(std::move(notes));
      }
    }
  }

  Model& model_;
  std::string text_;
  pugi::xml_document document_;
  std::shared_ptr<const InputFile> weights_;
  std::vector<std::pair<ValueId, std::string_view>> named_as_layers_;
  int newest_opset_ = kLeastOpset;
};

}  // namespace
}  // namespace openvino

std::unique_ptr<Model> read_openvino(const std::string& path) {
  auto model = std::make_unique<Model>();
  model->path = path;
  const std::shared_ptr<const InputFile> file = model->files.emplace_back(InputFile::open(path));
  openvino::Reader(*file, *model).read_model();
  file->check_unchanged();
  return model;
}

}  // namespace opgraft::rt
