#pragma once

#include "runtime/eval/interpreter.hpp"

namespace opgraft::rt {

/// Fills the session's model, which must be empty, from a `graph` item or a test's `given`.
void build_model(Session& session, const lang::GraphItem& graph);

/// Builds a body, which may read the values in `frame`. It has no owner yet. None if, in a rule, a part is unknown.
GraphId build_body(Session& session, const lang::GraphItem& graph, Frame& frame);

/// What `let name: type = object` binds: data becomes a constant of that type, and a graph value is known to have it.
Object with_type(Session& session, const Object& object, const Object& type);

}  // namespace opgraft::rt
