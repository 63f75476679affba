#include "runtime/graph/type_edit.hpp"

#include <algorithm>

namespace opgraft::rt {

TypeId with_dims(TypePool& types, TypeId type, const std::function<Dim(Dim)>& change) {
  Type changed = types[type];
  if (changed.shape) std::transform(changed.shape->begin(), changed.shape->end(), changed.shape->begin(), change);
  const auto stays = [&](Dim element) { return change(element) == element; };
  if (changed.elements &&
      (changed.shape != types[type].shape || !std::all_of(changed.elements->begin(), changed.elements->end(), stays))) {
    changed.elements.reset();
  }
  if (changed.item) changed.item = with_dims(types, changed.item, change);
  return types.intern(std::move(changed));
}

TypeId refreshed(TypePool& types, TypeId type, uint32_t since) {
  return with_dims(types, type, [&](Dim dim) { return dim.youngest() > since ? types.dims.fresh() : dim; });
}

TypeId opened(TypePool& types, TypeId type) {
  return with_dims(types, type, [&](Dim) { return types.dims.fresh(); });
}

TypeId outline(TypePool& types, TypeId type) {
  const Type& whole = types[type];
  return types.intern(
      {.kind = whole.kind, .dtype = whole.dtype, .item = whole.item ? outline(types, whole.item) : TypeId{}});
}

uint32_t youngest(const TypePool& types, TypeId type) {
  const Type& whole = types[type];
  uint32_t serial = whole.item ? youngest(types, whole.item) : 0;
  for (const auto* dims : {&whole.shape, &whole.elements}) {
    if (!dims->has_value()) continue;
    for (const Dim dim : **dims) serial = std::max(serial, dim.youngest());
  }
  return serial;
}

std::optional<TypeId> fill_gaps(TypePool& types, TypeId inferred, TypeId recorded, uint32_t since) {
  if (recorded == TypePool::kUnknown || recorded == inferred) return inferred;
  if (!types.merge(recorded, inferred)) return std::nullopt;
  const Type& record = types[recorded];
  Type filled = types[inferred];
  filled.kind = record.kind;
  if (filled.dtype == DType::Unknown) filled.dtype = record.dtype;
  if (record.shape && filled.shape) {
    for (size_t i = 0; i < record.shape->size(); ++i) {
      if ((*record.shape)[i].is_constant() && (*filled.shape)[i].youngest() > since) {
        (*filled.shape)[i] = (*record.shape)[i];
      }
    }
  } else if (record.shape) {
    filled.shape.emplace();
    for (const Dim dim : *record.shape) filled.shape->push_back(dim.is_constant() ? dim : types.dims.fresh());
  }
  if (record.item) {
    filled.item =
        fill_gaps(types, filled.item ? filled.item : TypePool::kUnknown, record.item, since).value_or(filled.item);
  }
  return types.intern(std::move(filled));
}

}  // namespace opgraft::rt
