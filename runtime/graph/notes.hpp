#pragma once

#include "runtime/graph/attribute.hpp"

namespace opgraft::rt {

/// `newer`, after those of `older` whose keys it lacks.
inline Notes overlaid(Notes older, const Notes& newer) {
  std::erase_if(older, [&](const auto& note) { return find_note(newer, note.first) != nullptr; });
  older.insert(older.end(), newer.begin(), newer.end());
  return older;
}

}  // namespace opgraft::rt
