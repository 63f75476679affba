#include <unordered_map>

#include "runtime/rewrite/kaldi/passes.hpp"
#include "runtime/rewrite/kaldi/timing.hpp"

namespace opgraft::rt::kaldi {
namespace {

/// The halves without an input, by the name of the half that each is paired with.
std::unordered_map<std::string_view, NodeId> find_twins(const Model& model) {
  std::unordered_map<std::string_view, NodeId> twins;
  for (NodeId node = model[Model::kMain].first; node; node = model[node].next) {
    if (!is_op(model, node, "MemoryOffset") || model.input(node, 0) || !model.output(node)) continue;
    const Attribute* pair = find_attribute(model.attributes(node), "pair_name");
    if (const auto* name = pair != nullptr ? std::get_if<std::string>(&pair->data) : nullptr)
      twins.emplace(*name, node);
  }
  return twins;
}

void join(Model& model, NodeId original, NodeId twin) {
  Attributes attributes = model.attributes(original);
  std::erase_if(attributes, [](const Attribute& each) { return each.name == "splitted" || each.name == "pair_name"; });
  model[original].attributes = model.intern(std::move(attributes));
  for (size_t i = model[Model::kMain].outputs.size(); i-- > 0;) {
    if (model[Model::kMain].outputs[i].value == model.output(original)) model.remove_output(Model::kMain, i);
  }
  model.redefine(model.output(twin), model.output(original));
  std::vector<ValueId> released;
  model.remove_node(twin, released);
}

}  // namespace

size_t join_offsets(Model& model) {
  std::unordered_map<std::string_view, NodeId> twins = find_twins(model);
  size_t pairs = 0;
  for (NodeId node = model[Model::kMain].first; node; node = model[node].next) {
    if (!is_op(model, node, "MemoryOffset") || !model.input(node, 0) || !model.output(node)) continue;
    if (const auto twin = twins.extract(model[node].name)) {
      join(model, node, twin.mapped());
      ++pairs;
    }
  }
  return pairs;
}

}  // namespace opgraft::rt::kaldi
