#include "runtime/inspect/excerpt.hpp"

#include <fmt/core.h>

#include <algorithm>
#include <set>

#include "runtime/eval/data.hpp"
#include "runtime/formats/text/literals.hpp"
#include "runtime/graph/order.hpp"
#include "runtime/graph/region.hpp"
#include "runtime/inspect/call.hpp"
#include "runtime/tensor/text.hpp"

namespace opgraft::inspect {
namespace {

using rt::NodeId;
using rt::Object;
using rt::ValueId;
using Box = Diagram::Box;

/// A mask that every layer reads, or a Concat of a thousand parts, would fill a picture by itself.
constexpr size_t kMostNeighbours = 8;
constexpr size_t kMostArrowsIn = 16;
constexpr size_t kMostLines = 6;

std::vector<NodeId> neighbours_of(const rt::Model& model, NodeId node) {
  std::vector<NodeId> neighbours;
  for (const ValueId input : rt::dependencies(model, node)) {
    if (model[input].producer && neighbours.size() < kMostArrowsIn) neighbours.push_back(model[input].producer);
  }
  std::set<NodeId> readers;
  for (const ValueId output : model.outputs(node)) {
    for (rt::UseId use = output ? model[output].first_use : rt::UseId{}; use; use = model[use].next) {
      NodeId reader = model[use].user;
      while (reader && model[reader].graph != model[node].graph) reader = model[model[reader].graph].owner;
      if (reader && model[reader].op != rt::Model::kSink) readers.insert(reader);
    }
  }
  std::copy_n(readers.begin(), std::min(readers.size(), kMostNeighbours), std::back_inserter(neighbours));
  return neighbours;
}

class Sketcher {
 public:
  Sketcher(rt::Session& session, const Excerpt& excerpt)
      : session_(session), model_(session.model), excerpt_(excerpt) {}

  Diagram sketch() {
    for (const auto& [node, kind] : excerpt_.nodes) {
      for (const ValueId output : model_.outputs(node)) sources_[output] = diagram_.boxes.size();
      diagram_.boxes.push_back(box_of(node, kind));
    }
    for (size_t i = 0; i < excerpt_.nodes.size(); ++i) add_arrows(excerpt_.nodes[i].first, i);
    for (const auto& [value, known_as] : excerpt_.exits) {
      const size_t from = source_of(value);
      diagram_.arrows.push_back({from, diagram_.boxes.size()});
      diagram_.boxes.push_back(box_of(known_as));
    }
    return std::move(diagram_);
  }

 private:
  std::string type_of(ValueId value) const { return rt::text::type_text(model_.types, model_[value].type); }

  /// What stands for an operand that has no arrow.
  std::string text_of(const Object& object) const {
    const bool is_long = object.is(Object::Kind::List) && std::ssize(object.items()) > kMostWrittenElements;
    if (is_long) return fmt::format("[{} items]", object.items().size());
    if (std::optional<std::string> literal = literal_of(session_, object)) return std::move(*literal);
    const rt::Constant constant = rt::constant_of(session_, object);
    if (constant) return rt::type_text(constant.dtype, constant.stored->shape());
    return object.is(Object::Kind::Body) ? "graph {..}" : rt::to_text(model_, object);
  }

  bool has_arrow(ValueId value) const { return sources_.contains(value) || !rt::constant_of(session_, value); }

  Box box_of(NodeId node, Box::Kind kind) const {
    const Call call = call_of(session_, node);
    Box box{kind, call.op, {}, model_.describe(node), !session_.has(node, lang::Trait::Commutative)};
    if (excerpt_.names_nodes && !model_[node].name.empty()) box.lines.emplace_back(model_[node].name);
    size_t count = 0;
    for (const auto& [name, object, is_positional] : call.arguments) {
      const bool is_variable = object.is(Object::Kind::Value) && !rt::constant_of(session_, object);
      if (object.is_none() || is_variable || ++count > kMostLines) continue;
      const bool is_bare = name.empty() || (is_positional && !box.is_ordered);
      box.lines.push_back(is_bare ? text_of(object) : fmt::format("{} = {}", name, text_of(object)));
    }
    if (count > kMostLines) box.lines.push_back(fmt::format("and {} more", count - kMostLines));
    for (const ValueId output : model_.outputs(node).first(std::min<size_t>(model_[node].output_count, kMostLines))) {
      if (!output) continue;
      box.tooltip += fmt::format(" → {}: {}", model_[output].name, type_of(output));
    }
    if (const ValueId first = model_.output(node); excerpt_.names_nodes && first)
      box.lines.push_back("→ " + type_of(first));
    return box;
  }

  Box box_of(ValueId value) const {
    const auto label = excerpt_.labels.find(value);
    const std::string name(model_[value].name);
    Box box{Box::Kind::Value, label != excerpt_.labels.end() ? label->second : name, {type_of(value)}, name};
    if (rt::constant_of(session_, value)) box.lines[0] = text_of(Object::value(value));
    if (box.title.empty()) box.title = "constant";
    return box;
  }

  size_t source_of(ValueId value) {
    const auto [source, is_new] = sources_.try_emplace(value, diagram_.boxes.size());
    if (is_new) diagram_.boxes.push_back(box_of(value));
    return source->second;
  }

  void add_arrows(NodeId node, size_t box) {
    size_t count = 0;
    for (const ValueId input : rt::dependencies(model_, node)) {
      if (!has_arrow(input) || model_[input].producer == node || ++count > kMostArrowsIn) continue;
      diagram_.arrows.push_back({source_of(input), box});
    }
    if (count > kMostArrowsIn)
      diagram_.boxes[box].lines.push_back(fmt::format("{} more inputs", count - kMostArrowsIn));
  }

  rt::Session& session_;
  const rt::Model& model_;
  const Excerpt& excerpt_;
  Diagram diagram_;
  /// The box that each value's arrows start from.
  std::map<ValueId, size_t> sources_;
};

}  // namespace

bool gives_constant(rt::Session& session, NodeId node) {
  const ValueId first = session.model.output(node);
  return first && rt::constant_of(session, first);
}

std::vector<NodeId> nodes_around(rt::Session& session, NodeId centre, int radius) {
  const rt::Model& model = session.model;
  std::set<NodeId> found = {centre};
  std::vector<NodeId> frontier = {centre};
  for (; radius > 0 && !frontier.empty(); --radius) {
    for (const NodeId node : std::exchange(frontier, {})) {
      for (const NodeId next : neighbours_of(model, node)) {
        const bool belongs = model[next].graph == model[centre].graph && !gives_constant(session, next);
        if (belongs && found.size() < kMaxPictureNodes && found.insert(next).second) frontier.push_back(next);
      }
    }
  }
  std::vector<NodeId> nodes = session.sorted_nodes();
  std::erase_if(nodes, [&](NodeId node) { return !found.contains(node); });
  return nodes;
}

Excerpt excerpt_of(const rt::Model& model, std::span<const NodeId> nodes, NodeId focus) {
  Excerpt excerpt{.names_nodes = true};
  for (const NodeId node : nodes) excerpt.nodes.emplace_back(node, node == focus ? Box::Kind::Focus : Box::Kind::Node);
  std::map<NodeId, size_t> counts;
  for (const ValueId value : rt::region_of(model, nodes).outputs) {
    if (++counts[model[value].producer] <= kMostNeighbours) excerpt.exits.push_back({value, value});
  }
  return excerpt;
}

Diagram diagram_of(rt::Session& session, const Excerpt& excerpt) { return Sketcher(session, excerpt).sketch(); }

}  // namespace opgraft::inspect
