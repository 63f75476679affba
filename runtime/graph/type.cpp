#include "runtime/graph/type.hpp"

#include <algorithm>
#include <unordered_map>

#include "runtime/support/hash.hpp"
#include "runtime/tensor/tensor.hpp"

namespace opgraft::rt {
namespace {

uint64_t hash_type(const Type& type) {
  uint64_t hash = mix(mix(static_cast<uint64_t>(type.kind), static_cast<uint64_t>(type.dtype) << 8U), type.item.index);
  for (const auto* dims : {&type.shape, &type.elements}) {
    hash = mix(hash, dims->has_value() ? 1 : 0);
    if (!dims->has_value()) continue;
    for (const Dim dim : **dims) hash = mix(hash, dim.hash());
  }
  return hash;
}

/// The better of two forms of one number.
Dim preferred(Dim older, Dim newer) {
  if (older.is_constant() != newer.is_constant()) return older.is_constant() ? older : newer;
  return older.youngest() < newer.youngest() ? older : newer;
}

std::string tensor_text(const Type& type) {
  std::string text(type.dtype == DType::Unknown ? "?" : info(type.dtype).name);
  if (!type.shape) return text;
  text += '[';
  for (const Dim& dim : *type.shape) text += (&dim == type.shape->data() ? "" : ", ") + dim.text();
  return text + ']';
}

}  // namespace

struct TypePool::Index {
  std::unordered_multimap<uint64_t, TypeId> by_hash;
};

TypePool::TypePool() : index_(std::make_unique<Index>()) { intern({}); }
TypePool::~TypePool() = default;

TypeId TypePool::intern(Type type) {
  const uint64_t hash = hash_type(type);
  for (auto [at, end] = index_->by_hash.equal_range(hash); at != end; ++at) {
    if ((*this)[at->second] == type) return at->second;
  }
  const TypeId id{static_cast<uint32_t>(types_.size())};
  types_.push_back(std::make_unique<const Type>(std::move(type)));
  index_->by_hash.emplace(hash, id);
  return id;
}

TypeId TypePool::tensor(DType dtype, std::optional<std::vector<Dim>> shape) {
  return intern({.kind = Type::Kind::Tensor, .dtype = dtype, .shape = std::move(shape)});
}

TypeId TypePool::of(const Tensor& tensor) {
  Type type{.kind = Type::Kind::Tensor, .dtype = tensor.dtype()};
  type.shape.emplace(tensor.shape().begin(), tensor.shape().end());
  if ((is_integer(type.dtype) || type.dtype == DType::Bool) && tensor.count() <= kMaxTypeElements) {
    const std::vector<int64_t> numbers = tensor.integers();
    const bool wrapped = type.dtype == DType::U64 &&
                         std::any_of(numbers.begin(), numbers.end(), [](int64_t number) { return number < 0; });
    if (!wrapped) type.elements.emplace(numbers.begin(), numbers.end());
  }
  return intern(std::move(type));
}

std::optional<TypeId> TypePool::merge(TypeId older, TypeId newer) {
  if (older == newer || older == kUnknown) return newer;
  if (newer == kUnknown) return older;
  const Type& old = (*this)[older];
  Type merged = (*this)[newer];
  if (old.kind != merged.kind) return std::nullopt;
  if (merged.dtype == DType::Unknown) merged.dtype = old.dtype;
  if (old.dtype != DType::Unknown && old.dtype != merged.dtype) return std::nullopt;

  if (old.shape && merged.shape) {
    if (old.shape->size() != merged.shape->size()) return std::nullopt;
    for (size_t i = 0; i < old.shape->size(); ++i) {
      Dim& dim = (*merged.shape)[i];
      if (dims.equal((*old.shape)[i], dim) == false) return std::nullopt;
      dim = preferred((*old.shape)[i], dim);
    }
  } else if (old.shape) {
    merged.shape = old.shape;
  }

  if (old.elements && merged.elements) {
    for (size_t i = 0; i < std::min(old.elements->size(), merged.elements->size()); ++i) {
      Dim& element = (*merged.elements)[i];
      if (dims.equal((*old.elements)[i], element) != false) element = preferred((*old.elements)[i], element);
    }
  } else if (old.elements) {
    merged.elements = old.elements;
  }

  if (old.item) {
    const auto item = merged.item ? merge(old.item, merged.item) : old.item;
    if (!item) return std::nullopt;
    merged.item = *item;
  }
  return intern(std::move(merged));
}

TypeId TypePool::either(TypeId a, TypeId b) {
  if (a == b) return a;
  const Type& first = (*this)[a];
  const Type& second = (*this)[b];
  if (first.kind != second.kind) return kUnknown;
  Type common{.kind = first.kind, .dtype = first.dtype == second.dtype ? first.dtype : DType::Unknown};
  if (first.shape && second.shape && first.shape->size() == second.shape->size()) {
    common.shape = first.shape;
    for (size_t i = 0; i < first.shape->size(); ++i) {
      if (dims.equal((*first.shape)[i], (*second.shape)[i]) != true) (*common.shape)[i] = dims.fresh();
    }
  }
  if (first.shape == second.shape && first.elements == second.elements) common.elements = first.elements;
  if (first.item || second.item) common.item = first.item && second.item ? either(first.item, second.item) : kUnknown;
  return intern(std::move(common));
}

std::string TypePool::text(TypeId id) const {
  const Type& type = (*this)[id];
  const auto item = [&] { return text(type.item ? type.item : kUnknown); };
  switch (type.kind) {
    case Type::Kind::Tensor: return tensor_text(type);
    case Type::Kind::Sequence: return "sequence(" + item() + ")";
    case Type::Kind::Optional: return "optional(" + item() + ")";
    case Type::Kind::Map: return "map(" + tensor_text(type) + ", " + item() + ")";
    case Type::Kind::Sparse: return "sparse(" + tensor_text(type) + ")";
    case Type::Kind::Unknown:
    case Type::Kind::Opaque: break;
  }
  return "?";
}

}  // namespace opgraft::rt
