#include "runtime/rewrite/verify/vary.hpp"

#include <fmt/core.h>

#include <algorithm>

#include "runtime/eval/build.hpp"
#include "runtime/eval/data.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/rewrite/verify/vary_operand.hpp"

namespace opgraft::rt {
namespace {

using Kind = Object::Kind;

/// The first in which ops broadcast as they do now.
constexpr int kOldestVariedOpset = 7;

enum class Change : uint8_t { Opset, ElementType, InputShape, Reader, Attribute, Constant, ConstantRank, Order };

/// Those with many outcomes come up more often.
constexpr std::array kChanges{Change::Opset,        Change::ElementType, Change::InputShape, Change::InputShape,
                              Change::Reader,       Change::Attribute,   Change::Attribute,  Change::Attribute,
                              Change::Attribute,    Change::Constant,    Change::Constant,   Change::ConstantRank,
                              Change::ConstantRank, Change::Order};

/// A graph is varied by building each of its nodes again, which makes the op table judge all that follows a change.
class Variation {
 public:
  explicit Variation(Session& session) : session_(session), model_(session.model) {}

  std::optional<std::string> build(const lang::GraphItem& graph, std::span<const uint64_t> seeds) {
    std::vector<std::pair<Change, Dice>> changes;
    for (const uint64_t seed : seeds) {
      Dice dice(seed);
      const Change change = dice.one_of(kChanges);
      changes.emplace_back(change, dice);
    }
    const auto opset =
        std::find_if(changes.begin(), changes.end(), [](const auto& each) { return each.first == Change::Opset; });
    opset == changes.end() ? build_model(session_, graph) : build_model(session_, in_other_opset(graph, opset->second));
    for (const NodeId node : session_.sorted_nodes()) {
      const View view = own_view(session_, node);
      if (!view) return std::nullopt;
      nodes_.push_back({view, call_of(view)});
    }
    for (auto& [change, dice] : changes) make(change, dice);
    if (summary_.empty() || !std::all_of(nodes_.begin(), nodes_.end(), [&](Planned& node) { return rebuild(node); }))
      return std::nullopt;
    finish();
    return summary_;
  }

 private:
  struct Planned {
    View view;
    OpCall call;
  };

  void say(const std::string& what) { summary_ += (summary_.empty() ? "" : ", ") + what; }

  lang::GraphItem in_other_opset(lang::GraphItem graph, Dice& dice) {
    const auto version =
        static_cast<int>(dice.between(kOldestVariedOpset, session_.family("Identity").newest().item->opsets.last));
    if (graph.opsets.empty()) graph.opsets.emplace_back();
    for (lang::OpsetImport& opset : graph.opsets) {
      if (!opset.domain.text.empty()) continue;
      opset.version = version;
      say(fmt::format("opset {}", version));
    }
    return graph;
  }

  /// Data is bare, so that it takes the type that the op wants of it.
  OpCall call_of(View view) {
    OpCall call(view.family(), {});
    call.outputs = model_[view.node].output_count;
    for (uint32_t i = 0; i < call.operands.size(); ++i) {
      Object written = written_operand(session_, view, i);
      const bool is_data = written.is(Kind::Value) && view.family().operands[i].kind != lang::OperandKind::Value;
      call.operands[i] = is_data ? as_kind(session_, view, i, std::move(written)) : std::move(written);
    }
    return call;
  }

  void make(Change change, Dice& dice) {
    switch (change) {
      case Change::Opset: return;
      case Change::ElementType: return vary_element_type(dice);
      case Change::InputShape: return vary_input_shape(dice);
      case Change::Reader: return add_reader(dice);
      case Change::Attribute: return vary_some_node(vary_attribute, dice);
      case Change::Constant: return vary_some_node(vary_constant, dice);
      case Change::ConstantRank: return vary_some_node(vary_constant_rank, dice);
      case Change::Order: return vary_some_node(vary_operand_order, dice);
    }
  }

  void vary_some_node(decltype(vary_attribute) vary, Dice& dice) {
    for (size_t tries = 0; tries < 4 * nodes_.size(); ++tries) {
      Planned& node = nodes_[dice.below(nodes_.size())];
      if (const std::string what = vary(session_, node.view, node.call, dice); !what.empty()) return say(what);
    }
  }

  /// Those with a default are left as they are, since the default would have to follow.
  std::vector<ValueId> plain_inputs() const {
    std::vector<ValueId> inputs;
    for (const Port& port : model_[Model::kMain].inputs) {
      if (!model_[port.value].stored && model_.type(port.value).kind == Type::Kind::Tensor)
        inputs.push_back(port.value);
    }
    return inputs;
  }

  Object retyped(const Object& operand, DType from, DType to) {
    if (operand.is(Kind::DType) && operand.dtype() == from) return Object::dtype(to);
    if (operand.is(Kind::List)) {
      std::vector<Object> items;
      for (const Object& item : operand.items()) items.push_back(retyped(item, from, to));
      return Object::list(std::move(items));
    }
    const Constant constant = constant_of(session_, operand);
    return constant && constant.stored->dtype() == from ? Object::tensor(constant.stored->cast(to)) : operand;
  }

  void vary_element_type(Dice& dice) {
    const std::vector<ValueId> inputs = plain_inputs();
    if (inputs.empty()) return;
    const DType from = model_.type(dice.one_of(inputs)).dtype;
    const DType to = dice.one_of(kVariedTypes);
    if (from == to || !(is_float(from) || is_integer(from))) return;
    for (const ValueId input : inputs) {
      if (model_.type(input).dtype == from) model_[input].type = model_.types.tensor(to, model_.type(input).shape);
    }
    for (Planned& node : nodes_) {
      for (Object& operand : node.call.operands) operand = retyped(operand, from, to);
    }
    say(fmt::format("{} for {}", info(to).name, info(from).name));
  }

  void vary_input_shape(Dice& dice) {
    std::vector<ValueId> inputs = plain_inputs();
    std::erase_if(inputs, [&](ValueId input) { return !model_.type(input).shape; });
    if (inputs.empty()) return;
    const auto reshape = [&](ValueId input, const std::vector<Dim>& dims) {
      model_[input].type = model_.types.tensor(model_.type(input).dtype, dims);
    };
    const ValueId chosen = dice.one_of(inputs);
    std::vector<Dim> dims = model_.type(chosen).shape.value_or(std::vector<Dim>());
    say(fmt::format("another shape for {}", model_[chosen].name));
    if (dims.empty() || dice.one_in(3)) {
      dims.empty() || dice.one_in(2)
          ? void(dims.insert(dims.begin(), dice.one_of(dims.empty() ? std::vector<Dim>{2} : dims)))
          : void(dims.erase(dims.begin()));
      return reshape(chosen, dims);
    }
    const Dim old = dice.one_of(dims);
    const Dim size = dice.one_of(std::array<Dim, 5>{1, dice.one_of(dims), old.is_constant() ? old.constant() + 1 : 4,
                                                    model_.types.dims.named("size"), model_.types.dims.named("size")});
    // Other inputs of that size must usually follow, but one that does not may broadcast.
    if (dice.one_in(3)) inputs = {chosen};
    for (const ValueId input : inputs) {
      dims = model_.type(input).shape.value_or(std::vector<Dim>());
      std::replace(dims.begin(), dims.end(), old, size);
      reshape(input, dims);
    }
  }

  void add_reader(Dice& dice) {
    const std::vector<ValueId> read =
        nodes_.empty() ? std::vector<ValueId>() : model_.inputs(nodes_[dice.below(nodes_.size())].view.node);
    const ValueId value = read.empty() ? ValueId{} : dice.one_of(read);
    if (!value || model_[value].graph != Model::kMain || model_[value].kind == Value::Kind::Input) return;
    const ValueId copy = model_.add_value(Model::kMain, fmt::format("extra{}", model_[Model::kMain].outputs.size()));
    const NodeId node = model_.add_node(Model::kMain, model_.intern(Op{.name = "Identity"}), {&value, 1}, {&copy, 1});
    model_.add_output(Model::kMain, {copy, TypePool::kUnknown, {}});
    const View view = own_view(session_, node);
    nodes_.push_back({view, call_of(view)});
    say("a further reader");
  }

  /// The new node takes over the old one's values, so the plans of later nodes stay true.
  bool rebuild(Planned& planned) {
    const NodeId old = planned.view.node;
    Site site{.graph = model_[old].graph, .before = old};
    const Override at_node(session_.site, &site);
    session_.reset_steps();
    const Object result = emit_op(session_, std::move(planned.call), {});
    if (result.is_unknown()) return false;
    const std::span<const Object> results = result.is(Kind::List) ? result.items() : std::span(&result, 1);
    const std::vector<ValueId> outputs(model_.outputs(old).begin(), model_.outputs(old).end());
    const NodeId fresh = model_[results[0].value()].producer;
    for (size_t i = 0; i < outputs.size(); ++i) {
      if (!outputs[i]) continue;
      if (i >= results.size() || results[i].is_none()) return false;
      model_[outputs[i]].type = model_[results[i].value()].type;
      model_.redefine(outputs[i], results[i].value());
    }
    model_.remove_node(old, released_);
    trim_outputs(session_, fresh);
    return true;
  }

  void finish() {
    model_.remove_unread(released_);
    for (GraphId graph{0}; graph.index < model_.graph_count(); ++graph.index) {
      for (Port& port : model_[graph].inputs) port.type = model_[port.value].type;
      for (Port& port : model_[graph].outputs) port.type = TypePool::kUnknown;
    }
    infer_all(session_);
  }

  Session& session_;
  Model& model_;
  /// Producers first.
  std::vector<Planned> nodes_;
  std::vector<ValueId> released_;
  std::string summary_;
};

}  // namespace

std::optional<std::string> build_variation(Session& session, const lang::GraphItem& graph,
                                           std::span<const uint64_t> seeds) {
  try {
    return at(graph.span, [&] { return Variation(session).build(graph, seeds); });
  } catch (const Error&) {
    return std::nullopt;
  }
}

}  // namespace opgraft::rt
