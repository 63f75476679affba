#pragma once

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

/// Replaces each node whose op `is` a standard one by that op, and returns how many. From then on the model imports
/// the standard opset, so rules emit its ops rather than their spellings.
size_t respell_as_onnx(Session& session);

}  // namespace opgraft::rt
