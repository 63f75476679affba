#include <tsl/robin_map.h>

#include <algorithm>

#include "runtime/eval/cleanup.hpp"
#include "runtime/eval/infer.hpp"
#include "runtime/eval/operands.hpp"
#include "runtime/support/hash.hpp"

namespace opgraft::rt {
namespace {

using lang::Trait;

uint64_t hash_everything(const Tensor& tensor) {
  uint64_t hash = hash_bytes(tensor.bytes().view());
  for (const std::string& text : tensor.strings()) hash = mix(hash, hash_bytes(text));
  return hash;
}

/// Finds earlier equals among ids. Most have none, so a key that takes more work is asked for only where all the
/// cheaper keys are shared.
template <typename Item>
class Lookalikes {
 public:
  using Key = std::function<uint64_t(Item)>;

  explicit Lookalikes(std::vector<Key> keys) : keys_(std::move(keys)), firsts_(keys_.size()) {}

  /// An earlier item that has the same keys, or none.
  Item add(Item item, size_t level = 0, uint64_t hash = 0) {
    hash = mix(hash, keys_[level](item));
    const auto [entry, is_new] = firsts_[level].try_emplace(hash, item);
    if (is_new) return {};
    if (level + 1 == keys_.size()) return entry->second;
    if (const Item waiting = std::exchange(entry.value(), {})) add(waiting, level + 1, hash);
    return add(item, level + 1, hash);
  }

 private:
  std::vector<Key> keys_;
  std::vector<tsl::robin_map<uint64_t, Item>> firsts_;
};

class Merger {
 public:
  explicit Merger(Session& session) : session_(session), model_(session.model), is_exposed_(model_.value_count()) {
    for (GraphId graph{0}; graph.index < model_.graph_count(); ++graph.index) {
      for (const Port& port : model_[graph].outputs) {
        if (port.value) is_exposed_[port.value.index] = true;
      }
    }
  }

  size_t run() {
    merge_constants();
    Lookalikes<ValueId> shapes({[this](ValueId value) { return hash_type(value); }});
    for (const NodeId node : start_inference(session_)) {
      infer(session_, node);
      if (!is_pure(node)) continue;
      is_alone_[node.index] = has_input_to_itself(node);
      if (const NodeId first = is_alone_[node.index] ? NodeId{} : nodes_.add(node);
          first && does_the_same(first, node)) {
        for (size_t i = 0; i < model_[node].output_count; ++i) merge(model_.output(node, i), model_.output(first, i));
        continue;
      }
      for (const ValueId output : model_.outputs(node)) {
        if (!output || !model_.type(output).elements || !model_.type(output).shape) continue;
        const ValueId first = shapes.add(output);
        if (first && model_[first].type == model_[output].type) merge(output, first);
      }
    }
    finish();
    return merged_;
  }

 private:
  /// Then it has no equal, until a merge brings that input another reader. Most nodes so need no place in the table.
  bool has_input_to_itself(NodeId node) const {
    for (size_t i = 0; i < model_[node].input_count; ++i) {
      const ValueId input = model_.input(node, i);
      if (input && !model_[model_[input].first_use].next) return true;
    }
    return false;
  }

  void expect_more_readers(ValueId value) {
    const UseId use = model_[value].first_use;
    if (!use || !is_alone_[model_[use].user.index]) return;
    is_alone_[model_[use].user.index] = false;
    nodes_.add(model_[use].user);
  }

  uint64_t hash_type(ValueId value) const { return mix(mix(0, model_[value].graph.index), model_[value].type.index); }

  void merge_constants() {
    Lookalikes<ValueId> constants({[this](ValueId value) { return hash_layout(value); },
                                   [this](ValueId value) { return model_.constant(value)->hash(); },
                                   [this](ValueId value) { return hash_everything(*model_.constant(value)); }});
    for (ValueId value{0}; value.index < model_.value_count(); ++value.index) {
      if (model_.constant(value) == nullptr || !model_[value].first_use) continue;
      const ValueId first = constants.add(value);
      if (first && *model_.constant(first) == *model_.constant(value)) merge(value, first);
    }
  }

  uint64_t hash_layout(ValueId constant) const {
    uint64_t hash = mix(model_[constant].graph.index, static_cast<uint64_t>(model_.constant(constant)->dtype()) << 32U);
    for (const int64_t dim : model_.constant(constant)->shape()) hash = mix(hash, dim);
    return hash;
  }

  /// An op that no table declares may be anything, a function that draws random numbers included.
  bool is_pure(NodeId node) {
    const lang::OpFamily* family = session_.info(node).family;
    return family != nullptr && !family->undeclared && model_[node].input_count > 0 && !model_[node].has_bodies &&
           !session_.has(node, Trait::Random) && !session_.has(node, Trait::Stateful) &&
           !session_.has(node, Trait::Delay);
  }

  /// More than two floats may round differently in another order.
  std::vector<ValueId> inputs_of(NodeId node) {
    std::vector<ValueId> inputs = model_.inputs(node);
    while (!inputs.empty() && !inputs.back()) inputs.pop_back();
    if (inputs.size() == 2 && inputs[1] < inputs[0] && session_.has(node, Trait::Commutative)) {
      std::swap(inputs[0], inputs[1]);
    }
    return inputs;
  }

  uint64_t hash_inputs(NodeId node) {
    uint64_t hash = mix(mix(0, model_[node].graph.index), model_[node].op.index);
    for (const ValueId input : inputs_of(node)) hash = mix(hash, input.index);
    for (const ValueId output : model_.outputs(node)) hash = mix(hash, output ? 1 : 2);
    return hash;
  }

  /// In order of name, without notes and without those that are at their defaults.
  AttributesId attributes_of(NodeId node) {
    const View view = own_view(session_, node);
    Attributes attributes;
    for (const Attribute& attribute : model_.attributes(node)) {
      session_.reset_steps();
      const std::optional<uint32_t> operand = view.version->find_attribute(attribute.name);
      if (operand && is_at_default(session_, view, *operand)) continue;
      const bool lives_in_notes = std::holds_alternative<std::monostate>(attribute.data);
      attributes.push_back({attribute.name, attribute.data, lives_in_notes ? attribute.notes : NotesId{}});
    }
    std::sort(attributes.begin(), attributes.end(), [](const auto& a, const auto& b) { return a.name < b.name; });
    return model_.intern(std::move(attributes));
  }

  bool does_the_same(NodeId a, NodeId b) {
    return model_[a].op == model_[b].op && model_[a].output_count == model_[b].output_count &&
           inputs_of(a) == inputs_of(b) && attributes_of(a) == attributes_of(b);
  }

  bool is_exposed(ValueId value) const { return is_exposed_[value.index] || model_[value].pinned; }

  /// A value that is known by its name takes the other's place instead, at the end, when no table refers to that.
  void merge(ValueId duplicate, ValueId first) {
    if (!duplicate || !first || model_[duplicate].graph != model_[first].graph) return;
    if (!is_exposed(duplicate)) {
      merged_ += model_.is_read(duplicate) ? 1 : 0;
      expect_more_readers(first);
      model_.replace_uses(duplicate, first);
      released_.push_back(duplicate);
    } else if (!is_exposed(first) && model_[duplicate].producer &&
               model_[model_[duplicate].producer].output_count == 1) {
      is_exposed_[first.index] = true;
      takeovers_.emplace_back(duplicate, first);
    }
  }

  void finish() {
    for (const auto& [named, first] : takeovers_) {
      const NodeId node = model_[named].producer;
      model_.redefine(named, first);
      model_.remove_node(node, released_);
      ++merged_;
    }
    model_.remove_unread(released_);
  }

  Session& session_;
  Model& model_;
  std::vector<bool> is_exposed_;
  std::vector<bool> is_alone_ = std::vector<bool>(model_.node_count());
  Lookalikes<NodeId> nodes_{
      {[this](NodeId node) { return hash_inputs(node); }, [this](NodeId node) { return attributes_of(node).index; }}};
  std::vector<std::pair<ValueId, ValueId>> takeovers_;
  std::vector<ValueId> released_;
  size_t merged_ = 0;
};

}  // namespace

size_t merge_duplicates(Session& session) { return Merger(session).run(); }

}  // namespace opgraft::rt
