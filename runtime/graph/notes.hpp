#pragma once

#include "runtime/graph/attribute.hpp"

namespace opgraft::rt {

/// The version of ONNX's IR that a model's file has, where that is not the oldest with its opsets.
constexpr std::string_view kIrVersionNote = "onnx.ir_version";

/// `newer`, after those of `older` whose keys it lacks.
inline Notes overlaid(Notes older, const Notes& newer) {
  std::erase_if(older, [&](const auto& note) { return find_note(newer, note.first) != nullptr; });
  older.insert(older.end(), newer.begin(), newer.end());
  return older;
}

}  // namespace opgraft::rt
