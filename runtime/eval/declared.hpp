#pragma once

#include <vector>

#include "runtime/eval/session.hpp"

/// The types that a file declares for the values that its nodes give, and how far they are believed. Exporters
/// record the sizes that they traced, and editors change an input and leave the rest, so they are often stale.
namespace opgraft::rt {

/// The first inference of a model, whose untyped nodes still have the types that their file declares. Only an op
/// without a type rule keeps its declared shapes, and only if nothing shows the file to be stale.
void infer_from_declarations(Session& session, const std::vector<NodeId>& order);

/// Removes the records of inner values that inference has shown to be stale. A runtime would hold them against the
/// nodes and constants that rules have put there.
void drop_stale_records(Model& model);

/// Makes the outputs, the records and the inputs of bodies declare what is inferred. For after a change of sizes.
void declare_inferred_types(Model& model);

}  // namespace opgraft::rt
