#pragma once

#include <map>
#include <optional>
#include <vector>

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

/// Carries a change of fixed input sizes through the nodes, in order, by comparing each value's type with the one that
/// it had. Exporters write such sizes into constants, above all the target of a Reshape.
class SizeCarrier {
 public:
  /// Made before the sizes change. If only the batch changes, its samples must also stay apart.
  SizeCarrier(Session& session, bool is_batch);

  /// Repairs a Reshape, and throws `Error` for a node that would undo the change. The node's inputs must be typed.
  void carry_through(NodeId node);
  /// Throws `Error` if the node cannot take its inputs. Drops the declared sizes of an op that has no type rule.
  void check(NodeId node);

 private:
  using Dims = std::vector<Dim>;

  /// A run of axes in row-major order: the product of the old sizes before it, and of its own.
  struct Span {
    Dim before = 1;
    Dim size = 1;
  };

  const Type& old_type(ValueId value) const;
  /// Not if the size is merely no longer known.
  bool has_changed(Dim old, Dim now) const;
  bool has_lost_sizes(ValueId value) const;
  bool divides(Dim part, Dim whole) const;

  std::optional<size_t> carrying_axis(Span span, size_t axis, const Dims& result, const Dims& target) const;
  std::optional<Dims> carried_shape(NodeId node, const Dims& target);
  void repair(NodeId node);
  void write_target(NodeId node, const Dims& wanted);
  void check_batch(NodeId node, const Type& result) const;
  void check_reach(NodeId node, const Type& result) const;
  [[noreturn]] void refuse(NodeId node, std::string_view reason) const;

  Session& session_;
  Model& model_;
  DimPool& dims_;
  bool is_batch_;
  std::vector<TypeId> old_types_;
  /// Symbols after this one are new, and cannot be compared with old sizes.
  uint32_t since_;
  /// For a new size that a Reshape made of a changed axis and others, where in it the changed one lies.
  std::map<std::pair<const Polynomial*, int64_t>, Span> merged_;
};

}  // namespace opgraft::rt
