#pragma once

#include <functional>

#include "runtime/graph/type.hpp"

/// Types made from other types. Each of these also goes into what a sequence, an optional or a map holds.
namespace opgraft::rt {

/// With every dim changed. The elements stay only if `change` would leave them all as they are.
TypeId with_dims(TypePool& types, TypeId type, const std::function<Dim(Dim)>& change);

/// With a fresh symbol for each dim that holds one younger than the `since`th: the type of another value that came
/// about in the same way, and need not have the same sizes.
TypeId refreshed(TypePool& types, TypeId type, uint32_t since = 0);

/// With a fresh symbol for every dim.
TypeId opened(TypePool& types, TypeId type);

/// The kind and the dtype alone.
TypeId outline(TypePool& types, TypeId type);

/// The serial number of the youngest fresh symbol in it, or 0.
uint32_t youngest(const TypePool& types, TypeId type);

/// `inferred`, with what it does not know taken from `recorded`: a dtype, a rank, and a constant for a dim that holds
/// a symbol younger than the `since`th. Symbols are never taken, since files reuse names for sizes that differ.
/// None if the two contradict each other.
std::optional<TypeId> fill_gaps(TypePool& types, TypeId inferred, TypeId recorded, uint32_t since);

}  // namespace opgraft::rt
