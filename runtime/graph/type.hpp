#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "runtime/graph/dim.hpp"
#include "runtime/support/id.hpp"
#include "runtime/tensor/dtype.hpp"

namespace opgraft::rt {

class Tensor;
using TypeId = Id<struct TypeTag>;

/// The most elements that a type carries.
constexpr int64_t kMaxTypeElements = 64;

/// What is known of a value. The default is to know nothing.
struct Type {
  enum class Kind : uint8_t { Unknown, Tensor, Sequence, Optional, Map, Sparse, Opaque };

  Kind kind = Kind::Unknown;
  /// Of a tensor's elements or a map's keys.
  DType dtype = DType::Unknown;
  /// None when the rank is unknown.
  std::optional<std::vector<Dim>> shape;
  /// The elements of a small integer or bool tensor, row-major, so that shapes survive being computed.
  std::optional<std::vector<Dim>> elements;
  /// What a sequence, an optional or a map holds.
  TypeId item;

  friend bool operator==(const Type&, const Type&) = default;
};

/// Interns types: equal types have equal ids, and references to them stay valid.
class TypePool {
 public:
  static constexpr TypeId kUnknown{0};

  TypePool();
  TypePool(const TypePool&) = delete;
  TypePool& operator=(const TypePool&) = delete;
  ~TypePool();

  TypeId intern(Type type);
  TypeId tensor(DType dtype, std::optional<std::vector<Dim>> shape = std::nullopt);
  /// With its elements, if it is a small integer or bool tensor.
  TypeId of(const Tensor& tensor);
  const Type& operator[](TypeId id) const { return *types_[id.index]; }

  /// All that two descriptions of one value say, or none if they provably differ in kind, dtype or shape. Of two
  /// dims a constant wins, then the one whose youngest fresh symbol is older, then `newer`'s. So do elements, where
  /// `newer` also wins a conflict.
  std::optional<TypeId> merge(TypeId older, TypeId newer);
  /// What holds of a value that has one type or the other.
  TypeId either(TypeId a, TypeId b);

  /// As the language writes it: `f32[batch, 8]`, `f32` (any rank), `sequence(i64[])`, `?`.
  std::string text(TypeId id) const;

  DimPool dims;

 private:
  struct Index;
  std::vector<std::unique_ptr<const Type>> types_;
  std::unique_ptr<Index> index_;
};

}  // namespace opgraft::rt
