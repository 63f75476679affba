#pragma once

#include "runtime/graph/attribute.hpp"

namespace opgraft::rt {

/// What a Constant node with these attributes gives; no tensor if that is sparse or depends on a caller.
Tensor constant_given_by(const Attributes& attributes);

}  // namespace opgraft::rt
