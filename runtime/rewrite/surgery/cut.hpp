#pragma once

#include <span>

#include "runtime/eval/session.hpp"

/// Changes to which values of the main graph are its inputs and outputs.
namespace opgraft::rt {

/// Makes these the outputs, and removes the nodes and the inputs that only the old ones needed, but for `spared`.
void cut_at_outputs(Session& session, std::span<const ValueId> outputs, std::span<const ValueId> spared);

/// Makes these the inputs, with the types that they have now, and removes what computed them. Throws `Error`, saying
/// what else is needed, if the outputs cannot be computed from them. An input that has a default need not be listed.
void cut_at_inputs(Session& session, std::span<const ValueId> inputs);

/// Makes a constant of an input. The tensor must have its type.
void fix_input(Model& model, ValueId input, Tensor tensor);

}  // namespace opgraft::rt
