#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "runtime/graph/attribute.hpp"
#include "runtime/graph/type.hpp"
#include "runtime/support/id.hpp"
#include "runtime/tensor/tensor.hpp"

namespace opgraft::rt {

using NodeId = Id<struct Node>;
using ValueId = Id<struct Value>;
using UseId = Id<struct Use>;
using OpId = Id<struct Op>;
using StoredId = Id<struct Stored>;

/// The deepest that bodies may nest. Readers refuse more, so code may recurse on nesting, though never on depth.
constexpr int kMaxBodyNesting = 64;

/// What a node calls, as its file names it. The standard ONNX domain is "".
struct Op {
  std::string domain;
  std::string name;
  std::string overload;
  /// The opset of this op alone, as OpenVINO gives it; 0 for the one that the model imports.
  int version = 0;

  /// `Relu`, `com.microsoft.Attention`.
  std::string full_name() const { return domain.empty() ? name : domain + "." + name; }
};

struct Opset {
  std::string domain;
  int version = 0;
  NotesId notes;
};

/// A tensor that a value holds, with how its file stored it.
struct Stored {
  Tensor tensor;
  NotesId notes;
};

struct Value {
  enum class Kind : uint8_t {
    Result,    ///< Of `producer`. A Constant node's result is `stored` too.
    Input,     ///< Of `graph`. If it is `stored`, that is only a default.
    Constant,  ///< An initializer.
    Opaque,    ///< Defined in a way that only the format understands: a sparse or trainable initializer.
    Dead,
  };

  std::string_view name;
  NodeId producer;
  GraphId graph;
  TypeId type = TypePool::kUnknown;
  StoredId stored;
  UseId first_use;
  NotesId notes;
  Kind kind = Kind::Result;
  /// The name is only a wish, which `settle_names` makes unique.
  bool name_is_wish = false;
  /// Something besides nodes and outputs refers to it by name, so it must go on existing under that name.
  bool pinned = false;
};

/// One input of one node, linked to the other uses of its value. An absent input has no value.
struct Use {
  ValueId value;
  NodeId user;
  UseId previous;
  UseId next;
};

struct Node {
  std::string_view name;
  OpId op;
  GraphId graph;
  AttributesId attributes;
  NotesId notes;
  NodeId previous;
  NodeId next;
  uint32_t first_input = 0;
  uint32_t input_count = 0;
  uint32_t first_output = 0;
  uint32_t output_count = 0;
  bool alive = true;
  bool has_bodies = false;
  /// As `Value::name_is_wish`.
  bool name_is_wish = false;
  /// Its outputs' types were inferred from its inputs' present types.
  bool typed = false;
};

/// What a file declares about a value, kept apart from what is inferred. Writers skip a port whose value is dead.
struct Port {
  ValueId value;
  TypeId type;
  NotesId notes;
};

/// The main graph, a node's body or a function's body. Its initializers are the values that name it, in id order.
struct Graph {
  std::string name;
  /// The node whose attribute this is.
  NodeId owner;
  std::vector<Port> inputs;
  /// Changed only through `add_output`, `remove_output` and the edits that redirect uses.
  std::vector<Port> outputs;
  /// Inner values whose types the file records.
  std::vector<Port> records;
  /// A node outside the list that reads the outputs, so that being an output is an ordinary use.
  NodeId sink;
  /// The list of nodes: in the file's order, with each new node where it was put. See `Sorter`.
  NodeId first;
  NodeId last;
  NotesId notes;
  bool alive = true;
};

struct Function {
  OpId op;
  GraphId body;
  std::vector<Opset> opsets;
  /// Its attributes; one without a default holds `monostate`.
  Attributes parameters;
};

/// A model as flat tables with one id space, bodies included, so that a capture is an ordinary use.
/// Removed rows stay, marked dead. Adding a row invalidates references to rows of that table, and `outputs` spans.
/// Callers may set names, types, notes and flags directly; links change only through the methods.
class Model {
 public:
  static constexpr GraphId kMain{0};
  static constexpr OpId kSink{0};
  static constexpr AttributesId kNoAttributes{0};

  /// With an empty main graph.
  Model();
  Model(const Model&) = delete;
  Model& operator=(const Model&) = delete;
  ~Model();

  /// The file that it was read from, for messages.
  std::string path;
  /// Every file that its tensors lie in. Writers check that they are unchanged before committing.
  std::vector<std::shared_ptr<const InputFile>> files;
  std::vector<Opset> opsets;
  std::vector<Function> functions;
  NotesId model_notes;
  TypePool types;

  /// The imported version of a domain, or 0.
  int opset(std::string_view domain) const;

  Node& operator[](NodeId id) { return nodes_[id]; }
  const Node& operator[](NodeId id) const { return nodes_[id]; }
  Value& operator[](ValueId id) { return values_[id]; }
  const Value& operator[](ValueId id) const { return values_[id]; }
  Graph& operator[](GraphId id) { return graphs_[id]; }
  const Graph& operator[](GraphId id) const { return graphs_[id]; }
  const Use& operator[](UseId id) const { return uses_[id]; }
  const Stored& operator[](StoredId id) const { return stored_[id]; }
  /// Interned rows never move. The notes of no id are empty.
  const Op& operator[](OpId id) const { return *ops_[id]; }
  const Attributes& operator[](AttributesId id) const { return *attributes_[id]; }
  const Notes& operator[](NotesId id) const;

  /// Ids are below these counts, which include dead rows.
  uint32_t node_count() const { return nodes_.size(); }
  uint32_t value_count() const { return values_.size(); }
  uint32_t graph_count() const { return graphs_.size(); }
  uint32_t op_count() const { return ops_.size(); }

  /// None for an absent input and for one past the last.
  ValueId input(NodeId node, size_t index) const {
    const Node& row = nodes_[node];
    return index < row.input_count ? uses_[UseId{row.first_input + static_cast<uint32_t>(index)}].value : ValueId{};
  }
  std::vector<ValueId> inputs(NodeId node) const;
  /// Absent outputs are none.
  std::span<const ValueId> outputs(NodeId node) const {
    return {results_.data() + nodes_[node].first_output, nodes_[node].output_count};
  }
  ValueId output(NodeId node, size_t index = 0) const {
    return index < nodes_[node].output_count ? outputs(node)[index] : ValueId{};
  }
  const Op& op(NodeId node) const { return (*this)[nodes_[node].op]; }
  const Attributes& attributes(NodeId node) const { return (*this)[nodes_[node].attributes]; }
  const Type& type(ValueId value) const { return types[values_[value].type]; }
  /// The tensor of an initializer or a Constant node; null for any other value. Invalidated by `store`.
  const Tensor* constant(ValueId value) const {
    const Value& row = values_[value];
    return row.stored && (row.kind == Value::Kind::Constant || row.kind == Value::Kind::Result)
               ? &stored_[row.stored].tensor
               : nullptr;
  }
  bool is_read(ValueId value) const { return values_[value].first_use || values_[value].pinned; }
  /// Whether it is an output of any graph. Takes time in proportion to its uses.
  bool is_output(ValueId value) const;
  /// The graph that holds this one's owner.
  GraphId parent(GraphId graph) const { return graphs_[graph].owner ? nodes_[graphs_[graph].owner].graph : GraphId{}; }
  /// The function whose body is or encloses `graph`, or null.
  const Function* function_of(GraphId graph) const;
  /// "node 'conv1' (Conv)", or "the Conv node that gives 'y'" when it has no name.
  std::string describe(NodeId node) const;

  /// A copy that lives as long as the model.
  std::string_view keep(std::string_view text);
  OpId intern(const Op& op);
  AttributesId intern(Attributes attributes);
  /// No id for empty notes.
  NotesId intern(Notes notes);
  StoredId store(Tensor tensor, NotesId notes = {});
  void reserve(size_t nodes, size_t values, size_t uses);

  GraphId add_graph(std::string name = {});
  /// A result, until `add_node` or `set_outputs` gives it its producer. This and the next two keep a copy of `name`.
  ValueId add_value(GraphId graph, std::string_view name = {});
  ValueId add_input(GraphId graph, std::string_view name, TypeId type);
  ValueId add_constant(GraphId graph, std::string_view name, Tensor tensor, NotesId notes = {});
  /// Puts the node before `before`, or last. It becomes the producer of `outputs` and the owner of its bodies.
  NodeId add_node(GraphId graph, OpId op, std::span<const ValueId> inputs, std::span<const ValueId> outputs,
                  AttributesId attributes = kNoAttributes, NodeId before = {});
  void add_output(GraphId graph, Port port);
  void remove_output(GraphId graph, size_t index);

  void set_input(NodeId node, size_t index, ValueId value);
  /// `outputs` must not be a span that `outputs()` returned.
  void set_outputs(NodeId node, std::span<const ValueId> outputs);
  /// Makes every reader of `from` read `to`, graph outputs included.
  void replace_uses(ValueId from, ValueId to);
  /// Gives `value` the definition and the readers of `source`, a result or an initializer, which dies. `value` keeps
  /// its name, notes, ports and readers; the output that it was becomes absent.
  void redefine(ValueId value, ValueId source);
  /// Removes the node with its bodies and outputs, which nothing may read. Appends what it read to `released`.
  void remove_node(NodeId node, std::vector<ValueId>& released);
  /// Removes whichever of these values nothing reads, then what only they needed. Inputs stay, and so does a node
  /// with another output that is read. Returns the number of nodes removed; leaves `values` empty.
  size_t remove_unread(std::vector<ValueId>& values);

  /// The sizes of the tables at one moment. Whatever has a higher id is newer.
  struct Mark {
    uint32_t nodes, values, uses, results, graphs, stored;
  };
  Mark mark() const;
  /// Takes back everything added since `mark`. Nothing older may have been made to read it.
  void roll_back(const Mark& mark);

 private:
  struct Pools;

  void link(UseId use, ValueId value);
  void unlink(UseId use);
  void attach_inputs(NodeId node, std::span<const ValueId> inputs);
  void detach(NodeId node);
  void clear_output(ValueId value, ValueId replacement);

  Table<NodeId, Node> nodes_;
  Table<ValueId, Value> values_;
  Table<UseId, Use> uses_;
  std::vector<ValueId> results_;
  Table<GraphId, Graph> graphs_;
  Table<StoredId, Stored> stored_;
  Table<OpId, std::unique_ptr<const Op>> ops_;
  Table<AttributesId, std::unique_ptr<const Attributes>> attributes_;
  Table<NotesId, std::unique_ptr<const Notes>> notes_;
  std::unique_ptr<Pools> pools_;
};

}  // namespace opgraft::rt
