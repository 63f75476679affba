#pragma once

#include <span>

#include "runtime/eval/session.hpp"

namespace opgraft::rt {

struct NewSize {
  ValueId input;
  size_t axis = 0;
  Dim size;
};

/// Gives axes of the inputs other sizes, and every value and declaration the type that follows. An axis that is not
/// listed follows one that is and has the same name. Where a fixed size changes, the Reshapes that spell it out are
/// repaired. Throws `Error`, naming the node, if the model cannot take the sizes.
void resize_inputs(Session& session, std::span<const NewSize> sizes);

}  // namespace opgraft::rt
