#include "runtime/formats/kaldi/network.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <cstdlib>
#include <map>
#include <tuple>

#include "runtime/support/number.hpp"
#include "runtime/support/utf8.hpp"

namespace opgraft::rt::kaldi {
namespace {

constexpr std::string_view kSpace = " \t";
constexpr std::string_view kPunctuation = " \t(),";

class NetworkBuilder {
 public:
  NetworkBuilder(Model& model, const Scanner& scanner) : model_(model), scanner_(scanner) {}

  void build(const std::vector<ConfigLine>& lines, const std::vector<Component>& components) {
    for (const Component& component : components) components_[component.name] = {&component};
    // A line may read a node that a later line defines, so all the values are made first.
    for (const ConfigLine& line : lines) declare(line);
    for (const ConfigLine& line : lines) define(line);
    if (model_[Model::kMain].outputs.empty()) scanner_.fail("the network has no output-node");
  }

 private:
  struct SharedComponent {
    const Component* component = nullptr;
    std::vector<ValueId> weights;
  };

  [[noreturn]] void fail(const std::string& message) const { scanner_.fail(line_->position, printable(message)); }

  std::string_view kind() const { return std::string_view(line_->text).substr(0, line_->text.find_first_of(kSpace)); }

  /// The value of `key=value` on this line. It may hold spaces, so it runs up to the next key.
  std::string_view setting(std::string_view key) const {
    const std::string_view text = line_->text;
    for (size_t equals = text.find('='); equals != std::string_view::npos;) {
      const size_t next = text.find('=', equals + 1);
      const size_t begin = text.find_last_of(" \t=", equals - 1) + 1;
      if (text.substr(begin, equals - begin) == key) {
        const size_t end = next == std::string_view::npos ? next : text.find_last_of(kSpace, next);
        const std::string_view value = text.substr(equals + 1, end - equals - 1);
        return value.substr(0, value.find_last_not_of(kSpace) + 1);
      }
      equals = next;
    }
    fail(fmt::format("this {} has no {}=", kind(), key));
  }

  int64_t integer(std::string_view text) const {
    if (const auto number = parse_number<int32_t>(text)) return *number;
    fail(fmt::format("expected a 32-bit integer, found '{}'", text));
  }

  TypeId frame_type(int64_t width) {
    if (width < 1 || width > kMaxWidth) fail(fmt::format("a dim must be from 1 to {}, not {}", kMaxWidth, width));
    return model_.types.tensor(DType::F32, std::vector<Dim>{model_.types.dims.named("batch"), width});
  }

  int64_t width(ValueId value) const { return model_.type(value).shape.value()[1].constant(); }

  SharedComponent& component() {
    const auto found = components_.find(setting("component"));
    if (found == components_.end()) fail(fmt::format("there is no component '{}'", setting("component")));
    return found->second;
  }

  ValueId node_named(std::string_view name) const {
    const auto found = nodes_.find(name);
    if (found == nodes_.end() || !found->second) fail(fmt::format("there is no node '{}' to read", name));
    return found->second;
  }

  void declare(const ConfigLine& line) {
    line_ = &line;
    const auto result = [&](int64_t columns) { return add_value(setting("name"), columns); };
    ValueId value;
    if (kind() == "input-node") {
      value = model_.add_input(Model::kMain, setting("name"), frame_type(integer(setting("dim"))));
    } else if (kind() == "component-node") {
      value = result(component().component->output_width);
    } else if (kind() == "dim-range-node") {
      value = result(integer(setting("dim")));
    } else if (kind() != "output-node") {
      fail(fmt::format("expected a node or an empty line, found '{}'", kind().substr(0, kMaxWordSize)));
    }
    if (!nodes_.emplace(setting("name"), value).second) fail(fmt::format("two nodes are named '{}'", setting("name")));
  }

  void define(const ConfigLine& line) {
    line_ = &line;
    name_ = setting("name");
    if (kind() == "component-node") {
      define_component_node();
    } else if (kind() == "dim-range-node") {
      define_dim_range_node();
    } else if (kind() == "output-node") {
      const ValueId source = input();
      const ValueId output = add_node({"", "Identity"}, {source}, add_value(name_, width(source)));
      model_.add_output(Model::kMain, {output, model_[output].type});
    }
  }

  void define_component_node() {
    auto& [definition, weights] = component();
    for (size_t i = weights.size(); i < definition->weights.size(); ++i) {
      const Component::Weight& weight = definition->weights[i];
      weights.push_back(model_.add_constant(Model::kMain, unique(definition->name + "." + weight.name), weight.tensor));
    }
    std::vector<ValueId> inputs = weights;
    // A dropout mask reads nothing, though its node names an input: usually itself.
    if (definition->type != "DropoutMaskComponent") {
      inputs.insert(inputs.begin(), input());
      if (width(inputs[0]) != definition->input_width) {
        fail(fmt::format("component '{}' takes {} columns, but node '{}' gives it {}", definition->name,
                         definition->input_width, name_, width(inputs[0])));
      }
    }
    add_node({"kaldi", definition->type}, inputs, node_named(name_), definition->attributes);
  }

  void define_dim_range_node() {
    const ValueId source = node_named(setting("input-node"));
    const ValueId result = node_named(name_);
    const int64_t first = integer(setting("dim-offset"));
    if (first < 0 || first + width(result) > width(source)) {
      fail(fmt::format("node '{}' reaches outside the {} columns of '{}'", name_, width(source), model_[source].name));
    }
    add_node({"kaldi", "DimRange"}, {source}, result, {{"dim_offset", first}, {"dim", width(result)}});
  }

  /// The descriptor after `input=`.
  ValueId input() {
    rest_ = setting("input");
    const ValueId value = descriptor(0);
    if (!peek().empty()) fail(fmt::format("unexpected '{}' after the descriptor", peek()));
    return value;
  }

  /// The next name, number or punctuation mark of a descriptor; "" at its end.
  std::string_view peek() {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(kSpace), rest_.size()));
    return rest_.substr(0, std::max<size_t>(rest_.find_first_of(kPunctuation), 1));
  }

  std::string_view take() {
    const std::string_view token = peek();
    rest_.remove_prefix(token.size());
    return token;
  }

  bool accept(std::string_view token) { return peek() == token && !take().empty(); }

  void expect(std::string_view token) {
    if (!accept(token)) fail(fmt::format("expected '{}' in the input of '{}', found '{}'", token, name_, peek()));
  }

  double real() {
    if (const auto number = parse_number<double>(peek()); number && !take().empty()) return *number;
    fail(fmt::format("expected a number in the input of '{}', found '{}'", name_, peek()));
  }

  int64_t next_integer() {
    expect(",");
    return integer(take());
  }

  ValueId descriptor(int depth, bool has_default = false) {
    if (depth > kMaxDescriptorNesting) fail(fmt::format("descriptors nest more than {} deep", kMaxDescriptorNesting));
    const std::string_view head = take();
    if (!accept("(")) return node_named(head);
    const ValueId value = head == "Offset" ? offset(depth + 1, has_default) : operation(head, depth + 1);
    expect(")");
    return value;
  }

  ValueId operation(std::string_view op, int depth) {
    if (op == "Append" || op == "Sum" || op == "Switch" || op == "Failover") return combination(op, depth);
    if (op == "Const") {
      const double value = real();
      const int64_t columns = next_integer();
      return add_descriptor(op, {}, columns, {{"value", value}, {"dim", columns}});
    }
    Attributes attributes;
    if (op == "Scale") {
      attributes = {{"scale", real()}};
      expect(",");
    }
    if (op == "IfDefined" && peek() == "Offset") return descriptor(depth, true);
    const ValueId source = descriptor(depth);
    if (op == "Round") {
      attributes = {{"modulus", next_integer()}};
    } else if (op == "ReplaceIndex") {
      expect(",");
      attributes = {{"index", std::string(take())}, {"value", next_integer()}};
    } else if (op != "Scale" && op != "IfDefined") {
      fail(fmt::format("'{}' is not a descriptor", op));
    }
    return add_descriptor(op, {source}, width(source), attributes);
  }

  ValueId combination(std::string_view op, int depth) {
    std::vector<ValueId> parts{descriptor(depth)};
    int64_t columns = width(parts[0]);
    while (accept(",")) {
      parts.push_back(descriptor(depth));
      if (op == "Append") {
        columns += width(parts.back());
      } else if (width(parts.back()) != columns) {
        fail(fmt::format("the parts of a {} have {} and {} columns", op, columns, width(parts.back())));
      }
    }
    if (op == "Failover" && parts.size() != 2) fail("Failover takes two descriptors");
    return add_descriptor(op, parts, columns, {});
  }

  /// Equal offsets of one node are one MemoryOffset.
  ValueId offset(int depth, bool has_default) {
    const ValueId source = descriptor(depth);
    const int64_t t = next_integer();
    if (peek() == "," && next_integer() != 0) fail("an Offset of the index x is not supported");
    ValueId& result = offsets_[{source, t, has_default}];
    if (result) return result;
    const std::string name = unique(fmt::format("Offset_{}_{}{}", model_[source].name, t < 0 ? "_" : "", std::abs(t)));
    return result = add_node({"kaldi", "MemoryOffset"}, {source}, add_value(name, width(source)),
                             {{"t", t},
                              {"pair_name", unique(name + "_out")},
                              {"splitted", int64_t{0}},
                              {"has_default", int64_t{has_default}},
                              {"element_size", std::vector<int64_t>{1, width(source)}}});
  }

  /// The wish, or the wish with a number, which no other value has or will get.
  std::string unique(const std::string& wish) {
    std::string name = wish;
    for (int& copies = copies_[wish]; !nodes_.emplace(name, ValueId{}).second;) {
      name = fmt::format("{}_{}", wish, ++copies);
    }
    return name;
  }

  ValueId add_value(std::string_view name, int64_t columns) {
    const TypeId type = frame_type(columns);
    const ValueId value = model_.add_value(Model::kMain, name);
    model_[value].type = type;
    return value;
  }

  ValueId add_node(const Op& op, const std::vector<ValueId>& inputs, ValueId result, Attributes attributes = {}) {
    const NodeId node =
        model_.add_node(Model::kMain, model_.intern(op), inputs, {&result, 1}, model_.intern(std::move(attributes)));
    model_[node].name = model_[result].name;
    return result;
  }

  ValueId add_descriptor(std::string_view op, const std::vector<ValueId>& inputs, int64_t columns,
                         Attributes attributes) {
    const ValueId result = add_value(unique(fmt::format("{}.{}", name_, op)), columns);
    return add_node({"kaldi", std::string(op)}, inputs, result, std::move(attributes));
  }

  Model& model_;
  const Scanner& scanner_;
  std::map<std::string_view, SharedComponent> components_;
  /// Every name that is taken, with its value if a descriptor may read it.
  std::map<std::string, ValueId, std::less<>> nodes_;
  std::map<std::string, int> copies_;
  std::map<std::tuple<ValueId, int64_t, bool>, ValueId> offsets_;

  const ConfigLine* line_ = nullptr;
  /// Of the node on that line.
  std::string_view name_;
  /// What is left of the descriptor being read.
  std::string_view rest_;
};

}  // namespace

void build_network(Model& model, const std::vector<ConfigLine>& lines, const std::vector<Component>& components,
                   const Scanner& scanner) {
  NetworkBuilder(model, scanner).build(lines, components);
}

}  // namespace opgraft::rt::kaldi
