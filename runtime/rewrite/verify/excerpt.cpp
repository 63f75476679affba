#include "runtime/rewrite/verify/excerpt.hpp"

#include <algorithm>
#include <cmath>
#include <set>
#include <unordered_map>

#include "runtime/eval/data.hpp"
#include "runtime/eval/operands.hpp"
#include "runtime/graph/order.hpp"
#include "runtime/graph/region.hpp"
#include "runtime/support/hash.hpp"
#include "runtime/support/one_of.hpp"

namespace opgraft::rt {
namespace {

using Nodes = std::set<NodeId>;

/// The nodes and the values that some values are computed from, in the order in which a search meets them.
struct Cone {
  std::vector<NodeId> nodes;
  std::vector<ValueId> leaves;

  bool has(ValueId leaf) const { return std::find(leaves.begin(), leaves.end(), leaf) != leaves.end(); }
};

/// Goes back through the matched nodes and the new ones, and through the Casts that rules take for constants.
Cone cone_of(Session& session, std::vector<ValueId> open, const Nodes& matched, uint32_t first_new) {
  const Model& model = session.model;
  Cone cone;
  Nodes entered;
  std::set<ValueId> seen;
  for (size_t next = 0; next < open.size(); ++next) {
    const ValueId value = open[next];
    if (!seen.insert(value).second) continue;
    const NodeId node = model[value].stored ? NodeId{} : model[value].producer;
    if (!node || !(node.index >= first_new || matched.contains(node) || constant_of(session, value))) {
      cone.leaves.push_back(value);
    } else if (entered.insert(node).second) {
      cone.nodes.push_back(node);
      for (const ValueId input : dependencies(model, node)) open.push_back(input);
    }
  }
  return cone;
}

/// A replacement that reads, through `inputs_of`, what feeds a leaf of the match relies on the node between the two.
bool add_nodes_looked_into(const Model& model, const Cone& before, const Cone& after, Nodes& matched) {
  const size_t count = matched.size();
  const auto is_only_after = [&](ValueId value) { return value && after.has(value) && !before.has(value); };
  for (const ValueId leaf : before.leaves) {
    const NodeId node = model[leaf].producer;
    if (node && std::ranges::any_of(model.inputs(node), is_only_after)) matched.insert(node);
  }
  return matched.size() > count;
}

/// A weight's numbers, unlike those of a bound or a list of axes, do not make a case of their own.
bool is_weight(const Tensor& tensor) {
  constexpr int64_t kMostFloatsInSetting = 16;
  constexpr int64_t kMostIntegersInSetting = 1024;
  return tensor.count() > (is_float(tensor.dtype()) ? kMostFloatsInSetting : kMostIntegersInSetting);
}

/// Numbers fresh dims in the order in which they come, so that each layer of a model has the same types.
class TypeHasher {
 public:
  uint64_t operator()(const Type& type) {
    uint64_t hash = mix(mix(static_cast<uint64_t>(type.kind), static_cast<uint64_t>(type.dtype)), type.item.index);
    for (const auto* dims : {&type.shape, &type.elements}) {
      hash = mix(hash, *dims ? (*dims)->size() + 1 : 0);
      for (const Dim dim : dims->value_or(std::vector<Dim>())) hash = mix(hash, hash_of(dim));
    }
    return hash;
  }

 private:
  uint64_t hash_of(Dim dim) {
    if (dim.youngest() == 0) return dim.hash();
    return mix(hash_bytes(dim.text()), serials_.try_emplace(dim.hash(), serials_.size()).first->second);
  }

  std::unordered_map<uint64_t, uint64_t> serials_;
};

void add_bounds(Session& session, View view, std::vector<double>& landmarks) {
  for (uint32_t i = 0; i < view.family().operands.size(); ++i) {
    const Object operand = written_operand(session, view, i);
    for (const Object& item : operand.is(Object::Kind::List) ? operand.items() : std::span(&operand, 1)) {
      const Object number = item.is_number() ? item : uniform_number(constant_of(session, item));
      // Larger ones stand for infinity, and smaller ones for nothing.
      if (!number.is_number() || std::abs(number.real()) > 1e6 || std::abs(number.real()) < 1e-6) continue;
      landmarks.insert(landmarks.end(), {number.real(), 2 * number.real()});
    }
  }
}

}  // namespace

Excerpt excerpt_of(Session& session, const Match& match, const Rewrite& rewrite) {
  const Model& model = session.model;
  Excerpt excerpt;
  for (const auto& [old, fresh] : rewrite.replacements) {
    if (old == fresh) continue;
    excerpt.before.push_back(old);
    excerpt.after.push_back(fresh);
  }
  Nodes matched;
  for (const Match::Part& part : match.parts) matched.insert(part.node);
  for (const Match::Root& root : match.roots) matched.insert(root.node);
  Cone before = cone_of(session, excerpt.before, matched, match.mark.nodes);
  Cone after = cone_of(session, excerpt.after, matched, match.mark.nodes);
  if (add_nodes_looked_into(model, before, after, matched)) {
    before = cone_of(session, excerpt.before, matched, match.mark.nodes);
    after = cone_of(session, excerpt.after, matched, match.mark.nodes);
  }
  excerpt.nodes = before.nodes;
  excerpt.nodes.insert(excerpt.nodes.end(), after.nodes.begin(), after.nodes.end());
  excerpt.nodes = region_of(model, excerpt.nodes).nodes;
  for (const Cone* cone : {&before, &after}) {
    for (const ValueId leaf : cone->leaves) {
      const Tensor* constant = model.constant(leaf);
      const bool is_shared = (cone == &before ? after : before).has(leaf);
      if (cone == &before || !is_shared) (constant != nullptr ? excerpt.constants : excerpt.inputs).push_back(leaf);
      // A large tensor's hash is of a sample, which will do only for one that the rule has computed from the others.
      if (constant != nullptr && is_weight(*constant))
        excerpt.weights = mix(excerpt.weights, leaf.index < match.mark.values ? leaf.index : constant->hash());
      excerpt.reads_new_input |=
          cone == &after && !is_shared && model[leaf].kind == Value::Kind::Input && model[leaf].graph == Model::kMain;
    }
  }
  return excerpt;
}

uint64_t fingerprint(const Model& model, const Excerpt& excerpt) {
  uint64_t hash = excerpt.before.size();
  TypeHasher hash_of;
  std::unordered_map<ValueId, uint64_t, IdHash> serials{{ValueId{}, 0}};
  const auto add = [&](ValueId value) { hash = mix(hash, serials.try_emplace(value, serials.size()).first->second); };
  for (const ValueId input : excerpt.inputs) {
    add(input);
    hash = mix(hash, hash_of(model.type(input)));
  }
  for (const ValueId constant : excerpt.constants) {
    const Tensor& tensor = *model.constant(constant);
    add(constant);
    hash = mix(hash, is_weight(tensor) ? hash_of(model.type(constant)) : tensor.hash());
  }
  for (const NodeId node : excerpt.nodes) {
    hash = mix(mix(mix(hash, model[node].op.index), model[node].attributes.index), model[node].input_count);
    for (const ValueId input : model.inputs(node)) add(input);
    for (const ValueId output : model.outputs(node)) add(output);
  }
  for (const ValueId value : excerpt.before) add(value);
  for (const ValueId value : excerpt.after) add(value);
  return hash;
}

std::vector<double> landmarks_of(Session& session, std::span<const NodeId> nodes) {
  std::vector<double> landmarks;
  bool only_casts = true;
  for (const NodeId node : nodes) {
    const View view = plainest_view(session, node);
    const std::string_view op = view ? view.family().name : "";
    only_casts &= is_one_of(op, {"Cast", "CastLike", "Identity"});
    if (is_one_of(op, {"Clip", "Min", "Max", "Equal", "Less", "LessOrEqual", "Greater", "GreaterOrEqual", "Shrink",
                       "ThresholdedRelu"}))
      add_bounds(session, view, landmarks);
  }
  // The first integers that i8, bf16, f16, i16, u16, f32 and i32 cannot hold.
  if (only_casts) return {128, 257, 2049, 32768, 65536, 0x1p24 + 1, 0x1p31, -129};
  return landmarks;
}

}  // namespace opgraft::rt
