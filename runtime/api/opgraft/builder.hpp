#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "opgraft/data.hpp"
#include "opgraft/model.hpp"

namespace opgraft {

/// The standard ONNX domain is imported at this version, and any other at 1, unless `Builder::import` came first.
constexpr int kDefaultOpset = 21;

/// Adds to one graph and edits it. Nodes are taken as they are written: the ops' declarations come into it when rules
/// run. Throws `UsageError`, and changes nothing, if given a part that was removed or that this graph cannot see.
class Builder {
 public:
  /// For the main graph.
  explicit Builder(Model& model);
  Builder(rt::Model& model, Graph graph) : model_(&model), graph_(graph) {}

  Graph graph() const { return graph_; }
  /// For a new body, which may read this graph's values. Give its `graph()` to one node as an attribute.
  Builder new_body();
  /// For a body that there is.
  Builder inside(Graph body);
  /// Chooses the version of a domain whose ops are to come. ONNX's own domain is "".
  void import(std::string_view domain, int version);

  Value input(std::string_view name, const Type& type);
  Value constant(const Tensor& tensor, std::string_view name = {});
  /// A node with one output: `add("acme.Pool", {x}, {{"window", {2, 2}}})`.
  Value add(std::string_view op, const std::vector<Value>& inputs, const Attributes& attributes = {});
  /// A node with an output for each of `types`, which need say only what the op's declaration does not.
  Node add_node(std::string_view op, const std::vector<Value>& inputs, const Attributes& attributes,
                const std::vector<Type>& types, std::string_view name = {});
  /// The value takes the name. If it has to keep its own, an Identity stands between.
  void output(std::string_view name, Value value);

  void set_input(Node node, size_t index, Value value);
  /// Every node but `except` reads `fresh` in place of `old`, and so does an output, which keeps its name.
  void replace(Value old, Value fresh, const std::vector<Node>& except = {});
  /// Removes a node whose outputs nothing reads. What only it needed stays, for the `dce` pass.
  void remove(Node node);

 private:
  rt::Model* model_;
  Graph graph_;
};

}  // namespace opgraft
