#pragma once

#include "runtime/graph/model.hpp"

namespace opgraft::rt {

/// Gives every live value a name that means it wherever it is read, and makes wished-for names of values and nodes
/// unique by adding `_1`, `_2`. A value without a name is named after its op. Other names change only if an edit made
/// one hide another. Writers call this first.
void settle_names(Model& model);

}  // namespace opgraft::rt
