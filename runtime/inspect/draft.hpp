#pragma once

#include <span>
#include <string>

#include "runtime/inspect/slice.hpp"

namespace opgraft::inspect {

/// How closely a draft's test copies the model. Each is longer to read than the one before, and surer to be valid.
enum class Fidelity : uint8_t {
  SmallShapes,
  TrueShapes,
  TypedNumbers,  ///< True shapes, and a `let` with a type for every constant.
};

/// A rules file: a rule that replaces the slice by a made-up op, and a test of it. It is not yet laid out.
std::string write_draft(rt::Session& session, const Slice& slice, std::string_view name, Fidelity fidelity);

}  // namespace opgraft::inspect
