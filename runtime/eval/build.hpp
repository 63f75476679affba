#pragma once

#include "runtime/eval/interpreter.hpp"

namespace opgraft::rt {

/// The opset of a graph that names none.
constexpr int kDefaultOpset = 21;

/// Fills the session's model, which must be empty, from a `graph` item or a test's `given`.
void build_model(Session& session, const lang::GraphItem& graph);

/// Builds a body, which may read the values in `frame`. It has no owner yet. None if, in a rule, a part is unknown.
GraphId build_body(Session& session, const lang::GraphItem& graph, Frame& frame);

/// Adds one statement to the graph of the session's site.
void build_statement(Session& session, const lang::Statement& statement, Frame& frame);

/// Throws a `Fault` if the object is no type.
TypeId declared_type(Model& model, const Object& type);

/// A number fills the shape, and a flat list may stand for nested ones. None if the data does not fit the type.
std::optional<Tensor> typed_tensor(Session& session, const Object& data, const Type& type);

/// What `let name: type = object` binds: data becomes a constant of that type, and a graph value is known to have it.
Object with_type(Session& session, const Object& object, const Object& type);

}  // namespace opgraft::rt
