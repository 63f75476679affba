#pragma once

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

/// The `estimate_ranges` pass: estimates how large each float value gets, from the constants and the ops before it,
/// and fills `Session::fits_half`. It changes nothing, and so returns 0.
size_t estimate_ranges(Session& session);

}  // namespace opgraft::rt
