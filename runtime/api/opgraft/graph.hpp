// Views of a model's parts. Each is two words, is passed by value, and is valid while its model lives.
#pragma once

#include <compare>
#include <cstdint>
#include <map>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "opgraft/tensor.hpp"

namespace opgraft {

// The engine has parts of the same names.
namespace rt {
class Model;
struct Node;
struct Use;
struct Value;
}  // namespace rt

class Data;
class Node;
struct Use;

using Attributes = std::map<std::string, Data, std::less<>>;

/// The default is false, and stands for an absent input, output or producer. Asking it anything throws `UsageError`.
template <typename Part>
class Handle {
 public:
  Handle() = default;
  Handle(const rt::Model& model, uint32_t id) : model_(&model), id_(id) {}

  explicit operator bool() const { return model_ != nullptr; }
  /// Small, and never used again for another part of this kind in the model, so it can index a table.
  uint32_t id() const { return id_; }
  friend auto operator<=>(const Handle&, const Handle&) = default;

  const rt::Model* internal() const { return model_; }

 private:
  const rt::Model* model_ = nullptr;
  uint32_t id_ = 0;
};

/// An input of a graph, a constant, or an output of a node.
class Value : public Handle<Value> {
 public:
  using Handle::Handle;

  /// A value that a rule or a `Builder` made may share its name, or have none, until the model is saved.
  std::string_view name() const;
  /// As the file recorded it, or as rules or `infer_types` last inferred it.
  Type type() const;
  std::optional<Tensor> constant() const;
  Node producer() const;
  /// By nodes, those of inner graphs included.
  std::vector<Use> uses() const;
  bool is_output() const;
};

class Node : public Handle<Node> {
 public:
  using Handle::Handle;

  /// With its domain: `Relu`, `com.microsoft.Attention`.
  std::string op() const;
  std::string_view name() const;
  std::vector<Value> inputs() const;
  std::vector<Value> outputs() const;
  /// Absent if there is no such.
  Value input(size_t index) const;
  Value output(size_t index = 0) const;
  /// As the node has them, without the op's defaults. One that it lacks is none.
  Attributes attributes() const;
  Data attribute(std::string_view name) const;
};

struct Use {
  Node node;
  size_t input = 0;
};

/// A model's main graph, or the body that an attribute holds.
class Graph : public Handle<Graph> {
 public:
  using Handle::Handle;

  std::vector<Value> inputs() const;
  std::vector<Value> outputs() const;
  /// Producers first, but for those on a cycle. The list is a copy, so the graph may be edited while it is walked.
  std::vector<Node> nodes() const;
  /// These two search the graph, and give an absent one if none has the name.
  Value value(std::string_view name) const;
  Node node(std::string_view name) const;
};

/// Some nodes of one graph, seen from outside.
struct Region {
  std::vector<Node> nodes;
  /// What the nodes or their bodies read and none of them gives, constants included.
  std::vector<Value> inputs;
  /// What they give that is read outside, or is an output of the graph.
  std::vector<Value> outputs;
  /// What they give that nothing outside reads.
  std::vector<Value> temporaries;
};

Region region_of(const std::vector<Node>& nodes);

/// Whether no path leaves the region and comes back, so that one node could stand for it without making a cycle.
bool is_convex(const Region& region);

/// Whether `value` is `source` or is computed from it.
bool depends(Value value, Value source);

/// For each of `inputs`, for each of `outputs`: whether the one can affect the other. Follows values through the
/// branches of If, round Loop and Scan, and into functions.
std::vector<std::vector<bool>> connections(const std::vector<Value>& inputs, const std::vector<Value>& outputs);

}  // namespace opgraft
