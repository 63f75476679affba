#include <cstdlib>
#include <map>

#include "runtime/rewrite/kaldi/passes.hpp"
#include "runtime/rewrite/kaldi/timing.hpp"

namespace opgraft::rt::kaldi {
namespace {

/// Moves one cycle into the body of a Scan, where each value has one row and each offset is a chain of states.
class ScanBuilder {
 public:
  ScanBuilder(Model& model, const std::vector<NodeId>& cycle)
      : model_(model), cycle_(cycle), body_(model.add_graph("frame")) {}

  void build() {
    for (const NodeId node : cycle_) {
      const ValueId result = model_.output(node);
      if (is_op(model_, node, "MemoryOffset")) {
        add_states(node);
      } else {
        inner_[result] = model_.add_value(body_);
        name_after(inner_[result], result);
      }
    }
    const int64_t state_count = std::ssize(inputs_);
    std::vector<ValueId> exits;
    for (const NodeId node : cycle_) {
      if (is_read_outside(model_.output(node))) exits.push_back(model_.output(node));
    }
    for (const NodeId node : cycle_) copy(node);
    for (const ValueId exit : exits) add_body_output(inner_[exit]);

    std::vector<ValueId> outputs(state_count + exits.size());
    for (ValueId& output : outputs) output = model_.add_value(Model::kMain);
    const int64_t scanned = std::ssize(inputs_) - state_count;
    Attributes attributes{{"body", body_}, {"num_scan_inputs", scanned}};
    if (backward_) {
      attributes.push_back({"scan_input_directions", std::vector<int64_t>(scanned, 1)});
      attributes.push_back({"scan_output_directions", std::vector<int64_t>(exits.size(), 1)});
    }
    model_.add_node(Model::kMain, model_.intern(Op{"", "Scan"}), inputs_, outputs,
                    model_.intern(std::move(attributes)));
    for (size_t i = 0; i < exits.size(); ++i) model_.redefine(exits[i], on_axis_1("Squeeze", outputs[state_count + i]));
    std::vector<ValueId> released;
    for (const NodeId node : cycle_) model_.remove_node(node, released);
  }

 private:
  ValueId add(GraphId graph, const char* op, const std::vector<ValueId>& inputs) {
    const ValueId result = model_.add_value(graph);
    model_.add_node(graph, model_.intern(Op{"", op}), inputs, {&result, 1});
    return result;
  }

  ValueId on_axis_1(const char* op, ValueId value) {
    const Tensor axes = Tensor::from_integers(DType::I64, {1}, std::array{int64_t{1}});
    return add(Model::kMain, op, {value, model_.add_constant(Model::kMain, {}, axes)});
  }

  void name_after(ValueId inner, ValueId outer) {
    model_[inner].name = model_[outer].name;
    model_[inner].name_is_wish = true;
  }

  ValueId add_body_input(ValueId like, ValueId given) {
    const TypeId row = model_.types.tensor(model_.type(like).dtype, std::vector<Dim>{1, width_of(model_, like)});
    const ValueId input = model_.add_input(body_, {}, row);
    name_after(input, like);
    inputs_.push_back(given);
    return input;
  }

  void add_body_output(ValueId value) {
    model_.add_output(body_, {add(body_, "Identity", {value}), TypePool::kUnknown});
  }

  /// One state for each row of the offset, the newest first.
  void add_states(NodeId offset) {
    const ValueId result = model_.output(offset);
    const int64_t width = width_of(model_, result);
    const Tensor zeros = Tensor::from_reals(DType::F32, {1, width}, std::vector<double>(width));
    const ValueId initial = model_.add_constant(Model::kMain, {}, zeros);
    backward_ = offset_of(model_, offset) > 0;
    for (int64_t left = std::abs(offset_of(model_, offset)); left > 0; --left) {
      states_[offset].push_back(inner_[result] = add_body_input(result, initial));
    }
  }

  bool is_read_outside(ValueId value) const {
    for (UseId use = model_[value].first_use; use; use = model_[use].next) {
      if (!inner_.contains(model_.output(model_[use].user))) return true;
    }
    return false;
  }

  /// Weights are captured; whatever has a row for each frame is scanned.
  ValueId inside(ValueId value) {
    if (const auto found = inner_.find(value); found != inner_.end()) return found->second;
    if (!value || model_.constant(value) != nullptr) return value;
    return inner_[value] = add_body_input(value, on_axis_1("Unsqueeze", value));
  }

  void copy(NodeId node) {
    std::vector<ValueId> inputs = model_.inputs(node);
    for (ValueId& input : inputs) input = inside(input);
    if (const auto states = states_.find(node); states != states_.end()) {
      add_body_output(inputs[0]);
      for (size_t i = 0; i + 1 < states->second.size(); ++i) add_body_output(states->second[i]);
    } else {
      model_.add_node(body_, model_[node].op, inputs, {&inner_[model_.output(node)], 1}, model_[node].attributes);
    }
  }

  Model& model_;
  const std::vector<NodeId>& cycle_;
  GraphId body_;
  bool backward_ = false;
  /// Of the Scan: the initial states, then what it scans.
  std::vector<ValueId> inputs_;
  std::map<ValueId, ValueId> inner_;
  std::map<NodeId, std::vector<ValueId>> states_;
};

}  // namespace

void scan_cycles(Model& model) {
  for (const StrongComponent& component : strong_components(model, Model::kMain)) {
    if (component.is_cycle) ScanBuilder(model, component.nodes).build();
  }
}

}  // namespace opgraft::rt::kaldi
